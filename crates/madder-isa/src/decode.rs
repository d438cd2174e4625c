//! Bytes to instructions.

use madder_target::{Feature, Target, Wave};

use crate::encode::{DPP8, DPP8_FETCH_INACTIVE, DPP16, HIGH_HALF, SDWA, wire_code};
use crate::layout::{Field, Fields, Layout, layouts};
use crate::shape::{FIRST_DEF, LITERAL};
use crate::{
    Accepts, Class, Dim, Dpp8, Dpp16, EncodeError, Encoding, Extra, Flags, Format, Image, Inst, Omod, Opcode, Operand,
    OperandInfo, OperandType, Part, Props, Reg, RegRange, Rest, Sdwa,
};

/// Why bytes are not an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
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
    target: Target,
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

    /// Takes the SDWA dword and the operands that it describes.
    fn sdwa(&self, inst: &mut Inst) -> Option<()> {
        let ([first, result, selects @ ..], mut sdwa) = (self.trailer().to_le_bytes(), Sdwa::default());
        let part = |code: u8| Part::ALL.get(usize::from(code & 7)).copied();
        let numbers = [first, self.fields[Field::Source1] as u8];
        for index in 0..inst.info().sources.len().min(2) {
            let (bit, number) = (|at: u8| (selects[index] >> at & 1) << index, u32::from(numbers[index]));
            sdwa.sources[index] = part(selects[index])?;
            (sdwa.sign_extend, inst.neg, inst.abs) = (sdwa.sign_extend | bit(3), inst.neg | bit(4), inst.abs | bit(5));
            inst.sources[index] = if bit(7) == 0 { Reg::v(number as u16).into() } else { self.scalar(number) };
        }
        if self.layout.encoding != Encoding::Vopc {
            (sdwa.def, sdwa.rest) = (part(result)?, *Rest::ALL.get(usize::from(result >> 3 & 3))?);
            inst.omod = Omod::ALL[usize::from(result >> 6)];
        }
        if self.layout.encoding == Encoding::Vopc && result & 0x80 != 0 {
            inst.defs[0] = inst.defs[0].and(self.scalar(u32::from(result & 0x7f)).reg());
        } else {
            inst.flags.set(Flags::CLAMP, result >> 5 & 1 != 0);
        }
        inst.extra = Extra::Sdwa(sdwa);
        Some(())
    }

    /// The operand that a code below 256 stands for.
    fn scalar(&self, code: u32) -> Operand {
        if code == LITERAL.into() {
            Operand::Literal(self.trailer())
        } else if Operand::Inline(code as u8).value(OperandType::B32).is_some() {
            Operand::Inline(code as u8)
        } else {
            Reg(wire_code(code as u16, self.target)).into()
        }
    }

    /// The operand in a field, and whether it names the high half of a VGPR.
    fn operand(&self, field: Field, info: &OperandInfo, is_agpr: bool) -> (Operand, bool) {
        let (code, capacity) = (self.fields[field] & 511, self.layout.capacity(field) & 511);
        let is_vector = code >= 256 || capacity < 256 && matches!(info.class, Class::Vgpr | Class::Agpr | Class::Any);
        if capacity == 0 {
            (Reg::VCC.into(), false)
        } else if info.class == Class::Count {
            (Operand::constant((code & 63).into(), OperandType::B32).unwrap_or_default(), false)
        } else if is_vector {
            let has_halves = self.layout.encoding.is_short_valu() && self.target.has(Feature::True16);
            let half = if has_halves && info.ty.is_16_bit() { code as u16 & HIGH_HALF } else { 0 };
            let file = if is_agpr || info.class == Class::Agpr { Reg::a } else { Reg::v };
            (file(code as u16 & 255 & !half).into(), half != 0)
        } else {
            (self.scalar(code), false)
        }
    }

    fn operands(&self, inst: &mut Inst) {
        let (info, (optional, shared)) = (inst.info(), inst.accumulator_places());
        // CDNA 1 has no bit for the sum of a matrix instruction, which is always in accumulation registers.
        let always = if info.format == Format::Mfma && self.layout.capacity(Field::Def0) < 512 { shared } else { 0 };
        let is_agpr =
            |place: usize, field: Field| (always | (optional * u8::from(self.fields[field] >= 512))) >> place & 1 != 0;
        for (index, (operand, field)) in inst.opcode.defs(self.target).iter().zip(Field::DEFS).enumerate() {
            let (reg, high_half) = self.operand(field, operand, is_agpr(FIRST_DEF + index, field));
            inst.defs[index] = reg.reg();
            inst.opsel |= u8::from(high_half) * Inst::OPSEL_DEF;
        }
        let mut fields = Field::SOURCES;
        if let Some((a, b)) = inst.opcode.swapped_sources(self.target) {
            fields.swap(a, b);
        }
        let mut fields = fields.into_iter();
        for (index, operand) in info.sources.iter().enumerate() {
            if operand.class == Class::Literal {
                inst.sources[index] = Operand::Literal(self.trailer());
            } else if let Some(field) = fields.next().filter(|_| operand.class != Class::Absent) {
                let (source, high_half) = self.operand(field, operand, is_agpr(index, field));
                inst.sources[index] = source;
                inst.opsel |= u8::from(high_half) << index;
            }
        }
    }

    /// The offset of a scalar load before GFX10. Tells whether a dword follows.
    fn old_scalar_offset(&self, inst: &mut Inst) -> bool {
        let (offset, is_short) = (self.fields[Field::Imm], self.layout.encoding == Encoding::Smrd);
        if !inst.flags.contains(Flags::BOTH_OFFSETS) {
            inst.sources[1] = Operand::None;
        }
        match self.fields[Field::Enable] {
            _ if !inst.info().has(Props::IMMEDIATE) => {}
            0 if is_short && offset == LITERAL.into() => {
                inst.imm = (self.trailer() << 2) as i32;
                return true;
            }
            0 if inst.flags.contains(Flags::BOTH_OFFSETS) => inst.imm = 0,
            0 => (inst.sources[1], inst.imm) = (self.scalar(offset & 127), 0),
            _ => inst.imm <<= 2 * u32::from(is_short),
        }
        false
    }

    fn image(&self, inst: &mut Inst) {
        let (shape, dmask) = (self.fields[Field::Shape] as usize, self.fields[Field::Enable] as u8);
        let dim = if self.target.has(Feature::ImageShapes) { Dim::ALL[shape] } else { [Dim::D1, Dim::D1Array][shape] };
        let mut image = Image { dmask, dim, ..Image::default() };
        inst.extra = Extra::Image(image);
        let within = self.fields[Field::Addresses].to_le_bytes();
        let (addresses, room) = match self.layout.capacity(Field::Addresses) {
            0 => (self.rest, 4 * self.fields[Field::Nsa] as u8),
            _ => (&within[..], 4),
        };
        image.nsa_len = room.min(inst.image_address_slots(self.target) - 1);
        image.nsa.iter_mut().zip(addresses).take(image.nsa_len.into()).for_each(|(slot, &index)| *slot = index);
        inst.extra = Extra::Image(image);
        inst.flags.set(Flags::UNPACKED, inst.flags.contains(Flags::D16) && self.target.has(Feature::UnpackedD16));
    }

    /// Removes the operands that the other fields switch off, and reads the fields of images and typed buffers.
    fn memory_fields(&self, inst: &mut Inst) {
        let (info, enable, scalar) = (inst.info(), self.fields[Field::Enable], inst.sources[1].reg());
        if inst.flags.contains(Flags::COMPRESSED) {
            inst.sources = [0, 0, 1, 1].map(|index| inst.sources[index]);
        }
        let mut keep = |index: usize, present: bool| {
            if !present {
                inst.sources[index] = Operand::None;
            }
        };
        match info.format {
            Format::Smem | Format::Global | Format::Scratch => {
                let off = if self.target.has(Feature::NullRegister) { Reg::NULL } else { Reg::EXEC_HI };
                keep(1, scalar != Some(off) && (scalar != Some(Reg::EXEC_HI) || info.format == Format::Smem));
                let has_vaddr =
                    if self.layout.capacity(Field::Enable) == 0 { scalar == Some(off) } else { enable != 0 };
                keep(0, info.format != Format::Scratch || has_vaddr);
            }
            Format::Mubuf | Format::Mtbuf => {
                keep(0, inst.flags.intersects(Flags::OFFEN | Flags::IDXEN | Flags::ADDR64))
            }
            Format::Exp => (0..4).for_each(|index| keep(index, enable >> index & 1 != 0)),
            _ => {}
        }
        if inst.has_optional_result() && !inst.flags.contains(Flags::GLC) || inst.flags.contains(Flags::LDS) {
            inst.defs[0] = None;
        }
        match info.format {
            Format::Mtbuf => inst.extra = Extra::BufferFormat(self.fields[Field::Shape] as u8),
            Format::Mimg => self.image(inst),
            _ => {}
        }
    }

    /// The instruction and its size.
    fn inst(mut self, opcode: Opcode) -> Option<(Inst, usize)> {
        let (info, fields, accepts) = (opcode.info(), self.fields, opcode.codes(self.target).accepts);
        let mut inst = Inst {
            flags: Flags::from_bits_truncate(fields[Field::Flags]),
            neg: fields[Field::Neg] as u8,
            opsel: fields[Field::Opsel] as u8,
            opsel_hi: fields[Field::OpselHi] as u8,
            omod: Omod::ALL[fields[Field::Omod] as usize],
            encoding: Some(self.layout.encoding),
            ..Inst::new(opcode, &[], &[])
        };
        *(if info.is_packed() { &mut inst.neg_hi } else { &mut inst.abs }) = fields[Field::Abs] as u8;
        if info.has(Props::IMMEDIATE) {
            let is_signed =
                info.has(Props::BRANCH) || info.format.offsets(self.target).is_some_and(|range| range.min < 0);
            let spare = if is_signed { self.layout.capacity(Field::Imm).leading_zeros() } else { 0 };
            inst.imm = (fields[Field::Imm] << spare) as i32 >> spare;
        }
        if accepts.intersects(Accepts::DPP | Accepts::DPP_ROW_SHARE) {
            self.dpp(&mut inst);
        }
        self.operands(&mut inst);
        if accepts.contains(Accepts::SDWA) && self.layout.encoding.is_short_valu() && fields[Field::Source0] == SDWA {
            self.sdwa(&mut inst)?;
        }
        let is_long =
            info.format == Format::Smem && !self.target.has(Feature::NullRegister) && self.old_scalar_offset(&mut inst);
        self.memory_fields(&mut inst);
        let following = fields[Field::Nsa] as usize + usize::from(is_long);
        Some((inst, inst.size().max(self.layout.encoding.bytes() + 4 * following)))
    }
}

/// Decodes the instruction at the start of `bytes`.
///
/// Every register of the result exists, whatever the wave size, so it can index an array of [`Reg::COUNT`] entries.
/// A branch's `imm` and signed offsets are sign-extended; other immediates are not.
pub fn decode(bytes: &[u8], target: Target) -> Result<Decoded, DecodeError> {
    let first_dword = u32::from_le_bytes(*bytes.first_chunk().ok_or(DecodeError::Truncated)?);
    let (word, invalid) = (little_endian(bytes), DecodeError::Invalid(first_dword));
    let read = |layout: &'static Layout| {
        let fields = layout.unpack(word);
        let opcode = layout.encoding.opcode(fields[Field::Op], target)?;
        Reader { layout, fields, rest: bytes.get(layout.encoding.bytes()..).unwrap_or_default(), target }.inst(opcode)
    };
    let mut layouts =
        layouts(target.instruction_set()).iter().copied().skip_while(|layout| !layout.matches(first_dword));
    let first = layouts.next().ok_or(invalid)?;
    let mut twins = layouts.take_while(|layout| layout.is_twin_of(first)).filter_map(read);
    let decoded = if first.encoding == Encoding::DualX {
        let ((inst, x_size), (mut y, y_size)) = read(first).zip(twins.next()).ok_or(invalid)?;
        y.defs[0] = y.defs[0].zip(inst.defs[0]).map(|(y, x)| y.offset(!x.0 & 1));
        Decoded { inst, dual: Some(y), size: x_size.max(y_size) }
    } else {
        let (inst, size) = read(first).or_else(|| twins.next()).ok_or(invalid)?;
        Decoded { inst, dual: None, size }
    };
    let mut in_file = true;
    for inst in decoded.operations() {
        for wave in [Wave::W32, Wave::W64] {
            let mut check = |range: RegRange| in_file &= range.is_in_file();
            inst.for_each_read(wave, &mut check);
            inst.for_each_write(wave, &mut check);
        }
    }
    match () {
        () if decoded.size > bytes.len() => Err(DecodeError::Truncated),
        () if !in_file => Err(invalid),
        () => Ok(decoded),
    }
}
