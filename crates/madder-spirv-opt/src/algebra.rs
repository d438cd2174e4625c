//! Simplifies arithmetic, and counts the rounds of loops, with the compiler's own rules.
//!
//! An instruction and those that give its operands are built in the compiler's IR, one component for all. What the
//! builder makes of them is taken if SPIR-V can say it in at most one instruction. Floats get no licence: results stay
//! the same to the bit.

use madder_ir::{Builder, FloatFlags, IntCond, LoopHint, Op, Type, Value, Values};
use madder_spirv::grammar::{Kind, decoration, glsl, op};
use madder_spirv::{binary_operation, float_condition, integer_condition, signed_modulo};
use smallvec::SmallVec;

use crate::module::{Id, Module, Set, Words, among};
use crate::types::Scalar;

/// These take integers of either sign, so they can be written back whatever their operands are.
const SIGNLESS: [u32; 9] = [
    op::IAdd,
    op::ISub,
    op::IMul,
    op::BitwiseAnd,
    op::BitwiseOr,
    op::BitwiseXor,
    op::ShiftLeftLogical,
    op::ShiftRightLogical,
    op::ShiftRightArithmetic,
];
/// How many of a loop's phis are followed, and through how many instructions.
const MAX_COUNTERS: usize = 8;
const COUNTER_DEPTH: u32 = 4;

const EXACT_GLSL: [(u32, Op); 11] = [
    (glsl::FAbs, Op::FAbs),
    (glsl::Floor, Op::FFloor),
    (glsl::Ceil, Op::FCeil),
    (glsl::Trunc, Op::FTrunc),
    (glsl::RoundEven, Op::FRoundEven),
    (glsl::FMin, Op::FMin),
    (glsl::FMax, Op::FMax),
    (glsl::UMin, Op::UMin),
    (glsl::UMax, Op::UMax),
    (glsl::SMin, Op::SMin),
    (glsl::SMax, Op::SMax),
];

fn exact_glsl(number: u32) -> Option<Op> {
    EXACT_GLSL.iter().find(|row| row.0 == number).map(|row| row.1)
}

/// The values of the builder that stand for ids.
type Known = SmallVec<(Value, Id), 8>;

impl Module {
    fn with_builder<T>(&mut self, work: impl FnOnce(&mut Module, &mut Builder) -> T) -> T {
        let mut builder = self.builder.take().unwrap_or_default();
        builder.reset();
        let result = work(self, &mut builder);
        self.builder = Some(builder);
        result
    }

    fn scalar_of(&self, id: Id) -> Option<Scalar> {
        self.scalar(self.component_type(self[id].ty))
    }

    /// The operands of an instruction that works on each component alone.
    fn arithmetic_operands(&self, id: Id) -> Option<Words> {
        let skipped = match self[id].op {
            op::ConvertFToU..=op::FConvert | op::SNegate..=op::SMod | op::VectorTimesScalar => 0,
            op::LogicalEqual..=op::Not => 0,
            op::ExtInst if self[id].set == Some(Set::Known(Kind::Glsl)) => {
                exact_glsl(self.literal(id, 1)).map(|_| 1)?
            }
            _ => return None,
        };
        self.is_plain(id).then(|| self.ids(id).skip(skipped).collect())
    }

    /// Builds one component of an instruction. Anything that the IR defines but SPIR-V does not is left out.
    fn build(&self, b: &mut Builder, id: Id, operands: &[Value]) -> Option<Value> {
        let (opcode, ty) = (self[id].op, self.scalar_of(id)?.ty());
        let from = b.ty(*operands.first()?);
        let is_float = |value: Id| matches!(self.scalar_of(value), Some(Scalar::Float(_)));
        let has_floats = is_float(id) || self.ids(id).any(is_float);
        if has_floats && self.traits.has_float_controls {
            return None;
        }
        let (is_word, is_wide) = (|ty| ty == Type::B32, |ty| ty >= Type::B32);
        let is_uniform = operands.iter().all(|&operand| b.ty(operand) == from);
        Some(match (opcode, operands) {
            (op::ShiftRightLogical..=op::ShiftLeftLogical, &[x, count]) if from == ty && ty != Type::Bool => {
                let count = b.bits(count).filter(|&count| count < ty.bits().into())?;
                let count = b.u32(count as u32);
                b.binary(binary_operation(opcode)?, x, count)
            }
            (op::Select, &[condition, yes, no]) if from == Type::Bool && [yes, no].map(|arm| b.ty(arm)) == [ty; 2] => {
                b.select(condition, yes, no)
            }
            _ if !is_uniform => return None,
            (op::LogicalEqual, &[x, y]) if ty == Type::Bool => b.icmp(IntCond::EQ, x, y),
            (op::IEqual..=op::SLessThanEqual, &[x, y]) if ty == Type::Bool => b.icmp(integer_condition(opcode), x, y),
            (op::FOrdEqual..=op::FUnordGreaterThanEqual, &[x, y]) if ty == Type::Bool && has_floats => {
                b.fcmp(float_condition(opcode), x, y)
            }
            _ if (from == Type::Bool || ty == Type::Bool)
                != (op::LogicalNotEqual..=op::LogicalNot).contains(&opcode) =>
            {
                return None;
            }
            (op::UConvert | op::SConvert, &[x]) => b.resize(ty, x, opcode == op::SConvert),
            (op::ConvertUToF, &[x]) if is_word(from) && is_wide(ty) => b.convert(Op::UToF, ty, x),
            (op::ConvertSToF, &[x]) if is_word(from) && is_wide(ty) => b.convert(Op::SToF, ty, x),
            (op::ConvertFToU, &[x]) if is_wide(from) && is_word(ty) => b.convert(Op::FToU, ty, x),
            (op::ConvertFToS, &[x]) if is_wide(from) && is_word(ty) => b.convert(Op::FToS, ty, x),
            (op::FConvert, &[x]) if is_word(from) != is_word(ty) && from.min(ty) >= Type::B16 => {
                b.convert(Op::FConvert, ty, x)
            }
            _ if from != ty => return None,
            (op::SNegate, &[x]) => b.ineg(x),
            (op::Not | op::LogicalNot, &[x]) => b.not(x),
            (op::UDiv | op::SDiv | op::UMod..=op::SMod, &[_, y]) if b.bits(y) == Some(0) => return None,
            (op::SMod, &[x, y]) => signed_modulo(b, x, y),
            (op::FNegate, &[x]) if has_floats => b.unary(Op::FNeg, x),
            (op::FSub, &[x, y]) if has_floats => b.fsub(FloatFlags::empty(), x, y),
            (op::FDiv, _) if !is_wide(ty) => return None,
            _ => {
                let operation =
                    if opcode == op::ExtInst { exact_glsl(self.literal(id, 1)) } else { binary_operation(opcode) }?;
                let fits = operation.arity() == Some(operands.len()) && operation.is_float() == is_float(id);
                fits.then(|| b.emit(operation, ty, 0, operands))?
            }
        })
    }

    /// One component of an instruction's result, from those of its operands.
    fn compute(&mut self, id: Id, operands: &[Id], bits: &[u64]) -> Option<u64> {
        self.with_builder(|m, b| {
            let constant = |(&operand, &bits): (&Id, &u64)| Some(b.constant(m.scalar_of(operand)?.ty(), bits));
            let values: SmallVec<Value, 4> = operands.iter().zip(bits).map(constant).collect::<Option<_>>()?;
            let result = m.build(b, id, &values)?;
            b.bits(result)
        })
    }

    /// Builds a value, and what makes it to a depth of `depth` instructions.
    fn import(&self, b: &mut Builder, known: &mut Known, id: Id, depth: u32) -> Option<Value> {
        let ty = self.scalar_of(id)?.ty();
        if let Some(bits) = self.splat(id) {
            return Some(b.constant(ty, bits));
        }
        if let Some(&(value, _)) = known.iter().find(|pair| pair.1 == id) {
            return Some(value);
        }
        let built = (depth > 0).then(|| self.import_instruction(b, known, id, depth - 1)).flatten();
        let value = built.unwrap_or_else(|| b.arg(ty, known.len() as u32));
        known.push((value, id));
        Some(value)
    }

    fn import_instruction(&self, b: &mut Builder, known: &mut Known, id: Id, depth: u32) -> Option<Value> {
        let operands = self.arithmetic_operands(id)?;
        let values = operands.iter().map(|&operand| self.import(b, known, operand, depth));
        let values: SmallVec<Value, 4> = values.collect::<Option<_>>()?;
        self.build(b, id, &values)
    }

    /// How often a loop repeats, if that is certain and at most `limit`. It is left when `condition` is `leaves_if`.
    /// The first value of each of its phis is the one that it starts with.
    pub fn count_rounds(&mut self, phis: &[Id], condition: Id, leaves_if: bool, limit: u32) -> Option<u32> {
        if let Some(bits) = self.bits(condition) {
            return ((bits != 0) == leaves_if).then_some(0);
        }
        let steps = |phi: Id| {
            let operands = self.arithmetic_operands(self.arg(phi, 2));
            operands.is_some_and(|operands| operands.iter().any(|&operand| self.is_constant(operand)))
        };
        let is_counter = |&phi: &Id| self.bits(self.arg(phi, 0)).is_some() && steps(phi);
        let counters: Words = phis.iter().copied().filter(is_counter).take(MAX_COUNTERS).collect();
        counters.first()?;
        self.with_builder(|m, b| {
            let values = |b: &mut Builder, known: &mut Known, operand: usize| -> Option<Values> {
                let value = |&phi: &Id| {
                    let value = m.import(b, known, m.arg(phi, operand), COUNTER_DEPTH)?;
                    (b.ty(value) == m.scalar_of(phi)?.ty()).then_some(value)
                };
                counters.iter().map(value).collect()
            };
            let firsts = values(b, &mut Known::new(), 0)?;
            let after = b.begin_block();
            let params = b.begin_loop(LoopHint::Unroll, &[], &firsts);
            let start = b.function()[params[0]].args[0];
            let mut known: Known = params.into_iter().zip(counters.iter().copied()).collect();
            let holds = m.import(b, &mut known, condition, COUNTER_DEPTH).filter(|&holds| b.ty(holds) == Type::Bool)?;
            let leaves = if leaves_if { holds } else { b.not(holds) };
            if let Some(bits) = b.bits(leaves) {
                return (bits != 0).then_some(0);
            }
            b.exit_if(leaves, after, &[]);
            let nexts = values(b, &mut known, 2)?;
            b.end_loop(&nexts);
            b.end_block(&[]);
            madder_opt::exact_rounds(b.function(), start, limit)
        })
    }

    /// A value equal to an arithmetic instruction. It may be the instruction itself, changed.
    pub fn fold_arithmetic(&mut self, id: Id) -> Option<Id> {
        let operands = self.arithmetic_operands(id)?;
        let constants = operands.iter().filter(|&&operand| self.is_constant(operand)).count();
        if constants == operands.len() {
            let count = self.lanes(self[id].ty);
            let lane = |index: u32| {
                let bits: SmallVec<u64, 4> =
                    operands.iter().map(|&operand| self.lane(operand, index)).collect::<Option<_>>()?;
                self.compute(id, &operands, &bits)
            };
            let lanes: SmallVec<u64, 4> = (0..count).map(lane).collect::<Option<_>>()?;
            return self.constant_of(self[id].ty, &lanes);
        }
        if !self.may_simplify(id, &operands) {
            return None;
        }
        self.with_builder(|m, b| {
            let mut known = Known::new();
            let value = m.import_instruction(b, &mut known, id, 1)?;
            m.export(b, &known, id, &operands, value)
        })
    }

    /// Whether a rule is likely to apply. To most instructions none does, and building them takes time.
    fn may_simplify(&self, id: Id, operands: &[Id]) -> bool {
        let is_computed = |operand: Id| matches!(self[operand].op, op::UConvert..=op::FConvert | op::SNegate..=op::Not);
        let [first, second] = match *operands {
            [only] => return is_computed(only) && !(op::ConvertFToU..=op::ConvertUToF).contains(&self[id].op),
            [first, second] => [first, second],
            _ => {
                return self.scalar_of(id) == Some(Scalar::Bool)
                    || operands.iter().all(|&operand| is_computed(operand));
            }
        };
        let Some((bits, other)) =
            self.splat(second).map(|bits| (bits, first)).or_else(|| Some((self.splat(first)?, second)))
        else {
            return first == second || self[id].op == op::ISub && self[first].op == op::IAdd;
        };
        match self.scalar_of(other) {
            // Zeros and ones have no fraction, in any width.
            Some(Scalar::Float(width)) => bits.trailing_zeros() >= width * 5 / 8 && self[id].op < op::FOrdEqual,
            _ => {
                let scales = among!(self[id].op, op: IMul UDiv SDiv UMod SRem SMod) && bits.is_power_of_two();
                let follows_constant = is_computed(other) && self.ids(other).any(|operand| self.is_constant(operand));
                bits <= u64::from(self[id].op != op::IAdd) || bits.count_ones() >= 8 || scales || follows_constant
            }
        }
    }

    /// Says in SPIR-V what the builder has made of an instruction.
    fn export(&mut self, b: &Builder, known: &Known, id: Id, old: &[Id], value: Value) -> Option<Id> {
        let (ty, inst) = (self[id].ty, b.function()[value]);
        let id_of = |m: &Module, value: Value| {
            known.iter().find(|pair| pair.0 == value && m.lanes(m[pair.1].ty) == m.lanes(ty)).map(|pair| pair.1)
        };
        if let Some(bits) = b.bits(value) {
            return self.constant_splat(ty, bits);
        }
        let (opcode, operands) = match id_of(self, value) {
            Some(same) if self[same].ty == ty => return Some(same),
            Some(same) => (op::Bitcast, Words::from([same])),
            None => {
                let opcode = match inst.op {
                    Op::ICmp => {
                        (op::IEqual..=op::SLessThanEqual).find(|&opcode| integer_condition(opcode).bits() == inst.attr)
                    }
                    Op::FCmp => (op::FOrdEqual..=op::FUnordGreaterThanEqual)
                        .find(|&opcode| float_condition(opcode).bits() == inst.attr),
                    Op::And if inst.ty == Type::Bool => Some(op::LogicalAnd),
                    Op::Or if inst.ty == Type::Bool => Some(op::LogicalOr),
                    _ if inst.ty == Type::Bool => None,
                    operation => SIGNLESS.into_iter().find(|&opcode| binary_operation(opcode) == Some(operation)),
                }?;
                let (first, constant) = (id_of(self, inst.args[0])?, b.bits(inst.args[1]));
                let is_cheaper = among!(self[id].op, op: IMul UDiv SDiv UMod SRem SMod Select) && opcode != self[id].op;
                let is_integer = matches!(self.scalar_of(first), Some(Scalar::Int(_)));
                let fits = is_integer == (inst.op == Op::ICmp || inst.ty != Type::Bool);
                if old.contains(&first) && !is_cheaper || !fits || matches!(self.scalar_of(id), Some(Scalar::Float(_)))
                {
                    return None;
                }
                let second = match constant {
                    Some(bits) => self.constant_splat(self[first].ty, bits)?,
                    None => {
                        id_of(self, inst.args[1]).filter(|&second| is_integer || self[second].ty == self[first].ty)?
                    }
                };
                (opcode, Words::from([first, second]))
            }
        };
        self.rewrite(id, opcode, &operands, &[]);
        [decoration::NoSignedWrap, decoration::NoUnsignedWrap].into_iter().for_each(|kind| self.undecorate(id, kind));
        Some(id)
    }
}
