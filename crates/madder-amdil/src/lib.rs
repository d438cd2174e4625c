//! Translates the text of AMD IL compute kernels to madder's IR.
//!
//! 1. `parse` reads the lines into functions and macros, and `metadata` reads the comments that Catalyst gives meaning.
//! 2. `expand` lists each kernel's instructions with every call and macro in place, since IL's registers are global.
//! 3. `interface` decides the arguments, and `emit` builds IR with a variable for each component of a register.
//!
//! docs/amdil.md describes the language as it is read here.

mod arithmetic;
mod control;
mod emit;
mod error;
mod expand;
mod interface;
mod llvm_names;
mod memory;
mod metadata;
mod mnemonic;
mod operand;
mod origins;
mod parse;
mod printf;
mod registers;

use madder_ir::{Builder, FloatFlags, Module};

pub use error::Error;
pub use llvm_names::LLVM_NAMES;

use error::{Place, Result};

/// What a program is translated for.
#[derive(Clone, Debug)]
pub struct Options {
    /// The kernels to translate; all of them if empty.
    pub entries: Vec<String>,
    /// Allowed of every float operation.
    pub float_flags: FloatFlags,
}

impl Default for Options {
    fn default() -> Self {
        Options { entries: Vec::new(), float_flags: FloatFlags::empty() }
    }
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// The token form starts with a word for the client, and one for the version and the kind of shader.
fn is_binary(bytes: &[u8]) -> bool {
    matches!(bytes, [0..32, 0, 0, 0, 0, 1 | 2, 0..6, 0..4, ..])
}

/// Whether the bytes start as IL does, in either form.
pub fn is_il(bytes: &[u8]) -> bool {
    let mut lines = without_bom(bytes).split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(b";")).unwrap_or_default();
    let starts_with =
        |prefix: &str| first.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()));
    is_binary(bytes) || ["il_cs", "il_ps", "il_vs", "il_gs", "il_hs", "il_ds", "mdef("].into_iter().any(starts_with)
}

/// Translates the kernels of a program.
pub fn translate(bytes: &[u8], options: &Options) -> Result<Module> {
    if is_binary(bytes) {
        return Err(Place::START.unsupported("AMD IL's binary token form; give its text"));
    }
    let text = String::from_utf8_lossy(without_bom(bytes));
    let (program, metadata) = (parse::parse(&text)?, metadata::read(&text)?);
    let blocks = metadata.kernels.iter().map(|kernel| (kernel.name.as_str(), Some(kernel)));
    let kernels: Vec<_> = blocks.chain(metadata.kernels.is_empty().then_some(("main", None))).collect();
    if let Some(missing) = options.entries.iter().find(|entry| kernels.iter().all(|(name, _)| name != entry)) {
        let names: Vec<_> = kernels.iter().map(|&(name, _)| name).collect();
        return Err(Place::START.error(format!("no kernel is named `{missing}`; the program has {}", names.join(", "))));
    }
    let mut module = Module {
        printf_formats: metadata.formats.iter().map(|format| format.text.clone()).collect(),
        ..Module::default()
    };
    module.constant_data.clone_from(&metadata.data);
    let (mut builder, mut fuel) = (Builder::default(), expand::fuel_for(&program));
    for (name, block) in kernels {
        if options.entries.is_empty() || options.entries.iter().any(|entry| entry == name) {
            let steps = expand::expand(&program, &metadata, block, &mut fuel)?;
            let interface = interface::Interface::new(&steps, &metadata, block, &mut module)?;
            emit::kernel(&mut builder, name, &steps, interface, options, &mut module)?;
        }
    }
    Ok(module)
}
