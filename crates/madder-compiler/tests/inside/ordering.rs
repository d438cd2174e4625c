//! What the hardware needs for memory to keep its order. The emulator has no caches, so these look at the code.

use crate::harness::*;
use crate::shaders::text;

/// The memory instructions and the waits of a shader, after the loads of its arguments.
fn accesses(options: &str, declarations: &str, body: &str) -> Vec<String> {
    let listing = assembly(&build("test.spvasm", text(declarations, body), options).unwrap());
    let instructions = listing.lines().filter_map(|line| Some(line.split_once(';')?.0.trim().to_owned()));
    let is_access =
        |line: &String| ["s_load", "s_wait", "global_", "buffer_", "image_"].iter().any(|name| line.starts_with(name));
    instructions.filter(is_access).skip_while(|line| line.starts_with("s_load")).collect()
}

fn position(lines: &[String], start: &str) -> usize {
    lines.iter().position(|line| line.starts_with(start)).unwrap_or_else(|| panic!("no {start} in {lines:#?}"))
}

#[test]
fn a_store_does_not_overtake_a_scalar_load_of_its_bytes() {
    let body = "%first = OpAccessChain %word_pointer %given %c0 %c0
        %result = OpLoad %uint %first
        OpStore %first %c5";
    for (target, wait) in [("gfx900", "lgkmcnt(0)"), ("gfx1100", "lgkmcnt(0)"), ("gfx1201", "kmcnt")] {
        let lines = accesses(target, "", body);
        let between = &lines[position(&lines, "s_load")..position(&lines, "global_store")];
        assert!(between.iter().any(|line| line.contains(wait)), "{lines:#?}");
    }
}

#[test]
fn what_a_flag_in_the_workgroup_announces_is_not_read_through_the_scalar_cache() {
    // An acquiring load, at the scope of the workgroup, that orders buffers.
    let declarations = "%shared = OpTypePointer Workgroup %uint %flag = OpVariable %shared Workgroup
        %acquire = OpConstant %uint 66";
    let body = "%seen = OpAtomicLoad %uint %flag %c2 %acquire
        %first = OpAccessChain %word_pointer %given %c0 %c0
        %announced = OpLoad %uint %first
        %result = OpIAdd %uint %seen %announced";
    let lines = accesses("gfx1100", declarations, body);
    assert!(position(&lines, "buffer_gl0_inv") < position(&lines, "global_load"), "{lines:#?}");
}

#[test]
fn volatile_accesses_complete_in_order() {
    let body = "OpStore %to %c1 Volatile
        %result = OpLoad %uint %from Volatile";
    for (target, wait) in [("gfx900", "vmcnt(0)"), ("gfx1100", "vscnt"), ("gfx1201", "storecnt")] {
        let lines = accesses(target, "", body);
        let between = &lines[position(&lines, "global_store")..position(&lines, "global_load")];
        assert!(between.iter().any(|line| line.contains(wait)), "{lines:#?}");
    }
}

#[test]
fn narrow_stores_write_through_the_cache_of_gfx6() {
    let declarations = "%byte = OpTypeInt 8 0 %bytes = OpTypeRuntimeArray %byte OpDecorate %bytes ArrayStride 1
        %text = OpTypeStruct %bytes OpDecorate %text Block OpMemberDecorate %text 0 Offset 0
        %text_pointer = OpTypePointer StorageBuffer %text %byte_pointer = OpTypePointer StorageBuffer %byte
        %letters = OpVariable %text_pointer StorageBuffer OpDecorate %letters Binding 2";
    let body = "%letter = OpAccessChain %byte_pointer %letters %c0 %id
        %low = OpUConvert %byte %x
        OpStore %letter %low
        %result = OpCopyObject %uint %x";
    let lines = accesses("gfx600", declarations, body);
    let sets_glc = |start| lines[position(&lines, start)].ends_with("glc");
    assert!(sets_glc("buffer_store_byte") && !sets_glc("buffer_store_dword"), "{lines:#?}");
}

#[test]
fn a_store_to_a_coherent_image_reaches_the_whole_device() {
    let declarations = "%texels = OpTypeImage %uint 2D 0 0 0 2 R32ui %uvec2 = OpTypeVector %uint 2
        %texels_pointer = OpTypePointer UniformConstant %texels %image = OpVariable %texels_pointer UniformConstant
        OpDecorate %image Binding 2 OpDecorate %image Coherent";
    let body = "%handle = OpLoad %texels %image
        %place = OpCompositeConstruct %uvec2 %id %c0
        OpImageWrite %handle %place %x
        %result = OpCopyObject %uint %x";
    let lines = accesses("gfx1201", declarations, body);
    let coherent: Vec<_> = lines.iter().filter(|line| line.ends_with("SCOPE_DEV")).collect();
    assert_eq!(coherent, [&lines[position(&lines, "image_store")]]);
}

/// A third buffer, `%third`, of the type `%single` that holds one word.
const THIRD: &str = "OpMemberDecorate %single 0 Offset 0 %single = OpTypeStruct %uint
    %single_pointer = OpTypePointer StorageBuffer %single
    %third = OpVariable %single_pointer StorageBuffer OpDecorate %third Binding 2";

#[test]
fn a_member_stays_coherent_when_its_whole_block_is_loaded() {
    let body = "%whole = OpLoad %single %third %result = OpCompositeExtract %uint %whole 0";
    let lines = accesses("gfx1201", &format!("OpMemberDecorate %single 0 Coherent {THIRD}"), body);
    assert!(lines[position(&lines, "global_load")].ends_with("SCOPE_DEV"), "{lines:#?}");
}

#[test]
fn a_shared_read_of_a_buffer_that_only_others_write_is_repeated_after_a_barrier() {
    let declarations = format!("{THIRD} OpDecorate %third NonWritable %acquire = OpConstant %uint 16450");
    let body = "%part = OpAccessChain %word_pointer %third %c0
        %before = OpLoad %uint %part NonPrivatePointer
        OpMemoryBarrier %c1 %acquire
        %after = OpLoad %uint %part NonPrivatePointer
        %result = OpISub %uint %after %before";
    let lines = accesses("gfx1100", &declarations, body);
    position(&lines[position(&lines, "buffer_gl0_inv")..], "global_load");
}

#[test]
fn a_barrier_on_outputs_orders_the_shared_memory_that_holds_them() {
    let declarations = |semantics: u32| {
        format!(
            "%shared = OpTypePointer Workgroup %uint %cell = OpVariable %shared Workgroup
            %semantics = OpConstant %uint {semantics}"
        )
    };
    let body = "OpStore %cell %x OpMemoryBarrier %c2 %semantics %result = OpLoad %uint %cell";
    let [outputs, shared] = [0x1008, 0x108].map(|semantics| accesses("gfx1100", &declarations(semantics), body));
    assert_eq!(outputs, shared);
}

#[test]
fn an_alias_scope_is_not_taken_for_the_memory_operands_of_a_source() {
    let copy = |operands: &str| {
        let body = format!("OpCopyMemory %to %from Volatile{operands} %result = OpCopyObject %uint %x");
        accesses("gfx1100", "", &body)
    };
    for scope in ["%c0", "%c1"] {
        assert_eq!(copy(&format!("|AliasScopeINTELMask {scope}")), copy(""));
    }
}
