//! The instructions that compute.

use std::f64::consts::{PI, TAU};

use madder_ir::{Builder, FloatCond, FloatFlags, IntCond, Op, Type, Value};
use madder_math::{Conversion, Environment, Function, Math, Number, Precision, Rounding};

use crate::emit::{Cx, FLOAT_MODE};
use crate::error::Result;
use crate::mnemonic::{AtZero, Modifiers};
use crate::parse::Instruction;

/// How an operand is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Float,
    Int,
    Double,
    Long,
}

/// Which components of its sources each component of a result depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// The same one.
    Each,
    /// Always `w`.
    Last,
    /// Always `x`, or `xy` for 64 bits. A 64-bit result fills both `xy` and `zw`.
    First,
    /// The same half, `xy` or `zw`.
    Halves,
    /// The products of this many are summed, and the function gets the sum as its last operand.
    Dot(usize),
}

pub struct Computation {
    pub name: &'static str,
    pub operands: &'static [Class],
    shape: Shape,
    /// A `bool` result stands for all ones.
    build: fn(&mut Alu, [Value; 4]) -> Value,
}

impl Computation {
    /// Whether `_sat` and scaling apply.
    pub fn gives_floats(&self) -> bool {
        self.operands.last() == Some(&Class::Float)
            && !["eq", "ne", "lt", "ge", "ftoi", "ftou", "f2d"].contains(&self.name)
            || ["itof", "utof", "d2f"].contains(&self.name)
    }
}

macro_rules! computations {
    ($alu:ident, $x:ident, $y:ident, $z:ident, $w:ident; $($shape:expr, $classes:tt { $($name:literal => $value:expr,)* })*) => {
        &[$($(Computation {
            name: $name,
            operands: &$classes,
            shape: $shape,
            #[allow(unused_variables)]
            build: |$alu, [$x, $y, $z, $w]| $value,
        },)*)*]
    };
}

pub const COMPUTATIONS: &[Computation] = {
    use Class::{Double as D, Float as F, Int as I, Long as L};
    use Function::*;
    use Shape::*;
    computations! { a, x, y, z, w;
        Each, [F] {
            "mov" => x,
            "invariant_move" => x,
            "abs" => a.b.unary(Op::FAbs, x),
            "sgn" => a.sign(x),
            "frc" => a.b.unary(Op::FFract, x),
            "flr" => a.b.unary(Op::FFloor, x),
            "round_neginf" => a.b.unary(Op::FFloor, x),
            "clg" => a.b.unary(Op::FCeil, x),
            "round_plusinf" => a.b.unary(Op::FCeil, x),
            "round_posinf" => a.b.unary(Op::FCeil, x),
            "trc" => a.b.unary(Op::FTrunc, x),
            "round_z" => a.b.unary(Op::FTrunc, x),
            "round_nearest" => a.b.unary(Op::FRoundEven, x),
            "rnd" => { let up = a.affine(x, 1.0, 0.5); a.b.unary(Op::FFloor, up) },
            "pireduce" => { let turns = a.affine(x, 1.0 / TAU, 0.5); let part = a.b.unary(Op::FFract, turns); a.affine(part, TAU, -PI) },
            "exp_vec" => a.native(Exp2, x),
            "log_vec" => a.native(Log2, x),
            "sin_vec" => a.native(Sin, x),
            "cos_vec" => a.native(Cos, x),
            "sqrt_vec" => a.native(Sqrt, x),
            "rsq_vec" => a.with_pole(Rsqrt, x, AtZero::Infinity),
            "rcp_vec" => a.with_pole(Recip, x, AtZero::Infinity),
            "ftoi" => a.b.convert(Op::FToS, Type::B32, x),
            "ftou" => a.b.convert(Op::FToU, Type::B32, x),
            "ftoi_flr" => { let whole = a.b.unary(Op::FFloor, x); a.b.convert(Op::FToS, Type::B32, whole) },
            "f2f16" => a.narrow_to_half(x, Rounding::TowardZero),
            "f2f16_near" => a.narrow_to_half(x, Rounding::NearestEven),
            "f2f16_neg_inf" => a.narrow_to_half(x, Rounding::TowardNegative),
            "f2f16_plus_inf" => a.narrow_to_half(x, Rounding::TowardPositive),
        }
        Last, [F] {
            "exp" => a.native(Exp2, x),
            "exn" => a.native(Exp, x),
            "log" => a.with_pole(Log2, x, AtZero::Largest),
            "ln" => a.with_pole(Log, x, AtZero::Largest),
            "rcp" => a.with_pole(Recip, x, AtZero::Largest),
            "rsq" => a.with_pole(Rsqrt, x, AtZero::Largest),
            "sqrt" => a.native(Sqrt, x),
            "sin" => a.native(Sin, x),
            "cos" => a.native(Cos, x),
            "tan" => a.precise(Tan, &[x]),
            "asin" => a.precise(Asin, &[x]),
            "acos" => a.precise(Acos, &[x]),
            "atan" => a.precise(Atan, &[x]),
        }
        Last, [F, F] { "pow" => a.precise(Pow, &[x, y]), }
        Each, [F, F] {
            "add" => a.float(Op::FAdd, &[x, y]),
            "sub" => a.b.fsub(a.flags, x, y),
            "mul" => a.product(x, y),
            "div" => { let quotient = a.precise(Divide, &[x, y]); a.unless_zero(y, quotient, AtZero::Largest) },
            "mod" => a.precise(Fmod, &[x, y]),
            "min" => a.extreme(Op::FMin, FloatCond::LT, x, y),
            "max" => a.extreme(Op::FMax, FloatCond::GE, x, y),
            "eq" => a.b.fcmp(FloatCond::EQ, x, y),
            "ne" => a.b.fcmp(FloatCond::NE, x, y),
            "lt" => a.b.fcmp(FloatCond::LT, x, y),
            "ge" => a.b.fcmp(FloatCond::GE, x, y),
        }
        Each, [F, F, F] {
            "mad" => { let product = a.product(x, y); a.float(Op::FAdd, &[product, z]) },
            "fma" => a.float(Op::Fma, &[x, y, z]),
            "clamp" => a.precise(Fclamp, &[x, y, z]),
            "lrp" => {
                let rest = a.affine(x, -1.0, 1.0);
                let terms = [a.float(Op::FMul, &[x, y]), a.float(Op::FMul, &[rest, z])];
                a.float(Op::FAdd, &terms)
            },
        }
        Each, [I, F, F] { "cmov_logical" => a.choose(x, y, z), }
        Dot(2), [F, F] { "dp2" => w, }
        Dot(3), [F, F] { "dp3" => w, }
        Dot(4), [F, F] { "dp4" => w, }
        Dot(3), [F] { "len" => a.native(Sqrt, w), }
        Each, [I] {
            "inot" => a.b.not(x),
            "inegate" => a.b.ineg(x),
            "itof" => a.b.convert(Op::SToF, Type::B32, x),
            "utof" => a.b.convert(Op::UToF, Type::B32, x),
            "f162f" => { let half = a.b.resize(Type::B16, x, false); a.b.convert(Op::FConvert, Type::B32, half) },
            "icbits" => a.b.unary(Op::BitCount, x),
            "ubit_reverse" => a.b.unary(Op::BitReverse, x),
            "ffb_lo" => a.b.unary(Op::TrailingZeros, x),
            "ffb_hi" => a.b.unary(Op::LeadingZeros, x),
            "ffb_shi" => { let sign = a.b.binary_imm(Op::AShr, x, 31); let bits = a.b.xor(x, sign); a.b.unary(Op::LeadingZeros, bits) },
            "unpack0" => a.unpack(x, 0),
            "unpack1" => a.unpack(x, 8),
            "unpack2" => a.unpack(x, 16),
            "unpack3" => a.unpack(x, 24),
        }
        Each, [I, I] {
            "iadd" => a.b.iadd(x, y),
            "imul" => a.b.imul(x, y),
            "umul" => a.b.imul(x, y),
            "imul_high" => a.b.binary(Op::SMulHi, x, y),
            "umul_high" => a.b.binary(Op::UMulHi, x, y),
            "imul24" => a.b.binary(Op::SMul24, x, y),
            "umul24" => a.b.binary(Op::UMul24, x, y),
            "udiv" => a.divide(Op::UDiv, x, y),
            "umod" => a.divide(Op::URem, x, y),
            "idiv" => a.divide(Op::SDiv, x, y),
            "imod" => a.divide(Op::SRem, x, y),
            "imin" => a.b.binary(Op::SMin, x, y),
            "imax" => a.b.binary(Op::SMax, x, y),
            "umin" => a.b.binary(Op::UMin, x, y),
            "umax" => a.b.binary(Op::UMax, x, y),
            "and" => a.b.and(x, y),
            "iand" => a.b.and(x, y),
            "ior" => a.b.or(x, y),
            "ixor" => a.b.xor(x, y),
            "ishl" => a.b.shl(x, y),
            "ishr" => a.b.ashr(x, y),
            "ushr" => a.b.lshr(x, y),
            "ieq" => a.b.icmp(IntCond::EQ, x, y),
            "ine" => a.b.icmp(IntCond::NE, x, y),
            "ilt" => a.b.icmp(IntCond::SLT, x, y),
            "ige" => a.b.icmp(IntCond::SGE, x, y),
            "ult" => a.b.icmp(IntCond::ULT, x, y),
            "uge" => a.b.icmp(IntCond::UGE, x, y),
            "icarry" => { let sum = a.b.iadd(x, y); a.is_below(sum, x) },
            "iborrow" => a.is_below(x, y),
            "bfm" => a.field(x, y),
        }
        Each, [I, I, I] {
            "imad" => { let product = a.b.imul(x, y); a.b.iadd(product, z) },
            "umad" => { let product = a.b.imul(x, y); a.b.iadd(product, z) },
            "imad24" => a.precise(SMad24, &[x, y, z]),
            "umad24" => a.precise(UMad24, &[x, y, z]),
            "ibit_extract" => a.b.emit(Op::SBitField, Type::B32, 0, &[z, y, x]),
            "ubit_extract" => a.b.emit(Op::UBitField, Type::B32, 0, &[z, y, x]),
            "bfi" => a.precise(Bitselect, &[z, y, x]),
            "bitalign" => a.b.emit(Op::FunnelShr, Type::B32, 0, &[x, y, z]),
            "bytealign" => { let bits = a.b.binary_imm(Op::Shl, z, 3); a.b.emit(Op::FunnelShr, Type::B32, 0, &[x, y, bits]) },
        }
        Each, [I, I, I, I] { "ubit_insert" => { let operands = [w, a.b.shl(z, y), a.field(x, y)]; a.precise(Bitselect, &operands) }, }
        First, [F] { "f2d" => a.b.convert(Op::FConvert, Type::B64, x), }
        First, [I] {
            "itod" => a.b.convert(Op::SToF, Type::B64, x),
            "utod" => a.b.convert(Op::UToF, Type::B64, x),
        }
        First, [D] {
            "dmov" => x,
            "dabs" => a.b.unary(Op::FAbs, x),
            "d2f" => a.b.convert(Op::FConvert, Type::B32, x),
            "dtoi" => a.b.convert(Op::FToS, Type::B32, x),
            "dtou" => a.b.convert(Op::FToU, Type::B32, x),
            "dfrac" => a.b.unary(Op::FFract, x),
            "dtrunc" => a.b.unary(Op::FTrunc, x),
            "dsqrt" => a.precise(Sqrt, &[x]),
            "drcp" => a.with_pole(Recip, x, AtZero::Infinity),
            "drsq" => a.with_pole(Rsqrt, x, AtZero::Infinity),
            "dfrexp" => {
                let (mantissa, exponent) = (a.b.unary(Op::FrexpMantissa, x), a.b.convert(Op::FrexpExponent, Type::B32, x));
                let (zero, (low, high)) = (a.b.u32(0), a.b.halves(mantissa));
                a.b.vector(&[zero, exponent, low, high])
            },
        }
        First, [D, I] { "dldexp" => a.b.binary(Op::Ldexp, x, y), }
        First, [D, D] {
            "dadd" => a.float(Op::FAdd, &[x, y]),
            "dmul" => a.float(Op::FMul, &[x, y]),
            "ddiv" => a.precise(Divide, &[x, y]),
            "dmin" => a.float(Op::FMin, &[x, y]),
            "dmax" => a.float(Op::FMax, &[x, y]),
            "deq" => a.b.fcmp(FloatCond::EQ, x, y),
            "dne" => a.b.fcmp(FloatCond::NE, x, y),
            "dlt" => a.b.fcmp(FloatCond::LT, x, y),
            "dge" => a.b.fcmp(FloatCond::GE, x, y),
        }
        First, [D, D, D] { "dmad" => a.float(Op::Fma, &[x, y, z]), }
        First, [I, D, D] { "dmovc" => a.choose(x, y, z), }
        Halves, [L] { "i64negate" => a.b.ineg(x), }
        Halves, [L, I] {
            "i64shl" => a.b.shl(x, y),
            "i64shr" => a.b.ashr(x, y),
            "u64shr" => a.b.lshr(x, y),
        }
        Halves, [L, L] {
            "i64add" => a.b.iadd(x, y),
            "i64sub" => a.b.isub(x, y),
            "i64mul" => a.b.imul(x, y),
            "u64mul" => a.b.imul(x, y),
            "i64div" => a.divide(Op::SDiv, x, y),
            "u64div" => a.divide(Op::UDiv, x, y),
            "i64mod" => a.divide(Op::SRem, x, y),
            "u64mod" => a.divide(Op::URem, x, y),
            "i64min" => a.b.binary(Op::SMin, x, y),
            "i64max" => a.b.binary(Op::SMax, x, y),
            "u64min" => a.b.binary(Op::UMin, x, y),
            "u64max" => a.b.binary(Op::UMax, x, y),
            "i64eq" => a.b.icmp(IntCond::EQ, x, y),
            "i64ne" => a.b.icmp(IntCond::NE, x, y),
            "i64lt" => a.b.icmp(IntCond::SLT, x, y),
            "i64ge" => a.b.icmp(IntCond::SGE, x, y),
            "u64lt" => a.b.icmp(IntCond::ULT, x, y),
            "u64ge" => a.b.icmp(IntCond::UGE, x, y),
        }
    }
};

/// Builds arithmetic under an instruction's modifiers.
pub struct Alu<'a> {
    pub b: &'a mut Builder,
    flags: FloatFlags,
    modifiers: Modifiers,
}

impl Alu<'_> {
    fn float(&mut self, op: Op, operands: &[Value]) -> Value {
        self.b.float_op(op, self.flags, operands)
    }

    fn like(&mut self, x: Value, number: f64) -> Value {
        self.b.float(self.b.ty(x), number)
    }

    fn math(&mut self, precision: Precision) -> Math<'_> {
        Math::new(
            self.b,
            Environment { flags: self.flags, float_mode: FLOAT_MODE, precision, exact_divide_sqrt: false },
        )
    }

    fn precise(&mut self, function: Function, operands: &[Value]) -> Value {
        self.math(Precision::Full).call(function, operands)[0]
    }

    /// What the hardware has an instruction for is as exact as that is.
    fn native(&mut self, function: Function, x: Value) -> Value {
        self.math(Precision::Relaxed).call(function, &[x])[0]
    }

    /// `x * factor + term`
    pub fn affine(&mut self, x: Value, factor: f64, term: f64) -> Value {
        let operands = [x, self.like(x, factor), self.like(x, term)];
        self.float(Op::Fma, &operands)
    }

    pub fn sign(&mut self, x: Value) -> Value {
        self.precise(Function::Sign, &[x])
    }

    pub fn saturate(&mut self, x: Value) -> Value {
        let operands = [x, self.like(x, 0.0), self.like(x, 1.0)];
        self.precise(Function::Fclamp, &operands)
    }

    fn is_zero(&mut self, x: Value) -> Value {
        let zero = self.like(x, 0.0);
        self.b.fcmp(FloatCond::EQ, x, zero)
    }

    /// Without `_ieee`, zero times anything is zero.
    fn product(&mut self, x: Value, y: Value) -> Value {
        let product = self.float(Op::FMul, &[x, y]);
        if self.modifiers.is_ieee {
            return product;
        }
        let (first, second, zero) = (self.is_zero(x), self.is_zero(y), self.b.u32(0));
        let either = self.b.or(first, second);
        self.b.select(either, zero, product)
    }

    /// Without `_ieee`, a NaN makes it the second operand.
    fn extreme(&mut self, op: Op, prefers_first: FloatCond, x: Value, y: Value) -> Value {
        if self.modifiers.is_ieee {
            return self.float(op, &[x, y]);
        }
        let is_first = self.b.fcmp(prefers_first, x, y);
        self.b.select(is_first, x, y)
    }

    fn with_pole(&mut self, function: Function, x: Value, default: AtZero) -> Value {
        let result = self.native(function, x);
        self.unless_zero(x, result, default)
    }

    /// `result`, or what `_zeroop` asks for where `operand` is zero.
    fn unless_zero(&mut self, operand: Value, result: Value, default: AtZero) -> Value {
        let instead = match self.modifiers.at_zero.unwrap_or(default) {
            AtZero::Infinity => return result,
            AtZero::Zero => self.like(result, 0.0),
            AtZero::Largest => {
                let largest =
                    self.like(result, if self.b.ty(result) == Type::B64 { f64::MAX } else { f32::MAX.into() });
                let (zero, least) = (self.like(result, 0.0), self.b.unary(Op::FNeg, largest));
                let is_negative = self.b.fcmp(FloatCond::LT, result, zero);
                self.b.select(is_negative, least, largest)
            }
        };
        let is_zero = self.is_zero(operand);
        self.b.select(is_zero, instead, result)
    }

    fn choose(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        let holds = self.b.icmp_imm(IntCond::NE, condition, 0);
        self.b.select(holds, yes, no)
    }

    /// All ones for a divisor of zero.
    fn divide(&mut self, op: Op, x: Value, y: Value) -> Value {
        let (result, ones) = (self.b.binary(op, x, y), self.b.constant(self.b.ty(x), u64::MAX));
        self.choose(y, result, ones)
    }

    /// One or zero.
    fn is_below(&mut self, x: Value, y: Value) -> Value {
        let holds = self.b.icmp(IntCond::ULT, x, y);
        self.b.convert(Op::ZExt, Type::B32, holds)
    }

    /// A mask of `width` ones from bit `offset` on.
    fn field(&mut self, width: Value, offset: Value) -> Value {
        let one = self.b.u32(1);
        let beyond = self.b.shl(one, width);
        let ones = self.b.isub(beyond, one);
        self.b.shl(ones, offset)
    }

    fn unpack(&mut self, x: Value, first_bit: u32) -> Value {
        let byte = self.b.extract(Type::B8, x, first_bit);
        let byte = self.b.resize(Type::B32, byte, false);
        self.b.convert(Op::UToF, Type::B32, byte)
    }

    fn narrow_to_half(&mut self, x: Value, rounding: Rounding) -> Value {
        let how = Conversion { rounding: Some(rounding), saturate: false };
        let half = self.math(Precision::Full).convert(x, Number::Float(Type::B32), Number::Float(Type::B16), how);
        self.b.resize(Type::B32, half, false)
    }
}

impl Cx<'_> {
    pub fn alu(&mut self, modifiers: Modifiers) -> Alu<'_> {
        Alu { b: self.b, flags: self.flags, modifiers }
    }

    pub fn compute(&mut self, computation: &Computation, instruction: &Instruction) -> Result<()> {
        // The last position of the sources that was computed, and its result.
        let mut known = None;
        self.write(&instruction.results[0], |cx, component| {
            let position = match computation.shape {
                Shape::Each => component,
                Shape::Last => 3,
                Shape::First | Shape::Dot(_) => 0,
                Shape::Halves => component & 2,
            };
            let result = match known {
                Some((last, result)) if last == position => result,
                _ => known.insert((position, cx.compute_at(computation, instruction, position)?)).1,
            };
            Ok(match cx.b.ty(result) {
                Type::Bool => cx.b.convert(Op::SExt, Type::B32, result),
                Type::B32 => result,
                wide => cx.b.extract(Type::B32, result, 32 * component as u32 % wide.bits()),
            })
        })
    }

    fn compute_at(&mut self, computation: &Computation, instruction: &Instruction, position: usize) -> Result<Value> {
        let (Instruction { sources, modifiers, .. }, mut operands) = (instruction, [Value::NONE; 4]);
        if let Shape::Dot(count) = computation.shape {
            for position in 0..count {
                let (x, y) = (
                    self.read(&sources[0], position, Class::Float)?,
                    self.read(&sources[sources.len() - 1], position, Class::Float)?,
                );
                let mut alu = self.alu(Modifiers { is_ieee: modifiers.is_ieee || sources.len() == 1, ..*modifiers });
                let product = alu.product(x, y);
                operands[3] = if position == 0 { product } else { alu.float(Op::FAdd, &[operands[3], product]) };
            }
        } else {
            for ((value, source), &class) in operands.iter_mut().zip(sources).zip(computation.operands) {
                *value = self.read(source, position, class)?;
            }
        }
        let mut alu = self.alu(*modifiers);
        let mut result = (computation.build)(&mut alu, operands);
        if modifiers.scale != 0 {
            result = alu.affine(result, 2f64.powi(modifiers.scale.into()), -0.0);
        }
        Ok(if modifiers.saturates { alu.saturate(result) } else { result })
    }
}
