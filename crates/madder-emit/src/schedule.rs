//! Reorders ALU instructions within a short window, to fill stalls and to pair them as VOPD.
//!
//! Needs physical registers. Memory operations, waits and barriers keep their order among themselves.
//!
//! A list scheduler that takes the oldest operation that would not stall, or else the one that stalls least.
//! Dependences are bit masks over the operations just before, so there is no graph to build.
//!
//! Cost: for each operation, one visit to its registers and a scan of the window.

use std::num::NonZeroU32;

use madder_isa::{Reg, dual_pair};
use madder_target::{Feature, Target, Wave};

use crate::code::{Code, Op, Unit};

/// How far ahead of the oldest waiting operation another can be taken from.
const WINDOW: usize = 24;
/// A pair saves an issue slot, which is worth a stall that other waves can fill.
const MAX_STALL_TO_PAIR: u32 = 4;
/// Stands for memory, which every operation but the ALUs' writes.
const MEMORY: usize = Reg::COUNT;

/// A set of operations, named by their distance back from some position: bit 63 is that position itself.
#[derive(Clone, Copy, Default)]
struct Recent {
    position: u32,
    members: u64,
}

impl Recent {
    const ITSELF: u64 = 1 << 63;

    #[inline]
    fn seen_from(self, position: u32) -> u64 {
        self.members.unbounded_shr(position.wrapping_sub(self.position))
    }
}

#[derive(Clone, Copy, Default)]
struct Register {
    /// The last write and the reads since.
    users: Recent,
    /// The position of the last write.
    writer: u32,
    /// The cycle from which the value that has been scheduled can be read.
    ready: u32,
}

#[derive(Clone, Copy)]
struct Node {
    op: Op,
    /// The operations that must come first, as in [`Recent`].
    after: u64,
    /// The first cycle without a stall; known once those have all been scheduled.
    earliest: Option<u32>,
    may_pair: bool,
}

#[derive(Default)]
pub(crate) struct Scheduler {
    registers: Vec<Register>,
    nodes: Vec<Node>,
    scheduled: Vec<Op>,
    /// Counts operations over the whole function, from beyond the reach of a [`Recent`] at zero.
    position: u32,
    cycle: u32,
    /// The first node that is not scheduled.
    oldest: usize,
    /// Which nodes from `oldest` on are not scheduled, lowest bit first.
    waiting: u64,
}

impl Scheduler {
    pub(crate) fn run(&mut self, code: &mut Code, target: Target, wave: Wave) {
        let pairs = wave == Wave::W32 && target.has(Feature::DualIssue);
        self.registers.clear();
        self.registers.resize(MEMORY + 1, Register::default());
        self.scheduled.clear();
        (self.position, self.cycle) = (u64::BITS, 0);
        for block in 0..code.blocks.len() {
            let start = self.scheduled.len();
            for index in code.blocks[block].ops.clone() {
                let op = code.ops[index];
                if matches!(op.unit, Unit::Fence | Unit::Opaque) {
                    self.schedule_nodes(code, target, wave);
                    self.scheduled.push(op);
                } else {
                    let may_pair =
                        pairs && op.unit == Unit::Valu && code.insts[op.inst as usize].may_dual_issue(target);
                    let after = self.dependences(code, &op);
                    self.nodes.push(Node { op, after, earliest: None, may_pair });
                }
            }
            self.schedule_nodes(code, target, wave);
            code.blocks[block].ops = start..self.scheduled.len();
        }
        std::mem::swap(&mut code.ops, &mut self.scheduled);
    }

    #[inline]
    fn dependences(&mut self, code: &Code, op: &Op) -> u64 {
        self.position += 1;
        let (position, mut after) = (self.position, 0);
        for range in code.registers.reads(op) {
            for register in self.registers.get_mut(range.codes()).unwrap_or_default() {
                after |= Recent::ITSELF.unbounded_shr(position - register.writer);
                register.users = Recent { position, members: register.users.seen_from(position) | Recent::ITSELF };
            }
        }
        let memory = (!op.unit.is_alu()).then_some(MEMORY..MEMORY + 1);
        for codes in code.registers.writes(op).iter().map(|range| range.codes()).chain(memory) {
            for register in self.registers.get_mut(codes).unwrap_or_default() {
                after |= register.users.seen_from(position);
                (register.users, register.writer) = (Recent { position, members: Recent::ITSELF }, position);
            }
        }
        after & !Recent::ITSELF
    }

    /// The first cycle at which the node at `offset` in the window would not stall, if it can be scheduled.
    #[inline]
    fn earliest(&mut self, code: &Code, offset: usize) -> Option<u32> {
        let node = &mut self.nodes[self.oldest + offset];
        if node.earliest.is_none() && node.after >> (63 - offset) & self.waiting == 0 {
            let values =
                code.registers.reads(&node.op).iter().filter_map(|range| self.registers.get(range.codes().start));
            let ready = values.map(|register| register.ready).max().unwrap_or(0);
            // A memory operation is worth more than the few cycles that its address may still need.
            let head_start = if node.op.unit.is_alu() { 0 } else { 2 * MAX_STALL_TO_PAIR };
            node.earliest = Some(ready.saturating_sub(head_start));
        }
        node.earliest
    }

    /// The offsets of the waiting nodes in the window, oldest first.
    #[inline]
    fn window(&self) -> impl Iterator<Item = usize> + use<> {
        let mut rest = self.waiting & ((1 << WINDOW.min(self.nodes.len() - self.oldest)) - 1);
        std::iter::from_fn(move || {
            let offset = NonZeroU32::new(rest as u32)?.trailing_zeros() as usize;
            rest &= rest - 1;
            Some(offset)
        })
    }

    #[inline]
    fn choose(&mut self, code: &Code) -> usize {
        // Memory operations of one kind stay together, so that they can form a clause.
        if let Some(unit) = self.scheduled.last().map(|op| op.unit).filter(|unit| !unit.is_alu())
            && let Some(offset) = self.window().find(|offset| !self.nodes[self.oldest + offset].op.unit.is_alu())
            && self.nodes[self.oldest + offset].op.unit == unit
            && self.earliest(code, offset).is_some_and(|earliest| earliest <= self.cycle)
        {
            return offset;
        }
        let mut best = (u32::MAX, 0);
        for offset in self.window() {
            match self.earliest(code, offset) {
                Some(earliest) if earliest <= self.cycle => return offset,
                Some(earliest) if earliest < best.0 => best = (earliest, offset),
                _ => {}
            }
        }
        self.cycle = best.0;
        best.1
    }

    #[inline]
    fn issue(&mut self, code: &Code, offset: usize) -> Op {
        self.waiting &= !(1 << offset);
        let op = self.nodes[self.oldest + offset].op;
        for range in code.registers.writes(&op) {
            for register in self.registers.get_mut(range.codes()).unwrap_or_default() {
                register.ready = self.cycle + op.latency.cycles();
            }
        }
        op
    }

    /// Issues a second operation together with `first`, if the window has one that fits.
    fn pair(&mut self, code: &mut Code, first: &Op, target: Target, wave: Wave) -> Option<Op> {
        let parity = |code: &Code, op: &Op| code.registers.writes(op).first().map(|range| range.first.0 & 1);
        let wanted = parity(code, first).map(|parity| parity ^ 1);
        for offset in self.window() {
            let Node { op: second, may_pair, .. } = &self.nodes[self.oldest + offset];
            let second_inst = second.inst as usize;
            if *may_pair
                && parity(code, second) == wanted
                && self.earliest(code, offset).is_some_and(|earliest| earliest <= self.cycle + MAX_STALL_TO_PAIR)
                && let Some((x, y)) = dual_pair(&code.insts[first.inst as usize], &code.insts[second_inst], target)
            {
                self.issue(code, offset);
                let (low, high) = (second_inst.min(first.inst as usize), second_inst.max(first.inst as usize));
                (code.insts[low], code.insts[high]) = (x, y);
                return Some(code.registers.op(&code.insts, low as u32, NonZeroU32::new(high as u32), wave));
            }
        }
        None
    }

    fn schedule_nodes(&mut self, code: &mut Code, target: Target, wave: Wave) {
        (self.oldest, self.waiting) = (0, u64::MAX);
        while self.oldest < self.nodes.len() {
            let offset = self.choose(code);
            let op = self.issue(code, offset);
            let pair =
                if self.nodes[self.oldest + offset].may_pair { self.pair(code, &op, target, wave) } else { None };
            self.scheduled.push(pair.unwrap_or(op));
            self.cycle = self.cycle.saturating_add(1);
            let done = self.waiting.trailing_zeros();
            self.oldest += done as usize;
            self.waiting = !(!self.waiting >> done);
        }
        self.nodes.clear();
    }
}
