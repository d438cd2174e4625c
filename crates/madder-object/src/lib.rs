//! Reads and writes AMD HSA and PAL code objects, and packs kernel arguments.
//!
//! [`Program::link`] turns machine code and a [`KernelInfo`] for each kernel into a loadable object.
//! [`CodeObject::read`] gives the same description back for anyone's object. The format is that of LLVM's
//! "User Guide for AMDGPU Backend".

mod args;
mod attachment;
mod descriptor;
mod directives;
mod image;
mod kernel;
mod launch;
mod lines;
mod link;
mod metadata;
pub mod pal;
mod printf;
mod program;
mod read;
mod write;

pub use args::{Access, AddressSpace, Arg, ArgKind, HiddenArg, Signature};
pub use attachment::{attach, attachment};
pub use descriptor::Descriptor;
pub use directives::{DirectiveError, Directives};
pub use image::{Image, Label, Patch, PatchKind, Section, Spot};
pub use kernel::{FloatMode, Inputs, KernelInfo};
pub use launch::{ArgValue, Grid, LaunchError, PackedLaunch};
pub use lines::{LineTable, SourceFile, SourceLine};
pub use printf::printf_buffer;
pub use program::{Data, DataPointer, Fixup, FixupKind, Function, Place, Program};
pub use read::{CodeObject, Kernel, ReadError, Relocation, Segment, Symbol};
