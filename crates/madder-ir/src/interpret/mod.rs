//! Runs a kernel as the IR defines it. This is the reference that compiled code is compared with.
//!
//! The lanes of a wave run together, and those that leave a block wait at its end, so subgroup operations see the
//! same active lanes as on the hardware. The waves of a workgroup run one after another from barrier to barrier.
//! Where the IR leaves a result unspecified, the interpreter picks one.

mod memory;
mod subgroup;
mod wave;

use self::memory::Memory;
use self::wave::{Stop, Wave};
use crate::{ArgumentKind, Builtin, Kernel, Module, Value};

/// The shape of a launch, in work-items.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// 1, 2 or 3. Sizes are 1 in the other dimensions.
    pub dimensions: u32,
    pub global: [u32; 3],
    pub local: [u32; 3],
    /// What is added to every global id.
    pub offset: [u64; 3],
    /// 32 or 64.
    pub wave_size: u32,
    /// How many instructions the waves may execute before the launch is taken to hang.
    pub step_limit: u64,
}

/// What is passed for one kernel argument.
#[derive(Debug)]
pub enum Input<'a> {
    Value(&'a [u8]),
    Buffer(&'a mut [u8]),
    /// A number of bytes of shared memory.
    Shared(u32),
}

/// Why a launch did not finish.
#[derive(Debug, thiserror::Error)]
pub enum InterpretError {
    #[error("the launch does not fit the kernel: {0}")]
    Launch(&'static str),
    #[error("{value} in function {function:?}, workgroup {workgroup:?}, wave {wave}: {cause}")]
    Fault { function: String, value: Value, workgroup: [u32; 3], wave: usize, cause: String },
}

/// What the waves of a workgroup share.
struct Workgroup<'a, 'b> {
    module: &'a Module,
    kernel: &'a Kernel,
    launch: &'a Launch,
    id: [u32; 3],
    memory: Memory<'b>,
    steps: u64,
}

/// Runs a kernel of a module whose functions pass [`verify`](crate::verify), and leaves its results in the buffers.
pub fn interpret(
    module: &Module,
    kernel: &Kernel,
    launch: &Launch,
    inputs: &mut [Input],
) -> Result<(), InterpretError> {
    let items = launch.local.iter().fold(1u32, |product, &size| product.saturating_mul(size));
    let fits = |(argument, input): (&crate::Argument, &Input)| match (argument.kind, input) {
        (ArgumentKind::Value, Input::Value(bytes)) => bytes.len() == argument.layout.size as usize,
        (ArgumentKind::DynamicShared { .. }, input) => matches!(input, Input::Shared(_)),
        (kind, input) => kind != ArgumentKind::Value && matches!(input, Input::Buffer(_)),
    };
    if !(1..=1024).contains(&items) || kernel.workgroup_size.is_some_and(|size| size != launch.local) {
        return Err(InterpretError::Launch("the workgroup size is wrong"));
    } else if !matches!(launch.wave_size, 32 | 64) {
        return Err(InterpretError::Launch("a wave has 32 or 64 lanes"));
    } else if inputs.len() != kernel.arguments.len() || !kernel.arguments.iter().zip(&*inputs).all(fits) {
        return Err(InterpretError::Launch("the arguments are wrong"));
    }
    let memory = Memory::new(module, kernel, inputs).map_err(InterpretError::Launch)?;
    let mut workgroup = Workgroup { module, kernel, launch, id: [0; 3], memory, steps: 0 };
    points([0, 1, 2].map(|axis| launch.global[axis].div_ceil(launch.local[axis]))).try_for_each(|id| workgroup.run(id))
}

impl Workgroup<'_, '_> {
    fn run(&mut self, id: [u32; 3]) -> Result<(), InterpretError> {
        let Launch { global, local, wave_size, .. } = *self.launch;
        self.id = id;
        self.memory.reset_shared();
        let items: Vec<_> =
            points([0, 1, 2].map(|axis| local[axis].min(global[axis] - id[axis] * local[axis]))).collect();
        let mut waves: Vec<_> = items.chunks(wave_size as usize).map(Wave::new).enumerate().collect();
        while !waves.is_empty() {
            let mut waiting = Vec::new();
            for (index, mut wave) in waves {
                match wave.run(self) {
                    Ok(Stop::Barrier) => waiting.push((index, wave)),
                    Ok(Stop::End) => {}
                    Err(cause) => {
                        let (function, value) = wave.place();
                        return Err(InterpretError::Fault { function, value, workgroup: id, wave: index, cause });
                    }
                }
            }
            waves = waiting;
        }
        Ok(())
    }

    fn builtin(&self, builtin: Builtin, local_id: [u32; 3], lane: usize) -> u64 {
        let Launch { dimensions, global, local, offset, .. } = *self.launch;
        match builtin.split_dimension() {
            (Builtin::LocalIdX, axis) => local_id[axis].into(),
            (Builtin::GroupIdX, axis) => self.id[axis].into(),
            (Builtin::GroupSizeX, axis) => local[axis].into(),
            (Builtin::GroupCountX, axis) => (global[axis] / local[axis]).into(),
            (Builtin::RemainderX, axis) => (global[axis] % local[axis]).into(),
            (Builtin::GlobalOffsetX, axis) => offset[axis],
            (Builtin::GridDimensions, _) => dimensions.into(),
            (Builtin::LaneId, _) => lane as u64,
            (Builtin::KernelArgAddr, _) => memory::ARGUMENTS,
            _ => 0,
        }
    }
}

/// Every point of a box, with x changing fastest.
fn points([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..z).flat_map(move |z| (0..y).flat_map(move |y| (0..x).map(move |x| [x, y, z])))
}

/// The lanes that are set in `mask`, in ascending order.
fn lanes_of(mask: u64) -> impl Iterator<Item = usize> + Clone {
    let without_lowest = |mask: &u64| Some(mask & mask.wrapping_sub(1));
    std::iter::successors(Some(mask), without_lowest)
        .take_while(|&mask| mask != 0)
        .map(|mask| mask.trailing_zeros() as usize)
}
