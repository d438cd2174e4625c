//! Joins blocks that always follow each other, and turns short branches into selections.

use madder_spirv::grammar::{decoration, op};
use madder_validate::graph::NONE;

use crate::effects::Effect;
use crate::module::{Block, Function, Id, Module, Words, among};
use crate::{Optimiser, Passes};

/// The work that may be done needlessly to save a branch. A function of an extended set counts as three.
const SPECULATION_BUDGET: u32 = 8;
const DONT_FLATTEN: u32 = 2;

impl Optimiser<'_> {
    /// Whether a block can take in the one that it alone branches to. `last` is the last that it has taken in.
    fn can_join(&self, blocks: &[Block], first: u32, last: u32, next: u32) -> bool {
        let (m, flow) = (&*self.m, &self.flow);
        let (here, there, block) =
            (flow.positions[first as usize], flow.positions[next as usize], &blocks[next as usize]);
        if next <= last || flow.graph.predecessors.of(next) != [last] || there.is_merge || !flow.is_reached(next) {
            return false;
        }
        let is_loop = blocks[first as usize].merge != 0;
        if is_loop && (block.merge != 0 || !among!(m[block.end].op, op: Branch BranchConditional)) {
            return false;
        }
        // The joined block becomes the continue target, so it must be at the loop's own level and have no other role.
        let is_in_body = here.header == there.owner && here.owner == NONE && !is_loop;
        let is_whole_loop =
            first == there.owner && here.owner == NONE && m.targets(block.end).any(|label| m[label].block == first);
        !there.is_continue_target || is_in_body || is_whole_loop
    }

    pub fn join_blocks(&mut self, function: &mut Function) {
        let (blocks, mut has_joined) = (&mut function.blocks, false);
        for first in (0..blocks.len() as u32).filter(|_| self.passes.contains(Passes::JOIN_BLOCKS)) {
            let mut last = first;
            while self.m[blocks[first as usize].end].op == op::Branch {
                let next = self.m.block_named(blocks[first as usize].end, 0);
                if !self.can_join(blocks, first, last, next) {
                    break;
                }
                let mut taken = std::mem::take(&mut blocks[next as usize]);
                let block = &mut blocks[first as usize];
                block.body.extend(taken.phis.into_iter().filter(|&phi| self.m.forward(phi, self.m.arg(phi, 0))));
                block.body.append(&mut taken.body);
                (block.merge, block.end) = (block.merge.max(taken.merge), taken.end);
                self.m.replace(taken.label, block.label);
                (last, has_joined) = (next, true);
            }
        }
        if has_joined {
            blocks.retain(|block| block.label != 0);
            self.flow.update(self.m, function);
        }
    }

    /// Leads conditional branches past blocks that only branch. So `if (c) break;` needs no construct of its own.
    pub fn bypass_empty_blocks(&mut self, function: &mut Function) {
        let (blocks, mut has_changed) = (&mut function.blocks, false);
        for header in (0..blocks.len()).filter(|_| self.passes.contains(Passes::JOIN_BLOCKS)) {
            let (m, flow, Block { label, merge, end, .. }) = (&mut *self.m, &self.flow, &blocks[header]);
            if m[*end].op != op::BranchConditional || m[*merge].op == op::LoopMerge || m.traits.is_shader && *merge == 0
            {
                continue;
            }
            for operand in [1, 2] {
                let (at, other, own_merge) = (m.block_named(*end, operand), m.arg(*end, 3 - operand), m.arg(*merge, 0));
                let (arm, has_one_entry) = (&blocks[at as usize], |at: u32| flow.graph.predecessors.of(at).len() == 1);
                let is_empty =
                    m[arm.end].op == op::Branch && arm.merge == 0 && arm.body.is_empty() && arm.phis.is_empty();
                let target = m.arg(arm.end, 0);
                let owner = flow
                    .positions
                    .get(m[target].block as usize)
                    .and_then(|position| blocks[..header].get(position.owner as usize));
                let can_be_left =
                    owner.is_some_and(|owner| m[owner.merge].op == op::LoopMerge || m[owner.end].op == op::Switch);
                let breaks = can_be_left && other == own_merge && has_one_entry(m[other].block);
                let is_plain = has_one_entry(at) && flow.positions[at as usize].owner == NONE && at as usize > header;
                if is_empty
                    && is_plain
                    && target != other
                    && m[target].block > at
                    && (*merge == 0 || target == own_merge || breaks)
                {
                    m.set_arg(*end, operand, target);
                    m.replace(arm.label, *label);
                    blocks[at as usize] = Block::default();
                    blocks[header].merge = if breaks { 0 } else { blocks[header].merge };
                    has_changed = true;
                    break;
                }
            }
        }
        if has_changed {
            blocks.retain(|block| block.label != 0);
            self.arrange(function);
        }
    }

    /// Returns whether any branch has gone.
    pub fn convert_ifs(&mut self, function: &mut Function) -> bool {
        if !self.has(Passes::CONVERT_IFS) {
            return false;
        }
        // Inner ones come first, and their merge blocks are then plain parts of the outer ones' arms.
        let mut is_dissolved = vec![false; function.blocks.len()];
        for header in (0..function.blocks.len()).rev() {
            if let Some(merge) = self.convert_if(&mut function.blocks, header, &is_dissolved) {
                is_dissolved[merge] = true;
            }
        }
        let has_changed = is_dissolved.contains(&true);
        if has_changed {
            self.arrange(function);
            self.join_blocks(function);
        }
        has_changed
    }

    /// The blocks of an arm that may always run, and the block that follows them.
    fn arm(&self, blocks: &[Block], mut at: u32, is_dissolved: &[bool], budget: &mut u32) -> Option<(Words, u32)> {
        let mut arm = Words::new();
        loop {
            let (block, has_one_entry) = (&blocks[at as usize], self.flow.graph.predecessors.of(at).len() == 1);
            if !is_dissolved[at as usize] && (!has_one_entry || self.flow.positions[at as usize].owner != NONE) {
                return Some((arm, at));
            }
            if self.m[block.end].op != op::Branch
                || block.merge != 0
                || !block.phis.is_empty()
                || arm.len() > SPECULATION_BUDGET as usize
            {
                return None;
            }
            for &id in &block.body {
                *budget = budget.checked_sub(self.m.speculation_cost(id)?)?;
            }
            arm.push(at);
            at = self.m.block_named(block.end, 0);
        }
    }

    fn convert_if(&mut self, blocks: &mut [Block], header: usize, is_dissolved: &[bool]) -> Option<usize> {
        let Block { label, merge, end, .. } = blocks[header];
        let may_flatten = match self.m[merge].op {
            op::SelectionMerge => self.m.literal(merge, 1) & DONT_FLATTEN == 0,
            _ => merge == 0 && !self.m.traits.is_shader,
        };
        if self.m[end].op != op::BranchConditional || !may_flatten {
            return None;
        }
        let mut budget = SPECULATION_BUDGET;
        let (yes, join) = self.arm(blocks, self.m.block_named(end, 1), is_dissolved, &mut budget)?;
        let (no, other) = self.arm(blocks, self.m.block_named(end, 2), is_dissolved, &mut budget)?;
        let m = &mut *self.m;
        let is_own = join == other && join as usize > header && (merge == 0 || m.block_named(merge, 0) == join);
        let phis = &blocks[join as usize].phis;
        if !is_own
            || self.flow.graph.predecessors.of(join).len() != 2
            || !phis.iter().all(|&phi| m.can_select(m[phi].ty))
        {
            return None;
        }
        let from_yes = yes.last().map_or(label, |&last| blocks[last as usize].label);
        let mut moved: Vec<Id> =
            yes.iter().chain(&no).flat_map(|&at| std::mem::take(&mut blocks[at as usize].body)).collect();
        moved.retain(|&id| m.effect(id) != Effect::Describes);
        for phi in std::mem::take(&mut blocks[join as usize].phis) {
            let (mut condition, lanes) = (m.arg(end, 0), m.lanes(m[phi].ty));
            if lanes > 1 && m.traits.minor_version < 4 {
                let ty = m.global(op::TypeVector, 0, &[m[condition].ty], &[lanes]);
                condition = m.add_beside(end, op::CompositeConstruct, ty, &[condition; 16][..lanes as usize], &[]);
                moved.push(condition);
            }
            let first = if m.arg(phi, 1) == from_yes { 0 } else { 2 };
            m.rewrite(phi, op::Select, &[condition, m.arg(phi, first), m.arg(phi, 2 - first)], &[]);
            (m[phi].line, m[phi].scope) = (m[end].line, m[end].scope);
            moved.push(phi);
        }
        m.rewrite(end, op::Branch, &[blocks[join as usize].label], &[]);
        blocks[header].body.append(&mut moved);
        blocks[header].merge = 0;
        Some(join as usize)
    }
}

impl Module {
    /// `None` if the instruction may not run where the program would not have run it.
    pub fn speculation_cost(&self, id: Id) -> Option<u32> {
        let may_overflow =
            self.is_decorated(id, decoration::NoSignedWrap) || self.is_decorated(id, decoration::NoUnsignedWrap);
        match (self.effect(id), self[id].op) {
            (Effect::Describes, _) | (Effect::None, op::VectorShuffle..=op::CopyObject | op::Bitcast) => Some(0),
            (Effect::None, op::ExtInst) => Some(3),
            (Effect::None, _) if !may_overflow => Some(1),
            _ => None,
        }
    }

    fn can_select(&self, ty: Id) -> bool {
        among!(self[ty].op, op: TypeBool TypeInt TypeFloat)
            || self.is_vector(ty)
            || self.traits.has_addresses && self[ty].op == op::TypePointer
    }

    /// Repeats each `OpSampledImage` in the blocks that use it, since its result may not leave its own.
    pub fn place_sampled_images(&mut self, function: &mut Function) {
        let has_any = function.insts().any(|id| self[id].op == op::SampledImage);
        for (index, block) in (0..).zip(&mut function.blocks).filter(|_| has_any) {
            let is_foreign = |m: &Module, arg: Id| m[arg].op == op::SampledImage && m[arg].block != index;
            if block.body.iter().any(|&id| self.ids(id).any(|arg| is_foreign(self, arg))) {
                for id in std::mem::take(&mut block.body) {
                    self.map_ids(id, |m, arg| if is_foreign(m, arg) { *block.body.push_mut(m.copy(arg)) } else { arg });
                    block.body.push(id);
                }
            }
        }
    }
}
