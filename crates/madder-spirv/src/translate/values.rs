//! From ids to their scalars and back, with the checks that keep the IR well typed.

use madder_ir::{Builder, Type, Value, Values, Var};

use super::ids::{Def, Id};
use super::types::{Class, Number};
use super::{Cx, NONE, Span};
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid, unsupported};

/// What an operand's scalars must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    Bool,
    Int,
    Float,
    /// Any of those.
    Any,
    /// As the operand before it, in kind and width.
    Same,
}

impl Cx<'_> {
    /// The scalars of any value.
    #[inline]
    pub(super) fn operand(&mut self, id: u32) -> Result<Span> {
        let entry = self.ids.get(id);
        if self.clock < entry.visible_until { Ok(entry.span) } else { self.materialise(id) }
    }

    /// Makes the scalars of an id whose earlier ones, if any, are out of scope.
    fn materialise(&mut self, id: u32) -> Result<Span> {
        let (entry, first) = (*self.ids.get(id), self.pool.len());
        let mut visible_until = self.scope_end;
        match entry.def {
            Def::Constant(_) | Def::Null => {
                let bits = self.constant_bits(id)?;
                self.spend(bits.len as usize)?;
                self.pool.extend(self.globals.bits[bits.range()].iter().map(|&(ty, bits)| self.b.constant(ty, bits)));
                visible_until = self.function_end;
            }
            Def::Undef => _ = self.undefined(entry.ty)?,
            Def::Builtin(builtin) => {
                for component in 0..self.types[entry.ty].scalars {
                    let value = self.builtin(builtin, component, self.types[entry.ty].scalar)?;
                    self.pool.push(value);
                }
            }
            Def::Expression(offset) => return self.emit_expression(offset).map(|()| self.ids.get(id).span),
            Def::Global(index) => return self.define_global(index).map(|()| self.ids.get(id).span),
            Def::Local
                if entry.carrier < Id::WANTED
                    && self.frame.function.blocks.range().contains(&(entry.block as usize)) =>
            {
                self.pool.extend((entry.carrier..entry.carrier + entry.span.len).map(|var| self.b.get(Var(var))));
            }
            Def::Local | Def::Nothing => return Err(invalid!("%{id} is not defined here")),
            _ => return Err(invalid!("%{id} is not a value")),
        }
        let entry = self.ids.get_mut(id);
        (entry.span, entry.visible_until) = (Span::between(first, self.pool.len()), visible_until);
        Ok(entry.span)
    }

    /// The scalars of a value that must fit a type.
    #[inline]
    pub(super) fn operand_of_type(&mut self, id: u32, ty: u32) -> Result<Span> {
        let span = self.operand(id)?;
        ensure!(self.types.same_shape(self.ids.get(id).ty, ty), "%{id} has the wrong type");
        if span.len != self.types[ty].scalars {
            return Err(unsupported!("the pointer %{id} as a value"));
        }
        if self.types[ty].class == Class::Pointer
            && let Some(target) = self.frame.pointers.get(self.ids.get(id).pointer as usize)
            && self.types.depends_on(&self.types[target.pointee], target.matrix)
        {
            return Err(unsupported!("the pointer %{id} as a value, which would lose the layout of its matrix"));
        }
        Ok(span)
    }

    /// The scalars of a scalar, a vector or a matrix.
    #[inline]
    pub(super) fn numbers(&mut self, id: u32, want: Want) -> Result<Span> {
        let span = self.operand(id)?;
        let fits = match self.types[self.ids.get(id).ty].number {
            Number::None => false,
            Number::Bool => matches!(want, Want::Bool | Want::Any),
            Number::Int => matches!(want, Want::Int | Want::Any),
            Number::Float => matches!(want, Want::Float | Want::Any),
            Number::Encoded(_) => want == Want::Any,
        };
        ensure!(fits, "%{id} has the wrong type");
        Ok(span)
    }

    /// As [`numbers`](Self::numbers), copied out of the pool.
    pub(super) fn list(&mut self, id: u32, want: Want) -> Result<Values> {
        let span = self.numbers(id, want)?;
        Ok(Values::from(&self.pool[span.range()]))
    }

    #[inline]
    pub(super) fn scalar(&mut self, id: u32, want: Want) -> Result<Value> {
        let span = self.numbers(id, want)?;
        ensure!(span.len == 1, "%{id} is not a scalar");
        Ok(self.pool[span.start as usize])
    }

    /// A scalar integer as a `b32`.
    pub(super) fn dword(&mut self, id: u32) -> Result<Value> {
        let value = self.scalar(id, Want::Int)?;
        Ok(self.b.resize(Type::B32, value, false))
    }

    pub(super) fn undefined(&mut self, ty: u32) -> Result<Span> {
        let (first, widths) = (self.pool.len(), self.widths(ty)?);
        self.pool.extend(widths.map(|width| self.b.undef(width)));
        Ok(Span::between(first, self.pool.len()))
    }

    /// Gives an id scalars that the caller knows to fit its type.
    #[inline]
    pub(super) fn define(&mut self, id: u32, span: Span) -> Result<()> {
        let entry = self.ids.get_mut(id);
        (entry.span, entry.visible_until, entry.pointer) = (span, self.scope_end, NONE);
        if entry.carrier != NONE {
            self.carry(id, span)?;
        }
        Ok(())
    }

    #[cold]
    fn carry(&mut self, id: u32, span: Span) -> Result<()> {
        let mut first = 0;
        for (index, &value) in (0..).zip(&self.pool[span.range()]) {
            let var = self.b.new_var(self.b.ty(value));
            self.b.set(var, value);
            first = var.0 - index;
        }
        self.ids.get_mut(id).carrier = first;
        self.spend(span.len as usize)
    }

    /// Gives an id the scalars from `first` to the end of the pool.
    #[inline]
    pub(super) fn define_from(&mut self, id: u32, first: usize) -> Result<()> {
        self.define(id, Span::between(first, self.pool.len()))
    }

    /// Gives an id these scalars, if they fit its type.
    pub(super) fn define_values(&mut self, id: u32, values: &[Value]) -> Result<()> {
        let (first, index) = (self.pool.len(), self.ids.get(id).ty);
        let ty = *self.usable(index)?;
        let fits = ty.scalars as usize == values.len()
            && match ty.class {
                Class::Struct | Class::Array | Class::Pointer => {
                    self.widths(index)?.zip(values).all(|(width, &value)| self.b.ty(value) == width)
                }
                _ => values.iter().all(|&value| self.b.ty(value) == ty.scalar),
            };
        ensure!(fits, "the result has the wrong type");
        self.pool.extend_from_slice(values);
        self.define_from(id, first)
    }

    /// Gives an id one scalar, if that fits its type.
    #[inline]
    pub(super) fn define_scalar(&mut self, id: u32, value: Value) -> Result<()> {
        let ty = &self.types[self.ids.get(id).ty];
        ensure!(ty.class == Class::Scalar && ty.scalar == self.b.ty(value), "the result has the wrong type");
        self.pool.push(value);
        self.define_from(id, self.pool.len() - 1)
    }

    /// Gives an instruction's result an unsigned integer, at whatever width it has.
    pub(super) fn define_integer(&mut self, inst: Inst, value: Value) -> Result<()> {
        let value = self.b.resize(self.result_width(inst, Number::Int)?, value, false);
        self.define_scalar(inst.word(2), value)
    }

    /// The width and the number of the scalars of a result that is a scalar, a vector or a matrix.
    #[inline]
    pub(super) fn result_shape(&self, inst: Inst) -> Result<(Type, u32)> {
        let ty = self.usable(self.ids.get(inst.word(2)).ty)?;
        ensure!(ty.number != Number::None, "the result has the wrong type");
        Ok((ty.scalar, ty.scalars))
    }

    /// The width of a result that must be made of integers or of floats.
    pub(super) fn result_width(&self, inst: Inst, number: Number) -> Result<Type> {
        let ty = self.usable(self.ids.get(inst.word(2)).ty)?;
        ensure!(ty.number == number, "the result has the wrong type");
        Ok(ty.scalar)
    }

    /// Checks operands that have `count` components each, or one that serves for all.
    pub(super) fn operands(&mut self, ids: &[u32], wants: &[Want], count: u32) -> Result<[Span; 4]> {
        ensure!(ids.len() >= wants.len(), "an operand is missing");
        let (mut spans, mut last) = ([Span::default(); 4], (Number::None, Type::Void));
        for ((span, &want), &id) in spans.iter_mut().zip(wants).zip(ids) {
            *span = self.numbers(id, if want == Want::Same { Want::Any } else { want })?;
            let ty = &self.types[self.ids.get(id).ty];
            ensure!(want != Want::Same || last == (ty.number, ty.scalar), "%{id} has the wrong type");
            ensure!(span.len == count || span.len == 1, "%{id} has the wrong number of components");
            last = (ty.number, ty.scalar);
        }
        Ok(spans)
    }

    /// One component of each of these operands.
    #[inline]
    pub(super) fn components<const N: usize>(&self, spans: &[Span; 4], component: u32) -> [Value; N] {
        std::array::from_fn(|index| self.pool[(spans[index].start + component.min(spans[index].len - 1)) as usize])
    }

    /// Computes each component of a result from the same component of the operands that start at word `first`.
    #[inline]
    pub(super) fn map_from<const N: usize>(
        &mut self,
        inst: Inst,
        first: usize,
        wants: [Want; N],
        compute: &dyn Fn(&mut Builder, [Value; N]) -> Value,
    ) -> Result<()> {
        let (width, count) = self.result_shape(inst)?;
        let spans = self.operands(inst.from(first), &wants, count)?;
        let start = self.pool.len();
        for component in 0..count {
            let operands = self.components(&spans, component);
            let value = compute(self.b, operands);
            ensure!(self.b.ty(value) == width, "the result has the wrong type");
            self.pool.push(value);
        }
        self.define_from(inst.word(2), start)
    }

    /// As [`map_from`](Self::map_from), for a core instruction.
    #[inline]
    pub(super) fn map<const N: usize>(
        &mut self,
        inst: Inst,
        wants: [Want; N],
        compute: &dyn Fn(&mut Builder, [Value; N]) -> Value,
    ) -> Result<()> {
        self.map_from(inst, 3, wants, compute)
    }

    /// As [`map_from`](Self::map_from), with two results for each component: all the first, then all the second.
    pub(super) fn map_pairs<const N: usize>(
        &mut self,
        ids: &[u32],
        wants: [Want; N],
        compute: &dyn Fn(&mut Builder, [Value; N]) -> [Value; 2],
    ) -> Result<[Values; 2]> {
        let count = self.numbers(ids.first().copied().unwrap_or(0), wants[0])?.len;
        let (spans, mut results) = (self.operands(ids, &wants, count)?, [Values::new(), Values::new()]);
        for component in 0..count {
            let operands = self.components(&spans, component);
            results.iter_mut().zip(compute(self.b, operands)).for_each(|(list, value)| list.push(value));
        }
        Ok(results)
    }
}
