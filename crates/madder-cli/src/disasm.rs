//! `madder disasm`: a code object as assembly text.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::input;

/// Print the code of a code object, as text that llvm-mc assembles to the same bytes
#[derive(clap::Args)]
pub struct Args {
    /// A code object; - is standard input
    file: PathBuf,
}

pub fn run(args: Args, out: &mut dyn Write) -> anyhow::Result<ExitCode> {
    out.write_all(input::analyse(&args.file, madder_analysis::disassemble)?.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
