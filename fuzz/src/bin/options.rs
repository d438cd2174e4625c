//! Any option string, target or threshold is refused, or gives options under which a program is refused or compiles.

#![no_main]

use std::sync::LazyLock;

use madder::{Emit, Target};
use madder_spirv::{binary, text};

static PROGRAMS: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    let kernels = include_str!("../../../crates/madder-cli/tests/run/kernels.spvasm");
    let shader = include_str!("../../../crates/madder-validate/tests/shader.spvasm");
    [kernels, shader].map(|source| binary::to_bytes(&text::assemble(source).expect("it is SPIR-V")))
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| madder_fuzz::run(bytes, check));

fn check(bytes: &[u8]) {
    let (text, mut options) = (String::from_utf8_lossy(bytes), madder_fuzz::options(bytes.len() / 2));
    drop(text.parse::<Target>());
    _ = text.parse::<madder_validate::Environment>();
    drop(text.parse::<madder_analysis::diff::Limit>());
    drop(madder_spirv_opt::Passes::of_flag(&text));
    if options.apply_build_options(&text).is_ok() {
        // Nothing may be written, and no other program run.
        (options.cache, options.reports.save_temporaries, options.source.language) = (None, None, None);
        options.emit = Emit::Object;
        madder_fuzz::compile(&[&PROGRAMS[bytes.len() % 2]], &options);
    }
}
