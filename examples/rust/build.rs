//! Compiles a kernel whenever it, or a file that it includes, has changed.

use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = Path::new("../saxpy.wgsl");
    let input = madder::Input { bytes: &std::fs::read(path)?, path: Some(path) };
    let output = madder::Compiler::default().compile(&[input], &madder::Options::new("gfx1100".parse()?))?;
    for file in output.included.iter().map(|file| file.as_path()).chain([path]) {
        println!("cargo::rerun-if-changed={}", file.display());
    }
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("saxpy.hsaco"), output.bytes)?)
}
