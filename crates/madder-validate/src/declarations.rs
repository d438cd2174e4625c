//! The rules for types and constants.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{
    capability as cap, decoration, float_encoding as encoding, op, scope, storage_class as sc,
};

use crate::error::{Result, among, ensure, fail, refuse};
use crate::module::{Module, Ty, class, holds};
use crate::requirements::STORAGE_16;
use crate::traits::*;

impl<'a> Module<'a> {
    pub fn check_type(&mut self, inst: Inst<'a>) -> Result {
        let opcode = inst.opcode();
        let may_repeat = among!(opcode, op: TypeArray TypeRuntimeArray TypeStruct TypePointer TypeForwardPointer)
            || among!(opcode, op: TypeUntypedPointerKHR TypeNodePayloadArrayAMDX);
        if !may_repeat && !self.declared_types.insert((opcode, inst.from(2))) {
            ensure!(self.has_extension("SPV_VALIDATOR_ignore_type_decl_unique"), "the type is declared twice");
        }
        let (ty, inner) = (self.type_named(inst.word(1)), self.type_named(inst.word(2)));
        match opcode {
            op::TypeInt | op::TypeFloat => self.check_number_type(inst)?,
            op::TypeVector => {
                inner.expect(SCALAR | if self.has(cap::MaskedGatherScatterINTEL) { POINTER } else { 0 })?;
                let is_allowed = matches!(ty.count, 2..=4)
                    || matches!(ty.count, 8 | 16) && self.has(cap::Vector16)
                    || ty.count > 0 && self.has(cap::LongVectorEXT);
                ensure!(is_allowed, "the capabilities allow no vector of {} components", ty.count);
            }
            op::TypeVectorIdEXT => {
                inner.expect(SCALAR | NUMBER | if self.has(cap::LongVectorEXT) { BOOL } else { 0 })?;
                self.expect_positive(inst.word(3), I32)?;
            }
            op::TypeMatrix => {
                inner.expect(ANY_FLOAT | VECTOR)?;
                ensure!(matches!(ty.count, 2..=4), "a matrix has 2, 3 or 4 columns");
            }
            op::TypeArray | op::TypeRuntimeArray => {
                self.expect_data_type(inst.word(2))?;
                refuse!(self.is_vulkan() && inner.is(RUNTIME_ARRAY), "in Vulkan, no array holds runtime arrays");
                let has_stride = self.is_decorated(ty.id, decoration::ArrayStride);
                refuse!(
                    self.is_shader() && has_stride && self.is_block(inner),
                    "an array of blocks has no ArrayStride"
                );
                if opcode == op::TypeArray {
                    self.expect_positive(inst.word(3), INTEGER)?;
                }
            }
            op::TypeStruct => {
                self.check_struct(ty)?;
                if ty.holds & holds::LAYOUT != 0 {
                    self.measure(ty.id);
                }
            }
            op::TypePointer => {
                ensure!(self.element(ty).id != 0, "%{} is not a type", ty.element);
                self.check_storage_class(ty.storage)?;
                if ty.storage == sc::PhysicalStorageBuffer {
                    self.check_addressed_layout(ty.element)?;
                }
            }
            op::TypeUntypedPointerKHR if self.is_vulkan() => {
                let is_allowed = among!(ty.storage, sc: StorageBuffer PhysicalStorageBuffer Uniform PushConstant)
                    || ty.storage == sc::Workgroup && self.has(cap::WorkgroupMemoryExplicitLayoutKHR)
                    || among!(ty.storage, sc: UniformConstant Image) && self.has(cap::DescriptorHeapEXT);
                ensure!(is_allowed, "in Vulkan, an untyped pointer's storage class must have an explicit layout");
            }
            op::TypeForwardPointer => {
                ty.expect(TYPED)?;
                self.element(ty).expect(STRUCT)?;
                ensure!(ty.storage == inst.word(2), "the storage class must be that of the pointer type");
                refuse!(self.is_vulkan() && ty.storage != sc::PhysicalStorageBuffer, "it needs PhysicalStorageBuffer");
            }
            op::TypeFunction => {
                ensure!(inner.id != 0, "%{} is not a type", inst.word(2));
                inst.from(3).iter().try_for_each(|&parameter| self.expect_data_type(parameter))?;
                let limit = self.options.limits.function_args;
                ensure!(inst.from(3).len() <= limit as usize, "a function has at most {limit} parameters");
            }
            op::TypeImage | op::TypeSampledImage => self.check_image_type(inst)?,
            op::TypeCooperativeMatrixKHR | op::TypeCooperativeMatrixNV => {
                inner.expect(NUMBER | SCALAR)?;
                inst.from(3).iter().try_for_each(|&id| self.expect(id, INTEGER | CONSTANT).map(drop))?;
                let needed =
                    if inner.width == 16 { cap::BFloat16CooperativeMatrixKHR } else { cap::Float8CooperativeMatrixEXT };
                refuse!(inner.is(ENCODED) && !self.has(needed), "matrices of this component type need a capability");
                let is_held =
                    self.known(inst.word(3)).is_none_or(|value| among!(value as u32, scope: Workgroup Subgroup));
                ensure!(is_held, "the scope must be Subgroup or Workgroup");
            }
            op::TypeTensorARM => {
                inner.expect(SCALAR)?;
                inst.from(3).first().map_or(Ok(()), |&rank| self.expect_positive(rank, INTEGER))?;
                if let Some(&shape) = inst.from(4).first() {
                    let count = self.expect(shape, INT | ARRAY | N1 | CONSTANT)?.count;
                    ensure!(
                        self.known(inst.word(3)).is_none_or(|rank| rank == count.into()),
                        "the shape is not of the rank"
                    );
                    refuse!(
                        self.inst(shape).from(3).iter().any(|&id| self.known(id) == Some(0)),
                        "a dimension is zero"
                    );
                }
            }
            op::TypeTensorLayoutNV | op::TypeTensorViewNV => {
                self.expect(inst.word(2), I32)?;
                ensure!(self.known(inst.word(2)).is_none_or(|count| matches!(count, 1..=5)), "Dim must be 1 to 5");
                self.expect(inst.word(3), if opcode == op::TypeTensorViewNV { BOOLEAN } else { I32 })?;
            }
            _ => {}
        }
        Ok(())
    }

    fn expect_data_type(&self, id: u32) -> Result {
        let ty = self.type_named(id);
        ensure!(ty.id != 0 && !ty.is(VOID), "%{id} must be a type other than void");
        Ok(())
    }

    fn expect_positive(&self, id: u32, want: Want) -> Result {
        let is_signed = self.expect(id, want | CONSTANT)?.is(SINT);
        let is_positive = self.known(id).is_none_or(|value| value != 0 && (value as i64 > 0 || !is_signed));
        ensure!(is_positive, "%{id} must be at least 1");
        Ok(())
    }

    fn check_number_type(&self, inst: Inst) -> Result {
        let (width, has_16) = (inst.word(2), self.has_any(STORAGE_16));
        let is_allowed = match (inst.opcode(), width, inst.from(3)) {
            (op::TypeInt, _, &[sign]) if sign > u32::from(!self.has(cap::Kernel)) => {
                fail!("the signedness must be 0 or 1, and in a kernel 0")
            }
            (op::TypeInt, 32, _) | (_, 32, []) => true,
            (op::TypeInt, 8, _) => self.has_any(&[
                cap::Int8,
                cap::StorageBuffer8BitAccess,
                cap::StoragePushConstant8,
                cap::WorkgroupMemoryExplicitLayout8BitAccessKHR,
            ]),
            (op::TypeInt, 16, _) => has_16 || self.has(cap::Int16),
            (op::TypeInt, 64, _) => self.has(cap::Int64),
            (op::TypeInt, 4, _) if self.has(cap::Int4TypeINTEL) => true,
            (op::TypeInt, 1.., _) => self.has(cap::ArbitraryPrecisionIntegersALTERA),
            (_, 16, []) => {
                let extensions = ["SPV_AMD_gpu_shader_half_float", "SPV_AMD_gpu_shader_half_float_fetch"];
                has_16
                    || self.has_any(&[cap::Float16, cap::Float16Buffer])
                    || extensions.iter().any(|name| self.has_extension(name))
            }
            (_, 64, []) => self.has(cap::Float64),
            (_, 16, &[encoding::BFloat16KHR]) | (_, 8, &[encoding::Float8E4M3EXT | encoding::Float8E5M2EXT]) => true,
            _ => false,
        };
        ensure!(is_allowed, "the capabilities allow no such type of {width} bits");
        Ok(())
    }

    fn check_struct(&self, ty: &Ty) -> Result {
        let (members, limits, is_block) = (self.members(ty), &self.options.limits, self.is_block(ty));
        ensure!(ty.count <= limits.struct_members, "a structure has at most {} members", limits.struct_members);
        ensure!(ty.depth <= limits.struct_depth, "structures nest at most {} deep", limits.struct_depth);
        let is_builtin = |index| self.member_decoration(ty.id, index, decoration::BuiltIn).is_some();
        for (index, &id) in (0..).zip(members) {
            self.expect_data_type(id)?;
            let member = self.type_named(id);
            refuse!(self.has_builtin_members(member), "a structure of built-ins cannot be a member");
            refuse!(is_block && member.holds & holds::BLOCK != 0, "a block cannot hold another");
            ensure!(is_builtin(index) == is_builtin(0), "all members of a structure are built-ins, or none");
            if self.is_vulkan() && member.is(RUNTIME_ARRAY) {
                ensure!(is_block && index + 1 == ty.count, "in Vulkan, a runtime array must end a block");
            }
        }
        let takes_handles =
            self.options.before_hlsl_legalization || self.has_any(&[cap::DescriptorHeapEXT, cap::BindlessTextureNV]);
        let has_handles = self.is_vulkan() && ty.holds & holds::OPAQUE != 0;
        refuse!(has_handles && !takes_handles, "in Vulkan, a structure cannot hold an opaque type");
        Ok(())
    }

    /// Constants, and `OpUndef`.
    pub fn check_constant(&self, inst: Inst) -> Result {
        let (opcode, ty) = (inst.opcode(), self.type_named(inst.word(1)));
        self.check_not_limited(ty)?;
        match opcode {
            op::Undef => self.expect_data_type(ty.id)?,
            op::ConstantTrue | op::ConstantFalse | op::SpecConstantTrue | op::SpecConstantFalse => {
                ty.expect(BOOLEAN)?
            }
            op::ConstantDataKHR | op::SpecConstantDataKHR => {
                let array = self.inst(ty.id);
                let element = self.type_named(array.word(2));
                ensure!(
                    array.opcode() == op::TypeArray && element.is(INTEGER),
                    "the type must be an array of integers"
                );
                let words = |length: u64| length.saturating_mul(element.width.into()).div_ceil(32);
                let needed = self.known(array.word(3)).map(words);
                ensure!(
                    needed.is_none_or(|needed| needed == inst.from(3).len() as u64),
                    "the data must fill the array"
                );
            }
            op::ConstantSampler => ty.expect(SAMPLER)?,
            op::ConstantNull => refuse!(ty.holds & holds::NO_NULL != 0, "the type %{} has no null", ty.id),
            op::ConstantSizeOfEXT => self.check_size_of_descriptor(inst)?,
            op::ConstantComposite
            | op::SpecConstantComposite
            | op::ConstantCompositeReplicateEXT
            | op::SpecConstantCompositeReplicateEXT => {
                let may_specialise = self.def(inst.word(2)).class & class::SPECIALISED != 0;
                for &id in inst.from(3) {
                    let def = self.def(id);
                    ensure!(def.is_constant() || def.is(op::Undef), "%{id} must be a constant or undefined");
                    refuse!(def.class & class::SPECIALISED != 0 && !may_specialise, "%{id} can be specialised");
                }
                self.check_constituents(inst, among!(opcode, op: ConstantComposite SpecConstantComposite))?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Refuses a narrow type that the module may only load, store and convert.
    pub fn check_not_limited(&self, ty: &Ty) -> Result {
        ensure!(ty.holds & self.limited == 0, "this use of %{} needs Int8, Int16 or Float16", ty.id);
        Ok(())
    }

    /// Checks the operands that make a composite: one for each part, or else one for all.
    pub fn check_constituents(&self, inst: Inst, has_each: bool) -> Result {
        let (ty, parts) = (self.type_named(inst.word(1)), inst.from(3));
        ty.expect(VECTOR | MATRIX | ARRAY | STRUCT | TILES | TENSOR)?;
        if ty.is(TENSOR) {
            return if has_each { self.check_tensor_constituents(ty.id, parts) } else { Ok(()) };
        }
        let count = if ty.is(TILES) || !has_each { 1 } else { ty.count as usize };
        let is_open = count == 0 && !ty.is(STRUCT) || self.has(cap::LongCompositesINTEL);
        ensure!(parts.len() == count || is_open, "%{} is made of {count} constituents", ty.id);
        match ty.is(STRUCT) {
            true => {
                self.members(ty).iter().zip(parts.iter().cycle()).try_for_each(|(&ty, &id)| self.expect_type(id, ty))
            }
            false => parts.iter().try_for_each(|&id| self.expect_type(id, ty.element)),
        }
    }
}
