//! Rules for integer sums, products, quotients and extremes.

use crate::{Builder, Inst, Op, Type, Value, WrapFlags};

impl Builder {
    pub(super) fn rewrite_add(&mut self, inst: Inst) -> Option<Value> {
        let (ty, [a, b, _]) = (inst.ty, inst.args);
        if let Some(outer) = self.bits(b) {
            if outer == 0 {
                return Some(a);
            }
            let (x, inner) = self.function.with_constant(a, Op::IAdd)?;
            let sum = inner.wrapping_add(outer);
            let mut flags = WrapFlags::from_bits_retain(inst.attr & self.inst(a).attr);
            if ty.signed(inner).checked_add(ty.signed(outer)) != Some(ty.signed(sum)) {
                flags.remove(WrapFlags::NO_SIGNED_WRAP);
            }
            let sum = self.constant(ty, sum);
            return Some(self.emit(Op::IAdd, ty, flags.bits(), &[x, sum]));
        }
        for (x, y) in [(a, b), (b, a)] {
            match self.function.args_of(y, Op::ISub) {
                Some([minuend, subtrahend, _]) if subtrahend == x => return Some(minuend),
                Some([minuend, subtrahend, _]) if self.bits(minuend) == Some(0) => {
                    return Some(self.isub(x, subtrahend));
                }
                _ => {}
            }
        }
        self.as_funnel_shift(inst)
    }

    pub(super) fn rewrite_sub(&mut self, inst: Inst) -> Option<Value> {
        let (ty, [a, b, _]) = (inst.ty, inst.args);
        if let Some(bits) = self.bits(b) {
            let flags = if bits == ty.sign_bit() { 0 } else { inst.attr & WrapFlags::NO_SIGNED_WRAP.bits() };
            let negated = self.constant(ty, bits.wrapping_neg());
            return Some(self.emit(Op::IAdd, ty, flags, &[a, negated]));
        }
        let ((x, x_plus), (y, y_plus)) = (self.function.split_sum(a), self.function.split_sum(b));
        if x == y {
            return Some(self.constant(ty, x_plus.wrapping_sub(y_plus)));
        }
        match (self.function.args_of(a, Op::IAdd), self.function.args_of(b, Op::ISub)) {
            (Some([x, y, _]), _) if x == b || y == b => Some(if x == b { y } else { x }),
            (_, Some([x, y, _])) if x == a => Some(y),
            (_, Some([x, y, _])) if self.bits(a) == Some(0) => Some(self.isub(y, x)),
            (_, Some([x, y, _])) if self.bits(x) == Some(0) => Some(self.iadd(a, y)),
            _ => None,
        }
    }

    pub(super) fn rewrite_mul(&mut self, inst: Inst) -> Option<Value> {
        let (ty, [a, b, _]) = (inst.ty, inst.args);
        let factor = self.bits(b)?;
        if factor.is_power_of_two() {
            let flags = if factor == ty.sign_bit() { 0 } else { inst.attr };
            let count = self.u32(factor.trailing_zeros());
            Some(self.emit(Op::Shl, ty, flags, &[a, count]))
        } else if factor == ty.mask() {
            Some(self.ineg(a))
        } else {
            self.scale_again(inst, factor)
        }
    }

    /// Joins a multiplication or shift by a constant with one that made its operand.
    pub(super) fn scale_again(&mut self, inst: Inst, outer: u64) -> Option<Value> {
        let (ty, source) = (inst.ty, self.inst(inst.args[0]));
        let inner = match source.op {
            Op::IMul => self.bits(source.args[1])?,
            Op::Shl => 1 << (self.bits(source.args[1])? & u64::from(ty.bits() - 1)),
            _ => return None,
        };
        let exact = inner.checked_mul(outer).is_some_and(|product| product < ty.sign_bit());
        let factor = self.constant(ty, inner.wrapping_mul(outer));
        Some(self.emit(Op::IMul, ty, if exact { inst.attr & source.attr } else { 0 }, &[source.args[0], factor]))
    }

    pub(super) fn rewrite_division(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let divides = matches!(inst.op, Op::UDiv | Op::SDiv);
        if self.bits(b) == Some(1) {
            return Some(if divides { a } else { self.constant(inst.ty, 0) });
        }
        if matches!(inst.op, Op::SDiv | Op::SRem) {
            let unsigned = if divides { Op::UDiv } else { Op::URem };
            return (self.is_positive(a) && self.is_positive(b)).then(|| self.binary(unsigned, a, b));
        }
        let count = match (self.bits(b), self.function.args_of(b, Op::Shl)) {
            (Some(divisor), _) if self.facts(a).max < divisor => return (!divides).then_some(a),
            (Some(divisor), _) if divisor.is_power_of_two() => self.u32(divisor.trailing_zeros()),
            (_, Some([one, count, _])) if self.bits(one) == Some(1) => count,
            _ => return None,
        };
        if divides {
            return Some(self.lshr(a, count));
        }
        let mask = self.binary_imm(Op::IAdd, b, u64::MAX);
        Some(self.and(a, mask))
    }

    pub(super) fn rewrite_min_max(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let signed = matches!(inst.op, Op::SMin | Op::SMax);
        let (smaller, larger) = match self.bits(b) {
            _ if a == b => (a, a),
            _ if signed && !(self.is_positive(a) && self.is_positive(b)) => return None,
            Some(0) => (b, a),
            Some(bound) if self.facts(a).max <= bound => (a, b),
            _ if signed && inst.ty == Type::B64 => {
                return Some(self.binary(if inst.op == Op::SMin { Op::UMin } else { Op::UMax }, a, b));
            }
            _ => return None,
        };
        Some(if matches!(inst.op, Op::UMin | Op::SMin) { smaller } else { larger })
    }
}
