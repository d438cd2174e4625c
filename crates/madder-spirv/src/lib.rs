//! SPIR-V: its grammar, its binary and text forms, and its translation to madder's IR.

pub mod binary;
mod error;
pub mod grammar;
mod hardware;
mod link;
pub mod slice;
pub mod text;
mod translate;

pub use error::{Error, ErrorKind, Place};
pub use hardware::{DescriptorFormat, FragmentLayout};
pub use link::{entry_points, graphics_entries, link, linkage_names};
pub use translate::arithmetic::{binary_operation, float_condition, integer_condition, signed_modulo};
pub use translate::{Options, Translator, translate};
