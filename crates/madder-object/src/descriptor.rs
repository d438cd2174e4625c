//! The 64-byte kernel descriptor, from which the command processor starts waves.

use madder_target::{Feature, InstructionSet, Target, Wave};

use crate::{FloatMode, Inputs, KernelInfo, Signature};

/// A run of bits in a descriptor word.
#[derive(Clone, Copy)]
struct Field {
    shift: u32,
    width: u32,
}

impl Field {
    const fn new(shift: u32, width: u32) -> Self {
        Self { shift, width }
    }

    fn get(self, word: impl Into<u32>) -> u32 {
        word.into() >> self.shift & ((1 << self.width) - 1)
    }

    fn with(self, value: impl Into<u32>) -> u32 {
        let value = value.into();
        debug_assert!(value >> self.width == 0, "{value} does not fit the field at bit {}", self.shift);
        value << self.shift
    }
}

// COMPUTE_PGM_RSRC1
const VGPR_BLOCKS: Field = Field::new(0, 6);
const SGPR_BLOCKS: Field = Field::new(6, 4);
const ROUND_32: Field = Field::new(12, 2);
const ROUND_16_64: Field = Field::new(14, 2);
const DENORM_32: Field = Field::new(16, 2);
const DENORM_16_64: Field = Field::new(18, 2);
const DX10_CLAMP: Field = Field::new(21, 1);
const IEEE_MODE: Field = Field::new(23, 1);
const F16_SATURATES: Field = Field::new(26, 1);
const WGP_MODE: Field = Field::new(29, 1);
const MEM_ORDERED: Field = Field::new(30, 1);
const FORWARD_PROGRESS: Field = Field::new(31, 1);
// COMPUTE_PGM_RSRC2
const SCRATCH: Field = Field::new(0, 1);
const USER_SGPR_COUNT: Field = Field::new(1, 5);
const SYSTEM_SGPRS: Field = Field::new(7, 4);
const WORKITEM_ID: Field = Field::new(11, 2);
// COMPUTE_PGM_RSRC3
const ACCUM_OFFSET: Field = Field::new(0, 6);
const SPLIT_WORKGROUPS: Field = Field::new(16, 1);
const PREFETCH_LINES: Field = Field::new(4, 6);
// The code properties
const USER_SGPRS: Field = Field::new(0, 7);
const WAVE32: Field = Field::new(10, 1);
const DYNAMIC_STACK: Field = Field::new(11, 1);
// The preload word
const PRELOAD_LENGTH: Field = Field::new(0, 7);
const PRELOAD_OFFSET: Field = Field::new(7, 9);

/// A kernel descriptor, word for word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// The LDS of a workgroup, before the launch adds any.
    pub lds_bytes: u32,
    /// The scratch of a work-item.
    pub scratch_bytes: u32,
    /// The size of the kernarg segment, or 0 if it is not given.
    pub kernarg_bytes: u32,
    /// The distance from the descriptor to the first instruction.
    pub entry_offset: i64,
    /// `COMPUTE_PGM_RSRC1`.
    pub rsrc1: u32,
    /// `COMPUTE_PGM_RSRC2`.
    pub rsrc2: u32,
    /// `COMPUTE_PGM_RSRC3`.
    pub rsrc3: u32,
    /// The user SGPRs that are enabled, the wave size, and whether the stack is dynamic.
    pub properties: u16,
    /// How many argument words are preloaded into SGPRs (7 bits), and from which on.
    pub preload: u16,
}

impl Descriptor {
    /// The size of a descriptor, and its alignment.
    pub const SIZE: usize = 64;
    pub(crate) const ENTRY_OFFSET_AT: i64 = 16;

    /// The descriptor of a kernel whose `code_bytes` of code start `entry_offset` bytes after it.
    pub fn new(target: Target, info: &KernelInfo, entry_offset: i64, code_bytes: usize) -> Self {
        let blocks = |count: u32, granule: u32| count.max(1).div_ceil(granule) - 1;
        let vgprs = target.allocated_vgprs(info.vgprs, info.agprs);
        let mode = info.float_mode;
        let mut rsrc1 = VGPR_BLOCKS.with(blocks(vgprs, target.vgpr_encoding_granule(info.wave)))
            | ROUND_32.with(mode.round_32)
            | ROUND_16_64.with(mode.round_16_64)
            | DENORM_32.with(mode.denorm_32)
            | DENORM_16_64.with(mode.denorm_16_64)
            | F16_SATURATES.with(mode.f16_saturates);
        if target.limits().sgprs_per_simd.is_some() {
            rsrc1 |= SGPR_BLOCKS.with(blocks(info.sgprs, 8));
        }
        if target.has(Feature::IeeeMode) {
            rsrc1 |= DX10_CLAMP.with(mode.dx10_clamp) | IEEE_MODE.with(mode.ieee);
        }
        if target.has(Feature::WorkGroupProcessor) {
            rsrc1 |= WGP_MODE.with(info.wgp_mode) | MEM_ORDERED.with(true) | FORWARD_PROGRESS.with(true);
        }
        let rsrc2 = SCRATCH.with(info.scratch_bytes > 0 || info.dynamic_stack)
            | USER_SGPR_COUNT.with(info.user_sgpr_count(target))
            | u32::from((info.inputs - Inputs::USER).bits())
            | WORKITEM_ID.with(info.workitem_id_dimensions.max(1) - 1);
        let rsrc3 = if target.has(Feature::UnifiedAgprs) {
            ACCUM_OFFSET.with(blocks(info.vgprs, 4)) | SPLIT_WORKGROUPS.with(info.split_workgroups)
        } else if target.instruction_set() >= InstructionSet::Gfx11 {
            PREFETCH_LINES.with(code_bytes.div_ceil(128).min(63) as u32)
        } else {
            0
        };
        let properties = USER_SGPRS.with((info.inputs & Inputs::USER).bits())
            | WAVE32.with(info.wave == Wave::W32)
            | DYNAMIC_STACK.with(info.dynamic_stack);
        Self {
            lds_bytes: info.lds_bytes,
            scratch_bytes: info.scratch_bytes,
            kernarg_bytes: info.signature.size,
            entry_offset,
            rsrc1,
            rsrc2,
            rsrc3,
            properties: properties as u16,
            preload: PRELOAD_LENGTH.with(info.preloaded_words) as u16,
        }
    }

    /// The descriptor stored in `bytes`.
    pub fn from_bytes(bytes: &[u8; Self::SIZE]) -> Self {
        let word = |offset: usize| u32::from_le_bytes(bytes.as_chunks().0[offset / 4]);
        Self {
            lds_bytes: word(0),
            scratch_bytes: word(4),
            kernarg_bytes: word(8),
            entry_offset: i64::from(word(20)) << 32 | i64::from(word(16)),
            rsrc3: word(44),
            rsrc1: word(48),
            rsrc2: word(52),
            properties: word(56) as u16,
            preload: (word(56) >> 16) as u16,
        }
    }

    /// The descriptor as it is stored.
    pub fn to_bytes(&self) -> [u8; Self::SIZE] {
        let mut bytes = [0; Self::SIZE];
        for (offset, word) in [
            (0, self.lds_bytes),
            (4, self.scratch_bytes),
            (8, self.kernarg_bytes),
            (16, self.entry_offset as u32),
            (20, (self.entry_offset >> 32) as u32),
            (44, self.rsrc3),
            (48, self.rsrc1),
            (52, self.rsrc2),
            (56, u32::from(self.properties) | u32::from(self.preload) << 16),
        ] {
            bytes[offset..][..4].copy_from_slice(&word.to_le_bytes());
        }
        bytes
    }

    /// The code properties that say only the wave size.
    pub(crate) fn properties_of(wave: Wave) -> u16 {
        WAVE32.with(wave == Wave::W32) as u16
    }

    /// The wave size.
    pub fn wave(&self) -> Wave {
        if WAVE32.get(self.properties) == 1 { Wave::W32 } else { Wave::W64 }
    }

    /// How far firmware that preloads arguments moves the entry point.
    pub const PRELOAD_PROLOGUE_BYTES: usize = 256;

    /// How many VGPRs the code may use.
    pub fn vgprs(&self, target: Target) -> u32 {
        let before_agprs =
            if target.has(Feature::UnifiedAgprs) { 4 * (ACCUM_OFFSET.get(self.rsrc3) + 1) } else { u32::MAX };
        self.allocated_vgprs(target).min(before_agprs)
    }

    /// How many accumulation registers the code may use.
    pub fn agprs(&self, target: Target) -> u32 {
        let taken = if target.has(Feature::UnifiedAgprs) { self.vgprs(target) } else { 0 };
        (self.allocated_vgprs(target) - taken).min(target.limits().addressable_agprs)
    }

    /// What a wave takes of the VGPR file.
    pub fn allocated_vgprs(&self, target: Target) -> u32 {
        (VGPR_BLOCKS.get(self.rsrc1) + 1) * target.vgpr_encoding_granule(self.wave())
    }

    /// How many SGPRs a wave is given, the reserved ones included.
    pub fn sgprs(&self, target: Target) -> u32 {
        if target.limits().sgprs_per_simd.is_some() { 8 * (SGPR_BLOCKS.get(self.rsrc1) + 1) } else { 128 }
    }

    /// The words of the arguments that arrive in SGPRs.
    pub fn preloaded_words(&self) -> std::ops::Range<u32> {
        let first = PRELOAD_OFFSET.get(self.preload);
        first..first + PRELOAD_LENGTH.get(self.preload)
    }

    /// The number of user SGPRs, which is also the first system SGPR.
    pub fn user_sgpr_count(&self) -> u32 {
        USER_SGPR_COUNT.get(self.rsrc2)
    }

    /// Whether waves are given scratch.
    pub fn has_scratch(&self) -> bool {
        SCRATCH.get(self.rsrc2) == 1
    }

    /// What the descriptor alone says about the kernel. Register counts are rounded up, and there are no arguments.
    pub fn info(&self, target: Target) -> KernelInfo {
        let inputs = USER_SGPRS.get(self.properties) | SYSTEM_SGPRS.with(SYSTEM_SGPRS.get(self.rsrc2));

        KernelInfo {
            signature: Signature { args: Vec::new(), size: self.kernarg_bytes, align: 16 },
            vgprs: self.vgprs(target),
            agprs: self.agprs(target),
            sgprs: self.sgprs(target),
            lds_bytes: self.lds_bytes,
            scratch_bytes: self.scratch_bytes,
            dynamic_stack: DYNAMIC_STACK.get(self.properties) == 1,
            inputs: Inputs::from_bits_truncate(inputs as u16),
            workitem_id_dimensions: WORKITEM_ID.get(self.rsrc2).min(2) as u8 + 1,
            float_mode: FloatMode {
                round_32: ROUND_32.get(self.rsrc1) as u8,
                round_16_64: ROUND_16_64.get(self.rsrc1) as u8,
                denorm_32: DENORM_32.get(self.rsrc1) as u8,
                denorm_16_64: DENORM_16_64.get(self.rsrc1) as u8,
                dx10_clamp: !target.has(Feature::IeeeMode) || DX10_CLAMP.get(self.rsrc1) == 1,
                ieee: !target.has(Feature::IeeeMode) || IEEE_MODE.get(self.rsrc1) == 1,
                f16_saturates: F16_SATURATES.get(self.rsrc1) == 1,
            },
            wgp_mode: !target.has(Feature::WorkGroupProcessor) || WGP_MODE.get(self.rsrc1) == 1,
            split_workgroups: target.has(Feature::UnifiedAgprs) && SPLIT_WORKGROUPS.get(self.rsrc3) == 1,
            preloaded_words: PRELOAD_LENGTH.get(self.preload),
            ..KernelInfo::new(self.wave())
        }
    }
}
