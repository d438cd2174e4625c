//! Avoids loading whole aggregates from memory that nothing writes.

use hashbrown::HashMap;
use madder_spirv::grammar::op;
use madder_validate::graph::NONE;

use crate::effects::{Effect, is_chain, may_use_pointer};
use crate::module::{Function, Id, Module, Words};
use crate::{Optimiser, Passes};

/// A local variable that may be only a copy.
#[derive(Default)]
struct Copy {
    store: Id,
    source: Id,
    is_spoiled: bool,
    /// The access chains into it, and what describes it.
    users: Vec<Id>,
}

impl Module {
    /// The pointer that a value was loaded from, if nothing writes there.
    fn read_only_source(&self, value: Id) -> Option<Id> {
        let pointer = self.arg(value, 0);
        let root = if is_chain(self[pointer].op) { self.arg(pointer, 0) } else { pointer };
        let is_plain = self.effect(value) == Effect::Load && self.is_plain(value) && !self.traits.has_addresses;
        (is_plain && self.is_read_only(root) && self.pointee(pointer) != 0).then_some(pointer)
    }
}

impl Optimiser<'_> {
    /// Replaces each local array that is stored once, from read-only memory, by that memory. Returns whether any was.
    pub fn propagate_copies(&mut self, function: &mut Function) -> bool {
        let (m, flow) = (&mut *self.m, &self.flow);
        if !self.passes.contains(Passes::PROPAGATE_COPIES) || m.traits.has_addresses {
            return false;
        }
        let is_array = |&&id: &&Id| m[id].op == op::Variable && m.is_aggregate(m.pointee(id)) && m.args(id).len() == 1;
        let mut copies: HashMap<Id, Copy> =
            function.variables.iter().filter(is_array).map(|&id| (id, Copy::default())).collect();
        if copies.is_empty() {
            return false;
        }
        let insts = flow.walk.iter().flat_map(|&index| function.blocks[index as usize].insts());
        for id in insts.filter(|&id| may_use_pointer(m[id].op)) {
            for (operand, pointer) in m.ids(id).enumerate().filter(|&(_, arg)| m[m[arg].ty].op == op::TypePointer) {
                let is_whole = !is_chain(m[pointer].op);
                let Some(copy) = copies.get_mut(&if is_whole { pointer } else { m.arg(pointer, 0) }) else { continue };
                let follows_store = copy.store != 0 && flow.dominates(m[copy.store].block, m[id].block);
                copy.is_spoiled |= !match (m.effect(id), operand) {
                    // Inlining leaves these, to end a variable's earlier life.
                    (Effect::Store, 0) if is_whole && copy.store == 0 && m[m.arg(id, 1)].op == op::Undef => {
                        copy.users.push(id);
                        true
                    }
                    (Effect::Store, 0) if is_whole && copy.store == 0 => {
                        let value = m.arg(id, 1);
                        let source =
                            m.read_only_source(if m[value].op == op::CopyLogical { m.arg(value, 0) } else { value });
                        (copy.store, copy.source) = (id, source.unwrap_or(0));
                        source.is_some()
                    }
                    // Only the types of aggregates can differ with their layout.
                    (Effect::Load, 0) => {
                        follows_store && (!m.is_aggregate(m[id].ty) || m.pointee(copy.source) == m[id].ty)
                    }
                    (Effect::Describes, _) => {
                        copy.users.push(id);
                        true
                    }
                    _ => {
                        copy.users.push(id);
                        follows_store && is_whole && is_chain(m[id].op) && !m.is_aggregate(m.pointee(id))
                    }
                };
            }
        }
        let count = function.variables.len();
        function.variables.retain(|&id| {
            let Some(copy) = copies.get(&id).filter(|copy| copy.source != 0 && !copy.is_spoiled) else { return true };
            m.replace(id, copy.source);
            for &user in copy.users.iter().chain([&copy.store]) {
                if is_chain(m[user].op) { m.inherit_class(user) } else { m[user].block = NONE }
            }
            false
        });
        if function.variables.len() < count {
            function.blocks.iter_mut().for_each(|block| block.body.retain(|&id| m[id].block != NONE));
        }
        function.variables.len() < count
    }

    /// Loads members one by one where a read-only aggregate is loaded only to extract a few.
    pub fn narrow_loads(&mut self, function: &mut Function) {
        if !self.has(Passes::NARROW_LOADS) {
            return;
        }
        let m = &mut *self.m;
        // How many more members of each may be used.
        let is_wide = |&id: &Id| m.is_aggregate(m[id].ty) && m.read_only_source(id).is_some();
        let mut loads: HashMap<Id, u32> =
            function.insts().filter(is_wide).map(|id| (id, m.length(m[id].ty).unwrap_or(0))).collect();
        for id in function.insts() {
            for arg in m.ids(id) {
                loads.entry(arg).and_modify(|left| {
                    *left = if m[id].op == op::CompositeExtract { left.saturating_sub(1) } else { 0 }
                });
            }
        }
        loads.retain(|_, left| *left > 0);
        for block in &mut function.blocks {
            for id in std::mem::take(&mut block.body).into_iter().filter(|id| !loads.contains_key(id)) {
                if loads.contains_key(&m.arg(id, 0)) {
                    let (pointer, path) = (m.arg(m.arg(id, 0), 0), Words::from(m.args_from(id, 1)));
                    let operands: Words =
                        [pointer].into_iter().chain(path.into_iter().map(|index| m.unsigned(index))).collect();
                    let ty = m.pointer_type(m.class_of(pointer), m[id].ty);
                    let chain = m.add_beside(id, op::AccessChain, ty, &operands, &[]);
                    m[chain].block = m[id].block;
                    m.rewrite(id, op::Load, &[chain], &[]);
                    block.body.push(chain);
                }
                block.body.push(id);
            }
        }
    }
}
