//! Register allocation: liveness, spilling if the pressure demands it, then assignment.

mod assign;
mod hints;
mod liveness;
mod set;
mod spill;

use madder_isa::Reg;
use madder_target::{Target, Usage, Wave};

use self::assign::{Assignment, Supply};
use self::liveness::Liveness;
use self::set::RegSet;
use self::spill::Spiller;
use crate::mir::{Code, File, WHOLE_WAVE_TEMPORARIES};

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

/// v0 holds the work-item ids at first, so what is set aside comes after it.
pub(crate) fn first_lane_vgpr(has_whole_wave_temporaries: bool) -> u32 {
    u32::from(if has_whole_wave_temporaries { WHOLE_WAVE_TEMPORARIES[1] } else { Reg::v(0) }.index()) + 1
}

impl Allocator {
    /// Removes dead code, and returns whether the rest fits in `limits` without spilling.
    pub(crate) fn measure(&mut self, code: &mut Code, limits: [u32; 2]) -> bool {
        self.spiller.clear();
        self.liveness.analyze(code);
        FILES.into_iter().all(|file| self.liveness.peak(file) <= limits[file as usize])
    }

    /// Allocates measured code within `limits`, or names the file that is too small for some instruction.
    pub(crate) fn allocate(
        &mut self,
        code: &mut Code,
        target: Target,
        wave: Wave,
        limits: [u32; 2],
        reserved_with_calls: Option<u32>,
    ) -> Result<(), File> {
        if !self.liveness.across_calls.is_empty() {
            self.spiller.spill_around_calls(code, &self.liveness);
            self.liveness.analyze(code);
        }
        self.first_lane_vgpr = first_lane_vgpr(code.uses_whole_wave_temporaries || reserved_with_calls.is_some());
        let mut margins = [0; 2];
        loop {
            let lane_vgprs = self.spiller.place_counts[File::Scalar as usize].div_ceil(wave.lanes());
            self.reserved_vgprs = reserved_with_calls.unwrap_or(self.first_lane_vgpr + lane_vgprs);
            let room = [limits[0], limits[1].checked_sub(self.reserved_vgprs).ok_or(File::Vector)? + 1];
            let peaks = FILES.map(|file| self.liveness.peak(file));
            let crowded = match FILES.into_iter().find(|&file| peaks[file as usize] > room[file as usize]) {
                Some(file) => file,
                None => {
                    match self.assignment.assign(code, &self.liveness, &self.supply(target, wave, limits, peaks[1])) {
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

    fn supply(&self, target: Target, wave: Wave, limits: [u32; 2], vector_peak: u32) -> Supply {
        let mut allowed = limits.map(|limit| RegSet::below(limit as usize));
        (1..self.reserved_vgprs).for_each(|index| allowed[File::Vector as usize].remove(index as usize));
        let needed = vector_peak + self.reserved_vgprs - 1;
        let waves = target.occupancy(wave, Usage { vgprs: needed, ..Usage::default() }).waves;
        let roomy = (needed + 4)
            .next_multiple_of(target.vgpr_encoding_granule(wave))
            .min(target.max_vgprs_for_waves(wave, waves));
        Supply {
            allowed,
            preferred: [allowed[0], RegSet::below(roomy as usize)],
            mask_len: wave.mask_dwords() as usize,
            image_addresses: target.limits().image_addresses as usize,
        }
    }
}
