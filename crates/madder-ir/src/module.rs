//! A whole program: functions, the kernels that start them, and their memory.

use crate::{Function, Layout, Shader, Stage};

/// What a front end produces.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// Calls name these by position. None may reach itself.
    pub functions: Vec<Function>,
    pub kernels: Vec<Kernel>,
    /// Workgroup variables; a kernel pays only for those that it uses.
    pub shared: Vec<Layout>,
    /// Read-only data, aligned to 256 bytes when loaded.
    pub constant_data: Vec<u8>,
    /// Program-scope variables with their first values, aligned likewise.
    pub writable_data: Vec<u8>,
    /// The addresses among those first values.
    pub data_pointers: Vec<DataPointer>,
    /// The formats of printf, as a code object's metadata holds them.
    pub printf_formats: Vec<String>,
}

/// Eight bytes of the writable data that start as an address in the module's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataPointer {
    pub offset: u32,
    /// Which data it points into, and where.
    pub to_writable: bool,
    pub target: u64,
}

/// An entry point. Its function takes no arguments: it reads them with `kernel_arg`.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub name: String,
    pub function: u32,
    /// In order of offset.
    pub arguments: Vec<Argument>,
    /// The only workgroup size that it may be launched with.
    pub workgroup_size: Option<[u32; 3]>,
    /// Every launch is a whole number of workgroups.
    pub uniform_workgroups: bool,
    pub float_mode: FloatMode,
    /// None for compute.
    pub shader: Option<Shader>,
}

/// One explicit kernel argument.
#[derive(Clone, Debug)]
pub struct Argument {
    pub name: String,
    pub kind: ArgumentKind,
    /// The place among the kernel-argument bytes.
    pub offset: u32,
    pub layout: Layout,
}

/// What the host passes for an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentKind {
    Value,
    /// A global address. A `restrict` buffer shares no byte that is written with any other argument.
    Buffer {
        constant: bool,
        restrict: bool,
    },
    /// The `b32` address of shared memory whose size the host chooses.
    DynamicShared {
        pointee_align: u32,
    },
    /// The global address of a descriptor, as for `Sampler`.
    Image,
    Sampler,
    /// The global address of a binding's descriptors in a table. An unsized array has a count of zero.
    Descriptors {
        set: u32,
        binding: u32,
        kind: DescriptorKind,
        count: u32,
    },
}

/// What one entry of a descriptor table describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptorKind {
    Buffer,
    /// A texel buffer's descriptor is in the first half.
    Image,
    Sampler,
    /// The image, and then the sampler.
    SampledImage,
}

impl DescriptorKind {
    /// Every kind, in order.
    pub const ALL: [Self; 4] = [Self::Buffer, Self::Image, Self::Sampler, Self::SampledImage];

    /// Its size in a table.
    pub const fn bytes(self) -> u32 {
        [16, 32, 16, 48][self as usize]
    }
}

/// Which float widths must flush denormal operands and results to zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FloatMode {
    pub flush_f32: bool,
    pub flush_f16_f64: bool,
}

impl FloatMode {
    /// Whether floats of this width are flushed.
    pub fn flushes(self, ty: crate::Type) -> bool {
        if ty == crate::Type::B32 { self.flush_f32 } else { self.flush_f16_f64 }
    }
}

impl Kernel {
    /// What it is for.
    pub fn stage(&self) -> Stage {
        self.shader.as_ref().map_or(Stage::Compute, |shader| shader.stage)
    }

    /// The size of the explicit arguments.
    pub fn argument_bytes(&self) -> u32 {
        self.arguments.last().map_or(0, |last| last.offset + last.layout.size)
    }
}
