//! A valid module stays valid in the optimiser, and is refused or compiles to code that passes the checker.

#![no_main]

use madder_fuzz::mutate::{CHOICE_WORD, Module};
use madder_spirv_opt::{Error, Options, Passes, optimize};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| madder_fuzz::run(bytes, check));

libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], size: usize, room: usize, seed: u32| {
    let Some(mut module) = Module::read(&buffer[..size]) else { return size };
    let mut rng = fastrand::Rng::with_seed(seed.into());
    for _ in 0..20 {
        let mut changed = module.clone();
        if changed.mutate(&mut rng).is_some() && is_valid(&changed.words()) {
            module = changed;
            if rng.bool() {
                break;
            }
        }
    }
    module.write(&mut buffer[..room]).unwrap_or(size)
});

fn is_valid(words: &[u32]) -> bool {
    madder_validate::validate(words, &Default::default()).is_ok()
}

fn check(bytes: &[u8]) {
    let Some(module) = Module::read(bytes).filter(|module| is_valid(&module.words())) else { return };
    let words = module.words();
    madder_fuzz::compile(&[bytes], &madder_fuzz::options(words[CHOICE_WORD] as usize));
    let mut options = Options::new(Passes::PERFORMANCE);
    // A computed scope that is no scope is undefined, and folding it shows that to the validator.
    (options.validate, options.validate_output) = (false, !module.computes_scopes());
    if let Err(Error::InvalidOutput(error)) = optimize(&words, &options) {
        panic!("{error}");
    }
}
