//! Decides which functions to inline.
//!
//! A function with one call is moved there as it is, from the top down, so a long chain of calls costs its length. One
//! with more is optimised first, and copied unless the compiler's plan has it stay.

use hashbrown::{HashMap, HashSet};
use madder_opt::{CallGraph, InlineBudget};
use madder_spirv::grammar::{function_control, op};

use crate::inline::Callee;
use crate::module::{Block, Function, Id, Module, among};
use crate::{Optimiser, Passes};

/// A function this small costs no more than a call.
const SMALL: usize = 8;
/// OpenCL's compilers make real calls and weigh them by themselves, so larger functions than this are left to them.
const SMALL_IN_KERNELS: usize = 16;
/// In instructions of the input, most of which are loads and stores that will go.
const BUDGET: InlineBudget = InlineBudget { base: 16_384, growth: 8, ..InlineBudget::EVERYTHING };
const EXHAUSTIVE_BUDGET: InlineBudget = InlineBudget { base: 1 << 18, growth: 64, ..BUDGET };

#[derive(Clone, Default)]
struct Node {
    /// Each function that it names, and whether that is in a continue construct.
    callees: Vec<(usize, bool)>,
    calls: u32,
    /// Whether its copies would pass the budget.
    is_too_large: bool,
    /// It stays even if all its calls are inlined.
    is_root: bool,
    /// An instruction other than a call names it, or it can reach itself.
    must_stay: bool,
    is_called_in_continue: bool,
}

impl Optimiser<'_> {
    fn call_graph(&mut self, functions: &mut [Function]) -> (Vec<Node>, Vec<usize>) {
        let positions: HashMap<Id, usize> =
            functions.iter().enumerate().map(|(at, function)| (function.id, at)).collect();
        let mut nodes = vec![Node::default(); functions.len()];
        for (at, function) in functions.iter_mut().enumerate().filter(|(_, function)| !function.blocks.is_empty()) {
            let has_loops = function.blocks.iter().any(|block| self.m[block.merge].op == op::LoopMerge);
            let has_loops_and_calls = has_loops && function.insts().any(|id| self.m[id].op == op::FunctionCall);
            if has_loops_and_calls {
                self.arrange(function);
            }
            let m = &*self.m;
            // Of the core's instructions, only calls and those that enqueue kernels can name a function.
            let may_name = |&id: &Id| among!(m[id].op, op: FunctionCall ExtInst) || m[id].op >= op::EnqueueKernel;
            for id in function.insts().filter(may_name).filter(|&id| m.debug_op(id).is_none()) {
                let is_continuing = || {
                    has_loops_and_calls
                        && self.flow.positions.get(m[id].block as usize).is_some_and(|it| it.is_continuing)
                };
                for (operand, named) in m.ids(id).enumerate().filter(|&(_, arg)| m[arg].op == op::Function) {
                    let Some(&callee) = positions.get(&named) else { continue };
                    nodes[at].callees.push((callee, m.traits.is_shader && is_continuing()));
                    nodes[callee].must_stay |= m[id].op != op::FunctionCall || operand != 0;
                }
            }
        }
        let m = &*self.m;
        let users = m.preamble.iter().chain(&m.globals).chain(&m.trailer).filter(|&&id| m.debug_op(id).is_none());
        let named = users.flat_map(|&id| m.ids(id)).filter(|&arg| m[arg].op == op::Function);
        let keeps_all = !self.has(Passes::DEAD_FUNCTIONS);
        let kept = functions.iter().map(|function| function.id).filter(|&id| keeps_all || m.is_exported(id));
        let mut roots: Vec<usize> = named.chain(kept).filter_map(|id| positions.get(&id).copied()).collect();
        roots.retain(|&root| !std::mem::replace(&mut nodes[root].is_root, true));
        let order = self.plan(functions, &mut nodes, &roots);
        (nodes, order)
    }

    /// Finishes the nodes that the roots reach, and returns them, each after its callees.
    fn plan(&self, functions: &[Function], nodes: &mut [Node], roots: &[usize]) -> Vec<usize> {
        let mut graph = CallGraph::default();
        for (function, node) in functions.iter().zip(&*nodes) {
            let callees = node.callees.iter().map(|&(callee, _)| callee as u32).collect();
            graph.add_function(function.size(), node.must_stay || self.is_barred(function), callees);
        }
        // The plan is for one kernel, so one more function calls every root.
        graph.add_function(0, false, roots.iter().map(|&root| root as u32).collect());
        graph.plan(functions.len() as u32, if self.has(Passes::EXHAUSTIVE) { EXHAUSTIVE_BUDGET } else { BUDGET });
        let order: Vec<usize> = graph.reachable.iter().map(|&at| at as usize).filter(|&at| at < nodes.len()).collect();
        let mut is_passed = vec![false; nodes.len()];
        for &at in order.iter().rev() {
            is_passed[at] = true;
            nodes[at].calls = graph.call_sites(at) - u32::from(nodes[at].is_root);
            nodes[at].is_too_large = graph.stays(at) || !self.has(Passes::GROW);
            for (callee, is_continuing) in std::mem::take(&mut nodes[at].callees) {
                nodes[callee].must_stay |= is_passed[callee];
                nodes[callee].is_called_in_continue |= is_continuing || nodes[at].is_called_in_continue;
            }
        }
        order
    }

    fn is_barred(&self, function: &Function) -> bool {
        self.m.literal(function.id, 0) & function_control::DontInline != 0
            && !self.passes.intersects(Passes::LEGALISE | Passes::REMOVE_DONT_INLINE)
    }

    /// Inlines, and drops the functions that nothing needs. Returns those that have been optimised on the way.
    pub fn resolve_calls(&mut self, functions: &mut Vec<Function>) -> HashSet<Id> {
        let (nodes, order) = self.call_graph(functions);
        let (mut callees, mut finished, mut is_kept) = (HashMap::new(), HashSet::new(), vec![false; functions.len()]);
        let mut wrappers = Vec::new();
        for at in order {
            let (function, node) = (&mut functions[at], &nodes[at]);
            let (calls, is_root) = (node.calls, node.is_root);
            is_kept[at] = true;
            if function.blocks.is_empty() {
                continue;
            }
            if self.has(Passes::REMOVE_DONT_INLINE) {
                self.m.set_arg(function.id, 0, self.m.literal(function.id, 0) & !function_control::DontInline);
            }
            if self.has(Passes::WRAP_KILL) && node.is_called_in_continue {
                self.m.wrap_kills(function, &mut wrappers);
            }
            let mut may_inline = self.has(Passes::INLINE) && calls > 0 && !node.must_stay && !self.is_barred(function);
            if self.has(Passes::MERGE_RETURNS) || may_inline && self.m.traits.is_shader && function.blocks.len() > 1 {
                self.arrange(function);
                may_inline &= self.fits_its_calls(function, node);
                may_inline &= (may_inline || self.has(Passes::MERGE_RETURNS)) && self.merge_returns(function);
            }
            may_inline &= self.fits_its_calls(function, node);
            if may_inline && calls == 1 && !is_root {
                is_kept[at] = false;
                callees.insert(function.id, Callee::Moved(std::mem::take(function)));
                continue;
            }
            self.m.inline_calls(function, &mut callees);
            if may_inline {
                self.function(function);
                finished.insert(function.id);
                if self.fits_its_calls(function, node) && self.is_worth_copying(function, node) {
                    is_kept[at] = is_root;
                    callees.insert(function.id, Callee::Copied(function.clone()));
                }
            }
        }
        let mut is_kept = is_kept.into_iter();
        functions.retain(|_| is_kept.next() == Some(true));
        functions.extend(wrappers);
        finished
    }

    /// A continue construct must reach its end, so what is inlined there may have no way out but one return.
    fn fits_its_calls(&self, function: &Function, node: &Node) -> bool {
        let mut ends =
            function.blocks.iter().map(|block| block.end).filter(|&end| self.m.targets(end).next().is_none());
        !node.is_called_in_continue || ends.next().is_some_and(|end| self.m.is_return(end)) && ends.next().is_none()
    }

    fn is_worth_copying(&self, function: &Function, node: &Node) -> bool {
        let m = &*self.m;
        let size = function.insts().filter(|&id| m.debug_op(id).is_none()).count();
        let is_asked = m.literal(function.id, 0) & function_control::Inline != 0 || self.has(Passes::EXHAUSTIVE);
        size <= SMALL && function.insts().all(|id| m[id].op != op::FunctionCall)
            || !node.is_too_large && (m.traits.is_shader || is_asked || size <= SMALL_IN_KERNELS)
    }
}

impl Module {
    /// Replaces each way of ending the invocation by a call to a function that does only that, and a return.
    fn wrap_kills(&mut self, function: &mut Function, wrappers: &mut Vec<Function>) {
        for block in &mut function.blocks {
            let (opcode, end) = (self[block.end].op, block.end);
            if !among!(opcode, op: Kill TerminateInvocation) {
                continue;
            }
            let void = self.global(op::TypeVoid, 0, &[], &[]);
            let known =
                wrappers.iter().find(|wrapper| self[wrapper.blocks[0].end].op == opcode).map(|wrapper| wrapper.id);
            let wrapper = known.unwrap_or_else(|| {
                let (signature, kill) = (self.global(op::TypeFunction, 0, &[void], &[]), self.add(opcode, 0, &[], &[]));
                let id = self.add(op::Function, void, &[], &[function_control::DontInline]);
                self.append(id, signature, true);
                let blocks: Vec<Block> = vec![self.add_block(kill)];
                wrappers.push_mut(Function { id, blocks, ..Function::default() }).id
            });
            block.body.push(self.add_beside(end, op::FunctionCall, void, &[wrapper], &[]));
            let value = (self[function.id].ty != void).then(|| self.undefined(self[function.id].ty));
            self.rewrite(end, if value.is_some() { op::ReturnValue } else { op::Return }, value.as_slice(), &[]);
        }
    }
}
