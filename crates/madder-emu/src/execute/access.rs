//! Loads, stores and atomics, in every address space.

use madder_isa::{Flags, Format, Inst, Operand, Reg};

use super::Machine;
use super::address::{BufferDescriptor, Location, locate};
use super::operand::Source;
use crate::alu::{Lane, Operation, Ty, atomic};
use crate::error::Trap;
use crate::memory::{little_endian, within};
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
    pub fn prepare(inst: &Inst) -> Option<Self> {
        let info = inst.info();
        let [_, second, third, _] = inst.sources;
        let (queues, data): (&[_], _) = match info.format {
            _ if inst.flags.intersects(Flags::GDS | Flags::TFE) => return None,
            Format::Ds => (&[Queue::Lds], [second, third]),
            Format::Flat => (&[Queue::VectorMemory, Queue::Lds], [third, Operand::None]),
            Format::Global | Format::Scratch | Format::Mubuf => (&[Queue::VectorMemory], [third, Operand::None]),
            _ => return None,
        };
        let words: Vec<_> = info.name.split('_').skip(1).filter(|&word| word != "atomic").collect();
        let has = |word| words.contains(&word);
        let ty = words.iter().find_map(|word| Ty::parse(word))?;
        let (bytes, dwords) = (ty.bits() as usize / 8, ty.bits().div_ceil(32) as u16);
        let action = match words[0] {
            _ if has("lds") || has("format") => return None,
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
        Some(Self { inst: *inst, action, size, pieces, half, queues, alignment })
    }

    pub fn execute(&self, machine: &mut Machine) -> Result<(), Trap> {
        let (exec, locations) = (machine.wave.exec(), locate(&self.inst, machine)?);
        let returns_data = self.inst.defs[0].is_some();
        let mut ticket = 0;
        for &queue in self.queues.iter().filter(|&&queue| returns_data || queue == Queue::Lds) {
            ticket = machine.wave.waits.issue(queue);
        }
        let data_type = Ty::Unsigned(8 * self.size.max(4) as u32);
        let (mut results, mut initialised) = (Vec::new(), 0);
        for piece in &self.pieces {
            let read = |operand| Source::new(operand, data_type).read(machine.wave);
            let (mut values, others) = (read(piece.data[0])?, read(piece.data[1])?);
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
        results.iter().try_for_each(|(reg, values)| self.write_result(machine, exec, *reg, values))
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
        if !location.is_aligned(self.alignment) {
            return Err(Trap::new(format!("the address must be a multiple of {}", self.alignment)));
        }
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

    fn write_result(&self, machine: &mut Machine, exec: u64, first: Reg, values: &Lanes<u64>) -> Result<(), Trap> {
        let (shift, changed) = self.half.map_or((0, u32::MAX), |shift| (shift, 0xffff << shift));
        for dword in 0..self.size.div_ceil(4) {
            let register = machine.wave.loaded_vector(first.offset(dword as u16), self.queues)?;
            for lane in lanes_of(exec) {
                register[lane] = register[lane] & !changed | ((values[lane] >> (32 * dword)) as u32) << shift & changed;
            }
        }
        Ok(())
    }
}

/// `s_load` or `s_buffer_load`.
pub(crate) struct ScalarLoad {
    destination: Reg,
    dwords: usize,
    base: Reg,
    is_buffer: bool,
    offset: Source,
    immediate: i64,
}

impl ScalarLoad {
    pub fn prepare(inst: &Inst) -> Option<Self> {
        let (prefix, bits) = inst.info().name.split_once("load_b")?;
        Some(Self {
            destination: inst.defs[0]?,
            dwords: bits.parse::<usize>().ok()? / 32,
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
        // Each part of the address loses its low two bits by itself.
        let offset = (register_offset & !3) + (self.immediate & !3);
        let (base, in_range) = if self.is_buffer {
            let descriptor = BufferDescriptor::read(wave, self.base)?;
            let room = (descriptor.stride.max(1) * descriptor.records).saturating_sub(offset as u64);
            (descriptor.base, self.dwords.min(room.div_ceil(4) as usize))
        } else {
            (wave.scalar(self.base, 2)?, self.dwords)
        };
        let mut words = [[0; 4]; 16];
        if in_range > 0 {
            machine
                .memory
                .read_scalar((base & !3).wrapping_add_signed(offset), words[..in_range].as_flattened_mut())?;
        }
        wave.waits.issue(Queue::ScalarMemory);
        for (index, word) in (0..).zip(&words[..self.dwords]) {
            wave.set_scalar(self.destination.offset(index), 1, u32::from_le_bytes(*word).into())?;
            wave.waits.reserve(self.destination.offset(index), &[Queue::ScalarMemory])?;
        }
        Ok(())
    }
}
