//! Conversions between formats, and to and from integers.

use crate::exact::Exact;
use crate::{Format, Rounding};

impl Format {
    /// `x` in the format `to`. A NaN keeps its sign and the top of its payload.
    pub fn convert(self, x: u64, to: Format, rounding: Rounding) -> u64 {
        if self.is_finite(x) {
            return Exact::of(self, x).round(to, rounding);
        }
        let sign = if self.is_negative(x) { to.sign_mask() } else { 0 };
        let payload = (self.quiet(x) & self.fraction_mask()) << (64 - self.fraction_bits());
        sign | to.infinity() | payload >> (64 - to.fraction_bits())
    }

    /// The exact value of `x`.
    #[inline]
    pub fn to_f64(self, x: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(x),
            Self::F32 if !self.is_nan(x) => f32::from_bits(x as u32).into(),
            _ => f64::from_bits(self.convert(x, Self::F64, Rounding::NearestEven)),
        }
    }

    /// `value` rounded to this format.
    #[inline]
    pub fn round_f64(self, value: f64, rounding: Rounding) -> u64 {
        match (self, rounding) {
            (Self::F32, Rounding::NearestEven) if !value.is_nan() => (value as f32).to_bits().into(),
            _ => Self::F64.convert(value.to_bits(), self, rounding),
        }
    }

    /// The integer `value`, signed or not, rounded to this format.
    pub fn round_int(self, value: impl Into<i128>, rounding: Rounding) -> u64 {
        let value = value.into();
        Exact { negative: value < 0, significand: value.unsigned_abs(), exponent: 0 }.round(self, rounding)
    }

    /// `x` as a signed integer of `bits` bits, saturating. A NaN gives 0.
    pub fn to_signed(self, x: u64, bits: u32, rounding: Rounding) -> i64 {
        let limit = 1 << (bits - 1);
        self.to_wide_int(x, rounding).clamp(-limit, limit - 1) as i64
    }

    /// `x` as an unsigned integer of `bits` bits, saturating. A NaN gives 0.
    pub fn to_unsigned(self, x: u64, bits: u32, rounding: Rounding) -> u64 {
        self.to_wide_int(x, rounding).clamp(0, (1 << bits) - 1) as u64
    }

    fn to_wide_int(self, x: u64, rounding: Rounding) -> i128 {
        if self.is_nan(x) {
            return 0;
        }
        let value = Exact::of(self, x);
        let is_huge = self.is_infinite(x) || value.exponent > 64;
        let magnitude = if is_huge { i128::MAX } else { value.in_units_of(0, rounding) as i128 };
        if value.negative { -magnitude } else { magnitude }
    }
}
