//! What each function should give.

use std::f64::consts::PI;

use madder_float::{Format, Rounding};
use madder_math::Function::{self, *};

use crate::big::Big;

/// Both results in double precision, with OpenCL's special values. An integer that is left open is NaN.
pub fn approximate(function: Function, format: Format, operands: &[f64]) -> [f64; 2] {
    let [x, y, z] = [0, 1, 2].map(|position| operands.get(position).copied().unwrap_or(0.0));
    let bits = |x| format.round_f64(x, Rounding::NearestEven);
    let fraction = (x - x.floor()).clamp(0.0, format.to_f64(format.one() - 1));
    let sign_if_odd = |magnitude: f64| if y % 2.0 == 0.0 { magnitude } else { magnitude.copysign(x) };
    let first = match function {
        Acos => libm::acos(x),
        Acosh if x < 1.0 => f64::NAN,
        Acosh => libm::acosh(x),
        Acospi => libm::acos(x) / PI,
        Asin => libm::asin(x),
        Asinh => libm::asinh(x),
        Asinpi => libm::asin(x) / PI,
        Atan => libm::atan(x),
        Atanh => libm::atanh(x),
        Atanpi => libm::atan(x) / PI,
        Atan2 => libm::atan2(x, y),
        Atan2pi => libm::atan2(x, y) / PI,
        Cbrt => libm::cbrt(x),
        Ceil => x.ceil(),
        Copysign => x.copysign(y),
        Cos => libm::cos(x),
        Cosh => libm::cosh(x),
        Cospi => cospi(x),
        Degrees => x.to_degrees(),
        Divide => x / y,
        Erf => libm::erf(x),
        Erfc => libm::erfc(x),
        Exp => libm::exp(x),
        Exp2 => libm::exp2(x),
        Exp10 => libm::exp10(x),
        Expm1 => libm::expm1(x),
        Fabs => x.abs(),
        Fclamp => x.max(y).min(z),
        Fdim => libm::fdim(x, y),
        Floor => x.floor(),
        Fma | Mad => format.to_f64(format.fma(bits(x), bits(y), bits(z), Rounding::NearestEven)),
        Fmax | Maxmag | Fmin | Minmag => extreme(function, x, y),
        Fmod => x % y,
        Fract if x == 0.0 || x.is_infinite() => return [0f64.copysign(x), x],
        Fract | Fraction => return [fraction.abs(), x.floor()],
        Frexp if !x.is_finite() => return [x, 0.0],
        Frexp => return [libm::frexp(x).0, libm::frexp(x).1.into()],
        Hypot => libm::hypot(x, y),
        Ilogb if x.is_nan() => i32::MAX.into(),
        Ilogb => libm::ilogb(x).into(),
        Ldexp => libm::scalbn(x, y as i32),
        Lgamma | LgammaR if x <= 0.0 && x == x.trunc() => return [f64::INFINITY, 0.0],
        Lgamma | LgammaR => return [libm::lgamma(x), if x.is_nan() { x } else { libm::lgamma_r(x).1.into() }],
        Log => libm::log(x),
        Log2 => libm::log2(x),
        Log10 => libm::log10(x),
        Log1p => libm::log1p(x),
        Logb if x == 0.0 || !x.is_finite() => x.abs().log2(),
        Logb => libm::ilogb(x).into(),
        Mix => x + (y - x) * z,
        Modf => return [libm::modf(x).0, x.trunc()],
        Modulo if x % y != 0.0 && (x < 0.0) != (y < 0.0) => x % y + y,
        Modulo => (x % y).copysign(y),
        Nan => f64::NAN,
        Nextafter => next_after(format, x, y),
        Pow | Pown => libm::pow(x, y),
        Powr if x < 0.0 || (y * x.log2()).is_nan() => f64::NAN,
        Powr => libm::pow(x.abs(), y),
        QuantizeToF16 => Format::F16.to_f64(Format::F16.flush(Format::F16.round_f64(x, Rounding::NearestEven))),
        Radians => x.to_radians(),
        Recip => x.recip(),
        Remainder | Remquo => {
            let (rest, quotient) = libm::remquo(x, y);
            return [rest, (quotient % 128).into()];
        }
        Rint => x.round_ties_even(),
        Rootn if y == 0.0 || x < 0.0 && y % 2.0 == 0.0 => f64::NAN,
        Rootn => sign_if_odd(libm::pow(x.abs(), y.recip())),
        Round => x.round(),
        Rsqrt => x.sqrt().recip(),
        Sign => {
            if x == 0.0 {
                x
            } else {
                x.signum()
            }
        }
        Sin | Sincos => return [libm::sin(x), libm::cos(x)],
        Sinh => libm::sinh(x),
        Sinpi => sinpi(x),
        Smoothstep => {
            let t = ((z - x) / (y - x)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        }
        Sqrt => x.sqrt(),
        Step => {
            if y < x {
                0.0
            } else {
                1.0
            }
        }
        Tan => libm::tan(x),
        Tanh => libm::tanh(x),
        Tanpi => sinpi(x) / cospi(x),
        Tgamma => libm::tgamma(x),
        Trunc => x.trunc(),
        _ => unreachable!("{} is not a function of floats", function.name()),
    };
    [first, f64::NAN]
}

fn extreme(function: Function, x: f64, y: f64) -> f64 {
    let wants_greater = matches!(function, Fmax | Maxmag);
    match x.abs().partial_cmp(&y.abs()) {
        Some(order) if order.is_ne() && matches!(function, Maxmag | Minmag) => {
            if order.is_gt() == wants_greater {
                x
            } else {
                y
            }
        }
        _ if wants_greater => x.max(y),
        _ => x.min(y),
    }
}

fn next_after(format: Format, x: f64, toward: f64) -> f64 {
    if x.is_nan() || toward.is_nan() || x == toward {
        return if x.is_nan() { x } else { toward };
    }
    let rounding = if toward > x { Rounding::TowardPositive } else { Rounding::TowardNegative };
    format.to_f64(format.round_f64(libm::nextafter(x, toward), rounding))
}

/// The number from -0.5 to 0.5 that has the same `sinpi` as `x`.
fn folded(x: f64) -> f64 {
    let rest = libm::remainder(x, 2.0);
    if rest.abs() > 0.5 { rest.signum() - rest } else { rest }
}

fn sinpi(x: f64) -> f64 {
    if folded(x) == 0.0 { 0f64.copysign(x) } else { libm::sin(PI * folded(x)) }
}

fn cospi(x: f64) -> f64 {
    libm::sin(PI * (0.5 - libm::remainder(x, 2.0).abs()))
}

/// A finite result that is not zero, to many more bits than a double has. None if [`approximate`] is exact or
/// correctly rounded, or an operand is a special value.
pub fn precise(function: Function, operands: &[f64], position: usize) -> Option<Big> {
    if operands.iter().any(|x| *x == 0.0 || !x.is_finite()) {
        return None;
    }
    let (x, y) = (operands[0], operands.get(1).copied().unwrap_or(0.0));
    let (big, one, pi) = (|| Big::from(x), || Big::from(1.0), Big::pi);
    let signed = |magnitude: Big, sign: f64| magnitude * sign.signum();
    let sinpi = || (pi() * folded(x)).sin();
    let cospi = || (pi() * (Big::from(0.5) - libm::remainder(x, 2.0).abs())).sin();
    let cosine = || (one() - big() * x).sqrt();
    let angle = |y: Big, x: Big| match x.to_f64() {
        0.0 => signed(pi() / 2.0, y.to_f64()),
        ..0.0 => (y.clone() / x).atan() + signed(pi(), y.to_f64()),
        _ => (y / x).atan(),
    };
    let power =
        |exponent: Big| signed((big().abs().ln() * exponent).exp(), approximate(function, Format::F64, operands)[0]);
    let reflected_lgamma = || (pi() / (sinpi() * x).abs()).ln() - Big::lgamma(-x);
    let result = match function {
        Expm1 | Log1p | Sinh | Tanh | Asinh | Atanh if x.abs() < 1e-25 => big(),
        Acos | Acospi => angle(cosine(), big()),
        Asin | Asinpi => angle(big(), cosine()),
        Atan | Atanpi => big().atan(),
        Atan2 | Atan2pi => angle(big(), y.into()),
        Acosh => (big() + (big() * x - 1.0).sqrt()).ln(),
        Asinh => signed((big().abs() + (big() * x + 1.0).sqrt()).ln(), x),
        Atanh => ((big() + 1.0) / (one() - x)).ln() / 2.0,
        Cbrt => power(one() / 3.0),
        Pow | Pown | Powr => power(y.into()),
        Rootn => power(one() / y),
        Sin | Sincos if position == 0 => big().sin(),
        Cos | Sincos => big().cos(),
        Tan => big().sin() / big().cos(),
        Sinpi => return Some(sinpi()),
        Cospi => return Some(cospi()),
        Tanpi => return Some(sinpi() / cospi()),
        Cosh => (big().exp() + (-big()).exp()) / 2.0,
        Sinh => (big().exp() - (-big()).exp()) / 2.0,
        Tanh => one() - Big::from(2.0) / (Big::from(2.0 * x.clamp(-99.0, 99.0)).exp() + 1.0),
        Degrees => big() * 180.0 / pi(),
        Radians => big() * pi() / 180.0,
        Erf if x.abs() < 4.0 => Big::erf(x),
        Erf => signed(one() - Big::erfc(x.abs().min(30.0)), x),
        Erfc => Big::erfc(x),
        Exp => big().exp(),
        Exp2 => (big() * Big::from(2.0).ln()).exp(),
        Exp10 => (big() * Big::from(10.0).ln()).exp(),
        Expm1 => Big::from(x.max(-99.0)).exp() - 1.0,
        Hypot => (big() * x + Big::from(y) * y).sqrt(),
        Lgamma | LgammaR if x < 0.0 => reflected_lgamma(),
        Lgamma | LgammaR => Big::lgamma(x),
        Tgamma if x < 0.0 => signed(reflected_lgamma().exp(), folded(x)),
        Tgamma => Big::lgamma(x).exp(),
        Log => big().ln(),
        Log2 => big().ln() / Big::from(2.0).ln(),
        Log10 => big().ln() / Big::from(10.0).ln(),
        Log1p => (big() + 1.0).ln(),
        Rsqrt => one() / big().sqrt(),
        _ => return None,
    };
    Some(if function.name().ends_with("pi") { result / pi() } else { result })
}
