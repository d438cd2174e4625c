//! OpenCL kernels as madder's code and as LLVM's, both on the emulator.

use std::collections::BTreeMap;

use anyhow::Result;
use madder::Options;
use madder_object::CodeObject;
use madder_spirv::binary::read_words;
use serde::Deserialize;

use super::emulate::Code;
use super::inputs::Maker;
use super::judge::{Evidence, Rules};
use super::reflect::Module;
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
    let (rules, ours) = (Rules { is_relaxed: options.math.finite_only }, compile(&common.read(file)?, &options));
    for kernel in kernels {
        let (name, mut coverage) = (full_name(kernel), 0.0);
        let verdict = match (&ours, module.kernel_parameters(kernel)) {
            (Err(error), _) => Verdict::Skipped("madder refuses it".into(), error.to_string()),
            (_, Err(error)) => Verdict::skipped(error),
            (Ok(ours), Ok(parameters)) => {
                let [ours, theirs] = [ours, &theirs].map(|object| Code { object, kernel, parameters: &parameters });
                let mut maker = Maker::new(&parameters, theirs.info());
                common.trials(&name, theirs, &mut maker)?.map_or_else(std::convert::identity, |trials| {
                    let outcomes: Vec<_> =
                        trials.iter().map(|trial| compare(ours, theirs, trial, &maker, rules)).collect();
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

/// Also returns the number of instructions that our code executes.
fn compare(ours: Code, theirs: Code, trial: &Trial, maker: &Maker, rules: Rules) -> (Verdict, u64) {
    let Trial { launch, results: expected, .. } = trial;
    let (agreement, instructions) = match ours.run(launch, INSTRUCTION_LIMIT).outcome {
        Err(error) => (super::Agreement::Differs(error.to_string()), 0),
        Ok((found, instructions)) => {
            let evidence = Evidence { parameters: ours.parameters, launch, expected, found: &found };
            (
                evidence.weigh(rules, expected, || theirs.with_other_rounding(launch, rules, INSTRUCTION_LIMIT)),
                instructions,
            )
        }
    };
    (Verdict::of(agreement, maker.describe(launch), || theirs.flaw(launch, expected, INSTRUCTION_LIMIT)), instructions)
}
