//! Measures the worst error of each built-in float function.

use anyhow::ensure;
use madder_accuracy::{bound, functions, measure};
use madder_ir::{FloatMode, Type};
use madder_math::{Environment, Function, Precision};

/// Prints the table of docs/math.md, and fails if any function breaks its bound in any environment.
#[derive(clap::Args)]
pub struct Args {
    /// Random calls of each function of halves and of singles.
    #[arg(long, default_value_t = 1_000_000)]
    samples: usize,
    /// Random calls of each function of doubles, whose reference is slow.
    #[arg(long, default_value_t = 20_000)]
    double_samples: usize,
    #[arg(long, default_value_t = 2)]
    seed: u64,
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
            let report = measure(function, ty, full, samples, args.seed);
            cells.push(format!("{:.2} ({})", report.worst, bound(function, ty)));
            failures.extend(report.failure);
            for environment in others.into_iter().filter(|_| ty != Type::B64) {
                let failure = measure(function, ty, environment, samples / 10, args.seed).failure;
                failures.extend(failure.map(|failure| format!("{failure}, with {environment:?}")));
            }
        }
        // The two formulas have absolute bounds.
        if bound(function, Type::B32) > 0.5 && !matches!(function, Function::Mix | Function::Smoothstep) {
            println!("| `{}` | {} |", function.name(), cells.join(" | "));
        }
    }
    ensure!(failures.is_empty(), "beyond their bounds:\n{}", failures.join("\n"));
    Ok(())
}
