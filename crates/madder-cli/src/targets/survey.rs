//! Everything that a processor has, and what madder does about it.
//!
//! Passes ask for a [`Feature`] or for an opcode. The features describe themselves; the groups of opcodes, the modes
//! and the launch's registers are named here.

use std::ops::RangeInclusive;

use madder_isa::Opcode::{self, *};
use madder_target::Treatment::{self, NotApplicable, Used};
use madder_target::{Feature, Target};

/// One thing that a processor has.
pub struct Item {
    pub name: String,
    pub meaning: &'static str,
    pub treatment: Treatment,
    /// Where an erratum is recorded.
    pub source: Option<&'static str>,
}

type List = fn(Target) -> Vec<Item>;

pub const GROUPS: [(&str, List); 4] = [
    ("features", |target| features(target, false).chain(rows(CAPABILITIES, target)).collect()),
    ("errata", |target| features(target, true).collect()),
    ("modes", |target| rows(MODES, target).collect()),
    ("user_sgprs", |target| rows(USER_SGPRS, target).collect()),
];

/// The processors that have something.
enum Has {
    All,
    Op(Opcode),
    With(Feature),
    Without(Feature),
    Gfx(RangeInclusive<u32>),
}

use Has::*;

type Row = (&'static str, Has, &'static str, Treatment);

fn features(target: Target, errata: bool) -> impl Iterator<Item = Item> {
    Feature::ALL.iter().filter(move |feature| target.has(**feature) && feature.is_erratum() == errata).map(|feature| {
        Item {
            name: format!("{feature:?}"),
            meaning: feature.description(),
            treatment: feature.treatment(),
            source: feature.source(),
        }
    })
}

fn rows(table: &'static [Row], target: Target) -> impl Iterator<Item = Item> {
    let applies = move |row: &&Row| match &row.1 {
        All => true,
        Op(opcode) => opcode.exists_on(target),
        With(feature) => target.has(*feature),
        Without(feature) => !target.has(*feature),
        Gfx(generations) => generations.contains(&target.generation()),
    };
    table.iter().filter(applies).map(|&(name, _, meaning, treatment)| Item {
        name: name.into(),
        meaning,
        treatment,
        source: None,
    })
}

const NOT_IN_SPIRV: Treatment = NotApplicable("no supported operation of SPIR-V means this");
const NOT_SELECTED: Treatment = NotApplicable("more general instructions are selected instead");
const BY_SWAP: Treatment = NotApplicable("such atomics are loops on compare-and-swap");
const NOT_COHERENT: Treatment = NotApplicable("the scalar cache is not coherent with vector memory");
const IN_32_BITS: Treatment = NotApplicable("images are addressed and accessed in 32-bit values");
const NO_INDEXING: Treatment = NotApplicable("small arrays become selections, and large ones go to scratch");

#[rustfmt::skip]
const CAPABILITIES: &[Row] = &[
    ("DoublePrecision", Op(V_FMA_F64), "f64 arithmetic, at whatever rate.", Used),
    ("DoubleRounding", Op(V_FLOOR_F64), "Rounding an f64 to a whole number.", Used),
    ("DoubleAccumulate", Op(V_FMAC_F64), "A short form of the f64 multiply-add.", Used),
    ("DoubleDpp", With(Feature::UnifiedAgprs), "DPP on 64-bit operations.", NotApplicable("the halves are moved apart")),
    ("FastDenormals", Gfx(9..=12), "f32 denormals cost no time.", NotApplicable("the module and the options choose the mode")),
    ("BitFields", Op(V_BFE_U32), "Bit-field extraction and insertion, bit counts, first set bits and carries.", Used),
    ("BitMasks", Op(V_BFM_B32), "A mask from a width and an offset.", NOT_SELECTED),
    ("UnreversedShifts", Op(V_LSHL_B32), "Shifts whose count is the second source.", NOT_SELECTED),
    ("WideMultiplyAdd", Op(V_MAD_U64_U32), "A 32-bit product with a 64-bit sum.", Used),
    ("WideShiftAdd", Op(V_LSHL_ADD_U64), "A 64-bit shift and sum in one.", NOT_SELECTED),
    ("WideMoves", Op(V_PK_MOV_B32), "Moving two VGPRs at once.", NOT_SELECTED),
    ("Swap", Op(V_SWAP_B32), "Exchanging two VGPRs.", Used),
    ("ShortFma", Op(V_FMAC_F32), "A fused multiply-add that overwrites its addend.", Used),
    ("LiteralFma", Op(V_FMAAK_F32), "A short fused multiply-add with a literal.", Used),
    ("ShortPackedFma", Op(V_PK_FMAC_F16), "A short form of the packed f16 multiply-add.", NOT_SELECTED),
    ("MadF16", Op(V_MAD_F16), "The unfused f16 multiply-add.", NotApplicable("it flushes denormals")),
    ("Extremes16", Op(V_MED3_F16), "The minimum, median and maximum of three 16-bit values.", NOT_SELECTED),
    ("PropagatingExtremes", Op(V_MINIMUM_F32), "A minimum and maximum that pass NaNs on.", NOT_IN_SPIRV),
    ("DotSigned", Op(V_DOT4_I32_I8), "Signed dot products of bytes.", Used),
    ("DotShort", Op(V_DOT2_I32_I16), "Dot products of 16-bit integers.", NOT_SELECTED),
    ("DotToHalf", Op(V_DOT2_F16_F16), "Dot products with an f16 or bf16 result.", NOT_SELECTED),
    ("DotFp8", Op(V_DOT4_F32_FP8_FP8), "Dot products of 8-bit floats.", NOT_SELECTED),
    ("MatrixFp8", Op(V_MFMA_F32_16X16X32_FP8_FP8), "Matrix products of 8-bit floats.", NotApplicable("the factors are widened to f16")),
    ("ScalarTranscendentals", Op(V_S_RCP_F32), "Transcendentals with a scalar result.", NOT_SELECTED),
    ("ScalarMultiplyHigh", Op(S_MUL_HI_U32), "The high half of a scalar product.", Used),
    ("ScalarWideArithmetic", Op(S_ADD_U64), "Scalar 64-bit sums and products.", Used),
    ("ScalarWideCompare", Op(S_CMP_EQ_U64), "Scalar 64-bit equality.", Used),
    ("ScalarImmediateCompare", Op(S_CMPK_EQ_U32), "Scalar comparisons with a 16-bit immediate.", Used),
    ("ScalarPack", Op(S_PACK_LL_B32_B16), "Joining two 16-bit halves on the scalar unit.", Used),
    ("ScalarThreeDwordLoads", Op(S_LOAD_B96), "Scalar loads of 96 bits.", Used),
    ("ScalarNarrowLoads", Op(S_LOAD_U8), "Scalar loads of bytes and 16-bit values.", NOT_SELECTED),
    ("ScalarStores", Op(S_STORE_B32), "Stores through the scalar cache.", NOT_COHERENT),
    ("ScalarAtomics", Op(S_ATOMIC_ADD_U32), "Atomics through the scalar cache.", NOT_COHERENT),
    ("ScalarScratch", Op(S_SCRATCH_LOAD_B32), "Scratch accesses through the scalar cache.", NOT_COHERENT),
    ("RelativeMoves", Op(V_MOVRELS_B32), "Registers indexed by M0.", NO_INDEXING),
    ("VgprIndexMode", Op(S_SET_GPR_IDX_ON), "A mode in which VGPR operands are indexed.", NO_INDEXING),
    ("ThreeDwordAccesses", Op(BUFFER_LOAD_B96), "Vector loads and stores of 96 bits.", Used),
    ("WideLds", Op(DS_LOAD_B128), "LDS accesses of 96 and 128 bits.", Used),
    ("HighHalfStores", Op(DS_STORE_B16_D16_HI), "Stores from the high half of a register.", Used),
    ("HalfLoads", Op(GLOBAL_LOAD_D16_B16), "Loads that keep the other half of their register.", NOT_SELECTED),
    ("LaneAddressedAccesses", Op(GLOBAL_LOAD_ADDTID_B32), "Accesses whose offset is the lane's number.", NOT_SELECTED),
    ("ScratchWithTwoAddresses", With(Feature::ArchitectedScratch), "Scratch accesses that add an SGPR and a VGPR.", NOT_SELECTED),
    ("SignedScratchAddresses", Gfx(12..=12), "Negative scratch addresses with positive offsets.", NOT_SELECTED),
    ("CheckedScratch", Gfx(6..=8), "The private buffer checks its range, so an address must not be negative.", Used),
    ("RegisterOnlyBufferOffset", Gfx(12..=12), "A buffer's scalar offset cannot be a constant.", Used),
    ("LdsAtomicAddF32", Op(DS_ADD_F32), "Atomic f32 addition in LDS.", Used),
    ("AtomicAddF64", Op(GLOBAL_ATOMIC_ADD_F64), "Atomic f64 addition in LDS and global memory.", BY_SWAP),
    ("PackedAtomics", Op(GLOBAL_ATOMIC_PK_ADD_F16), "Atomic addition of two f16 or bf16 values.", NOT_IN_SPIRV),
    ("ClampedAtomicSubtract", Op(GLOBAL_ATOMIC_CSUB_U32), "An atomic subtraction that stops at zero.", NOT_IN_SPIRV),
    ("RemoteAtomics", With(Feature::ScopeBits), "Device-scope atomics work on the memory of other devices.", NotApplicable("the module gives each atomic's scope")),
    ("GlobalDataShare", Op(DS_GWS_BARRIER), "GDS, and its barriers across workgroups.", NOT_IN_SPIRV),
    ("WaveInWorkgroup", Op(S_GET_WAVEID_IN_WORKGROUP), "An instruction for the wave's number.", NotApplicable("it follows from the work-item's id")),
    ("Clocks", All, "The real-time clock, and counters of cycles.", Used),
    ("DenormalModeInstruction", Op(S_DENORM_MODE), "Changing the denormal mode without s_setreg.", Used),
    ("Dx10Clamp", With(Feature::IeeeMode), "A mode in which clamping turns a NaN into zero.", Used),
    ("Prefetch", Op(S_PREFETCH_DATA), "Instructions that fetch data or code ahead.", NotApplicable("prefetches are hints, and are dropped")),
    ("PrefetchDistance", Op(S_SET_INST_PREFETCH_DISTANCE), "Setting how far instructions are fetched ahead.", NotApplicable("the default is kept")),
    ("RoundRobinWorkgroups", Gfx(12..=12), "Workgroups can take turns.", NotApplicable("the default order is kept")),
    ("Doorbells", Gfx(9..=12), "A trap handler can ask for its queue's doorbell.", NotApplicable("no trap is emitted")),
    ("ExtendedImages", Op(IMAGE_SAMPLE_D), "Sampling with gradients, levels, offsets and comparisons.", Used),
    ("NarrowImageAddresses", Op(IMAGE_SAMPLE_D_G16), "16-bit coordinates, gradients and channels.", IN_32_BITS),
    ("ShortImageDescriptors", Gfx(6..=8), "Image descriptors of 128 bits.", NotApplicable("runtimes pass 256 bits")),
    ("RayIntersection", Op(IMAGE_BVH_INTERSECT_RAY), "Testing a ray against a node.", NotApplicable("ray tracing is refused")),
    ("DefaultChannels", With(Feature::Images), "Channels that a store leaves out become zero, or a copy of the first.", NotApplicable("stores write every channel")),
    ("Exports", Op(EXP), "Positions, parameters and colours leave by exports.", Used),
    ("CompressedExports", Op(V_INTERP_P1_F32), "A flag for exports of 16-bit pairs, and the null target.", Used),
    ("ParameterLoads", Op(LDS_PARAM_LOAD), "Interpolation loads its parameters from LDS into VGPRs.", Used),
    ("MergedShaders", Gfx(9..=12), "Two stages run as one hardware shader.", Used),
];

#[rustfmt::skip]
const MODES: &[Row] = &[
    ("WaveSize", With(Feature::Wave32), "--wave 32 or --wave 64.", Used),
    ("ComputeUnit", With(Feature::WorkGroupProcessor), "-mcumode keeps a workgroup on one compute unit.", Used),
    ("SplitWorkgroups", With(Feature::UnifiedAgprs), "-mtgsplit spreads a workgroup over compute units.", Used),
    ("PreloadArguments", With(Feature::KernargPreload), "-mkernarg-preload passes the first arguments in SGPRs.", Used),
    ("Replay", With(Feature::Xnack), ":xnack- on the target drops the care for page faults.", Used),
    ("ErrorCorrection", With(Feature::SramEcc), ":sramecc+ or :sramecc- on the target marks the object.", Used),
    ("BuffersForGlobal", All, "-fsc-use-mubuf reaches global memory by buffer instructions.", Used),
    ("MergeAccesses", All, "-fsc-disable-merge-memory and -memcombine-max-vec-gen= limit wide accesses, in LDS too.", Used),
    ("Scheduler", All, "--schedule chooses the scheduler's goal.", Used),
    ("EmbedCode", All, "-fbin-disasm puts the disassembly in the object.", Used),
    ("ScalarGlobalLoads", All, "Uniform loads use the scalar cache.", NotApplicable("always so, where no store can come before")),
    ("UnalignedAccess", With(Feature::UnalignedGlobal), "Accesses need no natural alignment.", NotApplicable("always so, as ROCm's driver sets it")),
    ("FlatScratch", With(Feature::GlobalInstructions), "Private memory is reached by scratch_ instructions.", NotApplicable("always so")),
    ("UnsafeLdsOffsets", With(Feature::LdsOffsetBug), "Fold offsets into LDS addresses that may be negative.", NotApplicable("it can give wrong results")),
    ("TrapHandler", All, "A trap enters the runtime's handler.", NotApplicable("no trap is emitted")),
    ("PreciseMemory", All, "Wait after every access, so that a debugger sees a fault where it happens.", NotApplicable("the emulator names the instruction and the lane")),
    ("StrictSparseImages", With(Feature::Images), "Missing texels of sparse images read as zero.", NotApplicable("sparse residency is refused")),
];

/// Those that are used are enabled only for a kernel that needs them.
#[rustfmt::skip]
const USER_SGPRS: &[Row] = &[
    ("KernargSegmentPtr", All, "The address of the arguments.", Used),
    ("PrivateSegmentBuffer", Without(Feature::GlobalInstructions), "The buffer descriptor of scratch.", Used),
    ("FlatScratchInit", Without(Feature::ArchitectedScratch), "The base address of scratch.", Used),
    ("DispatchPtr", All, "The address of the dispatch packet.", NotApplicable("sizes come from the hidden arguments")),
    ("QueuePtr", All, "The address of the queue.", NotApplicable("apertures come from registers or hidden arguments")),
    ("DispatchId", All, "The number of the dispatch.", NOT_IN_SPIRV),
    ("PrivateSegmentSize", All, "The size of a work-item's scratch.", NotApplicable("it is known when compiling")),
    ("ImplicitBufferPtr", All, "The address of a table of descriptors.", NotApplicable("only Mesa's ABI has it")),
];
