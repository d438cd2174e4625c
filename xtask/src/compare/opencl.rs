//! OpenCL kernels as madder's code and as LLVM's, both on the emulator.

use std::collections::BTreeMap;

use anyhow::Result;
use madder::Options;
use madder_object::CodeObject;
use madder_spirv::binary::{read_words, to_bytes};
use serde::Deserialize;

use super::emulate::Code;
use super::inputs::Maker;
use super::judge::{Agreement, Evidence, Rules};
use super::reflect::Module;
use super::undefined::{with_ordered_clamps, with_variables_in_memory};
use super::{Common, INSTRUCTION_LIMIT, Tally, Trial, Verdict, compile};

/// Compares madder's code for a corpus of OpenCL programs with LLVM's, which is in CORPUS/llvm/NAME.TARGET.hsaco.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    /// Compile each program's optimised SPIR-V, where it has any
    #[arg(long)]
    optimised: bool,
    /// How many of the kernels with the worst ratio of executed instructions are listed
    #[arg(long, default_value_t = 15)]
    worst: usize,
}

/// A line of the manifest.
#[derive(Deserialize)]
struct Program {
    name: String,
    file: String,
    optimised: Option<String>,
    kernels: Vec<String>,
    options: Vec<String>,
}

/// The instructions that a kernel's best launch executes.
struct Executed {
    name: String,
    ours: u64,
    theirs: u64,
}

impl Executed {
    fn ratio(&self) -> f64 {
        self.ours as f64 / self.theirs as f64
    }
}

pub fn run(args: Args) -> Result<()> {
    let (mut tally, mut counts) = (Tally::default(), Vec::new());
    for program in args.common.manifest::<Program>()? {
        compare_program(&args, &program, &mut tally, &mut counts)?;
    }
    counts.sort_by(|a, b| b.ratio().total_cmp(&a.ratio()));
    println!("ratio     madder       LLVM  kernel");
    for count in counts.iter().take(args.worst) {
        println!("{:5.2} {:10} {:10}  {}", count.ratio(), count.ours, count.theirs, count.name);
    }
    let mean = counts.iter().map(|count| count.ratio().ln()).sum::<f64>() / counts.len().max(1) as f64;
    println!("executed instructions, madder / LLVM: {:.3} (geometric mean of {} kernels)", mean.exp(), counts.len());
    tally.report("kernels")
}

fn compare_program(args: &Args, program: &Program, tally: &mut Tally, counts: &mut Vec<Executed>) -> Result<()> {
    let (common, full_name) = (&args.common, |kernel: &str| format!("{}.{kernel}", program.name));
    let kernels: Vec<_> = program.kernels.iter().filter(|kernel| common.wants(&full_name(kernel))).collect();
    let file = if args.optimised { program.optimised.as_ref() } else { Some(&program.file) };
    let Some(file) = file.filter(|_| !kernels.is_empty()) else { return Ok(()) };
    let theirs = CodeObject::read(&common.read(&format!("llvm/{}.{}.hsaco", program.name, common.target))?)?;
    let (mut words, no_constants) = (Vec::new(), BTreeMap::new());
    read_words(&common.read(&program.file)?, &mut words)?;
    let module = Module::read(&words, &no_constants)?;
    let mut options = Options::new(common.target);
    for option in program.options.iter().filter(|option| option.starts_with("-cl-")).chain([&common.options]) {
        options.apply_build_options(option)?;
    }
    options.wave = theirs.kernels.first().map(|kernel| kernel.info.wave);
    let ours = compile(&common.read(file)?, &options);
    for kernel in kernels {
        let (name, mut coverage) = (full_name(kernel), 0.0);
        let verdict = match (&ours, module.kernel_parameters(kernel)) {
            (Err(error), _) => Verdict::Skipped("madder refuses it".into(), error.to_string()),
            (_, Err(error)) => Verdict::skipped(error),
            (Ok(ours), Ok(parameters)) => {
                let [ours, theirs] = [ours, &theirs].map(|object| Code { object, kernel, parameters: &parameters });
                let pair = Pair { ours, theirs, words: &words, options: &options };
                let mut maker = Maker::new(&parameters, theirs.info());
                common.trials(&name, theirs, &mut maker)?.map_or_else(std::convert::identity, |trials| {
                    let outcomes: Vec<_> = trials.iter().map(|trial| pair.compare(trial, &maker)).collect();
                    if let (Verdict::Identical | Verdict::Close, ours) = outcomes[0] {
                        counts.push(Executed { name: name.clone(), ours, theirs: trials[0].instructions });
                    }
                    coverage = trials[0].coverage;
                    outcomes.into_iter().map(|(verdict, _)| verdict).fold(Verdict::skipped(""), Verdict::max)
                })
            }
        };
        tally.add(&name, verdict, coverage, common.verbose);
    }
    Ok(())
}

/// One kernel from both compilers.
struct Pair<'a> {
    ours: Code<'a>,
    theirs: Code<'a>,
    /// What variants of it are compiled from.
    words: &'a [u32],
    options: &'a Options,
}

impl Pair<'_> {
    /// Also returns the number of instructions that our code executes.
    fn compare(&self, trial: &Trial, maker: &Maker) -> (Verdict, u64) {
        let (agreement, instructions) = self.weigh(self.ours, trial);
        let excuse =
            || self.theirs.flaw(&trial.launch, &trial.results, INSTRUCTION_LIMIT).or_else(|| self.undefined(trial));
        (Verdict::of(agreement, maker.describe(&trial.launch), excuse), instructions)
    }

    fn weigh(&self, code: Code, Trial { launch, results: expected, .. }: &Trial) -> (Agreement, u64) {
        let rules = Rules { is_relaxed: self.options.math.finite_only };
        match code.run(launch, INSTRUCTION_LIMIT).outcome {
            Err(error) => (Agreement::Differs(error.to_string()), 0),
            Ok((found, instructions)) => {
                let evidence = Evidence { parameters: code.parameters, launch, expected, found: &found };
                let shake = || self.theirs.with_other_rounding(launch, rules, INSTRUCTION_LIMIT);
                (evidence.weigh(rules, expected, shake), instructions)
            }
        }
    }

    fn undefined(&self, trial: &Trial) -> Option<&'static str> {
        let mut options = self.options.clone();
        options.entries = vec![self.ours.kernel.into()];
        let ordered = compile(&to_bytes(&with_ordered_clamps(self.words)), &options).ok()?;
        let differs = |code| matches!(self.weigh(code, trial).0, Agreement::Differs(_));
        if ordered.segments != compile(&to_bytes(self.words), &options).ok()?.segments
            && !differs(Code { object: &ordered, ..self.ours })
        {
            return Some("it clamps between bounds that are the wrong way round");
        }
        let in_memory = compile(&to_bytes(&with_variables_in_memory(self.words)), &options).ok()?;
        let is_misused = Code { object: &in_memory, ..self.ours }.misuses_scratch(&trial.launch, INSTRUCTION_LIMIT);
        is_misused.then_some("it reads a variable that nothing wrote, or indexes beyond a private array")
    }
}
