//! Branches, waits, messages and the MODE register.

use madder_isa::{Inst, Operand, Reg};
use madder_object::FloatMode;

use super::operand::Source;
use super::{Machine, Next};
use crate::alu::Ty;
use crate::error::Trap;
use crate::waits::Queue;

const HW_MODE: u32 = 1;
const HW_SHADER_CYCLES: u32 = 29;
const MESSAGE_DEALLOC_VGPRS: u32 = 3;
const MESSAGE_GET_REALTIME: u32 = 0x83;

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
    Wait {
        vector: Option<u32>,
        lgkm: Option<u32>,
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
    pub fn prepare(inst: &Inst) -> Option<Self> {
        let (imm, words) = (inst.imm as u32 & 0xffff, inst.imm as i16);
        let (to, source) = (inst.defs[0].unwrap_or(Reg::NULL), inst.sources[0]);
        let branch = |on, if_zero| Self::Branch { on, if_zero, words };
        let (register, field) = (imm & 63, Field { shift: imm >> 6 & 31, width: (imm >> 11) + 1 });
        let has_no_register = source.reg().is_none_or(|reg| reg == Reg::NULL);
        Some(match inst.info().name {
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
            | "s_wakeup" => Self::Then(Next::Continue),
            // Stores take effect at once, and there is no vector cache.
            "s_waitcnt_vscnt" | "s_waitcnt_expcnt" | "buffer_gl0_inv" | "buffer_gl1_inv" | "s_gl1_inv" => {
                Self::Then(Next::Continue)
            }
            "s_sleep" => Self::Then(Next::Yield),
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
            "s_waitcnt" => Self::Wait { vector: Some(imm >> 10), lgkm: Some(imm >> 4 & 63) },
            "s_wait_idle" => Self::Wait { vector: Some(0), lgkm: Some(0) },
            "s_waitcnt_vmcnt" if has_no_register => Self::Wait { vector: Some(imm), lgkm: None },
            "s_waitcnt_lgkmcnt" if has_no_register => Self::Wait { vector: None, lgkm: Some(imm) },
            "s_round_mode" => Self::SetMode { field: Field { shift: 0, width: 4 }, value: Operand::Literal(imm) },
            "s_denorm_mode" => Self::SetMode { field: Field { shift: 4, width: 4 }, value: Operand::Literal(imm) },
            "s_setreg_b32" | "s_setreg_imm32_b32" if register == HW_MODE => Self::SetMode { field, value: source },
            "s_getreg_b32" if register == HW_MODE => Self::GetMode { field, to },
            "s_getreg_b32" if register == HW_SHADER_CYCLES => Self::GetCycles { field, to },
            "s_sendmsg_rtn_b32" if imm == MESSAGE_GET_REALTIME => Self::GetTime { to, dwords: 1 },
            "s_sendmsg_rtn_b64" if imm == MESSAGE_GET_REALTIME => Self::GetTime { to, dwords: 2 },
            "s_sendmsg" if imm == MESSAGE_DEALLOC_VGPRS => Self::ReleaseVectors,
            "s_dcache_inv" => Self::InvalidateScalarCache,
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
            Self::Wait { vector, lgkm } => {
                for (queue, count) in [
                    (Queue::VectorMemory, vector),
                    (Queue::Sampler, vector),
                    (Queue::Lds, lgkm),
                    (Queue::ScalarMemory, lgkm),
                ] {
                    count.into_iter().for_each(|count| wave.waits.wait(queue, count.into()));
                }
            }
            Self::SetMode { field, value } => {
                let value = Source::new(value, Ty::U32).uniform(wave)? << field.shift;
                wave.mode = mode_from_bits(mode_bits(wave.mode) & !field.mask() | value & field.mask());
            }
            Self::GetMode { field, to } => wave.set_scalar(to, 1, field.of(mode_bits(wave.mode)))?,
            Self::GetCycles { field, to } => wave.set_scalar(to, 1, field.of(machine.clock & 0xf_ffff))?,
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
