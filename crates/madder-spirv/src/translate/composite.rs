//! Instructions that only move scalars: building and taking apart composites, selection and bit casts.

use madder_ir::{Builder, IntCond, Type, Value, Values};

use super::ids::Def;
use super::types::{Class, MatrixLayout};
use super::values::Want;
use super::{Cx, Span};
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid};
use crate::grammar::op;

/// The same bits, lowest first, as scalars of another width. The caller makes sure that they divide evenly.
pub fn regroup(b: &mut Builder, values: &[Value], width: Type) -> Values {
    let mut parts = Values::new();
    for &value in values {
        let bits = b.ty(value).bits();
        if bits <= width.bits() {
            parts.push(value);
        } else {
            parts.extend((0..bits).step_by(width.bits() as usize).map(|at| b.extract(width, value, at)));
        }
    }
    while parts.len() > 1 && b.ty(parts[0]) < width {
        parts = parts.as_chunks().0.iter().map(|&[low, high]| b.pair(low, high)).collect();
    }
    parts
}

/// The value at a position that is known only at run time; the first, if there is none.
pub fn pick(b: &mut Builder, values: &[Value], index: Value) -> Value {
    if let Some(&value) = b.bits(index).and_then(|index| values.get(index as usize)) {
        return value;
    }
    (1..).zip(&values[1..]).fold(values[0], |picked, (position, &value)| {
        let is_named = b.icmp_imm(IntCond::EQ, index, position);
        b.select(is_named, value, picked)
    })
}

impl Cx<'_> {
    pub(super) fn result_type(&self, inst: Inst) -> u32 {
        self.ids.get(inst.word(2)).ty
    }

    /// `OpCompositeConstruct` and `OpCompositeConstructReplicateEXT`.
    pub(super) fn construct(&mut self, inst: Inst) -> Result<()> {
        let (ty, parts) = (*self.usable(self.result_type(inst))?, inst.from(3));
        let mut values = Values::new();
        self.spend(ty.scalars as usize)?;
        if ty.class == Class::Vector && inst.opcode() == op::CompositeConstruct {
            for &part in parts {
                let span = self.numbers(part, Want::Any)?;
                values.extend(&self.pool[span.range()]);
            }
            return self.define_values(inst.word(2), &values);
        }
        let replicated = inst.opcode() != op::CompositeConstruct || ty.class == Class::Cooperative;
        ensure!(parts.len() == if replicated { 1 } else { ty.count as usize }, "wrong number of constituents");
        self.spend(ty.count as usize)?;
        for (position, &part) in (0..ty.count).zip(parts.iter().cycle()) {
            let member = self.types.member(&ty, position, MatrixLayout::default());
            let span = self.operand_of_type(part, member.ok_or_else(|| invalid!("the type is not a composite"))?.ty)?;
            values.extend(&self.pool[span.range()]);
        }
        self.define_values(inst.word(2), &values)
    }

    /// The type and the first scalar of the part that literal indices name.
    fn part_at(&self, mut ty: u32, indices: &[u32]) -> Result<(u32, u32)> {
        let mut first = 0u32;
        for &index in indices {
            let outer = self.usable(ty)?;
            let member = self.types.member(outer, index, MatrixLayout::default());
            let member = member.ok_or_else(|| invalid!("%{} has no part {index}", outer.id))?;
            (ty, first) = (member.ty, first.wrapping_add(member.first_scalar));
        }
        Ok((ty, first))
    }

    pub(super) fn extract(&mut self, inst: Inst) -> Result<()> {
        let whole = *self.ids.get(inst.word(3));
        let (ty, first) = self.part_at(whole.ty, inst.from(4))?;
        ensure!(self.types.same_shape(ty, self.result_type(inst)), "the result has the wrong type");
        if let (Def::Builtin(builtin), Class::Scalar) = (whole.def, self.types[ty].class) {
            let value = self.builtin(builtin, first, self.types[ty].scalar)?;
            return self.define_scalar(inst.word(2), value);
        }
        let span = self.operand_of_type(inst.word(3), whole.ty)?;
        self.define(inst.word(2), span.part(first, self.types[ty].scalars))
    }

    pub(super) fn insert(&mut self, inst: Inst) -> Result<()> {
        let (ty, position) = self.part_at(self.result_type(inst), inst.from(5))?;
        let (part, whole) =
            (self.operand_of_type(inst.word(3), ty)?, self.operand_of_type(inst.word(4), self.result_type(inst))?);
        let first = self.pool.len();
        self.spend(whole.len as usize)?;
        self.pool.extend_from_within(whole.range());
        self.pool.copy_within(part.range(), first + position as usize);
        self.define_from(inst.word(2), first)
    }

    pub(super) fn extract_dynamically(&mut self, inst: Inst) -> Result<()> {
        let (index, vector) = (self.dword(inst.word(4))?, *self.ids.get(inst.word(3)));
        let value = if let Def::Builtin(builtin) = vector.def {
            self.builtin_at(builtin, index, self.types[vector.ty].scalar)?
        } else {
            let span = self.numbers(inst.word(3), Want::Any)?;
            pick(self.b, &self.pool[span.range()], index)
        };
        self.define_scalar(inst.word(2), value)
    }

    pub(super) fn insert_dynamically(&mut self, inst: Inst) -> Result<()> {
        let (mut values, new) = (self.list(inst.word(3), Want::Any)?, self.scalar(inst.word(4), Want::Any)?);
        let index = self.dword(inst.word(5))?;
        ensure!(self.b.ty(new) == self.b.ty(values[0]), "the component has the wrong type");
        for (position, value) in (0..).zip(&mut values) {
            let is_named = self.b.icmp_imm(IntCond::EQ, index, position);
            *value = self.b.select(is_named, new, *value);
        }
        self.define_values(inst.word(2), &values)
    }

    pub(super) fn shuffle_vectors(&mut self, inst: Inst) -> Result<()> {
        let (a, b) = (self.numbers(inst.word(3), Want::Any)?, self.numbers(inst.word(4), Want::Any)?);
        let (width, _) = self.result_shape(inst)?;
        let mut values = Values::new();
        for &index in inst.from(5) {
            values.push(match index {
                u32::MAX => self.b.undef(width),
                _ if index < a.len => self.pool[(a.start + index) as usize],
                _ if index - a.len < b.len => self.pool[(b.start + index - a.len) as usize],
                _ => return Err(invalid!("the vectors have no component {index}")),
            });
        }
        self.define_values(inst.word(2), &values)
    }

    /// Gives the result the value of the first operand.
    pub(super) fn copy_value(&mut self, inst: Inst) -> Result<()> {
        let (ty, source) = (self.result_type(inst), inst.word(3));
        if self.types[ty].class == Class::Pointer {
            let (pointer, from) = (self.pointer(source)?, &self.types[self.ids.get(source).ty]);
            ensure!(from.count == self.types[ty].count, "the result has the wrong type");
            return self.define_pointer(inst.word(2), pointer);
        }
        let span = self.operand_of_type(source, ty)?;
        self.define(inst.word(2), span)
    }

    pub(super) fn select(&mut self, inst: Inst) -> Result<()> {
        let (conditions, ty) = (self.numbers(inst.word(3), Want::Bool)?, self.result_type(inst));
        let (a, b) = (self.operand_of_type(inst.word(4), ty)?, self.operand_of_type(inst.word(5), ty)?);
        ensure!(conditions.len == 1 || conditions.len == a.len, "the condition has the wrong number of components");
        self.spend(a.len as usize)?;
        let first = self.pool.len();
        for component in 0..a.len {
            let [condition, a, b] = self.components(&[conditions, a, b, Span::default()], component);
            self.pool.push(self.b.select(condition, a, b));
        }
        self.define_from(inst.word(2), first)
    }

    pub(super) fn bitcast(&mut self, inst: Inst) -> Result<()> {
        let (from, to) = (self.types[self.ids.get(inst.word(3)).ty], *self.usable(self.result_type(inst))?);
        let values = match (from.class, to.class) {
            (Class::Pointer, Class::Pointer) => return self.cast_pointer(inst),
            (Class::Pointer, _) => Values::from([self.pointer_to_integer(inst.word(3))?]),
            // LLVM's own back end casts between the access qualifiers of images, and between kinds of events.
            _ if from.number == to.number
                && self.types.same_shape(self.ids.get(inst.word(3)).ty, self.result_type(inst)) =>
            {
                return self.copy_value(inst);
            }
            _ => self.list(inst.word(3), Want::Any)?,
        };
        let (width, count) = if to.class == Class::Pointer { (Type::B64, 1) } else { self.result_shape(inst)? };
        let source = self.b.ty(values[0]);
        let fits = source.min(width) >= Type::B8 && source.bits() * values.len() as u32 == width.bits() * count;
        ensure!(fits, "the result has another number of bits");
        let values = regroup(self.b, &values, width);
        if to.class == Class::Pointer {
            self.integer_to_pointer(inst, values[0])
        } else {
            self.define_values(inst.word(2), &values)
        }
    }
}
