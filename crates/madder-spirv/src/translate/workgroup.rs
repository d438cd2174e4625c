//! OpenCL's operations across a workgroup. Its waves meet in a few bytes of shared memory.

use madder_ir::{Access, Builder, Fence, IntCond, Layout, LoopHint, Op, Reduction, ScanKind, Space, Type, Value};

use super::Cx;
use super::globals::Variable;
use super::groups::{as_number, reduce};
use super::ids::Def;
use super::memory::{copy_bytes, count_up, displaced};
use super::pointers::Place;
use super::sync::synchronise;
use super::values::Want;
use crate::binary::Inst;
use crate::error::{Result, ensure};
use crate::grammar::storage_class;

/// Each wave has a slot for the widest scalar.
const SLOT_BYTES: u32 = 8;
const MAX_WAVES: u32 = 32;

/// What a wave knows of its workgroup.
pub struct Workgroup {
    slots: Value,
    wave: Value,
    waves: Value,
}

impl Workgroup {
    fn access() -> Access {
        Access::new(Space::Shared, SLOT_BYTES)
    }

    /// Each wave leaves its total in its slot, and then combines the slots that it needs.
    pub fn reduce(&self, b: &mut Builder, reduction: Reduction, value: Value) -> Value {
        let (ty, combiner) = (b.ty(value), reduction.op.combiner().expect("a reduction combines"));
        let total = reduce(b, Reduction { kind: ScanKind::Total, ..reduction }, value);
        let own = b.binary_imm(Op::IMul, self.wave, SLOT_BYTES.into());
        b.store(Self::access(), self.slots, own, total);
        synchronise(b, Fence::SHARED);

        let is_total = reduction.kind == ScanKind::Total;
        let end = if is_total { b.binary_imm(Op::IMul, self.waves, SLOT_BYTES.into()) } else { own };
        let first = [b.u32(0), b.constant(ty, reduction.op.identity(ty))];
        let done = b.begin_block();
        let params = b.begin_loop(LoopHint::None, &[], &first);
        let finished = b.icmp(IntCond::UGE, params[0], end);
        b.exit_if(finished, done, &params[1..]);
        let slot = b.load(ty, Self::access(), self.slots, params[0]);
        let next = [b.binary_imm(Op::IAdd, params[0], SLOT_BYTES.into()), b.binary(combiner, params[1], slot)];
        b.end_loop(&next);
        let others = b.end_block(&[]).first().copied().unwrap_or(first[1]);
        synchronise(b, Fence::SHARED);
        if is_total {
            return others;
        }
        let within = reduce(b, reduction, value);
        b.binary(combiner, others, within)
    }
}

impl Cx<'_> {
    pub(super) fn workgroup(&mut self) -> Workgroup {
        let number = *self.globals.shared_scratch.get_or_insert_with(|| {
            self.module.shared.push(Layout { size: SLOT_BYTES * MAX_WAVES, align: SLOT_BYTES });
            self.module.shared.len() as u32 - 1
        });
        Workgroup { slots: self.b.shared_addr(number), wave: self.subgroup_id(), waves: self.subgroup_count() }
    }

    /// Clears the shared variables that start as null. `interface` lists those that the kernel uses, if it is known.
    pub(super) fn clear_shared(&mut self, interface: Option<&[u32]>) -> Result<()> {
        let is_cleared = |variable: &&Variable| {
            variable.storage == storage_class::Workgroup && self.ids.get(variable.initializer).def == Def::Null
        };
        let variable = |&id: &u32| {
            if let Def::Global(index) = self.ids.get(id).def {
                self.globals.variables.get(index as usize)
            } else {
                None
            }
        };
        let cleared: Vec<Variable> = match interface {
            Some(ids) => ids.iter().filter_map(variable).filter(is_cleared).copied().collect(),
            None => self.globals.variables.iter().filter(is_cleared).copied().collect(),
        };
        self.spend(interface.map_or(self.globals.variables.len(), <[u32]>::len) / 8 + 64 * cleared.len())?;
        for variable in &cleared {
            let (pointer, size) = (self.pointer(variable.id)?, self.types[variable.pointee].layout.size);
            let piece = 1 << (size | 4).trailing_zeros();
            let (first, step, count) = (self.local_index(), self.invocations(), self.b.u32(size / piece));
            count_up(self.b, first, step, count, |b, index| {
                let bytes = b.binary_imm(Op::IMul, index, piece.into());
                let (to, piece) = (displaced(b, &pointer, bytes, piece), b.u32(piece));
                copy_bytes(b, &to, None, piece);
            });
        }
        if !cleared.is_empty() {
            synchronise(self.b, Fence::SHARED);
        }
        Ok(())
    }

    pub(super) fn broadcast_in_workgroup(&mut self, inst: Inst) -> Result<()> {
        let (given, zero) = (self.list(inst.word(5), Want::Int)?, self.b.u32(0));
        let ids = [0, 1, 2].map(|axis| given.get(axis).map_or(zero, |&id| self.b.resize(Type::B32, id, false)));
        let (source, own, slots) = (self.linear_index(ids), self.local_index(), self.workgroup().slots);
        let is_source = self.b.icmp(IntCond::EQ, source, own);
        self.map_from(inst, 4, [Want::Any], &|b, [value]| {
            as_number(b, value, |b, value| {
                b.if_then(is_source, |b| b.store(Workgroup::access(), slots, zero, value));
                synchronise(b, Fence::SHARED);
                let shared = b.load(b.ty(value), Workgroup::access(), slots, zero);
                synchronise(b, Fence::SHARED);
                shared
            })
        })
    }

    /// The invocations share out the elements and copy them at once, so waiting for the copy is only a barrier.
    pub(super) fn copy_in_workgroup(&mut self, inst: Inst) -> Result<()> {
        ensure!(self.globals.physical && self.spans_workgroup(inst.word(3))?, "only a kernel's workgroup can copy");
        let mut ends = [self.pointer(inst.word(4))?, self.pointer(inst.word(5))?];
        ensure!(ends.iter().all(|end| end.target.place == Place::Memory), "the pointers are not addresses");
        let (count, stride) = (self.dword(inst.word(6))?, self.scalar(inst.word(7), Want::Int)?);
        let (stride, Layout { size, align }) =
            (self.b.resize(Type::B64, stride, false), self.usable(ends[0].target.pointee)?.layout);
        ends.iter_mut().for_each(|end| end.align(align));
        let (first, step) = (self.local_index(), self.invocations());
        count_up(self.b, first, step, count, |b, index| {
            let [to, from] = ends.map(|end| {
                let index = b.resize(Type::B64, index, false);
                let index = if end.target.access.space == Space::Shared { index } else { b.imul(index, stride) };
                let bytes = b.binary_imm(Op::IMul, index, size.into());
                displaced(b, &end, bytes, size)
            });
            let size = b.u32(size);
            copy_bytes(b, &to, Some(&from), size);
        });
        let event = self.b.constant(Type::B64, 0);
        self.define_values(inst.word(2), &[event])
    }
}
