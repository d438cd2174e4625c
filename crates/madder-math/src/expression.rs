//! Values with operators, so that formulas read as formulas. Each operation goes straight to the builder.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, DerefMut, Mul, Neg, Not, Shl, Shr, Sub};

use madder_float::Format;
use madder_ir::{Builder, FloatCond, FloatFlags, IntCond, LoopHint, Op, Type, Value};

use crate::{Environment, Precision};

/// The builder, shared by all the values of a formula.
pub struct Shared<B: ?Sized> {
    pub environment: Environment,
    builder: RefCell<B>,
}

/// Hides how long the builder is borrowed for, which spares every value a second lifetime.
pub type Context<'c> = Shared<dyn DerefMut<Target = Builder> + 'c>;

impl<B> Shared<B> {
    pub fn new(builder: B, environment: Environment) -> Self {
        Shared { environment, builder: RefCell::new(builder) }
    }
}

impl Context<'_> {
    pub fn build<T>(&self, action: impl FnOnce(&mut Builder) -> T) -> T {
        action(&mut self.builder.borrow_mut())
    }
}

pub fn format(ty: Type) -> Format {
    match ty {
        Type::B16 => Format::F16,
        Type::B32 => Format::F32,
        _ => Format::F64,
    }
}

/// A float. Arithmetic on it is done exactly as written, unless it is made [`loose`](Float::loose).
#[derive(Clone, Copy)]
pub struct Float<'c> {
    context: &'c Context<'c>,
    pub value: Value,
    pub ty: Type,
    flags: FloatFlags,
}

pub type Floats<'c> = smallvec::SmallVec<Float<'c>, 4>;

/// An integer, the bits of a float, or a `bool`. Operators treat it as unsigned.
#[derive(Clone, Copy)]
pub struct Int<'c> {
    context: &'c Context<'c>,
    pub value: Value,
    pub ty: Type,
}

pub type Bool<'c> = Int<'c>;

/// A value, or a literal that takes its type from the other operand.
pub trait Operand<T>: Copy {
    fn like(self, other: T) -> T;
}

impl<'c> Operand<Float<'c>> for Float<'c> {
    fn like(self, _: Float<'c>) -> Float<'c> {
        self
    }
}

impl<'c> Operand<Float<'c>> for f64 {
    fn like(self, other: Float<'c>) -> Float<'c> {
        other.constant(self)
    }
}

impl<'c> Operand<Int<'c>> for Int<'c> {
    fn like(self, _: Int<'c>) -> Int<'c> {
        self
    }
}

impl<'c> Operand<Int<'c>> for i64 {
    fn like(self, other: Int<'c>) -> Int<'c> {
        other.constant(other.ty, self)
    }
}

/// The classes of [`Op::FClass`].
pub mod class {
    pub const NAN: u16 = 0x003;
    pub const INFINITE: u16 = 0x204;
    pub const ZERO: u16 = 0x060;
    pub const DENORMAL: u16 = 0x090;
    pub const NORMAL: u16 = 0x108;
    pub const POSITIVE: u16 = 0x3c0;
}

macro_rules! float_unary {
    ($($name:ident $op:ident),*) => {$(
        pub fn $name(self) -> Self {
            self.with(self.context.build(|b| b.unary(Op::$op, self.value)))
        }
    )*};
}

macro_rules! float_comparisons {
    ($($name:ident $condition:expr),*) => {$(
        pub fn $name(self, other: impl Operand<Self>) -> Bool<'c> {
            self.compare($condition, other.like(self))
        }
    )*};
}

impl<'c> Float<'c> {
    pub fn new(context: &'c Context<'c>, value: Value) -> Self {
        Int::new(context, value).as_float()
    }

    float_unary!(abs FAbs, floor FFloor, ceil FCeil, trunc FTrunc, rint FRoundEven, fract FFract);
    float_unary!(mantissa FrexpMantissa, native_recip FRcp, native_rsqrt FRsq, native_sqrt FSqrt);
    float_unary!(native_exp2 FExp2, native_log2 FLog2, sin_turns FSinTurns, cos_turns FCosTurns);
    float_comparisons!(lt FloatCond::LT, le FloatCond::LE, gt FloatCond::GT, ge FloatCond::GE, eq FloatCond::EQ);
    float_comparisons!(differs FloatCond::LT | FloatCond::GT, unordered FloatCond::UNORDERED);

    /// As `native_recip`; but where the program allows regrouping, one over a root takes a single instruction.
    pub fn relaxed_recip(self) -> Self {
        let may_regroup = self.environment().flags.contains(FloatFlags::REASSOCIATE);
        self.with(self.context.build(|b| match b.function().args_of(self.value, Op::FSqrt) {
            Some([square, ..]) if may_regroup => b.unary(Op::FRsq, square),
            _ => b.unary(Op::FRcp, self.value),
        }))
    }

    /// The same value, whose arithmetic and results have the program's own flags.
    pub fn loose(self) -> Self {
        Float { flags: self.environment().flags, ..self }
    }

    pub fn environment(self) -> Environment {
        self.context.environment
    }

    pub fn precision(self) -> Precision {
        if self.is_double() { Precision::Full } else { self.environment().precision }
    }

    pub fn is_relaxed(self) -> bool {
        self.precision() == Precision::Relaxed
    }

    /// Whether a denormal of this type must be told from zero.
    pub fn keeps_denormals(self) -> bool {
        self.precision() == Precision::Full && !self.environment().float_mode.flushes(self.ty)
    }

    pub fn is_double(self) -> bool {
        self.ty == Type::B64
    }

    pub fn format(self) -> Format {
        format(self.ty)
    }

    /// Of two things, the one for this width.
    pub fn by_width<T>(self, single: T, double: T) -> T {
        if self.is_double() { double } else { single }
    }

    /// The float of the same type nearest to `number`.
    pub fn constant(self, number: f64) -> Self {
        self.with(self.context.build(|b| b.float(self.ty, number)))
    }

    /// Its number, if it is a constant.
    pub fn known(self) -> Option<f64> {
        self.bits().known().map(|bits| self.format().to_f64(bits))
    }

    pub fn bits(self) -> Int<'c> {
        Int { context: self.context, value: self.value, ty: self.ty }
    }

    /// `self * factor + addend`, rounded once.
    pub fn fma(self, factor: impl Operand<Self>, addend: impl Operand<Self>) -> Self {
        self.arithmetic(Op::Fma, &[self.value, factor.like(self).value, addend.like(self).value])
    }

    pub fn min(self, other: impl Operand<Self>) -> Self {
        self.arithmetic(Op::FMin, &[self.value, other.like(self).value])
    }

    pub fn max(self, other: impl Operand<Self>) -> Self {
        self.arithmetic(Op::FMax, &[self.value, other.like(self).value])
    }

    /// The correctly rounded quotient.
    pub fn exactly_over(self, divisor: Self) -> Self {
        self.arithmetic(Op::FDiv, &[self.value, divisor.value])
    }

    pub fn ldexp(self, exponent: Int) -> Self {
        self.with(self.context.build(|b| b.binary(Op::Ldexp, self.value, exponent.value)))
    }

    /// The power of two that goes with the mantissa.
    pub fn exponent(self) -> Int<'c> {
        self.bits().convert(Op::FrexpExponent, Type::B32)
    }

    /// Truncates to a signed `b32`, saturating.
    pub fn to_int(self) -> Int<'c> {
        self.bits().convert(Op::FToS, Type::B32)
    }

    /// The nearest float of the same width, or of a neighbouring one.
    pub fn to(self, ty: Type) -> Self {
        let converted = if ty == self.ty { self.bits() } else { self.bits().convert(Op::FConvert, ty) };
        Float { flags: self.flags, ..converted.as_float() }
    }

    /// A half as a single; anything else as it is.
    pub fn widened(self) -> Self {
        self.to(self.ty.max(Type::B32))
    }

    pub fn is(self, classes: u16) -> Bool<'c> {
        Int::new(self.context, self.context.build(|b| b.emit(Op::FClass, Type::Bool, classes, &[self.value])))
    }

    /// The part that has the sign bit: all of it, or the high half of a double.
    pub fn top(self) -> Int<'c> {
        if self.is_double() { self.bits().high() } else { self.bits() }
    }

    pub fn with_top(self, top: Int<'c>) -> Self {
        self.with(if self.is_double() { self.bits().low().below(top) } else { top }.value)
    }

    pub fn has_sign_bit(self) -> Bool<'c> {
        self.top().signed_lt(0)
    }

    pub fn copysign(self, sign: Self) -> Self {
        let top = self.top();
        self.with_top(top.constant(top.ty, top.ty.mask() as i64 >> 1).bit_select(top, sign.top()))
    }

    /// Negates it where the highest bit of `bits`, which is as wide as the [top](Self::top), is set.
    pub fn flip_sign(self, bits: Int<'c>) -> Self {
        self.with_top(self.top() ^ (bits & bits.ty.sign_bit() as i64))
    }

    /// `replacement` where the condition holds, and itself elsewhere.
    pub fn unless(self, condition: Bool<'c>, replacement: impl Operand<Self>) -> Self {
        self.with(self.bits().unless(condition, replacement.like(self).bits()).value)
    }

    /// As [`unless`](Self::unless), for a case that only infinities or NaN cause.
    pub fn unless_special(self, condition: Bool<'c>, replacement: impl Operand<Self>) -> Self {
        if self.environment().flags.contains(FloatFlags::FINITE) { self } else { self.unless(condition, replacement) }
    }

    fn compare(self, condition: FloatCond, other: Self) -> Bool<'c> {
        Int::new(self.context, self.context.build(|b| b.fcmp(condition, self.value, other.value)))
    }

    fn arithmetic(self, op: Op, operands: &[Value]) -> Self {
        self.with(self.context.build(|b| b.float_op(op, self.flags, operands)))
    }

    fn with(self, value: Value) -> Self {
        Float { value, ..self }
    }
}

macro_rules! int_comparisons {
    ($($name:ident $condition:ident),*) => {$(
        pub fn $name(self, other: impl Operand<Self>) -> Bool<'c> {
            let other = other.like(self);
            Int::new(self.context, self.context.build(|b| b.icmp(IntCond::$condition, self.value, other.value)))
        }
    )*};
}

impl<'c> Int<'c> {
    pub fn new(context: &'c Context<'c>, value: Value) -> Self {
        Int { context, value, ty: context.build(|b| b.ty(value)) }
    }

    int_comparisons!(eq EQ, ne NE, lt ULT, signed_lt SLT, signed_gt SGT);

    pub fn constant(self, ty: Type, number: i64) -> Self {
        Int { ty, value: self.context.build(|b| b.constant(ty, number as u64)), ..self }
    }

    /// A `b32` constant.
    pub fn word(self, number: i64) -> Self {
        self.constant(Type::B32, number)
    }

    pub fn known(self) -> Option<u64> {
        self.context.build(|b| b.bits(self.value))
    }

    pub fn as_float(self) -> Float<'c> {
        Float { context: self.context, value: self.value, ty: self.ty, flags: FloatFlags::empty() }
    }

    /// The float nearest to a signed `b32`.
    pub fn to_float(self, ty: Type) -> Float<'c> {
        self.convert(Op::SToF, ty).as_float()
    }

    pub fn convert(self, op: Op, ty: Type) -> Self {
        Int { ty, value: self.context.build(|b| b.convert(op, ty, self.value)), ..self }
    }

    pub fn unary(self, op: Op) -> Self {
        self.convert(op, self.ty)
    }

    pub fn binary(self, op: Op, other: impl Operand<Self>) -> Self {
        let other = other.like(self);
        Int { value: self.context.build(|b| b.binary(op, self.value, other.value)), ..self }
    }

    pub fn min(self, other: impl Operand<Self>, signed: bool) -> Self {
        self.binary(if signed { Op::SMin } else { Op::UMin }, other)
    }

    pub fn max(self, other: impl Operand<Self>, signed: bool) -> Self {
        self.binary(if signed { Op::SMax } else { Op::UMax }, other)
    }

    pub fn shift_right(self, count: impl Operand<Self>, signed: bool) -> Self {
        self.shift(if signed { Op::AShr } else { Op::LShr }, count)
    }

    fn shift(self, op: Op, count: impl Operand<Self>) -> Self {
        self.binary(op, count.like(Int { ty: Type::B32, ..self }))
    }

    /// All ones if it is negative, and otherwise zero.
    pub fn sign_mask(self) -> Self {
        self.shift_right(i64::from(self.ty.bits()) - 1, true)
    }

    /// The low half of `self:low >> count % 32`.
    pub fn funnel_right(self, low: Self, count: impl Operand<Self>) -> Self {
        let operands = [self.value, low.value, count.like(self).value];
        Int { value: self.context.build(|b| b.emit(Op::FunnelShr, Type::B32, 0, &operands)), ..self }
    }

    /// The bits of `ones` where this has ones, and of `zeros` elsewhere.
    pub fn bit_select(self, ones: Self, zeros: Self) -> Self {
        (ones & self) | (zeros & !self)
    }

    pub fn resize(self, ty: Type, signed: bool) -> Self {
        Int { ty, value: self.context.build(|b| b.resize(ty, self.value, signed)), ..self }
    }

    /// A narrow integer as a `b32`; anything else as it is.
    pub fn widened(self, signed: bool) -> Self {
        self.resize(self.ty.max(Type::B32), signed)
    }

    pub fn part(self, ty: Type, offset: u32) -> Self {
        Int { ty, value: self.context.build(|b| b.extract(ty, self.value, offset)), ..self }
    }

    pub fn low(self) -> Self {
        self.part(Type::B32, 0)
    }

    pub fn high(self) -> Self {
        self.part(Type::B32, 32)
    }

    /// The integer of twice the width that has this as its low half.
    pub fn below(self, high: Self) -> Self {
        Int::new(self.context, self.context.build(|b| b.pair(self.value, high.value)))
    }

    /// `replacement` where the condition holds, and itself elsewhere.
    pub fn unless(self, condition: Bool<'c>, replacement: impl Operand<Self>) -> Self {
        let replacement = replacement.like(self);
        Int { value: self.context.build(|b| b.select(condition.value, replacement.value, self.value)), ..self }
    }

    /// Of a `bool`: one of two `b32` constants.
    pub fn pick(self, if_true: i64, if_false: i64) -> Self {
        self.word(if_false).unless(self, if_true)
    }

    /// Of a `bool`: what `compute` gives where it holds, and `otherwise` elsewhere, with a branch round the work.
    pub fn branch<const N: usize>(self, otherwise: [Self; N], compute: impl FnOnce() -> [Self; N]) -> [Self; N] {
        match self.known() {
            Some(0) => return otherwise,
            Some(_) => return compute(),
            None => {}
        }
        let skip = !self;
        let done = self.context.build(|b| b.begin_block());
        self.context.build(|b| b.exit_if(skip.value, done, &otherwise.map(|int| int.value)));
        let computed = compute().map(|int| int.value);
        replaced(otherwise, &self.context.build(|b| b.end_block(&computed)))
    }
}

/// Applies `step` to the state for as long as `goes_on` holds of it.
pub fn repeat_while<'c, const N: usize>(
    first: [Int<'c>; N],
    goes_on: impl Fn([Int<'c>; N]) -> Bool<'c>,
    step: impl Fn([Int<'c>; N]) -> [Int<'c>; N],
) -> [Int<'c>; N] {
    let context = first[0].context;
    let done = context.build(|b| b.begin_block());
    let params = context.build(|b| b.begin_loop(LoopHint::DontUnroll, &[], &first.map(|int| int.value)));
    let state = replaced(first, &params);
    let stops = !goes_on(state);
    context.build(|b| b.exit_if(stops.value, done, &params));
    let next = step(state).map(|int| int.value);
    context.build(|b| b.end_loop(&next));
    replaced(first, &context.build(|b| b.end_block(&[])))
}

/// The results of a region. One that is never reached has none, and then any values will do.
fn replaced<'c, const N: usize>(mut ints: [Int<'c>; N], values: &[Value]) -> [Int<'c>; N] {
    for (int, &value) in ints.iter_mut().zip(values) {
        int.value = value;
    }
    ints
}

macro_rules! operators {
    ($type:ident: $($trait:ident $method:ident |$a:ident, $b:ident| $body:expr;)*) => {$(
        impl<'c, T: Operand<$type<'c>>> $trait<T> for $type<'c> {
            type Output = Self;

            fn $method(self, $b: T) -> Self {
                let $a = self;
                $body
            }
        }
    )*};
}

operators! { Float:
    Add add |a, b| a.arithmetic(Op::FAdd, &[a.value, b.like(a).value]);
    Sub sub |a, b| a.add(b.like(a).neg());
    Mul mul |a, b| a.arithmetic(Op::FMul, &[a.value, b.like(a).value]);
}

operators! { Int:
    Add add |a, b| a.binary(Op::IAdd, b);
    Sub sub |a, b| a.binary(Op::ISub, b);
    Mul mul |a, b| a.binary(Op::IMul, b);
    BitAnd bitand |a, b| a.binary(Op::And, b);
    BitOr bitor |a, b| a.binary(Op::Or, b);
    BitXor bitxor |a, b| a.binary(Op::Xor, b);
    Shl shl |a, b| a.shift(Op::Shl, b);
    Shr shr |a, b| a.shift(Op::LShr, b);
}

impl Neg for Float<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.with(self.bits().unary(Op::FNeg).value)
    }
}

impl Neg for Int<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.constant(self.ty, 0) - self
    }
}

impl Not for Int<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ -1
    }
}
