//! Reads the sources of ALU instructions: constants, halves, modifiers and denormal flushing.

use madder_float::{Format, Rounding};
use madder_isa::{Inst, Operand, OperandType, Reg};

use crate::alu::{Ty, flushes};
use crate::error::Trap;
use crate::wave::{Lanes, Wave};

#[derive(Clone, Copy, Debug)]
enum Place {
    Reg(Reg),
    Constant(u64),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    place: Place,
    ty: Ty,
    /// The part of the register that SDWA selects, as its lowest bit and its type.
    pub part: Option<(u32, Ty)>,
    /// Reads the upper 16 bits of the register.
    pub is_high: bool,
    /// For each half of a pair, whether it comes from the upper half of the register.
    pub halves: Option<[bool; 2]>,
    /// The bits that are cleared, and then those that are flipped: `abs` and `neg`.
    pub clear: u64,
    pub flip: u64,
    /// Converts an `f16` to `f32`.
    pub widens: bool,
}

impl Source {
    /// An absent operand reads as zero.
    pub fn new(operand: Operand, ty: Ty) -> Self {
        let constant_type = match ty {
            Ty::Float(Format::F16) | Ty::Raw(Format::F16) | Ty::Pair(Format::F16) => OperandType::F16,
            Ty::Raw(Format::BF16) | Ty::Pair(Format::BF16) => OperandType::Bf16,
            Ty::Float(Format::F64) | Ty::Raw(Format::F64) => OperandType::F64,
            Ty::Signed(64) => OperandType::I64,
            Ty::Unsigned(64) | Ty::Mask => OperandType::B64,
            _ => OperandType::B32,
        };
        let place =
            operand.reg().map_or_else(|| Place::Constant(operand.value(constant_type).unwrap_or(0)), Place::Reg);
        Self { place, ty, part: None, is_high: false, halves: None, clear: 0, flip: 0, widens: false }
    }

    /// Applies the `abs`, `neg` and SDWA fields that `inst` has for its source `index`.
    pub fn with_modifiers(self, inst: &Inst, index: usize) -> Self {
        let sign_if = |bits: u8| u64::from(bits >> index & 1) << (self.ty.bits() - 1);
        let part = inst.sdwa().filter(|_| index < 2).map(|sdwa| {
            let (shift, bits) = sdwa.sources[index].bits();
            (shift, if sdwa.sign_extend >> index & 1 != 0 { Ty::Signed(bits) } else { Ty::Unsigned(bits) })
        });
        Self { part, clear: sign_if(inst.abs), flip: sign_if(inst.neg), ..self }
    }

    /// The bits of a source that is the same in all lanes, or of a whole lane mask.
    #[inline]
    pub fn uniform(&self, wave: &Wave) -> Result<u64, Trap> {
        match self.place {
            Place::Constant(bits) => Ok(bits),
            Place::Reg(reg) if self.ty == Ty::Mask => wave.mask(reg),
            Place::Reg(reg) => wave.scalar(reg, self.ty.bits().div_ceil(32)),
        }
    }

    /// The operand of a scalar instruction.
    #[inline]
    pub fn scalar(&self, wave: &Wave) -> Result<i128, Trap> {
        let mut bits = [self.uniform(wave)?];
        self.modify(wave, &mut bits);
        Ok(self.value(bits[0]))
    }

    /// Each lane's bits, which [`Self::value`] makes into an operand.
    #[inline]
    pub fn read(&self, wave: &Wave) -> Result<Lanes<u64>, Trap> {
        let mut bits = [0; 64];
        self.read_into(wave, &mut bits[..wave.lanes()])?;
        Ok(bits)
    }

    /// The same for as many of the first lanes as `bits` has room for.
    pub fn read_into(&self, wave: &Wave, bits: &mut [u64]) -> Result<(), Trap> {
        match self.place {
            Place::Reg(reg) if reg.is_vgpr() => {
                bits.iter_mut().zip(wave.vector(reg)?).for_each(|(bits, &low)| *bits = low.into());
                if self.ty.bits() > 32 {
                    let highs = wave.vector(reg.offset(1))?;
                    bits.iter_mut().zip(highs).for_each(|(bits, &high)| *bits |= u64::from(high) << 32);
                }
                self.modify(wave, bits);
            }
            _ if self.ty == Ty::Mask => {
                let mask = self.uniform(wave)?;
                bits.iter_mut().zip(0..64).for_each(|(bits, lane)| *bits = mask >> lane);
                self.modify(wave, bits);
            }
            _ => {
                let mut value = [self.uniform(wave)?];
                self.modify(wave, &mut value);
                bits.fill(value[0]);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn value(&self, bits: u64) -> i128 {
        match self.ty {
            Ty::Signed(_) => self.ty.value(bits),
            _ if self.widens => Format::F16.convert(bits, Format::F32, Rounding::NearestEven).into(),
            _ => bits.into(),
        }
    }

    #[inline]
    fn modify(&self, wave: &Wave, lanes: &mut [u64]) {
        if let Some((shift, ty)) = self.part {
            lanes.iter_mut().for_each(|bits| *bits = ty.value(*bits >> shift) as u64);
        }
        if let Some(halves) = self.halves {
            let [low, high] = halves.map(|is_high| 16 * u32::from(is_high));
            lanes.iter_mut().for_each(|bits| *bits = *bits >> high << 16 | *bits >> low & 0xffff);
        }
        let (shift, keep) = (16 * u32::from(self.is_high), self.ty.mask() & !self.clear);
        lanes.iter_mut().for_each(|bits| *bits = *bits >> shift & keep ^ self.flip);
        if let Ty::Float(format) = self.ty
            && flushes(wave.mode, format).0
        {
            lanes.iter_mut().for_each(|bits| *bits = format.flush(*bits));
        }
    }
}
