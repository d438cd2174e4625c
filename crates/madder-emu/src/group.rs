//! Runs the waves that share LDS and barriers. They take turns, so that one may spin on another's flag.

use madder_object::pal::HardwareStage;
use madder_object::{CodeObject, Kernel};
use madder_target::Feature;

use crate::code::{Code, describe};
use crate::error::Trap;
use crate::execute::{Machine, Next};
use crate::lds::Lds;
use crate::wave::Wave;
use crate::{Emulator, Error, Event, Executed, Fault, Statistics, Traffic};

/// How many instructions a wave runs before the next has its turn.
const TURN: u32 = 4096;

/// A workgroup, a group of a merged stage, or a wave by itself.
pub(crate) struct Group<'a> {
    pub kernel: &'a Kernel,
    pub id: [u32; 3],
    pub lds_bytes: u32,
    /// What a fault calls each thread.
    pub ids: Vec<[u32; 3]>,
}

impl Group<'_> {
    pub fn fault(&self, object: &CodeObject, trap: Trap, wave: u32, pc: u64) -> Error {
        let Kernel { info, stage, .. } = self.kernel;
        let (place, instruction) = describe(object, pc, info.wave);
        let lane = trap.lane.and_then(|lane| Some((lane, *self.ids.get((wave * info.wave.lanes() + lane) as usize)?)));
        Error::Fault(Box::new(Fault {
            cause: trap.cause,
            instruction,
            place,
            workgroup: self.id,
            wave,
            lane,
            stage: *stage,
        }))
    }

    /// The lanes of a wave that must all reach each barrier. A merged stage decides that for itself.
    fn work_items(&self, wave: &Wave) -> u64 {
        let count = self.ids.len().saturating_sub(wave.index as usize * wave.lanes()).min(wave.lanes());
        let is_compute = self.kernel.stage.is_none_or(|stage| stage == HardwareStage::Cs);
        if is_compute { u64::MAX.unbounded_shr(64 - count as u32) } else { 0 }
    }
}

impl Emulator<'_> {
    /// Returns the waves, in order, when all have ended.
    pub(crate) fn run_group(
        &mut self,
        group: &Group,
        mut running: Vec<Wave>,
        statistics: &mut Statistics,
    ) -> Result<Vec<Wave>, Error> {
        let (object, wave_size) = (self.object, group.kernel.info.wave);
        let fault = |trap: Trap, wave: u32, pc: u64| group.fault(object, trap, wave, pc);
        if !self.code.contains(group.kernel.entry) {
            self.code = Code::around(object, group.kernel.entry);
        }
        if self.reverse_order {
            running.reverse();
        }
        statistics.waves += running.len() as u64;
        self.trace.iter_mut().for_each(|trace| trace.push(Event::Workgroup));
        self.paths.iter_mut().for_each(|paths| paths.push(vec![Vec::new(); running.len()]));
        let mut lds = Lds::new(group.lds_bytes as usize, self.check_races);
        let (mut waiting, mut ended): (Vec<Wave>, Vec<Wave>) = Default::default();
        while !running.is_empty() {
            for mut wave in std::mem::take(&mut running) {
                match self
                    .take_turn(&mut wave, &mut lds, group.kernel, statistics)
                    .map_err(|trap| fault(trap, wave.index, wave.pc))?
                {
                    Next::End => ended.push(wave),
                    Next::Barrier => {
                        let must_meet = self.check_races && group.work_items(&wave) != 0;
                        if let Some(other) = waiting.first().filter(|other| must_meet && other.pc != wave.pc) {
                            let place = describe(object, other.pc - 4, wave_size).0;
                            let cause = format!("a divergent barrier: wave {} waits at {place} instead", other.index);
                            return Err(fault(Trap::new(cause), wave.index, wave.pc - 4));
                        }
                        let absent = group.work_items(&wave) & !wave.exec();
                        if self.check_races && absent != 0 {
                            let trap = Trap::new("a divergent barrier: this work-item does not reach it");
                            return Err(fault(trap.in_lane(absent.trailing_zeros() as usize), wave.index, wave.pc - 4));
                        }
                        waiting.push(wave);
                    }
                    _ => running.push(wave),
                }
            }
            if running.is_empty() {
                let first_ended = ended.iter().filter(|wave| group.work_items(wave) != 0).map(|wave| wave.index).min();
                if let (true, Some(ended), Some(other)) = (self.check_races, first_ended, waiting.first()) {
                    let trap = Trap::new("a divergent barrier: this work-item ends without reaching it");
                    return Err(fault(trap.in_lane(0), ended, other.pc - 4));
                }
                lds.pass_barrier(&waiting);
                self.trace.iter_mut().for_each(|trace| trace.push(Event::Barrier));
                // Another order after each barrier shows more of the code that relies on one.
                running.extend(waiting.drain(..).rev());
            }
        }
        ended.sort_by_key(|wave| wave.index);
        Ok(ended)
    }

    /// Leaves `wave.pc` at the instruction that trapped, if one does.
    fn take_turn(
        &mut self,
        wave: &mut Wave,
        lds: &mut Lds,
        kernel: &Kernel,
        statistics: &mut Statistics,
    ) -> Result<Next, Trap> {
        let (target, base) = (self.object.target, self.base);
        let is_split = target.has(Feature::LdsMisalignedBug) && kernel.info.wgp_mode;
        let mut path = self.paths.as_mut().and_then(|paths| paths.last_mut()?.get_mut(wave.index as usize));
        let mut machine = Machine {
            traffic: path.is_some().then(Traffic::default),
            lds_needs_alignment: is_split || !target.has(Feature::UnalignedLds),
            wave,
            memory: &mut self.memory,
            lds,
            target,
            base,
            check_uninitialised: self.check_uninitialised,
            reverse_order: self.reverse_order,
            trace: self.trace.as_mut(),
            following: 0,
            clock: 0,
        };
        for _ in 0..TURN {
            let prepared = self.code.fetch(self.object, machine.wave.pc)?;
            if statistics.instructions >= self.instruction_limit {
                return Err(Trap::new(format!(
                    "the launch has not ended after {} instructions",
                    statistics.instructions
                )));
            }
            statistics.count(prepared.format);
            (machine.following, machine.clock) = (machine.wave.pc + prepared.bytes, statistics.instructions);
            let next = prepared.step.execute(&mut machine)?;
            if let (Some(path), Some(traffic)) = (&mut path, &mut machine.traffic) {
                path.push(Executed { address: machine.wave.pc, traffic: std::mem::take(traffic) });
            }
            machine.wave.pc = if let Next::Jump(address) = next { address } else { machine.following };
            if !matches!(next, Next::Continue | Next::Jump(_)) {
                return Ok(next);
            }
        }
        Ok(Next::Yield)
    }
}
