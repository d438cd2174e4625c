//! One walk of each reachable function, before any is emitted.
//!
//! It finds the blocks, the ids used outside their block, and which variables can live in SSA values. A *root* is a
//! Function or Private variable, or a parameter that points to one. A root and the parameters that it is passed to
//! form a class, which stays out of memory if no member is indexed dynamically or lets its address escape.

mod walk;

use madder_ir::LoopHint;

use super::ids::Def;
use super::signature::Environment;
use super::types::Class;
use super::{Cx, NONE, Span, some};
use crate::error::{Result, unsupported};
use crate::grammar::{decoration, op, parameter_attribute};

/// The most scalars in a variable that stays out of memory.
const MAX_PROMOTED: u32 = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Progress {
    #[default]
    Unseen,
    Open,
    Done,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Function {
    pub id: u32,
    pub offset: u32,
    pub result: u32,
    pub parameters: Span,
    /// Empty for a function that is only declared.
    pub blocks: Span,
    pub roots: Span,
    pub crossings: Span,
    calls: Span,
    /// The Private variables that it or its callees use.
    pub implicit: Span,
    pub environment: Option<Environment>,
    /// Its position in the IR module, once it is called.
    pub number: Option<u32>,
    progress: Progress,
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// The offsets of its first instruction and of its terminator.
    pub start: u32,
    pub end: u32,
    pub uses: Span,
    pub phis: Span,
    /// The first of the values that it hands to phis.
    pub copies: u32,
    /// The id of its loop's merge block, or zero.
    pub merge: u32,
    pub hint: LoopHint,
    /// Whether a branch may skip it and go where it goes.
    pub passable: bool,
    /// The root that it ends by setting to a constant, and the constant's id.
    pub sets: (u32, u32),
    /// The root that it last loads, and the result's id.
    pub loads: (u32, u32),
}

/// What an instruction does to a root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Read(u32),
    Write(u32),
    /// Writes all of it.
    Replace(u32),
    /// Passes it as the given argument in the scan.
    Pass(u32),
    /// Calls this function, which may use Private variables.
    Call(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Root {
    pub id: u32,
    class: u32,
    /// For a class: whether it must be in memory.
    in_memory: bool,
    /// Whether its address goes anywhere but to loads and stores.
    pub escapes: bool,
    /// Whether it is written, here or in a callee.
    pub written: bool,
    /// The id of the constant that is the only thing ever stored to it; zero before any store, or else `NONE`.
    only_value: u32,
    /// The last call or function that has listed it, so that neither does so twice.
    seen_by_call: u32,
    listed_at: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub callee: u32,
    pub position: u32,
    /// `NONE` for a pointer of unknown origin.
    pub root: u32,
}

/// A value that a block hands to a phi.
#[derive(Clone, Copy, Debug)]
pub struct Copy {
    /// The index of the phi.
    pub phi: u32,
    pub value: u32,
    pub next: u32,
}

#[derive(Default)]
pub struct Scan {
    pub functions: Vec<Function>,
    pub parameters: Vec<u32>,
    pub blocks: Vec<Block>,
    pub uses: Vec<Use>,
    pub roots: Vec<Root>,
    pub arguments: Vec<Argument>,
    /// Each id that is used outside its block, with the block of the use.
    pub crossings: Vec<(u32, u32)>,
    /// The offset and id of each phi.
    pub phis: Vec<(u32, u32)>,
    pub copies: Vec<Copy>,
    /// Roots, each with whether the function writes it.
    pub implicit: Vec<(u32, bool)>,
    /// Each call's callee and offset.
    calls: Vec<(u32, u32)>,
    /// Callees before their callers.
    postorder: Vec<u32>,
    stack: Vec<(u32, u32)>,
    /// The first block of the function being walked.
    entry: u32,
}

impl Scan {
    pub fn reset(&mut self) {
        self.functions.clear();
        self.parameters.clear();
        self.blocks.clear();
        self.uses.clear();
        self.roots.clear();
        self.arguments.clear();
        self.crossings.clear();
        self.phis.clear();
        self.copies.clear();
        self.implicit.clear();
        self.calls.clear();
        self.postorder.clear();
        self.stack.clear();
    }

    pub fn add_function(&mut self, id: u32, offset: usize) -> u32 {
        self.functions.push(Function { id, offset: offset as u32, ..Function::default() });
        self.functions.len() as u32 - 1
    }

    fn class_of(&mut self, mut root: u32) -> usize {
        while let parent = self.roots[root as usize].class
            && parent != root
        {
            self.roots[root as usize].class = self.roots[parent as usize].class;
            root = parent;
        }
        root as usize
    }

    fn force_into_memory(&mut self, root: u32) {
        let class = self.class_of(root);
        self.roots[class].in_memory = true;
    }

    fn escape(&mut self, root: u32) {
        self.force_into_memory(root);
        let root = &mut self.roots[root as usize];
        (root.escapes, root.written) = (true, true);
    }

    pub fn is_promoted(&mut self, root: u32) -> bool {
        let class = self.class_of(root);
        !self.roots[class].in_memory
    }

    /// The constant that a root in memory always holds, so that it can be read-only data.
    pub fn table(&mut self, root: u32) -> Option<u32> {
        let Root { escapes, only_value, .. } = self.roots[root as usize];
        some(only_value).filter(|&value| value != 0 && !escapes && !self.is_promoted(root))
    }

    fn current(&mut self) -> &mut Block {
        self.blocks.last_mut().expect("instructions are scanned only inside a block")
    }
}

pub fn is_terminator(opcode: u32) -> bool {
    matches!(opcode, op::Branch..=op::Unreachable | op::TerminateInvocation | op::EmitMeshTasksEXT)
}

impl Cx<'_> {
    pub(super) fn add_root(&mut self, id: u32, initializer: u32) -> u32 {
        let (index, entry) = (self.scan.roots.len() as u32, self.ids.get_mut(id));
        entry.root = index;
        let limit =
            if entry.def == Def::Local { MAX_PROMOTED } else { self.options.max_passed_scalars.min(MAX_PROMOTED) };
        let ty = &self.types[entry.ty];
        // Logical pointers and handles have no form in memory.
        let pointee = &self.types[ty.element];
        let is_plain = !matches!(pointee.class, Class::Pointer | Class::Image | Class::Sampler | Class::SampledImage);
        let is_too_large = pointee.scalars > limit || pointee.layout.size > self.options.max_promoted_bytes;
        let in_memory = is_too_large && is_plain || ty.is_untyped || self.ids.has(id, decoration::Volatile);
        let only_value = if initializer == 0 { 0 } else { self.as_table(initializer) };
        let (seen_by_call, listed_at) = (NONE, NONE);
        self.scan.roots.push(Root {
            id,
            class: index,
            in_memory,
            escapes: false,
            written: false,
            only_value,
            seen_by_call,
            listed_at,
        });
        index
    }

    fn as_table(&self, id: u32) -> u32 {
        if matches!(self.ids.get(id).def, Def::Constant(_)) { id } else { NONE }
    }

    /// Scans what the wanted entry points can call, and settles what depends on callers and callees.
    pub(super) fn scan_reachable(&mut self) -> Result<()> {
        for index in 0..self.globals.entries.len() {
            let entry = self.globals.entries[index];
            self.share_environment(entry.function, entry.environment);
            self.enter(entry.function)?;
            while let Some((function, next)) = self.scan.stack.pop() {
                let calls = self.scan.functions[function as usize].calls;
                let Some(&(callee, offset)) = self.scan.calls[calls.range()].get(next as usize) else {
                    self.leave(function)?;
                    continue;
                };
                self.scan.stack.push((function, next + 1));
                if self.scan.functions[callee as usize].progress == Progress::Open {
                    return Err(self.placed(unsupported!("recursion"), offset as usize));
                }
                self.enter(callee)?;
            }
        }
        for index in (0..self.scan.postorder.len()).rev() {
            let function = self.scan.functions[self.scan.postorder[index] as usize];
            for call in function.calls.range() {
                self.share_environment(self.scan.calls[call].0, function.environment.unwrap_or_default());
            }
        }
        Ok(())
    }

    fn share_environment(&mut self, function: u32, environment: Environment) {
        let known = &mut self.scan.functions[function as usize].environment;
        *known = Some(known.map_or(environment, |known| known.meet(environment)));
    }

    fn enter(&mut self, index: u32) -> Result<()> {
        let mut function = self.scan.functions[index as usize];
        if function.progress == Progress::Unseen {
            let mut offset = function.offset as usize;
            self.scan_function(&mut function, &mut offset).map_err(|error| self.placed(error, offset))?;
            self.scan.functions[index as usize] = Function { progress: Progress::Open, ..function };
            self.scan.stack.push((index, 0));
        }
        Ok(())
    }

    /// Takes in what is known of a function's callees.
    fn leave(&mut self, index: u32) -> Result<()> {
        let function = self.scan.functions[index as usize];
        let first = self.scan.implicit.len();
        for block in function.blocks.range() {
            for at in self.scan.blocks[block].uses.range() {
                match self.scan.uses[at] {
                    Use::Read(root) => self.list_implicit(root, false, first),
                    Use::Write(root) | Use::Replace(root) => self.list_implicit(root, true, first),
                    Use::Pass(argument) => self.join_classes(self.scan.arguments[argument as usize]),
                    Use::Call(callee) => {
                        let inherited = self.scan.functions[callee as usize].implicit;
                        self.spend(inherited.len as usize)?;
                        for at in inherited.range() {
                            let (root, written) = self.scan.implicit[at];
                            self.list_implicit(root, written, first);
                        }
                    }
                }
            }
        }
        let implicit = Span::between(first, self.scan.implicit.len());
        self.scan.functions[index as usize] = Function { implicit, progress: Progress::Done, ..function };
        self.scan.postorder.push(index);
        Ok(())
    }

    fn list_implicit(&mut self, index: u32, written: bool, first: usize) {
        let root = &mut self.scan.roots[index as usize];
        if self.ids.get(root.id).def == Def::Local {
            return;
        }
        if root.listed_at == NONE || (root.listed_at as usize) < first {
            root.listed_at = self.scan.implicit.len() as u32;
            self.scan.implicit.push((index, false));
        }
        self.scan.implicit[root.listed_at as usize].1 |= written;
    }

    /// The root of the parameter that an argument is passed to.
    pub(super) fn parameter_root(&self, argument: Argument) -> Option<u32> {
        let parameters = &self.scan.parameters[self.scan.functions[argument.callee as usize].parameters.range()];
        some(self.ids.get(*parameters.get(argument.position as usize)?).root)
    }

    /// Whether writes through a parameter reach the caller's variable.
    pub(super) fn writes_back(&self, parameter: u32) -> bool {
        let root = &self.scan.roots[parameter as usize];
        root.written && !self.ids.has_attribute(root.id, parameter_attribute::ByVal)
    }

    fn join_classes(&mut self, argument: Argument) {
        match (some(argument.root), self.parameter_root(argument)) {
            (Some(root), Some(parameter)) => {
                let (a, b) = (self.scan.class_of(root), self.scan.class_of(parameter));
                self.scan.roots[a].in_memory |= self.scan.roots[b].in_memory;
                self.scan.roots[b].class = a as u32;
                self.scan.roots[root as usize].written |= self.writes_back(parameter);
                self.scan.roots[root as usize].only_value = NONE;
            }
            (Some(root), None) => self.scan.escape(root),
            (None, Some(parameter)) => self.scan.force_into_memory(parameter),
            (None, None) => {}
        }
    }
}
