//! The hazards that distance alone cures: pairs of instructions that need wait states between them.
//!
//! Every instruction is one wait state, and `s_nop n` is `n + 1`. These are only the facts; the emitter and the checker
//! each have their own walk.

mod kind;
mod matrix;

use madder_target::{Feature, Target, Wave};

pub use self::kind::Kind;
use crate::{Flags, Format, Inst, Memory, Opcode, OperandType, Props, Reg, RegRange};

/// How the two instructions of a hazard are related. It lets a walk pass over most pairs quickly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// The second reads or writes what the first wrote.
    Result,
    /// The second writes what the first read.
    Source,
    /// They need share no register.
    None,
}

/// One hazard.
pub struct Gap {
    /// What happens.
    pub name: &'static str,
    /// Where the rule comes from: a function of LLVM 22's `GCNHazardRecognizer.cpp`, unless it says otherwise.
    pub source: &'static str,
    /// The processors that have it.
    pub erratum: Feature,
    /// The earlier instruction is one of these.
    pub first: Kind,
    /// The later instruction is one of these.
    pub second: Kind,
    /// What the two share.
    pub link: Link,
    /// The most that [`Gap::states`] gives.
    pub most: u8,
    /// The wait states that a pair of these kinds needs; zero if it is harmless.
    pub states: fn(&Pair) -> u8,
}

/// Two instructions in the order in which they run.
pub struct Pair<'a> {
    /// The earlier one.
    pub first: &'a Inst,
    /// The later one.
    pub second: &'a Inst,
    /// Everything that the instructions between them are.
    pub between: Kind,
    /// The processor.
    pub target: Target,
    /// The wave size.
    pub wave: Wave,
}

const EXEC: RegRange = RegRange::new(Reg::EXEC, 2);
const VCC: RegRange = RegRange::new(Reg::VCC, 2);
const TRAP_STATUS: i32 = 3;

impl Pair<'_> {
    fn first_writes(&self, range: RegRange) -> bool {
        let mut writes = false;
        self.first.for_each_write(self.wave, |written| writes |= written.overlaps(range));
        writes
    }

    /// Whether the second names a register that the first wrote and that passes `test`.
    fn feeds(&self, test: impl Fn(Reg) -> bool) -> bool {
        let mut feeds = false;
        self.second.for_each_operand_read(self.wave, |range| feeds |= test(range.first) && self.first_writes(range));
        feeds
    }

    fn feeds_source(&self, index: usize) -> bool {
        self.second.source_range(index, self.wave).is_some_and(|range| self.first_writes(range))
    }

    fn feeds_scalar(&self) -> bool {
        self.feeds(|reg| !reg.is_vgpr())
    }

    fn second_writes(&self, range: Option<RegRange>) -> bool {
        range.zip(self.second.def_range(0, self.wave)).is_some_and(|(a, b)| a.first.is_vgpr() && a.overlaps(b))
    }

    fn overwrites_result(&self) -> bool {
        self.second_writes(self.first.def_range(0, self.wave))
    }
}

const fn states(needed: u8, condition: bool) -> u8 {
    if condition { needed } else { 0 }
}

fn after_setreg(pair: &Pair) -> u8 {
    use Opcode::*;
    let (register, generation) = (pair.first.imm & 63, pair.target.generation());
    match pair.second.opcode {
        _ if !matches!(pair.first.opcode, S_SETREG_B32 | S_SETREG_IMM32_B32) => 0,
        S_RFE_B64 => states(1, register == TRAP_STATUS && generation >= 8),
        _ if pair.second.imm & 63 != register => 0,
        S_GETREG_B32 => 2,
        _ => 1 + u8::from(generation >= 8),
    }
}

fn reads_m0_early(pair: &Pair) -> bool {
    use Opcode::*;
    let second = pair.second;
    let sends = matches!(second.opcode, S_SENDMSG | S_SENDMSGHALT | S_TTRACEDATA) || second.flags.contains(Flags::GDS);
    let indexes = matches!(
        second.opcode,
        S_MOVRELS_B32 | S_MOVRELS_B64 | S_MOVRELD_B32 | S_MOVRELD_B64 | DS_LOAD_ADDTID_B32 | DS_STORE_ADDTID_B32
    ) || second.info().format == Format::Vintrp
        || second.info().format.is_vector_memory();
    pair.first_writes(RegRange::new(Reg::M0, 1)) && (sends || indexes && pair.target.generation() == 9)
}

fn overwrites_wide_store(pair: &Pair) -> u8 {
    let (store, data) = (pair.first, pair.first.source_range(2, pair.wave));
    let reads_late = store.info().format != Format::Mimg && store.sources[3].reg().is_none();
    let needed = 1 + u8::from(pair.target.has(Feature::ValuSgprHazard));
    states(needed, reads_late && pair.second_writes(data.filter(|data| data.len > 2)))
}

fn after_dot(pair: &Pair) -> u8 {
    let is_chain = pair.first.opcode == pair.second.opcode;
    states(
        3,
        if is_chain {
            pair.feeds_source(0) || pair.feeds_source(1)
        } else {
            pair.feeds(Reg::is_vgpr) || pair.overwrites_result()
        },
    )
}

fn is_float_atomic(inst: &Inst) -> bool {
    let name = inst.opcode.name();
    inst.info().memory == Memory::Atomic
        && (name.ends_with("f32") || name.ends_with("f64") || name.contains("atomic_f"))
}

/// The hazards of a target.
pub fn of(target: Target) -> impl Iterator<Item = &'static Gap> {
    all().filter(move |gap| target.has(gap.erratum))
}

/// The hazards of every target.
pub fn all() -> impl Iterator<Item = &'static Gap> {
    GAPS.iter().chain(matrix::GAPS)
}

/// Makes [`Gap`]s from rows of: name, source; erratum, first kind => second kind, link, most states, rule.
macro_rules! gaps {
    ($($name:literal, $source:literal; $erratum:ident, $($first:ident)|+ => $($second:ident)|+, $link:ident, $most:literal, $states:expr;)*) => {
        &[$(Gap {
            name: $name,
            source: $source,
            erratum: Feature::$erratum,
            first: Kind::empty()$(.union(Kind::$first))+,
            second: Kind::empty()$(.union(Kind::$second))+,
            link: Link::$link,
            most: $most,
            states: $states,
        }),*]
    };
}
use gaps;

const GAPS: &[Gap] = gaps! {
    "a scalar load reads an SGPR that the VALU wrote", "checkSMRDHazards";
    ScalarLoadSgprHazard, VALU => SMEM, Result, 4, |pair| states(4, pair.feeds_scalar());

    "a scalar buffer load reads an SGPR that the SALU wrote", "checkSMRDHazards";
    ScalarLoadSgprHazard, SALU => SMEM, Result, 4, |pair| {
        let is_buffer = pair.second.info().sources.first().is_some_and(|base| base.ty == OperandType::Dwords(4));
        states(4, is_buffer && pair.feeds_scalar())
    };

    "a vector memory access reads an SGPR that the VALU wrote", "checkVMEMHazards";
    MemorySgprHazard, VALU => VMEM, Result, 5, |pair| {
        states(5, pair.feeds_scalar() || pair.first_writes(EXEC) && pair.second.info().has(Props::READS_EXEC))
    };

    "DPP reads a VGPR that the VALU wrote", "checkDPPHazards";
    DppHazard, VALU => DPP, Result, 2, |pair| states(2, pair.feeds(Reg::is_vgpr));

    "DPP follows a VALU write of EXEC", "checkDPPHazards";
    DppHazard, VALU => DPP, Result, 5, |pair| states(5, pair.first_writes(EXEC));

    "v_div_fmas follows a VALU write of VCC", "checkDivFMasHazards";
    DivFmasHazard, VALU => DIV_FMAS, Result, 4, |pair| states(4, pair.first_writes(VCC));

    "a lane is selected by an SGPR that the VALU wrote", "checkRWLaneHazards";
    LaneSelectHazard, VALU => LANE, Result, 4, |pair| states(4, pair.feeds_source(1));

    "a hardware register is used after s_setreg", "checkGetRegHazards, checkSetRegHazards and checkRFEHazards";
    SetRegHazard, HARDWARE_REGISTER => HARDWARE_REGISTER, None, 2, after_setreg;

    "M0 is read after the SALU wrote it", "checkReadM0Hazards";
    ReadM0Hazard, SALU => READS_M0, Result, 1, |pair| states(1, reads_m0_early(pair));

    "the VALU overwrites the data of a wide store", "createsVALUHazard";
    StoreDataHazard, STORE => VECTOR, Source, 2, overwrites_wide_store;

    "a lane of an interpolated value is read", "Mesa's README-ISA.md";
    InterpolationHazard, INTERPOLATION => LANE, Result, 1, |pair| states(1, pair.feeds_source(0));

    "the VALU reads a transcendental result", "checkVALUHazards";
    TransForwardingHazard, TRANSCENDENTAL => VECTOR, Result, 1, |pair| {
        states(1, !pair.second.info().is_transcendental() && pair.feeds(Reg::is_vgpr))
    };

    "the VALU uses a register of which it wrote a part", "getDstSelForwardingOperand";
    PartialResultHazard, PARTIAL => VECTOR, Result, 1, |pair| states(1, pair.feeds(Reg::is_vgpr) || pair.overwrites_result());

    "the VALU reads an SGPR that it wrote", "checkVALUHazards";
    ValuSgprHazard, VALU => VALU, Result, 2, |pair| {
        states(2, pair.feeds_scalar() || pair.second.info().has(Props::READS_VCC) && pair.first_writes(VCC))
    };

    "a lane is read from a VGPR that the VALU wrote", "checkVALUHazards";
    ValuSgprHazard, VALU => LANE, Result, 1, |pair| states(1, pair.second.sources[0].is_vgpr() && pair.feeds_source(0));

    "a lane access follows a VALU write of EXEC", "checkVALUHazards";
    ValuSgprHazard, VALU => LANE, None, 4, |pair| states(4, pair.first_writes(EXEC));

    "the result of a dot product is used other than as the addend of the same kind", "checkMAIVALUHazards, and the CDNA 3 manual";
    DotHazard, DOT => VECTOR | MEMORY, Result, 3, after_dot;

    "a lane swap reads a VGPR that the VALU wrote", "checkPermlaneHazards";
    LaneSwapHazard, VALU => PERMLANE, Result, 2, |pair| states(2, pair.feeds(Reg::is_vgpr));

    "a lane swap follows v_cmpx", "checkPermlaneHazards";
    LaneSwapHazard, VALU => PERMLANE, Result, 4, |pair| states(4, pair.first.info().has(Props::WRITES_EXEC));

    "a long image instruction follows a SALU write of EXEC", "Mesa's README-ISA.md";
    ExecToImageHazard, SALU => IMAGE, Result, 1, |pair| states(1, pair.first_writes(EXEC) && pair.second.size() >= 16);

    "an image instruction with separate addresses follows v_writelane", "LLPC's TargetInfo.cpp";
    WriteLaneToImageHazard, LANE => IMAGE, None, 1, |pair| {
        states(1, pair.first.opcode == Opcode::V_WRITELANE_B32 && pair.second.image().nsa_len > 0)
    };

    "s_denorm_mode follows a float atomic", "checkFPAtomicToDenormModeHazard";
    AtomicToDenormModeHazard, STORE => HARDWARE_REGISTER, None, 3, |pair| {
        let is_pending = is_float_atomic(pair.first) && !pair.between.intersects(Kind::VALU | Kind::WAIT);
        states(3, is_pending && pair.second.opcode == Opcode::S_DENORM_MODE)
    };
};
