//! Measures the worst error of each built-in float function.

use anyhow::ensure;
use madder_accuracy::{Report, Set, Target, bound, functions, measure, measure_compiled};
use madder_ir::{FloatMode, Type};
use madder_math::{Environment, Function, Precision};

/// Prints the table of docs/math.md, and fails if any function breaks its bound in any environment.
#[derive(clap::Args)]
pub struct Args {
    /// Random calls of each function of halves and of singles.
    #[arg(long, default_value_t = 200_000)]
    samples: usize,
    /// Random calls of each function of doubles, whose reference is slow.
    #[arg(long, default_value_t = 5_000)]
    double_samples: usize,
    #[arg(long, default_value_t = 2)]
    seed: u64,
    /// The processor whose code is measured, besides the IR.
    #[arg(long, default_value = "gfx1100")]
    target: Target,
    /// The functions to measure; by default all.
    names: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let full = Environment::default();
    let others = [
        Environment { float_mode: FloatMode { flush_f32: true, flush_f16_f64: false }, ..full },
        Environment { exact_divide_sqrt: true, ..full },
        Environment { precision: Precision::Half, ..full },
        Environment { precision: Precision::Relaxed, ..full },
    ];
    let mut failures = Vec::new();
    println!("| Function | f16 | f32 | f64 |\n| --- | --- | --- | --- |");
    for function in
        functions().filter(|function| args.names.is_empty() || args.names.iter().any(|name| name == function.name()))
    {
        let mut cells = Vec::new();
        for &ty in function.signature().types.widths() {
            let samples = if ty == Type::B64 { args.double_samples } else { args.samples };
            let (mut worst, target) = (0.0, args.target);
            for (index, environment) in
                [full].into_iter().chain(others.into_iter().filter(|_| ty != Type::B64)).enumerate()
            {
                let samples = if index == 0 { samples } else { samples / 10 };
                let compiled = |set| measure_compiled(function, ty, environment, (set, target), samples, args.seed + 1);
                let reports = [
                    ("IR", Some(measure(function, ty, environment, samples, args.seed))),
                    ("a kernel", compiled(Set::Opencl)),
                    ("a shader", (environment.precision == Precision::Relaxed).then(|| compiled(Set::Glsl)).flatten()),
                ];
                for (form, report) in reports {
                    let Some(Report { worst: error, failure, .. }) = report else { continue };
                    worst = if index == 0 { error.max(worst) } else { worst };
                    failures.extend(failure.map(|failure| format!("{failure}, as {form} with {environment:?}")));
                }
            }
            cells.push(format!("{worst:.2} ({})", bound(function, ty)));
        }
        // The two formulas have absolute bounds.
        if bound(function, Type::B32) > 0.5 && !matches!(function, Function::Mix | Function::Smoothstep) {
            println!("| `{}` | {} |", function.name(), cells.join(" | "));
        }
    }
    ensure!(failures.is_empty(), "beyond their bounds:\n{}", failures.join("\n"));
    Ok(())
}
