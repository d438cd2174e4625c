//! Variables: names whose SSA value the builder tracks through control flow.
//!
//! A region logs the old value of each variable that it sets. An exit notes the variables in the log of the block
//! that it leaves, and the block's end undoes the log and merges what the exits noted.

use super::Builder;
use crate::{Type, Value};

/// A variable of the function being built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(pub u32);

#[derive(Clone, Copy, Debug)]
struct Binding {
    value: Value,
    /// The depth of the innermost region that has logged the variable.
    logged_at: u32,
}

#[derive(Debug, Default)]
pub(super) struct Variables {
    bindings: Vec<Binding>,
    log: Vec<(Var, Binding)>,
}

impl Variables {
    pub(super) fn clear(&mut self) {
        self.bindings.clear();
        self.log.clear();
    }

    pub(super) fn mark(&self) -> usize {
        self.log.len()
    }

    /// The variables set since `mark` in the region at `depth`, each once, with their values.
    pub(super) fn changes(&self, mark: usize, depth: u32) -> impl Iterator<Item = (Var, Value)> {
        let firsts = self.log[mark..].iter().filter(move |(_, old)| old.logged_at < depth);
        firsts.map(|&(var, _)| (var, self.bindings[var.0 as usize].value))
    }

    pub(super) fn undo(&mut self, mark: usize) {
        for (var, old) in self.log.drain(mark..).rev() {
            self.bindings[var.0 as usize] = old;
        }
    }
}

impl Builder {
    /// A new variable, undefined at first. Numbers are handed out in order from zero.
    pub fn new_var(&mut self, ty: Type) -> Var {
        let value = self.undef(ty);
        self.variables.bindings.push(Binding { value, logged_at: 0 });
        Var(self.variables.bindings.len() as u32 - 1)
    }

    /// The variable's value here.
    #[inline]
    pub fn get(&self, var: Var) -> Value {
        self.variables.bindings[var.0 as usize].value
    }

    /// Gives the variable a value of its type. Setting it to `undef` once it is dead saves merging it.
    #[inline]
    pub fn set(&mut self, var: Var, value: Value) {
        let (depth, reachable) = (self.depth(), self.is_reachable());
        let binding = &mut self.variables.bindings[var.0 as usize];
        if reachable && binding.value != value {
            if binding.logged_at != depth {
                self.variables.log.push((var, *binding));
            }
            *binding = Binding { value, logged_at: depth };
        }
    }
}
