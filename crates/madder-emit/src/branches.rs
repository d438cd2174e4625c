//! The blocks of a function as the caller lists them, and the removal of branches that do nothing.
//!
//! Threads jumps through empty blocks, drops unreachable blocks, jumps to the next instruction and optional skips
//! over little work, and turns a conditional branch over a jump into the opposite branch. Blocks keep their order,
//! except that the test at the top of a loop moves to its bottom, where it also does the jump back.
//!
//! Cost: a few walks over the blocks.

use std::ops::Range;

use madder_isa::{Format, Inst, Latency, Memory, Opcode, Props};

use crate::code::Unit;
use crate::{EmitError, Label};

/// How many empty blocks a jump is followed through; this also ends the walk round an empty loop.
const MAX_THREADING: usize = 8;
/// The most issue cycles that are cheaper to run with no lanes than to test for and jump over.
const MAX_UNSKIPPED_CYCLES: u32 = 16;

#[derive(Clone, Copy)]
pub(crate) struct Branch {
    pub opcode: Opcode,
    /// A label at first, and the index of a piece once they are resolved.
    pub target: usize,
    optional: bool,
}

/// Straight-line code with at most one branch, at its end.
#[derive(Clone, Default)]
pub(crate) struct Piece {
    pub insts: Range<usize>,
    pub branch: Option<Branch>,
    /// Ends with `s_endpgm` or a return.
    ends_flow: bool,
    pub reachable: bool,
    /// Whether some branch leads here.
    pub is_target: bool,
}

impl Piece {
    pub(crate) fn falls_through(&self) -> bool {
        !self.ends_flow && self.branch.is_none_or(|branch| branch.opcode != Opcode::S_BRANCH)
    }

    fn is_open(&self) -> bool {
        self.branch.is_none() && !self.ends_flow
    }
}

#[derive(Default)]
pub(crate) struct Outline {
    pub pieces: Vec<Piece>,
    /// The piece that each label starts.
    labels: Vec<Option<usize>>,
    worklist: Vec<usize>,
}

/// The branch that is taken when `opcode` is not; `None` for `s_branch`.
pub(crate) fn opposite(opcode: Opcode) -> Option<Opcode> {
    use Opcode::*;
    let pairs =
        [(S_CBRANCH_SCC0, S_CBRANCH_SCC1), (S_CBRANCH_VCCZ, S_CBRANCH_VCCNZ), (S_CBRANCH_EXECZ, S_CBRANCH_EXECNZ)];
    pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == opcode).map(|pair| pair.1)
}

/// What an instruction costs with no lane active, unless it must not run then.
fn idle_cycles(inst: &Inst) -> Option<u32> {
    let info = inst.info();
    match info.format {
        _ if inst.opcode == Opcode::V_WRITELANE_B32 || matches!(Unit::of(inst), Unit::Fence | Unit::Opaque) => None,
        _ if matches!(info.latency, Latency::Control | Latency::Matrix) => None,
        format if format.is_scalar_alu() => Some(1),
        format if format.is_vector_alu() => Some(1 + info.latency.cycles().saturating_sub(Latency::Valu.cycles())),
        // A scalar load would use an address that no lane has vouched for.
        Format::Smem | Format::Exp | Format::LdsDir => None,
        _ => (info.memory != Memory::Control).then_some(if info.format == Format::Ds { 4 } else { 8 }),
    }
}

impl Outline {
    pub(crate) fn clear(&mut self) {
        self.pieces.clear();
        self.labels.clear();
    }

    /// The last piece, after starting a new one unless it is `usable`.
    #[inline]
    fn current(&mut self, usable: impl Fn(&Piece) -> bool) -> &mut Piece {
        if !self.pieces.last().is_some_and(usable) {
            let end = self.pieces.last().map_or(0, |piece| piece.insts.end);
            self.pieces.push(Piece { insts: end..end, ..Piece::default() });
        }
        let last = self.pieces.len() - 1;
        &mut self.pieces[last]
    }

    #[inline]
    pub(crate) fn append(&mut self, opcode: Opcode) {
        let piece = self.current(Piece::is_open);
        piece.insts.end += 1;
        piece.ends_flow = opcode.info().has(Props::NO_FALLTHROUGH);
    }

    pub(crate) fn label(&mut self, label: Label) {
        self.current(|piece| piece.is_open() && piece.insts.is_empty());
        let index = label.0 as usize;
        self.labels.resize(self.labels.len().max(index + 1), None);
        self.labels[index] = Some(self.pieces.len() - 1);
    }

    pub(crate) fn branch(&mut self, opcode: Opcode, target: Label, optional: bool) {
        // The jump that closes a loop gets a piece of its own, for the loop's test to move to.
        let closes_loop = opcode == Opcode::S_BRANCH && self.labels.get(target.0 as usize).is_some_and(Option::is_some);
        self.current(|piece| piece.is_open() && (!closes_loop || piece.insts.is_empty())).branch =
            Some(Branch { opcode, target: target.0 as usize, optional });
    }

    pub(crate) fn simplify(&mut self, insts: &[Inst]) -> Result<(), EmitError> {
        for branch in self.pieces.iter_mut().filter_map(|piece| piece.branch.as_mut()) {
            let piece = self.labels.get(branch.target).copied().flatten();
            branch.target = piece.ok_or(EmitError::MissingLabel(Label(branch.target as u32)))?;
        }
        (0..self.pieces.len()).for_each(|latch| self.rotate(latch));
        self.thread_jumps();
        self.mark_reachable();
        // Backwards, so that an inner skip is gone by the time that the outer one is judged.
        let mut next = self.pieces.len();
        for index in (0..self.pieces.len()).rev() {
            if self.pieces[index].reachable {
                self.shorten(index, next, insts);
                let piece = &self.pieces[index];
                next = if piece.insts.is_empty() && piece.is_open() { next } else { index };
            }
        }
        self.mark_reachable();
        Ok(())
    }

    /// Swaps a loop's closing jump with its first piece, if that tests whether to go on to what follows the loop.
    fn rotate(&mut self, latch: usize) {
        let Some(jump) = self.pieces[latch].branch.filter(|jump| jump.opcode == Opcode::S_BRANCH) else { return };
        let leaves = |piece: &Piece| {
            let test = piece.branch.filter(|test| !test.optional && test.target > latch)?;
            let mut skipped = self.pieces[latch + 1..test.target].iter();
            skipped.all(|piece| piece.is_open() && piece.insts.is_empty()).then_some(opposite(test.opcode)?)
        };
        let head = jump.target;
        if head + 1 < latch
            && self.pieces[latch].insts.is_empty()
            && leaves(&self.pieces[latch - 1]).is_none()
            && let Some(opcode) = leaves(&self.pieces[head])
        {
            self.pieces[latch].insts = std::mem::take(&mut self.pieces[head].insts);
            self.pieces[latch].branch = Some(Branch { opcode, target: head + 1, optional: false });
            self.pieces[head].branch = Some(Branch { target: latch, ..jump });
        }
    }

    fn thread_jumps(&mut self) {
        for index in 0..self.pieces.len() {
            let Some(mut branch) = self.pieces[index].branch else { continue };
            // The optional skip is judged by the code up to its own label.
            if branch.optional {
                continue;
            }
            for _ in 0..MAX_THREADING {
                match &self.pieces[branch.target] {
                    Piece { insts, .. } if !insts.is_empty() => break,
                    Piece { branch: Some(next), .. } if [Opcode::S_BRANCH, branch.opcode].contains(&next.opcode) => {
                        branch.target = next.target;
                    }
                    _ => break,
                }
            }
            self.pieces[index].branch = Some(branch);
        }
    }

    fn mark_reachable(&mut self) {
        for piece in &mut self.pieces {
            (piece.reachable, piece.is_target) = (false, false);
        }
        self.worklist.push(0);
        while let Some(index) = self.worklist.pop() {
            let Some(piece) = self.pieces.get_mut(index).filter(|piece| !piece.reachable) else { continue };
            piece.reachable = true;
            self.worklist.extend(piece.falls_through().then_some(index + 1));
            if let Some(branch) = piece.branch {
                self.pieces[branch.target].is_target = true;
                self.worklist.push(branch.target);
            }
        }
    }

    /// Removes or inverts the branch of a piece. `next` is the first later piece that still has code.
    fn shorten(&mut self, index: usize, next: usize, insts: &[Inst]) {
        let Some(branch) = self.pieces[index].branch.filter(|branch| branch.target > index) else { return };
        if branch.target <= next || branch.optional && self.is_cheap_to_run(index + 1..branch.target, insts) {
            self.pieces[index].branch = None;
            self.drop_code(index + 1..branch.target.min(next));
        } else if let Some(opcode) = opposite(branch.opcode)
            && let Some(jump) = self.pieces[next].branch.filter(|jump| jump.opcode == Opcode::S_BRANCH)
            && self.pieces[next].insts.is_empty()
            && self.pieces[index + 1..=next].iter().all(|piece| !piece.is_target)
            && self.pieces[next + 1..branch.target].iter().all(|piece| !piece.reachable)
        {
            self.pieces[index].branch = Some(Branch { opcode, ..jump });
            self.drop_code(next..branch.target);
        }
    }

    /// Empties pieces that nothing reaches, or that have no instructions, so that control can fall through them.
    fn drop_code(&mut self, pieces: Range<usize>) {
        for piece in &mut self.pieces[pieces] {
            *piece = Piece { reachable: true, is_target: piece.is_target, ..Piece::default() };
        }
    }

    fn is_cheap_to_run(&self, pieces: Range<usize>, insts: &[Inst]) -> bool {
        let mut cycles = 0;
        self.pieces[pieces].iter().all(|piece| {
            piece.is_open()
                && insts[piece.insts.clone()].iter().all(|inst| {
                    cycles += idle_cycles(inst).unwrap_or(MAX_UNSKIPPED_CYCLES + 1);
                    cycles <= MAX_UNSKIPPED_CYCLES
                })
        })
    }
}
