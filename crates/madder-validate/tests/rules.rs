//! Each case changes a valid module in one place, and names what the validator must then say.

use madder_spirv::text::{assemble, assemble_for};
use madder_validate::{Limits, Options, validate};

const SHADER: &str = include_str!("shader.spvasm");

const KERNEL: &str = r#"
    OpCapability Addresses
    OpCapability Kernel
    %std = OpExtInstImport "OpenCL.std"
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %main "main"
    %void = OpTypeVoid
    %uint = OpTypeInt 32 0
    %float = OpTypeFloat 32
    %pointer = OpTypePointer CrossWorkgroup %float
    %signature = OpTypeFunction %void %pointer
    %main = OpFunction %void None %signature
    %data = OpFunctionParameter %pointer
    %entry = OpLabel
    %value = OpLoad %float %data Aligned 4
    %root = OpExtInst %float %std sqrt %value
    OpStore %data %root
    OpReturn
    OpFunctionEnd"#;

fn options(environment: &str) -> Options {
    Options { environment: environment.parse().unwrap(), ..Options::default() }
}

/// The error, or nothing.
fn verdict(text: &str, options: &Options) -> String {
    let words = assemble_for(text, options.environment.minor_version).unwrap();
    validate(&words, options).map_or_else(|error| error.to_string(), |_| String::new())
}

fn edited(text: &str, old: &str, new: &str) -> String {
    assert_eq!(text.matches(old).count(), 1, "{old}");
    text.replace(old, new)
}

fn expect_faults(text: &str, environment: &str, cases: &[[&str; 3]]) {
    assert_eq!(verdict(text, &options(environment)), "");
    let misses = cases.iter().filter_map(|[old, new, expected]| {
        let error = verdict(&edited(text, old, new), &options(environment));
        (!error.contains(expected)).then(|| format!("{old} => {new}: {error}\n"))
    });
    let misses: String = misses.collect();
    assert!(misses.is_empty(), "{misses}");
}

#[test]
fn faults_of_a_shader_are_named() {
    let cases = [
        ["OpCapability Shader", "OpCapability Matrix", "needs the capability Shader"],
        ["OpMemoryModel Logical GLSL450", "", "OpMemoryModel must come before"],
        ["%bool = OpTypeBool", "%bool = OpTypeBool %again = OpTypeBool", "declared twice"],
        ["OpTypeFloat 32", "OpTypeFloat 64", "no such type of 64 bits"],
        ["OpExecutionMode %main LocalSize 64 1 1", "", "needs a workgroup size"],
        ["\"main\" %id %buffer", "\"main\" %id", "does not list it"],
        ["BuiltIn GlobalInvocationId", "BuiltIn LocalInvocationIndex", "32-bit, integer, scalar"],
        ["OpDecorate %buffer Binding 0", "", "a DescriptorSet and a Binding"],
        ["1 Offset 16", "1 Offset 8", "member 1 at 8 overlaps"],
        ["ArrayStride 4", "ArrayStride 2", "positive multiple of 4"],
        ["OpIAdd %uint %count %one", "OpIAdd %uint %count %half", "has the type %float"],
        ["OpIAdd %uint %count %one", "OpIAdd %uint %count %nothing", "never defined"],
        ["%buffer %one %count", "%buffer %count %count", "number of a member"],
        ["OpStore %place %root", "OpStore %place %count", "does not lead to the type"],
        ["Sqrt %half", "Sqrt %one", "must have the type of %float"],
        ["%zero %entry %next %latch", "%zero %entry %next %body", "not another predecessor"],
        ["%two %two %semantics", "%next %two %semantics", "does not dominate"],
        ["OpLoopMerge %done %latch None", "", "needs an OpSelectionMerge"],
        ["OpSelectionMerge %joined None", "OpSelectionMerge %done None", "merge block of two headers"],
        ["%root OpBranch %joined", "%root OpBranch %header", "may branch back"],
        ["OpControlBarrier %two %two %semantics", "OpKill %after = OpLabel", "GLCompute execution model"],
        ["OpControlBarrier %two %two %semantics", "%call = OpFunctionCall %void %main", "cannot be called"],
    ];
    expect_faults(&SHADER.split_whitespace().collect::<Vec<_>>().join(" "), "vulkan1.3", &cases);
}

#[test]
fn faults_of_a_kernel_are_named() {
    let cases = [
        ["OpTypeInt 32 0", "OpTypeInt 32 1", "signedness"],
        ["Aligned 4", "Aligned 3", "power of two"],
        ["sqrt %value", "sqrt %data", "must have the type of %float"],
        ["OpCapability Kernel", "OpCapability Kernel OpCapability Shader", "no capability Shader"],
        ["%void %pointer", "%void %uint", "does not match the function type"],
        ["OpReturn\n", "OpReturnValue %root\n", "returns nothing"],
    ];
    expect_faults(KERNEL, "opencl2.0", &cases);
}

#[test]
fn an_error_shows_its_instruction_with_friendly_names() {
    let error = verdict(&edited(SHADER, "%count %one\n", "%count %half\n"), &Options::default());
    assert!(error.contains("OpIAdd %uint %count %float_0_5"), "{error}");
}

#[test]
fn switches_and_limits_move_the_line() {
    let (tight, vulkan) = (edited(SHADER, "0 Offset 0", "0 Offset 4"), options("vulkan1.3"));
    let tight = edited(&tight, "1 Offset 16", "1 Offset 20");
    assert_ne!(verdict(&tight, &vulkan), "");
    assert_eq!(verdict(&tight, &options("spv1.6")), "");
    assert_eq!(verdict(&tight, &Options { scalar_block_layout: true, ..vulkan.clone() }), "");
    assert_eq!(verdict(&tight, &Options { skip_block_layout: true, ..vulkan.clone() }), "");
    let members = |struct_members| Options { limits: Limits { struct_members, ..Limits::UNIVERSAL }, ..vulkan.clone() };
    assert_eq!((verdict(SHADER, &members(1)).is_empty(), verdict(SHADER, &members(2)).is_empty()), (false, true));
    assert!(validate(&assemble(SHADER).unwrap(), &options("vulkan1.1")).is_err());
}

#[test]
fn an_extension_without_rules_is_reported() {
    let text = edited(SHADER, "OpCapability Shader", "OpCapability Shader OpExtension \"SPV_NEW_thing\"");
    assert_eq!(validate(&assemble(&text).unwrap(), &Options::default()).unwrap().without_rules, ["SPV_NEW_thing"]);
}

#[test]
fn a_pointer_type_may_name_one_that_is_only_announced() {
    let types = "OpTypeForwardPointer %far CrossWorkgroup %near = OpTypePointer Function %far
        %node = OpTypeStruct %far %far = OpTypePointer CrossWorkgroup %node %signature =";
    assert_eq!(verdict(&edited(KERNEL, "%signature =", types), &Options::default()), "");
}

#[test]
fn damaged_modules_get_a_verdict() {
    let mut random = fastrand::Rng::with_seed(1);
    for (text, environment) in [(SHADER, "vulkan1.3"), (KERNEL, "spv1.6")] {
        let (sound, options) = (assemble(text).unwrap(), options(environment));
        for _ in 0..10_000 {
            let mut words = sound.clone();
            for _ in 0..random.u32(1..4) {
                let at = random.usize(5..words.len());
                words[at] = match random.u32(..4) {
                    0 => words[at] & !0xffff | random.u32(..420),
                    1 => words[at] ^ 1 << random.u32(..32),
                    _ => random.u32(..sound[3]),
                };
            }
            if let Err(error) = validate(&words, &options) {
                assert!(!error.to_string().is_empty());
            }
        }
    }
}

#[test]
fn faults_of_a_descriptor_heap_are_named() {
    let text = r#"
        OpCapability Shader
        OpCapability DescriptorHeapEXT
        OpExtension "SPV_EXT_descriptor_heap"
        OpExtension "SPV_KHR_untyped_pointers"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %heap
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %heap BuiltIn ResourceHeapEXT
        OpDecorate %data NonWritable
        OpDecorateId %buffers ArrayStrideIdEXT %size
        %void = OpTypeVoid
        %uint = OpTypeInt 32 0
        %one = OpConstant %uint 1
        %buffer = OpTypeBufferEXT StorageBuffer
        %size = OpConstantSizeOfEXT %uint %buffer
        %buffers = OpTypeRuntimeArray %buffer
        %constant = OpTypeUntypedPointerKHR UniformConstant
        %storage = OpTypeUntypedPointerKHR StorageBuffer
        %heap = OpUntypedVariableKHR %constant UniformConstant
        %signature = OpTypeFunction %void
        %main = OpFunction %void None %signature
        %entry = OpLabel
        %slot = OpUntypedAccessChainKHR %constant %buffers %heap %one
        %data = OpBufferPointerEXT %storage %slot
        OpReturn
        OpFunctionEnd"#;
    let cases = [
        ["BuiltIn ResourceHeapEXT", "BuiltIn SamplerHeapEXT", "in the resource heap"],
        ["OpBufferPointerEXT %storage", "OpBufferPointerEXT %constant", "must lead to a buffer"],
        ["PointerKHR StorageBuffer", "PointerKHR Uniform", "only a storage buffer"],
        ["OpConstantSizeOfEXT %uint %buffer", "OpConstantSizeOfEXT %uint %uint", "only a descriptor"],
        ["OpTypeRuntimeArray %buffer", "OpTypeRuntimeArray %uint", "only an array of descriptors"],
    ];
    expect_faults(text, "vulkan1.3", &cases);
}

#[test]
fn an_array_must_fit_the_line_of_a_cooperative_matrix() {
    let text = r#"
        OpCapability Shader
        OpCapability VulkanMemoryModel
        OpCapability CooperativeMatrixConversionQCOM
        OpExtension "SPV_KHR_cooperative_matrix"
        OpExtension "SPV_QCOM_cooperative_matrix_conversion"
        OpMemoryModel Logical Vulkan
        OpEntryPoint GLCompute %main "main"
        %void = OpTypeVoid
        %uint = OpTypeInt 32 0
        %float = OpTypeFloat 32
        %role = OpConstant %uint 0
        %subgroup = OpConstant %uint 3
        %eight = OpConstant %uint 8
        %rows = OpConstant %uint 16
        %matrix = OpTypeCooperativeMatrixKHR %float %subgroup %rows %eight %role
        %words = OpTypeArray %uint %eight
        %floats = OpTypeArray %float %eight
        %zeros = OpConstantNull %words
        %signature = OpTypeFunction %void
        %main = OpFunction %void None %signature
        %entry = OpLabel
        %built = OpCompositeConstructCoopMatQCOM %matrix %zeros
        %cast = OpBitCastArrayQCOM %floats %zeros
        OpReturn
        OpFunctionEnd"#;
    let cases = [
        ["%role = OpConstant %uint 0", "%role = OpConstant %uint 1", "has 256 bits"],
        ["KHR %float", "KHR %uint", "such components"],
        ["OpTypeArray %uint %eight", "OpTypeArray %uint %rows", "as large as a line"],
        ["OpTypeArray %float %eight", "OpTypeArray %float %rows", "the sizes differ"],
    ];
    expect_faults(text, "spv1.6", &cases);
}
