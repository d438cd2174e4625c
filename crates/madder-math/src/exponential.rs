//! Exponentials, and the hyperbolic functions that are made of them.
//!
//! The operand is split into a whole power of two and a small rest. The hardware raises two to a single's rest, and
//! a polynomial does it for a double's.

use std::f64::consts;

use crate::Precision;
use crate::coefficients::{EXPM1, LN_2, LOG2_10, LOG2_E, LOG10_2, SINH, TANH};
use crate::divide::reciprocal;
use crate::expression::{Float, Int};
use crate::series::Parts;

/// A power of two beyond which everything overflows or underflows.
const OUT_OF_RANGE: f64 = 4096.0;

/// `significand * 2^exponent`, which may be beyond the range of floats.
#[derive(Clone, Copy)]
pub struct Scaled<'c> {
    pub significand: Float<'c>,
    pub exponent: Int<'c>,
}

impl<'c> Scaled<'c> {
    /// `2^(whole + rest)`. The rest is small, or else `whole` is out of range.
    pub fn power_of_two(whole: Float<'c>, rest: Float<'c>) -> Self {
        let rest = ignored_out_of_range(whole, rest);
        let significand = if rest.is_double() { small_exp(rest * consts::LN_2) } else { rest.native_exp2() };
        Scaled { significand, exponent: whole.to_int() }
    }

    pub fn float(self) -> Float<'c> {
        self.significand.ldexp(self.exponent)
    }
}

/// Clearing its top is enough to make the rest harmless.
fn ignored_out_of_range<'c>(whole: Float<'c>, rest: Float<'c>) -> Float<'c> {
    rest.with_top(rest.top().unless(whole.abs().gt(OUT_OF_RANGE), 0))
}

fn small_exp(r: Float) -> Float {
    EXPM1.at(r).fma(r, 1.0).fma(r, 1.0)
}

/// `x - count * unit`.
fn reduce<'c>(x: Float<'c>, count: Float<'c>, unit: &Parts) -> Float<'c> {
    let [high, low, _] = unit.like(x);
    count.fma(-low, count.fma(-high, x))
}

/// The base of a power, with its logarithms.
pub struct Base {
    log2: Parts,
    /// The logarithm of two to this base.
    of_two: Parts,
    ln: f64,
}

pub const E: Base = Base { log2: LOG2_E, of_two: LN_2, ln: 1.0 };
pub const TEN: Base = Base { log2: LOG2_10, of_two: LOG10_2, ln: consts::LN_10 };

pub fn scaled_exp<'c>(x: Float<'c>, base: &Base) -> Scaled<'c> {
    let [high, low, _] = base.log2.like(x);
    let whole = (x * high).rint();
    if !x.is_double() {
        return Scaled::power_of_two(whole, x.fma(low, x.fma(high, -whole)));
    }
    let rest = ignored_out_of_range(whole, reduce(x, whole, &base.of_two));
    Scaled { significand: small_exp(rest * base.ln), exponent: whole.to_int() }
}

pub fn exp<'c>(x: Float<'c>, base: &Base) -> Float<'c> {
    match x.precision() {
        Precision::Full => scaled_exp(x, base).float(),
        _ => (x.loose() * base.log2.double[0]).native_exp2(),
    }
}

pub fn exp2(x: Float) -> Float {
    if x.is_double() {
        return Scaled::power_of_two(x.rint(), x - x.rint()).float();
    }
    if !x.keeps_denormals() {
        return x.native_exp2();
    }
    let is_denormal = x.lt(-126.0);
    (x + x.constant(0.0).unless(is_denormal, 64.0)).native_exp2().ldexp(is_denormal.pick(-64, 0))
}

pub fn expm1(x: Float) -> Float {
    let clamped = x.max(-64.0).min(x.by_width(89.0, 710.0));
    let whole = (clamped * consts::LOG2_E).rint();
    let r = reduce(clamped, whole, &LN_2);
    // Half the power of two is finite even where the power itself is not.
    let half_power = x.constant(0.5).ldexp(whole.to_int());
    let half_result = half_power.fma((r * r).fma(EXPM1.at(r), r), half_power - 0.5);
    x.unless(x.abs().gt(2f64.powi(-60)), half_result * 2.0)
}

/// `e^|x| / 2 + sign * e^-|x| / 2`.
fn exponential_sum(x: Float, sign: f64) -> Float {
    if x.precision() != Precision::Full {
        let power = |scale: f64| x.abs().loose().fma(scale, -1.0).native_exp2();
        return power(-consts::LOG2_E).fma(sign, power(consts::LOG2_E));
    }
    let power = scaled_exp(x.abs(), &E);
    let half = power.significand.ldexp(power.exponent - 1);
    finite_reciprocal(half).fma(0.25 * sign, half)
}

/// The reciprocal of a positive number, or something negligible if the number is huge.
fn finite_reciprocal(x: Float) -> Float {
    reciprocal(if x.is_double() { x.unless(x.gt(2f64.powi(100)), 2f64.powi(100)) } else { x })
}

pub fn cosh(x: Float) -> Float {
    exponential_sum(x, 1.0)
}

pub fn sinh(x: Float) -> Float {
    let large = exponential_sum(x, -1.0);
    if x.is_relaxed() { large } else { large.unless(x.abs().lt(1.0), SINH.odd(x.abs())) }.copysign(x)
}

pub fn tanh(x: Float) -> Float {
    // Any error in the power shrinks as the power grows, so the hardware's is close enough.
    let from_power = |x| {
        let power = if Float::is_double(x) { exp(x * 2.0, &E) } else { (x * (2.0 * consts::LOG2_E)).native_exp2() };
        finite_reciprocal(power + 1.0).fma(-2.0, 1.0)
    };
    if x.is_relaxed() {
        return from_power(x.loose());
    }
    from_power(x.abs()).unless(x.abs().lt(0.625), TANH.odd(x.abs())).copysign(x)
}
