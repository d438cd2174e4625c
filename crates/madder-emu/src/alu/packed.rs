//! Operations that take a register apart or put one together: packing, byte sums and dot products.

use madder_float::Format::{BF16, F16, F32};
use madder_float::{Format, Rounding};

use super::float::{rounded, to_integer, to_normalised, unfused};
use super::{Compute, Lane, Operation, Ty, flushes};

const U8: Ty = Ty::Unsigned(8);
const I8: Ty = Ty::Signed(8);
const U4: Ty = Ty::Unsigned(4);
const I4: Ty = Ty::Signed(4);
const U16: Ty = Ty::Unsigned(16);
const I16: Ty = Ty::Signed(16);

/// The dot products whose operands' signs are in the instruction are known here by those signs: `dot4_i32_i8_u8`.
pub(super) fn find(name: &str) -> Option<Operation> {
    let (word, half, single) = (Ty::U32, Ty::Float(F16), Ty::Float(F32));
    let (result, sources, compute): (Ty, &[Ty], Compute) = match name {
        "pack_b32_f16" => (word, &[half], |lane| pack(lane, |x| x)),
        "pack_ll_b32_b16" => (word, &[word], |lane| halves(lane, 0, 0)),
        "pack_lh_b32_b16" => (word, &[word], |lane| halves(lane, 0, 16)),
        "pack_hl_b32_b16" => (word, &[word], |lane| halves(lane, 16, 0)),
        "pack_hh_b32_b16" => (word, &[word], |lane| halves(lane, 16, 16)),
        "cvt_pk_rtz_f16_f32" => (word, &[single], |lane| pack(lane, |x| narrow_toward_zero(lane, x as u64).into())),
        "cvt_pk_f16_f32" => {
            (word, &[single], |lane| pack(lane, |x| F32.convert(x as u64, F16, Rounding::NearestEven).into()))
        }
        "cvt_pk_bf16_f32" => {
            (word, &[single], |lane| pack(lane, |x| F32.convert(x as u64, BF16, Rounding::NearestEven).into()))
        }
        "cvt_hi_f32_f16" => (single, &[word], |lane| {
            let half = lane.operands[0] as u64 >> 16;
            let half = if flushes(lane.mode, F16).0 { F16.flush(half) } else { half };
            F16.convert(half, F32, Rounding::NearestEven).into()
        }),
        "cvt_f32_bf16" => (Ty::Raw(F32), &[Ty::Raw(BF16)], |lane| lane.operands[0] << 16),
        "ashr_pk_i8_i32" => (U16, &[Ty::I32], |lane| shift_and_pack(lane, I8)),
        "ashr_pk_u8_i32" => (U16, &[Ty::I32], |lane| shift_and_pack(lane, U8)),
        "cvt_pk_u16_u32" => (word, &[word], |lane| pack(lane, |x| U16.saturate(x))),
        "cvt_pk_i16_i32" => (word, &[Ty::I32], |lane| pack(lane, |x| I16.saturate(x))),
        "cvt_pk_u16_f32" => {
            (word, &[single], |lane| pack(lane, |x| to_integer(F32, x as u64, U16, Rounding::TowardZero)))
        }
        "cvt_pk_i16_f32" => {
            (word, &[single], |lane| pack(lane, |x| to_integer(F32, x as u64, I16, Rounding::TowardZero)))
        }
        "cvt_pk_norm_u16_f32" => (word, &[single], |lane| pack(lane, |x| to_normalised(F32, x as u64, U16))),
        "cvt_pk_norm_i16_f32" => (word, &[single], |lane| pack(lane, |x| to_normalised(F32, x as u64, I16))),
        "cvt_pk_norm_u16_f16" => (word, &[half], |lane| pack(lane, |x| to_normalised(F16, x as u64, U16))),
        "cvt_pk_norm_i16_f16" => (word, &[half], |lane| pack(lane, |x| to_normalised(F16, x as u64, I16))),
        "cvt_pk_u8_f32" | "cvt_pkaccum_u8_f32" => (word, &[single, word], |lane| {
            let [x, position, others, _] = lane.operands;
            let at = 8 * (position & 3);
            others & !(255 << at) | to_integer(F32, x as u64, U8, Rounding::NearestEven) << at
        }),
        "sat_pk_u8_i16" => {
            (U16, &[word], |lane| parts(lane.operands[0], I16).rfold(0, |all, x| all << 8 | U8.saturate(x)))
        }
        "cvt_f32_ubyte0" => (single, &[word], |lane| byte_as_float(lane, 0)),
        "cvt_f32_ubyte1" => (single, &[word], |lane| byte_as_float(lane, 8)),
        "cvt_f32_ubyte2" => (single, &[word], |lane| byte_as_float(lane, 16)),
        "cvt_f32_ubyte3" => (single, &[word], |lane| byte_as_float(lane, 24)),

        "lerp_u8" => (word, &[word], |lane| {
            let [a, b, c, _] = lane.operands.map(|operand| parts(operand, U8));
            a.zip(b).zip(c).zip(0..).map(|(((a, b), c), index)| (a + b + (c & 1)) >> 1 << (8 * index)).sum()
        }),
        "sad_u8" => (word, &[word], |lane| accumulate(lane, U8, U8, |a, b| (a - b).abs())),
        "sad_hi_u8" => (word, &[word], |lane| accumulate(lane, U8, U8, |a, b| (a - b).abs() << 16)),
        "sad_u16" => (word, &[word], |lane| accumulate(lane, U16, U16, |a, b| (a - b).abs())),
        "sad_u32" => (word, &[word], |lane| accumulate(lane, Ty::U32, Ty::U32, |a, b| (a - b).abs())),
        "msad_u8" => (word, &[word], |lane| accumulate(lane, U8, U8, |a, b| if b == 0 { 0 } else { (a - b).abs() })),

        "dot4_u32_u8" => (word, &[word], |lane| dot(lane, U8, U8)),
        "dot4_i32_u8_u8" => (Ty::I32, &[Ty::I32], |lane| dot(lane, U8, U8)),
        "dot4_i32_u8_i8" => (Ty::I32, &[Ty::I32], |lane| dot(lane, U8, I8)),
        "dot4_i32_i8_u8" => (Ty::I32, &[Ty::I32], |lane| dot(lane, I8, U8)),
        "dot2_u32_u16" => (word, &[word], |lane| dot(lane, U16, U16)),
        "dot2_i32_i16" | "dot2acc_i32_i16" => (Ty::I32, &[Ty::I32], |lane| dot(lane, I16, I16)),
        "dot4_i32_i8_i8" | "dot4_i32_i8" | "dot4acc_i32_i8" => (Ty::I32, &[Ty::I32], |lane| dot(lane, I8, I8)),
        "dot8_u32_u4" => (word, &[word], |lane| dot(lane, U4, U4)),
        "dot8_i32_u4_u4" => (Ty::I32, &[Ty::I32], |lane| dot(lane, U4, U4)),
        "dot8_i32_u4_i4" => (Ty::I32, &[Ty::I32], |lane| dot(lane, U4, I4)),
        "dot8_i32_i4_u4" => (Ty::I32, &[Ty::I32], |lane| dot(lane, I4, U4)),
        "dot8_i32_i4_i4" | "dot8_i32_i4" | "dot8acc_i32_i4" => (Ty::I32, &[Ty::I32], |lane| dot(lane, I4, I4)),
        "dot2_f32_f16" | "dot2acc_f32_f16" => (single, &[Ty::Pair(F16), Ty::Pair(F16), single], float_dot),
        "dot2_f32_bf16" | "dot2acc_f32_bf16" => (single, &[Ty::Pair(BF16), Ty::Pair(BF16), single], float_dot),
        "dot2_f16_f16" => (Ty::Raw(F16), &[Ty::Pair(F16), Ty::Pair(F16), Ty::Raw(F16)], float_dot),
        "dot2_bf16_bf16" => (Ty::Raw(BF16), &[Ty::Pair(BF16), Ty::Pair(BF16), Ty::Raw(BF16)], float_dot),

        // Each operand of these is widened to `f32` as it is read.
        "fma_mix_f32" => return Operation::find("fma_f32"),
        "mad_mix_f32" => return Operation::find("mad_f32"),
        "mad_mixlo_f16" | "mad_mixhi_f16" => (half, &[single], |lane| {
            let [a, b, c, _] = lane.raw();
            F32.convert(unfused(F32, [a, b, c], super::rounding(lane.mode, F32)), F16, lane.rounding()).into()
        }),
        "fma_mixlo_f16" | "fma_mixhi_f16" => (half, &[single], |lane| {
            let [a, b, c, _] = lane.raw();
            F32.convert(F32.fma(a, b, c, super::rounding(lane.mode, F32)), F16, lane.rounding()).into()
        }),
        _ => return None,
    };
    Some(Operation::new(result, sources, compute))
}

/// The parts of a 32-bit word, lowest first.
fn parts(word: i128, ty: Ty) -> impl DoubleEndedIterator<Item = i128> {
    (0..32 / ty.bits()).map(move |index| ty.value(word as u64 >> (index * ty.bits())))
}

fn pack(lane: &Lane, to_half: impl Fn(i128) -> i128) -> i128 {
    to_half(lane.operands[1]) << 16 | to_half(lane.operands[0]) & 0xffff
}

fn halves(lane: &Lane, first_shift: u32, second_shift: u32) -> i128 {
    lane.operands[1] >> second_shift << 16 | lane.operands[0] >> first_shift & 0xffff
}

fn shift_and_pack(lane: &Lane, ty: Ty) -> i128 {
    let byte = |index: usize| (ty.saturate(lane.operands[index] >> (lane.operands[2] & 31)) & 255) << (8 * index);
    byte(0) | byte(1)
}

fn narrow_toward_zero(lane: &Lane, x: u64) -> u64 {
    let narrow = F32.convert(x, F16, Rounding::TowardZero);
    if flushes(lane.mode, F16).1 { F16.flush(narrow) } else { narrow }
}

fn byte_as_float(lane: &Lane, shift: u32) -> i128 {
    F32.round_int(lane.operands[0] >> shift & 255, Rounding::NearestEven).into()
}

fn accumulate(lane: &Lane, first: Ty, second: Ty, term: fn(i128, i128) -> i128) -> i128 {
    let [a, b, sum, _] = lane.operands;
    parts(a, first).zip(parts(b, second)).fold(sum, |sum, (a, b)| sum + term(a, b))
}

fn dot(lane: &Lane, first: Ty, second: Ty) -> i128 {
    accumulate(lane, first, second, |a, b| a * b)
}

/// The manual does not say how the partial sums are rounded; these are nearly exact.
fn float_dot(lane: &Lane) -> i128 {
    let (factor, result) = (lane.format(), lane.operation.result.format().unwrap_or(F32));
    let flush = |format: Format, x| if result == BF16 { format.flush(x) } else { x };
    let value = |format: Format, x: i128| format.to_f64(flush(format, x as u64));
    let [a, b, sum, _] = lane.operands;
    let products: f64 = parts(a, U16).zip(parts(b, U16)).map(|(a, b)| value(factor, a) * value(factor, b)).sum();
    flush(result, rounded(result, products + value(result, sum))).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_high_half_converts_alone() {
        let operation = &Operation::find("cvt_hi_f32_f16").unwrap();
        let lane = Lane { operation, mode: Default::default(), operands: [0xc100_3c00, 0, 0, 0], id: 0 };
        assert_eq!((operation.compute)(&lane), i128::from((-2.5f32).to_bits()));
    }
}
