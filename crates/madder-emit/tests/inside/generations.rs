//! The waits and hazards of each generation: a sequence that triggers each rule, and one that does not. The emitter
//! must mend the first and leave the second alone, and the checker must tell the two apart.

use crate::common::{append, assert_passes_check, link, run};
use madder_analysis::{Finding, Rule};
use madder_emit::{Delays, Emitter, Options};
use madder_isa::{Coherence, Memory, Reg, Scope};
use madder_object::{CodeObject, Function, Place, Program};
use madder_target::Feature::{self, *};
use madder_target::Target;

const PLAIN: Options =
    Options { is_kernel: true, schedule: false, delays: Delays::Never, release_vgprs: false, long_branch_sgprs: None };
/// Keeps unused results alive, and waits for nothing.
const END: &str = "s_sleep 0; s_endpgm";

fn target(name: &str) -> Target {
    format!("gfx{name}").parse().unwrap()
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(';').map(str::trim).filter(|line| !line.is_empty())
}

/// The text as it stands. Its branches go by numbers.
fn assemble(text: &str, target: Target) -> Vec<u32> {
    let (wave, mut bytes) = (target.default_wave(), Vec::new());
    for line in lines(text).filter(|line| !line.ends_with(':')).chain(lines(END)) {
        let line = line.replace("L0", "1");
        let parsed = madder_isa::parse(&line, target, wave).unwrap_or_else(|error| panic!("{line}: {error}"));
        parsed.decoded.encode(target, wave, &mut bytes).unwrap();
    }
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fn object(code: &[u32], target: Target) -> CodeObject {
    link(code, &[], target, target.default_wave())
}

fn findings(text: &str, target: Target) -> Vec<Finding> {
    madder_analysis::check(&object(&assemble(text, target), target))
}

fn emit(text: &str, target: Target, options: Options) -> CodeObject {
    let mut emitter = Emitter::default();
    append(&mut emitter, &format!("{text}; {END}"), target, target.default_wave());
    let object = object(&emitter.finish(target, target.default_wave(), &options).unwrap().code, target);
    assert_passes_check(&object);
    object
}

/// Lines that start with `+` must be inserted, and those that start with `-` removed.
#[track_caller]
fn assert_emits(text: &str, target: Target) {
    let without = |mark| {
        lines(text)
            .filter(|line| !line.starts_with(mark))
            .map(|line| line.trim_start_matches(['+', '-']))
            .collect::<Vec<_>>()
            .join(";")
    };
    let (emitted, expected) = (emit(&without('+'), target, PLAIN), object(&assemble(&without('-'), target), target));
    assert_eq!(madder_analysis::disassemble(&emitted), madder_analysis::disassemble(&expected), "{text}");
}

/// `text` has `?` where `harmful` or `harmless` goes. Its `+` lines are needed only with the first.
#[track_caller]
fn case(processor: &str, rule: Rule, text: &str, harmful: &str, harmless: &str) -> Finding {
    let target = target(processor);
    let bare = lines(text).filter(|line| !line.starts_with('+')).collect::<Vec<_>>().join(";");
    assert_emits(&text.replace('?', harmful), target);
    assert_emits(&bare.replace('?', harmless), target);
    let finding = findings(&bare.replace('?', harmful), target).into_iter().find(|finding| finding.rule == rule);
    finding.unwrap_or_else(|| panic!("the checker misses {rule} in {text}"))
}

/// A processor, an erratum, two instructions, their wait states, and what makes them harmful and harmless.
type GapCase = (&'static str, Feature, &'static str, &'static str, u8, &'static str, &'static str);

const PRODUCT: &str = "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[4:7]";
const LONG_IMAGE: &str = "image_sample_d v9, [v0, v2, v4, v6, v8, v10], s[8:15], s[4:7] dmask:1 dim:2D";
const DOUBLE_PRODUCT: &str = "v_mfma_f64_4x4x4_4b_f64 a[0:1], v[0:1], v[2:3], a[4:5]";

#[rustfmt::skip]
const GAPS: &[GapCase] = &[
    ("600", ScalarLoadSgprHazard, "v_readfirstlane_b32 ?, v0", "s_load_b32 s8, s[4:5], 0", 4, "s4", "s6"),
    ("600", ScalarLoadSgprHazard, "s_mov_b32 ?, 0", "s_buffer_load_b32 s8, s[4:7], 0", 4, "s7", "s9"),
    ("803", MemorySgprHazard, "v_readfirstlane_b32 ?, v0", "buffer_load_b32 v1, off, s[4:7], 0", 5, "s4", "s8"),
    ("900", DppHazard, "v_not_b32 ?, v0", "v_mov_b32 v2, v1 row_shr:1", 2, "v1", "v3"),
    ("900", DppHazard, "? vcc, 0, v0", "v_mov_b32 v2, v1 row_shr:1", 5, "v_cmpx_eq_u32", "v_cmp_eq_u32"),
    ("700", DivFmasHazard, "v_cmp_eq_u32 ?, 0, v0", "v_div_fmas_f32 v1, v2, v3, v4", 4, "vcc", "s[4:5]"),
    ("700", LaneSelectHazard, "v_readfirstlane_b32 ?, v0", "v_readlane_b32 s5, v1, s4", 4, "s4", "s6"),
    ("803", SetRegHazard, "s_setreg_b32 hwreg(?), s4", "s_getreg_b32 s5, hwreg(1)", 2, "1", "3"),
    ("700", SetRegHazard, "s_setreg_b32 hwreg(?), s4", "s_setreg_b32 hwreg(1), s4", 1, "1", "3"),
    ("900", ReadM0Hazard, "s_mov_b32 ?, 0", "s_sendmsg 1", 1, "m0", "s4"),
    ("900", StoreDataHazard, "global_store_b96 v0, v[1:3], s[0:1]", "v_not_b32 ?, v0", 1, "v3", "v4"),
    ("942", StoreDataHazard, "global_store_b96 v0, v[2:4], s[0:1]", "v_not_b32 ?, v0", 2, "v3", "v5"),
    ("600", InterpolationHazard, "v_interp_p1_f32 ?, v0, attr0.x", "v_readfirstlane_b32 s4, v1", 1, "v1", "v2"),
    ("942", TransForwardingHazard, "v_rcp_f32 v1, v0", "? v2, v1", 1, "v_not_b32", "v_rsq_f32"),
    ("942", PartialResultHazard, "v_not_b32_sdwa v1, v0 dst_sel:?", "v_not_b32 v2, v1", 1, "WORD_1", "DWORD"),
    ("942", ValuSgprHazard, "v_cmp_eq_u32 ?, 0, v0", "v_cndmask_b32 v1, v2, v3, vcc", 2, "vcc", "s[4:5]"),
    ("942", ValuSgprHazard, "v_not_b32 ?, v0", "v_readfirstlane_b32 s4, v1", 1, "v1", "v2"),
    ("942", ValuSgprHazard, "? vcc, 0, v0", "v_writelane_b32 v1, s4, 0", 4, "v_cmpx_eq_u32", "v_cmp_eq_u32"),
    ("90a", DotHazard, "v_dot4_u32_u8 v1, v0, v0, v0", "v_dot4_u32_u8 v2, ?", 3, "v1, v0, v0", "v0, v0, v1"),
    ("942", DotHazard, "v_dot4_u32_u8 ?, v8, v8, v8", PRODUCT, 3, "v3", "v4"),
    ("950", LaneSwapHazard, "v_not_b32 ?, v0", "v_permlane32_swap_b32 v1, v2", 2, "v1", "v3"),
    ("950", LaneSwapHazard, "? vcc, 0, v0", "v_permlane32_swap_b32 v1, v2", 4, "v_cmpx_eq_u32", "v_cmp_eq_u32"),
    ("1030", ExecToImageHazard, "s_mov_b32 ?, -1", LONG_IMAGE, 1, "exec_lo", "s20"),
    ("1010", WriteLaneToImageHazard, "?", "image_load v9, [v0, v2], s[8:15] dmask:1 dim:2D", 1, "v_writelane_b32 v1, s4, 0", "v_readlane_b32 s4, v1, 0"),
    ("1030", AtomicToDenormModeHazard, "? v0, v1, s[0:1]", "s_denorm_mode 0", 3, "global_atomic_fmin", "global_atomic_add"),
    ("908", MfmaHazard, "? vcc, 0, v0", PRODUCT, 4, "v_cmpx_eq_u32", "v_cmp_eq_u32"),
    ("90a", MfmaHazard, "v_not_b32 ?, v8", PRODUCT, 2, "v3", "v4"),
    ("908", MfmaHazard, "v_accvgpr_write_b32 ?, v8", "v_accvgpr_read_b32 v1, a0", 3, "a0", "a1"),
    ("942", MfmaHazard, PRODUCT, "v_mfma_f32_16x16x16_f16 a[8:11], v[0:1], v[2:3], ?", 5, "a[2:5]", "a[0:3]"),
    ("942", MfmaHazard, "v_mfma_f32_16x16x4_f32 ?, v0, v1, 0", PRODUCT, 8, "a[6:9]", "a[8:11]"),
    ("950", MfmaHazard, PRODUCT, "v_mfma_f32_16x16x16_f16 a[8:11], ?, v[2:3], 0", 8, "a[0:1]", "a[4:5]"),
    ("908", MfmaHazard, PRODUCT, "v_accvgpr_read_b32 v8, ?", 10, "a3", "a4"),
    ("90a", MfmaHazard, PRODUCT, "global_store_b32 v0, ?, s[0:1]", 11, "a3", "v3"),
    ("942", MfmaHazard, PRODUCT, "v_accvgpr_write_b32 ?, v8", 7, "a3", "a8"),
    ("90a", MfmaHazard, PRODUCT, "v_accvgpr_write_b32 ?, v8", 7, "a4", "a8"),
    ("90a", MfmaHazard, DOUBLE_PRODUCT, "? v[8:9], v[8:9], v[8:9], v[10:11]", 2, "v_fma_f64", "v_div_fixup_f64"),
    ("908", MfmaHazard, "v_accvgpr_read_b32 ?, a0", "global_store_b32 v0, v1, s[0:1]", 2, "v1", "v2"),
];

#[test]
fn every_gap_gets_exactly_its_wait_states() {
    let mut messages = String::new();
    for &(processor, erratum, first, second, states, harmful, harmless) in GAPS {
        let nops = |count: u8, mark| {
            (0..count).step_by(8).map(|done| format!("{mark}s_nop {};", (count - done).min(8) - 1)).collect::<String>()
        };
        let text = format!("{first}; {} {second}", nops(states, "+"));
        messages += &case(processor, Rule::Hazard(erratum), &text, harmful, harmless).message;
        let one_short = format!("{first}; {} {second}", nops(states - 1, "")).replace('?', harmful);
        assert_ne!(findings(&one_short, target(processor)), [], "{one_short}");
    }
    for gap in madder_isa::gaps::all() {
        assert!(messages.contains(gap.name), "no case for: {}", gap.name);
    }
}

#[test]
fn gaps_count_other_instructions_and_reach_across_branches() {
    assert_emits("v_cmp_eq_u32 vcc, 0, v0; s_mov_b32 s4, 0; +s_nop 2; v_div_fmas_f32 v1, v2, v3, v4", target("700"));
    assert_emits(
        "v_cmp_eq_u32 vcc, 0, v0; s_cbranch_scc0 L0; s_mov_b32 s4, 0; L0:; +s_nop 2; v_div_fmas_f32 v1, v2, v3, v4",
        target("700"),
    );
}

#[rustfmt::skip]
#[test]
fn hazards_that_distance_does_not_cure() {
    let over = |first, remedy, second| format!("{first}; s_cbranch_scc0 L0; s_mov_b32 s9, 0; L0:; {remedy}; {second}");
    let read = "v_not_b32 v1, ?";
    for (processor, erratum, text, harmful, harmless) in [
        ("803", LdsNeedsM0, "?; +s_mov_b32 m0, -1; ds_store_b32 v0, v0; ds_store_b32 v0, v0", "s_mov_b32 s4, 0", "s_mov_b32 m0, -1"),
        ("900", PartialVccWriteBug, "s_mov_b64 vcc, 0; s_mov_b32 ?, 0; +s_mov_b64 vcc, vcc; s_cbranch_vccz L0; s_mov_b32 s9, 0; L0:", "vcc_hi", "s4"),
        ("700", VcczBug, "?; s_mov_b64 vcc, 0; +s_waitcnt lgkmcnt(0); +s_mov_b64 vcc, vcc; s_cbranch_vccz L0; s_mov_b32 s9, 0; L0:", "s_load_b32 s4, s[0:1], 0", ""),
        ("900", ReplayHazard, "s_load_b32 s4, s[0:1], 0; +s_nop 0; s_load_b32 ?, s[2:3], 0", "s0", "s5"),
        ("942", ReplayHazard, "global_load_b32 v1, v0, s[0:1]; +s_nop 0; ?", "global_store_b32 v0, v0, s[0:1]", "global_load_b32 v2, v0, s[0:1]"),
        ("1010", MemoryToScalarWriteHazard, "global_load_b32 v1, v0, s[4:5]; +s_waitcnt_depctr 0xff83; s_mov_b32 ?, 0", "s5", "s6"),
        ("1010", ScalarLoadToVectorWriteHazard, "s_load_b32 s8, s[4:5], 0; +s_mov_b32 null, 0; v_readfirstlane_b32 ?, v0", "s5", "s6"),
        ("1010", CmpxExecHazard, "s_mov_b32 s4, ?; +s_waitcnt_depctr 0xff9e; v_cmpx_eq_u32 0, v0", "exec_lo", "s5"),
        ("1010", LdsBranchMemoryHazard, &over("ds_store_b32 v0, v0", "+s_waitcnt_vscnt null, 0", "?"), "global_load_b32 v1, v0, s[0:1]", "ds_load_b32 v1, v0"),
        ("1010", CmpxPermlaneHazard, "?; +v_mov_b32 v2, v2; v_permlane16_b32 v1, v2, 0, 0", "v_cmpx_eq_u32 0, v0", "v_not_b32 v3, v0"),
        ("1201", SgprReadHazard, &format!("{read}; s_mov_b32 s5, 0; +s_wait_alu depctr_sa_sdst(0); s_not_b32 s8, s5"), "s4", "s6"),
        ("1201", SgprReadHazard, &format!("{read}; v_readfirstlane_b32 s5, v0; +s_wait_alu depctr_va_sdst(0); v_not_b32 v2, s5"), "s5", "s6"),
        ("1201", SgprReadHazard, &format!("{read}; v_cmp_eq_u32 vcc_lo, 0, v0; +s_wait_alu depctr_va_vcc(0); v_not_b32 v2, vcc_lo"), "vcc_lo", "s6"),
    ] {
        case(processor, Rule::Hazard(erratum), text, harmful, harmless);
    }
    assert_emits("s_load_b32 s4, s[0:1], 0; s_load_b32 s0, s[2:3], 0", target("900:xnack-"));
}

#[rustfmt::skip]
#[test]
fn the_checker_finds_what_the_compiler_avoids() {
    for (processor, erratum, text, harmful, harmless) in [
        ("1010", PrefetchBug, "? 1", "s_inst_prefetch", "s_sleep"),
        ("1010", FlatSegmentOffsetBug, "flat_load_b32 v2, v[0:1] offset:?", "4", "0"),
        ("1010", ImageClauseBug, "s_clause 1; image_load v8, v0, s[8:15] dmask:1 dim:1D; image_load v9, ?, s[8:15] dmask:1 dim:2D", "[v0, v2]", "v[0:1]"),
        ("1010", NegativeUnalignedScratchOffsetBug, "scratch_load_u8 v1, v0, off offset:?", "-3", "-4"),
        ("900", NegativeScratchOffsetBug, "scratch_load_b32 v1, ? offset:-4", "off, s4", "v0, off"),
        ("1100", DotHalfSelectBug, "v_dot2_f32_f16 v1, v2, v3, v4 ?", "op_sel:[1,0,0]", ""),
        ("1010", BranchOffset3fBug, &format!("s_cbranch_scc0 ?; {}", "s_mov_b32 s4, 0;".repeat(64)), "63", "64"),
    ] {
        let rules = |filling| findings(&text.replace('?', filling), target(processor)).iter().map(|finding| finding.rule).collect::<Vec<_>>();
        assert_eq!((rules(harmful), rules(harmless)), (vec![Rule::Hazard(erratum)], vec![]), "{text}");
    }
}

#[test]
fn exports_are_framed_by_changes_of_priority() {
    let export = "exp mrt0 v0, off, off, off";
    let pause = "+s_setprio 0; +s_waitcnt_expcnt null, 0; +s_nop 0; +s_nop 0; +s_setprio 2";
    assert_emits(&format!("+s_setprio 2; {export}; {export}; {pause}"), target("1151"));
    assert_emits(export, target("1100"));
    assert_emits("s_mov_b32 s4, 0", target("1151"));
    for text in [format!("s_setprio 2; {export}"), format!("{export}; s_setprio 0")] {
        assert_eq!(findings(&text, target("1151"))[0].rule, Rule::Hazard(ExportPriorityBug), "{text}");
    }
}

#[test]
fn a_branch_offset_of_0x3f_is_padded() {
    let text = |count| format!("s_cbranch_scc0 L0; {} L0:", "s_mov_b32 s4, 0;".repeat(count));
    let size = |processor, count| emit(&text(count), target(processor), PLAIN).functions[0].size / 4 - count as u64;
    assert_eq!([size("1010", 0x3f), size("1010", 0x3e), size("1030", 0x3f)], [4, 3, 3]);
}

#[test]
fn a_shift_count_is_kept_out_of_the_last_vgpr() {
    let min_vgprs = |processor, count| {
        let (mut emitter, target) = (Emitter::default(), target(processor));
        append(&mut emitter, &format!("v_lshlrev_b64 v[0:1], v{count}, v[0:1]; {END}"), target, target.default_wave());
        emitter.finish(target, target.default_wave(), &PLAIN).unwrap().min_vgprs
    };
    assert_eq!([min_vgprs("90a", 15), min_vgprs("90a", 14), min_vgprs("942", 15)], [17, 0, 0]);
    let rules = |count| findings(&format!("v_lshlrev_b64 v[0:1], v{count}, v[0:1]"), target("90a"));
    let mut full = object(&assemble("v_lshlrev_b64 v[0:1], v127, v[0:1]", target("90a")), target("90a"));
    (full.kernels[0].descriptor.rsrc1, full.kernels[0].info.agprs) = (full.kernels[0].descriptor.rsrc1 & !63 | 15, 0);
    assert_eq!((madder_analysis::check(&full)[0].rule, rules(127)), (Rule::Hazard(ShiftCountBug), vec![]));
}

#[rustfmt::skip]
#[test]
fn each_generation_counts_in_its_own_way() {
    let (load, store) = ("global_load_b32 v1, v0, s[0:1]", "global_store_b32 v0, v0, s[2:3]");
    for (processor, text, harmful, harmless) in [
        ("900:xnack-", &*format!("{load}; {store}; +s_waitcnt vmcnt(1); v_not_b32 v2, ?"), "v1", "v0"),
        ("1030", &format!("{load}; {store}; +s_waitcnt vmcnt(0); v_not_b32 v2, ?"), "v1", "v0"),
        ("600", "buffer_store_b32 v1, off, s[4:7], 0; +s_waitcnt expcnt(0); v_not_b32 ?", "v1, v2", "v2, v1"),
        ("900", "?; +s_waitcnt vmcnt(0); s_barrier", store, ""),
        ("1201", &format!("{load}; +s_wait_loadcnt 0; global_load_b32 ?, v0, s[2:3]"), "v1", "v2"),
        ("1201", &format!("{load}; ds_load_b32 v2, v0; +s_wait_loadcnt_dscnt 0; v_xor_b32 v3, ?"), "v1, v2", "v0, v0"),
        ("1201", "s_load_b32 s4, s[0:1], 0; ds_load_b32 v2, v0; +s_wait_kmcnt 0; s_not_b32 s5, ?", "s4", "s6"),
        ("1201", "image_sample v1, v0, s[8:15], s[4:7] dmask:1 dim:1D; +s_wait_samplecnt 0; v_not_b32 v2, ?", "v1", "v0"),
    ] {
        case(processor, Rule::Wait, text, harmful, harmless);
    }
    assert_emits(&format!("{load}; -s_waitcnt vmcnt(0); +s_wait_loadcnt 0"), target("1201"));
    assert_emits(&format!("{store}; +s_wait_storecnt 0; {store} scope:SCOPE_SYS"), target("1201"));
}

#[test]
fn fences_have_the_sequences_of_llvms_memory_model() {
    for (processor, scope, load, release, acquire) in [
        ("803", Scope::Workgroup, "", "", ""),
        ("803", Scope::Device, "GLC", "", "buffer_wbinvl1"),
        ("90a", Scope::System, "GLC", "buffer_wbl2", "buffer_invl2 buffer_wbinvl1"),
        ("942", Scope::Device, "SC1", "buffer_wbl2 sc1", "buffer_inv sc1"),
        ("1030", Scope::Workgroup, "GLC", "", "buffer_gl0_inv"),
        ("1030", Scope::Device, "GLC DLC", "", "buffer_gl1_inv buffer_gl0_inv"),
        ("1100", Scope::System, "GLC", "", "buffer_gl1_inv buffer_gl0_inv"),
        ("1201", Scope::System, "SCOPE_ENGINE SCOPE_DEVICE", "global_wb scope:SCOPE_SYS", "global_inv scope:SCOPE_SYS"),
    ] {
        let target = target(processor);
        let coherence = Coherence::new(target, target.has(WorkGroupProcessor), scope);
        let text = |insts: Vec<madder_isa::Inst>| {
            insts
                .iter()
                .map(|inst| inst.display(target, target.default_wave()).to_string())
                .collect::<Vec<_>>()
                .join(" ")
        };
        let flags: Vec<_> = coherence.flags(Memory::Load).iter_names().map(|flag| flag.0).collect();
        let found = [
            flags.join(" "),
            text(coherence.write_back().into_iter().collect()),
            text(coherence.invalidations().collect()),
        ];
        assert_eq!(found, [load, release, acquire], "{target}");
    }
}

#[test]
fn long_branches_barriers_and_addresses_run_on_every_generation() {
    for target in ["900", "942", "1010", "1030", "1201"].map(target) {
        let (mut emitter, wave) = (Emitter::default(), target.default_wave());
        let skipped = "v_xor_b32 v1, 0x12345, v1;".repeat(17_000);
        let start = format!(
            "s_load_b64 s[2:3], s[0:1], 0; v_mov_b32 v0, 0; s_cmp_eq_u32 0, 0; s_cbranch_scc1 L0; {skipped} s_trap 2; L0:"
        );
        append(&mut emitter, &start, target, wave);
        emitter.push(madder_isa::Inst::immediate(madder_isa::Opcode::S_BARRIER, 0));
        emitter.address_of(Reg::s(4), Place::Constant(8));
        append(&mut emitter, "global_load_b32 v1, v0, s[4:5]; global_store_b32 v0, v1, s[2:3]; s_endpgm", target, wave);
        let output = emitter.finish(target, wave, &Options { long_branch_sgprs: Some(Reg::s(8)), ..PLAIN }).unwrap();
        let object = link(&output.code, &output.fixups, target, wave);
        assert_passes_check(&object);
        assert_eq!(run(&object, wave, 1), [0x0b0a_0908], "{target}");
    }
}

#[test]
fn preloaded_arguments_arrive_with_old_and_new_firmware() {
    let target = target("942");
    let code = assemble("v_mov_b32 v0, 0; v_mov_b32 v1, 7; global_store_b32 v0, v1, s[2:3]", target);
    let info = madder_object::KernelInfo { preloaded_words: 2, ..object(&code, target).kernels[0].info.clone() };
    let mut function =
        Function { name: "k".into(), code, fixups: Vec::new(), positions: Vec::new(), kernel: Some(info) };
    madder_emit::add_preload_prologue(&mut function, target).unwrap();
    let mut object =
        CodeObject::read(&Program { functions: vec![function], ..Program::default() }.link(target)).unwrap();
    assert_passes_check(&object);
    assert_eq!(run(&object, target.default_wave(), 1), [7]);
    (object.kernels[0].descriptor.preload, object.kernels[0].info.preloaded_words) = (0, 0);
    assert_eq!(run(&object, target.default_wave(), 1), [7]);
}

#[test]
fn a_scratch_access_is_not_scheduled_before_its_base_is_set() {
    let text = "s_load_b64 s[4:5], s[0:1], 0; s_add_u32 flat_scratch_lo, s4, s6; s_addc_u32 flat_scratch_hi, s5, 0;
        flat_store_b32 v[0:1], v2";
    for name in ["700", "803", "900"] {
        let code = madder_analysis::disassemble(&emit(text, target(name), Options { schedule: true, ..PLAIN }));
        let [base, store] = ["flat_scratch_hi", "flat_store"].map(|word| code.find(word).unwrap());
        assert!(base < store, "{code}");
    }
}
