//! Table generation and long test runs.

mod spirv_grammar;

use clap::Parser;

#[derive(Parser)]
enum Task {
    SpirvGrammar(spirv_grammar::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::SpirvGrammar(args) => spirv_grammar::run(args),
    }
}
