//! Which lane each lane of a shuffle reads, where that is known.

use madder_ir::{Builtin, Effect, FloatMode, Function, Op, Value, eval};
use madder_isa::Opcode;
use madder_target::{Feature, Target, Wave};
use smallvec::SmallVec;

/// The lanes that a swizzle, and on some targets a permute, stays within.
pub(crate) const HALF_WAVE: u32 = 32;

pub(crate) type Pattern = SmallVec<u32, 64>;

/// The value of `index` in each lane, if it depends on the lane's number alone.
pub(crate) fn pattern(function: &Function, index: Value, wave: Wave) -> Option<Pattern> {
    (0..wave.lanes()).map(|lane| Some(in_lane(function, index, lane, 4)? as u32)).collect()
}

fn in_lane(function: &Function, value: Value, lane: u32, depth: u32) -> Option<u64> {
    let inst = &function[value];
    if inst.op == Op::Builtin && Builtin::from_attr(inst.attr) == Builtin::LaneId {
        return Some(lane.into());
    }
    if inst.op.effect() != Effect::Computed || depth == 0 {
        return inst.constant();
    }
    let mut operands = [0; 3];
    for (bits, &operand) in operands.iter_mut().zip(function.operands(value)) {
        *bits = in_lane(function, operand, lane, depth - 1)?;
    }
    Some(eval(inst, function[inst.args[0]].ty, operands, FloatMode::default()))
}

/// Whether a single `ds_bpermute` reaches the lanes that are read.
pub(crate) fn one_permute_reaches(pattern: Option<&[u32]>, target: Target, wave: Wave) -> bool {
    let stays_in_half =
        |pattern: &[u32]| (0..).zip(pattern).all(|(own, &read)| read >= 2 * HALF_WAVE || read ^ own < HALF_WAVE);
    Opcode::DS_BPERMUTE_B32.exists_on(target)
        && (wave == Wave::W32 || target.has(Feature::WideShuffle) || pattern.is_some_and(stays_in_half))
}

/// Whether a few instructions can do any shuffle.
pub(crate) fn has_general_shuffle(target: Target, wave: Wave) -> bool {
    one_permute_reaches(None, target, wave) || Opcode::V_PERMLANE64_B32.exists_on(target)
}
