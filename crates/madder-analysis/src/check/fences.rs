//! Checks that stores have been waited for before the barrier that is to make them visible.
//!
//! Code does not say which memory a barrier is meant to order. LDS is taken to be; device memory only if the cache is
//! invalidated after the barrier. Any wait on a store's counter will do, since code that fills two buffers in turn
//! leaves the younger stores in flight.

use madder_isa::{Counter, Format, Memory, Opcode, Wait};

use super::{Report, Rule};
use crate::flow::{Function, Join};

/// The addresses of stores that nothing has waited for.
#[derive(Clone, Copy, Default, PartialEq)]
struct Unawaited {
    lds: Option<u64>,
    device: Option<u64>,
    device_before_barrier: Option<u64>,
}

impl Join for Unawaited {
    fn join(&mut self, other: &Self) -> bool {
        let joined = Self {
            lds: self.lds.or(other.lds),
            device: self.device.or(other.device),
            device_before_barrier: self.device_before_barrier.or(other.device_before_barrier),
        };
        std::mem::replace(self, joined) != joined
    }
}

pub(super) fn check(function: &Function, report: &mut Report) {
    use Opcode::*;
    let target = report.target;
    function.propagate(Unawaited::default(), |state, index| {
        let (line, inst) = (&function.lines[index], function.lines[index].inst());
        let (info, wait) = (inst.info(), Wait::of(inst, target));
        if wait[Counter::Lds] != Wait::ANY || function.leaves(index) {
            state.lds = None;
        }
        if wait[Counter::Store.on(target)] != Wait::ANY || function.leaves(index) {
            (state.device, state.device_before_barrier) = (None, None);
        }
        let late = match inst.opcode {
            S_BARRIER | S_BARRIER_SIGNAL => {
                state.device_before_barrier = state.device;
                state.lds.take().map(|store| (store, Counter::Lds))
            }
            BUFFER_GL0_INV | GLOBAL_INV | BUFFER_INV => {
                state.device_before_barrier.take().map(|store| (store, Counter::Store))
            }
            _ => None,
        };
        if let Some((store, counter)) = late {
            let counter = counter.name(target);
            let message =
                format!("other waves may miss the store at {store:#x}; wait for {counter} before the barrier");
            report.at(function, index, Rule::Wait, message);
        }
        match info.format {
            _ if !matches!(info.memory, Memory::Store | Memory::Atomic) || inst.defs[0].is_some() => {}
            Format::Ds => state.lds = Some(line.address),
            Format::Global | Format::Mubuf | Format::Mtbuf | Format::Mimg => state.device = Some(line.address),
            _ => {}
        }
    });
}
