//! Inputs and outputs that pass through memory: one record for each vertex, patch or primitive.

use madder_ir::{Access, Builder, Fence, Layout, Module, Op, Space, Type, Value, WrapFlags, slot};

use crate::stitch::{Outputs, Slot};
use crate::survey::Survey;

/// What a group may take of LDS before it is made smaller.
pub(crate) const GROUP_BYTES: u32 = 32 << 10;

/// The locations that a record holds, in order, as a bit for each.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Packing(pub u128);

impl Packing {
    const fn span(first: u32, end: u32) -> u128 {
        (1 << end.div_ceil(4)) - (1 << (first / 4))
    }

    /// Those of some locations that belong to a vertex.
    pub fn per_vertex(locations: u128) -> Packing {
        Packing(
            locations & (Self::span(slot::GENERIC, slot::SECONDARY) | Self::span(slot::POSITION, slot::POINT_COORD)),
        )
    }

    /// Those that belong to a patch or a primitive.
    pub fn per_primitive(locations: u128) -> Packing {
        Packing(locations & (Self::span(slot::SECONDARY, slot::POSITION) | Self::span(slot::LAYER, slot::TESS_COORD)))
    }

    pub fn bytes(self) -> u32 {
        16 * self.0.count_ones()
    }

    pub fn has(self, slot: u32) -> bool {
        self.0 >> (slot / 4) & 1 != 0
    }

    /// The first slot of each location.
    pub fn locations(self) -> impl Iterator<Item = u32> {
        (0..slot::COUNT).step_by(4).filter(move |&slot| self.has(slot))
    }

    /// Where a slot is in an array of records. All that it may reach must be in the record.
    pub fn offset(self, b: &mut Builder, record: Value, slot: Slot) -> Value {
        let location = slot.reach.first / 4;
        let skipped = location - (self.0 & ((1 << location) - 1)).count_ones();
        let packed = b.binary_imm(Op::ISub, slot.number, (4 * skipped).into());
        let operands = [record, b.u32(self.bytes())];
        let terms = [b.emit(Op::UMul24, Type::B32, 0, &operands), b.binary_imm(Op::Shl, packed, 2)];
        b.emit(Op::IAdd, Type::B32, WrapFlags::NO_UNSIGNED_WRAP.bits(), &terms)
    }
}

/// Some bytes of the group's shared memory.
#[derive(Clone, Copy)]
pub(crate) struct Shared(u32);

impl Shared {
    pub fn new(module: &mut Module, size: u32) -> Shared {
        module.shared.push(Layout { size, align: 16 });
        Shared(module.shared.len() as u32 - 1)
    }

    pub fn load(self, b: &mut Builder, offset: Value) -> Value {
        let base = b.shared_addr(self.0);
        b.load(Type::B32, Access::new(Space::Shared, 4), base, offset)
    }

    pub fn store(self, b: &mut Builder, offset: Value, value: Value) {
        let base = b.shared_addr(self.0);
        b.store(Access::new(Space::Shared, 4), base, offset, value);
    }
}

/// An array of records in shared memory.
#[derive(Clone, Copy)]
pub(crate) struct Records {
    pub packing: Packing,
    memory: Shared,
}

impl Records {
    pub fn new(module: &mut Module, packing: Packing, count: u32) -> Records {
        Records { packing, memory: Shared::new(module, count * packing.bytes()) }
    }

    pub fn load(self, b: &mut Builder, record: Value, slot: Slot) -> Value {
        let offset = self.packing.offset(b, record, slot);
        self.memory.load(b, offset)
    }

    pub fn store(self, b: &mut Builder, record: Value, slot: Slot, value: Value) {
        let offset = self.packing.offset(b, record, slot);
        self.memory.store(b, offset, value);
    }

    /// Undefined if the shader never writes the slot.
    pub fn written(self, b: &mut Builder, survey: &Survey, record: Value, slot: u32) -> Value {
        let fixed = Slot::fixed(b, slot);
        if survey.writes(slot) && self.packing.has(slot) { self.load(b, record, fixed) } else { b.undef(Type::B32) }
    }

    /// Stores some outputs, with zero for those that have no value.
    pub fn fill(self, b: &mut Builder, record: Value, outputs: &Outputs, slots: impl IntoIterator<Item = u32>) {
        for slot in slots.into_iter().filter(|&slot| self.packing.has(slot)) {
            let value = outputs.get(b, slot);
            let value = if b.function()[value].op == Op::Undef { b.u32(0) } else { value };
            let slot = Slot::fixed(b, slot);
            self.store(b, record, slot, value);
        }
    }
}

/// Waits for the group, and for what it has written to some spaces.
pub(crate) fn synchronise(b: &mut Builder, spaces: Fence) {
    b.fence(Fence::RELEASE | Fence::WORKGROUP | spaces);
    b.barrier();
    b.fence(Fence::ACQUIRE | Fence::WORKGROUP | spaces);
}
