//! Rules for floats. None changes a result that the instruction's flags and the denormal mode fix.

use crate::eval::{float_bits, format};
use crate::{Builder, FloatFlags, Inst, Op, Type, Value};

impl Builder {
    pub(super) fn rewrite_float(&mut self, inst: Inst) -> Option<Value> {
        let (ty, [a, b, c]) = (inst.ty, inst.args);
        let flags = FloatFlags::from_bits_retain(inst.attr);
        let source = self.inst(a);
        // Dropping an operation also drops its flush of denormals.
        let may_drop = !self.float_mode.flushes(ty);
        let is = |builder: &Self, value: Value, number: f64| {
            builder.bits(value).is_some_and(|bits| bits == float_bits(ty, number))
        };
        let is_zero = |builder: &Self, value: Value| builder.bits(value).is_some_and(|bits| bits & !ty.sign_bit() == 0);
        let adds_nothing = |builder: &Self, value: Value| {
            is(builder, value, -0.0) || flags.contains(FloatFlags::NO_SIGNED_ZERO) && is_zero(builder, value)
        };
        let zero_absorbs =
            flags.contains(FloatFlags::FINITE | FloatFlags::NO_SIGNED_ZERO) || flags.contains(FloatFlags::ZERO_ABSORBS);
        let undefined =
            |operand: Value| self.function.insts.get(operand.index()).is_some_and(|inst| inst.op == Op::Undef);
        if inst.op.is_float() && (source.op == Op::Undef || undefined(b) || undefined(c)) {
            // Any bits would do, and zero is what a program that forgot to set a variable expects.
            let args = inst.args.map(|operand| (operand, undefined(operand)));
            let args =
                args.map(|(operand, is_zero)| if is_zero { self.constant(self.ty(operand), 0) } else { operand });
            return Some(self.emit_inst(Inst { args, ..inst }));
        }
        Some(match inst.op {
            Op::FNeg if source.op == Op::FNeg => source.args[0],
            Op::FAbs if matches!(source.op, Op::FNeg | Op::FAbs) => self.unary(Op::FAbs, source.args[0]),
            Op::FAdd if may_drop && adds_nothing(self, b) => a,
            Op::FMul if may_drop && is(self, b, 1.0) => a,
            Op::FMul if may_drop && is(self, b, -1.0) => self.unary(Op::FNeg, a),
            Op::FMul if zero_absorbs && is_zero(self, b) => b,
            Op::FAdd | Op::FMul
                if source.op == inst.op && source.attr & inst.attr & FloatFlags::REASSOCIATE.bits() != 0 =>
            {
                self.bits(b).and(self.bits(source.args[1]))?;
                let both = self.float_op(inst.op, flags, &[source.args[1], b]);
                self.float_op(inst.op, flags, &[source.args[0], both])
            }
            Op::Fma if is(self, b, 1.0) => self.float_op(Op::FAdd, flags, &[a, c]),
            Op::Fma if is(self, b, -1.0) => self.fsub(flags, c, a),
            Op::Fma if adds_nothing(self, c) => self.float_op(Op::FMul, flags, &[a, b]),
            Op::Fma if may_drop && zero_absorbs && is_zero(self, b) => c,
            Op::FDiv => {
                let reciprocal = self.exact_reciprocal(b)?;
                self.float_op(Op::FMul, flags, &[a, reciprocal])
            }
            Op::FMin | Op::FMax if may_drop && a == b => a,
            Op::Ldexp if may_drop && self.bits(b) == Some(0) => a,
            Op::FConvert if source.op == Op::FConvert && source.ty > ty && self.ty(source.args[0]) == ty => {
                return (may_drop && !self.float_mode.flushes(source.ty)).then_some(source.args[0]);
            }
            Op::SToF if self.is_positive(a) => self.convert(Op::UToF, ty, a),
            Op::FToU | Op::FToS if source.op == Op::FTrunc => self.convert(inst.op, Type::B32, source.args[0]),
            _ => return None,
        })
    }

    /// One over a constant power of two, where both are normal.
    fn exact_reciprocal(&mut self, divisor: Value) -> Option<Value> {
        let (ty, bits) = (self.ty(divisor), self.bits(divisor)?);
        let format = format(ty);
        let is_exact =
            bits & format.fraction_mask() == 0 && (1..2 * format.bias()).contains(&format.exponent_field(bits));
        is_exact.then(|| self.float(ty, format.to_f64(bits).recip()))
    }
}
