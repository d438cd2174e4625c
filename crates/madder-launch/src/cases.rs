//! Launch files: lists of launches in JSON, each with the results that it should give.

use anyhow::{Context, Result, bail, ensure};
use madder_emu::MAX_MEMORY_BYTES;
use serde::Deserialize;

use crate::Buffers;
use crate::element::Element;
use crate::values::{Array, Value};

/// What an output buffer starts as, so that a missing store shows.
const UNWRITTEN: u8 = 0xcd;

/// One launch of a launch file.
#[derive(Deserialize)]
pub struct Case {
    pub name: String,
    pub kernel: String,
    pub global: Vec<u32>,
    pub local: Option<Vec<u32>>,
    pub offset: Option<Vec<u64>>,
    args: Vec<Argument>,
}

/// A misspelt `expect` must not pass for a launch that expects nothing.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Argument {
    kind: Kind,
    #[serde(rename = "type")]
    type_name: Option<String>,
    bytes: Option<u32>,
    data: Option<Hex>,
    expect: Option<Hex>,
    tolerance: Option<Tolerance>,
}

#[derive(Deserialize)]
struct Hex(#[serde(with = "hex")] Vec<u8>);

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Scalar,
    Buffer,
    Local,
    Null,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Tolerance {
    Ulp(f64),
    Abs(f64),
}

impl Case {
    /// Reads a launch file.
    pub fn parse_all(text: &str) -> Result<Vec<Case>> {
        Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
    }

    /// The arguments, with each buffer padded to a multiple of `granule` bytes.
    pub fn values(&self, granule: usize) -> Result<Vec<Value>> {
        let size: u64 = self.args.iter().filter_map(|arg| arg.bytes).map(u64::from).sum();
        ensure!(size <= MAX_MEMORY_BYTES, "the arguments need more than the emulator's {MAX_MEMORY_BYTES} bytes");
        Ok(self.args.iter().map(|arg| arg.value(granule)).collect())
    }

    /// Compares what a launch left with what is expected.
    pub fn check(&self, buffers: &Buffers) -> Result<()> {
        for (index, (arg, found)) in self.args.iter().zip(buffers).enumerate() {
            arg.check(found.as_deref().unwrap_or_default()).with_context(|| format!("argument {index}"))?;
        }
        Ok(())
    }
}

impl Argument {
    fn value(&self, granule: usize) -> Value {
        let mut bytes = self.data.as_ref().map_or(Vec::new(), |data| data.0.clone());
        match self.kind {
            Kind::Scalar => Value::Scalar(bytes),
            Kind::Local => Value::Local(self.bytes.unwrap_or(0)),
            Kind::Null => Value::Null,
            Kind::Buffer => {
                let expected = self.expect.as_ref().map_or(0, |expect| expect.0.len());
                let size = self.bytes.map_or(expected, |size| size as usize).max(bytes.len());
                bytes.resize(size.next_multiple_of(granule), UNWRITTEN);
                Value::Buffer(Array { element: Element::BYTE, shape: vec![bytes.len()], bytes })
            }
        }
    }

    fn check(&self, found: &[u8]) -> Result<()> {
        let Some(Hex(expected)) = &self.expect else { return Ok(()) };
        ensure!(found.len() >= expected.len(), "{} bytes are expected, but it has {}", expected.len(), found.len());
        let type_name = self.type_name.as_deref().unwrap_or_default();
        let scalar_name = type_name.trim_end_matches(|c: char| c.is_ascii_digit());
        let (element, is_triple) = match Element::named(type_name) {
            Some(element) => (Some(element), false),
            None => (Element::named(scalar_name), &type_name[scalar_name.len()..] == "3"),
        };
        let element = element.filter(|element| expected.len().is_multiple_of(element.size())).unwrap_or(Element::BYTE);
        for (index, (found, expected)) in element.split(found).zip(element.split(expected)).enumerate() {
            let is_padding = is_triple && index % 4 == 3;
            if !is_padding && !is_close(element, found, expected, self.tolerance) {
                bail!("element {index} is {}, but should be {}", element.show(found), element.show(expected));
            }
        }
        Ok(())
    }
}

fn is_close(element: Element, a: u64, b: u64, tolerance: Option<Tolerance>) -> bool {
    match (element, tolerance.unwrap_or(Tolerance::Ulp(0.0))) {
        _ if a == b => true,
        (Element::Float(format), _) if !format.is_finite(a) || !format.is_finite(b) => {
            format.is_nan(a) && format.is_nan(b)
        }
        (Element::Float(format), Tolerance::Ulp(ulps)) => format.ulps_between(a, b) as f64 <= ulps,
        (Element::Float(format), Tolerance::Abs(limit)) => (format.to_f64(a) - format.to_f64(b)).abs() <= limit,
        (_, Tolerance::Ulp(limit) | Tolerance::Abs(limit)) => {
            element.integer(a).abs_diff(element.integer(b)) as f64 <= limit
        }
    }
}
