//! Inputs once they have been read: all that no target or specialisation changes.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use madder_spirv::binary::instructions;
use madder_spirv::grammar::{execution_model, op};
use madder_spirv::slice::Index;
use madder_spirv_opt::Passes;
use madder_validate::Client;

use crate::{Error, Input, Language, Options, Validation, embed};

/// One program or pipeline, parsed and linked. Any number of threads may compile from it at once.
#[derive(Debug, Default)]
pub struct Module {
    pub(crate) parts: Vec<Part>,
    /// The parts as one, unless there is only one or they are the stages of a pipeline.
    linked: Option<Vec<u32>>,
    pub(crate) warnings: String,
    pub(crate) included: Vec<PathBuf>,
    /// Made when entry points are first chosen.
    index: OnceLock<Option<Index>>,
}

/// One input.
#[derive(Debug, Default)]
pub(crate) struct Part {
    pub path: Option<PathBuf>,
    /// `None` for AMD IL.
    pub language: Option<Language>,
    /// Empty for a SPIR-V binary.
    pub source: Vec<u8>,
    pub words: Vec<u32>,
}

impl Module {
    /// Reads and links the inputs. Only the options that concern reading count here: [`Options::source`],
    /// [`Options::origin`], [`Options::validation`] and [`Options::round_trip`].
    pub fn parse(inputs: &[Input], options: &Options) -> Result<Module, Error> {
        let mut module = Module::default();
        module.read(inputs, options)?;
        Ok(module)
    }

    /// The names of the entry points in its SPIR-V.
    pub fn entry_points(&self) -> Vec<String> {
        self.parts.iter().flat_map(|part| madder_spirv::entry_points(&part.words)).collect()
    }

    /// Replaces the contents, and keeps their memory.
    pub(crate) fn read(&mut self, inputs: &[Input], options: &Options) -> Result<(), Error> {
        let inputs = &*embed::unpack(inputs, options.origin)?;
        *self = Module { parts: std::mem::take(&mut self.parts), ..Module::default() };
        self.parts.resize_with(inputs.len(), Part::default);
        for (part, input) in self.parts.iter_mut().zip(inputs) {
            part.path = input.path.map(Path::to_owned);
        }
        for (index, input) in inputs.iter().enumerate() {
            self.read_part(index, input, options).map_err(|cause| self.blame(index, cause))?;
        }
        let has_stages = |part: &&Part| !madder_spirv::graphics_entries(&part.words).is_empty();
        match &self.parts[..] {
            [] => return Err(Error::NoInput),
            [_] => {}
            parts if parts.iter().any(|part| part.language.is_none()) => return Err(Error::AmdIlOptions),
            parts if parts.iter().filter(has_stages).count() > 1 => {}
            parts => {
                let modules: Vec<_> = parts.iter().map(|part| part.words.clone()).collect();
                self.linked = Some(madder_spirv::link(&modules)?);
            }
        }
        Ok(())
    }

    fn read_part(&mut self, index: usize, input: &Input, options: &Options) -> Result<(), Error> {
        let part = &mut self.parts[index];
        part.language = None;
        part.words.clear();
        if options.source.language.is_some() || !is_amd_il(input) {
            let source = madder_source::to_spirv(input.bytes, input.path, &options.source, &mut part.words)?;
            part.language = Some(source.language);
            self.warnings += &source.warnings;
            self.included.extend(source.included);
            validate(&part.words, options.validation)?;
            if options.round_trip {
                part.words = round_trip(&part.words)?;
            }
        }
        part.source = if part.language == Some(Language::Spirv) { Vec::new() } else { input.bytes.to_vec() };
        Ok(())
    }

    /// The text, if the one input is AMD IL.
    pub(crate) fn amd_il(&self) -> Option<&[u8]> {
        self.parts.first().filter(|part| part.language.is_none()).map(|part| &*part.source)
    }

    pub(crate) fn has_wgsl(&self) -> bool {
        self.parts.iter().any(|part| part.language == Some(Language::Wgsl))
    }

    /// The SPIR-V of the whole, unless the parts are the stages of a pipeline.
    pub(crate) fn words(&self) -> Option<&[u32]> {
        self.linked.as_deref().or((self.parts.len() == 1).then(|| &*self.parts[0].words))
    }

    pub(crate) fn index(&self) -> Option<&Index> {
        self.index.get_or_init(|| Index::new(self.words()?)).as_ref()
    }

    fn name_of(&self, index: usize) -> String {
        self.parts[index]
            .path
            .as_ref()
            .map_or_else(|| format!("input {}", index + 1), |path| path.display().to_string())
    }

    pub(crate) fn blame(&self, index: usize, cause: Error) -> Error {
        if self.parts.len() == 1 { cause } else { Error::Input { name: self.name_of(index), cause: cause.into() } }
    }

    /// A line for each name that a part imports.
    pub(crate) fn describe_linking(&self) -> String {
        let names: Vec<_> =
            self.parts.iter().map(|part| madder_spirv::linkage_names(&part.words).unwrap_or_default()).collect();
        let mut text = String::new();
        for (index, [imports, _]) in names.iter().enumerate() {
            for name in imports {
                let home = names.iter().position(|[_, exports]| exports.contains(name));
                let home = home.map_or("no input, so it must be built in".into(), |home| self.name_of(home));
                _ = writeln!(text, "{}: `{}` is defined in {home}", self.name_of(index), name.escape_debug());
            }
        }
        text
    }
}

fn is_amd_il(input: &Input) -> bool {
    let is_named_so = input.path.and_then(Path::extension).is_some_and(|end| end.eq_ignore_ascii_case("il"));
    madder_amdil::is_il(input.bytes) || is_named_so && Language::recognise(input.bytes, None).is_none()
}

fn validate(words: &[u32], validation: Validation) -> Result<(), Error> {
    let mut rules = madder_validate::Options::default();
    match validation {
        Validation::AsNeeded => return Ok(()),
        Validation::Core => rules.skip_block_layout = true,
        Validation::Client => {
            let entry = instructions(words).map_while(Result::ok).find(|(_, inst)| inst.opcode() == op::EntryPoint);
            if entry.is_some_and(|(_, inst)| inst.word(1) != execution_model::Kernel) {
                (rules.environment.client, rules.scalar_block_layout) = (Client::Vulkan { minor: 4 }, true);
            }
        }
    }
    Ok(madder_validate::validate(words, &rules).map(drop)?)
}

/// A kernel's signature must not change. An `OpArrayLength` adds to it even if it is dead, so such a module is only
/// written and read again.
fn round_trip(words: &[u32]) -> Result<Vec<u32>, Error> {
    let mut opcodes = instructions(words).map_while(Result::ok).map(|(_, inst)| inst.opcode());
    let measures = opcodes.any(|opcode| matches!(opcode, op::ArrayLength | op::UntypedArrayLengthKHR));
    let mut options = madder_spirv_opt::Options::new(if measures { Passes::empty() } else { Passes::PERFORMANCE });
    (options.preserve_bindings, options.preserve_spec_constants, options.preserve_interface) = (true, true, true);
    options.validate = false;
    Ok(madder_spirv_opt::optimize(words, &options)?)
}
