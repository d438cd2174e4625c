//! Checks, statistics and disassembly for anyone's code object.
//!
//! This is a judge of the compiler, so it shares only the opcode tables with it.

mod check;
mod disasm;
mod flow;
mod stats;

pub use check::{Finding, Rule, check};
pub use disasm::disassemble;
pub use stats::{KernelStats, Mix, stats};
