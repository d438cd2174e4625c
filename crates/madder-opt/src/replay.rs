//! Copies instructions from one function into the builder: the loop body of every pass.
//!
//! On the way it drops dead code, dead results and parameters that never change, reads constant tables, and sends
//! exits straight through blocks that are followed only by another exit.

use madder_ir::{Builder, Effect, Function, Inst, Label, LoopHint, Op, Space, Type, Uses, Value, Values, Var};

use crate::counter::counter_facts;

/// A function being replayed.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub function: &'a Function,
    pub uses: &'a Uses,
    /// The module's read-only data.
    pub constant_data: &'a [u8],
}

impl<'a> Source<'a> {
    /// The instructions that a pass must look at, in order.
    #[inline]
    pub fn needed(&self) -> impl DoubleEndedIterator<Item = Value> + use<'a> {
        self.uses.needed().iter().copied()
    }

    /// Whether a pass must look at an instruction. Constants are copied when something uses them.
    #[inline]
    pub fn is_needed(&self, value: Value) -> bool {
        self.uses.is_needed(value)
    }

    /// The live outputs of a loop or `end`, each with what `carrier` hands it.
    pub(crate) fn live_outputs(&self, owner: Value, carrier: Value) -> impl Iterator<Item = (Value, Value)> {
        let pairs = self.function.outputs(owner).zip(self.function.carried(carrier).iter().copied());
        pairs.filter(|&(output, _)| self.uses.of(output) > 0)
    }

    fn is_carried(&self, param: Value) -> bool {
        let [start, position, _] = self.function[param].args;
        let next = self.function.carried(self.function[start].target())[position.index()];
        next != param && next != self.function.carried(start)[position.index()]
    }

    /// The exit that directly follows a block, if there is one.
    fn exit_after(&self, block: Value) -> Option<Value> {
        let after = (self.function.end_of(block).0 + 1..self.function.insts.len() as u32).map(Value);
        after.into_iter().find(|&value| self.is_needed(value)).filter(|&next| self.function[next].op == Op::Exit)
    }
}

/// What each value of the source has become.
#[derive(Debug, Default)]
pub struct Replay {
    /// For a block, its label, or with `FORWARDED` set the exit that its own exits go on to.
    map: Vec<Value>,
}

const FORWARDED: u32 = 1 << 31;

impl Replay {
    /// Starts on a function.
    pub fn begin(&mut self, function: &Function) {
        self.map.clear();
        self.map.resize(function.insts.len(), Value::NONE);
    }

    /// What a value of the source has become.
    #[inline(always)]
    pub fn get(&mut self, builder: &mut Builder, function: &Function, value: Value) -> Value {
        match self.map[value.index()] {
            Value::NONE => self.copy_constant(builder, function, value),
            copy => copy,
        }
    }

    #[inline(never)]
    fn copy_constant(&mut self, builder: &mut Builder, function: &Function, value: Value) -> Value {
        // Apart from constants, only a value that was unreachable has not been copied.
        let inst = &function[value];
        self.map[value.index()] = match inst.constant() {
            Some(bits) => builder.constant(inst.ty, bits),
            None => builder.undef(inst.ty),
        };
        self.map[value.index()]
    }

    /// An instruction that takes no list, with what its operands have become.
    #[inline(always)]
    pub fn inst(&mut self, builder: &mut Builder, function: &Function, value: Value) -> Inst {
        let Inst { op, ty, attr, args } = function[value];
        let arity = op.arity().expect("a list is copied by `operands`");
        let mut operand = |at: usize| if at < arity { self.get(builder, function, args[at]) } else { Value::NONE };
        Inst { op, ty, attr, args: [operand(0), operand(1), operand(2)] }
    }

    /// What a value has become, if it has been copied.
    pub(crate) fn peek(&self, value: Value) -> Option<Value> {
        Some(self.map[value.index()]).filter(|&copy| copy != Value::NONE)
    }

    /// Records what a value of the source has become.
    #[inline]
    pub fn set(&mut self, value: Value, copy: Value) {
        self.map[value.index()] = copy;
    }

    /// What an instruction's operands have become.
    #[inline]
    pub fn operands(&mut self, builder: &mut Builder, function: &Function, value: Value) -> Values {
        let mut copies = Values::new();
        for &operand in function.operands(value) {
            copies.push(self.get(builder, function, operand));
        }
        copies
    }

    /// What the function's results have become, for [`Builder::finish`].
    pub fn results(&mut self, builder: &mut Builder, function: &Function) -> Values {
        let last = function.values().rfind(|&value| !function[value].op.is_constant() && function[value].op != Op::Nop);
        last.filter(|&last| function[last].op == Op::Return)
            .map_or_else(Values::new, |last| self.operands(builder, function, last))
    }

    /// Copies one instruction. A `return` is left to [`Replay::results`].
    #[inline(always)]
    pub fn copy(&mut self, builder: &mut Builder, source: Source, value: Value) {
        if source.function[value].op.effect() == Effect::Computed {
            let inst = self.inst(builder, source.function, value);
            self.map[value.index()] = builder.emit_inst(inst);
        } else {
            self.copy_other(builder, source, value);
        }
    }

    fn copy_other(&mut self, builder: &mut Builder, source: Source, value: Value) {
        let function = source.function;
        let inst = function[value];
        let copy = match inst.op {
            Op::Block => match source.exit_after(value) {
                Some(exit) => Value(exit.0 | FORWARDED),
                None => Value(builder.begin_block().0),
            },
            Op::End => return self.end_block(builder, source, value),
            Op::Loop => return self.begin_loop(builder, source, value, &[]),
            Op::Repeat => {
                let carried = source.live_outputs(inst.target(), value).filter(|&(param, _)| source.is_carried(param));
                let nexts: Values = carried.map(|(_, next)| self.get(builder, function, next)).collect();
                return builder.end_loop(&nexts);
            }
            Op::Exit | Op::ExitIf => return self.exit(builder, source, value),
            Op::Return => return,
            Op::Call => {
                let arguments = self.operands(builder, function, value);
                let types: Vec<_> = function.outputs(value).map(|result| function[result].ty).collect();
                let results = builder.call(inst.target().0, &arguments, &types);
                return function.outputs(value).zip(results).for_each(|(result, copy)| self.set(result, copy));
            }
            Op::Arg => builder.arg(inst.ty, inst.number()),
            Op::KernelArg => builder.kernel_arg(inst.ty, inst.number()),
            Op::Builtin => builder.builtin(madder_ir::Builtin::from_attr(inst.attr)),
            Op::SlotAddr => builder.slot_addr(inst.number()),
            Op::SharedAddr => builder.shared_addr(inst.number()),
            Op::DataAddr => builder.data_addr(inst.attr != 0),
            op if op.arity().is_none() => {
                let operands = self.operands(builder, function, value);
                builder.emit(inst.op, inst.ty, inst.attr, &operands)
            }
            _ => {
                let inst = self.inst(builder, function, value);
                match read_table(builder.function(), source.constant_data, &inst) {
                    Some(bits) => builder.constant(inst.ty, bits),
                    None => builder.emit_inst(inst),
                }
            }
        };
        self.set(value, copy);
    }

    /// Copies the start of a loop that also carries `vars`.
    pub fn begin_loop(&mut self, builder: &mut Builder, source: Source, start: Value, vars: &[Var]) {
        let firsts =
            source.live_outputs(start, start).map(|(_, first)| self.get(builder, source.function, first)).collect();
        self.begin_loop_from(builder, source, start, vars, firsts);
    }

    /// As `begin_loop`, with a first value for each live parameter.
    pub(crate) fn begin_loop_from(
        &mut self,
        builder: &mut Builder,
        source: Source,
        start: Value,
        vars: &[Var],
        firsts: Values,
    ) {
        let function = source.function;
        let params = || source.live_outputs(start, function[start].target()).zip(firsts.iter().copied());
        let carried = || params().filter(|&((param, _), _)| source.is_carried(param));
        params().for_each(|((param, _), first)| self.set(param, first));
        let carried_firsts: Values = carried().map(|(_, first)| first).collect();
        let copies = builder.begin_loop(LoopHint::from_attr(function[start].attr), vars, &carried_firsts);
        for (((param, next), first), copy) in carried().zip(copies) {
            self.set(param, copy);
            if copy != first && function[param].ty <= Type::B64 {
                let facts = counter_facts(function, param, builder.function().facts(first), next);
                builder.assume(copy, facts.and(function.facts(param)));
            }
        }
    }

    fn end_block(&mut self, builder: &mut Builder, source: Source, end: Value) {
        if self.map[source.function[end].target().index()].0 & FORWARDED == 0 {
            let results = builder.end_block(&[]);
            let live = source.function.outputs(end).filter(|&result| source.uses.of(result) > 0);
            live.zip(results).for_each(|(result, copy)| self.set(result, copy));
        }
    }

    fn exit(&mut self, builder: &mut Builder, source: Source, first: Value) {
        let function = source.function;
        if !builder.is_reachable() {
            return;
        }
        let mut exit = first;
        let (label, values) = loop {
            let block = function[exit].target();
            let outputs = || source.live_outputs(function.end_of(block), exit);
            let values: Values = outputs().map(|(_, value)| self.get(builder, function, value)).collect();
            let destination = self.map[block.index()].0;
            if destination & FORWARDED == 0 {
                break (Label(destination), values);
            }
            outputs().zip(values).for_each(|((result, _), value)| self.set(result, value));
            exit = Value(destination & !FORWARDED);
        };
        if function[first].op == Op::Exit {
            return builder.exit(label, &values);
        }
        let condition = self.get(builder, function, function.operands(first)[0]);
        builder.exit_if(condition, label, &values);
    }
}

/// The bits that a load takes from a fixed place in the read-only data.
#[inline]
fn read_table(function: &Function, data: &[u8], load: &Inst) -> Option<u64> {
    if load.op != Op::Load || load.access().space != Space::Global || load.ty.bytes() > 8 {
        return None;
    }
    let (root, displacement) = function.split_sum(load.args[0]);
    if function[root].op != Op::DataAddr || function[root].attr != 0 {
        return None;
    }
    let start = usize::try_from(displacement.wrapping_add(function.constant(load.args[1])?)).ok()?;
    let bytes = data.get(start..)?.get(..load.ty.bytes() as usize)?;
    Some(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}
