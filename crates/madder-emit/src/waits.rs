//! Finds the waits that make memory results safe to use.
//!
//! Needs the final order. Leaves no access to a register that a load may still write, and no write to one that an
//! export or a store may still read.
//!
//! Each such register range holds a ticket. The ordered operations of one counter complete in order, so as many as
//! have younger tickets may stay in flight. Scalar and flat loads complete in any order: they wait for their counters
//! to empty.

use madder_isa::{Counter, Flags, Format, Inst, Memory, Opcode, RegRange, RegSet, Wait};
use madder_target::{Feature, Target, Wave};

use crate::Options;
use crate::code::{Op, Unit};

const COUNTERS: usize = Counter::ALL.len();
const ALL_BUT_STORES: [Counter; 6] =
    [Counter::Load, Counter::Sample, Counter::Bvh, Counter::Lds, Counter::Scalar, Counter::Export];

/// Operations that hold registers, and what counts them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Queue {
    Load,
    Sample,
    Bvh,
    Lds,
    LdsDirect,
    /// The data of a store, where `Feature::StoreHoldsData`.
    StoreData,
    /// Scalar loads and messages. This and the rest complete in any order.
    Scalar,
    /// GDS, and the LDS side of a flat access.
    Shared,
    /// The memory side of a flat access.
    Flat,
    Export,
}

impl Queue {
    #[inline]
    fn counter(self, target: Target) -> Counter {
        match self {
            Self::Load | Self::Flat => Counter::Load,
            Self::Sample => Counter::Sample,
            Self::Bvh => Counter::Bvh,
            Self::Lds | Self::Shared => Counter::Lds,
            Self::Scalar => Counter::Scalar,
            Self::LdsDirect | Self::StoreData | Self::Export => Counter::Export,
        }
        .on(target)
    }

    #[inline]
    fn is_ordered(self) -> bool {
        !matches!(self, Self::Scalar | Self::Shared | Self::Flat | Self::Export)
    }

    /// Whether it holds registers that it has yet to read, which others may read too.
    #[inline]
    fn only_reads(self) -> bool {
        matches!(self, Self::Export | Self::StoreData)
    }

    /// Whether a later result may be on its way to the register of an earlier one. A sample can take either of two
    /// paths on RDNA 3.5.
    #[inline]
    fn writes_in_order(self, target: Target) -> bool {
        matches!(self, Self::Lds | Self::LdsDirect) || self == Self::Load && !target.has(Feature::UnorderedLoadWrites)
    }

    /// The queue of an instruction's result.
    #[inline]
    fn of(inst: &Inst) -> Option<Self> {
        use Opcode::*;
        let info = inst.info();
        Some(match (info.format, info.memory) {
            (Format::Smem, _) => Self::Scalar,
            (Format::Ds, _) if inst.flags.contains(Flags::GDS) => Self::Shared,
            (Format::Ds, _) => Self::Lds,
            (Format::LdsDir, _) => Self::LdsDirect,
            (Format::Exp, _) => Self::Export,
            (Format::Sop1 | Format::Sopp, _)
                if matches!(inst.opcode, S_SENDMSG | S_SENDMSG_RTN_B32 | S_SENDMSG_RTN_B64) =>
            {
                Self::Scalar
            }
            (format, _) if !format.is_vector_memory() || inst.defs[0].is_none() => return None,
            _ if is_generic(inst) => Self::Flat,
            (_, Memory::Sample) => Self::Sample,
            (_, Memory::Bvh) => Self::Bvh,
            _ => Self::Load,
        })
    }
}

#[inline]
fn changes_vector_memory(inst: &Inst) -> bool {
    inst.info().format.is_vector_memory() && matches!(inst.info().memory, Memory::Store | Memory::Atomic)
}

/// Whether an access could go to any address space.
#[inline]
fn is_generic(inst: &Inst) -> bool {
    inst.info().format == Format::Flat && !inst.flags.contains(Flags::ONLY_GLOBAL)
}

#[derive(Clone, Copy)]
struct Ticket {
    range: RegRange,
    queue: Queue,
    counter: Counter,
    /// The largest count that still waits; zero if the queue has no order.
    most: u8,
    /// How many ordered operations had been issued on the counter, this one included.
    number: u32,
}

/// What may be in flight at one point.
#[derive(Default)]
pub(crate) struct Outstanding {
    tickets: Vec<Ticket>,
    /// The registers that some ticket has.
    held: RegSet,
    issued: [u32; COUNTERS],
    /// For each counter, whether it may be above zero.
    busy: [bool; COUNTERS],
    scratch_stores: bool,
    /// Scalar loads of memory that a store may change. They take another path, so the store could overtake them.
    changeable_loads: bool,
}

impl Outstanding {
    pub(crate) fn clear(&mut self) {
        self.copy_from(&Self::default());
    }

    pub(crate) fn copy_from(&mut self, other: &Self) {
        self.tickets.clone_from(&other.tickets);
        self.changeable_loads = other.changeable_loads;
        (self.held, self.issued, self.busy, self.scratch_stores) =
            (other.held, other.issued, other.busy, other.scratch_stores);
    }

    /// At the entry of a function and after a call.
    pub(crate) fn assume_stores(&mut self, target: Target) {
        self.busy[Counter::Store.on(target) as usize] = true;
        (self.busy[Counter::Lds as usize], self.scratch_stores) = (true, true);
    }

    /// The count at or below which a ticket's operation has completed.
    #[inline]
    fn safe_count(&self, ticket: &Ticket) -> u8 {
        self.issued[ticket.counter as usize].wrapping_sub(ticket.number).min(ticket.most.into()) as u8
    }

    pub(crate) fn merge(&mut self, other: &Self) -> bool {
        let before = (self.busy, self.scratch_stores, self.changeable_loads);
        self.busy = std::array::from_fn(|counter| self.busy[counter] | other.busy[counter]);
        self.scratch_stores |= other.scratch_stores;
        self.changeable_loads |= other.changeable_loads;
        let mut grew = before != (self.busy, self.scratch_stores, self.changeable_loads);
        for ticket in &other.tickets {
            let count = other.safe_count(ticket);
            let ticket = Ticket { number: self.issued[ticket.counter as usize].wrapping_sub(count.into()), ..*ticket };
            match self.find(&ticket) {
                Some(known) if self.safe_count(&self.tickets[known]) <= count => {}
                _ => {
                    self.hold(ticket);
                    grew = true;
                }
            }
        }
        grew
    }

    #[inline]
    fn find(&self, ticket: &Ticket) -> Option<usize> {
        let same = |known: &Ticket| (known.range, known.queue) == (ticket.range, ticket.queue);
        self.held.meets(RegSet::of(ticket.range)).then(|| self.tickets.iter().position(same))?
    }

    #[inline]
    fn hold(&mut self, ticket: Ticket) {
        match self.find(&ticket) {
            Some(known) => self.tickets[known] = ticket,
            None => self.tickets.push(ticket),
        }
        self.held |= RegSet::of(ticket.range);
    }

    /// The wait that the registers of an instruction need.
    fn conflicts(&self, inst: &Inst, target: Target, wave: Wave) -> Wait {
        let own_queue = Queue::of(inst).filter(|queue| queue.writes_in_order(target));
        let mut wait = Wait::NONE;
        let mut wait_for = |range: RegRange, is_write: bool| {
            let is_exempt = |queue: Queue| if is_write { Some(queue) == own_queue } else { queue.only_reads() };
            let tickets = if self.held.meets(RegSet::of(range)) { &self.tickets[..] } else { &[] };
            for ticket in tickets.iter().filter(|ticket| ticket.range.overlaps(range) && !is_exempt(ticket.queue)) {
                wait[ticket.counter] = wait[ticket.counter].min(self.safe_count(ticket));
            }
        };
        // A load of half a register merges it with the other half only as the data arrives.
        let reader = Inst { defs: if own_queue.is_some() { [None; 2] } else { inst.defs }, ..*inst };
        reader.for_each_read(wave, |range| wait_for(range, false));
        inst.for_each_write(wave, |range| wait_for(range, true));
        wait
    }

    fn apply(&mut self, wait: Wait) {
        let mut tickets = std::mem::take(&mut self.tickets);
        tickets.retain(|ticket| self.safe_count(ticket) < wait[ticket.counter]);
        self.held = tickets.iter().fold(RegSet::EMPTY, |held, ticket| held | RegSet::of(ticket.range));
        self.tickets = tickets;
        self.busy = Counter::ALL.map(|counter| self.busy[counter as usize] && wait[counter] != 0);
    }

    fn enqueue(&mut self, queue: Queue, inst: &Inst, target: Target, wave: Wave) {
        let counter = queue.counter(target);
        let number = self.issued[counter as usize].wrapping_add(queue.is_ordered().into());
        (self.issued[counter as usize], self.busy[counter as usize]) = (number, true);
        let most = if queue.is_ordered() { counter.limit(target) - 1 } else { 0 };
        let hold = |range| self.hold(Ticket { range, queue, counter, most, number });
        match queue {
            Queue::Export => inst.for_each_read(wave, hold),
            Queue::StoreData => inst.source_range(2, wave).into_iter().for_each(hold),
            _ => inst.def_range(0, wave).into_iter().for_each(hold),
        }
    }

    fn issue(&mut self, inst: &Inst, target: Target, wave: Wave) {
        use Opcode::*;
        let info = inst.info();
        let stores = changes_vector_memory(inst);
        self.changeable_loads |= inst.flags.contains(Flags::CHANGEABLE);
        match Queue::of(inst) {
            Some(queue) => self.enqueue(queue, inst, target, wave),
            None if stores && !target.has(Feature::StoreCounter) && !is_generic(inst) => {
                self.enqueue(Queue::Load, inst, target, wave)
            }
            None if stores || matches!(inst.opcode, BUFFER_WBL2 | GLOBAL_WB | GLOBAL_WBINV) => {
                self.busy[Counter::Store.on(target) as usize] = true;
                self.scratch_stores |= matches!(info.format, Format::Scratch | Format::Flat);
            }
            None if inst.opcode == GLOBAL_INV || info.memory == Memory::Load => {
                self.busy[Counter::Load as usize] = true
            }
            None if inst.opcode == S_SWAPPC_B64 => self.assume_stores(target),
            None => {}
        }
        if is_generic(inst) {
            self.enqueue(Queue::Shared, inst, target, wave);
        } else if stores && target.has(Feature::StoreHoldsData) {
            self.enqueue(Queue::StoreData, inst, target, wave);
        }
    }

    /// Sets the wait before an operation, and moves past it.
    #[inline]
    pub(crate) fn visit(&mut self, op: &mut Op, insts: &[Inst], target: Target, wave: Wave, options: &Options) {
        let (inst, mut wait) = (&insts[op.inst as usize], Wait::NONE);
        if self.held.meets(op.reads | op.writes) {
            wait = op.insts().fold(wait, |wait, index| wait.and(self.conflicts(&insts[index], target, wave)));
        } else if op.unit.is_alu() {
            op.prefix.wait = wait;
            return;
        }
        if let Some(wanted) = wanted_by(op.unit, inst, target) {
            for counter in Counter::ALL.into_iter().filter(|&counter| self.busy[counter as usize]) {
                wait[counter] = wait[counter].min(wanted[counter]);
            }
        }
        if self.changeable_loads && changes_vector_memory(inst) && inst.info().format != Format::Scratch {
            wait[Counter::Scalar.on(target)] = 0;
        }
        op.prefix.wait = wait;
        if wait != Wait::NONE {
            self.apply(wait);
            self.changeable_loads &= wait[Counter::Scalar.on(target)] != 0;
        }
        let has_stores = self.busy[Counter::Store as usize];
        self.scratch_stores &= has_stores;
        if inst.opcode == Opcode::S_ENDPGM {
            // The message frees scratch too, and a load in flight would land in another wave's registers.
            let safe = !self.scratch_stores && self.tickets.is_empty();
            op.prefix.release_vgprs =
                options.release_vgprs && target.has(Feature::EarlyVgprRelease) && has_stores && safe;
        } else if !op.unit.is_alu() {
            self.issue(inst, target, wave);
        }
    }
}

/// What an instruction waits for, whatever its registers.
#[inline]
fn wanted_by(unit: Unit, inst: &Inst, target: Target) -> Option<Wait> {
    use {Counter::*, Opcode::*};
    let kinds: &[Counter] = match inst.opcode {
        _ if unit == Unit::Wait => return Some(Wait::of(inst, target)),
        _ if unit == Unit::Opaque => &ALL_BUT_STORES,
        // A load in flight could refill the cache with stale data.
        BUFFER_GL0_INV | BUFFER_GL1_INV | BUFFER_WBINVL1 | BUFFER_WBINVL1_VOL | BUFFER_WBINVL1_SC => &[Load],
        S_BARRIER if !target.has(Feature::BarrierWithoutWait) => &Counter::ALL,
        S_CBRANCH_VCCZ | S_CBRANCH_VCCNZ if target.has(Feature::VcczBug) => &[Scalar],
        // GFX12 lets such a store overtake earlier accesses.
        _ if inst.flags.contains(Flags::SCOPE_SYSTEM) && inst.info().memory == Memory::Store => {
            &[Load, Sample, Bvh, Scalar, Store]
        }
        _ => return None,
    };
    Some(Wait::for_all(kinds, target))
}
