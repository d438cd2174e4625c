//! The command as a user calls it, with no outside tool.

#[path = "../common/mod.rs"]
mod common;

mod analysis;
mod compile;
mod damage;
mod files;
mod limits;
mod run;
mod spirv;
mod targets;
