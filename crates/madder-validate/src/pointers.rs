//! The rules for logical pointers that are chosen at run time.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{capability as cap, op};

use crate::error::{Result, among, ensure, refuse};
use crate::module::{Module, class, holds};
use crate::traits::*;

/// The pointers that an instruction's result is chosen among, or derived from.
fn sources_of(inst: Inst<'_>) -> impl Iterator<Item = u32> {
    let (ids, step, count) = match inst.opcode() {
        op::Select => (inst.from(4), 1, 2),
        op::Phi => (inst.from(3), 2, usize::MAX),
        op::AccessChain..=op::PtrAccessChain | op::CopyObject => (inst.from(3), 1, 1),
        op::UntypedAccessChainKHR..=op::UntypedInBoundsPtrAccessChainKHR => (inst.from(4), 1, 1),
        _ => (&[][..], 1, 0),
    };
    ids.iter().copied().step_by(step).take(count)
}

impl Module<'_> {
    /// Notes where an instruction lets logical pointers go: to results, variables, parameters and callers.
    pub fn note_pointer_flow(&mut self, inst: Inst) {
        let mut flow = std::mem::take(&mut self.pointer_flow);
        let is_logical = |id: u32| self.ty(id).is(POINTER) && self.is_strictly_logical(self.ty(id).storage);
        match inst.opcode() {
            op::Store if is_logical(inst.word(2)) => flow.push([inst.word(2), self.def(inst.word(1)).index]),
            op::Load if is_logical(inst.word(2)) => flow.push([self.def(inst.word(3)).index, inst.word(2)]),
            op::ReturnValue if is_logical(inst.word(1)) => flow.push([inst.word(1), self.function.id]),
            op::FunctionCall => {
                let next = |&offset: &u32| Some(offset + self.inst_at(offset).words().len() as u32);
                let callee = self.def(inst.word(3)).offset;
                let following = std::iter::successors(next(&callee), next).map(|offset| self.inst_at(offset));
                let parameters = following.take_while(|inst| among!(inst.opcode(), op: FunctionParameter Line NoLine));
                let pairs = inst.from(4).iter().zip(parameters.filter(|inst| inst.opcode() == op::FunctionParameter));
                if self.def(inst.word(3)).is(op::Function) {
                    flow.extend(
                        pairs.filter(|pair| is_logical(*pair.0)).map(|(&id, parameter)| [id, parameter.word(2)]),
                    );
                    flow.extend(is_logical(inst.word(2)).then(|| [inst.word(3), inst.word(2)]));
                }
            }
            _ => flow.extend(sources_of(inst).filter(|&id| is_logical(id)).map(|id| [id, inst.word(2)])),
        }
        self.pointer_flow = flow;
    }

    /// Follows each pointer into a matrix, which must not become a variable pointer.
    pub fn check_pointer_flow(&mut self) -> Result {
        let mut flow = std::mem::take(&mut self.pointer_flow);
        flow.sort_unstable();
        let mut pending: Vec<u32> =
            flow.iter().map(|pair| pair[0]).filter(|&id| self.def(id).class & class::IN_MATRIX != 0).collect();
        pending.dedup();
        while let Some(id) = pending.pop() {
            for &[_, to] in flow[flow.partition_point(|pair| pair[0] < id)..].iter().take_while(|pair| pair[0] == id) {
                let def = self.def_mut(to);
                refuse!(def.class & class::VARIABLE_POINTER != 0, "the variable pointer %{to} may lead into a matrix");
                pending.extend((def.class & class::IN_MATRIX == 0 && to != 0).then_some(to));
                def.class |= class::IN_MATRIX;
            }
        }
        Ok(())
    }

    /// An instruction whose result may be a logical pointer.
    #[inline]
    pub fn check_pointer_result(&mut self, inst: Inst) -> Result {
        let (opcode, ty) = (inst.opcode(), self.type_named(inst.word(1)));
        let is_plain = among!(opcode, op: Variable AccessChain InBoundsAccessChain FunctionParameter ImageTexelPointer Undef)
            || opcode >= 4096 && opcode != op::UntypedPtrAccessChainKHR;
        if is_plain || !ty.is(POINTER) || !self.is_strictly_logical(ty.storage) {
            return Ok(());
        }
        if opcode == op::CopyObject {
            let source = *self.def(inst.word(3));
            let def = self.def_mut(inst.word(2));
            (def.index, def.class) =
                (source.index, def.class | source.class & (class::IN_MATRIX | class::VARIABLE_POINTER));
            return Ok(());
        }
        let may_vary = among!(opcode, op: Select Phi FunctionCall PtrAccessChain Load ConstantNull Function);
        ensure!(may_vary || opcode >= 4096, "{} cannot make a logical pointer", opcode_name(opcode));
        ensure!(self.allows_variable_pointer(ty.storage), "the capabilities allow no variable pointer to this storage");
        let pointee = self.element(ty);
        refuse!(pointee.holds & holds::MATRIX != 0, "a variable pointer cannot lead to a matrix");
        refuse!(pointee.is(ARRAYS) && self.is_block(self.element(pointee)), "it cannot lead to an array of blocks");
        let mut variable = 0;
        for source in sources_of(inst).map(|id| self.def(id)) {
            let is_other = variable != 0 && source.index != 0 && source.index != variable;
            refuse!(is_other && !self.has(cap::VariablePointers), "pointers into two buffers need VariablePointers");
            variable = variable.max(source.index);
        }
        if opcode != op::Function {
            let def = self.def_mut(inst.word(2));
            (def.index, def.class) = (variable, def.class | class::VARIABLE_POINTER);
        }
        Ok(())
    }
}
