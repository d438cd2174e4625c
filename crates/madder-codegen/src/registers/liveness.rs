//! Finds where each virtual register dies, and removes the instructions that nothing needs.
//!
//! SGPRs live along the order of the code, and VGPRs along the edges. Cost: one walk backwards, and a second if
//! there are loops, as what is live at a loop's head is live at its latch.

use std::ops::Range;

use madder_isa::Props;

use crate::mir::{Code, File, Incoming, Kind, VReg, When};

const ABSENT: u32 = u32::MAX;

#[derive(Debug, Default)]
pub(crate) struct Liveness {
    /// For each entry of [`Code::regs`], whether its register is dead after the instruction.
    pub dies: Vec<bool>,
    /// How many registers of each file an instruction needs.
    pub pressure: Vec<[u32; 2]>,
    /// For each register, the last position where it is live.
    pub last_live: Vec<u32>,
    /// What some call must not overwrite, with repeats.
    pub across_calls: Vec<VReg>,
    lists: Vec<VReg>,
    /// What is live at each join, without its own registers. Only a loop lists SGPRs.
    at_join: Vec<Range<usize>>,
    /// For each edge, last first, what is live only for the lanes that take it.
    on_edge: Vec<Range<usize>>,
    /// The live registers of each file, and where each is in its list.
    live: [Vec<VReg>; 2],
    place: Vec<u32>,
    /// What is live throughout each loop around the current position.
    around: Vec<Range<usize>>,
}

impl Liveness {
    pub(crate) fn analyze(&mut self, code: &mut Code) {
        self.dies.resize(code.regs.len(), false);
        self.pressure.resize(code.insts.len(), [0; 2]);
        self.last_live.clear();
        self.last_live.resize(code.reg_count(), 0);
        self.place.clear();
        self.place.resize(code.reg_count(), ABSENT);
        self.lists.clear();
        self.at_join.clear();
        self.at_join.resize(code.joins.len(), 0..0);
        self.walk(code);
        if code.joins.iter().any(|join| join.is_loop) {
            self.walk(code);
        }
    }

    pub(crate) fn live_at(&self, join: u32) -> &[VReg] {
        &self.lists[self.at_join[join as usize].clone()]
    }

    /// What dies at the edge that has `earlier_edges` before it.
    pub(crate) fn dying_on_edge(&self, earlier_edges: usize) -> &[VReg] {
        &self.lists[self.on_edge[self.on_edge.len() - 1 - earlier_edges].clone()]
    }

    pub(crate) fn peak(&self, file: File) -> u32 {
        self.pressure.iter().map(|pressure| pressure[file as usize]).max().unwrap_or(0)
    }

    fn walk(&mut self, code: &mut Code) {
        self.on_edge.clear();
        self.across_calls.clear();
        self.live.iter_mut().for_each(Vec::clear);
        let mut scc_is_live = false;
        for position in (0..code.insts.len()).rev() {
            let machine = &code.insts[position];
            let (defs, uses, props) = (machine.defs(), machine.uses(), machine.inst.info().props);
            let is_needed = || {
                scc_is_live && props.contains(Props::WRITES_SCC)
                    || code.regs[defs.clone()].iter().any(|reg| self.place[reg.index()] != ABSENT)
            };
            match machine.kind {
                Kind::Pure | Kind::ReadsVcc | Kind::Updates | Kind::Address(_) | Kind::Reload(_) if !is_needed() => {
                    code.insts[position].kind = Kind::Removed
                }
                Kind::Call(_) => self.across_calls.extend(self.live.iter().flatten()),
                Kind::Join(join) => self.pass_join(code, join),
                Kind::Edge { join, when, incoming } => {
                    scc_is_live |= matches!(when, When::Scc(_));
                    self.pass_edge(code, position, join, when, incoming);
                }
                _ => {}
            }
            if code.insts[position].kind == Kind::Removed {
                self.pressure[position] = [0; 2];
                continue;
            }
            let mut after = self.counts();
            for entry in defs {
                self.dies[entry] = !self.remove(code.regs[entry]);
                after[code.regs[entry].file() as usize] += u32::from(self.dies[entry]);
            }
            for entry in uses {
                self.dies[entry] = self.insert(code.regs[entry], position);
            }
            let before = self.counts();
            self.pressure[position] = [0, 1].map(|file| after[file].max(before[file]));
            scc_is_live = props.contains(Props::READS_SCC) || scc_is_live && !props.contains(Props::WRITES_SCC);
        }
    }

    fn pass_join(&mut self, code: &mut Code, join: u32) {
        for phi in &mut code.phis[code.joins[join as usize].phis.clone()] {
            phi.take_if(|&mut reg| !self.remove(reg));
        }
        let start = self.lists.len();
        self.lists.extend(&self.live[File::Vector as usize]);
        if code.joins[join as usize].is_loop {
            self.lists.extend(&self.live[File::Scalar as usize]);
        }
        self.at_join[join as usize] = start..self.lists.len();
        if code.joins[join as usize].is_loop {
            self.around.pop();
        }
    }

    fn pass_edge(&mut self, code: &Code, position: usize, join: u32, when: When, incoming: u32) {
        if when == When::Always {
            for reg in self.live[File::Vector as usize].drain(..) {
                self.place[reg.index()] = ABSENT;
            }
        }
        let is_latch = code.joins[join as usize].is_loop
            && code.insts.get(position + 1).is_none_or(|next| next.kind != Kind::Join(join));
        let mut beyond = self.at_join[join as usize].clone();
        if is_latch {
            let start = self.lists.len();
            let mut throughout: Vec<VReg> =
                beyond.chain(self.around.last().cloned().unwrap_or(0..0)).map(|entry| self.lists[entry]).collect();
            throughout.sort_unstable_by_key(|reg| reg.index());
            throughout.dedup();
            self.lists.extend(throughout);
            beyond = start..self.lists.len();
            self.around.push(beyond.clone());
        }
        let start = self.lists.len();
        for entry in beyond {
            let reg = self.lists[entry];
            if (is_latch || reg.file() == File::Vector) && self.insert(reg, position) {
                self.lists.push(reg);
            }
        }
        for (phi, incoming) in code.phis_of(join).iter().zip(&code.incoming[code.incoming_range(join, incoming)]) {
            if let (Some(_), &Incoming::Reg(reg)) = (phi, incoming)
                && self.insert(reg, position)
            {
                self.lists.push(reg);
            }
        }
        self.on_edge.push(start..self.lists.len());
    }

    #[inline]
    fn counts(&self) -> [u32; 2] {
        [self.live[0].len() as u32, self.live[1].len() as u32]
    }

    /// Returns whether the register was not live.
    #[inline]
    fn insert(&mut self, reg: VReg, position: usize) -> bool {
        let is_new = self.place[reg.index()] == ABSENT;
        if is_new {
            let live = &mut self.live[reg.file() as usize];
            self.place[reg.index()] = live.len() as u32;
            live.push(reg);
            self.last_live[reg.index()] = self.last_live[reg.index()].max(position as u32);
        }
        is_new
    }

    /// Returns whether the register was live.
    #[inline]
    fn remove(&mut self, reg: VReg) -> bool {
        let place = std::mem::replace(&mut self.place[reg.index()], ABSENT);
        if place != ABSENT {
            let live = &mut self.live[reg.file() as usize];
            live.swap_remove(place as usize);
            if let Some(moved) = live.get(place as usize) {
                self.place[moved.index()] = place;
            }
        }
        place != ABSENT
    }
}
