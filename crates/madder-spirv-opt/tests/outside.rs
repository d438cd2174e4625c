//! glslang's debug information, before and after each flag, against `spirv-val`.

mod common;

use std::process::Command;

use common::{optimised, run};
use madder_spirv::binary::{read_words, to_bytes};
use madder_spirv::text::disassemble;
use madder_spirv_opt::Passes;

fn succeed(command: &mut Command) {
    let output = command.output().expect("glslang and spirv-val are on PATH");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
fn debug_information_stays_valid_and_follows_inlining() {
    let (file, mut words) = (tempfile::NamedTempFile::new().unwrap(), Vec::new());
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/debugged.comp");
    succeed(Command::new("glslang").args(["-V", "-gVS", "--target-env", "vulkan1.2", source, "-o"]).arg(file.path()));
    read_words(&std::fs::read(&file).unwrap(), &mut words).unwrap();
    let expected = run(&words);
    for &(flag, passes) in Passes::FLAGS {
        let result = optimised(&words, passes);
        assert_eq!(run(&result), expected, "{flag}");
        std::fs::write(&file, to_bytes(&result)).unwrap();
        succeed(Command::new("spirv-val").args(["--target-env", "vulkan1.2"]).arg(file.path()));
    }
    let text = disassemble(&optimised(&words, Passes::PERFORMANCE)).unwrap();
    for instruction in ["DebugInlinedAt", "DebugValue", "DebugLine", "DebugScope"] {
        assert!(text.contains(instruction), "{instruction}");
    }
}
