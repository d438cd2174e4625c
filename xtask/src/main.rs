//! Table generation and long test runs.

mod accuracy;
mod compare;
mod corpus;
mod embedding;
mod host;
mod isa_tables;
mod kill_cache;
mod pictures;
mod random;
mod random_opencl;
mod reassemble;
mod remove_waits;
mod same_bytes;
mod spirv_grammar;

use clap::Parser;

#[derive(Parser)]
enum Task {
    Accuracy(accuracy::Args),
    CompareOpencl(compare::opencl::Corpus),
    ComparePictures(pictures::Args),
    CompareVulkan(compare::vulkan::Args),
    Embedding(embedding::Args),
    /// Regenerates the opcode table by probing llvm-mc-22.
    IsaTables,
    KillCache(kill_cache::Args),
    MeasureOpencl(compare::measure::Args),
    Random(random::Args),
    RandomOpencl(random_opencl::Args),
    Reassemble(reassemble::Args),
    RemoveWaits(remove_waits::Args),
    SameBytes(same_bytes::Args),
    SpirvGrammar(spirv_grammar::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Accuracy(args) => accuracy::run(args),
        Task::CompareOpencl(args) => compare::opencl::run(args),
        Task::ComparePictures(args) => pictures::run(args),
        Task::CompareVulkan(args) => compare::vulkan::run(args),
        Task::Embedding(args) => embedding::run(args),
        Task::KillCache(args) => kill_cache::run(args),
        Task::IsaTables => isa_tables::run(),
        Task::MeasureOpencl(args) => compare::measure::run(args),
        Task::Random(args) => random::run(args),
        Task::RandomOpencl(args) => random_opencl::run(args),
        Task::Reassemble(args) => reassemble::run(args),
        Task::RemoveWaits(args) => remove_waits::run(args),
        Task::SameBytes(args) => same_bytes::run(args),
        Task::SpirvGrammar(args) => spirv_grammar::run(args),
    }
}
