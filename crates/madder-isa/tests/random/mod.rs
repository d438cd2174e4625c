//! Random valid instructions of every opcode.

use fastrand::Rng;
use madder_isa::{
    Accepts, Class, Decoded, Dim, Dpp8, Dpp16, Extra, Flags, Format, Image, Inst, Memory, Omod, Opcode, Operand,
    OperandInfo, OperandType, Part, Props, Reg, Rest, Sdwa,
};
use madder_target::{Feature, Target, Wave};

/// One target for each instruction set, in each of its wave sizes.
pub fn configurations() -> Vec<(Target, Wave)> {
    let mut targets: Vec<Target> = Target::all().collect();
    targets.sort_by_key(|target| target.instruction_set());
    targets.dedup_by_key(|target| target.instruction_set());
    let waves = |target: Target| [Wave::W32, Wave::W64].into_iter().filter(move |&wave| target.supports(wave));
    targets.into_iter().flat_map(|target| waves(target).map(move |wave| (target, wave))).collect()
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn sometimes(rng: &mut Rng) -> bool {
    rng.u8(..4) == 0
}

fn vgpr(rng: &mut Rng) -> Reg {
    Reg::v(rng.u16(..220) & if rng.bool() { !1 } else { !0 })
}

fn sgpr(rng: &mut Rng, ty: OperandType, special: bool) -> Reg {
    match ty {
        OperandType::Mask if rng.bool() => Reg::VCC,
        OperandType::Dwords(_) => Reg::s(4 * rng.u16(..20)),
        _ if special && sometimes(rng) => {
            pick(rng, &[Reg::VCC, Reg::VCC_HI, Reg::EXEC, Reg::M0, Reg::NULL, Reg::TTMP0])
        }
        _ => Reg::s(rng.u16(..100) & if ty.dwords(Wave::W64) == 2 { !1 } else { !0 }),
    }
}

fn constant(rng: &mut Rng, ty: OperandType) -> Operand {
    let bits = match rng.u8(..3) {
        0 => return Operand::Inline(rng.u8(128..=208)),
        1 if !matches!(ty, OperandType::B16) => return Operand::Inline(rng.u8(240..=248)),
        _ if ty.is_16_bit() || rng.bool() => rng.u32(..0x1_0000),
        _ => rng.u32(..1 << 31),
    };
    Operand::Const(bits)
}

fn source(rng: &mut Rng, info: &OperandInfo, alu: bool) -> Operand {
    match (info.class, rng.u8(..4)) {
        (Class::Absent, _) => Operand::None,
        (Class::Agpr, _) => Reg::a(rng.u16(..256)).into(),
        (Class::Count, _) => Operand::Const(rng.u32(..32) >> rng.u32(..4)),
        (Class::Vgpr, _) | (Class::Any | Class::VgprOrInline, 0 | 1) => vgpr(rng).into(),
        (Class::Sgpr, _) | (Class::Scalar, 0 | 1) | (Class::Any, 2) => {
            sgpr(rng, info.ty, alu && info.class != Class::Sgpr).into()
        }
        (Class::Literal, _) => Operand::Const(rng.u32(..0x1_0000)),
        _ => constant(rng, info.ty),
    }
}

/// Moves some of the vector operands to accumulation registers.
fn use_accumulators(rng: &mut Rng, inst: &mut Inst) {
    let moved = |reg: Reg| if reg.is_vgpr() { Reg::a(reg.index()) } else { reg };
    let (data, is_matrix) = (rng.bool(), inst.info().format == Format::Mfma);
    inst.defs[0] = inst.defs[0].map(|def| if data { moved(def) } else { def });
    for (index, source) in inst.sources.iter_mut().enumerate() {
        let chosen = if is_matrix && index < 2 { rng.bool() } else { data && index > 0 };
        *source = source.reg().filter(|_| chosen).map_or(*source, |reg| moved(reg).into());
    }
}

fn add_valu_modifiers(rng: &mut Rng, inst: &mut Inst, target: Target) {
    let info = inst.info();
    let mask = |test: fn(&OperandInfo) -> bool| {
        info.sources.iter().rev().fold(0, |bits, source| bits << 1 | u8::from(test(source)))
    };
    let mut some_of = |mask: u8| if sometimes(rng) { rng.u8(..) & mask } else { 0 };
    let accepts = |modifiers| inst.opcode.accepts(modifiers, target);
    let (clamps, scales) = (accepts(Accepts::CLAMP), accepts(Accepts::OMOD));
    let modifiers = (0..3).map(|index| u8::from(accepts(Accepts::modifiers_on(index))) << index).sum();
    inst.neg = some_of(modifiers);
    if info.format == Format::Vop3p && !info.has(Props::MIXED_PRECISION) {
        inst.neg_hi = some_of(modifiers);
    } else {
        inst.abs = some_of(modifiers);
    }
    if info.format == Format::Vop3p {
        let halves = mask(|source| matches!(source.ty, OperandType::F16x2 | OperandType::B16x2 | OperandType::F32x2));
        inst.opsel = some_of(halves);
        inst.opsel_hi ^= some_of(halves);
    } else {
        let def = info.defs.first().is_some_and(|def| def.ty.is_16_bit());
        inst.opsel = some_of(
            mask(|source| source.ty.is_16_bit() && source.class != Class::Literal) | (u8::from(def) * Inst::OPSEL_DEF),
        );
    }
    inst.flags.set(Flags::CLAMP, sometimes(rng) && (clamps || sometimes(rng)));
    inst.omod = if sometimes(rng) && (scales || sometimes(rng)) { pick(rng, &Omod::ALL) } else { Omod::None };
    let (quad, row) = (
        rng.u16(..256),
        pick(rng, &[Dpp16::ROW_SHL, Dpp16::ROW_SHR, Dpp16::ROW_ROR, Dpp16::ROW_SHARE, Dpp16::ROW_XMASK]),
    );
    let count = rng.u16(1..16);
    let across = pick(
        rng,
        &[Dpp16::WAVE_SHL, Dpp16::WAVE_ROL, Dpp16::WAVE_SHR, Dpp16::WAVE_ROR, Dpp16::ROW_BCAST15, Dpp16::ROW_BCAST31],
    );
    inst.extra = match rng.u8(..8) {
        2 => {
            let mut part = || if rng.bool() { Part::Dword } else { pick(rng, &Part::ALL) };
            let (sources, def) = ([part(), part()], part());
            Extra::Sdwa(Sdwa { sources, def, sign_extend: rng.u8(..4) & rng.u8(..4), rest: pick(rng, &Rest::ALL) })
        }
        0 => Extra::Dpp8(Dpp8 { lanes: rng.u32(..1 << 24), fetch_inactive: rng.bool() }),
        1 => Extra::Dpp16(Dpp16 {
            control: pick(rng, &[quad, across, row + count, row + count, Dpp16::ROW_MIRROR, Dpp16::ROW_HALF_MIRROR]),
            row_mask: rng.u8(..16),
            bank_mask: rng.u8(..16),
            bound_ctrl: rng.bool(),
            fetch_inactive: sometimes(rng),
        }),
        _ => Extra::None,
    };
}

fn add_memory_fields(rng: &mut Rng, inst: &mut Inst, target: Target) {
    let info = inst.info();
    let layouts = madder_isa::layout::layouts(target.instruction_set());
    let mut plain = *inst;
    plain.select_encoding(target);
    let layout = layouts.iter().find(|layout| Some(layout.encoding) == plain.encoding).unwrap();
    let possible = Flags::from_bits_truncate(layout.capacity(madder_isa::layout::Field::Flags));
    inst.flags = possible.iter().filter(|_| rng.u8(..6) == 0).collect();
    if inst.flags.contains(Flags::LDS) {
        inst.defs[0] = None;
    }
    for source in &mut inst.sources[..2] {
        *source = if sometimes(rng) { Operand::None } else { *source };
    }
    if info.memory == Memory::Atomic && info.format != Format::Ds {
        inst.defs[0] = inst.sources[2].reg().filter(|_| rng.bool());
    }
    if info.format == Format::Mtbuf {
        inst.extra = Extra::BufferFormat(rng.u8(..64));
    } else if info.format == Format::Mimg {
        let mut image = Image {
            dmask: rng.u8(1..16),
            dim: pick(rng, if target.has(Feature::ImageShapes) { &Dim::ALL } else { &[Dim::D1, Dim::D1Array] }),
            nsa_len: if target.has(Feature::NonSequentialAddresses) { rng.u8(..13).saturating_sub(6) } else { 0 },
            ..Image::default()
        };
        image.nsa[..image.nsa_len.into()].fill_with(|| rng.u8(..240));
        inst.extra = Extra::Image(image);
    }
}

/// An instruction that may or may not be valid.
fn attempt(rng: &mut Rng, opcode: Opcode, target: Target) -> Inst {
    let info = opcode.info();
    let alu = info.format.is_scalar_alu() || info.format.is_vector_alu();
    let def = |def: &OperandInfo| match def.class {
        Class::Vgpr | Class::Agpr => source(rng, def, alu).reg().unwrap(),
        _ => sgpr(rng, def.ty, false),
    };
    let defs: Vec<Reg> = opcode.defs(target).iter().map(def).collect();
    let sources: Vec<Operand> = info.sources.iter().map(|operand| source(rng, operand, alu)).collect();
    let mut inst = Inst::new(opcode, &defs, &sources);
    if info.has(Props::IMMEDIATE) {
        inst.imm = (rng.i32(..) >> rng.u32(8..32)) & if rng.bool() { !0 } else { 0x3ff };
    }
    if info.format == Format::Sopk && !sources.is_empty() && sometimes(rng) {
        inst.sources[0] = Reg::NULL.into();
    }
    if info.format.is_vector_alu() {
        add_valu_modifiers(rng, &mut inst, target);
    } else if !alu {
        add_memory_fields(rng, &mut inst, target);
    }
    if target.has(Feature::Mfma) && (!alu || info.format == Format::Mfma) {
        use_accumulators(rng, &mut inst);
    }
    inst
}

fn decoded(bytes: Vec<u8>, target: Target) -> (Decoded, Vec<u8>) {
    (madder_isa::decode(&bytes, target).unwrap_or_else(|error| panic!("{error}: {bytes:x?}")), bytes)
}

/// Up to `count` instructions of each opcode, and as many VOPD pairs as happen to fit, each with what it was made from.
pub fn instructions(target: Target, wave: Wave, count: usize) -> Vec<(Inst, Decoded, Vec<u8>)> {
    let mut rng = Rng::with_seed(wave.lanes().into());
    let (mut all, mut halves, mut impossible) = (Vec::new(), Vec::new(), Vec::new());
    // These exist only as halves of a VOPD pair.
    let is_only_dual = |opcode| {
        opcode == Opcode::V_DOT2ACC_F32_BF16 || opcode == Opcode::V_DOT2ACC_F32_F16 && target.generation() == 12
    };
    for &opcode in Opcode::ALL.iter().filter(|opcode| opcode.exists_on(target) && !is_only_dual(**opcode)) {
        let before = all.len();
        for _ in 0..20_000 {
            let (mut inst, mut bytes) = (attempt(&mut rng, opcode, target), Vec::new());
            if madder_isa::encode(&inst, target, wave, &mut bytes).is_ok() {
                inst.select_encoding(target);
                halves.extend(inst.may_dual_issue(target).then_some(inst));
                let (decoded, bytes) = decoded(bytes, target);
                all.push((inst, decoded, bytes));
            }
            if all.len() == before + count {
                break;
            }
        }
        impossible.extend((all.len() == before).then_some(opcode));
    }
    assert!(impossible.is_empty(), "no form of {impossible:?} can be encoded for {target}");
    for _ in 0..if wave == Wave::W32 { halves.len() * 20 } else { 0 } {
        if let Some((x, y)) = madder_isa::dual_pair(&pick(&mut rng, &halves), &pick(&mut rng, &halves), target) {
            let mut bytes = Vec::new();
            madder_isa::encode_dual(&x, &y, target, wave, &mut bytes).unwrap();
            let (decoded, bytes) = decoded(bytes, target);
            assert_eq!(decoded.dual, Some(y));
            all.push((x, decoded, bytes));
        }
    }
    all
}
