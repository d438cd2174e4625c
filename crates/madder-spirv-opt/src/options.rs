//! What to do to a module, and `spirv-opt`'s names for it.

use madder_spirv::binary::MAX_ID_BOUND;

bitflags::bitflags! {
    /// A set of passes. They always run in the same order.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Passes: u64 {
        /// Drops names, source positions and debug information.
        const STRIP_DEBUG = 1;
        /// Drops non-semantic instructions and decorations for reflection.
        const STRIP_NON_SEMANTIC = 1 << 1;
        /// Makes specialisation constants plain ones.
        const FREEZE = 1 << 2;
        /// Computes the specialisation expressions whose operands are plain constants.
        const FOLD_SPEC = 1 << 3;
        /// Keeps one of each constant.
        const UNIFY = 1 << 4;
        const DEAD_FUNCTIONS = 1 << 5;
        /// Drops unused global variables, from interfaces too.
        const DEAD_VARIABLES = 1 << 6;
        /// Drops unused constants and types.
        const DEAD_CONSTANTS = 1 << 7;
        const COMPACT_IDS = 1 << 8;

        /// Drops unreachable blocks, as every pass from here on does.
        const TIDY = 1 << 9;
        const REMOVE_DONT_INLINE = 1 << 10;
        /// Moves each `OpKill` that a continue construct can reach into a function of its own.
        const WRAP_KILL = 1 << 11;
        const MERGE_RETURNS = 1 << 12;
        const INLINE = 1 << 13;
        /// Moves private variables into the entry point that uses them.
        const LOCALISE = 1 << 14;
        /// Reads read-only arrays where they are, and not from local copies.
        const PROPAGATE_COPIES = 1 << 15;
        /// Splits local arrays and structures into their members.
        const SPLIT = 1 << 16;
        /// Turns local variables into values.
        const PROMOTE = 1 << 17;
        /// Computes constants, and simplifies arithmetic, composites, access chains and phis.
        const FOLD = 1 << 18;
        /// Shares equal values, and forwards stores to loads.
        const NUMBER = 1 << 19;
        /// Drops the branches that are never taken.
        const PRUNE = 1 << 20;
        const DEAD_CODE = 1 << 21;
        const JOIN_BLOCKS = 1 << 22;
        const UNROLL = 1 << 23;
        const CONVERT_IFS = 1 << 24;
        /// Loads only the members of a read-only aggregate that are used.
        const NARROW_LOADS = 1 << 25;
        /// Moves invariant arithmetic out of loops.
        const HOIST = 1 << 26;

        /// Lets inlining and unrolling make the module larger, within a budget.
        const GROW = 1 << 27;
        /// Gives inlining a far larger budget, in kernels too, and unrolls large loops as well.
        const EXHAUSTIVE = 1 << 28;
        /// Takes images, samplers and pointers out of variables and calls, and then checks the result.
        const LEGALISE = 1 << 29;

        /// Keeps one of each capability, extension, instruction set and type.
        const DUPLICATES = 1 << 30;
        /// Gives each element of an array of descriptors its own variable and binding.
        const SPLIT_DESCRIPTOR_ARRAYS = 1 << 31;
        /// The same for each member of a structure of descriptors.
        const SPLIT_DESCRIPTOR_STRUCTS = 1 << 32;
        /// Drops the unused members of buffers and push constants.
        const DEAD_MEMBERS = 1 << 33;
        /// Marks operations on 32-bit floats as `RelaxedPrecision`.
        const RELAX_FLOATS = 1 << 34;
        /// Drops capabilities that nothing needs, and their extensions.
        const TRIM_CAPABILITIES = 1 << 35;
    }
}

macro_rules! passes {
    ($($name:ident)*) => { Passes::from_bits_retain(0 $(| Passes::$name.bits())*) };
}

impl Passes {
    /// `-Os`.
    pub const SIZE: Passes = passes!(FOLD_SPEC UNIFY DEAD_FUNCTIONS DEAD_VARIABLES DEAD_CONSTANTS INLINE LOCALISE
        PROPAGATE_COPIES SPLIT PROMOTE FOLD NUMBER PRUNE DEAD_CODE JOIN_BLOCKS UNROLL CONVERT_IFS);
    /// `-O`.
    pub const PERFORMANCE: Passes = passes!(SIZE GROW);
    /// `--legalize-hlsl`.
    pub const HLSL: Passes = passes!(PERFORMANCE EXHAUSTIVE LEGALISE NARROW_LOADS);
    pub(crate) const IN_FUNCTIONS: Passes = Passes::from_bits_retain(Passes::GROW.bits() - Passes::TIDY.bits());

    /// The flags of `spirv-opt` that have passes here, without their dashes.
    pub const FLAGS: &[(&str, Passes)] = &[
        ("O", Passes::PERFORMANCE),
        ("Os", Passes::SIZE),
        ("legalize-hlsl", Passes::HLSL),
        ("ccp", passes!(FOLD)),
        ("cfg-cleanup", passes!(TIDY)),
        ("combine-access-chains", passes!(FOLD)),
        ("compact-ids", passes!(COMPACT_IDS)),
        ("convert-local-access-chains", passes!(PROMOTE)),
        ("copy-propagate-arrays", passes!(PROPAGATE_COPIES)),
        ("descriptor-array-scalar-replacement", passes!(SPLIT_DESCRIPTOR_ARRAYS DEAD_CONSTANTS)),
        ("descriptor-composite-scalar-replacement", passes!(SPLIT_DESCRIPTOR_STRUCTS DEAD_CONSTANTS)),
        ("descriptor-scalar-replacement", passes!(SPLIT_DESCRIPTOR_ARRAYS SPLIT_DESCRIPTOR_STRUCTS DEAD_CONSTANTS)),
        ("eliminate-dead-branches", passes!(PRUNE)),
        ("eliminate-dead-code-aggressive", passes!(DEAD_CODE DEAD_FUNCTIONS DEAD_VARIABLES DEAD_CONSTANTS)),
        ("eliminate-dead-const", passes!(DEAD_CONSTANTS)),
        ("eliminate-dead-functions", passes!(DEAD_FUNCTIONS)),
        ("eliminate-dead-inserts", passes!(FOLD DEAD_CODE)),
        ("eliminate-dead-members", passes!(DEAD_MEMBERS)),
        ("eliminate-dead-variables", passes!(DEAD_VARIABLES)),
        ("eliminate-insert-extract", passes!(FOLD)),
        ("eliminate-local-multi-store", passes!(PROMOTE)),
        ("eliminate-local-single-block", passes!(PROMOTE)),
        ("eliminate-local-single-store", passes!(PROMOTE)),
        ("fix-storage-class", passes!(FOLD)),
        // Reading a module does this.
        ("flatten-decorations", passes!()),
        ("fold-spec-const-op-composite", passes!(FOLD_SPEC)),
        ("freeze-spec-const", passes!(FREEZE)),
        ("if-conversion", passes!(CONVERT_IFS)),
        ("inline-entry-points-exhaustive", passes!(INLINE GROW EXHAUSTIVE)),
        ("inline-entry-points-opaque", passes!(INLINE GROW EXHAUSTIVE)),
        ("local-redundancy-elimination", passes!(NUMBER)),
        ("loop-invariant-code-motion", passes!(HOIST)),
        ("loop-unroll", passes!(UNROLL GROW EXHAUSTIVE FOLD JOIN_BLOCKS)),
        ("merge-blocks", passes!(JOIN_BLOCKS)),
        ("merge-return", passes!(MERGE_RETURNS)),
        ("private-to-local", passes!(LOCALISE)),
        ("reduce-load-size", passes!(NARROW_LOADS)),
        ("redundancy-elimination", passes!(NUMBER)),
        ("relax-float-ops", passes!(RELAX_FLOATS)),
        ("remove-dont-inline", passes!(REMOVE_DONT_INLINE)),
        ("remove-duplicates", passes!(DUPLICATES)),
        ("remove-unused-interface-variables", passes!(DEAD_VARIABLES)),
        ("scalar-replacement", passes!(SPLIT)),
        ("simplify-instructions", passes!(FOLD)),
        ("ssa-rewrite", passes!(PROMOTE)),
        ("strength-reduction", passes!(FOLD)),
        ("strip-debug", passes!(STRIP_DEBUG)),
        ("strip-nonsemantic", passes!(STRIP_NON_SEMANTIC)),
        ("strip-reflect", passes!(STRIP_NON_SEMANTIC)),
        ("trim-capabilities", passes!(TRIM_CAPABILITIES)),
        ("unify-const", passes!(UNIFY)),
        ("vector-dce", passes!(FOLD DEAD_CODE)),
        ("wrap-opkill", passes!(WRAP_KILL)),
    ];

    /// The flags of `spirv-opt` whose transformations are missing here.
    pub const MISSING_FLAGS: &str = "amd-ext-to-khr canonicalize-ids code-sink convert-relaxed-to-half \
        convert-to-sampled-image convert-to-untyped convert-ubo-to-push-constant \
        convert-ubo-to-push-constant-by-binding eliminate-dead-input-components fix-func-call-param \
        fix-opextinst-opcodes graphics-robust-access interpolate-fixup legalize-multidim-array loop-fission \
        loop-fusion loop-peeling loop-peeling-threshold loop-unroll-partial loop-unswitch \
        modify-maximal-reconvergence nonwritable-propagation print-all replace-desc-array-access-using-var-index \
        replace-invalid-opcode resolve-binding-conflicts split-combined-image-sampler spread-volatile-semantics \
        struct-packing time-report upgrade-memory-model workaround-1209";

    /// What a flag of `spirv-opt` means, such as `-O` or `--merge-blocks`; `None` if it does not name a pass.
    pub fn of_flag(flag: &str) -> Option<Result<Passes, String>> {
        let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        let name = name.trim_start_matches('-');
        if Passes::MISSING_FLAGS.split(' ').any(|missing| missing == name) {
            return Some(Err(format!("madder has nothing that does what spirv-opt's --{name} does")));
        }
        let &(_, passes) = Passes::FLAGS.iter().find(|(known, _)| *known == name)?;
        let takes_threshold = passes.intersects(passes!(SPLIT NARROW_LOADS)) && !passes.contains(Passes::SIZE);
        Some(match value {
            Some(value) if !takes_threshold || value.parse::<f64>().is_err() => {
                Err(format!("--{name} cannot be `{value}`"))
            }
            _ => Ok(passes),
        })
    }
}

/// How to optimise.
#[derive(Clone, Debug)]
pub struct Options {
    pub passes: Passes,
    /// New defaults for specialisation constants: the `SpecId`, and the value as `spirv-as` would spell it.
    pub spec_defaults: Vec<(u32, String)>,
    /// Descriptor sets to renumber, from the first to the second, in order.
    pub descriptor_sets: Vec<(u32, u32)>,
    /// Validate the input first. Without this, an invalid module may give an invalid or a different result.
    pub validate: bool,
    /// Validate the result too.
    pub validate_output: bool,
    pub validator: madder_validate::Options,
    /// Ids are compacted if the result's bound would be larger, and it is an error if that does not help.
    pub max_id_bound: u32,
    /// Keep unused variables that have a binding.
    pub preserve_bindings: bool,
    /// Keep unused specialisation constants.
    pub preserve_spec_constants: bool,
    /// Keep the unused variables of entry points' interfaces. Outputs always stay.
    pub preserve_interface: bool,
}

impl Options {
    pub fn new(passes: Passes) -> Options {
        Options {
            passes,
            spec_defaults: Vec::new(),
            descriptor_sets: Vec::new(),
            validate: true,
            validate_output: false,
            validator: madder_validate::Options::default(),
            max_id_bound: MAX_ID_BOUND,
            preserve_bindings: false,
            preserve_spec_constants: false,
            preserve_interface: false,
        }
    }
}
