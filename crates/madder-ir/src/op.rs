//! The operations, with what every pass needs to know about each.

/// How freely an operation may be moved, shared or dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Depends on its operands alone, and [`eval`](crate::eval) computes it.
    Computed,
    /// As free to move as `Computed`, but known only at run time.
    Pure,
    /// Depends on which lanes are active.
    Convergent,
    /// Reads memory.
    Reads,
    /// Must happen, in order.
    Writes,
    /// Part of the region structure.
    Control,
}

/// The arity of operations whose operands are in the function's list pool.
const LIST: u8 = u8::MAX;

macro_rules! operations {
    ($($(#[$doc:meta])* $op:ident $name:literal $arity:tt $effect:ident $cost:literal;)*) => {
        /// An operation. Unless it says otherwise, operands and result share one type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Op { $($(#[$doc])* $op,)* }

        impl Op {
            /// Every operation.
            pub const ALL: &[Op] = &[$(Op::$op),*];
            const NAMES: &[&str] = &[$($name),*];
            const ARITIES: &[u8] = &[$($arity),*];
            const EFFECTS: &[Effect] = &[$(Effect::$effect),*];
            const COSTS: &[u8] = &[$($cost),*];
        }
    };
}

operations! {
    /// What a dissolved instruction leaves behind.
    Nop "nop" 0 Pure 0;
    /// The bits in the first two fields.
    Const "const" 0 Pure 0;
    /// Any bits.
    Undef "undef" 0 Pure 0;
    /// Its operand: what a parameter becomes when its loop never repeats.
    Copy "copy" 1 Computed 0;
    /// The function's argument whose number is in the first field. In a hardware stage it is the register that the
    /// launch has filled: an SGPR, or from 256 on a VGPR.
    Arg "arg" 0 Pure 0;
    /// The kernel-argument bytes at the offset in the first field, which is aligned to the type or to 4.
    KernelArg "kernel_arg" 0 Pure 0;
    /// The attribute is a [`Builtin`](crate::Builtin).
    Builtin "builtin" 0 Pure 0;
    /// The private address of the function's slot whose number is in the first field.
    SlotAddr "slot_addr" 0 Pure 0;
    /// The shared address of the module's variable whose number is in the first field.
    SharedAddr "shared_addr" 0 Pure 0;
    /// The global address of the module's read-only data, or with attribute 1 of its writable data.
    DataAddr "data_addr" 0 Pure 2;

    /// Wraps. The attribute of the first four is [`WrapFlags`](crate::WrapFlags).
    IAdd "iadd" 2 Computed 1;
    ISub "isub" 2 Computed 1;
    IMul "imul" 2 Computed 2;
    /// Shift counts are `b32`, taken modulo 64 for `b64` and modulo 32 for the rest.
    Shl "shl" 2 Computed 1;
    LShr "lshr" 2 Computed 1;
    AShr "ashr" 2 Computed 1;
    /// The upper half of the product.
    UMulHi "umul_hi" 2 Computed 2;
    SMulHi "smul_hi" 2 Computed 2;
    /// The `b32` product of the operands' low 24 bits.
    UMul24 "umul24" 2 Computed 1;
    SMul24 "smul24" 2 Computed 1;
    /// Division by zero gives an unspecified value and never traps.
    UDiv "udiv" 2 Computed 20;
    SDiv "sdiv" 2 Computed 24;
    URem "urem" 2 Computed 20;
    /// Has the sign of the dividend.
    SRem "srem" 2 Computed 24;
    /// The three bitwise operations also take `bool`.
    And "and" 2 Computed 1;
    Or "or" 2 Computed 1;
    Xor "xor" 2 Computed 1;
    UMin "umin" 2 Computed 1;
    UMax "umax" 2 Computed 1;
    SMin "smin" 2 Computed 1;
    SMax "smax" 2 Computed 1;
    /// The four saturating operations are `b32` only, as is everything from here to `dot4`.
    UAddSat "uadd_sat" 2 Computed 1;
    SAddSat "sadd_sat" 2 Computed 1;
    USubSat "usub_sat" 2 Computed 1;
    SSubSat "ssub_sat" 2 Computed 1;
    BitCount "bit_count" 1 Computed 1;
    BitReverse "bit_reverse" 1 Computed 1;
    /// All ones for zero.
    LeadingZeros "leading_zeros" 1 Computed 1;
    /// All ones for zero.
    TrailingZeros "trailing_zeros" 1 Computed 1;
    /// `(value, offset, width)`, both taken modulo 32: `width` bits of `value >> offset`.
    UBitField "ubit_field" 3 Computed 1;
    /// As `ubit_field`, with an arithmetic shift and sign extension.
    SBitField "sbit_field" 3 Computed 1;
    /// `(high, low, count)`: the low half of `high:low >> count % 32`.
    FunnelShr "funnel_shr" 3 Computed 1;
    /// `(a, b, sum)`: adds the four byte products to `sum`. The attribute is [`DotFlags`](crate::DotFlags).
    Dot4 "dot4" 3 Computed 1;
    /// Gives `bool`. The attribute is an [`IntCond`](crate::IntCond).
    ICmp "icmp" 2 Computed 1;
    /// `(condition, if_true, if_false)`.
    Select "select" 3 Computed 1;

    /// Widens any narrower scalar, `bool` included.
    ZExt "zext" 1 Computed 1;
    SExt "sext" 1 Computed 1;
    /// Widens `b8` or `b16` to `b32`, leaving any bits above.
    AnyExt "any_ext" 1 Computed 0;
    /// The part of a wider value at the attribute's bit offset, a multiple of the result's width or of 32.
    Extract "extract" 1 Computed 0;
    /// `(low, high)`: a scalar of twice the width.
    Pair "pair" 2 Computed 0;
    /// Three or more `b32` values as one wide value, lowest first.
    Vector "vector" LIST Pure 0;

    /// Float arithmetic rounds to nearest even, on `b16`, `b32` and `b64`. Its attribute is
    /// [`FloatFlags`](crate::FloatFlags). Which NaN it gives is unspecified.
    FAdd "fadd" 2 Computed 1;
    FMul "fmul" 2 Computed 1;
    Fma "fma" 3 Computed 1;
    /// Correctly rounded and slow; `b32` and `b64` only.
    FDiv "fdiv" 2 Computed 12;
    /// Changes only the sign bit, as does `fabs`.
    FNeg "fneg" 1 Computed 0;
    FAbs "fabs" 1 Computed 0;
    /// Gives the other operand for a quiet NaN, and orders -0 below +0.
    FMin "fmin" 2 Computed 1;
    FMax "fmax" 2 Computed 1;
    FFloor "ffloor" 1 Computed 1;
    FCeil "fceil" 1 Computed 1;
    FTrunc "ftrunc" 1 Computed 1;
    FRoundEven "fround_even" 1 Computed 1;
    /// `x - floor(x)`, kept below one; NaN for an infinity.
    FFract "ffract" 1 Computed 1;
    /// `(x, exponent)` with a `b32` exponent; `b32` and `b64` only, as are the next two.
    Ldexp "ldexp" 2 Computed 1;
    /// In `[0.5, 1)` with the operand's sign; zeros, infinities and NaN are kept.
    FrexpMantissa "frexp_mantissa" 1 Computed 1;
    /// Gives `b32`; zero for zeros, infinities and NaN.
    FrexpExponent "frexp_exponent" 1 Computed 1;
    /// The hardware's approximations, from here to `fcos_turns`: 1 ULP for `b16` and `b32`, where `b32` flushes
    /// denormals in every mode. The first three also take `b64`, and then give only about 23 bits.
    FRcp "frcp" 1 Computed 2;
    FRsq "frsq" 1 Computed 2;
    FSqrt "fsqrt" 1 Computed 2;
    FExp2 "fexp2" 1 Computed 2;
    FLog2 "flog2" 1 Computed 2;
    /// `sin(2 pi x)`, with a small absolute error.
    FSinTurns "fsin_turns" 1 Computed 2;
    FCosTurns "fcos_turns" 1 Computed 2;
    /// `(a, b, sum)`: adds the products of two pairs of halves to a `b32` float, with unspecified inner rounding.
    FDot2 "fdot2" 3 Computed 1;
    /// `(x, y, z)`, all `b32`: by the attribute, the number of the cube's face that this direction points at, the
    /// direction's components across and down that face, or twice the one along its axis. Later axes win ties.
    Cube "cube" 3 Computed 1;
    /// These five work on each half of their operands by itself: `b32` holds two `b16` floats, and `b64` two `b32`.
    PackedAdd "packed_add" 2 Computed 1;
    PackedMul "packed_mul" 2 Computed 1;
    PackedFma "packed_fma" 3 Computed 1;
    PackedMin "packed_min" 2 Computed 1;
    PackedMax "packed_max" 2 Computed 1;
    /// Gives `bool`. The attribute is a [`FloatCond`](crate::FloatCond).
    FCmp "fcmp" 2 Computed 1;
    /// Whether the operand is in one of the attribute's classes. From bit 0: signalling NaN, quiet NaN, -infinity,
    /// -normal, -denormal, -0, +0, +denormal, +normal, +infinity.
    FClass "fclass" 1 Computed 1;
    /// Between `b32` and either `b16` or `b64`, rounding to nearest even.
    FConvert "fconvert" 1 Computed 1;
    /// From `b32` to `b16`, rounding towards zero.
    FNarrowTowardZero "fnarrow_toward_zero" 1 Computed 1;
    /// From a `b32` or `b64` float to a `b32` integer: truncates, saturates, and gives zero for NaN.
    FToU "ftou" 1 Computed 1;
    FToS "ftos" 1 Computed 1;
    /// From a `b32` integer to a `b32` or `b64` float, rounding to nearest even.
    UToF "utof" 1 Computed 1;
    SToF "stof" 1 Computed 1;

    /// From an address in the attribute's [`Space`](crate::Space) to a generic one; null stays null.
    ToGeneric "to_generic" 1 Pure 1;
    /// The reverse, for an address that is null or in that space.
    FromGeneric "from_generic" 1 Pure 1;
    /// Whether a generic address is in the attribute's space.
    InSpace "in_space" 1 Pure 1;
    /// `(base, offset)`: memory at `base` plus the unsigned `b32` offset; a 32-bit sum wraps, and an offset from a
    /// 64-bit base stays 64 KiB short of 2^32. A load wider than `b128` is a scalar one: global, invariant, and
    /// from one address in all lanes. The attribute of memory operations is an [`Access`](crate::Access).
    Load "load" 2 Reads 2;
    /// `(base, offset, value)`.
    Store "store" 3 Writes 2;
    /// `(base, offset, value)`: a relaxed read-modify-write of `b32` or `b64` that gives the old value.
    Atomic "atomic" 3 Writes 2;
    /// `(base, offset, value, expected)`: gives the old value.
    CompareExchange "compare_exchange" LIST Writes 2;
    /// `(descriptor, address...)`: the four `b32` channels of a texel, as a `b128`. The attribute of image operations
    /// is an [`ImageAccess`](crate::ImageAccess), which says what the operands are.
    ImageLoad "image_load" LIST Reads 3;
    /// `(descriptor, sampler, address...)`: a filtered texel, or one channel of four texels.
    ImageSample "image_sample" LIST Reads 3;
    /// `(descriptor, level)`: a `b128` of the level's size along each coordinate, padded to three, and the number of
    /// levels. Not for texel buffers.
    ImageSize "image_size" LIST Reads 2;
    /// `(descriptor, channels, address...)`, with `b32` to `b128` of channels.
    ImageStore "image_store" LIST Writes 3;
    /// `(descriptor, value, address...)`: an integer atomic that gives the old `b32` or `b64`. With a value twice as
    /// wide as that, it writes the lower half if the texel equals the upper half.
    ImageAtomic "image_atomic" LIST Writes 3;
    /// Orders memory accesses. The attribute is a [`Fence`](crate::Fence).
    Fence "fence" 0 Writes 1;
    /// Waits for the whole workgroup, and orders nothing by itself.
    Barrier "barrier" 0 Writes 1;
    /// A `b64` counter that rises with time.
    Clock "clock" 0 Writes 1;

    /// `(slot, vertex)`: the `b32` at a [`slot`](crate::slot) of a graphics stage's inputs. The vertex is zero where
    /// inputs are not arrays of vertices. In a fragment shader a varying is the provoking vertex's.
    Input "input" 2 Pure 1;
    /// `(slot, i, j)`: a varying at these barycentric coordinates.
    Interpolate "interpolate" 3 Pure 2;
    /// `(slot, vertex, value)`.
    Output "output" 3 Writes 1;
    /// `(slot, vertex)`: what an output holds now.
    ReadOutput "read_output" 2 Writes 1;
    /// The attribute is a [`StageEvent`](crate::StageEvent), which says what the operands are.
    Event "event" LIST Writes 1;

    /// These six replace the five above in a hardware stage. `(primitive mask, i, j)`: one channel of a parameter,
    /// outside every region and with whole quads on. The attribute is a [`Parameter`](crate::Parameter).
    Parameter "parameter" 3 Convergent 2;
    /// `(x, y, z, w)`, with `undef` for a channel that is off. The attribute is an [`Export`](crate::Export).
    Export "export" LIST Writes 1;
    /// Turns off, for the rest of the function, the lanes where the `bool` does not hold. Outside every region.
    KeepLanes "keep_lanes" 1 Writes 1;
    /// Sends the attribute's message, with a uniform `b32`.
    Message "message" 1 Writes 1;
    /// `(descriptor, index, offset, uniform offset)`: up to `b128` from a buffer, raw if the index is `undef`. The
    /// attribute of this and the next is the [`Scope`](crate::Scope) that the access is coherent in.
    BufferLoad "buffer_load" LIST Reads 2;
    /// `(descriptor, index, offset, uniform offset, value)`.
    BufferStore "buffer_store" LIST Writes 2;

    /// A `b64` with a bit for each active lane where the `bool` holds, or as a `b32` the low half of that.
    Ballot "ballot" 1 Convergent 1;
    /// The `b32` count of the bits of a `b64` that are below this lane's.
    CountBelowLane "count_below_lane" 1 Pure 1;
    /// The value in the first active lane. This and the rest take `b8` to `b64`.
    ReadFirstLane "read_first_lane" 1 Convergent 1;
    /// `(value, lane)`: the value in an active lane; all lanes name the same one.
    ReadLane "read_lane" 2 Convergent 1;
    /// `(value, lane)`: unspecified where the named lane is inactive or past the wave.
    Shuffle "shuffle" 2 Convergent 2;
    /// Combines the active lanes in an unspecified order. The attribute is a [`Reduction`](crate::Reduction).
    Reduce "reduce" 1 Convergent 12;
    /// `(a, b, sum)`: adds the product of two 16x16 matrices to a third, with all lanes active. Each operand is
    /// the registers that the target's instruction takes; the attribute is a [`MatrixProduct`](crate::MatrixProduct).
    MatrixMulAdd "matrix_mul_add" 3 Convergent 2;

    /// Opens a region. The first field is its `end`.
    Block "block" 0 Control 0;
    /// Closes the block in the third field. Its list holds the block's exits.
    End "end" 0 Control 0;
    /// One result of the `end` or `call` in the first field; the second says which.
    Result "result" 0 Control 0;
    /// Opens a loop with its first values. The third field is its `repeat`, the attribute a
    /// [`LoopHint`](crate::LoopHint).
    Loop "loop" LIST Control 1;
    /// One value carried by the loop in the first field; the second says which.
    Param "param" 0 Control 0;
    /// Closes the loop in the third field, and starts it again with these values.
    Repeat "repeat" LIST Control 1;
    /// Leaves the block in the third field with these values.
    Exit "exit" LIST Control 1;
    /// As `exit`, in the lanes where the first operand holds.
    ExitIf "exit_if" LIST Control 2;
    /// Calls the function whose number is in the third field.
    Call "call" LIST Writes 8;
    /// Ends the function.
    Return "return" LIST Control 0;
}

impl Op {
    /// The name in the text form.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// The number of operands, or `None` for an operation that takes a list.
    #[inline]
    pub fn arity(self) -> Option<usize> {
        let arity = Self::ARITIES[self as usize];
        (arity != LIST).then_some(usize::from(arity))
    }

    /// How freely it may be moved.
    #[inline]
    pub fn effect(self) -> Effect {
        Self::EFFECTS[self as usize]
    }

    /// Whether it may run anywhere that its operands are known.
    #[inline]
    pub fn is_pure(self) -> bool {
        matches!(self.effect(), Effect::Computed | Effect::Pure)
    }

    /// Whether it is visible everywhere.
    #[inline]
    pub fn is_constant(self) -> bool {
        matches!(self, Op::Const | Op::Undef)
    }

    /// Roughly how many machine instructions it takes.
    #[inline]
    pub fn cost(self) -> u32 {
        u32::from(Self::COSTS[self as usize])
    }

    /// Whether its first two operands may change places.
    #[inline]
    pub fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, IAdd | IMul | UMulHi | SMulHi | UMul24 | SMul24 | And | Or | Xor | UMin | UMax | SMin | SMax)
            || matches!(self, UAddSat | SAddSat | FAdd | FMul | Fma | FMin | FMax)
    }

    /// Whether it reads or makes floats.
    #[inline]
    pub fn is_float(self) -> bool {
        (Op::FAdd as u8..=Op::SToF as u8).contains(&(self as u8))
    }

    /// The packed operations, each after the one that it does to each half.
    pub const PACKED: [(Op, Op); 5] = [
        (Op::FAdd, Op::PackedAdd),
        (Op::FMul, Op::PackedMul),
        (Op::Fma, Op::PackedFma),
        (Op::FMin, Op::PackedMin),
        (Op::FMax, Op::PackedMax),
    ];

    /// Whether it has a descriptor and an [`ImageAccess`](crate::ImageAccess).
    #[inline]
    pub fn accesses_image(self) -> bool {
        matches!(self, Op::ImageLoad | Op::ImageSample | Op::ImageSize | Op::ImageStore | Op::ImageAtomic)
    }

    /// Whether it has a base, an offset and an [`Access`](crate::Access).
    #[inline]
    pub fn accesses_memory(self) -> bool {
        matches!(self, Op::Load | Op::Store | Op::Atomic | Op::CompareExchange)
    }
}
