//! The MessagePack note that describes the kernels.

use std::borrow::Cow;

use madder_target::{Feature, Target};
use serde::{Deserialize, Serialize};

use crate::{Arg, KernelInfo, Signature};

pub(crate) const OS_ABI_HSA: object::elf::OsAbi = object::elf::OsAbi(64);
pub(crate) const NOTE_OWNER: &[u8] = b"AMDGPU";
pub(crate) const NOTE_TYPE: u32 = 32;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata<'a> {
    #[serde(rename = "amdhsa.kernels")]
    pub kernels: Vec<KernelMetadata<'a>>,
    #[serde(rename = "amdhsa.printf", skip_serializing_if = "<[_]>::is_empty")]
    pub printf: Cow<'a, [String]>,
    #[serde(rename = "amdhsa.target")]
    pub target: String,
    #[serde(rename = "amdhsa.version")]
    pub version: [u32; 2],
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct KernelMetadata<'a> {
    #[serde(rename = ".name")]
    pub name: Cow<'a, str>,
    #[serde(rename = ".symbol")]
    pub symbol: String,
    #[serde(rename = ".args")]
    args: Cow<'a, [Arg]>,
    #[serde(rename = ".kernarg_segment_size")]
    kernarg_size: u32,
    #[serde(rename = ".kernarg_segment_align")]
    kernarg_align: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    lds_bytes: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch_bytes: u32,
    #[serde(rename = ".uses_dynamic_stack")]
    dynamic_stack: bool,
    #[serde(rename = ".wavefront_size")]
    wave_size: u32,
    #[serde(rename = ".sgpr_count")]
    sgprs: u32,
    #[serde(rename = ".vgpr_count")]
    vgprs: u32,
    #[serde(rename = ".agpr_count", skip_serializing_if = "Option::is_none")]
    agprs: Option<u32>,
    #[serde(rename = ".sgpr_spill_count")]
    sgpr_spills: u32,
    #[serde(rename = ".vgpr_spill_count")]
    vgpr_spills: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_workgroup_size: u32,
    #[serde(rename = ".reqd_workgroup_size", skip_serializing_if = "Option::is_none")]
    required_workgroup_size: Option<[u32; 3]>,
    #[serde(rename = ".uniform_work_group_size", skip_serializing_if = "Option::is_none")]
    uniform_workgroups: Option<u8>,
    #[serde(rename = ".workgroup_processor_mode", skip_serializing_if = "Option::is_none", skip_deserializing)]
    wgp_mode: Option<u8>,
}

impl<'a> KernelMetadata<'a> {
    pub fn new(target: Target, name: &'a str, info: &'a KernelInfo) -> Self {
        Self {
            name: name.into(),
            symbol: [name, ".kd"].concat(),
            args: Cow::Borrowed(&info.signature.args),
            kernarg_size: info.signature.size,
            kernarg_align: info.signature.align.max(4),
            lds_bytes: info.lds_bytes,
            scratch_bytes: info.scratch_bytes,
            dynamic_stack: info.dynamic_stack,
            wave_size: info.wave.lanes(),
            sgprs: info.sgprs,
            vgprs: target.allocated_vgprs(info.vgprs, info.agprs),
            agprs: target.has(Feature::Mfma).then_some(info.agprs),
            sgpr_spills: info.sgpr_spills,
            vgpr_spills: info.vgpr_spills,
            max_workgroup_size: info.required_workgroup_size.map_or(info.max_workgroup_size, |[x, y, z]| x * y * z),
            required_workgroup_size: info.required_workgroup_size,
            uniform_workgroups: info.uniform_workgroups.then_some(1),
            wgp_mode: target.has(Feature::WorkGroupProcessor).then_some(info.wgp_mode.into()),
        }
    }

    /// Adds to `info` what the descriptor does not say.
    pub fn complete(self, info: KernelInfo) -> KernelInfo {
        let agprs = self.agprs.unwrap_or(0);
        KernelInfo {
            signature: Signature { args: self.args.into_owned(), size: self.kernarg_size, align: self.kernarg_align },
            // The metadata counts both files together; the descriptor says where one ends.
            vgprs: if agprs > 0 { self.vgprs.min(info.vgprs) } else { self.vgprs },
            agprs,
            sgprs: self.sgprs,
            vgpr_spills: self.vgpr_spills,
            sgpr_spills: self.sgpr_spills,
            required_workgroup_size: self.required_workgroup_size.filter(|size| *size != [0; 3]),
            max_workgroup_size: self.max_workgroup_size.min(info.max_workgroup_size),
            uniform_workgroups: self.uniform_workgroups == Some(1),
            ..info
        }
    }
}
