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

/// The outermost sum promises not to wrap where the sums that it replaces did.
fn normalize(b: &mut Builder, value: Value, extra: u64) -> Value {
    let Split { rest, constant, is_exact } = split(b, value, MAX_DEPTH);
    let (ty, flags) = (b.ty(rest), if is_exact && extra == 0 { WrapFlags::NO_UNSIGNED_WRAP.bits() } else { 0 });
    let constant = b.constant(ty, constant.wrapping_add(extra));
    b.emit(Op::IAdd, ty, flags, &[rest, constant])
}

/// A value as the wrapping sum of the rest and a constant.
struct Split {
    /// It promises nothing about overflow, as that would keep it apart from an equal one.
    rest: Value,
    constant: u64,
    /// The sum does not wrap.
    is_exact: bool,
}

fn split(b: &mut Builder, value: Value, depth: u32) -> Split {
    let inst = b.function()[value];
    let [x, y, _] = inst.args;
    let never_wraps = inst.op == Op::Or || inst.attr & WrapFlags::NO_UNSIGNED_WRAP.bits() != 0;
    let (rest, constant, is_exact) = match inst.op {
        Op::Const => (b.constant(inst.ty, 0), inst.constant().unwrap_or_default(), true),
        _ if depth == 0 => (value, 0, true),
        Op::IAdd | Op::ISub | Op::Or if inst.op != Op::Or || are_disjoint(b, x, y) => {
            let (left, right) = (split(b, x, depth - 1), split(b, y, depth - 1));
            match inst.op {
                _ if (left.rest, right.rest) == (x, y) && inst.attr == 0 && inst.op != Op::Or => (value, 0, true),
                // Taking the constant from `k - y` would save no instruction.
                Op::ISub if b.bits(x).is_some() && right.constant == 0 => (b.isub(x, right.rest), 0, true),
                Op::ISub => (b.isub(left.rest, right.rest), left.constant.wrapping_sub(right.constant), false),
                _ => {
                    let is_exact = never_wraps && left.is_exact && right.is_exact;
                    (b.iadd(left.rest, right.rest), left.constant.wrapping_add(right.constant), is_exact)
                }
            }
        }
        Op::Shl | Op::IMul if let Some(bits) = b.bits(y) => {
            let factor = if inst.op == Op::Shl { 1 << (bits & u64::from(inst.ty.bits() - 1)) } else { bits };
            let part = split(b, x, depth - 1);
            let rest = if part.rest == x && inst.attr == 0 { value } else { b.binary(inst.op, part.rest, y) };
            (rest, part.constant.wrapping_mul(factor), never_wraps && part.is_exact)
        }
        Op::ZExt | Op::SExt if inst.ty == Type::B64 => match split_exactly(b, x, inst.op == Op::SExt) {
            Some((rest, constant)) => (b.convert(inst.op, Type::B64, rest), constant, false),
            None => (value, 0, true),
        },
        _ => (value, 0, true),
    };
    Split { rest, constant, is_exact: is_exact || constant == 0 }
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
