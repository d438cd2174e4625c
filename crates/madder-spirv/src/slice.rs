//! Cuts some entry points out of a module, at a cost that follows what they use and not the module's size.
//!
//! The slice has their functions, the globals that those name, and whatever else the translator's result depends on.
//! Ids keep their order but are numbered densely. It is for the translator, not for other tools.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use crate::binary::{HEADER_WORDS, Header, Inst, instructions};
use crate::grammar::{Shape, addressing_model, built_in, capability, decoration, op};
use crate::text::Context;

/// An instruction outside the functions, or a whole function.
#[derive(Clone, Debug)]
struct Item {
    words: Range<u32>,
    /// Its part of `Index::id_places`.
    ids: Range<u32>,
}

/// Where everything is in one module.
#[derive(Debug, Default)]
pub struct Index {
    bound: u32,
    items: Vec<Item>,
    /// The offset of every word that is an id.
    id_places: Vec<u32>,
    /// The items that each id needs: its definition, names, decorations and modes. `first_need` gives the runs.
    needs: Vec<(u32, u32)>,
    first_need: Vec<u32>,
    /// The items of every slice.
    shared: Vec<u32>,
    entries: HashMap<String, Vec<u32>>,
}

/// Keeps its memory from one slice to the next.
#[derive(Debug, Default)]
pub struct Slicer {
    /// By old id; all zero between slices.
    numbers: Vec<u32>,
    ids: Vec<u32>,
    items: Vec<u32>,
    words: Vec<u32>,
}

impl Index {
    /// Reads a module. `None` if it is malformed, or has something whose needs are not known here.
    pub fn new(words: &[u32]) -> Option<Index> {
        let bound = Header::read(words).ok()?.bound;
        let mut index = Index { bound, ..Index::default() };
        let (mut context, mut is_in_function, mut is_physical) = (Context::default(), false, false);
        let mut seen = HashSet::new();
        for found in instructions(words) {
            let (offset, inst) = found.ok()?;
            let (shape, start) = (Shape::of(inst.opcode()), index.id_places.len() as u32);
            if shape.min_words == 0 || inst.opcode() == op::DecorationGroup {
                return None;
            }
            if !is_in_function {
                index.items.push(Item { words: offset as u32..0, ids: start..0 });
            }
            for at in context.id_words(inst) {
                (inst.word(at) < bound).then(|| index.id_places.push((offset + at) as u32))?;
            }
            context.observe(inst);
            let (number, item) = (index.items.len() as u32 - 1, index.items.last_mut()?);
            (item.words.end, item.ids.end) = ((offset + inst.words().len()) as u32, index.id_places.len() as u32);

            is_physical |= (inst.opcode(), inst.word(1)) == (op::MemoryModel, addressing_model::Physical64);
            if affects_every_entry(inst, is_physical, is_in_function, |kind| seen.insert(kind)) {
                index.shared.push(number);
            }
            match inst.opcode() {
                op::FunctionEnd => is_in_function = false,
                _ if is_in_function => {}
                op::EntryPoint => index.entries.entry(inst.string(3)).or_default().push(number),
                _ if shape.result_word > 0 => index.needs.push((inst.word(shape.result_word.into()), number)),
                opcode if is_annotation(opcode) => index.needs.push((inst.word(1), number)),
                _ => {}
            }
            is_in_function |= inst.opcode() == op::Function;
        }
        index.needs.sort_unstable();
        let mut next = 0;
        index.first_need.extend((0..=bound).map(|id| {
            next += index.needs[next..].iter().take_while(|need| need.0 < id).count();
            next as u32
        }));
        Some(index)
    }

    fn id_places(&self, item: u32) -> &[u32] {
        let Range { start, end } = self.items[item as usize].ids;
        &self.id_places[start as usize..end as usize]
    }
}

fn is_annotation(opcode: u32) -> bool {
    matches!(opcode, op::Name | op::Decorate | op::DecorateId | op::MemberDecorate | op::TypeForwardPointer)
        || matches!(opcode, op::ExecutionMode | op::ExecutionModeId)
}

/// The signature has every binding and every measured buffer, and some decorations make all code more careful.
fn affects_every_entry(
    inst: Inst,
    is_physical: bool,
    is_in_function: bool,
    mut is_new: impl FnMut([u32; 3]) -> bool,
) -> bool {
    let is_careful = |kind| matches!(kind, decoration::Coherent | decoration::Volatile | decoration::NonUniform);
    match inst.opcode() {
        op::ArrayLength | op::UntypedArrayLengthKHR => true,
        _ if is_in_function => false,
        op::Capability => inst.word(1) == capability::ArithmeticFenceEXT,
        op::MemoryModel | op::Source => is_new([inst.opcode(), inst.word(1), inst.word(2)]),
        op::Variable | op::UntypedVariableKHR => !is_physical,
        op::Decorate if (inst.word(2), inst.word(3)) == (decoration::BuiltIn, built_in::WorkgroupSize) => true,
        op::Decorate => is_careful(inst.word(2)) && is_new([op::Decorate, inst.word(2), 0]),
        op::MemberDecorate => is_careful(inst.word(3)) && is_new([op::Decorate, inst.word(3), 0]),
        _ => false,
    }
}

impl Slicer {
    /// The part of `words` that the entry points need. `None` if the module lacks one of them.
    pub fn slice(&mut self, words: &[u32], index: &Index, entries: &[String]) -> Option<&[u32]> {
        self.items.clone_from(&index.shared);
        for name in entries {
            self.items.extend(index.entries.get(name)?);
        }
        self.numbers.resize(self.numbers.len().max(index.bound as usize), 0);
        self.ids.clear();
        let mut next = 0;
        while let Some(&item) = self.items.get(next) {
            for id in index.id_places(item).iter().map(|&place| words[place as usize] as usize) {
                if std::mem::replace(&mut self.numbers[id], 1) == 0 {
                    let needs = &index.needs[index.first_need[id] as usize..index.first_need[id + 1] as usize];
                    self.items.extend(needs.iter().map(|need| need.1));
                    self.ids.push(id as u32);
                }
            }
            next += 1;
        }
        self.items.sort_unstable();
        self.items.dedup();
        self.ids.sort_unstable();
        (1..).zip(&self.ids).for_each(|(number, &id)| self.numbers[id as usize] = if id == 0 { 0 } else { number });

        self.words.clear();
        self.words.extend(&words[..HEADER_WORDS]);
        self.words[HEADER_WORDS - 2] = self.ids.len() as u32 + 1;
        for &item in &self.items {
            let (Range { start, end }, base) = (index.items[item as usize].words.clone(), self.words.len());
            self.words.extend(&words[start as usize..end as usize]);
            for &place in index.id_places(item) {
                self.words[base + (place - start) as usize] = self.numbers[words[place as usize] as usize];
            }
        }
        self.ids.iter().for_each(|&id| self.numbers[id as usize] = 0);
        Some(&self.words)
    }
}
