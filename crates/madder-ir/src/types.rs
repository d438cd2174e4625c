//! Values and their widths.

/// The index of an instruction in its function, and so the name of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

impl Value {
    /// Fills unused operand fields and empty table entries.
    pub const NONE: Value = Value(u32::MAX);

    /// The position in per-value tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The width of a value. Types above `B64` only move between memory, `vector` and `extract`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Type {
    Void,
    Bool,
    B8,
    B16,
    B32,
    B64,
    B96,
    B128,
    B256,
    B512,
}

impl Type {
    /// Every type, narrowest first.
    pub const ALL: [Type; 10] = {
        use Type::*;
        [Void, Bool, B8, B16, B32, B64, B96, B128, B256, B512]
    };

    /// The type of this width, if there is one.
    pub fn with_bits(bits: u32) -> Option<Type> {
        Type::ALL.into_iter().find(|ty| ty.bits() == bits)
    }

    /// The width in bits.
    #[inline]
    pub const fn bits(self) -> u32 {
        [0, 1, 8, 16, 32, 64, 96, 128, 256, 512][self as usize]
    }

    /// The size in memory.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits() / 8
    }

    /// How many 32-bit registers hold one value.
    #[inline]
    pub const fn dwords(self) -> u32 {
        self.bits().div_ceil(32)
    }

    /// A one in each of the type's bits, up to 64.
    #[inline]
    pub const fn mask(self) -> u64 {
        [0, 1, 0xff, 0xffff, 0xffff_ffff, !0, !0, !0, !0, !0][self as usize]
    }

    /// The highest bit of a scalar.
    #[inline]
    pub const fn sign_bit(self) -> u64 {
        self.mask() ^ (self.mask() >> 1)
    }

    /// Reads `bits` as a two's-complement number of this width.
    #[inline]
    pub const fn signed(self, bits: u64) -> i64 {
        ((bits & self.mask()) ^ self.sign_bit()).wrapping_sub(self.sign_bit()) as i64
    }

    /// Whether this is an 8- or 16-bit type.
    #[inline]
    pub const fn is_narrow(self) -> bool {
        matches!(self, Type::B8 | Type::B16)
    }

    /// The name in the text form.
    pub fn name(self) -> &'static str {
        ["void", "bool", "b8", "b16", "b32", "b64", "b96", "b128", "b256", "b512"][self as usize]
    }
}
