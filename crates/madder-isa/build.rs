//! Expands `opcodes.txt` into the `Opcode` enum and its static tables. That file's header explains its columns.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::Path;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Numbers distinct values in the order in which they are first seen.
#[derive(Default)]
struct Distinct {
    values: Vec<String>,
    numbers: BTreeMap<String, usize>,
}

impl Distinct {
    fn starting_with(first: &str) -> Self {
        let mut distinct = Self::default();
        distinct.number(first.into());
        distinct
    }

    fn number(&mut self, value: String) -> usize {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }
}

fn items(cell: &str) -> impl Iterator<Item = &str> {
    cell.split(',').filter(|item| *item != "-")
}

fn variant(name: &str) -> String {
    format!("Opcode::{}", name.to_uppercase())
}

fn option(value: Option<String>) -> String {
    value.map_or("None".into(), |value| format!("Some({value})"))
}

/// Appends a mnemonic to the text of all, and returns its `Name`.
fn add_name(text: &mut String, name: &str) -> String {
    *text += name;
    format!("Name({}, {})", text.len() - name.len(), name.len())
}

fn operands(cell: &str) -> Result<String> {
    let mut text = String::new();
    for item in items(cell) {
        let (class, ty) = item.split_once(':').unwrap_or(("_", "B32"));
        let class = match class {
            "_" => "Absent",
            "v" => "Vgpr",
            "acc" => "Agpr",
            "n" => "Count",
            "s" => "Sgpr",
            "sc" => "Scalar",
            "vi" => "VgprOrInline",
            "a" => "Any",
            "k" => "Literal",
            _ => return Err(format!("unknown operand class in `{item}`").into()),
        };

        write!(text, "OperandInfo {{ class: Class::{class}, ty: OperandType::{ty} }},")?;
    }
    Ok(text)
}

/// The `Codes` that a column cell describes.
fn codes(cell: &str, mnemonics: &mut Distinct) -> Result<String> {
    let (mut slots, mut accepts, mut swapped, mut mnemonic) = ([const { None }; 4], String::new(), false, 0);
    for item in items(cell) {
        match item.split_once(':') {
            None if item == "swapped" => swapped = true,
            None if item.starts_with(char::is_lowercase) => mnemonic = mnemonics.number(item.into()),
            None => write!(accepts, "{item}_")?,
            Some(("DualX", number)) => slots[2] = Some(number.into()),
            Some(("DualY", number)) => slots[3] = Some(number.into()),
            Some((encoding, number)) => {
                let is_short = matches!(encoding, "Vop1" | "Vop2" | "Vopc" | "Vintrp");
                slots[usize::from(is_short)] = Some(format!("Code(Encoding::{encoding}, {number})"));
            }
        }
    }
    let [full, short, x, y] = slots.map(option);
    Ok(format!(
        "Codes {{ full: {full}, short: {short}, dual_x: {x}, dual_y: {y}, accepts: {accepts}ACCEPTED, swapped: {swapped}, mnemonic: {mnemonic} }}"
    ))
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=opcodes.txt");
    let table = std::fs::read_to_string("opcodes.txt")?;
    let mut lines = table.lines().filter(|line| !line.starts_with('#'));
    let sets: Vec<&str> = lines.next().ok_or("the table is empty")?.split_whitespace().collect();
    let (mut names, mut variants, mut rows) = (Vec::new(), String::new(), String::new());
    let (mut all_codes, mut mnemonics) = (Distinct::starting_with("Codes::NONE"), Distinct::starting_with(""));
    // Opcodes share these constants, which makes the tables smaller and much quicker to compile.
    let (mut lists, mut shapes, mut constants) = (Distinct::default(), Distinct::default(), BTreeMap::new());
    let (mut columns, mut text) = (vec![Vec::new(); sets.len()], String::new());
    for line in lines {
        let cells: Vec<&str> = line.split_whitespace().collect();
        let [name, format, defs, sources, props, memory, latency, commuted, numbers @ ..] = &cells[..] else {
            return Err(format!("too few cells in `{line}`").into());
        };
        writeln!(variants, "/// Defs `{defs}`, sources `{sources}`.\n{},", name.to_uppercase())?;
        let (defs, sources) = (lists.number(operands(defs)?), lists.number(operands(sources)?));
        constants.insert(format!("DEFS{defs}"), format!("OperandList<2> = OperandList::new(LIST{defs})"));
        constants.insert(format!("SOURCES{sources}"), format!("OperandList<4> = OperandList::new(LIST{sources})"));
        let mut set_of = |ty: &str, suffix: &str, members: Vec<&str>| {
            let name: String = members.iter().map(|member| format!("{member}_")).chain([suffix.into()]).collect();
            let unions: String = members.iter().map(|member| format!(".union({ty}::{member})")).collect();
            constants.insert(name.clone(), format!("{ty} = {ty}::empty(){unions}"));
            name
        };
        let props = set_of("Props", "PROPS", items(props).collect());
        writeln!(
            rows,
            "OpInfo {{ name: {}, format: Format::{format}, defs: DEFS{defs}, sources: SOURCES{sources}, props: {props}, \
             memory: Memory::{memory}, latency: Latency::{latency}, commuted: {}, shape: SHAPE{} }},",
            add_name(&mut text, name),
            option(items(commuted).next().map(|twin| variant(if twin == "=" { name } else { twin }))),
            shapes
                .number(format!("Shape::new(Format::{format}, Memory::{memory}, {props}, LIST{defs}, LIST{sources})")),
        )?;
        columns.iter_mut().for_each(|column| column.push(0));
        for cell in numbers {
            let (ranges, cell) = cell.split_once('=').ok_or("a column cell needs `=`")?;
            let is_modifier = |item: &&str| item.starts_with(char::is_uppercase) && !item.contains(':');
            set_of("Accepts", "ACCEPTED", items(cell).filter(is_modifier).collect());
            let number = all_codes.number(codes(cell, &mut mnemonics)?);
            for range in items(ranges) {
                let (first, last) = range.split_once("..").unwrap_or((range, range));
                let index = |name| sets.iter().position(|set| *set == name).ok_or("unknown instruction set");
                columns[index(first)?..=index(last)?].iter_mut().for_each(|column| column[names.len()] = number);
            }
        }
        names.push(*name);
    }

    let spans: String = mnemonics.values.iter().map(|mnemonic| add_name(&mut text, mnemonic) + ",").collect();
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
        const INSTRUCTION_SETS: [InstructionSet; SETS] = [{sets}];
        static COLUMNS: [[u16; Opcode::COUNT]; SETS] = {columns:?};
        static CODES: [Codes; {code_count}] = [{codes}];
        static MNEMONICS: &[Name] = &[{spans}];
        static MNEMONIC_TEXT: &str = {text:?};
        ",
        count = names.len(),
        all = names.iter().map(|name| variant(name) + ",").collect::<String>(),
        sets = sets.iter().map(|set| format!("InstructionSet::{set},")).collect::<String>(),
        code_count = all_codes.values.len(),
        codes = all_codes.values.join(",\n"),
    );
    for (index, list) in lists.values.iter().enumerate() {
        writeln!(out, "const LIST{index}: &[OperandInfo] = &[{list}];")?;
    }
    for (index, shape) in shapes.values.iter().enumerate() {
        writeln!(out, "const SHAPE{index}: Shape = {shape};")?;
    }
    for (name, definition) in constants {
        writeln!(out, "const {name}: {definition};")?;
    }
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("opcodes.rs"), out)?)
}
