//! Integer, `bool` and wide expressions.

use madder_ir::{IntCond, Op, Type, Value, WrapFlags};

use super::{Generator, Kind, Level, Want};

const INTEGERS: [Type; 4] = [Type::B8, Type::B16, Type::B32, Type::B64];

impl Generator<'_> {
    pub(super) fn integer(&mut self, ty: Type, want: Want) -> Value {
        use Op::*;
        let kind = Kind::Int(ty);
        match self.rng.u8(..24) {
            0..=8 => {
                let op = self.pick(&[IAdd, IAdd, IAdd, ISub, ISub, IMul, And, And, Or, Xor, UMin, UMax, SMin, SMax]);
                let [a, b] = self.related_pair(kind, want);
                self.b.binary(op, a, b)
            }
            9..=11 => {
                let (op, value) = (self.pick(&[Shl, LShr, AShr]), self.expression(kind, want));
                let count = self.count(ty.bits(), want);
                self.b.binary(op, value, count)
            }
            12 => self.division(ty, want),
            13..=15 => self.resized(ty, want),
            16 => self.without_overflow(ty, want),
            17 => {
                let (op, [a, b]) = (self.pick(&[UMulHi, SMulHi, IMul]), self.related_pair(kind, want));
                self.b.binary(op, a, b)
            }
            18 if self.profile.uses_subgroups && want.level > Level::Group => self.across_lanes(ty, want),
            19 | 20 if self.profile.uses_memory => self.load(ty, want),
            21 if self.profile.kinds.iter().any(|kind| matches!(kind, Kind::Float(_))) => {
                self.integer_from_float(ty, want)
            }
            _ if ty == Type::B32 => self.word_operation(want),
            _ => self.resized(ty, want),
        }
    }

    /// Two operands that are often constant, equal or made from one another, as rewrite rules look for.
    pub(super) fn related_pair(&mut self, kind: Kind, want: Want) -> [Value; 2] {
        let first = self.expression(kind, want);
        let second = match (self.rng.u8(..10), kind) {
            (0..=2, _) => self.constant(kind),
            (3, _) if self.one_in(3) => first,
            (3, Kind::Int(_)) => {
                let (op, other) =
                    (self.pick(&[Op::IAdd, Op::ISub, Op::Xor, Op::And, Op::Or]), self.leaf(kind, want.level));
                if self.rng.bool() { self.b.binary(op, first, other) } else { self.b.binary(op, other, first) }
            }
            _ => self.expression(kind, want),
        };
        if self.one_in(4) { [second, first] } else { [first, second] }
    }

    /// A shift count or a bit position.
    fn count(&mut self, bits: u32, want: Want) -> Value {
        match self.rng.u8(..4) {
            0 => self.word(want),
            1 => self.b.u32(8 * self.rng.u32(..=bits / 8)),
            _ => self.b.u32(self.rng.u32(..bits)),
        }
    }

    fn division(&mut self, ty: Type, want: Want) -> Value {
        let (op, dividend) =
            (self.pick(&[Op::UDiv, Op::SDiv, Op::URem, Op::SRem]), self.expression(Kind::Int(ty), want));
        let divisor = match self.rng.u8(..5) {
            0 | 1 => self.constant(Kind::Int(ty)),
            2 => {
                let (one, count) = (self.b.constant(ty, 1), self.word(want));
                let count = self.b.binary_imm(Op::And, count, (ty.bits() - 1).into());
                let power = self.b.shl(one, count);
                return self.b.binary(op, dividend, power);
            }
            _ => self.expression(Kind::Int(ty), want),
        };
        let divisor = self.b.binary_imm(Op::UMax, divisor, 1);
        self.b.binary(op, dividend, divisor)
    }

    /// An integer made from values of other widths.
    fn resized(&mut self, ty: Type, want: Want) -> Value {
        let from = match self.any_kind() {
            kind @ (Kind::Bool | Kind::Wide(_)) => kind,
            _ => Kind::Int(self.pick(&INTEGERS)),
        };
        let value = self.expression(from, want);
        let source = from.ty();
        if source > ty {
            let step = ty.bits().min(32);
            let offset = step * self.rng.u32(..=(source.bits() - ty.bits()) / step);
            self.b.extract(ty, value, offset)
        } else if 2 * source.bits() == ty.bits() && self.one_in(3) {
            let high = self.expression(from, want);
            self.b.pair(value, high)
        } else if source.is_narrow() && ty == Type::B32 && self.one_in(4) {
            let extended = self.b.convert(Op::AnyExt, ty, value);
            self.b.binary_imm(Op::Shl, extended, (32 - source.bits()).into())
        } else {
            self.b.resize(ty, value, self.rng.bool())
        }
    }

    /// Index arithmetic that promises not to overflow, and keeps the promise.
    fn without_overflow(&mut self, ty: Type, want: Want) -> Value {
        let (is_signed, narrow) = (self.rng.bool(), if ty == Type::B64 && self.rng.bool() { Type::B32 } else { ty });
        let [a, b] = self.related_pair(Kind::Int(narrow), want).map(|operand| {
            self.b.binary_imm(if is_signed { Op::AShr } else { Op::LShr }, operand, (narrow.bits() / 2 + 1).into())
        });
        let (op, flags) = match is_signed {
            true => (self.pick(&[Op::IAdd, Op::ISub, Op::IMul]), WrapFlags::NO_SIGNED_WRAP),
            false => (self.pick(&[Op::IAdd, Op::IMul]), WrapFlags::NO_SIGNED_WRAP | WrapFlags::NO_UNSIGNED_WRAP),
        };
        let result = self.b.emit(op, narrow, flags.bits(), &[a, b]);
        self.b.resize(ty, result, self.rng.bool())
    }

    fn word_operation(&mut self, want: Want) -> Value {
        use Op::*;
        let [a, b] = self.related_pair(Kind::WORD, want);
        match self.rng.u8(..7) {
            0 => {
                let op = self.pick(&[BitCount, BitReverse, LeadingZeros, TrailingZeros]);
                self.b.unary(op, a)
            }
            1 | 2 => {
                let op = self.pick(&[UMul24, SMul24, UAddSat, SAddSat, USubSat, SSubSat]);
                self.b.binary(op, a, b)
            }
            3 => {
                let (op, operands) =
                    (self.pick(&[UBitField, SBitField]), [a, self.count(32, want), self.count(32, want)]);
                self.b.emit(op, Type::B32, 0, &operands)
            }
            4 => {
                let count = self.count(32, want);
                self.b.emit(FunnelShr, Type::B32, 0, &[a, b, count])
            }
            5 => {
                let up = self.rng.u64(..32);
                let (high, low) = (self.b.binary_imm(Shl, a, up), self.b.binary_imm(LShr, b, 32 - up));
                let op = self.pick(&[Or, Xor, IAdd]);
                self.b.binary(op, high, low)
            }
            _ => {
                let sum = self.word(want);
                self.b.emit(Dot4, Type::B32, self.rng.u16(..8), &[a, b, sum])
            }
        }
    }

    pub(super) fn boolean(&mut self, want: Want) -> Value {
        match (self.rng.u8(..8), self.any_kind()) {
            (0 | 1, _) => {
                let (op, [a, b]) = (self.pick(&[Op::And, Op::Or, Op::Xor]), self.related_pair(Kind::Bool, want));
                self.b.binary(op, a, b)
            }
            (2, _) => {
                let opposite = self.boolean(want.deeper());
                self.b.not(opposite)
            }
            (3, _) => {
                let (word, bit) = (self.word(want), 1 << self.rng.u32(..4));
                let masked = self.b.binary_imm(Op::And, word, bit);
                self.b.icmp_imm(IntCond::NE, masked, 0)
            }
            (_, Kind::Float(ty)) => self.float_test(ty, want),
            (_, Kind::Bool) => {
                let (condition, [a, b]) = (self.pick(&[IntCond::EQ, IntCond::NE]), self.related_pair(Kind::Bool, want));
                self.b.icmp(condition, a, b)
            }
            (_, kind) => {
                let [a, b] = self.related_pair(if let Kind::Int(_) = kind { kind } else { Kind::WORD }, want);
                let sign = if self.rng.bool() { IntCond::SIGNED.bits() } else { 0 };
                let holds = self.b.icmp(IntCond::from_bits_retain(self.rng.u16(1..7) | sign), a, b);
                if self.one_in(4) { self.compare_with_extreme(holds, a, b) } else { holds }
            }
        }
    }

    /// Uses a comparison to choose between its own operands, as a minimum or a maximum does.
    fn compare_with_extreme(&mut self, holds: Value, a: Value, b: Value) -> Value {
        let chosen = if self.rng.bool() { self.b.select(holds, a, b) } else { self.b.select(holds, b, a) };
        let low = self.b.extract(Type::B8, chosen, 0);
        self.b.icmp_imm(IntCond::ULT, low, 0x60)
    }

    pub(super) fn wide(&mut self, ty: Type, want: Want) -> Value {
        if self.profile.uses_memory && self.rng.bool() {
            return self.load(ty, want);
        }
        let words: Vec<_> = (0..ty.dwords()).map(|_| self.word(want)).collect();
        self.b.vector(&words)
    }
}
