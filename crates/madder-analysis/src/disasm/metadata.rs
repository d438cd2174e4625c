//! The metadata as the YAML of an `.amdgpu_metadata` block.

use std::fmt::{Result, Write};

use madder_object::CodeObject;
use serde_json::Value;

/// LLVM guesses the type of a scalar even in quotes, unless it has a tag.
fn scalar(value: &Value) -> String {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let is_plain = |text: &str| {
        let is_word = WORDS.contains(&&*text.to_lowercase()) || text.parse::<f64>().is_ok();
        text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && !is_word
    };
    if value.as_str().is_none_or(is_plain) { value.to_string() } else { format!("!str {value}") }
}

/// Writes what follows a key or a dash. The reader of notes limits their depth.
fn write_value(out: &mut String, value: &Value, indent: usize) -> Result {
    match value {
        Value::Object(map) if !map.is_empty() => map.iter().try_for_each(|(key, value)| {
            let is_plain = key.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c));
            // The first key of an item shares the line of its dash.
            let start = if out.ends_with(" -") { " ".into() } else { format!("\n{:indent$}", "") };
            write!(out, "{start}{}:", if is_plain { key.clone() } else { Value::from(&**key).to_string() })?;
            write_value(out, value, indent + 2)
        }),
        Value::Array(items) if !items.is_empty() => items.iter().try_for_each(|item| {
            write!(out, "\n{:indent$}-", "")?;
            write_value(out, item, indent + 2)
        }),
        _ => write!(out, " {}", scalar(value)),
    }
}

pub(super) fn write(out: &mut String, object: &CodeObject) -> Result {
    let mut notes = object.notes.iter().filter_map(|note| CodeObject::decode_note::<Value>(note).ok());
    let Some(mut all) = notes.next() else { return Ok(()) };
    for (note, key) in
        notes.flat_map(|note| ["amdhsa.kernels", "amdhsa.printf"].map(|key| (note.get(key).cloned(), key)))
    {
        if let Some((Value::Array(more), all)) = note.zip(all.as_object_mut())
            && let Value::Array(known) = all.entry(key).or_insert(Value::Array(Vec::new()))
        {
            known.extend(more);
        }
    }
    out.push_str("\n    .amdgpu_metadata\n---");
    write_value(out, &all, 0)?;
    writeln!(out, "\n...\n    .end_amdgpu_metadata")
}
