//! The flags of every command that may compile its input.

use std::fmt::Write;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use madder::{BuildOption, Cache, Compiler, Goal, Input, Language, MetadataForm, OptLevel, Options, Target, Wave};
use madder_object::CodeObject;

use crate::{input, output};

#[derive(clap::Args)]
#[command(next_help_heading = "Compiling")]
pub struct Flags {
    /// The processor, as `madder targets` lists them; stats, diff, disasm and report take a list [default: gfx1100]
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',')]
    pub targets: Vec<Target>,
    /// Lanes in a wave [default: 32 where the target has it]
    #[arg(long, value_name = "32|64", value_parser = parse_wave)]
    wave: Option<Wave>,
    /// The calling convention [default: pal for graphics stages, hsa for the rest]
    #[arg(long, value_enum)]
    abi: Option<Abi>,
    /// A PAL pipeline's state in TOML, as `--emit pipeline` writes it [default: inferred from the shaders]
    #[arg(long, value_name = "FILE")]
    pub pipeline: Option<PathBuf>,
    /// How a PAL pipeline's metadata is written
    #[arg(long, value_enum, default_value = "named")]
    pal_metadata: Metadata,
    /// Set a specialisation constant; 0x... is the raw bits, anything else is read as the constant's type
    #[arg(long, value_name = "ID=VALUE", value_parser = parse_constant)]
    spec: Vec<(u32, String)>,
    /// Compile only this entry point; repeatable
    #[arg(long, value_name = "NAME")]
    entry: Vec<String>,
    /// OpenCL build options, such as '-cl-mad-enable -D SIZE=4'; `madder compile --help` lists them
    #[arg(long, value_name = "STRING", allow_hyphen_values = true)]
    options: Vec<String>,
    /// Stray buffer loads give zero and stray stores are dropped; always so for WGSL
    #[arg(long)]
    robust: bool,
    /// How hard to optimise [default: 2]
    #[arg(short = 'O', value_name = "0|1|2|3|s", value_parser = parse_level)]
    level: Option<OptLevel>,
    /// Record the source line of each instruction; the code stays the same
    #[arg(short = 'g')]
    lines: bool,
    /// Define a macro for OpenCL C, GLSL, HLSL or Slang
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// Look for included files in this folder too
    #[arg(short = 'I', value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// spirv, spvasm, wgsl, opencl, glsl, hlsl or slang [default: by content, then by extension]
    #[arg(long)]
    language: Option<Language>,
    /// Spill rather than use more VGPRs
    #[arg(long, value_name = "N")]
    max_vgprs: Option<u32>,
    /// Spill rather than use more SGPRs, not counting VCC
    #[arg(long, value_name = "N")]
    max_sgprs: Option<u32>,
    /// Spill rather than let registers keep this many waves from a SIMD
    #[arg(long, value_name = "WAVES")]
    occupancy: Option<NonZeroU32>,
    /// What the scheduler aims at [default: balanced]
    #[arg(long, value_enum)]
    schedule: Option<Schedule>,
    /// Unroll a loop whole up to this cost [default: 300 at -O2]
    #[arg(long, value_name = "N")]
    unroll_threshold: Option<u32>,
    /// Print the time of each phase
    #[arg(long)]
    time_phases: bool,
    /// How many threads [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Neither read nor write the cache
    #[arg(long)]
    no_cache: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Schedule {
    /// The most waves, and then early loads
    Balanced,
    /// Early loads, even if they cost waves
    Latency,
    /// The fewest registers
    Registers,
    /// Balanced, without hints
    Size,
    /// The order of the source
    Source,
}

/// The table of build options, for `--help`.
pub fn build_options_help() -> String {
    let (mut text, mut group) = (String::new(), "");
    for option in BuildOption::all() {
        if std::mem::replace(&mut group, option.group) != group {
            _ = writeln!(text, "\nBuild options, for --options: {group}");
        }
        _ = writeln!(text, "  {}\n          {}", option.usages().collect::<Vec<_>>().join(", "), option.help);
    }
    text.split_off(1)
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Abi {
    /// For HIP, OpenCL and ROCr
    Hsa,
    /// One graphics or compute pipeline
    Pal,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Metadata {
    /// Version 3: fields by name
    Named,
    /// Version 2: a map of registers
    Registers,
    /// The legacy note of key and value pairs
    Pairs,
}

pub fn parse_wave(text: &str) -> Result<Wave> {
    text.parse().ok().and_then(Wave::from_lanes).context("a wave has 32 or 64 lanes")
}

fn parse_constant(text: &str) -> Result<(u32, String)> {
    let parts = text.split_once('=').and_then(|(id, value)| Some((id.parse().ok()?, value.into())));
    parts.context("expected a number, `=` and a value")
}

fn parse_level(text: &str) -> Result<OptLevel> {
    Ok(match text {
        "0" => OptLevel::O0,
        "1" => OptLevel::O1,
        "2" => OptLevel::O2,
        "3" => OptLevel::O3,
        "s" => OptLevel::Size,
        _ => anyhow::bail!("the levels are 0, 1, 2, 3 and s"),
    })
}

/// How long an input took to become a code object.
pub struct Timing {
    pub elapsed: Duration,
    pub is_cached: bool,
}

impl Flags {
    /// Exits with the status for wrong usage if the build options are malformed.
    pub fn options(&self) -> Result<Options> {
        if self.targets.len() > 1 {
            clap::Error::raw(clap::error::ErrorKind::TooManyValues, "this command takes one --target\n").exit();
        }
        self.options_for_first_target()
    }

    pub fn options_for_first_target(&self) -> Result<Options> {
        let mut options = Options::new(self.targets.first().copied().unwrap_or(Target::GFX1100));
        (options.source.debug_info, options.source.hlsl_entry) = (self.lines, self.entry.first().cloned());
        options.abi = self.abi.map(|abi| [madder::Abi::Hsa, madder::Abi::Pal][abi as usize]);
        options.metadata =
            [MetadataForm::Named, MetadataForm::Registers, MetadataForm::Pairs][self.pal_metadata as usize];
        if let Some(path) = &self.pipeline {
            options.pipeline = input::read_text(path)?.parse().with_context(|| path.display().to_string())?;
        }
        (options.wave, options.robust, options.source.language) = (self.wave, self.robust, self.language);
        (options.spec_constants, options.entries) = (self.spec.clone(), self.entry.clone());
        (options.source.defines, options.source.include_dirs) = (self.define.clone(), self.include.clone());
        (options.max_vgprs, options.max_sgprs) = (self.max_vgprs, self.max_sgprs);
        (options.min_waves, options.reports.phases) = (self.occupancy.map(NonZeroU32::get), self.time_phases);
        let goals = [Goal::Balanced, Goal::Latency, Goal::Registers, Goal::Size, Goal::SourceOrder];
        options.tuning.goal = self.schedule.map(|schedule| goals[schedule as usize]);
        options.tuning.unroll_cost = self.unroll_threshold;
        options.jobs = self.jobs.or_else(|| std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN);
        options.cache = Cache::for_user();
        if let Err(error) = self.options.iter().try_for_each(|text| options.apply_build_options(text)) {
            clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{error}\n")).exit();
        }
        options.opt_level = self.level.unwrap_or(options.opt_level);
        options.cache.take_if(|_| self.no_cache);
        // These happen once, however many inputs there are.
        for note in std::mem::take(&mut options.notes).iter().filter(|_| !options.hides_warnings) {
            output::warn(&format!("warning: {note}\n"));
        }
        if let Some(cache) = &mut options.cache
            && std::mem::take(&mut cache.is_wiped_first)
        {
            _ = cache.clear();
        }
        Ok(options)
    }

    /// Reads a code object, or compiles any other input and says how long that took.
    /// A device that is to run it decides the target.
    pub fn load_bytes(&self, path: &Path, device: Option<Target>) -> Result<(Vec<u8>, Option<Timing>)> {
        let bytes = input::read(path)?;
        let load = || -> Result<_> {
            if CodeObject::is_code_object(&bytes) {
                return Ok((bytes, None));
            }
            let (mut options, start) = (self.options()?, Instant::now());
            options.target = device.unwrap_or(options.target);
            let compiled = Compiler::default().compile(&[as_input(path, &bytes)], &options)?;
            let elapsed = start.elapsed();
            output::warn(&compiled.warnings);
            Ok((compiled.bytes, Some(Timing { elapsed, is_cached: compiled.is_cached })))
        };
        load().with_context(|| path.display().to_string())
    }
}

/// The contents of a file or of standard input, for the compiler.
pub fn as_input<'a>(path: &'a Path, bytes: &'a [u8]) -> Input<'a> {
    Input { bytes, path: (path != "-").then_some(path) }
}
