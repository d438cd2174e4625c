//! Which registers loads may still write.
//!
//! A load takes effect at once, but leaves a ticket on its registers. They can be used again when a wait has shown
//! that the ticket was served, whatever order the hardware is allowed to serve them in.

use madder_isa::{Counter, Reg, Wait};
use madder_target::{Feature, Target};

use crate::error::Trap;

/// A path that results come back on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Queue {
    VectorMemory,
    Sampler,
    Lds,
    /// The parameter loads of GFX11 and later.
    Parameter,
    /// The only one that is not served in order.
    ScalarMemory,
}

const QUEUES: [Queue; 5] = [Queue::VectorMemory, Queue::Sampler, Queue::Lds, Queue::Parameter, Queue::ScalarMemory];
const COUNTERS: [Counter; QUEUES.len()] =
    [Counter::Load, Counter::Sample, Counter::Lds, Counter::Export, Counter::Scalar];
/// A wave stalls rather than let a counter overflow.
const MAX_IN_FLIGHT: u64 = 63;

pub(crate) struct Waits {
    target: Target,
    /// Ordered queues that share a counter share their numbers too.
    issued: [u64; QUEUES.len()],
    served: [u64; QUEUES.len()],
    tickets: Vec<[u64; QUEUES.len()]>,
    /// The registers of each export that may not have read them yet, oldest first.
    exports: Vec<[Option<Reg>; 4]>,
    /// Whether a store to the attribute ring may be in flight.
    pub stores_attributes: bool,
}

impl Waits {
    pub fn new(registers: usize, target: Target) -> Self {
        Self {
            target,
            issued: [0; _],
            served: [0; _],
            tickets: vec![[0; _]; registers],
            exports: Vec::new(),
            stores_attributes: false,
        }
    }

    /// Counts an instruction on `queue`, and returns its ticket.
    pub fn issue(&mut self, queue: Queue) -> u64 {
        let shares = matches!(queue, Queue::VectorMemory | Queue::Sampler) && !self.target.has(Feature::SplitCounters);
        for &queue in if shares { &QUEUES[..2] } else { &QUEUES[queue as usize..][..1] } {
            self.issued[queue as usize] += 1;
            self.serve(queue, MAX_IN_FLIGHT);
        }
        self.issued[queue as usize]
    }

    /// Notes that the last instruction on each of `queues` writes `reg`.
    pub fn reserve(&mut self, reg: Reg, queues: &[Queue]) -> Result<(), Trap> {
        // A later result on one ordered path safely overwrites an earlier one.
        match *queues {
            [Queue::VectorMemory | Queue::Sampler] if self.target.has(Feature::UnorderedLoadWrites) => {}
            [queue] if queue != Queue::ScalarMemory => self.tickets[usize::from(reg.0)][queue as usize] = 0,
            _ => {}
        }
        self.check(reg)?;
        self.check_write(reg)?;
        queues.iter().for_each(|&queue| self.tickets[usize::from(reg.0)][queue as usize] = self.issued[queue as usize]);
        Ok(())
    }

    pub fn wait(&mut self, wait: Wait) {
        for (queue, counter) in QUEUES.into_iter().zip(COUNTERS) {
            self.serve(queue, wait[counter.on(self.target)].into());
        }
        self.exports.drain(..self.exports.len().saturating_sub(wait[Counter::Export].into()));
        self.stores_attributes &= wait[Counter::Store.on(self.target)] > 0;
    }

    pub fn export(&mut self, sources: [Option<Reg>; 4]) {
        self.exports.push(sources);
    }

    /// An export reads its VGPRs and EXEC only when it gets its turn.
    #[inline]
    pub fn check_write(&self, reg: Reg) -> Result<(), Trap> {
        match self.exports.iter().any(|sources| matches!(reg, Reg::EXEC | Reg::EXEC_HI) || sources.contains(&Some(reg)))
        {
            true => Err(Trap::new(format!(
                "{reg} is written while an export may still read it; a wait for expcnt is missing"
            ))),
            false => Ok(()),
        }
    }

    /// Lets at most `count` instructions of `queue` stay in flight.
    pub fn serve(&mut self, queue: Queue, count: u64) {
        if queue == Queue::Parameter && count >= Counter::Export.limit(self.target).into() {
            return;
        }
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
        let (counter, count) =
            (COUNTERS[queue as usize].name(self.target), if queue == Queue::ScalarMemory { 0 } else { younger });
        let wait = match self.target.has(Feature::SplitCounters) {
            true => format!("s_wait_{counter} {count}"),
            false => format!("s_waitcnt {counter}({count})"),
        };
        Trap::new(format!("{reg} is used while a load may still write it; `{wait}` is missing"))
    }
}
