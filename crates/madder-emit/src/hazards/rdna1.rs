//! The hazards of the first RDNA, where one unit can overtake another's read.

use madder_isa::gaps::Kind;
use madder_isa::{Counter, DepCtr, Format, Inst, Latency, RegSet};
use madder_target::Feature;

use super::{EXEC, Hazard, Remedy};
use crate::code::{Filler, Op, Prefix, Unit};

/// The sources are LLVM 22's `GCNHazardRecognizer.cpp` and Mesa's `README-ISA.md`, under the names given.
pub(super) const HAZARDS: [Hazard<Past>; 4] = [
    // VMEMtoScalarWriteHazard.
    Hazard {
        erratum: Feature::MemoryToScalarWriteHazard,
        wave64_only: false,
        applies: |past, next| !next.unit.is_valu() && next.writes.meets(past.read_by_memory),
        remedy: Remedy::Drain(DepCtr::VM_VSRC),
    },
    // SMEMtoVectorWriteHazard.
    Hazard {
        erratum: Feature::ScalarLoadToVectorWriteHazard,
        wave64_only: false,
        applies: |past, next| next.unit.is_valu() && next.writes.meets(past.read_by_scalar_load),
        remedy: Remedy::Insert(Filler::ScalarMove),
    },
    // VcmpxExecWARHazard.
    Hazard {
        erratum: Feature::CmpxExecHazard,
        wave64_only: false,
        applies: |past, next| past.exec_is_being_read && next.unit.is_valu() && next.writes.meets(EXEC),
        remedy: Remedy::Drain(DepCtr::SA_SDST),
    },
    // LdsBranchVmemWARHazard.
    Hazard {
        erratum: Feature::LdsBranchMemoryHazard,
        wave64_only: false,
        applies: |past, next| path(next.unit) != 0 && past.paths_before_branch & !path(next.unit) != 0,
        remedy: Remedy::WaitForStores,
    },
];

/// The way to memory that a unit takes, as a bit.
#[inline]
fn path(unit: Unit) -> u8 {
    u8::from(unit == Unit::Lds) | u8::from(unit == Unit::VectorMemory) << 1
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Past {
    read_by_memory: RegSet,
    read_by_scalar_load: RegSet,
    exec_is_being_read: bool,
    /// The paths that the last access may have taken, and those of them with a branch since.
    paths: u8,
    paths_before_branch: u8,
}

impl Past {
    pub(super) const UNKNOWN: Self = Self {
        read_by_memory: RegSet::SCALARS,
        read_by_scalar_load: RegSet::EMPTY,
        exec_is_being_read: true,
        paths: 3,
        paths_before_branch: 3,
    };

    pub(super) fn merge(&mut self, other: &Self) -> bool {
        let merged = Self {
            read_by_memory: self.read_by_memory | other.read_by_memory,
            read_by_scalar_load: self.read_by_scalar_load | other.read_by_scalar_load,
            exec_is_being_read: self.exec_is_being_read | other.exec_is_being_read,
            paths: self.paths | other.paths,
            paths_before_branch: self.paths_before_branch | other.paths_before_branch,
        };
        std::mem::replace(self, merged) != merged
    }

    #[inline]
    pub(super) fn pass_wait(&mut self, prefix: &Prefix) {
        if prefix.wait[Counter::Lds] == 0 {
            self.read_by_scalar_load = RegSet::EMPTY;
        }
        if prefix.wait[Counter::Store] == 0 {
            (self.paths, self.paths_before_branch) = (0, 0);
        }
    }

    /// Moves past an operation and its remedies.
    #[inline]
    pub(super) fn record(&mut self, op: &Op, inst: &Inst) {
        let (info, drains) = (inst.info(), |counter: DepCtr| counter.get(op.prefix.depctr.into()) == Some(0));
        if op.unit.is_valu() || drains(DepCtr::VM_VSRC) {
            self.read_by_memory = RegSet::EMPTY;
        }
        if op.unit == Unit::Salu && info.format != Format::Sopp || op.prefix.filler == Some(Filler::ScalarMove) {
            self.read_by_scalar_load = RegSet::EMPTY;
        }
        let writes_mask = op.unit.is_valu() && op.writes.meets(RegSet::SCALARS) && !Kind::of(inst).contains(Kind::LANE);
        self.exec_is_being_read &= !writes_mask && !drains(DepCtr::SA_SDST);
        self.exec_is_being_read |= !op.unit.is_valu() && op.reads.meets(EXEC);
        match op.unit {
            Unit::ScalarMemory => self.read_by_scalar_load |= op.reads,
            Unit::Lds | Unit::VectorMemory => {
                self.read_by_memory |= op.reads & RegSet::SCALARS;
                (self.paths, self.paths_before_branch) = (path(op.unit), 0);
            }
            _ if op.latency == Latency::Branch => self.paths_before_branch |= self.paths,
            _ => {}
        }
    }
}
