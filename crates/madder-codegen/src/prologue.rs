//! What a wave must set up before it can reach scratch, from "Kernel Prolog" and "AMDPAL" in LLVM's user guide for AMDGPU.

use madder_emit::Emitter;
use madder_ir::Space;
use madder_isa::Opcode::*;
use madder_isa::{Inst, Operand, Reg};
use madder_object::{Inputs, KernelInfo};
use madder_target::{Feature, Target};

use crate::Launch;
use crate::paths::Path;

/// All 32 bits of the hardware registers that hold the base of scratch.
const SCRATCH_BASE_FIELDS: [i32; 2] = [31 << 11 | 20, 31 << 11 | 21];

/// The SGPRs that an HSA launch must fill for a kernel that uses scratch.
pub(crate) fn scratch_inputs(target: Target) -> Inputs {
    let mut inputs = Inputs::empty();
    inputs.set(Inputs::PRIVATE_SEGMENT_BUFFER, Path::of(Space::Private, target) == Path::Buffer);
    inputs.set(
        Inputs::FLAT_SCRATCH_INIT,
        target.has(Feature::FlatAddressing) && !target.has(Feature::ArchitectedScratch),
    );
    inputs
}

/// Where the descriptor of scratch is kept, if the target needs one.
pub(crate) fn scratch_descriptor(target: Target, launch: Option<Launch>) -> Option<Reg> {
    (Path::of(Space::Private, target) == Path::Buffer).then(|| launch.map_or(Reg::s(0), after_inputs))
}

fn after_inputs(launch: Launch) -> Reg {
    Reg::s((launch.sgprs as u16 + 1).next_multiple_of(4))
}

/// How many SGPRs the launch fills.
pub(crate) fn input_sgprs(target: Target, info: &KernelInfo, launch: Option<Launch>) -> u32 {
    let has_wave_offset = info.scratch_bytes > 0 && !scratch_inputs(target).is_empty();
    launch.map_or(info.scratch_offset_sgpr(target), |launch| launch.sgprs) + u32::from(has_wave_offset)
}

struct Prologue<'a> {
    emitter: &'a mut Emitter,
    target: Target,
    wave_offset: Reg,
}

/// Returns how many SGPRs it needs, if it needs more than the launch fills.
pub(crate) fn emit_prologue(emitter: &mut Emitter, target: Target, info: &KernelInfo, launch: Option<Launch>) -> u32 {
    if let Some(launch) = launch {
        let is_needed = info.scratch_bytes > 0 && !scratch_inputs(target).is_empty();
        let mut prologue = Prologue { emitter, target, wave_offset: Reg::s(launch.scratch_offset) };
        return if is_needed { prologue.set_up_from_table(launch) } else { 0 };
    }
    let mut prologue = Prologue { emitter, target, wave_offset: Reg::s(info.scratch_offset_sgpr(target) as u16) };
    if info.inputs.contains(Inputs::PRIVATE_SEGMENT_BUFFER) {
        prologue.add_to_address(Reg::s(0), Reg::s(0));
    }
    if info.inputs.contains(Inputs::FLAT_SCRATCH_INIT) {
        prologue.set_flat_scratch(Reg::s(info.first_sgpr(target, Inputs::FLAT_SCRATCH_INIT) as u16));
    }
    0
}

impl Prologue<'_> {
    fn set_up_from_table(&mut self, launch: Launch) -> u32 {
        let descriptor = after_inputs(launch);
        let table = descriptor.offset(4);
        self.emitter.push(Inst::new(S_GETPC_B64, &[table], &[]));
        self.emitter.push(Inst::new(S_MOV_B32, &[table], &[Reg::s(launch.global_table).into()]));
        self.emitter
            .push(Inst::new(S_LOAD_B128, &[descriptor], &[table.into()]).with_imm(launch.scratch_descriptor as i32));
        if Path::of(Space::Private, self.target) == Path::Buffer {
            self.add_to_address(descriptor, descriptor);
        } else {
            let high = descriptor.offset(1);
            self.emitter.push(Inst::new(S_AND_B32, &[high], &[high.into(), Operand::Const(0xffff)]));
            self.set_flat_scratch(descriptor);
        }
        u32::from(table.0) + 2
    }

    fn add_wave_offset(&mut self, to: Reg, from: Reg) {
        self.emitter.push(Inst::new(S_ADD_U32, &[to], &[from.into(), self.wave_offset.into()]));
    }

    fn add_to_address(&mut self, to: Reg, from: Reg) {
        self.add_wave_offset(to, from);
        self.emitter.push(Inst::new(S_ADDC_U32, &[to.offset(1)], &[from.offset(1).into(), Operand::Const(0)]));
    }

    fn set_flat_scratch(&mut self, given: Reg) {
        match Reg::flat_scratch(self.target) {
            Some(base) if self.target.has(Feature::GlobalInstructions) => self.add_to_address(base, given),
            // Here it holds the size of a work-item's scratch, and then an offset in units of 256 bytes.
            Some(base) => {
                self.add_wave_offset(given, given);
                self.emitter.push(Inst::new(S_MOV_B32, &[base], &[given.offset(1).into()]));
                self.emitter.push(Inst::new(S_LSHR_B32, &[base.offset(1)], &[given.into(), Operand::Const(8)]));
            }
            None => {
                self.add_to_address(given, given);
                for (half, field) in (0..).zip(SCRATCH_BASE_FIELDS) {
                    self.emitter.push(Inst::new(S_SETREG_B32, &[], &[given.offset(half).into()]).with_imm(field));
                }
            }
        }
    }
}
