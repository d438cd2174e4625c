//! Reads a module, and checks the little that the passes need in order not to fail on an invalid one.
//!
//! Names, decorations and source positions are attached to what they describe. Decoration groups are flattened.

use std::ops::Range;

use hashbrown::HashMap;
use madder_spirv::binary::{self, Header};
use madder_spirv::grammar::{Category, Kind, Pattern, Shape, decoration, is_terminator, memory_access, op};
use madder_validate::graph::NONE;

use crate::module::{Block, Function, Id, Inst, Module, Set, among, debug};
use crate::{Error, Passes};

fn malformed(cause: &str) -> Error {
    Error::Refused(format!("invalid SPIR-V: {cause}; `madder val` says more"))
}

/// Whether [`Shape`] knows all of an instruction's ids, which saves following the grammar.
fn has_plain_shape(inst: binary::Inst, set: Option<Set>) -> bool {
    let has_no_scope = |mask: u32| mask < memory_access::MakePointerAvailable;
    match inst.opcode() {
        op::Load => has_no_scope(inst.word(4)),
        op::Store => has_no_scope(inst.word(3)),
        op::ExtInst => !matches!(set, Some(Set::Known(Kind::Opencl | Kind::OpenclDebugInfo))),
        op::ExtInstImport | op::EntryPoint | op::SpecConstantOp | op::Switch | op::GroupMemberDecorate => false,
        op::CopyMemory | op::CopyMemorySized | op::ExecutionModeId | op::DecorateId => false,
        opcode => opcode <= op::PtrDiff && Shape::of(opcode).min_words != 0,
    }
}

pub fn read(words: &[u32], passes: Passes) -> Result<(Module, Vec<Function>), Error> {
    let header = Header::read(words)?;
    let mut module = Module::default();
    module.traits.minor_version = header.minor_version;
    module.notes.push(Vec::new());
    module.decode(words, header.bound)?;
    let mut reader = Reader { m: module, passes, line: 0, scope: 0, notes: Vec::new() };
    let functions = reader.sections()?;
    reader.attach_notes();
    Ok((reader.m, functions))
}

impl Module {
    /// Fills the array of instructions, in the order of the input.
    fn decode(&mut self, words: &[u32], bound: u32) -> Result<(), Error> {
        let mut index_of = vec![0; bound as usize];
        let mut pattern = Pattern::default();
        self.insts.reserve(words.len() / 2);
        self.insts.push(Inst { block: NONE, ..Inst::default() });
        (self.words, self.is_id) = (Vec::with_capacity(2 * words.len()), Vec::with_capacity(2 * words.len()));
        self.words.extend_from_slice(words);
        self.is_id.resize(words.len(), false);
        for item in binary::instructions(words) {
            let (offset, raw) = item?;
            let (id, opcode, shape) = (self.insts.len() as Id, raw.opcode(), Shape::of(raw.opcode()));
            let result = shape.result_word.into();
            let mut inst = Inst { op: opcode, block: NONE, ..Inst::default() };
            inst.set_range(offset + result + 1..offset + raw.words().len());
            if result != 0 {
                inst.number = raw.word(result);
                let slot = index_of.get_mut(inst.number as usize).filter(|slot| **slot == 0 && inst.number != 0);
                *slot.ok_or_else(|| malformed("an id is out of bounds or defined twice"))? = id;
            }
            let find = |number: u32| index_of.get(number as usize).copied().unwrap_or(0);
            if result == 2 {
                inst.ty =
                    Some(find(raw.word(1))).filter(|&ty| ty != 0).ok_or_else(|| malformed("a type is missing"))?;
            }
            if among!(opcode, op: ExtInst ExtInstWithForwardRefsKHR) {
                inst.set = Some(self.sets.get(&find(raw.word(3))).copied().unwrap_or(Set::Other));
            }
            self.insts.push(inst);
            if opcode == op::Phi || has_plain_shape(raw, inst.set) {
                let flags = (result + 1..).zip(&mut self.is_id[inst.range()]);
                flags.for_each(|(at, is_id)| *is_id = opcode == op::Phi || shape.is_id(at));
                continue;
            }
            let entry = Kind::Opcode.entry(opcode).filter(|_| opcode != op::GraphARM);
            let entry = entry.ok_or_else(|| Error::Refused(format!("opcode {opcode} cannot be optimised")))?;
            if opcode == op::ExtInstImport {
                self.import_set(id, &raw.string(2))?;
            }
            pattern.start(entry);
            let mut at = 1;
            while let Some(kind) = pattern.next().filter(|_| at < raw.words().len()) {
                let word = raw.word(at);
                match (kind.category(), kind) {
                    (Category::Id, _) => self.is_id[offset + at] = at > result,
                    (Category::BitEnum | Category::ValueEnum, _) => pattern.saw_enum(kind, word),
                    (_, Kind::LiteralString) => at = raw.after_string(at) - 1,
                    (_, Kind::LiteralContextDependentNumber) if opcode == op::Switch => {
                        at += usize::from(self.literal(self[find(raw.word(1))].ty, 0) > 32);
                    }
                    (_, Kind::LiteralExtInstInteger) => match inst.set {
                        Some(Set::Known(set)) if set != Kind::ShaderDebugInfo => pattern.saw_extended(set.entry(word)),
                        _ => pattern.saw_extended(None),
                    },
                    (_, Kind::LiteralSpecConstantOpInteger) => {
                        pattern.saw_spec_op(Kind::Opcode.entry(word).ok_or_else(|| malformed("an opcode is unknown"))?);
                    }
                    _ => {}
                }
                at += 1;
            }
        }
        for (word, _) in self.words.iter_mut().zip(&self.is_id).filter(|(_, is_id)| **is_id) {
            let id = index_of.get(*word as usize).filter(|&&id| id != 0);
            *word = *id.ok_or_else(|| malformed("an id is never defined"))?;
        }
        Ok(())
    }

    fn import_set(&mut self, id: Id, name: &str) -> Result<(), Error> {
        let set = match Kind::of_import(name) {
            Some(Kind::DebugPrintf) => Set::NonSemantic,
            Some(kind) => Set::Known(kind),
            None if name.starts_with("NonSemantic.") => Set::NonSemantic,
            // Of the sets without a grammar here, only this one has operands that are not ids.
            None if name == "DebugInfo" => return Err(Error::Refused("the DebugInfo set cannot be optimised".into())),
            None => Set::Other,
        };
        self.sets.insert(id, set);
        Ok(())
    }
}

struct Reader {
    m: Module,
    passes: Passes,
    /// The source position in force.
    line: Id,
    scope: Id,
    /// Each name and decoration, after its target.
    notes: Vec<(Id, Id)>,
}

impl Reader {
    fn is_stripped(&self, id: Id) -> bool {
        let (m, debug, non_semantic) = (&self.m, Passes::STRIP_DEBUG, Passes::STRIP_NON_SEMANTIC);
        let reasons = match (m[id].op, m[id].set.or_else(|| m.sets.get(&id).copied())) {
            (_, Some(Set::Known(Kind::ShaderDebugInfo))) => debug | non_semantic,
            (_, Some(Set::Known(Kind::OpenclDebugInfo))) => debug,
            (_, Some(Set::NonSemantic)) => non_semantic,
            (op::SourceContinued..=op::MemberName | op::Line | op::ModuleProcessed, _) => debug,
            (op::Extension, _) => match binary::Inst::new(m.args(id)).string(0).as_str() {
                "SPV_KHR_non_semantic_info" | "SPV_GOOGLE_hlsl_functionality1" | "SPV_GOOGLE_user_type" => non_semantic,
                _ => return false,
            },
            (opcode @ (op::DecorateId | op::DecorateString | op::MemberDecorateString), _) => {
                let kind = m.literal(id, 1 + usize::from(opcode == op::MemberDecorateString));
                return self.passes.contains(non_semantic)
                    && among!(kind, decoration: CounterBuffer UserSemantic UserTypeGOOGLE);
            }
            _ => return false,
        };
        self.passes.intersects(reasons)
    }

    /// The next instruction that is neither a source position nor stripped.
    #[inline]
    fn next(&mut self, ids: &mut Range<Id>) -> Option<Id> {
        let strips = self.passes.intersects(Passes::STRIP_DEBUG | Passes::STRIP_NON_SEMANTIC);
        for id in ids {
            match (self.m[id].op, self.m.debug_op(id)) {
                _ if strips && self.is_stripped(id) => {}
                (op::Line, _) | (_, Some(debug::LINE)) => self.line = id,
                (op::NoLine, _) | (_, Some(debug::NO_LINE)) => self.line = 0,
                (_, Some(debug::SCOPE)) => self.scope = id,
                (_, Some(debug::NO_SCOPE)) => self.scope = 0,
                (op::Nop, _) => {}
                _ => {
                    (self.m[id].line, self.m[id].scope) = (self.line, self.scope);
                    return Some(id);
                }
            }
        }
        None
    }

    fn sections(&mut self) -> Result<Vec<Function>, Error> {
        let (mut ids, mut functions) = (1..self.m.insts.len() as Id, Vec::new());
        let first_function = ids.clone().find(|&id| self.m[id].op == op::Function).unwrap_or(ids.end);
        while let Some(id) = self.next(&mut ids) {
            let m = &mut self.m;
            let is_local = |arg: Id| arg >= first_function && m[arg].op != op::Function;
            match m[id].op {
                op::Function => functions.push(self.function(id, &mut ids, first_function)?),
                op::Name | op::MemberName | op::Decorate | op::MemberDecorate | op::DecorateId => self.note(id),
                op::DecorateString | op::MemberDecorateString | op::MemberDecorateIdEXT => self.note(id),
                op::GroupDecorate | op::GroupMemberDecorate => self.notes.push((0, id)),
                op::DecorationGroup => {}
                op::ModuleProcessed => m.processes.push(id),
                _ if id > first_function => m.trailer.push(id),
                _ if m.ids(id).any(is_local) => return Err(malformed("a function's value is used outside it")),
                op::SourceContinued..=op::SourceExtension | op::String | op::Extension | op::ExtInstImport => {
                    m.preamble.push(id)
                }
                op::MemoryModel..=op::Capability | op::ExecutionModeId | op::SamplerImageAddressingModeNV => {
                    m.preamble.push(id)
                }
                op::ConditionalExtensionINTEL..=op::ConditionalCapabilityINTEL => m.preamble.push(id),
                _ => m.globals.push(id),
            }
        }
        Ok(functions)
    }

    fn note(&mut self, id: Id) {
        self.notes.push((self.m.arg(id, 0), id));
    }

    fn function(&mut self, head: Id, ids: &mut Range<Id>, first_function: Id) -> Result<Function, Error> {
        let (mut function, mut open) = (Function { id: head, ..Function::default() }, None::<Block>);
        let mut body = Vec::new();
        let end = loop {
            let id = self.next(ids).ok_or_else(|| malformed("a function does not end"))?;
            match (self.m[id].op, &mut open) {
                (op::FunctionEnd, None) => break id,
                (op::FunctionParameter, None) => function.parameters.push(id),
                // Parameters may be declared to the debugger before the first block.
                (op::ExtInst, None) if self.m.debug_op(id).is_some() => body.push(id),
                (op::Label, None) => open = Some(Block { label: id, ..Block::default() }),
                (op::Function..=op::FunctionEnd | op::Label, _) | (_, None) => {
                    return Err(malformed("an instruction is out of place in a function"));
                }
                (op::Variable | op::UntypedVariableKHR, _) => function.variables.push(id),
                (op::Phi, Some(block)) => block.phis.push(id),
                (op::SelectionMerge | op::LoopMerge, Some(block)) => block.merge = id,
                (opcode, Some(block)) if is_terminator(opcode) => {
                    (block.end, self.line, self.scope) = (id, 0, 0);
                    block.body.append(&mut body);
                    function.blocks.extend(open.take());
                }
                (_, Some(_)) => body.push(id),
            }
        };
        (self.line, self.scope) = (0, 0);
        let m = &self.m;
        let is_sound = |id: Id| {
            let inst = &m[id];
            let is_target = |index: usize| match inst.op {
                op::Branch | op::SelectionMerge | op::LoopMerge => true,
                op::BranchConditional | op::Switch => index > 0,
                opcode => opcode == op::Phi && index % 2 == 1,
            };
            let fits = |(index, (&arg, _)): (usize, (&Id, _))| match (head..end).contains(&arg) {
                true => is_target(index) == (m[arg].op == op::Label),
                false => !is_target(index) && (arg < first_function || m[arg].op == op::Function),
            };
            inst.ty < first_function
                && m.args(id).iter().zip(&m.is_id[inst.range()]).filter(|pair| *pair.1).enumerate().all(fits)
        };
        if !function.insts().all(is_sound) {
            return Err(malformed("an operand is of the wrong kind, or of another function"));
        }
        Ok(function)
    }

    /// Turns each use of a decoration group into decorations.
    fn flatten_groups(&mut self) {
        self.notes.sort_unstable();
        if self.notes.first().is_none_or(|&(target, _)| target != 0) {
            return;
        }
        let (m, direct) = (&mut self.m, self.notes.clone());
        for &(_, user) in direct.iter().take_while(|&&(target, _)| target == 0) {
            let (group, step) = (m.arg(user, 0), 1 + usize::from(m[user].op == op::GroupMemberDecorate));
            let notes = &direct[direct.partition_point(|note| note.0 < group.max(1))..];
            for &(_, note) in notes.iter().take_while(|note| note.0 == group) {
                for at in (1..m.args(user).len()).step_by(step) {
                    let words = [&[m.literal(user, at + 1)], m.args_from(note, 1)].concat();
                    let flat = match (m[note].op, step) {
                        (op::Name, _) | (op::DecorateId, 2) => continue,
                        (_, 1) => note,
                        (op::Decorate, _) => m.add(op::MemberDecorate, 0, &[group], &words),
                        _ => m.add(op::MemberDecorateString, 0, &[group], &words),
                    };
                    self.notes.push((m.arg(user, at), flat));
                }
            }
        }
        self.notes.retain(|&(target, _)| target != 0);
        self.notes.sort_unstable();
    }

    fn attach_notes(&mut self) {
        self.flatten_groups();
        let (m, mut lists) = (&mut self.m, HashMap::new());
        for group in self.notes.chunk_by(|a, b| a.0 == b.0) {
            let notes = group.iter().map(|&(_, note)| note);
            let (names, mut decorations): (Vec<Id>, Vec<Id>) = notes.partition(|&note| m[note].op <= op::MemberName);
            if !names.is_empty() {
                m[group[0].0].names = m.notes.len() as u32;
                m.notes.push(names);
            }
            if !decorations.is_empty() {
                let content = |&note: &Id| (m[note].op, m.args_from(note, 1));
                decorations.sort_by_key(content);
                decorations.dedup_by_key(|note| content(note));
                let mut key: Vec<u32> = Vec::new();
                for (opcode, args) in decorations.iter().map(content) {
                    key.extend([opcode, args.len() as u32].iter().chain(args));
                }
                m[group[0].0].decorations = *lists.entry(key).or_insert_with(|| {
                    m.notes.push(decorations);
                    m.notes.len() as u32 - 1
                });
            }
        }
    }
}
