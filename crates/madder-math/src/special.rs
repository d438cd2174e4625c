//! The error and gamma functions.

use std::f64::consts::PI;

use crate::coefficients::{ERF, ERF_TAIL, ERFC, LGAMMA, LOG2_E, RECIPROCAL_GAMMA, STIRLING_FACTOR, STIRLING_SUM};
use crate::divide::{quotient, quotient_of_any, reciprocal};
use crate::exponential::{self, exp2, scaled_exp};
use crate::expression::{Float, Int, class};
use crate::logarithm::{self, log, precise_log2};
use crate::power::power_of_product;
use crate::trigonometric::{Circle, Unit};

/// `|x|` up to a limit. Unlike a minimum, it keeps NaN.
fn limited(x: Float, limit: f64) -> Float {
    x.unless(x.abs().gt(limit), limit).abs()
}

pub fn erf(x: Float) -> Float {
    let a = x.abs();
    let exponent = ERF_TAIL.at(a.min(x.by_width(4.0, 6.0)) - 1.0);
    let complement = if x.is_double() { exp2(exponent) } else { exponent.native_exp2() };
    ERF.at(a * a).fma(a, a).unless(a.ge(1.0), -complement + 1.0).copysign(x)
}

pub fn erfc(x: Float) -> Float {
    let a = limited(x, x.by_width(10.5, 27.5));
    let factor = quotient(ERFC.at(quotient(a - 3.0, a + 3.0)), a.fma(2.0, 1.0));
    let square = a * a;
    let (power, square_error) = (scaled_exp(-square, &exponential::E), (-a).fma(a, square));
    let tail = (factor.fma(square_error, factor) * power.significand).ldexp(power.exponent);
    tail.unless(x.lt(0.0), -tail + 2.0)
}

/// Stirling's formula from one upwards, reflected for negative numbers, and a series between them.
pub fn tgamma(x: Float) -> Float {
    let a = limited(x, 200.0);
    let ((log_high, log_low), [e_high, e_low, _]) = (precise_log2(a), LOG2_E.like(x));
    let high = log_high - e_high;
    let low = log_low + (log_high - high - e_high - e_low);
    let power = power_of_product((a - 0.5, None), (high, low), high + low);
    let significand = power.significand * STIRLING_FACTOR.at(reciprocal(a));

    let sine = Circle::new(x, Unit::HalfTurns).sin();
    let reflected = quotient(x.constant(PI), a * sine * significand).ldexp(-power.exponent);
    let small = quotient_of_any(x.constant(1.0), x * ((x + 1.0) * RECIPROCAL_GAMMA.at(x)));
    significand.ldexp(power.exponent).unless(x.lt(0.0), reflected).unless(a.lt(1.0), small)
}

/// The logarithm of the gamma function's magnitude, and its sign, which is zero at the poles.
pub fn lgamma(x: Float) -> (Float, Int) {
    let a = x.abs();
    let log_a = log(a, &logarithm::E);
    // Below one, `gamma(a) = gamma(a + 1) / a`.
    let is_shifted = a.lt(1.0);
    let (from_one, from_two) = ((a - 1.0).unless(is_shifted, a), (a - 2.0).unless(is_shifted, a - 1.0));
    let near = (from_one * from_two).fma(LGAMMA.at(from_two), a.constant(0.0).unless(is_shifted, -log_a));
    let far = (a - 0.5).fma(log_a - 1.0, STIRLING_SUM.at(reciprocal(a.min(2f64.powi(100)))));
    let of_magnitude = (near + 0.0).unless(a.ge(3.0), far);

    let [result, sign] = x.le(0.0).branch([of_magnitude.bits(), x.top().word(1)], || {
        let sine = Circle::new(x, Unit::HalfTurns).sin();
        let reflected = -log(sine.abs(), &logarithm::E) + PI.ln() - (log_a + of_magnitude);
        // The sine of a tiny number may be denormal, and short of bits.
        let reflected = reflected.unless(a.lt(2f64.powi(-60)), of_magnitude);
        let is_pole = sine.eq(0.0) | x.is(class::INFINITE);
        [reflected.unless(is_pole, f64::INFINITY).bits(), (sine.top().sign_mask() | 1).unless(is_pole, 0)]
    });
    (result.as_float(), sign)
}
