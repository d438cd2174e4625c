//! Pulls the constant out of an address, so that neighbouring accesses share the rest.

use madder_ir::{Builder, Op, Type, Value, WrapFlags};

/// How deep into an address a constant is looked for.
const MAX_DEPTH: u32 = 6;

/// Rewrites an access's base and offset so that each is something plus, at most, one outermost constant. In a
/// 32-bit space everything goes into the base.
pub fn split_address(b: &mut Builder, base: Value, offset: Value) -> [Value; 2] {
    let zero = b.u32(0);
    if b.ty(base) == Type::B32 {
        let sum = b.iadd(base, offset);
        return [normalize(b, sum, 0), zero];
    }
    match b.bits(offset) {
        Some(constant) => [normalize(b, base, constant), zero],
        None => [normalize(b, base, 0), normalize(b, offset, 0)],
    }
}

fn normalize(b: &mut Builder, value: Value, extra: u64) -> Value {
    let (rest, constant) = split(b, value, MAX_DEPTH);
    b.binary_imm(Op::IAdd, rest, constant.wrapping_add(extra))
}

/// A value as the wrapping sum of the rest and a constant.
fn split(b: &mut Builder, value: Value, depth: u32) -> (Value, u64) {
    let inst = b.function()[value];
    let [x, y, _] = inst.args;
    let unchanged = (value, 0);
    match inst.op {
        Op::Const => (b.constant(inst.ty, 0), inst.constant().unwrap_or_default()),
        _ if depth == 0 => unchanged,
        Op::IAdd | Op::ISub | Op::Or if inst.op != Op::Or || are_disjoint(b, x, y) => {
            let ((x_rest, x_constant), (y_rest, y_constant)) = (split(b, x, depth - 1), split(b, y, depth - 1));
            match inst.op {
                _ if (x_rest, y_rest) == (x, y) => unchanged,
                // Taking the constant from `k - y` would save no instruction.
                Op::ISub if b.bits(x).is_some() && y_rest == y => unchanged,
                Op::ISub => (b.isub(x_rest, y_rest), x_constant.wrapping_sub(y_constant)),
                _ => (b.iadd(x_rest, y_rest), x_constant.wrapping_add(y_constant)),
            }
        }
        Op::Shl | Op::IMul => {
            let Some(bits) = b.bits(y) else { return unchanged };
            let factor = if inst.op == Op::Shl { 1 << (bits & u64::from(inst.ty.bits() - 1)) } else { bits };
            let (rest, constant) = split(b, x, depth - 1);
            if rest == x { unchanged } else { (b.binary(inst.op, rest, y), constant.wrapping_mul(factor)) }
        }
        Op::ZExt | Op::SExt if inst.ty == Type::B64 => match split_exactly(b, x, inst.op == Op::SExt) {
            Some((rest, constant)) => (b.convert(inst.op, Type::B64, rest), constant),
            None => unchanged,
        },
        _ => unchanged,
    }
}

/// A word as the rest plus a constant, where the sum cannot overflow and so may be extended in parts.
fn split_exactly(b: &mut Builder, word: Value, signed: bool) -> Option<(Value, u64)> {
    let inst = b.function()[word];
    let rest = inst.args[0];
    let bits = matches!(inst.op, Op::IAdd | Op::Or).then(|| b.bits(inst.args[1]))??;
    let constant = if signed { Type::B32.signed(bits) as u64 } else { bits };
    let promise = if signed { WrapFlags::NO_SIGNED_WRAP } else { WrapFlags::NO_UNSIGNED_WRAP };
    let exact = are_disjoint(b, rest, inst.args[1])
        || inst.op == Op::IAdd
            && (inst.attr & promise.bits() != 0
                || (b.function().facts(rest).max + bits) >> (32 - u32::from(signed)) == 0);
    exact.then_some((rest, constant))
}

fn are_disjoint(b: &Builder, x: Value, y: Value) -> bool {
    b.function().facts(x).maybe_ones & b.function().facts(y).maybe_ones == 0
}
