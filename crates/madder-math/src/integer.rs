//! Integer functions, at 8 to 64 bits.

use madder_ir::{Op, Type};

use crate::expression::Int;

/// The least and the greatest integer of a type.
pub fn limits(ty: Type, signed: bool) -> (i128, i128) {
    let mask = i128::from(ty.mask());
    if signed { (!(mask >> 1), mask >> 1) } else { (0, mask) }
}

/// The integer of another type that is nearest to `x`.
pub fn saturate(mut x: Int, signed: bool, to: Type, to_signed: bool) -> Int {
    let ((least, greatest), (to_least, to_greatest)) = (limits(x.ty, signed), limits(to, to_signed));
    if least < to_least {
        x = x.max(to_least as i64, signed);
    }
    if greatest > to_greatest {
        x = x.min(to_greatest as i64, signed);
    }
    x.resize(to, signed)
}

pub fn add_sat<'c>(a: Int<'c>, b: Int<'c>, signed: bool) -> Int<'c> {
    match (a.ty, signed) {
        (Type::B32, _) => a.binary(if signed { Op::SAddSat } else { Op::UAddSat }, b),
        (Type::B64, true) => (a + b).unless((a + b).signed_lt(a) ^ b.high().signed_lt(0), wrapped_limit(a + b)),
        (Type::B64, false) => (a + b).unless((a + b).lt(a), -1),
        _ => saturate(a.widened(signed) + b.widened(signed), signed, a.ty, signed),
    }
}

pub fn sub_sat<'c>(a: Int<'c>, b: Int<'c>, signed: bool) -> Int<'c> {
    match (a.ty, signed) {
        (Type::B32, _) => a.binary(if signed { Op::SSubSat } else { Op::USubSat }, b),
        (Type::B64, true) => (a - b).unless((a - b).signed_gt(a) ^ b.high().signed_lt(0), wrapped_limit(a - b)),
        (Type::B64, false) => (a - b).unless(a.lt(b), 0),
        (_, true) => saturate(a.widened(true) - b.widened(true), true, a.ty, true),
        (_, false) => a.max(b, false) - b,
    }
}

/// The limit that a signed result passed in wrapping round to `wrapped`.
fn wrapped_limit(wrapped: Int) -> Int {
    wrapped.sign_mask() ^ wrapped.ty.sign_bit() as i64
}

pub fn mul_hi<'c>(a: Int<'c>, b: Int<'c>, signed: bool) -> Int<'c> {
    if a.ty.is_narrow() {
        return (a.widened(signed) * b.widened(signed)).part(a.ty, a.ty.bits());
    }
    a.binary(if signed { Op::SMulHi } else { Op::UMulHi }, b)
}

pub fn mad_sat<'c>(a: Int<'c>, b: Int<'c>, c: Int<'c>, signed: bool) -> Int<'c> {
    if a.ty != Type::B64 {
        let wide = if a.ty.is_narrow() { Type::B32 } else { Type::B64 };
        let sum = a.resize(wide, signed) * b.resize(wide, signed) + c.resize(wide, signed);
        return saturate(sum, signed, a.ty, signed);
    }
    let low = a * b + c;
    let high = mul_hi(a, b, signed) + low.lt(c).resize(a.ty, false);
    if signed {
        let high = high + c.sign_mask();
        low.unless(high.ne(low.sign_mask()), high.sign_mask() ^ i64::MAX)
    } else {
        low.unless(high.ne(0), -1)
    }
}

/// The number of zeros above the highest one, as a `b32`; all ones for zero.
pub fn leading_zeros(x: Int) -> Int {
    match x.ty {
        Type::B64 => first_found(x.high().unary(Op::LeadingZeros), x.low().unary(Op::LeadingZeros)),
        _ => (x.widened(false) << i64::from(32 - x.ty.bits())).unary(Op::LeadingZeros),
    }
}

/// Likewise below the lowest one.
pub fn trailing_zeros(x: Int) -> Int {
    match x.ty {
        Type::B64 => first_found(x.low().unary(Op::TrailingZeros), x.high().unary(Op::TrailingZeros)),
        _ => x.widened(false).unary(Op::TrailingZeros),
    }
}

fn first_found<'c>(in_near_half: Int<'c>, in_far_half: Int<'c>) -> Int<'c> {
    in_near_half.min(in_far_half | 32, false)
}

/// A count of zeros as OpenCL gives it.
pub fn at_most_width(count: Int, ty: Type) -> Int {
    count.min(i64::from(ty.bits()), false).resize(ty, false)
}

/// The position of the highest one, or -1.
pub fn highest_one(x: Int) -> Int {
    let zeros = leading_zeros(x);
    (zeros ^ i64::from(x.ty.bits() - 1)).unless(zeros.signed_lt(0), -1).resize(x.ty, true)
}

pub fn popcount(x: Int) -> Int {
    let count = match x.ty {
        Type::B64 => x.low().unary(Op::BitCount) + x.high().unary(Op::BitCount),
        _ => x.widened(false).unary(Op::BitCount),
    };
    count.resize(x.ty, false)
}

pub fn rotate_left<'c>(x: Int<'c>, count: Int<'c>) -> Int<'c> {
    let (count, mask) = (count.resize(Type::B32, false), i64::from(x.ty.bits() - 1));
    match (x.ty, count.known().map(|count| count & 63)) {
        (Type::B32, _) => x.funnel_right(x, -count),
        (Type::B64, Some(known)) => {
            let (low, high) = if (1..=32).contains(&known) { (x.high(), x.low()) } else { (x.low(), x.high()) };
            high.funnel_right(low, -count).below(low.funnel_right(high, -count))
        }
        _ => x << (count & mask) | x >> (-count & mask),
    }
}
