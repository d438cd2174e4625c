//! Images and samplers, and their descriptors.
//!
//! Images are linear, with rows a multiple of 256 bytes apart. Each level or sample follows all layers of the one before.

mod cube;
mod filter;
mod sampler;
mod texel;

use madder_target::Target;

pub(crate) use self::filter::{Lookup, Texture};
pub(crate) use self::sampler::SamplerWords;
pub use self::sampler::{AddressMode, Compare, Sampler};
pub use self::texel::{Number, Texel, TexelFormat};
use crate::error::Trap;

const ROW_ALIGNMENT: u64 = 256;
const MAX_EXTENTS: [u32; 3] = [1 << 14, 1 << 14, 1 << 13];
const MAX_SAMPLES: u32 = 16;

/// A run of bits in the eight words of a descriptor: its lowest, and how many.
#[derive(Clone, Copy)]
struct Field(u32, u32);

impl Field {
    fn get(self, words: &[u32]) -> u32 {
        let (word, shift) = (self.0 as usize / 32, self.0 % 32);
        ((u64::from(words[word + 1]) << 32 | u64::from(words[word])) >> shift) as u32 & ((1 << self.1) - 1)
    }

    fn set(self, words: &mut [u32], value: u32) {
        let (word, bits) = (self.0 as usize / 32, u64::from(value & ((1 << self.1) - 1)) << (self.0 % 32));
        words[word] |= bits as u32;
        words[word + 1] |= (bits >> 32) as u32;
    }
}

/// Where a generation keeps the fields that moved, from Mesa's register lists. A field that it lacks has no bits.
struct Fields {
    format: Field,
    width: Field,
    height: Field,
    depth: Field,
    pitch: Field,
    first_layer: Field,
    last_layer: Field,
    first_level: Field,
    /// In a multisampled image, the logarithm of its samples.
    last_level: Field,
    /// The last level of the whole image, whatever the view.
    max_level: Field,
    tiling: Field,
}

impl Fields {
    fn of(target: Target) -> Self {
        let (none, depth) = (Field(0, 0), Field(128, 13));
        let gcn = Self {
            format: Field(52, 10),
            width: Field(64, 14),
            height: Field(78, 14),
            depth,
            pitch: Field(141, 14),
            first_layer: Field(160, 13),
            last_layer: Field(173, 13),
            first_level: Field(108, 4),
            last_level: Field(112, 4),
            max_level: none,
            // Before GCN 5 it is an index into the driver's table, so no value is known to mean linear.
            tiling: none,
        };
        let vega =
            Self { pitch: Field(141, 16), last_layer: depth, max_level: Field(188, 4), tiling: Field(116, 5), ..gcn };
        let rdna =
            Self { format: Field(52, 8), width: Field(62, 14), pitch: none, first_layer: Field(144, 13), ..vega };
        match target.generation() {
            ..9 => gcn,
            9 => vega,
            10 => Self { max_level: Field(164, 4), ..rdna },
            11 => Self { max_level: Field(48, 4), ..rdna },
            _ => Self {
                format: Field(49, 8),
                first_level: Field(57, 5),
                last_level: Field(111, 5),
                max_level: Field(44, 5),
                ..rdna
            },
        }
    }
}

/// How an image's three extents are understood. The number is the descriptor's type field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageKind {
    /// A row.
    D1 = 8,
    /// Rows.
    D2 = 9,
    /// Planes that are filtered together.
    D3 = 10,
    /// Six faces for each cube; the third extent counts the faces.
    Cube = 11,
    /// Layers of one row each; the third extent counts them.
    D1Array = 12,
    /// Layers of rows.
    D2Array = 13,
    /// Rows with several samples in each texel.
    D2Multisampled = 14,
    /// Layers of those.
    D2MultisampledArray = 15,
}

impl ImageKind {
    const ALL: [Self; 8] = [
        Self::D1,
        Self::D2,
        Self::D3,
        Self::Cube,
        Self::D1Array,
        Self::D2Array,
        Self::D2Multisampled,
        Self::D2MultisampledArray,
    ];

    /// Whether it has samples where others have levels.
    pub fn is_multisampled(self) -> bool {
        matches!(self, Self::D2Multisampled | Self::D2MultisampledArray)
    }

    /// How many of the extents shrink from level to level, and are filtered.
    pub fn axes(self) -> usize {
        match self {
            Self::D1 | Self::D1Array => 1,
            Self::D3 => 3,
            _ => 2,
        }
    }

    fn has_layers(self) -> bool {
        matches!(self, Self::Cube | Self::D1Array | Self::D2Array | Self::D2MultisampledArray)
    }
}

/// The shape and the format of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageLayout {
    /// What the extents mean.
    pub kind: ImageKind,
    /// Width, height, and depth or layers. Those that the kind lacks are 1.
    pub extents: [u32; 3],
    /// The format of a texel.
    pub format: TexelFormat,
    /// The number of mip levels, or of samples.
    pub levels: u32,
}

impl ImageLayout {
    /// An image with one level.
    pub fn new(kind: ImageKind, extents: [u32; 3], format: TexelFormat) -> Self {
        Self { kind, extents, format, levels: 1 }
    }

    /// The most levels that an image of this size can have.
    pub fn all_levels(&self) -> u32 {
        self.extents[..self.kind.axes()].iter().map(|extent| u32::BITS - extent.leading_zeros()).max().unwrap_or(1)
    }

    /// One level or sample, as an image of its own.
    pub fn level(&self, level: u32) -> Self {
        let axes = if self.kind.is_multisampled() { 0 } else { self.kind.axes() };
        let shrunk = |axis: usize| self.extents[axis].unbounded_shr(if axis < axes { level } else { 0 }).max(1);
        Self { extents: [0, 1, 2].map(shrunk), levels: 1, ..*self }
    }

    /// The size of each row of each level, without and with its padding.
    pub(crate) fn rows(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.levels).map(|level| self.level(level)).flat_map(|level| {
            std::iter::repeat_n((level.row_bytes() as usize, level.row_pitch() as usize), level.row_count() as usize)
        })
    }

    /// The size of the levels before `level`, with their padding.
    pub(crate) fn bytes_before(&self, level: u32) -> u64 {
        (0..level).map(|level| self.level(level)).map(|level| level.row_count() * level.row_pitch()).sum()
    }

    fn row_bytes(&self) -> u64 {
        u64::from(self.extents[0]) * self.format.bytes() as u64
    }

    fn row_pitch(&self) -> u64 {
        self.row_bytes().next_multiple_of(ROW_ALIGNMENT)
    }

    fn row_count(&self) -> u64 {
        u64::from(self.extents[1]) * u64::from(self.extents[2])
    }

    fn last_level(&self) -> Option<u32> {
        match self.kind.is_multisampled() {
            true => (self.levels.is_power_of_two() && self.levels <= MAX_SAMPLES).then(|| self.levels.ilog2()),
            false => self.levels.checked_sub(1).filter(|&last| last < self.all_levels()),
        }
    }

    /// The hardware's eight words and the four that HSA runtimes add; `None` if there can be no such image.
    pub(crate) fn descriptor(&self, address: u64, target: Target) -> Option<[u32; 12]> {
        self.extents.iter().zip(MAX_EXTENTS).all(|(extent, most)| (1..=most).contains(extent)).then_some(())?;
        let [width, height, depth] = self.extents.map(|extent| extent - 1);
        (self.kind != ImageKind::Cube || width == height && depth % 6 == 5).then_some(())?;
        let (hsa_type, hsa_order) = self.format.hsa_codes();
        let mut words = [0; 12];
        words[..4].copy_from_slice(&[
            (address >> 8) as u32,
            (address >> 40) as u32,
            0,
            self.format.plain_swizzle() | (self.kind as u32) << 28,
        ]);
        words[8..11].copy_from_slice(&[hsa_type, hsa_order, width + 1]);
        let (fields, pitch) = (Fields::of(target), self.row_pitch() / self.format.bytes() as u64);
        for (field, value) in [
            (fields.format, self.format.code(target)?),
            (fields.width, width),
            (fields.height, height),
            (fields.depth, depth),
            (fields.last_layer, if self.kind == ImageKind::D3 { 0 } else { depth }),
            (fields.pitch, pitch as u32 - 1),
            (fields.last_level, self.last_level()?),
            (fields.max_level, self.last_level()?),
        ] {
            field.set(&mut words, value);
        }
        Some(words)
    }
}

/// What an image instruction reads from its descriptor.
pub(crate) struct ImageView {
    /// From the first level and layer that it shows.
    pub layout: ImageLayout,
    pub swizzle: u32,
    /// For each level, the address of its first layer and the distance between its rows.
    starts: Vec<(u64, u64)>,
}

impl ImageView {
    pub fn new(words: [u32; 8], target: Target) -> Result<Self, Trap> {
        let kind = ImageKind::ALL.into_iter().find(|&kind| kind as u32 == words[3] >> 28);
        let kind = kind.ok_or_else(|| Trap::new("the descriptor is not that of an image"))?;
        let fields = Fields::of(target);
        if fields.tiling.get(&words) != 0 {
            return Err(Trap::new("tiled images are not emulated"));
        }
        let (last, first_layer) = match kind.has_layers() {
            true => (fields.last_layer.get(&words), fields.first_layer.get(&words)),
            false => (fields.depth.get(&words), 0),
        };
        let is_flat = !kind.has_layers() && kind != ImageKind::D3;
        // On RDNA, the field for the depth holds the pitch of an image that has none.
        let pitch = 1 + if fields.pitch.1 == 0 && is_flat { last } else { fields.pitch.get(&words) };
        let extents = [fields.width.get(&words) + 1, fields.height.get(&words) + 1, if is_flat { 1 } else { last + 1 }];
        let whole = ImageLayout::new(kind, extents, TexelFormat::from_code(fields.format.get(&words), target)?);
        let levels = match (kind.is_multisampled(), fields.last_level.get(&words)) {
            (true, logarithm) => 0..(1 << logarithm).min(MAX_SAMPLES),
            (false, last) => fields.first_level.get(&words).min(last)..last + 1,
        };
        let address = u64::from(words[1] & 255) << 40 | u64::from(words[0]) << 8;
        let start = |level: u32| {
            let own = whole.level(level);
            let is_given = level == 0 && pitch > extents[0];
            let row_pitch = if is_given { u64::from(pitch) * own.format.bytes() as u64 } else { own.row_pitch() };
            (address + whole.bytes_before(level) + u64::from(first_layer * own.extents[1]) * row_pitch, row_pitch)
        };
        let mut layout = ImageLayout { levels: levels.len() as u32, ..whole.level(levels.start) };
        layout.extents[2] = layout.extents[2].saturating_sub(first_layer).max(1);
        Ok(Self { layout, swizzle: words[3], starts: levels.map(start).collect() })
    }

    /// The address of a texel of a level or a sample; `None` outside the image.
    pub fn locate(&self, position: [i64; 3], level: u32) -> Option<u64> {
        let (&(start, row_pitch), extents) = (self.starts.get(level as usize)?, self.layout.level(level).extents);
        position.iter().zip(extents).all(|(at, extent)| (0..extent.into()).contains(at)).then(|| {
            let [x, y, z] = position.map(|at| at as u64);
            start + (z * u64::from(extents[1]) + y) * row_pitch + x * self.layout.format.bytes() as u64
        })
    }
}
