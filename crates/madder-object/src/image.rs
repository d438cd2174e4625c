//! The sections of a code object before they have addresses: what a linked program and assembly text both become.

use std::borrow::Cow;
use std::ops::{Index, IndexMut};

use madder_target::{Feature, Target};

use crate::Descriptor;

/// The three parts of an object, in the order of their addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    /// `.rodata`, with the kernel descriptors.
    Constants,
    /// `.text`.
    Code,
    /// `.data`, and `.bss` after it.
    Variables,
}

impl Section {
    /// Every section.
    pub const ALL: [Self; 3] = [Self::Constants, Self::Code, Self::Variables];

    /// The name in an ELF file and in assembly text.
    pub const fn name(self) -> &'static str {
        [".rodata", ".text", ".data"][self as usize]
    }

    /// The symbol by which assembly text can fix the section's distance from the others.
    pub fn address_symbol(self) -> String {
        format!(".L{}_address", &self.name()[1..])
    }
}

/// A place in a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    /// The section.
    pub section: Section,
    /// The bytes from its start.
    pub offset: u64,
}

impl Spot {
    /// The place `offset` bytes into `section`.
    pub const fn new(section: Section, offset: u64) -> Self {
        Self { section, offset }
    }

    /// The place this many bytes later.
    pub const fn plus(self, bytes: i64) -> Self {
        Self::new(self.section, self.offset.wrapping_add_signed(bytes))
    }
}

/// A function, or a named piece of data.
#[derive(Clone, Debug)]
pub struct Label<'a> {
    /// The symbol.
    pub name: Cow<'a, str>,
    /// Where it starts.
    pub spot: Spot,
    /// Its size in bytes.
    pub size: u64,
    /// Whether the loader sees it.
    pub is_exported: bool,
}

/// What a [`Patch`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchKind {
    /// The low 32 bits of the distance from the patch.
    Low,
    /// The high 32 bits of that distance.
    High,
    /// An address, which the loader fills in.
    Pointer,
}

/// Bytes that depend on addresses.
#[derive(Clone, Copy, Debug)]
pub struct Patch {
    /// Where they are.
    pub at: Spot,
    /// What they lead to.
    pub to: Spot,
    /// How.
    pub kind: PatchKind,
}

/// The contents of a code object. Indexing gives the bytes of a section.
#[derive(Clone, Debug)]
pub struct Image<'a> {
    /// The processor.
    pub target: Target,
    /// The code object version, from 4 to 6.
    pub version: u8,
    /// The alignment of each section, at most 4096.
    pub alignments: [u32; 3],
    /// Addresses whose distances the sections must keep. They must ascend, leave room and be aligned.
    pub addresses: Option<[u64; 3]>,
    /// How many zero bytes follow the variables, without room in the file.
    pub zeros: u64,
    /// The symbols.
    pub labels: Vec<Label<'a>>,
    /// What to fill in once there are addresses.
    pub patches: Vec<Patch>,
    /// The metadata as MessagePack; empty if there is none.
    pub metadata: Vec<u8>,
    bytes: [Vec<u8>; 3],
}

impl Image<'_> {
    /// An empty image of the oldest version that madder writes for the target.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            version: 5 + u8::from(target.has(Feature::Generic)),
            alignments: [64, 256, 64],
            addresses: None,
            zeros: 0,
            labels: Vec::new(),
            patches: Vec::new(),
            metadata: Vec::new(),
            bytes: Default::default(),
        }
    }

    /// Appends to the constants the descriptor of the kernel at `entry`.
    pub fn add_descriptor(&mut self, kernel: &str, descriptor: &Descriptor, entry: Spot) {
        let spot = Spot::new(Section::Constants, self[Section::Constants].len() as u64);
        self[Section::Constants].extend(descriptor.to_bytes());
        self.describe_kernel(kernel, spot, entry);
    }

    /// Names the descriptor at `spot`, and points it at `entry`.
    pub fn describe_kernel(&mut self, kernel: &str, spot: Spot, entry: Spot) {
        self.labels.push(Label {
            name: [kernel, ".kd"].concat().into(),
            spot,
            size: Descriptor::SIZE as u64,
            is_exported: true,
        });
        for (offset, kind) in
            [(Descriptor::ENTRY_OFFSET_AT, PatchKind::Low), (Descriptor::ENTRY_OFFSET_AT + 4, PatchKind::High)]
        {
            self.patches.push(Patch { at: spot.plus(offset), to: entry.plus(offset), kind });
        }
    }
}

impl Index<Section> for Image<'_> {
    type Output = Vec<u8>;

    fn index(&self, section: Section) -> &Vec<u8> {
        &self.bytes[section as usize]
    }
}

impl IndexMut<Section> for Image<'_> {
    fn index_mut(&mut self, section: Section) -> &mut Vec<u8> {
        &mut self.bytes[section as usize]
    }
}
