//! Hand-written text runs as it should, survives disassembly, and gets a clear error when it is wrong.

use madder_asm::assemble;
use madder_emu::{Emulator, Grid};
use madder_object::CodeObject;
use madder_target::Target;

const TARGET: Target = Target::GFX1100;

/// Stores a constant, what a pointer in a variable leads to, and the sum of 1, 2 and 4.
const KERNEL: &str = r#"
    .amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
    out = 2 // Where the buffer's address goes.
    .macro address pair, symbol, kind=rel32
        s_getpc_b64 s[\pair:\pair + 1]
        s_add_u32 s[\pair], s[\pair], \symbol@\kind@lo+4
        s_addc_u32 s[\pair+1], s[\pair+1], \symbol@\kind@hi+12
    .endm
    .globl k
k:  s_load_b64 s[out:out+1], s[0:1], 0
    address 4, table
    address 6, pointer, gotpcrel32
    s_load_b32 s4, s[4:5], 2 * 2
    .rept 2 /* The table of pointers,
               and then the variable. */
        s_load_b64 s[6:7], s[6:7], 0
        s_waitcnt lgkmcnt(0)
    .endr
    s_load_b32 s5, s[6:7], 0
    s_mov_b32 s6, 0
    .set step, 0
    .rept 4
        .if step == 3
            s_branch .Lstore
        .else
            s_add_u32 s6, s6, 1 << step
        .endif
        .set step, step + 1
    .endr
    s_mov_b32 s6, .Lstore-k
.Lstore:
    s_waitcnt lgkmcnt(0)
    v_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, s4
    v_dual_mov_b32 v2, s5 :: v_dual_mov_b32 v3, s6
    global_store_b96 v0, v[1:3], s[out:out+1] offset:step - 4
    s_endpgm

    .rodata
table: .long 1, 0x2a
text: .asciz "a;\x62\n"
    .amdhsa_kernel k
        .amdhsa_user_sgpr_count 15
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_kernarg_size 8
        .amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
        .amdhsa_next_free_sgpr later
    .end_amdhsa_kernel
    .set later, max(8, 3)
    .data
pointer: .quad text
    .bss
    .zero 100000

    .amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - { .name: k, .symbol: k.kd, .kernarg_segment_size: 8, .max_flat_workgroup_size: 64, .vgpr_count: 4, .sgpr_count: 8,
      .args: [{ .name: !str 1, .offset: 0, .size: 8, .value_kind: global_buffer }] }
    .end_amdgpu_metadata
"#;

fn read(text: &str) -> CodeObject {
    CodeObject::read(&assemble(text, TARGET, None).unwrap()).unwrap()
}

fn results(object: &CodeObject) -> Vec<u8> {
    let mut emulator = Emulator::new(object).unwrap();
    let buffer = emulator.allocate("out", vec![0; 12]).unwrap();
    emulator.launch("k", &Grid::linear(1, 1), &[buffer.argument()]).unwrap();
    emulator.contents(buffer).to_vec()
}

#[test]
fn macros_expressions_and_addresses_work_and_survive_disassembly() {
    let object = read(KERNEL);
    assert_eq!(results(&object), b"\x2a\0\0\0a;b\n\x07\0\0\0");
    assert_eq!(madder_analysis::check(&object), []);
    let again = read(&madder_analysis::disassemble(&object));
    assert_eq!(again.code(&again.functions[0]), object.code(&object.functions[0]));
    assert_eq!((results(&again), &again.kernels[0].info), (results(&object), &object.kernels[0].info));
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    assert_eq!(
        assemble(&format!("\u{feff}{}", KERNEL.replace('\n', "\r\n")), TARGET, None),
        assemble(KERNEL, TARGET, None)
    );
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (text, message) in [
        ("\nv_add_f31 v0, v1, v2", "line 2: gfx1100 has no instruction `v_add_f31`"),
        ("s_branch nowhere", "line 1: `nowhere` is not defined"),
        ("a:\na:", "line 2: `a` is defined twice"),
        ("a: .zero 1 << 18\ns_branch a", "line 2: the branch reaches beyond 128 KiB"),
        (".byte 256", "line 1: 256 does not fit in 1 bytes"),
        ("a = b\nb = a\n.long a", "line 3: the expression nests more than 64 deep, or depends on itself"),
        (".macro m\nm\nm\n.endm\nm", "line 2: macros and repetitions make more than 64 MiB of text"),
        (".rept 2", "line 1: `.endr` is missing"),
        (".zero 1 << 40", "line 1: the section grows beyond 256 MiB"),
        (".amdgcn_target \"gfx900\"", "line 1: the text is for gfx900, not for gfx1100"),
        ("k:\n.rodata\n.amdhsa_kernel k\n.end_amdhsa_kernel", "line 3: `.amdhsa_next_free_vgpr` is missing"),
    ] {
        assert_eq!(assemble(text, TARGET, None).unwrap_err().to_string(), message);
    }
}

#[test]
fn damaged_text_is_assembled_or_refused_without_a_panic() {
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..1000 {
        let mut text: Vec<char> = KERNEL.chars().collect();
        let place = rng.usize(..text.len());
        let insertion = rng.choice(["", "\n", "9999", "(", "-", ",", "é", "\"", "\\", "@", ".text\n"]).unwrap();
        text.splice(place..text.len().min(place + rng.usize(..4)), insertion.chars());
        refused += usize::from(assemble(&String::from_iter(text), TARGET, None).is_err());
    }
    assert!((300..1000).contains(&refused), "{refused}");
}
