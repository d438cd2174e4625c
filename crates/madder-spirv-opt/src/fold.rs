//! Simplifies one instruction whose operands already are.

use madder_spirv::grammar::op;

use crate::effects::is_chain;
use crate::module::{Id, Module, Words, among};

/// Access chains are joined up to this many indices.
const MAX_INDICES: usize = 16;

impl Module {
    /// An equal value that is known here; or the instruction itself, perhaps changed.
    pub fn fold(&mut self, id: Id) -> Id {
        let folded = match self[id].op {
            op::AccessChain..=op::PtrAccessChain | op::InBoundsPtrAccessChain => self.fold_chain(id),
            _ if !self.is_plain(id) => None,
            op::CopyObject => Some(self.arg(id, 0)),
            op::Undef => Some(self.undefined(self[id].ty)),
            op::Bitcast | op::CopyLogical => self.fold_cast(id),
            op::GenericCastToPtr => self.source_of(id, op::PtrCastToGeneric),
            op::VectorExtractDynamic..=op::CompositeInsert => self.fold_composite(id),
            op::Select => self.fold_select(id).or_else(|| self.fold_arithmetic(id)),
            op::Any | op::All => self.splat(self.arg(id, 0)).map(|bits| self.boolean(bits != 0)),
            _ => self.fold_arithmetic(id),
        };
        folded.filter(|&value| value != 0 && self[value].ty == self[id].ty).unwrap_or(id)
    }

    /// The operand of the `opcode` that gives an instruction's operand.
    fn source_of(&self, id: Id, opcode: u32) -> Option<Id> {
        let inner = self.arg(id, 0);
        (self[inner].op == opcode && self.is_plain(inner)).then(|| self.arg(inner, 0))
    }

    fn fold_cast(&mut self, id: Id) -> Option<Id> {
        let (ty, value) = (self[id].ty, self.arg(id, 0));
        let is_number = |ty: Id| self.scalar(self.component_type(ty)).is_some();
        match self.source_of(id, self[id].op) {
            Some(source) if self[source].ty == ty => return Some(source),
            Some(source) if is_number(ty) && is_number(self[source].ty) => self.set_arg(id, 0, source),
            _ => {}
        }
        if !self.is_constant(value) || self.lanes(ty) != self.lanes(self[value].ty) {
            return Some(value);
        }
        let lanes: Vec<u64> = (0..self.lanes(ty)).map(|index| self.lane(value, index)).collect::<Option<_>>()?;
        self.constant_of(ty, &lanes)
    }

    fn fold_select(&self, id: Id) -> Option<Id> {
        let [condition, yes, no] = [0, 1, 2].map(|index| self.arg(id, index));
        match self.splat(condition) {
            Some(holds) => Some(if holds != 0 { yes } else { no }),
            None if yes == no || self[no].op == op::Undef => Some(yes),
            None => (self[yes].op == op::Undef).then_some(no),
        }
    }

    fn fold_chain(&mut self, id: Id) -> Option<Id> {
        let mut operands: Words = self.ids(id).collect();
        let (base, mut opcode) = (*operands.first()?, self[id].op);
        if !is_chain(opcode) && self.bits(*operands.get(1)?) == Some(0) {
            operands.remove(1);
            opcode = if opcode == op::PtrAccessChain { op::AccessChain } else { op::InBoundsAccessChain };
        }
        if is_chain(opcode) && is_chain(self[base].op) && self.is_plain(base) && self.args(base).len() < MAX_INDICES {
            opcode = opcode.min(self[base].op);
            operands = self.ids(base).chain(operands[1..].iter().copied()).collect();
        }
        if *operands != *self.args(id) {
            self.rewrite(id, opcode, &operands, &[]);
        }
        if among!(self[self[id].ty].op, op: TypePointer) {
            self.inherit_class(id);
        }
        (operands.len() == 1 && self.is_plain(id)).then_some(base)
    }
}
