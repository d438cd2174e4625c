//! When two pictures are the same.

use std::collections::HashMap;
use std::fmt;

use anyhow::Result;
use madder_pipeline::Encoding;
use madder_scene::Picture;

/// By how much a channel may differ: a colour, in a range of 0 to 1 or of its own size; and a depth.
const COLOR_TOLERANCE: f64 = 2.5 / 255.0;
const DEPTH_TOLERANCE: f64 = 1e-3;
/// The share of the samples that may be further apart in pictures that count as the same.
const STRAY_SHARE: f64 = 0.005;
/// The colours, and the share of pixels in other colours than the commonest, from which a picture is varied.
const VARIED: (usize, f64) = (16, 0.1);
/// Up, down and toward zero.
const OTHER_ROUNDINGS: [u8; 3] = [1, 2, 3];

/// Vulkan lets the level of detail be off by a sixteenth, and lavapipe's logarithm uses most of that.
const LEVEL_ERRORS: [i16; 2] = [-16, 16];

/// Another way in which a right implementation could draw.
#[derive(Clone, Copy)]
pub enum Variant {
    Usual,
    /// Of every `f32` operation.
    Rounding(u8),
    /// Of every sampler, in 256ths of a level.
    Bias(i16),
}

#[derive(Clone, Debug)]
pub enum Verdict {
    Same {
        strays: usize,
        is_varied: bool,
    },
    /// This many samples differ, but the last bit of the shader's arithmetic decides their colour.
    Chaotic(usize),
    /// A variant of the shaders without this fault draws the same varied picture.
    Explained(&'static str),
    Different(String),
    Failed(String),
    /// The target lacks its stages.
    Refused,
}

impl Verdict {
    pub fn class(&self) -> &'static str {
        match self {
            Self::Same { is_varied: true, .. } => "the same varied picture",
            Self::Same { .. } => "the same plain picture",
            Self::Chaotic(_) => "that differ only where rounding decides",
            Self::Explained(fault) => fault,
            Self::Different(_) => "unexplained",
            Self::Failed(_) => "failed",
            Self::Refused => "refused for this target",
        }
    }

    pub fn is_fault(&self) -> bool {
        matches!(self, Self::Different(_) | Self::Failed(_))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Same { strays, .. } => write!(f, "{}, with {strays} stray samples", self.class()),
            Self::Chaotic(count) => write!(f, "rounding decides {count} samples that differ"),
            Self::Different(what) | Self::Failed(what) => write!(f, "{}: {what}", self.class()),
            Self::Refused | Self::Explained(_) => f.write_str(self.class()),
        }
    }
}

/// From 0 for one colour to 1 or more when a picture has four times what makes it varied.
pub fn variety(pictures: &[Picture]) -> f64 {
    let of = |picture: &Picture| {
        let (pixels, mut counts) = (picture.pixels(), HashMap::<_, usize>::new());
        pixels.iter().for_each(|pixel| *counts.entry(pixel).or_default() += 1);
        let others = 1.0 - counts.values().max().map_or(1.0, |&most| most as f64 / pixels.len() as f64);
        ((counts.len() - 1) as f64 / VARIED.0 as f64).min(others / VARIED.1) / 4.0
    };
    pictures[..(pictures.len() - 1).max(1)].iter().map(of).fold(0.0, f64::max)
}

/// The first attachment in which a sample of `pictures` lies further than this share of the tolerance outside the range
/// that `others` span.
fn differing(pictures: &[Picture], others: &[&[Picture]], sample: usize, share: f64) -> Option<usize> {
    (0..pictures.len()).find(|&index| {
        let tolerance = match pictures[index].format.encoding {
            _ if index == pictures.len() - 1 => DEPTH_TOLERANCE,
            Encoding::Uint | Encoding::Sint => 0.0,
            _ => COLOR_TOLERANCE,
        };
        let is_within = |(channel, &value): (usize, &f64)| {
            let (margin, range) = (
                share * tolerance * value.abs().clamp(1.0, f64::MAX),
                others.iter().map(|other| other[index].values[sample][channel]),
            );
            range.clone().any(|other| other.is_nan() && value.is_nan())
                || range.clone().any(|other| other <= value + margin)
                    && range.clone().any(|other| other >= value - margin)
        };
        !pictures[index].values[sample].iter().enumerate().all(is_within)
    })
}

pub fn weigh(expected: &[Picture], found: &[Picture], redraw: impl Fn(Variant) -> Result<Vec<Picture>>) -> Verdict {
    let samples = expected[0].values.len();
    let allowed = (STRAY_SHARE * samples as f64) as usize;
    let mut strays: Vec<_> =
        (0..samples).filter(|&sample| differing(expected, &[found], sample, 1.0).is_some()).collect();
    if strays.len() > allowed
        && let [Ok(finer), Ok(coarser)] = LEVEL_ERRORS.map(|bias| redraw(Variant::Bias(bias)))
    {
        strays.retain(|&sample| differing(expected, &[&finer, found, &coarser], sample, 1.0).is_some());
    }
    let count = strays.len();
    if count <= allowed {
        return Verdict::Same { strays: count, is_varied: variety(expected) >= 0.25 };
    }
    for other in OTHER_ROUNDINGS.into_iter().filter_map(|rounding| redraw(Variant::Rounding(rounding)).ok()) {
        strays.retain(|&sample| differing(found, &[&other], sample, 0.5).is_none());
        if strays.len() <= allowed {
            return Verdict::Chaotic(count);
        }
    }
    let sample = strays[strays.len() / 2];
    let index = differing(expected, &[found], sample, 1.0).unwrap_or(0);
    let (pixel, width) = (sample as u32 / expected[0].samples, expected[0].size[0]);
    let [theirs, ours] = [expected, found].map(|pictures| pictures[index].values[sample]);
    Verdict::Different(format!(
        "{} of {samples} samples; attachment {index} at {}, {} is {ours:.3?}, not {theirs:.3?}",
        strays.len(),
        pixel % width,
        pixel / width
    ))
}
