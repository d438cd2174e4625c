//! Writes the files that commands make, so that neither a failure nor a slip of the user's loses anything.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};

/// Writes a file, or standard output for `-`.
pub fn write_to(path: &Path, bytes: &[u8], out: &mut dyn Write) -> Result<()> {
    if path == "-" || path == "/dev/stdout" { Ok(out.write_all(bytes)?) } else { write_file(path, bytes) }
}

/// Writes a file whole or not at all, through any link. A device or a pipe, which cannot be replaced, is written directly.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = match path.metadata() {
        Ok(old) if !old.is_file() => {
            File::create(path).and_then(|file| crate::output::UntilClosed(file).write_all(bytes))
        }
        Ok(old) if path.is_symlink() => path.canonicalize().and_then(|path| replace(&path, bytes, Some(old))),
        old => replace(path, bytes, old.ok()),
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8], old: Option<fs::Metadata>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    file.as_file_mut().write_all(bytes)?;
    if let Some(old) = old {
        // Some file systems have no permissions to set.
        _ = file.as_file().set_permissions(old.permissions());
        // Renaming over a file makes ext4 write the new one out at once. Exchanging them is as atomic, and does not.
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            if renameat_with(CWD, file.path(), CWD, path, RenameFlags::EXCHANGE).is_ok() {
                return file.close();
            }
        }
    }
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Fails if any output is one of the inputs, under whatever name.
pub fn refuse_to_overwrite(
    inputs: impl IntoIterator<Item: AsRef<Path>>,
    outputs: impl IntoIterator<Item: AsRef<Path>>,
) -> Result<()> {
    let identity = |path: &Path| (path != "-" && path.is_file()).then(|| path.canonicalize().ok())?;
    let existing: HashMap<_, _> =
        outputs.into_iter().filter_map(|path| Some((identity(path.as_ref())?, path))).collect();
    let mut inputs = inputs.into_iter().filter(|_| !existing.is_empty());
    match inputs.find_map(|input| existing.get(&identity(input.as_ref())?)) {
        Some(path) => bail!("{} is an input; name another output", path.as_ref().display()),
        None => Ok(()),
    }
}
