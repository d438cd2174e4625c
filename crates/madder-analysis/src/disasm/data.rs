//! Constants, variables and kernel descriptors as assembly text.

use std::collections::BTreeMap;
use std::fmt::{Result, Write};
use std::ops::Range;

use madder_object::{CodeObject, Descriptor, Directives, Kernel, Relocation, Section};

use super::{raw, symbol_name};
use crate::flow::Functions;

const LINE_BYTES: u64 = 32;

fn range(object: &CodeObject, section: Section) -> Range<u64> {
    let start = object.functions.first().map_or(0, |first| first.address);
    match section {
        Section::Constants => object.data[0].clone(),
        Section::Code => start..start + object.bytes_from(start).len() as u64,
        Section::Variables => object.data[1].clone(),
    }
}

/// The label at the start of the last section that starts before `address`, and the distance from it.
fn place(object: &CodeObject, address: u64) -> Option<(String, i64)> {
    let starts = Section::ALL.into_iter().map(|section| (range(object, section), section));
    let (range, section) =
        starts.filter(|(range, _)| !range.is_empty() && range.start <= address).max_by_key(|(range, _)| range.start)?;
    Some((format!(".L{}", &section.name()[1..]), (address - range.start) as i64))
}

/// Code that holds its distance from data stays right only if the sections keep theirs. LLVM ignores these symbols.
pub(super) fn write_addresses(out: &mut String, object: &CodeObject) -> Result {
    let code = range(object, Section::Code);
    if object.is_linked
        && Functions::decode(object).0.values().flat_map(|function| &function.computed).any(|at| !code.contains(at))
    {
        writeln!(out, "; The code holds its distance from data, so `madder asm` keeps the sections this far apart.")?;
        for section in Section::ALL.into_iter().filter(|&section| !range(object, section).is_empty()) {
            writeln!(out, "    .set {}, {:#x}", section.address_symbol(), range(object, section).start)?;
        }
    }
    Ok(())
}

/// An instruction of an unlinked object, with the expression for its literal at `address` if that is relocated.
pub(super) fn with_relocation(text: String, object: &CodeObject, address: u64) -> String {
    let relocations = if text.ends_with("lit(0x0)") { &object.relocations[..] } else { &[] };
    let expression = relocations.iter().find(|relocation| relocation.address == address).and_then(|relocation| {
        let half = [(Relocation::REL32_LO, "lo"), (Relocation::REL32_HI, "hi")]
            .into_iter()
            .find(|row| row.0 == relocation.kind)?
            .1;
        place(object, relocation.value?).map(|(label, offset)| format!("{label}@rel32@{half}{offset:+}"))
    });
    expression.map_or(text.clone(), |expression| text.replace("lit(0x0)", &expression))
}

fn write_descriptor(out: &mut String, kernel: &Kernel, object: &CodeObject) -> Result {
    let name = object.function_at(kernel.entry).map_or(&kernel.name, |function| &function.name);
    let Some(directives) = Directives::of(&kernel.descriptor, object.target) else {
        let symbol = symbol_name(&format!("{name}.kd"));
        return writeln!(out, "    .globl {symbol}\n{symbol}:\n    {}", raw(&kernel.descriptor.to_bytes()));
    };
    writeln!(out, "    .amdhsa_kernel {}", symbol_name(name))?;
    directives.0.iter().try_for_each(|(name, value)| writeln!(out, "        .amdhsa_{name} {value}"))?;
    writeln!(out, "    .end_amdhsa_kernel")
}

/// Writes bytes that mean nothing special. What no segment of the file has is zero.
pub(super) fn write_bytes(out: &mut String, object: &CodeObject, Range { mut start, end }: Range<u64>) -> Result {
    while start < end {
        let bytes = object.bytes_from(start);
        let bytes = &bytes[..bytes.len().min((end - start) as usize)];
        let next_segment =
            object.segments.iter().map(|segment| segment.address).filter(|&next| next > start).fold(end, u64::min);
        let zeros = if bytes.is_empty() {
            next_segment - start
        } else {
            bytes.iter().take_while(|&&byte| byte == 0).count() as u64
        };
        if zeros >= LINE_BYTES || bytes.is_empty() {
            writeln!(out, "    .zero {zeros}")?;
            start += zeros;
        } else {
            let line = &bytes[..bytes.len().min(LINE_BYTES as usize)];
            writeln!(out, "    {}", raw(line))?;
            start += line.len() as u64;
        }
    }
    Ok(())
}

enum Item<'a> {
    Descriptor(&'a Kernel),
    Pointer(String, i64),
}

pub(super) fn write(out: &mut String, object: &CodeObject) -> Result {
    let pointers = object
        .relocations
        .iter()
        .filter(|relocation| matches!(relocation.kind, Relocation::ABS64 | Relocation::RELATIVE64));
    let pointers = pointers.filter_map(|pointer| {
        place(object, pointer.value?).map(|(label, offset)| (pointer.address, Item::Pointer(label, offset)))
    });
    let kernels = object.kernels.iter().filter(|kernel| kernel.stage.is_none());
    let items: BTreeMap<_, _> =
        pointers.chain(kernels.map(|kernel| (kernel.descriptor_address, Item::Descriptor(kernel)))).collect();
    for section in [Section::Constants, Section::Variables] {
        let Range { mut start, end } = range(object, section);
        if start < end {
            let alignment = start.trailing_zeros().min(8);
            writeln!(out, "\n    .section {}\n    .p2align {alignment}\n.L{}:", section.name(), &section.name()[1..])?;
        }
        for (&address, item) in items.range(start..end) {
            write_bytes(out, object, start..address)?;
            start = match item {
                Item::Descriptor(kernel) => {
                    write_descriptor(out, kernel, object).map(|()| address + Descriptor::SIZE as u64)
                }
                Item::Pointer(label, offset) => writeln!(out, "    .quad {label}{offset:+}").map(|()| address + 8),
            }?;
        }
        write_bytes(out, object, start..end)?;
    }
    Ok(())
}
