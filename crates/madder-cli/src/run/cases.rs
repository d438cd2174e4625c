//! Runs the launches of a JSON file, and compares their results with the expected ones.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use madder_emu::MAX_MEMORY_BYTES;
use serde::Deserialize;

use super::element::Element;
use super::launch::{Machine, Shape};
use super::values::{Array, Value};

/// What an output buffer starts as, so that a missing store shows.
const UNWRITTEN: u8 = 0xcd;
/// OpenCL aligns every buffer to this, so nothing else can lie before the next multiple. Tests that were written on
/// real devices sometimes stray there.
const BUFFER_ALIGNMENT: usize = 128;

#[derive(Deserialize)]
struct Case {
    name: String,
    kernel: String,
    global: Vec<u32>,
    local: Option<Vec<u32>>,
    offset: Option<Vec<u64>>,
    args: Vec<Argument>,
}

#[derive(Deserialize)]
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

pub fn run(machine: &Machine, path: &Path, has_exact_bounds: bool, out: &mut dyn Write) -> Result<ExitCode> {
    let read =
        || -> Result<Vec<Case>> { Ok(serde_json::from_str(fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?) };
    let cases = read().with_context(|| path.display().to_string())?;
    let mut failed = 0;
    for case in &cases {
        let is_forgiven = |error: &anyhow::Error| {
            let is_fault = matches!(error.downcast_ref(), Some(madder_emu::Error::Fault(_)));
            is_fault && !has_exact_bounds && case.run(machine, BUFFER_ALIGNMENT, &mut std::io::sink()).is_ok()
        };
        match case.run(machine, 1, out) {
            Ok(()) => writeln!(out, "PASS {}", case.name)?,
            Err(error) if is_forgiven(&error) => {
                writeln!(out, "PASS {}, but only with padded buffers: {error:#}", case.name)?
            }
            Err(error) => {
                failed += 1;
                writeln!(out, "FAIL {}: {error:#}", case.name)?;
            }
        }
    }
    writeln!(out, "{} passed, {failed} failed", cases.len() - failed)?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Case {
    fn run(&self, machine: &Machine, granule: usize, out: &mut dyn Write) -> Result<()> {
        let size: u64 = self.args.iter().filter_map(|arg| arg.bytes).map(u64::from).sum();
        ensure!(size <= MAX_MEMORY_BYTES, "the arguments need more than the emulator's {MAX_MEMORY_BYTES} bytes");
        let shape = Shape {
            global: self.global.clone(),
            local: self.local.clone().unwrap_or_default(),
            offset: self.offset.clone().unwrap_or_default(),
        };
        let values: Vec<_> = self.args.iter().map(|arg| arg.value(granule)).collect();
        let outcome = machine.launch(&self.kernel, &shape, &values, out)?;
        for (index, (arg, found)) in self.args.iter().zip(&outcome.buffers).enumerate() {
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
