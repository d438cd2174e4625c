//! Statements and control flow.
//!
//! Whether the workgroup stays together in a region is decided when the region opens. If it does, the region's
//! conditions are the same in all work-items, and only code that is itself converged may leave it.

use madder_ir::{IntCond, Label, LoopHint, Op, Type, Value};

use super::{Generator, Kind, Level, Variable};

const MAX_NESTING: usize = 10;
/// How often one statement may run in one work-item.
const MAX_REPETITIONS: u32 = 48;

impl Generator<'_> {
    /// About `size` statements, counting those that are nested.
    pub(super) fn statements(&mut self, mut size: u32) {
        while size > 0 {
            let is_region = size > 1 && self.blocks.len() < MAX_NESTING && self.one_in(3);
            let share = if is_region { self.rng.u32(2..=size) } else { 1 };
            size -= share;
            self.node(|this| if is_region { this.nest(share - 1) } else { this.simple_statement() });
        }
    }

    fn simple_statement(&mut self) {
        let uses_memory = self.profile.uses_memory;
        match self.rng.u8(..20) {
            0..=2 => self.leave_sometimes(),
            3..=5 if uses_memory => self.store(),
            6 if uses_memory => self.count_atomically(),
            7 if uses_memory && self.is_converged => self.publish(),
            8 | 9 if uses_memory => self.assign_from_memory(),
            10 if !self.callees.is_empty() && uses_memory => self.call(),
            11 => self.rotate_variables(),
            _ => {
                if let Some(variable) = self.assignable(|_| true).pop() {
                    let want = self.want(variable.level);
                    let value = self.expression(variable.kind, want);
                    self.update(variable, value);
                }
            }
        }
    }

    /// Assigns a value, often mixed with the old one so that both matter in the end.
    fn update(&mut self, variable: Variable, value: Value) {
        let (old, op) = (self.b.get(variable.var), self.pick(&[Op::IAdd, Op::Xor, Op::ISub]));
        let is_mixed = matches!(variable.kind, Kind::Int(_)) && self.rng.bool();
        let value = if is_mixed { self.b.binary(op, old, value) } else { value };
        self.b.set(variable.var, value);
    }

    /// The variables that may be assigned here and pass `test`, in random order.
    fn assignable(&mut self, test: impl Fn(&Variable) -> bool) -> Vec<Variable> {
        let may_change =
            |variable: &Variable| !variable.is_counter && (self.is_converged || variable.level > Level::Group);
        let mut variables: Vec<_> = self.variables.iter().copied().filter(may_change).filter(test).collect();
        self.rng.shuffle(&mut variables);
        variables
    }

    /// A few variables of one kind and level.
    fn similar_variables(&mut self, most: usize) -> Vec<Variable> {
        let Some(model) = self.assignable(|_| true).pop() else { return Vec::new() };
        let mut similar = self.assignable(|variable| (variable.kind, variable.level) == (model.kind, model.level));
        similar.truncate(self.rng.usize(2..=most));
        similar
    }

    /// Makes cycles among the copies at the end of a loop.
    fn rotate_variables(&mut self) {
        let variables = self.similar_variables(4);
        let values: Vec<_> = variables.iter().map(|variable| self.b.get(variable.var)).collect();
        variables
            .iter()
            .zip(values.into_iter().cycle().skip(1))
            .for_each(|(variable, value)| self.b.set(variable.var, value));
    }

    fn assign_from_memory(&mut self) {
        let variables = self.similar_variables(8);
        let Some(&first) = variables.first() else { return };
        let values = match first.kind {
            Kind::Int(ty @ (Type::B32 | Type::B64)) if first.level == Level::Lane && self.rng.bool() => {
                vec![self.own_atomic(ty)]
            }
            kind => {
                let want = self.want(first.level);
                self.load_run(kind, want, variables.len() as u32)
            }
        };
        variables.into_iter().zip(values).for_each(|(variable, value)| self.update(variable, value));
    }

    fn call(&mut self) {
        let index = self.rng.usize(..self.callees.len());
        let (callee, mut arguments) = (self.callees[index].clone(), self.memory_arguments());
        for &kind in &callee.parameters {
            let level = self.any_level();
            let want = self.want(level);
            arguments.push(self.expression(kind, want));
        }
        let types: Vec<_> = callee.results.iter().map(|kind| kind.ty()).collect();
        for (value, kind) in self.b.call(index as u32, &arguments, &types).into_iter().zip(callee.results) {
            if let Some(variable) =
                self.assignable(|variable| (variable.kind, variable.level) == (kind, Level::Lane)).pop()
            {
                self.update(variable, value);
            }
        }
    }

    /// The level of a condition or a trip count here.
    fn deciding_level(&mut self) -> Level {
        if self.is_converged { Level::Group } else { self.any_level() }
    }

    /// A condition that seldom is the same every time.
    fn condition(&mut self) -> Value {
        let level = self.deciding_level();
        let want = self.want(level);
        if self.rng.bool() {
            return self.expression(Kind::Bool, want);
        }
        let (word, launch_value) = (self.word(want), self.launch_value(level));
        let mixed = self.b.xor(word, launch_value);
        let low = self.b.binary_imm(Op::And, mixed, 7);
        self.b.icmp_imm(IntCond::ULT, low, self.rng.u64(1..7))
    }

    fn reachable_block(&mut self) -> Option<Label> {
        let allowed = self.blocks.iter().filter(|&&(_, is_converged)| is_converged == self.is_converged);
        let labels: Vec<_> = allowed.map(|&(label, _)| label).collect();
        (!labels.is_empty()).then(|| self.pick(&labels))
    }

    fn leave_sometimes(&mut self) {
        if let Some(label) = self.reachable_block() {
            let condition = self.condition();
            self.b.exit_if(condition, label, &[]);
        }
    }

    pub(super) fn in_block(&mut self, is_converged: bool, body: impl FnOnce(&mut Self, Label)) {
        let (label, was_converged) = (self.b.begin_block(), std::mem::replace(&mut self.is_converged, is_converged));
        self.blocks.push((label, is_converged));
        body(self, label);
        self.blocks.pop();
        self.is_converged = was_converged;
        self.b.end_block(&[]);
    }

    fn nest(&mut self, size: u32) {
        let is_converged = self.is_converged && self.one_in(3);
        self.in_block(is_converged, |this, label| match this.rng.u8(..8) {
            0 => this.statements(size),
            1..=3 if this.repetitions * 2 <= MAX_REPETITIONS => this.repeat(label, size),
            _ => this.branch(label, size),
        });
    }

    /// An `if`, with any number of `else if` and perhaps an `else`. An arm may go further out, or on into the next.
    fn branch(&mut self, done: Label, mut size: u32) {
        while size > 0 {
            let share = if self.rng.bool() { size } else { self.rng.u32(1..=size) };
            size -= share;
            self.in_block(self.is_converged, |this, next| {
                let skip = this.condition();
                this.b.exit_if(skip, next, &[]);
                this.statements(share);
                match this.rng.u8(..6) {
                    0 => {}
                    1 => this.reachable_block().into_iter().for_each(|label| this.b.exit(label, &[])),
                    _ => this.b.exit(done, &[]),
                }
            });
            if self.rng.bool() {
                return self.statements(size);
            }
        }
    }

    fn repeat(&mut self, done: Label, size: u32) {
        let most = self.rng.u32(2..=(MAX_REPETITIONS / self.repetitions).min(7));
        let trips = if self.one_in(3) {
            self.b.u32(most)
        } else {
            let level = self.deciding_level();
            let want = self.want(level);
            let (word, launch_value) = (self.word(want), self.launch_value(level));
            let mixed = self.b.iadd(word, launch_value);
            self.b.binary_imm(Op::URem, mixed, (most + 1).into())
        };
        let (first, step) = (self.rng.i32(-2..6) as u32, self.pick(&[1, 1, 1, 2, 4, -1]));
        let (first, span) = (self.b.u32(first), self.b.binary_imm(Op::IMul, trips, step as u64));
        let (limit, level) = (self.b.iadd(first, span), if self.is_converged { Level::Group } else { Level::Wave });
        let counter = self.declare(Kind::WORD, level, first).var;
        self.variables.last_mut().into_iter().for_each(|variable| variable.is_counter = true);
        let (hint, tests_first) = (self.pick(LoopHint::ALL), self.rng.bool());
        let leave_if_done = |this: &mut Self| {
            let is_done = this.b.icmp(if step > 0 { IntCond::SGE } else { IntCond::SLE }, this.b.get(counter), limit);
            this.b.exit_if(is_done, done, &[]);
        };
        let carried: Vec<_> = self.variables.iter().map(|variable| variable.var).collect();
        self.b.begin_loop(hint, &carried, &[]);
        self.repetitions *= most;
        if tests_first {
            leave_if_done(self);
        }
        self.in_block(self.is_converged, |this, _| this.statements(size));
        let next = self.b.binary_imm(Op::IAdd, self.b.get(counter), step as u64);
        self.b.set(counter, next);
        if !tests_first {
            leave_if_done(self);
        }
        self.repetitions /= most;
        self.b.end_loop(&[]);
        self.variables.pop();
    }
}
