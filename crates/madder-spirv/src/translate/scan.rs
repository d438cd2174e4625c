//! One walk of each reachable function, before any is emitted.
//!
//! It finds the blocks, the ids used outside their block, and which variables can live in SSA values. A *root* is a
//! Function or Private variable, or a parameter that points to one. A root and the parameters that it is passed to
//! form a class, which stays out of memory if no member is indexed dynamically or lets its address escape.

use madder_ir::LoopHint;

use super::ids::{Def, View};
use super::signature::Environment;
use super::types::{Class, MatrixLayout};
use super::{Cx, NONE, Span, some};
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::grammar::{Shape, decoration, loop_control, memory_access, op, parameter_attribute, storage_class};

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

    /// `offset` follows the walk, so that an error can be placed.
    fn scan_function(&mut self, function: &mut Function, offset: &mut usize) -> Result<()> {
        let scan = &*self.scan;
        let (parameters, blocks, roots) = (scan.parameters.len(), scan.blocks.len(), scan.roots.len());
        let (crossings, calls, phis) = (scan.crossings.len(), scan.calls.len(), scan.phis.len());
        self.scan.entry = blocks as u32;
        let mut inst = Inst::at(self.words, *offset)?;
        function.result = self.ids.type_index(inst.word(1))?;
        loop {
            *offset += inst.words().len();
            inst = Inst::at(self.words, *offset)?;
            match inst.opcode() {
                op::FunctionEnd => break,
                op::FunctionParameter if self.scan.blocks.len() == blocks => self.scan_parameter(inst)?,
                op::Label => inst = self.scan_block(inst, offset)?,
                op::Line | op::NoLine => {}
                op::ExtInst if self.ids.get(inst.word(3)).def == Def::NonSemantic => {}
                _ => return Err(invalid!("the instruction is outside a block")),
            }
        }
        for phi in phis..self.scan.phis.len() {
            *offset = self.scan.phis[phi].0 as usize;
            for pair in Inst::at(self.words, *offset)?.from(3).as_chunks::<2>().0 {
                let block = self.block_index(pair[1], blocks as u32)?;
                self.note_use(pair[0], block);
                let block = &mut self.scan.blocks[block as usize];
                let next = std::mem::replace(&mut block.copies, self.scan.copies.len() as u32);
                block.passable = false;
                self.scan.copies.push(Copy { phi: phi as u32, value: pair[0], next });
            }
        }
        if self.scan.blocks.len() == blocks {
            (roots as u32..self.scan.roots.len() as u32).for_each(|root| self.scan.escape(root));
        }
        function.parameters = Span::between(parameters, self.scan.parameters.len());
        function.blocks = Span::between(blocks, self.scan.blocks.len());
        function.roots = Span::between(roots, self.scan.roots.len());
        function.crossings = Span::between(crossings, self.scan.crossings.len());
        function.calls = Span::between(calls, self.scan.calls.len());
        Ok(())
    }

    fn block_index(&self, label: u32, first: u32) -> Result<u32> {
        match self.ids.get(label).def {
            Def::Label(block) if block >= first => Ok(block),
            _ => Err(invalid!("%{label} is not a block of this function")),
        }
    }

    fn scan_parameter(&mut self, inst: Inst) -> Result<()> {
        let (ty, id) = (self.ids.type_index(inst.word(1))?, inst.word(2));
        self.ids.declare(id, Def::Local, ty)?.block = self.scan.entry;
        self.scan.parameters.push(id);
        if self.points_to_local(ty) {
            let root = self.add_root(id, 0) as usize;
            self.scan.roots[root].only_value = NONE;
            self.scan.roots[root].in_memory |=
                self.types[self.types[ty].element].scalars > self.options.max_passed_scalars;
        }
        Ok(())
    }

    fn points_to_local(&self, ty: u32) -> bool {
        (self.types[ty].class, self.types[ty].count) == (Class::Pointer, storage_class::Function)
    }

    /// Returns the terminator, with `offset` at it.
    fn scan_block<'w>(&mut self, label: Inst, offset: &mut usize) -> Result<Inst<'w>>
    where
        Self: 'w,
    {
        let (index, uses, phis) = (self.scan.blocks.len() as u32, self.scan.uses.len(), self.scan.phis.len());
        self.ids.declare(label.word(1), Def::Label(index), 0)?;
        *offset += label.words().len();
        self.scan.blocks.push(Block {
            start: *offset as u32,
            end: 0,
            uses: Span::default(),
            phis: Span::default(),
            copies: NONE,
            merge: 0,
            hint: LoopHint::None,
            passable: true,
            sets: (NONE, 0),
            loads: (NONE, 0),
        });
        let terminator = loop {
            let inst = Inst::at(self.words, *offset)?;
            if is_terminator(inst.opcode()) {
                break inst;
            }
            self.scan_instruction(inst, index, *offset)?;
            *offset += inst.words().len();
        };
        if matches!(terminator.opcode(), op::BranchConditional | op::Switch | op::ReturnValue) {
            self.note_use(terminator.word(1), index);
        }
        let (uses, phis) = (Span::between(uses, self.scan.uses.len()), Span::between(phis, self.scan.phis.len()));
        let block = self.scan.current();
        (block.end, block.uses, block.phis) = (*offset as u32, uses, phis);
        Ok(terminator)
    }

    #[inline]
    fn scan_instruction(&mut self, inst: Inst, block: u32, offset: usize) -> Result<()> {
        let (opcode, mut derived, mut idle) = (inst.opcode(), (NONE, View::Whole), false);
        let shape = Shape::of(opcode);
        match opcode {
            op::Nop | op::Line | op::NoLine | op::SelectionMerge | op::LifetimeStart | op::LifetimeStop => {
                return Ok(());
            }
            op::ExtInst if self.ids.get(inst.word(3)).def == Def::NonSemantic => return Ok(()),
            op::Label | op::FunctionEnd | op::Function => {
                return Err(invalid!("the block before it has no terminator"));
            }
            op::Variable | op::UntypedVariableKHR => return self.scan_variable(inst, block),
            op::LoopMerge => {
                let (control, block) = (inst.word(3), self.scan.current());
                block.merge = inst.word(1);
                if control & (loop_control::Unroll | loop_control::DontUnroll) != 0 {
                    block.hint =
                        if control & loop_control::Unroll != 0 { LoopHint::Unroll } else { LoopHint::DontUnroll };
                }
            }
            op::Phi => self.scan.phis.push((offset as u32, inst.word(2))),
            op::Load => {
                if let Some((root, view)) = self.note_access(inst.word(3), block, inst.word(4)) {
                    self.scan.uses.push(Use::Read(root));
                    idle = view == View::Whole;
                    self.scan.current().loads = (root, inst.word(2));
                }
            }
            op::Store => {
                self.note_use(inst.word(2), block);
                let whole = self.note_store(inst.word(1), block, inst.word(3), self.as_table(inst.word(2)));
                let block = self.scan.current();
                (block.passable, block.sets) = (false, (whole, inst.word(2)));
                return Ok(());
            }
            op::CopyMemory => {
                let source = self.note_access(inst.word(2), block, inst.word(3));
                self.scan.uses.extend(source.map(|(root, _)| Use::Read(root)));
                self.note_store(inst.word(1), block, inst.word(3), NONE);
            }
            op::AccessChain | op::InBoundsAccessChain | op::PtrAccessChain | op::InBoundsPtrAccessChain => {
                inst.from(4).iter().for_each(|&index| self.note_use(index, block));
                if let Some((root, _)) = self.note_access(inst.word(3), block, 0) {
                    derived = (root, View::Part);
                    if !self.is_constant_chain(inst) {
                        self.scan.force_into_memory(root);
                    }
                }
            }
            // Lifetime markers take a cast pointer, and that alone is no escape.
            op::Bitcast
                if self.ids.get(inst.word(3)).root != NONE && self.points_to_local(self.ids.get(inst.word(1)).ty) =>
            {
                derived = self.note_access(inst.word(3), block, 0).map_or(derived, |(root, _)| (root, View::Cast));
                idle = true;
            }
            op::FunctionCall => self.scan_call(inst, block, offset)?,
            _ => {
                for (word, &id) in inst.words().iter().enumerate().skip(usize::from(shape.result_word) + 1) {
                    if shape.is_id(word) {
                        self.note_use(id, block);
                    }
                }
            }
        }
        if !idle {
            let block = self.scan.current();
            (block.passable, block.sets.0) = (false, NONE);
        }
        if shape.result_word == 2 {
            let entry = self.ids.declare(inst.word(2), Def::Local, self.ids.type_index(inst.word(1))?)?;
            (entry.block, entry.root, entry.view) = (block, derived.0, derived.1);
            // An optimiser may merge the reads of two images, though the language cannot choose between them.
            self.globals.has_non_uniform |= matches!(opcode, op::Phi | op::Select)
                && matches!(self.types[entry.ty].class, Class::Image | Class::Sampler | Class::SampledImage);
        }
        Ok(())
    }

    fn scan_variable(&mut self, inst: Inst, block: u32) -> Result<()> {
        let (id, ty, initializer) = (inst.word(2), self.variable_type(inst)?, super::globals::initializer(inst));
        ensure!(inst.word(3) == storage_class::Function, "a variable in a function needs the Function storage class");
        ensure!(block == self.scan.entry, "a variable must be in its function's first block");
        self.ids.declare(id, Def::Local, ty)?.block = block;
        let root = self.add_root(id, initializer);
        if initializer != 0 {
            self.note_use(initializer, block);
            self.scan.uses.push(Use::Replace(root));
        }
        Ok(())
    }

    fn scan_call(&mut self, inst: Inst, block: u32, offset: usize) -> Result<()> {
        let callee = self.function_index(inst.word(3))?;
        self.scan.calls.push((callee, offset as u32));
        self.scan.uses.push(Use::Call(callee));
        for (position, &id) in (0..).zip(inst.from(4)) {
            if !self.points_to_local(self.ids.get(id).ty) {
                self.note_use(id, block);
                continue;
            }
            let root = self.note_access(id, block, 0).map_or(NONE, |(root, _)| root);
            // Copying in and out would hide that two parameters alias.
            if root != NONE
                && std::mem::replace(&mut self.scan.roots[root as usize].seen_by_call, offset as u32) == offset as u32
            {
                self.scan.force_into_memory(root);
            }
            self.scan.uses.push(Use::Pass(self.scan.arguments.len() as u32));
            self.scan.arguments.push(Argument { callee, position, root });
        }
        Ok(())
    }

    /// Whether an access chain names one part of its base, in bounds.
    fn is_constant_chain(&self, inst: Inst) -> bool {
        let steps_pointer = matches!(inst.opcode(), op::PtrAccessChain | op::InBoundsPtrAccessChain);
        let pointee = self.types[self.ids.get(inst.word(3)).ty].element;
        let member = |ty: u32, &index: &u32| {
            Some(self.types.member(&self.types[ty], self.known(index)?.try_into().ok()?, MatrixLayout::default())?.ty)
        };
        (!steps_pointer || self.known(inst.word(4)) == Some(0))
            && (inst.from(4 + usize::from(steps_pointer)).iter().try_fold(pointee, member))
                .is_some_and(|part| self.types[self.ids.get(inst.word(1)).ty].element == part)
    }

    /// Notes that `block` reads an id, and returns the root that the id points into.
    #[inline]
    fn note_crossing(&mut self, id: u32, block: u32) -> u32 {
        let entry = self.ids.get(id);
        // Another function's id is an error that emitting reports.
        if entry.block < self.scan.entry {
            return NONE;
        }
        if entry.block != block && entry.block != NONE && entry.block > self.scan.entry {
            self.scan.crossings.push((id, block));
            self.scan.blocks[entry.block as usize].passable = false;
        }
        entry.root
    }

    #[inline]
    fn note_use(&mut self, id: u32, block: u32) {
        if let Some(root) = some(self.note_crossing(id, block)) {
            self.scan.escape(root);
            self.scan.uses.push(Use::Write(root));
            // A phi is noted after its block has been closed.
            let last = self.scan.blocks.len() - 1;
            self.scan.blocks[last].uses.len += 1;
        }
    }

    /// Notes a use of a pointer that does not let it escape.
    #[inline]
    fn note_access(&mut self, id: u32, block: u32, memory_operands: u32) -> Option<(u32, View)> {
        let (root, view) = (some(self.note_crossing(id, block))?, self.ids.get(id).view);
        if view == View::Cast || memory_operands & memory_access::Volatile != 0 {
            self.scan.escape(root);
        }
        if matches!(self.ids.get(id).def, Def::Global(_)) {
            self.scan.uses.push(Use::Read(root));
        }
        Some((root, view))
    }

    /// Returns the root if all of one is written.
    fn note_store(&mut self, pointer: u32, block: u32, memory_operands: u32, constant: u32) -> u32 {
        let Some((index, view)) = self.note_access(pointer, block, memory_operands) else { return NONE };
        let (root, whole) = (&mut self.scan.roots[index as usize], view == View::Whole);
        root.written = true;
        root.only_value = if whole && [0, constant].contains(&root.only_value) { constant } else { NONE };
        self.scan.uses.push(if whole { Use::Replace(index) } else { Use::Write(index) });
        if whole { index } else { NONE }
    }
}
