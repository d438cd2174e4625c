//! The text and binary forms.

use madder_spirv::binary::{self, Header};
use madder_spirv::grammar::op;
use madder_spirv::text::{assemble, disassemble, is_assembly, place};
use madder_spirv::{ErrorKind, Place};

const FORMS: &str = include_str!("forms.spvasm");

#[test]
fn text_round_trips() {
    let words = assemble(FORMS).unwrap();
    assert_eq!(assemble(&disassemble(&words).unwrap()).unwrap(), words);
}

#[test]
fn line_ends_and_byte_order_change_nothing() {
    let words = assemble(FORMS).unwrap();
    let windows = format!("\u{feff}{}", FORMS.replace('\n', " ; \"open, OpNop\r\n"));
    assert!(is_assembly(&windows) && !is_assembly("Option<u32>"));
    assert_eq!(assemble(&windows).unwrap(), words);
    let mut read = Vec::new();
    for bytes in [binary::to_bytes(&words), words.iter().flat_map(|word| word.to_be_bytes()).collect()] {
        binary::read_words(&bytes, &mut read).unwrap();
        assert_eq!(read, words);
    }
}

#[test]
fn text_errors_have_a_position() {
    for (text, cause, line, column) in [
        ("OpNop\n  OpNope", "`OpNope` is not an opcode", 2, 3),
        ("OpCapability Magic", "`Magic` is not a known Capability", 1, 14),
        ("OpTypeVoid", "OpTypeVoid needs a result: write `%name = OpTypeVoid`", 1, 1),
        ("%a = OpTypeInt 8\nOpNop", "OpTypeInt lacks an operand of kind LiteralInteger", 1, 16),
        ("%a = OpTypeInt 8 0 %b = OpConstant %a 256", "`256` is not a number of this type", 1, 39),
        ("OpName %a \"open", "expected a quoted string, found `\"open`", 1, 11),
    ] {
        let error = assemble(text).unwrap_err();
        assert_eq!((error.cause(), error.place()), (cause, &Place::Text { line, column }));
    }
}

#[test]
fn a_place_names_function_and_source() {
    let words = assemble(FORMS).unwrap();
    let (offset, _) = binary::instructions(&words).flatten().find(|(_, inst)| inst.opcode() == op::Load).unwrap();
    let Place::Instruction { text, function, source, .. } = place(&words, offset) else { panic!("no place") };
    assert!(text.contains("= OpLoad %") && text.ends_with("Volatile|Aligned 2"), "{text}");
    assert_eq!((function.as_deref(), source.as_deref()), (Some("main"), Some("café.cl:12:5")));
}

#[test]
fn headers_are_checked() {
    let kind = |version, bound| Header::read(&[binary::MAGIC, version, 0, bound, 0]).map(|_| ()).map_err(|e| e.kind());
    assert_eq!(kind(0x10600, binary::MAX_ID_BOUND), Ok(()));
    assert_eq!(kind(0x10700, 1), Err(ErrorKind::Unsupported));
    assert_eq!(kind(0x10000, binary::MAX_ID_BOUND + 1), Err(ErrorKind::Unsupported));
    assert_eq!(Header::read(&[binary::MAGIC]).unwrap_err().kind(), ErrorKind::Invalid);
}
