//! Separates the instruction sequences that the hardware gets wrong.
//!
//! Needs the final order. Each hazard is a row of [`HAZARDS`]: the erratum that enables it, a test of the next
//! operation against what has just happened, and a remedy. `docs/isa.md` describes the sequences.

use madder_isa::{DepCtr, Format, Inst, Latency, Opcode, OperandType, Props, Reg, RegRange, RegSet};
use madder_target::{Feature, Target, Wave};

use crate::code::{Filler, Op, Prefix, Unit};

enum Remedy {
    Drain(DepCtr),
    Insert(Filler),
}

struct Hazard {
    erratum: Feature,
    wave64_only: bool,
    applies: fn(&Hazards, &Next) -> bool,
    remedy: Remedy,
}

/// The sources are LLVM 22's `GCNHazardRecognizer.cpp` and Mesa's `README-ISA.md`, under the names given.
const HAZARDS: [Hazard; 9] = [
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
        applies: |past, next| next.reads.meets(past.flags.masks_written_by_salu),
        remedy: Remedy::Drain(DepCtr::SA_SDST),
    },
    // VALUMaskWriteHazard, with a write of SGPRs by the VALU (LLVM only).
    Hazard {
        erratum: Feature::MaskWriteHazard,
        wave64_only: true,
        applies: |past, next| next.unit.is_valu() && next.reads.meets(past.flags.masks_written_by_valu.without(VCC)),
        remedy: Remedy::Drain(DepCtr::VA_SDST),
    },
    // VALUMaskWriteHazard, with a write of VCC by the VALU (LLVM only).
    Hazard {
        erratum: Feature::MaskWriteHazard,
        wave64_only: true,
        applies: |past, next| next.unit.is_valu() && next.reads.meets(past.flags.masks_written_by_valu & VCC),
        remedy: Remedy::Drain(DepCtr::VA_VCC),
    },
    // LdsDirectVALUHazard, for any register.
    Hazard {
        erratum: Feature::LdsDirectHazard,
        wave64_only: false,
        applies: |past, next| !past.flags.valu_idle && next.inst.info().format == Format::LdsDir,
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
        applies: |past, next| {
            use Opcode::*;
            past.flags.after_cmpx && matches!(next.inst.opcode, V_PERMLANE16_B32 | V_PERMLANEX16_B32 | V_PERMLANE64_B32)
        },
        remedy: Remedy::Insert(Filler::VectorMove),
    },
    // fixWMMAHazards (LLVM only).
    Hazard {
        erratum: Feature::WmmaHazard,
        wave64_only: false,
        applies: |past, next| {
            let is_factor = |write: &Write| {
                (0..2)
                    .filter_map(|index| next.inst.source_range(index, next.wave))
                    .any(|factor| RegSet::of(factor).meets(write.vgprs))
            };
            next.inst.info().latency == Latency::Matrix
                && past.writes.iter().any(|write| write.by == Latency::Matrix && write.age == 0 && is_factor(write))
        },
        remedy: Remedy::Insert(Filler::VectorNop),
    },
];

const VCC: RegSet = RegSet::of(RegRange::new(Reg::VCC, 2));
const EXEC: RegSet = RegSet::of(RegRange::new(Reg::EXEC, 2));
/// Stands for "too long ago to matter" in [`Write::since_exec`].
const LONG_AGO: u8 = 3;

/// The rows that hold for one target and wave size.
pub(crate) struct Rules {
    enabled: [bool; HAZARDS.len()],
    wave: Wave,
}

impl Rules {
    pub(crate) fn new(target: Target, wave: Wave) -> Self {
        let enabled = HAZARDS.each_ref().map(|row| target.has(row.erratum) && (wave == Wave::W64 || !row.wave64_only));
        Self { enabled, wave }
    }
}

/// The SGPRs and VCC.
fn mask_registers() -> RegSet {
    (0..Reg::TTMP0.0).step_by(4).fold(RegSet::EMPTY, |set, first| set | RegSet::of(RegRange::new(Reg(first), 4)))
}

/// The operation that is about to issue.
struct Next<'a> {
    inst: &'a Inst,
    unit: Unit,
    reads: RegSet,
    wave: Wave,
}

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
    /// Registers that the VALU has read as a lane mask, and nothing has written since.
    masks_read: RegSet,
    masks_written_by_salu: RegSet,
    masks_written_by_valu: RegSet,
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
pub(crate) struct Hazards {
    writes: Vec<Write>,
    flags: Flags,
}

impl Hazards {
    pub(crate) fn clear(&mut self) {
        self.copy_from(&Self::default());
    }

    pub(crate) fn copy_from(&mut self, other: &Self) {
        self.writes.clone_from(&other.writes);
        self.flags = other.flags;
    }

    pub(crate) fn merge(&mut self, other: &Self) -> bool {
        let (mine, theirs, known) = (self.flags, other.flags, self.writes.len());
        self.flags = Flags {
            masks_read: mine.masks_read | theirs.masks_read,
            masks_written_by_salu: mine.masks_written_by_salu | theirs.masks_written_by_salu,
            masks_written_by_valu: mine.masks_written_by_valu | theirs.masks_written_by_valu,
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
            flags.masks_written_by_salu = RegSet::EMPTY;
        }
        if drained(DepCtr::VA_SDST) {
            flags.masks_written_by_valu = flags.masks_written_by_valu & VCC;
        }
        if drained(DepCtr::VA_VCC) {
            flags.masks_written_by_valu = flags.masks_written_by_valu.without(VCC);
        }
    }

    /// The wait that leaves nothing for other code to trip over, before a call or a return.
    fn settle(&self) -> i32 {
        let flags = &self.flags;
        [
            (!self.writes.is_empty(), DepCtr::VA_VDST),
            (flags.masks_written_by_salu != RegSet::EMPTY, DepCtr::SA_SDST),
            (flags.masks_written_by_valu.without(VCC) != RegSet::EMPTY, DepCtr::VA_SDST),
            (flags.masks_written_by_valu.meets(VCC), DepCtr::VA_VCC),
        ]
        .into_iter()
        .fold(DepCtr::NO_WAIT, |imm, (pending, counter)| if pending { counter.drain(imm) } else { imm })
    }

    #[inline]
    fn record_valu(&mut self, by: Latency, writes: RegSet, wave: Wave) {
        // Only in wave64 can an ordinary write be part of a hazard.
        let is_kept = |by| wave == Wave::W64 || matches!(by, Latency::Transcendental | Latency::Matrix);
        self.writes.retain_mut(|write| {
            write.age += 1;
            write.transcendentals += u8::from(by == Latency::Transcendental);
            if wave == Wave::W64 { write.age < 8 } else { write.is_unfinished_transcendental() }
        });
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
        let overwritten = op.writes & flags.masks_read;
        flags.masks_read = flags.masks_read.without(op.writes);
        if op.unit.is_valu() {
            flags.masks_written_by_valu |= overwritten;
            let named = inst.source_range(2, Wave::W64).filter(|_| info.sources[2].ty == OperandType::Mask);
            let implied = if info.has(Props::READS_VCC) { VCC } else { RegSet::EMPTY };
            flags.masks_read |= named.map_or(implied, RegSet::of).without(EXEC);
        } else if info.format.is_scalar_alu() {
            flags.masks_written_by_salu |= overwritten;
            if op.writes.meets(EXEC) {
                flags.near_exec_write = LONG_AGO;
            }
        }
    }

    /// Sets the remedies before an operation, and moves past it.
    #[inline]
    pub(crate) fn visit(&mut self, op: &mut Op, insts: &[Inst], rules: &Rules) {
        let (inst, wave) = (&insts[op.inst as usize], rules.wave);
        let (mut depctr, mut filler) = (DepCtr::NO_WAIT, None);
        if !self.writes.is_empty() || self.flags.after_cmpx || wave == Wave::W64 || op.unit == Unit::Lds {
            let next = Next { inst, unit: op.unit, reads: op.reads, wave };
            for (row, enabled) in HAZARDS.iter().zip(rules.enabled) {
                if enabled && (row.applies)(self, &next) {
                    match row.remedy {
                        Remedy::Drain(counter) => depctr = counter.drain(depctr),
                        Remedy::Insert(instruction) => filler = Some(instruction),
                    }
                }
            }
        }
        if op.unit == Unit::Opaque {
            depctr &= self.settle();
        }
        (op.prefix.depctr, op.prefix.filler) = (depctr as u16, filler);
        if op.prefix.depctr != Prefix::NO_DEPCTR {
            self.drain(depctr);
        }
        if let Some(filler) = filler {
            let moved = inst.source_range(0, wave).filter(|_| filler == Filler::VectorMove);
            self.record_valu(Latency::Valu, moved.map(RegSet::of).unwrap_or_default(), wave);
        }

        if wave == Wave::W64 {
            self.record_masks(op, inst);
        }
        if op.unit.is_valu() {
            self.record_valu(op.latency, op.writes, wave);
            self.flags.after_cmpx = op.writes.meets(EXEC) | (self.flags.after_cmpx && inst.opcode == Opcode::V_NOP);
        } else if op.unit.waits_for_valu() && inst.info().format != Format::LdsDir {
            self.drain(DepCtr::VA_VDST.drain(DepCtr::NO_WAIT));
            self.flags.memory_idle = op.unit == Unit::Export;
        } else if op.unit == Unit::Opaque {
            self.assume_unknown_code();
        }
    }

    /// At the entry of a function and after a call: what [`Hazards::settle`] cannot clear.
    pub(crate) fn assume_unknown_code(&mut self) {
        self.flags = Flags { masks_read: mask_registers(), after_cmpx: true, ..Flags::default() };
    }
}
