//! The commands that take and give SPIR-V, as a user calls them.

use std::fs;
use std::path::Path;
use std::process::Command;

const SHADER: &str = include_str!("../../../madder-validate/tests/shader.spvasm");

/// A folder that holds `a.spvasm` and its binary, `a.spv`.
fn folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.spvasm"), SHADER).unwrap();
    assert_eq!(madder(folder.path(), "asm a.spvasm -o a.spv"), (0, String::new()));
    folder
}

/// The exit status, and both outputs together.
fn madder(folder: &Path, arguments: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_madder"));
    let output = command.args(arguments.split(' ')).current_dir(folder).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn text_goes_both_ways() {
    let folder = folder();
    let read = |name: &str| fs::read(folder.path().join(name)).unwrap();
    assert!(madder(folder.path(), "disasm a.spv").1.contains("%count = OpPhi %uint %uint_0"));
    assert_eq!(madder(folder.path(), "disasm a.spv --raw-id -o b.spvasm").0, 0);
    assert_eq!(madder(folder.path(), "asm b.spvasm -o b.spv").0, 0);
    assert_eq!(read("a.spv"), read("b.spv"));
}

#[test]
fn val_is_silent_about_valid_modules_and_names_each_invalid_one() {
    let folder = folder();
    assert_eq!(madder(folder.path(), "val --target-env vulkan1.3 a.spv a.spvasm ."), (0, String::new()));
    fs::write(folder.path().join("b.spv"), SHADER.replace("ArrayStride 4", "ArrayStride 2")).unwrap();
    fs::write(folder.path().join("c.spv"), "nonsense").unwrap();
    let (status, message) = madder(folder.path(), "val --target-env vulkan1.3 .");
    assert!(status == 1 && message.contains("b.spv: the stride") && message.contains("c.spv"), "{message}");
    assert_eq!(madder(folder.path(), "val --target-env vulkan1.3 --skip-block-layout b.spv").0, 0);
    assert_eq!(madder(folder.path(), "val --max-struct-members 1 a.spv").0, 1);
    assert_eq!(madder(folder.path(), "val --target-env metal a.spv").0, 2);
}

#[test]
fn opt_takes_the_flags_of_spirv_opt() {
    let folder = folder();
    let read = |name: &str| fs::read(folder.path().join(name)).unwrap();
    assert_eq!(madder(folder.path(), "opt -O --strip-debug a.spv --compact-ids -o b.spv"), (0, String::new()));
    assert!(read("b.spv").len() < read("a.spv").len());
    let config =
        "\u{feff}# for shipping\r\n-O --strip-debug\r\n--set-spec-const-default-value=\"98:1 99:2\" --compact-ids\r\n";
    fs::write(folder.path().join("flags"), config).unwrap();
    assert_eq!(madder(folder.path(), "opt -Oconfig=flags --target-env=vulkan1.3 a.spv -o c.spv"), (0, String::new()));
    assert_eq!(read("b.spv"), read("c.spv"));

    let (status, message) = madder(folder.path(), "opt --loop-fusion a.spv -o d.spv");
    assert!(status == 2 && message.contains("nothing that does what spirv-opt's --loop-fusion"), "{message}");
    let (status, message) = madder(folder.path(), "opt -Os --max-id-bound=5 a.spv -o d.spv");
    assert!(status == 1 && message.contains("the limit is 5") && !folder.path().join("d.spv").exists(), "{message}");
}
