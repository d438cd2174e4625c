//! The choices that change how good the code is, and never what it computes.

use madder_opt::PromotionLimits;

/// What the scheduler aims at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Goal {
    /// The most waves, and then early loads with the registers that those leave over.
    #[default]
    Balanced,
    /// Early loads, even if they cost waves.
    Latency,
    /// The fewest registers.
    Registers,
    /// As `Balanced`, without the instructions that are only hints.
    Size,
    /// Nothing: instructions stay in the order of the source.
    SourceOrder,
}

/// What the back end may do. The default is everything that usually pays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuning {
    /// What the scheduler aims at.
    pub goal: Goal,
    /// A function of more IR instructions than this aims at the fewest registers.
    pub frugal_above: Option<u32>,
    /// Reorder and pair instructions once they have registers.
    pub schedules_late: bool,
    /// Move invariant work out of loops.
    pub hoists: bool,
    /// Turn cheap branches into selections.
    pub converts_branches: bool,
    /// Join operations on two 16-bit or 32-bit floats.
    pub packs: bool,
    /// The most bytes that neighbouring accesses merge into.
    pub merged_bytes: u32,
    /// Move accesses past others that cannot touch the same bytes.
    pub analyses_aliases: bool,
    /// Move loads of read-only memory past barriers.
    pub loads_past_barriers: bool,
    /// Select bit-field instructions for shifts and masks.
    pub selects_bit_fields: bool,
    /// Fuse integer operations that have control flow between them.
    pub fuses_across_blocks: bool,
    /// What private memory moves to registers.
    pub promotion: PromotionLimits,
    /// The least alignment of each variable in scratch: a power of two.
    pub stack_alignment: u32,
}

impl Default for Tuning {
    fn default() -> Self {
        Tuning {
            goal: Goal::Balanced,
            frugal_above: None,
            schedules_late: true,
            hoists: true,
            converts_branches: true,
            packs: true,
            merged_bytes: 16,
            analyses_aliases: true,
            loads_past_barriers: false,
            selects_bit_fields: true,
            fuses_across_blocks: false,
            promotion: PromotionLimits::default(),
            stack_alignment: 1,
        }
    }
}

impl Tuning {
    /// The least that gives working code.
    pub fn none() -> Self {
        Tuning {
            goal: Goal::SourceOrder,
            schedules_late: false,
            hoists: false,
            converts_branches: false,
            packs: false,
            merged_bytes: 0,
            ..Tuning::default()
        }
    }
}

/// What a kernel declares at least, whatever it uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Floors {
    /// Bytes of LDS.
    pub lds_bytes: u32,
    /// Numbered SGPRs.
    pub sgprs: u32,
    /// VGPRs.
    pub vgprs: u32,
}
