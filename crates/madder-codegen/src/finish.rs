//! Hands allocated code to the emitter, turning edges into copies and slots into loads and stores.

use madder_emit::{Emitter, Label};
use madder_isa::Opcode::*;
use madder_isa::{Inst, Operand, Reg};
use madder_target::{Target, Wave};

use crate::copies::{Sequencer, Step};
use crate::mir::{Code, Incoming, Kind, RETURN_ADDRESS, When};
use crate::registers::Allocator;

/// More copies than this on a masked edge are cheaper with EXEC narrowed than as selections.
const MAX_SELECTED_COPIES: usize = 6;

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
    pub stack: Stack,
}

impl Finisher<'_> {
    pub(crate) fn run(&mut self) {
        let assignment = &self.allocator.assignment;
        let mut copies = assignment.copies.iter().peekable();
        let mut conditional_edges = 0;
        for (position, machine) in self.code.insts.iter().enumerate() {
            while let Some(copy) = copies.next_if(|copy| copy.position == position) {
                Step::Move(copy.to, copy.from.into()).emit(|inst| self.emitter.push(inst));
            }
            let mut inst = machine.inst;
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
                Kind::Pure | Kind::Effect => self.emitter.push(inst),
                Kind::ReadsVcc => {
                    let mask = std::mem::take(&mut inst.sources[3]);
                    if mask != Reg::VCC.into() {
                        self.move_mask(Reg::VCC, mask);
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
            _ if steps.len() <= MAX_SELECTED_COPIES && steps.iter().all(|step| matches!(step, Step::Move(..))) => {
                for &step in steps {
                    match step {
                        Step::Move(to, from) if !is_harmless(&step) => {
                            self.emitter.push(Inst::new(V_CNDMASK_B32, &[to], &[to.into(), from, lanes]))
                        }
                        _ => step.emit(|inst| self.emitter.push(inst)),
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
        self.sequencer.steps.iter().for_each(|step| step.emit(|inst| self.emitter.push(inst)));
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
        let (mut base, mut offset) = (Operand::None, self.stack.byte + 4 * place);
        if !self.target.limits().scratch_offset.contains(offset.into()) {
            self.uses_spare_sgprs = true;
            self.emitter.push(Inst::new(S_MOV_B32, &[self.spare_sgprs], &[Operand::Const(offset)]));
            (base, offset) = (self.spare_sgprs.into(), 0);
        }
        let access = match loaded {
            Some(def) => Inst::new(SCRATCH_LOAD_B32, &[def], &[Operand::None, base]),
            None => Inst::new(SCRATCH_STORE_B32, &[], &[Operand::None, base, stored]),
        };
        self.emitter.push(access.with_imm(offset as i32));
    }
}
