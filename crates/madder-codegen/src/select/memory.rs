//! Loads, stores, atomics and fences. The cache flags and waits follow "Memory Model GFX10-GFX11" in LLVM's user
//! guide for AMDGPU, in work-group processor mode.

use madder_ir::{Fence, Op, Scope, Space, Type, Value};
use madder_isa::Opcode::*;
use madder_isa::{Flags, Message, Reg, Waitcnt};
use madder_target::OffsetRange;

use super::Selector;
use super::emit::{Arg, DISCARD, Loc};
use super::memory_opcodes as opcodes;
use crate::mir::Kind;

/// The address operands of a memory instruction.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub vector: Loc,
    pub scalar: Loc,
    pub offset: i32,
}

impl Selector<'_> {
    pub(super) fn select_access(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        let access = inst.access();
        if inst.op == Op::Load && self.divergence.is_scalar_load(self.function, value) {
            return self.select_scalar_load(value);
        }
        let (operands, ty) = (self.function.operands(value), self.function.accessed_type(value));
        let address = self.address(access.space, operands[0], operands[1]);
        if access.space == Space::Shared && ty >= Type::B32 && matches!(inst.op, Op::Load | Op::Store) {
            return self.select_shared_dwords(value, address);
        }
        let returns = self.source.uses.of(value) > 0;
        let (opcode, data) = match inst.op {
            Op::Load => (opcodes::load(access.space, ty, false), [Loc::None; 2]),
            Op::Store => {
                let data = if ty.is_narrow() { self.half(operands[2]) } else { self.loc(operands[2]).into() };
                (opcodes::store(access.space, ty, data.high), [data.loc, Loc::None])
            }
            _ => {
                let op = (inst.op == Op::Atomic).then_some(access.atomic);
                let data =
                    [2, 3].map(|position| operands.get(position).map_or(Loc::None, |&operand| self.loc(operand)));
                (opcodes::atomic(access.space, op, ty, returns), data)
            }
        };
        let sources = match data {
            [first, second] if access.space == Space::Shared => [address.vector, first, second],
            [data, Loc::None] => [address.vector, address.scalar, data],
            _ => {
                let parts = data.iter().flat_map(|&loc| (0..ty.dwords() as usize).map(move |index| (loc, index)));
                let parts: smallvec::SmallVec<[Loc; 4]> = parts.map(|(loc, index)| self.part(loc, index)).collect();
                [address.vector, address.scalar, self.join(&parts)]
            }
        };
        let discards = !returns && inst.op != Op::Load && access.space != Space::Shared;
        let result = self.op_to(opcode, if discards { DISCARD } else { Loc::None }, sources);
        self.last().imm = address.offset;
        if matches!(access.space, Space::Global | Space::Generic) {
            self.last().flags = match inst.op {
                Op::Load if access.volatile => Flags::GLC | Flags::DLC,
                Op::Load if access.scope > Scope::Subgroup => Flags::GLC,
                Op::Store if access.volatile => Flags::DLC,
                _ => Flags::empty(),
            };
        }
        if !access.is_plain() {
            self.last_machine_inst().kind = Kind::Effect;
        }
        self.state.unpaired.clear();
        result
    }

    /// Makes a narrow load extend the sign, if nothing else reads it.
    pub(super) fn make_load_signed(&mut self, value: Value) -> bool {
        let inst = &self.function[value];
        let is_own = inst.op == Op::Load && self.source.uses.of(value) == 1;
        if is_own {
            let position = self.state.values[value.index()].position as usize;
            self.code.insts[position].inst.opcode = opcodes::load(inst.access().space, inst.ty, true);
        }
        is_own
    }

    /// An address as a root and a signed constant. A constant address has no root.
    fn root_and_constant(&self, base: Value) -> (Option<Value>, i64) {
        let (root, bits) = self.function.split_sum(base);
        let ty = self.function[base].ty;
        self.function.constant(base).map_or((Some(root), ty.signed(bits)), |bits| (None, ty.signed(bits)))
    }

    /// `loc + constant` as a register and an offset in `range`. Neighbours out of range share one addition.
    pub(super) fn within_reach(&mut self, loc: Loc, ty: Type, constant: i64, range: OffsetRange) -> (Loc, i32) {
        if range.contains(constant) {
            return (loc, constant as i32);
        }
        let near = constant & i64::from(range.max);
        let far = constant - near;
        let moved = self.recent_copy((loc, far), |this| match (loc, ty) {
            (Loc::Const(bits), _) => Loc::Const(bits.wrapping_add(far as u64) & ty.mask()),
            (_, Type::B64) => this.add_wide(Op::IAdd, loc, Loc::Const(far as u64)),
            _ => this.word_op(Op::IAdd, (far as u32).into(), loc),
        });
        (moved, near as i32)
    }

    fn address(&mut self, space: Space, base: Value, offset: Value) -> Address {
        let limits = self.target.limits();
        let (root, constant) = self.root_and_constant(base);
        let root_loc = root.map_or(Loc::Const(0), |root| self.loc(root));
        let whole = (self.loc(base), 0);
        match space {
            Space::Shared => {
                let (vector, offset) =
                    if limits.lds_offset.contains(constant) { (root_loc, constant as i32) } else { whole };
                Address { vector, scalar: Loc::None, offset }
            }
            Space::Private => {
                // The hardware checks the register's part of the address by itself.
                let folds = constant >= 0 && root.is_none_or(|root| self.function.facts(root).fits(31));
                let (loc, offset) =
                    if folds { self.within_reach(root_loc, Type::B32, constant, limits.scratch_offset) } else { whole };
                match loc {
                    Loc::Const(0) => Address { vector: Loc::None, scalar: Loc::None, offset },
                    _ if self.is_vector(loc) => Address { vector: loc, scalar: Loc::None, offset },
                    _ => Address { vector: Loc::None, scalar: loc, offset },
                }
            }
            // The register alone decides which memory a flat access goes to, so it gets the whole address.
            Space::Generic => {
                Address { vector: self.add_offset(whole.0, self.loc(offset)), scalar: Loc::None, offset: 0 }
            }
            Space::Global => {
                let (base, lane_offset) = root
                    .filter(|_| self.loc(offset) == Loc::Const(0))
                    .and_then(|root| self.as_scalar_plus_word(root))
                    .unwrap_or((root_loc, self.loc(offset)));
                let (base, offset) = self.within_reach(base, Type::B64, constant, limits.global_offset);
                if self.is_vector(base) {
                    Address { vector: self.add_offset(base, lane_offset), scalar: Loc::None, offset }
                } else {
                    Address { vector: lane_offset, scalar: base, offset }
                }
            }
        }
    }

    fn add_offset(&mut self, base: Loc, offset: Loc) -> Loc {
        if offset == Loc::Const(0) {
            return base;
        }
        let extended = self.join(&[offset, 0.into()]);
        self.add_wide(Op::IAdd, base, extended)
    }

    /// A sum of a scalar address and an unsigned word, which the instruction can add by itself.
    fn as_scalar_plus_word(&self, sum: Value) -> Option<(Loc, Loc)> {
        let [a, b, _] = self.function.args_of(sum, Op::IAdd)?;
        let fits =
            |&(base, word): &(Value, Value)| !self.is_vector(self.loc(base)) && self.function.facts(word).fits(32);
        [(a, b), (b, a)].into_iter().find(fits).map(|(base, word)| (self.loc(base), self.part(self.loc(word), 0)))
    }

    fn select_scalar_load(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        let [base, offset, _] = inst.args;
        let (root, constant) = self.root_and_constant(base);
        let root_loc = root.map_or(Loc::Const(0), |root| self.loc(root));
        // The hardware drops the low two bits of each part, and needs the two offsets' sum to be positive.
        let parts_are_aligned = constant % 4 == 0 && self.function.facts(offset).trailing_zeros() >= 2;
        let has_offset = self.loc(offset) != Loc::Const(0);
        let range = self.target.limits().scalar_offset;
        let (base, offset, constant) = if parts_are_aligned {
            let range = OffsetRange { min: 0, max: range.max >> 1 };
            let is_anchor = has_offset && constant < 0 && self.function.split_sum(offset).0 != offset;
            let (base, constant) = if is_anchor && self.target.limits().scalar_offset.contains(constant) {
                (root_loc, constant as i32)
            } else {
                self.within_reach(root_loc, Type::B64, constant, range)
            };
            (base, if has_offset { self.loc(offset) } else { Loc::None }, constant)
        } else {
            (self.add_offset(self.loc(base), self.loc(offset)), Loc::None, 0)
        };
        let len = inst.ty.dwords() as usize;
        if len.is_power_of_two() {
            return self.scalar_load(len, base, offset, constant);
        }
        let (pair, last) =
            (self.scalar_load(2, base, offset, constant), self.scalar_load(1, base, offset, constant + 8));
        self.join(&[self.part(pair, 0), self.part(pair, 1), last])
    }

    pub(super) fn scalar_load(&mut self, len: usize, base: Loc, offset: Loc, constant: i32) -> Loc {
        let opcode = [S_LOAD_B32, S_LOAD_B64, S_LOAD_B128, S_LOAD_B256, S_LOAD_B512][len.ilog2() as usize];
        let result = self.op(opcode, [base, offset]);
        self.last().imm = constant;
        result
    }

    pub(super) fn select_synchronization(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        self.state.unpaired.clear();
        match inst.op {
            Op::Barrier => self.op_immediate(S_BARRIER, 0),
            Op::Fence => self.fence(Fence::from_bits_retain(inst.attr)),
            _ => {
                let time = self.op(S_SENDMSG_RTN_B64, [Arg::from(Loc::None)]);
                self.last().imm = Message::GET_REALTIME;
                self.last_machine_inst().kind = Kind::Effect;
                return time;
            }
        }
        Loc::None
    }

    fn fence(&mut self, fence: Fence) {
        if !fence.intersects(Fence::GLOBAL | Fence::SHARED) {
            return;
        }
        let orders_global = fence.contains(Fence::GLOBAL);
        let wait = Waitcnt { vm: orders_global.then_some(0), exp: None, lgkm: Some(0) };
        self.op_immediate(S_WAITCNT, wait.pack(self.target));
        if orders_global {
            self.op(S_WAITCNT_VSCNT, [Loc::Fixed(Reg::NULL)]);
        }
        if orders_global && fence.contains(Fence::ACQUIRE) {
            if fence.contains(Fence::DEVICE) {
                self.op_immediate(BUFFER_GL1_INV, 0);
            }
            self.op_immediate(BUFFER_GL0_INV, 0);
        }
    }
}
