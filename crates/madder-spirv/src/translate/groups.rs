//! Subgroup operations. A subgroup is a wave, so each is one or two of the IR's convergent operations.

use madder_ir::{
    AtomicOp, Builder, Builtin, FloatCond, FloatFlags, IntCond, Op, Reduction, ScanKind, Scope, Type, Value,
};
use madder_math::Function;

use super::Cx;
use super::composite::{pick, regroup};
use super::extended::{OPERANDS, exactly};
use super::sync::is_float;
use super::types::Number;
use super::values::Want;
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::grammar::{Kind, amd_shader_ballot, group_operation, op};

/// The `cluster_log2` of a whole wave.
pub const WHOLE_WAVE: u8 = 6;

/// How a group instruction combines its operands, if it does.
pub fn combiner(opcode: u32) -> Option<AtomicOp> {
    Some(match opcode {
        op::GroupIAdd | op::GroupNonUniformIAdd | op::GroupIAddNonUniformAMD => AtomicOp::IAdd,
        op::GroupFAdd | op::GroupNonUniformFAdd | op::GroupFAddNonUniformAMD => AtomicOp::FAdd,
        op::GroupSMin | op::GroupNonUniformSMin | op::GroupSMinNonUniformAMD => AtomicOp::SMin,
        op::GroupUMin | op::GroupNonUniformUMin | op::GroupUMinNonUniformAMD => AtomicOp::UMin,
        op::GroupFMin | op::GroupNonUniformFMin | op::GroupFMinNonUniformAMD => AtomicOp::FMin,
        op::GroupSMax | op::GroupNonUniformSMax | op::GroupSMaxNonUniformAMD => AtomicOp::SMax,
        op::GroupUMax | op::GroupNonUniformUMax | op::GroupUMaxNonUniformAMD => AtomicOp::UMax,
        op::GroupFMax | op::GroupNonUniformFMax | op::GroupFMaxNonUniformAMD => AtomicOp::FMax,
        op::GroupIMulKHR | op::GroupNonUniformIMul => AtomicOp::IMul,
        op::GroupFMulKHR | op::GroupNonUniformFMul => AtomicOp::FMul,
        op::GroupBitwiseAndKHR | op::GroupNonUniformBitwiseAnd => AtomicOp::And,
        op::GroupLogicalAndKHR | op::GroupNonUniformLogicalAnd => AtomicOp::And,
        op::GroupBitwiseOrKHR | op::GroupNonUniformBitwiseOr => AtomicOp::Or,
        op::GroupLogicalOrKHR | op::GroupNonUniformLogicalOr => AtomicOp::Or,
        op::GroupBitwiseXorKHR | op::GroupNonUniformBitwiseXor => AtomicOp::Xor,
        op::GroupLogicalXorKHR | op::GroupNonUniformLogicalXor => AtomicOp::Xor,
        _ => return None,
    })
}

/// Applies an operation that takes no `bool` to any scalar.
pub fn as_number(b: &mut Builder, value: Value, operation: impl FnOnce(&mut Builder, Value) -> Value) -> Value {
    if b.ty(value) != Type::Bool {
        return operation(b, value);
    }
    let word = b.convert(Op::ZExt, Type::B32, value);
    let result = operation(b, word);
    b.icmp_imm(IntCond::NE, result, 0)
}

pub fn reduce(b: &mut Builder, reduction: Reduction, value: Value) -> Value {
    b.emit(Op::Reduce, b.ty(value), reduction.to_attr(), &[value])
}

/// Whether the condition holds in any active lane.
fn any(b: &mut Builder, condition: Value) -> Value {
    let lanes = b.convert(Op::Ballot, Type::B64, condition);
    b.icmp_imm(IntCond::NE, lanes, 0)
}

fn all(b: &mut Builder, condition: Value) -> Value {
    let fails = b.not(condition);
    let some_fail = any(b, fails);
    b.not(some_fail)
}

fn first_lane(b: &mut Builder, value: Value) -> Value {
    as_number(b, value, |b, value| b.unary(Op::ReadFirstLane, value))
}

fn bit_at(b: &mut Builder, mask: Value, lane: Value) -> Value {
    let shifted = b.lshr(mask, lane);
    let low = b.extract(Type::B32, shifted, 0);
    let bit = b.binary_imm(Op::And, low, 1);
    b.icmp_imm(IntCond::NE, bit, 0)
}

impl Cx<'_> {
    /// Whether a group instruction spans the workgroup rather than a subgroup.
    pub(super) fn spans_workgroup(&self, scope: u32) -> Result<bool> {
        match self.scope(scope) {
            Scope::Subgroup => Ok(false),
            Scope::Workgroup => Ok(true),
            Scope::Device | Scope::System => Err(unsupported!("a group that is wider than a workgroup")),
        }
    }

    /// A reduction or a scan.
    pub(super) fn combine_group(&mut self, inst: Inst, op: AtomicOp) -> Result<()> {
        let (kind, cluster_log2) = match inst.word(4) {
            group_operation::Reduce => (ScanKind::Total, WHOLE_WAVE),
            group_operation::InclusiveScan => (ScanKind::Inclusive, WHOLE_WAVE),
            group_operation::ExclusiveScan => (ScanKind::Exclusive, WHOLE_WAVE),
            group_operation::ClusteredReduce => (ScanKind::Total, self.cluster_size(inst.word(6))?.ilog2() as u8),
            other => return Err(unsupported!("the group operation {}", Kind::GroupOperation.show(other))),
        };
        let want = match op {
            _ if is_float(op) => Want::Float,
            AtomicOp::And | AtomicOp::Or | AtomicOp::Xor => Want::Any,
            _ => Want::Int,
        };
        let (reduction, mut values) = (Reduction { op, kind, cluster_log2 }, self.list(inst.word(5), want)?);
        let workgroup = self.spans_workgroup(inst.word(3))?.then(|| self.workgroup());
        for value in &mut values {
            *value = as_number(self.b, *value, |b, value| match &workgroup {
                Some(workgroup) => workgroup.reduce(b, reduction, value),
                None => reduce(b, reduction, value),
            });
            // The IR's sums start from -0, and SPIR-V's from +0.
            if (op, kind) == (AtomicOp::FAdd, ScanKind::Exclusive) {
                let zero = self.b.constant(self.b.ty(*value), 0);
                *value = self.b.float_op(Op::FAdd, FloatFlags::empty(), &[*value, zero]);
            }
        }
        self.define_values(inst.word(2), &values)
    }

    fn cluster_size(&self, id: u32) -> Result<u32> {
        let size = self.constant_int(id)?;
        ensure!(size.is_power_of_two(), "a cluster's size is a power of two");
        Ok(size.min(self.options.wave_size.into()) as u32)
    }

    /// The votes, whose operand is in word `first`.
    pub(super) fn vote(&mut self, inst: Inst, first: usize) -> Result<()> {
        let operand = inst.word(first);
        let result = match inst.opcode() {
            op::GroupNonUniformAllEqual | op::SubgroupAllEqualKHR => {
                let is_float = self.types[self.ids.get(operand).ty].number == Number::Float;
                let agrees = self.list(operand, Want::Any)?.into_iter().fold(self.b.bool(true), |agrees, value| {
                    let first = first_lane(self.b, value);
                    let equal = if is_float {
                        self.b.fcmp(FloatCond::EQ, value, first)
                    } else {
                        self.b.icmp(IntCond::EQ, value, first)
                    };
                    self.b.and(agrees, equal)
                });
                all(self.b, agrees)
            }
            opcode => {
                let condition = self.scalar(operand, Want::Bool)?;
                let is_all = matches!(
                    opcode,
                    op::GroupAll | op::GroupNonUniformAll | op::SubgroupAllKHR | op::GroupNonUniformQuadAllKHR
                );
                let op = if is_all { AtomicOp::And } else { AtomicOp::Or };
                let total = |cluster_log2| Reduction { op, kind: ScanKind::Total, cluster_log2 };
                if matches!(opcode, op::GroupNonUniformQuadAllKHR | op::GroupNonUniformQuadAnyKHR) {
                    as_number(self.b, condition, |b, word| reduce(b, total(2), word))
                } else if first == 4 && self.spans_workgroup(inst.word(3))? {
                    let workgroup = self.workgroup();
                    as_number(self.b, condition, |b, word| workgroup.reduce(b, total(WHOLE_WAVE), word))
                } else if is_all {
                    all(self.b, condition)
                } else {
                    any(self.b, condition)
                }
            }
        };
        self.define_scalar(inst.word(2), result)
    }

    /// Any `OpGroupNonUniform` instruction that is neither a vote nor arithmetic, and their older forms.
    pub(super) fn exchange_in_subgroup(&mut self, inst: Inst, first: usize) -> Result<()> {
        if first == 4 && self.spans_workgroup(inst.word(3))? {
            return match inst.opcode() {
                op::GroupBroadcast => self.broadcast_in_workgroup(inst),
                _ => Err(unsupported!("this operation across a workgroup")),
            };
        }
        let (operand, second) = (inst.word(first), inst.word(first + 1));
        match inst.opcode() {
            op::GroupNonUniformElect => {
                let active = self.b.bool(true);
                let lanes = self.b.convert(Op::Ballot, Type::B64, active);
                let earlier = self.b.convert(Op::CountBelowLane, Type::B32, lanes);
                let is_first = self.b.icmp_imm(IntCond::EQ, earlier, 0);
                self.define_scalar(inst.word(2), is_first)
            }
            op::GroupNonUniformBallot | op::SubgroupBallotKHR => {
                let condition = self.scalar(operand, Want::Bool)?;
                let lanes = [self.b.convert(Op::Ballot, Type::B64, condition), self.b.constant(Type::B64, 0)];
                let words = regroup(self.b, &lanes, Type::B32);
                self.define_values(inst.word(2), &words)
            }
            op::GroupNonUniformInverseBallot..=op::GroupNonUniformBallotFindMSB => self.read_ballot(inst),
            op::GroupNonUniformBroadcastFirst | op::SubgroupFirstInvocationKHR => {
                self.map_from(inst, first, [Want::Any], &|b, [value]| first_lane(b, value))
            }
            opcode => {
                let is_uniform =
                    matches!(opcode, op::GroupBroadcast | op::GroupNonUniformBroadcast | op::SubgroupReadInvocationKHR);
                let (read, lane) =
                    (if is_uniform { Op::ReadLane } else { Op::Shuffle }, self.source_lane(inst, second)?);
                self.map_from(inst, first, [Want::Any], &|b, [value]| {
                    as_number(b, value, |b, value| b.binary(read, value, lane))
                })
            }
        }
    }

    /// The lane that a shuffle reads, from its second operand.
    fn source_lane(&mut self, inst: Inst, operand: u32) -> Result<Value> {
        let (given, own) = (self.dword(operand)?, self.b.builtin(Builtin::LaneId));
        let within = |b: &mut Builder, cluster: u32, lane: Value| {
            let low = b.binary_imm(Op::And, lane, (cluster - 1).into());
            let high = b.binary_imm(Op::And, own, (!(cluster - 1)).into());
            b.or(high, low)
        };
        Ok(match inst.opcode() {
            op::GroupNonUniformShuffleXor | op::SubgroupShuffleXorINTEL => self.b.xor(own, given),
            op::GroupNonUniformShuffleUp => self.b.isub(own, given),
            op::GroupNonUniformShuffleDown => self.b.iadd(own, given),
            op::GroupNonUniformQuadBroadcast => within(self.b, 4, given),
            op::GroupNonUniformQuadSwap => {
                let flipped = self.b.binary_imm(Op::IAdd, given, 1);
                self.b.xor(own, flipped)
            }
            op::GroupNonUniformRotateKHR => {
                let cluster = if inst.word(6) == 0 { self.options.wave_size } else { self.cluster_size(inst.word(6))? };
                let ahead = self.b.iadd(own, given);
                within(self.b, cluster, ahead)
            }
            _ => given,
        })
    }

    /// `SPV_AMD_shader_ballot`. Its swizzles give zero from an inactive lane.
    pub(super) fn amd_ballot(&mut self, inst: Inst) -> Result<()> {
        let own = self.b.builtin(Builtin::LaneId);
        let lane = match inst.word(4) {
            amd_shader_ballot::MbcntAMD => {
                let mask = self.scalar(inst.word(OPERANDS), Want::Int)?;
                let mask = self.b.resize(Type::B64, mask, false);
                let count = self.b.convert(Op::CountBelowLane, Type::B32, mask);
                return self.define_integer(inst, count);
            }
            amd_shader_ballot::WriteInvocationAMD => {
                let named = self.dword(inst.word(OPERANDS + 2))?;
                let is_named = self.b.icmp(IntCond::EQ, own, named);
                return self.map_from(inst, OPERANDS, [Want::Any, Want::Same], &|b, [x, y]| b.select(is_named, y, x));
            }
            amd_shader_ballot::SwizzleInvocationsAMD => {
                let offsets = self.address_words(inst.word(OPERANDS + 1), Want::Int, 4)?;
                let [quad, position] = [!3, 3].map(|bits| self.b.binary_imm(Op::And, own, bits));
                let offset = pick(self.b, &offsets, position);
                self.b.or(quad, offset)
            }
            amd_shader_ballot::SwizzleInvocationsMaskedAMD => {
                let masks = self.address_words(inst.word(OPERANDS + 1), Want::Int, 3)?;
                let kept = self.b.binary_imm(Op::Or, masks[0], 32);
                let steps = [(Op::And, kept), (Op::Or, masks[1]), (Op::Xor, masks[2])];
                steps.into_iter().fold(own, |lane, (op, mask)| self.b.binary(op, lane, mask))
            }
            number => return Err(invalid!("the instruction set has no instruction {number}")),
        };
        let active = self.b.bool(true);
        let lanes = self.b.convert(Op::Ballot, Type::B64, active);
        let is_active = bit_at(self.b, lanes, lane);
        self.map_from(inst, OPERANDS, [Want::Any], &|b, [value]| {
            let moved = as_number(b, value, |b, value| b.binary(Op::Shuffle, value, lane));
            let zero = b.constant(b.ty(value), 0);
            b.select(is_active, moved, zero)
        })
    }

    /// The instructions that look at a mask of lanes.
    fn read_ballot(&mut self, inst: Inst) -> Result<()> {
        let words =
            self.list(inst.word(if inst.opcode() == op::GroupNonUniformBallotBitCount { 5 } else { 4 }), Want::Int)?;
        ensure!(words.len() == 4 && self.b.ty(words[0]) == Type::B32, "a ballot is four 32-bit integers");
        let mask = if self.options.wave_size == 64 { self.b.pair(words[0], words[1]) } else { words[0] };
        let own = self.b.builtin(Builtin::LaneId);
        let count = match inst.opcode() {
            op::GroupNonUniformInverseBallot | op::GroupNonUniformBallotBitExtract => {
                let lane =
                    if inst.opcode() == op::GroupNonUniformInverseBallot { own } else { self.dword(inst.word(5))? };
                let bit = bit_at(self.b, mask, lane);
                return self.define_scalar(inst.word(2), bit);
            }
            op::GroupNonUniformBallotFindLSB => exactly(self.b, Function::FindILsb, &[mask]),
            op::GroupNonUniformBallotFindMSB => exactly(self.b, Function::FindUMsb, &[mask]),
            _ if inst.word(4) == group_operation::Reduce => exactly(self.b, Function::Popcount, &[mask]),
            _ => {
                let wide = self.b.resize(Type::B64, mask, false);
                let below = self.b.convert(Op::CountBelowLane, Type::B32, wide);
                let counts_own = if inst.word(4) == group_operation::InclusiveScan {
                    bit_at(self.b, mask, own)
                } else {
                    self.b.bool(false)
                };
                let own = self.b.convert(Op::ZExt, Type::B32, counts_own);
                self.b.iadd(below, own)
            }
        };
        self.define_integer(inst, count)
    }
}
