//! Chooses the order in which instructions are selected.
//!
//! Occupancy comes first. If the source order needs more VGPRs than the most waves can have, cheap work sinks to its
//! users. What is then needed fixes the number of waves, and the VGPRs that those leave over are spent on speed:
//! loop-invariant work moves in front of its loop, and loads gather in batches.

mod batch;
mod hoist;
mod pressure;
mod sink;

use madder_ir::{Op, Type, Value};
use madder_opt::Source;
use madder_target::{Target, Usage, Wave};

use crate::divergence::{Divergence, Variation};
use crate::{Goal, Tuning};

/// VGPRs for what the estimate misses: copies, constants and the gaps between tuples.
const UNSEEN_VGPRS: i32 = 5;
/// VGPRs that are worth more to loads in flight than to another wave.
const LEAST_IN_FLIGHT: i32 = 6;
/// Fewer VGPRs than this buy waves that hide less latency than early loads do.
const LEAST_VGPRS: u32 = 40;

/// What limits a kernel's VGPRs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub target: Target,
    pub wave: Wave,
    /// All but its VGPRs.
    pub usage: Usage,
    pub max_vgprs: u32,
    /// The kernel would otherwise spill, so nothing is spent.
    pub is_frugal: bool,
    /// By how many VGPRs an earlier try missed its goal.
    pub overshoot: u32,
    pub tuning: Tuning,
}

impl Budget {
    /// The VGPRs that a kernel may have without losing a wave, if it needs at least `peak`.
    fn goal(&self, peak: i32) -> u32 {
        let vgprs = ((peak + UNSEEN_VGPRS + LEAST_IN_FLIGHT / 2) as u32).max(LEAST_VGPRS);
        let waves = self.target.occupancy(self.wave, Usage { vgprs, ..self.usage }).waves;
        let waves = if self.tuning.goal == Goal::Latency { 1 } else { waves };
        self.target.max_vgprs_for_waves(self.wave, waves).min(self.max_vgprs)
    }

    /// The estimate that keeps to that goal.
    fn ceiling(&self, peak: i32) -> i32 {
        if self.is_frugal { 0 } else { self.goal(peak) as i32 - UNSEEN_VGPRS - self.overshoot as i32 }
    }
}

/// A function, with what is known of its values.
#[derive(Clone, Copy)]
struct Subject<'a> {
    source: Source<'a>,
    divergence: &'a Divergence,
    /// The sums whose constant goes into an instruction's offset field.
    is_offset_field: &'a [bool],
}

impl Subject<'_> {
    /// 0 for a value in SGPRs, and 1 for one in VGPRs.
    #[inline]
    fn file(&self, value: Value) -> usize {
        usize::from(self.divergence.of(value) > Variation::Scalar && self.source.function[value].ty != Type::Bool)
    }

    /// Whether a value's users read its operands' registers instead.
    #[inline]
    fn is_alias(&self, value: Value) -> bool {
        let op = self.source.function[value].op;
        op.is_pure() && op.cost() == 0 && op.arity() != Some(0) || self.is_offset_field[value.index()]
    }

    /// The registers that hold a value.
    #[inline]
    fn dwords(&self, value: Value) -> i32 {
        let inst = &self.source.function[value];
        if inst.op.is_constant() { 0 } else { inst.ty.dwords() as i32 }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Scheduler {
    /// The result.
    pub order: Vec<Value>,
    /// The VGPRs that it aims at, and how many of them it was free to spend.
    goal: u32,
    spare: i32,
    previous: Vec<Value>,
    /// The values that change places, each with the position that it goes in front of.
    moves: Vec<(u32, Value)>,
    is_offset_field: Vec<bool>,
    pressure: pressure::Pressure,
    sinker: sink::Sinker,
    hoister: hoist::Hoister,
    batcher: batch::Batcher,
}

impl Scheduler {
    pub(crate) fn schedule(&mut self, source: Source, divergence: &Divergence, budget: Budget) {
        let Scheduler { order, goal, spare, previous, moves, is_offset_field, pressure, sinker, hoister, batcher } =
            self;
        let function = source.function;
        (*goal, *spare) = (u32::MAX, 0);
        order.clear();
        order.extend(source.needed());
        is_offset_field.clear();
        is_offset_field.resize(function.insts.len(), false);
        let mut has_loops = false;
        for inst in order.iter().map(|&value| &function[value]) {
            has_loops |= inst.op == Op::Loop;
            if matches!(inst.op, Op::Load | Op::Store) {
                is_offset_field[inst.args[0].index()] = function.split_sum(inst.args[0]).0 != inst.args[0];
            }
        }
        let subject = Subject { source, divergence, is_offset_field };
        if budget.tuning.goal == Goal::SourceOrder && !budget.is_frugal {
            return;
        }

        let mut peak = pressure.estimate(subject, order);
        if peak + LEAST_IN_FLIGHT > budget.ceiling(0) {
            sinker.plan(subject, order, moves);
            apply_moves(moves, order, previous);
            peak = pressure.estimate(subject, order);
        }
        let ceiling = budget.ceiling(peak);
        (*goal, *spare) = (budget.goal(peak), ceiling - peak);
        if has_loops && !budget.is_frugal && budget.tuning.hoists {
            hoister.plan(subject, order, pressure, ceiling - LEAST_IN_FLIGHT, moves);
            if !moves.is_empty() {
                apply_moves(moves, order, previous);
                pressure.estimate(subject, order);
            }
        }
        std::mem::swap(order, previous);
        batcher.tuning = budget.tuning;
        batcher.run(subject, previous, &mut pressure.at, ceiling, order);
    }

    /// By how much the last schedule, which has turned out to need `vgprs`, should spend less to keep its waves.
    pub(crate) fn overshoot(&self, vgprs: u32) -> Option<u32> {
        let excess = vgprs.saturating_sub(self.goal);
        (excess > 0 && excess as i32 <= self.spare).then_some(excess + UNSEEN_VGPRS as u32 / 2)
    }

    /// The last schedule, and the estimate of the live VGPRs at each of its positions.
    pub(crate) fn pressure_of_result(&mut self, source: Source, divergence: &Divergence) -> (&[Value], &[i32]) {
        self.pressure.estimate(Subject { source, divergence, is_offset_field: &self.is_offset_field }, &self.order);
        (&self.order, &self.pressure.at)
    }
}

/// Puts the moved values, which `order` has as `Value::NONE`, in their new places. Those for one place keep their order.
fn apply_moves(moves: &mut Vec<(u32, Value)>, order: &mut Vec<Value>, previous: &mut Vec<Value>) {
    std::mem::swap(order, previous);
    order.clear();
    moves.sort_by_key(|&(position, _)| position);
    let mut moves = moves.drain(..).peekable();
    for (position, &value) in (0..).zip(previous.iter()) {
        while let Some((_, moved)) = moves.next_if(|&(place, _)| place == position) {
            order.push(moved);
        }
        if value != Value::NONE {
            order.push(value);
        }
    }
}
