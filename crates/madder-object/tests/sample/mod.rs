//! A program that uses every part of the format.

use madder_object::{
    AddressSpace, Arg, Data, DataPointer, Fixup, FixupKind, Function, HiddenArg, Inputs, KernelInfo, Place, Program,
};
use madder_target::Wave;

pub fn kernel(wave: Wave) -> KernelInfo {
    let mut info = KernelInfo {
        vgprs: 17,
        sgprs: 21,
        lds_bytes: 100,
        scratch_bytes: 48,
        inputs: Inputs::KERNARG_PTR | Inputs::DISPATCH_PTR | Inputs::WORKGROUP_ID_X | Inputs::WORKGROUP_ID_Z,
        workitem_id_dimensions: 2,
        ..KernelInfo::new(wave)
    };
    info.signature.push(Arg { name: Some("count".into()), ..Arg::by_value(2) }, 2);
    info.signature.push(Arg::buffer(AddressSpace::Global), 8);
    info.signature.push(Arg::dynamic_lds(16), 4);
    for hidden in [HiddenArg::PrintfBuffer, HiddenArg::BlockCountX, HiddenArg::GlobalOffsetX, HiddenArg::RemainderX] {
        info.signature.use_hidden(hidden);
    }
    info
}

pub fn program(wave: Wave) -> Program {
    const S_ENDPGM: u32 = 0xbfb0_0000;
    let place = Place::Constant(3);
    let first = Function {
        name: "first".into(),
        // s_getpc_b64 s[0:1]; s_add_u32 s0, s0, LOW; s_addc_u32 s1, s1, HIGH
        code: vec![0xbe80_4700, 0x8000_ff00, 0, 0x8201_ff01, 0, S_ENDPGM],
        fixups: [(2, FixupKind::Low), (4, FixupKind::High)]
            .map(|(word, kind)| Fixup { word, origin: 1, kind, place })
            .into(),
        kernel: Some(kernel(wave)),
        ..Function::default()
    };
    let helper = Function { name: "helper".into(), code: vec![0xbe80_481e], ..Function::default() };
    let info = KernelInfo { required_workgroup_size: Some([8, 4, 1]), max_workgroup_size: 32, ..kernel(wave) };
    let second = Function {
        name: "second".into(),
        code: vec![S_ENDPGM],
        fixups: Vec::new(),
        positions: Vec::new(),
        kernel: Some(info),
    };
    Program {
        version: 5,
        functions: vec![first, helper, second],
        constants: Data { bytes: b"constant".into(), ..Data::default() },
        variables: Data { bytes: vec![0; 16], zeros: 100, align: 8, pointers: vec![DataPointer { offset: 8, place }] },
        printf: vec!["1:1:4:%d".into()],
    }
}
