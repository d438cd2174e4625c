//! `madder check`: waits, hazards and declared resources.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use crate::{input, output};

/// Check the waits, hazards and declared resources of code objects from any compiler
#[derive(clap::Args)]
pub struct Args {
    /// Code objects; - is standard input
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The most findings to print for each file; 0 prints all
    #[arg(long, value_name = "N", default_value_t = 20)]
    max_findings: usize,
}

pub fn run(args: Args, out: &mut dyn Write) -> anyhow::Result<ExitCode> {
    let limit = if args.max_findings == 0 { usize::MAX } else { args.max_findings };
    let mut failed = 0;
    for path in &args.files {
        match input::analyse(path, madder_analysis::check) {
            Ok(findings) if findings.is_empty() => continue,
            Ok(findings) => {
                let mut errors = output::UntilClosed(io::stderr().lock());
                for finding in findings.iter().take(limit) {
                    writeln!(errors, "error: {}: {finding}", path.display())?;
                }
                if findings.len() > limit {
                    writeln!(
                        errors,
                        "{}: {} more findings; --max-findings 0 prints them",
                        path.display(),
                        findings.len() - limit
                    )?;
                }
            }
            Err(error) => output::report(&error),
        }
        failed += 1;
    }
    writeln!(out, "{} passed, {failed} failed", args.files.len() - failed)?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
