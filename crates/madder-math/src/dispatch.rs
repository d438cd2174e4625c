//! Sends each function to the code that builds it.

use std::f64::consts::PI;

use madder_ir::{Op, Type, Value, Values};

use crate::expression::{Context, Float, Int, Shared};
use crate::trigonometric::{Circle, Unit};
use crate::{Environment, Function, Precision, Types};
use crate::{common, divide, exponential, geometric, integer, logarithm, power, remainder, special, trigonometric};

pub fn call(context: &Context, function: Function, operands: &[Value]) -> Values {
    context.build(|builder| {
        let precision = precision_of(function, builder.ty(operands[0]), context.environment.precision);
        let context = Shared::new(builder, Environment { precision, ..context.environment });
        let operands = [0, 1, 2].map(|position| Int::new(&context, *operands.get(position).unwrap_or(&operands[0])));
        match function.signature().types {
            Types::Floats | Types::Single => of_floats(function, operands.map(Int::as_float)),
            Types::Integers | Types::Short | Types::Word => [of_integers(function, operands).value].into(),
        }
    })
}

/// The precision that a function is built with. Halves are computed as singles, which have bits to spare.
fn precision_of(function: Function, ty: Type, asked: Precision) -> Precision {
    use Function::*;
    match function {
        Hypot | Erf | Erfc | Tgamma | Lgamma | LgammaR => Precision::Full,
        _ if ty == Type::B16 && asked == Precision::Full => Precision::Half,
        _ => asked,
    }
}

fn of_floats(function: Function, [x, y, z]: [Float; 3]) -> Values {
    use Function::*;
    let result = match function {
        Fabs => x.abs(),
        Ceil => x.ceil(),
        Floor => x.floor(),
        Trunc => x.trunc(),
        Rint => x.rint(),
        Round => common::round(x),
        Fraction => x.fract(),
        Sign => common::sign(x),
        Copysign => x.copysign(y),
        Degrees => x.loose() * (180.0 / PI),
        Radians => x.loose() * (PI / 180.0),
        Nan => (x.bits() & x.format().fraction_mask() as i64 | x.format().nan() as i64).as_float(),
        Fmax => x.loose().max(y),
        Fmin => x.loose().min(y),
        Fclamp => x.loose().max(y).min(z),
        Maxmag => x.max(y).unless(x.abs().gt(y.abs()), x).unless(y.abs().gt(x.abs()), y),
        Minmag => x.min(y).unless(x.abs().lt(y.abs()), x).unless(y.abs().lt(x.abs()), y),
        Fdim => (x - y).unless(x.le(y), 0.0),
        Step => x.constant(1.0).unless(y.lt(x), 0.0),
        Fma | Mad => x.loose().fma(y, z),
        Mix => common::mix(x, y, z),
        Smoothstep => common::smoothstep(x, y, z),
        Nextafter => common::nextafter(x, y),
        Ldexp => x.widened().ldexp(y.bits()).to(x.ty),
        Logb => common::logb(x),
        QuantizeToF16 => common::quantize_to_f16(x),
        Divide => divide::divide(x, y),
        Recip => divide::divide(x.constant(1.0), x),
        Sqrt => divide::sqrt(x),
        Rsqrt => divide::rsqrt(x),
        Hypot => geometric::hypot(x, y),
        Ilogb => return [common::ilogb(x).value].into(),
        Frexp => return [x.widened().mantissa().to(x.ty).value, x.widened().exponent().value].into(),
        Fract => return common::fract(x).iter().map(|part| part.value).collect(),
        Modf => return common::modf(x).iter().map(|part| part.value).collect(),
        _ => return of_wide_floats(function, x, y),
    };
    [result.value].into()
}

/// The functions that compute halves as singles, unless the hardware's own approximations of halves will do.
fn of_wide_floats<'c>(function: Function, x: Float<'c>, y: Float<'c>) -> Values {
    use Function::*;
    let (ty, n) = (x.ty, y.bits());
    let stays_narrow = x.is_relaxed() && matches!(function, Exp | Exp2 | Log | Log2 | Sin | Cos | Powr | Modulo);
    let [x, y] = if stays_narrow { [x, y] } else { [x.widened(), y.widened()] };
    let unit = if function.name().ends_with("pi") { Unit::HalfTurns } else { Unit::Radians };
    let with_int = |(float, int): (Float, Int)| [float.to(ty).value, int.value].into();
    let result = match function {
        Exp => exponential::exp(x, &exponential::E),
        Exp2 => exponential::exp2(x),
        Exp10 => exponential::exp(x, &exponential::TEN),
        Expm1 => exponential::expm1(x),
        Sinh => exponential::sinh(x),
        Cosh => exponential::cosh(x),
        Tanh => exponential::tanh(x),
        Log => logarithm::log(x, &logarithm::E),
        Log2 => logarithm::log(x, &logarithm::TWO),
        Log10 => logarithm::log(x, &logarithm::TEN),
        Log1p => logarithm::log1p(x),
        Asinh => logarithm::asinh(x),
        Acosh => logarithm::acosh(x),
        Atanh => logarithm::atanh(x),
        Pow => power::pow(x, y),
        Powr => power::powr(x, y),
        Pown => power::pown(x, n),
        Rootn => power::rootn(x, n),
        Cbrt => power::cbrt(x),
        Sin | Sinpi => Circle::new(x, unit).sin(),
        Cos | Cospi => Circle::new(x, unit).cos(),
        Tan | Tanpi => Circle::new(x, unit).tan(),
        Asin | Asinpi => trigonometric::asin(x, unit),
        Acos | Acospi => trigonometric::acos(x, unit),
        Atan | Atanpi => trigonometric::atan(x, unit),
        Atan2 | Atan2pi => trigonometric::atan2(x, y, unit),
        Erf => special::erf(x),
        Erfc => special::erfc(x),
        Tgamma => special::tgamma(x),
        Lgamma => special::lgamma(x).0,
        Fmod => remainder::fmod(x, y),
        Modulo => remainder::modulo(x, y),
        Remainder => remainder::remquo(x, y).0,
        Remquo => return with_int(remainder::remquo(x, y)),
        LgammaR => return with_int(special::lgamma(x)),
        Sincos => {
            let circle = Circle::new(x, unit);
            return [circle.sin().to(ty).value, circle.cos().to(ty).value].into();
        }
        _ => unreachable!("{} is a function of integers", function.name()),
    };
    [result.to(ty).value].into()
}

fn of_integers(function: Function, [a, b, c]: [Int; 3]) -> Int {
    use Function::*;
    let signed = function.name().starts_with("s_");
    match function {
        SAbs => a.max(-a, true),
        UAbs => a,
        SSign => a.max(-1, true).min(1, true),
        SAbsDiff | UAbsDiff => a.max(b, signed) - a.min(b, signed),
        SMax | UMax => a.max(b, signed),
        SMin | UMin => a.min(b, signed),
        SClamp | UClamp => a.max(b, signed).min(c, signed),
        SAddSat | UAddSat => integer::add_sat(a, b, signed),
        SSubSat | USubSat => integer::sub_sat(a, b, signed),
        SHadd | UHadd => (a & b) + (a ^ b).shift_right(1, signed),
        SRhadd | URhadd => (a | b) - (a ^ b).shift_right(1, signed),
        SMulHi | UMulHi => integer::mul_hi(a, b, signed),
        SMadHi | UMadHi => integer::mul_hi(a, b, signed) + c,
        SMadSat | UMadSat => integer::mad_sat(a, b, c, signed),
        SMul24 | UMul24 => a.binary(if signed { Op::SMul24 } else { Op::UMul24 }, b),
        SMad24 | UMad24 => a.binary(if signed { Op::SMul24 } else { Op::UMul24 }, b) + c,
        SUpsample | UUpsample => b.below(a),
        Clz => integer::at_most_width(integer::leading_zeros(a), a.ty),
        Ctz => integer::at_most_width(integer::trailing_zeros(a), a.ty),
        FindILsb => integer::trailing_zeros(a).resize(a.ty, true),
        FindUMsb => integer::highest_one(a),
        FindSMsb => integer::highest_one(a ^ a.sign_mask()),
        Popcount => integer::popcount(a),
        Rotate => integer::rotate_left(a, b),
        Bitselect => c.bit_select(b, a),
        _ => unreachable!("{} is a function of floats", function.name()),
    }
}
