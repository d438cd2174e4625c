//! Kills processes that share a cache, and checks every object that the others give.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Result, ensure};

/// Eight processes compile through one small cache, and are killed at random moments.
#[derive(clap::Args)]
pub struct Args {
    /// Inputs of `madder compile`, whose objects add up to more than 1 MiB so that entries are evicted
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The command to test
    #[arg(long, default_value = "target/release/madder")]
    madder: PathBuf,
    /// How many processes to kill
    #[arg(long, default_value_t = 500)]
    kills: u32,
}

const PROCESSES: u64 = 8;

pub fn run(args: Args) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let compile = |file: usize, output: &PathBuf, flag: &str| {
        let mut command = Command::new(&args.madder);
        command.arg("compile").arg(&args.files[file]).args([flag, "--jobs=1", "-o"]).arg(output).stdin(Stdio::null());
        command.env("MADDER_CACHE_DIR", folder.path().join("cache")).env("MADDER_CACHE_MIB", "1").spawn()
    };
    let (mut references, output) = (Vec::new(), folder.path().join("reference"));
    for file in 0..args.files.len() {
        ensure!(compile(file, &output, "--no-cache")?.wait()?.success(), "{} is refused", args.files[file].display());
        references.push(std::fs::read(&output)?);
    }
    let (killed, finished, wrong) = (AtomicU32::new(0), AtomicU32::new(0), AtomicU32::new(0));
    let work = |seed| -> Result<()> {
        let (mut rng, output) = (fastrand::Rng::with_seed(seed), folder.path().join(format!("{seed}.hsaco")));
        let mut last_time = None;
        while killed.load(Relaxed) < args.kills {
            // Half of the runs replace their entry, so that many are killed while they write.
            let (file, start) = (rng.usize(..references.len()), Instant::now());
            let mut child =
                compile(file, &output, if rng.bool() { "-O2" } else { "--options=-kernel-cache-enforce-miss" })?;
            let lifetime = last_time.take().map(|time: std::time::Duration| time.mul_f64(rng.f64()));
            if let Some(lifetime) = lifetime {
                std::thread::sleep(lifetime);
                child.kill()?;
            }
            let has_finished = child.wait()?.success();
            last_time = lifetime.is_none().then(|| start.elapsed());
            let is_right = match std::fs::read(&output) {
                Ok(object) => std::fs::remove_file(&output).is_ok() && object == references[file],
                Err(_) => !has_finished && lifetime.is_some(),
            };
            [&killed, &finished][usize::from(has_finished)].fetch_add(1, Relaxed);
            wrong.fetch_add((!is_right).into(), Relaxed);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..PROCESSES).map(|seed| scope.spawn(move || work(seed))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("no worker panics"))
    })?;
    let usage = madder::Cache::new(folder.path().join("cache")).usage()?;
    println!(
        "{killed:?} killed, {finished:?} finished, {wrong:?} wrong; the cache of 1 MiB ends with {} KiB",
        usage.bytes >> 10
    );
    ensure!(wrong.into_inner() == 0, "some objects were wrong");
    Ok(())
}
