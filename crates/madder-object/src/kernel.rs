//! What a runtime must know about a kernel to start it.

use madder_target::{Feature, Target, Wave};

use crate::Signature;

bitflags::bitflags! {
    /// The values that a wave finds in its first SGPRs, in this order.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Inputs: u16 {
        /// The buffer descriptor of scratch, where flat scratch is not architected.
        const PRIVATE_SEGMENT_BUFFER = 1 << 0;
        /// The address of the dispatch packet.
        const DISPATCH_PTR = 1 << 1;
        /// The address of the queue.
        const QUEUE_PTR = 1 << 2;
        /// The address of the arguments.
        const KERNARG_PTR = 1 << 3;
        /// The 64-bit number of the dispatch.
        const DISPATCH_ID = 1 << 4;
        /// What FLAT_SCRATCH is set up from, where it is not architected.
        const FLAT_SCRATCH_INIT = 1 << 5;
        /// The scratch size of a work-item.
        const PRIVATE_SEGMENT_SIZE = 1 << 6;
        /// The workgroup's id in x. This is the first system SGPR; those before it are user SGPRs.
        const WORKGROUP_ID_X = 1 << 7;
        /// The workgroup's id in y.
        const WORKGROUP_ID_Y = 1 << 8;
        /// The workgroup's id in z.
        const WORKGROUP_ID_Z = 1 << 9;
        /// The number of waves in the workgroup, and which of them this is.
        const WORKGROUP_INFO = 1 << 10;
    }
}

impl Inputs {
    /// The inputs that are user SGPRs.
    pub const USER: Self = Self::from_bits_truncate(Self::WORKGROUP_ID_X.bits() - 1);
    /// The workgroup ids, by dimension.
    pub const WORKGROUP_ID: [Self; 3] = [Self::WORKGROUP_ID_X, Self::WORKGROUP_ID_Y, Self::WORKGROUP_ID_Z];

    /// How many SGPRs these inputs fill.
    pub fn sgpr_count(self) -> u32 {
        let pairs = Self::USER - Self::PRIVATE_SEGMENT_BUFFER - Self::PRIVATE_SEGMENT_SIZE;
        let quads = u32::from(self.contains(Self::PRIVATE_SEGMENT_BUFFER));
        self.bits().count_ones() + (self & pairs).bits().count_ones() + 3 * quads
    }
}

/// The MODE register that a wave starts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode {
    /// For `f32`: 0 rounds to nearest even, 1 up, 2 down and 3 toward zero.
    pub round_32: u8,
    /// The same for `f16` and `f64`.
    pub round_16_64: u8,
    /// For `f32`: bit 0 keeps denormal operands, and bit 1 denormal results.
    pub denorm_32: u8,
    /// The same for `f16` and `f64`.
    pub denorm_16_64: u8,
    /// Whether clamping turns a NaN into zero.
    pub dx10_clamp: bool,
    /// Whether minimum and maximum pass a signalling NaN on, quieted. It also disables output modifiers.
    pub ieee: bool,
    /// Whether an `f16` overflow gives the largest finite value.
    pub f16_saturates: bool,
}

impl FloatMode {
    /// The denormal setting that flushes operands and results.
    pub const FLUSH_DENORMALS: u8 = 0;
    /// The denormal setting that flushes nothing.
    pub const KEEP_DENORMALS: u8 = 3;
}

impl Default for FloatMode {
    fn default() -> Self {
        Self {
            round_32: 0,
            round_16_64: 0,
            denorm_32: Self::KEEP_DENORMALS,
            denorm_16_64: Self::KEEP_DENORMALS,
            dx10_clamp: true,
            ieee: true,
            f16_saturates: false,
        }
    }
}

/// The contents of a kernel's descriptor and metadata.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelInfo {
    /// The arguments.
    pub signature: Signature,
    /// The number of lanes in a wave.
    pub wave: Wave,
    /// The highest VGPR used, plus one.
    pub vgprs: u32,
    /// The highest accumulation register used, plus one.
    pub agprs: u32,
    /// The highest SGPR used, plus one, plus those of VCC, FLAT_SCRATCH and XNACK_MASK.
    pub sgprs: u32,
    /// The number of VGPRs that were spilled.
    pub vgpr_spills: u32,
    /// The number of SGPRs that were spilled.
    pub sgpr_spills: u32,
    /// The LDS of a workgroup, before the launch adds any.
    pub lds_bytes: u32,
    /// The scratch of a work-item.
    pub scratch_bytes: u32,
    /// Whether `scratch_bytes` is only a lower bound.
    pub dynamic_stack: bool,
    /// What the first SGPRs hold.
    pub inputs: Inputs,
    /// How many dimensions of the work-item id are set up: 1, 2 or 3.
    pub workitem_id_dimensions: u8,
    /// The floating-point mode at the start.
    pub float_mode: FloatMode,
    /// Whether a workgroup may spread over both compute units of a workgroup processor, where there are any.
    pub wgp_mode: bool,
    /// Whether the waves of a workgroup may run on different compute units of CDNA 2 and later (`tgsplit`).
    pub split_workgroups: bool,
    /// How many words from the start of the arguments arrive in SGPRs; see [`Feature::KernargPreload`].
    pub preloaded_words: u32,
    /// The only workgroup size that the kernel can run with.
    pub required_workgroup_size: Option<[u32; 3]>,
    /// The most work-items in a workgroup. A required size overrides it.
    pub max_workgroup_size: u32,
    /// Whether the grid must be a multiple of the workgroup size.
    pub uniform_workgroups: bool,
}

impl KernelInfo {
    /// A kernel that has no arguments and uses no resources.
    pub fn new(wave: Wave) -> Self {
        Self {
            signature: Signature::default(),
            wave,
            vgprs: 0,
            agprs: 0,
            sgprs: 0,
            vgpr_spills: 0,
            sgpr_spills: 0,
            lds_bytes: 0,
            scratch_bytes: 0,
            dynamic_stack: false,
            inputs: Inputs::empty(),
            workitem_id_dimensions: 1,
            float_mode: FloatMode::default(),
            wgp_mode: true,
            split_workgroups: false,
            preloaded_words: 0,
            required_workgroup_size: None,
            max_workgroup_size: 1024,
            uniform_workgroups: false,
        }
    }

    /// The number of user SGPRs, with the padding that [`Feature::UserSgprInit16Bug`] asks for.
    pub fn user_sgpr_count(&self, target: Target) -> u32 {
        let is_padded = target.has(Feature::UserSgprInit16Bug) && self.wave == Wave::W32;
        let least = if is_padded { 16 - (self.inputs - Inputs::USER).sgpr_count() } else { 0 };
        (self.first_preloaded_sgpr() + self.preloaded_words).max(least)
    }

    /// The SGPR that holds the first preloaded word of the arguments.
    pub fn first_preloaded_sgpr(&self) -> u32 {
        (self.inputs & Inputs::USER).sgpr_count()
    }

    /// The SGPR that holds the wave's byte offset in scratch, if the kernel has scratch and that is not architected.
    pub fn scratch_offset_sgpr(&self, target: Target) -> u32 {
        self.user_sgpr_count(target) + (self.inputs - Inputs::USER).sgpr_count()
    }

    /// The first SGPR of `input`, which is one of [`Self::inputs`]. All inputs must have been chosen.
    pub fn first_sgpr(&self, target: Target, input: Inputs) -> u32 {
        let before = self.inputs & Inputs::from_bits_truncate(input.bits() - 1);
        if Inputs::USER.contains(input) {
            before.sgpr_count()
        } else {
            self.user_sgpr_count(target) + (before - Inputs::USER).sgpr_count()
        }
    }
}
