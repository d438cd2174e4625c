//! The sequences of GCN, CDNA and the first RDNA that distance does not cure, and single instructions to avoid.

use madder_isa::gaps::Kind;
use madder_isa::{Counter, DepCtr, Format, Inst, Latency, Memory, Opcode, Props, Reg, RegRange, Wait};
use madder_target::Feature;

use super::{Sequence, Site, Step, drains, is_valu};
use crate::flow::Line;

const EXEC: RegRange = RegRange::new(Reg::EXEC, 2);
const VCC: RegRange = RegRange::new(Reg::VCC, 2);

pub(super) const SEQUENCES: &[Sequence] = &[
    (Feature::ReplayHazard, unrepeatable_run, "could not be replayed after a page fault; put an s_nop before it"),
    (Feature::PartialVccWriteBug, branch_on_half_written_vcc, "tests a stale flag; move VCC onto itself first"),
    (
        Feature::VcczBug,
        branch_after_scalar_load,
        "tests a corrupted flag; wait for the load, then move VCC onto itself",
    ),
    (Feature::LdsNeedsM0, lds_without_m0, "reaches LDS before M0 is set"),
    (
        Feature::MemoryToScalarWriteHazard,
        scalar_write_after_memory,
        "overwrites a register that a memory instruction may still read; wait for depctr_vm_vsrc(0)",
    ),
    (
        Feature::ScalarLoadToVectorWriteHazard,
        vector_write_after_scalar_load,
        "overwrites a register that a scalar load may still read; put a SALU instruction between them",
    ),
    (
        Feature::CmpxExecHazard,
        cmpx_after_exec_read,
        "overwrites EXEC while it may still be read; wait for depctr_sa_sdst(0)",
    ),
    (
        Feature::LdsBranchMemoryHazard,
        other_memory_before_branch,
        "can overtake the access before the branch; wait for vscnt(0)",
    ),
    (Feature::ImageClauseBug, separate_addresses_in_clause, "has separate addresses, so it must not be in a clause"),
    (
        Feature::PrefetchBug,
        |site| site.only_if(|inst| inst.opcode == Opcode::S_SET_INST_PREFETCH_DISTANCE),
        "can hang the wave",
    ),
    (
        Feature::BranchOffset3fBug,
        |site| site.only_if(|inst| inst.info().has(Props::BRANCH) && inst.imm == 0x3f),
        "has the offset 0x3f; put an s_nop after it",
    ),
    (
        Feature::FlatSegmentOffsetBug,
        |site| site.only_if(|inst| inst.info().format == Format::Flat && inst.imm != 0),
        "has an offset, which global memory ignores; add it to the address",
    ),
    (
        Feature::NegativeScratchOffsetBug,
        |site| site.only_if(|inst| is_negative_scratch(inst) && inst.sources[1].reg().is_some()),
        "adds a negative offset to an SGPR address",
    ),
    (
        Feature::NegativeUnalignedScratchOffsetBug,
        |site| site.only_if(|inst| is_negative_scratch(inst) && inst.imm % 4 != 0),
        "has a negative offset that is no multiple of four",
    ),
];

impl Site<'_> {
    fn only_if(self, test: impl Fn(&Inst) -> bool) -> Option<u64> {
        test(self.line().inst()).then_some(self.line().address)
    }

    /// The nearest earlier line that `triggers`, unless one that `cures` comes after it.
    fn since(self, triggers: impl Fn(&Line) -> bool, cures: impl Fn(&Line) -> bool) -> Option<u64> {
        self.look_back((), |(), line| match () {
            () if triggers(line) => Step::Found,
            () if cures(line) => Step::Safe,
            () => Step::Continue(()),
        })
    }

    fn results(self, line: &Line) -> impl Iterator<Item = RegRange> {
        (0..2)
            .filter_map(move |index| line.inst().def_range(index, self.function.wave))
            .filter(|range| range.first != Reg::NULL)
    }

    fn waits_for(self, line: &Line, counter: Counter) -> bool {
        Wait::of(line.inst(), self.target)[counter] == 0
    }

    fn reads_any(self, line: &Line, ranges: &[RegRange]) -> bool {
        self.reads(line).iter().any(|read| ranges.iter().any(|range| range.overlaps(*read)))
    }
}

fn format(line: &Line) -> Format {
    line.inst().info().format
}

fn is_negative_scratch(inst: &Inst) -> bool {
    inst.info().format == Format::Scratch && inst.imm < 0
}

/// A page fault repeats a whole run of memory instructions. RDNA repeats only those of a clause.
fn unrepeatable_run(site: Site) -> Option<u64> {
    let kinds = if site.target.has(Feature::HardClauses) { Kind::SMEM } else { Kind::SMEM | Kind::VMEM };
    let kind =
        Some(Kind::of(site.line().inst()) & kinds).filter(|kind| !kind.is_empty() && site.target.may_replay())?;
    let earlier = site.function.lines[..site.index].iter().rev().take(LONGEST_RUN);
    let run: Vec<_> = earlier.take_while(|line| Kind::of(line.inst()).contains(kind)).collect();
    let mut results: Vec<_> = run.iter().flat_map(|line| site.results(line)).collect();
    let start = run.last().filter(|_| !results.is_empty())?.address;
    results.extend(site.results(site.line()));
    let stores = matches!(site.line().inst().info().memory, Memory::Store | Memory::Atomic);
    (stores || run.into_iter().chain([site.line()]).any(|line| site.reads_any(line, &results))).then_some(start)
}

/// How far back LLVM looks for the start of a run.
const LONGEST_RUN: usize = 5;

fn tests_vcc(site: Site) -> Option<u64> {
    site.only_if(|inst| matches!(inst.opcode, Opcode::S_CBRANCH_VCCZ | Opcode::S_CBRANCH_VCCNZ))
}

fn branch_on_half_written_vcc(site: Site) -> Option<u64> {
    tests_vcc(site)?;
    site.since(
        |line| site.results(line).any(|range| range.overlaps(VCC) && range != VCC),
        |line| site.writes(line, VCC),
    )
}

/// The flag is right again once VCC is written with no scalar load in flight.
fn branch_after_scalar_load(site: Site) -> Option<u64> {
    tests_vcc(site)?;
    site.look_back(false, |is_written, line| match format(line) {
        Format::Smem => Step::Found,
        _ if is_written && site.waits_for(line, Counter::Lds) => Step::Safe,
        _ => Step::Continue(is_written || site.writes(line, VCC)),
    })
}

fn lds_without_m0(site: Site) -> Option<u64> {
    site.only_if(|inst| inst.info().format == Format::Ds && inst.info().memory != Memory::Shuffle)?;
    let (entry, sets_m0) = (site.function.symbol.address, |line: &Line| site.writes(line, RegRange::new(Reg::M0, 1)));
    site.since(|line| line.address == entry && !sets_m0(line), sets_m0).or((site.index == 0).then_some(entry))
}

fn scalar_write_after_memory(site: Site) -> Option<u64> {
    site.only_if(|inst| Kind::of(inst).intersects(Kind::SALU | Kind::SMEM))?;
    let results = Some(site.results(site.line()).collect::<Vec<_>>()).filter(|results| !results.is_empty())?;
    site.since(
        |line| (format(line).is_vector_memory() || format(line) == Format::Ds) && site.reads_any(line, &results),
        |line| {
            is_valu(line)
                || drains(line, DepCtr::VM_VSRC)
                || (line.inst().opcode, line.inst().imm) == (Opcode::S_WAITCNT, 0)
        },
    )
}

fn vector_write_after_scalar_load(site: Site) -> Option<u64> {
    let results: Vec<_> = site.results(site.line()).filter(|range| !range.first.is_vgpr()).collect();
    (is_valu(site.line()) && !results.is_empty()).then_some(())?;
    let is_arithmetic = |line: &Line| {
        format(line).is_scalar_alu() && format(line) != Format::Sopp && line.inst().info().latency != Latency::Control
    };
    site.since(
        |line| format(line) == Format::Smem && site.reads_any(line, &results),
        |line| is_arithmetic(line) || site.waits_for(line, Counter::Lds),
    )
}

fn cmpx_after_exec_read(site: Site) -> Option<u64> {
    (is_valu(site.line()) && site.writes(site.line(), EXEC)).then_some(())?;
    let writes_mask = |line: &Line| line.inst().info().defs.iter().any(|def| def.ty == madder_isa::OperandType::Mask);
    site.since(
        |line| !is_valu(line) && site.reads_any(line, &[EXEC]),
        |line| writes_mask(line) || drains(line, DepCtr::SA_SDST),
    )
}

fn other_memory_before_branch(site: Site) -> Option<u64> {
    let is_lds = |line: &Line| {
        (format(line) == Format::Ds || format(line).is_vector_memory()).then(|| format(line) == Format::Ds)
    };
    let own = is_lds(site.line())?;
    site.look_back(false, |has_branched, line| match is_lds(line) {
        Some(other) if other != own && has_branched => Step::Found,
        Some(_) => Step::Safe,
        None if site.waits_for(line, Counter::Store) => Step::Safe,
        None => Step::Continue(has_branched || line.inst().info().has(Props::BRANCH)),
    })
}

fn separate_addresses_in_clause(site: Site) -> Option<u64> {
    site.only_if(|inst| inst.image().nsa_len > 0)?;
    let mut earlier = site.function.lines[..site.index].iter().rev().zip(0..64);
    let clause =
        earlier.find(|(line, between)| line.inst().opcode == Opcode::S_CLAUSE && line.inst().imm & 63 >= *between);
    clause.map(|(line, _)| line.address)
}
