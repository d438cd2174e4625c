//! Makes functions, optimising as it goes.
//!
//! Each pure instruction is folded, rewritten by the rules, and looked up among the visible values before it is
//! appended. While the current point is unreachable, nothing is appended and every result is `undef`.

mod control;
mod flatten;
mod memory;
mod numbering;
mod printf;
mod shorthand;
mod variables;

use smallvec::SmallVec;

pub use control::Label;
pub use variables::Var;

use crate::{Builtin, Effect, Facts, FloatMode, Function, Inst, Layout, Op, Type, Value, eval};

/// A short list of values.
pub type Values = SmallVec<Value, 8>;

/// Builds one function at a time, and keeps its memory for the next.
#[derive(Debug, Default)]
pub struct Builder {
    /// Turns off folding, rules and numbering, so that tests have a reference. Regions are still tidied.
    pub verbatim: bool,
    /// The mode that floats are folded in.
    pub float_mode: FloatMode,
    /// The kernel's workgroup size, where it is known.
    pub workgroup_size: Option<[u32; 3]>,
    /// How much work, by [`Op::cost`], may be done needlessly to save a branch. Not for use with variables.
    pub speculation_budget: u32,
    pub(crate) function: Function,
    /// How many rules are waiting for the instruction being built.
    pub(crate) rule_depth: u32,
    numbering: numbering::Numbering,
    control: control::Control,
    variables: variables::Variables,
    memory: memory::Memory,
}

impl Builder {
    /// The function so far.
    #[inline]
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// Ends the function with these results and swaps it into `into`, whose memory serves the next one.
    pub fn finish(&mut self, results: &[Value], into: &mut Function) {
        if self.is_reachable() {
            self.append_list(Inst::bare(Op::Return, Type::Void, 0), results);
        }
        self.function.is_verbatim = self.verbatim;
        std::mem::swap(&mut self.function, into);
        self.reset();
    }

    /// Drops the function so far. The settings stay.
    pub fn reset(&mut self) {
        self.function.clear();
        self.numbering.clear();
        self.control.clear();
        self.variables.clear();
        self.memory = memory::Memory::default();
    }

    /// Gives the instructions from here on a source position, if there is one.
    #[inline]
    pub fn at(&mut self, position: Option<u32>) {
        if let Some(position) = position.filter(|&new| self.function.positions.last().is_none_or(|run| run.1 != new)) {
            self.function.positions.push((self.next_value(), position));
        }
    }

    /// The type of a value.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    /// The bits of a value that is a constant.
    #[inline]
    pub fn bits(&self, value: Value) -> Option<u64> {
        self.function.constant(value)
    }

    /// Replaces what is known of a value, for a caller that knows more than its instruction shows.
    pub fn assume(&mut self, value: Value, facts: Facts) {
        if !self.function[value].op.is_constant() {
            self.function.facts[value.index()] = facts;
        }
    }

    /// A constant; bits above the type are dropped.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.mask();
        let args = [Value(bits as u32), Value((bits >> 32) as u32), Value::NONE];
        self.number_constant(Inst { op: Op::Const, ty, attr: 0, args }, Facts::exactly(bits))
    }

    /// A value whose bits do not matter.
    pub fn undef(&mut self, ty: Type) -> Value {
        self.number_constant(Inst::bare(Op::Undef, ty, 0), Facts::any(ty))
    }

    /// The function's argument at this position.
    pub fn arg(&mut self, ty: Type, position: u32) -> Value {
        self.leaf(Op::Arg, ty, position, Facts::any(ty))
    }

    /// The kernel-argument bytes at this offset.
    pub fn kernel_arg(&mut self, ty: Type, offset: u32) -> Value {
        self.leaf(Op::KernelArg, ty, offset, Facts::any(ty))
    }

    /// A value that the launch provides.
    pub fn builtin(&mut self, builtin: Builtin) -> Value {
        const LARGEST_WORKGROUP: u32 = 1024;
        let (family, dimension) = builtin.split_dimension();
        let size = self.workgroup_size.map(|size| size[dimension]);
        let max = match (family, size) {
            (Builtin::GroupSizeX, Some(size)) => return self.u32(size),
            (Builtin::GroupSizeX, None) => LARGEST_WORKGROUP.into(),
            (Builtin::LocalIdX | Builtin::RemainderX, _) => size.unwrap_or(LARGEST_WORKGROUP).saturating_sub(1).into(),
            (Builtin::LaneId, _) => 63,
            (Builtin::GridDimensions, _) => 3,
            (Builtin::IsCovered, _) => 1,
            _ => builtin.ty().mask(),
        };
        if max == 0 {
            return self.u32(0);
        }
        self.number_if_reachable(Inst::bare(Op::Builtin, builtin.ty(), builtin as u16), Facts::bounded(max, 0))
    }

    /// Reserves private memory, and returns the slot's number.
    pub fn new_slot(&mut self, layout: Layout) -> u32 {
        self.function.slots.push(layout);
        self.function.slots.len() as u32 - 1
    }

    /// The private address of a slot.
    pub fn slot_addr(&mut self, slot: u32) -> Value {
        self.leaf(Op::SlotAddr, Type::B32, slot, Facts::bounded(Type::B32.mask() >> 8, 0))
    }

    /// The shared address of one of the module's variables.
    pub fn shared_addr(&mut self, variable: u32) -> Value {
        self.leaf(Op::SharedAddr, Type::B32, variable, Facts::bounded(Type::B32.mask() >> 8, 0))
    }

    /// The global address of the module's read-only or writable data.
    pub fn data_addr(&mut self, writable: bool) -> Value {
        self.number_if_reachable(Inst::bare(Op::DataAddr, Type::B64, writable.into()), Facts::bounded(u64::MAX, 8))
    }

    /// Any instruction that is neither control flow nor a leaf with a number.
    #[inline(always)]
    pub fn emit(&mut self, op: Op, ty: Type, attr: u16, operands: &[Value]) -> Value {
        match op.arity() {
            Some(_) => {
                let [a, b, c] = [0, 1, 2].map(|position| operands.get(position).copied().unwrap_or(Value::NONE));
                self.emit_inst(Inst { op, ty, attr, args: [a, b, c] })
            }
            None => self.emit_with_list(Inst::bare(op, ty, attr), operands),
        }
    }

    /// The same for an operation that takes no list. The fields after its operands hold `Value::NONE`.
    #[inline(always)]
    pub fn emit_inst(&mut self, inst: Inst) -> Value {
        match inst.op.effect() {
            Effect::Computed | Effect::Pure if self.is_reachable() => {
                self.pure((inst.op, inst.ty), inst.attr, inst.args[0], inst.args[1], inst.args[2])
            }
            _ => self.impure(inst),
        }
    }

    fn impure(&mut self, inst: Inst) -> Value {
        match inst.op.effect() {
            _ if !self.is_reachable() => self.undef(inst.ty),
            Effect::Reads => self.read(inst),
            Effect::Writes => self.write(inst, &[]),
            _ => self.convergent(inst),
        }
    }

    fn emit_with_list(&mut self, inst: Inst, operands: &[Value]) -> Value {
        match inst.op.effect() {
            _ if !self.is_reachable() => self.undef(inst.ty),
            Effect::Pure => self.vector(operands),
            Effect::Reads => self.append_list(inst, operands),
            _ => self.write(inst, operands),
        }
    }

    /// Calls a function of the module, and returns its results.
    pub fn call(&mut self, callee: u32, arguments: &[Value], result_types: &[Type]) -> Values {
        if !self.is_reachable() {
            return result_types.iter().map(|&ty| self.undef(ty)).collect();
        }
        let inst = Inst { args: [Value::NONE, Value::NONE, Value(callee)], ..Inst::bare(Op::Call, Type::Void, 0) };
        let call = self.write(inst, arguments);
        result_types.iter().map(|&ty| self.append_output(Op::Result, call, ty, Facts::any(ty))).collect()
    }

    /// Takes the instruction in parts, so that it arrives in registers.
    fn pure(&mut self, (op, ty): (Op, Type), attr: u16, a: Value, b: Value, c: Value) -> Value {
        let mut inst = Inst { op, ty, attr, args: [a, b, c] };
        if self.verbatim {
            return self.append(inst, Facts::any(ty));
        }
        if self.function[a].op == Op::Const
            && let Some(folded) = self.fold(inst)
        {
            return self.constant(ty, folded);
        }
        self.order_operands(&mut inst);
        self.rule_depth += 1;
        let rewritten = self.rewrite(inst);
        self.rule_depth -= 1;
        if let Some(value) = rewritten {
            return value;
        }
        let facts = Facts::of(&self.function, &inst);
        // `Value::NONE` wraps to zero.
        let newest = Value((a.0 + 1).max(b.0.wrapping_add(1)).max(c.0.wrapping_add(1)) - 1);
        if facts.max == 0 { self.constant(ty, 0) } else { self.number(inst, newest, facts) }
    }

    #[inline(never)]
    fn fold(&self, inst: Inst) -> Option<u64> {
        if inst.op.effect() != Effect::Computed {
            return None;
        }
        let mut operands = [0; 3];
        for (bits, &operand) in operands.iter_mut().zip(&inst.args[..inst.op.arity()?]) {
            *bits = self.bits(operand)?;
        }
        Some(eval(&inst, self.ty(inst.args[0]), operands, self.float_mode))
    }

    /// Puts constants last and older values first, so that rules and numbering see one form.
    #[inline(always)]
    fn order_operands(&self, inst: &mut Inst) {
        let compares = matches!(inst.op, Op::ICmp | Op::FCmp);
        let rank = |value: Value| (self.function[value].op == Op::Const, value);
        if (compares || inst.op.is_commutative()) && rank(inst.args[0]) > rank(inst.args[1]) {
            inst.args.swap(0, 1);
            if compares {
                inst.attr = crate::attr::swapped_condition(inst.attr);
            }
        }
    }

    fn convergent(&mut self, inst: Inst) -> Value {
        let moves_a_value = matches!(inst.op, Op::ReadFirstLane | Op::ReadLane | Op::Shuffle);
        if moves_a_value && self.function[inst.args[0]].op.is_constant() {
            return inst.args[0];
        }
        let facts = if inst.op == Op::ReadFirstLane { self.function.facts(inst.args[0]) } else { Facts::any(inst.ty) };
        self.append(inst, facts)
    }

    /// Two or more `b32` values as one, lowest first.
    pub fn vector(&mut self, dwords: &[Value]) -> Value {
        let ty = Type::with_bits(32 * dwords.len() as u32).expect("a vector has the width of a type");
        match *dwords {
            _ if !self.is_reachable() => self.undef(ty),
            [only] => only,
            [low, high] => self.pair(low, high),
            _ => self.append_list(Inst::bare(Op::Vector, ty, 0), dwords),
        }
    }

    fn leaf(&mut self, op: Op, ty: Type, number: u32, facts: Facts) -> Value {
        self.number_if_reachable(Inst { op, ty, attr: 0, args: [Value(number), Value::NONE, Value::NONE] }, facts)
    }

    fn number_if_reachable(&mut self, inst: Inst, facts: Facts) -> Value {
        if self.is_reachable() { self.number(inst, Value::NONE, facts) } else { self.undef(inst.ty) }
    }

    /// A visible instruction equal to `inst`, appended if there is none.
    #[inline(always)]
    fn number(&mut self, inst: Inst, newest_operand: Value, facts: Facts) -> Value {
        self.numbering.find(&self.function.insts, inst, newest_operand).unwrap_or_else(|| self.append(inst, facts))
    }

    #[inline(always)]
    fn number_constant(&mut self, inst: Inst, facts: Facts) -> Value {
        self.numbering.find_constant(&self.function.insts, inst).unwrap_or_else(|| self.append(inst, facts))
    }

    fn close_scope(&mut self, start: Value) {
        self.numbering.close_scope(start);
        while self.control.passed.pop_if(|(exit, _)| *exit > start).is_some() {}
        self.memory.forget_stores();
    }

    #[inline]
    fn next_value(&self) -> Value {
        Value(self.function.insts.len() as u32)
    }

    #[inline(always)]
    fn append(&mut self, inst: Inst, facts: Facts) -> Value {
        let value = self.next_value();
        self.function.insts.push(inst);
        self.function.facts.push(facts);
        self.numbering.add_value();
        value
    }

    fn append_list(&mut self, inst: Inst, operands: &[Value]) -> Value {
        let value = self.append(inst, Facts::any(inst.ty));
        self.set_list(value, operands.iter().copied());
        value
    }

    fn append_output(&mut self, op: Op, owner: Value, ty: Type, facts: Facts) -> Value {
        let position = Value(self.next_value().0 - owner.0 - 1);
        self.append(Inst { op, ty, attr: 0, args: [owner, position, Value::NONE] }, facts)
    }

    fn set_list(&mut self, value: Value, operands: impl Iterator<Item = Value>) {
        let start = self.function.lists.len();
        self.function.lists.extend(operands);
        let length = self.function.lists.len() - start;
        self.function.insts[value.index()].args[..2].copy_from_slice(&[Value(start as u32), Value(length as u32)]);
    }

    fn erase(&mut self, value: Value) {
        self.function.insts[value.index()] = Inst::bare(Op::Nop, Type::Void, 0);
    }
}
