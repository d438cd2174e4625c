//! Long runs of random programs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};
use madder_random::{Failure, Program, Subject, check, reduce, target_for};
use madder_target::Target;

/// Compares random programs on the IR interpreter with their compiled code on the emulator.
#[derive(clap::Args)]
pub struct Args {
    /// How many programs
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// The seed of the first; the others count up from it
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The number of statements in each [default: from 5 to 120, by the seed]
    #[arg(long)]
    size: Option<u32>,
    /// The processor to compile for [default: any, by the seed]
    #[arg(long)]
    target: Option<Target>,
    /// Stop after this many failures
    #[arg(long, default_value_t = 3)]
    max_failures: usize,
    /// Where the reduced failures are written
    #[arg(long, default_value = "target/random")]
    out_dir: PathBuf,
    /// How many threads [default: one for each core]
    #[arg(long)]
    jobs: Option<usize>,
}

pub fn run(args: Args) -> Result<()> {
    let (next, passed, failures) = (AtomicU64::new(0), Mutex::new(BTreeMap::<_, u64>::new()), Mutex::new(Vec::new()));
    let failure_count = || failures.lock().map_or(usize::MAX, |failures: std::sync::MutexGuard<Vec<_>>| failures.len());
    let work = || {
        while failure_count() < args.max_failures {
            let index = next.fetch_add(1, Ordering::Relaxed);
            if index >= args.count {
                break;
            }
            let seed = args.seed.wrapping_add(index);
            let size = args.size.unwrap_or(Program::size_for(seed));
            let program = Program::generate(seed, size);
            let subject = Subject::for_seed(seed, args.target.unwrap_or_else(|| target_for(seed)));
            match check(&program, subject) {
                Err(failure) => failures.lock().expect("no thread panics").push((seed, size, subject, failure)),
                Ok(()) => {
                    *passed
                        .lock()
                        .expect("no thread panics")
                        .entry((subject.target.generation(), subject.wave.lanes()))
                        .or_default() += 1
                }
            }
        }
    };
    let jobs = args.jobs.unwrap_or(std::thread::available_parallelism()?.get());
    std::thread::scope(|scope| (0..jobs).for_each(|_| _ = scope.spawn(work)));

    // Each panic has been shown once, and would be again at every step of its reduction.
    std::panic::set_hook(Box::new(|_| {}));
    let mut failures = failures.into_inner()?;
    failures.sort_by_key(|&(seed, ..)| seed);
    for (seed, size, subject, failure) in &failures {
        report(&args, *seed, *size, *subject, failure)?;
    }
    let passed = passed.into_inner()?;
    let shares = passed.iter().map(|((generation, lanes), count)| format!("GFX{generation} wave{lanes}: {count}"));
    println!("{}", shares.collect::<Vec<_>>().join(", "));
    println!("{} programs agree, {} do not", passed.values().sum::<u64>(), failures.len());
    ensure!(failures.is_empty(), "the reduced programs are in {}", args.out_dir.display());
    Ok(())
}

fn report(args: &Args, seed: u64, size: u32, subject: Subject, failure: &Failure) -> Result<()> {
    let same_failure = |program: &Program| check(program, subject).err().filter(|other| other.step == failure.step);
    let reduced = reduce(seed, size, |program| same_failure(program).is_some());
    let Failure { step, message, listing } = same_failure(&reduced).unwrap_or_else(|| failure.clone());
    let summary = format!("seed {seed}, size {size}, {subject:?}: {step}: {message}");
    println!("{summary}");
    std::fs::create_dir_all(&args.out_dir)?;
    let header = format!("; {}\n; {:?}\n", summary.replace('\n', "\n; "), reduced.launch);
    std::fs::write(args.out_dir.join(format!("{seed}.ir")), header + &reduced.live_text())?;
    Ok(std::fs::write(args.out_dir.join(format!("{seed}.out")), listing)?)
}
