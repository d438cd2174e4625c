//! `madder compile`, as a user calls it.

use std::fs;
use std::path::Path;
use std::process::Command;

use madder_object::CodeObject;

use crate::common::Folder;

const SHADER: &str = "@group(0) @binding(0) var<storage, read_write> words: array<u32>;
    @compute @workgroup_size(64) fn first() { words[0] = 1; }
    @compute @workgroup_size(8, 8) fn second() { words[1] = 2; }";

/// A folder that holds `a.wgsl`.
fn folder() -> Folder {
    Folder::with(&[("a.wgsl", SHADER)])
}

fn compile(folder: &Folder, arguments: &str) -> (i32, String) {
    folder.status(&format!("madder compile --no-cache {arguments}"))
}

fn kernels(path: &Path) -> Vec<(String, u32)> {
    let object = CodeObject::read(&fs::read(path).unwrap()).unwrap();
    object.kernels.iter().map(|kernel| (kernel.name.clone(), kernel.info.wave.lanes())).collect()
}

#[test]
fn flags_choose_entry_points_and_the_wave_size() {
    let folder = folder();
    assert_eq!(compile(&folder, "a.wgsl --target gfx1100 -o all"), (0, String::new()));
    assert_eq!(kernels(&folder.0.path().join("all")), [("first".into(), 32), ("second".into(), 32)]);
    assert_eq!(compile(&folder, "a.wgsl --entry second --wave 64 -o one").0, 0);
    assert_eq!(kernels(&folder.0.path().join("one")), [("second".into(), 64)]);
    let (status, message) = compile(&folder, "a.wgsl --entry third -o none");
    assert!(status == 1 && message.contains("the module has first, second"), "{message}");
}

#[test]
fn a_source_and_its_spirv_in_either_byte_order_give_the_same_bytes() {
    let folder = folder();
    assert_eq!(compile(&folder, "a.wgsl --emit spirv -o little.spv").0, 0);
    let swapped: Vec<u8> = folder.read("little.spv").chunks(4).flat_map(|word| word.iter().rev()).copied().collect();
    folder.write("big", swapped);
    assert_eq!(compile(&folder, "a.wgsl little.spv big --robust --jobs 2 --out-dir out").0, 0);
    assert!(
        folder.read("out/a.hsaco") == folder.read("out/little.hsaco")
            && folder.read("out/a.hsaco") == folder.read("out/big.hsaco")
    );
}

#[test]
fn a_refused_input_is_named_and_leaves_no_file() {
    let folder = folder();
    folder.write("bad.spvasm", "OpCapability Shader\nOpNonsense");
    let (status, message) = compile(&folder, "bad.spvasm -o bad");
    assert!(status == 1 && message.contains("bad.spvasm") && message.contains("line 2"), "{message}");
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2);
    assert_eq!(compile(&folder, "bad.spvasm a.wgsl --out-dir out").0, 1);
    assert_eq!(fs::read_dir(folder.0.path().join("out")).unwrap().count(), 1);
}

#[test]
fn native_flags_are_other_spellings_of_build_options() {
    let folder = folder();
    let flags = "--max-vgprs 20 --max-sgprs 30 --occupancy 9 --schedule size --unroll-threshold 5 --time-phases";
    let (status, phases) = compile(&folder, &format!("a.wgsl -o a {flags}"));
    assert!(status == 0 && phases.contains("allocate"), "{phases}");
    for flag in ["--max-vgprs 1", "--max-sgprs 1", "--options=-limit-vector-registers=1"] {
        assert!(compile(&folder, &format!("a.wgsl -o a {flag}")).1.contains("raise the limit"), "{flag}");
    }
    assert_eq!(compile(&folder, "a.wgsl -o a --schedule source --options=-fno-sc-post-ra-sched").0, 0);
    assert_eq!(compile(&folder, "a.wgsl -o b --options=-fsc-schedule-no-reorder").0, 0);
    assert!(folder.read("a") == folder.read("b"));
}

#[test]
fn a_dependency_file_has_a_rule_for_each_output() {
    let folder = folder();
    folder.write("$b#.wgsl", SHADER);
    folder.write("p.toml", "");
    let rules = |arguments: &str| {
        assert_eq!(compile(&folder, &format!("{arguments} --depfile d")), (0, String::new()));
        fs::read_to_string(folder.0.path().join("d")).unwrap().replace("out\\", "out/")
    };
    assert_eq!(rules("a.wgsl --abi pal --entry first --pipeline p.toml -o a"), "a: a.wgsl p.toml\n");
    assert_eq!(rules("a.wgsl $b#.wgsl --out-dir out"), "out/a.hsaco: a.wgsl\nout/$$b\\#.hsaco: $$b\\#.wgsl\n");
}

#[test]
fn the_cache_is_on_by_default_and_can_be_shown_and_emptied() {
    let folder = folder();
    let madder = |arguments: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_madder"));
        let output = command
            .args(arguments.split(' '))
            .env("MADDER_CACHE_DIR", ".")
            .current_dir(folder.0.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{arguments}");
        String::from_utf8(output.stdout).unwrap()
    };
    madder("compile a.wgsl -o a --options=-kernel-cache-enforce-miss --no-cache");
    assert!(madder("cache info").contains("entries: 0"));
    madder("compile a.wgsl -o a --entry first --options=-kernel-cache-enforce-miss");
    assert!(madder("cache info").contains("entries: 1"));
    let is_compiled = || !madder("run a.wgsl --entry first u32:0@64").contains("from the cache");
    assert!(!is_compiled() && madder("cache clear").starts_with("removed 1 entries") && is_compiled());
    assert!(folder.0.path().join("a.wgsl").exists());
}

#[test]
fn the_self_test_passes_on_the_emulator_and_says_when_there_is_no_runtime() {
    let selftest = |flag| {
        Command::new(env!("CARGO_BIN_EXE_madder"))
            .args(["selftest", flag])
            .env("MADDER_ROCR", "no-such-library")
            .output()
            .unwrap()
    };
    for flag in ["--target=gfx700", "--target=gfx942", "--target=gfx1201"] {
        let output = selftest(flag);
        assert!(
            output.status.success(),
            "{}{}",
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        );
    }
    let output = selftest("--device");
    assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("install ROCm"));
}

#[test]
fn wrong_usage_has_its_own_status_and_an_input_is_never_overwritten() {
    let folder = folder();
    for arguments in ["a.wgsl", "a.wgsl -o b --target gfx1", "a.wgsl -o b --wave 16", "a.wgsl -o b --options=-cl-no"] {
        assert_eq!(compile(&folder, arguments).0, 2, "{arguments}");
    }
    assert_eq!(compile(&folder, "a.wgsl -o ./a.wgsl").0, 1);
    assert_eq!(fs::read_to_string(folder.0.path().join("a.wgsl")).unwrap(), SHADER);
}
