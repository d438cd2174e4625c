//! Collects the vertices and primitives that a stage has exported, and checks them against its registers.

use madder_isa::Flags;
use madder_object::pal::Metadata;
use madder_object::pal::registers::*;

use super::driver::Ring;
use super::{Drawing, Result, require};
use crate::io::{Export, target};
use crate::memory::junk;
use crate::wave::Wave;

const NULL_PRIMITIVE: u32 = 1 << 31;
const RECTANGLES: u32 = 4;

#[derive(Clone, Default)]
pub(super) struct Vertex {
    pub position: [f32; 4],
    pub distances: [f32; 8],
    pub point_size: f32,
    pub layer: u32,
    pub parameters: Vec<[u32; 4]>,
}

#[derive(Default)]
pub(super) struct Primitive<'a> {
    pub corners: Vec<&'a Vertex>,
    /// Its fourth corner is implied.
    pub is_rectangle: bool,
    pub layer: Option<u32>,
    /// Its own, by the same numbers as those of vertices.
    pub parameters: Vec<[u32; 4]>,
}

fn exported(waves: &[Wave], target: u32, thread: usize) -> Option<&Export> {
    let lanes = waves[0].lanes();
    waves.get(thread / lanes)?.io.exported(target, thread % lanes)
}

fn values(waves: &[Wave], target: u32, thread: usize) -> Option<[u32; 4]> {
    exported(waves, target, thread).map(|export| export.values(thread % waves[0].lanes()))
}

/// Whether a thread from `count` on has exported to one of the targets.
fn exceeds(waves: &[Wave], targets: impl Fn(u32) -> bool, count: usize) -> bool {
    waves.iter().any(|wave| {
        let allowed = count.saturating_sub(wave.index as usize * wave.lanes()) as u32;
        wave.io.exports.iter().any(|export| targets(export.target) && export.lanes.unbounded_shr(allowed) != 0)
    })
}

impl Drawing<'_, '_> {
    /// Of vertices, and of those and primitives together.
    fn parameter_counts(&self) -> (u32, u32) {
        use spi_vs_out_config::*;
        let of_vertices = if self.registers.has(NO_PC_EXPORT) { 0 } else { self.registers.get(VS_EXPORT_COUNT) + 1 };
        (of_vertices, of_vertices + self.registers.get(PRIM_EXPORT_COUNT))
    }

    pub(super) fn attribute_stride(&self) -> u32 {
        16 * self.parameter_counts().1
    }

    /// The first `count` parameters of a thread. `ring` is the group's offset in the attribute ring.
    fn parameters(&mut self, waves: &[Wave], thread: usize, count: u32, ring: Option<u32>) -> Vec<[u32; 4]> {
        let stride = self.attribute_stride() as usize;
        let parameter = |number: u32| match ring {
            Some(start) => {
                let offset = start as usize + 32 * (thread / 32 * stride + 16 * number as usize) + 16 * (thread % 32);
                self.ring_words(Ring::Attributes, offset)
            }
            None => values(waves, target::PARAMETERS.start + number, thread).unwrap_or([0, 1, 2, 3].map(junk)),
        };
        (0..count).map(parameter).collect()
    }

    pub(super) fn exported_vertices(&mut self, waves: &[Wave], count: usize, ring: Option<u32>) -> Result<Vec<Vertex>> {
        use pa_cl_vs_out_cntl::*;
        let registers = self.registers;
        let vectors = [
            true,
            registers.has(VS_OUT_MISC_VEC_ENA),
            registers.has(VS_OUT_CCDIST0_VEC_ENA),
            registers.has(VS_OUT_CCDIST1_VEC_ENA),
        ];
        let positions = vectors.iter().filter(|&&is_there| is_there).count() as u32;
        require!(
            registers.word(spi_shader_pos_format::ADDRESS) == 0x4444 >> (16 - 4 * positions),
            "the formats of positions do not fit PA_CL_VS_OUT_CNTL"
        );
        let (of_vertices, all) = self.parameter_counts();
        let is_extra = |to: u32| {
            (target::POSITIONS.start + positions..target::POSITIONS.end).contains(&to)
                || to >= target::PARAMETERS.start + all
        };
        require!(!exceeds(waves, is_extra, 0), "more positions or parameters are exported than the registers announce");
        require!(
            !exceeds(waves, |to| target::POSITIONS.contains(&to), count),
            "more than the {count} vertices that there is room for are exported"
        );
        let mut vertices = Vec::new();
        for thread in 0..count {
            let (mut found, mut next) = ([[0; 4]; 4], target::POSITIONS.start);
            for (vector, _) in found.iter_mut().zip(vectors).filter(|&(_, is_there)| is_there) {
                let given = values(waves, next, thread);
                require!(
                    given.is_some(),
                    "vertex {thread} of a group lacks position export {}",
                    next - target::POSITIONS.start
                );
                (*vector, next) = (given.unwrap_or_default(), next + 1);
            }
            let is_done =
                |to: u32| exported(waves, to, thread).is_some_and(|export| export.flags.contains(Flags::DONE));
            require!((target::POSITIONS.start..next).any(is_done), "no export of a position is marked as the last");
            let [position, misc, low, high] = found.map(|vector| vector.map(f32::from_bits));
            vertices.push(Vertex {
                position,
                distances: std::array::from_fn(|index| if index < 4 { low[index] } else { high[index - 4] }),
                point_size: if registers.has(USE_VTX_POINT_SIZE) { misc[0] } else { 1.0 },
                layer: if registers.has(USE_VTX_RENDER_TARGET_INDX) { misc[2].to_bits() & 0x1fff } else { 0 },
                parameters: self.parameters(waves, thread, of_vertices, ring),
            });
        }
        Ok(vertices)
    }

    pub(super) fn exported_primitives<'v>(
        &mut self,
        waves: &[Wave],
        count: usize,
        vertices: &'v [Vertex],
        ring: Option<u32>,
    ) -> Result<Vec<Primitive<'v>>> {
        require!(
            !exceeds(waves, |to| to == target::PRIMITIVE, count),
            "more than the {count} primitives that there is room for are exported"
        );
        let (kind, bits) = (self.registers.get(Metadata::primitive_field(self.target)), self.corner_bits());
        let has_payload = self.registers.has(vgt_draw_payload_cntl::EN_PRIM_PAYLOAD);
        let format = self.registers.get(spi_shader_idx_format::IDX0_EXPORT_FORMAT);
        require!(format == 1 + u32::from(has_payload), "SPI_SHADER_IDX_FORMAT does not fit EN_PRIM_PAYLOAD");
        let (of_vertices, all) = self.parameter_counts();
        let mut primitives = Vec::new();
        for thread in 0..count {
            let is_done =
                exported(waves, target::PRIMITIVE, thread).is_some_and(|export| export.flags.contains(Flags::DONE));
            require!(is_done, "primitive {thread} of a group is not exported, or not marked as the last");
            let [word, payload, ..] = values(waves, target::PRIMITIVE, thread).unwrap_or_default();
            if word & NULL_PRIMITIVE != 0 {
                continue;
            }
            let corner = |index: usize| vertices.get(word as usize >> (bits * index) & ((1 << (bits - 1)) - 1));
            let corners: Option<_> = (0..(kind as usize + 1).min(3)).map(corner).collect();
            require!(
                corners.is_some(),
                "the primitive {word:#x} has a corner beyond its group's {} vertices",
                vertices.len()
            );
            primitives.push(Primitive {
                corners: corners.unwrap_or_default(),
                is_rectangle: kind == RECTANGLES,
                layer: has_payload.then_some(if self.target.generation() >= 11 {
                    payload & 0x1fff
                } else {
                    payload >> 17 & 7
                }),
                parameters: self.parameters(waves, thread, if all > of_vertices { all } else { 0 }, ring),
            });
        }
        Ok(primitives)
    }
}
