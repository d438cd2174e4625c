//! What a mnemonic says about an opcode's behaviour, from the instruction descriptions in AMD's manuals.

use madder_isa::{Format, Latency, Memory, Props};

/// Whether `name` fits one of the space-separated patterns, in which `*` stands for any text.
pub fn fits(name: &str, patterns: &str) -> bool {
    patterns.split_whitespace().any(|pattern| wildmatch::WildMatch::new(pattern).matches(name))
}

/// Each property, the opcodes that have it, and the exceptions among those.
const RULES: &[(Props, &str, &str)] = &[
    (Props::READS_SCC, "s_addc_* s_subb_* s_cselect_* s_cmov* s_cbranch_scc*", ""),
    (
        Props::WRITES_SCC,
        "s_cmp* s_bitcmp* s_add* s_sub* s_abs* s_lshl* s_lshr* s_ashr* s_min_* s_max_* s_and* s_or* s_xor* s_nand* \
         s_nor* s_xnor* s_not* s_bfe_* s_bcnt* s_quadmask* s_wqm* s_barrier_signal_isfirst s_alloc_vgpr",
        "s_add_f* s_sub_f* s_min_f* s_max_f* s_subvector* s_add_u64 s_sub_u64",
    ),
    (Props::READS_VCC, "s_cbranch_vcc* v_div_fmas_*", ""),
    (
        Props::READS_EXEC,
        "v_* ds_* lds_* flat_* global_* scratch_* buffer_* tbuffer_* image_* exp s_cbranch_exec* *_saveexec_* *_wrexec_*",
        "v_readlane_* v_writelane_* v_nop v_pipeflush v_illegal v_clrexcp v_s_* *_inv *_invl2 *_wb *_wbinv* *_wbl2",
    ),
    (Props::WRITES_EXEC, "v_cmpx_* v_cmpsx_* *_saveexec_* *_wrexec_*", ""),
    (
        Props::READS_M0,
        "*_movrel* v_swaprel_* s_sendmsg s_sendmsghalt s_ttracedata lds_* ds_*_addtid_* ds_append ds_consume \
         *_load_lds_* *_store_lds_* s_set_gpr_idx_*",
        "",
    ),
    (
        Props::READS_DEF,
        "*_fmac_* v_mac_* v_dot?acc_* v_mad_mixlo_* v_mad_mixhi_* v_smfmac_* v_swmmac_* v_permlane*_swap_* v_cvt_pkaccum_* \
 v_cvt_pk_?f8_f32 v_cvt_sr_* v_cvt_scalef32_pk_?f8_* v_cvt_scalef32_pk_fp4_* v_cvt_scalef32_sr_?f8_* \
 v_cvt_scalef32_sr_pk_fp4_* v_cvt_scalef32_f16_* v_interp_p2_f32_gfx6 \
 v_writelane_* v_permlane16_* v_permlanex16_* v_swap* v_fma_mixlo_* v_fma_mixhi_* \
         s_cmov* s_addk_* s_mulk_* s_bitset* ds_load_*_d16* *_load_d16_*",
        "*_d16_format_xy *_d16_format_xyzw *_unpacked",
    ),
    (Props::WRITES_SOURCE, "v_swap* v_permlane*_swap_*", ""),
    (Props::MIXED_PRECISION, "v_fma_mix* v_mad_mix*", ""),
    (Props::ONE_SCALAR, "v_lshlrev_b64 v_lshrrev_b64 v_ashrrev_i64", ""),
    (Props::GDS_ONLY, "ds_gws_* ds_ordered_count ds_*_gs_reg_rtn", ""),
    (Props::IMAGE_D16, "image_sample* image_gather* image_load* image_store* image_msaa_load", "*_pck*"),
    (Props::SCOPED, "buffer_inv buffer_wbl2 global_inv global_wb global_wbinv", ""),
    (Props::BRANCH, "s_branch s_cbranch_* s_call_*", "s_cbranch_g_fork s_cbranch_join"),
    (Props::NO_FALLTHROUGH, "s_branch s_endpgm* s_setpc_* s_rfe_* s_code_end", ""),
];

/// The defs and sources of the opcodes that have a number where others have a register, which probing cannot see.
pub fn operands(name: &str) -> Option<&'static str> {
    let rows = [
        ("s_atc_probe s_prefetch_inst s_prefetch_data", "- s:B64,s:B32,n:B32"),
        ("s_atc_probe_buffer s_buffer_prefetch_data", "- s:Dwords(4),s:B32,n:B32"),
        ("s_prefetch_*_pc_rel", "- _,s:B32,n:B32"),
        ("s_set_gpr_idx_on", "- sc:B32,n:B32"),
        ("v_interp_mov_f32", "v:F32 _,n:B32"),
    ];
    rows.into_iter().find(|row| fits(name, row.0)).map(|row| row.1)
}

/// The implicit accesses and other properties that disassembly does not show.
pub fn props(name: &str, format: Format) -> Props {
    let mut props = Props::empty();
    for &(prop, patterns, exceptions) in RULES {
        props.set(prop, fits(name, patterns) && !fits(name, exceptions));
    }
    if format == Format::Vintrp {
        props |= Props::READS_M0;
    }
    if format == Format::Mimg && !name.contains("bvh") {
        props.set(Props::IMAGE_COORDINATES, name != "image_get_resinfo");
        for word in name.split('_') {
            props |= match word {
                "o" => Props::IMAGE_OFFSET,
                "b" => Props::IMAGE_BIAS,
                "c" => Props::IMAGE_COMPARE,
                "d" | "cd" => Props::IMAGE_GRADIENTS,
                "g16" => Props::IMAGE_GRADIENTS_16,
                "l" | "cl" | "mip" | "resinfo" => Props::IMAGE_LEVEL,
                "gather4" | "gather4h" | "msaa" => Props::IMAGE_GATHER,
                _ => Props::empty(),
            };
        }
    }
    props
}

/// The kind of memory access.
pub fn memory(name: &str, format: Format) -> Memory {
    let kinds = [
        (
            Memory::Control,
            "*_inv *_inv_vol *_invl2 *_wb *_wb_vol *_wbinv* *_wbl2 ds_nop ds_gws_* s_dcache_* s_atc_* *_prefetch_*",
        ),
        (Memory::Shuffle, "ds_swizzle_* ds_*permute_*"),
        (Memory::Bvh, "image_bvh*"),
        (Memory::Sample, "image_sample* image_gather* image_get_lod image_msaa_load"),
        (Memory::Load, "*_load *_load_* image_get_resinfo s_mem*time s_get_waveid_*"),
        (Memory::Store, "*_store *_store_*"),
    ];
    if !format.is_vector_memory() && !matches!(format, Format::Smem | Format::Ds | Format::LdsDir) {
        return Memory::None;
    }
    kinds.into_iter().find(|(_, patterns)| fits(name, patterns)).map_or(Memory::Atomic, |(kind, _)| kind)
}

/// The latency class.
pub fn latency(name: &str, format: Format) -> Latency {
    let classes = [
        (Latency::Branch, "s_branch s_cbranch_* s_call_* s_setpc_* s_swappc_* s_rfe_* s_subvector_*"),
        (
            Latency::Control,
            "s_waitcnt* s_version s_sendmsg* *_barrier_* s_sleep_var s_alloc_vgpr s_set_gpr_idx_* s_setvskip",
        ),
        (Latency::Matrix, "v_wmma_* v_swmmac_* v_mfma_?32_* v_mfma_f64_* v_smfmac_*"),
        (Latency::Transcendental, "v_exp_* v_log_* v_rcp_* v_rsq_* v_sqrt_* v_sin_* v_cos_* v_s_*"),
        (Latency::Double, "v_*_f64*"),
        (Latency::ValuQuarter, "v_mul_lo_u32 v_mul_hi_?32 v_mad_?64_* v_*qsad_*"),
        (Latency::Valu64, "v_*_?64"),
    ];
    let by_format = match format {
        Format::Sopp => Latency::Control,
        Format::Smem => Latency::ScalarMemory,
        Format::Ds | Format::LdsDir => Latency::Lds,
        Format::Exp => Latency::Export,
        _ if format.is_scalar_alu() => Latency::Salu,
        _ if format.is_vector_alu() => Latency::Valu,
        _ => Latency::VectorMemory,
    };
    classes.into_iter().find(|(_, patterns)| fits(name, patterns)).map_or(by_format, |(class, _)| class)
}

/// The mnemonic that would give the same result with the first two sources swapped; it need not exist.
pub fn commuted(name: &str, format: Format) -> Option<String> {
    const COMMUTATIVE: &str = "?_add_* s_addc_* v_add3_* ?_mul_* ?_min_* ?_max_* v_min3_* v_max3_* v_minmax_* v_maxmin_* \
        ?_and_* ?_or_* v_or3_* ?_xor_* v_xor3_* ?_xnor_* s_nand_* s_nor_* v_xad_* v_fma_* v_mac_* v_madak_* ?_minimum* ?_maximum* ?_fmac_* ?_fmaak_* v_mad_* \
        v_sad_* v_dot* v_pk_add_* v_pk_mul_* v_pk_min_* v_pk_max_* v_pk_fma* v_pk_mad_* ?_cmp*";
    const MIRRORED: [(&str, &str); 5] = [("sub", "subrev"), ("lt", "gt"), ("le", "ge"), ("nlt", "ngt"), ("nle", "nge")];
    if !matches!(format, Format::Sop2 | Format::Sopc | Format::Valu | Format::Vop3p)
        || fits(name, "*_class_* s_*_not1_* v_m??_legacy_f32 v_pk_mov_*")
    {
        return None;
    }
    let mirror = |word| {
        MIRRORED.iter().flat_map(|&(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == word).map_or(word, |pair| pair.1)
    };
    let twin = name.split('_').map(mirror).collect::<Vec<_>>().join("_");
    (twin != name || fits(name, COMMUTATIVE)).then_some(twin)
}
