//! Splits arrays and structures of descriptors into a variable for each part that is used.
//!
//! The parts take consecutive bindings from the whole's. Needs constant indices, so it follows the function passes.

use hashbrown::HashMap;
use madder_spirv::binary::Inst;
use madder_spirv::grammar::{decoration, op, storage_class as class};

use crate::effects::{Effect, is_chain};
use crate::module::{Function, Id, Module, Words, among};
use crate::{Error, Passes};

/// A part of one of the variables.
#[derive(Clone)]
struct Place {
    variable: Id,
    ty: Id,
    /// How many bindings of the variable come before it.
    offset: u32,
    /// Such as `[2].sampler`.
    suffix: String,
}

struct Splitter<'a> {
    m: &'a mut Module,
    passes: Passes,
    /// The number of bindings in each type that holds several descriptors.
    bindings: HashMap<Id, u32>,
    /// The pointers to what is split, and the values that are loaded from them. None of them stays.
    places: HashMap<Id, Place>,
    /// The new variables, by the old one and the offset.
    parts: HashMap<(Id, u32), Id>,
}

impl Module {
    pub fn split_descriptors(&mut self, functions: &mut [Function], passes: Passes) -> Result<(), Error> {
        let (bindings, places, parts) = Default::default();
        let mut splitter = Splitter { m: self, passes, bindings, places, parts };
        splitter.find_variables();
        for function in functions {
            for block in &mut function.blocks {
                for id in std::mem::take(&mut block.body) {
                    splitter.instruction(id, &mut block.body)?;
                }
            }
            function.insts().try_for_each(|id| splitter.refuse_use(id))?;
        }
        let m = &*splitter.m;
        m.globals
            .iter()
            .chain(&m.trailer)
            .filter(|&&id| m.debug_op(id).is_none())
            .try_for_each(|&id| splitter.refuse_use(id))?;
        m.notes
            .iter()
            .flatten()
            .filter(|&&note| m[note].op == op::DecorateId)
            .try_for_each(|&note| splitter.refuse_use(note))?;
        splitter.replace_interfaces();
        Ok(())
    }

    fn name(&self, id: Id, member: Option<u32>) -> Option<String> {
        self.notes[self[id].names as usize].iter().find_map(|&note| match (self[note].op, member) {
            (op::Name, None) => Some(Inst::new(self.args(note)).string(1)),
            (op::MemberName, Some(member)) if self.literal(note, 1) == member => {
                Some(Inst::new(self.args(note)).string(2))
            }
            _ => None,
        })
    }

    fn set_name(&mut self, id: Id, name: &str) {
        let bytes = [name.as_bytes(), &[0; 4]].concat();
        let words: Words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let note = self.add(op::Name, 0, &[id], &words);
        self[id].names = self.add_notes(vec![note]);
    }
}

impl Splitter<'_> {
    fn count(&self, ty: Id) -> u32 {
        self.bindings.get(&ty).copied().unwrap_or(1)
    }

    fn is_split(&self, ty: Id) -> bool {
        let pass = if self.m[ty].op == op::TypeArray {
            Passes::SPLIT_DESCRIPTOR_ARRAYS
        } else {
            Passes::SPLIT_DESCRIPTOR_STRUCTS
        };
        self.passes.contains(pass) && self.bindings.contains_key(&ty)
    }

    fn find_variables(&mut self) {
        for id in std::mem::take(&mut self.m.globals) {
            let (m, ty) = (&*self.m, self.m.pointee(id));
            let is_buffer = || m.is_decorated(id, decoration::Block) || m.is_decorated(id, decoration::BufferBlock);
            let count = match m[id].op {
                op::TypeArray => m.length(id).map(|length| length.saturating_mul(self.count(m.arg(id, 0)))),
                op::TypeStruct if !is_buffer() => Some(m.ids(id).map(|ty| self.count(ty)).fold(0, u32::saturating_add)),
                _ => None,
            };
            self.bindings.extend(count.map(|count| (id, count)));
            let is_bound = m[id].op == op::Variable
                && among!(m.class_of(id), class: UniformConstant Uniform StorageBuffer)
                && m.is_decorated(id, decoration::DescriptorSet)
                && m.is_decorated(id, decoration::Binding);
            if is_bound && self.is_split(ty) {
                self.places.insert(id, Place { variable: id, ty, offset: 0, suffix: String::new() });
            } else {
                self.m.globals.push(id);
            }
        }
    }

    /// Steps into a part, unless the index is out of range.
    fn enter(&self, place: &mut Place, index: u32) -> Option<()> {
        let (m, ty) = (&*self.m, place.ty);
        (index < m.length(ty)?).then_some(())?;
        place.ty = m.part_type(ty, index);
        let (before, step) = if m[ty].op == op::TypeArray {
            (self.count(place.ty).saturating_mul(index), format!("[{index}]"))
        } else {
            let before = m.ids(ty).take(index as usize).map(|ty| self.count(ty)).fold(0, u32::saturating_add);
            (before, format!(".{}", m.name(ty, Some(index)).unwrap_or_else(|| index.to_string())))
        };
        place.offset = place.offset.checked_add(before)?;
        place.suffix += &step;
        Some(())
    }

    fn part(&mut self, Place { variable, ty, offset, suffix }: Place) -> Id {
        let m = &mut *self.m;
        *self.parts.entry((variable, offset)).or_insert_with(|| {
            let pointer = m.pointer_type(m.class_of(variable), ty);
            let part = m.add(op::Variable, pointer, &[], &[m.class_of(variable)]);
            let first = m.decoration(variable, decoration::Binding).map_or(0, |note| m.literal(note, 2));
            m[part].decorations = m[variable].decorations;
            m.undecorate(part, decoration::Binding);
            m.decorate(part, &[decoration::Binding, first.saturating_add(offset)]);
            m.name(variable, None).inspect(|name| m.set_name(part, &format!("{name}{suffix}")));
            *m.globals.push_mut(part)
        })
    }

    fn instruction(&mut self, id: Id, body: &mut Vec<Id>) -> Result<(), Error> {
        let (opcode, effect) = (self.m[id].op, self.m.effect(id));
        let Some(mut place) =
            self.places.get(&self.m.arg(id, if effect == Effect::Describes { 3 } else { 0 })).cloned()
        else {
            body.push(id);
            return Ok(());
        };
        let is_read_only = self.m.class_of(place.variable) == class::UniformConstant;
        let mut next = 1;
        match opcode {
            _ if effect == Effect::Describes => return Ok(()),
            op::Load if is_read_only => {}
            op::CopyObject => {}
            op::AccessChain | op::InBoundsAccessChain | op::CompositeExtract => {
                while next < self.m.args(id).len() && self.is_split(place.ty) {
                    let index = match is_chain(opcode) {
                        true => self.m.index_into(place.ty, self.m.arg(id, next)),
                        false => Some(self.m.literal(id, next)),
                    };
                    let entered = index.and_then(|index| self.enter(&mut place, index));
                    entered.ok_or_else(|| self.refusal(&place, "an index is not a constant within its bounds"))?;
                    next += 1;
                }
            }
            _ => return self.refuse_use(id),
        }
        if self.is_split(place.ty) {
            self.places.insert(id, place);
            return Ok(());
        }
        let part = self.part(place);
        let m = &mut *self.m;
        let is_whole = next == m.args(id).len();
        match is_chain(opcode) {
            true if is_whole => {
                m.replace(id, part);
                return Ok(());
            }
            true => m.rewrite(id, opcode, &[part].into_iter().chain(m.ids(id).skip(next)).collect::<Words>(), &[]),
            false if is_whole => m.rewrite(id, op::Load, &[part], &[]),
            false => {
                let whole = *body.push_mut(m.add_load(id, part));
                m.rewrite(id, opcode, &[whole], &Words::from(m.args_from(id, next)));
            }
        }
        body.push(id);
        Ok(())
    }

    fn refuse_use(&self, id: Id) -> Result<(), Error> {
        let place = self.m.ids(id).find_map(|arg| self.places.get(&arg));
        place.map_or(Ok(()), |place| Err(self.refusal(place, "it is used as a whole")))
    }

    fn refusal(&self, place: &Place, cause: &str) -> Error {
        let name = self.m.name(place.variable, None).unwrap_or_else(|| self.m[place.variable].number.to_string());
        Error::Refused(format!("the descriptors of %{} cannot be split: {cause}", name.escape_debug()))
    }

    fn replace_interfaces(&mut self) {
        let mut parts: Vec<(Id, Id)> = self.parts.iter().map(|(&(variable, _), &part)| (variable, part)).collect();
        parts.sort_unstable();
        let m = &mut *self.m;
        for entry in m.entry_points().collect::<Vec<_>>() {
            let old = m[entry].range();
            m.rewrite(entry, op::EntryPoint, &[], &[]);
            for (word, is_id) in old.map(|at| (m.words[at], m.is_id[at])).collect::<Vec<_>>() {
                if is_id && self.places.contains_key(&word) {
                    let own = parts[parts.partition_point(|pair| pair.0 < word)..].iter();
                    own.take_while(|pair| pair.0 == word).for_each(|pair| m.append(entry, pair.1, true));
                } else {
                    m.append(entry, word, is_id);
                }
            }
        }
    }
}
