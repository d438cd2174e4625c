//! Everything that a compile can be told.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use madder_ir::FloatFlags;
use madder_target::{Target, Wave};

use crate::{Cache, Description, Error, Floors, MetadataForm, Modes, OptLevel, SourceOptions, Tuning, hardware};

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

/// How closely float arithmetic follows IEEE 754, beyond what the module itself says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MathOptions {
    /// Whether a product may fuse with a sum; `None` leaves it to the module.
    pub contract: Option<bool>,
    /// The sign of a zero does not matter.
    pub no_signed_zeros: bool,
    /// No value is infinite or a NaN.
    pub finite_only: bool,
    /// Sums and products may be regrouped.
    pub reassociate: bool,
    /// Use the hardware's approximate functions in OpenCL kernels too.
    pub relaxed_functions: bool,
    /// Round 32-bit division and square roots correctly.
    pub exact_divide_sqrt: bool,
    /// Flush 32-bit denormals to zero.
    pub flush_denormals: bool,
    /// Whether every division by a constant becomes a multiplication, or none does; `None` keeps the accuracy.
    pub multiply_by_reciprocals: Option<bool>,
}

/// How much of the SPIR-V is validated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Validation {
    /// What the compiler relies on.
    #[default]
    AsNeeded,
    /// The rules of SPIR-V itself.
    Core,
    /// For a shader, Vulkan's rules and block layouts too.
    Client,
}

/// What a code object carries besides its code, in sections that no runtime loads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Embedding {
    /// The inputs as they were given, without the files that they include.
    pub source: bool,
    /// Those, and no code.
    pub only_source: bool,
    /// The SPIR-V of each input.
    pub spirv: bool,
    /// An input that is AMD IL.
    pub amd_il: bool,
    /// The object's own disassembly.
    pub disassembly: bool,
}

/// What is compiled when an input is a code object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// Its source, or failing that its SPIR-V or AMD IL.
    #[default]
    Earliest,
    /// Its SPIR-V.
    Spirv,
    /// Its AMD IL.
    AmdIl,
}

/// What a compile tells of its work. Asking for any of it bypasses the cache, and keeps to one thread.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reports {
    /// The time of each phase.
    pub phases: bool,
    /// The most registers that each function has live before spilling.
    pub liveness: bool,
    /// The live VGPRs at each instruction of the optimised IR.
    pub ir_liveness: bool,
    /// Where each imported name was found.
    pub linking: bool,
    /// Write the SPIR-V, the IR and the assembly to files whose names start so; if empty, as the first input's does.
    pub save_temporaries: Option<PathBuf>,
}

impl Reports {
    pub(crate) fn any(&self) -> bool {
        *self != Reports::default()
    }
}

/// How to compile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The processor.
    pub target: Target,
    /// The target's default if absent.
    pub wave: Option<Wave>,
    /// If absent, PAL for graphics stages and HSA for the rest.
    pub abi: Option<Abi>,
    /// The state of a PAL pipeline.
    pub pipeline: Description,
    /// How its metadata is written.
    pub metadata: MetadataForm,
    /// Write version 6 of the HSA code object. Otherwise only generic targets get it, and the rest version 5.
    pub code_object_v6: bool,
    /// The ways of running that are switched on.
    pub modes: Modes,
    /// What to make.
    pub emit: Emit,
    /// What a code object carries besides its code.
    pub embed: Embedding,
    /// How hard to optimise.
    pub opt_level: OptLevel,
    /// What overrides the level.
    pub tuning: Tuning,
    /// Values of specialisation constants by id. `0x...` is the raw bits; anything else is read as the constant's type.
    pub spec_constants: Vec<(u32, String)>,
    /// The entry points to compile; all of them if empty.
    pub entries: Vec<String>,
    /// Stray buffer loads give zero, and stray stores are dropped. Always so for WGSL.
    pub robust: bool,
    /// What float arithmetic may do.
    pub math: MathOptions,
    /// Every launch is a whole number of workgroups. Always so for shaders, and for OpenCL C before 2.0.
    pub uniform_workgroups: bool,
    /// Spill rather than use more VGPRs than this.
    pub max_vgprs: Option<u32>,
    /// The same for SGPRs, not counting VCC.
    pub max_sgprs: Option<u32>,
    /// The language, and what its compiler is told.
    pub source: SourceOptions,
    /// Spill rather than use so many registers that fewer waves than this fit on a SIMD.
    pub min_waves: Option<u32>,
    /// What each kernel declares at least.
    pub floors: Floors,
    /// What is compiled when an input is a code object.
    pub origin: Origin,
    /// How much of the SPIR-V is validated.
    pub validation: Validation,
    /// Pass the SPIR-V through the optimiser of `madder opt` first.
    pub round_trip: bool,
    /// What the compile tells of its work.
    pub reports: Reports,
    /// Warnings about the options themselves, which each output repeats.
    pub notes: Vec<String>,
    /// Leave all warnings out.
    pub hides_warnings: bool,
    /// Where results are kept for later runs. There is none by default.
    pub cache: Option<Cache>,
    /// The most threads that compile the kernels of one module. The bytes do not depend on it.
    pub jobs: NonZeroUsize,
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
            source: SourceOptions::default(),
            code_object_v6: false,
            embed: Embedding::default(),
            tuning: Tuning::default(),
            min_waves: None,
            floors: Floors::default(),
            origin: Origin::default(),
            validation: Validation::default(),
            round_trip: false,
            reports: Reports::default(),
            notes: Vec::new(),
            hides_warnings: false,
            cache: None,
            jobs: NonZeroUsize::MIN,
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
        let usual = madder_spirv::Options::default();
        madder_spirv::Options {
            spec_constants: self.spec_constants.clone(),
            entries: self.entries.clone(),
            wave_size: wave.lanes(),
            first_position: self.source.debug_info.then_some(0),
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
            multiply_by_reciprocals: self.math.multiply_by_reciprocals,
            outline_library: self.tuning.calls_library,
            max_promoted_bytes: self.tuning.promoted_bytes.unwrap_or(usual.max_promoted_bytes),
            max_passed_scalars: self.tuning.passed_scalars.unwrap_or(usual.max_passed_scalars),
        }
    }

    pub(crate) fn for_back_end(&self, wave: Wave) -> madder_codegen::Options {
        let (target, level) = (self.target, self.opt_level);
        let tighter = |a: Option<u32>, b: Option<u32>| a.into_iter().chain(b).min();
        let max_vgprs = tighter(self.max_vgprs, self.min_waves.map(|waves| target.max_vgprs_for_waves(wave, waves)));
        madder_codegen::Options {
            target,
            wave,
            modes: self.modes,
            inline: self.tuning.inline_budget(level, max_vgprs),
            unroll: self.tuning.unroll_budget(level),
            tuning: self.tuning.for_back_end(level),
            floors: self.floors,
            max_vgprs,
            max_sgprs: tighter(self.max_sgprs, self.min_waves.map(|waves| target.max_sgprs_for_waves(waves))),
        }
    }
}
