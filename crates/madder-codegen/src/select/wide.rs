//! 64-bit integer arithmetic, mostly as pairs of 32-bit instructions.

use madder_ir::{IntCond, Op, Type, Value};
use madder_isa::Opcode::*;

use super::Selector;
use super::emit::Loc;

/// Two words whose full product is wanted.
#[derive(Clone, Copy)]
struct Product {
    signed: bool,
    factors: [Loc; 2],
}

/// Whether a 64-bit scalar operand needs no copies.
fn is_whole(loc: Loc) -> bool {
    matches!(loc, Loc::Regs(..) | Loc::Const(..=0x7fff_ffff))
}

impl Selector<'_> {
    pub(super) fn select_wide(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        let [a, b, _] = inst.args;
        let (x, y) = (self.loc(a), self.loc(b));
        let is_scalar = self.has_scalar_operands(value);
        match inst.op {
            Op::IAdd => {
                let fused = [(a, y), (b, x)].into_iter().filter(|_| !is_scalar && self.has(V_MAD_U64_U32)).find_map(
                    |(term, addend)| {
                        // Unless the product is needed anyway, the slow multiplier is worth saving three instructions.
                        let is_own = self.function[term].op != Op::IMul || self.source.uses.of(term) == 1;
                        let product = self.as_product(term).filter(|_| is_own && self.is_vector(self.loc(term)))?;
                        Some((product, addend))
                    },
                );
                match fused {
                    Some((product, addend)) => self.multiply_add(product, addend),
                    None => self.add_wide(Op::IAdd, x, y),
                }
            }
            Op::ISub => self.add_wide(Op::ISub, x, y),
            Op::IMul => self.multiply_wide(value),
            Op::Shl | Op::LShr | Op::AShr => {
                let (scalar, vector) = match inst.op {
                    Op::Shl => (S_LSHL_B64, V_LSHLREV_B64),
                    Op::LShr => (S_LSHR_B64, V_LSHRREV_B64),
                    _ => (S_ASHR_I64, V_ASHRREV_I64),
                };
                if is_scalar { self.op(scalar, [x, y]) } else { self.op(vector, [y, x]) }
            }
            op => {
                let condition = match op {
                    Op::UMin => IntCond::ULT,
                    Op::UMax => IntCond::UGT,
                    Op::SMin => IntCond::SLT,
                    Op::SMax => IntCond::SGT,
                    _ => unreachable!("lowering leaves no 64-bit {}", op.name()),
                };
                let takes_first = self.op(super::compare::vector_integer_opcode(condition, Type::B64), [x, y]);
                self.select_by_lane(takes_first, x, y, 2)
            }
        }
    }

    pub(super) fn add_wide(&mut self, op: Op, x: Loc, y: Loc) -> Loc {
        let ([x_low, x_high], [y_low, y_high]) =
            ([0, 1].map(|half| self.part(x, half)), [0, 1].map(|half| self.part(y, half)));
        let adds = op == Op::IAdd;
        let halves = if y_low == Loc::Const(0) {
            [x_low, self.word_op(op, x_high, y_high)]
        } else if self.is_vector(x) || self.is_vector(y) {
            let [low, carry] = self.op_with_carry(if adds { V_ADD_CO_U32 } else { V_SUB_CO_U32 }, [x_low, y_low]);
            [low, self.op(if adds { V_ADD_CO_CI_U32 } else { V_SUB_CO_CI_U32 }, [x_high, y_high, carry])]
        } else if self.has(S_ADD_U64) && [x, y].into_iter().all(is_whole) {
            return self.op(if adds { S_ADD_U64 } else { S_SUB_U64 }, [x, y]);
        } else {
            let low = self.op(if adds { S_ADD_U32 } else { S_SUB_U32 }, [x_low, y_low]);
            [low, self.op(if adds { S_ADDC_U32 } else { S_SUBB_U32 }, [x_high, y_high])]
        };
        self.join(&halves)
    }

    /// Whether a value is its low word extended with zeros, and whether with its sign.
    fn extensions(&self, value: Value) -> [bool; 2] {
        let facts = self.function.facts(value);
        let is_small_negative = self.function.constant(value).is_some_and(|bits| i32::try_from(bits as i64).is_ok());
        [facts.fits(32), facts.fits(31) || is_small_negative || self.function[value].op == Op::SExt]
    }

    fn as_product(&self, value: Value) -> Option<Product> {
        let inst = &self.function[value];
        let [a, b, _] = inst.args;
        let (factor, factor_extensions) = match inst.op {
            Op::SExt => return Some(Product { signed: true, factors: [self.loc(a), 1.into()] }),
            Op::IMul => (self.part(self.loc(b), 0), self.extensions(b)),
            Op::Shl => ((1 << self.function.constant(b).filter(|&count| count < 31)?).into(), [true; 2]),
            _ => return None,
        };
        let signed = [false, true]
            .into_iter()
            .find(|&signed| factor_extensions[usize::from(signed)] && self.extensions(a)[usize::from(signed)])?;
        Some(Product { signed, factors: [self.part(self.loc(a), 0), factor] })
    }

    fn multiply_add(&mut self, Product { signed, factors: [x, y] }: Product, addend: Loc) -> Loc {
        self.op(if signed { V_MAD_I64_I32 } else { V_MAD_U64_U32 }, [x, y, addend])
    }

    fn multiply(&mut self, product: Product) -> Loc {
        let [x, y] = product.factors;
        if self.is_vector(x) || self.is_vector(y) {
            return self.multiply_add(product, Loc::Const(0));
        }
        let halves = [Op::IMul, if product.signed { Op::SMulHi } else { Op::UMulHi }].map(|op| self.word_op(op, x, y));
        self.join(&halves)
    }

    fn multiply_wide(&mut self, value: Value) -> Loc {
        if let Some(product) = self.as_product(value) {
            return self.multiply(product);
        }
        let [a, b, _] = self.function[value].args;
        let (x, y) = (self.loc(a), self.loc(b));
        if self.has(S_MUL_U64) && self.has_scalar_operands(value) {
            return self.op(S_MUL_U64, [x, y]);
        }
        let lowest = self.multiply(Product { signed: false, factors: [self.part(x, 0), self.part(y, 0)] });
        let mut terms = smallvec::SmallVec::<Loc, 3>::from([self.part(lowest, 1)]);
        for (operand, high, low) in [(a, x, y), (b, y, x)] {
            if !self.function.facts(operand).fits(32) {
                terms.push(self.word_op(Op::IMul, self.part(high, 1), self.part(low, 0)));
            }
        }
        let high = match terms[..] {
            [first, second, third] if self.is_vector(first) => self.op(V_ADD3_U32, [first, second, third]),
            _ => terms[1..].iter().fold(terms[0], |sum, &term| self.word_op(Op::IAdd, sum, term)),
        };
        self.join(&[self.part(lowest, 0), high])
    }
}
