//! No launch file, `.npy` file or typed argument troubles its reader or the emulator.

#![no_main]

use std::sync::LazyLock;

use madder::{Compiler, Input};
use madder_emu::Emulator;
use madder_launch::{Case, Value, npy};
use madder_object::{Arg, ArgKind, CodeObject};

static OBJECT: LazyLock<CodeObject> = LazyLock::new(|| {
    let input = Input::new(include_bytes!("../../../crates/madder-cli/tests/run/kernels.spvasm"));
    let output = Compiler::default().compile(&[input], &madder_fuzz::options(0)).expect("it compiles");
    CodeObject::read(&output.bytes).expect("it can be read")
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| madder_fuzz::run(bytes, check));

/// A number from 100,000 up to the limit of 2 GiB asks for that much memory, and rightly gets it.
fn asks_for_much(text: &str) -> bool {
    let numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|word| word.parse::<u64>().ok());
    numbers.into_iter().any(|number| (100_000..=1 << 31).contains(&number))
}

fn check(bytes: &[u8]) {
    if let Ok(array) = npy::read(bytes) {
        assert_eq!(npy::read(&npy::write(&array)).expect("it can be read again").shape, array.shape);
    }
    let text = String::from_utf8_lossy(bytes);
    if asks_for_much(&text) {
        return;
    }
    for kind in [ArgKind::ByValue, ArgKind::GlobalBuffer, ArgKind::Image, ArgKind::Sampler] {
        let arg = Arg { kind, ..Arg::by_value(1 << (bytes.len() % 4)) };
        match (Value::parse(&text, &arg, |_| Ok(Vec::new())), Emulator::new(&OBJECT)) {
            (Ok(Value::Image(layout, array)), Ok(mut emulator)) => {
                drop(emulator.allocate_image("", layout, &array.bytes))
            }
            (Ok(Value::Sampler(sampler)), Ok(mut emulator)) => drop(emulator.allocate_sampler("", sampler)),
            _ => {}
        }
    }
    Case::parse_all(&text).iter().flatten().for_each(|case| _ = launch(case));
}

fn launch(case: &Case) -> Option<()> {
    let mut emulator = Emulator::new(&OBJECT).ok()?;
    emulator.instruction_limit = 500;
    let (local, offset) = (case.local.as_deref().unwrap_or_default(), case.offset.as_deref().unwrap_or_default());
    let grid = OBJECT.kernel(&case.kernel)?.info.grid(&case.global, local, offset).ok()?;
    let (_, buffers) = madder_launch::emulate(&mut emulator, &case.kernel, &grid, &case.values(1).ok()?).ok()?;
    case.check(&buffers).ok()
}
