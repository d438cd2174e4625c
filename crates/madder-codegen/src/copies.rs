//! Orders copies that are meant to happen at once.

use madder_isa::{Inst, Opcode, Operand, Reg};
use madder_target::Target;

/// One step of a parallel copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Move(Reg, Operand),
    Swap(Reg, Reg),
}

impl Step {
    /// Hands the instructions of the step to `emit`. Swapping SGPRs overwrites SCC.
    pub(crate) fn emit(self, target: Target, mut emit: impl FnMut(Inst)) {
        match self {
            Step::Move(to, from) => {
                emit(Inst::new(if to.is_vgpr() { Opcode::V_MOV_B32 } else { Opcode::S_MOV_B32 }, &[to], &[from]))
            }
            Step::Swap(a, b) if a.is_vgpr() && Opcode::V_SWAP_B32.exists_on(target) => {
                emit(Inst::new(Opcode::V_SWAP_B32, &[a], &[b.into()]))
            }
            Step::Swap(a, b) => {
                let xor = if a.is_vgpr() { Opcode::V_XOR_B32 } else { Opcode::S_XOR_B32 };
                [a, b, a].into_iter().for_each(|to| emit(Inst::new(xor, &[to], &[a.into(), b.into()])))
            }
        }
    }
}

/// Keeps its memory from one edge to the next.
#[derive(Debug)]
pub(crate) struct Sequencer {
    /// What each register is yet to receive.
    sources: Vec<Operand>,
    /// How many pending copies read each register.
    readers: Vec<u16>,
    pub steps: Vec<Step>,
}

impl Default for Sequencer {
    fn default() -> Self {
        Sequencer { sources: vec![Operand::None; Reg::COUNT], readers: vec![0; Reg::COUNT], steps: Vec::new() }
    }
}

impl Sequencer {
    /// Turns copies to distinct registers into `steps`. No SGPR is copied from a VGPR.
    pub(crate) fn order(&mut self, copies: impl Iterator<Item = (Reg, Operand)> + Clone) {
        self.steps.clear();
        let copies = copies.filter(|&(to, from)| from != to.into());
        for (to, from) in copies.clone() {
            self.sources[usize::from(to.0)] = from;
            if let Some(from) = from.reg() {
                self.readers[usize::from(from.0)] += 1;
            }
        }
        for (first, _) in copies.clone() {
            let mut next = Some(first);
            while let Some(to) = next
                .filter(|to| self.readers[usize::from(to.0)] == 0 && self.sources[usize::from(to.0)] != Operand::None)
            {
                let from = std::mem::take(&mut self.sources[usize::from(to.0)]);
                self.steps.push(Step::Move(to, from));
                next = from.reg().inspect(|from| self.readers[usize::from(from.0)] -= 1);
            }
        }
        // Only cycles are left.
        for (first, _) in copies {
            let mut to = first;
            while let Operand::Reg(from) = std::mem::take(&mut self.sources[usize::from(to.0)]) {
                self.readers[usize::from(from.0)] = 0;
                if from != first {
                    self.steps.push(Step::Swap(to, from));
                }
                to = from;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_copy_among_four_registers_comes_out_right() {
        let mut sequencer = Sequencer::default();
        for choice in 0..4u16.pow(4) {
            let sources = [0, 1, 2, 3].map(|to| choice >> (2 * to) & 3);
            sequencer.order((0..4).map(|to| (Reg::v(to), Reg::v(sources[usize::from(to)]).into())));
            let mut values = [0, 1, 2, 3];
            for step in &sequencer.steps {
                match *step {
                    Step::Move(to, from) => {
                        values[usize::from(to.index())] = values[usize::from(from.reg().unwrap().index())]
                    }
                    Step::Swap(a, b) => values.swap(a.index().into(), b.index().into()),
                }
            }
            assert_eq!(values, sources);
        }
    }
}
