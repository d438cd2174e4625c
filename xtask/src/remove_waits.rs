//! Measures how many removed waits `madder check` notices.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use madder_isa::{Inst, Opcode};
use madder_object::{CodeObject, Symbol};

/// What LLVM aligns loops to.
const LOOP_ALIGN: u64 = 64;

/// Removes each wait and each s_nop of some code objects in turn, and counts those that the checker then misses.
#[derive(clap::Args)]
pub struct Args {
    /// Code objects that pass the checker
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Try only every Nth wait
    #[arg(long, default_value = "1")]
    every: std::num::NonZeroUsize,
    /// List the missed ones
    #[arg(long)]
    verbose: bool,
}

/// The addresses and opcodes of a function's waits, without the padding that aligns a loop or ends the function.
fn waits(object: &CodeObject, function: &Symbol) -> Vec<(u64, Opcode)> {
    let (code, mut offset, mut all) = (object.code(function), 0, Vec::new());
    let mut aligned_goals = Vec::new();
    while let Ok(decoded) = madder_isa::decode(&code[offset..], object.target) {
        all.push((function.address + offset as u64, decoded.inst.opcode));
        aligned_goals
            .extend(decoded.branch_target(function.address + offset as u64).filter(|goal| goal % LOOP_ALIGN == 0));
        offset += decoded.size;
    }
    let (mut next_work, is_nop) = (None, |opcode| opcode == Opcode::S_NOP);
    for (address, opcode) in all.iter_mut().rev() {
        if !is_nop(*opcode) {
            next_work = Some(*address);
        } else if next_work.is_none_or(|next| aligned_goals.contains(&next)) {
            *opcode = Opcode::S_CODE_END;
        }
    }
    all.retain(|(_, opcode)| opcode.name().starts_with("s_wait") || *opcode == Opcode::S_NOP);
    all
}

/// The object with only this function, and without the one-word instruction at `address`.
fn without(whole: &CodeObject, function: &Symbol, address: u64) -> Result<CodeObject> {
    let (target, mut bytes, mut rest) = (whole.target, Vec::new(), whole.code(function));
    let moved = |place: u64| place - if place > address { 4 } else { 0 };
    while let Ok(decoded) = madder_isa::decode(rest, target) {
        let here = function.address + (whole.code(function).len() - rest.len()) as u64;
        if let Some(goal) = decoded.branch_target(here) {
            let imm = (moved(goal).wrapping_sub(moved(here) + 4) as i64 / 4) as i32;
            madder_isa::encode(&Inst { imm, ..decoded.inst }, target, target.default_wave(), &mut bytes)?;
        } else if here != address {
            bytes.extend(&rest[..decoded.size]);
        }
        rest = &rest[decoded.size..];
    }
    let mut object =
        CodeObject { functions: vec![Symbol { size: bytes.len() as u64, ..function.clone() }], ..whole.clone() };
    for segment in object
        .segments
        .iter_mut()
        .filter(|segment| (segment.address..segment.address + segment.size).contains(&address))
    {
        segment.bytes[(function.address - segment.address) as usize..][..bytes.len()].copy_from_slice(&bytes);
    }
    Ok(object)
}

pub fn run(args: Args) -> Result<()> {
    let (mut counts, mut seen) = (BTreeMap::<Opcode, (u32, u32)>::new(), 0);
    for path in &args.files {
        let whole = CodeObject::read(&std::fs::read(path)?)?;
        ensure!(madder_analysis::check(&whole).is_empty(), "{} fails as it is", path.display());
        for function in &whole.functions {
            for (address, opcode) in waits(&whole, function) {
                seen += 1;
                if seen % args.every != 0 {
                    continue;
                }
                let noticed = !madder_analysis::check(&without(&whole, function, address)?).is_empty();
                let count = counts.entry(opcode).or_default();
                *count = (count.0 + u32::from(noticed), count.1 + 1);
                if args.verbose && !noticed {
                    println!("{} {address:#x} {opcode}", path.display());
                }
            }
        }
    }
    for (opcode, (noticed, removed)) in &counts {
        println!("{opcode}: {noticed} of {removed} removals noticed");
    }
    let (noticed, removed) = counts.values().fold((0, 0), |sum, count| (sum.0 + count.0, sum.1 + count.1));
    println!("in all: {noticed} of {removed}, {:.1}%", 100.0 * f64::from(noticed) / f64::from(removed.max(1)));
    Ok(())
}
