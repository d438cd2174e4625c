//! Integer and bitwise operations, and atomics.

use madder_float::Rounding;

use super::{Compute, Lane, Operation, Ty};

/// Makes a [`Compute`] from an expression in a lane and its first operands.
macro_rules! with {
    (|$lane:tt $(, $operand:tt)+| $result:expr) => {
        |lane: &Lane| {
            let ($lane, [$($operand,)+ ..]) = (lane, lane.operands);
            $result
        }
    };
}

pub(super) fn find(stem: &str, result: Ty, source: Ty) -> Option<Operation> {
    let (count, flag) = (Ty::U32, Ty::Mask);
    let half_count = if source.bits() == 16 { Ty::Unsigned(16) } else { count };
    let typed = |sources: &[Ty], compute: Compute| Some(Operation::new(result, sources, compute));
    let tests_bit = |compute| Some(Operation::new(flag, &[source, count], compute));
    let compute: Compute = match stem {
        "mov" | "cvt" | "sext" => with!(|_, a| a),
        "cndmask" => return typed(&[source, source, flag], with!(|_, a, b, c| if c == 1 { b } else { a })),
        "cselect" => return typed(&[source, source, flag], with!(|_, a, b, c| if c == 1 { a } else { b })),

        "add" | "add_nc" | "add_co" => with!(|_, a, b| a + b),
        "sub" | "sub_nc" | "sub_co" => with!(|_, a, b| a - b),
        "subrev_nc" | "subrev_co" => with!(|_, a, b| b - a),
        "addc" | "add_co_ci" => return typed(&[source, source, flag], with!(|_, a, b, c| a + b + c)),
        "subb" | "sub_co_ci" => return typed(&[source, source, flag], with!(|_, a, b, c| a - b - c)),
        "subrev_co_ci" => return typed(&[source, source, flag], with!(|_, a, b, c| b - a - c)),
        "add3" => with!(|_, a, b, c| a + b + c),
        "mul" | "mul_lo" => with!(|_, a, b| a.wrapping_mul(b)),
        "mul_hi" => with!(|_, a, b| a.wrapping_mul(b) >> 32),
        "mad" | "mad_legacy" => {
            return typed(&[source, source, result], with!(|_, a, b, c| a.wrapping_mul(b).wrapping_add(c)));
        }
        "abs" => with!(|_, a| a.abs()),
        "absdiff" => with!(|_, a, b| Ty::I32.value((a - b) as u64).abs()),
        "min" => with!(|_, a, b| a.min(b)),
        "max" => with!(|_, a, b| a.max(b)),
        "min3" => with!(|_, a, b, c| a.min(b).min(c)),
        "max3" => with!(|_, a, b, c| a.max(b).max(c)),
        "med3" => with!(|_, a, b, c| c.clamp(a.min(b), a.max(b))),
        "minmax" => with!(|_, a, b, c| a.min(b).max(c)),
        "maxmin" => with!(|_, a, b, c| a.max(b).min(c)),

        "not" => with!(|_, a| !a),
        "and" => with!(|_, a, b| a & b),
        "or" => with!(|_, a, b| a | b),
        "xor" => with!(|_, a, b| a ^ b),
        "nand" => with!(|_, a, b| !(a & b)),
        "nor" => with!(|_, a, b| !(a | b)),
        "xnor" => with!(|_, a, b| !(a ^ b)),
        "and_not0" => with!(|_, a, b| !a & b),
        "and_not1" => with!(|_, a, b| a & !b),
        "or_not0" => with!(|_, a, b| !a | b),
        "or_not1" => with!(|_, a, b| a | !b),
        "or3" => with!(|_, a, b, c| a | b | c),
        "xor3" => with!(|_, a, b, c| a ^ b ^ c),
        "and_or" => with!(|_, a, b, c| a & b | c),
        "xad" => with!(|_, a, b, c| (a ^ b) + c),
        "bitop3" => {
            return typed(
                &[source, source, source, count],
                with!(|_, a, b, c, table| {
                    let term = |row: i128| {
                        [a, b, c]
                            .into_iter()
                            .zip([4, 2, 1])
                            .fold(-1, |all, (x, bit)| all & if row & bit != 0 { x } else { !x })
                    };
                    (0..8).filter(|row| table >> row & 1 != 0).fold(0, |any, row| any | term(row))
                }),
            );
        }
        "bfi" => with!(|_, a, b, c| a & b | !a & c),

        "lshl" => return typed(&[source, count], with!(|lane, a, b| a << lane.shift(b))),
        "lshr" | "ashr" => return typed(&[source, count], with!(|lane, a, b| a >> lane.shift(b))),
        "lshlrev" => return typed(&[half_count, source], with!(|lane, a, b| b << lane.shift(a))),
        "lshrrev" | "ashrrev" => return typed(&[half_count, source], with!(|lane, a, b| b >> lane.shift(a))),
        "lshl_add" if source.bits() == 64 => {
            return typed(&[source, count, source], with!(|_, a, b, c| (a << (b & 7)) + c));
        }
        "lshl_add" => with!(|_, a, b, c| (a << (b & 31)) + c),
        "lshl_or" => with!(|_, a, b, c| a << (b & 31) | c),
        "add_lshl" => with!(|_, a, b, c| (a + b) << (c & 31)),
        "lshl1_add" => with!(|_, a, b| (a << 1) + b),
        "lshl2_add" => with!(|_, a, b| (a << 2) + b),
        "lshl3_add" => with!(|_, a, b| (a << 3) + b),
        "lshl4_add" => with!(|_, a, b| (a << 4) + b),
        "alignbit" => return typed(&[source, source, Ty::Unsigned(16)], with!(|_, a, b, c| (a << 32 | b) >> (c & 31))),
        "alignbyte" => {
            return typed(&[source, source, Ty::Unsigned(16)], with!(|_, a, b, c| (a << 32 | b) >> (8 * (c & 3))));
        }

        "bfe" => with!(|lane, a, b, c| lane.field(a >> (b & 31), c & 31)),
        "bfe_packed" => {
            return typed(&[source, count], with!(|lane, a, b| lane.field(a >> lane.shift(b), b >> 16 & 127)));
        }
        "bfm" => return typed(&[count], with!(|lane, a, b| ((1 << lane.shift(a)) - 1) << lane.shift(b))),
        "bitset0" => return typed(&[count, source], with!(|lane, a, b| b & !(1 << lane.shift(a)))),
        "bitset1" => return typed(&[count, source], with!(|lane, a, b| b | 1 << lane.shift(a))),
        "bitcmp0" => return tests_bit(with!(|lane, a, b| !a >> (b as u32 % lane.bits()) & 1)),
        "bitcmp1" => return tests_bit(with!(|lane, a, b| a >> (b as u32 % lane.bits()) & 1)),
        "brev" | "bfrev" => with!(|lane, a| ((a as u64).reverse_bits() >> (64 - lane.bits())).into()),
        "bcnt" => with!(|_, a, b| i128::from(a.count_ones()) + b),
        "bcnt0" => with!(|lane, a| (lane.bits() - a.count_ones()).into()),
        "bcnt1" => with!(|_, a| a.count_ones().into()),
        "mbcnt_lo" => with!(|lane, a, b| i128::from((a & ((1 << lane.id) - 1)).count_ones()) + b),
        "mbcnt_hi" => with!(|lane, a, b| i128::from((a << 32 & ((1 << lane.id) - 1)).count_ones()) + b),
        "ff0" => with!(|lane, a| Some(a.trailing_ones()).filter(|&at| at < lane.bits()).map_or(-1, i128::from)),
        "ctz" => with!(|_, a| if a == 0 { -1 } else { a.trailing_zeros().into() }),
        "clz" | "cls" => with!(|lane, a| a.max(!a).checked_ilog2().map_or(-1, |top| (lane.bits() - 1 - top).into())),
        "bitreplicate" => with!(|_, a| (0..32).map(|bit| ((a >> bit & 1) * 3) << (2 * bit)).sum()),
        "quadmask" => with!(|_, a| (0..16).map(|quad| i128::from(a >> (4 * quad) & 15 != 0) << quad).sum()),
        "wqm" => with!(|_, a| (0..16).map(|quad| 15 << (4 * quad)).filter(|quad| a & quad != 0).sum()),
        "perm" => with!(|_, a, b, c| (0..32).step_by(8).map(|at| pick_byte(a << 32 | b, c >> at & 255) << at).sum()),
        _ => return None,
    };
    typed(&[source], compute)
}

impl Lane<'_> {
    /// A shift count, which wraps at the width of the result.
    fn shift(&self, count: i128) -> u32 {
        count as u32 & (self.operation.result.bits() - 1)
    }

    /// The low `width` bits of `value`, extended as the result's type says.
    fn field(&self, value: i128, width: i128) -> i128 {
        match (self.operation.result, width.min(64) as u32) {
            (_, 0) => 0,
            (Ty::Signed(_), width) => Ty::Signed(width).value(value as u64),
            (_, width) => Ty::Unsigned(width).value(value as u64),
        }
    }
}

fn pick_byte(bytes: i128, selector: i128) -> i128 {
    match selector {
        0..8 => bytes >> (8 * selector) & 255,
        8..12 => (bytes >> (16 * (selector - 8) + 15) & 1) * 255,
        12 => 0,
        _ => 255,
    }
}

/// The new contents of memory, from the old ones and the instruction's one or two data operands.
pub(crate) fn atomic(stem: &str, ty: Ty) -> Option<Operation> {
    let is_float = ty.format().is_some();
    if let ("pk_add", Ty::Float(format)) = (stem, ty) {
        return Some(Operation::new(
            Ty::U32,
            &[Ty::Pair(format)],
            with!(|lane, a, b| {
                let sum = |at: u32| {
                    lane.format().add(a as u64 >> at & 0xffff, b as u64 >> at & 0xffff, Rounding::NearestEven) << at
                };
                (sum(0) | sum(16)).into()
            }),
        ));
    }
    let compute: Compute = match stem {
        "add" if is_float => with!(|lane, a, b| lane.format().add(a as u64, b as u64, Rounding::NearestEven).into()),
        "add_flushed" => with!(|lane, a, b| {
            let format = lane.format();
            format.flush(format.add(format.flush(a as u64), format.flush(b as u64), Rounding::NearestEven)).into()
        }),
        "min" if is_float => with!(|lane, a, b| lane.format().min_number(a as u64, b as u64).into()),
        "max" if is_float => with!(|lane, a, b| lane.format().max_number(a as u64, b as u64).into()),
        "cmpswap" | "cmpstore" if is_float => with!(|lane, old, new, expected| {
            if lane.format().compare(old as u64, expected as u64).is_some_and(|order| order.is_eq()) {
                new
            } else {
                old
            }
        }),
        "cmpswap" | "cmpstore" => with!(|_, old, new, expected| if old == expected { new } else { old }),
        "swap" | "storexchg" => with!(|_, _, new| new),
        "rsub" => with!(|_, old, data| data - old),
        "csub" | "sub_clamp" => with!(|_, old, data| (old - data).max(0)),
        "cond_sub" => with!(|_, old, data| if old >= data { old - data } else { old }),
        "inc" => with!(|_, old, limit| if old >= limit { 0 } else { old + 1 }),
        "dec" => with!(|_, old, limit| if old == 0 || old > limit { limit } else { old - 1 }),
        "mskor" => with!(|_, old, mask, data| old & !mask | data),
        "wrap" => with!(|_, old, less, more| if old >= less { old - less } else { old + more }),
        "add" | "sub" | "min" | "max" | "and" | "or" | "xor" => return find(stem, ty, ty),
        _ => return None,
    };
    Some(Operation::new(ty, &[ty], compute))
}
