//! Expands `opcodes.txt` into the `Opcode` enum and its static tables. That file's header explains its columns.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::Path;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// For each opcode of an instruction set, its number in each encoding.
type Column<'a> = BTreeMap<&'a str, Vec<(&'a str, usize)>>;

fn items(cell: &str) -> impl Iterator<Item = &str> {
    cell.split(',').filter(|item| *item != "-")
}

fn variant(name: &str) -> String {
    format!("Opcode::{}", name.to_uppercase())
}

fn option(value: Option<String>) -> String {
    value.map_or("None".into(), |value| format!("Some({value})"))
}

fn operands(cell: &str) -> Result<String> {
    let mut text = String::new();
    for item in items(cell) {
        let (class, ty) = item.trim_end_matches('~').split_once(':').unwrap_or(("_", "B32"));
        let class = match class {
            "_" => "Absent",
            "v" => "Vgpr",
            "s" => "Sgpr",
            "sc" => "Scalar",
            "vi" => "VgprOrInline",
            "a" => "Any",
            "k" => "Literal",
            _ => return Err(format!("unknown operand class in `{item}`").into()),
        };
        let modifiers = item.ends_with('~');
        write!(text, "OperandInfo {{ class: Class::{class}, ty: OperandType::{ty}, modifiers: {modifiers} }},")?;
    }
    Ok(text)
}

fn write_column(out: &mut String, set: &str, names: &[&str], column: &Column) -> Result<()> {
    let mut by_number: BTreeMap<&str, Vec<Option<String>>> = BTreeMap::new();
    writeln!(out, "static {}: Column = Column::new(InstructionSet::{set}, &[", set.to_uppercase())?;
    for name in names {
        let mut slots = [const { None }; 4];
        for &(encoding, number) in column.get(name).into_iter().flatten() {
            let code = format!("Code(Encoding::{encoding}, {number})");
            match encoding {
                "Vop1" | "Vop2" | "Vopc" => slots[1] = Some(code),
                "DualX" => slots[2] = Some(number.to_string()),
                "DualY" => slots[3] = Some(number.to_string()),
                _ => slots[0] = Some(code),
            }
            let opcodes = by_number.entry(encoding).or_default();
            opcodes.resize(opcodes.len().max(number + 1), None);
            opcodes[number] = Some(variant(name));
        }
        let [full, short, x, y] = slots.map(option);
        writeln!(out, "Codes {{ full: {full}, short: {short}, dual_x: {x}, dual_y: {y} }},")?;
    }
    writeln!(out, "], &[")?;
    for (encoding, opcodes) in by_number {
        writeln!(out, "(Encoding::{encoding}, &[{}]),", opcodes.into_iter().map(option).collect::<Vec<_>>().join(","))?;
    }
    Ok(writeln!(out, "]);")?)
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=opcodes.txt");
    let table = std::fs::read_to_string("opcodes.txt")?;
    let (mut names, mut variants, mut rows) = (Vec::new(), String::new(), String::new());
    let mut columns: BTreeMap<&str, Column> = BTreeMap::new();
    for line in table.lines().filter(|line| !line.starts_with('#')) {
        let cells: Vec<&str> = line.split_whitespace().collect();
        let [name, format, defs, sources, props, memory, latency, commuted, numbers @ ..] = &cells[..] else {
            return Err(format!("too few cells in `{line}`").into());
        };
        names.push(*name);
        writeln!(variants, "/// Defs `{defs}`, sources `{sources}`.\n{},", name.to_uppercase())?;
        let (defs, sources) = (operands(defs)?, operands(sources)?);
        writeln!(
            rows,
            "OpInfo {{ name: {name:?}, format: Format::{format}, defs: &[{defs}], sources: &[{sources}], props: Props::empty(){}, \
             memory: Memory::{memory}, latency: Latency::{latency}, commuted: {}, \
             shape: Shape::new(Format::{format}, Memory::{memory}, &[{defs}], &[{sources}]) }},",
            items(props).map(|prop| format!(".union(Props::{prop})")).collect::<String>(),
            option(items(commuted).next().map(|twin| variant(if twin == "=" { name } else { twin }))),
        )?;
        for cell in numbers {
            let (sets, codes) = cell.split_once('=').ok_or("a column cell needs `=`")?;
            for (set, code) in items(sets).flat_map(|set| items(codes).map(move |code| (set, code))) {
                let (encoding, number) = code.split_once(':').ok_or("a code needs `:`")?;
                columns.entry(set).or_default().entry(name).or_default().push((encoding, number.parse()?));
            }
        }
    }

    let mut out = format!(
        "/// An operation of any generation, named by its GFX11 mnemonic.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u16)]
        #[allow(non_camel_case_types)]
        pub enum Opcode {{ {variants} }}
        impl Opcode {{
            /// The number of opcodes.
            pub const COUNT: usize = {count};
            /// Every opcode, in the order of their names.
            pub const ALL: &[Self] = &[{all}];
        }}
        static INFO: [OpInfo; Opcode::COUNT] = [{rows}];
        #[inline]
        fn column(set: InstructionSet) -> Option<&'static Column> {{ match set {{ {arms} _ => None }} }}
        ",
        count = names.len(),
        all = names.iter().map(|name| variant(name) + ",").collect::<String>(),
        arms = columns
            .keys()
            .map(|set| format!("InstructionSet::{set} => Some(&{}),", set.to_uppercase()))
            .collect::<String>(),
    );
    for (set, column) in &columns {
        write_column(&mut out, set, &names, column)?;
    }
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("opcodes.rs"), out)?)
}
