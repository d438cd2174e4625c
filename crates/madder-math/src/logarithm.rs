//! Logarithms, and the inverse hyperbolic functions that are made of them.
//!
//! The hardware's logarithm serves singles. The rest is `ln(1 + f) = 2 atanh(f / (2 + f))`, with `1 + f` brought
//! within a factor of `sqrt(2)` of one by a power of two.

use std::f64::consts;

use madder_ir::Type;

use crate::coefficients::{ATANH, LN_2, LOG2_CUBIC, LOG2_E, LOG2_TAIL, LOG10_2};
use crate::divide::{LEAST_NORMAL, plain_sqrt, quotient, reciprocal};
use crate::expression::{Float, class};
use crate::series::Parts;

/// The base of a logarithm, by the logarithms of two and of e to it.
pub struct Base {
    of_two: Parts,
    of_e: f64,
}

pub const TWO: Base = Base { of_two: Parts { single: [1.0, 0.0, 0.0], double: [1.0, 0.0, 0.0] }, of_e: consts::LOG2_E };
pub const E: Base = Base { of_two: LN_2, of_e: 1.0 };
pub const TEN: Base = Base { of_two: LOG10_2, of_e: consts::LOG10_E };

pub fn log<'c>(x: Float<'c>, base: &Base) -> Float<'c> {
    let of_two = base.of_two.double[0];
    if x.is_double() {
        let (exponent, f) = split(x);
        return with_special_values(x, combine(exponent, f, base));
    }
    if !x.keeps_denormals() {
        return if of_two == 1.0 { x.native_log2() } else { x.loose().native_log2() * of_two };
    }
    let is_denormal = x.lt(LEAST_NORMAL);
    let excess = x.constant(0.0).unless(is_denormal, 32.0 * of_two);
    x.ldexp(is_denormal.pick(32, 0)).native_log2().fma(of_two, -excess)
}

/// The `exponent` and `f` of `x = 2^exponent (1 + f)`.
fn split(x: Float) -> (Float, Float) {
    let is_low = x.mantissa().lt(consts::FRAC_1_SQRT_2).resize(Type::B32, false);
    ((x.exponent() - is_low).to_float(x.ty), x.mantissa().ldexp(is_low) - 1.0)
}

/// The logarithm of `2^exponent (1 + f)`. As `2 s = f - s f`, the error of `s` touches only a small term.
fn combine<'c>(exponent: Float<'c>, f: Float<'c>, base: &Base) -> Float<'c> {
    let s = quotient(f, f + 2.0);
    let square = s * s;
    let natural = s.fma((square * 2.0).fma(ATANH.at(square), -f), f);
    match base.of_two.like(f) {
        [_, 0.0, _] => natural.fma(base.of_e, exponent),
        [high, low, _] => exponent.fma(high, natural.fma(base.of_e, exponent * low)),
    }
}

/// `logarithm` where `x` is positive and finite, and elsewhere what every logarithm of `x` is.
pub fn with_special_values<'c>(x: Float<'c>, logarithm: Float<'c>) -> Float<'c> {
    let mantissa = x.mantissa();
    mantissa.to(Type::B32).native_log2().to(x.ty).unless(mantissa.is(class::NORMAL & class::POSITIVE), logarithm)
}

pub fn log1p(x: Float) -> Float {
    let exponent = x.fma(consts::FRAC_1_SQRT_2, consts::FRAC_1_SQRT_2).exponent();
    let f = x.ldexp(-exponent) + (x.constant(1.0).ldexp(-exponent) - 1.0);
    with_special_values(x + 1.0, combine(exponent.to_float(x.ty), f, &E).copysign(x))
}

/// The base-two logarithm of a positive, finite number, as a sum that has enough bits for a power.
pub fn precise_log2(x: Float) -> (Float, Float) {
    let (exponent, f) = split(x);
    let inverse = reciprocal(f + 2.0);
    let s = f * inverse;
    let s_low = (-s).fma(f, s.fma(-2.0, f)) * inverse;
    let (square, [linear, linear_low, _]) = (s * s, LOG2_E.like(x).map(|part| 2.0 * part));
    let cube = square * s;
    let mut high = s.fma(linear, exponent);
    let mut low = s.fma(linear_low, s.fma(linear, exponent - high));
    low = square.fma(s_low, s_low).fma(linear, low);
    if !x.is_double() {
        return (high, cube.fma(LOG2_TAIL.at(square), low));
    }
    let [cubic, cubic_low, _] = LOG2_CUBIC.like(x);
    let cube_low = s.fma(s, -square).fma(s, square.fma(s, -cube));
    let sum = cube.fma(cubic, high);
    low = cube_low.fma(cubic, low + cube.fma(cubic, high - sum));
    high = sum;
    (high, cube.fma(square.fma(LOG2_TAIL.at(square), cubic_low), low))
}

/// `ln(1 + rest)`, where the rest is nearly `2 x` for a large `x`, and may then have overflowed.
fn log1p_of_double<'c>(x: Float<'c>, rest: Float<'c>) -> Float<'c> {
    let is_large = x.gt(2f64.powi(56));
    log1p(rest.unless(is_large, x)) + x.constant(0.0).unless(is_large, consts::LN_2)
}

pub fn asinh(x: Float) -> Float {
    let a = x.abs();
    let root = plain_sqrt(a.fma(a, 1.0));
    if x.is_relaxed() { log(a + root, &E) } else { log1p_of_double(a, a.fma(quotient(a, root + 1.0), a)) }.copysign(x)
}

pub fn acosh(x: Float) -> Float {
    if x.is_relaxed() {
        return log(x + x.fma(x, -1.0).native_sqrt(), &E);
    }
    let t = x - 1.0;
    log1p_of_double(x, t + plain_sqrt(t.fma(t, t * 2.0))).unless_special(x.lt(1.0), f64::NAN)
}

pub fn atanh(x: Float) -> Float {
    if x.is_relaxed() {
        return ((x + 1.0) * (-x + 1.0).native_recip()).loose().native_log2() * (0.5 * consts::LN_2);
    }
    let a = x.abs();
    let ratio = quotient(a * 2.0, -a + 1.0).unless_special(a.ge(1.0), (-a + 1.0).native_rsqrt());
    (log1p(ratio) * 0.5).copysign(x)
}
