//! The second walk: sends each instruction to its rules.

use madder_spirv::binary::{HEADER_WORDS, Inst};
use madder_spirv::grammar::{Kind, capability, decoration, is_terminator, linkage, op, storage_class as sc};

use crate::error::{Result, among, ensure, fail, refuse};
use crate::module::{Module, class};
use crate::operands::Operands;
use crate::read::class_of;
use crate::signatures::signature;
use crate::traits::*;

/// What the tables say of an opcode.
#[derive(Clone, Copy)]
struct Met {
    opcode: u32,
    operands: Operands,
    signature: Option<&'static [Want]>,
}

impl<'a> Module<'a> {
    pub fn check(&mut self) -> Result {
        self.find_stages()?;
        // What an opcode needs is checked when it is first met. Opcodes that are far apart share a place.
        let mut met: [Option<Met>; 128] = [None; _];
        self.offset = HEADER_WORDS as u32;
        while (self.offset as usize) < self.words.len() {
            let inst = self.inst_at(self.offset);
            let entry = &mut met[inst.opcode() as usize % met.len()];
            self.check_instruction(inst, entry).map_err(|fault| fault.at(self.offset))?;
            self.offset += inst.words().len() as u32;
        }
        self.check_decorations()?;
        self.check_pointer_flow()?;
        self.check_interfaces()
    }

    #[cold]
    fn meet(&self, opcode: u32) -> Result<Met> {
        let entry = Kind::Opcode.entry(opcode).expect("reading has found every opcode");
        self.check_opcode(entry)?;
        Ok(Met { opcode, operands: Operands::of(entry), signature: signature(opcode) })
    }

    #[inline]
    fn check_instruction(&mut self, inst: Inst<'a>, met: &mut Option<Met>) -> Result {
        let Met { operands, signature, .. } = match *met {
            Some(met) if met.opcode == inst.opcode() => met,
            _ => *met.insert(self.meet(inst.opcode())?),
        };
        self.check_operands(inst, operands)?;
        let has_result = operands.result_word == 2;
        if let Some(signature) = signature {
            self.check_signature(inst, if has_result { 3 } else { 1 }, signature)?;
        }
        if has_result && self.def(inst.word(2)).class & class::RESTRICTED != 0 {
            self.check_pointer_result(inst)?;
        }
        if self.has(capability::VariablePointersStorageBuffer) {
            self.note_pointer_flow(inst);
        }
        self.check_rules(inst)
    }

    #[inline]
    fn check_rules(&mut self, inst: Inst<'a>) -> Result {
        let opcode = inst.opcode();
        match opcode {
            op::Load => self.check_load(inst),
            op::Store => self.check_store(inst),
            op::AccessChain..=op::PtrAccessChain | op::InBoundsPtrAccessChain => self.check_access_chain(inst),
            op::SNegate..=op::FMod | op::Any..=op::LogicalNot | op::IEqual..=op::Not => Ok(()),
            op::Label => {
                self.block = self.def(inst.word(1)).index;
                Ok(())
            }
            op::Phi => self.check_phi(inst),
            op::LoopMerge | op::SelectionMerge => self.check_control(inst),
            op::Function => self.begin_function(inst),
            op::FunctionParameter => Ok(()),
            op::FunctionEnd => {
                let index = self.def(self.function.id).index as usize;
                self.functions[index].uses = self.function.uses.start..self.uses.len();
                (self.function, self.block) = Default::default();
                Ok(())
            }
            op::FunctionCall => self.check_call(inst),
            op::Variable | op::UntypedVariableKHR => self.check_variable(inst),
            op::ExtInst | op::ExtInstWithForwardRefsKHR => self.check_extended(inst),
            op::VectorExtractDynamic..=op::Transpose | op::CopyLogical => self.check_composite(inst),
            op::CompositeConstructReplicateEXT | op::Select => self.check_composite(inst),
            op::ConvertFToU..=op::Bitcast => self.check_conversion(inst),
            op::VectorTimesScalar..=op::SMulExtended | op::BitFieldInsert..=op::BitCount => self.check_arithmetic(inst),
            op::SDot..=op::SUDotAccSat => self.check_integer_dot(inst),
            op::CooperativeMatrixMulAddKHR | op::CooperativeMatrixMulAddNV => self.check_matrix_product(inst),
            op::ImageTexelPointer | op::SampledImage..=op::ImageQuerySamples => self.check_image(inst),
            op::ImageSparseSampleImplicitLod..=op::ImageSparseDrefGather | op::ImageSparseRead => {
                self.check_image(inst)
            }
            op::AtomicLoad..=op::AtomicXor | op::AtomicFlagTestAndSet | op::AtomicFlagClear => self.check_atomic(inst),
            op::AtomicFAddEXT | op::AtomicFMinEXT | op::AtomicFMaxEXT => self.check_atomic(inst),
            op::ControlBarrier | op::MemoryBarrier | op::MemoryNamedBarrier => self.check_barrier(inst),
            op::GroupNonUniformElect..=op::GroupNonUniformQuadSwap => self.check_subgroup(inst),
            op::GroupNonUniformRotateKHR | op::ReadClockKHR => self.check_subgroup(inst),
            op::Capability => self.check_capability(inst.word(1)),
            op::Extension => self.check_extension(inst),
            op::ExtInstImport => self.check_import(inst),
            op::MemoryModel => self.check_memory_model(),
            op::EntryPoint => self.check_entry_point(inst),
            op::ExecutionMode | op::ExecutionModeId => self.check_mode(inst),
            op::Name => Ok(()),
            op::MemberName | op::Line | op::Decorate..=op::GroupMemberDecorate => self.check_annotation(inst),
            op::DecorateId | op::MemberDecorateIdEXT => {
                self.check_annotation(inst).and_then(|()| self.check_layout_id(inst))
            }
            op::TypeForwardPointer => self.check_type(inst),
            op::Undef => self.check_constant(inst),
            op::AbortKHR => self.check_vendor(inst),
            op::EmitMeshTasksEXT => self.check_stage_of(opcode).and_then(|()| self.check_other_access(inst)),
            op::TypeBufferEXT => self.check_buffer_type(inst).and_then(|()| self.check_type(inst)),
            op::BufferPointerEXT => self.check_buffer_pointer(inst),
            op::UntypedImageTexelPointerEXT => self.check_texel_pointer(inst, inst.word(3), 5),
            _ if is_terminator(opcode) => self.check_stage_of(opcode).and_then(|()| self.check_control(inst)),
            _ if class_of(opcode) == class::TYPE => self.check_type(inst),
            _ if class_of(opcode) != 0 => self.check_constant(inst),
            _ => {
                self.check_stage_of(opcode)?;
                self.check_vendor(inst)?;
                self.check_other_access(inst)
            }
        }
    }

    /// Checks an `OpSpecConstantOp` as the instruction that it names.
    pub fn check_specialised(&mut self, inst: Inst) -> Result {
        let opcode = inst.word(3);
        let words = [&[opcode, inst.word(1), inst.word(2)], inst.from(4)].concat();
        let inner = Inst::new(&words);
        signature(opcode).map_or(Ok(()), |signature| self.check_signature(inner, 3, signature))?;
        match opcode {
            op::VectorShuffle..=op::CompositeInsert | op::Select => self.check_composite(inner),
            op::ConvertFToU..=op::Bitcast => self.check_conversion(inner),
            op::CooperativeMatrixLengthKHR | op::CooperativeMatrixLengthNV => self.check_other_access(inner),
            _ => Ok(()),
        }
    }

    fn begin_function(&mut self, inst: Inst) -> Result {
        let (id, signature) = (inst.word(2), self.inst(inst.word(4)));
        self.function = self.functions[self.def(id).index as usize].clone();
        self.function.uses.start = self.uses.len();
        ensure!(signature.opcode() == op::TypeFunction, "%{} is not a function type", inst.word(4));
        ensure!(signature.word(2) == inst.word(1), "the result type must be that of the function type");
        let (mut offset, mut wanted) = (self.offset + inst.words().len() as u32, signature.from(3).iter());
        while let next = self.inst_at(offset)
            && !among!(next.opcode(), op: Label FunctionEnd)
        {
            let fits = next.opcode() != op::FunctionParameter || wanted.next() == Some(&next.word(1));
            ensure!(fits, "the parameter %{} does not match the function type", next.word(2));
            offset += next.words().len() as u32;
        }
        let is_import = self.decoration(id, decoration::LinkageAttributes) == Some(linkage::Import);
        ensure!(is_import == self.function.blocks.is_empty(), "a function has either a body or Import linkage");
        if is_import { Ok(()) } else { self.analyse_function() }
    }

    fn check_call(&self, inst: Inst) -> Result {
        let callee = self.inst(inst.word(3));
        ensure!(callee.opcode() == op::Function, "%{} is not a function", inst.word(3));
        ensure!(callee.word(1) == inst.word(1), "the result type must be the function's");
        let parameters = self.inst(callee.word(4)).from(3);
        ensure!(parameters.len() == inst.from(4).len(), "the function takes {} arguments", parameters.len());
        for (&argument, &parameter) in inst.from(4).iter().zip(parameters) {
            let (given, wanted) = (self.ty(argument), self.type_named(parameter));
            let is_loose = self.options.before_hlsl_legalization && given.is(TYPED) && wanted.is(TYPED);
            if !(is_loose && self.match_logically(given.element, wanted.element, false)) {
                self.expect_type(argument, parameter)?;
            }
            if !wanted.is(POINTER) || !self.is_strictly_logical(wanted.storage) {
                continue;
            }
            let is_variable = self.allows_variable_pointer(wanted.storage) || wanted.storage == sc::UniformConstant;
            let is_passable = among!(wanted.storage, sc: Function Private Workgroup AtomicCounter)
                || among!(wanted.storage, sc: TileImageEXT ShaderRecordBufferKHR);
            if !is_variable && !is_passable {
                fail!("a pointer to {} storage cannot be passed", Kind::StorageClass.show(wanted.storage));
            }
            let is_declaration = self.def(argument).is_variable() || self.def(argument).is(op::FunctionParameter);
            refuse!(!is_variable && !is_declaration, "the pointer %{argument} must be a variable or a parameter");
        }
        Ok(())
    }
}
