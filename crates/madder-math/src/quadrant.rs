//! Reduces an angle to a number of quarter turns and a rest of at most an eighth of a turn.
//!
//! Ordinary angles subtract a multiple of a three-part `pi / 2` (Cody and Waite). Huge ones, behind a branch,
//! multiply their significand by the window of `1 / (2 pi)` that their exponent selects (Payne and Hanek). The
//! window comes from a network of selections, so that no kernel needs a table in memory.

use std::f64::consts;

use madder_ir::{Op, Type};
use smallvec::SmallVec;

use crate::Precision;
use crate::coefficients::{PI, TURNS_PER_RADIAN};
use crate::expression::{Float, Int};

/// The zeros at the start of [`TURNS_PER_RADIAN`].
const PADDING: i64 = 24;

type Words<'c> = SmallVec<Int<'c>, 8>;

#[derive(Clone, Copy)]
pub struct Angle<'c> {
    /// Only the lowest two bits count.
    pub quarters: Int<'c>,
    /// In radians; NaN for an infinite angle.
    pub rest: Float<'c>,
}

/// Reduces `|x|` radians. Below full precision it must be less than 2^17.
pub fn of_radians(x: Float) -> Angle {
    let a = x.abs();
    let count = (a * consts::FRAC_2_PI).rint();
    let rest = PI.like(x).iter().fold(a, |rest, part| count.fma(-0.5 * part, rest));
    let ordinary = [count.to_int(), rest.bits()];
    let [quarters, rest] = match x.precision() {
        Precision::Full => a.ge(2f64.powi(x.by_width(17, 30))).branch(ordinary, || of_huge(x)),
        _ => ordinary,
    };
    Angle { quarters, rest: rest.as_float() }
}

/// Reduces `|x|` half turns.
pub fn of_half_turns(x: Float) -> Angle {
    let within_turn = (x.abs() * 0.5).floor().fma(-2.0, x.abs());
    let count = (within_turn * 2.0).rint();
    Angle { quarters: count.to_int(), rest: PI.times(count.fma(-0.5, within_turn)) }
}

fn of_huge(x: Float<'_>) -> [Int<'_>; 2] {
    let (format, top) = (x.format(), x.top());
    let top_fraction_bits = i64::from(format.fraction_bits() % 32);
    let leading = top & ((1 << top_fraction_bits) - 1) | (1 << top_fraction_bits);
    let significand = if x.is_double() { &[x.bits().low(), leading][..] } else { &[leading] };
    let field = (top >> top_fraction_bits) & i64::from(2 * format.bias() + 1);
    let position = field + (PADDING - 1 - i64::from(format.bias()) - i64::from(format.fraction_bits()));
    let turn = wrapping_product(significand, &window(position, x.by_width(3, 6), x.by_width(2, 5)));

    // The rest, in units of the second word, is the signed sum of the words without the quarters.
    let word = |from_top: usize| turn[turn.len() - 1 - from_top];
    let unsigned = |from_top| word(from_top).convert(Op::UToF, Type::B64).as_float();
    let (first, step) = ((word(0) << 2).shift_right(2, true).to_float(Type::B64), 2f64.powi(32));
    let high = first.fma(step, unsigned(1));
    let [unit, unit_low, _] = PI.double.map(|part| part * 2f64.powi(-63));
    let rest = if x.is_double() {
        let low = unsigned(3).fma(step.recip(), unsigned(2)).fma(step.recip(), first.fma(step, -high) + unsigned(1));
        high.fma(unit, high.fma(unit_low, low * unit))
    } else {
        (high * unit).to(x.ty)
    };
    [(word(0) + (1 << 29)) >> 30, x.fma(0.0, rest).bits()]
}

/// `length` words of the table from just after bit `position`, lowest first. The position is below `32 << levels`.
fn window(position: Int, length: usize, levels: u32) -> Words {
    let mut words: Vec<Int> =
        TURNS_PER_RADIAN[..length + (1 << levels)].iter().map(|&word| position.word(word.into())).collect();
    for level in (0..levels).rev() {
        let (skips, distance) = ((position & (32 << level)).ne(0), 1 << level);
        words = words.iter().zip(&words[distance..]).map(|(near, &far)| near.unless(skips, far)).collect();
    }
    words.windows(2).rev().map(|pair| pair[0].funnel_right(pair[1], !position)).collect()
}

/// The product of two numbers given lowest word first, cut to the length of the second.
fn wrapping_product<'c>(short: &[Int<'c>], long: &[Int<'c>]) -> Words<'c> {
    let wide = |word: Int<'c>| word.resize(Type::B64, false);
    let mut sum: Words = long.iter().map(|word| word.word(0)).collect();
    for (offset, &factor) in short.iter().enumerate() {
        let mut carry = factor.word(0);
        for (total, &word) in sum[offset..].iter_mut().zip(long) {
            let product = wide(factor) * wide(word) + (wide(*total) + wide(carry));
            (*total, carry) = (product.low(), product.high());
        }
    }
    sum
}
