//! Decides which loops to unroll completely.
//!
//! Runs the loop's counters on constants until an exit is certain, then prices the copies without the work that
//! would fold away. The answer is only advice: whoever unrolls keeps a loop after the copies if it can still run.

use madder_ir::{Effect, FloatMode, Function, Inst, LoopHint, Op, Space, Type, Uses, Value, eval};
use smallvec::SmallVec;

use crate::Source;

/// The most that a loop may cost once unrolled, by [`Op::cost`].
#[derive(Clone, Copy, Debug)]
pub struct UnrollBudget {
    pub plain: u32,
    /// For a loop whose counter indexes a private array, which unrolling moves to registers.
    pub private_array: u32,
    /// For a loop that the program asks to have unrolled.
    pub requested: u32,
    pub partial: PartialUnroll,
}

/// How often the body of an innermost loop that stays a loop is repeated inside it. Each copy keeps its exits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PartialUnroll {
    /// Once.
    #[default]
    Never,
    /// As often as the budget for plain loops allows, up to eight times.
    WithinBudget,
    /// This many times.
    Times(u32),
}

impl UnrollBudget {
    /// The copies of a loop's body to add inside it.
    pub(crate) fn extra_copies(self, source: Source, start: Value) -> u32 {
        let function = source.function;
        let body = || (start.0 + 1..function[start].target().0).map(|value| function[Value(value)].op);
        if LoopHint::from_attr(function[start].attr) == LoopHint::DontUnroll || body().any(|op| op == Op::Loop) {
            return 0;
        }
        let copies = match self.partial {
            PartialUnroll::Never => 1,
            PartialUnroll::WithinBudget => (self.plain / body().map(Op::cost).sum::<u32>().max(1)).min(8),
            PartialUnroll::Times(count) => count.min(MAX_PARTIAL_SIZE / body().count().max(1) as u32),
        };
        copies.saturating_sub(1)
    }
}

/// What is known of a value from before the loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Known {
    Nothing,
    Bits(u64),
    /// A fixed place in a slot or in the read-only data.
    Address,
}

const MAX_ROUNDS: u32 = 4096;
/// The most instructions that a loop grows to by partial unrolling.
const MAX_PARTIAL_SIZE: u32 = 1 << 16;
/// A counter that is shifted runs out within this many rounds. One that lasts longer is taken to move steadily.
const SIMULATED_ROUNDS: u32 = 34;
/// A request is not granted for more rounds than this, or around a loop that stays, unless an array moves to
/// registers: the copies save little each, and crowd the instruction cache.
const MAX_REQUESTED_ROUNDS: u32 = 64;
/// Loops nested deeper than this inside a candidate rule it out, which keeps pricing linear.
const MAX_NESTING: usize = 6;
/// How deep an exit's condition or a counter's step is followed.
const MAX_EXPRESSION_DEPTH: u32 = 6;

/// How a value in the loop's body would fare in a copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Constant,
    /// A different constant in each copy.
    Counter,
    /// The same in each copy, and so computed once.
    Invariant,
    #[default]
    Varying,
}

#[derive(Debug, Default)]
pub(crate) struct Unroller {
    fates: Vec<Fate>,
}

struct Candidate<'a> {
    source: Source<'a>,
    start: Value,
    outside: &'a dyn Fn(Value) -> Known,
}

struct Price {
    /// With every countable loop unrolled.
    cost: u64,
    /// Whether the outer counter indexes a private array.
    indexes_private: bool,
    /// Whether a loop inside cannot be counted.
    keeps_a_loop: bool,
}

type Counters = SmallVec<Option<u64>, 8>;

impl Unroller {
    /// How many copies of the loop's body to make, the last of which is expected to leave.
    pub(crate) fn copies(
        &mut self,
        source: Source,
        start: Value,
        budget: UnrollBudget,
        outside: &dyn Fn(Value) -> Known,
    ) -> Option<u32> {
        let candidate = Candidate { source, start, outside };
        let (rounds, _) = candidate.count_rounds(start)?;
        let Price { cost, indexes_private, keeps_a_loop } = self.price(&candidate)?;
        let limit = match LoopHint::from_attr(source.function[start].attr) {
            _ if rounds <= 1 && budget.plain > 0 => u32::MAX,
            LoopHint::DontUnroll => return None,
            LoopHint::Unroll if indexes_private || rounds <= MAX_REQUESTED_ROUNDS && !keeps_a_loop => budget.requested,
            _ if indexes_private => budget.private_array,
            _ => budget.plain,
        };
        (cost <= limit.into()).then_some(rounds + 1)
    }

    fn price(&mut self, candidate: &Candidate) -> Option<Price> {
        let Candidate { source, start, .. } = *candidate;
        let function = source.function;
        self.fates.clear();
        self.fates.resize(function[start].target().index() - start.index(), Fate::Varying);
        let mut multipliers = SmallVec::<u64, { MAX_NESTING + 1 }>::from([1]);
        let (mut cost, mut indexes_private, mut keeps_a_loop) = (0u64, false, false);
        for value in (start.0..function[start].target().0).map(Value).filter(|&value| source.is_needed(value)) {
            let inst = &function[value];
            let fate_of = |fates: &[Fate], operand: Value| match candidate.known(operand) {
                Known::Nothing if operand < start => Fate::Invariant,
                Known::Nothing => fates[operand.index() - start.index()],
                _ => Fate::Constant,
            };
            let mut operands = function.operands(value).iter().map(|&operand| fate_of(&self.fates, operand));
            let fate = match inst.op {
                Op::Call => return None,
                Op::Loop if multipliers.len() > MAX_NESTING => return None,
                Op::Loop => {
                    let counted = candidate.count_rounds(value);
                    keeps_a_loop |= counted.is_none();
                    let (rounds, counters) = counted.unwrap_or((1, Counters::new()));
                    multipliers.push(multipliers.last()?.saturating_mul(rounds.max(1).into()));
                    for (position, param) in function.outputs(value).enumerate() {
                        let (first, next) =
                            (function.carried(value)[position], function.carried(inst.target())[position]);
                        let steps_through_memory =
                            candidate.known(first) == Known::Address && function.split_sum(next).0 == param;
                        if steps_through_memory || counters.get(position).is_some_and(Option::is_some) {
                            self.fates[param.index() - start.index()] =
                                if value == start { Fate::Counter } else { Fate::Constant };
                        }
                    }
                    continue;
                }
                Op::Repeat => {
                    multipliers.pop();
                    continue;
                }
                Op::SlotAddr | Op::DataAddr => Fate::Constant,
                Op::Load | Op::Store if inst.access().space == Space::Private => {
                    let address = operands.by_ref().take(2).max()?;
                    indexes_private |= address == Fate::Counter || candidate.mentions_counter(&self.fates, value, 4);
                    if address <= Fate::Counter {
                        continue;
                    }
                    Fate::Varying
                }
                Op::Load if inst.access().invariant && operands.clone().max()? <= Fate::Counter => Fate::Constant,
                Op::ExitIf => operands.next().filter(|&condition| condition <= Fate::Counter).unwrap_or(Fate::Varying),
                op if op.is_pure() => {
                    let worst = operands.clone().max().unwrap_or(Fate::Invariant);
                    if worst == Fate::Invariant && operands.any(|fate| fate == Fate::Counter) {
                        Fate::Varying
                    } else {
                        worst
                    }
                }
                _ => Fate::Varying,
            };
            self.fates[value.index() - start.index()] = fate;
            let times = [0, 0, 1, *multipliers.last()?][fate as usize];
            cost = cost.saturating_add(times.saturating_mul(inst.op.cost().into()));
        }
        Some(Price { cost, indexes_private, keeps_a_loop })
    }
}

/// How far a loop has been run.
struct Run {
    rounds: u32,
    /// Whether no exit at the loop's own level can have been taken earlier.
    is_exact: bool,
    conditions: SmallVec<Value, 4>,
    firsts: Counters,
    counters: Counters,
}

/// How often a loop without inner blocks repeats, if that is certain and at most `limit`.
pub fn exact_rounds(function: &Function, start: Value, limit: u32) -> Option<u32> {
    let source = Source { function, uses: &Uses::default(), constant_data: &[] };
    let run = Candidate { source, start, outside: &|_| Known::Nothing }.simulate(start, limit + 1)?;
    (run.is_exact && run.rounds <= limit).then_some(run.rounds)
}

impl Candidate<'_> {
    fn known(&self, value: Value) -> Known {
        match self.source.function.constant(value) {
            Some(bits) => Known::Bits(bits),
            None if value < self.start => (self.outside)(value),
            None => Known::Nothing,
        }
    }

    /// Whether an inner loop's counter may start from the outer one's, as in a triangular nest, and index memory.
    fn mentions_counter(&self, fates: &[Fate], value: Value, depth: u32) -> bool {
        let function = self.source.function;
        let inst = &function[value];
        let inputs = match inst.op {
            _ if value <= self.start => return false,
            _ if fates[value.index() - self.start.index()] == Fate::Counter => return true,
            _ if depth == 0 => return false,
            Op::Param => std::slice::from_ref(&function.carried(inst.args[0])[inst.args[1].index()]),
            Op::Load | Op::Store | Op::IAdd | Op::Shl | Op::IMul | Op::UMin => &inst.args[..2],
            _ => return false,
        };
        inputs.iter().any(|&input| self.mentions_counter(fates, input, depth - 1))
    }

    /// How often `start`, the candidate or a loop inside it, repeats at most, and the counters that stay known.
    fn count_rounds(&self, start: Value) -> Option<(u32, Counters)> {
        let Run { rounds, conditions, firsts, counters, .. } = self.simulate(start, SIMULATED_ROUNDS)?;
        if rounds < SIMULATED_ROUNDS {
            return Some((rounds, counters));
        }
        let estimates =
            conditions.iter().filter_map(|&condition| self.extrapolate(condition, start, [&firsts, &counters], 0));
        estimates.min().filter(|&rounds| rounds <= MAX_ROUNDS).map(|rounds| (rounds, counters.clone()))
    }

    /// Runs a loop's counters until an exit is certain, or for `limit` rounds.
    fn simulate(&self, start: Value, limit: u32) -> Option<Run> {
        let function = self.source.function;
        let repeat = function[start].target();
        let mut counters: Counters =
            function.carried(start).iter().map(|&first| self.evaluate(first, start, &[], 0)).collect();
        let mut conditions = SmallVec::<Value, 4>::new();
        let mut value = Value(start.0 + 1);
        while value < repeat {
            match function[value].op {
                Op::Block => value = function.end_of(value),
                Op::ExitIf => conditions.push(function.operands(value)[0]),
                _ => {}
            }
            value.0 += 1;
        }
        let exits = conditions.len();
        conditions.retain(|condition| {
            self.evaluate(*condition, start, &counters, 0).is_some() || function[*condition].op == Op::Or
        });
        let (firsts, mut rounds, mut is_exact) = (counters.clone(), 0, conditions.len() == exits);
        while rounds < limit {
            if conditions.is_empty() || counters.iter().all(Option::is_none) {
                return None;
            }
            let outcomes = conditions.iter().map(|&condition| self.evaluate(condition, start, &counters, 0));
            if outcomes.inspect(|outcome| is_exact &= outcome.is_some()).any(|outcome| outcome == Some(1)) {
                break;
            }
            let nexts = function.carried(repeat).iter().zip(&counters);
            counters = nexts.map(|(&next, now)| now.and_then(|_| self.evaluate(next, start, &counters, 0))).collect();
            rounds += 1;
        }
        Some(Run { rounds, is_exact, conditions, firsts, counters })
    }

    /// When the two sides of a comparison meet, going by the counters before and after the simulated rounds.
    fn extrapolate(&self, condition: Value, start: Value, counters: [&Counters; 2], depth: u32) -> Option<u32> {
        let Inst { op, args: [a, b, _], .. } = self.source.function[condition];
        if op == Op::Or && depth < MAX_EXPRESSION_DEPTH {
            return [a, b].into_iter().filter_map(|either| self.extrapolate(either, start, counters, depth + 1)).min();
        }
        let gap = |counters: &Counters| {
            let [a_bits, b_bits] = [a, b].map(|side| self.evaluate(side, start, counters, 0));
            Some(i128::from(self.source.function[a].ty.signed(a_bits?.wrapping_sub(b_bits?))))
        };
        let (first, last) = (op == Op::ICmp).then(|| gap(counters[0]).zip(gap(counters[1])))??;
        u32::try_from((first * i128::from(SIMULATED_ROUNDS)).checked_div(first - last)? + 1)
            .ok()
            .filter(|&rounds| rounds >= SIMULATED_ROUNDS)
    }

    fn evaluate(&self, value: Value, start: Value, counters: &[Option<u64>], depth: u32) -> Option<u64> {
        let function = self.source.function;
        let inst = &function[value];
        if let Known::Bits(bits) = self.known(value) {
            return Some(bits);
        }
        if inst.op == Op::Param && inst.args[0] == start {
            return *counters.get(inst.args[1].index())?;
        }
        if inst.op.effect() != Effect::Computed || depth == MAX_EXPRESSION_DEPTH || value < self.start {
            return None;
        }
        let evaluate = |operand: Value| self.evaluate(operand, start, counters, depth + 1);
        if inst.op == Op::Or && inst.ty == Type::Bool {
            return inst.args[..2].iter().any(|&operand| evaluate(operand) == Some(1)).then_some(1);
        }
        let mut bits = [0; 3];
        for (position, &operand) in function.operands(value).iter().enumerate() {
            bits[position] = evaluate(operand)?;
        }
        Some(eval(inst, function[inst.args[0]].ty, bits, FloatMode::default()))
    }
}
