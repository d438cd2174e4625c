//! Against AMD's own libraries and headers, which lie under `ROCM_PATH`.

use std::path::{Path, PathBuf};
use std::process::Command;

use madder::{Compiler, Input, Options, Target};

const SAXPY: &str = "../../examples/saxpy.wgsl";

fn rocm() -> PathBuf {
    std::env::var_os("ROCM_PATH").expect("ROCM_PATH is set").into()
}

/// The exit status, and standard output followed by standard error.
fn run(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn build(name: &str, flags: &[&str], folder: &Path) -> PathBuf {
    let (program, mut cc) = (folder.join(name), Command::new("cc"));
    cc.args(["-Wall", "-Werror", "-isystem"]).arg(rocm().join("include")).arg(format!("tests/outside_rocm/{name}.c"));
    assert_eq!(run(cc.args(flags).arg("-o").arg(&program)), (Some(0), String::new()));
    program
}

#[test]
fn comgr_reads_the_objects_of_every_target_that_it_knows() {
    let (folder, libraries) = (tempfile::tempdir().unwrap(), rocm().join("lib").display().to_string());
    let comgr = build("comgr", &["-L", &libraries, "-lamd_comgr", &format!("-Wl,-rpath,{libraries}")], folder.path());
    let (source, file) = (std::fs::read(SAXPY).unwrap(), folder.path().join("object"));
    let names = run(&mut Command::new(&comgr)).1;
    let (known, unknown): (Vec<_>, Vec<_>) = names.lines().partition(|name| name.parse::<Target>().is_ok());
    let settings = ["gfx90a:sramecc+:xnack-", "gfx1010:xnack+"];
    for target in known.iter().chain(&settings).map(|name| name.parse::<Target>().unwrap()) {
        let input = Input { bytes: &source, path: Some(Path::new(SAXPY)) };
        let output = Compiler::default().compile(&[input], &Options::new(target)).unwrap();
        std::fs::write(&file, &output.bytes).unwrap();
        let vgprs = output.kernels()[0].info.vgprs;
        let expected = format!(
            "amdgcn-amd-amdhsa--{target}\nsaxpy saxpy.kd {vgprs} y global_buffer\nsymbol saxpy.kd has 64 bytes\n"
        );
        assert_eq!(run(Command::new(&comgr).arg(&file)), (Some(0), expected));
    }
    assert!(known.len() > 40, "{names}");
    println!("comgr reads the objects of {} targets; madder has no {unknown:?}", known.len());
}

#[test]
fn a_launch_makes_the_calls_that_the_headers_describe() {
    let folder = tempfile::tempdir().unwrap();
    let library = build("rocr", &["-shared", "-fPIC"], folder.path());
    let madder = |mood: &str, arguments: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_madder"));
        run(command.args(arguments.split(' ')).env("MADDER_ROCR", &library).env("MOOD", mood))
    };
    let saxpy =
        |mood, device| madder(mood, &format!("run {SAXPY} --no-cache --device{device} f32:2 f32:0..128 f32:1@128"));
    let (status, text) = saxpy("", "");
    assert!(status == Some(0) && text.contains("[1.0, 3.0, 5.0") && text.contains("255.0]"), "{text}");
    assert!(text.contains("for gfx90a:sramecc+:xnack-") && text.contains("all was given back"), "{text}");
    for (mood, device, words) in [
        ("", "=1", "there is no GPU number 1: ROCr finds 1"),
        ("no driver", "", "there is no AMD GPU"),
        ("no memory", "", "hsa_amd_memory_pool_allocate failed: status 0x1008"),
        ("fault", "", "the address 0xbad000"),
        ("bad packet", "", "the GPU stopped: status 0x1009"),
    ] {
        let (status, text) = saxpy(mood, device);
        assert!(status == Some(1) && text.contains(words), "{mood}: {text}");
    }
    // The stand-in runs no kernel but saxpy, so the report must show every other as failed.
    let (status, report) = madder("", "selftest --device");
    assert!(status == Some(1) && report.contains("gfx90a:sramecc+:xnack-: Stand-in"), "{report}");
    assert!(report.contains("0 passed, 16 failed") && report.matches("ok        FAILED").count() == 16, "{report}");
}

/// On a machine with a GPU this is the real test.
#[test]
fn the_real_runtime_has_every_function_and_runs_the_self_test_or_finds_no_gpu() {
    let (status, text) = run(Command::new(env!("CARGO_BIN_EXE_madder")).args(["selftest", "--device"]));
    assert!(status == Some(0) || status == Some(1) && text.contains("there is no"), "{text}");
}
