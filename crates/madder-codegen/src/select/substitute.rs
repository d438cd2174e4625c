//! What stands in for the opcodes that selection counts on and older targets lack.

use madder_ir::Op;
use madder_isa::Opcode::{self, *};

use super::Selector;
use super::emit::{Arg, Loc};
use crate::mir::DEFS;

impl Selector<'_> {
    /// Appends instructions with the effect of one that the target lacks. Only the first two can write given registers.
    #[cold]
    pub(super) fn substitute(&mut self, opcode: Opcode, defs: [Loc; DEFS], sources: &[Arg]) -> Option<[Loc; DEFS]> {
        let [a, b, c] = [0, 1, 2].map(|position| sources.get(position).map_or(Loc::None, |source| source.loc));
        let result = match opcode {
            V_ADD_NC_U32 => return Some(self.op_into(V_ADD_CO_U32, defs, sources)),
            V_SUB_NC_U32 => return Some(self.op_into(V_SUB_CO_U32, defs, sources)),
            V_ADD3_U32 => {
                let sum = self.word_op(Op::IAdd, a, b);
                self.word_op(Op::IAdd, sum, c)
            }
            S_MUL_HI_U32 | S_MUL_HI_I32 => {
                let high = self.op(if opcode == S_MUL_HI_U32 { V_MUL_HI_U32 } else { V_MUL_HI_I32 }, [a, b]);
                self.in_sgprs(high, 1)
            }
            V_MAD_U64_U32 | V_MAD_I64_I32 => {
                let high = if opcode == V_MAD_U64_U32 { V_MUL_HI_U32 } else { V_MUL_HI_I32 };
                let halves = [V_MUL_LO_U32, high].map(|opcode| self.op(opcode, [a, b]));
                let product = self.join(&halves);
                if c == Loc::Const(0) { product } else { self.add_wide(Op::IAdd, product, c) }
            }
            _ => return None,
        };
        Some([result, Loc::None])
    }
}
