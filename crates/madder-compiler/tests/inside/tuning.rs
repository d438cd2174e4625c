//! The build options that tune the code. Each must change it as it says, and must not change what it computes.

use madder::{Options, Output, Target};
use madder_emu::{Emulator, Grid};
use madder_object::CodeObject;

use crate::harness::{assembly, build, noise, spirv};

const WORDS: u32 = 4096;

/// A shader over the buffers `a` and `b`, where `i` is the invocation's number.
fn shader(functions: &str, body: &str) -> Vec<u8> {
    let source = format!(
        "@group(0) @binding(0) var<storage, read> a: array<u32>;
         @group(0) @binding(1) var<storage, read_write> b: array<u32>;
         {functions}
         @compute @workgroup_size(128) fn main(@builtin(local_invocation_index) i: u32) {{ {body} }}"
    );
    spirv("test.wgsl", &source, &mut Options::new(Target::GFX1100))
}

fn result(output: &Output) -> Vec<u8> {
    let object = CodeObject::read(&output.bytes).unwrap();
    assert_eq!(madder_analysis::check(&object), []);
    let mut emulator = Emulator::new(&object).unwrap();
    let bytes: Vec<u8> = noise(WORDS).into_iter().flat_map(u32::to_le_bytes).collect();
    let buffers = ["a", "b"].map(|name| emulator.allocate(name, bytes.clone()).unwrap());
    emulator.launch("main", &Grid::linear(128, 128), &buffers.map(|buffer| buffer.argument())).unwrap();
    emulator.contents(buffers[1]).to_vec()
}

/// Asserts that `measure` grows strictly from each list of options to the next, and that the results stay the same.
#[track_caller]
fn grows(shader: &[u8], measure: impl Fn(&Output) -> usize, lists: &[&str]) {
    let outputs: Vec<_> = lists.iter().map(|list| build("test.spv", shader, list).unwrap()).collect();
    for (pair, lists) in outputs.windows(2).zip(lists.windows(2)) {
        let [less, more] = [&pair[0], &pair[1]].map(&measure);
        assert!(less < more, "{lists:?}: {less} and {more}\n{}", assembly(&pair[1]));
        assert!(result(&pair[0]) == result(&pair[1]), "{lists:?} compute different results");
    }
}

fn count(text: &'static str) -> impl Fn(&Output) -> usize {
    move |output| assembly(output).matches(text).count()
}

/// The place of the last `text` in the assembly, in lines.
fn last(text: &'static str) -> impl Fn(&Output) -> usize {
    move |output| assembly(output).rsplit_once(text).unwrap().0.lines().count()
}

fn vgprs(output: &Output) -> usize {
    output.kernels()[0].info.vgprs as usize
}

fn scratch(output: &Output) -> usize {
    output.kernels()[0].info.scratch_bytes as usize
}

fn functions(output: &Output) -> usize {
    CodeObject::read(&output.bytes).unwrap().functions.len()
}

/// A loop of this many rounds with a load in each.
fn rounds(count: &str) -> Vec<u8> {
    shader(
        "",
        &format!("var x = i; for (var k = 0u; k < {count}; k++) {{ x = x * 5 ^ a[128 * k % 2048 + i]; }} b[i] = x;"),
    )
}

/// So many values that are all live at once.
fn crowd(count: u32, index: &str) -> Vec<u8> {
    let loads: String = (0..count).map(|k| format!("let x{k} = a[{index} + {}];", 29 * k)).collect();
    let chain: String = (0..count).chain((0..count).rev()).map(|k| format!("y = y * y + x{k};")).collect();
    shader("", &format!("{loads} var y = i; {chain} b[i] = y;"))
}

/// Loads that need not be live at once.
fn stream() -> Vec<u8> {
    let chain: String = (0..28).map(|k| format!("y = y * y + a[i + {}];", 130 * k)).collect();
    shader("", &format!("var y = i; {chain} b[i] = y;"))
}

#[test]
fn the_levels_differ() {
    let loads = count("global_load");
    grows(&rounds("8"), &loads, &["-O1", "-O2"]);
    grows(&rounds("8"), &loads, &["-Os", "-O2"]);
    grows(&rounds("120"), &loads, &["-O2", "-O3"]);
    grows(&stream(), count("s_clause"), &["-O0", "-O1"]);
    grows(&stream(), count("s_clause"), &["-scopt=0", "-O0 -scopt=2"]);
}

#[test]
fn loops_unroll_as_asked() {
    let loads = count("global_load");
    grows(&rounds("8"), &loads, &["-fsc-disable-loop-unroll", "-fno-sc-disable-loop-unroll"]);
    grows(&rounds("120"), &loads, &["", "-unroll-threshold=5000"]);
    grows(&rounds("(a[i] & 15)"), &loads, &["", "-unroll-count=3", "-unroll-allow-partial"]);
    let invariant = shader(
        "",
        "var x = i; let y = a[i]; for (var k = 0u; k < (a[0] & 15); k++) { x = x * 3 ^ reverseBits(y); } b[i] = x;",
    );
    grows(&invariant, last("v_bfrev"), &["", "-licm=0"]);
}

#[test]
fn registers_have_caps_and_floors() {
    grows(&crowd(100, "i"), vgprs, &["-limit-vector-registers=24", "-occupancy=16", ""]);
    let sgprs = |output: &Output| output.kernels()[0].info.sgprs as usize;
    grows(&crowd(50, "0"), sgprs, &["-limit-scalar-registers=32", "", "-set-scalar-registers=100"]);
    let info =
        build("test.spv", rounds("1"), "-set-vector-registers=77 -set-lds=3000").unwrap().kernels().remove(0).info;
    assert_eq!((info.vgprs, info.lds_bytes), (77, 3000));
    for floor in ["-set-vector-registers=257", "-set-scalar-registers=107", "-set-lds=4294967295"] {
        assert!(build("test.spv", rounds("1"), floor).unwrap_err().to_string().contains("more than"), "{floor}");
    }
}

#[test]
fn the_scheduler_follows_its_goal() {
    for frugal in ["-fsc-min-reg-schedule", "-scras=2", "-wokth=20", "-fsc-schedule-no-reorder"] {
        grows(&stream(), vgprs, &[frugal, "-wokth=9000"]);
    }
    let pairs: String = (0..16).map(|k| format!("y = y * y + a[i + {0}] * a[i + {0} + 1];", 130 * k)).collect();
    let loads: String = (0..30).map(|k| format!("let x{k} = a[i + {}] * 3;", 29 * k)).collect();
    let uses: String = (0..30).map(|k| format!("y = y * y + x{k};")).collect();
    let held = shader("", &format!("var y = i; {loads} {uses} workgroupBarrier(); {pairs} {uses} b[i] = y;"));
    grows(&held, vgprs, &["gfx900 -fsc-live-sched", "gfx900 -fno-sc-live-sched"]);
    let floats = "var x = f32(i); var y = f32(a[i] & 7); var z = y + 1;
        for (var k = 0u; k < (a[0] & 7) + 1; k++) { x = min(x * 0.5, y) * z; y = max(y * 0.25, z) + 2; z = min(z * 2, 9); }
        b[i] = u32(x + y + z);";
    grows(&shader("", floats), count("s_delay_alu"), &["-fsc-bias-schedule-to-minimize-insts", ""]);
    grows(&shader("", floats), count("v_dual"), &["-fno-sc-post-ra-sched", ""]);
}

#[test]
fn accesses_merge_and_move_as_asked() {
    let quad = shader("", "b[i] = a[4 * i] ^ a[4 * i + 1] ^ a[4 * i + 2] ^ a[4 * i + 3];");
    grows(&quad, count("global_load"), &["", "-memcombine-max-vec-gen=8", "-fsc-disable-merge-memory"]);
    grows(&quad, count("buffer_load"), &["", "-fsc-use-mubuf"]);
    grows(&shader("", "b[i] = a[i]; b[i + 128] = a[i + 512];"), last("global_load"), &["", "-aa=0"]);
    let barrier = shader(
        "var<workgroup> t: array<u32, 128>;",
        "t[i] = a[i]; workgroupBarrier(); b[i] = t[127 - i] + a[i + 512];",
    );
    grows(&barrier, last("global_load"), &["-faa-for-barrier", "-fno-aa-for-barrier"]);
}

#[test]
fn functions_stay_as_asked() {
    let nested = shader(
        "fn inner(x: u32) -> u32 { return x * x + (x >> 3); }
         fn outer(x: u32) -> u32 { return inner(x) ^ inner(x + 9) * reverseBits(x) + countOneBits(x) * (x >> 5) - (x << 9); }",
        "b[i] = outer(a[i]) + outer(i);",
    );
    grows(&nested, functions, &["", "-fsc-keep-calls -fno-multi-level-call", "-fsc-keep-calls"]);
    grows(&nested, functions, &["-ilsth=1000", "-ilsth=15", "-ilsth=1"]);
    grows(&nested, functions, &["-ilcth=1000", "-ilcth=1"]);
    grows(&nested, functions, &["-ilkth=1000", "-ilkth=10"]);
    let steps: String = (1..40).map(|k| format!("y = y * y + (x >> {});", k % 31)).collect();
    let many = shader(
        &format!("fn f(x: u32) -> u32 {{ var y = x; {steps} return y; }}"),
        &format!("var x = i; {} b[i] = x;", "x = f(x);".repeat(20)),
    );
    grows(&many, functions, &["", "-fsc-selective-inline"]);
    let library = shader("", "b[i] = bitcast<u32>(atan(f32(a[i] & 7)) + atan(f32(i)));");
    grows(&library, functions, &["", "-flib-no-inline"]);
    grows(&shader("", "let x = 2.0; b[i] = u32(100 * atan(x));"), functions, &["", "-slc=0"]);
}

#[test]
fn variables_stay_in_memory_as_asked() {
    let indexed = |count| {
        let filling: String = (0..count).map(|k| format!("v[{k}] = a[i + {k}];")).collect();
        shader("", &format!("var x = i; var v: array<u32, {count}>; {filling} x += v[a[i] % {count}]; b[i] = x;"))
    };
    grows(&indexed(8), scratch, &["", "-srt=16", "-mem2reg=0", "-mem2reg=0 -stack-alignment=256"]);
    grows(&indexed(8), scratch, &["", "-SRAE-threshold=4"]);
    grows(&indexed(32), scratch, &["-SRAE-threshold=32", ""]);
    let passed =
        shader("fn f(p: ptr<function, vec4u>) { *p *= 3u; }", "var v = vec4u(i, a[i], 1, 2); f(&v); b[i] = v.x + v.y;");
    grows(&passed, scratch, &["-fsc-keep-calls", "-fsc-keep-calls -apt=2"]);
}

#[test]
fn selection_takes_the_patterns_that_are_allowed() {
    grows(&shader("", "b[i] = (a[i] >> 3) & 63;"), count("v_bfe"), &["-bfo=0", ""]);
    let apart = shader("", "let x = a[i] << 3; if (a[i + 1] & 1) == 0 { b[i] = x + i; }");
    grows(&apart, count("v_lshl_add"), &["", "-ebb=1"]);
}
