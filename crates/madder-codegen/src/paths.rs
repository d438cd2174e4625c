//! The ways to memory that a target has, and their opcodes.

use madder_ir::{AtomicOp, Space, Type};
use madder_isa::Opcode::{self, *};
use madder_opt::{MemoryRules, SpaceRules};
use madder_target::{Feature, Target};

/// A family of memory instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Path {
    Global,
    Lds,
    Scratch,
    Flat,
    Buffer,
}

/// A column for each [`Path`], and a row for each size from one byte up.
const LOADS: [[Opcode; 5]; 6] = [
    [GLOBAL_LOAD_U8, DS_LOAD_U8, SCRATCH_LOAD_U8, FLAT_LOAD_U8, BUFFER_LOAD_U8],
    [GLOBAL_LOAD_U16, DS_LOAD_U16, SCRATCH_LOAD_U16, FLAT_LOAD_U16, BUFFER_LOAD_U16],
    [GLOBAL_LOAD_B32, DS_LOAD_B32, SCRATCH_LOAD_B32, FLAT_LOAD_B32, BUFFER_LOAD_B32],
    [GLOBAL_LOAD_B64, DS_LOAD_B64, SCRATCH_LOAD_B64, FLAT_LOAD_B64, BUFFER_LOAD_B64],
    [GLOBAL_LOAD_B96, DS_LOAD_B96, SCRATCH_LOAD_B96, FLAT_LOAD_B96, BUFFER_LOAD_B96],
    [GLOBAL_LOAD_B128, DS_LOAD_B128, SCRATCH_LOAD_B128, FLAT_LOAD_B128, BUFFER_LOAD_B128],
];
const SIGNED_LOADS: [[Opcode; 5]; 2] = [
    [GLOBAL_LOAD_I8, DS_LOAD_I8, SCRATCH_LOAD_I8, FLAT_LOAD_I8, BUFFER_LOAD_I8],
    [GLOBAL_LOAD_I16, DS_LOAD_I16, SCRATCH_LOAD_I16, FLAT_LOAD_I16, BUFFER_LOAD_I16],
];
const STORES: [[Opcode; 5]; 6] = [
    [GLOBAL_STORE_B8, DS_STORE_B8, SCRATCH_STORE_B8, FLAT_STORE_B8, BUFFER_STORE_B8],
    [GLOBAL_STORE_B16, DS_STORE_B16, SCRATCH_STORE_B16, FLAT_STORE_B16, BUFFER_STORE_B16],
    [GLOBAL_STORE_B32, DS_STORE_B32, SCRATCH_STORE_B32, FLAT_STORE_B32, BUFFER_STORE_B32],
    [GLOBAL_STORE_B64, DS_STORE_B64, SCRATCH_STORE_B64, FLAT_STORE_B64, BUFFER_STORE_B64],
    [GLOBAL_STORE_B96, DS_STORE_B96, SCRATCH_STORE_B96, FLAT_STORE_B96, BUFFER_STORE_B96],
    [GLOBAL_STORE_B128, DS_STORE_B128, SCRATCH_STORE_B128, FLAT_STORE_B128, BUFFER_STORE_B128],
];
/// These store from the high half of a register.
#[rustfmt::skip]
const HIGH_STORES: [[Opcode; 5]; 2] = [
    [GLOBAL_STORE_D16_HI_B8, DS_STORE_B8_D16_HI, SCRATCH_STORE_D16_HI_B8, FLAT_STORE_D16_HI_B8, BUFFER_STORE_D16_HI_B8],
    [GLOBAL_STORE_D16_HI_B16, DS_STORE_B16_D16_HI, SCRATCH_STORE_D16_HI_B16, FLAT_STORE_D16_HI_B16, BUFFER_STORE_D16_HI_B16],
];

impl Path {
    /// How `target` reaches an address space. Without flat addressing, lowering leaves no generic access.
    #[inline]
    pub(crate) fn of(space: Space, target: Target) -> Path {
        match space {
            Space::Shared => Path::Lds,
            Space::Global if target.has(Feature::GlobalInstructions) => Path::Global,
            Space::Private if target.has(Feature::GlobalInstructions) => Path::Scratch,
            Space::Global | Space::Generic if target.has(Feature::FlatAddressing) => Path::Flat,
            _ => Path::Buffer,
        }
    }

    fn cell(self, table: &[[Opcode; 5]], ty: Type) -> Opcode {
        table[ty as usize - Type::B8 as usize][self as usize]
    }

    pub(crate) fn load(self, ty: Type, signed: bool) -> Opcode {
        self.cell(if signed { &SIGNED_LOADS } else { &LOADS }, ty)
    }

    pub(crate) fn store(self, ty: Type, from_high_half: bool) -> Opcode {
        self.cell(if from_high_half { &HIGH_STORES } else { &STORES }, ty)
    }

    /// The opcode of an atomic; no `op` means compare and exchange.
    pub(crate) fn atomic(self, op: Option<AtomicOp>, ty: Type, returns: bool) -> Opcode {
        use AtomicOp::*;
        #[rustfmt::skip]
        let [global, flat, buffer, lds_returning, lds] = match (op, ty == Type::B64) {
            (Some(IAdd), false) => [GLOBAL_ATOMIC_ADD_U32, FLAT_ATOMIC_ADD_U32, BUFFER_ATOMIC_ADD_U32, DS_ADD_RTN_U32, DS_ADD_U32],
            (Some(IAdd), true) => [GLOBAL_ATOMIC_ADD_U64, FLAT_ATOMIC_ADD_U64, BUFFER_ATOMIC_ADD_U64, DS_ADD_RTN_U64, DS_ADD_U64],
            (Some(ISub), false) => [GLOBAL_ATOMIC_SUB_U32, FLAT_ATOMIC_SUB_U32, BUFFER_ATOMIC_SUB_U32, DS_SUB_RTN_U32, DS_SUB_U32],
            (Some(ISub), true) => [GLOBAL_ATOMIC_SUB_U64, FLAT_ATOMIC_SUB_U64, BUFFER_ATOMIC_SUB_U64, DS_SUB_RTN_U64, DS_SUB_U64],
            (Some(SMin), false) => [GLOBAL_ATOMIC_MIN_I32, FLAT_ATOMIC_MIN_I32, BUFFER_ATOMIC_MIN_I32, DS_MIN_RTN_I32, DS_MIN_I32],
            (Some(SMin), true) => [GLOBAL_ATOMIC_MIN_I64, FLAT_ATOMIC_MIN_I64, BUFFER_ATOMIC_MIN_I64, DS_MIN_RTN_I64, DS_MIN_I64],
            (Some(UMin), false) => [GLOBAL_ATOMIC_MIN_U32, FLAT_ATOMIC_MIN_U32, BUFFER_ATOMIC_MIN_U32, DS_MIN_RTN_U32, DS_MIN_U32],
            (Some(UMin), true) => [GLOBAL_ATOMIC_MIN_U64, FLAT_ATOMIC_MIN_U64, BUFFER_ATOMIC_MIN_U64, DS_MIN_RTN_U64, DS_MIN_U64],
            (Some(SMax), false) => [GLOBAL_ATOMIC_MAX_I32, FLAT_ATOMIC_MAX_I32, BUFFER_ATOMIC_MAX_I32, DS_MAX_RTN_I32, DS_MAX_I32],
            (Some(SMax), true) => [GLOBAL_ATOMIC_MAX_I64, FLAT_ATOMIC_MAX_I64, BUFFER_ATOMIC_MAX_I64, DS_MAX_RTN_I64, DS_MAX_I64],
            (Some(UMax), false) => [GLOBAL_ATOMIC_MAX_U32, FLAT_ATOMIC_MAX_U32, BUFFER_ATOMIC_MAX_U32, DS_MAX_RTN_U32, DS_MAX_U32],
            (Some(UMax), true) => [GLOBAL_ATOMIC_MAX_U64, FLAT_ATOMIC_MAX_U64, BUFFER_ATOMIC_MAX_U64, DS_MAX_RTN_U64, DS_MAX_U64],
            (Some(And), false) => [GLOBAL_ATOMIC_AND_B32, FLAT_ATOMIC_AND_B32, BUFFER_ATOMIC_AND_B32, DS_AND_RTN_B32, DS_AND_B32],
            (Some(And), true) => [GLOBAL_ATOMIC_AND_B64, FLAT_ATOMIC_AND_B64, BUFFER_ATOMIC_AND_B64, DS_AND_RTN_B64, DS_AND_B64],
            (Some(Or), false) => [GLOBAL_ATOMIC_OR_B32, FLAT_ATOMIC_OR_B32, BUFFER_ATOMIC_OR_B32, DS_OR_RTN_B32, DS_OR_B32],
            (Some(Or), true) => [GLOBAL_ATOMIC_OR_B64, FLAT_ATOMIC_OR_B64, BUFFER_ATOMIC_OR_B64, DS_OR_RTN_B64, DS_OR_B64],
            (Some(Xor), false) => [GLOBAL_ATOMIC_XOR_B32, FLAT_ATOMIC_XOR_B32, BUFFER_ATOMIC_XOR_B32, DS_XOR_RTN_B32, DS_XOR_B32],
            (Some(Xor), true) => [GLOBAL_ATOMIC_XOR_B64, FLAT_ATOMIC_XOR_B64, BUFFER_ATOMIC_XOR_B64, DS_XOR_RTN_B64, DS_XOR_B64],
            (Some(FAdd), false) => [GLOBAL_ATOMIC_ADD_F32, FLAT_ATOMIC_ADD_F32, BUFFER_ATOMIC_ADD_F32, DS_ADD_RTN_F32, DS_ADD_F32],
            (Some(FMin), false) => [GLOBAL_ATOMIC_MIN_F32, FLAT_ATOMIC_MIN_F32, BUFFER_ATOMIC_MIN_F32, DS_MIN_RTN_F32, DS_MIN_F32],
            (Some(FMax), false) => [GLOBAL_ATOMIC_MAX_F32, FLAT_ATOMIC_MAX_F32, BUFFER_ATOMIC_MAX_F32, DS_MAX_RTN_F32, DS_MAX_F32],
            (Some(Exchange), false) => [GLOBAL_ATOMIC_SWAP_B32, FLAT_ATOMIC_SWAP_B32, BUFFER_ATOMIC_SWAP_B32, DS_STOREXCHG_RTN_B32, DS_STOREXCHG_RTN_B32],
            (Some(Exchange), true) => [GLOBAL_ATOMIC_SWAP_B64, FLAT_ATOMIC_SWAP_B64, BUFFER_ATOMIC_SWAP_B64, DS_STOREXCHG_RTN_B64, DS_STOREXCHG_RTN_B64],
            (None, false) => [GLOBAL_ATOMIC_CMPSWAP_B32, FLAT_ATOMIC_CMPSWAP_B32, BUFFER_ATOMIC_CMPSWAP_B32, DS_CMPSTORE_RTN_B32, DS_CMPSTORE_B32],
            (None, true) => [GLOBAL_ATOMIC_CMPSWAP_B64, FLAT_ATOMIC_CMPSWAP_B64, BUFFER_ATOMIC_CMPSWAP_B64, DS_CMPSTORE_RTN_B64, DS_CMPSTORE_B64],
            _ => unreachable!("the IR has no {op:?} atomic of this width"),
        };
        match self {
            Path::Global => global,
            Path::Lds if returns => lds_returning,
            Path::Lds => lds,
            Path::Buffer => buffer,
            Path::Flat | Path::Scratch => flat,
        }
    }
}

pub(crate) fn memory_rules(target: Target) -> MemoryRules {
    let rules = |space, widest, unaligned| SpaceRules {
        widest,
        has_three_dwords: Path::of(space, target).load(Type::B96, false).exists_on(target),
        unaligned: target.has(unaligned),
    };
    // A buffer interleaves the lanes' private memory dword by dword.
    let widest_private = if Path::of(Space::Private, target) == Path::Buffer { 4 } else { 16 };
    let widest_generic = if target.has(Feature::LdsMisalignedBug) { 4 } else { widest_private };
    MemoryRules {
        spaces: [
            rules(Space::Global, 16, Feature::UnalignedGlobal),
            rules(Space::Shared, 16, Feature::UnalignedLds),
            rules(Space::Private, widest_private, Feature::UnalignedScratch),
            rules(Space::Generic, widest_generic, Feature::UnalignedScratch),
        ],
        reorders: true,
        scalar_arguments: 0,
        negative_reach: target.limits().global_offset.min.unsigned_abs(),
    }
}

/// The last word of the descriptor of a buffer of bytes, whose size is checked.
pub(crate) fn raw_buffer_format(target: Target) -> u32 {
    /// The runtime's addresses are translated, where that is a choice.
    const TRANSLATED: u32 = 1 << 24;
    match target.generation() {
        ..9 => 0x0002_7fac | TRANSLATED,
        9 => 0x0002_7fac,
        10 => 0x3101_6fac,
        11.. => 0x3001_6fac,
    }
}
