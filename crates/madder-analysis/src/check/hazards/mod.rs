//! Checks for the instruction sequences that trigger errata. `docs/targets.md` describes them and names the sources.
//!
//! Most are short, and are found by looking back from their last instruction along every path.

mod older;
mod rdna3;
mod scalar_writes;

use std::collections::BTreeSet;

use madder_isa::gaps::{self, Gap, Kind, Pair};
use madder_isa::{DepCtr, Opcode, RegRange};
use madder_target::{Feature, Target, Wave};

use super::{Report, Rule};
use crate::flow::{Function, Line};

/// What one more instruction, going backwards, means for a sequence.
enum Step<S> {
    Found,
    Safe,
    Continue(S),
}

/// A place in a function, to look back from.
#[derive(Clone, Copy)]
struct Site<'a> {
    function: &'a Function<'a>,
    index: usize,
    target: Target,
}

/// An erratum, a search for the start of the sequence that ends at a site, and what to tell of its last instruction.
type Sequence = (Feature, fn(Site) -> Option<u64>, &'static str);

fn is_valu(line: &Line) -> bool {
    line.inst().info().format.is_vector_alu()
}

fn drains(line: &Line, counter: DepCtr) -> bool {
    line.inst().opcode == Opcode::S_WAITCNT_DEPCTR && counter.get(line.inst().imm) == Some(0)
}

impl Site<'_> {
    fn line(&self) -> &Line {
        &self.function.lines[self.index]
    }

    fn writes(&self, line: &Line, range: RegRange) -> bool {
        let mut writes = false;
        line.decoded
            .operations()
            .for_each(|inst| inst.for_each_write(self.function.wave, |written| writes |= written.overlaps(range)));
        writes
    }

    fn reads(&self, line: &Line) -> Vec<RegRange> {
        let mut reads = Vec::new();
        line.decoded.operations().for_each(|inst| inst.for_each_read(self.function.wave, |range| reads.push(range)));
        reads
    }

    fn touches(&self, line: &Line, range: RegRange) -> bool {
        self.writes(line, range) || self.reads(line).iter().any(|read| read.overlaps(range))
    }

    /// The distinct VGPR operands that the instruction reads, if it is a VALU instruction.
    fn valu_sources(&self) -> Vec<RegRange> {
        let mut sources = if is_valu(self.line()) { self.reads(self.line()) } else { Vec::new() };
        sources.retain(|range| range.first.is_vgpr());
        sources.sort_by_key(|range| range.first);
        sources.dedup();
        sources
    }

    fn look_back<S: Copy + Ord>(&self, start: S, step: impl Fn(S, &Line) -> Step<S>) -> Option<u64> {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![(self.index, start)]);
        while let Some((index, state)) = pending.pop() {
            // Other code has run since a call.
            for earlier in self.function.predecessors(index).filter(|&earlier| !self.function.leaves(earlier)) {
                let line = &self.function.lines[earlier];
                match step(state, line) {
                    Step::Found => return Some(line.address),
                    Step::Continue(state) if seen.insert((earlier, state)) => pending.push((earlier, state)),
                    _ => {}
                }
            }
        }
        None
    }
}

/// The start of a pair that ends at a site and lacks wait states.
fn short_gap(site: Site, gap: &Gap) -> Option<u64> {
    let (second, target, wave) = (site.line().inst(), site.target, site.function.wave);
    site.look_back((0, Kind::empty()), |(states, between), line| {
        let (first, kind) = (line.inst(), Kind::of(line.inst()));
        if states >= gap.most {
            Step::Safe
        } else if kind.intersects(gap.first) && (gap.states)(&Pair { first, second, between, target, wave }) > states {
            Step::Found
        } else {
            // From GCN 5 on, the count has four bits.
            let most = if target.generation() > 8 { 15 } else { 7 };
            let more = if first.opcode == Opcode::S_NOP { first.imm as u8 & most } else { 0 };
            Step::Continue((states + 1 + more, between | kind))
        }
    })
}

pub(super) fn check(function: &Function, report: &mut Report) {
    let target = report.target;
    let sequences: Vec<_> = rdna3::SEQUENCES.iter().chain(older::SEQUENCES).filter(|row| target.has(row.0)).collect();
    let gaps: Vec<_> = gaps::of(target).collect();
    for (index, line) in function.lines.iter().enumerate() {
        let (site, kind) = (Site { function, index, target }, Kind::of(line.inst()));
        for &&(erratum, search, advice) in &sequences {
            if let Some(start) = search(site) {
                report.at(
                    function,
                    index,
                    Rule::Hazard(erratum),
                    format!("in the sequence from {start:#x}, this {advice}"),
                );
            }
        }
        for gap in gaps.iter().filter(|gap| gap.second.intersects(kind)) {
            if let Some(start) = short_gap(site, gap) {
                let message = format!("{}, at {start:#x}; put more wait states between the two", gap.name);
                report.at(function, index, Rule::Hazard(gap.erratum), message);
            }
        }
    }
    if function.wave == Wave::W64 && target.has(Feature::MaskWriteHazard) {
        scalar_writes::check_mask_writes(function, report);
    }
    if target.has(Feature::SgprReadHazard) {
        scalar_writes::check_sgpr_reads(function, report);
    }
}
