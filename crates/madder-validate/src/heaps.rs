//! The rules of `SPV_EXT_descriptor_heap`.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{built_in, decoration as dec, op, storage_class as sc};

use crate::error::{Result, among, ensure, refuse};
use crate::module::{Decoration, Module, WHOLE};
use crate::traits::*;

impl Module<'_> {
    pub fn check_buffer_type(&self, inst: Inst) -> Result {
        ensure!(among!(inst.word(2), sc: Uniform StorageBuffer), "a buffer is a uniform or a storage one");
        Ok(())
    }

    pub fn check_size_of_descriptor(&self, inst: Inst) -> Result {
        self.type_named(inst.word(1)).expect(INTEGER | W32 | W64)?;
        let is_descriptor = self.type_named(inst.word(3)).is(IMAGE | SAMPLER | ACCELERATION | TENSOR);
        ensure!(is_descriptor || self.def(inst.word(3)).is(op::TypeBufferEXT), "only a descriptor has such a size");
        Ok(())
    }

    pub fn check_buffer_pointer(&self, inst: Inst) -> Result {
        let result = self.type_named(inst.word(1));
        result.expect(POINTER)?;
        ensure!(among!(result.storage, sc: Uniform StorageBuffer), "the result must lead to a buffer");
        let is_read_only = self.is_decorated(inst.word(2), dec::NonWritable);
        refuse!(is_read_only && result.storage == sc::Uniform, "only a storage buffer can be NonWritable");
        self.expect(inst.word(3), UNTYPED)?;
        let origin = self.def(inst.word(3)).index;
        let is_heap = self.decoration(origin, dec::BuiltIn) == Some(built_in::ResourceHeapEXT);
        ensure!(is_heap || !self.def(origin).is_variable(), "the buffer must be in the resource heap");
        Ok(())
    }

    pub fn check_heap(&self, found: &Decoration) -> Result {
        ensure!(found.member == WHOLE, "a heap cannot be a member");
        let is_constant = self.ty(found.target).storage == sc::UniformConstant;
        refuse!(self.is_vulkan() && !is_constant, "in Vulkan, a heap has UniformConstant storage");
        Ok(())
    }

    /// An offset or a stride that a constant gives.
    pub fn check_layout_id(&self, inst: Inst) -> Result {
        let at = if inst.opcode() == op::DecorateId { 2 } else { 3 };
        if among!(inst.word(at), dec: OffsetIdEXT ArrayStrideIdEXT) {
            self.expect(inst.word(at + 1), I32)?;
        }
        if inst.word(at) == dec::ArrayStrideIdEXT {
            refuse!(self.known(inst.word(at + 1)) == Some(0), "a stride cannot be zero");
            let element = self.innermost(self.type_named(inst.word(1)));
            refuse!(element.is(PLAIN | MATRIX), "only an array of descriptors has ArrayStrideIdEXT");
        }
        Ok(())
    }
}
