//! What the fuzz targets share.

pub mod mutate;

use std::collections::HashSet;
use std::sync::{LazyLock, Mutex, Once};

use madder::{Compiler, Input, OptLevel, Options, Target, Wave};
use madder_object::CodeObject;

/// One processor of each kind of instruction set.
const TARGETS: [&str; 11] =
    ["gfx1100", "gfx600", "gfx700", "gfx803", "gfx900", "gfx90a", "gfx942", "gfx1010", "gfx1030", "gfx1151", "gfx1201"];

/// The options that a number stands for.
pub fn options(choice: usize) -> Options {
    let target: Target = TARGETS[choice % TARGETS.len()].parse().expect("it is a target");
    let (mut options, choice) = (Options::new(target), choice / TARGETS.len());
    options.opt_level = [OptLevel::O2, OptLevel::O0, OptLevel::Size, OptLevel::O3][choice % 4];
    options.wave = (choice & 4 != 0).then_some(Wave::W64);
    (options.robust, options.source.debug_info) = (choice & 8 != 0, choice & 16 != 0);
    options
}

/// The inputs are refused with a message, or give a code object in which the checker finds nothing.
pub fn compile(inputs: &[&[u8]], options: &Options) {
    let inputs: Vec<_> = inputs.iter().copied().map(Input::new).collect();
    match Compiler::default().compile(&inputs, options) {
        Ok(output) => {
            let object = CodeObject::read(&output.bytes).expect("the output can be read");
            let findings = madder_analysis::check(&object);
            assert!(findings.is_empty(), "{}", findings[0]);
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

/// Runs a target. With `KEEP_GOING=FOLDER`, the first input that panics at each place is saved there with its
/// message, and the run goes on.
pub fn run(bytes: &[u8], target: fn(&[u8])) {
    static FOLDER: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("KEEP_GOING").ok());
    static LAST: Mutex<(String, String)> = Mutex::new((String::new(), String::new()));
    static SEEN: LazyLock<Mutex<HashSet<String>>> = LazyLock::new(Mutex::default);
    static HOOK: Once = Once::new();
    let Some(folder) = &*FOLDER else { return target(bytes) };
    HOOK.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            let message = panic.to_string();
            let kind = message.rsplit("crates/").next().unwrap_or_default().lines().take(2).collect::<Vec<_>>();
            let place = kind[0].replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            let words: String = kind[1..].concat().chars().filter(char::is_ascii_alphabetic).take(40).collect();
            *LAST.lock().unwrap() = (place + &words, message);
        }))
    });
    if std::panic::catch_unwind(|| target(bytes)).is_err()
        && let (name, message) = &*LAST.lock().unwrap()
        && SEEN.lock().unwrap().insert(name.clone())
    {
        std::fs::write(format!("{folder}/{name}.input"), bytes).expect("the folder exists");
        std::fs::write(format!("{folder}/{name}.txt"), message).expect("the folder exists");
    }
}
