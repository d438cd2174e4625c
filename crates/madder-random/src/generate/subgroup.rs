//! Expressions that look at other lanes.

use madder_ir::{AtomicOp, Builtin, IntCond, Op, Reduction, ScanKind, Type, Value};

use super::{Generator, Kind, Level, Want};

impl Generator<'_> {
    pub(super) fn across_lanes(&mut self, ty: Type, want: Want) -> Value {
        let inner = Want { level: Level::Lane, ..want };
        let may_differ = want.level == Level::Lane;
        match self.rng.u8(..if may_differ { 7 } else { 5 }) {
            0 => {
                let condition = self.expression(Kind::Bool, inner);
                let mask = self.b.convert(Op::Ballot, Type::B64, condition);
                let bits = if may_differ && self.rng.bool() {
                    self.b.convert(Op::CountBelowLane, Type::B32, mask)
                } else {
                    mask
                };
                self.b.resize(ty, bits, false)
            }
            1 => {
                let value = self.expression(Kind::Int(ty), inner);
                self.b.unary(Op::ReadFirstLane, value)
            }
            2 => {
                let (value, own) = (self.expression(Kind::Int(ty), inner), self.b.builtin(Builtin::LaneId));
                let last = self.reduce(own, AtomicOp::UMax, ScanKind::Total, 6);
                self.b.binary(Op::ReadLane, value, last)
            }
            3 | 4 => self.reduction(ty, inner, may_differ),
            _ => self.shuffle(ty, inner),
        }
    }

    fn reduce(&mut self, value: Value, op: AtomicOp, kind: ScanKind, cluster_log2: u8) -> Value {
        self.b.emit(Op::Reduce, self.b.ty(value), Reduction { op, kind, cluster_log2 }.to_attr(), &[value])
    }

    fn reduction(&mut self, ty: Type, want: Want, may_differ: bool) -> Value {
        use AtomicOp::*;
        let kind = if may_differ { self.pick(ScanKind::ALL) } else { ScanKind::Total };
        let cluster_log2 = if may_differ && kind == ScanKind::Total { self.rng.u8(..=6) } else { 6 };
        let (op, value) = if ty != Type::B8 && self.one_in(4) {
            (self.pick(&[FAdd, FMin, FMax]), self.small_float(ty, want))
        } else {
            (self.pick(&[IAdd, IAdd, IMul, SMin, UMin, SMax, UMax, And, Or, Xor]), self.expression(Kind::Int(ty), want))
        };
        self.reduce(value, op, kind, cluster_log2)
    }

    /// Another lane's value, or a constant where that lane is not active.
    fn shuffle(&mut self, ty: Type, want: Want) -> Value {
        let (value, own) = (self.expression(Kind::Int(ty), want), self.b.builtin(Builtin::LaneId));
        let lane = match self.rng.u8(..4) {
            0 => self.b.binary_imm(Op::Xor, own, 1 << self.rng.u32(..6)),
            1 => self.b.binary_imm(Op::IAdd, own, self.rng.i64(-17..18) as u64),
            2 => self.b.u32(self.rng.u32(..64)),
            _ => {
                let word = self.word(want);
                self.b.binary_imm(Op::And, word, 63)
            }
        };
        let shuffled = self.b.binary(Op::Shuffle, value, lane);
        let everyone = self.b.bool(true);
        let active = self.b.convert(Op::Ballot, Type::B64, everyone);
        let shifted = self.b.lshr(active, lane);
        let bit = self.b.binary_imm(Op::And, shifted, 1);
        let (is_set, is_in_range) = (self.b.icmp_imm(IntCond::NE, bit, 0), self.b.icmp_imm(IntCond::ULT, lane, 64));
        let (is_active, otherwise) = (self.b.and(is_set, is_in_range), self.constant(Kind::Int(ty)));
        self.b.select(is_active, shuffled, otherwise)
    }
}
