//! Splits local arrays and structures into a variable for each member, so that those can be promoted.
//!
//! A type is a tree of at most 128 nodes, numbered in preorder, which also bounds the recursion here. A node stays whole
//! if it is indexed by a value, or if a pointer to it is used for anything but a load or a store. Where pointers are
//! addresses, that keeps the whole variable.

use madder_spirv::grammar::{Kind, op, storage_class as class};

use crate::effects::{Effect, is_chain, may_use_pointer};
use crate::module::{Function, Id, Module, Set, Words, debug};
use crate::{Optimiser, Passes};

#[derive(Clone, Copy)]
struct Place {
    variable: usize,
    node: u32,
    ty: Id,
}

struct Variable {
    id: Id,
    is_indexed: bool,
    /// A bit for each node that stays whole.
    whole: u128,
    /// For each node, its new variable or 0. It is empty if the variable is not split.
    parts: Vec<Id>,
}

/// A pointer into one of the variables is marked with the position of its place, plus one.
struct Splitter<'a> {
    m: &'a mut Module,
    variables: Vec<Variable>,
    places: Vec<(Id, Place)>,
}

impl Optimiser<'_> {
    /// Returns whether any variable has been split.
    pub fn split(&mut self, function: &mut Function) -> bool {
        if !self.has(Passes::SPLIT) {
            return false;
        }
        let mut splitter = Splitter { m: self.m, variables: Vec::new(), places: Vec::new() };
        for &id in &function.variables {
            let (ty, variable) = (splitter.m.pointee(id), splitter.variables.len());
            if splitter.m[id].op == op::Variable && splitter.m.nodes(ty) > 1 {
                splitter.variables.push(Variable { id, is_indexed: false, whole: 0, parts: Vec::new() });
                splitter.mark(id, Place { variable, node: 0, ty });
            }
        }
        if splitter.variables.is_empty() {
            return false;
        }
        function.blocks.iter_mut().for_each(|block| splitter.m.expand_copies(&mut block.body));
        function
            .blocks
            .iter()
            .flat_map(|block| block.body.iter().chain([&block.end]))
            .for_each(|&id| splitter.examine(id));
        function.blocks.iter().flat_map(|block| &block.phis).for_each(|&id| splitter.examine(id));
        let has_split = splitter.make_parts(function);
        for (index, block) in (0..).zip(&mut function.blocks).filter(|_| has_split) {
            std::mem::take(&mut block.body).into_iter().for_each(|id| splitter.instruction(id, &mut block.body));
            block.body.iter().for_each(|&id| splitter.m[id].block = index);
        }
        splitter.m.unmark(splitter.places.iter().map(|(id, _)| *id));
        has_split
    }
}

impl Module {
    /// Makes a load and a store of each plain copy between local variables.
    fn expand_copies(&mut self, body: &mut Vec<Id>) {
        let is_local = |m: &Module, id: Id| {
            m[id].op == op::CopyMemory
                && m.args(id).len() == 2
                && m.ids(id).all(|pointer| m.class_of(pointer) == class::Function && m.pointee(pointer) != 0)
        };
        if body.iter().any(|&id| self[id].op == op::CopyMemory && is_local(self, id)) {
            for id in std::mem::take(body) {
                if is_local(self, id) {
                    let value = self.add_load(id, self.arg(id, 1));
                    self[value].block = self[id].block;
                    self.rewrite(id, op::Store, &[self.arg(id, 0), value], &[]);
                    body.push(value);
                }
                body.push(id);
            }
        }
    }
}

impl Splitter<'_> {
    fn mark(&mut self, id: Id, place: Place) {
        self.places.push((id, place));
        self.m[id].mark = self.places.len() as u32;
    }

    fn place(&self, pointer: Id) -> Option<Place> {
        Some(self.places[(self.m[pointer].mark as usize).checked_sub(1)?].1)
    }

    fn children(&self, Place { variable, node, ty }: Place) -> impl Iterator<Item = Place> {
        (0..self.m.length(ty).unwrap_or(0)).scan(node + 1, move |next, index| {
            let ty = self.m.part_type(ty, index);
            Some(Place { variable, node: std::mem::replace(next, *next + self.m.nodes(ty)), ty })
        })
    }

    fn is_leaf(&self, place: Place) -> bool {
        self.m.nodes(place.ty) == 1 || self.variables[place.variable].whole >> place.node & 1 != 0
    }

    /// Follows an access chain as far as constants lead through nodes that are split. Returns the indices left.
    fn follow(&self, chain: Id, mut place: Place) -> (Place, Words) {
        let mut indices = self.m.ids(chain).skip(1).peekable();
        while let Some(index) = indices.peek().and_then(|&index| self.m.index_into(place.ty, index))
            && !self.is_leaf(place)
            && let Some(child) = self.children(place).nth(index as usize)
        {
            place = child;
            indices.next();
        }
        (place, indices.collect())
    }

    fn keep_whole(&mut self, place: Place) {
        self.variables[place.variable].whole |= 1 << if self.m.traits.has_addresses { 0 } else { place.node };
    }

    #[inline]
    fn examine(&mut self, id: Id) {
        if !may_use_pointer(self.m[id].op) {
            return;
        }
        for (operand, at) in self.m[id].range().enumerate() {
            let pointer = if self.m.is_id[at] { self.m.resolve(self.m.words[at]) } else { 0 };
            let Some(place) = self.place(pointer) else { continue };
            match (self.m.effect(id), operand) {
                (Effect::Load | Effect::Store, 0) | (Effect::Describes, _) => {}
                (_, 0) if is_chain(self.m[id].op) && self.m[pointer].op == op::Variable => {
                    let (place, rest) = self.follow(id, place);
                    if !rest.is_empty() && !self.is_leaf(place) {
                        self.keep_whole(place);
                    }
                    self.variables[place.variable].is_indexed = true;
                    self.mark(id, place);
                }
                _ => self.keep_whole(place),
            }
        }
    }

    /// Visits the leaves under a place, each with the way to it.
    fn leaves(&mut self, place: Place, path: &mut Words, visit: &mut impl FnMut(&mut Self, Place, &[u32])) {
        if self.is_leaf(place) {
            return visit(self, place, path);
        }
        for (index, child) in (0..).zip(self.children(place).collect::<Vec<_>>()) {
            path.push(index);
            self.leaves(child, path, visit);
            path.pop();
        }
    }

    fn make_parts(&mut self, function: &mut Function) -> bool {
        let mut initialisers = Vec::new();
        for id in std::mem::take(&mut function.variables) {
            let Some(root) =
                self.place(id).filter(|&root| self.variables[root.variable].is_indexed && !self.is_leaf(root))
            else {
                function.variables.push(id);
                continue;
            };
            initialisers.extend(self.m.take_initialiser(id));
            self.variables[root.variable].parts = vec![0; self.m.nodes(root.ty) as usize];
            self.leaves(root, &mut Words::new(), &mut |this, leaf, _| {
                let part = this.m.add_variable(leaf.ty);
                (this.m[part].names, this.m[part].decorations) = (this.m[id].names, this.m[id].decorations);
                this.variables[leaf.variable].parts[leaf.node as usize] = part;
                function.variables.push(part);
            });
        }
        function.blocks[0].body.splice(..0, initialisers);
        self.variables.iter().any(|variable| !variable.parts.is_empty())
    }

    fn part(&self, place: Place) -> Id {
        self.variables[place.variable].parts[place.node as usize]
    }

    fn instruction(&mut self, id: Id, body: &mut Vec<Id>) {
        let effect = self.m.effect(id);
        let pointer = self.m.arg(id, if effect == Effect::Describes { 3 } else { 0 });
        let Some(place) = self.place(pointer).filter(|place| !self.variables[place.variable].parts.is_empty()) else {
            return body.push(id);
        };
        match effect {
            Effect::Load => {
                let value = self.load(id, place, body);
                body.extend(self.m.forward(id, value).then_some(id));
            }
            Effect::Store => self.leaves(place, &mut Words::new(), &mut |this, leaf, path| {
                let value = this.m.add_beside(id, op::CompositeExtract, leaf.ty, &[this.m.arg(id, 1)], path);
                body.extend([value, this.m.add_store(id, this.part(leaf), value)]);
            }),
            Effect::Describes => self.declare(id, place, body),
            _ => self.chain(id, place, body),
        }
    }

    fn chain(&mut self, id: Id, root: Place, body: &mut Vec<Id>) {
        let (place, mut operands) = self.follow(id, root);
        if !self.is_leaf(place) {
            return;
        }
        self.m[id].mark = 0;
        if operands.is_empty() {
            return self.m.replace(id, self.part(place));
        }
        operands.insert(0, self.part(place));
        self.m.rewrite(id, self.m[id].op, &operands, &[]);
        body.push(id);
    }

    fn load(&mut self, id: Id, place: Place, body: &mut Vec<Id>) -> Id {
        let value = if self.is_leaf(place) {
            self.m.add_load(id, self.part(place))
        } else {
            let children: Vec<Place> = self.children(place).collect();
            let parts: Words = children.into_iter().map(|child| self.load(id, child, body)).collect();
            self.m.add_beside(id, op::CompositeConstruct, place.ty, &parts, &[])
        };
        body.push(value);
        value
    }

    /// Declares each part as that member of the source's variable.
    fn declare(&mut self, id: Id, place: Place, body: &mut Vec<Id>) {
        let takes_indices = self.m[id].set == Some(Set::Known(Kind::ShaderDebugInfo));
        if takes_indices
            && self.m.debug_op(id) == Some(debug::DECLARE)
            && self.m.arg(id, 3) == self.variables[place.variable].id
        {
            self.leaves(place, &mut Words::new(), &mut |this, leaf, path| {
                let indices: Words = path.iter().map(|&index| this.m.unsigned(index)).collect();
                let declare = this.m.copy(id);
                indices.into_iter().for_each(|index| this.m.append(declare, index, true));
                this.m.set_arg(declare, 3, this.part(leaf));
                body.push(declare);
            });
        }
    }
}
