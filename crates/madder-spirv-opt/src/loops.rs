//! Unrolls the loops of shaders, and hoists what does not change in them.
//!
//! Needs the flow, in which a loop's blocks lie between its header and its merge block. A loop with one exit is run on
//! constants to count its turns. All but the last are copied ahead of it, and the loop itself becomes the last, so
//! what follows it needs no repair.

use madder_spirv::grammar::{loop_control, op};
use madder_validate::graph::NONE;
use smallvec::SmallVec;

use crate::effects::Effect;
use crate::module::{Block, Function, Id, Module};
use crate::{Optimiser, Passes};

const MAX_TURNS: usize = 1024;
/// A loop that would grow by more keeps its request, for the driver, which knows the registers.
const MAX_GROWTH: usize = 512;
/// How many of a loop's phis are followed, and through how many instructions.
const MAX_COUNTERS: usize = 8;
const MAX_DEPTH: u32 = 4;

/// Positions among a function's blocks.
struct Loop {
    header: usize,
    merge: usize,
    exit: usize,
    latch: usize,
    /// Which operand of the exit's branch stays in the loop.
    stays: usize,
}

impl Module {
    fn evaluate(&mut self, id: Id, counters: &[(Id, u64)], depth: u32) -> Option<u64> {
        self.bits(id).or_else(|| counters.iter().find(|counter| counter.0 == id).map(|counter| counter.1)).or_else(
            || {
                let operands = self.arithmetic_operands(id).filter(|_| depth > 0 && !self.is_vector(self[id].ty))?;
                let bits = operands.iter().map(|&operand| self.evaluate(operand, counters, depth - 1));
                let bits: SmallVec<u64, 4> = bits.collect::<Option<_>>()?;
                self.compute(id, &operands, &bits)
            },
        )
    }

    /// How often a loop goes round, if that is known and at most `limit`. A phi's first value is the one it starts with.
    fn count_turns(&mut self, blocks: &[Block], shape: &Loop, limit: usize) -> Option<usize> {
        let start = |&phi: &Id| Some((phi, self.bits(self.arg(phi, 0))?));
        let mut counters: Vec<(Id, u64)> = blocks[shape.header]
            .phis
            .iter()
            .filter_map(start)
            .filter(|&(phi, _)| {
                self.arithmetic_operands(self.arg(phi, 2))
                    .is_some_and(|operands| operands.iter().any(|&operand| self.is_constant(operand)))
            })
            .take(MAX_COUNTERS)
            .collect();
        for turns in 0..=limit {
            let holds = self.evaluate(self.arg(blocks[shape.exit].end, 0), &counters, MAX_DEPTH)? != 0;
            if holds != (shape.stays == 1) {
                return Some(turns);
            }
            let next = |&(phi, _): &(Id, u64)| Some((phi, self.evaluate(self.arg(phi, 2), &counters, MAX_DEPTH)?));
            counters = counters.iter().filter_map(next).collect();
        }
        None
    }

    fn unroll_loop(&mut self, blocks: &mut Vec<Block>, shape: &Loop, turns: usize) {
        let &Loop { header, merge, exit, latch, stays } = shape;
        let phis = blocks[header].phis.clone();
        let mut values: Vec<Id> = phis.iter().map(|&phi| self.arg(phi, 0)).collect();
        // Whatever named the header now names an empty block before all the turns.
        let mut link = self.add_branch(blocks[header].end, 0);
        let mut added = vec![Block { label: blocks[header].label, end: link, ..Block::default() }];
        blocks[header].merge = 0;
        for _ in 0..turns {
            phis.iter().zip(&values).for_each(|(&phi, &value)| self[phi].mark = value);
            let copies = self.copy_blocks(&blocks[header..merge]);
            values = phis.iter().map(|&phi| self.copy_of(self.arg(phi, 2))).collect();
            self.unmark_blocks(&blocks[header..merge]);
            let test = copies[exit - header].end;
            self.rewrite(test, op::Branch, &[self.arg(test, stays)], &[]);
            self.rewrite(link, op::Branch, &[copies[0].label], &[]);
            link = copies[latch - header].end;
            added.extend(copies);
        }
        blocks[header].phis = Vec::new();
        let kept: Vec<Id> =
            phis.into_iter().zip(values).filter(|&(phi, value)| self.forward(phi, value)).map(|(phi, _)| phi).collect();
        blocks[header].body.splice(..0, kept);
        blocks[header].label = self.add(op::Label, 0, &[], &[]);
        self.rewrite(link, op::Branch, &[blocks[header].label], &[]);
        self.rewrite(blocks[exit].end, op::Branch, &[blocks[merge].label], &[]);
        blocks.append(&mut added);
    }
}

impl Optimiser<'_> {
    /// A loop whose blocks would still be structured without its merge instruction.
    fn simple_loop(&self, blocks: &[Block], header: u32) -> Option<Loop> {
        let (m, flow, block) = (&*self.m, &self.flow, &blocks[header as usize]);
        let [merge, next] = [0, 1].map(|index| m.block_named(block.merge, index));
        if m[block.merge].op != op::LoopMerge || !m.traits.is_shader || merge == NONE || next == NONE {
            return None;
        }
        let (&[entry, latch], &[exit]) = (flow.graph.predecessors.of(header), flow.graph.predecessors.of(merge)) else {
            return None;
        };
        let is_level =
            |at: u32| at == header || flow.positions[at as usize].header == header && blocks[at as usize].merge == 0;
        let is_straight = |at: u32| is_level(at) && (at == exit || m[blocks[at as usize].end].op == op::Branch);
        let continues_plainly =
            next == header || matches!(*flow.graph.predecessors.of(next), [only] if is_straight(only));
        let has_no_phis = |&at: &u32| at == header || blocks[at as usize].phis.is_empty();
        let test = blocks[exit as usize].end;
        let is_simple = entry < header
            && [latch, exit].iter().all(|at| (header..merge).contains(at))
            && [header, latch, exit].into_iter().all(is_straight)
            && continues_plainly
            && m[test].op == op::BranchConditional
            && flow.dominates(exit, latch)
            && flow.graph.successors.of(header).iter().all(has_no_phis);
        let (header, exit, latch, stays) =
            (header as usize, exit as usize, latch as usize, 1 + usize::from(m.block_named(test, 1) == merge));
        is_simple.then_some(Loop { header, merge: merge as usize, exit, latch, stays })
    }

    /// Unrolls the outermost loops that ask for it, and those that run at most once. Returns whether there were any.
    pub fn unroll(&mut self, function: &mut Function) -> bool {
        let (blocks, mut chosen, mut at) = (&mut function.blocks, Vec::new(), 0);
        while at < blocks.len() && self.has(Passes::UNROLL) {
            at += 1;
            let Some(shape) = self.simple_loop(blocks, at as u32 - 1) else { continue };
            let free = usize::from(shape.exit == shape.header);
            let is_asked =
                self.m.literal(blocks[shape.header].merge, 2) & loop_control::Unroll != 0 && self.unroll_budget > 0;
            let Some(turns) = self.m.count_turns(blocks, &shape, if is_asked { MAX_TURNS } else { free }) else {
                continue;
            };
            let size: usize =
                blocks[shape.header..shape.merge].iter().map(|block| block.phis.len() + block.body.len() + 2).sum();
            let growth = Some(size * turns.saturating_sub(free))
                .filter(|&growth| growth <= MAX_GROWTH || self.has(Passes::EXHAUSTIVE));
            if let Some(left) = growth.and_then(|growth| self.unroll_budget.checked_sub(growth)) {
                (self.unroll_budget, at) = (left, shape.merge);
                chosen.push((shape, turns));
            }
        }
        // In order, since a loop's merge block may be the next one's header, whose label moves.
        for (shape, turns) in &chosen {
            self.m.unroll_loop(blocks, shape, *turns);
        }
        if !chosen.is_empty() {
            self.arrange(function);
            self.join_blocks(function);
        }
        !chosen.is_empty()
    }

    /// Moves each instruction that may run anywhere out of the loops that its operands do not change in.
    pub fn hoist(&mut self, function: &mut Function) {
        if !self.has(Passes::HOIST) {
            return;
        }
        let (m, flow, blocks) = (&mut *self.m, &self.flow, &mut function.blocks);
        // The header of the innermost loop around each block.
        let mut loops = vec![NONE; blocks.len()];
        for index in 0..blocks.len() {
            let outer = loops.get(flow.positions[index].header as usize).copied().unwrap_or(NONE);
            loops[index] =
                if m[blocks[index].merge].op == op::LoopMerge && m.traits.is_shader { index as u32 } else { outer };
            for id in std::mem::take(&mut blocks[index].body) {
                let latest = m.ids(id).map(|arg| m[arg].block).filter(|&block| block != NONE).max().unwrap_or(0);
                let (mut home, can_move) = (index, m.effect(id) == Effect::None && m.speculation_cost(id).is_some());
                while can_move
                    && (latest + 1..NONE).contains(&loops[home])
                    && flow.graph[loops[home]].parent < loops[home]
                {
                    home = flow.graph[loops[home]].parent as usize;
                }
                m[id].block = home as u32;
                blocks[home].body.push(id);
            }
        }
    }
}
