//! What is known of a value's bits: an unsigned bound, and the bits that are always zero.

use crate::{Function, Inst, Op, Type};

/// Holds in every lane, wherever the value is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    /// The value is at most this, read as unsigned.
    pub max: u64,
    /// The bits that may be set.
    pub maybe_ones: u64,
}

impl Facts {
    /// Nothing is known.
    #[inline]
    pub const fn any(ty: Type) -> Facts {
        Facts::exactly(ty.mask())
    }

    /// The facts of a constant.
    #[inline]
    pub const fn exactly(bits: u64) -> Facts {
        Facts { max: bits, maybe_ones: bits }
    }

    /// At most `max`, and a multiple of two to the power of `trailing_zeros`.
    #[inline]
    pub fn bounded(max: u64, trailing_zeros: u32) -> Facts {
        Facts::new(max, u64::MAX.unbounded_shl(trailing_zeros))
    }

    #[inline]
    fn new(max: u64, maybe_ones: u64) -> Facts {
        let maybe_ones = maybe_ones & u64::MAX.unbounded_shr(max.leading_zeros());
        Facts { max: max.min(maybe_ones), maybe_ones }
    }

    /// What holds for a value that is one or the other.
    #[inline]
    pub fn union(self, other: Facts) -> Facts {
        Facts { max: self.max.max(other.max), maybe_ones: self.maybe_ones | other.maybe_ones }
    }

    /// What holds for a value of which both do.
    #[inline]
    pub fn and(self, other: Facts) -> Facts {
        Facts::new(self.max.min(other.max), self.maybe_ones & other.maybe_ones)
    }

    /// The value is a multiple of two to this power.
    #[inline]
    pub fn trailing_zeros(self) -> u32 {
        self.maybe_ones.trailing_zeros()
    }

    /// Whether the value is an unsigned number of this many bits.
    #[inline]
    pub fn fits(self, bits: u32) -> bool {
        self.max.unbounded_shr(bits) == 0
    }

    /// The facts of a computed instruction, from those of its operands.
    pub(crate) fn of(function: &Function, inst: &Inst) -> Facts {
        let (ty, mask) = (inst.ty, inst.ty.mask());
        let operand = |position: usize| function.facts(inst.args[position]);
        let shift = || function.constant(inst.args[1]).map(|count| count as u32 & (ty.bits().max(32) - 1));
        let unless_wrapped = |max: Option<u64>| max.filter(|&max| max <= mask).unwrap_or(mask);
        let positive = |position: usize| operand(position).fits(ty.bits() - 1);
        match inst.op {
            Op::IAdd => {
                let (a, b) = (operand(0), operand(1));
                Facts::bounded(unless_wrapped(a.max.checked_add(b.max)), a.union(b).trailing_zeros())
            }
            Op::ISub => {
                let minuend = function.constant(inst.args[0]).filter(|&minuend| minuend >= operand(1).max);
                Facts::bounded(minuend.unwrap_or(mask), operand(0).union(operand(1)).trailing_zeros())
            }
            Op::IMul | Op::UMul24 | Op::SMul24 if inst.op != Op::SMul24 || operand(0).union(operand(1)).fits(23) => {
                let (a, b) = (operand(0), operand(1));
                Facts::bounded(unless_wrapped(a.max.checked_mul(b.max)), a.trailing_zeros() + b.trailing_zeros())
            }
            Op::UMulHi => {
                Facts::bounded(((u128::from(operand(0).max) * u128::from(operand(1).max)) >> ty.bits()) as u64, 0)
            }
            Op::Shl => match shift() {
                Some(count) => {
                    Facts::new(unless_wrapped(operand(0).max.checked_mul(1 << count)), operand(0).maybe_ones << count)
                }
                None => {
                    let max = (operand(1).max < 32).then(|| operand(0).max.checked_mul(1 << operand(1).max));
                    Facts::bounded(unless_wrapped(max.flatten()), operand(0).trailing_zeros())
                }
            },
            Op::LShr => match shift() {
                Some(count) => Facts::new(operand(0).max >> count, operand(0).maybe_ones >> count),
                None => Facts::bounded(operand(0).max, 0),
            },
            Op::UDiv => match function.constant(inst.args[1]) {
                Some(divisor @ 1..) => Facts::bounded(operand(0).max / divisor, 0),
                _ => Facts::any(ty),
            },
            Op::URem => match function.constant(inst.args[1]) {
                Some(divisor @ 1..) => Facts::bounded(operand(0).max.min(divisor - 1), 0),
                _ => Facts::any(ty),
            },
            Op::And => Facts::new(operand(0).max.min(operand(1).max), operand(0).maybe_ones & operand(1).maybe_ones),
            Op::Or | Op::Xor => {
                Facts::new(operand(0).max.saturating_add(operand(1).max), operand(0).maybe_ones | operand(1).maybe_ones)
            }
            Op::UMin => Facts::new(operand(0).max.min(operand(1).max), operand(0).union(operand(1)).maybe_ones),
            Op::SMax if positive(0) || positive(1) => {
                let either = operand(0).union(operand(1));
                Facts::new(either.max.min(mask >> 1), either.maybe_ones)
            }
            Op::UMax | Op::SMin | Op::SMax => operand(0).union(operand(1)),
            Op::Select => operand(1).union(operand(2)),
            Op::USubSat => Facts::bounded(operand(0).max, 0),
            Op::BitCount => Facts::bounded(32, 0),
            Op::CountBelowLane => Facts::bounded(63, 0),
            Op::UBitField => Facts::bounded(operand(0).max.min((1 << operand(2).max.min(31)) - 1), 0),
            Op::ZExt | Op::Copy => operand(0),
            Op::SExt => Facts::bounded(mask, operand(0).trailing_zeros()),
            Op::Extract if function[inst.args[0]].ty <= Type::B64 => {
                Facts::new((operand(0).max >> inst.attr).min(mask), operand(0).maybe_ones >> inst.attr & mask)
            }
            Op::Pair => {
                let half = ty.bits() / 2;
                Facts::new(
                    operand(1).max << half | operand(0).max,
                    operand(1).maybe_ones << half | operand(0).maybe_ones,
                )
            }
            _ => Facts::any(ty),
        }
    }
}
