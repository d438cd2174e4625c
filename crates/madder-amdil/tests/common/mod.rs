//! Compiles a program for one processor of each encoding, and runs it on the emulator.

#![allow(dead_code)]

use madder::{Compiler, Input, Options, Target};
use madder_emu::{ArgValue, Emulator, Grid};
use madder_object::CodeObject;

pub const TARGETS: [&str; 4] = ["gfx600", "gfx900", "gfx1100", "gfx1201"];

#[derive(Clone)]
pub enum Argument {
    Buffer(Vec<u32>),
    Value(Vec<u8>),
    Local(u32),
    Null,
}

pub fn word(word: u32) -> Argument {
    Argument::Value(word.to_le_bytes().into())
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    /// Of each argument that is a buffer.
    pub buffers: Vec<Vec<u32>>,
    pub printed: String,
}

pub fn compile(input: Input, target: &str) -> CodeObject {
    let compiled = Compiler::default().compile(&[input], &Options::new(target.parse::<Target>().unwrap()));
    let object = CodeObject::read(&compiled.unwrap_or_else(|error| panic!("{error}")).bytes).unwrap();
    assert_eq!(madder_analysis::check(&object), []);
    object
}

/// Runs the last kernel, and also returns how many instructions it executed.
pub fn launch(object: &CodeObject, grid: Grid, arguments: &[Argument]) -> (Outcome, u64) {
    let (mut emulator, mut buffers) = (Emulator::new(object).unwrap(), Vec::new());
    emulator.check_races = true;
    let mut values = Vec::new();
    for argument in arguments {
        values.push(match argument {
            Argument::Buffer(words) => {
                let buffer = emulator.allocate("a buffer", words.iter().flat_map(|word| word.to_le_bytes()).collect());
                buffers.push_mut(buffer.unwrap()).argument()
            }
            Argument::Value(bytes) => ArgValue::Bytes(bytes),
            Argument::Local(bytes) => ArgValue::Lds(*bytes),
            Argument::Null => ArgValue::Address(0),
        });
    }
    let launched = emulator.launch(&object.kernels.last().unwrap().name, &grid, &values);
    let statistics = launched.unwrap_or_else(|error| panic!("{}: {error}", object.target));
    let words = |buffer| emulator.contents(buffer).as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let buffers = buffers.into_iter().map(words).collect();
    (Outcome { buffers, printed: emulator.printed_text() }, statistics.instructions)
}

/// The outcome on each target.
pub fn run_each(text: &str, grid: Grid, arguments: &[Argument]) -> [Outcome; 4] {
    madder_amdil::translate(text.as_bytes(), &Default::default())
        .unwrap()
        .functions
        .iter()
        .for_each(|function| madder_ir::verify(function).unwrap());
    TARGETS.map(|target| launch(&compile(Input::new(text.as_bytes()), target), grid, arguments).0)
}

/// The outcome, which must be the same on all targets.
pub fn run(text: &str, grid: Grid, arguments: &[Argument]) -> Outcome {
    let [first, others @ ..] = run_each(text, grid, arguments);
    others.iter().for_each(|other| assert_eq!(*other, first));
    first
}

/// A kernel as Catalyst lays it out. `r1021`, `r1022` and `r1023` are the global, the local and the group's id.
pub fn catalyst(metadata: &str, body: &str) -> String {
    format!(
        "il_cs_2_0
        dcl_cb cb0[15] ; what the runtime knows
        dcl_literal l0, 0, 1, 2, 4
        call 1024;$
        endmain
        func 1024 ; __OpenCL_test_kernel
        dcl_max_thread_per_group 256
        dcl_lds_id(1) 32768
        dcl_raw_uav_id(11)
        dcl_arena_uav_id(8)
        dcl_cb cb1[8]
        mov r1022.xyz0, vTidInGrp0.xyz
        mov r1023.xyz0, vThreadGrpId0.xyz
        imad r1021.xyz0, r1023.xyzz, cb0[1].xyzz, r1022.xyzz
        iadd r1021.xyz0, r1021.xyz0, cb0[6].xyz0
        call 1025
        ret
        endfunc
        ;ARGSTART:__OpenCL_test_kernel
        ;uniqueid:1024
        {metadata}
        ;ARGEND:__OpenCL_test_kernel
        func 1025
        {body}
        ret
        endfunc
        end"
    )
}
