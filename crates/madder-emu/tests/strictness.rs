//! Small kernels that are right, and the same with one mistake each, which the emulator must report.

mod common;

use common::{BUFFER, DATA, OFFSET, copy, kernel, store, wait, words};
use madder_emu::{Emulator, Error, Grid};
use madder_isa::{Inst, Opcode, Operand, Reg};
use madder_target::Wave;

const ITEMS: u32 = 128;

fn load(to: Reg) -> Inst {
    Inst::new(Opcode::GLOBAL_LOAD_B32, &[to], &[OFFSET.into(), BUFFER.into()])
}

/// Runs `body` in one workgroup on a buffer of the words 1, 2, 3...
fn run_in(wave: Wave, body: &[Inst]) -> Result<Vec<u32>, Error> {
    let object = kernel(wave, 8, 1, body);
    let mut emulator = Emulator::new(&object)?;
    (emulator.check_races, emulator.check_uninitialised, emulator.instruction_limit) = (true, true, 10_000);
    let buffer = emulator.allocate("the buffer", (1..=ITEMS).flat_map(u32::to_le_bytes).collect())?;
    emulator.launch("k", &Grid::linear(ITEMS, ITEMS), &[buffer.argument()])?;
    Ok(words(emulator.contents(buffer)))
}

fn run(body: &[Inst]) -> Vec<u32> {
    let result = run_in(Wave::W32, body).unwrap();
    assert_eq!(run_in(Wave::W64, body).unwrap(), result);
    result
}

#[track_caller]
fn assert_faults(body: &[Inst], expected: &str) {
    for wave in [Wave::W32, Wave::W64] {
        let message = run_in(wave, body).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_fault_names_the_instruction_and_the_lane() {
    assert_eq!(
        run_in(Wave::W32, &[load(DATA).with_imm(4)]).unwrap_err().to_string(),
        "an access of 4 bytes at offset 512 of the buffer, which has 512 bytes\n  \
         at k+0x10: global_load_b32 v1, v0, s[2:3] offset:4\n  \
         in workgroup [0, 0, 0], wave 3, lane 31 (work-item [127, 0, 0])"
    );
}

#[test]
fn vector_loads_return_in_order() {
    let (first, second) = (load(DATA), load(Reg::v(2)));
    assert_eq!(run(&[first, second, wait(Some(1), None), store(DATA)])[5], 6);
    assert_faults(&[first, second, wait(Some(1), None), store(Reg::v(2))], "`s_waitcnt vmcnt(0)` is missing");
    assert_faults(&[first, copy(OFFSET)], "v1 is used while a load may still write it");
}

#[test]
fn scalar_loads_return_in_any_order() {
    let [first, second] = [4, 5].map(|to| Inst::new(Opcode::S_LOAD_B32, &[Reg::s(to)], &[BUFFER.into()]));
    assert_faults(&[first, second, wait(None, Some(1)), copy(Reg::s(4))], "`s_waitcnt lgkmcnt(0)` is missing");
}

#[test]
fn the_scalar_cache_misses_vector_stores_until_it_is_invalidated() {
    let body = |between| {
        let reload = Inst::new(Opcode::S_LOAD_B32, &[Reg::s(4)], &[BUFFER.into()]).with_imm(4);
        [store(OFFSET), Inst::immediate(between, 0), reload, wait(None, Some(0)), copy(Reg::s(4)), store(DATA)]
    };
    assert_eq!(run(&body(Opcode::S_NOP))[0], 2);
    assert_eq!(run(&body(Opcode::S_DCACHE_INV))[0], 4);
}

#[test]
fn registers_start_as_junk_and_end_where_the_descriptor_says() {
    assert!(run_in(Wave::W32, &[store(DATA)]).unwrap().iter().all(|&word| f32::from_bits(word).is_nan()));
    assert_faults(&[store(Reg::v(8))], "v8 is used, but the wave has 8 VGPRs");
}

#[test]
fn waves_share_lds_only_across_a_wait_and_a_barrier() {
    let write = Inst::new(Opcode::DS_STORE_B32, &[], &[OFFSET.into(), OFFSET.into()]);
    let mirror = Inst::new(Opcode::V_XOR_B32, &[DATA], &[Operand::Const(4 * ITEMS - 4), OFFSET.into()]);
    let read = Inst::new(Opcode::DS_LOAD_B32, &[DATA], &[DATA.into()]);
    let (drain, barrier) = (wait(None, Some(0)), Inst::immediate(Opcode::S_BARRIER, 0));
    assert_eq!(run(&[write, mirror, drain, barrier, read, drain, store(DATA)])[1], 4 * ITEMS - 8);
    assert_faults(&[write, mirror, drain, read], "a load from LDS that nothing has written");
    assert_faults(&[write, drain, barrier, mirror, read, write], "a race at offset");
    assert_faults(&[write, mirror, barrier, read], "a race at offset");
    assert_faults(&[write.with_imm(4)], "offset 512 of LDS");
}

#[test]
fn waves_must_meet_at_one_barrier() {
    let body = [
        Inst::new(Opcode::V_READFIRSTLANE_B32, &[Reg::s(4)], &[OFFSET.into()]),
        Inst::new(Opcode::S_CMP_EQ_U32, &[], &[Reg::s(4).into(), Operand::Const(0)]),
        Inst::immediate(Opcode::S_CBRANCH_SCC1, 1),
        Inst::immediate(Opcode::S_BARRIER, 0),
        Inst::immediate(Opcode::S_BARRIER, 0),
    ];
    assert_faults(&body, "a divergent barrier");
}

#[test]
fn an_endless_loop_is_stopped() {
    assert_faults(&[Inst::immediate(Opcode::S_BRANCH, -1)], "has not ended after 10000 instructions");
}

#[test]
fn dpp_leaves_lanes_without_a_source_alone() {
    let shift = madder_isa::Dpp16 { bound_ctrl: false, ..madder_isa::Dpp16::new(madder_isa::Dpp16::ROW_SHR + 2) };
    let result = run(&[copy(Operand::Const(7)), copy(OFFSET).with_extra(madder_isa::Extra::Dpp16(shift)), store(DATA)]);
    assert_eq!(result[14..20], [48, 52, 7, 7, 64, 68]);
}
