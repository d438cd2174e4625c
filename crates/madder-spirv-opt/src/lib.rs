//! An optimiser from SPIR-V to SPIR-V, with the options of `spirv-opt`.
//!
//! ```
//! use madder_spirv_opt::{Options, Passes, optimize};
//!
//! let words = madder_spirv::text::assemble("OpCapability Shader\nOpCapability Linkage\nOpMemoryModel Logical GLSL450")?;
//! let smaller = optimize(&words, &Options::new(Passes::PERFORMANCE | Passes::STRIP_DEBUG))?;
//! assert!(smaller.len() <= words.len());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The passes run in the one order of [`optimize`], and none repeats more than a fixed number of times. They work on
//! SPIR-V's own instructions, because the output must keep vectors, logical pointers and debug information. What
//! they decide is the compiler's logic: its builder simplifies arithmetic and its unroller counts loops (`algebra`), and
//! its inliner chooses the functions that stay (`calls`).

mod algebra;
mod calls;
mod capabilities;
mod composites;
mod dead;
mod descriptors;
mod effects;
mod flow;
mod fold;
mod globals;
mod inline;
mod loads;
mod loops;
mod members;
mod module;
mod options;
mod promote;
mod read;
mod returns;
mod simplify;
mod split;
mod straighten;
mod types;
mod write;

use madder_spirv::binary::{HEADER_WORDS, Header};
pub use options::{Options, Passes};

use crate::flow::Flow;
use crate::module::{Function, Module};

/// How often a function is simplified. Each round undoes one level of nested loops, or of pointers kept in variables.
const MAX_ROUNDS: usize = 8;

/// Why a module was not optimised.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Unreadable(#[from] madder_spirv::Error),
    #[error(transparent)]
    InvalidInput(madder_validate::Error),
    #[error("the result would not be valid: {0}")]
    InvalidOutput(madder_validate::Error),
    #[error("the result needs an id bound of {needed} even with compact ids, and the limit is {limit}")]
    TooManyIds { needed: u32, limit: u32 },
    #[error("{0}")]
    Refused(String),
}

/// Optimises a module. The same words and options always give the same result.
pub fn optimize(words: &[u32], options: &Options) -> Result<Vec<u32>, Error> {
    let passes = options.passes;
    let (mut rules, legalises) = (options.validator.clone(), passes.contains(Passes::LEGALISE));
    if options.validate {
        rules.before_hlsl_legalization |= legalises;
        madder_validate::validate(words, &rules).map_err(Error::InvalidInput)?;
    }
    let (mut m, mut functions) = read::read(words, passes)?;
    if passes.contains(Passes::DUPLICATES) {
        m.drop_duplicates();
    }
    m.find_traits();
    m.prepare_globals(options)?;
    options.descriptor_sets.iter().for_each(|&(from, to)| m.switch_descriptor_set(from, to));
    if passes.intersects(Passes::IN_FUNCTIONS) {
        let size = functions.iter().map(Function::size).sum();
        Optimiser::new(&mut m, passes, size).module(&mut functions);
    }
    if passes.intersects(Passes::SPLIT_DESCRIPTOR_ARRAYS | Passes::SPLIT_DESCRIPTOR_STRUCTS) {
        m.split_descriptors(&mut functions, passes)?;
    }
    if passes.contains(Passes::DEAD_MEMBERS) {
        m.drop_dead_members(&functions);
    }
    if passes.contains(Passes::RELAX_FLOATS) {
        m.relax_floats(&functions);
    }
    m.sweep_module(&mut functions, options);

    let (header, bound) = (Header::read(words)?, |words: &[u32]| words[HEADER_WORDS - 2]);
    let mut result = write::write(&m, &functions, header, passes.contains(Passes::COMPACT_IDS))?;
    if bound(&result) > options.max_id_bound {
        result = write::write(&m, &functions, header, true)?;
    }
    if bound(&result) > options.max_id_bound {
        return Err(Error::TooManyIds { needed: bound(&result), limit: options.max_id_bound });
    }
    rules.before_hlsl_legalization &= !legalises;
    if passes.contains(Passes::TRIM_CAPABILITIES) {
        capabilities::trim(&mut result, &rules)?;
    }
    if options.validate_output || legalises && options.validate {
        madder_validate::validate(&result, &rules).map_err(Error::InvalidOutput)?;
    }
    Ok(result)
}

struct Optimiser<'a> {
    m: &'a mut Module,
    passes: Passes,
    /// Describes the function at hand, once it has been arranged.
    flow: Flow,
    /// How many more instructions unrolling may add.
    unroll_budget: usize,
}

impl<'a> Optimiser<'a> {
    fn new(m: &'a mut Module, passes: Passes, size: usize) -> Self {
        let unroll_budget = if passes.contains(Passes::GROW) { 8 * size + 16_384 } else { 0 };
        Optimiser { m, passes, flow: Flow::default(), unroll_budget }
    }

    fn has(&self, pass: Passes) -> bool {
        self.passes.contains(pass)
    }

    fn arrange(&mut self, function: &mut Function) {
        self.flow.arrange(self.m, function);
    }

    fn module(&mut self, functions: &mut Vec<Function>) {
        let finished = self.resolve_calls(functions);
        if self.has(Passes::LOCALISE) {
            self.m.localise(functions);
        }
        for function in functions.iter_mut().filter(|function| !function.blocks.is_empty()) {
            if !finished.contains(&function.id) {
                self.function(function);
            }
            self.m.place_sampled_images(function);
            function.insts().for_each(|id| self.m.unsign_indices(id));
        }
    }

    fn function(&mut self, function: &mut Function) {
        self.arrange(function);
        self.join_blocks(function);
        let mut has_changed = true;
        for _ in 0..MAX_ROUNDS {
            has_changed |= self.propagate_copies(function) | self.split(function) | self.promote(function);
            if !has_changed {
                break;
            }
            has_changed = self.simplify(function);
            if self.has(Passes::DEAD_CODE) && self.m.sweep_function(function, &self.flow) {
                self.arrange(function);
            }
            self.join_blocks(function);
            has_changed |= self.unroll(function) | self.convert_ifs(function);
        }
        self.bypass_empty_blocks(function);
        self.narrow_loads(function);
        self.hoist(function);
    }
}
