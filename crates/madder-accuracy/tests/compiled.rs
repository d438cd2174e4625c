//! The extended instruction sets, from SPIR-V to machine code on the emulator.

use fastrand::Rng;
use madder_accuracy::{Kernel, Program, Set, Target, functions, measure_compiled};
use madder_ir::{FloatMode, Type};
use madder_math::{Environment, Function, Precision, Types};
use madder_spirv::grammar::{Kind, opencl};

/// Returns how many functions the set has.
fn check(set: Set, environment: Environment, widths: &[Type]) -> usize {
    let (mut measured, mut failures) = (Vec::new(), Vec::new());
    for function in functions() {
        for &ty in widths.iter().filter(|ty| function.signature().types.widths().contains(ty)) {
            let samples = if ty == Type::B64 { 100 } else { 1000 };
            let Some(report) = measure_compiled(function, ty, environment, (set, Target::GFX1100), samples, 3) else {
                continue;
            };
            assert!(report.compared > 0, "{function:?} was never compared");
            measured.push(function);
            failures.extend(report.failure);
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    measured.dedup();
    measured.len()
}

#[test]
fn opencl_at_full_precision() {
    // All but `recip`, which exists only at lower precisions, and GLSL's `Fract`.
    assert_eq!(check(Set::Opencl, Environment::default(), Types::Floats.widths()), functions().count() - 2);
}

#[test]
fn opencl_with_build_options() {
    let (full, float_mode) = (Environment::default(), FloatMode { flush_f32: true, flush_f16_f64: false });
    for environment in [
        Environment { float_mode, ..full },
        Environment { exact_divide_sqrt: true, ..full },
        Environment { exact_divide_sqrt: true, float_mode, ..full },
        Environment { precision: Precision::Relaxed, ..full },
    ] {
        check(Set::Opencl, environment, &[Type::B32]);
    }
    assert_eq!(check(Set::Opencl, Environment { precision: Precision::Half, ..full }, &[Type::B32]), 14);
}

#[test]
fn glsl() {
    // GLSL.std.450 has 39 different functions of float scalars, and the core four more.
    let environment = Environment { precision: Precision::Relaxed, ..Environment::default() };
    assert_eq!(check(Set::Glsl, environment, Types::Floats.widths()), 43);
}

/// `madder-math`'s tests compare the IR with exact arithmetic.
#[test]
fn integer_functions_agree_with_their_ir() {
    let (mut rng, environment) = (Rng::with_seed(1), Environment::default());
    for &function in Function::ALL.iter().filter(|&&function| functions().all(|float| float != function)) {
        for &ty in function.signature().types.widths() {
            let compile = |set| Kernel::of_function(function, ty, environment, set, Target::GFX1100);
            let kernel = compile(Set::Opencl).or_else(|| compile(Set::Glsl)).expect("one of the sets has it");
            let types = vec![ty; function.signature().operands.len()];
            let mut program = Program::new(&types, environment, |math, operands| math.call(function, operands));
            // The 24-bit products are defined for no more.
            let spare_bits = if function.signature().types == Types::Word { 9 } else { 0 };
            let mut operand = || {
                let small = (rng.u64(..) & ty.mask()) >> rng.u32(0..ty.bits());
                [small, !small & ty.mask(), small ^ ty.sign_bit()][rng.usize(..3)] >> spare_bits
            };
            let calls: Vec<Vec<_>> = (0..500).map(|_| types.iter().map(|_| operand()).collect()).collect();
            for (operands, results) in calls.iter().zip(kernel.run(&calls)) {
                assert_eq!(results, program.run(operands), "{function:?}{operands:x?} as {ty:?}");
            }
        }
    }
}

#[test]
fn every_scalar_function_of_opencl_exists() {
    for entry in Kind::Opencl.entries() {
        let is_other = matches!(entry.value(), opencl::cross..=opencl::fast_normalize | opencl::vloadn..=opencl::prefetch | opencl::select);
        let name = entry.name().trim_start_matches("half_").trim_start_matches("native_");
        assert!(is_other || Function::named(name).is_some(), "{name}");
    }
}
