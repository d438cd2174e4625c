//! Gives an operation the same name on every generation: its GFX11 mnemonic, or what that would be.

use madder_target::InstructionSet;

/// Runs of words that changed, and what GFX11 calls them. They apply in this order.
#[rustfmt::skip]
const WORDS: &[(&str, &str)] = &[
    // Memory.
    ("ubyte_d16_hi", "d16_hi_u8"), ("sbyte_d16_hi", "d16_hi_i8"), ("short_d16_hi", "d16_hi_b16"),
    ("byte_d16_hi", "d16_hi_b8"), ("ubyte_d16", "d16_u8"), ("sbyte_d16", "d16_i8"), ("short_d16", "d16_b16"),
    ("ubyte", "u8"), ("sbyte", "i8"), ("ushort", "u16"), ("sshort", "i16"), ("byte", "b8"), ("short", "b16"),
    ("dword_addtid", "addtid_b32"), ("dword", "b32"), ("dwordx2", "b64"), ("dwordx3", "b96"), ("dwordx4", "b128"),
    ("dwordx8", "b256"), ("dwordx16", "b512"), ("format_d16_hi", "d16_hi_format"), ("format_d16", "d16_format"),
    ("ds_read", "ds_load"), ("ds_read2", "ds_load_2addr"), ("ds_read2st64", "ds_load_2addr_stride64"),
    ("ds_write", "ds_store"), ("ds_write2", "ds_store_2addr"), ("ds_write2st64", "ds_store_2addr_stride64"),
    ("wrxchg", "storexchg"), ("wrxchg2", "storexchg_2addr"), ("wrxchg2st64", "storexchg_2addr_stride64"),
    ("cmpst", "cmpstore"),
    // Scalar.
    ("andn1", "and_not0"), ("andn2", "and_not1"), ("orn1", "or_not0"), ("orn2", "or_not1"), ("s_ff1", "s_ctz"),
    ("flbit_i32_b32", "clz_i32_u32"), ("flbit_i32_b64", "clz_i32_u64"), ("flbit", "cls"),
    ("s_inst_prefetch", "s_set_inst_prefetch_distance"),
    // Vector.
    ("ffbh_u32", "clz_i32_u32"), ("ffbl_b32", "ctz_i32_b32"), ("ffbh_i32", "cls_i32"), ("rpi", "nearest"),
    ("flr", "floor"), ("pkrtz", "pk_rtz"), ("pknorm", "pk_norm"), ("mul_legacy_f32", "mul_dx9_zero_f32"),
    ("fma_legacy_f32", "fma_dx9_zero_f32"), ("fmac_legacy_f32", "fmac_dx9_zero_f32"),
    ("mad_legacy_f32", "mad_dx9_zero_f32"), ("mac_legacy_f32", "mac_dx9_zero_f32"), ("dot2c", "dot2acc"),
    ("dot4c", "dot4acc"), ("dot8c", "dot8acc"), ("tru", "t"), ("v_addc_co", "v_add_co_ci"),
    ("v_subb_co", "v_sub_co_ci"), ("v_subbrev_co", "v_subrev_co_ci"), ("v_addc", "v_add_co_ci"),
    ("v_subb", "v_sub_co_ci"), ("v_subbrev", "v_subrev_co_ci"),
    // GFX12.
    ("minmax_num", "minmax"), ("maxmin_num", "maxmin"), ("min_num", "min"), ("max_num", "max"), ("min3_num", "min3"),
    ("max3_num", "max3"), ("med3_num", "med3"), ("s_add_co_ci", "s_addc"), ("s_sub_co_ci", "s_subb"),
    ("s_add_co", "s_add"), ("s_sub_co", "s_sub"), ("s_addk_co", "s_addk"), ("s_add_nc", "s_add"),
    ("s_sub_nc", "s_sub"), ("v_mad_co", "v_mad"), ("s_wait_alu", "s_waitcnt_depctr"), ("export", "exp"),
    ("atomic_sub_clamp", "atomic_csub"), ("ds_param_load", "lds_param_load"), ("ds_direct_load", "lds_direct_load"),
    ("ds_bvh_stack_push4_pop1", "ds_bvh_stack"), ("add_uint", "add"), ("sub_uint", "sub"), ("min_int", "smin"),
    ("max_int", "smax"), ("min_uint", "umin"), ("max_uint", "umax"), ("inc_uint", "inc"), ("dec_uint", "dec"),
    ("add_flt", "fadd"), ("min_flt", "fmin"), ("max_flt", "fmax"),
];

/// Whether the generation has two sources of this instruction the other way round from GFX11.
pub fn is_swapped(mnemonic: &str) -> bool {
    mnemonic.starts_with("ds_cmpst_") || matches!(mnemonic, "v_lshl_b64" | "v_lshr_b64" | "v_ashr_i64")
}

/// Before GFX11 an atomic showed its type by a letter before the operation, and its width by `x2`.
fn atomic(mnemonic: &str) -> Option<String> {
    let (space, operation) = mnemonic.split_once("_atomic_").filter(|(space, _)| *space != "image")?;
    let (operation, bits) = operation.strip_suffix("_x2").map_or((operation, 32), |operation| (operation, 64));
    let (operation, ty) = match operation {
        "swap" | "cmpswap" | "and" | "or" | "xor" => (operation, 'b'),
        "add" | "sub" | "inc" | "dec" | "csub" => (operation, 'u'),
        "smin" | "smax" => (&operation[1..], 'i'),
        "umin" | "umax" => (&operation[1..], 'u'),
        "fmin" | "fmax" | "fcmpswap" => (&operation[1..], 'f'),
        _ => return None,
    };
    Some(format!("{space}_atomic_{operation}_{ty}{bits}"))
}

/// Each of GFX6, GFX8 and GFX9 changed which additions have a carry.
fn addition(mnemonic: &str, set: InstructionSet) -> Option<String> {
    let (stem, ty) = mnemonic.rsplit_once('_').filter(|(stem, _)| matches!(*stem, "v_add" | "v_sub" | "v_subrev"))?;
    match (ty, set.generation()) {
        ("i32" | "u32", ..9) => Some(format!("{stem}_co_u32")),
        ("i32" | "u32" | "i16" | "u16", _) => Some(format!("{stem}_nc_{ty}")),
        _ => None,
    }
}

/// CDNA 3 added the number of blocks to the names of the matrix instructions.
fn matrix_product(mnemonic: &str, result_dwords: u8) -> Option<String> {
    let (result, rest) = mnemonic.strip_prefix("v_mfma_")?.split_once('_')?;
    let (size, factor) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != 'x')?);
    let factor = match factor {
        "bf16_1k" => "bf16",
        // These took half as many values, and were dropped.
        "bf16" => return None,
        _ if factor.starts_with('_') => return None,
        _ => factor,
    };
    let side: u32 = size.split('x').next()?.parse().ok()?;
    let blocks = u32::from(result_dwords) * if result == "f64" { 32 } else { 64 } / (side * side);
    Some(format!("v_mfma_{result}_{size}_{}{factor}", if blocks > 1 { format!("{blocks}b_") } else { String::new() }))
}

/// The name of the instruction that `set` calls `mnemonic`.
pub fn canonical(mnemonic: &str, set: InstructionSet, result_dwords: u8) -> String {
    // GFX11 gave this mnemonic to an instruction with other operands.
    if mnemonic == "v_interp_p2_f32" && set.generation() < 11 {
        return "v_interp_p2_f32_gfx6".into();
    }
    // Before GFX11 it returns as many values as the channel mask has bits.
    if mnemonic == "image_msaa_load" && set.generation() < 11 {
        return "image_load_samples".into();
    }
    if is_swapped(mnemonic) && mnemonic.starts_with("v_") {
        return format!("{}rev{}", &mnemonic[..6], &mnemonic[6..]);
    }
    atomic(mnemonic)
        .or_else(|| addition(mnemonic, set))
        .or_else(|| matrix_product(mnemonic, result_dwords))
        .unwrap_or_else(|| {
            let replace =
                |name: String, (old, new): &(&str, &str)| name.replace(&format!("_{old}_"), &format!("_{new}_"));
            WORDS.iter().fold(format!("_{mnemonic}_"), replace).trim_matches('_').to_owned()
        })
}
