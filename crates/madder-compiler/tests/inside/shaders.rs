//! Vulkan shaders in SPIR-V text, for what no source language at hand writes.

use half::f16;
use madder_target::Feature;

use crate::harness::*;

/// A shader with two buffers of words, `%given` and `%results`. The body computes `%result` from `%id` and from
/// `%x`, which is that element of the first buffer. `%cN` is the constant N.
pub fn text(declarations: &str, body: &str) -> String {
    let constants: String = (0..=64).map(|n| format!("%c{n} = OpConstant %uint {n}\n")).collect();
    format!(
        "OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\" %ids %given %results
        OpExecutionMode %main LocalSize 64 1 1
        OpDecorate %ids BuiltIn GlobalInvocationId
        OpDecorate %words ArrayStride 4
        OpDecorate %word_pointer ArrayStride 4
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %given Binding 0
        OpDecorate %results Binding 1
        %void = OpTypeVoid
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %float = OpTypeFloat 32
        %uvec3 = OpTypeVector %uint 3
        %words = OpTypeRuntimeArray %uint
        %block = OpTypeStruct %words
        %block_pointer = OpTypePointer StorageBuffer %block
        %word_pointer = OpTypePointer StorageBuffer %uint
        %ids_pointer = OpTypePointer Input %uvec3
        %ids = OpVariable %ids_pointer Input
        %given = OpVariable %block_pointer StorageBuffer
        %results = OpVariable %block_pointer StorageBuffer
        %signature = OpTypeFunction %void
        {constants}
        {declarations}
        %main = OpFunction %void None %signature
        %entry = OpLabel
        %all_ids = OpLoad %uvec3 %ids
        %id = OpCompositeExtract %uint %all_ids 0
        %from = OpAccessChain %word_pointer %given %c0 %id
        %to = OpAccessChain %word_pointer %results %c0 %id
        %x = OpLoad %uint %from
        {body}
        OpStore %to %result
        OpReturn
        OpFunctionEnd"
    )
}

fn shader(declarations: &str, body: &str) -> Program {
    Program::new("test.spvasm", &[&text(declarations, body)])
}

#[test]
fn variable_pointers_are_selected_passed_and_stepped() {
    let program = shader(
        "%reader = OpTypeFunction %uint %word_pointer
        %next = OpFunction %uint None %reader
        %pointer = OpFunctionParameter %word_pointer
        %start = OpLabel
        %stepped = OpPtrAccessChain %word_pointer %pointer %c64
        %loaded = OpLoad %uint %stepped
        OpReturnValue %loaded
        OpFunctionEnd",
        "%is_small = OpULessThan %bool %id %c20
        %chosen = OpSelect %word_pointer %is_small %from %to
        %result = OpFunctionCall %uint %next %chosen",
    );
    let after = (0..128u32).map(|i| if i < 20 { 64 + i } else { 1064 + i % 64 });
    program.run(64, 64, &[input(0..128u32), changed(1000..1128, after)]);
}

#[test]
fn untyped_pointers_read_memory_as_any_type() {
    let program = shader(
        "OpDecorate %alias Binding 0
        OpDecorate %shorts ArrayStride 2
        %ushort = OpTypeInt 16 0
        %shorts = OpTypeArray %ushort %c64
        %in_buffer = OpTypeUntypedPointerKHR StorageBuffer
        %in_private = OpTypeUntypedPointerKHR Private
        %alias = OpUntypedVariableKHR %in_buffer StorageBuffer %block
        %own = OpUntypedVariableKHR %in_private Private %uint",
        "%short_pointer = OpUntypedAccessChainKHR %in_buffer %shorts %alias %id
        %short = OpLoad %ushort %short_pointer
        %length = OpUntypedArrayLengthKHR %uint %block %alias 0
        %high = OpShiftLeftLogical %uint %length %c16
        OpStore %own %high
        OpStore %own %short
        %result = OpLoad %uint %own",
    );
    let expected = (0..64).map(|i| 64 << 16 | noise(64)[i / 2] >> (i % 2 * 16) & 0xffff);
    program.run(64, 64, &[input(noise(64)), output(expected), value(256)]);
}

#[test]
fn cases_fall_through_and_phis_swap() {
    let program = shader(
        "",
        "%selector = OpBitwiseAnd %uint %x %c3
        OpSelectionMerge %header None
        OpSwitch %selector %header 1 %one 2 %two
        %one = OpLabel
        OpBranch %two
        %two = OpLabel
        %before = OpPhi %uint %c10 %entry %c20 %one
        OpBranch %header
        %header = OpLabel
        %first = OpPhi %uint %c5 %entry %before %two
        OpBranch %loop
        %loop = OpLabel
        %a = OpPhi %uint %first %header %b %loop
        %b = OpPhi %uint %c64 %header %a %loop
        %round = OpPhi %uint %c0 %header %later %loop
        %later = OpIAdd %uint %round %c1
        %again = OpULessThan %bool %round %id
        OpLoopMerge %done %loop None
        OpBranchConditional %again %loop %done
        %done = OpLabel
        %result = OpCopyObject %uint %a",
    );
    let expected = (0..64).map(|id| if id % 2 == 1 { 64 } else { [5u32, 20, 10, 5][noise(64)[id] as usize % 4] });
    program.run(64, 64, &[input(noise(64)), output(expected)]);
}

#[test]
fn execution_modes_keep_or_flush_denormals() {
    let body = "%number = OpBitcast %float %x
        %product = OpFMul %float %number %quarter
        %result = OpBitcast %uint %product";
    for (mode, expected) in [("DenormPreserve", 0x20_0000u32), ("DenormFlushToZero", 0)] {
        let declarations = format!("OpExecutionMode %main {mode} 32 %quarter = OpConstant %float 0.25");
        shader(&declarations, body).run(64, 64, &[input([f32::MIN_POSITIVE; 64]), output([expected; 64])]);
    }
}

#[test]
fn changes_of_sign_flush_denormals_too() {
    for (operation, expected) in [("OpFNegate %float", 1 << 31), ("OpExtInst %float %std FAbs", 0u32)] {
        let declarations = "%std = OpExtInstImport \"GLSL.std.450\" OpExecutionMode %main DenormFlushToZero 32";
        let body = format!("%number = OpBitcast %float %x %y = {operation} %number %result = OpBitcast %uint %y");
        shader(declarations, &body).run(64, 64, &[input([1u32; 64]), output([expected; 64])]);
    }
}

#[test]
fn halves_are_multiplied_and_summed_as_singles() {
    let program = shader(
        "%half = OpTypeFloat 16 %hvec2 = OpTypeVector %half 2 %big = OpConstant %float 1e6",
        "%pair = OpBitcast %hvec2 %x
        %sum = OpFDot2MixAcc32VALVE %float %pair %pair %big
        %result = OpConvertFToU %uint %sum",
    );
    let pairs = (0..64u8).map(|n| [f16::from(n), f16::from(200u8)]);
    program.run(64, 64, &[input(pairs), output((0..64u32).map(|n| 1_040_000 + n * n))]);
}

#[test]
fn cooperative_matrices_multiply() {
    let program = shader(
        "%half = OpTypeFloat 16
        %left = OpTypeCooperativeMatrixKHR %half %c3 %c16 %c16 %c0
        %right = OpTypeCooperativeMatrixKHR %half %c3 %c16 %c16 %c1
        %sum = OpTypeCooperativeMatrixKHR %float %c3 %c16 %c16 %c2
        %one = OpConstant %float 1
        %ones = OpConstantComposite %sum %one",
        "%source = OpAccessChain %word_pointer %given %c0 %c0
        %destination = OpAccessChain %word_pointer %results %c0 %c64
        %a = OpCooperativeMatrixLoadKHR %left %source %c0 %c8
        %b = OpCooperativeMatrixLoadKHR %right %source %c0 %c8
        %square = OpCooperativeMatrixMulAddKHR %sum %a %b %ones
        OpCooperativeMatrixStoreKHR %destination %square %c1 %c16
        %result = OpCopyObject %uint %c0",
    );
    let elements: Vec<u8> = noise(256).iter().map(|&n| (n >> 24) as u8).collect();
    let element = |row: usize, column: usize| f32::from(elements[16 * row + column]);
    let by_columns = (0..256).map(|at| 1.0 + (0..16).map(|k| element(at % 16, k) * element(k, at / 16)).sum::<f32>());
    let arguments = [input(elements.iter().map(|&n| f16::from(n))), output([0.0; 64].into_iter().chain(by_columns))];
    program.needs(&[Feature::Wmma, Feature::Mfma]).run(64, 64, &arguments);
}

#[test]
fn faults_and_missing_features_are_named_with_their_place() {
    shader("", "%result = OpIAdd %uint %x %all_ids").assert_refused("wrong number of components, at `");
    shader("", "%result = OpIAdd %uint %x %later").assert_refused("is not defined here");
    shader("", "%result = OpDPdx %uint %x").assert_refused("derivatives outside a fragment shader");
    let rounding = shader("OpExecutionMode %main RoundingModeRTZ 32", "%result = OpCopyObject %uint %x");
    rounding.assert_refused("the execution mode RoundingModeRTZ");
    let wide = shader("OpExecutionMode %main Shader64BitIndexingEXT", "%result = OpCopyObject %uint %x");
    wide.assert_refused("the execution mode Shader64BitIndexingEXT");
    let modes = "OpExecutionMode %main DenormPreserve 16 OpExecutionMode %main DenormFlushToZero 64";
    shader(modes, "%result = OpCopyObject %uint %x").assert_refused("different denormal modes");
}

#[test]
fn an_array_and_a_pointer_into_it_take_the_same_steps() {
    let declarations = "OpMemberDecorate %item 0 Offset 0 OpMemberDecorate %item 1 Offset 8
        %uvec2 = OpTypeVector %uint 2 %item = OpTypeStruct %uvec2 %uint
        %items = OpTypeArray %item %c64 %items_pointer = OpTypePointer Workgroup %items
        %item_pointer = OpTypePointer Workgroup %item %part_pointer = OpTypePointer Workgroup %uint
        %shared = OpVariable %items_pointer Workgroup";
    let body = "%indexed = OpAccessChain %part_pointer %shared %id %c1
        OpStore %indexed %x
        %first = OpAccessChain %item_pointer %shared %c0
        %stepped = OpPtrAccessChain %part_pointer %first %id %c1
        %result = OpLoad %uint %stepped";
    shader(declarations, body).run(64, 64, &[input(noise(64)), output(noise(64))]);
}

#[test]
fn the_workgroup_size_may_be_a_constant_expression() {
    let declarations = "OpDecorate %size BuiltIn WorkgroupSize %ones = OpConstantComposite %uvec3 %c1 %c1 %c1
        %size = OpSpecConstantOp %uvec3 CompositeInsert %c32 %ones 0";
    shader(declarations, "%result = OpCopyObject %uint %id").run(64, 32, &[input([0u32; 64]), output(0..64u32)]);
}

#[test]
fn what_would_be_silently_lost_is_refused() {
    let strided = "%list = OpTypeArray %uint %c4 OpDecorateId %list ArrayStrideIdEXT %c16";
    shader(strided, "%result = OpCopyObject %uint %x").assert_refused("the decoration ArrayStrideIdEXT");
    let declarations = "OpMemberDecorate %holder 0 RowMajor OpMemberDecorate %holder 0 MatrixStride 8
        %vec2 = OpTypeVector %float 2 %mat2 = OpTypeMatrix %vec2 2 %holder = OpTypeStruct %mat2
        %holder_pointer = OpTypePointer StorageBuffer %holder %matrix_pointer = OpTypePointer StorageBuffer %mat2
        %matrices = OpVariable %holder_pointer StorageBuffer OpDecorate %matrices Binding 2
        %taker = OpTypeFunction %void %matrix_pointer
        %take = OpFunction %void None %taker %taken = OpFunctionParameter %matrix_pointer
        %start = OpLabel OpReturn OpFunctionEnd";
    let body = "%matrix = OpAccessChain %matrix_pointer %matrices %c0
        %nothing = OpFunctionCall %void %take %matrix
        %result = OpCopyObject %uint %x";
    shader(declarations, body).assert_refused("the layout of its matrix");
}
