//! Translates kernels and shaders to IR.
//!
//! 1. `globals` reads everything before the functions: types, specialised constants and variables.
//! 2. `scan` walks each reachable function once, for its blocks, its calls and what happens to its variables.
//! 3. `function` orders a function's blocks with `structure` and emits them, splitting every value into scalars.
//!
//! Whatever the IR relies on is checked on the way, so a malformed module gives an error and never malformed IR.

pub(crate) mod arithmetic;
mod builtins;
mod calls;
mod composite;
mod constants;
mod conversions;
mod cooperative;
mod descriptors;
mod extended;
mod function;
mod globals;
mod graph;
mod groups;
mod ids;
mod images;
mod instruction;
mod interface;
mod library;
mod linear;
mod memory;
mod outline;
mod pointers;
mod printf;
mod sampling;
mod scan;
mod signature;
mod stage;
mod structure;
mod sync;
mod types;
mod values;
mod variables;
mod vector_access;
mod workgroup;

use madder_ir::{Builder, FloatFlags, Module, Value};

use crate::error::{Error, Result, unsupported};
use crate::{DescriptorFormat, FragmentLayout, text};
use structure::NONE;

/// What a module is translated for.
#[derive(Clone, Debug)]
pub struct Options {
    /// Values of specialisation constants by `SpecId`. `0x...` is the raw bits; anything else is read as the
    /// constant's type. An id that the module lacks is ignored, as in Vulkan.
    pub spec_constants: Vec<(u32, String)>,
    /// The entry points to translate; all of them if empty.
    pub entries: Vec<String>,
    /// Lanes in a wave: 32 or 64.
    pub wave_size: u32,
    /// Resources are in descriptor tables, as under PAL. Always so with a graphics stage.
    pub descriptor_tables: bool,
    /// Images are refused without it.
    pub descriptors: Option<DescriptorFormat>,
    /// Cooperative matrices are refused without it.
    pub fragments: Option<FragmentLayout>,
    /// Stray buffer loads give zero, and stray stores are dropped.
    pub robust: bool,
    /// Allowed of every float operation that is not decorated otherwise, besides what the module allows.
    pub float_flags: FloatFlags,
    /// Never fuse a multiplication with an addition, whatever the module allows.
    pub no_contraction: bool,
    /// Use the hardware's approximations in kernels too, as `-cl-fast-relaxed-math` allows.
    pub relaxed_math: bool,
    /// Round 32-bit division and square roots correctly.
    pub exact_divide_sqrt: bool,
    /// Flush 32-bit denormals, unless an entry point asks to keep them.
    pub flush_denormals: bool,
    /// Every workgroup of a launch is full. Always so for shaders and for OpenCL C before 2.0.
    pub uniform_workgroups: bool,
    /// Gives the IR source positions: this plus the offset of each `OpLine` or `DebugLine`.
    pub first_position: Option<u32>,
    /// Whether every float division by a constant is a multiplication, or none is; else those that stay accurate.
    pub multiply_by_reciprocals: Option<bool>,
    /// The larger built-in functions become functions that are called.
    pub outline_library: bool,
    /// A larger variable is in memory.
    pub max_promoted_bytes: u32,
    /// So is one of more scalars that calls would have to copy in and out.
    pub max_passed_scalars: u32,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            spec_constants: Vec::new(),
            entries: Vec::new(),
            wave_size: 32,
            descriptor_tables: false,
            descriptors: None,
            fragments: None,
            robust: false,
            float_flags: FloatFlags::empty(),
            no_contraction: false,
            relaxed_math: false,
            exact_divide_sqrt: false,
            flush_denormals: false,
            uniform_workgroups: false,
            first_position: None,
            multiply_by_reciprocals: None,
            outline_library: false,
            max_promoted_bytes: u32::MAX,
            max_passed_scalars: 64,
        }
    }
}

/// Translates one module with a fresh [`Translator`].
pub fn translate(words: &[u32], options: &Options) -> Result<Module> {
    let mut module = Module::default();
    Translator::default().translate(words, options, &mut module)?;
    Ok(module)
}

/// Translates modules, and keeps its memory from one to the next.
#[derive(Default)]
pub struct Translator {
    builder: Builder,
    ids: ids::Ids,
    types: types::Types,
    globals: globals::Globals,
    scan: scan::Scan,
    graph: graph::Graph,
    frame: function::Frame,
    pool: Vec<Value>,
    spare_functions: Vec<madder_ir::Function>,
}

impl Translator {
    /// Replaces `module` with the translation of `words`, reusing its memory.
    pub fn translate(&mut self, words: &[u32], options: &Options, module: &mut Module) -> Result<()> {
        self.spare_functions.extend(module.functions.drain(..).rev());
        module.kernels.clear();
        module.shared.clear();
        module.data_pointers.clear();
        module.printf_formats.clear();
        module.constant_data.clear();
        module.writable_data.clear();
        self.builder.reset();
        self.pool.clear();
        let mut cx = Cx {
            words,
            options,
            module,
            b: &mut self.builder,
            ids: &mut self.ids,
            types: &mut self.types,
            globals: &mut self.globals,
            scan: &mut self.scan,
            graph: &mut self.graph,
            frame: &mut self.frame,
            pool: &mut self.pool,
            spare_functions: &mut self.spare_functions,
            clock: 0,
            scope_end: 1,
            function_end: 1,
            fuel: BASE_FUEL + FUEL_PER_WORD * words.len(),
            nesting: 0,
        };
        cx.read_globals()?;
        cx.lay_out_bindings()?;
        cx.choose_entries()?;
        cx.scan_reachable()?;
        cx.emit_functions()
    }
}

/// A few words can ask for a huge aggregate, so the scalars handled are counted against the module's size.
const BASE_FUEL: usize = 1 << 23;
const FUEL_PER_WORD: usize = 64;

/// One translation in progress.
struct Cx<'a> {
    words: &'a [u32],
    options: &'a Options,
    module: &'a mut Module,
    b: &'a mut Builder,
    ids: &'a mut ids::Ids,
    types: &'a mut types::Types,
    globals: &'a mut globals::Globals,
    scan: &'a mut scan::Scan,
    graph: &'a mut graph::Graph,
    frame: &'a mut function::Frame,
    /// The scalars of the current function's ids.
    pool: &'a mut Vec<Value>,
    spare_functions: &'a mut Vec<madder_ir::Function>,
    /// Counts positions through all functions, so that one comparison tells whether an id's values are visible.
    clock: u32,
    /// When a value made now goes out of scope.
    scope_end: u32,
    function_end: u32,
    fuel: usize,
    /// How many constant expressions are waiting for the current one.
    nesting: u32,
}

impl Cx<'_> {
    #[inline]
    fn spend(&mut self, scalars: usize) -> Result<()> {
        let left = self.fuel.checked_sub(scalars);
        self.fuel = left.ok_or_else(|| unsupported!("aggregates that expand to millions of scalars; the limit is {BASE_FUEL}, and {FUEL_PER_WORD} more for each word of the module"))?;
        Ok(())
    }

    #[cold]
    fn placed(&self, error: Error, offset: usize) -> Error {
        error.at(|| text::place(self.words, offset))
    }
}

/// A run of one of the flat tables.
#[derive(Clone, Copy, Debug, Default)]
struct Span {
    start: u32,
    len: u32,
}

impl Span {
    fn between(start: usize, end: usize) -> Span {
        Span { start: start as u32, len: (end - start) as u32 }
    }

    fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }

    fn part(self, first: u32, len: u32) -> Span {
        Span { start: self.start + first, len }
    }
}

/// The index, unless it is `NONE`.
fn some(index: u32) -> Option<u32> {
    (index != NONE).then_some(index)
}
