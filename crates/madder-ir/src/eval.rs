//! What each computed operation means. The builder folds with it and the interpreter runs on it.

use std::cmp::Ordering;
use std::f64::consts::TAU;

use madder_float::{Format, Rounding};

use crate::{DotFlags, FloatCond, FloatMode, Inst, IntCond, Op, Type};

const NEAREST: Rounding = Rounding::NearestEven;

/// The result of a [`Computed`](crate::Effect::Computed) instruction on scalars. `from` is the type of its first
/// operand, and the operands have no bits above their types.
pub fn eval(inst: &Inst, from: Type, [a, b, c]: [u64; 3], mode: FloatMode) -> u64 {
    let ty = inst.ty;
    let (signed_a, signed_b) = (from.signed(a), from.signed(b));
    let count = b as u32 & (ty.bits().max(32) - 1);
    let saturate = |wide: i64| wide.clamp(i32::MIN.into(), i32::MAX.into()) as u64;
    let low24 = |bits: u64| ((bits as i32) << 8 >> 8) as u64;
    let field_mask = (1u64 << (c & 31)) - 1;
    let result = match inst.op {
        Op::Copy | Op::ZExt | Op::AnyExt => a,
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::Shl => a << count,
        Op::LShr => a >> count,
        Op::AShr => (signed_a >> count) as u64,
        Op::UMulHi => ((u128::from(a) * u128::from(b)) >> ty.bits()) as u64,
        Op::SMulHi => ((i128::from(signed_a) * i128::from(signed_b)) >> ty.bits()) as u64,
        Op::UMul24 => (a & 0xff_ffff) * (b & 0xff_ffff),
        Op::SMul24 => low24(a).wrapping_mul(low24(b)),
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem if b == 0 => 0,
        Op::UDiv => a / b,
        Op::URem => a % b,
        Op::SDiv => signed_a.wrapping_div(signed_b) as u64,
        Op::SRem => signed_a.wrapping_rem(signed_b) as u64,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::SMin => signed_a.min(signed_b) as u64,
        Op::SMax => signed_a.max(signed_b) as u64,
        Op::UAddSat => (a + b).min(ty.mask()),
        Op::USubSat => a.saturating_sub(b),
        Op::SAddSat => saturate(signed_a + signed_b),
        Op::SSubSat => saturate(signed_a - signed_b),
        Op::BitCount => a.count_ones().into(),
        Op::BitReverse => (a as u32).reverse_bits().into(),
        Op::LeadingZeros | Op::TrailingZeros if a == 0 => u64::MAX,
        Op::LeadingZeros => (a as u32).leading_zeros().into(),
        Op::TrailingZeros => a.trailing_zeros().into(),
        Op::UBitField => a >> count & field_mask,
        Op::SBitField => {
            let sign = field_mask ^ field_mask >> 1;
            ((signed_a >> count) as u64 & field_mask ^ sign).wrapping_sub(sign)
        }
        Op::FunnelShr => (a << 32 | b) >> (c & 31),
        Op::Dot4 => dot4(DotFlags::from_bits_retain(inst.attr), a, b, c),
        Op::ICmp => {
            let order = if inst.attr & IntCond::SIGNED.bits() != 0 { signed_a.cmp(&signed_b) } else { a.cmp(&b) };
            (inst.attr & outcome(Some(order)) != 0).into()
        }
        Op::Select => [c, b][a as usize],
        Op::SExt => signed_a as u64,
        Op::Extract => a >> inst.attr,
        Op::Pair => a | b << from.bits(),
        Op::FNeg => a ^ ty.sign_bit(),
        Op::FAbs => a & !ty.sign_bit(),
        Op::FClass => u64::from(inst.attr >> class(format(from), a) & 1),
        Op::UToF => format(ty).round_int(a, NEAREST),
        Op::SToF => format(ty).round_int(signed_a, NEAREST),
        Op::Cube => {
            let [x, y, z] = [a, b, c].map(|bits| f32::from_bits(bits as u32));
            let sign = |major: f32| if major < 0.0 { -1.0 } else { 1.0 };
            let (first_face, across, down, major) = match () {
                () if z.abs() >= x.abs() && z.abs() >= y.abs() => (4.0, sign(z) * x, -y, z),
                () if y.abs() >= x.abs() => (2.0, x, sign(y) * z, y),
                () => (0.0, -sign(x) * z, -y, x),
            };
            let face = first_face + f32::from(major < 0.0);
            [face, across, down, 2.0 * major][usize::from(inst.attr & 3)].to_bits().into()
        }
        Op::FDot2 => {
            let half = |bits: u64, at: u32| Format::F16.to_f64(bits >> at & 0xffff);
            float_bits(ty, half(a, 0) * half(b, 0) + half(a, 16) * half(b, 16) + Format::F32.to_f64(c))
        }
        Op::PackedAdd | Op::PackedMul | Op::PackedFma | Op::PackedMin | Op::PackedMax => {
            let (op, half) = (
                Op::PACKED[inst.op as usize - Op::PackedAdd as usize].0,
                if ty == Type::B32 { Type::B16 } else { Type::B32 },
            );
            let at = |shift: u32| {
                eval_float(&Inst::bare(op, half, 0), half, [a, b, c].map(|bits| bits >> shift & half.mask()), mode)
            };
            at(0) | at(half.bits()) << half.bits()
        }
        _ => eval_float(inst, from, [a, b, c], mode),
    };
    result & ty.mask()
}

/// The operations that read floats under the denormal mode.
fn eval_float(inst: &Inst, from: Type, operands: [u64; 3], mode: FloatMode) -> u64 {
    use Op::*;
    let source = format(from);
    let always_flushes = from == Type::B32 && matches!(inst.op, FRcp | FRsq | FSqrt | FExp2 | FLog2);
    let flush = |ty: Type, bits: u64| if always_flushes || mode.flushes(ty) { format(ty).flush(bits) } else { bits };
    let [a, b, c] = operands.map(|bits| flush(from, bits));
    let approximate = |function: fn(f64) -> f64| source.round_f64(function(source.to_f64(a)), NEAREST);
    let result = match inst.op {
        FCmp => return (inst.attr & outcome(source.compare(a, b)) != 0).into(),
        FToU => return source.to_unsigned(a, 32, Rounding::TowardZero),
        FToS => return source.to_signed(a, 32, Rounding::TowardZero) as u64,
        FrexpExponent => return source.frexp(a).1 as u64,
        FAdd => source.add(a, b, NEAREST),
        FMul => source.mul(a, b, NEAREST),
        Fma => source.fma(a, b, c, NEAREST),
        FDiv => source.div(a, b, NEAREST),
        FMin => source.min_number(a, b),
        FMax => source.max_number(a, b),
        FFloor => source.round_to_integral(a, Rounding::TowardNegative),
        FCeil => source.round_to_integral(a, Rounding::TowardPositive),
        FTrunc => source.round_to_integral(a, Rounding::TowardZero),
        FRoundEven => source.round_to_integral(a, NEAREST),
        FFract => {
            let fraction = source.sub(a, source.round_to_integral(a, Rounding::TowardNegative), NEAREST);
            if fraction == source.one() { fraction - 1 } else { fraction }
        }
        Ldexp => source.ldexp(a, operands[1] as i32, NEAREST),
        FrexpMantissa => source.frexp(a).0,
        FRcp => approximate(f64::recip),
        FRsq => approximate(|x| x.sqrt().recip()),
        FSqrt => approximate(f64::sqrt),
        FExp2 => approximate(libm::exp2),
        FLog2 => approximate(libm::log2),
        FSinTurns => approximate(|x| libm::sin(x % 1.0 * TAU)),
        FCosTurns => approximate(|x| libm::cos(x % 1.0 * TAU)),
        FConvert => source.convert(a, format(inst.ty), NEAREST),
        FNarrowTowardZero => source.convert(a, Format::F16, Rounding::TowardZero),
        other => unreachable!("{} is not a computed operation", other.name()),
    };
    flush(inst.ty, result)
}

fn dot4(flags: DotFlags, a: u64, b: u64, sum: u64) -> u64 {
    let byte = |bits: u64, at: u32, sign: DotFlags| match flags.contains(sign) {
        true => Type::B8.signed(bits >> at),
        false => (bits >> at & 0xff) as i64,
    };
    let products = (0..4).map(|i| byte(a, 8 * i, DotFlags::FIRST_SIGNED) * byte(b, 8 * i, DotFlags::SECOND_SIGNED));
    let (sum, least, most) = match flags.intersects(DotFlags::FIRST_SIGNED | DotFlags::SECOND_SIGNED) {
        true => (Type::B32.signed(sum), i32::MIN.into(), i32::MAX.into()),
        false => (sum as i64, 0, u32::MAX.into()),
    };
    let total = sum + products.sum::<i64>();
    (if flags.contains(DotFlags::SATURATE) { total.clamp(least, most) } else { total }) as u64
}

/// The bit that stands for a comparison's outcome in either kind of condition.
fn outcome(order: Option<Ordering>) -> u16 {
    match order {
        Some(Ordering::Less) => FloatCond::LT,
        Some(Ordering::Equal) => FloatCond::EQ,
        Some(Ordering::Greater) => FloatCond::GT,
        None => FloatCond::UNORDERED,
    }
    .bits()
}

/// The bit of `fclass` for a float.
fn class(format: Format, bits: u64) -> u32 {
    if format.is_nan(bits) {
        return u32::from(!format.is_signalling(bits));
    }
    let smaller_classes = [format.is_zero(bits), format.is_denormal(bits), format.is_finite(bits)];
    let magnitude = smaller_classes.iter().position(|&is| is).unwrap_or(3) as u32;
    if format.is_negative(bits) { 5 - magnitude } else { 6 + magnitude }
}

pub(crate) fn format(ty: Type) -> Format {
    match ty {
        Type::B16 => Format::F16,
        Type::B32 => Format::F32,
        _ => Format::F64,
    }
}

/// The float of this width nearest to `value`.
pub(crate) fn float_bits(ty: Type, value: f64) -> u64 {
    format(ty).round_f64(value, NEAREST)
}
