//! PAL code objects: a pipeline's hardware stages, and the state that they need.
//!
//! A compiler describes a [`Pipeline`], from which the [`Metadata`] follows. That can be written in three forms, and
//! all three are read back into the same registers.

mod configure;
mod elf;
mod metadata;
mod named;
mod pairs;
mod print;
mod register;
pub mod registers;
mod state;

pub use metadata::{Metadata, StageMetadata};
pub use register::{Field, Registers};
pub use state::*;

pub(crate) use self::elf::{OS_ABI_PAL, read_metadata, target_of_old_object};
