//! Finds the waits that make memory results safe to use.
//!
//! Needs the final order. Leaves no access to a register that a load may still write, and no write to one that an
//! export may still read.
//!
//! Each such register range holds a ticket. Operations of one queue complete in order, so as many as have younger
//! tickets may stay in flight. Scalar and flat loads complete in any order: they wait for their counters to empty.

use madder_isa::{Flags, Format, Inst, Memory, Opcode, Reg, RegRange, RegSet, Waitcnt};
use madder_target::{Feature, Target, Wave};

use crate::Options;
use crate::code::{Op, Unit};

const VM: usize = 0;
const LGKM: usize = 1;
const EXP: usize = 2;
const VS: usize = 3;
/// The largest count of each counter that still waits.
const MAX_COUNT: [u32; 4] = [62, 62, 6, 62];

/// For each counter, how many operations may stay outstanding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Counts([u8; 4]);

impl Counts {
    const ANY: u8 = u8::MAX;
    pub(crate) const NONE: Self = Self([Self::ANY; 4]);

    /// Waits for both.
    #[inline]
    pub(crate) fn and(self, other: Self) -> Self {
        Self(std::array::from_fn(|counter| self.0[counter].min(other.0[counter])))
    }

    fn of(inst: &Inst, target: Target) -> Self {
        let counts = if inst.opcode == Opcode::S_WAITCNT {
            let Waitcnt { vm, exp, lgkm } = Waitcnt::unpack(inst.imm, target);
            [vm, lgkm, exp, None]
        } else {
            [None, None, None, u8::try_from(inst.imm).ok()]
        };
        Self(counts.map(|count| count.unwrap_or(Self::ANY)))
    }

    /// The instructions that wait for this.
    pub(crate) fn instructions(self, target: Target) -> impl Iterator<Item = Inst> {
        let [vm, lgkm, exp, vs] = self.0.map(|count| (count != Self::ANY).then_some(count));
        let loads = Some(Waitcnt { vm, exp, lgkm }).filter(|wait| *wait != Waitcnt::NONE);
        let loads = loads.map(|wait| Inst::immediate(Opcode::S_WAITCNT, wait.pack(target)));
        let stores =
            vs.map(|count| Inst::new(Opcode::S_WAITCNT_VSCNT, &[], &[Reg::NULL.into()]).with_imm(count.into()));
        loads.into_iter().chain(stores)
    }
}

/// Operations that write their registers in the order of issue, or, for the last three, in no order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Queue {
    Load,
    Sample,
    Bvh,
    Lds,
    LdsDirect,
    /// Scalar loads, GDS, messages, and the LDS side of a flat access.
    Scalar,
    /// The memory side of a flat access.
    Flat,
    Export,
}

impl Queue {
    #[inline]
    fn counter(self) -> usize {
        match self {
            Self::Load | Self::Sample | Self::Bvh | Self::Flat => VM,
            Self::Lds | Self::Scalar => LGKM,
            Self::LdsDirect | Self::Export => EXP,
        }
    }

    #[inline]
    fn is_ordered(self) -> bool {
        !matches!(self, Self::Scalar | Self::Flat | Self::Export)
    }

    /// The queue of an instruction's result.
    #[inline]
    fn of(inst: &Inst) -> Option<Self> {
        let info = inst.info();
        Some(match (info.format, info.memory) {
            (Format::Smem, _) => Self::Scalar,
            (Format::Ds, _) if inst.flags.contains(Flags::GDS) => Self::Scalar,
            (Format::Ds, _) => Self::Lds,
            (Format::LdsDir, _) => Self::LdsDirect,
            (Format::Exp, _) => Self::Export,
            (Format::Sop1 | Format::Sopp, _)
                if matches!(inst.opcode, Opcode::S_SENDMSG | Opcode::S_SENDMSG_RTN_B32 | Opcode::S_SENDMSG_RTN_B64) =>
            {
                Self::Scalar
            }
            (format, _) if !format.is_vector_memory() || inst.defs[0].is_none() => return None,
            (Format::Flat, _) => Self::Flat,
            (_, Memory::Sample) => Self::Sample,
            (_, Memory::Bvh) => Self::Bvh,
            _ => Self::Load,
        })
    }
}

#[derive(Clone, Copy)]
struct Ticket {
    range: RegRange,
    queue: Queue,
    /// How many ordered operations had been issued on the counter, this one included.
    number: u32,
}

/// What may be in flight at one point.
#[derive(Default)]
pub(crate) struct Outstanding {
    tickets: Vec<Ticket>,
    /// The registers that some ticket has.
    held: RegSet,
    issued: [u32; 4],
    /// For each counter, whether it may be above zero.
    busy: [bool; 4],
    scratch_stores: bool,
}

impl Outstanding {
    pub(crate) fn clear(&mut self) {
        self.copy_from(&Self::default());
    }

    pub(crate) fn copy_from(&mut self, other: &Self) {
        self.tickets.clone_from(&other.tickets);
        (self.held, self.issued, self.busy, self.scratch_stores) =
            (other.held, other.issued, other.busy, other.scratch_stores);
    }

    /// At the entry of a function and after a call.
    pub(crate) fn assume_stores(&mut self) {
        (self.busy[VS], self.busy[LGKM], self.scratch_stores) = (true, true, true);
    }

    /// The count at or below which a ticket's operation has completed.
    #[inline]
    fn safe_count(&self, ticket: &Ticket) -> u32 {
        let counter = ticket.queue.counter();
        if ticket.queue.is_ordered() {
            self.issued[counter].wrapping_sub(ticket.number).min(MAX_COUNT[counter])
        } else {
            0
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) -> bool {
        let before = (self.busy, self.scratch_stores);
        self.busy = std::array::from_fn(|counter| self.busy[counter] | other.busy[counter]);
        self.scratch_stores |= other.scratch_stores;
        let mut grew = before != (self.busy, self.scratch_stores);
        for ticket in &other.tickets {
            let count = other.safe_count(ticket);
            let ticket = Ticket { number: self.issued[ticket.queue.counter()].wrapping_sub(count), ..*ticket };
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
    fn conflicts(&self, inst: &Inst, wave: Wave) -> Counts {
        let own_queue = Queue::of(inst).filter(|queue| queue.is_ordered());
        let mut wait = Counts::NONE;
        let mut wait_for = |range: RegRange, exempt: Option<Queue>| {
            let tickets = if self.held.meets(RegSet::of(range)) { &self.tickets[..] } else { &[] };
            for ticket in tickets.iter().filter(|ticket| ticket.range.overlaps(range) && Some(ticket.queue) != exempt) {
                let count = &mut wait.0[ticket.queue.counter()];
                *count = (self.safe_count(ticket) as u8).min(*count);
            }
        };
        // A load of half a register merges it with the other half only as the data arrives.
        let reader = Inst { defs: if own_queue.is_some() { [None; 2] } else { inst.defs }, ..*inst };
        reader.for_each_read(wave, |range| wait_for(range, Some(Queue::Export)));
        inst.for_each_write(wave, |range| wait_for(range, own_queue));
        wait
    }

    fn apply(&mut self, wait: Counts) {
        let mut tickets = std::mem::take(&mut self.tickets);
        tickets.retain(|ticket| self.safe_count(ticket) < wait.0[ticket.queue.counter()].into());
        self.held = tickets.iter().fold(RegSet::EMPTY, |held, ticket| held | RegSet::of(ticket.range));
        self.tickets = tickets;
        self.busy = std::array::from_fn(|counter| self.busy[counter] && wait.0[counter] != 0);
    }

    fn enqueue(&mut self, queue: Queue, inst: &Inst, wave: Wave) {
        let counter = queue.counter();
        self.issued[counter] = self.issued[counter].wrapping_add(queue.is_ordered().into());
        self.busy[counter] = true;
        let hold = |range| self.hold(Ticket { range, queue, number: self.issued[counter] });
        if queue == Queue::Export {
            inst.for_each_read(wave, hold)
        } else {
            inst.def_range(0, wave).into_iter().for_each(hold)
        }
    }

    fn issue(&mut self, inst: &Inst, wave: Wave) {
        let info = inst.info();
        match Queue::of(inst) {
            Some(queue) => self.enqueue(queue, inst, wave),
            None if info.format.is_vector_memory() && info.memory != Memory::Control => {
                self.busy[VS] = true;
                self.scratch_stores |= matches!(info.format, Format::Scratch | Format::Flat);
            }
            None if inst.opcode == Opcode::S_SWAPPC_B64 => self.assume_stores(),
            None => {}
        }
        if info.format == Format::Flat {
            self.enqueue(Queue::Scalar, inst, wave);
        }
    }

    /// Sets the wait before an operation, and moves past it.
    #[inline]
    pub(crate) fn visit(&mut self, op: &mut Op, insts: &[Inst], target: Target, wave: Wave, options: &Options) {
        let (inst, mut wait) = (&insts[op.inst as usize], Counts::NONE);
        if self.held.meets(op.reads | op.writes) {
            wait = op.insts().fold(wait, |wait, index| wait.and(self.conflicts(&insts[index], wave)));
        } else if op.unit.is_alu() {
            op.prefix.wait = wait;
            return;
        }
        if !op.unit.is_alu() {
            let wanted = match inst.opcode {
                _ if op.unit == Unit::Wait => Counts::of(inst, target),
                // A load in flight could refill the cache with stale data.
                Opcode::BUFFER_GL0_INV | Opcode::BUFFER_GL1_INV => Counts([0, Counts::ANY, Counts::ANY, Counts::ANY]),
                _ if op.unit == Unit::Opaque => Counts([0, 0, 0, Counts::ANY]),
                _ => Counts::NONE,
            };
            wait =
                wait.and(Counts(std::array::from_fn(
                    |counter| if self.busy[counter] { wanted.0[counter] } else { Counts::ANY },
                )));
        }
        op.prefix.wait = wait;
        if wait != Counts::NONE {
            self.apply(wait);
        }
        if inst.opcode == Opcode::S_ENDPGM {
            // The message frees scratch too, and a load in flight would land in another wave's registers.
            let safe = !self.scratch_stores && self.tickets.is_empty();
            op.prefix.release_vgprs =
                options.release_vgprs && target.has(Feature::EarlyVgprRelease) && self.busy[VS] && safe;
        } else if !op.unit.is_alu() {
            self.issue(inst, wave);
        }
        self.scratch_stores &= self.busy[VS];
    }
}
