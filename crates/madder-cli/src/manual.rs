//! `madder completions` and `madder man`, which are made from the definitions of the other commands.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::Command;

/// Print the completions for a shell
#[derive(clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

/// Print the man page
#[derive(clap::Args)]
pub struct Man {
    /// Write it into this folder instead, with a page for each command
    #[arg(long, value_name = "FOLDER")]
    out_dir: Option<PathBuf>,
}

pub fn completions(args: Completions, out: &mut dyn Write) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Command::command(), "madder", &mut script);
    out.write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

pub fn man(args: Man, out: &mut dyn Write) -> Result<ExitCode> {
    let Some(folder) = args.out_dir else {
        clap_mangen::Man::new(Command::command()).render(out)?;
        return Ok(ExitCode::SUCCESS);
    };
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let mut madder = Command::command().disable_help_subcommand(true);
    madder.build();
    let mut pending = vec![madder];
    while let Some(command) = pending.pop() {
        pending.extend(command.get_subcommands().filter(|inner| !inner.is_hide_set()).cloned());
        let (page, mut text) = (clap_mangen::Man::new(command), Vec::new());
        page.render(&mut text)?;
        crate::save::write_file(&folder.join(page.get_filename()), &text)?;
    }
    Ok(ExitCode::SUCCESS)
}
