//! AMD GPU processors as data: features, errata, limits and occupancy.
//!
//! ```
//! use madder_target::{Feature, Target, Wave};
//!
//! let target: Target = "navi31".parse()?;
//! assert!(target.has(Feature::DualIssue));
//! assert_eq!(target.max_vgprs_for_waves(Wave::W32, 16), 96);
//! # Ok::<(), madder_target::ParseTargetError>(())
//! ```

mod feature;
mod limits;
mod name;
mod occupancy;
mod processors;
mod treatment;

use std::fmt;

pub use feature::Feature;
pub use limits::{Limits, OffsetRange};
pub use name::ParseTargetError;
pub use occupancy::{Limiter, Occupancy, Usage};
use processors::{PROCESSORS, Processor};
pub use treatment::Treatment;

/// The number of lanes that execute together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wave {
    /// 32 lanes.
    W32,
    /// 64 lanes.
    W64,
}

impl Wave {
    /// The wave size with this many lanes.
    pub const fn from_lanes(lanes: u32) -> Option<Self> {
        match lanes {
            32 => Some(Self::W32),
            64 => Some(Self::W64),
            _ => None,
        }
    }

    /// 32 or 64.
    pub const fn lanes(self) -> u32 {
        32 * self.mask_dwords()
    }

    /// The number of SGPRs in a lane mask.
    pub const fn mask_dwords(self) -> u32 {
        self as u32 + 1
    }
}

/// A group of processors that encode the same instructions in the same way.
///
/// This selects tables. Passes ask for a [`Feature`] instead. The first set of a generation has what all of it shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum InstructionSet {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx810,
    Gfx9,
    Gfx900,
    Gfx904,
    Gfx906,
    Gfx908,
    Gfx90a,
    Gfx9_4,
    Gfx942,
    Gfx950,
    Gfx10_1,
    Gfx1011,
    Gfx1013,
    Gfx10_3,
    Gfx11,
    Gfx11_5,
    Gfx12,
}

impl InstructionSet {
    /// The number after `gfx`, from 6 to 12.
    #[inline]
    pub const fn generation(self) -> u32 {
        use InstructionSet::*;
        match self {
            Gfx6 => 6,
            Gfx7 => 7,
            Gfx8 | Gfx810 => 8,
            Gfx9 | Gfx900 | Gfx904 | Gfx906 | Gfx908 | Gfx90a | Gfx9_4 | Gfx942 | Gfx950 => 9,
            Gfx10_1 | Gfx1011 | Gfx1013 | Gfx10_3 => 10,
            Gfx11 | Gfx11_5 => 11,
            Gfx12 => 12,
        }
    }
}

/// A processor with the settings of its target id, such as `gfx90a:xnack-`.
#[derive(Clone, Copy)]
pub struct Target {
    processor: &'static Processor,
    xnack: Option<bool>,
    sramecc: Option<bool>,
}

/// The two-bit settings in an ELF header's `e_flags`, from code object version 4 on.
const XNACK_SHIFT: u32 = 8;
const SRAMECC_SHIFT: u32 = 10;
const GENERIC_VERSION_SHIFT: u32 = 24;

impl Target {
    /// The Radeon RX 7900 series.
    pub const GFX1100: Self = Self::any_setting(&processors::GFX1100);

    const fn any_setting(processor: &'static Processor) -> Self {
        Self { processor, xnack: None, sramecc: None }
    }

    /// Every known processor, oldest first.
    pub fn all() -> impl Iterator<Item = Self> {
        PROCESSORS.iter().map(Self::any_setting)
    }

    /// The processor's name without settings, such as `gfx1100`. `Display` adds them.
    pub const fn name(self) -> &'static str {
        self.processor.name
    }

    /// The code names and product names that also select this processor.
    pub const fn aliases(self) -> &'static [&'static str] {
        self.processor.aliases
    }

    /// The architecture's public name, such as `RDNA 3`.
    pub const fn architecture(self) -> &'static str {
        self.processor.family.architecture
    }

    /// Which opcode tables and encodings apply.
    #[inline]
    pub const fn instruction_set(self) -> InstructionSet {
        self.processor.family.instruction_set
    }

    /// The number after `gfx`, from 6 to 12. CDNA belongs to 9.
    #[inline]
    pub const fn generation(self) -> u32 {
        self.instruction_set().generation()
    }

    /// Whether the processor has a capability or an erratum.
    #[inline]
    pub const fn has(self, feature: Feature) -> bool {
        self.processor.features.contains(feature)
    }

    /// Register, memory and encoding limits.
    #[inline]
    pub const fn limits(self) -> &'static Limits {
        &self.processor.family.limits
    }

    /// Whether the processor can run waves of this size.
    pub const fn supports(self, wave: Wave) -> bool {
        matches!(wave, Wave::W64) || self.has(Feature::Wave32)
    }

    /// Wave32 where the processor has it.
    pub const fn default_wave(self) -> Wave {
        if self.has(Feature::Wave32) { Wave::W32 } else { Wave::W64 }
    }

    /// Whether code must be safe to replay after a page fault.
    #[inline]
    pub const fn may_replay(self) -> bool {
        self.has(Feature::Xnack) && !matches!(self.xnack, Some(false))
    }

    /// Whether a load of 16 bits or fewer can clear the rest of its register, as error correction makes it do.
    pub const fn may_clear_other_half(self) -> bool {
        self.has(Feature::SramEcc) && !matches!(self.sramecc, Some(false))
    }

    /// The `xnack` setting; `None` if code must run either way or the processor lacks it.
    pub const fn xnack(self) -> Option<bool> {
        self.xnack
    }

    /// The same target with `xnack+`, where the processor has that setting.
    pub const fn with_xnack(self) -> Self {
        Self { xnack: if self.has(Feature::Xnack) { Some(true) } else { None }, ..self }
    }

    /// The `sramecc` setting; `None` if code must run either way or the processor lacks it.
    pub const fn sramecc(self) -> Option<bool> {
        self.sramecc
    }

    /// The `EF_AMDGPU_MACH` number.
    pub const fn elf_machine(self) -> u8 {
        self.processor.elf_machine
    }

    /// The whole `e_flags` word of a code object for this target.
    pub fn elf_flags(self) -> u32 {
        let bits = |feature, setting| match setting {
            _ if !self.has(feature) => 0,
            None => 1,
            Some(false) => 2,
            Some(true) => 3,
        };
        u32::from(self.elf_machine())
            | bits(Feature::Xnack, self.xnack) << XNACK_SHIFT
            | bits(Feature::SramEcc, self.sramecc) << SRAMECC_SHIFT
            | u32::from(self.has(Feature::Generic)) << GENERIC_VERSION_SHIFT
    }

    /// The target that an `e_flags` word names.
    pub fn from_elf_flags(flags: u32) -> Option<Self> {
        let target = Self::all().find(|target| target.elf_machine() == flags as u8)?;
        let setting =
            |feature, shift: u32| (target.has(feature) && flags >> shift & 2 != 0).then_some(flags >> shift & 1 != 0);
        Some(Self {
            xnack: setting(Feature::Xnack, XNACK_SHIFT),
            sramecc: setting(Feature::SramEcc, SRAMECC_SHIFT),
            ..target
        })
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.elf_flags() == other.elf_flags()
    }
}

impl Eq for Target {}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
