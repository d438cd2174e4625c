//! Finite values with a wide significand, and their rounding into a format.

use crate::{Format, Rounding};

/// `significand * 2^exponent`. An inexact result sets the lowest bit, far below where it will be rounded.
#[derive(Clone, Copy)]
pub(crate) struct Exact {
    pub negative: bool,
    pub significand: u128,
    pub exponent: i32,
}

impl Exact {
    /// The value of the finite `x`.
    pub fn of(format: Format, x: u64) -> Self {
        let field = format.exponent_field(x);
        let implicit = u64::from(field != 0) << format.fraction_bits();
        Self {
            negative: format.is_negative(x),
            significand: (x & format.fraction_mask() | implicit).into(),
            exponent: field.max(1) - format.bias() - format.fraction_bits() as i32,
        }
    }

    /// The exponent of the highest set bit of a value that is not zero.
    pub fn magnitude(self) -> i32 {
        self.exponent + self.significand.ilog2() as i32
    }

    /// The same value with its highest set bit moved up to `bit`.
    pub fn with_top_at(self, bit: u32) -> Self {
        let shift = bit - self.significand.ilog2();
        Self { significand: self.significand << shift, exponent: self.exponent - shift as i32, ..self }
    }

    pub fn times(self, other: Self) -> Self {
        Self {
            negative: self.negative != other.negative,
            significand: self.significand * other.significand,
            exponent: self.exponent + other.exponent,
        }
    }

    /// The sum of values of at most 106 bits. The rounding mode only decides the sign of a zero.
    pub fn plus(self, other: Self, rounding: Rounding) -> Self {
        let mut sum = match (self.significand, other.significand) {
            (0, _) => other,
            (_, 0) => self,
            _ => {
                let (a, b) = (self.with_top_at(125), other.with_top_at(125));
                let (big, small) =
                    if (a.exponent, a.significand) >= (b.exponent, b.significand) { (a, b) } else { (b, a) };
                let shift = (big.exponent - small.exponent).min(127) as u32;
                let aligned = small.significand >> shift | u128::from(small.significand.trailing_zeros() < shift);
                let significand =
                    if a.negative == b.negative { big.significand + aligned } else { big.significand - aligned };
                Self { significand, ..big }
            }
        };
        if sum.significand == 0 && self.negative != other.negative {
            sum.negative = rounding == Rounding::TowardNegative;
        }
        sum
    }

    /// The magnitude in whole units of `2^unit`, rounded. It must fit in 128 bits.
    pub fn in_units_of(self, unit: i32, rounding: Rounding) -> u128 {
        if unit <= self.exponent {
            return self.significand << (self.exponent - unit);
        }
        let shift = (unit - self.exponent).min(128) as u32;
        let kept = self.significand.unbounded_shr(shift);
        let dropped = self.significand & (u128::MAX >> (128 - shift));
        let half = 1 << (shift - 1);
        let away = match rounding {
            Rounding::NearestEven => dropped > half || (dropped == half && kept & 1 == 1),
            _ => dropped != 0 && self.is_rounded_away_by(rounding),
        };
        kept + u128::from(away)
    }

    fn is_rounded_away_by(self, rounding: Rounding) -> bool {
        rounding == if self.negative { Rounding::TowardNegative } else { Rounding::TowardPositive }
    }

    pub fn round(self, format: Format, rounding: Rounding) -> u64 {
        let sign = if self.negative { format.sign_mask() } else { 0 };
        if self.significand == 0 {
            return sign;
        }
        let exponent = self.magnitude().max(1 - format.bias());
        if exponent > format.bias() {
            let to_infinity = rounding == Rounding::NearestEven || self.is_rounded_away_by(rounding);
            return sign | if to_infinity { format.infinity() } else { format.largest() };
        }
        // The implicit bit, and a carry out of the fraction, each add one to the exponent field.
        let significand = self.in_units_of(exponent - format.fraction_bits() as i32, rounding) as u64;
        sign | ((((exponent + format.bias() - 1) as u64) << format.fraction_bits()) + significand)
    }
}
