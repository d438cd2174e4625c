//! Moves integer work to 32 bits, the width of the machine.

use crate::{Builder, Facts, Inst, IntCond, Op, Type, Value};

impl Builder {
    /// The rules that always apply.
    #[inline]
    pub(super) fn legalize(&mut self, inst: Inst) -> Option<Value> {
        use Op::*;
        let (ty, [a, b, c]) = (inst.ty, inst.args);
        let from = self.ty(a);
        Some(match inst.op {
            Copy => a,
            IAdd | ISub | IMul | And | Or | Xor | Shl if ty.is_narrow() => self.widened(inst, AnyExt),
            LShr | UDiv | URem | UMin | UMax | UMulHi if ty.is_narrow() => self.widened(inst, ZExt),
            AShr | SDiv | SRem | SMin | SMax | SMulHi if ty.is_narrow() => self.widened(inst, SExt),
            And | Or | Xor if ty == Type::B64 => {
                let ((a_low, a_high), (b_low, b_high)) = (self.halves(a), self.halves(b));
                let (low, high) = (self.binary(inst.op, a_low, b_low), self.binary(inst.op, a_high, b_high));
                self.pair(low, high)
            }
            ICmp if from == Type::Bool && matches!(IntCond::from_bits_retain(inst.attr), IntCond::EQ | IntCond::NE) => {
                let differ = self.xor(a, b);
                if inst.attr == IntCond::EQ.bits() { self.not(differ) } else { differ }
            }
            ICmp if from < Type::B32 => {
                let signed = inst.attr & IntCond::SIGNED.bits() != 0;
                let operands = [a, b].map(|operand| self.resize(Type::B32, operand, signed));
                self.emit(ICmp, ty, inst.attr, &operands)
            }
            FCmp if matches!(inst.attr, 0 | 15) => self.bool(inst.attr != 0),
            Select if ty == Type::Bool => self.select_bool(a, b, c),
            ZExt | SExt if from == Type::Bool => {
                let (one, zero) = (self.constant(ty, if inst.op == SExt { !0 } else { 1 }), self.constant(ty, 0));
                self.select(a, one, zero)
            }
            ZExt | SExt if from.is_narrow() && ty != Type::B32 => {
                let word = self.convert(inst.op, Type::B32, a);
                self.resize(ty, word, inst.op == SExt)
            }
            Extract if ty.is_narrow() && from > Type::B32 => {
                let word = self.extract(Type::B32, a, u32::from(inst.attr) & !31);
                self.extract(ty, word, u32::from(inst.attr) & 31)
            }
            Pair if ty == Type::B16 => self.rejoined(inst).unwrap_or_else(|| {
                let (low, high) = (self.convert(ZExt, Type::B32, a), self.convert(AnyExt, Type::B32, b));
                let shifted = self.binary_imm(Shl, high, 8);
                let both = self.or(low, shifted);
                self.extract(ty, both, 0)
            }),
            _ => return None,
        })
    }

    fn widened(&mut self, inst: Inst, extension: Op) -> Value {
        let [a, b] = [inst.args[0], inst.args[1]].map(|operand| match self.ty(operand) {
            Type::B32 => operand,
            // A small negative number stays small this way.
            _ if extension == Op::AnyExt && inst.op != Op::And && self.bits(operand).is_some() => {
                self.convert(Op::SExt, Type::B32, operand)
            }
            _ => self.convert(extension, Type::B32, operand),
        });
        let wants_high_half = matches!(inst.op, Op::UMulHi | Op::SMulHi);
        let wide = self.binary(if wants_high_half { Op::IMul } else { inst.op }, a, b);
        self.extract(inst.ty, wide, if wants_high_half { inst.ty.bits() } else { 0 })
    }

    /// Does 64-bit arithmetic in 32 bits where the facts allow.
    pub(super) fn compute_in_32_bits(&mut self, inst: Inst) -> Option<Value> {
        use Op::*;
        let [a, b, _] = inst.args;
        let fits = inst.ty == Type::B64
            && match inst.op {
                IAdd | ISub | IMul => Facts::of(&self.function, &inst).fits(32),
                Shl => self.facts(b).fits(5) && Facts::of(&self.function, &inst).fits(32),
                LShr => self.facts(b).fits(5) && self.facts(a).fits(32),
                UDiv | URem | UMin | UMax => self.facts(a).fits(32) && self.facts(b).fits(32),
                _ => false,
            };
        fits.then(|| {
            let (a, b) = (self.low_half(a), self.low_half(b));
            let narrow = self.binary(inst.op, a, b);
            self.convert(ZExt, Type::B64, narrow)
        })
    }

    /// One half of 64-bit arithmetic, if it can be had without the other.
    pub(super) fn half_of_arithmetic(&mut self, whole: Value, high: bool) -> Option<Value> {
        let inst = self.inst(whole);
        let [a, b, _] = inst.args;
        match inst.op {
            Op::IAdd | Op::ISub | Op::IMul if !high && self.grew_from_32_bits(whole, 3) => {
                let (a, b) = (self.low_half(a), self.low_half(b));
                Some(self.binary(inst.op, a, b))
            }
            Op::Shl | Op::LShr | Op::AShr => {
                let count = self.bits(b).filter(|count| (1..32).contains(count))?;
                if high != (inst.op == Op::Shl) {
                    let half = self.extract(Type::B32, a, if high { 32 } else { 0 });
                    return Some(self.binary(inst.op, half, b));
                }
                let ((low, high), count) = (self.halves(a), self.u32(if high { 32 - count } else { count } as u32));
                Some(self.emit(Op::FunnelShr, Type::B32, 0, &[high, low, count]))
            }
            _ => None,
        }
    }

    /// Whether a value is index arithmetic on extended words, as opposed to true 64-bit data.
    fn grew_from_32_bits(&self, value: Value, depth: u32) -> bool {
        let Inst { op, args: [a, b, _], .. } = self.inst(value);
        match op {
            Op::ZExt | Op::SExt => true,
            Op::Shl if depth > 0 => self.grew_from_32_bits(a, depth - 1),
            Op::IAdd | Op::ISub | Op::IMul if depth > 0 => [a, b].iter().any(|&v| self.grew_from_32_bits(v, depth - 1)),
            _ => false,
        }
    }
}
