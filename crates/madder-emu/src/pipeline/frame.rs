//! The attachments that a draw writes.

use super::Result;
use crate::{Error, MAX_MEMORY_BYTES, Texel};

const MAX_EXTENT: u64 = 1 << 14;

/// Colours as the shader exported them, before any conversion to an attachment's format, and depths.
///
/// Each list goes by layer, row, column and sample.
#[derive(Clone, Debug)]
pub struct Frame {
    extents: [u32; 3],
    samples: u32,
    /// By attachment.
    pub colors: Vec<Vec<Texel>>,
    /// They start at 1.
    pub depths: Vec<f32>,
    /// The stencil values that a shader exports.
    pub stencils: Vec<u8>,
}

impl Frame {
    /// Attachments full of zeros, with this width, height and number of layers.
    pub fn new(extents: [u32; 3], samples: u32, attachments: u32) -> Result<Self> {
        super::require!(
            matches!(samples, 1 | 2 | 4 | 8) && !extents.contains(&0),
            "a frame has pixels, each of 1, 2, 4 or 8 samples"
        );
        extents
            .into_iter()
            .try_for_each(|extent| Error::check_limit("pixels along a side", extent.into(), MAX_EXTENT))?;
        Error::check_limit("colour attachments", attachments.into(), 8)?;
        let count = extents.into_iter().map(u64::from).product::<u64>() * u64::from(samples);
        Error::check_limit("bytes of attachments", count * u64::from(16 * attachments + 5), MAX_MEMORY_BYTES)?;
        let count = count as usize;
        Ok(Self {
            extents,
            samples,
            colors: (0..attachments).map(|_| vec![[0; 4]; count]).collect(),
            depths: vec![1.0; count],
            stencils: vec![0; count],
        })
    }

    /// Width, height and layers.
    pub fn extents(&self) -> [u32; 3] {
        self.extents
    }

    /// How many a pixel has.
    pub fn samples(&self) -> u32 {
        self.samples
    }

    /// The place of a pixel's first sample in each list.
    pub fn index(&self, [x, y, layer]: [u32; 3]) -> usize {
        ((layer as usize * self.extents[1] as usize + y as usize) * self.extents[0] as usize + x as usize)
            * self.samples as usize
    }

    /// Vulkan's standard positions, in sixteenths of a pixel.
    pub(super) fn sample_positions(&self) -> &'static [[u8; 2]] {
        match self.samples {
            1 => &[[8, 8]],
            2 => &[[12, 12], [4, 4]],
            4 => &[[6, 2], [14, 6], [2, 10], [10, 14]],
            _ => &[[9, 5], [7, 11], [13, 9], [5, 3], [3, 13], [1, 7], [11, 15], [15, 1]],
        }
    }
}
