//! Reads the files that commands are given.

use std::io::Read;
use std::path::Path;

use anyhow::Context;
use madder_object::CodeObject;

/// Larger inputs are refused, so that an endless stream cannot exhaust memory.
const MAX_BYTES: u64 = 1 << 30;

/// The contents of a file, or of standard input for `-`.
pub fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let read = || {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        anyhow::ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than 1 GiB");
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Reads a code object and applies `analyse`, naming the file in any error.
pub fn analyse<T>(path: &Path, analyse: fn(&CodeObject) -> T) -> anyhow::Result<T> {
    Ok(analyse(&CodeObject::read(&read(path)?).with_context(|| path.display().to_string())?))
}
