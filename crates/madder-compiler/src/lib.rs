//! A compiler from SPIR-V to AMD GPU code objects, with no LLVM inside.
//!
//! ```
//! use madder::{Compiler, Input, Module, Options};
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
//! let inputs = [Input::new(shader.as_bytes())];
//! let options = Options::new("gfx1100".parse()?);
//! let output = Compiler::default().compile(&inputs, &options)?;
//! assert!(output.bytes.starts_with(b"\x7fELF"));
//!
//! // Parse once, and then compile any entry point for any target, from any thread.
//! let module = Module::parse(&inputs, &options)?;
//! let mut options = Options::new("MI300X".parse()?);
//! options.entries = vec!["main".into()];
//! options.apply_build_options("-O3 -cl-mad-enable")?;
//! let output = std::thread::scope(|scope| {
//!     scope.spawn(|| Compiler::default().compile_module(&module, &options)).join().unwrap()
//! })?;
//! assert_eq!(output.kernels()[0].info.required_workgroup_size, Some([64, 1, 1]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Compiler`] only keeps memory, so have one for each thread. There is no global state, and no file is written
//! unless [`Options::cache`] or [`Reports::save_temporaries`] asks for it.

#![warn(missing_docs)]

mod build_options;
mod cache;
mod compile;
mod embed;
mod generate;
mod hardware;
mod lines;
mod module;
mod options;
mod pipeline;
mod tuning;

use std::path::{Path, PathBuf};

pub use build_options::{BuildOption, BuildOptionError};
pub use cache::{Cache, CacheUsage};
pub use compile::Compiler;
use generate::generate_kernels;
pub use madder_codegen::{Floors, Goal, Modes};
pub use madder_object::pal::MetadataForm;
pub use madder_object::{AddressSpace, Arg, ArgKind, HiddenArg, Kernel, KernelInfo, Signature};
pub use madder_pipeline::Description;
pub use madder_source::{Language, Options as SourceOptions};
pub use madder_target::{ParseTargetError, Target, Wave};
pub use module::Module;
pub use options::{Abi, Embedding, Emit, MathOptions, Options, Origin, Reports, Validation};
pub use tuning::{OptLevel, Tuning};

/// A program in any language that madder reads, or a code object that carries one.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    /// The contents.
    pub bytes: &'a [u8],
    /// Where it came from: tells a source language by its extension, and where to find its includes.
    pub path: Option<&'a Path>,
}

impl<'a> Input<'a> {
    /// An input that did not come from a file.
    pub fn new(bytes: &'a [u8]) -> Self {
        Input { bytes, path: None }
    }
}

/// What a compile made.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// A code object, or whatever else [`Options::emit`] asked for.
    pub bytes: Vec<u8>,
    /// The warnings, the source language's compiler's included, and then the [`Reports`].
    pub warnings: String,
    /// The state that a PAL pipeline was compiled for, with all that was inferred.
    pub pipeline: Option<Description>,
    /// The files that the inputs included.
    pub included: Vec<PathBuf>,
    /// Whether it came from the cache.
    pub is_cached: bool,
}

impl Output {
    /// The kernels of the code object, with their arguments and resources. Other kinds of output have none.
    pub fn kernels(&self) -> Vec<Kernel> {
        madder_object::CodeObject::read(&self.bytes).map_or(Vec::new(), |object| object.kernels)
    }
}

/// Why nothing was made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The language is unknown, or its compiler is missing or refused the source.
    #[error(transparent)]
    Source(#[from] madder_source::Error),
    /// The SPIR-V is malformed, uses what madder lacks, or does not fit the options.
    #[error(transparent)]
    Spirv(#[from] madder_spirv::Error),
    /// The validation that was asked for found a fault.
    #[error(transparent)]
    Invalid(#[from] madder_validate::Error),
    /// The SPIR-V optimiser refused the module.
    #[error(transparent)]
    RoundTrip(#[from] madder_spirv_opt::Error),
    /// A kernel needs more than the target or the options allow.
    #[error("kernel `{}` cannot be compiled: {cause}", name.escape_debug())]
    Kernel {
        /// Its entry point.
        name: String,
        /// What it needs.
        cause: madder_codegen::Error,
    },
    /// The target lacks the wave size.
    #[error("{0} has no waves of 32 lanes")]
    Wave(Target),
    /// The list of inputs is empty.
    #[error("there is no input")]
    NoInput,
    /// One of several inputs is at fault.
    #[error("in {name}: {cause}")]
    Input {
        /// Its path or its position.
        name: String,
        /// The fault.
        cause: Box<Error>,
    },
    /// SPIR-V was asked for, of several inputs.
    #[error("linked modules cannot be written as SPIR-V; give one input")]
    LinkedSpirv,
    /// The AMD IL is malformed, or uses what madder lacks.
    #[error(transparent)]
    AmdIl(#[from] madder_amdil::Error),
    /// The options do not apply to AMD IL.
    #[error("AMD IL cannot be linked, made robust or written as SPIR-V")]
    AmdIlOptions,
    /// The stages do not fit each other or the description.
    #[error(transparent)]
    Pipeline(#[from] madder_pipeline::Error),
    /// The HSA ABI was asked for, of a graphics stage.
    #[error("graphics stages need the PAL ABI")]
    NeedsPal,
    /// A pipeline was asked for, of something else.
    #[error("only shaders under the PAL ABI make a pipeline")]
    NoPipeline,
    /// The input is a code object that does not carry this.
    #[error("it is a code object that carries no {0} to compile again")]
    NothingEmbedded(&'static str),
    /// A file of [`Reports::save_temporaries`] could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    Temporary {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        cause: std::io::Error,
    },
}
