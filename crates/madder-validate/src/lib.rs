//! A validator for SPIR-V, with the options of `spirv-val`.
//!
//! 1. `read` walks the module once, for its layout, its definitions, its types and its blocks.
//! 2. `entries` finds the stages that reach each function.
//! 3. `check` walks it again. At each function, `flow` finds dominators and `structure` checks constructs. Each
//!    instruction's operands are checked against the grammar, then against a table of types, then by its own rules.
//!
//! Every look-up of an id gives an answer, so rules may run in any order on any input, and nothing recurses on it.

mod annotations;
mod builtins;
mod check;
mod composites;
mod debug_info;
mod declarations;
mod entries;
mod error;
mod extended;
mod flow;
pub mod graph;
mod heaps;
mod images;
mod interfaces;
mod layouts;
mod memory;
mod module;
mod operands;
mod options;
mod pointers;
mod read;
mod reflection;
mod requirements;
mod signatures;
mod stages;
mod structure;
mod sync;
mod traits;
mod variables;
mod vendors;

pub use error::Error;
pub use options::{Client, Environment, Limits, Options};

/// What is known of a valid module.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// The extensions and instruction sets whose instructions were checked only against the grammar.
    pub without_rules: Vec<String>,
}

/// Checks a module, and stops at its first fault.
pub fn validate(words: &[u32], options: &Options) -> Result<Report, Error> {
    let mut module = module::Module::new(words, options);
    let outcome = module.read().and_then(|()| module.check());
    outcome.map_err(|fault| Error::new(words, fault))?;
    Ok(Report { without_rules: module.without_rules })
}
