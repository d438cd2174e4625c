//! The formats, their special values and the classification of their bit patterns.

use std::cmp::Ordering;

/// A binary floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// IEEE binary16.
    F16,
    /// The upper half of a binary32.
    BF16,
    /// IEEE binary32.
    F32,
    /// IEEE binary64.
    F64,
}

/// Which neighbour an inexact result becomes. The order is that of the GPU's MODE register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// The nearer one, or on a tie the even one.
    #[default]
    NearestEven,
    /// The greater one.
    TowardPositive,
    /// The lesser one.
    TowardNegative,
    /// The one of smaller magnitude.
    TowardZero,
}

impl Rounding {
    /// Every mode, indexed by its MODE register encoding.
    pub const ALL: [Self; 4] = [Self::NearestEven, Self::TowardPositive, Self::TowardNegative, Self::TowardZero];
}

impl Format {
    /// The width of a value.
    pub const fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::BF16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    /// The width of the stored fraction, without the implicit bit.
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::BF16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    /// The exponent bias, which is also the largest exponent of a finite value.
    pub const fn bias(self) -> i32 {
        (1 << (self.bits() - self.fraction_bits() - 2)) - 1
    }

    /// The mask of the sign bit, which is also -0.0.
    pub const fn sign_mask(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The mask of the stored fraction.
    pub const fn fraction_mask(self) -> u64 {
        (1 << self.fraction_bits()) - 1
    }

    /// Positive infinity, which is also the mask of the exponent field.
    pub const fn infinity(self) -> u64 {
        self.sign_mask() - 1 - self.fraction_mask()
    }

    /// The largest finite value.
    pub const fn largest(self) -> u64 {
        self.infinity() - 1
    }

    /// The positive quiet NaN without a payload.
    pub const fn nan(self) -> u64 {
        self.infinity() | 1 << (self.fraction_bits() - 1)
    }

    /// 1.0.
    pub const fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction_bits()
    }

    /// `x` with its sign bit cleared.
    pub const fn abs(self, x: u64) -> u64 {
        x & (self.sign_mask() - 1)
    }

    /// `x` with its sign bit flipped.
    pub const fn neg(self, x: u64) -> u64 {
        x ^ self.sign_mask()
    }

    /// The magnitude of `x` with the sign of `sign`.
    pub const fn copysign(self, x: u64, sign: u64) -> u64 {
        self.abs(x) | (sign & self.sign_mask())
    }

    /// The biased exponent field of `x`.
    pub const fn exponent_field(self, x: u64) -> i32 {
        (self.abs(x) >> self.fraction_bits()) as i32
    }

    /// Whether the sign bit is set, also for a zero or a NaN.
    pub const fn is_negative(self, x: u64) -> bool {
        x & self.sign_mask() != 0
    }

    /// Whether `x` is a NaN of either kind.
    pub const fn is_nan(self, x: u64) -> bool {
        self.abs(x) > self.infinity()
    }

    /// Whether `x` is a signalling NaN.
    pub const fn is_signalling(self, x: u64) -> bool {
        self.is_nan(x) && self.abs(x) < self.nan()
    }

    /// Whether `x` is an infinity of either sign.
    pub const fn is_infinite(self, x: u64) -> bool {
        self.abs(x) == self.infinity()
    }

    /// Whether `x` is neither an infinity nor a NaN.
    pub const fn is_finite(self, x: u64) -> bool {
        self.abs(x) < self.infinity()
    }

    /// Whether `x` is a zero of either sign.
    pub const fn is_zero(self, x: u64) -> bool {
        self.abs(x) == 0
    }

    /// Whether `x` is not zero but smaller than every normal value.
    pub const fn is_denormal(self, x: u64) -> bool {
        self.exponent_field(x) == 0 && !self.is_zero(x)
    }

    /// `x`, or a zero of its sign if it is denormal.
    pub const fn flush(self, x: u64) -> u64 {
        if self.exponent_field(x) == 0 { x & self.sign_mask() } else { x }
    }

    /// `x`, made quiet if it is a NaN.
    pub const fn quiet(self, x: u64) -> u64 {
        if self.is_nan(x) { x | self.nan() } else { x }
    }

    /// The IEEE comparison: `None` if either is a NaN, and the two zeros are equal.
    pub fn compare(self, a: u64, b: u64) -> Option<Ordering> {
        let key = |x| if self.is_negative(x) { -(self.abs(x) as i64) } else { x as i64 };
        (!self.is_nan(a) && !self.is_nan(b)).then(|| key(a).cmp(&key(b)))
    }

    /// IEEE 754-2019 `minimumNumber`: a NaN loses to a number, and -0.0 is below +0.0.
    pub fn min_number(self, a: u64, b: u64) -> u64 {
        self.extreme(a, b, Ordering::Less, a | b)
    }

    /// IEEE 754-2019 `maximumNumber`: a NaN loses to a number, and +0.0 is above -0.0.
    pub fn max_number(self, a: u64, b: u64) -> u64 {
        self.extreme(a, b, Ordering::Greater, a & b)
    }

    fn extreme(self, a: u64, b: u64, wanted: Ordering, if_equal: u64) -> u64 {
        match self.compare(a, b) {
            Some(Ordering::Equal) => if_equal,
            Some(order) if order == wanted => a,
            None if self.is_nan(b) => self.quiet(a),
            _ => b,
        }
    }

    /// How many representable values `a` and `b` are apart; the two zeros count as one. Neither may be a NaN.
    pub fn ulps_between(self, a: u64, b: u64) -> u64 {
        if self.is_negative(a) == self.is_negative(b) { a.abs_diff(b) } else { self.abs(a) + self.abs(b) }
    }
}
