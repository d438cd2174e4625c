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
