//! What OpenCL kernels cost when they run, as madder's code and as LLVM's.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use madder_emu::Grid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::emulate::Code;
use super::inputs::{Launch, Maker};
use super::opencl::{Corpus, Pair};
use super::timing::Cost;
use super::{Trial, Verdict};

/// Counts executed instructions, memory transactions and modelled cycles for a corpus of OpenCL programs.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    corpus: Corpus,
    /// Launches for the kernels that a search would not exercise, as in bench/gemm.toml; each is reported
    #[arg(long)]
    given: Option<PathBuf>,
    /// How many of the kernels with the worst ratio of cycles, and of instructions, are listed
    #[arg(long, default_value_t = 15)]
    worst: usize,
    /// Write every kernel's figures here
    #[arg(long)]
    json: Option<PathBuf>,
}

/// A launch that a file spells out.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    local: [u32; 3],
    /// The numbers in the arguments that are passed by value, in order.
    values: Vec<f64>,
}

#[derive(Serialize)]
struct Row {
    name: String,
    is_given: bool,
    ours: Cost,
    theirs: Cost,
}

/// madder's figure over LLVM's.
type Ratio = fn(&Row) -> f64;

const RATIOS: [(&str, Ratio); 3] = [
    ("cycles", |row| row.ours.cycles / row.theirs.cycles),
    ("instructions", |row| row.ours.instructions as f64 / row.theirs.instructions as f64),
    ("transactions", |row| row.ours.transactions as f64 / row.theirs.transactions as f64),
];

pub fn run(args: Args) -> Result<()> {
    let read = |path: &PathBuf| Ok::<_, anyhow::Error>(toml::from_str(&fs::read_to_string(path)?)?);
    let given = args.given.as_ref().map(read).transpose().context("cannot read the given launches")?;
    let given: BTreeMap<String, Given> = given.unwrap_or_default();
    let (mut rows, mut skipped, mut wrong) = (Vec::new(), 0, 0);
    args.corpus.for_each_kernel(|name, pair| {
        let given = given.iter().find(|(pattern, _)| WildMatch::new(pattern).matches(name)).map(|entry| entry.1);
        let costs = match pair {
            Ok(pair) => args.measure(name, &pair, given)?,
            Err(verdict) => Err(verdict),
        };
        match costs {
            Ok([ours, theirs]) => rows.push(Row { name: name.into(), is_given: given.is_some(), ours, theirs }),
            Err(Verdict::Skipped(..)) if given.is_none() => skipped += 1,
            Err(verdict) => {
                println!("{name}: {verdict:?}");
                wrong += 1;
            }
        }
        Ok(())
    })?;
    if let Some(path) = &args.json {
        fs::write(path, serde_json::to_vec(&rows)?)?;
    }
    args.report(rows, skipped);
    ensure!(wrong == 0, "{wrong} kernels differ, or cannot run the launch that was given");
    Ok(())
}

impl Args {
    /// The costs of the kernel's best launch, if both compilers' code gives the same results.
    fn measure(&self, name: &str, pair: &Pair, given: Option<&Given>) -> Result<Result<[Cost; 2], Verdict>> {
        let mut maker = Maker::new(pair.theirs.parameters, pair.theirs.info());
        let launch = match given {
            Some(Given { local, values }) => {
                let grid = Grid { dimensions: 3, global: *local, local: *local, offset: [0; 3] };
                maker.with_values(grid, values).with_context(|| format!("wrong number of values for {name}"))?
            }
            None => {
                let choices = self.corpus.common.choices(name, pair.theirs, &mut maker)?;
                maker.make(&choices[0])
            }
        };
        let theirs = fingerprint(pair.theirs, &launch)?;
        self.kept(&format!("{name}.madder"), theirs ^ fingerprint(pair.ours, &launch)?.rotate_left(1), || {
            let verdict = match Trial::of(pair.theirs, launch.clone()) {
                Ok(trial) => pair.compare(&trial, &maker),
                Err(obstacle) => obstacle,
            };
            if !matches!(verdict, Verdict::Identical | Verdict::Close) {
                return Ok(Err(verdict));
            }
            let theirs = self.kept(&format!("{name}.llvm"), theirs, || pair.theirs.cost(&launch))?;
            Ok(Ok([pair.ours.cost(&launch)?, theirs]))
        })
    }

    /// What `compute` gave last time under this name, if the key is the same.
    fn kept<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        key: u64,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let common = &self.corpus.common;
        let folder = common.launches.join(format!("costs-{}", common.target));
        let path = folder.join(format!("{name}.json"));
        let kept = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice::<(u64, T)>(&bytes).ok());
        if let Some((_, value)) = kept.filter(|kept| kept.0 == key) {
            return Ok(value);
        }
        let value = compute()?;
        fs::create_dir_all(folder)?;
        fs::write(path, serde_json::to_vec(&(key, &value))?)?;
        Ok(value)
    }

    fn report(&self, mut rows: Vec<Row>, skipped: usize) {
        if self.corpus.common.verbose {
            print_table("all kernels", rows.iter());
        }
        for (name, ratio) in &RATIOS[..2] {
            rows.sort_by(|a, b| ratio(b).total_cmp(&ratio(a)));
            print_table(&format!("most {name}"), rows.iter().take(self.worst));
        }
        rows.sort_by(|a, b| a.name.cmp(&b.name));
        let given = || rows.iter().filter(|row| row.is_given);
        print_table("given launches", given());
        print!("measure {}: kernels={} skipped={skipped}", self.corpus.common.target, rows.len());
        for (name, ratio) in RATIOS {
            print!(" {name}={:.3}", (rows.iter().map(|row| ratio(row).ln()).sum::<f64>() / rows.len() as f64).exp());
        }
        for (name, ratio) in &RATIOS[..2] {
            given().map(ratio).reduce(f64::max).inspect(|worst| print!(" worst_given_{name}={worst:.3}"));
        }
        println!();
    }
}

fn print_table<'a>(title: &str, rows: impl Iterator<Item = &'a Row>) {
    for (index, row) in rows.enumerate() {
        if index == 0 {
            println!(
                "\n{title} (ratios, then madder | LLVM: instructions, waves, % busy of VALU, SALU, LDS and memory)"
            );
            println!("cycles  instr  trans");
        }
        let [cycles, instructions, transactions] = RATIOS.map(|(_, ratio)| ratio(row));
        let [ours, theirs] = [row.ours, row.theirs].map(|Cost { instructions, occupancy, busy, .. }| {
            let [vector, scalar, lds, memory] = busy.map(|part| 100.0 * part);
            format!("{instructions:7} {occupancy:2} {vector:3.0} {scalar:3.0} {lds:3.0} {memory:3.0}")
        });
        println!("{cycles:6.2} {instructions:6.2} {transactions:6.2}  {ours} | {theirs}  {}", row.name);
    }
}

/// Changes with the code, the launch, and the program that holds the emulator and the model.
fn fingerprint(code: Code, Launch { grid, contents }: &Launch) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    let built = fs::metadata(std::env::current_exe()?)?.modified()?;
    code.object.segments.iter().for_each(|segment| segment.bytes.hash(&mut hasher));
    (built, grid.global, grid.local, contents).hash(&mut hasher);
    Ok(hasher.finish())
}
