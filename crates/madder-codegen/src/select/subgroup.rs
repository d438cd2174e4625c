//! Ballots, and moving values between the lanes of a wave.

use madder_ir::{Op, Value};
use madder_isa::Opcode::*;
use madder_isa::{Accepts, Dpp8, Dpp16, Extra, Inst, Opcode};
use madder_target::{Feature, Wave};

use super::Selector;
use super::emit::{Derived, EXEC, Loc};
use crate::lanes::{HALF_WAVE, has_general_shuffle, one_permute_reaches, pattern};
use crate::mir::File;

pub(super) const ROW: u32 = 16;

#[rustfmt::skip]
const COMMUTATIVE_WITH_DPP: [Opcode; 12] = [
    V_ADD_F32, V_MUL_F32, V_MIN_F32, V_MAX_F32, V_ADD_NC_U32, V_AND_B32, V_OR_B32, V_XOR_B32, V_MIN_U32, V_MAX_U32,
    V_MIN_I32, V_MAX_I32,
];

/// The immediate of a swizzle in which a lane reads lane `(own & keep | set) ^ flip` of its half.
pub(super) fn swizzle(keep: u32, set: u32, flip: u32) -> i32 {
    ((keep % HALF_WAVE) | set << 5 | flip << 10) as i32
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
                let pattern = pattern(self.function, b, self.wave);
                self.map_parts(source, len, |this, part| {
                    let fixed = pattern.as_deref().and_then(|pattern| this.permute(part, pattern));
                    fixed.unwrap_or_else(|| this.shuffle(part, this.loc(b), pattern.as_deref()))
                })
            }
        }
    }

    pub(super) fn count_below_lane(&mut self, mask: Loc) -> Loc {
        let low = self.op(V_MBCNT_LO_U32_B32, [self.part(mask, 0), 0.into()]);
        if self.wave == Wave::W32 { low } else { self.op(V_MBCNT_HI_U32_B32, [self.part(mask, 1), low]) }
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
        let flip = Some(pattern[0]).filter(|&flip| follows(&|lane| lane ^ flip));
        let dpp = |control| Extra::Dpp16(Dpp16::new(control));
        let extra = match flip {
            Some(flip @ ..ROW) if self.target.has(Feature::Dpp8) => dpp(Dpp16::ROW_XMASK + flip as u16),
            _ if self.target.has(Feature::Dpp) && follows(&repeating(4)) => dpp(packed(4, 2) as u16),
            _ if follows(&repeating(4)) => {
                /// Makes the low bits of a swizzle a permutation of each quad.
                const IN_QUADS: i32 = 1 << 15;
                let result = self.op(DS_SWIZZLE_B32, [source]);
                self.last().imm = IN_QUADS | packed(4, 2) as i32;
                return Some(result);
            }
            Some(8) if self.target.has(Feature::Dpp) => dpp(Dpp16::ROW_ROR + 8),
            _ if self.target.has(Feature::Dpp8) && follows(&repeating(8)) => {
                Extra::Dpp8(Dpp8 { lanes: packed(8, 3) as u32, fetch_inactive: false })
            }
            Some(HALF_WAVE) if self.has(V_PERMLANE64_B32) => return Some(self.op(V_PERMLANE64_B32, [source])),
            Some(flip @ ..HALF_WAVE) if !self.has(V_PERMLANE16_B32) => {
                let result = self.op(DS_SWIZZLE_B32, [source]);
                self.last().imm = swizzle(u32::MAX, 0, flip);
                return Some(result);
            }
            _ => {
                let (opcode, _) = [(V_PERMLANE16_B32, 0), (V_PERMLANEX16_B32, ROW)]
                    .into_iter()
                    .find(|&(opcode, flip)| self.has(opcode) && follows(&|lane| repeating(ROW)(lane) ^ flip))?;
                let selectors = Loc::Const(packed(ROW, 4));
                return Some(self.op(opcode, [source, self.part(selectors, 0), self.part(selectors, 1)]));
            }
        };
        let result = self.op(V_MOV_B32, [source]);
        self.last().extra = extra;
        self.state.last_permute = self.state.stretch;
        Some(result)
    }

    /// Lets the instruction just made for `value` read from another lane by itself, if an operand does only that.
    pub(super) fn absorb_permute(&mut self, value: Value, result: Loc) {
        let machine = *self.last_machine_inst();
        let Inst { opcode, flags, opsel, extra, .. } = machine.inst;
        let is_plain = machine.lens == [1, 0, 1, 1, 0, 0] && flags.is_empty() && opsel == 0 && extra == Extra::None;
        if !is_plain || !COMMUTATIVE_WITH_DPP.contains(&opcode) || !opcode.accepts(Accepts::DPP, self.target) {
            return;
        }
        let regs = machine.first_reg as usize;
        let [def, first, second] = [0, 1, 2].map(|index| self.code.regs[regs + index]);
        if result != Loc::Regs(def, 1)
            || first.file() != File::Vector
            || second.file() != File::Vector
            || first == second
        {
            return;
        }
        for &operand in self.function.operands(value) {
            let operand = self.absorbable(operand, Op::FNeg).map_or(operand, |[negated, ..]| negated);
            let mover = self.code.insts[self.state.values[operand.index()].position as usize];
            if self.absorbable(operand, Op::Shuffle).is_some()
                && let (V_MOV_B32, Extra::Dpp16(_)) = (mover.inst.opcode, mover.inst.extra)
                && let &[moved, source] = &self.code.regs[mover.defs().start..mover.uses().end]
                && (moved == first || moved == second)
            {
                self.code.regs[regs + 1..].copy_from_slice(&[source, if moved == first { second } else { first }]);
                let inst = if moved == first { Some(machine.inst) } else { machine.inst.commuted() };
                *self.last() = inst.expect("the opcode is commutative").with_extra(mover.inst.extra);
                return;
            }
        }
    }

    fn shuffle(&mut self, source: Loc, lane: Loc, pattern: Option<&[u32]>) -> Loc {
        let one_permute_reaches = one_permute_reaches(pattern, self.target, self.wave);
        if !one_permute_reaches && !has_general_shuffle(self.target, self.wave) {
            return self.shuffle_lane_by_lane(source, lane);
        }
        let address = self.recent_copy((lane, Derived::LaneAddress), |this| this.op(V_LSHLREV_B32, [2.into(), lane]));
        let from_own_half = self.op(DS_BPERMUTE_B32, [address, source]);
        if one_permute_reaches {
            return from_own_half;
        }
        // A second permute reads a copy with the halves swapped.
        let [swapped, addresses] = self.whole_wave_temporaries();
        self.op_to(V_MOV_B32, swapped, [source]);
        self.op_to(V_MOV_B32, addresses, [address]);
        let active = self.turn_all_lanes_on();
        self.op_to(V_PERMLANE64_B32, swapped, [swapped]);
        self.op_to(DS_BPERMUTE_B32, swapped, [addresses, swapped]);
        self.op_to(S_MOV_B64, EXEC, [active]);
        let own = self.count_below_lane(Loc::Const(u64::MAX));
        let distance = self.op(V_XOR_B32, [lane, own]);
        let is_own_half = self.op(V_CMP_LT_U32, [distance, HALF_WAVE.into()]);
        self.op(V_CNDMASK_B32, [swapped, from_own_half, is_own_half])
    }

    fn shuffle_lane_by_lane(&mut self, source: Loc, lane: Loc) -> Loc {
        let source = self.in_vgprs(source, 1);
        let first = self.op(V_READLANE_B32, [source, 0.into()]);
        (1..self.wave.lanes()).fold(first, |result, index| {
            let value = self.op(V_READLANE_B32, [source, index.into()]);
            let wants_it = self.op(V_CMP_EQ_U32, [index.into(), lane]);
            self.op(V_CNDMASK_B32, [result, value, wants_it])
        })
    }

    /// VGPRs that are written in inactive lanes too, and so hold nothing else.
    pub(super) fn whole_wave_temporaries(&mut self) -> [Loc; 2] {
        self.code.uses_whole_wave_temporaries = true;
        self.linkage.reserved.whole_wave_temporaries().map(Loc::Fixed)
    }

    /// Returns the lanes that were active.
    pub(super) fn turn_all_lanes_on(&mut self) -> Loc {
        self.op(self.for_wave([S_OR_SAVEEXEC_B32, S_OR_SAVEEXEC_B64]), [Loc::Const(u64::MAX)])
    }
}
