//! Judges the checker by code that LLVM compiled.

use std::path::Path;
use std::process::Command;

use madder_analysis::{check, disassemble};
use madder_isa::Opcode;
use madder_object::CodeObject;
use madder_target::{Target, Wave};

fn run(command: &str, folder: &Path) {
    let mut words = command.split_whitespace();
    let output =
        Command::new(words.next().unwrap()).args(words).current_dir(folder).output().expect("LLVM 22 is installed");
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
}

fn compile(target: Target, wave: Wave, folder: &Path) -> CodeObject {
    std::fs::write(folder.join("kernels.cl"), include_str!("kernels.cl")).unwrap();
    let size = if wave == Wave::W64 { "-mwavefrontsize64" } else { "" };
    run(
        &format!(
            "clang-22 --target=amdgcn-amd-amdhsa -mcpu={target} {size} -nogpulib -fvisibility=hidden -O3 -c kernels.cl"
        ),
        folder,
    );
    run("ld.lld-22 -shared kernels.o -o kernels.hsaco", folder);
    CodeObject::read(&std::fs::read(folder.join("kernels.hsaco")).unwrap()).unwrap()
}

#[test]
fn llvm_code_passes_and_fails_without_its_waits() {
    const S_NOP: [u8; 4] = 0xbf80_0000u32.to_le_bytes();
    let folder = tempfile::tempdir().unwrap();
    for (target, wave) in [("gfx1100", Wave::W32), ("gfx1100", Wave::W64), ("gfx1151", Wave::W32)] {
        let object = compile(target.parse().unwrap(), wave, folder.path());
        assert_eq!(check(&object), []);
        let (mut address, mut waits, mut missed) = (object.functions[0].address, 0, Vec::new());
        while let Ok(decoded) = madder_isa::decode(object.bytes_from(address), object.target) {
            if decoded.inst.opcode == Opcode::S_WAITCNT {
                let mut damaged = object.clone();
                let segment = damaged.segments.iter_mut().find(|segment| segment.is_executable).unwrap();
                segment.bytes[(address - segment.address) as usize..][..4].copy_from_slice(&S_NOP);
                waits += 1;
                missed.extend(check(&damaged).is_empty().then_some(address));
            }
            address += decoded.size as u64;
        }
        // LLVM begins a function with a wait whether its callers need one or not, and does not let an LDS load
        // overwrite an earlier one, although they complete in order.
        missed.retain(|address| {
            let next = madder_isa::decode(object.bytes_from(address + 4), object.target).unwrap().inst.opcode;
            !next.name().starts_with("ds_load") && object.functions.iter().all(|function| function.address != *address)
        });
        assert!(waits > 15 && missed.is_empty(), "{missed:x?} of {waits} in\n{}", disassemble(&object));
    }
}
