//! WMMA and MFMA: a wave multiplies two matrices and adds a third, in one or more blocks at once.
//!
//! Lane `i` of each run of `side` lanes holds a part of row `i` of the first factor, and the same part of column `i`
//! of the second. The layouts are those of the chapters on matrix instructions in AMD's manuals.

use madder_float::{Format, Rounding};
use madder_isa::{Flags, Inst, Operand, Reg};
use madder_target::{Feature, Target};

use super::operand::Source;
use crate::alu::Ty;
use crate::error::Trap;
use crate::wave::Wave;

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// Every 16 lanes hold the whole of both factors, and a sum takes a register even if it has 16 bits.
    Rdna3,
    Rdna4,
    Cdna,
}

pub(crate) struct MatrixProduct {
    inst: Inst,
    layout: Layout,
    factors: [Ty; 2],
    sum: Ty,
    /// The rows and the columns of a sum.
    side: usize,
    /// The terms of each element.
    depth: usize,
    blocks: usize,
}

impl MatrixProduct {
    pub fn prepare(inst: &Inst, target: Target) -> Option<Self> {
        let name = inst.info().name.trim_end_matches("_gfx12");
        let (layout, rest) = match name.strip_prefix("v_wmma_") {
            Some(rest) => (if target.has(Feature::SplitCounters) { Layout::Rdna4 } else { Layout::Rdna3 }, rest),
            None => (Layout::Cdna, name.strip_prefix("v_mfma_")?),
        };
        let (sum, rest) = rest.split_once('_')?;
        let (sizes, factor) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != 'x')?);
        let (side, depth) = (sizes.split('x').next()?.parse().ok()?, sizes.rsplit('x').next()?.parse().ok()?);
        let factor = factor.rsplit('_').next()?;
        let factors = [1, 2].map(|source| match factor.strip_prefix("iu") {
            Some(bits) => bits.parse().ok().map(if inst.neg & source != 0 { Ty::Signed } else { Ty::Unsigned }),
            None => Ty::parse(factor),
        });
        let sum = Ty::parse(sum)?;
        let items = usize::from(inst.info().defs[0].ty.dwords(madder_target::Wave::W64)) * 32 / sum.bits() as usize;
        let blocks = if layout == Layout::Cdna { items * 64 / (side * side) } else { 1 };
        Some(Self { inst: *inst, layout, factors: [factors[0]?, factors[1]?], sum, side, depth, blocks })
    }

    /// The lane and the item in it that hold an element of the sum.
    fn place(&self, lanes: usize, block: usize, row: usize, column: usize) -> (usize, usize) {
        let runs = lanes / self.side;
        let (run, item) = match self.layout {
            Layout::Rdna3 => (row % runs, row / runs),
            Layout::Rdna4 if runs == 2 => (row / 8, row % 8),
            Layout::Rdna4 => (row / 8 + (row & 4) / 2, row % 4),
            Layout::Cdna => {
                let height = if self.sum.bits() == 64 { 1 } else { 4 };
                let blocks_across = (lanes * height).div_ceil(self.side * self.side);
                let rows_across = runs / blocks_across;
                let groups = self.side / (height * rows_across);
                let item = row % height + height * (row / (height * rows_across) + groups * (block / blocks_across));
                (row / height % rows_across + rows_across * (block % blocks_across), item)
            }
        };
        (run * self.side + column, item)
    }

    /// The lowest bit of an item of the sum, counted through its registers.
    fn position(&self, item: usize) -> usize {
        match self.layout {
            Layout::Rdna3 => 32 * item + 16 * usize::from(self.sum.bits() == 16 && self.inst.opsel & 4 != 0),
            _ => item * self.sum.bits() as usize,
        }
    }

    pub fn execute(&self, wave: &mut Wave) -> Result<(), Trap> {
        let (inst, lanes, side) = (&self.inst, wave.lanes(), self.side);
        if wave.exec().count_ones() as usize != lanes {
            return Err(Trap::new("a matrix product needs all lanes to be active"));
        }
        let (rows, columns) = (self.factor(wave, 0)?, self.factor(wave, 1)?);
        let (mut results, raw) =
            (Vec::new(), if let Ty::Float(format) = self.sum { Ty::Raw(format) } else { self.sum });
        let sign_if = |bits: u8| u64::from(bits >> 2 & 1) << (self.sum.bits() - 1);
        for element in 0..self.blocks * side * side {
            let (block, row, column) = (element / (side * side), element / side % side, element % side);
            let (lane, item) = self.place(lanes, block, row, column);
            let addend = match inst.sources[2] {
                Operand::Reg(first) => bits_at(wave, first, lane, self.position(item), self.sum)?,
                constant => Source::new(constant, raw).uniform(wave)? & self.sum.mask(),
            };
            let addend = number(self.sum, addend & !sign_if(inst.neg_hi) ^ sign_if(self.negated()));
            let terms = rows[block * side + row].iter().zip(&columns[block * side + column]);
            let total = terms.fold(addend, |total, (a, b)| match self.factors[0] {
                // These are chains of fused multiply-adds.
                Ty::Float(format @ (Format::F32 | Format::F64)) => {
                    let [a, b, total] = [*a, *b, total].map(|x| format.round_f64(x, Rounding::NearestEven));
                    format.to_f64(format.fma(a, b, total, Rounding::NearestEven))
                }
                _ => total + a * b,
            });
            let bits = match self.sum {
                Ty::Float(format) => format.round_f64(total, Rounding::NearestEven),
                ty if inst.flags.contains(Flags::CLAMP) => ty.saturate(total as i128) as u64,
                _ => total as i64 as u64,
            };
            results.push((lane, self.position(item), bits & self.sum.mask()));
        }
        for (lane, at, bits) in results {
            for dword in 0..self.sum.bits().div_ceil(32) as usize {
                let word =
                    &mut wave.vector_mut(inst.defs[0].unwrap_or(Reg::NULL).offset((at / 32 + dword) as u16))?[lane];
                *word = *word & !((self.sum.mask() as u32) << (at % 32)) | ((bits >> (32 * dword)) as u32) << (at % 32);
            }
        }
        Ok(())
    }

    /// The sources that are negated. Products of doubles say so in the field that permutes lanes in others.
    fn negated(&self) -> u8 {
        if self.sum.bits() == 64 { (self.inst.imm >> 7) as u8 } else { self.inst.neg }
    }

    /// The lane that is read for `lane`, after the broadcasts of CDNA.
    fn broadcast(&self, source: usize, lane: usize) -> usize {
        let imm = if self.sum.bits() == 64 { 0 } else { self.inst.imm as usize };
        let block = 64 >> (imm & 7).min(6);
        match (source, imm >> 7) {
            (0, _) => (lane % block + block * (imm >> 3 & 15)) % 64,
            (_, 0) => lane,
            (_, half @ (1 | 2)) => lane % 32 + 32 * (half - 1),
            (_, 3) => (lane + 16) % 64,
            (_, quarter) => lane % 16 + 16 * (quarter - 4),
        }
    }

    /// The rows of the first factor, or the columns of the second, block after block.
    fn factor(&self, wave: &Wave, source: usize) -> Result<Vec<Vec<f64>>, Trap> {
        let (ty, lines) = (self.factors[source], self.blocks * self.side);
        let range =
            self.inst.source_range(source, wave.size).ok_or_else(|| Trap::new("a factor must be in registers"))?;
        let per_lane = usize::from(range.len) * 32 / ty.bits() as usize;
        let element = |line: usize, term: usize| {
            let (lane, at) =
                (self.broadcast(source, line + lines * (term / per_lane)), term % per_lane * ty.bits() as usize);
            let bits = bits_at(wave, range.first, lane, at, ty)?;
            for copy in (lane..wave.lanes()).step_by(lines).filter(|_| self.layout == Layout::Rdna3) {
                if bits_at(wave, range.first, copy, at, ty)? != bits {
                    return Err(
                        Trap::new("the factors of a matrix product must repeat in every 16 lanes").in_lane(copy)
                    );
                }
            }
            let negated =
                if term.is_multiple_of(2) || self.layout == Layout::Cdna { self.negated() } else { self.inst.neg_hi };
            Ok(if matches!(ty, Ty::Float(_)) && negated >> source & 1 != 0 {
                -number(ty, bits)
            } else {
                number(ty, bits)
            })
        };
        (0..lines).map(|line| (0..self.depth).map(|term| element(line, term)).collect()).collect()
    }
}

/// The value of type `ty` that starts at bit `at` of a lane's registers.
fn bits_at(wave: &Wave, first: Reg, lane: usize, at: usize, ty: Ty) -> Result<u64, Trap> {
    let word =
        |dword: usize| wave.vector(first.offset((at / 32 + dword) as u16)).map(|register| u64::from(register[lane]));
    let high = if ty.bits() == 64 { word(1)? } else { 0 };
    Ok((high << 32 | word(0)?) >> (at % 32) & ty.mask())
}

fn number(ty: Ty, bits: u64) -> f64 {
    if let Ty::Float(format) = ty { format.to_f64(bits) } else { ty.value(bits) as f64 }
}
