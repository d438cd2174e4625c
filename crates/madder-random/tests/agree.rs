use madder_random::{Program, Subject, check};

fn agree(target: &str, seeds: impl IntoIterator<Item = u64>) {
    for seed in seeds {
        let subject = Subject::for_seed(seed, target.parse().unwrap());
        if let Err(failure) = check(&Program::generate(seed, Program::size_for(seed)), subject) {
            let command = format!("cargo xtask random --target {target} --seed {seed} --count 1");
            panic!("`{command}` fails to {}: {}", failure.step, failure.message);
        }
    }
}

#[test]
fn compiled_code_agrees_with_the_interpreter() {
    let targets =
        ["gfx600", "gfx700", "gfx803", "gfx900", "gfx90a", "gfx942", "gfx1010", "gfx1030", "gfx1100", "gfx1201"];
    for (first, target) in (0..).step_by(40).zip(targets) {
        agree(target, first..first + 40);
    }
}

#[test]
fn generic_accesses_leave_scratch_alone_where_there_is_none() {
    agree("gfx600", [1073, 1201, 1504]);
}
