//! Reads SPIR-V in either form, for the commands that take nothing else.

use std::path::Path;

use anyhow::{Context, Result};
use madder_spirv::{binary, text};

use crate::input;

/// Whether an input is SPIR-V text.
pub fn is_text(bytes: &[u8]) -> bool {
    !binary::is_binary(bytes) && text::is_assembly(&String::from_utf8_lossy(bytes))
}

/// The words of a binary or of text. Text that names no version is of SPIR-V 1.`minor_version`.
pub fn words(bytes: &[u8], minor_version: u8) -> Result<Vec<u32>> {
    if is_text(bytes) {
        return Ok(text::assemble_for(&String::from_utf8_lossy(bytes), minor_version)?);
    }
    let mut words = Vec::new();
    binary::read_words(bytes, &mut words)?;
    Ok(words)
}

/// The same for a file.
pub fn read(path: &Path, minor_version: u8) -> Result<Vec<u32>> {
    words(&input::read(path)?, minor_version).with_context(|| path.display().to_string())
}
