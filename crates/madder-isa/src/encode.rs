//! Instructions to bytes.

use madder_target::{Feature, Target, Wave};

use crate::layout::{Field, Fields, Layout};
use crate::shape::{ABSENT, Codes, LITERAL, UNRESOLVED};
use crate::{EncodeError, Encoding, Extra, Flags, Format, Inst, Memory, Operand, Props, Reg, Sdwa};

/// Source codes that announce a dword after the instruction.
pub(crate) const DPP8: u32 = 233;
pub(crate) const DPP8_FETCH_INACTIVE: u32 = 234;
pub(crate) const SDWA: u32 = 249;
pub(crate) const DPP16: u32 = 250;
/// In a 32-bit VALU encoding, the bit of a VGPR number that selects the high half of a 16-bit operand.
pub(crate) const HIGH_HALF: u16 = 128;
/// The largest byte offset that fits the one dword of an SMRD instruction.
pub(crate) const MAX_SHORT_OFFSET: i32 = 255 * 4;

/// Turns the code of a scalar register into what `target` has for it, and back: GFX11 swapped M0 and `null`.
#[inline]
pub(crate) fn wire_code(code: u16, target: Target) -> u16 {
    code ^ u16::from(code | 1 == Reg::M0.0 && target.generation() < 11)
}

/// What an operand's field holds before GFX11, where it is not simply its code.
fn old_operands(inst: &Inst, mut codes: Codes, target: Target) -> Codes {
    if let Some((a, b)) = inst.opcode.swapped_sources(target) {
        codes.0.swap(a, b);
    }
    Codes(codes.0.map(|code| if Reg(code).is_agpr() { code | Reg::v(0).0 } else { wire_code(code, target) }))
}

/// The offset of a scalar load before GFX10, where one field holds either a number or an SGPR.
fn old_scalar_offset(inst: &Inst, encoding: Encoding, fields: &mut Fields) {
    let is_register = inst.sources[1] != Operand::None && !inst.flags.contains(Flags::BOTH_OFFSETS);
    let is_long = encoding == Encoding::Smrd && inst.imm > MAX_SHORT_OFFSET;
    fields[Field::Enable] = u32::from(!is_register && !is_long && inst.info().has(Props::IMMEDIATE));
    fields[Field::Imm] = match encoding {
        _ if is_register => std::mem::take(&mut fields[Field::Source1]),
        _ if is_long => LITERAL.into(),
        Encoding::Smrd => inst.imm as u32 / 4,
        _ => inst.imm as u32,
    };
}

fn memory_fields(inst: &Inst, layout: &Layout, target: Target, fields: &mut Fields) {
    let (info, [first, second, ..]) = (inst.info(), inst.sources);
    match info.format {
        Format::Smem if !target.has(Feature::NullRegister) => old_scalar_offset(inst, layout.encoding, fields),
        Format::Smem | Format::Flat | Format::Global | Format::Scratch => {
            let has_vaddr = info.format == Format::Scratch && first.is_vgpr();
            fields[Field::Enable] = has_vaddr.into();
            // GFX10 tells scratch with no address at all by the code that GFX9 had for no scalar address.
            let is_bare = info.format == Format::Scratch && !has_vaddr && layout.capacity(Field::Enable) == 0;
            let absent = if is_bare || !target.has(Feature::NullRegister) { Reg::EXEC_HI } else { Reg::NULL };
            if second == Operand::None && (info.format != Format::Smem || !info.sources.is_empty()) {
                fields[Field::Source1] = wire_code(absent.0, target).into();
            }
        }
        // GFX12 wants a format that is not zero, even where it has no use for one.
        Format::Mubuf => fields[Field::Shape] = 1,
        Format::Exp => {
            fields[Field::Enable] =
                inst.sources.iter().rfold(0, |bits, source| bits << 1 | u32::from(source.is_vgpr()));
            if inst.flags.contains(Flags::COMPRESSED) {
                fields[Field::Source1] = std::mem::take(&mut fields[Field::Source2]);
                fields[Field::Source3] = 0;
            }
        }
        _ => {}
    }
}

#[inline]
fn fields(inst: &Inst, mut codes: Codes, layout: &Layout, target: Target) -> Fields {
    let info = inst.info();
    if target.generation() < 11 {
        codes = old_operands(inst, codes, target);
    }
    let halves = if layout.encoding.is_short_valu() { inst.high_halves() } else { 0 };
    // That bit also tells the inline constant for a small number from the number.
    let flipped = halves | info.shape.counts;
    let mut fields = Fields::default();
    for (place, field) in Field::SOURCES.into_iter().chain(Field::DEFS).enumerate() {
        let code = codes.0[place] * u16::from(codes.0[place] != ABSENT);
        fields[field] = (code ^ (u16::from(flipped >> place & 1) * HIGH_HALF)).into();
    }
    // A literal that the opcode implies has no field, and the source after it moves up.
    match info.shape.literals {
        0b010 => fields[Field::Source1] = fields[Field::Source2],
        0b001 => fields[Field::Source0] = 0,
        _ => {}
    }
    fields[Field::Imm] = inst.imm as u32;
    fields[Field::Flags] = inst.flags.bits();
    fields[Field::Neg] = inst.neg.into();
    fields[Field::Abs] = (inst.abs | inst.neg_hi).into();
    fields[Field::Opsel] = inst.opsel.into();
    fields[Field::OpselHi] = inst.opsel_hi.into();
    fields[Field::Omod] = inst.omod as u32;
    match info.format {
        Format::Valu if info.has(Props::WRITES_EXEC) && inst.defs[0].is_none() => {
            fields[Field::Def0] = Reg::EXEC.0.into()
        }
        format if format.is_vector_alu() || format.is_scalar_alu() => {}
        _ => memory_fields(inst, layout, target, &mut fields),
    }
    fields
}

fn sdwa_word(inst: &Inst, sdwa: Sdwa, encoding: Encoding, fields: &mut Fields) -> u32 {
    let source = |index: usize| {
        let bit = |bits: u8| u32::from(bits >> index & 1);
        let is_scalar = !inst.sources[index].is_vgpr();
        let bits = sdwa.sources[index] as u32 | bit(sdwa.sign_extend) << 3 | bit(inst.neg) << 4 | bit(inst.abs) << 5;
        if inst.sources[index] == Operand::None { 0 } else { bits | u32::from(is_scalar) << 7 }
    };
    let clamp = u32::from(inst.flags.contains(Flags::CLAMP)) << 5;
    let result = match (encoding, inst.defs[0]) {
        (Encoding::Vopc, None | Some(Reg::VCC)) => clamp,
        (Encoding::Vopc, _) => 0x80 | fields[Field::Def0],
        _ => sdwa.def as u32 | (sdwa.rest as u32) << 3 | clamp | (inst.omod as u32) << 6,
    };
    std::mem::replace(&mut fields[Field::Source0], SDWA) & 255 | result << 8 | source(0) << 16 | source(1) << 24
}

/// Appends the dwords that follow the fixed part of an instruction, and points the fields at them.
#[inline]
fn trailer(inst: &Inst, encoding: Encoding, target: Target, fields: &mut Fields) -> u128 {
    let mut take_source = |code| std::mem::replace(&mut fields[Field::Source0], code) & 255;
    match inst.extra {
        Extra::None if encoding == Encoding::Smrd => (inst.imm as u32 / 4).into(),
        Extra::None => inst.literal().unwrap_or(0).into(),
        Extra::Sdwa(sdwa) => sdwa_word(inst, sdwa, encoding, fields).into(),
        Extra::Dpp16(dpp) => {
            let [neg, abs] =
                [inst.neg, inst.abs].map(|bits| if encoding.is_short_valu() { u32::from(bits) } else { 0 });
            let modifiers = neg & 1 | (abs & 1) << 1 | (neg & 2) << 1 | (abs & 2) << 2;
            (take_source(DPP16)
                | u32::from(dpp.control & 0x1ff) << 8
                | u32::from(dpp.fetch_inactive) << 18
                | u32::from(dpp.bound_ctrl) << 19
                | modifiers << 20
                | u32::from(dpp.bank_mask & 15) << 24
                | u32::from(dpp.row_mask & 15) << 28)
                .into()
        }
        Extra::Dpp8(dpp) => {
            (take_source(if dpp.fetch_inactive { DPP8_FETCH_INACTIVE } else { DPP8 }) | dpp.lanes << 8).into()
        }
        Extra::Image(image) => {
            fields[Field::Enable] = image.dmask.into();
            fields[Field::Shape] =
                if target.has(Feature::ImageShapes) { image.dim as u32 } else { image.dim.is_layered().into() };
            fields[Field::Nsa] = image.nsa_len.div_ceil(4).into();
            let addresses =
                image.nsa[..image.nsa_len.into()].iter().rfold(0, |bits, &index| bits << 8 | u128::from(index));
            fields[Field::Addresses] = addresses as u32;
            addresses
        }
        Extra::BufferFormat(format) => {
            fields[Field::Shape] = format.into();
            0
        }
    }
}

/// The fixed part of a valid instruction, its size, and what follows it.
#[inline]
fn pack(inst: &Inst, codes: Codes, target: Target, wave: Wave) -> Result<(u128, usize, u128), EncodeError> {
    let lacking = || if inst.opcode.exists_on(target) { EncodeError::Encoding } else { EncodeError::Opcode };
    let encoding = inst.encoding.ok_or_else(lacking)?;
    let number = inst.opcode.codes(target).number(encoding).ok_or_else(lacking)?;
    let layout = encoding.layout(target).ok_or_else(lacking)?;
    inst.validate(codes, layout, target, wave)?;
    let mut fields = fields(inst, codes, layout, target);
    fields[Field::Op] = number.into();
    let trailer = trailer(inst, encoding, target, &mut fields);
    Ok((layout.pack(&fields), encoding.bytes(), trailer))
}

#[inline]
fn append(out: &mut Vec<u8>, word: u128, bytes: usize) {
    // A copy of fixed size is much faster than one of variable size.
    out.extend_from_slice(&word.to_le_bytes());
    out.truncate(out.len() + bytes - size_of::<u128>());
}

/// Appends an instruction, in the shortest encoding unless it names one. On an error, appends nothing.
pub fn encode(inst: &Inst, target: Target, wave: Wave, out: &mut Vec<u8>) -> Result<(), EncodeError> {
    let (mut inst, mut codes, mut selected) = (inst, inst.codes(), None);
    if inst.encoding.is_none() || inst.info().memory != Memory::None || codes.places(|code| code == UNRESOLVED) != 0 {
        let copy = selected.insert(*inst);
        copy.select_encoding(target);
        (codes, inst) = (copy.codes(), copy);
    }
    if inst.encoding.is_some_and(Encoding::is_dual) {
        return Err(EncodeError::Dual);
    }
    let (word, bytes, trailer) = pack(inst, codes, target, wave)?;
    append(out, word, bytes);
    append(out, trailer, inst.size() - bytes);
    Ok(())
}

/// Appends a VOPD instruction with `x` in the first slot and `y` in the second; see [`crate::dual_pair`].
pub fn encode_dual(x: &Inst, y: &Inst, target: Target, wave: Wave, out: &mut Vec<u8>) -> Result<(), EncodeError> {
    let [x, y] = [(x, Encoding::DualX), (y, Encoding::DualY)].map(|(inst, encoding)| {
        let mut inst = Inst { encoding: Some(encoding), ..*inst };
        inst.select_encoding(target);
        inst
    });
    let ((x_word, bytes, x_literal), (y_word, _, y_literal)) =
        (pack(&x, x.codes(), target, wave)?, pack(&y, y.codes(), target, wave)?);
    if wave != Wave::W32 || !crate::dual::operands_fit(&x, &y, target) {
        return Err(EncodeError::Dual);
    }
    append(out, x_word | y_word, bytes);
    append(out, x_literal | y_literal, x.size().max(y.size()) - bytes);
    Ok(())
}
