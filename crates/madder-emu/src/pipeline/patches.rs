//! Starts the merged vertex and tessellation control stage, and hands its patches to the tessellator.

use madder_object::pal::HardwareStage;
use madder_object::pal::registers::*;

use super::assemble::Input;
use super::driver::Ring;
use super::tessellator::{Domain, Spacing, Tessellator};
use super::vertices::{MAX_GROUP_THREADS, VertexIds, id_vgprs, share};
use super::{Drawing, Result, require};

/// Where a group's part of each ring starts: never at zero, so that code which ignores that fails.
const FACTORS_OFFSET: u32 = 0x100;
/// The second half of the ring, so that a group which needs more than its 32 KB runs out of it.
const PATCHES_OFFSET: u32 = 32 << 10;

impl Drawing<'_, '_> {
    pub(super) fn draw_patches(&mut self, patches: &[Input<VertexIds>]) -> Result<()> {
        require!(self.target.generation() >= 10, "tessellation before GFX10 is not emulated");
        require!(
            self.target.generation() >= 12 || self.registers.has(vgt_shader_stages_en::LS_EN),
            "HS_EN is set without LS_EN"
        );
        let tessellator = self.tessellator()?;
        let in_a_group = self.registers.get(vgt_ls_hs_config::NUM_PATCHES) as usize;
        require!(in_a_group > 0, "a group has room for no patch");
        for group in patches.chunks(in_a_group) {
            self.run_control_stage(group)?;
            let mut primitives = Vec::new();
            for (place, patch) in (0..).zip(group) {
                let offset = FACTORS_OFFSET as usize + 4 * tessellator.factors() * place as usize;
                let factors = self.ring_words(Ring::TessFactors, offset).map(f32::from_bits);
                let ids = |[u, v]: [f32; 2]| [u.to_bits(), v.to_bits(), place, patch.id].map(Some);
                let input =
                    |corners: Vec<[f32; 2]>| Input { corners: corners.into_iter().map(ids).collect(), id: patch.id };
                primitives.extend(tessellator.primitives(factors).into_iter().map(input));
            }
            self.shade_vertices(&primitives, Some(PATCHES_OFFSET))?;
        }
        Ok(())
    }

    fn tessellator(&self) -> Result<Tessellator> {
        let [domain, spacing, topology] = [vgt_tf_param::TYPE, vgt_tf_param::PARTITIONING, vgt_tf_param::TOPOLOGY]
            .map(|field| self.registers.get(field) as usize);
        let domain = [Domain::Isolines, Domain::Triangles, Domain::Quads].get(domain).copied();
        let spacing =
            [Some(Spacing::Equal), None, Some(Spacing::Odd), Some(Spacing::Even)].get(spacing).copied().flatten();
        let fits = topology == 0 || topology < 4 && (topology == 1) == (domain == Some(Domain::Isolines));
        let most = f32::from_bits(self.registers.word(vgt_hos_max_tess_level::ADDRESS));
        require!((1.0..=64.0).contains(&most), "VGT_HOS_MAX_TESS_LEVEL is {most}");
        let tessellator = |(domain, spacing)| Tessellator {
            domain,
            spacing,
            most,
            makes_points: topology == 0,
            is_reversed: topology == 3,
        };
        domain
            .zip(spacing)
            .filter(|_| fits)
            .map(tessellator)
            .ok_or_else(|| crate::Error::Pipeline("VGT_TF_PARAM is not a mode that is emulated".into()))
    }

    fn run_control_stage(&mut self, patches: &[Input<VertexIds>]) -> Result<()> {
        let (kernel, generation) = (self.emulator.stage(HardwareStage::Hs)?, self.target.generation());
        let (outputs, lanes) = (self.registers.get(vgt_ls_hs_config::HS_NUM_OUTPUT_CP), kernel.info.wave.lanes());
        let mut vertices: Vec<_> = patches.iter().flat_map(|patch| patch.corners.iter().copied()).collect();
        if generation < 11 {
            (0..).zip(&mut vertices).for_each(|(place, ids)| ids[1] = Some(place));
        }
        let (first_half, second_half) = (vertices.len() as u32, outputs * patches.len() as u32);
        let threads = first_half.max(second_half);
        require!(outputs > 0 && threads <= MAX_GROUP_THREADS, "a group of patches would have {threads} threads");
        let points = || (0..second_half).map(|thread| (thread / outputs, thread % outputs));
        let mut vgprs = vec![
            (0, points().map(|(patch, _)| Some(patches[patch as usize].id)).collect()),
            (1, points().map(|(patch, point)| Some(patch | point << 8)).collect()),
        ];
        vgprs.extend(id_vgprs(&vertices, 2, self.registers.get(spi_shader_pgm_rsrc1_hs::LS_VGPR_COMP_CNT)));
        [Ring::TessFactors, Ring::Patches].into_iter().for_each(|ring| self.spoil(ring, usize::MAX));
        let mut waves = Vec::new();
        for index in 0..threads.div_ceil(lanes) {
            let mut starting = self.start_wave(kernel, index)?;
            starting.set_sgpr(2, PATCHES_OFFSET);
            starting.set_sgpr(3, share(first_half, index, lanes) | share(second_half, index, lanes) << 8);
            starting.set_sgpr(4, FACTORS_OFFSET);
            if generation >= 11 {
                starting.set_sgpr(5, index);
            }
            starting.set_vgprs(&vgprs)?;
            waves.push(starting.finish_merged());
        }
        self.run(kernel, waves, (0..threads).map(|thread| [thread, 0, 0]).collect()).map(drop)
    }
}
