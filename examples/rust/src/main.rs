//! Writes out the code object that `build.rs` compiled.

use std::io::Write;

static SAXPY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/saxpy.hsaco"));

fn main() -> std::io::Result<()> {
    std::io::stdout().write_all(SAXPY)
}
