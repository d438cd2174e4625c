//! Functions of vectors and matrices, and packing.

use madder_accuracy::{Program, format};
use madder_ir::{Type, Value, Values};
use madder_math::{Environment, Math, Packing, Precision, float_bits};

const WIDTHS: [Type; 3] = [Type::B16, Type::B32, Type::B64];

fn one(value: Value) -> Values {
    Values::from([value])
}

/// Checks the results to four ULP of the greatest of them.
#[track_caller]
fn check(
    ty: Type,
    precision: Precision,
    operands: &[f64],
    expected: &[f64],
    body: impl FnOnce(&Math, &[Value]) -> Values,
) {
    let mut program =
        Program::new(&vec![ty; operands.len()], Environment { precision, ..Environment::default() }, body);
    let results = program.run(&operands.iter().map(|&x| float_bits(ty, x)).collect::<Vec<_>>());
    let got: Vec<f64> = results.into_iter().map(|bits| format(ty).to_f64(bits)).collect();
    let scale = expected.iter().filter(|x| x.is_finite()).fold(0.0, |scale, x| x.abs().max(scale));
    let tolerance = scale * 0.5f64.powi(format(ty).fraction_bits() as i32 - 2);
    let is_close = |(a, b): (&f64, &f64)| a == b || (a - b).abs() <= tolerance || a.is_nan() && b.is_nan();
    assert!(got.len() == expected.len() && got.iter().zip(expected).all(is_close), "{ty:?} {precision:?}: {got:?}");
}

#[test]
fn geometry() {
    for (ty, precision) in WIDTHS
        .into_iter()
        .flat_map(|ty| [Precision::Full, Precision::Half, Precision::Relaxed].map(|precision| (ty, precision)))
    {
        let pair = [1.0, 2.0, 3.0, 9.0, 4.0, -2.0, 15.0, 9.0];
        check(ty, precision, &pair, &[126.0], |math, v| one(math.dot(&v[..4], &v[4..])));
        check(ty, precision, &pair, &[36.0, -3.0, -10.0, 0.0], |math, v| math.cross(&v[..4], &v[4..]));
        check(ty, precision, &pair, &[13.0], |math, v| one(math.distance(&v[..4], &v[4..])));
        check(ty, precision, &[-3.0], &[3.0], |math, v| one(math.length(v)));
        check(ty, precision, &[-3.0], &[-1.0], |math, v| math.normalize(v));
        check(ty, precision, &[-3.0, 4.0], &[-0.6, 0.8], |math, v| math.normalize(v));
        for (reference, expected) in [(-1.0, 5.0), (1.0, -5.0)] {
            check(ty, precision, &[5.0, 2.0, reference], &[expected], |math, v| {
                math.face_forward(&v[..1], &v[1..2], &v[2..])
            });
        }
        check(ty, precision, &[0.6, -0.8, 0.0, 1.0], &[0.6, 0.8], |math, v| math.reflect(&v[..2], &v[2..]));
        for (eta, expected) in [(0.75, [0.6, -0.8]), (2.0, [0.0, 0.0])] {
            check(ty, precision, &[0.8, -0.6, 0.0, 1.0, eta], &expected, |math, v| {
                math.refract(&v[..2], &v[2..4], v[4])
            });
        }
    }
}

#[test]
fn lengths_neither_overflow_nor_underflow() {
    for ty in WIDTHS {
        for scale in [format(ty).to_f64(format(ty).largest() >> 8 << 8) / 8.0, format(ty).to_f64(1)] {
            check(
                ty,
                Precision::Full,
                &[3.0 * scale, 0.0, -4.0 * scale],
                &[5.0 * scale],
                |math, v| one(math.length(v)),
            );
            check(ty, Precision::Full, &[3.0 * scale, 0.0, -4.0 * scale], &[0.6, 0.0, -0.8], |math, v| {
                math.normalize(v)
            });
        }
        check(ty, Precision::Full, &[0.0, 0.0], &[0.0, 0.0], |math, v| math.normalize(v));
        check(ty, Precision::Full, &[f64::NEG_INFINITY, 9.0], &[-1.0, 0.0], |math, v| math.normalize(v));
        check(ty, Precision::Full, &[f64::NAN, 9.0], &[f64::NAN; 2], |math, v| math.normalize(v));
    }
}

#[test]
fn matrices() {
    let cases: [(&[f64], f64, &[f64]); 3] = [
        (&[1.0, 2.0, 3.0, 4.0], -2.0, &[-2.0, 1.0, 1.5, -0.5]),
        (&[1.0, 2.0, 3.0, 0.0, 1.0, 4.0, 5.0, 6.0, 0.0], 1.0, &[-24.0, 18.0, 5.0, 20.0, -15.0, -4.0, -5.0, 4.0, 1.0]),
        (
            &[0.0, 2.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 4.0, 0.0, 3.0, 6.0, 8.0, 1.0],
            -8.0,
            &[0.0, 1.0, 0.0, 0.0, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0, 0.25, 0.0, -3.0, -3.0, -2.0, 1.0],
        ),
    ];
    for (ty, (matrix, determinant, inverse)) in WIDTHS.into_iter().flat_map(|ty| cases.map(|case| (ty, case))) {
        check(ty, Precision::Relaxed, matrix, &[determinant], |math, v| one(math.determinant(v)));
        check(ty, Precision::Relaxed, matrix, inverse, |math, v| math.inverse(v));
    }
}

#[test]
fn packing() {
    let cases: [(Packing, &[f32], u64, &[f32]); 5] = [
        (Packing::Unorm4x8, &[-1.0, 0.2, 1.0, 7.0], 0xffff_3300, &[0.0, 0.2, 1.0, 1.0]),
        (Packing::Snorm4x8, &[-3.0, 0.0, 1.0, -0.1], 0xf37f_0081, &[-1.0, 0.0, 1.0, -13.0 / 127.0]),
        (Packing::Unorm2x16, &[0.2, 2.0], 0xffff_3333, &[0.2, 1.0]),
        (Packing::Snorm2x16, &[1.0, -2.0], 0x8001_7fff, &[1.0, -1.0]),
        (Packing::Half2x16, &[1.0, -2.5], 0xc100_3c00, &[1.0, -2.5]),
    ];
    for (packing, numbers, packed, unpacked) in cases {
        let operands: Vec<u64> = numbers.iter().map(|x| x.to_bits().into()).collect();
        let types = vec![Type::B32; packing.components()];
        assert_eq!(
            Program::new(&types, Environment::default(), |math, v| one(math.pack(packing, v))).run(&operands),
            [packed]
        );
        let results =
            Program::new(&[Type::B32], Environment::default(), |math, v| math.unpack(packing, v[0])).run(&[packed]);
        for (got, expected) in results.into_iter().zip(unpacked) {
            // The ends of the range must be exact.
            let slack = u64::from(expected.fract() != 0.0);
            assert!(got.abs_diff(expected.to_bits().into()) <= slack, "{packing:?}: {got:#x} for {expected}");
        }
    }
}
