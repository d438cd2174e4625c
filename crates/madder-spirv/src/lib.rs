//! SPIR-V: its grammar, its binary and text forms, and its translation to madder's IR.

pub mod binary;
mod error;
pub mod grammar;
pub mod text;
mod translate;

pub use error::{Error, ErrorKind, Place};
pub use translate::{Options, Translator, translate};
