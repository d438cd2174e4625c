//! The encoder's choices and refusals, and its agreement with the decoder.

mod random;

use madder_isa::Opcode::*;
use madder_isa::{
    DecodeError, Dim, EncodeError, Flags, Inst, Opcode, Operand, OperandType, Reg, Waitcnt, decode, dual_pair, encode,
    is_inline_constant,
};
use madder_target::{Target, Wave};

const TARGET: Target = Target::GFX1100;

fn v(index: u16) -> Operand {
    Reg::v(index).into()
}

fn s(index: u16) -> Operand {
    Reg::s(index).into()
}

fn valu(opcode: Opcode, def: u16, sources: &[Operand]) -> Inst {
    Inst::new(opcode, &[Reg::v(def)], sources)
}

fn text(inst: Inst) -> Result<String, EncodeError> {
    let mut bytes = Vec::new();
    encode(&inst, TARGET, Wave::W32, &mut bytes)?;
    Ok(decode(&bytes, TARGET).unwrap().display(TARGET, Wave::W32).to_string())
}

#[test]
fn every_opcode_decodes_to_what_was_encoded() {
    for (target, wave) in random::configurations() {
        for (inst, decoded, bytes) in random::instructions(target, wave, 8) {
            // A 16-bit immediate can be given signed or unsigned.
            let comparable =
                |inst: Inst| if inst.info().format.is_scalar_alu() { inst.with_imm(inst.imm & 0xffff) } else { inst };
            assert_eq!((comparable(decoded.inst), decoded.size), (comparable(inst), bytes.len()));
            assert_eq!(decode(&bytes[..bytes.len() - 1], target), Err(DecodeError::Truncated), "{inst:?}");
        }
    }
}

#[test]
fn the_sets_of_registers_agree_with_the_lists() {
    for (target, wave) in random::configurations() {
        for (inst, ..) in random::instructions(target, wave, 8) {
            let mut listed = madder_isa::Accesses::default();
            inst.for_each_read(wave, |range| listed.reads |= madder_isa::RegSet::of(range));
            inst.for_each_write(wave, |range| listed.writes |= madder_isa::RegSet::of(range));
            assert_eq!(inst.accesses(wave), listed, "{inst:?}");
        }
    }
}

#[test]
fn every_opcode_parses_from_its_text() {
    for (target, wave) in random::configurations() {
        for (inst, decoded, bytes) in
            random::instructions(target, wave, 8).into_iter().filter(|case| case.0.has_llvm_syntax(target))
        {
            let (text, mut again) = (decoded.display(target, wave).to_string(), Vec::new());
            let parsed =
                madder_isa::parse(&text, target, wave).unwrap_or_else(|error| panic!("{target} {text}: {error}"));
            parsed.decoded.encode(target, wave, &mut again).unwrap();
            assert_eq!((again, parsed.symbol), (bytes, None), "{target} {text}: {inst:?}");
        }
    }
}

#[test]
fn damaged_text_is_refused_or_means_what_it_prints() {
    let mut rng = fastrand::Rng::with_seed(2);
    for (_, decoded, _) in random::instructions(TARGET, Wave::W32, 8) {
        let mut text: Vec<char> = decoded.display(TARGET, Wave::W32).to_string().chars().collect();
        let place = rng.usize(..text.len());
        text.splice(
            place..text.len().min(place + rng.usize(..3)),
            rng.choice(["", "9", "99999999999", "[", "]", ":", "-", ",", "é"]).unwrap().chars(),
        );
        if let Ok(parsed) = madder_isa::parse(&String::from_iter(text), TARGET, Wave::W32)
            && parsed.decoded.inst.has_llvm_syntax(TARGET)
        {
            let printed = parsed.decoded.display(TARGET, Wave::W32).to_string();
            assert_eq!(
                madder_isa::parse(&printed, TARGET, Wave::W32).map(|again| again.decoded.size),
                Ok(parsed.decoded.size),
                "{printed}"
            );
        }
    }
}

#[test]
fn mistakes_in_text_are_named() {
    for (text, message) in [
        ("v_add_f31 v0, v1, v2", "gfx1100 has no instruction `v_add_f31`"),
        ("v_add_f32 v0, v1", "an operand is missing"),
        ("v_add_f32 v0, v1, v256", "unexpected `v256`"),
        ("v_add_f32 v0, v1, v2 offset:4", "unexpected `offset:4`"),
        ("v_add_f64 v[0:1], v2, v[4:5]", "`v2` should be 2 registers wide"),
        ("v_cmp_eq_u32 vcc, v0, v1", "`vcc` should be 1 registers wide"),
        ("v_add_f32_e32 v0, v1, s2", "the operands or modifiers do not fit the encoding"),
    ] {
        assert_eq!(madder_isa::parse(text, TARGET, Wave::W32).unwrap_err().to_string(), message);
    }
}

#[test]
fn whatever_random_bytes_decode_to_prints_and_encodes_to_the_same_text() {
    let (mut rng, mut valid) = (fastrand::Rng::with_seed(1), 0);
    for (target, wave) in random::configurations() {
        for _ in 0..50_000 {
            let Ok(decoded) = decode(&rng.u128(..).to_le_bytes(), target) else { continue };
            let (text, mut bytes) = (decoded.display(target, wave).to_string(), Vec::new());
            if decoded.encode(target, wave, &mut bytes).is_ok() {
                assert_eq!(decode(&bytes, target).unwrap().display(target, wave).to_string(), text);
                valid += 1;
            }
        }
    }
    assert!(valid > 10_000);
}

#[test]
fn the_shortest_encoding_is_chosen() {
    let literal = Operand::f32(3.0);
    let image = |addresses: [u16; 2]| {
        valu(IMAGE_LOAD, 0, &[v(addresses[0]), s(0), Operand::None, Operand::None, v(addresses[1])])
            .with_image(Dim::D2, 3)
    };
    for (inst, expected) in [
        (valu(V_SUB_F32, 0, &[v(1), s(2)]), "v_subrev_f32_e32 v0, s2, v1"),
        (valu(V_LSHLREV_B32, 0, &[v(1), s(2)]), "v_lshlrev_b32_e64 v0, v1, s2"),
        (Inst { neg: 2, ..valu(V_ADD_F32, 0, &[v(1), v(2)]) }, "v_sub_f32_e32 v0, v1, v2"),
        (Inst { neg: 2, ..valu(V_MUL_F32, 0, &[v(1), literal]) }, "v_mul_f32_e32 v0, 0xc0400000, v1"),
        (valu(V_FMA_F32, 0, &[v(1), v(2), v(0)]), "v_fmac_f32_e32 v0, v1, v2"),
        (valu(V_FMA_F32, 0, &[v(1), s(2), literal]), "v_fmaak_f32 v0, s2, v1, 0x40400000"),
        (valu(V_FMA_F32, 0, &[literal, v(1), v(2)]), "v_fmamk_f32 v0, v1, 0x40400000, v2"),
        (Inst { neg: 4, ..valu(V_FMA_F32, 0, &[v(1), v(2), v(0)]) }, "v_fma_f32 v0, v1, v2, -v0"),
        (valu(V_CNDMASK_B32, 0, &[v(1), v(2), Reg::VCC.into()]), "v_cndmask_b32_e32 v0, v1, v2, vcc_lo"),
        (valu(V_CNDMASK_B32, 0, &[v(1), v(2), s(4)]), "v_cndmask_b32_e64 v0, v1, v2, s4"),
        (Inst::new(V_CMP_LT_I32, &[Reg::VCC], &[v(1), Operand::Const(5)]), "v_cmp_gt_i32_e32 vcc_lo, 5, v1"),
        (Inst { opsel: 9, ..valu(V_ADD_F16, 127, &[v(1), v(2)]) }, "v_add_f16_e32 v127.h, v1.h, v2.l"),
        (valu(V_ADD_F16, 128, &[v(1), v(2)]), "v_add_f16_e64 v128.l, v1.l, v2.l"),
        (Inst::new(S_MOV_B32, &[Reg::s(0)], &[Operand::Const(-100i32 as u32)]), "s_movk_i32 s0, 0xff9c"),
        (Inst::new(S_MOV_B32, &[Reg::s(0)], &[Operand::Const(0x8000)]), "s_mov_b32 s0, 0x8000"),
        (Inst::new(S_CMP_LT_U32, &[], &[Operand::Const(0x8000), s(1)]), "s_cmpk_gt_u32 s1, 0x8000"),
        (Inst::new(S_ADD_I32, &[Reg::s(0)], &[s(1), Operand::Const(100)]), "s_add_i32 s0, s1, 0x64"),
        (image([4, 5]), "image_load v[0:1], v[4:5], s[0:7] dmask:0x3 dim:SQ_RSRC_IMG_2D"),
        (image([5, 4]), "image_load v[0:1], [v5, v4], s[0:7] dmask:0x3 dim:SQ_RSRC_IMG_2D"),
        (valu(GLOBAL_ATOMIC_ADD_U32, 0, &[v(2), Operand::None, v(1)]), "global_atomic_add_u32 v0, v[2:3], v1, off glc"),
    ] {
        assert_eq!(text(inst).as_deref(), Ok(expected));
    }
}

#[test]
fn broken_rules_are_named() {
    for (inst, expected) in [
        (valu(V_FMA_F32, 0, &[s(0), s(1), s(2)]), EncodeError::ConstantBus),
        (valu(V_LSHLREV_B64, 0, &[s(0), s(2)]), EncodeError::ConstantBus),
        (valu(V_FMA_F32, 0, &[Operand::f32(3.0), Operand::f32(5.0), v(1)]), EncodeError::Literal),
        (Inst::new(S_MOV_B64, &[Reg::s(0)], &[Operand::Const(-17i32 as u32)]), EncodeError::Literal),
        (Inst::new(S_MOV_B64, &[Reg::s(1)], &[s(2)]), EncodeError::Def(0)),
        (Inst::new(S_MOV_B32, &[Reg::s(0)], &[v(2)]), EncodeError::Source(0)),
        (valu(V_LDEXP_F32, 0, &[v(1)]), EncodeError::Source(1)),
        (valu(DS_LOAD_B128, 254, &[v(0)]), EncodeError::Def(0)),
        (Inst { neg: 1, ..valu(V_AND_B32, 0, &[v(1), v(2)]) }, EncodeError::Modifier),
        (valu(V_MOV_B32, 0, &[v(1)]).with_flags(Flags::GLC), EncodeError::Modifier),
        (valu(GLOBAL_LOAD_B32, 0, &[v(2)]).with_imm(4096), EncodeError::Immediate),
        (valu(FLAT_LOAD_B32, 0, &[v(2)]).with_imm(-4), EncodeError::Immediate),
        (valu(BUFFER_ATOMIC_ADD_U32, 0, &[v(2), s(0), v(1)]), EncodeError::TiedResult),
        (Inst::new(S_ADD_F32, &[Reg::s(0)], &[s(1), s(2)]), EncodeError::Opcode),
    ] {
        assert_eq!(text(inst), Err(expected), "{inst:?}");
    }
}

#[test]
fn constants_depend_on_the_operand_type() {
    use OperandType::*;
    assert!(is_inline_constant(0x3c00, F16) && !is_inline_constant(0x3c00, B16) && !is_inline_constant(0x3c00, F32));
    assert!(is_inline_constant(0xfff0, B16) && !is_inline_constant(0xffef, B16) && !is_inline_constant(0xfff0, B32));
    assert!(is_inline_constant(0x3c00_3c00, F16Pair) && !is_inline_constant(0x3c00_3c00, F16x2));
    assert_eq!(Operand::constant(3f64.to_bits(), F64), Some(Operand::Literal(0x4008_0000)));
    assert_eq!(Operand::constant(0.1f64.to_bits(), F64), None);
    assert_eq!(Operand::constant(-17i64 as u64, B64), None);
    assert_eq!(Operand::constant(-17i64 as u64, I64), Some(Operand::Literal(-17i32 as u32)));
}

#[test]
fn pairs_respect_banks_and_dependences() {
    let pair = |mut first: Inst, mut second: Inst| {
        first.select_encoding(TARGET);
        second.select_encoding(TARGET);
        let (x, y) = dual_pair(&first, &second, TARGET)?;
        Some(format!("{} :: {}", x.display(TARGET, Wave::W32), y.display(TARGET, Wave::W32)))
    };
    let (add, and) = (valu(V_ADD_F32, 0, &[v(4), v(5)]), valu(V_AND_B32, 1, &[v(8), v(9)]));
    assert_eq!(pair(and, add).as_deref(), Some("v_dual_add_f32 v0, v4, v5 :: v_dual_and_b32 v1, v9, v8"));
    assert_eq!(pair(add, valu(V_MOV_B32, 2, &[v(7)])), None, "both results are even");
    assert_eq!(pair(add, valu(V_ADD_F32, 1, &[v(6), v(0)])), None, "the second reads the first");
    assert_eq!(pair(valu(V_MOV_B32, 0, &[v(4)]), valu(V_MOV_B32, 1, &[v(8)])), None, "same bank");
    assert_eq!(pair(and, valu(V_AND_B32, 2, &[v(10), v(11)])), None, "neither can be X");
}

#[test]
fn wait_counts_survive_packing() {
    for target in Target::all() {
        let wait = Waitcnt { vm: Some(14), exp: None, lgkm: Some(3) };
        assert_eq!(Waitcnt::unpack(wait.pack(target), target), wait);
    }
    assert_eq!(Waitcnt { vm: Some(0), ..Waitcnt::NONE }.pack(TARGET), 0x03f7);
}
