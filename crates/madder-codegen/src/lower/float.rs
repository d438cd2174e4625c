//! The float operations that older targets lack or get wrong.

use madder_ir::{Builder, FloatCond, FloatFlags, Inst, IntCond, Op, Type, Value, Values};
use madder_isa::Opcode;
use madder_target::{Feature, Target};

const STRICT: FloatFlags = FloatFlags::empty();
/// The classes of `fclass` but NaN and the infinities.
const FINITE: u16 = 0x1f8;

/// Every target that needs anything here lacks the dot product.
#[inline]
pub(super) fn may_need_help(target: Target) -> bool {
    !target.has(Feature::DotF16)
}

pub(super) fn lower(b: &mut Builder, inst: &Inst, operands: &[Value], target: Target) -> Value {
    let (x, from) = (operands[0], b.ty(operands[0]));
    let as_it_is = |b: &mut Builder| b.emit(inst.op, inst.ty, inst.attr, operands);
    match inst.op {
        Op::FNeg | Op::FAbs | Op::FConvert => as_it_is(b),
        Op::FDot2 => [0, 16].into_iter().fold(operands[2], |sum, offset| {
            let [x, y] = [x, operands[1]].map(|pair| {
                let half = b.extract(Type::B16, pair, offset);
                b.convert(Op::FConvert, Type::B32, half)
            });
            let product = b.float_op(Op::FMul, FloatFlags::CONTRACT, &[x, y]);
            b.float_op(Op::FAdd, FloatFlags::CONTRACT, &[product, sum])
        }),
        _ if from == Type::B16 && !target.has(Feature::Arithmetic16) => on_halves(b, inst, operands, target),
        Op::FFloor | Op::FCeil | Op::FTrunc | Op::FRoundEven | Op::FFract
            if from == Type::B64 && !Opcode::V_FLOOR_F64.exists_on(target) =>
        {
            round_double(b, inst.op, x)
        }
        Op::FrexpMantissa | Op::FrexpExponent if target.has(Feature::FractBug) => {
            let (is_finite, computed) = (b.emit(Op::FClass, Type::Bool, FINITE, &[x]), as_it_is(b));
            let otherwise = if inst.op == Op::FrexpMantissa { x } else { b.u32(0) };
            b.select(is_finite, computed, otherwise)
        }
        Op::FSinTurns | Op::FCosTurns if target.has(Feature::ReducedTrigRange) => {
            // Unlike the fraction, the distance from a whole number keeps a small angle exact.
            let turns = b.unary(Op::FRoundEven, x);
            let rest = b.fsub(STRICT, x, turns);
            b.unary(inst.op, rest)
        }
        Op::FMin | Op::FMax if target.has(Feature::MinMaxKeepsDenormals) && b.float_mode.flushes(from) => {
            let (extreme, one) = (as_it_is(b), b.float(from, 1.0));
            b.float_op(Op::FMul, STRICT, &[extreme, one])
        }
        _ => as_it_is(b),
    }
}

/// Computes in `b32`. That has more than twice the precision, so rounding a second time changes no sum or product.
fn on_halves(b: &mut Builder, inst: &Inst, operands: &[Value], target: Target) -> Value {
    if inst.op == Op::FClass {
        return classify_half(b, operands[0], inst.attr);
    }
    let singles: Values = operands.iter().map(|&half| b.convert(Op::FConvert, Type::B32, half)).collect();
    let single = match inst.op {
        Op::FCmp => return b.emit(inst.op, inst.ty, inst.attr, &singles),
        Op::Fma => {
            let product = b.float_op(Op::FMul, STRICT, &singles[..2]);
            sum_rounded_to_odd(b, product, singles[2])
        }
        _ => lower(b, &Inst { ty: Type::B32, ..*inst }, &singles, target),
    };
    let half = b.convert(Op::FConvert, Type::B16, single);
    if inst.op == Op::FFract { keep_below_one(b, half) } else { half }
}

/// A sum whose last bit is set if it is inexact, so that it rounds to a narrower type as the exact sum would.
fn sum_rounded_to_odd(b: &mut Builder, x: Value, y: Value) -> Value {
    // Knuth's exact error of a sum.
    let sum = b.float_op(Op::FAdd, STRICT, &[x, y]);
    let y_part = b.fsub(STRICT, sum, x);
    let x_part = b.fsub(STRICT, sum, y_part);
    let errors = [b.fsub(STRICT, x, x_part), b.fsub(STRICT, y, y_part)];
    let (error, zero) = (b.float_op(Op::FAdd, STRICT, &errors), b.u32(0));

    let signs = b.xor(sum, error);
    let overshoot = b.binary_imm(Op::LShr, signs, 31);
    let truncated = b.isub(sum, overshoot);
    let (is_inexact, odd) = (b.fcmp(FloatCond::LT | FloatCond::GT, error, zero), b.binary_imm(Op::Or, truncated, 1));
    b.select(is_inexact, odd, sum)
}

fn classify_half(b: &mut Builder, half: Value, classes: u16) -> Value {
    /// The first and last bits of each class. Those of NaN are without the sign.
    #[rustfmt::skip]
    const RANGES: [(u64, u64); 10] = [
        (0x7c01, 0x7dff), (0x7e00, 0x7fff), (0xfc00, 0xfc00), (0x8400, 0xfbff), (0x8001, 0x83ff), (0x8000, 0x8000),
        (0, 0), (1, 0x3ff), (0x400, 0x7bff), (0x7c00, 0x7c00),
    ];
    let (bits, mut is_in_any) = (b.convert(Op::ZExt, Type::B32, half), b.bool(false));
    for (class, (first, last)) in RANGES.into_iter().enumerate().filter(|(class, _)| classes >> class & 1 != 0) {
        let tested = if class < 2 { b.binary_imm(Op::And, bits, 0x7fff) } else { bits };
        let distance = b.binary_imm(Op::IAdd, tested, first.wrapping_neg());
        let is_in = b.icmp_imm(IntCond::ULE, distance, last - first);
        is_in_any = b.or(is_in_any, is_in);
    }
    is_in_any
}

fn keep_below_one(b: &mut Builder, fraction: Value) -> Value {
    let one = b.float(b.ty(fraction), 1.0);
    let (is_one, below) = (b.icmp(IntCond::EQ, fraction, one), b.binary_imm(Op::IAdd, one, u64::MAX));
    b.select(is_one, below, fraction)
}

fn round_double(b: &mut Builder, op: Op, x: Value) -> Value {
    match op {
        Op::FRoundEven | Op::FTrunc => {
            let magnitude = b.unary(Op::FAbs, x);
            let rounded = if op == Op::FTrunc {
                round_double(b, Op::FFloor, magnitude)
            } else {
                // From here on every double is whole, and below it the sum rounds the fraction away.
                let whole = b.float(Type::B64, 2f64.powi(52));
                let sum = b.float_op(Op::FAdd, STRICT, &[magnitude, whole]);
                let (is_small, difference) = (b.fcmp(FloatCond::LT, magnitude, whole), b.fsub(STRICT, sum, whole));
                b.select(is_small, difference, magnitude)
            };
            let sign = b.binary_imm(Op::And, x, Type::B64.sign_bit());
            b.or(rounded, sign)
        }
        Op::FFloor => {
            let (nearest, one) = (round_double(b, Op::FRoundEven, x), b.float(Type::B64, 1.0));
            let (went_up, below) = (b.fcmp(FloatCond::GT, nearest, x), b.fsub(STRICT, nearest, one));
            b.select(went_up, below, nearest)
        }
        Op::FCeil => {
            let negated = b.unary(Op::FNeg, x);
            let floor = round_double(b, Op::FFloor, negated);
            b.unary(Op::FNeg, floor)
        }
        _ => {
            let floor = round_double(b, Op::FFloor, x);
            let fraction = b.fsub(STRICT, x, floor);
            keep_below_one(b, fraction)
        }
    }
}
