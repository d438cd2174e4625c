//! The table of build options, and the options that do not tune the code.

use std::fmt::Write;

use madder::{BuildOption, BuildOptionError, Compiler, Error, Input, Options, Target, Wave};
use madder_object::{CodeObject, attachment};

use crate::harness::{assembly, build, options};

const SHADER: &str = "@group(0) @binding(0) var<storage, read_write> words: array<u32, 64>;
    @compute @workgroup_size(64) fn first(@builtin(local_invocation_index) i: u32) { words[i] = 1; }
    @compute @workgroup_size(8, 8) fn second() { words[1] = 2; }";
const IL: &str = "il_cs_2_0\ndcl_num_thread_per_group 4\nend";

fn refusal(text: &str) -> BuildOptionError {
    Options::new(Target::GFX1100).apply_build_options(text).unwrap_err()
}

fn shader(text: &str) -> madder::Output {
    build("test.wgsl", SHADER, text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[test]
fn every_option_has_a_test_and_its_spellings_agree() {
    let tests = [
        include_str!("options.rs"),
        include_str!("tuning.rs"),
        include_str!("cache.rs"),
        include_str!("library.rs"),
        include_str!("../outside/options.rs"),
    ];
    let tests = tests.concat().replace("-fno-", "-f").replace("-mno-", "-m");
    let words: Vec<_> = tests.split([' ', '"', '=']).collect();
    for option in BuildOption::all() {
        assert!(option.names().any(|name| words.contains(&name)), "{:?}", option.names().next());
        let meaning = |name| {
            let mut options = Options::new("gfx90a".parse().unwrap());
            let applied = ["=2", "=6", ""]
                .iter()
                .position(|value| options.apply_build_options(&format!("{name}{value}")).is_ok());
            (options.notes, options.source.clang_arguments) = (vec![String::new(); options.notes.len()], Vec::new());
            format!("{applied:?} {options:?}")
        };
        let meanings: Vec<_> = option.names().map(meaning).collect();
        assert!(meanings.iter().all(|meaning| *meaning == meanings[0]), "{meanings:#?}");
    }
}

/// `UPDATE_DOCS=1` rewrites the page.
#[test]
fn the_reference_page_is_the_table() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/build-options.md");
    let page = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let (mut expected, mut group) = (page.split("\n## ").next().unwrap().to_owned(), "");
    for option in BuildOption::all() {
        if std::mem::replace(&mut group, option.group) != group {
            writeln!(expected, "\n## {group}\n\n| Option | Effect |\n| --- | --- |").unwrap();
        }
        let usages: Vec<_> = option.usages().map(|usage| format!("`{}`", usage.replace('|', "\\|"))).collect();
        writeln!(expected, "| {} | {} |", usages.join(", "), option.help).unwrap();
    }
    match std::env::var_os("UPDATE_DOCS") {
        Some(_) => std::fs::write(path, expected).unwrap(),
        None => assert!(page == expected, "run this test with UPDATE_DOCS=1"),
    }
}

#[test]
fn values_follow_directly_or_as_the_next_word() {
    let options = options("-DA=1 -D 'B=two words' -limit-vector-registers=24 -limit-scalar-registers 40 -xwgsl");
    assert_eq!(options.source.defines, ["A=1", "B=two words"]);
    assert_eq!((options.max_vgprs, options.max_sgprs), (Some(24), Some(40)));
    assert!(build("no extension", SHADER, "-x wgsl").is_ok() && build("no extension", SHADER, "").is_err());
}

#[test]
fn mistakes_are_named() {
    assert_eq!(
        refusal("-cl-mad-enabel"),
        BuildOptionError::Unknown { option: "-cl-mad-enabel".into(), nearest: "-cl-mad-enable" }
    );
    assert_eq!(refusal("-D 'A"), BuildOptionError::Quote);
    for text in [
        "-D",
        "-limit-vector-registers=many",
        "-licm=2",
        "-O2=3",
        "-stack-alignment=3",
        "-code-object-version=4",
        "-jobs=0",
    ] {
        assert!(matches!(refusal(text), BuildOptionError::Value { .. }), "{text}");
    }
    for text in ["-fbin-hsail", "-fbin-bif30", "-fno-bin-gpu64"] {
        assert_eq!(refusal(text), BuildOptionError::Impossible(text.into()));
    }
}

#[test]
fn options_for_parts_that_madder_lacks_change_nothing() {
    let silent =
        shader("-fbin-gpu64 -lower-atomics=1 -fno-bin-hsail -fno-macro-call -cl-strict-aliasing -w -fstack-uav");
    let noisy = shader(
        "-sc=amdsc.so --load-be-dll be.so -fdisable-avx -lower-pipe-builtins=1 -lower-atomics=0 -fno-macro-call",
    );
    assert_eq!((silent.warnings.lines().count(), noisy.warnings.lines().count()), (0, 5));
    assert!(silent.bytes == shader("").bytes && noisy.bytes == silent.bytes);
}

#[test]
fn modes_reach_the_object() {
    let object = |text| CodeObject::read(&shader(text).bytes).unwrap();
    let info = |text| object(text).kernels.remove(0).info;
    assert_eq!(object("gfx90a -xnack").target.to_string(), "gfx90a:xnack+");
    assert_eq!(
        [info("-mwavefrontsize64").wave, info("-mwavefrontsize64 -force-wave-size-32").wave],
        [Wave::W64, Wave::W32]
    );
    assert_eq!([info("-mcumode").wgp_mode, info("-mcumode -force-wgp-mode").wgp_mode], [false, true]);
    assert_eq!([info("gfx942 -mtgsplit").split_workgroups, info("gfx942").split_workgroups], [true, false]);
    assert!(info("gfx942 -mkernarg-preload").preloaded_words > info("gfx942").preloaded_words);
    assert_eq!([object("").version, object("-code-object-version=6").version], [5, 6]);
    assert_eq!(object("-just-kernel=second").kernels[0].name, "second");
    assert!(object("-abi=pal -just-kernel=first").pipeline.is_some());
    let arguments = |text| {
        build("a.spv", shader("-fe-gen-spirv").bytes, text).unwrap().kernels()[0].info.signature.explicit().count()
    };
    assert_eq!([arguments(""), arguments("-frobust")], [1, 2]);
}

#[test]
fn spirv_is_optimised_and_validated_as_asked() {
    let text = |list| madder_spirv::text::disassemble(&words(&shader(list).bytes)).unwrap();
    let [valid, optimised] = [text("-fe-gen-spirv"), text("-fe-gen-spirv -round-trip-spirv")];
    assert!(optimised.matches("OpLabel").count() < valid.matches("OpLabel").count(), "{optimised}");
    let verdicts =
        |source: &str| ["", "-verify-lwspir", "-verify-hwspir"].map(|list| build("a.spvasm", source, list).is_ok());
    assert_eq!(verdicts(&valid), [true, true, true]);
    assert_eq!(verdicts(&valid.replace("DescriptorSet 0", "Restrict")), [true, true, false]);
    assert_eq!(verdicts(&valid.replace("OpCapability Shader", "")), [true, false, false]);
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

#[test]
fn reports_tell_of_the_work() {
    let phases = shader("-print-compile-phases").warnings;
    let names: Vec<_> = phases.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(names, ["read", "translate", "optimise", "schedule", "select", "allocate", "emit", "write"]);
    assert!(shader("-liveness=1").warnings.starts_with("first: at most "));
    assert!(shader("-prt-opt-liveness=1").warnings.lines().any(|line| line.ends_with(" store")));
    let folder = tempfile::tempdir().unwrap();
    let output = shader(&format!("-save-temps='{}/k'", folder.path().display()));
    let saved = |name| std::fs::read(folder.path().join(name)).unwrap();
    assert_eq!(saved("k.tmp.s"), assembly(&output).into_bytes());
    assert_eq!(saved("k.tmp.spv"), shader("-fe-gen-spirv").bytes);
    assert_ne!(saved("k.tmp.ir"), saved("k.tmp.input.ir"));
}

#[test]
fn an_object_carries_its_inputs_and_compiles_again() {
    let again = |object: &[u8], text| {
        Compiler::default().compile(&[Input::new(object)], &options(text)).map(|output| output.bytes)
    };
    let (plain, full) = (shader(""), shader("-fbin-source -fbin-spir -fbin-disasm"));
    assert_eq!(attachment(&full.bytes, ".madder.0.source"), Some(SHADER.as_bytes()));
    assert_eq!(attachment(&full.bytes, ".madder.disassembly"), Some(assembly(&plain).as_bytes()));
    assert_eq!(assembly(&full), assembly(&plain));
    assert!(again(&full.bytes, "gfx900").unwrap() == shader("gfx900").bytes);
    assert!(again(&full.bytes, "-fforce-llvm").unwrap() == again(&shader("-fe-gen-spirv").bytes, "").unwrap());
    assert!(matches!(again(&plain.bytes, ""), Err(Error::NothingEmbedded(_))));
    assert!(matches!(again(&full.bytes, "-use-debugil"), Err(Error::NothingEmbedded("AMD IL"))));

    let bare = shader("-fonly-bin-source");
    assert!(bare.kernels().is_empty() && again(&bare.bytes, "").unwrap() == plain.bytes);
    let il = build("a.il", IL, "-fbin-amdil").unwrap();
    assert!(again(&il.bytes, "-use-debugil").unwrap() == build("a.il", IL, "").unwrap().bytes);
}
