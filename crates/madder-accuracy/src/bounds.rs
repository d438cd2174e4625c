//! What the specifications ask of each function.

use std::f64::consts::PI;

use madder_float::Format;
use madder_ir::Type;
use madder_math::Function::{self, *};
use madder_math::{Environment, Precision};

/// The bound in ULP at full precision, from the OpenCL SPIR-V environment's table for the full profile. Where that
/// has none, as for `lgamma`, it is our own.
pub fn bound(function: Function, ty: Type) -> f64 {
    let (half, wider) = match function {
        Divide | Recip if ty == Type::B32 => (0.5, 2.5),
        Sqrt if ty == Type::B32 => (0.5, 3.0),
        Divide | Recip | Sqrt | Fdim | Fma | Mad | Ldexp | Modulo | Fract | Fraction => (0.5, 0.5),
        Rsqrt => (1.0, 2.0),
        Cbrt | Log1p | Degrees | Radians => (2.0, 2.0),
        Exp | Exp2 | Exp10 | Expm1 | Log | Log2 | Log10 => (2.0, 3.0),
        Acos | Asin | Acosh | Asinh | Cos | Cosh | Cospi | Sin | Sincos | Sinh | Sinpi | Hypot => (2.0, 4.0),
        Acospi | Asinpi | Atan | Atanh | Atanpi | Tan | Tanh => (2.0, 5.0),
        Atan2 | Atan2pi | Tanpi => (2.0, 6.0),
        Erf | Erfc | Pow | Pown | Powr | Rootn | Tgamma | Lgamma | LgammaR | Mix | Smoothstep => (4.0, 16.0),
        _ => (0.0, 0.0),
    };
    if ty == Type::B16 { half } else { wider }
}

/// The error that a call may have: so many ULP, or else less than an absolute amount.
pub fn allowance(function: Function, ty: Type, environment: Environment, operands: &[f64], truth: f64) -> (f64, f64) {
    let by_width = |half, single| if ty == Type::B16 { half } else { single };
    let epsilon = 0.5f64.powi(crate::format(ty).fraction_bits() as i32);
    let precision = if ty == Type::B64 { Precision::Full } else { environment.precision };
    let x = operands[0];
    match (function, precision) {
        // These cancel, so their error goes with the size of their terms.
        (Lgamma | LgammaR, _) if x < 0.0 => {
            (bound(function, ty), 16.0 * epsilon * (1.0 + x.abs() * x.abs().ln().abs() + x.abs().ln().abs()))
        }
        (Mix, _) => (0.0, 2.0 * epsilon * (x.abs() + operands[1].abs()).max(1.0)),
        (Smoothstep, _) => (0.0, 8.0 * epsilon),
        (Divide | Recip | Sqrt, Precision::Full) if environment.exact_divide_sqrt => (0.5, 0.0),
        (_, Precision::Full) => (bound(function, ty), 0.0),
        (_, Precision::Half) => (by_width(bound(function, ty), 8192.0), 0.0),
        // Vulkan's bounds, which are tighter than those of OpenCL's relaxed math.
        (Divide | Recip, _) => (2.5, 0.0),
        (Sqrt | Rsqrt, _) => (2.0, 0.0),
        (Exp | Exp2, _) => (by_width(1.0, 3.0) + 2.0 * x.abs(), 0.0),
        (Log | Log2, _) => (3.0, by_width(2f64.powi(-7), 2f64.powi(-21))),
        (Sin | Cos | Sincos | Sinpi | Cospi, _) => (0.0, by_width(2f64.powi(-7), 2f64.powi(-11))),
        (Atan | Atan2 | Asin | Acos, _) => (by_width(5.0, 4096.0), 0.0),
        // Those that inherit their error from a formula.
        (Powr, _) => (3.0 + 5.0 * truth.log2().abs(), 0.0),
        (Modulo, _) => (0.0, 4.0 * epsilon * x.abs().max(operands[1].abs())),
        (Sinh | Tanh | Asinh | Acosh | Atanh, _) => (by_width(5.0, 8192.0), 4.0 * epsilon),
        _ => (if bound(function, ty) > 0.5 { by_width(5.0, 8192.0) } else { bound(function, ty) }, 0.0),
    }
}

/// Whether the specifications say what a call gives.
pub fn is_defined(function: Function, format: Format, precision: Precision, operands: &[f64], truth: f64) -> bool {
    let x = operands[0];
    let is_moderate = |x: &f64| (2f64.powi(-7)..2f64.powi(7)).contains(&x.abs());
    let is_formula = matches!(function, Mix | Smoothstep);
    if precision == Precision::Relaxed && function != Nan || is_formula {
        let is_finite = truth.abs() < format.to_f64(format.largest()) / 2.0;
        if !(operands.iter().all(is_moderate) && is_finite) {
            return false;
        }
    }
    match (function, precision) {
        (Mix, _) => (0.0..=1.0).contains(&operands[2]),
        (Smoothstep, _) => x < operands[1],
        (Fclamp, _) => operands[1] <= operands[2] && truth != 0.0,
        // Either zero will do.
        (Fmin | Fmax | Minmag | Maxmag, _) => x != 0.0 || operands[1] != 0.0,
        (Sign, _) => !x.is_nan(),
        (Sin | Cos | Tan | Sincos, Precision::Half) => x.abs() <= 65536.0,
        (Sin | Cos | Sincos | Sinpi | Cospi, Precision::Relaxed) => x.abs() <= PI,
        (Tan | Tanpi, Precision::Relaxed) => x.abs() <= PI && (0.01..100.0).contains(&truth.abs()),
        (Powr, Precision::Relaxed) => x > 0.0,
        // The formula jumps where the quotient is whole.
        (Modulo, Precision::Relaxed) => (x / operands[1]).abs() < 16.0 && (0.1..0.9).contains(&(truth / operands[1])),
        _ => true,
    }
}
