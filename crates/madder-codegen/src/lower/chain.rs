//! Starts a sum of products from what is added to it, so that every product is part of a multiply-add.

use madder_ir::{Builder, FloatFlags, Op, Type, Value};
use madder_opt::{Replay, Source};
use smallvec::SmallVec;

const MAX_TERMS: usize = 8;
/// The factors live until the addition, so it must follow within this many instructions.
const MAX_DISTANCE: u32 = 48;

/// Builds `(a * b + c * d) + e` as `(e + a * b) + c * d`, if `sum` is such and that is allowed.
pub(super) fn fuse_first_product(b: &mut Builder, replay: &mut Replay, source: Source, sum: Value) -> Option<Value> {
    let function = source.function;
    let needed = FloatFlags::CONTRACT | FloatFlags::REASSOCIATE;
    let is_free = |value: Value| function[value].attr & needed.bits() == needed.bits();
    let is_part = |value: Value, op: Op| {
        function[value].op == op && source.uses.of(value) == 1 && is_free(value) && sum.0 - value.0 <= MAX_DISTANCE
    };
    let [x, y, _] = function[sum].args;
    if function[sum].ty != Type::B32 || !is_free(sum) || [x, y].iter().any(|&term| function[term].op == Op::FMul) {
        return None;
    }
    let products_of = |mut chain: Value| {
        let mut products = SmallVec::<Value, MAX_TERMS>::new();
        while !is_part(chain, Op::FMul) {
            let (product, rest) = match function[chain].args {
                _ if products.len() + 1 == MAX_TERMS => return None,
                [_, _, rest] if is_part(chain, Op::Fma) => (chain, rest),
                [rest, product, _] if is_part(chain, Op::FAdd) && is_part(product, Op::FMul) => (product, rest),
                [product, rest, _] if is_part(chain, Op::FAdd) && is_part(product, Op::FMul) => (product, rest),
                _ => return None,
            };
            products.push(product);
            chain = rest;
        }
        products.push(chain);
        Some(products)
    };
    let (products, addend) =
        [(y, x), (x, y)].into_iter().find_map(|(chain, addend)| Some((products_of(chain)?, addend)))?;
    let flags = FloatFlags::from_bits_retain(function[sum].attr);
    let first = replay.get(b, function, addend);
    Some(products.iter().rfold(first, |total, &product| {
        let [x, y] = [0, 1].map(|factor| replay.get(b, function, function[product].args[factor]));
        let product = b.float_op(Op::FMul, flags, &[x, y]);
        b.float_op(Op::FAdd, flags, &[total, product])
    }))
}
