//! Which registers loads may still write.
//!
//! A load takes effect at once, but leaves a ticket on its registers. They can be used again when a wait has shown
//! that the ticket was served, whatever order the hardware is allowed to serve them in.

use madder_isa::Reg;

use crate::error::Trap;

/// A path that results come back on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Queue {
    /// In order, counted by `vmcnt`.
    VectorMemory,
    /// In an order of its own, also counted by `vmcnt`.
    Sampler,
    /// In order, counted by `lgkmcnt`.
    Lds,
    /// In any order, counted by `lgkmcnt`.
    ScalarMemory,
}

const QUEUES: [Queue; 4] = [Queue::VectorMemory, Queue::Sampler, Queue::Lds, Queue::ScalarMemory];
/// A wave stalls rather than let a counter overflow.
const MAX_IN_FLIGHT: u64 = 63;

pub(crate) struct Waits {
    issued: [u64; QUEUES.len()],
    served: [u64; QUEUES.len()],
    tickets: Vec<[u64; QUEUES.len()]>,
}

impl Waits {
    pub fn new(registers: usize) -> Self {
        Self { issued: [0; QUEUES.len()], served: [0; QUEUES.len()], tickets: vec![[0; QUEUES.len()]; registers] }
    }

    /// Counts an instruction on `queue`, and returns its ticket.
    pub fn issue(&mut self, queue: Queue) -> u64 {
        self.issued[queue as usize] += 1;
        self.wait(queue, MAX_IN_FLIGHT);
        self.issued[queue as usize]
    }

    /// Notes that the last instruction on each of `queues` writes `reg`.
    pub fn reserve(&mut self, reg: Reg, queues: &[Queue]) -> Result<(), Trap> {
        // A later result on one ordered path safely overwrites an earlier one.
        if let [queue @ (Queue::VectorMemory | Queue::Sampler | Queue::Lds)] = queues {
            self.tickets[usize::from(reg.0)][*queue as usize] = 0;
        }
        self.check(reg)?;
        queues.iter().for_each(|&queue| self.tickets[usize::from(reg.0)][queue as usize] = self.issued[queue as usize]);
        Ok(())
    }

    /// Waits until at most `count` instructions of `queue` are in flight.
    pub fn wait(&mut self, queue: Queue, count: u64) {
        if queue != Queue::ScalarMemory || count == 0 {
            let served = &mut self.served[queue as usize];
            *served = self.issued[queue as usize].saturating_sub(count).max(*served);
        }
    }

    pub fn is_served(&self, queue: Queue, ticket: u64) -> bool {
        ticket <= self.served[queue as usize]
    }

    #[inline]
    pub fn check(&self, reg: Reg) -> Result<(), Trap> {
        let tickets = &self.tickets[usize::from(reg.0)];
        match QUEUES.into_iter().find(|&queue| !self.is_served(queue, tickets[queue as usize])) {
            None => Ok(()),
            Some(queue) => Err(self.missing_wait(reg, queue)),
        }
    }

    #[cold]
    fn missing_wait(&self, reg: Reg, queue: Queue) -> Trap {
        let younger = self.issued[queue as usize] - self.tickets[usize::from(reg.0)][queue as usize];
        let (counter, count) = match queue {
            Queue::VectorMemory | Queue::Sampler => ("vmcnt", younger),
            Queue::Lds => ("lgkmcnt", younger),
            Queue::ScalarMemory => ("lgkmcnt", 0),
        };
        Trap::new(format!("{reg} is used while a load may still write it; `s_waitcnt {counter}({count})` is missing"))
    }
}
