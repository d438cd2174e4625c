//! A module as the passes see it: one array of instructions, in which an instruction's index is its id.
//!
//! Id 0 is an `OpNop`, and an operand past the end is 0, so every look-up has an answer. There are no lists of uses: a
//! replaced value points at its replacement, and each pass follows those pointers as it meets operands.

use std::ops::{Index, IndexMut, Range};

use hashbrown::{HashMap, HashTable};
pub(crate) use madder_spirv::among;
use madder_spirv::grammar::{Kind, decoration, op, storage_class};
use madder_validate::graph::NONE;
use smallvec::SmallVec;

pub type Id = u32;
pub type Words = SmallVec<u32, 8>;

#[derive(Clone, Copy, Default)]
pub struct Inst {
    pub op: u32,
    pub ty: Id,
    /// Its operands after the result, in [`Module::words`].
    pub start: u32,
    pub count: u32,
    /// Its id in the input, if it had one.
    pub number: u32,
    /// Its lists in [`Module::notes`]. Equal decorations have the same list.
    pub names: u32,
    pub decorations: u32,
    /// The `OpLine` or `DebugLine`, and the `DebugScope`, that apply to it.
    pub line: Id,
    pub scope: Id,
    /// The index of its block; `NONE` outside blocks.
    pub block: u32,
    /// What has replaced it.
    pub forward: Id,
    /// A pass's own, and zero between passes.
    pub mark: u32,
    /// For a type that can be split, the number of nodes in its tree.
    pub nodes: u8,
    /// The last search for live code that found it.
    pub found: u32,
    /// Whether it points at memory that nothing writes.
    pub is_read_only: bool,
    /// It has been folded, and neither it nor its operands have changed since.
    pub is_folded: bool,
    /// The set of an `OpExtInst`.
    pub set: Option<Set>,
}

#[derive(Clone, Default)]
pub struct Block {
    pub label: Id,
    pub phis: Vec<Id>,
    pub body: Vec<Id>,
    /// Its `OpSelectionMerge` or `OpLoopMerge`, if any.
    pub merge: Id,
    pub end: Id,
}

impl Block {
    pub fn size(&self) -> usize {
        self.phis.len() + self.body.len() + 2
    }

    /// All but the label.
    pub fn insts(&self) -> impl Iterator<Item = Id> {
        self.phis.iter().chain(&self.body).copied().chain([self.merge, self.end]).filter(|&id| id != 0)
    }
}

#[derive(Clone, Default)]
pub struct Function {
    pub id: Id,
    pub parameters: Vec<Id>,
    pub variables: Vec<Id>,
    pub blocks: Vec<Block>,
}

impl Function {
    /// The number of its instructions, with a label for each block.
    pub fn size(&self) -> usize {
        self.variables.len() + self.blocks.iter().map(Block::size).sum::<usize>()
    }

    pub fn insts(&self) -> impl Iterator<Item = Id> {
        self.variables.iter().copied().chain(self.blocks.iter().flat_map(Block::insts))
    }
}

/// What an imported set of instructions is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Set {
    Known(Kind),
    NonSemantic,
    Other,
}

/// What the module's capabilities, modes and decorations allow.
#[derive(Default)]
pub struct Traits {
    pub minor_version: u8,
    /// Control flow must stay structured.
    pub is_shader: bool,
    /// Pointers of any class can be cast, stored and selected.
    pub has_addresses: bool,
    /// The widths of integers that can be constants, ORed together.
    pub integer_widths: u32,
    pub float_widths: u32,
    /// Some entry point chooses how floats round, or what becomes of denormals.
    pub has_float_controls: bool,
    /// The storage classes that have something volatile.
    pub volatile_classes: Vec<u32>,
    /// Inputs can change, as `HelperInvocation` does.
    pub has_changing_inputs: bool,
}

#[derive(Default)]
pub struct Module {
    pub insts: Vec<Inst>,
    pub words: Vec<u32>,
    /// For each of `words`, whether it is an id.
    pub is_id: Vec<bool>,
    /// Lists of names or of decorations, whose targets are ignored. The first is empty.
    pub notes: Vec<Vec<Id>>,
    /// What comes before the names, what comes after them, the types and values, and what comes after the functions.
    pub preamble: Vec<Id>,
    pub processes: Vec<Id>,
    pub globals: Vec<Id>,
    pub trailer: Vec<Id>,
    pub sets: HashMap<Id, Set>,
    pub traits: Traits,
    pub searches: u32,
    /// Where the compiler's rules are tried.
    pub builder: Option<Box<madder_ir::Builder>>,
    /// Lists of decorations with some taken out.
    reduced_notes: HashMap<(u32, u32), u32>,
    /// The types and constants that may be shared.
    shared: HashTable<Id>,
}

impl Index<Id> for Module {
    type Output = Inst;

    #[inline]
    fn index(&self, id: Id) -> &Inst {
        &self.insts[id as usize]
    }
}

impl IndexMut<Id> for Module {
    #[inline]
    fn index_mut(&mut self, id: Id) -> &mut Inst {
        &mut self.insts[id as usize]
    }
}

impl Inst {
    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.start as usize..(self.start + self.count) as usize
    }

    pub fn set_range(&mut self, range: Range<usize>) {
        (self.start, self.count) = (range.start as u32, range.len() as u32);
    }
}

pub fn hash(opcode: u32, ty: Id, args: &[u32]) -> u64 {
    let mix = |hash: u64, &word: &u32| (hash ^ u64::from(word)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    args.iter().fold(mix(u64::from(opcode) << 32, &ty), mix)
}

impl Module {
    #[inline]
    pub fn args(&self, id: Id) -> &[u32] {
        &self.words[self[id].range()]
    }

    pub fn args_from(&self, id: Id, first: usize) -> &[u32] {
        self.args(id).get(first..).unwrap_or_default()
    }

    /// An operand that is a literal.
    #[inline]
    pub fn literal(&self, id: Id, index: usize) -> u32 {
        self.args(id).get(index).copied().unwrap_or(0)
    }

    /// An operand that is an id, or what has replaced it.
    #[inline]
    pub fn arg(&self, id: Id, index: usize) -> Id {
        self[id].range().nth(index).filter(|&at| self.is_id[at]).map_or(0, |at| self.resolve(self.words[at]))
    }

    pub fn set_arg(&mut self, id: Id, index: usize, word: u32) {
        if let Some(at) = self[id].range().nth(index) {
            (self.words[at], self[id].is_folded) = (word, false);
        }
    }

    /// The operands that are ids.
    #[inline]
    pub fn ids(&self, id: Id) -> impl Iterator<Item = Id> {
        let words = self.args(id).iter().zip(&self.is_id[self[id].range()]);
        words.filter(|&(_, &is_id)| is_id).map(|(&word, _)| self.resolve(word))
    }

    #[inline]
    pub fn resolve(&self, mut id: Id) -> Id {
        while self[id].forward != 0 {
            id = self[id].forward;
        }
        id
    }

    pub fn replace(&mut self, id: Id, value: Id) {
        let value = self.resolve(value);
        if value != id && id != 0 {
            self[id].forward = value;
        }
    }

    /// Changes each operand that is an id, after following replacements.
    #[inline]
    pub fn map_ids(&mut self, id: Id, mut change: impl FnMut(&mut Module, Id) -> Id) {
        for at in self[id].range() {
            if self.is_id[at] {
                let mut value = self.words[at];
                if self[value].forward != 0 {
                    (value, self[id].is_folded) = (self.shorten(value), false);
                }
                self.words[at] = change(self, value);
            }
        }
    }

    /// Resolves an id, and shortens the path, so that long chains of replacements are walked once.
    #[inline]
    fn shorten(&mut self, mut id: Id) -> Id {
        let value = self.resolve(id);
        while id != value {
            id = std::mem::replace(&mut self[id].forward, value);
        }
        value
    }

    /// Makes an instruction another, whose first operands are ids and whose others are literals.
    pub fn rewrite(&mut self, id: Id, opcode: u32, ids: &[Id], literals: &[u32]) {
        let start = self.words.len();
        self.words.extend_from_slice(ids);
        self.is_id.resize(self.words.len(), true);
        self.words.extend_from_slice(literals);
        self.is_id.resize(self.words.len(), false);
        self.insts[id as usize].set_range(start..self.words.len());
        (self[id].op, self[id].is_folded) = (opcode, false);
        self[id].set =
            if opcode == op::ExtInst { ids.first().and_then(|set| self.sets.get(set)).copied() } else { None };
    }

    pub fn add(&mut self, opcode: u32, ty: Id, ids: &[Id], literals: &[u32]) -> Id {
        let id = self.insts.len() as Id;
        self.insts.push(Inst { ty, block: NONE, ..Inst::default() });
        self.rewrite(id, opcode, ids, literals);
        id
    }

    /// A new instruction at the source position of another.
    pub fn add_beside(&mut self, other: Id, opcode: u32, ty: Id, ids: &[Id], literals: &[u32]) -> Id {
        let id = self.add(opcode, ty, ids, literals);
        (self[id].line, self[id].scope) = (self[other].line, self[other].scope);
        id
    }

    pub fn copy(&mut self, id: Id) -> Id {
        let (mut inst, start) = (Inst { number: 0, mark: 0, forward: 0, ..self[id] }, self.words.len());
        self.words.extend_from_within(inst.range());
        self.is_id.extend_from_within(inst.range());
        inst.set_range(start..self.words.len());
        self.insts.push(inst);
        self.insts.len() as Id - 1
    }

    /// Copies blocks. An id whose `mark` is set is replaced by that, and is not copied; the marks are left set.
    pub fn copy_blocks(&mut self, blocks: &[Block]) -> Vec<Block> {
        let mut copy = |id: Id| {
            (id != 0 && self[id].mark == 0).then(|| {
                self[id].mark = self.copy(id);
                self[id].mark
            })
        };
        let copy_block = |block: &Block| Block {
            label: copy(block.label).unwrap_or(0),
            phis: block.phis.iter().filter_map(|&id| copy(id)).collect(),
            body: block.body.iter().filter_map(|&id| copy(id)).collect(),
            merge: copy(block.merge).unwrap_or(0),
            end: copy(block.end).unwrap_or(0),
        };
        let copies: Vec<Block> = blocks.iter().map(copy_block).collect();
        for id in copies.iter().flat_map(Block::insts) {
            self.map_ids(id, |m, arg| {
                m[id].is_folded &= m[arg].op != op::FunctionParameter && m[arg].op != op::Phi;
                m.copy_of(arg)
            });
        }
        copies
    }

    pub fn copy_of(&self, id: Id) -> Id {
        if self[id].mark == 0 { id } else { self[id].mark }
    }

    pub fn unmark(&mut self, ids: impl IntoIterator<Item = Id>) {
        ids.into_iter().for_each(|id| self[id].mark = 0);
    }

    pub fn unmark_blocks(&mut self, blocks: &[Block]) {
        self.unmark(blocks.iter().flat_map(|block| block.insts().chain([block.label])));
    }

    /// Makes an instruction give a value. Returns whether it must stay, to carry a decoration such as `NonUniform`.
    pub fn forward(&mut self, id: Id, value: Id) -> bool {
        let stays = !self.is_plain(id);
        if stays {
            self.rewrite(id, op::CopyObject, &[value], &[])
        } else {
            self.replace(id, value)
        }
        stays
    }

    /// Appends an operand to the instruction that was added last.
    pub fn append(&mut self, id: Id, word: u32, is_id: bool) {
        self.words.push(word);
        self.is_id.push(is_id);
        self[id].count += 1;
    }

    pub fn add_variable(&mut self, ty: Id) -> Id {
        let pointer = self.pointer_type(storage_class::Function, ty);
        self.add(op::Variable, pointer, &[], &[storage_class::Function])
    }

    pub fn add_branch(&mut self, beside: Id, label: Id) -> Id {
        self.add_beside(beside, op::Branch, 0, &[label], &[])
    }

    pub fn add_load(&mut self, beside: Id, pointer: Id) -> Id {
        self.add_beside(beside, op::Load, self.pointee(pointer), &[pointer], &[])
    }

    pub fn add_store(&mut self, beside: Id, pointer: Id, value: Id) -> Id {
        self.add_beside(beside, op::Store, 0, &[pointer, value], &[])
    }

    /// Takes a variable's initialiser from it, and returns the store that does the same.
    pub fn take_initialiser(&mut self, variable: Id) -> Option<Id> {
        let value = Some(self.arg(variable, 1)).filter(|&value| value != 0 && self[variable].op == op::Variable)?;
        self.rewrite(variable, op::Variable, &[], &[storage_class::Function]);
        Some(self.add_store(variable, variable, value))
    }

    pub fn add_block(&mut self, end: Id) -> Block {
        Block { label: self.add(op::Label, 0, &[], &[]), end, ..Block::default() }
    }

    fn find_shared(&self, opcode: u32, ty: Id, args: &[u32]) -> Option<Id> {
        let is_same = |&id: &Id| self[id].op == opcode && self[id].ty == ty && self.args(id) == args;
        self.shared.find(hash(opcode, ty, args), is_same).copied()
    }

    /// Offers a type or a constant for sharing, and returns the first that is equal to it.
    pub fn share(&mut self, id: Id) -> Id {
        self.find_shared(self[id].op, self[id].ty, self.args(id)).unwrap_or_else(|| {
            let Module { insts, words, shared, .. } = self;
            let hash_of = |&id: &Id| {
                let inst = &insts[id as usize];
                hash(inst.op, inst.ty, &words[inst.range()])
            };
            *shared.insert_unique(hash_of(&id), id, hash_of).get()
        })
    }

    /// A type or a constant.
    pub fn global(&mut self, opcode: u32, ty: Id, ids: &[Id], literals: &[u32]) -> Id {
        let args: Words = ids.iter().chain(literals).copied().collect();
        self.find_shared(opcode, ty, &args).unwrap_or_else(|| {
            let id = self.add(opcode, ty, ids, literals);
            self.globals.push(id);
            self.share(id)
        })
    }

    pub fn undefined(&mut self, ty: Id) -> Id {
        self.global(op::Undef, ty, &[], &[])
    }

    pub fn pointer_type(&mut self, class: u32, pointee: Id) -> Id {
        let id = self.global(op::TypePointer, 0, &[], &[class, pointee]);
        let last = self[id].range().end - 1;
        self.is_id[last] = true;
        id
    }

    /// The first decoration of this kind on the id itself.
    #[inline]
    pub fn decoration(&self, id: Id, kind: u32) -> Option<Id> {
        let mut notes = self.notes[self[id].decorations as usize].iter().copied();
        notes.find(|&note| self[note].op == op::Decorate && self.literal(note, 1) == kind)
    }

    pub fn is_decorated(&self, id: Id, kind: u32) -> bool {
        self.decoration(id, kind).is_some()
    }

    /// Makes a list of names or of decorations.
    pub fn add_notes(&mut self, notes: Vec<Id>) -> u32 {
        if notes.is_empty() {
            return 0;
        }
        self.notes.push(notes);
        self.notes.len() as u32 - 1
    }

    /// Adds a decoration, given as its kind and its parameters. The list is no longer shared.
    pub fn decorate(&mut self, id: Id, words: &[u32]) {
        let note = self.add(op::Decorate, 0, &[id], words);
        self[id].decorations = self.add_notes([&self.notes[self[id].decorations as usize][..], &[note]].concat());
    }

    pub fn undecorate(&mut self, id: Id, kind: u32) {
        if self.is_decorated(id, kind) {
            let (list, fresh) = (self[id].decorations, self.notes.len() as u32);
            let is_kept = |&&note: &&Id| self[note].op != op::Decorate || self.literal(note, 1) != kind;
            let kept: Vec<Id> = self.notes[list as usize].iter().filter(is_kept).copied().collect();
            self[id].decorations =
                if kept.is_empty() { 0 } else { *self.reduced_notes.entry((list, kind)).or_insert(fresh) };
            self.notes.extend((self[id].decorations == fresh).then_some(kept));
        }
    }

    /// Whether no decoration changes what an instruction computes.
    #[inline]
    pub fn is_plain(&self, id: Id) -> bool {
        let is_harmless = |&note: &Id| among!(self.literal(note, 1), decoration: RelaxedPrecision NoContraction NoSignedWrap NoUnsignedWrap FPFastMathMode);
        self[id].decorations == 0 || self.notes[self[id].decorations as usize].iter().all(is_harmless)
    }

    /// Which instruction of debug information this is, if any.
    #[inline]
    pub fn debug_op(&self, id: Id) -> Option<u32> {
        let is_debug = matches!(self[id].set?, Set::Known(Kind::ShaderDebugInfo | Kind::OpenclDebugInfo));
        is_debug.then(|| self.literal(id, 1))
    }
}

/// The instructions of debug information that passes look at. Both sets give them these numbers.
pub mod debug {
    pub const NONE: u32 = 0;
    pub const SCOPE: u32 = 23;
    pub const NO_SCOPE: u32 = 24;
    pub const INLINED_AT: u32 = 25;
    pub const DECLARE: u32 = 28;
    pub const VALUE: u32 = 29;
    pub const FUNCTION_DEFINITION: u32 = 101;
    pub const LINE: u32 = 103;
    pub const NO_LINE: u32 = 104;
}
