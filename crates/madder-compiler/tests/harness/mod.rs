//! Compiles a program for one processor of each instruction set, in each wave size, with and without optimisation,
//! and runs it on the emulator. `MADDER_TARGET=gfx1100` keeps to one processor.

// Each test program uses a part.
#![allow(dead_code)]

mod arguments;

use std::path::Path;

pub use arguments::*;
use madder::{Compiler, Emit, Error, Input, OptLevel, Options, Output, Target, Wave};
use madder_emu::{Emulator, Grid};
use madder_object::CodeObject;
use madder_target::{Feature, InstructionSet};

pub struct Program {
    /// The modules to link, as each producer made them.
    variants: Vec<(&'static str, Vec<Vec<u8>>)>,
    configure: fn(&mut Options),
    needs: Vec<Feature>,
    /// A processor that must refuse the program, and words of its error.
    refusal: Option<(InstructionSet, &'static str)>,
    printed: &'static str,
}

fn targets() -> Vec<Target> {
    if let Ok(name) = std::env::var("MADDER_TARGET") {
        return vec![name.parse().unwrap()];
    }
    let mut chosen: Vec<Target> = Vec::new();
    for target in Target::all() {
        if chosen.iter().all(|known| known.instruction_set() != target.instruction_set()) {
            chosen.push(target);
        }
    }
    chosen
}

/// The SPIR-V of a source whose file name tells its language.
pub fn spirv(name: &str, source: &str, options: &mut Options) -> Vec<u8> {
    options.emit = Emit::Spirv;
    let input = Input { bytes: source.as_bytes(), path: Some(Path::new(name)) };
    Compiler::default().compile(&[input], options).unwrap_or_else(|error| panic!("{error}")).bytes
}

/// The options for gfx1100, or for the processor that is the first word, with these build options.
pub fn options(text: &str) -> Options {
    let (target, text) =
        if text.starts_with("gfx") { text.split_once(' ').unwrap_or((text, "")) } else { ("gfx1100", text) };
    let mut options = Options::new(target.parse().unwrap());
    options.apply_build_options(text).unwrap_or_else(|error| panic!("{error}"));
    options
}

/// Compiles a source whose file name tells its language.
pub fn build(name: &str, source: impl AsRef<[u8]>, text: &str) -> Result<Output, Error> {
    Compiler::default().compile(&[Input { bytes: source.as_ref(), path: Some(Path::new(name)) }], &options(text))
}

pub fn assembly(output: &Output) -> String {
    madder_analysis::disassemble(&CodeObject::read(&output.bytes).unwrap())
}

impl Program {
    pub fn new(name: &str, sources: &[&str]) -> Program {
        let modules = sources.iter().map(|source| spirv(name, source, &mut Options::new(Target::GFX1100)));
        Program::from_variants(vec![("", modules.collect())])
    }

    pub fn from_variants(variants: Vec<(&'static str, Vec<Vec<u8>>)>) -> Program {
        Program { variants, configure: |_| {}, needs: Vec::new(), refusal: None, printed: "" }
    }

    pub fn with(self, configure: fn(&mut Options)) -> Program {
        Program { configure, ..self }
    }

    /// Runs only on processors that have one of these.
    pub fn needs(self, features: &[Feature]) -> Program {
        Program { needs: features.to_vec(), ..self }
    }

    pub fn refused_on(self, set: InstructionSet, words: &'static str) -> Program {
        Program { refusal: Some((set, words)), ..self }
    }

    pub fn prints(self, printed: &'static str) -> Program {
        Program { printed, ..self }
    }

    fn compile(&self, modules: &[Vec<u8>], mut options: Options) -> Result<CodeObject, Error> {
        (self.configure)(&mut options);
        let inputs: Vec<_> = modules.iter().map(|bytes| Input::new(bytes)).collect();
        Ok(CodeObject::read(&Compiler::default().compile(&inputs, &options)?.bytes).unwrap())
    }

    /// The first producer's code for gfx1100.
    pub fn object(&self) -> CodeObject {
        self.compile(&self.variants[0].1, Options::new(Target::GFX1100)).unwrap_or_else(|error| panic!("{error}"))
    }

    #[track_caller]
    pub fn assert_refused(&self, words: &str) {
        let error = self.compile(&self.variants[0].1, Options::new(Target::GFX1100)).expect_err("it compiled");
        assert!(error.to_string().contains(words), "{error}");
    }

    /// Launches `global` work-items in workgroups of `local`.
    #[track_caller]
    pub fn run(&self, global: u32, local: u32, arguments: &[Argument]) {
        self.run_by_wave(Grid::linear(global, local), |_| arguments.to_vec());
    }

    /// Launches the only kernel, with arguments and results that may depend on the lanes in a wave.
    #[track_caller]
    pub fn run_by_wave(&self, grid: Grid, arguments: impl Fn(u32) -> Vec<Argument>) {
        let is_fit = |target: &Target| self.needs.is_empty() || self.needs.iter().any(|&need| target.has(need));
        let (targets, mut launches): (Vec<_>, _) = (targets().into_iter().filter(is_fit).collect(), 0);
        for &target in &targets {
            for wave in [Wave::W32, Wave::W64].into_iter().filter(|&wave| target.supports(wave)) {
                for ((producer, modules), level) in
                    self.variants.iter().flat_map(|variant| [(variant, OptLevel::O2), (variant, OptLevel::O0)])
                {
                    let mut options = Options::new(target);
                    (options.wave, options.opt_level) = (Some(wave), level);
                    let outcome = match self.compile(modules, options) {
                        Err(error) => Err(error.to_string()),
                        Ok(object) => self.launch(&object, &grid, &arguments(wave.lanes())),
                    };
                    if let Some((_, words)) = self.refusal.filter(|refusal| refusal.0 == target.instruction_set()) {
                        assert!(outcome.as_ref().is_err_and(|cause| cause.contains(words)), "{target}: {outcome:?}");
                    } else if let Err(cause) = outcome {
                        panic!("{target} {wave:?} {level:?} {producer}: {cause}");
                    }
                    launches += 1;
                }
            }
        }
        assert!(launches > 0 || targets.is_empty(), "no target can be compiled for");
    }

    fn launch(&self, object: &CodeObject, grid: &Grid, arguments: &[Argument]) -> Result<(), String> {
        if let Some(finding) = madder_analysis::check(object).first() {
            return Err(format!("{finding:?}"));
        }
        let mut emulator = Emulator::new(object).map_err(|error| error.to_string())?;
        (emulator.check_races, emulator.instruction_limit) = (true, 20_000_000);
        let mut watched = Vec::new();
        let placed: Vec<_> = arguments.iter().map(|argument| argument.place(&mut emulator, &mut watched)).collect();
        let values: Vec<_> = placed.iter().map(Placed::value).collect();
        emulator.launch(&object.kernels[0].name, grid, &values).map_err(|error| error.to_string())?;
        for (number, watch) in watched.iter().enumerate() {
            watch.compare(&mut emulator).map_err(|difference| format!("result {number}: {difference}"))?;
        }
        let printed = emulator.printed_text();
        if printed == self.printed { Ok(()) } else { Err(format!("it printed {printed:?}")) }
    }
}

/// Numbers that look random, and are the same in every run.
pub fn noise(count: u32) -> Vec<u32> {
    let mix = |n: u32| (n ^ n >> 15).wrapping_mul(0x85eb_ca6b);
    (1..=count).map(|n| mix(mix(n.wrapping_mul(0x9e37_79b9)))).collect()
}
