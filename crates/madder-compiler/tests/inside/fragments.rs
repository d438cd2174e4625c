//! What a fragment shader's declarations ask of its launch, whatever its code does.

use madder::{Compiler, Input};
use madder_object::CodeObject;
use madder_object::pal::registers::pa_sc_mode_cntl_1::PS_ITER_SAMPLE;

use crate::harness::*;

/// A shader that writes one if `%holds`, which the body may compute from `%is_front`.
fn text(interface: &str, declarations: &str, body: &str) -> String {
    format!(
        "OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint Fragment %main \"main\" %colour %front {interface}
        OpExecutionMode %main OriginUpperLeft
        OpDecorate %colour Location 0
        OpDecorate %front BuiltIn FrontFacing
        %void = OpTypeVoid %bool = OpTypeBool %uint = OpTypeInt 32 0 %float = OpTypeFloat 32
        %zero = OpConstant %float 0 %one = OpConstant %float 1
        %colour_pointer = OpTypePointer Output %float %colour = OpVariable %colour_pointer Output
        %front_pointer = OpTypePointer Input %bool %front = OpVariable %front_pointer Input
        %signature = OpTypeFunction %void
        {declarations}
        %main = OpFunction %void None %signature
        %entry = OpLabel
        %is_front = OpLoad %bool %front
        {body}
        %value = OpSelect %float %holds %one %zero
        OpStore %colour %value
        OpReturn
        OpFunctionEnd"
    )
}

const PLAIN: &str = "%holds = OpCopyObject %bool %is_front";

#[test]
fn a_sample_id_asks_for_sample_shading_even_if_it_is_not_read() {
    let declarations = "%id_pointer = OpTypePointer Input %uint %id = OpVariable %id_pointer Input
        OpDecorate %id BuiltIn SampleId OpDecorate %id Flat";
    let runs_per_sample = |interface| {
        let module = spirv("test.spvasm", &text(interface, declarations, PLAIN), &mut options(""));
        let mut options = options("");
        options.pipeline.samples = Some(4);
        let output = Compiler::default().compile(&[Input::new(&module)], &options).unwrap();
        CodeObject::read(&output.bytes).unwrap().pipeline.unwrap().registers.has(PS_ITER_SAMPLE)
    };
    assert!(runs_per_sample("%id") && !runs_per_sample(""));
}

#[test]
fn helpers_run_for_the_votes_of_quads_and_where_full_quads_are_required() {
    let has_helpers = |declarations, body| {
        assembly(&build("test.spvasm", text("", declarations, body), "gfx1030").unwrap()).contains("s_wqm")
    };
    let vote = "%holds = OpGroupNonUniformAny %bool %subgroup %is_front";
    assert!(!has_helpers("%subgroup = OpConstant %uint 3", vote));
    assert!(has_helpers("%subgroup = OpConstant %uint 3 OpExecutionMode %main RequireFullQuadsKHR", vote));
    assert!(has_helpers("", "%holds = OpGroupNonUniformQuadAnyKHR %bool %is_front"));
}
