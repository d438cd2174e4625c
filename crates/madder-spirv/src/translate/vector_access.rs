//! OpenCL's `vload` and `vstore` functions: vectors in arrays of scalars, which may be stored as halves.

use madder_ir::{Type, Values};
use madder_math::{Conversion, Math, Number as Kind, Precision};

use super::Cx;
use super::conversions::rounding;
use super::extended::OPERANDS;
use super::memory::{load_scalar, store_scalar};
use super::pointers::{Place, Pointer};
use super::types::{Leaf, Number};
use super::values::Want;
use crate::binary::Inst;
use crate::error::{Result, ensure};
use crate::grammar::opencl;

const HALF: Kind = Kind::Float(Type::B16);

impl Cx<'_> {
    /// The place of the vector that the index in word `first` and the pointer after it name.
    fn vector_at(&mut self, inst: Inst, first: usize, stored: Type, count: u32) -> Result<Pointer> {
        let (index, mut pointer) = (self.scalar(inst.word(first), Want::Int)?, self.pointer(inst.word(first + 1))?);
        ensure!(self.globals.physical && pointer.target.place == Place::Memory, "the pointer is not an address");
        ensure!(stored >= Type::B8, "the vector is not made of numbers");
        let is_aligned = (opencl::vloada_halfn..=opencl::vstorea_halfn_r).contains(&inst.word(4));
        let stride = stored.bytes() * if is_aligned { count.next_power_of_two() } else { count };
        self.advance_by(&mut pointer, index, stride, false);
        pointer.align(if is_aligned { stride } else { stored.bytes() });
        Ok(pointer)
    }

    pub(super) fn load_vector(&mut self, inst: Inst) -> Result<()> {
        let (width, count) = self.result_shape(inst)?;
        let stored = if inst.word(4) == opencl::vloadn {
            width
        } else {
            self.result_width(inst, Number::Float).and(Ok(Type::B16))?
        };
        let pointer = self.vector_at(inst, OPERANDS, stored, count)?;
        let environment = self.math_environment(inst.word(2), Precision::Full);
        let mut values: Values =
            (0..count).map(|index| load_scalar(self.b, &pointer, Leaf::new(stored, index * stored.bytes()))).collect();
        if stored != width {
            let math = Math::new(self.b, environment);
            values
                .iter_mut()
                .for_each(|value| *value = math.convert(*value, HALF, Kind::Float(width), Conversion::default()));
        }
        self.define_values(inst.word(2), &values)
    }

    pub(super) fn store_vector(&mut self, inst: Inst) -> Result<()> {
        let is_plain = inst.word(4) == opencl::vstoren;
        let mut values = self.list(inst.word(OPERANDS), if is_plain { Want::Any } else { Want::Float })?;
        if !is_plain {
            let how = Conversion { rounding: Some(rounding(inst.word(OPERANDS + 3))?), saturate: false };
            let (from, environment) =
                (Kind::Float(self.b.ty(values[0])), self.math_environment(inst.word(2), Precision::Full));
            let math = Math::new(self.b, environment);
            values.iter_mut().for_each(|value| *value = math.convert(*value, from, HALF, how));
        }
        let stored = self.b.ty(values[0]);
        let pointer = self.vector_at(inst, OPERANDS + 1, stored, values.len() as u32)?;
        (0..).zip(values).for_each(|(index, value)| store_scalar(self.b, &pointer, index * stored.bytes(), value));
        Ok(())
    }
}
