//! Random IR programs that compare the interpreter with compiled code.
//!
//! A [`Program`] is made without any folding, and the interpreter's results on it are the reference. [`check`]
//! compiles it as a [`Subject`] says and runs it on the emulator, and [`reduce`] shrinks one that fails.

mod check;
mod generate;
mod reduce;
mod subject;

pub use check::{Failure, check};
pub use generate::Program;
pub use reduce::reduce;
pub use subject::{Subject, target_for};
