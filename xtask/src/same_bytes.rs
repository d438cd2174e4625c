//! Whether the output depends on anything but the input and the options.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// Compiles corpora twice, with other numbers of threads, and with another build, and compares the bytes.
#[derive(clap::Args)]
pub struct Args {
    /// A madder command, such as a release build
    first: PathBuf,
    /// Another, such as a debug build
    second: PathBuf,
    /// Folders of programs with a manifest.jsonl
    #[arg(required = true)]
    corpora: Vec<PathBuf>,
    /// The processors to compile each program for
    #[arg(long, value_delimiter = ',', default_value = "gfx1100")]
    target: Vec<String>,
    /// Take only every Nth program
    #[arg(long, value_name = "N", default_value = "1")]
    every: std::num::NonZeroUsize,
}

/// A line of a manifest, of OpenCL programs or of Vulkan pipelines.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Program {
    file: Option<String>,
    optimised: Option<String>,
    files: Vec<String>,
    options: Vec<String>,
    spec: BTreeMap<String, i64>,
}

impl Program {
    /// The arguments that compile each form of it.
    fn commands(&self) -> impl Iterator<Item = Vec<String>> {
        let options = self.options.iter().filter(|option| option.starts_with("-cl-"));
        let flags = (options.map(|option| format!("--options={option}")))
            .chain(self.spec.iter().map(|(id, &value)| format!("--spec={id}={:#x}", value as u32)));
        let forms = [self.file.as_slice(), self.optimised.as_slice(), &self.files]
            .into_iter()
            .filter(|files| !files.is_empty());
        forms.map(move |files| files.iter().cloned().chain(flags.clone()).collect())
    }
}

/// The object, or the reason for refusing.
fn compile(madder: &Path, corpus: &Path, arguments: &[String], more: &[&str]) -> Result<Result<Vec<u8>, Vec<u8>>> {
    let mut command = Command::new(std::path::absolute(madder)?);
    command.current_dir(corpus).args(["compile", "--no-cache", "-o", "-"]).args(arguments).args(more);
    let output = command.output().with_context(|| format!("cannot run {}", madder.display()))?;
    ensure!(
        matches!(output.status.code(), Some(0 | 1)),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(if output.status.success() { Ok(output.stdout) } else { Err(output.stderr) })
}

pub fn run(args: Args) -> Result<()> {
    let ways: [(&str, &Path, &[&str]); 3] = [
        ("a second run, with reused memory", &args.first, &["--jobs=1", "--repeat=2"]),
        ("4 threads", &args.first, &["--jobs=4"]),
        ("the other build, with 2 threads", &args.second, &["--jobs=2"]),
    ];
    let (mut same, mut refused, mut different) = (0, 0, 0);
    for corpus in &args.corpora {
        let programs = crate::corpus::manifest::<Program>(corpus)?;
        for command in programs.iter().step_by(args.every.get()).flat_map(Program::commands) {
            for target in &args.target {
                let arguments = [&command[..], &[format!("--target={target}")]].concat();
                let (expected, mut is_same) = (compile(&args.first, corpus, &arguments, &["--jobs=1"])?, true);
                for (way, madder, more) in ways {
                    if !compile(madder, corpus, &arguments, more)
                        .inspect_err(|error| println!("{error}"))
                        .is_ok_and(|found| found == expected)
                    {
                        println!("{}: differs in {way}", arguments.join(" "));
                        is_same = false;
                    }
                }
                *match (is_same, expected) {
                    (false, _) => &mut different,
                    (true, Ok(_)) => &mut same,
                    (true, Err(_)) => &mut refused,
                } += 1;
            }
        }
    }
    println!("{same} objects are the same in 4 compiles, {refused} programs are refused alike, {different} differ");
    ensure!(different == 0 && same > 0, "the output is not shown to be reproducible");
    Ok(())
}
