//! The extended instruction sets. Their arithmetic is in `madder_math`; here vectors are split and results placed.

use madder_ir::{Builder, IntCond, Op, Type, Value, Values};
use madder_math::{Environment, Function, Math, Packing, Precision, Role};

use super::Cx;
use super::composite::{pick, regroup};
use super::ids::Def;
use super::values::Want;
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::grammar::{Kind, amd_trinary_minmax as amd, glsl, opencl};

/// The word of an `OpExtInst` at which its operands start.
pub const OPERANDS: usize = 5;

/// A function of integers, which no float setting affects.
pub fn exactly(b: &mut Builder, function: Function, operands: &[Value]) -> Value {
    Math::new(b, Environment::default()).call(function, operands)[0]
}

/// The functions of whole vectors and matrices.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Geometric {
    Length,
    Distance,
    Cross,
    Normalize,
    FaceForward,
    Reflect,
    Refract,
    Determinant,
    Inverse,
}

fn glsl_function(number: u32) -> Option<Function> {
    macro_rules! functions {
        ($($same:ident)*; $($($glsl:ident)|+ => $function:ident,)*) => {
            match number {
                $(glsl::$same => Some(Function::$same),)*
                $($(glsl::$glsl)|+ => Some(Function::$function),)*
                _ => None,
            }
        };
    }
    functions! {
        Trunc SAbs SSign Floor Ceil Radians Degrees Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Atan2
        Exp Log Exp2 Log2 Sqrt UMin SMin UMax SMax UClamp SClamp Step Fma Ldexp FindILsb FindSMsb FindUMsb;
        Round | RoundEven => Rint,
        FAbs => Fabs,
        FSign => Sign,
        Fract => Fraction,
        Pow => Powr,
        InverseSqrt => Rsqrt,
        Modf | ModfStruct => Modf,
        Frexp | FrexpStruct => Frexp,
        FMin | NMin => Fmin,
        FMax | NMax => Fmax,
        FClamp | NClamp => Fclamp,
        FMix => Mix,
        SmoothStep => Smoothstep,
    }
}

fn packing(number: u32) -> Packing {
    match number {
        glsl::PackSnorm4x8 | glsl::UnpackSnorm4x8 => Packing::Snorm4x8,
        glsl::PackUnorm4x8 | glsl::UnpackUnorm4x8 => Packing::Unorm4x8,
        glsl::PackSnorm2x16 | glsl::UnpackSnorm2x16 => Packing::Snorm2x16,
        glsl::PackUnorm2x16 | glsl::UnpackUnorm2x16 => Packing::Unorm2x16,
        _ => Packing::Half2x16,
    }
}

/// A signed integer as the nearest `b32`.
fn nearest_word(b: &mut Builder, mut value: Value) -> Value {
    if b.ty(value) == Type::B64 {
        value = b.binary_imm(Op::SMin, value, i32::MAX as u64);
        value = b.binary_imm(Op::SMax, value, i32::MIN as u64);
    }
    b.resize(Type::B32, value, true)
}

impl Cx<'_> {
    /// How to build the math that defines an id. `precision` is what the instruction itself allows.
    pub(super) fn math_environment(&self, id: u32, precision: Precision) -> Environment {
        let environment = &self.frame.environment;
        Environment {
            flags: self.float_flags(id),
            float_mode: environment.float_mode,
            precision: if environment.relaxed { Precision::Relaxed } else { precision },
            exact_divide_sqrt: self.options.exact_divide_sqrt,
        }
    }

    pub(super) fn extended(&mut self, inst: Inst) -> Result<()> {
        match self.ids.get(inst.word(3)).def {
            Def::NonSemantic => Ok(()),
            Def::Import(Some(Kind::Glsl))
                if (glsl::InterpolateAtCentroid..=glsl::InterpolateAtOffset).contains(&inst.word(4)) =>
            {
                self.interpolate_at(inst)
            }
            Def::Import(Some(Kind::Glsl)) => self.glsl(inst),
            Def::Import(Some(Kind::Opencl)) => self.opencl(inst),
            Def::Import(Some(Kind::AmdTrinaryMinmax)) => self.trinary(inst),
            Def::Import(Some(Kind::AmdShaderBallot)) => self.amd_ballot(inst),
            Def::Import(_) => Err(unsupported!("the instruction set {}", self.describe(inst.word(3)))),
            _ => Err(invalid!("%{} is not an instruction set", inst.word(3))),
        }
    }

    /// Applies a function to each component of the operands that start at word `first`. A second result goes through
    /// the pointer that follows them, or with no pointer joins the first in a structure.
    pub(super) fn apply(&mut self, inst: Inst, first: usize, function: Function, precision: Precision) -> Result<()> {
        let (roles, ids) = (function.signature().operands, inst.from(first));
        ensure!(ids.len() >= roles.len(), "an operand is missing");
        let count = ids[..roles.len()].iter().map(|&id| self.types[self.ids.get(id).ty].scalars).max().unwrap_or(1);
        let spans = self.operands(ids, &[Want::Any; 3][..roles.len()], count)?;
        let environment = self.math_environment(inst.word(2), precision);
        let mut results = [Values::new(), Values::new()];
        for component in 0..count {
            let (mut operands, mut types) = ([Value::NONE; 3], [Type::Void; 3]);
            for (index, (span, &role)) in spans.iter().zip(roles).enumerate() {
                let value = self.pool[(span.start + component.min(span.len - 1)) as usize];
                operands[index] = if role == Role::Int { nearest_word(self.b, value) } else { value };
                types[index] = self.b.ty(operands[index]);
            }
            ensure!(function.accepts(&types[..roles.len()]), "the operands have the wrong types");
            if function == Function::Fabs && !self.globals.physical {
                operands[0] = super::arithmetic::flushed(self.b, operands[0]);
            }
            let values = self.call_math(function, &operands[..roles.len()], environment);
            results.iter_mut().zip(values).for_each(|(list, value)| list.push(value));
        }
        let [mut results, mut seconds] = results;
        if seconds.is_empty() {
            // GLSL's bit positions need not be as wide as the operand.
            if matches!(function, Function::FindILsb | Function::FindSMsb | Function::FindUMsb) {
                self.resize_all(&mut results, self.result_shape(inst)?.0)?;
            }
            return self.define_values(inst.word(2), &results);
        }
        let pointer = ids.get(roles.len()).copied();
        if function.signature().results[1] == Role::Int {
            let holder = &self.types[self.ids.get(pointer.unwrap_or(inst.word(2))).ty];
            let ty = if pointer.is_some() {
                holder.element
            } else {
                self.types.members(holder).last().map_or(0, |member| member.ty)
            };
            self.resize_all(&mut seconds, if holder.is_untyped { Type::B32 } else { self.types[ty].scalar })?;
        }
        match pointer {
            Some(pointer) => self.store_values(pointer, &seconds)?,
            None => results.extend(seconds),
        }
        self.define_values(inst.word(2), &results)
    }

    fn resize_all(&mut self, integers: &mut [Value], width: Type) -> Result<()> {
        ensure!(width >= Type::B8, "the result has the wrong type");
        integers.iter_mut().for_each(|value| *value = self.b.resize(width, *value, true));
        Ok(())
    }

    fn geometric(&mut self, inst: Inst, function: Geometric, precision: Precision) -> Result<()> {
        use Geometric::*;
        let x = self.list(inst.word(OPERANDS), Want::Float)?;
        let vectors = match function {
            Length | Normalize | Determinant | Inverse => 1,
            Distance | Cross | Reflect | Refract => 2,
            FaceForward => 3,
        };
        let mut others = [Values::new(), Values::new()];
        for (other, word) in others.iter_mut().zip(OPERANDS + 1..OPERANDS + vectors) {
            *other = self.list(inst.word(word), Want::Float)?;
            ensure!(
                other.len() == x.len() && self.b.ty(other[0]) == self.b.ty(x[0]),
                "the operands have different types"
            );
        }
        let eta = if function == Refract { self.scalar(inst.word(OPERANDS + 2), Want::Float)? } else { Value::NONE };
        let ([y, z], environment) = (others, self.math_environment(inst.word(2), precision));
        let math = Math::new(self.b, environment);
        let results = match (function, x.len()) {
            (Length, _) => Values::from([math.length(&x)]),
            (Distance, _) => Values::from([math.distance(&x, &y)]),
            (Cross, 3 | 4) => math.cross(&x, &y),
            (Normalize, _) => math.normalize(&x),
            (FaceForward, _) => math.face_forward(&x, &y, &z),
            (Reflect, _) => math.reflect(&x, &y),
            (Refract, _) => math.refract(&x, &y, eta),
            (Determinant, 4 | 9 | 16) => Values::from([math.determinant(&x)]),
            (Inverse, 4 | 9 | 16) => math.inverse(&x),
            _ => return Err(invalid!("the operand has the wrong number of components")),
        };
        self.define_values(inst.word(2), &results)
    }

    fn glsl(&mut self, inst: Inst) -> Result<()> {
        let number = inst.word(4);
        let geometric = match number {
            _ if let Some(function) = glsl_function(number) => {
                return self.apply(inst, OPERANDS, function, Precision::Full);
            }
            glsl::PackSnorm4x8..=glsl::UnpackDouble2x32 => return self.repack(inst),
            glsl::Length => Geometric::Length,
            glsl::Distance => Geometric::Distance,
            glsl::Cross => Geometric::Cross,
            glsl::Normalize => Geometric::Normalize,
            glsl::FaceForward => Geometric::FaceForward,
            glsl::Reflect => Geometric::Reflect,
            glsl::Refract => Geometric::Refract,
            glsl::Determinant => Geometric::Determinant,
            glsl::MatrixInverse => Geometric::Inverse,
            _ => return Err(unsupported!("the GLSL.std.450 instruction {}", Kind::Glsl.show(number))),
        };
        self.geometric(inst, geometric, Precision::Full)
    }

    /// GLSL's `Pack` and `Unpack` functions.
    fn repack(&mut self, inst: Inst) -> Result<()> {
        let (number, x) = (inst.word(4), self.list(inst.word(OPERANDS), Want::Any)?);
        let (packing, environment) = (packing(number), self.math_environment(inst.word(2), Precision::Full));
        let results = match (number, self.b.ty(x[0]), x.len()) {
            (glsl::PackDouble2x32, Type::B32, 2) => regroup(self.b, &x, Type::B64),
            (glsl::UnpackDouble2x32, Type::B64, 1) => regroup(self.b, &x, Type::B32),
            (..glsl::PackDouble2x32, Type::B32, count) if count == packing.components() => {
                Values::from([Math::new(self.b, environment).pack(packing, &x)])
            }
            (glsl::UnpackSnorm2x16..glsl::UnpackDouble2x32, Type::B32, 1) => {
                Math::new(self.b, environment).unpack(packing, x[0])
            }
            _ => return Err(invalid!("the operand has the wrong type")),
        };
        self.define_values(inst.word(2), &results)
    }

    pub(super) fn opencl(&mut self, inst: Inst) -> Result<()> {
        let number = inst.word(4);
        match number {
            opencl::cross => self.geometric(inst, Geometric::Cross, Precision::Full),
            opencl::distance => self.geometric(inst, Geometric::Distance, Precision::Full),
            opencl::length => self.geometric(inst, Geometric::Length, Precision::Full),
            opencl::normalize => self.geometric(inst, Geometric::Normalize, Precision::Full),
            opencl::fast_distance => self.geometric(inst, Geometric::Distance, Precision::Half),
            opencl::fast_length => self.geometric(inst, Geometric::Length, Precision::Half),
            opencl::fast_normalize => self.geometric(inst, Geometric::Normalize, Precision::Half),
            opencl::vloadn | opencl::vload_half | opencl::vload_halfn | opencl::vloada_halfn => self.load_vector(inst),
            opencl::vloadn..=opencl::vstorea_halfn_r => self.store_vector(inst),
            opencl::shuffle | opencl::shuffle2 => self.shuffle_by_mask(inst),
            opencl::printf => self.printf(inst),
            opencl::prefetch => Ok(()),
            opencl::select => {
                // A vector's condition is its top bit.
                let condition = if self.result_shape(inst)?.1 == 1 { IntCond::NE } else { IntCond::SLT };
                self.map_from(inst, OPERANDS, [Want::Any, Want::Same, Want::Int], &|b, [x, y, chooser]| {
                    let takes_second = b.icmp_imm(condition, chooser, 0);
                    b.select(takes_second, y, x)
                })
            }
            _ => {
                let name = Kind::Opencl.entry(number).map_or("", |entry| entry.name());
                let (name, precision) = match (name.strip_prefix("half_"), name.strip_prefix("native_")) {
                    (Some(name), _) => (name, Precision::Half),
                    (_, Some(name)) => (name, Precision::Relaxed),
                    _ => (name, Precision::Full),
                };
                let function =
                    Function::named(name).ok_or_else(|| invalid!("OpenCL.std has no instruction {number}"))?;
                self.apply(inst, OPERANDS, function, precision)
            }
        }
    }

    fn shuffle_by_mask(&mut self, inst: Inst) -> Result<()> {
        let (mut choices, mut mask) = (self.list(inst.word(OPERANDS), Want::Any)?, inst.word(OPERANDS + 1));
        if inst.word(4) == opencl::shuffle2 {
            let more = self.operand_of_type(mask, self.ids.get(inst.word(OPERANDS)).ty)?;
            choices.extend(&self.pool[more.range()]);
            mask = inst.word(OPERANDS + 2);
        }
        let mut results = self.list(mask, Want::Int)?;
        for value in &mut results {
            let index = self.b.resize(Type::B32, *value, false);
            let index = self.b.binary_imm(Op::And, index, choices.len().next_power_of_two() as u64 - 1);
            *value = pick(self.b, &choices, index);
        }
        self.define_values(inst.word(2), &results)
    }

    /// The least, the greatest or the middle one of three.
    fn trinary(&mut self, inst: Inst) -> Result<()> {
        let (want, min, max) = match inst.word(4) {
            amd::FMin3AMD | amd::FMax3AMD | amd::FMid3AMD => (Want::Float, Op::FMin, Op::FMax),
            amd::UMin3AMD | amd::UMax3AMD | amd::UMid3AMD => (Want::Int, Op::UMin, Op::UMax),
            amd::SMin3AMD | amd::SMax3AMD | amd::SMid3AMD => (Want::Int, Op::SMin, Op::SMax),
            number => return Err(invalid!("the instruction set has no instruction {number}")),
        };
        self.map_from(inst, OPERANDS, [want, Want::Same, Want::Same], &|b, [x, y, z]| {
            let (low, high) = (b.binary(min, x, y), b.binary(max, x, y));
            match inst.word(4) {
                amd::FMin3AMD..=amd::SMin3AMD => b.binary(min, low, z),
                amd::FMax3AMD..=amd::SMax3AMD => b.binary(max, high, z),
                _ => {
                    let capped = b.binary(min, high, z);
                    b.binary(max, low, capped)
                }
            }
        })
    }
}
