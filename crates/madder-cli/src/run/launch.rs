//! One launch on a fresh emulator.

use std::io::Write;

use anyhow::{Result, ensure};
use madder_emu::{ArgValue, Emulator, Grid, Statistics};
use madder_object::{CodeObject, KernelInfo};

use super::values::Value;

/// The most work-items in a workgroup whose size is left to us.
const DEFAULT_WORKGROUP: u32 = 64;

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
    pub statistics: Statistics,
    /// The final contents of each argument that is a buffer or an image.
    pub buffers: Vec<Option<Vec<u8>>>,
}

impl Shape {
    fn grid(&self, info: &KernelInfo) -> Result<Grid> {
        fn padded<T: Copy>(sizes: &[T], filler: T) -> [T; 3] {
            [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(filler))
        }
        let dimensions = self.global.len().max(self.local.len()).max(self.offset.len());
        ensure!(!self.global.is_empty() && dimensions <= 3, "a launch has one, two or three dimensions");
        let global = padded(&self.global, 1);
        let local = match info.required_workgroup_size {
            _ if !self.local.is_empty() => padded(&self.local, 1),
            Some(required) => required,
            None => {
                let mut sizes = 1..=info.max_workgroup_size.min(DEFAULT_WORKGROUP);
                [sizes.rfind(|&size| global[0].is_multiple_of(size)).unwrap_or(1), 1, 1]
            }
        };
        Ok(Grid { dimensions: dimensions as u8, global, local, offset: padded(&self.offset, 0) })
    }
}

/// What people call the argument at `index`.
pub fn argument_label(info: &KernelInfo, index: usize) -> String {
    match info.signature.explicit().nth(index).and_then(|arg| arg.name.as_deref()).filter(|name| !name.is_empty()) {
        Some(name) => format!("argument {index} ({name})"),
        None => format!("argument {index}"),
    }
}

/// What the kernel prints goes to `out`, even if it then faults.
pub fn launch(
    object: &CodeObject,
    kernel: &str,
    shape: &Shape,
    values: &[Value],
    checks: &Checks,
    out: &mut dyn Write,
) -> Result<Outcome> {
    let mut emulator = checks.emulator(object)?;
    let info = &emulator.kernel(kernel)?.info;
    let grid = shape.grid(info)?;
    let (mut arguments, mut buffers) = (Vec::new(), vec![None; values.len()]);
    let mut images = vec![None; values.len()];
    for (index, value) in values.iter().enumerate() {
        arguments.push(match value {
            Value::Scalar(bytes) => ArgValue::Bytes(bytes),
            Value::Local(size) => ArgValue::Lds(*size),
            Value::Sampler(sampler) => emulator.allocate_sampler(&argument_label(info, index), *sampler)?.argument(),
            Value::Image(layout, array) => {
                let image = emulator.allocate_image(&argument_label(info, index), *layout, &array.bytes)?;
                images[index].insert(image).descriptor.argument()
            }
            Value::Null => ArgValue::Address(0),
            Value::Buffer(array) => {
                buffers[index].insert(emulator.allocate(argument_label(info, index), array.bytes.clone())?).argument()
            }
        });
    }
    let statistics = emulator.launch(kernel, &grid, &arguments);
    let printed = emulator.printed_text();
    printed.lines().try_for_each(|line| writeln!(out, "{line}"))?;
    let contents = |place| match place {
        (Some(buffer), _) => Some(emulator.contents(buffer).to_vec()),
        (_, image) => Option::map(image, |image| emulator.image_contents(image)),
    };
    let buffers = buffers.into_iter().zip(images).map(contents).collect();
    Ok(Outcome { grid, statistics: statistics?, buffers })
}
