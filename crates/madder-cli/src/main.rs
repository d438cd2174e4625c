//! The `madder` command. Each subcommand is a file with an `Args` and a `run`.

mod asm;
mod cache;
mod check;
mod compile;
mod diff;
mod disasm;
mod flags;
mod input;
mod manual;
mod objects;
mod opt;
mod output;
mod report;
mod run;
mod save;
mod selftest;
mod spirv;
mod stats;
mod targets;
mod val;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

/// A run is mostly so short that its page faults count, and this takes huge pages where Linux offers them.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A compiler from SPIR-V to AMD GPU machine code, with an emulator and tools for code objects.
#[derive(Parser)]
#[command(name = "madder", version)]
enum Command {
    Compile(compile::Args),
    Run(Box<run::Args>),
    Check(check::Args),
    Stats(stats::Args),
    Diff(diff::Args),
    Report(report::Args),
    Disasm(disasm::Args),
    Asm(asm::Args),
    Val(val::Args),
    Opt(opt::Args),
    Targets(targets::Args),
    Cache(cache::Args),
    Selftest(selftest::Args),
    Completions(manual::Completions),
    Man(manual::Man),
}

impl Command {
    /// Wrong usage exits here, with status 2.
    fn from_arguments() -> anyhow::Result<Self> {
        let is_opt = std::env::args_os().nth(1).is_some_and(|name| name == "opt");
        let arguments = if is_opt { opt::respell(std::env::args_os())? } else { std::env::args_os().collect() };
        // Freeing the definitions of every command would take as long as validating a small module.
        let mut definitions = std::mem::ManuallyDrop::new(Self::command());
        let parsed = definitions
            .try_get_matches_from_mut(arguments)
            .and_then(|mut matches| Self::from_arg_matches_mut(&mut matches));
        Ok(parsed.unwrap_or_else(|error| error.exit()))
    }

    /// `out` is standard output. Commands write to it, and not with `println!`, which panics on a closed pipe.
    fn run(self, out: &mut dyn Write) -> anyhow::Result<ExitCode> {
        match self {
            Self::Compile(args) => compile::run(args, out),
            Self::Run(args) => run::run(*args, out),
            Self::Check(args) => check::run(args, out),
            Self::Stats(args) => stats::run(args, out),
            Self::Diff(args) => diff::run(args, out),
            Self::Report(args) => report::run(args, out),
            Self::Completions(args) => manual::completions(args, out),
            Self::Man(args) => manual::man(args, out),
            Self::Disasm(args) => disasm::run(args, out),
            Self::Asm(args) => asm::run(args, out),
            Self::Val(args) => val::run(args),
            Self::Opt(args) => opt::run(args, out),
            Self::Cache(args) => cache::run(args, out),
            Self::Selftest(args) => selftest::run(args, out),
            Self::Targets(args) => targets::run(args, out),
        }
    }
}

fn main() -> ExitCode {
    let mut out = BufWriter::new(output::UntilClosed(io::stdout()));
    let result = Command::from_arguments().and_then(|command| command.run(&mut out));
    let flushed = out.flush();
    result.and_then(|status| Ok(flushed.map(|()| status)?)).unwrap_or_else(|error| {
        output::report(&error);
        ExitCode::FAILURE
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn flags_name_only_flags_that_exist() {
        <super::Command as clap::CommandFactory>::command().debug_assert();
    }
}
