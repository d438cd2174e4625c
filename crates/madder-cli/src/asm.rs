//! `madder asm`: text to a binary.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use madder_object::CodeObject;
use madder_spirv::{binary, text};
use madder_target::{Target, Wave};
use madder_validate::Environment;

use crate::{flags, input, save};

/// Assemble machine code in LLVM's syntax to a code object, or without --target SPIR-V text as spirv-as does
#[derive(clap::Args)]
pub struct Args {
    /// The text; - is standard input
    file: PathBuf,
    /// Where to write; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The processor that machine code is for, as `madder targets` lists them
    #[arg(long)]
    target: Option<Target>,
    /// Lanes in a wave, for machine code whose kernel does not say [default: 32 where the target has it]
    #[arg(long, value_name = "32|64", value_parser = flags::parse_wave, requires = "target")]
    wave: Option<Wave>,
    /// Gives the version of SPIR-V, unless a `; Version:` comment does
    #[arg(long, value_name = "NAME", default_value = "spv1.6")]
    target_env: Environment,
    /// Ids that are written as numbers keep them; always so
    #[arg(long)]
    preserve_numeric_ids: bool,
}

fn assemble(source: &str, args: &Args) -> Result<Vec<u8>> {
    let Some(target) = args.target else {
        ensure!(!source.contains("s_endpgm"), "this looks like machine code; name its processor with --target");
        return Ok(binary::to_bytes(&text::assemble_for(source, args.target_env.minor_version)?));
    };
    ensure!(args.wave.is_none_or(|wave| target.supports(wave)), "{target} has only waves of 64 lanes");
    let object = madder_asm::assemble(source, target, args.wave)?;
    CodeObject::read(&object).context("the metadata does not fit the kernels")?;
    Ok(object)
}

pub fn run(args: Args, out: &mut dyn Write) -> Result<ExitCode> {
    save::refuse_to_overwrite([&args.file], [&args.output])?;
    let source = input::read_text(&args.file)?;
    let bytes = assemble(&source, &args).with_context(|| args.file.display().to_string())?;
    save::write_to(&args.output, &bytes, out)?;
    Ok(ExitCode::SUCCESS)
}
