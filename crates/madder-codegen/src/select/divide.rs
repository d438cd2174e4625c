//! Correctly rounded float division.

use madder_ir::{Op, Type};
use madder_isa::Opcode::*;
use madder_isa::{Inst, Operand};
use madder_target::Feature;

use super::Selector;
use super::emit::{Arg, Loc};
use super::float::opcode;
use crate::mir::Kind;

impl Selector<'_> {
    /// Newton's method comes from below, and for a fraction of all ones it stops at a power of two, one step short of
    /// the nearest reciprocal. No other double whose low word is all ones has a reciprocal whose low word is zero.
    fn past_power_of_two(&mut self, reciprocal: Loc, divisor: Loc) -> Loc {
        let is_all_ones = self.op(V_CMP_EQ_U32, [Loc::Const(u32::MAX.into()), self.part(divisor, 0)]);
        let least = self.op(V_CNDMASK_B32, [Loc::Const(0), Loc::Const(1), is_all_ones]);
        let low = self.op(V_MAX_U32, [self.part(reciprocal, 0), least]);
        self.join(&[low, self.part(reciprocal, 1)])
    }

    /// The hardware's recipe: scale both operands clear of overflow and denormals, refine, and undo the scale.
    pub(super) fn divide(&mut self, ty: Type, dividend: Loc, divisor: Loc) -> Loc {
        let [scale, finish, fix_up] = match ty {
            Type::B32 => [V_DIV_SCALE_F32, V_DIV_FMAS_F32, V_DIV_FIXUP_F32],
            _ => [V_DIV_SCALE_F64, V_DIV_FMAS_F64, V_DIV_FIXUP_F64],
        };
        let one = Loc::Const(if ty == Type::B32 { 1f32.to_bits().into() } else { 1f64.to_bits() });
        let fma = |this: &mut Self, x: Arg, y: Loc, z: Loc| this.op(opcode(Op::Fma, ty, ty), [x, y.into(), z.into()]);
        let denominator = self.op(scale, [divisor, divisor, dividend]);
        let mut reciprocal = self.op(opcode(Op::FRcp, ty, ty), [denominator]);
        let [numerator, mut was_scaled] = self.op_with_carry(scale, [dividend, divisor, dividend]);
        if ty == Type::B64 && self.target.has(Feature::DivScaleBug) {
            let kept = [(numerator, dividend), (denominator, divisor)]
                .map(|(scaled, original)| self.op(V_CMP_EQ_U32, [self.part(original, 1), self.part(scaled, 1)]));
            was_scaled = self.op(S_XOR_B64, kept);
        }
        let flushes = self.float_mode.flushes(ty);
        if flushes {
            self.set_denormal_mode(0xf);
        }
        for _ in 0..ty.dwords() {
            let error = fma(self, -Arg::from(denominator), reciprocal, one);
            reciprocal = fma(self, error.into(), reciprocal, reciprocal);
        }
        if ty == Type::B64 {
            reciprocal = self.past_power_of_two(reciprocal, denominator);
        }
        let mut quotient = self.op(opcode(Op::FMul, ty, ty), [numerator, reciprocal]);
        let mut error = fma(self, -Arg::from(denominator), quotient, numerator);
        if ty == Type::B32 {
            quotient = fma(self, error.into(), reciprocal, quotient);
            error = fma(self, -Arg::from(denominator), quotient, numerator);
        }
        if flushes {
            let mode = self.info.float_mode;
            self.set_denormal_mode(mode.denorm_32 | mode.denorm_16_64 << 2);
        }
        let scaled = self.op(finish, [error, reciprocal, quotient]);
        self.add_hidden_source(Kind::ReadsVcc, was_scaled);
        self.op(fix_up, [scaled, divisor, dividend])
    }

    fn set_denormal_mode(&mut self, bits: u8) {
        /// Four bits from bit 4 of hardware register 1, MODE.
        const DENORMAL_FIELD: i32 = 3 << 11 | 4 << 6 | 1;
        self.push(match self.has(S_DENORM_MODE) {
            true => Inst::immediate(S_DENORM_MODE, bits.into()),
            false => Inst::new(S_SETREG_IMM32_B32, &[], &[Operand::Const(bits.into())]).with_imm(DENORMAL_FIELD),
        });
    }
}
