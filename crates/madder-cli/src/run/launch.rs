//! One launch, on a fresh emulator or on a GPU.

use std::io::Write;

use anyhow::{Result, bail};
use madder_emu::{Emulator, Grid, Statistics};
use madder_launch::{Buffers, Value};
use madder_object::CodeObject;
use madder_runtime::{Argument, Loaded};

/// The size of a launch. Each list has up to three entries.
#[derive(Clone, clap::Args)]
#[group(id = "shape", conflicts_with = "cases")]
pub struct Shape {
    /// Work-items in the grid [default: one for each element of the last buffer or image]
    #[arg(long, value_delimiter = ',', value_name = "X[,Y[,Z]]")]
    pub global: Vec<u32>,
    /// Work-items in a workgroup [default: the size that the kernel requires, or up to 64]
    #[arg(long, value_delimiter = ',', value_name = "X[,Y[,Z]]")]
    pub local: Vec<u32>,
    /// What is added to every global id
    #[arg(long, value_delimiter = ',', value_name = "X[,Y[,Z]]")]
    pub offset: Vec<u64>,
}

/// How strict the emulator is.
#[derive(clap::Args)]
#[group(conflicts_with = "device")]
pub struct Checks {
    /// Fail if waves race on local memory, or if not all work-items reach the same barrier
    #[arg(long)]
    check_races: bool,
    /// Fail if a load gets only local or private memory that nothing has written
    #[arg(long, alias = "check-uninitialized")]
    check_uninitialised: bool,
    /// Run workgroups, waves and lanes last to first; a result that changes depends on a race
    #[arg(long)]
    reverse_order: bool,
    /// Take a launch to hang after this many instructions
    #[arg(long, value_name = "N", default_value_t = Emulator::DEFAULT_INSTRUCTION_LIMIT)]
    max_instructions: u64,
}

impl Checks {
    pub fn emulator<'a>(&self, object: &'a CodeObject) -> Result<Emulator<'a>> {
        let mut emulator = Emulator::new(object)?;
        (emulator.check_races, emulator.instruction_limit) = (self.check_races, self.max_instructions);
        (emulator.check_uninitialised, emulator.reverse_order) = (self.check_uninitialised, self.reverse_order);
        Ok(emulator)
    }
}

pub struct Outcome {
    pub grid: Grid,
    /// What the emulator executed.
    pub statistics: Option<Statistics>,
    pub buffers: Buffers,
}

/// What runs the kernels of a code object.
pub enum Machine<'a> {
    Emulator(&'a CodeObject, &'a Checks),
    Gpu(Box<Loaded<'a>>),
}

impl Machine<'_> {
    pub fn launch(&self, kernel: &str, shape: &Shape, values: &[Value], out: &mut dyn Write) -> Result<Outcome> {
        match self {
            Machine::Emulator(object, checks) => emulate(object, kernel, shape, values, checks, out),
            Machine::Gpu(loaded) => launch_on_gpu(loaded, kernel, shape, values, out),
        }
    }
}

fn launch_on_gpu(
    loaded: &Loaded,
    kernel: &str,
    shape: &Shape,
    values: &[Value],
    out: &mut dyn Write,
) -> Result<Outcome> {
    let grid = loaded.kernel(kernel)?.info.grid(&shape.global, &shape.local, &shape.offset)?;
    let mut buffers: Vec<_> = values.iter().map(|value| Some(value.contents()?.bytes.clone())).collect();
    let mut arguments = Vec::new();
    for pair in values.iter().zip(&mut buffers) {
        arguments.push(match pair {
            (Value::Scalar(bytes), _) => Argument::Value(bytes),
            (Value::Local(size), _) => Argument::Lds(*size),
            (Value::Null, _) => Argument::Buffer(&mut []),
            (Value::Buffer(_), Some(bytes)) => Argument::Buffer(bytes),
            _ => bail!("images and samplers can be given only to the emulator"),
        });
    }
    loaded.launch(kernel, &grid, &mut arguments)?.lines().try_for_each(|line| writeln!(out, "{line}"))?;
    Ok(Outcome { grid, statistics: None, buffers })
}

/// What the kernel prints goes to `out`, even if it then faults.
fn emulate(
    object: &CodeObject,
    kernel: &str,
    shape: &Shape,
    values: &[Value],
    checks: &Checks,
    out: &mut dyn Write,
) -> Result<Outcome> {
    let mut emulator = checks.emulator(object)?;
    let grid = emulator.kernel(kernel)?.info.grid(&shape.global, &shape.local, &shape.offset)?;
    let outcome = madder_launch::emulate(&mut emulator, kernel, &grid, values);
    emulator.printed_text().lines().try_for_each(|line| writeln!(out, "{line}"))?;
    let (statistics, buffers) = outcome?;
    Ok(Outcome { grid, statistics: Some(statistics), buffers })
}
