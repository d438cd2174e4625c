//! Joins modules into one that the translator can read.
//!
//! Each module's ids are moved past those before it, and an import becomes the id that is exported under its name.
//! Types are not merged, as the translator compares them by shape; so the result is not for other tools.

use hashbrown::HashMap;

use crate::binary::{HEADER_WORDS, Header, MAGIC, MAX_ID_BOUND, instructions};
use crate::error::{Result, ensure, unsupported};
use crate::grammar::{Shape, addressing_model, decoration, execution_model, linkage, op};
use crate::text::{Context, opcode_name};

/// What the modules offer and need, by their moved ids.
#[derive(Default)]
struct Symbols {
    /// Each name's first definition, and whether another one conflicts with it.
    exports: HashMap<String, (u32, bool)>,
    imports: Vec<(String, u32)>,
    /// Whether each module's pointers are addresses.
    physical: Vec<bool>,
    modules_with_shaders: usize,
}

impl Symbols {
    fn add(&mut self, words: &[u32], base: u32) -> Result<()> {
        let mut has_shader = false;
        for item in instructions(words) {
            let (_, inst) = item?;
            match inst.opcode() {
                op::MemoryModel => self.physical.push(inst.word(1) == addressing_model::Physical64),
                op::EntryPoint => has_shader |= inst.word(1) != execution_model::Kernel,
                op::Decorate if inst.word(2) == decoration::LinkageAttributes => {
                    let (name, id) = (inst.string(3), inst.word(1).saturating_add(base));
                    match inst.word(inst.after_string(3)) {
                        linkage::Import => self.imports.push((name, id)),
                        kind => {
                            _ = self
                                .exports
                                .entry(name)
                                .and_modify(|known| known.1 |= kind != linkage::LinkOnceODR)
                                .or_insert((id, false))
                        }
                    }
                }
                _ => {}
            }
        }
        self.modules_with_shaders += usize::from(has_shader);
        Ok(())
    }

    /// The definition of each import that has one. Headers put the same function in many modules, so a name may be
    /// defined twice as long as nothing has to choose.
    fn resolve(&self) -> Result<HashMap<u32, u32>> {
        let mut definitions = HashMap::new();
        for (name, import) in &self.imports {
            if let Some(&(export, is_ambiguous)) = self.exports.get(name) {
                ensure!(!is_ambiguous, "`{}` is defined in more than one module", name.escape_debug());
                definitions.insert(*import, export);
            }
        }
        Ok(definitions)
    }
}

/// The names of a module's entry points that are not for compute. Stages are not linked here, but as a pipeline.
pub fn graphics_entries(words: &[u32]) -> Vec<String> {
    let preamble = instructions(words).flatten().map(|(_, inst)| inst).take_while(|inst| inst.opcode() != op::TypeVoid);
    let entries = preamble.filter(|inst| inst.opcode() == op::EntryPoint);
    entries
        .filter(|inst| !matches!(inst.word(1), execution_model::Kernel | execution_model::GLCompute))
        .map(|inst| inst.string(3))
        .collect()
}

/// One module with the entry points, functions and variables of all. An import that none defines stays an import.
pub fn link(modules: &[Vec<u32>]) -> Result<Vec<u32>> {
    let (mut symbols, mut bases, mut version) = (Symbols::default(), vec![0], 0);
    for (index, words) in modules.iter().enumerate() {
        let header = Header::read(words)?;
        symbols.add(words, bases[index])?;
        bases.push(bases[index] + header.bound);
        version = version.max(header.minor_version);
        if bases[index + 1] > MAX_ID_BOUND {
            return Err(unsupported!("linking modules with more than {MAX_ID_BOUND} ids in all"));
        }
    }
    ensure!(symbols.physical.windows(2).all(|pair| pair[0] == pair[1]), "kernels cannot be linked with shaders");
    if symbols.modules_with_shaders > 1 {
        return Err(unsupported!("linking shaders from several modules; compile each by itself"));
    }
    let definitions = symbols.resolve()?;
    let header: [u32; HEADER_WORDS] = [MAGIC, 1 << 16 | u32::from(version) << 8, 0, bases[modules.len()], 0];
    let mut sections = [header.to_vec(), Vec::new()];
    for (words, range) in modules.iter().zip(bases.windows(2)) {
        append(words, range[0]..range[1], &definitions, &mut sections)?;
    }
    Ok(sections.concat())
}

/// Adds a module's globals and its functions to the two sections, without the imports that have a definition.
fn append(
    words: &[u32],
    ids: std::ops::Range<u32>,
    definitions: &HashMap<u32, u32>,
    sections: &mut [Vec<u32>; 2],
) -> Result<()> {
    let is_resolved = |id: u32| definitions.contains_key(&id.saturating_add(ids.start));
    let (mut context, mut in_functions, mut in_import) = (Context::default(), false, false);
    for item in instructions(words) {
        let (_, inst) = item?;
        if Shape::of(inst.opcode()).min_words == 0 {
            return Err(unsupported!("linking a module with {}", opcode_name(inst.opcode())));
        }
        let is_dropped = match inst.opcode() {
            op::Name | op::Decorate => is_resolved(inst.word(1)),
            op::Variable | op::UntypedVariableKHR => is_resolved(inst.word(2)),
            op::Function => {
                (in_functions, in_import) = (true, is_resolved(inst.word(2)));
                in_import
            }
            _ => in_import,
        };
        if !is_dropped {
            let section = &mut sections[usize::from(in_functions)];
            let start = section.len();
            section.extend_from_slice(inst.words());
            for at in context.id_words(inst) {
                let id = inst.word(at).saturating_add(ids.start);
                ensure!(ids.contains(&id), "%{} is outside the id bound", inst.word(at));
                section[start + at] = definitions.get(&id).copied().unwrap_or(id);
            }
        }
        context.observe(inst);
    }
    Ok(())
}

/// The names of a module's entry points.
pub fn entry_points(words: &[u32]) -> Vec<String> {
    let header = instructions(words).map_while(Result::ok).take_while(|(_, inst)| inst.opcode() != op::Function);
    header.filter(|(_, inst)| inst.opcode() == op::EntryPoint).map(|(_, inst)| inst.string(3)).collect()
}

/// The names that a module imports, and those that it exports.
pub fn linkage_names(words: &[u32]) -> Result<[Vec<String>; 2]> {
    let mut symbols = Symbols::default();
    symbols.add(words, 0)?;
    Ok([symbols.imports.into_iter().map(|(name, _)| name).collect(), symbols.exports.into_keys().collect()])
}
