//! What each kernel uses, and what its code is made of.

use std::fmt;

use madder_isa::{Decoded, Latency};
use madder_object::{CodeObject, Kernel};
use madder_target::Target;
use serde::{Deserialize, Serialize};

use crate::flow::Functions;
use crate::live::Pressure;
use crate::occupancy::{NextWave, Resident};

/// Instructions by kind. Each is counted once, and a VOPD pair is one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
    /// The name of an instruction's kind, and its count.
    pub(crate) fn counter(&mut self, decoded: &Decoded) -> (&'static str, &mut u32) {
        let info = decoded.inst.info();
        match info.latency {
            _ if decoded.dual.is_some() => ("dual", &mut self.dual),
            Latency::Transcendental => ("transcendental", &mut self.transcendental),
            Latency::Matrix => ("matrix", &mut self.matrix),
            Latency::Valu | Latency::Valu64 | Latency::ValuQuarter | Latency::Double => ("valu", &mut self.valu),
            Latency::Salu => ("salu", &mut self.salu),
            Latency::ScalarMemory => ("smem", &mut self.smem),
            Latency::VectorMemory | Latency::Export => ("vmem", &mut self.vmem),
            Latency::Lds => ("lds", &mut self.lds),
            Latency::Branch => ("branches", &mut self.branches),
            Latency::Control if info.name.starts_with("s_wait") => ("waits", &mut self.waits),
            Latency::Control => ("other", &mut self.other),
        }
    }
}

/// The figures of one kernel. Those of its code include the functions that it calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelStats {
    /// The kernel's name.
    pub name: String,
    /// The processor.
    pub target: String,
    /// Lanes in a wave.
    pub wave: u32,
    /// VGPRs, as declared: with the accumulation registers, where they share the file.
    pub vgprs: u32,
    /// Accumulation registers, as declared.
    pub agprs: u32,
    /// SGPRs, as declared.
    pub sgprs: u32,
    /// The most VGPRs and accumulation registers that hold a value at once.
    pub live_vgprs: u32,
    /// The same for SGPRs, without VCC.
    pub live_sgprs: u32,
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
    /// What it would take to get more waves.
    #[serde(flatten)]
    pub next_wave: NextWave,
    /// The size of the code, without padding.
    pub code_bytes: u64,
    /// The number of instructions.
    pub instructions: u32,
    /// An estimate for one wave that runs alone, and runs each instruction once.
    pub estimated_cycles: u64,
    /// The same without the waits for results, which other waves can fill.
    pub estimated_issue_cycles: u64,
    /// The instructions by kind.
    #[serde(flatten)]
    pub mix: Mix,
}

impl KernelStats {
    pub(crate) fn of(kernel: &Kernel, functions: &Functions, target: Target) -> Self {
        let (info, resident) = (&kernel.info, Resident { info: &kernel.info, target });
        let occupancy = resident.occupancy(resident.usage());
        let mut stats = Self {
            name: kernel.name.clone(),
            target: target.to_string(),
            wave: info.wave.lanes(),
            agprs: info.agprs,
            next_wave: resident.next_wave(),
            vgprs: resident.usage().vgprs,
            sgprs: info.sgprs,
            vgpr_spills: info.vgpr_spills,
            sgpr_spills: info.sgpr_spills,
            lds_bytes: info.lds_bytes,
            scratch_bytes: info.scratch_bytes,
            occupancy: occupancy.waves,
            max_occupancy: target.limits().waves_per_simd,
            limiter: occupancy.limiter.to_string(),
            ..Self::default()
        };
        for function in functions.reachable_from(kernel.entry) {
            let (live, (issue, cycles)) = (Pressure::of(function).most(), crate::cycles::estimate(function, target));
            (stats.live_vgprs, stats.live_sgprs) = (stats.live_vgprs.max(live.vgprs), stats.live_sgprs.max(live.sgprs));
            stats.estimated_cycles += cycles;
            stats.estimated_issue_cycles += issue;
            for line in &function.lines {
                stats.code_bytes += line.decoded.size as u64;
                stats.instructions += 1;
                *stats.mix.counter(&line.decoded).1 += 1;
            }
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
