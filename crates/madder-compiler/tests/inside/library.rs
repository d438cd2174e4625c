//! Parsed modules, threads and reflection.

use madder::{ArgKind, Compiler, Input, Module};

use crate::harness::{build, options};

/// OpenCL kernels `k0`, `k1` and so on. Each calls a shared function many times, and adds a specialisation constant.
fn kernels(count: u32) -> String {
    let each = |text: &dyn Fn(u32) -> String| (0..count).map(text).collect::<String>();
    let body = |k| {
        let calls = (0..40).map(|n| format!("%x{k}_{} = OpFunctionCall %u32 %mix %x{k}_{n} %c{k}\n", n + 1));
        format!(
            "%c{k}_f = OpFunction %void None %kernel\n%p{k} = OpFunctionParameter %pointer\n%l{k} = OpLabel
             %x{k}_0 = OpLoad %u32 %p{k}\n{}%y{k} = OpIAdd %u32 %x{k}_40 %spec\nOpStore %p{k} %y{k}\nOpReturn\nOpFunctionEnd\n",
            calls.collect::<String>()
        )
    };
    format!(
        "OpCapability Kernel\nOpCapability Addresses\nOpMemoryModel Physical64 OpenCL\n{}{}OpDecorate %spec SpecId 3
         %void = OpTypeVoid\n%u32 = OpTypeInt 32 0\n%pointer = OpTypePointer CrossWorkgroup %u32
         %kernel = OpTypeFunction %void %pointer\n%binary = OpTypeFunction %u32 %u32 %u32\n%spec = OpSpecConstant %u32 7\n{}
         %mix = OpFunction %u32 None %binary\n%a = OpFunctionParameter %u32\n%b = OpFunctionParameter %u32\n%l = OpLabel
         %square = OpIMul %u32 %a %a\n%sum = OpBitwiseXor %u32 %square %b\nOpReturnValue %sum\nOpFunctionEnd\n{}",
        each(&|k| format!("OpEntryPoint Kernel %c{k}_f \"k{k}\"\n")),
        each(&|k| format!("OpName %p{k} \"data{k}\"\n")),
        each(&|k| format!("%c{k} = OpConstant %u32 {}\n", 1000 + k)),
        each(&body),
    )
}

#[test]
fn threads_compile_any_entry_of_one_parsed_module_as_a_whole_compile_does() {
    let source = kernels(6);
    let module = Module::parse(&[Input::new(source.as_bytes())], &options("")).unwrap();
    assert_eq!(module.entry_points(), ["k0", "k1", "k2", "k3", "k4", "k5"]);
    std::thread::scope(|scope| {
        for way in ["gfx1201", "gfx900 -O0", "gfx1030 -spec-constant=3=0x5151 -just-kernel=k0"] {
            let (module, source) = (&module, &source);
            scope.spawn(move || {
                let mut compiler = Compiler::default();
                for entry in ["k4", "k1"] {
                    let text = format!("{way} -just-kernel={entry}");
                    let sliced = compiler.compile_module(module, &options(&text)).unwrap();
                    assert!(sliced.bytes == build("a.spvasm", source, &text).unwrap().bytes, "{text}");
                    assert_eq!(crate::harness::assembly(&sliced).contains("0x5151"), text.contains("0x5151"));
                }
            });
        }
    });
    let error = Compiler::default().compile_module(&module, &options("-just-kernel=k6")).unwrap_err();
    assert!(error.to_string().contains("the module has k0, k1"), "{error}");
}

#[test]
fn a_slice_of_a_shader_keeps_its_whole_signature() {
    let source = "@group(0) @binding(0) var<storage, read> unused: array<u32>;
        @group(0) @binding(1) var<storage, read_write> words: array<u32>;
        @compute @workgroup_size(1) fn measures() { words[0] = arrayLength(&unused); }
        @compute @workgroup_size(1) fn main() { words[1] = 2; }";
    let spirv = build("a.wgsl", source, "-fe-gen-spirv").unwrap().bytes;
    let module = Module::parse(&[Input::new(&spirv)], &options("")).unwrap();
    let kernel =
        Compiler::default().compile_module(&module, &options("-just-kernel=main")).unwrap().kernels().remove(0);
    let arguments: Vec<_> =
        kernel.info.signature.explicit().map(|arg| (arg.name.as_deref().unwrap(), arg.kind, arg.offset)).collect();
    let buffer = ArgKind::GlobalBuffer;
    assert_eq!(arguments, [("unused", buffer, 0), ("words", buffer, 8), ("unused.length", ArgKind::ByValue, 16)]);
}

#[test]
fn the_number_of_threads_changes_neither_the_bytes_nor_the_error() {
    let source = kernels(80);
    for way in ["", "-fsc-keep-calls", "-set-lds=100000"] {
        let [one, many] = ["-jobs=1", "-jobs=4"].map(|jobs| {
            build("a.spvasm", &source, &format!("{way} {jobs}"))
                .map(|output| output.bytes)
                .map_err(|error| error.to_string())
        });
        assert!(one == many && one.is_ok() != way.contains("lds"), "{way}");
    }
}
