//! Gives a code object the table of its source lines.
//!
//! On its way through the compiler, a source position is the offset of the `OpLine` or `DebugLine` that gave it, as if
//! the modules stood one after another. Only here does anything read those instructions.

use std::collections::HashMap;
use std::path::Path;

use madder_object::{CodeObject, LineTable, SourceFile, SourceLine};
use madder_spirv::binary::{Inst, instructions};
use madder_spirv::grammar::op;

use crate::module::Part;
use crate::{Language, Module};

/// Instructions of `NonSemantic.Shader.DebugInfo`.
const DEBUG_SOURCE: u32 = 35;
const DEBUG_SOURCE_CONTINUED: u32 = 102;

/// What a module says of its source files.
#[derive(Default)]
struct Sources<'a> {
    words: &'a [u32],
    /// Strings, constants and `DebugSource`s.
    globals: HashMap<u32, Inst<'a>>,
    /// The text of each file, by the id of its name.
    texts: HashMap<u32, String>,
}

impl<'a> Sources<'a> {
    fn read(words: &'a [u32]) -> Self {
        let (mut sources, mut last) = (Sources { words, ..Sources::default() }, 0);
        for (_, inst) in instructions(words).flatten().take_while(|(_, inst)| inst.opcode() != op::Function) {
            let text = match (inst.opcode(), inst.word(4)) {
                (op::Source, _) => (inst.word(3), inst.string(4)),
                (op::SourceContinued, _) => (last, inst.string(1)),
                (op::ExtInst, DEBUG_SOURCE) => (inst.word(5), sources.string(inst.word(6))),
                (op::ExtInst, DEBUG_SOURCE_CONTINUED) => (last, sources.string(inst.word(5))),
                _ => (last, String::new()),
            };
            if !text.1.is_empty() {
                let known = sources.texts.entry(text.0).or_default();
                let continues = inst.opcode() == op::SourceContinued || inst.word(4) == DEBUG_SOURCE_CONTINUED;
                if continues { *known += &text.1 } else { *known = text.1 }
            }
            last = text.0;
            match inst.opcode() {
                op::String => sources.globals.insert(inst.word(1), inst),
                op::Constant | op::ExtInst => sources.globals.insert(inst.word(2), inst),
                _ => None,
            };
        }
        sources
    }

    fn string(&self, id: u32) -> String {
        self.globals.get(&id).filter(|inst| inst.opcode() == op::String).map_or_else(String::new, |inst| inst.string(2))
    }

    /// The id of the file's name, and the line, that the instruction at an offset gives.
    fn place(&self, offset: usize) -> Option<(u32, u32)> {
        let inst = Inst::at(self.words, offset).ok()?;
        if inst.opcode() == op::Line {
            return Some((inst.word(1), inst.word(2)));
        }
        let source = self.globals.get(&inst.word(5)).filter(|source| source.word(4) == DEBUG_SOURCE)?;
        Some((source.word(5), self.globals.get(&inst.word(6))?.word(3)))
    }

    /// Front ends see an input under another name, or under none, so its own name and text are put back.
    fn file(&self, name: u32, parts: &[Part]) -> SourceFile {
        let path = self.string(name);
        let is_it = |part: &&Part| {
            let is_source = !matches!(part.language, Some(Language::Spirv | Language::SpirvText));
            let is_nameless =
                parts.len() == 1 && ["stdin", "<stdin>", ""].contains(&path.rsplit('/').next().unwrap_or(""));
            is_source
                && (is_nameless
                    || part.path.as_ref().is_some_and(|own| own.file_name() == Path::new(&path).file_name()))
        };
        if let Some(part) = parts.iter().find(is_it) {
            let text = String::from_utf8_lossy(&part.source).trim_start_matches('\u{feff}').to_owned();
            return SourceFile {
                path: part.path.as_ref().map_or("<stdin>".into(), |path| path.display().to_string()),
                text: Some(text),
            };
        }
        // glslang puts its own options before the text of an old module.
        let text = self.texts.get(&name).map(|text| match text.split_once("#line 1\n") {
            Some((_, rest)) if text.starts_with("// OpModuleProcessed") => rest.to_owned(),
            _ => text.clone(),
        });
        SourceFile { path, text }
    }
}

/// `functions` has the positions of each function of the object, and is empty unless lines are wanted.
pub(crate) fn attach(file: &mut Vec<u8>, functions: &[Vec<(u32, u32)>], program: &Module) {
    if functions.iter().all(Vec::is_empty) {
        return;
    }
    let object = CodeObject::read(file).expect("the compiler's own object can be read");
    let modules: Vec<(&[u32], &[Part])> = match program.words() {
        Some(words) => vec![(words, &program.parts)],
        None => program.parts.chunks(1).map(|part| (&*part[0].words, part)).collect(),
    };
    let sources: Vec<Sources> = modules.iter().map(|(words, _)| Sources::read(words)).collect();
    let (mut table, mut indices) = (LineTable::default(), HashMap::new());
    let mut resolve = |position: u32| {
        let mut offset = position as usize;
        let module = modules
            .iter()
            .position(|(words, _)| offset.checked_sub(words.len()).inspect(|&rest| offset = rest).is_none())?;
        let (name, line) = sources[module].place(offset).filter(|&(_, line)| line != 0)?;
        let file = *indices.entry((module, name)).or_insert_with(|| {
            let found = sources[module].file(name, modules[module].1);
            let known = table.files.iter().position(|known| known.path == found.path);
            known.unwrap_or_else(|| {
                table.files.push(found);
                table.files.len() - 1
            })
        });
        Some(SourceLine { file: file as u32, line })
    };
    // An unlinked object counts from the start of its code.
    let origin = object.functions.first().filter(|_| !object.is_linked).map_or(0, |first| first.address);
    let mut rows = Vec::new();
    for (symbol, function) in object.functions.iter().zip(functions) {
        let (start, end) = (symbol.address - origin, symbol.address - origin + symbol.size);
        let mut last = None;
        for &(word, position) in function {
            let place = resolve(position);
            if place.is_some() && place != last {
                // The prologue belongs to the first line.
                rows.push((if last.is_none() { start } else { start + 4 * u64::from(word) }, place));
                last = place;
            }
        }
        rows.extend(last.map(|_| (end, None)));
    }
    table.rows = rows;
    table.attach(file);
}
