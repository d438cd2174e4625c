//! Starts mesh shaders, which are primitive shaders with a fast launch, and the task shaders before them.

use madder_object::pal::registers::*;
use madder_object::pal::{HardwareStage, UserData};

use super::driver::{Ring, TASK_RING_ENTRIES};
use super::vertices::GroupInputs;
use super::{Drawing, Result, require};
use crate::Error;
use crate::dispatch::points;

const MAX_WORKGROUPS: u64 = 1 << 22;

fn check_counts(counts: [u32; 3]) -> Result<()> {
    Error::check_limit(
        "workgroups in a draw",
        counts.into_iter().map(u64::from).fold(1, u64::saturating_mul),
        MAX_WORKGROUPS,
    )
}

impl Drawing<'_, '_> {
    pub(super) fn draw_workgroups(&mut self, counts: [u32; 3]) -> Result<()> {
        check_counts(counts)?;
        if self.emulator.object.stage(HardwareStage::Cs).is_none() {
            return self.run_meshes(counts, 0);
        }
        // The mark of a finished entry changes each time that the ring goes round, as it does after the first.
        let first_entry = 2 * TASK_RING_ENTRIES as u32 - 1;
        self.give(UserData::MeshDimensions, &counts);
        self.give(UserData::MeshRingIndex, &[first_entry]);
        let mut launch = self.emulator.compute_launch(&self.driver, counts)?;
        for (index, group) in (first_entry..).zip(points(counts)) {
            let entry = index % TASK_RING_ENTRIES as u32;
            let mark = index / TASK_RING_ENTRIES as u32 % 2;
            self.spoil(Ring::TaskPayloads, usize::MAX);
            self.emulator.contents(self.driver.ring(Ring::TaskDraws)).fill(mark as u8 ^ 1);
            launch.statistics = self.statistics;
            self.emulator.run_workgroup(&mut launch, group)?;
            self.statistics = launch.statistics;
            let [x, y, z, found] = self.ring_words(Ring::TaskDraws, 16 * entry as usize);
            require!(found & 1 == mark, "task workgroup {group:?} does not mark its entry of the ring as ready");
            check_counts([x, y, z])?;
            self.emulator.memory.invalidate_scalar_cache();
            self.run_meshes([x, y, z], index)?;
        }
        Ok(())
    }

    fn give(&mut self, data: UserData, words: &[u32]) {
        self.driver.specials.retain(|special| special.0 != data);
        self.driver.specials.push((data, words.into()));
    }

    fn run_meshes(&mut self, counts: [u32; 3], ring_index: u32) -> Result<()> {
        use spi_shader_gs_meshlet_dim::*;
        let (registers, generation) = (self.registers, self.target.generation());
        let mode = registers.get(vgt_shader_stages_en::GS_FAST_LAUNCH);
        require!(
            generation >= 10 && mode == if generation == 11 { 2 } else { 1 },
            "GS_FAST_LAUNCH={mode} is not emulated on {}",
            self.target
        );
        self.give(UserData::MeshDimensions, &counts);
        self.give(UserData::MeshRingIndex, &[ring_index]);
        for (index, [x, y, z]) in (0..).zip(points(counts)) {
            let mut inputs = GroupInputs { vertices: 1, primitives: 1, ..GroupInputs::default() };
            if generation >= 11 {
                let [width, height] =
                    [MESHLET_NUM_THREAD_X, MESHLET_NUM_THREAD_Y].map(|field| registers.get(field) + 1);
                inputs.threads = registers.get(MESHLET_THREADGROUP_SIZE) + 1;
                let packed = |thread: u32| {
                    Some((thread % width) | (thread / width % height) << 10 | (thread / width / height) << 20)
                };
                inputs.vgprs = vec![(0, (0..inputs.threads).map(packed).collect())];
                (inputs.fifth_sgpr, inputs.sixth_sgpr) = (Some(x | y << 16), z);
            } else {
                // To the hardware, each workgroup is one vertex of a draw, and every lane is told its number.
                inputs.threads = registers
                    .get(ge_ngg_subgrp_cntl::PRIM_AMP_FACTOR)
                    .max(registers.get(vgt_gs_max_vert_out::MAX_VERT_OUT));
                inputs.vgprs = vec![(5, vec![Some(index); inputs.threads as usize])];
            }
            self.run_primitive_shader(inputs)?;
        }
        Ok(())
    }
}
