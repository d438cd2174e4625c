//! The types that instructions take: the result type if there is one, and then each operand's.

use madder_spirv::grammar::op;

use crate::traits::*;

/// A `match` from numbers to signatures.
macro_rules! signatures {
    ($number:expr, $module:ident; $($($first:ident $(..= $last:ident)?)|+ => [$($want:expr),*],)*) => {
        match $number {
            $($($module::$first $(..= $module::$last)?)|+ => Some(const { &[$($want),*] }),)*
            _ => None,
        }
    };
}

pub(crate) use signatures;

const LIKE_RESULT: Want = LENGTH | WIDTH;
const LIKE_PREVIOUS: Want = PREVIOUS | LENGTH | WIDTH;
const AS_PREVIOUS: Want = PREVIOUS | SAME;
const VALUES: Want = BOOL | INT | FLOAT | PLAIN;
const BALLOT: Want = UINT | VECTOR | N4;
const LANE: Want = UINT | SCALAR;
const QUERY: Want = TO | RAY_QUERY;
const WHICH: Want = I32 | CONSTANT;
const VEC3: Want = FVEC | N3;
const OFFSET: Want = INTEGER | W32 | W64;

#[rustfmt::skip]
#[inline]
pub fn signature(opcode: u32) -> Option<&'static [Want]> {
    signatures! { opcode, op;
        SNegate | IAdd | ISub | IMul | SDiv => [INTS | TILES, INT | LIKE_RESULT | PLAIN | TILES | REST],
        SRem | SMod | BitwiseOr..=Not => [INTS, INTS | LIKE_RESULT | REST],
        UDiv => [UINTS | TILES, SAME, SAME],
        UMod => [UINTS, SAME, SAME],
        FNegate | FAdd | FSub | FMul | FDiv => [FLOATS | TILES, SAME | REST],
        FRem | FMod | FmaKHR => [FLOATS, SAME | REST],
        VectorTimesScalar => [ANY_FLOAT | VECTOR, SAME, SCALAR | PART],
        MatrixTimesScalar => [MATRIX | TILES, SAME, SCALAR | PART],
        VectorTimesMatrix => [ANY_FLOAT | VECTOR, VECTOR | PART, MATRIX | PART],
        MatrixTimesVector => [ANY_FLOAT | VECTOR, MATRIX | PART, VECTOR | PART],
        MatrixTimesMatrix => [FLOAT | MATRIX, MATRIX | PART, MATRIX | PART],
        OuterProduct => [MATRIX, VECTOR | PART, VECTOR | PART],
        Transpose => [MATRIX, MATRIX | PART],
        Dot => [ANY_FLOAT | SCALAR, VECTOR | PART, VECTOR | PREVIOUS | LENGTH | PART],
        IAddCarry..=UMulExtended => [STRUCT, UINTS, AS_PREVIOUS],
        SMulExtended => [STRUCT, INTS, AS_PREVIOUS],
        SDot | SUDot | SDotAccSat | SUDotAccSat => [INTEGER, INTS, INTS | LIKE_PREVIOUS],
        UDot | UDotAccSat => [LANE, INTS, AS_PREVIOUS],
        FDot2MixAcc32VALVE => [F32, ANY_FLOAT | VECTOR | W16 | N2, AS_PREVIOUS, SAME],
        FDot2MixAcc16VALVE => [ANY_FLOAT | SCALAR | W16, VECTOR | N2 | PART, AS_PREVIOUS, SAME],
        FDot4MixAcc32VALVE => [F32, ENCODED | VECTOR | W8 | N4, ENCODED | VECTOR | W8 | N4, SAME],

        ShiftRightLogical..=ShiftLeftLogical => [INTS, INTS | LIKE_RESULT, INTS | LENGTH],
        BitFieldInsert => [INTS, SAME, SAME, INTEGER, INTEGER],
        BitFieldSExtract..=BitReverse => [INTS, SAME, INTEGER, INTEGER],
        BitCount => [INTS, INTS | LENGTH],

        Any | All => [BOOLEAN, BOOL | VECTOR],
        IsNan..=Unordered | FOrdEqual..=FUnordGreaterThanEqual => [BOOLS, FLOATS | LENGTH, AS_PREVIOUS],
        IEqual..=SLessThanEqual => [BOOLS, INTS | LENGTH, INTS | LIKE_PREVIOUS],
        LogicalEqual..=LogicalNot => [BOOLS, SAME, SAME],
        Select => [ANY, BOOLS, SAME, SAME],
        ExpectKHR => [BOOL | INTS, SAME, SAME],
        AssumeTrueKHR => [BOOLEAN],

        ConvertFToU => [UINTS | TILES, ANY_FLOAT | PLAIN | TILES | LENGTH],
        ConvertFToS => [INTS | TILES, ANY_FLOAT | PLAIN | TILES | LENGTH],
        ConvertSToF | ConvertUToF => [ANY_FLOAT | PLAIN | TILES, INTS | TILES | LENGTH],
        UConvert => [UINTS | TILES, INTS | TILES | LENGTH],
        SConvert => [INTS | TILES, INTS | TILES | LENGTH],
        FConvert => [ANY_FLOAT | PLAIN | TILES, ANY_FLOAT | PLAIN | TILES | LENGTH],
        QuantizeToF16 => [FLOATS | W32, SAME],
        SatConvertSToU | SatConvertUToS => [INTS, INTS | LENGTH],
        ConvertPtrToU => [UINTS, POINTER | VECTOR],
        ConvertUToPtr => [POINTER | VECTOR, INTS],
        PtrCastToGeneric..=GenericCastToPtrExplicit => [POINTER | VECTOR, POINTER | VECTOR],
        Bitcast => [PLAIN | POINTER | TILES, PLAIN | POINTER | TILES],

        VectorExtractDynamic => [SCALAR, VECTOR | PART, INTEGER],
        VectorInsertDynamic => [VECTOR, SAME, SCALAR | PART, INTEGER],
        VectorShuffle => [VECTOR, VECTOR | PART, VECTOR | PART],
        CopyObject => [ANY, SAME],
        DPdx..=FwidthCoarse => [FLOATS | W32, SAME],

        LifetimeStart | LifetimeStop => [POINTER],
        PtrEqual | PtrNotEqual => [BOOLEAN, POINTER, POINTER],
        PtrDiff => [INTEGER, POINTER, AS_PREVIOUS],
        ArrayLength => [LANE | W32 | W64, TYPED],
        UntypedArrayLengthKHR => [LANE | W32 | W64, ANY, UNTYPED],
        RawAccessChainNV => [TYPED, POINTER, INTEGER | CONSTANT, I32, I32],

        SampledImage => [SAMPLED_IMAGE, IMAGE, SAMPLER],
        Image => [IMAGE, SAMPLED_IMAGE],
        ImageTexelPointer => [POINTER, TO | IMAGE, INTS | W32, INTEGER],
        ImageQueryFormat | ImageQueryOrder | ImageQueryLevels | ImageQuerySamples => [INTEGER, IMAGE],
        ImageQuerySize | ImageQuerySizeLod => [INTS, IMAGE, I32],
        ImageQueryLod => [FLOAT | VECTOR | N2, SAMPLED_IMAGE, FLOATS | W32],
        ImageSparseTexelsResident => [BOOLEAN, INTEGER],
        ColorAttachmentReadEXT => [NUMBERS, IMAGE, I32],
        DepthAttachmentReadEXT => [F32, I32],
        StencilAttachmentReadEXT => [I32, I32],

        AtomicLoad => [INT | FLOAT | SCALAR],
        AtomicExchange => [INT | FLOATS, ANY, ANY, ANY, SAME],
        AtomicCompareExchange | AtomicCompareExchangeWeak => [INTEGER, ANY, ANY, ANY, ANY, SAME, SAME],
        AtomicIIncrement..=AtomicXor => [INTEGER, ANY, ANY, ANY, SAME],
        AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT => [FLOATS, ANY, ANY, ANY, SAME],
        AtomicFlagTestAndSet => [BOOLEAN],
        NamedBarrierInitialize => [NAMED_BARRIER, I32],
        MemoryNamedBarrier => [NAMED_BARRIER],
        ReadClockKHR => [UINTS],

        GroupAll | GroupAny | GroupNonUniformAll | GroupNonUniformAny => [BOOLEAN, ANY, BOOLEAN],
        GroupBroadcast => [VALUES, ANY, SAME],
        GroupIAdd | GroupUMin | GroupSMin | GroupUMax | GroupSMax => [INTS, ANY, ANY, SAME],
        GroupFAdd | GroupFMin | GroupFMax => [FLOATS, ANY, ANY, SAME],
        GroupAsyncCopy => [EVENT, ANY, TO | NUMBERS, TO | AS_PREVIOUS, INTEGER | SIZE_T, INTEGER | SIZE_T, EVENT],
        GroupWaitEvents => [ANY, I32, TO | EVENT],
        GroupNonUniformElect | IsHelperInvocationEXT => [BOOLEAN],
        GroupNonUniformAllEqual => [BOOLEAN, ANY, VALUES],
        GroupNonUniformBroadcast | GroupNonUniformBroadcastFirst | GroupNonUniformShuffle..=GroupNonUniformShuffleDown
            | GroupNonUniformQuadBroadcast | GroupNonUniformQuadSwap | GroupNonUniformRotateKHR
            => [VALUES, ANY, SAME, LANE, LANE | CONSTANT],
        GroupNonUniformBallot => [BALLOT, ANY, BOOLEAN],
        GroupNonUniformInverseBallot | GroupNonUniformBallotBitExtract => [BOOLEAN, ANY, BALLOT, LANE],
        GroupNonUniformBallotBitCount => [LANE, ANY, ANY, BALLOT],
        GroupNonUniformBallotFindLSB | GroupNonUniformBallotFindMSB => [LANE, ANY, BALLOT],
        GroupNonUniformIAdd | GroupNonUniformIMul | GroupNonUniformSMin | GroupNonUniformSMax
            | GroupNonUniformBitwiseAnd..=GroupNonUniformBitwiseXor => [INTS, ANY, ANY, SAME],
        GroupNonUniformUMin | GroupNonUniformUMax => [UINTS, ANY, ANY, SAME],
        GroupNonUniformFAdd | GroupNonUniformFMul | GroupNonUniformFMin | GroupNonUniformFMax
            => [FLOATS, ANY, ANY, SAME],
        GroupNonUniformLogicalAnd..=GroupNonUniformLogicalXor => [BOOLS, ANY, ANY, SAME],

        ReadPipe | WritePipe => [I32, PIPE, POINTER, I32, I32],
        ReservedReadPipe | ReservedWritePipe => [I32, PIPE, RESERVE_ID, I32, POINTER, I32, I32],
        ReserveReadPipePackets | ReserveWritePipePackets => [RESERVE_ID, PIPE, I32 | REST],
        CommitReadPipe | CommitWritePipe => [PIPE, RESERVE_ID, I32, I32],
        IsValidReserveId => [BOOLEAN, RESERVE_ID],
        GetNumPipePackets | GetMaxPipePackets => [I32, PIPE, I32, I32],
        GroupReserveReadPipePackets | GroupReserveWritePipePackets => [RESERVE_ID, ANY, PIPE, I32 | REST],
        GroupCommitReadPipe | GroupCommitWritePipe => [ANY, PIPE, RESERVE_ID, I32, I32],
        CreatePipeFromPipeStorage => [PIPE],

        EmitStreamVertex | EndStreamPrimitive => [INTEGER | CONSTANT],
        EmitMeshTasksEXT => [U32, U32, U32, POINTER],
        SetMeshOutputsEXT => [U32, U32],

        CooperativeMatrixLoadKHR => [COOPERATIVE, TO | NUMBERS, INTEGER | CONSTANT, INTEGER],
        CooperativeMatrixStoreKHR => [TO | NUMBERS, COOPERATIVE, INTEGER | CONSTANT, INTEGER],
        CooperativeMatrixLoadNV => [COOPERATIVE_NV, TO | NUMBERS, INTEGER, BOOLEAN | CONSTANT],
        CooperativeMatrixStoreNV => [TO | NUMBERS, COOPERATIVE_NV, INTEGER, BOOLEAN | CONSTANT],
        CooperativeMatrixMulAddKHR => [COOPERATIVE, COOPERATIVE, COOPERATIVE, COOPERATIVE],
        CooperativeMatrixMulAddNV => [COOPERATIVE_NV, COOPERATIVE_NV | REST],
        CooperativeMatrixLengthKHR | CooperativeMatrixLengthNV => [U32],
        CooperativeMatrixLoadTensorNV => [COOPERATIVE, TYPED, SAME, TENSOR_LAYOUT],
        CooperativeMatrixStoreTensorNV => [TYPED, COOPERATIVE, TENSOR_LAYOUT],
        CooperativeMatrixReduceEXT => [COOPERATIVE, COOPERATIVE | PART],
        CooperativeMatrixPerElementOpEXT => [COOPERATIVE, SAME],
        CreateTensorLayoutNV => [TENSOR_LAYOUT],
        TensorLayoutSetDimensionNV..=TensorLayoutSliceNV | TensorLayoutSetBlockSizeNV => [TENSOR_LAYOUT, SAME, I32 | REST],
        CooperativeVectorLoadNV => [ID_VECTOR, TO | ARRAYS | NUMBER, OFFSET],
        CooperativeVectorStoreNV | CooperativeVectorReduceSumAccumulateNV => [TO | ARRAYS | NUMBER, OFFSET, ID_VECTOR],
        CooperativeVectorOuterProductAccumulateNV
            => [TO | ARRAYS | NUMBER, OFFSET, ID_VECTOR, ID_VECTOR | PREVIOUS | PART, I32 | REST],
        CooperativeVectorMatrixMulNV
            => [ID_VECTOR, ID_VECTOR, WHICH, TO | ARRAYS, OFFSET, WHICH, WHICH, WHICH, WHICH, BOOLEAN | CONSTANT],
        CooperativeVectorMatrixMulAddNV => [
            ID_VECTOR, ID_VECTOR, WHICH, TO | ARRAYS, OFFSET, WHICH, TO | ARRAYS, OFFSET, WHICH, WHICH, WHICH, WHICH,
            BOOLEAN | CONSTANT
        ],
        TensorReadARM => [SCALAR | ARRAY, TENSOR | PART, INT | ARRAY],
        TensorWriteARM => [TENSOR, INT | ARRAY, SCALAR | ARRAY],
        TensorQuerySizeARM => [INTEGER, TENSOR, INTEGER | CONSTANT],

        ConvertUToAccelerationStructureKHR => [ACCELERATION, UINTS | W32 | W64 | N1 | N2],
        BitCastArrayQCOM => [ARRAY | N1 | W16 | W32, ARRAY | N1 | W16 | W32],
        ExtractSubArrayQCOM => [ARRAY | N1 | W16 | W32, ARRAY | PART, I32],
        CompositeConstructCoopMatQCOM => [COOPERATIVE | W8 | W16 | W32, ARRAY],
        CompositeExtractCoopMatQCOM => [ARRAY, COOPERATIVE | W8 | W16 | W32],

        TraceRayKHR => [ACCELERATION, I32, I32, I32, I32, I32, VEC3, F32, VEC3, F32, POINTER],
        ReportIntersectionKHR => [BOOLEAN, F32, U32],
        ExecuteCallableKHR => [U32, POINTER],
        RayQueryInitializeKHR => [QUERY, ACCELERATION, I32, I32, VEC3, F32, VEC3, F32],
        RayQueryTerminateKHR..=RayQueryConfirmIntersectionKHR => [QUERY, F32],
        RayQueryProceedKHR | RayQueryGetIntersectionFrontFaceKHR | RayQueryGetIntersectionCandidateAABBOpaqueKHR
            | RayQueryIsSphereHitNV | RayQueryIsLSSHitNV => [BOOLEAN, QUERY, WHICH],
        RayQueryGetIntersectionTKHR | RayQueryGetRayTMinKHR | RayQueryGetIntersectionSphereRadiusNV
            | RayQueryGetIntersectionLSSHitValueNV => [F32, QUERY, WHICH],
        RayQueryGetIntersectionTypeKHR | RayQueryGetRayFlagsKHR | RayQueryGetIntersectionClusterIdNV
            | RayQueryGetIntersectionInstanceCustomIndexKHR..=RayQueryGetIntersectionPrimitiveIndexKHR
            => [I32, QUERY, WHICH],
        RayQueryGetIntersectionBarycentricsKHR => [FVEC | N2, QUERY, WHICH],
        RayQueryGetIntersectionObjectRayDirectionKHR..=RayQueryGetWorldRayOriginKHR
            | RayQueryGetIntersectionSpherePositionNV => [VEC3, QUERY, WHICH],
        RayQueryGetIntersectionObjectToWorldKHR | RayQueryGetIntersectionWorldToObjectKHR
            => [MATRIX | W32 | N3, QUERY, WHICH],
        RayQueryGetIntersectionTriangleVertexPositionsKHR | RayQueryGetIntersectionLSSPositionsNV
            => [ARRAY | FLOAT | W32 | N3, QUERY, WHICH],
    }
}
