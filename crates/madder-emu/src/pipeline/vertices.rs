//! Starts the last stage before the rasteriser: the legacy vertex stage, or NGG's primitive shader.

use std::ops::Range;

use madder_object::pal::registers::*;
use madder_object::pal::{HardwareStage, Metadata};

use super::assemble::{Batch, Input, next_batch, without_adjacency};
use super::driver::{Ring, Starting};
use super::outputs::Primitive;
use super::{Drawing, Result, Topology, require};

/// The four VGPRs that tell a vertex or a tessellation evaluation shader what to work on.
pub(super) type VertexIds = [Option<u32>; 4];

pub(super) const MAX_GROUP_THREADS: u32 = 256;

/// What the waves of one primitive shader are given.
#[derive(Default)]
pub(super) struct GroupInputs {
    pub threads: u32,
    pub vertices: u32,
    pub primitives: u32,
    /// What a geometry shader may emit, which its group is told in place of `vertices`.
    pub output_vertices: Option<u32>,
    /// By number, what each thread finds in a VGPR.
    pub vgprs: Vec<(u32, Vec<Option<u32>>)>,
    /// The offset in the ring of patches, or two of a mesh workgroup's ids.
    pub fifth_sgpr: Option<u32>,
    /// The upper half of the next: the third id.
    pub sixth_sgpr: u32,
}

/// How many of a group's first `count` threads are in one wave.
pub(super) fn share(count: u32, wave: u32, lanes: u32) -> u32 {
    count.saturating_sub(wave * lanes).min(lanes)
}

/// The VGPRs from `first` on, of which the stage has asked for all up to `last`.
pub(super) fn id_vgprs(ids: &[VertexIds], first: u32, last: u32) -> impl Iterator<Item = (u32, Vec<Option<u32>>)> {
    (0..=last).map(move |index| (first + index, ids.iter().map(|ids| ids[index as usize]).collect()))
}

impl Starting {
    pub(super) fn set_vgprs(&mut self, vgprs: &[(u32, Vec<Option<u32>>)]) -> Result<()> {
        let first = self.wave.index as usize * self.wave.lanes();
        vgprs.iter().try_for_each(|(number, values)| self.set_vgpr(*number, values.iter().skip(first).copied()))
    }
}

impl Drawing<'_, '_> {
    pub(super) fn draw_vertices(&mut self, topology: Topology, indices: &[u32], instances: u32) -> Result<()> {
        let has_patches = self.registers.has(vgt_shader_stages_en::HS_EN);
        require!(has_patches == (topology == Topology::Patches), "patches, and only patches, need tessellation");
        let primitives = topology.primitives(indices, self.registers.get(vgt_ls_hs_config::HS_NUM_INPUT_CP) as usize);
        let generation = self.target.generation();
        let ids = |vertex: u32, instance: u32| {
            [Some(vertex), (generation >= 12).then_some(instance), None, (generation < 12).then_some(instance)]
        };
        // Several instances share a wave, but only so many are kept in memory.
        let at_once = 4096usize.div_ceil(primitives.len().max(1));
        for first in (0..instances).step_by(at_once).filter(|_| !primitives.is_empty()) {
            let mut inputs = Vec::new();
            for instance in (first..instances).take(at_once) {
                let input = |(id, corners): (u32, &Vec<u32>)| Input {
                    corners: corners.iter().map(|&vertex| ids(vertex, instance)).collect(),
                    id,
                };
                inputs.extend((0..).zip(&primitives).map(input));
            }
            if has_patches { self.draw_patches(&inputs) } else { self.shade_vertices(&inputs, None) }?;
        }
        Ok(())
    }

    /// `patches` is where their control points are in the ring, if the tessellator made the primitives.
    pub(super) fn shade_vertices(&mut self, primitives: &[Input<VertexIds>], patches: Option<u32>) -> Result<()> {
        let registers = self.registers;
        let has_geometry = registers.has(vgt_shader_stages_en::GS_EN);
        let is_ngg = self.target.generation() >= 12 || registers.has(vgt_shader_stages_en::PRIMGEN_EN);
        require!(
            is_ngg || !has_geometry && patches.is_none(),
            "tessellation and geometry shaders without NGG are not emulated"
        );
        require!(
            if is_ngg { self.target.generation() >= 10 } else { self.target.generation() < 11 },
            "{} has no such vertex stage",
            self.target
        );
        let has_ids = !is_ngg && registers.has(vgt_primitiveid_en::PRIMITIVEID_EN);
        let prepare = |Input { corners, id }: &Input<VertexIds>| {
            let mut corners = if has_geometry { corners.clone() } else { without_adjacency(corners) };
            corners.iter_mut().filter(|_| has_ids).for_each(|ids| ids[2] = Some(*id));
            Input { corners, id: *id }
        };
        let primitives: Vec<_> = primitives.iter().map(prepare).collect();
        let (most_vertices, most_primitives) = match is_ngg {
            true => (
                registers.get(vgt_gs_onchip_cntl::ES_VERTS_PER_SUBGRP),
                registers.get(vgt_gs_onchip_cntl::GS_PRIMS_PER_SUBGRP),
            ),
            false => (self.metadata.wave(HardwareStage::Vs, self.target).lanes(), u32::MAX),
        };
        let mut rest = &primitives[..];
        while !rest.is_empty() {
            let batch = next_batch(&mut rest, most_vertices as usize, most_primitives as usize);
            require!(!batch.primitives.is_empty(), "a group has no room for one primitive");
            if !is_ngg {
                self.run_vertex_stage(&batch)?;
                continue;
            }
            let count = if registers.has(vgt_gs_instance_cnt::ENABLE) {
                registers.get(vgt_gs_instance_cnt::CNT).max(1)
            } else {
                1
            };
            let together = if registers.has(vgt_gs_instance_cnt::EN_MAX_VERT_OUT_PER_GS_INSTANCE) { 1 } else { count };
            for first in (0..count).step_by(together as usize) {
                self.run_primitive_shader(self.group_inputs(&batch, first..first + together, patches)?)?;
            }
        }
        Ok(())
    }

    fn run_vertex_stage(&mut self, batch: &Batch<VertexIds>) -> Result<()> {
        let (kernel, count) = (self.emulator.stage(HardwareStage::Vs)?, batch.vertices.len());
        let mut starting = self.start_wave(kernel, 0)?;
        let last = self.registers.get(spi_shader_pgm_rsrc1_vs::VGPR_COMP_CNT);
        starting.set_vgprs(&id_vgprs(&batch.vertices, 0, last).collect::<Vec<_>>())?;
        let ids = batch.vertices.iter().map(|ids| [ids[0].unwrap_or(0), 0, 0]).collect();
        let waves = self.run(kernel, vec![starting.finish(u64::MAX >> (64 - count))], ids)?;
        let vertices = self.exported_vertices(&waves, count, None)?;
        for Input { corners, .. } in &batch.primitives {
            self.rasterise(&Primitive {
                corners: corners.iter().map(|&corner| &vertices[corner]).collect(),
                ..Primitive::default()
            })?;
        }
        Ok(())
    }

    /// The bits that each corner takes where three share a word.
    pub(super) fn corner_bits(&self) -> usize {
        if self.target.generation() >= 12 { 9 } else { 10 }
    }

    /// The VGPRs that describe a primitive to one invocation of the shader.
    fn primitive_vgprs(&self, Input { corners, id }: &Input<usize>, invocation: u32) -> [u32; 5] {
        let corner = |index: usize| corners.get(index).map_or(0, |&corner| corner as u32);
        let bits = self.corner_bits();
        // The highest bit of each is its edge's flag.
        let packed =
            |first: usize| (0..3).map(|index| (corner(first + index) | 1 << (bits - 1)) << (bits * index)).sum::<u32>();
        let offset = |index: usize| (corner(index) * self.registers.get(vgt_esgs_ring_itemsize::ITEMSIZE)) & 0xffff;
        let pair = |first: usize| offset(first) | offset(first + 1) << 16;
        match self.target.generation() {
            12.. => [packed(0) | invocation << 27, *id, packed(3), 0, 0],
            _ if self.registers.has(vgt_shader_stages_en::PRIMGEN_PASSTHRU_EN) => [packed(0), 0, *id, 0, 0],
            _ => [pair(0), pair(2), *id, invocation, pair(4)],
        }
    }

    fn group_inputs(
        &self,
        batch: &Batch<VertexIds>,
        invocations: Range<u32>,
        patches: Option<u32>,
    ) -> Result<GroupInputs> {
        let (registers, is_packed) = (self.registers, self.target.generation() >= 12);
        let has_geometry = registers.has(vgt_shader_stages_en::GS_EN);
        let source = registers.get(vgt_shader_stages_en::ES_EN);
        require!(
            is_packed || source == if patches.is_some() { 1 } else { 2 },
            "ES_EN names another source of vertices"
        );
        require!(
            patches.is_none() || registers.has(spi_shader_pgm_rsrc2_gs::OC_LDS_EN),
            "OC_LDS_EN is not set, so the stage cannot find its patches"
        );
        let kind = registers.get(Metadata::primitive_field(self.target));
        let corners = batch.primitives[0].corners.len() as u32;
        require!(
            has_geometry || corners == (kind + 1).min(3),
            "the pipeline was built for primitives of {} corners, not {corners}",
            (kind + 1).min(3)
        );
        let described: Vec<_> = batch
            .primitives
            .iter()
            .flat_map(|input| invocations.clone().map(|invocation| self.primitive_vgprs(input, invocation)))
            .collect();
        let (vertices, primitives) = (batch.vertices.len() as u32, described.len() as u32);
        require!(
            primitives <= registers.get(vgt_gs_onchip_cntl::GS_INST_PRIMS_IN_SUBGRP),
            "a group has more invocations than GS_INST_PRIMS_IN_SUBGRP"
        );
        let last = match registers.get(spi_shader_pgm_rsrc1_gs::GS_VGPR_COMP_CNT) {
            count if is_packed => count.min(2),
            3 => 4,
            count => count,
        };
        let of_primitives =
            (0..=last).map(|number| (number, described.iter().map(|words| Some(words[number as usize])).collect()));
        let of_vertices = id_vgprs(
            &batch.vertices,
            if is_packed { 3 } else { 5 },
            registers.get(spi_shader_pgm_rsrc2_gs::ES_VGPR_COMP_CNT),
        );
        let most = Some(registers.get(ge_ngg_subgrp_cntl::THDS_PER_SUBGRP))
            .filter(|&most| most > 0)
            .unwrap_or(MAX_GROUP_THREADS);
        let output_vertices = has_geometry.then(|| primitives * registers.get(vgt_gs_max_vert_out::MAX_VERT_OUT));
        let amplified = (primitives * registers.get(ge_ngg_subgrp_cntl::PRIM_AMP_FACTOR)).min(most);
        let threads = vertices.max(primitives).max(amplified).max(output_vertices.unwrap_or(0));
        let vgprs = of_primitives.chain(of_vertices).collect();
        Ok(GroupInputs { threads, vertices, primitives, output_vertices, vgprs, fifth_sgpr: patches, sixth_sgpr: 0 })
    }

    pub(super) fn run_primitive_shader(&mut self, inputs: GroupInputs) -> Result<()> {
        let GroupInputs { threads, vertices, primitives, .. } = inputs;
        require!(
            (1..=MAX_GROUP_THREADS).contains(&threads),
            "a group of the primitive shader would have {threads} threads"
        );
        let kernel = self.emulator.stage(HardwareStage::Gs)?;
        let (lanes, ring) = (kernel.info.wave.lanes(), self.driver.ring(Ring::Attributes).address());
        // In units of 512 bytes, and never zero, so that code which ignores it fails.
        let attributes = (self.target.generation() >= 11).then_some(1 + self.groups % 3);
        let ring_bytes = attributes.map_or(0, |offset| (offset << 9) + MAX_GROUP_THREADS * self.attribute_stride());
        self.spoil(Ring::Attributes, ring_bytes as usize);
        let mut waves = Vec::new();
        for index in 0..threads.div_ceil(lanes) {
            let mut starting = self.start_wave(kernel, index)?;
            starting.wave.io.attribute_ring = ring..ring + u64::from(ring_bytes);
            starting
                .set_sgpr(2, self.groups & 0xfff | inputs.output_vertices.unwrap_or(vertices) << 12 | primitives << 22);
            starting.set_sgpr(
                3,
                share(vertices, index, lanes)
                    | share(primitives, index, lanes) << 8
                    | index << 24
                    | threads.div_ceil(lanes) << 28,
            );
            inputs.fifth_sgpr.into_iter().for_each(|value| starting.set_sgpr(4, value));
            attributes.into_iter().for_each(|offset| starting.set_sgpr(5, offset | inputs.sixth_sgpr << 16));
            starting.set_vgprs(&inputs.vgprs)?;
            waves.push(starting.finish_merged());
        }
        let waves = self.run(kernel, waves, (0..MAX_GROUP_THREADS).map(|thread| [thread, 0, 0]).collect())?;
        let is_implied = self.registers.has(vgt_shader_stages_en::PRIMGEN_PASSTHRU_NO_MSG);
        require!(
            waves[0].io.allocation.is_some() != is_implied,
            "a primitive shader allocates its output unless PRIMGEN_PASSTHRU_NO_MSG is set"
        );
        let [vertices, primitives] = waves[0].io.allocation.unwrap_or([vertices, primitives]);
        let most = self.registers.get(ge_max_output_per_subgroup::MAX_VERTS_PER_SUBGROUP);
        require!(vertices <= most, "a group allocates {vertices} vertices, but MAX_VERTS_PER_SUBGROUP is {most}");
        require!(
            (vertices == 0) == (primitives == 0),
            "a group allocates {vertices} vertices and {primitives} primitives"
        );
        let attributes = attributes.map(|offset| offset << 9);
        let vertices = self.exported_vertices(&waves, vertices as usize, attributes)?;
        self.exported_primitives(&waves, primitives as usize, &vertices, attributes)?
            .iter()
            .try_for_each(|primitive| self.rasterise(primitive))
    }
}
