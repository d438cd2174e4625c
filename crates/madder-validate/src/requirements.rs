//! The versions, extensions and capabilities that instructions and enumerants need, and that environments offer.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{
    Entry, Kind, addressing_model, built_in, capability as cap, decoration, memory_model, op, storage_class as sc,
};

use crate::error::{Result, among, ensure, fail, refuse};
use crate::module::Module;
use crate::options::Client;
use crate::traits::opcode_name;

/// Any of these lets a module declare 16-bit types.
pub const STORAGE_16: &[u32] = &[
    cap::StorageBuffer16BitAccess,
    cap::StoragePushConstant16,
    cap::StorageInputOutput16,
    cap::WorkgroupMemoryExplicitLayout16BitAccessKHR,
];

/// Extensions that need a later version of SPIR-V, with its minor number.
const NEEDS_VERSION: [(u8, &str); 3] = [
    (3, "KHR_vulkan_memory_model QCOM_cooperative_matrix_conversion"),
    (4, "KHR_workgroup_memory_explicit_layout EXT_mesh_shader NV_shader_invocation_reorder"),
    (4, "EXT_shader_invocation_reorder NV_cluster_acceleration_structure QCOM_image_processing QCOM_image_processing2"),
];

/// The extensions outside `SPV_KHR`, `SPV_EXT`, `SPV_AMD` and `SPV_GOOGLE` that have rules here, and those inside that
/// have none.
const WITH_RULES: &str = "NV_cooperative_matrix NV_cooperative_vector NV_ray_tracing NV_mesh_shader \
    NV_compute_shader_derivatives NV_shader_subgroup_partitioned NV_raw_access_chains NV_shader_sm_builtins \
    NV_fragment_shader_barycentric NV_shader_atomic_fp16_vector ARM_core_builtins ARM_tensors QCOM_image_processing \
    QCOM_image_processing2 NV_tensor_addressing VALVE_mixed_float_dot_product";
const WITHOUT_RULES: &str = "EXT_descriptor_heap EXT_shader_invocation_reorder KHR_abort KHR_constant_data";

/// The first minor version of Vulkan whose core has a capability.
fn vulkan_version(capability: u32) -> Option<u8> {
    Some(match capability {
        cap::Matrix..=cap::Tessellation | cap::Float16..=cap::Int64Atomics | cap::Int16..=cap::ImageGatherExtended => 0,
        cap::StorageImageMultisample..=cap::SampleRateShading | cap::Int8..=cap::MultiViewport => 0,
        cap::BFloat16TypeKHR | cap::Float8EXT | cap::PushConstantBanksNV => 0,
        cap::GroupNonUniform..=cap::GroupNonUniformQuad | cap::StorageBuffer16BitAccess..=cap::VariablePointers => 1,
        cap::DrawParameters => 1,
        cap::DenormPreserve..=cap::RoundingModeRTZ | cap::StorageBuffer8BitAccess..=cap::StoragePushConstant8 => 2,
        cap::ShaderNonUniform..=cap::StorageTexelBufferArrayNonUniformIndexing => 2,
        cap::VulkanMemoryModel..=cap::PhysicalStorageBufferAddresses | cap::ShaderLayer | cap::ShaderViewportIndex => 2,
        cap::DotProductInputAll..=cap::DotProduct | cap::DemoteToHelperInvocation => 3,
        cap::FloatControls2 => 4,
        _ => return None,
    })
}

impl Module<'_> {
    /// Checks that one of the capabilities that bring an entry is declared.
    pub fn check_enabled(&self, entry: &Entry, name: &str) -> Result {
        let needed = entry.capabilities();
        if !needed.is_empty() && !needed.iter().any(|&capability| self.has(capability.into())) {
            let names: Vec<_> = needed.iter().map(|&capability| Kind::Capability.show(capability.into())).collect();
            fail!("{name} needs the capability {}", names.join(" or "));
        }
        Ok(())
    }

    fn has_extension_for(&self, entry: &Entry) -> bool {
        entry.extensions().any(|name| self.has_extension(name))
    }

    fn check_version(&self, entry: &Entry) -> Result {
        let is_core = entry.core_since().is_some_and(|minor| minor <= self.minor_version);
        if !is_core && !self.has_extension_for(entry) {
            let version = entry.core_since().map(|minor| format!("SPIR-V 1.{minor}"));
            let ways: Vec<_> = version.into_iter().chain(entry.extensions().map(String::from)).collect();
            ensure!(ways.is_empty(), "{} needs {}", entry.name(), ways.join(" or "));
        }
        Ok(())
    }

    pub fn check_opcode(&self, entry: &Entry) -> Result {
        let last_version = match entry.value() {
            op::AtomicCompareExchangeWeak => 3,
            op::LessOrGreater => 5,
            op::ImageSparseSampleProjImplicitLod..=op::ImageSparseSampleProjDrefExplicitLod => {
                fail!("the instruction is reserved")
            }
            op::GroupIAddNonUniformAMD..=op::GroupSMaxNonUniformAMD if self.has_extension_for(entry) => return Ok(()),
            _ => u8::MAX,
        };
        ensure!(self.minor_version <= last_version, "the instruction is missing after SPIR-V 1.{last_version}");
        self.check_enabled(entry, entry.name())?;
        let is_implied = !entry.capabilities().is_empty() && entry.value() != op::TerminateInvocation;
        if is_implied { Ok(()) } else { self.check_version(entry) }
    }

    pub fn check_enumerant(&self, opcode: u32, kind: Kind, entry: &Entry) -> Result {
        match (kind, entry.value()) {
            (Kind::BuiltIn, built_in::PointSize | built_in::ClipDistance | built_in::CullDistance) => return Ok(()),
            (Kind::GroupOperation, 0..=2) if self.has_extension("SPV_AMD_shader_ballot") => return Ok(()),
            (Kind::Decoration, decoration::FPRoundingMode) if self.is_vulkan() => {
                ensure!(self.has_any(STORAGE_16), "in Vulkan, FPRoundingMode needs a capability for 16-bit storage")
            }
            (Kind::Decoration, decoration::BufferBlock) => {
                ensure!(self.minor_version <= 3, "BufferBlock is missing after SPIR-V 1.3")
            }
            _ if among!(opcode, op: Capability ConditionalCapabilityINTEL) => {}
            _ => self.check_enabled(entry, entry.name())?,
        }
        self.check_version(entry)
    }

    pub fn check_capability(&self, capability: u32) -> Result {
        let has_images = self.has(cap::ImageBasic);
        let is_offered = match (self.options.environment.client, capability) {
            (Client::Universal | Client::OpenGl, _) => true,
            (Client::Vulkan { minor }, _) => vulkan_version(capability).is_some_and(|first| first <= minor),
            (Client::OpenCl { embedded, .. }, cap::Int64) => !embedded,
            (_, cap::Addresses..=cap::Float64 | cap::Int16 | cap::Int8 | cap::ImageBasic) => true,
            (_, cap::LiteralSampler | cap::Sampled1D | cap::Image1D | cap::SampledBuffer | cap::ImageBuffer) => {
                has_images
            }
            (Client::OpenCl { version, .. }, cap::ImageReadWrite) => version >= 20,
            (Client::OpenCl { version, .. }, cap::Pipes..=cap::DeviceEnqueue | cap::GenericPointer) => version >= 20,
            (Client::OpenCl { version, .. }, cap::SubgroupDispatch | cap::PipeStorage) => version >= 22,
            _ => false,
        };
        let is_extended = || Kind::Capability.entry(capability).is_some_and(|entry| self.has_extension_for(entry));
        ensure!(is_offered || is_extended(), "the environment has no capability {}", Kind::Capability.show(capability));
        let lacks_model = self.is_shader() && !self.has(cap::VulkanMemoryModel);
        refuse!(capability == cap::CooperativeMatrixKHR && lacks_model, "in a shader it needs VulkanMemoryModel too");
        Ok(())
    }

    pub fn check_extension(&mut self, inst: Inst) -> Result {
        let name = inst.string(1);
        let short = name.strip_prefix("SPV_").unwrap_or_default();
        let is_in = |list: &str| list.split(' ').any(|known| known == short);
        if let Some((minor, _)) = NEEDS_VERSION.iter().find(|(minor, list)| self.minor_version < *minor && is_in(list))
        {
            fail!("{name} needs SPIR-V 1.{minor}");
        }
        let is_common = ["KHR_", "EXT_", "AMD_", "GOOGLE_"].iter().any(|vendor| short.starts_with(vendor));
        if if is_common { is_in(WITHOUT_RULES) } else { !is_in(WITH_RULES) } {
            self.note_without_rules(&name);
        }
        Ok(())
    }

    pub fn check_import(&self, inst: Inst) -> Result {
        let is_allowed = self.minor_version >= 6 || self.has_extension("SPV_KHR_non_semantic_info");
        refuse!(!is_allowed && inst.string(2).starts_with("NonSemantic."), "the set needs SPV_KHR_non_semantic_info");
        Ok(())
    }

    pub fn check_memory_model(&self) -> Result {
        let is_physical = self.address_width().is_some();
        let is_vulkan_model = self.memory_model == memory_model::Vulkan;
        refuse!(self.has(cap::VulkanMemoryModel) && !is_vulkan_model, "VulkanMemoryModel needs the Vulkan model");
        refuse!(self.is_vulkan() && is_physical, "Vulkan has no physical addressing");
        let fits_opencl = is_physical && self.memory_model == memory_model::OpenCL;
        refuse!(self.is_opencl() && !fits_opencl, "OpenCL needs physical addressing and the OpenCL memory model");
        Ok(())
    }

    pub fn check_storage_class(&self, storage: u32) -> Result {
        let is_foreign = among!(storage, sc: CrossWorkgroup Generic AtomicCounter)
            || (sc::CodeSectionINTEL..=sc::HostOnlyALTERA).contains(&storage);
        refuse!(is_foreign && self.is_vulkan(), "Vulkan has no {} storage", Kind::StorageClass.show(storage));
        Ok(())
    }

    /// Whether `OpSpecConstantOp` may name an opcode.
    pub fn can_specialise(&self, opcode: u32) -> bool {
        let is_kernel = self.has(cap::Kernel);
        match opcode {
            op::QuantizeToF16 => self.is_shader(),
            op::UConvert => is_kernel || self.minor_version >= 4 || self.has_extension("SPV_AMD_gpu_shader_int16"),
            op::ConvertFToU..=op::ConvertUToF | op::ConvertPtrToU | op::ConvertUToPtr..=op::GenericCastToPtr => {
                is_kernel
            }
            op::AccessChain..=op::PtrAccessChain | op::InBoundsPtrAccessChain | op::Bitcast => is_kernel,
            op::FNegate | op::FAdd | op::FSub | op::FMul | op::FDiv | op::FRem | op::FMod => is_kernel,
            op::SConvert | op::FConvert | op::SNegate..=op::SMod | op::LogicalEqual..=op::SLessThanEqual => true,
            op::ShiftRightLogical..=op::Not | op::VectorShuffle | op::CompositeExtract | op::CompositeInsert => true,
            op::CooperativeMatrixLengthKHR | op::CooperativeMatrixLengthNV => true,
            _ => opcode >= 4096 && opcode_name(opcode).ends_with("AccessChainKHR"),
        }
    }

    /// Whether a pointer to this storage class can be turned into a number.
    pub fn has_addresses(&self, storage: u32) -> bool {
        self.address_width().is_some()
            || self.addressing == addressing_model::PhysicalStorageBuffer64 && storage == sc::PhysicalStorageBuffer
    }
}
