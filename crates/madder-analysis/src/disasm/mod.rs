//! A code object as assembly text.

mod commentary;
mod data;
mod metadata;

use std::collections::BTreeSet;
use std::fmt::Write;

use madder_isa::{Decoded, Opcode};
use madder_object::CodeObject;
use madder_target::{Target, Wave};

use self::commentary::Commentary;
use crate::flow::{Functions, decode_all, wave_at, with_label};
use crate::live::Pressure;
use crate::source::Sources;

/// The column at which addresses are noted.
const COMMENT_COLUMN: usize = 72;

/// A name as the assembler reads it; anything unusual is quoted, and what cannot be quoted is replaced.
fn symbol_name(name: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '.';
    if name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && name.chars().all(plain) {
        name.to_owned()
    } else {
        format!("\"{}\"", name.replace(|c: char| c.is_control() || c == '"' || c == '\\', "_"))
    }
}

fn raw(bytes: &[u8]) -> String {
    match bytes.as_chunks::<4>() {
        (words, []) => format!(
            ".long {}",
            words.iter().map(|word| format!("{:#010x}", u32::from_le_bytes(*word))).collect::<Vec<_>>().join(", ")
        ),
        _ => format!(".byte {}", bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(", ")),
    }
}

/// Whether assembling the instruction's text gives these bytes again.
fn survives_as_text(decoded: &Decoded, bytes: &[u8], target: Target, wave: Wave) -> bool {
    let mut again = Vec::new();
    decoded.encode(target, wave, &mut again).is_ok()
        && again == bytes
        && decoded.operations().all(|inst| inst.has_llvm_syntax(target))
}

fn write_code(out: &mut String, commentary: &mut Commentary, code: &[u8], start: u64) -> std::fmt::Result {
    let object = commentary.object;
    let (target, wave) = (object.target, wave_at(object, start));
    let items: Vec<_> = decode_all(code, start, target).collect();
    let is_line = |address: &u64| items.binary_search_by_key(address, |item| item.0).is_ok();
    let branch_target = |address, decoded: &Decoded| decoded.branch_target(address).filter(is_line);
    let labels: BTreeSet<u64> =
        items.iter().filter_map(|(address, _, decoded)| branch_target(*address, decoded.as_ref().ok()?)).collect();
    let is_padding = |bytes: &[u8]| {
        bytes == [0; 4]
            || madder_isa::decode(bytes, target)
                .is_ok_and(|decoded| matches!(decoded.inst.opcode, Opcode::S_CODE_END | Opcode::S_NOP))
    };
    for run in items.chunk_by(|a, b| a.1 == b.1 && is_padding(a.1) && !labels.contains(&b.0)) {
        let (address, bytes, decoded) = run[0];
        if labels.contains(&address) {
            writeln!(out, ".L{address:x}:")?;
        }
        let (text, note) = match decoded {
            _ if run.len() > 1 => (raw(bytes).replace(".long", &format!(".fill {}, 4,", run.len())), " padding".into()),
            Ok(decoded) if survives_as_text(&decoded, bytes, target, wave) => {
                let text = decoded.display(target, wave).to_string();
                match branch_target(address, &decoded) {
                    None => (data::with_relocation(text, object, address + bytes.len() as u64 - 4), String::new()),
                    label => (with_label(text, label), String::new()),
                }
            }
            Ok(decoded) => (raw(bytes), format!(" {}", decoded.display(target, wave))),
            Err(_) => (raw(bytes), String::new()),
        };
        commentary.before(out, address)?;
        let live = commentary.beside(address).unwrap_or_default();
        writeln!(out, "    {text:COMMENT_COLUMN$} ; {address:#x}{live}{note}")?;
    }
    Ok(())
}

fn write_object(out: &mut String, object: &CodeObject, shows_live: bool) -> std::fmt::Result {
    let functions = (shows_live || !object.lines.rows.is_empty()).then(|| Functions::decode(object));
    let sources = &Sources::new(&object.lines);
    let target = object.target;
    let lanes = wave_at(object, 0).lanes();
    // By default, LLVM names the halves of VGPRs only for GFX11.
    let halves = if target.generation() >= 12 { ",+real-true16" } else { "" };
    let system = if object.pipeline.is_some() { "amdpal" } else { "amdhsa" };
    let settings = [("sramecc", target.sramecc()), ("xnack", target.xnack())].map(|(name, setting)| {
        setting.map_or(String::new(), |is_on| format!(",{}{name}", if is_on { '+' } else { '-' }))
    });
    writeln!(
        out,
        "; llvm-mc -triple=amdgcn-amd-{system} -mcpu={} -mattr=+wavefrontsize{lanes}{halves}{}",
        target.name(),
        settings.concat()
    )?;
    if object.pipeline.is_none() {
        writeln!(out, "    .amdhsa_code_object_version {}", object.version.max(4))?;
    }
    data::write_addresses(out, object)?;
    writeln!(out, "    .text\n.Ltext:")?;
    for (index, symbol) in object.functions.iter().enumerate() {
        let (name, wave) = (symbol_name(&symbol.name), wave_at(object, symbol.address));
        writeln!(out)?;
        if let Some(info) = object.kernel(&symbol.name).map(|kernel| &kernel.info) {
            writeln!(
                out,
                "; kernel: wave{}, {} VGPRs, {} SGPRs, {} bytes of LDS, {} bytes of scratch\n    .globl {name}\n    .protected {name}",
                wave.lanes(),
                info.vgprs,
                info.sgprs,
                info.lds_bytes,
                info.scratch_bytes
            )?;
        }
        if symbol.address.is_multiple_of(256) {
            writeln!(out, "    .p2align 8")?;
        }
        writeln!(out, "    .type {name},@function\n{name}:")?;
        // What lies between the functions is kept, so that every one stays at its distance from the others.
        let rest = object.bytes_from(symbol.address);
        let length = object.functions.get(index + 1).map_or(u64::MAX, |next| next.address - symbol.address);
        let function = functions.as_ref().and_then(|functions| functions.0.get(&symbol.address)).filter(|_| length > 0);
        let analysis = function.map(|function| (function, Pressure::of(function)));
        let mut commentary = Commentary { object, sources, shows_live, analysis, last_place: None };
        let end = symbol.address + length.min(rest.len() as u64);
        let later_data = object.data_starts.partition_point(|&start| start < symbol.address + symbol.size);
        let code_end = object.data_starts.get(later_data).map_or(end, |&start| start.min(end));
        write_code(out, &mut commentary, &rest[..(code_end - symbol.address) as usize], symbol.address)?;
        commentary.after(out, object.kernel(&symbol.name))?;
        writeln!(out, "    .size {name}, {}", symbol.size)?;
        if code_end < end {
            writeln!(out, "\n; constants at {code_end:#x}")?;
            data::write_bytes(out, object, code_end..end)?;
        }
    }
    data::write(out, object)?;
    match &object.pipeline {
        Some(pipeline) => writeln!(out, "\n; {}", pipeline.describe(target).join("\n; ")),
        None => metadata::write(out, object),
    }
}

/// The code, data, descriptors and metadata, as text that `llvm-mc` and `madder asm` assemble to the same code.
/// Any source lines are among it as comments.
pub fn disassemble(object: &CodeObject) -> String {
    listing(object, false)
}

/// The same, with the live registers at each instruction, and the most of them.
pub fn disassemble_with_live_registers(object: &CodeObject) -> String {
    listing(object, true)
}

fn listing(object: &CodeObject, shows_live: bool) -> String {
    let mut text = String::new();
    write_object(&mut text, object, shows_live).expect("a string takes any text");
    text
}
