//! Compares the encoder and the printer with `llvm-mc`, on random forms of every opcode.

mod random;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::Command;

use madder_isa::Inst;
use madder_target::{Feature, Target, Wave};

/// For each line, the bytes that LLVM makes of it, or its complaint.
fn assemble(lines: &[String], target: Target, wave: Wave) -> Vec<Result<Vec<u8>, String>> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    writeln!(file, "{}", lines.join("\n")).unwrap();
    let halves = if target.has(Feature::True16) { ",+real-true16" } else { "" };
    let output = Command::new("llvm-mc-22")
        .args([
            "-triple=amdgcn",
            "-show-encoding",
            &format!("-mcpu={target}"),
            &format!("-mattr=+wavefrontsize{}{halves}", wave.lanes()),
        ])
        .arg(file.path())
        .output()
        .expect("llvm-mc-22 is installed");
    let (stdout, stderr) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    let mut errors: BTreeMap<usize, String> = stderr
        .lines()
        .filter_map(|line| line.split_once(": error: "))
        .map(|(place, message)| (place.split(':').nth(1).unwrap().parse().unwrap(), message.to_owned()))
        .collect();
    let mut encodings = stdout.lines().filter_map(|line| line.split_once("encoding: [")).map(|(_, bytes)| {
        bytes.trim_end_matches(']').split(',').map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap()).collect()
    });
    (1..=lines.len()).map(|line| errors.remove(&line).map_or_else(|| Ok(encodings.next().unwrap()), Err)).collect()
}

#[test]
fn llvm_assembles_our_text_to_our_bytes() {
    let (mut failures, mut forms, mut opcodes) = (BTreeMap::new(), 0, 0);
    for (target, wave) in random::configurations() {
        let mut cases = random::instructions(target, wave, 20);
        let opcodes_of = |cases: &[(Inst, _, _)]| cases.iter().map(|case| case.0.opcode).collect::<BTreeSet<_>>();
        let all = opcodes_of(&cases);
        cases.retain(|(inst, ..)| inst.has_llvm_syntax(target));
        failures.extend(
            all.difference(&opcodes_of(&cases)).map(|&opcode| (opcode, format!("{target} {opcode}: no syntax"))),
        );
        (forms, opcodes) = (forms + cases.len(), opcodes + all.len());
        let lines: Vec<String> =
            cases.iter().map(|(_, decoded, _)| decoded.display(target, wave).to_string()).collect();
        for (((inst, _, bytes), line), answer) in cases.iter().zip(&lines).zip(assemble(&lines, target, wave)) {
            if answer.as_ref() != Ok(bytes) {
                failures.entry(inst.opcode).or_insert(format!("{target} `{line}`: {bytes:02x?}, but {answer:02x?}"));
            }
        }
    }
    let configurations = random::configurations().len();
    println!("{forms} forms of {opcodes} opcodes in {configurations} configurations, {} differ", failures.len());
    assert!(
        failures.is_empty(),
        "{} opcodes differ:\n{}",
        failures.len(),
        failures.into_values().collect::<Vec<_>>().join("\n")
    );
}
