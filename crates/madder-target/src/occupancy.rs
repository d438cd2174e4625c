//! How many waves fit on a SIMD, and which resource runs out first.

use std::fmt;

use crate::{Feature, Target, Wave};

/// SIMDs in a compute unit, or in a work-group processor where there are such.
const SIMDS: u32 = 4;
const BARRIERS_PER_COMPUTE_UNIT: u32 = 16;

/// What a kernel needs in order to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// VGPRs for each lane.
    pub vgprs: u32,
    /// SGPRs for each wave, with VCC and the other reserved ones.
    pub sgprs: u32,
    /// LDS for each work-group.
    pub lds_bytes: u32,
    /// Work-items in a work-group; zero counts as one wave.
    pub workgroup_size: u32,
}

/// The resource that keeps more waves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limiter {
    /// Nothing: every wave slot is in use.
    WaveSlots,
    /// The VGPR file.
    Vgprs,
    /// The SGPR file.
    Sgprs,
    /// LDS.
    Lds,
    /// Whole work-groups leave slots over, or use up the barriers.
    WorkgroupSize,
}

impl fmt::Display for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::WaveSlots => "none",
            Self::Vgprs => "vgprs",
            Self::Sgprs => "sgprs",
            Self::Lds => "lds",
            Self::WorkgroupSize => "workgroup size",
        })
    }
}

/// The waves of one kernel that a SIMD holds at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// The number of waves, at least one.
    pub waves: u32,
    /// Why there are no more.
    pub limiter: Limiter,
}

impl Target {
    /// The occupancy of a kernel, in work-group processor mode where the target has it.
    pub fn occupancy(self, wave: Wave, usage: Usage) -> Occupancy {
        let limits = self.limits();
        let compute_units = if self.has(Feature::WorkGroupProcessor) { 2 } else { 1 };
        let group_waves = usage.workgroup_size.clamp(1, limits.max_workgroup_size).div_ceil(wave.lanes());
        let waves_of = |groups: u32| groups.saturating_mul(group_waves).div_ceil(SIMDS);

        let mut groups = limits.waves_per_simd * SIMDS / group_waves;
        if group_waves > 1 {
            groups = groups.min(BARRIERS_PER_COMPUTE_UNIT * compute_units);
        }
        let lds_granules = limits.lds_bytes * compute_units / limits.lds_granule;
        let lds_groups = lds_granules.checked_div(usage.lds_bytes.div_ceil(limits.lds_granule));
        let vgpr_granule = self.vgpr_allocation_granule(wave);
        let vgpr_waves = self.vgprs_per_simd(wave) / vgpr_granule / usage.vgprs.max(1).div_ceil(vgpr_granule);

        let sgpr_granules = usage.sgprs.max(1).div_ceil(limits.sgpr_granule);
        let sgpr_waves = limits.sgprs_per_simd.map(|total| total / limits.sgpr_granule / sgpr_granules);

        let bounds = [
            (Some(vgpr_waves), Limiter::Vgprs),
            (sgpr_waves, Limiter::Sgprs),
            (lds_groups.map(waves_of), Limiter::Lds),
            (Some(waves_of(groups)), Limiter::WorkgroupSize),
        ];
        let mut occupancy = Occupancy { waves: limits.waves_per_simd, limiter: Limiter::WaveSlots };
        for (bound, limiter) in bounds {
            if let Some(waves) = bound.filter(|&waves| waves < occupancy.waves) {
                occupancy = Occupancy { waves, limiter };
            }
        }
        Occupancy { waves: occupancy.waves.max(1), ..occupancy }
    }

    /// The most VGPRs that a kernel can use and still run `waves` waves on a SIMD.
    pub fn max_vgprs_for_waves(self, wave: Wave, waves: u32) -> u32 {
        let granule = self.vgpr_allocation_granule(wave);
        let share = self.vgprs_per_simd(wave) / waves.clamp(1, self.limits().waves_per_simd);
        (share / granule * granule).min(self.limits().addressable_vgprs)
    }

    /// The most numbered SGPRs that a kernel can use and still run `waves` waves on a SIMD.
    pub fn max_sgprs_for_waves(self, waves: u32) -> u32 {
        let limits = self.limits();
        let share = limits.sgprs_per_simd.map_or(u32::MAX, |total| total / waves.clamp(1, limits.waves_per_simd));
        (share / limits.sgpr_granule * limits.sgpr_granule - self.reserved_sgprs()).min(self.usable_sgprs())
    }

    /// The waves that each SIMD must hold for one work-group of this size to fit at all.
    pub fn min_waves_for_workgroup(self, wave: Wave, workgroup_size: u32) -> u32 {
        workgroup_size.max(1).div_ceil(wave.lanes()).div_ceil(SIMDS)
    }
}
