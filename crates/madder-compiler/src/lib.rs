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

use std::path::Path;

use madder_codegen::Codegen;
use madder_ir::Module;
use madder_object::{Data, DataPointer, Place, Program};
use madder_spirv::Translator;

pub use build_options::BuildOptionError;
pub use madder_codegen::Modes;
pub use madder_source::Language;
pub use madder_target::{Target, Wave};
pub use options::{Emit, MathOptions, OptLevel, Options};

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
    Input { name: String, cause: madder_source::Error },
    #[error("linked modules cannot be written as SPIR-V; give one input")]
    LinkedSpirv,
    #[error(transparent)]
    AmdIl(#[from] madder_amdil::Error),
    #[error("AMD IL cannot be linked, made robust or written as SPIR-V")]
    AmdIlOptions,
}

/// Compiles any number of programs, one at a time. It keeps its memory between them, so reusing one is faster.
#[derive(Default)]
pub struct Compiler {
    words: Vec<u32>,
    translator: Translator,
    module: Module,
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
            return Ok(Output { bytes: self.compile_ir(&module, options)?, warnings: String::new() });
        }
        let (has_wgsl, warnings) = self.read(inputs, options)?;
        let bytes = if options.emit == Emit::Spirv {
            self.words.iter().flat_map(|word| word.to_le_bytes()).collect()
        } else {
            let translation = options.for_translation(options.checked_wave()?, has_wgsl);
            self.translator.translate(&self.words, &translation, &mut self.module)?;
            generate(&mut self.codegen, &self.module, options)?
        };
        Ok(Output { bytes, warnings })
    }

    /// Leaves one module in `words`. Returns whether any input is WGSL, and what the languages' compilers printed.
    fn read(&mut self, inputs: &[Input], options: &Options) -> Result<(bool, String), Error> {
        let (mut modules, mut has_wgsl, mut warnings) = (Vec::new(), false, String::new());
        match inputs.len() {
            0 => return Err(Error::NoInput),
            2.. if options.emit == Emit::Spirv => return Err(Error::LinkedSpirv),
            _ => {}
        }
        for (number, input) in (1..).zip(inputs) {
            let source = madder_source::to_spirv(input.bytes, input.path, &options.source, &mut self.words);
            let source = source.map_err(|cause| match input.path {
                _ if inputs.len() == 1 => Error::Source(cause),
                Some(path) => Error::Input { name: path.display().to_string(), cause },
                None => Error::Input { name: format!("input {number}"), cause },
            })?;
            has_wgsl |= source.language == Language::Wgsl;
            warnings += &source.warnings;
            if inputs.len() > 1 {
                modules.push(std::mem::take(&mut self.words));
            }
        }
        if !modules.is_empty() {
            self.words = madder_spirv::link(&modules)?;
        }
        Ok((has_wgsl, warnings))
    }

    /// Compiles a module that is already in madder's IR.
    pub fn compile_ir(&mut self, module: &Module, options: &Options) -> Result<Vec<u8>, Error> {
        generate(&mut self.codegen, module, options)
    }
}

fn relocation(pointer: &madder_ir::DataPointer) -> DataPointer {
    let place = if pointer.to_writable { Place::Variable } else { Place::Constant };
    DataPointer { offset: pointer.offset.into(), place: place(pointer.target) }
}

fn generate(codegen: &mut Codegen, module: &Module, options: &Options) -> Result<Vec<u8>, Error> {
    if options.emit == Emit::InputIr {
        return Ok(module.to_string().into_bytes());
    }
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
    for kernel in &module.kernels {
        let compiled = codegen.compile(module, kernel, &back_end, None, &mut program.functions);
        compiled.map_err(|cause| Error::Kernel { name: kernel.name.clone(), cause })?;
        if options.emit == Emit::Ir {
            listing.extend(codegen.optimized().map(ToString::to_string));
        }
    }
    Ok(if options.emit == Emit::Ir { listing.into_bytes() } else { program.link(options.target) })
}
