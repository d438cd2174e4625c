//! Comparisons and float classes.

use std::cmp::Ordering;

use super::{Lane, Operation, Ty};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// The conditions, indexed by the outcomes for which they hold.
const CONDITIONS: [&str; 16] =
    ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "t"];

pub(super) fn find(condition: &str, ty: Ty) -> Option<Operation> {
    if condition == "class" {
        let classes = Ty::Unsigned(ty.bits().min(32));
        return Some(Operation::new(Ty::Mask, &[Ty::Raw(ty.format()?), classes], is_in_class));
    }
    let condition = if condition == "ne" { "lg" } else { condition };
    let outcomes = CONDITIONS.iter().position(|&name| name == condition)? as u8;
    let compute = if ty.format().is_some() { compare_floats } else { compare_integers };
    Some(Operation { outcomes, ..Operation::new(Ty::Mask, &[ty], compute) })
}

fn holds(lane: &Lane, order: Option<Ordering>) -> i128 {
    let outcome = match order {
        Some(Ordering::Less) => LESS,
        Some(Ordering::Equal) => EQUAL,
        Some(Ordering::Greater) => GREATER,
        None => UNORDERED,
    };
    (lane.operation.outcomes & outcome != 0).into()
}

fn compare_integers(lane: &Lane) -> i128 {
    holds(lane, lane.operands[0].partial_cmp(&lane.operands[1]))
}

fn compare_floats(lane: &Lane) -> i128 {
    let [a, b, ..] = lane.raw();
    holds(lane, lane.format().compare(a, b))
}

/// The classes are two kinds of NaN, and then the numbers in ascending order.
fn is_in_class(lane: &Lane) -> i128 {
    let (format, [x, classes, ..]) = (lane.format(), lane.raw());
    let steps = [!format.is_zero(x), format.exponent_field(x) > 0, format.is_infinite(x)];
    let steps_from_zero = steps.into_iter().filter(|&step| step).count();
    let class = match format.is_nan(x) {
        true => usize::from(!format.is_signalling(x)),
        false if format.is_negative(x) => 5 - steps_from_zero,
        false => 6 + steps_from_zero,
    };
    (classes >> class & 1).into()
}
