//! Operands that find the weak places of float functions.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, SQRT_2};

use fastrand::Rng;
use madder_float::{Format, Rounding};
use madder_math::{Function, Role};

const SPECIAL_INTEGERS: [i32; 13] = [0, 1, -1, 2, -2, 3, -3, 4, -5, 200, -2001, i32::MAX, i32::MIN];

fn special_floats(format: Format) -> Vec<u64> {
    // The last two come closest to a multiple of pi / 2 among singles and among doubles.
    let plain =
        [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 1e4, 16367173.0 * 2f64.powi(72), 6381956970095103.0 * 2f64.powi(797)];
    let edges = [1, format.fraction_mask(), format.fraction_mask() + 1, format.one() - 1, format.one() + 1];
    let ends = [format.largest(), format.infinity(), format.nan()];
    let positive = plain.map(|x| format.round_f64(x, Rounding::NearestEven)).into_iter().chain(edges).chain(ends);
    positive.flat_map(|bits| [bits, format.neg(bits)]).collect()
}

/// The bits of a float of any magnitude, often a moderate one or one close to a landmark.
pub fn random_float(format: Format, rng: &mut Rng) -> u64 {
    let unit = rng.f64() + rng.f64() * f64::EPSILON;
    let nearby = 1.0 + (unit - 0.5) * 0.5f64.powi(rng.i32(0..format.fraction_bits() as i32 + 2));
    let magnitude = match rng.u32(0..8) {
        0 | 1 => return format.quiet(rng.u64(..) >> (64 - format.bits())),
        2 => (1.0 + unit) * 2f64.powi(rng.i32(-30..36)),
        3 => unit,
        4 | 5 => unit * [2.0, 4.0, 12.0, 45.0, 130.0, 200.0, 1100.0][rng.usize(0..7)],
        6 => [0.5, FRAC_1_SQRT_2, 1.0, 1.0, SQRT_2, 2.0, 3.0][rng.usize(0..7)] * nearby,
        _ => {
            let count = f64::from(rng.u32(..) >> rng.u32(0..32));
            count * [0.5, FRAC_PI_2, FRAC_PI_2 / 2.0 * nearby][rng.usize(0..3)]
        }
    };
    format.round_f64(if rng.u32(0..3) == 0 { -magnitude } else { magnitude }, Rounding::NearestEven)
}

fn random_operands(function: Function, format: Format, rng: &mut Rng) -> Vec<u64> {
    let roles = function.signature().operands;
    let mut random = |role: &Role| match role {
        Role::Int => u64::from((rng.i32(..) >> rng.u32(0..32)) as u32),
        _ => random_float(format, rng),
    };
    let mut operands: Vec<u64> = roles.iter().map(&mut random).collect();
    if matches!(function, Function::Pow | Function::Powr | Function::Pown) && rng.bool() {
        // Few random pairs have a power that is large and yet in range.
        let exponent = (2.0 * rng.f64() - 1.0) * f64::from(format.bias()) / format.to_f64(operands[0]).abs().log2();
        operands[1] = match roles[1] {
            Role::Int => u64::from(exponent as i32 as u32),
            _ => format.round_f64(exponent, Rounding::NearestEven),
        };
    }
    operands
}

/// Every pair of special values, and then random operands, or every half if there are enough samples.
pub fn generate(function: Function, format: Format, samples: usize, rng: &mut Rng) -> impl Iterator<Item = Vec<u64>> {
    let (roles, floats) = (function.signature().operands, special_floats(format));
    let mut fixed: Vec<Vec<u64>> = floats.iter().map(|&x| vec![x]).collect();
    if let Some(&second) = roles.get(1) {
        let seconds =
            if second == Role::Int { SPECIAL_INTEGERS.map(|n| u64::from(n as u32)).into() } else { floats.clone() };
        let pairs = floats.iter().flat_map(|&x| seconds.iter().map(move |&y| [x, y]));
        fixed = pairs.map(|[x, y]| [x, y, floats[rng.usize(..floats.len())]][..roles.len()].to_vec()).collect();
    }
    let is_exhaustive = roles.len() == 1 && format == Format::F16 && samples >= 1 << 16;
    let rest = (0..if is_exhaustive { 1 << 16 } else { samples as u64 }).map(move |index| match is_exhaustive {
        true => vec![format.quiet(index)],
        false => random_operands(function, format, rng),
    });
    fixed.into_iter().chain(rest)
}
