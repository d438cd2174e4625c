//! Checks for the instruction sequences that trigger errata. `docs/isa.md` describes them and names the sources.
//!
//! Most are short, and are found by looking back from their last instruction along every path.

use std::collections::BTreeSet;

use madder_isa::{DepCtr, Format, Inst, Latency, Message, Opcode, OperandType, Props, Reg, RegRange};
use madder_target::{Feature, Wave};

use super::{Report, Rule};
use crate::flow::{Function, Join, Line};

/// What one more instruction, going backwards, means for a sequence.
enum Step<S> {
    Found,
    Safe,
    Continue(S),
}

/// A place in a function, to look back from.
#[derive(Clone, Copy)]
struct Site<'a> {
    function: &'a Function<'a>,
    index: usize,
}

/// Tells where the sequence that ends at a site begins, if there is one.
type Search = fn(Site) -> Option<u64>;

const SEQUENCES: [(Feature, Search, &str); 8] = [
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
];

fn is_valu(line: &Line) -> bool {
    line.inst().info().format.is_vector_alu()
}

fn drains(line: &Line, counter: DepCtr) -> bool {
    line.inst().opcode == Opcode::S_WAITCNT_DEPCTR && counter.get(line.inst().imm) == Some(0)
}

/// Whether no VALU instruction is in flight once this has issued.
fn empties_valu(line: &Line) -> bool {
    let format = line.inst().info().format;
    format.is_vector_memory() || matches!(format, Format::Ds | Format::Exp) || drains(line, DepCtr::VA_VDST)
}

impl Site<'_> {
    fn line(&self) -> &Line {
        &self.function.lines[self.index]
    }

    fn writes(&self, line: &Line, range: RegRange) -> bool {
        let mut writes = false;
        line.decoded
            .operations()
            .for_each(|inst| inst.for_each_write(self.function.wave, |written| writes |= written.overlaps(range)));
        writes
    }

    fn reads(&self, line: &Line) -> Vec<RegRange> {
        let mut reads = Vec::new();
        line.decoded.operations().for_each(|inst| inst.for_each_read(self.function.wave, |range| reads.push(range)));
        reads
    }

    fn touches(&self, line: &Line, range: RegRange) -> bool {
        self.writes(line, range) || self.reads(line).iter().any(|read| read.overlaps(range))
    }

    /// The distinct VGPR operands that the instruction reads, if it is a VALU instruction.
    fn valu_sources(&self) -> Vec<RegRange> {
        let mut sources = if is_valu(self.line()) { self.reads(self.line()) } else { Vec::new() };
        sources.retain(|range| range.first.is_vgpr());
        sources.sort_by_key(|range| range.first);
        sources.dedup();
        sources
    }

    fn look_back<S: Copy + Ord>(&self, start: S, step: impl Fn(S, &Line) -> Step<S>) -> Option<u64> {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![(self.index, start)]);
        while let Some((index, state)) = pending.pop() {
            // Other code has run since a call.
            for earlier in self.function.predecessors(index).filter(|&earlier| !self.function.leaves(earlier)) {
                let line = &self.function.lines[earlier];
                match step(state, line) {
                    Step::Found => return Some(line.address),
                    Step::Continue(state) if seen.insert((earlier, state)) => pending.push((earlier, state)),
                    _ => {}
                }
            }
        }
        None
    }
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
    let factors = is_matrix(site.line())
        .then(|| [0, 1].map(|index| site.line().inst().source_range(index, site.function.wave)))?;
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
    let (result, wait_vdst) = (lds_direct_result(site)?, site.line().inst().imm >> 8);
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
    let result = lds_direct_result(site)?;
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

/// How far each scalar register is into the mask write sequence, which has no limit on its length.
#[derive(Clone, Default)]
struct Masks(BTreeSet<(Reg, MaskState)>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MaskState {
    Read,
    WrittenBySalu,
    WrittenByValu,
}

impl Join for Masks {
    fn join(&mut self, other: &Self) -> bool {
        let before = self.0.len();
        self.0.extend(&other.0);
        self.0.len() > before
    }
}

/// The counter that covers a write.
fn mask_counter((reg, state): (Reg, MaskState)) -> Option<DepCtr> {
    match state {
        MaskState::Read => None,
        MaskState::WrittenBySalu => Some(DepCtr::SA_SDST),
        MaskState::WrittenByValu => Some(if reg.is_sgpr() { DepCtr::VA_SDST } else { DepCtr::VA_VCC }),
    }
}

fn check_mask_writes(function: &Function, report: &mut Report) {
    let registers = |range: RegRange| range.codes().map(|code| Reg(code as u16)).filter(|&reg| reg < Reg::TTMP0);
    function.propagate(Masks::default(), |Masks(masks), index| {
        let line = &function.lines[index];
        let (inst, info) = (line.inst(), line.inst().info());
        masks.retain(|&entry| {
            !function.leaves(index) && mask_counter(entry).is_none_or(|counter| !drains(line, counter))
        });
        if is_valu(line) || info.format.is_scalar_alu() {
            for reg in (Site { function, index }).reads(line).into_iter().flat_map(registers) {
                let states = [Some(MaskState::WrittenBySalu), is_valu(line).then_some(MaskState::WrittenByValu)];
                for counter in states.into_iter().flatten().filter_map(|state| mask_counter(masks.take(&(reg, state))?))
                {
                    let message = format!("{reg} was overwritten after its use as a lane mask; wait for {counter}(0)");
                    report.at(function, index, Rule::Hazard(Feature::MaskWriteHazard), message);
                }
            }
        }
        let writer = if is_valu(line) {
            Some(MaskState::WrittenByValu)
        } else {
            info.format.is_scalar_alu().then_some(MaskState::WrittenBySalu)
        };
        inst.for_each_write(Wave::W64, |range| {
            for reg in registers(range) {
                if masks.remove(&(reg, MaskState::Read)) {
                    masks.extend(writer.map(|state| (reg, state)));
                }
            }
        });
        let named = inst.source_range(2, Wave::W64).filter(|_| info.sources[2].ty == OperandType::Mask);
        let implied = (is_valu(line) && info.has(Props::READS_VCC)).then_some(RegRange::new(Reg::VCC, 2));
        masks.extend(named.or(implied).into_iter().flat_map(registers).map(|reg| (reg, MaskState::Read)));
    });
}

pub(super) fn check(function: &Function, report: &mut Report) {
    let target = report.target;
    for (erratum, search, advice) in SEQUENCES.into_iter().filter(|row| target.has(row.0)) {
        for index in 0..function.lines.len() {
            if let Some(start) = search(Site { function, index }) {
                report.at(
                    function,
                    index,
                    Rule::Hazard(erratum),
                    format!("in the sequence from {start:#x}, this {advice}"),
                );
            }
        }
    }
    if function.wave == Wave::W64 && target.has(Feature::MaskWriteHazard) {
        check_mask_writes(function, report);
    }
}
