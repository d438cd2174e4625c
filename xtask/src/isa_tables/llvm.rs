//! Asks `llvm-mc` what bytes mean, and what bytes text makes.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use madder_target::{Feature, Target, Wave};

/// An instruction that no probe produces, to separate the answers.
const SEPARATOR: ([u8; 4], &str) = ([0x57, 0x13, 0x80, 0xbf], "s_nop 0x1357");

/// The first line that LLVM prints for each question. One that makes it crash has no answer.
fn ask(target: Target, options: &[&str], separator: &str, questions: &[String]) -> Result<Vec<Option<String>>> {
    const LARGEST_BATCH: usize = 1 << 15;
    let (mut answers, mut batch) = (Vec::new(), LARGEST_BATCH);
    while answers.len() < questions.len() {
        let asked = &questions[answers.len()..questions.len().min(answers.len() + batch)];
        let mut given = ask_once(target, options, separator, asked)?;
        ensure!(given.len() <= asked.len(), "llvm-mc answered more than it was asked");
        // A crash loses the last few answers too, so smaller batches close in on its cause.
        batch = if given.len() == asked.len() { LARGEST_BATCH.min(2 * batch) } else { (batch / 4).clamp(1, 64) };
        if given.is_empty() && asked.len() == 1 {
            println!("llvm-mc crashes on {} for {target}", asked[0]);
            given.push(None);
        }
        answers.append(&mut given);
    }
    Ok(answers)
}

fn ask_once(target: Target, options: &[&str], separator: &str, questions: &[String]) -> Result<Vec<Option<String>>> {
    let mut input = BufWriter::new(tempfile::NamedTempFile::new()?);
    questions.iter().try_for_each(|question| writeln!(input, "{question}\n{separator}"))?;
    input.flush()?;
    let output = Command::new("llvm-mc-22")
        .args(["-triple=amdgcn", &format!("-mcpu={target}")])
        .args(options)
        .arg(input.get_ref().path())
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stderr(Stdio::null())
        .output()
        .context("cannot run llvm-mc-22; install LLVM 22")?;
    let (mut answers, mut answer) = (Vec::new(), None);
    for line in String::from_utf8(output.stdout)?.lines().map(str::trim).filter(|line| !line.is_empty()) {
        if line.starts_with(SEPARATOR.1) {
            answers.push(answer.take().filter(|line: &String| !line.contains("/*")));
        } else if answer.is_none() {
            answer = Some(line.to_owned());
        }
    }
    Ok(answers)
}

/// The text of each instruction, or `None` if LLVM finds it invalid.
pub fn disassemble(target: Target, wave: Wave, instructions: &[Vec<u8>]) -> Result<Vec<Option<String>>> {
    let halves = if target.has(Feature::True16) { ",+real-true16" } else { "" };
    let features = format!("-mattr=+wavefrontsize{}{halves}", wave.lanes());
    let distinct: Vec<_> = instructions.iter().collect::<BTreeSet<_>>().into_iter().collect();
    // Brackets make a group that is dropped whole if it does not decode.
    let questions: Vec<_> = distinct.iter().map(|bytes| format!("{bytes:?}")).collect();
    let answers = ask(target, &["-disassemble", &features], &format!("{:?}", SEPARATOR.0), &questions)?;
    Ok(instructions.iter().map(|bytes| answers[distinct.binary_search(&bytes).ok()?].clone()).collect())
}

/// For each line that is valid, the text as LLVM prints it and the instruction.
pub fn assemble(target: Target, lines: &[String]) -> Result<Vec<Option<(String, u128)>>> {
    let split = |answer: String| {
        let (text, bytes) = answer.strip_suffix(']')?.split_once("; encoding: [")?;
        let mut bytes = bytes.rsplit(',').map(|byte| u128::from_str_radix(byte.strip_prefix("0x")?, 16).ok());
        Some((text.trim().to_owned(), bytes.try_fold(0, |word, byte| Some(word << 8 | byte?))?))
    };
    Ok(ask(target, &["-show-encoding"], SEPARATOR.1, lines)?.into_iter().map(|answer| split(answer?)).collect())
}
