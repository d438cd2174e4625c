//! Shrinks a failing program by generating it again without some of its statements and expressions.

use std::collections::HashSet;

use crate::Program;

/// The smallest program that was found for which `fails` holds, starting from that of `seed` and `size`.
pub fn reduce(seed: u64, size: u32, fails: impl Fn(&Program) -> bool) -> Program {
    let (mut best, mut omitted) = (Program::generate(seed, size), HashSet::new());
    let mut chunk = best.nodes.len().div_ceil(2).max(1);
    loop {
        let (before, mut end) = (best.nodes.len(), best.nodes.len());
        // The last nodes store the results, and without those most others stop mattering.
        while end > 0 {
            let start = end.saturating_sub(chunk);
            let fewer: HashSet<u64> = omitted.iter().chain(&best.nodes[start..end]).copied().collect();
            let candidate = Program::generate_without(seed, size, &fewer);
            if fails(&candidate) {
                (best, omitted) = (candidate, fewer);
            }
            end = start.min(best.nodes.len());
        }
        if chunk == 1 && best.nodes.len() == before {
            return best;
        }
        chunk = chunk.div_ceil(2);
    }
}
