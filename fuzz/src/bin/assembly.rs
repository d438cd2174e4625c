//! Any text is refused, or gives a file that can be given to the reader of code objects.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| madder_fuzz::run(bytes, check));

fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let named = text.split(|c: char| !c.is_ascii_alphanumeric()).find(|word| word.starts_with("gfx"));
    let target = named.and_then(|name| name.parse().ok()).unwrap_or(madder_fuzz::options(bytes.len()).target);
    if let Ok(file) = madder_asm::assemble(&text, target, None) {
        drop(madder_object::CodeObject::read(&file));
    }
}
