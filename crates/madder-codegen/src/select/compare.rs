//! Comparisons, logic on `bool`s, and selections.

use madder_ir::{IntCond, Op, Type, Value};
use madder_isa::Opcode::{self, *};

use super::Selector;
use super::emit::{Arg, DISCARD, EXEC, Loc};
use super::float::by_width;

/// Integer comparisons by condition, from 1: unsigned, then signed.
const SCALAR: [[Opcode; 6]; 2] = [
    [S_CMP_LT_U32, S_CMP_EQ_U32, S_CMP_LE_U32, S_CMP_GT_U32, S_CMP_LG_U32, S_CMP_GE_U32],
    [S_CMP_LT_I32, S_CMP_EQ_I32, S_CMP_LE_I32, S_CMP_GT_I32, S_CMP_LG_I32, S_CMP_GE_I32],
];
const VECTOR: [[Opcode; 6]; 4] = [
    [V_CMP_LT_U32, V_CMP_EQ_U32, V_CMP_LE_U32, V_CMP_GT_U32, V_CMP_NE_U32, V_CMP_GE_U32],
    [V_CMP_LT_I32, V_CMP_EQ_I32, V_CMP_LE_I32, V_CMP_GT_I32, V_CMP_NE_I32, V_CMP_GE_I32],
    [V_CMP_LT_U64, V_CMP_EQ_U64, V_CMP_LE_U64, V_CMP_GT_U64, V_CMP_NE_U64, V_CMP_GE_U64],
    [V_CMP_LT_I64, V_CMP_EQ_I64, V_CMP_LE_I64, V_CMP_GT_I64, V_CMP_NE_I64, V_CMP_GE_I64],
];
const VECTOR_TO_EXEC: [[Opcode; 6]; 2] = [
    [V_CMPX_LT_U32, V_CMPX_EQ_U32, V_CMPX_LE_U32, V_CMPX_GT_U32, V_CMPX_NE_U32, V_CMPX_GE_U32],
    [V_CMPX_LT_I32, V_CMPX_EQ_I32, V_CMPX_LE_I32, V_CMPX_GT_I32, V_CMPX_NE_I32, V_CMPX_GE_I32],
];
/// Float comparisons by condition, from 1: `b16`, `b32`, `b64`, `b32` into EXEC, and scalar `b32`.
#[rustfmt::skip]
const FLOAT: [[Opcode; 14]; 5] = [
    [V_CMP_LT_F16, V_CMP_EQ_F16, V_CMP_LE_F16, V_CMP_GT_F16, V_CMP_LG_F16, V_CMP_GE_F16, V_CMP_O_F16,
     V_CMP_U_F16, V_CMP_NGE_F16, V_CMP_NLG_F16, V_CMP_NGT_F16, V_CMP_NLE_F16, V_CMP_NEQ_F16, V_CMP_NLT_F16],
    [V_CMP_LT_F32, V_CMP_EQ_F32, V_CMP_LE_F32, V_CMP_GT_F32, V_CMP_LG_F32, V_CMP_GE_F32, V_CMP_O_F32,
     V_CMP_U_F32, V_CMP_NGE_F32, V_CMP_NLG_F32, V_CMP_NGT_F32, V_CMP_NLE_F32, V_CMP_NEQ_F32, V_CMP_NLT_F32],
    [V_CMP_LT_F64, V_CMP_EQ_F64, V_CMP_LE_F64, V_CMP_GT_F64, V_CMP_LG_F64, V_CMP_GE_F64, V_CMP_O_F64,
     V_CMP_U_F64, V_CMP_NGE_F64, V_CMP_NLG_F64, V_CMP_NGT_F64, V_CMP_NLE_F64, V_CMP_NEQ_F64, V_CMP_NLT_F64],
    [V_CMPX_LT_F32, V_CMPX_EQ_F32, V_CMPX_LE_F32, V_CMPX_GT_F32, V_CMPX_LG_F32, V_CMPX_GE_F32, V_CMPX_O_F32,
     V_CMPX_U_F32, V_CMPX_NGE_F32, V_CMPX_NLG_F32, V_CMPX_NGT_F32, V_CMPX_NLE_F32, V_CMPX_NEQ_F32, V_CMPX_NLT_F32],
    [S_CMP_LT_F32, S_CMP_EQ_F32, S_CMP_LE_F32, S_CMP_GT_F32, S_CMP_LG_F32, S_CMP_GE_F32, S_CMP_O_F32,
     S_CMP_U_F32, S_CMP_NGE_F32, S_CMP_NLG_F32, S_CMP_NGT_F32, S_CMP_NLE_F32, S_CMP_NEQ_F32, S_CMP_NLT_F32],
];

pub(super) const MOV: [Opcode; 2] = [S_MOV_B32, S_MOV_B64];
pub(super) const AND: [Opcode; 2] = [S_AND_B32, S_AND_B64];
pub(super) const AND_NOT: [Opcode; 2] = [S_AND_NOT1_B32, S_AND_NOT1_B64];
pub(super) const OR: [Opcode; 2] = [S_OR_B32, S_OR_B64];
const OR_NOT: [Opcode; 2] = [S_OR_NOT1_B32, S_OR_NOT1_B64];
pub(super) const XOR: [Opcode; 2] = [S_XOR_B32, S_XOR_B64];
const CSELECT: [Opcode; 2] = [S_CSELECT_B32, S_CSELECT_B64];

/// What is known of a mask's bits for inactive lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MaskBits {
    Any,
    /// They were clear when it was made.
    Clear,
    /// All the mask's bits are alike.
    Alike,
}

/// The row and column of a condition in the integer tables. The rules leave none that always or never holds.
fn cell(condition: IntCond) -> (usize, usize) {
    (usize::from(condition.contains(IntCond::SIGNED)), usize::from(condition.bits() & 7) - 1)
}

pub(super) fn vector_integer_opcode(condition: IntCond, ty: Type) -> Opcode {
    let (row, column) = cell(condition);
    VECTOR[row + 2 * usize::from(ty == Type::B64)][column]
}

impl Selector<'_> {
    pub(super) fn select_comparison(&mut self, value: Value) -> Loc {
        if let Some(lanes) = self.as_coverage_test(value) {
            return lanes;
        }
        if self.compare_into_scc(value) {
            self.state.values[value.index()].mask = MaskBits::Alike;
            return self.op(self.for_wave(CSELECT), [Loc::Const(u64::MAX), Loc::Const(0)]);
        }
        self.state.values[value.index()].mask = MaskBits::Clear;
        let inst = &self.function[value];
        let [a, b, _] = inst.args;
        let ty = self.function[a].ty;
        match inst.op {
            Op::ICmp => {
                self.op(vector_integer_opcode(IntCond::from_bits_retain(inst.attr), ty), [self.loc(a), self.loc(b)])
            }
            Op::FCmp => {
                let opcode = by_width(ty, [0, 1, 2].map(|row| FLOAT[row][usize::from(inst.attr) - 1]));
                self.op(opcode, [self.float_arg(a), self.float_arg(b)])
            }
            _ => {
                let opcode = by_width(ty, [V_CMP_CLASS_F16, V_CMP_CLASS_F32, V_CMP_CLASS_F64]);
                self.op(opcode, [self.float_arg(a), u32::from(inst.attr).into()])
            }
        }
    }

    /// Turns off the lanes where a comparison holds, by making the opposite one into EXEC.
    pub(super) fn compare_into_exec(&mut self, condition: Value) -> bool {
        let inst = &self.function[condition];
        let [a, b, _] = inst.args;
        let is_own = self.absorbable(condition, inst.op).is_some() && self.divergence.is_divergent(condition);
        match inst.op {
            Op::ICmp if is_own && self.function[a].ty == Type::B32 => {
                let (row, column) = cell(IntCond::from_bits_retain(inst.attr ^ 7));
                self.op(VECTOR_TO_EXEC[row][column], [self.loc(a), self.loc(b)]);
            }
            Op::FCmp if is_own && self.function[a].ty == Type::B32 => {
                self.op(FLOAT[3][usize::from(inst.attr ^ 15) - 1], [self.float_arg(a), self.float_arg(b)]);
            }
            _ => return false,
        }
        true
    }

    /// Makes a comparison on the scalar unit, if it can be.
    fn compare_into_scc(&mut self, value: Value) -> bool {
        let inst = &self.function[value];
        if !matches!(inst.op, Op::ICmp | Op::FCmp) || !self.has_scalar_operands(value) {
            return false;
        }
        let [a, b, _] = inst.args;
        let condition = IntCond::from_bits_retain(inst.attr);
        let opcode = match (inst.op, self.function[a].ty, condition) {
            (Op::ICmp, Type::B32, _) => SCALAR[cell(condition).0][cell(condition).1],
            (Op::ICmp, _, IntCond::EQ) => S_CMP_EQ_U64,
            (Op::ICmp, _, IntCond::NE) => S_CMP_LG_U64,
            (Op::FCmp, Type::B32, _) => FLOAT[4][usize::from(inst.attr) - 1],
            _ => return false,
        };
        if !self.has(opcode) {
            return false;
        }
        match self
            .function
            .with_constant(a, Op::And)
            .filter(|(_, bit)| bit.is_power_of_two() && self.function.constant(b) == Some(0))
        {
            Some((word, bit)) if matches!(opcode, S_CMP_EQ_U32 | S_CMP_LG_U32) => self.op(
                if condition == IntCond::EQ { S_BITCMP0_B32 } else { S_BITCMP1_B32 },
                [self.loc(word), bit.ilog2().into()],
            ),
            _ => self.op(opcode, [self.loc(a), self.loc(b)]),
        };
        self.state.scc = Some(value);
        true
    }

    /// Puts a uniform `bool` or its opposite in SCC, and returns the value of SCC that means true.
    pub(super) fn test(&mut self, condition: Value) -> bool {
        let opposite = self.complement_of(condition);
        let tested = opposite.unwrap_or(condition);
        if self.state.scc != Some(tested) && !self.compare_into_scc(tested) {
            self.op_to(self.for_wave(AND), DISCARD, [self.loc(tested), EXEC]);
            self.state.scc = Some(tested);
        }
        opposite.is_none()
    }

    fn mask_bits(&self, value: Value) -> MaskBits {
        match self.state.values[value.index()].mask {
            MaskBits::Clear if !self.is_nearby(value) => MaskBits::Any,
            bits => bits,
        }
    }

    /// The active lanes where a `bool` holds.
    pub(super) fn active_lanes(&mut self, condition: Value) -> Loc {
        match self.complement_of(condition) {
            _ if self.mask_bits(condition) == MaskBits::Clear => self.loc(condition),
            Some(opposite) => self.op(self.for_wave(AND_NOT), [EXEC, self.loc(opposite)]),
            None => self.op(self.for_wave(AND), [EXEC, self.loc(condition)]),
        }
    }

    pub(super) fn select_logic(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        let [mut a, mut b, _] = inst.args;
        if self.complement_of(a).is_some() {
            (a, b) = (b, a);
        }
        let bits = [a, b].map(|operand| {
            if self.function.constant(operand).is_some() { MaskBits::Alike } else { self.mask_bits(operand) }
        });
        let (opcodes, second) = match (inst.op, self.complement_of(b)) {
            (Op::And, Some(opposite)) => (AND_NOT, opposite),
            (Op::Or, Some(opposite)) => (OR_NOT, opposite),
            (Op::And, None) => (AND, b),
            (Op::Or, None) => (OR, b),
            _ => (XOR, b),
        };
        let result = self.op(self.for_wave(opcodes), [self.loc(a), self.loc(second)]);
        let known = match bits {
            _ if inst.op == Op::And && bits.contains(&MaskBits::Clear) => MaskBits::Clear,
            [first, second] if first == second => first,
            _ => MaskBits::Any,
        };
        self.state.values[value.index()].mask = known;
        self.state.scc = (known != MaskBits::Any).then_some(value);
        result
    }

    pub(super) fn select_selection(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        let [condition, yes, no] = inst.args;
        let len = inst.ty.dwords() as usize;
        let (yes_loc, no_loc) = (self.loc(yes), self.loc(no));
        if self.has_scalar_operands(value) && !self.divergence.is_divergent(condition) {
            let (set, clear) = if self.test(condition) { (yes_loc, no_loc) } else { (no_loc, yes_loc) };
            return self.zip_parts(set, clear, len, |this, set, clear| this.op(S_CSELECT_B32, [set, clear]));
        }
        if inst.ty == Type::B32 {
            return self.op(V_CNDMASK_B32, [self.float_arg(no), self.float_arg(yes), Arg::from(self.loc(condition))]);
        }
        self.select_by_lane(self.loc(condition), yes_loc, no_loc, len)
    }

    pub(super) fn select_by_lane(&mut self, mask: Loc, yes: Loc, no: Loc, len: usize) -> Loc {
        self.zip_parts(yes, no, len, |this, yes, no| this.op(V_CNDMASK_B32, [no, yes, mask]))
    }

    /// Chooses between the dwords of two values, where they differ.
    fn zip_parts(&mut self, first: Loc, second: Loc, len: usize, choose: impl Fn(&mut Self, Loc, Loc) -> Loc) -> Loc {
        let mut index = 0;
        self.map_parts(first, len, |this, part| {
            let other = this.part(second, index);
            index += 1;
            if part == other { part } else { choose(this, part, other) }
        })
    }
}
