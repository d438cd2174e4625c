//! If-conversion: three local rules that trade a branch for a little work that some lanes do not need.
//!
//! ```text
//! exit_if a, L(x); cheap; exit_if b, L(y)          =>  cheap; exit_if a | b, L(a ? x : y)
//! exit_if a, L(x); cheap; exit L(y)                =>  cheap; exit L(a ? x : y)
//! L: { exit_if a, L(x); cheap; exit Outer(y) }     =>  cheap; exit_if !a, Outer(y); x
//! ```
//!
//! They look only at the end of the function so far, so nested conditions flatten from the inside out.

use super::control::Cutoff;
use super::{Builder, Label, Values};
use crate::{Op, Type, Value};

impl Builder {
    /// The first rule. Takes back the block's last exit, and returns the condition and values that stand for both.
    pub(super) fn merge_with_last_exit(
        &mut self,
        condition: Value,
        label: Label,
        values: &[Value],
    ) -> Option<(Value, Values)> {
        let (earlier, values) = self.absorb_last_exit(label, values)?;
        Some((self.or(earlier, condition), values))
    }

    /// Applies the other two rules to the closing block. For the third it takes back the exit to the outer block,
    /// and returns `a` and that exit for the caller to rebuild.
    pub(super) fn flatten(&mut self, label: Label) -> Option<(Value, Label, Values)> {
        let Some(Cutoff::Exit(target)) = self.control.cutoff.filter(|_| self.speculation_budget > 0) else {
            return None;
        };
        let (exit, mut values) = self.control.regions[target.0 as usize].pop_exit();
        self.erase(exit.inst);
        self.control.cutoff = None;
        if target == label {
            while let Some((_, merged)) = self.absorb_last_exit(label, &values) {
                values = merged;
            }
        } else if let [only] = self.control.regions[label.0 as usize].exits[..]
            && self.is_cheap_since(only.inst, 0)
        {
            return Some((only.condition, target, values));
        }
        self.exit(target, &values);
        None
    }

    /// Removes the block's last exit if only cheap work follows it. Returns its condition, and its values where
    /// that holds or else `values`.
    fn absorb_last_exit(&mut self, label: Label, values: &[Value]) -> Option<(Value, Values)> {
        let region = &self.control.regions[label.0 as usize];
        let last = *region.exits.last().filter(|_| self.speculation_budget > 0)?;
        let earlier = &region.values[region.values.len() - values.len()..];
        let differing = earlier.iter().zip(values).filter(|(earlier, later)| earlier != later);
        // A branch would need a copy for about every second one.
        let select_cost = differing.map(|(&value, _)| self.ty(value).dwords()).sum::<u32>() / 2;
        if !self.is_cheap_since(last.inst, select_cost) {
            return None;
        }
        let (_, earlier) = self.control.regions[label.0 as usize].pop_exit();
        self.erase(last.inst);
        let merged = earlier.iter().zip(values).map(|(&earlier, &later)| self.select(last.condition, earlier, later));
        Some((last.condition, merged.collect()))
    }

    /// Whether `exit` is conditional, and all that follows it may run in every lane within the budget.
    fn is_cheap_since(&self, exit: Value, mut cost: u32) -> bool {
        self.function[exit].op == Op::ExitIf
            && cost <= self.speculation_budget
            && self.function.insts[exit.index() + 1..].iter().all(|inst| {
                cost += inst.op.cost() * if inst.ty == Type::B64 { 2 } else { 1 };
                inst.op.is_pure() && cost <= self.speculation_budget
            })
    }
}
