//! The optimisation levels, and the settings that override parts of them.

use madder_opt::{InlineBudget, PartialUnroll, PromotionLimits, UnrollBudget};

use crate::Goal;

/// How hard to work, and how much code may grow for speed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OptLevel {
    /// No unrolling, merging or scheduling. Functions with several callers stay functions.
    O0,
    /// Every pass but hoisting. Unrolls the loops that ask for it, and those that keep an array out of memory.
    O1,
    /// Hoists too, and unrolls small loops.
    #[default]
    O2,
    /// Unrolls and inlines four times as much.
    O3,
    /// Unrolls and inlines only what is tiny, and leaves hints out.
    Size,
}

/// Overrides parts of the [`OptLevel`]. None of it changes what a kernel computes. Sizes count IR instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tuning {
    /// What the scheduler aims at.
    pub goal: Option<Goal>,
    /// A larger function aims at the fewest registers.
    pub frugal_above: Option<u32>,
    /// Whether the back end does its optional work at all.
    pub back_end: Option<bool>,
    /// Reorder and pair instructions once they have registers.
    pub schedules_late: Option<bool>,
    /// Move invariant work out of loops.
    pub hoists: Option<bool>,
    /// The most bytes that neighbouring accesses merge into.
    pub merged_bytes: Option<u32>,
    /// Move accesses past others that cannot touch the same bytes.
    pub analyses_aliases: Option<bool>,
    /// Move loads of read-only memory past barriers.
    pub loads_past_barriers: bool,
    /// Select bit-field instructions for shifts and masks.
    pub selects_bit_fields: Option<bool>,
    /// Fuse integer operations that have control flow between them.
    pub fuses_across_blocks: bool,
    /// The least alignment of each variable in scratch. It is rounded up to a power of two, and is at most 4096.
    pub stack_alignment: u32,
    /// The size up to which a kernel inlines everything.
    pub inline_kernel_size: Option<u32>,
    /// A larger function is called, not inlined.
    pub inline_function_size: Option<u32>,
    /// So is one whose copies after the first would be larger than this.
    pub inline_cost: Option<u32>,
    /// Keep large shared functions even in small kernels.
    pub inlines_selectively: bool,
    /// Functions that are called inline all of their own calls.
    pub single_level_calls: bool,
    /// The larger built-in functions are called, not built in place.
    pub calls_library: bool,
    /// The cost up to which a loop is unrolled whole.
    pub unroll_cost: Option<u32>,
    /// How many copies of its body each other innermost loop gets.
    pub unroll_count: Option<u32>,
    /// Without a count, as many as that cost allows.
    pub unrolls_partly: bool,
    /// No loop is unrolled.
    pub never_unrolls: bool,
    /// A variable of more bytes stays in memory.
    pub promoted_bytes: Option<u32>,
    /// So does an array of more elements whose index is computed.
    pub promoted_elements: Option<u32>,
    /// So does a variable of more scalars whose address is passed to a function.
    pub passed_scalars: Option<u32>,
}

impl Tuning {
    pub(crate) fn unroll_budget(&self, level: OptLevel) -> UnrollBudget {
        let [plain, private_array, requested] = match level {
            OptLevel::O0 => [0, 0, 0],
            OptLevel::O1 => [8, 4000, 40_000],
            OptLevel::O2 => [300, 10_000, 40_000],
            OptLevel::O3 => [1200, 16_000, 100_000],
            OptLevel::Size => [8, 100, 100],
        };
        let partial = match self.unroll_count {
            _ if self.never_unrolls => {
                return UnrollBudget { plain: 0, private_array: 0, requested: 0, partial: PartialUnroll::Never };
            }
            Some(count) => PartialUnroll::Times(count),
            None if self.unrolls_partly => PartialUnroll::WithinBudget,
            None => PartialUnroll::Never,
        };
        let plain = self.unroll_cost.unwrap_or(plain);
        UnrollBudget { plain, private_array: private_array.max(plain), requested: requested.max(plain), partial }
    }

    pub(crate) fn inline_budget(&self, level: OptLevel, max_vgprs: Option<u32>) -> InlineBudget {
        let (base, growth) = match level {
            _ if let Some(size) = self.inline_kernel_size => (size.into(), 0),
            OptLevel::O0 => (0, 0),
            _ if self.inlines_selectively || level == OptLevel::Size => (500, 2),
            OptLevel::O3 => (120_000, 32),
            _ => (30_000, 16),
        };
        InlineBudget {
            base,
            growth,
            max_passed_dwords: max_vgprs.map_or(48, |vgprs| (vgprs / 2).min(48)),
            max_callee: self.inline_function_size.map_or(u64::MAX, u64::from),
            max_added: self.inline_cost.map_or(u64::MAX, u64::from),
            allows_nesting: !self.single_level_calls,
        }
    }

    pub(crate) fn for_back_end(&self, level: OptLevel) -> madder_codegen::Tuning {
        let all = madder_codegen::Tuning::default();
        let base = match level {
            _ if !self.back_end.unwrap_or(level != OptLevel::O0) => madder_codegen::Tuning::none(),
            OptLevel::O1 => madder_codegen::Tuning { hoists: false, ..all },
            OptLevel::Size => madder_codegen::Tuning { goal: Goal::Size, ..all },
            _ => all,
        };
        madder_codegen::Tuning {
            goal: self.goal.unwrap_or(base.goal),
            frugal_above: self.frugal_above,
            schedules_late: self.schedules_late.unwrap_or(base.schedules_late),
            hoists: self.hoists.unwrap_or(base.hoists),
            merged_bytes: self.merged_bytes.unwrap_or(base.merged_bytes),
            analyses_aliases: self.analyses_aliases.unwrap_or(base.analyses_aliases),
            loads_past_barriers: self.loads_past_barriers,
            selects_bit_fields: self.selects_bit_fields.unwrap_or(base.selects_bit_fields),
            fuses_across_blocks: self.fuses_across_blocks,
            promotion: PromotionLimits {
                bytes: self.promoted_bytes.unwrap_or(base.promotion.bytes),
                places: self.promoted_elements.unwrap_or(base.promotion.places),
            },
            stack_alignment: self.stack_alignment.min(4096).next_power_of_two(),
            ..base
        }
    }
}
