//! Reductions and scans across a wave.
//!
//! They combine lanes in a fixed pattern, so inactive lanes take part and must hold the identity. They run with all
//! lanes on, and write only the two VGPRs that are set aside for that.

use madder_ir::{Reduction, ScanKind, Value};
use madder_isa::Opcode::{self, *};
use madder_isa::{Accepts, Dpp16, Extra};
use madder_target::{Feature, Wave};

use super::compare::MOV;
use super::emit::{EXEC, Loc};
use super::subgroup::{ROW, swizzle};
use super::{Selector, float, integer};
use crate::lanes::HALF_WAVE;

/// How two values are combined, and where the running sum and its partner go.
#[derive(Clone, Copy)]
struct Combiner {
    opcode: Opcode,
    identity: Loc,
    sum: Loc,
    other: Loc,
}

/// A pattern that leaves a lane alone if it has no source or is not in one of the rows.
fn keeping(control: u16, row_mask: u8) -> Extra {
    Extra::Dpp16(Dpp16 { row_mask, bound_ctrl: false, ..Dpp16::new(control) })
}

/// The lanes whose number has this bit.
fn lanes_with(bit: u32) -> Loc {
    Loc::Const((0..64).filter(|lane| lane & bit != 0).map(|lane| 1 << lane).sum())
}

impl Selector<'_> {
    pub(super) fn select_reduction(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        let (reduction, source) = (Reduction::from_attr(inst.attr), self.loc(inst.args[0]));
        let op = reduction.op.combiner().expect("a reduction combines");
        let opcode = if op.is_float() { float::opcode(op, inst.ty, inst.ty) } else { integer::vector_opcode(op) };
        let identity = Loc::Const(reduction.op.identity(inst.ty));
        if reduction.kind == ScanKind::Total && self.all_lanes_are_active() {
            let source = self.in_vgprs(source, 1);
            let combiner = Combiner { opcode, identity, sum: Loc::None, other: Loc::None };
            return self.total(combiner, reduction.cluster_log2, source);
        }
        let [sum, other] = self.whole_wave_temporaries();
        let combiner = Combiner { opcode, identity, sum, other };
        self.op_to(V_MOV_B32, sum, [source]);
        let active = self.turn_all_lanes_on();
        let filler =
            if self.target.has(Feature::Vop3Literal) { identity } else { self.op_to(V_MOV_B32, other, [identity]) };
        self.op_to(V_CNDMASK_B32, sum, [filler, sum, active]);
        match reduction.kind {
            ScanKind::Total => drop(self.total(combiner, reduction.cluster_log2, sum)),
            ScanKind::Exclusive if !self.target.has(Feature::Dpp) => {
                self.scan_by_swizzles(combiner);
                return self.shift_up_by_swizzles(combiner, active);
            }
            ScanKind::Inclusive if !self.target.has(Feature::Dpp) => self.scan_by_swizzles(combiner),
            ScanKind::Inclusive => self.scan(combiner),
            ScanKind::Exclusive => {
                self.shift_up(combiner);
                self.scan(combiner);
            }
        }
        self.op_to(self.for_wave(MOV), EXEC, [active]);
        self.op(V_MOV_B32, [sum])
    }

    fn takes_dpp(&self, combiner: Combiner) -> bool {
        combiner.opcode.accepts(Accepts::DPP, self.target)
    }

    /// Doubles the cluster until each lane holds the total of its own.
    fn total(&mut self, combiner: Combiner, cluster_log2: u8, mut sum: Loc) -> Loc {
        // The lanes of a cluster already agree, so any lane of its neighbour will do.
        let within_row =
            [Dpp16::quad_perm([1, 0, 3, 2]), Dpp16::quad_perm([2, 3, 0, 1]), Dpp16::ROW_HALF_MIRROR, Dpp16::ROW_MIRROR];
        for step in 0..cluster_log2 {
            let other = match 1 << step {
                ..ROW if self.target.has(Feature::Dpp) => {
                    let dpp = Extra::Dpp16(Dpp16::new(within_row[usize::from(step)]));
                    if self.takes_dpp(combiner) {
                        sum = self.op_to(combiner.opcode, combiner.sum, [sum, sum]);
                        self.last().extra = dpp;
                        continue;
                    }
                    let other = self.op_to(V_MOV_B32, combiner.other, [sum]);
                    self.last().extra = dpp;
                    other
                }
                ROW if self.has(V_PERMLANEX16_B32) => {
                    self.op_to(V_PERMLANEX16_B32, combiner.other, [sum, 0.into(), 0.into()])
                }
                HALF_WAVE if self.has(V_PERMLANE64_B32) => self.op_to(V_PERMLANE64_B32, combiner.other, [sum]),
                HALF_WAVE => {
                    let [low, high] = [0, HALF_WAVE].map(|lane| self.op(V_READLANE_B32, [sum, lane.into()]));
                    sum = self.op_to(V_MOV_B32, combiner.sum, [high]);
                    low
                }
                distance => {
                    let other = self.op_to(DS_SWIZZLE_B32, combiner.other, [sum]);
                    self.last().imm = swizzle(u32::MAX, 0, distance);
                    other
                }
            };
            sum = self.op_to(combiner.opcode, combiner.sum, [other, sum]);
        }
        sum
    }

    fn scan(&mut self, combiner: Combiner) {
        let Combiner { sum, other, .. } = combiner;
        for distance in [1, 2, 4, 8] {
            self.combine_where(combiner, sum, keeping(Dpp16::ROW_SHR + distance, 0b1111));
        }
        if self.target.has(Feature::DppAcrossRows) {
            self.combine_where(combiner, sum, keeping(Dpp16::ROW_BCAST15, 0b1010));
            return self.combine_where(combiner, sum, keeping(Dpp16::ROW_BCAST31, 0b1100));
        }
        let in_place = Dpp16::quad_perm([0, 1, 2, 3]);
        self.op_to(V_PERMLANEX16_B32, other, [sum, u32::MAX.into(), u32::MAX.into()]);
        self.combine_where(combiner, other, keeping(in_place, 0b1010));
        if self.wave == Wave::W64 {
            self.read_end_of_lower_half(combiner, HALF_WAVE);
            self.combine_where(combiner, other, keeping(in_place, 0b1100));
        }
    }

    /// Combines `source`, as `dpp` moves it, into the sums of the lanes that `dpp` writes.
    fn combine_where(&mut self, combiner: Combiner, source: Loc, dpp: Extra) {
        let Combiner { opcode, identity, sum, other } = combiner;
        if self.takes_dpp(combiner) {
            self.op_to(opcode, sum, [source, sum]);
            self.last().extra = dpp;
        } else if source == other {
            self.op_to(opcode, other, [other, sum]);
            self.op_to(V_MOV_B32, sum, [other]);
            self.last().extra = dpp;
        } else {
            self.op_to(V_MOV_B32, other, [identity]);
            self.op_to(V_MOV_B32, other, [source]);
            self.last().extra = dpp;
            self.op_to(opcode, sum, [other, sum]);
        }
    }

    /// Moves each sum to the next lane, and the identity to the first.
    fn shift_up(&mut self, Combiner { identity, sum, other, .. }: Combiner) {
        let crosses_rows = self.target.has(Feature::DppAcrossRows);
        self.op_to(V_MOV_B32, other, [identity]);
        self.op_to(V_MOV_B32, other, [sum]);
        self.last().extra = keeping(if crosses_rows { Dpp16::WAVE_SHR } else { Dpp16::ROW_SHR + 1 }, 0b1111);
        for row_start in (ROW..self.wave.lanes()).step_by(ROW as usize).filter(|_| !crosses_rows) {
            let carried = self.op(V_READLANE_B32, [sum, (row_start - 1).into()]);
            self.op_to(V_WRITELANE_B32, other, [carried, row_start.into()]);
        }
        self.op_to(V_MOV_B32, sum, [other]);
    }

    /// Gives each cluster of twice `half` lanes the last sum of its lower half, as the other value.
    fn read_end_of_lower_half(&mut self, Combiner { sum, other, .. }: Combiner, half: u32) {
        if half == HALF_WAVE {
            let end = self.op(V_READLANE_B32, [sum, (half - 1).into()]);
            self.op_to(V_MOV_B32, other, [end]);
        } else {
            self.op_to(DS_SWIZZLE_B32, other, [sum]);
            self.last().imm = swizzle(!(2 * half - 1), half - 1, 0);
        }
    }

    /// Sklansky's scan.
    fn scan_by_swizzles(&mut self, combiner: Combiner) {
        let Combiner { opcode, sum, other, .. } = combiner;
        for half in (0..self.wave.lanes().ilog2()).map(|step| 1 << step) {
            self.read_end_of_lower_half(combiner, half);
            self.op_to(opcode, other, [other, sum]);
            self.op_to(V_CNDMASK_B32, sum, [sum, other, lanes_with(half)]);
        }
    }

    /// Gives each `active` lane the sum of the lane before, which ends a lower half that its lowest set bit names.
    fn shift_up_by_swizzles(&mut self, combiner: Combiner, active: Loc) -> Loc {
        (0..self.wave.lanes().ilog2()).rev().map(|step| 1 << step).fold(combiner.identity, |result, half| {
            self.op_to(self.for_wave(MOV), EXEC, [Loc::Const(u64::MAX)]);
            self.read_end_of_lower_half(combiner, half);
            self.op_to(self.for_wave(MOV), EXEC, [active]);
            self.op(V_CNDMASK_B32, [result, combiner.other, lanes_with(half)])
        })
    }
}
