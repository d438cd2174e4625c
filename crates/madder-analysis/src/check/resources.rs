//! Checks that a kernel, with the functions that it calls, stays within what it declares and what the target has.

use madder_isa::{Format, Opcode, Reg, RegRange};
use madder_object::pal::HardwareStage;
use madder_object::{Inputs, Kernel};
use madder_target::{Feature, Target, Wave};

use super::{Report, Rule};
use crate::flow::{Function, Functions, Line};

/// The first of the kernel's own declarations that the target cannot honour.
fn declaration_fault(kernel: &Kernel, target: Target) -> Option<(Rule, String)> {
    let (info, limits) = (&kernel.info, target.limits());
    let user_sgprs = kernel.descriptor.user_sgpr_count();
    let initialised = match kernel.stage {
        None | Some(HardwareStage::Cs) => user_sgprs + (info.inputs - Inputs::USER).sgpr_count(),
        Some(HardwareStage::Ps) => user_sgprs + 1,
        // The erratum spares the stages before the rasteriser.
        Some(_) => u32::MAX,
    };
    let group_size = info.required_workgroup_size.map_or(1, |size| size.into_iter().fold(1, u32::saturating_mul));
    let vgprs_for_group = target.max_vgprs_for_waves(info.wave, target.min_waves_for_workgroup(info.wave, group_size));
    let bounds = [
        ("bytes of LDS", kernel.descriptor.lds_bytes, limits.lds_bytes, "the target has"),
        ("bytes of scratch", info.scratch_bytes, limits.scratch_bytes_per_wave / info.wave.lanes(), "the target has"),
        ("work-items in a work-group", group_size, limits.max_workgroup_size, "the target has"),
        ("VGPRs", info.vgprs, kernel.descriptor.vgprs(target), "its descriptor allocates"),
        ("VGPRs", info.vgprs, vgprs_for_group, "a whole work-group fits only with"),
        ("user SGPRs", info.first_preloaded_sgpr() + info.preloaded_words, user_sgprs, "its descriptor counts"),
        ("SGPRs", info.sgprs, kernel.descriptor.sgprs(target), "its descriptor allocates"),
        ("AGPRs", info.agprs, kernel.descriptor.agprs(target), "its descriptor allocates"),
    ];
    if let Some((what, declared, limit, reason)) = bounds.into_iter().find(|bound| bound.1 > bound.2) {
        return Some((Rule::Resource, format!("the kernel declares {declared} {what}, but {reason} {limit}")));
    }
    if target.has(Feature::SgprInitBug) && kernel.descriptor.sgprs(target) != target.declared_sgprs(0) {
        return Some((
            Rule::Hazard(Feature::SgprInitBug),
            format!("the kernel must declare {} SGPRs", target.declared_sgprs(0)),
        ));
    }
    (target.has(Feature::UserSgprInit16Bug) && info.wave == Wave::W32 && initialised < 16).then(|| {
        (
            Rule::Hazard(Feature::UserSgprInit16Bug),
            format!("only {initialised} SGPRs are initialised; pad the user SGPRs up to 16"),
        )
    })
}

fn is_wide_shift(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::V_LSHLREV_B64 | Opcode::V_LSHRREV_B64 | Opcode::V_ASHRREV_I64)
}

/// Before RDNA, the special registers that the code uses are the last of the wave's SGPRs.
fn reserved_sgprs(functions: &[&Function], target: Target) -> u32 {
    let mut reserved = 0;
    for function in functions.iter().filter(|_| target.limits().sgprs_per_simd.is_some()) {
        for line in &function.lines {
            line.inst().for_each_write(function.wave, |range| match Reg(range.first.0 & !1) {
                Reg::VCC => reserved = reserved.max(2),
                pair if Some(pair) == Reg::flat_scratch(target) => reserved = target.reserved_sgprs(),
                _ => {}
            });
        }
    }
    reserved
}

pub(super) fn check(kernel: &Kernel, functions: &Functions, report: &mut Report) {
    let (target, info) = (report.target, &kernel.info);
    let reachable = functions.reachable_from(kernel.entry);
    if let Some((function, (rule, message))) = reachable.first().zip(declaration_fault(kernel, target)) {
        report.at_address(function, kernel.entry, None, rule, message);
    }
    let vgprs = info.vgprs.min(kernel.descriptor.vgprs(target));
    let name = kernel.name.escape_debug();
    let sgprs = info.sgprs.saturating_sub(reserved_sgprs(&reachable, target));
    for function in reachable {
        let fault = function.lines.iter().enumerate().find_map(|(index, line)| {
            let mut fault = None;
            let mut check = |range: RegRange| {
                let (declared, file) = match range.first {
                    reg if reg.is_agpr() => (info.agprs, "AGPRs"),
                    reg if reg.is_vgpr() => (vgprs, "VGPRs"),
                    _ => (sgprs, "numbered SGPRs"),
                };
                let is_counted = range.first.is_vgpr() || u32::from(range.first.0) < target.limits().addressable_sgprs;
                if is_counted && u32::from(range.first.index()) + u32::from(range.len) > declared {
                    fault = Some(format!("{range} is beyond the {declared} {file} that `{name}` declares"));
                }
            };
            for inst in line.decoded.operations() {
                inst.for_each_read(info.wave, &mut check);
                inst.for_each_write(info.wave, &mut check);
            }
            if line.inst().info().format == Format::Scratch && !kernel.descriptor.has_scratch() {
                fault = Some(format!("`{name}` does not enable scratch"));
            }
            Some((index, fault?))
        });
        if let Some((index, message)) = fault {
            report.at(function, index, Rule::Resource, message);
        }
        let last_vgpr = Reg::v(kernel.descriptor.allocated_vgprs(target).min(256) as u16 - 1);
        let misreads = |line: &Line| is_wide_shift(line.inst().opcode) && line.inst().sources[0] == last_vgpr.into();
        if let Some(index) = function.lines.iter().position(misreads).filter(|_| target.has(Feature::ShiftCountBug)) {
            report.at(function, index, Rule::Hazard(Feature::ShiftCountBug), "the count is in the wave's last VGPR");
        }
    }
}
