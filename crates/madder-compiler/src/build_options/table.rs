//! Every build option. Parsing, `--help` and `docs/build-options.md` all come from here.

use super::Action::{self, *};
use super::has_no_effect;
use crate::{Abi, Cache, Emit, Goal, OptLevel, Options, Origin, Validation, Wave};

/// The names, what they do, and the help.
pub(super) type Row = (&'static str, Action, &'static str);

/// The first row that matches a word wins, so `-x`, whose value may be attached, comes after `-xnack`.
pub(super) const GROUPS: &[(&str, &[Row])] = &[
    ("Target and mode", TARGET),
    ("Source", SOURCE),
    ("Levels", LEVELS),
    ("Floating point", FLOATS),
    ("Resources", RESOURCES),
    ("Scheduling", SCHEDULING),
    ("Memory", MEMORY),
    ("Inlining and calls", CALLS),
    ("Loops", LOOPS),
    ("Scalars", SCALARS),
    ("SPIR-V", SPIRV),
    ("Cache", CACHE),
    ("Reports", REPORTS),
    ("What the object carries", CARRIED),
    ("Without effect", INERT),
];

fn unsafe_math(o: &mut Options) {
    let math = &mut o.math;
    (math.contract, math.no_signed_zeros, math.reassociate, math.relaxed_functions) = (Some(true), true, true, true);
}

fn aim(o: &mut Options, goal: Goal, is_on: bool) {
    o.tuning.goal = if is_on { Some(goal) } else { o.tuning.goal.filter(|&chosen| chosen != goal) };
}

fn define(o: &mut Options, name: &str, is_on: bool) {
    o.source.defines.retain(|defined| defined != name);
    o.source.defines.extend(is_on.then(|| name.into()));
}

fn cache(o: &mut Options) -> Option<&mut Cache> {
    o.cache = o.cache.take().or_else(Cache::for_user);
    o.cache.as_mut()
}

/// Stores a value, unless it could not be read.
fn set<T>(place: &mut T, value: Option<T>) -> Option<()> {
    value.map(|value| *place = value)
}

fn add<T>(list: &mut Vec<T>, value: Option<T>) -> Option<()> {
    value.map(|value| list.push(value))
}

#[rustfmt::skip]
const TARGET: &[Row] = &[
    ("-xnack -sc-xnack-iommu", Flag(|o| o.target = o.target.with_xnack()), "Make code for `xnack+`, where the processor has that setting."),
    ("-force-wave-size-32", Flag(|o| o.wave = Some(Wave::W32)), "Waves of 32 lanes."),
    ("-mwavefrontsize64", Switch(|o, on| o.wave = on.then_some(Wave::W64)), "Waves of 64 lanes."),
    ("-mcumode", Switch(|o, on| o.modes.compute_unit = on), "Keep a workgroup on one compute unit of a work-group processor."),
    ("-force-wgp-mode", Flag(|o| o.modes.compute_unit = false), "Let it use both, which is the default."),
    ("-mtgsplit", Switch(|o, on| o.modes.split_workgroups = on), "From CDNA 2 on, let a workgroup without LDS spread over compute units."),
    ("-mkernarg-preload", Switch(|o, on| o.modes.preload_arguments = on), "From CDNA 2 on, pass the first arguments in SGPRs."),
    ("-code-object-version -mcode-object-version", Text("5|6", |o, text| matches!(text, "5" | "6").then(|| o.code_object_v6 = text == "6")),
        "The version of an HSA code object. Generic targets always get 6."),
    ("-abi", Text("hsa|pal", |o, text| matches!(text, "hsa" | "pal").then(|| o.abi = Some(if text == "hsa" { Abi::Hsa } else { Abi::Pal }))),
        "The calling convention."),
    ("-just-kernel", Text("NAME", |o, name| add(&mut o.entries, Some(name.into()))), "Compile only this entry point; repeatable."),
    ("-spec-constant", Text("ID=VALUE", |o, text| {
        let (id, value) = text.split_once('=')?;
        add(&mut o.spec_constants, id.parse().ok().map(|id| (id, value.into())))
    }), "Set a specialisation constant; repeatable."),
    ("-frobust", Switch(|o, on| o.robust = on), "Stray buffer loads give zero, and stray stores are dropped."),
    ("-cl-uniform-work-group-size", Flag(|o| o.uniform_workgroups = true), "Every launch is a whole number of workgroups."),
    ("-jobs", Text("N", |o, text| set(&mut o.jobs, text.parse().ok())), "The most threads for the kernels of one module."),
];

#[rustfmt::skip]
const SOURCE: &[Row] = &[
    ("-D", Text("NAME[=VALUE]", |o, text| add(&mut o.source.defines, Some(text.into()))), "Define a macro."),
    ("-I", Text("FOLDER", |o, text| add(&mut o.source.include_dirs, Some(text.into()))), "Look for included files here too."),
    ("-x", Text("spirv|spvasm|wgsl|opencl|glsl", |o, text| set(&mut o.source.language, text.parse().ok().map(Some))), "The language of the inputs."),
    ("-w", Shared(|o| o.hides_warnings = true), "Give no warnings."),
    ("-Werror", Shared(|_| {}), "Make clang's warnings errors."),
    ("-g", Flag(|o| o.source.debug_info = true), "Keep source lines."),
    ("-cl-std", Text("VERSION", |o, text| add(&mut o.source.clang_arguments, Some(format!("-cl-std={text}")))), "The version of OpenCL C; CL1.2 by default."),
    ("-cl-kernel-arg-info", Shared(|_| {}), "Keep the names of kernel arguments."),
    ("-cl-single-precision-constant", Shared(|_| {}), "Float literals are `float`, not `double`."),
    ("-fe -cl --load-fe-dll --load-cl-dll", Text("PATH", |o, text| set(&mut o.source.clang, Some(Some(text.into())))), "The clang to run."),
];

#[rustfmt::skip]
const LEVELS: &[Row] = &[
    ("-O0 -cl-opt-disable", Flag(|o| o.opt_level = OptLevel::O0), "No unrolling, merging or scheduling. Functions with several callers stay functions."),
    ("-O1", Flag(|o| o.opt_level = OptLevel::O1), "Every pass but hoisting. Unroll the loops that ask for it or keep an array out of memory."),
    ("-O2", Flag(|o| o.opt_level = OptLevel::O2), "Hoist too, and unroll small loops. The default."),
    ("-O3", Flag(|o| o.opt_level = OptLevel::O3), "Unroll and inline four times as much."),
    ("-Os", Flag(|o| o.opt_level = OptLevel::Size), "Unroll and inline only what is tiny, and leave hints out."),
    ("-scopt --sc-opt-level", Number(|o, level| o.tuning.back_end = Some(level > 0)), "The back end alone: 0 as at -O0, and any other level as at -O2."),
];

#[rustfmt::skip]
const FLOATS: &[Row] = &[
    ("-cl-mad-enable", Flag(|o| o.math.contract = Some(true)), "Fuse products with sums, whatever the module says."),
    ("-ffma-enable -fmad-enable", Switch(|o, on| o.math.contract = Some(on)), "The same, or never."),
    ("-cl-no-signed-zeros", Flag(|o| o.math.no_signed_zeros = true), "The sign of a zero does not matter."),
    ("-cl-finite-math-only", Shared(|o| o.math.finite_only = true), "No value is infinite or a NaN."),
    ("-cl-unsafe-math-optimizations", Flag(unsafe_math), "Fuse, regroup, ignore the sign of zero, and use the hardware's approximations."),
    ("-cl-fast-relaxed-math", Shared(|o| { unsafe_math(o); o.math.finite_only = true }), "Both of the last two."),
    ("-cl-denorms-are-zero", Flag(|o| o.math.flush_denormals = true), "Flush `float` denormals to zero."),
    ("-cl-fp32-correctly-rounded-divide-sqrt", Flag(|o| o.math.exact_divide_sqrt = true), "Round `float` division and square roots correctly."),
    ("-fdiv2fmul", Switch(|o, on| o.math.multiply_by_reciprocals = Some(on)),
        "Multiply by the reciprocal of every constant divisor, or of none. By default only where the accuracy allows."),
    ("-fast-fma", Switch(|o, on| define(o, "FP_FAST_FMA", on)), "Define `FP_FAST_FMA`."),
    ("-fast-fmaf", Switch(|o, on| define(o, "FP_FAST_FMAF", on)), "Define `FP_FAST_FMAF`."),
];

#[rustfmt::skip]
const RESOURCES: &[Row] = &[
    ("-limit-vector-registers", Number(|o, count| o.max_vgprs = Some(count)), "Spill rather than use more VGPRs."),
    ("-limit-scalar-registers", Number(|o, count| o.max_sgprs = Some(count)), "The same for SGPRs, not counting VCC."),
    ("-occupancy", Number(|o, waves| o.min_waves = Some(waves)), "Spill rather than let registers keep this many waves from a SIMD."),
    ("-wokth --waves-opt-kernel-threshold", Number(|o, size| o.tuning.frugal_above = Some(size)), "Schedule a larger function for the fewest registers."),
    ("-set-vector-registers", Number(|o, count| o.floors.vgprs = count), "Declare at least this many VGPRs."),
    ("-set-scalar-registers", Number(|o, count| o.floors.sgprs = count), "Declare at least this many SGPRs."),
    ("-set-lds", Number(|o, bytes| o.floors.lds_bytes = bytes), "Declare at least this many bytes of LDS."),
];

#[rustfmt::skip]
const SCHEDULING: &[Row] = &[
    ("-fsc-min-reg-schedule -fsc-bias-schedule-to-minimize-regs", Switch(|o, on| aim(o, Goal::Registers, on)), "Aim at the fewest registers."),
    ("-fsc-bias-schedule-to-minimize-insts", Switch(|o, on| aim(o, Goal::Size, on)), "Leave out the instructions that are only hints."),
    ("-fsc-live-sched", Switch(|o, on| aim(o, Goal::Latency, !on)), "Heed live registers, which is the default. Without it loads go early even if that costs waves."),
    ("-fsc-schedule-no-reorder", Switch(|o, on| { aim(o, Goal::SourceOrder, on); o.tuning.schedules_late = on.then_some(false) }), "Keep the order of the source."),
    ("-fsc-post-ra-sched", Switch(|o, on| o.tuning.schedules_late = Some(on)), "Reorder and pair instructions once they have registers; on by default."),
    ("-scras --sc-si-opt-reg-alloc-strategy", Text("0..4", |o, text| {
        let goals = [Goal::Balanced, Goal::Balanced, Goal::Registers, Goal::Size, Goal::Balanced];
        set(&mut o.tuning.goal, goals.get(text.parse::<usize>().ok()?).copied().map(Some))
    }), "2 aims at the fewest registers, 3 at the fewest instructions, and the others at a balance."),
];

#[rustfmt::skip]
const MEMORY: &[Row] = &[
    ("-fsc-use-mubuf -fsc-use-buffer-for-hsa-global", Switch(|o, on| o.modes.buffers_for_global = on), "Reach global memory from a uniform base by buffer instructions."),
    ("-small-global-objects", Switch(|o, on| o.modes.small_buffers = on), "Use 32-bit offsets: every buffer is below 4 GiB, and is passed by its start."),
    ("-fsc-disable-merge-memory", Switch(|o, on| o.tuning.merged_bytes = on.then_some(0)), "Merge no neighbouring accesses."),
    ("-memcombine-max-vec-gen", Number(|o, bytes| o.tuning.merged_bytes = Some(bytes)), "The most bytes that they merge into; 16 by default."),
    ("-aa", Switch(|o, on| o.tuning.analyses_aliases = Some(on)), "Move accesses past others that cannot touch the same bytes; on by default."),
    ("-faa-for-barrier", Switch(|o, on| o.tuning.loads_past_barriers = on), "Move loads of read-only memory past barriers."),
    ("-stack-alignment", Text("1|2|4|..|4096", |o, text| {
        set(&mut o.tuning.stack_alignment, text.parse().ok().filter(|&bytes: &u32| bytes.is_power_of_two() && bytes <= 4096))
    }), "The least alignment of each variable in scratch."),
];

#[rustfmt::skip]
const CALLS: &[Row] = &[
    ("-ilkth --inline-kernel-size-threshold", Number(|o, size| o.tuning.inline_kernel_size = Some(size)), "Inline everything while the kernel stays within this size."),
    ("-ilsth --inline-size-threshold", Number(|o, size| o.tuning.inline_function_size = Some(size)), "Call a larger function instead of inlining it."),
    ("-ilcth --inline-cost-threshold", Number(|o, size| o.tuning.inline_cost = Some(size)), "The same if its copies after the first would be larger."),
    ("-fsc-selective-inline", Switch(|o, on| o.tuning.inlines_selectively = on), "Inline as -Os does."),
    ("-fsc-keep-calls -fuser-no-inline -fdebug-call", Switch(|o, on| o.tuning.inline_function_size = on.then_some(0)),
        "Inline only the functions that pass more than 48 registers, or half of a limit."),
    ("-flib-no-inline", Switch(|o, on| o.tuning.calls_library = on), "Call the larger built-in functions instead of building them in place."),
    ("-fmulti-level-call", Switch(|o, on| o.tuning.single_level_calls = !on), "Let a function that is called call others; on by default."),
];

#[rustfmt::skip]
const LOOPS: &[Row] = &[
    ("-unroll-threshold", Number(|o, cost| o.tuning.unroll_cost = Some(cost)), "Unroll a loop whole up to this cost; 300 at -O2."),
    ("-unroll-count", Number(|o, count| o.tuning.unroll_count = Some(count)), "Give each other innermost loop this many copies of its body."),
    ("-unroll-allow-partial", Switch(|o, on| o.tuning.unrolls_partly = on), "Give it as many as the threshold allows, up to 8."),
    ("-fsc-disable-loop-unroll", Switch(|o, on| o.tuning.never_unrolls = on), "Unroll nothing."),
    ("-licm", Switch(|o, on| o.tuning.hoists = Some(on)), "Move invariant work out of loops; on from -O2."),
];

#[rustfmt::skip]
const SCALARS: &[Row] = &[
    ("-mem2reg", Switch(|o, on| o.tuning.promoted_bytes = (!on).then_some(0)), "Keep variables in registers; on by default."),
    ("-srt --sr-threshold", Number(|o, bytes| o.tuning.promoted_bytes = Some(bytes)), "A variable of more bytes stays in memory."),
    ("-SRAE-threshold", Number(|o, count| o.tuning.promoted_elements = Some(count)), "So does an array of more elements whose index is computed; 16 by default."),
    ("-apt --ap-threshold", Number(|o, count| o.tuning.passed_scalars = Some(count)), "A variable of more scalars is passed to a function by its address; 64 by default."),
    ("-bfo", Switch(|o, on| o.tuning.selects_bit_fields = Some(on)), "Select bit-field instructions for shifts and masks; on by default."),
    ("-ebb", Switch(|o, on| o.tuning.fuses_across_blocks = on), "Fuse integer operations that have control flow between them."),
    ("-slc --simplifylibcall", Switch(|o, on| o.tuning.calls_library = !on), "Fold built-in functions of constants; on by default. Off is -flib-no-inline."),
];

#[rustfmt::skip]
const SPIRV: &[Row] = &[
    ("-fe-gen-spirv", Flag(|o| o.emit = Emit::Spirv), "Stop after the front end, and give its SPIR-V."),
    ("-round-trip-spirv", Switch(|o, on| o.round_trip = on), "Pass the SPIR-V through `madder opt -O` first."),
    ("-verify-lwspir", Flag(|o| o.validation = Validation::Core), "Validate by the rules of SPIR-V itself."),
    ("-verify-hwspir", Flag(|o| o.validation = Validation::Client), "Validate a shader by Vulkan's rules and block layouts too."),
];

#[rustfmt::skip]
const CACHE: &[Row] = &[
    ("-kernel-cache", Switch(|o, on| if on { _ = cache(o) } else { o.cache = None }), "Use the user's cache; on by default on the command line."),
    ("-kernel-cache-dir", Text("FOLDER", |o, text| set(&mut o.cache.get_or_insert_with(|| Cache::new(text)).folder, Some(text.into()))), "Use the cache in this folder."),
    ("-kernel-cache-wipe", Flag(|o| cache(o).into_iter().for_each(|cache| cache.is_wiped_first = true)), "Empty the cache first."),
    ("-kernel-cache-enforce-miss", Flag(|o| cache(o).into_iter().for_each(|cache| cache.refills = true)), "Compile even if there is an entry, and keep the result."),
];

#[rustfmt::skip]
const REPORTS: &[Row] = &[
    ("-print-compile-phases", Switch(|o, on| o.reports.phases = on), "Print the time of each phase."),
    ("-liveness", Switch(|o, on| o.reports.liveness = on), "Print the most registers that each function has live before spilling."),
    ("-prt-opt-liveness", Switch(|o, on| o.reports.ir_liveness = on), "Print the live VGPRs at each instruction of the optimised IR."),
    ("-fdebug-linker", Switch(|o, on| o.reports.linking = on), "Print where each imported name was found."),
    ("-save-temps", OptionalText("PREFIX", |o, text| set(&mut o.reports.save_temporaries, Some(Some(text.into())))),
        "Write the SPIR-V, the IR and the assembly to PREFIX.tmp.*; by default the input's name, in the current folder."),
];

#[rustfmt::skip]
const CARRIED: &[Row] = &[
    ("-fbin-source", Switch(|o, on| o.embed.source = on), "The inputs as they were given. Such an object is itself an input."),
    ("-fonly-bin-source", Switch(|o, on| o.embed.only_source = on), "Those, and no code."),
    ("-fbin-spir", Switch(|o, on| o.embed.spirv = on), "Their SPIR-V."),
    ("-fbin-amdil", Switch(|o, on| o.embed.amd_il = on), "An input that is AMD IL."),
    ("-fbin-disasm", Switch(|o, on| o.embed.disassembly = on), "The disassembly."),
    ("-fforce-llvm", Switch(|o, on| o.origin = if on { Origin::Spirv } else { Origin::Earliest }), "Compile an object again from its SPIR-V, not from its source."),
    ("-use-debugil", Flag(|o| o.origin = Origin::AmdIl), "Compile an object again from its AMD IL."),
];

#[rustfmt::skip]
const INERT: &[Row] = &[
    ("-cl-strict-aliasing -cl-no-subgroup-ifp", Flag(|_| {}), "Permissions that madder has no use for."),
    ("-fbin-gpu64", Fixed(true), "Always so. Its `-fno-` form is an error."),
    ("-fbin-hsail -fbin-bif30", Fixed(false), "Errors: madder cannot make these. Their `-fno-` forms are accepted."),
    ("-lower-atomics", Switch(|o, on| o.notes.extend((!on).then(|| has_no_effect("-lower-atomics=0")))), "Always so. Turning it off gives a warning."),
    ("-sc -be -cg -link -opt --load-sc-dll --load-be-dll --load-cg-dll --load-link-dll --load-opt-dll",
        Foreign { takes_value: true }, "Libraries of AMD's compiler. Each gives a warning."),
    ("-fdisable-avx -sc-dev-format -fmacro-call -fstack-uav -fdef-res-id -fper-pointer-uav -lower-pipe-builtins",
        Foreign { takes_value: false }, "Parts that madder does not have. Each gives a warning, unless it is turned off."),
];
