//! Gives this build of the compiler an identity, so that the cache never answers for another.
//!
//! The other crates of madder lie beside this one in a checkout, in Cargo's registry and in a vendored folder.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// These have no part in the code that is generated.
const UNRELATED: [&str; 8] = ["accuracy", "asm", "capi", "cli", "emu", "python", "random", "runtime"];
const SOURCES: [&str; 4] = ["src", "Cargo.toml", "build.rs", "opcodes.txt"];

fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn main() {
    let is_related = |folder: &PathBuf| {
        let name = folder.file_name().and_then(|name| name.to_str()?.strip_prefix("madder-"));
        name.is_some_and(|name| !UNRELATED.iter().any(|unrelated| name.starts_with(unrelated)))
    };
    let crates = children(Path::new("..")).into_iter().filter(is_related).chain([".".into()]);
    let roots = crates.flat_map(|folder| SOURCES.map(|name| folder.join(name))).chain(["../../Cargo.lock".into()]);
    let mut pending: Vec<_> = roots.filter(|path| path.exists()).collect();
    pending.iter().for_each(|path| println!("cargo::rerun-if-changed={}", path.display()));

    let mut hasher = DefaultHasher::new();
    env::var("CARGO_PKG_VERSION").ok().hash(&mut hasher);
    while let Some(path) = pending.pop() {
        fs::read(&path).ok().hash(&mut hasher);
        pending.extend(children(&path));
    }
    println!("cargo::rustc-env=MADDER_BUILD={:016x}", hasher.finish());
}
