//! Memory accesses that stay in bounds and never race.
//!
//! A region is read-only, or belongs to one work-item, or is written only between two barriers. Counters are changed
//! only by one commutative atomic each, whose result is not used.

use madder_ir::{Access, AtomicOp, Builtin, Fence, Layout, Op, Scope, Space, Type, Value, WrapFlags};

use super::{Generator, Kind, Level, Want};

pub(super) const TABLE_BYTES: u32 = 1024;
const OWN_BYTES: u32 = 64;
/// Each work-item publishes a `b64`; regions have room for the largest workgroup.
const PUBLISHED_BYTES: u32 = 1024;
/// A work-item's final value of one variable.
const RESULT_BYTES: u32 = 16;
/// The operation of each 8-byte counter.
const COUNTERS: [AtomicOp; 8] = {
    use AtomicOp::*;
    [IAdd, ISub, SMin, UMin, SMax, UMax, Xor, Or]
};
const COUNTER_BYTES: u32 = 8 * COUNTERS.len() as u32;

/// `size` bytes at `base + start`, which is a multiple of 16.
#[derive(Clone, Copy)]
struct Region {
    space: Space,
    base: Value,
    start: Value,
    size: u32,
    is_invariant: bool,
}

#[derive(Default)]
pub(super) struct Memory {
    tables: Vec<Region>,
    /// The first two are in global and in shared memory.
    own: Vec<Region>,
    published: Vec<Region>,
    counters: Vec<Region>,
    /// The work-item's number in its workgroup, and where its results go.
    item: Option<(Value, Region)>,
    items: u32,
}

/// An address in a region: a part that is known only at run time, and a constant one.
#[derive(Clone, Copy)]
struct Place {
    region: Region,
    index: Value,
    displacement: u32,
    align: u32,
}

impl Generator<'_> {
    fn region(&mut self, space: Space, base: Value, index: Value, size: u32) -> Region {
        Region { space, base, start: self.b.binary_imm(Op::IMul, index, size.into()), size, is_invariant: false }
    }

    fn shared_region(&mut self, index: Value, size: u32, count: u32) -> Region {
        self.module.shared.push(Layout { size: size * count, align: 16 });
        let base = self.b.shared_addr(self.module.shared.len() as u32 - 1);
        self.region(Space::Shared, base, index, size)
    }

    fn add_tables(&mut self, input: Value) {
        let (zero, constants) = (self.b.u32(0), self.b.data_addr(false));
        for (base, is_invariant) in [(input, self.rng.bool()), (constants, true)] {
            let region = self.region(Space::Global, base, zero, TABLE_BYTES);
            self.memory.tables.push(Region { is_invariant, ..region });
        }
    }

    /// Lays out the kernel's memory, and returns the sizes of the two writable buffers.
    pub(super) fn set_up_memory(&mut self, items: u32, groups: u32, variables: u32) -> (u32, u32) {
        self.memory = Memory { items, ..Memory::default() };
        let [input, own, common] = [0, 8, 16].map(|offset| self.b.kernel_arg(Type::B64, offset));
        let (zero, group) = (self.b.u32(0), self.b.builtin(Builtin::GroupIdX));
        let item = (0..3).rev().fold(zero, |item, axis| {
            let [id, size] =
                [Builtin::LocalIdX, Builtin::GroupSizeX].map(|builtin| self.b.builtin(builtin.along(axis)));
            let scaled = self.b.imul(item, size);
            self.b.iadd(scaled, id)
        });
        let first_item = self.b.binary_imm(Op::IMul, group, items.into());
        let global_item = self.b.iadd(first_item, item);
        self.add_tables(input);
        let after = |this: &mut Self, base, bytes: u32| {
            let bytes = this.b.constant(Type::B64, bytes.into());
            this.b.emit(Op::IAdd, Type::B64, WrapFlags::ADDRESS.bits(), &[base, bytes])
        };
        let (results, published) = (after(self, own, items * groups * OWN_BYTES), after(self, common, COUNTER_BYTES));
        let result_bytes = (variables + 1) * RESULT_BYTES;
        self.memory.item = Some((item, self.region(Space::Global, results, global_item, result_bytes)));
        self.memory.own =
            vec![self.region(Space::Global, own, global_item, OWN_BYTES), self.shared_region(item, OWN_BYTES, items)];
        if self.profile.uses_memory {
            self.memory.counters = vec![
                self.region(Space::Global, common, zero, COUNTER_BYTES),
                self.shared_region(zero, COUNTER_BYTES, 1),
            ];
            self.memory.published = vec![
                self.region(Space::Global, published, group, PUBLISHED_BYTES),
                self.shared_region(zero, PUBLISHED_BYTES, 1),
            ];
        }
        (items * groups * (OWN_BYTES + result_bytes), COUNTER_BYTES + groups * PUBLISHED_BYTES)
    }

    /// What a caller hands on, so that its callee can use its memory.
    pub(super) fn memory_arguments(&mut self) -> Vec<Value> {
        let own = self.memory.own[..2].iter().flat_map(|region| [region.base, region.start]);
        own.chain([self.memory.tables[0].base]).collect()
    }

    /// Takes [`Self::memory_arguments`], and returns how many there are.
    pub(super) fn receive_memory(&mut self) -> u32 {
        self.memory = Memory::default();
        for (space, position) in [(Space::Global, 0), (Space::Shared, 2)] {
            let (base, start) = (self.b.arg(space.address_type(), position), self.b.arg(Type::B32, position + 1));
            self.memory.own.push(Region { space, base, start, size: OWN_BYTES, is_invariant: false });
        }
        let input = self.b.arg(Type::B64, 4);
        self.add_tables(input);
        5
    }

    /// Writes every byte of shared and private memory that may be read.
    pub(super) fn initialise_memory(&mut self) {
        if self.profile.uses_memory {
            self.fill(self.memory.own[1]);
            self.add_private_arrays();
            let (item, items) = (self.item().0, self.memory.items);
            for region in [self.memory.published[1], self.memory.counters[1]] {
                for first in (0..region.size / 16).step_by(items as usize) {
                    let index = self.b.binary_imm(Op::IAdd, item, first.into());
                    let is_inside = self.b.icmp_imm(madder_ir::IntCond::ULT, index, (region.size / 16).into());
                    let (offset, value) = (self.b.binary_imm(Op::Shl, index, 4), self.b.vector(&[index; 4]));
                    self.b.if_then(is_inside, |b| b.store(Access::new(Space::Shared, 16), region.base, offset, value));
                }
            }
            self.barrier();
        }
    }

    pub(super) fn add_private_arrays(&mut self) {
        for _ in 0..if self.profile.uses_memory { self.rng.u32(..3) } else { 0 } {
            let size = self.pick(&[32, 32, 64, 128]);
            let (slot, zero) = (self.b.new_slot(Layout { size, align: 16 }), self.b.u32(0));
            let base = self.b.slot_addr(slot);
            let region = self.region(Space::Private, base, zero, size);
            self.fill(region);
            self.memory.own.push(region);
        }
    }

    fn fill(&mut self, region: Region) {
        for displacement in (0..region.size).step_by(4) {
            let (value, index) = (self.leaf(Kind::WORD, Level::Lane), self.b.u32(0));
            self.store_at(Place { region, index, displacement, align: 4 }, value);
        }
    }

    fn item(&self) -> (Value, Region) {
        self.memory.item.expect("only the kernel asks")
    }

    fn barrier(&mut self) {
        let scope = Fence::GLOBAL | Fence::SHARED | Fence::WORKGROUP;
        self.b.fence(scope | Fence::RELEASE);
        self.b.barrier();
        self.b.fence(scope | Fence::ACQUIRE);
    }

    /// A place with `bytes` of room, for accesses of `ty`.
    fn place(&mut self, region: Region, ty: Type, bytes: u32, want: Want) -> Place {
        let natural = ty.bytes().next_power_of_two();
        let align = if self.one_in(4) { 1 << self.rng.u32(..=natural.ilog2()) } else { natural };
        let is_fixed = bytes > region.size / 2 || self.one_in(if region.space == Space::Private { 2 } else { 4 });
        let room = if is_fixed { region.size } else { region.size / 2 };
        let index = if is_fixed {
            self.b.u32(0)
        } else {
            let word = self.word(want);
            let element = self.b.binary_imm(Op::And, word, (room / align - 1).into());
            self.b.binary_imm(Op::IMul, element, align.into())
        };
        Place { region, index, displacement: align * self.rng.u32(..=(room - bytes) / align), align }
    }

    /// The base and the offset of a place, shared out between the two in one of several ways.
    fn address(&mut self, Place { region, index, displacement, align }: Place) -> (Access, Value, Value) {
        let no_wrap = (WrapFlags::NO_SIGNED_WRAP | WrapFlags::NO_UNSIGNED_WRAP).bits();
        let mut terms = [region.start, index, self.b.u32(displacement)];
        if self.one_in(6) {
            // The base then lies outside the region, and the offset leads back in.
            let detour = self.pick(&[16, 4096, 70_000]);
            let back = self.b.u32(detour);
            terms[1] = self.b.emit(Op::ISub, Type::B32, WrapFlags::NO_SIGNED_WRAP.bits(), &[index, back]);
            terms[2] = self.b.u32(displacement + detour);
        }
        let in_base = if terms[1] == index { self.rng.usize(..=3) } else { self.rng.usize(2..=3) };
        let ty = region.space.address_type();
        let base = terms[..in_base].iter().fold(region.base, |base, &term| {
            let step = self.b.resize(ty, term, term != index || self.rng.bool());
            self.b.emit(Op::IAdd, ty, WrapFlags::ADDRESS.bits(), &[base, step])
        });
        let flags = if self.rng.bool() { no_wrap } else { 0 };
        let offset =
            terms[in_base..].iter().copied().reduce(|sum, term| self.b.emit(Op::IAdd, Type::B32, flags, &[sum, term]));
        let volatile = !region.is_invariant && self.one_in(24);
        let access = Access { invariant: region.is_invariant, volatile, ..Access::new(region.space, align) };
        (access, base, offset.unwrap_or_else(|| self.b.u32(0)))
    }

    fn load_from(&mut self, place: Place, ty: Type) -> Value {
        let (access, base, offset) = self.address(place);
        self.b.load(ty, access, base, offset)
    }

    fn store_at(&mut self, place: Place, value: Value) {
        let (access, base, offset) = self.address(place);
        self.b.store(access, base, offset, value);
    }

    /// One of the work-item's own regions, sometimes as a generic address that may lead into either of two.
    fn own_region(&mut self, want: Want) -> Region {
        let [first, second] = [(); 2].map(|()| self.memory.own[self.rng.usize(..self.memory.own.len())]);
        if !self.one_in(8) {
            return first;
        }
        let [a, b] = [first, second].map(|region| {
            let start = self.b.resize(region.space.address_type(), region.start, false);
            let address = self.b.iadd(region.base, start);
            self.b.emit(Op::ToGeneric, Type::B64, region.space as u16, &[address])
        });
        let condition = self.expression(Kind::Bool, want);
        let (base, start) = (self.b.select(condition, a, b), self.b.u32(0));
        Region { space: Space::Generic, base, start, size: first.size.min(second.size), is_invariant: false }
    }

    fn readable_region(&mut self, want: Want) -> Region {
        match self.rng.u8(..4) {
            0 | 1 if want.level == Level::Lane => self.own_region(want),
            2 if !self.memory.published.is_empty() => self.memory.published[self.rng.usize(..2)],
            _ => self.memory.tables[self.rng.usize(..2)],
        }
    }

    pub(super) fn load(&mut self, ty: Type, want: Want) -> Value {
        let region = self.readable_region(want);
        let place = self.place(region, ty, ty.bytes(), want);
        self.load_from(place, ty)
    }

    /// A value from the input buffer.
    pub(super) fn input(&mut self, kind: Kind, level: Level) -> Value {
        let ty = kind.ty().max(Type::B8);
        let index =
            if level == Level::Lane { self.b.builtin(Builtin::LocalIdX) } else { self.b.builtin(Builtin::GroupIdX) };
        let index = self.b.binary_imm(Op::Shl, index, 2);
        let place = Place { region: self.memory.tables[0], index, displacement: 4 * self.rng.u32(..150), align: 4 };
        let bits = self.load_from(place, ty);
        self.as_kind(bits, kind)
    }

    fn as_kind(&mut self, bits: Value, kind: Kind) -> Value {
        match kind {
            Kind::Bool => self.b.icmp_imm(madder_ir::IntCond::SLT, bits, 0),
            Kind::Float(_) => self.with_one_nan(bits),
            _ => bits,
        }
    }

    fn as_bits(&mut self, value: Value, kind: Kind) -> Value {
        if kind == Kind::Bool { self.b.convert(Op::ZExt, Type::B8, value) } else { self.as_kind(value, kind) }
    }

    /// Stores one value, or a run of neighbours.
    pub(super) fn store(&mut self) {
        let (kind, want) = (self.any_kind(), self.want(Level::Lane));
        let (ty, region) = (kind.ty().max(Type::B8), self.own_region(want));
        let count = if self.one_in(3) { self.rng.u32(2..=4).min(32 / ty.bytes()) } else { 1 };
        let place = self.place(region, ty, count * ty.bytes(), want);
        for place in self.neighbours(place, ty, count) {
            let value = self.expression(kind, want);
            let bits = self.as_bits(value, kind);
            self.store_at(place, bits);
        }
    }

    /// Loads neighbours of a kind, for variables of a level.
    pub(super) fn load_run(&mut self, kind: Kind, want: Want, most: u32) -> Vec<Value> {
        let (ty, region) = (kind.ty().max(Type::B8), self.readable_region(want));
        let count = most.min(region.size / ty.bytes());
        let place = self.place(region, ty, count * ty.bytes(), want);
        let load = |place| {
            let bits = self.load_from(place, ty);
            self.as_kind(bits, kind)
        };
        Self::run_of(place, ty, count).map(load).collect()
    }

    fn neighbours(&mut self, place: Place, ty: Type, count: u32) -> Vec<Place> {
        let mut places: Vec<_> = Self::run_of(place, ty, count).collect();
        if self.one_in(3) {
            self.rng.shuffle(&mut places);
        }
        places
    }

    fn run_of(first: Place, ty: Type, count: u32) -> impl Iterator<Item = Place> {
        (0..count).map(move |index| index * ty.bytes()).map(move |step| Place {
            displacement: first.displacement + step,
            align: 1 << (first.align | step).trailing_zeros(),
            ..first
        })
    }

    /// An atomic on the work-item's own memory. Returns the old value.
    pub(super) fn own_atomic(&mut self, ty: Type) -> Value {
        use AtomicOp::*;
        let (want, region) = (self.want(Level::Lane), self.memory.own[self.rng.usize(..2)]);
        let word = self.word(want);
        let index = self.b.binary_imm(Op::And, word, (region.size - ty.bytes()).into());
        let (access, base, offset) = self.address(Place { region, index, displacement: 0, align: ty.bytes() });
        let access = Access { scope: self.pick(&[Scope::Workgroup, Scope::Device]), ..access };
        let value = self.expression(Kind::Int(ty), want);
        if self.one_in(5) {
            let (current, other) = (self.b.load(ty, access, base, offset), self.expression(Kind::Int(ty), want));
            let matches = self.expression(Kind::Bool, want);
            let expected = self.b.select(matches, current, other);
            return self.b.compare_exchange(access, base, offset, value, expected);
        }
        let atomic = self.pick(&[IAdd, ISub, SMin, UMin, SMax, UMax, And, Or, Xor, Exchange]);
        self.b.atomic(Access { atomic, ..access }, base, offset, value)
    }

    pub(super) fn count_atomically(&mut self) {
        if let Some(&region) = self.memory.counters.get(self.rng.usize(..2)) {
            let (counter, level) = (self.rng.usize(..COUNTERS.len()), self.any_level());
            let (ty, want) = (if counter % 3 == 0 { Type::B64 } else { Type::B32 }, self.want(level));
            let (value, index) = (self.expression(Kind::Int(ty), want), self.b.u32(0));
            let (access, base, offset) =
                self.address(Place { region, index, displacement: 8 * counter as u32, align: 8 });
            self.b.atomic(Access { atomic: COUNTERS[counter], scope: Scope::Device, ..access }, base, offset, value);
        }
    }

    /// Each work-item writes its element of a region that all may read. The whole workgroup must be here.
    pub(super) fn publish(&mut self) {
        let (region, want) = (self.memory.published[self.rng.usize(..2)], self.want(Level::Lane));
        let ty = self.pick(&[Type::B8, Type::B32, Type::B64]);
        let (value, index) = (self.expression(Kind::Int(ty), want), self.b.binary_imm(Op::Shl, self.item().0, 3));
        self.barrier();
        self.store_at(Place { region, index, displacement: 0, align: 8 }, value);
        self.barrier();
    }

    /// Stores every variable, and one of the counters in shared memory.
    pub(super) fn store_results(&mut self) {
        let ((item, region), index) = (self.item(), self.b.u32(0));
        let result = |position: u32| Place { region, index, displacement: RESULT_BYTES * position, align: 16 };
        for (position, variable) in (1..).zip(self.variables.clone()) {
            self.node(|this| {
                let bits = this.as_bits(this.b.get(variable.var), variable.kind);
                this.store_at(result(position), bits);
            });
        }
        if let Some(&counters) = self.memory.counters.get(1) {
            self.node(|this| {
                this.barrier();
                let counter = this.b.binary_imm(Op::And, item, COUNTERS.len() as u64 - 1);
                let index = this.b.binary_imm(Op::Shl, counter, 3);
                let value = this.load_from(Place { region: counters, index, displacement: 0, align: 8 }, Type::B64);
                this.store_at(result(0), value);
            });
        }
    }
}
