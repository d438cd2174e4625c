//! Images and samplers, and their GFX11 descriptors.
//!
//! Images are linear and have one mip level. Rows are a multiple of 256 bytes apart.

mod sampler;
mod texel;

pub use self::sampler::{AddressMode, Sampler};
pub(crate) use self::sampler::{Lookup, SamplerWords};
pub(crate) use self::texel::Texel;
pub use self::texel::{Number, TexelFormat};
use crate::error::Trap;

const ROW_ALIGNMENT: u64 = 256;
const MAX_EXTENTS: [u32; 3] = [1 << 14, 1 << 14, 1 << 13];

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
    pub(crate) fn descriptor(&self, address: u64) -> Option<[u32; 12]> {
        self.extents.iter().zip(MAX_EXTENTS).all(|(extent, most)| (1..=most).contains(extent)).then_some(())?;
        let [width, height, depth] = self.extents.map(|extent| extent - 1);
        let (hsa_type, hsa_order) = self.format.hsa_codes();
        let words = [
            (address >> 8) as u32,
            (address >> 40) as u32 | self.format.code()? << 20 | width << 30,
            width >> 2 | height << 14,
            self.format.plain_swizzle() | (self.kind as u32) << 28,
            depth,
        ];
        Some(std::array::from_fn(|index| match index {
            8 => hsa_type,
            9 => hsa_order,
            10 => width + 1,
            _ => words.get(index).copied().unwrap_or(0),
        }))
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
    pub fn new(words: [u32; 8]) -> Result<Self, Trap> {
        use ImageKind::*;
        let kind = [D1, D2, D3, D1Array, D2Array].into_iter().find(|&kind| kind as u32 == words[3] >> 28);
        let kind =
            kind.ok_or_else(|| Trap::new("the descriptor is not of a 1D, 2D or 3D image or of an array of them"))?;
        if words[1] >> 16 & 15 != 0 || words[3] >> 12 & 0x1fff != 0 {
            return Err(Trap::new("tiled images and mip levels are not emulated"));
        }
        // The field for the depth holds the pitch of an image that has none.
        let (last, first_layer) =
            (words[4] & 0x3fff, if matches!(kind, D1Array | D2Array) { words[4] >> 16 & 0x1fff } else { 0 });
        let (depth, pitch) =
            if matches!(kind, D1 | D2) { (1, last + 1) } else { ((last + 1).saturating_sub(first_layer), 0) };
        let extents = [(words[2] & 0xfff) << 2 | words[1] >> 30, words[2] >> 14 & 0x3fff].map(|last| last + 1);
        let layout = ImageLayout {
            kind,
            extents: [extents[0], extents[1], depth],
            format: TexelFormat::from_code(words[1] >> 20 & 255)?,
        };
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
