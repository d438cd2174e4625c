//! What a kernel must set up before it can reach scratch, from "Kernel Prolog" in LLVM's user guide for AMDGPU.

use madder_emit::Emitter;
use madder_ir::Space;
use madder_isa::Opcode::*;
use madder_isa::{Inst, Operand, Reg};
use madder_object::{Inputs, KernelInfo};
use madder_target::{Feature, Target};

use crate::mir::SCRATCH_DESCRIPTOR;
use crate::paths::Path;

/// All 32 bits of the hardware registers that hold the base of scratch.
const SCRATCH_BASE_FIELDS: [i32; 2] = [31 << 11 | 20, 31 << 11 | 21];

/// The SGPRs that the launch must fill for a kernel that uses scratch.
pub(crate) fn scratch_inputs(target: Target) -> Inputs {
    let mut inputs = Inputs::empty();
    inputs.set(Inputs::PRIVATE_SEGMENT_BUFFER, Path::of(Space::Private, target) == Path::Buffer);
    inputs.set(
        Inputs::FLAT_SCRATCH_INIT,
        target.has(Feature::FlatAddressing) && !target.has(Feature::ArchitectedScratch),
    );
    inputs
}

/// How many SGPRs the launch fills.
pub(crate) fn input_sgprs(target: Target, info: &KernelInfo) -> u32 {
    let has_wave_offset = info.inputs.intersects(scratch_inputs(target));
    info.scratch_offset_sgpr(target) + u32::from(has_wave_offset)
}

pub(crate) fn emit_prologue(emitter: &mut Emitter, target: Target, info: &KernelInfo) {
    let add_wave_offset = |emitter: &mut Emitter, to: Reg, from: Reg| {
        let wave_offset = Reg::s(info.scratch_offset_sgpr(target) as u16);
        emitter.push(Inst::new(S_ADD_U32, &[to], &[from.into(), wave_offset.into()]));
    };
    let add_to_address = |emitter: &mut Emitter, to: Reg, from: Reg| {
        add_wave_offset(emitter, to, from);
        emitter.push(Inst::new(S_ADDC_U32, &[to.offset(1)], &[from.offset(1).into(), Operand::Const(0)]));
    };
    if info.inputs.contains(Inputs::PRIVATE_SEGMENT_BUFFER) {
        add_to_address(emitter, SCRATCH_DESCRIPTOR, SCRATCH_DESCRIPTOR);
    }
    if !info.inputs.contains(Inputs::FLAT_SCRATCH_INIT) {
        return;
    }
    let given = Reg::s(info.first_sgpr(target, Inputs::FLAT_SCRATCH_INIT) as u16);
    match Reg::flat_scratch(target) {
        Some(base) if target.has(Feature::GlobalInstructions) => add_to_address(emitter, base, given),
        // Here it holds the size of a work-item's scratch, and then an offset in units of 256 bytes.
        Some(base) => {
            add_wave_offset(emitter, given, given);
            emitter.push(Inst::new(S_MOV_B32, &[base], &[given.offset(1).into()]));
            emitter.push(Inst::new(S_LSHR_B32, &[base.offset(1)], &[given.into(), Operand::Const(8)]));
        }
        None => {
            add_to_address(emitter, given, given);
            for (half, field) in (0..).zip(SCRATCH_BASE_FIELDS) {
                emitter.push(Inst::new(S_SETREG_B32, &[], &[given.offset(half).into()]).with_imm(field));
            }
        }
    }
}
