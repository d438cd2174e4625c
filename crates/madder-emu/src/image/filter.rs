//! Sampling: which level and which texels a coordinate takes, and with which weights.

use madder_target::Feature;

use super::{ImageKind, ImageView, Number, SamplerWords, Texel, cube};
use crate::error::Trap;
use crate::memory::Memory;

/// Blend weights have eight bits.
const WEIGHT_STEPS: f64 = 256.0;
/// A cube's third coordinate is its face plus this many times its layer.
const FACE_STRIDE: i64 = 8;

/// What one lane asks for.
#[derive(Clone, Copy)]
pub(crate) struct Lookup {
    /// The third is a depth, a layer or a face.
    pub at: [f32; 3],
    pub offsets: [i64; 3],
    /// The level of detail, before the sampler's bias and bounds.
    pub detail: f64,
    pub least_detail: f64,
    /// What the texels are compared with.
    pub reference: Option<f32>,
}

/// An image with its sampler.
pub(crate) struct Texture<'a> {
    pub view: &'a ImageView,
    pub sampler: SamplerWords,
    pub memory: &'a Memory,
    pub is_unnormalised: bool,
    /// How often the border colour has been taken.
    pub borders: usize,
}

fn rounded_weight(fraction: f64) -> f64 {
    (fraction * WEIGHT_STEPS).round() / WEIGHT_STEPS
}

/// Adds `weight` times a texel of floats to a sum. A texel without weight may hold anything.
fn accumulate(sum: &mut [f64; 4], texel: Texel, weight: f64) {
    if weight != 0.0 {
        sum.iter_mut().zip(texel).for_each(|(sum, bits)| *sum += weight * f64::from(f32::from_bits(bits)));
    }
}

fn to_texel(sum: [f64; 4]) -> Texel {
    sum.map(|value| (value as f32).to_bits())
}

impl Texture<'_> {
    fn is_cube(&self) -> bool {
        self.view.layout.kind == ImageKind::Cube
    }

    fn face(at: [f32; 3]) -> usize {
        (at[2].round_ties_even() as i64).rem_euclid(FACE_STRIDE).min(5) as usize
    }

    /// How the coordinates change from `from` to `to`, as seen from the face of `own`.
    pub fn difference(&self, own: [f32; 3], from: [f32; 3], to: [f32; 3]) -> [f64; 3] {
        let flat = |at: [f32; 3]| {
            let [x, y, z] = at.map(f64::from);
            if !self.is_cube() {
                return [x, y, z];
            }
            let [s, t] = cube::project(Self::face(own), cube::direction(Self::face(at), [x - 1.0, y - 1.0]));
            [s, t, 0.0]
        };
        let (from, to) = (flat(from), flat(to));
        [0, 1, 2].map(|axis| to[axis] - from[axis])
    }

    /// The level of detail that these gradients ask for. Junk in a helper lane asks for the coarsest.
    pub fn detail(&self, gradients: [[f64; 3]; 2]) -> f64 {
        let layout = &self.view.layout;
        let scale = |axis: usize| if self.is_unnormalised { 1.0 } else { f64::from(layout.extents[axis]) };
        let [x, y] =
            gradients.map(|along| (0..layout.kind.axes()).map(|axis| (along[axis] * scale(axis)).powi(2)).sum::<f64>());
        if (x + y).is_nan() { f64::INFINITY } else { 0.5 * libm::log2(x.max(y)) }
    }

    fn bounded_detail(&self, lookup: &Lookup) -> f64 {
        let [least, most] = self.sampler.detail_bounds();
        (lookup.detail + self.sampler.bias()).max(least).max(lookup.least_detail).min(most)
    }

    /// The level that is read, with the share of the next as its fraction.
    fn level(&self, lookup: &Lookup, may_blend: bool) -> f64 {
        let detail = self.bounded_detail(lookup).min(f64::from(self.view.layout.levels - 1));
        match self.sampler.blends_levels() {
            None => 0.0,
            Some(true) if may_blend => rounded_weight(detail),
            Some(_) => (detail + 0.5).ceil() - 1.0,
        }
    }

    /// What `image_get_lod` gives: the level that is read, and the level of detail without bounds.
    pub fn query(&self, lookup: &Lookup) -> Texel {
        to_texel([self.level(lookup, true), lookup.detail + self.sampler.bias(), 0.0, 0.0])
    }

    pub fn sample(&mut self, lookup: &Lookup) -> Result<Texel, Trap> {
        let (level, is_linear) = (self.level(lookup, true), self.sampler.is_linear(self.bounded_detail(lookup) > 0.0));
        if !is_linear && level.fract() == 0.0 {
            return self.tap(lookup, level as u32, self.footprint(lookup, level as u32, false).0);
        }
        if self.view.layout.format.is_integer() {
            return Err(Trap::new("integer texels cannot be filtered"));
        }
        let mut sum = [0.0; 4];
        for (level, share) in [(level as u32, 1.0 - level.fract()), (level as u32 + 1, level.fract())] {
            let (first, fractions) = self.footprint(lookup, level, is_linear);
            for corner in 0..1 << self.view.layout.kind.axes() {
                let steps = [0, 1, 2].map(|axis| corner >> axis & 1);
                let weight = (0..3).fold(share, |weight, axis| {
                    weight * if steps[axis] == 1 { fractions[axis] } else { 1.0 - fractions[axis] }
                });
                if weight != 0.0 {
                    accumulate(
                        &mut sum,
                        self.tap(lookup, level, [0, 1, 2].map(|axis| first[axis] + steps[axis]))?,
                        weight,
                    );
                }
            }
        }
        Ok(to_texel(sum))
    }

    /// One channel of the four texels that would be blended, counter-clockwise from the lower left.
    pub fn gather(&mut self, lookup: &Lookup, channel: usize) -> Result<Texel, Trap> {
        let level = self.level(lookup, false) as u32;
        let is_integer = matches!(self.view.layout.format.number, Number::Unsigned | Number::Signed);
        let starts_at_nearest = is_integer && self.sampler.1.has(Feature::IntegerGatherBug);
        let ([x, y, z], _) = self.footprint(lookup, level, !starts_at_nearest);
        let below = y + i64::from(self.view.layout.kind.axes() > 1);
        let mut texel = [0; 4];
        for (value, position) in texel.iter_mut().zip([[x, below, z], [x + 1, below, z], [x + 1, y, z], [x, y, z]]) {
            *value = self.tap(lookup, level, position)?[channel];
        }
        Ok(texel)
    }

    /// The first texel that is read, before any wrapping, and the share of the next along each axis.
    fn footprint(&self, lookup: &Lookup, level: u32, is_linear: bool) -> ([i64; 3], [f64; 3]) {
        let (layout, mut first, mut fractions) = (self.view.layout.level(level), [0; 3], [0.0; 3]);
        for (axis, extent) in layout.extents.map(i64::from).into_iter().enumerate() {
            let at = f64::from(lookup.at[axis]);
            if axis < layout.kind.axes() {
                // The coordinates of a face run from 1 to 2.
                let at = if self.is_cube() { at - 1.0 } else { at };
                let scaled =
                    at * if self.is_unnormalised { 1.0 } else { extent as f64 } - if is_linear { 0.5 } else { 0.0 };
                first[axis] = i64::from(scaled.floor() as i32) + lookup.offsets[axis];
                fractions[axis] =
                    if is_linear && scaled.is_finite() { rounded_weight(scaled - scaled.floor()) } else { 0.0 };
                if self.is_cube() {
                    first[axis] = first[axis].clamp(-i64::from(is_linear), extent - 1);
                }
            } else if self.is_cube() {
                let cube = (at.round_ties_even() as i64 / FACE_STRIDE).min(extent / 6 - 1).max(0);
                first[axis] = 6 * cube + Self::face(lookup.at) as i64;
            } else {
                first[axis] = (at.round_ties_even() as i64).clamp(0, extent - 1);
            }
        }
        (first, fractions)
    }

    /// One texel, or the result of comparing with it.
    fn tap(&mut self, lookup: &Lookup, level: u32, mut position: [i64; 3]) -> Result<Texel, Trap> {
        let layout = self.view.layout.level(level);
        if self.is_cube() {
            let ([x, y, layer], size) = (position, i64::from(layout.extents[0]));
            let [inner_x, inner_y] = [x, y].map(|at| at.clamp(0, size - 1));
            if x != inner_x && y != inner_y {
                // Only three texels meet at a corner.
                let mut sum = [0.0; 4];
                for [x, y] in [[inner_x, inner_y], [x, inner_y], [inner_x, y]] {
                    accumulate(&mut sum, self.tap(lookup, level, [x, y, layer])?, 1.0 / 3.0);
                }
                return Ok(to_texel(sum));
            } else if x != inner_x || y != inner_y {
                let (face, [x, y]) = cube::beyond_edge(layer as usize % 6, [x, y], size);
                position = [x, y, layer - layer % 6 + face as i64];
            }
        } else {
            for (axis, at) in position.iter_mut().enumerate().take(layout.kind.axes()) {
                *at = self.sampler.wrap(axis, *at, layout.extents[axis].into())?;
            }
        }
        let texel = match self.view.locate(position, level) {
            Some(address) => layout.format.decode(self.memory.read(address, layout.format.bytes())?),
            None => {
                self.borders += 1;
                self.sampler.border(layout.format)?
            }
        };
        let compared =
            |reference| [f32::from(self.sampler.compare().holds(reference, f32::from_bits(texel[0]))).to_bits(); 4];
        Ok(layout.format.swizzle(lookup.reference.map_or(texel, compared), self.view.swizzle))
    }
}
