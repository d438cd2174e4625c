//! Loads, stores and atomics.

use madder_ir::{Op, Space, Type, Value};
use madder_isa::Flags;
use madder_isa::Opcode::*;
use madder_target::Feature;
use smallvec::SmallVec;

use super::Selector;
use super::emit::{Arg, DISCARD, Loc};
use crate::mir::{File, Kind};
use crate::paths::Path;

impl Selector<'_> {
    pub(super) fn select_access(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        let (access, operands, ty) = (inst.access(), self.function.operands(value), self.function.accessed_type(value));
        if inst.op == Op::Load && self.divergence.is_scalar_load(self.function, value) {
            let (base, offset, constant) = self.scalar_address(operands[0], operands[1]);
            let loaded = self.scalar_load(ty.dwords() as usize, base, offset, constant);
            // Where the load is split, its last part stands for all: a wait covers every scalar load.
            self.last().flags.set(Flags::CHANGEABLE, !access.invariant);
            return loaded;
        }
        let path = self.path_of(value);
        let address = self.address(path, access.space, operands[0], operands[1]);
        if path == Path::Lds && ty >= Type::B32 && matches!(inst.op, Op::Load | Op::Store) {
            return self.select_shared_dwords(value, address);
        }
        self.order_access(inst.op, access);
        let (returns, len) = (self.source.uses.of(value) > 0, ty.dwords() as usize);
        let mut def = if returns || inst.op == Op::Load || path == Path::Lds { Loc::None } else { DISCARD };
        let (opcode, data) = match inst.op {
            Op::Load => (path.load(ty, false), [Loc::None; 2]),
            Op::Store => {
                let has_halves = ty.is_narrow() && self.has(path.store(ty, true));
                let data = if has_halves { self.half(operands[2]) } else { Arg::from(self.loc(operands[2])) };
                (path.store(ty, data.high), [data.loc, Loc::None])
            }
            _ => {
                let op = (inst.op == Op::Atomic).then_some(access.atomic);
                let data =
                    [2, 3].map(|position| operands.get(position).map_or(Loc::None, |&operand| self.loc(operand)));
                (path.atomic(op, ty, returns), data)
            }
        };
        let sources = match data {
            [first, second] if path == Path::Lds => [address.vector, first, second],
            [data, _] if matches!(inst.op, Op::Load | Op::Store) => [address.vector, address.scalar, data],
            _ => {
                let given = data.into_iter().filter(|&loc| loc != Loc::None);
                let parts: SmallVec<Loc, 4> = given
                    .flat_map(|loc| (0..len).map(move |index| (loc, index)))
                    .map(|(loc, index)| self.part(loc, index))
                    .collect();
                let mut data = self.join(&parts);
                if path == Path::Buffer && returns {
                    (def, data) = self.tied_to_data(data, parts.len());
                }
                [address.vector, address.scalar, data]
            }
        };
        let result = self.op_to(opcode, def, sources);
        self.last().imm = address.offset;
        self.last().flags = address.flags | self.cache_flags_of(opcode.info().memory, access);
        if inst.op == Op::Store && ty.is_narrow() && access.space == Space::Global {
            self.mark_narrow_store();
        }
        if !access.is_plain() {
            self.last_machine_inst().kind = Kind::Effect;
        }
        self.state.unpaired.clear();
        self.slice(result, 0, len)
    }

    /// The result and the data of an atomic whose result overwrites its data.
    pub(super) fn tied_to_data(&mut self, data: Loc, len: usize) -> (Loc, Loc) {
        (self.new_loc(File::Vector, len), self.map_parts(data, len, |this, part| this.op(V_MOV_B32, [part])))
    }

    /// Makes a narrow load extend the sign, if nothing else reads it.
    pub(super) fn make_load_signed(&mut self, value: Value) -> bool {
        let inst = &self.function[value];
        let is_own = inst.op == Op::Load && self.source.uses.of(value) == 1;
        if is_own {
            let position = self.state.values[value.index()].position as usize;
            self.code.insts[position].inst.opcode = self.path_of(value).load(inst.ty, true);
        }
        is_own
    }

    /// A `constant` that comes with an `offset` is below 64 KiB, so the two can be added in 32 bits.
    pub(super) fn scalar_load(&mut self, len: usize, base: Loc, offset: Loc, constant: i32) -> Loc {
        let opcode = match len {
            3 => S_LOAD_B96,
            _ => [S_LOAD_B32, S_LOAD_B64, S_LOAD_B128, S_LOAD_B256, S_LOAD_B512][len.ilog2() as usize],
        };
        if len == 3 && !self.has(opcode) {
            let (pair, last) =
                (self.scalar_load(2, base, offset, constant), self.scalar_load(1, base, offset, constant + 8));
            return self.join(&[self.part(pair, 0), self.part(pair, 1), last]);
        }
        let fits = self.target.limits().scalar_offset.contains(constant.into())
            && (offset == Loc::None || constant == 0 || self.target.has(Feature::ScalarOffsetPair));
        let (offset, constant) = match offset {
            _ if fits => (offset, constant),
            Loc::None => (self.in_sgprs((constant as u32).into(), 1), 0),
            _ => (self.word_op(Op::IAdd, offset, (constant as u32).into()), 0),
        };
        let result = self.op(opcode, [base, offset]);
        self.last().imm = constant;
        result
    }
}
