//! Branches, waits, messages and the MODE register.

use madder_isa::{Inst, Operand, OperandType, Reg, Wait};
use madder_object::FloatMode;
use madder_target::{Feature, Target};

use super::operand::Source;
use super::{Machine, Next};
use crate::alu::Ty;
use crate::error::Trap;
use crate::waits::Queue;

const HW_MODE: u32 = 1;
const HW_FLAT_SCRATCH: [u32; 2] = [20, 21];
const HW_SHADER_CYCLES: u32 = 29;
const MESSAGE_DEALLOC_VGPRS: u32 = 3;
const MESSAGE_GET_REALTIME: u32 = 0x83;
/// The bits of M0 that hold the index of VGPRs, and which operands it applies to.
const INDEX: u64 = 0xff;
const INDEX_MODE: u64 = 0xf000;

pub(crate) enum Control {
    Then(Next),
    Trap,
    /// Branches if the lane mask or SCC is zero, or if it is not.
    Branch {
        on: Reg,
        if_zero: bool,
        words: i16,
    },
    /// Saves the address of the next instruction, and jumps to an address or by a distance.
    Link {
        save: Reg,
        address: Option<Reg>,
        words: i16,
    },
    Wait(Wait),
    /// Counts as a load that has no result.
    InvalidateVectorCache,
    SignalBarrier,
    WaitAtBarrier,
    SetFlatScratch {
        half: usize,
        value: Operand,
    },
    /// Sets some bits of M0 to a value, and turns the indexing of VGPRs on or off.
    IndexVgprs {
        bits: [(u64, Operand); 2],
        turn: Option<bool>,
    },
    SetMode {
        field: Field,
        value: Operand,
    },
    GetMode {
        field: Field,
        to: Reg,
    },
    GetCycles {
        field: Field,
        to: Reg,
    },
    GetTime {
        to: Reg,
        dwords: u32,
    },
    ReleaseVectors,
    InvalidateScalarCache,
}

/// Some bits of a hardware register.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    shift: u32,
    width: u32,
}

impl Field {
    fn mask(self) -> u64 {
        ((1 << self.width) - 1) << self.shift
    }

    fn of(self, register: u64) -> u64 {
        (register & self.mask()) >> self.shift
    }
}

impl Control {
    pub fn prepare(inst: &Inst, target: Target) -> Option<Self> {
        let (imm, words) = (inst.imm as u32 & 0xffff, inst.imm as i16);
        let (to, source) = (inst.defs[0].unwrap_or(Reg::NULL), inst.sources[0]);
        let branch = |on, if_zero| Self::Branch { on, if_zero, words };
        let (register, field) = (imm & 63, Field { shift: imm >> 6 & 31, width: (imm >> 11) + 1 });
        let has_no_register = source.reg().is_none_or(|reg| reg == Reg::NULL);
        Some(match inst.opcode.name() {
            "s_nop"
            | "v_nop"
            | "s_delay_alu"
            | "s_clause"
            | "s_waitcnt_depctr"
            | "s_setprio"
            | "s_version"
            | "s_set_inst_prefetch_distance"
            | "s_icache_inv"
            | "v_pipeflush"
            | "s_wait_event"
            | "s_wakeup" => Self::Then(Next::Continue),
            // Stores take effect at once, and there is no vector cache.
            "buffer_gl0_inv" | "buffer_gl1_inv" | "s_gl1_inv" | "buffer_inv" | "buffer_invl2" | "buffer_wbl2"
            | "buffer_wbinvl1" | "buffer_wbinvl1_vol" | "buffer_wbinvl1_sc" | "global_wb" | "global_wbinv"
            | "s_dcache_wb" | "s_dcache_wb_vol" => Self::Then(Next::Continue),
            name if name.contains("_prefetch_") => Self::Then(Next::Continue),
            "global_inv" => Self::InvalidateVectorCache,
            "s_barrier_signal" if source.value(OperandType::B32) == Some(u32::MAX.into()) => Self::SignalBarrier,
            "s_barrier_wait" if words == -1 => Self::WaitAtBarrier,
            "s_set_gpr_idx_on" => {
                Self::IndexVgprs { bits: [(INDEX, source), (INDEX_MODE, inst.sources[1])], turn: Some(true) }
            }
            "s_set_gpr_idx_idx" => Self::IndexVgprs { bits: [(INDEX, source); 2], turn: None },
            "s_set_gpr_idx_mode" => Self::IndexVgprs { bits: [(INDEX_MODE, Operand::Literal(imm)); 2], turn: None },
            "s_set_gpr_idx_off" => Self::IndexVgprs { bits: [(0, Operand::None); 2], turn: Some(false) },
            "s_sleep" | "s_sleep_var" => Self::Then(Next::Yield),
            "s_barrier" => Self::Then(Next::Barrier),
            "s_endpgm" => Self::Then(Next::End),
            "s_trap" => Self::Trap,
            "s_branch" => branch(Reg::NULL, true),
            "s_cbranch_scc0" => branch(Reg::SCC, true),
            "s_cbranch_scc1" => branch(Reg::SCC, false),
            "s_cbranch_vccz" => branch(Reg::VCC, true),
            "s_cbranch_vccnz" => branch(Reg::VCC, false),
            "s_cbranch_execz" => branch(Reg::EXEC, true),
            "s_cbranch_execnz" => branch(Reg::EXEC, false),
            "s_getpc_b64" => Self::Link { save: to, address: None, words: 0 },
            "s_call_b64" => Self::Link { save: to, address: None, words },
            "s_setpc_b64" | "s_swappc_b64" => Self::Link { save: to, address: Some(source.reg()?), words: 0 },
            name if name.starts_with("s_wait") && has_no_register => Self::Wait(Wait::of(inst, target)),
            "s_round_mode" => Self::SetMode { field: Field { shift: 0, width: 4 }, value: Operand::Literal(imm) },
            "s_denorm_mode" => Self::SetMode { field: Field { shift: 4, width: 4 }, value: Operand::Literal(imm) },
            "s_setreg_b32" | "s_setreg_imm32_b32" if register == HW_MODE => Self::SetMode { field, value: source },
            "s_setreg_b32" if HW_FLAT_SCRATCH.contains(&register) && field.width == 32 && target.generation() == 10 => {
                Self::SetFlatScratch { half: register as usize & 1, value: source }
            }
            "s_memtime" | "s_memrealtime" => Self::GetTime { to, dwords: 2 },
            "s_getreg_b32" if register == HW_SHADER_CYCLES + 1 && target.generation() >= 12 => {
                Self::GetCycles { field: Field { shift: 32, ..field }, to }
            }
            "s_getreg_b32" if register == HW_MODE => Self::GetMode { field, to },
            "s_getreg_b32" if register == HW_SHADER_CYCLES => Self::GetCycles { field, to },
            "s_sendmsg_rtn_b32" if imm == MESSAGE_GET_REALTIME => Self::GetTime { to, dwords: 1 },
            "s_sendmsg_rtn_b64" if imm == MESSAGE_GET_REALTIME => Self::GetTime { to, dwords: 2 },
            "s_sendmsg" if imm == MESSAGE_DEALLOC_VGPRS && target.has(Feature::EarlyVgprRelease) => {
                Self::ReleaseVectors
            }
            "s_dcache_inv" | "s_dcache_inv_vol" => Self::InvalidateScalarCache,
            _ => return None,
        })
    }

    pub fn execute(&self, machine: &mut Machine) -> Result<Next, Trap> {
        let wave = &mut *machine.wave;
        let relative = |words: i16| machine.following.wrapping_add_signed(4 * i64::from(words));
        match *self {
            Self::Then(next) => return Ok(next),
            Self::Trap => return Err(Trap::new("the kernel trapped")),
            Self::Branch { on, if_zero, words } => {
                if (wave.mask(on)? == 0) == if_zero {
                    return Ok(Next::Jump(relative(words)));
                }
            }
            Self::Link { save, address, words } => {
                let absolute = address.map(|reg| wave.scalar(reg, 2)).transpose()?;
                wave.set_scalar(save, 2, machine.base + machine.following)?;
                return Ok(Next::Jump(absolute.map_or(relative(words), |address| address.wrapping_sub(machine.base))));
            }
            Self::Wait(wait) => wave.waits.wait(wait),
            Self::InvalidateVectorCache => _ = wave.waits.issue(Queue::VectorMemory),
            Self::SignalBarrier => wave.has_signalled = true,
            Self::WaitAtBarrier if std::mem::take(&mut wave.has_signalled) => return Ok(Next::Barrier),
            Self::WaitAtBarrier => return Err(Trap::new("the wave waits at a barrier that it has not signalled")),
            Self::SetFlatScratch { half, value } => {
                wave.flat_scratch[half] = Source::new(value, Ty::U32).uniform(wave)? as u32
            }
            Self::IndexVgprs { bits, turn } => {
                for (mask, value) in bits.into_iter().filter(|bits| bits.0 != 0) {
                    let value = Source::new(value, Ty::U32).uniform(wave)? << mask.trailing_zeros();
                    wave.set_scalar(Reg::M0, 1, wave.scalar(Reg::M0, 1)? & !mask | value & mask)?;
                }
                wave.indexes_vgprs = turn.unwrap_or(wave.indexes_vgprs);
            }
            Self::SetMode { field, value } => {
                let value = Source::new(value, Ty::U32).uniform(wave)? << field.shift;
                wave.mode = mode_from_bits(mode_bits(wave.mode) & !field.mask() | value & field.mask());
            }
            Self::GetMode { field, to } => wave.set_scalar(to, 1, field.of(mode_bits(wave.mode)))?,
            Self::GetCycles { field, to } => {
                let bits = if machine.target.generation() >= 12 { u64::MAX } else { 0xf_ffff };
                wave.set_scalar(to, 1, field.of(machine.clock & bits))?
            }
            Self::GetTime { to, dwords } => {
                wave.set_scalar(to, dwords, machine.clock)?;
                wave.waits.issue(Queue::ScalarMemory);
                (0..dwords)
                    .try_for_each(|dword| wave.waits.reserve(to.offset(dword as u16), &[Queue::ScalarMemory]))?;
            }
            Self::ReleaseVectors => wave.release_vectors(),
            Self::InvalidateScalarCache => machine.memory.invalidate_scalar_cache(),
        }
        Ok(Next::Continue)
    }
}

fn mode_bits(mode: FloatMode) -> u64 {
    let pairs = mode.round_32 | mode.round_16_64 << 2 | mode.denorm_32 << 4 | mode.denorm_16_64 << 6;
    u64::from(pairs) | u64::from(mode.dx10_clamp) << 8 | u64::from(mode.ieee) << 9 | u64::from(mode.f16_saturates) << 23
}

fn mode_from_bits(bits: u64) -> FloatMode {
    let [round_32, round_16_64, denorm_32, denorm_16_64] = [0, 2, 4, 6].map(|at| (bits >> at) as u8 & 3);
    let [dx10_clamp, ieee, f16_saturates] = [8, 9, 23].map(|at| bits >> at & 1 != 0);
    FloatMode { round_32, round_16_64, denorm_32, denorm_16_64, dx10_clamp, ieee, f16_saturates }
}
