//! Writes `crates/madder-isa/opcodes.txt`.
//!
//! Numbers, operands and modifiers are found by showing bit patterns to LLVM's disassembler. What it does not print,
//! such as implicit operands, follows from the mnemonic by the rules in `behaviour`.

mod behaviour;
mod llvm;
mod names;
mod oldest;
mod probe;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use madder_target::{InstructionSet, Target, Wave};

use probe::{Found, Slot};

/// One processor for each instruction set. The first that has an opcode describes its operands.
#[rustfmt::skip]
const PROCESSORS: [&str; 20] = [
    "gfx1100", "gfx1150", "gfx1200", "gfx1030", "gfx1013", "gfx1011", "gfx1010", "gfx950", "gfx942", "gfx9-4-generic",
    "gfx90a", "gfx908", "gfx906", "gfx904", "gfx900", "gfx9-generic", "gfx810", "gfx803", "gfx700", "gfx600",
];

const HEADER: &str = "\
# Written by `cargo xtask isa-tables`; change the generator, not this file.
# The first line lists the instruction sets. The cells of the others are: name, format, defs, sources, properties,
# memory, latency, commuted twin (= for itself), and then one for each group of instruction sets, with the number in
# each encoding, the modifiers, any other mnemonic, and whether two sources are swapped. An empty cell is -.
# An operand is class:type, or _ if absent. Classes: v VGPR, acc accumulation register, s scalar register,
# sc scalar register or constant, vi VGPR or inline constant, a any, k literal, n small number.
";

fn cell(items: impl IntoIterator<Item = String>) -> String {
    let text = items.into_iter().collect::<Vec<_>>().join(",");
    if text.is_empty() { "-".into() } else { text }
}

fn operand_cell(slots: &[Option<Slot>]) -> String {
    cell(slots.iter().map(|slot| slot.map_or("_".into(), |slot| format!("{}:{:?}", slot.class, slot.ty))))
}

/// Whether the two can be one opcode: the operands that both have are equally wide.
fn agree(a: &Found, b: &Found) -> bool {
    let width = |slot: &Option<Slot>| slot.map(|slot| slot.ty.dwords(Wave::W64));
    let mut pairs = a.defs.iter().zip(&b.defs).chain(a.sources.iter().zip(&b.sources));
    a.format == b.format
        && (a.sources.len() == b.sources.len() || !a.format.is_vector_alu())
        && pairs.all(|(a, b)| width(a).zip(width(b)).is_none_or(|(a, b)| a == b))
}

fn column_cell(name: &str, mnemonic: &str, found: &Found) -> String {
    let mut codes = found.codes.clone();
    codes.sort();
    let codes = codes.into_iter().map(|(encoding, number)| format!("{encoding:?}:{number}"));
    let modifiers = found.accepts.iter_names().map(|(modifier, _)| modifier);
    let words =
        modifiers.chain((mnemonic != name).then_some(mnemonic)).chain(names::is_swapped(mnemonic).then_some("swapped"));
    cell(codes.chain(words.map(String::from)))
}

/// Instruction sets in ascending order, with runs shortened.
fn set_cell(sets: &mut [InstructionSet]) -> String {
    sets.sort();
    cell(sets.chunk_by(|a, b| *a as u8 + 1 == *b as u8).map(|run| match run {
        [first, .., last] => format!("{first:?}..{last:?}"),
        _ => format!("{:?}", run[0]),
    }))
}

/// Probes every instruction set and writes the table.
pub fn run() -> Result<()> {
    let mut columns: Vec<(InstructionSet, BTreeMap<String, Found>)> = Vec::new();
    for processor in PROCESSORS {
        let target: Target = processor.parse()?;
        let column = |set| columns.iter().filter(move |column| column.0 == set).map(|column| &column.1);
        let opcodes = match target.generation() {
            8.. => probe::opcodes(target)?,
            _ => oldest::opcodes(
                target,
                &column(InstructionSet::Gfx8).chain(column(InstructionSet::Gfx10_1)).collect::<Vec<_>>(),
            )?,
        };
        println!("{processor}: {} opcodes", opcodes.len());
        columns.push((target.instruction_set(), opcodes));
    }

    let mut rows: BTreeMap<String, (&Found, BTreeMap<String, Vec<InstructionSet>>)> = BTreeMap::new();
    for (set, opcodes) in &columns {
        for (mnemonic, found) in opcodes {
            let result = found.defs.first().copied().flatten().map_or(0, |slot| slot.ty.dwords(Wave::W64));
            let mut name = names::canonical(mnemonic, *set, result);
            if rows.get(&name).is_some_and(|row| !agree(row.0, found)) {
                name += if found.format.is_vector_memory() { "_unpacked" } else { "_gfx12" };
                println!("{set:?} has its own {name}");
            }
            let cell = column_cell(&name, mnemonic, found);
            rows.entry(name).or_insert((found, BTreeMap::new())).1.entry(cell).or_default().push(*set);
        }
    }

    let mut sets: Vec<_> = columns.iter().map(|column| column.0).collect();
    sets.sort();
    let mut text = format!("{HEADER}{}\n", sets.iter().map(|set| format!("{set:?}")).collect::<Vec<_>>().join(" "));
    for (name, (found, groups)) in &rows {
        let props = found.props | behaviour::props(name, found.format);
        let commuted = behaviour::commuted(name, found.format).filter(|twin| rows.contains_key(twin));
        let probed = format!("{} {}", operand_cell(&found.defs), operand_cell(&found.sources));
        write!(
            text,
            "{name} {:?} {} {} {:?} {:?} {}",
            found.format,
            behaviour::operands(name).unwrap_or(&probed),
            cell(props.iter_names().map(|(prop, _)| prop.to_owned())),
            behaviour::memory(name, found.format),
            behaviour::latency(name, found.format),
            cell(commuted.map(|twin| if twin == *name { "=".into() } else { twin })),
        )?;
        for (codes, sets) in groups {
            write!(text, " {}={codes}", set_cell(&mut sets.clone()))?;
        }
        text.push('\n');
    }
    std::fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/madder-isa/opcodes.txt"), text)?;
    println!("{} opcodes in all", rows.len());
    Ok(())
}
