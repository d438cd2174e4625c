//! Extensions, pieces of values, and values made of pieces.

use madder_ir::{Op, Type, Value};
use madder_isa::Inst;
use madder_isa::Opcode::*;
use madder_target::Feature;
use smallvec::SmallVec;

use super::Selector;
use super::emit::{Arg, Loc};
use crate::mir::Kind;

impl Selector<'_> {
    pub(super) fn select_parts(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        let operands = self.function.operands(value);
        let (from, source) = (self.function[operands[0]].ty, self.loc(operands[0]));
        let is_vector = self.is_vector(source);
        match (inst.op, inst.ty) {
            (Op::Copy | Op::AnyExt, _) => source,
            (Op::ZExt, Type::B64) => self.join(&[source, 0.into()]),
            (Op::SExt, Type::B64) => {
                let sign = self.shift(Op::AShr, source, 31.into());
                self.join(&[source, sign])
            }
            (Op::SExt, _) if self.make_load_signed(operands[0]) => source,
            (Op::ZExt, _) if self.function[operands[0]].op == Op::Load => source,
            (Op::ZExt, _) => self.op(if is_vector { V_AND_B32 } else { S_AND_B32 }, [Loc::Const(from.mask()), source]),
            (Op::SExt, _) => self.bit_field(true, source, 0, from.bits()),
            (Op::Extract, ty) if inst.attr.is_multiple_of(32) => {
                self.slice(source, usize::from(inst.attr / 32), ty.dwords() as usize)
            }
            (Op::Extract, _) => self.shift(Op::LShr, source, u32::from(inst.attr).into()),
            (Op::Pair, Type::B32) => {
                self.narrow_both(operands[0], operands[1]).unwrap_or_else(|| self.pack_halves(operands[0], operands[1]))
            }
            (Op::Pair, _) if let Some(address) = self.as_table_address(operands[0], operands[1]) => address,
            _ => {
                let parts: SmallVec<Loc, 4> = operands.iter().map(|&operand| self.loc(operand)).collect();
                self.join(&parts)
            }
        }
    }

    /// A 16-bit value as a half of some register.
    pub(super) fn half(&self, value: Value) -> Arg {
        match self.function.args_of(value, Op::Extract) {
            Some([whole, ..]) if self.function[value].attr == 16 => Arg { high: true, ..self.loc(whole).into() },
            _ => self.loc(value).into(),
        }
    }

    fn pack_halves(&mut self, low: Value, high: Value) -> Loc {
        if let (Some([single, ..]), Arg { loc, high: false, .. }) =
            (self.absorbable(high, Op::FConvert), self.half(low))
            && self.is_vector(loc)
            && let Some(both) = self.narrowed_arithmetic(single, V_FMA_MIXHI_F16)
        {
            self.add_hidden_source(Kind::Updates, loc);
            return both;
        }
        let (low, narrowed) =
            (self.half(low), self.absorbable(high, Op::FConvert).map(|[single, ..]| self.float_arg(single)));
        let writes_halves = self.target.has(Feature::True16) || self.target.has(Feature::SubDwordAddressing);
        if let Some(single) = narrowed.filter(|single| self.is_vector(single.loc))
            && writes_halves
            && !low.high
            && self.is_vector(low.loc)
        {
            let both = self.op(V_CVT_F16_F32, [single]);
            self.last().opsel |= Inst::OPSEL_DEF;
            self.add_hidden_source(Kind::Updates, low.loc);
            return both;
        }
        let high = self.half(high);
        self.pack(low, high)
    }

    /// Two halves in one register, with their bits unchanged.
    pub(super) fn pack(&mut self, low: Arg, high: Arg) -> Loc {
        let is_vector = self.is_vector(low.loc) || self.is_vector(high.loc);
        let opcodes = [[S_PACK_LL_B32_B16, S_PACK_LH_B32_B16], [S_PACK_HL_B32_B16, S_PACK_HH_B32_B16]];
        let scalar = opcodes[usize::from(low.high)][usize::from(high.high)];
        if is_vector && self.has(V_PERM_B32) {
            let bytes = |half: Arg, first: u32| (first + 2 * u32::from(half.high)) * 0x101 + 0x100;
            self.op(V_PERM_B32, [high.loc, low.loc, (bytes(high, 4) << 16 | bytes(low, 0)).into()])
        } else if !is_vector && self.has(scalar) {
            self.op(scalar, [low.loc, high.loc])
        } else {
            let mut move_or_mask = |half: Arg, shift, mask: u32| match half.high == (shift == Op::LShr) {
                true => self.shift(shift, half.loc, 16.into()),
                false => self.word_op(Op::And, mask.into(), half.loc),
            };
            let (low, high) = (move_or_mask(low, Op::LShr, 0xffff), move_or_mask(high, Op::Shl, 0xffff_0000));
            self.word_op(Op::Or, low, high)
        }
    }
}
