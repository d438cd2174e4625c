//! A workgroup's LDS, with an optional check for races between its waves.
//!
//! Two accesses to a byte race if different waves make them, one writes, they are not both atomic, and no barrier
//! lies between them. A write is only behind a barrier if its wave waited for it first. Synchronising through atomics
//! or flags is not understood, which is why the check is optional.

use crate::error::Trap;
use crate::memory::{Storage, within};
use crate::trace::Use;
use crate::waits::Queue;
use crate::wave::Wave;

/// Compilers widen accesses within an aligned block, and count on the hardware rounding the size of LDS up.
const WIDEST_ACCESS: usize = 16;

/// The waves that have used a byte since the last barrier, by [`Use`].
#[derive(Clone, Copy, Default)]
struct Users {
    waves: [u32; 3],
    /// The ticket of the last write.
    ticket: u64,
}

pub(crate) struct Lds {
    storage: Storage,
    /// Empty unless races are checked.
    users: Vec<Users>,
}

impl Lds {
    pub fn new(size: usize, check_races: bool) -> Self {
        let padded = size.next_multiple_of(WIDEST_ACCESS);
        Self { storage: Storage::new(padded), users: vec![Users::default(); if check_races { padded } else { 0 }] }
    }

    /// As [`Storage::access`], for an access that `wave` makes with this ticket.
    pub fn access(
        &mut self,
        offset: i64,
        size: usize,
        how: Use,
        wave: u32,
        ticket: u64,
    ) -> Result<(&mut [u8], bool), Trap> {
        let range = within(offset, size, self.storage.size(), "LDS")?;
        for users in self.users.get_mut(range.clone()).unwrap_or_default() {
            for (earlier, verb) in [(Use::Write, "wrote"), (Use::Atomic, "changed atomically"), (Use::Read, "read")] {
                let others = users.waves[earlier as usize] & !(1 << wave);
                if others != 0 && (earlier != how || how == Use::Write) {
                    return Err(Trap::new(format!(
                        "a race at offset {offset} of LDS: wave {} {verb} it, and no wait and barrier lie between",
                        others.trailing_zeros()
                    )));
                }
            }
            users.waves[how as usize] |= 1 << wave;
            if how == Use::Write {
                users.ticket = ticket;
            }
        }
        Ok(self.storage.access(range, how != Use::Read))
    }

    /// Notes that all of `waves` that still run have met at a barrier.
    pub fn pass_barrier(&mut self, waves: &[Wave]) {
        for users in &mut self.users {
            let writer = users.waves[Use::Write as usize];
            let is_in_flight =
                |wave: &Wave| writer == 1 << wave.index && !wave.waits.is_served(Queue::Lds, users.ticket);
            users.waves = [0; 3];
            if writer != 0 && waves.iter().any(is_in_flight) {
                users.waves[Use::Write as usize] = writer;
            }
        }
    }
}
