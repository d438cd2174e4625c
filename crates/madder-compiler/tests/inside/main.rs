//! Programs that need no outside tool, run against values that the tests compute.

#[path = "../harness/mod.rs"]
mod harness;

mod kernels;
mod shaders;
mod wgsl;
