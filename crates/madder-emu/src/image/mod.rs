//! Images and samplers, and their descriptors.
//!
//! Images are linear and have one mip level. Rows are a multiple of 256 bytes apart.

mod sampler;
mod texel;

use madder_target::Target;

pub use self::sampler::{AddressMode, Sampler};
pub(crate) use self::sampler::{Lookup, SamplerWords};
pub(crate) use self::texel::Texel;
pub use self::texel::{Number, TexelFormat};
use crate::error::Trap;

const ROW_ALIGNMENT: u64 = 256;
const MAX_EXTENTS: [u32; 3] = [1 << 14, 1 << 14, 1 << 13];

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
    /// Mip levels and tiling, which must be zero.
    unsupported: [Field; 2],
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
            unsupported: [Field(108, 8), none],
        };
        let rdna = Self {
            format: Field(52, 8),
            width: Field(62, 14),
            pitch: none,
            first_layer: Field(144, 13),
            last_layer: depth,
            unsupported: [Field(108, 13), Field(48, 4)],
            ..gcn
        };
        match target.generation() {
            ..9 => gcn,
            9 => Self { pitch: Field(141, 16), last_layer: depth, unsupported: [Field(108, 13), none], ..gcn },
            10 | 11 => rdna,
            _ => Self { format: Field(49, 8), unsupported: [Field(111, 10), Field(44, 5)], ..rdna },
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
    /// Layers of one row each; the third extent counts them.
    D1Array = 12,
    /// Layers of rows.
    D2Array = 13,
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
}

impl ImageLayout {
    /// The size of a row without padding.
    pub(crate) fn row_bytes(&self) -> u64 {
        u64::from(self.extents[0]) * self.format.bytes() as u64
    }

    pub(crate) fn row_pitch(&self) -> u64 {
        self.row_bytes().next_multiple_of(ROW_ALIGNMENT)
    }

    pub(crate) fn rows(&self) -> u64 {
        u64::from(self.extents[1]) * u64::from(self.extents[2])
    }

    /// The hardware's eight words and the four that HSA runtimes add; `None` if there can be no such image.
    pub(crate) fn descriptor(&self, address: u64, target: Target) -> Option<[u32; 12]> {
        self.extents.iter().zip(MAX_EXTENTS).all(|(extent, most)| (1..=most).contains(extent)).then_some(())?;
        let [width, height, depth] = self.extents.map(|extent| extent - 1);
        let (hsa_type, hsa_order) = self.format.hsa_codes();
        let last_word = self.format.plain_swizzle() | (self.kind as u32) << 28;
        let mut words = [
            (address >> 8) as u32,
            (address >> 40) as u32,
            0,
            last_word,
            0,
            0,
            0,
            0,
            hsa_type,
            hsa_order,
            width + 1,
            0,
        ];
        let (fields, pitch) = (Fields::of(target), self.row_pitch() / self.format.bytes() as u64);
        for (field, value) in [
            (fields.format, self.format.code(target)?),
            (fields.width, width),
            (fields.height, height),
            (fields.depth, depth),
            (fields.last_layer, if self.kind == ImageKind::D3 { 0 } else { depth }),
            (fields.pitch, pitch as u32 - 1),
        ] {
            field.set(&mut words, value);
        }
        Some(words)
    }
}

/// What an image instruction reads from its descriptor.
pub(crate) struct ImageView {
    pub layout: ImageLayout,
    pub swizzle: u32,
    address: u64,
    row_pitch: u64,
    first_layer: u32,
}

impl ImageView {
    pub fn new(words: [u32; 8], target: Target) -> Result<Self, Trap> {
        use ImageKind::*;
        let kind = [D1, D2, D3, D1Array, D2Array].into_iter().find(|&kind| kind as u32 == words[3] >> 28);
        let kind =
            kind.ok_or_else(|| Trap::new("the descriptor is not of a 1D, 2D or 3D image or of an array of them"))?;
        let fields = Fields::of(target);
        if fields.unsupported.iter().any(|field| field.get(&words) != 0) {
            return Err(Trap::new("tiled images and mip levels are not emulated"));
        }
        let (last, first_layer) = match kind {
            D1Array | D2Array => (fields.last_layer.get(&words), fields.first_layer.get(&words)),
            _ => (fields.depth.get(&words), 0),
        };
        let is_flat = matches!(kind, D1 | D2);
        // On RDNA, the field for the depth holds the pitch of an image that has none.
        let pitch = 1 + if fields.pitch.1 == 0 && is_flat { last } else { fields.pitch.get(&words) };
        let depth = if is_flat { 1 } else { (last + 1).saturating_sub(first_layer) };
        let extents = [fields.width.get(&words) + 1, fields.height.get(&words) + 1, depth];
        let layout = ImageLayout { kind, extents, format: TexelFormat::from_code(fields.format.get(&words), target)? };
        Ok(Self {
            layout,
            swizzle: words[3],
            address: u64::from(words[1] & 255) << 40 | u64::from(words[0]) << 8,
            row_pitch: if pitch > extents[0] {
                u64::from(pitch) * layout.format.bytes() as u64
            } else {
                layout.row_pitch()
            },
            first_layer,
        })
    }

    /// The address of a texel; `None` outside the image.
    pub fn locate(&self, position: [i64; 3]) -> Option<u64> {
        position.iter().zip(self.layout.extents).all(|(at, extent)| (0..extent.into()).contains(at)).then(|| {
            let [x, y, z] = position.map(|at| at as u64);
            let row = (z + u64::from(self.first_layer)) * u64::from(self.layout.extents[1]) + y;
            self.address + row * self.row_pitch + x * self.layout.format.bytes() as u64
        })
    }
}
