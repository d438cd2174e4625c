//! What madder does about each feature, and where each erratum is recorded.

use crate::Feature::{self, *};

/// What madder does about a capability or an erratum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// It changes the code that madder makes.
    Used,
    /// madder never emits the pattern, by this means.
    Avoided(&'static str),
    /// It has no bearing on madder's code, for this reason.
    NotApplicable(&'static str),
}

impl Treatment {
    /// `used`, `avoided` or `not applicable`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Used => "used",
            Self::Avoided(_) => "avoided",
            Self::NotApplicable(_) => "not applicable",
        }
    }

    /// The means or the reason.
    pub const fn note(self) -> Option<&'static str> {
        match self {
            Self::Used => None,
            Self::Avoided(note) | Self::NotApplicable(note) => Some(note),
        }
    }
}

use Treatment::{Avoided, NotApplicable};

const SPACED: Treatment = Avoided("wait states");
const NO_D16_IMAGES: Treatment = NotApplicable("images are accessed in 32-bit channels");

/// Each erratum, its [`Feature::source`] and its treatment.
#[rustfmt::skip]
const ERRATA: &[(Feature, &str, Treatment)] = &[
    (LdsNeedsM0, "ldsRequiresM0Init", Avoided("M0 is set first")),
    (AlignedVgprs, "needsAlignedVGPRs", Avoided("the allocator aligns tuples")),
    (SgprInitBug, "SGPRInitBug", Avoided("96 are declared")),
    (UserSgprInit16Bug, "UserSGPRInit16Bug", Avoided("the user SGPRs are padded")),
    (NegativeScratchOffsetBug, "NegativeScratchOffsetBug", Avoided("offsets are never negative")),
    (NegativeUnalignedScratchOffsetBug, "NegativeUnalignedScratchOffsetBug", Avoided("offsets are never negative")),
    (ScratchSwizzleBug, "FlatScratchSVSSwizzleBug", Avoided("an access has one address register")),
    (FlatSegmentOffsetBug, "FlatSegmentOffsetBug", Avoided("the offset is added to the address")),
    (LdsMisalignedBug, "LDSMisalignedBug", Avoided("such accesses are split")),
    (BranchOffset3fBug, "Offset3fBug", Avoided("an s_nop follows the branch")),
    (MadIntraForwardBug, "MADIntraFwdBug", Avoided("the allocator keeps them apart")),
    (CmpxPermlaneHazard, "fixVcmpxPermlaneHazards", Avoided("a v_mov_b32 comes between")),
    (TransUseHazard, "fixVALUTransUseHazard", Avoided("a wait for va_vdst")),
    (PartialForwardingHazard, "fixVALUPartialForwardingHazard", Avoided("a wait for va_vdst")),
    (MaskWriteHazard, "fixVALUMaskWriteHazard", Avoided("a wait for the write")),
    (LdsDirectHazard, "fixLdsDirectVALUHazard, fixLdsDirectVMEMHazard", Avoided("a wait for va_vdst or vm_vsrc")),
    (WmmaHazard, "fixWMMAHazards", Avoided("a v_nop comes between")),
    (NopBeforeVgprRelease, "requiresNopBeforeDeallocVGPRs", Avoided("an s_nop comes first")),
    (SgprReadHazard, "VALUReadSGPRHazard", Avoided("a wait for the write")),
    (UnorderedLoadWrites, "VmemWriteVgprInOrder", Avoided("a wait for the earlier load")),
    (GetPcZeroExtends, "GetPCZeroExtension", Avoided("an s_sext_i32_i16 follows")),
    (MemoryToScalarWriteHazard, "fixVMEMtoScalarWriteHazards", Avoided("a wait for vm_vsrc")),
    (ScalarLoadToVectorWriteHazard, "fixSMEMtoVectorWriteHazards", Avoided("an s_mov_b32 comes between")),
    (CmpxExecHazard, "fixVcmpxExecWARHazard", Avoided("a wait for sa_sdst")),
    (LdsBranchMemoryHazard, "fixLdsBranchVmemWARHazard", Avoided("a wait for vscnt")),
    (ImageToBufferBug, "checkNSAtoVMEMHazard", NotApplicable("with at most five separate addresses, none is that long")),
    (ImageClauseBug, "NSAClauseBug", Avoided("they stay out of clauses")),
    (PrefetchBug, "InstFwdPrefetchBug", Avoided("it is never emitted")),
    (AtomicToDenormModeHazard, "checkFPAtomicToDenormModeHazard", SPACED),
    (StoreDataHazard, "12DWordStoreHazard", SPACED),
    (StoreHoldsData, "vmemWriteNeedsExpWaitcnt", Avoided("a wait for expcnt")),
    (ScalarLoadSgprHazard, "checkSMRDHazards", SPACED),
    (MemorySgprHazard, "checkVMEMHazards", SPACED),
    (DppHazard, "checkDPPHazards", SPACED),
    (DivFmasHazard, "checkDivFMasHazards", SPACED),
    (LaneSelectHazard, "checkRWLaneHazards", SPACED),
    (SetRegHazard, "checkGetRegHazards, checkSetRegHazards, checkRFEHazards", SPACED),
    (ReadM0Hazard, "checkReadM0Hazards", SPACED),
    (ReplayHazard, "checkSoftClauseHazards", Avoided("an s_nop ends the run, unless xnack is off")),
    (TransForwardingHazard, "TransForwardingHazard", SPACED),
    (PartialResultHazard, "DstSelForwardingHazard, CvtScaleForwardingHazard", SPACED),
    (ValuSgprHazard, "VDecCoExecHazard", SPACED),
    (DotHazard, "checkMAIVALUHazards", SPACED),
    (MfmaHazard, "checkMAIHazards, checkMAIVALUHazards, checkMAILdStHazards", SPACED),
    (LaneSwapHazard, "checkPermlaneHazards", SPACED),
    (MfmaConstantBug, "MFMAInlineLiteralBug", Avoided("the addend is put in registers")),
    (ShiftCountBug, "fixShift64HighRegBug", Avoided("one more VGPR is declared")),
    (VcczBug, "ReadVCCZBug", Avoided("a wait, and VCC is written again")),
    (PartialVccWriteBug, "partialVCCWritesUpdateVCCZ", Avoided("VCC is written again")),
    (FractBug, "FractBug", Avoided("fractions of doubles are computed, and frexp is corrected")),
    (DivScaleBug, "UsableDivScaleConditionOutput", Avoided("the mask is computed by comparisons")),
    (LdsOffsetBug, "UsableDSOffset", Avoided("only an address that is known to be positive gets an offset")),
    (ReducedTrigRange, "TrigReducedRange", Avoided("whole turns are subtracted first")),
    (MinMaxKeepsDenormals, "supportsMinMaxDenormModes", Avoided("the result is flushed")),
    (InterpolationHazard, "ACO: VINTRP followed by a read with v_readfirstlane or v_readlane", SPACED),
    (ExecToImageHazard, "ACO: SALU EXEC write followed by NSA MIMG instruction", SPACED),
    (ExportPriorityBug, "fixRequiredExportPriority", Avoided("s_setprio around the exports")),
    (DotHalfSelectBug, "DOTOpSelHazard", Avoided("the halves are moved first")),
    (Fp8ConversionBug, "CvtFP8VOP1Bug", NotApplicable("8-bit floats are not converted by these instructions")),
    (ImageStoreD16Bug, "ImageStoreD16Bug", NO_D16_IMAGES),
    (ImageGatherD16Bug, "ImageGather4D16Bug", NO_D16_IMAGES),
    (MultisampleLoadBug, "MSAALoadDstSelBug", NotApplicable("samples are read by image_load")),
    (PrivilegedTrapBug, "PrivEnabledTrap2NopBug", NotApplicable("no trap is emitted")),
    (ScalarStoreBug, "ACO: SMEM store followed by a load with the same address", NotApplicable("no scalar store is emitted")),
    (BufferOffsetBug, "ACO: SGPR offset on MUBUF prevents addr clamping", NotApplicable("robust access compares the offset itself")),
    (NarrowStoreBug, "Mesa: ac_get_hw_cache_flags", Avoided("such stores, and those to images, set glc")),
    (IntegerGatherBug, "LLPC: preprocessIntegerImageGather", Avoided("the coordinates move by half a texel; cubes are refused")),
    (OneDimensionBug, "PAL: Treat1dAs2d", Avoided("in a PAL object, addresses get a second coordinate")),
    (WriteLaneToImageHazard, "LLPC: waNsaCannotFollowWritelane", SPACED),
    (CompressedImageReadBug, "LLPC: waClearWriteCompressBit", Avoided("in a PAL object, reads clear that bit")),
];

impl Feature {
    fn erratum_row(self) -> Option<&'static (Feature, &'static str, Treatment)> {
        ERRATA.iter().find(|row| row.0 == self)
    }

    /// Where an erratum is recorded: a name in LLVM 22's AMDGPU back end, after `ACO:` a heading of Mesa's
    /// `README-ISA.md`, or a name in the project before the colon.
    pub fn source(self) -> Option<&'static str> {
        self.erratum_row().map(|row| row.1)
    }

    /// What madder does about it on a processor that has it.
    pub fn treatment(self) -> Treatment {
        match self {
            SramEcc => NotApplicable("no load keeps half of its register, so the code suits both settings"),
            Fp8Conversion => NotApplicable("8-bit floats are not converted by these instructions"),
            AtomicMinMaxF64 => NotApplicable("float atomics of 64 bits are loops on compare-and-swap"),
            UnpackedD16 => NO_D16_IMAGES,
            KeepsHighHalf => NotApplicable("nothing is kept in the high half beside such a result"),
            DppScalarSource => NotApplicable("DPP combines lanes' own values"),
            _ => self.erratum_row().map_or(Treatment::Used, |row| row.2),
        }
    }
}
