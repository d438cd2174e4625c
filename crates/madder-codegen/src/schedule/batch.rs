//! Between two control instructions, each load takes along the later loads that do not wait for it, so that they form
//! a clause and share one latency.
//!
//! Cost: one walk, and a bounded look ahead from each batch.

use madder_ir::{Effect, Function, ImageAccess, ImageFlags, Op, Scope, Space, Value};
use madder_opt::may_alias;
use smallvec::SmallVec;

use super::{LEAST_IN_FLIGHT, Subject};

const LOOK_AHEAD: usize = 384;
const MAX_STORES_PASSED: usize = 8;
/// The most registers of each file that one batch loads.
const MAX_IN_FLIGHT: i32 = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Pending,
    /// Pending, and cannot come before the batch being gathered.
    Blocked,
    /// Part of an address in the batch being gathered.
    Wanted,
    Placed,
}

#[derive(Debug, Default)]
pub(super) struct Batcher {
    pub tuning: crate::Tuning,
    states: Vec<State>,
}

impl Batcher {
    /// Fills `order` from `given`, keeping the `pressure` at each of its positions below `ceiling`.
    pub(super) fn run(
        &mut self,
        subject: Subject,
        given: &[Value],
        pressure: &mut [i32],
        ceiling: i32,
        order: &mut Vec<Value>,
    ) {
        let function = subject.source.function;
        order.clear();
        self.states.clear();
        self.states.resize(function.insts.len(), State::Placed);
        given.iter().for_each(|value| self.states[value.index()] = State::Pending);
        for (position, &value) in given.iter().enumerate() {
            match self.states[value.index()] {
                State::Placed => {}
                _ if is_movable_load(function, value) => {
                    let (given, pressure) = (&given[position..], &mut pressure[position..]);
                    let loads = self.gather(subject, given, pressure, ceiling);
                    self.place_batch(subject, given, pressure, &loads, order);
                }
                _ => self.place(value, order),
            }
        }
    }

    fn place(&mut self, value: Value, order: &mut Vec<Value>) {
        self.states[value.index()] = State::Placed;
        order.push(value);
    }

    /// The positions of the load that comes first and of the later ones that can join it.
    fn gather(&mut self, subject: Subject, given: &[Value], pressure: &[i32], ceiling: i32) -> SmallVec<usize, 32> {
        let function = subject.source.function;
        let mut loads = SmallVec::new();
        let mut stores = SmallVec::<Value, MAX_STORES_PASSED>::new();
        let (mut in_flight, mut room, mut is_past_barrier) = ([0; 2], i32::MAX, false);
        let most_stores = if self.tuning.analyses_aliases { MAX_STORES_PASSED } else { 0 };
        for (position, &value) in given.iter().enumerate().take(LOOK_AHEAD) {
            if self.states[value.index()] == State::Placed {
                continue;
            }
            let inst = &function[value];
            let is_ready =
                function.operands(value).iter().all(|operand| self.states[operand.index()] != State::Blocked);
            self.states[value.index()] = if is_ready && inst.op.is_pure() { State::Pending } else { State::Blocked };
            match inst.op.effect() {
                Effect::Computed | Effect::Pure | Effect::Convergent => {}
                _ if is_plain(function, value, Op::Store) && stores.len() < most_stores => stores.push(value),
                _ if self.tuning.loads_past_barriers && matches!(inst.op, Op::Barrier | Op::Fence) => {
                    is_past_barrier = true
                }
                _ if !is_movable_load(function, value) => break,
                _ if is_past_barrier && !(inst.op == Op::Load && inst.access().invariant) => {}
                _ if is_ready && !stores.iter().any(|&store| must_follow(function, value, store)) => {
                    let (file, dwords) = (subject.file(value), subject.dwords(value));
                    in_flight[file] += dwords;
                    room -= dwords * file as i32;
                    if position > 0 && (in_flight[file] > MAX_IN_FLIGHT || room < 0 && in_flight[1] > LEAST_IN_FLIGHT) {
                        break;
                    }
                    loads.push(position);
                }
                _ => {}
            }
            room = room.min(ceiling - pressure[position]);
        }
        loads
    }

    /// Places the addresses of all the loads, and then the loads.
    fn place_batch(
        &mut self,
        subject: Subject,
        given: &[Value],
        pressure: &mut [i32],
        loads: &[usize],
        order: &mut Vec<Value>,
    ) {
        let function = subject.source.function;
        let window = &given[..=loads[loads.len() - 1]];
        let (mut earlier_loads, mut moved_past) = (loads, 0);
        for (position, &value) in window.iter().enumerate().rev() {
            pressure[position] += moved_past;
            let is_load = earlier_loads.last() == Some(&position);
            if is_load {
                earlier_loads = &earlier_loads[..earlier_loads.len() - 1];
                moved_past += subject.dwords(value) * subject.file(value) as i32;
            } else if self.states[value.index()] != State::Wanted {
                continue;
            }
            for operand in function.operands(value) {
                let state = &mut self.states[operand.index()];
                *state = if *state == State::Placed { State::Placed } else { State::Wanted };
            }
        }
        for &value in window {
            if self.states[value.index()] == State::Wanted {
                self.place(value, order);
            }
        }
        // The slowest kind goes first.
        let mut loads: SmallVec<Value, 32> = loads.iter().map(|&position| given[position]).collect();
        loads.sort_by_key(|&load| {
            let is_shared = function[load].op == Op::Load && function[load].access().space == Space::Shared;
            (is_shared, subject.file(load) == 0)
        });
        loads.into_iter().for_each(|load| self.place(load, order));
    }
}

fn is_plain(function: &Function, value: Value, op: Op) -> bool {
    function[value].op == op && function[value].access().is_plain()
}

fn is_movable_load(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::ImageLoad => !ImageAccess::from_attr(function[value].attr).flags.contains(ImageFlags::COHERENT),
        Op::ImageSample | Op::ImageSize => true,
        Op::BufferLoad => Scope::from_attr(function[value].attr) == Scope::Subgroup,
        _ => is_plain(function, value, Op::Load),
    }
}

fn must_follow(function: &Function, load: Value, store: Value) -> bool {
    match function[load].op {
        Op::Load => may_alias(function, store, load),
        op => op == Op::ImageLoad && function[store].access().space.overlaps(Space::Global),
    }
}
