//! The choices that only change speed: merging waits, clauses and `s_delay_alu`.
//!
//! Needs the waits and hazards. Each of these is an instruction to fetch and issue, so they are used sparingly.
//!
//! Cost: one walk over each block, and one more where delays are wanted.

use madder_isa::{AluDelay, DelayAlu, Format, Inst, Memory, Reg};
use madder_target::{Feature, Target};

use crate::Delays;
use crate::code::{Code, Op, Prefix, Registers, Unit};
use crate::waits::Counts;

/// A wait joins one at most this many ALU operations earlier. The wave then loses at most as many cycles.
const MAX_WAIT_HOIST: usize = 16;
/// The shortest stall that is worth an instruction; shorter ones only take a free second slot.
const MIN_STALL_FOR_DELAY: u32 = 3;

fn merge_waits(ops: &mut [Op]) {
    let mut last_wait = None;
    for index in 0..ops.len() {
        let wait = ops[index].prefix.wait;
        match last_wait {
            _ if wait == Counts::NONE => {}
            Some(earlier) if index - earlier <= MAX_WAIT_HOIST => {
                ops[index].prefix.wait = Counts::NONE;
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
fn belong_together(a: &Inst, b: &Inst) -> bool {
    let kind = |inst: &Inst| (inst.info().format, inst.info().memory, inst.defs[0].is_some());
    let same_base = a.sources[1] == b.sources[1] && (a.info().format != Format::Flat || a.sources[0] == b.sources[0]);
    kind(a) == kind(b) && same_base && matches!(a.info().memory, Memory::Load | Memory::Sample | Memory::Store)
}

fn form_clauses(ops: &mut [Op], insts: &[Inst], max_length: usize) {
    let joins = |a: &Op, b: &Op| {
        a.unit == Unit::VectorMemory
            && !b.prefix.stalls()
            && belong_together(&insts[a.inst as usize], &insts[b.inst as usize])
    };
    for run in ops.chunk_by_mut(joins).filter(|run| run.len() > 1) {
        for clause in run.chunks_mut(max_length).filter(|clause| clause.len() > 1) {
            clause[0].prefix.clause = clause.len() as u8;
        }
    }
}

/// The VALU instruction that last wrote a register.
#[derive(Clone, Copy, Default)]
struct Producer {
    /// The cycle at which the result arrives.
    ready: u32,
    /// Its number among the instructions of its unit.
    number: u32,
    transcendental: bool,
}

#[derive(Default)]
pub(crate) struct Hints {
    producers: Vec<Producer>,
    /// For each block, the last block that branches back to it.
    loop_ends: Vec<Option<usize>>,
    cycle: u32,
    /// How many ordinary and how many transcendental VALU instructions have issued.
    issued: [u32; 2],
}

impl Hints {
    pub(crate) fn run(&mut self, code: &mut Code, target: Target, delays: Delays) {
        self.producers.clear();
        self.producers.resize(Reg::COUNT, Producer::default());
        self.loop_ends.clear();
        self.loop_ends.resize(code.blocks.len(), None);
        (self.cycle, self.issued) = (0, [0; 2]);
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
                form_clauses(ops, &code.insts, target.limits().clause_length as usize);
            }
            loop_end = loop_end.max(self.loop_ends[index]);
            let wanted = delays == Delays::Everywhere || delays == Delays::InLoops && loop_end >= Some(index);
            if wanted && target.has(Feature::DelayAlu) {
                self.add_delays(ops, &code.registers);
            }
        }
    }

    /// Moves on until every result has arrived.
    fn settle(&mut self) {
        self.cycle += madder_isa::Latency::Double.cycles();
    }

    /// The longest stall of a VALU operation, and how to name its cause.
    #[inline]
    fn stall(&self, op: &Op, registers: &Registers) -> Option<(u32, AluDelay)> {
        let producers = registers.reads(op).iter().filter_map(|range| self.producers.get(range.codes().start));
        let producer =
            producers.max_by_key(|producer| producer.ready).filter(|producer| producer.ready > self.cycle)?;
        let delay = match (producer.transcendental, self.issued[usize::from(producer.transcendental)] - producer.number)
        {
            (false, back @ 1..=4) => AluDelay::Valu(back as u8),
            (true, back @ 1..=3) => AluDelay::Transcendental(back as u8),
            _ => return None,
        };
        Some((producer.ready - self.cycle, delay))
    }

    fn add_delays(&mut self, ops: &mut [Op], registers: &Registers) {
        self.settle();
        // The operation whose s_delay_alu has a free second slot, if no other instruction was inserted since.
        let mut open = None;
        for index in 0..ops.len() {
            let op = ops[index];
            if op.prefix.stalls() || op.prefix.clause > 0 || op.unit == Unit::Wait {
                open = None;
            }
            if op.prefix.wait != Counts::NONE || op.prefix.depctr != Prefix::NO_DEPCTR || op.unit.waits_for_valu() {
                self.settle();
            }
            if op.unit.is_valu() {
                if let Some((stall, delay)) = self.stall(&op, registers) {
                    self.cycle += stall;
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
                let transcendental = op.unit == Unit::Transcendental;
                let issued = &mut self.issued[usize::from(transcendental)];
                let producer = Producer { ready: self.cycle + op.latency.cycles(), number: *issued, transcendental };
                *issued += 1;
                // Lane masks take a faster path to the next instruction.
                for range in registers.writes(&op).iter().filter(|range| range.first.is_vgpr()) {
                    self.producers.get_mut(range.codes()).unwrap_or_default().fill(producer);
                }
            }
            self.cycle += 1;
        }
    }
}
