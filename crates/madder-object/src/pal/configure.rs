//! From what a compiler knows of a pipeline to the values of registers.

use madder_target::{Target, Wave};

use super::registers::*;
use super::{
    FragmentState, HardwareStage, Interpolant, Metadata, Pipeline, PrimitiveShader, Registers, Stage, StageMetadata,
    VertexState,
};
use crate::{Inputs, KernelInfo, Program};

/// The formats of exports.
const FOUR_COMPONENTS: u32 = 4;
const RED_32: u32 = 1;
const RED_GREEN_32: u32 = 2;
const ALL_HALF: u32 = 4;
const ALL_32: u32 = 9;
/// As a parameter's offset: none is read.
const DEFAULT_VALUE: u32 = 0x20;
const MAX_GROUP_THREADS: u32 = 256;

impl Metadata {
    pub(super) fn new(program: &Program, pipeline: &Pipeline, target: Target) -> Self {
        let mut metadata = Self {
            forms: vec![pipeline.form],
            user_data_limit: pipeline.user_data_limit,
            spill_threshold: pipeline.spill_threshold,
            ..Self::default()
        };
        for stage in &pipeline.stages {
            let info = program.functions[stage.function].kernel.as_ref().expect("a stage says what it uses");
            metadata.add_stage(stage, info, target);
        }
        if let Some(vertices) = &pipeline.vertices {
            metadata.registers.set_vertex_stage(vertices, target);
            metadata.registers.set_vertex_exports(vertices, target);
        }
        if let Some(fragments) = &pipeline.fragments {
            metadata.registers.set_fragment_inputs(fragments);
            metadata.registers.set_fragment_exports(fragments, target);
            metadata.registers.set_depth_control(fragments);
        }
        metadata
    }

    fn add_stage(&mut self, stage: &Stage, info: &KernelInfo, target: Target) {
        let (hardware, mode) = (stage.hardware, info.float_mode);
        let facts = StageMetadata {
            symbol: None,
            api_stages: stage.api_stages.clone(),
            vgprs: info.vgprs.max(1),
            sgprs: info.sgprs.max(1),
            spills: [info.vgpr_spills, info.sgpr_spills],
            scratch_bytes: info.scratch_bytes.next_multiple_of(16),
        };
        self.stages.insert(hardware, facts);
        if info.wave == Wave::W32 {
            self.set_wave32(hardware);
        }
        self.complete_stage(hardware, stage.user_data.len() as u32, target);
        self.map_user_data(hardware, stage.user_data.iter().map(|data| data.code()), target);
        self.set_lds_bytes(hardware, info.lds_bytes, target);
        let float_mode = mode.round_32 | mode.round_16_64 << 2 | mode.denorm_32 << 4 | mode.denorm_16_64 << 6;
        self.set_stage_field(hardware, "FLOAT_MODE", float_mode, target);
        for (name, is_set) in [
            ("IEEE_MODE", mode.ieee),
            ("FP16_OVFL", mode.f16_saturates),
            ("WGP_MODE", info.wgp_mode),
            ("MEM_ORDERED", true),
            ("FWD_PROGRESS", hardware == HardwareStage::Cs),
            ("SCRATCH_EN", info.scratch_bytes > 0),
        ] {
            self.set_stage_field(hardware, name, is_set, target);
        }
        if hardware == HardwareStage::Cs {
            use compute_pgm_rsrc2::*;
            [TGID_X_EN, TGID_Y_EN, TGID_Z_EN].into_iter().for_each(|field| self.registers.set(field, true));
            self.registers.set(TG_SIZE_EN, info.inputs.contains(Inputs::WORKGROUP_INFO));
            self.registers.set(TIDIG_COMP_CNT, info.workitem_id_dimensions.max(1) - 1);
            self.set_workgroup_size(info.required_workgroup_size.into_iter().flatten());
        }
    }
}

impl Registers {
    fn set_vertex_stage(&mut self, vertices: &VertexState, target: Target) {
        let generation = target.generation();
        self.set(vgt_shader_stages_en::MAX_PRIMGRP_IN_WAVE, if generation >= 9 { 2u32 } else { 0 });
        let grouping = if generation >= 9 { ia_multi_vgt_param_piped::ADDRESS } else { ia_multi_vgt_param::ADDRESS };
        self.set(vertex_grouping::PRIMGROUP_SIZE.at(grouping), 127u32);
        self.set(vgt_reuse_off::REUSE_OFF, vertices.writes_viewport);
        match vertices.primitive_shader {
            Some(shader) => {
                self.set(spi_shader_pgm_rsrc2_gs::ES_VGPR_COMP_CNT, vertices.last_vertex_vgpr);
                self.set_primitive_shader(shader, target);
            }
            None => self.set(spi_shader_pgm_rsrc1_vs::VGPR_COMP_CNT, vertices.last_vertex_vgpr),
        }
    }

    fn set_primitive_shader(&mut self, shader: PrimitiveShader, target: Target) {
        const REAL_VERTICES: u32 = 2;
        const GEOMETRY_SCENARIO: u32 = 3;
        let has_unpacked_indices = target.generation() < 12;
        for (field, value) in [
            (vgt_shader_stages_en::PRIMGEN_EN, 1),
            (vgt_shader_stages_en::ES_EN, if has_unpacked_indices { REAL_VERTICES } else { 0 }),
            (vgt_shader_stages_en::PRIMGEN_PASSTHRU_EN, (shader.passes_through && has_unpacked_indices).into()),
            (vgt_shader_stages_en::PRIMGEN_PASSTHRU_NO_MSG, (!shader.allocates).into()),
            (spi_shader_pgm_rsrc1_gs::GS_VGPR_COMP_CNT, has_unpacked_indices.into()),
            (vgt_gs_mode::MODE, GEOMETRY_SCENARIO),
            (vgt_gs_mode::ONCHIP, 1),
            (vgt_gs_mode::GS_WRITE_OPTIMIZE, 1),
            (vgt_gs_onchip_cntl::ES_VERTS_PER_SUBGRP, shader.vertices),
            (vgt_gs_onchip_cntl::GS_PRIMS_PER_SUBGRP, shader.primitives),
            (vgt_gs_onchip_cntl::GS_INST_PRIMS_IN_SUBGRP, shader.primitives),
            (vgt_gs_per_vs::GS_PER_VS, 2),
            (vgt_gs_max_vert_out::MAX_VERT_OUT, 1),
            (vgt_esgs_ring_itemsize::ITEMSIZE, 1),
            (vgt_gsvs_ring_itemsize::ITEMSIZE, 0),
            (ge_max_output_per_subgroup::MAX_VERTS_PER_SUBGROUP, shader.vertices),
            (ge_ngg_subgrp_cntl::PRIM_AMP_FACTOR, 1),
            (ge_ngg_subgrp_cntl::THDS_PER_SUBGRP, MAX_GROUP_THREADS),
            (spi_shader_idx_format::IDX0_EXPORT_FORMAT, 1),
            (Metadata::primitive_field(target), shader.corners - 1),
        ] {
            self.set(field, value);
        }
    }

    fn set_vertex_exports(&mut self, vertices: &VertexState, target: Target) {
        use pa_cl_vs_out_cntl::*;
        let distances = vertices.clip_mask | vertices.cull_mask;
        let has_misc = vertices.writes_point_size || vertices.writes_layer || vertices.writes_viewport;
        let positions = 1 + u32::from(has_misc) + u32::from(distances != 0) + u32::from(distances > 15);
        // A distance that clips also culls.
        self.add(ADDRESS, u32::from(vertices.clip_mask) | u32::from(distances) << 8);
        for (field, is_set) in [
            (USE_VTX_POINT_SIZE, vertices.writes_point_size),
            (USE_VTX_RENDER_TARGET_INDX, vertices.writes_layer),
            (USE_VTX_VIEWPORT_INDX, vertices.writes_viewport),
            (VS_OUT_MISC_VEC_ENA, has_misc),
            (VS_OUT_CCDIST0_VEC_ENA, distances != 0),
            (VS_OUT_CCDIST1_VEC_ENA, distances > 15),
            (
                VS_OUT_MISC_SIDE_BUS_ENA,
                has_misc || positions > 1 && target.instruction_set() >= madder_target::InstructionSet::Gfx10_3,
            ),
            (spi_vs_out_config::NO_PC_EXPORT, vertices.parameters == 0 && target.generation() >= 10),
            (pa_cl_clip_cntl::DX_LINEAR_ATTR_CLIP_ENA, true),
            (pa_cl_vte_cntl::VTX_W0_FMT, true),
            (pa_su_vtx_cntl::PIX_CENTER, true),
        ] {
            self.set(field, is_set);
        }
        (0..positions).for_each(|index| self.add(spi_shader_pos_format::ADDRESS, FOUR_COMPONENTS << (4 * index)));
        self.set(spi_vs_out_config::VS_EXPORT_COUNT, vertices.parameters.saturating_sub(1));
        // The whole viewport transform, and positions that are rounded to even 256ths of a pixel.
        self.add(pa_cl_vte_cntl::ADDRESS, 0b11_1111);
        self.set(pa_su_vtx_cntl::ROUND_MODE, 2u32);
        self.set(pa_su_vtx_cntl::QUANT_MODE, 5u32);
    }

    fn set_fragment_inputs(&mut self, fragments: &FragmentState) {
        use spi_ps_input_cntl::*;
        const AT_SAMPLE: u32 = 2;
        self.add(spi_ps_input_ena::ADDRESS, fragments.input_vgprs);
        self.add(spi_ps_input_addr::ADDRESS, fragments.input_vgprs);
        self.set(spi_baryc_cntl::FRONT_FACE_ALL_BITS, true);
        self.set(spi_baryc_cntl::POS_FLOAT_LOCATION, if fragments.per_sample { AT_SAMPLE } else { 0 });
        self.set(pa_sc_mode_cntl_1::PS_ITER_SAMPLE, fragments.per_sample);
        // Otherwise a wave of fully covered pixels would have to take the centre's weights for the centroid's itself.
        let has_both = |centre: u32| fragments.input_vgprs >> centre & 3 == 3;
        self.set(spi_ps_in_control::BC_OPTIMIZE_DISABLE, has_both(1) || has_both(5));
        self.set(spi_ps_in_control::NUM_INTERP, fragments.interpolants.len() as u32);
        for (index, &interpolant) in (0..).zip(&fragments.interpolants) {
            match interpolant {
                Interpolant::Smooth(parameter)
                | Interpolant::Flat(parameter)
                | Interpolant::PerPrimitive(parameter) => {
                    self.set(OFFSET.at(index), parameter);
                    self.set(FLAT_SHADE.at(index), matches!(interpolant, Interpolant::Flat(_)));
                }
                Interpolant::PointCoord => {
                    use spi_interp_control_0::*;
                    self.set(OFFSET.at(index), DEFAULT_VALUE);
                    self.set(PT_SPRITE_TEX.at(index), true);
                    // It reads as (s, t, 0, 1).
                    for (field, value) in
                        [(PNT_SPRITE_ENA, 1u32), (PNT_SPRITE_OVRD_X, 2), (PNT_SPRITE_OVRD_Y, 3), (PNT_SPRITE_OVRD_W, 1)]
                    {
                        self.set(field, value);
                    }
                }
            }
        }
    }

    fn set_fragment_exports(&mut self, fragments: &FragmentState, target: Target) {
        // Formats go by export target, and masks by attachment.
        let (mut formats, mut masks) = (0, 0);
        for (index, color) in fragments.colors.iter().enumerate() {
            formats |= (if color.is_half { ALL_HALF } else { ALL_32 }) << (4 * index);
            masks |= u32::from(color.mask) << (4 * color.attachment);
        }
        let depth_format = match () {
            () if fragments.writes_sample_mask => ALL_32,
            () if fragments.writes_stencil => RED_GREEN_32,
            () => u32::from(fragments.writes_depth) * RED_32,
        };
        // Without room for an export, GCN hangs and RDNA ignores which pixels were killed.
        if formats == 0 && depth_format == 0 && (fragments.has_empty_export || target.generation() < 10) {
            formats = RED_32;
        }
        self.add(spi_shader_col_format::ADDRESS, formats);
        self.add(cb_shader_mask::ADDRESS, masks);
        self.set(spi_shader_z_format::Z_EXPORT_FORMAT, depth_format);
    }

    fn set_depth_control(&mut self, fragments: &FragmentState) {
        use db_shader_control::*;
        let runs_when_hidden = fragments.writes_memory && !fragments.early_tests;
        for (field, is_set) in [
            (Z_EXPORT_ENABLE, fragments.writes_depth),
            (STENCIL_TEST_VAL_EXPORT_ENABLE, fragments.writes_stencil),
            (MASK_EXPORT_ENABLE, fragments.writes_sample_mask),
            (KILL_ENABLE, fragments.kills),
            (Z_ORDER, !runs_when_hidden),
            (EXEC_ON_HIER_FAIL, runs_when_hidden),
            (EXEC_ON_NOOP, fragments.writes_memory && fragments.early_tests),
            (DEPTH_BEFORE_SHADER, fragments.early_tests),
            (ALPHA_TO_MASK_DISABLE, true),
        ] {
            self.set(field, is_set);
        }
        let bound = if fragments.depth_never_less { 2 } else { u32::from(fragments.depth_never_greater) };
        self.set(CONSERVATIVE_Z_EXPORT, bound);
    }
}
