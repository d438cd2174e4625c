//! `madder compile`.

use std::collections::HashMap;
use std::io::Write;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use indicatif::{ParallelProgressIterator, ProgressBar, ProgressFinish};
use madder::{Compiler, Emit, Options};
use madder_object::CodeObject;
use rayon::prelude::*;

use crate::flags::{Flags, as_input};
use crate::{input, output};

/// Compile SPIR-V, WGSL, OpenCL C or GLSL to a code object
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("destination").required(true)))]
pub struct Args {
    /// The inputs; - is standard input
    #[arg(required = true)]
    inputs: Vec<PathBuf>,
    /// Link the inputs into this file; - is standard output
    #[arg(short, long, value_name = "FILE", group = "destination")]
    output: Option<PathBuf>,
    /// Compile each input by itself into this folder, in parallel
    #[arg(long, value_name = "FOLDER", group = "destination")]
    out_dir: Option<PathBuf>,
    /// What to write
    #[arg(long, value_enum, default_value = "obj")]
    emit: Product,
    /// How many threads [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Compile this many times from the bytes, reusing only memory: for timing
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU32,
    /// Never reuse the result of an earlier run
    #[arg(long)]
    no_cache: bool,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Product {
    /// A code object
    Obj,
    /// Its disassembly
    Asm,
    /// Each kernel's optimised IR
    Ir,
    /// The IR as it was read
    InputIr,
    /// The SPIR-V of a source language
    Spirv,
    /// The state of a PAL pipeline, with all that was inferred
    Pipeline,
}

impl Product {
    fn emit_and_extension(self) -> (Emit, &'static str) {
        match self {
            Product::Obj => (Emit::Object, "hsaco"),
            Product::Asm => (Emit::Object, "s"),
            Product::Ir => (Emit::Ir, "ir"),
            Product::InputIr => (Emit::InputIr, "ir"),
            Product::Spirv => (Emit::Spirv, "spv"),
            Product::Pipeline => (Emit::Pipeline, "toml"),
        }
    }
}

pub fn run(args: Args, out: &mut dyn Write) -> Result<ExitCode> {
    let mut options = args.flags.options()?;
    options.emit = args.emit.emit_and_extension().0;
    let Some(path) = &args.output else { return compile_each(&args, &options) };
    refuse_to_overwrite(&args.inputs, [path])?;
    let bytes = compile(&args, &options, &mut Compiler::default(), &args.inputs)?;
    output::write_to(path, &bytes, out)?;
    Ok(ExitCode::SUCCESS)
}

fn compile(args: &Args, options: &Options, compiler: &mut Compiler, paths: &[PathBuf]) -> Result<Vec<u8>> {
    let contents = paths.iter().map(|path| input::read(path)).collect::<Result<Vec<_>>>()?;
    let inputs: Vec<_> = paths.iter().zip(&contents).map(|(path, bytes)| as_input(path, bytes)).collect();
    let mut compile = || -> Result<Vec<u8>> {
        for _ in 1..args.repeat.get() {
            compiler.compile(&inputs, options)?;
        }
        let compiled = compiler.compile(&inputs, options)?;
        output::warn(&compiled.warnings);
        Ok(match args.emit {
            Product::Asm => madder_analysis::disassemble(&CodeObject::read(&compiled.bytes)?).into_bytes(),
            _ => compiled.bytes,
        })
    };
    compile().with_context(|| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", "))
}

fn compile_each(args: &Args, options: &Options) -> Result<ExitCode> {
    let folder = args.out_dir.as_deref().expect("clap requires a destination");
    let destination = |input: &PathBuf| {
        let name = Path::new(input.file_name().unwrap_or_default());
        folder.join(name.with_extension(args.emit.emit_and_extension().1))
    };
    let destinations: Vec<PathBuf> = args.inputs.iter().map(destination).collect();
    let mut sources = HashMap::new();
    for (input, destination) in args.inputs.iter().zip(&destinations) {
        if let Some(other) = sources.insert(destination, input) {
            bail!("{} and {} would both be written to {}", other.display(), input.display(), destination.display());
        }
    }
    refuse_to_overwrite(&args.inputs, &destinations)?;
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;

    let progress = ProgressBar::new(destinations.len() as u64).with_finish(ProgressFinish::AndClear);
    let threads = rayon::ThreadPoolBuilder::new().num_threads(args.jobs.map_or(0, NonZeroUsize::get)).build()?;
    let jobs = args.inputs.par_chunks(1).zip(&destinations).progress_with(progress);
    let outcomes = jobs.map_init(Compiler::default, |compiler, (input, destination)| {
        output::write_file(destination, &compile(args, options, compiler, input)?)
    });
    let errors: Vec<anyhow::Error> = threads.install(|| outcomes.filter_map(Result::err).collect());
    errors.iter().for_each(output::report);
    Ok(if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn refuse_to_overwrite<'a>(inputs: &[PathBuf], outputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let existing: HashMap<_, _> =
        outputs.into_iter().filter_map(|path| Some((path.canonicalize().ok()?, path))).collect();
    let mut inputs = inputs.iter().filter(|_| !existing.is_empty());
    match inputs.find_map(|input| existing.get(&input.canonicalize().ok()?)) {
        Some(path) => bail!("{} is an input; name another output", path.display()),
        None => Ok(()),
    }
}
