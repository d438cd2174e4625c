//! The basic operations. Nearest-even on `f32` and `f64` uses the host's; everything else is done in integers.

use crate::exact::Exact;
use crate::{Format, Rounding};

/// Returns the host's result from the enclosing function where it has the format and the mode. Hosts differ in
/// their NaNs, so those take the long way.
macro_rules! try_native {
    ($format:expr, $rounding:expr, |$($operand:ident),+| $result:expr) => {
        let native = match ($format, $rounding) {
            (Format::F32, Rounding::NearestEven) => {
                $(let $operand = f32::from_bits($operand as u32);)+
                u64::from($result.to_bits())
            }
            (Format::F64, Rounding::NearestEven) => {
                $(let $operand = f64::from_bits($operand);)+
                $result.to_bits()
            }
            _ => $format.nan(),
        };
        if !$format.is_nan(native) {
            return native;
        }
    };
}

impl Format {
    /// `a + b`.
    #[inline]
    pub fn add(self, a: u64, b: u64, rounding: Rounding) -> u64 {
        try_native!(self, rounding, |a, b| a + b);
        self.soft_fma(a, self.one(), b, 0, rounding)
    }

    /// `a - b`.
    #[inline]
    pub fn sub(self, a: u64, b: u64, rounding: Rounding) -> u64 {
        self.add(a, if self.is_nan(b) { b } else { self.neg(b) }, rounding)
    }

    /// `a * b`.
    #[inline]
    pub fn mul(self, a: u64, b: u64, rounding: Rounding) -> u64 {
        try_native!(self, rounding, |a, b| a * b);
        // Adding a zero of the product's own sign changes nothing in any mode.
        self.soft_fma(a, b, (a ^ b) & self.sign_mask(), 0, rounding)
    }

    /// `a * b + c`, rounded once.
    #[inline]
    pub fn fma(self, a: u64, b: u64, c: u64, rounding: Rounding) -> u64 {
        try_native!(self, rounding, |a, b, c| a.mul_add(b, c));
        self.soft_fma(a, b, c, 0, rounding)
    }

    /// `(a * b + c) * 2^scale`, rounded once.
    pub fn scaled_fma(self, a: u64, b: u64, c: u64, scale: i16, rounding: Rounding) -> u64 {
        self.soft_fma(a, b, c, scale.into(), rounding)
    }

    fn soft_fma(self, a: u64, b: u64, c: u64, scale: i32, rounding: Rounding) -> u64 {
        if let Some(nan) = self.first_nan(&[a, b, c]) {
            return nan;
        }
        if self.is_infinite(a) || self.is_infinite(b) {
            let product = self.copysign(self.infinity(), a ^ b);
            return if self.is_zero(a) || self.is_zero(b) || c == self.neg(product) { self.nan() } else { product };
        }
        if self.is_infinite(c) {
            return c;
        }
        let sum = Exact::of(self, a).times(Exact::of(self, b)).plus(Exact::of(self, c), rounding);
        Exact { exponent: sum.exponent + scale, ..sum }.round(self, rounding)
    }

    /// `a / b`.
    pub fn div(self, a: u64, b: u64, rounding: Rounding) -> u64 {
        try_native!(self, rounding, |a, b| a / b);
        if let Some(nan) = self.first_nan(&[a, b]) {
            return nan;
        }
        let grows = self.is_infinite(a) || self.is_zero(b);
        let shrinks = self.is_zero(a) || self.is_infinite(b);
        match (grows, shrinks) {
            (true, true) => self.nan(),
            (true, false) => self.copysign(self.infinity(), a ^ b),
            (false, true) => self.copysign(0, a ^ b),
            (false, false) => {
                let (a, b) = (Exact::of(self, a).with_top_at(126), Exact::of(self, b).with_top_at(52));
                let inexact = a.significand % b.significand != 0;
                let significand = (a.significand / b.significand) | u128::from(inexact);
                Exact { negative: a.negative != b.negative, significand, exponent: a.exponent - b.exponent }
                    .round(self, rounding)
            }
        }
    }

    /// The square root of `x`.
    pub fn sqrt(self, x: u64, rounding: Rounding) -> u64 {
        try_native!(self, rounding, |x| x.sqrt());
        if self.is_nan(x) || self.is_zero(x) || x == self.infinity() {
            return self.quiet(x);
        }
        if self.is_negative(x) {
            return self.nan();
        }
        let x = Exact::of(self, x);
        let x = x.with_top_at(124 + (x.magnitude() & 1) as u32);
        let root = x.significand.isqrt();
        let significand = root | u128::from(root * root != x.significand);
        Exact { negative: false, significand, exponent: x.exponent / 2 }.round(self, rounding)
    }

    /// `x * 2^exponent`.
    pub fn ldexp(self, x: u64, exponent: i32, rounding: Rounding) -> u64 {
        self.soft_fma(x, self.one(), x & self.sign_mask(), exponent.clamp(-4096, 4096), rounding)
    }

    /// Splits `x` into a magnitude in [0.5, 1) and a power of two. Zeros, infinities and NaNs get the power 0.
    pub fn frexp(self, x: u64) -> (u64, i32) {
        if self.is_zero(x) || !self.is_finite(x) {
            return (self.quiet(x), 0);
        }
        let exponent = Exact::of(self, x).magnitude() + 1;
        (self.ldexp(x, -exponent, Rounding::NearestEven), exponent)
    }

    /// The whole number that `x` rounds to: `rint`, `ceil`, `floor` or `trunc`.
    pub fn round_to_integral(self, x: u64, rounding: Rounding) -> u64 {
        let value = Exact::of(self, x);
        if value.exponent >= 0 {
            return self.quiet(x);
        }
        Exact { significand: value.in_units_of(0, rounding), exponent: 0, ..value }.round(self, rounding)
    }

    fn first_nan(self, operands: &[u64]) -> Option<u64> {
        operands.iter().find(|&&x| self.is_nan(x)).map(|&x| self.quiet(x))
    }
}
