//! Which values a function needs, and how often each is read.
//!
//! Marks from the instructions that must happen. A value carried by an exit or a loop is needed only if the
//! result or parameter that receives it is, so dead cycles go too. Cost: one visit of each live operand.

use crate::{Effect, Function, Op, Value};

/// Use counts that leave dead code out.
#[derive(Debug, Default)]
pub struct Uses {
    counts: Vec<u32>,
    pending: Vec<Value>,
}

impl Uses {
    /// Counts the uses in `function`, forgetting any earlier one.
    pub fn count(&mut self, function: &Function) {
        self.counts.clear();
        self.counts.resize(function.insts.len(), 0);
        for value in function.values() {
            match function[value].op {
                Op::ExitIf => self.add(function.operands(value)[0]),
                Op::Return => self.add_all(function.operands(value)),
                _ if must_happen(function, value) => self.add_all(function.operands(value)),
                _ => {}
            }
        }
        while let Some(value) = self.pending.pop() {
            let [owner, position, _] = function[value].args;
            match function[value].op {
                Op::Param => {
                    self.add(function.carried(owner)[position.index()]);
                    self.add(function.carried(function[owner].target())[position.index()]);
                }
                Op::Result if function[owner].op == Op::End => {
                    for &exit in function.exits(owner) {
                        self.add(function.carried(exit)[position.index()]);
                    }
                }
                _ if must_happen(function, value) => {}
                _ => self.add_all(function.operands(value)),
            }
        }
    }

    /// How many live instructions read a value.
    #[inline]
    pub fn of(&self, value: Value) -> u32 {
        self.counts[value.index()]
    }

    /// Whether an instruction can be left out.
    #[inline]
    pub fn is_dead(&self, function: &Function, value: Value) -> bool {
        let inst = &function[value];
        let is_structure = inst.op.effect() == Effect::Control && !matches!(inst.op, Op::Param | Op::Result);
        self.of(value) == 0 && !is_structure && !must_happen(function, value)
    }

    #[inline]
    fn add(&mut self, value: Value) {
        self.counts[value.index()] += 1;
        if self.counts[value.index()] == 1 {
            self.pending.push(value);
        }
    }

    #[inline]
    fn add_all(&mut self, values: &[Value]) {
        values.iter().for_each(|&value| self.add(value));
    }
}

#[inline]
fn must_happen(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    inst.op.effect() == Effect::Writes || inst.op == Op::Load && inst.access().volatile
}
