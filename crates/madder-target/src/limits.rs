//! Sizes of register files and memories, and the reach of immediate offsets.

use crate::{Feature, Target, Wave};

const SGPRS_WITH_INIT_BUG: u32 = 96;

/// The byte offsets that an instruction format can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OffsetRange {
    /// The smallest offset.
    pub min: i32,
    /// The largest offset.
    pub max: i32,
}

impl OffsetRange {
    pub(crate) const fn unsigned(bits: u32) -> Self {
        Self { min: 0, max: (1 << bits) - 1 }
    }

    pub(crate) const fn signed(bits: u32) -> Self {
        Self { min: -(1 << (bits - 1)), max: (1 << (bits - 1)) - 1 }
    }

    /// Whether the format can hold `offset`.
    #[inline]
    pub const fn contains(self, offset: i64) -> bool {
        self.min as i64 <= offset && offset <= self.max as i64
    }
}

/// The limits that do not depend on the wave size; [`Target`] has methods for those that do.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// SGPRs that code can name, not counting VCC.
    pub addressable_sgprs: u32,
    /// SGPRs shared by the waves of a SIMD; `None` where every wave has a full set.
    pub sgprs_per_simd: Option<u32>,
    /// VGPRs that code can name.
    pub addressable_vgprs: u32,
    /// Accumulation registers that code can name.
    pub addressable_agprs: u32,
    /// SGPRs that the launch can fill with pointers and arguments.
    pub user_sgprs: u32,
    /// Waves that a SIMD can hold.
    pub waves_per_simd: u32,
    /// Work-items in the largest work-group.
    pub max_workgroup_size: u32,
    /// Bytes of LDS that one work-group can use.
    pub lds_bytes: u32,
    /// The unit of LDS allocation, in bytes.
    pub lds_granule: u32,
    /// Bytes of scratch that one wave can use.
    pub scratch_bytes_per_wave: u32,
    /// Distinct SGPRs and literals that one VALU instruction can read. A 64-bit shift can read only one.
    pub constant_bus: u32,
    /// Separate address operands of an image instruction.
    pub image_addresses: u32,
    /// Instructions in one `s_clause`.
    pub clause_length: u32,
    /// Offsets of `s_load`. Those of `s_buffer_load` must also not be negative. Before GCN 3 they are multiples of 4.
    pub scalar_offset: OffsetRange,
    /// Offsets of `global_` instructions.
    pub global_offset: OffsetRange,
    /// Offsets of `scratch_` instructions.
    pub scratch_offset: OffsetRange,
    /// Offsets of `flat_` instructions.
    pub flat_offset: OffsetRange,
    /// Offsets of `buffer_` and `tbuffer_` instructions.
    pub buffer_offset: OffsetRange,
    /// Offsets of `ds_` instructions with one address. Those with two have eight bits each, in elements.
    pub lds_offset: OffsetRange,
    pub(crate) sgpr_granule: u32,
    pub(crate) wave64_vgprs_per_simd: u32,
    pub(crate) wave64_vgpr_granule: u32,
}

impl Target {
    /// Scales a number of wave64 VGPRs to this wave size and register file.
    const fn scale_vgprs(self, wave: Wave, count: u32) -> u32 {
        let count = count * 2 / wave.mask_dwords();
        if self.has(Feature::LargeVgprFile) { count * 3 / 2 } else { count }
    }

    /// VGPRs shared by the waves of a SIMD.
    pub const fn vgprs_per_simd(self, wave: Wave) -> u32 {
        self.scale_vgprs(wave, self.limits().wave64_vgprs_per_simd)
    }

    /// The unit in which the hardware gives VGPRs to a wave.
    pub const fn vgpr_allocation_granule(self, wave: Wave) -> u32 {
        self.scale_vgprs(wave, self.limits().wave64_vgpr_granule)
    }

    /// The SGPRs that a kernel declares on top of the numbered ones that it uses: VCC, and before RDNA the scratch base
    /// and the replay mask, which lie between.
    pub const fn reserved_sgprs(self) -> u32 {
        match () {
            () if self.limits().sgprs_per_simd.is_none() || !self.has(Feature::FlatAddressing) => 2,
            () if self.has(Feature::Arithmetic16) => 6,
            () => 4,
        }
    }

    /// The numbered SGPRs that code may use beside the reserved ones.
    pub const fn usable_sgprs(self) -> u32 {
        match () {
            () if self.has(Feature::SgprInitBug) => SGPRS_WITH_INIT_BUG - self.reserved_sgprs(),
            // From GCN 3 on, the reserved ones come on top of those that code can name.
            () if self.has(Feature::Arithmetic16) => self.limits().addressable_sgprs,
            () => self.limits().addressable_sgprs - self.reserved_sgprs(),
        }
    }

    /// The SGPRs that a kernel must declare if it uses this many numbered ones.
    pub const fn declared_sgprs(self, numbered: u32) -> u32 {
        if self.has(Feature::SgprInitBug) { SGPRS_WITH_INIT_BUG } else { numbered + self.reserved_sgprs() }
    }

    /// What a kernel takes of the VGPR file with this many VGPRs and accumulation registers.
    pub fn allocated_vgprs(self, vgprs: u32, agprs: u32) -> u32 {
        match self.has(Feature::UnifiedAgprs) && agprs > 0 {
            true => vgprs.max(1).next_multiple_of(4).saturating_add(agprs),
            false => vgprs.max(agprs),
        }
    }

    /// The unit in which a kernel descriptor counts VGPRs.
    pub const fn vgpr_encoding_granule(self, wave: Wave) -> u32 {
        if matches!(wave, Wave::W32) || self.has(Feature::AlignedVgprs) { 8 } else { 4 }
    }
}
