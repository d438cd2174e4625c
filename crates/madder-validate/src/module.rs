//! What is known of a module, and the look-ups that all rules share. An undefined id reads as an empty definition.

use hashbrown::{HashMap, HashSet};
use madder_spirv::binary::Inst;
use madder_spirv::grammar::{Entry, Kind, addressing_model, capability, decoration, op, storage_class};

use crate::options::{Client, Options};
use crate::stages::Stages;
use crate::traits::{ARRAYS, INTEGER, SINT, Want};

/// What a definition is, as bits.
pub mod class {
    pub const TYPE: u16 = 1;
    pub const CONSTANT: u16 = 2;
    pub const SPECIALISED: u16 = 4;
    pub const GLOBAL_VARIABLE: u16 = 8;
    pub const NON_SEMANTIC: u16 = 16;
    /// Only some instructions may use it.
    pub const RESTRICTED: u16 = 32;
    pub const FORWARD_POINTER: u16 = 64;
    /// A logical pointer that was chosen at run time, and one that leads into a matrix.
    pub const VARIABLE_POINTER: u16 = 128;
    pub const IN_MATRIX: u16 = 256;
}

/// What a type holds at any depth, as bits. Pointers are not followed.
pub mod holds {
    pub const BOOL: u32 = 1;
    pub const INT8: u32 = 1 << 1;
    pub const INT16: u32 = 1 << 2;
    pub const FLOAT16: u32 = 1 << 3;
    pub const ENCODED: u32 = 1 << 4;
    pub const MATRIX: u32 = 1 << 5;
    pub const RUNTIME_ARRAY: u32 = 1 << 6;
    pub const BLOCK: u32 = 1 << 7;
    pub const OPAQUE: u32 = 1 << 8;
    pub const COOPERATIVE: u32 = 1 << 9;
    pub const ID_VECTOR: u32 = 1 << 10;
    pub const LONG_VECTOR: u32 = 1 << 11;
    pub const NO_NULL: u32 = 1 << 12;
    /// An explicit layout.
    pub const LAYOUT: u32 = 1 << 13;
    pub const BUFFER_ADDRESS: u32 = 1 << 14;
    pub const LOGICAL_POINTER: u32 = 1 << 15;
    /// A logical pointer that the capabilities do not let be a variable pointer.
    pub const FIXED_POINTER: u32 = 1 << 16;
    /// An image, a sampler or an acceleration structure.
    pub const DESCRIPTOR: u32 = 1 << 17;
}

#[derive(Clone, Copy, Default)]
pub struct Def {
    /// Zero for an undefined id.
    pub offset: u32,
    pub opcode: u16,
    pub class: u16,
    /// The index of a value's type.
    pub ty: u32,
    /// The index of a type, a function or a block; for a logical pointer, the id of its variable.
    pub index: u32,
    /// The block that holds it, or zero.
    pub block: u32,
    /// One more than the index of its last decoration.
    pub decorations: u32,
    /// The offset of the last instruction or function that has counted it.
    pub mark: u32,
}

impl Def {
    #[inline]
    pub fn is(&self, opcode: u32) -> bool {
        u32::from(self.opcode) == opcode
    }

    pub fn is_constant(&self) -> bool {
        self.class & class::CONSTANT != 0
    }

    pub fn is_variable(&self) -> bool {
        self.is(op::Variable) || self.is(op::UntypedVariableKHR)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Ty {
    pub id: u32,
    pub traits: Want,
    /// The ids of its element, column or pointee, and of its scalars.
    pub element: u32,
    pub scalar: u32,
    /// Components, columns, elements or members; zero if specialisation decides.
    pub count: u32,
    pub width: u32,
    /// A pointer's storage class.
    pub storage: u32,
    pub holds: u32,
    /// How deep structures nest in it.
    pub depth: u32,
}

/// The `member` of a decoration that is of no member.
pub const WHOLE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Decoration {
    pub target: u32,
    pub member: u32,
    pub kind: u32,
    /// Its last parameter.
    pub value: u32,
    /// The instruction that applies it.
    pub offset: u32,
    pub previous: u32,
}

#[derive(Clone, Default)]
pub struct Block {
    pub label: u32,
    /// The offsets of its merge instruction, if it has one, and of its terminator.
    pub merge: u32,
    pub end: u32,
    /// Its interval in a walk of the dominator tree; empty if it cannot be reached.
    pub dominates: std::ops::Range<u32>,
}

#[derive(Clone, Default)]
pub struct Function {
    pub id: u32,
    pub blocks: std::ops::Range<usize>,
    /// Its parts of the module's `calls` and `uses`.
    pub calls: std::ops::Range<usize>,
    pub uses: std::ops::Range<usize>,
    /// Those of the entry points that can reach it.
    pub stages: Stages,
}

/// An extended instruction set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Set {
    Known(Kind),
    NonSemantic,
    /// clspv's, with its version.
    Reflection(u32),
    /// The first `DebugInfo`, or another set whose operands need not be ids.
    Opaque,
}

impl Set {
    pub fn is_non_semantic(self) -> bool {
        matches!(self, Set::NonSemantic | Set::Reflection(_) | Set::Known(Kind::ShaderDebugInfo | Kind::DebugPrintf))
    }
}

/// The opcode that uses an enumerant, its kind and its value.
type Enumerant = (u32, Kind, u32);

pub struct Module<'a> {
    pub words: &'a [u32],
    pub options: &'a Options,
    pub minor_version: u8,
    pub bound: u32,
    pub addressing: u32,
    pub memory_model: u32,
    pub capabilities: [u64; 128],
    pub extensions: Vec<String>,
    pub sets: HashMap<u32, Set>,
    /// The ids below the module's length are in the first table, and the rest in the second.
    pub defs: Vec<Def>,
    pub far_defs: HashMap<u32, Def>,
    pub types: Vec<Ty>,
    pub decorations: Vec<Decoration>,
    /// The index of a decoration, by its target, member and kind.
    pub decorated: HashMap<[u32; 3], u32>,
    pub blocks: Vec<Block>,
    pub functions: Vec<Function>,
    /// The ids of the functions that are called, and of the global variables that are used.
    pub calls: Vec<u32>,
    pub uses: Vec<u32>,
    /// The offsets of the entry points, and the offset of each one's execution modes by function and mode.
    pub entries: Vec<u32>,
    pub modes: HashMap<[u32; 2], u32>,
    pub without_rules: Vec<String>,
    /// The `holds` bits of the narrow types that a shader may only move and convert.
    pub limited: u32,
    /// Where the second walk is: its offset, its block or zero, and its function.
    pub offset: u32,
    pub block: u32,
    pub function: Function,
    pub flow: crate::flow::Flow,
    pub layouts: crate::layouts::Layouts,
    pub declared_types: HashSet<(u32, &'a [u32])>,
    /// The length of each line of a `DebugSource` that has its text, and the last one of those.
    pub source_lines: HashMap<u32, Vec<u32>>,
    pub last_source: u32,
    /// Pairs of a logical pointer, a function or a variable, and one that may get its value from it.
    pub pointer_flow: Vec<[u32; 2]>,
    pub applied_modes: HashSet<[u32; 3]>,
    pub enumerants: [Option<(Enumerant, &'static Entry)>; 16],
}

#[cold]
fn far_def_mut(far_defs: &mut HashMap<u32, Def>, id: u32) -> &mut Def {
    far_defs.entry(id).or_default()
}

impl<'a> Module<'a> {
    pub fn new(words: &'a [u32], options: &'a Options) -> Self {
        Module {
            words,
            options,
            minor_version: 0,
            bound: 0,
            addressing: 0,
            memory_model: 0,
            capabilities: [0; 128],
            extensions: Vec::new(),
            sets: HashMap::new(),
            defs: vec![Def::default()],
            far_defs: HashMap::new(),
            types: vec![Ty::default()],
            decorations: Vec::new(),
            decorated: HashMap::new(),
            blocks: vec![Block::default()],
            functions: Vec::new(),
            calls: Vec::new(),
            uses: Vec::new(),
            entries: Vec::new(),
            modes: HashMap::new(),
            without_rules: Vec::new(),
            limited: 0,
            offset: 0,
            block: 0,
            function: Function::default(),
            flow: Default::default(),
            layouts: Default::default(),
            declared_types: HashSet::new(),
            source_lines: HashMap::new(),
            last_source: 0,
            pointer_flow: Vec::new(),
            applied_modes: HashSet::new(),
            enumerants: [None; _],
        }
    }

    #[inline]
    pub fn def(&self, id: u32) -> &Def {
        self.defs.get(id as usize).unwrap_or_else(|| self.far_def(id))
    }

    #[cold]
    fn far_def(&self, id: u32) -> &Def {
        self.far_defs.get(&id).unwrap_or(&self.defs[0])
    }

    /// Id zero stays empty.
    #[inline(always)]
    pub fn def_mut(&mut self, id: u32) -> &mut Def {
        match self.defs.get_mut(id as usize) {
            Some(def) if id != 0 => def,
            _ => far_def_mut(&mut self.far_defs, id),
        }
    }

    /// The instruction at an offset that `read` has passed; for zero, an `OpNop`.
    #[inline]
    pub fn inst_at(&self, offset: u32) -> Inst<'a> {
        let words = &self.words[offset as usize..];
        Inst::new(if offset == 0 { &[] } else { &words[..(words[0] >> 16) as usize] })
    }

    /// The instruction that defines an id.
    pub fn inst(&self, id: u32) -> Inst<'a> {
        self.inst_at(self.def(id).offset)
    }

    /// The type of a value.
    #[inline]
    pub fn ty(&self, id: u32) -> &Ty {
        &self.types[self.def(id).ty as usize]
    }

    /// The type that an id names.
    #[inline]
    pub fn type_named(&self, id: u32) -> &Ty {
        let def = self.def(id);
        &self.types[if def.class & class::TYPE != 0 { def.index as usize } else { 0 }]
    }

    #[inline]
    pub fn element(&self, ty: &Ty) -> &Ty {
        self.type_named(ty.element)
    }

    /// The element of an array, or any other type itself.
    pub fn without_array<'s>(&'s self, ty: &'s Ty) -> &'s Ty {
        if ty.is(ARRAYS) { self.element(ty) } else { ty }
    }

    /// The ids of a structure's member types.
    pub fn members(&self, ty: &Ty) -> &'a [u32] {
        Some(self.inst(ty.id)).filter(|inst| inst.opcode() == op::TypeStruct).map_or(&[], |inst| inst.from(2))
    }

    /// What a variable holds.
    pub fn data_type(&self, variable: u32) -> &Ty {
        let is_untyped = self.def(variable).is(op::UntypedVariableKHR);
        self.type_named(if is_untyped { self.inst(variable).word(4) } else { self.ty(variable).element })
    }

    /// The value of an integer constant that cannot be specialised. A signed one is extended.
    pub fn known(&self, id: u32) -> Option<u64> {
        let (inst, ty) = (self.inst(id), self.ty(id));
        match inst.opcode() {
            _ if !ty.is(INTEGER) => None,
            op::Constant if ty.width <= 32 && ty.is(SINT) => Some(inst.word(3) as i32 as u64),
            op::Constant => Some(u64::from(inst.word(3)) | u64::from(inst.word(4)) << 32),
            op::ConstantNull => Some(0),
            _ => None,
        }
    }

    #[inline]
    pub fn has(&self, capability: u32) -> bool {
        self.capabilities.get(capability as usize / 64).is_some_and(|bits| bits >> (capability % 64) & 1 != 0)
    }

    pub fn has_any(&self, capabilities: &[u32]) -> bool {
        capabilities.iter().any(|&capability| self.has(capability))
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.extensions.binary_search_by(|known| known.as_str().cmp(name)).is_ok()
    }

    /// Those of an id and of its members, last first.
    pub fn decorations_of(&self, id: u32) -> impl Iterator<Item = &Decoration> {
        let link = |index: u32| self.decorations.get((index as usize).wrapping_sub(1));
        std::iter::successors(link(self.def(id).decorations), move |found| link(found.previous))
    }

    /// The parameter of a member's decoration.
    pub fn member_decoration(&self, id: u32, member: u32, kind: u32) -> Option<u32> {
        let index = (self.def(id).decorations != 0).then(|| self.decorated.get(&[id, member, kind]))??;
        Some(self.decorations[*index as usize].value)
    }

    pub fn decoration(&self, id: u32, kind: u32) -> Option<u32> {
        self.member_decoration(id, WHOLE, kind)
    }

    pub fn is_decorated(&self, id: u32, kind: u32) -> bool {
        self.decoration(id, kind).is_some()
    }

    pub fn is_block(&self, ty: &Ty) -> bool {
        self.is_decorated(ty.id, decoration::Block) || self.is_decorated(ty.id, decoration::BufferBlock)
    }

    pub fn has_builtin_members(&self, ty: &Ty) -> bool {
        self.member_decoration(ty.id, 0, decoration::BuiltIn).is_some()
    }

    #[inline]
    pub fn is_vulkan(&self) -> bool {
        matches!(self.options.environment.client, Client::Vulkan { .. })
    }

    pub fn is_opencl(&self) -> bool {
        matches!(self.options.environment.client, Client::OpenCl { .. })
    }

    #[inline]
    pub fn is_shader(&self) -> bool {
        self.has(capability::Shader)
    }

    /// Whether pointers to this storage class are logical, and held to the rules for those.
    #[inline]
    pub fn is_strictly_logical(&self, storage: u32) -> bool {
        matches!(self.addressing, addressing_model::Logical | addressing_model::PhysicalStorageBuffer64)
            && storage != storage_class::PhysicalStorageBuffer
            && !(self.options.relax_logical_pointer || self.options.before_hlsl_legalization)
    }

    pub fn allows_variable_pointer(&self, storage: u32) -> bool {
        storage == storage_class::StorageBuffer && self.has(capability::VariablePointersStorageBuffer)
            || storage == storage_class::Workgroup && self.has(capability::VariablePointers)
    }

    pub fn note_without_rules(&mut self, name: &str) {
        if self.without_rules.len() < 100 && !self.without_rules.iter().any(|known| known == name) {
            self.without_rules.push(name.into());
        }
    }
}
