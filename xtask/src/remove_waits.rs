//! Measures how many removed waits `madder check` notices.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use madder_isa::{Inst, Opcode};
use madder_object::CodeObject;

/// Replaces each wait of some code objects with s_nop in turn, and counts those that the checker then misses.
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

pub fn run(args: Args) -> Result<()> {
    let mut counts: BTreeMap<Opcode, (u32, u32)> = BTreeMap::new();
    for path in &args.files {
        let whole = CodeObject::read(&std::fs::read(path)?)?;
        ensure!(madder_analysis::check(&whole)?.is_empty(), "{} fails as it is", path.display());
        let (mut nop, mut waits) = (Vec::new(), Vec::new());
        madder_isa::encode(&Inst::immediate(Opcode::S_NOP, 0), whole.target, whole.target.default_wave(), &mut nop)?;
        for function in &whole.functions {
            let (code, mut offset) = (whole.code(function), 0);
            while let Ok(decoded) = madder_isa::decode(&code[offset..], whole.target) {
                if decoded.inst.opcode.name().starts_with("s_wait") {
                    waits.push((function, function.address + offset as u64, decoded.inst.opcode));
                }
                offset += decoded.size;
            }
        }
        for &(function, address, opcode) in waits.iter().step_by(args.every.get()) {
            // Checking only this function is much faster.
            let mut object = CodeObject { functions: vec![function.clone()], ..whole.clone() };
            let before = madder_analysis::check(&object)?;
            for segment in object
                .segments
                .iter_mut()
                .filter(|segment| (segment.address..segment.address + segment.size).contains(&address))
            {
                segment.bytes[(address - segment.address) as usize..][..nop.len()].copy_from_slice(&nop);
            }
            let noticed = madder_analysis::check(&object)? != before;
            let count = counts.entry(opcode).or_default();
            *count = (count.0 + u32::from(noticed), count.1 + 1);
            if args.verbose && !noticed {
                println!("{} {address:#x} {opcode}", path.display());
            }
        }
    }
    for (opcode, (noticed, removed)) in counts {
        println!("{opcode}: {noticed} of {removed} removals noticed");
    }
    Ok(())
}
