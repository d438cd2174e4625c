//! Draws pipelines with madder's code on the emulator and with lavapipe, and compares the pictures.

mod judge;
mod lavapipe;
mod search;
mod subjects;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use madder::{Compiler, Description, Input, Options, Target, Wave};
use madder_emu::Emulator;
use madder_object::CodeObject;
use madder_scene::{Interface, Picture, Resource, Scene};
use wildmatch::WildMatch;

use self::judge::{Variant, Verdict};
use self::lavapipe::Lavapipe;
use self::subjects::Subject;
use crate::compare::undefined::{with_guarded_float_divisors, with_guarded_operands, with_small_constants};

const INSTRUCTION_LIMIT: u64 = 20_000_000;

/// Compares the pictures that graphics pipelines draw with lavapipe's.
#[derive(clap::Args)]
pub struct Args {
    /// A folder of shaders with a manifest.jsonl, or of scenes in TOML such as xtask/scenes
    folder: PathBuf,
    /// The processors to compile for
    #[arg(long, value_delimiter = ',', default_value = "gfx1100,gfx1201,gfx1030,gfx900")]
    targets: Vec<Target>,
    /// Lanes in a wave, where the target has the choice
    #[arg(long)]
    wave: Option<u32>,
    /// More build options for madder, such as '-limit-vector-registers=24'
    #[arg(long, default_value = "", allow_hyphen_values = true)]
    options: String,
    /// Only the pipelines whose names match one of these patterns
    #[arg(long, value_delimiter = ',', default_value = "*")]
    only: Vec<String>,
    /// Take lavapipe, its libraries and Vulkan's headers from this unpacked Debian tree
    #[arg(long, value_name = "FOLDER")]
    sysroot: Option<PathBuf>,
    /// Where the pictures go, and where the inputs that were found are kept for the next run
    #[arg(long, default_value = "target/pictures")]
    output: PathBuf,
    /// Ignore the inputs that were kept
    #[arg(long)]
    search_again: bool,
    /// Print a line for every pipeline
    #[arg(long)]
    verbose: bool,
}

/// A pipeline, compiled for one target.
struct Compiled {
    object: CodeObject,
    description: Description,
}

/// The colour attachments and then the depths.
struct Drawn {
    pictures: Vec<Picture>,
    /// The part of the code that ran.
    coverage: f64,
    instructions: u64,
}

impl Compiled {
    fn new(subject: &Subject, target: Target, args: &Args) -> Result<Self> {
        let mut options = Options::new(target);
        options.apply_build_options(&args.options)?;
        options.wave = args.wave.and_then(Wave::from_lanes).filter(|&wave| target.supports(wave));
        options.pipeline = subject.pipeline.clone();
        options.spec_constants = subject.constants.iter().map(|(&id, value)| (id, format!("{value:#x}"))).collect();
        let inputs: Vec<_> = subject.modules.iter().map(|bytes| Input::new(bytes)).collect();
        let output = Compiler::default().compile(&inputs, &options)?;
        Ok(Self { object: CodeObject::read(&output.bytes)?, description: output.pipeline.unwrap_or_default() })
    }

    fn draw(&self, scene: &Scene, variant: Variant) -> Result<Drawn> {
        let (mut object, mut scene) = (self.object.clone(), scene.clone());
        if let Variant::Rounding(rounding) = variant {
            object.kernels.iter_mut().for_each(|kernel| kernel.info.float_mode.round_32 = rounding);
        }
        for resource in scene.resources.values_mut().flatten() {
            if let (Resource::Image(_, _, sampler) | Resource::Sampler(sampler), Variant::Bias(bias)) =
                (resource, variant)
            {
                sampler.bias = bias;
            }
        }
        let mut emulator = Emulator::new(&object)?;
        (emulator.instruction_limit, emulator.check_races) = (INSTRUCTION_LIMIT, true);
        let outcome = scene.run(&mut emulator, &self.description)?;
        let frame = outcome.frame.expect("the pipeline draws");
        let colors = self.description.colors.iter().flatten().map(|&color| Picture::of_color(&frame, color));
        let code_bytes: u64 = object.functions.iter().map(|function| function.size).sum();
        Ok(Drawn {
            pictures: colors.chain([Picture::of_depth(&frame)]).collect(),
            coverage: emulator.code_bytes_reached() as f64 / code_bytes as f64,
            instructions: outcome.statistics.instructions,
        })
    }
}

/// One pipeline with its inputs, and what lavapipe draws from them.
struct Trial {
    scene: Scene,
    expected: Vec<Picture>,
}

struct Comparison<'a> {
    subject: &'a Subject,
    interface: Interface,
    lavapipe: &'a Lavapipe,
    args: &'a Args,
}

impl Trial {
    fn weigh(&self, compiled: &Compiled) -> Result<(Verdict, Drawn)> {
        if let Some(finding) = madder_analysis::check(&compiled.object).first() {
            bail!("{finding}");
        }
        let drawn = compiled.draw(&self.scene, Variant::Usual)?;
        Ok((
            judge::weigh(&self.expected, &drawn.pictures, |variant| Ok(compiled.draw(&self.scene, variant)?.pictures)),
            drawn,
        ))
    }
}

impl Comparison<'_> {
    fn save(&self, suffix: &str, pictures: &[Picture]) -> Result<()> {
        Ok(fs::write(self.args.output.join(format!("{}.{suffix}.png", self.subject.name)), pictures[0].to_png())?)
    }

    fn trial(&self, subject: &Subject, compiled: &Compiled, scene: Scene) -> Result<Trial> {
        Ok(Trial { expected: self.lavapipe.draw(subject, &self.interface, &compiled.description, &scene)?, scene })
    }

    /// The fault of the shaders without which both implementations draw the same.
    fn explain(&self, target: Target, scene: &Scene) -> Option<&'static str> {
        let agrees = |change| -> Result<bool> {
            let subject = self.subject.changed(change)?;
            let compiled = Compiled::new(&subject, target, self.args)?;
            let (verdict, _) = self.trial(&subject, &compiled, scene.clone())?.weigh(&compiled)?;
            Ok(matches!(verdict, Verdict::Same { is_varied: true, .. }))
        };
        let changes = [
            (with_guarded_float_divisors as fn(&[u32]) -> Vec<u32>, "that differ where they divide by zero"),
            (with_small_constants, "that differ where a hash magnifies rounding"),
            (
                |words| with_guarded_operands(&with_small_constants(words)),
                "that differ where a hash takes the sine of a huge angle",
            ),
        ];
        changes.into_iter().find(|&(change, _)| agrees(change).unwrap_or(false)).map(|(_, fault)| fault)
    }

    /// The verdict on one target, and the part of the code that ran. The first target sets the trial up.
    fn on(&self, target: Target, trial: &mut Option<Trial>) -> Result<(Verdict, f64)> {
        let compiled = match Compiled::new(self.subject, target, self.args) {
            Err(_) if !self.subject.runs_on(target) => return Ok((Verdict::Refused, 0.0)),
            compiled => compiled?,
        };
        let trial = match trial {
            Some(trial) => trial,
            None => {
                let made = self.trial(
                    self.subject,
                    &compiled,
                    search::scene(self.subject, &self.interface, &compiled, self.args)?,
                )?;
                self.save("lavapipe", &made.expected)?;
                trial.insert(made)
            }
        };
        let (verdict, drawn) = trial.weigh(&compiled)?;
        self.save(target.name(), &drawn.pictures)?;
        let explanation = verdict.is_fault().then(|| self.explain(target, &trial.scene)).flatten();
        Ok((explanation.map_or(verdict, Verdict::Explained), drawn.coverage))
    }
}

pub fn run(args: Args) -> Result<()> {
    let lavapipe = Lavapipe::new(args.sysroot.clone())?;
    fs::create_dir_all(&args.output)?;
    let is_wanted = |name: &str| args.only.iter().any(|pattern| WildMatch::new(pattern).matches(name));
    let mut tallies = vec![(BTreeMap::<&str, usize>::new(), Vec::new()); args.targets.len()];
    let mut faults = 0;
    for subject in subjects::read(&args.folder, is_wanted)? {
        let (mut interface, mut trial) = (Interface::default(), None);
        subject.modules.iter().try_for_each(|module| interface.add(module, &subject.constants))?;
        let comparison = Comparison { subject: &subject, interface, lavapipe: &lavapipe, args: &args };
        let on = |&target: &Target| {
            comparison.on(target, &mut trial).unwrap_or_else(|error| (Verdict::Failed(format!("{error:#}")), 0.0))
        };
        let verdicts: Vec<_> = args.targets.iter().map(on).collect();
        for (((verdict, coverage), target), (counts, coverages)) in verdicts.iter().zip(&args.targets).zip(&mut tallies)
        {
            *counts.entry(verdict.class()).or_default() += 1;
            coverages.extend((*coverage > 0.0).then_some(*coverage));
            faults += usize::from(verdict.is_fault());
            if args.verbose || !matches!(verdict, Verdict::Same { .. } | Verdict::Refused) {
                println!("{} on {target}: {verdict}; {:.0}% of the code ran", subject.name, 100.0 * coverage);
            }
        }
    }
    for (target, (counts, coverages)) in args.targets.iter().zip(tallies) {
        let parts: Vec<_> = counts.iter().map(|(class, count)| format!("{count} {class}")).collect();
        let mean = 100.0 * coverages.iter().sum::<f64>() / coverages.len().max(1) as f64;
        println!(
            "{target}: {} pipelines: {}; {mean:.0}% of the code ran on average",
            counts.values().sum::<usize>(),
            parts.join(", ")
        );
    }
    ensure!(faults == 0, "{faults} differences are unexplained");
    Ok(())
}
