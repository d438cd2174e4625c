//! The files of a cache: checksummed, written whole or not at all, and evicted by age.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use blake3::{Hash, OUT_LEN};

use super::Cache;

const ENTRY: &str = ".madder";
/// A file that is being written, or whose writer was killed.
const PARTIAL: &str = ".madder-part";
/// An entry's time is that of its last use, to within this.
const USE_GRAIN: Duration = Duration::from_mins(10);
/// What even the smallest file takes of a disk.
const BLOCK_BYTES: u64 = 4096;
/// The folder is listed about this often while the cache's size is written. Each time a quarter is made free.
const LISTINGS: u64 = 32;

/// What a cache holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheUsage {
    /// The number of files.
    pub entries: usize,
    /// Their size on the disk.
    pub bytes: u64,
}

struct Listed {
    used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

fn is_ours(name: &str) -> bool {
    let Some((key, rest)) = name.split_at_checked(2 * OUT_LEN) else { return false };
    Hash::from_hex(key).is_ok() && (rest == ENTRY || rest.ends_with(PARTIAL))
}

/// It is keyed, so that one entry never passes for another.
fn checksum(key: &Hash, contents: &[u8]) -> Hash {
    blake3::keyed_hash(key.as_bytes(), contents)
}

/// Another process may have removed it first.
fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

impl Cache {
    /// How much it holds.
    pub fn usage(&self) -> io::Result<CacheUsage> {
        let files = self.list()?;
        Ok(CacheUsage { entries: files.len(), bytes: files.iter().map(|file| file.bytes).sum() })
    }

    /// Removes its entries, and no other file of the folder.
    pub fn clear(&self) -> io::Result<()> {
        self.list()?.iter().try_for_each(|file| unless_gone(fs::remove_file(&file.path)))
    }

    fn list(&self) -> io::Result<Vec<Listed>> {
        let entries = match fs::read_dir(&self.folder) {
            Ok(entries) => entries.flatten().filter(|entry| entry.file_name().to_str().is_some_and(is_ours)),
            Err(error) => return unless_gone(Err(error)).map(|()| Vec::new()),
        };
        let describe = |entry: fs::DirEntry| {
            let file = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            Some(Listed {
                used: file.modified().ok()?,
                bytes: file.len().next_multiple_of(BLOCK_BYTES),
                path: entry.path(),
            })
        };
        Ok(entries.filter_map(describe).collect())
    }

    fn path_of(&self, key: &Hash) -> PathBuf {
        self.folder.join(format!("{key}{ENTRY}"))
    }

    pub(super) fn read(&self, key: &Hash) -> Option<Vec<u8>> {
        let path = self.path_of(key);
        let found = path.metadata().ok().filter(|file| file.is_file() && file.len() <= self.max_bytes)?;
        let mut contents = Vec::with_capacity(found.len() as usize);
        File::open(&path).ok()?.take(found.len()).read_to_end(&mut contents).ok()?;
        let (body, sum) = contents.split_last_chunk::<OUT_LEN>()?;
        (checksum(key, body) == *sum).then_some(())?;
        contents.truncate(body.len());
        if found.modified().is_ok_and(|used| used.elapsed().is_ok_and(|age| age > USE_GRAIN)) {
            _ = File::options().write(true).open(path).and_then(|file| file.set_modified(SystemTime::now()));
        }
        Some(contents)
    }

    pub(super) fn write(&self, key: &Hash, mut contents: Vec<u8>) -> io::Result<()> {
        contents.extend(checksum(key, &contents).as_bytes());
        let bytes = (contents.len() as u64).next_multiple_of(BLOCK_BYTES);
        if bytes > self.max_bytes / 4 {
            return Ok(());
        }
        // The key is as good as a random number, so no process has to keep count.
        let chance = u64::from_le_bytes(key.as_bytes().as_chunks().0[0]) % self.max_bytes;
        if chance < bytes.saturating_mul(LISTINGS) {
            self.evict()?;
        }
        let create = || {
            let name = key.to_hex();
            tempfile::Builder::new().prefix(&*name).suffix(PARTIAL).make_in(&self.folder, |path| File::create_new(path))
        };
        let mut file = create().or_else(|_| fs::create_dir_all(&self.folder).and_then(|()| create()))?;
        file.write_all(&contents)?;
        file.persist(self.path_of(key)).map(drop).map_err(|failure| failure.error)
    }

    fn evict(&self) -> io::Result<()> {
        let (mut files, mut kept) = (self.list()?, 0);
        files.sort_unstable_by_key(|file| std::cmp::Reverse(file.used));
        for file in files {
            kept += file.bytes;
            if kept > self.max_bytes / 4 * 3 {
                _ = fs::remove_file(file.path);
            }
        }
        Ok(())
    }
}
