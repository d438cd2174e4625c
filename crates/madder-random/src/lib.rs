//! Random IR programs that compare the interpreter with optimised and compiled code.
//!
//! A [`Program`] is made without any folding, and the interpreter's results on it are the reference. [`check`] gives
//! it to each [`Subject`], and [`reduce`] shrinks one that fails.

mod check;
mod generate;
mod reduce;

pub use check::{Failure, Subject, check};
pub use generate::Program;
pub use reduce::reduce;
