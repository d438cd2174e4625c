//! Every float function keeps its bound. `cargo xtask accuracy` does the same on many more operands.

use madder_accuracy::{Program, functions, measure};
use madder_ir::{FloatMode, Type};
use madder_math::{Environment, Function, Precision, float_bits};

fn check(functions: impl Iterator<Item = Function>, ty: Type, environment: Environment) {
    let samples = if ty == Type::B64 { 300 } else { 4000 };
    let mut failures = Vec::new();
    for function in functions.filter(|function| function.signature().types.widths().contains(&ty)) {
        let report = measure(function, ty, environment, samples, 1);
        assert!(report.compared > 0, "{function:?} was never compared");
        failures.extend(report.failure);
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn halves() {
    check(functions(), Type::B16, Environment::default());
}

#[test]
fn singles() {
    check(functions(), Type::B32, Environment::default());
}

#[test]
fn doubles() {
    check(functions(), Type::B64, Environment::default());
}

#[test]
fn singles_without_denormals() {
    let float_mode = FloatMode { flush_f32: true, flush_f16_f64: false };
    for ty in [Type::B16, Type::B32] {
        check(functions(), ty, Environment { float_mode, ..Environment::default() });
    }
}

#[test]
fn correctly_rounded_division_and_root() {
    for flush_f32 in [false, true] {
        let float_mode = FloatMode { flush_f32, flush_f16_f64: false };
        let environment = Environment { exact_divide_sqrt: true, float_mode, ..Environment::default() };
        check([Function::Divide, Function::Recip, Function::Sqrt].into_iter(), Type::B32, environment);
    }
}

#[test]
fn half_precision() {
    use Function::*;
    let functions = [Cos, Divide, Exp, Exp2, Exp10, Log, Log2, Log10, Powr, Recip, Rsqrt, Sin, Sqrt, Tan];
    check(functions.into_iter(), Type::B32, Environment { precision: Precision::Half, ..Environment::default() });
}

#[test]
fn relaxed() {
    for ty in [Type::B16, Type::B32] {
        check(functions(), ty, Environment { precision: Precision::Relaxed, ..Environment::default() });
    }
}

/// Constant operands take shorter ways, which must lead to the same place.
#[test]
fn constant_operands() {
    for (function, x, y, expected) in [
        (Function::Pow, -3.0, 2.0, 9.0),
        (Function::Pow, -3.0, 3.0, -27.0),
        (Function::Pow, -3.0, 4.0, 81.0),
        (Function::Pow, -3.0, 1.0, -3.0),
        (Function::Pow, -0.0, -1.0, f64::NEG_INFINITY),
        (Function::Pow, -2.0, 5.0, -32.0),
        (Function::Pow, f64::NAN, 0.0, 1.0),
        (Function::Divide, 3.0, -4.0, -0.75),
        (Function::Divide, 3.0, 0.0, f64::INFINITY),
        (Function::Fmod, 7.5, 2.0, 1.5),
        (Function::Fmod, 7.5, f64::INFINITY, 7.5),
    ] {
        for ty in [Type::B16, Type::B32, Type::B64] {
            for constants in [&[None, Some(y)], &[Some(x), Some(y)]] {
                let constants = constants.map(|number| number.map(|number| float_bits(ty, number)));
                let mut program =
                    Program::with_constants(&[ty; 2], &constants, Environment::default(), |math, operands| {
                        math.call(function, operands)
                    });
                assert_eq!(
                    program.run(&[float_bits(ty, x)]),
                    [float_bits(ty, expected)],
                    "{function:?}({x}, {y}) as {ty:?}"
                );
            }
        }
    }
}
