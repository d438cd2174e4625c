//! The arithmetic of OpenCL.std and GLSL.std.450, and conversions between numbers, built as IR where they are called.
//!
//! Everything works on scalars: the caller applies a [`Function`] to each component of a vector, and passes vectors
//! and matrices as slices. Nothing here fails, but the caller must check operands first, with
//! [`Function::accepts`] or as each method says.
//!
//! ```
//! use madder_ir::{Builder, Type};
//! use madder_math::{Environment, Function, Math};
//!
//! let mut builder = Builder::default();
//! let function = Function::named("fdim").unwrap();
//! let operands = [5.0, 3.0].map(|number| builder.float(Type::B32, number));
//! assert!(function.accepts(&[Type::B32, Type::B32]));
//! let results = Math::new(&mut builder, Environment::default()).call(function, &operands);
//! assert_eq!(builder.bits(results[0]), Some(2f32.to_bits().into()));
//! ```

mod coefficients;
mod common;
mod convert;
mod dispatch;
mod divide;
mod exponential;
mod expression;
mod function;
mod geometric;
mod integer;
mod logarithm;
mod pack;
mod power;
mod quadrant;
mod remainder;
mod series;
mod special;
mod trigonometric;

pub use convert::{Conversion, Number};
pub use function::{Function, Role, Signature, Types};
pub use madder_float::Rounding;
pub use pack::Packing;

use madder_ir::{Builder, FloatFlags, FloatMode, Type, Value, Values};

use expression::{Context, Float, Floats, Int};

/// How close to the true result a float function must come. `b64` functions always have full precision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// OpenCL's bounds, special values included.
    #[default]
    Full,
    /// OpenCL's `half_` and `fast_` functions: 8192 ULP, and denormals may be ignored.
    Half,
    /// Vulkan's bounds, `-cl-fast-relaxed-math` and the `native_` functions: the hardware's approximations.
    Relaxed,
}

/// What the program allows and requires of float arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Environment {
    /// The flags of the instruction being translated.
    pub flags: FloatFlags,
    pub float_mode: FloatMode,
    pub precision: Precision,
    /// At full precision, `b32` division and square root are correctly rounded.
    pub exact_divide_sqrt: bool,
}

impl Default for Environment {
    fn default() -> Self {
        Environment {
            flags: FloatFlags::empty(),
            float_mode: FloatMode::default(),
            precision: Precision::Full,
            exact_divide_sqrt: false,
        }
    }
}

/// Builds math at the builder's current point. It costs nothing to make one for each instruction.
pub struct Math<'a> {
    context: expression::Shared<&'a mut Builder>,
}

impl<'a> Math<'a> {
    pub fn new(builder: &'a mut Builder, environment: Environment) -> Self {
        Math { context: expression::Shared::new(builder, environment) }
    }

    /// The one or two results of a function, for operands whose types it [accepts](Function::accepts).
    pub fn call(&self, function: Function, operands: &[Value]) -> Values {
        dispatch::call(self.context(), function, operands)
    }

    /// `x`, which has the width of `from`, as a number of the kind `to`. Any two kinds will do.
    pub fn convert(&self, x: Value, from: Number, to: Number, how: Conversion) -> Value {
        convert::convert(Int::new(self.context(), x), from, to, how).value
    }

    /// The dot product. Here and below, vectors are not empty and share one length and one float type.
    pub fn dot(&self, a: &[Value], b: &[Value]) -> Value {
        geometric::dot(&self.floats(a), &self.floats(b)).value
    }

    /// The cross product of vectors of three, or of four with zero as the fourth component.
    pub fn cross(&self, a: &[Value], b: &[Value]) -> Values {
        values(geometric::cross(&self.floats(a), &self.floats(b)))
    }

    /// The Euclidean length; at full precision nothing overflows or underflows on the way.
    pub fn length(&self, vector: &[Value]) -> Value {
        geometric::length(&self.floats(vector)).value
    }

    /// The length of `a - b`.
    pub fn distance(&self, a: &[Value], b: &[Value]) -> Value {
        geometric::distance(&self.floats(a), &self.floats(b)).value
    }

    /// The vector of length one in the same direction.
    pub fn normalize(&self, vector: &[Value]) -> Values {
        values(geometric::normalize(&self.floats(vector)))
    }

    /// `normal` if `reference` and `incident` have a negative dot product, and otherwise its opposite.
    pub fn face_forward(&self, normal: &[Value], incident: &[Value], reference: &[Value]) -> Values {
        values(geometric::face_forward(&self.floats(normal), &self.floats(incident), &self.floats(reference)))
    }

    /// The direction of `incident` after reflection.
    pub fn reflect(&self, incident: &[Value], normal: &[Value]) -> Values {
        values(geometric::reflect(&self.floats(incident), &self.floats(normal)))
    }

    /// The direction of `incident` after refraction; `eta` may be a float of any width.
    pub fn refract(&self, incident: &[Value], normal: &[Value], eta: Value) -> Values {
        values(geometric::refract(&self.floats(incident), &self.floats(normal), Float::new(self.context(), eta)))
    }

    /// The determinant of a square matrix of 4, 9 or 16 elements, given column by column.
    pub fn determinant(&self, matrix: &[Value]) -> Value {
        geometric::determinant(&self.floats(matrix)).value
    }

    /// The inverse of such a matrix, in the same order.
    pub fn inverse(&self, matrix: &[Value]) -> Values {
        values(geometric::inverse(&self.floats(matrix)))
    }

    /// [`Packing::components`] `b32` floats in one `b32`, the first lowest.
    pub fn pack(&self, packing: Packing, components: &[Value]) -> Value {
        pack::pack(packing, &self.floats(components)).value
    }

    /// The reverse of [`pack`](Self::pack).
    pub fn unpack(&self, packing: Packing, packed: Value) -> Values {
        values(pack::unpack(packing, Int::new(self.context(), packed)))
    }

    fn context(&self) -> &Context<'_> {
        &self.context
    }

    fn floats(&self, values: &[Value]) -> Floats<'_> {
        values.iter().map(|&value| Float::new(self.context(), value)).collect()
    }
}

fn values(floats: Floats) -> Values {
    floats.iter().map(|float| float.value).collect()
}

/// The bits of the `b16`, `b32` or `b64` float nearest to `value`.
pub fn float_bits(width: Type, value: f64) -> u64 {
    expression::format(width).round_f64(value, Rounding::NearestEven)
}
