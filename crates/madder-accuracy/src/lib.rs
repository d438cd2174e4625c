//! Measures the error of madder's built-in float functions, as IR and as compiled code.

mod big;
mod bounds;
mod inputs;
mod kernel;
mod program;
mod reference;

pub use bounds::bound;
pub use inputs::random_float;
pub use kernel::{Kernel, Set};
pub use madder::Target;
pub use program::Program;

use fastrand::Rng;
use madder_float::{Format, Rounding};
use madder_ir::Type;
use madder_math::{Environment, Function, Precision, Role, Types};

use big::Big;

/// The format of floats of this width.
pub fn format(ty: Type) -> Format {
    [Format::F16, Format::F32, Format::F64][ty.bytes().ilog2() as usize - 1]
}

/// The functions that [`measure`] takes.
pub fn functions() -> impl Iterator<Item = Function> {
    Function::ALL.iter().copied().filter(|function| matches!(function.signature().types, Types::Floats | Types::Single))
}

/// The outcome of a measurement.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The greatest error in units in the last place; infinite for a wrong special value, sign or integer.
    pub worst: f64,
    pub compared: usize,
    /// The worst call that broke its bound.
    pub failure: Option<String>,
}

/// Calls a function's IR on special values and on `samples` random ones, and compares it with a reference.
pub fn measure(function: Function, ty: Type, environment: Environment, samples: usize, seed: u64) -> Report {
    let types: Vec<Type> = function.signature().operands.iter().map(|role| role.ty(ty)).collect();
    let mut program = Program::new(&types, environment, |math, operands| math.call(function, operands));
    let calls = inputs::generate(function, format(ty), samples, &mut Rng::with_seed(seed)).collect::<Vec<_>>();
    judge(function, ty, environment, calls.iter().map(|operands| (operands, program.run(operands))))
}

/// The same for an instruction of a set, compiled and emulated. None if the set does not have the function.
pub fn measure_compiled(
    function: Function,
    ty: Type,
    environment: Environment,
    (set, target): (Set, Target),
    samples: usize,
    seed: u64,
) -> Option<Report> {
    let kernel = Kernel::of_function(function, ty, environment, set, target)?;
    let calls = inputs::generate(function, format(ty), samples, &mut Rng::with_seed(seed)).collect::<Vec<_>>();
    Some(judge(function, ty, environment, calls.iter().zip(kernel.run(&calls))))
}

/// `calls` are operands with their results.
fn judge<'a>(
    function: Function,
    ty: Type,
    environment: Environment,
    calls: impl Iterator<Item = (&'a Vec<u64>, Vec<u64>)>,
) -> Report {
    let signature = function.signature();
    let (format, flushes) = (format(ty), environment.float_mode.flushes(ty));
    let is_loose = environment.precision != Precision::Full && ty != Type::B64;
    let number =
        |role: &Role, bits| if *role == Role::Int { Type::B32.signed(bits) as f64 } else { format.to_f64(bits) };
    let (mut report, mut worst_failure) = (Report::default(), 0.0);
    for (operands, results) in calls {
        let numbers: Vec<f64> =
            signature.operands.iter().zip(operands).map(|(role, &bits)| number(role, bits)).collect();
        let truths = reference::approximate(function, format, &numbers);
        let has_denormal = numbers.iter().any(|x| *x != 0.0 && x.abs() < least_normal(format));
        if (flushes || is_loose) && has_denormal
            || !bounds::is_defined(
                function,
                format,
                if is_loose { environment.precision } else { Precision::Full },
                &numbers,
                truths[0],
            )
        {
            continue;
        }
        report.compared += 1;
        for (position, (role, bits)) in signature.results.iter().zip(results).enumerate() {
            let (got, truth) = (number(role, bits), truths[position]);
            let is_flushed =
                (flushes || is_loose) && got.abs() <= least_normal(format) && truth.abs() < least_normal(format);
            let error = match role {
                Role::Int if got == truth || truth.is_nan() => 0.0,
                Role::Int => f64::INFINITY,
                _ if is_flushed => 0.0,
                _ => error(format, got, truth, || reference::precise(function, &numbers, position)),
            };
            let (ulps, absolute) = bounds::allowance(function, ty, environment, &numbers, truth);
            if (got - truth).abs() < absolute {
                continue;
            }
            report.worst = report.worst.max(error);
            if error > ulps && error > worst_failure {
                worst_failure = error;
                let name = function.name();
                report.failure =
                    Some(format!("{format:?} {name}{numbers:?} gives {got:e} for {truth:e}: {error:.2} ULP"));
            }
        }
    }
    report
}

fn least_normal(format: Format) -> f64 {
    format.to_f64(format.fraction_mask() + 1)
}

/// The error in ULP. `truth` is close enough to judge narrower floats, and `precise` judges doubles.
fn error(format: Format, got: f64, truth: f64, precise: impl FnOnce() -> Option<Big>) -> f64 {
    let rounded = format.to_f64(format.round_f64(truth, Rounding::NearestEven));
    if got.is_nan() && truth.is_nan() || got.is_infinite() && got == rounded {
        return 0.0;
    }
    if got.is_nan() || !truth.is_finite() || got.is_sign_negative() != truth.is_sign_negative() {
        return f64::INFINITY;
    }
    let last_place = libm::ilogb(truth).clamp(1 - format.bias(), format.bias()) - format.fraction_bits() as i32;
    // An infinity is one step beyond the greatest float.
    let overflow = if got.is_infinite() { got.signum() } else { 0.0 };
    let got = got.clamp(-format.to_f64(format.largest()), format.to_f64(format.largest()));
    let difference = match (format == Format::F64 && truth != 0.0).then(precise).flatten() {
        Some(precise) => (Big::from(got) - precise).scaled(-last_place).to_f64(),
        None => libm::scalbn(got - truth, -last_place),
    };
    (difference + overflow).abs()
}
