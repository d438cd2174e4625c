//! Any text is refused, or gives valid IR.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(module) = madder_amdil::translate(bytes, &madder_amdil::Options::default()) {
        for function in &module.functions {
            madder_ir::verify(function).expect("the IR is valid");
        }
    }
});
