//! Instructions. Their expressions are replaced by numbers, and `madder_isa` reads the result.

use madder_isa::{Props, RegRange};

use crate::expression::{NEXT_FREE, arguments};
use crate::{Assembler, Fallible, Pending};

/// Stands in for an operand whose value is not known yet.
const PLACEHOLDER: &str = ".Lunknown";

impl Assembler {
    /// The number that the expression at the start of `text` gives, and the rest.
    fn folded<'a>(&mut self, text: &'a str) -> Option<(i64, &'a str)> {
        let (value, rest) = self.symbols.evaluate_start(text).ok()?;
        rest.chars()
            .next()
            .is_none_or(|c| c.is_whitespace() || ":,])".contains(c))
            .then_some((value.number().ok()?, rest))
    }

    /// Replaces the expressions in an operand and the modifiers after it: at its start, and after `[`, `(`, `:` or `,`.
    fn fold(&mut self, mut text: &str) -> String {
        let mut folded = String::new();
        loop {
            if let Some((number, rest)) = self.folded(text) {
                (folded, text) = (folded + &number.to_string(), rest);
            }
            let Some(end) = text.find(['[', '(', ':', ',']) else { return folded + text };
            folded += &text[..=end];
            text = &text[end + 1..];
        }
    }

    pub(crate) fn instruction(&mut self, mnemonic: &str, operands: &str, line: usize) -> Fallible {
        let (mut unknown, mut bytes) = (None, Vec::new());
        let mut prepare = |operand: &str| {
            let folded = self.fold(operand);
            let is_address = operand.contains('@') || operand.starts_with('(') && folded.starts_with('(');
            unknown = unknown.take().or(is_address.then(|| operand.to_owned()));
            if is_address { PLACEHOLDER.into() } else { folded }
        };
        let text =
            format!("{mnemonic} {}", arguments(operands).into_iter().map(&mut prepare).collect::<Vec<_>>().join(", "));
        let (target, wave) = (self.image.target, self.wave);
        let parsed = madder_isa::parse(&text, target, wave).map_err(|error| error.to_string())?;
        parsed.decoded.encode(target, wave, &mut bytes).map_err(|error| error.to_string())?;
        let start = self.here();
        self.append(&bytes, 1)?;
        if let Some(expression) = unknown.as_deref().or(parsed.symbol) {
            match parsed.decoded.inst.info().has(Props::BRANCH) {
                true => self.defer(Pending::Branch, start, line, expression),
                false => self.defer(Pending::Data(4), self.here().map(|end| end.plus(-4)), line, expression),
            }
        }
        let mut count = |range: RegRange| {
            if range.first.is_vgpr() && !range.first.is_agpr()
                || u32::from(range.first.0) < target.limits().addressable_sgprs
            {
                self.symbols.raise(
                    NEXT_FREE[usize::from(range.first.is_vgpr())],
                    i64::from(range.first.index()) + i64::from(range.len),
                );
            }
        };
        for inst in parsed.decoded.operations() {
            inst.for_each_read(wave, &mut count);
            inst.for_each_write(wave, &mut count);
        }
        Ok(())
    }
}
