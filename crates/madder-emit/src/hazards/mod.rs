//! Separates the instruction sequences that the hardware gets wrong.
//!
//! Needs the final order, and each operation's waits. A hazard that needs only distance is a row of
//! [`madder_isa::gaps`]. Any other is a [`Hazard`]: the erratum that enables it, a test of the next operation against
//! what has just happened, and a remedy. `docs/targets.md` describes the sequences.

mod gcn;
mod rdna1;
mod rdna3;
mod spacing;

use madder_isa::{Counter, DepCtr, Inst, Opcode, Reg, RegRange, RegSet};
use madder_target::{Feature, Target, Wave};

use crate::code::{Filler, Op, Prefix, Unit};

const VCC: RegSet = RegSet::of(RegRange::new(Reg::VCC, 2));
const EXEC: RegSet = RegSet::of(RegRange::new(Reg::EXEC, 2));

enum Remedy {
    Drain(DepCtr),
    Insert(Filler),
    WaitForStores,
    Nop,
}

struct Hazard<Past> {
    erratum: Feature,
    wave64_only: bool,
    applies: fn(&Past, &Next) -> bool,
    remedy: Remedy,
}

/// The operation that is about to issue.
struct Next<'a> {
    inst: &'a Inst,
    unit: Unit,
    reads: RegSet,
    writes: RegSet,
    wave: Wave,
}

impl Next<'_> {
    /// Whether this is vector or scalar arithmetic, or a branch.
    #[inline]
    fn is_alu(&self) -> bool {
        self.unit.is_valu() || self.inst.info().format.is_scalar_alu()
    }
}

/// The rows of a table that hold for one target and wave size, a bit each.
fn enabled<Past>(rows: &[Hazard<Past>], target: Target, wave: Wave) -> u16 {
    let holds = |row: &Hazard<Past>| match row.erratum {
        Feature::ReplayHazard => target.has(row.erratum) && target.may_replay(),
        erratum => target.has(erratum) && (wave == Wave::W64 || !row.wave64_only),
    };
    rows.iter().rfold(0, |bits, row| bits << 1 | u16::from(holds(row)))
}

#[inline]
fn apply<Past>(rows: &[Hazard<Past>], enabled: u16, past: &Past, next: &Next, prefix: &mut Prefix) {
    for (index, row) in rows.iter().enumerate() {
        if enabled >> index & 1 != 0 && (row.applies)(past, next) {
            match row.remedy {
                Remedy::Drain(counter) => prefix.depctr = counter.drain(prefix.depctr.into()) as u16,
                Remedy::Insert(filler) => prefix.filler = Some(filler),
                Remedy::WaitForStores => prefix.wait[Counter::Store] = 0,
                Remedy::Nop => prefix.nops = prefix.nops.max(1),
            }
        }
    }
}

/// The rows that hold for one target and wave size.
pub(crate) struct Rules {
    pub target: Target,
    pub wave: Wave,
    gcn: u16,
    rdna1: u16,
    rdna3: u16,
    gaps: spacing::Rules,
}

impl Rules {
    pub(crate) fn new(target: Target, wave: Wave) -> Self {
        Self {
            target,
            wave,
            gcn: enabled(&gcn::HAZARDS, target, wave),
            rdna1: enabled(&rdna1::HAZARDS, target, wave),
            rdna3: enabled(&rdna3::HAZARDS, target, wave),
            gaps: spacing::Rules::new(target, wave),
        }
    }
}

/// What may have just happened.
#[derive(Default)]
pub(crate) struct Hazards {
    gcn: gcn::Past,
    rdna1: rdna1::Past,
    rdna3: rdna3::Past,
    spacing: spacing::Past,
}

impl Hazards {
    pub(crate) fn clear(&mut self) {
        self.copy_from(&Self::default());
    }

    pub(crate) fn copy_from(&mut self, other: &Self) {
        (self.gcn, self.rdna1) = (other.gcn, other.rdna1);
        self.rdna3.copy_from(&other.rdna3);
        self.spacing.copy_from(&other.spacing);
    }

    pub(crate) fn merge(&mut self, other: &Self) -> bool {
        self.gcn.merge(&other.gcn)
            | self.rdna1.merge(&other.rdna1)
            | self.rdna3.merge(&other.rdna3)
            | self.spacing.merge(&other.spacing)
    }

    /// At the entry of a kernel.
    pub(crate) fn assume_launch(&mut self) {
        self.gcn = gcn::Past::UNKNOWN;
    }

    /// At the entry of a function and after a call: what is left when both sides have settled what they can.
    pub(crate) fn assume_unknown_code(&mut self) {
        (self.gcn, self.rdna1) = (gcn::Past::UNKNOWN, rdna1::Past::UNKNOWN);
        self.rdna3.assume_unknown_code();
    }

    /// Sets the remedies before an operation, and moves past it.
    #[inline]
    pub(crate) fn visit(&mut self, op: &mut Op, insts: &[Inst], rules: &Rules) {
        let (inst, target, wave) = (&insts[op.inst as usize], rules.target, rules.wave);
        let next = Next { inst, unit: op.unit, reads: op.reads, writes: op.writes, wave };
        (op.prefix.depctr, op.prefix.filler, op.prefix.nops) = (Prefix::NO_DEPCTR, None, 0);
        if rules.gcn != 0 {
            self.gcn.pass_wait(&op.prefix);
            apply(&gcn::HAZARDS, rules.gcn, &self.gcn, &next, &mut op.prefix);
        }
        if rules.rdna1 != 0 {
            self.rdna1.pass_wait(&op.prefix);
            apply(&rdna1::HAZARDS, rules.rdna1, &self.rdna1, &next, &mut op.prefix);
            self.rdna1.record(op, inst);
        }
        if rules.rdna3 != 0 {
            if self.rdna3.is_alert(op) {
                apply(&rdna3::HAZARDS, rules.rdna3, &self.rdna3, &next, &mut op.prefix);
            }
            if op.unit == Unit::Opaque {
                op.prefix.depctr &= self.rdna3.settle(target) as u16;
            }
            self.rdna3.record(op, inst, target, wave);
        }
        if !rules.gaps.is_empty() {
            self.spacing.visit(op, insts, &rules.gaps);
        }
        if rules.gcn != 0 {
            self.gcn.record(op, inst, target);
        }
        if op.unit == Unit::Opaque {
            self.assume_unknown_code();
        }
    }
}

/// The VGPRs to declare so that no 64-bit shift has its count in the wave's last one.
pub(crate) fn min_vgprs(insts: &[Inst], target: Target) -> u32 {
    let insts = if target.has(Feature::ShiftCountBug) { insts } else { &[] };
    let shifts = insts
        .iter()
        .filter(|inst| matches!(inst.opcode, Opcode::V_LSHLREV_B64 | Opcode::V_LSHRREV_B64 | Opcode::V_ASHRREV_I64));
    let counts =
        shifts.filter_map(|shift| shift.sources[0].reg()).filter(|count| count.is_vgpr() && count.index() % 8 == 7);
    counts.map(|count| u32::from(count.index()) + 2).max().unwrap_or(0)
}
