//! Text to instructions.

use madder_target::{Feature, Target, Wave};

use super::{
    DIMS, DPP_PATTERNS, EARLY_FLAGS, INLINE_FLOATS, INVERSE_TWO_PI_64, LATE_FLAGS, OMODS, PARAMETERS, PARTS, RESTS,
    Slot, cache, export_target, immediate, named_fields, named_opsel, offset_unit, slots,
};
use crate::operand::{INLINE_HALF, INLINE_INVERSE_TWO_PI};
use crate::{
    Class, Decoded, Dim, Dpp8, Dpp16, EncodeError, Encoding, Extra, Flags, Format, Image, Inst, Opcode, Operand,
    OperandInfo, OperandType, Part, Props, Reg, RegRange, Rest, Sdwa,
};

/// Why a line is not an instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    /// The target has no such mnemonic.
    #[error("{1} has no instruction `{0}`")]
    Mnemonic(String, Target),
    /// There are too few operands.
    #[error("an operand is missing")]
    MissingOperand,
    /// An operand or modifier cannot be read, or does not belong here.
    #[error("unexpected `{0}`")]
    Unexpected(String),
    /// A register tuple has the wrong size.
    #[error("`{text}` should be {expected} registers wide")]
    Width {
        /// The operand.
        text: String,
        /// The size that the instruction uses.
        expected: u8,
    },
    /// The instruction is well-formed but not valid.
    #[error(transparent)]
    Encode(#[from] EncodeError),
}

/// An instruction read from text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parsed<'a> {
    /// The instruction, with its encoding as written or else as LLVM would choose it.
    pub decoded: Decoded,
    /// The label of a branch, or the expression in place of a literal. That field is left zero.
    pub symbol: Option<&'a str>,
}

pub(super) fn integer(text: &str) -> Option<i64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let (radix, digits) = [(16, "0x"), (2, "0b"), (10, "")]
        .into_iter()
        .find_map(|(radix, prefix)| Some((radix, digits.strip_prefix(prefix)?)))?;
    Some((u64::from_str_radix(digits, radix).ok()? as i64).wrapping_mul(sign))
}

fn number<T: TryFrom<i64>>(text: &str) -> Option<T> {
    integer(text)?.try_into().ok()
}

/// Splits at the commas and spaces that are not inside brackets.
fn tokens(text: &str) -> Vec<&str> {
    let mut depth = 0u32;
    let is_separator = move |c: char| {
        depth = if "([".contains(c) { depth + 1 } else { depth.saturating_sub(")]".contains(c).into()) };
        depth == 0 && (c == ',' || c.is_whitespace())
    };
    text.split(is_separator).filter(|token| !token.is_empty()).collect()
}

fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

/// The values of a list such as `[1,0,1]`, packed with the first in the lowest bits.
fn packed_list(text: &str, bits: usize, most: usize) -> Option<(u32, usize)> {
    let values: Vec<u32> = tokens(between(text, "[", "]")?).into_iter().map(number).collect::<Option<_>>()?;
    let fits = values.len() <= most && values.iter().all(|value| value >> bits == 0);
    fits.then(|| (values.iter().rev().fold(0, |packed, value| packed << bits | value), values.len()))
}

/// A register or tuple. The length is zero for a name that can stand for one register or a pair.
fn registers(text: &str, target: Target) -> Option<RegRange> {
    let first_temporary = Reg::TTMP0.offset(if target.has(Feature::GlobalInstructions) { 0 } else { 4 });
    let files = [
        ("v", Reg::v(0), 256),
        ("a", Reg::a(0), 256),
        ("s", Reg::s(0), target.limits().addressable_sgprs as u16),
        ("ttmp", first_temporary, Reg::NULL.0 - first_temporary.0),
    ];
    let numbered = files.into_iter().find_map(|(prefix, base, count)| {
        let numbers = text.strip_prefix(prefix)?;
        let numbers = between(numbers, "[", "]").unwrap_or(numbers);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        let (first, last): (u16, u16) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (last < count).then_some(RegRange::new(
            base.offset(first.min(last)),
            u8::try_from(last.checked_sub(first)?.saturating_add(1)).ok()?,
        ))
    });
    let may_be_name = text.starts_with(|c: char| c.is_ascii_lowercase());
    numbered.or_else(|| {
        let codes = [
            target.limits().addressable_sgprs as u16..first_temporary.0,
            Reg::NULL.0..Reg::EXEC_HI.0 + 1,
            Reg::SHARED_BASE.0..Reg::PRIVATE_LIMIT.0 + 1,
            Reg::SCC.0..Reg::SCC.0 + 1,
        ];
        codes.into_iter().flatten().filter(|_| may_be_name).find_map(|code| {
            match [1, 2].map(|len| {
                RegRange::new(Reg(code), len).name(target) == text && (len == 1 || code % 2 == 0 || code >= 128)
            }) {
                [false, false] => None,
                [one, two] => Some(RegRange::new(Reg(code), if one && two { 0 } else { 1 + u8::from(two) })),
            }
        })
    })
}

fn constant(text: &str, info: &OperandInfo, target: Target) -> Option<Operand> {
    if let Some(inner) = between(text, "lit(", ")") {
        return literal(integer(inner)?);
    }
    if let Some(parameter) = PARAMETERS.iter().position(|name| *name == text && info.class == Class::Count) {
        return Operand::constant(parameter as u64, info.ty);
    }
    let ty = info.ty;
    let inline = INLINE_FLOATS
        .iter()
        .position(|float| *float == if text == INVERSE_TWO_PI_64 { INLINE_FLOATS[8] } else { text });
    if let Some(index) = inline.filter(|&index| {
        info.class != Class::Literal
            && (target.has(Feature::InlineInverseTwoPi) || INLINE_HALF + index as u8 != INLINE_INVERSE_TWO_PI)
    }) {
        return Some(Operand::Inline(INLINE_HALF + index as u8));
    }
    let is_wide = ty.dwords(Wave::W32) == 2 && ty != OperandType::F32x2;
    let bits = match integer(text) {
        Some(small @ -16..=64) if info.class != Class::Literal => {
            return Operand::constant(small as u64, OperandType::B64);
        }
        Some(value) if is_wide && !crate::is_inline_constant(value as u64, ty) => return literal(value),
        Some(value) if ty.is_16_bit() => (-0x8000..=0xffff).contains(&value).then_some(value as u64 & 0xffff)?,
        Some(value) => (is_wide || literal(value).is_some()).then_some(value as u64)?,
        None => {
            let value: f64 = text.parse().ok().filter(|_| text.contains(|c: char| c.is_ascii_digit()))?;
            match ty {
                OperandType::F16 | OperandType::F16x2 | OperandType::F16Pair => {
                    half::f16::from_f64(value).to_bits().into()
                }
                OperandType::Bf16 | OperandType::Bf16x2 => half::bf16::from_f64(value).to_bits().into(),
                _ if is_wide => value.to_bits(),
                _ => (value as f32).to_bits().into(),
            }
        }
    };
    if info.class == Class::Literal {
        Some(Operand::Literal(bits as u32))
    } else {
        Operand::constant_on(bits, ty, target)
    }
}

fn literal(value: i64) -> Option<Operand> {
    (i64::from(i32::MIN)..=u32::MAX.into()).contains(&value).then_some(Operand::Literal(value as u32))
}

fn is_symbol(text: &str) -> bool {
    let is_register = ["v", "s", "a", "ttmp"]
        .iter()
        .filter_map(|file| text.strip_prefix(file))
        .any(|rest| rest.starts_with('[') || rest.parse::<u32>().is_ok());
    text.starts_with(|c: char| c.is_ascii_alphabetic() || "_.(\"".contains(c)) && !is_register
}

struct Parser<'a> {
    inst: Inst,
    target: Target,
    symbol: Option<&'a str>,
    /// The register operands as written, to check their sizes once those are known.
    written: Vec<(Slot, RegRange, &'a str)>,
}

impl<'a> Parser<'a> {
    fn register(&mut self, slot: Slot, text: &'a str, half_bit: u8) -> Option<Reg> {
        let range = registers(text.strip_suffix(".l").or(text.strip_suffix(".h")).unwrap_or(text), self.target)?;
        self.inst.opsel |= if text.ends_with(".h") { half_bit } else { 0 };
        self.written.push((slot, range, text));
        Some(range.first)
    }

    fn source(&mut self, index: usize, mut text: &'a str) -> Option<()> {
        let negated = text.strip_prefix('-').filter(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
        if let Some(inner) = negated.or(between(text, "neg(", ")")) {
            (text, self.inst.neg) = (inner, self.inst.neg | 1 << index);
        }
        if let Some(inner) = between(text, "|", "|").or(between(text, "abs(", ")")) {
            (text, self.inst.abs) = (inner, self.inst.abs | 1 << index);
        }
        if let Some(inner) = between(text, "sext(", ")") {
            text = inner;
            self.sdwa()?.sign_extend |= 1 << index;
        }
        let info = &self.inst.info().sources[index];
        self.inst.sources[index] = match self.register(Slot::Source(index), text, 1 << index) {
            Some(Reg::NULL) if self.inst.info().format == Format::Smem && index == 1 => Operand::None,
            Some(reg) => reg.into(),
            None if text == "off" => Operand::None,
            None if text.starts_with("gpr_idx(") => {
                Operand::constant(immediate::parse(self.inst.opcode, &[text], self.target)? as u64, info.ty)?
            }
            None => constant(text, info, self.target).or_else(|| {
                (is_symbol(text) && *self.symbol.get_or_insert(text) == text).then_some(Operand::Literal(0))
            })?,
        };
        Some(())
    }

    fn image_address(&mut self, text: &'a str) -> Option<()> {
        let parts = between(text, "[", "]").map_or(vec![text], tokens);
        let mut image = self.inst.image();
        for part in parts.get(1..)? {
            let reg = self.register(Slot::ImageAddress, part, 0).filter(|reg| reg.is_vgpr())?;
            *image.nsa.get_mut(usize::from(image.nsa_len))? = reg.index() as u8;
            image.nsa_len += 1;
        }
        self.inst.extra = Extra::Image(image);
        self.source(0, parts[0])
    }

    fn operand(&mut self, slot: Slot, text: &'a str) -> Option<()> {
        match slot {
            Slot::Def(index) => self.inst.defs[index] = Some(self.register(slot, text, Inst::OPSEL_DEF)?),
            Slot::Source(index) => self.source(index, text)?,
            Slot::ImageAddress => self.image_address(text)?,
            Slot::Immediate if self.inst.info().has(Props::BRANCH) && is_symbol(text) => self.symbol = Some(text),
            Slot::Immediate => {
                self.inst.imm =
                    number(text).or_else(|| immediate::parse(self.inst.opcode, &tokens(text), self.target))?
            }
            Slot::ScalarOffset => match number::<i32>(text) {
                Some(offset) => self.inst.imm = offset.checked_mul(offset_unit(self.target))?,

                None => self.source(1, text)?,
            },
            Slot::Number => self.inst.imm = number(text)?,
            Slot::Attribute => {
                let (attribute, channel) = text.strip_prefix("attr")?.split_once('.')?;
                let channel = ["x", "y", "z", "w"].iter().position(|name| *name == channel)?;
                self.inst.imm |=
                    i32::from(number::<u8>(attribute).filter(|&number| number < 64)?) << 2 | channel as i32;
            }
            Slot::ExportTarget => {
                self.inst.imm = (0..64).find(|&number| export_target(number, self.target).as_deref() == Some(text))?
            }
        }
        Some(())
    }

    /// The SDWA fields, which start with LLVM's defaults.
    fn sdwa(&mut self) -> Option<&mut Sdwa> {
        if self.inst.extra == Extra::None {
            let is_compare = self.inst.info().name.starts_with("v_cmp");
            self.inst.extra =
                Extra::Sdwa(Sdwa { rest: if is_compare { Rest::Zero } else { Rest::Preserve }, ..Sdwa::default() });
        }
        if let Extra::Sdwa(sdwa) = &mut self.inst.extra { Some(sdwa) } else { None }
    }

    fn dpp_modifier(&mut self, token: &str, name: &str, value: &str) -> Option<()> {
        let mut dpp = match &mut self.inst.extra {
            Extra::Dpp8(dpp) if name == "fi" => return number::<u8>(value).map(|on| dpp.fetch_inactive = on != 0),
            Extra::Dpp16(dpp) => *dpp,
            Extra::None => Dpp16 { bound_ctrl: false, ..Dpp16::new(Dpp16::quad_perm([0, 1, 2, 3])) },
            _ => return None,
        };
        let nibble = || number::<u8>(value).filter(|&value| value < 16);
        match name {
            "quad_perm" => dpp.control = packed_list(value, 2, 4)?.0 as u16,
            "row_mask" => dpp.row_mask = nibble()?,
            "bank_mask" => dpp.bank_mask = nibble()?,
            // For historical reasons, `bound_ctrl:0` also sets the bit.
            "bound_ctrl" => dpp.bound_ctrl = nibble()? < 2,
            "fi" => dpp.fetch_inactive = nibble()? != 0,
            _ => {
                let (control, pattern) =
                    DPP_PATTERNS.iter().find(|row| row.1 == token || row.1.strip_suffix(':') == Some(name))?;
                dpp.control = control + if pattern.ends_with(':') { nibble()?.into() } else { 0 };
            }
        }
        self.inst.extra = Extra::Dpp16(dpp);
        Some(())
    }

    fn modifier(&mut self, token: &str) -> Option<()> {
        let (info, inst, target) = (self.inst.info(), &mut self.inst, self.target);
        let mut flags = EARLY_FLAGS.iter().chain(&LATE_FLAGS).chain(&[(Flags::UNORM, "unorm")]);
        if let Some(flag) =
            flags.find(|row| row.1 == token).map(|row| row.0).or_else(|| cache::parse(token, inst, target))
        {
            inst.flags |= flag;
            return Some(());
        }
        let (name, value) = token.split_once(':').unwrap_or((token, ""));
        if let Some((_, at, width)) = named_fields(inst.opcode, target).iter().find(|field| field.0 == name) {
            inst.imm |= number::<i32>(value).filter(|value| value >> width == 0)? << at;
            return Some(());
        }
        if let Some((_, values)) = named_opsel(inst.opcode, target).filter(|field| field.0 == name) {
            inst.opsel |= values.get(number::<usize>(value)?)?;
            return Some(());
        }
        let bits = || packed_list(value, 1, 4).map(|(bits, count)| (bits as u8, count));
        let part = || PARTS.iter().position(|part| *part == value).map(|index| Part::ALL[index]);
        match (name, info.format) {
            ("mul" | "div", _) => inst.omod = OMODS.iter().find(|row| row.1 == token)?.0,
            ("offset", Format::Ds) if value.starts_with("swizzle(") => {
                inst.imm = immediate::swizzle(between(value, "swizzle(", ")")?)?
            }
            ("offset", format) if !info.has(Props::TWO_OFFSETS) && format.offsets(target).is_some() => {
                inst.imm = number(value)?;
                if format == Format::Smem && !target.has(Feature::NullRegister) {
                    inst.flags |= Flags::BOTH_OFFSETS;
                }
            }
            ("high", Format::Vintrp) => inst.imm |= 1 << 8,
            ("neg", Format::Mfma) => inst.imm |= i32::from(bits()?.0) << 7,
            ("dst_sel", _) => self.sdwa()?.def = part()?,
            ("src0_sel", _) => self.sdwa()?.sources[0] = part()?,
            ("src1_sel", _) => self.sdwa()?.sources[1] = part()?,
            ("dst_unused", _) => self.sdwa()?.rest = Rest::ALL[RESTS.iter().position(|rest| *rest == value)?],
            ("da", Format::Mimg) if !target.has(Feature::ImageShapes) => {
                inst.extra = Extra::Image(Image { dim: Dim::D1Array, ..inst.image() });
            }
            ("format", Format::Mtbuf) => inst.extra = Extra::BufferFormat(number(value)?),
            ("dmask", Format::Mimg) => inst.extra = Extra::Image(Image { dmask: number(value)?, ..inst.image() }),
            ("dim", Format::Mimg) if target.has(Feature::ImageShapes) => {
                let dim = Dim::ALL[DIMS.iter().position(|dim| *dim == value.trim_start_matches("SQ_RSRC_IMG_"))?];
                inst.extra = Extra::Image(Image { dim, ..inst.image() });
            }
            ("op_sel", Format::Vop3p) => inst.opsel = bits()?.0,
            // The entry after those of the sources belongs to the result.
            ("op_sel", _) => {
                let (bits, count) = bits()?;
                let def = if count > info.sources.len() { bits >> (count - 1) << 3 } else { 0 };
                inst.opsel |= bits & !(u8::MAX << info.sources.len()) | def;
            }
            ("op_sel_hi", Format::Vop3p) => {
                inst.opsel_hi = bits().map(|(bits, count)| inst.opsel_hi & u8::MAX << count | bits)?
            }
            ("neg_lo", Format::Vop3p) => inst.neg = bits()?.0,
            ("neg_hi", Format::Vop3p) => inst.neg_hi = bits()?.0,
            ("dpp8", _) => inst.extra = Extra::Dpp8(Dpp8 { lanes: packed_list(value, 3, 8)?.0, fetch_inactive: false }),
            _ => self.dpp_modifier(token, name, value)?,
        }
        Some(())
    }

    fn check_widths(&self, wave: Wave) -> Result<(), ParseError> {
        let mut addresses = self.inst.nsa_ranges();
        for &(slot, written, text) in &self.written {
            let used = match slot {
                Slot::Def(index) => self.inst.def_range(index, wave),
                // Without a shape, the instruction does not say how long the address is.
                Slot::Source(0)
                    if self.inst.info().format == Format::Mimg && !self.target.has(Feature::ImageShapes) =>
                {
                    None
                }
                Slot::Source(index) => self.inst.source_range(index, wave),
                _ => addresses.next(),
            };
            if let Some(used) = used.filter(|used| written.len != 0 && used.len != written.len) {
                return Err(ParseError::Width { text: text.into(), expected: used.len });
            }
        }
        Ok(())
    }
}

/// One operation; `dual` says which half of a VOPD pair it is.
fn operation(
    text: &str,
    dual: Option<Encoding>,
    target: Target,
    wave: Wave,
) -> Result<(Inst, Option<&str>), ParseError> {
    let (mnemonic, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    let name = ["_sdwa", "_dpp", "_e64", "_e32"]
        .iter()
        .fold(mnemonic, |name, suffix| name.strip_suffix(suffix).unwrap_or(name));
    let suffix = &mnemonic[name.len()..];
    let name = if dual.is_some() {
        name.strip_prefix("v_dual_").map_or(String::new(), |name| format!("v_{name}"))
    } else {
        name.into()
    };
    let opcode = Opcode::from_mnemonic(&name, target);
    let opcode = opcode.ok_or_else(|| ParseError::Mnemonic(mnemonic.into(), target))?;
    let (info, codes) = (opcode.info(), opcode.codes(target));

    // The immediate of SOPP can have several terms.
    let mut tokens =
        if info.format == Format::Sopp && !rest.trim().is_empty() { vec![rest.trim()] } else { tokens(rest) };
    let mut inst = Inst::new(opcode, &[], &[]);
    let asks_for_result =
        |token: &&str| cache::parse(token, &inst, target).is_some_and(|flags| flags.contains(Flags::GLC));
    if !tokens.contains(&"lds") && (!inst.has_optional_result() || tokens.iter().any(asks_for_result)) {
        inst.defs[..opcode.defs(target).len()].fill(Some(Reg::NULL));
    }
    inst.encoding = dual;
    match (opcode, info.format) {
        (Opcode::V_CNDMASK_B32, _) => inst.sources[2] = Reg::VCC.into(),
        (Opcode::S_ENDPGM, _) if tokens.is_empty() => tokens.push("0"),
        (_, Format::Mtbuf) => inst.extra = Extra::BufferFormat(1),
        _ => {}
    }
    let mut parser = Parser { inst, target, symbol: None, written: Vec::new() };
    let mut tokens = tokens.into_iter();
    if suffix == "_sdwa" {
        parser.sdwa();
    }
    for slot in slots(&inst, target) {
        let token = tokens.next().ok_or(ParseError::MissingOperand)?;
        parser.operand(slot, token).ok_or_else(|| ParseError::Unexpected(token.into()))?;
    }
    tokens.try_for_each(|token| parser.modifier(token).ok_or_else(|| ParseError::Unexpected(token.into())))?;

    let inst = &mut parser.inst;
    if inst.defs[0] == Some(Reg::NULL) && inst.has_optional_result() {
        inst.defs[0] = inst.sources[2].reg();
    }
    let wants_short = suffix == "_e32"
        || !suffix.starts_with("_e64") && (codes.full.is_none() || inst.fits_short_encoding(target) && inst.imm < 256);
    let code = if wants_short { codes.short.or(codes.full.filter(|_| suffix != "_e32")) } else { codes.full };
    inst.encoding = Some(dual.or(code.map(|code| code.0)).ok_or(EncodeError::Encoding)?);
    inst.select_encoding(target);
    parser.check_widths(wave)?;
    Ok((parser.inst, parser.symbol))
}

/// Reads one instruction, without label or comment, and checks that it can be encoded.
pub fn parse(text: &str, target: Target, wave: Wave) -> Result<Parsed<'_>, ParseError> {
    let (inst, dual, symbol) = match text.split_once("::") {
        Some((x, y)) => {
            let (x, y) = (
                operation(x, Some(Encoding::DualX), target, wave)?,
                operation(y, Some(Encoding::DualY), target, wave)?,
            );
            (x.0, Some(y.0), x.1.or(y.1))
        }
        None => operation(text, None, target, wave).map(|(inst, symbol)| (inst, None, symbol))?,
    };
    let (decoded, mut bytes) = (Decoded { inst, dual, size: 0 }, Vec::new());
    decoded.encode(target, wave, &mut bytes)?;
    Ok(Parsed { decoded: Decoded { size: bytes.len(), ..decoded }, symbol })
}
