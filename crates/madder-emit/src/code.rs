//! The form that the passes work on: blocks of small operations that point at their instructions.
//!
//! Each operation's registers are gathered once here. Passes reorder operations and note what has to come before
//! them; no instruction is moved or inserted until the code is assembled.

use std::num::NonZeroU32;
use std::ops::Range;

use madder_isa::{DelayAlu, DepCtr, Flags, Format, Inst, Latency, Memory, Opcode, Props, Reg, RegRange, RegSet, Wait};
use madder_target::{Feature, Target, Wave};

use crate::branches::Outline;

pub(crate) const M0: RegSet = RegSet::of(RegRange::new(Reg::M0, 1));

/// Whether an instruction can reach LDS, which M0 bounds where [`Feature::LdsNeedsM0`].
pub(crate) fn is_bounded_by_m0(inst: &Inst) -> bool {
    let info = inst.info();
    matches!(info.format, Format::Ds | Format::Flat)
        && info.memory != Memory::Shuffle
        && !info.has(Props::READS_M0)
        && !inst.flags.intersects(Flags::GDS | Flags::ONLY_GLOBAL)
}

/// What executes an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Salu,
    Valu,
    Transcendental,
    ScalarMemory,
    Lds,
    VectorMemory,
    Export,
    /// A wait that the caller asked for. It has no code but its prefix.
    Wait,
    /// Keeps its place among memory operations, as a barrier does.
    Ordered,
    /// Branches, or has other effects that its registers do not show, so nothing may cross it.
    Fence,
    /// A call, a return or an indirect register access: a fence that may touch any register.
    Opaque,
}

impl Unit {
    #[inline]
    pub(crate) fn of(inst: &Inst) -> Self {
        static UNITS: [Unit; Opcode::COUNT] = {
            let (mut units, mut index) = ([Unit::Salu; _], 0);
            while index < units.len() {
                units[index] = Unit::classify(Opcode::ALL[index]);
                index += 1;
            }
            units
        };
        UNITS[inst.opcode as usize]
    }

    const fn classify(opcode: Opcode) -> Self {
        use Opcode::*;
        let info = opcode.info();
        match info.format {
            Format::Valu | Format::Sop1 if info.has(Props::READS_M0) || matches!(info.latency, Latency::Branch) => {
                Self::Opaque
            }
            _ if matches!(opcode, S_SET_GPR_IDX_ON | S_SET_GPR_IDX_OFF) => Self::Opaque,
            _ if info.is_transcendental() => Self::Transcendental,
            format if format.is_vector_alu() => Self::Valu,
            Format::Smem => Self::ScalarMemory,
            Format::Ds | Format::LdsDir => Self::Lds,
            Format::Exp => Self::Export,
            _ if !matches!(info.memory, Memory::None) => Self::VectorMemory,
            _ => match opcode {
                S_WAITCNT | S_WAITCNT_VSCNT | S_WAIT_LOADCNT_DSCNT | S_WAIT_STORECNT_DSCNT => Self::Wait,
                S_WAIT_LOADCNT | S_WAIT_STORECNT | S_WAIT_SAMPLECNT | S_WAIT_BVHCNT => Self::Wait,
                S_WAIT_DSCNT | S_WAIT_KMCNT | S_WAIT_EXPCNT => Self::Wait,
                S_BARRIER | S_BARRIER_SIGNAL | S_BARRIER_WAIT | S_SLEEP | S_SENDMSG => Self::Ordered,
                S_GETREG_B32 | S_SETREG_B32 | S_SETREG_IMM32_B32 => Self::Fence,
                _ if matches!(info.latency, Latency::Control | Latency::Branch) => Self::Fence,
                _ => Self::Salu,
            },
        }
    }

    #[inline]
    pub(crate) fn is_valu(self) -> bool {
        matches!(self, Self::Valu | Self::Transcendental)
    }

    #[inline]
    pub(crate) fn is_alu(self) -> bool {
        self.is_valu() || self == Self::Salu
    }

    /// Whether the hardware lets all earlier VALU instructions finish before it issues this.
    #[inline]
    pub(crate) fn waits_for_valu(self) -> bool {
        matches!(self, Self::Lds | Self::VectorMemory | Self::Export)
    }
}

/// An instruction that does nothing but prepare for another. No operation needs two.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Filler {
    VectorNop,
    /// Moves the operation's first source onto itself.
    VectorMove,
    ScalarMove,
    /// Moves VCC onto itself.
    RewriteVcc,
    /// Sets M0 to the largest size of LDS.
    OpenLds,
}

/// What is inserted before an operation, in this order.
#[derive(Clone, Copy)]
pub(crate) struct Prefix {
    pub wait: Wait,
    pub depctr: u16,
    pub filler: Option<Filler>,
    /// Wait states.
    pub nops: u8,
    pub release_vgprs: bool,
    pub delay: Option<DelayAlu>,
    /// The length of the clause that starts here, or zero.
    pub clause: u8,
}

impl Prefix {
    pub(crate) const NO_DEPCTR: u16 = DepCtr::NO_WAIT as u16;
    const NONE: Self = Self {
        wait: Wait::NONE,
        depctr: Self::NO_DEPCTR,
        filler: None,
        nops: 0,
        release_vgprs: false,
        delay: None,
        clause: 0,
    };

    /// Whether the operation has to wait, or something else has to run first.
    #[inline]
    pub(crate) fn stalls(&self) -> bool {
        self.wait != Wait::NONE
            || self.depctr != Self::NO_DEPCTR
            || self.filler.is_some()
            || self.nops > 0
            || self.release_vgprs
    }
}

/// An instruction, or a VOPD pair.
#[derive(Clone, Copy)]
pub(crate) struct Op {
    pub reads: RegSet,
    pub writes: RegSet,
    pub inst: u32,
    /// The Y half of a pair.
    pub dual: Option<NonZeroU32>,
    pub unit: Unit,
    pub latency: Latency,
    /// Set if this could be half of a pair: whether its result is in an odd VGPR.
    pub odd_half: Option<bool>,
    pub prefix: Prefix,
}

impl Op {
    /// The indices of the one or two instructions.
    pub(crate) fn insts(&self) -> impl Iterator<Item = usize> + use<> {
        [self.inst].into_iter().chain(self.dual.map(NonZeroU32::get)).map(|index| index as usize)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Block {
    pub ops: Range<usize>,
    /// Where the last operation branches to.
    pub target: Option<usize>,
    pub falls_through: bool,
}

#[derive(Default)]
pub(crate) struct Code {
    pub insts: Vec<Inst>,
    pub ops: Vec<Op>,
    pub blocks: Vec<Block>,
    block_of_piece: Vec<usize>,
}

impl Code {
    /// Selects encodings, lists registers, and joins the pieces that no branch separates.
    pub(crate) fn build(&mut self, outline: &Outline, target: Target, wave: Wave) {
        self.ops.clear();
        self.blocks.clear();
        self.block_of_piece.clear();
        for piece in &outline.pieces {
            if piece.reachable {
                let previous =
                    self.blocks.pop_if(|last| last.falls_through && last.target.is_none() && !piece.is_target);
                let start = self.ops.len();
                let mut block = previous.unwrap_or(Block { ops: start..start, ..Block::default() });
                let branch = piece.branch.map(|branch| {
                    self.insts.push(Inst::immediate(branch.opcode, 0));
                    self.insts.len() - 1
                });
                for index in piece.insts.clone().chain(branch) {
                    self.append(index, block.ops.start, target, wave);
                }
                block.ops.end = self.ops.len();
                block.target = piece.branch.map(|branch| branch.target);
                block.falls_through = piece.falls_through();
                self.blocks.push(block);
            }
            self.block_of_piece.push(self.blocks.len().saturating_sub(1));
        }
        for target in self.blocks.iter_mut().filter_map(|block| block.target.as_mut()) {
            *target = self.block_of_piece[*target];
        }
    }

    #[inline]
    fn append(&mut self, index: usize, block_start: usize, target: Target, wave: Wave) {
        let inst = &mut self.insts[index];
        inst.select_encoding(target);
        let madder_isa::Accesses { mut reads, mut writes } = inst.accesses(wave);
        if matches!(inst.info().format, Format::Flat | Format::Scratch)
            && let Some(base) = Reg::flat_scratch(target)
        {
            reads |= RegSet::of(RegRange::new(base, 2));
        }
        if target.has(Feature::LdsNeedsM0) && is_bounded_by_m0(inst) {
            writes |= M0;
        }
        let may_pair = wave == Wave::W32 && target.has(Feature::DualIssue) && inst.may_dual_issue(target);
        let odd_half = inst.defs[0].map(|def| def.index() % 2 == 1).filter(|_| may_pair);
        let (unit, latency) = (Unit::of(inst), inst.info().latency);
        if inst.opcode == Opcode::S_ENDPGM {
            // Nothing can read these results, such as EXEC restored after the last region.
            while self.ops[block_start..].last().is_some_and(|op| op.unit.is_alu()) {
                self.ops.pop();
            }
        }
        self.ops.push(Op {
            reads,
            writes,
            inst: index as u32,
            dual: None,
            unit,
            latency,
            odd_half,
            prefix: Prefix::NONE,
        });
    }
}
