//! Float arithmetic and conversions.

use madder_ir::{FloatFlags, Op, Type, Value};
use madder_isa::Opcode::{self, *};
use madder_isa::{Accepts, Flags, OperandType, is_inline_constant};

use super::Selector;
use super::emit::{Arg, Loc};
use crate::mir::{DEFS, Kind};

/// Of three opcodes, the one for floats of this width.
pub(super) fn by_width(ty: Type, [half, single, double]: [Opcode; 3]) -> Opcode {
    match ty {
        Type::B16 => half,
        Type::B32 => single,
        _ => double,
    }
}

/// The opcode of an operation on floats of type `from`.
pub(super) fn opcode(op: Op, from: Type, to: Type) -> Opcode {
    let word = |single, double| if from == Type::B64 || to == Type::B64 { double } else { single };
    let short = |half, single| if from == Type::B16 { half } else { single };
    match op {
        Op::FAdd => by_width(from, [V_ADD_F16, V_ADD_F32, V_ADD_F64]),
        Op::FMul => by_width(from, [V_MUL_F16, V_MUL_F32, V_MUL_F64]),
        Op::Fma => by_width(from, [V_FMA_F16, V_FMA_F32, V_FMA_F64]),
        Op::FMin => by_width(from, [V_MIN_F16, V_MIN_F32, V_MIN_F64]),
        Op::FMax => by_width(from, [V_MAX_F16, V_MAX_F32, V_MAX_F64]),
        Op::FFloor => by_width(from, [V_FLOOR_F16, V_FLOOR_F32, V_FLOOR_F64]),
        Op::FCeil => by_width(from, [V_CEIL_F16, V_CEIL_F32, V_CEIL_F64]),
        Op::FTrunc => by_width(from, [V_TRUNC_F16, V_TRUNC_F32, V_TRUNC_F64]),
        Op::FRoundEven => by_width(from, [V_RNDNE_F16, V_RNDNE_F32, V_RNDNE_F64]),
        Op::FFract => by_width(from, [V_FRACT_F16, V_FRACT_F32, V_FRACT_F64]),
        Op::FRcp => by_width(from, [V_RCP_F16, V_RCP_F32, V_RCP_F64]),
        Op::FRsq => by_width(from, [V_RSQ_F16, V_RSQ_F32, V_RSQ_F64]),
        Op::FSqrt => by_width(from, [V_SQRT_F16, V_SQRT_F32, V_SQRT_F64]),
        Op::FExp2 => short(V_EXP_F16, V_EXP_F32),
        Op::FLog2 => short(V_LOG_F16, V_LOG_F32),
        Op::FSinTurns => short(V_SIN_F16, V_SIN_F32),
        Op::FCosTurns => short(V_COS_F16, V_COS_F32),
        Op::Ldexp => word(V_LDEXP_F32, V_LDEXP_F64),
        Op::FrexpMantissa => word(V_FREXP_MANT_F32, V_FREXP_MANT_F64),
        Op::FrexpExponent => word(V_FREXP_EXP_I32_F32, V_FREXP_EXP_I32_F64),
        Op::FToU => word(V_CVT_U32_F32, V_CVT_U32_F64),
        Op::FToS => word(V_CVT_I32_F32, V_CVT_I32_F64),
        Op::UToF => word(V_CVT_F32_U32, V_CVT_F64_U32),
        Op::SToF => word(V_CVT_F32_I32, V_CVT_F64_I32),
        Op::FConvert => by_width(from, [V_CVT_F32_F16, word(V_CVT_F16_F32, V_CVT_F64_F32), V_CVT_F32_F64]),
        Op::FNarrowTowardZero => V_CVT_PK_RTZ_F16_F32,
        Op::FDot2 => V_DOT2_F32_F16,
        other => unreachable!("{} takes more than one instruction", other.name()),
    }
}

/// A float operand with the sign operations around it taken off.
#[derive(Clone, Copy)]
struct Signed {
    value: Value,
    neg: bool,
    abs: bool,
}

impl Selector<'_> {
    pub(super) fn select_float(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        let [a, b, c] = inst.args;
        let from = self.function[a].ty;
        let special = match inst.op {
            Op::FNeg | Op::FAbs => Some(self.change_sign(value)),
            Op::FDiv => Some(self.divide(inst.ty, self.loc(a), self.loc(b))),
            Op::FAdd | Op::FMul | Op::Fma => Some(self.multiply_and_add(value)),
            Op::FMin | Op::FMax => self.extreme_of_three(value),
            Op::UToF if inst.ty == Type::B32 => self.convert_byte(a),
            Op::FDot2 => Some(self.op(V_DOT2_F32_F16, [a, b, c].map(|operand| self.loc(operand)))),
            _ => None,
        };
        if let Some(loc) = special {
            return loc;
        }
        let opcode = opcode(inst.op, from, inst.ty);
        let mut sources = [Arg::from(0); 2];
        for (position, &operand) in self.function.operands(value).iter().enumerate() {
            let takes_modifiers = opcode.accepts(Accepts::modifiers_on(position), self.target);
            sources[position] = if takes_modifiers { self.float_arg(operand) } else { self.loc(operand).into() };
        }
        let result = self.op(opcode, sources);
        // Integers made from uniform floats are mostly indices and bounds, which the scalar unit should carry on with.
        let goes_scalar = matches!(inst.op, Op::FToU | Op::FToS) && !self.divergence.is_divergent(value);
        if goes_scalar { self.in_sgprs(result, 1) } else { result }
    }

    fn strip_signs(&self, value: Value) -> Signed {
        let negated = self.function.args_of(value, Op::FNeg).map(|[operand, ..]| operand);
        let absolute = self.function.args_of(negated.unwrap_or(value), Op::FAbs).map(|[operand, ..]| operand);
        Signed { value: absolute.or(negated).unwrap_or(value), neg: negated.is_some(), abs: absolute.is_some() }
    }

    fn arg_of(&self, Signed { value, neg, abs }: Signed) -> Arg {
        let plain = if self.function[value].ty == Type::B16 { self.half(value) } else { self.loc(value).into() };
        Arg { neg, abs, ..plain }
    }

    /// A float source, with sign operations as modifiers.
    pub(super) fn float_arg(&self, value: Value) -> Arg {
        self.arg_of(self.strip_signs(value))
    }

    fn change_sign(&mut self, value: Value) -> Loc {
        let Signed { value: operand, neg, abs } = self.strip_signs(value);
        let (ty, loc) = (self.function[value].ty, self.loc(operand));
        let top = ty.dwords() as usize - 1;
        let sign = (ty.sign_bit() >> (32 * top)) as u32;
        let (op, bits) = match (neg, abs) {
            (true, true) => (Op::Or, sign),
            (true, false) => (Op::Xor, sign),
            _ => (Op::And, sign - 1),
        };
        let changed = self.word_op(op, bits.into(), self.part(loc, top));
        if top == 0 { changed } else { self.join(&[self.part(loc, 0), changed]) }
    }

    /// The factors and the addend of a sum, a product or both. A sum absorbs a product where that is allowed.
    fn terms(&self, value: Value) -> [Option<Signed>; 3] {
        let inst = &self.function[value];
        let [a, b, c] = inst.args;
        let signed = |operand| Some(self.strip_signs(operand));
        match inst.op {
            Op::Fma => [signed(a), signed(b), signed(c)],
            Op::FMul => [signed(a), signed(b), None],
            _ => {
                let products = [(a, b), (b, a)]
                    .into_iter()
                    .map(|(term, other)| (self.strip_signs(term), other))
                    .filter(|(term, _)| {
                        let product = &self.function[term.value];
                        product.op == Op::FMul
                            && product.attr & inst.attr & FloatFlags::CONTRACT.bits() != 0
                            && !term.abs
                            && self.is_nearby(term.value)
                    });
                let Some((term, other)) = products.min_by_key(|(term, _)| self.source.uses.of(term.value)) else {
                    return [signed(a), None, signed(b)];
                };
                let [x, y, _] = self.function[term.value].args;
                [signed(x).map(|x| Signed { neg: x.neg != term.neg, ..x }), signed(y), signed(other)]
            }
        }
    }

    fn multiply_and_add(&mut self, value: Value) -> Loc {
        let (ty, terms) = (self.function[value].ty, self.terms(value));
        if let Some(result) = self.mixed_precision(terms).filter(|_| ty == Type::B32) {
            return result;
        }
        match terms.map(|term| term.map(|term| self.arg_of(term))) {
            [Some(x), Some(y), Some(z)] => self.op(opcode(Op::Fma, ty, ty), [x, y, z]),
            [Some(x), Some(y), None] => self.op(opcode(Op::FMul, ty, ty), [x, y]),
            [Some(x), None, Some(z)] => self.op(opcode(Op::FAdd, ty, ty), [x, z]),
            _ => unreachable!("a sum or a product has two operands"),
        }
    }

    /// Uses `v_fma_mix` if that saves widening a half.
    fn mixed_precision(&mut self, terms: [Option<Signed>; 3]) -> Option<Loc> {
        let widened = |term: Signed| {
            let [half, ..] = self
                .function
                .args_of(term.value, Op::FConvert)
                .filter(|&[half, ..]| self.function[half].ty == Type::B16)?;
            // With more users, converting once lets them all pair up.
            (self.source.uses.of(term.value) <= 2 && self.function[term.value].ty == Type::B32).then_some(half)
        };
        // The opcode reads inline constants as halves.
        let is_misread = |term: &Signed| {
            self.function
                .constant(term.value)
                .is_some_and(|bits| bits != 0 && is_inline_constant(bits, OperandType::F16x2))
        };
        if !terms.into_iter().flatten().any(|term| widened(term).is_some()) || terms.iter().flatten().any(is_misread) {
            return None;
        }
        let mut halves = 0;
        let sources = std::array::from_fn::<Arg, 3, _>(|position| {
            let (is_half, arg) = match terms[position] {
                None if position == 1 => (true, Arg::from(0x3c00)),
                None => (false, -Arg::from(0)),
                Some(term) => (
                    widened(term).is_some(),
                    self.arg_of(Signed { value: widened(term).unwrap_or(term.value), ..term }),
                ),
            };
            halves |= u8::from(is_half) << position;
            arg
        });
        let result = self.op(V_FMA_MIX_F32, sources);
        self.last().opsel_hi = halves;
        Some(result)
    }

    /// One packed instruction for a pair of like operations on halves, if their operands are already paired.
    pub(super) fn select_packed(&mut self, pair: Value) -> Option<Loc> {
        let [low, high, _] = self.function[pair].args;
        let op = self.function[low].op;
        if [low, high].iter().any(|&half| self.absorbable(half, op).is_none()) {
            return None;
        }
        let [lows, highs] = match op {
            Op::FAdd | Op::FMul | Op::Fma => [low, high].map(|half| self.terms(half)),
            Op::FMin | Op::FMax => [low, high]
                .map(|half| [0, 1, 2].map(|at| self.function.operands(half).get(at).map(|&v| self.strip_signs(v)))),
            Op::FNarrowTowardZero => {
                return Some(
                    self.op(V_CVT_PK_RTZ_F16_F32, [low, high].map(|half| self.float_arg(self.function[half].args[0]))),
                );
            }
            _ => return None,
        };
        let mut sources = smallvec::SmallVec::<[(Arg, Arg); 3]>::new();
        for terms in lows.into_iter().zip(highs).filter(|terms| !matches!(terms, (None, None))) {
            let (mut low, mut high) = (self.arg_of(terms.0?), self.arg_of(terms.1?));
            if let (Loc::Const(low_bits), Loc::Const(high_bits)) = (low.loc, high.loc) {
                low.loc = Loc::Const(low_bits | high_bits << 16);
                high = Arg { loc: low.loc, high: true, ..high };
            }
            // Inline constants fill the high half differently from one generation to the next.
            let is_inline =
                matches!(low.loc, Loc::Const(bits) if bits != 0 && is_inline_constant(bits, OperandType::F16x2));
            if low.loc != high.loc || low.abs || high.abs || is_inline {
                return None;
            }
            sources.push((low, high));
        }
        let opcode = match (op, lows) {
            (Op::FMin, _) => V_PK_MIN_F16,
            (Op::FMax, _) => V_PK_MAX_F16,
            (_, [_, None, _]) => V_PK_ADD_F16,
            (_, [_, _, None]) => V_PK_MUL_F16,
            _ => V_PK_FMA_F16,
        };
        let lows: smallvec::SmallVec<[Arg; 3]> = sources.iter().map(|&(low, _)| low).collect();
        let result = self.op_into(opcode, [Loc::None; DEFS], &lows)[0];
        for (position, (_, high)) in sources.into_iter().enumerate() {
            self.last().neg_hi |= u8::from(high.neg) << position;
            self.last().opsel_hi ^= u8::from(!high.high) << position;
        }
        Some(result)
    }

    fn extreme_of_three(&mut self, value: Value) -> Option<Loc> {
        let inst = &self.function[value];
        let [a, b, _] = inst.args;
        let candidates = [(a, b), (b, a)]
            .into_iter()
            .filter(|&(inner, _)| inst.ty == Type::B32 && !self.state.values[inner.index()].is_fused);
        let ([x, y, _], inner_op, other) = candidates
            .flat_map(|(inner, other)| [Op::FMin, Op::FMax].map(|op| Some((self.absorbable(inner, op)?, op, other))))
            .flatten()
            .next()?;
        self.state.values[value.index()].is_fused = true;
        let bounds = [y, other].map(|bound| self.function.constant(bound));
        if (inner_op, inst.op, bounds) == (Op::FMax, Op::FMin, [Some(0), Some(1f32.to_bits().into())])
            && self.clamp_in_place(x)
        {
            return Some(self.loc(x));
        }
        let opcode = match (inner_op, inst.op) {
            (Op::FMin, Op::FMin) => V_MIN3_F32,
            (Op::FMax, Op::FMax) => V_MAX3_F32,
            (Op::FMax, _) => V_MAXMIN_F32,
            _ => V_MINMAX_F32,
        };
        Some(self.op(opcode, [x, y, other].map(|operand| self.float_arg(operand))))
    }

    /// Makes the recent instruction that computed `value` for one user clamp it to `[0, 1]`.
    fn clamp_in_place(&mut self, value: Value) -> bool {
        const REACH: usize = 16;
        let is_arithmetic = [Op::FAdd, Op::FMul, Op::Fma].into_iter().any(|op| self.absorbable(value, op).is_some());
        let Loc::Regs(reg, 1) = self.loc(value) else { return false };
        let regs = &self.code.regs;
        let producer = self.code.insts.iter_mut().rev().take(REACH).find(|machine| regs[machine.defs()] == [reg]);
        let producer =
            producer.filter(|machine| is_arithmetic && machine.inst.opcode.accepts(Accepts::CLAMP, self.target));
        producer.map(|machine| machine.inst.flags |= Flags::CLAMP).is_some()
    }

    fn convert_byte(&mut self, integer: Value) -> Option<Loc> {
        let shifted = match self.function.with_constant(integer, Op::And) {
            Some((shifted, 0xff)) => shifted,
            _ => Some(integer).filter(|_| matches!(self.function.with_constant(integer, Op::LShr), Some((_, 24))))?,
        };
        let (word, count) = self
            .function
            .with_constant(shifted, Op::LShr)
            .filter(|&(_, count)| count % 8 == 0 && count < 32)
            .unwrap_or((shifted, 0));
        let opcodes = [V_CVT_F32_UBYTE0, V_CVT_F32_UBYTE1, V_CVT_F32_UBYTE2, V_CVT_F32_UBYTE3];
        Some(self.op(opcodes[count as usize / 8], [self.loc(word)]))
    }

    /// Newton's method comes from below, and for a fraction of all ones it stops at a power of two, one step short of
    /// the nearest reciprocal. No other double whose low word is all ones has a reciprocal whose low word is zero.
    fn past_power_of_two(&mut self, reciprocal: Loc, divisor: Loc) -> Loc {
        let is_all_ones = self.op(V_CMP_EQ_U32, [Loc::Const(u32::MAX.into()), self.part(divisor, 0)]);
        let least = self.op(V_CNDMASK_B32, [Loc::Const(0), Loc::Const(1), is_all_ones]);
        let low = self.op(V_MAX_U32, [self.part(reciprocal, 0), least]);
        self.join(&[low, self.part(reciprocal, 1)])
    }

    /// The hardware's recipe: scale both operands clear of overflow and denormals, refine, and undo the scale.
    fn divide(&mut self, ty: Type, dividend: Loc, divisor: Loc) -> Loc {
        let [scale, finish, fix_up] = match ty {
            Type::B32 => [V_DIV_SCALE_F32, V_DIV_FMAS_F32, V_DIV_FIXUP_F32],
            _ => [V_DIV_SCALE_F64, V_DIV_FMAS_F64, V_DIV_FIXUP_F64],
        };
        let one = Loc::Const(if ty == Type::B32 { 1f32.to_bits().into() } else { 1f64.to_bits() });
        let fma = |this: &mut Self, x: Arg, y: Loc, z: Loc| this.op(opcode(Op::Fma, ty, ty), [x, y.into(), z.into()]);
        let denominator = self.op(scale, [divisor, divisor, dividend]);
        let mut reciprocal = self.op(opcode(Op::FRcp, ty, ty), [denominator]);
        let [numerator, was_scaled] = self.op_with_carry(scale, [dividend, divisor, dividend]);
        let flushes = self.float_mode.flushes(ty);
        if flushes {
            self.op_immediate(S_DENORM_MODE, 0xf);
        }
        for _ in 0..ty.dwords() {
            let error = fma(self, -Arg::from(denominator), reciprocal, one);
            reciprocal = fma(self, error.into(), reciprocal, reciprocal);
        }
        if ty == Type::B64 {
            reciprocal = self.past_power_of_two(reciprocal, denominator);
        }
        let mut quotient = self.op(opcode(Op::FMul, ty, ty), [numerator, reciprocal]);
        let mut error = fma(self, -Arg::from(denominator), quotient, numerator);
        if ty == Type::B32 {
            quotient = fma(self, error.into(), reciprocal, quotient);
            error = fma(self, -Arg::from(denominator), quotient, numerator);
        }
        if flushes {
            let mode = self.info.float_mode;
            self.op_immediate(S_DENORM_MODE, (mode.denorm_32 | mode.denorm_16_64 << 2).into());
        }
        let scaled = self.op(finish, [error, reciprocal, quotient]);
        let mask_len = self.push_regs(was_scaled);
        let machine = self.last_machine_inst();
        (machine.kind, machine.lens[DEFS + 3]) = (Kind::ReadsVcc, mask_len);
        self.op(fix_up, [scaled, divisor, dividend])
    }
}
