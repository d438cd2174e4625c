//! Polynomials, and constants with more bits than one float holds.

use crate::expression::Float;

/// The coefficients for each width, from the lowest power.
pub struct Polynomial {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

impl Polynomial {
    pub fn at<'c>(&self, x: Float<'c>) -> Float<'c> {
        horner(x.by_width(self.single, self.double), x)
    }

    /// `x + x^3 P(x^2)`.
    pub fn odd<'c>(&self, x: Float<'c>) -> Float<'c> {
        odd(x.by_width(self.single, self.double), x)
    }
}

pub fn horner<'c>(coefficients: &[f64], x: Float<'c>) -> Float<'c> {
    let (&highest, rest) = coefficients.split_last().expect("a polynomial has a term");
    rest.iter().rfold(x.constant(highest), |sum, &coefficient| sum.fma(x, coefficient))
}

pub fn odd<'c>(coefficients: &[f64], x: Float<'c>) -> Float<'c> {
    let square = x * x;
    (square * horner(coefficients, square)).fma(x, x)
}

/// A number as a sum of floats, largest first.
pub struct Parts {
    pub single: [f64; 3],
    pub double: [f64; 3],
}

impl Parts {
    /// The parts that have the width of `x`.
    pub fn like(&self, x: Float) -> [f64; 3] {
        x.by_width(self.single, self.double)
    }

    /// The number times `x`, with little more error than one rounding.
    pub fn times<'c>(&self, x: Float<'c>) -> Float<'c> {
        let [high, low, _] = self.like(x);
        x.fma(high, x * low)
    }
}
