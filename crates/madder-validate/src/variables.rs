//! The rules for variables, by storage class.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{Kind, capability as cap, decoration as dec, linkage, op, storage_class as sc};

use crate::error::{Result, among, ensure, fail, refuse};
use crate::module::{Module, Ty, class, holds};
use crate::options::Client;
use crate::traits::*;

impl Module<'_> {
    pub fn check_variable(&mut self, inst: Inst) -> Result {
        let (id, storage, is_typed) = (inst.word(2), inst.word(3), inst.opcode() == op::Variable);
        self.def_mut(id).index = id;
        let (pointer, data) = (self.type_named(inst.word(1)), *self.data_type(id));
        pointer.expect(if is_typed { TYPED } else { UNTYPED })?;
        ensure!(pointer.storage == storage, "the storage class must be that of the result type");
        refuse!(among!(storage, sc: Generic PhysicalStorageBuffer), "no variable has this storage class");
        if let Some(&initializer) = inst.from(if is_typed { 4 } else { 5 }).first() {
            self.check_initializer(id, initializer, storage, &data)?;
        }
        if data.id == 0 {
            let needs_type =
                among!(storage, sc: Function Private Workgroup) || self.is_vulkan() && storage != sc::UniformConstant;
            refuse!(needs_type || inst.word(4) != 0, "the variable needs a data type");
            return Ok(());
        }
        let is_own = among!(storage, sc: Function Private);
        if data.holds & holds::LOGICAL_POINTER != 0 && self.is_strictly_logical(storage) {
            ensure!(is_own && data.holds & holds::FIXED_POINTER == 0, "the variable cannot hold this logical pointer");
        }
        refuse!(!is_own && data.holds & holds::COOPERATIVE != 0, "a cooperative matrix must be Function or Private");
        if data.holds & holds::BOOL != 0 {
            let is_builtin = self.is_decorated(id, dec::BuiltIn) || self.has_builtin_members(self.without_array(&data));
            let is_visible = among!(storage, sc: Uniform StorageBuffer PushConstant ShaderRecordBufferKHR)
                || among!(storage, sc: Input Output) && !is_builtin;
            refuse!(is_visible, "a Boolean cannot be in {} storage", Kind::StorageClass.show(storage));
        }
        if data.holds & self.limited != 0 {
            self.check_narrow_storage(storage, &data)?;
        }
        if self.is_vulkan() {
            self.check_vulkan_variable(id, storage, &data)?;
        }
        if self.options.environment.client == Client::OpenGl && among!(storage, sc: Uniform StorageBuffer) {
            ensure!(!self.is_block(&data) || self.is_decorated(id, dec::Binding), "a block needs a Binding");
        }
        if is_own { Ok(()) } else { self.check_block_layout(storage, &data) }
    }

    fn check_initializer(&self, id: u32, initializer: u32, storage: u32, data: &Ty) -> Result {
        let def = self.def(initializer);
        let is_fixed = def.class & (class::CONSTANT | class::GLOBAL_VARIABLE) != 0;
        ensure!(is_fixed, "%{initializer} must be a constant or a global variable");
        self.expect_type(initializer, data.id)?;
        let is_allowed = match storage {
            sc::Input | sc::TaskPayloadWorkgroupEXT | sc::HitObjectAttributeNV | sc::HitObjectAttributeEXT => false,
            sc::Output | sc::Private | sc::Function => true,
            _ => !self.is_vulkan() || storage == sc::Workgroup && def.is(op::ConstantNull),
        };
        ensure!(is_allowed, "{} storage cannot have this initializer", Kind::StorageClass.show(storage));
        let is_import = self.decoration(id, dec::LinkageAttributes) == Some(linkage::Import);
        refuse!(is_import, "an imported variable cannot have an initializer");
        Ok(())
    }

    /// A narrow type without its arithmetic capability needs the one for its storage class.
    fn check_narrow_storage(&self, storage: u32, data: &Ty) -> Result {
        let is_buffer = self.is_decorated(self.without_array(data).id, dec::BufferBlock);
        let [byte, short] = match storage {
            sc::Uniform if !is_buffer => {
                [cap::UniformAndStorageBuffer8BitAccess, cap::UniformAndStorageBuffer16BitAccess]
            }
            sc::Uniform | sc::StorageBuffer => [cap::StorageBuffer8BitAccess, cap::StorageBuffer16BitAccess],
            sc::PushConstant => [cap::StoragePushConstant8, cap::StoragePushConstant16],
            sc::Input | sc::Output => [cap::Int8, cap::StorageInputOutput16],
            sc::Workgroup => {
                [cap::WorkgroupMemoryExplicitLayout8BitAccessKHR, cap::WorkgroupMemoryExplicitLayout16BitAccessKHR]
            }
            _ => return self.check_not_limited(data),
        };
        for (kinds, needed) in [(holds::INT8, byte), (holds::INT16 | holds::FLOAT16, short)] {
            if data.holds & self.limited & kinds != 0 && !self.has(needed) {
                fail!("the variable needs the capability {}", Kind::Capability.show(needed));
            }
        }
        Ok(())
    }

    fn check_vulkan_variable(&self, id: u32, storage: u32, data: &Ty) -> Result {
        let (one, is_own) = (self.without_array(data), among!(storage, sc: Function Private));
        let is_descriptor = among!(storage, sc: Uniform StorageBuffer UniformConstant);
        match storage {
            sc::UniformConstant => one.expect(IMAGE | SAMPLER | SAMPLED_IMAGE | ACCELERATION | TENSOR)?,
            sc::Uniform => ensure!(self.is_block(one), "in Vulkan, a Uniform variable is a block or an array of them"),
            sc::StorageBuffer | sc::PushConstant => {
                let block = if is_descriptor { one } else { data };
                ensure!(self.is_decorated(block.id, dec::Block), "in Vulkan, %{} must be a Block", block.id);
            }
            sc::Input | sc::Output => {
                refuse!(data.holds & holds::ENCODED != 0, "in Vulkan, an interface cannot hold bfloat16 or float8");
                refuse!(data.holds & holds::BUFFER_ADDRESS != 0, "in Vulkan, an interface cannot hold an address");
            }
            _ => {}
        }
        let is_bound = [dec::DescriptorSet, dec::Binding].iter().all(|&kind| self.is_decorated(id, kind));
        let is_excused = self.options.before_hlsl_legalization || self.is_decorated(id, dec::BuiltIn);
        refuse!(
            is_descriptor && !is_bound && !is_excused,
            "in Vulkan, the variable needs a DescriptorSet and a Binding"
        );
        if !among!(storage, sc: Input Output) {
            let is_invariant = |id| self.decorations_of(id).take(256).any(|found| found.kind == dec::Invariant);
            refuse!(is_invariant(id) || is_invariant(data.id), "in Vulkan, only an Input or an Output is Invariant");
        }
        if data.is(RUNTIME_ARRAY) {
            ensure!(is_descriptor && self.has(cap::RuntimeDescriptorArray), "it needs to be a RuntimeDescriptorArray");
        }
        let is_unsized = data.is(STRUCT) && data.holds & holds::RUNTIME_ARRAY != 0;
        refuse!(is_unsized && !is_descriptor, "in Vulkan, only a buffer can hold a runtime array");
        let has_layout = match storage {
            sc::Workgroup => self.has(cap::WorkgroupMemoryExplicitLayoutKHR),
            sc::Function | sc::Private => self.minor_version <= 4,
            _ => storage != sc::UniformConstant,
        };
        refuse!(!has_layout && data.holds & holds::LAYOUT != 0, "this storage class has no explicit layout");
        let is_long =
            data.holds & if self.has(cap::LongVectorEXT) { holds::LONG_VECTOR } else { holds::ID_VECTOR } != 0;
        let takes_long = is_own || self.has(cap::LongVectorEXT) && !among!(storage, sc: Input Output UniformConstant);
        refuse!(is_long && !takes_long, "this storage class cannot hold a long vector");
        Ok(())
    }

    /// The first use of a global variable in a function.
    pub fn check_global_use(&self, id: u32) -> Result {
        self.check_stage_of_storage(self.ty(id).storage)?;
        if self.is_vulkan() { self.check_builtin_use(id) } else { Ok(()) }
    }
}
