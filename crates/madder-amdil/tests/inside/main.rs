//! IL programs that need no outside tool.

#[path = "../common/mod.rs"]
mod common;

mod kernels;
mod operations;
