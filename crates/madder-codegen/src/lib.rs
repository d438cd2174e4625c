//! The back end: from one kernel's IR to its machine code and what a runtime must know to launch it.

mod copies;
mod divergence;
mod finish;
mod lanes;
mod launch;
mod lower;
mod mir;
mod optimize;
mod paths;
mod prologue;
mod registers;
mod report;
mod schedule;
mod select;
mod tuning;

use std::ops::Range;

use madder_emit::{EmitError, Emitter};
use madder_ir::{Function, Kernel, Module};
use madder_isa::Reg;
use madder_object::{ArgKind, FloatMode, Inputs, KernelInfo};
use madder_opt::{InlineBudget, Source, TooLarge, UnrollBudget};
use madder_target::{Feature, Target, Usage, Wave};

use crate::finish::{Finisher, MATRIX_AGPRS, Stack};
use crate::mir::File;
use crate::optimize::Optimizer;
use crate::prologue::{emit_prologue, input_sgprs, scratch_descriptor, scratch_inputs};
use crate::registers::Reserved;
use crate::schedule::Budget;
use crate::select::Linkage;

pub use crate::launch::{Lanes, Launch};
pub use crate::report::{Report, Stopwatch};
pub use crate::tuning::{Floors, Goal, Tuning};

/// The largest workgroup that a kernel without a required size must be able to run with.
const DEFAULT_WORKGROUP_SIZE: u32 = 256;

/// The ways of running that the user can switch on. Each has no effect on a target that lacks it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modes {
    /// A workgroup stays on one compute unit of a work-group processor.
    pub compute_unit: bool,
    /// A workgroup may spread over compute units (`tgsplit`), and so can have no LDS.
    pub split_workgroups: bool,
    /// The first kernel arguments arrive in SGPRs.
    pub preload_arguments: bool,
    /// Global loads and stores from a uniform base use buffer instructions.
    pub buffers_for_global: bool,
    /// Every buffer is smaller than 4 GiB and is passed by its start, so offsets have 32 bits.
    pub small_buffers: bool,
}

/// How to compile a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub target: Target,
    pub wave: Wave,
    pub modes: Modes,
    pub inline: InlineBudget,
    pub unroll: UnrollBudget,
    pub tuning: Tuning,
    pub floors: Floors,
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
    #[error("it uses LDS, which split workgroups do not have")]
    SplitLds,
    #[error(transparent)]
    Emit(#[from] EmitError),
}

/// Compiles kernels one at a time, and keeps its memory for the next.
#[derive(Default)]
pub struct Codegen {
    pub report: Report,
    optimizer: Optimizer,
    divergence: divergence::Divergence,
    scheduler: schedule::Scheduler,
    selection: select::State,
    code: mir::Code,
    allocator: registers::Allocator,
    sequencer: copies::Sequencer,
    emitter: Emitter,
}

/// What a kernel and the functions that it calls have in common.
struct Job<'a> {
    module: &'a Module,
    kernel: &'a Kernel,
    options: &'a Options,
    /// None for an HSA kernel.
    launch: Option<Launch>,
    /// How many registers of each file may be allocated.
    limits: [u32; 2],
    reserved: Reserved,
    /// The accumulation registers that spilled VGPRs may take.
    spill_agprs: Range<u32>,
    /// The kernel's position in the program.
    first_function: usize,
}

impl Codegen {
    /// Must come before the kernels of each module.
    pub fn begin_module(&mut self, module: &Module) {
        self.optimizer.begin_module(module);
    }

    /// The optimised IR of the last kernel and of the functions that it calls.
    pub fn optimized(&self) -> impl Iterator<Item = &Function> {
        self.optimizer.units().iter().map(|unit| &unit.function)
    }

    /// Appends one kernel of the module to a program's functions, and then those that it calls.
    pub fn compile(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        options: &Options,
        launch: Option<Launch>,
        functions: &mut Vec<madder_object::Function>,
    ) -> Result<(), Error> {
        let Options { target, wave, .. } = *options;
        let mut info = initial_info(kernel, options)?;
        self.optimizer.launch = launch;
        self.optimizer.optimize(module, kernel, options, &mut info)?;
        self.report.stopwatch.lap("optimise");
        info.lds_bytes = info.lds_bytes.max(options.floors.lds_bytes);
        check(target, "bytes of LDS", info.lds_bytes.into(), target.limits().lds_bytes)?;
        let has_dynamic_lds = info.signature.args.iter().any(|arg| arg.kind == ArgKind::DynamicSharedPointer);
        if info.split_workgroups && (info.lds_bytes > 0 || has_dynamic_lds) {
            return Err(Error::SplitLds);
        }

        let workgroup_size = kernel.workgroup_size.map_or(DEFAULT_WORKGROUP_SIZE, |size| size.iter().product());
        let (limits, has_calls) = (register_limits(options, workgroup_size), self.optimizer.units().len() > 1);
        let first_vgpr = if target.has(Feature::PackedWorkItemId) { 1 } else { info.workitem_id_dimensions.into() };
        let first_vgpr = launch.map_or(first_vgpr, |launch| launch.vgprs.max(first_vgpr));
        let mut reserved = Reserved { scratch_descriptor: None, first_vgpr, end_with_calls: None };
        let first_lane_vgpr = reserved.first_lane_vgpr(true);
        reserved.end_with_calls = has_calls.then_some(first_lane_vgpr + 1);
        let agprs = if has_calls { 0 } else { agprs_beside(limits[1], target, wave, workgroup_size).min(limits[1]) };
        let first_agpr = if target.has(Feature::UnifiedAgprs) { 0 } else { MATRIX_AGPRS.min(agprs) };
        let (spill_agprs, first_function) = (first_agpr..agprs, functions.len());
        let mut job = Job { module, kernel, options, launch, limits, reserved, spill_agprs, first_function };

        // Spills decide whether scratch must be set up, and how many VGPRs every function must set aside for SGPRs.
        let slot_bytes = info.scratch_bytes;
        loop {
            let sets_scratch_up = info.scratch_bytes > 0;
            if sets_scratch_up {
                info.inputs |= if launch.is_none() { scratch_inputs(target) } else { Inputs::empty() };
                job.reserved.scratch_descriptor = scratch_descriptor(target, launch);
            }
            if options.modes.preload_arguments && target.has(Feature::KernargPreload) && !has_calls && launch.is_none()
            {
                let room = target.limits().user_sgprs - info.first_preloaded_sgpr();
                let is_read = info.inputs.contains(Inputs::KERNARG_PTR);
                info.preloaded_words = if is_read { room.min(kernel.argument_bytes() / 4) } else { 0 };
            }
            let lanes = self.generate_all(&job, slot_bytes, &mut info, functions)?;
            let needed = first_lane_vgpr + lanes.div_ceil(wave.lanes());
            match &mut job.reserved.end_with_calls {
                Some(end) if *end < needed => *end = needed,
                _ if info.scratch_bytes > 0 && !sets_scratch_up && !scratch_inputs(target).is_empty() => {}
                _ => break,
            }
            functions.truncate(job.first_function);
        }
        raise_to_floors(&mut info, options, workgroup_size)?;
        let fits = |info: &KernelInfo| {
            info.vgprs <= vgprs_for(options, info.max_workgroup_size)
                && info.agprs <= agprs_beside(info.vgprs, target, wave, info.max_workgroup_size)
        };
        while kernel.workgroup_size.is_none() && info.max_workgroup_size > workgroup_size && !fits(&info) {
            info.max_workgroup_size /= 2;
        }
        functions[job.first_function].kernel = Some(info);
        Ok(madder_emit::add_preload_prologue(&mut functions[job.first_function], target)?)
    }

    /// Generates each function after its callers. Returns how many lanes the spilled SGPRs take.
    fn generate_all(
        &mut self,
        job: &Job,
        slot_bytes: u32,
        info: &mut KernelInfo,
        functions: &mut Vec<madder_object::Function>,
    ) -> Result<u32, Error> {
        let Options { target, wave, .. } = *job.options;
        let room = target.limits().scratch_bytes_per_wave / wave.lanes();
        let check_scratch = |bytes| check(target, "bytes of scratch for each work-item", bytes, room);
        check_scratch(slot_bytes.into())?;
        (info.sgpr_spills, info.vgpr_spills) = (0, 0);
        let mut stacks = vec![Stack { lane: 0, byte: slot_bytes.next_multiple_of(4) }; self.optimizer.units().len()];
        let mut most_lanes = 0;
        for index in 0..stacks.len() {
            self.select_and_allocate(job, index, info, 0)?;
            let (start, [lanes, dwords]) = (stacks[index], self.allocator.spiller.place_counts);
            let dwords = dwords.saturating_sub(job.spill_agprs.len() as u32);
            check_scratch(u64::from(start.byte) + 4 * u64::from(dwords))?;
            let end = Stack { lane: start.lane + lanes, byte: start.byte + 4 * dwords };
            for &callee in &self.optimizer.units()[index].callees {
                let stack = &mut stacks[self.optimizer.callees[callee as usize].unit];
                *stack = Stack { lane: stack.lane.max(end.lane), byte: stack.byte.max(end.byte) };
            }
            (most_lanes, info.scratch_bytes) = (most_lanes.max(end.lane), info.scratch_bytes.max(end.byte));
            self.report.stopwatch.lap("allocate");
            functions.push(self.emit(job, index, start, info)?);
            self.report.stopwatch.lap("emit");
        }
        Ok(most_lanes)
    }

    fn select_and_allocate(&mut self, job: &Job, index: usize, info: &KernelInfo, overshoot: u32) -> Result<(), Error> {
        let Options { target, wave, modes, tuning, .. } = *job.options;
        let (unit, callees) = (&self.optimizer.units()[index], &self.optimizer.callees[..]);
        let (function, divergence) = (&unit.function, &mut self.divergence);
        let source = Source { function, uses: &unit.uses, constant_data: &job.module.constant_data };
        let linkage = Linkage {
            parameters: (index > 0).then_some(&callees[unit.number as usize].parameters),
            callees,
            passed: self.optimizer.passed,
            reserved: job.reserved,
            launch: job.launch,
            first_function: job.first_function,
        };
        divergence.analyze(function, target, wave, index == 0);
        let workgroup_size = job.kernel.workgroup_size.map_or(DEFAULT_WORKGROUP_SIZE, |size| size.iter().product());
        let usage = Usage { lds_bytes: info.lds_bytes, workgroup_size, ..Usage::default() };
        for is_frugal in [false, true] {
            let is_large = tuning.frugal_above.is_some_and(|size| function.insts.len() > size as usize);
            let is_frugal = is_frugal || is_large || tuning.goal == Goal::Registers;
            let budget = Budget {
                target,
                wave,
                usage,
                max_vgprs: job.limits[File::Vector as usize],
                is_frugal,
                overshoot,
                tuning,
            };
            self.scheduler.schedule(source, divergence, budget);
            self.report.stopwatch.lap("schedule");
            let (code, state, float_mode) = (&mut self.code, &mut self.selection, job.kernel.float_mode);
            select::Selector {
                source,
                function,
                divergence,
                target,
                wave,
                modes,
                tuning,
                float_mode,
                linkage,
                info,
                code,
                state,
            }
            .select(&self.scheduler.order);
            self.report.stopwatch.lap("select");
            let fits = self.allocator.measure(&mut self.code, job.limits);
            self.report.stopwatch.lap("allocate");
            if fits || is_frugal {
                break;
            }
        }
        let peaks = self.report.lists_peaks.then(|| self.allocator.peaks());
        let allocated = self.allocator.allocate(&mut self.code, target, wave, job.limits, job.reserved);
        let reserved = self.allocator.reserved_vgprs.into();
        check(target, "VGPRs to hold its spilled SGPRs", reserved, target.limits().addressable_vgprs)?;
        allocated.map_err(|file| Error::Registers {
            file: if file == File::Vector { "VGPRs" } else { "SGPRs" },
            limit: job.limits[file as usize],
        })?;
        let vgprs = self.allocator.assignment.counts[File::Vector as usize] as u32;
        if let Some(excess) = self.scheduler.overshoot(vgprs).filter(|_| overshoot == 0) {
            return self.select_and_allocate(job, index, info, excess);
        }
        if self.report.lists_pressure {
            let (order, vgprs) = self.scheduler.pressure_of_result(source, divergence);
            self.report.note_pressure(function, order, vgprs);
        }
        peaks.into_iter().for_each(|peaks| self.report.note_peaks(function, peaks));
        Ok(())
    }

    /// Encodes the allocated code, and notes in `info` the registers that it uses.
    fn emit(
        &mut self,
        job: &Job,
        index: usize,
        stack: Stack,
        info: &mut KernelInfo,
    ) -> Result<madder_object::Function, Error> {
        let Options { target, wave, .. } = *job.options;
        let Codegen { code, allocator, emitter, sequencer, .. } = self;
        info.sgpr_spills += allocator.spiller.spilled[File::Scalar as usize];
        info.vgpr_spills += allocator.spiller.spilled[File::Vector as usize];
        let [sgprs, vgprs] = allocator.assignment.counts.map(|count| count as u32);
        let is_kernel = index == 0;
        let sgprs =
            sgprs.max(job.reserved.sgprs().end).max(if is_kernel { 0 } else { u32::from(mir::RETURN_ADDRESS.0) + 2 });
        let spare_sgprs = Reg::s(sgprs.next_multiple_of(2) as u16);

        let inputs = input_sgprs(target, info, job.launch);
        let prologue_sgprs = if is_kernel { emit_prologue(emitter, target, info, job.launch) } else { 0 };
        let mut finisher = Finisher {
            code,
            allocator,
            emitter,
            sequencer,
            target,
            wave,
            spare_sgprs,
            uses_spare_sgprs: false,
            in_spare: None,
            stack,
            scratch_descriptor: job.reserved.scratch_descriptor.unwrap_or(Reg::s(0)),
            spill_agprs: job.spill_agprs.clone(),
            agprs: 0,
        };
        finisher.run();
        let Finisher { uses_spare_sgprs, agprs, .. } = finisher;
        (info.vgprs, info.agprs) = (info.vgprs.max(vgprs).max(allocator.reserved_vgprs), info.agprs.max(agprs));
        let release_vgprs = info.vgprs > target.max_vgprs_for_waves(wave, target.limits().waves_per_simd)
            && target.has(Feature::EarlyVgprRelease)
            && job.kernel.shader.is_none()
            && info.scratch_bytes == 0
            && job.reserved.end_with_calls.is_none();
        let long_branch_sgprs = Some(spare_sgprs);
        let schedule = job.options.tuning.schedules_late;
        let mut emitting =
            madder_emit::Options { is_kernel, schedule, release_vgprs, long_branch_sgprs, ..Default::default() };
        if matches!(job.options.tuning.goal, Goal::Size) {
            (emitting.delays, emitting.release_vgprs) = (madder_emit::Delays::Never, false);
        }
        let output = emitter.finish(target, wave, &emitting)?;

        info.vgprs = info.vgprs.max(output.min_vgprs);
        let used = if uses_spare_sgprs || output.used_long_branch_sgprs { u32::from(spare_sgprs.0) + 2 } else { sgprs };
        info.sgprs = info.sgprs.max(target.declared_sgprs(used.max(inputs).max(prologue_sgprs)));

        let own_name = &self.optimizer.units()[index].function.name;
        let name = if is_kernel { own_name.clone() } else { format!("{}.{index}.{own_name}", job.kernel.name) };
        Ok(madder_object::Function {
            name,
            code: output.code.clone(),
            fixups: output.fixups.clone(),
            positions: output.positions.clone(),
            kernel: None,
        })
    }
}

fn raise_to_floors(info: &mut KernelInfo, options: &Options, workgroup_size: u32) -> Result<(), Error> {
    let Options { target, wave, floors, tuning, .. } = *options;
    info.scratch_bytes = info.scratch_bytes.next_multiple_of(tuning.stack_alignment);
    check(target, "SGPRs", floors.sgprs.into(), target.usable_sgprs())?;
    info.sgprs = info.sgprs.max(target.declared_sgprs(floors.sgprs));
    if floors.vgprs > info.vgprs {
        check(
            target,
            "VGPRs for each work-item of a workgroup",
            floors.vgprs.into(),
            vgprs_for(options, workgroup_size),
        )?;
        check(
            target,
            "AGPRs beside its VGPRs",
            info.agprs.into(),
            agprs_beside(floors.vgprs, target, wave, workgroup_size),
        )?;
        info.vgprs = floors.vgprs;
    }
    Ok(())
}

/// The most VGPRs with which a workgroup of this size still fits.
fn vgprs_for(&Options { target, wave, modes, .. }: &Options, workgroup_size: u32) -> u32 {
    // One compute unit has half the SIMDs of a work-group processor.
    let crowding = if modes.compute_unit && target.has(Feature::WorkGroupProcessor) { 2 } else { 1 };
    target.max_vgprs_for_waves(wave, target.min_waves_for_workgroup(wave, crowding * workgroup_size))
}

/// The same for the accumulation registers of a kernel that has so many VGPRs.
fn agprs_beside(vgprs: u32, target: Target, wave: Wave, workgroup_size: u32) -> u32 {
    let granule = target.vgpr_allocation_granule(wave);
    let share = target.vgprs_per_simd(wave) / target.min_waves_for_workgroup(wave, workgroup_size) / granule * granule;
    let taken = if target.has(Feature::UnifiedAgprs) { vgprs.next_multiple_of(granule) } else { 0 };
    share.saturating_sub(taken).min(target.limits().addressable_agprs)
}

/// How many SGPRs and VGPRs may be allocated.
fn register_limits(options: &Options, workgroup_size: u32) -> [u32; 2] {
    let Options { target, max_sgprs, max_vgprs, .. } = *options;
    let vgprs = vgprs_for(options, workgroup_size).min(max_vgprs.unwrap_or(u32::MAX));
    // Two SGPRs stay spare, as does the VGPR that may have to follow a shift's count.
    let sgprs = target.usable_sgprs().min(max_sgprs.unwrap_or(u32::MAX)) & !1;
    [sgprs.saturating_sub(2), vgprs.saturating_sub(target.has(Feature::ShiftCountBug).into())]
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
    Ok(KernelInfo {
        float_mode,
        required_workgroup_size,
        uniform_workgroups,
        // A driver may keep a graphics stage from some compute units, and a group that needs both then hangs.
        wgp_mode: !options.modes.compute_unit && kernel.stage() <= madder_ir::Stage::Task,
        split_workgroups: options.modes.split_workgroups && options.target.has(Feature::UnifiedAgprs),
        ..KernelInfo::new(options.wave)
    })
}

fn check(target: Target, what: &'static str, needed: u64, limit: u32) -> Result<(), Error> {
    if needed <= limit.into() { Ok(()) } else { Err(Error::Resource { what, needed, limit: limit.into(), target }) }
}
