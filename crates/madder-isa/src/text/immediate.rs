//! The immediates of scalar instructions as text.

use madder_target::Target;

use super::parse::integer;
use crate::{AluDelay, DelayAlu, DepCtr, Inst, Message, Opcode, Props, Waitcnt};

const MESSAGES: [(Opcode, i32, &str); 3] = [
    (Opcode::S_SENDMSG, 1, "MSG_INTERRUPT"),
    (Opcode::S_SENDMSG, Message::DEALLOC_VGPRS, "MSG_DEALLOC_VGPRS"),
    (Opcode::S_SENDMSG_RTN_B64, Message::GET_REALTIME, "MSG_RTN_GET_REALTIME"),
];

/// The hardware registers that have the same name and number on every generation.
const HARDWARE_REGISTERS: [(i32, &str); 5] =
    [(1, "HW_REG_MODE"), (2, "HW_REG_STATUS"), (5, "HW_REG_GPR_ALLOC"), (6, "HW_REG_LDS_ALLOC"), (7, "HW_REG_IB_STS")];

pub(super) fn print(inst: &Inst, target: Target) -> String {
    let imm = inst.imm & 0xffff;
    let symbolic = match inst.opcode {
        _ if inst.info().has(Props::BRANCH) => Some((imm as i16).to_string()),
        Opcode::S_WAITCNT => {
            let wait = Waitcnt::unpack(imm, target);
            (wait.pack(target) == imm).then(|| wait.to_string())
        }
        Opcode::S_WAITCNT_DEPCTR => (imm & !DepCtr::NO_WAIT == 0).then(|| {
            let waits = DepCtr::ALL.iter().filter_map(|counter| Some(format!("{counter}({})", counter.get(imm)?)));
            waits.collect::<Vec<_>>().join(" ")
        }),
        Opcode::S_DELAY_ALU => DelayAlu::unpack(imm).map(|delay| delay.to_string()),
        Opcode::S_GETREG_B32 | Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32 => {
            let name = HARDWARE_REGISTERS
                .iter()
                .find(|row| row.0 == imm & 63)
                .map_or((imm & 63).to_string(), |row| row.1.into());
            Some(format!("hwreg({name}, {}, {})", imm >> 6 & 31, (imm >> 11) + 1))
        }
        Opcode::S_NOP | Opcode::S_ENDPGM => Some(imm.to_string()),
        opcode => MESSAGES.iter().find(|row| (row.0, row.1) == (opcode, imm)).map(|row| format!("sendmsg({})", row.2)),
    };
    symbolic.filter(|text| !text.is_empty()).unwrap_or_else(|| format!("{imm:#x}"))
}

fn below(limit: i32, text: &str) -> Option<i32> {
    i32::try_from(integer(text.trim())?).ok().filter(|value| (0..limit).contains(value))
}

fn delay_code(name: &str) -> Option<i32> {
    (0..16).find(|&code| AluDelay::from_code(code).map_or("NO_DEP".into(), |delay| delay.to_string()) == name)
}

fn hardware_register(arguments: &str) -> Option<i32> {
    let mut arguments = arguments.split(',').map(str::trim);
    let name = arguments.next()?;
    let number = HARDWARE_REGISTERS.iter().find(|row| row.1 == name).map(|row| row.0).or_else(|| below(64, name))?;
    let offset = arguments.next().map_or(Some(0), |text| below(32, text))?;
    let size = arguments.next().map_or(Some(32), |text| below(33, text)).filter(|&size| size > 0)?;
    arguments.next().is_none().then_some(number | offset << 6 | (size - 1) << 11)
}

/// The immediate that terms such as `vmcnt(0)` stand for together.
pub(super) fn parse(opcode: Opcode, terms: &[&str], target: Target) -> Option<i32> {
    let mut imm = match opcode {
        Opcode::S_WAITCNT => Waitcnt::NONE.pack(target),
        Opcode::S_WAITCNT_DEPCTR => DepCtr::NO_WAIT,
        _ => 0,
    };
    for term in terms.iter().filter(|term| !matches!(**term, "|" | "&")) {
        let (name, argument) = term.strip_suffix(')')?.split_once('(')?;
        let count = || below(64, argument).map(|count| count as u8);
        imm = match (opcode, name) {
            (Opcode::S_WAITCNT, "vmcnt") => imm & Waitcnt { vm: Some(count()?), ..Waitcnt::NONE }.pack(target),
            (Opcode::S_WAITCNT, "expcnt") => imm & Waitcnt { exp: Some(count()?), ..Waitcnt::NONE }.pack(target),
            (Opcode::S_WAITCNT, "lgkmcnt") => imm & Waitcnt { lgkm: Some(count()?), ..Waitcnt::NONE }.pack(target),
            (Opcode::S_WAITCNT_DEPCTR, _) => {
                DepCtr::ALL.iter().find(|counter| counter.to_string() == name)?.with_count(imm, count()?)?
            }
            (Opcode::S_DELAY_ALU, "instid0") => imm | delay_code(argument)?,
            (Opcode::S_DELAY_ALU, "instid1") => imm | delay_code(argument)? << 7,
            (Opcode::S_DELAY_ALU, "instskip") => {
                imm | (["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"]
                    .iter()
                    .position(|skip| *skip == argument)? as i32)
                    << 4
            }
            (Opcode::S_GETREG_B32 | Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32, "hwreg") => {
                hardware_register(argument)?
            }
            (_, "sendmsg") => MESSAGES.iter().find(|row| (row.0, row.2) == (opcode, argument))?.1,
            _ => return None,
        };
    }
    Some(imm)
}
