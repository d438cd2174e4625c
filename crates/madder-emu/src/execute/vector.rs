//! Vector ALU instructions.
//!
//! An instruction is one or more simple operations that all read before any writes: the halves of a packed
//! operation, the two of a dual-issue pair, or the two moves of a swap.

use madder_float::{Format, Rounding};
use madder_isa::{Flags, Inst, Omod, Operand, Props, Reg};
use madder_object::FloatMode;

use super::lanes::Swizzle;
use super::operand::Source;
use crate::alu::{Lane, Operation, Ty, flushes};
use crate::error::Trap;
use crate::wave::{Lanes, Wave, lanes_of};

pub(crate) struct VectorOps {
    ops: Vec<VectorOp>,
    is_dual: bool,
}

struct VectorOp {
    operation: Operation,
    sources: Vec<Source>,
    /// Where the first source comes from other lanes.
    swizzle: Option<Swizzle>,
    destination: Option<Reg>,
    /// A 16-bit result goes to the upper half.
    is_high: bool,
    /// Where the carries or the results of a comparison go.
    mask: Option<Reg>,
    clamp: bool,
    omod: Omod,
}

struct Outcome {
    written: u64,
    values: Lanes<u64>,
    mask: u64,
}

impl VectorOps {
    pub fn prepare(inst: &Inst, dual: Option<&Inst>) -> Option<Self> {
        let mut ops = VectorOp::prepare(inst)?;
        if let Some(second) = dual {
            ops.extend(VectorOp::prepare(second)?);
        }
        Some(Self { ops, is_dual: dual.is_some() })
    }

    pub fn execute(&self, wave: &mut Wave) -> Result<(), Trap> {
        if self.is_dual && wave.lanes() == 64 {
            return Err(Trap::new("a wave64 skips dual-issue instructions"));
        }
        execute_together(&self.ops, wave)
    }
}

fn execute_together(ops: &[VectorOp], wave: &mut Wave) -> Result<(), Trap> {
    let Some((op, others)) = ops.split_first() else { return Ok(()) };
    let mut outcome = Outcome { written: wave.exec(), values: [0; 64], mask: 0 };
    op.compute(wave, &mut outcome)?;
    execute_together(others, wave)?;
    op.write(wave, &outcome)
}

impl VectorOp {
    fn prepare(inst: &Inst) -> Option<Vec<Self>> {
        let name = inst.info().name.strip_prefix("v_")?;
        if let Some(name) = name.strip_prefix("pk_") {
            return [false, true].into_iter().map(|is_high| Self::packed_half(inst, name, is_high)).collect();
        }
        if let Some(ty) = name.strip_prefix("swap_") {
            let reverse = Inst {
                defs: [inst.sources[0].reg(), None],
                sources: [inst.defs[0]?.into(); 4],
                opsel: inst.opsel >> 3 | (inst.opsel & 1) << 3,
                ..*inst
            };
            return [inst, &reverse].into_iter().map(|inst| Self::plain(inst, &format!("mov_{ty}"))).collect();
        }
        let op = if let Some(condition) = name.strip_prefix("cmpx_") {
            Self { mask: Some(Reg::EXEC), ..Self::plain(inst, &format!("cmp_{condition}"))? }
        } else if let Some((product, bits)) = name.split_once("_iu") {
            let [a, b] = [1, 2].map(|source| if inst.neg & source != 0 { 'i' } else { 'u' });
            Self::plain(&Inst { neg: 0, neg_hi: 0, ..*inst }, &format!("{product}_{a}{bits}_{b}{bits}"))?
        } else if name.starts_with("permlane") {
            let plain =
                Inst { opsel: 0, sources: [inst.sources[0], Operand::None, Operand::None, Operand::None], ..*inst };
            Self { swizzle: Some(Swizzle::of_permlane(inst)?), ..Self::plain(&plain, "mov_b32")? }
        } else if name.starts_with("fma_mix") {
            Self::mixed(inst, name)?
        } else {
            Self::plain(inst, name)?
        };
        Some(vec![op])
    }

    fn plain(inst: &Inst, name: &str) -> Option<Self> {
        let (info, operation) = (inst.info(), Operation::find(name)?);
        let bit = |bits: u8, index: usize| bits >> index & 1 != 0;
        let mut operands = inst.sources[..info.sources.len()].to_vec();
        if name.starts_with("div_fmas") {
            operands.push(Reg::VCC.into());
        }
        let mut opsel = inst.opsel & 7;
        if info.has(Props::READS_DEF) && operands.len() == 2 {
            operands.push(inst.defs[0]?.into());
            opsel = opsel & 3 | (inst.opsel & Inst::OPSEL_DEF) >> 1;
        }
        let source = |(index, (operand, ty)): (usize, (Operand, Ty))| {
            let mut source = Source::new(operand, ty);
            let sign = 1 << (ty.bits() - 1);
            source.is_high = ty.bits() == 16 && bit(opsel, index);
            source.clear = if bit(inst.abs, index) { sign } else { 0 };
            source.flip = if bit(inst.neg, index) { sign } else { 0 };
            match ty {
                Ty::Pair(_) if info.format == madder_isa::Format::Vop3p => {
                    source.flip = u64::from(bit(inst.neg, index)) << 15 | u64::from(bit(inst.neg_hi, index)) << 31;
                    source.halves = Some([bit(inst.opsel, index), bit(inst.opsel_hi, index)]);
                }
                Ty::Pair(_) => {
                    (source.clear, source.flip) = (source.clear | source.clear >> 16, source.flip | source.flip >> 16);
                    if let Operand::Inline(_) = operand {
                        source.halves = Some([false; 2]);
                    }
                }
                _ => {}
            }
            source
        };
        let is_compare = operation.result == Ty::Mask;
        Some(Self {
            operation,
            sources: operands.into_iter().zip(operation.sources).enumerate().map(source).collect(),
            swizzle: Swizzle::of_dpp(inst),
            destination: inst.defs[0].filter(|_| !is_compare),
            is_high: inst.opsel & Inst::OPSEL_DEF != 0,
            mask: inst.defs[usize::from(!is_compare)],
            clamp: inst.flags.contains(Flags::CLAMP) && !is_compare && !name.starts_with("dot2"),
            omod: inst.omod,
        })
    }

    fn packed_half(inst: &Inst, name: &str, is_high: bool) -> Option<Self> {
        let high_sources = match inst.sources[0] {
            _ if inst.info().format == madder_isa::Format::Vop3p => inst.opsel_hi,
            // The short encoding has no selectors, and repeats an inline constant.
            Operand::Inline(_) => 6,
            _ => 7,
        };
        let (opsel, neg) = if is_high { (high_sources | Inst::OPSEL_DEF, inst.neg_hi) } else { (inst.opsel, inst.neg) };
        Self::plain(&Inst { opsel, neg, ..*inst }, name)
    }

    fn mixed(inst: &Inst, name: &str) -> Option<Self> {
        let mut op = Self { is_high: name.contains("hi"), ..Self::plain(inst, name)? };
        for (index, source) in op.sources.iter_mut().enumerate() {
            let bit = |bits: u8| bits >> index & 1 != 0;
            let format = if bit(inst.opsel_hi) { Format::F16 } else { Format::F32 };
            *source = Source::new(inst.sources[index], Ty::Float(format));
            source.widens = format == Format::F16;
            source.is_high = source.widens && bit(inst.opsel);
            source.clear = if bit(inst.abs | inst.neg_hi) { format.sign_mask() } else { 0 };
            source.flip = if bit(inst.neg) { format.sign_mask() } else { 0 };
        }
        Some(op)
    }

    fn compute(&self, wave: &Wave, outcome: &mut Outcome) -> Result<(), Trap> {
        let mut bits = [[0; 64]; 4];
        for (bits, source) in bits.iter_mut().zip(&self.sources) {
            *bits = source.read(wave)?;
        }
        if let Some(swizzle) = &self.swizzle {
            outcome.written = swizzle.apply(wave, &mut bits[0], self.sources[0].flip)?;
        }
        let ty = self.operation.result;
        let mask_bit = if ty == Ty::Mask { 0 } else { ty.bits() };
        let is_plain = !self.clamp && !matches!(ty, Ty::Float(format) if flushes(wave.mode, format).1);
        let mut lane = Lane { operation: &self.operation, mode: wave.mode, operands: [0; 4], id: 0 };
        for id in lanes_of(outcome.written) {
            for (index, source) in self.sources.iter().enumerate().take(4) {
                lane.operands[index] = source.value(bits[index][id]);
            }
            lane.id = id as u32;
            let exact = (self.operation.compute)(&lane);
            outcome.mask |= ((exact >> mask_bit) as u64 & 1) << id;
            outcome.values[id] = match ty {
                _ if is_plain => exact as u64,
                Ty::Float(format) => self.adjust(format, wave.mode, exact as u64 & ty.mask()),
                Ty::Signed(_) | Ty::Unsigned(_) => ty.saturate(exact) as u64,
                _ => exact as u64,
            };
        }
        Ok(())
    }

    /// Applies the output modifier, the denormal mode and the clamp to a float result.
    fn adjust(&self, format: Format, mode: FloatMode, mut x: u64) -> u64 {
        if flushes(mode, format).1 {
            if self.omod != Omod::None && !mode.ieee {
                let scaled = format.flush(format.ldexp(x, [0, 1, 2, -1][self.omod as usize], Rounding::NearestEven));
                x = if format.is_zero(scaled) { 0 } else { scaled };
            }
            x = format.flush(x);
        }
        match (self.clamp, format.is_nan(x)) {
            (true, true) if mode.dx10_clamp => 0,
            (true, false) if format.is_negative(x) => 0,
            (true, false) => x.min(format.one()),
            _ => x,
        }
    }

    fn write(&self, wave: &mut Wave, outcome: &Outcome) -> Result<(), Trap> {
        if let Some(first) = self.destination {
            let bits = self.operation.result.bits();
            let shift = if bits == 16 && self.is_high { 16 } else { 0 };
            let changed = (self.operation.result.mask() as u32) << shift;
            for dword in 0..bits.div_ceil(32) {
                let register = wave.vector_mut(first.offset(dword as u16))?;
                for lane in lanes_of(outcome.written) {
                    let value = ((outcome.values[lane] >> (32 * dword)) as u32) << shift;
                    register[lane] = register[lane] & !changed | value & changed;
                }
            }
        }
        self.mask.map_or(Ok(()), |reg| wave.set_mask(reg, outcome.mask))
    }
}
