//! Rules for logic, shifts and bit fields. An unsigned field's normal form is `(x >> offset) & mask`.

use crate::{Builder, Inst, Op, Type, Value};

impl Builder {
    pub(super) fn rewrite_and(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let Some(mask) = self.bits(b) else { return self.rewrite_repeated_operand(inst) };
        if self.facts(a).maybe_ones & !mask == 0 {
            return Some(a);
        }
        let source = self.inst(a);
        let [x, y, _] = source.args;
        let is_masked_out = |value: Value| self.facts(value).maybe_ones & mask == 0;
        match source.op {
            Op::And => self.bits(y).map(|inner| self.binary_imm(Op::And, x, inner & mask)),
            Op::Or | Op::Xor if is_masked_out(y) => Some(self.and(x, b)),
            Op::Or | Op::Xor if is_masked_out(x) => Some(self.and(y, b)),
            Op::AShr | Op::SBitField => {
                let count = self.bits(y)? & 31;
                let width = if source.op == Op::AShr { 32 } else { self.bits(source.args[2])? & 31 };
                (mask >> width.min(32 - count) == 0).then(|| {
                    let shifted = self.lshr(x, y);
                    self.and(shifted, b)
                })
            }
            _ => None,
        }
    }

    pub(super) fn rewrite_or_xor(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let Some(bits) = self.bits(b) else {
            return self
                .rewrite_repeated_operand(inst)
                .or_else(|| self.join_fields(inst))
                .or_else(|| self.as_funnel_shift(inst));
        };
        let source = self.inst(a);
        match (inst.op, source.op) {
            _ if bits == 0 => Some(a),
            (Op::Or, _) if self.facts(a).maybe_ones & !bits == 0 => Some(b),
            (Op::Xor, Op::ICmp) => Some(self.emit(Op::ICmp, Type::Bool, source.attr ^ 7, &source.args[..2])),
            (Op::Xor, Op::FCmp) => Some(self.emit(Op::FCmp, Type::Bool, source.attr ^ 15, &source.args[..2])),
            (Op::Xor, Op::FClass) => Some(self.emit(Op::FClass, Type::Bool, source.attr ^ 0x3ff, &source.args[..1])),
            _ => {
                let (x, inner) = self.function.with_constant(a, inst.op)?;
                Some(self.binary_imm(inst.op, x, if inst.op == Op::Or { inner | bits } else { inner ^ bits }))
            }
        }
    }

    /// `x op x`, `x op !x`, and `x op (x op y)`.
    fn rewrite_repeated_operand(&mut self, inst: Inst) -> Option<Value> {
        let (ty, [older, newer, _]) = (inst.ty, inst.args);
        if older == newer {
            return Some(if inst.op == Op::Xor { self.constant(ty, 0) } else { older });
        }
        if self.function.with_constant(newer, Op::Xor) == Some((older, ty.mask())) {
            return Some(self.constant(ty, if inst.op == Op::And { 0 } else { !0 }));
        }
        let [x, y, _] = self.function.args_of(newer, inst.op).filter(|args| args[..2].contains(&older))?;
        Some(match inst.op {
            Op::Xor if x == older => y,
            Op::Xor => x,
            _ => newer,
        })
    }

    /// Two fields of one word that are put side by side as they were, as one field.
    fn join_fields(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = (inst.op == Op::Or && inst.ty == Type::B32).then_some(inst.args)?;
        let ((word, offset, mask), (other_word, other_offset, other_mask)) = (self.as_field(a), self.as_field(b));
        ((word, offset) == (other_word, other_offset)).then(|| {
            let shifted = self.binary_imm(Op::LShr, word, offset);
            self.binary_imm(Op::And, shifted, mask | other_mask)
        })
    }

    /// A word as `(x >> offset) & mask`.
    fn as_field(&self, value: Value) -> (Value, u64, u64) {
        let (function, all) = (&self.function, Type::B32.mask());
        let (field, up) = function.with_constant(value, Op::Shl).unwrap_or((value, 0));
        let (shifted, mask) = function.with_constant(field, Op::And).unwrap_or((field, all));
        let (word, down) = function.with_constant(shifted, Op::LShr).unwrap_or((shifted, 0));
        if up <= down && down < 32 { (word, down - up, (mask & all >> down) << up) } else { (value, 0, all) }
    }

    /// `(x << n) op (y >> 32 - n)`, for any `op` that joins disjoint bits.
    pub(super) fn as_funnel_shift(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let (left, right) = if self.inst(a).op == Op::Shl { (a, b) } else { (b, a) };
        let (high, up) = self.function.with_constant(left, Op::Shl).filter(|_| inst.ty == Type::B32)?;
        let (low, down) = self.function.with_constant(right, Op::LShr)?;
        (up + down == 32 && up != 0 && down != 0)
            .then(|| self.emit(Op::FunnelShr, Type::B32, 0, &[high, low, self.inst(right).args[1]]))
    }

    pub(super) fn rewrite_shift(&mut self, inst: Inst) -> Option<Value> {
        let (ty, [a, b, _]) = (inst.ty, inst.args);
        let count_mask = u64::from(ty.bits() - 1);
        if inst.op == Op::AShr && self.is_positive(a) {
            return Some(self.lshr(a, b));
        }
        let Some(count) = self.bits(b) else {
            let (count, mask) = self.function.with_constant(b, Op::And)?;
            return (mask & count_mask == count_mask).then(|| self.emit(inst.op, ty, inst.attr, &[a, count]));
        };
        match count {
            0 => Some(a),
            _ if count > count_mask => Some(self.binary_imm(inst.op, a, count & count_mask)),
            32.. => Some(self.shift_by_a_word(inst.op, a, count - 32)),
            _ if inst.op == Op::Shl => self.scale_again(inst, 1 << count).or_else(|| self.shift_again(inst, count)),
            _ => self.shift_again(inst, count),
        }
    }

    fn shift_by_a_word(&mut self, op: Op, value: Value, rest: u64) -> Value {
        let half = self.extract(Type::B32, value, if op == Op::Shl { 0 } else { 32 });
        let shifted = self.binary_imm(op, half, rest);
        if op == Op::Shl {
            let zero = self.u32(0);
            return self.pair(zero, shifted);
        }
        self.resize(Type::B64, shifted, op == Op::AShr)
    }

    /// A 32-bit shift of a shift or of a mask, by constants.
    fn shift_again(&mut self, inst: Inst, outer: u64) -> Option<Value> {
        let source = self.inst(inst.args[0]);
        let (x, inner) = match source.op {
            Op::Shl | Op::LShr | Op::AShr | Op::And if inst.ty == Type::B32 => {
                (source.args[0], self.bits(source.args[1])?)
            }
            _ => return None,
        };
        let all = Type::B32.mask();
        let (moved, mask) = match (inst.op, source.op) {
            (Op::LShr, Op::And) => (self.lshr(x, inst.args[1]), inner >> outer),
            _ if inner >= 32 => return None,
            (Op::LShr, Op::LShr) if inner + outer < 32 => return Some(self.binary_imm(Op::LShr, x, inner + outer)),
            (Op::AShr, Op::AShr) => return Some(self.binary_imm(Op::AShr, x, (inner + outer).min(31))),
            (Op::AShr, Op::Shl) if outer >= inner => {
                let (offset, width) = (self.u32((outer - inner) as u32), self.u32(32 - outer as u32));
                return Some(self.emit(Op::SBitField, Type::B32, 0, &[x, offset, width]));
            }
            (Op::LShr, Op::Shl) if outer >= inner => (self.binary_imm(Op::LShr, x, outer - inner), all >> outer),
            (Op::Shl, Op::LShr | Op::AShr) if outer == inner => (x, all << outer),
            _ => return None,
        };
        Some(self.binary_imm(Op::And, moved, mask))
    }

    pub(super) fn rewrite_field(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, c] = inst.args;
        let amount = self.bits(c)? & 31;
        match inst.op {
            Op::FunnelShr if amount == 0 => Some(b),
            Op::FunnelShr if self.facts(a).trailing_zeros() >= amount as u32 => Some(self.lshr(b, c)),
            Op::FunnelShr if self.facts(b).fits(amount as u32) => Some(self.binary_imm(Op::Shl, a, 32 - amount)),
            Op::UBitField => {
                let shifted = self.lshr(a, b);
                Some(self.binary_imm(Op::And, shifted, (1 << amount) - 1))
            }
            Op::SBitField => {
                let offset = self.bits(b)? & 31;
                if amount == 0 || offset + amount <= 32 && self.facts(a).maybe_ones >> (offset + amount - 1) & 1 == 0 {
                    return Some(self.emit(Op::UBitField, Type::B32, 0, &inst.args));
                }
                if offset + amount >= 32 {
                    return Some(self.ashr(a, b));
                }
                let (x, mask) = self.function.with_constant(a, Op::And)?;
                ((!mask >> offset).trailing_zeros() >= amount as u32)
                    .then(|| self.emit(Op::SBitField, Type::B32, 0, &[x, b, c]))
            }
            _ => None,
        }
    }
}
