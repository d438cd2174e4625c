//! `madder report`: one page of HTML about a program.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::objects::Loader;
use crate::save;

/// Write an HTML page of source, instructions, register pressure and control flow
#[derive(clap::Args)]
pub struct Args {
    /// A code object, an offload bundle, or an input to compile first; - is standard input
    file: PathBuf,
    /// Where to write; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    flags: crate::flags::Flags,
}

pub fn run(args: Args, out: &mut dyn Write) -> anyhow::Result<ExitCode> {
    save::refuse_to_overwrite(args.flags.pipeline.iter().chain([&args.file]), [&args.output])?;
    let objects = Loader::new(&args.flags, true)?.load(&args.file)?;
    let page = madder_analysis::report(&args.file.display().to_string(), &objects);
    save::write_to(&args.output, page.as_bytes(), out)?;
    Ok(ExitCode::SUCCESS)
}
