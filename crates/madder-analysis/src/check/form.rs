//! Checks that instructions are valid, that control stays in the code, and that clauses hold what they may.

use madder_isa::{Format, Inst, Memory, Opcode, Props};

use madder_target::Target;

use super::{Report, Rule};
use crate::flow::{Function, Join};

impl Join for () {
    fn join(&mut self, (): &Self) -> bool {
        false
    }
}

/// Instructions can share a clause if this is equal (section 5.2 of AMD's RDNA 3 manual).
fn clause_type(inst: &Inst, target: Target) -> Option<(Format, Memory)> {
    let info = inst.info();
    match info.format {
        // Before RDNA 3, only flat accesses are a kind of their own.
        format if format.is_vector_memory() && target.generation() < 11 => {
            Some((if format == Format::Flat { format } else { Format::Global }, Memory::None))
        }
        Format::Global | Format::Scratch | Format::Mubuf | Format::Mtbuf => Some((Format::Global, info.memory)),
        Format::Mimg if inst.opcode == Opcode::IMAGE_MSAA_LOAD => Some((Format::Mimg, Memory::Sample)),
        Format::Flat | Format::Mimg => Some((info.format, info.memory)),
        Format::Smem | Format::Ds => Some((info.format, Memory::None)),
        format => format.is_vector_alu().then_some((Format::Valu, Memory::None)),
    }
}

fn check_clause(function: &Function, start: usize, report: &mut Report) {
    let length = (function.lines[start].inst().imm & 63) as usize + 1;
    // LLVM mends the first RDNA's hazards inside its clauses.
    let target = report.target;
    let is_remedy = |inst: &Inst| {
        matches!(inst.opcode, Opcode::S_WAITCNT_DEPCTR | Opcode::S_WAITCNT_VSCNT) && target.generation() == 10
    };
    let first = function.lines[start + 1..].iter().find(|line| !is_remedy(line.inst()));
    let kind = first.and_then(|line| clause_type(line.inst(), target));
    for (index, line) in function.lines.iter().enumerate().skip(start + 1).take(length) {
        let is_internal = is_remedy(line.inst())
            || index > start + 1 && matches!(line.inst().opcode, Opcode::S_NOP | Opcode::S_SLEEP | Opcode::S_DELAY_ALU);
        if !is_internal && (kind.is_none() || clause_type(line.inst(), report.target) != kind) {
            let message =
                format!("this cannot be part of the clause that starts at {:#x}", function.lines[start].address);
            return report.at(function, index, Rule::Form, message);
        }
    }
}

pub(super) fn check(function: &Function, report: &mut Report) {
    if let Some(&(address, error)) = function.errors.first() {
        report.at_address(function, address, None, Rule::Form, error.to_string());
    } else if function.lines.is_empty() {
        report.at_address(function, function.symbol.address, None, Rule::Form, "the function has no code".into());
    }
    let mut bytes = Vec::new();
    function.propagate((), |(), index| {
        let line = &function.lines[index];
        bytes.clear();
        if let Err(error) = line.decoded.encode(report.target, function.wave, &mut bytes) {
            report.at(function, index, Rule::Form, error.to_string());
        }
        if line.inst().info().has(Props::BRANCH) && !function.leaves(index) && function.branch_target(index).is_none() {
            report.at(function, index, Rule::Form, "the branch does not lead to an instruction of this function");
        }
        // A call or a trap that never returns can be the last instruction.
        let may_be_last = !line.falls_through() || function.leaves(index) || line.inst().opcode == Opcode::S_TRAP;
        if index + 1 == function.lines.len() && !may_be_last {
            report.at(function, index, Rule::Form, "control runs past the end of the function");
        }
        if line.inst().opcode == Opcode::S_CLAUSE {
            check_clause(function, index, report);
        }
    });
}
