//! Finds the opcodes of GFX6 and GFX7, which LLVM can assemble but not disassemble.
//!
//! Every instruction of the later generations is offered to the assembler, and so are those that were dropped.

use std::collections::BTreeMap;

use anyhow::Result;
use madder_isa::layout::{Field, layouts};
use madder_isa::{Accepts, Encoding};
use madder_target::Target;

use super::behaviour::fits;
use super::llvm::assemble;
use super::names::is_swapped;
use super::probe::{Found, mnemonic};

/// How the mnemonics of the dropped instructions start, and those of later ones with the same operands.
#[rustfmt::skip]
const DROPPED: [(&str, &str); 22] = [
    ("v_cmps_", "v_cmp_"), ("v_cmpsx_", "v_cmpx_"), ("v_lshl_b", "v_lshlrev_b"), ("v_lshr_b", "v_lshrrev_b"),
    ("v_ashr_i", "v_ashrrev_i"), ("v_min_legacy_f32", "v_min_f32"), ("v_max_legacy_f32", "v_max_f32"),
    ("v_log_clamp_", "v_log_"), ("v_rcp_clamp_", "v_rcp_"), ("v_rcp_legacy_", "v_rcp_"), ("v_rsq_clamp_", "v_rsq_"),
    ("v_rsq_legacy_", "v_rsq_"), ("v_add_i32", "v_add_u32"), ("v_sub_i32", "v_sub_u32"),
    ("v_subrev_i32", "v_subrev_u32"), ("buffer_wbinvl1_sc", "buffer_wbinvl1"), ("image_atomic_rsub", "image_atomic_sub"),
    ("image_atomic_fmin", "image_atomic_smin"), ("image_atomic_fmax", "image_atomic_smax"),
    ("image_atomic_fcmpswap", "image_atomic_cmpswap"), ("v_mac_legacy_f32", "v_mac_f32"), ("v_mullit_f32", "v_mad_f32"),
];

/// Instructions whose examples the assembler would refuse, with what is wrong in them and what to write instead.
const MENDS: [(&str, &str, &str); 5] = [
    ("s_*", " glc", ""),
    ("v_writelane_b32", "s64", "m0"),
    ("v_interp_mov_f32", "invalid_param_64", "p0"),
    ("image_atomic_*cmpswap", " v16,", " v[16:17],"),
    ("image_atomic_*cmpswap", "dmask:0x1", "dmask:0x3"),
];

/// What is added to an instruction to learn whether it takes a modifier.
const MODIFIERS: [(Accepts, &str); 4] =
    [(Accepts::empty(), ""), (Accepts::CLAMP, " clamp"), (Accepts::OMOD, " mul:2"), (Accepts::LDS, " lds")];

/// The opcodes of `target`, by mnemonic. `later` holds those of other generations in wave64, the most similar first.
pub fn opcodes(target: Target, later: &[&BTreeMap<String, Found>]) -> Result<BTreeMap<String, Found>> {
    let (mut asked, mut lines) = (Vec::new(), Vec::new());
    for (name, found) in later.iter().copied().flatten() {
        let renamed = DROPPED.iter().filter_map(|(old, new)| Some(format!("{old}{}", name.strip_prefix(new)?)));
        for (name, text) in
            renamed.chain([name.clone()]).flat_map(|name| found.texts.iter().map(move |text| (name.clone(), text)))
        {
            let mends = MENDS.iter().filter(|mend| fits(&name, mend.0));
            let text = mends.fold(text.clone(), |text, (_, wrong, right)| text.replace(wrong, right));
            let mut operands: Vec<_> = text.split_once(' ').map_or("", |parts| parts.1).split(", ").collect();
            if is_swapped(&name) && name.starts_with("v_") {
                operands.swap(1, 2);
            }
            for (suffix, (accepts, modifier)) in
                ["", "_e64"].into_iter().flat_map(|suffix| MODIFIERS.map(|row| (suffix, row)))
            {
                // A load to LDS names no result.
                let operands = &operands[usize::from(accepts == Accepts::LDS)..];
                lines.push(format!("{name}{suffix} {}{modifier}", operands.join(", ")));
                asked.push((found, accepts));
            }
        }
    }
    let mut opcodes = BTreeMap::new();
    for ((model, accepts), (text, word)) in
        asked.into_iter().zip(assemble(target, &lines)?).filter_map(|(asked, answer)| Some((asked, answer?)))
    {
        let Some(layout) = layouts(target.instruction_set()).iter().find(|layout| layout.matches(word as u32)) else {
            continue;
        };
        let has_second_result = layout.encoding == Encoding::Vop3 && model.defs.len() == 2;
        let code = (if has_second_result { Encoding::Vop3Sd } else { layout.encoding }, layout.unpack(word)[Field::Op]);
        let found = opcodes.entry(mnemonic(&text).to_owned()).or_insert_with(|| Found {
            codes: Vec::new(),
            accepts: model.accepts & (Accepts::NEG0 | Accepts::NEG1 | Accepts::NEG2 | Accepts::RESULT),
            ..model.clone()
        });
        found.accepts |= accepts;
        if !found.codes.contains(&code) {
            found.codes.push(code);
        }
    }
    Ok(opcodes)
}
