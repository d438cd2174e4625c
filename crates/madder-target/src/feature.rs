//! Capabilities and errata, one bit each.

macro_rules! features {
    (
        capabilities { $(#[doc = $doc:literal] $name:ident $(= $llvm:literal)?,)* }
        errata { $(#[doc = $erratum_doc:literal] $erratum:ident $(= $erratum_llvm:literal)?,)* }
    ) => {
        /// Something that a processor can do, or gets wrong.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Feature {
            $(#[doc = $doc] $name,)*
            $(#[doc = $erratum_doc] $erratum,)*
        }

        impl Feature {
            /// Every feature, capabilities first.
            pub const ALL: &[Self] = &[$(Self::$name,)* $(Self::$erratum,)*];

            /// One sentence on what the feature is.
            pub const fn description(self) -> &'static str {
                match self {
                    $(Self::$name => $doc,)*
                    $(Self::$erratum => $erratum_doc,)*
                }
                .trim_ascii()
            }

            /// Whether this is a fault or a restriction that code has to work around.
            pub const fn is_erratum(self) -> bool {
                matches!(self, $(Self::$erratum)|*)
            }

            /// LLVM's subtarget feature with the same meaning, if it has one.
            pub fn llvm_name(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => None$(.or(Some($llvm)))?,)*
                    $(Self::$erratum => None$(.or(Some($erratum_llvm)))?,)*
                }
            }
        }
    };
}

features! {
    capabilities {
        /// Stands for several processors; needs code object version 6.
        Generic,
        /// Waves of 32 lanes as well as 64.
        Wave32,
        /// A work-group may spread over the two compute units of a work-group processor.
        WorkGroupProcessor,
        /// Half as many VGPRs again in each SIMD.
        LargeVgprFile,
        /// Page faults can be retried (the `xnack` setting).
        Xnack,
        /// Error correction for registers and LDS (the `sramecc` setting).
        SramEcc,
        /// 16-bit integer and float arithmetic.
        Arithmetic16 = "16-bit-insts",
        /// Arithmetic on two 16-bit values in a register (VOP3P).
        Packed16,
        /// Arithmetic on two f32 values in a register pair.
        PackedF32,
        /// Either half of a VGPR is an operand, and a 16-bit result leaves the other half alone.
        True16,
        /// v_fma_f32 runs at the rate of a multiplication.
        FastFma,
        /// v_fma_mix takes f16 and f32 sources.
        FmaMix,
        /// The unfused v_mad_f32 and v_mac_f32.
        MadF32,
        /// Vector additions that write no carry mask.
        AddNoCarry,
        /// Fused integer operations such as v_add3_u32 and v_lshl_or_b32.
        ThreeOperandInteger = "gfx9-insts",
        /// 1/(2 pi) is an inline constant.
        InlineInverseTwoPi,
        /// The 64-bit VALU encodings take a literal.
        Vop3Literal,
        /// Two VALU operations in one instruction, in wave32 (VOPD).
        DualIssue,
        /// Operands select a byte or a word (SDWA).
        SubDwordAddressing,
        /// A source can come from another lane of its row (DPP16).
        Dpp = "dpp",
        /// A source can come from any lane of its group of eight (DPP8).
        Dpp8,
        /// DPP also applies to the 64-bit VALU encodings.
        Vop3Dpp,
        /// The second source of a DPP instruction may be scalar.
        DppScalarSource,
        /// v_permlane16_b32 and v_permlanex16_b32.
        Permlane16 = "gfx10-insts",
        /// v_permlane64_b32 swaps the halves of a wave64.
        Permlane64 = "gfx11-insts",
        /// Float arithmetic on the scalar ALU.
        ScalarFloat,
        /// v_dot2_f32_f16.
        DotF16 = "dot10-insts",
        /// Unsigned dot products of 8-bit and 4-bit values.
        DotUnsigned = "dot7-insts",
        /// Dot products of 8-bit and 4-bit values with a sign for each source.
        DotMixedSign = "dot8-insts",
        /// Matrix multiplication across a wave (WMMA).
        Wmma,
        /// Matrix multiplication with accumulation registers (MFMA).
        Mfma = "mai-insts",
        /// Conversions to and from 8-bit floats.
        Fp8Conversion = "fp8-conversion-insts",
        /// One address space that covers global memory, LDS and scratch.
        FlatAddressing,
        /// global_ and scratch_ instructions, with immediate offsets.
        GlobalInstructions,
        /// The hardware sets up the scratch base address.
        ArchitectedScratch,
        /// Work-group ids arrive in trap temporaries.
        ArchitectedSgprs,
        /// The three work-item ids arrive in one VGPR.
        PackedWorkItemId,
        /// Kernel arguments can arrive in SGPRs.
        KernargPreload,
        /// LDS accesses need no natural alignment.
        UnalignedLds,
        /// Image instructions.
        Images,
        /// Image address registers need not be consecutive (NSA).
        NonSequentialAddresses,
        /// Atomic f32 addition in global memory, returning the old value.
        AtomicAddF32 = "atomic-fadd-rtn-insts",
        /// Atomic f32 minimum and maximum in global memory.
        AtomicMinMaxF32 = "atomic-fmin-fmax-global-f32",
        /// Atomic f64 minimum and maximum in global memory.
        AtomicMinMaxF64 = "atomic-fmin-fmax-global-f64",
        /// Stores have a counter of their own.
        StoreCounter,
        /// Each kind of memory access has its own counter and wait instruction.
        SplitCounters = "gfx12-insts",
        /// A barrier is a signal and a separate wait.
        SplitBarriers,
        /// s_clause keeps a run of memory instructions together.
        HardClauses,
        /// s_delay_alu lets other waves issue while a result is pending.
        DelayAlu,
        /// A message frees a wave's VGPRs while its stores drain.
        EarlyVgprRelease,
        /// Instructions are fetched past the end of the code, which must be padded.
        InstructionPrefetch,
        /// The `null` operand reads as zero and discards what is written to it.
        NullRegister,
        /// v_cmpx also writes its result to a lane mask.
        CmpxWritesMask,
        /// A 16-bit result goes to the low half of its register and leaves the high half alone.
        KeepsHighHalf,
        /// SDWA takes scalar sources, output modifiers and any lane mask as a result.
        SdwaScalars,
        /// DPP can shift the whole wave by a lane, and broadcast lanes 15 and 31 to later rows.
        DppAcrossRows,
        /// DPP can give every lane of a row the value of one.
        DppRowShare,
        /// A buffer address can be 64 bits in VGPRs.
        BufferAddress64,
        /// A scratch_ instruction can have only an immediate offset.
        ScratchWithoutAddress,
        /// Image instructions name the shape of their image.
        ImageShapes,
        /// 16-bit channels of formatted accesses take a register each.
        UnpackedD16,
        /// The mode register chooses whether minimum and maximum pass on signalling NaNs.
        IeeeMode,
        /// A wave can wait at a barrier with memory operations in flight.
        BarrierWithoutWait,
        /// Flat accesses are counted in order with the others.
        OrderedFlat,
        /// Memory instructions name a scope in the bits sc0 and sc1.
        ScopeBits,
        /// `Flags::CLAMP` saturates integer results.
        IntegerClamp,
        /// Global memory accesses need no natural alignment.
        UnalignedGlobal,
        /// Scratch accesses need no natural alignment.
        UnalignedScratch,
        /// The flat addresses of LDS and scratch can be read as operands.
        ApertureRegisters,
        /// A scalar load adds both an SGPR and an immediate offset.
        ScalarOffsetPair,
        /// ds_bpermute_b32 reaches all lanes of a wave64.
        WideShuffle,
        /// Atomic f32 addition in global memory keeps denormals.
        AtomicAddKeepsDenormals,
        /// A load needs the dlc bit as well as glc to see the whole device's stores.
        DlcBypassesL1,
        /// VGPRs and accumulation registers share one file, and memory and matrix instructions take either.
        UnifiedAgprs,
    }
    errata {
        /// LDS instructions are bounded by M0, which must be set.
        LdsNeedsM0,
        /// VGPR tuples must start at an even register.
        AlignedVgprs,
        /// A kernel must declare exactly 96 SGPRs.
        SgprInitBug,
        /// In wave32, at least 16 SGPRs must be initialised at launch.
        UserSgprInit16Bug,
        /// A negative immediate offset on a scratch access with an SGPR address faults.
        NegativeScratchOffsetBug,
        /// A negative scratch offset must be a multiple of four.
        NegativeUnalignedScratchOffsetBug,
        /// A scratch access with both an SGPR and a VGPR address goes astray if their low two bits carry.
        ScratchSwizzleBug,
        /// Flat instructions ignore the immediate offset for global memory.
        FlatSegmentOffsetBug,
        /// Wide LDS accesses must be aligned in work-group processor mode.
        LdsMisalignedBug,
        /// A branch offset of 0x3f goes astray.
        BranchOffset3fBug,
        /// The result of v_mad_u64_u32 and v_mad_i64_i32 must not overlap a factor.
        MadIntraForwardBug,
        /// v_permlane sees a stale EXEC straight after v_cmpx.
        CmpxPermlaneHazard,
        /// A VALU instruction can read a transcendental result before it is written.
        TransUseHazard,
        /// In wave64, results from either side of an EXEC write are forwarded wrongly to one reader.
        PartialForwardingHazard,
        /// In wave64, overwriting a lane mask that a VALU instruction has just read can be missed by later readers.
        MaskWriteHazard,
        /// An LDS parameter or direct load can overwrite a VGPR that is still in use.
        LdsDirectHazard,
        /// A WMMA instruction cannot multiply the result of the one just before it.
        WmmaHazard,
        /// The message that frees VGPRs must follow an s_nop.
        NopBeforeVgprRelease,
        /// A register that a VALU instruction has read can later be read before a write of it has landed.
        SgprReadHazard,
        /// Loads that are counted in order may write their registers in another order.
        UnorderedLoadWrites,
        /// s_getpc_b64 does not sign-extend the address.
        GetPcZeroExtends,
        /// A scalar write can overtake a memory instruction's read of the same register.
        MemoryToScalarWriteHazard,
        /// A VALU write of an SGPR can overtake a scalar load's read of it.
        ScalarLoadToVectorWriteHazard,
        /// A VALU write of EXEC can overtake another unit's read of it.
        CmpxExecHazard,
        /// LDS and vector memory accesses on either side of a branch can overtake each other.
        LdsBranchMemoryHazard,
        /// Some buffer offsets go wrong straight after a long image instruction.
        ImageToBufferBug,
        /// An image instruction with separate addresses must not be in a clause.
        ImageClauseBug,
        /// s_inst_prefetch can hang the wave.
        PrefetchBug,
        /// s_denorm_mode can change the mode of a float atomic just before it.
        AtomicToDenormModeHazard,
        /// A store of more than 64 bits reads its data late.
        StoreDataHazard,
        /// A store holds its data registers until the export counter drops.
        StoreHoldsData,
        /// A scalar load reads its SGPRs before recent writes of them have landed.
        ScalarLoadSgprHazard,
        /// A vector memory instruction reads its SGPRs before recent VALU writes of them have landed.
        MemorySgprHazard,
        /// DPP reads its VGPRs and EXEC before recent VALU writes of them have landed.
        DppHazard,
        /// v_div_fmas reads VCC before a recent VALU write of it has landed.
        DivFmasHazard,
        /// v_readlane and v_writelane read their lane number before a recent VALU write of it has landed.
        LaneSelectHazard,
        /// s_setreg takes effect late.
        SetRegHazard,
        /// Some instructions read M0 before a write just before them has landed.
        ReadM0Hazard,
        /// A page fault replays a run of memory instructions, so none may overwrite what one of them reads.
        ReplayHazard,
        /// A transcendental result is not forwarded to the next instruction.
        TransForwardingHazard,
        /// A result that fills part of a register is not forwarded to the next instruction.
        PartialResultHazard,
        /// VALU instructions read SGPRs and lanes before recent VALU writes of them have landed.
        ValuSgprHazard,
        /// The result of a dot product is forwarded only to the addend of another.
        DotHazard,
        /// Nothing interlocks the registers of matrix instructions.
        MfmaHazard,
        /// The lane swaps read their VGPRs and EXEC before recent VALU writes of them have landed.
        LaneSwapHazard,
        /// The addend of a matrix instruction cannot be a constant.
        MfmaConstantBug,
        /// A 64-bit shift misreads a count in the wave's last VGPR.
        ShiftCountBug,
        /// A scalar load in flight corrupts the flag that branches on VCC test.
        VcczBug,
        /// Writing half of VCC does not update the flag that branches on VCC test.
        PartialVccWriteBug,
        /// v_fract_f64 can return 1.
        FractBug,
        /// The lane mask that v_div_scale writes cannot be relied on.
        DivScaleBug,
        /// An LDS address is checked before its offset is added, so it must not be negative.
        LdsOffsetBug,
        /// v_sin and v_cos take at most 256 turns.
        ReducedTrigRange,
        /// Minimum and maximum keep denormals whatever the mode.
        MinMaxKeepsDenormals,
        /// Reading a lane of an interpolation's result straight away hangs the processor.
        InterpolationHazard,
        /// A long image instruction is unstable straight after the SALU has switched lanes on.
        ExecToImageHazard,
        /// A shader that exports must run at a raised priority, and lower it after each run of exports.
        ExportPriorityBug,
        /// A dot product cannot select the halves of its sources.
        DotHalfSelectBug,
        /// The short forms of the conversions from 8-bit floats are unreliable.
        Fp8ConversionBug,
        /// An image store of 16-bit channels takes its size as if they had 32 bits.
        ImageStoreD16Bug,
        /// A gather of 16-bit channels takes the size of its result as if they had 32 bits.
        ImageGatherD16Bug,
        /// image_msaa_load ignores the image's swizzle.
        MultisampleLoadBug,
        /// `s_trap 2` does nothing in a privileged wave.
        PrivilegedTrapBug,
        /// A scalar load can miss a scalar store to the same address just before it.
        ScalarStoreBug,
        /// A buffer access is not range-checked if it has an SGPR offset.
        BufferOffsetBug,
        /// The first cache can corrupt a store of less than a dword that does not write through it.
        NarrowStoreBug,
        /// A gather of integers starts at the nearest texel, not at the first that a linear filter would read.
        IntegerGatherBug,
        /// A depth image cannot have one dimension, so PAL gives every such image a second.
        OneDimensionBug,
        /// An image instruction with separate addresses can hang straight after v_writelane.
        WriteLaneToImageHazard,
        /// An image is read wrongly if its descriptor allows compressed writes.
        CompressedImageReadBug,
    }
}

/// A set of features.
#[derive(Clone, Copy)]
pub(crate) struct Features([u64; Feature::ALL.len().div_ceil(64)]);

impl Features {
    pub(crate) const NONE: Self = Self([0; _]);

    #[inline]
    pub(crate) const fn contains(&self, feature: Feature) -> bool {
        self.0[feature as usize / 64] >> (feature as usize % 64) & 1 != 0
    }

    const fn set(mut self, mut features: &[Feature], present: bool) -> Self {
        while let [first, rest @ ..] = features {
            let (word, at) = (&mut self.0[*first as usize / 64], *first as usize % 64);
            *word = *word & !(1 << at) | (present as u64) << at;
            features = rest;
        }
        self
    }

    pub(crate) const fn with(self, features: &[Feature]) -> Self {
        self.set(features, true)
    }

    pub(crate) const fn without(self, features: &[Feature]) -> Self {
        self.set(features, false)
    }
}
