use madder::Target;
use madder_random::{Program, Subject, check};

#[test]
fn compiled_code_agrees_with_the_interpreter() {
    for seed in 0..400 {
        let subject = Subject::for_seed(seed, Target::GFX1100);
        if let Err(failure) = check(&Program::generate(seed, Program::size_for(seed)), subject) {
            panic!("`cargo xtask random --seed {seed} --count 1` fails to {}: {}", failure.step, failure.message);
        }
    }
}
