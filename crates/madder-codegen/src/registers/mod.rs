//! Register allocation: liveness, spilling if the pressure demands it, then assignment.

mod assign;
mod hints;
mod liveness;
mod set;
mod sharing;
mod spill;

use madder_isa::Reg;
use madder_target::{Feature, Target, Usage, Wave};

use self::assign::{Assignment, Supply};
use self::liveness::Liveness;
use self::set::RegSet;
use self::spill::Spiller;
use crate::mir::{Code, File};

const FILES: [File; 2] = [File::Scalar, File::Vector];

#[derive(Debug, Default)]
pub(crate) struct Allocator {
    pub assignment: Assignment,
    pub spiller: Spiller,
    liveness: Liveness,
    /// The first of the VGPRs whose lanes hold spilled SGPRs.
    pub first_lane_vgpr: u32,
    /// One more than the last VGPR that is set aside.
    pub reserved_vgprs: u32,
}

/// The registers that the allocator leaves alone.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reserved {
    /// Where scratch is a buffer and the kernel uses it.
    pub scratch_descriptor: Option<Reg>,
    /// The first VGPR that may be set aside. The work-item's ids arrive in those before it.
    pub first_vgpr: u32,
    /// If there are calls, one more than the last VGPR that every function sets aside.
    pub end_with_calls: Option<u32>,
}

impl Reserved {
    pub(crate) fn sgprs(self) -> std::ops::Range<u32> {
        self.scratch_descriptor.map_or(0..0, |first| first.0.into()..u32::from(first.0) + 4)
    }

    pub(crate) fn whole_wave_temporaries(self) -> [Reg; 2] {
        [0, 1].map(|index| Reg::v(self.first_vgpr as u16 + index))
    }

    pub(crate) fn first_lane_vgpr(self, has_whole_wave_temporaries: bool) -> u32 {
        self.first_vgpr + 2 * u32::from(has_whole_wave_temporaries)
    }
}

impl Allocator {
    /// Removes dead code, and returns whether the rest fits in `limits` without spilling.
    pub(crate) fn measure(&mut self, code: &mut Code, limits: [u32; 2]) -> bool {
        self.spiller.clear();
        self.liveness.analyze(code);
        FILES.into_iter().all(|file| self.liveness.peak(file) <= limits[file as usize])
    }

    /// The most registers of each file that are live at once in measured code.
    pub(crate) fn peaks(&self) -> [u32; 2] {
        FILES.map(|file| self.liveness.peak(file))
    }

    /// Allocates measured code within `limits`, or names the file that is too small for some instruction.
    pub(crate) fn allocate(
        &mut self,
        code: &mut Code,
        target: Target,
        wave: Wave,
        limits: [u32; 2],
        reserved: Reserved,
    ) -> Result<(), File> {
        if !self.liveness.across_calls.is_empty() {
            self.spiller.spill_around_calls(code, &self.liveness);
            self.liveness.analyze(code);
        }
        self.first_lane_vgpr =
            reserved.first_lane_vgpr(code.uses_whole_wave_temporaries || reserved.end_with_calls.is_some());
        let mut margins = [0; 2];
        loop {
            let lane_vgprs = self.spiller.place_counts[File::Scalar as usize].div_ceil(wave.lanes());
            self.reserved_vgprs = reserved.end_with_calls.unwrap_or(self.first_lane_vgpr + lane_vgprs);
            let free_vgprs = limits[1].checked_sub(self.reserved_vgprs).ok_or(File::Vector)?;
            let room = [limits[0].saturating_sub(reserved.sgprs().len() as u32), free_vgprs + reserved.first_vgpr];
            let peaks = self.peaks();
            let crowded = match FILES.into_iter().find(|&file| peaks[file as usize] > room[file as usize]) {
                Some(file) => file,
                None => {
                    match self.assignment.assign(
                        code,
                        &self.liveness,
                        &self.supply(target, wave, limits, reserved, peaks[1]),
                    ) {
                        Ok(()) => return Ok(()),
                        Err(file) => file,
                    }
                }
            };
            let (margin, most) = (&mut margins[crowded as usize], room[crowded as usize].min(peaks[crowded as usize]));
            loop {
                *margin += 2 + *margin / 2;
                if self.spiller.spill(code, &self.liveness, crowded, most.saturating_sub(*margin)) {
                    break;
                }
                if *margin > most {
                    return Err(crowded);
                }
            }
            self.liveness.analyze(code);
        }
    }

    fn supply(&self, target: Target, wave: Wave, limits: [u32; 2], reserved: Reserved, vector_peak: u32) -> Supply {
        let mut allowed = limits.map(|limit| RegSet::below(limit as usize));
        reserved.sgprs().for_each(|index| allowed[File::Scalar as usize].remove(index as usize));
        (reserved.first_vgpr..self.reserved_vgprs)
            .for_each(|index| allowed[File::Vector as usize].remove(index as usize));
        let needed = vector_peak + self.reserved_vgprs - reserved.first_vgpr;
        let waves = target.occupancy(wave, Usage { vgprs: needed, ..Usage::default() }).waves;
        let roomy = (needed + 4)
            .next_multiple_of(target.vgpr_encoding_granule(wave))
            .min(target.max_vgprs_for_waves(wave, waves));
        Supply {
            allowed,
            preferred: [allowed[0], RegSet::below(roomy as usize)],
            vector_alignment: if target.has(Feature::AlignedVgprs) { 2 } else { 1 },
            may_replay: target.may_replay(),
            takes_turns: wave == Wave::W32 && target.has(Feature::DualIssue),
            mask_len: wave.mask_dwords() as usize,
            image_addresses: target.limits().image_addresses as usize,
        }
    }
}
