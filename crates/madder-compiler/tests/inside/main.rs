//! Programs that need no outside tool, run against values that the tests compute.

#[path = "../harness/mod.rs"]
mod harness;

mod cache;
mod fragments;
mod kernels;
mod library;
mod optimisations;
mod options;
mod ordering;
mod shaders;
mod tuning;
mod wgsl;
