//! Rules that keep a generic address's origin in sight, so that accesses through it can use the original space.

use crate::{Builder, Inst, Op, Space, Type, Value, WrapFlags};

impl Builder {
    /// Moves pointer arithmetic inside a cast to the generic space.
    #[inline]
    pub(super) fn rewrite_address_sum(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let (cast, step) = if self.inst(a).op == Op::ToGeneric { (self.inst(a), b) } else { (self.inst(b), a) };
        (cast.op == Op::ToGeneric && inst.attr & WrapFlags::ADDRESS.bits() != 0).then(|| {
            let ty = self.ty(cast.args[0]);
            let step = self.extract(ty, step, 0);
            let sum = self.emit(Op::IAdd, ty, WrapFlags::ADDRESS.bits(), &[cast.args[0], step]);
            self.emit(Op::ToGeneric, Type::B64, cast.attr, &[sum])
        })
    }

    pub(super) fn rewrite_cast(&mut self, inst: Inst) -> Option<Value> {
        let (space, source) = (Space::from_attr(inst.attr), self.inst(inst.args[0]));
        match inst.op {
            Op::ToGeneric if source.constant() == Some(space.null()) => Some(self.constant(Type::B64, 0)),
            Op::FromGeneric if source.constant() == Some(0) => Some(self.constant(inst.ty, space.null())),
            Op::FromGeneric if source.op == Op::ToGeneric && source.attr == inst.attr => Some(source.args[0]),
            Op::InSpace if source.op == Op::ToGeneric => Some(self.bool(source.attr == inst.attr)),
            _ => None,
        }
    }
}
