//! Builds small kernels from instructions.

use madder_isa::{Inst, Opcode, Operand, Reg, Waitcnt};
use madder_object::{AddressSpace, Arg, CodeObject, Function, Inputs, KernelInfo, Program};
use madder_target::{Target, Wave};

const TARGET: Target = Target::GFX1100;
/// The first argument.
pub const BUFFER: Reg = Reg::s(2);
/// Four times the work-item's id.
pub const OFFSET: Reg = Reg::v(0);
pub const DATA: Reg = Reg::v(1);

pub fn wait(vm: Option<u8>, lgkm: Option<u8>) -> Inst {
    Inst::immediate(Opcode::S_WAITCNT, Waitcnt { vm, lgkm, exp: None }.pack(TARGET))
}

pub fn store(from: Reg) -> Inst {
    Inst::new(Opcode::GLOBAL_STORE_B32, &[], &[OFFSET.into(), BUFFER.into(), from.into()])
}

pub fn copy(from: impl Into<Operand>) -> Inst {
    Inst::new(Opcode::V_MOV_B32, &[DATA], &[from.into()])
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// A kernel `k` that takes this many buffers, and runs `body` with [`BUFFER`] and [`OFFSET`] set.
pub fn kernel(wave: Wave, vgprs: u32, buffers: usize, body: &[Inst]) -> CodeObject {
    kernel_for(TARGET, wave, vgprs, buffers, body)
}

pub fn kernel_for(target: Target, wave: Wave, vgprs: u32, buffers: usize, body: &[Inst]) -> CodeObject {
    let prologue = [
        Inst::new(Opcode::S_LOAD_B64, &[BUFFER], &[Reg::s(0).into()]),
        Inst::new(Opcode::V_LSHLREV_B32, &[OFFSET], &[Operand::Const(2), Reg::v(0).into()]),
        wait(None, Some(0)),
    ];
    let mut bytes = Vec::new();
    for inst in prologue.iter().chain(body).chain(&[Inst::immediate(Opcode::S_ENDPGM, 0)]) {
        madder_isa::encode(inst, target, wave, &mut bytes).unwrap();
    }
    let mut info = KernelInfo { vgprs, lds_bytes: 512, inputs: Inputs::KERNARG_PTR, ..KernelInfo::new(wave) };
    (0..buffers).for_each(|_| _ = info.signature.push(Arg::buffer(AddressSpace::Global), 8));
    let function = Function {
        name: "k".into(),
        code: words(&bytes),
        fixups: Vec::new(),
        positions: Vec::new(),
        kernel: Some(info),
    };
    CodeObject::read(&Program { functions: vec![function], ..Program::default() }.link(target)).unwrap()
}
