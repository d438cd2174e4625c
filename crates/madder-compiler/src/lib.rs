//! A compiler from SPIR-V to AMD GPU code objects, with no LLVM inside.
//!
//! ```
//! use madder::{Compiler, Input, Options, Target};
//!
//! let shader = r#"
//!     OpCapability Shader
//!     OpMemoryModel Logical GLSL450
//!     OpEntryPoint GLCompute %main "main"
//!     OpExecutionMode %main LocalSize 64 1 1
//!     %void = OpTypeVoid
//!     %signature = OpTypeFunction %void
//!     %main = OpFunction %void None %signature
//!     %entry = OpLabel
//!     OpReturn
//!     OpFunctionEnd
//! "#;
//! let output = Compiler::default().compile(&[Input::new(shader.as_bytes())], &Options::new(Target::GFX1100))?;
//! assert!(output.bytes.starts_with(b"\x7fELF"));
//! # Ok::<(), madder::Error>(())
//! ```

mod build_options;
mod hardware;
mod options;
mod pipeline;

use std::path::Path;

use madder_codegen::{Codegen, Launch};
use madder_ir::Module;
use madder_object::{Data, DataPointer, Place, Program};
use madder_pipeline::Linker;
use madder_spirv::Translator;

pub use build_options::BuildOptionError;
pub use madder_codegen::Modes;
pub use madder_object::pal::MetadataForm;
pub use madder_pipeline::Description;
pub use madder_source::Language;
pub use madder_target::{Target, Wave};
pub use options::{Abi, Emit, MathOptions, OptLevel, Options};

/// The alignment that the IR promises for a module's data.
const DATA_ALIGN: u32 = 256;

/// A program in any language that madder reads.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    pub bytes: &'a [u8],
    /// Where it came from: tells a source language by its extension, and where to find its includes.
    pub path: Option<&'a Path>,
}

impl<'a> Input<'a> {
    /// An input that did not come from a file.
    pub fn new(bytes: &'a [u8]) -> Self {
        Input { bytes, path: None }
    }

    fn is_amd_il(&self) -> bool {
        let is_named_so = self.path.and_then(Path::extension).is_some_and(|end| end.eq_ignore_ascii_case("il"));
        madder_amdil::is_il(self.bytes) || is_named_so && Language::recognise(self.bytes, None).is_none()
    }
}

/// What a compile made.
#[derive(Clone, Debug)]
pub struct Output {
    /// A code object, or whatever else [`Options::emit`] asked for.
    pub bytes: Vec<u8>,
    /// What the source language's compiler printed.
    pub warnings: String,
    /// The state that a PAL pipeline was compiled for, with all that was inferred.
    pub pipeline: Option<Description>,
}

/// Why nothing was made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Source(#[from] madder_source::Error),
    #[error(transparent)]
    Spirv(#[from] madder_spirv::Error),
    #[error("kernel `{}` cannot be compiled: {cause}", name.escape_debug())]
    Kernel { name: String, cause: madder_codegen::Error },
    #[error("{0} has no waves of 32 lanes")]
    Wave(Target),
    #[error("there is no input")]
    NoInput,
    /// One of several inputs is at fault; `name` is its path or its position.
    #[error("in {name}: {cause}")]
    Input { name: String, cause: Box<Error> },
    #[error("linked modules cannot be written as SPIR-V; give one input")]
    LinkedSpirv,
    #[error(transparent)]
    AmdIl(#[from] madder_amdil::Error),
    #[error("AMD IL cannot be linked, made robust or written as SPIR-V")]
    AmdIlOptions,
    #[error(transparent)]
    Pipeline(#[from] madder_pipeline::Error),
    #[error("graphics stages need the PAL ABI")]
    NeedsPal,
    #[error("only shaders under the PAL ABI make a pipeline")]
    NoPipeline,
}

/// Compiles any number of programs, one at a time. It keeps its memory between them, so reusing one is faster.
#[derive(Default)]
pub struct Compiler {
    /// The SPIR-V of each input.
    words: Vec<Vec<u32>>,
    translator: Translator,
    /// One, or one for each input of a pipeline.
    modules: Vec<Module>,
    linker: Linker,
    codegen: Codegen,
}

impl Compiler {
    /// Compiles the inputs into one program.
    pub fn compile(&mut self, inputs: &[Input], options: &Options) -> Result<Output, Error> {
        if let Some(input) = inputs.iter().find(|input| options.source.language.is_none() && input.is_amd_il()) {
            if inputs.len() > 1 || options.robust || options.emit == Emit::Spirv {
                return Err(Error::AmdIlOptions);
            }
            let module = madder_amdil::translate(input.bytes, &options.for_amd_il())?;
            return Ok(Output { bytes: self.compile_ir(&module, options)?, warnings: String::new(), pipeline: None });
        }
        let (has_wgsl, warnings) = self.read(inputs, options)?;
        if options.emit == Emit::Spirv {
            let bytes = self.words[0].iter().flat_map(|word| word.to_le_bytes()).collect();
            return Ok(Output { bytes, warnings, pipeline: None });
        }
        self.translate(inputs, options.for_translation(options.checked_wave()?, has_wgsl))?;
        let is_graphics = self.modules.iter().flat_map(|module| &module.kernels).any(|kernel| kernel.shader.is_some());
        let (bytes, pipeline) = match (options.abi, is_graphics) {
            _ if options.emit == Emit::InputIr => {
                (self.modules.iter().map(Module::to_string).collect::<String>().into_bytes(), None)
            }
            (Some(Abi::Hsa), true) => return Err(Error::NeedsPal),
            (Some(Abi::Pal), _) | (_, true) => {
                self.generate_pipeline(options).map(|(bytes, pipeline)| (bytes, Some(pipeline)))?
            }
            _ => (generate(&mut self.codegen, &self.modules[0], options)?, None),
        };
        Ok(Output { bytes, warnings, pipeline })
    }

    /// Fills `words`. Returns whether any input is WGSL, and what the languages' compilers printed.
    fn read(&mut self, inputs: &[Input], options: &Options) -> Result<(bool, String), Error> {
        let (mut has_wgsl, mut warnings) = (false, String::new());
        match inputs.len() {
            0 => return Err(Error::NoInput),
            2.. if options.emit == Emit::Spirv => return Err(Error::LinkedSpirv),
            count => self.words.resize_with(count, Vec::new),
        }
        for (index, (input, words)) in inputs.iter().zip(&mut self.words).enumerate() {
            let source = madder_source::to_spirv(input.bytes, input.path, &options.source, words);
            let source = source.map_err(|cause| blame(inputs, index, cause.into()))?;
            has_wgsl |= source.language == Language::Wgsl;
            warnings += &source.warnings;
        }
        Ok((has_wgsl, warnings))
    }

    /// Fills `modules`. The stages of a pipeline stay apart, and any other inputs are linked first.
    fn translate(&mut self, inputs: &[Input], mut options: madder_spirv::Options) -> Result<(), Error> {
        let stages: Vec<_> =
            self.words.iter().filter(|_| inputs.len() > 1).map(|words| madder_spirv::graphics_entries(words)).collect();
        if stages.iter().filter(|names| !names.is_empty()).count() < 2 {
            let linked = (inputs.len() > 1).then(|| madder_spirv::link(&self.words)).transpose()?;
            self.modules.resize_with(1, Module::default);
            return Ok(self.translator.translate(
                linked.as_ref().unwrap_or(&self.words[0]),
                &options,
                &mut self.modules[0],
            )?);
        }
        let wanted = std::mem::take(&mut options.entries);
        if let Some(missing) = wanted.iter().find(|name| !stages.iter().any(|names| names.contains(name))) {
            return Err(madder_pipeline::Error::Stages(format!("no input has an entry point named `{missing}`")).into());
        }
        self.modules.resize_with(inputs.len(), Module::default);
        for (index, names) in stages.iter().enumerate() {
            options.entries = wanted.iter().filter(|name| names.contains(name)).cloned().collect();
            let translated = self.translator.translate(&self.words[index], &options, &mut self.modules[index]);
            translated.map_err(|cause| blame(inputs, index, cause.into()))?;
        }
        Ok(())
    }

    /// Compiles a module that is already in madder's IR.
    pub fn compile_ir(&mut self, module: &Module, options: &Options) -> Result<Vec<u8>, Error> {
        generate(&mut self.codegen, module, options)
    }
}

fn blame(inputs: &[Input], index: usize, cause: Error) -> Error {
    let name = inputs[index].path.map_or_else(|| format!("input {}", index + 1), |path| path.display().to_string());
    if inputs.len() == 1 { cause } else { Error::Input { name, cause: cause.into() } }
}

fn relocation(pointer: &madder_ir::DataPointer) -> DataPointer {
    let place = if pointer.to_writable { Place::Variable } else { Place::Constant };
    DataPointer { offset: pointer.offset.into(), place: place(pointer.target) }
}

fn generate(codegen: &mut Codegen, module: &Module, options: &Options) -> Result<Vec<u8>, Error> {
    if options.emit == Emit::InputIr {
        return Ok(module.to_string().into_bytes());
    }
    if options.emit == Emit::Pipeline || options.abi == Some(Abi::Pal) {
        return Err(Error::NoPipeline);
    }
    let (program, listing) = generate_kernels(codegen, module, &[], options)?;
    Ok(if options.emit == Emit::Ir { listing.into_bytes() } else { program.link(options.target) })
}

/// The code of every kernel, and if it is wanted the text of their IR. HSA kernels have no launches.
fn generate_kernels(
    codegen: &mut Codegen,
    module: &Module,
    launches: &[Launch],
    options: &Options,
) -> Result<(Program, String), Error> {
    let back_end = options.for_back_end(options.checked_wave()?);
    let data = |bytes: &[u8]| Data { bytes: bytes.to_vec(), align: DATA_ALIGN, ..Data::default() };
    let mut program = Program {
        constants: data(&module.constant_data),
        variables: Data {
            pointers: module.data_pointers.iter().map(relocation).collect(),
            ..data(&module.writable_data)
        },
        printf: module.printf_formats.clone(),
        ..Program::default()
    };
    let mut listing = String::new();
    codegen.begin_module(module);
    for (index, kernel) in module.kernels.iter().enumerate() {
        let compiled = codegen.compile(module, kernel, &back_end, launches.get(index).copied(), &mut program.functions);
        compiled.map_err(|cause| Error::Kernel { name: kernel.name.clone(), cause })?;
        if options.emit == Emit::Ir {
            listing.extend(codegen.optimized().map(ToString::to_string));
        }
    }
    Ok((program, listing))
}
