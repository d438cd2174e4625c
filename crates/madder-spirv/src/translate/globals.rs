//! Reads everything outside the functions, and finds where each function lies.

use madder_ir::{Stage, Type};

use super::ids::{Decoration, Def, NAME};
use super::signature::{Binding, Entry};
use super::stage::stage_of;
use super::types::Class;
use super::{Cx, NONE};
use crate::binary::{HEADER_WORDS, Header, Inst, instructions, malformed};
use crate::error::{Result, ensure, invalid, unsupported};
use crate::grammar::{Kind, Shape, addressing_model, built_in, capability, decoration, op, storage_class};
use crate::text::opcode_name;

/// A variable outside the functions.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub id: u32,
    pub storage: u32,
    pub pointee: u32,
    /// The id of its first value, or zero.
    pub initializer: u32,
    /// Its binding, its number in shared memory or its offset in the data, once it has one.
    pub home: u32,
}

/// The id of the first value that a variable's instruction gives it, or zero.
pub fn initializer(variable: Inst) -> u32 {
    variable.word(if variable.opcode() == op::Variable { 4 } else { 5 })
}

#[derive(Default)]
pub struct Globals {
    /// Whether pointers are addresses, as in OpenCL.
    pub physical: bool,
    /// Whether pointers into buffers carry the buffer's length.
    pub has_lengths: bool,
    /// Whether a pointer of unknown origin may lead to coherent or volatile memory.
    pub has_coherent: bool,
    /// Whether lanes may disagree on which descriptor they use.
    pub has_non_uniform: bool,
    /// The IR has no such fence, so no float operation of such a module is fused or regrouped.
    pub has_arithmetic_fences: bool,
    pub uniform_workgroups: bool,
    /// Whether resources are in descriptor tables.
    pub has_tables: bool,
    /// Whether every source is OpenCL C before 2.0, if there is one.
    is_opencl_1: Option<bool>,
    /// The id of the constant that overrides every entry point's workgroup size, or zero.
    pub workgroup_size: u32,
    /// The scalars of all constants.
    pub bits: Vec<(Type, u64)>,
    pub variables: Vec<Variable>,
    pub bindings: Vec<Binding>,
    pub arguments: Vec<madder_ir::Argument>,
    /// Where the push constants start among the arguments.
    pub push_offset: u32,
    pub entries: Vec<Entry>,
    /// Offsets of the `OpEntryPoint` and `OpExecutionMode` instructions.
    pub entry_offsets: Vec<u32>,
    /// Each execution mode's function and offset.
    pub modes: Vec<(u32, u32)>,
    /// The pointers under an `OpArrayLength`.
    pub measured: Vec<u32>,
    /// Numbers of the shared variables that all explicit blocks alias, and that workgroup operations use.
    pub shared_block: Option<u32>,
    pub shared_scratch: Option<u32>,
    /// Each constant that is in the read-only data, with its offset.
    pub tables: hashbrown::HashMap<u32, u32>,
}

impl Globals {
    fn reset(&mut self) {
        (self.physical, self.has_coherent, self.has_non_uniform, self.workgroup_size) = (false, false, false, 0);
        (self.shared_block, self.shared_scratch, self.is_opencl_1) = (None, None, None);
        self.has_arithmetic_fences = false;
        self.bits.clear();
        self.variables.clear();
        self.bindings.clear();
        self.arguments.clear();
        self.entries.clear();
        self.entry_offsets.clear();
        self.modes.clear();
        self.measured.clear();
        self.tables.clear();
    }
}

impl Cx<'_> {
    pub(super) fn read_globals(&mut self) -> Result<()> {
        let mut bound = Header::read(self.words)?.bound;
        if bound as usize > self.words.len() {
            // The table is sized by what the module holds, not by what it claims.
            let result = |inst: Inst| inst.word(usize::from(Shape::of(inst.opcode()).result_word).max(1));
            let results = instructions(self.words).flatten().map(|(_, inst)| result(inst));
            bound = results.filter(|&id| id < bound).max().map_or(0, |id| id + 1);
        }
        self.ids.reset(bound);
        self.types.reset();
        self.globals.reset();
        self.scan.reset();
        self.frame.reset();
        self.b.float_mode = Default::default();
        self.globals.has_tables = self.options.descriptor_tables;

        let end = self.find_functions()?;
        self.globals.has_lengths = self.options.robust || !self.globals.measured.is_empty();
        let mut offset = HEADER_WORDS;
        while offset < end {
            let inst = Inst::at(self.words, offset)?;
            self.global(inst, offset).map_err(|error| self.placed(error, offset))?;
            offset += inst.words().len();
        }
        self.globals.uniform_workgroups =
            self.options.uniform_workgroups || !self.globals.physical || self.globals.is_opencl_1 == Some(true);
        Ok(())
    }

    /// Hops through the module by word counts. Returns the offset of the first function.
    fn find_functions(&mut self) -> Result<usize> {
        let (mut offset, mut first, mut open) = (HEADER_WORDS, None, false);
        while let Some(&word) = self.words.get(offset) {
            let next = offset + (word >> 16) as usize;
            if next == offset || next > self.words.len() {
                return Err(malformed(self.words, offset));
            }
            match word & 0xffff {
                op::Function => {
                    let id = Inst::at(self.words, offset)?.word(2);
                    let declared =
                        self.ids.declare(id, Def::Function(self.scan.add_function(id, offset)), 0).map(|_| ());
                    declared.map_err(|error| self.placed(error, offset))?;
                    first.get_or_insert(offset);
                    open = true;
                }
                op::FunctionEnd => open = false,
                op::UntypedArrayLengthKHR => self.globals.measured.push(Inst::at(self.words, offset)?.word(4)),
                op::ArrayLength => self.globals.measured.push(Inst::at(self.words, offset)?.word(3)),
                _ => {}
            }
            offset = next;
        }
        ensure!(!open, "the module ends inside a function");
        Ok(first.unwrap_or(offset))
    }

    fn global(&mut self, inst: Inst, offset: usize) -> Result<()> {
        let (id, at) = (inst.word(1), offset as u32);
        match inst.opcode() {
            op::Capability => self.globals.has_arithmetic_fences |= id == capability::ArithmeticFenceEXT,
            op::Nop | op::Extension | op::Line | op::NoLine | op::ModuleProcessed => {}
            op::SourceContinued | op::SourceExtension | op::MemberName => {}
            op::DecorateString | op::MemberDecorateString => {}
            op::Source => {
                const OPENCL_C: u32 = 3;
                let is_old = id == OPENCL_C && (1..200_000).contains(&inst.word(2));
                *self.globals.is_opencl_1.get_or_insert(true) &= is_old;
            }
            op::String | op::DecorationGroup => _ = self.ids.declare(id, Def::Other, 0)?,
            op::ExtInstImport => {
                let name = inst.string(2);
                let droppable = name.starts_with("NonSemantic.") || name.contains("DebugInfo") || name == "SPIRV.debug";
                self.ids.declare(
                    id,
                    if droppable { Def::NonSemantic } else { Def::Import(Kind::of_import(&name)) },
                    0,
                )?;
                self.ids.decorate(id, Decoration { kind: NAME, member: NONE, value: at });
            }
            op::ExtInst | op::ExtInstWithForwardRefsKHR if self.ids.get(inst.word(3)).def == Def::NonSemantic => {}
            op::MemoryModel => match id {
                addressing_model::Physical64 => self.globals.physical = true,
                addressing_model::Logical | addressing_model::PhysicalStorageBuffer64 => {}
                _ => {
                    return Err(unsupported!(
                        "{} addressing; compile for a 64-bit device",
                        Kind::AddressingModel.show(id)
                    ));
                }
            },
            op::EntryPoint => {
                let is_wanted = self.options.entries.is_empty() || self.options.entries.contains(&inst.string(3));
                self.globals.has_tables |= is_wanted && stage_of(id).is_some_and(|stage| stage != Stage::Compute);
                self.globals.entry_offsets.push(at);
            }
            op::ExecutionMode | op::ExecutionModeId => self.globals.modes.push((id, at)),
            op::Name => self.ids.decorate(id, Decoration { kind: NAME, member: NONE, value: at }),
            op::Decorate | op::DecorateId => {
                let value = if inst.word(2) == decoration::LinkageAttributes { at } else { inst.word(3) };
                self.decorate(id, Decoration { kind: inst.word(2), member: NONE, value })?;
            }
            op::MemberDecorate => {
                self.decorate(id, Decoration { kind: inst.word(3), member: inst.word(2), value: inst.word(4) })?
            }
            op::GroupDecorate | op::GroupMemberDecorate => self.decorate_from_group(inst)?,
            op::Variable | op::UntypedVariableKHR => self.global_variable(inst)?,
            op::Undef | op::ConstantTrue..=op::ConstantNull | op::SpecConstantTrue..=op::SpecConstantOp => {
                self.declare_constant(inst, offset)?
            }
            op::ConstantCompositeReplicateEXT | op::SpecConstantCompositeReplicateEXT => {
                self.declare_constant(inst, offset)?
            }
            op::TypeVoid..=op::TypeForwardPointer => self.declare_type(inst, offset)?,
            opcode if opcode_name(opcode).starts_with("OpType") => self.declare_type(inst, offset)?,
            op::AliasDomainDeclINTEL | op::AliasScopeDeclINTEL | op::AliasScopeListDeclINTEL => {}
            opcode => return Err(unsupported!("{} outside a function", opcode_name(opcode))),
        }
        Ok(())
    }

    fn decorate(&mut self, id: u32, found: Decoration) -> Result<()> {
        match found.kind {
            decoration::RelaxedPrecision | decoration::NonReadable => return Ok(()),
            decoration::NonUniform => {
                self.globals.has_non_uniform = true;
                return Ok(());
            }
            kind @ (decoration::ArrayStrideIdEXT
            | decoration::OverrideCoverageNV
            | decoration::PassthroughNV
            | decoration::ViewportRelativeNV) => {
                return Err(unsupported!("the decoration {}", Kind::Decoration.show(kind)));
            }
            decoration::Coherent | decoration::Volatile => self.globals.has_coherent = true,
            _ => {}
        }
        self.ids.decorate(id, found);
        Ok(())
    }

    fn decorate_from_group(&mut self, inst: Inst) -> Result<()> {
        let group: Vec<_> = self.ids.decorations(inst.word(1)).filter(|found| found.kind != NAME).collect();
        self.spend(group.len() * inst.words().len())?;
        for target in inst.from(2).chunks(if inst.opcode() == op::GroupDecorate { 1 } else { 2 }) {
            let member = target.get(1).copied().unwrap_or(NONE);
            group.iter().try_for_each(|&found| self.decorate(target[0], Decoration { member, ..found }))?;
        }
        Ok(())
    }

    /// The index of an `OpVariable`'s pointer type.
    pub(super) fn variable_type(&mut self, inst: Inst) -> Result<u32> {
        let ty = self.ids.type_index(inst.word(1))?;
        let pointer = &self.types[ty];
        ensure!(
            (pointer.class, pointer.count) == (Class::Pointer, inst.word(3)),
            "the type is no pointer to this storage class"
        );
        if inst.opcode() == op::Variable || inst.word(4) == 0 {
            return Ok(ty);
        }
        Ok(self.types.with_pointee(ty, self.ids.type_index(inst.word(4))?))
    }

    fn global_variable(&mut self, inst: Inst) -> Result<()> {
        let (ty, id, storage, initializer) = (self.variable_type(inst)?, inst.word(2), inst.word(3), initializer(inst));
        self.ids.declare(id, Def::Global(self.globals.variables.len() as u32), ty)?;
        let pointee = self.types[ty].element;
        self.globals.variables.push(Variable { id, storage, pointee, initializer, home: NONE });
        if storage == storage_class::Private {
            self.add_root(id, initializer);
        }
        Ok(())
    }

    /// Notes a constant that is decorated as the workgroup size.
    pub(super) fn note_workgroup_size(&mut self, id: u32) {
        if self.ids.decoration(id, decoration::BuiltIn) == Some(built_in::WorkgroupSize) {
            self.globals.workgroup_size = id;
        }
    }

    /// The name that `OpName` or a linkage gives an id.
    pub(super) fn name_of(&self, id: u32) -> Option<String> {
        let string =
            |kind, word| Some(Inst::at(self.words, self.ids.decoration(id, kind)? as usize).ok()?.string(word));
        string(NAME, 2).or_else(|| string(decoration::LinkageAttributes, 3)).filter(|name| !name.is_empty())
    }

    /// An id for a message.
    pub(super) fn describe(&self, id: u32) -> String {
        self.name_of(id).map_or_else(|| format!("%{id}"), |name| format!("`{name}`"))
    }

    /// The index of the function that an id names.
    pub(super) fn function_index(&self, id: u32) -> Result<u32> {
        let Def::Function(index) = self.ids.get(id).def else { return Err(invalid!("%{id} is not a function")) };
        Ok(index)
    }
}
