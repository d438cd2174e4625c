//! Loads a code object, and starts the workgroups of a launch one after another.

use madder_isa::Format;
use madder_object::{ArgValue, CodeObject, Grid, HiddenArg, Kernel, Relocation, printf_buffer};
use madder_target::Feature;

use crate::code::Code;
use crate::group::Group;
use crate::memory::{MAX_MEMORY_BYTES, Memory, PRIVATE_APERTURE, SHARED_APERTURE, junk_bytes};
use crate::{Error, Event, ImageKind, ImageLayout, Paths, Sampler};

/// The scratch that a work-item gets on top of its fixed size if its stack is dynamic.
const DYNAMIC_STACK_BYTES: u32 = 16 << 10;
/// The room for what the launches print, which is the least that OpenCL allows.
const PRINTF_BYTES: u32 = 1 << 20;

/// A buffer in the emulator's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer(pub(crate) u64);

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
    pub(crate) fn count(&mut self, format: Format) {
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
    /// If there is a list, each workgroup adds what its waves execute.
    pub paths: Option<Vec<Paths>>,
    pub(crate) object: &'a CodeObject,
    /// Where the object is loaded.
    pub(crate) base: u64,
    /// The address of the printf buffer, if the object prints.
    printf: Option<u64>,
    pub(crate) memory: Memory,
    pub(crate) code: Code,
}

/// What all the waves of a launch share.
pub(crate) struct Launch<'a> {
    pub kernel: &'a Kernel,
    pub scratch_bytes: u32,
    pub kernarg: u64,
    pub packet: u64,
    /// The user SGPRs of a PAL object.
    pub user_data: Vec<u32>,
    pub grid: Grid,
    pub lds_bytes: u32,
    pub statistics: Statistics,
}

impl<'a> Emulator<'a> {
    /// The default for [`Self::instruction_limit`]: under a minute's work.
    pub const DEFAULT_INSTRUCTION_LIMIT: u64 = 200_000_000;

    /// Loads `object`.
    pub fn new(object: &'a CodeObject) -> Result<Self, Error> {
        if !object.is_linked && object.pipeline.is_none() {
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
            paths: None,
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

    /// Makes an image from rows that have no padding between them, level after level.
    pub fn allocate_image(&mut self, name: &str, layout: ImageLayout, mut texels: &[u8]) -> Result<Image, Error> {
        layout.descriptor(0, self.object.target).ok_or(Error::Image)?;
        let needs_rows = self.object.pipeline.is_some() && self.object.target.has(Feature::OneDimensionBug);
        let layout = match layout.kind {
            ImageKind::D1 if needs_rows => ImageLayout { kind: ImageKind::D2, ..layout },
            ImageKind::D1Array if needs_rows => ImageLayout { kind: ImageKind::D2Array, ..layout },
            _ => layout,
        };
        Error::check_limit("bytes of device memory", layout.bytes_before(layout.levels), MAX_MEMORY_BYTES)?;
        let (mut padded, mut start) = (junk_bytes(layout.bytes_before(layout.levels) as usize), 0);
        for (size, pitch) in layout.rows() {
            padded[start..][..size].copy_from_slice(texels.split_off(..size).ok_or(Error::Image)?);
            start += pitch;
        }
        if !texels.is_empty() {
            return Err(Error::Image);
        }
        let texels = self.allocate(name, padded)?;
        let descriptor =
            self.allocate_descriptor(name, &layout.descriptor(texels.0, self.object.target).ok_or(Error::Image)?)?;
        Ok(Image { descriptor, texels, layout })
    }

    /// The rows of an image, without padding.
    pub fn image_contents(&mut self, Image { texels, layout, .. }: Image) -> Vec<u8> {
        let mut rest = &*self.contents(texels);
        layout.rows().flat_map(|(size, pitch)| &rest.split_off(..pitch).unwrap_or_default()[..size]).copied().collect()
    }

    /// Makes a sampler's descriptor.
    pub fn allocate_sampler(&mut self, name: &str, sampler: Sampler) -> Result<Buffer, Error> {
        self.allocate_descriptor(name, &sampler.descriptor(self.object.target))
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
        if kernel.stage.is_some() {
            return Err(Error::Pipeline(format!(
                "`{name}` is a stage of a PAL pipeline, and takes no kernel arguments"
            )));
        }
        let info = &kernel.info;
        let packed = info.pack(grid, arguments, |hidden| match hidden {
            HiddenArg::PrintfBuffer => self.printf.unwrap_or(0),
            HiddenArg::SharedBase => SHARED_APERTURE >> 32,
            HiddenArg::PrivateBase => PRIVATE_APERTURE >> 32,
            _ => 0,
        })?;
        let scratch_bytes = info.scratch_bytes.saturating_add(u32::from(info.dynamic_stack) * DYNAMIC_STACK_BYTES);
        self.check_resources(kernel, packed.lds_bytes, scratch_bytes)?;
        self.memory.invalidate_scalar_cache();
        let kernarg = self.memory.allocate("the kernel arguments".into(), packed.kernarg, 0..0, 256)?;
        let packet = info.dispatch_packet(grid, packed.lds_bytes, self.base + kernel.descriptor_address, kernarg);
        let outcome = self.memory.allocate("the dispatch packet".into(), packet, 0..0, 256).and_then(|packet| {
            self.run_grid(Launch {
                kernel,
                grid: *grid,
                lds_bytes: packed.lds_bytes,
                scratch_bytes: if kernel.descriptor.has_scratch() { scratch_bytes } else { 0 },
                kernarg,
                packet,
                user_data: Vec::new(),
                statistics: Statistics::default(),
            })
        });
        self.memory.free_from(kernarg);
        outcome
    }

    pub(crate) fn check_resources(&self, kernel: &Kernel, lds_bytes: u32, scratch_bytes: u32) -> Result<(), Error> {
        let limits = self.object.target.limits();
        let scratch_limit = limits.scratch_bytes_per_wave / kernel.info.wave.lanes();
        Error::check_limit("bytes of LDS", lds_bytes.into(), limits.lds_bytes.into())?;
        Error::check_limit("bytes of scratch", scratch_bytes.into(), scratch_limit.into())
    }

    pub(crate) fn run_grid(&mut self, mut launch: Launch) -> Result<Statistics, Error> {
        let counts = launch.grid.group_counts();
        for group in points(counts) {
            let mirrored = [0, 1, 2].map(|axis| counts[axis] - 1 - group[axis]);
            self.run_workgroup(&mut launch, if self.reverse_order { mirrored } else { group })?;
        }
        Ok(launch.statistics)
    }

    pub(crate) fn run_workgroup(&mut self, launch: &mut Launch, group: [u32; 3]) -> Result<(), Error> {
        let (grid, wave_size) = (launch.grid, launch.kernel.info.wave);
        let size = [0, 1, 2].map(|axis| grid.local[axis].min(grid.global[axis] - group[axis] * grid.local[axis]));
        let ids: Vec<_> = points(size).collect();
        let ids: Vec<_> = ids.chunks(wave_size.lanes() as usize).collect();
        let group = Group { kernel: launch.kernel, id: group, lds_bytes: launch.lds_bytes, ids: ids.concat() };
        let start = |(index, wave_ids): (u32, &&[[u32; 3]])| {
            let wave = launch.start_wave(self.object.target, &self.memory, group.id, index, ids.len() as u32, wave_ids);
            wave.map_err(|trap| group.fault(self.object, trap, index, launch.kernel.entry))
        };
        let waves = (0..).zip(&ids).map(start).collect::<Result<_, _>>()?;
        self.run_group(&group, waves, &mut launch.statistics).map(drop)
    }
}

/// Every point of a box, with x changing fastest.
pub(crate) fn points([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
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
    let (name, writable) = ("the code object".into(), first_writable..writable_end);
    let base = match object.pipeline {
        Some(_) => memory.allocate_near(name, image, writable)?,
        None => memory.allocate(name, image, writable, 0x1000)?,
    };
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
