//! Carries the state of waits and hazards along every path through the blocks.
//!
//! A block's entry state only grows, and the block is visited again when it does. Each visit overwrites what the
//! last one inserted.
//!
//! Cost: one visit to each block, and usually one more for those in a loop with a load in flight across its back edge.

use madder_target::{Target, Wave};

use crate::Options;
use crate::code::Code;
use crate::hazards::{self, Hazards};
use crate::waits::Outstanding;

#[derive(Default)]
struct State {
    outstanding: Outstanding,
    hazards: Hazards,
}

impl State {
    fn clear(&mut self) {
        self.outstanding.clear();
        self.hazards.clear();
    }

    /// Adds what may hold on another path, and tells whether that was news.
    fn merge(&mut self, other: &Self) -> bool {
        self.outstanding.merge(&other.outstanding) | self.hazards.merge(&other.hazards)
    }
}

#[derive(Default)]
pub(crate) struct Walk {
    entries: Vec<State>,
    stale: Vec<bool>,
    state: State,
    /// Those of the last function, which the next one usually shares.
    rules: Option<hazards::Rules>,
}

impl Walk {
    pub(crate) fn run(&mut self, code: &mut Code, target: Target, wave: Wave, options: &Options) {
        let Code { insts, ops, blocks, .. } = code;
        self.entries.resize_with(self.entries.len().max(blocks.len() + 1), State::default);
        self.entries[..=blocks.len()].iter_mut().for_each(State::clear);
        self.stale.clear();
        self.stale.resize(blocks.len() + 1, true);
        if options.is_kernel {
            self.entries[0].hazards.assume_launch();
        } else {
            self.entries[0].outstanding.assume_stores(target);
            self.entries[0].hazards.assume_unknown_code();
        }
        self.rules.take_if(|rules| (rules.target, rules.wave) != (target, wave));
        let rules = &*self.rules.get_or_insert_with(|| hazards::Rules::new(target, wave));
        let mut first_stale = 0;
        while first_stale < blocks.len() {
            for (index, block) in blocks.iter().enumerate().skip(std::mem::replace(&mut first_stale, blocks.len())) {
                if !std::mem::take(&mut self.stale[index]) {
                    continue;
                }
                self.state.outstanding.copy_from(&self.entries[index].outstanding);
                self.state.hazards.copy_from(&self.entries[index].hazards);
                for op in &mut ops[block.ops.clone()] {
                    self.state.outstanding.visit(op, insts, target, wave, options);
                    self.state.hazards.visit(op, insts, rules);
                }
                for next in block.target.into_iter().chain(block.falls_through.then_some(index + 1)) {
                    if self.entries[next].merge(&self.state) {
                        self.stale[next] = true;
                        first_stale = if next <= index { first_stale.min(next) } else { first_stale };
                    }
                }
            }
        }
    }
}
