//! Chooses the shortest encoding of an instruction, changing the opcode for an equal one where that helps.

use madder_target::{Feature, Target};

use crate::encode::{HIGH_HALF, MAX_SHORT_OFFSET};
use crate::shape::{FIRST_DEF, UNRESOLVED};
use crate::{
    Accepts, Class, Dim, Encoding, Extra, Flags, Format, Image, Inst, Memory, Omod, Opcode, Operand, OperandType, Part,
    Props, Reg, Rest, Sdwa,
};

/// A multiply-add, and its forms with the addend in the result, with a literal addend and with a literal factor.
const fn short_multiply_adds(opcode: Opcode) -> Option<(Opcode, Option<(Opcode, Opcode)>)> {
    use Opcode::*;
    match opcode {
        V_FMA_F32 => Some((V_FMAC_F32, Some((V_FMAAK_F32, V_FMAMK_F32)))),
        V_FMA_F16 => Some((V_FMAC_F16, Some((V_FMAAK_F16, V_FMAMK_F16)))),
        V_MAD_F32 => Some((V_MAC_F32, Some((V_MADAK_F32, V_MADMK_F32)))),
        V_MAD_F16 => Some((V_MAC_F16, Some((V_MADAK_F16, V_MADMK_F16)))),
        V_FMA_F64 => Some((V_FMAC_F64, None)),
        V_FMA_DX9_ZERO_F32 => Some((V_FMAC_DX9_ZERO_F32, None)),
        V_DOT2_F32_F16 => Some((V_DOT2ACC_F32_F16, None)),
        _ => None,
    }
}

/// The form of a scalar operation with a 16-bit immediate, and whether that is sign-extended.
const fn with_short_immediate(opcode: Opcode) -> Option<(Opcode, bool)> {
    use Opcode::*;
    Some(match opcode {
        S_MOV_B32 => (S_MOVK_I32, true),
        S_ADD_I32 => (S_ADDK_I32, true),
        S_MUL_I32 => (S_MULK_I32, true),
        S_CMP_EQ_I32 => (S_CMPK_EQ_I32, true),
        S_CMP_LG_I32 => (S_CMPK_LG_I32, true),
        S_CMP_GT_I32 => (S_CMPK_GT_I32, true),
        S_CMP_GE_I32 => (S_CMPK_GE_I32, true),
        S_CMP_LT_I32 => (S_CMPK_LT_I32, true),
        S_CMP_LE_I32 => (S_CMPK_LE_I32, true),
        S_CMP_EQ_U32 => (S_CMPK_EQ_U32, false),
        S_CMP_LG_U32 => (S_CMPK_LG_U32, false),
        S_CMP_GT_U32 => (S_CMPK_GT_U32, false),
        S_CMP_GE_U32 => (S_CMPK_GE_U32, false),
        S_CMP_LT_U32 => (S_CMPK_LT_U32, false),
        S_CMP_LE_U32 => (S_CMPK_LE_U32, false),
        _ => return None,
    })
}

impl Inst {
    /// Makes the instruction what the encoder will write: constants become inline or literal, and, unless
    /// `encoding` is already set, the shortest equal instruction replaces this one.
    ///
    /// `encoding` stays `None` if the target has no encoding for these operands.
    #[inline]
    pub fn select_encoding(&mut self, target: Target) {
        let info = self.info();
        if self.codes().places(|code| code == UNRESOLVED) != 0 {
            self.resolve_constants(target);
        }
        if info.memory != Memory::None {
            self.complete_memory_access(target);
        }
        if self.encoding.is_some() {
            return;
        }
        if matches!(info.format, Format::Valu | Format::Vop3p) {
            self.shorten_valu(target);
        } else if self.literal().is_some() || info.format == Format::Mimg {
            let shorter = match info.format {
                Format::Mimg => self.with_one_address(target),
                _ => self.short_salu(target).or_else(|| self.commuted()?.short_salu(target)),
            };
            *self = shorter.unwrap_or(*self);
        }
        if self.encoding.is_none() {
            let codes = self.opcode.codes(target);
            let is_plain =
                || self.neg | self.abs == 0 && self.flags.is_empty() && self.omod == Omod::None && self.imm < 256;
            let interpolation = codes.short.filter(|_| self.info().format == Format::Vintrp && is_plain());
            self.encoding = interpolation.or(codes.full).map(|code| code.0);
        }
    }

    fn resolve_constants(&mut self, target: Target) {
        for (source, operand) in self.sources.iter_mut().zip(self.opcode.info().sources.iter()) {
            if let Operand::Const(bits) = *source {
                let constant =
                    source.value(operand.ty).and_then(|value| Operand::constant_on(value, operand.ty, target));
                *source =
                    if operand.class == Class::Literal { Operand::Literal(bits) } else { constant.unwrap_or(*source) };
            }
        }
    }

    /// Applies `abs` and `neg` to a literal that only one source uses.
    fn fold_literal_modifiers(&mut self) {
        let mut uses =
            (0..self.info().sources.len()).filter(|&index| matches!(self.sources[index], Operand::Literal(_)));
        let (Some(index), None, Some(bits)) = (uses.next(), uses.next(), self.literal()) else { return };
        let sign = match self.info().sources[index].ty {
            OperandType::F32 | OperandType::F64 => 1 << 31,
            OperandType::F16 if self.opsel >> index & 1 == 0 => 1 << 15,
            _ => return,
        };
        let take = |modifier: &mut u8| {
            if std::mem::replace(modifier, *modifier & !(1 << index)) >> index & 1 != 0 { sign } else { 0 }
        };
        self.sources[index] = Operand::Literal(bits & !take(&mut self.abs) ^ take(&mut self.neg));
    }

    /// Sets the flags and operands that follow from others.
    fn complete_memory_access(&mut self, target: Target) {
        let info = self.info();
        if self.has_optional_result() {
            self.flags.set(Flags::GLC, self.defs[0].is_some());
        }
        if info.has(Props::GDS_ONLY) {
            self.flags |= Flags::GDS;
        }
        match info.format {
            _ if self.opcode == Opcode::BUFFER_STORE_LDS_B32 => self.flags |= Flags::LDS,
            Format::Smem if self.imm != 0 && self.sources[1] != Operand::None && !target.has(Feature::NullRegister) => {
                self.flags |= Flags::BOTH_OFFSETS;
            }
            Format::Mimg => self.complete_image(target),
            Format::Mubuf | Format::Mtbuf if !info.sources.is_empty() => {
                if self.sources[0] != Operand::None && !self.flags.intersects(Flags::IDXEN | Flags::ADDR64) {
                    self.flags |= Flags::OFFEN;
                }
                let is_zero = self.sources[3].value(OperandType::B32) == Some(0);
                // GFX12 has no room for a constant.
                if target.generation() >= 12 && (is_zero || self.sources[3] == Operand::None) {
                    self.sources[3] = Reg::NULL.into();
                } else if self.sources[3] == Operand::None {
                    self.sources[3] = Operand::constant(0, OperandType::B32).unwrap_or_default();
                }
            }
            _ => {}
        }
    }

    fn complete_image(&mut self, target: Target) {
        let (Extra::Image(mut image), Some(first)) = (self.extra, self.sources[0].reg()) else { return };
        let always_separate = target.generation() >= 12;
        self.flags.set(Flags::UNPACKED, self.flags.contains(Flags::D16) && target.has(Feature::UnpackedD16));
        if self.info().memory == Memory::Bvh {
            self.flags |= if always_separate { Flags::R128 } else { Flags::UNORM | Flags::R128 };
            (image.dmask, image.dim) = (15, Dim::D1);
        }
        let (given, slots) = (image.nsa_len, self.image_address_slots(target));
        // The hardware takes a tuple only in the last of all its address slots.
        if (given > 0 || always_separate) && given + 1 < slots {
            image.nsa_len = slots - 1;
            self.extra = Extra::Image(image);
            for part in given..image.nsa_len {
                let previous = part.checked_sub(1).map_or(first.index() as u8, |index| image.nsa[usize::from(index)]);
                image.nsa[usize::from(part)] = previous.saturating_add(self.image_address_part(part));
            }
        }
        self.extra = Extra::Image(image);
    }

    /// An image instruction whose separate addresses turn out to be consecutive.
    fn with_one_address(&self, target: Target) -> Option<Self> {
        (target.generation() < 12).then_some(())?;
        let mut next = self.source_range(0, madder_target::Wave::W32)?.codes().end;
        let consecutive =
            self.nsa_ranges().all(|range| std::mem::replace(&mut next, range.codes().end) == range.codes().start);
        consecutive.then(|| self.with_extra(Extra::Image(Image { nsa_len: 0, nsa: [0; _], ..self.image() })))
    }

    fn short_salu(&self, target: Target) -> Option<Self> {
        let (opcode, signed) = with_short_immediate(self.opcode).filter(|(opcode, _)| opcode.exists_on(target))?;
        let (literal, first) = (self.literal()?, self.sources[0].reg().filter(|reg| *reg <= Reg::EXEC_HI));
        let fits = if signed { i16::try_from(literal as i32).is_ok() } else { u16::try_from(literal).is_ok() };
        let short = match self.info().format {
            Format::Sopc => Self::new(opcode, &[], &[first?.into()]),
            Format::Sop2 if first != self.defs[0] => return None,
            _ => Self::new(opcode, &[self.defs[0]?], &[]),
        };
        fits.then_some(short.with_imm(literal as i32 & 0xffff))
    }

    #[inline]
    fn shorten_valu(&mut self, target: Target) {
        if self.neg | self.abs != 0 && self.info().format == Format::Valu {
            self.fold_literal_modifiers();
            if !self.is_dpp() {
                self.fold_negation();
            }
        }
        if self.opsel != 0 && !target.has(Feature::True16) && !self.opcode.accepts(Accepts::OPSEL, target) {
            self.select_halves_by_sdwa();
        }
        if !self.use_short_encoding(target)
            && let Some(mut short) = self.short_multiply_add()
            && short.use_short_encoding(target)
        {
            *self = short;
        }
    }

    fn select_halves_by_sdwa(&mut self) {
        let (halves, high) = (self.info().shape.halves, self.high_halves());
        let part = |place: usize| match (halves >> place & 1, high >> place & 1) {
            (0, _) => Part::Dword,
            (_, 0) => Part::Word0,
            _ => Part::Word1,
        };
        if self.extra == Extra::None && high & !(halves & !0b100) == 0 {
            let rest = if part(FIRST_DEF) == Part::Dword { Rest::Zero } else { Rest::Preserve };
            let sdwa = Sdwa { sources: [part(0), part(1)], sign_extend: 0, def: part(FIRST_DEF), rest };
            (self.extra, self.opsel) = (Extra::Sdwa(sdwa), 0);
        }
    }

    /// The same multiply-add with an opcode that has a 32-bit encoding.
    #[inline]
    fn short_multiply_add(&self) -> Option<Self> {
        let (accumulating, with_literal) = short_multiply_adds(self.opcode)?;
        let [a, b, c, _] = self.sources;
        if self.info().format == Format::Vop3p {
            // Inline constants mean other things in the two forms.
            let plain = self.opsel_hi == 7 && self.opsel | self.neg_hi == 0 && a.reg().and(b.reg()).is_some();
            plain.then_some(())?;
        }
        let same_half = self.opsel >> 2 & 1 == self.opsel >> 3;
        if c.reg() == self.defs[0] && same_half && (self.neg | self.abs) & 4 == 0 {
            let sources = [a, b, Operand::None, Operand::None];
            return Some(Self { opcode: accumulating, sources, opsel: self.opsel & !4, opsel_hi: 0, ..*self });
        }
        let (literal_addend, literal_factor) = with_literal?;
        match (a, b, c) {
            (_, _, Operand::Literal(_)) => Some(Self { opcode: literal_addend, ..*self }),
            (_, Operand::Literal(_), _) => Some(Self { opcode: literal_factor, ..*self }),
            (Operand::Literal(_), ..) => Some(Self { opcode: literal_factor, ..self.commuted()? }),
            _ => None,
        }
    }

    /// Moves a negation into the opcode of a float addition or subtraction.
    fn fold_negation(&mut self) {
        use Opcode::*;
        self.opcode = match (self.neg, self.opcode) {
            (1, V_ADD_F32) => V_SUBREV_F32,
            (2, V_ADD_F32) => V_SUB_F32,
            (2, V_SUB_F32) => V_ADD_F32,
            (1, V_ADD_F16) => V_SUBREV_F16,
            (2, V_ADD_F16) => V_SUB_F16,
            (2, V_SUB_F16) => V_ADD_F16,
            _ => return,
        };
        self.neg = 0;
    }

    /// Selects VOP1, VOP2 or VOPC if the operands fit, as they are or swapped.
    #[inline]
    fn use_short_encoding(&mut self, target: Target) -> bool {
        if self.opcode.codes(target).short.is_none() {
            return false;
        }
        if !self.fits_short_encoding(target) {
            let fits =
                |swapped: &Self| swapped.opcode.codes(target).short.is_some() && swapped.fits_short_encoding(target);
            let Some(swapped) = self.commuted().filter(fits) else { return false };
            *self = swapped;
        }
        self.encoding = self.opcode.codes(target).short.map(|code| code.0);
        true
    }

    /// Whether VOP1, VOP2 or VOPC has room for these operands and modifiers.
    #[inline]
    pub(crate) fn fits_short_encoding(&self, target: Target) -> bool {
        let (shape, codes) = (&self.info().shape, self.codes());
        let modifiers = match self.extra {
            Extra::Dpp16(_) => 3,
            // No other encoding could take it.
            Extra::Sdwa(_) => return true,
            _ => 0,
        };
        let (vgprs, masks) =
            (codes.vgprs(), codes.places(|code| (code == Reg::VCC.0) | (code == crate::shape::ABSENT)));
        // The top bit of a 16-bit operand's VGPR number selects the half.
        let halves = shape.halves & vgprs & 0u8.wrapping_sub(target.has(Feature::True16).into());
        let top_bit = codes.places(|code| code & HIGH_HALF != 0);
        let misfits =
            shape.short_vgprs & !vgprs | shape.lane_masks & !masks | halves & top_bit | self.high_halves() & !halves;
        (misfits | (self.neg | self.abs) & !modifiers == 0) & (self.omod == Omod::None) & self.flags.is_empty()
    }

    /// The bytes that the instruction takes, once its encoding is selected. Each half of a VOPD pair gives the
    /// size that the pair would have with its own literal.
    #[inline]
    pub fn size(&self) -> usize {
        let fixed = self.encoding.map_or(8, Encoding::bytes);
        let following = match self.extra {
            Extra::None if self.encoding == Some(Encoding::Smrd) => usize::from(self.imm > MAX_SHORT_OFFSET),
            Extra::None => usize::from(self.literal().is_some()),
            Extra::Image(image) if self.encoding == Some(Encoding::Mimg) => usize::from(image.nsa_len).div_ceil(4),
            Extra::Image(_) | Extra::BufferFormat(_) => 0,
            Extra::Dpp16(_) | Extra::Dpp8(_) | Extra::Sdwa(_) => 1,
        };
        fixed + 4 * following
    }
}
