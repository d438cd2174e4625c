//! Runs built math for one lane, on a machine whose approximations are as bad as the hardware's may be.

use fastrand::Rng;
use madder_float::{Format, Rounding};
use madder_ir::{Builder, FloatMode, Function, Op, Type, Value, Values, eval, verify};
use madder_math::{Environment, Math};

/// A function of scalars, ready to run.
pub struct Program {
    function: Function,
    float_mode: FloatMode,
    values: Vec<u64>,
    rng: Rng,
}

impl Program {
    /// Builds and verifies a function with arguments of these types.
    pub fn new(types: &[Type], environment: Environment, body: impl FnOnce(&Math, &[Value]) -> Values) -> Program {
        Program::with_constants(types, &[], environment, body)
    }

    /// Likewise, with constants in the place of some arguments.
    pub fn with_constants(
        types: &[Type],
        constants: &[Option<u64>],
        environment: Environment,
        body: impl FnOnce(&Math, &[Value]) -> Values,
    ) -> Program {
        let (mut builder, mut function) = (Builder::default(), Function::default());
        builder.float_mode = environment.float_mode;
        let argument = |(position, &ty): (usize, &Type)| match constants.get(position) {
            Some(&Some(bits)) => builder.constant(ty, bits),
            _ => builder.arg(ty, position as u32),
        };
        let arguments: Values = types.iter().enumerate().map(argument).collect();
        let results = body(&Math::new(&mut builder, environment), &arguments);
        builder.finish(&results, &mut function);
        verify(&function).expect("built math is valid IR");
        let values = function.values().map(|value| function.constant(value).unwrap_or(0)).collect();
        Program { function, float_mode: environment.float_mode, values, rng: Rng::with_seed(1) }
    }

    /// The results for these arguments.
    pub fn run(&mut self, arguments: &[u64]) -> Vec<u64> {
        let mut at = Value(0);
        loop {
            let (inst, operands) = (self.function[at], self.function.operands(at));
            let read = |position: usize| operands.get(position).map_or(0, |operand| self.values[operand.index()]);
            match inst.op {
                Op::Nop | Op::Const | Op::Undef | Op::Block | Op::End | Op::Result | Op::Param => {}
                Op::Arg => self.values[at.index()] = arguments[inst.number() as usize],
                Op::Return => return (0..operands.len()).map(read).collect(),
                Op::ExitIf if read(0) == 0 => {}
                Op::Loop | Op::Repeat | Op::Exit | Op::ExitIf => {
                    let carried: Vec<u64> = (usize::from(inst.op == Op::ExitIf)..operands.len()).map(read).collect();
                    at = match inst.op {
                        Op::Loop => at,
                        Op::Repeat => inst.args[2],
                        _ => self.function[inst.args[2]].args[0],
                    };
                    self.values[at.index() + 1..][..carried.len()].copy_from_slice(&carried);
                }
                _ => {
                    let operands = [0, 1, 2].map(read);
                    let result = eval(&inst, self.function[inst.args[0]].ty, operands, self.float_mode);
                    self.values[at.index()] = self.worsen(inst.op, inst.ty, operands[0], result);
                }
            }
            at.0 += 1;
        }
    }

    /// Rounds an approximation up or down at random, and leaves only 23 good bits in that of a double.
    fn worsen(&mut self, op: Op, ty: Type, operand: u64, result: u64) -> u64 {
        let function: fn(f64) -> f64 = match op {
            Op::FRcp => f64::recip,
            Op::FRsq => |x| x.sqrt().recip(),
            Op::FSqrt => f64::sqrt,
            Op::FExp2 => libm::exp2,
            Op::FLog2 => libm::log2,
            _ => return result,
        };
        let format = crate::format(ty);
        if format.is_zero(result) || !format.is_finite(result) {
            return result;
        }
        let exact = function(format.to_f64(operand));
        match format {
            Format::F64 => (exact * (1.0 + (2.0 * self.rng.f64() - 1.0) * 2f64.powi(-23))).to_bits(),
            _ => format
                .round_f64(exact, if self.rng.bool() { Rounding::TowardPositive } else { Rounding::TowardNegative }),
        }
    }
}
