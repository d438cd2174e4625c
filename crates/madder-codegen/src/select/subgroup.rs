//! Operations across the lanes of a wave.
//!
//! A reduction combines lanes in a fixed pattern, so inactive lanes take part and must hold the identity. It runs
//! with all lanes on, in the registers that are set aside for that.

use madder_ir::{
    AtomicOp, Builtin, Effect, FloatMode, MatrixKind, MatrixProduct, Op, Reduction, ScanKind, Type, Value, eval,
};
use madder_isa::Opcode::{self, *};
use madder_isa::{Accepts, Dpp8, Dpp16, Extra};
use madder_target::Wave;

use super::compare::MOV;
use super::emit::{EXEC, Loc};
use super::{Selector, float, integer};
use crate::mir::WHOLE_WAVE_TEMPORARIES;

const SUM: Loc = Loc::Fixed(WHOLE_WAVE_TEMPORARIES[0]);
const OTHER: Loc = Loc::Fixed(WHOLE_WAVE_TEMPORARIES[1]);
const ROW: u32 = 16;

/// How two values of a reduction are combined.
#[derive(Clone, Copy)]
struct Combiner {
    opcode: Opcode,
    identity: Loc,
}

impl Selector<'_> {
    pub(super) fn select_subgroup(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        let [a, b, _] = inst.args;
        let (source, len) = (self.loc(a), inst.ty.dwords() as usize);
        match inst.op {
            Op::Ballot => {
                let lanes = self.active_lanes(a);
                self.slice(lanes, 0, len)
            }
            Op::CountBelowLane => self.count_below_lane(source),
            Op::Reduce => self.reduce(Reduction::from_attr(inst.attr), inst.ty, source),
            _ if !self.is_vector(source) => source,
            _ if inst.op == Op::ReadFirstLane || !self.divergence.is_divergent(a) => self.in_sgprs(source, len),
            _ if inst.op == Op::ReadLane || !self.divergence.is_divergent(b) => {
                let lane = match self.loc(b) {
                    Loc::Const(lane) => Loc::Const(lane % u64::from(self.wave.lanes())),
                    lane => self.in_sgprs(lane, 1),
                };
                self.map_parts(source, len, |this, part| {
                    if this.is_vector(part) { this.op(V_READLANE_B32, [part, lane]) } else { part }
                })
            }
            _ => {
                let pattern: Option<Vec<u32>> =
                    (0..self.wave.lanes()).map(|lane| Some(self.in_lane(b, lane, 4)? as u32)).collect();
                self.map_parts(source, len, |this, part| {
                    let fixed = pattern.as_deref().and_then(|pattern| this.permute(part, pattern));
                    fixed.unwrap_or_else(|| this.shuffle(part, this.loc(b)))
                })
            }
        }
    }

    pub(super) fn select_matrix_product(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        let MatrixProduct { kind, flags } = MatrixProduct::from_attr(inst.attr);
        let opcode = match kind {
            MatrixKind::F32F16 => V_WMMA_F32_16X16X16_F16,
            MatrixKind::F32Bf16 => V_WMMA_F32_16X16X16_BF16,
            MatrixKind::F16F16 => V_WMMA_F16_16X16X16_F16,
            MatrixKind::Bf16Bf16 => V_WMMA_BF16_16X16X16_BF16,
            MatrixKind::I32I8 => V_WMMA_I32_16X16X16_IU8,
        };
        let [a, b, sum] = inst.args.map(|operand| self.loc(operand));
        let is_zero = (0..inst.ty.dwords() as usize).all(|index| self.part(sum, index) == Loc::Const(0));
        self.multiply_marked(opcode, flags, [a, b, if is_zero { Loc::Const(0) } else { sum }])
    }

    pub(super) fn count_below_lane(&mut self, mask: Loc) -> Loc {
        let low = self.op(V_MBCNT_LO_U32_B32, [self.part(mask, 0), 0.into()]);
        if self.wave == Wave::W32 { low } else { self.op(V_MBCNT_HI_U32_B32, [self.part(mask, 1), low]) }
    }

    /// The bits of a value in one lane, if they depend on the lane's number alone.
    fn in_lane(&self, value: Value, lane: u32, depth: u32) -> Option<u64> {
        let inst = &self.function[value];
        if inst.op == Op::Builtin && Builtin::from_attr(inst.attr) == Builtin::LaneId {
            return Some(lane.into());
        }
        if inst.op.effect() != Effect::Computed || depth == 0 {
            return inst.constant();
        }
        let mut operands = [0; 3];
        for (bits, &operand) in operands.iter_mut().zip(self.function.operands(value)) {
            *bits = self.in_lane(operand, lane, depth - 1)?;
        }
        Some(eval(inst, self.function[inst.args[0]].ty, operands, FloatMode::default()))
    }

    /// A shuffle by a known pattern, if the vector unit can do it. Lanes that name no lane may get anything.
    fn permute(&mut self, source: Loc, pattern: &[u32]) -> Option<Loc> {
        let lanes = self.wave.lanes();
        let follows = |rule: &dyn Fn(u32) -> u32| {
            (0..lanes).zip(pattern).all(|(lane, &read)| read >= lanes || read == rule(lane))
        };
        let repeating =
            |period: u32| move |lane: u32| lane & !(period - 1) | pattern[(lane % period) as usize] & (period - 1);
        let packed = |count: u32, width: u32| {
            (0..count).map(|lane| u64::from(pattern[lane as usize] % (1 << width)) << (width * lane)).sum::<u64>()
        };
        let source = self.in_vgprs(source, 1);
        let extra = if pattern[0] < ROW && follows(&|lane| lane ^ pattern[0]) {
            Extra::Dpp16(Dpp16::new(Dpp16::ROW_XMASK + pattern[0] as u16))
        } else if follows(&repeating(8)) {
            Extra::Dpp8(Dpp8 { lanes: packed(8, 3) as u32, fetch_inactive: false })
        } else {
            let opcode = [(V_PERMLANE16_B32, 0), (V_PERMLANEX16_B32, ROW)]
                .into_iter()
                .find(|&(_, flip)| follows(&|lane| repeating(ROW)(lane) ^ flip));
            let selectors = Loc::Const(packed(ROW, 4));
            return match opcode {
                Some((opcode, _)) => Some(self.op(opcode, [source, self.part(selectors, 0), self.part(selectors, 1)])),
                None => follows(&|lane| lane ^ 32).then(|| self.op(V_PERMLANE64_B32, [source])),
            };
        };
        let result = self.op(V_MOV_B32, [source]);
        self.last().extra = extra;
        Some(result)
    }

    fn shuffle(&mut self, source: Loc, lane: Loc) -> Loc {
        let address = self.recent_copy((lane, -4), |this| this.op(V_LSHLREV_B32, [2.into(), lane]));
        let from_own_half = self.op(DS_BPERMUTE_B32, [address, source]);
        if self.wave == Wave::W32 {
            return from_own_half;
        }
        // The permute stays within 32 lanes, so a second one reads a copy with the halves swapped.
        self.op_to(V_MOV_B32, SUM, [source]);
        self.op_to(V_MOV_B32, OTHER, [address]);
        let active = self.turn_all_lanes_on();
        self.op_to(V_PERMLANE64_B32, SUM, [SUM]);
        self.op_to(DS_BPERMUTE_B32, SUM, [OTHER, SUM]);
        self.op_to(S_MOV_B64, EXEC, [active]);
        let own = self.count_below_lane(Loc::Const(u64::MAX));
        let distance = self.op(V_XOR_B32, [lane, own]);
        let is_own_half = self.op(V_CMP_LT_U32, [distance, 32.into()]);
        self.op(V_CNDMASK_B32, [SUM, from_own_half, is_own_half])
    }

    fn turn_all_lanes_on(&mut self) -> Loc {
        self.code.uses_whole_wave_temporaries = true;
        self.op(self.for_wave([S_OR_SAVEEXEC_B32, S_OR_SAVEEXEC_B64]), [Loc::Const(u64::MAX)])
    }

    fn reduce(&mut self, reduction: Reduction, ty: Type, source: Loc) -> Loc {
        let op = reduction.op.combiner().expect("a reduction combines");
        let is_float = matches!(reduction.op, AtomicOp::FAdd | AtomicOp::FMul | AtomicOp::FMin | AtomicOp::FMax);
        let opcode = if is_float { float::opcode(op, ty, ty) } else { integer::vector_opcode(op) };
        let combiner = Combiner { opcode, identity: Loc::Const(reduction.op.identity(ty)) };
        if reduction.kind == ScanKind::Total && self.all_lanes_are_active() {
            let source = self.in_vgprs(source, 1);
            return self.total(combiner, reduction.cluster_log2, source, [Loc::None; 2]);
        }
        self.op_to(V_MOV_B32, SUM, [source]);
        let active = self.turn_all_lanes_on();
        self.op_to(V_CNDMASK_B32, SUM, [combiner.identity, SUM, active]);
        if reduction.kind == ScanKind::Total {
            self.total(combiner, reduction.cluster_log2, SUM, [SUM, OTHER]);
        } else {
            if reduction.kind == ScanKind::Exclusive {
                self.shift_up_one_lane(combiner.identity);
            }
            self.scan(combiner);
        }
        self.op_to(self.for_wave(MOV), EXEC, [active]);
        self.op(V_MOV_B32, [SUM])
    }

    /// Doubles the cluster until each lane holds the total of its own.
    fn total(&mut self, combiner: Combiner, cluster_log2: u8, mut sum: Loc, [sum_def, other_def]: [Loc; 2]) -> Loc {
        for step in 0..cluster_log2 {
            let dpp = Extra::Dpp16(Dpp16::new(Dpp16::ROW_XMASK + (1 << step) % 16));
            let other = match 1 << step {
                ROW => self.op_to(V_PERMLANEX16_B32, other_def, [sum, 0.into(), 0.into()]),
                32 => self.op_to(V_PERMLANE64_B32, other_def, [sum]),
                _ if combiner.opcode.accepts(Accepts::DPP, self.target) => {
                    sum = self.op_to(combiner.opcode, sum_def, [sum, sum]);
                    self.last().extra = dpp;
                    continue;
                }
                _ => {
                    let other = self.op_to(V_MOV_B32, other_def, [sum]);
                    self.last().extra = dpp;
                    other
                }
            };
            sum = self.op_to(combiner.opcode, sum_def, [other, sum]);
        }
        sum
    }

    fn scan(&mut self, combiner: Combiner) {
        let keeping = |control, row_mask| Dpp16 { row_mask, bound_ctrl: false, ..Dpp16::new(control) };
        for distance in [1, 2, 4, 8] {
            self.combine_where(combiner, SUM, keeping(Dpp16::ROW_SHR + distance, 0b1111));
        }
        let in_place = Dpp16::quad_perm([0, 1, 2, 3]);
        self.op_to(V_PERMLANEX16_B32, OTHER, [SUM, u32::MAX.into(), u32::MAX.into()]);
        self.combine_where(combiner, OTHER, keeping(in_place, 0b1010));
        if self.wave == Wave::W64 {
            let lower_half = self.op(V_READLANE_B32, [SUM, 31.into()]);
            self.op_to(V_MOV_B32, OTHER, [lower_half]);
            self.combine_where(combiner, OTHER, keeping(in_place, 0b1100));
        }
    }

    /// Combines `source`, as `dpp` moves it, into the sums of the lanes that `dpp` writes.
    fn combine_where(&mut self, combiner: Combiner, source: Loc, dpp: Dpp16) {
        if combiner.opcode.accepts(Accepts::DPP, self.target) {
            self.op_to(combiner.opcode, SUM, [source, SUM]);
        } else if source == OTHER {
            self.op_to(combiner.opcode, OTHER, [OTHER, SUM]);
            self.op_to(V_MOV_B32, SUM, [OTHER]);
        } else {
            self.op_to(V_MOV_B32, OTHER, [combiner.identity]);
            self.op_to(V_MOV_B32, OTHER, [source]);
            self.last().extra = Extra::Dpp16(dpp);
            self.op_to(combiner.opcode, SUM, [OTHER, SUM]);
            return;
        }
        self.last().extra = Extra::Dpp16(dpp);
    }

    fn shift_up_one_lane(&mut self, first: Loc) {
        self.op_to(V_MOV_B32, OTHER, [first]);
        self.op_to(V_MOV_B32, OTHER, [SUM]);
        self.last().extra = Extra::Dpp16(Dpp16 { bound_ctrl: false, ..Dpp16::new(Dpp16::ROW_SHR + 1) });
        for row_start in (ROW..self.wave.lanes()).step_by(ROW as usize) {
            let carried = self.op(V_READLANE_B32, [SUM, (row_start - 1).into()]);
            self.op_to(V_WRITELANE_B32, OTHER, [carried, row_start.into()]);
        }
        self.op_to(V_MOV_B32, SUM, [OTHER]);
    }
}
