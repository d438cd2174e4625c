//! The rules for scopes and memory semantics, and for the barriers, atomics and group operations that take them.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{
    Kind, capability as cap, group_operation as group, memory_model, memory_semantics as order, op, scope,
    storage_class as sc,
};

use crate::error::{Result, among, ensure, refuse};
use crate::module::Module;
use crate::options::Client;
use crate::stages::{CONTROL, RAYS, WORKGROUPS};
use crate::traits::*;

const ACQUIRES: u32 = order::Acquire | order::AcquireRelease;
const RELEASES: u32 = order::Release | order::AcquireRelease;
const ORDERS: u32 = ACQUIRES | RELEASES | order::SequentiallyConsistent;
const VULKAN_MEMORY: u32 = order::UniformMemory | order::WorkgroupMemory | order::ImageMemory | order::OutputMemory;

impl Module<'_> {
    /// The value of a scope or of memory semantics, unless it is not fixed.
    fn fixed(&self, id: u32) -> Result<Option<u32>> {
        self.expect(id, I32 | if self.is_shader() { CONSTANT } else { 0 })?;
        let value = self.known(id).map(|value| value as u32);
        let may_specialise = !self.is_shader() || self.has(cap::CooperativeMatrixNV);
        ensure!(value.is_some() || may_specialise, "in a shader, %{id} must be an OpConstant");
        Ok(value)
    }

    fn scope(&self, id: u32) -> Result<Option<u32>> {
        let value = self.fixed(id)?;
        ensure!(value.is_none_or(|value| Kind::Scope.entry(value).is_some()), "%{id} is not a scope");
        Ok(value)
    }

    pub fn check_execution_scope(&self, id: u32) -> Result<Option<u32>> {
        let value = self.scope(id)?;
        match value.filter(|_| self.is_vulkan()) {
            Some(scope::Workgroup) => self.only_in(WORKGROUPS | CONTROL, "the Workgroup execution scope")?,
            other => ensure!(other.is_none_or(|value| value == scope::Subgroup), "Vulkan has no such execution scope"),
        }
        Ok(value)
    }

    pub fn check_memory_scope(&self, id: u32) -> Result {
        let has_model = self.has(cap::VulkanMemoryModel);
        match self.scope(id)? {
            Some(scope::QueueFamily) => ensure!(has_model, "QueueFamily needs the capability VulkanMemoryModel"),
            Some(scope::Device) if has_model => {
                ensure!(self.has(cap::VulkanMemoryModelDeviceScope), "it needs VulkanMemoryModelDeviceScope")
            }
            _ if !self.is_vulkan() => {}
            Some(scope::CrossDevice) => crate::error::fail!("Vulkan has no CrossDevice scope"),
            Some(scope::Subgroup) if self.options.environment.client == (Client::Vulkan { minor: 0 }) => {
                ensure!(self.has_any(&[cap::SubgroupBallotKHR, cap::SubgroupVoteKHR]), "Vulkan 1.0 has no subgroups")
            }
            Some(scope::ShaderCallKHR) => self.only_in(RAYS, "the ShaderCall scope")?,
            Some(scope::Workgroup) => {
                self.only_in(WORKGROUPS | if has_model { CONTROL } else { 0 }, "the Workgroup memory scope")?
            }
            _ => {}
        }
        Ok(())
    }

    fn follows_vulkan(&self) -> bool {
        self.is_vulkan() || self.memory_model == memory_model::Vulkan
    }

    /// Checks the memory scope in word `at`, and the semantics in word `semantics`, which may not have some bits.
    fn check_semantics(&self, inst: Inst, at: usize, semantics: usize, refused: u32) -> Result<Option<u32>> {
        self.check_memory_scope(inst.word(at))?;
        let Some(value) = self.fixed(inst.word(semantics))? else { return Ok(None) };
        let has = |bits| value & bits != 0;
        refuse!(
            has(refused),
            "the instruction cannot have {}",
            Kind::MemorySemantics.show(1 << (value & refused).ilog2())
        );
        ensure!((value & ORDERS).count_ones() <= 1, "memory semantics have at most one order");
        refuse!(has(order::UniformMemory) && !self.is_shader(), "UniformMemory needs the capability Shader");
        let needs_model = has(order::OutputMemory | order::MakeAvailable | order::MakeVisible | order::Volatile);
        refuse!(needs_model && !self.has(cap::VulkanMemoryModel), "the semantics need VulkanMemoryModel");
        refuse!(has(order::MakeAvailable) && !has(RELEASES), "MakeAvailable needs a release");
        refuse!(has(order::MakeVisible) && !has(ACQUIRES), "MakeVisible needs an acquire");
        if self.follows_vulkan() {
            refuse!(has(order::SequentiallyConsistent), "Vulkan has no sequential consistency");
            ensure!(
                has(ORDERS) == has(VULKAN_MEMORY),
                "in Vulkan, semantics have both an order and memory, or neither"
            );
            refuse!(
                has(ORDERS) && self.known(inst.word(at)) == Some(scope::Invocation.into()),
                "one invocation has no order"
            );
            refuse!(inst.opcode() == op::MemoryBarrier && !has(ORDERS), "in Vulkan, a memory barrier needs an order");
        }
        Ok(Some(value))
    }

    pub fn check_barrier(&self, inst: Inst) -> Result {
        if inst.opcode() == op::ControlBarrier {
            self.check_stage_of(op::ControlBarrier)?;
            self.check_execution_scope(inst.word(1))?;
        }
        let at = if inst.opcode() == op::MemoryBarrier { 1 } else { 2 };
        self.check_semantics(inst, at, at + 1, order::Volatile).map(drop)
    }

    pub fn check_atomic(&self, inst: Inst) -> Result {
        let opcode = inst.opcode();
        let (stores, is_flag) =
            (among!(opcode, op: AtomicStore AtomicFlagClear), among!(opcode, op: AtomicFlagTestAndSet AtomicFlagClear));
        let first = if stores { 1 } else { 3 };
        let pointer = self.expect(inst.word(first), if is_flag { TYPED } else { POINTER })?;
        let data = match opcode {
            _ if is_flag => self.element(pointer),
            op::AtomicStore => self.ty(inst.word(4)),
            _ => self.type_named(inst.word(1)),
        };
        let has_vectors = self.has(cap::AtomicFloat16VectorNV) && data.is(FLOAT | VECTOR | W16 | N2 | N4) && !stores;
        data.expect(if is_flag { I32 } else { NUMBER | if has_vectors { VECTOR } else { SCALAR } })?;
        ensure!(pointer.is(UNTYPED) || pointer.element == data.id, "the pointer must lead to %{}", data.id);
        let by_width = |needs: [u32; 3]| needs.get((data.width / 32) as usize).copied().filter(|_| self.is_shader());
        let needed = match opcode {
            _ if has_vectors => None,
            op::AtomicFAddEXT => {
                by_width([cap::AtomicFloat16AddEXT, cap::AtomicFloat32AddEXT, cap::AtomicFloat64AddEXT])
            }
            op::AtomicFMinEXT | op::AtomicFMaxEXT => {
                by_width([cap::AtomicFloat16MinMaxEXT, cap::AtomicFloat32MinMaxEXT, cap::AtomicFloat64MinMaxEXT])
            }
            _ => data.is(INT | W64).then_some(cap::Int64Atomics),
        };
        if let Some(needed) = needed {
            ensure!(self.has(needed), "this atomic needs the capability {}", Kind::Capability.show(needed));
        }
        let is_allowed = match pointer.storage {
            sc::Workgroup => true,
            sc::Uniform | sc::StorageBuffer | sc::Image | sc::PhysicalStorageBuffer => !self.is_opencl(),
            sc::TaskPayloadWorkgroupEXT => !self.is_opencl(),
            sc::AtomicCounter | sc::CrossWorkgroup | sc::Generic => !self.is_vulkan(),
            storage => storage == sc::Function && !self.is_shader(),
        };
        ensure!(is_allowed, "{} storage has no atomics", Kind::StorageClass.show(pointer.storage));
        let refused = if stores { ACQUIRES } else { RELEASES * u32::from(opcode == op::AtomicLoad) };
        let equal = self.check_semantics(inst, first + 1, first + 2, refused)?;
        if among!(opcode, op: AtomicCompareExchange AtomicCompareExchangeWeak)
            && let Some((equal, unequal)) = equal.zip(self.check_semantics(inst, first + 1, first + 3, RELEASES)?)
        {
            let compared = order::SequentiallyConsistent
                | if self.follows_vulkan() { VULKAN_MEMORY | order::MakeVisible } else { 0 };
            let is_stronger = unequal & !equal & compared != 0 || unequal & order::Acquire != 0 && equal & ORDERS == 0;
            refuse!(is_stronger, "the semantics for unequal values cannot be stronger than those for equal ones");
            ensure!((equal ^ unequal) & order::Volatile == 0, "both semantics are Volatile, or neither");
        }
        Ok(())
    }

    pub fn check_subgroup(&self, inst: Inst) -> Result {
        let opcode = inst.opcode();
        if opcode == op::ReadClockKHR {
            let result = self.type_named(inst.word(1));
            ensure!(result.is(SCALAR | W64) || result.is(VECTOR | W32 | N2), "a clock has 64 bits");
            let has_clock = self.scope(inst.word(3))?.is_none_or(|value| {
                among!(value, scope: Subgroup Device)
                    || !self.is_vulkan() && (value == scope::Workgroup || !self.is_opencl())
            });
            ensure!(has_clock, "this scope has no clock");
            return Ok(());
        }
        let is_allowed = self
            .check_execution_scope(inst.word(3))?
            .is_none_or(|value| value == scope::Subgroup || value == scope::Workgroup && !self.is_vulkan());
        ensure!(is_allowed, "the scope must be Subgroup, or outside Vulkan Workgroup");
        let is_partitioned = inst.word(4) > group::ClusteredReduce;
        match opcode {
            op::GroupNonUniformBroadcast | op::GroupNonUniformQuadBroadcast if self.minor_version >= 5 => {}
            op::GroupNonUniformBroadcast | op::GroupNonUniformQuadBroadcast | op::GroupNonUniformQuadSwap => {
                self.expect(inst.word(5), CONSTANT)?;
            }
            op::GroupNonUniformBallotBitCount => {
                refuse!(self.is_vulkan() && inst.word(4) > group::ExclusiveScan, "in Vulkan, it reduces or scans")
            }
            op::GroupNonUniformIAdd..=op::GroupNonUniformLogicalXor if inst.word(6) == 0 => {
                ensure!(inst.word(4) < group::ClusteredReduce, "the group operation needs one more operand")
            }
            op::GroupNonUniformIAdd..=op::GroupNonUniformLogicalXor => {
                self.expect(inst.word(6), if is_partitioned { INT | VECTOR | N4 } else { UINT | SCALAR | CONSTANT })?;
            }
            op::GroupNonUniformRotateKHR => {
                ensure!(self.known(inst.word(6)).is_none_or(u64::is_power_of_two), "a cluster's size is a power of two")
            }
            _ => {}
        }
        Ok(())
    }
}
