//! The build options that concern OpenCL C, and the cache's watch on included files.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use madder::{Cache, Compiler, Error, Input, Output};

use crate::harness::{assembly, build, options};

fn compile(source: &str, text: &str) -> Result<Output, Error> {
    build("test.cl", source, &format!("{text} -fe=clang-15"))
}

/// Whether the code for `body` has `word`, with each list of options.
#[track_caller]
fn has<const N: usize>(body: &str, word: &str, lists: [&str; N]) -> [bool; N] {
    let source = format!(
        "kernel void k(global float *f, global double *d, int n) {{ size_t i = get_local_id(0); f += i; d += i; {body} }}"
    );
    lists.map(|text| assembly(&compile(&source, text).unwrap()).contains(word))
}

#[test]
fn float_options_change_the_arithmetic() {
    let unfused = "_Pragma(\"OPENCL FP_CONTRACT OFF\") *f = f[64] * f[128] + *f;";
    assert_eq!(has(&format!("{{ {unfused} }}"), "v_fma", ["", "-cl-mad-enable", "-ffma-enable"]), [false, true, true]);
    assert_eq!(has("float p = f[64] * f[128]; *f += p;", "v_fma", ["-ffma-enable", "-fno-fma-enable"]), [true, false]);
    assert_eq!(has("*f = f[64] + 0.0f;", "v_add_f32", ["", "-cl-no-signed-zeros"]), [true, false]);
    assert_eq!(
        has("*f = f[64] * 0.0f;", "v_mul_f32", ["-cl-no-signed-zeros", "-cl-no-signed-zeros -cl-finite-math-only"]),
        [true, false]
    );
    assert_eq!(
        has("*f = sin(*f);", "v_sin", ["", "-cl-unsafe-math-optimizations", "-cl-fast-relaxed-math"]),
        [false, true, true]
    );
    assert_eq!(has("", "float_denorm_mode_32 3", ["", "-cl-denorms-are-zero"]), [true, false]);
    assert_eq!(has("*f /= f[64];", "v_div_fixup", ["", "-cl-fp32-correctly-rounded-divide-sqrt"]), [false, true]);
    assert_eq!(has("*f /= 3;", "v_div_fixup", ["", "-fdiv2fmul=0"]), [false, true]);
    assert_eq!(has("*d /= 3;", "v_div_fixup", ["", "-fdiv2fmul=1"]), [true, false]);
    assert_eq!(has("*f *= 0.1;", "_f64", ["", "-cl-single-precision-constant"]), [true, false]);
}

#[test]
fn promises_about_the_launch_simplify_the_code() {
    assert_eq!(has("f[n] = 1;", "v_add_co", ["", "-small-global-objects"]), [true, false]);
    let lists = ["-cl-std=CL2.0", "-cl-std=CL2.0 -cl-uniform-work-group-size"];
    assert_eq!(has("*f = get_local_size(0);", "hidden_remainder", lists), [true, false]);
    crate::kernel("kernel void k(global int *p, int back) { p += 200; p[(int)get_global_id(0) - back] += p[-200]; }")
        .with(|options| options.modes.small_buffers = true)
        .run(
            64,
            64,
            &[
                crate::harness::changed([3u32; 256], [vec![3u32; 100], vec![6; 64], vec![3; 92]].concat()),
                crate::harness::value(100u32),
            ],
        );
}

#[test]
fn clang_gets_its_options() {
    let needs = |name: &str| format!("#ifndef {name}\n#error\n#endif\nkernel void k() {{}}");
    for (name, text) in [("A", "-D A"), ("FP_FAST_FMA", "-fast-fma"), ("FP_FAST_FMAF", "-fast-fmaf")] {
        assert!(compile(&needs(name), text).is_ok() && compile(&needs(name), "").is_err(), "{text}");
    }
    let warned = ["", "-w", "-Werror"]
        .map(|text| compile("#warning mind\nkernel void k() {}", text).ok().map(|output| output.warnings.is_empty()));
    assert_eq!(warned, [Some(false), Some(true), None]);
    let name = |text| {
        let output = build("a.cl", "kernel void k(global int *total) { *total = 1; }", text).unwrap();
        output.kernels()[0].info.signature.args[0].name.clone().unwrap()
    };
    assert_eq!(name("-cl-kernel-arg-info"), "total");
    assert!(matches!(build("a.cl", "", "-fe=no-such-clang"), Err(Error::Source(_))));
    let undefined = "void missing(void);\nkernel void k() {\nmissing(); }";
    assert_eq!(
        ["", "-g"].map(|text| compile(undefined, text).unwrap_err().to_string().contains("test.cl:3")),
        [false, true]
    );
}

#[test]
fn the_linker_says_where_names_are() {
    let sources = [
        ("a.cl", "int twice(int); kernel void k(global int *p) { *p = twice(*p); }"),
        ("b.cl", "int twice(int x) { return 2 * x; }"),
    ];
    let inputs = sources.map(|(name, source)| Input { bytes: source.as_bytes(), path: Some(Path::new(name)) });
    let output = Compiler::default().compile(&inputs, &options("-fdebug-linker")).unwrap();
    assert_eq!(output.warnings, "a.cl: `twice` is defined in b.cl\n");
}

#[test]
fn the_cache_watches_included_files_and_the_places_that_could_hide_them() {
    let glsl = "#version 460\n#extension GL_GOOGLE_include_directive : require\n#include \"sub/n.h\"
        layout(local_size_x = 1) in; layout(binding = 0) buffer B { int x; }; void main() { x = N; }";
    for (name, source) in [("a.cl", "#include \"sub/n.h\"\nkernel void k(global int *p) { *p = N; }"), ("a.comp", glsl)]
    {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut options) = (
            folder.path().join(name),
            options(&format!("-I '{0}/first' -I '{0}/the second'", folder.path().display())),
        );
        options.cache.insert(Cache::new(folder.path().join("cache"))).min_time = Duration::ZERO;
        let define = |place: &str, number: &str, age| {
            let header = folder.path().join(place).join("sub/n.h");
            fs::create_dir_all(header.parent().unwrap())
                .and_then(|()| fs::write(&header, format!("#define N {number}\n")))
                .unwrap();
            fs::File::options()
                .write(true)
                .open(&header)
                .unwrap()
                .set_modified(SystemTime::now() - Duration::from_secs(age))
                .unwrap();
            header
        };
        for (place, number, age) in [
            ("the second", "0x1111", 100),
            ("the second", "0x2222", 100),
            ("first", "0x3333", 100),
            ("first", "0x4444", 0),
        ] {
            let header = define(place, number, age);
            for may_hit in [false, age > 0] {
                let output = Compiler::default()
                    .compile(&[Input { bytes: source.as_bytes(), path: Some(&path) }], &options)
                    .unwrap();
                assert!(assembly(&output).contains(number), "{name} {number}");
                assert!(output.is_cached == may_hit || age == 0, "{name} {number}");
                assert_eq!(output.included, std::slice::from_ref(&header));
            }
        }
    }
}
