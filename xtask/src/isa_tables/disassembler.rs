//! Asks `llvm-mc` what instructions mean.

use std::io::{BufWriter, Write};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use madder_target::{Target, Wave};

/// An instruction that no probe produces, to separate the answers.
const SEPARATOR: ([u8; 4], &str) = ([0x57, 0x13, 0x80, 0xbf], "s_nop 0x1357");

/// The text of each instruction, or `None` if LLVM finds it invalid.
pub fn disassemble(target: Target, wave: Wave, instructions: &[Vec<u8>]) -> Result<Vec<Option<String>>> {
    let mut input = BufWriter::new(tempfile::NamedTempFile::new()?);
    for bytes in instructions {
        // Brackets make a group that is dropped whole if it does not decode.
        writeln!(input, "{bytes:?}\n{:?}", SEPARATOR.0)?;
    }
    input.flush()?;
    let output = Command::new("llvm-mc-22")
        .args(["-triple=amdgcn", "-disassemble", &format!("-mcpu={target}")])
        .arg(format!("-mattr=+wavefrontsize{}", wave.lanes()))
        .arg(input.get_ref().path())
        .output()
        .context("cannot run llvm-mc-22; install LLVM 22")?;
    let answers: Vec<_> = String::from_utf8(output.stdout)?
        .split_terminator(&format!("{}\n", SEPARATOR.1))
        .map(|answer| {
            answer.trim().lines().next().filter(|line| !line.contains("/*")).map(|line| line.trim().to_owned())
        })
        .collect();
    ensure!(answers.len() == instructions.len(), "llvm-mc stopped at {:x?}", instructions.get(answers.len()));
    Ok(answers)
}
