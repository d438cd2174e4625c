//! Calls, and the two ways in which a function receives its arguments.
//!
//! A call passes its operands' scalars, then one argument for each Private variable that the callee uses. A variable
//! that stays out of memory is passed as its value, and comes back after the results if the callee writes it.

use madder_ir::{Access, Builtin, Space, Type, Values};
use smallvec::SmallVec;

use super::ids::Def;
use super::pointers::Pointer;
use super::types::Class;
use super::{Cx, Span, some};
use crate::binary::{Header, Inst};
use crate::error::{Result, ensure};
use crate::grammar::{parameter_attribute, storage_class};

impl Cx<'_> {
    pub(super) fn call(&mut self, inst: Inst) -> Result<()> {
        let index = self.function_index(inst.word(3))?;
        let callee = self.scan.functions[index as usize];
        if callee.blocks.len == 0 {
            return self.call_library(inst);
        }
        ensure!(inst.from(4).len() == callee.parameters.len as usize, "wrong number of arguments");
        ensure!(self.types.same_shape(self.ids.get(inst.word(2)).ty, callee.result), "the result has the wrong type");
        let (mut arguments, mut returning) = (Values::new(), SmallVec::<Pointer, 4>::new());
        for (&argument, parameter) in inst.from(4).iter().zip(callee.parameters.range()) {
            let parameter = *self.ids.get(self.scan.parameters[parameter]);
            let span = match some(parameter.root).filter(|&root| self.scan.is_promoted(root)) {
                Some(root) => {
                    let pointer = self.pointer(argument)?;
                    ensure!(
                        self.types.same_shape(pointer.target.pointee, self.types[parameter.ty].element),
                        "%{argument} has the wrong type"
                    );
                    returning.extend(self.writes_back(root).then_some(pointer));
                    self.load(&pointer)?
                }
                None => self.operand_of_type(argument, parameter.ty)?,
            };
            arguments.extend(&self.pool[span.range()]);
        }
        for at in callee.implicit.range() {
            let (root, written) = self.scan.implicit[at];
            let pointer = self.pointer(self.scan.roots[root as usize].id)?;
            if self.scan.is_promoted(root) {
                returning.extend(written.then_some(pointer));
                let span = self.load(&pointer)?;
                arguments.extend(&self.pool[span.range()]);
            } else if self.scan.table(root).is_none() {
                arguments.push(pointer.base);
            }
        }
        let mut types: SmallVec<Type, 16> = self.widths(callee.result)?.collect();
        for pointer in &returning {
            types.extend(self.widths(pointer.target.pointee)?);
        }
        let number = *self.scan.functions[index as usize].number.get_or_insert_with(|| {
            self.frame.called.push(index);
            (self.globals.entries.len() + self.frame.called.len() - 1) as u32
        });
        let results = self.b.call(number, &arguments, &types);
        let mut span = Span { start: self.pool.len() as u32, len: self.types[callee.result].scalars };
        self.pool.extend_from_slice(&results);
        self.define(inst.word(2), span)?;
        for pointer in &returning {
            span = span.part(span.len, self.types[pointer.target.pointee].scalars);
            self.store(pointer, span)?;
        }
        Ok(())
    }

    /// The function's next arguments, as a value of this type.
    fn next_arguments(&mut self, ty: u32, position: &mut u32) -> Result<Span> {
        let first = self.pool.len();
        for width in self.widths(ty)? {
            self.pool.push(self.b.arg(width, *position));
            *position += 1;
        }
        Ok(Span::between(first, self.pool.len()))
    }

    fn receive_variable(&mut self, root: u32, written_back: bool, position: &mut u32) -> Result<()> {
        let pointer = self.allocate(root)?;
        self.frame.written_back.extend(written_back.then_some(self.scan.roots[root as usize].id));
        let values = self.next_arguments(pointer.target.pointee, position)?;
        self.store(&pointer, values)
    }

    pub(super) fn receive_arguments(&mut self) -> Result<()> {
        let (function, position) = (self.frame.function, &mut 0);
        for at in function.parameters.range() {
            let id = self.scan.parameters[at];
            let (ty, root) = (self.ids.get(id).ty, some(self.ids.get(id).root));
            if let Some(root) = root.filter(|&root| self.scan.is_promoted(root)) {
                self.receive_variable(root, self.writes_back(root), position)?;
                continue;
            }
            let values = self.next_arguments(ty, position)?;
            self.define(id, values)?;
            let is_copy = self.ids.has_attribute(id, parameter_attribute::ByVal);
            if let Some(root) = root.filter(|&root| is_copy && self.scan.roots[root as usize].written) {
                ensure!(!self.types[ty].is_untyped, "a parameter that is passed by value needs a type");
                let (original, copy) = (self.pointer(id)?, self.allocate(root)?);
                self.copy_object(&copy, &original)?;
            }
        }
        for at in function.implicit.range() {
            let (root, written) = self.scan.implicit[at];
            if self.scan.is_promoted(root) {
                self.receive_variable(root, written, position)?;
            } else if self.scan.table(root).is_some() {
                self.allocate(root)?;
            } else {
                let id = self.scan.roots[root as usize].id;
                let (base, pointee) = (self.b.arg(Type::B32, *position), self.types[self.ids.get(id).ty].element);
                let pointer = self.pointer_to(
                    pointee,
                    Access::new(Space::Private, self.variable_layout(id, pointee)?.align),
                    base,
                );
                self.define_pointer(id, pointer)?;
                *position += 1;
            }
        }
        Ok(())
    }

    /// A pointer to the kernel-argument bytes at an offset.
    pub(super) fn argument_pointer(&mut self, pointee: u32, offset: u32) -> Pointer {
        let base = self.b.builtin(Builtin::KernelArgAddr);
        let mut pointer = self.pointer_to(pointee, Access { invariant: true, ..Access::new(Space::Global, 16) }, base);
        self.advance(&mut pointer, offset.into());
        pointer
    }

    pub(super) fn receive_kernel_arguments(&mut self, kernel: usize) -> Result<()> {
        let function = self.frame.function;
        ensure!(self.types[function.result].class == Class::Void, "an entry point returns nothing");
        ensure!(self.globals.physical || function.parameters.len == 0, "a shader's entry point has no parameters");
        for at in function.parameters.range() {
            let id = self.scan.parameters[at];
            let (offset, index) = (self.add_parameter(kernel, id)?, self.ids.get(id).ty);
            let ty = self.types[index];
            if (ty.class, ty.count) == (Class::Pointer, storage_class::Function) {
                let (original, copy) =
                    (self.argument_pointer(ty.element, offset), self.allocate(self.ids.get(id).root)?);
                self.copy_object(&copy, &original)?;
            } else if ty.scalars == 1
                && ty.class != Class::Struct
                && ty.class != Class::Array
                && ty.scalar != Type::Bool
            {
                let value = self.b.kernel_arg(ty.scalar, offset);
                self.define_values(id, &[value])?;
            } else {
                let pointer = self.argument_pointer(index, offset);
                let values = self.load(&pointer)?;
                self.define(id, values)?;
            }
        }
        for at in function.implicit.range() {
            let root = self.scan.implicit[at].0;
            if let Def::Global(index) = self.ids.get(self.scan.roots[root as usize].id).def {
                self.start_variable(root, self.globals.variables[index as usize].initializer)?;
            }
        }
        // Only since version 1.4 does an entry point list all its variables.
        let (entry, is_listed) =
            (Inst::at(self.words, self.globals.entries[kernel].offset)?, Header::read(self.words)?.minor_version >= 4);
        self.clear_shared(is_listed.then(|| entry.from(entry.after_string(3))))
    }
}
