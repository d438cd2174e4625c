//! WMMA: a wave multiplies two 16x16 matrices and adds a third.
//!
//! Lane `i` holds row `i` of the first factor and column `i` of the second, repeated in every 16 lanes. Element
//! `(row, column)` of the sum is in lane `16 * (row % groups) + column` of register `row / groups`, where a wave has
//! `groups` groups of 16 lanes.

use madder_float::Rounding;
use madder_isa::{Flags, Inst, Operand, Reg};

use super::operand::Source;
use crate::alu::Ty;
use crate::error::Trap;
use crate::wave::Wave;

const SIZE: usize = 16;

pub(crate) struct MatrixProduct {
    inst: Inst,
    factors: [Ty; 2],
    sum: Ty,
}

impl MatrixProduct {
    pub fn prepare(inst: &Inst) -> Option<Self> {
        let (sum, factor) = inst.info().name.strip_prefix("v_wmma_")?.split_once("_16x16x16_")?;
        let factors = [1, 2].map(|source| match factor.strip_prefix("iu") {
            Some(bits) => bits.parse().ok().map(if inst.neg & source != 0 { Ty::Signed } else { Ty::Unsigned }),
            None => Ty::parse(factor),
        });
        Some(Self { inst: *inst, factors: [factors[0]?, factors[1]?], sum: Ty::parse(sum)? })
    }

    pub fn execute(&self, wave: &mut Wave) -> Result<(), Trap> {
        let (inst, lanes) = (&self.inst, wave.lanes());
        if wave.exec().count_ones() as usize != lanes {
            return Err(Trap::new("a matrix product needs all lanes to be active"));
        }
        let (rows, columns) = (self.factor(wave, 0)?, self.factor(wave, 1)?);
        let is_high = self.sum.bits() == 16 && inst.opsel & 4 != 0;
        let mut results = Vec::new();
        for register in 0..SIZE * SIZE / lanes {
            let operand =
                inst.sources[2].reg().map_or(inst.sources[2], |reg| Operand::Reg(reg.offset(register as u16)));
            let mut addend =
                Source::new(operand, if let Ty::Float(format) = self.sum { Ty::Raw(format) } else { self.sum });
            addend.is_high = is_high && operand.is_vgpr();
            let sign_if = |bits: u8| u64::from(bits >> 2 & 1) << (self.sum.bits() - 1);
            (addend.clear, addend.flip) = (sign_if(inst.neg_hi), sign_if(inst.neg));
            let mut values = addend.read(wave)?;
            for (lane, value) in values[..lanes].iter_mut().enumerate() {
                let (row, column) = (&rows[register * lanes / SIZE + lane / SIZE], &columns[lane % SIZE]);
                let total = row.iter().zip(column).fold(number(self.sum, *value), |total, (a, b)| total + a * b);
                *value = match self.sum {
                    Ty::Float(format) => format.round_f64(total, Rounding::NearestEven),
                    ty if inst.flags.contains(Flags::CLAMP) => ty.saturate(total as i128) as u64,
                    _ => total as i64 as u64,
                };
            }
            results.push(values);
        }
        let shift = 16 * u32::from(is_high);
        for (index, values) in (0..).zip(results) {
            let register = wave.vector_mut(inst.defs[0].unwrap_or(Reg::NULL).offset(index))?;
            for (bits, value) in register.iter_mut().zip(values) {
                *bits = *bits & !((self.sum.mask() as u32) << shift) | ((value & self.sum.mask()) as u32) << shift;
            }
        }
        Ok(())
    }

    /// The rows of the first factor, or the columns of the second.
    fn factor(&self, wave: &Wave, source: usize) -> Result<[[f64; SIZE]; SIZE], Trap> {
        let (ty, first) = (self.factors[source], self.inst.sources[source].reg().unwrap_or(Reg::NULL));
        let mut matrix = [[0.0; SIZE]; SIZE];
        for element in 0..SIZE {
            let at = element as u32 * ty.bits();
            let register = &wave.vector(first.offset(at as u16 / 32))?[..wave.lanes()];
            if let Some(lane) = (SIZE..register.len()).find(|lane| register[*lane] != register[lane % SIZE]) {
                return Err(Trap::new("the factors of a matrix product must repeat in every 16 lanes").in_lane(lane));
            }
            let negates = if element % 2 == 0 { self.inst.neg } else { self.inst.neg_hi };
            let sign = if matches!(ty, Ty::Float(_)) && negates >> source & 1 != 0 { -1.0 } else { 1.0 };
            for (line, &bits) in matrix.iter_mut().zip(register) {
                line[element] = sign * number(ty, u64::from(bits >> (at % 32)) & ty.mask());
            }
        }
        Ok(matrix)
    }
}

fn number(ty: Ty, bits: u64) -> f64 {
    if let Ty::Float(format) = ty { format.to_f64(bits) } else { ty.value(bits) as f64 }
}
