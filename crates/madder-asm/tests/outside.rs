//! Compares the assembler and the disassembler with LLVM's tools, on code that LLVM compiled for every processor.

use std::path::Path;
use std::process::Command;

use madder_analysis::disassemble;
use madder_object::{CodeObject, Descriptor};
use madder_target::{Target, Wave};

fn run(command: &str, folder: &Path) {
    let mut words = command.split_whitespace();
    let output =
        Command::new(words.next().unwrap()).args(words).current_dir(folder).output().expect("LLVM 22 is installed");
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
}

fn link(name: &str, folder: &Path) -> CodeObject {
    run(&format!("ld.lld-22 -shared {name}.o -o {name}.hsaco"), folder);
    CodeObject::read(&std::fs::read(folder.join(name).with_extension("hsaco")).unwrap()).unwrap()
}

fn assemble(text: &str, target: Target) -> CodeObject {
    let file = madder_asm::assemble(text, target, None).unwrap_or_else(|error| panic!("{target}: {error}\n{text}"));
    CodeObject::read(&file).unwrap()
}

fn code(object: &CodeObject) -> &[u8] {
    object.bytes_from(object.functions[0].address)
}

#[track_caller]
fn assert_same_kernels(ours: &CodeObject, theirs: &CodeObject) {
    let kernels = |object: &CodeObject| -> Vec<_> {
        let plain = |descriptor| Descriptor { entry_offset: 0, ..descriptor };
        object
            .kernels
            .iter()
            .map(|kernel| (kernel.name.clone(), plain(kernel.descriptor), kernel.info.clone()))
            .collect()
    };
    assert_eq!(kernels(ours), kernels(theirs), "{}", theirs.target);
    assert!(code(ours) == code(theirs), "{}:\n{}\n{}", theirs.target, disassemble(ours), disassemble(theirs));
}

#[test]
fn llvm_text_and_our_text_give_the_same_object_with_either_assembler() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::write(folder.join("kernels.cl"), include_str!("../../madder-analysis/tests/kernels.cl")).unwrap();
    for (target, wave) in Target::all()
        .flat_map(|target| [(target, Wave::W32), (target, Wave::W64)])
        .filter(|(target, wave)| target.supports(*wave))
    {
        let size = if wave == Wave::W64 { "-mwavefrontsize64" } else { "" };
        run(
            &format!(
                "clang-22 --target=amdgcn-amd-amdhsa -mcpu={target} {size} -nogpulib -fvisibility=hidden -O3 -S kernels.cl"
            ),
            folder,
        );
        let assembler =
            format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={target} -mattr=+wavefrontsize{}", wave.lanes());
        run(&format!("{assembler} -filetype=obj kernels.s -o kernels.o"), folder);
        let original = link("kernels", folder);
        assert_same_kernels(&assemble(&std::fs::read_to_string(folder.join("kernels.s")).unwrap(), target), &original);

        let text = disassemble(&original);
        assert!(!text[..text.find(".section").unwrap()].contains(".long"), "{text}");
        assert_same_kernels(&assemble(&text, target), &original);
        std::fs::write(folder.join("again.s"), &text).unwrap();
        run(
            &(text.lines().next().unwrap().replace("; llvm-mc", "llvm-mc-22") + " -filetype=obj again.s -o again.o"),
            folder,
        );
        assert_same_kernels(&link("again", folder), &original);
    }
}
