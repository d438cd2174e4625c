//! Finds the opcodes of a target, with their operands and modifiers.
//!
//! Every operand field gets a register number of its own, so each register in the disassembly names its field. The
//! first round tries every opcode number with every choice of fields and keeps the fullest valid form. The second
//! changes one thing at a time in that form.

use std::collections::BTreeMap;

use anyhow::Result;
use madder_isa::layout::{Field, Fields, Layout, layouts};
use madder_isa::{Accepts, Encoding, Flags, Format, OperandType, Props, Reg};
use madder_target::{Feature, Target, Wave};

use super::behaviour::fits;
use super::llvm::disassemble;

const OPERAND_FIELDS: [Field; 6] =
    [Field::Def0, Field::Def1, Field::Source0, Field::Source1, Field::Source2, Field::Source3];
const VGPR: u32 = 256;
const INLINE_17: u32 = 128 + 17;
const LITERAL: u32 = 255;
const SDWA: u32 = 249;
const DPP16: u32 = 250;
/// The dword after each probe, and how it prints as 16 bits.
const TRAILER: (u32, &str) = (0x1234, "0x1234");

/// An operand, as the table describes it.
#[derive(Clone, Copy)]
pub struct Slot {
    pub class: &'static str,
    pub ty: OperandType,
}

/// What probing shows of one opcode.
#[derive(Clone)]
pub struct Found {
    pub format: Format,
    pub defs: Vec<Option<Slot>>,
    pub sources: Vec<Option<Slot>>,
    pub props: Props,
    pub accepts: Accepts,
    pub codes: Vec<(Encoding, u32)>,
    /// An example in wave64 of each encoding.
    pub texts: Vec<String>,
}

impl Found {
    fn new(format: Format) -> Self {
        let (props, accepts) = (Props::empty(), Accepts::empty());
        Self { format, defs: Vec::new(), sources: Vec::new(), props, accepts, codes: Vec::new(), texts: Vec::new() }
    }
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
        self.with(Field::Flags, self.fields[Field::Flags] | flag.bits())
    }

    fn bytes(&self) -> Vec<u8> {
        let word = self.layout.pack(&self.fields).to_le_bytes();
        [&word[..self.layout.encoding.bytes()], &self.trailer.to_le_bytes()].concat()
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
    accumulator: bool,
    dwords: u8,
    half: bool,
}

fn registers(text: &str) -> Vec<Seen> {
    let parse = |token: &str| {
        let token = token.trim_start_matches('[');
        let (vector, accumulator) = (!token.starts_with('s'), token.starts_with('a'));
        let numbers = token.strip_prefix(['v', 's', 'a'])?.trim_end_matches(".l").trim_matches(['[', ']']);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
        let field = OPERAND_FIELDS.into_iter().find(|&field| register_of(field) == first)?;
        Some(Seen { field, vector, accumulator, dwords: (last - first + 1) as u8, half: token.ends_with(".l") })
    };
    text.split([' ', ',']).filter_map(parse).collect()
}

pub fn mnemonic(text: &str) -> &str {
    let word = text.split(' ').next().unwrap_or_default();
    ["_sdwa", "_dpp", "_e64", "_e32"].iter().fold(word, |word, suffix| word.trim_end_matches(suffix))
}

fn format_of(encoding: Encoding) -> Format {
    use Encoding as E;
    match encoding {
        E::Sop1 => Format::Sop1,
        E::Sop2 => Format::Sop2,
        E::Sopk => Format::Sopk,
        E::Sopc => Format::Sopc,
        E::Sopp => Format::Sopp,
        E::Smem | E::Smrd => Format::Smem,
        E::Vop1 | E::Vop2 | E::Vopc | E::Vop3 | E::Vop3Sd | E::Vop3Table | E::DualX | E::DualY => Format::Valu,
        E::Vop3p => Format::Vop3p,
        E::Mfma => Format::Mfma,
        E::Vintrp | E::Vop3Interp => Format::Vintrp,
        E::Vinterp => Format::Vinterp,
        E::LdsDir => Format::LdsDir,
        E::Ds => Format::Ds,
        E::Flat | E::Vflat => Format::Flat,
        E::Global | E::Vglobal => Format::Global,
        E::Scratch | E::Vscratch => Format::Scratch,
        E::Mubuf | E::Vbuffer => Format::Mubuf,
        E::Mtbuf => Format::Mtbuf,
        E::Mimg | E::Vimage | E::Vsample => Format::Mimg,
        E::Exp => Format::Exp,
    }
}

/// The settings of a field that the first round tries, the preferred one first.
fn choices(layout: &Layout, field: Field, target: Target) -> Vec<u32> {
    let (format, register) = (format_of(layout.encoding), register_of(field));
    let flag = |flags: Flags| flags.bits();
    let flat = matches!(format, Format::Flat | Format::Global | Format::Scratch);
    match (field, format) {
        _ if layout.capacity(field) == 0 => vec![0],
        (Field::Flags, Format::Smem) => vec![flag(Flags::GLC | Flags::BOTH_OFFSETS), flag(Flags::BOTH_OFFSETS), 0],
        (Field::Flags, Format::Ds) => vec![0, flag(Flags::GDS)],
        (Field::Flags, Format::Mubuf | Format::Mtbuf) => {
            vec![flag(Flags::GLC | Flags::OFFEN), flag(Flags::OFFEN), 0, flag(Flags::LDS)]
        }
        (Field::Flags, Format::Mimg) => vec![flag(Flags::GLC), flag(Flags::UNORM | Flags::R128)],
        (Field::Flags, _) if flat => vec![flag(Flags::GLC), 0],
        (Field::Enable, Format::Mimg) => vec![1, 3, 15],
        (Field::Enable, Format::Exp) => vec![15],
        (Field::Enable, Format::Scratch) => vec![1],
        (Field::Enable, Format::Smem) => vec![1, 0],
        (Field::Shape, Format::Mubuf) => vec![1, 0],
        (Field::OpselHi, _) => vec![7],
        (Field::Flags | Field::Enable | Field::Shape, _) => vec![0],
        // These share their bits with the def.
        (Field::Source0, Format::Sopk)
        | (Field::Source2, Format::Smem | Format::Mubuf | Format::Mtbuf | Format::Mimg) => vec![0],
        (Field::Source1, _) if flat => vec![register, Reg::NULL.0.into(), Reg::M0.0.into(), Reg::EXEC_HI.0.into()],
        (Field::Source0, Format::Sop1) if target.has(Feature::SplitBarriers) => vec![register, 0, Reg::M0.0.into()],
        (Field::Def0 | Field::Def1, _) if layout.encoding == Encoding::Vop3Sd => vec![register],
        _ if layout.capacity(field) & VGPR != 0 => vec![VGPR + register, register, 0],
        _ => vec![register, 0],
    }
}

/// Which of the encodings that share their opcode numbers with `encoding` an instruction has.
fn true_encoding(encoding: Encoding, text: &str) -> Encoding {
    use Encoding::*;
    match encoding {
        Vop3p | Mfma if fits(mnemonic(text), "v_mfma_?32_* v_mfma_f64_* v_smfmac_*") => Mfma,
        Mfma => Vop3p,
        Vop3 | Vop3Sd | Vop3Interp | Vop3Table => match mnemonic(text) {
            name if name.starts_with("v_interp") => Vop3Interp,
            name if name.starts_with("v_bitop3") => Vop3Table,
            _ if registers(text).iter().any(|seen| seen.field == Field::Def1) => Vop3Sd,
            _ => Vop3,
        },
        _ => encoding,
    }
}

/// The fullest valid form of every opcode number of every encoding but VOPD.
fn first_round(target: Target) -> Result<Vec<(Probe, String)>> {
    let (mut probes, layouts) = (Vec::new(), layouts(target.instruction_set()));
    for &layout in layouts.iter().filter(|layout| !layout.encoding.is_dual()) {
        let mut forms = vec![Probe { layout, fields: Fields::default(), trailer: TRAILER.0 }];
        for field in [Field::Flags, Field::Enable, Field::OpselHi, Field::Shape].into_iter().chain(OPERAND_FIELDS) {
            let values = choices(layout, field, target);
            forms = forms.iter().flat_map(|form| values.iter().map(|&value| form.with(field, value))).collect();
        }
        for number in 0..=layout.capacity(Field::Op) {
            // A large opcode number can run into the bits that identify an earlier encoding.
            probes.extend(forms.iter().map(|form| form.with(Field::Op, number)).filter(|probe| {
                let first_dword = layout.pack(&probe.fields) as u32;
                layouts.iter().find(|other| other.matches(first_dword)).is_some_and(|first| first.is_twin_of(layout))
            }));
        }
    }
    let texts = disassemble(target, target.default_wave(), &probes.iter().map(Probe::bytes).collect::<Vec<_>>())?;
    let mut best: BTreeMap<(Encoding, u32), (Probe, String)> = BTreeMap::new();
    for (probe, text) in probes.into_iter().zip(texts) {
        let encoding = probe.layout.encoding;
        let Some(text) = text.filter(|text| true_encoding(encoding, text) == encoding) else { continue };
        let known = best.entry((encoding, probe.fields[Field::Op])).or_insert((probe, text.clone()));
        if registers(&text).len() > registers(&known.1).len() {
            *known = (probe, text);
        }
    }
    // With its second result in s0, an instruction passes for one that has none.
    let taken: Vec<u32> = best.keys().filter(|key| key.0 == Encoding::Vop3Sd).map(|key| key.1).collect();
    best.retain(|(encoding, number), _| *encoding != Encoding::Vop3 || !taken.contains(number));
    Ok(best.into_values().collect())
}

/// One change to the form that the first round found.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    Clamp,
    Omod,
    Opsel(u32),
    Dpp(u32),
    Sdwa,
    Lds,
    Imm,
    Neg(Field),
    Sgpr(Field),
    Inline(Field),
    Literal(Field, u32),
}

const F64_ONE: u32 = 0x3ff0_0000;
/// A quad permutation, and a lane shared with its row.
const DPP_CONTROLS: [u32; 2] = [0, 0x151];
const OPSELS: [u32; 3] = [1, 4, 8];

impl Change {
    fn all() -> Vec<Self> {
        let mut all = vec![Self::Clamp, Self::Omod, Self::Sdwa, Self::Lds, Self::Imm];
        all.extend(DPP_CONTROLS.map(Self::Dpp).into_iter().chain(OPSELS.map(Self::Opsel)));
        for field in Field::SOURCES {
            all.extend([Self::Neg(field), Self::Sgpr(field), Self::Inline(field), Self::Literal(field, F64_ONE)]);
        }
        all
    }

    fn apply(self, probe: Probe, target: Target) -> Probe {
        let holds = |field, value: u32| probe.layout.capacity(field) % (2 * VGPR) >= value;
        let alu = format_of(probe.layout.encoding).is_vector_alu() || format_of(probe.layout.encoding).is_scalar_alu();
        match self {
            Self::Clamp => probe.with_flag(Flags::CLAMP),
            Self::Omod => probe.with(Field::Omod, 1),
            Self::Opsel(bits) => probe.with(Field::Opsel, bits),
            Self::Dpp(control) if holds(Field::Source0, VGPR) => {
                Probe { trailer: control << 8, ..probe.with(Field::Source0, DPP16) }
            }
            Self::Sdwa if probe.layout.encoding.is_short_valu() => {
                Probe { trailer: 0, ..probe.with(Field::Source0, SDWA) }
            }
            Self::Lds => probe.with(Field::Def0, 0).with_flag(Flags::LDS),
            // The low bits mean nothing to lds_direct_load.
            Self::Imm => probe.with(Field::Imm, if probe.layout.encoding == Encoding::LdsDir { 0x100 } else { 1 }),
            Self::Neg(field) => probe.with(Field::Neg, 1 << (field as u32 - Field::Source0 as u32)),
            Self::Sgpr(field) => probe.with(field, register_of(field)),
            Self::Inline(field) if holds(field, LITERAL) => probe.with(field, INLINE_17),
            // LLVM's disassembler crashes on a literal that the target has no room for.
            Self::Literal(..) if probe.layout.encoding.bytes() > 4 && !target.has(Feature::Vop3Literal) => probe,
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
    /// Whether the text marks 16-bit operands.
    shows_halves: bool,
    text: &'a str,
    wave64: &'a str,
    changed: Vec<(Change, &'a str)>,
}

/// Whether a mnemonic says that an operand is one 16-bit value. Its first type is that of the result.
fn is_half(name: &str, is_def: bool, field: Field) -> bool {
    let mut types = name.split('_').filter(|word| word.trim_start_matches(['b', 'f', 'i', 'u']).parse::<u8>().is_ok());
    let ty = if is_def { types.next().filter(|_| !name.starts_with("v_cmp")) } else { types.next_back() };
    let is_other =
        fits(name, "*_pk* v_dot* v_cvt_scale*") || !is_def && field == Field::Source1 && name.starts_with("v_cvt_sr");
    ty.is_some_and(|ty| ty.ends_with("16")) && !is_other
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
        let seen = Seen {
            half: seen.half || !self.shows_halves && format == Format::Valu && is_half(name, is_def, seen.field),
            ..seen
        };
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
            (.., 1 | 2) if lane_mask => Mask,
            (Format::Vop3p, _, 2) if fits(name, "v_pk_*32") => F32x2,
            (.., 1) if wave64.is_some_and(|other| other.dwords == 2) => Mask,
            (.., dwords) if wave64.is_some_and(|other| other.dwords < dwords) => Matrix(dwords),
            (.., dwords @ 3..) => Dwords(dwords),
            (.., 2) if alu && if is_def { named == Some("f64") } else { one(F64_ONE) || last == Some("f64") } => F64,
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
            _ if seen.accumulator && format != Format::Mfma => "acc",
            (true, ..) if format == Format::Vintrp => "v",
            (false, _, false) => "s",
            (false, _, true) => "sc",
            (true, true, _) if format != Format::Vinterp => "a",
            (true, false, true) if matches!(format, Format::Vop3p | Format::Mfma) => "vi",
            (true, ..) => "v",
        };
        Slot { class, ty }
    }

    fn accepts(&self) -> Accepts {
        let shows = |change, word: &str| self.after(change).contains(word);
        let mut accepts = Accepts::empty();
        for (index, field) in Field::SOURCES.into_iter().take(3).enumerate() {
            accepts.set(Accepts::modifiers_on(index), self.negates(field));
        }
        accepts.set(Accepts::CLAMP, shows(Change::Clamp, " clamp"));
        accepts.set(Accepts::OMOD, shows(Change::Omod, " mul:2"));
        accepts.set(
            Accepts::OPSEL,
            OPSELS.iter().any(|&bits| !["", self.text].contains(&self.after(Change::Opsel(bits)))),
        );
        accepts.set(Accepts::DPP, shows(Change::Dpp(DPP_CONTROLS[0]), " quad_perm"));
        accepts.set(
            Accepts::DPP_ROW_SHARE,
            [" row_share", " row_newbcast"].iter().any(|word| shows(Change::Dpp(DPP_CONTROLS[1]), word)),
        );
        accepts.set(Accepts::SDWA, shows(Change::Sdwa, " src0_sel"));
        accepts.set(Accepts::LDS, shows(Change::Lds, " lds") && self.text.contains("_load_"));
        accepts.set(
            Accepts::RESULT,
            self.text.contains("_atomic_") && [" glc", " sc0", "RETURN"].iter().any(|word| self.text.contains(word)),
        );
        accepts
    }

    fn found(&self) -> Found {
        let name = mnemonic(self.text);
        let format = if name.starts_with("tbuffer") { Format::Mtbuf } else { format_of(self.encoding) };
        let mut found = Found::new(format);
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
            let class = if seen.accumulator && format != Format::Mfma {
                "acc"
            } else if seen.vector {
                "v"
            } else {
                "s"
            };
            let mut slot = Slot { class, ty: self.operand_type(seen, true) };
            let shares_data = matches!(format, Format::Smem | Format::Mubuf | Format::Mtbuf | Format::Mimg);
            if format == Format::Sopk
                && ["s_cmpk", "s_setreg", "s_waitcnt", "s_cbranch"].iter().any(|prefix| name.starts_with(prefix))
            {
                add_source(Field::Source0, slot);
                continue;
            } else if shares_data && (name.contains("_store") || name.contains("_atomic")) {
                add_source(Field::Source2, slot);
                if name.contains("_store") {
                    continue;
                }
            }
            // A buffer compare-and-swap names its data, and returns into the first half of it.
            if format != Format::Mimg && shares_data && name.contains("cmpswap") {
                slot.ty = if seen.dwords == 4 { OperandType::B64 } else { OperandType::B32 };
            }
            found.defs.push(Some(slot));
        }
        if let Some(position) = self.text.split(", ").position(|operand| operand == TRAILER.1) {
            let ty = found.sources.first().copied().flatten().map_or(OperandType::B32, |slot| slot.ty);
            found.sources.insert(found.sources.len().min(position - 1), Some(Slot { class: "k", ty }));
        }
        let immediate = self.after(Change::Imm);
        let overlaps_source = format == Format::Sop1 && !name.starts_with("s_sendmsg");
        found.props.set(Props::IMMEDIATE, !immediate.is_empty() && immediate != self.text && !overlaps_source);
        found.props.set(Props::TWO_OFFSETS, immediate.contains("offset0"));
        if fits(name, "v_cmpx_*") && found.defs.is_empty() {
            found.defs.push(Some(Slot { class: "s", ty: OperandType::Mask }));
        }
        found
    }
}

/// The numbers of the VOPD operations, each paired with a move.
fn dual_codes(target: Target) -> Result<Vec<(String, Encoding, u32)>> {
    const MOVE: u32 = 8;
    let halves: Vec<&Layout> =
        layouts(target.instruction_set()).iter().copied().filter(|layout| layout.encoding.is_dual()).collect();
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
    let answers = asked.into_iter().zip(disassemble(target, target.default_wave(), &words)?);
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
    forms.sort_by_key(|(probe, _)| probe.layout.encoding.bytes() == 4);
    let changes = Change::all();
    let changed: Vec<_> =
        forms.iter().flat_map(|(probe, _)| changes.iter().map(|change| change.apply(*probe, target).bytes())).collect();
    let changed = disassemble(target, target.default_wave(), &changed)?;
    let wave64 = disassemble(target, Wave::W64, &forms.iter().map(|(probe, _)| probe.bytes()).collect::<Vec<_>>())?;

    let mut opcodes: BTreeMap<String, Found> = BTreeMap::new();
    for (((probe, text), changed), wave64) in forms.iter().zip(changed.chunks(changes.len())).zip(&wave64) {
        let answers = Answers {
            encoding: probe.layout.encoding,
            shows_halves: target.has(Feature::True16),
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
        found.accepts |= answers.accepts();
        // The disassembler lets DPP on 64 bits pass, but the hardware has it only for a shared lane on CDNA.
        if found.defs.iter().chain(&found.sources).flatten().any(|slot| slot.ty.dwords(Wave::W32) > 1) {
            found.accepts -= Accepts::DPP;
        }
        found.texts.push(answers.wave64.into());
    }
    for (name, encoding, number) in dual_codes(target)? {
        let found = opcodes.entry(name).or_insert_with(|| {
            // Only v_dual_dot2acc_f32_bf16 has no encoding of its own.
            let slot = |class, ty| Some(Slot { class, ty });
            Found {
                defs: vec![slot("v", OperandType::F32)],
                sources: vec![slot("a", OperandType::Bf16x2), slot("v", OperandType::Bf16x2)],
                ..Found::new(Format::Valu)
            }
        });
        found.codes.push((encoding, number));
    }
    Ok(opcodes)
}
