//! The hazards of RDNA 3 and 4, where the ALUs forward stale values. Most are cured by waiting for an ALU counter.

use madder_isa::gaps::Kind;
use madder_isa::{DepCtr, Format, Inst, Latency, Opcode, OperandType, Props, RegSet};
use madder_target::{Feature, Target, Wave};

use super::{EXEC, Hazard, Remedy, VCC};
use crate::code::{Filler, Op, Prefix, Unit};

/// The sources are LLVM 22's `GCNHazardRecognizer.cpp` and Mesa's `README-ISA.md`, under the names given.
pub(super) const HAZARDS: [Hazard<Past>; 12] = [
    // VALUTransUseHazard.
    Hazard {
        erratum: Feature::TransUseHazard,
        wave64_only: false,
        applies: |past, next| {
            next.unit.is_valu()
                && past.writes.iter().any(|write| write.is_unfinished_transcendental() && next.reads.meets(write.vgprs))
        },
        remedy: Remedy::Drain(DepCtr::VA_VDST),
    },
    // VALUPartialForwardingHazard.
    Hazard {
        erratum: Feature::PartialForwardingHazard,
        wave64_only: true,
        applies: |past, next| {
            let read = || past.writes.iter().filter(|write| next.reads.meets(write.vgprs));
            let straddle =
                |late: &Write| read().any(|early| (late.age + late.since_exec + 1..=late.age + 3).contains(&early.age));
            next.unit.is_valu()
                && past
                    .writes
                    .iter()
                    .any(|late| late.since_exec < 3 && late.age < 5 && next.reads.meets(late.vgprs) && straddle(late))
        },
        remedy: Remedy::Drain(DepCtr::VA_VDST),
    },
    // VALUMaskWriteHazard, with a write by the SALU.
    Hazard {
        erratum: Feature::MaskWriteHazard,
        wave64_only: true,
        applies: |past, next| next.reads.meets(past.flags.written_by_salu),
        remedy: Remedy::Drain(DepCtr::SA_SDST),
    },
    // VALUMaskWriteHazard, with a write of SGPRs by the VALU (LLVM only).
    Hazard {
        erratum: Feature::MaskWriteHazard,
        wave64_only: true,
        applies: |past, next| next.unit.is_valu() && next.reads.meets(past.flags.written_by_valu.without(VCC)),
        remedy: Remedy::Drain(DepCtr::VA_SDST),
    },
    // VALUMaskWriteHazard, with a write of VCC by the VALU (LLVM only).
    Hazard {
        erratum: Feature::MaskWriteHazard,
        wave64_only: true,
        applies: |past, next| next.unit.is_valu() && next.reads.meets(past.flags.written_by_valu & VCC),
        remedy: Remedy::Drain(DepCtr::VA_VCC),
    },
    // VALUReadSGPRHazard, with a write by the SALU.
    Hazard {
        erratum: Feature::SgprReadHazard,
        wave64_only: false,
        applies: |past, next| next.is_alu() && next.reads.meets(past.flags.written_by_salu),
        remedy: Remedy::Drain(DepCtr::SA_SDST),
    },
    // VALUReadSGPRHazard, with a write of SGPRs by the VALU.
    Hazard {
        erratum: Feature::SgprReadHazard,
        wave64_only: false,
        applies: |past, next| next.unit.is_valu() && next.reads.meets(past.flags.written_by_valu.without(VCC)),
        remedy: Remedy::Drain(DepCtr::VA_SDST),
    },
    // VALUReadSGPRHazard, with a write of VCC by the VALU.
    Hazard {
        erratum: Feature::SgprReadHazard,
        wave64_only: false,
        applies: |past, next| next.unit.is_valu() && next.reads.meets(past.flags.written_by_valu & VCC),
        remedy: Remedy::Drain(DepCtr::VA_VCC),
    },
    // LdsDirectVALUHazard, for any register.
    Hazard {
        erratum: Feature::LdsDirectHazard,
        wave64_only: false,
        applies: |past, next| {
            // It waits by itself until no more than this many VALU instructions are in flight.
            let in_flight = next.inst.imm >> 8 & 15;
            !past.flags.valu_idle && next.inst.info().format == Format::LdsDir && in_flight > 0
        },
        remedy: Remedy::Drain(DepCtr::VA_VDST),
    },
    // LdsDirectVMEMHazard, for any register.
    Hazard {
        erratum: Feature::LdsDirectHazard,
        wave64_only: false,
        applies: |past, next| !past.flags.memory_idle && next.inst.info().format == Format::LdsDir,
        remedy: Remedy::Drain(DepCtr::VM_VSRC),
    },
    // VcmpxPermlaneHazard. A v_nop would be discarded before it could help.
    Hazard {
        erratum: Feature::CmpxPermlaneHazard,
        wave64_only: false,
        applies: |past, next| past.flags.after_cmpx && Kind::of(next.inst).contains(Kind::PERMLANE),
        remedy: Remedy::Insert(Filler::VectorMove),
    },
    // fixWMMAHazards (LLVM only).
    Hazard {
        erratum: Feature::WmmaHazard,
        wave64_only: false,
        applies: |past, next| {
            let is_factor = |write: &Write| {
                // The third source of a sparse product is its index.
                (0..2 + usize::from(next.inst.info().has(Props::READS_DEF)))
                    .filter_map(|index| next.inst.source_range(index, next.wave))
                    .any(|factor| RegSet::of(factor).meets(write.vgprs))
            };
            next.inst.info().latency == Latency::Matrix
                && past.writes.iter().any(|write| write.by == Latency::Matrix && write.age == 0 && is_factor(write))
        },
        remedy: Remedy::Insert(Filler::VectorNop),
    },
];

/// Stands for "too long ago to matter" in [`Write::since_exec`].
const LONG_AGO: u8 = 3;

/// A recent write of VGPRs by the VALU.
#[derive(Clone, Copy, PartialEq)]
struct Write {
    vgprs: RegSet,
    by: Latency,
    /// VALU instructions since.
    age: u8,
    /// Transcendentals since.
    transcendentals: u8,
    /// VALU instructions between the last SALU write of EXEC and this.
    since_exec: u8,
}

impl Write {
    #[inline]
    fn is_unfinished_transcendental(&self) -> bool {
        self.by == Latency::Transcendental && self.age < 6 && self.transcendentals < 2
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Flags {
    /// The registers whose next write may land late: on RDNA 3 those just read as a lane mask, and on RDNA 4 every
    /// pair that the VALU has ever read.
    watched: RegSet,
    written_by_salu: RegSet,
    written_by_valu: RegSet,
    /// How many more VALU instructions count as just after a SALU write of EXEC.
    near_exec_write: u8,
    after_cmpx: bool,
    /// No VALU instruction is in flight. This and the next are only ever known within a block.
    valu_idle: bool,
    /// No memory instruction has yet to read its VGPRs.
    memory_idle: bool,
}

/// What may have just happened.
#[derive(Default)]
pub(super) struct Past {
    writes: Vec<Write>,
    flags: Flags,
}

impl Past {
    pub(super) fn copy_from(&mut self, other: &Self) {
        self.writes.clone_from(&other.writes);
        self.flags = other.flags;
    }

    pub(super) fn merge(&mut self, other: &Self) -> bool {
        let (mine, theirs, known) = (self.flags, other.flags, self.writes.len());
        self.flags = Flags {
            watched: mine.watched | theirs.watched,
            written_by_salu: mine.written_by_salu | theirs.written_by_salu,
            written_by_valu: mine.written_by_valu | theirs.written_by_valu,
            near_exec_write: mine.near_exec_write.max(theirs.near_exec_write),
            after_cmpx: mine.after_cmpx | theirs.after_cmpx,
            ..Flags::default()
        };
        for write in &other.writes {
            if !self.writes.contains(write) {
                self.writes.push(*write);
            }
        }
        self.flags != mine || self.writes.len() > known
    }

    fn drain(&mut self, depctr: i32) {
        let drained = |counter: DepCtr| counter.get(depctr) == Some(0);
        let flags = &mut self.flags;
        if drained(DepCtr::VA_VDST) {
            self.writes.clear();
            flags.valu_idle = true;
        }
        flags.memory_idle |= drained(DepCtr::VM_VSRC);
        if drained(DepCtr::SA_SDST) {
            flags.written_by_salu = RegSet::EMPTY;
        }
        if drained(DepCtr::VA_SDST) {
            flags.written_by_valu = flags.written_by_valu & VCC;
        }
        if drained(DepCtr::VA_VCC) {
            flags.written_by_valu = flags.written_by_valu.without(VCC);
        }
    }

    /// The wait that leaves nothing for other code to trip over, before a call or a return.
    pub(super) fn settle(&self, target: Target) -> i32 {
        let flags = &self.flags;
        [
            (!self.writes.is_empty() && target.has(Feature::DelayAlu), DepCtr::VA_VDST),
            (flags.written_by_salu != RegSet::EMPTY, DepCtr::SA_SDST),
            (flags.written_by_valu.without(VCC) != RegSet::EMPTY, DepCtr::VA_SDST),
            (flags.written_by_valu.meets(VCC), DepCtr::VA_VCC),
        ]
        .into_iter()
        .fold(DepCtr::NO_WAIT, |imm, (pending, counter)| if pending { counter.drain(imm) } else { imm })
    }

    #[inline]
    fn record_valu(&mut self, by: Latency, writes: RegSet, keeps_all: bool) {
        // Only partial forwarding involves ordinary writes.
        let is_kept = |by| keeps_all || matches!(by, Latency::Transcendental | Latency::Matrix);
        if !self.writes.is_empty() {
            self.writes.retain_mut(|write| {
                write.age += 1;
                write.transcendentals += u8::from(by == Latency::Transcendental);
                if keeps_all { write.age < 8 } else { write.is_unfinished_transcendental() }
            });
        }
        if is_kept(by) {
            let since_exec = LONG_AGO - self.flags.near_exec_write;
            self.writes.push(Write { vgprs: writes & RegSet::VGPRS, by, age: 0, transcendentals: 0, since_exec });
        }
        let flags = &mut self.flags;
        flags.near_exec_write = flags.near_exec_write.saturating_sub(1);
        (flags.valu_idle, flags.memory_idle) = (false, true);
    }

    fn record_masks(&mut self, op: &Op, inst: &Inst) {
        let (info, flags) = (inst.info(), &mut self.flags);
        let overwritten = op.writes & flags.watched;
        flags.watched = flags.watched.without(op.writes);
        if op.unit.is_valu() {
            flags.written_by_valu |= overwritten;
            let named = inst.source_range(2, Wave::W64).filter(|_| info.sources[2].ty == OperandType::Mask);
            let implied = if info.has(Props::READS_VCC) { VCC } else { RegSet::EMPTY };
            flags.watched |= named.map_or(implied, RegSet::of).without(EXEC);
        } else if info.format.is_scalar_alu() {
            flags.written_by_salu |= overwritten;
            if op.writes.meets(EXEC) {
                flags.near_exec_write = LONG_AGO;
            }
        }
    }

    fn record_sgprs(&mut self, op: &Op, inst: &Inst) {
        let (format, flags) = (inst.info().format, &mut self.flags);
        if op.unit.is_valu() {
            flags.watched |= op.reads.sgpr_pairs();
            flags.written_by_valu |= op.writes & flags.watched;
        } else if format.is_scalar_alu() {
            flags.written_by_salu |= op.writes & flags.watched;
        } else if matches!(format, Format::Smem | Format::Mubuf | Format::Mtbuf | Format::Mimg) {
            (flags.written_by_salu, flags.written_by_valu) = (RegSet::EMPTY, RegSet::EMPTY);
        }
    }

    /// Whether any row could apply to this operation.
    #[inline]
    pub(super) fn is_alert(&self, op: &Op) -> bool {
        let late = self.flags.written_by_salu | self.flags.written_by_valu;
        !self.writes.is_empty() || self.flags.after_cmpx || op.reads.meets(late) || op.unit == Unit::Lds
    }

    /// Moves past an operation and its prefix.
    #[inline]
    pub(super) fn record(&mut self, op: &Op, inst: &Inst, target: Target, wave: Wave) {
        let keeps_all = wave == Wave::W64 && target.has(Feature::PartialForwardingHazard);
        if op.prefix.depctr != Prefix::NO_DEPCTR {
            self.drain(op.prefix.depctr.into());
        }
        if let Some(filler @ (Filler::VectorMove | Filler::VectorNop)) = op.prefix.filler {
            let moved = inst.source_range(0, wave).filter(|_| filler == Filler::VectorMove);
            self.record_valu(Latency::Valu, moved.map(RegSet::of).unwrap_or_default(), keeps_all);
        }

        if target.has(Feature::SgprReadHazard) {
            self.record_sgprs(op, inst);
        } else if wave == Wave::W64 && target.has(Feature::MaskWriteHazard) {
            self.record_masks(op, inst);
        }

        if op.unit.is_valu() {
            self.record_valu(op.latency, op.writes, keeps_all);
            self.flags.after_cmpx = op.writes.meets(EXEC) | (self.flags.after_cmpx && inst.opcode == Opcode::V_NOP);
        } else if op.unit.waits_for_valu() && inst.info().format != Format::LdsDir {
            self.drain(DepCtr::VA_VDST.drain(DepCtr::NO_WAIT));
            self.flags.memory_idle = op.unit == Unit::Export;
        }
    }

    /// At the entry of a function and after a call: what [`Past::settle`] cannot clear.
    pub(super) fn assume_unknown_code(&mut self) {
        self.flags = Flags { watched: RegSet::SGPRS, after_cmpx: true, ..Flags::default() };
    }
}
