//! What an instruction's 16-bit attribute holds, by operation.

use bitflags::bitflags;

use crate::Type;

/// Declares an enum that fits in a few bits of an attribute.
macro_rules! attribute_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name { $($(#[$variant_doc])* $variant),* }

        impl $name {
            /// Every variant, in the order of their numbers.
            pub const ALL: &[$name] = &[$($name::$variant),*];

            /// The variant with this number.
            #[inline]
            pub fn from_attr(attr: u16) -> Self {
                Self::ALL[usize::from(attr)]
            }
        }
    };
}

pub(crate) use attribute_enum;

attribute_enum! {
    /// An address space. Constant memory is `Global`, read with an invariant [`Access`].
    Space { Global, Shared, Private, Generic }
}

impl Space {
    /// The type of its addresses.
    pub fn address_type(self) -> Type {
        if matches!(self, Space::Shared | Space::Private) { Type::B32 } else { Type::B64 }
    }

    /// The null address; zero is a real one in shared and private memory.
    pub fn null(self) -> u64 {
        if self.address_type() == Type::B32 { Type::B32.mask() } else { 0 }
    }

    /// Whether one byte can be reached through both spaces.
    pub fn overlaps(self, other: Space) -> bool {
        self == other || self == Space::Generic || other == Space::Generic
    }
}

attribute_enum! {
    /// Who must see an access. `Subgroup` is the plain case, and covers a single invocation too.
    Scope { Subgroup, Workgroup, Device, System }
}

attribute_enum! {
    /// How an atomic or a reduction combines two values. The last two are for atomics only, and `IMul` and `FMul`
    /// for reductions only. Float atomics are `b32`.
    AtomicOp {
        IAdd, SMin, UMin, SMax, UMax, And, Or, Xor, FAdd, FMin, FMax, IMul, FMul, ISub, Exchange,
    }
}

attribute_enum! {
    /// What the programmer asked for a loop.
    LoopHint { None, Unroll, DontUnroll }
}

attribute_enum! {
    /// Which lanes a [`Reduction`] gives each lane the combination of.
    ScanKind { Total, Inclusive, Exclusive }
}

attribute_enum! {
    /// A value that the launch provides; `b32` unless it says otherwise.
    Builtin {
        LocalIdX, LocalIdY, LocalIdZ,
        GroupIdX, GroupIdY, GroupIdZ,
        /// The size of a full workgroup.
        GroupSizeX, GroupSizeY, GroupSizeZ,
        /// The number of full workgroups.
        GroupCountX, GroupCountY, GroupCountZ,
        /// The size of the last, partial workgroup, or zero.
        RemainderX, RemainderY, RemainderZ,
        /// `b64`.
        GlobalOffsetX, GlobalOffsetY, GlobalOffsetZ,
        GridDimensions,
        LaneId,
        /// The `b64` global address of the kernel's arguments.
        KernelArgAddr,
        /// The `b64` global address of the buffer for printf.
        PrintfBuffer,
        /// The high half of the generic addresses of shared memory, as the next is for private memory.
        SharedAperture,
        PrivateAperture,
        /// The high half of the code's address, which PAL's 32-bit pointers share.
        CodeAddressHigh,
        /// One in the lanes that were launched, and zero in those that only complete their quads.
        IsCovered,
        /// The `b64` global address of what a task shader hands its mesh shaders.
        TaskPayload,
    }
}

impl Builtin {
    /// The type of its value.
    pub fn ty(self) -> Type {
        use Builtin::*;
        match self {
            GlobalOffsetX | GlobalOffsetY | GlobalOffsetZ | KernelArgAddr | PrintfBuffer | TaskPayload => Type::B64,
            _ => Type::B32,
        }
    }

    /// Whether the lanes of a wave may disagree on it.
    pub fn differs_by_lane(self) -> bool {
        matches!(self.split_dimension().0, Builtin::LocalIdX | Builtin::LaneId | Builtin::IsCovered)
    }

    /// The sibling of an `X` built-in for dimension 0, 1 or 2.
    pub fn along(self, dimension: usize) -> Builtin {
        Builtin::ALL[self as usize + dimension]
    }

    /// The `X` sibling and the dimension, for a built-in that has three.
    pub fn split_dimension(self) -> (Builtin, usize) {
        let dimension = if self < Builtin::GridDimensions { self as usize % 3 } else { 0 };
        (Builtin::ALL[self as usize - dimension], dimension)
    }
}

/// How memory is accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    /// The address is a multiple of two to this power, at most 7.
    pub align_log2: u8,
    /// Anything wider than `Subgroup` makes a load or store coherent, as a relaxed atomic is.
    pub scope: Scope,
    /// Never dropped, merged or moved.
    pub volatile: bool,
    /// Nothing writes this memory while the kernel runs.
    pub invariant: bool,
    /// Used by `atomic` alone.
    pub atomic: AtomicOp,
}

impl Access {
    /// A plain access whose address is a multiple of `align` bytes.
    pub fn new(space: Space, align: u32) -> Access {
        let align_log2 = align.max(1).trailing_zeros().min(7) as u8;
        Access { space, align_log2, scope: Scope::Subgroup, volatile: false, invariant: false, atomic: AtomicOp::IAdd }
    }

    /// Whether only this invocation's own view of memory matters.
    #[inline]
    pub fn is_plain(self) -> bool {
        !self.volatile && self.scope == Scope::Subgroup
    }

    /// Packs it into an attribute.
    #[inline]
    pub fn to_attr(self) -> u16 {
        self.space as u16
            | u16::from(self.align_log2) << 2
            | (self.scope as u16) << 5
            | u16::from(self.volatile) << 7
            | u16::from(self.invariant) << 8
            | (self.atomic as u16) << 9
    }

    /// Unpacks an attribute.
    #[inline]
    pub fn from_attr(attr: u16) -> Access {
        Access {
            space: Space::from_attr(attr & 3),
            align_log2: (attr >> 2 & 7) as u8,
            scope: Scope::from_attr(attr >> 5 & 3),
            volatile: attr >> 7 & 1 != 0,
            invariant: attr >> 8 & 1 != 0,
            atomic: AtomicOp::from_attr(attr >> 9),
        }
    }
}

/// A subgroup reduction or scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reduction {
    pub op: AtomicOp,
    pub kind: ScanKind,
    /// A total covers aligned clusters of two to this power of lanes; 6 means the whole wave.
    pub cluster_log2: u8,
}

impl Reduction {
    /// Packs it into an attribute.
    pub fn to_attr(self) -> u16 {
        self.op as u16 | (self.kind as u16) << 4 | u16::from(self.cluster_log2) << 6
    }

    /// Unpacks an attribute.
    pub fn from_attr(attr: u16) -> Reduction {
        let (op, kind) = (AtomicOp::from_attr(attr & 15), ScanKind::from_attr(attr >> 4 & 3));
        Reduction { op, kind, cluster_log2: (attr >> 6) as u8 }
    }
}

attribute_enum! {
    /// The shape of an image. A cube's third coordinate is its face, plus eight for each layer if it is sampled.
    ImageDim { D1, D2, D3, Cube, D1Array, D2Array, D2Multisampled, D2MultisampledArray, Buffer }
}

/// How an image is accessed.
///
/// A descriptor is the hardware's: `b256`, or `b128` for a texel buffer or a sampler, and the same in all lanes. An
/// address is `b32` values in this order: the offset, the bias, the depth to compare with, the gradients along x and
/// then y, the coordinates (with layer and sample last), and the level or the least level. Sampling takes floats, and
/// the rest integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageAccess {
    pub dim: ImageDim,
    pub flags: ImageFlags,
    /// The channel that is gathered.
    pub channel: u8,
    /// Used by `image_atomic` alone.
    pub atomic: AtomicOp,
    /// Used by `image_sample` alone, and kept in the same bits.
    pub detail: Detail,
}

impl ImageAccess {
    /// An access to level 0 with nothing but coordinates.
    pub fn new(dim: ImageDim) -> ImageAccess {
        ImageAccess { dim, flags: ImageFlags::empty(), channel: 0, atomic: AtomicOp::IAdd, detail: Detail::empty() }
    }

    /// Packs it into an attribute.
    pub fn to_attr(self) -> u16 {
        self.dim as u16
            | self.flags.bits() << 4
            | u16::from(self.channel) << 10
            | (self.atomic as u16 | self.detail.bits()) << 12
    }

    /// Unpacks an attribute.
    pub fn from_attr(attr: u16) -> ImageAccess {
        ImageAccess {
            dim: ImageDim::from_attr(attr & 15),
            flags: ImageFlags::from_bits_truncate(attr >> 4),
            channel: (attr >> 10 & 3) as u8,
            atomic: AtomicOp::from_attr(attr >> 12),
            detail: Detail::from_bits_retain(attr >> 12),
        }
    }
}

attribute_enum! {
    /// The element types of a matrix product: the sum's, then the factors'.
    MatrixKind { F32F16, F32Bf16, F16F16, Bf16Bf16, I32I8 }
}

/// What `matrix_mul_add` computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixProduct {
    pub kind: MatrixKind,
    /// For integers.
    pub flags: DotFlags,
}

impl MatrixProduct {
    /// Packs it into an attribute.
    pub fn to_attr(self) -> u16 {
        self.kind as u16 | self.flags.bits() << 4
    }

    /// Unpacks an attribute.
    pub fn from_attr(attr: u16) -> MatrixProduct {
        MatrixProduct { kind: MatrixKind::from_attr(attr & 15), flags: DotFlags::from_bits_truncate(attr >> 4) }
    }
}

impl AtomicOp {
    /// The operation that combines two values; an exchange has none.
    pub fn combiner(self) -> Option<crate::Op> {
        use crate::Op::*;
        [IAdd, SMin, UMin, SMax, UMax, And, Or, Xor, FAdd, FMin, FMax, IMul, FMul, ISub].get(self as usize).copied()
    }

    /// The value that combining leaves any other unchanged.
    pub fn identity(self, ty: Type) -> u64 {
        let float = |value| crate::eval::float_bits(ty, value);
        match self {
            AtomicOp::UMin | AtomicOp::And => ty.mask(),
            AtomicOp::SMin => ty.mask() >> 1,
            AtomicOp::SMax | AtomicOp::FAdd => ty.sign_bit(),
            AtomicOp::FMin => float(f64::INFINITY),
            AtomicOp::FMax => float(f64::NEG_INFINITY),
            AtomicOp::FMul => float(1.0),
            AtomicOp::IMul => 1,
            _ => 0,
        }
    }
}

bitflags! {
    /// What a fence orders, and for whom. With neither scope flag it serves the subgroup alone.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Fence: u16 {
        const ACQUIRE = 1;
        const RELEASE = 2;
        const GLOBAL = 4;
        const SHARED = 8;
        const WORKGROUP = 16;
        const DEVICE = 32;
        /// With `DEVICE`: the host and other devices too.
        const SYSTEM = 64;
    }

    /// What an image address has besides coordinates, and how it is used.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct ImageFlags: u16 {
        const LEVEL = 1;
        /// A signed six-bit texel offset in each of the low three bytes. A gather cannot have a level too.
        const OFFSET = 2;
        const COMPARE = 4;
        /// Not with a level, or in a gather.
        const GRADIENTS = 8;
        const GATHER = 16;
        /// A load sees the writes of other workgroups.
        const COHERENT = 32;
    }

    /// How a sample without a level finds one.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Detail: u16 {
        /// From the coordinates in the lanes of its quad.
        const IMPLICIT = 1;
        const BIAS = 2;
        const LEAST_LEVEL = 4;
        /// The first two channels are the level that would be read, and the level before clamping.
        const QUERY = 8;
    }

    /// The outcomes for which an integer comparison holds.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct IntCond: u16 {
        const ULT = 1;
        const EQ = 2;
        const UGT = 4;
        const SIGNED = 8;
        const NE = 5;
        const ULE = 3;
        const UGE = 6;
        const SLT = 9;
        const SLE = 11;
        const SGT = 12;
        const SGE = 14;
    }

    /// The outcomes for which a float comparison holds.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct FloatCond: u16 {
        const LT = 1;
        const EQ = 2;
        const GT = 4;
        const UNORDERED = 8;
        const LE = 3;
        const GE = 6;
        const ORDERED = 7;
        /// Holds for NaN, as C's `!=` does.
        const NE = 13;
    }

    /// What may be assumed of, or done to, a float operation.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct FloatFlags: u16 {
        /// May fuse with a neighbour that also allows it.
        const CONTRACT = 1;
        /// NaN and infinities need not be kept.
        const FINITE = 2;
        const NO_SIGNED_ZERO = 4;
        const REASSOCIATE = 8;
        /// A product with a constant zero may be zero, as it may with `FINITE` and `NO_SIGNED_ZERO`.
        const ZERO_ABSORBS = 16;
    }

    /// The overflows that the program promises not to cause.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct WrapFlags: u16 {
        const NO_UNSIGNED_WRAP = 1;
        const NO_SIGNED_WRAP = 2;
        /// Pointer arithmetic: one operand is an address, and the sum is in the same address space.
        const ADDRESS = 4;
    }

    /// How `dot4` reads its operands. The sum is signed if either is.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct DotFlags: u16 {
        const FIRST_SIGNED = 1;
        const SECOND_SIGNED = 2;
        const SATURATE = 4;
    }
}

/// The attribute of either comparison after its operands change places.
pub(crate) fn swapped_condition(attr: u16) -> u16 {
    attr & 10 | (attr & 1) << 2 | attr >> 2 & 1
}
