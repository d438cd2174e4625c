//! SPIR-V: its grammar, its binary and text forms, and its translation to madder's IR.

pub mod binary;
mod error;
pub mod grammar;
mod hardware;
mod link;
pub mod text;
mod translate;

pub use error::{Error, ErrorKind, Place};
pub use hardware::{DescriptorFormat, FragmentLayout};
pub use link::{graphics_entries, link};
pub use translate::arithmetic::{float_condition, integer_condition, signed_modulo};
pub use translate::{Options, Translator, translate};
