//! Loads, stores and atomics, in every address space.

use madder_isa::{Flags, Format, Inst, Operand, Reg};

use madder_target::{Feature, Target};

use super::Machine;
use super::address::{BufferDescriptor, Location, locate};
use super::operand::Source;
use crate::alu::{Lane, Operation, Ty, atomic};
use crate::error::Trap;
use crate::memory::{junk, little_endian, within};
use crate::path::Traffic;
use crate::trace::{Event, Use};
use crate::waits::Queue;
use crate::wave::{Lanes, lanes_in_order, lanes_of};

/// A vector memory or LDS instruction.
pub(crate) struct Access {
    inst: Inst,
    action: Action,
    /// The bytes of one register's worth of data, or of one atomic.
    size: usize,
    pieces: Vec<Piece>,
    /// Where in its register the data of a `d16` access is; `None` if the whole register is used.
    half: Option<u32>,
    queues: &'static [Queue],
    /// What the address must be a multiple of.
    alignment: u64,
    /// The same for the whole access, where a memory wants natural alignment.
    natural_alignment: u64,
}

enum Action {
    Load(Ty),
    Store,
    Atomic(Operation),
}

/// One register of a load or a store, or one atomic.
struct Piece {
    offset: i64,
    data: [Operand; 2],
    result: Option<Reg>,
}

impl Access {
    pub fn prepare(inst: &Inst, target: Target) -> Option<Self> {
        let info = inst.info();
        let [_, second, third, _] = inst.sources;
        let (queues, data): (&[_], _) = match info.format {
            _ if inst.flags.intersects(Flags::GDS | Flags::TFE | Flags::LDS) => return None,
            Format::Ds => (&[Queue::Lds], [second, third]),
            Format::Flat => (&[Queue::VectorMemory, Queue::Lds], [third, Operand::None]),
            Format::Global | Format::Scratch | Format::Mubuf => (&[Queue::VectorMemory], [third, Operand::None]),
            _ => return None,
        };
        let words: Vec<_> = info.name.split('_').skip(1).filter(|&word| word != "atomic").collect();
        let has = |word| words.contains(&word);
        let ty = words.iter().find_map(|word| Ty::parse(word))?;
        let (stem, bits) = match words[..] {
            ["pk", "add", ..] => ("pk_add", 32),
            ["cond", "sub", ..] => ("cond_sub", 32),
            ["sub", "clamp", ..] => ("sub_clamp", 32),
            ["add", "f32"] if info.format != Format::Ds && !target.has(Feature::AtomicAddKeepsDenormals) => {
                ("add_flushed", 32)
            }
            _ => (words[0], ty.bits()),
        };
        let (bytes, dwords) = (bits as usize / 8, bits.div_ceil(32) as u16);
        let action = match stem {
            _ if ["lds", "format", "tr", "src2"].into_iter().any(has) => return None,
            "load" => Action::Load(if bytes < 4 { ty } else { Ty::U32 }),
            "store" => Action::Store,
            stem => Action::Atomic(atomic(stem, ty)?),
        };
        let later = |operand: Operand, count| operand.reg().map_or(Operand::None, |reg| reg.offset(count).into());
        let stride = if has("stride64") { 64 * bytes } else { bytes } as i64;
        let elements = match has("2addr") {
            true => {
                vec![(i64::from(inst.imm & 255) * stride, data[0]), (i64::from(inst.imm >> 8 & 255) * stride, data[1])]
            }
            false => vec![(inst.imm.into(), data[0])],
        };
        let is_atomic = matches!(action, Action::Atomic(_));
        let mut pieces = Vec::new();
        for (element, (offset, first)) in (0..).zip(elements) {
            let other = if info.format != Format::Ds && has("cmpswap") { later(first, dwords) } else { data[1] };
            pieces.extend((0..if is_atomic { 1 } else { dwords }).map(|dword| Piece {
                offset: offset + 4 * i64::from(dword),
                data: [later(first, dword), other],
                result: inst.defs[0].map(|reg| reg.offset(element * dwords + dword)),
            }));
        }
        let size = if is_atomic { bytes } else { bytes.min(4) };
        let alignment = if is_atomic || has("2addr") { size as u64 } else { 1 };
        let half = has("d16").then_some(if has("hi") { 16 } else { 0 });
        let natural_alignment = bytes.next_power_of_two() as u64;
        Some(Self { inst: *inst, action, size, pieces, half, queues, alignment, natural_alignment })
    }

    /// Checks what only some targets ask of an address.
    fn check_address(&self, machine: &Machine, location: Location) -> Result<(), Trap> {
        let (has, natural) = (|feature| machine.target.has(feature), self.natural_alignment);
        let alignment = match location {
            Location::Lds(address)
                if has(Feature::LdsNeedsM0) && address as u64 >= machine.wave.scalar(Reg::M0, 1)? =>
            {
                return Err(Trap::new("the access is beyond the size of LDS that M0 gives"));
            }
            Location::Lds(_)
                if has(Feature::LdsNeedsM0) && machine.wave.scalar(Reg::M0, 1)? == junk(Reg::M0.0.into()).into() =>
            {
                return Err(Trap::new("M0 has not been set to the size of LDS"));
            }
            Location::Lds(_) if machine.lds_needs_alignment && (natural > 4 || !has(Feature::UnalignedLds)) => natural,
            Location::Scratch(_)
                if !has(Feature::UnalignedScratch) && natural > 4 && self.inst.info().format == Format::Mubuf =>
            {
                return Err(Trap::new("scratch is swizzled by dwords, so a buffer access can take only one"));
            }
            Location::Scratch(_) if !has(Feature::UnalignedScratch) => natural.min(4),
            Location::Global(_) | Location::Buffer { .. } if !has(Feature::UnalignedGlobal) => natural.min(4),
            _ => 1,
        };
        check_alignment(location, alignment)
    }

    /// The counters that the access raises. Before GCN 5, compilers count on knowing where a flat access goes.
    fn queues(&self, machine: &Machine, locations: &Lanes<Location>) -> &'static [Queue] {
        let is_lds = |lane: usize| matches!(locations[lane], Location::Lds(_));
        let is_known = self.queues.len() == 2 && !machine.target.has(Feature::GlobalInstructions);
        if is_known && !lanes_of(machine.wave.exec()).any(is_lds) { &self.queues[..1] } else { self.queues }
    }

    pub fn execute(&self, machine: &mut Machine) -> Result<(), Trap> {
        let (exec, locations) = (machine.wave.exec(), locate(&self.inst, machine)?);
        let returns_data = self.inst.defs[0].is_some();
        let (mut ticket, queues) = (0, self.queues(machine, &locations));
        for lane in lanes_of(exec).filter(|_| machine.lds_needs_alignment) {
            self.check_address(machine, locations[lane].plus(self.pieces[0].offset))
                .map_err(|trap| trap.in_lane(lane))?;
        }
        let is_attribute =
            |lane: usize| machine.wave.io.is_attribute(locations[lane].plus(self.inst.imm.into()).address());
        if matches!(self.action, Action::Store) && lanes_of(exec).take(1).any(is_attribute) {
            machine.wave.store_attributes(self.inst.flags)?;
        }
        let is_counted = returns_data || !machine.target.has(Feature::StoreCounter);
        for &queue in queues.iter().filter(|&&queue| is_counted || queue == Queue::Lds) {
            ticket = machine.wave.waits.issue(queue);
        }
        if let Some(traffic) = &mut machine.traffic {
            let places = |lane: usize| self.pieces.iter().map(move |piece| (lane, locations[lane].plus(piece.offset)));
            *traffic = Traffic::of(lanes_of(exec).flat_map(places), machine.wave.lanes());
        }
        let data_type = Ty::Unsigned(8 * self.size.max(4) as u32);
        let (mut results, mut initialised) = (Vec::new(), 0);
        for piece in &self.pieces {
            let [mut values, mut others] = [[0; 64]; 2];
            for (operand, bits) in piece.data.into_iter().zip([&mut values, &mut others]) {
                Source::new(operand, data_type).read_into(machine.wave, &mut bits[..exec.bit_width() as usize])?;
            }
            for lane in lanes_in_order(exec, machine.reverse_order) {
                let (location, data) = (locations[lane].plus(piece.offset), [values[lane], others[lane]]);
                let (value, is_initialised) =
                    self.in_lane(machine, location, lane, ticket, data).map_err(|trap| trap.in_lane(lane))?;
                values[lane] = value;
                if let Some(trace) = machine.trace.as_mut().filter(|_| returns_data && !is_initialised) {
                    trace.push(Event::Unwritten);
                }
                initialised |= u64::from(is_initialised) << lane;
            }
            results.extend(piece.result.map(|reg| (reg, values)));
        }
        if let Some(lane) = lanes_of(exec & !initialised).next().filter(|_| machine.check_uninitialised && returns_data)
        {
            let space = if let Location::Lds(_) = locations[lane] { "LDS" } else { "scratch" };
            return Err(Trap::new(format!("a load from {space} that nothing has written")).in_lane(lane));
        }
        results.iter().try_for_each(|(reg, values)| self.write_result(machine, queues, *reg, values))
    }

    /// Returns what the lane loads, and whether any of it is initialised.
    fn in_lane(
        &self,
        machine: &mut Machine,
        location: Location,
        lane: usize,
        ticket: u64,
        data: [u64; 2],
    ) -> Result<(u64, bool), Trap> {
        check_alignment(location, self.alignment)?;
        let (size, mode) = (self.size, machine.wave.mode);
        let how = match self.action {
            Action::Load(_) => Use::Read,
            Action::Store => Use::Write,
            Action::Atomic(_) => Use::Atomic,
        };
        if let (Some(trace), Location::Global(address) | Location::Buffer { address, .. }) =
            (&mut machine.trace, location)
            && let Ok(old) = machine.memory.read(address, size)
            && (how != Use::Write || *old != (data[0] >> self.half.unwrap_or(0)).to_le_bytes()[..size])
        {
            let item = (machine.wave.index as usize * machine.wave.lanes() + lane) as u16;
            trace.push(Event::Access { address, size: size as u8, item, how });
        }
        let (bytes, is_initialised) = match (location, &self.action) {
            (Location::Buffer { room, .. }, _) if room < size as u64 => return Ok((0, true)),
            (Location::Global(address) | Location::Buffer { address, .. }, Action::Load(ty)) => {
                return Ok((ty.value(little_endian(machine.memory.read(address, size)?)) as u64, true));
            }
            (Location::Global(address) | Location::Buffer { address, .. }, _) => {
                (machine.memory.write(address, size)?, true)
            }
            (Location::Lds(offset), _) => machine.lds.access(offset, size, how, machine.wave.index, ticket)?,
            (Location::Scratch(offset), action) => {
                let length = machine.wave.scratch.size() / machine.wave.lanes();
                let start = lane * length + within(offset, size, length, "scratch")?.start;
                machine.wave.scratch.access(start..start + size, !matches!(action, Action::Load(_)))
            }
        };
        let old = little_endian(bytes);
        let new = match &self.action {
            Action::Load(ty) => return Ok((ty.value(old) as u64, is_initialised)),
            Action::Store => data[0] >> self.half.unwrap_or(0),
            Action::Atomic(operation) => {
                let operands = [old, data[0], data[1], 0].map(|bits| operation.result.value(bits));
                (operation.compute)(&Lane { operation, mode, operands, id: lane as u32 }) as u64
            }
        };
        bytes.copy_from_slice(&new.to_le_bytes()[..size]);
        Ok((old, is_initialised))
    }

    fn write_result(
        &self,
        machine: &mut Machine,
        queues: &[Queue],
        first: Reg,
        values: &Lanes<u64>,
    ) -> Result<(), Trap> {
        let exec = machine.wave.exec();
        let (shift, changed) = self.half.map_or((0, u32::MAX), |shift| (shift, 0xffff << shift));
        let kept = if machine.target.may_clear_other_half() { 0 } else { !changed };
        for dword in 0..self.size.div_ceil(4) {
            let register = machine.wave.loaded_vector(first.offset(dword as u16), queues)?;
            for lane in lanes_of(exec) {
                register[lane] = register[lane] & kept | ((values[lane] >> (32 * dword)) as u32) << shift & changed;
            }
        }
        Ok(())
    }
}

fn check_alignment(location: Location, bytes: u64) -> Result<(), Trap> {
    if location.is_aligned(bytes) {
        Ok(())
    } else {
        Err(Trap::new(format!("the address must be a multiple of {bytes}")))
    }
}

/// `s_load` or `s_buffer_load`.
pub(crate) struct ScalarLoad {
    destination: Reg,
    ty: Ty,
    base: Reg,
    is_buffer: bool,
    offset: Source,
    immediate: i64,
}

impl ScalarLoad {
    pub fn prepare(inst: &Inst) -> Option<Self> {
        let (prefix @ ("s_" | "s_buffer_"), ty) = inst.info().name.split_once("load_")? else { return None };
        Some(Self {
            destination: inst.defs[0]?,
            ty: Ty::parse(ty)?,
            base: inst.sources[0].reg()?,
            is_buffer: prefix == "s_buffer_",
            offset: Source::new(inst.sources[1], Ty::U32),
            immediate: inst.imm.into(),
        })
    }

    pub fn execute(&self, machine: &mut Machine) -> Result<(), Trap> {
        let wave = &mut *machine.wave;
        let register_offset = self.offset.uniform(wave)? as i64;
        if register_offset + self.immediate < 0 && (self.is_buffer || register_offset != 0) {
            return Err(Trap::new("the offsets of a scalar load add up to a negative number"));
        }
        // Each part of the address loses its low bits by itself.
        let bytes = self.ty.bits() as usize / 8;
        let low_bits = bytes.min(4) as i64 - 1;
        let offset = (register_offset & !low_bits) + (self.immediate & !low_bits);
        let (base, in_range) = if self.is_buffer {
            let descriptor = BufferDescriptor::read(wave, self.base)?;
            let room = (descriptor.stride.max(1) * descriptor.records).saturating_sub(offset as u64);
            (descriptor.base, bytes.min(room.next_multiple_of(4) as usize))
        } else {
            (wave.scalar(self.base, 2)?, bytes)
        };
        let mut words = [[0; 4]; 16];
        if in_range > 0 {
            let address = (base & !low_bits as u64).wrapping_add_signed(offset);
            machine.memory.read_scalar(address, &mut words.as_flattened_mut()[..in_range])?;
        }
        wave.waits.issue(Queue::ScalarMemory);
        let ty = if bytes < 4 { self.ty } else { Ty::U32 };
        for (index, word) in (0..).zip(&words[..bytes.div_ceil(4)]) {
            wave.set_scalar(self.destination.offset(index), 1, ty.value(little_endian(word)) as u64)?;
            wave.waits.reserve(self.destination.offset(index), &[Queue::ScalarMemory])?;
        }
        Ok(())
    }
}
