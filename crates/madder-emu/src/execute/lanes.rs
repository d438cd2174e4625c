//! Data that moves between lanes or to computed registers: DPP, permutes, lane accesses and relative moves.

use madder_isa::{Dpp8, Dpp16, Extra, Inst, Operand, Reg};

use madder_target::Feature;

use super::operand::Source;
use crate::alu::Ty;
use crate::error::Trap;
use crate::waits::Queue;
use crate::wave::{Lanes, Wave, lanes_of};

/// Takes a vector instruction's first source from other lanes.
pub(super) struct Swizzle {
    pattern: Pattern,
    /// The lanes that may be written.
    enabled: u64,
    fetches_inactive: bool,
    /// A lane without a source reads zero. Otherwise it is not written.
    reads_zero: bool,
}

enum Pattern {
    Row(u16),
    Eight(u32),
    /// Four bits for each lane of a row, and what to flip in the result to reach the other row.
    Selected([Source; 2], usize),
    /// The same, with each lane's selector in a VGPR.
    Variable(Source, usize),
    /// Flips these bits of the lane's number.
    Flipped(usize),
}

impl Swizzle {
    pub fn of_dpp(inst: &Inst) -> Option<Self> {
        Some(match inst.extra {
            Extra::Dpp16(Dpp16 { control, row_mask, bank_mask, bound_ctrl, fetch_inactive }) => Self {
                pattern: Pattern::Row(control),
                enabled: (0..64)
                    .map(|lane| u64::from(row_mask >> (lane / 16) & bank_mask >> (lane / 4 % 4) & 1) << lane)
                    .sum(),
                fetches_inactive: fetch_inactive,
                reads_zero: bound_ctrl,
            },
            Extra::Dpp8(Dpp8 { lanes, fetch_inactive }) => {
                Self { pattern: Pattern::Eight(lanes), enabled: !0, fetches_inactive: fetch_inactive, reads_zero: true }
            }
            _ => return None,
        })
    }

    pub fn of_permlane(inst: &Inst) -> Option<Self> {
        let selectors = [1, 2].map(|index| Source::new(inst.sources[index], Ty::U32));
        let (pattern, controls) = match inst.opcode.name() {
            "v_permlane16_b32" => (Pattern::Selected(selectors, 0), inst.opsel),
            "v_permlanex16_b32" => (Pattern::Selected(selectors, 16), inst.opsel),
            "v_permlane64_b32" => (Pattern::Flipped(32), 1),
            "v_permlane16_var_b32" => (Pattern::Variable(selectors[0], 0), inst.opsel),
            "v_permlanex16_var_b32" => (Pattern::Variable(selectors[0], 16), inst.opsel),
            _ => return None,
        };
        Some(Self { pattern, enabled: !0, fetches_inactive: controls & 1 != 0, reads_zero: controls & 2 != 0 })
    }

    /// One direction of a swap, in which the upper half of each group of lanes trades with the other register's lower.
    pub fn of_swap(inst: &Inst, is_reverse: bool) -> Option<Self> {
        let (flip, upper) = match inst.opcode.name() {
            "v_permlane16_swap_b32" => (16, 0xffff_0000_ffff_0000),
            "v_permlane32_swap_b32" => (32, 0xffff_ffff_0000_0000),
            _ => return None,
        };
        let enabled = if is_reverse { !upper } else { upper };
        Some(Self { pattern: Pattern::Flipped(flip), enabled, fetches_inactive: true, reads_zero: false })
    }

    /// Moves `values` between lanes, and returns the lanes that get a result. `zero` is 0 with the modifiers applied.
    pub fn apply(&self, wave: &Wave, values: &mut Lanes<u64>, zero: u64) -> Result<u64, Trap> {
        let (exec, before) = (wave.exec(), *values);
        let selectors = match &self.pattern {
            Pattern::Selected([low, high], _) => high.uniform(wave)? << 32 | low.uniform(wave)?,
            _ => 0,
        };
        let variable = if let Pattern::Variable(source, _) = &self.pattern { source.read(wave)? } else { [0; 64] };
        let mut written = exec & self.enabled;
        for lane in lanes_of(written) {
            let from = match self.pattern {
                Pattern::Row(Dpp16::WAVE_SHL) => Some(lane + 1).filter(|&from| from < 64),
                Pattern::Row(Dpp16::WAVE_ROL) => Some((lane + 1) % 64),
                Pattern::Row(Dpp16::WAVE_SHR) => lane.checked_sub(1),
                Pattern::Row(Dpp16::WAVE_ROR) => Some((lane + 63) % 64),
                Pattern::Row(Dpp16::ROW_BCAST15) => (lane & !15).checked_sub(1),
                Pattern::Row(Dpp16::ROW_BCAST31) => (lane & 32).checked_sub(1),
                Pattern::Row(control) => in_row(control, lane & 15)?.map(|from| lane & !15 | from),
                Pattern::Eight(lanes) => Some(lane & !7 | lanes as usize >> (3 * (lane & 7)) & 7),
                Pattern::Selected(_, flip) => {
                    Some((lane & !15 ^ flip) | (selectors >> (4 * (lane & 15))) as usize & 15)
                }
                Pattern::Variable(_, flip) => Some((lane & !15 ^ flip) | variable[lane] as usize & 15),
                Pattern::Flipped(flip) => Some(lane ^ flip).filter(|&from| from < wave.lanes()),
            };
            match from.filter(|&from| self.fetches_inactive || exec >> from & 1 != 0) {
                Some(from) => values[lane] = before[from],
                None if self.reads_zero => values[lane] = zero,
                None => written &= !(1 << lane),
            }
        }
        Ok(written)
    }
}

/// The lane of its row of 16 that `lane` reads under a DPP16 control.
fn in_row(control: u16, lane: usize) -> Result<Option<usize>, Trap> {
    let count = usize::from(control & 15);
    Ok(match control & !15 {
        0..0x100 => Some(lane & !3 | usize::from(control) >> (2 * (lane & 3)) & 3),
        Dpp16::ROW_SHL => Some(lane + count).filter(|&from| from < 16),
        Dpp16::ROW_SHR => lane.checked_sub(count),
        Dpp16::ROW_ROR => Some((lane + 16 - count) % 16),
        Dpp16::ROW_SHARE => Some(count),
        Dpp16::ROW_XMASK => Some(lane ^ count),
        _ if control == Dpp16::ROW_MIRROR => Some(15 - lane),
        _ if control == Dpp16::ROW_HALF_MIRROR => Some(lane ^ 7),
        _ => return Err(Trap::new(format!("{control:#x} is not a DPP control"))),
    })
}

/// An instruction that moves data without computing anything.
pub(crate) struct LaneMove {
    kind: Kind,
    destination: Reg,
    sources: [Operand; 2],
    offset: u32,
}

#[derive(Clone, Copy)]
enum Kind {
    ReadFirstLane,
    ReadLane,
    WriteLane,
    /// The three that go through the LDS unit.
    Gather {
        fetches_inactive: bool,
    },
    Scatter,
    Swizzle,
    /// Adds M0 to the source's number, to the destination's, or both.
    Relative {
        source: bool,
        destination: bool,
        dwords: u32,
    },
}

impl LaneMove {
    pub fn prepare(inst: &Inst) -> Option<Self> {
        let relative = |source, destination, dwords| Kind::Relative { source, destination, dwords };
        let kind = match inst.opcode.name() {
            _ if inst.is_dpp() => return None,
            "v_readfirstlane_b32" => Kind::ReadFirstLane,
            "v_readlane_b32" => Kind::ReadLane,
            "v_writelane_b32" => Kind::WriteLane,
            "ds_bpermute_b32" => Kind::Gather { fetches_inactive: false },
            "ds_bpermute_fi_b32" => Kind::Gather { fetches_inactive: true },
            "ds_permute_b32" => Kind::Scatter,
            "ds_swizzle_b32" => Kind::Swizzle,
            "v_movrels_b32" | "s_movrels_b32" => relative(true, false, 1),
            "v_movreld_b32" | "s_movreld_b32" => relative(false, true, 1),
            "v_movrelsd_b32" => relative(true, true, 1),
            "s_movrels_b64" => relative(true, false, 2),
            "s_movreld_b64" => relative(false, true, 2),
            _ => return None,
        };
        Some(Self {
            kind,
            destination: inst.defs[0]?,
            sources: [inst.sources[0], inst.sources[1]],
            offset: inst.imm as u32,
        })
    }

    pub fn execute(&self, wave: &mut Wave) -> Result<(), Trap> {
        let exec = wave.exec();
        let [first, second] = self.sources.map(|operand| Source::new(operand, Ty::U32));
        let reach = if wave.target.has(Feature::WideShuffle) { wave.lanes() - 1 } else { 31 };
        let addressed =
            |lane: usize, address: u64| lane & !reach | (address as usize + self.offset as usize) >> 2 & reach;
        let active = |values: &Lanes<u64>, lane: usize| if exec >> lane & 1 != 0 { values[lane] } else { 0 };
        let moved: Lanes<u64> = match self.kind {
            Kind::ReadFirstLane => {
                return wave.set_scalar(self.destination, 1, first.read(wave)?[lanes_of(exec).next().unwrap_or(0)]);
            }
            Kind::ReadLane => {
                let lane = second.uniform(wave)? as usize % wave.lanes();
                return wave.set_scalar(self.destination, 1, first.read(wave)?[lane]);
            }
            Kind::WriteLane => {
                let (value, lane) = (first.uniform(wave)?, second.uniform(wave)? as usize % wave.lanes());
                wave.vector_mut(self.destination)?[lane] = value as u32;
                return Ok(());
            }
            Kind::Relative { source, destination, dwords } => {
                return self.move_relative(wave, source, destination, dwords);
            }
            Kind::Gather { fetches_inactive } => {
                let (addresses, values) = (first.read(wave)?, second.read(wave)?);
                let fetch = |from: usize| if fetches_inactive { values[from] } else { active(&values, from) };
                std::array::from_fn(|lane| fetch(addressed(lane, addresses[lane])))
            }
            Kind::Scatter => {
                let (addresses, values, mut moved) = (first.read(wave)?, second.read(wave)?, [0; 64]);
                lanes_of(exec).for_each(|lane| moved[addressed(lane, addresses[lane])] = values[lane]);
                moved
            }
            Kind::Swizzle => {
                let values = first.read(wave)?;
                std::array::from_fn(|lane| active(&values, lane & 32 | swizzled(self.offset as usize, lane & 31) & 31))
            }
        };
        wave.waits.issue(Queue::Lds);
        let register = wave.loaded_vector(self.destination, &[Queue::Lds])?;
        lanes_of(exec).for_each(|lane| register[lane] = moved[lane] as u32);
        Ok(())
    }

    fn move_relative(&self, wave: &mut Wave, source: bool, destination: bool, dwords: u32) -> Result<(), Trap> {
        let index = wave.scalar(Reg::M0, 1)?;
        let shifted = |reg: Reg, is_relative: bool| {
            let registers = if reg.is_vgpr() { 256 } else { Reg::VCC.0 };
            match is_relative {
                true if u64::from(reg.index()) + index >= registers.into() => {
                    Err(Trap::new(format!("there is no register {index} places after {reg}")))
                }
                true => Ok(reg.offset(index as u16)),
                false => Ok(reg),
            }
        };
        let from = self.sources[0].reg().map_or(Ok(self.sources[0]), |reg| shifted(reg, source).map(Operand::Reg))?;
        let (from, to) = (Source::new(from, Ty::Unsigned(32 * dwords)), shifted(self.destination, destination)?);
        if !to.is_vgpr() {
            return wave.set_scalar(to, dwords, from.uniform(wave)?);
        }
        let (exec, values) = (wave.exec(), from.read(wave)?);
        let register = wave.vector_mut(to)?;
        lanes_of(exec).for_each(|lane| register[lane] = values[lane] as u32);
        Ok(())
    }
}

/// The lane that `lane` reads under the pattern of a `ds_swizzle_b32`.
fn swizzled(pattern: usize, lane: usize) -> usize {
    let (mask, middle, top) = (pattern & 31, pattern >> 5 & 31, pattern >> 10 & 31);
    match pattern & 0xffff {
        0xe000.. => usize::from((lane as u8).reverse_bits() >> 3) >> mask.count_ones() | lane & mask,
        0xc000.. => lane & mask | (lane + if top & 1 == 0 { middle } else { 32 - middle }) & !mask,
        0x8000.. => lane & !3 | pattern >> (2 * (lane & 3)) & 3,
        _ => (lane & mask | middle) ^ top,
    }
}
