//! `madder cache`: the compiled programs that are kept between runs.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};
use madder::Cache;

/// Show or empty the cache of compiled programs; MADDER_CACHE_DIR and MADDER_CACHE_MIB set its place and size
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print its folder, its size and its limit
    Info,
    /// Remove its entries, and nothing else
    Clear,
}

pub fn run(args: Args, out: &mut dyn Write) -> Result<ExitCode> {
    let cache = Cache::for_user().context("this user has no cache folder; set MADDER_CACHE_DIR")?;
    let (folder, mebibytes) = (cache.folder.display(), |bytes| bytes as f64 / f64::from(1 << 20));
    let usage = cache.usage().with_context(|| format!("cannot read {folder}"))?;
    match args.action {
        Action::Info => {
            writeln!(out, "folder:  {folder}\nentries: {}", usage.entries)?;
            writeln!(out, "size:    {:.1} of {} MiB", mebibytes(usage.bytes), mebibytes(cache.max_bytes))?;
        }
        Action::Clear => {
            cache.clear().with_context(|| format!("cannot empty {folder}"))?;
            writeln!(out, "removed {} entries, {:.1} MiB", usage.entries, mebibytes(usage.bytes))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
