//! Barriers and atomics. An ordering becomes a release fence before the operation and an acquire fence after it.

use madder_ir::{Access, AtomicOp, Builder, Fence, IntCond, LoopHint, Op, Scope, Space, Type, Value, Values};

use super::Cx;
use super::memory::locate;
use super::pointers::{Place, Pointer};
use super::types::{Class, Number};
use super::values::Want;
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::grammar::{memory_semantics, op, scope};

pub const ORDERS: Fence = Fence::ACQUIRE.union(Fence::RELEASE);
const SPACES: Fence = Fence::GLOBAL.union(Fence::SHARED);

/// What an atomic instruction does to memory.
#[derive(Clone, Copy, Debug)]
pub enum Update {
    Load,
    Store(Value),
    Combine(AtomicOp, Value),
    Swap { new: Value, expected: Value },
}

/// Emits the fence with only some of its orders, if any are left and it covers any memory.
pub fn emit_fence(b: &mut Builder, fence: Fence, orders: Fence) {
    if fence.intersects(orders) && fence.intersects(SPACES) {
        b.fence((fence - ORDERS) | fence & orders);
    }
}

/// Waits for the workgroup, and orders its accesses to these spaces.
pub fn synchronise(b: &mut Builder, spaces: Fence) {
    fenced_barrier(b, spaces | ORDERS | Fence::WORKGROUP);
}

fn fenced_barrier(b: &mut Builder, fence: Fence) {
    emit_fence(b, fence, Fence::RELEASE);
    b.barrier();
    emit_fence(b, fence, Fence::ACQUIRE);
}

/// Changes memory by `update`, and returns the old value. A store returns the new one.
fn apply(b: &mut Builder, pointer: &Pointer, ty: Type, update: Update) -> Value {
    let (access, base, offset) = locate(b, pointer, 0);
    match update {
        Update::Load => b.load(ty, access, base, offset),
        Update::Store(value) => {
            b.store(access, base, offset, value);
            value
        }
        Update::Swap { new, expected } if !ty.is_narrow() => b.compare_exchange(access, base, offset, new, expected),
        Update::Combine(atomic, value) if ty == Type::B32 || ty == Type::B64 && !is_float(atomic) => {
            b.atomic(Access { atomic, ..access }, base, offset, value)
        }
        Update::Combine(atomic, value) => retry(b, access, [base, offset], ty, |b, old| {
            atomic.combiner().map_or(value, |op| b.binary(op, old, value))
        }),
        Update::Swap { new, expected } => retry(b, access, [base, offset], ty, |b, old| {
            let matches = b.icmp(IntCond::EQ, old, expected);
            b.select(matches, new, old)
        }),
    }
}

pub fn is_float(op: AtomicOp) -> bool {
    matches!(op, AtomicOp::FAdd | AtomicOp::FMul | AtomicOp::FMin | AtomicOp::FMax)
}

/// An atomic that the hardware lacks, as a loop of exchanges on the word that holds the value.
fn retry(
    b: &mut Builder,
    mut access: Access,
    [mut base, mut offset]: [Value; 2],
    ty: Type,
    change: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let (word, zero) = (ty.max(Type::B32), b.u32(0));
    let mut shift = zero;
    if ty.is_narrow() {
        let distance = b.resize(b.ty(base), offset, false);
        let address = b.iadd(base, distance);
        let low = b.extract(Type::B32, address, 0);
        let byte = b.binary_imm(Op::And, low, 3);
        (base, offset, shift) = (b.binary_imm(Op::And, address, !3), zero, b.binary_imm(Op::Shl, byte, 3));
        access.align_log2 = 2;
    }
    let first = b.load(word, access, base, offset);
    let old_part = |b: &mut Builder, word: Value| {
        let lowered = b.lshr(word, shift);
        b.extract(ty, lowered, 0)
    };
    let replaced = exchange_until_unchanged(b, first, |b, seen| {
        let old = old_part(b, seen);
        let mut new = change(b, old);
        if ty.is_narrow() {
            let flipped = b.xor(old, new);
            let flipped = b.resize(word, flipped, false);
            let placed = b.shl(flipped, shift);
            new = b.xor(seen, placed);
        }
        b.compare_exchange(access, base, offset, new, seen)
    });
    old_part(b, replaced)
}

/// Repeats `exchange` until it finds in memory the value that it was given to expect, and returns that value.
pub fn exchange_until_unchanged(
    b: &mut Builder,
    first: Value,
    exchange: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let done = b.begin_block();
    let seen = b.begin_loop(LoopHint::DontUnroll, &[], &[first])[0];
    let found = exchange(b, seen);
    let succeeded = b.icmp(IntCond::EQ, found, seen);
    b.exit_if(succeeded, done, &[found]);
    b.end_loop(&[found]);
    b.end_block(&[]).first().copied().unwrap_or(first)
}

impl Cx<'_> {
    /// The scope that an id names; the widest, if it is not a constant.
    pub(super) fn scope(&self, id: u32) -> Scope {
        match self.known(id).map(|bits| bits as u32) {
            Some(scope::Invocation | scope::Subgroup) => Scope::Subgroup,
            Some(scope::Workgroup) => Scope::Workgroup,
            Some(scope::Device | scope::QueueFamily) => Scope::Device,
            _ => Scope::System,
        }
    }

    /// The fence for a scope and memory semantics; the strongest, if they are not constants.
    fn fence(&self, scope: u32, semantics: u32) -> Fence {
        use memory_semantics::*;
        let semantics = self.known(semantics).map_or(u32::MAX, |bits| bits as u32);
        let meanings = [
            (Acquire | AcquireRelease | SequentiallyConsistent, Fence::ACQUIRE),
            (Release | AcquireRelease | SequentiallyConsistent, Fence::RELEASE),
            (UniformMemory | CrossWorkgroupMemory | ImageMemory, Fence::GLOBAL),
            (WorkgroupMemory | OutputMemory, Fence::SHARED),
        ];
        let reach = match self.scope(scope) {
            Scope::Subgroup => Fence::empty(),
            Scope::Workgroup => Fence::WORKGROUP,
            Scope::Device => Fence::DEVICE,
            Scope::System => Fence::DEVICE | Fence::SYSTEM,
        };
        meanings.into_iter().filter(|(bits, _)| semantics & bits != 0).fold(reach, |fence, (_, more)| fence | more)
    }

    /// OpenCL 1's barriers, and GLSL's from old producers, name memory and no order.
    fn barrier_fence(&self, scope: u32, semantics: u32) -> Fence {
        let fence = self.fence(scope, semantics);
        if fence.intersects(ORDERS) { fence } else { fence | ORDERS }
    }

    pub(super) fn memory_barrier(&mut self, scope: u32, semantics: u32) {
        let fence = self.barrier_fence(scope, semantics);
        emit_fence(self.b, fence, ORDERS);
    }

    pub(super) fn control_barrier(&mut self, inst: Inst) -> Result<()> {
        let fence = self.barrier_fence(inst.word(2), inst.word(3));
        match self.scope(inst.word(1)) {
            Scope::Subgroup => emit_fence(self.b, fence, ORDERS),
            // GLSL's `barrier` orders shared memory, which old producers leave unsaid.
            Scope::Workgroup if !self.globals.physical && !fence.intersects(SPACES) => {
                synchronise(self.b, Fence::SHARED)
            }
            Scope::Workgroup => fenced_barrier(self.b, fence),
            // LLVM's own back end gives `work_group_barrier` its memory scope twice.
            _ if self.globals.physical => fenced_barrier(self.b, fence),
            Scope::Device | Scope::System => return Err(unsupported!("a barrier that is wider than a workgroup")),
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, inst: Inst) -> Result<()> {
        let has_result = !matches!(inst.opcode(), op::AtomicStore | op::AtomicFlagClear);
        let first = if has_result { 3 } else { 1 };
        let pointer_type = self.types[self.ids.get(inst.word(first)).ty];
        let is_texel = pointer_type.class == Class::TexelPointer;
        ensure!(is_texel || pointer_type.class == Class::Pointer, "%{} is not a pointer", inst.word(first));
        let pointee = *self.usable(pointer_type.element)?;
        if pointee.class == Class::Vector && !pointer_type.is_untyped {
            return Err(unsupported!("atomics on vectors"));
        }
        // LLVM's own back end does not always cast the pointer.
        let ty = match inst.opcode() {
            op::AtomicFlagTestAndSet | op::AtomicFlagClear => Type::B32,
            op::AtomicStore => self.types[self.ids.get(inst.word(4)).ty].scalar,
            _ => self.result_shape(inst)?.0,
        };
        let fits = self.globals.physical || pointer_type.is_untyped || ty == pointee.scalar;
        ensure!(ty >= Type::B8 && fits, "the pointer has the wrong type");
        let update = self.update(inst, first + 3, ty)?;
        let mut fence = self.fence(inst.word(first + 1), inst.word(first + 2));
        if matches!(update, Update::Swap { .. }) {
            fence |= self.fence(inst.word(first + 1), inst.word(first + 3));
        }
        let mut old = if is_texel {
            self.update_image(inst.word(first), ty, update, fence)?
        } else {
            let pointer = self.pointer(inst.word(first))?;
            self.update_atomically(pointer, ty, update, self.scope(inst.word(first + 1)), fence)?
        };
        if inst.opcode() == op::AtomicFlagTestAndSet {
            old = self.b.icmp_imm(IntCond::NE, old, 0);
        }
        if has_result { self.define_scalar(inst.word(2), old) } else { Ok(()) }
    }

    /// What the instruction does. Its value operands start at word `first`.
    fn update(&mut self, inst: Inst, first: usize, ty: Type) -> Result<Update> {
        let combiner = match inst.opcode() {
            op::AtomicLoad => return Ok(Update::Load),
            op::AtomicFlagClear => return Ok(Update::Store(self.b.u32(0))),
            op::AtomicFlagTestAndSet => return Ok(Update::Combine(AtomicOp::Exchange, self.b.u32(1))),
            op::AtomicIIncrement => return Ok(Update::Combine(AtomicOp::IAdd, self.b.constant(ty, 1))),
            op::AtomicIDecrement => return Ok(Update::Combine(AtomicOp::ISub, self.b.constant(ty, 1))),
            op::AtomicStore => return self.atomic_operand(inst.word(first), ty).map(Update::Store),
            op::AtomicCompareExchange | op::AtomicCompareExchangeWeak => {
                let new = self.atomic_operand(inst.word(first + 1), ty)?;
                return Ok(Update::Swap { new, expected: self.atomic_operand(inst.word(first + 2), ty)? });
            }
            op::AtomicExchange => AtomicOp::Exchange,
            op::AtomicIAdd => AtomicOp::IAdd,
            op::AtomicISub => AtomicOp::ISub,
            op::AtomicSMin => AtomicOp::SMin,
            op::AtomicUMin => AtomicOp::UMin,
            op::AtomicSMax => AtomicOp::SMax,
            op::AtomicUMax => AtomicOp::UMax,
            op::AtomicAnd => AtomicOp::And,
            op::AtomicOr => AtomicOp::Or,
            op::AtomicXor => AtomicOp::Xor,
            op::AtomicFAddEXT => AtomicOp::FAdd,
            op::AtomicFMinEXT => AtomicOp::FMin,
            _ => AtomicOp::FMax,
        };
        if is_float(combiner) {
            self.result_width(inst, Number::Float)?;
        }
        Ok(Update::Combine(combiner, self.atomic_operand(inst.word(first), ty)?))
    }

    pub(super) fn atomic_operand(&mut self, id: u32, ty: Type) -> Result<Value> {
        let value = self.scalar(id, Want::Any)?;
        ensure!(self.b.ty(value) == ty, "%{id} has the wrong type");
        Ok(value)
    }

    /// Applies an update between its fences, and returns the old value.
    pub(super) fn update_atomically(
        &mut self,
        mut pointer: Pointer,
        ty: Type,
        update: Update,
        scope: Scope,
        mut fence: Fence,
    ) -> Result<Value> {
        let access = &mut pointer.target.access;
        // llvm-spirv gives OpenCL 1's atomics the scope of a workgroup, though programs share them across the device.
        let is_legacy = self.globals.physical && !fence.intersects(ORDERS) && access.space != Space::Shared;
        (access.scope, access.invariant) = (scope.max(if is_legacy { Scope::Device } else { Scope::Workgroup }), false);
        fence |= match access.space {
            Space::Global => Fence::GLOBAL,
            Space::Shared => Fence::SHARED,
            Space::Generic => SPACES,
            Space::Private => Fence::empty(),
        };
        pointer.align(ty.bytes());
        emit_fence(self.b, fence, Fence::RELEASE);
        let old = match pointer.target.place {
            Place::Memory if self.is_checked(&pointer) => {
                let (fits, zero) = (self.in_bounds(&pointer, ty.bytes()), self.b.constant(ty, 0));
                self.b.compute_if(fits, &[zero], |b| Values::from([apply(b, &pointer, ty, update)]))[0]
            }
            Place::Memory => apply(self.b, &pointer, ty, update),
            _ => return Err(invalid!("the variable cannot be accessed atomically")),
        };
        emit_fence(self.b, fence, Fence::ACQUIRE);
        Ok(old)
    }
}
