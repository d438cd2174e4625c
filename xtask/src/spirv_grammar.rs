//! Generates madder-spirv's grammar tables from Khronos's JSON grammar.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

/// Regenerate the SPIR-V grammar tables.
#[derive(clap::Args)]
pub struct Args {
    /// The `include/spirv/unified1` folder of SPIRV-Headers.
    headers: PathBuf,
}

/// Extended instruction sets: our name for each, and its grammar file.
const SETS: [(&str, &str); 8] = [
    ("Glsl", "glsl.std.450"),
    ("Opencl", "opencl.std.100"),
    ("OpenclDebugInfo", "opencl.debuginfo.100"),
    ("ShaderDebugInfo", "nonsemantic.shader.debuginfo.100"),
    ("DebugPrintf", "nonsemantic.debugprintf"),
    ("AmdGcnShader", "spv-amd-gcn-shader"),
    ("AmdShaderBallot", "spv-amd-shader-ballot"),
    ("AmdTrinaryMinmax", "spv-amd-shader-trinary-minmax"),
];

/// The kinds whose values also get Rust constants, and the module of each.
const CONSTANTS: [(&str, &str); 31] = [
    ("Opcode", "op"),
    ("Glsl", "glsl"),
    ("Opencl", "opencl"),
    ("AmdTrinaryMinmax", "amd_trinary_minmax"),
    ("AmdShaderBallot", "amd_shader_ballot"),
    ("Capability", "capability"),
    ("MemoryModel", "memory_model"),
    ("ImageFormat", "image_format"),
    ("LinkageType", "linkage"),
    ("AddressingModel", "addressing_model"),
    ("BuiltIn", "built_in"),
    ("Decoration", "decoration"),
    ("Dim", "dim"),
    ("ExecutionMode", "execution_mode"),
    ("ExecutionModel", "execution_model"),
    ("FPFastMathMode", "fast_math"),
    ("FPRoundingMode", "rounding_mode"),
    ("FPEncoding", "float_encoding"),
    ("ImageOperands", "image_operands"),
    ("SamplerAddressingMode", "sampler_addressing"),
    ("CooperativeMatrixOperands", "cooperative_operands"),
    ("CooperativeMatrixLayout", "cooperative_layout"),
    ("CooperativeMatrixUse", "cooperative_use"),
    ("FunctionControl", "function_control"),
    ("FunctionParameterAttribute", "parameter_attribute"),
    ("GroupOperation", "group_operation"),
    ("LoopControl", "loop_control"),
    ("MemoryAccess", "memory_access"),
    ("MemorySemantics", "memory_semantics"),
    ("Scope", "scope"),
    ("StorageClass", "storage_class"),
];

#[derive(Deserialize)]
struct Grammar {
    instructions: Vec<Entry>,
    #[serde(default)]
    operand_kinds: Vec<Kind>,
}

#[derive(Deserialize)]
struct Kind {
    kind: String,
    category: String,
    #[serde(default)]
    enumerants: Vec<Entry>,
}

/// An instruction or an enumerant.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Entry {
    #[serde(alias = "opname", alias = "enumerant")]
    name: String,
    #[serde(alias = "opcode")]
    value: serde_json::Value,
    aliases: Vec<String>,
    #[serde(alias = "parameters")]
    operands: Vec<Operand>,
    capabilities: Vec<String>,
    extensions: Vec<String>,
    version: Option<String>,
}

#[derive(Deserialize)]
struct Operand {
    kind: String,
    quantifier: Option<String>,
}

impl Entry {
    fn number(&self) -> u32 {
        match self.value.as_str() {
            Some(hex) => u32::from_str_radix(hex.trim_start_matches("0x"), 16).ok(),
            None => self.value.as_u64().map(|n| n as u32),
        }
        .expect("the grammar gives every entry a number")
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.name).chain(&self.aliases)
    }
}

/// A table in which equal runs are stored once.
#[derive(Default)]
struct Pool {
    items: Vec<String>,
    starts: HashMap<Vec<String>, usize>,
}

impl Pool {
    /// The run's start and length, packed as `Span` reads them.
    fn span(&mut self, run: Vec<String>) -> usize {
        let length = run.len();
        let start = *self.starts.entry(run).or_insert_with_key(|run| {
            self.items.extend_from_slice(run);
            self.items.len() - length
        });
        start << 8 | length
    }

    fn text(&mut self, text: &str) -> usize {
        self.span(text.chars().map(String::from).collect())
    }
}

fn read(folder: &Path, name: &str) -> Result<Grammar> {
    let path = folder.join(format!("{name}.grammar.json"));
    let text = std::fs::read_to_string(&path).with_context(|| format!("reading {}", path.display()))?;
    Ok(serde_json::from_str(&text)?)
}

fn all_kinds(folder: &Path) -> Result<Vec<Kind>> {
    let instructions = |kind: &str, enumerants| Kind { kind: kind.into(), category: "Instructions".into(), enumerants };
    let mut core = read(folder, "spirv.core")?;
    for entry in &mut core.instructions {
        for name in std::iter::once(&mut entry.name).chain(&mut entry.aliases) {
            name.drain(.."Op".len());
        }
    }
    let mut kinds = vec![instructions("Opcode", core.instructions)];
    kinds.extend(core.operand_kinds);
    for (name, file) in SETS {
        let set = read(folder, &format!("extinst.{file}"))?;
        kinds.push(instructions(name, set.instructions));
        // The operands of non-semantic instructions are all ids.
        if !file.starts_with("nonsemantic") {
            kinds.extend(set.operand_kinds);
        }
    }
    for kind in &mut kinds {
        kind.enumerants.sort_by_key(Entry::number);
    }
    Ok(kinds)
}

/// Fills lines of at most 120 columns.
fn wrapped(items: impl IntoIterator<Item = String>) -> String {
    let (mut text, mut column) = (String::new(), usize::MAX / 2);
    for item in items {
        if column + item.len() + 2 > 120 {
            text += "\n   ";
            column = 3;
        }
        column += item.len() + 2;
        text += &format!(" {item},");
    }
    text + "\n"
}

const HEADER: &str = "//! Generated by `cargo xtask spirv-grammar` from the SPIR-V grammar.\n\
                      //! The grammar is copyright The Khronos Group Inc., under the MIT licence.\n";

fn constants(kinds: &[Kind]) -> Result<String> {
    let mut out = HEADER.to_owned();
    for (kind, module) in CONSTANTS {
        let entries = &kinds.iter().find(|k| k.kind == kind).context(kind)?.enumerants;
        let prefix = |e: &Entry| if e.name.starts_with(|c: char| c.is_ascii_digit()) { kind } else { "" };
        let items = entries.iter().map(|e| format!("{}{} = {}", prefix(e), e.name, e.number()));
        write!(out, "\nconstants! {{ {module} \"{kind}\":{}}}\n", wrapped(items))?;
    }
    Ok(out)
}

fn tables(kinds: &[Kind]) -> Result<String> {
    let capabilities = &kinds.iter().find(|k| k.kind == "Capability").context("no capabilities")?.enumerants;
    let capability = |name: &String| capabilities.iter().find(|c| c.names().any(|n| n == name)).map(Entry::number);
    let [mut text, mut operands, mut needed] = std::array::from_fn(|_| Pool::default());
    let (mut rows, mut by_name, mut kind_rows) = (Vec::new(), Vec::new(), Vec::new());
    for kind in kinds {
        let (first, mut names) = (rows.len(), Vec::new());
        for entry in &kind.enumerants {
            let operand = |o: &Operand| match o.quantifier.as_deref() {
                Some("?") => format!("optional({})", o.kind),
                Some(_) => format!("many({})", o.kind),
                None => format!("one({})", o.kind),
            };
            let operands = operands.span(entry.operands.iter().map(operand).collect());
            let needed = needed.span(entry.capabilities.iter().filter_map(capability).map(|c| c.to_string()).collect());
            let extensions = text.text(&entry.extensions.join(" "));
            let version = entry.version.as_deref().map_or(Some("0"), |v| v.strip_prefix("1.")).unwrap_or("255");
            for name in entry.names() {
                names.push((name, rows.len()));
                rows.push(format!(
                    "e({},{},{operands},{needed},{extensions},{version})",
                    entry.number(),
                    text.text(name)
                ));
            }
        }
        names.sort();
        by_name.extend(names.iter().map(|(_, row)| row.to_string()));
        kind_rows.push(format!("k({},{},{first},{})", text.text(&kind.kind), kind.category, rows.len()));
    }
    let mut out =
        format!("{HEADER}\nuse super::{{Category::*, Entry, KindRow, Operand, e, k, many, one, optional}};\n");
    out += "use Kind::*;\n\n/// A kind of operand, or a set of instructions.\n#[derive(Clone, Copy, Debug, PartialEq, Eq)]\n";
    writeln!(out, "pub enum Kind {{{}}}", wrapped(kinds.iter().map(|k| k.kind.clone())))?;
    for (name, element, items) in [
        ("KINDS", "KindRow", kind_rows),
        ("ENTRIES", "Entry", rows),
        ("BY_NAME", "u16", by_name),
        ("OPERANDS", "Operand", operands.items),
        ("CAPABILITIES", "u16", needed.items),
    ] {
        writeln!(out, "\npub(super) static {name}: [{element}; {}] = [{}];", items.len(), wrapped(items))?;
    }
    // A line that starts with a space would lose it.
    let lines = text.items.chunks(114).map(|line| line.concat()).map(|line| match line.strip_prefix(' ') {
        Some(rest) => format!("\\x20{rest}"),
        None => line,
    });
    writeln!(out, "\npub(super) const TEXT: &str = \"\\\n{}\";", lines.collect::<Vec<_>>().join("\\\n"))?;
    Ok(out)
}

pub fn run(args: Args) -> Result<()> {
    let kinds = all_kinds(&args.headers)?;
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/madder-spirv/src/grammar");
    std::fs::write(folder.join("constants.rs"), constants(&kinds)?)?;
    std::fs::write(folder.join("tables.rs"), tables(&kinds)?)?;
    Ok(())
}
