//! Products of vectors and matrices. A matrix's scalars go column by column.

use madder_ir::{Builder, DotFlags, FloatFlags, Op, Type, Value, Values};
use madder_math::{Conversion, Function, Math, Number as Kind, Precision};

use super::Cx;
use super::composite::regroup;
use super::types::{Class, Number};
use super::values::Want;
use crate::binary::Inst;
use crate::error::{Result, ensure};
use crate::grammar::op;

/// A matrix, or a vector as one column.
struct Matrix {
    elements: Values,
    rows: usize,
}

impl Matrix {
    fn columns(&self) -> impl Iterator<Item = &[Value]> {
        self.elements.chunks(self.rows)
    }

    fn transposed(&self) -> Matrix {
        let elements = (0..self.rows).flat_map(|row| self.columns().map(move |column| column[row])).collect();
        Matrix { elements, rows: self.elements.len() / self.rows }
    }
}

/// `sum` plus the products of two vectors' components, each as a single.
fn accumulate_singles(b: &mut Builder, kinds: [Kind; 2], [x, y]: [&[Value]; 2], sum: Value) -> Value {
    x.iter().zip(y).fold(sum, |sum, (&x, &y)| {
        let (x, y) = (to_single(b, x, kinds[0]), to_single(b, y, kinds[1]));
        b.float_op(Op::Fma, FloatFlags::empty(), &[x, y, sum])
    })
}

fn to_single(b: &mut Builder, value: Value, kind: Kind) -> Value {
    Math::new(b, Default::default()).convert(value, kind, Kind::Float(Type::B32), Conversion::default())
}

impl Cx<'_> {
    fn matrix(&mut self, id: u32) -> Result<Matrix> {
        let (elements, ty) = (self.list(id, Want::Float)?, &self.types[self.ids.get(id).ty]);
        let rows = if ty.class == Class::Matrix { self.types[ty.element].count as usize } else { elements.len() };
        Ok(Matrix { elements, rows })
    }

    pub(super) fn linear_algebra(&mut self, inst: Inst) -> Result<()> {
        if inst.opcode() == op::Dot && matches!(self.types[self.result_type(inst)].number, Number::Encoded(_)) {
            return self.mixed_dot(inst);
        }
        let left = self.matrix(inst.word(3))?;
        if inst.opcode() == op::Transpose {
            return self.define_values(inst.word(2), &left.transposed().elements);
        }
        let right = self.matrix(inst.word(4))?;
        // Each column of `rows` is a row of the left factor.
        let (rows, right) = match inst.opcode() {
            op::Dot | op::VectorTimesMatrix => (left, right),
            op::OuterProduct => (left.transposed(), right.transposed()),
            _ => (left.transposed(), right),
        };
        let fits = rows.rows == right.rows && self.b.ty(rows.elements[0]) == self.b.ty(right.elements[0]);
        ensure!(fits, "the factors do not fit each other");
        let environment = self.math_environment(inst.word(2), Precision::Full);
        let math = Math::new(self.b, environment);
        let pairs = right.columns().flat_map(|column| rows.columns().map(move |row| (row, column)));
        let product: Values = pairs.map(|(row, column)| math.dot(row, column)).collect();
        self.define_values(inst.word(2), &product)
    }

    /// Dot products of narrow floats, which are summed as singles.
    pub(super) fn mixed_dot(&mut self, inst: Inst) -> Result<()> {
        let (x, y) = (self.list(inst.word(3), Want::Any)?, self.list(inst.word(4), Want::Any)?);
        let (kinds, result) = (
            [self.kind_of(inst.word(3), false)?, self.kind_of(inst.word(4), false)?],
            self.kind_of(inst.word(2), false)?,
        );
        ensure!(x.len() == y.len(), "the factors do not fit each other");
        let first = if inst.opcode() == op::Dot {
            self.b.float(Type::B32, -0.0)
        } else {
            let (sum, kind) = (self.scalar(inst.word(5), Want::Any)?, self.kind_of(inst.word(5), false)?);
            to_single(self.b, sum, kind)
        };
        let sum = if kinds == [Kind::Float(Type::B16); 2] && x.len() == 2 {
            let operands = [self.b.pair(x[0], x[1]), self.b.pair(y[0], y[1]), first];
            self.b.emit(Op::FDot2, Type::B32, 0, &operands)
        } else {
            accumulate_singles(self.b, kinds, [&x, &y], first)
        };
        let sum =
            Math::new(self.b, Default::default()).convert(sum, Kind::Float(Type::B32), result, Conversion::default());
        self.define_scalar(inst.word(2), sum)
    }

    /// `OpSDot` and its kin.
    pub(super) fn integer_dot(&mut self, inst: Inst) -> Result<()> {
        let (width, opcode) = (self.result_width(inst, Number::Int)?, inst.opcode());
        let signs = match opcode {
            op::SDot | op::SDotAccSat => DotFlags::FIRST_SIGNED | DotFlags::SECOND_SIGNED,
            op::SUDot | op::SUDotAccSat => DotFlags::FIRST_SIGNED,
            _ => DotFlags::empty(),
        };
        let addend = (opcode >= op::SDotAccSat).then(|| self.atomic_operand(inst.word(5), width)).transpose()?;
        let (x, y) = (self.list(inst.word(3), Want::Int)?, self.list(inst.word(4), Want::Int)?);
        let element = self.b.ty(x[0]);
        ensure!(x.len() == y.len() && element == self.b.ty(y[0]), "the factors do not fit each other");
        let sum = if matches!((x.len(), element), (1, Type::B32) | (4, Type::B8)) {
            let [x, y] = [x, y].map(|factor| regroup(self.b, &factor, Type::B32)[0]);
            if let Some(addend) = addend.filter(|_| width == Type::B32) {
                let sum = self.b.emit(Op::Dot4, width, (signs | DotFlags::SATURATE).bits(), &[x, y, addend]);
                return self.define_scalar(inst.word(2), sum);
            }
            let zero = self.b.u32(0);
            let sum = self.b.emit(Op::Dot4, Type::B32, signs.bits(), &[x, y, zero]);
            self.b.resize(width, sum, !signs.is_empty())
        } else {
            x.iter().zip(&y).fold(self.b.constant(width, 0), |sum, (&x, &y)| {
                let x = self.b.resize(width, x, signs.contains(DotFlags::FIRST_SIGNED));
                let y = self.b.resize(width, y, signs.contains(DotFlags::SECOND_SIGNED));
                let product = self.b.imul(x, y);
                self.b.iadd(sum, product)
            })
        };
        let add = if signs.is_empty() { Function::UAddSat } else { Function::SAddSat };
        let sum = addend.map_or(sum, |addend| super::extended::exactly(self.b, add, &[sum, addend]));
        self.define_scalar(inst.word(2), sum)
    }
}
