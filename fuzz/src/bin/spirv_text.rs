//! Any text is refused, or gives whole instructions, which can be written as text again.

#![no_main]

use madder_spirv::{binary, text};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| madder_fuzz::run(bytes, check));

fn check(bytes: &[u8]) {
    let source = String::from_utf8_lossy(bytes);
    text::is_assembly(&source);
    if let Ok(words) = text::assemble(&source)
        && binary::Header::read(&words).is_ok()
    {
        text::disassemble_with(&words, &text::Names::of(&words)).expect("the instructions are whole");
    }
}
