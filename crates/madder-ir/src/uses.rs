//! Which values a function needs, and how often each is read.
//!
//! Walks backwards from the instructions that must happen. A value carried by an exit or a loop is needed only if the
//! result or parameter that receives it is, so dead cycles go too. Cost: one walk, and one visit of each live operand.

use crate::{Effect, Function, Inst, Op, Value};

/// Use counts that leave dead code out.
#[derive(Debug, Default)]
pub struct Uses {
    counts: Vec<u32>,
    is_needed: Vec<bool>,
    needed: Vec<Value>,
    /// Values that the walk had passed when a loop's parameter turned out to need them.
    pending: Vec<Value>,
}

impl Uses {
    /// Counts the uses in `function`, forgetting any earlier one.
    pub fn count(&mut self, function: &Function) {
        self.counts.clear();
        self.counts.resize(function.insts.len(), 0);
        self.is_needed.clear();
        self.is_needed.resize(function.insts.len(), false);
        for (value, inst) in function.values().rev().zip(function.insts.iter().rev()) {
            match inst.op.effect() {
                Effect::Computed if self.of(value) > 0 => {
                    self.is_needed[value.index()] = true;
                    self.counts[inst.args[0].index()] += 1;
                    for operand in [inst.args[1], inst.args[2]] {
                        // An absent operand adds nothing to the instruction itself, which saves a branch.
                        self.counts[operand.min(value).index()] += u32::from(operand < value);
                    }
                }
                Effect::Computed => {}
                _ if self.of(value) > 0 || must_stay(inst) => {
                    self.visit(function, value, value);
                    while let Some(passed) = self.pending.pop() {
                        self.visit(function, passed, value);
                    }
                }
                _ => {}
            }
        }
        self.needed.resize(function.insts.len(), Value::NONE);
        let mut count = 0;
        for (value, &is_needed) in function.values().zip(&self.is_needed) {
            self.needed[count] = value;
            count += usize::from(is_needed);
        }
        self.needed.truncate(count);
    }

    /// How many live instructions read a value.
    #[inline]
    pub fn of(&self, value: Value) -> u32 {
        self.counts[value.index()]
    }

    /// Whether a pass must look at an instruction: it is live, and is no constant, parameter or result.
    #[inline]
    pub fn is_needed(&self, value: Value) -> bool {
        self.is_needed[value.index()]
    }

    /// Those instructions, in order.
    #[inline]
    pub fn needed(&self) -> &[Value] {
        &self.needed
    }

    /// Counts what a live instruction reads, when the walk has come to `position`.
    #[inline]
    fn visit(&mut self, function: &Function, value: Value, position: Value) {
        let Inst { op, args: [owner, index, _], .. } = function[value];
        self.is_needed[value.index()] = !op.is_constant() && !matches!(op, Op::Param | Op::Result);
        let mut add = |operand: Value| {
            self.counts[operand.index()] += 1;
            if operand > position && self.counts[operand.index()] == 1 && !must_stay(&function[operand]) {
                self.pending.push(operand);
            }
        };
        match op {
            Op::Param => {
                add(function.carried(owner)[index.index()]);
                add(function.carried(function[owner].target())[index.index()]);
            }
            Op::Result if function[owner].op == Op::End => {
                function.exits(owner).iter().for_each(|&exit| add(function.carried(exit)[index.index()]))
            }
            Op::ExitIf => add(function.operands(value)[0]),
            Op::Exit | Op::Loop | Op::Repeat => {}
            _ => function.operands(value).iter().copied().for_each(add),
        }
    }
}

/// Whether an instruction must happen, or is part of the regions.
#[inline]
fn must_stay(inst: &Inst) -> bool {
    match inst.op.effect() {
        Effect::Writes => true,
        Effect::Control => !matches!(inst.op, Op::Param | Op::Result),
        _ => inst.op == Op::Load && inst.access().volatile,
    }
}
