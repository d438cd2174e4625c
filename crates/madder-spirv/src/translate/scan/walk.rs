//! The walk of one function's blocks and instructions.

use madder_ir::LoopHint;

use super::{Argument, Block, Copy, Function, Use, is_terminator};
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid};
use crate::grammar::{Shape, loop_control, memory_access, op, storage_class};
use crate::translate::ids::{Def, View};
use crate::translate::types::{Class, MatrixLayout};
use crate::translate::{Cx, NONE, Span, globals, some};

impl Cx<'_> {
    /// `offset` follows the walk, so that an error can be placed.
    pub(super) fn scan_function(&mut self, function: &mut Function, offset: &mut usize) -> Result<()> {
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
        let (id, ty, initializer) = (inst.word(2), self.variable_type(inst)?, globals::initializer(inst));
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
            Some(self.types.member(&self.types[ty], self.known_index(index)?, MatrixLayout::default())?.ty)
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
