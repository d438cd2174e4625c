//! Vector ALU instructions.
//!
//! An instruction is one or more simple operations that all read before any writes: the halves of a packed
//! operation, the two of a dual-issue pair, or the two moves of a swap.

use madder_float::{Format, Rounding};
use madder_isa::{Accepts, Flags, Inst, Omod, Operand, OperandType, Part, Props, Reg, Rest};
use madder_object::FloatMode;
use madder_target::{Feature, Target};

use super::lanes::Swizzle;
use super::operand::Source;
use crate::alu::{Lane, Operation, Ty, flushes};
use crate::error::Trap;
use crate::wave::{Lanes, Wave, lanes_of};

pub(crate) struct VectorOps {
    ops: Vec<VectorOp>,
    is_dual: bool,
    /// Kept for when its VGPRs are indexed.
    inst: Inst,
}

struct VectorOp {
    operation: Operation,
    sources: Vec<Source>,
    /// Where the first source comes from other lanes.
    swizzle: Option<Swizzle>,
    destination: Option<Reg>,
    /// The bits of the destination that get the result, and what happens to the others.
    part: Part,
    rest: Rest,
    /// Where the carries or the results of a comparison go.
    mask: Option<Reg>,
    writes_exec: bool,
    /// The mask is junk: see [`Feature::DivScaleBug`].
    spoils_mask: bool,
    clamp: bool,
    omod: Omod,
}

struct Outcome {
    written: u64,
    values: Lanes<u64>,
    mask: u64,
}

impl VectorOps {
    pub fn prepare(inst: &Inst, dual: Option<&Inst>, target: Target) -> Option<Self> {
        let mut ops = VectorOp::prepare(inst, target)?;
        if let Some(second) = dual {
            ops.extend(VectorOp::prepare(second, target)?);
        }
        Some(Self { ops, is_dual: dual.is_some(), inst: *inst })
    }

    pub fn execute(&self, wave: &mut Wave) -> Result<(), Trap> {
        if self.is_dual && wave.lanes() == 64 {
            return Err(Trap::new("a wave64 skips dual-issue instructions"));
        }
        if wave.indexes_vgprs {
            let ops = VectorOp::prepare(&indexed(self.inst, wave.scalar(Reg::M0, 1)?)?, wave.target);
            return execute_together(&ops.unwrap_or_default(), wave);
        }
        execute_together(&self.ops, wave)
    }
}

/// The instruction with the index in M0 added to the VGPRs that M0 enables.
fn indexed(mut inst: Inst, m0: u64) -> Result<Inst, Trap> {
    let moved = |reg: Reg, place: usize| match m0 as u16 & 255 {
        _ if !reg.is_vgpr() || m0 >> (12 + place) & 1 == 0 => Ok(reg),
        index if reg.index() + index < 256 => Ok(reg.offset(index)),
        index => Err(Trap::new(format!("there is no register {index} places after {reg}"))),
    };
    for (place, source) in inst.sources[..3].iter_mut().enumerate() {
        *source = source.reg().map_or(Ok(*source), |reg| moved(reg, place).map(Operand::Reg))?;
    }
    inst.defs[0] = inst.defs[0].map(|reg| moved(reg, 3)).transpose()?;
    Ok(inst)
}

/// The operation of a mnemonic, with the faults that the target has in it.
fn operation(name: &str, target: Target) -> Option<Operation> {
    let name = match name {
        "fract_f64" if target.has(Feature::FractBug) => "fract_unclamped_f64",
        "sin_f32" if target.has(Feature::ReducedTrigRange) => "sin_reduced_f32",
        "cos_f32" if target.has(Feature::ReducedTrigRange) => "cos_reduced_f32",
        _ if name.starts_with("accvgpr_") => "mov_b32",
        _ => name,
    };
    let mut operation = Operation::find(name)?;
    if ["min", "max", "med3"].iter().any(|stem| name.starts_with(stem))
        && let Ty::Float(format) = operation.result
        && target.has(Feature::MinMaxKeepsDenormals)
    {
        (operation.result, operation.sources) = (Ty::Raw(format), [Ty::Raw(format); _]);
    }
    Some(operation)
}

/// Whether a 16-bit result clears the other half of its register, as most did before RDNA.
fn clears_high_half(inst: &Inst, target: Target) -> bool {
    let accumulates = ["v_mac_", "v_madak_", "v_madmk_"].iter().any(|stem| inst.info().name.starts_with(stem));
    let keeps = inst.opcode.accepts(Accepts::OPSEL, target) || accumulates && target.has(Feature::Packed16);
    !target.has(Feature::KeepsHighHalf) && !keeps && inst.info().format == madder_isa::Format::Valu
}

fn execute_together(ops: &[VectorOp], wave: &mut Wave) -> Result<(), Trap> {
    let Some((op, others)) = ops.split_first() else { return Ok(()) };
    let mut outcome = Outcome { written: wave.exec(), values: [0; 64], mask: 0 };
    op.compute(wave, &mut outcome)?;
    execute_together(others, wave)?;
    op.write(wave, &outcome)
}

impl VectorOp {
    fn prepare(inst: &Inst, target: Target) -> Option<Vec<Self>> {
        let name = inst.info().name.strip_prefix("v_")?;
        let plain = |inst: &Inst, name: &str| Self::plain(inst, name, target);
        if let Some(name) = name.strip_prefix("pk_") {
            let half = if name.ends_with("32") { Self::packed_dword } else { Self::packed_half };
            return [false, true].into_iter().map(|is_high| half(inst, name, is_high, target)).collect();
        }
        if inst.info().has(Props::WRITES_SOURCE) {
            let reverse = Inst {
                defs: [inst.sources[0].reg(), None],
                sources: [inst.defs[0]?.into(); 4],
                opsel: inst.opsel >> 3 | (inst.opsel & 1) << 3,
                ..*inst
            };
            let one_way = |(inst, is_reverse): (&Inst, bool)| match Swizzle::of_swap(inst, is_reverse) {
                Some(swizzle) => {
                    Some(Self { swizzle: Some(swizzle), ..plain(&Inst { opsel: 0, ..*inst }, "mov_b32")? })
                }
                None => plain(inst, &name.replace("swap", "mov")),
            };
            return [(inst, false), (&reverse, true)].into_iter().map(one_way).collect();
        }
        let op = if let Some((kind @ ("cmpx" | "cmps" | "cmpsx"), condition)) = name.split_once('_') {
            Self { writes_exec: kind.ends_with('x'), ..plain(inst, &format!("cmp_{condition}"))? }
        } else if let Some((product, bits)) = name.split_once("_iu") {
            let [a, b] = [1, 2].map(|source| if inst.neg & source != 0 { 'i' } else { 'u' });
            plain(&Inst { neg: 0, neg_hi: 0, ..*inst }, &format!("{product}_{a}{bits}_{b}{bits}"))?
        } else if name.starts_with("permlane") {
            let sources = [inst.sources[0], Operand::None, Operand::None, Operand::None];
            Self {
                swizzle: Some(Swizzle::of_permlane(inst)?),
                ..plain(&Inst { opsel: 0, sources, ..*inst }, "mov_b32")?
            }
        } else if inst.info().has(Props::MIXED_PRECISION) {
            Self::mixed(inst, name, target)?
        } else {
            plain(inst, name)?
        };
        Some(vec![op])
    }

    fn plain(inst: &Inst, name: &str, target: Target) -> Option<Self> {
        let (info, operation) = (inst.info(), operation(name, target)?);
        let bit = |bits: u8, index: usize| bits >> index & 1 != 0;
        let mut operands = inst.sources[..info.sources.len()].to_vec();
        if name.starts_with("div_fmas") {
            operands.push(Reg::VCC.into());
        } else if name.starts_with("bitop3") {
            operands.push(Operand::Literal(inst.imm as u32));
        }
        let mut opsel = inst.opsel & 7;
        if info.has(Props::READS_DEF) && operands.len() == 2 {
            operands.push(inst.defs[0]?.into());
            opsel = opsel & 3 | (inst.opsel & Inst::OPSEL_DEF) >> 1;
        }
        let source = |(index, (operand, ty)): (usize, (Operand, Ty))| {
            let mut source = Source::new(operand, ty).with_modifiers(inst, index);
            source.is_high = ty.bits() == 16 && bit(opsel, index);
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
        let (part, rest) = match inst.sdwa() {
            Some(sdwa) => (sdwa.def, sdwa.rest),
            None if operation.result.bits() != 16 || clears_high_half(inst, target) => (Part::Dword, Rest::Zero),
            None => (if inst.opsel & Inst::OPSEL_DEF != 0 { Part::Word1 } else { Part::Word0 }, Rest::Preserve),
        };
        Some(Self {
            operation,
            sources: operands.into_iter().zip(operation.sources).enumerate().map(source).collect(),
            swizzle: Swizzle::of_dpp(inst),
            destination: inst.defs[0].filter(|_| !is_compare),
            part,
            rest,
            writes_exec: false,
            spoils_mask: name == "div_scale_f64" && target.has(Feature::DivScaleBug),
            mask: inst.defs[usize::from(!is_compare)],
            clamp: inst.flags.contains(Flags::CLAMP)
                && !is_compare
                && !(name.starts_with("dot2") && name.ends_with("f16")),
            omod: inst.omod,
        })
    }

    /// One of the two operations on register pairs. A constant stands for its pair's first register.
    fn packed_dword(inst: &Inst, name: &str, is_high: bool, target: Target) -> Option<Self> {
        let (selects, neg) = if is_high { (inst.opsel_hi, inst.neg_hi) } else { (inst.opsel, inst.neg) };
        let pick = |index: usize, selects: u8| match (inst.sources[index], selects >> index & 1) {
            (Operand::Reg(reg), select) => reg.offset(select.into()).into(),
            (Operand::None, _) => Operand::None,
            (constant, 0) => constant,
            // The second is the extension of the first.
            (constant, _) if constant.value(OperandType::B64) > Some(!16) => Operand::Literal(u32::MAX),
            _ => Operand::Literal(0),
        };
        let sources = if name == "mov_b32" {
            [pick(is_high.into(), inst.opsel); 4]
        } else {
            [0, 1, 2, 3].map(|index| pick(index, selects))
        };
        let defs = [inst.defs[0].map(|def| def.offset(is_high.into())), None];
        Self::plain(&Inst { defs, sources, neg, opsel: 0, ..*inst }, name, target)
    }

    fn packed_half(inst: &Inst, name: &str, is_high: bool, target: Target) -> Option<Self> {
        let high_sources = match inst.sources[0] {
            _ if inst.info().format == madder_isa::Format::Vop3p => inst.opsel_hi,
            // The short encoding has no selectors, and repeats an inline constant.
            Operand::Inline(_) => 6,
            _ => 7,
        };
        let (opsel, neg) = if is_high { (high_sources | Inst::OPSEL_DEF, inst.neg_hi) } else { (inst.opsel, inst.neg) };
        Some(Self {
            part: if is_high { Part::Word1 } else { Part::Word0 },
            rest: Rest::Preserve,
            ..Self::plain(&Inst { opsel, neg, ..*inst }, name, target)?
        })
    }

    fn mixed(inst: &Inst, name: &str, target: Target) -> Option<Self> {
        let mut op = Self::plain(inst, name, target)?;
        if name.contains("hi") {
            op.part = Part::Word1;
        }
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
        let lanes = if self.swizzle.is_some() { wave.lanes() } else { outcome.written.bit_width() as usize };
        for (bits, source) in bits.iter_mut().zip(&self.sources) {
            source.read_into(wave, &mut bits[..lanes])?;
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
                Ty::Raw(format) => self.clamped(format, wave.mode, exact as u64 & ty.mask()),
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
        self.clamped(format, mode, x)
    }

    fn clamped(&self, format: Format, mode: FloatMode, x: u64) -> u64 {
        match (self.clamp, format.is_nan(x)) {
            (true, true) if mode.dx10_clamp => 0,
            (true, false) if format.is_negative(x) => 0,
            (true, false) => x.min(format.one()),
            _ => x,
        }
    }

    fn write(&self, wave: &mut Wave, outcome: &Outcome) -> Result<(), Trap> {
        if let Some(first) = self.destination {
            let (ty, (shift, bits)) = (self.operation.result, self.part.bits());
            let part = if self.rest == Rest::SignExtend { Ty::Signed(bits) } else { Ty::Unsigned(bits) };
            let kept = if self.rest == Rest::Preserve { !((part.mask() as u32) << shift) } else { 0 };
            let mask = ty.mask();
            for dword in 0..ty.bits().div_ceil(32) {
                let register = wave.vector_mut(first.offset(dword as u16))?;
                for lane in lanes_of(outcome.written) {
                    let value = part.value((outcome.values[lane] & mask) >> (32 * dword)) as u32;
                    register[lane] = register[lane] & kept | value << shift;
                }
            }
        }
        let mask = if self.spoils_mask { !outcome.mask } else { outcome.mask };
        self.mask.into_iter().chain(self.writes_exec.then_some(Reg::EXEC)).try_for_each(|reg| wave.set_mask(reg, mask))
    }
}
