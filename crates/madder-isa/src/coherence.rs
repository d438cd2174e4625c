//! The cache bits and cache operations that make memory coherent within a scope, from the memory models in LLVM's
//! "User Guide for AMDGPU Backend".

use madder_target::{Feature, Target};

use crate::{Flags, Inst, Memory, Opcode};

/// Who must see an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// The waves of one workgroup.
    Workgroup,
    /// Every wave on the device.
    Device,
    /// Also the host and other devices.
    System,
}

/// What a target needs for global memory to be coherent within one scope.
#[derive(Clone, Copy, Debug)]
pub struct Coherence {
    target: Target,
    scope: Scope,
    /// Whether the scope reaches beyond one compute unit and its cache.
    is_wide: bool,
}

impl Coherence {
    /// `spread` says that a workgroup may span compute units, in work-group processor mode or with `tgsplit`.
    pub fn new(target: Target, spread: bool, scope: Scope) -> Self {
        Self { target, scope, is_wide: spread || scope > Scope::Workgroup }
    }

    /// How GFX12 and CDNA 3 name the scope.
    fn scope_bits(self) -> Flags {
        match (self.target.has(Feature::ScopeBits), self.scope) {
            (true, Scope::Workgroup) => Flags::GLC,
            (true, Scope::Device) => Flags::SC1,
            (true, Scope::System) => Flags::GLC | Flags::SC1,
            (false, _) if !self.is_wide => Flags::empty(),
            (false, Scope::Workgroup) => Flags::SCOPE_ENGINE,
            (false, Scope::Device) => Flags::SCOPE_DEVICE,
            (false, Scope::System) => Flags::SCOPE_SYSTEM,
        }
    }

    /// The cache bits of an atomic load, store or read-modify-write.
    pub fn flags(self, access: Memory) -> Flags {
        let has = |feature| self.target.has(feature);
        match access {
            Memory::Atomic if has(Feature::ScopeBits) && self.scope == Scope::System => Flags::SC1,
            Memory::Atomic if has(Feature::ScopeBits) => Flags::empty(),
            _ if has(Feature::ScopeBits) || has(Feature::SplitCounters) => self.scope_bits(),
            Memory::Load if self.scope > Scope::Workgroup && has(Feature::DlcBypassesL1) => Flags::GLC | Flags::DLC,
            Memory::Load if self.is_wide => Flags::GLC,
            _ => Flags::empty(),
        }
    }

    /// What a release starts with, before its waits.
    pub fn write_back(self) -> Option<Inst> {
        let (opcode, flags) = match self.scope {
            Scope::Device | Scope::System if self.target.has(Feature::ScopeBits) => {
                (Opcode::BUFFER_WBL2, self.scope_bits())
            }
            Scope::System if self.target.has(Feature::SplitCounters) => (Opcode::GLOBAL_WB, self.scope_bits()),
            Scope::System => (Opcode::BUFFER_WBL2, Flags::empty()),
            _ => return None,
        };
        opcode.exists_on(self.target).then(|| Inst::immediate(opcode, 0).with_flags(flags))
    }

    /// Whether a fence must wait for global accesses. One compute unit of GCN or CDNA keeps them in order.
    pub fn needs_waits(self) -> bool {
        self.is_wide || self.target.has(Feature::StoreCounter)
    }

    /// What an acquire ends with, after its waits.
    pub fn invalidations(self) -> impl Iterator<Item = Inst> {
        use Opcode::*;
        // From the outermost cache inwards, so that none is refilled from a stale one.
        let caches = [
            (BUFFER_INVL2, Scope::System),
            (BUFFER_GL1_INV, Scope::Device),
            (BUFFER_GL0_INV, Scope::Workgroup),
            (BUFFER_INV, Scope::Workgroup),
            (GLOBAL_INV, Scope::Workgroup),
            (BUFFER_WBINVL1, Scope::Workgroup),
        ];
        let applies = move |&(opcode, least): &(Opcode, Scope)| {
            let is_replaced =
                opcode == BUFFER_WBINVL1 && (self.target.has(Feature::ScopeBits) || self.target.generation() > 9);
            self.is_wide && self.scope >= least && opcode.exists_on(self.target) && !is_replaced
        };
        caches.into_iter().filter(applies).map(move |(opcode, _)| {
            let flags = if matches!(opcode, BUFFER_INV | GLOBAL_INV) { self.scope_bits() } else { Flags::empty() };
            Inst::immediate(opcode, 0).with_flags(flags)
        })
    }
}

impl Flags {
    /// The cache bits of a volatile load or store.
    pub fn volatile(access: Memory, target: Target) -> Self {
        let skips_last_level = if target.generation() == 11 { Self::DLC } else { Self::empty() };
        Coherence::new(target, true, Scope::System).flags(access) | skips_last_level
    }
}
