//! Scalar registers whose writes land late because the VALU read them before. These sequences can be of any length.

use std::collections::BTreeSet;

use madder_isa::{DepCtr, Format, OperandType, Props, Reg, RegRange};
use madder_target::{Feature, Wave};

use super::{Site, drains, is_valu};
use crate::check::{Report, Rule};
use crate::flow::{Function, Join};

fn registers(range: RegRange) -> impl Iterator<Item = Reg> {
    range.codes().map(|code| Reg(code as u16)).filter(|&reg| reg < Reg::TTMP0)
}

/// How far each scalar register is into a sequence.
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

pub(super) fn check_mask_writes(function: &Function, report: &mut Report) {
    let target = report.target;
    function.propagate(Masks::default(), |Masks(masks), index| {
        let line = &function.lines[index];
        let (inst, info) = (line.inst(), line.inst().info());
        masks.retain(|&entry| {
            !function.leaves(index) && mask_counter(entry).is_none_or(|counter| !drains(line, counter))
        });
        if is_valu(line) || info.format.is_scalar_alu() {
            for reg in (Site { function, index, target }).reads(line).into_iter().flat_map(registers) {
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

/// On RDNA 4 a pair stays at risk for good once the VALU has read it.
pub(super) fn check_sgpr_reads(function: &Function, report: &mut Report) {
    use MaskState::*;
    let target = report.target;
    function.propagate(Masks::default(), |Masks(masks), index| {
        let (site, line) = (Site { function, index, target }, &function.lines[index]);
        let format = line.inst().info().format;
        let settles =
            function.leaves(index) || matches!(format, Format::Smem | Format::Mubuf | Format::Mtbuf | Format::Mimg);
        masks.retain(|&entry| mask_counter(entry).is_none_or(|counter| !settles && !drains(line, counter)));
        if !is_valu(line) && !format.is_scalar_alu() {
            return;
        }
        let pair = |reg: Reg| (Reg(reg.0 & !1), Read);
        for reg in site.reads(line).into_iter().flat_map(registers) {
            if is_valu(line) {
                masks.insert(pair(reg));
            } else if masks.contains(&pair(reg)) {
                // The SALU lets the VALU's writes land before it reads.
                masks.retain(|&(other, state)| state != WrittenByValu || other.is_sgpr() != reg.is_sgpr());
            }
            for counter in
                [WrittenBySalu, WrittenByValu].into_iter().filter_map(|state| mask_counter(masks.take(&(reg, state))?))
            {
                let message = format!("{reg} was overwritten after the VALU read it; wait for {counter}(0)");
                report.at(function, index, Rule::Hazard(Feature::SgprReadHazard), message);
            }
        }
        let (writer, other) =
            if is_valu(line) { (WrittenByValu, WrittenBySalu) } else { (WrittenBySalu, WrittenByValu) };
        line.inst().for_each_write(function.wave, |range| {
            for reg in registers(range) {
                if masks.contains(&pair(reg)) {
                    masks.insert((reg, writer));
                    masks.remove(&(reg, other));
                }
            }
        });
    });
}
