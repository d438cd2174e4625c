//! What a PAL object says of its pipeline, whichever form it says it in.

use std::collections::BTreeMap;

use madder_target::{Feature, Target, Wave};

use super::register::Register;
use super::registers::{self, *};
use super::{ApiStage, Field, HardwareStage, MetadataForm, Registers, UserData};
use crate::{Descriptor, Kernel, KernelInfo};

/// The metadata of a pipeline.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    /// The forms that it was found in.
    pub forms: Vec<MetadataForm>,
    /// The hardware stages.
    pub stages: BTreeMap<HardwareStage, StageMetadata>,
    /// Everything that ends up in a register.
    pub registers: Registers,
    /// One more than the last user data entry that any stage reads.
    pub user_data_limit: u32,
    /// The first entry that some stage reads from the spill table.
    pub spill_threshold: Option<u32>,
    /// Whether vertices or primitives choose among several viewports.
    pub uses_viewports: bool,
}

/// What is known of a stage beyond its registers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StageMetadata {
    /// The symbol of its code, if that is not the usual one.
    pub symbol: Option<String>,
    /// The shaders that it runs.
    pub api_stages: Vec<ApiStage>,
    /// The VGPRs that it uses; 0 if only the registers say.
    pub vgprs: u32,
    /// The same for SGPRs.
    pub sgprs: u32,
    /// The numbers of spilled VGPRs and SGPRs, which PAL itself does not record.
    pub spills: [u32; 2],
    /// The scratch of a lane.
    pub scratch_bytes: u32,
}

impl HardwareStage {
    /// All of them, in the order of PAL's numbers.
    pub const ALL: [Self; 7] = [Self::Ls, Self::Hs, Self::Es, Self::Gs, Self::Vs, Self::Ps, Self::Cs];

    pub(super) fn key(self) -> &'static str {
        [".ls", ".hs", ".es", ".gs", ".vs", ".ps", ".cs"][self as usize]
    }

    /// The usual symbol of its code.
    pub fn symbol(self) -> String {
        ["_amdgpu_", &self.key()[1..], "_main"].concat()
    }

    /// Whether it runs two shaders, and has eight system SGPRs before its user SGPRs.
    pub fn is_merged(self, target: Target) -> bool {
        matches!(self, Self::Hs | Self::Gs) && target.generation() >= 9
    }

    /// RSRC1, RSRC2 and, where there is one, RSRC3.
    pub(super) fn registers(self, target: Target) -> impl Iterator<Item = &'static Register> {
        registers::ALL.iter().filter(move |register| register.stage == Some(self) && register.exists_on(target))
    }

    /// The field of its registers that is called `name`; each stage has them in other places.
    pub fn field(self, name: &str, target: Target) -> Option<Field> {
        self.registers(target).flat_map(|register| register.fields(0, target)).find(|field| field.name == name)
    }

    fn wave32_field(self) -> Option<Field> {
        match self {
            Self::Hs => Some(vgt_shader_stages_en::HS_W32_EN),
            Self::Gs => Some(vgt_shader_stages_en::GS_W32_EN),
            Self::Vs => Some(vgt_shader_stages_en::VS_W32_EN),
            Self::Ps => Some(spi_ps_in_control::PS_W32_EN),
            Self::Cs => Some(compute_dispatch_initiator::CS_W32_EN),
            Self::Ls | Self::Es => None,
        }
    }

    /// The addresses of the registers that fill its user SGPRs.
    pub(super) fn user_data_registers(self, target: Target) -> std::ops::Range<u32> {
        let first = match self {
            Self::Ps => 0x2c0c,
            Self::Vs => 0x2c4c,
            Self::Gs if target.generation() != 9 => 0x2c8c,
            Self::Gs | Self::Es => 0x2ccc,
            Self::Hs => 0x2d0c,
            Self::Ls => 0x2d4c,
            Self::Cs => 0x2e40,
        };
        first..first + if self == Self::Cs || target.generation() < 9 { 16 } else { 32 }
    }
}

impl ApiStage {
    pub(super) const ALL: [Self; 8] =
        [Self::Compute, Self::Task, Self::Mesh, Self::Vertex, Self::Hull, Self::Domain, Self::Geometry, Self::Pixel];

    pub(super) fn key(self) -> &'static str {
        [".compute", ".task", ".mesh", ".vertex", ".hull", ".domain", ".geometry", ".pixel"][self as usize]
    }
}

impl UserData {
    const FIRST_SPECIAL: u32 = 0x1000_0000;
    const SPECIAL: &[(Self, u32)] = &[
        (Self::GlobalTable, 0x1000_0000),
        (Self::SpillTable, 0x1000_0002),
        (Self::BaseVertex, 0x1000_0003),
        (Self::BaseInstance, 0x1000_0004),
        (Self::DrawIndex, 0x1000_0005),
        (Self::WorkgroupCounts, 0x1000_0006),
        (Self::ViewId, 0x1000_000b),
        (Self::VertexBufferTable, 0x1000_000f),
        (Self::MeshDimensions, 0x1000_0012),
        (Self::MeshRingIndex, 0x1000_0013),
        (Self::Unused, u32::MAX),
    ];

    pub(super) fn code(self) -> u32 {
        match self {
            Self::Entry(code) | Self::Other(code) => code,
            _ => Self::SPECIAL.iter().find(|special| special.0 == self).map_or(u32::MAX, |special| special.1),
        }
    }

    pub(super) fn from_code(code: u32) -> Self {
        let plain = if code < Self::FIRST_SPECIAL { Self::Entry(code) } else { Self::Other(code) };
        Self::SPECIAL.iter().find(|special| special.1 == code).map_or(plain, |special| special.0)
    }
}

impl Metadata {
    /// A field of a stage's registers; zero if the stage or the target lacks it.
    pub fn stage_field(&self, stage: HardwareStage, name: &str, target: Target) -> u32 {
        stage.field(name, target).map_or(0, |field| self.registers.get(field))
    }

    pub(super) fn set_stage_field(&mut self, stage: HardwareStage, name: &str, value: impl Into<u32>, target: Target) {
        if let Some(field) = stage.field(name, target) {
            self.registers.set(field, value);
        }
    }

    /// The size of a stage's waves.
    pub fn wave(&self, stage: HardwareStage, target: Target) -> Wave {
        let is_set = stage.wave32_field().is_some_and(|field| self.registers.has(field));
        if is_set && target.has(Feature::Wave32) { Wave::W32 } else { Wave::W64 }
    }

    pub(super) fn set_wave32(&mut self, stage: HardwareStage) {
        stage.wave32_field().into_iter().for_each(|field| self.registers.set(field, true));
    }

    /// What each user SGPR of a stage is filled with.
    pub fn user_data(&self, stage: HardwareStage, target: Target) -> Vec<UserData> {
        let field = |name| self.stage_field(stage, name, target);
        let count = field("USER_SGPR") + 32 * field("USER_SGPR_MSB");
        let value =
            |address| self.registers.0.get(&address).map_or(UserData::Unused, |&code| UserData::from_code(code));
        stage.user_data_registers(target).take(count as usize).map(value).collect()
    }

    pub(super) fn map_user_data(&mut self, stage: HardwareStage, codes: impl Iterator<Item = u32>, target: Target) {
        self.registers.0.extend(stage.user_data_registers(target).zip(codes).filter(|&(_, code)| code != u32::MAX));
    }

    pub(super) fn lds_bytes(&self, stage: HardwareStage, target: Target) -> u32 {
        self.stage_field(stage, "LDS_SIZE", target) * target.limits().lds_granule
    }

    pub(super) fn set_lds_bytes(&mut self, stage: HardwareStage, bytes: u32, target: Target) {
        self.set_stage_field(stage, "LDS_SIZE", bytes.div_ceil(target.limits().lds_granule), target);
    }

    /// The size of a compute stage's workgroups, if it is given.
    pub fn workgroup_size(&self) -> Option<[u32; 3]> {
        let along = |axis| self.registers.get(num_thread::NUM_THREAD_FULL.at(compute_num_thread_x::ADDRESS + axis));
        Some([0, 1, 2].map(along)).filter(|size| !size.contains(&0))
    }

    pub(super) fn set_workgroup_size(&mut self, size: impl IntoIterator<Item = u32>) {
        self.registers.0.extend((compute_num_thread_x::ADDRESS..=compute_num_thread_z::ADDRESS).zip(size));
    }

    /// The field that says what kind of primitive reaches the rasteriser.
    pub fn primitive_field(target: Target) -> Field {
        if target.generation() >= 11 {
            vgt_gs_out_prim_type_gfx11::OUTPRIM_TYPE
        } else {
            vgt_gs_out_prim_type::OUTPRIM_TYPE
        }
    }

    /// Sets the fields that a driver works out for itself from the named form. The wave size must be known.
    pub(super) fn complete_stage(&mut self, stage: HardwareStage, user_sgprs: u32, target: Target) {
        let &mut StageMetadata { vgprs, sgprs, .. } = self.stages.entry(stage).or_default();
        let blocks = |count: u32, granule: u32| count.max(1).div_ceil(granule) - 1;
        let sgpr_blocks = if target.limits().sgprs_per_simd.is_some() { blocks(sgprs, 8) } else { 0 };
        for (name, value) in [
            ("VGPRS", blocks(vgprs, target.vgpr_encoding_granule(self.wave(stage, target)))),
            ("SGPRS", sgpr_blocks),
            ("DX10_CLAMP", 1),
            ("USER_SGPR", user_sgprs),
            ("USER_SGPR_MSB", user_sgprs / 32),
            ("CU_EN", 0xffff),
        ] {
            self.set_stage_field(stage, name, value, target);
        }
    }

    /// A stage as the tools see a kernel, with the descriptor that its registers amount to.
    pub(crate) fn kernel(&self, stage: HardwareStage, name: String, entry: u64, target: Target) -> Kernel {
        let (field, facts) = (|name| self.stage_field(stage, name, target), &self.stages[&stage]);
        let mut as_compute = Registers::default();
        for compute in HardwareStage::Cs.registers(target).flat_map(|register| register.fields(0, target)) {
            as_compute.set(compute, field(compute.name));
        }
        let user_sgprs = self.user_data(stage, target).len() as u32;
        as_compute.set(rsrc2::USER_SGPR.at(compute_pgm_rsrc2::ADDRESS), user_sgprs.min(31));
        let descriptor = Descriptor {
            lds_bytes: self.lds_bytes(stage, target),
            scratch_bytes: facts.scratch_bytes,
            kernarg_bytes: 0,
            entry_offset: 0,
            rsrc1: as_compute.word(compute_pgm_rsrc1::ADDRESS),
            rsrc2: as_compute.word(compute_pgm_rsrc2::ADDRESS),
            rsrc3: as_compute.word(compute_pgm_rsrc3::ADDRESS),
            properties: Descriptor::properties_of(self.wave(stage, target)),
            preload: 0,
        };
        let allocated = descriptor.info(target);
        let workgroup_size = self.workgroup_size().filter(|_| stage == HardwareStage::Cs);
        let info = KernelInfo {
            vgprs: if facts.vgprs > 0 { facts.vgprs } else { allocated.vgprs },
            sgprs: if facts.sgprs > 0 { facts.sgprs } else { allocated.sgprs },
            vgpr_spills: facts.spills[0],
            sgpr_spills: facts.spills[1],
            required_workgroup_size: workgroup_size,
            max_workgroup_size: match stage {
                HardwareStage::Cs => allocated.max_workgroup_size,
                _ if stage.is_merged(target) => 256,
                _ => allocated.wave.lanes(),
            },
            ..allocated
        };
        Kernel { name, entry, descriptor_address: 0, descriptor, info, stage: Some(stage) }
    }
}
