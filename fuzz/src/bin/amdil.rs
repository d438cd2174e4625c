//! Any text is refused, or gives valid IR that compiles.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| madder_fuzz::run(bytes, check));

fn check(bytes: &[u8]) {
    if let Ok(module) = madder_amdil::translate(bytes, &madder_amdil::Options::default()) {
        for function in &module.functions {
            madder_ir::verify(function).expect("the IR is valid");
        }
        // AMD IL cannot be made robust.
        let mut options = madder_fuzz::options(bytes.len());
        options.robust = false;
        madder_fuzz::compile(&[bytes], &options);
    }
}
