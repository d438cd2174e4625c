//! Writes the operations and their prefixes as machine code, and points the branches at their blocks.
//!
//! A branch that cannot reach becomes a jump through the caller's SGPR pair. That moves other code, so the function
//! is written again until every branch fits; it rarely takes more than one more time.

use madder_isa::{EncodeError, Inst, Message, Opcode, Operand, Reg};
use madder_object::{Fixup, FixupKind, Place};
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

/// The words of a long jump, and where in them the distance is measured from and kept.
const LONG_JUMP_WORDS: usize = 8;
const LONG_JUMP_ORIGIN: usize = 1;
const LONG_JUMP_HALVES: [usize; 2] = [2, 4];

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
        prefix.wait.instructions(self.target).try_for_each(|wait| self.write(&wait))?;
        if prefix.depctr != Prefix::NO_DEPCTR {
            self.immediate(Opcode::S_WAITCNT_DEPCTR, prefix.depctr.into())?;
        }
        match (prefix.filler, inst.sources[0]) {
            (Some(Filler::VectorMove), Operand::Reg(reg)) => {
                self.write(&Inst::new(Opcode::V_MOV_B32, &[reg], &[reg.into()]))?
            }
            (Some(_), _) => self.immediate(Opcode::V_NOP, 0)?,
            (None, _) => {}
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
            None => self.write(inst),
        }
    }

    fn long_branch(&mut self, opcode: Opcode, options: &Options) -> Result<(), EmitError> {
        let pair = options.long_branch_sgprs.ok_or(EmitError::NoLongBranchSgprs)?;
        if let Some(opposite) = opposite(opcode) {
            self.immediate(opposite, LONG_JUMP_WORDS as i32)?;
        }
        long_jump(pair).iter().try_for_each(|inst| self.write(inst))
    }
}

#[derive(Clone, Copy, Default)]
struct Placement {
    start: usize,
    end: usize,
    long_branch: bool,
}

#[derive(Default)]
pub(crate) struct Assembler {
    /// In the order of their instructions.
    pub addresses: Vec<AddressPart>,
    placements: Vec<Placement>,
    bytes: Vec<u8>,
}

impl Assembler {
    fn write_blocks(&mut self, code: &Code, target: Target, wave: Wave, options: &Options) -> Result<(), EmitError> {
        self.bytes.clear();
        let mut writer = Writer { bytes: &mut self.bytes, target, wave };
        for (block, placement) in code.blocks.iter().zip(&mut self.placements) {
            placement.start = writer.words();
            for (op, index) in code.ops[block.ops.clone()].iter().zip(block.ops.clone()) {
                let inst = &code.insts[op.inst as usize];
                writer.prefix(&op.prefix, inst)?;
                if placement.long_branch && index + 1 == block.ops.end {
                    writer.long_branch(inst.opcode, options)?;
                } else {
                    writer.op(op, &code.insts)?;
                }
                if op.unit == Unit::Salu
                    && let Ok(part) = self.addresses.binary_search_by_key(&op.inst, |part| part.inst)
                {
                    self.addresses[part].end = writer.words() as u32;
                }
            }
            placement.end = writer.words();
        }
        Ok(())
    }

    /// Fills in the branches, or marks those that cannot reach and returns false.
    fn link_branches(&mut self, code: &Code, words: &mut [u32]) -> bool {
        let mut all_reach = true;
        for (index, block) in code.blocks.iter().enumerate() {
            let Some(goal) = block.target.map(|target| self.placements[target].start as i64) else { continue };
            let Placement { end, long_branch, .. } = self.placements[index];
            if long_branch {
                let jump = end - LONG_JUMP_WORDS;
                let bytes = 4 * (goal - (jump + LONG_JUMP_ORIGIN) as i64);
                words[jump + LONG_JUMP_HALVES[0]] = bytes as u32;
                words[jump + LONG_JUMP_HALVES[1]] = (bytes >> 32) as u32;
            } else if let Ok(distance) = i16::try_from(goal - end as i64) {
                words[end - 1] |= u32::from(distance as u16);
            } else {
                self.placements[index].long_branch = true;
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
            if self.link_branches(code, &mut output.code) {
                break;
            }
        }
        output.used_long_branch_sgprs = self.placements.iter().any(|placement| placement.long_branch);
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
