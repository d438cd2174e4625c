//! Runs real programs as madder's code and on another implementation, and compares what they write.
//!
//! docs/testing.md gives the method.

mod emulate;
mod inputs;
mod judge;
pub mod measure;
pub mod opencl;
mod parameter;
mod races;
mod reflect;
mod search;
mod timing;
pub mod undefined;
pub mod vulkan;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use madder::{Compiler, Input, Options, Target};
use madder_object::CodeObject;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use self::emulate::{Code, Results};
use self::inputs::{Launch, Maker};
use self::judge::{Agreement, differing};

/// The most instructions in a run of a launch that the search has found.
const INSTRUCTION_LIMIT: u64 = 20 * search::INSTRUCTION_LIMIT;

#[derive(clap::Args)]
pub struct Common {
    /// A folder of programs with a manifest.jsonl
    corpus: PathBuf,
    /// The processor to compile for
    #[arg(long, default_value = "gfx1100")]
    target: Target,
    /// More build options for madder, such as '-limit-vector-registers=24'
    #[arg(long, default_value = "", allow_hyphen_values = true)]
    options: String,
    /// Only the programs whose names match one of these patterns
    #[arg(long, value_delimiter = ',', default_value = "*")]
    only: Vec<String>,
    /// Where the launches that were found are kept for the next run
    #[arg(long, default_value = "target/compare")]
    launches: PathBuf,
    /// Ignore the launches that were kept
    #[arg(long)]
    search_again: bool,
    /// Multiplies the time that the search for launches may take
    #[arg(long, default_value_t = 1)]
    effort: u64,
    /// Print a line for every kernel
    #[arg(long)]
    verbose: bool,
}

impl Common {
    fn wants(&self, name: &str) -> bool {
        self.only.iter().any(|pattern| WildMatch::new(pattern).matches(name))
    }

    fn read(&self, file: &str) -> Result<Vec<u8>> {
        let path = self.corpus.join(file);
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    /// The choices that make a kernel's launches, the best first.
    fn choices(&self, name: &str, code: Code, maker: &mut Maker) -> Result<Vec<Vec<u8>>> {
        let path = self.launches.join(format!("{name}.json"));
        let kept = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice::<Vec<Vec<u8>>>(&bytes).ok());
        let fits = |all: &Vec<Vec<u8>>| !all.is_empty() && all.iter().all(|choices| choices.len() == maker.roles.len());
        if let Some(all) = kept.filter(|all| !self.search_again && fits(all)) {
            return Ok(all);
        }
        let all = search::search(code, maker, self.effort);
        fs::create_dir_all(&self.launches)?;
        fs::write(path, serde_json::to_vec(&all)?)?;
        Ok(all)
    }

    /// The launches for a kernel, each with what `code` gives for it; or why there are none.
    fn trials(&self, name: &str, code: Code, maker: &mut Maker) -> Result<Result<Vec<Trial>, Verdict>> {
        let (mut trials, mut obstacle) = (Vec::new(), None);
        for choices in self.choices(name, code, maker)? {
            match Trial::of(code, maker.make(&choices)) {
                Ok(trial) => trials.push(trial),
                Err(verdict) => obstacle = obstacle.or(Some(verdict)),
            }
        }
        Ok(obstacle.filter(|_| trials.is_empty()).map_or(Ok(trials), Err))
    }
}

/// A panic is an error like any other, so that the run goes on.
pub fn compile(spirv: &[u8], options: &Options) -> Result<CodeObject> {
    let compiled = std::panic::catch_unwind(|| Compiler::default().compile(&[Input::new(spirv)], options));
    Ok(CodeObject::read(&compiled.map_err(|_| anyhow!("the compiler panicked"))??.bytes)?)
}

/// A launch that writes something, on the code that it was found with.
struct Trial {
    launch: Launch,
    results: Results,
    /// The part of the code that it executes.
    coverage: f64,
}

impl Trial {
    fn of(code: Code, launch: Launch) -> Result<Trial, Verdict> {
        let run = code.run(&launch, 2 * search::INSTRUCTION_LIMIT);
        let (results, _) = run.outcome.map_err(|error| match search::is_hang(&error) {
            true => Verdict::skipped("no launch was found that ends soon"),
            false => {
                Verdict::Skipped("no launch was found that writes anything without a fault".into(), error.to_string())
            }
        })?;
        let mut states = code.parameters.iter().zip(&launch.contents).zip(&results);
        if states.all(|((parameter, before), after)| differing(parameter, before, after).next().is_none()) {
            return Err(Verdict::skipped("no launch was found that writes anything"));
        }
        let function = code.object.function_at(code.object.kernel(code.kernel).map_or(0, |kernel| kernel.entry));
        let coverage = (run.reached as f64 / function.map_or(1, |function| function.size) as f64).min(1.0);
        Ok(Trial { launch, results, coverage })
    }
}

/// What became of a kernel, from the least to the most weighty.
#[derive(Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
enum Verdict {
    /// A reason that kernels share, and this one's details.
    Skipped(String, String),
    Identical,
    Close,
    Wrong(String),
}

impl Verdict {
    fn skipped(reason: impl ToString) -> Verdict {
        Verdict::Skipped(reason.to_string(), String::new())
    }

    /// A difference counts against madder unless `excuse` finds a flaw in the launch.
    fn of(agreement: Agreement, launch: String, excuse: impl FnOnce() -> Option<&'static str>) -> Verdict {
        match agreement {
            Agreement::Identical => Verdict::Identical,
            Agreement::Close => Verdict::Close,
            Agreement::Vague => Verdict::skipped("its results are mostly rounding error, or not finite"),
            Agreement::Differs(how) => match excuse() {
                Some(flaw) => Verdict::Skipped(flaw.into(), how),
                None => Verdict::Wrong(format!("{how}\n    {launch}")),
            },
        }
    }

    fn max(self, other: Verdict) -> Verdict {
        if other > self { other } else { self }
    }
}

#[derive(Default)]
struct Tally {
    identical: usize,
    close: usize,
    wrong: usize,
    skipped: BTreeMap<String, usize>,
    coverages: Vec<f64>,
}

impl Tally {
    fn add(&mut self, name: &str, verdict: Verdict, coverage: f64, is_verbose: bool) {
        let (count, line) = match &verdict {
            Verdict::Skipped(reason, detail) => {
                (self.skipped.entry(reason.clone()).or_default(), format!("{reason}  {detail}"))
            }
            Verdict::Identical => (&mut self.identical, format!("identical, {:.0}% reached", 100.0 * coverage)),
            Verdict::Close => (&mut self.close, format!("close, {:.0}% reached", 100.0 * coverage)),
            Verdict::Wrong(how) => (&mut self.wrong, format!("DIFFERS: {how}")),
        };
        *count += 1;
        if matches!(verdict, Verdict::Identical | Verdict::Close) {
            self.coverages.push(coverage);
        }
        if is_verbose || matches!(verdict, Verdict::Wrong(_)) {
            println!("{name}: {line}");
        }
    }

    fn report(self, what: &str) -> Result<()> {
        let Tally { identical, close, wrong, skipped, coverages } = self;
        let (agreed, left) = (identical + close, skipped.values().sum::<usize>());
        println!(
            "{agreed} of {} {what} agree ({identical} bit for bit), {wrong} differ, {left} could not be compared",
            agreed + wrong + left
        );
        skipped.iter().for_each(|(reason, count)| println!("{count:6}  {reason}"));
        let mean = coverages.iter().sum::<f64>() / coverages.len().max(1) as f64;
        println!("of those that agree, the best launch executes {:.0}% of the code on average", 100.0 * mean);
        ensure!(wrong == 0, "{wrong} {what} differ");
        Ok(())
    }
}
