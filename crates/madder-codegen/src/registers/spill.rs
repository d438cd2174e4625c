//! Moves registers to slots until the rest fit: VGPRs to scratch, and SGPRs to the lanes of VGPRs.
//!
//! A spilled register is stored where it is defined and loaded where it is used, and a join's register is stored on
//! each edge. Where pressure is too high, the register that is live longest for each use goes first; a use in a
//! loop counts as several. Cost: two walks and a heap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use madder_isa::{Inst, Opcode, Operand};

use super::liveness::Liveness;
use super::sharing::share_slots;
use crate::mir::{Code, File, Incoming, Kind, MachineInst, VReg};

const USES_PER_LOOP: u64 = 8;
/// A loaded register serves later uses for this many instructions.
const RELOAD_REACH: usize = 6;

#[derive(Clone, Copy, Debug, Default)]
struct Candidate {
    weight: u64,
    /// It lives only to or from a slot, so spilling it gains nothing.
    is_temporary: bool,
    slot: Option<u32>,
    /// The copy last loaded, and the position of its last use.
    loaded: Option<(VReg, usize)>,
}

/// A stretch of code for which a slot holds a value.
#[derive(Clone, Copy, Debug)]
struct Lease {
    start: usize,
    end: usize,
    file: File,
}

#[derive(Debug, Default)]
pub(crate) struct Spiller {
    /// Where each slot is among those of its file.
    pub slot_places: Vec<u32>,
    /// How many places each file needs.
    pub place_counts: [u32; 2],
    /// How many registers of each file have been spilled.
    pub spilled: [u32; 2],
    slot_count: u32,
    candidates: Vec<Candidate>,
    output: Vec<MachineInst>,
}

impl Spiller {
    pub(super) fn clear(&mut self) {
        self.candidates.clear();
        (self.slot_count, self.place_counts, self.spilled) = (0, [0; 2], [0; 2]);
    }

    /// Brings the pressure in one file down to about `goal`. Returns whether there was anything to spill.
    pub(super) fn spill(&mut self, code: &mut Code, liveness: &Liveness, file: File, goal: u32) -> bool {
        let (is_first_round, slots_before) = (self.spilled[file as usize] == 0, self.slot_count);
        self.begin_round(code);
        self.weigh(code);
        self.choose(code, liveness, file, goal);
        self.spilled[file as usize] += self.slot_count - slots_before;
        let found_any = self.slot_count > slots_before;
        if found_any {
            if file == File::Vector {
                share_slots(code, liveness, |kept, moved| {
                    let slots = self.slot_of(kept).zip(self.slot_of(moved));
                    slots.inspect(|&(slot, _)| self.candidates[moved.index()].slot = Some(slot)).is_some()
                });
            }
            self.rewrite(code, if is_first_round { RELOAD_REACH } else { 0 });
            self.place_slots(code);
        }
        found_any
    }

    /// Spills everything that is live across a call.
    pub(super) fn spill_around_calls(&mut self, code: &mut Code, liveness: &Liveness) {
        self.begin_round(code);
        for reg in &liveness.across_calls {
            self.spilled[reg.file() as usize] += u32::from(self.slot_of(*reg).is_none());
            self.give_slot(reg.index());
        }
        self.rewrite(code, RELOAD_REACH);
        self.place_slots(code);
    }

    fn begin_round(&mut self, code: &Code) {
        self.candidates.resize(code.reg_count(), Candidate::default());
        self.candidates.iter_mut().for_each(|candidate| {
            *candidate = Candidate { is_temporary: candidate.is_temporary, ..Candidate::default() }
        });
    }

    fn weigh(&mut self, code: &Code) {
        let mut depth = 0;
        for machine in code.insts.iter().filter(|machine| machine.kind != Kind::Removed) {
            let weight = USES_PER_LOOP.pow(depth.min(6));
            let mut count = |reg: &VReg| self.candidates[reg.index()].weight += weight;
            code.regs[machine.defs().start..machine.uses().end].iter().for_each(&mut count);
            match machine.kind {
                Kind::Join(join) if code.joins[join as usize].is_loop => depth += 1,
                Kind::Branch { join, .. } if code.joins[join as usize].is_loop => depth -= 1,
                Kind::Edge { join, .. } => code.phis_of(join).iter().flatten().for_each(count),
                _ => {}
            }
        }
    }

    fn choose(&mut self, code: &Code, liveness: &Liveness, file: File, goal: u32) {
        let mut live = BinaryHeap::new();
        let mut spilled_ends = BinaryHeap::new();
        for (position, machine) in code.insts.iter().enumerate().filter(|(_, machine)| machine.kind != Kind::Removed) {
            while spilled_ends.peek().is_some_and(|&Reverse(end)| end <= position) {
                spilled_ends.pop();
            }
            let excess = |spilled: usize| {
                (liveness.pressure[position][file as usize] as usize).saturating_sub(goal as usize + spilled)
            };
            while excess(spilled_ends.len()) > 0 {
                let Some((_, index)) = live.pop() else { break };
                if liveness.last_live[index] as usize > position {
                    spilled_ends.push(Reverse(liveness.last_live[index] as usize));
                    self.give_slot(index);
                }
            }
            // An edge needs all that it carries at once, unless it carries it to slots.
            if let Kind::Edge { join, .. } = machine.kind {
                let phis = code.phis_of(join).iter().flatten().filter(|phi| phi.file() == file);
                let too_many = phis.clone().count().saturating_sub(goal as usize);
                phis.take(too_many.max(excess(spilled_ends.len()))).for_each(|phi| self.give_slot(phi.index()));
            }
            let phis = if let Kind::Join(join) = machine.kind { code.phis_of(join) } else { &[] };
            for reg in code.regs[machine.defs()].iter().chain(phis.iter().flatten()).filter(|reg| reg.file() == file) {
                let candidate = &self.candidates[reg.index()];
                let length = u64::from(liveness.last_live[reg.index()]).saturating_sub(position as u64);
                if !candidate.is_temporary && length > 1 {
                    live.push(((length << 20) / candidate.weight.max(1), reg.index()));
                }
            }
        }
        // Both halves of a mask that is written again must be in the same place each time.
        for mask in code.rewritten_masks.iter().filter(|_| code.mask_len == 2) {
            if (0..2).any(|half| self.candidates[mask.index() + half].slot.is_some()) {
                (0..2).for_each(|half| self.give_slot(mask.index() + half));
            }
        }
    }

    fn give_slot(&mut self, index: usize) {
        if self.candidates[index].slot.is_none() {
            self.candidates[index].slot = Some(self.slot_count);
            self.slot_count += 1;
        }
    }

    fn slot_of(&self, reg: VReg) -> Option<u32> {
        self.candidates[reg.index()].slot
    }

    fn temporary(&mut self, code: &mut Code, file: File) -> VReg {
        self.candidates.push(Candidate { is_temporary: true, ..Candidate::default() });
        code.new_regs(file, 1)
    }

    fn load(&mut self, code: &mut Code, file: File, slot: u32) -> VReg {
        let copy = self.temporary(code, file);
        self.output.push(code.pseudo(Kind::Reload(slot), &[copy], &[]));
        copy
    }

    fn store(&mut self, code: &mut Code, slot: u32, reg: VReg) {
        self.output.push(code.pseudo(Kind::Spill(slot), &[], &[reg]));
    }

    /// A register that holds the value of `reg` here.
    fn in_register(&mut self, code: &mut Code, reg: VReg, position: usize, oldest: usize) -> VReg {
        let Some(slot) = self.slot_of(reg) else { return reg };
        let copy = match self.candidates[reg.index()].loaded {
            Some((copy, last_use)) if last_use >= oldest => {
                self.candidates[copy.index()].is_temporary &= last_use == position;
                copy
            }
            _ => self.load(code, reg.file(), slot),
        };
        self.candidates[reg.index()].loaded = Some((copy, position));
        copy
    }

    fn rewrite(&mut self, code: &mut Code, reach: usize) {
        let insts = std::mem::take(&mut code.insts);
        let mut stretch_start = 0;
        for (position, machine) in insts.iter().enumerate().filter(|(_, machine)| machine.kind != Kind::Removed) {
            let oldest = position.saturating_sub(reach).max(stretch_start);
            if let Kind::Edge { join, incoming, .. } = machine.kind {
                self.rewrite_edge(code, join, incoming, position);
            }
            for entry in machine.uses() {
                code.regs[entry] = self.in_register(code, code.regs[entry], position, oldest);
            }
            self.output.push(*machine);
            for entry in machine.defs() {
                let reg = code.regs[entry];
                if let Some(slot) = self.slot_of(reg) {
                    code.regs[entry] = self.temporary(code, reg.file());
                    self.store(code, slot, code.regs[entry]);
                    self.candidates[reg.index()].loaded = Some((code.regs[entry], position));
                }
            }
            if matches!(machine.kind, Kind::Join(_) | Kind::Edge { .. } | Kind::Branch { .. } | Kind::Call(_)) {
                stretch_start = position + 1;
            }
        }
        for phi in &mut code.phis {
            phi.take_if(|&mut reg| self.slot_of(reg).is_some());
        }
        code.insts = std::mem::replace(&mut self.output, insts);
        self.output.clear();
    }

    fn rewrite_edge(&mut self, code: &mut Code, join: u32, first: u32, position: usize) {
        let entries = code.incoming_range(join, first).zip(code.joins[join as usize].phis.clone());
        let moves: Vec<(usize, VReg)> = entries.filter_map(|(entry, phi)| Some((entry, code.phis[phi]?))).collect();
        let is_own = |reg: VReg| moves.binary_search_by_key(&reg.index(), |(_, phi)| phi.index()).is_ok();
        let mut stores = Vec::new();
        // The edge reads all its values before it writes any.
        for &(entry, phi) in &moves {
            match (self.slot_of(phi), code.incoming[entry]) {
                (None, Incoming::Reg(reg)) if self.slot_of(reg).is_some() => {
                    let oldest = if reg.file() == phi.file() { position } else { usize::MAX };
                    let loaded = self.in_register(code, reg, position, oldest);
                    let carried = self.in_file(code, phi.file(), Some(loaded), Operand::None);
                    // A later round may spill the join's register, and must then be able to make room here.
                    self.candidates[carried.index()].is_temporary = false;
                    code.incoming[entry] = Incoming::Reg(carried);
                }
                (None, _) | (_, Incoming::Nothing) => {}
                (slot, Incoming::Reg(reg)) if self.slot_of(reg) == slot => {}
                (Some(slot), Incoming::Reg(reg)) if is_own(reg) && self.slot_of(reg).is_some() => {
                    let (copy, parked) =
                        (self.in_register(code, reg, position, usize::MAX), self.temporary(code, reg.file()));
                    self.give_slot(parked.index());
                    self.store(code, self.slot_count - 1, copy);
                    stores.push((slot, phi.file(), Incoming::Reg(parked)));
                }
                (Some(slot), incoming) => stores.push((slot, phi.file(), incoming)),
            }
        }
        for (slot, file, incoming) in stores {
            let (source, constant) = match incoming {
                Incoming::Reg(reg) => (Some(self.in_register(code, reg, position, usize::MAX)), Operand::None),
                Incoming::Const(bits) => (None, Operand::Const(bits)),
                Incoming::Nothing => continue,
            };
            let value = self.in_file(code, file, source, constant);
            self.store(code, slot, value);
        }
    }

    /// A register of `file` that holds `source`, or else `constant`.
    fn in_file(&mut self, code: &mut Code, file: File, source: Option<VReg>, constant: Operand) -> VReg {
        source.filter(|source| source.file() == file).unwrap_or_else(|| {
            let copy = self.temporary(code, file);
            let opcode = if file == File::Vector { Opcode::V_MOV_B32 } else { Opcode::S_MOV_B32 };
            self.output.push(MachineInst {
                inst: Inst::new(opcode, &[], &[constant]),
                ..code.pseudo(Kind::Pure, &[copy], source.as_slice())
            });
            copy
        })
    }

    /// Lets slots share a place if they are never in use together.
    fn place_slots(&mut self, code: &Code) {
        let mut loop_ends = vec![0; code.joins.len()];
        for (position, machine) in code.insts.iter().enumerate() {
            if let Kind::Branch { join, .. } = machine.kind {
                loop_ends[join as usize] = position;
            }
        }
        let mut leases: Vec<Option<Lease>> = vec![None; self.slot_count as usize];
        let mut loops: Vec<(usize, usize)> = Vec::new();
        for (position, machine) in code.insts.iter().enumerate() {
            loops.pop_if(|&mut (_, end)| end == position);
            match machine.kind {
                Kind::Join(join) if code.joins[join as usize].is_loop => {
                    loops.push((position, loop_ends[join as usize]))
                }
                Kind::Spill(slot) | Kind::Reload(slot) => {
                    let file = code.regs[machine.first_reg as usize].file();
                    let lease = leases[slot as usize].get_or_insert(Lease { start: position, end: position, file });
                    let later_loop = loops.get(loops.partition_point(|&(start, _)| start < lease.start));
                    lease.end = lease.end.max(later_loop.map_or(position, |&(_, end)| end));
                }
                _ => {}
            }
        }
        let mut by_start: Vec<(usize, Lease)> =
            leases.into_iter().enumerate().filter_map(|(slot, lease)| Some((slot, lease?))).collect();
        by_start.sort_unstable_by_key(|(_, lease)| lease.start);
        self.slot_places.resize(self.slot_count as usize, 0);
        let mut taken = [BinaryHeap::<Reverse<(usize, u32)>>::new(), BinaryHeap::new()];
        for (slot, Lease { start, end, file }) in by_start {
            let taken = &mut taken[file as usize];
            let vacant = taken.peek().is_some_and(|&Reverse((end, _))| end < start).then(|| taken.pop()).flatten();
            self.slot_places[slot] = vacant.map_or(taken.len() as u32, |Reverse((_, place))| place);
            taken.push(Reverse((end, self.slot_places[slot])));
        }
        self.place_counts = taken.map(|taken| taken.len() as u32);
    }
}
