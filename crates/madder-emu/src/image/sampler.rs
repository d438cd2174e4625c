//! Samplers and their descriptors.

use madder_target::Target;

use super::{Texel, TexelFormat};
use crate::error::Trap;

/// What lies outside an image. The number is the descriptor's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AddressMode {
    /// The image again.
    Repeat = 0,
    /// The image again, mirrored every other time.
    Mirror = 1,
    /// The nearest texel.
    #[default]
    ClampToEdge = 2,
    /// Transparent black.
    ClampToBorder = 6,
}

/// How a new depth, or a reference, is compared with a stored one. The number is the descriptor's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Compare {
    Never,
    Less,
    Equal,
    #[default]
    LessOrEqual,
    Greater,
    NotEqual,
    GreaterOrEqual,
    Always,
}

impl Compare {
    const ALL: [Self; 8] = [
        Self::Never,
        Self::Less,
        Self::Equal,
        Self::LessOrEqual,
        Self::Greater,
        Self::NotEqual,
        Self::GreaterOrEqual,
        Self::Always,
    ];

    pub(crate) fn holds(self, new: f32, stored: f32) -> bool {
        match new.partial_cmp(&stored) {
            Some(order) => self as u32 >> (order as i32 + 1) & 1 != 0,
            None => matches!(self, Self::NotEqual | Self::Always),
        }
    }
}

/// How an image is sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampler {
    /// What lies outside the image, in every direction.
    pub address_mode: AddressMode,
    /// Whether neighbouring texels and levels are blended.
    pub is_linear: bool,
    /// Whether coordinates run from 0 to 1, rather than counting texels.
    pub is_normalised: bool,
    /// For the instructions that compare depths.
    pub compare: Compare,
    /// What is added to the level of detail, in 256ths.
    pub bias: i16,
}

const UNNORMALISED_BIT: u32 = 15;
/// Levels of detail are in fixed point.
const DETAIL_STEPS: f64 = 256.0;

/// The bits of the least and of the greatest level of detail.
fn detail_bits(target: Target) -> u32 {
    if target.generation() >= 12 { 13 } else { 12 }
}

impl Sampler {
    /// The four words of its descriptor.
    pub fn descriptor(self, target: Target) -> [u32; 4] {
        let modes = (self.address_mode as u32 * 0o111) | (self.compare as u32) << 12;
        let filters = (u32::from(self.is_linear) * 0b101) << 20
            | (1 + u32::from(self.is_linear)) << 26
            | self.bias as u32 & 0x3fff;
        [modes | u32::from(!self.is_normalised) << UNNORMALISED_BIT, 0xfff << detail_bits(target), filters, 0]
    }
}

/// The words of a sampler descriptor.
pub(crate) struct SamplerWords(pub [u32; 4], pub Target);

impl SamplerWords {
    pub fn is_unnormalised(&self) -> bool {
        self.0[0] >> UNNORMALISED_BIT & 1 != 0
    }

    pub fn is_linear(&self, minifies: bool) -> bool {
        self.0[2] >> if minifies { 22 } else { 20 } & 1 != 0
    }

    /// `None` if only the first level is read.
    pub fn blends_levels(&self) -> Option<bool> {
        Some(self.0[2] >> 26 & 3).filter(|&filter| filter != 0).map(|filter| filter == 2)
    }

    pub fn compare(&self) -> Compare {
        Compare::ALL[self.0[0] as usize >> 12 & 7]
    }

    pub fn bias(&self) -> f64 {
        f64::from((self.0[2] << 18) as i32 >> 18) / DETAIL_STEPS
    }

    pub fn detail_bounds(&self) -> [f64; 2] {
        let bits = detail_bits(self.1);
        [0, bits].map(|at| f64::from(self.0[1] >> at & ((1 << bits) - 1)) / DETAIL_STEPS)
    }

    /// A position outside the image stands for the border.
    pub fn wrap(&self, axis: usize, texel: i64, extent: i64) -> Result<i64, Trap> {
        let mirrored_once = texel.max(!texel);
        Ok(match self.0[0] >> (3 * axis) & 7 {
            0 => texel.rem_euclid(extent.max(1)),
            1 => texel.rem_euclid(2 * extent.max(1)).min((!texel).rem_euclid(2 * extent.max(1))),
            2 => texel.min(extent - 1).max(0),
            3 => mirrored_once.min(extent - 1),
            6 => texel,
            7 => mirrored_once,
            _ => return Err(Trap::new("half-border address modes are not emulated")),
        })
    }

    pub fn border(&self, format: TexelFormat) -> Result<Texel, Trap> {
        let colours = [[0; 4], [0, 0, 0, format.one()], [format.one(); 4]];
        colours
            .get((self.0[3] >> 30) as usize)
            .copied()
            .ok_or_else(|| Trap::new("custom border colours are not emulated"))
    }
}
