//! An estimate of how long code takes: one wave alone, running each instruction once and in order.
//!
//! An instruction starts when the one before it has been issued and its operands are ready. Loops, other waves and
//! caches are not modelled. The latencies are those of LLVM's scheduling models (`SISchedule.td`).

use madder_isa::{Latency, Reg};
use madder_target::{Feature, Target, Wave};

use crate::flow::Function;

/// The cycles until the next instruction can start, and until the result can be used.
pub fn timing(class: Latency, target: Target, wave: Wave) -> (u32, u32) {
    use Latency::*;
    if target.generation() < 10 {
        // A wave of 64 passes through 16 lanes, so everything comes in steps of four cycles.
        let is_full_rate = target.has(Feature::UnifiedAgprs);
        let (issue, latency) = match class {
            Control | Salu | Valu => (1, 1),
            Valu64 | ValuQuarter | Double if is_full_rate => (1, 1),
            Valu64 => (2, 2),
            ValuQuarter | Transcendental => (4, 4),
            Double => (16, 16),
            Matrix => (8, 8),
            Branch => (1, 8),
            Export => (1, 4),
            ScalarMemory | Lds => (1, 5),
            VectorMemory => (1, 80),
        };
        return (4 * issue, 4 * latency);
    }
    let latency = match (class, target.generation()) {
        (Double, 10) => 22,
        (Transcendental, 12..) => 9,
        _ => class.cycles(),
    };
    let issue = match class {
        Control | Branch | Salu | ScalarMemory => return (1, latency),
        Transcendental | Lds | VectorMemory | Export => 1,
        // What a slower operation adds to the latency is the time that it holds the unit.
        Valu | Valu64 | ValuQuarter | Double | Matrix => 1 + latency - Valu.cycles(),
    };
    let passes = wave.lanes() / 32;
    (issue * passes, latency + issue * (passes - 1))
}

/// The cycles that issuing takes, and the same with every wait for a result.
pub(crate) fn estimate(function: &Function, target: Target) -> (u64, u64) {
    let (mut ready, mut now, mut issued) = (vec![0; Reg::COUNT], 0, 0);
    for line in &function.lines {
        let (issue, latency) = timing(line.inst().info().latency, target, function.wave);
        for inst in line.decoded.operations() {
            inst.for_each_read(function.wave, |range| {
                now = range.codes().filter_map(|code| ready.get(code)).fold(now, |a, &b| a.max(b))
            });
        }
        for inst in line.decoded.operations() {
            inst.for_each_write(function.wave, |range| {
                ready.get_mut(range.codes()).into_iter().for_each(|slots| slots.fill(now + u64::from(latency)))
            });
        }
        (now, issued) = (now + u64::from(issue), issued + u64::from(issue));
    }
    (issued, now)
}
