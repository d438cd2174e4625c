//! Float arithmetic on two values at once.

use madder_ir::{Op, Type, Value};
use madder_isa::Opcode::*;
use madder_isa::{OperandType, is_inline_constant};
use smallvec::SmallVec;

use super::Selector;
use super::emit::{Arg, Loc};
use crate::mir::DEFS;

/// As a half.
const ONE: u64 = 0x3c00;

impl Selector<'_> {
    pub(super) fn select_packed(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        let opcode = match (inst.op, inst.ty) {
            (Op::PackedAdd, Type::B32) => V_PK_ADD_F16,
            (Op::PackedMul, Type::B32) => V_PK_MUL_F16,
            (Op::PackedFma, Type::B32) => V_PK_FMA_F16,
            (Op::PackedMin, _) => V_PK_MIN_F16,
            (Op::PackedMax, _) => V_PK_MAX_F16,
            (Op::PackedAdd, _) => V_PK_ADD_F32,
            (Op::PackedMul, _) => V_PK_MUL_F32,
            _ => V_PK_FMA_F32,
        };
        let sources: SmallVec<[Arg; 2], 3> =
            self.function.operands(value).iter().map(|&operand| self.packed_source(operand)).collect();
        let lows: SmallVec<Arg, 3> = sources.iter().map(|&[low, _]| low).collect();
        let result = self.op_into(opcode, [Loc::None; DEFS], &lows)[0];
        for (position, [_, high]) in sources.into_iter().enumerate() {
            self.last().neg_hi |= u8::from(high.neg) << position;
            self.last().opsel_hi ^= u8::from(!high.high) << position;
        }
        result
    }

    /// What the two halves of an operation read, from one place.
    fn packed_source(&mut self, value: Value) -> [Arg; 2] {
        let halves = self
            .function
            .args_of(value, Op::Pair)
            .map(|[low, high, _]| [low, high].map(|half| self.half_of_pair(half)));
        if let Some([Some(low), Some(high)]) = halves
            && low.loc == high.loc
        {
            return [low, high];
        }
        let len = self.function[value].ty.dwords() as usize;
        let loc = match self.loc(value) {
            // What an inline constant puts in the high half differs from one generation to the next.
            loc @ Loc::Const(bits @ 1..) if len == 2 || is_inline_constant(bits, OperandType::F16x2) => {
                self.in_shared_sgprs(loc, len)
            }
            loc => loc,
        };
        [loc.into(), Arg { high: true, ..loc.into() }]
    }

    /// A float as a half of some register, or of a pair of them.
    fn half_of_pair(&self, value: Value) -> Option<Arg> {
        let negated = self.function.args_of(value, Op::FNeg).map(|[operand, ..]| operand);
        let (plain, neg) = (negated.unwrap_or(value), negated.is_some());
        let inst = &self.function[plain];
        if inst.ty == Type::B16 {
            return (!inst.op.is_constant()).then(|| Arg { neg, ..self.half(plain) });
        }
        let ([whole, ..], dword) = (self.function.args_of(plain, Op::Extract)?, usize::from(inst.attr / 32));
        (dword | 1 < self.function[whole].ty.dwords() as usize).then(|| Arg {
            neg,
            high: dword % 2 == 1,
            ..self.slice(self.loc(whole), dword & !1, 2).into()
        })
    }

    /// Two floats narrowed into one register by one instruction.
    pub(super) fn narrow_both(&mut self, low: Value, high: Value) -> Option<Loc> {
        let single = |half: Value| match self.function.args_of(half, Op::FNarrowTowardZero) {
            Some([single, ..]) => Some(self.float_arg(single)),
            // Most colours end in an alpha of one.
            None => self.function.constant(half).filter(|&bits| bits == ONE).map(|_| 1f32.to_bits().into()),
        };
        let sources = [single(low)?, single(high)?];
        Some(self.op(V_CVT_PK_RTZ_F16_F32, sources))
    }
}
