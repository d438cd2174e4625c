//! What a code object carries besides its code, and compiling from that again.
//!
//! Input number N, from 0, has the sections `.madder.N.name`, and `.madder.N.source`, `.spirv` or `.il`.

use std::borrow::Cow;
use std::path::Path;

use madder_object::{CodeObject, attach, attachment};

use crate::{Embedding, Error, Input, Language, Module, Origin};

/// More inputs than this are not carried, as ELF numbers sections in 16 bits.
const MAX_INPUTS: usize = 10_000;

/// The disassembly of an object that madder wrote.
pub(crate) fn disassemble(object: &[u8]) -> String {
    CodeObject::read(object).map_or(String::new(), |object| madder_analysis::disassemble(&object))
}

pub(crate) fn pack(object: &mut Vec<u8>, module: &Module, wanted: Embedding) {
    let mut sections: Vec<(String, Cow<[u8]>)> = Vec::new();
    for (index, part) in module.parts.iter().enumerate().filter(|_| module.parts.len() <= MAX_INPUTS) {
        let name = part.path.as_ref().and_then(|path| path.file_name()?.to_str());
        let mut add = |kind, contents| sections.push((format!(".madder.{index}.{kind}"), contents));
        let (is_il, is_spirv) = (part.language.is_none(), part.language == Some(Language::Spirv));
        let wants_source = wanted.source || wanted.only_source;
        if is_il && (wanted.amd_il || wants_source) {
            add("il", part.source[..].into());
        }
        if !is_il && wanted.spirv || is_spirv && wants_source {
            add("spirv", madder_spirv::binary::to_bytes(&part.words).into());
        }
        if wants_source && !is_il && !is_spirv {
            add("source", part.source[..].into());
            add("name", name.unwrap_or_default().as_bytes().into());
        }
    }
    if wanted.disassembly {
        sections.push((".madder.disassembly".into(), disassemble(object).into_bytes().into()));
    }
    if !sections.is_empty() {
        attach(object, &sections.iter().map(|(name, contents)| (&**name, &**contents)).collect::<Vec<_>>());
    }
}

/// The inputs, with what each code object carries in its place.
pub(crate) fn unpack<'a, 'b>(inputs: &'b [Input<'a>], origin: Origin) -> Result<Cow<'b, [Input<'a>]>, Error> {
    if !inputs.iter().any(|input| CodeObject::is_code_object(input.bytes)) {
        return Ok(inputs.into());
    }
    let (kinds, what): (&[&str], _) = match origin {
        Origin::Earliest => (&["source", "spirv", "il"], "source, SPIR-V or AMD IL"),
        Origin::Spirv => (&["spirv"], "SPIR-V"),
        Origin::AmdIl => (&["il"], "AMD IL"),
    };
    let mut unpacked = Vec::new();
    for &input in inputs {
        let carried = |index| {
            let section = |kind| attachment(input.bytes, &format!(".madder.{index}.{kind}"));
            let path = section("name").and_then(|name| str::from_utf8(name).ok()).map(Path::new);
            Some(Input { bytes: kinds.iter().copied().find_map(section)?, path })
        };
        match CodeObject::is_code_object(input.bytes) {
            false => unpacked.push(input),
            true if carried(0).is_none() => return Err(Error::NothingEmbedded(what)),
            true => unpacked.extend((0..MAX_INPUTS).map_while(carried)),
        }
    }
    Ok(unpacked.into())
}
