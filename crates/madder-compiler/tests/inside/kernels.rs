//! OpenCL kernels in SPIR-V text.

use crate::harness::*;

const PRELUDE: &str = "OpCapability Kernel
    OpCapability Addresses
    OpMemoryModel Physical64 OpenCL
    %opencl = OpExtInstImport \"OpenCL.std\"
    %void = OpTypeVoid
    %bool = OpTypeBool
    %uchar = OpTypeInt 8 0
    %uint = OpTypeInt 32 0
    %ulong = OpTypeInt 64 0
    %c0 = OpConstant %uint 0
    %c1 = OpConstant %uint 1
    %c3 = OpConstant %uint 3
    %unary = OpTypeFunction %uint %uint
    %global_pointer = OpTypePointer CrossWorkgroup %uint";

/// A kernel whose body replaces `%x`, the word at `%word`, by `%result`.
fn text(declarations: &str, body: &str) -> String {
    format!(
        "{PRELUDE}
        OpEntryPoint Kernel %main \"k\" %ids
        OpDecorate %ids BuiltIn GlobalInvocationId
        %ulong3 = OpTypeVector %ulong 3
        %ids_pointer = OpTypePointer Input %ulong3
        %ids = OpVariable %ids_pointer Input
        %signature = OpTypeFunction %void %global_pointer
        {declarations}
        %main = OpFunction %void None %signature
        %words = OpFunctionParameter %global_pointer
        %entry = OpLabel
        %all_ids = OpLoad %ulong3 %ids
        %id = OpCompositeExtract %ulong %all_ids 0
        %word = OpInBoundsPtrAccessChain %global_pointer %words %id
        %x = OpLoad %uint %word
        {body}
        OpStore %word %result
        OpReturn
        OpFunctionEnd"
    )
}

fn kernel(declarations: &str, body: &str) -> Program {
    Program::new("test.spvasm", &[&text(declarations, body)])
}

#[test]
fn a_cycle_may_have_two_entries() {
    let program = kernel(
        "",
        "%low = OpBitwiseAnd %uint %x %c1
        %is_odd = OpIEqual %bool %low %c1
        OpBranchConditional %is_odd %divide %subtract
        %divide = OpLabel
        %a = OpPhi %uint %x %entry %less %subtract
        %third = OpUDiv %uint %a %c3
        OpBranch %subtract
        %subtract = OpLabel
        %b = OpPhi %uint %x %entry %third %divide
        %less = OpISub %uint %b %c1
        %is_large = OpSGreaterThan %bool %less %c3
        OpBranchConditional %is_large %divide %done
        %done = OpLabel
        %result = OpCopyObject %uint %less",
    );
    let walk = |x: i32| {
        let mut rest = std::iter::successors(Some(if x % 2 == 1 { x / 3 } else { x } - 1), |x| Some(x / 3 - 1));
        rest.find(|&x| x <= 3).unwrap()
    };
    program.run(128, 64, &[changed(0..128, (0..128).map(walk))]);
}

#[test]
fn an_import_is_linked_to_its_export() {
    let import = "OpDecorate %triple LinkageAttributes \"triple\" Import
        %triple = OpFunction %uint None %unary %unused = OpFunctionParameter %uint OpFunctionEnd";
    let main = text(import, "%result = OpFunctionCall %uint %triple %x");
    let library = format!(
        "{PRELUDE}
        OpDecorate %f LinkageAttributes \"triple\" Export
        %f = OpFunction %uint None %unary
        %n = OpFunctionParameter %uint
        %entry = OpLabel
        %product = OpIMul %uint %n %c3
        OpReturnValue %product
        OpFunctionEnd"
    );
    Program::new("test.spvasm", &[&main, &library]).run(8, 8, &[changed(0..8, (0..8).map(|x| 3 * x))]);
    Program::new("test.spvasm", &[&main]).assert_refused("a call to `triple`, which is not defined");
    Program::new("test.spvasm", &[&main, &library, &library]).assert_refused("defined in more than one module");
}

#[test]
fn a_mangled_built_in_needs_no_definition() {
    let import = "OpDecorate %f LinkageAttributes \"_Z17convert_uchar_sati\" Import
        %narrowing = OpTypeFunction %uchar %uint
        %f = OpFunction %uchar None %narrowing %unused = OpFunctionParameter %uint OpFunctionEnd";
    let program = kernel(import, "%byte = OpFunctionCall %uchar %f %x %result = OpUConvert %uint %byte");
    program.run(3, 3, &[changed([-5, 77, 300], [0, 77, 255])]);
}

#[test]
fn a_generic_pointer_remembers_its_space() {
    let program = kernel(
        "%generic_pointer = OpTypePointer Generic %uint
        %local_pointer = OpTypePointer Workgroup %uint
        %shared = OpVariable %local_pointer Workgroup
        %null = OpConstantNull %local_pointer",
        "%is_first = OpIEqual %bool %x %c0
        %a = OpPtrCastToGeneric %generic_pointer %shared
        %b = OpPtrCastToGeneric %generic_pointer %word
        %either = OpSelect %generic_pointer %is_first %a %b
        OpStore %either %c3
        %back = OpGenericCastToPtrExplicit %local_pointer %either Workgroup
        %is_global = OpPtrEqual %bool %back %null
        %stored = OpLoad %uint %either
        %result = OpSelect %uint %is_global %c1 %stored",
    );
    program.run(4, 4, &[changed(0..4, [3, 1, 1, 1])]);
}

#[test]
fn hints_change_nothing() {
    let program = kernel(
        "%domain = OpAliasDomainDeclINTEL
        %scope = OpAliasScopeDeclINTEL %domain
        %list = OpAliasScopeListDeclINTEL %scope
        OpDecorate %word CacheControlLoadINTEL 0 UncachedINTEL
        OpDecorate %words MaxByteOffset 64
        OpExecutionMode %main VecTypeHint 5
        %true = OpConstantTrue %bool",
        "OpAssumeTrueKHR %true
        %again = OpLoad %uint %word Aligned|Nontemporal|AliasScopeINTELMask 4 %list
        %expected = OpExpectKHR %uint %again %c1
        %result = OpIAdd %uint %expected %x",
    );
    program.run(4, 4, &[changed(0..4, [0, 2, 4, 6])]);
}

#[test]
fn printf_appends_to_the_hosts_buffer() {
    let characters = b"<%u>\0".map(|byte| format!("%char{byte}"));
    let constants: String =
        characters.iter().map(|name| format!("{name} = OpConstant %uchar {}\n", &name[5..])).collect();
    let declarations = format!(
        "{constants}
        %c5 = OpConstant %uint 5
        %string = OpTypeArray %uchar %c5
        %string_pointer = OpTypePointer UniformConstant %string
        %characters = OpConstantComposite %string {}
        %format = OpVariable %string_pointer UniformConstant %characters",
        characters.join(" ")
    );
    let program = kernel(&declarations, "%result = OpExtInst %uint %opencl printf %format %x");
    program.prints("<7><7>").run(2, 2, &[changed([7, 7], [0, 0])]);
}

#[test]
fn device_side_enqueue_is_refused_by_name() {
    let program = kernel("%queue = OpTypeQueue", "%q = OpGetDefaultQueue %queue %result = OpCopyObject %uint %x");
    program.assert_refused("device-side enqueue");
}

#[test]
fn a_local_pointer_in_memory_is_its_integer_and_null_is_zero() {
    let declarations = "%local = OpTypePointer Workgroup %uint %shared = OpVariable %local Workgroup
        %null = OpConstantNull %local %holder = OpTypeStruct %local %empty = OpConstantNull %holder
        %integer_pointer = OpTypePointer Function %ulong %local_pointer = OpTypePointer Function %local
        %zero = OpConstant %ulong 0";
    let cases = [
        "%found = OpCompositeExtract %local %empty 0 %holds = OpPtrEqual %bool %found %null",
        "OpStore %integer %zero %found = OpLoad %local %alias %holds = OpPtrEqual %bool %found %null",
        "OpStore %alias %shared %found = OpLoad %local %alias %holds = OpPtrEqual %bool %found %shared",
        "OpStore %alias %shared %found = OpLoad %ulong %integer
        %cast = OpConvertPtrToU %ulong %shared %holds = OpIEqual %bool %found %cast",
    ];
    for case in cases {
        let body = format!(
            "%integer = OpVariable %integer_pointer Function %alias = OpBitcast %local_pointer %integer
            {case} %result = OpSelect %uint %holds %c3 %c1"
        );
        kernel(declarations, &body).run(1, 1, &[changed([0u32], [3u32])]);
    }
}

#[test]
fn constant_expressions_of_floats_are_computed_if_they_do_not_fold() {
    let declarations = "%float = OpTypeFloat 32 %a = OpSpecConstant %float 1000 %b = OpSpecConstant %float 7
        %rest = OpSpecConstantOp %float FRem %a %b %whole = OpSpecConstantOp %uint ConvertFToU %rest";
    kernel(declarations, "%result = OpIAdd %uint %x %whole").run(1, 1, &[changed([10u32], [16u32])]);
}

#[test]
fn nothing_is_fused_across_an_arithmetic_fence() {
    let declarations = "OpCapability ArithmeticFenceEXT %float = OpTypeFloat 32 %one = OpConstant %float 1";
    let body = "%number = OpBitcast %float %x
        %square = OpFMul %float %number %number
        %fenced = OpArithmeticFenceEXT %float %square
        %less = OpFSub %float %fenced %one
        %result = OpBitcast %uint %less";
    let x = 1.0f32 + 1.0 / 8192.0;
    kernel(declarations, body).run(1, 1, &[changed([x.to_bits()], [(x * x - 1.0).to_bits()])]);
}

#[test]
fn an_alignment_may_be_a_constant() {
    let declarations = "%local = OpTypePointer Workgroup %uint %wide = OpConstant %uint 256
        %first = OpVariable %local Workgroup %second = OpVariable %local Workgroup
        OpDecorateId %first AlignmentId %wide OpDecorateId %second AlignmentId %wide";
    let body = "OpStore %first %x OpStore %second %x
        %a = OpConvertPtrToU %uint %first %b = OpConvertPtrToU %uint %second
        %both = OpBitwiseOr %uint %a %b %result = OpUMod %uint %both %wide";
    kernel(declarations, body).run(1, 1, &[changed([1u32], [0u32])]);
}

#[test]
fn a_narrow_constant_index_is_signed() {
    let declarations = "%byte = OpTypeInt 8 0 %back = OpConstant %byte 255 %length = OpConstant %uint 300
        %row = OpTypeArray %uint %length %rows = OpTypeArray %row %c3 %whole = OpTypePointer Workgroup %rows
        %local = OpTypePointer Workgroup %uint %shared = OpVariable %whole Workgroup %last = OpConstant %uint 299
        %first = OpConstantNull %uint";
    let body = "%end = OpAccessChain %local %shared %first %last %before = OpAccessChain %local %shared %c1 %back
        %holds = OpPtrEqual %bool %end %before %result = OpSelect %uint %holds %c3 %c1";
    kernel(declarations, body).run(1, 1, &[changed([0u32], [3u32])]);
}

#[test]
fn a_kernel_that_a_loader_should_run_is_refused() {
    for mode in ["Initializer", "Finalizer"] {
        kernel(&format!("OpExecutionMode %main {mode}"), "%result = OpCopyObject %uint %x").assert_refused(mode);
    }
}
