//! Finds which pointer each address of a Catalyst kernel came from.
//!
//! Catalyst's pointers are 32-bit offsets into a heap that its runtime arranged, and HSA's are 64-bit addresses that
//! may lie anywhere. So a pointer becomes an offset from its own buffer. The kernel is first built with a marker for
//! each, and the markers are followed through the IR. If an access may have several, or if the kernel looks at a
//! pointer's value, each pointer also gets a tag in its top bits, which such an access decodes.

use foldhash::HashMap;
use madder_ir::{Function, Op, Value};

#[derive(Default)]
pub struct Plan {
    /// For each step that accesses a UAV, a bit for each pointer that it may use.
    pub origins: HashMap<usize, u64>,
    pub has_tags: bool,
}

/// `function` has `arg N` for the Nth of `count` pointers.
pub fn plan(function: &Function, accesses: &[(usize, Value)], count: usize) -> Plan {
    let mut origins = vec![0u64; function.insts.len()];
    let (mut stored, mut is_looked_at, mut has_grown) = (0, false, true);
    while std::mem::take(&mut has_grown) {
        for value in function.values() {
            let (inst, operands) = (&function[value], function.operands(value));
            let union = |values: &[Value]| values.iter().fold(0, |union, value| union | origins[value.index()]);
            let carried = |exit: Value| {
                union(function.carried(exit).get(inst.args[1].index()..=inst.args[1].index()).unwrap_or_default())
            };
            let found = match inst.op {
                Op::Arg => 1 << inst.number(),
                Op::Result => function.exits(inst.args[0]).iter().fold(0, |union, &exit| union | carried(exit)),
                Op::Param => carried(inst.args[0]) | carried(function[inst.args[0]].args[2]),
                Op::Select => union(&operands[1..]),
                Op::IAdd | Op::Copy => union(operands),
                Op::Load if inst.access().invariant => 0,
                Op::Load => stored,
                Op::Store | Op::Atomic | Op::CompareExchange => {
                    has_grown |= union(&operands[2..]) & !stored != 0;
                    stored |= union(&operands[2..]);
                    stored
                }
                // A difference of pointers is a number.
                Op::ISub => union(&operands[..1]),
                op if op.is_pure() => {
                    let is_masking =
                        op == Op::And && operands.iter().any(|&operand| function.constant(operand).is_some());
                    is_looked_at |= !is_masking && union(operands) != 0;
                    if matches!(op, Op::And | Op::Or | Op::UMin | Op::UMax)
                        && function.facts(value).maybe_ones >> 31 != 0
                    {
                        union(operands)
                    } else {
                        0
                    }
                }
                _ => 0,
            };
            has_grown |= found & !origins[value.index()] != 0;
            origins[value.index()] |= found;
        }
    }
    let all = (1 << count) - 1;
    let known = |&(step, address): &(usize, Value)| {
        (step, Some(origins[address.index()]).filter(|&found| found != 0).unwrap_or(all))
    };
    let origins: HashMap<_, u64> = accesses.iter().map(known).collect();
    Plan { has_tags: is_looked_at || stored != 0 || origins.values().any(|found| found.count_ones() > 1), origins }
}
