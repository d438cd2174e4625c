//! What the emitter makes of short sequences. Everything that it makes must also pass the checker.
//!
//! In a case, a line that starts with `+` must be inserted, and one that starts with `-` must be removed.

use crate::common::{append, assert_passes_check, link, run};
use madder_emit::{Delays, EmitError, Emitter, Label, Options};
use madder_isa::Reg;
use madder_object::Place;
use madder_target::Target;
use madder_target::Wave::{self, W32, W64};

const TARGET: Target = Target::GFX1100;

const PLAIN: Options =
    Options { is_kernel: true, schedule: false, delays: Delays::Never, release_vgprs: false, long_branch_sgprs: None };

/// The instructions that the emitter makes of `text`, without encoding suffixes.
#[track_caller]
fn emit(text: &str, wave: Wave, options: Options) -> Vec<String> {
    let mut emitter = Emitter::default();
    append(&mut emitter, text, TARGET, wave);
    let output = emitter.finish(TARGET, wave, &options).unwrap();
    assert_passes_check(&link(&output.code, &output.fixups, TARGET, wave));
    let bytes: Vec<u8> = output.code.iter().flat_map(|word| word.to_le_bytes()).collect();
    let (mut rest, mut lines) = (&bytes[..], Vec::new());
    while !rest.is_empty() {
        let decoded = madder_isa::decode(rest, TARGET).unwrap();
        lines.push(decoded.display(TARGET, wave).to_string().replace("_e32", "").replace("_e64", ""));
        rest = &rest[decoded.size..];
    }
    lines
}

/// Runs a case. Branches are compared by their opcode, and a sleep at the end keeps unused results alive.
#[track_caller]
fn case_with(wave: Wave, options: Options, text: &str) {
    let text = format!("{text}; s_sleep 0x1; s_endpgm");
    let without = |mark| {
        text.split(['\n', ';'])
            .map(str::trim)
            .filter(move |line| !line.starts_with(mark))
            .map(|line| line.trim_start_matches(['+', '-']))
    };
    let opcode_of_branch = |line: &str| match line.split_once(' ') {
        Some(("skip", _)) => "s_cbranch_execz".to_owned(),
        Some((opcode, _)) if opcode.contains("branch") => opcode.to_owned(),
        _ => line.to_owned(),
    };
    let output = emit(&without('+').collect::<Vec<_>>().join("\n"), wave, options);
    let expected = without('-').filter(|line| !line.is_empty() && !line.ends_with(':'));
    assert_eq!(
        output.iter().map(|line| opcode_of_branch(line)).collect::<Vec<_>>(),
        expected.map(opcode_of_branch).collect::<Vec<_>>()
    );
}

#[track_caller]
fn case(text: &str) {
    case_with(W32, PLAIN, text);
}

#[test]
fn younger_loads_stay_in_flight() {
    case("global_load_b32 v1, v0, s[0:1]; global_load_b32 v2, v0, s[2:3]; +s_waitcnt vmcnt(1); v_not_b32 v3, v1");
    case(
        "ds_load_b32 v1, v0; ds_store_b32 v0, v0; s_load_b32 s2, s[0:1], 0x0; +s_waitcnt lgkmcnt(1); v_not_b32 v3, v1",
    );
}

#[test]
fn unordered_loads_wait_for_all() {
    case(
        "s_load_b32 s2, s[0:1], 0x0; s_load_b32 s3, s[0:1], 0x4; +s_waitcnt lgkmcnt(0); s_not_b32 s2, s2; s_not_b32 s3, s3",
    );
    case("flat_load_b32 v2, v[0:1]; ds_load_b32 v3, v0; +s_waitcnt vmcnt(0) lgkmcnt(0); v_not_b32 v2, v2");
}

#[test]
fn only_a_load_of_the_same_queue_may_overwrite_a_pending_one() {
    case("ds_load_u16_d16 v1, v0; ds_load_u16_d16_hi v1, v0; +s_waitcnt lgkmcnt(0); v_mov_b32 v1, 0");
    case("ds_load_b32 v1, v0; +s_waitcnt lgkmcnt(0); global_load_b32 v1, v0, s[0:1]");
    case("ds_load_b32 v1, v0; +s_waitcnt lgkmcnt(0); ds_load_u16_d16 v1, v1");
}

#[test]
fn waits_see_around_loops_and_through_joins() {
    case("L0:; +s_waitcnt lgkmcnt(1); v_not_b32 v3, v1; ds_load_b32 v1, v0; ds_load_b32 v2, v0; s_cbranch_scc0 L0");
    case("ds_load_b32 v1, v0; s_cbranch_scc0 L0; ds_load_b32 v2, v0; L0:; +s_waitcnt lgkmcnt(0); v_not_b32 v3, v1");
}

#[test]
fn fences_wait_only_for_what_is_outstanding() {
    case("ds_store_b32 v0, v1; -s_waitcnt vmcnt(0) lgkmcnt(0); -s_waitcnt_vscnt null, 0x0; +s_waitcnt lgkmcnt(0)");
    case("global_store_b32 v0, v1, s[0:1]; -s_waitcnt vmcnt(0); s_waitcnt_vscnt null, 0x0; -s_waitcnt_vscnt null, 0x0");
    case("global_load_b32 v1, v0, s[0:1]; +s_waitcnt vmcnt(0); buffer_gl0_inv");
    case_with(W32, Options { is_kernel: false, ..PLAIN }, "s_waitcnt_vscnt null, 0x0");
}

#[test]
fn nearby_waits_merge() {
    case("ds_load_b32 v1, v0; ds_load_b32 v2, v0; +s_waitcnt lgkmcnt(0); v_not_b32 v1, v1; v_not_b32 v2, v2");
}

#[test]
fn a_call_leaves_nothing_pending() {
    case(
        "ds_load_b32 v1, v0; v_rcp_f32 v2, v2; +s_waitcnt lgkmcnt(0); +s_waitcnt_depctr depctr_va_vdst(0); s_swappc_b64 s[30:31], s[0:1]",
    );
}

#[test]
fn an_export_holds_its_sources_and_exec() {
    case("exp mrt0 v0, off, off, off; v_not_b32 v1, v0; +s_waitcnt expcnt(0); s_mov_b32 exec_lo, 1");
}

#[test]
fn transcendental_use_hazard() {
    let others = |count| "v_not_b32 v9, v8;".repeat(count);
    case(&format!("v_rcp_f32 v1, v0; {} +s_waitcnt_depctr depctr_va_vdst(0); v_not_b32 v2, v1", others(5)));
    case(&format!("v_rcp_f32 v1, v0; {} v_not_b32 v2, v1", others(6)));
    case("v_rcp_f32 v1, v0; v_rcp_f32 v2, v0; v_rcp_f32 v3, v0; v_not_b32 v4, v1");
    case("v_rcp_f32 v1, v0; ds_store_b32 v0, v0; v_not_b32 v4, v1");
    case("L0:; +s_waitcnt_depctr depctr_va_vdst(0); v_rcp_f32 v1, v1; s_cbranch_scc0 L0");
}

#[test]
fn partial_forwarding_hazard() {
    let (before, after) = ("v_mov_b32 v1, 0; s_mov_b64 exec, -1; v_mov_b32 v2, 0", "v_or_b32 v3, v1, v2");
    case_with(W64, PLAIN, &format!("{before}; +s_waitcnt_depctr depctr_va_vdst(0); {after}"));
    case_with(W64, PLAIN, &format!("{before}; {} {after}", "v_not_b32 v9, v8;".repeat(5)));
    case(&format!("{before}; {after}"));
}

#[test]
fn mask_write_hazard() {
    let read = "v_cndmask_b32 v1, 0, 1, s[4:5]";
    case_with(
        W64,
        PLAIN,
        &format!("{read}; s_mov_b32 s5, 0; s_mov_b32 s6, 0; +s_waitcnt_depctr depctr_sa_sdst(0); s_not_b32 s0, s5"),
    );
    case_with(W64, PLAIN, &format!("{read}; v_cmp_eq_u32 s[4:5], 0, v0; +s_waitcnt_depctr depctr_va_sdst(0); {read}"));
    case_with(W64, PLAIN, &format!("{read}; v_cmp_eq_u32 s[4:5], 0, v0; s_not_b32 s0, s5"));
    let read = "v_cndmask_b32 v1, 0, v1, vcc";
    case_with(W64, PLAIN, &format!("{read}; v_cmp_eq_u32 vcc, 0, v0; +s_waitcnt_depctr depctr_va_vcc(0); {read}"));
    case("v_cndmask_b32 v1, 0, 1, s5; s_mov_b32 s5, 0; s_not_b32 s0, s5");
}

#[test]
fn cmpx_permlane_hazard() {
    case("v_cmpx_eq_u32 0, v0; v_nop; +v_mov_b32 v2, v2; v_permlanex16_b32 v1, v2, 0, 0");
    case("v_cmpx_eq_u32 0, v0; v_not_b32 v9, v8; v_permlanex16_b32 v1, v2, 0, 0");
}

#[test]
fn wmma_hazard() {
    let multiply = |factor| format!("v_wmma_f32_16x16x16_f16 v[0:7], {factor}, v[16:23], v[0:7]");
    case(&format!("{}; +v_nop; {}", multiply("v[8:15]"), multiply("v[0:7]")));
    case(&format!("{0}; {0}", multiply("v[8:15]")));
}

#[test]
fn lds_direct_hazards() {
    case("v_not_b32 v2, v1; lds_param_load v1, attr0.x");
    let load = "lds_param_load v1, attr0.x wait_vdst:15";
    case(&format!("v_not_b32 v2, v1; +s_waitcnt_depctr depctr_va_vdst(0); {load}"));
    case(&format!(
        "ds_store_b32 v1, v1; +s_waitcnt_depctr depctr_vm_vsrc(0); {load}; +s_waitcnt expcnt(0); v_not_b32 v2, v1"
    ));
}

#[test]
fn vgprs_are_released_only_for_stores_that_are_not_to_scratch() {
    let ending =
        |store| emit(&format!("{store}; s_endpgm"), W32, Options { release_vgprs: true, ..PLAIN }).split_off(1);
    assert_eq!(
        ending("global_store_b32 v0, v1, s[0:1]"),
        ["s_nop 0", "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", "s_endpgm"]
    );
    assert_eq!(ending("scratch_store_b32 off, v1, off"), ["s_endpgm"]);
    assert_eq!(ending("ds_store_b32 v0, v1"), ["s_endpgm"]);
}

#[test]
fn useless_branches_go() {
    case("-s_branch L0; -s_not_b32 s0, s0; L0:");
    case("-s_cbranch_scc0 L0; -s_branch L1; +s_cbranch_scc1 L1; L0:; s_not_b32 s0, s0; L1:");
    case("s_cbranch_scc0 L0; s_not_b32 s0, s0; s_endpgm_saved; L0:; -s_branch L1; -s_not_b32 s1, s1; L1:");
    assert_eq!(emit("L0:; s_branch L1; L1:; s_branch L0", W32, PLAIN), ["s_branch -1"]);
    assert_eq!(emit("s_or_b32 exec_lo, exec_lo, s0; s_endpgm", W32, PLAIN), ["s_endpgm"]);
}

#[test]
fn a_test_at_the_top_of_a_loop_moves_to_the_bottom() {
    let text = "L0:; s_cmp_eq_u32 s0, 9; s_cbranch_scc1 L1; s_add_i32 s0, s0, 1; s_branch L0; L1:; s_endpgm";
    let rotated = ["s_branch 1", "s_add_i32 s0, s0, 1", "s_cmp_eq_u32 s0, 9", "s_cbranch_scc0 -3", "s_endpgm"];
    assert_eq!(emit(text, W32, PLAIN), rotated);
}

#[test]
fn an_optional_skip_stays_only_over_costly_or_unsafe_code() {
    case("-skip L1; v_not_b32 v1, v1; -skip L0; ds_store_b32 v0, v1; L0:; L1:");
    case(&format!("skip L0; {} L0:", "v_not_b32 v1, v1;".repeat(17)));
    case("skip L0; s_load_b32 s2, s[0:1], 0x0; L0:");
    case("s_cbranch_execz L0; v_not_b32 v1, v1; L0:");
}

#[test]
fn clauses_cover_accesses_from_one_base() {
    case(
        "+s_clause 0x1; global_load_b32 v1, v0, s[0:1]; global_load_b32 v2, v0, s[0:1] offset:4; global_load_b32 v3, v0, s[2:3]",
    );
    case("global_load_b32 v1, v0, s[0:1]; +s_waitcnt vmcnt(0); global_load_b32 v2, v1, s[0:1]");
}

#[test]
fn delays_name_the_producer() {
    let options = Options { delays: Delays::InLoops, ..PLAIN };
    let delay = "+s_delay_alu instid0(VALU_DEP_2) | instskip(NEXT) | instid1(VALU_DEP_1)";
    case_with(
        W32,
        options,
        &format!(
            "L0:; v_not_b32 v1, v0; v_not_b32 v2, v0; {delay}; v_not_b32 v3, v1; v_not_b32 v4, v3; s_cbranch_scc0 L0"
        ),
    );
    case_with(W32, options, "v_not_b32 v1, v0; v_not_b32 v2, v1");
}

#[test]
fn the_scheduler_pairs_and_fills_stalls() {
    let text = "ds_load_b32 v1, v0; v_not_b32 v1, v1; v_mov_b32 v2, 1; v_not_b32 v5, v0; v_add_f32 v3, v8, v9; ds_store_b32 v2, v1; s_endpgm";
    let expected = [
        "ds_load_b32 v1, v0",
        "v_dual_mov_b32 v2, 1 :: v_dual_add_f32 v3, v8, v9",
        "v_not_b32 v5, v0",
        "s_waitcnt lgkmcnt(0)",
    ];
    assert_eq!(emit(text, W32, Options::default())[..4], expected);
    assert!(!emit(text, W64, Options::default()).concat().contains("v_dual"));
}

#[test]
fn long_branches_go_both_ways_and_keep_scc() {
    let filler = "v_xor_b32 v1, 0x12345, v1;".repeat(17_000);
    let text = format!(
        "s_load_b64 s[2:3], s[0:1], 0; v_mov_b32 v1, 0; s_mov_b32 s4, 0; s_mov_b32 s5, 0; s_cmp_eq_u32 0, 0
         L0:; s_addc_u32 s5, s5, 0; s_add_u32 s4, s4, 1; s_cmp_eq_u32 s4, 2; s_cbranch_scc1 L1; {filler}
         L1:; s_addc_u32 s5, s5, 0; s_cmp_eq_u32 s4, 3; s_cbranch_scc0 L0
         v_mov_b32 v0, 0; v_mov_b32 v1, s5; global_store_b32 v0, v1, s[2:3]; s_endpgm"
    );
    let mut emitter = Emitter::default();
    append(&mut emitter, &text, TARGET, W32);
    assert_eq!(emitter.finish(TARGET, W32, &PLAIN).err(), Some(EmitError::NoLongBranchSgprs));
    append(&mut emitter, &text, TARGET, W32);
    let output = emitter.finish(TARGET, W32, &Options { long_branch_sgprs: Some(Reg::s(8)), ..PLAIN }).unwrap();
    assert!(output.used_long_branch_sgprs);
    let object = link(&output.code, &[], TARGET, W32);
    assert_passes_check(&object);
    assert_eq!(run(&object, W32, 1), [2], "SCC is set on entry and over the one forward jump");
}

#[test]
fn addresses_reach_the_constants() {
    let mut emitter = Emitter::default();
    append(&mut emitter, "s_load_b64 s[2:3], s[0:1], 0; v_mov_b32 v0, 0", TARGET, W32);
    emitter.address_of(Reg::s(4), Place::Constant(8));
    append(&mut emitter, "global_load_b32 v1, v0, s[4:5]; global_store_b32 v0, v1, s[2:3]; s_endpgm", TARGET, W32);
    let output = emitter.finish(TARGET, W32, &Options::default()).unwrap();
    assert_eq!(run(&link(&output.code, &output.fixups, TARGET, W32), W32, 1), [0x0b0a_0908]);
}

#[test]
fn mistakes_are_reported() {
    let mut emitter = Emitter::default();
    append(&mut emitter, "s_branch L3", TARGET, W32);
    assert_eq!(emitter.finish(TARGET, W32, &PLAIN).err(), Some(EmitError::MissingLabel(Label(3))));
    emitter.push(madder_isa::Inst::new(madder_isa::Opcode::S_MOV_B32, &[Reg::s(0)], &[Reg::v(0).into()]));
    let error = emitter.finish(TARGET, W32, &PLAIN).unwrap_err().to_string();
    assert!(error.starts_with("cannot encode `s_mov_b32 s0, v0`: source 0"), "{error}");
}
