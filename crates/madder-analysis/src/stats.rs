//! What each kernel uses, and what its code is made of.

use std::fmt;

use madder_isa::{Decoded, Latency};
use madder_object::{CodeObject, Kernel};
use madder_target::{Target, Usage};
use serde::Serialize;

use crate::flow::Functions;

/// Instructions by kind. Each is counted once, and a VOPD pair is one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Mix {
    /// Vector arithmetic other than the next three.
    pub valu: u32,
    /// VOPD pairs.
    pub dual: u32,
    /// Reciprocals, roots and the like.
    pub transcendental: u32,
    /// Matrix multiplications.
    pub matrix: u32,
    /// Scalar arithmetic.
    pub salu: u32,
    /// Scalar memory accesses.
    pub smem: u32,
    /// Vector memory accesses and exports.
    pub vmem: u32,
    /// LDS accesses.
    pub lds: u32,
    /// Branches, calls and returns.
    pub branches: u32,
    /// Waits for memory or for the ALUs.
    pub waits: u32,
    /// Delays, clauses, barriers, messages and the rest.
    pub other: u32,
}

impl Mix {
    fn counter(&mut self, decoded: &Decoded) -> &mut u32 {
        let info = decoded.inst.info();
        match info.latency {
            _ if decoded.dual.is_some() => &mut self.dual,
            Latency::Transcendental => &mut self.transcendental,
            Latency::Matrix => &mut self.matrix,
            Latency::Valu | Latency::Valu64 | Latency::ValuQuarter | Latency::Double => &mut self.valu,
            Latency::Salu => &mut self.salu,
            Latency::ScalarMemory => &mut self.smem,
            Latency::VectorMemory | Latency::Export => &mut self.vmem,
            Latency::Lds => &mut self.lds,
            Latency::Branch => &mut self.branches,
            Latency::Control if info.name.starts_with("s_wait") => &mut self.waits,
            Latency::Control => &mut self.other,
        }
    }
}

/// The figures of one kernel. Those of its code include the functions that it calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct KernelStats {
    /// The kernel's name.
    pub name: String,
    /// Lanes in a wave.
    pub wave: u32,
    /// VGPRs, as declared.
    pub vgprs: u32,
    /// SGPRs, as declared.
    pub sgprs: u32,
    /// Spilled VGPRs, as declared.
    pub vgpr_spills: u32,
    /// Spilled SGPRs, as declared.
    pub sgpr_spills: u32,
    /// The LDS of a work-group, before the launch adds any.
    pub lds_bytes: u32,
    /// The scratch of a work-item.
    pub scratch_bytes: u32,
    /// Waves on each SIMD, with the required or else the best allowed work-group size.
    pub occupancy: u32,
    /// The most waves that a SIMD can hold.
    pub max_occupancy: u32,
    /// The resource that limits occupancy, or `none`.
    pub limiter: String,
    /// The size of the code, without padding.
    pub code_bytes: u64,
    /// The number of instructions.
    pub instructions: u32,
    /// The instructions by kind.
    #[serde(flatten)]
    pub mix: Mix,
}

impl KernelStats {
    fn of(kernel: &Kernel, functions: &Functions, target: Target) -> Self {
        let info = &kernel.info;
        let occupancy_with = |workgroup_size| {
            target.occupancy(
                info.wave,
                Usage {
                    vgprs: target.allocated_vgprs(info.vgprs, info.agprs),
                    sgprs: info.sgprs,
                    lds_bytes: info.lds_bytes,
                    workgroup_size,
                },
            )
        };
        let largest = info.max_workgroup_size.clamp(1, target.limits().max_workgroup_size);
        let occupancy = match info.required_workgroup_size {
            Some(size) => occupancy_with(size.into_iter().fold(1, u32::saturating_mul)),
            None => {
                let sizes = (info.wave.lanes()..largest).step_by(info.wave.lanes() as usize);
                sizes
                    .map(occupancy_with)
                    .fold(occupancy_with(largest), |best, other| if other.waves > best.waves { other } else { best })
            }
        };
        let mut stats = Self {
            name: kernel.name.clone(),
            wave: info.wave.lanes(),
            vgprs: info.vgprs,
            sgprs: info.sgprs,
            vgpr_spills: info.vgpr_spills,
            sgpr_spills: info.sgpr_spills,
            lds_bytes: info.lds_bytes,
            scratch_bytes: info.scratch_bytes,
            occupancy: occupancy.waves,
            max_occupancy: target.limits().waves_per_simd,
            limiter: occupancy.limiter.to_string(),
            code_bytes: 0,
            instructions: 0,
            mix: Mix::default(),
        };
        for line in functions.reachable_from(kernel.entry).iter().flat_map(|function| &function.lines) {
            stats.code_bytes += line.decoded.size as u64;
            stats.instructions += 1;
            *stats.mix.counter(&line.decoded) += 1;
        }
        stats
    }
}

/// One line with the figures that matter most.
impl fmt::Display for KernelStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {} instructions, {} VGPRs, {} SGPRs",
            self.name.escape_debug(),
            self.instructions,
            self.vgprs,
            self.sgprs
        )?;
        let optional = [
            (self.lds_bytes, "bytes of LDS"),
            (self.scratch_bytes, "bytes of scratch"),
            (self.vgpr_spills, "spilled VGPRs"),
            (self.sgpr_spills, "spilled SGPRs"),
        ];
        for (count, unit) in optional.into_iter().filter(|(count, _)| *count > 0) {
            write!(f, ", {count} {unit}")?;
        }
        write!(f, ", occupancy {} of {} (wave{}", self.occupancy, self.max_occupancy, self.wave)?;
        if self.occupancy < self.max_occupancy {
            write!(f, ", limited by {}", self.limiter)?;
        }
        f.write_str(")")
    }
}

/// The figures of every kernel, in order of address.
pub fn stats(object: &CodeObject) -> Vec<KernelStats> {
    let functions = Functions::decode(object);
    object.kernels.iter().map(|kernel| KernelStats::of(kernel, &functions, object.target)).collect()
}
