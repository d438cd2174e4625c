//! The options that change how built-in functions are built: as functions that are called, and divisions by constants.

use madder_ir::{Builder, Op, Type, Value, Values};
use madder_math::{Environment, Function, Math, Precision};
use smallvec::SmallVec;

use super::Cx;

/// Marks an entry of `Frame::called` as a position among the outlined functions.
pub const OUTLINED: u32 = 1 << 31;
/// A function of no more instructions is smaller than its call.
const MAX_INLINE: usize = 8;

/// One built-in function for one list of operand types.
pub struct Outlined {
    key: (Function, SmallVec<Type, 3>, Environment),
    pub body: madder_ir::Function,
    results: SmallVec<Type, 2>,
    /// Its position in the module, unless it is too small to call.
    number: Option<u32>,
}

impl Cx<'_> {
    /// The results of a built-in function.
    #[inline]
    pub(super) fn call_math(&mut self, function: Function, operands: &[Value], mut environment: Environment) -> Values {
        if let Some(multiplies) = self.options.multiply_by_reciprocals
            && let (Function::Divide, &[dividend, divisor]) = (function, operands)
            && self.b.bits(divisor).is_some()
        {
            (environment.precision, environment.exact_divide_sqrt) = (Precision::Full, true);
            if multiplies {
                let one = self.b.float(self.b.ty(divisor), 1.0);
                let reciprocal = Math::new(self.b, environment).call(function, &[one, divisor])[0];
                return Values::from([self.b.float_op(Op::FMul, environment.flags, &[dividend, reciprocal])]);
            }
        }
        let called = self.options.outline_library.then(|| self.call_outlined(function, operands, environment));
        called.flatten().unwrap_or_else(|| Math::new(self.b, environment).call(function, operands))
    }

    fn call_outlined(&mut self, function: Function, operands: &[Value], environment: Environment) -> Option<Values> {
        let key = (function, operands.iter().map(|&operand| self.b.ty(operand)).collect(), environment);
        let index = self.frame.outlined.iter().position(|known| known.key == key).unwrap_or_else(|| self.outline(key));
        let Outlined { results, number, .. } = &self.frame.outlined[index];
        Some(self.b.call((*number)?, operands, results))
    }

    fn outline(&mut self, key: (Function, SmallVec<Type, 3>, Environment)) -> usize {
        let (mut b, mut body, index) = (Builder::default(), madder_ir::Function::default(), self.frame.outlined.len());
        b.float_mode = self.b.float_mode;
        let parameters: Values = (0..).zip(&key.1).map(|(position, &ty)| b.arg(ty, position)).collect();
        let values = Math::new(&mut b, key.2).call(key.0, &parameters);
        let results = values.iter().map(|&value| b.ty(value)).collect();
        b.finish(&values, &mut body);
        (body.name, body.is_outlined) = (format!("{:?}", key.0).to_lowercase(), true);
        let number = (body.insts.len() > MAX_INLINE).then(|| {
            self.frame.called.push(OUTLINED | index as u32);
            (self.globals.entries.len() + self.frame.called.len() - 1) as u32
        });
        self.frame.outlined.push(Outlined { key, body, results, number });
        index
    }
}
