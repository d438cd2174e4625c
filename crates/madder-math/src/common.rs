//! Float functions that take numbers apart or are short formulas.

use madder_ir::{FloatFlags, Type};

use crate::divide::divide;
use crate::expression::{Float, Int, class};

/// Rounds halves away from zero. Adding a half itself would carry the float just below a half up to one.
pub fn round(x: Float) -> Float {
    let almost_half = 0.5 - 0.5f64.powi(x.format().fraction_bits() as i32 + 2);
    (x + x.constant(almost_half).copysign(x)).trunc()
}

pub fn sign(x: Float) -> Float {
    x.constant(0.0).unless(x.differs(0.0), 1.0).copysign(x)
}

pub fn fract(x: Float) -> [Float; 2] {
    [x.fract().unless(x.is(class::ZERO | class::INFINITE), x.constant(0.0).copysign(x)), x.floor()]
}

pub fn modf(x: Float) -> [Float; 2] {
    [(x - x.trunc()).unless_special(x.is(class::INFINITE), 0.0).copysign(x), x.trunc()]
}

pub fn ilogb(x: Float) -> Int {
    let exponent = x.widened().exponent() - 1;
    exponent.unless(x.eq(0.0), i64::from(i32::MIN)).unless(x.is(class::NAN | class::INFINITE), i64::from(i32::MAX))
}

pub fn logb(x: Float) -> Float {
    let wide = x.widened();
    let exponent = (wide.exponent() - 1).to_float(wide.ty).to(x.ty);
    exponent.unless_special(x.is(class::NAN | class::INFINITE), x.abs()).unless(x.eq(0.0), f64::NEG_INFINITY)
}

pub fn nextafter<'c>(x: Float<'c>, toward: Float<'c>) -> Float<'c> {
    let step = (x.lt(toward) ^ x.has_sign_bit()).pick(1, -1).resize(x.ty, true);
    let least = if x.environment().float_mode.flushes(x.ty) { x.format().fraction_mask() as i64 + 1 } else { 1 };
    let from_zero = step.constant(x.ty, least).as_float().copysign(toward);
    let next = (x.bits() + step).as_float().unless(x.eq(0.0), from_zero);
    next.unless(x.eq(toward), toward).unless_special(x.unordered(toward), f64::NAN)
}

pub fn mix<'c>(x: Float<'c>, y: Float<'c>, weight: Float<'c>) -> Float<'c> {
    let (x, y, weight) = (x.loose(), y.loose(), weight.loose());
    if x.environment().flags.contains(FloatFlags::CONTRACT) {
        (y - x).fma(weight, x)
    } else {
        x * (-weight + 1.0) + y * weight
    }
}

pub fn smoothstep<'c>(start: Float<'c>, end: Float<'c>, x: Float<'c>) -> Float<'c> {
    let t = divide(x.loose() - start, end.loose() - start).loose().max(0.0).min(1.0);
    t * t * t.fma(-2.0, 3.0)
}

/// What a half can hold of `x`, without denormals.
pub fn quantize_to_f16(x: Float) -> Float {
    let half = x.to(Type::B16);
    half.to(Type::B32).unless(half.is(class::DENORMAL), x.constant(0.0).copysign(x))
}
