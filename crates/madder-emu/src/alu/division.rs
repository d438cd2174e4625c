//! The helpers for correctly rounded division and for trigonometric range reduction.
//!
//! The manual's pseudocode cannot be followed to the letter: with it, the division sequence that AMD's compilers
//! emit would be wrong. Each departure is marked, and a test runs that sequence against IEEE division.

use madder_float::{Format, Rounding};

use super::Lane;

/// The power of two by which operands are moved away from the ends of the range.
fn step(format: Format) -> i16 {
    if format == Format::F64 { 128 } else { 64 }
}

/// `v_div_scale`. The carry says that the quotient has to be scaled back.
pub(super) fn scale(lane: &Lane) -> i128 {
    let (format, [x, denominator, numerator, _]) = (lane.format(), lane.raw());
    if format.is_zero(numerator) || format.is_zero(denominator) {
        return format.nan().into();
    }
    let is_tiny = |a| format.exponent_field(format.div(a, denominator, Rounding::TowardZero)) == 0;
    let gap = format.exponent_field(numerator) - format.exponent_field(denominator);
    let (huge_gap, tiny_exponent) = if format == Format::F64 { (768, 53) } else { (96, 23) };
    let (numerator_steps, denominator_steps) = match (is_tiny(format.one()), is_tiny(numerator)) {
        _ if gap >= huge_gap => (0, 1),
        _ if format.is_denormal(denominator) => (1, 1),
        // The manual scales this denominator up, which would overflow.
        (true, true) => (0, -1),
        (true, false) => (-1, -1),
        (false, true) => (1, 0),
        _ if format.exponent_field(numerator) <= tiny_exponent => (1, 1),
        _ => (0, 0),
    };
    let steps = if x == denominator { denominator_steps } else { numerator_steps };
    let scaled = format.ldexp(x, (steps * step(format)).into(), lane.rounding());
    i128::from(scaled) | i128::from(numerator_steps != denominator_steps) << format.bits()
}

/// `v_div_fmas`. The manual always scales up, by half a step; the direction must follow the quotient's size.
pub(super) fn fma_and_scale(lane: &Lane) -> i128 {
    let (format, [a, b, quotient, was_scaled]) = (lane.format(), lane.raw());
    let direction = if format.exponent_field(quotient) > format.bias() { 1 } else { -1 };
    format.scaled_fma(a, b, quotient, was_scaled as i16 * direction * step(format), lane.rounding()).into()
}

/// `v_div_fixup`.
pub(super) fn fix_up(lane: &Lane) -> i128 {
    let (format, [quotient, denominator, numerator, _]) = (lane.format(), lane.raw());
    let is_special = |x| format.is_zero(x) || !format.is_finite(x);
    let gap = format.exponent_field(numerator) - format.exponent_field(denominator);
    let underflows = gap < -(format.bias() + format.fraction_bits() as i32);
    // The manual tests the denominator for overflow, where it must mean the quotient.
    let overflows = !format.is_finite(quotient);
    let signed = |x| format.copysign(x, numerator ^ denominator);
    i128::from(if is_special(numerator) || is_special(denominator) || underflows {
        format.div(numerator, denominator, lane.rounding())
    } else if overflows {
        format.ldexp(signed(format.largest()), 1, lane.rounding())
    } else {
        signed(quotient)
    })
}

/// The fraction of 2/pi, most significant bit first.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x06492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b6bab,
];

/// `v_trig_preop`: 53 bits of 2/pi, from where they start to matter for the operand.
pub(super) fn two_over_pi_segment(lane: &Lane) -> i128 {
    const KNOWN_BITS: i32 = 1201;
    let (format, [x, segment, ..]) = (Format::F64, lane.raw());
    let exponent = format.exponent_field(x);
    let start = (segment & 31) as i32 * 53 + (exponent - 1077).max(0);
    let bit = |at: i32| if at < KNOWN_BITS { TWO_OVER_PI[at as usize / 64] >> (63 - at % 64) & 1 } else { 0 };
    let bits = (start..start + 53).fold(0, |bits, at| bits << 1 | bit(at));
    let power = -53 - start + if exponent >= 1968 { 128 } else { 0 };
    format.ldexp(format.round_int(bits, Rounding::TowardZero), power, Rounding::TowardZero).into()
}

#[cfg(test)]
mod tests {
    use madder_object::FloatMode;

    use super::*;
    use crate::alu::Operation;

    fn divide(format: Format, numerator: u64, denominator: u64) -> u64 {
        let run = |stem: &str, operands: [u64; 4]| {
            let operation = &Operation::find(&format!("{stem}_f{}", format.bits())).unwrap();
            let lane = Lane { operation, mode: FloatMode::default(), operands: operands.map(i128::from), id: 0 };
            let result = (operation.compute)(&lane);
            (result as u64 & operation.result.mask(), (result >> format.bits()) as u64)
        };
        let fma = |a, b, c| format.fma(a, b, c, Rounding::NearestEven);
        let minus_d = format.neg(run("div_scale", [denominator, denominator, numerator, 0]).0);
        let (n, was_scaled) = run("div_scale", [numerator, denominator, numerator, 0]);
        let mut reciprocal = run("rcp", [format.neg(minus_d), 0, 0, 0]).0;
        for _ in 0..format.bits() / 32 {
            reciprocal = fma(fma(minus_d, reciprocal, format.one()), reciprocal, reciprocal);
        }
        let mut quotient = format.mul(n, reciprocal, Rounding::NearestEven);
        if format == Format::F32 {
            quotient = fma(fma(minus_d, quotient, n), reciprocal, quotient);
        }
        let quotient = run("div_fmas", [fma(minus_d, quotient, n), reciprocal, quotient, was_scaled]).0;
        run("div_fixup", [quotient, denominator, numerator, 0]).0
    }

    #[test]
    fn the_usual_sequence_divides_correctly() {
        let mut rng = fastrand::Rng::with_seed(1);
        for format in [Format::F32, Format::F64].into_iter().cycle().take(200_000) {
            let [a, b] = [(); 2].map(|()| rng.u64(..) >> (64 - format.bits()));
            let (ours, exact) = (divide(format, a, b), format.div(a, b, Rounding::NearestEven));
            assert_eq!(ours, exact, "{format:?} {a:#x} / {b:#x}");
        }
    }
}
