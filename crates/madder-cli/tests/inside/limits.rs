//! Deep input needs no deep stack, and what passes a limit is refused by name.

use madder::{Compiler, Input, Language, Options, Target};
use madder_spirv::text;
use madder_spirv_opt::{Passes, optimize};

const DEPTH: usize = 1000;

fn on_small_stack(work: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        _ = std::thread::Builder::new().stack_size(256 << 10).spawn_scoped(scope, work).unwrap()
    });
}

/// `count` copies of a text, in which `#` counts from 0 and `@` from 1.
fn each(count: usize, text: &str) -> String {
    (0..count).map(|at| text.replace('#', &at.to_string()).replace('@', &(at + 1).to_string()) + "\n").collect()
}

/// A compute shader. Its body starts with `%x0`, `%less` and a pointer `%out`.
fn shader(globals: &str, functions: &str, body: &str) -> String {
    format!(
        "OpCapability Shader\nOpMemoryModel Logical GLSL450\nOpEntryPoint GLCompute %main \"main\" %id %buffer {}
        OpExecutionMode %main LocalSize 64 1 1\nOpDecorate %id BuiltIn LocalInvocationIndex\nOpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0\nOpDecorate %buffer DescriptorSet 0\nOpDecorate %buffer Binding 0
        %void = OpTypeVoid\n%bool = OpTypeBool\n%t0 = OpTypeInt 32 0\n%block = OpTypeStruct %t0
        %to_block = OpTypePointer StorageBuffer %block\n%to_word = OpTypePointer StorageBuffer %t0
        %to_id = OpTypePointer Input %t0\n%signature = OpTypeFunction %void\n%unary = OpTypeFunction %t0 %t0
        %zero = OpConstant %t0 0\n%one = OpConstant %t0 1\n%c0 = OpConstant %t0 7
        %id = OpVariable %to_id Input\n%buffer = OpVariable %to_block StorageBuffer\n{globals}\n{functions}
        %main = OpFunction %void None %signature\n%entry = OpLabel\n%x0 = OpLoad %t0 %id
        %less = OpULessThan %bool %x0 %c0\n%out = OpAccessChain %to_word %buffer %zero\n{body}\nOpReturn\nOpFunctionEnd",
        if globals.contains("%variable") { "%variable" } else { "" }
    )
}

/// `count` functions, each of which calls the one before so often.
fn call_tree(count: usize, calls: usize) -> String {
    let first = "%f0 = OpFunction %t0 None %unary\n%a = OpFunctionParameter %t0\n%l = OpLabel\n%b = OpIMul %t0 %a %a
        %c = OpIAdd %t0 %b %c0\nOpReturnValue %c\nOpFunctionEnd\n";
    let calls_text: String =
        (0..calls).map(|at| format!("%r@_{} = OpFunctionCall %t0 %f# %r@_{at}\n", at + 1)).collect();
    let next = format!(
        "%f@ = OpFunction %t0 None %unary\n%r@_0 = OpFunctionParameter %t0\n%l@ = OpLabel
        {calls_text}OpReturnValue %r@_{calls}\nOpFunctionEnd"
    );
    shader(
        "",
        &(first.to_owned() + &each(count, &next)),
        &format!("%y = OpFunctionCall %t0 %f{count} %x0\nOpStore %out %y"),
    )
}

/// A variable of one array.
fn array(storage: &str, words: u32) -> String {
    let globals = format!(
        "%length = OpConstant %t0 {words}\n%array = OpTypeArray %t0 %length\n%to_array = OpTypePointer {storage} %array
        %to_item = OpTypePointer {storage} %t0\n%variable = OpVariable %to_array {storage}"
    );
    let body = "%at = OpLoad %t0 %out\n%p = OpAccessChain %to_item %variable %x0\nOpStore %p %x0
        %q = OpAccessChain %to_item %variable %at\n%y = OpLoad %t0 %q\nOpStore %out %y";
    shader(&globals, "", body)
}

fn deep_shaders() -> [(&'static str, String); 8] {
    let inside_out = |text| each(DEPTH, text).split('|').rev().collect::<String>();
    let nested_type = |depth: usize, declaration| {
        let types = each(depth, &format!("%t@ = {declaration}\n%c@ = OpConstantComposite %t@ %c#"));
        let globals = format!(
            "{types}%to_deep = OpTypePointer Private %t{depth}\n%variable = OpVariable %to_deep Private %c{depth}"
        );
        let parts =
            each(depth, "%part# = OpCompositeExtract %t# %part@ 0").lines().rev().collect::<Vec<_>>().join("\n");
        shader(&globals, "", &format!("%part{depth} = OpLoad %t{depth} %variable\n{parts}\nOpStore %out %part0"))
    };
    let ifs =
        each(DEPTH, "OpSelectionMerge %m# None\nOpBranchConditional %less %b# %m#\n%b# = OpLabel\nOpStore %out %x0")
            + &inside_out("OpBranch %m#\n%m# = OpLabel\n|");
    let loops = each(DEPTH / 4, "OpBranch %h#\n%h# = OpLabel\nOpLoopMerge %m# %k# None\nOpBranch %b#\n%b# = OpLabel")
        + "OpStore %out %x0\n"
        + &each(DEPTH / 4, "OpBranch %k#\n%k# = OpLabel\nOpBranchConditional %less %h# %m#\n%m# = OpLabel\n|")
            .split('|')
            .rev()
            .collect::<String>();
    let sums = each(10 * DEPTH, "%s# = OpIMul %t0 %x# %x#\n%x@ = OpIAdd %t0 %s# %c0")
        + &format!("OpStore %out %x{}", 10 * DEPTH);
    let specialised = each(10 * DEPTH, "%c@ = OpSpecConstantOp %t0 IAdd %c# %one");
    [
        ("ifs", shader("", "", &ifs)),
        ("loops", shader("", "", &loops)),
        ("sums", shader("", "", &sums)),
        ("calls", call_tree(3 * DEPTH, 1)),
        ("doubling calls", call_tree(40, 2)),
        ("constants", shader(&specialised, "", &format!("OpStore %out %c{}", 10 * DEPTH))),
        ("arrays", nested_type(DEPTH, "OpTypeArray %t# %one")),
        ("structures", nested_type(255, "OpTypeStruct %t#")),
    ]
}

fn compile(source: &str, language: Option<Language>) -> Result<madder::Output, madder::Error> {
    let mut options = Options::new(Target::GFX1100);
    options.source.language = language;
    Compiler::default().compile(&[Input::new(source.as_bytes())], &options)
}

#[test]
fn deep_spirv_is_assembled_validated_optimised_and_compiled_on_a_small_stack() {
    for (name, source) in deep_shaders() {
        on_small_stack(|| {
            let words = text::assemble(&source).unwrap();
            text::disassemble_with(&words, &text::Names::of(&words)).unwrap();
            let mut options = madder_spirv_opt::Options::new(Passes::PERFORMANCE);
            options.validate_output = true;
            optimize(&words, &options).unwrap_or_else(|error| panic!("{name}: {error}"));
            let output = compile(&source, None).unwrap_or_else(|error| panic!("{name}: {error}"));
            assert_eq!(
                madder_analysis::check(&madder_object::CodeObject::read(&output.bytes).unwrap()).len(),
                0,
                "{name}"
            );
        });
    }
}

#[test]
fn deep_text_of_every_other_kind_fits_a_small_stack() {
    let deep = |text: &str| text.repeat(10 * DEPTH);
    on_small_stack(|| {
        for statement in [
            format!("w[1] = {}x;", deep("~")),
            format!("w[1] = x{};", deep("+x")),
            format!("if x < 1 {{}} {}", "else if x < 2 {}".repeat(DEPTH)),
        ] {
            let source = format!(
                "@group(0) @binding(0) var<storage, read_write> w: array<u32>;
                @compute @workgroup_size(1) fn main() {{ let x = w[0]; {statement} }}"
            );
            compile(&source, Some(Language::Wgsl)).unwrap();
        }
        let assembly = [
            format!(".long {}1", deep("1||1&&1==1+1|1*(")),
            format!(".long {}1", deep("max(")),
            each(DEPTH, "s# = s@") + ".long s0",
            format!("v_mov_b32 v0, {}v1", deep("neg(abs(")),
            format!(".amdgpu_metadata\n{}{}\n.end_amdgpu_metadata", "[".repeat(DEPTH), "]".repeat(DEPTH)),
            ".macro again\nagain\n.endm\nagain".into(),
        ];
        for text in assembly {
            assert!(madder_asm::assemble(&text, Target::GFX1100, None).is_err());
        }
        assert!(compile(&format!("il_cs_2_0\nmov r0, {}r0.x{}\nend", deep("x0["), deep("].x")), None).is_err());
        let ifs =
            |depth| format!("il_cs_2_0\n{}{}end", "if_logicalnz vAbsTid.x\n".repeat(depth), "endif\n".repeat(depth));
        compile(&ifs(64), None).unwrap();
        assert!(compile(&ifs(65), None).unwrap_err().to_string().contains("nests more than 64 deep"));
        assert!(format!("a = {}", deep("[")).parse::<madder::Description>().is_err());
        assert!(madder_launch::Case::parse_all(&format!("[{{\"a\": {}", deep("["))).is_err());
    });
}

#[test]
fn what_passes_a_limit_is_refused_by_name() {
    let table = "%length = OpConstant %t0 9000\n%array = OpTypeArray %t0 %length\n%table = OpTypeStruct %array
        %to_table = OpTypePointer StorageBuffer %table\n%variable = OpVariable %to_table StorageBuffer";
    let copy = shader(table, "", "%y = OpLoad %table %variable\nOpStore %out %x0\nOpStore %variable %y");
    let binding = "OpDecorate %variable DescriptorSet 0\nOpDecorate %variable Binding 1\n%void =";
    let refusals = [
        (copy.replace("%void =", binding), "VGPRs to hold its spilled SGPRs, which is"),
        (array("Workgroup", 16385), "65540 bytes of LDS, which is 4 more than the 65536 that gfx1100 has"),
        (array("Private", 1 << 19), "bytes of scratch"),
        (array("Private", 1 << 30), "of more than 4194304 bytes"),
        (shader("", "", "").replace("LocalSize 64 1", "LocalSize 64 17"), "1 to 1024 invocations"),
    ];
    for (source, expected) in refusals {
        let message = compile(&source, None).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    compile(&array("Workgroup", 16384), None).unwrap();
    let mut words = text::assemble(&shader("", "", "")).unwrap();
    words[3] = 1 << 22;
    let message = madder_spirv::binary::Header::read(&words).unwrap_err().to_string();
    assert!(message.contains("an id bound of 4194304; the limit is 4194303"), "{message}");
}
