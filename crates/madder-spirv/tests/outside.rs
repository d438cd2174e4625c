//! The assembler against `spirv-as`.

use std::process::Command;

use madder_spirv::binary::{HEADER_WORDS, read_words};
use madder_spirv::text::{assemble, disassemble};

fn spirv_as(text: &str) -> Vec<u32> {
    let source = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&source, text).unwrap();
    let output = Command::new("spirv-as").args(["--preserve-numeric-ids", "-o", "-"]).arg(source.path()).output();
    let output = output.expect("spirv-as is on PATH");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut words = Vec::new();
    read_words(&output.stdout, &mut words).unwrap();
    words
}

#[test]
fn spirv_as_gives_the_same_words() {
    let text = include_str!("forms.spvasm");
    let ours = assemble(text).unwrap();
    assert_eq!(ours[HEADER_WORDS..], spirv_as(text)[HEADER_WORDS..]);
    assert_eq!(ours[HEADER_WORDS..], spirv_as(&disassemble(&ours).unwrap())[HEADER_WORDS..]);
}
