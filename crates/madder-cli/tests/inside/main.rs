//! The command as a user calls it, with no outside tool.

#[path = "../common/mod.rs"]
mod common;

mod analysis;
mod compile;
mod files;
mod limits;
mod run;
mod spirv;
mod targets;
