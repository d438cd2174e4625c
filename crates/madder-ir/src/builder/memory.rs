//! Loads, stores and the other instructions that touch memory.
//!
//! Each space has an epoch that any write to it advances. A load keeps the epoch in its third field, so numbering
//! shares two loads only if no write lies between them.

use super::Builder;
use crate::{Access, Builtin, Facts, Fence, Inst, Op, Space, Type, Value};

#[derive(Debug, Default)]
pub(super) struct Memory {
    epochs: [u32; 4],
    /// The store that began each space's epoch, while it is sure to have run.
    last_stores: [Option<Value>; 4],
}

impl Memory {
    fn clobber(&mut self, written: Space) {
        for &space in Space::ALL.iter().filter(|space| space.overlaps(written)) {
            self.epochs[space as usize] += 1;
            self.last_stores[space as usize] = None;
        }
    }

    pub(super) fn clobber_all(&mut self) {
        self.clobber(Space::Generic);
    }

    pub(super) fn forget_stores(&mut self) {
        self.last_stores = [None; 4];
    }
}

impl Builder {
    /// Reads memory at `base + offset`; `offset` is a `b32`.
    pub fn load(&mut self, ty: Type, access: Access, base: Value, offset: Value) -> Value {
        self.emit(Op::Load, ty, access.to_attr(), &[base, offset])
    }

    /// Writes memory at `base + offset`.
    pub fn store(&mut self, access: Access, base: Value, offset: Value, value: Value) {
        self.emit(Op::Store, Type::Void, access.to_attr(), &[base, offset, value]);
    }

    /// Combines `value` into memory by `access.atomic`, and returns the old value.
    pub fn atomic(&mut self, access: Access, base: Value, offset: Value, value: Value) -> Value {
        self.emit(Op::Atomic, self.ty(value), access.to_attr(), &[base, offset, value])
    }

    /// Writes `value` if memory holds `expected`, and returns the old value.
    pub fn compare_exchange(
        &mut self,
        access: Access,
        base: Value,
        offset: Value,
        value: Value,
        expected: Value,
    ) -> Value {
        self.emit(Op::CompareExchange, self.ty(value), access.to_attr(), &[base, offset, value, expected])
    }

    /// Orders memory accesses.
    pub fn fence(&mut self, fence: Fence) {
        self.emit(Op::Fence, Type::Void, fence.bits(), &[]);
    }

    /// Waits for the workgroup. Put a release fence before it and an acquire fence after it to order memory.
    pub fn barrier(&mut self) {
        self.emit(Op::Barrier, Type::Void, 0, &[]);
    }

    pub(super) fn read(&mut self, mut inst: Inst) -> Value {
        self.resolve_generic(&mut inst.attr, &mut inst.args[0]);
        let access = inst.access();
        if self.verbatim || !access.is_plain() {
            return self.append(inst, Facts::any(inst.ty));
        }
        if let Some(offset) = self.kernel_arg_offset(&inst) {
            return self.kernel_arg(inst.ty, offset);
        }
        if let Some(store) = self.memory.last_stores[access.space as usize]
            && let [base, offset, stored] = self.function[store].args
            && [base, offset] == inst.args[..2]
            && self.ty(stored) == inst.ty
        {
            return stored;
        }
        if !access.invariant {
            inst.args[2] = Value(self.memory.epochs[access.space as usize]);
        }
        self.number(inst, inst.args[0].max(inst.args[1]), Facts::any(inst.ty))
    }

    /// `list` has the operands of an operation that takes one.
    pub(super) fn write(&mut self, mut inst: Inst, list: &[Value]) -> Value {
        if inst.op == Op::CompareExchange {
            let mut base = list[0];
            self.resolve_generic(&mut inst.attr, &mut base);
            self.memory.clobber(inst.access().space);
            return self.append_list(inst, &[base, list[1], list[2], list[3]]);
        }
        if inst.op.accesses_memory() {
            self.resolve_generic(&mut inst.attr, &mut inst.args[0]);
            if self.stores_what_is_there(inst) {
                return self.undef(Type::Void);
            }
            self.memory.clobber(inst.access().space);
        } else if inst.op.accesses_image() {
            self.memory.clobber(Space::Global);
        } else if !matches!(inst.op, Op::Output | Op::ReadOutput | Op::Export) {
            self.memory.clobber_all();
        }
        if inst.op.arity().is_none() {
            return self.append_list(inst, list);
        }
        let value = self.append(inst, Facts::any(inst.ty));
        if inst.op == Op::Store && inst.access().is_plain() {
            self.memory.last_stores[inst.access().space as usize] = Some(value);
        }
        value
    }

    /// Whether a store only puts back what was loaded, as it does for the rest of a vector of which one part is set.
    fn stores_what_is_there(&self, store: Inst) -> bool {
        let ([base, offset, stored], access) = (store.args, store.access());
        let load = &self.function[stored];
        let is_reload = store.op == Op::Store && load.op == Op::Load && load.access().space == access.space;
        let epoch = Value(self.memory.epochs[access.space as usize]);
        is_reload && access.is_plain() && load.args == [base, offset, epoch]
    }

    /// Turns an access through a generic address of known origin into one in the original space.
    fn resolve_generic(&self, attr: &mut u16, base: &mut Value) {
        let cast = self.function[*base];
        if cast.op == Op::ToGeneric && Access::from_attr(*attr).space == Space::Generic {
            *attr = Access { space: Space::from_attr(cast.attr), ..Access::from_attr(*attr) }.to_attr();
            *base = cast.args[0];
        }
    }

    fn kernel_arg_offset(&self, load: &Inst) -> Option<u32> {
        let (root, displacement) = self.function.split_sum(load.args[0]);
        if self.function[root] != Inst::bare(Op::Builtin, Type::B64, Builtin::KernelArgAddr as u16)
            || load.ty > Type::B64
        {
            return None;
        }
        let offset = u16::try_from(displacement.wrapping_add(self.bits(load.args[1])?)).ok()?;
        u32::from(offset).is_multiple_of(load.ty.bytes().min(4)).then_some(offset.into())
    }
}
