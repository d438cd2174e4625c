//! `madder disasm`: a code object or a SPIR-V module as assembly text.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use madder_object::CodeObject;
use madder_spirv::binary;
use madder_spirv::text::{Names, disassemble_with};

use crate::{input, output, spirv};

/// Print a code object as text for `madder asm` and llvm-mc, or a SPIR-V binary as text for spirv-as
#[derive(clap::Args)]
pub struct Args {
    /// A code object or a SPIR-V binary; - is standard input
    file: PathBuf,
    /// Where to write; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Show SPIR-V's ids as numbers, and not by friendly names
    #[arg(long)]
    raw_id: bool,
}

fn disassemble(bytes: &[u8], args: &Args) -> Result<String> {
    if !binary::is_binary(bytes) {
        return Ok(madder_analysis::disassemble(&CodeObject::read(bytes)?));
    }
    let words = spirv::words(bytes, 0)?;
    Ok(disassemble_with(&words, &if args.raw_id { Names::default() } else { Names::of(&words) })?)
}

pub fn run(args: Args, out: &mut dyn Write) -> Result<ExitCode> {
    let text = disassemble(&input::read(&args.file)?, &args).with_context(|| args.file.display().to_string())?;
    output::write_to(&args.output, text.as_bytes(), out)?;
    Ok(ExitCode::SUCCESS)
}
