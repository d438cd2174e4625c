//! No ELF file, metadata or bundle troubles the reader, the analyses or the emulator.

#![no_main]

use madder_emu::Emulator;
use madder_launch::{Array, Element, Value};
use madder_object::{Arg, ArgKind, CodeObject};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| madder_fuzz::run(bytes, check));

fn check(bytes: &[u8]) {
    let Ok(objects) = madder_analysis::code_objects(bytes) else { return };
    // One use at a time, so that the reader gets most of the time.
    let choice = bytes.iter().fold(0, |sum, byte| sum ^ byte) % 8;
    for object in &objects {
        match choice {
            0 => drop(madder_analysis::stats(object).iter().map(ToString::to_string).collect::<String>()),
            1 => drop(madder_analysis::disassemble_with_live_registers(object)),
            2 => drop(madder_analysis::dot(object)),
            3 => drop(madder_analysis::report("", &objects)),
            4 | 5 => drop(madder_analysis::check(object).iter().map(ToString::to_string).collect::<String>()),
            _ => _ = launch(object),
        }
    }
}

fn launch(object: &CodeObject) -> Option<()> {
    let (kernel, mut emulator) = (object.kernels.first()?, Emulator::new(object).ok()?);
    emulator.instruction_limit = 500;
    let value = |arg: &Arg| match arg.kind {
        ArgKind::ByValue => Value::Scalar(vec![1; arg.size as usize]),
        ArgKind::DynamicSharedPointer => Value::Local(256),
        _ => Value::Buffer(Array { element: Element::BYTE, shape: vec![1024], bytes: vec![0; 1024] }),
    };
    let values: Vec<_> = kernel.info.signature.explicit().map(value).collect();
    let grid = kernel.info.grid(&kernel.info.required_workgroup_size.unwrap_or([4, 1, 1]), &[], &[]).ok()?;
    drop(madder_launch::emulate(&mut emulator, &kernel.name, &grid, &values).map_err(|error| error.to_string()));
    emulator.printed_text();
    Some(())
}
