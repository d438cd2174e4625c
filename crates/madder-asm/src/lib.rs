//! Assembly text in LLVM's syntax to a loadable code object.
//!
//! One pass writes every byte. An operand that names a later label takes a literal, and is filled in at the end.
//!
//! ```
//! let text = "k: s_endpgm
//!     .rodata
//!     .amdhsa_kernel k
//!     .amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
//!     .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
//!     .end_amdhsa_kernel";
//! let file = madder_asm::assemble(text, madder_target::Target::GFX1100, None)?;
//! assert_eq!(madder_object::CodeObject::read(&file).unwrap().kernels[0].name, "k");
//! # Ok::<(), madder_asm::Error>(())
//! ```

mod directive;
mod expression;
mod finish;
mod instruction;
mod source;

use std::collections::{BTreeMap, HashMap};

use madder_object::{Image, Section, Spot};
use madder_target::{Target, Wave};

use expression::{Symbols, Value, split_name};
use source::{Line, Source};

/// Why text cannot be assembled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Error {
    /// The line, counted from 1.
    pub line: usize,
    /// What is wrong there.
    pub message: String,
}

/// An error before it is known where it happened.
type Fallible<T = ()> = Result<T, String>;

/// The most that a section can hold.
const MAX_SECTION_BYTES: usize = 1 << 28;

/// What waits for the values of all symbols.
enum Pending {
    /// A number of this many bytes.
    Data(usize),
    /// The offset of a branch, in the instruction's low half.
    Branch,
    /// The size of this symbol.
    Size(String),
    /// The descriptor of the kernel that the expression names, with the expressions of its directives.
    Kernel(Vec<(String, Line)>),
}

struct Deferred {
    what: Pending,
    at: Spot,
    expression: Line,
}

/// What the directives have said about a symbol.
#[derive(Clone, Copy, Default)]
struct Attributes {
    is_exported: bool,
    is_function: bool,
    size: u64,
}

struct Assembler {
    image: Image<'static>,
    /// `None` within a section that is not loaded, such as debugging information.
    section: Option<Section>,
    default_wave: Wave,
    wave: Wave,
    /// The wave sizes that kernels declare, which hold from their labels on.
    waves: HashMap<String, Wave>,
    symbols: Symbols,
    attributes: BTreeMap<String, Attributes>,
    deferred: Vec<Deferred>,
}

impl Assembler {
    fn here(&self) -> Option<Spot> {
        self.section.map(|section| Spot::new(section, self.image[section].len() as u64))
    }

    /// Appends `count` copies of `bytes`.
    fn append(&mut self, bytes: &[u8], count: usize) -> Fallible {
        let Some(contents) = self.section.map(|section| &mut self.image[section]) else { return Ok(()) };
        if contents.len().saturating_add(bytes.len().saturating_mul(count)) > MAX_SECTION_BYTES {
            return Err(format!("the section grows beyond {} MiB", MAX_SECTION_BYTES >> 20));
        }
        contents.extend(bytes.repeat(count));
        Ok(())
    }

    fn evaluate(&mut self, text: &str) -> Fallible<Value> {
        self.symbols.evaluate(text, self.here())
    }

    fn number(&mut self, text: &str) -> Fallible<i64> {
        self.evaluate(text)?.number()
    }

    fn defer(&mut self, what: Pending, at: Option<Spot>, number: usize, text: &str) {
        self.deferred.extend(at.map(|at| Deferred { what, at, expression: Line { number, text: text.into() } }));
    }

    fn statement(&mut self, line: &Line, source: &mut Source) -> Fallible {
        let mut text = line.text.trim();
        while let Some((name, rest)) = split_name(text).and_then(|(name, rest)| Some((name, rest.strip_prefix(':')?))) {
            self.symbols.define_label(name, self.here())?;
            self.wave = self.waves.get(name).copied().unwrap_or(self.wave);
            text = rest.trim_start();
        }
        let Some((word, rest)) = split_name(text).map(|(word, rest)| (word, rest.trim())) else {
            return if text.is_empty() { Ok(()) } else { Err(format!("unexpected `{}`", text.escape_debug())) };
        };
        if let Some(value) = rest.strip_prefix('=') {
            self.symbols.assign(word, value, self.here())
        } else if source.expand(word, rest, |text| self.number(text))? {
            Ok(())
        } else if let Some(name) = word.strip_prefix('.') {
            self.directive(name, rest, line.number, source)
        } else {
            self.instruction(word, rest, line.number)
        }
    }
}

/// The wave size of each kernel whose directives give one. They come after its code.
fn declared_waves(lines: &[Line]) -> HashMap<String, Wave> {
    let (mut waves, mut kernel) = (HashMap::new(), "");
    for (directive, value) in lines.iter().filter_map(|line| line.text.trim().split_once(char::is_whitespace)) {
        match (directive, value.trim()) {
            (".amdhsa_kernel", name) => kernel = name.trim_matches('"'),
            (".amdhsa_wavefront_size32", flag @ ("0" | "1")) => {
                waves.insert(kernel.into(), if flag == "1" { Wave::W32 } else { Wave::W64 });
            }
            _ => {}
        }
    }
    waves
}

/// Assembles `text`. Code has the wave size that its kernel declares, or else `wave`, or else that of the first kernel.
pub fn assemble(text: &str, target: Target, wave: Option<Wave>) -> Result<Vec<u8>, Error> {
    let lines = source::lines(text);
    let waves = declared_waves(&lines);
    let first_declared = lines.iter().find_map(|line| waves.get(line.text.trim().strip_suffix(':')?.trim_matches('"')));
    let wave = wave.or(first_declared.copied()).filter(|&wave| target.supports(wave)).unwrap_or(target.default_wave());
    let mut assembler = Assembler {
        image: Image::new(target),
        section: Some(Section::Code),
        default_wave: wave,
        wave,
        waves,
        symbols: Symbols::new(target),
        attributes: BTreeMap::new(),
        deferred: Vec::new(),
    };
    let mut source = Source::new(lines);
    while let Some(line) = source.next_line() {
        assembler.statement(&line, &mut source).map_err(|message| line.error(message))?;
    }
    assembler.finish()
}
