//! The operands that an instruction still expects, which depend on those already seen.

use super::{Category, Entry, Kind, Operand, Quantifier, many, one};

/// A stack of expected operands, the next on top.
#[derive(Default)]
pub struct Pattern(Vec<Operand>);

impl Pattern {
    /// Starts on a new instruction.
    pub fn start(&mut self, instruction: &Entry) {
        self.0.clear();
        self.push(instruction.operands());
    }

    fn push(&mut self, operands: &[Operand]) {
        self.0.extend(operands.iter().rev());
    }

    /// The kind of the next operand, if the instruction may not end here.
    pub fn required(&self) -> Option<Kind> {
        self.0.last().filter(|o| o.quantifier == Quantifier::One).map(|o| o.kind)
    }

    /// Takes the next operand. Pairs come out one half at a time.
    #[expect(clippy::should_implement_trait, reason = "what comes next depends on what the caller has seen")]
    pub fn next(&mut self) -> Option<Kind> {
        let operand = *self.0.last()?;
        if operand.quantifier != Quantifier::Many {
            self.0.pop();
        }
        let (first, second) = match operand.kind {
            // Only OpSwitch has this pair, and its literal is as wide as the selector.
            Kind::PairLiteralIntegerIdRef => (Kind::LiteralContextDependentNumber, Kind::IdRef),
            Kind::PairIdRefLiteralInteger => (Kind::IdRef, Kind::LiteralInteger),
            Kind::PairIdRefIdRef => (Kind::IdRef, Kind::IdRef),
            kind => return Some(kind),
        };
        self.0.push(one(second));
        Some(first)
    }

    /// Expects the parameters of an enumerant or a mask.
    pub fn saw_enum(&mut self, kind: Kind, value: u32) {
        if kind.category() == Category::BitEnum {
            let bits = (0..32).rev().map(|bit| 1 << bit).filter(|bit| value & bit != 0);
            bits.filter_map(|bit| kind.entry(bit)).for_each(|entry| self.push(entry.operands()));
        } else if let Some(entry) = kind.entry(value) {
            self.push(entry.operands());
        }
    }

    /// Expects the operands of an extended instruction; an unknown one takes any ids.
    pub fn saw_extended(&mut self, instruction: Option<&Entry>) {
        self.0.clear();
        self.push(instruction.map_or(&[const { many(Kind::IdRef) }], Entry::operands));
    }

    /// Expects the operands of the instruction that an `OpSpecConstantOp` names.
    pub fn saw_spec_op(&mut self, instruction: &Entry) {
        self.push(instruction.operands().get(2..).unwrap_or_default());
    }
}
