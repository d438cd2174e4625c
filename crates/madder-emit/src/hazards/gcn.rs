//! The hazards of GCN and CDNA that distance does not cure.

use madder_isa::{Counter, Inst, Memory, Opcode, Operand, Reg, RegSet, Wait};
use madder_target::{Feature, Target};

use super::{Hazard, Next, Remedy, VCC};
use crate::code::{Filler, M0, Op, Prefix, Unit, is_bounded_by_m0};

pub(super) const HAZARDS: [Hazard<Past>; 3] = [
    // "M0" in LLVM's "User Guide for AMDGPU Backend".
    Hazard {
        erratum: Feature::LdsNeedsM0,
        wave64_only: false,
        applies: |past, next| past.lds_is_bounded && is_bounded_by_m0(next.inst),
        remedy: Remedy::Insert(Filler::OpenLds),
    },
    // `insertWaitcntInBlock` in LLVM 22's `SIInsertWaitcnts.cpp`. Every processor with VcczBug has this erratum too.
    Hazard {
        erratum: Feature::PartialVccWriteBug,
        wave64_only: false,
        applies: |past, next| {
            past.vccz_is_stale && matches!(next.inst.opcode, Opcode::S_CBRANCH_VCCZ | Opcode::S_CBRANCH_VCCNZ)
        },
        remedy: Remedy::Insert(Filler::RewriteVcc),
    },
    // `checkSoftClauseHazards` in LLVM 22's `GCNHazardRecognizer.cpp`.
    Hazard { erratum: Feature::ReplayHazard, wave64_only: false, applies: cannot_be_replayed, remedy: Remedy::Nop },
];

fn cannot_be_replayed(past: &Past, next: &Next) -> bool {
    let run = match next.unit {
        Unit::ScalarMemory => past.scalar_run,
        Unit::VectorMemory => past.vector_run,
        _ => return false,
    };
    let stores = matches!(next.inst.info().memory, Memory::Store | Memory::Atomic);
    run.writes != RegSet::EMPTY && (stores || (run.reads | next.reads).meets(run.writes | next.writes))
}

/// The registers of consecutive memory instructions.
#[derive(Clone, Copy, Default, PartialEq)]
struct Run {
    reads: RegSet,
    writes: RegSet,
}

impl Run {
    const NONE: Self = Self { reads: RegSet::EMPTY, writes: RegSet::EMPTY };

    fn and(self, reads: RegSet, writes: RegSet) -> Self {
        Self { reads: self.reads | reads, writes: self.writes | writes }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Past {
    scalar_run: Run,
    vector_run: Run,
    /// M0 may be less than the size of LDS.
    lds_is_bounded: bool,
    vccz_is_stale: bool,
    scalar_load_in_flight: bool,
}

impl Past {
    pub(super) const UNKNOWN: Self = Self {
        scalar_run: Run::NONE,
        vector_run: Run::NONE,
        lds_is_bounded: true,
        vccz_is_stale: true,
        scalar_load_in_flight: false,
    };

    pub(super) fn merge(&mut self, other: &Self) -> bool {
        let merged = Self {
            scalar_run: self.scalar_run.and(other.scalar_run.reads, other.scalar_run.writes),
            vector_run: self.vector_run.and(other.vector_run.reads, other.vector_run.writes),
            lds_is_bounded: self.lds_is_bounded | other.lds_is_bounded,
            vccz_is_stale: self.vccz_is_stale | other.vccz_is_stale,
            scalar_load_in_flight: self.scalar_load_in_flight | other.scalar_load_in_flight,
        };
        std::mem::replace(self, merged) != merged
    }

    #[inline]
    pub(super) fn pass_wait(&mut self, prefix: &Prefix) {
        if prefix.wait != Wait::NONE {
            (self.scalar_run, self.vector_run) = (Run::NONE, Run::NONE);
            self.scalar_load_in_flight &= prefix.wait[Counter::Lds] != 0;
        }
    }

    /// Moves past an operation and its remedies.
    #[inline]
    pub(super) fn record(&mut self, op: &Op, inst: &Inst, target: Target) {
        if op.unit == Unit::Wait {
            return;
        }
        let extended = |run: Run, unit| match op.unit == unit {
            true => if op.prefix.stalls() { Run::NONE } else { run }.and(op.reads, op.writes),
            false => Run::NONE,
        };
        self.scalar_run = extended(self.scalar_run, Unit::ScalarMemory);
        self.vector_run = extended(self.vector_run, Unit::VectorMemory);
        if op.writes.meets(M0) {
            let sets_all_bits = inst.opcode == Opcode::S_MOV_B32
                && Some(inst.sources[0]) == Operand::constant(u64::MAX, inst.info().sources[0].ty);
            self.lds_is_bounded = !sets_all_bits && (inst.defs[0] == Some(Reg::M0) || !is_bounded_by_m0(inst));
        }
        self.vccz_is_stale &= op.prefix.filler != Some(Filler::RewriteVcc);
        if op.unit == Unit::ScalarMemory && target.has(Feature::VcczBug) {
            (self.scalar_load_in_flight, self.vccz_is_stale) = (true, true);
        } else if op.writes.meets(VCC) {
            self.vccz_is_stale = self.scalar_load_in_flight || op.writes & VCC != VCC;
        }
    }
}
