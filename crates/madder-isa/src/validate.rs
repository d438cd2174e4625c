//! The rules that an instruction must obey to be encoded.

use madder_target::{Feature, OffsetRange, Target, Wave};

use crate::layout::{Field, Layout};
use crate::shape::{ABSENT, Codes, FIRST_DEF, LITERAL, UNRESOLVED};
use crate::{Dim, Extra, Flags, Format, Image, Inst, Latency, Memory, Omod, Opcode, Operand, OperandType, Props, Reg};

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

impl Inst {
    /// The distinct scalar values that a VALU instruction reads: SGPRs, implicit VCC and the literal.
    #[inline]
    fn constant_bus_reads(&self, codes: Codes, wave: Wave) -> u32 {
        let dwords = self.info().shape.dwords(wave);
        let same = |a: usize, b: usize| u8::from((codes.0[a] == codes.0[b]) & (dwords[a] == dwords[b]));
        let repeats = same(0, 1) << 1 | (same(0, 2) | same(1, 2)) << 2;
        (codes.scalar_values() & !repeats).count_ones() + u32::from(self.info().has(Props::READS_VCC))
    }

    #[inline]
    fn validate_operands(&self, codes: Codes, wave: Wave) -> Result<(), EncodeError> {
        let misfits = self.info().shape.misfits(codes, self.dwords(wave));
        if misfits != 0 {
            let place = misfits.trailing_zeros() as usize;
            return Err(match place.checked_sub(FIRST_DEF) {
                Some(def) => EncodeError::Def(def),
                None if codes.0[place] == UNRESOLVED => EncodeError::Literal,
                None => EncodeError::Source(place),
            });
        }
        let literals = codes.places(|code| code == LITERAL);
        if literals > 1 || self.is_dpp() {
            let is_lane = literals & 2 != 0 && matches!(self.opcode, Opcode::V_READLANE_B32 | Opcode::V_WRITELANE_B32);
            let agree = self
                .sources
                .iter()
                .all(|source| !matches!(*source, Operand::Literal(bits) if Some(bits) != self.literal()));
            require(agree && !is_lane && (literals == 0 || !self.is_dpp()), EncodeError::Literal)?;
        }
        Ok(())
    }

    #[inline]
    fn validate_valu(&self, codes: Codes, layout: &Layout, target: Target, wave: Wave) -> Result<(), EncodeError> {
        let info = self.info();
        if layout.encoding.is_short_valu() || layout.encoding.is_dual() {
            require(self.fits_short_encoding(), EncodeError::Encoding)?;
        } else {
            let limit = if info.has(Props::ONE_SCALAR) { 1 } else { target.limits().constant_bus };
            require(self.constant_bus_reads(codes, wave) <= limit, EncodeError::ConstantBus)?;
            require(target.has(Feature::Vop3Literal) || self.literal().is_none(), EncodeError::Literal)?;
            let room = u32::from(self.abs) & !layout.capacity(Field::Abs) == 0
                && u32::from(self.opsel) & !layout.capacity(Field::Opsel) == 0;
            require(room, EncodeError::Modifier)?;
        }
        if self.neg | self.neg_hi | self.abs != 0 {
            let allowed = info.shape.modifiers;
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
    pub(crate) fn validate(
        &self,
        codes: Codes,
        layout: &Layout,
        target: Target,
        wave: Wave,
    ) -> Result<(), EncodeError> {
        let info = self.info();
        self.validate_operands(codes, wave)?;
        require(u32::from(self.flags.bits()) & !layout.capacity(Field::Flags) == 0, EncodeError::Modifier)?;
        require(
            self.imm == 0 || self.immediate_range(layout, target).contains(self.imm.into()),
            EncodeError::Immediate,
        )?;
        if info.format.is_vector_alu() {
            return self.validate_valu(codes, layout, target, wave);
        }
        let extra_fits = match self.extra {
            Extra::None => !matches!(info.format, Format::Mimg | Format::Mtbuf),
            Extra::Image(image) => {
                let slots = target.limits().image_addresses.min(self.image_address_parts().into());
                require(image.nsa_len == 0 || u32::from(image.nsa_len) + 1 == slots, EncodeError::ImageAddresses)?;
                require(self.nsa_ranges().all(|range| range.codes().end <= Reg::COUNT), EncodeError::ImageAddresses)?;
                info.format == Format::Mimg && self.image_fields_fit(image)
            }
            Extra::BufferFormat(format) => info.format == Format::Mtbuf && format < 128,
            Extra::Dpp16(_) | Extra::Dpp8(_) => false,
        };
        require(self.flags.is_empty() || !self.flags.intersects(self.meaningless_flags()), EncodeError::Modifier)?;
        require(codes.0[0] != ABSENT || !self.flags.intersects(Flags::OFFEN | Flags::IDXEN), EncodeError::Source(0))?;
        let counts_from_register =
            info.format == Format::Sopk && info.latency == Latency::Control && !info.sources.is_empty();
        require(!counts_from_register || self.sources[0] == Reg::NULL.into(), EncodeError::Source(0))?;
        require(extra_fits && self.neg | self.abs | self.opsel == 0, EncodeError::Modifier)?;
        let shares_data = matches!(info.format, Format::Mubuf | Format::Mimg) && info.memory == Memory::Atomic;
        require(!shares_data || self.defs[0].is_none_or(|def| self.sources[2] == def.into()), EncodeError::TiedResult)
    }
}
