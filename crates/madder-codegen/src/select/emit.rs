//! Appends machine instructions, moving each source to where its opcode allows.

use madder_isa::{Class, Format, Inst, Memory, Opcode, Operand, OperandType, Props, Reg};
use madder_target::{Feature, Wave};
use smallvec::SmallVec;

use super::Selector;
use crate::mir::{DEFS, File, Kind, MachineInst, OPERANDS, VReg};

/// Where a value of one or more dwords is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Loc {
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
    fn len(self) -> usize {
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

/// A VGPR that holds a scalar value, plus a constant, since a recent instruction.
#[derive(Clone, Copy, Debug)]
pub(super) struct RecentCopy {
    of: (Loc, i64),
    copy: Loc,
    position: usize,
}

/// A copy is made again rather than kept alive for more instructions than this.
const COPY_REACH: usize = 96;
const MAX_RECENT_COPIES: usize = 12;

/// The scalar values that an instruction already reads.
struct ScalarReads {
    room: usize,
    literal: Option<Operand>,
    seen: SmallVec<[Loc; 4]>,
}

impl ScalarReads {
    fn admit(&mut self, loc: Loc) -> bool {
        let is_new = !self.seen.contains(&loc);
        if is_new && self.seen.len() < self.room {
            self.seen.push(loc);
            return true;
        }
        !is_new
    }
}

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
        let parts: SmallVec<[Loc; 4]> = (0..len).map(|index| make(self, self.part(loc, index))).collect();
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
    pub(super) fn recent_copy(&mut self, of: (Loc, i64), make: impl FnOnce(&mut Self) -> Loc) -> Loc {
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
            _ if len == 1 => self.recent_copy((loc, 0), |this| this.op(Opcode::V_MOV_B32, [loc])),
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
        self.op_into(opcode, [Loc::None; DEFS], &[]);
        self.last().imm = imm;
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
        let info = opcode.info();
        let mut inst = Inst::new(opcode, &[], &[]);
        let placed = self.place_sources(&mut inst, sources);
        let first_reg = self.code.regs.len() as u32;
        let mut lens = [0; OPERANDS];
        let mut has_effect = !matches!(info.memory, Memory::None | Memory::Load | Memory::Sample | Memory::Shuffle)
            || info.has(Props::WRITES_EXEC)
            || info.defs.is_empty() && !info.has(Props::WRITES_SCC);
        for (position, def) in opcode.defs(self.target).iter().enumerate() {
            if defs[position] == Loc::None {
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

    #[inline]
    pub(super) fn push_regs(&mut self, loc: Loc) -> u8 {
        match loc {
            Loc::Regs(first, len) => {
                self.code.regs.extend((0..len.into()).map(|index| first.offset(index)));
                len
            }
            Loc::Parts(_, len) => (0..len.into()).map(|index| self.push_regs(self.part(loc, index))).sum(),
            _ => 0,
        }
    }

    /// Writes constants, fixed registers and modifiers into `inst`, and returns the virtual registers.
    fn place_sources(&mut self, inst: &mut Inst, sources: &[Arg]) -> [Loc; 4] {
        let info = inst.info();
        let room = match info.format {
            Format::Valu | Format::Vop3p if info.has(Props::ONE_SCALAR) => 1,
            Format::Valu | Format::Vop3p => {
                self.target.limits().constant_bus as usize - usize::from(info.has(Props::READS_VCC))
            }
            _ => usize::MAX,
        };
        let mut reads = ScalarReads { room, literal: None, seen: SmallVec::new() };
        let mut placed = [Loc::None; 4];
        // Backwards, as a mask comes last and has nowhere else to go.
        for (position, source) in sources.iter().enumerate().rev() {
            let Some(&operand) = info.sources.get(position).filter(|_| source.loc != Loc::None) else { continue };
            let has_scalar_base = sources.get(1).is_some_and(|base| base.loc != Loc::None);
            let len = match operand.ty {
                OperandType::Address | OperandType::Texel if info.format == Format::Mimg => source.loc.len(),
                OperandType::Address if info.format == Format::Scratch || has_scalar_base => 1,
                OperandType::Address => 2,
                ty => ty.dwords(self.wave).into(),
            };
            debug_assert!(
                [0, len].contains(&source.loc.len()),
                "source {position} of {:?} has {len} dwords, unlike {source:?}",
                inst.opcode
            );
            let class = if operand.ty == OperandType::Mask { Class::Sgpr } else { operand.class };
            let ty = if len == 1 && operand.ty == OperandType::Mask { OperandType::B32 } else { operand.ty };
            let takes_literal = info.format.is_scalar_alu() || self.target.has(Feature::Vop3Literal);
            let constant = match source.loc {
                Loc::Const(bits) if !matches!(class, Class::Vgpr | Class::Sgpr) => match Operand::constant(bits, ty) {
                    inline @ Some(Operand::Inline(_)) => inline,
                    // Whether a 64-bit operand extends a literal's sign differs between opcodes.
                    Some(Operand::Literal(literal)) if len == 2 && ty != OperandType::F64 && literal >> 31 != 0 => None,
                    literal => literal.filter(|&literal| {
                        let fits = takes_literal
                            && class != Class::VgprOrInline
                            && reads.literal.is_none_or(|other| other == literal);
                        let admitted = fits && reads.admit(Loc::Const(0));
                        reads.literal = if admitted { Some(literal) } else { reads.literal };
                        admitted
                    }),
                },
                _ => None,
            };
            if let Some(constant) = constant {
                inst.sources[position] = constant;
            } else {
                // Only whole registers are sure to be shared by two sources that name the same value.
                let key =
                    if matches!(source.loc, Loc::Regs(_, 1)) { source.loc } else { Loc::Parts(position as u32, 0) };
                let is_scalar = match class {
                    Class::Sgpr | Class::Scalar => {
                        reads.seen.push(key);
                        true
                    }
                    Class::Any => !self.is_vector(source.loc) && reads.admit(key),
                    _ => false,
                };
                placed[position] =
                    if is_scalar { self.in_sgprs(source.loc, len) } else { self.in_vgprs(source.loc, len) };
                if let Loc::Fixed(reg) = placed[position] {
                    inst.sources[position] = reg.into();
                }
            }
            inst.neg |= u8::from(source.neg) << position;
            inst.abs |= u8::from(source.abs) << position;
            inst.opsel |= u8::from(source.high) << position;
        }
        placed
    }
}
