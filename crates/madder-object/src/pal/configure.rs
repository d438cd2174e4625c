//! From what a compiler knows of a pipeline to the values of registers.

use madder_target::{InstructionSet, Target, Wave};

use super::registers::*;
use super::{
    ApiStage, Field, FragmentState, GeometryState, HardwareStage, Interpolant, MeshState, Metadata, PatchState,
    Pipeline, PrimitiveShader, Registers, Stage, StageMetadata, VertexState,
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
        if let Some(patches) = pipeline.patches {
            metadata.registers.set_patches(patches, metadata.stages.contains_key(&HardwareStage::Hs), target);
        }
        if let Some(vertices) = &pipeline.vertices {
            let is_tessellated = pipeline.stages.iter().any(|stage| stage.api_stages.contains(&ApiStage::Domain));
            metadata.registers.set_vertex_stage(vertices, is_tessellated, target);
            let mesh = vertices.primitive_shader.and_then(|shader| shader.mesh);
            metadata.uses_viewports = vertices.writes_viewport || mesh.is_some_and(|mesh| mesh.writes_viewport);
            metadata.registers.set_vertex_exports(vertices, target);
        }
        if let Some(fragments) = &pipeline.fragments {
            metadata.registers.set_fragment_inputs(fragments, target);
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
    fn set_all(&mut self, values: impl IntoIterator<Item = (Field, u32)>) {
        values.into_iter().for_each(|(field, value)| self.set(field, value));
    }

    fn set_patches(&mut self, patches: PatchState, has_control_stage: bool, target: Target) {
        const TRAPEZOIDS: u32 = 3;
        let topology = match patches.domain {
            _ if patches.point_mode => 0,
            0 => 1,
            _ => 2 + u32::from(!patches.clockwise),
        };
        self.set_all([
            (vgt_tf_param::TYPE, patches.domain),
            (vgt_tf_param::PARTITIONING, [0, 3, 2][patches.spacing as usize]),
            (vgt_tf_param::TOPOLOGY, topology),
            (vgt_tf_param::DISTRIBUTION_MODE, TRAPEZOIDS),
            (vgt_ls_hs_config::NUM_PATCHES, patches.patches),
            (vgt_ls_hs_config::HS_NUM_INPUT_CP, patches.input_control_points),
            (vgt_ls_hs_config::HS_NUM_OUTPUT_CP, patches.output_control_points),
            (vgt_hos_min_tess_level::MIN_TESS, 1f32.to_bits()),
            (vgt_hos_max_tess_level::MAX_TESS, 64f32.to_bits()),
            (vgt_shader_stages_en::LS_EN, (target.generation() < 12).into()),
            (vgt_shader_stages_en::HS_EN, 1),
            (vgt_shader_stages_en::DYNAMIC_HS, (target.generation() < 12).into()),
            // The ids of patches are right only if no group spans two instances.
            (vertex_grouping::SWITCH_ON_EOI.at(ia_multi_vgt_param_piped::ADDRESS), 1),
        ]);
        if has_control_stage {
            self.set(spi_shader_pgm_rsrc1_hs::LS_VGPR_COMP_CNT, patches.last_vertex_vgpr);
            self.set(spi_shader_pgm_rsrc2_hs::OC_LDS_EN, true);
        }
    }

    fn set_vertex_stage(&mut self, vertices: &VertexState, is_tessellated: bool, target: Target) {
        let generation = target.generation();
        let grouping = if generation >= 9 { ia_multi_vgt_param_piped::ADDRESS } else { ia_multi_vgt_param::ADDRESS };
        self.set_all([
            (vgt_shader_stages_en::MAX_PRIMGRP_IN_WAVE, if generation >= 9 { 2 } else { 0 }),
            (vertex_grouping::PRIMGROUP_SIZE.at(grouping), 127),
            (vgt_reuse_off::REUSE_OFF, vertices.writes_viewport.into()),
            (vgt_primitiveid_en::PRIMITIVEID_EN, vertices.reads_primitive_id.into()),
        ]);
        let Some(shader) = vertices.primitive_shader else {
            // The first of the geometry scenarios gives each primitive vertices of its own.
            self.set(vgt_gs_mode::MODE, vertices.reads_primitive_id);
            return self.set(spi_shader_pgm_rsrc1_vs::VGPR_COMP_CNT, vertices.last_vertex_vgpr);
        };
        self.set_primitive_shader(shader, vertices.reads_primitive_id, target);
        self.set_all([
            (vgt_shader_stages_en::ES_EN, if generation >= 12 { 0 } else { 2 - u32::from(is_tessellated) }),
            (spi_shader_pgm_rsrc2_gs::ES_VGPR_COMP_CNT, vertices.last_vertex_vgpr),
            (spi_shader_pgm_rsrc2_gs::OC_LDS_EN, is_tessellated.into()),
        ]);
        shader.geometry.into_iter().for_each(|geometry| self.set_geometry(geometry, shader.primitives));
        shader.mesh.into_iter().for_each(|mesh| self.set_mesh(mesh, target));
    }

    fn set_primitive_shader(&mut self, shader: PrimitiveShader, reads_id: bool, target: Target) {
        const GEOMETRY_SCENARIO: u32 = 3;
        let has_unpacked_indices = target.generation() < 12;
        self.set_all([
            (vgt_shader_stages_en::PRIMGEN_EN, 1),
            (vgt_shader_stages_en::PRIMGEN_PASSTHRU_EN, (shader.passes_through && has_unpacked_indices).into()),
            (vgt_shader_stages_en::PRIMGEN_PASSTHRU_NO_MSG, (!shader.allocates).into()),
            (spi_shader_pgm_rsrc1_gs::GS_VGPR_COMP_CNT, u32::from(has_unpacked_indices) + u32::from(reads_id)),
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
        ]);
    }

    fn set_geometry(&mut self, geometry: GeometryState, primitives: u32) {
        let (invocations, vertices) = (primitives * geometry.invocations, geometry.output_vertices.max(1));
        self.set_all([
            (vgt_shader_stages_en::GS_EN, 1),
            (spi_shader_pgm_rsrc1_gs::GS_VGPR_COMP_CNT, geometry.last_vgpr),
            (vgt_gs_onchip_cntl::GS_INST_PRIMS_IN_SUBGRP, invocations),
            (vgt_gs_max_vert_out::MAX_VERT_OUT, vertices),
            (ge_ngg_subgrp_cntl::PRIM_AMP_FACTOR, vertices),
            (
                ge_max_output_per_subgroup::MAX_VERTS_PER_SUBGROUP,
                vertices * if geometry.splits_invocations { 1 } else { invocations },
            ),
            (vgt_gs_instance_cnt::ENABLE, (geometry.invocations > 1).into()),
            (vgt_gs_instance_cnt::CNT, geometry.invocations),
            (vgt_gs_instance_cnt::EN_MAX_VERT_OUT_PER_GS_INSTANCE, geometry.splits_invocations.into()),
        ]);
    }

    fn set_mesh(&mut self, mesh: MeshState, target: Target) {
        let has_payload = u32::from(mesh.writes_layer || mesh.writes_viewport);
        self.set_all([
            (vgt_shader_stages_en::GS_EN, 1),
            (vgt_shader_stages_en::GS_FAST_LAUNCH, if target.generation() == 11 { 2 } else { 1 }),
            (spi_shader_pgm_rsrc1_gs::GS_VGPR_COMP_CNT, 0),
            (vgt_reuse_off::REUSE_OFF, 1),
            (vgt_gs_max_vert_out::MAX_VERT_OUT, mesh.output_vertices.max(1)),
            (ge_max_output_per_subgroup::MAX_VERTS_PER_SUBGROUP, mesh.output_vertices),
            (ge_ngg_subgrp_cntl::PRIM_AMP_FACTOR, mesh.threads),
            (ge_ngg_subgrp_cntl::THDS_PER_SUBGRP, mesh.threads),
            (vgt_draw_payload_cntl::EN_PRIM_PAYLOAD, has_payload),
            (spi_shader_idx_format::IDX0_EXPORT_FORMAT, 1 + has_payload),
        ]);
        if target.generation() >= 11 {
            use spi_shader_gs_meshlet_dim::*;
            let last_ids = mesh.workgroup_size.map(|size| size - 1);
            self.set_all([MESHLET_NUM_THREAD_X, MESHLET_NUM_THREAD_Y, MESHLET_NUM_THREAD_Z].into_iter().zip(last_ids));
            self.set_all([
                (MESHLET_THREADGROUP_SIZE, mesh.threads - 1),
                (spi_shader_gs_meshlet_exp_alloc::MAX_EXP_VERTS, mesh.output_vertices),
                (spi_shader_gs_meshlet_exp_alloc::MAX_EXP_PRIMS, mesh.output_primitives),
            ]);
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
                has_misc || positions > 1 && target.instruction_set() >= InstructionSet::Gfx10_3,
            ),
            (
                spi_vs_out_config::NO_PC_EXPORT,
                vertices.parameters + vertices.primitive_parameters == 0 && target.generation() >= 10,
            ),
            (pa_cl_clip_cntl::DX_LINEAR_ATTR_CLIP_ENA, true),
            (pa_cl_vte_cntl::VTX_W0_FMT, true),
            (pa_su_vtx_cntl::PIX_CENTER, true),
        ] {
            self.set(field, is_set);
        }
        (0..positions).for_each(|index| self.add(spi_shader_pos_format::ADDRESS, FOUR_COMPONENTS << (4 * index)));
        self.set(spi_vs_out_config::VS_EXPORT_COUNT, vertices.parameters.saturating_sub(1));
        self.set(spi_vs_out_config::PRIM_EXPORT_COUNT, vertices.primitive_parameters);
        // The whole viewport transform, and positions that are rounded to even 256ths of a pixel.
        self.add(pa_cl_vte_cntl::ADDRESS, 0b11_1111);
        self.set(pa_su_vtx_cntl::ROUND_MODE, 2u32);
        self.set(pa_su_vtx_cntl::QUANT_MODE, 5u32);
    }

    fn set_fragment_inputs(&mut self, fragments: &FragmentState, target: Target) {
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
        // RDNA 2 counts those of primitives, and later generations mark them.
        let is_counted = |interpolant: &&Interpolant| {
            matches!(interpolant, Interpolant::PerPrimitive(_)) && target.generation() == 10
        };
        let of_primitives = fragments.interpolants.iter().filter(is_counted).count() as u32;
        self.set(spi_ps_in_control::NUM_INTERP, fragments.interpolants.len() as u32 - of_primitives);
        self.set(spi_ps_in_control::NUM_PRIM_INTERP, of_primitives);
        for (index, &interpolant) in (0..).zip(&fragments.interpolants) {
            match interpolant {
                Interpolant::Smooth(parameter)
                | Interpolant::Flat(parameter)
                | Interpolant::PerPrimitive(parameter) => {
                    self.set(OFFSET.at(index), parameter);
                    self.set(FLAT_SHADE.at(index), matches!(interpolant, Interpolant::Flat(_)));
                    self.set(
                        PRIM_ATTR.at(index),
                        matches!(interpolant, Interpolant::PerPrimitive(_)) && target.generation() >= 11,
                    );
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
            masks |= u32::from(color.mask) << (4 * if fragments.dual_source { index as u32 } else { color.attachment });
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
