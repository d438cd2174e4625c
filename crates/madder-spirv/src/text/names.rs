//! Friendly names for ids, in the manner of `spirv-dis`: from `OpName`, or from what a type or a constant is.

use hashbrown::HashMap;

use super::Context;
use crate::binary::{Inst, instructions};
use crate::grammar::{Kind, decoration, op};

/// The name of a type is made of those of its parts, and is dropped past this length.
const MAX_LENGTH: usize = 200;

/// A different name for each id that has one. The rest go by their numbers.
#[derive(Default)]
pub struct Names {
    names: HashMap<u32, String>,
    /// Each name in use, with the next number to try after it.
    taken: HashMap<String, u32>,
}

impl Names {
    /// Reads as much of a module as is well formed.
    pub fn of(words: &[u32]) -> Names {
        let (mut names, mut context) = (Names::default(), Context::default());
        for (_, inst) in instructions(words).flatten().take_while(|(_, inst)| inst.opcode() != op::Function) {
            if let Some((id, name)) = names.suggest(inst, &context) {
                names.add(id, &name);
            }
            context.observe(inst);
        }
        names
    }

    /// An id's name or number, without its `%`.
    pub fn get(&self, id: u32) -> String {
        self.names.get(&id).cloned().unwrap_or_else(|| id.to_string())
    }

    /// The text with each `%N` replaced by the id's name.
    pub fn apply(&self, text: &str) -> String {
        let mut pieces = text.split('%');
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |done, piece| {
            let (digits, rest) = piece.split_at(piece.find(|c: char| !c.is_ascii_digit()).unwrap_or(piece.len()));
            format!("{done}%{}{rest}", digits.parse().map_or_else(|_| digits.to_owned(), |id| self.get(id)))
        })
    }

    fn add(&mut self, id: u32, wanted: &str) {
        let stem: String = wanted.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        if self.names.contains_key(&id) || stem.len() > MAX_LENGTH || stem.bytes().all(|byte| byte.is_ascii_digit()) {
            return;
        }
        let mut name = stem.clone();
        while self.taken.contains_key(&name) {
            let next = self.taken.entry_ref(&stem).or_default();
            name = format!("{stem}_{next}");
            *next += 1;
        }
        self.taken.insert(name.clone(), 0);
        self.names.insert(id, name);
    }

    fn suggest(&self, inst: Inst, context: &Context) -> Option<(u32, String)> {
        let part = |word| self.get(inst.word(word));
        let by_width = |names: [&str; 4], other: &str| {
            let position = [8, 16, 32, 64].iter().position(|&width| width == inst.word(2));
            position.map_or_else(|| format!("{other}{}", inst.word(2)), |position| names[position].to_owned())
        };
        let name = match inst.opcode() {
            op::Name => inst.string(2),
            op::Decorate if inst.word(2) == decoration::BuiltIn => format!("gl_{}", Kind::BuiltIn.show(inst.word(3))),
            op::TypeVoid => "void".into(),
            op::TypeBool => "bool".into(),
            op::TypeInt if inst.word(3) == 0 => by_width(["uchar", "ushort", "uint", "ulong"], "u"),
            op::TypeInt => by_width(["char", "short", "int", "long"], "i"),
            op::TypeFloat if inst.words().len() > 3 => Kind::FPEncoding.show(inst.word(3)),
            op::TypeFloat => by_width(["fp8", "half", "float", "double"], "fp"),
            op::TypeVector => format!("v{}{}", inst.word(3), part(2)),
            op::TypeMatrix => format!("mat{}{}", inst.word(3), part(2)),
            op::TypeArray => format!("_arr_{}_{}", part(2), part(3)),
            op::TypeRuntimeArray => format!("_runtimearr_{}", part(2)),
            op::TypeStruct => format!("_struct_{}", inst.word(1)),
            op::TypePointer => format!("_ptr_{}_{}", Kind::StorageClass.show(inst.word(2)), part(3)),
            op::ConstantTrue => return Some((inst.word(2), "true".into())),
            op::ConstantFalse => return Some((inst.word(2), "false".into())),
            op::Constant => {
                let number = context.literal(inst, 3)?;
                return Some((
                    inst.word(2),
                    format!("{}_{}", part(1), number.trim_end_matches(".0").replace('-', "n")),
                ));
            }
            _ => return None,
        };
        Some((inst.word(1), name))
    }
}
