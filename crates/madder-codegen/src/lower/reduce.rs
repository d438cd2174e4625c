//! Reductions and scans across a wave.

use madder_ir::{AtomicOp, Builder, Builtin, IntCond, LoopHint, Op, Reduction, ScanKind, Type, Value};
use madder_target::{Feature, Target, Wave};

/// Leaves only the reductions of 32-bit values and of halves.
pub(super) fn reduce(b: &mut Builder, mut reduction: Reduction, operand: Value, target: Target, wave: Wave) -> Value {
    let ty = b.ty(operand);
    let is_float = matches!(reduction.op, AtomicOp::FAdd | AtomicOp::FMul | AtomicOp::FMin | AtomicOp::FMax);
    reduction.cluster_log2 = reduction.cluster_log2.min(wave.lanes().ilog2() as u8);
    if ty == Type::B64 {
        return reduce_lane_by_lane(b, reduction, operand, wave);
    }
    if ty.is_narrow() && !is_float {
        let signed = matches!(reduction.op, AtomicOp::SMin | AtomicOp::SMax);
        let word = b.resize(Type::B32, operand, signed);
        let mut reduced = reduce(b, reduction, word, target, wave);
        if signed && reduction.kind == ScanKind::Exclusive {
            // The first lane gets the identity, which must be the narrow one.
            let identity = ty.signed(reduction.op.identity(ty)) as u64;
            reduced = b.binary_imm(if reduction.op == AtomicOp::SMin { Op::SMin } else { Op::SMax }, reduced, identity);
        }
        return b.extract(ty, reduced, 0);
    }
    if ty.is_narrow() && !target.has(Feature::Arithmetic16) {
        let single = b.convert(Op::FConvert, Type::B32, operand);
        let reduced = reduce(b, reduction, single, target, wave);
        return b.convert(Op::FConvert, ty, reduced);
    }
    if reduction.kind == ScanKind::Exclusive && reduction.op == AtomicOp::IAdd {
        let inclusive = reduce(b, Reduction { kind: ScanKind::Inclusive, ..reduction }, operand, target, wave);
        return b.isub(inclusive, operand);
    }
    b.emit(Op::Reduce, ty, reduction.to_attr(), &[operand])
}

/// Visits the active lanes in a loop. Slow, but 64-bit reductions are rare.
fn reduce_lane_by_lane(b: &mut Builder, reduction: Reduction, operand: Value, wave: Wave) -> Value {
    let combiner = reduction.op.combiner().expect("a reduction combines");
    let (identity, zero, own) =
        (b.constant(Type::B64, reduction.op.identity(Type::B64)), b.u32(0), b.builtin(Builtin::LaneId));
    let all = b.bool(true);
    let active = b.convert(Op::Ballot, if wave == Wave::W32 { Type::B32 } else { Type::B64 }, all);
    let done = b.begin_block();
    let params = b.begin_loop(LoopHint::DontUnroll, &[], &[zero, identity]);
    let (lane, sum) = (params[0], params[1]);
    let is_past_the_end = b.icmp_imm(IntCond::EQ, lane, wave.lanes().into());
    b.exit_if(is_past_the_end, done, &[sum]);
    let shifted = b.lshr(active, lane);
    let bit = b.binary_imm(Op::And, shifted, 1);
    let is_active = b.icmp_imm(IntCond::NE, bit, 0);
    let is_wanted = match reduction.kind {
        ScanKind::Inclusive => b.icmp(IntCond::ULE, lane, own),
        ScanKind::Exclusive => b.icmp(IntCond::ULT, lane, own),
        ScanKind::Total if 1 << reduction.cluster_log2 == wave.lanes() => all,
        ScanKind::Total => {
            let distance = b.xor(lane, own);
            b.icmp_imm(IntCond::ULT, distance, 1 << reduction.cluster_log2)
        }
    };
    let (counts, value) = (b.and(is_active, is_wanted), b.binary(Op::ReadLane, operand, lane));
    let combined = b.binary(combiner, sum, value);
    let nexts = [b.binary_imm(Op::IAdd, lane, 1), b.select(counts, combined, sum)];
    b.end_loop(&nexts);
    b.end_block(&[]).first().copied().unwrap_or(identity)
}
