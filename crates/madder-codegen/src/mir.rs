//! Machine instructions on virtual registers.
//!
//! Every virtual register is one dword. An operand that needs several lists them, and the allocator makes them
//! consecutive. Registers are defined once, except the masks that gather lanes for the end of a block.
//!
//! The code has two flows. The wave runs through it in order, skipping what no lane needs, and SGPRs live on that
//! line. Each lane follows the edges, and VGPRs live on those.

use std::ops::Range;

use madder_isa::{Inst, Opcode, Reg};
use madder_object::Place;

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum File {
    Scalar,
    Vector,
}

/// A virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct VReg(u32);

impl VReg {
    #[inline]
    pub(crate) fn index(self) -> usize {
        (self.0 >> 1) as usize
    }

    #[inline]
    pub(crate) fn file(self) -> File {
        if self.0 & 1 == 0 { File::Scalar } else { File::Vector }
    }

    /// The register made `count` after this one.
    #[inline]
    pub(crate) fn offset(self, count: usize) -> VReg {
        VReg(self.0 + 2 * count as u32)
    }
}

/// What an edge hands to one register of its join.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Incoming {
    Reg(VReg),
    Const(u32),
    /// Any bits will do, or the spiller has dealt with it.
    Nothing,
}

/// Which lanes take an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum When {
    /// All that are active. Any jump is a separate instruction.
    Always,
    /// All, by a branch, if SCC has this value.
    Scc(bool),
    /// Those in the mask that is the edge's first source. Only the copies belong to the edge.
    Lanes,
}

/// Where edges meet: the end of a block or the head of a loop. Its number is also its label.
#[derive(Clone, Debug)]
pub(crate) struct Join {
    /// The registers that each edge sets, in [`Code::phis`]. One that is `None` has been spilled.
    pub phis: Range<usize>,
    pub is_loop: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// An instruction that can go if nothing reads its results.
    Pure,
    /// An instruction that must stay.
    Effect,
    /// As `Pure`; its fourth source is a mask that it reads from VCC.
    ReadsVcc,
    /// As `Pure`; it writes part of its result, and the rest is that of its fourth source.
    Updates,
    /// Defines registers that a launch, a caller or a callee has filled, as [`Code::fixed`] lists them from here on.
    Receive(u32),
    /// Copies its sources to such registers, when nothing else is live.
    Send(u32),
    /// Calls a function, which overwrites every register.
    Call(Place),
    /// Defines a pair with the address of some data.
    Address(Place),
    Join(u32),
    /// Has one entry for each of the join's registers, from `incoming` on in [`Code::incoming`].
    Edge {
        join: u32,
        when: When,
        incoming: u32,
    },
    /// A branch by the instruction's opcode. It is `optional` if it only saves time.
    Branch {
        join: u32,
        optional: bool,
    },
    /// Stores its source in a slot.
    Spill(u32),
    /// Loads its result from a slot.
    Reload(u32),
    Removed,
}

pub(crate) const DEFS: usize = 2;
pub(crate) const OPERANDS: usize = DEFS + 4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct MachineInst {
    pub kind: Kind,
    /// Has everything but the virtual registers.
    pub inst: Inst,
    /// Where its registers start in [`Code::regs`]: results first, then sources.
    pub first_reg: u32,
    /// How many registers each result and each source has.
    pub lens: [u8; OPERANDS],
}

impl MachineInst {
    /// The registers of each result and source in turn, as positions in [`Code::regs`].
    #[inline]
    pub(crate) fn operands(&self) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
        let mut next = self.first_reg as usize;
        self.lens.into_iter().enumerate().filter(|&(_, len)| len > 0).map(move |(position, len)| {
            next += usize::from(len);
            (position, next - usize::from(len)..next)
        })
    }

    #[inline]
    pub(crate) fn defs(&self) -> Range<usize> {
        self.first_reg as usize..self.first_reg as usize + usize::from(self.lens[0] + self.lens[1])
    }

    #[inline]
    pub(crate) fn uses(&self) -> Range<usize> {
        self.defs().end..self.first_reg as usize + usize::from(self.lens.iter().sum::<u8>())
    }
}

/// A kernel's machine code.
#[derive(Debug, Default)]
pub(crate) struct Code {
    pub insts: Vec<MachineInst>,
    pub regs: Vec<VReg>,
    pub joins: Vec<Join>,
    pub phis: Vec<Option<VReg>>,
    pub incoming: Vec<Incoming>,
    pub fixed: Vec<Reg>,
    /// The source position of the instructions from each `first_reg` on, which stays with them through spilling.
    pub positions: Vec<(u32, u32)>,
    /// The first register of each mask that is written more than once.
    pub rewritten_masks: Vec<VReg>,
    /// How many registers a mask has.
    pub mask_len: usize,
    pub uses_whole_wave_temporaries: bool,
    reg_count: usize,
}

pub(crate) const RETURN_ADDRESS: Reg = Reg::s(16);

impl Code {
    pub(crate) fn clear(&mut self) {
        self.insts.clear();
        self.regs.clear();
        self.joins.clear();
        self.phis.clear();
        self.incoming.clear();
        self.fixed.clear();
        self.positions.clear();
        self.rewritten_masks.clear();
        self.uses_whole_wave_temporaries = false;
        self.reg_count = 0;
    }

    #[inline]
    pub(crate) fn reg_count(&self) -> usize {
        self.reg_count
    }

    /// The first of `count` new registers.
    #[inline]
    pub(crate) fn new_regs(&mut self, file: File, count: usize) -> VReg {
        self.reg_count += count;
        VReg(((self.reg_count - count) as u32) << 1 | file as u32)
    }

    /// An instruction without an opcode of its own, with at most one result and one source.
    pub(crate) fn pseudo(&mut self, kind: Kind, def: &[VReg], source: &[VReg]) -> MachineInst {
        let first_reg = self.regs.len() as u32;
        self.regs.extend(def.iter().chain(source));
        let lens = [def.len() as u8, 0, source.len() as u8, 0, 0, 0];
        MachineInst { kind, inst: Inst::immediate(Opcode::S_NOP, 0), first_reg, lens }
    }

    /// The registers of a join.
    #[inline]
    pub(crate) fn phis_of(&self, join: u32) -> &[Option<VReg>] {
        &self.phis[self.joins[join as usize].phis.clone()]
    }

    /// Where an edge's entries are in `incoming`.
    #[inline]
    pub(crate) fn incoming_range(&self, join: u32, first: u32) -> Range<usize> {
        first as usize..first as usize + self.joins[join as usize].phis.len()
    }
}
