//! Reads the files that commands are given.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use madder_object::CodeObject;

/// Larger inputs are refused, so that an endless stream cannot exhaust memory.
const MAX_BYTES: u64 = 1 << 30;

/// The contents of a file, or of standard input for `-`. UTF-16, which PowerShell's `>` writes, becomes UTF-8.
pub fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let read = || {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let size = path.metadata().map_or(0, |found| found.len().min(MAX_BYTES));
        let mut bytes = Vec::with_capacity(size as usize + 1);
        source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        anyhow::ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than 1 GiB");
        Ok(match &bytes[..] {
            [0xff, 0xfe, text @ ..] => String::from_utf16le_lossy(text).into_bytes(),
            [0xfe, 0xff, text @ ..] => String::from_utf16be_lossy(text).into_bytes(),
            // Where lines end in a lone CR, the first comment would swallow the rest.
            text if !text.iter().any(|byte| b"\0\n".contains(byte))
                && let Ok(text) = str::from_utf8(text) =>
            {
                text.replace('\r', "\n").into()
            }
            _ => bytes,
        })
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The same as text, without a byte order mark.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    Ok(String::from_utf8_lossy(&read(path)?).trim_start_matches('\u{feff}').to_owned())
}

/// The paths in order, with each folder replaced by the files under it that have one of these extensions. Links to
/// folders are not followed.
pub fn files(paths: &[PathBuf], extensions: &[&str]) -> anyhow::Result<Vec<PathBuf>> {
    let (mut pending, mut files): (Vec<PathBuf>, _) = (paths.iter().rev().cloned().collect(), Vec::new());
    while let Some(path) = pending.pop() {
        if !path.is_dir() {
            files.push(path);
            continue;
        }
        let list = || path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>();
        let mut inside = list().with_context(|| format!("cannot read {}", path.display()))?;
        let is_wanted =
            |path: &Path| path.extension().is_some_and(|own| extensions.iter().any(|&wanted| own == wanted));
        inside.retain(|path| if path.is_dir() { !path.is_symlink() } else { is_wanted(path) });
        inside.sort_by(|a, b| b.cmp(a));
        pending.append(&mut inside);
    }
    Ok(files)
}

/// Applies `analyse` to a code object, or to each of a bundle, naming the file in any error.
pub fn analyse<T>(path: &Path, analyse: fn(&CodeObject) -> Vec<T>) -> anyhow::Result<Vec<T>> {
    let objects = madder_analysis::code_objects(&read(path)?).with_context(|| path.display().to_string())?;
    Ok(objects.iter().flat_map(analyse).collect())
}
