//! Drops what nothing needs: instructions in a function, and then functions, variables, constants and types.
//!
//! Debug information keeps nothing alive. What describes a dead value goes with it, or names `DebugInfoNone`.

use hashbrown::HashMap;
use madder_spirv::grammar::{Shape, built_in, decoration, linkage, op, storage_class as class};
use madder_validate::graph::NONE;

use crate::effects::{Effect, is_chain};
use crate::flow::Flow;
use crate::module::{Function, Id, Module, among, debug};
use crate::{Options, Passes};

/// How many access chains are followed to find a variable.
const MAX_CHAINS: usize = 8;

impl Module {
    fn is_found(&self, id: Id) -> bool {
        self[id].found == self.searches
    }

    fn find(&mut self, id: Id, pending: &mut Vec<Id>) {
        if !self.is_found(id) {
            self[id].found = self.searches;
            pending.push(id);
        }
    }

    /// The function's variable that a pointer leads into.
    fn local_variable(&self, pointer: Id) -> Option<Id> {
        let bases = std::iter::successors(Some(pointer), |&id| is_chain(self[id].op).then(|| self.arg(id, 0)));
        bases.take(MAX_CHAINS).find(|&id| self[id].op == op::Variable && self.class_of(id) == class::Function)
    }

    /// Drops instructions, and the constructs that do nothing. Returns whether it has dropped a construct.
    pub fn sweep_function(&mut self, function: &mut Function, flow: &Flow) -> bool {
        self.searches += 1;
        // What is needed only if something else is: a store if its local variable is, and a branch if its construct is.
        let (mut pending, mut dependents) = (Vec::new(), Vec::<(Id, Id)>::new());
        let blocks = &function.blocks;
        let merge_of = |header: u32| blocks.get(header as usize).map_or(0, |block| block.merge);
        for (block, position) in blocks.iter().zip(&flow.positions) {
            for &id in &block.body {
                let effect = self.effect(id);
                match (effect == Effect::Store).then(|| self.local_variable(self.arg(id, 0))).flatten() {
                    Some(variable) => dependents.push((variable, id)),
                    None if effect > Effect::Describes => self.find(id, &mut pending),
                    None => {}
                }
            }
            let own = if block.merge != 0 { block.merge } else { merge_of(position.header) };
            let is_endless =
                self[block.merge].op == op::LoopMerge && !flow.is_reached(self.block_named(block.merge, 0));
            let leaves = self.targets(block.end).next().is_none() && flow.is_reached(self[block.label].block);
            if own == 0 || is_endless || leaves || !self.traits.is_shader {
                self.find(block.end, &mut pending);
            }
            let left = self.targets(block.end).map(|label| merge_of(flow.positions[self[label].block as usize].owner));
            dependents.extend(left.chain([own]).filter(|&merge| merge != 0).map(|merge| (merge, block.end)));
        }
        dependents.sort_unstable();
        let has_constructs = blocks.iter().any(|block| block.merge != 0);
        while let Some(id) = pending.pop() {
            self.map_ids(id, |m, arg| {
                if m[arg].op == op::Variable || m[arg].block != NONE && m[arg].op != op::Label {
                    m.find(arg, &mut pending);
                }
                m[arg].found = m.searches;
                arg
            });
            if among!(self[id].op, op: Variable SelectionMerge LoopMerge) {
                let own = dependents[dependents.partition_point(|pair| pair.0 < id)..].iter();
                own.take_while(|pair| pair.0 == id).for_each(|pair| self.find(pair.1, &mut pending));
            }
            if has_constructs
                && let Some((block, position)) =
                    blocks.get(self[id].block as usize).zip(flow.positions.get(self[id].block as usize))
            {
                let is_inside = id == block.end || self[block.merge].op == op::LoopMerge;
                let chooser = if self[id].op == op::Phi { merge_of(position.owner) } else { 0 };
                for merge in [merge_of(position.header), if is_inside { block.merge } else { 0 }, chooser] {
                    self.find(merge, &mut pending);
                }
            }
        }
        let is_kept = |&id: &Id| self.is_found(id) || self[id].op == op::ExtInst && self.describes_live_value(id);
        function.variables.retain(|id| is_kept(id) || self[*id].op != op::Variable);
        for block in &mut function.blocks {
            block.phis.retain(is_kept);
            block.body.retain(is_kept);
        }
        let mut has_cut = false;
        for block in function.blocks.iter_mut().filter(|block| block.merge != 0) {
            if !self.is_found(block.merge) {
                (block.end, block.merge, has_cut) = (self.add_branch(block.end, self.arg(block.merge, 0)), 0, true);
            }
        }
        has_cut
    }

    fn describes_live_value(&self, id: Id) -> bool {
        let value = self.arg(id, 3);
        let is_there = self.is_found(value) || self.is_constant(value) || self[value].op == op::FunctionParameter;
        match self.debug_op(id) {
            Some(debug::DECLARE) => is_there && among!(self[value].op, op: Variable FunctionParameter),
            Some(debug::VALUE) => {
                is_there && self.ids(id).skip(4).all(|index| self.is_constant(index) || self.is_found(index))
            }
            _ => false,
        }
    }

    pub fn is_exported(&self, id: Id) -> bool {
        let note = self.decoration(id, decoration::LinkageAttributes);
        note.is_some_and(|note| self.args(note).last() != Some(&linkage::Import))
    }

    fn pass_that_drops(&self, id: Id) -> Passes {
        match self[id].op {
            op::Variable | op::UntypedVariableKHR => Passes::DEAD_VARIABLES,
            _ => Passes::DEAD_CONSTANTS,
        }
    }

    /// Whether a global matters even if no function uses it.
    fn is_root(&self, id: Id, options: &Options) -> bool {
        let built_in = self.decoration(id, decoration::BuiltIn).map(|note| self.literal(note, 2));
        if among!(self[id].op, op: Variable UntypedVariableKHR) {
            return self.is_exported(id)
                || match self.class_of(id) {
                    class::Private | class::Workgroup | class::PushConstant | class::CrossWorkgroup => false,
                    class::UniformConstant | class::Uniform | class::StorageBuffer => options.preserve_bindings,
                    // To declare one of these is to ask for shading by sample.
                    class::Input => {
                        self.is_decorated(id, decoration::Sample)
                            || matches!(built_in, Some(built_in::SampleId | built_in::SamplePosition))
                    }
                    _ => true,
                };
        }
        let has_result = Shape::of(self[id].op).result_word != 0;
        built_in.is_some()
            || self[id].set.is_some()
            || !has_result && self[id].op != op::TypeForwardPointer
            || options.preserve_spec_constants && self.is_decorated(id, decoration::SpecId)
    }

    /// Whether debug information names this without needing it.
    fn is_weak(&self, user: Id, arg: Id) -> bool {
        let is_in_function = matches!(self.debug_op(user), Some(debug::DECLARE | debug::VALUE));
        among!(self[arg].op, op: Variable Function) && self.debug_op(user).is_some() && !is_in_function
    }

    pub fn sweep_module(&mut self, functions: &mut Vec<Function>, options: &Options) {
        self.searches += 1;
        let mut pending = Vec::new();
        let is_root = |&&id: &&Id| !options.passes.contains(self.pass_that_drops(id)) || self.is_root(id, options);
        let mut roots: Vec<Id> = self.globals.iter().filter(is_root).chain(&self.trailer).copied().collect();
        let keeps_functions = !options.passes.contains(Passes::DEAD_FUNCTIONS);
        roots
            .extend(functions.iter().map(|function| function.id).filter(|&id| keeps_functions || self.is_exported(id)));
        let keeps_strings = !options.passes.contains(Passes::STRIP_DEBUG);
        roots.extend(self.preamble.iter().filter(|&&id| keeps_strings || self[id].op != op::String));
        roots.into_iter().for_each(|id| self.find(id, &mut pending));
        let bodies: HashMap<Id, &Function> = functions.iter().map(|function| (function.id, function)).collect();
        while let Some(id) = pending.pop() {
            let inst = self[id];
            let needed = if inst.op == op::EntryPoint && !options.preserve_interface { 2 } else { usize::MAX };
            for at in inst.range().take(needed) {
                let arg = if self.is_id[at] { self.resolve(self.words[at]) } else { 0 };
                if !self.is_found(arg) && !self.is_weak(id, arg) {
                    self.find(arg, &mut pending);
                }
            }
            for index in 0..self.notes[inst.decorations as usize].len() {
                let note = self.notes[inst.decorations as usize][index];
                (1..self.args(note).len()).for_each(|at| self.find(self.arg(note, at), &mut pending));
            }
            [inst.ty, inst.line, inst.scope].into_iter().for_each(|arg| self.find(arg, &mut pending));
            if let Some(function) = (inst.op == op::Function).then(|| bodies.get(&id)).flatten() {
                function.parameters.iter().copied().chain(function.insts()).for_each(|id| self.find(id, &mut pending));
            }
        }
        drop(bodies);
        functions.retain(|function| self.is_found(function.id));
        for id in std::mem::take(&mut self.preamble) {
            if self[id].op == op::EntryPoint {
                self.trim_interface(id);
            }
            self.preamble.extend(self.is_found(id).then_some(id));
        }
        self.sweep_globals();
    }

    fn is_still_global(&self, id: Id) -> bool {
        self.is_found(id) && !(self[id].op == op::Variable && self.class_of(id) == class::Function)
    }

    fn trim_interface(&mut self, entry: Id) {
        let range = self[entry].range();
        let mut end = range.start;
        for at in range.clone() {
            if !self.is_id[at] || self.is_still_global(self.words[at]) {
                (self.words[end], self.is_id[end]) = (self.words[at], self.is_id[at]);
                end += 1;
            }
        }
        self[entry].set_range(range.start..end);
    }

    fn sweep_globals(&mut self) {
        let mut nones = HashMap::new();
        for id in std::mem::take(&mut self.globals) {
            if !self.is_found(if self[id].op == op::TypeForwardPointer { self.arg(id, 0) } else { id }) {
                continue;
            }
            let set = self.arg(id, 0);
            self.map_ids(id, |m, arg| {
                if m.is_still_global(arg) || !m.is_weak(id, arg) {
                    return arg;
                }
                *nones.entry(set).or_insert_with(|| {
                    let none = m.add(op::ExtInst, m[id].ty, &[set], &[debug::NONE]);
                    m.globals.push(none);
                    none
                })
            });
            self.globals.push(id);
        }
    }
}
