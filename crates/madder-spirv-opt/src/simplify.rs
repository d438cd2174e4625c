//! Folds, numbers values, forwards loads and prunes branches, in one walk of the dominator tree.
//!
//! A block comes after all its predecessors but those that close loops, so the walk knows which edges are still taken
//! and constants flow through them. Loads are numbered by epoch, as in the compiler's builder: one ends at each write
//! and wherever control flow joins.

use hashbrown::hash_table::Entry;
use hashbrown::{HashMap, HashTable};
use madder_ir::Op;
use madder_spirv::binary_operation;
use madder_spirv::grammar::{op, storage_class as class};
use madder_validate::graph::NONE;

use crate::effects::{Effect, is_chain};
use crate::flow::Flow;
use crate::module::{Block, Function, Id, Module, among, hash};
use crate::{Optimiser, Passes};

#[derive(Clone, Copy, Default)]
struct State {
    is_visited: bool,
    is_live: bool,
    /// The label of the one successor that pruning has left.
    only_target: Id,
    /// The epochs at its end.
    epochs: Epochs,
}

/// Of memory that only this invocation can reach, and of all other.
type Epochs = [u32; 2];

struct Walk<'a> {
    m: &'a mut Module,
    flow: &'a Flow,
    passes: Passes,
    states: Vec<State>,
    /// Instructions with their hashes and epochs. One that does not dominate the block at hand never will again.
    numbered: HashTable<(Id, u32, u64)>,
    /// What each pointer was last seen to hold, with the block and the epoch.
    contents: HashMap<Id, (Id, u32, u32)>,
    block: u32,
    epochs: Epochs,
    last_epoch: u32,
}

impl Optimiser<'_> {
    /// Returns whether the flow of control has changed.
    pub fn simplify(&mut self, function: &mut Function) -> bool {
        if !self.passes.intersects(Passes::FOLD | Passes::NUMBER | Passes::PRUNE) {
            return false;
        }
        let blocks = &mut function.blocks;
        let mut walk = Walk {
            m: self.m,
            flow: &self.flow,
            passes: self.passes,
            states: vec![State::default(); blocks.len()],
            numbered: HashTable::with_capacity(blocks.iter().map(|block| block.body.len()).sum()),
            contents: HashMap::new(),
            block: 0,
            epochs: [0; 2],
            last_epoch: 0,
        };
        // Pruning changes terminators, so this is judged first.
        let is_plain =
            |(index, block): (u32, &Block)| block.merge != 0 && walk.flow.has_plain_exits(walk.m, blocks, index);
        let plain_exits: Vec<bool> = (0..).zip(&*blocks).map(is_plain).collect();
        let mut has_pruned = false;
        for &index in &self.flow.walk {
            if walk.enter(index) {
                let block = &mut blocks[index as usize];
                block.phis.retain(|&id| walk.phi(id));
                block.body.retain(|&id| walk.instruction(id));
                has_pruned |= walk.passes.contains(Passes::PRUNE) && walk.prune(block, plain_exits[index as usize]);
            }
            let state = &mut walk.states[index as usize];
            (state.is_visited, state.epochs) = (true, walk.epochs);
        }
        if has_pruned {
            self.arrange(function);
        }
        has_pruned
    }
}

impl Walk<'_> {
    /// Whether an edge into the block at hand may be taken.
    fn is_taken(&self, source: u32) -> bool {
        let Some(state) = self.states.get(source as usize) else { return false };
        let leads_here = state.only_target == 0 || self.m[state.only_target].block == self.block;
        if state.is_visited { state.is_live && leads_here } else { self.flow.is_reached(source) }
    }

    /// Returns whether the block can still be reached.
    fn enter(&mut self, block: u32) -> bool {
        self.block = block;
        let sources = self.flow.graph.predecessors.of(block);
        let is_live =
            block == 0 || sources.iter().any(|&source| self.is_taken(source) && !self.flow.dominates(block, source));
        self.states[block as usize].is_live = is_live;
        match *sources {
            [only] if !self.flow.positions[block as usize].is_merge => self.epochs = self.states[only as usize].epochs,
            _ => self.end_epochs(None),
        }
        is_live
    }

    fn end_epochs(&mut self, only: Option<usize>) {
        self.last_epoch += 1;
        match only {
            Some(kind) => self.epochs[kind] = self.last_epoch,
            None => self.epochs = [self.last_epoch; 2],
        }
    }

    fn kind_of_memory(&self, pointer: Id) -> usize {
        usize::from(self.m.traits.has_addresses || !among!(self.m.class_of(pointer), class: Function Private))
    }

    /// Returns whether the phi stays.
    fn phi(&mut self, id: Id) -> bool {
        self.m.map_ids(id, |_, arg| arg);
        if !self.passes.intersects(Passes::FOLD | Passes::PRUNE) || !self.m.is_plain(id) {
            return true;
        }
        let (mut only, mut has_undefined) = (0, false);
        for &[value, label] in self.m.args(id).as_chunks().0 {
            if value == id || value == only || !self.is_taken(self.m[label].block) {
                continue;
            }
            if self.m[value].op == op::Undef {
                has_undefined = true;
            } else if std::mem::replace(&mut only, value) != 0 {
                return !self.passes.contains(Passes::NUMBER) || self.number(id, 0);
            }
        }
        let home = self.m[only].block;
        if has_undefined && home != NONE && (home == self.block || !self.flow.dominates(home, self.block)) {
            return true;
        }
        let value = if only == 0 { self.m.undefined(self.m[id].ty) } else { only };
        self.m.replace(id, value);
        false
    }

    /// Returns whether the instruction stays.
    fn instruction(&mut self, id: Id) -> bool {
        self.m.map_ids(id, |_, arg| arg);
        if self.passes.contains(Passes::FOLD) && !self.m[id].is_folded {
            self.m[id].is_folded = true;
            let value = self.m.fold(id);
            if value != id {
                self.m.replace(id, value);
                return false;
            }
        }
        let pointer = if (op::Load..=op::InBoundsAccessChain).contains(&self.m[id].op) { self.m.arg(id, 0) } else { 0 };
        if is_chain(self.m[id].op) {
            self.m[id].is_read_only = self.m[pointer].is_read_only;
        }
        match self.m.effect(id) {
            Effect::Store
                if self.m[self.m.arg(id, 1)].op == op::Undef && self.m.class_of(pointer) == class::Function =>
            {
                false
            }
            _ if !self.passes.contains(Passes::NUMBER) => true,
            Effect::None | Effect::Partial => self.number(id, 0),
            Effect::Load if self.m.is_read_only(pointer) => self.number(id, 0),
            Effect::Samples => self.number(id, self.epochs[1]),
            Effect::Load => self.load(id, pointer),
            Effect::Store => {
                let (kind, value) = (self.kind_of_memory(pointer), self.m.arg(id, 1));
                self.end_epochs(Some(kind));
                // A conversion with a rounding mode may only be stored.
                if self.m.is_plain(value) {
                    self.contents.insert(pointer, (value, self.block, self.epochs[kind]));
                }
                true
            }
            Effect::Any => {
                self.end_epochs(None);
                true
            }
            Effect::Reads | Effect::Describes | Effect::Stays => true,
        }
    }

    fn load(&mut self, id: Id, pointer: Id) -> bool {
        let now = self.epochs[self.kind_of_memory(pointer)];
        match self.contents.get(&pointer) {
            _ if !self.m.is_plain(id) || !self.m.is_data(self.m[id].ty) => true,
            Some(&(value, block, epoch))
                if epoch == now && self.m[value].ty == self.m[id].ty && self.flow.dominates(block, self.block) =>
            {
                self.m.replace(id, value);
                false
            }
            _ => {
                self.contents.insert(pointer, (id, self.block, now));
                true
            }
        }
    }

    /// Returns whether the instruction is the first of its kind.
    fn number(&mut self, id: Id, epoch: u32) -> bool {
        let (m, inst) = (&*self.m, self.m[id]);
        let swapped = match *m.args(id) {
            [first, second] if is_commutative(inst.op) => Some([second, first]),
            _ => None,
        };
        let ordered = swapped.as_ref().map_or(m.args(id), |swapped| m.args(id).min(swapped));
        let key = hash(inst.op, inst.ty ^ epoch.rotate_left(16), ordered);
        let is_same = |&(other, then, its_key): &(Id, u32, u64)| {
            let has_args = m.args(other) == m.args(id) || swapped.is_some_and(|swapped| m.args(other) == swapped);
            let has_place = inst.op != op::Phi || m[other].block == inst.block;
            (its_key, then, m[other].op, m[other].ty, m[other].decorations)
                == (key, epoch, inst.op, inst.ty, inst.decorations)
                && has_args
                && has_place
        };
        match self.numbered.entry(key, is_same, |entry| entry.2) {
            Entry::Occupied(entry) if self.flow.dominates(m[entry.get().0].block, self.block) => {
                self.m.replace(id, entry.get().0);
                false
            }
            entry => {
                entry.insert((id, epoch, key));
                true
            }
        }
    }

    /// The label that a conditional terminator always leads to.
    fn only_target(&self, end: Id) -> Option<Id> {
        let (m, first) = (&*self.m, self.m.targets(end).next()?);
        let Some(bits) = m.bits(m.arg(end, 0)) else {
            return m.targets(end).all(|label| label == first).then_some(first);
        };
        if m[end].op == op::BranchConditional {
            return Some(m.arg(end, if bits != 0 { 1 } else { 2 }));
        }
        let ty = m.scalar(m[m.arg(end, 0)].ty)?.ty();
        let literal =
            |case: &[u32]| case[..ty.dwords() as usize].iter().rfold(0, |bits, &word| bits << 32 | u64::from(word));
        let mut cases = m.args_from(end, 2).chunks_exact(1 + ty.dwords() as usize);
        Some(cases.find(|case| literal(case) & ty.mask() == bits).map_or(first, |case| m.resolve(case[case.len() - 1])))
    }

    /// Returns whether it has changed the block's successors or its construct.
    fn prune(&mut self, block: &mut Block, has_plain_exits: bool) -> bool {
        let (m, is_shader) = (&*self.m, self.m.traits.is_shader);
        let is_loop = m[block.merge].op == op::LoopMerge;
        if m[block.end].op == op::Branch {
            let never_repeats = is_loop && has_plain_exits && !self.flow.is_reached(m.block_named(block.merge, 1));
            block.merge = if never_repeats { 0 } else { block.merge };
            return never_repeats;
        }
        let Some(target) = self.only_target(block.end) else { return false };
        let is_selection = block.merge != 0 && !is_loop;
        if is_shader && !is_selection && self.flow.positions[self.block as usize].is_continuing {
            // A continue construct must keep its way to the back edge, and that edge.
            return false;
        }
        if is_shader && is_selection && !has_plain_exits && target != m.arg(block.merge, 0) {
            // Something breaks out of it, so the construct must stay.
            if m[block.end].op != op::Switch || m.args(block.end).len() == 2 {
                return false;
            }
            self.m.rewrite(block.end, op::Switch, &[m.arg(block.end, 0), target], &[]);
        } else {
            self.m.rewrite(block.end, op::Branch, &[target], &[]);
            block.merge = if is_loop { block.merge } else { 0 };
        }
        self.states[self.block as usize].only_target = target;
        true
    }
}

fn is_commutative(opcode: u32) -> bool {
    among!(opcode, op: IEqual INotEqual)
        || opcode != op::VectorTimesScalar && binary_operation(opcode).is_some_and(Op::is_commutative)
}
