//! Where scratch seems to be, for the targets on which code must set up its address.
//!
//! Each wave's scratch is kept with the wave. These addresses only show whether the code has found it.

use madder_isa::Reg;
use madder_target::{Feature, Target};

use crate::error::Trap;
use crate::wave::Wave;

/// Below the first buffer, and just below a multiple of 2^32 so that a lost carry shows.
const BASE: u64 = (1 << 32) - 0x400;
/// The same place as the offset that GCN 2 and 3 have for it.
const HIDDEN_OFFSET: u64 = 0x4_0000;
/// Everything from the base to here is taken to be meant as scratch.
const END: u64 = 1 << 34;

/// The buffer descriptor that a launch passes: swizzled by dwords, with the lane added to the index.
pub(crate) fn descriptor(size: madder_target::Wave) -> [u64; 2] {
    const SWIZZLED: u64 = 1 << 63;
    const ADDS_LANE: u64 = 1 << 23;
    let index_stride = (1 + u64::from(size.mask_dwords())) << 21;
    [BASE | SWIZZLED, (ADDS_LANE | index_stride) << 32 | u64::from(u32::MAX)]
}

/// The user SGPRs that FLAT_SCRATCH is set up from.
pub(crate) fn flat_init(target: Target, bytes_per_lane: u32) -> u64 {
    if target.has(Feature::GlobalInstructions) { BASE } else { u64::from(bytes_per_lane) << 32 | HIDDEN_OFFSET }
}

/// The distance of a wave's scratch from the base. It is never zero, so that code which ignores it faults.
pub(crate) fn wave_offset(wave: &Wave) -> u64 {
    (u64::from(wave.index) + 1) * (wave.scratch.size() as u64 + 1).next_multiple_of(0x400)
}

/// The offset in each lane's scratch of an address from [`descriptor`], before any swizzled part is added.
pub(crate) fn lane_offset(wave: &Wave, address: u64) -> Result<i64, Trap> {
    let (distance, lanes) = (address.wrapping_sub(BASE + wave_offset(wave)) as i64, wave.lanes() as i64);
    match address {
        BASE..END if distance % (4 * lanes) == 0 => Ok(distance / lanes),
        _ => Err(Trap::new("a swizzled buffer other than the wave's scratch is not emulated")),
    }
}

/// Checks that flat and scratch instructions can find the wave's scratch.
pub(crate) fn check_flat_base(wave: &Wave) -> Result<(), Trap> {
    let (target, offset) = (wave.target, wave_offset(wave));
    let found = match Reg::flat_scratch(target) {
        _ if target.has(Feature::ArchitectedScratch) => return Ok(()),
        Some(pair) => wave.scalar(pair, 2)?,
        None => u64::from(wave.flat_scratch[1]) << 32 | u64::from(wave.flat_scratch[0]),
    };
    let expected = match target.has(Feature::GlobalInstructions) {
        true => BASE + offset,
        false => (HIDDEN_OFFSET + offset) >> 8 << 32 | (wave.scratch.size() / wave.lanes()) as u64,
    };
    if found == expected { Ok(()) } else { Err(Trap::new("FLAT_SCRATCH does not point to the wave's scratch")) }
}
