//! Chooses the order in which instructions are selected.
//!
//! Loop-invariant work moves in front of its loop. Then, between two control instructions, each load takes along
//! the later loads that do not wait for it, so that they form a clause and share one latency. Both moves cost
//! registers, and stop at a budget.
//!
//! Cost: one walk, and a bounded look ahead from each batch of loads.

use madder_ir::{Effect, Function, ImageAccess, ImageFlags, Op, Space, Type, Value};
use madder_opt::{Source, may_alias};
use smallvec::SmallVec;

use crate::divergence::{Divergence, Variation};

/// How many registers of each file the two moves may take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub hoisted: i32,
    pub in_flight: u32,
}

impl Budget {
    pub(crate) const GENEROUS: Budget = Budget { hoisted: 32, in_flight: 32 };
    /// For a kernel that would otherwise spill.
    pub(crate) const FRUGAL: Budget = Budget { hoisted: 0, in_flight: 8 };
}

const LOOK_AHEAD: usize = 384;
const MAX_STORES_PASSED: usize = 8;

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
struct OpenLoop {
    /// Its position in the order.
    position: usize,
    /// The scalar and the vector registers that hoisted values hold throughout it.
    held: [i32; 2],
}

#[derive(Debug, Default)]
pub(crate) struct Scheduler {
    /// The result.
    pub order: Vec<Value>,
    /// After hoisting.
    hoisted_order: Vec<Value>,
    loops: Vec<OpenLoop>,
    /// Each value that moves, with the position of the loop that it goes in front of.
    hoisted: Vec<(usize, Value)>,
    loop_depths: Vec<u32>,
    is_address: Vec<bool>,
    states: Vec<State>,
}

impl Scheduler {
    pub(crate) fn schedule(&mut self, source: Source, divergence: &Divergence, budget: Budget) {
        self.hoist(source, divergence, budget);
        let function = source.function;
        self.order.clear();
        self.states.clear();
        self.states.resize(function.insts.len(), State::Placed);
        self.hoisted_order.iter().for_each(|value| self.states[value.index()] = State::Pending);
        for position in 0..self.hoisted_order.len() {
            let value = self.hoisted_order[position];
            match self.states[value.index()] {
                State::Placed => {}
                _ if is_movable_load(function, value) => self.place_batch(function, divergence, position, budget),
                _ => self.place(value),
            }
        }
    }

    fn place(&mut self, value: Value) {
        self.states[value.index()] = State::Placed;
        self.order.push(value);
    }

    fn hoist(&mut self, source: Source, divergence: &Divergence, budget: Budget) {
        let function = source.function;
        self.order.clear();
        self.hoisted.clear();
        self.loop_depths.clear();
        self.loop_depths.resize(function.insts.len(), 0);
        self.is_address.clear();
        self.is_address.resize(function.insts.len(), false);
        for inst in function.insts.iter().filter(|inst| matches!(inst.op, Op::Load | Op::Store)) {
            self.is_address[inst.args[0].index()] = true;
        }
        for value in function.values().filter(|&value| !function[value].op.is_constant()) {
            let op = function[value].op;
            self.loop_depths[value.index()] = self.loops.len() as u32;
            match op {
                _ if !source.is_needed(value) => continue,
                Op::Loop => self.loops.push(OpenLoop { position: self.order.len(), held: [0; 2] }),
                Op::Repeat => drop(self.loops.pop()),
                _ if op.is_pure() && !self.loops.is_empty() && self.try_hoist(source, divergence, value, budget) => {
                    continue;
                }
                _ => {}
            }
            self.order.push(value);
        }
        self.hoisted.sort_unstable();
        self.hoisted_order.clear();
        let mut copied = 0;
        for &(position, value) in &self.hoisted {
            self.hoisted_order.extend_from_slice(&self.order[copied..position]);
            self.hoisted_order.push(value);
            copied = position;
        }
        self.hoisted_order.extend_from_slice(&self.order[copied..]);
    }

    fn try_hoist(&mut self, source: Source, divergence: &Divergence, value: Value, budget: Budget) -> bool {
        let function = source.function;
        let operands = function.operands(value);
        let depth = operands.iter().map(|operand| self.loop_depths[operand.index()]).max().unwrap_or(0);
        let Some(target) = self.loops.get_mut(depth as usize) else { return false };
        let file =
            |value: Value| usize::from(divergence.of(value) > Variation::Scalar && function[value].ty != Type::Bool);
        let registers = |value: Value| {
            let is_offset_field = self.is_address[value.index()] && function.split_sum(value).0 != value;
            let is_free = function[value].op.cost() == 0 || is_offset_field;
            if is_free { 0 } else { function[value].ty.dwords() as i32 }
        };
        let mut held = target.held;
        held[file(value)] += registers(value);
        for &operand in operands.iter().filter(|&&operand| source.uses.of(operand) == 1 && registers(value) > 0) {
            held[file(operand)] -= registers(operand);
        }
        if held[file(value)] > budget.hoisted {
            return false;
        }
        target.held = held;
        self.loop_depths[value.index()] = depth;
        self.hoisted.push((target.position, value));
        true
    }

    /// Places the load at `first`, the later ones that can join it, and before them all their addresses.
    fn place_batch(&mut self, function: &Function, divergence: &Divergence, first: usize, budget: Budget) {
        let mut loads = SmallVec::<[Value; 32]>::new();
        let mut stores = SmallVec::<[Value; MAX_STORES_PASSED]>::new();
        let mut in_flight = [0; 2];
        let mut end = first;
        for (position, &value) in self.hoisted_order.iter().enumerate().skip(first).take(LOOK_AHEAD) {
            if self.states[value.index()] == State::Placed {
                continue;
            }
            let inst = &function[value];
            let is_ready =
                function.operands(value).iter().all(|operand| self.states[operand.index()] != State::Blocked);
            self.states[value.index()] = if is_ready && inst.op.is_pure() { State::Pending } else { State::Blocked };
            match inst.op.effect() {
                Effect::Computed | Effect::Pure | Effect::Convergent => {}
                _ if is_plain(function, value, Op::Store) && stores.len() < MAX_STORES_PASSED => stores.push(value),
                _ if !is_movable_load(function, value) => break,
                _ if is_ready && !stores.iter().any(|&store| must_follow(function, value, store)) => {
                    let used = &mut in_flight[usize::from(divergence.of(value) == Variation::Scalar)];
                    *used += inst.ty.dwords();
                    if *used > budget.in_flight && position != first {
                        break;
                    }
                    loads.push(value);
                    end = position;
                }
                _ => {}
            }
        }
        let window = first..end + 1;
        for &value in self.hoisted_order[window.clone()].iter().rev() {
            if self.states[value.index()] == State::Wanted
                || function[value].op.effect() == Effect::Reads && loads.contains(&value)
            {
                for operand in function.operands(value) {
                    let state = &mut self.states[operand.index()];
                    *state = if *state == State::Placed { State::Placed } else { State::Wanted };
                }
            }
        }
        for position in window {
            if self.states[self.hoisted_order[position].index()] == State::Wanted {
                self.place(self.hoisted_order[position]);
            }
        }
        // The slowest kind goes first.
        loads.sort_by_key(|&load| {
            let is_shared = function[load].op == Op::Load && function[load].access().space == Space::Shared;
            (is_shared, divergence.of(load) == Variation::Scalar)
        });
        loads.into_iter().for_each(|load| self.place(load));
    }
}

fn is_plain(function: &Function, value: Value, op: Op) -> bool {
    function[value].op == op && function[value].access().is_plain()
}

fn is_movable_load(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::ImageLoad => !ImageAccess::from_attr(function[value].attr).flags.contains(ImageFlags::COHERENT),
        Op::ImageSample | Op::ImageSize => true,
        _ => is_plain(function, value, Op::Load),
    }
}

fn must_follow(function: &Function, load: Value, store: Value) -> bool {
    match function[load].op {
        Op::Load => may_alias(function, store, load),
        op => op == Op::ImageLoad && function[store].access().space.overlaps(Space::Global),
    }
}
