//! The rules for pointers, and for the instructions that go through them.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{
    Kind, capability as cap, cooperative_layout, decoration as dec, memory_access as access, op, storage_class as sc,
};

use crate::error::{Result, among, ensure, fail, refuse};
use crate::module::{Module, Ty, class, holds};
use crate::stages::{ALL, ANY_HIT, CLOSEST_HIT, MESH};
use crate::traits::*;

impl Module<'_> {
    pub fn check_load(&mut self, inst: Inst) -> Result {
        let (pointer, result) = (*self.expect(inst.word(3), POINTER)?, self.type_named(inst.word(1)));
        ensure!(pointer.element == result.id || pointer.is(UNTYPED), "the pointer does not lead to the result type");
        let is_unsized = result.holds & holds::RUNTIME_ARRAY != 0;
        refuse!(is_unsized && !self.options.before_hlsl_legalization, "a runtime array cannot be loaded");
        if result.holds & self.limited != 0 {
            result.expect(PLAIN | MATRIX)?;
        }
        if pointer.storage == sc::Output {
            self.only_in(ALL & !MESH, "a load of an Output")?;
        }
        self.check_pointer_source(inst.word(3))?;
        self.check_single_access(inst.from(4), &pointer, access::MakePointerVisible)?;
        if pointer.is(UNTYPED) { self.check_untyped_layout(pointer.storage, result.id) } else { Ok(()) }
    }

    fn check_pointer_source(&self, id: u32) -> Result {
        let is_undefined =
            self.def(id).is(op::Undef) && self.addressing == madder_spirv::grammar::addressing_model::Logical;
        refuse!(is_undefined, "%{id} is not a logical pointer");
        Ok(())
    }

    pub fn check_store(&mut self, inst: Inst) -> Result {
        let (pointer, object) = (*self.expect(inst.word(1), POINTER)?, self.expect(inst.word(2), ANY)?);
        refuse!(object.is(VOID), "nothing void can be stored");
        if pointer.element != object.id && pointer.is(TYPED) {
            let is_relaxed = self.options.relax_struct_store && object.is(STRUCT);
            let fits = is_relaxed && self.match_logically(pointer.element, object.id, true);
            ensure!(fits, "the pointer does not lead to the type of %{}", inst.word(2));
        }
        match pointer.storage {
            sc::UniformConstant | sc::Input | sc::PushConstant | sc::ShaderRecordBufferKHR => {
                fail!("{} storage is read-only", Kind::StorageClass.show(pointer.storage))
            }
            sc::HitAttributeKHR => self.only_in(ALL & !(ANY_HIT | CLOSEST_HIT), "a store to a hit attribute")?,
            sc::Uniform if self.is_vulkan() => {
                let block = self.without_array(self.data_type(self.def(inst.word(1)).index));
                refuse!(self.is_decorated(block.id, dec::Block), "in Vulkan, a Uniform block is read-only");
            }
            _ => {}
        }
        if object.holds & holds::DESCRIPTOR != 0 && self.is_vulkan() {
            ensure!(self.options.before_hlsl_legalization, "in Vulkan, an image or a sampler cannot be stored");
        }
        self.check_pointer_source(inst.word(1))?;
        self.check_single_access(inst.from(3), &pointer, access::MakePointerAvailable)?;
        if pointer.is(UNTYPED) { self.check_untyped_layout(pointer.storage, object.id) } else { Ok(()) }
    }

    #[inline]
    fn check_single_access(&self, words: &[u32], pointer: &Ty, scoped: u32) -> Result {
        let is_plain = match *words {
            [] => true,
            [access::Aligned, align] => align.is_power_of_two(),
            _ => false,
        };
        if !is_plain || pointer.storage == sc::PhysicalStorageBuffer {
            self.check_access(words, &[pointer], scoped)?;
        }
        Ok(())
    }

    /// Checks one set of memory operands, which may have these of the two bits with a scope. Returns the words after.
    #[inline]
    fn check_access<'w>(&self, words: &'w [u32], pointers: &[&Ty], scoped: u32) -> Result<&'w [u32]> {
        let addressed = pointers.iter().find(|pointer| pointer.storage == sc::PhysicalStorageBuffer);
        let (mask, mut words) = (words.first().copied().unwrap_or(0), words.get(1..).unwrap_or_default());
        let mut next = || words.split_off_first().copied().unwrap_or(0);
        if mask & access::Aligned != 0 {
            let (align, least) = (next(), addressed.map_or(0, |pointer| self.scalar_alignment(pointer.element)));
            ensure!(
                align.is_power_of_two() && align >= least,
                "the alignment must be a power of two that fits the type"
            );
        } else {
            refuse!(addressed.is_some(), "an access to PhysicalStorageBuffer must be Aligned");
        }
        for bit in [access::MakePointerAvailable, access::MakePointerVisible].into_iter().filter(|bit| mask & bit != 0)
        {
            ensure!(scoped & bit != 0, "this access cannot have {}", Kind::MemoryAccess.show(bit));
            ensure!(mask & access::NonPrivatePointer != 0, "{} needs NonPrivatePointer", Kind::MemoryAccess.show(bit));
            self.check_memory_scope(next())?;
        }
        for pointer in pointers.iter().filter(|_| mask & access::NonPrivatePointer != 0) {
            let is_shared = among!(pointer.storage, sc: Uniform Workgroup CrossWorkgroup Generic Image StorageBuffer);
            ensure!(is_shared || pointer.storage == sc::PhysicalStorageBuffer, "this storage class is always private");
        }
        Ok(words.get((mask >> 16).count_ones() as usize..).unwrap_or_default())
    }

    fn check_copy(&self, inst: Inst) -> Result {
        let (to, from) = (self.expect(inst.word(1), POINTER)?, self.expect(inst.word(2), POINTER)?);
        let mut operands = inst.from(3);
        if inst.opcode() == op::CopyMemory {
            let fits = to.element == from.element || to.is(UNTYPED) || from.is(UNTYPED);
            let data = self.type_named(to.element.max(from.element));
            ensure!(fits && data.id != 0 && !data.is(VOID), "the pointers must lead to one type, other than void");
        } else {
            let (is_signed, size) = (self.expect(inst.word(3), INTEGER)?.is(SINT), self.known(inst.word(3)));
            refuse!(size.is_some_and(|size| size == 0 || is_signed && (size as i64) < 0), "the size must be positive");
            let has_bytes = self.has_any(&[cap::Int8, cap::StorageBuffer8BitAccess, cap::StoragePushConstant8])
                || self.has(cap::WorkgroupMemoryExplicitLayout8BitAccessKHR);
            let has_shorts = self.has(cap::Int16) || self.has_any(crate::requirements::STORAGE_16);
            let piece = if has_bytes || !self.is_shader() { 1 } else { 4 >> u32::from(has_shorts) };
            ensure!(size.is_none_or(|size| size % piece == 0), "the size must be a multiple of {piece}");
            operands = inst.from(4);
        }
        self.check_not_limited(self.element(to))?;
        let both = access::MakePointerAvailable | access::MakePointerVisible;
        let second = self.check_access(operands, &[to, from], both)?;
        if !second.is_empty() {
            ensure!(self.minor_version >= 4, "two sets of memory operands need SPIR-V 1.4");
            self.check_access(operands, &[to], access::MakePointerAvailable)?;
            self.check_access(second, &[from], access::MakePointerVisible)?;
        }
        Ok(())
    }

    pub fn check_access_chain(&mut self, inst: Inst) -> Result {
        let (opcode, result) = (inst.opcode(), *self.type_named(inst.word(1)));
        let (is_untyped, limit) = (opcode >= op::UntypedAccessChainKHR, self.options.limits.access_chain_indexes);
        let base_word = 3 + usize::from(is_untyped);
        result.expect(if is_untyped { UNTYPED } else { TYPED })?;
        let base = self.expect(inst.word(base_word), if is_untyped { POINTER } else { TYPED })?;
        ensure!(base.storage == result.storage, "the result must have the storage class of the base");
        let start = self.type_named(if is_untyped { inst.word(3) } else { base.element });
        refuse!(is_untyped && (start.id == 0 || start.is(POINTER)), "the base type must be a type, and no pointer");
        let holds_blocks = |ty: &Ty| ty.is(ARRAY) && ty.holds & holds::BLOCK != 0;
        if is_untyped && self.def(inst.word(base_word)).is_variable() {
            let data = self.data_type(inst.word(base_word));
            let differs = data.id != 0 && data.id != start.id;
            refuse!(
                differs && (holds_blocks(data) || holds_blocks(start)),
                "an array of blocks cannot be reinterpreted"
            );
        }
        let mut indices = inst.from(base_word + 1);
        if among!(opcode, op: PtrAccessChain InBoundsPtrAccessChain) || opcode >= op::UntypedPtrAccessChainKHR {
            self.check_step(opcode, base, start, indices.split_off_first().copied().unwrap_or(0))?;
        }
        ensure!(indices.len() <= limit as usize, "an access chain has at most {limit} indexes");
        let (mut ty, mut marks) = (start, 0);
        for &index in indices {
            let is_signed = self.expect(index, INTEGER)?.is(SINT);
            marks |= if ty.is(MATRIX) { class::IN_MATRIX } else { 0 };
            ty = if ty.is(STRUCT) {
                let member = self.known(index).and_then(|index| self.members(ty).get(usize::try_from(index).ok()?));
                let Some(&member) = member else { fail!("%{index} must be the number of a member of %{}", ty.id) };
                self.type_named(member)
            } else {
                ensure!(ty.is(VECTOR | MATRIX | ARRAYS | TILES), "%{} has no parts to index", ty.id);
                let is_negative = is_signed && self.known(index).is_some_and(|index| (index as i64) < 0);
                refuse!(is_negative && self.is_strictly_logical(result.storage), "%{index} cannot be negative");
                self.element(ty)
            };
        }
        ensure!(is_untyped || result.element == ty.id, "the result must be a pointer to %{}", ty.id);
        let (start, origin) = (start.id, *self.def(inst.word(base_word)));
        let def = self.def_mut(inst.word(2));
        def.class |= marks | origin.class & (class::IN_MATRIX | class::VARIABLE_POINTER);
        def.index = origin.index;
        if is_untyped { self.check_untyped_layout(result.storage, start) } else { Ok(()) }
    }

    /// The first index of a chain that steps from its base to a neighbour.
    fn check_step(&self, opcode: u32, base: &Ty, pointee: &Ty, element: u32) -> Result {
        self.expect(element, INTEGER)?;
        if opcode == op::InBoundsPtrAccessChain || !self.is_shader() {
            return Ok(());
        }
        refuse!(
            self.known(element).is_some_and(|step| step != 0) && self.is_block(pointee),
            "a block has no neighbour"
        );
        let has_layout = among!(base.storage, sc: Uniform StorageBuffer PhysicalStorageBuffer PushConstant)
            || base.storage == sc::Workgroup && self.has(cap::WorkgroupMemoryExplicitLayoutKHR);
        let has_stride = [dec::ArrayStride, dec::ArrayStrideIdEXT].iter().any(|&kind| self.is_decorated(base.id, kind));
        ensure!(has_stride || !has_layout, "the base's type needs an ArrayStride");
        let is_allowed = self.allows_variable_pointer(base.storage) || base.storage == sc::PhysicalStorageBuffer;
        refuse!(self.is_vulkan() && opcode == op::PtrAccessChain && !is_allowed, "the base must be a variable pointer");
        Ok(())
    }

    fn check_array_length(&self, inst: Inst) -> Result {
        let word = if inst.opcode() == op::ArrayLength { 3 } else { 4 };
        let pointer = self.ty(inst.word(word));
        let block = self.type_named(if word == 3 { pointer.element } else { inst.word(3) });
        let is_unsized = self.members(block).last().is_some_and(|&last| self.type_named(last).is(RUNTIME_ARRAY));
        ensure!(
            is_unsized && inst.word(word + 1) == block.count - 1,
            "the member must be a structure's last, and unsized"
        );
        let is_uniform = pointer.storage == sc::Uniform && self.is_decorated(block.id, dec::Block);
        refuse!(self.is_vulkan() && is_uniform, "in Vulkan, a Uniform block has no length");
        refuse!(self.def(inst.word(word)).class & class::VARIABLE_POINTER != 0, "a variable pointer has no length");
        Ok(())
    }

    /// The less common instructions that take pointers.
    pub fn check_other_access(&mut self, inst: Inst) -> Result {
        let opcode = inst.opcode();
        let storage = |word| self.ty(inst.word(word)).storage;
        match opcode {
            op::CopyMemory | op::CopyMemorySized => self.check_copy(inst)?,
            op::UntypedAccessChainKHR | op::UntypedInBoundsAccessChainKHR => self.check_access_chain(inst)?,
            op::UntypedPtrAccessChainKHR | op::UntypedInBoundsPtrAccessChainKHR => self.check_access_chain(inst)?,
            op::ArrayLength | op::UntypedArrayLengthKHR => self.check_array_length(inst)?,
            op::LifetimeStart | op::LifetimeStop => ensure!(storage(1) == sc::Function, "it takes a Function pointer"),
            op::PtrEqual..=op::PtrDiff => {
                let (a, b) = (self.ty(inst.word(3)), self.ty(inst.word(4)));
                let is_loose = (a.is(UNTYPED) || b.is(UNTYPED)) && a.storage == b.storage;
                ensure!(a.id == b.id || is_loose, "the pointers must have one type");
                let is_allowed = self.address_width().is_some() || self.allows_variable_pointer(a.storage);
                ensure!(is_allowed, "pointers to {} storage cannot be compared", Kind::StorageClass.show(a.storage));
            }
            op::CooperativeMatrixLengthKHR => self.type_named(inst.word(3)).expect(COOPERATIVE)?,
            op::CooperativeMatrixLengthNV => self.type_named(inst.word(3)).expect(COOPERATIVE_NV)?,
            op::CooperativeMatrixLoadKHR | op::CooperativeMatrixLoadNV => self.check_tile_access(inst, 3, 4)?,
            op::CooperativeMatrixStoreKHR | op::CooperativeMatrixStoreNV => self.check_tile_access(inst, 1, 3)?,
            op::GroupAsyncCopy => {
                let ends = [storage(4), storage(5)];
                ensure!(
                    ends.contains(&sc::Workgroup) && ends.contains(&sc::CrossWorkgroup),
                    "it copies to or from Workgroup"
                );
            }
            op::RawAccessChainNV => {
                let result = self.type_named(inst.word(1));
                ensure!(
                    among!(result.storage, sc: StorageBuffer PhysicalStorageBuffer Uniform),
                    "it must be in a buffer"
                );
                refuse!(self.element(result).is(ARRAY | MATRIX | STRUCT), "it cannot lead to an aggregate or a matrix");
                let is_checkable = inst.word(7) != 3 && result.storage != sc::PhysicalStorageBuffer;
                ensure!(inst.word(7) == 0 || is_checkable, "it cannot have this robustness");
            }
            op::TraceRayKHR => {
                ensure!(among!(storage(11), sc: RayPayloadKHR IncomingRayPayloadKHR), "it needs a payload")
            }
            op::ExecuteCallableKHR => {
                ensure!(among!(storage(2), sc: CallableDataKHR IncomingCallableDataKHR), "it needs callable data")
            }
            op::EmitMeshTasksEXT => {
                refuse!(inst.word(4) != 0 && storage(4) != sc::TaskPayloadWorkgroupEXT, "it needs a payload")
            }
            op::ReadPipe..=op::CommitWritePipe | op::GroupReserveReadPipePackets..=op::GroupCommitWritePipe => {
                let mut operands = inst.from(1).iter().map(|&id| self.ty(id));
                let qualifier = operands.find(|ty| ty.is(PIPE)).map_or(0, |pipe| self.inst(pipe.id).word(2));
                ensure!(qualifier == u32::from(opcode_name(opcode).contains("Write")), "the pipe has the wrong access");
                let pointer = operands.find(|ty| ty.is(POINTER));
                ensure!(pointer.is_none_or(|pointer| pointer.storage == sc::Generic), "the pointer must be Generic");
            }
            _ => {}
        }
        Ok(())
    }

    /// A load or a store of a cooperative matrix, by the words of its pointer and of the two operands that lay it out.
    fn check_tile_access(&self, inst: Inst, pointer: usize, layout: usize) -> Result {
        let (scoped, is_khr) = (
            if pointer == 3 { access::MakePointerVisible } else { access::MakePointerAvailable },
            among!(inst.opcode(), op: CooperativeMatrixLoadKHR CooperativeMatrixStoreKHR),
        );
        let pointer = self.ty(inst.word(pointer));
        let is_shared = among!(pointer.storage, sc: Workgroup StorageBuffer PhysicalStorageBuffer);
        ensure!(is_shared || is_khr && !self.is_vulkan(), "the pointer must be to Workgroup storage or to a buffer");
        let has_lines =
            self.known(inst.word(layout)).is_some_and(|order| order <= cooperative_layout::ColumnMajorKHR.into());
        refuse!(is_khr && has_lines && inst.word(layout + 1) == 0, "this layout needs a stride");
        let operands = inst.from(layout + 2);
        if operands.is_empty() { Ok(()) } else { self.check_access(operands, &[pointer], scoped).map(drop) }
    }
}
