//! The rules that an instruction must obey to be encoded.

use madder_target::{Feature, OffsetRange, Target, Wave};

use crate::layout::{Field, Layout};
use crate::operand::INLINE_INVERSE_TWO_PI;
use crate::shape::{ABSENT, Codes, FIRST_DEF, LITERAL, PLACES, UNRESOLVED};
use crate::{
    Accepts, Dim, Dpp16, Encoding, Extra, Flags, Format, Image, Inst, Latency, Memory, Omod, Opcode, Operand,
    OperandType, Part, Props, Reg, RegRange, Sdwa,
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
    /// A buffer, image or scalar atomic returns its result where its data was.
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

/// Blames the first of some places, if there are any.
#[inline]
fn blame(places: u8) -> Result<(), EncodeError> {
    match places.trailing_zeros() as usize {
        8 => Ok(()),
        place => Err(place.checked_sub(FIRST_DEF).map_or(EncodeError::Source(place), EncodeError::Def)),
    }
}

/// Whether `target` has an operand of GFX11.
fn has_operand(range: RegRange, target: Target) -> bool {
    let (limits, RegRange { first, len }) = (target.limits(), range);
    let is_pair = len <= 2;
    match first {
        Reg::NULL => target.has(Feature::NullRegister),
        _ if first.is_vgpr() => len < 2 || first.0 % 2 == 0 || !target.has(Feature::AlignedVgprs),
        _ if (Reg::SHARED_BASE..=Reg::PRIVATE_LIMIT).contains(&first) => target.has(Feature::ApertureRegisters),
        _ if first.0 == INLINE_INVERSE_TWO_PI.into() => target.has(Feature::InlineInverseTwoPi),
        _ if !first.is_sgpr() || range.codes().end <= limits.addressable_sgprs as usize => true,
        _ if Some(Reg(first.0 & !1)) == Reg::flat_scratch(target) => is_pair,
        _ => is_pair && first.0 >= 104 && target.has(Feature::Xnack),
    }
}

fn has_dpp_control(control: u16, target: Target) -> bool {
    match (control & !15, control & 15) {
        (..0x100, _) | (Dpp16::ROW_SHL | Dpp16::ROW_SHR | Dpp16::ROW_ROR, 1..) | (Dpp16::ROW_MIRROR, 0 | 1) => true,
        (Dpp16::WAVE_SHL, 0 | 4 | 8 | 12) | (Dpp16::ROW_MIRROR, 2 | 3) => target.has(Feature::DppAcrossRows),
        (Dpp16::ROW_SHARE, _) => target.has(Feature::DppRowShare),
        (Dpp16::ROW_XMASK, _) => target.has(Feature::Dpp8),
        _ => false,
    }
}

impl Inst {
    /// The distinct scalar values that a VALU instruction reads: SGPRs, implicit VCC and M0, and the literal.
    #[inline]
    fn constant_bus_reads(&self, codes: Codes, wave: Wave) -> u32 {
        let (info, dwords) = (self.info(), self.info().shape.dwords(wave));
        let same = |a: usize, b: usize| u8::from((codes.0[a] == codes.0[b]) & (dwords[a] == dwords[b]));
        let repeats = same(0, 1) << 1 | (same(0, 2) | same(1, 2)) << 2;
        // A lane number in M0 has a path of its own.
        let is_free = u8::from(self.opcode == Opcode::V_WRITELANE_B32 && codes.0[1] == Reg::M0.0) << 1;
        (codes.scalar_values() & !repeats & !is_free).count_ones()
            + u32::from(info.has(Props::READS_VCC.union(Props::READS_M0)))
    }

    /// The rules on registers that GFX11 and GFX12 cannot break.
    fn validate_old_operands(
        &self,
        codes: Codes,
        dwords: [u8; PLACES],
        layout: &Layout,
        target: Target,
    ) -> Result<(), EncodeError> {
        let range = |place: usize| RegRange::new(Reg(codes.0[place]), dwords[place]);
        blame((0..PLACES).fold(0, |places, place| places | u8::from(!has_operand(range(place), target)) << place))?;
        let (info, agprs) = (self.info(), codes.places(|code| Reg(code).is_agpr()));
        if info.format == Format::Vop3p {
            let selects_halves = self.opsel != 0 || self.opsel_hi != 7;
            require(
                !selects_halves || !target.has(Feature::ScopeBits) || !info.name.starts_with("v_dot"),
                EncodeError::Modifier,
            )?;
            blame(if info.shape.agprs == 0 || target.has(Feature::UnifiedAgprs) { 0 } else { codes.scalar_values() })?;
        }
        if agprs == 0 && info.shape.agprs == 0 && info.format != Format::Mfma {
            return Ok(());
        }
        let (optional, shared) = self.accumulator_places();
        let has_bit = layout.capacity(Field::Def0) >= 512;
        let is_matrix = info.format == Format::Mfma;
        let required =
            if agprs & shared != 0 || is_matrix && !has_bit { shared & codes.vgprs() } else { info.shape.agprs };
        let allowed = if target.has(Feature::Mfma) && (has_bit || is_matrix) { optional } else { info.shape.agprs };
        blame(required & !agprs | agprs & !allowed)?;
        if is_matrix && !info.has(Props::READS_DEF) {
            let (addend, result) = (range(2), range(FIRST_DEF));
            let fits = match addend.first.is_vgpr() {
                true => addend == result || result.len <= 4 || !addend.overlaps(result),
                false => !target.has(Feature::MfmaConstantBug),
            };
            require(fits, EncodeError::Source(2))?;
        }
        Ok(())
    }

    #[inline]
    fn validate_operands(&self, codes: Codes, layout: &Layout, target: Target, wave: Wave) -> Result<(), EncodeError> {
        let dwords = self.dwords(wave);
        let misfits = self.info().shape.misfits(codes, dwords);
        require(misfits == 0 || codes.0[misfits.trailing_zeros() as usize] != UNRESOLVED, EncodeError::Literal)?;
        blame(misfits)?;
        if target.generation() < 11 || codes.places(|code| Reg(code).is_agpr()) != 0 {
            self.validate_old_operands(codes, dwords, layout, target)?;
        }
        let literals = codes.places(|code| code == LITERAL);
        if literals > 1 || self.extra != Extra::None {
            let is_lane = literals & 2 != 0 && matches!(self.opcode, Opcode::V_READLANE_B32 | Opcode::V_WRITELANE_B32);
            let agree = self
                .sources
                .iter()
                .all(|source| !matches!(*source, Operand::Literal(bits) if Some(bits) != self.literal()));
            require(agree && !is_lane && (literals == 0 || self.extra == Extra::None), EncodeError::Literal)?;
        }
        Ok(())
    }

    fn validate_dpp(&self, encoding: Encoding, accepts: Accepts, target: Target) -> Result<(), EncodeError> {
        let is_accepted = match self.extra {
            Extra::Dpp16(dpp) => {
                let needs = if dpp.control & !15 == Dpp16::ROW_SHARE { Accepts::DPP_ROW_SHARE } else { Accepts::DPP };
                accepts.contains(needs)
                    && has_dpp_control(dpp.control, target)
                    && (!dpp.fetch_inactive || target.has(Feature::Dpp8))
            }
            _ => accepts.contains(Accepts::DPP) && target.has(Feature::Dpp8),
        };
        require(is_accepted, EncodeError::Modifier)?;
        require(encoding.is_short_valu() || target.has(Feature::Vop3Dpp), EncodeError::Encoding)?;
        require(self.sources[0].is_vgpr(), EncodeError::Source(0))?;
        let may_be_scalar = target.has(Feature::DppScalarSource) && self.info().format == Format::Valu;
        require(self.sources[1] == Operand::None || self.sources[1].is_vgpr() || may_be_scalar, EncodeError::Source(1))
    }

    fn validate_sdwa(&self, sdwa: Sdwa, codes: Codes, encoding: Encoding, target: Target) -> Result<(), EncodeError> {
        let (info, accepts) = (self.info(), self.opcode.codes(target).accepts);
        let (is_compare, is_flexible) = (encoding == Encoding::Vopc, target.has(Feature::SdwaScalars));
        let present = codes.places(|code| code != ABSENT);
        let free_mask = if is_compare && is_flexible { 1 << FIRST_DEF } else { 0 };
        blame(info.shape.lane_masks & present & !free_mask & !codes.places(|code| code == Reg::VCC.0))?;
        blame(if is_flexible { 0 } else { present & 3 & !codes.vgprs() })?;
        let writes_whole = sdwa.def == Part::Dword;
        let fits = accepts.contains(Accepts::SDWA)
            && self.opsel == 0
            && sdwa.sign_extend & !(present & 3 & !accepts.bits() as u8) == 0
            && (present & 2 != 0 || sdwa.sources[1] == Part::Dword)
            && (writes_whole || !info.has(Props::READS_DEF))
            && (!is_compare
                || writes_whole && sdwa.rest == crate::Rest::Zero && (self.flags.is_empty() || !is_flexible))
            && (self.omod == Omod::None
                || is_flexible && matches!(info.defs[0].ty, OperandType::F16 | OperandType::F32));
        require(fits && (self.flags - Flags::CLAMP).is_empty(), EncodeError::Modifier)
    }

    #[inline]
    fn validate_valu(&self, codes: Codes, layout: &Layout, target: Target, wave: Wave) -> Result<(), EncodeError> {
        let (info, encoding, accepts) = (self.info(), layout.encoding, self.opcode.codes(target).accepts);
        let limit = if info.has(Props::ONE_SCALAR) { 1 } else { target.limits().constant_bus };
        let is_short = encoding.bytes() == 4 || encoding.is_dual();
        if !is_short || limit == 1 || self.extra != Extra::None || info.has(Props::READS_M0) {
            require(self.constant_bus_reads(codes, wave) <= limit, EncodeError::ConstantBus)?;
        }
        if is_short {
            require(self.fits_short_encoding(target), EncodeError::Encoding)?;
        } else {
            require(target.has(Feature::Vop3Literal) || self.literal().is_none(), EncodeError::Literal)?;
            let opsel = if accepts.contains(Accepts::OPSEL) { layout.capacity(Field::Opsel) } else { 0 };
            let room = u32::from(self.abs) & !layout.capacity(Field::Abs) == 0 && u32::from(self.opsel) & !opsel == 0;
            let clamp = self.flags.bits() & !layout.capacity(Field::Flags) == 0;
            require(room && clamp && self.sdwa().is_none(), EncodeError::Modifier)?;
        }
        if self.neg | self.neg_hi | self.abs != 0 {
            let lacking = if info.is_packed() { self.abs } else { self.neg_hi };
            let allowed = accepts.bits() as u8 & 7;
            require((self.neg | self.neg_hi | self.abs) & !allowed == 0 && lacking == 0, EncodeError::Modifier)?;
        }
        if info.has(Props::WRITES_EXEC) {
            require(self.defs[0].is_some() == target.has(Feature::CmpxWritesMask), EncodeError::Def(0))?;
        }
        require(accepts.contains(Accepts::OMOD) || self.omod == Omod::None, EncodeError::Modifier)?;
        match self.extra {
            Extra::None => {}
            Extra::Sdwa(sdwa) => return self.validate_sdwa(sdwa, codes, encoding, target),
            Extra::Dpp16(_) | Extra::Dpp8(_) => self.validate_dpp(encoding, accepts, target)?,
            _ => return Err(EncodeError::Modifier),
        }
        require(
            self.flags.is_empty() || self.flags == Flags::CLAMP && accepts.contains(Accepts::CLAMP),
            EncodeError::Modifier,
        )
    }

    fn immediate_fits(&self, layout: &Layout, target: Target) -> bool {
        const LAST_ATTRIBUTE: i32 = 32 << 2 | 3;
        let (info, imm) = (self.info(), self.imm);
        let is_buffer = info.sources.first().is_some_and(|base| base.ty == OperandType::Dwords(4));
        match (info.format, info.format.offsets(target)) {
            _ if !info.has(Props::IMMEDIATE) => false,
            (Format::Smem, _) if imm < 0 && is_buffer || layout.encoding == Encoding::Smrd && imm % 4 != 0 => false,
            (_, Some(range)) => range.contains(imm.into()),
            (Format::Exp, _) => true,
            (Format::LdsDir, _) if self.opcode != Opcode::LDS_PARAM_LOAD && imm & 255 != 0 => false,
            (Format::LdsDir | Format::Vintrp, _) if imm & 255 > LAST_ATTRIBUTE => false,
            (Format::Vintrp, _) if imm >= 256 && !info.name.contains("f16") => false,
            (Format::Mfma, _) if imm >> 7 != 0 && info.has(Props::READS_DEF) => false,
            (Format::Mfma, _) if imm >> 3 & 15 != 0 && info.name.ends_with("f8f6f4") => false,
            _ if self.opcode == Opcode::S_SET_GPR_IDX_MODE => (0..16).contains(&imm),
            (Format::Sopp | Format::Sopk, _) => {
                OffsetRange { min: i16::MIN.into(), max: u16::MAX.into() }.contains(imm.into())
            }
            _ => imm as u32 & !layout.capacity(Field::Imm) == 0,
        }
    }

    fn image_fields_fit(&self, image: Image) -> bool {
        let info = self.info();
        let multisampled = matches!(image.dim, Dim::D2Msaa | Dim::D2MsaaArray);
        (1..16).contains(&image.dmask)
            && match self.sources[3] {
                _ if matches!(self.opcode, Opcode::IMAGE_MSAA_LOAD | Opcode::IMAGE_LOAD_SAMPLES) => multisampled,
                Operand::None => !multisampled || !info.has(Props::IMAGE_LEVEL) || !info.has(Props::IMAGE_COORDINATES),
                _sampler => !multisampled,
            }
            && match info.memory {
                Memory::Atomic if info.name.ends_with("cmpswap") => matches!(image.dmask, 3 | 15),
                Memory::Atomic => matches!(image.dmask, 1 | 3),
                _ => !info.has(Props::IMAGE_GATHER) || image.dmask.is_power_of_two(),
            }
    }

    /// The flags that the encoding has room for, but this opcode has no use for.
    fn meaningless_flags(&self, target: Target) -> Flags {
        let info = self.info();
        let data_width = if info.has(Props::IMAGE_D16) { Flags::empty() } else { Flags::D16 };
        // A load that goes to LDS has no register for a status.
        let to_lds = match self.opcode.accepts(Accepts::LDS, target) || self.opcode == Opcode::BUFFER_STORE_LDS_B32 {
            true if self.flags.contains(Flags::LDS) => Flags::TFE,
            true => Flags::empty(),
            false => Flags::LDS,
        };
        let has_scope = target.has(Feature::ScopeBits) || self.opcode != Opcode::BUFFER_WBL2;
        to_lds
            | match info.memory {
                _ if info.has(Props::GDS_ONLY) => Flags::empty(),
                Memory::Control if info.has(Props::SCOPED) && has_scope => {
                    !(Flags::SC1
                        | Flags::SCOPE_SYSTEM
                        | if target.has(Feature::ScopeBits) { Flags::GLC } else { Flags::empty() })
                }
                Memory::Control => !Flags::BOTH_OFFSETS,
                Memory::Load if info.sources.is_empty() => Flags::all(),
                Memory::Bvh => !(Flags::A16 | Flags::UNORM | Flags::R128),
                Memory::Shuffle if self.opcode != Opcode::DS_SWIZZLE_B32 => Flags::GDS,
                _ if info.format == Format::Ds
                    && (self.opcode == Opcode::DS_BVH_STACK_RTN_B32 || target.has(Feature::AlignedVgprs)) =>
                {
                    Flags::GDS
                }
                _ if info.format == Format::Mtbuf => Flags::TFE,
                Memory::Store | Memory::Atomic => Flags::TFE | Flags::LWE | data_width,
                _ => data_width,
            }
    }

    fn validate_address(&self, layout: &Layout, target: Target) -> Result<(), EncodeError> {
        let [first, second, _, fourth] = self.sources.map(|source| source != Operand::None);
        let indexing = self.flags & (Flags::OFFEN | Flags::IDXEN | Flags::ADDR64);
        match self.info().format {
            Format::Scratch if first && second => require(layout.capacity(Field::Enable) != 0, EncodeError::Source(1)),
            Format::Scratch => {
                require(first || second || target.has(Feature::ScratchWithoutAddress), EncodeError::Source(0))
            }
            Format::Smem => require(second || !self.flags.contains(Flags::BOTH_OFFSETS), EncodeError::Source(1)),
            Format::Mubuf | Format::Mtbuf => {
                require(first || indexing.is_empty(), EncodeError::Source(0))?;
                require(indexing == Flags::ADDR64 || !indexing.contains(Flags::ADDR64), EncodeError::Modifier)?;
                require(
                    !fourth || self.sources[3].reg().is_some() || layout.capacity(Field::Source3) > 127,
                    EncodeError::Source(3),
                )
            }
            Format::Ds if self.info().has(Props::GDS_ONLY) && target.has(Feature::AlignedVgprs) => {
                require(self.sources[0].reg().is_none_or(|data| data.0 % 2 == 0), EncodeError::Source(0))
            }
            Format::Exp => {
                let [a, b, c, d] = self.sources;
                require(!self.flags.contains(Flags::COMPRESSED) || a == b && c == d, EncodeError::Source(1))?;
                require(crate::text::export_target(self.imm, target).is_some(), EncodeError::Immediate)
            }
            _ => Ok(()),
        }
    }

    fn validate_memory(&self, layout: &Layout, target: Target) -> Result<(), EncodeError> {
        let info = self.info();
        let extra_fits = match self.extra {
            Extra::None => !matches!(info.format, Format::Mimg | Format::Mtbuf),
            Extra::Image(image) if info.format == Format::Mimg => {
                let fills_slots = image.nsa_len + 1 == self.image_address_slots(target);
                require(image.nsa_len == 0 || fills_slots, EncodeError::ImageAddresses)?;
                require(self.nsa_ranges().all(RegRange::is_in_file), EncodeError::ImageAddresses)?;
                self.image_fields_fit(image)
            }
            Extra::BufferFormat(format) => info.format == Format::Mtbuf && format < 128,
            _ => false,
        };
        require(
            extra_fits && (self.flags.is_empty() || !self.flags.intersects(self.meaningless_flags(target))),
            EncodeError::Modifier,
        )?;
        self.validate_address(layout, target)?;
        let Some(def) = self.defs[0] else {
            let may_lack_def = info.defs.is_empty() || self.has_optional_result() || self.flags.contains(Flags::LDS);
            return require(may_lack_def, EncodeError::Def(0));
        };
        let may_return = !self.has_optional_result() || self.opcode.accepts(Accepts::RESULT, target);
        require(may_return && !self.flags.contains(Flags::LDS), EncodeError::Def(0))?;
        let shares_data =
            matches!(info.format, Format::Smem | Format::Mubuf | Format::Mimg) && info.memory == Memory::Atomic;
        require(!shares_data || self.sources[2] == def.into(), EncodeError::TiedResult)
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
        self.validate_operands(codes, layout, target, wave)?;
        require(self.imm == 0 || self.immediate_fits(layout, target), EncodeError::Immediate)?;
        if info.shape.counts != 0 {
            let count = self.sources[info.shape.counts.trailing_zeros() as usize].value(OperandType::B32);
            let limit = if info.format == Format::Vintrp {
                3
            } else if info.format == Format::Sopc {
                16
            } else {
                32
            };
            require(count.is_some_and(|count| count < limit), EncodeError::Immediate)?;
        }
        if info.format.is_vector_alu() {
            return self.validate_valu(codes, layout, target, wave);
        }
        let has_room = (self.flags - Flags::UNPACKED - Flags::ONLY_GLOBAL - Flags::CHANGEABLE).bits()
            & !layout.capacity(Field::Flags)
            == 0;
        require(has_room && self.neg | self.abs | self.opsel == 0, EncodeError::Modifier)?;
        if !info.format.is_scalar_alu() {
            return self.validate_memory(layout, target);
        }
        let counts_from_register =
            info.format == Format::Sopk && info.latency == Latency::Control && !info.sources.is_empty();
        require(!counts_from_register || self.sources[0] == Reg::NULL.into(), EncodeError::Source(0))?;
        if info.latency == Latency::Control && info.format == Format::Sop1 && info.name.contains("barrier") {
            require(matches!(self.sources[0], Operand::Inline(_) | Operand::Reg(Reg::M0)), EncodeError::Source(0))?;
        }
        require(self.opcode != Opcode::S_CBRANCH_G_FORK || self.literal().is_none(), EncodeError::Literal)?;
        require(self.extra == Extra::None, EncodeError::Modifier)
    }
}
