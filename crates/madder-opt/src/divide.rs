//! Integer division and wide multiplication, for machines that have neither.
//!
//! A constant divisor becomes a multiplication by its rounded-up reciprocal (Granlund and Montgomery, 1994). Any
//! other starts from the float reciprocal, scaled to fall short of the true one, which Newton's method refines;
//! the quotient is then at most two too small, and two comparisons of the remainder make it exact.

use madder_ir::{Builder, FloatFlags, IntCond, Op, Type, Value};

/// Builds divisions, and shares the last long one between its quotient and its remainder.
#[derive(Debug, Default)]
pub struct Divider {
    last: Option<(Op, [Value; 2], Value)>,
}

impl Divider {
    /// Must be called where a region or a function ends.
    pub fn forget(&mut self) {
        self.last = None;
    }

    /// As [`divide`]. Most 64-bit operands are sizes that fit in 32 bits, so those take a shorter way.
    pub fn divide(&mut self, b: &mut Builder, op: Op, operands @ [dividend, divisor]: [Value; 2]) -> Value {
        if b.ty(dividend) == Type::B32 || b.bits(divisor).is_some() || !b.is_reachable() {
            return divide(b, op, dividend, divisor);
        }
        let division = if matches!(op, Op::SDiv | Op::SRem) { Op::SDiv } else { Op::UDiv };
        let known = self.last.filter(|last| (last.0, last.1) == (division, operands));
        let quotient = known.map_or_else(|| short_or_long(b, division, operands), |last| last.2);
        self.last = Some((division, operands, quotient));
        if op == division { quotient } else { remainder(b, dividend, quotient, divisor) }
    }
}

fn short_or_long(b: &mut Builder, op: Op, [dividend, divisor]: [Value; 2]) -> Value {
    let ((dividend_low, dividend_high), (divisor_low, divisor_high)) = (b.halves(dividend), b.halves(divisor));
    let highs = b.or(dividend_high, divisor_high);
    let is_long = b.icmp_imm(IntCond::NE, highs, 0);
    let short = divide(b, Op::UDiv, dividend_low, divisor_low);
    let short = b.convert(Op::ZExt, Type::B64, short);
    b.compute_if(is_long, &[short], |b| [divide(b, op, dividend, divisor)].into())[0]
}

/// Builds `udiv`, `sdiv`, `urem` or `srem` of two `b32` or `b64` values from simpler operations.
pub fn divide(b: &mut Builder, op: Op, dividend: Value, divisor: Value) -> Value {
    let (signed, wants_quotient) = (matches!(op, Op::SDiv | Op::SRem), matches!(op, Op::UDiv | Op::SDiv));
    if let Some(constant @ 1..) = b.bits(divisor) {
        let quotient = if signed {
            signed_by_constant(b, dividend, constant)
        } else {
            unsigned_by_constant(b, dividend, constant)
        };
        return if wants_quotient { quotient } else { remainder(b, dividend, quotient, divisor) };
    }
    if !signed {
        return unsigned(b, dividend, divisor)[usize::from(!wants_quotient)];
    }
    let [dividend_sign, divisor_sign] = [dividend, divisor].map(|value| sign_mask(b, value));
    let (dividend, divisor) = (magnitude(b, dividend), magnitude(b, divisor));
    let [quotient, remainder] = unsigned(b, dividend, divisor);
    let (result, sign) =
        if wants_quotient { (quotient, b.xor(dividend_sign, divisor_sign)) } else { (remainder, dividend_sign) };
    negate_where(b, result, sign)
}

/// Builds `umul_hi` or `smul_hi`, from 32-bit products if the operands are `b64`.
pub fn multiply_high(b: &mut Builder, op: Op, x: Value, y: Value) -> Value {
    if b.ty(x) == Type::B32 {
        return b.binary(op, x, y);
    }
    let ([x_low, x_high], [y_low, y_high]) = (wide_halves(b, x), wide_halves(b, y));
    let multiply_add = |b: &mut Builder, x, y, addend| {
        let product = b.imul(x, y);
        b.iadd(product, addend)
    };
    let lowest = b.imul(x_low, y_low);
    let [_, carry] = wide_halves(b, lowest);
    let middle = multiply_add(b, x_high, y_low, carry);
    let [middle_low, middle_high] = wide_halves(b, middle);
    let other_middle = multiply_add(b, x_low, y_high, middle_low);
    let [_, other_middle_high] = wide_halves(b, other_middle);
    let carries = b.iadd(middle_high, other_middle_high);
    let mut high = multiply_add(b, x_high, y_high, carries);
    for (factor, other) in [(x, y), (y, x)].into_iter().filter(|_| op == Op::SMulHi) {
        let sign = sign_mask(b, factor);
        let excess = b.and(sign, other);
        high = b.isub(high, excess);
    }
    high
}

fn wide_halves(b: &mut Builder, value: Value) -> [Value; 2] {
    <[Value; 2]>::from(b.halves(value)).map(|half| b.convert(Op::ZExt, Type::B64, half))
}

fn sign_mask(b: &mut Builder, value: Value) -> Value {
    b.binary_imm(Op::AShr, value, (b.ty(value).bits() - 1).into())
}

fn negate_where(b: &mut Builder, value: Value, mask: Value) -> Value {
    let flipped = b.xor(value, mask);
    b.isub(flipped, mask)
}

fn magnitude(b: &mut Builder, value: Value) -> Value {
    let sign = sign_mask(b, value);
    if b.ty(value) == Type::B64 || b.bits(sign).is_some() {
        return negate_where(b, value, sign);
    }
    let negated = b.ineg(value);
    b.binary(Op::SMax, value, negated)
}

fn remainder(b: &mut Builder, dividend: Value, quotient: Value, divisor: Value) -> Value {
    let product = b.imul(quotient, divisor);
    b.isub(dividend, product)
}

/// The least `shift` and its `multiplier` with `n * multiplier >> (bits + shift) == n / divisor` for every `n` up to
/// `largest`, if the multiplier fits in `bits`.
fn reciprocal_of(divisor: u64, largest: u64, bits: u32) -> Option<(u64, u32)> {
    (0..=divisor.ilog2()).find_map(|shift| {
        let scale = 1u128 << (bits + shift);
        let multiplier = scale.div_ceil(divisor.into());
        let excess = multiplier * u128::from(divisor) - scale;
        (excess * u128::from(largest) < scale && multiplier >> bits == 0).then_some((multiplier as u64, shift))
    })
}

fn unsigned_by_constant(b: &mut Builder, dividend: Value, divisor: u64) -> Value {
    let (ty, largest) = (b.ty(dividend), b.function().facts(dividend).max);
    if divisor.is_power_of_two() {
        return b.binary_imm(Op::LShr, dividend, divisor.ilog2().into());
    }
    let times = |b: &mut Builder, value, multiplier| {
        let multiplier = b.constant(ty, multiplier);
        multiply_high(b, Op::UMulHi, value, multiplier)
    };
    // A small dividend needs only the low half of a product.
    if let Some((multiplier, shift)) =
        reciprocal_of(divisor, largest, 16).filter(|&(_, shift)| largest >> 16 == 0 && shift < 16)
    {
        let product = b.binary_imm(Op::IMul, dividend, multiplier);
        return b.binary_imm(Op::LShr, product, (16 + shift).into());
    }
    for twos in [0, divisor.trailing_zeros()] {
        if let Some((multiplier, shift)) = reciprocal_of(divisor >> twos, largest >> twos, ty.bits()) {
            let reduced = b.binary_imm(Op::LShr, dividend, twos.into());
            let high = times(b, reduced, multiplier);
            return b.binary_imm(Op::LShr, high, shift.into());
        }
    }
    // The multiplier needs one more bit, so its top bit is added as the dividend itself, without overflow.
    let shift = divisor.ilog2();
    let excess = (2u128 << shift) - u128::from(divisor);
    let high = times(b, dividend, ((excess << ty.bits()) / u128::from(divisor) + 1) as u64);
    let difference = b.isub(dividend, high);
    let half = b.binary_imm(Op::LShr, difference, 1);
    let sum = b.iadd(half, high);
    b.binary_imm(Op::LShr, sum, shift.into())
}

fn signed_by_constant(b: &mut Builder, dividend: Value, divisor: u64) -> Value {
    let ty = b.ty(dividend);
    let size = ty.signed(divisor).unsigned_abs();
    let sign = sign_mask(b, dividend);
    let quotient = if size.is_power_of_two() {
        let bias = b.binary_imm(Op::And, sign, size - 1);
        let biased = b.iadd(dividend, bias);
        b.binary_imm(Op::AShr, biased, size.ilog2().into())
    } else {
        let (multiplier, shift) =
            reciprocal_of(size, ty.sign_bit(), ty.bits()).expect("a magnitude leaves a bit to spare");
        let factor = b.constant(ty, multiplier);
        let mut high = multiply_high(b, Op::SMulHi, dividend, factor);
        if multiplier >= ty.sign_bit() {
            high = b.iadd(high, dividend);
        }
        let floor = b.binary_imm(Op::AShr, high, shift.into());
        b.isub(floor, sign)
    };
    if ty.signed(divisor) < 0 { b.ineg(quotient) } else { quotient }
}

/// The quotient and the remainder.
fn unsigned(b: &mut Builder, dividend: Value, divisor: Value) -> [Value; 2] {
    let wide = b.ty(dividend) == Type::B64;
    if wide && [dividend, divisor].iter().all(|&value| b.function().facts(value).fits(32)) {
        let (dividend, divisor) = (b.halves(dividend).0, b.halves(divisor).0);
        return unsigned(b, dividend, divisor).map(|narrow| b.convert(Op::ZExt, Type::B64, narrow));
    }
    let mut reciprocal = if wide { estimate_wide(b, divisor) } else { estimate(b, divisor) };
    let negated = b.ineg(divisor);
    for _ in 0..1 + u32::from(wide) {
        let error = b.imul(negated, reciprocal);
        let correction = multiply_high(b, Op::UMulHi, reciprocal, error);
        reciprocal = b.iadd(reciprocal, correction);
    }
    let mut quotient = multiply_high(b, Op::UMulHi, dividend, reciprocal);
    let mut rest = remainder(b, dividend, quotient, divisor);
    for _ in 0..2 {
        let too_small = b.icmp(IntCond::UGE, rest, divisor);
        let (larger, reduced) = (b.binary_imm(Op::IAdd, quotient, 1), b.isub(rest, divisor));
        quotient = b.select(too_small, larger, quotient);
        // The difference wraps to something larger exactly when it is not wanted.
        rest = if wide { b.select(too_small, reduced, rest) } else { b.binary(Op::UMin, rest, reduced) };
    }
    [quotient, rest]
}

fn scaled(b: &mut Builder, value: Value, factor: f64) -> Value {
    let factor = b.float(Type::B32, factor);
    b.float_op(Op::FMul, FloatFlags::empty(), &[value, factor])
}

/// A little under `2^32 / divisor`.
fn estimate(b: &mut Builder, divisor: Value) -> Value {
    let float = b.convert(Op::UToF, Type::B32, divisor);
    let reciprocal = b.unary(Op::FRcp, float);
    let short = scaled(b, reciprocal, 2f64.powi(32) - 2f64.powi(9));
    b.convert(Op::FToU, Type::B32, short)
}

/// A little under `2^64 / divisor`.
fn estimate_wide(b: &mut Builder, divisor: Value) -> Value {
    let word = 2f64.powi(32);
    let [low, high] = <[Value; 2]>::from(b.halves(divisor)).map(|half| b.convert(Op::UToF, Type::B32, half));
    let [up, down] = [word, -word].map(|factor| b.float(Type::B32, factor));
    let float = b.float_op(Op::Fma, FloatFlags::empty(), &[high, up, low]);
    let reciprocal = b.unary(Op::FRcp, float);
    let short = scaled(b, reciprocal, 2f64.powi(64) - 2f64.powi(42));
    let words = scaled(b, short, word.recip());
    let high = b.unary(Op::FTrunc, words);
    let low = b.float_op(Op::Fma, FloatFlags::empty(), &[high, down, short]);
    let [low, high] = [low, high].map(|half| b.convert(Op::FToU, Type::B32, half));
    b.pair(low, high)
}
