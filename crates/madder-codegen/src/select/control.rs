//! Turns blocks and loops into branches and changes of EXEC.
//!
//! An exit that is not masked is a branch. A masked one turns its lanes off, and if none is left skips to the end
//! of the innermost divergent block. That end turns its lanes on again: all that entered, or if some may have left
//! for an outer block, those that its exits gathered.

use madder_ir::{Op, Type, Value};
use madder_isa::Opcode::{self, *};
use smallvec::SmallVec;

use super::Selector;
use super::compare::{AND, AND_NOT, MOV, OR};
use super::emit::{EXEC, Loc};
use crate::divergence::Variation;
use crate::mir::{File, Incoming, Join, Kind, When};

/// A mask that exits add lanes to.
#[derive(Clone, Copy, Debug)]
struct Gathered {
    loc: Loc,
    contributions: usize,
}

/// How the end of a block finds its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rejoin {
    /// They are already on, or nothing follows.
    NotNeeded,
    /// From a copy of EXEC, once that has been made.
    Saved(Loc),
    /// From the block's first gathered mask, together with any lanes that arrive by a branch.
    Gathered { has_branches: bool },
}

#[derive(Debug)]
struct OpenRegion {
    start: Value,
    join: u32,
    rejoin: Rejoin,
    /// The lanes that wait, and then each `bool` result of a divergent block.
    masks: SmallVec<Gathered, 2>,
    /// The position of the innermost divergent block at or around this region.
    meeting: Option<usize>,
    /// The position of the innermost loop at or around this region.
    innermost_loop: Option<usize>,
}

#[derive(Debug, Default)]
pub(super) struct Control {
    open: Vec<OpenRegion>,
    /// The regions from here on began since the last exit or loop, and their masks are yet to be made.
    first_unprepared: usize,
    /// For each block, the outermost block that an exit inside it names.
    outermost_target: Vec<Value>,
    last_block: Option<Value>,
}

impl Selector<'_> {
    pub(super) fn plan_control(&mut self, order: &[Value]) {
        let Control { open, first_unprepared, outermost_target, last_block } = &mut self.state.control;
        open.clear();
        *first_unprepared = 0;
        outermost_target.resize(self.function.insts.len(), Value::NONE);
        let mut enclosing = Vec::new();
        let mut outermost = Value::NONE;
        for inst in order.iter().map(|&value| &self.function[value]) {
            match inst.op {
                Op::Block => enclosing.push(std::mem::replace(&mut outermost, Value::NONE)),
                Op::Exit | Op::ExitIf => outermost = outermost.min(inst.target()),
                Op::End => {
                    outermost_target[inst.target().index()] = outermost;
                    outermost = outermost.min(enclosing.pop().expect("an end closes a block"));
                }
                _ => {}
            }
        }
        let last = order.iter().rev().map(|&value| &self.function[value]).find(|inst| inst.op != Op::Return);
        *last_block =
            last.filter(|inst| inst.op == Op::End && self.linkage.parameters.is_none()).map(|end| end.target());
    }

    /// Whether every lane of the wave is sure to be on here.
    pub(super) fn all_lanes_are_active(&self) -> bool {
        let fills_its_waves =
            self.info.required_workgroup_size.is_some_and(|size| size.iter().product::<u32>() % self.wave.lanes() == 0);
        let Control { open, first_unprepared, .. } = &self.state.control;
        fills_its_waves
            && self.info.uniform_workgroups
            && self.linkage.parameters.is_none()
            && open[..*first_unprepared].last().is_none_or(|region| region.meeting.is_none())
    }

    pub(super) fn select_control(&mut self, value: Value) {
        match self.function[value].op {
            Op::Block => return self.begin_block(value),
            Op::End => self.end_block(value),
            Op::Loop => {
                self.prepare_masks(None);
                let join = self.open_region(value, value, Rejoin::NotNeeded, SmallVec::new());
                self.state.control.first_unprepared += 1;
                self.edge(value, value, join, When::Always, Loc::None);
                self.pseudo(Kind::Join(join), Loc::None, Loc::None);
            }
            Op::Repeat => {
                let OpenRegion { start, join, .. } = self.close_region();
                self.edge(value, start, join, When::Always, Loc::None);
                self.branch(S_BRANCH, join, false);
            }
            Op::Exit | Op::ExitIf => self.exit(value),
            Op::Return if self.linkage.parameters.is_some() => self.select_return(value),
            _ => {}
        }
        self.end_stretch();
    }

    fn is_gathered(&self, output: Value) -> bool {
        let inst = &self.function[output];
        inst.op == Op::Result
            && inst.ty == Type::Bool
            && self.divergence.is_divergent(self.function[inst.args[0]].target())
    }

    /// The live results or parameters of an `end` or a loop, each with its position.
    fn live_outputs(&self, owner: Value) -> SmallVec<(usize, Value), 8> {
        self.function.outputs(owner).enumerate().filter(|&(_, output)| self.source.uses.of(output) > 0).collect()
    }

    /// Gives the outputs of `owner` their registers, and returns the join.
    fn open_region(&mut self, start: Value, owner: Value, rejoin: Rejoin, masks: SmallVec<Gathered, 2>) -> u32 {
        let first_phi = self.code.phis.len();
        for (_, output) in self.live_outputs(owner) {
            if !self.is_gathered(output) {
                let ty = self.function[output].ty;
                let is_scalar = ty == Type::Bool || self.divergence.of(output) == Variation::Scalar;
                let (file, len) = (if is_scalar { File::Scalar } else { File::Vector }, self.len_of(ty));
                let first = self.code.new_regs(file, len);
                self.code.phis.extend((0..len).map(|index| Some(first.offset(index))));
                self.state.values[output.index()].loc = Loc::Regs(first, len as u8);
            }
        }
        let (join, is_loop) = (self.code.joins.len() as u32, start == owner);
        self.code.joins.push(Join { phis: first_phi..self.code.phis.len(), is_loop });
        let open = &mut self.state.control.open;
        let (here, around) = (Some(open.len()), open.last());
        let meeting = if !is_loop && self.divergence.is_divergent(start) {
            here
        } else {
            around.and_then(|region| region.meeting)
        };
        let innermost_loop = if is_loop { here } else { around.and_then(|region| region.innermost_loop) };
        open.push(OpenRegion { start, join, rejoin, masks, meeting, innermost_loop });
        join
    }

    fn close_region(&mut self) -> OpenRegion {
        let control = &mut self.state.control;
        let region = control.open.pop().expect("the IR's regions nest");
        control.first_unprepared = control.open.len();
        region
    }

    fn begin_block(&mut self, block: Value) {
        let end = self.function.end_of(block);
        let exits = self.function.exits(end);
        let masked = exits.iter().filter(|&&exit| self.divergence.is_divergent(exit)).count();
        let control = &self.state.control;
        let rejoin = match control.outermost_target[block.index()] < block {
            _ if !self.divergence.is_divergent(block) || control.last_block == Some(block) => Rejoin::NotNeeded,
            true => Rejoin::Gathered { has_branches: masked < exits.len() },
            false => Rejoin::Saved(Loc::None),
        };
        let waiting = if matches!(rejoin, Rejoin::Gathered { .. }) { masked } else { 0 };
        let bools = self.live_outputs(end).into_iter().filter(|&(_, result)| self.is_gathered(result));
        let counts = bools.map(|(position, _)| {
            exits.iter().filter(|&&exit| self.may_hold(self.function.carried(exit)[position])).count()
        });
        let masks = [waiting]
            .into_iter()
            .chain(counts)
            .map(|contributions| Gathered { loc: Loc::None, contributions })
            .collect();
        self.open_region(block, end, rejoin, masks);
    }

    fn may_hold(&self, condition: Value) -> bool {
        self.function[condition].op != Op::Undef && self.function.constant(condition) != Some(0)
    }

    fn end_block(&mut self, end: Value) {
        let region = self.close_region();
        self.pseudo(Kind::Join(region.join), Loc::None, Loc::None);
        let or_none = |mask: &Gathered| if mask.loc == Loc::None { Loc::Const(0) } else { mask.loc };
        let bools: SmallVec<_, 2> =
            self.live_outputs(end).into_iter().filter(|&(_, result)| self.is_gathered(result)).collect();
        for ((_, result), mask) in bools.into_iter().zip(&region.masks[1..]) {
            self.state.values[result.index()].loc = or_none(mask);
        }
        match region.rejoin {
            Rejoin::NotNeeded => {}
            Rejoin::Saved(saved) => drop(self.op_to(self.for_wave(MOV), EXEC, [saved])),
            Rejoin::Gathered { has_branches } => {
                let waiting = or_none(&region.masks[0]);
                if has_branches {
                    self.op_to(self.for_wave(OR), EXEC, [EXEC, waiting])
                } else {
                    self.op_to(self.for_wave(MOV), EXEC, [waiting])
                };
                self.skip_if_no_lanes();
            }
        }
    }

    /// Clears the masks of the blocks that have just begun, and saves EXEC for those that need it. The instruction
    /// that turns off the lanes in `leaving` can do that too; returns whether it has.
    fn prepare_masks(&mut self, leaving: Option<Value>) -> bool {
        let unprepared = self.state.control.first_unprepared..self.state.control.open.len();
        self.state.control.first_unprepared = unprepared.end;
        let mut saved = None;
        for position in unprepared {
            for index in 0..self.state.control.open[position].masks.len() {
                if let Gathered { loc: Loc::None, contributions: 1.. } = self.state.control.open[position].masks[index]
                {
                    self.state.control.open[position].masks[index].loc = self.new_gathered_mask(Loc::Const(0));
                }
            }
            if self.state.control.open[position].rejoin == Rejoin::Saved(Loc::None) {
                let saved = *saved.get_or_insert_with(|| {
                    match leaving.map(|condition| (condition, self.complement_of(condition))) {
                        None => self.op(self.for_wave(MOV), [EXEC]),
                        Some((_, Some(staying))) => {
                            self.op(self.for_wave([S_AND_SAVEEXEC_B32, S_AND_SAVEEXEC_B64]), [self.loc(staying)])
                        }
                        Some((condition, None)) => self.save_and_turn_off(self.loc(condition)),
                    }
                });
                self.state.control.open[position].rejoin = Rejoin::Saved(saved);
            }
        }
        saved.is_some() && leaving.is_some()
    }

    /// Returns the lanes that were active.
    fn save_and_turn_off(&mut self, lanes: Loc) -> Loc {
        let opcode = self.for_wave([S_AND_NOT0_SAVEEXEC_B32, S_AND_NOT0_SAVEEXEC_B64]);
        if self.has(opcode) {
            return self.op(opcode, [lanes]);
        }
        let saved = self.op(self.for_wave(MOV), [EXEC]);
        self.op_to(self.for_wave(AND_NOT), EXEC, [EXEC, lanes]);
        saved
    }

    fn new_gathered_mask(&mut self, first_lanes: Loc) -> Loc {
        let first = self.code.new_regs(File::Scalar, self.mask_len());
        self.code.rewritten_masks.push(first);
        self.op_to(self.for_wave(MOV), Loc::Regs(first, self.mask_len() as u8), [first_lanes])
    }

    /// Adds lanes to one of a block's masks.
    fn gather(&mut self, region: usize, index: usize, lanes: Loc) {
        let mask = self.state.control.open[region].masks[index];
        self.state.control.open[region].masks[index].loc = match mask {
            Gathered { loc: Loc::None, contributions: 1 } if lanes != EXEC => lanes,
            Gathered { loc: Loc::None, .. } => self.new_gathered_mask(lanes),
            Gathered { loc, .. } => self.op_to(self.for_wave(OR), loc, [loc, lanes]),
        };
    }

    fn exit(&mut self, exit: Value) {
        let inst = &self.function[exit];
        let condition = (inst.op == Op::ExitIf).then(|| self.function.operands(exit)[0]);
        let (end, is_masked) = (self.function.end_of(inst.target()), self.divergence.is_divergent(exit));
        let target = self.state.control.open.partition_point(|region| region.start < inst.target());
        let OpenRegion { join, rejoin, .. } = self.state.control.open[target];

        let mut leaving = None;
        let mut leaving = |this: &mut Self| {
            *leaving.get_or_insert_with(|| condition.map_or(EXEC, |condition| this.active_lanes(condition)))
        };
        let waits = is_masked && matches!(rejoin, Rejoin::Gathered { .. });
        if waits {
            let lanes = leaving(self);
            self.gather(target, 0, lanes);
        }
        let bools: SmallVec<_, 2> =
            self.live_outputs(end).into_iter().filter(|&(_, result)| self.is_gathered(result)).collect();
        for (index, &(position, _)) in bools.iter().enumerate() {
            let carried = self.function.carried(exit)[position];
            if self.may_hold(carried) {
                let lanes = match (leaving(self), self.function.constant(carried)) {
                    (lanes, Some(_)) => lanes,
                    (EXEC, None) => self.active_lanes(carried),
                    (lanes, None) => self.op(self.for_wave(AND), [lanes, self.loc(carried)]),
                };
                self.gather(target, index + 1, lanes);
            }
        }

        match condition {
            Some(condition) if is_masked => {
                let has_copies = !self.code.phis_of(join).is_empty();
                self.edge(exit, end, join, When::Lanes, if has_copies { self.loc(condition) } else { Loc::None });
                let needs_no_mask = !has_copies && !waits && bools.is_empty();
                if !(self.prepare_masks(Some(condition)) || needs_no_mask && self.compare_into_exec(condition)) {
                    let (opcodes, mask) =
                        self.complement_of(condition).map_or((AND_NOT, condition), |staying| (AND, staying));
                    self.op_to(self.for_wave(opcodes), EXEC, [EXEC, self.loc(mask)]);
                }
                self.skip_if_no_lanes();
            }
            Some(condition) => {
                self.prepare_masks(None);
                let when = When::Scc(self.test(condition));
                self.edge(exit, end, join, when, Loc::None);
            }
            None => {
                self.prepare_masks(None);
                self.edge(exit, end, join, When::Always, Loc::None);
                let OpenRegion { join, rejoin, .. } =
                    self.state.control.open[if is_masked { self.meeting() } else { target }];
                if is_masked && rejoin == (Rejoin::Gathered { has_branches: true }) {
                    self.op_to(self.for_wave(MOV), EXEC, [Loc::Const(0)]);
                }
                self.branch(S_BRANCH, join, false);
            }
        }
    }

    /// The position of the block at whose end the next lanes wait.
    fn meeting(&self) -> usize {
        self.state
            .control
            .open
            .last()
            .and_then(|region| region.meeting)
            .expect("lanes that left wait at a divergent block")
    }

    fn skip_if_no_lanes(&mut self) {
        let (meeting, open) = (self.meeting(), &self.state.control.open);
        // A loop without lanes would never end.
        let optional = open.last().and_then(|region| region.innermost_loop) < Some(meeting);
        self.branch(S_CBRANCH_EXECZ, open[meeting].join, optional);
    }

    fn branch(&mut self, opcode: Opcode, join: u32, optional: bool) {
        self.pseudo(Kind::Branch { join, optional }, Loc::None, Loc::None);
        self.last().opcode = opcode;
    }

    /// Hands what `carrier` carries to the outputs of `owner`.
    fn edge(&mut self, carrier: Value, owner: Value, join: u32, when: When, lanes: Loc) {
        let incoming = self.code.incoming.len() as u32;
        for (position, output) in self.live_outputs(owner) {
            let carried = self.function.carried(carrier)[position];
            let len = if self.is_gathered(output) { 0 } else { self.len_of(self.function[output].ty) };
            for index in 0..len {
                let mut part = self.part(self.loc(carried), index);
                if self.is_vector(part) && !self.is_vector(self.loc(output)) {
                    part = self.in_sgprs(part, 1);
                }
                self.code.incoming.push(match part {
                    _ if self.function[carried].op == Op::Undef => Incoming::Nothing,
                    Loc::Const(bits) => Incoming::Const(bits as u32),
                    Loc::Regs(reg, _) => Incoming::Reg(reg),
                    _ => unreachable!("a value is in virtual registers or constant"),
                });
            }
        }
        let lanes = if lanes == Loc::None { lanes } else { self.in_sgprs(lanes, self.mask_len()) };
        self.pseudo(Kind::Edge { join, when, incoming }, Loc::None, lanes);
    }
}
