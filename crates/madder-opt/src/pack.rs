//! Joins like float operations in twos, for machines that do two in one instruction.
//!
//! Needs merged loads. An operation pairs with a recent one that nothing has read yet, if their operands already lie
//! side by side. Neighbouring parameters and results join too, so that pairs stay together round loops.
//!
//! Cost: one walk, and a replay if it finds a pair.

use madder_ir::{Builder, Effect, FloatFlags, Function, Label, LoopHint, Op, Type, Value, Values};
use smallvec::SmallVec;

use crate::{Replay, Source};

const MAX_WAITING: usize = 4;

/// What the machine can pack.
#[derive(Clone, Copy, Debug)]
pub struct PackingRules {
    pub halves: bool,
    /// Without minimum and maximum.
    pub singles: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Alone,
    /// A product that is part of the sum that reads it.
    Fused,
    /// The low half of a pair, with the high one.
    Low(Value),
    High(Value),
}

/// How two values would serve as the halves of one operand.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fit {
    Together,
    /// Constants, or one value twice.
    Free,
    /// Neighbouring outputs, which can be joined.
    Joinable,
    Apart,
}

/// An operation, with any product that it absorbs.
#[derive(Clone, Copy, Debug)]
struct Terms {
    op: Op,
    operands: [Value; 3],
    negates_product: bool,
}

/// Keeps its memory from one function to the next.
#[derive(Debug, Default)]
pub struct Packer {
    roles: Vec<Role>,
    replay: Replay,
    /// The open blocks.
    labels: Vec<(Value, Label)>,
}

fn without_negation(function: &Function, value: Value) -> Value {
    function.args_of(value, Op::FNeg).map_or(value, |[operand, ..]| operand)
}

fn terms(source: Source, value: Value) -> Terms {
    let (function, inst) = (source.function, &source.function[value]);
    let [a, b, _] = inst.args;
    let fused = [(a, b), (b, a)].into_iter().filter(|_| inst.op == Op::FAdd).find_map(|(term, addend)| {
        let product = without_negation(function, term);
        let [x, y, _] = function.args_of(product, Op::FMul)?;
        let may_fuse = function[product].attr & inst.attr & FloatFlags::CONTRACT.bits() != 0;
        (may_fuse && source.uses.of(product) == 1 && source.uses.of(term) == 1).then_some(Terms {
            op: Op::Fma,
            operands: [x, y, addend],
            negates_product: product != term,
        })
    });
    fused.unwrap_or(Terms { op: inst.op, operands: inst.args, negates_product: false })
}

impl PackingRules {
    fn allows(self, op: Op, ty: Type) -> bool {
        match op {
            Op::FAdd | Op::FMul | Op::Fma => self.halves && ty == Type::B16 || self.singles && ty == Type::B32,
            Op::FMin | Op::FMax => self.halves && ty == Type::B16,
            _ => false,
        }
    }
}

impl Packer {
    /// Replays a function into `packed` if it has any pair, and returns whether it has.
    pub fn pack(&mut self, builder: &mut Builder, source: Source, rules: PackingRules, packed: &mut Function) -> bool {
        let function = source.function;
        if !function.insts.iter().any(|inst| rules.allows(inst.op, inst.ty)) || !self.plan(source, rules) {
            return false;
        }
        self.replay.begin(function);
        for value in source.needed() {
            builder.at(function.position(value));
            match self.roles[value.index()] {
                Role::Low(_) => {}
                Role::High(low) => self.copy_pair(builder, source, [low, value]),
                _ if function[value].op.effect() == Effect::Control => self.copy_control(builder, source, value),
                _ => self.replay.copy(builder, source, value),
            }
        }
        let results = self.replay.results(builder, function);
        builder.finish(&results, packed);
        true
    }

    fn plan(&mut self, source: Source, rules: PackingRules) -> bool {
        let function = source.function;
        self.roles.clear();
        self.roles.resize(function.insts.len(), Role::Alone);
        for sum in function.values().filter(|&value| function[value].op == Op::FAdd && source.is_needed(value)) {
            let Terms { op, operands: [.., addend], .. } = terms(source, sum);
            for &term in function.operands(sum).iter().filter(|&&term| op == Op::Fma && term != addend) {
                self.roles[without_negation(function, term).index()] = Role::Fused;
            }
        }
        let (mut waiting, mut has_pairs) = (SmallVec::<Value, MAX_WAITING>::new(), false);
        for value in source.needed() {
            let inst = &function[value];
            waiting
                .retain(|earlier| inst.op.effect() != Effect::Control && !function.operands(value).contains(earlier));
            match inst.op {
                Op::Repeat => self.join_outputs(source, inst.target(), &[value]),
                Op::End => self.join_outputs(source, value, function.exits(value)),
                op if rules.allows(op, inst.ty) && self.roles[value.index()] == Role::Alone => {
                    let costs = (0..waiting.len())
                        .filter_map(|index| Some((self.cost(source, [waiting[index], value])?, index)));
                    if let Some((_, index)) = costs.min() {
                        self.join_operations(source, [waiting.remove(index), value]);
                        has_pairs = true;
                    } else {
                        if waiting.len() == MAX_WAITING {
                            waiting.remove(0);
                        }
                        waiting.push(value);
                    }
                }
                _ => {}
            }
        }
        has_pairs
    }

    fn operand_pairs(source: Source, pair: [Value; 2]) -> impl Iterator<Item = [Value; 2]> {
        let [low, high] = pair.map(|value| terms(source, value));
        let pairs = low.operands.into_iter().zip(high.operands).take(low.op.arity().unwrap_or(0));
        pairs
            .map(move |operands| <[Value; 2]>::from(operands).map(|operand| without_negation(source.function, operand)))
    }

    /// How many operands would have to be put together first, if that leaves the pair worth having.
    fn cost(&self, source: Source, pair: [Value; 2]) -> Option<usize> {
        let [low, high] = pair.map(|value| (terms(source, value).op, source.function[value].ty));
        (low == high).then_some(())?;
        let fits: SmallVec<Fit, 3> = Self::operand_pairs(source, pair).map(|pair| self.fit(source, pair)).collect();
        let apart = fits.iter().filter(|&&fit| fit == Fit::Apart).count();
        let has_vector = fits.iter().any(|fit| matches!(fit, Fit::Together | Fit::Joinable));
        // One instruction puts two halves together, but two singles may take two.
        (has_vector && apart <= usize::from(low.1 == Type::B16)).then_some(apart)
    }

    fn fit(&self, source: Source, [low, high]: [Value; 2]) -> Fit {
        let function = source.function;
        let (first, second) = (&function[low], &function[high]);
        let pair_bits = 2 * first.ty.bits() as u16;
        let are_parts_of_a_pair = first.op == Op::Extract
            && second.op == Op::Extract
            && (first.args[0], first.attr / pair_bits) == (second.args[0], second.attr / pair_bits)
            && u32::from((first.attr / pair_bits + 1) * pair_bits) <= function[first.args[0]].ty.bits();
        match self.roles[low.index()] {
            _ if first.op.is_constant() && second.op.is_constant() => Fit::Free,
            role if low == high
                && (first.ty == Type::B16 || are_parts_of_a_pair || matches!(role, Role::Low(_) | Role::High(_))) =>
            {
                Fit::Free
            }
            role if are_parts_of_a_pair || role == Role::Low(high) || role == Role::High(high) => Fit::Together,
            _ if self.are_joinable(source, low, high) => Fit::Joinable,
            _ => Fit::Apart,
        }
    }

    fn are_joinable(&self, source: Source, low: Value, high: Value) -> bool {
        let (first, second) = (&source.function[low], &source.function[high]);
        matches!(first.op, Op::Param | Op::Result)
            && source.function[first.args[0]].op != Op::Call
            && (second.op, second.ty, high.0) == (first.op, first.ty, low.0 + 1)
            && [low, high].iter().all(|&output| self.roles[output.index()] == Role::Alone && source.uses.of(output) > 0)
    }

    fn join(&mut self, [low, high]: [Value; 2]) {
        (self.roles[low.index()], self.roles[high.index()]) = (Role::Low(high), Role::High(low));
    }

    fn join_operations(&mut self, source: Source, pair: [Value; 2]) {
        self.join(pair);
        for operands in Self::operand_pairs(source, pair) {
            if self.fit(source, operands) == Fit::Joinable {
                self.join(operands);
            }
        }
    }

    /// Joins the outputs of `owner` that some carrier hands a pair to.
    fn join_outputs(&mut self, source: Source, owner: Value, carriers: &[Value]) {
        let function = source.function;
        for (position, high) in function.outputs(owner).enumerate().skip(1) {
            let low = Value(high.0 - 1);
            let hands_a_pair = |&carrier: &Value| {
                let carried = function.carried(carrier);
                self.roles[carried[position - 1].index()] == Role::Low(carried[position])
            };
            if self.are_joinable(source, low, high) && carriers.iter().any(hands_a_pair) {
                self.join([low, high]);
            }
        }
    }

    fn copy_pair(&mut self, builder: &mut Builder, source: Source, pair: [Value; 2]) {
        let both = pair.map(|value| terms(source, value));
        let operands: Values = (0..both[0].op.arity().unwrap_or(0))
            .map(|position| {
                let [low, high] = both.map(|terms| {
                    let operand = self.replay.get(builder, source.function, terms.operands[position]);
                    if position == 0 && terms.negates_product { builder.unary(Op::FNeg, operand) } else { operand }
                });
                builder.pair(low, high)
            })
            .collect();
        let (_, op) = Op::PACKED.into_iter().find(|&(op, _)| op == both[0].op).expect("the rules allow no other");
        let packed = builder.float_op(op, FloatFlags::empty(), &operands);
        self.split(builder, source.function, pair, packed);
    }

    fn split(&mut self, builder: &mut Builder, function: &Function, pair: [Value; 2], packed: Value) {
        let ty = function[pair[0]].ty;
        for (half, offset) in pair.into_iter().zip([0, ty.bits()]) {
            self.replay.set(half, builder.extract(ty, packed, offset));
        }
    }

    fn copy_control(&mut self, builder: &mut Builder, source: Source, value: Value) {
        let (function, inst) = (source.function, &source.function[value]);
        match inst.op {
            Op::Block => self.labels.push((value, builder.begin_block())),
            Op::End => {
                self.labels.pop();
                let results = builder.end_block(&[]);
                self.receive(builder, source, value, &results);
            }
            Op::Loop => {
                let firsts = self.hand_over(builder, source, value, value);
                let params = builder.begin_loop(LoopHint::from_attr(inst.attr), &[], &firsts);
                self.receive(builder, source, value, &params);
            }
            Op::Repeat => {
                let nexts = self.hand_over(builder, source, inst.target(), value);
                builder.end_loop(&nexts);
            }
            Op::Exit | Op::ExitIf => {
                let label = self.labels[self.labels.partition_point(|&(block, _)| block < inst.target())].1;
                let values = self.hand_over(builder, source, function.end_of(inst.target()), value);
                let condition = match inst.op {
                    Op::Exit => builder.bool(true),
                    _ => self.replay.get(builder, function, function.operands(value)[0]),
                };
                builder.exit_if(condition, label, &values);
            }
            _ => {}
        }
    }

    /// What `carrier` hands to the outputs of `owner`, with the pairs put together.
    fn hand_over(&mut self, builder: &mut Builder, source: Source, owner: Value, carrier: Value) -> Values {
        let mut values = Values::new();
        for (output, carried) in source.live_outputs(owner, carrier) {
            let copy = self.replay.get(builder, source.function, carried);
            match (self.roles[output.index()], values.last_mut()) {
                (Role::High(_), Some(low)) => *low = builder.pair(*low, copy),
                _ => values.push(copy),
            }
        }
        values
    }

    fn receive(&mut self, builder: &mut Builder, source: Source, owner: Value, copies: &[Value]) {
        let function = source.function;
        let mut copies = copies.iter().copied();
        for output in function.outputs(owner).filter(|&output| source.uses.of(output) > 0) {
            let role = self.roles[output.index()];
            let Some(copy) = (!matches!(role, Role::High(_))).then(|| copies.next()).flatten() else { continue };
            if let Role::Low(high) = role {
                self.split(builder, function, [output, high], copy);
            } else {
                self.replay.set(output, copy);
                if function[output].op == Op::Param && builder.is_reachable() {
                    builder.assume(copy, function.facts(output));
                }
            }
        }
    }
}
