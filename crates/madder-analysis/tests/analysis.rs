//! Each rule on a sequence that breaks it and on the same sequence mended; statistics; disassembly.

use std::collections::HashMap;

use madder_analysis::{Rule, check, disassemble, disassemble_with_live_registers, stats};
use madder_object::{CodeObject, Fixup, FixupKind, Function, KernelInfo, Place, Program};
use madder_target::Wave::{self, W32, W64};
use madder_target::{Feature, Target};

const TARGET: Target = Target::GFX1100;

/// Assembles instructions and labels that are separated by `;`.
fn assemble(text: &str, wave: Wave) -> Vec<u32> {
    let (mut bytes, mut labels, mut branches) = (Vec::new(), HashMap::new(), Vec::new());
    for line in text.split(';').map(str::trim).filter(|line| !line.is_empty()) {
        if let Some(label) = line.strip_suffix(':') {
            labels.insert(label, bytes.len() / 4);
            continue;
        }
        let parsed = madder_isa::parse(line, TARGET, wave).unwrap_or_else(|error| panic!("{line}: {error}"));
        parsed.decoded.encode(TARGET, wave, &mut bytes).unwrap();
        branches.extend(parsed.symbol.map(|label| (label, bytes.len() / 4)));
    }
    let mut words: Vec<u32> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    for (label, end) in branches {
        words[end - 1] |= u32::from(labels[label].wrapping_sub(end) as u16);
    }
    words
}

fn roomy(wave: Wave) -> KernelInfo {
    KernelInfo { vgprs: 32, sgprs: 34, scratch_bytes: 4, ..KernelInfo::new(wave) }
}

fn kernel(code: Vec<u32>, info: KernelInfo) -> Function {
    Function { name: "k".into(), code, fixups: Vec::new(), positions: Vec::new(), kernel: Some(info) }
}

fn link(functions: Vec<Function>) -> CodeObject {
    CodeObject::read(&Program { functions, ..Program::default() }.link(TARGET)).unwrap()
}

fn rules(functions: Vec<Function>) -> Vec<Rule> {
    check(&link(functions)).iter().map(|finding| finding.rule).collect()
}

/// `text` must break `rule` once with `wrong` in place of its `?`, and no rule with `right` there.
#[track_caller]
fn case(wave: Wave, rule: Rule, text: &str, wrong: &str, right: &str) {
    let rules_with =
        |filling| rules(vec![kernel(assemble(&(text.replace('?', filling) + "; s_endpgm"), wave), roomy(wave))]);
    assert_eq!(rules_with(wrong), [rule], "with `{wrong}`");
    assert_eq!(rules_with(right), [], "with `{right}`");
}

#[test]
fn missing_and_weak_waits() {
    let load = |index| format!("global_load_b32 v{index}, v0, s[0:1]");
    let used = "v_not_b32 v9, v1";
    for (text, wrong, right) in [
        (format!("{}; {}; s_waitcnt vmcnt(?); {used}", load(1), load(2)), "2", "1"),
        (format!("{}; global_store_b32 v0, v0, s[0:1]; s_waitcnt vmcnt(?); {used}", load(1)), "1", "0"),
        (format!("{}; ?; v_mov_b32 v1, 0", load(1)), "", "s_waitcnt_vmcnt null, 0"),
        (format!("{}; ?", load(1)), "ds_load_b32 v1, v0", &load(1)),
        (
            format!("{}; ? v[1:2], v0, s[0:7], s[8:11] dmask:3 dim:1D", load(1)),
            "image_sample",
            "s_waitcnt 0; image_sample",
        ),
        (format!("{}; s_cbranch_scc0 L; {}; L:; s_waitcnt vmcnt(?); {used}", load(1), load(2)), "1", "0"),
        (format!("L:; ?; {used}; {}; s_cbranch_scc0 L", load(1)), "", "s_waitcnt vmcnt(0)"),
        (format!("flat_load_b32 v1, v[2:3]; s_waitcnt vmcnt(0) ?; {used}"), "", "lgkmcnt(0)"),
        (format!("ds_load_b32 v1, v0; s_load_b32 s2, s[0:1], 0; s_waitcnt lgkmcnt(?); {used}"), "1", "0"),
        ("s_load_b32 s2, s[0:1], 0; s_load_b32 s3, s[0:1], 0; s_waitcnt lgkmcnt(?); s_not_b32 s4, s2".into(), "1", "0"),
        ("exp mrt0 v1, off, off, off; v_not_b32 ?".into(), "v1, v2", "v2, v1"),
        ("ds_load_b32 v1, v0; ?; s_setpc_b64 s[30:31]".into(), "", "s_waitcnt lgkmcnt(0)"),
        ("ds_store_b32 v0, v1; ?; s_barrier".into(), "s_waitcnt vmcnt(0)", "s_waitcnt lgkmcnt(0)"),
        ("global_store_b32 v0, v1, s[0:1]; s_barrier; ?".into(), "buffer_gl0_inv", ""),
        ("global_store_b32 v0, v1, s[0:1]; ?; s_barrier; buffer_gl0_inv".into(), "", "s_waitcnt_vscnt null, 0"),
        ("scratch_store_b32 off, v1, off; ?; s_nop 0; s_sendmsg 3".into(), "", "s_waitcnt_vscnt null, 0"),
    ] {
        case(W32, Rule::Wait, &text, wrong, right);
    }
}

#[test]
fn hazards() {
    use Feature::*;
    let others = |count| "v_not_b32 v9, v8;".repeat(count);
    let drain = |counter| format!("s_waitcnt_depctr depctr_{counter}(0)");
    let forwarding = "v_mov_b32 v1, 0; ?; s_mov_b64 exec, -1; v_mov_b32 v2, 0; v_or_b32 v3, v1, v2";
    let mask = "v_cndmask_b32 v1, 0, 1, s[4:5]";
    let wmma = "v_wmma_f32_16x16x16_f16 v[0:7], v[0:7], v[16:23], v[8:15]";
    for (wave, erratum, text, wrong, right) in [
        (W32, TransUseHazard, "v_rcp_f32 v1, v0; ?; v_not_b32 v2, v1", &*others(5), &*others(6)),
        (W32, TransUseHazard, "v_rcp_f32 v1, v0; v_rcp_f32 v3, v0; ?; v_not_b32 v2, v1", "", "v_rcp_f32 v4, v0"),
        (W32, TransUseHazard, "L:; ?; v_rcp_f32 v1, v1; s_cbranch_scc0 L", "", &drain("va_vdst")),
        (W64, PartialForwardingHazard, forwarding, &others(2), &others(3)),
        (
            W64,
            MaskWriteHazard,
            &format!("{mask}; s_mov_b32 s4, 0; ?; s_not_b32 s0, s4"),
            &drain("va_sdst"),
            &drain("sa_sdst"),
        ),
        (
            W64,
            MaskWriteHazard,
            &format!("{mask}; v_cmp_eq_u32 s[4:5], 0, v0; ?; {mask}"),
            &drain("va_vcc"),
            &drain("va_sdst"),
        ),
        (W32, CmpxPermlaneHazard, "v_cmpx_eq_u32 0, v0; ?; v_permlane16_b32 v1, v2, 0, 0", "v_nop", &others(1)),
        (W32, WmmaHazard, &format!("{wmma}; ?; {wmma}"), "s_nop 0", "v_nop"),
        (W32, LdsDirectHazard, "v_not_b32 v2, v1; v_nop; lds_param_load v1, attr0.x wait_vdst:?", "2", "1"),
        (W32, LdsDirectHazard, "ds_store_b32 v1, v1; ?; lds_direct_load v1", "", &drain("vm_vsrc")),
        (W32, NopBeforeVgprRelease, "s_barrier; ?; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", "", "s_nop 0"),
        (W32, MadIntraForwardBug, "v_mad_u64_u32 v[0:1], null, ?, v3, v[0:1]", "v1", "v2"),
    ] {
        case(wave, Rule::Hazard(erratum), text, wrong, right);
    }
}

#[test]
fn malformed_code() {
    case(W32, Rule::Form, "s_branch ?; v_mov_b32 v0, 0x1234", "1", "2");
    case(W32, Rule::Form, "s_clause ?; ds_store_b32 v0, v0; ds_store_b32 v0, v0; s_not_b32 s0, s0", "2", "1");
    let pair = assemble("v_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, 0; s_endpgm", W32);
    for (code, wave) in [(assemble("s_barrier", W32), W32), (vec![0xffff_ffff, 0xbfb0_0000], W32), (pair, W64)] {
        assert_eq!(rules(vec![kernel(code, roomy(wave))]), [Rule::Form]);
    }
}

#[test]
fn undeclared_resources() {
    case(W32, Rule::Resource, "ds_load_b64 ?, v0", "v[31:32]", "v[30:31]");
    case(W32, Rule::Resource, "s_mov_b32 ?, 0", "s34", "vcc_lo");
    let scratch = assemble("scratch_store_b32 off, v0, off; s_endpgm", W32);
    assert_eq!(rules(vec![kernel(scratch.clone(), KernelInfo { scratch_bytes: 0, ..roomy(W32) })]), [Rule::Resource]);
    assert_eq!(rules(vec![kernel(scratch.clone(), KernelInfo { lds_bytes: 65540, ..roomy(W32) })]), [Rule::Resource]);
    let crowded = KernelInfo { vgprs: 256, required_workgroup_size: Some([1024, 1, 1]), ..roomy(W32) };
    assert_eq!(rules(vec![kernel(scratch, crowded)]), [Rule::Resource]);
}

/// A kernel that calls a function with a load in flight.
fn caller_and(callee: &str) -> Vec<Function> {
    let call = "s_getpc_b64 s[0:1]; s_add_u32 s0, s0, lit(0); s_addc_u32 s1, s1, lit(0); ds_load_b32 v1, v0; s_swappc_b64 s[30:31], s[0:1]; s_endpgm";
    let fixups = [(2, FixupKind::Low), (4, FixupKind::High)].map(|(word, kind)| Fixup {
        word,
        origin: 1,
        kind,
        place: Place::Function(1),
    });
    let callee = Function {
        name: "f".into(),
        code: assemble(&format!("{callee}; s_setpc_b64 s[30:31]"), W32),
        ..Function::default()
    };
    vec![Function { fixups: fixups.into(), ..kernel(assemble(call, W32), roomy(W32)) }, callee]
}

#[test]
fn callees_count_towards_their_kernel() {
    assert_eq!(rules(caller_and("s_waitcnt 0")), []);
    assert_eq!(rules(caller_and("s_nop 0")), [Rule::Wait]);
    assert_eq!(rules(caller_and("s_waitcnt 0; v_mov_b32 v40, 0")), [Rule::Resource]);
    let [figures] = &stats(&link(caller_and("s_waitcnt 0; v_rcp_f32 v0, v0")))[..] else { panic!("one kernel") };
    let mix = figures.mix;
    assert_eq!((figures.instructions, figures.code_bytes), (9, 48));
    assert_eq!([mix.salu, mix.lds, mix.branches, mix.waits, mix.transcendental], [3, 1, 2, 1, 1]);
    assert_eq!(
        figures.to_string(),
        "k: 9 instructions, 32 VGPRs, 34 SGPRs, 4 bytes of scratch, occupancy 16 of 16 (wave32)"
    );
}

#[test]
fn disassembly_has_labels_and_keeps_what_it_cannot_read() {
    let mut code = assemble("L:; v_not_b32 v0, v0; s_cbranch_scc1 L; s_endpgm", W32);
    code.insert(0, 0xffff_ffff);
    let object = link(vec![Function { name: "odd\nname".into(), ..kernel(code, roomy(W32)) }]);
    let (text, label) = (disassemble(&object), format!(".L{:x}", object.kernels[0].entry + 4));
    let lines: Vec<_> = text
        .lines()
        .skip_while(|line| !line.starts_with('"'))
        .map(|line| line.split(';').next().unwrap().trim())
        .collect();
    assert_eq!(
        lines[..5],
        [
            "\"odd_name\":",
            ".long 0xffffffff",
            &format!("{label}:"),
            "v_not_b32_e32 v0, v0",
            &format!("s_cbranch_scc1 {label}")
        ]
    );
}

#[test]
fn random_code_is_judged_without_a_panic() {
    let mut rng = fastrand::Rng::with_seed(1);
    for wave in [W32, W64].into_iter().cycle().take(200) {
        // Mostly short branches, so that most of the code is reachable.
        let code = (0..200)
            .map(|_| if rng.u8(..8) == 0 { 0xbfa1_0000 | u32::from(rng.i16(-9..9) as u16) } else { rng.u32(..) });
        let object = link(vec![kernel(code.collect(), roomy(wave))]);
        assert!(!check(&object).is_empty());
        assert!(stats(&object)[0].instructions > 0 && disassemble(&object).contains(".long"));
    }
}

/// The live VGPRs at each instruction.
fn live_vgprs(text: &str) -> Vec<u32> {
    let listing = disassemble_with_live_registers(&link(vec![kernel(assemble(text, W32), roomy(W32))]));
    let count = |line: &str| line.split_once(" VGPRs ")?.0.rsplit(' ').next()?.parse().ok();
    listing.lines().filter(|line| line.starts_with("    ")).filter_map(count).collect()
}

#[test]
fn a_register_is_live_from_its_write_to_its_last_read_on_any_path() {
    let straight = "v_mov_b32 v1, 1; v_mov_b32 v9, 2; v_add_f32 v2, v1, v0; ds_store_b32 v0, v2; s_endpgm";
    assert_eq!(live_vgprs(straight), [2, 3, 3, 2, 0]);
    // v1 is last read at the top of the loop, and the next turn needs it again.
    let round = "v_mov_b32 v1, 1; top:; v_add_f32 v2, v1, v1; ds_store_b32 v2, v2; s_cbranch_scc1 top; s_endpgm";
    assert_eq!(live_vgprs(round), [1, 2, 2, 1, 0]);
}

#[test]
fn the_advised_saving_is_the_least_that_gives_more_waves() {
    let figures = |vgprs, lds_bytes| {
        let info = KernelInfo { vgprs, lds_bytes, required_workgroup_size: Some([64, 1, 1]), ..roomy(W32) };
        stats(&link(vec![kernel(assemble("s_endpgm", W32), info)])).remove(0)
    };
    for (vgprs, lds) in [(20, 0), (97, 0), (256, 0), (20, 20_000), (180, 8192)] {
        let (now, next) = (figures(vgprs, lds).occupancy, figures(vgprs, lds).next_wave);
        assert_eq!(next.next_occupancy == 0, now == 16);
        let (vgprs, lds) = (vgprs - next.save_vgprs, lds - next.save_lds_bytes);
        assert_eq!(figures(vgprs, lds).occupancy, next.next_occupancy.max(now));
        assert!(next.save_vgprs == 0 || figures(vgprs + 1, lds).occupancy == now);
        assert!(next.save_lds_bytes == 0 || figures(vgprs, lds + 1).occupancy == now);
    }
}

#[test]
fn cycles_are_lost_only_where_a_result_is_awaited() {
    let cycles = |text: &str| stats(&link(vec![kernel(assemble(text, W32), roomy(W32))]))[0].estimated_cycles;
    assert_eq!(cycles("v_mov_b32 v1, 1; v_mov_b32 v2, v0; s_endpgm"), 3);
    assert_eq!(cycles("v_mov_b32 v1, 1; v_mov_b32 v2, v1; s_endpgm"), 7);
    assert!(cycles("global_load_b32 v1, v0, s[0:1]; v_mov_b32 v2, v1; s_endpgm") > 300);
}
