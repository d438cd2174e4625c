//! Writes the operations and their prefixes as machine code, and points the branches at their blocks.
//!
//! A branch that cannot reach becomes a jump through the caller's SGPR pair. That moves other code, so the function
//! is written again until every branch fits; it rarely takes more than one more time.

use madder_isa::{Counter, DepCtr, EncodeError, Inst, Message, Opcode, Operand, Reg, Wait};
use madder_object::{Descriptor, Fixup, FixupKind, Place};
use madder_target::{Feature, Target, Wave};

use crate::branches::opposite;
use crate::code::{Code, Filler, Op, Prefix, Unit};
use crate::{EmitError, Options, Output};

/// One of the three instructions of [`crate::Emitter::address_of`].
pub(crate) struct AddressPart {
    pub inst: u32,
    /// Which literal it holds; `None` for the `s_getpc_b64`.
    pub half: Option<FixupKind>,
    /// The index of the part that is the `s_getpc_b64`.
    pub origin: usize,
    pub place: Place,
    /// The word after the instruction, once it is written.
    pub end: u32,
}

/// The branch offset that `Feature::BranchOffset3fBug` forbids.
const BAD_OFFSET: i64 = 0x3f;
/// The wait states that one `s_nop` gives on every target.
const MAX_NOP: u8 = 8;
/// The barrier of the whole workgroup, where there are several.
const WORKGROUP_BARRIER: i32 = -1;

/// The priority at which `Feature::ExportPriorityBug` makes a shader run.
const EXPORTING_PRIORITY: i32 = 2;

/// Jumps by a distance that is filled in later. SCC rides along as the carry into the address's lowest bit.
fn long_jump(pair: Reg) -> [Inst; 6] {
    let add = |half: Reg| Inst::new(Opcode::S_ADDC_U32, &[half], &[half.into(), Operand::Literal(0)]);
    [
        Inst::new(Opcode::S_GETPC_B64, &[pair], &[]),
        add(pair),
        add(pair.offset(1)),
        Inst::new(Opcode::S_BITCMP1_B32, &[], &[pair.into(), Operand::Const(0)]),
        Inst::new(Opcode::S_BITSET0_B32, &[pair], &[Operand::Const(0)]),
        Inst::new(Opcode::S_SETPC_B64, &[], &[pair.into()]),
    ]
}

impl Filler {
    fn instruction(self, next: &Inst) -> Inst {
        let (opcode, to, from) = match (self, next.sources[0]) {
            (Self::VectorMove, Operand::Reg(reg)) => (Opcode::V_MOV_B32, reg, reg.into()),
            (Self::VectorMove | Self::VectorNop, _) => return Inst::immediate(Opcode::V_NOP, 0),
            (Self::ScalarMove, _) => (Opcode::S_MOV_B32, Reg::NULL, Operand::Const(0)),
            (Self::RewriteVcc, _) => (Opcode::S_MOV_B64, Reg::VCC, Reg::VCC.into()),
            (Self::OpenLds, _) => (Opcode::S_MOV_B32, Reg::M0, Operand::Const(u32::MAX)),
        };
        Inst::new(opcode, &[to], &[from])
    }
}

struct Writer<'a> {
    bytes: &'a mut Vec<u8>,
    target: Target,
    wave: Wave,
}

impl Writer<'_> {
    fn words(&self) -> usize {
        self.bytes.len() / 4
    }

    #[cold]
    fn error(&self, inst: &Inst, cause: EncodeError) -> EmitError {
        EmitError::Encode { text: inst.display(self.target, self.wave).to_string(), cause }
    }

    #[inline]
    fn write(&mut self, inst: &Inst) -> Result<(), EmitError> {
        madder_isa::encode(inst, self.target, self.wave, self.bytes).map_err(|cause| self.error(inst, cause))
    }

    fn immediate(&mut self, opcode: Opcode, imm: i32) -> Result<(), EmitError> {
        self.write(&Inst::immediate(opcode, imm))
    }

    fn stall(&mut self, prefix: &Prefix, inst: &Inst) -> Result<(), EmitError> {
        prefix.wait.write(self.target, |wait| self.write(wait))?;
        if prefix.depctr != Prefix::NO_DEPCTR {
            self.immediate(Opcode::S_WAITCNT_DEPCTR, prefix.depctr.into())?;
        }
        if let Some(filler) = prefix.filler {
            self.write(&filler.instruction(inst))?;
        }
        for done in (0..prefix.nops).step_by(MAX_NOP.into()) {
            self.immediate(Opcode::S_NOP, i32::from(MAX_NOP.min(prefix.nops - done)) - 1)?;
        }
        if prefix.release_vgprs {
            if self.target.has(Feature::NopBeforeVgprRelease) {
                self.immediate(Opcode::S_NOP, 0)?;
            }
            self.immediate(Opcode::S_SENDMSG, Message::DEALLOC_VGPRS)?;
        }
        Ok(())
    }

    #[inline]
    fn prefix(&mut self, prefix: &Prefix, inst: &Inst) -> Result<(), EmitError> {
        if prefix.stalls() {
            self.stall(prefix, inst)?;
        }
        if let Some(delay) = prefix.delay {
            self.immediate(Opcode::S_DELAY_ALU, delay.pack())?;
        }
        if prefix.clause > 0 {
            self.immediate(Opcode::S_CLAUSE, i32::from(prefix.clause) - 1)?;
        }
        Ok(())
    }

    #[inline]
    fn op(&mut self, op: &Op, insts: &[Inst]) -> Result<(), EmitError> {
        let inst = &insts[op.inst as usize];
        match op.dual {
            Some(y) => madder_isa::encode_dual(inst, &insts[y.get() as usize], self.target, self.wave, self.bytes)
                .map_err(|cause| self.error(inst, cause)),
            None if op.unit == Unit::Wait => Ok(()),
            None if inst.opcode == Opcode::S_BARRIER && self.target.has(Feature::SplitBarriers) => {
                self.write(&Inst::new(Opcode::S_BARRIER_SIGNAL, &[], &[Operand::Const(WORKGROUP_BARRIER as u32)]))?;
                self.immediate(Opcode::S_BARRIER_WAIT, WORKGROUP_BARRIER)
            }
            None => self.write(inst),
        }
    }

    /// Lets a run of exports leave before the wave takes up its priority again.
    fn yield_to_exports(&mut self, is_at_end: bool) -> Result<(), EmitError> {
        self.immediate(Opcode::S_SETPRIO, 0)?;
        if !is_at_end {
            self.write(&Inst::new(Opcode::S_WAITCNT_EXPCNT, &[], &[Reg::NULL.into()]))?;
        }
        (0..2).try_for_each(|_| self.immediate(Opcode::S_NOP, 0))?;
        if is_at_end { Ok(()) } else { self.immediate(Opcode::S_SETPRIO, EXPORTING_PRIORITY) }
    }

    /// Gives the words after the first three instructions of the jump, which hold its origin and its distance.
    fn long_branch(&mut self, opcode: Opcode, options: &Options) -> Result<[usize; 3], EmitError> {
        let pair = options.long_branch_sgprs.ok_or(EmitError::NoLongBranchSgprs)?;
        let skip = opposite(opcode).map(|opposite| self.immediate(opposite, 0).map(|()| self.words())).transpose()?;
        // The hazards were found without this code, so it assumes the worst of its registers.
        let has = |erratum| self.target.has(erratum);
        let writes_land_late = has(Feature::SgprReadHazard) || has(Feature::MaskWriteHazard) && self.wave == Wave::W64;
        if has(Feature::MemoryToScalarWriteHazard) {
            self.immediate(Opcode::S_WAITCNT_DEPCTR, DepCtr::VM_VSRC.drain(DepCtr::NO_WAIT))?;
        }
        let mut ends = [0; _];
        for (index, inst) in long_jump(pair).iter().enumerate() {
            self.write(inst)?;
            ends.get_mut(index).into_iter().for_each(|end| *end = self.words());
            if writes_land_late && inst.defs[0].is_some() {
                self.immediate(Opcode::S_WAITCNT_DEPCTR, DepCtr::SA_SDST.drain(DepCtr::NO_WAIT))?;
            }
        }
        if let Some(skip) = skip {
            self.bytes[4 * (skip - 1)] = (self.words() - skip) as u8;
        }
        Ok(ends)
    }
}

#[derive(Clone, Copy, Default)]
struct Placement {
    start: usize,
    /// The word after the branch.
    end: usize,
    /// What [`Writer::long_branch`] gives, if the branch is one.
    long_branch: Option<[usize; 3]>,
    /// Whether an `s_nop` follows, to change the branch's offset.
    is_padded: bool,
}

#[derive(Default)]
pub(crate) struct Assembler {
    /// In the order of their instructions.
    pub addresses: Vec<AddressPart>,
    /// The source position from each instruction on, and from each word on.
    pub positions: Vec<(u32, u32)>,
    word_positions: Vec<(u32, u32)>,
    placements: Vec<Placement>,
    bytes: Vec<u8>,
}

impl Assembler {
    fn write_blocks(&mut self, code: &Code, target: Target, wave: Wave, options: &Options) -> Result<(), EmitError> {
        self.bytes.clear();
        self.word_positions.clear();
        let mut writer = Writer { bytes: &mut self.bytes, target, wave };
        let sets_priority = target.has(Feature::ExportPriorityBug) && code.ops.iter().any(|op| op.unit == Unit::Export);
        if sets_priority {
            writer.immediate(Opcode::S_SETPRIO, EXPORTING_PRIORITY)?;
        }
        for (block, placement) in code.blocks.iter().zip(&mut self.placements) {
            placement.start = writer.words();
            for (op, index) in code.ops[block.ops.clone()].iter().zip(block.ops.clone()) {
                let inst = &code.insts[op.inst as usize];
                let run = self.positions[..self.positions.partition_point(|run| run.0 <= op.inst)].last();
                self.word_positions.extend(run.map(|run| (writer.words() as u32, run.1)));
                writer.prefix(&op.prefix, inst)?;
                if placement.long_branch.is_some() && index + 1 == block.ops.end {
                    placement.long_branch = Some(writer.long_branch(inst.opcode, options)?);
                } else {
                    writer.op(op, &code.insts)?;
                }
                if sets_priority && op.unit == Unit::Export {
                    let next = code.ops[..block.ops.end].get(index + 1).filter(|next| !next.prefix.stalls());
                    match next.map(|next| code.insts[next.inst as usize].opcode) {
                        Some(Opcode::EXP) => {}
                        next => writer.yield_to_exports(next == Some(Opcode::S_ENDPGM))?,
                    }
                }
                if op.unit == Unit::Salu
                    && let Ok(part) = self.addresses.binary_search_by_key(&op.inst, |part| part.inst)
                {
                    self.addresses[part].end = writer.words() as u32;
                }
            }
            placement.end = writer.words();
            if placement.is_padded {
                writer.immediate(Opcode::S_NOP, 0)?;
            }
        }
        Ok(())
    }

    /// Fills in the branches, or marks those that must change and returns false.
    fn link_branches(&mut self, code: &Code, target: Target, words: &mut [u32]) -> bool {
        let mut all_reach = true;
        for (index, block) in code.blocks.iter().enumerate() {
            let Some(goal) = block.target.map(|target| self.placements[target].start as i64) else { continue };
            let Placement { end, long_branch, .. } = self.placements[index];
            if let Some([origin, low, high]) = long_branch {
                let bytes = 4 * (goal - origin as i64);
                (words[low - 1], words[high - 1]) = (bytes as u32, (bytes >> 32) as u32);
            } else if goal - end as i64 == BAD_OFFSET && target.has(Feature::BranchOffset3fBug) {
                self.placements[index].is_padded = true;
                all_reach = false;
            } else if let Ok(distance) = i16::try_from(goal - end as i64) {
                words[end - 1] |= u32::from(distance as u16);
            } else {
                self.placements[index].long_branch = Some([0; _]);
                all_reach = false;
            }
        }
        all_reach
    }

    pub(crate) fn run(
        &mut self,
        code: &Code,
        target: Target,
        wave: Wave,
        options: &Options,
        output: &mut Output,
    ) -> Result<(), EmitError> {
        self.placements.clear();
        self.placements.resize(code.blocks.len(), Placement::default());
        loop {
            self.write_blocks(code, target, wave, options)?;
            output.code.clear();
            output.code.extend(self.bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)));
            if self.link_branches(code, target, &mut output.code) {
                break;
            }
        }
        output.used_long_branch_sgprs = self.placements.iter().any(|placement| placement.long_branch.is_some());
        output.positions.clone_from(&self.word_positions);
        output.fixups.clear();
        // A part that was never written was unreachable or unused.
        output.fixups.extend(self.addresses.iter().filter(|part| part.end > 0).filter_map(|part| {
            Some(Fixup {
                word: part.end - 1,
                origin: self.addresses[part.origin].end,
                kind: part.half?,
                place: part.place,
            })
        }));
        Ok(())
    }
}

/// Loads `words` words from `pointer` into the SGPRs from `first` on, and goes on to the code that follows.
pub(crate) fn preload_prologue(pointer: Reg, first: Reg, words: u32, target: Target) -> Result<Vec<u32>, EmitError> {
    let mut bytes = Vec::new();
    let mut writer = Writer { bytes: &mut bytes, target, wave: Wave::W64 };
    for word in 0..words {
        writer.write(
            &Inst::new(Opcode::S_LOAD_B32, &[first.offset(word as u16)], &[pointer.into()]).with_imm(4 * word as i32),
        )?;
    }
    Wait::for_all(&[Counter::Scalar], target).write(target, |wait| writer.write(wait))?;
    let padding = (Descriptor::PRELOAD_PROLOGUE_BYTES / 4).saturating_sub(writer.words() + 1);
    writer.immediate(Opcode::S_BRANCH, padding as i32)?;
    (0..padding).try_for_each(|_| writer.immediate(Opcode::S_NOP, 0))?;
    Ok(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
}
