//! Registers, constants, and the types that give constants their meaning.

use std::fmt;
use std::ops::Range;

use madder_target::{Feature, Target, Wave};

/// A physical register, or the first of a tuple, as its GFX11 operand code: scalars below 256, then the VGPRs, and
/// then the accumulation registers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u16);

impl Reg {
    /// One more than the largest code, for arrays indexed by register.
    pub const COUNT: usize = 768;
    /// The low half of VCC, or all of it for a 64-bit operand.
    pub const VCC: Self = Self(106);
    /// The high half of VCC.
    pub const VCC_HI: Self = Self(107);
    /// The first of the 16 trap temporaries.
    pub const TTMP0: Self = Self(108);
    /// Reads as zero and discards writes.
    pub const NULL: Self = Self(124);
    /// The memory descriptor register.
    pub const M0: Self = Self(125);
    /// The low half of EXEC, or all of it for a 64-bit operand.
    pub const EXEC: Self = Self(126);
    /// The high half of EXEC.
    pub const EXEC_HI: Self = Self(127);
    /// The 64-bit flat address at which LDS starts.
    pub const SHARED_BASE: Self = Self(235);
    /// The last flat address of LDS.
    pub const SHARED_LIMIT: Self = Self(236);
    /// The 64-bit flat address at which scratch starts.
    pub const PRIVATE_BASE: Self = Self(237);
    /// The last flat address of scratch.
    pub const PRIVATE_LIMIT: Self = Self(238);
    /// The scalar condition code.
    pub const SCC: Self = Self(253);

    /// An SGPR.
    #[inline]
    pub const fn s(index: u16) -> Self {
        Self(index)
    }

    /// A VGPR.
    #[inline]
    pub const fn v(index: u16) -> Self {
        Self(256 + index)
    }

    /// An accumulation register.
    #[inline]
    pub const fn a(index: u16) -> Self {
        Self(512 + index)
    }

    /// The pair that holds the base address of scratch on GFX7 to GFX9.
    pub const fn flat_scratch(target: Target) -> Option<Self> {
        let exists = target.has(Feature::FlatAddressing) && !target.has(Feature::NullRegister);
        if exists { Some(Self(target.limits().addressable_sgprs as u16)) } else { None }
    }

    /// Whether this is a VGPR or an accumulation register.
    #[inline]
    pub const fn is_vgpr(self) -> bool {
        self.0 >= 256
    }

    /// Whether this is an accumulation register.
    #[inline]
    pub const fn is_agpr(self) -> bool {
        self.0 >= 512
    }

    /// Whether this is a numbered SGPR, as opposed to VCC, EXEC and the like.
    #[inline]
    pub const fn is_sgpr(self) -> bool {
        self.0 < Self::VCC.0
    }

    /// The number within its file: 5 for both `s5` and `v5`.
    #[inline]
    pub const fn index(self) -> u16 {
        self.0 & 255
    }

    /// The register `count` places later.
    #[inline]
    pub const fn offset(self, count: u16) -> Self {
        Self(self.0 + count)
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        RegRange::new(*self, 1).fmt(f)
    }
}

/// Consecutive registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegRange {
    /// The first one.
    pub first: Reg,
    /// How many there are.
    pub len: u8,
}

impl RegRange {
    /// `len` registers from `first` on.
    #[inline]
    pub const fn new(first: Reg, len: u8) -> Self {
        Self { first, len }
    }

    /// The registers' codes, for indexing an array of [`Reg::COUNT`] entries.
    #[inline]
    pub const fn codes(self) -> Range<usize> {
        self.first.0 as usize..self.first.0 as usize + self.len as usize
    }

    /// Whether the last register is in the same file as the first.
    pub(crate) const fn is_in_file(self) -> bool {
        self.first.index() + self.len as u16 <= 256
    }

    /// The name on `target`. Before GFX10, some scalar codes mean other things.
    pub(crate) fn name(self, target: Target) -> String {
        let Self { first, len } = self;
        let special = match (first.0 & !1, target.generation()) {
            (_, 10..) => return self.to_string(),
            (pair, _) if Some(Reg(pair)) == Reg::flat_scratch(target) => "flat_scratch",
            (104, _) => "xnack_mask",
            (108, ..=8) => "tba",
            (110, ..=8) => "tma",
            (112..124, ..=8) => return Self::new(Reg(first.0 - 4), len).to_string(),
            _ => return self.to_string(),
        };
        format!("{special}{}", if len > 1 { "" } else { ["_lo", "_hi"][usize::from(first.0 & 1)] })
    }

    /// Whether the two share a register.
    #[inline]
    pub const fn overlaps(self, other: Self) -> bool {
        self.codes().start < other.codes().end && other.codes().start < self.codes().end
    }
}

impl fmt::Display for RegRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, index) = match (self.first, self.len) {
            (reg, _) if reg.is_agpr() => ("a", reg.index()),
            (reg, _) if reg.is_vgpr() => ("v", reg.index()),
            (reg, _) if reg.is_sgpr() => ("s", reg.index()),
            (reg, _) if (Reg::TTMP0..Reg::NULL).contains(&reg) => ("ttmp", reg.0 - Reg::TTMP0.0),
            special => {
                return f.write_str(match special {
                    (Reg::VCC, 1) => "vcc_lo",
                    (Reg::VCC, _) => "vcc",
                    (Reg::VCC_HI, _) => "vcc_hi",
                    (Reg::NULL, _) => "null",
                    (Reg::M0, _) => "m0",
                    (Reg::EXEC, 1) => "exec_lo",
                    (Reg::EXEC, _) => "exec",
                    (Reg::EXEC_HI, _) => "exec_hi",
                    (Reg::SHARED_BASE, _) => "src_shared_base",
                    (Reg::SHARED_LIMIT, _) => "src_shared_limit",
                    (Reg::PRIVATE_BASE, _) => "src_private_base",
                    (Reg::PRIVATE_LIMIT, _) => "src_private_limit",
                    (Reg::SCC, _) => "src_scc",
                    (reg, _) => return write!(f, "reserved{}", reg.0),
                });
            }
        };
        match self.len {
            0 | 1 => write!(f, "{prefix}{index}"),
            len => write!(f, "{prefix}[{index}:{}]", index + u16::from(len) - 1),
        }
    }
}

/// What an operand holds. This fixes its width and the meaning of its inline constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandType {
    /// A 16-bit integer.
    B16,
    /// A half-precision float.
    F16,
    /// A bfloat16.
    Bf16,
    /// Two 16-bit integers.
    B16x2,
    /// Two half-precision floats; also the sources of `v_fma_mix`.
    F16x2,
    /// Two half-precision floats, both of which an inline constant fills.
    F16Pair,
    /// Two bfloat16 values, both of which an inline constant fills.
    Bf16x2,
    /// Any 32 bits.
    B32,
    /// A single-precision float.
    F32,
    /// Any 64 bits; a literal is zero-extended.
    B64,
    /// A signed 64-bit integer; a literal is sign-extended.
    I64,
    /// A double; a literal is its high half.
    F64,
    /// Two single-precision floats; an inline constant is the first.
    F32x2,
    /// One bit for each lane.
    Mask,
    /// Three or more registers.
    Dwords(u8),
    /// A matrix of this many registers in wave32, and half as many in wave64.
    Matrix(u8),
    /// A vector address, whose width follows from the other fields; see [`crate::Inst::source_range`].
    Address,
    /// Image data, whose width follows from the channel mask.
    Texel,
}

/// The code of the inline constant 0; 1 to 64 follow it, and then -1 to -16.
const INLINE_ZERO: u8 = 128;
const INLINE_64: u8 = 192;
const INLINE_MINUS_16: u8 = 208;
/// The code of 0.5; -0.5, 1, -1, 2, -2, 4, -4 and 1/(2 pi) follow it.
pub(crate) const INLINE_HALF: u8 = 240;
pub(crate) const INLINE_INVERSE_TWO_PI: u8 = 248;

impl OperandType {
    /// The number of registers; the least possible for `Address` and `Texel`.
    #[inline]
    pub const fn dwords(self, wave: Wave) -> u8 {
        match self {
            Self::B64 | Self::I64 | Self::F64 | Self::F32x2 => 2,
            Self::Mask => wave.mask_dwords() as u8,
            Self::Dwords(count) => count,
            Self::Matrix(count) => count / wave.mask_dwords() as u8,
            _ => 1,
        }
    }

    /// Whether this is a single 16-bit value.
    #[inline]
    pub const fn is_16_bit(self) -> bool {
        matches!(self, Self::B16 | Self::F16 | Self::Bf16)
    }

    /// The bits of a `u64` that a value of this type uses.
    #[inline]
    const fn value_mask(self) -> u64 {
        match self {
            Self::B16 | Self::F16 | Self::Bf16 => 0xffff,
            Self::B64 | Self::I64 | Self::F64 | Self::Mask => u64::MAX,
            _ => 0xffff_ffff,
        }
    }

    #[inline]
    const fn repeats_inline_constants(self) -> bool {
        matches!(self, Self::F16Pair | Self::Bf16x2)
    }

    /// What the float inline constants give an operand of this type.
    #[rustfmt::skip]
    const fn inline_floats(self) -> &'static [u64; 9] {
        match self {
            Self::F16 | Self::F16x2 | Self::F16Pair => &[0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118],
            Self::Bf16 | Self::Bf16x2 => &[0x3f00, 0xbf00, 0x3f80, 0xbf80, 0x4000, 0xc000, 0x4080, 0xc080, 0x3e22],
            Self::B64 | Self::I64 | Self::F64 => &[
                0x3fe0 << 48, 0xbfe0 << 48, 0x3ff0 << 48, 0xbff0 << 48, 0x4000 << 48, 0xc000 << 48,
                0x4010 << 48, 0xc010 << 48, 0x3fc4_5f30_6dc9_c882,
            ],
            _ => &[
                0x3f00_0000, 0xbf00_0000, 0x3f80_0000, 0xbf80_0000, 0x4000_0000, 0xc000_0000,
                0x4080_0000, 0xc080_0000, 0x3e22_f983,
            ],
        }
    }

    /// The inline constant that gives exactly these bits.
    #[inline]
    pub(crate) fn inline_code(self, bits: u64) -> Option<u8> {
        if self.repeats_inline_constants() {
            let half = if self == Self::Bf16x2 { Self::Bf16 } else { Self::F16 };
            return half.inline_code(bits).filter(|_| bits as u16 == (bits >> 16) as u16);
        }
        let bits = bits & self.value_mask();
        let negated = bits.wrapping_neg() & self.value_mask();
        if bits <= 64 {
            Some(INLINE_ZERO + bits as u8)
        } else if negated <= 16 {
            Some(INLINE_64 + negated as u8)
        } else {
            self.inline_floats().iter().position(|&float| float == bits).map(|index| INLINE_HALF + index as u8)
        }
    }

    /// What a literal gives an operand of this type.
    #[inline]
    const fn literal_value(self, literal: u32) -> u64 {
        match self {
            Self::F64 => (literal as u64) << 32,
            Self::I64 => literal as i32 as u64,
            _ => literal as u64,
        }
    }
}

/// Whether an operand of type `ty` can have the value `bits` at no cost. Bits beyond the type's width are ignored.
#[inline]
pub fn is_inline_constant(bits: u64, ty: OperandType) -> bool {
    ty.inline_code(bits).is_some()
}

/// The integer that an inline constant stands for, if it is not a float.
pub(crate) fn inline_integer(code: u8) -> Option<i64> {
    match code {
        INLINE_ZERO..=INLINE_64 => Some(i64::from(code - INLINE_ZERO)),
        _ if (INLINE_64..=INLINE_MINUS_16).contains(&code) => Some(-i64::from(code - INLINE_64)),
        _ => None,
    }
}

/// A source of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operand {
    /// Absent; `off` in assembly text.
    #[default]
    None,
    /// A register, or the first of a tuple.
    Reg(Reg),
    /// A value for the encoder to turn into `Inline` or `Literal`. The decoder never gives this.
    ///
    /// It is sign-extended for a 64-bit integer or a mask, and the high half of a double. For other 64-bit values
    /// use [`Operand::constant`].
    Const(u32),
    /// An inline constant, by its operand code.
    Inline(u8),
    /// The dword after the instruction.
    Literal(u32),
}

impl Operand {
    /// A single-precision constant.
    #[inline]
    pub const fn f32(value: f32) -> Self {
        Self::Const(value.to_bits())
    }

    /// The inline constant, or else the literal, that gives an operand of type `ty` the value `bits`.
    /// Most 64-bit values have neither.
    #[inline]
    pub fn constant(bits: u64, ty: OperandType) -> Option<Self> {
        if let Some(code) = ty.inline_code(bits) {
            return Some(Self::Inline(code));
        }
        let bits = bits & ty.value_mask();
        let literal = if ty == OperandType::F64 { bits >> 32 } else { bits } as u32;
        (ty.literal_value(literal) == bits).then_some(Self::Literal(literal))
    }

    /// As [`Operand::constant`], without the inline constants that `target` lacks.
    #[inline]
    pub fn constant_on(bits: u64, ty: OperandType, target: Target) -> Option<Self> {
        match Self::constant(bits, ty)? {
            Self::Inline(INLINE_INVERSE_TWO_PI) if !target.has(Feature::InlineInverseTwoPi) => {
                u32::try_from(bits).ok().map(Self::Literal)
            }
            // GCN 1 and 2 have no 16-bit constants, and before RDNA 3 none fills both halves.
            Self::Inline(INLINE_HALF..) if ty == OperandType::F16 && !target.has(Feature::Arithmetic16) => {
                Some(Self::Literal(bits as u16 as u32))
            }
            Self::Inline(_) if ty == OperandType::F16Pair && bits != 0 && target.generation() < 11 => {
                Some(Self::Literal(bits as u32))
            }
            constant => Some(constant),
        }
    }

    /// The register, if this is one.
    #[inline]
    pub const fn reg(self) -> Option<Reg> {
        if let Self::Reg(reg) = self { Some(reg) } else { None }
    }

    /// Whether this is a VGPR.
    #[inline]
    pub const fn is_vgpr(self) -> bool {
        matches!(self, Self::Reg(reg) if reg.is_vgpr())
    }

    /// The bits that a constant gives an operand of type `ty`: 64 for 64-bit types and masks, else 32, before any
    /// half is selected.
    #[inline]
    pub fn value(self, ty: OperandType) -> Option<u64> {
        let mask = ty.value_mask() | 0xffff_ffff;
        match self {
            Self::None | Self::Reg(_) => None,
            Self::Const(bits) if ty == OperandType::F64 => Some(ty.literal_value(bits)),
            Self::Const(bits) => Some(bits as i32 as u64 & mask),
            Self::Literal(bits) => Some(ty.literal_value(bits)),
            Self::Inline(code) => {
                let value = match inline_integer(code) {
                    Some(integer) => integer as u64 & mask,
                    None => *ty.inline_floats().get(usize::from(code.wrapping_sub(INLINE_HALF)))?,
                };
                Some(if ty.repeats_inline_constants() { (value & 0xffff) * 0x1_0001 } else { value })
            }
        }
    }
}

impl From<Reg> for Operand {
    #[inline]
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}
