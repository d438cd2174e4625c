//! Conversions between kinds of number, with the rounding and saturation that decorations ask for.

use madder_ir::Type;
use madder_math::{Conversion, Function, Math, Number as Kind, Precision, Rounding};

use super::Cx;
use super::types::{Class, Number};
use super::values::Want;
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid};
use crate::grammar::{decoration, op, rounding_mode};

/// The mode that an `FPRoundingMode` operand names.
pub fn rounding(mode: u32) -> Result<Rounding> {
    Ok(match mode {
        rounding_mode::RTE => Rounding::NearestEven,
        rounding_mode::RTZ => Rounding::TowardZero,
        rounding_mode::RTP => Rounding::TowardPositive,
        rounding_mode::RTN => Rounding::TowardNegative,
        _ => return Err(invalid!("{mode} is not a rounding mode")),
    })
}

impl Cx<'_> {
    /// What the numbers of an id's type are. SPIR-V leaves the sign of integers to the instruction.
    pub(super) fn kind_of(&self, id: u32, signed: bool) -> Result<Kind> {
        let ty = self.usable(self.ids.get(id).ty)?;
        match ty.number {
            Number::Int if signed => Ok(Kind::Signed(ty.scalar)),
            Number::Int => Ok(Kind::Unsigned(ty.scalar)),
            Number::Float => Ok(Kind::Float(ty.scalar)),
            Number::Encoded(kind) => Ok(kind),
            Number::None | Number::Bool => Err(invalid!("%{id} is not a number")),
        }
    }

    pub(super) fn convert(&mut self, inst: Inst) -> Result<()> {
        let (id, opcode) = (inst.word(2), inst.opcode());
        if opcode == op::QuantizeToF16 {
            return self.apply(inst, 3, Function::QuantizeToF16, Precision::Full);
        }
        if self.types[self.result_type(inst)].class == Class::Cooperative {
            self.check_same_tiles(inst)?;
        }
        let mut from =
            self.kind_of(inst.word(3), matches!(opcode, op::ConvertSToF | op::SConvert | op::SatConvertSToU))?;
        let mut to = self.kind_of(id, matches!(opcode, op::ConvertFToS | op::SConvert | op::SatConvertUToS))?;
        let mut how =
            Conversion { saturate: matches!(opcode, op::SatConvertSToU | op::SatConvertUToS), rounding: None };
        match opcode {
            op::ConvertFToBF16INTEL if to.ty() == Type::B16 => to = Kind::BFloat16,
            op::ConvertBF16ToFINTEL if from.ty() == Type::B16 => from = Kind::BFloat16,
            _ => {}
        }
        let is_integer = |kind| matches!(kind, Kind::Signed(_) | Kind::Unsigned(_));
        let integers = match opcode {
            op::ConvertFToU | op::ConvertFToS => [false, true],
            op::ConvertSToF | op::ConvertUToF => [true, false],
            op::FConvert | op::ConvertFToBF16INTEL | op::ConvertBF16ToFINTEL => [false, false],
            _ => [true, true],
        };
        ensure!([from, to].map(is_integer) == integers, "the conversion is between the wrong types");
        for found in self.ids.decorations(id) {
            match found.kind {
                decoration::FPRoundingMode => how.rounding = Some(rounding(found.value)?),
                decoration::SaturatedConversion | decoration::SaturatedToLargestFloat8NormalConversionEXT => {
                    how.saturate = true
                }
                _ => {}
            }
        }
        self.convert_between(inst, 3, [from, to], how)
    }

    /// Converts the operand in word `first`, which holds numbers of the kind `from`.
    pub(super) fn convert_between(
        &mut self,
        inst: Inst,
        first: usize,
        [from, to]: [Kind; 2],
        how: Conversion,
    ) -> Result<()> {
        let environment = self.math_environment(inst.word(2), Precision::Full);
        self.map_from(inst, first, [Want::Any], &|b, [x]| Math::new(b, environment).convert(x, from, to, how))
    }
}
