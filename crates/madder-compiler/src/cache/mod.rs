//! Keeps the results of compiles in files, for later runs and other processes.
//!
//! An entry's name is the hash of all that is known before the compile. It lists the other files that mattered, and is
//! used only while those are unchanged. Whatever goes wrong here costs a compile and nothing else.

mod files;
mod key;

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

pub use self::files::CacheUsage;
use self::key::{Key, Watched};
use crate::{Error, Input, Options, Output};

/// A folder of compiled programs. Any number of threads and processes may share one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cache {
    /// It is made when the first entry is written.
    pub folder: PathBuf,
    /// The entries that have gone unused the longest are removed to stay within this.
    pub max_bytes: u64,
    /// A quicker compile is not kept, as writing it would add more than a tenth to its time. Zero keeps everything.
    pub min_time: Duration,
    /// Compile even if there is an entry, and replace it.
    pub refills: bool,
    /// Remove every entry before a compile.
    pub is_wiped_first: bool,
}

/// What an entry holds between the output's bytes and their number.
#[derive(Serialize, Deserialize)]
struct Header {
    watched: Vec<Watched>,
    included: Vec<PathBuf>,
    warnings: String,
    pipeline: Option<String>,
}

impl Cache {
    /// A cache of 256 MiB in this folder.
    pub fn new(folder: impl Into<PathBuf>) -> Cache {
        let min_time = Duration::from_millis(5);
        Cache { folder: folder.into(), max_bytes: 256 << 20, min_time, refills: false, is_wiped_first: false }
    }

    /// The cache of the command line: in `MADDER_CACHE_DIR`, or else in `madder` in the platform's cache folder for
    /// this user. `MADDER_CACHE_MIB` sets its size. `None` if the user has no home.
    pub fn for_user() -> Option<Cache> {
        let usual = || Some(etcetera::base_strategy::choose_native_strategy().ok()?.cache_dir().join("madder"));
        let chosen = std::env::var_os("MADDER_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let cache = Cache::new(chosen.or_else(usual)?);
        let size = std::env::var("MADDER_CACHE_MIB").ok().and_then(|size| size.parse::<u64>().ok());
        Some(Cache { max_bytes: size.map_or(cache.max_bytes, |size| size.saturating_mul(1 << 20)), ..cache })
    }

    pub(crate) fn fetch_or_compile(
        &self,
        inputs: &[Input],
        options: &Options,
        compile: impl FnOnce() -> Result<Output, Error>,
    ) -> Result<Output, Error> {
        if self.is_wiped_first {
            _ = self.clear();
        }
        let keeps_all = self.refills || self.min_time.is_zero();
        let is_worthwhile = !options.reports.any() && (keeps_all || !key::is_tiny(inputs));
        let Some(key) = is_worthwhile.then(|| Key::of(inputs, options)).flatten() else { return compile() };
        if !self.refills
            && let Some(output) = self.fetch(&key)
        {
            return Ok(output);
        }
        let (start, clock) = (SystemTime::now(), Instant::now());
        let output = compile()?;
        if keeps_all || clock.elapsed() >= self.min_time {
            self.keep(&key, &output, start);
        }
        Ok(output)
    }

    fn fetch(&self, key: &Key) -> Option<Output> {
        let mut bytes = self.read(&key.hash)?;
        let (rest, &length) = bytes.split_last_chunk()?;
        let (output, header) = rest.split_at_checked(u64::from_le_bytes(length).try_into().ok()?)?;
        let Header { watched, included, warnings, pipeline } = rmp_serde::from_slice(header).ok()?;
        watched.iter().all(Watched::is_unchanged).then_some(())?;
        bytes.truncate(output.len());
        let pipeline = pipeline.map(|text| text.parse()).transpose().ok()?;
        Some(Output { bytes, warnings, pipeline, included, is_cached: true })
    }

    fn keep(&self, key: &Key, output: &Output, start: SystemTime) -> Option<()> {
        let header = Header {
            watched: key.watch(&output.included, start)?,
            included: output.included.clone(),
            warnings: output.warnings.clone(),
            pipeline: output.pipeline.as_ref().map(ToString::to_string),
        };
        let length = (output.bytes.len() as u64).to_le_bytes();
        let contents = [&output.bytes[..], &rmp_serde::to_vec(&header).ok()?, &length].concat();
        self.write(&key.hash, contents).ok()
    }
}
