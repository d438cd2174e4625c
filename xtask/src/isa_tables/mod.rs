//! Writes `crates/madder-isa/opcodes.txt`.
//!
//! Numbers, operands and modifiers are found by showing bit patterns to LLVM's disassembler. What it does not print,
//! such as implicit operands, follows from the mnemonic by the rules in `behaviour`.

mod behaviour;
mod disassembler;
mod probe;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use madder_target::Target;

use probe::{Found, Slot};

/// One processor for each column. Where they disagree about an opcode's operands, the first wins.
const PROCESSORS: [&str; 2] = ["gfx1100", "gfx1150"];

const HEADER: &str = "\
# Written by `cargo xtask isa-tables`; change the generator, not this file.
# Cells: name, format, defs, sources, properties, memory, latency, commuted twin (= for itself), then for each group of
# instruction sets the number in each encoding. An empty cell is -.
# An operand is class:type, with ~ if it takes modifiers, or _ if absent. Classes: v VGPR, s scalar register,
# sc scalar register or constant, vi VGPR or inline constant, a any, k literal.
";

fn cell(items: impl IntoIterator<Item = String>) -> String {
    let text = items.into_iter().collect::<Vec<_>>().join(",");
    if text.is_empty() { "-".into() } else { text }
}

fn operand_cell(slots: &[Option<Slot>]) -> String {
    cell(slots.iter().map(|slot| match slot {
        None => "_".into(),
        Some(slot) => format!("{}:{:?}{}", slot.class, slot.ty, if slot.modifiers { "~" } else { "" }),
    }))
}

/// Probes every column and writes the table.
pub fn run() -> Result<()> {
    let mut rows: BTreeMap<String, (Found, Vec<(String, String)>)> = BTreeMap::new();
    for processor in PROCESSORS {
        let target: Target = processor.parse()?;
        let set = format!("{:?}", target.instruction_set());
        for (name, found) in probe::opcodes(target)? {
            let codes = cell(found.codes.iter().map(|(encoding, number)| format!("{encoding:?}:{number}")));
            let columns = &mut rows.entry(name).or_insert((found, Vec::new())).1;
            match columns.iter_mut().find(|(_, known)| *known == codes) {
                Some((sets, _)) => write!(sets, ",{set}")?,
                None => columns.push((set.clone(), codes)),
            }
        }
    }

    let mut text = HEADER.to_owned();
    for (name, (found, columns)) in &rows {
        let props = found.props | behaviour::props(name, found.format);
        let commuted = behaviour::commuted(name, found.format).filter(|twin| rows.contains_key(twin));
        write!(
            text,
            "{name} {:?} {} {} {} {:?} {:?} {}",
            found.format,
            operand_cell(&found.defs),
            operand_cell(&found.sources),
            cell(props.iter_names().map(|(prop, _)| prop.to_owned())),
            behaviour::memory(name, found.format),
            behaviour::latency(name, found.format),
            cell(commuted.map(|twin| if twin == *name { "=".into() } else { twin })),
        )?;
        for (sets, codes) in columns {
            write!(text, " {sets}={codes}")?;
        }
        text.push('\n');
    }
    std::fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/madder-isa/opcodes.txt"), text)?;
    println!("{} opcodes", rows.len());
    Ok(())
}
