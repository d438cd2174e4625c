//! Gives each virtual register one physical register for its whole life.
//!
//! Needs liveness, and no more pressure than there are registers. In the order of the code a free register is
//! always there for a single dword; a tuple may find the free ones scattered, and then the caller spills more.
//! Nothing ever moves, so joins need no repair. A source whose dwords are not in a row is copied into one.
//!
//! Cost: one walk.

use std::ops::Range;

use madder_isa::{Extra, Format, Inst, Latency, Memory, Opcode, Reg};

use super::hints::Hints;
use super::liveness::Liveness;
use super::set::RegSet;
use crate::mir::{Code, DEFS, File, Incoming, Kind, MachineInst, VReg, When};

/// A mask may hold VCC, which shortens the instructions around it, for this many instructions.
const VCC_REACH: u32 = 48;

/// A value that lives for at most this many instructions is brief.
const BRIEF: u32 = 12;

/// The registers that may be used, by file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Supply {
    pub allowed: [RegSet; 2],
    /// Going past these costs occupancy, so hints give way first.
    pub preferred: [RegSet; 2],
    /// Of the first of several VGPRs.
    pub vector_alignment: usize,
    /// A scalar load may run again after a page fault, when part of its result has arrived.
    pub may_replay: bool,
    pub mask_len: usize,
    /// Whether brief values should avoid each other's VGPRs.
    pub takes_turns: bool,
    /// An image address of up to this many dwords need not be in a row.
    pub image_addresses: usize,
}

/// A copy that must come before an instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GatherCopy {
    pub position: usize,
    pub to: Reg,
    pub from: Reg,
}

#[derive(Debug, Default)]
pub(crate) struct Assignment {
    pub homes: Vec<Reg>,
    pub copies: Vec<GatherCopy>,
    /// For each conditional edge in order, the registers that the lanes which stay do not need.
    pub free_on_staying: Vec<[RegSet; 2]>,
    /// One more than the highest register used in each file, VCC aside.
    pub counts: [usize; 2],
    hints: Hints,
    /// For a join's register, where the last edge had its value.
    last_incoming: Vec<Option<u16>>,
    /// The positions of the instructions that read VCC by themselves, last first.
    vcc_readers: Vec<u32>,
    /// Where the search for a brief value's VGPR starts.
    turn: usize,
    free: [RegSet; 2],
    /// Free, but wanted by a register that is yet to be defined.
    promised: [RegSet; 2],
}

const UNASSIGNED: Reg = Reg(u16::MAX);

fn physical(file: File, index: usize) -> Reg {
    if file == File::Vector { Reg::v(index as u16) } else { Reg::s(index as u16) }
}

impl Supply {
    #[inline]
    fn alignment(&self, file: File, len: usize) -> usize {
        len.next_power_of_two().min(if file == File::Vector { self.vector_alignment } else { 4 })
    }
}

/// Image and buffer atomics must return their result where their data was, and a matrix product does best to.
fn overwrites_third_source(inst: &Inst) -> bool {
    let info = inst.info();
    info.latency == Latency::Matrix
        || info.memory == Memory::Atomic && matches!(info.format, Format::Mimg | Format::Mubuf)
}

impl Assignment {
    /// Writes physical registers into every instruction, or names the file that ran out.
    pub(super) fn assign(&mut self, code: &mut Code, liveness: &Liveness, supply: &Supply) -> Result<(), File> {
        self.begin(code, supply);
        let mut edges = 0;
        for position in 0..code.insts.len() {
            match code.insts[position].kind {
                Kind::Removed | Kind::Branch { .. } | Kind::Call(_) => {}
                Kind::Receive(first) => {
                    let results = code.insts[position].defs().zip(&code.fixed[first as usize..]);
                    for (entry, &home) in results.filter(|&(entry, _)| !liveness.dies[entry]) {
                        self.occupy(code.regs[entry], home.index().into());
                    }
                }
                Kind::Send(first) => {
                    for (entry, fixed) in code.insts[position].uses().zip(&code.fixed[first as usize..]) {
                        self.take(code.regs[entry].file(), fixed.index().into());
                    }
                    self.free_all(supply);
                }
                Kind::Join(join) => self.enter_join(code, liveness, supply, join)?,
                Kind::Edge { join, when, incoming } => {
                    for (phi, incoming) in
                        code.phis_of(join).iter().zip(&code.incoming[code.incoming_range(join, incoming)])
                    {
                        if let (Some(phi), &Incoming::Reg(reg)) = (phi, incoming) {
                            self.last_incoming[phi.index()] =
                                (reg.file() == phi.file()).then_some(self.homes[reg.index()].index());
                        }
                    }
                    self.place_operands(code, liveness, supply, position)?;
                    liveness.dying_on_edge(edges).iter().for_each(|&reg| self.release(reg, position));
                    edges += 1;
                    if when != When::Always {
                        self.free_on_staying.push(self.free);
                    }
                }
                _ => self.place_operands(code, liveness, supply, position)?,
            }
        }
        Ok(())
    }

    fn begin(&mut self, code: &Code, supply: &Supply) {
        self.hints.gather(code);
        self.homes.clear();
        self.homes.resize(code.reg_count(), UNASSIGNED);
        self.last_incoming.clear();
        self.last_incoming.resize(code.reg_count(), None);
        self.copies.clear();
        self.free_on_staying.clear();
        self.vcc_readers.clear();
        self.vcc_readers.extend(
            (0..code.insts.len() as u32).rev().filter(|&position| code.insts[position as usize].kind == Kind::ReadsVcc),
        );
        (self.counts, self.turn) = ([0; 2], 0);
        self.promised = Default::default();
        self.free_all(supply);
    }

    fn free_all(&mut self, supply: &Supply) {
        self.free = supply.allowed;
        (0..supply.mask_len).for_each(|half| self.free[File::Scalar as usize].insert(usize::from(Reg::VCC.0) + half));
    }

    #[inline]
    fn take(&mut self, file: File, index: usize) {
        self.free[file as usize].remove(index);
        self.promised[file as usize].remove(index);
        if file == File::Vector || index < Reg::VCC.0.into() {
            self.counts[file as usize] = self.counts[file as usize].max(index + 1);
        }
    }

    #[inline]
    fn occupy(&mut self, reg: VReg, index: usize) {
        self.take(reg.file(), index);
        self.homes[reg.index()] = physical(reg.file(), index);
        self.hints.family(reg).home.get_or_insert(index as u16);
    }

    #[inline]
    fn release(&mut self, reg: VReg, position: usize) {
        let (file, index) = (reg.file() as usize, self.homes[reg.index()].index());
        self.free[file].insert(index.into());
        let family = self.hints.family(reg);
        if family.last_edge as usize > position && family.home == Some(index) {
            self.promised[file].insert(index.into());
        }
    }

    fn enter_join(&mut self, code: &Code, liveness: &Liveness, supply: &Supply, join: u32) -> Result<(), File> {
        // SGPRs live along the code, and so are as the instruction before left them.
        self.free[File::Vector as usize] = supply.allowed[File::Vector as usize];
        for reg in liveness.live_at(join) {
            self.free[reg.file() as usize].remove(self.homes[reg.index()].index().into());
        }
        // Those that can stay where they are go first, so that no other takes their place.
        for round in 0..3 {
            for &phi in code.phis_of(join).iter().flatten() {
                if self.homes[phi.index()] != UNASSIGNED {
                    continue;
                }
                let hint = match round {
                    0 => self.hints.family(phi).home.map(usize::from),
                    1 => self.last_incoming[phi.index()].map(usize::from),
                    _ => Some(self.choose(code, supply, &[phi], None).ok_or(phi.file())?),
                };
                if let Some(index) = hint.filter(|&index| self.fits(supply, phi.file(), index, 1)) {
                    self.occupy(phi, index);
                    self.hints.family(phi).home = Some(index as u16);
                }
            }
        }
        Ok(())
    }

    fn place_operands(
        &mut self,
        code: &mut Code,
        liveness: &Liveness,
        supply: &Supply,
        position: usize,
    ) -> Result<(), File> {
        let machine = code.insts[position];
        let mut inst = machine.inst;
        let first_copy = self.copies.len();
        let mut tied = None;
        for (operand, entries) in machine.operands().filter(|&(operand, _)| operand >= DEFS) {
            let regs = &code.regs[entries.clone()];
            let first = match (regs, &mut inst.extra) {
                ([only], _) => self.homes[only.index()],
                ([first, rest @ ..], Extra::Image(image))
                    if operand == DEFS && regs.len() <= supply.image_addresses =>
                {
                    let index = |reg: &VReg| self.homes[reg.index()].index();
                    if !rest.iter().map(index).eq((index(first) + 1..).take(rest.len())) {
                        image.nsa_len = rest.len() as u8;
                        image.nsa.iter_mut().zip(rest).for_each(|(slot, reg)| *slot = index(reg) as u8);
                    }
                    self.homes[first.index()]
                }
                _ => self.line_up(supply, regs, position)?,
            };
            inst.sources[operand - DEFS] = first.into();
            if operand == DEFS + 2 && overwrites_third_source(&inst)
                || operand == DEFS + 3 && machine.kind == Kind::Updates
            {
                let is_spent = |(entry, index): (usize, u16)| {
                    liveness.dies[entry] || self.homes[code.regs[entry].index()].index() != index
                };
                tied = entries.zip(first.index()..).all(is_spent).then_some(first.index().into());
            }
        }
        // The result of these must not overlap a source, unless it is tied to it.
        let keeps_sources =
            matches!(inst.opcode, Opcode::V_MAD_U64_U32 | Opcode::V_MAD_I64_I32 | Opcode::V_INTERP_P1_F32)
                || supply.may_replay && inst.info().format == Format::Smem
                || (inst.info().latency == Latency::Matrix || machine.kind == Kind::Updates) && tied.is_none();
        if !keeps_sources {
            self.release_sources(code, liveness, &machine, position, first_copy);
        }
        for (operand, entries) in machine.operands().take_while(|&(operand, _)| operand < DEFS) {
            let regs = &code.regs[entries.clone()];
            let rewritten =
                Some(self.homes[regs[0].index()]).filter(|&home| home != UNASSIGNED).map(|home| home.index().into());
            let accumulator = inst.sources[2].reg().filter(|reg| {
                reg.is_vgpr()
                    && matches!(
                        inst.opcode,
                        Opcode::V_FMA_F32 | Opcode::V_MAD_F32 | Opcode::V_FMA_F16 | Opcode::V_DOT2_F32_F16
                    )
            });
            let first = rewritten
                .or(tied)
                .or_else(|| self.vcc_for(&machine, liveness, supply, regs, position))
                .or_else(|| self.take_over_from_source(code, liveness, supply, &machine, regs))
                .or_else(|| {
                    let wish = accumulator
                        .map(|reg| reg.index().into())
                        .filter(|&index| self.fits(supply, File::Vector, index, 1));
                    let is_brief = liveness.last_live[regs[0].index()] <= position as u32 + BRIEF;
                    let wish = wish.or_else(|| {
                        (is_brief && inst.info().format.is_vector_alu()).then(|| self.next_in_turn(supply, regs))?
                    });
                    self.choose(code, supply, regs, wish)
                })
                .ok_or(regs[0].file())?;
            regs.iter().zip(first..).for_each(|(&reg, index)| self.occupy(reg, index));
            inst.defs[operand] = Some(physical(regs[0].file(), first));
        }
        if keeps_sources {
            self.release_sources(code, liveness, &machine, position, first_copy);
        }
        self.release_dying(code, liveness, machine.defs(), position);
        code.insts[position].inst = inst;
        Ok(())
    }

    #[inline]
    fn release_sources(
        &mut self,
        code: &Code,
        liveness: &Liveness,
        machine: &MachineInst,
        position: usize,
        first_copy: usize,
    ) {
        self.release_dying(code, liveness, machine.uses(), position);
        for copy in &self.copies[first_copy..] {
            self.free[usize::from(copy.to.is_vgpr())].insert(copy.to.index().into());
        }
    }

    #[inline]
    fn release_dying(&mut self, code: &Code, liveness: &Liveness, entries: Range<usize>, position: usize) {
        entries.filter(|&entry| liveness.dies[entry]).for_each(|entry| self.release(code.regs[entry], position));
    }

    /// The first of consecutive registers that hold `regs`, after copies if need be.
    fn line_up(&mut self, supply: &Supply, regs: &[VReg], position: usize) -> Result<Reg, File> {
        let (file, align) = (regs[0].file(), supply.alignment(regs[0].file(), regs.len()));
        let homes: smallvec::SmallVec<usize, 16> =
            regs.iter().map(|reg| self.homes[reg.index()].index().into()).collect();
        let copies_from = |first: usize| {
            let mut missing = homes.iter().zip(first..).filter(|&(&home, index)| home != index);
            let is_usable =
                first.is_multiple_of(align) && missing.clone().all(|(_, index)| self.fits(supply, file, index, 1));
            is_usable.then(|| (missing.by_ref().count(), first))
        };
        let first = match copies_from(homes[0]) {
            Some((0, first)) => first,
            _ => {
                let partly_in_place =
                    homes.iter().enumerate().filter_map(|(offset, home)| copies_from(home.checked_sub(offset)?)).min();
                partly_in_place
                    .map(|(_, first)| first)
                    .or_else(|| self.first_fit(supply, file, regs.len()))
                    .ok_or(file)?
            }
        };
        for (&home, index) in homes.iter().zip(first..).filter(|&(&home, index)| home != index) {
            self.take(file, index);
            self.copies.push(GatherCopy { position, to: physical(file, index), from: physical(file, home) });
        }
        Ok(physical(file, first))
    }

    /// The register of a source that has just died, if an edge will want its successor there. The result is then
    /// most likely a step on the way to that successor, as in a sum that a loop carries.
    #[inline]
    fn take_over_from_source(
        &mut self,
        code: &Code,
        liveness: &Liveness,
        supply: &Supply,
        machine: &MachineInst,
        result: &[VReg],
    ) -> Option<usize> {
        let file = result[0].file();
        if self.promised[file as usize] == RegSet::default() {
            return None;
        }
        let (_, entries) = machine
            .operands()
            .filter(|(operand, entries)| {
                let first = code.regs[entries.start];
                *operand >= DEFS
                    && entries.len() == result.len()
                    && first.file() == file
                    && self.promised[file as usize].contains(self.homes[first.index()].index().into())
            })
            .last()?;
        let first = self.homes[code.regs[entries.start].index()].index().into();
        let mut pairs = code.regs[entries].iter().zip(result);
        let is_adopted = self.fits(supply, file, first, result.len())
            && pairs
                .all(|(&source, &reg)| self.hints.adopt(source, reg, result.len(), liveness.last_live[reg.index()]));
        is_adopted.then_some(first)
    }

    /// The free VGPR after the last one that was taken in turn, and if possible of the other parity. Brief values that
    /// do not share a register can be interleaved, and paired as VOPD.
    fn next_in_turn(&mut self, supply: &Supply, result: &[VReg]) -> Option<usize> {
        let file = File::Vector as usize;
        if !supply.takes_turns || result.len() > 1 || result[0].file() != File::Vector {
            return None;
        }
        let free = self.free[file].and(supply.allowed[file]).and(supply.preferred[file]).without(self.promised[file]);
        let other_parity = free.and(RegSet::with_parity(self.turn % 2));
        let later = other_parity.without(RegSet::below(self.turn));
        let index = [later, other_parity].into_iter().find_map(|set| set.first_run(1, 1))?;
        self.turn = index + 1;
        Some(index)
    }

    fn vcc_for(
        &mut self,
        machine: &MachineInst,
        liveness: &Liveness,
        supply: &Supply,
        regs: &[VReg],
        position: usize,
    ) -> Option<usize> {
        let vcc = usize::from(Reg::VCC.0);
        let is_mask = regs[0].file() == File::Scalar
            && machine.inst.info().defs.last().is_some_and(|def| def.ty == madder_isa::OperandType::Mask);
        if !is_mask || !self.free[File::Scalar as usize].contains_all(vcc, supply.mask_len) {
            return None;
        }
        while self.vcc_readers.pop_if(|reader| *reader as usize <= position).is_some() {}
        let end = regs.iter().map(|reg| liveness.last_live[reg.index()]).max()?;
        let is_brief =
            end <= position as u32 + VCC_REACH && self.vcc_readers.last().is_none_or(|&reader| end <= reader);
        (is_brief && self.hints.family(regs[0]).last_edge == 0).then_some(vcc)
    }

    #[inline]
    fn fits(&self, supply: &Supply, file: File, first: usize, len: usize) -> bool {
        first.is_multiple_of(supply.alignment(file, len))
            && self.free[file as usize].and(supply.allowed[file as usize]).contains_all(first, len)
    }

    fn first_fit(&self, supply: &Supply, file: File, len: usize) -> Option<usize> {
        let (free, align) = (self.free[file as usize].and(supply.allowed[file as usize]), supply.alignment(file, len));
        let unwanted = free.and(supply.preferred[file as usize]).without(self.promised[file as usize]);
        unwanted.first_run(len, align).or_else(|| free.first_run(len, align))
    }

    /// Where to put the registers of one result.
    fn choose(&mut self, code: &Code, supply: &Supply, regs: &[VReg], accumulator: Option<usize>) -> Option<usize> {
        let (file, len) = (regs[0].file(), regs.len());
        let mut unplaced_tuple = None;
        for (offset, &reg) in regs.iter().enumerate() {
            let family = self.hints.family(reg).clone();
            let mut wanted = family.home.map(usize::from);
            if let (None, Some((entries, place))) = (wanted, family.tuple) {
                let members = &code.regs[entries.start as usize..entries.end as usize];
                let start = members
                    .iter()
                    .enumerate()
                    .find_map(|(at, &member)| usize::from(self.hints.family(member).home?).checked_sub(at));
                wanted = start.map(|start| start + usize::from(place));
                if start.is_none() && members.len() > len {
                    unplaced_tuple =
                        usize::from(place).checked_sub(offset).map(|before| (before, members.len().max(before + len)));
                }
            }
            if let Some(first) =
                wanted.and_then(|index| index.checked_sub(offset)).filter(|&first| self.fits(supply, file, first, len))
            {
                return Some(first);
            }
        }
        if let Some((before, tuple_len)) = unplaced_tuple {
            // If the accumulator's register has room around it, it still serves.
            let in_place = accumulator
                .and_then(|index| index.checked_sub(before))
                .filter(|&start| self.fits(supply, file, start, tuple_len));
            let start = in_place.or_else(|| self.first_fit(supply, file, tuple_len));
            if let Some(start) = start.filter(|&start| {
                self.fits(supply, file, start + before, len)
                    && supply.preferred[file as usize].contains(start + tuple_len - 1)
            }) {
                (start..start + tuple_len).for_each(|index| self.promised[file as usize].insert(index));
                return Some(start + before);
            }
        }
        accumulator.filter(|&index| self.fits(supply, file, index, len)).or_else(|| self.first_fit(supply, file, len))
    }
}
