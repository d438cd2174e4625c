//! Instructions to bytes.

use madder_target::{Target, Wave};

use crate::layout::{Field, Fields};
use crate::shape::{ABSENT, Codes, UNRESOLVED};
use crate::table::Column;
use crate::{EncodeError, Encoding, Extra, Format, Inst, Memory, Props, Reg};

/// Source codes that announce a dword after the instruction.
pub(crate) const DPP8: u32 = 233;
pub(crate) const DPP8_FETCH_INACTIVE: u32 = 234;
pub(crate) const DPP16: u32 = 250;
/// In a 32-bit VALU encoding, the bit of a VGPR number that selects the high half of a 16-bit operand.
pub(crate) const HIGH_HALF: u16 = 128;

#[inline]
fn fields(inst: &Inst, codes: Codes, encoding: Encoding) -> Fields {
    let info = inst.info();
    let halves = if encoding.is_short_valu() { inst.high_halves() } else { 0 };
    let mut fields = Fields::default();
    for (place, field) in Field::SOURCES.into_iter().chain(Field::DEFS).enumerate() {
        let code = codes.0[place] * u16::from(codes.0[place] != ABSENT);
        fields[field] = (code | (u16::from(halves >> place & 1) * HIGH_HALF)).into();
    }
    // A literal that the opcode implies has no field, and the source after it moves up.
    match info.shape.literals {
        0b010 => fields[Field::Source1] = fields[Field::Source2],
        0b001 => fields[Field::Source0] = 0,
        _ => {}
    }
    fields[Field::Imm] = inst.imm as u32;
    fields[Field::Flags] = inst.flags.bits().into();
    fields[Field::Neg] = inst.neg.into();
    fields[Field::Abs] = (inst.abs | inst.neg_hi).into();
    fields[Field::Opsel] = inst.opsel.into();
    fields[Field::OpselHi] = inst.opsel_hi.into();
    fields[Field::Omod] = inst.omod as u32;
    match info.format {
        Format::Valu if info.has(Props::WRITES_EXEC) => fields[Field::Def0] = Reg::EXEC.0.into(),
        Format::Smem | Format::Flat | Format::Global | Format::Scratch if !info.sources.is_empty() => {
            fields[Field::Source1] = inst.sources[1].reg().unwrap_or(Reg::NULL).0.into();
            fields[Field::Enable] = u32::from(info.format == Format::Scratch && inst.sources[0].is_vgpr());
        }
        Format::Exp => {
            fields[Field::Enable] =
                inst.sources.iter().rev().fold(0, |bits, source| bits << 1 | u32::from(source.is_vgpr()));
        }
        _ => {}
    }
    fields
}

/// Appends the dwords that follow the fixed part of an instruction, and points the fields at them.
#[inline]
fn trailer(inst: &Inst, encoding: Encoding, fields: &mut Fields) -> u128 {
    let mut take_source = |code| std::mem::replace(&mut fields[Field::Source0], code) & 255;
    match inst.extra {
        Extra::None => inst.literal().unwrap_or(0).into(),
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
            fields[Field::Shape] = image.dim as u32;
            fields[Field::Nsa] = image.nsa_len.div_ceil(4).into();
            image.nsa[..image.nsa_len.into()].iter().rev().fold(0, |bits, &index| bits << 8 | u128::from(index))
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
    let layout = Column::of(target).and_then(|column| column.layout(encoding)).ok_or_else(lacking)?;
    inst.validate(codes, layout, target, wave)?;
    let mut fields = fields(inst, codes, encoding);
    fields[Field::Op] = number.into();
    let trailer = trailer(inst, encoding, &mut fields);
    Ok((layout.pack(&fields), layout.bytes.into(), trailer))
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
    if wave != Wave::W32 || !crate::dual::operands_fit(&x, &y) {
        return Err(EncodeError::Dual);
    }
    append(out, x_word | y_word, bytes);
    append(out, x_literal | y_literal, x.size().max(y.size()) - bytes);
    Ok(())
}
