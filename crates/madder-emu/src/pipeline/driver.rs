//! What a driver would set up: descriptors, its own tables and rings, and the user SGPRs of each stage.

use madder_isa::Reg;
use madder_object::Kernel;
use madder_object::pal::{HardwareStage, Metadata, UserData};
use madder_target::{Target, Wave as WaveSize};

use super::{Draw, Drawing, Result, Work, require};
use crate::group::Group;
use crate::memory::{Storage, junk, junk_bytes};
use crate::wave::Wave;
use crate::{Buffer, Emulator, Error, Number, TexelFormat, scratch};

/// The buffers through which stages hand on their results. The number is the descriptor's place in the driver's table.
#[derive(Clone, Copy, Debug)]
pub(super) enum Ring {
    TessFactors = 9,
    Patches = 10,
    Attributes = 11,
    TaskPayloads = 13,
    TaskDraws = 14,
}

const TABLE_DESCRIPTORS: usize = 15;
pub(super) const TASK_PAYLOAD_BYTES: usize = 16 << 10;
pub(super) const TASK_RING_ENTRIES: usize = 4;
/// Each ring with the stage that needs it, and its size.
const RINGS: [(Ring, HardwareStage, usize); 5] = [
    (Ring::TessFactors, HardwareStage::Hs, 8 << 10),
    (Ring::Patches, HardwareStage::Hs, 64 << 10),
    (Ring::Attributes, HardwareStage::Gs, 272 << 10),
    (Ring::TaskPayloads, HardwareStage::Cs, TASK_RING_ENTRIES * TASK_PAYLOAD_BYTES),
    (Ring::TaskDraws, HardwareStage::Cs, TASK_RING_ENTRIES * 16),
];

#[derive(Default)]
pub(super) struct Driver {
    entries: Vec<u32>,
    /// What else a user SGPR can be filled with: one word, or those of several SGPRs.
    pub specials: Vec<(UserData, Vec<u32>)>,
    rings: [Option<Buffer>; TABLE_DESCRIPTORS],
}

pub(super) fn scratch_bytes(kernel: &Kernel) -> u32 {
    if kernel.descriptor.has_scratch() { kernel.info.scratch_bytes } else { 0 }
}

fn halves(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

impl Emulator<'_> {
    /// Makes a table of descriptors, and returns the user data entry that points to it.
    pub fn allocate_table(&mut self, name: &str, words: &[u32]) -> Result<u32> {
        self.allocate_words(name, words).map(|address| address as u32)
    }

    fn allocate_words(&mut self, name: &str, words: &[u32]) -> Result<u64> {
        self.memory.allocate_near(name.into(), words.iter().flat_map(|word| word.to_le_bytes()).collect(), 0..0)
    }

    /// The descriptor of a buffer: of bytes if the stride is 0, and else of records. Texels have a format.
    pub fn buffer_descriptor(&mut self, buffer: Buffer, stride: u32, format: Option<TexelFormat>) -> Result<[u32; 4]> {
        const DWORDS: TexelFormat = TexelFormat { channels: 1, bits: 32, number: Number::Float };
        const IN_ORDER: u32 = 0o7654;
        let (target, size) = (self.object.target, self.contents(buffer).len() as u32);
        Error::check_limit("bytes in a stride", stride.into(), 0x3fff)?;
        let records = if stride == 0 || target.generation() == 8 { size } else { size / stride };
        // From RDNA on, the descriptor says whether bytes or records are counted.
        let bounds = if target.generation() < 10 {
            0
        } else if stride == 0 {
            3 << 28
        } else {
            1 << 28
        };
        let format_bits = format.unwrap_or(DWORDS).buffer_bits(target).ok_or(Error::Image)?;
        let last = format.map_or(IN_ORDER, TexelFormat::plain_swizzle)
            | format_bits
            | bounds
            | u32::from(target.generation() == 10) << 24;
        let [low, high] = halves(buffer.address());
        Ok([low, high | stride << 16, records, last])
    }

    /// Sets up what the draw needs, and frees it after `work`.
    pub(super) fn with_driver<T>(
        &mut self,
        draw: &Draw,
        work: impl FnOnce(&mut Self, Driver) -> Result<T>,
    ) -> Result<T> {
        let metadata = self.metadata()?;
        self.memory.invalidate_scalar_cache();
        // The driver is told which entries matter, and copies no others.
        let needed = metadata.user_data_limit as usize;
        require!(
            draw.entries.len() >= needed,
            "the pipeline reads {needed} user data entries, but {} are given",
            draw.entries.len()
        );
        let first_spilled = metadata.spill_threshold.map_or(needed, |first| first as usize);
        let spilled: Vec<_> =
            (0..needed).map(|entry| if entry < first_spilled { junk(entry) } else { draw.entries[entry] }).collect();
        let spill_table = self.allocate_words("the spill table", &spilled)?;
        let outcome = self.set_up(draw, metadata).and_then(|mut driver| {
            driver.entries = draw.entries[..needed].into();
            driver.specials.push((UserData::SpillTable, vec![spill_table as u32]));
            work(self, driver)
        });
        self.memory.free_from(spill_table);
        outcome
    }

    fn set_up(&mut self, draw: &Draw, metadata: &Metadata) -> Result<Driver> {
        let mut driver = Driver::default();
        let mut table: [[u32; 4]; TABLE_DESCRIPTORS] = std::array::from_fn(|place| [junk(place); 4]);
        let [[a, b], [c, d]] = scratch::descriptor(WaveSize::W64).map(halves);
        table[..2].fill([a, b, c, d]);
        let is_graphics = self.is_graphics();
        for (ring, _, size) in RINGS.into_iter().filter(|ring| is_graphics && metadata.stages.contains_key(&ring.1)) {
            let buffer = self.allocate(format!("the ring of {ring:?}"), junk_bytes(size))?;
            driver.rings[ring as usize] = Some(buffer);
            table[ring as usize] = self.buffer_descriptor(buffer, 0, None)?;
        }
        // Records of one attribute, which lie together for each 32 vertices.
        table[Ring::Attributes as usize][1] |= 16 << 16 | 3 << 30;
        table[Ring::Attributes as usize][3] |= 2 << 21;
        let mut vertex_buffers = Vec::new();
        for bound in &draw.vertex_buffers {
            vertex_buffers
                .extend(bound.map_or(Ok([0; 4]), |(buffer, stride)| self.buffer_descriptor(buffer, stride, None))?);
        }
        driver.specials = vec![
            (UserData::GlobalTable, vec![self.allocate_table("the driver's table", table.as_flattened())?]),
            (UserData::VertexBufferTable, vec![self.allocate_table("the table of vertex buffers", &vertex_buffers)?]),
            (UserData::DrawIndex, vec![draw.index]),
            (UserData::ViewId, vec![draw.view]),
        ];
        match &draw.work {
            Work::Vertices { base_vertex, instances, .. } => {
                driver.specials.extend([
                    (UserData::BaseVertex, vec![*base_vertex]),
                    (UserData::BaseInstance, vec![instances.start]),
                ]);
            }
            Work::Workgroups(counts) => {
                let address = self.allocate_words("the counts of workgroups", counts)?;
                driver.specials.push((UserData::WorkgroupCounts, halves(address).into()));
            }
        }
        Ok(driver)
    }
}

impl Driver {
    pub fn ring(&self, ring: Ring) -> Buffer {
        self.rings[ring as usize].expect("a stage that runs has its rings")
    }

    pub fn user_sgprs(&self, metadata: &Metadata, stage: HardwareStage, target: Target) -> Result<Vec<u32>> {
        let mapping = metadata.user_data(stage, target);
        let mut words: Vec<_> = (0..mapping.len()).map(junk).collect();
        for (index, data) in mapping.into_iter().enumerate() {
            // The first always has the driver's table.
            let data = if index == 0 && data == UserData::Unused { UserData::GlobalTable } else { data };
            let given = match data {
                UserData::Entry(entry) => {
                    require!(
                        (entry as usize) < self.entries.len(),
                        "entry {entry} is mapped, but lies beyond the limit of the user data"
                    );
                    &self.entries[entry as usize..][..1]
                }
                _ => self.specials.iter().rfind(|special| special.0 == data).map_or(&[][..], |special| &special.1),
            };
            words[index..].iter_mut().zip(given).for_each(|(word, value)| *word = *value);
        }
        Ok(words)
    }
}

/// A wave of a graphics stage, as it is being filled.
pub(super) struct Starting {
    pub wave: Wave,
    next_sgpr: u32,
}

impl Starting {
    pub fn set_sgpr(&mut self, number: u32, value: u32) {
        self.wave.set_scalar(Reg::s(number as u16), 1, value.into()).expect("a new wave has all its SGPRs");
    }

    pub fn push_sgpr(&mut self, value: u32) {
        self.set_sgpr(self.next_sgpr, value);
        self.next_sgpr += 1;
    }

    /// Fills a VGPR from its first lane on. Where there is no value it stays junk.
    pub fn set_vgpr(&mut self, number: u32, values: impl IntoIterator<Item = Option<u32>>) -> Result<()> {
        let register = self.wave.vector_mut(Reg::v(number as u16));
        let register = register
            .map_err(|_| Error::Pipeline(format!("the launch fills v{number}, but the stage has fewer VGPRs")))?;
        register.iter_mut().zip(values).for_each(|(bits, value)| *bits = value.unwrap_or(*bits));
        Ok(())
    }

    /// Adds the offset in scratch, and turns these lanes on.
    pub fn finish(mut self, lanes: u64) -> Wave {
        let (target, offset) = (self.wave.target, scratch::wave_offset(&self.wave) as u32);
        if self.wave.scratch.size() > 0 && target.generation() < 11 {
            let is_merged = self.wave.io.stage.is_some_and(|stage| stage.is_merged(target));
            self.set_sgpr(if is_merged { 5 } else { self.next_sgpr }, offset);
        }
        self.wave.set_mask(Reg::EXEC, lanes).expect("a new wave has exported nothing");
        self.wave
    }

    /// A merged stage must turn its lanes on itself.
    pub fn finish_merged(self) -> Wave {
        self.finish(0x5555_5555_5555_5554)
    }
}

impl<'a> Drawing<'_, 'a> {
    /// A wave with its user SGPRs.
    pub(super) fn start_wave(&self, kernel: &Kernel, index: u32) -> Result<Starting> {
        let stage = kernel.stage.expect("a pipeline's kernels are stages");
        let scratch = Storage::new((scratch_bytes(kernel) * kernel.info.wave.lanes()) as usize);
        let wave = Wave::new(index, kernel, self.target, scratch);
        let mut starting = Starting { wave, next_sgpr: if stage.is_merged(self.target) { 8 } else { 0 } };
        self.driver
            .user_sgprs(self.metadata, stage, self.target)?
            .into_iter()
            .for_each(|word| starting.push_sgpr(word));
        Ok(starting)
    }

    /// `ids` are what faults call the threads.
    pub(super) fn run(&mut self, kernel: &'a Kernel, waves: Vec<Wave>, ids: Vec<[u32; 3]>) -> Result<Vec<Wave>> {
        let group = Group { kernel, id: [self.groups, 0, 0], lds_bytes: kernel.info.lds_bytes, ids };
        self.groups += u32::from(kernel.stage != Some(HardwareStage::Ps));
        self.emulator.run_group(&group, waves, &mut self.statistics)
    }

    /// Fills the start of a ring with junk again, so that a group cannot pass on what an earlier one left.
    pub(super) fn spoil(&mut self, ring: Ring, bytes: usize) {
        let contents = self.emulator.contents(self.driver.ring(ring));
        let bytes = bytes.min(contents.len());
        contents[..bytes].copy_from_slice(&junk_bytes(bytes));
        self.emulator.memory.invalidate_scalar_cache();
    }

    pub(super) fn ring_words<const N: usize>(&mut self, ring: Ring, offset: usize) -> [u32; N] {
        let words = self.emulator.contents(self.driver.ring(ring)).get(offset..).unwrap_or_default().as_chunks().0;
        std::array::from_fn(|index| words.get(index).copied().map_or(junk(index), u32::from_le_bytes))
    }
}
