//! Sets up a wave's registers from the kernel descriptor alone, as the hardware does.

use madder_isa::Reg;
use madder_object::{Inputs, Kernel};
use madder_target::{Feature, Target};

use crate::dispatch::Launch;
use crate::error::Trap;
use crate::memory::{Memory, Storage, little_endian};
use crate::scratch;
use crate::wave::Wave;

/// Fills SGPRs one after another.
struct Filler<'a> {
    wave: &'a mut Wave,
    next: u32,
}

impl Filler<'_> {
    fn push(&mut self, value: u64, dwords: u32) -> Result<(), Trap> {
        for dword in 0..dwords {
            self.wave.set_scalar(Reg::s(self.next as u16), 1, value >> (32 * dword))?;
            self.next += 1;
        }
        Ok(())
    }
}

impl Launch<'_> {
    /// Wave `index` of the `waves` of a workgroup, with the work-items `ids`.
    pub(crate) fn start_wave(
        &self,
        target: Target,
        memory: &Memory,
        group: [u32; 3],
        index: u32,
        waves: u32,
        ids: &[[u32; 3]],
    ) -> Result<Wave, Trap> {
        let Kernel { info, descriptor, .. } = self.kernel;
        let mut wave =
            Wave::new(index, self.kernel, target, Storage::new((self.scratch_bytes * info.wave.lanes()) as usize));
        wave.set_mask(Reg::EXEC, u64::MAX >> (64 - ids.len()))?;
        let (scratch_buffer, scratch_offset) = (scratch::descriptor(wave.size), scratch::wave_offset(&wave));
        let mut sgprs = Filler { wave: &mut wave, next: 0 };
        self.user_data.iter().try_for_each(|&word| sgprs.push(word.into(), 1))?;
        for input in (info.inputs & Inputs::USER).iter() {
            let value = match input {
                Inputs::PRIVATE_SEGMENT_BUFFER => sgprs.push(scratch_buffer[0], 2).map(|()| scratch_buffer[1])?,
                Inputs::DISPATCH_PTR => self.packet,
                Inputs::KERNARG_PTR => self.kernarg,
                Inputs::FLAT_SCRATCH_INIT => scratch::flat_init(target, self.scratch_bytes),
                Inputs::PRIVATE_SEGMENT_SIZE => self.scratch_bytes.into(),
                _ => 0,
            };
            sgprs.push(value, input.sgpr_count().min(2))?;
        }
        for word in descriptor.preloaded_words() {
            sgprs.push(little_endian(memory.read(self.kernarg + 4 * u64::from(word), 4)?), 1)?;
        }
        if std::mem::replace(&mut sgprs.next, descriptor.user_sgpr_count()) > descriptor.user_sgpr_count() {
            return Err(Trap::new("the descriptor enables more user SGPRs than it counts"));
        }
        let enabled = |axis: usize| info.inputs.contains(Inputs::WORKGROUP_ID[axis]);
        if target.has(Feature::ArchitectedSgprs) {
            let has_y_and_z = enabled(1) || enabled(2);
            let y_and_z = has_y_and_z.then_some(group[1] & 0xffff | (group[2] * u32::from(enabled(2))) << 16);
            for (offset, value) in
                [(7, y_and_z), (8, Some(u32::from(has_y_and_z) << 30 | index << 25)), (9, Some(group[0]))]
            {
                value.map_or(Ok(()), |value| sgprs.wave.set_scalar(Reg::TTMP0.offset(offset), 1, value.into()))?;
            }
        } else {
            (0..3).filter(|&axis| enabled(axis)).try_for_each(|axis| sgprs.push(group[axis].into(), 1))?;
        }
        if info.inputs.contains(Inputs::WORKGROUP_INFO) {
            // GCN has the wave's number only as its place in the order of appends.
            let at = if target.has(Feature::Wave32) { 20 } else { 6 };
            sgprs.push((u32::from(index == 0) << 31 | index << at | waves).into(), 1)?;
        }
        if descriptor.has_scratch() && !target.has(Feature::ArchitectedScratch) {
            sgprs.push(scratch_offset, 1)?;
        }
        if target.has(Feature::UserSgprInit16Bug) && info.wave.lanes() == 32 && sgprs.next < 16 {
            return Err(Trap::new(format!(
                "a wave32 kernel on {target} must have 16 SGPRs set up, not {}",
                sgprs.next
            )));
        }
        let (dimensions, is_packed) = (usize::from(info.workitem_id_dimensions), target.has(Feature::PackedWorkItemId));
        for axis in 0..if is_packed { 1 } else { dimensions } {
            for (bits, id) in wave.vector_mut(Reg::v(axis as u16))?.iter_mut().zip(ids) {
                *bits =
                    if is_packed { id[..dimensions].iter().rfold(0, |packed, id| packed << 10 | id) } else { id[axis] };
            }
        }
        Ok(wave)
    }
}
