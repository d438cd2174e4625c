//! Powers and roots, as two to the product of the exponent and a logarithm that has bits to spare.

use madder_ir::Type;

use crate::Precision;
use crate::divide::{divide, reciprocal};
use crate::exponential::Scaled;
use crate::expression::{Float, Int, class};
use crate::logarithm::{precise_log2, with_special_values};

/// `2^((y + y_low) (high + low))`, where `sum` is `high + low` or the special value that stands for it.
pub fn power_of_product<'c>(
    (y, y_low): (Float<'c>, Option<Float<'c>>),
    (high, low): (Float<'c>, Float<'c>),
    sum: Float<'c>,
) -> Scaled<'c> {
    let whole = (y * sum).rint();
    let rest = y.fma(low, y.fma(high, -whole));
    Scaled::power_of_two(whole, y_low.map_or(rest, |y_low| y_low.fma(sum, rest)))
}

/// `x^(y + y_low)` with the special values of `powr`.
fn power<'c>(x: Float<'c>, y: Float<'c>, y_low: Option<Float<'c>>) -> Float<'c> {
    if x.precision() != Precision::Full {
        return (x.native_log2().loose() * y).native_exp2();
    }
    let (high, low) = precise_log2(x);
    power_of_product((y, y_low), (high, low), with_special_values(x, high + low)).float()
}

/// A constant power that a few multiplications or a division give.
fn by_multiplying(x: Float, exponent: Option<f64>) -> Option<Float> {
    Some(match exponent? {
        -1.0 => divide(x.constant(1.0), x),
        1.0 => x,
        2.0 => x.loose() * x,
        3.0 => x.loose() * x * x,
        4.0 => (x * x).loose() * (x * x),
        _ => return None,
    })
}

pub fn powr<'c>(x: Float<'c>, y: Float<'c>) -> Float<'c> {
    match y.known().filter(|_| x.is_relaxed()) {
        Some(0.5) => x.native_sqrt(),
        known => by_multiplying(x, known).unwrap_or_else(|| power(x, y, None)),
    }
}

pub fn pow<'c>(x: Float<'c>, y: Float<'c>) -> Float<'c> {
    by_multiplying(x, y.known()).unwrap_or_else(|| {
        let magnitude = power(x.abs(), y, None).unless(y.eq(0.0) | x.abs().eq(1.0), 1.0);
        let is_odd = (y.abs() * 0.5).fract().eq(0.5);
        let is_complex = x.lt(0.0) & !x.is(class::INFINITE) & !y.trunc().eq(y);
        magnitude.flip_sign(x.top().word(0).unless(is_odd, x.top())).unless_special(is_complex, f64::NAN)
    })
}

pub fn pown<'c>(x: Float<'c>, n: Int<'c>) -> Float<'c> {
    let y = n.to_float(x.ty);
    by_multiplying(x, y.known()).unwrap_or_else(|| {
        let y_low = (!x.is_double()).then(|| (n - y.to_int()).to_float(x.ty));
        power(x.abs(), y, y_low).unless(n.eq(0), 1.0).flip_sign(x.top() & (n << 31))
    })
}

pub fn rootn<'c>(x: Float<'c>, n: Int<'c>) -> Float<'c> {
    let degree = n.to_float(x.ty);
    let y = reciprocal(degree);
    let magnitude = power(x.abs(), y, Some((-degree).fma(y, 1.0) * y));
    magnitude.flip_sign(x.top() & (n << 31)).unless_special(n.eq(0) | x.lt(0.0) & (n & 1).eq(0), f64::NAN)
}

/// Newton's method from the hardware's estimate, on an operand scaled by a power of eight.
pub fn cbrt(x: Float) -> Float {
    let estimate_of = |x| (Float::native_log2(x) * (1.0 / 3.0)).native_exp2();
    if x.precision() != Precision::Full {
        return estimate_of(x.abs()).copysign(x);
    }
    let third = (x.exponent().to_float(Type::B32) * (1.0 / 3.0)).to_int();
    let scaled = x.abs().ldexp(third * -3);
    let estimate = estimate_of(scaled.to(Type::B32));
    let slope = ((estimate * estimate).native_recip() * (-1.0 / 3.0)).to(x.ty);
    let mut root = estimate.to(x.ty);
    for _ in 0..x.by_width(1, 2) {
        root = (root * root).fma(root, -scaled).fma(slope, root);
    }
    scaled.unless(scaled.is(class::NORMAL), root.ldexp(third)).copysign(x)
}
