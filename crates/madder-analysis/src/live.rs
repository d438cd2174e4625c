//! Which registers hold a value at each instruction.
//!
//! A register counts from a write to the last read that the write can reach, along the wave's own branches. A write
//! under a narrow EXEC ends the value before it like any other, and a call is taken to read and write nothing. So the
//! counts can be too low, and never exceed what is allocated.

use std::collections::BTreeMap;
use std::ops::Range;

use madder_isa::{Reg, RegRange};
use madder_object::{LineTable, SourceLine};
use serde::Serialize;

use crate::flow::{Function, Line};

/// A bit for each register's code.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Registers([u64; Reg::COUNT / 64]);

const VECTORS: Range<usize> = Reg::v(0).0 as usize..Reg::COUNT;

impl Registers {
    fn insert(&mut self, range: RegRange) {
        range.codes().filter(|&code| code < Reg::COUNT).for_each(|code| self.0[code / 64] |= 1 << (code % 64));
    }

    fn contains(&self, code: usize) -> bool {
        self.0[code / 64] >> (code % 64) & 1 != 0
    }

    fn with(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    fn count(&self) -> Live {
        let numbered = (u128::from(self.0[1]) << 64 | u128::from(self.0[0])) & ((1 << Reg::VCC.0) - 1);
        Live {
            vgprs: self.0[VECTORS.start / 64..].iter().map(|word| word.count_ones()).sum(),
            sgprs: numbered.count_ones(),
        }
    }
}

/// What an instruction, or a run of them, reads before it writes, and what it writes.
#[derive(Clone, Copy, Default)]
struct Effect {
    reads: Registers,
    writes: Registers,
}

impl Effect {
    fn of(line: &Line, function: &Function) -> Effect {
        let mut effect = Effect::default();
        for inst in line.decoded.operations() {
            inst.for_each_read(function.wave, |range| effect.reads.insert(range));
            inst.for_each_write(function.wave, |range| effect.writes.insert(range));
            // These keep the low half, which is written first.
            if inst.info().name.ends_with("d16_hi") || inst.info().name.contains("_mixhi_") {
                inst.def_range(0, function.wave).into_iter().for_each(|range| effect.reads.insert(range));
            }
        }
        effect
    }

    fn live_before(&self, after: Registers) -> Registers {
        Registers(std::array::from_fn(|word| after.0[word] & !self.writes.0[word] | self.reads.0[word]))
    }
}

/// How many registers an instruction needs: those that are live before it, and those that it writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Live {
    /// With the accumulation registers.
    pub vgprs: u32,
    /// Without VCC.
    pub sgprs: u32,
}

/// A source line, and how many of the VGPRs that are live at the peak were written by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Holder {
    /// `None` for what the launch provides, and for code without a line.
    pub place: Option<SourceLine>,
    pub vgprs: u32,
}

pub(crate) struct Pressure {
    /// For each of the function's lines.
    pub live: Vec<Live>,
    /// The first line with the most VGPRs.
    pub peak: usize,
    at_peak: Registers,
}

impl Pressure {
    pub(crate) fn of(function: &Function) -> Pressure {
        let blocks = function.blocks();
        let effects: Vec<Effect> = function.lines.iter().map(|line| Effect::of(line, function)).collect();
        let then = |later: Effect, effect: &Effect| Effect {
            reads: effect.live_before(later.reads),
            writes: later.writes.with(effect.writes),
        };
        let summaries: Vec<Effect> =
            blocks.iter().map(|block| effects[block.lines.clone()].iter().rfold(Effect::default(), then)).collect();
        let mut sources = vec![Vec::new(); blocks.len()];
        for (number, block) in blocks.iter().enumerate() {
            block.taken.into_iter().chain(block.next).for_each(|target| sources[target].push(number));
        }
        let mut live_out = vec![Registers::default(); blocks.len()];
        let mut pending: std::collections::BTreeSet<usize> = (0..blocks.len()).collect();
        while let Some(number) = pending.pop_last() {
            let live_in = summaries[number].live_before(live_out[number]);
            for &source in &sources[number] {
                let grown = live_out[source].with(live_in);
                pending.extend((std::mem::replace(&mut live_out[source], grown) != grown).then_some(source));
            }
        }
        let mut pressure =
            Pressure { live: vec![Live::default(); effects.len()], peak: 0, at_peak: Registers::default() };
        for (block, mut live) in blocks.iter().zip(live_out).rev() {
            for index in block.lines.clone().rev() {
                live = effects[index].live_before(live);
                let needed = live.with(effects[index].writes);
                pressure.live[index] = needed.count();
                if pressure.live[index].vgprs >= pressure.at_peak.count().vgprs {
                    (pressure.peak, pressure.at_peak) = (index, needed);
                }
            }
        }
        pressure
    }

    pub(crate) fn most(&self) -> Live {
        Live { vgprs: self.at_peak.count().vgprs, sgprs: self.live.iter().map(|live| live.sgprs).max().unwrap_or(0) }
    }

    /// Who holds the VGPRs at the peak, the largest first. Each belongs to the nearest write before it in the code.
    pub(crate) fn holders(&self, function: &Function, lines: &LineTable) -> Vec<Holder> {
        let mut open: Vec<usize> = VECTORS.filter(|&code| self.at_peak.contains(code)).collect();
        let mut counts = BTreeMap::new();
        for line in function.lines.iter().take(self.peak + 1).rev() {
            let writes = Effect::of(line, function).writes;
            let written = open.extract_if(.., |code| writes.contains(*code)).count();
            *counts.entry(lines.at(line.address)).or_insert(0) += written as u32;
        }
        *counts.entry(None).or_insert(0) += open.len() as u32;
        let mut holders: Vec<Holder> = counts.into_iter().map(|(place, vgprs)| Holder { place, vgprs }).collect();
        holders.retain(|holder| holder.vgprs > 0);
        holders.sort_by_key(|holder| std::cmp::Reverse(holder.vgprs));
        holders
    }
}
