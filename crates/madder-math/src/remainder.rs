//! Exact remainders, by long division of the mantissas with many bits to a step.

use crate::divide::{divide, reciprocal};
use crate::expression::{Float, Int, repeat_while};

/// `|x|` modulo `|y|`, and the low bits of their whole quotient.
fn long_division<'c>(x: Float<'c>, y: Float<'c>) -> (Float<'c>, Int<'c>) {
    // Few enough for the estimate of a digit to be within one, and to fit an integer.
    let digit_bits = x.by_width(16, 28);
    let (a, b) = (x.abs(), y.abs());
    let (divisor, distance) = (b.mantissa(), a.exponent() - b.exponent());
    let inverse = reciprocal(divisor);
    let [rest, quotient, _] = repeat_while(
        [a.mantissa().bits(), distance.word(0), distance],
        |[_, _, distance]| distance.signed_gt(-1),
        |[rest, quotient, distance]| {
            let shift = distance.min(digit_bits, true);
            let dividend = rest.as_float().ldexp(shift);
            let digit = (dividend * inverse).rint();
            [(-digit).fma(divisor, dividend).bits(), (quotient << shift) + digit.to_int(), distance - digit_bits]
        },
    );
    let (rest, overshot) = (rest.as_float(), rest.as_float().lt(0.0));
    let rest = rest.unless(overshot, rest + divisor).ldexp(b.exponent()).unless(a.lt(b), a);
    let quotient = (quotient - overshot.resize(quotient.ty, false)).unless(a.lt(b), 0);
    (rest.unless_special(!(a.lt(f64::INFINITY) & b.gt(0.0)), f64::NAN), quotient)
}

pub fn fmod<'c>(x: Float<'c>, y: Float<'c>) -> Float<'c> {
    long_division(x, y).0.copysign(x)
}

pub fn modulo<'c>(x: Float<'c>, y: Float<'c>) -> Float<'c> {
    if x.is_relaxed() {
        return (-y.loose()).fma(divide(x, y).floor(), x);
    }
    let rest = long_division(x, y).0;
    rest.unless((x.top() ^ y.top()).signed_lt(0) & rest.gt(0.0), y.abs() - rest).copysign(y)
}

/// The remainder from the nearest whole quotient, and seven bits of that quotient with its sign.
pub fn remquo<'c>(x: Float<'c>, y: Float<'c>) -> (Float<'c>, Int<'c>) {
    let (rest, quotient) = long_division(x, y);
    let beyond = y.abs() - rest;
    let rounds_up = rest.gt(beyond) | rest.eq(beyond) & (quotient & 1).ne(0);
    let (bits, sign) = ((quotient + rounds_up.resize(quotient.ty, false)) & 127, (x.top() ^ y.top()).sign_mask());
    (rest.unless(rounds_up, -beyond).flip_sign(x.top()), ((bits ^ sign) - sign).unless(rest.unordered(rest), 0))
}
