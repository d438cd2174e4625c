//! Checks that no register is used while a memory operation may still hold it.
//!
//! The model is that of section 5.6 of AMD's RDNA 3 manual. For each held register, the state keeps the fewest
//! operations that can have been issued since and that must complete later. A wait for that count or less frees it.

use std::collections::BTreeMap;

use madder_isa::{Flags, Format, Inst, Memory, Message, Opcode, Reg, RegRange, Waitcnt};
use madder_target::{Target, Wave};

use super::{Report, Rule};
use crate::flow::{Function, Functions, Join};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Counter {
    Vm,
    Lgkm,
    Exp,
}

/// What holds a register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    /// A result that is counted in order. Results with the same path are also written in order.
    InOrder(Counter, Path),
    /// A result that can overtake others.
    Unordered(Counter),
    /// An export that has yet to read the register.
    Export,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Path {
    Plain,
    Sampler,
    RayTracer,
}

impl Holder {
    fn counter(self) -> Counter {
        match self {
            Self::InOrder(counter, _) | Self::Unordered(counter) => counter,
            Self::Export => Counter::Exp,
        }
    }
}

fn holders(inst: &Inst) -> &'static [Holder] {
    use {Counter::*, Holder::*};
    let info = inst.info();
    match info.format {
        Format::Exp => &[Export],
        Format::LdsDir => &[InOrder(Exp, Path::Plain)],
        Format::Ds if !inst.flags.contains(Flags::GDS) => &[InOrder(Lgkm, Path::Plain)],
        _ if inst.defs[0].is_none() => &[],
        Format::Ds | Format::Smem => &[Unordered(Lgkm)],
        Format::Flat => &[Unordered(Vm), Unordered(Lgkm)],
        _ => match info.memory {
            Memory::None if info.name.starts_with("s_sendmsg_rtn") => &[Unordered(Lgkm)],
            Memory::None => &[],
            Memory::Sample => &[InOrder(Vm, Path::Sampler)],
            Memory::Bvh => &[InOrder(Vm, Path::RayTracer)],
            _ => &[InOrder(Vm, Path::Plain)],
        },
    }
}

/// The counts that an instruction waits for before it issues.
fn waited_counts(inst: &Inst, target: Target) -> Waitcnt {
    let count = u8::try_from(inst.imm).ok();
    match inst.opcode {
        Opcode::S_WAITCNT => Waitcnt::unpack(inst.imm, target),
        Opcode::S_WAITCNT_VMCNT => Waitcnt { vm: count, ..Waitcnt::NONE },
        Opcode::S_WAITCNT_LGKMCNT => Waitcnt { lgkm: count, ..Waitcnt::NONE },
        Opcode::S_WAITCNT_EXPCNT => Waitcnt { exp: count, ..Waitcnt::NONE },
        Opcode::S_WAIT_IDLE => Waitcnt { vm: Some(0), lgkm: Some(0), exp: Some(0) },
        _ if inst.info().format == Format::Vinterp => {
            Waitcnt { exp: count.filter(|&count| count < 7), ..Waitcnt::NONE }
        }
        _ => Waitcnt::NONE,
    }
}

/// No count is larger.
const MOST_YOUNGER: u8 = 64;

#[derive(Clone, Copy)]
struct Hold {
    younger: u8,
    /// The address of the operation.
    origin: u64,
}

#[derive(Clone, Default)]
struct InFlight {
    held: BTreeMap<(Reg, Holder), Hold>,
    scratch_store: bool,
}

impl Join for InFlight {
    fn join(&mut self, other: &Self) -> bool {
        let mut changed = other.scratch_store && !self.scratch_store;
        self.scratch_store |= other.scratch_store;
        for (key, hold) in &other.held {
            if self.held.get(key).is_none_or(|known| hold.younger < known.younger) {
                self.held.insert(*key, *hold);
                changed = true;
            }
        }
        changed
    }
}

impl InFlight {
    fn wait(&mut self, counts: Waitcnt) {
        self.held.retain(|(_, holder), hold| {
            let count = match holder.counter() {
                Counter::Vm => counts.vm,
                Counter::Lgkm => counts.lgkm,
                Counter::Exp => counts.exp,
            };
            count.is_none_or(|count| count > hold.younger)
        });
    }

    fn holds_on(&self, range: RegRange) -> impl Iterator<Item = (Reg, Holder, Hold)> {
        let from = (range.first, Holder::InOrder(Counter::Vm, Path::Plain));
        let holds = self.held.range(from..).map(|(&(reg, holder), &hold)| (reg, holder, hold));
        holds.take_while(move |(reg, ..)| range.codes().contains(&reg.0.into()))
    }

    /// The first hold that an instruction does not respect.
    fn violation(&self, inst: &Inst, wave: Wave) -> Option<(Reg, Holder, Hold)> {
        let follows_in_order = |holder| matches!(holder, Holder::InOrder(..)) && holders(inst) == [holder];
        let mut found = None;
        // A load that keeps half of its register merges the halves when its own data arrives.
        let without_merge = Inst { defs: [None; 2], ..*inst };
        let reader = if inst.info().memory == Memory::None { inst } else { &without_merge };
        reader
            .for_each_read(wave, |range| found = found.or(self.holds_on(range).find(|hold| hold.1 != Holder::Export)));
        inst.for_each_write(wave, |range| {
            found = found.or(self.holds_on(range).find(|hold| !follows_in_order(hold.1)))
        });
        found
    }

    fn issue(&mut self, inst: &Inst, origin: u64, wave: Wave) {
        for &holder in holders(inst) {
            if let Holder::InOrder(counter, _) = holder {
                let earlier = self
                    .held
                    .iter_mut()
                    .filter(|((_, other), _)| matches!(other, Holder::InOrder(same, _) if *same == counter));
                earlier.for_each(|(_, hold)| hold.younger = MOST_YOUNGER.min(hold.younger + 1));
            }
            let hold = |range: RegRange| {
                self.held.extend(range.codes().map(|code| ((Reg(code as u16), holder), Hold { younger: 0, origin })))
            };
            if holder == Holder::Export { inst.for_each_read(wave, hold) } else { inst.for_each_write(wave, hold) }
        }
        let info = inst.info();
        self.scratch_store |= info.format == Format::Scratch && info.memory == Memory::Store;
        self.scratch_store &= !(inst.opcode == Opcode::S_WAITCNT_VSCNT && inst.imm == 0);
    }
}

fn describe((reg, holder, hold): (Reg, Holder, Hold)) -> String {
    let counter = match holder.counter() {
        Counter::Vm => "vmcnt",
        Counter::Lgkm => "lgkmcnt",
        Counter::Exp => "expcnt",
    };
    let access = if holder == Holder::Export { "read" } else { "write" };
    format!(
        "the instruction at {:#x} may still {access} {reg}; wait for {counter}({}) first",
        hold.origin,
        hold.younger.min(62)
    )
}

pub(super) fn check(function: &Function, functions: &Functions, report: &mut Report) {
    let (target, wave) = (report.target, function.wave);
    function.propagate(InFlight::default(), |state, index| {
        let line = &function.lines[index];
        let counts = waited_counts(line.inst(), target);
        if counts != Waitcnt::NONE {
            state.wait(counts);
        }
        if let Some(violation) = line.decoded.operations().find_map(|inst| state.violation(inst, wave)) {
            report.at(function, index, Rule::Wait, describe(violation));
            // One report for each missing wait is enough.
            state.held.retain(|_, hold| hold.origin != violation.2.origin);
        }
        if function.leaves(index) {
            // Either side of a call may wait. LLVM's functions begin by doing so, and an unknown one is taken to.
            match line.destination.and_then(|address| functions.0.get(&address)?.lines.first()) {
                Some(first) => state.wait(waited_counts(first.inst(), target)),
                None if line.inst().opcode == Opcode::S_SWAPPC_B64 => state.held.clear(),
                None => {}
            }
            if let Some(((reg, holder), hold)) = std::mem::take(&mut state.held).pop_first() {
                report.at(function, index, Rule::Wait, describe((reg, holder, hold)));
            }
        }
        if line.inst().opcode == Opcode::S_SENDMSG && line.inst().imm == Message::DEALLOC_VGPRS && state.scratch_store {
            report.at(function, index, Rule::Wait, "this frees scratch while a store to it may be in flight");
        }
        state.issue(line.inst(), line.address, wave);
    });
}
