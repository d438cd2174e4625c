//! The rules that an instruction must obey to be encoded.

use madder_target::{Feature, OffsetRange, Target, Wave};

use crate::layout::{Field, Layout};
use crate::{
    Class, Dim, Extra, Flags, Format, Image, Inst, Latency, Memory, Omod, Opcode, Operand, OperandType, Props, Reg,
    RegRange,
};

/// Why an instruction cannot be encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeError {
    /// The target lacks the opcode.
    #[error("the target does not have this opcode")]
    Opcode,
    /// The opcode has only a 32-bit encoding, or one was asked for, and the operands need more room.
    #[error("the operands or modifiers do not fit the encoding")]
    Encoding,
    /// A def is missing, surplus, misaligned or in the wrong register file.
    #[error("def {0} is missing, surplus, misaligned or in the wrong register file")]
    Def(usize),
    /// A source is missing, surplus, misaligned or of the wrong kind.
    #[error("source {0} is missing, surplus, misaligned or of the wrong kind")]
    Source(usize),
    /// Two different literals, or one where the encoding has no room.
    #[error("there is no room for this literal")]
    Literal,
    /// Too many SGPRs and literals for one VALU instruction.
    #[error("too many scalar values for the constant bus")]
    ConstantBus,
    /// A flag or modifier that the opcode does not take.
    #[error("the opcode does not take this modifier")]
    Modifier,
    /// `imm` is out of range.
    #[error("the offset or immediate is out of range")]
    Immediate,
    /// A buffer or image atomic returns its result where its data was.
    #[error("the result of this atomic must be in the registers of its data")]
    TiedResult,
    /// More address operands than the image instruction has or the target allows.
    #[error("too many image addresses")]
    ImageAddresses,
    /// The two operations cannot share a VOPD instruction.
    #[error("these two operations cannot issue together")]
    Dual,
}

fn require(holds: bool, error: EncodeError) -> Result<(), EncodeError> {
    if holds { Ok(()) } else { Err(error) }
}

/// Whether the registers exist, are aligned as the hardware needs, and belong to `class`.
#[inline]
fn holds(class: Class, range: RegRange) -> bool {
    let (codes, reg) = (range.codes(), range.first);
    if reg.is_vgpr() {
        return matches!(class, Class::Vgpr | Class::VgprOrInline | Class::Any) && codes.end <= Reg::COUNT;
    }
    let aligned = |first: Reg, end: Reg| {
        let alignment = if range.len > 2 { 4 } else { range.len.into() };
        (reg.0 - first.0).is_multiple_of(alignment) && codes.end <= end.0.into()
    };
    matches!(class, Class::Sgpr | Class::Scalar | Class::Any)
        && match reg {
            _ if reg.is_sgpr() => aligned(Reg::s(0), Reg::VCC),
            Reg::VCC | Reg::EXEC | Reg::NULL => range.len <= 2,
            Reg::VCC_HI | Reg::EXEC_HI | Reg::M0 => range.len == 1,
            _ if reg < Reg::NULL => aligned(Reg::TTMP0, Reg::NULL),
            _ => class != Class::Sgpr && (reg == Reg::SCC || (Reg::SHARED_BASE..=Reg::PRIVATE_LIMIT).contains(&reg)),
        }
}

impl Inst {
    /// The distinct scalar values that a VALU instruction reads: SGPRs, implicit VCC and the literal.
    #[inline]
    fn constant_bus_reads(&self, wave: Wave) -> u32 {
        let mut count = u32::from(self.info().has(Props::READS_VCC));
        for (index, source) in self.sources.iter().enumerate() {
            let scalar = match *source {
                Operand::Reg(reg) => !reg.is_vgpr() && reg != Reg::NULL,
                other => matches!(other, Operand::Literal(_)),
            };
            let width = |index: usize| self.info().sources[index].ty.dwords(wave);
            count += u32::from(
                scalar && !(0..index).any(|other| self.sources[other] == *source && width(other) == width(index)),
            );
        }
        count
    }

    fn source_is_optional(&self, index: usize) -> bool {
        match self.info().format {
            Format::Smem | Format::Global => index == 1,
            Format::Scratch => index < 2,
            Format::Mubuf | Format::Mtbuf => index == 0 && !self.flags.intersects(Flags::OFFEN | Flags::IDXEN),
            format => format == Format::Exp,
        }
    }

    #[inline]
    fn validate_operands(&self, wave: Wave) -> Result<(), EncodeError> {
        let info = self.info();
        for index in 0..self.defs.len() {
            let valid = match (info.defs.get(index), self.def_range(index, wave)) {
                (Some(def), Some(range)) => {
                    holds(def.class, range) && (range.first.is_vgpr() || range.first <= Reg::EXEC_HI)
                }
                (Some(_), None) => info.memory == Memory::Atomic && info.format.is_vector_memory(),
                (None, _) => self.defs[index].is_none(),
            };
            require(valid, EncodeError::Def(index))?;
        }
        let mut literal = None;
        for (index, &source) in self.sources.iter().enumerate() {
            let class = info.sources.get(index).map_or(Class::Absent, |operand| operand.class);
            let valid = match source {
                Operand::None => class == Class::Absent || self.source_is_optional(index),
                Operand::Reg(_) => self.source_range(index, wave).is_some_and(|range| holds(class, range)),
                Operand::Inline(_) => {
                    matches!(class, Class::Scalar | Class::VgprOrInline | Class::Any)
                        && source.value(OperandType::B32).is_some()
                }
                Operand::Literal(bits) => {
                    let lane_select =
                        index == 1 && matches!(self.opcode, Opcode::V_READLANE_B32 | Opcode::V_WRITELANE_B32);
                    let room = info.memory == Memory::None && !self.is_dpp() && !lane_select;
                    require(room && *literal.get_or_insert(bits) == bits, EncodeError::Literal)?;
                    matches!(class, Class::Scalar | Class::Any | Class::Literal)
                }
                Operand::Const(_) => return Err(EncodeError::Literal),
            };
            require(valid, EncodeError::Source(index))?;
        }
        Ok(())
    }

    #[inline]
    fn validate_valu(&self, layout: &Layout, target: Target, wave: Wave) -> Result<(), EncodeError> {
        let info = self.info();
        if layout.encoding.is_short_valu() || layout.encoding.is_dual() {
            require(self.fits_short_encoding(), EncodeError::Encoding)?;
        } else {
            let limit = if info.has(Props::ONE_SCALAR) { 1 } else { target.limits().constant_bus };
            require(self.constant_bus_reads(wave) <= limit, EncodeError::ConstantBus)?;
            require(target.has(Feature::Vop3Literal) || self.literal().is_none(), EncodeError::Literal)?;
            let room = u32::from(self.abs) & !layout.capacity(Field::Abs) == 0
                && u32::from(self.opsel) & !layout.capacity(Field::Opsel) == 0;
            require(room, EncodeError::Modifier)?;
        }
        if self.neg | self.neg_hi | self.abs != 0 {
            let allowed = info.sources.iter().rev().fold(0, |bits, source| bits << 1 | u8::from(source.modifiers));
            let lacking = if info.is_packed() { self.abs } else { self.neg_hi };
            require((self.neg | self.neg_hi | self.abs) & !allowed == 0 && lacking == 0, EncodeError::Modifier)?;
        }
        if self.is_dpp() {
            require(info.has(Props::DPP), EncodeError::Modifier)?;
            require(self.sources[0].is_vgpr(), EncodeError::Source(0))?;
            let second = self.sources[1];
            require(
                second == Operand::None
                    || second.is_vgpr()
                    || target.has(Feature::DppScalarSource) && info.format == Format::Valu,
                EncodeError::Source(1),
            )?;
        }
        let clamp = info.has(Props::CLAMP) || self.flags.is_empty();
        require(clamp && (info.has(Props::OMOD) || self.omod == Omod::None), EncodeError::Modifier)
    }

    fn immediate_range(&self, layout: &Layout, target: Target) -> OffsetRange {
        let (info, limits) = (self.info(), target.limits());
        match info.format {
            _ if !info.has(Props::IMMEDIATE) => OffsetRange { min: 0, max: 0 },
            Format::Smem if info.sources[0].ty != OperandType::B64 => OffsetRange { min: 0, ..limits.scalar_offset },
            Format::Smem => limits.scalar_offset,
            Format::Global => limits.global_offset,
            Format::Scratch => limits.scratch_offset,
            Format::Flat => limits.flat_offset,
            Format::Mubuf | Format::Mtbuf => limits.buffer_offset,
            Format::Exp if crate::text::export_target(self.imm).is_none() => OffsetRange { min: 0, max: 0 },
            Format::LdsDir if self.imm & 255 > if self.opcode == Opcode::LDS_PARAM_LOAD { 32 << 2 | 3 } else { 0 } => {
                OffsetRange { min: 0, max: 0 }
            }
            Format::Sopp | Format::Sopk => OffsetRange { min: i16::MIN.into(), max: u16::MAX.into() },
            _ => OffsetRange { min: 0, max: layout.capacity(Field::Imm) as i32 },
        }
    }

    fn image_fields_fit(&self, image: Image) -> bool {
        let info = self.info();
        let multisampled = matches!(image.dim, Dim::D2Msaa | Dim::D2MsaaArray);
        (1..16).contains(&image.dmask)
            && match self.sources[3] {
                _ if self.opcode == Opcode::IMAGE_MSAA_LOAD => multisampled,
                Operand::None => !multisampled || !info.has(Props::IMAGE_LEVEL) || !info.has(Props::IMAGE_COORDINATES),
                _sampler => !multisampled,
            }
            && match info.memory {
                Memory::Atomic if self.opcode == Opcode::IMAGE_ATOMIC_CMPSWAP => matches!(image.dmask, 3 | 15),
                Memory::Atomic => matches!(image.dmask, 1 | 3),
                _ => !info.has(Props::IMAGE_GATHER) || image.dmask.is_power_of_two(),
            }
    }

    /// The flags that the encoding has room for, but this opcode has no use for.
    fn meaningless_flags(&self) -> Flags {
        let info = self.info();
        let data_width = if info.has(Props::IMAGE_D16) { Flags::empty() } else { Flags::D16 };
        match info.memory {
            _ if info.has(Props::GDS_ONLY) => Flags::empty(),
            Memory::Control => Flags::all(),
            Memory::Bvh => !(Flags::A16 | Flags::UNORM | Flags::R128),
            Memory::Shuffle if self.opcode != Opcode::DS_SWIZZLE_B32 => Flags::GDS,
            Memory::Atomic if self.opcode == Opcode::DS_BVH_STACK_RTN_B32 => Flags::GDS,
            Memory::Store | Memory::Atomic => Flags::TFE | Flags::LWE | data_width,
            _ => data_width,
        }
    }

    /// Checks an instruction whose encoding is selected.
    #[inline]
    pub(crate) fn validate(&self, layout: &Layout, target: Target, wave: Wave) -> Result<(), EncodeError> {
        let info = self.info();
        self.validate_operands(wave)?;
        require(u32::from(self.flags.bits()) & !layout.capacity(Field::Flags) == 0, EncodeError::Modifier)?;
        require(
            self.imm == 0 || self.immediate_range(layout, target).contains(self.imm.into()),
            EncodeError::Immediate,
        )?;
        if info.format.is_vector_alu() {
            return self.validate_valu(layout, target, wave);
        }
        let extra_fits = match self.extra {
            Extra::None => !matches!(info.format, Format::Mimg | Format::Mtbuf),
            Extra::Image(image) => {
                let slots = target.limits().image_addresses.min(self.image_address_parts().into());
                require(image.nsa_len == 0 || u32::from(image.nsa_len) + 1 == slots, EncodeError::ImageAddresses)?;
                require(self.nsa_ranges().all(|range| holds(Class::Vgpr, range)), EncodeError::ImageAddresses)?;
                info.format == Format::Mimg && self.image_fields_fit(image)
            }
            Extra::BufferFormat(format) => info.format == Format::Mtbuf && format < 128,
            Extra::Dpp16(_) | Extra::Dpp8(_) => false,
        };
        require(!self.flags.intersects(self.meaningless_flags()), EncodeError::Modifier)?;
        let counts_from_register =
            info.format == Format::Sopk && info.latency == Latency::Control && !info.sources.is_empty();
        require(!counts_from_register || self.sources[0] == Reg::NULL.into(), EncodeError::Source(0))?;
        require(extra_fits && self.neg | self.abs | self.opsel == 0, EncodeError::Modifier)?;
        let shares_data = matches!(info.format, Format::Mubuf | Format::Mimg) && info.memory == Memory::Atomic;
        require(!shares_data || self.defs[0].is_none_or(|def| self.sources[2] == def.into()), EncodeError::TiedResult)
    }
}
