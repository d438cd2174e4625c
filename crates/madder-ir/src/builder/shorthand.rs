//! Short names for the common instructions.

use super::Builder;
use crate::{FloatCond, FloatFlags, IntCond, Op, Type, Value};

macro_rules! binary {
    ($($name:ident $op:ident),*) => {$(
        #[doc = concat!("Emits [`Op::", stringify!($op), "`].")]
        #[inline]
        pub fn $name(&mut self, a: Value, b: Value) -> Value {
            self.binary(Op::$op, a, b)
        }
    )*};
}

impl Builder {
    binary!(iadd IAdd, isub ISub, imul IMul, and And, or Or, xor Xor, shl Shl, lshr LShr, ashr AShr);

    /// A `b32` constant.
    pub fn u32(&mut self, value: u32) -> Value {
        self.constant(Type::B32, value.into())
    }

    /// A `bool` constant.
    pub fn bool(&mut self, value: bool) -> Value {
        self.constant(Type::Bool, value.into())
    }

    /// The float of this width nearest to `value`.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.constant(ty, crate::eval::float_bits(ty, value))
    }

    /// An operation whose result has the type of its operand.
    #[inline]
    pub fn unary(&mut self, op: Op, a: Value) -> Value {
        self.emit(op, self.ty(a), 0, &[a])
    }

    /// An operation whose result has the type of its first operand.
    #[inline]
    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.emit(op, self.ty(a), 0, &[a, b])
    }

    /// As [`binary`](Self::binary), with a constant second operand of the right type.
    pub fn binary_imm(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let ty = if matches!(op, Op::Shl | Op::LShr | Op::AShr | Op::Ldexp) { Type::B32 } else { self.ty(a) };
        let b = self.constant(ty, bits);
        self.binary(op, a, b)
    }

    /// Float arithmetic whose result has the type of its first operand.
    #[inline]
    pub fn float_op(&mut self, op: Op, flags: FloatFlags, operands: &[Value]) -> Value {
        self.emit(op, self.ty(operands[0]), flags.bits(), operands)
    }

    /// `a - b` for floats.
    pub fn fsub(&mut self, flags: FloatFlags, a: Value, b: Value) -> Value {
        let negated = self.unary(Op::FNeg, b);
        self.float_op(Op::FAdd, flags, &[a, negated])
    }

    /// A conversion, or any operation of one operand that gives another type.
    #[inline]
    pub fn convert(&mut self, op: Op, ty: Type, a: Value) -> Value {
        self.emit(op, ty, 0, &[a])
    }

    /// Flips every bit, or a `bool`.
    pub fn not(&mut self, a: Value) -> Value {
        self.binary_imm(Op::Xor, a, u64::MAX)
    }

    /// `0 - a`.
    pub fn ineg(&mut self, a: Value) -> Value {
        let zero = self.constant(self.ty(a), 0);
        self.isub(zero, a)
    }

    /// Compares integers, or `bool`s for equality.
    pub fn icmp(&mut self, condition: IntCond, a: Value, b: Value) -> Value {
        self.emit(Op::ICmp, Type::Bool, condition.bits(), &[a, b])
    }

    /// Compares an integer with a constant.
    pub fn icmp_imm(&mut self, condition: IntCond, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.icmp(condition, a, b)
    }

    /// Compares floats.
    pub fn fcmp(&mut self, condition: FloatCond, a: Value, b: Value) -> Value {
        self.emit(Op::FCmp, Type::Bool, condition.bits(), &[a, b])
    }

    /// `condition ? a : b`.
    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.emit(Op::Select, self.ty(a), 0, &[condition, a, b])
    }

    /// The part of `a` that starts at `bit_offset`.
    pub fn extract(&mut self, ty: Type, a: Value, bit_offset: u32) -> Value {
        if ty == self.ty(a) { a } else { self.emit(Op::Extract, ty, bit_offset as u16, &[a]) }
    }

    /// The low and high halves of a `b64`.
    pub fn halves(&mut self, a: Value) -> (Value, Value) {
        (self.extract(Type::B32, a, 0), self.extract(Type::B32, a, 32))
    }

    /// Two scalars as one of twice the width.
    pub fn pair(&mut self, low: Value, high: Value) -> Value {
        let ty = Type::with_bits(2 * self.ty(low).bits()).expect("a pair is made of b8, b16 or b32");
        self.emit(Op::Pair, ty, 0, &[low, high])
    }

    /// An integer at another width: cut, kept, or extended with its sign or with zeros.
    pub fn resize(&mut self, ty: Type, a: Value, signed: bool) -> Value {
        if ty <= self.ty(a) {
            self.extract(ty, a, 0)
        } else {
            self.convert(if signed { Op::SExt } else { Op::ZExt }, ty, a)
        }
    }

    /// Runs `body` in the lanes where `condition` holds.
    pub fn if_then(&mut self, condition: Value, body: impl FnOnce(&mut Builder)) {
        let skip = self.not(condition);
        let done = self.begin_block();
        self.exit_if(skip, done, &[]);
        body(self);
        self.end_block(&[]);
    }

    /// What `compute` gives where `condition` holds, and `otherwise` elsewhere, with a branch round the work.
    pub fn compute_if(
        &mut self,
        condition: Value,
        otherwise: &[Value],
        compute: impl FnOnce(&mut Builder) -> super::Values,
    ) -> super::Values {
        let skip = self.not(condition);
        let done = self.begin_block();
        self.exit_if(skip, done, otherwise);
        let computed = compute(self);
        let results = self.end_block(&computed);
        if self.is_reachable() { results } else { super::Values::from(otherwise) }
    }
}
