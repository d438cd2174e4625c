//! The first walk: the header, the order of sections, and what each id is.

use madder_spirv::binary::{HEADER_WORDS, Inst, MAGIC};
use madder_spirv::grammar::{Kind, Shape, capability as cap, decoration, is_terminator, op, storage_class as sc};

use crate::error::{Result, among, ensure, fail, refuse};
use crate::module::{Block, Decoration, Def, Function, Module, Set, Ty, WHOLE, class, holds};
use crate::traits::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    AddressingMode,
    EntryPoints,
    Modes,
    Sources,
    Names,
    Processes,
    Annotations,
    Globals,
    Declarations,
    Definitions,
    Graphs,
}

/// What may come next in a function.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Outside,
    Parameters,
    Variables,
    Phis,
    Body,
    /// After a merge instruction.
    Branch,
    BetweenBlocks,
    Graph,
}

struct Position {
    section: Section,
    state: State,
    has_memory_model: bool,
    /// The global variables and the local ones so far.
    variables: [u32; 2],
}

/// The class of what an opcode defines, if that is a type or a constant.
#[inline]
pub fn class_of(opcode: u32) -> u16 {
    match opcode {
        op::TypeVoid..=op::TypePipe | op::TypePipeStorage | op::TypeNamedBarrier => class::TYPE,
        op::ConstantTrue..=op::ConstantNull => class::CONSTANT,
        op::SpecConstantTrue..=op::SpecConstantOp => class::CONSTANT | class::SPECIALISED,
        ..4096 => 0,
        _ => class_by_name(opcode),
    }
}

fn class_by_name(opcode: u32) -> u16 {
    match Kind::Opcode.entry(opcode).map_or("", |entry| entry.name()) {
        name if name.starts_with("Type") => class::TYPE,
        name if name.starts_with("Constant") || name == "GraphConstantARM" => class::CONSTANT,
        name if name.starts_with("SpecConstant") => class::CONSTANT | class::SPECIALISED,
        _ => 0,
    }
}

/// The section of an instruction that cannot be in a function.
#[inline]
fn section_of(opcode: u32, class: u16) -> Option<Section> {
    Some(match opcode {
        op::Capability | op::ConditionalCapabilityINTEL => Section::Capabilities,
        op::Extension | op::ConditionalExtensionINTEL => Section::Extensions,
        op::ExtInstImport => Section::Imports,
        op::MemoryModel => Section::MemoryModel,
        op::SamplerImageAddressingModeNV => Section::AddressingMode,
        op::EntryPoint | op::ConditionalEntryPointINTEL => Section::EntryPoints,
        op::ExecutionMode | op::ExecutionModeId => Section::Modes,
        op::SourceContinued..=op::SourceExtension | op::String => Section::Sources,
        op::Name | op::MemberName => Section::Names,
        op::ModuleProcessed => Section::Processes,
        op::Decorate..=op::GroupMemberDecorate | op::DecorateId | op::MemberDecorateIdEXT => Section::Annotations,
        op::DecorateString | op::MemberDecorateString => Section::Annotations,
        op::TypeForwardPointer | op::AsmTargetINTEL | op::AsmINTEL => Section::Globals,
        op::GraphARM | op::GraphEntryPointARM => Section::Graphs,
        _ if class != 0 => Section::Globals,
        _ => return None,
    })
}

/// The commonest instructions of a block's body.
#[inline]
fn is_plain_in_body(opcode: u32) -> bool {
    matches!(opcode, op::Load..=op::InBoundsPtrAccessChain | op::VectorExtractDynamic..=op::AtomicXor)
}

impl Module<'_> {
    pub fn read(&mut self) -> Result {
        let Some(&[magic, version, _, bound, _]) = self.words.first_chunk() else { fail!("the header is incomplete") };
        ensure!(magic == MAGIC, "the module does not start with the magic number");
        ensure!(self.words.len() <= u32::MAX as usize / 4, "the module is larger than 4 GiB");
        let ([high, major, minor, low], newest) = (version.to_be_bytes(), self.options.environment.minor_version);
        ensure!([high, major, low] == [0, 1, 0] && minor <= 6, "{version:#010x} is not a version of SPIR-V");
        ensure!(minor <= newest, "the module is SPIR-V 1.{minor}, and the environment takes up to 1.{newest}");
        let limit = self.options.limits.id_bound;
        ensure!(bound <= limit, "the id bound is {bound}; the limit is {limit}");
        (self.minor_version, self.bound) = (minor, bound);
        self.defs.resize((bound as usize).clamp(1, self.words.len()), Def::default());

        let mut position = Position {
            section: Section::Capabilities,
            state: State::Outside,
            has_memory_model: false,
            variables: [0; 2],
        };
        let mut offset = HEADER_WORDS;
        while offset < self.words.len() {
            let inst = Inst::at(self.words, offset)?;
            self.offset = offset as u32;
            self.read_instruction(inst, &mut position).map_err(|fault| fault.at(offset as u32))?;
            offset += inst.words().len();
        }
        ensure!(position.has_memory_model, "the module has no OpMemoryModel");
        ensure!(position.state == State::Outside, "the module ends inside a function");
        Ok(())
    }

    #[inline]
    fn read_instruction(&mut self, inst: Inst, position: &mut Position) -> Result {
        let (opcode, mut class) = (inst.opcode(), class_of(inst.opcode()));
        let shape = Shape::of(opcode);
        ensure!(shape.min_words > 0, "{opcode} is not an opcode");
        let mut index = 0;
        if position.state == State::Body && is_plain_in_body(opcode) {
            // It changes no state.
        } else if let Some(section) = section_of(opcode, class) {
            ensure!(position.state == State::Outside, "{} cannot be in a function", opcode_name(opcode));
            position.enter(section, opcode)?;
            index = self.read_global(inst, class, position)?;
        } else if among!(opcode, op: Function Label FunctionEnd) {
            index = self.read_boundary(inst, position)?;
        } else {
            class = self.read_local(inst, position)?;
        }
        if shape.result_word == 0 {
            return Ok(());
        }
        let id = inst.word(shape.result_word.into());
        ensure!(id != 0 && id < self.bound, "%{id} is outside the id bound of {}", self.bound);
        let named = self.def(if shape.result_word == 2 { inst.word(1) } else { 0 });
        let ty = if named.class & class::TYPE != 0 { named.index } else { 0 };
        let Ty { holds, traits, storage, .. } = self.types[ty as usize];
        if traits & POINTER != 0 && self.is_strictly_logical(storage)
            || holds & self.limited != 0
            || among!(opcode, op: Function SampledImage TypeFunction DecorationGroup)
        {
            class |= class::RESTRICTED;
        }
        let block = match position.state {
            State::Outside | State::Graph => 0,
            State::Parameters => u32::from(opcode != op::Function) * self.blocks.len() as u32,
            _ => self.blocks.len() as u32 - 1,
        };
        let (offset, def) = (self.offset, self.def_mut(id));
        ensure!(def.offset == 0, "%{id} is defined twice");
        *def = Def { offset, opcode: opcode as u16, class: class | def.class, ty, index, block, ..*def };
        Ok(())
    }

    /// Returns the index of a type.
    fn read_global(&mut self, inst: Inst, class: u16, position: &mut Position) -> Result<u32> {
        let last = inst.words().len() - 1;
        match inst.opcode() {
            op::Capability | op::ConditionalCapabilityINTEL => self.add_capability(inst.word(last)),
            op::Extension => self.extensions.push(inst.string(1)),
            op::ConditionalExtensionINTEL => self.extensions.push(inst.string(2)),
            op::ExtInstImport => self.add_set(inst)?,
            op::MemoryModel => {
                refuse!(std::mem::replace(&mut position.has_memory_model, true), "there is a second OpMemoryModel");
                (self.addressing, self.memory_model) = (inst.word(1), inst.word(2));
                self.extensions.sort_unstable();
                let narrow = [(cap::Int8, holds::INT8), (cap::Int16, holds::INT16), (cap::Float16, holds::FLOAT16)];
                let lacking = narrow.iter().filter(|narrow| self.is_shader() && !self.has(narrow.0));
                self.limited = lacking.map(|narrow| narrow.1).sum();
            }
            op::EntryPoint => self.entries.push(self.offset),
            op::ExecutionMode | op::ExecutionModeId => _ = self.modes.insert([inst.word(1), inst.word(2)], self.offset),
            op::Decorate | op::DecorateId => self.decorate(inst.word(1), WHOLE, inst.word(2), inst.word(last)),
            op::MemberDecorate | op::MemberDecorateIdEXT => {
                self.decorate(inst.word(1), inst.word(2), inst.word(3), inst.word(last))
            }
            op::GroupDecorate | op::GroupMemberDecorate => {
                // There are few kinds, and a group that repeats one gains nothing by it.
                let group: Vec<_> = self.decorations_of(inst.word(1)).take(64).copied().collect();
                for target in inst.from(2).chunks(if inst.opcode() == op::GroupDecorate { 1 } else { 2 }) {
                    let member = target.get(1).copied().unwrap_or(WHOLE);
                    group.iter().for_each(|found| self.decorate(target[0], member, found.kind, found.value));
                }
            }
            op::TypeForwardPointer => self.def_mut(inst.word(1)).class |= class::FORWARD_POINTER,
            op::GraphARM => position.state = State::Graph,
            _ if class == class::TYPE => {
                self.types.push(Ty { id: inst.word(1), ..self.describe_type(inst) });
                return Ok(self.types.len() as u32 - 1);
            }
            _ => {}
        }
        Ok(0)
    }

    fn add_capability(&mut self, capability: u32) {
        let entry = Kind::Capability.entry(capability).filter(|_| !self.has(capability));
        if let (Some(entry), Some(bits)) = (entry, self.capabilities.get_mut(capability as usize / 64)) {
            *bits |= 1 << (capability % 64);
            entry.capabilities().iter().for_each(|&implied| self.add_capability(implied.into()));
        }
    }

    fn add_set(&mut self, inst: Inst) -> Result {
        let name = inst.string(2);
        let version = set_version(&name);
        let set = match (Kind::of_import(&name), name.as_str()) {
            (Some(Kind::ShaderDebugInfo), _) if version < Some(100) => fail!("the set's name must end in its version"),
            (Some(kind), _) => Set::Known(kind),
            _ if name.starts_with(crate::reflection::PREFIX) => match version {
                Some(version @ 1..) => Set::Reflection(version),
                _ => fail!("the set's name must end in its version"),
            },
            _ if name.starts_with("NonSemantic.") => Set::NonSemantic,
            (
                _,
                "DebugInfo" | "SPV_AMD_shader_explicit_vertex_parameter" | "TOSA.001000.1" | "Arm.MotionEngine.100",
            ) => Set::Opaque,
            _ => fail!("`{}` is not an instruction set", name.escape_debug()),
        };
        if matches!(set, Set::NonSemantic | Set::Opaque) {
            self.note_without_rules(&name);
        }
        self.sets.insert(inst.word(1), set);
        Ok(())
    }

    fn decorate(&mut self, target: u32, member: u32, kind: u32, value: u32) {
        let index = self.decorations.len() as u32;
        let previous = std::mem::replace(&mut self.def_mut(target).decorations, index + 1);
        self.decorations.push(Decoration { target, member, kind, value, offset: self.offset, previous });
        self.decorated.entry([target, member, kind]).or_insert(index);
    }

    /// Returns the index of a function or of a block.
    fn read_boundary(&mut self, inst: Inst, position: &mut Position) -> Result<u32> {
        let (blocks, calls) = (self.blocks.len(), self.calls.len());
        match (inst.opcode(), position.state) {
            (op::Function, State::Outside) => {
                position.enter(position.section.clamp(Section::Declarations, Section::Definitions), op::Function)?;
                position.state = State::Parameters;
                let function = Function { id: inst.word(2), blocks: blocks..0, calls: calls..0, ..Function::default() };
                self.functions.push(function);
                Ok(self.functions.len() as u32 - 1)
            }
            (op::Label, State::Parameters | State::BetweenBlocks) => {
                position.section = Section::Definitions;
                position.state = if position.state == State::Parameters { State::Variables } else { State::Phis };
                self.blocks.push(Block { label: inst.word(1), ..Block::default() });
                Ok(blocks as u32)
            }
            (op::FunctionEnd, State::Parameters) if position.section == Section::Definitions => {
                fail!("a function with no body must come before those that have one")
            }
            (op::FunctionEnd, State::Parameters | State::BetweenBlocks) => {
                let function = self.functions.last_mut().expect("the state says that one is open");
                (function.blocks.end, function.calls.end, position.state) = (blocks, calls, State::Outside);
                Ok(0)
            }
            (_, State::Outside | State::Graph) => fail!("the instruction must be in a function"),
            _ => fail!("the block or the function before it has not ended"),
        }
    }

    /// An instruction that may be in a function. Returns its class.
    #[inline]
    fn read_local(&mut self, inst: Inst, position: &mut Position) -> Result<u16> {
        let (opcode, mut class, mut may_be_global) = (inst.opcode(), 0, false);
        match opcode {
            op::Line | op::NoLine if position.state == State::Outside => {
                return position.enter(position.section.max(Section::Globals), opcode).map(|()| 0);
            }
            op::Line | op::NoLine if position.state != State::Branch => return Ok(0),
            op::FunctionParameter if position.state == State::Parameters => return Ok(0),
            op::FunctionParameter => fail!("a parameter must follow its OpFunction"),
            op::Phi if position.state == State::Phis => return Ok(0),
            op::Phi => fail!("an OpPhi must be at the start of a block, other than the first"),
            op::Variable | op::UntypedVariableKHR => {
                let (is_local, limits) = (inst.word(3) == sc::Function, &self.options.limits);
                let (count, limit) = (&mut position.variables[usize::from(is_local)], limits.global_variables);
                *count += 1;
                let limit = if is_local { limits.local_variables } else { limit };
                ensure!(*count <= limit, "there are more than {limit} variables of this kind");
                if is_local {
                    ensure!(position.state == State::Variables, "a Function variable must start its function's body");
                    return Ok(0);
                }
                ensure!(position.state == State::Outside, "a variable in a function needs the Function storage class");
                (class, may_be_global) = (class::GLOBAL_VARIABLE, true);
            }
            op::ExtInst | op::ExtInstWithForwardRefsKHR => {
                let Some(&set) = self.sets.get(&inst.word(3)) else { fail!("%{} is not a set", inst.word(3)) };
                let is_non_semantic = set.is_non_semantic();
                class = if is_non_semantic { class::NON_SEMANTIC | class::RESTRICTED } else { 0 };
                if matches!(set, Set::Known(Kind::ShaderDebugInfo | Kind::OpenclDebugInfo)) {
                    let is_local = crate::debug_info::is_local(inst.word(4));
                    ensure!(is_local != (position.state == State::Outside), "the instruction is in the wrong section");
                    may_be_global = true;
                    if is_local && position.state != State::Branch && (!is_non_semantic || position.is_between()) {
                        return Ok(class);
                    }
                } else if position.state == State::Outside && (is_non_semantic || set == Set::Opaque) {
                    return position.enter(position.section.max(Section::Globals), opcode).map(|()| class);
                } else if set == Set::Opaque && position.state != State::Graph {
                    return Ok(class);
                }
            }
            op::AliasDomainDeclINTEL..=op::AliasScopeListDeclINTEL if position.state == State::Outside => return Ok(0),
            op::Undef | op::PoisonKHR | op::ConstantPipeStorage => may_be_global = true,
            op::FunctionCall => self.calls.push(inst.word(3)),
            _ => {}
        }
        position.state = match (position.state, opcode) {
            (State::Outside, _) if may_be_global => return position.enter(Section::Globals, opcode).map(|()| class),
            (State::Graph, op::GraphEndARM) => State::Outside,
            (State::Graph, _) => State::Graph,
            (State::Outside | State::Parameters | State::BetweenBlocks, _) => {
                fail!("the instruction must be in a block")
            }
            _ if is_terminator(opcode) => {
                self.blocks.last_mut().expect("a block is open").end = self.offset;
                State::BetweenBlocks
            }
            (State::Branch, _) => fail!("only a branch may follow a merge instruction"),
            (_, op::LoopMerge | op::SelectionMerge) => {
                self.blocks.last_mut().expect("a block is open").merge = self.offset;
                State::Branch
            }
            _ => State::Body,
        };
        Ok(class)
    }

    fn describe_type(&self, inst: Inst) -> Ty {
        let (id, inner) = (inst.word(1), self.type_named(inst.word(2)));
        let scalar = |kind, width, holds| {
            let traits = SCALAR | N1 | kind | if kind == BOOL { 0 } else { width_bit(width) };
            Ty { traits, scalar: id, count: 1, width, holds, ..Ty::default() }
        };
        let sequence = |shape, count, holds| {
            let traits = shape | inner.traits & INHERITED;
            Ty { traits, element: inst.word(2), count, holds: holds | inner.holds, depth: 0, ..*inner }
        };
        let vector = |shape, count, holds| {
            let ty = sequence(shape, count, holds | if count > 4 { holds::LONG_VECTOR } else { 0 });
            Ty { traits: ty.traits & !N1 | count_bit(count), ..ty }
        };
        let length = self.known(inst.word(3)).map_or(0, |count| count.min(u32::MAX.into()) as u32);
        let laid_out = if self.is_decorated(id, decoration::ArrayStride) { holds::LAYOUT } else { 0 };
        match (inst.opcode(), inst.word(2)) {
            (op::TypeBool, _) => scalar(BOOL, 1, holds::BOOL),
            (op::TypeInt, width) => {
                let holds = [0, holds::INT8, holds::INT16][usize::from(width == 8) + 2 * usize::from(width == 16)];
                scalar(if inst.word(3) == 0 { UINT } else { SINT }, width, holds)
            }
            (op::TypeFloat, width) if inst.words().len() > 3 => scalar(ENCODED, width, holds::ENCODED),
            (op::TypeFloat, width) => scalar(FLOAT, width, if width == 16 { holds::FLOAT16 } else { 0 }),
            (op::TypeVector, _) => vector(VECTOR, inst.word(3), 0),
            (op::TypeVectorIdEXT, _) => vector(VECTOR | ID_VECTOR, length, holds::ID_VECTOR),
            (op::TypeMatrix, _) => sequence(MATRIX, inst.word(3), holds::MATRIX),
            (op::TypeArray, _) => sequence(ARRAY, length, laid_out),
            (op::TypeRuntimeArray | op::TypeNodePayloadArrayAMDX, _) => {
                sequence(RUNTIME_ARRAY, 0, laid_out | holds::RUNTIME_ARRAY | holds::NO_NULL)
            }
            (op::TypeCooperativeMatrixKHR, _) => sequence(COOPERATIVE, 0, holds::COOPERATIVE),
            (op::TypeCooperativeMatrixNV, _) => sequence(COOPERATIVE_NV, 0, holds::COOPERATIVE),
            (op::TypeTensorARM, _) => sequence(TENSOR, 0, if inst.word(4) == 0 { holds::NO_NULL } else { 0 }),
            (op::TypeStruct, _) => {
                let mut ty = Ty { traits: STRUCT, count: inst.from(2).len() as u32, id, ..Ty::default() };
                for member in inst.from(2).iter().map(|&member| self.type_named(member)) {
                    (ty.holds, ty.depth) = (ty.holds | member.holds, ty.depth.max(member.depth));
                }
                let has_offsets =
                    self.decorations_of(id).any(|found| among!(found.kind, decoration: Offset MatrixStride));
                ty.holds |= if self.is_block(&ty) { holds::BLOCK | holds::LAYOUT } else { 0 };
                Ty { depth: ty.depth + 1, holds: ty.holds | if has_offsets { holds::LAYOUT } else { 0 }, ..ty }
            }
            (opcode @ (op::TypePointer | op::TypeUntypedPointerKHR), storage) => {
                let holds = match storage {
                    sc::PhysicalStorageBuffer => holds::BUFFER_ADDRESS | holds::NO_NULL,
                    _ if self.allows_variable_pointer(storage) => holds::LOGICAL_POINTER,
                    _ => holds::LOGICAL_POINTER | holds::FIXED_POINTER,
                };
                let traits = if opcode == op::TypePointer { TYPED } else { UNTYPED };
                Ty { traits, element: inst.word(3), storage, holds, ..Ty::default() }
            }
            (opcode, _) => {
                let holds = match opcode {
                    op::TypeImage..=op::TypeSampledImage => holds::OPAQUE | holds::DESCRIPTOR | holds::NO_NULL,
                    op::TypeAccelerationStructureKHR => holds::DESCRIPTOR | holds::NO_NULL,
                    op::TypeEvent..=op::TypeQueue => holds::OPAQUE,
                    _ => holds::NO_NULL,
                };
                Ty { traits: opaque_shape(opcode), element: inst.word(2), holds, ..Ty::default() }
            }
        }
    }
}

/// The number at the end of an instruction set's name.
pub fn set_version(name: &str) -> Option<u32> {
    name.rsplit('.').next()?.parse().ok()
}

impl Position {
    fn enter(&mut self, section: Section, opcode: u32) -> Result {
        ensure!(section >= self.section, "{} is after its section of the module", opcode_name(opcode));
        ensure!(section <= Section::MemoryModel || self.has_memory_model, "OpMemoryModel must come before this");
        self.section = section;
        Ok(())
    }

    fn is_between(&self) -> bool {
        matches!(self.state, State::Parameters | State::BetweenBlocks)
    }
}
