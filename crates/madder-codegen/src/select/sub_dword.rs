//! Sources that are a byte or a word of a register (SDWA).

use madder_ir::{Op, Value};
use madder_isa::{Accepts, Extra, Opcode, Part, Sdwa};
use madder_target::Feature;

use super::Selector;
use super::emit::{Arg, DISCARD, Loc};

impl Selector<'_> {
    /// An instruction on one or two integers that takes the place of cutting any of them out, if there is one.
    #[inline]
    pub(super) fn on_sub_dwords(&mut self, opcode: Opcode, operands: &[Value]) -> Option<Loc> {
        if !opcode.accepts(Accepts::SDWA, self.target) || opcode.info().defs.len() > 1 {
            return None;
        }
        let (mut sdwa, mut sources) = (Sdwa::default(), [Arg::from(Loc::None); 2]);
        for (position, &operand) in operands.iter().enumerate() {
            let (whole, part, is_signed) = self.as_sub_dword(operand).unwrap_or((operand, Part::Dword, false));
            let is_readable = match self.loc(whole) {
                loc if self.is_vector(loc) => true,
                // There is no room for a literal.
                Loc::Const(bits) if bits > 64 => false,
                _ => self.target.has(Feature::SdwaScalars),
            };
            is_readable.then_some(())?;
            (sdwa.sources[position], sources[position]) = (part, self.loc(whole).into());
            sdwa.sign_extend |= u8::from(is_signed) << position;
        }
        (sdwa != Sdwa::default()).then(|| {
            let [result, _] = self.op_into(opcode, [Loc::None, DISCARD], &sources);
            self.last().extra = Extra::Sdwa(sdwa);
            result
        })
    }

    /// The register that a value is cut from for this one user, which part it is, and whether its sign is extended.
    fn as_sub_dword(&self, value: Value) -> Option<(Value, Part, bool)> {
        let [whole, second, third] = self.absorbable(value, self.function[value].op)?;
        let (whole, offset, width, is_signed) = match self.function[value].op {
            Op::And => {
                let width = self.function.constant(second).filter(|mask| matches!(mask, 0xff | 0xffff))?.count_ones();
                let (whole, offset) = self.function.with_constant(whole, Op::LShr).unwrap_or((whole, 0));
                (whole, offset, width.into(), false)
            }
            op @ (Op::LShr | Op::AShr) => {
                let offset = self.function.constant(second)?;
                (whole, offset, 32u64.checked_sub(offset)?, op == Op::AShr)
            }
            Op::SBitField => (whole, self.function.constant(second)?, self.function.constant(third)?, true),
            _ => return None,
        };
        let part = Part::ALL[..6].iter().copied().find(|part| part.bits() == (offset as u32, width as u32))?;
        self.is_vector(self.loc(whole)).then_some((whole, part, is_signed))
    }
}
