//! Cache flags, fences and barriers.

use std::convert::Infallible;

use madder_ir::{Access, Fence, Op, Scope, Space, Value};
use madder_isa::Opcode::*;
use madder_isa::{Coherence, Counter, Flags, Memory, Message, Wait};
use madder_target::Feature;

use super::Selector;
use super::emit::Loc;
use crate::mir::Kind;

const ALL_ACCESSES: &[Counter] =
    &[Counter::Load, Counter::Store, Counter::Sample, Counter::Bvh, Counter::Scalar, Counter::Lds];

impl Selector<'_> {
    fn coherence(&self, scope: Scope) -> Option<Coherence> {
        let scope = match scope {
            Scope::Subgroup => return None,
            Scope::Workgroup => madder_isa::Scope::Workgroup,
            Scope::Device => madder_isa::Scope::Device,
            Scope::System => madder_isa::Scope::System,
        };
        let spreads = self.info.split_workgroups || self.info.wgp_mode && self.target.has(Feature::WorkGroupProcessor);
        Some(Coherence::new(self.target, spreads, scope))
    }

    /// The flags that make an access coherent within `scope`.
    pub(super) fn cache_flags(&self, kind: Memory, scope: Scope) -> Flags {
        self.coherence(scope).map_or(Flags::empty(), |coherence| coherence.flags(kind))
    }

    pub(super) fn cache_flags_of(&self, kind: Memory, access: Access) -> Flags {
        match kind {
            _ if !access.space.overlaps(Space::Global) => Flags::empty(),
            Memory::Load | Memory::Store if access.volatile => Flags::volatile(kind, self.target),
            _ => self.cache_flags(kind, access.scope),
        }
    }

    /// The waits before a vector access. Volatile ones must complete in order, and on GFX12 a plain store to the
    /// system can overtake earlier accesses.
    pub(super) fn order_access(&mut self, op: Op, access: Access) {
        if op == Op::Store && self.cache_flags_of(Memory::Store, access).contains(Flags::SCOPE_SYSTEM) {
            self.wait_for(ALL_ACCESSES);
        } else if access.volatile && access.space.overlaps(Space::Global) && matches!(op, Op::Load | Op::Store) {
            self.wait_for(&[Counter::Load, Counter::Store]);
        }
    }

    /// For the last instruction, which may store less than a dword.
    pub(super) fn mark_narrow_store(&mut self) {
        if self.target.has(Feature::NarrowStoreBug) {
            self.last().flags |= Flags::GLC;
        }
    }

    pub(super) fn select_synchronization(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        self.state.unpaired.clear();
        match inst.op {
            Op::Barrier => {
                self.wait_for(&[Counter::Lds]);
                self.op_immediate(S_BARRIER, 0)
            }
            Op::Fence => self.fence(Fence::from_bits_retain(inst.attr)),
            _ => {
                let opcode = self.first_available(&[S_SENDMSG_RTN_B64, S_MEMREALTIME, S_MEMTIME]);
                let time = self.op(opcode, [Loc::None]);
                self.last().imm = if opcode == S_SENDMSG_RTN_B64 { Message::GET_REALTIME } else { 0 };
                self.last_machine_inst().kind = Kind::Effect;
                return time;
            }
        }
        Loc::None
    }

    fn wait_for(&mut self, kinds: &[Counter]) {
        let Ok(()) = Wait::for_all(kinds, self.target).write(self.target, |wait| {
            self.push(*wait);
            Ok::<(), Infallible>(())
        });
    }

    fn fence(&mut self, fence: Fence) {
        let scope = match fence {
            _ if fence.contains(Fence::SYSTEM) => Scope::System,
            _ if fence.contains(Fence::DEVICE) => Scope::Device,
            _ => Scope::Workgroup,
        };
        let Some(coherence) = self.coherence(scope).filter(|_| fence.contains(Fence::GLOBAL)) else {
            return self.wait_for(if fence.contains(Fence::SHARED) { &[Counter::Lds] } else { &[] });
        };
        if let Some(write_back) = coherence.write_back().filter(|_| fence.contains(Fence::RELEASE)) {
            self.push(write_back);
        }
        self.wait_for(if coherence.needs_waits() { ALL_ACCESSES } else { &[Counter::Lds, Counter::Scalar] });
        if fence.contains(Fence::ACQUIRE) {
            coherence.invalidations().for_each(|invalidation| self.push(invalidation));
        }
    }
}
