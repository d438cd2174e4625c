//! What only graphics stages do: interpolating, exporting, and asking for room to export.

use madder_float::Format;
use madder_isa::{Flags, Inst, Omod, Opcode, Operand, Reg};
use madder_object::pal::HardwareStage;

use super::operand::Source;
use crate::alu::{Ty, flushes};
use crate::error::Trap;
use crate::io::{Export, target};
use crate::waits::Queue;
use crate::wave::{Lanes, Wave, lanes_of};

const MESSAGE_ALLOCATE: i32 = 9;

pub(crate) struct StageOp(Inst);

fn require(holds: bool, otherwise: &str) -> Result<(), Trap> {
    if holds { Ok(()) } else { Err(Trap::new(otherwise)) }
}

/// Every lane of each quad that has one in `lanes`.
fn whole_quads(lanes: u64) -> u64 {
    ((lanes | lanes >> 1 | lanes >> 2 | lanes >> 3) & 0x1111_1111_1111_1111) * 15
}

impl StageOp {
    pub fn prepare(inst: &Inst) -> Option<Self> {
        use Opcode::*;
        let is_known = match inst.opcode {
            EXP => !inst.flags.contains(Flags::ROW),
            S_SENDMSG => inst.imm == MESSAGE_ALLOCATE,
            LDS_PARAM_LOAD | V_INTERP_MOV_F32 | V_INTERP_P1_F32 | V_INTERP_P2_F32_GFX6 | V_INTERP_P10_F32
            | V_INTERP_P2_F32 => true,
            _ => false,
        };
        (is_known && inst.omod == Omod::None).then_some(Self(*inst))
    }

    pub fn execute(&self, wave: &mut Wave) -> Result<(), Trap> {
        let inst = &self.0;
        let destination = inst.defs[0].unwrap_or(Reg::v(0));
        let values = match inst.opcode {
            Opcode::EXP => return self.export(wave),
            Opcode::S_SENDMSG => return allocate(wave),
            Opcode::LDS_PARAM_LOAD => {
                let (coefficients, lanes) = (self.coefficients(wave)?, whole_quads(wave.exec()));
                wave.waits.issue(Queue::Parameter);
                let register = wave.loaded_vector(destination, &[Queue::Parameter])?;
                lanes_of(lanes)
                    .for_each(|lane| register[lane] = coefficients[lane].get(lane % 4).copied().unwrap_or(0));
                return Ok(());
            }
            Opcode::V_INTERP_MOV_F32 => {
                // It numbers them P10, P20 and P0.
                let which = Source::new(inst.sources[1], Ty::U32).uniform(wave)? as usize;
                self.coefficients(wave)?.map(|three| three[(which + 1) % 3])
            }
            Opcode::V_INTERP_P1_F32 => {
                let coefficients = self.coefficients(wave)?;
                self.multiply_add(wave, coefficients.map(|three| three[1]), coefficients.map(|three| three[0]))?
            }
            Opcode::V_INTERP_P2_F32_GFX6 => {
                self.multiply_add(wave, self.coefficients(wave)?.map(|three| three[2]), *wave.vector(destination)?)?
            }
            opcode => {
                wave.waits.serve(Queue::Parameter, inst.imm as u64);
                let (slopes, sums) = (self.float_source(wave, 0)?, self.float_source(wave, 2)?);
                let from_quad =
                    |values: Lanes<u32>, place: usize| std::array::from_fn(|lane| values[lane & !3 | place]);
                match opcode {
                    Opcode::V_INTERP_P10_F32 => self.multiply_add(wave, from_quad(slopes, 1), from_quad(sums, 0))?,
                    _ => self.multiply_add(wave, from_quad(slopes, 2), sums)?,
                }
            }
        };
        let exec = wave.exec();
        let register = wave.vector_mut(destination)?;
        lanes_of(exec).for_each(|lane| register[lane] = values[lane]);
        Ok(())
    }

    fn float_source(&self, wave: &Wave, index: usize) -> Result<Lanes<u32>, Trap> {
        let source = Source::new(self.0.sources[index], Ty::Float(Format::F32)).with_modifiers(&self.0, index);
        Ok(source.read(wave)?.map(|bits| bits as u32))
    }

    /// The slopes times the second source, plus the sums.
    fn multiply_add(&self, wave: &Wave, slopes: Lanes<u32>, sums: Lanes<u32>) -> Result<Lanes<u32>, Trap> {
        let (weights, flushes) = (self.float_source(wave, 1)?, flushes(wave.mode, Format::F32).1);
        Ok(std::array::from_fn(|lane| {
            let [slope, weight, sum] = [slopes[lane], weights[lane], sums[lane]].map(f32::from_bits);
            let result = match slope.mul_add(weight, sum) {
                exact if !self.0.flags.contains(Flags::CLAMP) => exact,
                exact if exact.is_nan() => 0.0,
                exact => exact.clamp(0.0, 1.0),
            };
            if flushes { Format::F32.flush(result.to_bits().into()) as u32 } else { result.to_bits() }
        }))
    }

    /// Each lane's three coefficients of the channel that the instruction names.
    fn coefficients(&self, wave: &Wave) -> Result<Lanes<[u32; 3]>, Trap> {
        let (io, channel) = (&wave.io, self.0.imm as usize & 255);
        require(io.stage == Some(HardwareStage::Ps), "only a pixel shader has parameters")?;
        require(
            wave.scalar(Reg::M0, 1)? == io.primitive_mask.into(),
            "M0 does not hold the wave's mask of primitives",
        )?;
        require(io.quads.iter().all(|quad| channel < quad.len()), "the registers set up fewer interpolants")?;
        Ok(std::array::from_fn(|lane| {
            io.quads.get(lane / 4).map_or([0, 1, 2].map(crate::memory::junk), |quad| quad[channel])
        }))
    }

    fn export(&self, wave: &mut Wave) -> Result<(), Trap> {
        use HardwareStage::*;
        let (target, flags, generation) = (self.0.imm as u32, self.0.flags, wave.target.generation());
        let is_position = target::POSITIONS.contains(&target);
        let is_allowed = match wave.io.stage {
            Some(Ps) if target::BLEND_SOURCES.contains(&target) => generation >= 11,
            Some(Ps) => target <= target::DEPTH || target == target::NOTHING && generation < 11,
            Some(Vs | Gs) if target::PARAMETERS.contains(&target) => generation < 11,
            Some(stage @ (Vs | Gs)) => is_position || target == target::PRIMITIVE && stage == Gs,
            _ => false,
        };
        require(is_allowed, "this stage cannot export to this target")?;
        let is_same_kind = |other: u32| {
            wave.io.stage == Some(Ps) || other == target || is_position && target::POSITIONS.contains(&other)
        };
        let is_closed =
            wave.io.exports.iter().any(|earlier| earlier.flags.contains(Flags::DONE) && is_same_kind(earlier.target));
        require(!is_closed, "an earlier export of this kind was marked as the last")?;
        require(wave.io.exports.len() < 256, "the wave exports the same targets again and again")?;
        let starts_pixels = is_position && flags.contains(Flags::DONE) && generation == 11;
        require(
            !(starts_pixels && wave.waits.stores_attributes),
            "pixel shaders may start before the attribute stores have landed",
        )?;
        let registers = self.0.sources.map(Operand::reg);
        let mut channels = [None; 4];
        for (channel, register) in channels.iter_mut().zip(registers) {
            *channel = register.map(|register| wave.vector(register).copied()).transpose()?;
        }
        wave.io.exports.push(Export { target, lanes: wave.exec(), flags, channels });
        wave.waits.export(registers);
        Ok(())
    }
}

fn allocate(wave: &mut Wave) -> Result<(), Trap> {
    require(
        wave.io.stage == Some(HardwareStage::Gs) && wave.index == 0,
        "only the first wave of a primitive shader allocates",
    )?;
    require(wave.io.allocation.is_none() && wave.io.exports.is_empty(), "room is allocated once, before any export")?;
    let counts = wave.scalar(Reg::M0, 1)? as u32;
    wave.io.allocation = Some([counts & 0xfff, counts >> 12]);
    Ok(())
}
