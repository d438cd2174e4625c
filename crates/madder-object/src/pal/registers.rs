//! The registers that a pipeline sets: a module for each, with its fields as `NAME(lowest bit, width)`.
//!
//! Addresses and fields are those of AMD's register headers, and the keys those of PAL's metadata.

use super::HardwareStage::*;
use super::register::{Field, Register};

const EXPORT_FORMATS: &[&str] = &[
    "ZERO",
    "32_R",
    "32_GR",
    "32_AR",
    "FP16_ABGR",
    "UNORM16_ABGR",
    "SNORM16_ABGR",
    "UINT16_ABGR",
    "SINT16_ABGR",
    "32_ABGR",
];
const POSITION_FORMATS: &[&str] = &["NONE", "1COMP", "2COMP", "4COMPRESS", "4COMP"];
const PRIMITIVES: &[&str] = &["PointList", "LineStrip", "TriStrip", "Rect2d", "RectList"];
const SPRITE_SOURCES: &[&str] = &["Zero", "One", "S", "T", "None"];

macro_rules! fields {
    (@width) => { 1 };
    (@width $width:literal) => { $width };
    ($address:expr; $($name:ident($shift:literal $(, $width:literal)?) $(.$method:ident($($value:expr),*))*,)*) => {
        $(pub const $name: Field =
            Field::new(stringify!($name), $address, $shift, fields!(@width $($width)?))$(.$method($($value),*))*;)*
        pub(in crate::pal) const FIELDS: &[Field] = &[$($name),*];
    };
}

macro_rules! shared_fields {
    ($($module:ident { $($fields:tt)* })*) => {
        $(#[allow(missing_docs)]
        pub mod $module {
            use super::*;
            fields!(0; $($fields)*);
        })*
    };
}

macro_rules! registers {
    ($($module:ident($address:literal) $(.$method:ident($($value:expr),*))* { $($fields:tt)* })*) => {
        $(#[allow(missing_docs)]
        pub mod $module {
            use super::*;
            pub const ADDRESS: u32 = $address;
            fields!(ADDRESS; $($fields)*);
        })*
        pub(super) const ALL: &[Register] =
            &[$(Register::new(stringify!($module), $address, $module::FIELDS)$(.$method($($value),*))*),*];
    };
}

shared_fields! {
    rsrc1 {
        VGPRS(0, 6).unnamed(), SGPRS(6, 4).unnamed(), PRIORITY(10, 2).unnamed(), FLOAT_MODE(12, 8), PRIV(20).unnamed(),
        DX10_CLAMP(21).until(11).unnamed(), WG_RR_EN(21).since(12).key(".wg_round_robin"), DEBUG_MODE(22),
        IEEE_MODE(23).until(11),
    }
    rsrc2 { SCRATCH_EN(0), USER_SGPR(1, 5).unnamed(), TRAP_PRESENT(6), }
    rsrc3 {
        CU_EN(0, 16).unnamed(), WAVE_LIMIT(16, 6).key(".waves_per_se"), LOCK_LOW_THRESHOLD(22, 4).until(10).unnamed(),
    }
    pixel_inputs {
        PERSP_SAMPLE_ENA(0), PERSP_CENTER_ENA(1), PERSP_CENTROID_ENA(2), PERSP_PULL_MODEL_ENA(3), LINEAR_SAMPLE_ENA(4),
        LINEAR_CENTER_ENA(5), LINEAR_CENTROID_ENA(6), LINE_STIPPLE_TEX_ENA(7), POS_X_FLOAT_ENA(8), POS_Y_FLOAT_ENA(9),
        POS_Z_FLOAT_ENA(10), POS_W_FLOAT_ENA(11), FRONT_FACE_ENA(12), ANCILLARY_ENA(13), SAMPLE_COVERAGE_ENA(14),
        POS_FIXED_PT_ENA(15),
    }
    num_thread { NUM_THREAD_FULL(0, 16).unnamed(), NUM_THREAD_PARTIAL(16, 16).unnamed(), }
    vertex_grouping {
        PRIMGROUP_SIZE(0, 16), PARTIAL_VS_WAVE_ON(16), SWITCH_ON_EOP(17), PARTIAL_ES_WAVE_ON(18), SWITCH_ON_EOI(19),
    }
}

registers! {
    spi_shader_pgm_rsrc1_ps(0x2c0a).of(Ps).with(rsrc1::FIELDS) {
        FP16_OVFL(29).since(9).key(".fp16_overflow"), MEM_ORDERED(25).since(10),
        FWD_PROGRESS(26).since(10).key(".forward_progress"),
        LOAD_PROVOKING_VTX(27).since(10).top(".ps_load_provoking_vtx"),
    }
    spi_shader_pgm_rsrc2_ps(0x2c0b).of(Ps).with(rsrc2::FIELDS) {
        WAVE_CNT_EN(7).top(".ps_wave_cnt_en"), EXTRA_LDS_SIZE(8, 8).unnamed(), EXCP_EN(16, 9),
        USER_SGPR_MSB_GFX9(28).on_gfx9("USER_SGPR_MSB").unnamed(), USER_SGPR_MSB(27).since(10).unnamed(),
        SHARED_VGPR_CNT(28, 4).since(10),
    }
    spi_shader_pgm_rsrc3_ps(0x2c07).of(Ps).with(rsrc3::FIELDS).on(7, 11) {}
    spi_shader_pgm_rsrc1_vs(0x2c4a).of(Vs).with(rsrc1::FIELDS) {
        VGPR_COMP_CNT(24, 2).top(".vs_vgpr_comp_cnt"), FP16_OVFL(31).since(9).key(".fp16_overflow"),
        MEM_ORDERED(27).since(10), FWD_PROGRESS(28).since(10).key(".forward_progress"),
    }
    spi_shader_pgm_rsrc2_vs(0x2c4b).of(Vs).with(rsrc2::FIELDS) {
        OC_LDS_EN(7).key(".offchip_lds_en"), SO_BASE0_EN(8).top(".vs_so_base0_en"),
        SO_BASE1_EN(9).top(".vs_so_base1_en"), SO_BASE2_EN(10).top(".vs_so_base2_en"),
        SO_BASE3_EN(11).top(".vs_so_base3_en"), SO_EN(12).top(".vs_streamout_en"), EXCP_EN(13, 9),
        PC_BASE_EN(22).since(9).top(".vs_pc_base_en"), USER_SGPR_MSB_GFX9(28).on_gfx9("USER_SGPR_MSB").unnamed(),
        USER_SGPR_MSB(27).since(10).unnamed(), SHARED_VGPR_CNT(28, 4).since(10),
    }
    spi_shader_pgm_rsrc3_vs(0x2c46).of(Vs).with(rsrc3::FIELDS).on(7, 10) {}
    spi_shader_pgm_rsrc1_gs(0x2c8a).of(Gs).with(rsrc1::FIELDS) {
        GS_VGPR_COMP_CNT(29, 2).since(9).top(".gs_vgpr_comp_cnt"), FP16_OVFL(31).since(9).key(".fp16_overflow"),
        MEM_ORDERED(25).since(10), FWD_PROGRESS(26).since(10).key(".forward_progress"), WGP_MODE(27).since(10),
    }
    spi_shader_pgm_rsrc2_gs(0x2c8b).of(Gs).with(rsrc2::FIELDS) {
        EXCP_EN(7, 9), ES_VGPR_COMP_CNT(16, 2).since(9).top(".es_vgpr_comp_cnt"),
        OC_LDS_EN(18).key(".offchip_lds_en").since(9), LDS_SIZE(19, 8).since(9).unnamed(),
        USER_SGPR_MSB_GFX9(28).on_gfx9("USER_SGPR_MSB").unnamed(), USER_SGPR_MSB(27).since(10).unnamed(),
        SHARED_VGPR_CNT(28, 4).since(10),
    }
    spi_shader_pgm_rsrc3_gs(0x2c87).of(Gs).with(rsrc3::FIELDS).on(7, 11) {}
    spi_shader_pgm_rsrc1_es(0x2cca).of(Es).with(rsrc1::FIELDS) { VGPR_COMP_CNT(24, 2).unnamed(), }
    spi_shader_pgm_rsrc2_es(0x2ccb).of(Es).with(rsrc2::FIELDS) {
        OC_LDS_EN(7).key(".offchip_lds_en"), EXCP_EN(8, 9), LDS_SIZE(20, 9).unnamed(),
    }
    spi_shader_pgm_rsrc3_es(0x2cc7).of(Es).with(rsrc3::FIELDS).on(7, 8) {}
    spi_shader_pgm_rsrc1_hs(0x2d0a).of(Hs).with(rsrc1::FIELDS) {
        LS_VGPR_COMP_CNT(28, 2).since(9).top(".ls_vgpr_comp_cnt"), FP16_OVFL(30).since(9).key(".fp16_overflow"),
        MEM_ORDERED(24).since(10), FWD_PROGRESS(25).since(10).key(".forward_progress"), WGP_MODE(26).since(10),
    }
    spi_shader_pgm_rsrc2_hs(0x2d0b).of(Hs).with(rsrc2::FIELDS) {
        OC_LDS_EN(7).key(".offchip_lds_en"), TG_SIZE_EN(8).top(".hs_tg_size_en"),
        LDS_SIZE_GFX9(16, 9).on_gfx9("LDS_SIZE").unnamed(), LDS_SIZE(18, 9).since(10).unnamed(),
        USER_SGPR_MSB_GFX9(28).on_gfx9("USER_SGPR_MSB").unnamed(), USER_SGPR_MSB(27).since(10).unnamed(),
        SHARED_VGPR_CNT(28, 4).since(10),
    }
    spi_shader_pgm_rsrc3_hs(0x2d07).of(Hs).on(7, 11) {
        WAVE_LIMIT(0, 6).key(".waves_per_se"), LOCK_LOW_THRESHOLD(6, 4).unnamed(), CU_EN(16, 16).since(9).unnamed(),
    }
    spi_shader_pgm_rsrc1_ls(0x2d4a).of(Ls).with(rsrc1::FIELDS) { VGPR_COMP_CNT(24, 2).unnamed(), }
    spi_shader_pgm_rsrc2_ls(0x2d4b).of(Ls).with(rsrc2::FIELDS) { LDS_SIZE(7, 9).unnamed(), EXCP_EN(16, 9), }
    spi_shader_pgm_rsrc3_ls(0x2d47).of(Ls).with(rsrc3::FIELDS).on(7, 8) {}
    compute_pgm_rsrc1(0x2e12).of(Cs).with(rsrc1::FIELDS) {
        FP16_OVFL(26).since(9).key(".fp16_overflow"), MEM_ORDERED(30).since(10),
        FWD_PROGRESS(31).since(10).key(".forward_progress"), WGP_MODE(29).since(10),
    }
    compute_pgm_rsrc2(0x2e13).of(Cs).with(rsrc2::FIELDS) {
        TGID_X_EN(7).top(".tgid_x_en"), TGID_Y_EN(8).top(".tgid_y_en"), TGID_Z_EN(9).top(".tgid_z_en"),
        TG_SIZE_EN(10).top(".tg_size_en"), TIDIG_COMP_CNT(11, 2).top(".tidig_comp_cnt"), LDS_SIZE(15, 9).unnamed(),
        EXCP_EN(24, 7),
    }
    compute_pgm_rsrc3(0x2e28).of(Cs).on(10, 12) {
        SHARED_VGPR_CNT(0, 4), INST_PREF_SIZE(4, 6).since(11).unnamed(), IMAGE_OP(31).since(11).unnamed(),
    }
    compute_dispatch_initiator(0x2e00) { COMPUTE_SHADER_EN(0).unnamed(), CS_W32_EN(15).since(10).unnamed(), }
    compute_num_thread_x(0x2e07).with(num_thread::FIELDS) {}
    compute_num_thread_y(0x2e08).with(num_thread::FIELDS) {}
    compute_num_thread_z(0x2e09).with(num_thread::FIELDS) {}
    spi_shader_gs_meshlet_dim(0x2cac).on(11, 12) {
        MESHLET_NUM_THREAD_X(0, 8).key(".num_thread_x"), MESHLET_NUM_THREAD_Y(8, 8).key(".num_thread_y"),
        MESHLET_NUM_THREAD_Z(16, 8).key(".num_thread_z"), MESHLET_THREADGROUP_SIZE(24, 8).key(".threadgroup_size"),
    }
    spi_shader_gs_meshlet_exp_alloc(0x2cad).on(11, 12) { MAX_EXP_VERTS(0, 9), MAX_EXP_PRIMS(9, 9), }
    cb_shader_mask(0xa08f) {
        OUTPUT0_ENABLE(0, 4), OUTPUT1_ENABLE(4, 4), OUTPUT2_ENABLE(8, 4), OUTPUT3_ENABLE(12, 4), OUTPUT4_ENABLE(16, 4),
        OUTPUT5_ENABLE(20, 4), OUTPUT6_ENABLE(24, 4), OUTPUT7_ENABLE(28, 4),
    }
    spi_ps_input_cntl(0xa191).times(32) {
        OFFSET(0, 6), DEFAULT_VAL(8, 2), FLAT_SHADE(10), ROTATE_PC_PTR(11).since(10), PRIM_ATTR(12).since(11),
        CYL_WRAP(13, 4).until(10), PT_SPRITE_TEX(17), FP16_INTERP_MODE(19).since(8), ATTR0_VALID(24).since(8),
        ATTR1_VALID(25).since(8),
    }
    spi_vs_out_config(0xa1b1) { VS_EXPORT_COUNT(1, 5), NO_PC_EXPORT(7).since(10), PRIM_EXPORT_COUNT(8, 5).since(10), }
    spi_ps_input_ena(0xa1b3).with(pixel_inputs::FIELDS) {}
    spi_ps_input_addr(0xa1b4).with(pixel_inputs::FIELDS) {}
    spi_interp_control_0(0xa1b5).key(".spi_interp_control") {
        PNT_SPRITE_ENA(1).key(".point_sprite_ena"),
        PNT_SPRITE_OVRD_X(2, 3).key(".point_sprite_override_x").spelled(SPRITE_SOURCES),
        PNT_SPRITE_OVRD_Y(5, 3).key(".point_sprite_override_y").spelled(SPRITE_SOURCES),
        PNT_SPRITE_OVRD_Z(8, 3).key(".point_sprite_override_z").spelled(SPRITE_SOURCES),
        PNT_SPRITE_OVRD_W(11, 3).key(".point_sprite_override_w").spelled(SPRITE_SOURCES),
    }
    spi_ps_in_control(0xa1b6) {
        NUM_INTERP(0, 6).key(".num_interps"), PARAM_GEN(6), OFFCHIP_PARAM_EN(7).since(9), LATE_PC_DEALLOC(8).since(9),
        NUM_PRIM_INTERP(9, 5).since(10), BC_OPTIMIZE_DISABLE(14), PS_W32_EN(15).since(10).unnamed(),
    }
    spi_baryc_cntl(0xa1b8) { POS_FLOAT_LOCATION(16, 2), POS_FLOAT_ULC(20), FRONT_FACE_ALL_BITS(24), }
    spi_shader_idx_format(0xa1c2).on(10, 12) {
        IDX0_EXPORT_FORMAT(0, 4).top(".spi_shader_idx_format").values(POSITION_FORMATS),
    }
    spi_shader_pos_format(0xa1c3) {
        POS0_EXPORT_FORMAT(0, 4).item().values(POSITION_FORMATS),
        POS1_EXPORT_FORMAT(4, 4).item().values(POSITION_FORMATS),
        POS2_EXPORT_FORMAT(8, 4).item().values(POSITION_FORMATS),
        POS3_EXPORT_FORMAT(12, 4).item().values(POSITION_FORMATS),
        POS4_EXPORT_FORMAT(16, 4).item().values(POSITION_FORMATS),
    }
    spi_shader_z_format(0xa1c4) { Z_EXPORT_FORMAT(0, 4).top(".spi_shader_z_format").values(EXPORT_FORMATS), }
    spi_shader_col_format(0xa1c5) {
        COL0_EXPORT_FORMAT(0, 4).key(".col_0_export_format").values(EXPORT_FORMATS),
        COL1_EXPORT_FORMAT(4, 4).key(".col_1_export_format").values(EXPORT_FORMATS),
        COL2_EXPORT_FORMAT(8, 4).key(".col_2_export_format").values(EXPORT_FORMATS),
        COL3_EXPORT_FORMAT(12, 4).key(".col_3_export_format").values(EXPORT_FORMATS),
        COL4_EXPORT_FORMAT(16, 4).key(".col_4_export_format").values(EXPORT_FORMATS),
        COL5_EXPORT_FORMAT(20, 4).key(".col_5_export_format").values(EXPORT_FORMATS),
        COL6_EXPORT_FORMAT(24, 4).key(".col_6_export_format").values(EXPORT_FORMATS),
        COL7_EXPORT_FORMAT(28, 4).key(".col_7_export_format").values(EXPORT_FORMATS),
    }
    ge_max_output_per_subgroup(0xa1ff).on(10, 12) { MAX_VERTS_PER_SUBGROUP(0, 10).top(".max_verts_per_subgroup"), }
    db_shader_control(0xa203) {
        Z_EXPORT_ENABLE(0), STENCIL_TEST_VAL_EXPORT_ENABLE(1), STENCIL_OP_VAL_EXPORT_ENABLE(2),
        Z_ORDER(4, 2).values(&["LATE_Z", "EARLY_Z_THEN_LATE_Z", "RE_Z", "EARLY_Z_THEN_RE_Z"]), KILL_ENABLE(6),
        COVERAGE_TO_MASK_ENABLE(7).key(".coverage_to_mask_en"), MASK_EXPORT_ENABLE(8), EXEC_ON_HIER_FAIL(9),
        EXEC_ON_NOOP(10), ALPHA_TO_MASK_DISABLE(11), DEPTH_BEFORE_SHADER(12),
        CONSERVATIVE_Z_EXPORT(13, 2).values(&["ANY_Z", "LESS_THAN_Z", "GREATER_THAN_Z"]),
        PRIMITIVE_ORDERED_PIXEL_SHADER(16).since(9), PRE_SHADER_DEPTH_COVERAGE_ENABLE(23).since(10),
    }
    pa_cl_clip_cntl(0xa204) {
        UCP_ENA_0(0).key(".user_clip_plane0_ena"), UCP_ENA_1(1).key(".user_clip_plane1_ena"),
        UCP_ENA_2(2).key(".user_clip_plane2_ena"), UCP_ENA_3(3).key(".user_clip_plane3_ena"),
        UCP_ENA_4(4).key(".user_clip_plane4_ena"), UCP_ENA_5(5).key(".user_clip_plane5_ena"), CLIP_DISABLE(16),
        DX_CLIP_SPACE_DEF(19).unnamed(), DX_RASTERIZATION_KILL(22).key(".rasterization_kill"),
        DX_LINEAR_ATTR_CLIP_ENA(24), ZCLIP_NEAR_DISABLE(26), ZCLIP_FAR_DISABLE(27),
    }
    pa_cl_vte_cntl(0xa206) {
        VPORT_X_SCALE_ENA(0).key(".x_scale_ena"), VPORT_X_OFFSET_ENA(1).key(".x_offset_ena"),
        VPORT_Y_SCALE_ENA(2).key(".y_scale_ena"), VPORT_Y_OFFSET_ENA(3).key(".y_offset_ena"),
        VPORT_Z_SCALE_ENA(4).key(".z_scale_ena"), VPORT_Z_OFFSET_ENA(5).key(".z_offset_ena"), VTX_XY_FMT(8),
        VTX_Z_FMT(9), VTX_W0_FMT(10),
    }
    pa_cl_vs_out_cntl(0xa207) {
        CLIP_DIST_ENA_0(0), CLIP_DIST_ENA_1(1), CLIP_DIST_ENA_2(2), CLIP_DIST_ENA_3(3), CLIP_DIST_ENA_4(4),
        CLIP_DIST_ENA_5(5), CLIP_DIST_ENA_6(6), CLIP_DIST_ENA_7(7), CULL_DIST_ENA_0(8), CULL_DIST_ENA_1(9),
        CULL_DIST_ENA_2(10), CULL_DIST_ENA_3(11), CULL_DIST_ENA_4(12), CULL_DIST_ENA_5(13), CULL_DIST_ENA_6(14),
        CULL_DIST_ENA_7(15), USE_VTX_POINT_SIZE(16), USE_VTX_EDGE_FLAG(17), USE_VTX_RENDER_TARGET_INDX(18),
        USE_VTX_VIEWPORT_INDX(19), USE_VTX_KILL_FLAG(20), VS_OUT_MISC_VEC_ENA(21),
        VS_OUT_CCDIST0_VEC_ENA(22).key(".vs_out_cc_dist0_vec_ena"),
        VS_OUT_CCDIST1_VEC_ENA(23).key(".vs_out_cc_dist1_vec_ena"), VS_OUT_MISC_SIDE_BUS_ENA(24),
        USE_VTX_VRS_RATE(28).since(10), BYPASS_VTX_RATE_COMBINER(29).since(10), BYPASS_PRIM_RATE_COMBINER(30).since(10),
    }
    vgt_hos_max_tess_level(0xa286) { MAX_TESS(0, 32).top(".vgt_hos_max_tess_level").float(), }
    vgt_hos_min_tess_level(0xa287) { MIN_TESS(0, 32).top(".vgt_hos_min_tess_level").float(), }
    vgt_gs_mode(0xa290) { MODE(0, 3), CUT_MODE(4, 2), ES_WRITE_OPTIMIZE(19), GS_WRITE_OPTIMIZE(20), ONCHIP(21, 2), }
    vgt_gs_onchip_cntl(0xa291) {
        ES_VERTS_PER_SUBGRP(0, 11).key(".es_verts_per_subgroup"),
        GS_PRIMS_PER_SUBGRP(11, 11).key(".gs_prims_per_subgroup"),
        GS_INST_PRIMS_IN_SUBGRP(22, 10).key(".gs_inst_prims_per_subgrp"),
    }
    pa_sc_mode_cntl_1(0xa293) { PS_ITER_SAMPLE(16).top(".ps_iter_sample"), }
    vgt_gs_per_vs(0xa297) { GS_PER_VS(0, 4).top(".vgt_gs_per_vs"), }
    vgt_gs_out_prim_type(0xa29b).on(6, 10) {
        OUTPRIM_TYPE(0, 6).spelled(PRIMITIVES), OUTPRIM_TYPE_1(8, 6).spelled(PRIMITIVES),
        OUTPRIM_TYPE_2(16, 6).spelled(PRIMITIVES), OUTPRIM_TYPE_3(22, 6).spelled(PRIMITIVES),
        UNIQUE_TYPE_PER_STREAM(31),
    }
    vgt_gs_out_prim_type_gfx11(0xc266).on(11, 12).key(".vgt_gs_out_prim_type") {
        OUTPRIM_TYPE(0, 6).spelled(PRIMITIVES),
    }
    vgt_primitiveid_en(0xa2a1) {
        PRIMITIVEID_EN(0).top(".vgt_primitive_id_en"),
        NGG_DISABLE_PROVOK_REUSE(2).since(9).top(".ngg_disable_provok_reuse"),
    }
    vgt_draw_payload_cntl(0xa2a6).on(9, 12) { EN_PRIM_PAYLOAD(3).since(10).top(".vgt_draw_prim_payload_en"), }
    ia_multi_vgt_param(0xa2aa).on(6, 8).with(vertex_grouping::FIELDS) {}
    ia_multi_vgt_param_piped(0xc258).on(9, 12).key(".ia_multi_vgt_param").with(vertex_grouping::FIELDS) {}
    vgt_esgs_ring_itemsize(0xa2ab) { ITEMSIZE(0, 15).top(".vgt_esgs_ring_itemsize"), }
    vgt_gsvs_ring_itemsize(0xa2ac) { ITEMSIZE(0, 15).top(".vgt_gsvs_ring_itemsize"), }
    vgt_reuse_off(0xa2ad) { REUSE_OFF(0).top(".vgt_reuse_off"), }
    vgt_gs_max_vert_out(0xa2ce) { MAX_VERT_OUT(0, 11).top(".vgt_gs_max_vert_out"), }
    ge_ngg_subgrp_cntl(0xa2d3).on(10, 12) { PRIM_AMP_FACTOR(0, 9), THDS_PER_SUBGRP(9, 9).key(".threads_per_subgroup"), }
    vgt_shader_stages_en(0xa2d5) {
        LS_EN(0).key(".ls_stage_en"), HS_EN(2).key(".hs_stage_en"),
        ES_EN(3, 2).key(".es_stage_en").values(&["OFF", "DS", "REAL"]), GS_EN(5).key(".gs_stage_en"),
        VS_EN(6, 2).key(".vs_stage_en").values(&["REAL", "DS", "COPY_SHADER"]), DYNAMIC_HS(8), PRIMGEN_EN(13).since(9),
        ORDERED_ID_MODE(14).since(9), MAX_PRIMGRP_IN_WAVE(15, 4).since(9).key(".max_primgroup_in_wave"),
        GS_FAST_LAUNCH(19, 2).since(9), HS_W32_EN(21).since(10).unnamed(), GS_W32_EN(22).since(10).unnamed(),
        VS_W32_EN(23).since(10).unnamed(), NGG_WAVE_ID_EN(24).since(10), PRIMGEN_PASSTHRU_EN(25).since(10),
        PRIMGEN_PASSTHRU_NO_MSG(26).since(10),
    }
    vgt_ls_hs_config(0xa2d6) { NUM_PATCHES(0, 8), HS_NUM_INPUT_CP(8, 6), HS_NUM_OUTPUT_CP(14, 6), }
    vgt_tf_param(0xa2db) {
        TYPE(0, 2).values(&["ISOLINE", "TRIANGLE", "QUAD"]),
        PARTITIONING(2, 3).values(&["INTEGER", "POW2", "FRAC_ODD", "FRAC_EVEN"]),
        TOPOLOGY(5, 3).values(&["POINT", "LINE", "TRIANGLE_CW", "TRIANGLE_CCW"]), NUM_DS_WAVES_PER_SIMD(10, 4),
        DISABLE_DONUTS(14), DISTRIBUTION_MODE(17, 2).since(8),
    }
    vgt_gs_instance_cnt(0xa2e4) { ENABLE(0), CNT(2, 7).key(".count"), EN_MAX_VERT_OUT_PER_GS_INSTANCE(31).since(10), }
    pa_su_vtx_cntl(0xa2f9) { PIX_CENTER(0), ROUND_MODE(1, 2), QUANT_MODE(3, 3), }
    pa_sc_shader_control(0xa310).on(9, 12) {
        LOAD_COLLISION_WAVEID(2), LOAD_INTRAWAVE_COLLISION(3), WAVE_BREAK_REGION_SIZE(5, 2).since(10),
    }
}
