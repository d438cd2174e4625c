//! OpenCL kernels as madder's code and as LLVM's, both on the emulator.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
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
pub struct Corpus {
    #[command(flatten)]
    pub(super) common: Common,
    /// Compile each program's optimised SPIR-V, where it has any
    #[arg(long)]
    optimised: bool,
    /// Compile with this command rather than with the library
    #[arg(long)]
    madder: Option<PathBuf>,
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

pub fn run(corpus: Corpus) -> Result<()> {
    let mut tally = Tally::default();
    corpus.for_each_kernel(|name, pair| {
        let (verdict, coverage) = match pair {
            Ok(pair) => pair.compare_all(name, &corpus.common)?,
            Err(verdict) => (verdict, 0.0),
        };
        tally.add(name, verdict, coverage, corpus.common.verbose);
        Ok(())
    })?;
    tally.report("kernels")
}

impl Corpus {
    /// Visits each wanted kernel, by its full name, with its code or the reason that there is none.
    pub(super) fn for_each_kernel(
        &self,
        mut visit: impl FnMut(&str, Result<Pair, Verdict>) -> Result<()>,
    ) -> Result<()> {
        let common = &self.common;
        for program in crate::corpus::manifest::<Program>(&common.corpus)? {
            let full_name = |kernel: &str| format!("{}.{kernel}", program.name);
            let kernels: Vec<_> = program.kernels.iter().filter(|kernel| common.wants(&full_name(kernel))).collect();
            let file = if self.optimised { program.optimised.as_ref() } else { Some(&program.file) };
            let Some(file) = file.filter(|_| !kernels.is_empty()) else { continue };
            let theirs = CodeObject::read(&common.read(&format!("llvm/{}.{}.hsaco", program.name, common.target))?)?;
            let (mut words, no_constants) = (Vec::new(), BTreeMap::new());
            read_words(&common.read(&program.file)?, &mut words)?;
            let module = Module::read(&words, &no_constants)?;
            let own_options = program.options.iter().filter(|option| option.starts_with("-cl-"));
            let build_options = own_options.fold(common.options.clone(), |rest, option| format!("{option} {rest}"));
            let mut options = Options::new(common.target);
            options.apply_build_options(&build_options)?;
            options.wave = theirs.kernels.first().map(|kernel| kernel.info.wave);
            let ours = self.compile(file, &options, &build_options);
            for kernel in kernels {
                let parameters = module.kernel_parameters(kernel);
                let pair = match (&ours, &parameters) {
                    (Err(error), _) => Err(Verdict::Skipped("madder refuses it".into(), error.to_string())),
                    (_, Err(error)) => Err(Verdict::skipped(error)),
                    (Ok(ours), Ok(parameters)) => {
                        let [ours, theirs] = [ours, &theirs].map(|object| Code { object, kernel, parameters });
                        Ok(Pair { ours, theirs, words: &words, options: &options })
                    }
                };
                visit(&full_name(kernel), pair)?;
            }
        }
        Ok(())
    }

    fn compile(&self, file: &str, options: &Options, build_options: &str) -> Result<CodeObject> {
        let Some(madder) = &self.madder else { return compile(&self.common.read(file)?, options) };
        let mut command = Command::new(madder);
        command.arg("compile").arg(self.common.corpus.join(file)).args(["--output", "-"]);
        command.arg(format!("--target={}", self.common.target)).arg(format!("--options={build_options}"));
        command.args(options.wave.map(|wave| format!("--wave={}", wave.lanes())));
        let output = command.output().with_context(|| format!("cannot start {}", madder.display()))?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(CodeObject::read(&output.stdout)?)
    }
}

/// One kernel from both compilers.
pub(super) struct Pair<'a> {
    pub ours: Code<'a>,
    pub theirs: Code<'a>,
    /// What variants of it are compiled from.
    words: &'a [u32],
    options: &'a Options,
}

impl Pair<'_> {
    /// The weightiest verdict of all launches, and the part of the code that the best one executes.
    fn compare_all(&self, name: &str, common: &Common) -> Result<(Verdict, f64)> {
        let mut maker = Maker::new(self.theirs.parameters, self.theirs.info());
        Ok(match common.trials(name, self.theirs, &mut maker)? {
            Ok(trials) => {
                let verdicts = trials.iter().map(|trial| self.compare(trial, &maker));
                (verdicts.fold(Verdict::skipped(""), Verdict::max), trials[0].coverage)
            }
            Err(obstacle) => (obstacle, 0.0),
        })
    }

    pub fn compare(&self, trial: &Trial, maker: &Maker) -> Verdict {
        let excuse =
            || self.theirs.flaw(&trial.launch, &trial.results, INSTRUCTION_LIMIT).or_else(|| self.undefined(trial));
        Verdict::of(self.weigh(self.ours, trial), maker.describe(&trial.launch), excuse)
    }

    fn weigh(&self, code: Code, Trial { launch, results: expected, .. }: &Trial) -> Agreement {
        let rules = Rules { is_relaxed: self.options.math.finite_only };
        match code.run(launch, INSTRUCTION_LIMIT).outcome {
            Err(error) => Agreement::Differs(error.to_string()),
            Ok((found, _)) => {
                let evidence = Evidence { parameters: code.parameters, launch, expected, found: &found };
                let shake = || self.theirs.with_other_rounding(launch, rules, INSTRUCTION_LIMIT);
                evidence.weigh(rules, expected, shake)
            }
        }
    }

    fn undefined(&self, trial: &Trial) -> Option<&'static str> {
        let mut options = self.options.clone();
        options.entries = vec![self.ours.kernel.into()];
        let ordered = compile(&to_bytes(&with_ordered_clamps(self.words)), &options).ok()?;
        let differs = |code| matches!(self.weigh(code, trial), Agreement::Differs(_));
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
