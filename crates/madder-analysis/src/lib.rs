//! Checks, statistics and disassembly for anyone's code object.
//!
//! This is a judge of the compiler, so it shares only the opcode tables with it.

mod check;
mod disasm;
mod flow;
mod stats;

use madder_target::Target;

pub use check::{Finding, Rule, check};
pub use disasm::disassemble;
pub use stats::{KernelStats, Mix, stats};

/// A code object is for a processor whose instructions, or whose rules, are not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    /// There are no opcode tables.
    #[error("the instructions of {0} cannot be decoded; `madder targets` shows which processors have tables")]
    Instructions(Target),
    /// The code can be read, but its waits and hazards cannot be judged.
    #[error("the waits and hazards of {0} are not known, so its code cannot be checked")]
    Rules(Target),
}
