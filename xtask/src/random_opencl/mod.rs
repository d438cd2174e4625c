//! Random OpenCL C programs, through clang and madder to the emulator, and on PoCL.

mod expression;
mod program;
mod types;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use madder::{Compiler, Emit, Input, Language, Options, Target};
use madder_emu::{ArgValue, Emulator, Grid};
use madder_random::Subject;

use self::program::{INPUT_WORDS, OUTPUT_WORDS, PRELUDE, Program, WORDS_PER_ITEM, WORK_ITEMS, WORKGROUP};
use crate::compare::compile;
use crate::host::{Host, Request};

/// Starting clang and PoCL costs more than a program does, so this many share a file.
const BATCH: u64 = 100;
const BUILD_OPTIONS: &str = "-cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt -w";
const OUTPUT_BYTES: usize = 4 * OUTPUT_WORDS as usize;

/// Compares random OpenCL C programs, as madder's code on the emulator, with PoCL.
#[derive(clap::Args)]
pub struct Args {
    /// How many programs
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// The seed of the first; the others count up from it
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The processor to compile for
    #[arg(long, default_value = "gfx1100")]
    target: Target,
    /// The clang that makes the SPIR-V [default: as `madder compile` chooses]
    #[arg(long)]
    clang: Option<PathBuf>,
    /// How many of the programs that fail are reduced
    #[arg(long, default_value_t = 2)]
    reduce: usize,
    /// Where the programs that fail are written
    #[arg(long, default_value = "target/random-opencl")]
    out_dir: PathBuf,
}

struct Bench<'a> {
    args: &'a Args,
    pocl: Host,
    input: Vec<u8>,
}

enum Outcome {
    Agrees,
    Differs(anyhow::Error),
    /// By a tool that is not madder.
    Refused(anyhow::Error),
}

impl Outcome {
    fn differs(&self) -> bool {
        matches!(self, Outcome::Differs(_))
    }
}

pub fn run(args: Args) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut word = |_| match rng.u8(..8) {
        0 => [0, 1, u32::MAX, 1 << 31, u32::MAX >> 1, 0x8000_7fff][rng.usize(..6)],
        1 => rng.u32(..40),
        _ => rng.u32(..),
    };
    let input = (0..INPUT_WORDS).map(&mut word).flat_map(u32::to_le_bytes).collect();
    let bench = Bench { args: &args, pocl: Host::build("opencl", &["-lOpenCL"])?, input };
    let (end, mut failures, mut refused) = (args.seed + args.count, 0, 0);
    let save = |seed, program: &Program, subject| {
        std::fs::create_dir_all(&args.out_dir)?;
        let header = format!("// {subject:?}\n// u0 and u1 are {:?}\n", program.arguments);
        std::fs::write(args.out_dir.join(format!("{seed}.cl")), header + &source(&[program], "", |_| true))
    };
    for first in (args.seed..end).step_by(BATCH as usize) {
        let seeds = first..end.min(first + BATCH);
        let cases: Vec<_> =
            seeds.clone().map(|seed| (Program::generate(seed), Subject::for_seed(seed, args.target))).collect();
        let outcomes = bench.check(&cases);
        for ((seed, (program, subject)), outcome) in seeds.zip(cases).zip(outcomes) {
            let error = match outcome {
                Outcome::Agrees => continue,
                Outcome::Differs(error) => error,
                Outcome::Refused(error) => {
                    println!("seed {seed}: {}", format!("{error:#}").lines().take(2).collect::<String>());
                    refused += 1;
                    save(seed, &program, subject)?;
                    ensure!(refused < BATCH.max((seed - args.seed) / 2), "the outside tools do not work");
                    continue;
                }
            };
            println!("seed {seed}, {subject:?}: {error:#}");
            failures += 1;
            let program = if failures <= args.reduce { bench.reduce(program, subject) } else { program };
            save(seed, &program, subject)?;
        }
    }
    let agreed = args.count - refused - failures as u64;
    println!("{agreed} programs agree with PoCL, {failures} do not; clang, llvm-spirv or PoCL failed on {refused}");
    ensure!(failures == 0, "the programs are in {}", args.out_dir.display());
    Ok(())
}

/// A file with a kernel `kN` for each program that `has_kernel`, and a kernel `any` that runs one of the others.
fn source(programs: &[&Program], attribute: &str, has_kernel: fn(&Program) -> bool) -> String {
    let call = |number| format!("program{number}(out, in, u0, u1, get_local_id(0), get_group_id(0), shared);");
    let kernel = |name: &str, body: &str| {
        format!("kernel void {name}(PARAMETERS, uint which) {{\nlocal uint shared[{WORKGROUP}];\n{body}\n}}\n")
    };
    let (mut text, mut cases) = (format!("{PRELUDE}#define PROGRAM {attribute}\n"), String::new());
    for (number, program) in programs.iter().enumerate() {
        text += &program.functions(number);
        if has_kernel(program) {
            text += &kernel(&format!("k{number}"), &call(number));
        } else {
            cases += &format!("case {number}: {} break;\n", call(number));
        }
    }
    if cases.is_empty() { text } else { text + &kernel("any_program", &format!("switch (which) {{\n{cases}}}")) }
}

impl Bench<'_> {
    /// A batch that an outside tool fails on is halved until the program at fault is alone.
    fn check(&self, cases: &[(Program, Subject)]) -> Vec<Outcome> {
        self.check_together(cases).unwrap_or_else(|error| match cases.len() {
            1 => vec![Outcome::Refused(error)],
            count => cases.chunks(count.div_ceil(2)).flat_map(|half| self.check(half)).collect(),
        })
    }

    fn check_together(&self, cases: &[(Program, Subject)]) -> Result<Vec<Outcome>> {
        let programs: Vec<_> = cases.iter().map(|(program, _)| program).collect();
        let mut options = Options::new(self.args.target);
        options.apply_build_options(BUILD_OPTIONS)?;
        (options.emit, options.source.language) = (Emit::Spirv, Some(Language::OpenclC));
        options.source.clang = self.args.clang.clone();
        let spirv =
            Compiler::default().compile(&[Input::new(source(&programs, "", |_| true).as_bytes())], &options)?.bytes;
        let expected = self.on_pocl(&programs).context("PoCL failed")?;
        let check = |(number, ((program, subject), expected)): (usize, (&(Program, Subject), &[u8]))| {
            let mut options = subject.options();
            options.apply_build_options(BUILD_OPTIONS)?;
            options.entries = vec![format!("k{number}")];
            compare(expected, &self.on_emulator(&spirv, &options, program)?)
        };
        Ok(cases
            .iter()
            .zip(expected.chunks(OUTPUT_BYTES))
            .enumerate()
            .map(|case| check(case).map_or_else(Outcome::Differs, |()| Outcome::Agrees))
            .collect())
    }

    /// PoCL takes long over each kernel, so only the programs with barriers get their own.
    fn on_pocl(&self, programs: &[&Program]) -> Result<Vec<u8>> {
        let mut request = Request::default();
        request.blob(source(programs, "__attribute__((noinline))", |program| program.has_barriers).as_bytes());
        request.blob(format!("{BUILD_OPTIONS} -cl-opt-disable").as_bytes());
        request.blob(&self.input);
        request.words(&[OUTPUT_BYTES as u32, WORK_ITEMS, WORKGROUP, programs.len() as u32]);
        for (number, program) in programs.iter().enumerate() {
            request.blob(if program.has_barriers { format!("k{number}") } else { "any_program".into() }.as_bytes());
            request.words(&[program.arguments[0], program.arguments[1], number as u32]);
        }
        let answer =
            self.pocl.ask(Command::new(self.pocl.program()).env("POCL_WORK_GROUP_METHOD", "loops"), &request)?;
        ensure!(answer.len() == programs.len() * OUTPUT_BYTES, "the answer is cut short");
        Ok(answer)
    }

    fn on_emulator(&self, spirv: &[u8], options: &Options, program: &Program) -> Result<Vec<u8>> {
        let object = compile(spirv, options)?;
        if let Some(finding) = madder_analysis::check(&object).first() {
            bail!("{finding:?}");
        }
        let mut emulator = Emulator::new(&object)?;
        (emulator.check_races, emulator.instruction_limit) = (true, 10_000_000);
        let (out, input) =
            (emulator.allocate("out", vec![0; OUTPUT_BYTES])?, emulator.allocate("in", self.input.clone())?);
        let words = [program.arguments[0], program.arguments[1], 0].map(u32::to_le_bytes);
        let arguments: Vec<_> = [out.argument(), input.argument()]
            .into_iter()
            .chain(words.iter().map(|word| ArgValue::Bytes(word)))
            .collect();
        emulator.launch(&options.entries[0], &Grid::linear(WORK_ITEMS, WORKGROUP), &arguments)?;
        Ok(emulator.contents(out).to_vec())
    }

    /// Removes lines while the program still fails. Each round tries every line, and then all that could go at once.
    fn reduce(&self, mut program: Program, subject: Subject) -> Program {
        loop {
            let without = |removed: &[usize]| {
                let kept = program.lines.iter().enumerate().filter(|(index, _)| !removed.contains(index));
                (Program { lines: kept.map(|(_, line)| line.clone()).collect(), ..program.clone() }, subject)
            };
            let optional: Vec<_> = (0..program.lines.len()).filter(|&index| program.lines[index].is_optional).collect();
            if optional.is_empty() {
                return program;
            }
            let outcomes = self.check(&optional.iter().map(|&index| without(&[index])).collect::<Vec<_>>());
            let spare: Vec<_> = optional
                .into_iter()
                .zip(outcomes)
                .filter(|(_, outcome)| outcome.differs())
                .map(|(index, _)| index)
                .collect();
            if spare.is_empty() {
                return program;
            }
            let mut shorter: Vec<_> = (1..=spare.len()).map(|count| without(&spare[..count])).collect();
            let last = self.check(&shorter).iter().rposition(Outcome::differs).unwrap_or(0);
            program = shorter.swap_remove(last).0;
        }
    }
}

fn compare(expected: &[u8], found: &[u8]) -> Result<()> {
    let [expected, found] = [expected, found].map(|bytes| bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes));
    let mut wrong = (0..).zip(expected.zip(found)).filter(|(_, (expected, found))| expected != found);
    let Some((index, (expected, found))) = wrong.next() else { return Ok(()) };
    let (item, word) = (index / WORDS_PER_ITEM, index % WORDS_PER_ITEM);
    bail!("work-item {item} has {found:#x} in word {word}, not {expected:#x}; {} more words differ", wrong.count())
}
