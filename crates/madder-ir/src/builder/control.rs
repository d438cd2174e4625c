//! Blocks, loops and exits.
//!
//! What a block's exits carry is known only at its end, so exits wait in their region until then. A block that is
//! only ever fallen out of, and a loop that never repeats, dissolve into the code around them.

use super::{Builder, Values, Var};
use crate::{Facts, Inst, LoopHint, Op, Type, Value};

/// How many earlier exits, or carried values, a condition is compared with.
const MAX_COMPARED: usize = 6;

/// An open block, to be named by exits: the number of regions around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

#[derive(Clone, Copy, Debug)]
pub(super) struct PendingExit {
    pub(super) inst: Value,
    /// `Value::NONE` for a plain exit.
    pub(super) condition: Value,
    /// Where its notes start in the region's `changes`.
    first_change: usize,
}

#[derive(Debug, Default)]
pub(super) struct Region {
    /// The `block` or `loop`; none if the region began where nothing can reach.
    start: Option<Value>,
    log_mark: usize,
    pub(super) exits: Vec<PendingExit>,
    /// The explicit values of each exit in turn.
    pub(super) values: Vec<Value>,
    changes: Vec<(Var, Value)>,
    /// The variables that a loop carries.
    carried: Vec<Var>,
}

impl Region {
    /// Takes back the last exit, with its explicit values.
    pub(super) fn pop_exit(&mut self) -> (PendingExit, Values) {
        let width = self.values.len() / self.exits.len();
        let exit = self.exits.pop().expect("the division above needs an exit");
        (exit, self.values.drain(self.values.len() - width..).collect())
    }
}

/// Why the current point cannot be reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cutoff {
    /// The last instruction left for this block.
    Exit(Label),
    Repeat,
}

#[derive(Debug, Default)]
pub(super) struct Control {
    /// The first `depth` are open; the rest keep their memory.
    pub(super) regions: Vec<Region>,
    depth: u32,
    pub(super) cutoff: Option<Cutoff>,
    /// The conditional exits that every way to the current point passes, with their conditions.
    pub(super) passed: Vec<(Value, Value)>,
    /// The variables that the closing block merges, and each one's place among them.
    merged: Vec<Var>,
    column_of: Vec<u32>,
    /// What each exit of the closing block carries, a column for each result.
    table: Vec<Value>,
}

impl Control {
    pub(super) fn clear(&mut self) {
        self.depth = 0;
        self.passed.clear();
        self.cutoff = None;
    }
}

impl Builder {
    /// Whether control can arrive here.
    #[inline]
    pub fn is_reachable(&self) -> bool {
        self.control.cutoff.is_none()
    }

    /// How many regions are open.
    #[inline]
    pub fn depth(&self) -> u32 {
        self.control.depth
    }

    /// Opens a block. The later it is opened, the more values stay visible after it.
    pub fn begin_block(&mut self) -> Label {
        let start = self.is_reachable().then(|| self.append(Inst::bare(Op::Block, Type::Void, 0), Facts::exactly(0)));
        self.open_region(start);
        Label(self.control.depth - 1)
    }

    /// Leaves a block. All its exits carry the same types; variables need no mention.
    pub fn exit(&mut self, label: Label, values: &[Value]) {
        if self.is_reachable() {
            self.push_exit(Op::Exit, Value::NONE, label, values);
            self.control.cutoff = Some(Cutoff::Exit(label));
        }
    }

    /// As [`exit`](Self::exit), for a block after which no variable is read, so that none needs merging.
    pub fn exit_without_variables(&mut self, label: Label, values: &[Value]) {
        let noted = self.control.regions[label.0 as usize].changes.len();
        self.exit(label, values);
        self.control.regions[label.0 as usize].changes.truncate(noted);
    }

    /// Leaves a block in the lanes where `condition` holds.
    pub fn exit_if(&mut self, condition: Value, label: Label, values: &[Value]) {
        match self.bits(condition) {
            _ if !self.is_reachable() => {}
            Some(0) => {}
            Some(_) => self.exit(label, values),
            None if let Some(holds) = self.outcome_of(condition) => {
                if holds {
                    self.exit(label, values);
                }
            }
            None if let Some((position, holds)) = self.carried_outcome(condition, values) => {
                let mut values = Values::from(values);
                values[position] = self.bool(holds);
                self.exit_if(condition, label, &values);
            }
            None => match self.merge_with_last_exit(condition, label, values) {
                Some((either, values)) => self.exit_if(either, label, &values),
                None => {
                    self.control.passed.push((self.next_value(), condition));
                    self.push_exit(Op::ExitIf, condition, label, values);
                }
            },
        }
    }

    /// Whether a condition holds in the lanes that the last few exits have left, if those tell.
    fn outcome_of(&self, condition: Value) -> Option<bool> {
        let recent = self.control.passed.iter().rev().take(MAX_COMPARED);
        let mut standing = recent.filter(|&&(exit, _)| self.function[exit].op == Op::ExitIf);
        standing.find_map(|&(_, failed)| self.agreement(condition, failed)).map(|agrees| !agrees)
    }

    /// The first of an exit's values that its condition decides.
    fn carried_outcome(&self, condition: Value, values: &[Value]) -> Option<(usize, bool)> {
        let mut bools =
            values.iter().enumerate().take(MAX_COMPARED).filter(|&(_, &value)| self.ty(value) == Type::Bool);
        bools.find_map(|(position, &value)| Some((position, self.agreement(condition, value)?)))
    }

    /// Whether two `bool`s are plainly the same, or plainly opposites.
    fn agreement(&self, a: Value, b: Value) -> Option<bool> {
        let (first, second) = (self.function[a], self.function[b]);
        let negates = |x: Value, y: Value| self.function.with_constant(x, Op::Xor) == Some((y, 1));
        let is_opposite = match first.op {
            Op::ICmp if second.op == Op::ICmp => second == Inst { attr: first.attr ^ 7, ..first },
            Op::FCmp if second.op == Op::FCmp => second == Inst { attr: first.attr ^ 15, ..first },
            _ => negates(a, b) || negates(b, a),
        };
        (a == b || is_opposite).then_some(!is_opposite)
    }

    /// Closes the innermost region, a block, falling out with `values`. Returns the merged values, or nothing if
    /// no exit arrives.
    pub fn end_block(&mut self, values: &[Value]) -> Values {
        let label = Label(self.control.depth - 1);
        self.exit(label, values);
        let inverted = self.flatten(label);
        self.control.depth -= 1;
        let mut region = std::mem::take(&mut self.control.regions[label.0 as usize]);
        self.variables.undo(region.log_mark);
        let results = match (region.start, &region.exits[..]) {
            (None, _) => Values::new(),
            (Some(block), []) => {
                self.erase(block);
                Values::new()
            }
            (Some(block), [only]) if inverted.is_some() || self.control.cutoff == Some(Cutoff::Exit(label)) => {
                self.erase(block);
                self.erase(only.inst);
                self.control.cutoff = None;
                region.changes.iter().for_each(|&(var, value)| self.set(var, value));
                Values::from(&region.values[..])
            }
            (Some(block), _) => self.join(block, &mut region),
        };
        self.control.regions[label.0 as usize] = region;
        if let Some((staying, outer, values)) = inverted {
            let leaving = self.not(staying);
            self.exit_if(leaving, outer, &values);
        }
        results
    }

    /// Opens a loop that carries `first_values` and `vars` round, and returns the parameters for the former.
    /// A variable that the loop sets but does not carry starts each round with the value it has now.
    pub fn begin_loop(&mut self, hint: LoopHint, vars: &[Var], first_values: &[Value]) -> Values {
        if !self.is_reachable() {
            self.open_region(None);
            return Values::from(first_values);
        }
        let firsts: Values = first_values.iter().copied().chain(vars.iter().map(|&var| self.get(var))).collect();
        let start = self.append_list(Inst::bare(Op::Loop, Type::Void, hint as u16), &firsts);
        self.open_region(Some(start)).carried.extend_from_slice(vars);
        self.memory.clobber_all();
        let mut params = firsts;
        for param in &mut params {
            let ty = self.ty(*param);
            *param = self.append_output(Op::Param, start, ty, Facts::any(ty));
        }
        for (&var, param) in vars.iter().zip(params.drain(first_values.len()..)) {
            self.set(var, param);
        }
        params
    }

    /// Closes the innermost region, a loop, by repeating it with `next_values`. What follows is unreachable.
    pub fn end_loop(&mut self, next_values: &[Value]) {
        let region = &self.control.regions[self.control.depth as usize - 1];
        let log_mark = region.log_mark;
        match region.start {
            None => {}
            Some(start) if self.is_reachable() => {
                let carried = region.carried.iter().map(|&var| self.get(var));
                let nexts: Values = next_values.iter().copied().chain(carried).collect();
                let repeat =
                    self.append_list(Inst { args: [start; 3], ..Inst::bare(Op::Repeat, Type::Void, 0) }, &nexts);
                self.function.insts[start.index()].args[2] = repeat;
                self.close_scope(start);
                self.control.cutoff = Some(Cutoff::Repeat);
            }
            Some(start) => {
                for (position, param) in self.function.outputs(start).enumerate() {
                    let args = [self.function.operands(start)[position], Value::NONE, Value::NONE];
                    self.function.insts[param.index()] = Inst { op: Op::Copy, args, ..self.function[param] };
                }
                self.erase(start);
            }
        }
        self.control.depth -= 1;
        self.variables.undo(log_mark);
    }

    fn open_region(&mut self, start: Option<Value>) -> &mut Region {
        let control = &mut self.control;
        if control.regions.len() == control.depth as usize {
            control.regions.push(Region::default());
        }
        let region = &mut control.regions[control.depth as usize];
        control.depth += 1;
        region.start = start;
        region.log_mark = self.variables.mark();
        region.exits.clear();
        region.values.clear();
        region.changes.clear();
        region.carried.clear();
        region
    }

    fn push_exit(&mut self, op: Op, condition: Value, label: Label, values: &[Value]) {
        let inst = self.append(Inst::bare(op, Type::Void, 0), Facts::exactly(0));
        let region = &mut self.control.regions[label.0 as usize];
        region.exits.push(PendingExit { inst, condition, first_change: region.changes.len() });
        region.values.extend_from_slice(values);
        region.changes.extend(self.variables.changes(region.log_mark, label.0 + 1));
    }

    /// Ends a block that stays, giving it a result wherever its exits disagree.
    fn join(&mut self, block: Value, region: &mut Region) -> Values {
        let rows = region.exits.len();
        let explicit = region.values.len() / rows;
        self.tabulate(region, explicit);
        let (table, merged) = (std::mem::take(&mut self.control.table), std::mem::take(&mut self.control.merged));

        let end = self.append(Inst { args: [block; 3], ..Inst::bare(Op::End, Type::Void, 0) }, Facts::exactly(0));
        self.set_list(end, region.exits.iter().map(|exit| exit.inst));
        self.function.insts[block.index()].args[0] = end;
        self.close_scope(block);
        self.control.cutoff = None;

        let mut results = Values::new();
        let mut kept = smallvec::SmallVec::<&[Value], 16>::new();
        for column in table.chunks(rows) {
            results.push(self.common_value(column, block).unwrap_or_else(|| {
                kept.push(column);
                let facts = column.iter().map(|&value| self.function.facts(value)).reduce(Facts::union);
                self.append_output(Op::Result, end, self.ty(column[0]), facts.expect("a column has a row"))
            }));
        }
        for (row, exit) in region.exits.iter().enumerate() {
            let condition = Some(exit.condition).filter(|&condition| condition != Value::NONE);
            self.set_list(exit.inst, condition.into_iter().chain(kept.iter().map(|column| column[row])));
            self.function.insts[exit.inst.index()].args[2] = block;
        }
        for (&var, value) in merged.iter().zip(results.drain(explicit..)) {
            self.set(var, value);
        }
        drop(kept);
        (self.control.table, self.control.merged) = (table, merged);
        results
    }

    /// Fills the table, with the variables back at their values from before the block.
    fn tabulate(&mut self, region: &Region, explicit: usize) {
        let rows = region.exits.len();
        self.control.table.clear();
        self.control.merged.clear();
        for column in 0..explicit {
            self.control.table.extend(region.values[column..].iter().step_by(explicit));
        }
        for (row, exit) in region.exits.iter().enumerate() {
            let last_change = region.exits.get(row + 1).map_or(region.changes.len(), |next| next.first_change);
            for &(var, value) in &region.changes[exit.first_change..last_change] {
                let before = self.get(var);
                let Control { merged, column_of, table, .. } = &mut self.control;
                if column_of.len() <= var.0 as usize {
                    column_of.resize(var.0 as usize + 1, 0);
                }
                let column = &mut column_of[var.0 as usize];
                if merged.get(*column as usize) != Some(&var) {
                    *column = merged.len() as u32;
                    merged.push(var);
                    table.extend(std::iter::repeat_n(before, rows));
                }
                table[(explicit + *column as usize) * rows + row] = value;
            }
        }
    }

    /// The one value that all exits carry, if it is visible after the block.
    fn common_value(&self, column: &[Value], block: Value) -> Option<Value> {
        let mut defined = column.iter().copied().filter(|&value| self.function[value].op != Op::Undef);
        let first = defined.next().unwrap_or(column[0]);
        let visible = first < block || self.function[first].op.is_constant();
        (visible && defined.all(|value| value == first)).then_some(first)
    }
}
