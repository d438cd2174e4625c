//! Turns local variables into values, as in Cytron and others' paper.
//!
//! Needs the flow. Takes the variables that are only loaded and stored, whole or through one access chain.
//!
//! Most variables are first stored in a block that dominates all their uses. They get no phis outside that block's part
//! of the dominator tree, so the cost follows their scope and not the function. A `DebugDeclare` becomes a `DebugValue`
//! at each store and phi.

use madder_spirv::grammar::{decoration, op};
use madder_validate::graph::NONE;
use smallvec::SmallVec;

use crate::effects::{Effect, is_chain, may_use_pointer};
use crate::flow::Flow;
use crate::module::{Block, Function, Id, Module, Words, among, debug};
use crate::{Optimiser, Passes};

struct Variable {
    id: Id,
    ty: Id,
    is_promoted: bool,
    /// The block whose store of the whole comes before every other access; 0 if there is none, and `NONE` if it is unused.
    home: u32,
    is_defined_first: bool,
    stored_in: SmallVec<u32, 4>,
    declares: SmallVec<Id, 2>,
    /// Its value at the point of the walk, or 0.
    value: Id,
}

/// A variable, and each access chain into it, is marked with its position plus one.
struct Promoter<'a> {
    m: &'a mut Module,
    flow: &'a Flow,
    variables: Vec<Variable>,
    chains: Vec<Id>,
    /// The new phis of each block, with their variables.
    phis: Vec<Vec<(usize, Id)>>,
    /// The values that variables had before.
    log: Vec<(usize, Id)>,
}

impl Optimiser<'_> {
    /// Returns whether any variable has gone.
    pub fn promote(&mut self, function: &mut Function) -> bool {
        if !self.has(Passes::PROMOTE) || function.variables.is_empty() {
            return false;
        }
        let chooses_handles = self.has(Passes::LEGALISE);
        let (m, flow, blocks) = (&mut *self.m, &self.flow, &mut function.blocks);
        let variable = |(mark, &id): (u32, &Id)| {
            m[id].mark = mark;
            let (is_promoted, value) = (m[id].op == op::Variable, m.arg(id, 1));
            let (home, stored_in, declares) = (if value == 0 { NONE } else { 0 }, SmallVec::new(), SmallVec::new());
            Variable {
                id,
                ty: m.pointee(id),
                is_promoted,
                home,
                is_defined_first: value != 0,
                stored_in,
                declares,
                value,
            }
        };
        let variables = (1..).zip(&function.variables).map(variable).collect();
        let mut promoter = Promoter { m, flow, variables, chains: Vec::new(), phis: Vec::new(), log: Vec::new() };
        for &index in &flow.walk {
            blocks[index as usize].insts().for_each(|id| {
                if may_use_pointer(promoter.m[id].op) {
                    promoter.examine(id, index)
                }
            });
        }
        if promoter.variables.iter().any(|variable| variable.is_promoted) {
            promoter.place_phis(blocks, chooses_handles);
            promoter.rename(blocks);
        }
        let Promoter { m, variables, chains, .. } = promoter;
        m.unmark(function.variables.drain(..).chain(chains));
        function
            .variables
            .extend(variables.iter().filter(|variable| !variable.is_promoted).map(|variable| variable.id));
        function.variables.len() < variables.len()
    }
}

impl Promoter<'_> {
    fn position(&self, pointer: Id) -> Option<usize> {
        (self.m[pointer].mark as usize).checked_sub(1)
    }

    /// The indices of an access chain, if they are all constants.
    fn path(&self, chain: Id, mut ty: Id) -> Option<Words> {
        let step = |operand: Id| self.m.index_into(ty, operand).inspect(|&index| ty = self.m.part_type(ty, index));
        self.m.ids(chain).skip(1).map(step).collect()
    }

    fn examine(&mut self, id: Id, block: u32) {
        for (operand, at) in self.m[id].range().enumerate() {
            let pointer = if self.m.is_id[at] { self.m.resolve(self.m.words[at]) } else { 0 };
            let Some(position) = self.position(pointer) else { continue };
            let (ty, is_whole) = (self.variables[position].ty, pointer == self.variables[position].id);
            let effect = self.m.effect(id);
            let fits = match (effect, operand) {
                (Effect::Load, 0) => true,
                // Insertions would pile up in an aggregate that is too large to split.
                (Effect::Store, 0) => is_whole || !self.m.is_aggregate(ty) || self.m.nodes(ty) > 1,
                (Effect::Describes, _) => {
                    let declares = is_whole && self.m.debug_op(id) == Some(debug::DECLARE);
                    self.variables[position].declares.extend(declares.then_some(id));
                    true
                }
                (_, 0) if is_chain(self.m[id].op) && is_whole && self.m.args(id).len() > 1 => {
                    self.m[id].mark = position as u32 + 1;
                    self.chains.push(id);
                    self.m.is_vector(ty) || self.path(id, ty).is_some()
                }
                _ => among!(self.m[id].op, op: LifetimeStart LifetimeStop),
            };
            let variable = &mut self.variables[position];
            variable.is_promoted &= fits;
            if !matches!(effect, Effect::Load | Effect::Store) {
                continue;
            }
            if variable.home == NONE && effect == Effect::Store && is_whole {
                (variable.home, variable.is_defined_first) = (block, true);
            } else if !self.flow.dominates(variable.home, block) {
                (variable.home, variable.is_defined_first) = (0, false);
            }
            if effect == Effect::Store && variable.stored_in.last() != Some(&block) {
                variable.stored_in.push(block);
            }
        }
    }

    /// The dominance frontier of each block, as in Cooper, Harvey and Kennedy's paper.
    fn frontiers(&self) -> Vec<SmallVec<u32, 2>> {
        let graph = &self.flow.graph;
        let mut frontiers = vec![SmallVec::<u32, 2>::new(); graph.nodes.len()];
        for &join in &self.flow.walk {
            for mut block in graph.predecessors.of(join).iter().copied().filter(|&source| self.flow.is_reached(source))
            {
                while block != graph[join].parent && frontiers[block as usize].last() != Some(&join) {
                    frontiers[block as usize].push(join);
                    block = graph[block].parent;
                }
            }
        }
        frontiers
    }

    fn place_phis(&mut self, blocks: &mut [Block], chooses_handles: bool) {
        let frontiers = self.frontiers();
        let (mut placed_for, mut joins) = (vec![usize::MAX; blocks.len()], Vec::new());
        self.phis.resize(blocks.len(), Vec::new());
        for (position, variable) in self.variables.iter_mut().enumerate().filter(|(_, variable)| variable.is_promoted) {
            joins.clear();
            while let Some(block) = variable.stored_in.pop() {
                for &join in &frontiers[block as usize] {
                    let is_in_scope = join != variable.home && self.flow.dominates(variable.home, join);
                    if is_in_scope && std::mem::replace(&mut placed_for[join as usize], position) != position {
                        joins.push(join);
                        variable.stored_in.push(join);
                    }
                }
            }
            let is_certain = joins.is_empty() && variable.is_defined_first;
            variable.is_promoted = is_certain || chooses_handles || self.m.is_data(variable.ty);
            let is_relaxed =
                self.m.is_plain(variable.id) && self.m.is_decorated(variable.id, decoration::RelaxedPrecision);
            for &join in joins.iter().filter(|_| variable.is_promoted) {
                let mut operands = Words::new();
                for &source in self.flow.graph.predecessors.of(join) {
                    let value = if self.flow.is_reached(source) { 0 } else { self.m.undefined(variable.ty) };
                    operands.extend([value, blocks[source as usize].label]);
                }
                let phi = self.m.add(op::Phi, variable.ty, &operands, &[]);
                (self.m[phi].block, self.m[phi].names) = (join, self.m[variable.id].names);
                self.m[phi].decorations = if is_relaxed { self.m[variable.id].decorations } else { 0 };
                blocks[join as usize].phis.push(phi);
                self.phis[join as usize].push((position, phi));
            }
        }
    }

    fn get(&mut self, position: usize) -> Id {
        let Variable { value, ty, .. } = self.variables[position];
        if value == 0 { self.m.undefined(ty) } else { value }
    }

    fn set(&mut self, position: usize, value: Id, cause: Id, body: &mut Vec<Id>) {
        let variable = &mut self.variables[position];
        self.log.push((position, std::mem::replace(&mut variable.value, value)));
        if variable.declares.is_empty() {
            return;
        }
        for &declare in
            variable.declares.iter().filter(|_| self.m[value].op != op::Undef).take(4).collect::<SmallVec<_, 4>>()
        {
            let note = self.m.copy(declare);
            self.m.set_arg(note, 1, debug::VALUE);
            self.m.set_arg(note, 3, value);
            (self.m[note].line, self.m[note].block) = (self.m[cause].line, self.m[cause].block);
            body.push(note);
        }
    }

    fn rename(&mut self, blocks: &mut [Block]) {
        let (mut open, mut spare) = (Vec::<(u32, usize)>::new(), Vec::new());
        for &index in &self.flow.walk {
            while let Some((_, length)) = open.pop_if(|top| !self.flow.dominates(top.0, index)) {
                self.log.drain(length..).rev().for_each(|(position, old)| self.variables[position].value = old);
            }
            open.push((index, self.log.len()));
            let body = &mut blocks[index as usize].body;
            spare.clear();
            spare.append(body);
            for at in 0..self.phis[index as usize].len() {
                let (position, phi) = self.phis[index as usize][at];
                self.set(position, phi, phi, body);
            }
            spare.iter().for_each(|&id| self.instruction(id, body));
            for &target in self.flow.graph.successors.of(index) {
                let slot = 2 * self.flow.graph.predecessors.of(target).partition_point(|&source| source < index);
                for at in 0..self.phis[target as usize].len() {
                    let (position, phi) = self.phis[target as usize][at];
                    let value = self.get(position);
                    self.m.set_arg(phi, slot, value);
                }
            }
        }
    }

    fn instruction(&mut self, id: Id, body: &mut Vec<Id>) {
        if !may_use_pointer(self.m[id].op) {
            return body.push(id);
        }
        let (opcode, describes) =
            (self.m[id].op, self.m[id].op == op::ExtInst && self.m.effect(id) == Effect::Describes);
        let pointer = self.m.arg(id, if describes { 3 } else { 0 });
        let Some(position) = self.position(pointer).filter(|&position| self.variables[position].is_promoted) else {
            // Lifetimes are only hints, and through casts they would keep variables in memory.
            return body.extend((!among!(opcode, op: LifetimeStart LifetimeStop)).then_some(id));
        };
        let (ty, stored) = (self.variables[position].ty, self.m.arg(id, 1));
        match opcode {
            op::Load if self.m[pointer].op == op::Variable => {
                let value = self.get(position);
                body.extend(self.m.forward(id, value).then_some(id));
            }
            op::Store if self.m[pointer].op == op::Variable => self.set(position, stored, id, body),
            op::Load | op::Store => {
                let (whole, index) = (self.get(position), self.m.arg(pointer, 1));
                match (opcode, self.path(pointer, ty)) {
                    (op::Load, Some(path)) => self.m.rewrite(id, op::CompositeExtract, &[whole], &path),
                    (op::Load, None) => self.m.rewrite(id, op::VectorExtractDynamic, &[whole, index], &[]),
                    (_, Some(path)) => self.m.rewrite(id, op::CompositeInsert, &[stored, whole], &path),
                    (_, None) => self.m.rewrite(id, op::VectorInsertDynamic, &[whole, stored, index], &[]),
                }
                body.push(id);
                if opcode == op::Store {
                    self.m[id].ty = ty;
                    self.set(position, id, id, body);
                }
            }
            _ => {}
        }
    }
}
