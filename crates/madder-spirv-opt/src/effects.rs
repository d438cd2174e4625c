//! What an instruction does besides giving its result. One that is not listed may do anything.

use madder_spirv::grammar::{Kind, glsl, memory_access, op, opencl};

use crate::module::{Id, Module, Set, among, debug};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// A function of its operands, which may run where the program would not have run it.
    None,
    /// The same, but only defined for some operands.
    Partial,
    /// A plain `OpLoad`.
    Load,
    /// The same as an equal one, if nothing was written and no lane came or went between them.
    Samples,
    /// It may be dropped, but not moved or shared.
    Reads,
    /// It describes a value, and does not keep it alive.
    Describes,
    /// It stays, and changes nothing.
    Stays,
    /// A plain `OpStore`.
    Store,
    Any,
}

pub fn is_chain(opcode: u32) -> bool {
    among!(opcode, op: AccessChain InBoundsAccessChain)
}

/// False for the common opcodes none of whose operands can be a pointer.
#[inline]
pub fn may_use_pointer(opcode: u32) -> bool {
    !matches!(opcode, op::SNegate..=op::LogicalNot | op::UGreaterThan..=op::BitCount | op::LoopMerge..=op::Switch)
        && !matches!(opcode, op::VectorShuffle | op::CompositeExtract | op::ConvertFToU..=op::FConvert)
}

impl Module {
    #[inline]
    pub fn effect(&self, id: Id) -> Effect {
        match self[id].op {
            op::Load if self.is_plain_access(id, 1) => Effect::Load,
            op::Store if self.is_plain_access(id, 2) => Effect::Store,
            op::UDiv | op::SDiv | op::UMod..=op::SMod | op::VectorExtractDynamic | op::VectorInsertDynamic => {
                Effect::Partial
            }
            op::AccessChain..=op::ArrayLength | op::InBoundsPtrAccessChain => Effect::Partial,
            op::ConvertFToU | op::ConvertFToS | op::Image | op::ImageQueryFormat..=op::ImageQuerySize => {
                Effect::Partial
            }
            op::ImageQueryLevels | op::ImageQuerySamples | op::CooperativeMatrixLengthKHR => Effect::Partial,
            op::BitFieldInsert..=op::BitFieldUExtract | op::SDotAccSat..=op::SUDotAccSat => Effect::Partial,
            op::VectorShuffle..=op::Transpose | op::ConvertSToF..=op::BitCount => Effect::None,
            op::CopyLogical | op::SDot..=op::SUDot | op::Undef => Effect::None,
            op::Phi | op::Variable | op::ImageTexelPointer => Effect::Reads,
            op::SampledImage..=op::ImageDrefGather | op::ImageQueryLod | op::DPdx..=op::FwidthCoarse => Effect::Samples,
            op::ExtInst => self.extended_effect(id),
            _ => Effect::Any,
        }
    }

    #[inline]
    fn is_plain_access(&self, id: Id, mask: usize) -> bool {
        let has_order = self.literal(id, mask) & !(memory_access::Aligned | memory_access::Nontemporal) != 0;
        let volatile = &self.traits.volatile_classes;
        !has_order && (volatile.is_empty() || !volatile.contains(&self.class_of(self.arg(id, 0))))
    }

    fn extended_effect(&self, id: Id) -> Effect {
        let has_pointer =
            || self.ids(id).any(|arg| among!(self[self[arg].ty].op, op: TypePointer TypeUntypedPointerKHR));
        match (self[id].set, self.literal(id, 1)) {
            (Some(Set::Known(Kind::Glsl)), glsl::InterpolateAtCentroid..=glsl::InterpolateAtOffset) => Effect::Reads,
            (Some(Set::Known(Kind::Opencl)), opencl::vloadn | opencl::vload_half | opencl::vload_halfn) => {
                Effect::Reads
            }
            (Some(Set::Known(Kind::Glsl | Kind::Opencl | Kind::AmdTrinaryMinmax)), _) if !has_pointer() => Effect::None,
            _ => match self.debug_op(id) {
                Some(debug::DECLARE | debug::VALUE) => Effect::Describes,
                Some(_) => Effect::Stays,
                None => Effect::Any,
            },
        }
    }
}
