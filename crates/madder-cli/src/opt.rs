//! `madder opt`: the optimiser, with the flags of `spirv-opt`.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use madder_spirv::binary::{MAX_ID_BOUND, to_bytes};
use madder_spirv_opt::{Options, Passes, optimize};

use crate::{input, save, spirv, val};

/// Optimise a SPIR-V module; takes the flags of spirv-opt
#[derive(clap::Args)]
#[command(args_override_self = true, after_help = passes_help())]
pub struct Args {
    /// A binary or text; - is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Where to write the binary; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[arg(long, hide = true, value_parser = passes, allow_hyphen_values = true)]
    pass: Vec<Passes>,
    /// Give specialisation constants new defaults
    #[arg(long, value_name = "'ID:VALUE ...'", value_parser = defaults)]
    set_spec_const_default_value: Vec<Defaults>,
    /// Renumber a descriptor set
    #[arg(long, value_name = "FROM:TO", value_parser = sets)]
    switch_descriptorset: Vec<(u32, u32)>,
    /// Keep unused bindings
    #[arg(long)]
    preserve_bindings: bool,
    /// Keep unused specialisation constants
    #[arg(long)]
    preserve_spec_constants: bool,
    /// Keep unused variables in the interfaces of entry points
    #[arg(long)]
    preserve_interface: bool,
    /// Do not validate the input
    #[arg(long)]
    skip_validation: bool,
    /// Validate the result
    #[arg(long)]
    validate_after_all: bool,
    #[command(flatten)]
    rules: val::Rules,
}

#[derive(Clone)]
struct Defaults(Vec<(u32, String)>);

fn passes_help() -> String {
    let flags: Vec<String> = Passes::FLAGS[3..].iter().map(|(name, _)| format!("  --{name}")).collect();
    format!(
        "Passes, which always run in one order:\n  -O               optimise for speed\n  -Os              optimise for size\n  \
        -Oconfig=FILE    read flags from a file, in which # starts a comment\n  --legalize-hlsl  make DXC's output valid\n{}",
        flags.join("\n")
    )
}

fn passes(flag: &str) -> Result<Passes, String> {
    Passes::of_flag(flag).unwrap_or_else(|| Err("there is no such pass".into()))
}

fn defaults(text: &str) -> Result<Defaults, &'static str> {
    let pair = |pair: &str| pair.split_once(':').and_then(|(id, value)| Some((id.parse().ok()?, value.to_owned())));
    text.split_whitespace().map(pair).collect::<Option<_>>().map(Defaults).ok_or("write pairs such as '1:100 2:0.5'")
}

fn sets(text: &str) -> Result<(u32, u32), &'static str> {
    text.split_once(':')
        .and_then(|(from, to)| from.parse().ok().zip(to.parse().ok()))
        .ok_or("write two numbers, such as 0:2")
}

/// Reads each `-Oconfig` into the arguments, and spells each pass as `--pass`, since clap cannot take `-Os` and `-O`.
pub fn respell(arguments: impl Iterator<Item = OsString>) -> Result<Vec<OsString>> {
    let mut flags = Vec::new();
    for argument in arguments {
        let Some(path) = argument.to_str().and_then(|text| text.strip_prefix("-Oconfig=")) else {
            flags.push(argument);
            continue;
        };
        let text = input::read_text(Path::new(path))?;
        let lines = text.lines().map(|line| line.split('#').next().unwrap_or(""));
        // What is in quotes is one word.
        let pieces = lines.flat_map(|line| line.split('"').enumerate());
        let mut is_joined = false;
        for (index, piece) in pieces {
            match flags.last_mut() {
                Some(last) if index % 2 == 1 && is_joined => last.push(piece),
                _ if index % 2 == 1 => flags.push(piece.into()),
                _ => flags.extend(piece.split_whitespace().map(OsString::from)),
            }
            is_joined = piece.ends_with('=');
            ensure!(!piece.contains("-Oconfig="), "{path}: one -Oconfig cannot name another");
        }
    }
    let respelled =
        |flag: OsString| match flag.to_str().filter(|text| text.starts_with('-') && Passes::of_flag(text).is_some()) {
            Some(text) => format!("--pass={text}").into(),
            None => flag,
        };
    Ok(flags.into_iter().map(respelled).collect())
}

pub fn run(args: Args, out: &mut dyn Write) -> Result<ExitCode> {
    let mut validator = args.rules.options();
    // An input with a larger bound may still fit once it is compact.
    let max_id_bound = validator.limits.id_bound;
    validator.limits.id_bound = max_id_bound.max(MAX_ID_BOUND);
    let bytes = input::read(&args.file)?;
    // A binary may be optimised in place, as with spirv-opt.
    save::refuse_to_overwrite(spirv::is_text(&bytes).then_some(&args.file), [&args.output])?;
    let words =
        spirv::words(&bytes, validator.environment.minor_version).with_context(|| args.file.display().to_string())?;
    let options = Options {
        passes: args.pass.into_iter().collect(),
        spec_defaults: args.set_spec_const_default_value.into_iter().flat_map(|defaults| defaults.0).collect(),
        descriptor_sets: args.switch_descriptorset,
        validate: !args.skip_validation,
        validate_output: args.validate_after_all,
        validator,
        max_id_bound,
        preserve_bindings: args.preserve_bindings,
        preserve_spec_constants: args.preserve_spec_constants,
        preserve_interface: args.preserve_interface,
    };
    let result = optimize(&words, &options).with_context(|| args.file.display().to_string())?;
    save::write_to(&args.output, &to_bytes(&result), out)?;
    Ok(ExitCode::SUCCESS)
}
