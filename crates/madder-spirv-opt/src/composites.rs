//! Simplifies the instructions that take composites apart and put them together.
//!
//! Each component of a vector is traced to where it comes from, and the vector is then made straight from those
//! sources. That leaves dead the insertions and shuffles between.

use madder_spirv::grammar::op;
use smallvec::SmallVec;

use crate::module::{Id, Module, Words, among};

/// How many instructions are looked through.
const MAX_STEPS: usize = 32;

/// Where a component comes from: as a scalar, as a component of another vector, or as both. With neither, it is undefined.
#[derive(Clone, Copy, Default)]
struct Origin {
    scalar: Id,
    vector: Id,
    index: u32,
}

impl Module {
    pub fn fold_composite(&mut self, id: Id) -> Option<Id> {
        let (opcode, whole) = (self[id].op, self.arg(id, 0));
        match opcode {
            op::VectorExtractDynamic => {
                let index = self.index_into(self[whole].ty, self.arg(id, 1))?;
                self.rewrite(id, op::CompositeExtract, &[whole], &[index]);
                self.fold_extract(id)
            }
            op::VectorInsertDynamic => {
                let index = self.index_into(self[id].ty, self.arg(id, 2))?;
                self.rewrite(id, op::CompositeInsert, &[self.arg(id, 1), whole], &[index]);
                self.fold_vector(id)
            }
            op::CompositeExtract => self.fold_extract(id),
            _ if self.is_vector(self[id].ty) => self.fold_vector(id),
            op::CompositeConstruct => self.fold_construct(id),
            op::CompositeInsert => self.fold_insert(id),
            _ => None,
        }
    }

    /// A composite that holds the same part more directly, and the way to it. With no way left, that is the part.
    fn trace(&self, mut whole: Id, path: &[u32]) -> (Id, Words) {
        let mut path = Words::from(path);
        for _ in 0..MAX_STEPS {
            let Some(&index) = path.first().filter(|_| self.is_plain(whole)) else { break };
            let ty = self[whole].ty;
            match self[whole].op {
                op::CompositeInsert => {
                    let place = self.args_from(whole, 2);
                    if path.starts_with(place) {
                        path.drain(..place.len());
                        whole = self.arg(whole, 0);
                    } else if place.starts_with(&path) {
                        break;
                    } else {
                        whole = self.arg(whole, 1);
                    }
                }
                op::CompositeConstruct | op::VectorShuffle if self.is_vector(ty) => {
                    let is_shuffle = self[whole].op == op::VectorShuffle;
                    let mut rest = if is_shuffle { self.literal(whole, 2 + index as usize) } else { index };
                    let holds =
                        |&part: &Id| rest.checked_sub(self.lanes(self[part].ty)).inspect(|&less| rest = less).is_none();
                    let Some(part) = self.ids(whole).find(holds) else { break };
                    (whole, path) = (part, self.is_vector(self[part].ty).then_some(rest).into_iter().collect());
                }
                op::CompositeConstruct | op::ConstantComposite | op::SpecConstantComposite
                    if self.length(ty) == Some(self.args(whole).len() as u32)
                        && (index as usize) < self.args(whole).len() =>
                {
                    whole = self.arg(whole, path.remove(0) as usize);
                }
                _ => break,
            }
        }
        (whole, path)
    }

    fn fold_extract(&mut self, id: Id) -> Option<Id> {
        let (whole, path) = self.trace(self.arg(id, 0), self.args_from(id, 1));
        match self[whole].op {
            _ if path.is_empty() => Some(whole),
            op::Undef if self.is_data(self[id].ty) => Some(self.undefined(self[id].ty)),
            op::ConstantNull => Some(self.global(op::ConstantNull, self[id].ty, &[], &[])),
            op::CompositeExtract if self.is_plain(whole) && self.args(whole).len() < MAX_STEPS => {
                let path: Words = self.args_from(whole, 1).iter().chain(&path).copied().collect();
                self.rewrite(id, op::CompositeExtract, &[self.arg(whole, 0)], &path);
                None
            }
            _ => {
                if whole != self.arg(id, 0) {
                    self.rewrite(id, op::CompositeExtract, &[whole], &path);
                }
                None
            }
        }
    }

    /// A constant, or the composite whose parts these all are.
    fn fold_construct(&mut self, id: Id) -> Option<Id> {
        let (ty, parts) = (self[id].ty, self.ids(id).collect::<Words>());
        if parts.iter().all(|&part| self.is_constant(part)) && self[ty].op != op::TypeVectorIdEXT {
            return Some(self.global(op::ConstantComposite, ty, &parts, &[]));
        }
        let (whole, way) = (self.arg(*parts.first()?, 0), Words::from(self.args_from(parts[0], 1).split_last()?.1));
        let is_part = |(index, &part): (u32, &Id)| {
            self[part].op == op::CompositeExtract
                && self.is_plain(part)
                && self.arg(part, 0) == whole
                && self.args_from(part, 1).split_last() == Some((&index, &way))
        };
        let reached = way.iter().fold(self[whole].ty, |ty, &index| self.part_type(ty, index));
        if reached != ty || self.length(ty).is_none() || !(0..).zip(&parts).all(is_part) {
            return None;
        }
        if !way.is_empty() {
            self.rewrite(id, op::CompositeExtract, &[whole], &way);
        }
        way.is_empty().then_some(whole)
    }

    /// Makes a construction of the last of some insertions that give every part.
    fn fold_insert(&mut self, id: Id) -> Option<Id> {
        let length = self.length(self[id].ty).filter(|&length| length as usize <= MAX_STEPS)?;
        let part =
            |index: u32| Some(self.trace(id, &[index])).filter(|(_, path)| path.is_empty()).map(|(part, _)| part);
        let parts: Words = (0..length).map(part).collect::<Option<_>>()?;
        self.rewrite(id, op::CompositeConstruct, &parts, &[]);
        self.fold_construct(id)
    }

    fn origin(&self, vector: Id, index: u32) -> Origin {
        let (found, path) = self.trace(vector, &[index]);
        let inner = self.arg(found, 0);
        match (self[found].op, &path[..]) {
            (op::Undef, _) => Origin::default(),
            (_, &[index]) => Origin { scalar: 0, vector: found, index },
            (op::CompositeExtract, _) if self.is_vector(self[inner].ty) && self.is_plain(found) => {
                Origin { scalar: found, vector: inner, index: self.literal(found, 1) }
            }
            _ => Origin { scalar: found, ..Origin::default() },
        }
    }

    fn fold_vector(&mut self, id: Id) -> Option<Id> {
        let ty = self[id].ty;
        let origins: SmallVec<Origin, 4> = (0..self.lanes(ty)).map(|index| self.origin(id, index)).collect();
        if origins.iter().any(|origin| origin.vector == id) {
            return None;
        }
        let mut sources: Words = origins.iter().map(|origin| origin.vector).filter(|&vector| vector != 0).collect();
        sources.sort_unstable();
        sources.dedup();
        if origins.iter().all(|origin| origin.scalar == 0 || origin.vector != 0) && (1..=2).contains(&sources.len()) {
            let (first, second) = (sources[0], sources[sources.len() - 1]);
            let width = self.lanes(self[first].ty);
            let pick = |(at, origin): (u32, &Origin)| match origin.vector {
                0 => at.min(width - 1),
                vector => origin.index + if vector == first { 0 } else { width },
            };
            let picks: Words = (0..).zip(&origins).map(pick).collect();
            if self[first].ty == ty && picks.iter().copied().eq(0..width) {
                return Some(first);
            }
            self.rewrite(id, op::VectorShuffle, &[first, second], &picks);
            return None;
        }
        let Some(parts) = self.parts_from(ty, &origins) else {
            self.skip_overwritten(id);
            return None;
        };
        if parts.iter().all(|&part| self.bits(part).is_some()) {
            return Some(self.global(op::ConstantComposite, ty, &parts, &[]));
        }
        if parts.iter().all(|&part| self[part].op == op::Undef) {
            return Some(self.undefined(ty));
        }
        if self[id].op != op::CompositeConstruct || *parts != *self.args(id) {
            self.rewrite(id, op::CompositeConstruct, &parts, &[]);
        }
        None
    }

    /// The scalars and whole vectors that give these components, if there are such.
    fn parts_from(&mut self, ty: Id, mut origins: &[Origin]) -> Option<Words> {
        let mut parts = Words::new();
        while let Some(&Origin { scalar, vector, .. }) = origins.first() {
            let width = self.lanes(self[vector].ty) as usize;
            let is_next = |(index, origin): (u32, &Origin)| origin.vector == vector && origin.index == index;
            let is_whole = vector != 0 && origins.get(..width).is_some_and(|run| (0..).zip(run).all(is_next));
            parts.push(match (scalar, vector) {
                _ if is_whole => vector,
                (0, 0) => self.undefined(self.component_type(ty)),
                (0, _) => return None,
                _ => scalar,
            });
            origins = &origins[if is_whole { width } else { 1 }..];
        }
        Some(parts)
    }

    /// Takes out of a chain of insertions the one just before, if this one overwrites it.
    fn skip_overwritten(&mut self, id: Id) {
        let before = self.arg(id, 1);
        let are_insertions = [id, before].iter().all(|&inst| among!(self[inst].op, op: CompositeInsert));
        if are_insertions && self.is_plain(before) && self.args_from(before, 2) == self.args_from(id, 2) {
            self.set_arg(id, 1, self.arg(before, 1));
        }
    }
}
