//! Samplers: which texels a coordinate takes, and with which weights.

use super::{ImageKind, ImageLayout, Texel, TexelFormat};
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

/// How an image is sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampler {
    /// What lies outside the image, in every direction.
    pub address_mode: AddressMode,
    /// Whether neighbouring texels are blended.
    pub is_linear: bool,
    /// Whether coordinates run from 0 to 1, rather than counting texels.
    pub is_normalised: bool,
}

const UNNORMALISED_BIT: u32 = 15;
/// Blend weights have this many bits.
const WEIGHT_STEPS: f64 = 256.0;

impl Sampler {
    pub(crate) fn descriptor(self) -> [u32; 4] {
        let modes = self.address_mode as u32 * 0o111;
        [modes | u32::from(!self.is_normalised) << UNNORMALISED_BIT, 0, (u32::from(self.is_linear) * 0b101) << 20, 0]
    }
}

/// The words of a sampler descriptor.
pub(crate) struct SamplerWords(pub [u32; 4]);

impl SamplerWords {
    /// The texel positions that a sample blends, with their weights; x changes fastest. A position outside the image
    /// stands for the border.
    pub fn footprint(
        &self,
        image: &ImageLayout,
        at: [f32; 3],
        offsets: [i64; 3],
        how: Lookup,
    ) -> Result<Vec<([i64; 3], f64)>, Trap> {
        let is_linear = how.gathers || self.0[2] >> if how.minifies { 22 } else { 20 } & 1 != 0;
        let is_unnormalised = how.is_unnormalised || self.0[0] >> UNNORMALISED_BIT & 1 != 0;
        let filtered_axes = match image.kind {
            ImageKind::D1 | ImageKind::D1Array => 1,
            ImageKind::D2 | ImageKind::D2Array => 2,
            ImageKind::D3 => 3,
        };
        let mut taps = vec![([0; 3], 1.0)];
        for (axis, extent) in image.extents.map(i64::from).into_iter().enumerate() {
            let scaled = f64::from(at[axis]) * if is_unnormalised { 1.0 } else { extent as f64 };
            let wrapped = |texel: f64| self.wrap(axis, (texel as i32 as i64) + offsets[axis], extent);
            let choices = if axis >= filtered_axes {
                vec![((at[axis].round_ties_even() as i64).min(extent - 1).max(0), 1.0)]
            } else if is_linear {
                let first = (scaled - 0.5).floor();
                let weight = ((scaled - 0.5 - first) * WEIGHT_STEPS).round() / WEIGHT_STEPS;
                vec![(wrapped(first)?, 1.0 - weight), (wrapped(first + 1.0)?, weight)]
            } else {
                vec![(wrapped(scaled.floor())?, 1.0)]
            };
            let extend = |&(texel, share): &(i64, f64)| {
                taps.iter().map(move |&(mut position, weight): &([i64; 3], f64)| {
                    position[axis] = texel;
                    (position, weight * share)
                })
            };
            taps = choices.iter().flat_map(extend).collect();
        }
        Ok(taps)
    }

    fn wrap(&self, axis: usize, texel: i64, extent: i64) -> Result<i64, Trap> {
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

/// What the instruction adds to the sampler.
#[derive(Clone, Copy)]
pub(crate) struct Lookup {
    pub gathers: bool,
    pub minifies: bool,
    pub is_unnormalised: bool,
}
