//! Checks, statistics and disassembly for anyone's code object.
//!
//! This is a judge of the compiler, so it shares only the opcode tables with it.

mod blocks;
mod bundle;
mod check;
mod cycles;
pub mod diff;
mod disasm;
mod flow;
mod live;
mod occupancy;
mod report;
mod source;
mod stats;

pub use blocks::dot;
pub use bundle::{code_objects, has_code_objects};
pub use check::{Finding, Rule, check};
pub use cycles::timing;
pub use disasm::{disassemble, disassemble_with_live_registers};
pub use occupancy::NextWave;
pub use report::report;
pub use stats::{KernelStats, Mix, stats};

/// Text from a code object, with escapes for whatever could end a line or command a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}
