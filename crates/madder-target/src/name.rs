//! Target ids, code names and product names as text.

use std::fmt;
use std::str::FromStr;

use crate::{Feature, Target};

/// Processors that LLVM 22 knows and this table does not cover.
const NOT_COVERED: [&str; 2] = ["gfx1250", "gfx1251"];

/// Words that people put before a product name.
const BRANDS: [&str; 3] = ["amd", "radeon", "instinct"];

/// Why a name selects no target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseTargetError {
    /// No processor has this name.
    #[error("unknown target `{name}`; the nearest is `{nearest}` (`madder targets` lists them all)")]
    Unknown {
        /// The name as given.
        name: String,
        /// The most similar known name.
        nearest: &'static str,
    },
    /// A real processor that is newer than the table.
    #[error("target `{0}` is not supported; the newest supported processor is gfx1201")]
    NotCovered(String),
    /// A part after a colon is malformed, repeated, or not a setting of this processor.
    #[error(
        "{processor} cannot take the setting `{setting}`; write xnack+, xnack-, sramecc+ or sramecc-, each once and only where the processor has it"
    )]
    Setting {
        /// The processor's name.
        processor: &'static str,
        /// The setting as given.
        setting: String,
    },
}

/// Drops case, punctuation and brand names, so that `Radeon RX 7900 XTX` equals `rx7900xtx`.
fn normalise(name: &str) -> String {
    let letters: String = name.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase()).collect();
    BRANDS.iter().fold(letters.as_str(), |rest, brand| rest.strip_prefix(brand).unwrap_or(rest)).to_owned()
}

fn find_processor(name: &str) -> Result<Target, ParseTargetError> {
    if let Some(target) = Target::all().find(|target| target.name() == name) {
        return Ok(target);
    }
    let wanted = normalise(name);
    if NOT_COVERED.contains(&wanted.as_str()) {
        return Err(ParseTargetError::NotCovered(name.to_owned()));
    }
    let mut nearest = (f64::MIN, Target::GFX1100.name());
    for target in Target::all() {
        for &known in [target.name()].iter().chain(target.aliases()) {
            let candidate = normalise(known);
            if candidate == wanted {
                return Ok(target);
            }
            let similarity = strsim::jaro_winkler(&candidate, &wanted);
            if similarity > nearest.0 {
                nearest = (similarity, known);
            }
        }
    }
    Err(ParseTargetError::Unknown { name: name.to_owned(), nearest: nearest.1 })
}

impl FromStr for Target {
    type Err = ParseTargetError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = text.strip_prefix("amdgcn-amd-amdhsa--").unwrap_or(text).split(':');
        let plain = find_processor(parts.next().unwrap_or_default())?;
        let mut target = plain;
        for setting in parts {
            let refuse = || ParseTargetError::Setting { processor: plain.name(), setting: setting.to_owned() };
            let slot = match setting.strip_suffix(['+', '-']) {
                Some("xnack") if plain.has(Feature::Xnack) => &mut target.xnack,
                Some("sramecc") if plain.has(Feature::SramEcc) => &mut target.sramecc,
                _ => return Err(refuse()),
            };
            if slot.replace(setting.ends_with('+')).is_some() {
                return Err(refuse());
            }
        }
        Ok(target)
    }
}

/// Prints the canonical target id.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}
