//! Signatures, memory, and what is refused.

use crate::common::{Argument, Argument::*, catalyst, run, word};
use madder_amdil::{Options, translate};
use madder_emu::Grid;

const TWO_POINTERS: &str = ";pointer:a:i32:1:1:0:uav:11:4:RW\n;pointer:b:i32:1:1:16:uav:11:4:RW";

const COPY: &str = "il_cs_2_0
dcl_num_thread_per_group 2, 2
dcl_cb cb3[2]
dcl_raw_uav_id(5)
dcl_raw_uav_id(1)
dcl_literal l0, 4, 1.0, -1, 0x10
imul r0.x, vAbsTidFlat.x, l0.x
uav_raw_load_id(5) r1.x, r0.x ; a comment
iadd r1.x, r1.x, cb3[1].z
uav_raw_store_id(1) mem.x, r0.x, r1.x
mov g[vAbsTidFlat.x], vAbsTid
end
";

fn names(text: &str) -> Vec<String> {
    let module = translate(text.as_bytes(), &Options::default()).unwrap();
    module.kernels[0].arguments.iter().map(|argument| argument.name.clone()).collect()
}

#[test]
fn declarations_give_the_signature_of_a_cal_kernel() {
    assert_eq!(names(COPY), ["uav1", "uav5", "g", "cb3"]);
    let arguments = [vec![0; 8], (0..8).collect(), vec![9; 32], (10..18).collect()].map(Buffer);
    let buffers =
        run(COPY, Grid { dimensions: 2, global: [4, 2, 1], local: [2, 2, 1], offset: [0; 3] }, &arguments).buffers;
    assert_eq!(buffers[0], (16..24).collect::<Vec<_>>());
    assert_eq!(buffers[2][8..20], [0, 1, 0, 0, 1, 1, 0, 0, 2, 0, 0, 0]);
}

#[test]
fn case_line_ends_and_a_bom_change_nothing() {
    for text in [COPY, &catalyst(TWO_POINTERS, "uav_raw_store_id(11) mem0, cb1[1].x, r1021")] {
        let ir = |text: &str| translate(text.as_bytes(), &Options::default()).unwrap().to_string().to_lowercase();
        let changed = format!("\u{feff}; first\n\n{}", text.to_uppercase()).replace('\n', "\r\n");
        assert!(madder_amdil::is_il(changed.as_bytes()));
        assert_eq!(ir(&changed), ir(text));
    }
}

#[test]
fn catalysts_arguments_and_launch() {
    let metadata = ";value:c:i8:1:1:0\n;value:d:double:1:1:16\n;value:v:i32:4:1:32\n;pointer:out:i32:1:1:48:uav:11:4:RW
        ;pointer:table:i32:1:1:64:hc:2:4:RO\n;pointer:shared:i32:1:1:80:hl:1:4:RW\n;memory:hwlocal:16
        ;#DATASTART:16\n;#i16:4:2:beef:dead\n;#DATAEND\n;#DATASTART:3:16\n;#v4i32:0:4:1:2:3:1f\n;#DATAEND";
    let body = "dcl_cb cb2[4096]
        dcl_cb cb3[1]
        dcl_literal l1, 0, 16, 32, 48
        iadd r1, cb1[3].x, l1
        mov r2.x, cb1[0].x
        mov r2._yz_, cb1[1].xxyy
        mov r2.w, cb1[2].w
        uav_raw_store_id(11) mem0, r1.x, r2
        mov r2, cb0[0]
        mov r2.y, cb0[2].x
        mov r2.z, r1021.x
        uav_raw_store_id(11) mem0, r1.y, r2
        iadd r3.x, cb0[8].x, l0.w
        uav_raw_load_id(11) r2.x, r3.x
        iadd r3.x, cb1[4].x, l0.y
        mov r2.y, cb2[r3.x].y
        mov r2.z, cb3[0].w
        lds_store_id(1) l0.x, l0.w
        lds_store_id(1) cb1[5].x, l0.y
        lds_load_id(1) r2.w, l0.x
        uav_raw_store_id(11) mem0, r1.z, r2";
    let text = catalyst(metadata, body);
    assert_eq!(names(&text), ["c", "d", "v", "out", "table", "shared"]);
    let vector = [1u32, 2, 3, 44].map(u32::to_le_bytes).concat();
    let arguments = [
        Value(vec![0xfe]),
        Value(1f64.to_le_bytes().into()),
        Value(vector),
        Buffer(vec![0; 12]),
        Buffer((0..8).collect()),
        Local(4),
    ];
    let buffers = run(&text, Grid { offset: [70, 0, 0], ..Grid::linear(1, 1) }, &arguments).buffers;
    assert_eq!(buffers[0], [!1, 0, 0x3ff0_0000, 44, 1, 1, 70, 1, 0xdead_beef, 5, 31, 4]);
}

#[test]
fn pointers_may_be_chosen_stored_and_compared() {
    let launch = |body: &str, second: Argument| {
        run(&catalyst(TWO_POINTERS, body), Grid::linear(2, 2), &[Buffer(vec![7; 2]), second]).buffers
    };
    let chosen = "cmov_logical r1.x, r1021.x, cb1[0].x, cb1[1].x\niadd r1.x, r1.x, l0.w\nuav_raw_store_id(11) mem0.x, r1.x, r1021";
    assert_eq!(launch(chosen, Buffer(vec![8; 2])), [[7, 1], [8, 0]]);
    let stored = "ishl r2.x, r1021.x, l0.z\nlds_store_id(1) r2.x, cb1[1].x\nixor r2.x, r2.x, l0.w\nfence_threads_lds
        lds_load_id(1) r1.x, r2.x\niadd r1.x, r1.x, r2.x\nuav_raw_store_id(11) mem0.x, r1.x, r1021";
    assert_eq!(launch(stored, Buffer(vec![8; 2])), [[7, 7], [1, 0]]);
    let compared = "ieq r1.x, cb1[1].x, l0.x\nieq r1.y, cb1[1].x, cb1[0].x\nuav_raw_store_id(11) mem0.xy, cb1[0].x, r1";
    assert_eq!(launch(compared, Null), [[!0, 0]]);
    assert_eq!(launch(compared, Buffer(vec![8]))[0], [0, 0]);
    let swapped = "mov r1.xy, cb1[0].x\nmov r1.y, cb1[1].x\nmov r2.x, l0.x\nwhileloop\nuav_add_id(11) r1.x, l0.y\nmov r1.xy, r1.yx
        iadd r2.x, r2.x, l0.y\nult r2.y, r1021.x, r2.x\nbreak_logicalnz r2.y\nendloop";
    assert_eq!(launch(swapped, Buffer(vec![8])), [vec![9, 7], vec![9]]);
}

#[test]
fn narrow_accesses_and_atomics() {
    let body = "dcl_literal l1, 0x1280, 10, 3, 0
        dcl_literal l2, 4, 8, 12, 16
        iadd r1, cb1[0].x, l2
        iadd r2.x, cb1[0].x, l0.y
        uav_arena_store_id(8)_size(byte) r2.x, l1.x
        uav_byte_load_id(11) r3.x, r2.x
        uav_read_cmp_xchg_id(11) r3.y, r1.x, l1.z, l1.y
        uav_rsub_id(11) r1.y, l1.z
        uav_uinc_id(11) r1.z, l1.y
        uav_udec_id(11) r1.w, l1.z
        lds_store_id(1) l0.x, l1.y
        lds_read_cmp_xchg_resource(1) r3.z, l0.x, l1.y, l1.x
        lds_load_ubyte_id(1) r3.w, l0.y
        uav_raw_store_id(11) mem0, cb1[1].x, r3";
    let buffers =
        run(&catalyst(TWO_POINTERS, body), Grid::linear(1, 1), &[Buffer(vec![10; 5]), Buffer(vec![0; 4])]).buffers;
    assert_eq!(buffers, [vec![0x800a, 3, -7i32 as u32, 0, 3], vec![!0x7f, 10, 10, 0x12]]);
}

#[test]
fn a_file_may_hold_several_kernels() {
    let kernel = |id, name| {
        format!(
            "func {id}\ndcl_raw_uav_id(0)\ndcl_literal l9, {id}, 0, 0, 0\niadd r0, l9, cb1[1].x\nuav_raw_store_id(0) mem.x, cb1[0].x, r0\nendfunc
            ;ARGSTART:__OpenCL_{name}_kernel\n;uniqueid:{id}\n;pointer:p:i32:1:1:0:uav:0:4\n;value:n:i32:1:1:16\n;ARGEND:\n"
        )
    };
    let text = format!("il_cs_2_0\n;$$$$$$$$$$\nendmain\n{}{}end", kernel(10, "First"), kernel(20, "second"));
    assert_eq!(run(&text, Grid::linear(1, 1), &[Buffer(vec![0]), word(3)]).buffers, [[23]]);
    let only = |name: &str| translate(text.as_bytes(), &Options { entries: vec![name.into()], ..Options::default() });
    assert_eq!(only("First").unwrap().kernels.len(), 1);
    assert!(only("third").unwrap_err().cause.ends_with("the program has First, second"));
}

#[test]
fn errors_give_the_place_and_the_cause() {
    let deep = "whileloop\n".repeat(100);
    for (lines, expected) in [
        (
            "  iadf r0, r1, r2",
            "line 2, column 3: `iadf` is not an instruction that madder knows; the nearest is `iadd`",
        ),
        ("uav_raw_lod_id(0) r0, r1", "the nearest is `uav_raw_load`"),
        ("iadd_sat r0, r1, r2", "`iadd_sat` is not an instruction"),
        ("iadd r0, r1", "it takes 3 operands, not 2"),
        ("mov r0.yx, r1", "line 2, column 8: `yx` is not a mask"),
        ("mov r0, r1.xq", "column 12: `xq` is not a swizzle"),
        ("mov r0, v0", "`v0` is not a register"),
        ("mov r0, l3", "column 9: the literal is not declared"),
        ("mov r0, 3", "`dcl_literal`"),
        ("dcl_cb cb0[1]\nmov r0, cb0[1]", "beyond the declared size"),
        ("uav_raw_load_id(3) r0, r1", "not declared"),
        ("if_logicalz r0.x\nendloop", "line 3, column 1: this does not match"),
        ("whileloop", "line 2, column 1: this is never closed"),
        ("break", "not in a loop"),
        ("call 1\nfunc 1\ncall 1", "recursive"),
        ("call 4", "not defined"),
        (&deep, "more than 64 deep"),
        ("sample_resource(0)_sampler(0) r0, r1", "not supported: typed resources and images"),
    ] {
        let error =
            translate(format!("il_cs_2_0\n{lines}\nend").as_bytes(), &Options::default()).unwrap_err().to_string();
        assert!(error.contains(expected), "{lines}: {error}");
    }
    for (bytes, expected) in
        [(&b"il_ps_2_0\nend"[..], "graphics IL"), (&[0, 0, 0, 0, 0, 2, 3, 0, 40, 0, 0, 0], "binary token form")]
    {
        assert!(
            madder_amdil::is_il(bytes) && translate(bytes, &Options::default()).unwrap_err().cause.contains(expected)
        );
    }
}

#[test]
fn calls_that_double_at_each_level_are_refused() {
    let functions: String = (0..30).map(|id| format!("func {id}\ncall {0}\ncall {0}\n", id + 1)).collect();
    let error =
        translate(format!("il_cs_2_0\ncall 0\n{functions}func 30").as_bytes(), &Options::default()).unwrap_err();
    assert!(error.cause.contains("millions of instructions"), "{error}");
}

/// `MADDER_DAMAGE_ROUNDS` makes the run longer.
#[test]
fn damaged_programs_are_refused_or_give_valid_ir() {
    let twins =
        [include_str!("../twins/multiply.il"), include_str!("../twins/sum.il"), include_str!("../twins/histogram.il")];
    let data = catalyst(
        ";#DATASTART:16\n;#i16:4:2:beef:dead\n;#DATAEND\n;printf_fmt:0:1:4:2:%d;\n;value:v:i16:4:1:0",
        "switch cb1[0].x\ncase 1\nmov r0, cb0[8]\nuav_add_id(8) r0.x, r0.y\ndefault\nendswitch",
    );
    let texts: Vec<Vec<&str>> = twins
        .into_iter()
        .chain([COPY, &data])
        .map(|text| text.split_inclusive(|c: char| !c.is_ascii_alphanumeric()).collect())
        .collect();
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..std::env::var("MADDER_DAMAGE_ROUNDS").map_or(5000, |rounds| rounds.parse().unwrap()) {
        let mut pieces = texts[rng.usize(..texts.len())].clone();
        for _ in 0..rng.u8(1..4) {
            let (at, donor) = (rng.usize(..pieces.len()), &texts[rng.usize(..texts.len())]);
            match rng.u8(..4) {
                0 => _ = pieces.drain(at..pieces.len().min(at + rng.usize(1..20))),
                1 => {
                    pieces[at] = ["4294967295:", "4294967295 ", "0:", "0)", "99999]", "é", "\0", "-", "(", "\nret\n"]
                        [rng.usize(..10)]
                }
                _ => pieces[at] = donor[rng.usize(..donor.len())],
            }
        }
        let text = pieces.concat();
        if let Ok(module) = translate(text.as_bytes(), &Options::default()) {
            module
                .functions
                .iter()
                .for_each(|function| madder_ir::verify(function).unwrap_or_else(|error| panic!("{error}\n{text}")));
            accepted += 1;
        }
    }
    assert!(accepted > 100, "only {accepted} programs got past the parser");
}
