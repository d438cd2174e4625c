//! The commands that take and give SPIR-V, as a user calls them.

use crate::common::Folder;

const SHADER: &str = include_str!("../../../madder-validate/tests/shader.spvasm");

/// A folder that holds `a.spvasm` and its binary, `a.spv`.
fn folder() -> Folder {
    let folder = Folder::with(&[("a.spvasm", SHADER)]);
    assert_eq!(folder.run("madder asm a.spvasm -o a.spv"), "");
    folder
}

#[test]
fn text_goes_both_ways() {
    let folder = folder();
    assert!(folder.status("madder disasm a.spv").1.contains("%count = OpPhi %uint %uint_0"));
    assert_eq!(folder.status("madder disasm a.spv --raw-id -o b.spvasm").0, 0);
    assert_eq!(folder.status("madder asm b.spvasm -o b.spv").0, 0);
    assert_eq!(folder.read("a.spv"), folder.read("b.spv"));
}

#[test]
fn val_is_silent_about_valid_modules_and_names_each_invalid_one() {
    let folder = folder();
    assert_eq!(folder.status("madder val --target-env vulkan1.3 a.spv a.spvasm ."), (0, String::new()));
    folder.write("b.spv", SHADER.replace("ArrayStride 4", "ArrayStride 2"));
    folder.write("c.spv", "nonsense");
    let (status, message) = folder.status("madder val --target-env vulkan1.3 .");
    assert!(status == 1 && message.contains("b.spv: the stride") && message.contains("c.spv"), "{message}");
    assert_eq!(folder.status("madder val --target-env vulkan1.3 --skip-block-layout b.spv").0, 0);
    assert_eq!(folder.status("madder val --max-struct-members 1 a.spv").0, 1);
    assert_eq!(folder.status("madder val --target-env metal a.spv").0, 2);
}

#[test]
fn opt_takes_the_flags_of_spirv_opt() {
    let folder = folder();
    assert_eq!(folder.status("madder opt -O --strip-debug a.spv --compact-ids -o b.spv"), (0, String::new()));
    assert!(folder.read("b.spv").len() < folder.read("a.spv").len());
    let config =
        "\u{feff}# for shipping\r\n-O --strip-debug\r\n--set-spec-const-default-value=\"98:1 99:2\" --compact-ids\r\n";
    folder.write("flags", config);
    assert_eq!(folder.status("madder opt -Oconfig=flags --target-env=vulkan1.3 a.spv -o c.spv"), (0, String::new()));
    assert_eq!(folder.read("b.spv"), folder.read("c.spv"));

    let (status, message) = folder.status("madder opt --loop-fusion a.spv -o d.spv");
    assert!(status == 2 && message.contains("nothing that does what spirv-opt's --loop-fusion"), "{message}");
    let (status, message) = folder.status("madder opt -Os --max-id-bound=5 a.spv -o d.spv");
    assert!(status == 1 && message.contains("the limit is 5") && !folder.0.path().join("d.spv").exists(), "{message}");
}
