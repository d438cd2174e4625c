//! No binary, however damaged, troubles the disassembler, the validator, the linker or the compiler.

#![no_main]

use madder::Language;
use madder_fuzz::mutate::{CHOICE_WORD, Module};
use madder_spirv::{binary, text};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| madder_fuzz::run(bytes, check));

libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], size: usize, room: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let whole = Module::read(&buffer[..size]).filter(|_| rng.u8(..4) > 0).and_then(|mut module| {
        (0..rng.u8(1..4)).for_each(|_| _ = module.mutate(&mut rng));
        module.write(&mut buffer[..room])
    });
    whole.unwrap_or_else(|| libfuzzer_sys::fuzzer_mutate(buffer, size, room))
});

fn check(bytes: &[u8]) {
    let mut words = Vec::new();
    if binary::read_words(bytes, &mut words).is_err() {
        return;
    }
    let choice = words.get(CHOICE_WORD).copied().unwrap_or(0) as usize;
    let mut options = madder_fuzz::options(choice);
    options.source.language = Some(Language::Spirv);
    madder_fuzz::compile(&[bytes], &options);
    // One of the other readers at a time, so that the compiler gets most of the time.
    match words.iter().fold(0, |sum, word| sum ^ word) % 7 {
        0 => drop(text::disassemble_with(&words, &text::Names::of(&words))),
        1 => drop(madder_spirv::link(&[words.clone(), words])),
        2 => {
            options.entries = madder_spirv::entry_points(&words).into_iter().take(1).collect();
            let module = madder::Module::parse(&[madder::Input::new(bytes)], &options);
            drop(module.and_then(|module| madder::Compiler::default().compile_module(&module, &options)));
        }
        kind => {
            let environment = ["spv1.6", "vulkan1.3", "opencl2.0"][kind as usize % 3].parse().expect("it is known");
            let rules = madder_validate::Options { environment, ..Default::default() };
            drop(madder_validate::validate(&words, &rules).map_err(|error| error.to_string()));
        }
    }
}
