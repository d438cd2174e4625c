//! The immediates of scalar instructions as text.

use std::ops::RangeInclusive;

use madder_target::{InstructionSet, Target};

use super::parse::integer;
use crate::{AluDelay, DelayAlu, DepCtr, Inst, Message, Opcode, Props, Waitcnt};

/// Messages that take no operation, and the instruction sets that have them.
static MESSAGES: [(i32, &str, RangeInclusive<InstructionSet>); 14] = {
    use InstructionSet::*;
    [
        (1, "INTERRUPT", Gfx6..=Gfx12),
        (2, "HS_TESSFACTOR", Gfx11..=Gfx12),
        (Message::DEALLOC_VGPRS, "DEALLOC_VGPRS", Gfx11..=Gfx12),
        (7, "ORDERED_PS_DONE", Gfx9..=Gfx10_3),
        (9, "GS_ALLOC_REQ", Gfx9..=Gfx12),
        (10, "GET_DOORBELL", Gfx9..=Gfx10_3),
        (11, "GET_DDID", Gfx10_1..=Gfx10_3),
        (128, "RTN_GET_DOORBELL", Gfx11..=Gfx12),
        (129, "RTN_GET_DDID", Gfx11..=Gfx12),
        (130, "RTN_GET_TMA", Gfx11..=Gfx12),
        (Message::GET_REALTIME, "RTN_GET_REALTIME", Gfx11..=Gfx12),
        (132, "RTN_SAVE_WAVE", Gfx11..=Gfx12),
        (133, "RTN_GET_TBA", Gfx11..=Gfx12),
        (134, "RTN_GET_TBA_TO_PC", Gfx11..=Gfx12),
    ]
};

/// Hardware registers, and the instruction sets that have them. GFX12 also puts `WAVE_` before some of these names.
static HARDWARE_REGISTERS: [(i32, &str, RangeInclusive<InstructionSet>); 14] = {
    use InstructionSet::*;
    [
        (1, "MODE", Gfx6..=Gfx12),
        (2, "STATUS", Gfx6..=Gfx12),
        (3, "TRAPSTS", Gfx6..=Gfx11_5),
        (4, "HW_ID", Gfx6..=Gfx950),
        (5, "GPR_ALLOC", Gfx6..=Gfx12),
        (6, "LDS_ALLOC", Gfx6..=Gfx12),
        (7, "IB_STS", Gfx6..=Gfx12),
        (15, "SH_MEM_BASES", Gfx9..=Gfx11_5),
        (20, "FLAT_SCR_LO", Gfx10_1..=Gfx11_5),
        (21, "FLAT_SCR_HI", Gfx10_1..=Gfx11_5),
        (23, "HW_ID1", Gfx10_1..=Gfx12),
        (29, "SHADER_CYCLES", Gfx10_3..=Gfx11_5),
        (29, "SHADER_CYCLES_LO", Gfx12..=Gfx12),
        (30, "SHADER_CYCLES_HI", Gfx12..=Gfx12),
    ]
};

fn rows_of(
    table: &'static [(i32, &str, RangeInclusive<InstructionSet>)],
    target: Target,
) -> impl Iterator<Item = (i32, &'static str)> {
    table.iter().filter(move |row| row.2.contains(&target.instruction_set())).map(|row| (row.0, row.1))
}

pub(super) fn print(inst: &Inst, target: Target) -> String {
    let imm = inst.imm & 0xffff;
    let symbolic = match inst.opcode {
        _ if inst.info().has(Props::BRANCH) => Some((imm as i16).to_string()),
        Opcode::S_WAITCNT => {
            let wait = Waitcnt::unpack(imm, target);
            (wait.pack(target) == imm).then(|| wait.to_string())
        }
        Opcode::S_WAITCNT_DEPCTR => {
            (imm & !DepCtr::NO_WAIT == 0 && target.instruction_set() >= InstructionSet::Gfx10_3).then(|| {
                let waits = DepCtr::ALL.iter().filter_map(|counter| Some(format!("{counter}({})", counter.get(imm)?)));
                waits.collect::<Vec<_>>().join(" ")
            })
        }
        Opcode::S_DELAY_ALU => DelayAlu::unpack(imm).map(|delay| delay.to_string()),
        Opcode::S_GETREG_B32 | Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32 => {
            let name = rows_of(&HARDWARE_REGISTERS, target)
                .find(|row| row.0 == imm & 63)
                .map_or((imm & 63).to_string(), |row| format!("HW_REG_{}", row.1));
            Some(format!("hwreg({name}, {}, {})", imm >> 6 & 31, (imm >> 11) + 1))
        }
        Opcode::S_NOP | Opcode::S_ENDPGM => Some(imm.to_string()),
        Opcode::S_SENDMSG | Opcode::S_SENDMSG_RTN_B32 | Opcode::S_SENDMSG_RTN_B64 => {
            rows_of(&MESSAGES, target).find(|row| row.0 == imm).map(|row| format!("sendmsg(MSG_{})", row.1))
        }
        _ => None,
    };
    symbolic.filter(|text| !text.is_empty()).unwrap_or_else(|| format!("{imm:#x}"))
}

fn below(limit: i32, text: &str) -> Option<i32> {
    i32::try_from(integer(text.trim())?).ok().filter(|value| (0..limit).contains(value))
}

fn delay_code(name: &str) -> Option<i32> {
    (0..16).find(|&code| AluDelay::from_code(code).map_or("NO_DEP".into(), |delay| delay.to_string()) == name)
}

fn hardware_register(arguments: &str, target: Target) -> Option<i32> {
    let mut arguments = arguments.split(',').map(str::trim);
    let name = arguments.next()?;
    let short_name = name.trim_start_matches("HW_REG_").trim_start_matches("WAVE_");
    let number = rows_of(&HARDWARE_REGISTERS, target)
        .find(|row| row.1 == short_name)
        .map(|row| row.0)
        .or_else(|| below(64, name))?;
    let offset = arguments.next().map_or(Some(0), |text| below(32, text))?;
    let size = arguments.next().map_or(Some(32), |text| below(33, text)).filter(|&size| size > 0)?;
    arguments.next().is_none().then_some(number | offset << 6 | (size - 1) << 11)
}

fn message(arguments: &str, target: Target) -> Option<i32> {
    let mut arguments = arguments.split(',').map(str::trim);
    let number = match arguments.next()? {
        "MSG_GS" if target.generation() < 11 => 2,
        "MSG_GS_DONE" if target.generation() < 11 => 3,
        name => rows_of(&MESSAGES, target)
            .find(|row| name.strip_prefix("MSG_") == Some(row.1))
            .map_or_else(|| below(256, name), |row| Some(row.0))?,
    };
    let operation = arguments.next().map_or(Some(0), |text| {
        let names = ["GS_OP_NOP", "GS_OP_CUT", "GS_OP_EMIT", "GS_OP_EMIT_CUT"];
        names.iter().position(|name| *name == text).map_or_else(|| below(8, text), |index| Some(index as i32))
    })?;
    let stream = arguments.next().map_or(Some(0), |text| below(4, text))?;
    arguments.next().is_none().then_some(number | operation << 4 | stream << 8)
}

/// The immediate that terms such as `vmcnt(0)` stand for together.
pub(super) fn parse(opcode: Opcode, terms: &[&str], target: Target) -> Option<i32> {
    let mut imm = match opcode {
        Opcode::S_WAITCNT => Waitcnt::NONE.pack(target),
        Opcode::S_WAITCNT_DEPCTR if target.instruction_set() < InstructionSet::Gfx10_3 => {
            DepCtr::HOLD_CNT.drain(DepCtr::NO_WAIT)
        }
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
                hardware_register(argument, target)?
            }
            (Opcode::S_SET_GPR_IDX_MODE | Opcode::S_SET_GPR_IDX_ON, "gpr_idx") => {
                let bit = |name: &str| ["SRC0", "SRC1", "SRC2", "DST"].iter().position(|known| *known == name.trim());
                argument.split_terminator(',').try_fold(0, |bits, name| Some(bits | 1 << bit(name)?))?
            }
            (_, "sendmsg") => message(argument, target)?,
            _ => return None,
        };
    }
    Some(imm)
}

/// The pattern of a `ds_swizzle_b32` from the arguments of `swizzle()`.
pub(super) fn swizzle(arguments: &str) -> Option<i32> {
    let arguments: Vec<_> = arguments.split(',').map(str::trim).collect();
    let group = |text| below(33, text).filter(|size| size.count_ones() == 1);
    let masks = |and: i32, or: i32, xor: i32| and | or << 5 | xor << 10;
    Some(match arguments[..] {
        ["QUAD_PERM", a, b, c, d] => {
            [d, c, b, a].into_iter().try_fold(0, |lanes, lane| Some(lanes << 2 | below(4, lane)?))? | 0x8000
        }
        ["SWAP", size] => masks(31, 0, group(size).filter(|&size| size < 32)?),
        ["REVERSE", size] => masks(31, 0, group(size)? - 1),
        ["BROADCAST", size, lane] => masks(32 - group(size)?, below(group(size)?, lane)?, 0),
        ["ROTATE", direction, count] => 0xc000 | below(2, direction)? << 10 | below(32, count)? << 5,
        ["FFT", mask] => 0xe000 | below(32, mask)?,
        ["BITMASK_PERM", bits] if bits.len() == 7 => bits.trim_matches('"').chars().try_fold(0, |pattern, bit| {
            let known = [('0', 0), ('1', masks(0, 1, 0)), ('p', masks(1, 0, 0)), ('i', masks(1, 0, 1))];
            Some(pattern << 1 | known.into_iter().find(|known| known.0 == bit)?.1)
        })?,
        _ => return None,
    })
}
