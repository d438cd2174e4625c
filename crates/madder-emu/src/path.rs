//! A record of the instructions that each wave executes, for tools that model time.

use crate::execute::Location;

const LINE_BYTES: u64 = 128;
const LDS_BANKS: usize = 32;

/// What the waves of one workgroup have executed, each in order.
pub type Paths = Vec<Vec<Executed>>;

/// One entry of [`Emulator::paths`](crate::Emulator::paths).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Executed {
    /// Where the instruction is in the object.
    pub address: u64,
    /// What it asked of memory.
    pub traffic: Traffic,
}

/// What one vector memory or LDS instruction of a wave asks of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// The 128-byte lines of device memory that it touches, scratch included. Four texels count as one.
    pub lines: u16,
    /// The most different dwords that it needs from one of the 32 banks of LDS.
    pub lds_rounds: u16,
    /// The dwords that it moves, in all lanes together.
    pub dwords: u16,
}

impl Traffic {
    /// From the lane and the place of each dword that is moved, in a wave of `lanes`.
    pub(crate) fn of(accesses: impl Iterator<Item = (usize, Location)>, lanes: usize) -> Self {
        let (mut lines, mut lds_dwords, mut dwords) = (Vec::new(), Vec::new(), 0);
        for (lane, location) in accesses {
            dwords += 1;
            match location {
                Location::Lds(offset) => lds_dwords.push(offset as u64 / 4),
                // The lanes' dwords are interleaved.
                Location::Scratch(offset) => {
                    lines.push(((offset as u64 & !3) * lanes as u64 + 4 * lane as u64) / LINE_BYTES)
                }
                Location::Buffer { room: 0, .. } => {}
                Location::Global(address) | Location::Buffer { address, .. } => lines.push(address / LINE_BYTES),
            }
        }
        for list in [&mut lines, &mut lds_dwords] {
            list.sort_unstable();
            list.dedup();
        }
        let mut banks = [0; LDS_BANKS];
        lds_dwords.iter().for_each(|&dword| banks[dword as usize % LDS_BANKS] += 1);
        Self { lines: lines.len() as u16, lds_rounds: banks.into_iter().fold(0, u16::max), dwords }
    }

    /// The layout of an image is the driver's secret, so its addresses say nothing.
    pub(crate) fn of_texels(exec: u64, channels: usize) -> Self {
        let texels = exec.count_ones() as u16;
        Self { lines: texels.div_ceil(4), lds_rounds: 0, dwords: texels * channels as u16 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn traffic(place: impl Fn(i64) -> Location) -> (u16, u16) {
        let Traffic { lines, lds_rounds, .. } = Traffic::of((0..32).map(|lane| (lane, place(lane as i64))), 32);
        (lines, lds_rounds)
    }

    #[test]
    fn neighbouring_lanes_share_lines_and_avoid_bank_conflicts() {
        assert_eq!(traffic(|lane| Location::Global(4 * lane as u64)), (1, 0));
        assert_eq!(traffic(|lane| Location::Global(64 * lane as u64)), (16, 0));
        assert_eq!(traffic(|_| Location::Scratch(12)), (1, 0));
        assert_eq!(traffic(|lane| Location::Scratch(4 * lane)), (32, 0));
        assert_eq!(traffic(|_| Location::Lds(8)), (0, 1));
        assert_eq!(traffic(|lane| Location::Lds(4 * lane)), (0, 1));
        assert_eq!(traffic(|lane| Location::Lds(32 * lane)), (0, 8));
    }
}
