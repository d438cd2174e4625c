//! Recognises an input and turns it into SPIR-V words.
//!
//! SPIR-V text and WGSL are handled in this process. OpenCL C, GLSL, HLSL and Slang go through the user's own tools.

mod hlsl;
mod tools;
#[cfg(feature = "wgsl")]
mod wgsl;

use std::path::{Path, PathBuf};

use madder_spirv::{binary, text};
pub use tools::{include_folders, programs};

/// The form of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// A SPIR-V binary in either byte order.
    Spirv,
    /// SPIR-V assembly.
    SpirvText,
    /// The WebGPU shading language.
    Wgsl,
    /// OpenCL C.
    OpenclC,
    /// GLSL for Vulkan.
    Glsl,
    /// HLSL.
    Hlsl,
    /// Slang.
    Slang,
}

const GLSL_STAGES: [&str; 8] = ["comp", "vert", "frag", "geom", "tesc", "tese", "mesh", "task"];

impl Language {
    /// Each language under the name that [`str::parse`] takes.
    pub const NAMES: [(&str, Language); 7] = [
        ("spirv", Language::Spirv),
        ("spvasm", Language::SpirvText),
        ("wgsl", Language::Wgsl),
        ("opencl", Language::OpenclC),
        ("glsl", Language::Glsl),
        ("hlsl", Language::Hlsl),
        ("slang", Language::Slang),
    ];

    /// The language of an input: by its content where that tells, otherwise by its extension.
    pub fn recognise(bytes: &[u8], path: Option<&Path>) -> Option<Language> {
        if binary::is_binary(bytes) {
            return Some(Language::Spirv);
        }
        let source = String::from_utf8_lossy(without_bom(bytes));
        if text::is_assembly(&source) {
            return Some(Language::SpirvText);
        }
        if source.lines().any(|line| line.trim_start().starts_with("#version ")) {
            return Some(Language::Glsl);
        }
        match path?.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "spv" => Some(Language::Spirv),
            "spvasm" => Some(Language::SpirvText),
            "wgsl" => Some(Language::Wgsl),
            "hlsl" => Some(Language::Hlsl),
            "slang" => Some(Language::Slang),
            "cl" | "ocl" => Some(Language::OpenclC),
            other => (other == "glsl" || GLSL_STAGES.contains(&other)).then_some(Language::Glsl),
        }
    }
}

impl std::str::FromStr for Language {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::NAMES.iter().find(|(known, _)| *known == name).map(|&(_, language)| language);
        found.ok_or_else(|| format!("the languages are {}", Self::NAMES.map(|(name, _)| name).join(", ")))
    }
}

/// What the source languages' compilers are told.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The input's language; recognised if absent.
    pub language: Option<Language>,
    /// Macros, each `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Folders for `#include`, searched after the input's own.
    pub include_dirs: Vec<PathBuf>,
    /// More arguments for clang, such as `-cl-std=CL2.0`, `-cl-mad-enable` or `-Werror`.
    pub clang_arguments: Vec<String>,
    /// The clang to use instead of one from `PATH`.
    pub clang: Option<PathBuf>,
    /// Have the compilers record the source line of each instruction.
    pub debug_info: bool,
    /// The entry point of an HLSL source; if absent, the function after `[numthreads]`, or else `main`.
    pub hlsl_entry: Option<String>,
    /// Values of WGSL `override` declarations, by `@id` or by name.
    pub overrides: Vec<(String, f64)>,
}

/// Why an input did not become SPIR-V.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Neither content nor extension tells the language.
    #[error(
        "not SPIR-V, and the extension names no language; use .cl, .comp, .hlsl, .slang, .wgsl or .spvasm, or give --language"
    )]
    Unrecognised,
    /// The binary or its text form is malformed.
    #[error(transparent)]
    Spirv(#[from] madder_spirv::Error),
    /// Something needed is absent; the text says what.
    #[error("{0}")]
    Missing(&'static str),
    /// A compiler refused the source.
    #[error("{tool} refused it:\n{}", message.trim_end())]
    Refused {
        /// The compiler.
        tool: String,
        /// What it said.
        message: String,
    },
    /// A tool could not be started, or its files not be written or read.
    #[error("running a front end: {0}")]
    Io(#[from] std::io::Error),
}

/// What is known of an input besides its words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The language that it was in.
    pub language: Language,
    /// What the front end printed although it succeeded.
    pub warnings: String,
    /// The files that it included.
    pub included: Vec<PathBuf>,
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// Replaces `words` with the SPIR-V of an input. `path` is where it came from, if from a file.
pub fn to_spirv(bytes: &[u8], path: Option<&Path>, options: &Options, words: &mut Vec<u32>) -> Result<Source, Error> {
    let unknown = if bytes.is_empty() { Error::Missing("the input is empty") } else { Error::Unrecognised };
    let language = options.language.or_else(|| Language::recognise(bytes, path)).ok_or(unknown)?;
    let source = without_bom(bytes);
    let mut known = Source { language, warnings: String::new(), included: Vec::new() };
    match language {
        Language::Spirv => binary::read_words(bytes, words)?,
        Language::SpirvText => *words = text::assemble(&String::from_utf8_lossy(source))?,
        #[cfg(feature = "wgsl")]
        Language::Wgsl => *words = wgsl::compile(&String::from_utf8_lossy(source), path, options)?,
        #[cfg(not(feature = "wgsl"))]
        Language::Wgsl => return Err(Error::Missing("this build reads no WGSL; build it with the `wgsl` feature")),
        Language::OpenclC => binary::read_words(&tools::opencl(source, path, options, &mut known)?, words)?,
        Language::Hlsl | Language::Slang => {
            binary::read_words(&hlsl::compile(source, path, options, &mut known)?, words)?
        }
        Language::Glsl => binary::read_words(&tools::glsl(source, path, options, &mut known)?, words)?,
    }
    Ok(known)
}
