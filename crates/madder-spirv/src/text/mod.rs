//! The text form, in the syntax of `spirv-as` and `spirv-dis`.

mod assemble;
mod disassemble;
mod names;
mod number;

pub use assemble::{assemble, assemble_for, is_assembly};
pub use disassemble::{disassemble, disassemble_with, place};
use hashbrown::HashMap;
pub use names::Names;
use number::Number;

use crate::binary::Inst;
use crate::grammar::{Category, Entry, Kind, Pattern, Shape, op};

/// `OpName` for a known opcode, otherwise its number.
pub(crate) fn opcode_name(opcode: u32) -> String {
    Kind::Opcode.entry(opcode).map_or_else(|| format!("opcode {opcode}"), |entry| format!("Op{}", entry.name()))
}

/// The words of a literal whose type is an `OpTypeInt` or `OpTypeFloat` with these operands.
pub fn parse_number(opcode: u32, operands: &[u32], text: &str) -> Option<Vec<u32>> {
    let number = match (opcode, operands) {
        (op::TypeInt, &[bits, signed]) => Number::int(bits, signed != 0),
        (op::TypeFloat, [bits, encoding @ ..]) => Number::float(*bits, encoding.first().copied()),
        _ => None,
    }?;
    let bits = number.parse(text)?;
    Some([bits as u32, (bits >> 32) as u32][..number.words()].to_vec())
}

/// What earlier instructions say about how later ones are spelled.
#[derive(Default)]
pub(crate) struct Context {
    /// For numeric types and for values of them.
    numbers: HashMap<u32, Number>,
    imports: HashMap<u32, Kind>,
}

impl Context {
    /// The positions of an instruction's ids, its result included.
    pub fn id_words(&self, inst: Inst) -> impl Iterator<Item = usize> {
        let (mut pattern, mut next) = (Pattern::default(), 1);
        if let Some(entry) = Kind::Opcode.entry(inst.opcode()) {
            pattern.start(entry);
        }
        let operands = std::iter::from_fn(move || {
            let (at, kind) = (next, pattern.next().filter(|_| next < inst.words().len())?);
            next = self.pass_operand(inst, at, kind, &mut pattern)?;
            Some((at, kind))
        });
        operands.filter(|(_, kind)| kind.category() == Category::Id).map(|(at, _)| at)
    }

    /// Makes the pattern expect what follows the operand at word `at`, and returns where that starts.
    fn pass_operand(&self, inst: Inst, at: usize, kind: Kind, pattern: &mut Pattern) -> Option<usize> {
        let word = inst.word(at);
        match (kind.category(), kind) {
            (Category::BitEnum | Category::ValueEnum, _) => pattern.saw_enum(kind, word),
            (_, Kind::LiteralString) => return Some(inst.after_string(at)),
            (_, Kind::LiteralContextDependentNumber) => return Some(at + self.numbers.get(&inst.word(1))?.words()),
            (_, Kind::LiteralExtInstInteger) => pattern.saw_extended(self.extended(inst)),
            (_, Kind::LiteralSpecConstantOpInteger) => pattern.saw_spec_op(Kind::Opcode.entry(word)?),
            _ => {}
        }
        Some(at + 1)
    }

    /// The text of the number at word `at`, whose type is that of the instruction's first id.
    fn literal(&self, inst: Inst, at: usize) -> Option<String> {
        let number = self.numbers.get(&inst.word(1))?;
        Some(
            number
                .show(inst.from(at).get(..number.words())?.iter().rfold(0, |bits, &word| bits << 32 | u64::from(word))),
        )
    }

    /// The instruction that an `OpExtInst` names.
    fn extended(&self, inst: Inst) -> Option<&'static Entry> {
        self.imports.get(&inst.word(3))?.entry(inst.word(4))
    }

    pub fn observe(&mut self, inst: Inst) {
        let (id, number) = match inst.opcode() {
            op::TypeInt => (inst.word(1), Number::int(inst.word(2), inst.word(3) != 0)),
            op::TypeFloat => (inst.word(1), Number::float(inst.word(2), inst.from(3).first().copied())),
            op::ExtInstImport => {
                return self.imports.extend(Kind::of_import(&inst.string(2)).map(|set| (inst.word(1), set)));
            }
            opcode if Shape::of(opcode).result_word == 2 => (inst.word(2), self.numbers.get(&inst.word(1)).copied()),
            _ => return,
        };
        self.numbers.extend(number.map(|number| (id, number)));
    }
}
