//! Puts the bodies of functions in place of their calls, with the debug information to tell where they came from.

use hashbrown::HashMap;
use madder_spirv::grammar::{Kind, decoration, op, parameter_attribute};

use crate::module::{Block, Function, Id, Module, Set, Words, among, debug};

/// A function to inline. In a shader, it has at most one return, which is outside every construct.
pub enum Callee {
    /// It has one call, and may hold more calls to inline.
    Moved(Function),
    Copied(Function),
}

impl Module {
    pub fn inline_calls(&mut self, function: &mut Function, callees: &mut HashMap<Id, Callee>) {
        // For each block that has been cut, the label of its last piece.
        let (mut last_pieces, mut next) = (HashMap::new(), 0);
        while let Some(block) = function.blocks.get_mut(next) {
            let is_inlined = |m: &Module, callees: &HashMap<Id, Callee>, id: Id| {
                m[id].op == op::FunctionCall && callees.contains_key(&m.arg(id, 0))
            };
            next += 1;
            if !block.body.iter().any(|&id| is_inlined(self, callees, id)) {
                continue;
            }
            let Block { label, mut merge, end, .. } = *block;
            let (mut body, mut piece) = (std::mem::take(&mut block.body), next - 1);
            if self[merge].op == op::LoopMerge {
                // The header keeps its merge instruction, and nothing else.
                piece = self.cut(&mut function.blocks, piece, end);
                let header = std::mem::take(&mut merge);
                if self.arg(header, 1) == label {
                    self.set_arg(header, 1, function.blocks[piece].label);
                }
            }
            function.blocks[piece].merge = 0;
            body.reverse();
            while let Some(id) = body.pop() {
                if is_inlined(self, callees, id) {
                    piece = self.inline(function, piece, id, callees, &mut body);
                } else {
                    function.blocks[piece].body.push(id);
                }
            }
            (function.blocks[piece].merge, function.blocks[piece].end) = (merge, end);
            last_pieces.insert(label, function.blocks[piece].label);
        }
        for &phi in function.blocks.iter().flat_map(|block| &block.phis).filter(|_| !last_pieces.is_empty()) {
            self.map_ids(phi, |_, arg| last_pieces.get(&arg).copied().unwrap_or(arg));
        }
    }

    /// Ends a block with a branch to a new one, and returns where that is.
    fn cut(&mut self, blocks: &mut Vec<Block>, at: usize, beside: Id) -> usize {
        let block = self.add_block(0);
        blocks[at].end = self.add_branch(beside, block.label);
        blocks.push(block);
        blocks.len() - 1
    }

    /// Inlines a call at the end of a block, and returns the block that goes on from there. A callee of one block
    /// is put on the stack of what is still to come in that block.
    fn inline(
        &mut self,
        caller: &mut Function,
        piece: usize,
        call: Id,
        callees: &mut HashMap<Id, Callee>,
        rest: &mut Vec<Id>,
    ) -> usize {
        let id = self.arg(call, 0);
        let (Callee::Moved(original) | Callee::Copied(original)) = &callees[&id];
        let mut arguments = Vec::new();
        for (index, &parameter) in (1..).zip(&original.parameters) {
            arguments.push(self.pass_argument(caller, piece, call, parameter, self.arg(call, index)));
        }
        let mut callee = match callees.get_mut(&id) {
            Some(Callee::Copied(original)) => self.copy_function(original, &arguments),
            _ => {
                let Some(Callee::Moved(moved)) = callees.remove(&id) else { unreachable!("it is not copied") };
                moved
                    .parameters
                    .iter()
                    .zip(arguments)
                    .for_each(|(&parameter, argument)| self.replace(parameter, argument));
                moved
            }
        };
        for &variable in &callee.variables {
            // Each call starts with fresh variables. Saying so keeps their values from being carried round loops.
            let store = self.take_initialiser(variable).or_else(|| {
                let value = self.is_data(self.pointee(variable)).then(|| self.undefined(self.pointee(variable)))?;
                (self[variable].op == op::Variable).then(|| self.add_store(call, variable, value))
            });
            caller.blocks[piece].body.extend(store);
        }
        if !self.sets.is_empty() {
            self.describe_inlining(&mut callee, call);
        }
        caller.variables.append(&mut callee.variables);

        if let [only] = &callee.blocks[..]
            && self.is_return(only.end)
        {
            let result = self.arg(only.end, 0);
            rest.extend((result != 0 && self.forward(call, result)).then_some(call));
            rest.extend(only.body.iter().rev());
            return piece;
        }
        let (mut after, mut results) = (self.add_block(0), Words::new());
        caller.blocks[piece].end = self.add_branch(call, callee.blocks[0].label);
        for block in &callee.blocks {
            if self.is_return(block.end) {
                results.extend([self.arg(block.end, 0), block.label]);
                self.rewrite(block.end, op::Branch, &[after.label], &[]);
            }
        }
        match *results {
            [0, ..] => {}
            [value, _] => after.body.extend(self.forward(call, value).then_some(call)),
            [] if self[self[call].ty].op == op::TypeVoid => {}
            [] => {
                let value = self.undefined(self[call].ty);
                self.replace(call, value);
            }
            _ => {
                self.rewrite(call, op::Phi, &results, &[]);
                after.phis.push(call);
            }
        }
        caller.blocks.append(&mut callee.blocks);
        caller.blocks.push(after);
        caller.blocks.len() - 1
    }

    /// The value that stands for a parameter, with what its decorations ask for.
    fn pass_argument(&mut self, caller: &mut Function, piece: usize, call: Id, parameter: Id, argument: Id) -> Id {
        let body = &mut caller.blocks[piece].body;
        let is_by_value =
            |&note: &Id| self.args_from(note, 1) == [decoration::FuncParamAttr, parameter_attribute::ByVal];
        if self.notes[self[parameter].decorations as usize].iter().any(is_by_value) {
            let variable = *caller.variables.push_mut(self.add_variable(self.pointee(argument)));
            let value = *body.push_mut(self.add_load(call, argument));
            body.push(self.add_store(call, variable, value));
            self[variable].decorations = self[parameter].decorations;
            self.undecorate(variable, decoration::FuncParamAttr);
            if self[variable].ty == self[parameter].ty {
                return variable;
            }
            return *body.push_mut(self.add_beside(call, op::PtrCastToGeneric, self[parameter].ty, &[variable], &[]));
        }
        if self.is_decorated(parameter, decoration::NonUniform) && self[self[parameter].ty].op != op::TypePointer {
            let copy = *body.push_mut(self.add_beside(call, op::CopyObject, self[parameter].ty, &[argument], &[]));
            self[copy].decorations = self[parameter].decorations;
            return copy;
        }
        argument
    }

    fn copy_function(&mut self, original: &Function, arguments: &[Id]) -> Function {
        original.parameters.iter().zip(arguments).for_each(|(&parameter, &argument)| self[parameter].mark = argument);
        let variables: Vec<Id> = original.variables.iter().map(|&id| self.copy(id)).collect();
        original.variables.iter().zip(&variables).for_each(|(&id, &copy)| self[id].mark = copy);
        let blocks = self.copy_blocks(&original.blocks);
        self.unmark_blocks(&original.blocks);
        self.unmark(original.parameters.iter().chain(&original.variables).copied());
        Function { variables, blocks, ..Function::default() }
    }

    fn describe_inlining(&mut self, callee: &mut Function, call: Id) {
        let mut moved = HashMap::new();
        for block in &mut callee.blocks {
            block.body.retain(|&id| match (self.debug_op(id), self.arg(id, 3)) {
                (Some(debug::FUNCTION_DEFINITION), _) => false,
                // A parameter that was declared is now any value.
                (Some(debug::DECLARE), declared) if !among!(self[declared].op, op: Variable FunctionParameter) => {
                    self.set_arg(id, 1, debug::VALUE);
                    self[self[declared].ty].op != op::TypePointer
                }
                _ => true,
            });
        }
        let outer = self[call].scope;
        for id in callee.insts().filter(|_| outer != 0) {
            let scope = self[id].scope;
            self[id].scope = if scope == 0 { outer } else { self.scope_at(scope, call, &mut moved) };
        }
    }

    /// A `DebugScope` like another, but inlined at a call. `moved` has what has been made for that call.
    fn scope_at(&mut self, scope: Id, call: Id, moved: &mut HashMap<Id, Id>) -> Id {
        // The scope and the `DebugInlinedAt`s that follow it, each of which names the next last.
        let link = |m: &Module, id: Id| {
            if id == scope { 3 } else { 4 + usize::from(m.debug_op(id) != Some(debug::INLINED_AT)) }
        };
        let (mut chain, mut next) = (Vec::new(), scope);
        while next != 0 && !moved.contains_key(&next) {
            chain.push(next);
            next = Some(self.arg(next, link(self, next))).filter(|&outer| outer < next).unwrap_or(0);
        }
        let mut outer = *moved.entry(next).or_insert_with(|| self.inlined_at(call));
        for old in chain.into_iter().rev() {
            let (new, kept) = (self.add(op::ExtInst, self[old].ty, &[], &[]), link(self, old));
            self[old].range().take(kept).for_each(|at| self.append(new, self.words[at], self.is_id[at]));
            self.append(new, outer, true);
            self[new].set = self[old].set;
            self.globals.extend((old != scope).then_some(new));
            moved.insert(old, new);
            outer = new;
        }
        outer
    }

    fn inlined_at(&mut self, call: Id) -> Id {
        let (scope, place) = (self[call].scope, self[call].line);
        let number = if self[place].op == op::Line {
            self.literal(place, 1)
        } else {
            self.bits(self.arg(place, 3)).unwrap_or(0) as u32
        };
        let has_ids = self[scope].set == Some(Set::Known(Kind::ShaderDebugInfo));
        let line = if has_ids { self.unsigned(number) } else { number };
        let id = self.add(op::ExtInst, self[scope].ty, &[self.arg(scope, 0)], &[debug::INLINED_AT]);
        self.append(id, line, has_ids);
        self.ids(scope).skip(1).collect::<Words>().into_iter().for_each(|operand| self.append(id, operand, true));
        *self.globals.push_mut(id)
    }
}
