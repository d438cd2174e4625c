//! `madder asm`: text to a binary.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use madder_spirv::{binary, text};
use madder_validate::Environment;

use crate::{input, output};

/// Assemble SPIR-V text, as spirv-as does
#[derive(clap::Args)]
pub struct Args {
    /// The text; - is standard input
    file: PathBuf,
    /// Where to write; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Gives the version of SPIR-V, unless a `; Version:` comment does
    #[arg(long, value_name = "NAME", default_value = "spv1.6")]
    target_env: Environment,
    /// Ids that are written as numbers keep them; always so
    #[arg(long)]
    preserve_numeric_ids: bool,
}

pub fn run(args: Args, out: &mut dyn Write) -> Result<ExitCode> {
    let source = input::read(&args.file)?;
    let words = text::assemble_for(&String::from_utf8_lossy(&source), args.target_env.minor_version);
    let bytes = binary::to_bytes(&words.with_context(|| args.file.display().to_string())?);
    output::write_to(&args.output, &bytes, out)?;
    Ok(ExitCode::SUCCESS)
}
