//! Float arithmetic and conversions.

use madder_ir::{FloatFlags, Function, Op, Type, Value};
use madder_isa::Opcode::{self, *};
use madder_isa::{Accepts, Flags, Inst, OperandType, is_inline_constant};
use madder_target::{Feature, Target};

use super::Selector;
use super::emit::{Arg, Loc};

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

/// The scalar unit's opcode for a float operation, if it has one.
#[inline]
pub(crate) fn scalar_float_opcode(function: &Function, value: Value, target: Target) -> Option<Opcode> {
    let inst = &function[value];
    if !target.has(Feature::ScalarFloat) || !inst.op.is_float() {
        return None;
    }
    Some(match (inst.op, function[inst.args[0]].ty, inst.ty) {
        (Op::FConvert, Type::B16, _) => S_CVT_F32_F16,
        (Op::FConvert, _, Type::B16) => S_CVT_F16_F32,
        (op, Type::B32, Type::B32) => match op {
            Op::FAdd => S_ADD_F32,
            Op::FMul => S_MUL_F32,
            Op::FMin => S_MIN_F32,
            Op::FMax => S_MAX_F32,
            Op::FFloor => S_FLOOR_F32,
            Op::FCeil => S_CEIL_F32,
            Op::FTrunc => S_TRUNC_F32,
            Op::FRoundEven => S_RNDNE_F32,
            Op::FToU => S_CVT_U32_F32,
            Op::FToS => S_CVT_I32_F32,
            Op::UToF => S_CVT_F32_U32,
            Op::SToF => S_CVT_F32_I32,
            _ => return None,
        },
        _ => return None,
    })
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
        if let Some(opcode) = scalar_float_opcode(self.function, value, self.target)
            && self.has_scalar_operands(value)
        {
            return self.on_scalar_unit(opcode, self.function.operands(value));
        }
        let special = match inst.op {
            Op::FNeg | Op::FAbs => Some(self.change_sign(value)),
            Op::FDiv => Some(self.divide(inst.ty, self.loc(a), self.loc(b))),
            Op::FAdd | Op::FMul | Op::Fma => Some(self.multiply_and_add(value)),
            Op::FMin | Op::FMax => self.extreme_of_three(value),
            Op::UToF if inst.ty == Type::B32 => {
                self.convert_byte(a).or_else(|| self.on_sub_dwords(V_CVT_F32_U32, &[a]))
            }
            Op::SToF if inst.ty == Type::B32 => self.on_sub_dwords(V_CVT_F32_I32, &[a]),
            Op::Cube => {
                let opcode = [V_CUBEID_F32, V_CUBESC_F32, V_CUBETC_F32, V_CUBEMA_F32][usize::from(inst.attr)];
                Some(self.op(opcode, [a, b, c].map(|operand| self.float_arg(operand))))
            }
            Op::FConvert if inst.ty == Type::B16 => self.narrowed_arithmetic(a, V_FMA_MIXLO_F16),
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

    fn on_scalar_unit(&mut self, opcode: Opcode, operands: &[Value]) -> Loc {
        let &[a, b] = operands else { return self.op(opcode, [self.loc(operands[0])]) };
        let difference = [(a, b), (b, a)]
            .into_iter()
            .filter(|_| opcode == S_ADD_F32)
            .find_map(|(kept, negated)| Some([self.loc(kept), self.loc(self.function.args_of(negated, Op::FNeg)?[0])]));
        match difference {
            Some(sources) => self.op(S_SUB_F32, sources),
            None => self.op(opcode, [self.loc(a), self.loc(b)]),
        }
    }

    /// Whether products and sums of this type go together as `v_mad_f32`, which rounds as the two would apart.
    fn prefers_unfused(&self, ty: Type) -> bool {
        ty == Type::B32 && self.float_mode.flush_f32 && self.has(V_MAD_F32) && !self.has(V_FMAC_F32)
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
                        let may_fuse = product.attr & inst.attr & FloatFlags::CONTRACT.bits() != 0
                            && (inst.ty != Type::B32 || self.target.has(Feature::FastFma));
                        product.op == Op::FMul
                            && (may_fuse || self.prefers_unfused(inst.ty))
                            && self.is_vector(self.loc(term.value))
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
        if ty == Type::B32
            && self.has(V_FMA_MIX_F32)
            && let Some(result) = self.mixed_precision(terms, V_FMA_MIX_F32)
        {
            return result;
        }
        let is_unfused = self.function[value].op == Op::FAdd && self.prefers_unfused(ty);
        match terms.map(|term| term.map(|term| self.arg_of(term))) {
            [Some(x), Some(y), Some(z)] if is_unfused => self.op(V_MAD_F32, [x, y, z]),
            [Some(x), Some(y), Some(z)] => self.op(opcode(Op::Fma, ty, ty), [x, y, z]),
            [Some(x), Some(y), None] => self.op(opcode(Op::FMul, ty, ty), [x, y]),
            [Some(x), None, Some(z)] => self.op(opcode(Op::FAdd, ty, ty), [x, z]),
            _ => unreachable!("a sum or a product has two operands"),
        }
    }

    /// A sum or a product of singles that is only needed as a half, by an instruction that writes one.
    pub(super) fn narrowed_arithmetic(&mut self, single: Value, opcode: Opcode) -> Option<Loc> {
        let inst = &self.function[single];
        let may_fuse = matches!(inst.op, Op::FAdd | Op::FMul | Op::Fma) && inst.attr & FloatFlags::CONTRACT.bits() != 0;
        self.absorbable(single, inst.op)
            .filter(|_| may_fuse && self.has(opcode) && self.is_vector(self.loc(single)))?;
        self.mixed_precision(self.terms(single), opcode)
    }

    /// Uses a `v_fma_mix` if that saves a conversion.
    fn mixed_precision(&mut self, terms: [Option<Signed>; 3], opcode: Opcode) -> Option<Loc> {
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
        let saves = opcode != V_FMA_MIX_F32 || terms.into_iter().flatten().any(|term| widened(term).is_some());
        if !saves || terms.iter().flatten().any(is_misread) {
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
        let result = self.op(opcode, sources);
        self.last().opsel_hi = halves;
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
        let bounds = [y, other].map(|bound| self.function.constant(bound).map(|bits| f32::from_bits(bits as u32)));
        let opcode = match (inner_op, inst.op, bounds) {
            (Op::FMax, Op::FMin, [Some(low), Some(1.0)]) if low.to_bits() == 0 && self.clamp_in_place(x) => None,
            (Op::FMin, Op::FMin, _) => Some(V_MIN3_F32),
            (Op::FMax, Op::FMax, _) => Some(V_MAX3_F32),
            (Op::FMax, ..) if self.has(V_MAXMIN_F32) => Some(V_MAXMIN_F32),
            (Op::FMin, ..) if self.has(V_MINMAX_F32) => Some(V_MINMAX_F32),
            // With a NaN the median is the least of the three, as the clamp is. It orders no zeros.
            (Op::FMax, _, [Some(low), Some(high)]) if low < high && low != 0.0 && high != 0.0 => Some(V_MED3_F32),
            _ => return None,
        };
        self.state.values[value.index()].is_fused = true;
        Some(opcode.map_or(self.loc(x), |opcode| self.op(opcode, [x, y, other].map(|operand| self.float_arg(operand)))))
    }

    /// Makes the recent instruction that computed `value` for one user clamp it to `[0, 1]`.
    fn clamp_in_place(&mut self, value: Value) -> bool {
        const REACH: usize = 16;
        let op = self.function[value].op;
        let is_arithmetic = self.absorbable(value, op).is_some()
            && matches!(op, Op::FAdd | Op::FMul | Op::Fma | Op::FSqrt | Op::FRsq | Op::FRcp | Op::FExp2 | Op::FLog2);
        let Loc::Regs(reg, 1) = self.loc(value) else { return false };
        let regs = &self.code.regs;
        let producer = self.code.insts.iter_mut().rev().take(REACH).find(|machine| regs[machine.defs()] == [reg]);
        // Where only the short encoding takes a literal, the clamp would cost a copy of it.
        let has_room =
            |inst: &Inst| !inst.is_dpp() && (self.target.has(Feature::Vop3Literal) || inst.literal().is_none());
        let producer = producer.filter(|machine| {
            is_arithmetic && has_room(&machine.inst) && machine.inst.opcode.accepts(Accepts::CLAMP, self.target)
        });
        producer.map(|machine| machine.inst.flags |= Flags::CLAMP).is_some()
    }

    fn convert_byte(&mut self, integer: Value) -> Option<Loc> {
        let shifted = match self.function.with_constant(integer, Op::And) {
            Some((shifted, 0xff)) => shifted,
            _ => matches!(self.function.with_constant(integer, Op::LShr), Some((_, 24))).then_some(integer)?,
        };
        let (word, count) = self
            .function
            .with_constant(shifted, Op::LShr)
            .filter(|&(_, count)| count % 8 == 0 && count < 32)
            .unwrap_or((shifted, 0));
        let opcodes = [V_CVT_F32_UBYTE0, V_CVT_F32_UBYTE1, V_CVT_F32_UBYTE2, V_CVT_F32_UBYTE3];
        Some(self.op(opcodes[count as usize / 8], [self.loc(word)]))
    }
}
