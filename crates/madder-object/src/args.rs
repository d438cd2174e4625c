//! Kernel arguments, as the metadata describes them.

use serde::{Deserialize, Serialize};

/// One argument in the kernarg segment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arg {
    /// The name in the source.
    #[serde(rename = ".name", skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The type in the source, such as `float4*`.
    #[serde(rename = ".type_name", skip_serializing_if = "Option::is_none")]
    pub type_name: Option<String>,
    /// How the host passes it.
    #[serde(rename = ".value_kind")]
    pub kind: ArgKind,
    /// Where it is in the kernarg segment.
    #[serde(rename = ".offset")]
    pub offset: u32,
    /// Its size in the kernarg segment.
    #[serde(rename = ".size")]
    pub size: u32,
    /// What a pointer points into.
    #[serde(rename = ".address_space", skip_serializing_if = "Option::is_none")]
    pub address_space: Option<AddressSpace>,
    /// The access qualifier of an image.
    #[serde(rename = ".access", skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// What the kernel may really do to a buffer or an image.
    #[serde(rename = ".actual_access", skip_serializing_if = "Option::is_none")]
    pub actual_access: Option<Access>,
    /// The alignment that a [`ArgKind::DynamicSharedPointer`] needs.
    #[serde(rename = ".pointee_align", skip_serializing_if = "Option::is_none")]
    pub pointee_align: Option<u32>,
}

impl Arg {
    /// A value of `size` bytes.
    pub fn by_value(size: u32) -> Self {
        Self { size, ..Self::default() }
    }

    /// A pointer to a buffer in global or constant memory.
    pub fn buffer(space: AddressSpace) -> Self {
        Self { kind: ArgKind::GlobalBuffer, size: 8, address_space: Some(space), ..Self::default() }
    }

    /// A pointer to LDS whose size the launch chooses.
    pub fn dynamic_lds(align: u32) -> Self {
        let (address_space, pointee_align) = (Some(AddressSpace::Local), Some(align));
        Self { kind: ArgKind::DynamicSharedPointer, size: 4, address_space, pointee_align, ..Self::default() }
    }

    /// Whether the runtime, not the user, supplies it.
    pub fn is_hidden(&self) -> bool {
        matches!(self.kind, ArgKind::Hidden(_) | ArgKind::HiddenNone)
    }
}

/// How the host passes an argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArgKind {
    /// The bytes themselves.
    #[default]
    ByValue,
    /// The address of a buffer.
    GlobalBuffer,
    /// The offset of LDS that the launch allocates.
    DynamicSharedPointer,
    /// The address of a sampler descriptor.
    Sampler,
    /// The address of an image descriptor.
    Image,
    /// The address of an OpenCL pipe.
    Pipe,
    /// The address of an OpenCL device queue.
    Queue,
    /// Padding among the hidden arguments of a version 4 object.
    HiddenNone,
    /// A value from the runtime.
    #[serde(untagged)]
    Hidden(HiddenArg),
}

/// The memory that a pointer argument points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AddressSpace {
    /// Scratch.
    Private,
    /// Device memory.
    Global,
    /// Device memory that does not change during the launch.
    Constant,
    /// LDS.
    Local,
    /// Any of private, global and local.
    Generic,
    /// GDS.
    Region,
}

/// The directions in which a kernel uses a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// It only reads.
    ReadOnly,
    /// It only writes.
    WriteOnly,
    /// It may do both.
    ReadWrite,
}

macro_rules! hidden_args {
    ($($(#[$doc:meta])* $variant:ident = $name:literal at $offset:literal size $size:literal,)*) => {
        /// An argument that the runtime supplies after the user's.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum HiddenArg {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl HiddenArg {
            /// The offset from the first hidden argument, in versions 5 and 6.
            pub const fn offset(self) -> u32 {
                match self {
                    $(Self::$variant => $offset,)*
                }
            }

            /// The size in bytes.
            pub const fn size(self) -> u32 {
                match self {
                    $(Self::$variant => $size,)*
                }
            }
        }
    };
}

hidden_args! {
    /// The number of whole workgroups in x; a partial one at the end is not counted.
    BlockCountX = "hidden_block_count_x" at 0 size 4,
    /// The same in y.
    BlockCountY = "hidden_block_count_y" at 4 size 4,
    /// The same in z.
    BlockCountZ = "hidden_block_count_z" at 8 size 4,
    /// The size of a whole workgroup in x.
    GroupSizeX = "hidden_group_size_x" at 12 size 2,
    /// The same in y.
    GroupSizeY = "hidden_group_size_y" at 14 size 2,
    /// The same in z.
    GroupSizeZ = "hidden_group_size_z" at 16 size 2,
    /// The size of the partial workgroup in x, or 0.
    RemainderX = "hidden_remainder_x" at 18 size 2,
    /// The same in y.
    RemainderY = "hidden_remainder_y" at 20 size 2,
    /// The same in z.
    RemainderZ = "hidden_remainder_z" at 22 size 2,
    /// OpenCL's global offset in x.
    GlobalOffsetX = "hidden_global_offset_x" at 40 size 8,
    /// The same in y.
    GlobalOffsetY = "hidden_global_offset_y" at 48 size 8,
    /// The same in z.
    GlobalOffsetZ = "hidden_global_offset_z" at 56 size 8,
    /// The number of dimensions of the launch.
    GridDims = "hidden_grid_dims" at 64 size 2,
    /// The address of OpenCL's printf buffer.
    PrintfBuffer = "hidden_printf_buffer" at 72 size 8,
    /// The address of the buffer for calls to the host.
    HostcallBuffer = "hidden_hostcall_buffer" at 80 size 8,
    /// The address of the state for multi-grid barriers.
    MultigridSync = "hidden_multigrid_sync_arg" at 88 size 8,
    /// The address of the device heap.
    Heap = "hidden_heap_v1" at 96 size 8,
    /// The address of OpenCL's default device queue.
    DefaultQueue = "hidden_default_queue" at 104 size 8,
    /// The address that links enqueued kernels to their parent.
    CompletionAction = "hidden_completion_action" at 112 size 8,
    /// The bytes of LDS that the launch adds.
    DynamicLdsSize = "hidden_dynamic_lds_size" at 120 size 4,
    /// The high half of the flat address of scratch.
    PrivateBase = "hidden_private_base" at 192 size 4,
    /// The high half of the flat address of LDS.
    SharedBase = "hidden_shared_base" at 196 size 4,
    /// The address of the HSA queue.
    QueuePtr = "hidden_queue_ptr" at 200 size 8,
}

impl HiddenArg {
    /// The size of the block of hidden arguments.
    pub const BLOCK_SIZE: u32 = 256;
    /// The workgroup counts, by dimension.
    pub const BLOCK_COUNT: [Self; 3] = [Self::BlockCountX, Self::BlockCountY, Self::BlockCountZ];
    /// The workgroup sizes, by dimension.
    pub const GROUP_SIZE: [Self; 3] = [Self::GroupSizeX, Self::GroupSizeY, Self::GroupSizeZ];
    /// The partial workgroup sizes, by dimension.
    pub const REMAINDER: [Self; 3] = [Self::RemainderX, Self::RemainderY, Self::RemainderZ];
    /// The global offsets, by dimension.
    pub const GLOBAL_OFFSET: [Self; 3] = [Self::GlobalOffsetX, Self::GlobalOffsetY, Self::GlobalOffsetZ];
}

/// The layout of a kernel's kernarg segment. Add the user's arguments first, then the hidden ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    /// Every argument, in order of offset.
    pub args: Vec<Arg>,
    /// The size of the segment.
    pub size: u32,
    /// The alignment of the segment.
    pub align: u32,
}

impl Signature {
    /// Places `arg` after the others at a multiple of `align`, and returns its offset.
    pub fn push(&mut self, mut arg: Arg, align: u32) -> u32 {
        debug_assert!(!self.args.last().is_some_and(Arg::is_hidden), "the user's arguments come first");
        let offset = self.explicit_end().next_multiple_of(align);
        arg.offset = offset;
        self.size = (offset + arg.size).next_multiple_of(4);
        self.align = self.align.max(align);
        self.args.push(arg);
        offset
    }

    /// Lists `hidden` if it is not listed yet, and returns its offset in the segment.
    pub fn use_hidden(&mut self, hidden: HiddenArg) -> u32 {
        let base = self.explicit_end().next_multiple_of(8);
        let (offset, kind) = (base + hidden.offset(), ArgKind::Hidden(hidden));
        if !self.args.iter().any(|arg| arg.kind == kind) {
            let position = self.args.partition_point(|arg| arg.offset <= offset);
            self.args.insert(position, Arg { kind, offset, size: hidden.size(), ..Arg::default() });
            self.size = base + HiddenArg::BLOCK_SIZE;
            self.align = self.align.max(8);
        }
        offset
    }

    /// The arguments that the user passes.
    pub fn explicit(&self) -> impl DoubleEndedIterator<Item = &Arg> {
        self.args.iter().filter(|arg| !arg.is_hidden())
    }

    /// The position of the buffer whose length in bytes `arg` holds, if its name tells which.
    pub fn measured_buffer(&self, arg: &Arg) -> Option<usize> {
        let name = arg.name.as_deref()?.strip_suffix(".length")?;
        let mut named = self.explicit().enumerate().filter(|(_, other)| other.name.as_deref() == Some(name));
        named.next().filter(|_| named.next().is_none()).map(|(index, _)| index)
    }

    fn explicit_end(&self) -> u32 {
        self.explicit().next_back().map_or(0, |arg| arg.offset + arg.size)
    }
}
