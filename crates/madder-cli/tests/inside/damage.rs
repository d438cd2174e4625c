//! Inputs of the kinds that fuzzing has found.

use crate::common::Folder;

#[track_caller]
fn assert_refused(command: &str, name: &str, contents: &str, expected: &str) {
    let (status, message) = Folder::with(&[(name, contents)]).status(&format!("madder {command} {name} -o out"));
    assert!(status == 1 && message.contains(expected), "{message}");
}

#[test]
fn a_name_that_elf_cannot_hold_is_refused() {
    let il = include_str!("../../../madder-amdil/tests/twins/sum.il").replace("_sum_", "_s\0m_");
    assert_refused("compile", "a.il", &il, "zero byte");
    for text in [".globl \"a\0b\"\n\"a\0b\": s_endpgm", "k: s_endpgm\n.set \"a\0b\", k"] {
        assert_refused("asm --target gfx1100", "a.s", text, "zero byte");
    }
}

#[test]
fn a_private_pointer_to_no_variable_still_gets_scratch() {
    let kernel =
        "OpCapability Addresses\nOpCapability Kernel\nOpMemoryModel Physical64 OpenCL\nOpEntryPoint Kernel %k \"k\"
        %void = OpTypeVoid\n%word = OpTypeInt 32 0\n%private = OpTypePointer Function %word
        %global = OpTypePointer CrossWorkgroup %word\n%signature = OpTypeFunction %void %global %word
        %k = OpFunction %void None %signature\n%out = OpFunctionParameter %global\n%address = OpFunctionParameter %word
        %entry = OpLabel\n%pointer = OpConvertUToPtr %private %address\n%value = OpLoad %word %pointer
        OpStore %out %value\nOpReturn\nOpFunctionEnd";
    let folder = Folder::with(&[("k.spvasm", kernel)]);
    for target in ["gfx700", "gfx900", "gfx942", "gfx1201"] {
        folder.run(&format!("madder compile k.spvasm --target {target} -o k.hsaco"));
        folder.run("madder check k.hsaco");
        assert!(folder.run("madder stats k.hsaco --format json").contains("\"scratch_bytes\": 4,"), "{target}");
    }
}
