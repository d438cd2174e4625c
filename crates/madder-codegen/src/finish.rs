//! Hands allocated code to the emitter, turning edges into copies and slots into loads and stores.

use std::ops::Range;

use madder_emit::{Emitter, Label};
use madder_ir::{Space, Type};
use madder_isa::Opcode::*;
use madder_isa::{Encoding, Format, Inst, Operand, Reg};
use madder_target::{Feature, Target, Wave};

use crate::copies::{Sequencer, Step};
use crate::mir::{Code, Incoming, Kind, RETURN_ADDRESS, When};
use crate::paths::Path;
use crate::registers::Allocator;

/// More copies than this on a masked edge are cheaper with EXEC narrowed than as selections.
const MAX_SELECTED_COPIES: usize = 6;

/// The accumulation registers, from the first, that hold a matrix sum where no VGPRs can.
pub(crate) const MATRIX_AGPRS: u32 = 4;

/// Where a function's spills start: after those of its callers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stack {
    /// For SGPRs, in the reserved VGPRs.
    pub lane: u32,
    /// For VGPRs, in scratch.
    pub byte: u32,
}

pub(crate) struct Finisher<'a> {
    pub code: &'a Code,
    pub allocator: &'a Allocator,
    pub emitter: &'a mut Emitter,
    pub sequencer: &'a mut Sequencer,
    pub target: Target,
    pub wave: Wave,
    /// A pair of SGPRs that the allocator leaves alone.
    pub spare_sgprs: Reg,
    pub uses_spare_sgprs: bool,
    /// The constant that the first of them is known to hold.
    pub in_spare: Option<u32>,
    pub stack: Stack,
    /// Where scratch is a buffer.
    pub scratch_descriptor: Reg,
    /// The accumulation registers that take the first spilled VGPRs.
    pub spill_agprs: Range<u32>,
    /// How many accumulation registers the code uses.
    pub agprs: u32,
}

fn moves_onto_itself(inst: &Inst) -> bool {
    matches!(inst.opcode, S_MOV_B32 | S_MOV_B64 | V_MOV_B32) && inst.sources[0].reg() == inst.defs[0] && !inst.is_dpp()
}

impl Finisher<'_> {
    pub(crate) fn run(&mut self) {
        let assignment = &self.allocator.assignment;
        let mut copies = assignment.copies.iter().peekable();
        let mut conditional_edges = 0;
        for (position, machine) in self.code.insts.iter().enumerate() {
            let sources = &self.code.positions;
            if let Some(&(_, source @ 1..)) =
                sources[..sources.partition_point(|run| run.0 <= machine.first_reg)].last()
            {
                self.emitter.at(source);
            }
            while let Some(copy) = copies.next_if(|copy| copy.position == position) {
                Step::Move(copy.to, copy.from.into()).emit(self.target, |inst| self.emitter.push(inst));
            }
            let mut inst = machine.inst;
            if matches!(machine.kind, Kind::Join(_) | Kind::Edge { .. } | Kind::Branch { .. } | Kind::Call(_)) {
                self.in_spare = None;
            }
            match machine.kind {
                Kind::Removed | Kind::Receive(_) => {}
                Kind::Send(first) => {
                    let homes = self.code.regs[machine.uses()].iter().map(|reg| assignment.homes[reg.index()].into());
                    self.sequencer.order(self.code.fixed[first as usize..].iter().copied().zip(homes));
                    self.emit_steps();
                }
                Kind::Call(callee) => {
                    self.emitter.address_of(RETURN_ADDRESS, callee);
                    self.emitter.push(Inst::new(S_SWAPPC_B64, &[RETURN_ADDRESS], &[RETURN_ADDRESS.into()]));
                }
                Kind::Pure if moves_onto_itself(&inst) => {}
                Kind::Pure | Kind::Effect if self.target.has(Feature::True16) => self.emitter.push(inst),
                Kind::Pure | Kind::Effect => self.push_mended(inst),
                Kind::ReadsVcc => {
                    let mask = std::mem::take(&mut inst.sources[3]);
                    if mask != Reg::VCC.into() {
                        self.move_mask(Reg::VCC, mask);
                    }
                    self.emitter.push(inst);
                }
                Kind::Updates => {
                    let (result, old) =
                        (inst.defs[0].expect("an update has a result"), std::mem::take(&mut inst.sources[3]));
                    if old != result.into() {
                        Step::Move(result, old).emit(self.target, |inst| self.emitter.push(inst));
                    }
                    self.emitter.push(inst);
                }
                Kind::Address(place) => self.emitter.address_of(inst.defs[0].expect("an address has a result"), place),
                Kind::Join(join) => self.emitter.label(Label(join)),
                Kind::Branch { join, optional: true } => self.emitter.skip_if_no_lanes(Label(join)),
                Kind::Branch { join, .. } => self.emitter.branch(inst.opcode, Label(join)),
                Kind::Edge { join, when, incoming } => {
                    self.edge(join, when, incoming, inst.sources[0], conditional_edges);
                    conditional_edges += usize::from(when != When::Always);
                }
                Kind::Spill(slot) | Kind::Reload(slot) => {
                    self.access_slot(self.allocator.spiller.slot_places[slot as usize], &inst)
                }
            }
        }
    }

    /// Appends an instruction, with what older targets need now that its registers are known.
    fn push_mended(&mut self, mut inst: Inst) {
        let format = inst.info().format;
        if format == Format::Mfma && !self.target.has(Feature::UnifiedAgprs) {
            return self.multiply_in_agprs(inst);
        }
        if format.is_vector_alu() && inst.literal().is_some() && !self.target.has(Feature::Vop3Literal) {
            let mut shortest = inst;
            shortest.select_encoding(self.target);
            if !shortest.encoding.is_some_and(Encoding::is_short_valu) {
                self.move_literal_to_sgprs(&mut inst);
            }
        }
        self.emitter.push(inst);
    }

    fn move_literal_to_sgprs(&mut self, inst: &mut Inst) {
        for (source, operand) in inst.sources.iter_mut().zip(inst.opcode.info().sources.iter()) {
            if let (Operand::Literal(_), Some(bits)) = (*source, source.value(operand.ty)) {
                (0..operand.ty.dwords(self.wave))
                    .for_each(|half| self.set_spare(half.into(), (bits >> (32 * half)) as u32));
                *source = self.spare_sgprs.into();
            }
        }
    }

    fn set_spare(&mut self, half: u16, bits: u32) {
        if half == 0 && self.in_spare.replace(bits) == Some(bits) {
            return;
        }
        self.uses_spare_sgprs = true;
        self.emitter.push(Inst::new(S_MOV_B32, &[self.spare_sgprs.offset(half)], &[Operand::Const(bits)]));
    }

    /// For the target whose matrix sums can only be in accumulation registers.
    fn multiply_in_agprs(&mut self, mut inst: Inst) {
        let (result, addend) = (inst.defs[0].expect("a product has a result"), inst.sources[2]);
        for index in 0..MATRIX_AGPRS as u16 {
            let term = addend.reg().map_or(addend, |first| first.offset(index).into());
            self.emitter.push(Inst::new(V_ACCVGPR_WRITE_B32, &[Reg::a(index)], &[term]));
        }
        (inst.defs[0], inst.sources[2]) = (Some(Reg::a(0)), Reg::a(0).into());
        self.emitter.push(inst);
        for index in 0..MATRIX_AGPRS as u16 {
            self.emitter.push(Inst::new(V_ACCVGPR_READ_B32, &[result.offset(index)], &[Reg::a(index).into()]));
        }
        self.agprs = self.agprs.max(MATRIX_AGPRS);
    }

    fn move_mask(&mut self, to: Reg, from: Operand) {
        self.emitter.push(Inst::new(if self.wave == Wave::W32 { S_MOV_B32 } else { S_MOV_B64 }, &[to], &[from]));
    }

    fn edge(&mut self, join: u32, when: When, incoming: u32, lanes: Operand, earlier_conditional_edges: usize) {
        let assignment = &self.allocator.assignment;
        let moves = self.code.phis_of(join).iter().zip(&self.code.incoming[self.code.incoming_range(join, incoming)]);
        self.sequencer.order(moves.filter_map(|(&phi, &incoming)| match incoming {
            Incoming::Reg(reg) => Some((assignment.homes[phi?.index()], assignment.homes[reg.index()].into())),
            Incoming::Const(bits) => Some((assignment.homes[phi?.index()], Operand::Const(bits))),
            Incoming::Nothing => None,
        }));
        // A copy that the staying lanes do not notice can be made for all.
        let is_harmless = |step: &Step| {
            let free = &assignment.free_on_staying[earlier_conditional_edges];
            matches!(*step, Step::Move(to, _) if free[usize::from(to.is_vgpr())].contains(to.index().into()))
        };
        let steps = &self.sequencer.steps;
        let all_harmless = when == When::Always || steps.iter().all(is_harmless);
        // The mask leaves room for no other scalar value on a narrow constant bus.
        let can_be_selected = |step: &Step| match *step {
            Step::Move(_, from) => from.is_vgpr() || self.target.limits().constant_bus > 1 || is_harmless(step),
            Step::Swap(..) => false,
        };
        let branch_if = |scc: bool| if scc { S_CBRANCH_SCC1 } else { S_CBRANCH_SCC0 };
        match when {
            When::Scc(scc) if all_harmless => {
                self.emit_steps();
                self.emitter.branch(branch_if(scc), Label(join));
            }
            When::Scc(scc) => {
                let staying = Label((self.code.joins.len() + earlier_conditional_edges) as u32);
                self.emitter.branch(branch_if(!scc), staying);
                self.emit_steps();
                self.emitter.branch(S_BRANCH, Label(join));
                self.emitter.label(staying);
            }
            _ if all_harmless => self.emit_steps(),
            _ if steps.len() <= MAX_SELECTED_COPIES && steps.iter().all(can_be_selected) => {
                for &step in steps {
                    match step {
                        Step::Move(to, from) if !is_harmless(&step) => {
                            self.emitter.push(Inst::new(V_CNDMASK_B32, &[to], &[to.into(), from, lanes]))
                        }
                        _ => step.emit(self.target, |inst| self.emitter.push(inst)),
                    }
                }
            }
            _ => {
                self.uses_spare_sgprs = true;
                let narrow = if self.wave == Wave::W32 { S_AND_SAVEEXEC_B32 } else { S_AND_SAVEEXEC_B64 };
                self.emitter.push(Inst::new(narrow, &[self.spare_sgprs], &[lanes]));
                self.emit_steps();
                self.move_mask(Reg::EXEC, self.spare_sgprs.into());
            }
        }
    }

    fn emit_steps(&mut self) {
        self.sequencer.steps.iter().for_each(|step| step.emit(self.target, |inst| self.emitter.push(inst)));
    }

    /// Loads the result of `inst` from a place, or else stores its source there.
    fn access_slot(&mut self, place: u32, inst: &Inst) {
        let (loaded, stored) = (inst.defs[0], inst.sources[0]);
        if !loaded.or(stored.reg()).is_some_and(Reg::is_vgpr) {
            let place = self.stack.lane + place;
            let holder = Reg::v((self.allocator.first_lane_vgpr + place / self.wave.lanes()) as u16);
            let lane = Operand::Const(place % self.wave.lanes());
            return self.emitter.push(match loaded {
                Some(def) => Inst::new(V_READLANE_B32, &[def], &[holder.into(), lane]),
                None => Inst::new(V_WRITELANE_B32, &[holder], &[stored, lane]),
            });
        }
        if let Some(index) = self.spill_agprs.clone().nth(place as usize) {
            let agpr = Reg::a(index as u16);
            self.agprs = self.agprs.max(index + 1);
            return self.emitter.push(match loaded {
                Some(def) => Inst::new(V_ACCVGPR_READ_B32, &[def], &[agpr.into()]),
                None => Inst::new(V_ACCVGPR_WRITE_B32, &[agpr], &[stored]),
            });
        }
        let (path, limits) = (Path::of(Space::Private, self.target), self.target.limits());
        let (mut base, mut offset) = (Operand::None, self.stack.byte + 4 * (place - self.spill_agprs.len() as u32));
        let (range, may_omit_base, scale) = match path {
            // A buffer's scalar offset counts the bytes of the whole wave.
            Path::Buffer => (limits.buffer_offset, true, self.wave.lanes()),
            _ => (limits.scratch_offset, self.target.has(Feature::ScratchWithoutAddress), 1),
        };
        if !may_omit_base || !range.contains(offset.into()) {
            // Neighbouring slots share a base.
            let near = offset & range.max as u32;
            self.set_spare(0, (offset - near) * scale);
            (base, offset) = (self.spare_sgprs.into(), near);
        }
        let data = if loaded.is_some() { Operand::None } else { stored };
        let sources = match path {
            Path::Buffer => [Operand::None, self.scratch_descriptor.into(), data, base],
            _ => [Operand::None, base, data, Operand::None],
        };
        let opcode = if loaded.is_some() { path.load(Type::B32, false) } else { path.store(Type::B32, false) };
        self.emitter.push(Inst::new(opcode, loaded.as_slice(), &sources).with_imm(offset as i32));
    }
}
