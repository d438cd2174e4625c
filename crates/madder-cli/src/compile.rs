//! `madder compile`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ParallelProgressIterator, ProgressBar, ProgressFinish};
use madder::{Compiler, Emit, Options, Output};
use madder_object::CodeObject;
use rayon::prelude::*;

use crate::flags::{Flags, as_input, build_options_help};
use crate::{input, output, save};

/// Compile SPIR-V, WGSL, OpenCL C or GLSL to a code object
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("destination").required(true)), after_long_help = build_options_help())]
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
    /// Write a rule for Make or Ninja that lists the files that were read
    #[arg(long, value_name = "FILE")]
    depfile: Option<PathBuf>,
    /// Compile this many times from the bytes, reusing only memory: for timing
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU32,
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
    if args.emit != Product::Obj {
        options.emit = args.emit.emit_and_extension().0;
    }
    options.cache.take_if(|_| args.repeat.get() > 1);
    // A pipeline file may be completed in place.
    let pipeline = args.flags.pipeline.iter().filter(|_| args.emit != Product::Pipeline);
    save::refuse_to_overwrite(args.inputs.iter().chain(pipeline), args.output.iter().chain(&args.depfile))?;
    ensure!(
        args.depfile.is_none() || args.depfile != args.output || args.depfile == Some("-".into()),
        "-o and --depfile name the same file"
    );
    let rules = match &args.output {
        Some(path) => {
            let compiled = compile(&args, &options, &mut Compiler::default(), &args.inputs)?;
            save::refuse_to_overwrite(&compiled.included, [path].into_iter().chain(&args.depfile))?;
            save::write_to(path, &compiled.bytes, out)?;
            rule(&args, path, &args.inputs, &compiled)
        }
        None => match compile_each(&args, options)? {
            Some(rules) => rules,
            None => return Ok(ExitCode::FAILURE),
        },
    };
    args.depfile.iter().try_for_each(|path| save::write_to(path, rules.as_bytes(), out))?;
    Ok(ExitCode::SUCCESS)
}

/// A line for the dependency file.
fn rule(args: &Args, destination: &Path, inputs: &[PathBuf], compiled: &Output) -> String {
    let escape = |path: &Path| path.to_string_lossy().replace('$', "$$").replace('#', "\\#").replace(' ', "\\ ");
    let files = inputs.iter().chain(&compiled.included).chain(&args.flags.pipeline).filter(|&path| path != "-");
    format!("{}:{}\n", escape(destination), files.map(|path| format!(" {}", escape(path))).collect::<String>())
}

fn compile(args: &Args, options: &Options, compiler: &mut Compiler, paths: &[PathBuf]) -> Result<Output> {
    let contents = paths.iter().map(|path| input::read(path)).collect::<Result<Vec<_>>>()?;
    let inputs: Vec<_> = paths.iter().zip(&contents).map(|(path, bytes)| as_input(path, bytes)).collect();
    let mut compile = || -> Result<Output> {
        for _ in 1..args.repeat.get() {
            compiler.compile(&inputs, options)?;
        }
        let mut compiled = compiler.compile(&inputs, options)?;
        output::warn(&compiled.warnings);
        if args.emit == Product::Asm {
            compiled.bytes = madder_analysis::disassemble(&CodeObject::read(&compiled.bytes)?).into_bytes();
        }
        Ok(compiled)
    };
    compile().with_context(|| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", "))
}

/// Returns the rules for the dependency file, unless an input was refused.
fn compile_each(args: &Args, mut options: Options) -> Result<Option<String>> {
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
    save::refuse_to_overwrite(&args.inputs, &destinations)?;
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;

    let progress = ProgressBar::new(destinations.len() as u64).with_finish(ProgressFinish::AndClear);
    let threads = rayon::ThreadPoolBuilder::new().num_threads(options.jobs.get().min(args.inputs.len())).build()?;
    options.jobs = NonZeroUsize::new(options.jobs.get() / args.inputs.len()).unwrap_or(NonZeroUsize::MIN);
    // The largest go first, so that no thread is left alone with one at the end.
    let mut order: Vec<usize> = (0..destinations.len()).collect();
    order.sort_by_cached_key(|&index| Reverse(args.inputs[index].metadata().map_or(0, |file| file.len())));
    let jobs = order.into_iter().par_bridge().progress_with(progress);
    let outcomes = jobs.map_init(Compiler::default, |compiler, index| {
        let (input, destination) = (&args.inputs[index..=index], &destinations[index]);
        let write = |compiled: Output| {
            save::write_file(destination, &compiled.bytes).map(|()| rule(args, destination, input, &compiled))
        };
        (index, compile(args, &options, compiler, input).and_then(write))
    });
    let outcomes: BTreeMap<usize, Result<String>> = threads.install(|| outcomes.collect());
    outcomes.values().filter_map(|outcome| outcome.as_ref().err()).for_each(output::report);
    Ok(outcomes.into_values().map(Result::ok).collect())
}
