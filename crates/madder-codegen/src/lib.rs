//! The back end: from one kernel's IR to its machine code and what a runtime must know to launch it.

mod copies;
mod divergence;
mod finish;
mod lower;
mod mir;
mod registers;
mod schedule;
mod select;

use madder_emit::{EmitError, Emitter};
use madder_ir::{Builder, Function, Kernel, Module, Uses};
use madder_isa::Reg;
use madder_object::{FloatMode, KernelInfo};
use madder_opt::{Expander, MemoryRules, Merger, Source, TooLarge, UnrollBudget};
use madder_target::{Target, Wave};

use crate::finish::Finisher;
use crate::mir::File;
use crate::schedule::Budget;

pub use madder_emit::supports;

/// Work, by `Op::cost`, that may be done needlessly to save a branch.
const SPECULATION_BUDGET: u32 = 12;
/// The largest workgroup that a kernel without a required size must be able to run with.
const DEFAULT_WORKGROUP_SIZE: u32 = 256;

/// How to compile a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub target: Target,
    pub wave: Wave,
    pub unroll: UnrollBudget,
    /// Spill rather than use more VGPRs than this.
    pub max_vgprs: Option<u32>,
    pub max_sgprs: Option<u32>,
}

/// Why a kernel has no machine code.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    #[error("it needs {needed} {what}, which is {} more than the {limit} that {target} has", needed - limit)]
    Resource { what: &'static str, needed: u64, limit: u64, target: Target },
    #[error("one of its instructions does not fit in {limit} {file}; raise the limit")]
    Registers { file: &'static str, limit: u32 },
    #[error(transparent)]
    Emit(#[from] EmitError),
}

/// Compiles kernels one at a time, and keeps its memory for the next.
#[derive(Default)]
pub struct Codegen {
    builder: Builder,
    expander: Expander,
    lowerer: lower::Lowerer,
    merger: Merger,
    lowered: Function,
    merged: Function,
    uses: Uses,
    divergence: divergence::Divergence,
    scheduler: schedule::Scheduler,
    selection: select::State,
    code: mir::Code,
    allocator: registers::Allocator,
    sequencer: copies::Sequencer,
    emitter: Emitter,
}

impl Codegen {
    /// Must come before the kernels of each module.
    pub fn begin_module(&mut self, module: &Module) {
        self.expander.begin_module(module);
    }

    /// The optimised IR of the last kernel.
    pub fn optimized(&self) -> &Function {
        &self.merged
    }

    /// Compiles one kernel of the module.
    pub fn compile(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        options: &Options,
    ) -> Result<madder_object::Function, Error> {
        let Options { target, wave, .. } = *options;
        let mut info = initial_info(kernel, options)?;
        self.optimize(module, kernel, options, &mut info)?;
        check(target, "bytes of LDS", info.lds_bytes.into(), target.limits().lds_bytes)?;

        let vgprs_for =
            |workgroup_size| target.max_vgprs_for_waves(wave, target.min_waves_for_workgroup(wave, workgroup_size));
        let most_vgprs = vgprs_for(kernel.workgroup_size.map_or(DEFAULT_WORKGROUP_SIZE, |size| size.iter().product()));
        let spare_sgprs =
            (options.max_sgprs.unwrap_or(u32::MAX).min(target.limits().addressable_sgprs) & !1).saturating_sub(2);
        let limits = [spare_sgprs, options.max_vgprs.unwrap_or(u32::MAX).min(most_vgprs)];

        let (function, divergence) = (&self.merged, &mut self.divergence);
        let source = Source { function, uses: &self.uses, constant_data: &module.constant_data };
        divergence.analyze(function, wave);
        for budget in [Budget::GENEROUS, Budget::FRUGAL] {
            self.scheduler.schedule(source, divergence, budget);
            let (code, state, float_mode) = (&mut self.code, &mut self.selection, kernel.float_mode);
            select::Selector { source, function, divergence, target, wave, float_mode, info: &mut info, code, state }
                .select(&self.scheduler.order);
            if self.allocator.measure(&mut self.code, limits) {
                break;
            }
        }
        self.allocator.allocate(&mut self.code, target, wave, limits).map_err(|file| Error::Registers {
            file: if file == File::Vector { "VGPRs" } else { "SGPRs" },
            limit: limits[file as usize],
        })?;
        let (code, fixups) = self.emit(options, Reg::s(spare_sgprs as u16), &mut info)?;

        while kernel.workgroup_size.is_none() && vgprs_for(info.max_workgroup_size) < info.vgprs {
            info.max_workgroup_size /= 2;
        }
        Ok(madder_object::Function { name: kernel.name.clone(), code, fixups, kernel: Some(info) })
    }

    /// Leaves the kernel's final IR in `merged`, and its use counts in `uses`.
    fn optimize(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        options: &Options,
        info: &mut KernelInfo,
    ) -> Result<(), Error> {
        let builder = &mut self.builder;
        (builder.float_mode, builder.workgroup_size, builder.speculation_budget) =
            (kernel.float_mode, kernel.workgroup_size, 0);
        let expanded = self.expander.expand(builder, module, kernel.function, options.unroll)?;

        builder.speculation_budget = SPECULATION_BUDGET;
        self.lowerer.lower(builder, expanded, module, kernel, info);
        builder.finish(&[], &mut self.lowered);
        self.uses.count(&self.lowered);

        let lowered = Source { function: &self.lowered, uses: &self.uses, constant_data: &module.constant_data };
        let negative_reach = options.target.limits().global_offset.min.unsigned_abs();
        self.merger.merge(builder, lowered, MemoryRules { unaligned_global: true, negative_reach });
        builder.finish(&[], &mut self.merged);
        self.merged.name.clone_from(&kernel.name);
        self.uses.count(&self.merged);
        debug_assert_eq!(madder_ir::verify(&self.merged).map_err(|error| error.to_string()), Ok(()));
        Ok(())
    }

    /// Encodes the allocated code, and notes in `info` what it uses.
    fn emit(
        &mut self,
        options: &Options,
        spare_sgprs: Reg,
        info: &mut KernelInfo,
    ) -> Result<(Vec<u32>, Vec<madder_object::Fixup>), Error> {
        let Options { target, wave, .. } = *options;
        let Codegen { code, allocator, emitter, sequencer, .. } = self;
        let spill_base = u64::from(info.scratch_bytes).next_multiple_of(4);
        let scratch_bytes = spill_base + 4 * u64::from(allocator.spiller.place_counts[File::Vector as usize]);
        check(
            target,
            "bytes of scratch for each work-item",
            scratch_bytes,
            target.limits().scratch_bytes_per_wave / wave.lanes(),
        )?;
        info.scratch_bytes = scratch_bytes as u32;
        [info.sgpr_spills, info.vgpr_spills] = allocator.spiller.spilled;
        let [sgprs, vgprs] = allocator.assignment.counts.map(|count| count as u32);
        info.vgprs = vgprs.max(allocator.reserved_vgprs);

        let spill_base = spill_base as u32;
        let mut finisher = Finisher {
            code,
            allocator,
            emitter,
            sequencer,
            target,
            wave,
            spare_sgprs,
            uses_spare_sgprs: false,
            spill_base,
        };
        finisher.run();
        let uses_spare_sgprs = finisher.uses_spare_sgprs;
        let release_vgprs =
            info.vgprs > target.max_vgprs_for_waves(wave, target.limits().waves_per_simd) && scratch_bytes == 0;
        let output = emitter.finish(
            target,
            wave,
            &madder_emit::Options { release_vgprs, long_branch_sgprs: Some(spare_sgprs), ..Default::default() },
        )?;

        const VCC_SGPRS: u32 = 2;
        let inputs = info.user_sgpr_count(target) + (info.inputs - madder_object::Inputs::USER).sgpr_count();
        let spare = if uses_spare_sgprs || output.used_long_branch_sgprs { u32::from(spare_sgprs.0) + 2 } else { 0 };
        info.sgprs = sgprs.max(inputs).max(spare) + VCC_SGPRS;
        Ok((output.code.clone(), output.fixups.clone()))
    }
}

fn initial_info(kernel: &Kernel, options: &Options) -> Result<KernelInfo, Error> {
    let denormals = |flush| if flush { FloatMode::FLUSH_DENORMALS } else { FloatMode::KEEP_DENORMALS };
    let float_mode = FloatMode {
        denorm_32: denormals(kernel.float_mode.flush_f32),
        denorm_16_64: denormals(kernel.float_mode.flush_f16_f64),
        // Minimum and maximum then ignore every NaN, with no instruction to quiet it first.
        ieee: false,
        ..FloatMode::default()
    };
    let size =
        kernel.workgroup_size.unwrap_or([1; 3]).iter().fold(1u64, |size, &side| size.saturating_mul(side.into()));
    check(options.target, "work-items in a workgroup", size, options.target.limits().max_workgroup_size)?;
    let (required_workgroup_size, uniform_workgroups) = (kernel.workgroup_size, kernel.uniform_workgroups);
    Ok(KernelInfo { float_mode, required_workgroup_size, uniform_workgroups, ..KernelInfo::new(options.wave) })
}

fn check(target: Target, what: &'static str, needed: u64, limit: u32) -> Result<(), Error> {
    if needed <= limit.into() { Ok(()) } else { Err(Error::Resource { what, needed, limit: limit.into(), target }) }
}
