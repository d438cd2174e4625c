//! Moves private memory into variables, by byte offset, so that casts and copies do not matter.
//!
//! A slot qualifies if its address is only added to and accessed. Each dword is cut into the smallest pieces that
//! any access needs, and each piece is a variable. An access at a computed offset becomes a chain of selections
//! over the few places that it may reach. In a workgroup of one, shared variables are as good as slots.

use madder_ir::{Builder, IntCond, Layout, Op, Type, Value, Var};

use crate::{Replay, Source};

const MAX_SLOT_BYTES: u32 = 16 << 10;
/// Shared memory is fast, so only this much of it is worth the risk of spilling.
const MAX_SHARED_BYTES: u32 = 1 << 10;
const NO_SLOT: u32 = u32::MAX;

/// What is too large to move into variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PromotionLimits {
    /// The largest slot, at most 16 KiB.
    pub bytes: u32,
    /// The most places that a computed offset may reach.
    pub places: u32,
}

impl Default for PromotionLimits {
    fn default() -> Self {
        // A longer chain of selections costs more than scratch memory does.
        PromotionLimits { bytes: MAX_SLOT_BYTES, places: 16 }
    }
}

/// An address within a slot: `constant`, plus any multiple of `stride` up to `reach` if that is not zero.
#[derive(Clone, Copy, Debug)]
struct Place {
    slot: u32,
    constant: u32,
    stride: u32,
    reach: u32,
}

#[derive(Clone, Copy, Debug)]
struct SlotPlan {
    size: u32,
    is_used: bool,
    stays_in_memory: bool,
    first_dword: usize,
}

#[derive(Clone, Copy, Debug)]
struct Dword {
    piece_bytes: u32,
    /// The variable of its first piece; the others follow.
    first_var: Option<Var>,
}

#[derive(Debug, Default)]
pub(crate) struct Promoter {
    pub limits: PromotionLimits,
    /// The shared variables that nothing but this function can see. They follow the slots.
    pub own_shared: Vec<Layout>,
    /// For an address its place, and for an access the place that it touches.
    places: Vec<Place>,
    slots: Vec<SlotPlan>,
    dwords: Vec<Dword>,
    written: Vec<Var>,
}

impl Promoter {
    /// Plans to promote nothing.
    pub(crate) fn clear(&mut self) {
        self.places.clear();
        self.slots.clear();
        self.dwords.clear();
    }

    /// Finds the slots to promote, and says whether there are any.
    pub(crate) fn plan(&mut self, source: Source, allow_computed_offsets: bool) -> bool {
        self.clear();
        let function = source.function;
        if function.slots.is_empty() && self.own_shared.is_empty() {
            return false;
        }
        let slots = function.slots.iter().map(|layout| (layout.size, MAX_SLOT_BYTES));
        for (size, most) in slots.chain(self.own_shared.iter().map(|layout| (layout.size, MAX_SHARED_BYTES))) {
            let stays_in_memory = size > self.limits.bytes.min(most);
            self.slots.push(SlotPlan { size, is_used: false, stays_in_memory, first_dword: self.dwords.len() });
            let count = if stays_in_memory { 0 } else { size.div_ceil(4) as usize };
            self.dwords.extend(std::iter::repeat_n(Dword { piece_bytes: 4, first_var: None }, count));
        }
        self.places.resize(function.insts.len(), Place { slot: NO_SLOT, constant: 0, stride: 0, reach: 0 });
        for value in source.needed() {
            self.follow(source, value, allow_computed_offsets);
        }
        self.slots.iter().any(|slot| slot.is_used && !slot.stays_in_memory)
    }

    fn follow(&mut self, source: Source, value: Value, allow_computed_offsets: bool) {
        let function = source.function;
        let inst = &function[value];
        if inst.op == Op::SlotAddr || inst.op == Op::SharedAddr && !self.own_shared.is_empty() {
            let slot = inst.number() + if inst.op == Op::SlotAddr { 0 } else { function.slots.len() as u32 };
            self.places[value.index()].slot = slot;
            self.slots[slot as usize].is_used = true;
            return;
        }
        let is_access = matches!(inst.op, Op::Load | Op::Store) && !inst.access().volatile;
        let operands = function.operands(value);
        for (position, &operand) in operands.iter().enumerate() {
            let mut place = self.places[operand.index()];
            if place.slot == NO_SLOT || function[operand].op == Op::Load {
                continue;
            }
            let other = operands.get(position ^ 1).copied().filter(|&other| {
                position < 2 && (self.places[other.index()].slot == NO_SLOT || function[other].op == Op::Load)
            });
            let Some(step) = other.filter(|_| is_access || inst.op == Op::IAdd) else {
                self.slots[place.slot as usize].stays_in_memory |= !is_dead_cargo(source, value, position);
                continue;
            };
            let (variable, constant) = function.split_sum(step);
            place.constant = place.constant.wrapping_add(function.constant(step).unwrap_or(constant) as u32);
            if function.constant(step).is_none() {
                let strides = place.stride | function.facts(variable).maybe_ones as u32 | MAX_SLOT_BYTES;
                place.stride = 1 << strides.trailing_zeros();
                place.reach = place.reach.saturating_add(function.facts(variable).max as u32);
            }
            self.places[value.index()] = place;
            if is_access {
                self.note_access(place, function.accessed_type(value), allow_computed_offsets);
            }
        }
    }

    fn note_access(&mut self, place: Place, ty: Type, allow_computed_offsets: bool) {
        let slot = &mut self.slots[place.slot as usize];
        let too_many_places =
            || !allow_computed_offsets || offsets(place, slot.size, ty).len() > self.limits.places as usize;
        slot.stays_in_memory |= ty > Type::B64 || place.stride != 0 && too_many_places();
        let slot = *slot;
        for offset in offsets(place, slot.size, ty).filter(|_| !slot.stays_in_memory) {
            let piece_bytes = 1 << (offset | ty.bytes() | 4).trailing_zeros();
            for dword in
                &mut self.dwords[slot.first_dword..][offset as usize / 4..(offset + ty.bytes()).div_ceil(4) as usize]
            {
                dword.piece_bytes = dword.piece_bytes.min(piece_bytes);
            }
        }
    }

    /// The place in a promoted slot that an address names or an access touches.
    #[inline]
    fn promoted(&self, value: Value) -> Option<Place> {
        let place = *self.places.get(value.index())?;
        (place.slot != NO_SLOT && !self.slots[place.slot as usize].stays_in_memory).then_some(place)
    }

    /// Replays a slot's address or an access to it, if the slot is promoted. Addresses become offsets.
    #[inline]
    pub(crate) fn rewrite(&mut self, builder: &mut Builder, replay: &mut Replay, source: Source, value: Value) -> bool {
        let function = source.function;
        let Some(place) = self.promoted(value).filter(|_| function[value].op != Op::IAdd) else { return false };
        if matches!(function[value].op, Op::SlotAddr | Op::SharedAddr) {
            let zero = builder.u32(0);
            replay.set(value, zero);
            return true;
        }
        let (ty, slot) = (function.accessed_type(value), self.slots[place.slot as usize]);
        let operands = replay.operands(builder, function, value);
        let offset = builder.iadd(operands[0], operands[1]);
        let variable_part = builder.binary_imm(Op::IAdd, offset, place.constant.wrapping_neg().into());
        let mut loaded = builder.undef(ty);
        for candidate in offsets(place, slot.size, ty) {
            let is_here = builder.icmp_imm(IntCond::EQ, variable_part, candidate.wrapping_sub(place.constant).into());
            let old = self.read(builder, slot, candidate, ty);
            match operands.get(2) {
                None => loaded = builder.select(is_here, old, loaded),
                Some(&stored) => {
                    let new = builder.select(is_here, stored, old);
                    self.write(builder, slot, candidate, new);
                }
            }
        }
        replay.set(value, loaded);
        true
    }

    /// The variables that a loop may write.
    pub(crate) fn written_in(&mut self, builder: &mut Builder, source: Source, start: Value) -> &[Var] {
        self.written.clear();
        let function = source.function;
        let end = if self.places.is_empty() { start } else { function[start].target() };
        for store in (start.0..end.0).map(Value).filter(|&value| function[value].op == Op::Store) {
            let Some(place) = self.promoted(store) else { continue };
            let (ty, slot) = (function.accessed_type(store), self.slots[place.slot as usize]);
            for byte in offsets(place, slot.size, ty).flat_map(|offset| offset..offset + ty.bytes()) {
                let (var, _) = self.piece(builder, slot, byte);
                if self.written.last() != Some(&var) {
                    self.written.push(var);
                }
            }
        }
        self.written.sort_unstable();
        self.written.dedup();
        &self.written
    }

    /// The variable that holds a byte, and its type.
    fn piece(&mut self, builder: &mut Builder, slot: SlotPlan, byte: u32) -> (Var, Type) {
        let dword = &mut self.dwords[slot.first_dword + byte as usize / 4];
        let (bytes, ty) = (dword.piece_bytes, scalar_of(dword.piece_bytes));
        let first = *dword.first_var.get_or_insert_with(|| {
            let vars: smallvec::SmallVec<Var, 4> = (0..4 / bytes).map(|_| builder.new_var(ty)).collect();
            vars[0]
        });
        (Var(first.0 + byte % 4 / bytes), ty)
    }

    fn read(&mut self, builder: &mut Builder, slot: SlotPlan, offset: u32, ty: Type) -> Value {
        let (var, piece) = self.piece(builder, slot, offset);
        if piece == ty {
            return builder.get(var);
        }
        let half = scalar_of(ty.bytes() / 2);
        let (low, high) =
            (self.read(builder, slot, offset, half), self.read(builder, slot, offset + half.bytes(), half));
        builder.pair(low, high)
    }

    fn write(&mut self, builder: &mut Builder, slot: SlotPlan, offset: u32, value: Value) {
        let (var, piece) = self.piece(builder, slot, offset);
        if piece == builder.ty(value) {
            return builder.set(var, value);
        }
        let half = scalar_of(builder.ty(value).bytes() / 2);
        for at in [0, half.bytes()] {
            let part = builder.extract(half, value, 8 * at);
            self.write(builder, slot, offset + at, part);
        }
    }
}

/// Whether an operand is carried only to a result or parameter that nothing needs.
fn is_dead_cargo(source: Source, carrier: Value, position: usize) -> bool {
    let inst = &source.function[carrier];
    let (owner, position) = match inst.op {
        Op::Loop => (carrier, position),
        Op::Repeat => (inst.target(), position),
        Op::Exit => (source.function.end_of(inst.target()), position),
        Op::ExitIf => (source.function.end_of(inst.target()), position - 1),
        _ => return false,
    };
    source.uses.of(Value(owner.0 + 1 + position as u32)) == 0
}

fn scalar_of(bytes: u32) -> Type {
    Type::with_bits(8 * bytes).expect("pieces are 1, 2 or 4 bytes")
}

/// The offsets inside a slot where an access may start. Anywhere else it reads `undef` and writes nothing.
fn offsets(place: Place, slot_size: u32, ty: Type) -> impl ExactSizeIterator<Item = u32> {
    let end = (slot_size + 1).saturating_sub(ty.bytes());
    let (places, stride) = match place.constant.checked_add(place.reach) {
        _ if place.stride == 0 => (place.constant..end, u32::MAX),
        Some(last) => (place.constant..end.min(last.saturating_add(1)), place.stride),
        None => (place.constant % place.stride..end, place.stride),
    };
    places.step_by(stride as usize)
}
