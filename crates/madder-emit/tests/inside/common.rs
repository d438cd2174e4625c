//! Feeds assembly text to the emitter, and wraps its output in a code object.

use madder_emit::{Emitter, Label};
use madder_isa::Props;
use madder_object::{AddressSpace, Arg, CodeObject, Data, Fixup, Function, Inputs, KernelInfo, Program};
use madder_target::{Target, Wave};

/// Appends lines separated by newlines or `;`. Labels are `L0` and so on, and `skip L0` is an optional branch.
pub fn append(emitter: &mut Emitter, text: &str, target: Target, wave: Wave) {
    let label = |name: &str| Label(name[1..].parse().unwrap());
    for line in text.split(['\n', ';']).map(str::trim).filter(|line| !line.is_empty()) {
        if let Some(name) = line.strip_suffix(':') {
            emitter.label(label(name));
        } else if let Some(name) = line.strip_prefix("skip ") {
            emitter.skip_if_no_lanes(label(name));
        } else {
            let parsed = madder_isa::parse(line, target, wave).unwrap_or_else(|error| panic!("{line}: {error}"));
            let inst = parsed.decoded.inst;
            match parsed.symbol {
                Some(name) if inst.info().has(Props::BRANCH) => emitter.branch(inst.opcode, label(name)),
                _ => emitter.push(madder_isa::Inst { encoding: None, ..inst }),
            }
        }
    }
}

/// A kernel `k` that takes one buffer, with the bytes 0, 1, 2... as constants.
pub fn link(code: &[u32], fixups: &[Fixup], target: Target, wave: Wave) -> CodeObject {
    let mut info = KernelInfo {
        vgprs: 128,
        agprs: target.limits().addressable_agprs / 2,
        sgprs: target.declared_sgprs(64),
        lds_bytes: 4096,
        scratch_bytes: 64,
        inputs: Inputs::KERNARG_PTR,
        ..KernelInfo::new(wave)
    };
    info.signature.push(Arg::buffer(AddressSpace::Global), 8);
    let function = Function {
        name: "k".into(),
        code: code.into(),
        fixups: fixups.into(),
        positions: Vec::new(),
        kernel: Some(info),
    };
    let constants = Data { bytes: (0..=255).collect(), ..Data::default() };
    CodeObject::read(&Program { functions: vec![function], constants, ..Program::default() }.link(target)).unwrap()
}

#[track_caller]
pub fn assert_passes_check(object: &CodeObject) {
    let findings: Vec<_> = madder_analysis::check(object).iter().map(ToString::to_string).collect();
    assert!(findings.is_empty(), "{}\n{}", findings.join("\n"), madder_analysis::disassemble(object));
}

/// The contents of a buffer of `words` words after one wave has run.
pub fn run(object: &CodeObject, wave: Wave, words: u32) -> Vec<u32> {
    let mut emulator = madder_emu::Emulator::new(object).unwrap();
    let buffer = emulator
        .allocate("the buffer", (0..words).flat_map(|index| index.wrapping_mul(0x0123_4567).to_le_bytes()).collect())
        .unwrap();
    let result = emulator.launch("k", &madder_emu::Grid::linear(wave.lanes(), wave.lanes()), &[buffer.argument()]);
    result.unwrap_or_else(|error| panic!("{error}\n{}", madder_analysis::disassemble(object)));
    emulator.contents(buffer).as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}
