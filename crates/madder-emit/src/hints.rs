//! The choices that only change speed: merging waits, clauses and `s_delay_alu`.
//!
//! Needs the waits and hazards. Each of these is an instruction to fetch and issue, so they are used sparingly.
//!
//! Cost: one walk over each block, and one more where delays are wanted.

use madder_isa::{AluDelay, DelayAlu, Format, Inst, Latency, Memory, RegSet, Wait};
use madder_target::{Feature, Target};

use crate::Delays;
use crate::code::{Code, Op, Prefix, Unit};

/// A wait joins one at most this many ALU operations earlier. The wave then loses at most as many cycles.
const MAX_WAIT_HOIST: usize = 16;
/// The shortest stall that is worth an instruction; shorter ones only take a free second slot.
const MIN_STALL_FOR_DELAY: u32 = 3;

fn merge_waits(ops: &mut [Op]) {
    let mut last_wait = None;
    for index in 0..ops.len() {
        let wait = ops[index].prefix.wait;
        match last_wait {
            _ if wait == Wait::NONE => {}
            Some(earlier) if index - earlier <= MAX_WAIT_HOIST => {
                ops[index].prefix.wait = Wait::NONE;
                let earlier: &mut Op = &mut ops[earlier];
                earlier.prefix.wait = earlier.prefix.wait.and(wait);
            }
            _ => last_wait = Some(index),
        }
        if !ops[index].unit.is_alu() && ops[index].unit != Unit::Wait {
            last_wait = None;
        }
    }
}

/// Whether two vector memory instructions can share a clause, and are likely to touch the same cache lines.
fn belong_together(a: &Inst, b: &Inst, target: Target) -> bool {
    let kind = |inst: &Inst| (inst.info().format, inst.info().memory, inst.defs[0].is_some());
    let same_base = a.sources[1] == b.sources[1] && (a.info().format != Format::Flat || a.sources[0] == b.sources[0]);
    let may_join = match a.info().memory {
        Memory::Load | Memory::Sample => {
            !target.has(Feature::ImageClauseBug) || a.image().nsa_len | b.image().nsa_len == 0
        }
        // Before RDNA 3, stores gain nothing from a clause.
        Memory::Store => target.has(Feature::DelayAlu),
        _ => false,
    };
    kind(a) == kind(b) && same_base && may_join
}

fn form_clauses(ops: &mut [Op], insts: &[Inst], target: Target) {
    let joins = |a: &Op, b: &Op| {
        a.unit == Unit::VectorMemory
            && !b.prefix.stalls()
            && belong_together(&insts[a.inst as usize], &insts[b.inst as usize], target)
    };
    for run in ops.chunk_by_mut(joins).filter(|run| run.len() > 1) {
        for clause in run.chunks_mut(target.limits().clause_length as usize).filter(|clause| clause.len() > 1) {
            clause[0].prefix.clause = clause.len() as u8;
        }
    }
}

/// The results of the last few instructions of one unit, newest first, and the cycles at which they arrive.
#[derive(Clone, Copy)]
struct Recent<const N: usize>([(RegSet, u32); N]);

impl<const N: usize> Recent<N> {
    const NONE: Self = Self([(RegSet::EMPTY, 0); N]);

    #[inline]
    fn push(&mut self, op: &Op, cycle: u32) {
        self.0.copy_within(..N - 1, 1);
        // Lane masks take a faster path to the next instruction.
        self.0[0] = (op.writes & RegSet::VGPRS, cycle + op.latency.cycles());
    }

    /// When the last of these results that `op` reads arrives, and how far back it is.
    #[inline]
    fn needed_by(&self, op: &Op) -> (u32, u8) {
        (0..N).rev().fold((0, 0), |last, back| {
            last.max((self.0[back].1 * u32::from(self.0[back].0.meets(op.reads)), back as u8 + 1))
        })
    }
}

fn add_delays(ops: &mut [Op]) {
    let (mut ordinary, mut transcendental, mut cycle) = (Recent::<4>::NONE, Recent::<3>::NONE, 0);
    // The operation whose s_delay_alu has a free second slot, if no other instruction was inserted since.
    let mut open = None;
    for index in 0..ops.len() {
        let op = &ops[index];
        if op.prefix.stalls() || op.prefix.clause > 0 || op.unit == Unit::Wait {
            open = None;
        }
        // These last long enough for every result to arrive.
        let settles =
            (op.prefix.wait != Wait::NONE) | (op.prefix.depctr != Prefix::NO_DEPCTR) | op.unit.waits_for_valu();
        cycle += 1 + u32::from(settles) * Latency::Double.cycles();
        if !op.unit.is_valu() {
            continue;
        }
        let (ready, delay) = match (ordinary.needed_by(op), transcendental.needed_by(op)) {
            ((ready, back), (other, _)) if ready >= other => (ready, AluDelay::Valu(back)),
            (_, (ready, back)) => (ready, AluDelay::Transcendental(back)),
        };
        let stall = ready.saturating_sub(cycle);
        cycle += stall;
        if op.unit == Unit::Transcendental {
            transcendental.push(op, cycle)
        } else {
            ordinary.push(op, cycle)
        }
        if stall == 0 {
            continue;
        }
        let earlier = open.take().filter(|earlier| index - earlier <= DelayAlu::MAX_SKIP.into());
        if let Some((earlier, first)) =
            earlier.and_then(|earlier: usize| Some((earlier, ops[earlier].prefix.delay.as_mut()?)))
        {
            first.second = Some(((index - earlier) as u8, delay));
        } else if stall >= MIN_STALL_FOR_DELAY {
            ops[index].prefix.delay = Some(DelayAlu { first: delay, second: None });
            open = Some(index);
        }
    }
}

#[derive(Default)]
pub(crate) struct Hints {
    /// For each block, the last block that branches back to it.
    loop_ends: Vec<Option<usize>>,
}

impl Hints {
    pub(crate) fn run(&mut self, code: &mut Code, target: Target, delays: Delays) {
        self.loop_ends.clear();
        self.loop_ends.resize(code.blocks.len(), None);
        for (index, block) in code.blocks.iter().enumerate() {
            if let Some(header) = block.target.filter(|&header| header <= index) {
                self.loop_ends[header] = Some(index);
            }
        }
        let mut loop_end = None;
        for (index, block) in code.blocks.iter().enumerate() {
            let ops = &mut code.ops[block.ops.clone()];
            merge_waits(ops);
            if target.has(Feature::HardClauses) {
                form_clauses(ops, &code.insts, target);
            }
            loop_end = loop_end.max(self.loop_ends[index]);
            let wanted = delays == Delays::Everywhere || delays == Delays::InLoops && loop_end >= Some(index);
            if wanted && target.has(Feature::DelayAlu) {
                add_delays(ops);
            }
        }
    }
}
