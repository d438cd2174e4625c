//! Runs the launches of a JSON file, and compares their results with the expected ones.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use madder_launch::Case;

use super::launch::{Machine, Shape};
use crate::input;

/// OpenCL aligns every buffer to this, so nothing else can lie before the next multiple. Tests that were written on
/// real devices sometimes stray there.
const BUFFER_ALIGNMENT: usize = 128;

pub fn run(machine: &Machine, path: &Path, has_exact_bounds: bool, out: &mut dyn Write) -> Result<ExitCode> {
    let cases = Case::parse_all(&input::read_text(path)?).with_context(|| path.display().to_string())?;
    let mut failed = 0;
    for case in &cases {
        let is_forgiven = |error: &anyhow::Error| {
            let is_fault = matches!(error.downcast_ref(), Some(madder_emu::Error::Fault(_)));
            is_fault && !has_exact_bounds && launch(case, machine, BUFFER_ALIGNMENT, &mut std::io::sink()).is_ok()
        };
        match launch(case, machine, 1, out) {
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

fn launch(case: &Case, machine: &Machine, granule: usize, out: &mut dyn Write) -> Result<()> {
    let shape = Shape {
        global: case.global.clone(),
        local: case.local.clone().unwrap_or_default(),
        offset: case.offset.clone().unwrap_or_default(),
    };
    case.check(&machine.launch(&case.kernel, &shape, &case.values(granule)?, out)?.buffers)
}
