//! Every conversion in every mode, as IR and as compiled code, against `madder-float` and a search of the 8-bit floats.

use fastrand::Rng;
use madder_accuracy::{Kernel, Program, Target, format, random_float};
use madder_float::Format;
use madder_ir::Type;
use madder_math::{Conversion, Environment, Number, Rounding};

#[derive(Clone, Copy, Debug)]
enum Exact {
    Int(i128),
    Float(f64),
}

fn kinds() -> Vec<Number> {
    let integers = [Type::B8, Type::B16, Type::B32, Type::B64].map(|ty| [Number::Signed(ty), Number::Unsigned(ty)]);
    let floats = [Type::B16, Type::B32, Type::B64].map(Number::Float);
    [integers.as_flattened(), &floats, &[Number::BFloat16, Number::E4M3, Number::E5M2]].concat()
}

/// The magnitude of an 8-bit code, as if none stood for infinity or NaN.
fn byte_magnitude(kind: Number, code: u64) -> f64 {
    let (steps, bias) = if kind == Number::E4M3 { (8, 7) } else { (4, 15) };
    let (exponent, fraction) = (code / steps, (code % steps) as f64 / steps as f64);
    (fraction + exponent.min(1) as f64) * 2f64.powi(exponent.max(1) as i32 - bias)
}

fn decode(kind: Number, bits: u64) -> Exact {
    Exact::Float(match kind {
        Number::Signed(ty) => return Exact::Int(ty.signed(bits).into()),
        Number::Unsigned(_) => return Exact::Int(bits.into()),
        Number::Float(ty) => format(ty).to_f64(bits),
        Number::BFloat16 => Format::BF16.to_f64(bits),
        Number::E5M2 => Format::F16.to_f64(bits << 8),
        Number::E4M3 if bits & 0x7f == 0x7f => f64::NAN,
        Number::E4M3 => byte_magnitude(kind, bits & 0x7f) * if bits < 0x80 { 1.0 } else { -1.0 },
    })
}

fn encode_byte(kind: Number, x: f64, rounding: Rounding, saturate: bool) -> u64 {
    let greatest = if kind == Number::E4M3 { 0x7e } else { 0x7b };
    let Some(below) = (0..=greatest).rfind(|&code| byte_magnitude(kind, code) <= x.abs()) else { return 0x7f };
    let [low, high] = [below, below + 1].map(|code| byte_magnitude(kind, code));
    let goes_up = match rounding {
        _ if x.is_infinite() || x.abs() == low => x.is_infinite(),
        Rounding::NearestEven => 2.0 * x.abs() > low + high || 2.0 * x.abs() == low + high && below % 2 == 1,
        Rounding::TowardPositive => x > 0.0,
        Rounding::TowardNegative => x < 0.0,
        Rounding::TowardZero => false,
    };
    (below + u64::from(goes_up && !(saturate && below == greatest))) | u64::from(x.is_sign_negative()) << 7
}

/// None where the result is undefined.
fn encode(kind: Number, exact: Exact, rounding: Rounding, saturate: bool) -> Option<u64> {
    let float = |format: Format| match exact {
        Exact::Int(int) => format.round_int(int, rounding),
        Exact::Float(x) => format.round_f64(x, rounding),
    };
    let mask = i128::from(kind.ty().mask());
    let (least, greatest) = match kind {
        Number::Signed(_) => (!(mask >> 1), mask >> 1),
        Number::Unsigned(_) => (0, mask),
        Number::Float(ty) => return Some(float(format(ty))),
        Number::BFloat16 => return Some(float(Format::BF16)),
        _ => return Some(encode_byte(kind, f64::from_bits(float(Format::F64)), rounding, saturate)),
    };
    let whole = match exact {
        Exact::Int(int) => int,
        Exact::Float(x) => f64::from_bits(Format::F64.round_to_integral(x.to_bits(), rounding)) as i128,
    };
    let is_defined = saturate || matches!(exact, Exact::Int(_)) || (least..=greatest).contains(&whole);
    is_defined.then_some((if saturate { whole.clamp(least, greatest) } else { whole } & mask) as u64)
}

/// A number with few bits set, nudged, is often at or next to a tie or a limit.
fn random_bits(kind: Number, rng: &mut Rng) -> u64 {
    let sparse = ((rng.u64(..) | 1 << 63) & !(u64::MAX >> rng.u32(1..64))) >> rng.u32(0..64);
    let signed = if rng.bool() { sparse as f64 } else { -(sparse as f64) };
    let bits = match (kind, rng.u32(0..4)) {
        (Number::Float(ty), 0) => random_float(format(ty), rng),
        (Number::Float(ty), 1) => {
            [0, format(ty).infinity(), format(ty).nan()][rng.usize(0..3)] | rng.u64(..) & ty.sign_bit()
        }
        (Number::Float(ty), 2) => format(ty).round_f64(signed, Rounding::NearestEven),
        (Number::Float(ty), _) => format(ty).round_f64(signed * 0.5f64.powi(rng.i32(0..70)), Rounding::NearestEven),
        (_, 0) => rng.u64(..),
        (_, 1) => sparse.wrapping_neg(),
        _ => sparse,
    };
    bits.wrapping_add_signed(rng.i64(-1..=1)) & kind.ty().mask()
}

#[test]
fn every_pair_of_kinds() {
    let mut rng = Rng::with_seed(1);
    for (from, to) in kinds().into_iter().flat_map(|from| kinds().into_iter().map(move |to| (from, to))) {
        for (rounding, saturate) in Rounding::ALL.into_iter().flat_map(|rounding| [(rounding, false), (rounding, true)])
        {
            let how = Conversion { rounding: Some(rounding), saturate };
            let mut program = Program::new(&[from.ty()], Environment::default(), |math, operands| {
                [math.convert(operands[0], from, to, how)].into_iter().collect()
            });
            let calls: Vec<_> = (0..1000).map(|_| vec![random_bits(from, &mut rng)]).collect();
            let compiled = Kernel::of_conversion(from, to, how, Target::GFX1100).map(|kernel| kernel.run(&calls));
            for (index, call) in calls.iter().enumerate() {
                let Some(expected) = encode(to, decode(from, call[0]), rounding, saturate) else { continue };
                let is_nan = |bits| matches!(decode(to, bits), Exact::Float(x) if x.is_nan());
                let emulated = compiled.as_ref().map(|results| ("code", results[index][0]));
                for (form, got) in [("IR", program.run(call)[0])].into_iter().chain(emulated) {
                    assert!(
                        got == expected || is_nan(got) && is_nan(expected),
                        "{from:?} {call:#x?} to {to:?}, {how:?}, as {form}: {got:#x} for {expected:#x}"
                    );
                }
            }
        }
    }
}

#[test]
fn default_rounding_goes_by_the_result() {
    let (float, int) = (Number::Float(Type::B32), Number::Signed(Type::B32));
    for (from, to, bits, expected) in
        [(float, int, 2.75f32.to_bits(), 2), (int, float, 0x100_0003, 16777220f32.to_bits())]
    {
        let mut program = Program::new(&[Type::B32], Environment::default(), |math, operands| {
            [math.convert(operands[0], from, to, Conversion::default())].into_iter().collect()
        });
        assert_eq!(program.run(&[bits.into()]), [u64::from(expected)]);
    }
}
