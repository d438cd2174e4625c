//! Reads and writes operands, one component at a time.

use madder_ir::{Access, Builtin, Op, Space, Type, Value, Var, WrapFlags};

use crate::arithmetic::Class;
use crate::emit::Cx;
use crate::error::{Place, Result};
use crate::interface::{Base, Word};
use crate::mnemonic::{Area, Modifiers};
use crate::operand::{Changes, Operand, Register, Selector, Thread};

const ONE: u32 = 1f32.to_bits();

impl Cx<'_> {
    pub fn variable(&mut self, register: u32, component: u8) -> Var {
        *self.variables.entry((register, component)).or_insert_with(|| self.b.new_var(Type::B32))
    }

    /// The number of a class at a position of a source. A 64-bit one takes that position and the next.
    pub fn read(&mut self, operand: &Operand, position: usize, class: Class) -> Result<Value> {
        let (mut value, mut is_negated) = (self.swizzled(operand, position)?, operand.negated[position]);
        if matches!(class, Class::Double | Class::Long) {
            let high = self.swizzled(operand, position + 1)?;
            (value, is_negated) = (self.b.pair(value, high), operand.negated[position + 1]);
        }
        if matches!(class, Class::Int | Class::Long) {
            operand.place.ensure(operand.changes.is_empty(), "an integer can only be negated")?;
            return Ok(if is_negated { self.b.ineg(value) } else { value });
        }
        let mut alu = self.alu(Modifiers::default());
        for change in (operand.changes - Changes::SATURATE).iter() {
            value = match change {
                Changes::INVERT => alu.affine(value, -1.0, 1.0),
                Changes::BIAS => alu.affine(value, 1.0, -0.5),
                Changes::DOUBLE => alu.affine(value, 2.0, -0.0),
                Changes::SIGN => alu.sign(value),
                _ => alu.b.unary(Op::FAbs, value),
            };
        }
        value = if is_negated { alu.b.unary(Op::FNeg, value) } else { value };
        Ok(if operand.changes.contains(Changes::SATURATE) { alu.saturate(value) } else { value })
    }

    fn swizzled(&mut self, operand: &Operand, position: usize) -> Result<Value> {
        let component = match operand.selectors[position] {
            Selector::Component(component) => component,
            Selector::One => return Ok(self.b.u32(ONE)),
            Selector::Zero | Selector::Keep => return Ok(self.b.u32(0)),
        };
        let place = operand.place;
        match (operand.register, operand.index) {
            (Register::Temporary(register), None) => {
                let variable = self.variable(register, component);
                Ok(self.b.get(variable))
            }
            (Register::Literal(literal), None) => {
                let words = self.literals.get(&literal).ok_or_else(|| place.error("the literal is not declared"))?;
                Ok(self.b.u32(words[usize::from(component)]))
            }
            (Register::Id { thread, is_flat: true }, None) => Ok(self.flat_id(thread)),
            (Register::Id { .. }, None) if component == 3 => Ok(self.b.u32(0)),
            (Register::Id { thread, .. }, None) => Ok(self.id(thread, component.into())),
            (Register::Constants(buffer), Some(index))
                if self.interface.is_catalyst && !self.interface.regions.contains_key(&(Area::Constants, buffer)) =>
            {
                if operand.relative.is_some() {
                    return Err(place.unsupported("a computed index into a kernel's arguments"));
                }
                self.catalyst_word(buffer, index.min(1 << 16), component, place)
            }
            _ => {
                let (access, base, offset) = self.element(operand, component)?;
                Ok(self.b.load(Type::B32, access, base, offset))
            }
        }
    }

    /// Gives a destination the values that it asks for, by component.
    pub fn write(
        &mut self,
        operand: &Operand,
        mut value_of: impl FnMut(&mut Self, usize) -> Result<Value>,
    ) -> Result<()> {
        // Every source is read before anything is written.
        let mut values = Vec::with_capacity(4);
        for (component, selector) in (0..).zip(operand.selectors) {
            let value = match selector {
                Selector::Component(_) => value_of(self, component.into())?,
                Selector::Zero => self.b.u32(0),
                Selector::One => self.b.u32(ONE),
                Selector::Keep => continue,
            };
            values.push((component, value));
        }
        for (component, value) in values {
            match (operand.register, operand.index) {
                (Register::Temporary(register), None) => {
                    let variable = self.variable(register, component);
                    self.b.set(variable, value);
                }
                (Register::Array(_) | Register::Global, _) => {
                    let (access, base, offset) = self.element(operand, component)?;
                    self.b.store(access, base, offset, value);
                }
                _ => return Err(operand.place.error("this cannot be written")),
            }
        }
        Ok(())
    }

    /// Where a component of `cb`, `x` or `g` is.
    fn element(&mut self, operand: &Operand, component: u8) -> Result<(Access, Value, Value)> {
        let (area, id, index) = match (operand.register, operand.index) {
            (Register::Constants(id), Some(index)) => (Area::Constants, id, index),
            (Register::Array(id), Some(index)) => (Area::Array, id, index),
            (Register::Global, Some(index)) => (Area::Global, 0, index),
            (Register::Number(_), _) => {
                return Err(operand.place.error("a number must be declared with `dcl_literal`"));
            }
            (Register::Memory, _) => return Err(operand.place.error("`mem` cannot be read")),
            _ => return Err(operand.place.error("`cb`, `x` and `g` need an index, and other registers take none")),
        };
        let region = self.region(area, id, operand.place)?;
        let mut position = self.b.u32(index);
        if let Some(relative) = &operand.relative {
            let relative = self.swizzled(relative, 0)?;
            position = self.b.iadd(relative, position);
        } else {
            operand
                .place
                .ensure(region.bytes.is_none_or(|bytes| index < bytes / 16), "the index is beyond the declared size")?;
        }
        let (space, base) = self.base(region.base);
        let (start, step) = (self.b.binary_imm(Op::Shl, position, 4), self.b.u32(4 * u32::from(component)));
        let offset = self.b.iadd(start, step);
        let access =
            Access { invariant: area == Area::Constants, ..Access::new(space, 16 | (4 * u32::from(component))) };
        Ok((if space == Space::Private { access } else { Access { align_log2: 2, ..access } }, base, offset))
    }

    /// `outer * size + inner`, which cannot overflow.
    fn scaled_sum(&mut self, outer: Value, size: Value, inner: Value) -> Value {
        let scaled = self.b.emit(Op::IMul, Type::B32, WrapFlags::NO_UNSIGNED_WRAP.bits(), &[outer, size]);
        self.b.emit(Op::IAdd, Type::B32, WrapFlags::NO_UNSIGNED_WRAP.bits(), &[scaled, inner])
    }

    fn along(&mut self, builtin: Builtin, axis: usize) -> Value {
        self.b.builtin(builtin.along(axis))
    }

    fn id(&mut self, thread: Thread, axis: usize) -> Value {
        let [group, size, local] =
            [Builtin::GroupIdX, Builtin::GroupSizeX, Builtin::LocalIdX].map(|builtin| self.along(builtin, axis));
        match thread {
            Thread::Local => local,
            Thread::Group => group,
            Thread::Global => self.scaled_sum(group, size, local),
        }
    }

    /// All the work-items of a group come before those of the next.
    fn flat_id(&mut self, thread: Thread) -> Value {
        let (first, ids, sizes) = match thread {
            Thread::Group => (self.b.u32(0), Builtin::GroupIdX, Builtin::GroupCountX),
            Thread::Local => (self.b.u32(0), Builtin::LocalIdX, Builtin::GroupSizeX),
            Thread::Global => (self.flat_id(Thread::Group), Builtin::LocalIdX, Builtin::GroupSizeX),
        };
        (0..3).rfold(first, |outer, axis| {
            let [size, id] = [sizes, ids].map(|builtin| self.along(builtin, axis));
            self.scaled_sum(outer, size, id)
        })
    }

    /// What Catalyst's runtime would have put in a constant buffer.
    fn catalyst_word(&mut self, buffer: u32, index: u32, component: u8, place: Place) -> Result<Value> {
        let axis = usize::from(component);
        Ok(match (self.interface.words.get(&(buffer, 4 * index + u32::from(component))), buffer, index, axis) {
            (Some(&Word::Number(number)), ..) => self.b.u32(number),
            (Some(&Word::Pointer(pointer)), ..) => self.pointer(pointer),
            (Some(&Word::Value { offset, ty, is_signed }), ..) => {
                let value = self.b.kernel_arg(ty, offset);
                self.b.resize(Type::B32, value, is_signed)
            }
            (Some(&Word::Local(offset)), ..) => {
                let lds = self
                    .interface
                    .regions
                    .iter()
                    .filter(|((area, _), _)| *area == Area::Lds)
                    .min_by_key(|(key, _)| **key);
                let (_, start) = self.base(lds.map_or(Base::Shared(None), |(_, region)| region.base));
                let address = self.b.kernel_arg(Type::B32, offset);
                self.b.isub(address, start)
            }
            (None, 0, 0, 3) => self.b.builtin(Builtin::GridDimensions),
            (None, 0, 0, _) => {
                let [count, size] =
                    [Builtin::GroupCountX, Builtin::GroupSizeX].map(|builtin| self.along(builtin, axis));
                self.b.imul(count, size)
            }
            (None, 0, 1 | 10, 0..3) => self.along(Builtin::GroupSizeX, axis),
            (None, 0, 2, 0..3) => self.along(Builtin::GroupCountX, axis),
            (None, 0, 6 | 9, 0..3) => {
                let offset = self.along(Builtin::GlobalOffsetX, axis);
                self.b.resize(Type::B32, offset, false)
            }
            (None, 0, 3..6 | 11.., _) => return Err(place.unsupported(format!("`cb0[{index}]` of Catalyst's runtime"))),
            (None, 0 | 1, ..) => self.b.u32(0),
            _ => return Err(place.error("no argument or data is in this constant buffer")),
        })
    }
}
