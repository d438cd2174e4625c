//! The core instructions that work on each component alone: arithmetic, comparisons, logic and bit fields.

use madder_ir::{Builder, FloatCond, FloatFlags, IntCond, Op, Type, Value, WrapFlags};
use madder_math::{Function, Precision};

use super::extended::exactly;
use super::ids::Decoration;
use super::types::Number;
use super::values::Want::{Any, Bool, Float, Int, Same};
use super::{Cx, NONE};
use crate::binary::Inst;
use crate::error::{Result, invalid};
use crate::grammar::{decoration, fast_math, op};

/// Classes for [`Op::FClass`].
const INFINITE: u16 = 0x204;
const FINITE: u16 = 0x1f8;
const NORMAL: u16 = 0x108;

/// What an `FPFastMathMode` mask allows.
pub fn fast_math_flags(mode: u32) -> FloatFlags {
    let meanings = [
        (fast_math::NotNaN | fast_math::NotInf, FloatFlags::FINITE),
        (fast_math::NSZ, FloatFlags::NO_SIGNED_ZERO),
        (fast_math::AllowContract, FloatFlags::CONTRACT),
        (fast_math::AllowReassoc, FloatFlags::REASSOCIATE),
        (fast_math::Fast, FloatFlags::all()),
    ];
    meanings.into_iter().filter(|&(bits, _)| mode & bits == bits).map(|(_, flags)| flags).collect()
}

/// The remainder with the sign of the divisor.
pub fn signed_modulo(b: &mut Builder, x: Value, y: Value) -> Value {
    if let Some(divisor) = b.bits(y).filter(|&bits| bits.is_power_of_two() && bits != b.ty(y).sign_bit()) {
        return b.binary_imm(Op::And, x, divisor - 1);
    }
    let remainder = b.binary(Op::SRem, x, y);
    let signs = b.xor(remainder, y);
    let (differ, is_inexact) = (b.icmp_imm(IntCond::SLT, signs, 0), b.icmp_imm(IntCond::NE, remainder, 0));
    let (is_wrong, moved) = (b.and(differ, is_inexact), b.iadd(remainder, y));
    b.select(is_wrong, moved, remainder)
}

fn shift(b: &mut Builder, op: Op, value: Value, count: Value) -> Value {
    let count = b.resize(Type::B32, count, false);
    b.binary(op, value, count)
}

/// A value with its low `count` bits set, where `count` may be the whole width.
fn low_bits(b: &mut Builder, ty: Type, count: Value) -> Value {
    let (ones, count) = (b.constant(ty, u64::MAX), b.resize(Type::B32, count, false));
    let high = b.shl(ones, count);
    let (low, is_whole) = (b.not(high), b.icmp_imm(IntCond::UGE, count, ty.bits().into()));
    b.select(is_whole, ones, low)
}

fn insert_field(b: &mut Builder, [base, field, offset, count]: [Value; 4]) -> Value {
    let mask = low_bits(b, b.ty(base), count);
    let [mask, field] = [mask, field].map(|value| shift(b, Op::Shl, value, offset));
    let outside = b.not(mask);
    let (kept, placed) = (b.and(base, outside), b.and(field, mask));
    b.or(kept, placed)
}

fn extract_field(b: &mut Builder, [base, offset, count]: [Value; 3], signed: bool) -> Value {
    let ty = b.ty(base);
    let [offset, count] = [offset, count].map(|value| b.resize(Type::B32, value, false));
    if ty == Type::B64 {
        let width = b.u32(64);
        let unused = b.isub(width, count);
        let above = b.isub(unused, offset);
        let top = b.shl(base, above);
        let field = b.binary(if signed { Op::AShr } else { Op::LShr }, top, unused);
        let (is_empty, zero) = (b.icmp_imm(IntCond::EQ, count, 0), b.constant(ty, 0));
        return b.select(is_empty, zero, field);
    }
    let word = b.resize(Type::B32, base, false);
    let field = b.emit(if signed { Op::SBitField } else { Op::UBitField }, Type::B32, 0, &[word, offset, count]);
    let is_whole = b.icmp_imm(IntCond::UGE, count, 32);
    let field = b.select(is_whole, word, field);
    b.extract(ty, field, 0)
}

fn reverse_bits(b: &mut Builder, value: Value) -> Value {
    let ty = b.ty(value);
    if ty == Type::B64 {
        let (low, high) = b.halves(value);
        let [low, high] = [high, low].map(|half| b.unary(Op::BitReverse, half));
        return b.pair(low, high);
    }
    let word = b.resize(Type::B32, value, false);
    let reversed = b.unary(Op::BitReverse, word);
    b.extract(ty, reversed, 32 - ty.bits())
}

/// The operation of the IR that an opcode with two operands is, on each component.
#[inline]
pub fn binary_operation(opcode: u32) -> Option<Op> {
    Some(match opcode {
        op::IAdd => Op::IAdd,
        op::ISub => Op::ISub,
        op::IMul => Op::IMul,
        op::UDiv => Op::UDiv,
        op::SDiv => Op::SDiv,
        op::UMod => Op::URem,
        op::SRem => Op::SRem,
        op::BitwiseAnd | op::LogicalAnd => Op::And,
        op::BitwiseOr | op::LogicalOr => Op::Or,
        op::BitwiseXor | op::LogicalNotEqual => Op::Xor,
        op::ShiftLeftLogical => Op::Shl,
        op::ShiftRightLogical => Op::LShr,
        op::ShiftRightArithmetic => Op::AShr,
        op::FAdd => Op::FAdd,
        op::FMul | op::VectorTimesScalar => Op::FMul,
        op::FDiv => Op::FDiv,
        _ => return None,
    })
}

/// The condition of an opcode from `OpIEqual` to `OpSLessThanEqual`.
pub fn integer_condition(opcode: u32) -> IntCond {
    use IntCond as C;
    [C::EQ, C::NE, C::UGT, C::SGT, C::UGE, C::SGE, C::ULT, C::SLT, C::ULE, C::SLE][(opcode - op::IEqual) as usize]
}

/// The condition of an opcode from `OpFOrdEqual` to `OpFUnordGreaterThanEqual`.
pub fn float_condition(opcode: u32) -> FloatCond {
    use FloatCond as C;
    // Each relation has an ordered opcode and then an unordered one.
    let position = (opcode - op::FOrdEqual) as usize;
    let relation = [C::EQ, C::LT | C::GT, C::LT, C::GT, C::LE, C::GE][position / 2];
    if position % 2 == 1 { relation | C::UNORDERED } else { relation }
}

/// Vulkan's `DenormFlushToZero` also binds the operations that only change a sign, which the hardware does not flush.
pub(super) fn flushed(b: &mut Builder, value: Value) -> Value {
    let ty = b.ty(value);
    if !b.float_mode.flushes(ty) {
        return value;
    }
    let one = b.float(ty, 1.0);
    b.float_op(Op::FMul, FloatFlags::empty(), &[value, one])
}

impl Cx<'_> {
    /// What the float operation that defines an id may assume and do.
    #[inline]
    pub(super) fn float_flags(&self, id: u32) -> FloatFlags {
        let mut flags = self.frame.environment.flags;
        for Decoration { kind, value, .. } in self.ids.decorations(id).filter(|found| found.member == NONE) {
            match kind {
                decoration::NoContraction => return FloatFlags::empty(),
                decoration::FPFastMathMode if self.globals.physical => flags |= fast_math_flags(value),
                decoration::FPFastMathMode => flags = fast_math_flags(value),
                _ => {}
            }
        }
        if self.globals.has_arithmetic_fences {
            flags -= FloatFlags::CONTRACT | FloatFlags::REASSOCIATE;
        }
        if self.options.no_contraction { flags - FloatFlags::CONTRACT } else { flags }
    }

    #[inline]
    fn wrap_flags(&self, id: u32) -> u16 {
        let promise = |found: Decoration| match found.kind {
            decoration::NoSignedWrap => WrapFlags::NO_SIGNED_WRAP.bits(),
            decoration::NoUnsignedWrap => WrapFlags::NO_UNSIGNED_WRAP.bits(),
            _ => 0,
        };
        self.ids.decorations(id).fold(0, |flags, found| flags | promise(found))
    }

    /// One operation of the IR on two operands of one type.
    #[inline]
    fn binary(&mut self, inst: Inst, want: super::values::Want, op: Op, attr: u16) -> Result<()> {
        let compares = matches!(op, Op::ICmp | Op::FCmp);
        self.map(inst, [want, Same], &|b, operands| {
            b.emit(op, if compares { Type::Bool } else { b.ty(operands[0]) }, attr, &operands)
        })
    }

    fn classify(&mut self, inst: Inst, classes: u16) -> Result<()> {
        self.map(inst, [Float], &|b, operands| b.emit(Op::FClass, Type::Bool, classes, &operands))
    }

    pub(super) fn arithmetic(&mut self, inst: Inst) -> Result<()> {
        let (id, operation) = (inst.word(2), binary_operation(inst.opcode()).unwrap_or(Op::Nop));
        match inst.opcode() {
            op::IAdd | op::ISub | op::IMul => self.binary(inst, Int, operation, self.wrap_flags(id)),
            op::UDiv | op::SDiv | op::UMod | op::SRem => self.binary(inst, Int, operation, 0),
            op::SMod => self.map(inst, [Int, Same], &|b, [x, y]| signed_modulo(b, x, y)),
            op::SNegate => self.map(inst, [Int], &|b, [x]| b.ineg(x)),
            op::IAddCarry..=op::SMulExtended => self.extended_arithmetic(inst),

            op::FAdd | op::FMul | op::VectorTimesScalar => {
                self.binary(inst, Float, operation, self.float_flags(id).bits())
            }
            op::MatrixTimesScalar if self.types[self.result_type(inst)].number == Number::Int => {
                self.binary(inst, Int, Op::IMul, 0)
            }
            op::MatrixTimesScalar => self.binary(inst, Float, Op::FMul, self.float_flags(id).bits()),
            op::FSub => {
                let flags = self.float_flags(id);
                self.map(inst, [Float, Same], &|b, [x, y]| b.fsub(flags, x, y))
            }
            op::FmaKHR => {
                let flags = self.float_flags(id);
                self.map(inst, [Float, Same, Same], &|b, operands| b.float_op(Op::Fma, flags, &operands))
            }
            op::FNegate if self.globals.physical => self.map(inst, [Float], &|b, [x]| b.unary(Op::FNeg, x)),
            op::FNegate => self.map(inst, [Float], &|b, [x]| {
                let negated = b.unary(Op::FNeg, x);
                flushed(b, negated)
            }),
            op::FDiv => self.apply(inst, 3, Function::Divide, Precision::Full),
            op::FRem => self.apply(inst, 3, Function::Fmod, Precision::Full),
            op::FMod => self.apply(inst, 3, Function::Modulo, Precision::Full),

            op::IEqual..=op::SLessThanEqual => {
                self.binary(inst, Int, Op::ICmp, integer_condition(inst.opcode()).bits())
            }
            op::FOrdEqual..=op::FUnordGreaterThanEqual => {
                self.binary(inst, Float, Op::FCmp, float_condition(inst.opcode()).bits())
            }
            op::LessOrGreater => self.binary(inst, Float, Op::FCmp, (FloatCond::LT | FloatCond::GT).bits()),
            op::Ordered => self.binary(inst, Float, Op::FCmp, FloatCond::ORDERED.bits()),
            op::Unordered => self.binary(inst, Float, Op::FCmp, FloatCond::UNORDERED.bits()),
            op::IsNan => self.map(inst, [Float], &|b, [x]| b.fcmp(FloatCond::UNORDERED, x, x)),
            op::IsInf => self.classify(inst, INFINITE),
            op::IsFinite => self.classify(inst, FINITE),
            op::IsNormal => self.classify(inst, NORMAL),
            op::SignBitSet => self.map(inst, [Float], &|b, [x]| b.icmp_imm(IntCond::SLT, x, 0)),

            op::LogicalNotEqual..=op::LogicalAnd => self.binary(inst, Bool, operation, 0),
            op::LogicalEqual => self.binary(inst, Bool, Op::ICmp, IntCond::EQ.bits()),
            op::LogicalNot => self.map(inst, [Bool], &|b, [x]| b.not(x)),
            op::Any | op::All => {
                let combiner = if inst.opcode() == op::Any { Op::Or } else { Op::And };
                let parts = self.list(inst.word(3), Bool)?;
                let whole = parts[1..].iter().fold(parts[0], |whole, &part| self.b.binary(combiner, whole, part));
                self.define_scalar(id, whole)
            }

            // LLVM's own back end applies the bitwise operations to Booleans too.
            op::BitwiseOr..=op::BitwiseAnd => self.binary(inst, Any, operation, 0),
            op::Not => self.map(inst, [Any], &|b, [x]| b.not(x)),
            op::ShiftRightLogical..=op::ShiftLeftLogical => {
                self.map(inst, [Int, Int], &|b, [x, count]| shift(b, operation, x, count))
            }
            op::BitFieldInsert => self.map(inst, [Int, Same, Int, Int], &insert_field),
            op::BitFieldSExtract => self.map(inst, [Int; 3], &|b, operands| extract_field(b, operands, true)),
            op::BitFieldUExtract => self.map(inst, [Int; 3], &|b, operands| extract_field(b, operands, false)),
            op::BitReverse => self.map(inst, [Int], &|b, [x]| reverse_bits(b, x)),
            op::BitCount => {
                let width = self.result_width(inst, Number::Int)?;
                self.map(inst, [Int], &|b, [x]| {
                    let count = exactly(b, Function::Popcount, &[x]);
                    b.resize(width, count, false)
                })
            }
            _ => Err(invalid!("the instruction is not arithmetic")),
        }
    }

    /// The instructions that give a low and a high part.
    fn extended_arithmetic(&mut self, inst: Inst) -> Result<()> {
        let [mut low, high] = self.map_pairs(inst.from(3), [Int, Same], &|b, [x, y]| match inst.opcode() {
            op::IAddCarry => {
                let sum = b.iadd(x, y);
                let carries = b.icmp(IntCond::ULT, sum, x);
                [sum, b.convert(Op::ZExt, b.ty(x), carries)]
            }
            op::ISubBorrow => {
                let borrows = b.icmp(IntCond::ULT, x, y);
                [b.isub(x, y), b.convert(Op::ZExt, b.ty(x), borrows)]
            }
            op::UMulExtended => [b.imul(x, y), b.binary(Op::UMulHi, x, y)],
            _ => [b.imul(x, y), b.binary(Op::SMulHi, x, y)],
        })?;
        low.extend(high);
        self.define_values(inst.word(2), &low)
    }
}
