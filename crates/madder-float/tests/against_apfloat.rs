//! Compares every operation, format and rounding mode with `rustc_apfloat` on seeded values.

use madder_float::{Format, Rounding};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

const MODES: [(Rounding, Round); 4] = [
    (Rounding::NearestEven, Round::NearestTiesToEven),
    (Rounding::TowardPositive, Round::TowardPositive),
    (Rounding::TowardNegative, Round::TowardNegative),
    (Rounding::TowardZero, Round::TowardZero),
];

/// Favours the edges of the exponent range, exponents close together, and fractions that make ties.
fn sample(format: Format, rng: &mut fastrand::Rng) -> u64 {
    let top = 2 * format.bias() + 1;
    let field = match rng.u8(..6) {
        0 => rng.i32(0..3),
        1 => top - rng.i32(0..3),
        2 => rng.i32(0..=top),
        3 => (format.bias() + rng.i32(0..66)).min(top),
        _ => format.bias() + rng.i32(-3..4),
    };
    let fraction = match rng.u8(..4) {
        0 => rng.u64(..) << rng.u32(..64),
        1 => u64::MAX >> rng.u32(..64),
        2 => rng.u64(..2),
        _ => rng.u64(..),
    };
    (rng.u64(..) & format.sign_mask()) | (field as u64) << format.fraction_bits() | (fraction & format.fraction_mask())
}

#[track_caller]
fn assert_same(format: Format, ours: u64, theirs: impl Float, case: &dyn std::fmt::Debug) {
    let same = if theirs.is_nan() { format.is_nan(ours) } else { u128::from(ours) == theirs.to_bits() };
    assert!(same, "{format:?} {case:x?}: {ours:#x} is not {:#x}", theirs.to_bits());
}

fn compare<F>(format: Format)
where
    F: FloatConvert<Half> + FloatConvert<BFloat> + FloatConvert<Single> + FloatConvert<Double> + FloatConvert<Quad>,
{
    fn convert<From: FloatConvert<To>, To: Float>(x: From, round: Round) -> To {
        x.convert_r(round, &mut false).value
    }
    let mut rng = fastrand::Rng::with_seed(1);
    for (rounding, round) in MODES.into_iter().cycle().take(100_000) {
        let [a, b, c] = [(); 3].map(|()| sample(format, &mut rng));
        let [x, y, z] = [a, b, c].map(|bits| F::from_bits(bits.into()));
        let (power, int) = (rng.i32(-2200..2200) >> rng.u32(..8), rng.i64(..) >> rng.u32(..64));
        let case = &(a, b, c, power, int, rounding);
        assert_same(format, format.add(a, b, rounding), x.add_r(y, round).value, case);
        assert_same(format, format.sub(a, b, rounding), x.sub_r(y, round).value, case);
        assert_same(format, format.mul(a, b, rounding), x.mul_r(y, round).value, case);
        assert_same(format, format.div(a, b, rounding), x.div_r(y, round).value, case);
        assert_same(format, format.fma(a, b, c, rounding), x.mul_add_r(y, z, round).value, case);
        assert_same(format, format.ldexp(a, power, rounding), x.scalbn_r(power, round), case);
        assert_same(format, format.round_to_integral(a, rounding), x.round_to_integral(round).value, case);
        assert_same(format, format.round_int(int, rounding), F::from_i128_r(int.into(), round).value, case);
        assert_eq!(format.compare(a, b), x.partial_cmp(&y), "{case:x?}");
        for bits in [8, 32, 64] {
            let signed = x.to_i128_r(bits as usize, round, &mut false).value;
            assert_eq!(i128::from(format.to_signed(a, bits, rounding)), signed, "{case:x?}");
            let unsigned = x.to_u128_r(bits as usize, round, &mut false).value;
            assert_eq!(u128::from(format.to_unsigned(a, bits, rounding)), unsigned, "{case:x?}");
        }
        assert_same(Format::F16, format.convert(a, Format::F16, rounding), convert::<F, Half>(x, round), case);
        assert_same(Format::BF16, format.convert(a, Format::BF16, rounding), convert::<F, BFloat>(x, round), case);
        assert_same(Format::F32, format.convert(a, Format::F32, rounding), convert::<F, Single>(x, round), case);
        assert_same(Format::F64, format.to_f64(a).to_bits(), convert::<F, Double>(x, round), case);
        if x.is_finite_non_zero() {
            let mut exponent = 0;
            assert_same(format, format.frexp(a).0, x.frexp(&mut exponent), case);
            assert_eq!(format.frexp(a).1, exponent);

            // There is no root to compare with, but squares are exact in 128 bits.
            let square = |bits: u64| {
                let root = convert::<F, Quad>(F::from_bits(bits.into()), round);
                (root * root).value
            };
            let [nearest, up, down, _] = Rounding::ALL.map(|rounding| format.sqrt(format.abs(a), rounding));
            let wide = convert::<F, Quad>(x.abs(), round);
            assert!(square(down) <= wide && wide < square(down + 1), "{case:x?}");
            assert_eq!(up, down + u64::from(square(down) != wide));
            assert_eq!(nearest, format.round_f64(format.to_f64(a).abs().sqrt(), Rounding::NearestEven));
        }
    }
}

#[test]
fn f16() {
    compare::<Half>(Format::F16);
}

#[test]
fn bf16() {
    compare::<BFloat>(Format::BF16);
}

#[test]
fn f32() {
    compare::<Single>(Format::F32);
}

#[test]
fn f64() {
    compare::<Double>(Format::F64);
}

#[test]
fn nans_and_zeros_do_not_depend_on_the_host() {
    let (f, even) = (Format::F32, Rounding::NearestEven);
    assert_eq!(f.mul(0, f.infinity(), even), 0x7fc0_0000);
    assert_eq!(f.add(f.one(), 0xff80_0001, even), 0xffc0_0001);
    assert_eq!(f.min_number(0, f.sign_mask()), f.sign_mask());
    assert_eq!(f.max_number(f.sign_mask(), 0), 0);
    assert_eq!(f.min_number(f.nan(), f.one()), f.one());
    assert_eq!(f.flush(0x8000_0001), 0x8000_0000);
}
