//! The wait states around the matrix products of CDNA, which nothing interlocks.
//!
//! They grow with the passes that a product takes. CDNA 1 has rules of its own, because only a few instructions reach
//! its accumulation registers.

use madder_target::{Feature, InstructionSet};

use super::{EXEC, Gap, Kind, Link, Pair, gaps, states};
use crate::{Inst, Opcode, Props, Reg, RegRange};

/// The unit that runs a product.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Core {
    Matrix,
    /// From CDNA 3 on, the ordinary VALU multiplies matrices of `f32`.
    Single,
    Double,
}

impl Pair<'_> {
    fn is_cdna1(&self) -> bool {
        !self.target.has(Feature::UnifiedAgprs)
    }

    fn is_cdna2(&self) -> bool {
        self.target.instruction_set() == InstructionSet::Gfx90a
    }

    fn is_cdna4(&self) -> bool {
        self.target.instruction_set() == InstructionSet::Gfx950
    }

    fn core(&self, product: &Inst) -> Core {
        match product.info().name.rsplit('_').next() {
            Some("f64") => Core::Double,
            Some("f32") if self.target.has(Feature::ScopeBits) => Core::Single,
            _ => Core::Matrix,
        }
    }

    /// The passes of the first instruction, from LLVM's `SISchedule.td`.
    fn passes(&self) -> u8 {
        let name = self.first.opcode.name();
        let mut sizes = name.split('_').nth(3).unwrap_or_default().split('x').map(|size| size.parse().unwrap_or(0));
        let (side, depth): (u8, u8) = (sizes.next().unwrap_or(0), sizes.nth(1).unwrap_or(0));
        let is_fast = match () {
            () if name.ends_with("f8f6f4") => self.first.imm & 7 >= 2 && self.first.imm >> 7 >= 2,
            () => self.target.has(Feature::ScopeBits) && (depth > 4 || name.ends_with("xf32")),
        };
        match (self.core(self.first), side) {
            (Core::Double, 4) => 4,
            (Core::Double, _) => 8 << u8::from(self.is_cdna4()),
            (_, 4) => 2,
            _ => (side / 2) >> u8::from(is_fast),
        }
    }

    /// The wait states until the first instruction's result can be a factor or an operand of the VALU.
    fn latency(&self) -> u8 {
        let passes = self.passes();
        match self.core(self.first) {
            Core::Double if passes == 4 => 6,
            Core::Double => passes + 3,
            Core::Single => passes + 2,
            Core::Matrix => passes + 3 + u8::from(self.is_cdna4() && passes > 2),
        }
    }

    fn addend(&self, product: &Inst) -> Option<RegRange> {
        if product.info().has(Props::READS_DEF) {
            product.def_range(0, self.wave)
        } else {
            product.source_range(2, self.wave)
        }
    }

    fn feeds_addend(&self) -> bool {
        self.addend(self.second).is_some_and(|addend| self.first_writes(addend))
    }

    fn feeds_factor(&self) -> bool {
        (0..if self.second.info().has(Props::READS_DEF) { 3 } else { 2 }).any(|index| self.feeds_source(index))
    }
}

fn product_to_addend(pair: &Pair) -> u8 {
    let (passes, is_whole) = (pair.passes(), pair.addend(pair.second) == pair.first.def_range(0, pair.wave));
    match (pair.core(pair.first), pair.core(pair.second)) {
        _ if !pair.feeds_addend() => 0,
        _ if pair.is_cdna1() => states(2, !is_whole),
        (Core::Double, Core::Double) if is_whole => states(4, passes == 4 && pair.second.opcode == pair.first.opcode),
        _ if is_whole => states(2, passes == 2 && !pair.is_cdna2()),
        (Core::Double, Core::Matrix) => 0,
        (Core::Double, _) => passes + u8::from(passes > 4),
        // Before the matrix unit, LLVM leaves out these wait states of the CDNA 3 manual's table 37.
        (Core::Single, _) => passes,
        (Core::Matrix, second) if pair.is_cdna2() => passes + u8::from(second == Core::Double),
        (Core::Matrix, second) => passes + 1 + u8::from(pair.is_cdna4() && (second == Core::Matrix || passes > 2)),
    }
}

fn product_to_reader(pair: &Pair) -> u8 {
    let is_memory = Kind::of(pair.second).intersects(Kind::MEMORY);
    match (pair.core(pair.first), pair.passes()) {
        _ if !pair.feeds(Reg::is_vgpr) => 0,
        (_, passes) if pair.is_cdna1() => passes + 2,
        (Core::Double, 4) if is_memory => 9,
        (Core::Double, _) if is_memory => 18,
        _ => pair.latency(),
    }
}

fn product_to_writer(pair: &Pair) -> u8 {
    match pair.core(pair.first) {
        _ if !pair.overwrites_result() => 0,
        _ if pair.is_cdna1() => pair.passes() - 1,
        Core::Double => pair.latency().min(11),
        _ => pair.latency(),
    }
}

fn addend_to_writer(pair: &Pair) -> u8 {
    let reads_late = pair.core(pair.first) == Core::Matrix && pair.second_writes(pair.addend(pair.first));
    states(pair.passes().saturating_sub(if pair.is_cdna1() { 3 } else { 1 }), reads_late)
}

/// Whether the second instruction goes through the matrix unit.
fn uses_matrix_unit(pair: &Pair) -> bool {
    Kind::of(pair.second).contains(Kind::MFMA) || pair.is_cdna1() && pair.second.opcode == Opcode::V_ACCVGPR_WRITE_B32
}

fn accumulator_write_to_reader(pair: &Pair) -> u8 {
    match pair.first.opcode {
        Opcode::V_ACCVGPR_WRITE_B32 if pair.is_cdna1() => {
            states(3, pair.feeds_factor()).max(states(1, pair.feeds_addend()))
        }
        _ => 0,
    }
}

/// On two processors, memory does not see a VALU result in time if a certain instruction comes between.
fn valu_to_memory(pair: &Pair) -> u8 {
    let is_late = match pair.is_cdna1() {
        true => pair.first.opcode == Opcode::V_ACCVGPR_READ_B32 || pair.between.contains(Kind::ACCUMULATOR_MOVE),
        false => pair.is_cdna2() && pair.between.contains(Kind::DOUBLE_MFMA),
    };
    states(2, is_late && pair.feeds(Reg::is_vgpr))
}

pub(super) const GAPS: &[Gap] = gaps! {
    "the matrix unit follows a VALU write of EXEC", "checkMAIHazards908 and checkMAIHazards90A";
    MfmaHazard, VALU => MFMA | ACCUMULATOR_MOVE, Result, 4, |pair| states(4, uses_matrix_unit(pair) && pair.first_writes(EXEC));

    "the matrix unit reads a register that the VALU wrote", "checkMAIHazards908 and checkMAIHazards90A";
    MfmaHazard, VALU => MFMA | ACCUMULATOR_MOVE, Result, 2, |pair| {
        let is_covered = !pair.is_cdna1() && Kind::of(pair.first).contains(Kind::DOT);
        states(2, uses_matrix_unit(pair) && !is_covered && pair.feeds(|reg| reg.is_vgpr() && !(reg.is_agpr() && pair.is_cdna1())))
    };

    "an accumulation register is read after v_accvgpr_write", "checkMAIHazards908";
    MfmaHazard, ACCUMULATOR_MOVE => MFMA | ACCUMULATOR_MOVE, Result, 3, accumulator_write_to_reader;

    "a matrix product is the addend of another", "checkMAIHazards908 and checkMAIHazards90A";
    MfmaHazard, MFMA => MFMA, Result, 18, product_to_addend;

    "a matrix product is a factor of another", "checkMAIHazards908 and checkMAIHazards90A";
    MfmaHazard, MFMA => MFMA, Result, 20, |pair| states(if pair.is_cdna1() { 4 } else { pair.latency() }, pair.feeds_factor());

    "the result of a matrix product is read", "checkMAIHazards908 and checkMAIVALUHazards";
    MfmaHazard, MFMA => VALU | MEMORY, Result, 20, product_to_reader;

    "the result of a matrix product is overwritten", "checkMAIHazards908 and checkMAIVALUHazards";
    MfmaHazard, MFMA => VALU | MEMORY, Result, 20, product_to_writer;

    "the addend of a matrix product is overwritten", "checkMAIHazards908 and checkMAIVALUHazards";
    MfmaHazard, MFMA => VALU | MEMORY, Source, 15, addend_to_writer;

    "v_fma_f64 follows a matrix product of doubles", "checkMAIVALUHazards";
    MfmaHazard, DOUBLE_MFMA => DOUBLE_FMA, None, 2, |_| 2;

    "memory reads a VALU result next to the matrix unit's work", "checkMAILdStHazards and checkMAIVALUHazards";
    MfmaHazard, VALU => MEMORY, Result, 2, valu_to_memory;
};
