//! Loads, stores and copies, one scalar at a time.

use madder_ir::{Access, Builder, IntCond, LoopHint, Op, Space, Type, Value, Values, Var};

use super::ids::Def;
use super::pointers::{Place, Pointer, add_to_address, narrow_address, qualify, widen_address};
use super::types::{Class, Leaf, Number};
use super::values::Want;
use super::{Cx, Span, some};
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::grammar::{memory_access, op};

/// A copy or a fill of more pieces than this becomes a loop.
const MAX_UNROLLED_PIECES: u64 = 64;

/// The base, offset and access for a scalar at a constant distance from a pointer.
pub fn locate(b: &mut Builder, pointer: &Pointer, distance: u32) -> (Access, Value, Value) {
    let mut moved = *pointer;
    moved.misalign(distance.into());
    let offset = match pointer.offset {
        Value::NONE => b.u32(distance),
        offset if distance == 0 => offset,
        offset => {
            let operands = [offset, b.u32(distance)];
            b.emit(Op::IAdd, Type::B32, madder_ir::WrapFlags::NO_UNSIGNED_WRAP.bits(), &operands)
        }
    };
    (moved.target.access, pointer.base, offset)
}

/// Runs `body` for `first`, `first + step` and so on, while that is below `end`.
pub fn count_up(b: &mut Builder, first: Value, step: Value, end: Value, body: impl FnOnce(&mut Builder, Value)) {
    let done = b.begin_block();
    let counter = b.begin_loop(LoopHint::None, &[], &[first])[0];
    let finished = b.icmp(IntCond::UGE, counter, end);
    b.exit_if(finished, done, &[]);
    body(b, counter);
    let next = b.iadd(counter, step);
    b.end_loop(&[next]);
    b.end_block(&[]);
}

/// The pointer moved by a number of bytes that keeps an alignment.
pub fn displaced(b: &mut Builder, pointer: &Pointer, bytes: Value, align: u32) -> Pointer {
    let mut moved = *pointer;
    moved.misalign(align.into());
    let part = if moved.offset == Value::NONE { &mut moved.base } else { &mut moved.offset };
    let bytes = b.resize(b.ty(*part), bytes, false);
    *part = add_to_address(b, pointer.target.access.space, *part, bytes);
    moved
}

pub fn load_scalar(b: &mut Builder, pointer: &Pointer, leaf: Leaf) -> Value {
    let (access, base, offset) = locate(b, pointer, leaf.offset);
    b.load(leaf.ty, access, base, offset)
}

pub fn store_scalar(b: &mut Builder, pointer: &Pointer, distance: u32, value: Value) {
    let (access, base, offset) = locate(b, pointer, distance);
    b.store(Access { invariant: false, ..access }, base, offset, value);
}

/// Copies bytes, or with no source clears them, in the widest pieces that the alignment allows.
pub fn copy_bytes(b: &mut Builder, to: &Pointer, from: Option<&Pointer>, size: Value) {
    let aligns = [to].into_iter().chain(from).map(|pointer| pointer.target.access.align_log2);
    let known = b.bits(size);
    let piece_log2 = aligns.fold(known.map_or(0, |size| size.trailing_zeros().min(2) as u8), u8::min);
    let (ty, piece) = ([Type::B8, Type::B16, Type::B32][usize::from(piece_log2)], 1u32 << piece_log2);
    let read = |b: &mut Builder, from: Option<&Pointer>, offset| match from {
        Some(from) => load_scalar(b, from, Leaf::new(ty, offset)),
        None => b.constant(ty, 0),
    };
    match known.filter(|size| size >> piece_log2 <= MAX_UNROLLED_PIECES) {
        Some(size) => {
            let offsets = (0..size as u32).step_by(piece as usize);
            let values: Values = offsets.clone().map(|offset| read(b, from, offset)).collect();
            offsets.zip(values).for_each(|(offset, value)| store_scalar(b, to, offset, value));
        }
        None => {
            let size = if known.is_some_and(|size| size >> 31 == 0) { b.resize(Type::B32, size, false) } else { size };
            let [zero, step] = [0, piece].map(|bits| b.constant(b.ty(size), bits.into()));
            count_up(b, zero, step, size, |b, bytes| {
                let from = from.map(|from| displaced(b, from, bytes, piece));
                let (value, to) = (read(b, from.as_ref(), 0), displaced(b, to, bytes, piece));
                store_scalar(b, &to, 0, value);
            });
        }
    }
}

impl Cx<'_> {
    /// A pointer with what an instruction's memory operands say of it. If it is untyped, it leads to `ty`. Also
    /// returns the words after the operands.
    #[inline]
    pub(super) fn qualified<'w>(&mut self, id: u32, ty: u32, operands: &'w [u32]) -> Result<(Pointer, &'w [u32])> {
        let mut pointer = self.pointer(id)?;
        if self.types[self.ids.get(id).ty].is_untyped {
            self.reinterpret(&mut pointer, ty)?;
        }
        let mut words = operands.iter();
        let mask = words.next().copied().unwrap_or(0);
        let mut parameter = |bit: u32| (mask & bit != 0).then(|| words.next().copied().unwrap_or(0));
        let aligned = parameter(memory_access::Aligned);
        let scopes = [memory_access::MakePointerAvailable, memory_access::MakePointerVisible].map(&mut parameter);
        _ = [memory_access::AliasScopeINTELMask, memory_access::NoAliasINTELMask].map(&mut parameter);
        if pointer.target.place == Place::Memory {
            let pointee = &self.types[pointer.target.pointee];
            pointer.align(aligned.unwrap_or(pointee.scalar.bytes()));
            qualify(&mut pointer, pointee.has_coherent, pointee.has_volatile);
            let access = &mut pointer.target.access;
            access.volatile |= mask & memory_access::Volatile != 0;
            // Shared memory has no cache to make a write available from, so its accesses stay free to merge.
            if access.space != Space::Shared {
                access.scope = scopes.into_iter().flatten().map(|scope| self.scope(scope)).fold(access.scope, Ord::max);
            }
            // `NonWritable` speaks only for this module, and a barrier may bring another agent's write.
            access.invariant &= access.is_plain() && mask & memory_access::NonPrivatePointer == 0;
        }
        Ok((pointer, words.as_slice()))
    }

    pub(super) fn load_instruction(&mut self, inst: Inst) -> Result<()> {
        let (id, ty) = (inst.word(2), self.result_type(inst));
        let (pointer, _) = self.qualified(inst.word(3), ty, inst.from(4))?;
        ensure!(self.types.same_shape(ty, pointer.target.pointee), "the result has the wrong type");
        if let (Place::Builtin(builtin), Value::NONE, Class::Vector) =
            (pointer.target.place, pointer.base, self.types[ty].class)
        {
            self.ids.get_mut(id).def = Def::Builtin(builtin);
            return Ok(());
        }
        let span = self.load(&pointer)?;
        self.define(id, span)
    }

    pub(super) fn load(&mut self, pointer: &Pointer) -> Result<Span> {
        let (first, ty) = (self.pool.len(), *self.usable(pointer.target.pointee)?);
        match pointer.target.place {
            Place::Variables(var) => self.pool.extend((var..var + ty.scalars).map(|var| self.b.get(Var(var)))),
            Place::Cells(start) => {
                self.pool.extend_from_slice(&self.frame.cells[Span { start, len: ty.scalars }.range()]);
                if self.pool[first..].contains(&Value::NONE) {
                    let widths = self.widths(pointer.target.pointee)?;
                    for (value, width) in
                        self.pool[first..].iter_mut().zip(widths).filter(|(value, _)| **value == Value::NONE)
                    {
                        *value = self.b.undef(width);
                    }
                }
            }
            Place::Builtin(builtin) => {
                ensure!(ty.class == Class::Scalar, "a built-in has the wrong type");
                let value = self.builtin_at(builtin, pointer.base, ty.scalar)?;
                self.pool.push(value);
            }
            Place::Interface(_) => self.load_interface(pointer)?,
            Place::Memory
                if self.globals.has_tables
                    && pointer.target.access.space == Space::Global
                    && self.load_from_table(pointer)? => {}
            Place::Memory if ty.class == Class::Scalar => self.load_leaves(pointer, &[Leaf::new(ty.scalar, 0)]),
            Place::Memory => {
                let leaves = self.leaves(pointer.target.pointee, pointer.target.matrix)?;
                // A vector is in bounds or out of bounds as a whole.
                for group in leaves.chunks(if ty.class == Class::Vector { leaves.len() } else { 1 }) {
                    self.load_leaves(pointer, group);
                }
            }
            Place::Descriptors(_) => return Err(invalid!("an array of buffers cannot be loaded")),
        }
        self.spend(ty.scalars as usize)?;
        Ok(Span::between(first, self.pool.len()))
    }

    /// Whether the bytes up to `end` from a checked pointer are in its buffer.
    pub(super) fn in_bounds(&mut self, pointer: &Pointer, end: u32) -> Value {
        let limit = self.b.binary_imm(Op::USubSat, pointer.length, end.saturating_sub(1).into());
        self.b.icmp(IntCond::ULT, pointer.offset, limit)
    }

    pub(super) fn load_leaves(&mut self, pointer: &Pointer, leaves: &[Leaf]) {
        let bool_type = self.bool_in_memory();
        let load = |b: &mut Builder, leaf: Leaf| match leaf.ty {
            Type::Bool => {
                let stored = load_scalar(b, pointer, Leaf { ty: bool_type, ..leaf });
                b.icmp_imm(IntCond::NE, stored, 0)
            }
            _ if leaf.is_short_pointer => {
                let stored = load_scalar(b, pointer, leaf);
                narrow_address(b, stored)
            }
            _ => load_scalar(b, pointer, leaf),
        };
        if self.is_checked(pointer) {
            let fits = self.in_bounds(pointer, end_of(leaves));
            let zeros: Values = leaves.iter().map(|leaf| self.b.constant(leaf.ty, 0)).collect();
            self.pool.extend(self.b.compute_if(fits, &zeros, |b| leaves.iter().map(|&leaf| load(b, leaf)).collect()));
        } else {
            self.pool.extend(leaves.iter().map(|&leaf| load(self.b, leaf)));
        }
    }

    pub(super) fn store_instruction(&mut self, inst: Inst) -> Result<()> {
        if some(self.ids.get(inst.word(1)).root).is_some_and(|root| self.scan.table(root).is_some()) {
            return Ok(());
        }
        let (pointer, _) = self.qualified(inst.word(1), self.ids.get(inst.word(2)).ty, inst.from(3))?;
        self.store_id(&pointer, inst.word(2))
    }

    pub(super) fn store_id(&mut self, pointer: &Pointer, id: u32) -> Result<()> {
        let (ty, access) = (&self.types[pointer.target.pointee], pointer.target.access);
        // Padding may be overwritten only where the host cannot see it.
        let is_local = pointer.target.place == Place::Memory && matches!(access.space, Space::Shared | Space::Private);
        if is_local && self.ids.get(id).def == Def::Null && u64::from(ty.scalars) > MAX_UNROLLED_PIECES {
            let size = self.b.u32(ty.layout.size);
            copy_bytes(self.b, pointer, None, size);
            return Ok(());
        }
        let values = self.operand_of_type(id, pointer.target.pointee)?;
        self.store(pointer, values)
    }

    /// Stores scalars that fit the pointee.
    pub(super) fn store(&mut self, pointer: &Pointer, values: Span) -> Result<()> {
        let ty = self.types[pointer.target.pointee];
        match pointer.target.place {
            Place::Variables(first) => self.set_variables(first, values),
            Place::Cells(start) => {
                self.frame.cells[Span { start, ..values }.range()].copy_from_slice(&self.pool[values.range()])
            }
            Place::Memory if ty.class == Class::Scalar => {
                self.store_leaves(pointer, &[Leaf::new(ty.scalar, 0)], values)
            }
            Place::Memory => {
                let leaves = self.leaves(pointer.target.pointee, pointer.target.matrix)?;
                let together = if ty.class == Class::Vector { values.len } else { 1 };
                for (index, group) in (0..).zip(leaves.chunks(together as usize)) {
                    self.store_leaves(pointer, group, values.part(index * together, together));
                }
            }
            Place::Interface(_) => self.store_interface(pointer, values)?,
            Place::Builtin(_) | Place::Descriptors(_) => return Err(invalid!("the variable cannot be written")),
        }
        self.spend(values.len as usize)
    }

    /// Stores scalars from outside the pool, if they fit the pointee.
    pub(super) fn store_values(&mut self, id: u32, values: &[Value]) -> Result<()> {
        let (mut pointer, _) = self.qualified(id, 0, &[])?;
        let (first, width) = (self.pool.len(), self.b.ty(values[0]));
        self.pool.extend_from_slice(values);
        let span = Span::between(first, self.pool.len());
        if (pointer.target.pointee, pointer.target.place) == (0, Place::Memory) {
            let leaves: Vec<_> = (0..span.len).map(|index| Leaf::new(width, index * width.bytes())).collect();
            pointer.align(width.bytes());
            self.store_leaves(&pointer, &leaves, span);
            return Ok(());
        }
        let ty = self.usable(pointer.target.pointee)?;
        let fits =
            ty.number != Number::None && ty.scalars as usize == values.len() && ty.scalar == self.b.ty(values[0]);
        ensure!(fits, "%{id} has the wrong type");
        self.store(&pointer, span)
    }

    pub(super) fn store_leaves(&mut self, pointer: &Pointer, leaves: &[Leaf], values: Span) {
        let (bool_type, fits) =
            (self.bool_in_memory(), self.is_checked(pointer).then(|| self.in_bounds(pointer, end_of(leaves))));
        let values = &self.pool[values.range()];
        let store = |b: &mut Builder| {
            for (leaf, &value) in leaves.iter().zip(values) {
                let value = match leaf.ty {
                    Type::Bool => b.convert(Op::ZExt, bool_type, value),
                    _ if leaf.is_short_pointer => widen_address(b, value),
                    _ => value,
                };
                store_scalar(b, pointer, leaf.offset, value);
            }
        };
        match fits {
            Some(fits) => self.b.if_then(fits, store),
            None => store(self.b),
        }
    }

    /// `OpCopyMemory` and `OpCopyMemorySized`.
    pub(super) fn copy_memory(&mut self, inst: Inst) -> Result<()> {
        let operands = inst.from(if inst.opcode() == op::CopyMemory { 3 } else { 4 });
        let pointee = |word| Some(self.types[self.ids.get(inst.word(word)).ty]).filter(|ty| !ty.is_untyped);
        let ty = pointee(1).or(pointee(2)).filter(|_| inst.opcode() == op::CopyMemory).map_or(0, |ty| ty.element);
        let (to, rest) = self.qualified(inst.word(1), ty, operands)?;
        let (from, _) = self.qualified(inst.word(2), ty, if rest.is_empty() { operands } else { rest })?;
        if inst.opcode() == op::CopyMemory {
            return self.copy_object(&to, &from);
        }
        ensure!([to, from].iter().all(|end| end.target.place == Place::Memory), "the pointers are not addresses");
        if self.is_checked(&to) || self.is_checked(&from) {
            return Err(unsupported!("OpCopyMemorySized with robust access"));
        }
        let size = self.scalar(inst.word(3), Want::Int)?;
        let size = self.b.resize(self.b.ty(size).max(Type::B32), size, false);
        // `memset` arrives as a copy from a constant array of zeros.
        copy_bytes(self.b, &to, (!from.target.zeros).then_some(&from), size);
        Ok(())
    }

    pub(super) fn copy_object(&mut self, to: &Pointer, from: &Pointer) -> Result<()> {
        ensure!(self.types.same_shape(to.target.pointee, from.target.pointee), "the pointers have different types");
        let in_memory = self.globals.physical && [to, from].iter().all(|pointer| pointer.target.place == Place::Memory);
        if in_memory {
            // A union's other members may lie in the padding of the one that its type shows.
            let size = self.b.u32(self.usable(to.target.pointee)?.layout.size);
            copy_bytes(self.b, to, Some(from), size);
            return Ok(());
        }
        let values = self.load(from)?;
        self.store(to, values)
    }
}

fn end_of(leaves: &[Leaf]) -> u32 {
    leaves.last().map_or(0, |last| last.offset.saturating_add(if last.ty == Type::Bool { 4 } else { last.ty.bytes() }))
}
