//! Inlines calls, unrolls loops and promotes private memory.
//!
//! Needs a module whose functions do not recurse. Leaves one function, which calls only those that are to stay.
//!
//! The three feed each other: a promoted counter lets a loop unroll, and that fixes the offsets into an array. So
//! one replay does all that is possible so far, and another follows only if it has work, up to a fixed number.

use madder_ir::{Builder, Function, Layout, Module, Op, Uses, Value, Values};

use crate::inline::{CallGraph, InlineBudget};
use crate::promote::{Promoter, PromotionLimits};
use crate::unroll::{Known, PartialUnroll, UnrollBudget, Unroller};
use crate::{Replay, Source};

const MAX_ROUNDS: usize = 8;
/// Past this many instructions no further loop is unrolled.
const UNROLL_CEILING: usize = 1 << 18;
/// The most instructions that one round may copy.
const MAX_STEPS: usize = 1 << 24;

/// Inlining made a kernel too large.
#[derive(Debug, thiserror::Error)]
#[error("inlining its calls takes more than {MAX_STEPS} instructions")]
pub struct TooLarge;

/// A function whose body is being copied.
#[derive(Debug, Default)]
struct Frame {
    /// Its number in the module; none for the result of an earlier round.
    function: Option<usize>,
    next: u32,
    replay: Replay,
    arguments: Values,
    slots: Vec<Option<u32>>,
    /// For each open loop, how many more copies of its body are due; zero for one that stays a loop.
    loops: Vec<u32>,
}

/// Keeps its memory from one kernel to the next.
#[derive(Debug, Default)]
pub struct Expander {
    /// The use counts of the module's functions, where they have been needed.
    module_uses: Vec<(bool, Uses)>,
    calls: CallGraph,
    uses: Uses,
    previous: Function,
    round: Round,
}

#[derive(Debug, Default)]
struct Round {
    frames: Vec<Frame>,
    promoter: Promoter,
    unroller: Unroller,
    /// Whether this round unrolls loops in part, and how many more copies of the open one's body are due.
    is_partial: bool,
    extra_copies: u32,
}

impl Expander {
    /// Sets what private memory moves to registers from now on.
    pub fn limit_promotion(&mut self, limits: PromotionLimits) {
        self.round.promoter.limits = limits;
    }

    /// Lets these shared variables move to registers too, for a kernel that has one work-item and inlines every call.
    pub fn promote_shared(&mut self, variables: &[Layout]) {
        variables.clone_into(&mut self.round.promoter.own_shared);
    }

    /// Forgets the previous module.
    pub fn begin_module(&mut self, module: &Module) {
        self.module_uses.resize_with(module.functions.len(), Default::default);
        self.module_uses.iter_mut().for_each(|(counted, _)| *counted = false);
        self.calls.begin_module(module);
    }

    /// Decides what a kernel inlines. Returns its function and then those that stay, callers first.
    pub fn begin_kernel(&mut self, module: &Module, kernel: u32, budget: InlineBudget) -> Vec<u32> {
        self.calls.plan(kernel, budget);
        for index in self.calls.reachable.iter().map(|&index| index as usize) {
            let (counted, uses) = &mut self.module_uses[index];
            if !std::mem::replace(counted, true) {
                uses.count(&module.functions[index]);
            }
        }
        let callers_first = self.calls.reachable.iter().rev().copied();
        callers_first.filter(|&index| index == kernel || self.calls.stays(index as usize)).collect()
    }

    /// Expands one of the functions that `begin_kernel` returned.
    pub fn expand<'a>(
        &'a mut self,
        builder: &mut Builder,
        module: &'a Module,
        root: u32,
        budget: UnrollBudget,
    ) -> Result<Source<'a>, TooLarge> {
        let (mut current, module_uses, calls) = (Some(root as usize), &self.module_uses[..], &self.calls);
        self.round.is_partial = false;
        for round in 0..MAX_ROUNDS {
            let sources = Sources { module, module_uses, calls, previous: &self.previous, uses: &self.uses };
            let source = sources.get(current);
            let Round { promoter, unroller, .. } = &mut self.round;
            let has_calls = current.is_some_and(|index| calls.has_calls(index));
            promoter.clear();
            let has_work = has_calls
                || source.function.is_verbatim
                || promoter.plan(source, round + 1 == MAX_ROUNDS)
                || has_loop_to_unroll(unroller, source, budget)
                || promoter.plan(source, true);
            if !has_work {
                break;
            }
            let results = self.round.run(builder, &sources, current, budget)?;
            builder.finish(&results, &mut self.previous);
            self.uses.count(&self.previous);
            current = None;
        }
        if budget.partial != PartialUnroll::Never {
            let sources = Sources { module, module_uses, calls, previous: &self.previous, uses: &self.uses };
            self.round.promoter.clear();
            self.round.is_partial = true;
            let results = self.round.run(builder, &sources, current, budget)?;
            builder.finish(&results, &mut self.previous);
            self.uses.count(&self.previous);
            current = None;
        }
        Ok(Sources { module, module_uses, calls, previous: &self.previous, uses: &self.uses }.get(current))
    }
}

struct Sources<'a> {
    module: &'a Module,
    module_uses: &'a [(bool, Uses)],
    calls: &'a CallGraph,
    previous: &'a Function,
    uses: &'a Uses,
}

impl<'a> Sources<'a> {
    fn get(&self, function: Option<usize>) -> Source<'a> {
        let (function, uses) = function
            .map_or((self.previous, self.uses), |index| (&self.module.functions[index], &self.module_uses[index].1));
        Source { function, uses, constant_data: &self.module.constant_data }
    }
}

fn has_loop_to_unroll(unroller: &mut Unroller, source: Source, budget: UnrollBudget) -> bool {
    let function = source.function;
    let mut loops = function.values().filter(|&value| function[value].op == Op::Loop);
    loops.any(|start| unroller.copies(source, start, budget, &|value| known(function, value)).is_some())
}

fn known(function: &Function, value: Value) -> Known {
    match function.constant(value) {
        Some(bits) => Known::Bits(bits),
        None if matches!(function[function.split_sum(value).0].op, Op::SlotAddr | Op::DataAddr) => Known::Address,
        None => Known::Nothing,
    }
}

/// Why the copying of a function's body has stopped.
enum Pause {
    Call(usize, Values),
    Return(Values),
}

impl Round {
    fn run(
        &mut self,
        builder: &mut Builder,
        sources: &Sources,
        root: Option<usize>,
        budget: UnrollBudget,
    ) -> Result<Values, TooLarge> {
        let (mut depth, mut steps) = (0, 0);
        self.enter(0, sources, root, Values::new());
        loop {
            match self.copy_body(builder, sources, depth, budget) {
                Pause::Call(callee, arguments) => {
                    steps += sources.module.functions[callee].insts.len();
                    if steps > MAX_STEPS {
                        builder.reset();
                        return Err(TooLarge);
                    }
                    depth += 1;
                    self.enter(depth, sources, Some(callee), arguments);
                }
                Pause::Return(values) if depth == 0 => return Ok(values),
                Pause::Return(values) => {
                    depth -= 1;
                    let caller = &mut self.frames[depth];
                    let results = sources.get(caller.function).function.outputs(Value(caller.next - 1));
                    results.zip(values).for_each(|(result, value)| caller.replay.set(result, value));
                }
            }
        }
    }

    fn enter(&mut self, depth: usize, sources: &Sources, function: Option<usize>, arguments: Values) {
        if self.frames.len() == depth {
            self.frames.push(Frame::default());
        }
        let (frame, body) = (&mut self.frames[depth], sources.get(function).function);
        (frame.function, frame.next, frame.arguments) = (function, 0, arguments);
        frame.replay.begin(body);
        frame.loops.clear();
        frame.slots.clear();
        frame.slots.resize(body.slots.len(), None);
    }

    fn copy_body(&mut self, builder: &mut Builder, sources: &Sources, depth: usize, budget: UnrollBudget) -> Pause {
        let Round { frames, promoter, unroller, is_partial, extra_copies } = self;
        let source = sources.get(frames[depth].function);
        let Frame { next, replay, arguments, slots, loops, .. } = &mut frames[depth];
        let function = source.function;
        while (*next as usize) < function.insts.len() {
            let value = Value(*next);
            let inst = &function[value];
            *next += 1;
            builder.at(function.position(value));
            match inst.op {
                _ if !source.is_needed(value) => {}
                Op::End => replay.copy(builder, source, value),
                Op::Repeat if *extra_copies > 0 && builder.is_reachable() => {
                    (*extra_copies, *next) = (*extra_copies - 1, inst.target().0 + 1);
                    carry(builder, replay, source, inst.target(), value);
                }
                Op::Repeat => {
                    *extra_copies = 0;
                    let (start, due) = (inst.target(), loops.last_mut().expect("a `repeat` closes a loop"));
                    if *due == 0 {
                        replay.copy(builder, source, value);
                    }
                    if !builder.is_reachable() {
                        loops.pop();
                        continue;
                    }
                    *due -= 1;
                    *next = start.0 + 1;
                    let nexts = carry(builder, replay, source, start, value);
                    if *due == 0 {
                        let vars = promoter.written_in(builder, source, start);
                        replay.begin_loop_from(builder, source, start, vars, nexts);
                    }
                }
                Op::Block if !builder.is_reachable() => *next = function.end_of(value).0 + 1,
                Op::Loop if !builder.is_reachable() => *next = inst.target().0 + 1,
                _ if !builder.is_reachable() => {}
                Op::Loop => {
                    let copy = builder.function();
                    let outside = |value| replay.peek(value).map_or(Known::Nothing, |value| known(copy, value));
                    let has_room = copy.insts.len() < UNROLL_CEILING;
                    let copies = has_room.then(|| unroller.copies(source, value, budget, &outside)).flatten();
                    loops.push(copies.unwrap_or(0));
                    if copies.is_some() {
                        carry(builder, replay, source, value, value);
                    } else {
                        let vars = promoter.written_in(builder, source, value);
                        replay.begin_loop(builder, source, value, vars);
                        *extra_copies = if *is_partial && has_room { budget.extra_copies(source, value) } else { 0 };
                    }
                }
                Op::Call if !sources.calls.stays(inst.target().index()) => {
                    return Pause::Call(inst.target().index(), replay.operands(builder, function, value));
                }
                Op::Return => return Pause::Return(replay.operands(builder, function, value)),
                Op::Arg if depth > 0 => replay.set(value, arguments[inst.number() as usize]),
                _ if promoter.rewrite(builder, replay, source, value) => {}
                Op::SlotAddr => {
                    let number = inst.number() as usize;
                    let slot = *slots[number].get_or_insert_with(|| builder.new_slot(function.slots[number]));
                    replay.set(value, builder.slot_addr(slot));
                }
                _ => replay.copy(builder, source, value),
            }
        }
        Pause::Return(Values::new())
    }
}

/// Gives a loop's live parameters the values that `carrier` hands them, for the next copy of its body.
fn carry(builder: &mut Builder, replay: &mut Replay, source: Source, start: Value, carrier: Value) -> Values {
    let outputs = || source.live_outputs(start, carrier);
    let values: Values = outputs().map(|(_, value)| replay.get(builder, source.function, value)).collect();
    outputs().zip(&values).for_each(|((param, _), &value)| replay.set(param, value));
    values
}
