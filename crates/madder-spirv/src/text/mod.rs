//! The text form, in the syntax of `spirv-as` and `spirv-dis`.

mod assemble;
mod disassemble;
mod number;

pub use assemble::{assemble, is_assembly};
pub use disassemble::{disassemble, place};
use hashbrown::HashMap;
use number::Number;

use crate::binary::Inst;
use crate::grammar::{Kind, Shape, op};

/// `OpName` for a known opcode, otherwise its number.
pub(crate) fn opcode_name(opcode: u32) -> String {
    Kind::Opcode.entry(opcode).map_or_else(|| format!("opcode {opcode}"), |entry| format!("Op{}", entry.name()))
}

/// What earlier instructions say about how later ones are spelled.
#[derive(Default)]
struct Context {
    /// For numeric types and for values of them.
    numbers: HashMap<u32, Number>,
    imports: HashMap<u32, Kind>,
}

impl Context {
    fn observe(&mut self, inst: Inst) {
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
