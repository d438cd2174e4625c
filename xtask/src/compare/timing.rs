//! A model of the time that a launch takes on a GPU that is full of it.
//!
//! Four SIMDs (a work-group processor, or a compute unit of GCN) hold as many workgroups as the kernel's occupancy
//! allows. Each replays what a workgroup executed on the emulator, and is replaced when it ends. In each cycle, each
//! unit of a SIMD takes an instruction from the oldest wave that has one ready. The first workgroups only warm the
//! model up. Little's law turns the time that the next ones stay into the time for each.
//!
//! docs/performance.md lists the rates, and what is left out.

use std::collections::VecDeque;

use anyhow::Result;
use foldhash::HashMap;
use madder_analysis::timing;
use madder_emu::{Paths, Traffic};
use madder_isa::{Counter, Decoded, Format, Latency, Memory, Opcode, Reg, Wait};
use madder_object::{CodeObject, KernelInfo};
use madder_target::{Feature, Target, Usage, Wave};
use serde::{Deserialize, Serialize};

const SIMDS: usize = 4;
/// What LDS and the vector cache of a compute unit each deliver in a cycle.
const DWORDS_PER_CYCLE: u16 = 32;
/// The cycles for which 32 lanes hold the transcendental unit of RDNA.
const TRANSCENDENTAL_CYCLES: u32 = 4;
const NEVER: u64 = u64::MAX;

/// What a launch costs.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cost {
    pub instructions: u64,
    /// Lines that vector memory instructions touch, and scalar loads.
    pub transactions: u64,
    pub cycles: f64,
    /// Waves on a SIMD.
    pub occupancy: u32,
    /// The part of the time for which the vector ALUs, the scalar ALUs, LDS and vector memory are busy.
    pub busy: [f64; 4],
}

/// What takes one instruction at a time on a SIMD.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Vector,
    Transcendental,
    Scalar,
    Lds,
    Memory,
    Control,
}

const UNITS: usize = Unit::Control as usize + 1;

/// What the model needs of an instruction.
struct Operation {
    unit: Unit,
    issue: u64,
    latency: u64,
    bytes: u64,
    reads: Vec<u16>,
    /// Results from memory are left out: the code's own waits cover them.
    writes: Vec<u16>,
    waits: Vec<(Counter, usize)>,
    raises: Vec<Counter>,
    is_scalar_load: bool,
    is_barrier: bool,
    is_branch: bool,
}

impl Operation {
    fn new(decoded: &Decoded, target: Target, wave: Wave) -> Operation {
        let (inst, info) = (&decoded.inst, decoded.inst.info());
        let (issue, latency) = timing(info.latency, target, wave);
        let unit = match info.latency {
            Latency::Control | Latency::Branch | Latency::Export => Unit::Control,
            Latency::Salu | Latency::ScalarMemory => Unit::Scalar,
            Latency::Lds => Unit::Lds,
            Latency::VectorMemory => Unit::Memory,
            Latency::Transcendental if target.generation() >= 10 => Unit::Transcendental,
            _ => Unit::Vector,
        };
        let vector_counter = match info.memory {
            Memory::Store | Memory::Atomic if inst.defs[0].is_none() => Counter::Store,
            Memory::Sample => Counter::Sample,
            _ => Counter::Load,
        };
        let raises: &[Counter] = match info.format {
            _ if matches!(info.memory, Memory::None | Memory::Control) => &[],
            Format::Smem => &[Counter::Scalar],
            Format::Ds => &[Counter::Lds],
            Format::Flat => &[vector_counter, Counter::Lds],
            _ => &[vector_counter],
        };
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for inst in decoded.operations() {
            inst.for_each_read(wave, |range| reads.extend(range.codes().map(|code| code as u16)));
            inst.for_each_write(wave, |range| writes.extend(range.codes().map(|code| code as u16)));
        }
        writes.retain(|_| raises.is_empty());
        let wait = Wait::of(inst, target);
        let waits = Counter::ALL.into_iter().filter(|&counter| wait[counter] != Wait::ANY);
        let issue = match inst.opcode {
            // The model stalls by itself on the dependencies that this announces.
            Opcode::S_DELAY_ALU => 0,
            Opcode::S_NOP => issue * (1 + (inst.imm as u32 & 15)),
            _ => issue,
        };
        Operation {
            unit,
            issue: issue.into(),
            latency: latency.into(),
            bytes: decoded.size as u64,
            reads,
            writes,
            waits: waits.map(|counter| (counter, wait[counter].into())).collect(),
            raises: raises.iter().map(|counter| counter.on(target)).collect(),
            is_scalar_load: info.format == Format::Smem && info.memory == Memory::Load,
            is_barrier: matches!(inst.opcode, Opcode::S_BARRIER | Opcode::S_BARRIER_WAIT),
            is_branch: info.latency == Latency::Branch,
        }
    }
}

/// An executed instruction.
#[derive(Clone, Copy)]
struct Step<'a> {
    operation: &'a Operation,
    /// The cycles for which it holds LDS and vector memory.
    holds: [u16; 2],
    jumps: bool,
}

impl<'a> Step<'a> {
    fn new(operation: &'a Operation, Traffic { lines, lds_rounds, dwords }: Traffic, jumps: bool) -> Self {
        let transfer = dwords.div_ceil(DWORDS_PER_CYCLE).max(1);
        let uses_lds = lds_rounds > 0 || operation.unit == Unit::Lds;
        let uses_memory = lines > 0 || operation.unit == Unit::Memory && !uses_lds;
        let holds = [(uses_lds, lds_rounds), (uses_memory, lines)];
        Step { operation, holds: holds.map(|(is_used, rounds)| u16::from(is_used) * rounds.max(transfer)), jumps }
    }
}

struct Resident<'a> {
    steps: &'a [Step<'a>],
    /// The place of its workgroup in [`Processor::groups`].
    slot: usize,
    /// When each register can be read.
    ready: Box<[u64; Reg::COUNT]>,
    /// When the operations of each counter end.
    in_flight: [VecDeque<u64>; Counter::ALL.len()],
}

impl Resident<'_> {
    /// The first cycle from `now` on at which the next instruction has all that it waits for.
    fn next_start(&mut self, now: u64) -> u64 {
        let operation = self.steps[0].operation;
        let mut start = operation.reads.iter().map(|&reg| self.ready[usize::from(reg)]).fold(now, u64::max);
        for &(counter, allowed) in &operation.waits {
            let ends = &mut self.in_flight[counter as usize];
            start = ends.drain(..ends.len().saturating_sub(allowed)).fold(start, u64::max);
        }
        start
    }
}

#[derive(Default)]
struct Simd<'a> {
    /// Oldest first.
    waves: Vec<Resident<'a>>,
    /// For each wave, when it can go on and the unit that it then needs.
    next: Vec<(u64, Unit)>,
    free: [u64; UNITS],
    /// Nothing can issue before this.
    wake: u64,
}

#[derive(Clone, Copy, Default)]
struct Group {
    number: usize,
    start: u64,
    running: usize,
    at_barrier: usize,
}

struct Processor<'a> {
    launch: &'a [Vec<Vec<Step<'a>>>],
    simds: [Simd<'a>; SIMDS],
    groups: Vec<Group>,
    started: usize,
    /// When LDS and vector memory are free, for each compute unit.
    paths_free: Vec<[u64; 2]>,
    lds_latency: u64,
    transcendental_cycles: u64,
    now: u64,
}

impl Processor<'_> {
    fn start_group(&mut self, slot: usize) {
        let waves = &self.launch[self.started % self.launch.len()];
        self.groups[slot] = Group { number: self.started, start: self.now, running: waves.len(), at_barrier: 0 };
        self.started += 1;
        for steps in waves {
            let simd = self.simds.iter_mut().min_by_key(|simd| simd.waves.len()).expect("there are SIMDs");
            simd.waves.push(Resident { steps, slot, ready: Box::new([0; _]), in_flight: Default::default() });
            simd.next.push((self.now + 1, steps[0].operation.unit));
            simd.wake = simd.wake.min(self.now + 1);
        }
    }

    /// Lets a SIMD issue what it can in this cycle, and adds the slots of the workgroups that end to `ended`.
    fn cycle(&mut self, at: usize, ended: &mut Vec<usize>) {
        let mut index = 0;
        self.simds[at].wake = NEVER;
        while let Some(&(start, unit)) = self.simds[at].next.get(index) {
            let simd = &mut self.simds[at];
            let start = start.max(simd.free[unit as usize]);
            if start > self.now {
                (simd.wake, index) = (simd.wake.min(start), index + 1);
                continue;
            }
            let (slot, is_barrier) = (simd.waves[index].slot, simd.waves[index].steps[0].operation.is_barrier);
            if simd.waves[index].steps.len() == 1 {
                simd.waves.remove(index);
                simd.next.remove(index);
                self.groups[slot].running -= 1;
            } else {
                self.issue(at, index);
                self.groups[slot].at_barrier += usize::from(is_barrier);
            }
            match self.groups[slot] {
                Group { running: 0, .. } => ended.push(slot),
                Group { running, at_barrier, .. } if running == at_barrier => self.pass_barrier(slot),
                _ => {}
            }
        }
    }

    fn issue(&mut self, at: usize, index: usize) {
        let compute_unit = at * self.paths_free.len() / SIMDS;
        let (now, simd, paths_free) = (self.now, &mut self.simds[at], &mut self.paths_free[compute_unit]);
        let wave = &mut simd.waves[index];
        let Step { operation, holds, jumps } = *wave.steps.split_off_first().expect("the wave has not ended");
        let issued = now + operation.issue;
        match operation.unit {
            Unit::Control => {}
            Unit::Vector | Unit::Transcendental => {
                simd.free[Unit::Vector as usize] = issued;
                let held = if operation.unit == Unit::Vector { issued } else { now + self.transcendental_cycles };
                simd.free[Unit::Transcendental as usize] = simd.free[Unit::Transcendental as usize].max(held);
            }
            unit => simd.free[unit as usize] = issued,
        }
        let mut sent = now;
        for (free, cycles) in paths_free.iter_mut().zip(holds).filter(|path| path.1 > 0) {
            *free = now.max(*free) + u64::from(cycles);
            sent = sent.max(*free);
        }
        let end = sent + if holds[0] > 0 && holds[1] == 0 { self.lds_latency } else { operation.latency };
        operation.writes.iter().for_each(|&reg| wave.ready[usize::from(reg)] = end);
        operation.raises.iter().for_each(|&counter| wave.in_flight[counter as usize].push_back(end));
        let start = if operation.is_barrier { NEVER } else { wave.next_start(if jumps { end } else { issued }) };
        simd.next[index] = (start, wave.steps[0].operation.unit);
    }

    fn pass_barrier(&mut self, slot: usize) {
        self.groups[slot].at_barrier = 0;
        for simd in &mut self.simds {
            for (wave, next) in simd.waves.iter_mut().zip(&mut simd.next).filter(|(wave, _)| wave.slot == slot) {
                next.0 = wave.next_start(self.now + 1);
                simd.wake = simd.wake.min(next.0);
            }
        }
    }

    /// The cycles for all the workgroups of the launch.
    fn run(&mut self) -> f64 {
        let slots = self.groups.len();
        let measured = slots..slots + slots.next_multiple_of(self.launch.len());
        (0..slots).for_each(|slot| self.start_group(slot));
        let (mut left, mut stayed, mut ended) = (measured.len(), 0, Vec::new());
        while left > 0 {
            self.now = self.simds.iter().map(|simd| simd.wake).fold(NEVER, u64::min);
            for at in 0..SIMDS {
                if self.simds[at].wake == self.now {
                    self.cycle(at, &mut ended);
                }
            }
            for slot in ended.drain(..) {
                if measured.contains(&self.groups[slot].number) {
                    (left, stayed) = (left - 1, stayed + self.now - self.groups[slot].start);
                }
                self.start_group(slot);
            }
        }
        stayed as f64 / measured.len() as f64 / slots as f64 * self.launch.len() as f64
    }
}

/// The cost of the workgroups that executed `paths`. Only the LDS that the kernel declares limits its occupancy.
pub fn cost(object: &CodeObject, info: &KernelInfo, paths: &[Paths]) -> Result<Cost> {
    let (target, wave, lds_bytes) = (object.target, info.wave, info.lds_bytes);
    let mut operations = HashMap::default();
    for executed in paths.iter().flatten().flatten() {
        if let std::collections::hash_map::Entry::Vacant(entry) = operations.entry(executed.address) {
            entry.insert(Operation::new(
                &madder_isa::decode(object.bytes_from(executed.address), target)?,
                target,
                wave,
            ));
        }
    }
    let mut transactions = 0;
    let mut steps = |path: &Vec<madder_emu::Executed>| {
        let mut steps = Vec::with_capacity(path.len());
        for (index, executed) in path.iter().enumerate() {
            let operation = &operations[&executed.address];
            let follows = path.get(index + 1).is_some_and(|next| next.address == executed.address + operation.bytes);
            transactions += u64::from(executed.traffic.lines) + u64::from(operation.is_scalar_load);
            steps.push(Step::new(operation, executed.traffic, operation.is_branch && !follows));
        }
        steps
    };
    let launch: Vec<Vec<Vec<Step>>> = paths.iter().map(|group| group.iter().map(&mut steps).collect()).collect();

    let group_waves = launch.iter().map(Vec::len).fold(1, usize::max);
    let (vgprs, workgroup_size) = (target.allocated_vgprs(info.vgprs, info.agprs), group_waves as u32 * wave.lanes());
    let occupancy = target.occupancy(wave, Usage { vgprs, sgprs: info.sgprs, lds_bytes, workgroup_size }).waves;
    let compute_units = if target.has(Feature::WorkGroupProcessor) { 2 } else { 1 };
    let mut slots = occupancy as usize * SIMDS / group_waves;
    if let Some(fitting) = (target.limits().lds_bytes * compute_units).checked_div(lds_bytes) {
        slots = slots.min(fitting as usize);
    }
    let mut processor = Processor {
        launch: &launch,
        simds: std::array::from_fn(|_| Simd { wake: NEVER, ..Simd::default() }),
        groups: vec![Group::default(); slots.max(1)],
        started: 0,
        paths_free: vec![[0; 2]; compute_units as usize],
        lds_latency: timing(Latency::Lds, target, wave).1.into(),
        transcendental_cycles: (TRANSCENDENTAL_CYCLES * wave.lanes() / 32).into(),
        now: 0,
    };

    let all = || launch.iter().flatten().flatten();
    let issued = |units: &[Unit]| {
        let steps = all().filter(|step| units.contains(&step.operation.unit));
        steps.map(|step| step.operation.issue).sum::<u64>() as f64 / SIMDS as f64
    };
    let held = |path: usize| all().map(|step| f64::from(step.holds[path])).sum::<f64>() / f64::from(compute_units);
    let busy = [issued(&[Unit::Vector, Unit::Transcendental]), issued(&[Unit::Scalar]), held(0), held(1)];
    // Old workgroups are favoured, so a short run can seem a little faster than its busiest unit allows.
    let cycles = busy.into_iter().fold(processor.run(), f64::max);
    let busy = busy.map(|busy| busy / cycles);
    Ok(Cost { instructions: all().count() as u64, transactions, cycles, occupancy, busy })
}
