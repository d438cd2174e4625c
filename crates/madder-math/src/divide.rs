//! Quotients and square roots, from the hardware's approximations.

use madder_ir::Type;

use crate::Precision;
use crate::expression::{Float, class};

/// The least normal single.
pub const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;

pub fn divide<'c>(x: Float<'c>, y: Float<'c>) -> Float<'c> {
    let has_normal_reciprocal = |y: f64| (LEAST_NORMAL..=LEAST_NORMAL.recip()).contains(&y.abs());
    match (x.ty, x.precision()) {
        (_, Precision::Relaxed) if x.known() == Some(1.0) => y.relaxed_recip(),
        (_, Precision::Relaxed) => x.loose() * y.relaxed_recip(),
        (Type::B16, _) => divide_halves(x.widened(), y.widened()).to(Type::B16),
        (Type::B64, _) => x.exactly_over(y),
        (_, Precision::Full) if x.environment().exact_divide_sqrt => x.exactly_over(y),
        _ if y.known().is_some_and(has_normal_reciprocal) => x.loose() * y.native_recip(),
        _ if x.known() == Some(1.0) && x.keeps_denormals() => y.mantissa().native_recip().ldexp(-y.exponent()),
        _ if x.known() == Some(1.0) => y.native_recip(),
        _ if x.keeps_denormals() => quotient_of_any(x, y),
        _ => {
            // The reciprocal of a huge divisor would be flushed.
            let scale = x.constant(1.0).unless(y.abs().gt(2f64.powi(96)), 2f64.powi(-32));
            x * (y * scale).native_recip() * scale
        }
    }
}

/// One correction in single precision makes the quotient round to the right half.
fn divide_halves<'c>(x: Float<'c>, y: Float<'c>) -> Float<'c> {
    let reciprocal = y.native_recip();
    let estimate = x * reciprocal;
    let residual = (-y).fma(estimate, x);
    estimate.unless(residual.differs(0.0), residual.fma(reciprocal, estimate))
}

/// `x / y` within 2.5 ULP for any two singles or doubles.
pub fn quotient_of_any<'c>(x: Float<'c>, y: Float<'c>) -> Float<'c> {
    if x.is_double() {
        return x.exactly_over(y);
    }
    (x.mantissa() * y.mantissa().native_recip()).ldexp(x.exponent() - y.exponent())
}

pub fn sqrt(x: Float) -> Float {
    match x.ty {
        Type::B16 if x.is_relaxed() => x.native_sqrt(),
        Type::B16 => exact_sqrt(x.widened()).to(Type::B16),
        Type::B64 => scaled_root(x, -767, 256, -128, double_sqrt),
        _ if x.precision() == Precision::Full && x.environment().exact_divide_sqrt => {
            scaled_root(x, -64, 64, -32, exact_sqrt)
        }
        _ if x.keeps_denormals() => scaled_root(x, -126, 32, -16, Float::native_sqrt),
        _ => x.native_sqrt(),
    }
}

pub fn rsqrt(x: Float) -> Float {
    match x.ty {
        Type::B64 => {
            let estimate = x.native_rsqrt();
            let error = (-x * estimate).fma(estimate, 1.0);
            let refined = (estimate * error).fma(error.fma(0.375, 0.5), estimate);
            estimate.unless(estimate.is(class::NORMAL), refined)
        }
        Type::B32 if x.keeps_denormals() => scaled_root(x, -126, 32, 16, Float::native_rsqrt),
        _ => x.native_rsqrt(),
    }
}

/// Applies `root`, with an operand below `2^limit` scaled by `2^before` and its result by `2^after`.
fn scaled_root<'c>(x: Float<'c>, limit: i32, before: i64, after: i64, root: fn(Float<'c>) -> Float<'c>) -> Float<'c> {
    let is_small = x.lt(2f64.powi(limit));
    root(x.ldexp(is_small.pick(before, 0))).ldexp(is_small.pick(after, 0))
}

/// Moves the approximation to a neighbour if the midpoint between them is on the wrong side of the root.
fn exact_sqrt(x: Float) -> Float {
    let root = x.native_sqrt();
    let [below, above] = [-1, 1].map(|step| (root.bits() + step).as_float());
    root.unless((-below).fma(root, x).le(0.0), below).unless((-above).fma(root, x).gt(0.0), above)
}

/// Goldschmidt's step on the root and half its reciprocal, then two of Newton's with exact residuals.
fn double_sqrt(x: Float) -> Float {
    let estimate = x.native_rsqrt();
    let (root, half_reciprocal) = (x * estimate, estimate * 0.5);
    let error = (-half_reciprocal).fma(root, 0.5);
    let (mut root, half_reciprocal) = (root.fma(error, root), half_reciprocal.fma(error, half_reciprocal));
    for _ in 0..2 {
        root = (-root).fma(root, x).fma(half_reciprocal, root);
    }
    root.unless(x.is(class::ZERO | class::INFINITE & class::POSITIVE), x)
}

/// `1 / x` within 1 ULP, where both are normal.
pub fn reciprocal(x: Float) -> Float {
    if x.is_double() { refine_reciprocal(x, rough_reciprocal(x)) } else { x.native_recip() }
}

/// `1 / x` to well over half the bits.
fn rough_reciprocal(x: Float) -> Float {
    if x.is_double() { refine_reciprocal(x, x.native_recip()) } else { x.native_recip() }
}

fn refine_reciprocal<'c>(x: Float<'c>, estimate: Float<'c>) -> Float<'c> {
    (-x).fma(estimate, 1.0).fma(estimate, estimate)
}

/// `x / y` with little more error than one rounding, where `y` and its reciprocal are normal.
pub fn quotient<'c>(x: Float<'c>, y: Float<'c>) -> Float<'c> {
    let reciprocal = rough_reciprocal(y);
    let estimate = x * reciprocal;
    (-y).fma(estimate, x).fma(reciprocal, estimate)
}

/// The square root within 1 ULP of a number that is not tiny, unless it is zero.
pub fn plain_sqrt(x: Float) -> Float {
    if x.is_double() { double_sqrt(x) } else { x.native_sqrt() }
}
