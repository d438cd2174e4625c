//! Float expressions. They are exact by the IR's definition, but for which NaN they give.

use madder_float::Format;
use madder_ir::{FloatCond, FloatFlags, Op, Type, Value};

use super::{Generator, Kind, Want};

const EXACT: FloatFlags = FloatFlags::empty();

fn format(ty: Type) -> Format {
    match ty {
        Type::B16 => Format::F16,
        Type::B32 => Format::F32,
        _ => Format::F64,
    }
}

impl Generator<'_> {
    pub(super) fn float_constant(&mut self, ty: Type) -> Value {
        let format = format(ty);
        let sign = if self.one_in(3) { format.sign_mask() } else { 0 };
        let magnitude = match self.rng.u8(..8) {
            0 => self.pick(&[1, format.fraction_mask(), format.largest(), format.infinity(), format.nan()]),
            1 => format.quiet(format.abs(self.rng.u64(..))),
            2 | 3 => format.one() + (self.rng.u64(..) & format.fraction_mask()),
            _ => {
                let value =
                    self.pick(&[0.0, 0.0, 1.0, 1.0, 0.5, 2.0, 4.0, 3.0, 0.25, 255.0, 0.5 / std::f64::consts::PI]);
                format.round_f64(value, madder_float::Rounding::NearestEven)
            }
        };
        self.b.constant(ty, sign | magnitude)
    }

    /// Replaces every NaN with one quiet NaN. This leads from floats to bits, and from bits to floats.
    pub(super) fn with_one_nan(&mut self, value: Value) -> Value {
        let ty = self.b.ty(value);
        let (is_nan, nan) = (self.b.fcmp(FloatCond::UNORDERED, value, value), self.b.constant(ty, format(ty).nan()));
        self.b.select(is_nan, nan, value)
    }

    pub(super) fn float(&mut self, ty: Type, want: Want) -> Value {
        use Op::*;
        let kind = Kind::Float(ty);
        match self.rng.u8(..18) {
            0..=4 => {
                let (op, operands) = (self.pick(&[FAdd, FAdd, FMul, FMul, FMin, FMax]), self.related_pair(kind, want));
                self.b.float_op(op, EXACT, &operands)
            }
            5 | 6 => {
                let ([a, b], c) = (self.related_pair(kind, want), self.expression(kind, want));
                self.b.float_op(Fma, EXACT, &[a, b, c])
            }
            7..=9 => {
                let op = self.pick(&[FNeg, FNeg, FNeg, FAbs, FAbs, FFloor, FCeil, FTrunc, FRoundEven, FFract]);
                let operand = self.expression(kind, want);
                self.b.unary(op, operand)
            }
            10 if ty != Type::B16 => {
                let [a, b] = self.related_pair(kind, want);
                let power = self.word(want);
                match self.rng.u8(..4) {
                    0 => self.b.unary(FrexpMantissa, a),
                    1 => self.b.binary(Ldexp, a, power),
                    _ => self.b.binary(FDiv, a, b),
                }
            }
            // The interpreter and the emulator round these alike, though the hardware need not.
            11 if ty != Type::B64 => {
                let (op, operand) = (self.pick(&[FRcp, FRsq, FSqrt, FExp2, FLog2]), self.expression(kind, want));
                self.b.unary(op, operand)
            }
            12 => self.contractible(ty, want),
            13 => {
                let [low, high] = [0.0, 1.0].map(|bound| self.b.float(ty, bound));
                let [low, high] = if self.rng.bool() { [low, high] } else { [(); 2].map(|()| self.float_constant(ty)) };
                let value = self.expression(kind, want);
                let steps = if self.one_in(3) { [(FMin, high), (FMax, low)] } else { [(FMax, low), (FMin, high)] };
                steps.into_iter().fold(value, |value, (op, bound)| self.b.binary(op, value, bound))
            }
            14 => {
                let bits = self.expression(Kind::Int(ty), want);
                self.with_one_nan(bits)
            }
            15 if ty != Type::B16 => {
                let (op, word) = (self.pick(&[UToF, SToF]), self.word(want));
                self.b.convert(op, ty, word)
            }
            _ => {
                let from = if ty == Type::B32 { self.pick(&[Type::B16, Type::B64]) } else { Type::B32 };
                let op = if ty == Type::B16 && self.one_in(3) { FNarrowTowardZero } else { FConvert };
                let operand = self.expression(Kind::Float(from), want);
                self.b.convert(op, ty, operand)
            }
        }
    }

    /// A whole number from 1 to 16, on which short sums and products are exact in any order.
    pub(super) fn small_float(&mut self, ty: Type, want: Want) -> Value {
        let word = self.word(want);
        let bits = self.b.binary_imm(Op::And, word, 15);
        let positive = self.b.binary_imm(Op::IAdd, bits, 1);
        let wide = self.b.convert(Op::UToF, ty.max(Type::B32), positive);
        if ty == Type::B16 { self.b.convert(Op::FConvert, ty, wide) } else { wide }
    }

    /// Arithmetic that the compiler may fuse or reorder, on numbers for which that changes nothing.
    fn contractible(&mut self, ty: Type, want: Want) -> Value {
        if ty == Type::B32 && self.one_in(4) {
            let [a, b] = [(); 2].map(|()| {
                let [low, high] = [(); 2].map(|()| self.small_float(Type::B16, want));
                self.b.pair(low, high)
            });
            let sum = self.small_float(ty, want);
            return self.b.emit(Op::FDot2, ty, 0, &[a, b, sum]);
        }
        let flags = FloatFlags::CONTRACT | FloatFlags::from_bits_truncate(self.rng.u16(..));
        let [a, b, c] = [(); 3].map(|()| match self.rng.u8(..4) {
            0 => self.b.float(ty, self.rng.u8(1..6).into()),
            1 if ty == Type::B32 => {
                let half = self.small_float(Type::B16, want);
                self.b.convert(Op::FConvert, ty, half)
            }
            _ => self.small_float(ty, want),
        });
        let product = self.b.float_op(Op::FMul, flags, &[a, b]);
        // Adding a half keeps the sum away from zero, whose sign the flags may leave open.
        let half = self.b.float(ty, 0.5);
        let c = self.b.float_op(Op::FAdd, flags, &[c, half]);
        let terms = [product, c].map(|term| if self.one_in(3) { self.b.unary(Op::FNeg, term) } else { term });
        self.b.float_op(Op::FAdd, flags, &terms)
    }

    pub(super) fn float_test(&mut self, ty: Type, want: Want) -> Value {
        let [a, b] = self.related_pair(Kind::Float(ty), want);
        if self.one_in(4) {
            let (numbers, nans) = (self.rng.u16(..0x100) << 2, self.pick(&[0, 3]));
            self.b.emit(Op::FClass, Type::Bool, numbers | nans, &[a])
        } else {
            self.b.fcmp(FloatCond::from_bits_retain(self.rng.u16(..16)), a, b)
        }
    }

    pub(super) fn integer_from_float(&mut self, ty: Type, want: Want) -> Value {
        if ty == Type::B8 || self.rng.bool() {
            let (op, from) = (self.pick(&[Op::FToU, Op::FToS, Op::FrexpExponent]), self.pick(&[Type::B32, Type::B64]));
            let float = self.expression(Kind::Float(from), want);
            let word = self.b.convert(op, Type::B32, float);
            return self.b.resize(ty, word, true);
        }
        let float = self.expression(Kind::Float(ty), want);
        self.with_one_nan(float)
    }
}
