//! The operations that look at other lanes.

use super::lanes_of;
use super::wave::Row;
use crate::{FloatMode, Inst, Op, Reduction, ScanKind, eval};

/// The result of a [`Convergent`](crate::Effect::Convergent) instruction in `lane`.
pub(super) fn result(inst: &Inst, [values, second]: [&Row; 2], active: u64, lane: usize, mode: FloatMode) -> u64 {
    match inst.op {
        Op::Ballot => lanes_of(active).map(|lane| values[lane] << lane).sum::<u64>() & inst.ty.mask(),
        Op::ReadFirstLane => values[active.trailing_zeros() as usize],
        Op::Reduce => {
            let Reduction { op, kind, cluster_log2 } = Reduction::from_attr(inst.attr);
            let covers = |other: &usize| match kind {
                ScanKind::Total => other >> cluster_log2 == lane >> cluster_log2,
                ScanKind::Inclusive => *other <= lane,
                ScanKind::Exclusive => *other < lane,
            };
            let combiner = Inst::bare(op.combiner().unwrap_or(Op::Copy), inst.ty, 0);
            let combined = lanes_of(active).filter(covers).map(|other| values[other]);
            combined.reduce(|a, b| eval(&combiner, inst.ty, [a, b, 0], mode)).unwrap_or_else(|| op.identity(inst.ty))
        }
        _ => values[second[lane] as usize % values.len()],
    }
}
