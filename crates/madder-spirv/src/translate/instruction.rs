//! Sends each instruction of a block to the code that translates it.

use madder_ir::{Fence, Op, Type};

use super::Cx;
use super::groups::combiner;
use super::sync::synchronise;
use super::types::Number;
use super::values::Want;
use crate::binary::Inst;
use crate::error::{Error, Result, unsupported};
use crate::grammar::{memory_semantics, op};
use crate::text::opcode_name;

impl Cx<'_> {
    /// Anything but a terminator.
    #[inline]
    pub(super) fn instruction(&mut self, inst: Inst) -> Result<()> {
        match inst.opcode() {
            op::Load => self.load_instruction(inst),
            op::Store => self.store_instruction(inst),
            op::AccessChain..=op::PtrAccessChain | op::InBoundsPtrAccessChain => self.access_chain(inst),
            op::Variable | op::UntypedVariableKHR => {
                self.start_variable(self.ids.get(inst.word(2)).root, super::globals::initializer(inst))
            }
            op::Nop | op::Line | op::NoLine | op::Phi | op::LoopMerge | op::SelectionMerge => Ok(()),
            op::LifetimeStart | op::LifetimeStop => Ok(()),
            op::FunctionCall => self.call(inst),
            op::ExtInst => self.extended(inst),
            op::Undef | op::PoisonKHR => {
                self.undefined(self.result_type(inst)).and_then(|span| self.define(inst.word(2), span))
            }
            op::CopyMemory | op::CopyMemorySized => self.copy_memory(inst),

            op::CompositeConstruct | op::CompositeConstructReplicateEXT => self.construct(inst),
            op::CompositeExtract => self.extract(inst),
            op::CompositeInsert => self.insert(inst),
            op::VectorExtractDynamic => self.extract_dynamically(inst),
            op::VectorInsertDynamic => self.insert_dynamically(inst),
            op::VectorShuffle => self.shuffle_vectors(inst),
            op::CopyObject | op::CopyLogical | op::ExpectKHR | op::FreezeKHR | op::ArithmeticFenceEXT => {
                self.copy_value(inst)
            }
            op::Select => self.select(inst),
            op::Bitcast => self.bitcast(inst),

            op::ConvertFToU..=op::QuantizeToF16 | op::SatConvertSToU | op::SatConvertUToS => self.convert(inst),
            op::SNegate..=op::MatrixTimesScalar | op::IAddCarry..=op::BitCount | op::FmaKHR => self.arithmetic(inst),
            op::VectorTimesMatrix..=op::Dot | op::Transpose => self.linear_algebra(inst),
            _ => self.rare_instruction(inst),
        }
    }

    fn rare_instruction(&mut self, inst: Inst) -> Result<()> {
        match inst.opcode() {
            op::AssumeTrueKHR | op::LoopControlINTEL | op::UntypedPrefetchKHR | op::SubgroupBlockPrefetchINTEL => {
                Ok(())
            }
            op::ExtInstWithForwardRefsKHR => self.extended(inst),
            op::ConvertFToBF16INTEL | op::ConvertBF16ToFINTEL => self.convert(inst),
            op::SDot..=op::SUDotAccSat => self.integer_dot(inst),
            op::FDot2MixAcc32VALVE..=op::FDot4MixAcc32VALVE => self.mixed_dot(inst),
            op::ReadClockKHR => {
                let (width, clock) = (self.result_width(inst, Number::Int)?, self.b.emit(Op::Clock, Type::B64, 0, &[]));
                let parts = super::composite::regroup(self.b, &[clock], width);
                self.define_values(inst.word(2), &parts)
            }

            op::SampledImage | op::Image => self.combine_image(inst),
            op::ImageFetch | op::ImageRead => self.read_image(inst),
            op::ImageWrite => self.write_image(inst),
            op::ImageTexelPointer => self.texel_pointer(inst),
            op::ImageSampleImplicitLod..=op::ImageSampleProjDrefExplicitLod
            | op::ImageGather
            | op::ImageDrefGather
            | op::ImageQueryLod => self.sample_image(inst),
            op::DPdx..=op::FwidthCoarse | op::DemoteToHelperInvocation | op::IsHelperInvocationEXT => {
                self.fragment_instruction(inst)
            }
            op::EmitVertex..=op::EndStreamPrimitive | op::SetMeshOutputsEXT => self.emitting_instruction(inst),
            op::ImageQueryFormat..=op::ImageQuerySize | op::ImageQueryLevels | op::ImageQuerySamples => {
                self.query_image(inst)
            }

            op::CooperativeMatrixLoadKHR | op::CooperativeMatrixStoreKHR => self.move_matrix(inst),
            op::CooperativeMatrixMulAddKHR => self.multiply_matrices(inst),
            op::CooperativeMatrixLengthKHR => self.cooperative_length(inst),

            op::UntypedAccessChainKHR
            | op::UntypedInBoundsAccessChainKHR
            | op::UntypedPtrAccessChainKHR
            | op::UntypedInBoundsPtrAccessChainKHR => self.access_chain(inst),
            op::ArrayLength | op::UntypedArrayLengthKHR => self.array_length(inst),
            op::PtrCastToGeneric | op::GenericCastToPtr | op::GenericCastToPtrExplicit => self.cast_pointer(inst),
            op::PtrEqual | op::PtrNotEqual | op::PtrDiff => self.compare_pointers(inst),
            op::ConvertUToPtr => {
                self.scalar(inst.word(3), Want::Int).and_then(|bits| self.integer_to_pointer(inst, bits))
            }
            op::ConvertPtrToU => self.pointer_to_integer(inst.word(3)).and_then(|bits| self.define_integer(inst, bits)),
            op::SizeOf => {
                let size = self.usable(self.types[self.ids.get(inst.word(3)).ty].element)?.layout.size;
                let size = self.b.u32(size);
                self.define_integer(inst, size)
            }
            op::GenericPtrMemSemantics => self.choose_by_space(
                inst,
                3,
                [memory_semantics::WorkgroupMemory, memory_semantics::CrossWorkgroupMemory],
            ),

            op::ControlBarrier => self.control_barrier(inst),
            op::MemoryBarrier => {
                self.memory_barrier(inst.word(1), inst.word(2));
                Ok(())
            }
            op::AtomicLoad..=op::AtomicXor | op::AtomicFlagTestAndSet | op::AtomicFlagClear => self.atomic(inst),
            op::AtomicFAddEXT | op::AtomicFMinEXT | op::AtomicFMaxEXT => self.atomic(inst),

            opcode if let Some(op) = combiner(opcode) => self.combine_group(inst, op),
            op::GroupAll | op::GroupAny | op::GroupNonUniformAll..=op::GroupNonUniformAllEqual => self.vote(inst, 4),
            op::SubgroupAllKHR..=op::SubgroupAllEqualKHR => self.vote(inst, 3),
            op::GroupNonUniformQuadAllKHR | op::GroupNonUniformQuadAnyKHR => self.vote(inst, 3),
            op::GroupBroadcast
            | op::GroupNonUniformElect
            | op::GroupNonUniformBroadcast..=op::GroupNonUniformShuffleDown
            | op::GroupNonUniformQuadBroadcast
            | op::GroupNonUniformQuadSwap
            | op::GroupNonUniformRotateKHR => self.exchange_in_subgroup(inst, 4),
            op::SubgroupBallotKHR
            | op::SubgroupFirstInvocationKHR
            | op::SubgroupReadInvocationKHR
            | op::SubgroupShuffleINTEL
            | op::SubgroupShuffleXorINTEL => self.exchange_in_subgroup(inst, 3),
            op::GroupAsyncCopy => self.copy_in_workgroup(inst),
            op::GroupWaitEvents => {
                synchronise(self.b, Fence::SHARED | Fence::GLOBAL);
                Ok(())
            }
            opcode => Err(refusal(opcode)),
        }
    }
}

/// Names an instruction, or a type, with the feature that it belongs to.
#[cold]
pub fn refusal(opcode: u32) -> Error {
    const FEATURES: [(&[&str], &str); 4] = [
        (&["Ray", "AccelerationStructure", "HitObject", "ExecuteCallable"], "ray tracing"),
        (&["Pipe", "ReserveId"], "pipes"),
        (&["Enqueue", "Queue", "Event", "NDRange", "GetKernel"], "device-side enqueue"),
        (&["Sparse"], "sparse images"),
    ];
    let name = opcode_name(opcode);
    match FEATURES.iter().find(|(marks, _)| marks.iter().any(|mark| name.contains(mark))) {
        Some((_, feature)) => unsupported!("{feature} ({name})"),
        None => unsupported!("{name}"),
    }
}
