//! Reorders ALU instructions within a short window, to fill stalls and to pair them as VOPD.
//!
//! Needs physical registers. Memory operations, waits and barriers keep their order among themselves.
//!
//! A list scheduler that takes the oldest operation that would not stall, or else the oldest of those that wait for
//! the fastest unit. There is no graph: a scan of the window gathers the registers of the operations that it passes.
//!
//! Cost: for each operation, a scan of the window as far as the one that is taken.

use std::num::NonZeroU32;

use madder_isa::{Latency, RegSet, dual_pair};
use madder_target::Target;

use crate::code::{Code, Op, Unit};

/// How far ahead of the oldest waiting operation another can be taken from.
const WINDOW: usize = 24;
/// More cycles than any result takes that does not come from vector memory.
const HORIZON: usize = 64;

/// When results arrive.
struct Clock {
    cycle: usize,
    /// For each cycle up to the horizon, the registers whose results arrive then.
    arrivals: [RegSet; HORIZON],
    /// The results on their way from the ALUs, LDS and scalar memory.
    pending: RegSet,
    /// Those of them that come from memory.
    pending_nearby: RegSet,
    /// The results on their way from vector memory. They arrive when there is nothing else to do.
    pending_far: RegSet,
}

impl Default for Clock {
    fn default() -> Self {
        let empty = RegSet::EMPTY;
        Self { cycle: 0, arrivals: [empty; _], pending: empty, pending_nearby: empty, pending_far: empty }
    }
}

impl Clock {
    #[inline]
    fn tick(&mut self) {
        self.cycle += 1;
        let arrived = std::mem::take(&mut self.arrivals[self.cycle % HORIZON]);
        self.pending = self.pending.without(arrived);
        self.pending_nearby = self.pending_nearby.without(arrived);
    }

    /// How bad it would be to issue this now: 0 for no stall, and 1 to 3 for ever slower sources.
    #[inline]
    fn stall(&self, op: &Op) -> u8 {
        // A memory operation is worth more than the few cycles that its address may still need.
        let alu = u8::from(op.unit.is_alu() & op.reads.meets(self.pending));
        alu.max(2 * u8::from(op.reads.meets(self.pending_nearby))).max(3 * u8::from(op.reads.meets(self.pending_far)))
    }

    fn wait_for(&mut self, op: &Op) {
        if op.reads.meets(self.pending_far) {
            self.pending_far = RegSet::EMPTY;
        }
        while op.reads.meets(self.pending) {
            self.tick();
        }
    }

    #[inline]
    fn issue(&mut self, op: &Op) {
        if op.latency == Latency::VectorMemory {
            self.pending_far |= op.writes;
        } else {
            self.arrivals[(self.cycle + op.latency.cycles() as usize) % HORIZON] |= op.writes;
            self.pending |= op.writes;
            self.pending_nearby |= if op.unit.is_alu() { RegSet::EMPTY } else { op.writes };
        }
    }
}

/// The operations of a region that are not scheduled yet.
struct Window<'a> {
    /// From the oldest of them on.
    ops: &'a [Op],
    /// Which of those are still waiting, lowest bit first.
    waiting: u64,
}

impl Window<'_> {
    /// Offers `take` each operation that could come next, oldest first, until it takes one.
    #[inline]
    fn find<T>(&self, mut take: impl FnMut(usize, &Op) -> Option<T>) -> Option<T> {
        let (mut reads, mut writes, mut ordered) = (RegSet::EMPTY, RegSet::EMPTY, false);
        let mut rest = self.waiting & ((1 << WINDOW.min(self.ops.len())) - 1);
        while rest != 0 {
            let offset = rest.trailing_zeros() as usize;
            let op = &self.ops[offset];
            let conflicts = (op.reads | op.writes) & writes | op.writes & reads;
            if (conflicts == RegSet::EMPTY) & (op.unit.is_alu() | !ordered)
                && let Some(taken) = take(offset, op)
            {
                return Some(taken);
            }
            (reads, writes, ordered) = (reads | op.reads, writes | op.writes, ordered | !op.unit.is_alu());
            rest &= rest - 1;
        }
        None
    }

    fn advance(&mut self) {
        let done = self.waiting.trailing_zeros();
        self.ops = &self.ops[done as usize..];
        self.waiting = !(!self.waiting >> done);
    }
}

#[derive(Default)]
pub(crate) struct Scheduler {
    clock: Clock,
    scheduled: Vec<Op>,
}

impl Scheduler {
    pub(crate) fn run(&mut self, code: &mut Code, target: Target) {
        self.clock = Clock::default();
        self.scheduled.clear();
        for block in &mut code.blocks {
            let start = self.scheduled.len();
            let is_fence = |op: &Op| matches!(op.unit, Unit::Fence | Unit::Opaque);
            for region in code.ops[block.ops.clone()].split_inclusive(is_fence) {
                let fence = region.last().filter(|op| is_fence(op));
                let mut window =
                    Window { ops: &region[..region.len() - usize::from(fence.is_some())], waiting: u64::MAX };
                while !window.ops.is_empty() {
                    self.step(&mut window, &mut code.insts, target);
                }
                self.scheduled.extend(fence);
            }
            block.ops = start..self.scheduled.len();
        }
        std::mem::swap(&mut code.ops, &mut self.scheduled);
    }

    #[inline]
    fn choose(&mut self, window: &Window) -> usize {
        // Memory operations of one kind stay together, so that they can form a clause.
        if let Some(unit) = self.scheduled.last().map(|op| op.unit).filter(|&unit| unit == Unit::VectorMemory)
            && let Some(offset) =
                window.find(|offset, op| (op.unit == unit && self.clock.stall(op) == 0).then_some(offset))
        {
            return offset;
        }
        let mut best = (u8::MAX, 0);
        let unstalled = window.find(|offset, op| {
            best = best.min((self.clock.stall(op), offset));
            (best.0 == 0).then_some(())
        });
        if unstalled.is_none() {
            self.clock.wait_for(&window.ops[best.1]);
        }
        best.1
    }

    /// Schedules one operation, together with a second if the window has one that pairs with it.
    #[inline]
    fn step(&mut self, window: &mut Window, insts: &mut [madder_isa::Inst], target: Target) {
        let offset = self.choose(window);
        let mut op = window.ops[offset];
        window.waiting &= !(1 << offset);
        if let Some(is_odd) = op.odd_half {
            // A pair saves an issue slot, which is worth a short stall that other waves can fill.
            let partner = window.find(|offset, second| {
                let may_fit =
                    second.odd_half == Some(!is_odd) && !second.reads.meets(op.writes) && self.clock.stall(second) <= 1;
                Some((
                    offset,
                    may_fit.then(|| dual_pair(&insts[op.inst as usize], &insts[second.inst as usize], target))??,
                ))
            });
            if let Some((offset, (x, y))) = partner {
                let second = &window.ops[offset];
                window.waiting &= !(1 << offset);
                let (low, high) = (op.inst.min(second.inst), op.inst.max(second.inst));
                (insts[low as usize], insts[high as usize]) = (x, y);
                op = Op {
                    reads: op.reads | second.reads,
                    writes: op.writes | second.writes,
                    inst: low,
                    dual: NonZeroU32::new(high),
                    ..op
                };
            }
        }
        self.clock.issue(&op);
        self.clock.tick();
        self.scheduled.push(op);
        window.advance();
    }
}
