//! Everything that a compile can be told.

use madder_codegen::Modes;
use madder_ir::FloatFlags;
use madder_opt::{InlineBudget, UnrollBudget};
use madder_target::{Target, Wave};

use crate::{Description, Error, MetadataForm, hardware};

/// How a program is launched, and so what kind of code object holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// Kernels for HIP, OpenCL and ROCr.
    Hsa,
    /// One graphics or compute pipeline.
    Pal,
}

/// What to make.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Emit {
    /// A code object.
    #[default]
    Object,
    /// The SPIR-V that the source language's compiler gave.
    Spirv,
    /// The text of the IR as it was read.
    InputIr,
    /// The text of each kernel's IR once it is optimised.
    Ir,
    /// The description of a PAL pipeline, with all that was inferred, as TOML.
    Pipeline,
}

/// How much code may grow for speed. The levels differ in which loops are unrolled, and in how much is inlined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OptLevel {
    /// None.
    O0,
    /// Those that ask for it, and those that keep an array out of memory.
    O1,
    /// Small ones too.
    #[default]
    O2,
    /// Larger ones too.
    O3,
    /// Only the smallest.
    Size,
}

/// How closely float arithmetic follows IEEE 754, beyond what the module itself says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MathOptions {
    /// Whether a product may fuse with a sum; `None` leaves it to the module.
    pub contract: Option<bool>,
    pub no_signed_zeros: bool,
    pub finite_only: bool,
    pub reassociate: bool,
    /// Use the hardware's approximate functions in OpenCL kernels too.
    pub relaxed_functions: bool,
    /// Round 32-bit division and square roots correctly.
    pub exact_divide_sqrt: bool,
    /// Flush 32-bit denormals to zero.
    pub flush_denormals: bool,
}

/// How to compile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub target: Target,
    /// The target's default if absent.
    pub wave: Option<Wave>,
    /// If absent, PAL for graphics stages and HSA for the rest.
    pub abi: Option<Abi>,
    /// The state of a PAL pipeline, and how its metadata is written.
    pub pipeline: Description,
    pub metadata: MetadataForm,
    pub modes: Modes,
    pub emit: Emit,
    pub opt_level: OptLevel,
    /// Values of specialisation constants by id. `0x...` is the raw bits; anything else is read as the constant's type.
    pub spec_constants: Vec<(u32, String)>,
    /// The entry points to compile; all of them if empty.
    pub entries: Vec<String>,
    /// Stray buffer loads give zero, and stray stores are dropped. Always so for WGSL.
    pub robust: bool,
    pub math: MathOptions,
    /// Every launch is a whole number of workgroups. Always so for shaders, and for OpenCL C before 2.0.
    pub uniform_workgroups: bool,
    /// Spill rather than use more VGPRs than this.
    pub max_vgprs: Option<u32>,
    /// The same for SGPRs, not counting VCC.
    pub max_sgprs: Option<u32>,
    /// The language, and what its compiler is told.
    pub source: madder_source::Options,
}

impl Options {
    /// The defaults for a target.
    pub fn new(target: Target) -> Options {
        Options {
            target,
            wave: None,
            abi: None,
            pipeline: Description::default(),
            metadata: MetadataForm::default(),
            modes: Modes::default(),
            emit: Emit::default(),
            opt_level: OptLevel::default(),
            spec_constants: Vec::new(),
            entries: Vec::new(),
            robust: false,
            math: MathOptions::default(),
            uniform_workgroups: false,
            max_vgprs: None,
            max_sgprs: None,
            source: madder_source::Options::default(),
        }
    }

    pub(crate) fn checked_wave(&self) -> Result<Wave, Error> {
        let wave = self.wave.unwrap_or(self.target.default_wave());
        if self.target.supports(wave) { Ok(wave) } else { Err(Error::Wave(self.target)) }
    }

    fn float_flags(&self) -> FloatFlags {
        let mut float_flags = FloatFlags::empty();
        float_flags.set(FloatFlags::CONTRACT, self.math.contract == Some(true));
        float_flags.set(FloatFlags::NO_SIGNED_ZERO, self.math.no_signed_zeros);
        float_flags.set(FloatFlags::FINITE, self.math.finite_only);
        float_flags.set(FloatFlags::REASSOCIATE, self.math.reassociate);
        float_flags
    }

    pub(crate) fn for_amd_il(&self) -> madder_amdil::Options {
        madder_amdil::Options { entries: self.entries.clone(), float_flags: self.float_flags() }
    }

    pub(crate) fn for_translation(&self, wave: Wave, has_wgsl: bool) -> madder_spirv::Options {
        madder_spirv::Options {
            spec_constants: self.spec_constants.clone(),
            entries: self.entries.clone(),
            wave_size: wave.lanes(),
            descriptor_tables: self.abi == Some(Abi::Pal),
            descriptors: hardware::descriptor_format(self.target),
            fragments: hardware::fragment_layout(self.target, wave),
            robust: self.robust || has_wgsl,
            float_flags: self.float_flags(),
            no_contraction: self.math.contract == Some(false),
            relaxed_math: self.math.relaxed_functions,
            exact_divide_sqrt: self.math.exact_divide_sqrt,
            flush_denormals: self.math.flush_denormals,
            uniform_workgroups: self.uniform_workgroups,
        }
    }

    pub(crate) fn for_back_end(&self, wave: Wave) -> madder_codegen::Options {
        let [plain, private_array, requested] = match self.opt_level {
            OptLevel::O0 => [0, 0, 0],
            OptLevel::O1 => [8, 4000, 40_000],
            OptLevel::O2 => [300, 4000, 40_000],
            OptLevel::O3 => [1200, 16_000, 100_000],
            OptLevel::Size => [8, 100, 100],
        };
        let unroll = UnrollBudget { plain, private_array, requested };
        let (base, growth) = match self.opt_level {
            OptLevel::O0 => (0, 0),
            OptLevel::Size => (500, 2),
            OptLevel::O1 | OptLevel::O2 => (30_000, 16),
            OptLevel::O3 => (120_000, 32),
        };
        let max_passed_dwords = self.max_vgprs.map_or(48, |vgprs| (vgprs / 2).min(48));
        madder_codegen::Options {
            inline: InlineBudget { base, growth, max_passed_dwords },
            target: self.target,
            wave,
            modes: self.modes,
            unroll,
            max_vgprs: self.max_vgprs,
            max_sgprs: self.max_sgprs,
        }
    }
}
