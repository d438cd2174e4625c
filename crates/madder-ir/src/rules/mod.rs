//! The builder's rewrite rules. Each looks at one instruction whose operands are already in normal form.
//!
//! Some rules narrow the language that later passes see, and always apply:
//! - no 8- or 16-bit integer arithmetic or comparison, and no 64-bit bitwise operation;
//! - extensions go from `b8` or `b16` to `b32`, and from `b32` to `b64`;
//! - a narrow `extract` reads at most 32 bits, and `pair` joins `b16` or `b32` values;
//! - `bool` is never selected, compared or extended;
//! - no float comparison always or never holds.
//!
//! The rest only improve code, and stop at a fixed depth.

mod address;
mod arithmetic;
mod bitwise;
mod compare;
mod float;
mod parts;
#[cfg(test)]
mod tests;
mod width;

use crate::{Builder, Effect, Facts, Inst, Op, Type, Value, eval};

/// Rules that build instructions may nest this deep.
const MAX_DEPTH: u32 = 10;

impl Builder {
    /// A value equal to `inst`, if a rule finds a better one.
    #[inline]
    pub(crate) fn rewrite(&mut self, inst: Inst) -> Option<Value> {
        if let Some(legal) = self.legalize(inst) {
            return Some(legal);
        }
        if self.rule_depth > MAX_DEPTH {
            return None;
        }
        use Op::*;
        if self.function[inst.args[0]].op == Select
            && let Some(folded) = self.fold_into_select(inst)
        {
            return Some(folded);
        }
        let rewritten = match inst.op {
            IAdd => self.rewrite_address_sum(inst).or_else(|| self.rewrite_add(inst)),
            ISub => self.rewrite_sub(inst),
            IMul => self.rewrite_mul(inst),
            UDiv | SDiv | URem | SRem => self.rewrite_division(inst),
            UMin | UMax | SMin | SMax => self.rewrite_min_max(inst),
            And => self.rewrite_and(inst),
            Or | Xor => self.rewrite_or_xor(inst),
            Shl | LShr | AShr => self.rewrite_shift(inst),
            UBitField | SBitField | FunnelShr => self.rewrite_field(inst),
            ICmp => self.rewrite_icmp(inst),
            Select => self.rewrite_select(inst),
            ZExt | SExt | AnyExt => self.rewrite_extension(inst),
            Extract => self.rewrite_extract(inst),
            Pair => self.rewrite_pair(inst),
            ToGeneric | FromGeneric | InSpace => self.rewrite_cast(inst),
            _ => return self.rewrite_float(inst),
        };
        if rewritten.is_none() && inst.ty == Type::B64 { self.compute_in_32_bits(inst) } else { rewritten }
    }

    /// `f(c ? k1 : k2, constants)` is `c ? f(k1) : f(k2)`. This undoes the bytes that `bool`s are stored in.
    fn fold_into_select(&mut self, inst: Inst) -> Option<Value> {
        let arity = inst.op.arity().filter(|_| inst.op.effect() == Effect::Computed)?;
        let [condition, yes, no] = self.function.args_of(inst.args[0], Op::Select)?;
        let arms = [self.bits(yes)?, self.bits(no)?];
        let mut operands = [0; 3];
        for (bits, &operand) in operands[1..arity].iter_mut().zip(&inst.args[1..]) {
            *bits = self.bits(operand)?;
        }
        let [yes, no] = arms.map(|arm| {
            let bits = eval(&inst, self.ty(yes), [arm, operands[1], operands[2]], self.float_mode);
            self.constant(inst.ty, bits)
        });
        Some(self.select(condition, yes, no))
    }

    #[inline]
    fn inst(&self, value: Value) -> Inst {
        self.function[value]
    }

    #[inline]
    fn facts(&self, value: Value) -> Facts {
        self.function.facts(value)
    }

    fn is_undef(&self, value: Value) -> bool {
        self.function[value].op == Op::Undef
    }

    fn is_positive(&self, value: Value) -> bool {
        self.facts(value).fits(self.ty(value).bits() - 1)
    }

    fn low_half(&mut self, value: Value) -> Value {
        self.extract(Type::B32, value, 0)
    }
}
