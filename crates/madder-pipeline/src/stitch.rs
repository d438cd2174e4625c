//! Copies a shader's body into a hardware stage, which says what its inputs and outputs become.

use madder_ir::{Builder, Builtin, Fence, IntCond, Kernel, Op, Shader, StageEvent, Type, Value, Values, Var, slot};
use madder_object::pal::UserData;
use madder_opt::{Replay, Source};

use crate::Result;
use crate::survey::{Reach, Reading, Survey, writes_memory};
use crate::user_data::UserSgprs;

/// A shader with all its calls inlined.
pub(crate) struct Body<'a> {
    pub source: Source<'a>,
    pub kernel: &'a Kernel,
    pub survey: Survey,
    /// Where its module's read-only data and shared variables start among the pipeline's.
    pub first_byte: u32,
    pub first_shared: u32,
}

/// A slot operand.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub number: Value,
    pub reach: Reach,
}

impl Slot {
    pub fn fixed(b: &mut Builder, slot: u32) -> Slot {
        Slot { number: b.u32(slot), reach: Reach::exactly(slot) }
    }

    /// Picks among what `read` gives for each slot in reach.
    pub fn choose(self, b: &mut Builder, mut read: impl FnMut(&mut Builder, u32) -> Value) -> Value {
        let first = read(b, self.reach.first);
        self.reach.slots().skip(1).fold(first, |chosen, slot| {
            let (is_named, value) = (b.icmp_imm(IntCond::EQ, self.number, slot.into()), read(b, slot));
            b.select(is_named, value, chosen)
        })
    }
}

/// A hardware stage's side of a shader's operations. The translator keeps each operation to the stages that have it.
pub(crate) trait Interface {
    fn input(&mut self, b: &mut Builder, _slot: Slot, _vertex: Value) -> Value {
        b.undef(Type::B32)
    }

    fn interpolate(&mut self, b: &mut Builder, _slot: Slot, _reading: Reading, _coordinates: [Value; 2]) -> Value {
        b.undef(Type::B32)
    }

    fn output(&mut self, _b: &mut Builder, _slot: Slot, _vertex: Value, _value: Value) {}

    fn read_output(&mut self, b: &mut Builder, _slot: Slot, _vertex: Value) -> Value {
        b.undef(Type::B32)
    }

    fn event(&mut self, _b: &mut Builder, _event: StageEvent, _operands: &[Value]) {}

    fn builtin(&mut self, b: &mut Builder, builtin: Builtin) -> Value {
        b.builtin(builtin)
    }

    fn barrier(&mut self, b: &mut Builder) {
        b.barrier();
    }

    /// What outputs and events may set.
    fn variables(&self) -> Vec<Var> {
        Vec::new()
    }

    /// Holds in the lanes that may write memory, if not all may.
    fn may_write(&mut self, _b: &mut Builder) -> Option<Value> {
        None
    }
}

impl Body<'_> {
    pub fn shader(&self) -> &Shader {
        self.kernel.shader.as_ref().expect("a graphics stage has its modes")
    }

    pub fn stitch(&self, b: &mut Builder, user: &UserSgprs, interface: &mut dyn Interface) -> Result<()> {
        let (source, function, mut replay) = (self.source, self.source.function, Replay::default());
        replay.begin(function);
        let slots: Vec<u32> = function.slots.iter().map(|&layout| b.new_slot(layout)).collect();
        for value in source.needed() {
            b.at(function.position(value));
            let inst = function[value];
            let copy = match inst.op {
                Op::Input | Op::Interpolate | Op::Output | Op::ReadOutput => {
                    let operands = replay.operands(b, function, value);
                    let slot = Slot { number: operands[0], reach: Reach::of(function, inst.args[0]) };
                    match inst.op {
                        Op::Input if slot.reach.first == slot::VIEW_INDEX => user.read(b, UserData::ViewId),
                        Op::Input => interface.input(b, slot, operands[1]),
                        Op::Interpolate => {
                            interface.interpolate(b, slot, Reading::of(function, &inst), [operands[1], operands[2]])
                        }
                        Op::ReadOutput => interface.read_output(b, slot, operands[1]),
                        _ if function[inst.args[2]].op == Op::Undef => continue,
                        _ => {
                            interface.output(b, slot, operands[1], operands[2]);
                            continue;
                        }
                    }
                }
                Op::Event => {
                    let operands = replay.operands(b, function, value);
                    interface.event(b, StageEvent::from_attr(inst.attr), &operands);
                    continue;
                }
                Op::Loop if self.survey.changes_outputs_between(value, inst.target()) => {
                    replay.begin_loop(b, source, value, &interface.variables());
                    continue;
                }
                Op::Barrier => {
                    interface.barrier(b);
                    continue;
                }
                // Outputs are in shared memory, and a payload is in global memory.
                Op::Fence if self.kernel.shader.is_some() => {
                    let payload = if self.survey.has_payload { Fence::GLOBAL } else { Fence::empty() };
                    b.fence(Fence::from_bits_retain(inst.attr) | Fence::SHARED | payload);
                    continue;
                }
                Op::KernelArg => user.argument(b, self.kernel, inst.ty, inst.number())?,
                Op::Builtin if inst.attr == Builtin::KernelArgAddr as u16 => user.argument_address(b, self.kernel)?,
                Op::Builtin => interface.builtin(b, Builtin::from_attr(inst.attr)),
                Op::SlotAddr => b.slot_addr(slots[inst.number() as usize]),
                Op::SharedAddr => b.shared_addr(self.first_shared + inst.number()),
                Op::DataAddr => {
                    let data = b.data_addr(false);
                    b.binary_imm(Op::IAdd, data, self.first_byte.into())
                }
                _ if writes_memory(&inst)
                    && let Some(allowed) = interface.may_write(b) =>
                {
                    let operands = replay.operands(b, function, value);
                    let skipped: Values = (inst.ty != Type::Void).then(|| b.undef(inst.ty)).into_iter().collect();
                    let write =
                        |b: &mut Builder| [b.emit(inst.op, inst.ty, inst.attr, &operands)][..skipped.len()].into();
                    let Some(&result) = b.compute_if(allowed, &skipped, write).first() else { continue };
                    result
                }
                _ => {
                    // A table that is still read at this point has a computed index.
                    replay.copy(b, Source { constant_data: &[], ..source }, value);
                    continue;
                }
            };
            replay.set(value, copy);
        }
        Ok(())
    }
}

/// Outputs that stay in registers until the stage hands them on.
pub(crate) struct Outputs {
    /// In order of slot.
    held: Vec<(u32, Var)>,
}

impl Outputs {
    pub fn new(b: &mut Builder, survey: &Survey) -> Outputs {
        Outputs { held: survey.outputs.iter().map(|&(slot, _)| (slot, b.new_var(Type::B32))).collect() }
    }

    fn variable(&self, slot: u32) -> Option<Var> {
        self.held.binary_search_by_key(&slot, |&(slot, _)| slot).ok().map(|index| self.held[index].1)
    }

    pub fn variables(&self) -> impl Iterator<Item = Var> {
        self.held.iter().map(|&(_, variable)| variable)
    }

    /// Undefined if the slot is never written.
    pub fn get(&self, b: &mut Builder, slot: u32) -> Value {
        self.variable(slot).map(|variable| b.get(variable)).unwrap_or_else(|| b.undef(Type::B32))
    }

    pub fn read(&self, b: &mut Builder, slot: Slot) -> Value {
        slot.choose(b, |b, slot| self.get(b, slot))
    }

    pub fn write(&self, b: &mut Builder, slot: Slot, value: Value) {
        for (number, variable) in slot.reach.slots().filter_map(|number| Some((number, self.variable(number)?))) {
            let is_named = b.icmp_imm(IntCond::EQ, slot.number, number.into());
            let chosen = b.select(is_named, value, b.get(variable));
            b.set(variable, chosen);
        }
    }

    pub fn set(&self, b: &mut Builder, slot: u32, value: Value) {
        self.variable(slot).inspect(|&variable| b.set(variable, value));
    }

    pub fn forget(&self, b: &mut Builder) {
        let undefined = b.undef(Type::B32);
        self.variables().for_each(|variable| b.set(variable, undefined));
    }
}
