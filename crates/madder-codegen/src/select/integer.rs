//! 32-bit integer arithmetic.

use madder_ir::{DotFlags, Inst, Op, Type, Value};
use madder_isa::Flags;
use madder_isa::Opcode::{self, *};
use madder_target::Feature;

use super::Selector;
use super::emit::{Arg, Loc};
use crate::lower::dot_opcode;

/// An operation's scalar opcode, if it has one, and its vector opcode.
fn opcodes(op: Op) -> (Option<Opcode>, Opcode) {
    match op {
        Op::IAdd => (Some(S_ADD_I32), V_ADD_NC_U32),
        Op::ISub => (Some(S_SUB_I32), V_SUB_NC_U32),
        Op::IMul => (Some(S_MUL_I32), V_MUL_LO_U32),
        Op::UMulHi => (Some(S_MUL_HI_U32), V_MUL_HI_U32),
        Op::SMulHi => (Some(S_MUL_HI_I32), V_MUL_HI_I32),
        Op::UMul24 => (None, V_MUL_U32_U24),
        Op::SMul24 => (None, V_MUL_I32_I24),
        Op::Shl => (Some(S_LSHL_B32), V_LSHLREV_B32),
        Op::LShr => (Some(S_LSHR_B32), V_LSHRREV_B32),
        Op::AShr => (Some(S_ASHR_I32), V_ASHRREV_I32),
        Op::And => (Some(S_AND_B32), V_AND_B32),
        Op::Or => (Some(S_OR_B32), V_OR_B32),
        Op::Xor => (Some(S_XOR_B32), V_XOR_B32),
        Op::UMin => (Some(S_MIN_U32), V_MIN_U32),
        Op::UMax => (Some(S_MAX_U32), V_MAX_U32),
        Op::SMin => (Some(S_MIN_I32), V_MIN_I32),
        Op::SMax => (Some(S_MAX_I32), V_MAX_I32),
        Op::UAddSat => (None, V_ADD_NC_U32),
        Op::SAddSat => (None, V_ADD_NC_I32),
        Op::USubSat => (None, V_SUB_NC_U32),
        Op::SSubSat => (None, V_SUB_NC_I32),
        Op::BitCount => (Some(S_BCNT1_I32_B32), V_BCNT_U32_B32),
        Op::BitReverse => (Some(S_BREV_B32), V_BFREV_B32),
        Op::LeadingZeros => (Some(S_CLZ_I32_U32), V_CLZ_I32_U32),
        Op::TrailingZeros => (Some(S_CTZ_I32_B32), V_CTZ_I32_B32),
        Op::UBitField => (None, V_BFE_U32),
        Op::SBitField => (None, V_BFE_I32),
        Op::FunnelShr => (None, V_ALIGNBIT_B32),
        other => unreachable!("lowering leaves no {}", other.name()),
    }
}

fn saturates(op: Op) -> bool {
    matches!(op, Op::UAddSat | Op::SAddSat | Op::USubSat | Op::SSubSat)
}

/// The vector opcode of a two-operand integer operation.
pub(super) fn vector_opcode(op: Op) -> Opcode {
    opcodes(op).1
}

/// `outer(inner(a, b), c)` as one instruction on `a`, `b` and `c`.
const FUSED: [(Op, Op, Opcode); 16] = [
    (Op::IAdd, Op::Shl, V_LSHL_ADD_U32),
    (Op::IAdd, Op::UMul24, V_MAD_U32_U24),
    (Op::IAdd, Op::SMul24, V_MAD_I32_I24),
    (Op::IAdd, Op::IAdd, V_ADD3_U32),
    (Op::IAdd, Op::Xor, V_XAD_U32),
    (Op::Or, Op::Shl, V_LSHL_OR_B32),
    (Op::Or, Op::And, V_AND_OR_B32),
    (Op::Or, Op::Or, V_OR3_B32),
    (Op::Xor, Op::Xor, V_XOR3_B32),
    (Op::UMin, Op::UMin, V_MIN3_U32),
    (Op::UMax, Op::UMax, V_MAX3_U32),
    (Op::SMin, Op::SMin, V_MIN3_I32),
    (Op::SMax, Op::SMax, V_MAX3_I32),
    (Op::UMin, Op::UMax, V_MAXMIN_U32),
    (Op::SMin, Op::SMax, V_MAXMIN_I32),
    (Op::SMax, Op::SMin, V_MINMAX_I32),
];

impl Selector<'_> {
    pub(super) fn select_integer(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        let is_scalar = self.has_scalar_operands(value);
        let special = if is_scalar { self.scalar_pattern(value) } else { self.vector_pattern(value) };
        if let Some(loc) = special.or_else(|| self.field_pattern(value)) {
            self.state.values[value.index()].is_fused = true;
            return loc;
        }
        let mut sources = [Loc::Const(0); 3];
        for (source, &operand) in sources.iter_mut().zip(self.function.operands(value)) {
            *source = self.loc(operand);
        }
        let [a, b, c] = sources;
        let op = if is_scalar { inst.op } else { self.narrowest_op(value) };
        if !is_scalar && self.target.has(Feature::SubDwordAddressing) && inst.op.arity() == Some(2) && !saturates(op) {
            let [x, y, _] = inst.args;
            let operands = if matches!(op, Op::Shl | Op::LShr | Op::AShr) { [y, x] } else { [x, y] };
            if let Some(loc) = self.on_sub_dwords(vector_opcode(op), &operands) {
                self.state.values[value.index()].is_fused = true;
                return loc;
            }
        }
        match op {
            Op::Shl | Op::LShr | Op::AShr => self.shift(op, a, b),
            Op::Dot4 => {
                let flags = DotFlags::from_bits_retain(inst.attr);
                let opcode = dot_opcode(flags, self.target).expect("lowering leaves only what the target has");
                let marks = if opcode == V_DOT4_I32_IU8 { flags } else { flags & DotFlags::SATURATE };
                self.multiply_marked(opcode, marks, [a, b, c])
            }
            _ => {
                let (scalar, vector) = opcodes(op);
                let result = self.op(scalar.filter(|_| is_scalar).unwrap_or(vector), sources);
                if saturates(op) {
                    self.last().flags |= Flags::CLAMP;
                }
                result
            }
        }
    }

    /// A two-operand operation, on whichever unit its operands allow.
    pub(super) fn word_op(&mut self, op: Op, a: Loc, b: Loc) -> Loc {
        let (scalar, vector) = opcodes(op);
        self.op(scalar.filter(|_| !self.is_vector(a) && !self.is_vector(b)).unwrap_or(vector), [a, b])
    }

    pub(super) fn shift(&mut self, op: Op, value: Loc, count: Loc) -> Loc {
        let reversed = self.is_vector(value) || self.is_vector(count);
        if reversed { self.word_op(op, count, value) } else { self.word_op(op, value, count) }
    }

    pub(super) fn bit_field(&mut self, signed: bool, value: Loc, offset: u32, width: u32) -> Loc {
        if self.is_vector(value) {
            self.op(if signed { V_BFE_I32 } else { V_BFE_U32 }, [value, offset.into(), width.into()])
        } else {
            self.op(if signed { S_BFE_I32 } else { S_BFE_U32 }, [value, (width << 16 | offset).into()])
        }
    }

    /// A product of vectors or matrices whose integer factors each have a mark for being signed.
    pub(super) fn multiply_marked(&mut self, opcode: Opcode, flags: DotFlags, [a, b, sum]: [Loc; 3]) -> Loc {
        let marked = |loc: Loc, sign: DotFlags| Arg { neg: flags.contains(sign), ..loc.into() };
        let result =
            self.op(opcode, [marked(a, DotFlags::FIRST_SIGNED), marked(b, DotFlags::SECOND_SIGNED), sum.into()]);
        self.last().flags.set(Flags::CLAMP, flags.contains(DotFlags::SATURATE));
        result
    }

    /// A value's operation, or for a product of small operands the 24-bit one, which is four times as fast.
    fn narrowest_op(&self, value: Value) -> Op {
        let inst = &self.function[value];
        match inst.op {
            Op::IMul if inst.args[..2].iter().all(|&factor| self.function.facts(factor).fits(24)) => Op::UMul24,
            Op::IMul if inst.args[..2].iter().all(|&factor| self.signed_width(factor, 2) <= 24) => Op::SMul24,
            op => op,
        }
    }

    /// How many bits hold a value as a signed number.
    fn signed_width(&self, value: Value, depth: u32) -> u32 {
        let inst = &self.function[value];
        let constant = |position: usize| self.function.constant(inst.args[position]).map(|bits| bits as u32 & 31);
        let operand = |position: usize| self.signed_width(inst.args[position], depth - 1);
        let from_operation = match inst.op {
            Op::Const => inst.constant().map(|bits| 33 - (bits as i32 ^ bits as i32 >> 31).leading_zeros()),
            Op::SExt => Some(self.function[inst.args[0]].ty.bits()),
            Op::SBitField => constant(2),
            Op::AShr => constant(1).map(|count| 32 - count),
            Op::IAdd | Op::ISub if depth > 0 => Some(operand(0).max(operand(1)) + 1),
            Op::IMul if depth > 0 => Some(operand(0) + operand(1)),
            _ => None,
        };
        from_operation.unwrap_or(32).min(65 - self.function.facts(value).max.leading_zeros())
    }

    fn field_pattern(&mut self, value: Value) -> Option<Loc> {
        let inst = &self.function[value];
        let [a, b, c] = inst.args;
        match inst.op {
            Op::And if self.tuning.selects_bit_fields => {
                let mask = self.function.constant(b).filter(|mask| (mask + 1).is_power_of_two() && mask >> 31 == 0)?;
                let [whole, offset, _] = self.function.args_of(a, Op::LShr)?;
                match self.function.constant(offset) {
                    Some(offset) => Some(self.bit_field(false, self.loc(whole), offset as u32 & 31, mask.count_ones())),
                    None if self.has_scalar_operands(a) || self.absorbable(a, Op::LShr).is_none() => None,
                    None => Some(self.op(V_BFE_U32, [self.loc(whole), self.loc(offset), mask.count_ones().into()])),
                }
            }
            Op::SBitField => {
                let (offset, width) = (self.function.constant(b)?, self.function.constant(c)?);
                Some(self.bit_field(true, self.loc(a), offset as u32 & 31, width as u32 & 31))
            }
            _ => None,
        }
    }

    /// The operand of a value that flips all its bits.
    pub(super) fn complement_of(&self, value: Value) -> Option<Value> {
        self.function
            .with_constant(value, Op::Xor)
            .filter(|&(_, bits)| bits == self.function[value].ty.mask())
            .map(|(operand, _)| operand)
    }

    fn scalar_pattern(&mut self, value: Value) -> Option<Loc> {
        let inst = &self.function[value];
        let [a, b, c] = inst.args;
        match inst.op {
            Op::IAdd => [(a, b), (b, a)].into_iter().find_map(|(inner, other)| {
                let (shifted, count) = self.function.with_constant(inner, Op::Shl)?;
                let opcode = *[S_LSHL1_ADD_U32, S_LSHL2_ADD_U32, S_LSHL3_ADD_U32, S_LSHL4_ADD_U32]
                    .get((count as usize).wrapping_sub(1))?;
                self.has(opcode).then(|| self.op(opcode, [self.loc(shifted), self.loc(other)]))
            }),
            Op::And | Op::Or => [(a, b), (b, a)].into_iter().find_map(|(inner, other)| {
                let opcode = if inst.op == Op::And { S_AND_NOT1_B32 } else { S_OR_NOT1_B32 };
                Some(self.op(opcode, [self.loc(other), self.loc(self.complement_of(inner)?)]))
            }),
            Op::SMax => {
                let [zero, operand, _] = self.function.args_of(b, Op::ISub)?;
                (operand == a && self.function.constant(zero) == Some(0)).then(|| self.op(S_ABS_I32, [self.loc(a)]))
            }
            Op::FunnelShr => {
                let count = self.function.constant(c)? as u32 & 31;
                let both = self.join(&[self.loc(b), self.loc(a)]);
                let shifted = self.op(S_LSHR_B64, [both, count.into()]);
                Some(self.part(shifted, 0))
            }
            _ => None,
        }
    }

    fn vector_pattern(&mut self, value: Value) -> Option<Loc> {
        let inst = &self.function[value];
        let [a, b, _] = inst.args;
        if inst.op == Op::Shl && self.has(V_ADD_LSHL_U32) {
            let [x, y, _] = self.absorbable(a, Op::IAdd).filter(|_| self.is_vector(self.loc(a)) && !self.absorbs(a))?;
            return Some(self.op(V_ADD_LSHL_U32, [x, y, b].map(|operand| self.loc(operand))));
        }
        if inst.op == Op::IMul && self.narrowest_op(value) == Op::IMul && self.has(V_LSHL_ADD_U32) {
            let count = self
                .function
                .constant(b)
                .map(|factor| factor.wrapping_sub(1))
                .filter(|rest| rest.is_power_of_two())?
                .ilog2();
            return Some(self.op(V_LSHL_ADD_U32, [self.loc(a), count.into(), self.loc(a)]));
        }
        if !inst.op.is_commutative() {
            return None;
        }
        let orders = [(a, b), (b, a)];
        if let Some([mask, set, clear]) = orders.into_iter().find_map(|(x, y)| self.as_bit_select(inst.op, x, y))
            && self.tuning.selects_bit_fields
        {
            return Some(self.op(V_BFI_B32, [mask, set, clear]));
        }
        if let Some((opcode, sources)) = self.fusion(value).or_else(|| self.as_median(value)) {
            return Some(self.op(opcode, sources.map(|operand| self.loc(operand))));
        }
        orders.into_iter().filter(|_| inst.op == Op::IAdd).find_map(|(inner, other)| {
            if let Some([bits, ..]) = self.absorbable(inner, Op::BitCount) {
                return Some(self.op(V_BCNT_U32_B32, [self.loc(bits), self.loc(other)]));
            }
            let [condition, one, zero] = self.absorbable(inner, Op::Select)?;
            let is_count = self.function.constant(one) == Some(1) && self.function.constant(zero) == Some(0);
            is_count.then(|| self.op(V_ADD_CO_CI_U32, [0.into(), self.loc(other), self.loc(condition)]))
        })
    }

    /// The three-operand instruction that does an operation and one of its operands, with its sources.
    fn fusion(&self, value: Value) -> Option<(Opcode, [Value; 3])> {
        let inst = &self.function[value];
        let [a, b, _] = inst.args;
        FUSED.iter().filter(|&&(outer, _, opcode)| outer == inst.op && self.has(opcode)).find_map(
            |&(_, wanted, opcode)| {
                [(a, b), (b, a)].into_iter().find_map(|(inner, other)| {
                    let [x, y, _] = self.function[inner].args;
                    let is_in_reach = self.is_nearby(inner) || self.tuning.fuses_across_blocks;
                    let is_candidate =
                        self.narrowest_op(inner) == wanted && is_in_reach && self.is_vector(self.loc(inner));
                    // A shift by a constant costs its other users nothing, and they may all absorb it.
                    let is_free =
                        || self.source.uses.of(inner) == 1 || wanted == Op::Shl && self.function.constant(y).is_some();
                    (is_candidate && is_free() && !self.absorbs(inner)).then_some((opcode, [x, y, other]))
                })
            },
        )
    }

    /// A clamp between constants as the median of three.
    fn as_median(&self, value: Value) -> Option<(Opcode, [Value; 3])> {
        let Inst { op, args: [inner, outer_bound, _], .. } = self.function[value];
        let (opposite, opcode, flip) = match op {
            Op::UMin => (Op::UMax, V_MED3_U32, 0),
            Op::UMax => (Op::UMin, V_MED3_U32, 0),
            Op::SMin => (Op::SMax, V_MED3_I32, Type::B32.sign_bit()),
            Op::SMax => (Op::SMin, V_MED3_I32, Type::B32.sign_bit()),
            _ => return None,
        };
        let [clamped, inner_bound, _] = self.absorbable(inner, opposite)?;
        let [first, second] =
            [self.function.constant(inner_bound)? ^ flip, self.function.constant(outer_bound)? ^ flip];
        let is_ordered = if matches!(op, Op::UMin | Op::SMin) { first <= second } else { second <= first };
        is_ordered.then_some((opcode, [clamped, inner_bound, outer_bound]))
    }

    /// Whether a value's own instruction already does two operations, so that nothing is gained by absorbing it.
    fn absorbs(&self, value: Value) -> bool {
        self.state.values[value.index()].is_fused
    }

    /// The mask and the two sources, if `x op y` takes some bits from one value and the rest from another.
    fn as_bit_select(&self, op: Op, x: Value, y: Value) -> Option<[Loc; 3]> {
        let both_orders = |[a, b, _]: [Value; 3]| [(a, b), (b, a)];
        if op == Op::And {
            let mask = self.complement_of(x).filter(|_| self.is_vector(self.loc(x)))?;
            return Some([self.loc(mask), 0.into(), self.loc(y)]);
        }
        let masked = self.absorbable(x, Op::And).filter(|_| matches!(op, Op::Or | Op::Xor | Op::IAdd))?;
        both_orders(masked).into_iter().find_map(|(mask, set)| {
            if let Some(difference) = self.function.args_of(set, Op::Xor).filter(|_| op == Op::Xor)
                && let Some((_, set)) = both_orders(difference).into_iter().find(|&(clear, _)| clear == y)
            {
                return Some([mask, set, y].map(|operand| self.loc(operand)));
            }
            let opposite = self.function.constant(mask).map(|bits| bits ^ Type::B32.mask());
            let is_opposite = |other: Value| {
                self.complement_of(other) == Some(mask)
                    || opposite.is_some() && self.function.constant(other) == opposite
            };
            let (_, clear) =
                both_orders(self.function.args_of(y, Op::And)?).into_iter().find(|&(other, _)| is_opposite(other))?;
            Some([mask, set, clear].map(|operand| self.loc(operand)))
        })
    }
}
