//! What each option leaves of a small module.

mod common;

use common::{count, optimised, options, run};
use madder_spirv::grammar::op;
use madder_spirv::text::{assemble, disassemble};
use madder_spirv_opt::{Error, Options, Passes, optimize};

const HEAD: &str = include_str!("common/head.spvasm");

/// A shader whose body reads `%x` and gives `%result`.
fn shader_text(variables: &str, body: &str) -> String {
    format!(
        "{HEAD}%main = OpFunction %void None %procedure\n%entry = OpLabel\n{variables}\n%lane = OpLoad %uint %index
        %place = OpAccessChain %to_word %buffer %c0 %lane\n%x = OpLoad %uint %place\n{body}
        OpStore %place %result\nOpReturn\nOpFunctionEnd\n"
    )
}

fn shader(body: &str) -> Vec<u32> {
    assemble(&shader_text("", body)).unwrap()
}

/// Optimises, and checks that the results stay the same.
#[track_caller]
fn checked(words: &[u32], passes: Passes) -> Vec<u32> {
    let result = optimised(words, passes);
    assert_eq!(run(&result), run(words));
    result
}

#[test]
fn with_no_passes_every_instruction_and_id_stays() {
    let words = shader("%result = OpIAdd %uint %x %c0");
    let lines = |words: &[u32]| {
        let mut lines: Vec<String> = disassemble(words).unwrap().lines().map(String::from).collect();
        lines.sort();
        lines
    };
    assert_eq!(lines(&optimised(&words, Passes::empty())), lines(&words));
}

#[test]
fn arithmetic_is_simplified_only_where_every_bit_stays() {
    let floats = "%f = OpBitcast %float %x\n%zero = OpConvertUToF %float %c0\n%one = OpConvertUToF %float %c1
        %same = OpFMul %float %f %one\n%sum = OpFAdd %float %same %zero\n%result = OpBitcast %uint %sum";
    let result = optimised(&shader(floats), Passes::PERFORMANCE);
    assert_eq!([op::FMul, op::ConvertUToF, op::FAdd].map(|opcode| count(&result, opcode)), [0, 0, 1]);

    // The hardware masks a shift's count, but SPIR-V does not.
    let shift = "%count = OpBitwiseAnd %uint %x %c6\n%a = OpShiftLeftLogical %uint %c1 %count
        %b = OpIAdd %uint %a %c2\n%result = OpIAdd %uint %b %c3";
    let result = checked(&shader(shift), Passes::PERFORMANCE);
    assert_eq!([op::BitwiseAnd, op::IAdd].map(|opcode| count(&result, opcode)), [1, 1]);
}

#[test]
fn specialisation_constants_stay_open_until_they_are_frozen() {
    let words = shader("%result = OpIAdd %uint %twice %c1");
    assert_eq!(count(&checked(&words, Passes::PERFORMANCE), op::SpecConstantOp), 1);
    let set = |value: &str| Options {
        spec_defaults: vec![(7, value.into())],
        ..options(Passes::PERFORMANCE | Passes::FREEZE)
    };
    let frozen = optimize(&words, &set("20")).unwrap();
    assert_eq!([op::SpecConstant, op::SpecConstantOp, op::IAdd].map(|opcode| count(&frozen, opcode)), [0; 3]);
    assert_eq!(run(&frozen)[..4], 41u32.to_le_bytes());
    assert!(optimize(&words, &set("-1")).unwrap_err().to_string().contains("`-1` is not of"));
}

#[test]
fn unused_things_go_unless_they_are_preserved() {
    let words =
        assemble(&format!("{HEAD}%main = OpFunction %void None %procedure\n%a = OpLabel\nOpReturn\nOpFunctionEnd"))
            .unwrap();
    let left = |change: fn(&mut Options)| {
        let mut options = options(Passes::PERFORMANCE);
        change(&mut options);
        let text = disassemble(&optimize(&words, &options).unwrap()).unwrap();
        ["Binding", "SpecId", "LocalInvocationIndex"].map(|word| text.contains(word))
    };
    assert_eq!(left(|_| {}), [false; 3]);
    assert_eq!(left(|options| options.preserve_bindings = true), [true, false, false]);
    assert_eq!(left(|options| options.preserve_spec_constants = true), [false, true, false]);
    assert_eq!(left(|options| options.preserve_interface = true), [false, false, true]);
}

#[test]
fn ids_are_compacted_when_they_must_be() {
    let words = shader("%40000 = OpIMul %uint %x %x\n%result = OpIAdd %uint %40000 %x");
    let bound = |max_id_bound| {
        optimize(&words, &Options { max_id_bound, ..options(Passes::PERFORMANCE) }).map(|words| words[3])
    };
    assert!(bound(u32::MAX).unwrap() > 40000);
    let compact = bound(100).unwrap();
    assert_eq!(compact, optimised(&words, Passes::PERFORMANCE | Passes::COMPACT_IDS)[3]);
    assert!(matches!(bound(compact - 1), Err(Error::TooManyIds { needed, .. }) if needed == compact));
}

#[test]
fn an_invalid_module_is_refused_unless_validation_is_skipped() {
    let words = shader("%result = OpFAdd %uint %x %x");
    assert!(matches!(optimize(&words, &Options::new(Passes::SIZE)), Err(Error::InvalidInput(_))));
    assert!(optimize(&words, &Options { validate: false, ..Options::new(Passes::SIZE) }).is_ok());
}

#[test]
fn names_lines_and_unknown_extensions_survive_until_they_are_stripped() {
    let text = shader_text("", "OpLine %file 12 1\n%result = OpIMul %uint %x %x\n%note = OpExtInst %void %other 9 %result")
        .replace("%glsl =", "OpExtension \"SPV_KHR_non_semantic_info\"\nOpExtension \"SPV_XYZ_new\"\n%other = OpExtInstImport \"NonSemantic.Xyz\"\n%glsl =")
        .replace("OpName", "%file = OpString \"a.comp\"\nOpName %result \"square\"\nOpName");
    let left = |passes: Passes| {
        let text = disassemble(&optimised(&assemble(&text).unwrap(), Passes::PERFORMANCE | passes)).unwrap();
        ["square", "OpLine", "a.comp", "OpExtInst ", "SPV_XYZ_new"].map(|word| text.contains(word))
    };
    assert_eq!(left(Passes::empty()), [true; 5]);
    assert_eq!(left(Passes::STRIP_DEBUG), [false, false, false, true, true]);
    assert_eq!(left(Passes::STRIP_NON_SEMANTIC), [true, true, true, false, true]);
}

#[test]
fn a_tree_of_calls_stays_in_proportion_to_its_source() {
    let function = |level: u32| {
        let call = |argument: &str| match level {
            0 => format!("OpIMul %uint {argument} {argument}"),
            _ => format!("OpFunctionCall %uint %f{} {argument} %p{level}", level - 1),
        };
        format!(
            "%f{level} = OpFunction %uint None %function\n%x{level} = OpFunctionParameter %uint
            %p{level} = OpFunctionParameter %to_uint\n%l{level} = OpLabel\n%a{level} = {}
            %b{level} = OpIAdd %uint %a{level} %x{level}\n%r{level} = {}\nOpReturnValue %r{level}\nOpFunctionEnd\n",
            call(&format!("%x{level}")),
            call(&format!("%b{level}"))
        )
    };
    let main = shader_text("%v = OpVariable %to_uint Function", "%result = OpFunctionCall %uint %f39 %x %v");
    let words = assemble(&(main + &(0..40).map(function).collect::<String>())).unwrap();
    assert!(optimised(&words, Passes::PERFORMANCE).len() < 30 * words.len());
    assert!(optimised(&words, Passes::SIZE).len() <= words.len());
}

#[test]
fn an_unrolled_loop_frees_the_array_that_it_indexes() {
    let body = "OpBranch %header\n%header = OpLabel\n%i = OpPhi %uint %c0 %entry %next %latch
        %more = OpULessThan %bool %i %c4\nOpLoopMerge %after %latch Unroll\nOpBranchConditional %more %latch %after
        %latch = OpLabel\n%element = OpAccessChain %to_uint %local %c2 %i\n%value = OpIMul %uint %x %i
        OpStore %element %value\n%next = OpIAdd %uint %i %c1\nOpBranch %header
        %after = OpLabel\n%last = OpAccessChain %to_uint %local %c2 %c3\n%result = OpLoad %uint %last";
    let words = assemble(&shader_text("%local = OpVariable %to_record Function", body)).unwrap();
    let result = checked(&words, Passes::PERFORMANCE);
    assert_eq!([op::Label, op::Store, op::IMul].map(|opcode| count(&result, opcode)), [1; 3]);
    assert_eq!(count(&checked(&words, Passes::SIZE), op::LoopMerge), 1);
}

#[test]
fn legalising_takes_resources_out_of_variables_and_calls() {
    let words = assemble(include_str!("hlsl.spvasm")).unwrap();
    assert!(matches!(optimize(&words, &options(Passes::PERFORMANCE)), Err(Error::InvalidInput(_))));
    let result = optimised(&words, Passes::HLSL);
    assert_eq!([op::FunctionCall, op::Phi, op::Store].map(|opcode| count(&result, opcode)), [0, 0, 1]);

    // No pass can choose between two images at run time.
    let open = assemble(&include_str!("hlsl.spvasm").replace("OpConstantTrue", "OpSpecConstantTrue")).unwrap();
    assert!(matches!(optimize(&open, &options(Passes::HLSL)), Err(Error::InvalidOutput(_))));
}

#[test]
fn flags_are_known_missing_or_not_passes() {
    assert_eq!(Passes::of_flag("--scalar-replacement=100"), Some(Ok(Passes::SPLIT)));
    assert!(Passes::of_flag("--loop-fusion").unwrap().unwrap_err().contains("--loop-fusion"));
    assert!(Passes::of_flag("--merge-blocks=2").unwrap().is_err());
    assert_eq!(Passes::of_flag("--target-env=spv1.3"), None);
}

fn text_after(text: &str, flag: &str) -> String {
    disassemble(&optimised(&assemble(text).unwrap(), Passes::of_flag(flag).unwrap().unwrap())).unwrap()
}

#[test]
fn only_capabilities_that_nothing_needs_are_trimmed() {
    let declared = "OpCapability Shader\nOpCapability Float64\nOpCapability Int64\nOpCapability StorageBuffer8BitAccess
        OpCapability SampleRateShading\nOpExtension \"SPV_KHR_8bit_storage\"\nOpExtension \"SPV_XYZ_new\"";
    let text = shader_text("", "%wide = OpUConvert %ulong %x\n%result = OpUConvert %uint %wide")
        .replace("OpCapability Shader", declared)
        .replace("%float =", "%ulong = OpTypeInt 64 0\n%float =");
    let result = text_after(&text, "--trim-capabilities");
    assert_eq!(["Int64", "SampleRateShading", "SPV_XYZ_new"].map(|word| result.contains(word)), [true; 3]);
    assert_eq!(["Float64", "8BitAccess", "8bit_storage"].map(|word| result.contains(word)), [false; 3]);
}

#[test]
fn duplicate_types_merge_unless_their_decorations_differ() {
    let body = "%a = OpCopyLogical %twin %zeros\n%b = OpCompositeInsert %twin %x %a 2 1\n%result = OpCompositeExtract %uint %b 2 1";
    let types = "%same = OpTypeArray %uint %c4\n%twin = OpTypeStruct %uint %vector %same\n%other = OpTypeRuntimeArray %uint\n%zeros =";
    let text = shader_text("", body)
        .replace("Version: 1.3", "Version: 1.4\nOpCapability Shader")
        .replace("\"main\" %index", "\"main\" %index %buffer")
        .replace("%zeros =", types);
    let result = checked(&assemble(&text).unwrap(), Passes::DUPLICATES);
    let opcodes = [op::Capability, op::TypeArray, op::TypeStruct, op::TypeRuntimeArray, op::CopyLogical];
    assert_eq!(opcodes.map(|opcode| count(&result, opcode)), [1, 1, 2, 2, 0]);
}

#[test]
fn only_operations_on_floats_are_relaxed() {
    let body = "%f = OpConvertUToF %float %x\n%g = OpFMul %float %f %f\n%less = OpFOrdLessThan %bool %f %g
        %result = OpSelect %uint %less %x %c1";
    assert_eq!(text_after(&shader_text("", body), "--relax-float-ops").matches("RelaxedPrecision").count(), 3);
}

#[test]
fn dead_members_go_and_the_others_keep_their_offsets() {
    let text = |body: &str| {
        let offsets = "OpMemberDecorate %block 0 Offset 0\nOpMemberDecorate %block 1 Offset 16\nOpMemberDecorate %block 2 Offset 32";
        shader_text("", body)
            .replace("OpMemberDecorate %block 0 Offset 0", offsets)
            .replace("OpTypeStruct %words", "OpTypeStruct %uint %uint %words")
            .replace("%buffer %c0 %lane", "%buffer %c2 %lane")
    };
    let reads_second = text("%second = OpAccessChain %to_word %buffer %c1\n%result = OpLoad %uint %second");
    let result = disassemble(&checked(&assemble(&reads_second).unwrap(), Passes::DEAD_MEMBERS)).unwrap();
    assert_eq!(["0 Offset 16", "1 Offset 32", "Offset 0"].map(|word| result.contains(word)), [true, true, false]);
    let measures = text("%result = OpArrayLength %uint %buffer 2");
    assert!(text_after(&measures, "--eliminate-dead-members").contains("2 Offset 32"));
}

#[test]
fn split_descriptors_take_consecutive_bindings() {
    let text = include_str!("descriptors.spvasm");
    let mut options = options(Passes::of_flag("--descriptor-scalar-replacement").unwrap().unwrap());
    // Vulkan has no structures of descriptors, so only the result is valid there.
    options.validate = false;
    let result = disassemble(&optimize(&assemble(text).unwrap(), &options).unwrap()).unwrap();
    for (name, binding) in [("set[1].images[2]", 16), ("set[1].filter", 17), ("buffers[1]", 1)] {
        let id = result.lines().find(|line| line.contains(name)).unwrap().split_whitespace().nth(1).unwrap();
        assert!(result.contains(&format!("OpDecorate {id} Binding {binding}")), "{name} in {result}");
    }
    assert_eq!(result.matches("Binding").count(), 3);
    let open = assemble(&text.replace("%two = OpConstant", "%two = OpSpecConstant")).unwrap();
    assert!(optimize(&open, &options).unwrap_err().to_string().contains("%set cannot be split: an index is not"));
}

#[test]
fn an_index_that_folds_to_a_negative_number_leaves_the_module_valid() {
    let body = "%before = OpISub %int %signed_zero %signed_one\n%never = OpULessThan %bool %c5 %lane
        OpSelectionMerge %done None\nOpBranchConditional %never %then %done\n%then = OpLabel
        %outside = OpAccessChain %to_word %buffer %c0 %before\nOpStore %outside %x\nOpBranch %done
        %done = OpLabel\n%result = OpIAdd %uint %x %c1";
    let signed = "%int = OpTypeInt 32 1\n%signed_zero = OpConstant %int 0\n%signed_one = OpConstant %int 1\n%true =";
    let result = checked(&assemble(&shader_text("", body).replace("%true =", signed)).unwrap(), Passes::PERFORMANCE);
    assert_eq!(count(&result, op::ISub), 0);
}
