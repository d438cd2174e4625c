//! Packs the kernarg segment and the dispatch packet of a launch, as ROCm's runtimes do.

use crate::{ArgKind, HiddenArg, KernelInfo};

/// The shape of a launch, in work-items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// 1, 2 or 3. Sizes are 1 in the other dimensions.
    pub dimensions: u8,
    /// The size of the whole grid.
    pub global: [u32; 3],
    /// The size of a workgroup.
    pub local: [u32; 3],
    /// What is added to every global id.
    pub offset: [u64; 3],
}

impl Grid {
    /// A one-dimensional grid without an offset.
    pub fn linear(global: u32, local: u32) -> Self {
        Self { dimensions: 1, global: [global, 1, 1], local: [local, 1, 1], offset: [0; 3] }
    }

    /// The number of workgroups in each dimension, partial ones included.
    pub fn group_counts(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.global[axis].div_ceil(self.local[axis]))
    }
}

/// What the user passes for one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgValue<'a> {
    /// The bytes of a value.
    Bytes(&'a [u8]),
    /// The address of a buffer or a descriptor; 0 is the null pointer.
    Address(u64),
    /// A number of bytes of LDS to allocate.
    Lds(u32),
}

/// Why a launch does not fit its kernel.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LaunchError {
    /// No sizes, or too many.
    #[error("a launch has one, two or three dimensions")]
    Dimensions,
    /// Too many or too few arguments.
    #[error("the kernel takes {expected} arguments, but {given} were given")]
    ArgumentCount {
        /// How many the kernel takes.
        expected: usize,
        /// How many there were.
        given: usize,
    },
    /// An argument of the wrong kind or size.
    #[error("argument {index} must be {expected}")]
    Argument {
        /// Its position, from 0.
        index: usize,
        /// What it should have been.
        expected: String,
    },
    /// A workgroup size that the kernel was not compiled for.
    #[error("the workgroup size is {given:?}, but the kernel needs {expected}")]
    WorkgroupSize {
        /// The size in the launch.
        given: [u32; 3],
        /// The rule that it breaks.
        expected: String,
    },
}

/// A launch, ready to be copied to the device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackedLaunch {
    /// The kernarg segment, padded to the 16 bytes that runtimes align it to.
    pub kernarg: Vec<u8>,
    /// The LDS of a workgroup, with what the arguments add.
    pub lds_bytes: u32,
}

/// The most work-items in a workgroup whose size is left to us.
const DEFAULT_WORKGROUP: u32 = 64;

impl KernelInfo {
    /// The grid of these sizes, if they have one to three dimensions. Without `local`, a workgroup has the size that the
    /// kernel requires, or else the largest up to 64 that divides the grid.
    pub fn grid(&self, global: &[u32], local: &[u32], offset: &[u64]) -> Result<Grid, LaunchError> {
        fn padded<T: Copy>(sizes: &[T], filler: T) -> [T; 3] {
            [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(filler))
        }
        let dimensions = global.len().max(local.len()).max(offset.len());
        if global.is_empty() || dimensions > 3 {
            return Err(LaunchError::Dimensions);
        }
        let local = match self.required_workgroup_size {
            _ if !local.is_empty() => padded(local, 1),
            Some(required) => required,
            None => {
                let mut sizes = 1..=self.max_workgroup_size.min(DEFAULT_WORKGROUP);
                [sizes.rfind(|&size| global[0].is_multiple_of(size)).unwrap_or(1), 1, 1]
            }
        };
        Ok(Grid { dimensions: dimensions as u8, global: padded(global, 1), local, offset: padded(offset, 0) })
    }

    /// Lays out `values` and the hidden arguments. Those that do not follow from the grid come from `runtime`.
    pub fn pack(
        &self,
        grid: &Grid,
        values: &[ArgValue],
        runtime: impl Fn(HiddenArg) -> u64,
    ) -> Result<PackedLaunch, LaunchError> {
        self.check_workgroup_size(grid.local)?;
        let expected = self.signature.explicit().count();
        if expected != values.len() {
            return Err(LaunchError::ArgumentCount { expected, given: values.len() });
        }
        let mut kernarg = vec![0; (self.signature.size as usize).next_multiple_of(16)];
        let mut put = |offset: u32, bytes: &[u8]| kernarg[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        let mut lds_bytes = self.lds_bytes;
        for (index, (arg, value)) in self.signature.explicit().zip(values).enumerate() {
            let wrong = |expected: &str| Err(LaunchError::Argument { index, expected: expected.into() });
            match (arg.kind, *value) {
                (ArgKind::ByValue, ArgValue::Bytes(bytes)) if bytes.len() == arg.size as usize => {
                    put(arg.offset, bytes)
                }
                (ArgKind::ByValue, _) => return wrong(&format!("a value of {} bytes", arg.size)),
                (ArgKind::DynamicSharedPointer, ArgValue::Lds(size)) if arg.size >= 4 => {
                    let align = arg.pointee_align.unwrap_or(1).max(1);
                    let start = lds_bytes.checked_next_multiple_of(align).unwrap_or(u32::MAX);
                    put(arg.offset, &start.to_le_bytes());
                    lds_bytes = start.saturating_add(size);
                }
                (ArgKind::DynamicSharedPointer, _) => return wrong("a size of local memory"),
                (_, ArgValue::Address(address)) if arg.size == 8 => put(arg.offset, &address.to_le_bytes()),
                _ => return wrong("a buffer"),
            }
        }
        for arg in &self.signature.args {
            let ArgKind::Hidden(hidden) = arg.kind else { continue };
            let axis_in = |group: [HiddenArg; 3]| group.iter().position(|&member| member == hidden);
            let value = if let Some(axis) = axis_in(HiddenArg::BLOCK_COUNT) {
                (grid.global[axis] / grid.local[axis]).into()
            } else if let Some(axis) = axis_in(HiddenArg::GROUP_SIZE) {
                grid.local[axis].into()
            } else if let Some(axis) = axis_in(HiddenArg::REMAINDER) {
                (grid.global[axis] % grid.local[axis]).into()
            } else if let Some(axis) = axis_in(HiddenArg::GLOBAL_OFFSET) {
                grid.offset[axis]
            } else {
                match hidden {
                    HiddenArg::GridDims => grid.dimensions.into(),
                    HiddenArg::DynamicLdsSize => (lds_bytes - self.lds_bytes).into(),
                    _ => runtime(hidden),
                }
            };
            put(arg.offset, &value.to_le_bytes()[..arg.size.min(8) as usize]);
        }
        Ok(PackedLaunch { kernarg, lds_bytes })
    }

    /// The 64-byte AQL packet that starts this kernel.
    pub fn dispatch_packet(&self, grid: &Grid, lds_bytes: u32, descriptor: u64, kernarg: u64) -> Vec<u8> {
        const KERNEL_DISPATCH: u16 = 2;
        let halves = [KERNEL_DISPATCH, grid.dimensions.into()].into_iter().chain(grid.local.map(|size| size as u16));
        let words = grid.global.into_iter().chain([self.scratch_bytes, lds_bytes]);
        (halves.chain([0]).flat_map(u16::to_le_bytes))
            .chain(words.flat_map(u32::to_le_bytes))
            .chain([descriptor, kernarg, 0, 0].into_iter().flat_map(u64::to_le_bytes))
            .collect()
    }

    fn check_workgroup_size(&self, given: [u32; 3]) -> Result<(), LaunchError> {
        let items = given.iter().fold(1u32, |product, &size| product.saturating_mul(size));
        let expected = match self.required_workgroup_size {
            Some(required) if required != given => format!("{required:?}"),
            _ if items == 0 || items > self.max_workgroup_size => {
                format!("from 1 to {} work-items", self.max_workgroup_size)
            }
            _ => return Ok(()),
        };
        Err(LaunchError::WorkgroupSize { given, expected })
    }
}
