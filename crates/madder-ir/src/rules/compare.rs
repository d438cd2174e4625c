//! Rules for integer comparisons and selections.

use crate::{Builder, Inst, IntCond, Op, Type, Value};

impl Builder {
    pub(super) fn rewrite_icmp(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let condition = IntCond::from_bits_retain(inst.attr);
        let (signed, outcomes) = (condition.contains(IntCond::SIGNED), condition - IntCond::SIGNED);
        let is_equality = matches!(outcomes, IntCond::EQ | IntCond::NE);
        if signed && (is_equality || self.is_positive(a) && self.is_positive(b)) {
            return Some(self.icmp(outcomes, a, b));
        }
        let possible = self.possible_outcomes(a, b, signed);
        if outcomes.contains(possible) || !outcomes.intersects(possible) {
            return Some(self.bool(outcomes.contains(possible)));
        }
        if self.ty(a) == Type::B64 {
            let all = |test: &dyn Fn(Value) -> bool| test(a) && test(b);
            let is_signed_word = |value: Value| match self.bits(value) {
                Some(bits) => i32::try_from(bits as i64).is_ok(),
                None => self.inst(value).op == Op::SExt || self.facts(value).fits(31),
            };
            if all(&|value| self.facts(value).fits(32)) || all(&is_signed_word) {
                let (a, b) = (self.low_half(a), self.low_half(b));
                return Some(self.icmp(condition, a, b));
            }
        }
        let source = self.inst(a);
        let is_difference = matches!(source.op, Op::ISub | Op::Xor) && self.bits(b) == Some(0);
        (is_equality && is_difference).then(|| self.icmp(condition, source.args[0], source.args[1]))
    }

    fn possible_outcomes(&self, a: Value, b: Value, signed: bool) -> IntCond {
        let mut possible = IntCond::ULT | IntCond::EQ | IntCond::UGT;
        match self.bits(b) {
            _ if a == b => return IntCond::EQ,
            Some(bound) if !signed => {
                let facts = self.facts(a);
                possible.set(IntCond::ULT, bound != 0);
                possible.set(IntCond::EQ, facts.max >= bound && bound & !facts.maybe_ones == 0);
                possible.set(IntCond::UGT, facts.max > bound);
            }
            Some(bound) if self.is_positive(a) && self.ty(b).signed(bound) < 0 => return IntCond::UGT,
            _ => {}
        }
        possible
    }

    pub(super) fn rewrite_select(&mut self, inst: Inst) -> Option<Value> {
        let [condition, yes, no] = inst.args;
        if let Some(arm) = self.obvious_arm(condition, yes, no) {
            return Some(arm);
        }
        let (test, yes_inst, no_inst) = (self.inst(condition), self.inst(yes), self.inst(no));
        if let Some((opposite, 1)) = self.function.with_constant(condition, Op::Xor) {
            Some(self.select(opposite, no, yes))
        } else if yes_inst.op == Op::Select && yes_inst.args[0] == condition {
            Some(self.select(condition, yes_inst.args[1], no))
        } else if no_inst.op == Op::Select && no_inst.args[0] == condition {
            Some(self.select(condition, yes, no_inst.args[2]))
        } else if yes_inst.op == Op::ToGeneric && no_inst.op == Op::ToGeneric && yes_inst.attr == no_inst.attr {
            let address = self.select(condition, yes_inst.args[0], no_inst.args[0]);
            Some(self.emit(Op::ToGeneric, inst.ty, yes_inst.attr, &[address]))
        } else if test.op == Op::ICmp && (test.args[..2] == [yes, no] || test.args[..2] == [no, yes]) {
            let test_is = |outcome: IntCond| test.attr & outcome.bits() != 0;
            if test_is(IntCond::ULT) == test_is(IntCond::UGT) {
                return Some(if test_is(IntCond::ULT) { yes } else { no });
            }
            let takes_smaller = test_is(IntCond::ULT) == (test.args[0] == yes);
            let extremes = if test_is(IntCond::SIGNED) { [Op::SMax, Op::SMin] } else { [Op::UMax, Op::UMin] };
            Some(self.binary(extremes[usize::from(takes_smaller)], yes, no))
        } else {
            None
        }
    }

    fn obvious_arm(&self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        match self.bits(condition) {
            Some(holds) => Some(if holds != 0 { yes } else { no }),
            None if yes == no || self.is_undef(no) => Some(yes),
            None => self.is_undef(yes).then_some(no),
        }
    }

    pub(super) fn select_bool(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        if let Some(arm) = self.obvious_arm(condition, yes, no) {
            return arm;
        }
        // What `a || b && c` comes to once its branches have merged.
        if let Some([a, b, _]) = self.function.args_of(condition, Op::Or).filter(|args| args[..2].contains(&yes)) {
            let goes_on = self.not(if a == yes { b } else { a });
            let rest = self.and(goes_on, no);
            return self.or(yes, rest);
        }
        let opposite = self.not(condition);
        if self.bits(yes) == Some(1) || yes == condition {
            return self.or(condition, no);
        }
        if self.bits(no) == Some(1) || no == opposite {
            return self.or(opposite, yes);
        }
        let taken = if yes == opposite { self.bool(false) } else { self.and(condition, yes) };
        let otherwise = if no == condition { self.bool(false) } else { self.and(opposite, no) };
        self.or(taken, otherwise)
    }
}
