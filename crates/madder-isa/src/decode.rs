//! Bytes to instructions.

use madder_target::{Target, Wave};

use crate::encode::{DPP8, DPP8_FETCH_INACTIVE, DPP16, HIGH_HALF};
use crate::layout::{Field, Fields, Layout, layouts};
use crate::shape::LITERAL;
use crate::table::Column;
use crate::{
    Class, Dim, Dpp8, Dpp16, EncodeError, Encoding, Extra, Flags, Format, Image, Inst, Memory, Omod, Opcode, Operand,
    OperandInfo, OperandType, Props, Reg,
};

/// Why bytes are not an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// There are no tables for the target.
    #[error("instructions of {0} cannot be decoded")]
    Target(Target),
    /// The bytes end inside an instruction.
    #[error("the code ends inside an instruction")]
    Truncated,
    /// No opcode, or no valid operands, match.
    #[error("{0:#010x} does not start a valid instruction")]
    Invalid(u32),
}

/// One machine instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoded {
    /// The operation; the X half of a VOPD pair.
    pub inst: Inst,
    /// The Y half of a VOPD pair. Both halves read their sources before either writes.
    pub dual: Option<Inst>,
    /// The length in bytes.
    pub size: usize,
}

impl Decoded {
    /// The one or two operations.
    pub fn operations(&self) -> impl Iterator<Item = &Inst> {
        std::iter::once(&self.inst).chain(&self.dual)
    }

    /// Appends the instruction's bytes. They differ from the decoded ones only if those had stray bits set.
    pub fn encode(&self, target: Target, wave: Wave, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        match &self.dual {
            Some(y) => crate::encode_dual(&self.inst, y, target, wave, out),
            None => crate::encode(&self.inst, target, wave, out),
        }
    }

    /// Where a branch at `address` goes.
    pub fn branch_target(&self, address: u64) -> Option<u64> {
        let distance = self.size as i64 + 4 * i64::from(self.inst.imm);
        self.inst.info().has(Props::BRANCH).then(|| address.wrapping_add_signed(distance))
    }
}

/// Up to 16 bytes as a number; missing ones are zero.
fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().take(16).rev().fold(0, |word, &byte| word << 8 | u128::from(byte))
}

struct Reader<'a> {
    layout: &'static Layout,
    fields: Fields,
    /// The bytes after the fixed part.
    rest: &'a [u8],
}

impl Reader<'_> {
    fn trailer(&self) -> u32 {
        little_endian(self.rest) as u32
    }

    /// Takes the DPP dword, if there is one, and puts the real first source into its field.
    fn dpp(&mut self, inst: &mut Inst) {
        let word = self.trailer();
        let bit = |at: u32| (word >> at & 1) as u8;
        inst.extra = match self.fields[Field::Source0] {
            DPP16 => {
                if self.layout.encoding.is_short_valu() {
                    (inst.neg, inst.abs) = (bit(20) | bit(22) << 1, bit(21) | bit(23) << 1);
                }
                Extra::Dpp16(Dpp16 {
                    control: (word >> 8 & 0x1ff) as u16,
                    fetch_inactive: bit(18) != 0,
                    bound_ctrl: bit(19) != 0,
                    bank_mask: (word >> 24 & 15) as u8,
                    row_mask: (word >> 28) as u8,
                })
            }
            code @ (DPP8 | DPP8_FETCH_INACTIVE) => Extra::Dpp8(Dpp8 { lanes: word >> 8, fetch_inactive: code != DPP8 }),
            _ => return,
        };
        self.fields[Field::Source0] = u32::from(Reg::v(word as u16 & 255).0);
    }

    /// The operand in a field, and whether it names the high half of a VGPR.
    fn operand(&self, field: Field, info: &OperandInfo) -> (Operand, bool) {
        let (code, capacity) = (self.fields[field], self.layout.capacity(field));
        let vgpr_only = info.class == Class::Vgpr || info.class == Class::Any && capacity < 256;
        if capacity == 0 {
            (Reg::VCC.into(), false)
        } else if code >= 256 || vgpr_only && capacity < 256 {
            let half = if self.layout.encoding.is_short_valu() && info.ty.is_16_bit() {
                code & u32::from(HIGH_HALF)
            } else {
                0
            };
            (Reg::v((code & 255 & !half) as u16).into(), half != 0)
        } else if code == LITERAL.into() {
            (Operand::Literal(self.trailer()), false)
        } else if Operand::Inline(code as u8).value(OperandType::B32).is_some() {
            (Operand::Inline(code as u8), false)
        } else {
            (Reg(code as u16).into(), false)
        }
    }

    fn operands(&self, inst: &mut Inst) {
        let info = inst.info();
        for ((def, operand), field) in inst.defs.iter_mut().zip(info.defs).zip(Field::DEFS) {
            let (reg, high_half) = self.operand(field, operand);
            *def = reg.reg();
            inst.opsel |= u8::from(high_half) * Inst::OPSEL_DEF;
        }
        let mut places = Field::SOURCES.into_iter();
        for (index, operand) in info.sources.iter().enumerate() {
            if operand.class == Class::Literal {
                inst.sources[index] = Operand::Literal(self.trailer());
            } else if let Some(field) = places.next().filter(|_| operand.class != Class::Absent) {
                let (source, high_half) = self.operand(field, operand);
                inst.sources[index] = source;
                inst.opsel |= u8::from(high_half) << index;
            }
        }
    }

    /// Removes the operands that the other fields switch off, and reads the fields of images and typed buffers.
    fn memory_fields(&self, inst: &mut Inst) {
        let (info, enable) = (inst.info(), self.fields[Field::Enable]);
        let mut keep = |index: usize, present: bool| {
            if !present {
                inst.sources[index] = Operand::None;
            }
        };
        match info.format {
            Format::Smem | Format::Global | Format::Scratch => {
                keep(1, ![Reg::NULL, Reg::EXEC_HI].contains(&Reg(self.fields[Field::Source1] as u16)));
                keep(0, info.format != Format::Scratch || enable != 0);
            }
            Format::Mubuf | Format::Mtbuf => keep(0, inst.flags.intersects(Flags::OFFEN | Flags::IDXEN)),
            Format::Exp => (0..4).for_each(|index| keep(index, enable >> index & 1 != 0)),
            _ => {}
        }
        if info.format.is_vector_memory() && info.memory == Memory::Atomic && !inst.flags.contains(Flags::GLC) {
            inst.defs[0] = None;
        }
        if info.format == Format::Mtbuf {
            inst.extra = Extra::BufferFormat(self.fields[Field::Shape] as u8);
        } else if info.format == Format::Mimg {
            let mut image =
                Image { dmask: enable as u8, dim: Dim::ALL[self.fields[Field::Shape] as usize], ..Image::default() };
            inst.extra = Extra::Image(image);
            image.nsa_len = (4 * self.fields[Field::Nsa] as u8).min(inst.image_address_parts().saturating_sub(1));
            image.nsa.iter_mut().zip(self.rest).take(image.nsa_len.into()).for_each(|(slot, &index)| *slot = index);
            inst.extra = Extra::Image(image);
        }
    }

    fn inst(mut self, opcode: Opcode) -> Inst {
        let (info, fields) = (opcode.info(), self.fields);
        let mut inst = Inst {
            flags: Flags::from_bits_truncate(fields[Field::Flags] as u16),
            neg: fields[Field::Neg] as u8,
            opsel: fields[Field::Opsel] as u8,
            opsel_hi: fields[Field::OpselHi] as u8,
            omod: Omod::ALL[fields[Field::Omod] as usize],
            encoding: Some(self.layout.encoding),
            ..Inst::new(opcode, &[], &[])
        };
        *(if info.is_packed() { &mut inst.neg_hi } else { &mut inst.abs }) = fields[Field::Abs] as u8;
        if info.has(Props::IMMEDIATE) {
            let signed =
                info.has(Props::BRANCH) || matches!(info.format, Format::Smem | Format::Global | Format::Scratch);
            let spare = if signed { self.layout.capacity(Field::Imm).leading_zeros() } else { 0 };
            inst.imm = (fields[Field::Imm] << spare) as i32 >> spare;
        }
        if info.has(Props::DPP) {
            self.dpp(&mut inst);
        }
        self.operands(&mut inst);
        self.memory_fields(&mut inst);
        inst
    }
}

/// Decodes the instruction at the start of `bytes`.
///
/// Every register of the result exists, whatever the wave size, so it can index an array of [`Reg::COUNT`] entries.
/// A branch's `imm` and signed offsets are sign-extended; other immediates are not.
pub fn decode(bytes: &[u8], target: Target) -> Result<Decoded, DecodeError> {
    let column = Column::of(target).ok_or(DecodeError::Target(target))?;
    let first_dword = u32::from_le_bytes(*bytes.first_chunk().ok_or(DecodeError::Truncated)?);
    let (word, invalid) = (little_endian(bytes), DecodeError::Invalid(first_dword));
    let read = |layout: &'static Layout| {
        let fields = layout.unpack(word);
        let opcode = column.opcode(layout.encoding, fields[Field::Op])?;
        let inst = Reader { layout, fields, rest: bytes.get(layout.bytes.into()..).unwrap_or_default() }.inst(opcode);
        Some((inst, inst.size().max(usize::from(layout.bytes) + 4 * fields[Field::Nsa] as usize)))
    };
    let layout = layouts(target.instruction_set()).iter().find(|layout| layout.matches(first_dword)).ok_or(invalid)?;
    let second_result = || column.layout(Encoding::Vop3Sd).filter(|_| layout.encoding == Encoding::Vop3).and_then(read);
    let (inst, size) = read(layout).or_else(second_result).ok_or(invalid)?;
    let mut decoded = Decoded { inst, dual: None, size };
    if layout.encoding == Encoding::DualX {
        let (mut y, size) = column.layout(Encoding::DualY).and_then(read).ok_or(invalid)?;
        y.defs[0] = y.defs[0].zip(inst.defs[0]).map(|(y, x)| y.offset(!x.0 & 1));
        decoded = Decoded { inst, dual: Some(y), size: size.max(decoded.size) };
    }
    let mut in_file = true;
    for inst in decoded.operations() {
        let mut check = |range: crate::RegRange| in_file &= range.codes().end <= Reg::COUNT;
        inst.for_each_read(Wave::W32, &mut check);
        inst.for_each_write(Wave::W32, &mut check);
    }
    match () {
        () if decoded.size > bytes.len() => Err(DecodeError::Truncated),
        () if !in_file => Err(invalid),
        () => Ok(decoded),
    }
}
