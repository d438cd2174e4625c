//! The processor table.
//!
//! Each family is written as its difference from an earlier one. The facts are those of LLVM 22's `AMDGPU.td`,
//! `GCNSubtarget.h` and `AMDGPUUsage`; `tests/outside.rs` compares them with what LLVM does.

use crate::Feature::{self, *};
use crate::feature::Features;
use crate::{InstructionSet, Limits, OffsetRange};

pub(crate) struct Family {
    pub architecture: &'static str,
    pub instruction_set: InstructionSet,
    pub limits: Limits,
    features: Features,
}

pub(crate) struct Processor {
    pub name: &'static str,
    pub elf_machine: u8,
    pub family: &'static Family,
    pub features: Features,
    pub aliases: &'static [&'static str],
}

const NO_OFFSET: OffsetRange = OffsetRange::unsigned(0);

#[rustfmt::skip]
mod families {
    use super::*;

    const GFX6_ERRATA: &[Feature] = 
        &[ScalarLoadSgprHazard, StoreHoldsData, FractBug, DivScaleBug, LdsOffsetBug, InterpolationHazard, NarrowStoreBug];

    pub(super) const GFX6: Family = Family {
        architecture: "GCN 1",
        instruction_set: InstructionSet::Gfx6,
        limits: Limits {
            addressable_sgprs: 104, sgprs_per_simd: Some(512), addressable_vgprs: 256, addressable_agprs: 0,
            sgpr_granule: 8,
            wave64_vgprs_per_simd: 256, wave64_vgpr_granule: 4, user_sgprs: 16, waves_per_simd: 10,
            max_workgroup_size: 1024, lds_bytes: 32 << 10, lds_granule: 256, scratch_bytes_per_wave: 1024 * 0x1fff,
            constant_bus: 1, image_addresses: 1, clause_length: 0,
            scalar_offset: OffsetRange::unsigned(10), buffer_offset: OffsetRange::unsigned(12),
            lds_offset: OffsetRange::unsigned(16), global_offset: NO_OFFSET, scratch_offset: NO_OFFSET,
            flat_offset: NO_OFFSET,
        },
        features: Features::NONE
            .with(&[MadF32, Images, AtomicMinMaxF32, AtomicMinMaxF64, CmpxWritesMask, BufferAddress64, IeeeMode])
            .with(&[LdsNeedsM0, DivFmasHazard, LaneSelectHazard, SetRegHazard, VcczBug, PartialVccWriteBug])
            .with(&[ReducedTrigRange, MinMaxKeepsDenormals, BufferOffsetBug, IntegerGatherBug])
            .with(GFX6_ERRATA),
    };

    pub(super) const GFX7: Family = Family {
        architecture: "GCN 2",
        instruction_set: InstructionSet::Gfx7,
        limits: Limits {
            lds_bytes: 64 << 10, lds_granule: 512, scalar_offset: OffsetRange { min: 0, max: i32::MAX }, ..GFX6.limits
        },
        features: GFX6.features.with(&[FlatAddressing, UnalignedGlobal, StoreDataHazard]).without(GFX6_ERRATA),
    };

    pub(super) const GFX8: Family = Family {
        architecture: "GCN 3",
        instruction_set: InstructionSet::Gfx8,
        limits: Limits {
            addressable_sgprs: 102, sgprs_per_simd: Some(800), sgpr_granule: 4,
            scalar_offset: OffsetRange::unsigned(20), ..GFX7.limits
        },
        features: GFX7.features
            .with(&[Arithmetic16, InlineInverseTwoPi, SubDwordAddressing, Dpp, DppAcrossRows, UnpackedD16])
            .with(&[IntegerClamp, WideShuffle, MemorySgprHazard, DppHazard, ReadM0Hazard])
            .without(&[AtomicMinMaxF32, AtomicMinMaxF64, BufferAddress64, VcczBug, BufferOffsetBug]),
    };

    pub(super) const GFX810: Family = Family {
        instruction_set: InstructionSet::Gfx810,
        features: GFX8.features.with(&[ImageStoreD16Bug, ImageGatherD16Bug]).without(&[UnpackedD16]),
        ..GFX8
    };

    pub(super) const GFX9: Family = Family {
        architecture: "GCN 5",
        instruction_set: InstructionSet::Gfx9,
        limits: Limits {
            scalar_offset: OffsetRange::signed(21), global_offset: OffsetRange::signed(13),
            scratch_offset: OffsetRange::signed(13), flat_offset: OffsetRange::unsigned(12), ..GFX8.limits
        },
        features: GFX8.features
            .with(&[Xnack, Packed16, FastFma, AddNoCarry, ThreeOperandInteger, GlobalInstructions, UnalignedLds])
            .with(&[SdwaScalars, UnalignedScratch, ApertureRegisters, ScalarOffsetPair])
            .with(&[NegativeScratchOffsetBug, ReplayHazard, ImageGatherD16Bug, OneDimensionBug])
            .without(&[LdsNeedsM0, UnpackedD16, ReducedTrigRange, MinMaxKeepsDenormals, IntegerGatherBug]),
    };

    pub(super) const GFX900: Family = Family { instruction_set: InstructionSet::Gfx900, ..GFX9 };

    pub(super) const GFX904: Family =
        Family { instruction_set: InstructionSet::Gfx904, features: GFX9.features.with(&[FmaMix]), ..GFX9 };

    pub(super) const GFX906: Family = Family {
        instruction_set: InstructionSet::Gfx906,
        features: GFX904.features.with(&[SramEcc, DotF16, DotUnsigned]),
        ..GFX9
    };

    pub(super) const GFX908: Family = Family {
        architecture: "CDNA 1",
        instruction_set: InstructionSet::Gfx908,
        limits: Limits { addressable_agprs: 256, ..GFX9.limits },
        features: GFX906.features.with(&[Mfma, MfmaHazard, MfmaConstantBug]),
    };

    pub(super) const GFX90A: Family = Family {
        architecture: "CDNA 2",
        instruction_set: InstructionSet::Gfx90a,
        limits: Limits { wave64_vgprs_per_simd: 512, wave64_vgpr_granule: 8, waves_per_simd: 8, ..GFX908.limits },
        features: GFX908.features
            .with(&[UnifiedAgprs, PackedF32, PackedWorkItemId, KernargPreload, AtomicAddF32, AtomicMinMaxF64])
            .with(&[InstructionPrefetch, DppRowShare, BarrierWithoutWait, AlignedVgprs, DotHazard, ShiftCountBug])
            .without(&[MfmaConstantBug, ImageGatherD16Bug]),
    };

    pub(super) const GFX9_4: Family = Family {
        architecture: "CDNA 3",
        instruction_set: InstructionSet::Gfx9_4,
        features: GFX90A.features
            .with(&[ArchitectedScratch, ScratchWithoutAddress, ScopeBits, AtomicAddKeepsDenormals])
            .with(&[TransForwardingHazard, PartialResultHazard, ValuSgprHazard, DotHalfSelectBug])
            .without(&[Images, MadF32, ShiftCountBug, OneDimensionBug]),
        ..GFX90A
    };

    pub(super) const GFX942: Family = Family {
        instruction_set: InstructionSet::Gfx942,
        features: GFX9_4.features.with(&[Fp8Conversion, Fp8ConversionBug]),
        ..GFX9_4
    };

    pub(super) const GFX950: Family = Family {
        architecture: "CDNA 4",
        instruction_set: InstructionSet::Gfx950,
        limits: Limits { lds_bytes: 160 << 10, lds_granule: 1280, ..GFX942.limits },
        features: GFX942.features.with(&[LaneSwapHazard]).without(&[Fp8ConversionBug]),
    };

    const RDNA: Features = GFX9.features
        .with(&[Wave32, WorkGroupProcessor, FmaMix, Vop3Literal, Dpp8, Permlane16, NonSequentialAddresses])
        .with(&[AtomicMinMaxF32, AtomicMinMaxF64, StoreCounter, HardClauses, InstructionPrefetch])
        .with(&[NullRegister, KeepsHighHalf, DppRowShare, ImageShapes, BarrierWithoutWait, OrderedFlat, DlcBypassesL1])
        .without(&[Xnack, MadF32, CmpxWritesMask, DppAcrossRows, NegativeScratchOffsetBug, PartialVccWriteBug])
        .without(&[DivFmasHazard, LaneSelectHazard, SetRegHazard, StoreDataHazard, MemorySgprHazard, DppHazard])
        .without(&[ReadM0Hazard, ReplayHazard, WideShuffle, ImageGatherD16Bug, OneDimensionBug]);

    pub(super) const GFX10_1: Family = Family {
        architecture: "RDNA 1",
        instruction_set: InstructionSet::Gfx10_1,
        limits: Limits {
            addressable_sgprs: 106, sgprs_per_simd: None, wave64_vgprs_per_simd: 512, waves_per_simd: 20,
            constant_bus: 2, image_addresses: 5, clause_length: 63, global_offset: OffsetRange::signed(12),
            scratch_offset: OffsetRange::signed(12), flat_offset: OffsetRange::unsigned(11), ..GFX9.limits
        },
        features: RDNA
            .with(&[Xnack, MadF32, NegativeUnalignedScratchOffsetBug, FlatSegmentOffsetBug, LdsMisalignedBug])
            .with(&[BranchOffset3fBug, CmpxPermlaneHazard, MemoryToScalarWriteHazard, ScalarLoadToVectorWriteHazard])
            .with(&[CmpxExecHazard, LdsBranchMemoryHazard, ImageToBufferBug, ImageClauseBug, PrefetchBug])
            .with(&[AtomicToDenormModeHazard, ReplayHazard, ScalarStoreBug, WriteLaneToImageHazard]),
    };

    pub(super) const GFX1011: Family = Family {
        instruction_set: InstructionSet::Gfx1011,
        features: GFX10_1.features.with(&[DotF16, DotUnsigned]),
        ..GFX10_1
    };

    pub(super) const GFX1013: Family = Family { instruction_set: InstructionSet::Gfx1013, ..GFX10_1 };

    pub(super) const GFX10_3: Family = Family {
        architecture: "RDNA 2",
        instruction_set: InstructionSet::Gfx10_3,
        limits: Limits { wave64_vgpr_granule: 8, waves_per_simd: 16, image_addresses: 13, ..GFX10_1.limits },
        features: RDNA.with(&[DotF16, DotUnsigned, ScratchWithoutAddress, AtomicToDenormModeHazard, ExecToImageHazard]),
    };

    const RDNA3: Features = GFX10_3.features
        .with(&[True16, DualIssue, Vop3Dpp, Permlane64, DotMixedSign, Wmma, ArchitectedScratch, PackedWorkItemId])
        .with(&[AtomicAddF32, AtomicAddKeepsDenormals, DelayAlu, EarlyVgprRelease])
        .with(&[CmpxPermlaneHazard, LdsDirectHazard, WmmaHazard, NopBeforeVgprRelease, DotHalfSelectBug])
        .without(&[ExecToImageHazard])
        .without(&[SubDwordAddressing, SdwaScalars, AtomicMinMaxF64, DlcBypassesL1, AtomicToDenormModeHazard]);
    const GFX11_ERRATA: &[Feature] = &[ScratchSwizzleBug, PartialForwardingHazard, MaskWriteHazard];

    pub(super) const GFX11: Family = Family {
        architecture: "RDNA 3",
        instruction_set: InstructionSet::Gfx11,
        limits: Limits {
            scratch_bytes_per_wave: 256 * 0x7fff, image_addresses: 5, clause_length: 32,
            global_offset: OffsetRange::signed(13), scratch_offset: OffsetRange::signed(13),
            flat_offset: OffsetRange::unsigned(12), ..GFX10_3.limits
        },
        features: RDNA3.with(GFX11_ERRATA).with(&[MadIntraForwardBug, TransUseHazard, MultisampleLoadBug, PrivilegedTrapBug]),
    };

    pub(super) const GFX11_5: Family = Family {
        architecture: "RDNA 3.5",
        instruction_set: InstructionSet::Gfx11_5,
        features: RDNA3.with(GFX11_ERRATA).with(&[ScalarFloat, DppScalarSource, ExportPriorityBug]),
        ..GFX11
    };

    pub(super) const GFX12: Family = Family {
        architecture: "RDNA 4",
        instruction_set: InstructionSet::Gfx12,
        limits: Limits {
            scratch_bytes_per_wave: 256 * 0x3ffff, scalar_offset: OffsetRange::signed(24),
            global_offset: OffsetRange::signed(24), scratch_offset: OffsetRange::signed(24),
            flat_offset: OffsetRange::signed(24), buffer_offset: OffsetRange::unsigned(23), ..GFX11.limits
        },
        features: RDNA3
            .with(&[LargeVgprFile, ScalarFloat, DppScalarSource, Fp8Conversion, ArchitectedSgprs, SplitCounters])
            .with(&[SplitBarriers, WideShuffle, SgprReadHazard, UnorderedLoadWrites, GetPcZeroExtends])
            .without(&[IeeeMode]),
    };
}

use families::*;

const fn processor(
    name: &'static str,
    elf_machine: u8,
    family: &'static Family,
    extra: &[Feature],
    aliases: &'static [&'static str],
) -> Processor {
    Processor { name, elf_machine, family, features: family.features.with(extra), aliases }
}

pub(crate) const GFX1100: Processor = processor(
    "gfx1100",
    0x41,
    &GFX11,
    &[LargeVgprFile, UserSgprInit16Bug],
    &["navi31", "RX 7900 XTX", "RX 7900 XT", "RX 7900 GRE", "Pro W7900", "Pro W7800"],
);

#[rustfmt::skip]
pub(crate) static PROCESSORS: &[Processor] = &[
    processor("gfx600", 0x20, &GFX6, &[FastFma], &["tahiti"]),
    processor("gfx601", 0x21, &GFX6, &[], &["pitcairn", "verde"]),
    processor("gfx602", 0x3a, &GFX6, &[], &["hainan", "oland"]),
    processor("gfx700", 0x22, &GFX7, &[], &["kaveri"]),
    processor("gfx701", 0x23, &GFX7, &[FastFma], &["hawaii", "FirePro W9100"]),
    processor("gfx702", 0x24, &GFX7, &[FastFma], &["R9 290", "R9 290X", "R9 390", "R9 390X"]),
    processor("gfx703", 0x25, &GFX7, &[], &["kabini", "mullins"]),
    processor("gfx704", 0x26, &GFX7, &[], &["bonaire", "HD 7790", "R7 260X"]),
    processor("gfx705", 0x3b, &GFX7, &[], &[]),
    processor("gfx801", 0x28, &GFX8, &[FastFma, Xnack, ReplayHazard], &["carrizo"]),
    processor("gfx802", 0x29, &GFX8, &[SgprInitBug], &["iceland", "tonga", "R9 285", "R9 380"]),
    processor("gfx803", 0x2a, &GFX8, &[], &["fiji", "polaris10", "polaris11", "R9 Fury", "RX 470", "RX 480", "MI8"]),
    processor("gfx805", 0x3c, &GFX8, &[SgprInitBug], &["tongapro"]),
    processor("gfx810", 0x2b, &GFX810, &[Xnack, ReplayHazard], &["stoney"]),
    processor("gfx900", 0x2c, &GFX900, &[], &["vega10", "RX Vega 56", "RX Vega 64", "MI25"]),
    processor("gfx902", 0x2d, &GFX900, &[], &["raven"]),
    processor("gfx904", 0x2e, &GFX904, &[], &["vega12"]),
    processor("gfx906", 0x2f, &GFX906, &[], &["vega20", "Radeon VII", "MI50", "MI60"]),
    processor("gfx908", 0x30, &GFX908, &[], &["arcturus", "MI100"]),
    processor("gfx909", 0x31, &GFX900, &[], &["raven2"]),
    processor("gfx90a", 0x3f, &GFX90A, &[], &["aldebaran", "MI210", "MI250", "MI250X"]),
    processor("gfx90c", 0x32, &GFX900, &[], &["renoir"]),
    processor("gfx942", 0x4c, &GFX942, &[], &["MI300A", "MI300X", "MI325X"]),
    processor("gfx950", 0x4f, &GFX950, &[], &["MI350X", "MI355X"]),
    processor("gfx9-generic", 0x51, &GFX9, &[Generic], &[]),
    processor("gfx9-4-generic", 0x5f, &GFX9_4, &[Generic], &[]),
    processor("gfx1010", 0x33, &GFX10_1, &[], &["navi10", "RX 5600 XT", "RX 5700", "RX 5700 XT"]),
    processor("gfx1011", 0x34, &GFX1011, &[], &["navi12", "Pro V520"]),
    processor("gfx1012", 0x35, &GFX1011, &[], &["navi14", "RX 5500", "RX 5500 XT"]),
    processor("gfx1013", 0x42, &GFX1013, &[], &[]),
    processor("gfx10-1-generic", 0x52, &GFX10_1, &[Generic], &[]),
    processor("gfx1030", 0x36, &GFX10_3, &[], &["navi21", "RX 6800", "RX 6800 XT", "RX 6900 XT", "Pro W6800"]),
    processor("gfx1031", 0x37, &GFX10_3, &[], &["navi22", "RX 6700 XT"]),
    processor("gfx1032", 0x38, &GFX10_3, &[CompressedImageReadBug], &["navi23", "RX 6600", "RX 6600 XT"]),
    processor("gfx1033", 0x39, &GFX10_3, &[CompressedImageReadBug], &["vangogh"]),
    processor("gfx1034", 0x3e, &GFX10_3, &[], &["navi24", "RX 6500 XT"]),
    processor("gfx1035", 0x3d, &GFX10_3, &[CompressedImageReadBug], &["rembrandt", "Radeon 680M"]),
    processor("gfx1036", 0x45, &GFX10_3, &[], &["raphael"]),
    processor("gfx10-3-generic", 0x53, &GFX10_3, &[Generic, CompressedImageReadBug], &[]),
    GFX1100,
    processor("gfx1101", 0x46, &GFX11, &[LargeVgprFile], &["navi32", "RX 7700 XT", "RX 7800 XT"]),
    processor("gfx1102", 0x47, &GFX11, &[UserSgprInit16Bug], &["navi33", "RX 7600", "RX 7600 XT"]),
    processor("gfx1103", 0x44, &GFX11, &[], &["phoenix", "Radeon 780M"]),
    processor("gfx1150", 0x43, &GFX11_5, &[], &["Strix Point", "Radeon 890M"]),
    processor("gfx1151", 0x4a, &GFX11_5, &[LargeVgprFile], &["Strix Halo", "Radeon 8060S"]),
    processor("gfx1152", 0x55, &GFX11_5, &[], &["Krackan Point", "Radeon 860M"]),
    processor("gfx1153", 0x58, &GFX11_5, &[], &[]),
    processor("gfx11-generic", 0x54, &GFX11, &[Generic, UserSgprInit16Bug, ExportPriorityBug], &[]),
    processor("gfx1200", 0x48, &GFX12, &[], &["navi44", "RX 9060 XT"]),
    processor("gfx1201", 0x4e, &GFX12, &[], &["navi48", "RX 9070", "RX 9070 XT"]),
    processor("gfx12-generic", 0x59, &GFX12, &[Generic], &[]),
];
