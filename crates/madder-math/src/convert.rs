//! Conversions between all kinds of number, in every rounding mode.
//!
//! The hardware converts between neighbouring widths only, to the nearest. Other modes correct its result by one
//! step. A chain of conversions rounds to odd on the way, so that only the last rounding counts.

use madder_float::Rounding;
use madder_ir::{Op, Type};

use crate::expression::{Bool, Float, Int, class};
use crate::integer::{leading_zeros, saturate};

/// A kind of number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    /// Of 8 to 64 bits, as is `Unsigned`.
    Signed(Type),
    Unsigned(Type),
    /// An IEEE float of 16, 32 or 64 bits.
    Float(Type),
    BFloat16,
    /// The 8-bit float with no infinity, whose greatest value is 448.
    E4M3,
    /// The 8-bit float that is the upper half of an IEEE half.
    E5M2,
}

impl Number {
    /// Its width.
    pub fn ty(self) -> Type {
        match self {
            Number::Signed(ty) | Number::Unsigned(ty) | Number::Float(ty) => ty,
            Number::BFloat16 => Type::B16,
            Number::E4M3 | Number::E5M2 => Type::B8,
        }
    }

    /// For an integer, whether it is signed.
    fn signedness(self) -> Option<bool> {
        matches!(self, Number::Signed(_) | Number::Unsigned(_)).then_some(matches!(self, Number::Signed(_)))
    }
}

/// What becomes of a number that the result cannot hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Conversion {
    /// By default towards zero for an integer result, and to the nearest for a float.
    pub rounding: Option<Rounding>,
    /// An integer result is the nearest in range, and zero for NaN. An 8-bit float result is finite, or NaN for NaN.
    pub saturate: bool,
}

pub fn convert(x: Int, from: Number, to: Number, how: Conversion) -> Int {
    let rounding = how.rounding.unwrap_or_default();
    let single = match (from.signedness(), to.signedness(), to) {
        (Some(signed), Some(to_signed), _) if how.saturate => return saturate(x, signed, to.ty(), to_signed),
        (Some(signed), Some(_), _) => return x.resize(to.ty(), signed),
        (None, Some(signed), _) => return to_integer(decode(x, from), to.ty(), signed, how),
        _ if from == to && !how.saturate => return x,
        (Some(signed), _, Number::Float(ty @ (Type::B32 | Type::B64))) => {
            return from_integer(x, signed, ty, rounding).bits();
        }
        (Some(signed), _, Number::BFloat16) => integer_to_odd(x, signed),
        // A single holds every integer that is within the range of the rest.
        (Some(signed), _, _) => from_integer(x, signed, Type::B32, Rounding::NearestEven),
        (None, _, Number::Float(ty @ (Type::B32 | Type::B64))) => {
            return round_to(decode(x, from), ty, rounding).bits();
        }
        (None, _, _) => float_to_odd(decode(x, from)),
    };
    match to {
        Number::Float(ty) => round_to(single, ty, rounding).bits(),
        Number::BFloat16 => to_bfloat(single, rounding),
        _ => to_byte_float(single, to, rounding, how.saturate),
    }
}

/// The nearest float of any width.
pub fn resize_float(x: Float, ty: Type) -> Float {
    convert(x.bits(), Number::Float(x.ty), Number::Float(ty), Conversion::default()).as_float()
}

/// Any float as a single or a double, exactly.
fn decode(x: Int, from: Number) -> Float {
    match from {
        Number::BFloat16 => x.constant(Type::B16, 0).below(x).as_float(),
        Number::E5M2 => x.constant(Type::B8, 0).below(x).as_float().widened(),
        Number::E4M3 => {
            // With the sign and the rest in their places it is a half that is 256 times too small.
            let half = ((x.widened(true) << 7) & 0xbf80).part(Type::B16, 0).as_float().widened();
            (half * 256.0).unless(half.abs().eq(480.0 / 256.0), f64::NAN)
        }
        _ => x.as_float().widened(),
    }
}

fn to_integer(x: Float, ty: Type, signed: bool, how: Conversion) -> Int {
    let whole = match how.rounding {
        Some(Rounding::NearestEven) => x.rint(),
        Some(Rounding::TowardPositive) => x.ceil(),
        Some(Rounding::TowardNegative) => x.floor(),
        Some(Rounding::TowardZero) | None => x.trunc(),
    };
    if ty != Type::B64 {
        let word = whole.bits().convert(if signed { Op::FToS } else { Op::FToU }, Type::B32);
        return if how.saturate { saturate(word, signed, ty, signed) } else { word.resize(ty, signed) };
    }
    // A single cannot hold the low half of a negative number.
    let by_magnitude = signed && !x.is_double();
    let split = if by_magnitude { whole.abs() } else { whole };
    let high = (split * 2f64.powi(-32)).floor();
    let low = high.fma(-(2f64.powi(32)), split).bits().convert(Op::FToU, Type::B32);
    let mut result = low.below(high.bits().convert(if signed && !by_magnitude { Op::FToS } else { Op::FToU }, low.ty));
    if by_magnitude {
        let sign = x.bits().sign_mask();
        result = (result ^ sign.below(sign)) - sign.below(sign);
    }
    match (how.saturate, signed) {
        (false, _) => result,
        (true, true) => result.unless(x.ge(2f64.powi(63)), i64::MAX).unless(x.le(-(2f64.powi(63))), i64::MIN),
        (true, false) => result.unless(x.ge(2f64.powi(64)), -1).unless(x.lt(0.0), 0),
    }
}

/// Whether an inexact number of this sign is rounded away from zero, in a mode other than the nearest.
fn rounds_away(is_negative: Bool, rounding: Rounding) -> Bool {
    match rounding {
        Rounding::TowardPositive => !is_negative,
        Rounding::TowardNegative => is_negative,
        _ => is_negative.constant(Type::Bool, 0),
    }
}

/// An integer as a single or a double.
fn from_integer(x: Int, signed: bool, ty: Type, rounding: Rounding) -> Float {
    let op = if signed { Op::SToF } else { Op::UToF };
    let is_exact = x.ty < ty;
    if is_exact || x.ty == Type::B32 && rounding == Rounding::NearestEven {
        return x.widened(signed).convert(op, ty).as_float();
    }
    if rounding != Rounding::NearestEven {
        let parts = Truncated::new(x, signed, ty);
        let step = (parts.is_inexact & rounds_away(parts.is_negative, rounding)).resize(ty, false);
        return (parts.float.bits() + step).as_float();
    }
    if ty == Type::B64 {
        return x.high().convert(op, ty).as_float().fma(2f64.powi(32), x.low().convert(Op::UToF, ty).as_float());
    }
    // The top 32 bits round as the whole does, once any lower ones are folded into the last of them.
    let magnitude = if signed { magnitude(x) } else { x };
    let shift = leading_zeros(magnitude.high()).min(32, false);
    let top = magnitude << shift;
    let float = (top.high() | top.low().min(1, false)).convert(Op::UToF, ty).as_float().ldexp(x.word(32) - shift);
    if signed { float.flip_sign(x.high()) } else { float }
}

fn magnitude(x: Int) -> Int {
    (x ^ x.sign_mask()) - x.sign_mask()
}

/// An integer that is at least as wide as a float, rounded to it towards zero.
struct Truncated<'c> {
    float: Float<'c>,
    is_inexact: Bool<'c>,
    is_negative: Bool<'c>,
}

impl<'c> Truncated<'c> {
    fn new(x: Int<'c>, signed: bool, ty: Type) -> Self {
        let (magnitude, is_negative) = if signed { (magnitude(x), x.signed_lt(0)) } else { (x, x.lt(0)) };
        let dropped_at_most = x.ty.mask() >> (crate::expression::format(ty).fraction_bits() + 1);
        let kept = magnitude & !(x.constant(x.ty, dropped_at_most as i64) >> leading_zeros(magnitude));
        let float = from_integer(kept, false, ty, Rounding::NearestEven);
        Truncated { float: float.unless(is_negative, -float), is_inexact: kept.ne(magnitude), is_negative }
    }
}

fn integer_to_odd(x: Int, signed: bool) -> Float {
    if x.ty.is_narrow() {
        return from_integer(x, signed, Type::B32, Rounding::NearestEven);
    }
    let parts = Truncated::new(x, signed, Type::B32);
    (parts.float.bits() | parts.is_inexact.resize(Type::B32, false)).as_float()
}

/// A single or a double as a single whose last bit is set if it is inexact.
fn float_to_odd(x: Float) -> Float {
    if !x.is_double() {
        return x;
    }
    let is_inexact = x.to(Type::B32).to(Type::B64).differs(x);
    (round_to(x, Type::B32, Rounding::TowardZero).bits() | is_inexact.resize(Type::B32, false)).as_float()
}

/// A single or a double as a float of the same or a neighbouring width.
fn round_to(x: Float, ty: Type, rounding: Rounding) -> Float {
    let nearest = x.to(ty);
    if ty >= x.ty || rounding == Rounding::NearestEven {
        return nearest;
    }
    if ty == Type::B16 && rounding == Rounding::TowardZero {
        return x.bits().convert(Op::FNarrowTowardZero, ty).as_float();
    }
    let back = nearest.to(x.ty);
    let (is_wrong, step) = match rounding {
        Rounding::TowardPositive => (back.lt(x), x.top().sign_mask() | 1),
        Rounding::TowardNegative => (back.gt(x), !x.top().sign_mask() | 1),
        _ => (back.abs().gt(x.abs()), x.top().word(-1)),
    };
    nearest.unless(is_wrong, (nearest.bits() + step.resize(ty, true)).as_float())
}

/// The bits of a single, plus what makes dropping the lowest `dropped` of them round.
fn biased_for_rounding<'c>(bits: Int<'c>, dropped: i64, is_negative: Bool<'c>, rounding: Rounding) -> Int<'c> {
    let all_dropped = (1 << dropped) - 1;
    match rounding {
        Rounding::NearestEven => bits + ((bits >> dropped) & 1) + (all_dropped >> 1),
        _ => bits + rounds_away(is_negative, rounding).pick(all_dropped, 0),
    }
}

fn to_bfloat(x: Float, rounding: Rounding) -> Int {
    let biased = biased_for_rounding(x.bits(), 16, x.has_sign_bit(), rounding);
    biased.unless(x.is(class::NAN), x.format().nan() as i64).part(Type::B16, 16)
}

fn to_byte_float(x: Float, to: Number, rounding: Rounding, saturate: bool) -> Int {
    const NAN: i64 = 0x7f;
    let (fraction_bits, bias, greatest) = if to == Number::E4M3 { (3, 7, 0x7e) } else { (2, 15, 0x7b) };
    let (magnitude, is_negative, dropped) = (x.abs(), x.has_sign_bit(), 23 - fraction_bits);
    let biased = biased_for_rounding(magnitude.bits(), dropped, is_negative, rounding);
    let normal = (biased >> dropped) - ((127 - bias) << fraction_bits);
    let in_least_steps = x * 2f64.powi((bias - 1 + fraction_bits) as i32);
    let steps = to_integer(in_least_steps, Type::B32, true, Conversion { rounding: Some(rounding), saturate: false });
    let code = normal.unless(magnitude.lt(2f64.powi(1 - bias as i32)), steps.max(-steps, true));
    // The code after the greatest is the infinity, or NaN where there is none.
    let limit = match rounding {
        _ if saturate => code.word(greatest),
        Rounding::NearestEven => code.word(greatest + 1),
        _ => (rounds_away(is_negative, rounding) | x.is(class::INFINITE)).pick(greatest + 1, greatest),
    };
    (code.min(limit, false).unless(x.is(class::NAN), NAN) | ((x.bits() >> 24) & 0x80)).part(Type::B8, 0)
}
