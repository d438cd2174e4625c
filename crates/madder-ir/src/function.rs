//! Instructions and the flat vectors that hold them.

use std::ops::{Index, Range};

use crate::{Access, Builtin, Effect, Facts, Op, Type, Value};

/// One instruction. [`Op`] says what `attr` and the three fields hold. An operation that takes a list keeps the
/// list's start and length in the first two fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: Op,
    pub ty: Type,
    pub attr: u16,
    pub args: [Value; 3],
}

const _: () = assert!(size_of::<Inst>() == 16);

impl Inst {
    /// An instruction with nothing in its fields.
    #[inline]
    pub const fn bare(op: Op, ty: Type, attr: u16) -> Inst {
        Inst { op, ty, attr, args: [Value::NONE; 3] }
    }

    /// The bits of a constant.
    #[inline]
    pub fn constant(&self) -> Option<u64> {
        (self.op == Op::Const).then(|| u64::from(self.args[0].0) | u64::from(self.args[1].0) << 32)
    }

    /// The number in the first field: an argument, an offset, a slot or a variable.
    #[inline]
    pub fn number(&self) -> u32 {
        self.args[0].0
    }

    /// The third field: the block of an exit or `end`, the loop of a `repeat`, or the `repeat` of a loop.
    #[inline]
    pub fn target(&self) -> Value {
        self.args[2]
    }

    /// The attribute of a memory operation.
    #[inline]
    pub fn access(&self) -> Access {
        Access::from_attr(self.attr)
    }

    #[inline]
    pub(crate) fn list(&self) -> Range<usize> {
        self.args[0].index()..self.args[0].index() + self.args[1].index()
    }
}

/// The size and alignment of a piece of memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub size: u32,
    pub align: u32,
}

/// A function, as the [`Builder`](crate::Builder) makes it.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    pub insts: Vec<Inst>,
    /// What is known of each instruction's result.
    pub facts: Vec<Facts>,
    /// The operands of the instructions that take a list.
    pub lists: Vec<Value>,
    /// Private memory, fresh for each invocation and call.
    pub slots: Vec<Layout>,
    /// Where in the source the instructions from each value on come from. What a position means is up to the front
    /// end, and zero is none. It is empty unless source lines are wanted.
    pub positions: Vec<(Value, u32)>,
    /// It was built without the rules, and so may hold forms that passes do not expect.
    pub is_verbatim: bool,
    /// Its calls stay calls, whatever its size.
    pub is_outlined: bool,
}

impl Index<Value> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl Function {
    /// Empties it, keeping its memory.
    pub fn clear(&mut self) {
        self.name.clear();
        self.is_outlined = false;
        self.insts.clear();
        self.facts.clear();
        self.lists.clear();
        self.slots.clear();
        self.positions.clear();
    }

    /// The source position of an instruction, if the function has any.
    #[inline]
    pub fn position(&self, value: Value) -> Option<u32> {
        let after = (!self.positions.is_empty()).then(|| self.positions.partition_point(|run| run.0 <= value))?;
        Some(self.positions[..after].last().map_or(0, |run| run.1))
    }

    /// Every instruction's name, in order.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (0..self.insts.len() as u32).map(Value)
    }

    /// The values that an instruction reads.
    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        let inst = &self[value];
        match inst.op.arity() {
            Some(arity) => &inst.args[..arity],
            None => &self.lists[inst.list()],
        }
    }

    /// The values that an exit, a loop or a `repeat` hands on: its operands without any condition.
    #[inline]
    pub fn carried(&self, value: Value) -> &[Value] {
        &self.operands(value)[usize::from(self[value].op == Op::ExitIf)..]
    }

    /// The `end` of a block.
    #[inline]
    pub fn end_of(&self, block: Value) -> Value {
        self[block].args[0]
    }

    /// The exits that arrive at an `end`, in order.
    #[inline]
    pub fn exits(&self, end: Value) -> &[Value] {
        &self.lists[self[end].list()]
    }

    /// The parameters of a loop, or the results of an `end` or a call. They follow it directly.
    pub fn outputs(&self, owner: Value) -> impl ExactSizeIterator<Item = Value> + Clone + use<> {
        let is_output = |inst: &&Inst| matches!(inst.op, Op::Param | Op::Result) && inst.args[0] == owner;
        let count = self.insts[owner.index() + 1..].iter().take_while(is_output).count() as u32;
        (owner.0 + 1..owner.0 + 1 + count).map(Value)
    }

    /// The bits of a value that is a constant.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        self[value].constant()
    }

    /// What is known of a value's bits.
    #[inline]
    pub fn facts(&self, value: Value) -> Facts {
        self.facts[value.index()]
    }

    /// The operands of a value that `op` computes.
    #[inline]
    pub fn args_of(&self, value: Value, op: Op) -> Option<[Value; 3]> {
        (self[value].op == op).then(|| self[value].args)
    }

    /// The first operand and the constant second operand of a value that `op` computes.
    #[inline]
    pub fn with_constant(&self, value: Value, op: Op) -> Option<(Value, u64)> {
        let [first, second, _] = self.args_of(value, op)?;
        Some((first, self.constant(second)?))
    }

    /// Whether `depth` steps back show that all lanes agree on a value, as they do on so many of the first arguments.
    pub fn is_plainly_uniform(&self, value: Value, depth: u32, uniform_arguments: u32) -> bool {
        let inst = &self[value];
        match inst.op {
            Op::Const | Op::Undef | Op::KernelArg | Op::DataAddr | Op::ReadFirstLane => true,
            Op::Arg => inst.number() < uniform_arguments,
            Op::Builtin => !Builtin::from_attr(inst.attr).differs_by_lane(),
            op => {
                let follows_operands = op.effect() == Effect::Computed || op == Op::Load && inst.access().invariant;
                let is_uniform = |&operand: &Value| self.is_plainly_uniform(operand, depth - 1, uniform_arguments);
                follows_operands && depth > 0 && self.operands(value).iter().all(is_uniform)
            }
        }
    }

    /// A value as something plus a constant, which may be zero.
    #[inline]
    pub fn split_sum(&self, value: Value) -> (Value, u64) {
        self.with_constant(value, Op::IAdd).unwrap_or((value, 0))
    }

    /// The type that a memory operation reads or writes.
    pub fn accessed_type(&self, value: Value) -> Type {
        if self[value].op == Op::Store { self[self[value].args[2]].ty } else { self[value].ty }
    }
}
