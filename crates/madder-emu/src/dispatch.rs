//! Loads a code object, and starts and schedules the waves of a launch.
//!
//! Workgroups run one after another. The waves of a workgroup take turns, so that one may spin on another's flag.

use madder_isa::Format;
use madder_object::{ArgValue, CodeObject, Grid, HiddenArg, Kernel, Relocation, printf_buffer};
use madder_target::Feature;

use crate::code::{Code, describe};
use crate::error::Trap;
use crate::execute::{Machine, Next};
use crate::lds::Lds;
use crate::memory::{MAX_MEMORY_BYTES, Memory, PRIVATE_APERTURE, SHARED_APERTURE, junk_bytes};
use crate::wave::Wave;
use crate::{Error, Event, Fault, ImageLayout, Sampler};

/// How many instructions a wave runs before the next has its turn.
const TURN: u32 = 4096;
/// The scratch that a work-item gets on top of its fixed size if its stack is dynamic.
const DYNAMIC_STACK_BYTES: u32 = 16 << 10;
/// The room for what the launches print, which is the least that OpenCL allows.
const PRINTF_BYTES: u32 = 1 << 20;

/// A buffer in the emulator's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer(u64);

impl Buffer {
    /// The buffer as a kernel argument.
    pub fn argument(self) -> ArgValue<'static> {
        ArgValue::Address(self.0)
    }

    /// The address that kernels know it by.
    pub fn address(self) -> u64 {
        self.0
    }
}

/// An image in the emulator's memory.
#[derive(Clone, Copy, Debug)]
pub struct Image {
    /// Its descriptor, which is what a kernel is given.
    pub descriptor: Buffer,
    texels: Buffer,
    layout: ImageLayout,
}

/// What a launch executed. An instruction counts once for each wave that runs it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Waves that were started.
    pub waves: u64,
    /// All instructions.
    pub instructions: u64,
    /// Vector ALU instructions; a dual-issue pair is one.
    pub vector_alu: u64,
    /// Scalar ALU instructions.
    pub scalar_alu: u64,
    /// Branches, waits, barriers and hints.
    pub control: u64,
    /// Vector memory instructions.
    pub vector_memory: u64,
    /// Scalar memory instructions.
    pub scalar_memory: u64,
    /// LDS instructions.
    pub lds: u64,
}

impl Statistics {
    fn count(&mut self, format: Format) {
        self.instructions += 1;
        *match format {
            Format::Sopp => &mut self.control,
            Format::Smem => &mut self.scalar_memory,
            Format::Ds => &mut self.lds,
            _ if format.is_scalar_alu() => &mut self.scalar_alu,
            _ if format.is_vector_alu() => &mut self.vector_alu,
            _ => &mut self.vector_memory,
        } += 1;
    }
}

/// A device with one code object loaded.
pub struct Emulator<'a> {
    /// How many instructions a launch may execute before it is taken to hang.
    pub instruction_limit: u64,
    /// Whether it is a fault for waves to race on LDS or for a work-item to miss a barrier. Waves that synchronise
    /// through atomics or flags are also taken to race.
    pub check_races: bool,
    /// Whether it is a fault to load only bytes of LDS or scratch that nothing has written. Correct code may do that
    /// too, if it then ignores them.
    pub check_uninitialised: bool,
    /// Whether workgroups, waves and the lanes of a memory access go last to first. A result that this changes
    /// depends on a race.
    pub reverse_order: bool,
    /// If there is a list, launches add to it.
    pub trace: Option<Vec<Event>>,
    object: &'a CodeObject,
    /// Where the object is loaded.
    base: u64,
    /// The address of the printf buffer, if the object prints.
    printf: Option<u64>,
    memory: Memory,
    code: Code,
}

/// What all the waves of a launch share.
pub(crate) struct Launch<'a> {
    pub kernel: &'a Kernel,
    pub scratch_bytes: u32,
    pub kernarg: u64,
    pub packet: u64,
    grid: Grid,
    lds_bytes: u32,
    statistics: Statistics,
}

impl<'a> Emulator<'a> {
    /// The default for [`Self::instruction_limit`]: under a minute's work.
    pub const DEFAULT_INSTRUCTION_LIMIT: u64 = 200_000_000;

    /// Loads `object`.
    pub fn new(object: &'a CodeObject) -> Result<Self, Error> {
        if !object.is_linked {
            return Err(Error::NotLinked);
        }
        let mut memory = Memory::default();
        let base = load(object, &mut memory)?;
        let allocate_printf =
            || memory.allocate("the printf buffer".into(), printf_buffer(PRINTF_BYTES), 0..usize::MAX, 256);
        let printf = (!object.printf.is_empty()).then(allocate_printf).transpose()?;
        let instruction_limit = Self::DEFAULT_INSTRUCTION_LIMIT;
        Ok(Self {
            instruction_limit,
            check_races: false,
            check_uninitialised: false,
            reverse_order: false,
            trace: None,
            object,
            base,
            printf,
            memory,
            code: Code::default(),
        })
    }

    /// Makes a buffer with these contents. Faults call it by `name`.
    pub fn allocate(&mut self, name: impl Into<String>, contents: Vec<u8>) -> Result<Buffer, Error> {
        self.memory.allocate(name.into(), contents, 0..usize::MAX, 256).map(Buffer)
    }

    /// The contents of a buffer.
    pub fn contents(&mut self, buffer: Buffer) -> &mut [u8] {
        self.memory.contents(buffer.0)
    }

    /// Makes an image from rows that have no padding between them.
    pub fn allocate_image(&mut self, name: &str, layout: ImageLayout, texels: &[u8]) -> Result<Image, Error> {
        layout
            .descriptor(0, self.object.target)
            .filter(|_| layout.rows() * layout.row_bytes() == texels.len() as u64)
            .ok_or(Error::Image)?;
        Error::check_limit("bytes of device memory", layout.rows() * layout.row_pitch(), MAX_MEMORY_BYTES)?;
        let mut padded = junk_bytes((layout.rows() * layout.row_pitch()) as usize);
        for (to, row) in padded.chunks_mut(layout.row_pitch() as usize).zip(texels.chunks(layout.row_bytes() as usize))
        {
            to[..row.len()].copy_from_slice(row);
        }
        let texels = self.allocate(name, padded)?;
        let descriptor =
            self.allocate_descriptor(name, &layout.descriptor(texels.0, self.object.target).ok_or(Error::Image)?)?;
        Ok(Image { descriptor, texels, layout })
    }

    /// The rows of an image, without padding.
    pub fn image_contents(&mut self, Image { texels, layout, .. }: Image) -> Vec<u8> {
        let rows = self.contents(texels).chunks(layout.row_pitch() as usize);
        rows.flat_map(|row| &row[..layout.row_bytes() as usize]).copied().collect()
    }

    /// Makes a sampler's descriptor.
    pub fn allocate_sampler(&mut self, name: &str, sampler: Sampler) -> Result<Buffer, Error> {
        self.allocate_descriptor(name, &sampler.descriptor())
    }

    fn allocate_descriptor(&mut self, name: &str, words: &[u32]) -> Result<Buffer, Error> {
        let bytes = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.memory.allocate(format!("the descriptor of {name}"), bytes, 0..0, 256).map(Buffer)
    }

    /// What the launches so far have printed, including those that faulted.
    pub fn printed_text(&mut self) -> String {
        self.printf.map_or(String::new(), |buffer| self.object.printed_text(self.memory.contents(buffer)))
    }

    /// How many bytes of instructions the launches so far have executed at least once.
    pub fn code_bytes_reached(&self) -> u64 {
        self.code.bytes_reached()
    }

    /// The kernel called `name`.
    pub fn kernel(&self, name: &str) -> Result<&'a Kernel, Error> {
        self.object.kernel(name).ok_or_else(|| {
            let known: Vec<_> = self.object.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
            Error::UnknownKernel { name: name.into(), known: known.join(", ") }
        })
    }

    /// Runs the kernel called `name` to its end.
    pub fn launch(&mut self, name: &str, grid: &Grid, arguments: &[ArgValue]) -> Result<Statistics, Error> {
        let kernel = self.kernel(name)?;
        let (info, limits) = (&kernel.info, self.object.target.limits());
        let packed = info.pack(grid, arguments, |hidden| match hidden {
            HiddenArg::PrintfBuffer => self.printf.unwrap_or(0),
            HiddenArg::SharedBase => SHARED_APERTURE >> 32,
            HiddenArg::PrivateBase => PRIVATE_APERTURE >> 32,
            _ => 0,
        })?;
        let scratch_bytes = info.scratch_bytes.saturating_add(u32::from(info.dynamic_stack) * DYNAMIC_STACK_BYTES);
        let scratch_limit = limits.scratch_bytes_per_wave / info.wave.lanes();
        Error::check_limit("bytes of LDS", packed.lds_bytes.into(), limits.lds_bytes.into())?;
        Error::check_limit("bytes of scratch", scratch_bytes.into(), scratch_limit.into())?;
        if !self.code.contains(kernel.entry) {
            self.code = Code::around(self.object, kernel.entry);
        }
        self.memory.invalidate_scalar_cache();
        let kernarg = self.memory.allocate("the kernel arguments".into(), packed.kernarg, 0..0, 256)?;
        let packet = info.dispatch_packet(grid, packed.lds_bytes, self.base + kernel.descriptor_address, kernarg);
        let outcome = self.memory.allocate("the dispatch packet".into(), packet, 0..0, 256).and_then(|packet| {
            let mut launch = Launch {
                kernel,
                grid: *grid,
                lds_bytes: packed.lds_bytes,
                scratch_bytes: if kernel.descriptor.has_scratch() { scratch_bytes } else { 0 },
                kernarg,
                packet,
                statistics: Statistics::default(),
            };
            let counts = grid.group_counts();
            for group in points(counts) {
                let mirrored = [0, 1, 2].map(|axis| counts[axis] - 1 - group[axis]);
                self.run_workgroup(&mut launch, if self.reverse_order { mirrored } else { group })?;
            }
            Ok(launch.statistics)
        });
        self.memory.free_from(kernarg);
        outcome
    }

    fn run_workgroup(&mut self, launch: &mut Launch, group: [u32; 3]) -> Result<(), Error> {
        let (grid, wave_size) = (launch.grid, launch.kernel.info.wave);
        let size = [0, 1, 2].map(|axis| grid.local[axis].min(grid.global[axis] - group[axis] * grid.local[axis]));
        let ids: Vec<_> = points(size).collect();
        let ids: Vec<_> = ids.chunks(wave_size.lanes() as usize).collect();
        let object = self.object;
        let fault = |trap: Trap, wave: u32, pc: u64| {
            let (place, instruction) = describe(object, pc, wave_size);
            let lane = trap.lane.and_then(|lane| Some((lane, *ids[wave as usize].get(lane as usize)?)));
            Error::Fault(Box::new(Fault { cause: trap.cause, instruction, place, workgroup: group, wave, lane }))
        };
        let mut running = Vec::new();
        for (index, wave_ids) in (0..).zip(&ids) {
            let wave = launch.start_wave(object.target, &self.memory, group, index, ids.len() as u32, wave_ids);
            running.push(wave.map_err(|trap| fault(trap, index, launch.kernel.entry))?);
        }
        if self.reverse_order {
            running.reverse();
        }
        launch.statistics.waves += running.len() as u64;
        self.trace.iter_mut().for_each(|trace| trace.push(Event::Workgroup));
        let mut lds = Lds::new(launch.lds_bytes as usize, self.check_races);
        let mut waiting: Vec<Wave> = Vec::new();
        while !running.is_empty() {
            for mut wave in std::mem::take(&mut running) {
                match self.take_turn(&mut wave, &mut lds, launch).map_err(|trap| fault(trap, wave.index, wave.pc))? {
                    Next::End => {}
                    Next::Barrier => {
                        if let Some(other) = waiting.first().filter(|other| self.check_races && other.pc != wave.pc) {
                            let place = describe(object, other.pc - 4, wave_size).0;
                            let cause = format!("a divergent barrier: wave {} waits at {place} instead", other.index);
                            return Err(fault(Trap::new(cause), wave.index, wave.pc - 4));
                        }
                        let lanes = u64::MAX >> (64 - ids[wave.index as usize].len());
                        let absent = lanes & !wave.exec();
                        if self.check_races && absent != 0 {
                            let trap = Trap::new("a divergent barrier: this work-item does not reach it");
                            return Err(fault(trap.in_lane(absent.trailing_zeros() as usize), wave.index, wave.pc - 4));
                        }
                        waiting.push(wave);
                    }
                    _ => running.push(wave),
                }
            }
            if running.is_empty() {
                let ended = (0..ids.len() as u32).find(|&index| waiting.iter().all(|wave| wave.index != index));
                if let (true, Some(ended), Some(other)) = (self.check_races, ended, waiting.first()) {
                    let trap = Trap::new("a divergent barrier: this work-item ends without reaching it");
                    return Err(fault(trap.in_lane(0), ended, other.pc - 4));
                }
                lds.pass_barrier(&waiting);
                self.trace.iter_mut().for_each(|trace| trace.push(Event::Barrier));
                // Another order after each barrier shows more of the code that relies on one.
                running.extend(waiting.drain(..).rev());
            }
        }
        Ok(())
    }

    /// Leaves `wave.pc` at the instruction that trapped, if one does.
    fn take_turn(&mut self, wave: &mut Wave, lds: &mut Lds, launch: &mut Launch) -> Result<Next, Trap> {
        let (target, base, statistics) = (self.object.target, self.base, &mut launch.statistics);
        let is_split = target.has(Feature::LdsMisalignedBug) && launch.kernel.info.wgp_mode;
        let mut machine = Machine {
            lds_needs_alignment: is_split || !target.has(Feature::UnalignedLds),
            wave,
            memory: &mut self.memory,
            lds,
            target,
            base,
            check_uninitialised: self.check_uninitialised,
            reverse_order: self.reverse_order,
            trace: self.trace.as_mut(),
            following: 0,
            clock: 0,
        };
        for _ in 0..TURN {
            let prepared = self.code.fetch(self.object, machine.wave.pc)?;
            if statistics.instructions >= self.instruction_limit {
                return Err(Trap::new(format!(
                    "the launch has not ended after {} instructions",
                    statistics.instructions
                )));
            }
            statistics.count(prepared.format);
            (machine.following, machine.clock) = (machine.wave.pc + prepared.bytes, statistics.instructions);
            let next = prepared.step.execute(&mut machine)?;
            machine.wave.pc = if let Next::Jump(address) = next { address } else { machine.following };
            if !matches!(next, Next::Continue | Next::Jump(_)) {
                return Ok(next);
            }
        }
        Ok(Next::Yield)
    }
}

/// Every point of a box, with x changing fastest.
fn points([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    let z = if x == 0 || y == 0 { 0 } else { z };
    (0..z).flat_map(move |z| (0..y).flat_map(move |y| (0..x).map(move |x| [x, y, z])))
}

/// Copies the segments into memory, relocates them, and returns their base address.
fn load(object: &CodeObject, memory: &mut Memory) -> Result<u64, Error> {
    let size = object.segments.iter().map(|segment| segment.address + segment.size).max().unwrap_or(0);
    Error::check_limit("bytes of device memory", size, MAX_MEMORY_BYTES)?;
    let mut image = vec![0; size as usize];
    let (mut first_writable, mut writable_end) = (usize::MAX, 0);
    for segment in &object.segments {
        let start = segment.address as usize;
        image[start..][..segment.bytes.len()].copy_from_slice(&segment.bytes);
        if segment.is_writable {
            (first_writable, writable_end) =
                (first_writable.min(start), writable_end.max(start + segment.size as usize));
        }
    }
    let base = memory.allocate("the code object".into(), image, first_writable..writable_end, 0x1000)?;
    for &Relocation { address, kind, value } in &object.relocations {
        let place = memory.contents(base).get_mut(address as usize..).and_then(<[u8]>::first_chunk_mut);
        match (kind, value, place) {
            (Relocation::ABS64 | Relocation::RELATIVE64, Some(value), Some(place)) => {
                *place = base.wrapping_add(value).to_le_bytes();
            }
            _ => return Err(Error::Relocation { kind, address }),
        }
    }
    Ok(base)
}
