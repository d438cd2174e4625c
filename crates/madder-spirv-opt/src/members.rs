//! Drops the members of buffers and push constants that no access chain reaches.
//!
//! Those that stay keep their offsets. A structure stays whole if it is ever a value, or is in any other storage.

use hashbrown::{HashMap, HashSet};
use madder_spirv::grammar::{op, storage_class as class};

use crate::effects::is_chain;
use crate::module::{Function, Id, Module, Words, among};

/// An operand of an access chain that chooses a member.
struct Choice {
    chain: Id,
    operand: usize,
    structure: Id,
    member: u32,
}

impl Module {
    pub fn drop_dead_members(&mut self, functions: &[Function]) {
        let (mut whole, mut choices) = (HashSet::new(), Vec::new());
        for function in functions {
            whole.extend(self.ids(self.arg(function.id, 1)));
            function.insts().for_each(|id| self.note_uses(id, &mut whole, &mut choices));
        }
        for &id in &self.globals {
            match self[id].op {
                op::TypePointer if !among!(self.literal(id, 0), class: Uniform PushConstant StorageBuffer) => {
                    _ = whole.insert(id)
                }
                op::Variable if self.args(id).len() == 1 => {}
                _ if self[id].ty != 0 => _ = whole.insert(self[id].ty),
                _ => {}
            }
            let is_indirect = self[id].ty != 0 && self.debug_op(id).is_none();
            whole.extend(self.ids(id).filter(|_| is_indirect));
        }
        let mut pending: Vec<Id> = self.globals.iter().copied().filter(|id| whole.contains(id)).collect();
        while let Some(id) = pending.pop() {
            pending.extend(self.ids(id).chain([self[id].ty]).filter(|&part| whole.insert(part)));
        }

        let mut kept: HashMap<Id, Words> = HashMap::new();
        choices.retain(|choice| !whole.contains(&choice.structure));
        choices.iter().for_each(|choice| kept.entry(choice.structure).or_default().push(choice.member));
        for id in self.globals.clone() {
            if let Some(members) = kept.get_mut(&id) {
                members.sort_unstable();
                members.dedup();
                self.keep_members(id, members);
            }
        }
        for Choice { chain, operand, structure, member } in choices {
            let index = self.unsigned(kept[&structure].partition_point(|&other| other < member) as u32);
            self.set_arg(chain, operand, index);
        }
    }

    /// Notes the types that an instruction needs whole, and the members that it chooses.
    fn note_uses(&self, id: Id, whole: &mut HashSet<Id>, choices: &mut Vec<Choice>) {
        if !is_chain(self[id].op) {
            let operands = self.ids(id).filter(|_| self.debug_op(id).is_none());
            whole.extend(operands.map(|arg| if self[arg].ty == 0 { arg } else { self[arg].ty }).chain([self[id].ty]));
            return;
        }
        let mut ty = self.pointee(self.arg(id, 0));
        for (operand, index) in self.ids(id).enumerate().skip(1) {
            let member = self.index_into(ty, index);
            match member {
                _ if self[ty].op != op::TypeStruct => {}
                Some(member) => choices.push(Choice { chain: id, operand, structure: ty, member }),
                None => _ = whole.insert(ty),
            }
            ty = self.part_type(ty, member.unwrap_or(0));
        }
    }

    /// `members` are in rising order.
    fn keep_members(&mut self, structure: Id, members: &[u32]) {
        let types: Words = members.iter().map(|&member| self.part_type(structure, member)).collect();
        self.rewrite(structure, op::TypeStruct, &types, &[]);
        let [names, decorations] = [self[structure].names, self[structure].decorations].map(|list| {
            let old = self.notes[list as usize].clone();
            let renumber = |note: Id| {
                if !among!(self[note].op, op: MemberName MemberDecorate MemberDecorateString MemberDecorateIdEXT) {
                    return Some(note);
                }
                let (member, copy) = (members.binary_search(&self.literal(note, 1)).ok()?, self.copy(note));
                self.set_arg(copy, 1, member as u32);
                Some(copy)
            };
            let notes = old.into_iter().filter_map(renumber).collect();
            self.add_notes(notes)
        });
        (self[structure].names, self[structure].decorations) = (names, decorations);
    }
}
