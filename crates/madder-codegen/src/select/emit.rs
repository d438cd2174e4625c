//! Where values are, and appending machine instructions on them.

use madder_isa::{Class, Inst, Memory, Opcode, Props, Reg};
use madder_target::{Feature, Wave};
use smallvec::SmallVec;

use super::Selector;
use crate::mir::{DEFS, File, Kind, MachineInst, OPERANDS, VReg};

/// Where a value of one or more dwords is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Loc {
    #[default]
    None,
    Const(u64),
    Fixed(Reg),
    /// Registers that were made together.
    Regs(VReg, u8),
    /// Single dwords, listed in `Selector::parts`.
    Parts(u32, u8),
}

impl Loc {
    /// How many registers it has.
    pub(super) fn len(self) -> usize {
        if let Loc::Regs(_, len) | Loc::Parts(_, len) = self { len.into() } else { 0 }
    }
}

impl From<u32> for Loc {
    fn from(bits: u32) -> Loc {
        Loc::Const(bits.into())
    }
}

/// A source with its modifiers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arg {
    pub loc: Loc,
    pub neg: bool,
    pub abs: bool,
    /// Reads the high half of the register.
    pub high: bool,
}

impl<T: Into<Loc>> From<T> for Arg {
    fn from(loc: T) -> Arg {
        Arg { loc: loc.into(), neg: false, abs: false, high: false }
    }
}

impl std::ops::Neg for Arg {
    type Output = Arg;

    fn neg(self) -> Arg {
        Arg { neg: !self.neg, ..self }
    }
}

pub(super) const EXEC: Loc = Loc::Fixed(Reg::EXEC);
pub(super) const DISCARD: Loc = Loc::Fixed(Reg::NULL);

/// How a value is made from another, cheaply enough to be made again when it is far from the last time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Derived {
    InVgpr,
    InSgprs(usize),
    Plus(i64),
    /// Plus a word in a register.
    PlusWord(Loc),
    /// A lane's number as the address that a permute takes.
    LaneAddress,
    BufferDescriptor,
}

/// A derived value that a recent instruction has read.
#[derive(Clone, Copy, Debug)]
pub(super) struct RecentCopy {
    of: (Loc, Derived),
    copy: Loc,
    position: usize,
}

/// A copy is made again rather than kept alive for more instructions than this.
const COPY_REACH: usize = 96;
const MAX_RECENT_COPIES: usize = 12;

impl Selector<'_> {
    #[inline]
    pub(super) fn new_loc(&mut self, file: File, len: usize) -> Loc {
        Loc::Regs(self.code.new_regs(file, len), len as u8)
    }

    #[inline]
    pub(super) fn mask_len(&self) -> usize {
        self.wave.mask_dwords() as usize
    }

    /// Of two opcodes for masks, the one for this wave size.
    #[inline]
    pub(super) fn for_wave(&self, [wave32, wave64]: [Opcode; 2]) -> Opcode {
        if self.wave == Wave::W32 { wave32 } else { wave64 }
    }

    /// `len` dwords of a value, from `start` on.
    #[inline]
    pub(super) fn slice(&self, loc: Loc, start: usize, len: usize) -> Loc {
        match loc {
            Loc::None => Loc::None,
            Loc::Const(bits) => Loc::Const(bits.unbounded_shr(32 * start as u32) & u64::MAX >> (32 * (2 - len.min(2)))),
            Loc::Fixed(reg) => Loc::Fixed(reg.offset(start as u16)),
            Loc::Regs(first, _) => Loc::Regs(first.offset(start), len as u8),
            Loc::Parts(first, _) if len == 1 => self.state.parts[first as usize + start],
            Loc::Parts(first, _) => Loc::Parts(first + start as u32, len as u8),
        }
    }

    #[inline]
    pub(super) fn part(&self, loc: Loc, index: usize) -> Loc {
        self.slice(loc, index, 1)
    }

    /// Single dwords as one value.
    pub(super) fn join(&mut self, parts: &[Loc]) -> Loc {
        match *parts {
            [only] => only,
            [Loc::Const(low), Loc::Const(high)] => Loc::Const(low & 0xffff_ffff | high << 32),
            _ => {
                self.state.parts.extend_from_slice(parts);
                Loc::Parts((self.state.parts.len() - parts.len()) as u32, parts.len() as u8)
            }
        }
    }

    /// Does `make` to each dword of a value.
    pub(super) fn map_parts(&mut self, loc: Loc, len: usize, mut make: impl FnMut(&mut Self, Loc) -> Loc) -> Loc {
        let parts: SmallVec<Loc, 4> = (0..len).map(|index| make(self, self.part(loc, index))).collect();
        self.join(&parts)
    }

    /// Whether any dword is in a VGPR.
    #[inline]
    pub(super) fn is_vector(&self, loc: Loc) -> bool {
        match loc {
            Loc::Regs(first, _) => first.file() == File::Vector,
            Loc::Fixed(reg) => reg.is_vgpr(),
            Loc::Parts(first, len) => {
                self.state.parts[first as usize..][..len.into()].iter().any(|&part| self.is_vector(part))
            }
            Loc::None | Loc::Const(_) => false,
        }
    }

    /// What `make` gave for the same key a little earlier, or else gives now.
    pub(super) fn recent_copy(&mut self, of: (Loc, Derived), make: impl FnOnce(&mut Self) -> Loc) -> Loc {
        let position = self.code.insts.len();
        if let Some(recent) =
            self.state.copies.iter_mut().find(|recent| recent.of == of && position - recent.position < COPY_REACH)
        {
            recent.position = position;
            return recent.copy;
        }
        let copy = make(self);
        if self.state.copies.len() == MAX_RECENT_COPIES {
            self.state.copies.remove(0);
        }
        self.state.copies.push(RecentCopy { of, copy, position });
        copy
    }

    pub(super) fn in_vgprs(&mut self, loc: Loc, len: usize) -> Loc {
        match loc {
            Loc::Regs(..) | Loc::Fixed(_) if self.is_vector(loc) => loc,
            _ if len == 1 => self.recent_copy((loc, Derived::InVgpr), |this| this.op(Opcode::V_MOV_B32, [loc])),
            // Each dword of a tuple needs a register of its own.
            _ => self.map_parts(
                loc,
                len,
                |this, part| if this.is_vector(part) { part } else { this.op(Opcode::V_MOV_B32, [part]) },
            ),
        }
    }

    /// Moves a value to SGPRs. One in VGPRs must be uniform.
    pub(super) fn in_sgprs(&mut self, loc: Loc, len: usize) -> Loc {
        match loc {
            Loc::Regs(..) | Loc::Fixed(_) if !self.is_vector(loc) => loc,
            _ if len > 1 => self.map_parts(loc, len, |this, part| this.in_sgprs(part, 1)),
            Loc::Const(_) => self.op(Opcode::S_MOV_B32, [loc]),
            _ => self.op(Opcode::V_READFIRSTLANE_B32, [loc]),
        }
    }

    /// As `in_sgprs`, sharing a constant with the instructions nearby.
    pub(super) fn in_shared_sgprs(&mut self, loc: Loc, len: usize) -> Loc {
        match loc {
            Loc::Const(_) => self.recent_copy((loc, Derived::InSgprs(len)), |this| this.in_sgprs(loc, len)),
            _ => self.in_sgprs(loc, len),
        }
    }

    /// Appends an instruction and returns its first result. A carry is discarded.
    #[inline]
    pub(super) fn op<const N: usize>(&mut self, opcode: Opcode, sources: [impl Into<Arg>; N]) -> Loc {
        self.op_into(opcode, [Loc::None, DISCARD], &sources.map(Into::into))[0]
    }

    /// Appends an instruction with both its results.
    pub(super) fn op_with_carry<const N: usize>(
        &mut self,
        opcode: Opcode,
        sources: [impl Into<Arg>; N],
    ) -> [Loc; DEFS] {
        self.op_into(opcode, [Loc::None; DEFS], &sources.map(Into::into))
    }

    /// Appends an instruction whose result goes to `def`.
    pub(super) fn op_to<const N: usize>(&mut self, opcode: Opcode, def: Loc, sources: [impl Into<Arg>; N]) -> Loc {
        self.op_into(opcode, [def, DISCARD], &sources.map(Into::into))[0]
    }

    /// Appends an instruction that has only an immediate.
    pub(super) fn op_immediate(&mut self, opcode: Opcode, imm: i32) {
        self.push(Inst::immediate(opcode, imm));
    }

    /// Appends an instruction that names no virtual register.
    pub(super) fn push(&mut self, inst: Inst) {
        self.pseudo(Kind::Effect, Loc::None, Loc::None);
        *self.last() = inst;
    }

    /// Gives the instruction just appended the fourth source that `kind` describes.
    pub(super) fn add_hidden_source(&mut self, kind: Kind, source: Loc) {
        let len = self.push_regs(source);
        let machine = self.last_machine_inst();
        (machine.kind, machine.lens[DEFS + 3]) = (kind, len);
    }

    /// The instruction just appended.
    #[inline]
    pub(super) fn last(&mut self) -> &mut Inst {
        &mut self.last_machine_inst().inst
    }

    #[inline]
    pub(super) fn last_machine_inst(&mut self) -> &mut MachineInst {
        self.code.insts.last_mut().expect("the entry instruction is always there")
    }

    /// Appends an instruction. A result that is `Loc::None` gets new registers, and an atomic's `DISCARD` none.
    pub(super) fn op_into(&mut self, opcode: Opcode, mut defs: [Loc; DEFS], sources: &[Arg]) -> [Loc; DEFS] {
        if !self.has(opcode)
            && let Some(results) = self.substitute(opcode, defs, sources)
        {
            return results;
        }
        let info = opcode.info();
        let mut inst = Inst::new(opcode, &[], &[]);
        let placed = self.place_sources(&mut inst, sources);
        let first_reg = self.code.regs.len() as u32;
        let mut lens = [0; OPERANDS];
        let mut has_effect = !matches!(info.memory, Memory::None | Memory::Load | Memory::Sample | Memory::Shuffle)
            || info.has(Props::WRITES_EXEC)
            || info.defs.is_empty() && !info.has(Props::WRITES_SCC);
        for (position, def) in opcode.defs(self.target).iter().enumerate() {
            let needs_somewhere_to_go = info.memory != Memory::Atomic && !self.target.has(Feature::NullRegister);
            if defs[position] == Loc::None || defs[position] == DISCARD && needs_somewhere_to_go {
                let file = if def.class == Class::Vgpr { File::Vector } else { File::Scalar };
                defs[position] = self.new_loc(file, def.ty.dwords(self.wave).into());
            }
            match defs[position] {
                DISCARD if info.memory == Memory::Atomic => {}
                Loc::Fixed(reg) => {
                    inst.defs[position] = Some(reg);
                    has_effect |= reg != Reg::NULL;
                }
                loc => lens[position] = self.push_regs(loc),
            }
        }
        for (position, &loc) in placed.iter().enumerate() {
            lens[DEFS + position] = self.push_regs(loc);
        }
        if info.has(Props::WRITES_SCC) {
            self.state.scc = None;
        }
        self.code.insts.push(MachineInst {
            kind: if has_effect { Kind::Effect } else { Kind::Pure },
            inst,
            first_reg,
            lens,
        });
        defs
    }

    /// Appends an instruction that has no opcode of its own.
    pub(super) fn pseudo(&mut self, kind: Kind, def: Loc, source: Loc) {
        let mut pseudo = self.code.pseudo(kind, &[], &[]);
        pseudo.lens[0] = self.push_regs(def);
        pseudo.lens[DEFS] = self.push_regs(source);
        self.code.insts.push(pseudo);
    }

    #[inline(always)]
    pub(super) fn push_regs(&mut self, loc: Loc) -> u8 {
        match loc {
            Loc::Regs(only, 1) => {
                self.code.regs.push(only);
                1
            }
            Loc::Regs(..) | Loc::Parts(..) => self.push_tuple(loc),
            _ => 0,
        }
    }

    fn push_tuple(&mut self, loc: Loc) -> u8 {
        match loc {
            Loc::Regs(first, len) => {
                self.code.regs.extend((0..len.into()).map(|index| first.offset(index)));
                len
            }
            Loc::Parts(_, len) => (0..len.into()).map(|index| self.push_regs(self.part(loc, index))).sum(),
            _ => 0,
        }
    }
}
