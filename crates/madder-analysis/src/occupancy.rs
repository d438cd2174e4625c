//! How many waves of a kernel fit, and what it must give up for more.

use std::fmt;

use madder_object::KernelInfo;
use madder_target::{Occupancy, Target, Usage};
use serde::{Deserialize, Serialize};

/// The least that a kernel must save to get more waves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct NextWave {
    /// The occupancy that it would then have; zero if no saving helps.
    pub next_occupancy: u32,
    /// With the accumulation registers, where they share the file.
    pub save_vgprs: u32,
    /// SGPRs.
    pub save_sgprs: u32,
    /// LDS for each work-group.
    pub save_lds_bytes: u32,
}

impl fmt::Display for NextWave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let savings =
            [(self.save_vgprs, "VGPR", ""), (self.save_sgprs, "SGPR", ""), (self.save_lds_bytes, "byte", " of LDS")];
        let describe =
            |&(count, unit, of): &(u32, &str, &str)| format!("{count} {unit}{}{of}", if count == 1 { "" } else { "s" });
        let parts: Vec<String> = savings.iter().filter(|saving| saving.0 > 0).map(describe).collect();
        if parts.is_empty() {
            Ok(())
        } else {
            write!(f, "save {} for {} waves", parts.join(" and "), self.next_occupancy)
        }
    }
}

/// A kernel on a target.
pub(crate) struct Resident<'a> {
    pub info: &'a KernelInfo,
    pub target: Target,
}

impl Resident<'_> {
    pub(crate) fn usage(&self) -> Usage {
        let KernelInfo { vgprs, agprs, sgprs, lds_bytes, .. } = *self.info;
        Usage { vgprs: self.target.allocated_vgprs(vgprs, agprs), sgprs, lds_bytes, workgroup_size: 0 }
    }

    /// With the required work-group size, or else the best that is allowed.
    pub(crate) fn occupancy(&self, usage: Usage) -> Occupancy {
        let (info, lanes) = (self.info, self.info.wave.lanes());
        let with_size = |workgroup_size| self.target.occupancy(info.wave, Usage { workgroup_size, ..usage });
        if let Some(size) = info.required_workgroup_size {
            return with_size(size.into_iter().fold(1, u32::saturating_mul));
        }
        let largest = info.max_workgroup_size.clamp(1, self.target.limits().max_workgroup_size);
        let others = (lanes..largest).step_by(lanes as usize).map(with_size);
        others.fold(with_size(largest), |best, other| if other.waves > best.waves { other } else { best })
    }

    pub(crate) fn next_wave(&self) -> NextWave {
        let (now, none) = (self.usage(), Usage::default());
        let waves = self.occupancy(now).waves;
        // The most of one resource, up to what is used now, that leaves room for another wave.
        let most = |used: u32, with: &dyn Fn(u32) -> Usage| {
            let bits = (0..u32::BITS).rev().map(|bit| 1 << bit);
            bits.fold(0, |most, bit| {
                if most | bit <= used && self.occupancy(with(most | bit)).waves > waves { most | bit } else { most }
            })
        };
        let vgprs = most(now.vgprs, &|vgprs| Usage { vgprs, ..none });
        let sgprs = most(now.sgprs, &|sgprs| Usage { sgprs, ..none });
        let lds_bytes = most(now.lds_bytes, &|lds_bytes| Usage { lds_bytes, ..none });
        let next_occupancy = self.occupancy(Usage { vgprs, sgprs, lds_bytes, ..none }).waves;
        if next_occupancy <= waves {
            return NextWave::default();
        }
        NextWave {
            next_occupancy,
            save_vgprs: now.vgprs - vgprs,
            save_sgprs: now.sgprs - sgprs,
            save_lds_bytes: now.lds_bytes - lds_bytes,
        }
    }

    /// Each number of waves that VGPRs can allow, with the most VGPRs that do.
    pub(crate) fn vgpr_steps(&self) -> Vec<(u32, u32)> {
        let most = |waves| (waves, self.target.max_vgprs_for_waves(self.info.wave, waves));
        let mut steps: Vec<(u32, u32)> = (1..=self.target.limits().waves_per_simd).rev().map(most).collect();
        steps.dedup_by_key(|step| step.1);
        steps
    }
}
