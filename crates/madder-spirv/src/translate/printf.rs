//! OpenCL's `printf`: the format goes into the module, and each call appends its arguments to the host's buffer.
//!
//! A record is the number of a format and then the arguments, each a whole number of words.

use std::fmt::Write;

use madder_ir::{Access, Builder, Inst as IrInst, Op, Space, Type, Value, Values};

use super::Cx;
use super::composite::regroup;
use super::extended::OPERANDS;
use super::types::{Class, Number};
use super::values::Want;
use crate::binary::Inst;
use crate::error::{Result, ensure, unsupported};

/// The letter of each conversion in a format that takes an argument.
fn conversions(mut format: &[u8]) -> impl Iterator<Item = u8> {
    let letters = std::iter::from_fn(move || {
        format = &format[format.iter().position(|&byte| byte == b'%')? + 1..];
        let end = format.iter().position(|byte| b"%cdiouxXfFeEgGaAsp".contains(byte))?;
        format.split_off(..=end).map(|conversion| conversion[end])
    });
    letters.filter(|&letter| letter != b'%')
}

/// A format as the metadata holds it, where a colon ends a field.
fn escaped(format: &[u8]) -> String {
    let escapes = [(':', "72"), ('\x07', "a"), ('\x08', "b"), ('\x0c', "f"), ('\n', "n"), ('\r', "r"), ('\x0b', "v")];
    let text = String::from_utf8_lossy(format).into_owned();
    escapes.into_iter().fold(text, |text, (character, name)| text.replace(character, &format!("\\{name}")))
}

/// Reserves room for a record and writes it. Returns zero, or -1 if the buffer is full.
fn append_record(b: &mut Builder, words: &[Value]) -> Value {
    let bytes = b.u32(4 * words.len() as u32);
    b.append_to_printf_buffer(bytes, |b, record| {
        for (offset, &word) in (0..).step_by(4).zip(words) {
            let offset = b.u32(offset);
            b.store(Access::new(Space::Global, 4), record, offset, word);
        }
    })
}

impl Cx<'_> {
    pub(super) fn printf(&mut self, inst: Inst) -> Result<()> {
        let (format, arguments) = (self.constant_string(inst.word(OPERANDS))?, inst.from(OPERANDS + 1));
        let (mut words, mut sizes) = (vec![Value::NONE], String::new());
        for (letter, &id) in conversions(&format).zip(arguments) {
            let argument = if letter == b's' { self.string_words(id)? } else { self.number_words(id, letter)? };
            _ = write!(sizes, "{}:", 4 * argument.len());
            words.extend(argument);
        }
        self.spend(format.len() + words.len())?;
        let number = self.module.printf_formats.len() + 1;
        self.module.printf_formats.push(format!("{number}:{}:{sizes}{}", sizes.matches(':').count(), escaped(&format)));
        words[0] = self.b.u32(number as u32);
        let status = append_record(self.b, &words);
        self.define_scalar(inst.word(2), status)
    }

    /// The text that a pointer into the read-only data leads to.
    fn constant_string(&mut self, id: u32) -> Result<Vec<u8>> {
        let (address, _) = self.address(id)?;
        let (base, offset) = self.b.function().split_sum(address);
        if self.b.function()[base] != IrInst::bare(Op::DataAddr, Type::B64, 0) {
            return Err(unsupported!("printf with a format or a string that is not a literal"));
        }
        let bytes = self.module.constant_data.get(offset as usize..).unwrap_or_default();
        Ok(bytes.iter().copied().take_while(|&byte| byte != 0).collect())
    }

    fn string_words(&mut self, id: u32) -> Result<Values> {
        let mut bytes = self.constant_string(id)?;
        bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
        Ok(bytes.as_chunks().0.iter().map(|&word| self.b.u32(u32::from_le_bytes(word))).collect())
    }

    fn number_words(&mut self, id: u32, letter: u8) -> Result<Values> {
        let ty = self.types[self.ids.get(id).ty];
        let mut values = match ty.class {
            Class::Pointer => Values::from([self.pointer_to_integer(id)?]),
            _ => self.list(id, Want::Any)?,
        };
        let width = self.b.ty(values[0]);
        ensure!(width >= Type::B8, "%{id} cannot be printed");
        values.resize(values.len().next_power_of_two(), self.b.constant(width, 0));
        if width.bytes() * (values.len() as u32) < 4 {
            for value in &mut values {
                *value = match ty.number {
                    Number::Float => self.b.convert(Op::FConvert, Type::B32, *value),
                    _ => self.b.resize(Type::B32, *value, matches!(letter, b'd' | b'i')),
                };
            }
        }
        Ok(regroup(self.b, &values, Type::B32))
    }
}
