//! The counters of memory operations in flight, and the instructions that wait for them.

use std::ops::{Index, IndexMut};

use madder_target::{Feature, Target};

use crate::{Inst, Opcode, Reg, Waitcnt};

/// A counter of GFX12. Earlier generations count several of these kinds together; see [`Counter::on`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    /// Vector loads, and atomics that return a value.
    Load,
    /// Vector stores, and the other atomics.
    Store,
    /// LDS and GDS.
    Lds,
    /// Exports and LDS parameter loads.
    Export,
    /// Loads through the sampler.
    Sample,
    /// Ray intersections.
    Bvh,
    /// Scalar memory and messages.
    Scalar,
}

impl Counter {
    /// Every counter.
    pub const ALL: [Self; 7] =
        [Self::Load, Self::Store, Self::Lds, Self::Export, Self::Sample, Self::Bvh, Self::Scalar];

    /// The counter that counts this kind of operation on `target`.
    #[inline]
    pub const fn on(self, target: Target) -> Self {
        match self {
            _ if target.has(Feature::SplitCounters) => self,
            Self::Store if !target.has(Feature::StoreCounter) => Self::Load,
            Self::Sample | Self::Bvh => Self::Load,
            Self::Scalar => Self::Lds,
            _ => self,
        }
    }

    /// The most that the counter can hold. A wait for this count waits for nothing.
    #[inline]
    pub fn limit(self, target: Target) -> u8 {
        match (self.on(target), target.generation()) {
            (Self::Export | Self::Bvh, _) => 7,
            (Self::Scalar, _) => 31,
            (Self::Load, ..9) | (Self::Lds, ..10) => 15,
            _ => 63,
        }
    }

    /// The instruction of GFX12 that waits for this counter alone.
    const fn split_wait(self) -> Opcode {
        use Opcode::*;
        [S_WAIT_LOADCNT, S_WAIT_STORECNT, S_WAIT_DSCNT, S_WAIT_EXPCNT, S_WAIT_SAMPLECNT, S_WAIT_BVHCNT, S_WAIT_KMCNT]
            [self as usize]
    }

    /// What assembly text for `target` calls the counter.
    pub fn name(self, target: Target) -> &'static str {
        match target.has(Feature::SplitCounters) {
            true => &self.split_wait().name()["s_wait_".len()..],
            false => ["vmcnt", "vscnt", "lgkmcnt", "expcnt"][self.on(target) as usize],
        }
    }
}

/// For each counter of a target, how many operations may stay outstanding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(8))]
pub struct Wait([u8; 8]);

impl Index<Counter> for Wait {
    type Output = u8;

    #[inline]
    fn index(&self, counter: Counter) -> &u8 {
        &self.0[counter as usize]
    }
}

impl IndexMut<Counter> for Wait {
    #[inline]
    fn index_mut(&mut self, counter: Counter) -> &mut u8 {
        &mut self.0[counter as usize]
    }
}

impl Wait {
    /// The count of a counter that is not waited for.
    pub const ANY: u8 = u8::MAX;
    /// Waits for nothing.
    pub const NONE: Self = Self([Self::ANY; _]);

    /// Waits until no operation of these kinds is outstanding.
    pub fn for_all(kinds: &[Counter], target: Target) -> Self {
        Self::NONE.with(kinds, 0, target)
    }

    #[inline]
    fn with(mut self, kinds: &[Counter], count: i32, target: Target) -> Self {
        for kind in kinds.iter().filter(|kind| (0..kind.limit(target).into()).contains(&count)) {
            self[kind.on(target)] = count as u8;
        }
        self
    }

    /// Waits for both.
    #[inline]
    pub fn and(self, other: Self) -> Self {
        Self(std::array::from_fn(|counter| self.0[counter].min(other.0[counter])))
    }

    /// What an instruction waits for before it issues. `s_waitcnt` and `s_waitcnt_vscnt` have their GFX11 meaning on
    /// every target.
    pub fn of(inst: &Inst, target: Target) -> Self {
        use {Counter::*, Opcode::*};
        let (imm, none) = (inst.imm & 0xffff, Self::NONE);
        let pair = |first| none.with(&[first], imm >> 8 & 63, target).with(&[Lds], imm & 63, target);
        let kinds: &[Counter] = match inst.opcode {
            S_WAITCNT => {
                let Waitcnt { vm, exp, lgkm } = Waitcnt::unpack(imm, target);
                let counts = [(&[Load, Sample, Bvh][..], vm), (&[Export], exp), (&[Lds, Scalar], lgkm)];
                return counts
                    .into_iter()
                    .fold(none, |wait, (kinds, count)| wait.with(kinds, count.map_or(-1, i32::from), target));
            }
            S_WAIT_LOADCNT_DSCNT => return pair(Load),
            S_WAIT_STORECNT_DSCNT => return pair(Store),
            S_WAIT_IDLE => return Self::for_all(&Counter::ALL, target),
            // A register would add an unknown number to the count.
            _ if inst.info().format == crate::Format::Sopk && inst.sources[0] != Reg::NULL.into() => &[],
            S_WAITCNT_VMCNT | S_WAIT_LOADCNT => &[Load],
            S_WAITCNT_VSCNT | S_WAIT_STORECNT => &[Store],
            S_WAITCNT_LGKMCNT | S_WAIT_DSCNT => &[Lds],
            S_WAITCNT_EXPCNT | S_WAIT_EXPCNT => &[Export],
            S_WAIT_SAMPLECNT => &[Sample],
            S_WAIT_BVHCNT => &[Bvh],
            S_WAIT_KMCNT => &[Scalar],
            _ if inst.info().format == crate::Format::Vinterp => &[Export],
            _ => &[],
        };
        none.with(kinds, imm, target)
    }

    /// Gives `emit` the fewest instructions that wait for this.
    #[inline]
    pub fn write<E>(mut self, target: Target, mut emit: impl FnMut(&Inst) -> Result<(), E>) -> Result<(), E> {
        use Counter::*;
        let has = |wait: Self, counter: Counter| Some(wait[counter]).filter(|&count| count != Self::ANY);
        if !target.has(Feature::SplitCounters) {
            let counts = Waitcnt { vm: has(self, Load), exp: has(self, Export), lgkm: has(self, Lds) };
            if counts != Waitcnt::NONE {
                emit(&Inst::immediate(Opcode::S_WAITCNT, counts.pack(target)))?;
            }
            return has(self, Store).map_or(Ok(()), |count| {
                emit(&Inst::new(Opcode::S_WAITCNT_VSCNT, &[], &[Reg::NULL.into()]).with_imm(count.into()))
            });
        }
        for (first, opcode) in [(Load, Opcode::S_WAIT_LOADCNT_DSCNT), (Store, Opcode::S_WAIT_STORECNT_DSCNT)] {
            if let Some((count, lds)) = has(self, first).zip(has(self, Lds)) {
                emit(&Inst::immediate(opcode, i32::from(count) << 8 | i32::from(lds)))?;
                (self[first], self[Lds]) = (Self::ANY, Self::ANY);
            }
        }
        let mut counts = Counter::ALL.into_iter().filter_map(|counter| Some((counter, has(self, counter)?)));
        counts.try_for_each(|(counter, count)| emit(&Inst::immediate(counter.split_wait(), count.into())))
    }
}
