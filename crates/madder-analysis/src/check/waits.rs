//! Checks that no register is used while a memory operation may still hold it.
//!
//! The model is that of the "Data Dependency Resolution" sections of AMD's manuals. For each held register, the state
//! keeps the fewest operations that can have been issued since and that must complete later. A wait for that count or
//! less frees it.

use std::collections::BTreeMap;

use madder_isa::{Counter, Flags, Format, Inst, Memory, Message, Opcode, Reg, RegRange, Wait};
use madder_target::{Feature, Target, Wave};

use super::{Report, Rule};
use crate::flow::{Function, Functions, Join};

/// How an operation completes, among those of its counter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    /// It is counted in order. Results with the same path are also written in order.
    Result(Path),
    /// It can overtake others.
    Unordered,
    /// It is counted in order, and has yet to read the data that it stores.
    StoreData,
    /// It has yet to read what it exports.
    Export,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Path {
    Plain,
    Sampler,
    RayTracer,
    /// One that no other result shares.
    Own,
}

type Holder = (Counter, Order);

/// The counters that an instruction raises.
fn holders(inst: &Inst, target: Target) -> [Option<Holder>; 2] {
    use {Counter::*, Opcode::*, Order::Result};
    let (info, has) = (inst.info(), |feature| target.has(feature));
    let path = |path| if has(Feature::UnorderedLoadWrites) { Path::Own } else { path };
    let stores = matches!(info.memory, Memory::Store | Memory::Atomic) && info.format.is_vector_memory();
    let counter = if stores && inst.defs[0].is_none() { Store } else { Load };
    // Without global instructions, only the compiler knows which flat accesses can reach LDS.
    let is_generic = info.format == Format::Flat && has(Feature::GlobalInstructions);
    let flat = if has(Feature::OrderedFlat) { Result(Path::Own) } else { Order::Unordered };
    let first = match (info.format, info.memory) {
        (Format::Exp, _) => Some((Export, Order::Export)),
        (Format::LdsDir, _) => Some((Export, Result(Path::Plain))),
        (Format::Ds, _) if inst.flags.contains(Flags::GDS) => Some((Lds, Order::Unordered)),
        (Format::Ds, _) => Some((Lds, Result(Path::Plain))),
        (Format::Smem, _) => Some((Scalar, Order::Unordered)),
        (_, Memory::None) => info.name.starts_with("s_sendmsg_rtn").then_some((Scalar, Order::Unordered)),
        (_, Memory::Control) => (inst.opcode == GLOBAL_INV).then_some((Load, Result(Path::Own))),
        _ if is_generic => Some((counter, flat)),
        (_, Memory::Sample) => Some((Sample, Result(path(Path::Sampler)))),
        (_, Memory::Bvh) => Some((Bvh, Result(path(Path::RayTracer)))),
        _ => Some((counter, Result(path(Path::Plain)))),
    };
    let second = (stores && has(Feature::StoreHoldsData)).then_some((Export, Order::StoreData));
    [first, second.or(is_generic.then_some((Lds, flat)))]
        .map(|holder| holder.map(|(counter, order)| (counter.on(target), order)))
}

#[derive(Clone, Copy)]
struct Hold {
    younger: u8,
    /// The address of the operation.
    origin: u64,
}

#[derive(Clone, Default)]
struct InFlight {
    /// Every operation also holds `null`, which nothing uses, to show that its counter is busy.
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

type Held = (Reg, Holder, Hold);

impl InFlight {
    fn wait(&mut self, wait: Wait) {
        if wait != Wait::NONE {
            self.held.retain(|(_, (counter, _)), hold| wait[*counter] > hold.younger);
            self.scratch_store &= wait[Counter::Store] != 0;
        }
    }

    fn holds(&self) -> impl Iterator<Item = Held> {
        self.held.iter().map(|(&(reg, holder), &hold)| (reg, holder, hold))
    }

    fn holds_on(&self, range: RegRange) -> impl Iterator<Item = Held> {
        let from = (range.first, (Counter::Load, Order::Result(Path::Plain)));
        let holds = self.held.range(from..).map(|(&(reg, holder), &hold)| (reg, holder, hold));
        holds.take_while(move |(reg, ..)| range.codes().contains(&reg.0.into()))
    }

    /// The first hold that an instruction does not respect.
    fn violation(&self, inst: &Inst, target: Target, wave: Wave) -> Option<Held> {
        let follows_in_order = |holder: Holder| {
            matches!(holder.1, Order::Result(path) if path != Path::Own) && holders(inst, target)[0] == Some(holder)
        };
        let mut found = None;
        // A load that keeps half of its register merges the halves when its own data arrives.
        let without_merge = Inst { defs: [None; 2], ..*inst };
        let reader = if inst.info().memory == Memory::None { inst } else { &without_merge };
        reader.for_each_read(wave, |range| {
            found = found.or(self.holds_on(range).find(|hold| hold.1.1 < Order::StoreData))
        });
        inst.for_each_write(wave, |range| {
            found = found.or(self.holds_on(range).find(|hold| !follows_in_order(hold.1)))
        });
        found
    }

    fn issue(&mut self, inst: &Inst, origin: u64, target: Target, wave: Wave) {
        let is_ordered = |order| matches!(order, Order::Result(_) | Order::StoreData);
        for holder @ (counter, order) in holders(inst, target).into_iter().flatten() {
            let limit = counter.limit(target);
            self.held.retain(|(_, other), hold| {
                let is_older = other.0 == counter && is_ordered(other.1) && is_ordered(order);
                hold.younger = (hold.younger + u8::from(is_older)).min(other.0.limit(target));
                // A wave stalls rather than let the export counter overflow.
                !(is_older && counter == Counter::Export && hold.younger == limit)
            });
            let mut hold = |range: RegRange| {
                self.held.extend(range.codes().map(|code| ((Reg(code as u16), holder), Hold { younger: 0, origin })))
            };
            hold(RegRange::new(Reg::NULL, 1));
            match order {
                Order::Export => inst.for_each_read(wave, hold),
                Order::StoreData => inst.source_range(2, wave).into_iter().for_each(hold),
                _ => inst.for_each_write(wave, hold),
            }
        }
        let info = inst.info();
        self.scratch_store |= info.format == Format::Scratch && info.memory == Memory::Store;
    }
}

fn describe((reg, (counter, order), hold): Held, target: Target) -> String {
    let state = match order {
        _ if reg == Reg::NULL => "be in flight".into(),
        Order::Export | Order::StoreData => format!("read {reg}"),
        _ => format!("write {reg}"),
    };
    let count = hold.younger.min(counter.limit(target) - 1);
    format!("the instruction at {:#x} may still {state}; wait for {}({count}) first", hold.origin, counter.name(target))
}

pub(super) fn check(function: &Function, functions: &Functions, report: &mut Report) {
    let (target, wave) = (report.target, function.wave);
    function.propagate(InFlight::default(), |state, index| {
        let (line, inst) = (&function.lines[index], function.lines[index].inst());
        state.wait(Wait::of(inst, target));
        let needs_idle = inst.opcode == Opcode::S_BARRIER && !target.has(Feature::BarrierWithoutWait);
        let violation = line.decoded.operations().find_map(|inst| state.violation(inst, target, wave));
        if let Some(violation) = violation.or_else(|| state.holds().find(|_| needs_idle)) {
            report.at(function, index, Rule::Wait, describe(violation, target));
            // One report for each missing wait is enough.
            state.held.retain(|_, hold| hold.origin != violation.2.origin);
        }
        if function.leaves(index) {
            // Either side of a call may wait. LLVM's functions begin by doing so, and an unknown one is taken to.
            match line.destination.and_then(|address| functions.0.get(&address)) {
                Some(callee) => {
                    let waits = callee.lines.iter().map(|line| Wait::of(line.inst(), target));
                    waits.take_while(|wait| *wait != Wait::NONE).for_each(|wait| state.wait(wait));
                }
                None if inst.opcode == Opcode::S_SWAPPC_B64 => state.held.clear(),
                None => {}
            }
            if let Some(held) = state.holds().find(|held| held.0 != Reg::NULL) {
                report.at(function, index, Rule::Wait, describe(held, target));
            }
            state.held.clear();
        }
        let releases = target.has(Feature::EarlyVgprRelease)
            && (inst.opcode, inst.imm) == (Opcode::S_SENDMSG, Message::DEALLOC_VGPRS);
        if releases && state.scratch_store {
            report.at(function, index, Rule::Wait, "this frees scratch while a store to it may be in flight");
        }
        state.issue(inst, line.address, target, wave);
    });
}
