//! The rules for decorations, and for the instructions that apply them.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{
    Category, Kind, built_in, capability as cap, decoration as dec, fast_math, memory_model, op, storage_class as sc,
};

use crate::error::{Result, among, ensure, refuse};
use crate::module::{Decoration, Module, WHOLE, class};
use crate::stages::HAS_FAST_MATH_DEFAULT;
use crate::traits::*;

/// Decorations that exclude each other.
const RIVALS: [[u32; 2]; 6] = [
    [dec::Block, dec::BufferBlock],
    [dec::Restrict, dec::Aliased],
    [dec::RestrictPointer, dec::AliasedPointer],
    [dec::RowMajor, dec::ColMajor],
    [dec::Offset, dec::OffsetIdEXT],
    [dec::NoContraction, dec::FPFastMathMode],
];

/// Whether an enumerant's parameters are ids.
pub fn takes_ids(kind: Kind, value: u32) -> bool {
    kind.entry(value)
        .is_some_and(|entry| entry.operands().iter().any(|operand| operand.kind.category() == Category::Id))
}

pub fn check_fast_math(mode: u32) -> Result {
    let both = fast_math::AllowContract | fast_math::AllowReassoc;
    refuse!(
        mode & fast_math::AllowTransform != 0 && mode & both != both,
        "AllowTransform needs the two that it implies"
    );
    Ok(())
}

impl Module<'_> {
    fn expect_member(&self, ty: u32, member: u32) -> Result {
        let ty = self.type_named(ty);
        ty.expect(STRUCT)?;
        ensure!(member < ty.count, "%{} has no member {member}", ty.id);
        Ok(())
    }

    pub fn check_annotation(&self, inst: Inst) -> Result {
        let (opcode, target) = (inst.opcode(), self.def(inst.word(1)));
        match opcode {
            op::Line => ensure!(target.is(op::String), "%{} is not an OpString", inst.word(1)),
            op::MemberName | op::MemberDecorate | op::MemberDecorateIdEXT => {
                self.expect_member(inst.word(1), inst.word(2))?
            }
            op::Decorate | op::DecorateId => {
                let has_ids = takes_ids(Kind::Decoration, inst.word(2));
                ensure!(
                    has_ids == (opcode == op::DecorateId),
                    "OpDecorateId is for decorations with ids, and only those"
                );
                let is_late = |&id: &u32| self.def(id).offset >= target.offset;
                refuse!(
                    has_ids && inst.from(3).iter().any(is_late),
                    "the parameters must be defined before the target"
                );
            }
            op::GroupDecorate | op::GroupMemberDecorate => {
                ensure!(target.is(op::DecorationGroup), "%{} is not a decoration group", inst.word(1));
                for pair in inst.from(2).as_chunks::<2>().0.iter().filter(|_| opcode == op::GroupMemberDecorate) {
                    self.expect_member(pair[0], pair[1])?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn check_decorations(&self) -> Result {
        for (index, found) in
            (0..).zip(&self.decorations).filter(|(_, found)| !self.def(found.target).is(op::DecorationGroup))
        {
            self.check_decoration(index, found).map_err(|fault| fault.at(found.offset))?;
        }
        Ok(())
    }

    fn check_decoration(&self, index: u32, found: &Decoration) -> Result {
        let &Decoration { target, member, kind, value, .. } = found;
        let name = || Kind::Decoration.show(kind);
        let is_direct = |found: &Decoration| among!(self.inst_at(found.offset).opcode(), op: Decorate MemberDecorate MemberDecorateIdEXT);
        let first = self.decorated[&[target, member, kind]];
        let is_repeated = first != index && is_direct(found) && is_direct(&self.decorations[first as usize]);
        let may_repeat = among!(kind, dec: UserSemantic FuncParamAttr) || kind > dec::UserSemantic;
        ensure!(may_repeat || !is_repeated, "%{target} has {} twice", name());
        for [_, rival] in RIVALS.into_iter().filter(|pair| pair[0] == kind) {
            let has_both = self.member_decoration(target, member, rival).is_some();
            refuse!(has_both, "%{target} cannot have both {} and {}", name(), Kind::Decoration.show(rival));
        }
        // Producers have put groups on targets that some of their decorations do not fit.
        let is_allowed = among!(self.inst_at(found.offset).opcode(), op: GroupDecorate GroupMemberDecorate)
            || if member == WHOLE { self.may_decorate(found) } else { may_decorate_member(kind) };
        ensure!(
            is_allowed,
            "{} cannot decorate {}%{target}",
            name(),
            if member == WHOLE { "" } else { "a member of " }
        );
        match kind {
            dec::Coherent | dec::Volatile => {
                refuse!(self.memory_model == memory_model::Vulkan, "the Vulkan memory model has no {}", name())
            }
            dec::GLSLShared | dec::GLSLPacked => refuse!(self.is_vulkan(), "Vulkan has no {}", name()),
            dec::FPRoundingMode => refuse!(self.is_vulkan() && value > 1, "Vulkan rounds only to even or towards zero"),
            dec::FPFastMathMode | dec::NoContraction => {
                check_fast_math(if kind == dec::FPFastMathMode { value } else { 0 })?;
                let block = self.def(target).block as usize;
                let function =
                    self.functions.get(self.functions.partition_point(|function| function.blocks.end <= block));
                let has_default =
                    block != 0 && function.is_some_and(|function| function.stages & HAS_FAST_MATH_DEFAULT != 0);
                refuse!(
                    has_default && (kind == dec::NoContraction || value & fast_math::Fast != 0),
                    "FPFastMathDefault replaces it"
                );
            }
            dec::UniformId => _ = self.check_execution_scope(value)?,
            dec::Component if self.is_vulkan() => self.check_component(found)?,
            dec::BuiltIn if among!(value, built_in: SamplerHeapEXT ResourceHeapEXT) => self.check_heap(found)?,
            dec::BuiltIn if self.is_vulkan() => self.check_builtin(found)?,
            _ => {}
        }
        Ok(())
    }

    fn may_decorate(&self, found: &Decoration) -> bool {
        let (def, ty, named) = (self.def(found.target), self.ty(found.target), self.type_named(found.target));
        let (opcode, is_variable) = (u32::from(def.opcode), def.is_variable());
        let is_object =
            (is_variable || among!(opcode, op: FunctionParameter RawAccessChainNV BufferPointerEXT)) && ty.is(POINTER);
        let in_vulkan = |holds: bool| holds || !self.is_vulkan();
        let is_interface = among!(ty.storage, sc: Input Output);
        match found.kind {
            dec::RowMajor | dec::ColMajor | dec::MatrixStride => false,
            dec::SpecId => among!(opcode, op: SpecConstantTrue SpecConstantFalse SpecConstant SpecConstantDataKHR),
            dec::Block | dec::BufferBlock | dec::GLSLShared | dec::GLSLPacked | dec::CPacked => named.is(STRUCT),
            dec::ArrayStride => named.is(ARRAYS | POINTER),
            dec::BuiltIn if found.value == built_in::WorkgroupSize && self.is_shader() => def.is_constant(),
            dec::BuiltIn | dec::Invariant | dec::Constant => is_variable,
            dec::Location => is_variable && in_vulkan(is_interface || ty.storage > sc::StorageBuffer),
            dec::Index => is_variable && in_vulkan(ty.storage == sc::Output),
            dec::Binding | dec::DescriptorSet => {
                is_variable
                    && in_vulkan(among!(ty.storage, sc: StorageBuffer Uniform UniformConstant TileAttachmentQCOM))
            }
            dec::InputAttachmentIndex => is_variable && in_vulkan(ty.storage == sc::UniformConstant),
            dec::Flat | dec::NoPerspective | dec::Centroid | dec::Sample => is_object && in_vulkan(is_interface),
            dec::Component => is_object && (is_interface || !is_variable),
            dec::PerVertexKHR => in_vulkan(ty.storage == sc::Input),
            dec::NonWritable | dec::NonReadable => {
                let pointee = self.without_array(self.element(ty));
                let is_own = among!(ty.storage, sc: Function Private) && self.minor_version >= 4 && is_variable;
                let is_resource = match ty.storage {
                    sc::UniformConstant => {
                        pointee.is(TENSOR) || pointee.is(IMAGE) && self.inst(pointee.id).word(7) == 2
                    }
                    sc::Uniform | sc::StorageBuffer | sc::PhysicalStorageBuffer => self.is_block(pointee),
                    storage => storage == sc::TileAttachmentQCOM,
                };
                is_object && (is_resource || is_own && found.kind == dec::NonWritable || opcode >= 4096)
            }
            dec::Patch | dec::Restrict | dec::Aliased | dec::Volatile | dec::Coherent | dec::XfbBuffer => is_object,
            dec::XfbStride | dec::Stream | dec::RestrictPointer | dec::AliasedPointer | dec::PerPrimitiveEXT => {
                is_object
            }
            dec::ArrayStrideIdEXT => named.is(ARRAYS),
            dec::Uniform | dec::UniformId => ty.id != 0 && !ty.is(VOID),
            dec::RelaxedPrecision => def.class & class::TYPE == 0,
            dec::NoSignedWrap | dec::NoUnsignedWrap => {
                among!(opcode, op: IAdd ISub IMul ShiftLeftLogical SNegate ExtInst)
            }
            dec::FPRoundingMode if self.is_shader() => opcode == op::FConvert && ty.width <= 16,
            dec::FPRoundingMode if self.has(cap::Kernel) => {
                matches!(opcode, op::ConvertFToU..=op::ConvertUToF | op::FConvert)
            }
            _ => true,
        }
    }

    /// The type of the member, or of the variable's data, that a decoration is on.
    pub fn decorated_type(&self, found: &Decoration) -> &crate::module::Ty {
        match self.members(self.type_named(found.target)).get(found.member as usize) {
            Some(&member) => self.type_named(member),
            None if self.ty(found.target).is(POINTER) => self.data_type(found.target),
            None => self.ty(found.target),
        }
    }

    fn check_component(&self, found: &Decoration) -> Result {
        let ty = self.innermost(self.decorated_type(found));
        ty.expect(NUMBERS)?;
        let size = if ty.width == 64 { 2 } else { 1 };
        let end = u64::from(found.value) + u64::from(ty.count) * u64::from(size);
        ensure!(
            end <= 4 && found.value.is_multiple_of(size),
            "the components do not fit a location from {}",
            found.value
        );
        Ok(())
    }
}

fn may_decorate_member(kind: u32) -> bool {
    !(among!(kind, dec: SpecId Block BufferBlock ArrayStride ArrayStrideIdEXT GLSLShared GLSLPacked CPacked Aliased)
        || among!(kind, dec: Constant Uniform UniformId SaturatedConversion Index Binding DescriptorSet NonUniform)
        || among!(kind, dec: NoSignedWrap NoUnsignedWrap RestrictPointer AliasedPointer CounterBuffer)
        || (dec::FuncParamAttr..=dec::MaxByteOffsetId).contains(&kind))
}
