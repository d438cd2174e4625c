//! Unrolls the loops of shaders, and hoists what does not change in them.
//!
//! Needs the flow, in which a loop's blocks lie between its header and its merge block. The compiler's unroller counts
//! the turns of a loop with one exit. All but the last are copied ahead of it, and the loop itself becomes the last,
//! so what follows it needs no repair.

use madder_spirv::grammar::{loop_control, op};
use madder_validate::graph::NONE;

use crate::effects::Effect;
use crate::module::{Block, Function, Id, Module};
use crate::{Optimiser, Passes};

const MAX_TURNS: u32 = 1024;
/// A loop that would grow by more keeps its request, for the driver, which knows the registers.
const MAX_GROWTH: usize = 512;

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
            let (condition, limit) =
                (self.m.arg(blocks[shape.exit].end, 0), if is_asked { MAX_TURNS } else { free as u32 });
            let Some(turns) = self.m.count_rounds(&blocks[shape.header].phis, condition, shape.stays == 2, limit)
            else {
                continue;
            };
            let turns = turns as usize;
            let size: usize = blocks[shape.header..shape.merge].iter().map(Block::size).sum();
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
