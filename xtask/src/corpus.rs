//! A corpus: a folder of programs with a `manifest.jsonl`.

use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

/// The lines of its manifest.
pub fn manifest<T: DeserializeOwned>(folder: &Path) -> Result<Vec<T>> {
    let path = folder.join("manifest.jsonl");
    let text = std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    text.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
}
