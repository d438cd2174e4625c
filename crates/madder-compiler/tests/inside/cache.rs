//! The cache gives what a compile would, whatever happens to its files.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use madder::{Cache, Compiler, Input, Output};

use crate::harness::options;

fn cache(folder: &Path) -> Cache {
    let mut cache = Cache::new(folder);
    cache.min_time = Duration::ZERO;
    cache
}

/// Compiles shader number `n` through the cache, and checks the result against a compile without it.
fn compile(cache: &Cache, n: u32, text: &str) -> Output {
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> words: array<u32>;
         @compute @workgroup_size(1) fn main() {{ words[0] = {n}u; }}"
    );
    let (inputs, mut options) = ([Input { bytes: source.as_bytes(), path: Some(Path::new("a.wgsl")) }], options(""));
    options.cache = Some(cache.clone());
    options.apply_build_options(text).unwrap();
    let output = Compiler::default().compile(&inputs, &options).unwrap();
    options.cache = None;
    let fresh = Compiler::default().compile(&inputs, &options).unwrap();
    assert!((&output.bytes, &output.pipeline) == (&fresh.bytes, &fresh.pipeline));
    assert!(!output.is_cached || output.warnings == fresh.warnings);
    output
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn an_entry_answers_only_for_the_same_input_and_options() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache(&folder.path().join("new"));
    let hits = || {
        [(1, ""), (2, ""), (1, "-O0"), (1, "-abi=pal"), (1, "-fstack-uav")]
            .map(|(n, text)| compile(&cache, n, text).is_cached)
    };
    assert_eq!([hits(), hits()], [[false; 5], [true; 5]]);
    assert!(compile(&cache, 1, "-jobs=3").is_cached);
    for text in ["-kernel-cache=0", "-kernel-cache-enforce-miss", "-print-compile-phases", "-kernel-cache-wipe"] {
        assert!(!compile(&cache, 1, text).is_cached, "{text}");
    }
    assert_eq!(cache.usage().unwrap().entries, 1);
    compile(&cache, 1, &format!("-kernel-cache-dir='{}/other'", folder.path().display()));
    assert_eq!(files(&folder.path().join("other")).len(), 1);
    assert_eq!(options("").cache, None);
}

#[test]
fn a_damaged_entry_costs_a_compile_and_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache(folder.path());
    compile(&cache, 1, "");
    let entry = files(folder.path()).remove(0);
    compile(&cache, 2, "");
    let (good, other) =
        (fs::read(&entry).unwrap(), files(folder.path()).into_iter().find(|path| *path != entry).unwrap());
    let flipped = |at: usize| [&good[..at], &[!good[at]], &good[at + 1..]].concat();
    let damages = [
        Vec::new(),
        good[..good.len() / 2].into(),
        flipped(0),
        flipped(900),
        flipped(good.len() - 1),
        fs::read(other).unwrap(),
    ];
    for damaged in damages {
        fs::write(&entry, damaged).unwrap();
        assert_eq!([compile(&cache, 1, "").is_cached, compile(&cache, 1, "").is_cached], [false, true]);
    }
    fs::remove_file(&entry).and_then(|()| fs::create_dir(&entry)).unwrap();
    assert_eq!([compile(&cache, 1, "").is_cached, compile(&cache, 1, "").is_cached], [false, false]);
    assert_eq!(files(folder.path()).len(), 2, "a failed write leaves no file");
}

#[test]
fn a_folder_that_cannot_be_written_is_no_failure() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let cache = cache(&file.path().join("below a file"));
    assert!(!compile(&cache, 1, "").is_cached && !compile(&cache, 1, "-kernel-cache-wipe").is_cached);
}

#[test]
fn the_entries_unused_for_longest_go_and_other_files_stay() {
    let folder = tempfile::tempdir().unwrap();
    let mut cache = cache(folder.path());
    cache.max_bytes = 8 * 4096;
    let foreign = ["notes.madder", &"a".repeat(64)].map(|name| folder.path().join(name));
    foreign.iter().for_each(|path| fs::write(path, vec![0; 100_000]).unwrap());
    for n in 0..20 {
        for path in files(folder.path()) {
            let file = fs::File::options().write(true).open(path).unwrap();
            file.set_modified(
                file.metadata().unwrap().modified().unwrap().min(SystemTime::now()) - Duration::from_hours(1),
            )
            .unwrap();
        }
        assert_eq!(compile(&cache, 100, "").is_cached, n > 0, "the one that is used stays");
        compile(&cache, n, "");
        assert!(cache.usage().unwrap().bytes <= cache.max_bytes);
    }
    assert!(compile(&cache, 19, "").is_cached && !compile(&cache, 0, "").is_cached);
    cache.clear().unwrap();
    assert!(files(folder.path()).len() == 2 && foreign.iter().all(|path| path.exists()));
}
