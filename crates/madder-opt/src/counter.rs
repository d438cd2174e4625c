//! What is known of a loop's counter from its start, its step and the test that ends the loop.

use madder_ir::{Effect, Facts, Function, IntCond, Op, Type, Value, WrapFlags};

/// How far into a loop its test is looked for.
const MAX_HEADER: usize = 24;

/// The facts of a parameter that starts as `first` and is `next` in the following round.
pub(crate) fn counter_facts(function: &Function, param: Value, first: Facts, next: Value) -> Facts {
    let ty = function[param].ty;
    let Some([a, b, _]) = function.args_of(next, Op::IAdd).filter(|args| args[..2].contains(&param)) else {
        // A shift to the right never makes it grow.
        let shrinks = function[next].op == Op::LShr && function[next].args[0] == param;
        return if shrinks { Facts::bounded(first.max, 0) } else { first.union(function.facts(next)) };
    };
    let step = function.facts(if a == param { b } else { a });
    let is_positive = |facts: Facts| facts.fits(ty.bits() - 1);
    let never_wraps = function[next].attr & WrapFlags::NO_SIGNED_WRAP.bits() != 0;
    let promised = if never_wraps && is_positive(first) && is_positive(step) { ty.mask() >> 1 } else { ty.mask() };
    let tested = last_passing(function, param, ty).and_then(|(last, is_signed)| {
        let max = last.checked_add(step.max)?.max(first.max);
        (max <= ty.mask() >> u32::from(is_signed)).then_some(max)
    });
    Facts::bounded(tested.unwrap_or(promised).min(promised), step.union(first).trailing_zeros())
}

/// The largest value that gets past the loop's first exit, and whether that takes it to be signed.
fn last_passing(function: &Function, param: Value, ty: Type) -> Option<(u64, bool)> {
    let start = function[param].args[0];
    let header = (start.0 + 1..function[start].target().0).map(Value).filter(|&value| function[value].op != Op::Param);
    let exit = header.take(MAX_HEADER).find(|&value| {
        function[value].op.effect() == Effect::Control && !matches!(function[value].op, Op::Block | Op::Result)
    })?;
    if function[exit].op != Op::ExitIf || function[exit].target() > start {
        return None;
    }
    let test = &function[function.operands(exit)[0]];
    let (bound, above) = match test.args {
        _ if test.op != Op::ICmp => return None,
        [counter, bound, _] if counter == param => (bound, IntCond::UGT),
        [bound, counter, _] if counter == param => (bound, IntCond::ULT),
        _ => return None,
    };
    let leaves_if = IntCond::from_bits_retain(test.attr);
    let is_signed = leaves_if.contains(IntCond::SIGNED);
    let most = function.facts(bound).max.min(ty.mask() >> u32::from(is_signed));
    leaves_if.contains(above).then_some((most.saturating_sub(leaves_if.contains(IntCond::EQ).into()), is_signed))
}
