//! The sequences of RDNA 3 and 4.

use madder_isa::{DepCtr, Format, Inst, Latency, Message, Opcode, Props, Reg, RegRange};
use madder_target::{Feature, Wave};

use super::{Sequence, Site, Step, drains, is_valu};
use crate::flow::Line;

pub(super) const SEQUENCES: &[Sequence] = &[
    (
        Feature::TransUseHazard,
        transcendental_use,
        "reads the transcendental result too soon; wait for depctr_va_vdst(0)",
    ),
    (
        Feature::PartialForwardingHazard,
        partial_forwarding,
        "reads results from both sides of an EXEC write; wait for depctr_va_vdst(0)",
    ),
    (Feature::CmpxPermlaneHazard, permlane_after_cmpx, "follows v_cmpx; put another VALU instruction between them"),
    (Feature::WmmaHazard, matrix_after_matrix, "multiplies the previous WMMA result; put a v_nop between them"),
    (Feature::LdsDirectHazard, lds_direct_after_valu, "overwrites a VGPR that the VALU may still use; lower wait_vdst"),
    (
        Feature::LdsDirectHazard,
        lds_direct_after_memory,
        "overwrites a VGPR that a memory instruction may still use; wait for depctr_vm_vsrc(0)",
    ),
    (Feature::NopBeforeVgprRelease, release_without_nop, "frees the VGPRs without an s_nop just before"),
    (Feature::MadIntraForwardBug, multiply_add_onto_factor, "writes its result over a factor; choose other registers"),
    (
        Feature::ExportPriorityBug,
        export_without_priority,
        "needs s_setprio 2 at the entry and s_setprio 0 after the exports",
    ),
    (Feature::DotHalfSelectBug, dot_of_other_halves, "selects halves; move them into place first"),
];

/// Whether no VALU instruction is in flight once this has issued.
fn empties_valu(line: &Line) -> bool {
    let format = line.inst().info().format;
    format.is_vector_memory() || matches!(format, Format::Ds | Format::Exp) || drains(line, DepCtr::VA_VDST)
}

fn transcendental_use(site: Site) -> Option<u64> {
    let sources = Some(site.valu_sources()).filter(|sources| !sources.is_empty())?;
    site.look_back((0, 0), |(valus, transcendentals), line| {
        let is_transcendental = line.inst().info().is_transcendental();
        if valus > 5 || transcendentals > 1 || empties_valu(line) {
            Step::Safe
        } else if is_transcendental && sources.iter().any(|&source| site.writes(line, source)) {
            Step::Found
        } else {
            Step::Continue((valus + u8::from(is_valu(line)), transcendentals + u8::from(is_transcendental)))
        }
    })
}

/// Which write of the partial forwarding sequence the search is looking for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sought {
    Late,
    Exec,
    Early,
}

fn partial_forwarding(site: Site) -> Option<u64> {
    let sources = Some(site.valu_sources()).filter(|sources| sources.len() > 1 && site.function.wave == Wave::W64)?;
    // Tries each source as the one written after EXEC. Only the last write of each source counts.
    (0..sources.len()).find_map(|late| {
        site.look_back((Sought::Late, 0, 0), |(sought, valus, known): (_, u8, u32), line| {
            let bit = |index: usize| u32::from(is_valu(line) && site.writes(line, sources[index])) << index;
            let written = (0..sources.len()).map(bit).sum::<u32>() & !known;
            let (known, further) = (known | written, valus + u8::from(is_valu(line)));
            let writes_exec =
                line.inst().info().format.is_scalar_alu() && site.writes(line, RegRange::new(Reg::EXEC, 2));
            match sought {
                _ if empties_valu(line) || valus > if sought == Sought::Late { 4 } else { 2 } => Step::Safe,
                Sought::Late if written >> late & 1 != 0 => Step::Continue((Sought::Exec, 0, known)),
                Sought::Exec if writes_exec => Step::Continue((Sought::Early, valus, known)),
                Sought::Early if written != 0 => Step::Found,
                // LLVM takes only the last EXEC write that has a source written after it.
                Sought::Late if writes_exec && known != 0 => Step::Safe,
                _ => Step::Continue((sought, further, known)),
            }
        })
    })
}

/// Looks at the VALU instruction just before, with nothing but other kinds of instruction between.
fn previous_valu(site: Site, counts: impl Fn(&Inst) -> bool, triggers: impl Fn(&Line) -> bool) -> Option<u64> {
    site.look_back((), |(), line| match is_valu(line) && counts(line.inst()) {
        true if triggers(line) => Step::Found,
        true => Step::Safe,
        false => Step::Continue(()),
    })
}

fn permlane_after_cmpx(site: Site) -> Option<u64> {
    site.line().inst().info().name.starts_with("v_permlane").then_some(())?;
    previous_valu(site, |inst| inst.opcode != Opcode::V_NOP, |line| line.inst().info().has(Props::WRITES_EXEC))
}

fn matrix_after_matrix(site: Site) -> Option<u64> {
    let is_matrix = |line: &Line| line.inst().info().latency == Latency::Matrix;
    // The third source of a sparse product is its index.
    let (inst, wave) = (site.line().inst(), site.function.wave);
    let factor = |index| inst.source_range(index, wave).filter(|_| index < 2 || inst.info().has(Props::READS_DEF));
    let factors = is_matrix(site.line()).then(|| [0, 1, 2].map(factor))?;
    previous_valu(
        site,
        |_| true,
        |line| is_matrix(line) && factors.iter().flatten().any(|&factor| site.writes(line, factor)),
    )
}

fn lds_direct_result(site: Site) -> Option<RegRange> {
    let inst = site.line().inst();
    inst.def_range(0, site.function.wave).filter(|_| inst.info().format == Format::LdsDir)
}

fn lds_direct_after_valu(site: Site) -> Option<u64> {
    let (result, wait_vdst) = (lds_direct_result(site)?, site.line().inst().imm >> 8 & 15);
    // Transcendentals finish out of order, so past one only a wait for zero is enough.
    site.look_back((0, false), |(valus, transcendental), line| {
        let transcendental = transcendental || line.inst().info().is_transcendental();
        if valus >= 15 || wait_vdst == 0 || empties_valu(line) {
            Step::Safe
        } else if is_valu(line) && site.touches(line, result) {
            if valus < wait_vdst || transcendental { Step::Found } else { Step::Safe }
        } else {
            Step::Continue((valus + i32::from(is_valu(line)), transcendental))
        }
    })
}

fn lds_direct_after_memory(site: Site) -> Option<u64> {
    // RDNA 4 can wait in the instruction itself.
    let waits = site.target.has(Feature::SplitCounters) && site.line().inst().imm >> 12 == 0;
    let result = lds_direct_result(site).filter(|_| !waits)?;
    site.look_back((), |(), line| {
        let (inst, format) = (line.inst(), line.inst().info().format);
        if is_valu(line)
            || format == Format::Exp
            || drains(line, DepCtr::VM_VSRC)
            || (inst.opcode, inst.imm) == (Opcode::S_WAITCNT, 0)
        {
            Step::Safe
        } else if (format.is_vector_memory() || format == Format::Ds) && site.touches(line, result) {
            Step::Found
        } else {
            Step::Continue(())
        }
    })
}

fn release_without_nop(site: Site) -> Option<u64> {
    let inst = site.line().inst();
    ((inst.opcode, inst.imm) == (Opcode::S_SENDMSG, Message::DEALLOC_VGPRS)).then_some(())?;
    site.look_back((), |(), line| if line.inst().opcode == Opcode::S_NOP { Step::Safe } else { Step::Found })
}

fn multiply_add_onto_factor(site: Site) -> Option<u64> {
    let (line, wave) = (site.line(), site.function.wave);
    let inst = Some(line.inst()).filter(|inst| matches!(inst.opcode, Opcode::V_MAD_U64_U32 | Opcode::V_MAD_I64_I32))?;
    let result = inst.def_range(0, wave)?;
    (0..2)
        .filter_map(|index| inst.source_range(index, wave))
        .any(|factor| factor.overlaps(result))
        .then_some(line.address)
}

fn export_without_priority(site: Site) -> Option<u64> {
    let (lines, is_export) = (&site.function.lines, |line: &Line| line.inst().info().format == Format::Exp);
    let priority = |line: &Line| (line.inst().opcode == Opcode::S_SETPRIO).then_some(line.inst().imm);
    let is_framed = || {
        priority(&lines[0]) >= Some(2)
            && lines.get(site.index + 1).is_some_and(|next| is_export(next) || priority(next) == Some(0))
    };
    (is_export(site.line()) && !is_framed()).then_some(site.line().address)
}

fn dot_of_other_halves(site: Site) -> Option<u64> {
    let inst = site.line().inst();
    (inst.opsel != 0 && inst.info().is_packed() && inst.info().name.starts_with("v_dot")).then_some(site.line().address)
}
