//! What a stage reads and writes, found in one walk once its calls are inlined.

use madder_ir::{Builtin, Detail, Function, ImageAccess, Inst, Op, Reduction, Space, Value, slot};
use madder_opt::Source;

use crate::{Result, unsupported};

/// The cluster of a quad's votes, in which helpers take part.
const QUAD_LOG2: u8 = 2;

/// The slots that an operand may name.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reach {
    pub first: u32,
    pub last: u32,
    step: usize,
}

impl Reach {
    pub fn exactly(slot: u32) -> Reach {
        Reach { first: slot, last: slot, step: 1 }
    }

    pub fn of(function: &Function, operand: Value) -> Reach {
        if let Some(bits) = function.constant(operand) {
            return Reach::exactly(bits as u32);
        }
        let (variable, constant) = function.split_sum(operand);
        let (variable, first) = if constant < slot::COUNT.into() { (variable, constant as u32) } else { (operand, 0) };
        let facts = function.facts(variable);
        let end = if first < slot::POSITION { slot::POSITION } else { (first + 8).min(slot::COUNT) };
        Reach {
            first,
            last: facts.max.saturating_add(first.into()).min((end - 1).into()) as u32,
            step: 1 << facts.trailing_zeros().min(8),
        }
    }

    /// A bit for each location from its first to its last.
    fn locations(self) -> u128 {
        (2 << (self.last / 4)) - (1 << (self.first / 4))
    }

    pub fn slots(self) -> impl Iterator<Item = u32> {
        (self.first..=self.last).step_by(self.step)
    }
}

/// How an input is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reading {
    AsItIs,
    /// Interpolated with the barycentric coordinates at this slot and the next.
    At(u32),
    /// With coordinates that the shader computes.
    Anywhere,
}

impl Reading {
    pub fn of(function: &Function, inst: &Inst) -> Reading {
        let input = |value| function.constant(function.args_of(value, Op::Input)?[0]);
        match inst.op {
            Op::Interpolate => match (input(inst.args[1]), input(inst.args[2])) {
                (Some(i), Some(j)) if j == i + 1 && i >= slot::BARYCENTRICS.into() => Reading::At(i as u32),
                _ => Reading::Anywhere,
            },
            _ => Reading::AsItIs,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Survey {
    /// In order of slot, as are the outputs.
    pub inputs: Vec<(u32, Reading)>,
    /// Each with its value, if it is only ever given one constant.
    pub outputs: Vec<(u32, Option<u32>)>,
    /// A bit for each four slots that are reached, or lie between some that one operand reaches.
    pub input_locations: u128,
    pub output_locations: u128,
    /// The places of the instructions that change outputs.
    changes: Vec<Value>,
    /// The offsets of the dwords of kernel arguments.
    pub arguments: Vec<u32>,
    pub indexes_arguments: bool,
    pub counts_workgroups: bool,
    pub has_events: bool,
    pub has_barriers: bool,
    pub has_payload: bool,
    pub needs_quads: bool,
    pub writes_memory: bool,
}

pub(crate) fn writes_memory(inst: &Inst) -> bool {
    match inst.op {
        Op::Store | Op::Atomic | Op::CompareExchange => inst.access().space.overlaps(Space::Global),
        op => matches!(op, Op::ImageStore | Op::ImageAtomic),
    }
}

impl Survey {
    pub fn of(source: Source) -> Result<Survey> {
        let (function, mut survey) = (source.function, Survey::default());
        for value in source.needed() {
            let inst = &function[value];
            match inst.op {
                Op::Input => survey.input_locations |= Reach::of(function, inst.args[0]).locations(),
                Op::Output | Op::ReadOutput => survey.output_locations |= Reach::of(function, inst.args[0]).locations(),
                _ => {}
            }
            match inst.op {
                Op::Input | Op::Interpolate => {
                    let reading = Reading::of(function, inst);
                    survey.inputs.extend(Reach::of(function, inst.args[0]).slots().map(|slot| (slot, reading)));
                }
                Op::Output if function[inst.args[2]].op != Op::Undef => {
                    let constant = function.constant(inst.args[2]).map(|bits| bits as u32);
                    survey.outputs.extend(Reach::of(function, inst.args[0]).slots().map(|slot| (slot, constant)));
                    survey.changes.push(value);
                }
                Op::Event => {
                    survey.has_events = true;
                    survey.changes.push(value);
                }
                Op::KernelArg => {
                    survey.arguments.extend((0..inst.ty.dwords()).map(|dword| (inst.number() & !3) + 4 * dword))
                }
                Op::Builtin => match Builtin::from_attr(inst.attr).split_dimension().0 {
                    Builtin::KernelArgAddr => survey.indexes_arguments = true,
                    Builtin::GroupCountX => survey.counts_workgroups = true,
                    Builtin::TaskPayload => survey.has_payload = true,
                    Builtin::PrintfBuffer => return Err(unsupported!("printf in a PAL code object")),
                    _ => {}
                },
                Op::DataAddr if inst.attr != 0 => {
                    return Err(unsupported!("program-scope variables in a PAL code object"));
                }
                Op::Barrier => survey.has_barriers = true,
                Op::Shuffle => survey.needs_quads = true,
                Op::Reduce => survey.needs_quads |= Reduction::from_attr(inst.attr).cluster_log2 == QUAD_LOG2,
                Op::ImageSample => {
                    survey.needs_quads |= ImageAccess::from_attr(inst.attr).detail.contains(Detail::IMPLICIT)
                }
                _ => survey.writes_memory |= writes_memory(inst),
            }
        }
        survey.inputs.sort_unstable();
        survey.inputs.dedup();
        survey.outputs.sort_unstable();
        survey.outputs.dedup_by(|next, kept| {
            if next.0 == kept.0 && next.1 != kept.1 {
                kept.1 = None;
            }
            next.0 == kept.0
        });
        Ok(survey)
    }

    pub fn reads(&self, slot: u32) -> bool {
        self.inputs.binary_search_by_key(&slot, |&(slot, _)| slot).is_ok()
    }

    /// None if the slot is never written.
    pub fn output(&self, slot: u32) -> Option<Option<u32>> {
        self.outputs.binary_search_by_key(&slot, |&(slot, _)| slot).ok().map(|index| self.outputs[index].1)
    }

    /// Counts a slot that the hardware stage fills as one that the shader writes.
    pub fn add_output(&mut self, slot: u32) {
        if let Err(index) = self.outputs.binary_search_by_key(&slot, |&(slot, _)| slot) {
            self.outputs.insert(index, (slot, None));
        }
    }

    pub fn writes(&self, slot: u32) -> bool {
        self.output(slot).is_some()
    }

    pub fn changes_outputs_between(&self, start: Value, end: Value) -> bool {
        self.changes
            .get(self.changes.partition_point(|change| change.0 < start.0))
            .is_some_and(|change| change.0 < end.0)
    }
}
