//! `madder run` as people use it.

use std::process::Command;

const SAXPY: &str = "../../examples/saxpy.wgsl";
const KERNELS: &str = "tests/run/kernels.spvasm";
const MIRROR: &str = "tests/run/mirror.wgsl";

/// Checks the exit status, and that what is printed holds each of `expected`. Returns standard output.
#[track_caller]
fn expect(arguments: &[&str], status: i32, expected: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_madder"));
    let output = command.current_dir(env!("CARGO_MANIFEST_DIR")).arg("run").args(arguments).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{stdout}{stderr}");
    for text in expected {
        assert!(stdout.contains(text) || stderr.contains(text), "`{text}` is not in:\n{stdout}{stderr}");
    }
    stdout
}

fn words<'a>(file: &'a str, rest: &'a str) -> Vec<&'a str> {
    [file].into_iter().chain(rest.split(' ')).collect()
}

#[test]
fn the_readmes_command_prints_its_result_and_figures() {
    let expected = ["(y): 256 x f32 [1.0, 3.0, 5.0,", "511.0]", "VGPRs", "occupancy:", "in 8 waves", "compiled:"];
    let printed = expect(&words(SAXPY, "f32:2 f32:0..256 f32:1@256"), 0, &expected);
    assert!(!printed.contains("(x)"), "a buffer that did not change is printed");
}

#[test]
fn a_length_that_is_given_replaces_the_buffers_own() {
    expect(&words(SAXPY, "f32:2 f32:1..5 f32:1@4"), 0, &["[3.0, 5.0, 7.0, 9.0]"]);
    expect(&words(SAXPY, "f32:2 f32:1..5 f32:1@4 4 16 8"), 0, &["[3.0, 5.0, 1.0, 1.0]"]);
}

#[test]
fn wrong_arguments_are_explained() {
    expect(&words(SAXPY, "f32:2"), 1, &["takes 3 arguments, not 1", "argument 2 (y): a buffer", "may be left out"]);
    expect(&words(SAXPY, "f32:2 7 f32:1"), 1, &["argument 1 (x), `7`: expected a buffer"]);
    expect(&words(SAXPY, "f32:2 absent.npy f32:1"), 1, &["cannot read absent.npy"]);
    expect(&words(KERNELS, "f32:1 2.0"), 1, &["choose a kernel with --kernel: scale, greet, peek"]);
    expect(&words(SAXPY, "--global x"), 2, &["--global"]);
}

#[test]
fn a_saved_array_can_be_the_next_input() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data.npy").display().to_string();
    expect(&[KERNELS, "--kernel", "scale", "f32:1..4", "-1.5", "--save", &format!("data={path}")], 0, &[]);
    expect(&[KERNELS, "--kernel", "scale", &path, "2.0"], 0, &["3 x f32 [-3.0, -6.0, -9.0]"]);
    expect(&[KERNELS, "--kernel", "scale", &path, "2.0", "--save", "factor=x.npy"], 1, &["not a buffer"]);
}

#[test]
fn printf_comes_first() {
    let printed = expect(&words(KERNELS, "--kernel greet --global 3 40"), 0, &[]);
    assert!(printed.starts_with("#40\n#41\n#42\n"), "{printed}");
}

#[test]
fn a_stray_access_names_its_lane_and_instruction() {
    let expected = ["offset 148 of argument 0 (data), which has 148 bytes", "_load_", "wave 1, lane 5"];
    expect(&words(KERNELS, "--kernel scale --global 64 f32:0..37 2.0"), 1, &expected);
}

#[test]
fn an_uninitialised_read_names_its_lane_and_instruction() {
    expect(&words(KERNELS, "--kernel peek f32:0@4 16"), 0, &["NaN"]);
    expect(&words(KERNELS, "--kernel peek f32:0@4 16 --check-uninitialised"), 1, &["ds_load", "lane 0"]);
}

#[test]
fn races_and_divergent_barriers_name_their_lane_and_instruction() {
    expect(&words(MIRROR, "--check-races u32:64 u32:0..64"), 0, &["[63, 62, 61,"]);
    expect(&words(MIRROR, "--check-races u32:0 u32:0..64"), 1, &["a race at offset", "ds_", "lane 0"]);
    expect(
        &words(MIRROR, "--check-races u32:40 u32:0..64"),
        1,
        &["a divergent barrier", "s_barrier", "wave 1, lane 8"],
    );
}

#[test]
fn a_hang_is_stopped() {
    expect(&words(SAXPY, "f32:2 f32:0..256 f32:1@256 --max-instructions 50"), 1, &["has not ended after 50"]);
}

#[test]
fn launch_files_are_counted() {
    let case = |name: &str, result: &str| {
        let buffer = format!(r#"{{"kind": "buffer", "type": "float", "data": "0000803f", "expect": "{result}"}}"#);
        let factor = r#"{"kind": "scalar", "data": "00000040"}"#;
        format!(r#"{{"name": "{name}", "kernel": "scale", "global": [1], "args": [{buffer}, {factor}]}}"#)
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cases.json").display().to_string();
    std::fs::write(&path, format!("\u{feff}[{},\r\n{}]", case("two", "00000040"), case("four", "00008040"))).unwrap();
    let expected = ["PASS two", "FAIL four: argument 0: element 0 is 2.0, but should be 4.0"];
    assert!(expect(&[KERNELS, "--cases", &path], 1, &expected).ends_with("1 passed, 1 failed\n"));
    std::fs::write(&path, format!("[{}]", case("four", "00008040").replace("expect", "expected"))).unwrap();
    expect(&[KERNELS, "--cases", &path], 1, &["unknown field `expected`"]);
}

const GRADIENT: &str = "../../examples/gradient.wgsl";

#[test]
fn a_pipeline_draws_what_it_is_given_into_a_png() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = ["first.png", "second.png"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    let draw = |path: &str, rest: &str| {
        expect(
            &[words(GRADIENT, rest), vec!["-o", path, "--size", "2x2"]].concat(),
            0,
            &["_amdgpu_ps_main:", "executed:"],
        );
        madder_scene::read_png(&std::fs::read(path).unwrap()).unwrap().1
    };
    // The triangle covers the upper left pixel alone.
    let drawn = draw(&first, "position=-1,-1,0.5,-1,-1,0.5 tint=1,0.2,0 image=1x1=f32:1,1,1,1");
    assert_eq!(drawn, [[255, 51, 0, 255], [0; 4], [0; 4], [0; 4]].concat());
    let copied = draw(&second, &format!("0.1={first} filtering=nearest --target gfx900"));
    assert_eq!(copied, [[255, 51, 0, 255], [0, 0, 0, 255], [0, 0, 0, 255], [0, 0, 0, 255]].concat());
}

#[test]
fn wrong_settings_of_a_pipeline_are_explained() {
    expect(&words(GRADIENT, "--size 4x4"), 1, &["-o FILE.png"]);
    expect(&words(GRADIENT, "-o - colour=1"), 1, &["nothing called `colour`", "position, @0", "tint"]);
    expect(&words(GRADIENT, "-o - position=1,2,3"), 1, &["`position`: each vertex takes 2 numbers"]);
    expect(&words(GRADIENT, "-o - tint=1,2,3,4"), 1, &["it has only 3 numbers"]);
    expect(&words(GRADIENT, "-o - --size 99999x1"), 1, &["the limit is 16384"]);
    expect(&words(SAXPY, "-o -"), 1, &["only graphics shaders draw"]);
}

#[test]
fn a_pal_compute_pipeline_prints_the_buffers_that_it_changed() {
    expect(
        &words(SAXPY, "--abi pal --workgroups 1 a=2 x=f32:1..5 y=f32:1@4"),
        0,
        &["(y): 4 x f32 [3.0, 5.0, 7.0, 9.0]"],
    );
}
