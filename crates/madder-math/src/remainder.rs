//! Exact remainders, by long division of the mantissas with many bits to a step.

use crate::divide::{divide, reciprocal};
use crate::expression::{Float, Int, repeat_while};

/// `a` over `b`, both positive. The rest is in the scale of the divisor's mantissa, where it cannot underflow.
struct Division<'c> {
    a: Float<'c>,
    b: Float<'c>,
    rest: Float<'c>,
    /// The low bits of the whole quotient.
    quotient: Int<'c>,
}

impl<'c> Division<'c> {
    fn new(x: Float<'c>, y: Float<'c>) -> Self {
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
        let undivided = a.mantissa().ldexp(distance.max(-64, true));
        Division {
            a,
            b,
            rest: rest.unless(overshot, rest + divisor).unless(a.lt(b), undivided),
            quotient: (quotient - overshot.resize(quotient.ty, false)).unless(a.lt(b), 0),
        }
    }

    /// How far the next multiple of the divisor is, in the scale of the rest.
    fn shortfall(&self) -> Float<'c> {
        self.b.mantissa() - self.rest
    }

    fn unscaled(&self, scaled: Float<'c>) -> Float<'c> {
        scaled.ldexp(self.b.exponent())
    }

    fn remainder(&self) -> Float<'c> {
        self.unscaled(self.rest).unless(self.a.lt(self.b), self.a)
    }

    fn if_defined(&self, result: Float<'c>) -> Float<'c> {
        result.unless_special(!(self.a.lt(f64::INFINITY) & self.b.gt(0.0)), f64::NAN)
    }
}

pub fn fmod<'c>(x: Float<'c>, y: Float<'c>) -> Float<'c> {
    let division = Division::new(x, y);
    division.if_defined(division.remainder().copysign(x))
}

pub fn modulo<'c>(x: Float<'c>, y: Float<'c>) -> Float<'c> {
    if x.is_relaxed() {
        return (-y.loose()).fma(divide(x, y).floor(), x);
    }
    let division = Division::new(x, y);
    let wraps = (x.top() ^ y.top()).signed_lt(0) & division.rest.gt(0.0);
    division.if_defined(division.remainder().unless(wraps, division.unscaled(division.shortfall())).copysign(y))
}

/// The remainder from the nearest whole quotient, and seven bits of that quotient with its sign.
pub fn remquo<'c>(x: Float<'c>, y: Float<'c>) -> (Float<'c>, Int<'c>) {
    let division = Division::new(x, y);
    let (rest, shortfall, quotient) = (division.rest, division.shortfall(), division.quotient);
    let rounds_up = rest.gt(shortfall) | rest.eq(shortfall) & (quotient & 1).ne(0);
    let remainder = division.remainder().unless(rounds_up, -division.unscaled(shortfall)).flip_sign(x.top());
    let remainder = division.if_defined(remainder);
    let (bits, sign) = ((quotient + rounds_up.resize(quotient.ty, false)) & 127, (x.top() ^ y.top()).sign_mask());
    (remainder, ((bits ^ sign) - sign).unless(remainder.unordered(remainder), 0))
}
