//! Links programs and reads them back.

mod sample;

use madder_object::{ArgValue, CodeObject, Grid, HiddenArg, LaunchError, ReadError, Relocation};
use madder_target::{Target, Wave};

#[test]
fn a_linked_program_reads_back_the_same() {
    for wave in [Wave::W32, Wave::W64] {
        let program = sample::program(wave);
        let object = CodeObject::read(&program.link(Target::GFX1100)).unwrap();
        assert_eq!((object.target, object.version, object.is_linked), (Target::GFX1100, 5, true));
        assert_eq!(object.printf, program.printf);
        let names: Vec<_> = object.functions.iter().map(|function| function.name.as_str()).collect();
        assert_eq!(names, ["first", "helper", "second"]);
        for (kernel, function) in object.kernels.iter().zip([&program.functions[0], &program.functions[2]]) {
            assert_eq!((&kernel.name, Some(&kernel.info)), (&function.name, function.kernel.as_ref()));
            assert_eq!(kernel.entry % 256, 0);
            assert_eq!(object.code(object.function_at(kernel.entry).unwrap()).len(), 4 * function.code.len());
        }
    }
}

#[test]
fn fixups_and_pointers_lead_to_their_places() {
    let object = CodeObject::read(&sample::program(Wave::W32).link(Target::GFX1100)).unwrap();
    let entry = object.kernels[0].entry;
    let word = |index: usize| u64::from(u32::from_le_bytes(object.bytes_from(entry).as_chunks().0[index]));
    let constant = (entry + 4).wrapping_add(word(4) << 32 | word(2));
    assert_eq!(object.bytes_from(constant), b"stant");
    let [Relocation { address, kind: Relocation::RELATIVE64, value }] = object.relocations[..] else { panic!() };
    assert_eq!(value, Some(constant));
    let variables = object.segments.iter().find(|segment| segment.is_writable).unwrap();
    assert_eq!(variables.address + variables.size - address, 8 + 100);
}

#[test]
fn arguments_are_packed_with_the_hidden_ones() {
    let info = sample::kernel(Wave::W32);
    let grid = Grid { offset: [7, 0, 0], ..Grid::linear(200, 64) };
    let values = [ArgValue::Bytes(&[1, 2]), ArgValue::Address(0x1122), ArgValue::Lds(10)];
    let launch = info.pack(&grid, &values, |hidden| if hidden == HiddenArg::PrintfBuffer { 9 } else { 0 }).unwrap();
    assert_eq!(launch.lds_bytes, 112 + 10);
    let set: Vec<_> = launch.kernarg.iter().copied().enumerate().filter(|&(_, byte)| byte != 0).collect();
    assert_eq!(set, [(0, 1), (1, 2), (8, 0x22), (9, 0x11), (16, 112), (24, 3), (42, 8), (64, 7), (96, 9)]);

    let error = |grid, values| info.pack(&grid, values, |_| 0).unwrap_err();
    assert_eq!(error(grid, &values[..1]), LaunchError::ArgumentCount { expected: 3, given: 1 });
    assert_eq!(error(grid, &[ArgValue::Lds(1); 3]).to_string(), "argument 0 must be a value of 2 bytes");
    assert!(matches!(error(Grid::linear(200, 0), &values), LaunchError::WorkgroupSize { .. }));
}

#[test]
fn damaged_files_are_refused_or_stay_usable() {
    let file = sample::program(Wave::W32).link(Target::GFX1100);
    assert_eq!(CodeObject::read(b"\x03\x02\x23\x07").unwrap_err(), ReadError::NotACodeObject);
    for position in 0..file.len() {
        assert!(CodeObject::read(&file[..position]).is_err());
        for byte in [0, 0x7f, 0xff] {
            let mut damaged = file.clone();
            damaged[position] = byte;
            let Ok(object) = CodeObject::read(&damaged) else { continue };
            assert!(object.functions.iter().all(|function| object.code(function).len() as u64 == function.size));
            assert!(object.kernels.iter().all(|kernel| !object.bytes_from(kernel.entry).is_empty()));
        }
    }
}
