//! Finds the opcodes of a target, with their operands and modifiers.
//!
//! Every operand field gets a register number of its own, so each register in the disassembly names its field. The
//! first round tries every opcode number with every choice of fields and keeps the fullest valid form. The second
//! changes one thing at a time in that form.

use std::collections::BTreeMap;

use anyhow::Result;
use madder_isa::layout::{Field, Fields, Layout, layouts};
use madder_isa::{Encoding, Flags, Format, OperandType, Props, Reg};
use madder_target::{Target, Wave};

use super::disassembler::disassemble;

const OPERAND_FIELDS: [Field; 6] =
    [Field::Def0, Field::Def1, Field::Source0, Field::Source1, Field::Source2, Field::Source3];
const VGPR: u32 = 256;
const INLINE_17: u32 = 128 + 17;
const LITERAL: u32 = 255;
const DPP8: u32 = 233;
/// The dword after each probe, and how it prints as 16 bits.
const TRAILER: (u32, &str) = (0x1234, "0x1234");

/// An operand, as the table describes it.
#[derive(Clone)]
pub struct Slot {
    pub class: &'static str,
    pub ty: OperandType,
    pub modifiers: bool,
}

/// What probing shows of one opcode.
pub struct Found {
    pub format: Format,
    pub defs: Vec<Option<Slot>>,
    pub sources: Vec<Option<Slot>>,
    pub props: Props,
    pub codes: Vec<(Encoding, u32)>,
}

#[derive(Clone, Copy)]
struct Probe {
    layout: &'static Layout,
    fields: Fields,
    trailer: u32,
}

impl Probe {
    fn with(mut self, field: Field, value: u32) -> Self {
        self.fields[field] = value;
        self
    }

    fn with_flag(self, flag: Flags) -> Self {
        self.with(Field::Flags, self.fields[Field::Flags] | u32::from(flag.bits()))
    }

    fn bytes(&self) -> Vec<u8> {
        let word = self.layout.pack(&self.fields).to_le_bytes();
        [&word[..self.layout.bytes.into()], &self.trailer.to_le_bytes()].concat()
    }
}

fn register_of(field: Field) -> u32 {
    16 * field as u32
}

/// A register in the disassembly.
#[derive(Clone, Copy, PartialEq)]
struct Seen {
    field: Field,
    vector: bool,
    dwords: u8,
    half: bool,
}

fn registers(text: &str) -> Vec<Seen> {
    let parse = |token: &str| {
        let vector = token.starts_with('v');
        let numbers = token.strip_prefix(['v', 's'])?.trim_end_matches(".l").trim_matches(['[', ']']);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
        let field = OPERAND_FIELDS.into_iter().find(|&field| register_of(field) == first)?;
        Some(Seen { field, vector, dwords: (last - first + 1) as u8, half: token.ends_with(".l") })
    };
    text.split([' ', ',']).filter_map(parse).collect()
}

fn mnemonic(text: &str) -> &str {
    let word = text.split(' ').next().unwrap_or_default();
    ["_dpp", "_e64", "_e32"].iter().fold(word, |word, suffix| word.trim_end_matches(suffix))
}

fn format_of(encoding: Encoding) -> Format {
    use Encoding as E;
    match encoding {
        E::Sop1 => Format::Sop1,
        E::Sop2 => Format::Sop2,
        E::Sopk => Format::Sopk,
        E::Sopc => Format::Sopc,
        E::Sopp => Format::Sopp,
        E::Smem => Format::Smem,
        E::Vop1 | E::Vop2 | E::Vopc | E::Vop3 | E::Vop3Sd | E::DualX | E::DualY => Format::Valu,
        E::Vop3p => Format::Vop3p,
        E::Vinterp => Format::Vinterp,
        E::LdsDir => Format::LdsDir,
        E::Ds => Format::Ds,
        E::Flat => Format::Flat,
        E::Global => Format::Global,
        E::Scratch => Format::Scratch,
        E::Mubuf => Format::Mubuf,
        E::Mtbuf => Format::Mtbuf,
        E::Mimg => Format::Mimg,
        E::Exp => Format::Exp,
    }
}

/// The settings of a field that the first round tries, the preferred one first.
fn choices(layout: &Layout, field: Field) -> Vec<u32> {
    let (format, register) = (format_of(layout.encoding), register_of(field));
    let flag = |flags: Flags| u32::from(flags.bits());
    let flat = matches!(format, Format::Flat | Format::Global | Format::Scratch);
    match (field, format) {
        _ if layout.capacity(field) == 0 => vec![0],
        (Field::Flags, Format::Ds) => vec![0, flag(Flags::GDS)],
        (Field::Flags, Format::Mubuf | Format::Mtbuf) => vec![flag(Flags::GLC | Flags::OFFEN), 0],
        (Field::Flags, Format::Mimg) => vec![flag(Flags::GLC), flag(Flags::UNORM | Flags::R128)],
        (Field::Flags, _) if flat => vec![flag(Flags::GLC), 0],
        (Field::Enable, Format::Mimg) => vec![1, 3, 15],
        (Field::Enable, Format::Exp) => vec![15],
        (Field::Enable, Format::Scratch) => vec![1],
        (Field::OpselHi, _) => vec![7],
        (Field::Flags | Field::Enable, _) => vec![0],
        // These share their bits with the def.
        (Field::Source0, Format::Sopk) | (Field::Source2, Format::Mubuf | Format::Mtbuf | Format::Mimg) => vec![0],
        (Field::Source1, _) if flat => vec![register, Reg::NULL.0.into()],
        _ if layout.capacity(field) > VGPR => vec![VGPR + register, register, 0],
        _ => vec![register, 0],
    }
}

/// The fullest valid form of every opcode number of every encoding but VOPD.
fn first_round(target: Target) -> Result<Vec<(Probe, String)>> {
    let mut probes = Vec::new();
    for layout in layouts(target.instruction_set()).iter().filter(|layout| !layout.encoding.is_dual()) {
        let mut forms = vec![Probe { layout, fields: Fields::default(), trailer: TRAILER.0 }];
        for field in [Field::Flags, Field::Enable, Field::OpselHi].into_iter().chain(OPERAND_FIELDS) {
            let values = choices(layout, field);
            forms = forms.iter().flat_map(|form| values.iter().map(|&value| form.with(field, value))).collect();
        }
        for number in 0..=layout.capacity(Field::Op) {
            // A large opcode number can run into the bits that identify an earlier encoding.
            probes.extend(forms.iter().map(|form| form.with(Field::Op, number)).filter(|probe| {
                let first_dword = layout.pack(&probe.fields) as u32;
                let first = layouts(target.instruction_set()).iter().find(|other| other.matches(first_dword));
                first.is_some_and(|first| first.encoding == layout.encoding || layout.encoding == Encoding::Vop3Sd)
            }));
        }
    }
    let texts = disassemble(target, Wave::W32, &probes.iter().map(Probe::bytes).collect::<Vec<_>>())?;
    let mut best: BTreeMap<(Encoding, u32), (Probe, String)> = BTreeMap::new();
    for (probe, text) in probes.into_iter().zip(texts) {
        let Some(text) = text else { continue };
        let known = best.entry((probe.layout.encoding, probe.fields[Field::Op])).or_insert((probe, text.clone()));
        if registers(&text).len() > registers(&known.1).len() {
            *known = (probe, text);
        }
    }
    // VOP3 and VOP3SD share their opcode numbers; only the second result tells them apart.
    let two_results = |text: &str| registers(text).iter().any(|seen| seen.field == Field::Def1);
    best.retain(|(encoding, _), (_, text)| *encoding != Encoding::Vop3Sd || two_results(text));
    let taken: Vec<u32> = best.keys().filter(|key| key.0 == Encoding::Vop3Sd).map(|key| key.1).collect();
    best.retain(|(encoding, number), _| *encoding != Encoding::Vop3 || !taken.contains(number));
    Ok(best.into_values().collect())
}

/// One change to the form that the first round found.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    Clamp,
    Omod,
    Dpp,
    Imm,
    Neg(Field),
    Sgpr(Field),
    Inline(Field),
    Literal(Field, u32),
}

const F64_ONE: u32 = 0x3ff0_0000;

impl Change {
    fn all() -> Vec<Self> {
        let mut all = vec![Self::Clamp, Self::Omod, Self::Dpp, Self::Imm];
        for field in Field::SOURCES {
            all.extend([Self::Neg(field), Self::Sgpr(field), Self::Inline(field), Self::Literal(field, F64_ONE)]);
        }
        all
    }

    fn apply(self, probe: Probe) -> Probe {
        let holds = |field, value: u32| probe.layout.capacity(field) >= value;
        let alu = format_of(probe.layout.encoding).is_vector_alu() || format_of(probe.layout.encoding).is_scalar_alu();
        match self {
            Self::Clamp => probe.with_flag(Flags::CLAMP),
            Self::Omod => probe.with(Field::Omod, 1),
            Self::Dpp if holds(Field::Source0, VGPR) => probe.with(Field::Source0, DPP8),
            // The low bits mean nothing to lds_direct_load.
            Self::Imm => probe.with(Field::Imm, if probe.layout.encoding == Encoding::LdsDir { 0x100 } else { 1 }),
            Self::Neg(field) => probe.with(Field::Neg, 1 << (field as u32 - Field::Source0 as u32)),
            Self::Sgpr(field) => probe.with(field, register_of(field)),
            Self::Inline(field) if holds(field, LITERAL) => probe.with(field, INLINE_17),
            Self::Literal(field, trailer) if alu && holds(field, LITERAL) => {
                Probe { trailer, ..probe.with(field, LITERAL) }
            }
            _ => probe,
        }
    }
}

/// Everything that LLVM said about one opcode.
struct Answers<'a> {
    encoding: Encoding,
    text: &'a str,
    wave64: &'a str,
    changed: Vec<(Change, &'a str)>,
}

impl Answers<'_> {
    fn after(&self, change: Change) -> &str {
        self.changed.iter().find(|(known, _)| *known == change).map_or("", |(_, text)| text)
    }

    fn negates(&self, field: Field) -> bool {
        [" -", "neg_lo"].iter().any(|sign| self.after(Change::Neg(field)).contains(sign))
    }

    fn operand_type(&self, seen: Seen, is_def: bool) -> OperandType {
        use OperandType::*;
        let (name, format) = (mnemonic(self.text), format_of(self.encoding));
        let wave64 = registers(self.wave64).into_iter().find(|other| other.field == seen.field);
        let one = |bits| self.after(Change::Literal(seen.field, bits)).contains(" 1.0");
        // LLVM prints small literals alike for all 16-bit types, but there a mnemonic ends in its sources' type.
        let last = name.rsplit('_').next();
        let narrow = seen.half || name.starts_with("v_pk_") || !seen.vector && !name.contains("_pk_");
        let factor = name.contains("_dot2") && (seen.field != Field::Source2 || seen.half);
        // Constants do not show the type of a result, but the first type in a mnemonic does.
        let named = name.split('_').find(|word| word.trim_start_matches(['b', 'f', 'i', 'u']).parse::<u8>().is_ok());
        let integer = seen.field == Field::Source1 && (name.contains("ldexp") || name.contains("class"));
        let is = |ty: &str| match is_def {
            true => named == Some(ty) && (seen.half || format != Format::Vinterp),
            false => last == Some(ty) && !integer && (narrow || factor) || ty == "f16" && name.contains("_mix"),
        };
        let packed = name.contains("_pk") || name.contains("_dot") || format == Format::Vop3p;
        let alu = format.is_vector_alu() || format.is_scalar_alu();
        let lane_mask = name.starts_with("v_cmp") && is_def;
        let negates = self.negates(seen.field) && name.contains("f32");
        match (format, seen.field, seen.dwords) {
            (Format::Flat | Format::Global | Format::Mubuf | Format::Mtbuf | Format::Mimg, Field::Source0, _) => {
                Address
            }
            (Format::Mimg, Field::Def0, _) if !name.contains("bvh") => Texel,
            (.., 1) if lane_mask || wave64.is_some_and(|other| other.dwords == 2) => Mask,
            (.., dwords) if wave64.is_some_and(|other| other.dwords < dwords) => Matrix(dwords),
            (.., dwords @ 3..) => Dwords(dwords),
            (.., 2) if alu && if is_def { named == Some("f64") } else { one(F64_ONE) } => F64,
            (.., 2) if alu && name.contains("_i64") => I64,
            (.., 2) => B64,
            _ if !alu => B32,
            _ if is("f16") && !is_def && !seen.half && format == Format::Valu => F16Pair,
            _ if is("f16") => {
                if packed && !seen.half {
                    F16x2
                } else {
                    F16
                }
            }
            _ if is("bf16") => {
                if packed && !seen.half {
                    Bf16x2
                } else {
                    Bf16
                }
            }
            _ if seen.half => B16,
            _ if name.starts_with("v_pk_") && name.ends_with("16") => B16x2,
            _ if if is_def {
                named == Some("f32")
            } else {
                negates && !integer
                    || format != Format::Valu && last == Some("f32")
                    || name.contains("_fmaa")
                    || name.contains("_fmam")
            } =>
            {
                F32
            }
            _ => B32,
        }
    }

    fn source(&self, seen: Seen) -> Slot {
        let format = format_of(self.encoding);
        let takes_sgpr = registers(self.after(Change::Sgpr(seen.field)))
            .iter()
            .any(|other| other.field == seen.field && !other.vector);
        let takes_inline = self.after(Change::Inline(seen.field)).split([' ', ',']).any(|token| token == "17");
        let ty = self.operand_type(seen, false);
        let class = match (seen.vector, takes_sgpr, takes_inline) {
            _ if ty == OperandType::Mask => "s",
            (false, _, false) => "s",
            (false, _, true) => "sc",
            (true, true, _) if format != Format::Vinterp => "a",
            (true, false, true) if format == Format::Vop3p => "vi",
            (true, ..) => "v",
        };
        Slot { class, ty, modifiers: self.negates(seen.field) }
    }

    fn found(&self) -> Found {
        let (name, format) = (mnemonic(self.text), format_of(self.encoding));
        let mut found =
            Found { format, defs: Vec::new(), sources: Vec::new(), props: Props::empty(), codes: Vec::new() };
        let mut add_source = |field: Field, slot| {
            let index = field as usize - Field::Source0 as usize;
            found.sources.resize(found.sources.len().max(index + 1), None);
            found.sources[index] = Some(slot);
        };
        for seen in registers(self.text) {
            if !Field::DEFS.contains(&seen.field) {
                add_source(seen.field, self.source(seen));
                continue;
            }
            let class = if seen.vector { "v" } else { "s" };
            let mut slot = Slot { class, ty: self.operand_type(seen, true), modifiers: false };
            let shares_data = matches!(format, Format::Mubuf | Format::Mtbuf | Format::Mimg);
            if format == Format::Sopk
                && ["s_cmpk", "s_setreg", "s_waitcnt"].iter().any(|prefix| name.starts_with(prefix))
            {
                add_source(Field::Source0, slot);
                continue;
            } else if shares_data && (name.contains("_store") || name.contains("_atomic")) {
                add_source(Field::Source2, slot.clone());
                if name.contains("_store") {
                    continue;
                }
            }
            // A buffer compare-and-swap names its data, and returns into the first half of it.
            if format == Format::Mubuf && name.contains("cmpswap") {
                slot.ty = if seen.dwords == 4 { OperandType::B64 } else { OperandType::B32 };
            }
            found.defs.push(Some(slot));
        }
        if let Some(position) = self.text.split(", ").position(|operand| operand == TRAILER.1) {
            let ty = found.sources.first().cloned().flatten().map_or(OperandType::B32, |slot| slot.ty);
            found
                .sources
                .insert(found.sources.len().min(position - 1), Some(Slot { class: "k", ty, modifiers: false }));
        }
        let immediate = self.after(Change::Imm);
        let overlaps_source = format == Format::Sop1 && !name.starts_with("s_sendmsg");
        found.props.set(Props::IMMEDIATE, !immediate.is_empty() && immediate != self.text && !overlaps_source);
        found.props.set(Props::TWO_OFFSETS, immediate.contains("offset0"));
        found.props.set(Props::CLAMP, self.after(Change::Clamp).contains(" clamp"));
        found.props.set(Props::OMOD, self.after(Change::Omod).contains(" mul:2"));
        found.props.set(Props::DPP, self.after(Change::Dpp).contains(" dpp8"));
        found
    }
}

/// The numbers of the VOPD operations, each paired with a move.
fn dual_codes(target: Target) -> Result<Vec<(String, Encoding, u32)>> {
    const MOVE: u32 = 8;
    let halves: Vec<&Layout> =
        layouts(target.instruction_set()).iter().filter(|layout| layout.encoding.is_dual()).collect();
    let (mut asked, mut words) = (Vec::new(), Vec::new());
    for (side, half) in halves.iter().enumerate() {
        for number in 0..=half.capacity(Field::Op) {
            let word = halves.iter().enumerate().fold(0, |word, (index, layout)| {
                let mut fields = Fields::default();
                fields[Field::Op] = if index == side { number } else { MOVE };
                word | layout.pack(&fields)
            });
            asked.push((side, half.encoding, number));
            words.push(word.to_le_bytes()[..12].to_vec());
        }
    }
    let answers = asked.into_iter().zip(disassemble(target, Wave::W32, &words)?);
    Ok(answers
        .filter_map(|((side, encoding, number), text)| {
            Some((mnemonic(text?.split(" :: ").nth(side)?).replace("v_dual_", "v_"), encoding, number))
        })
        .collect())
}

/// Every opcode of a target, by mnemonic.
pub fn opcodes(target: Target) -> Result<BTreeMap<String, Found>> {
    let mut forms = first_round(target)?;
    // The long encoding shows the most, so it describes an opcode that has two.
    forms.sort_by_key(|(probe, _)| probe.layout.encoding.is_short_valu());
    // These keep a number where other scalar loads have their result, and no compiler uses them.
    forms.retain(|(_, text)| !text.starts_with("s_atc_probe"));
    let changes = Change::all();
    let changed: Vec<_> =
        forms.iter().flat_map(|(probe, _)| changes.iter().map(|change| change.apply(*probe).bytes())).collect();
    let changed = disassemble(target, Wave::W32, &changed)?;
    let wave64 = disassemble(target, Wave::W64, &forms.iter().map(|(probe, _)| probe.bytes()).collect::<Vec<_>>())?;

    let mut opcodes: BTreeMap<String, Found> = BTreeMap::new();
    for (((probe, text), changed), wave64) in forms.iter().zip(changed.chunks(changes.len())).zip(&wave64) {
        let answers = Answers {
            encoding: probe.layout.encoding,
            text,
            wave64: wave64.as_deref().unwrap_or_default(),
            changed: changes
                .iter()
                .zip(changed)
                .filter_map(|(&change, text)| Some((change, text.as_deref()?)))
                .collect(),
        };
        let found = opcodes.entry(mnemonic(text).to_owned()).or_insert_with(|| answers.found());
        found.codes.push((probe.layout.encoding, probe.fields[Field::Op]));
    }
    for (name, encoding, number) in dual_codes(target)? {
        let found = opcodes.entry(name).or_insert_with(|| {
            // Only v_dual_dot2acc_f32_bf16 has no encoding of its own.
            let slot = |class, ty| Some(Slot { class, ty, modifiers: false });
            Found {
                format: Format::Valu,
                defs: vec![slot("v", OperandType::F32)],
                sources: vec![slot("a", OperandType::Bf16x2), slot("v", OperandType::Bf16x2)],
                props: Props::empty(),
                codes: Vec::new(),
            }
        });
        found.codes.push((encoding, number));
    }
    Ok(opcodes)
}
