//! Everything that the result of a compile depends on.

use std::collections::BTreeSet;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use madder_object::CodeObject;
use madder_spirv::binary::is_binary;
use serde::{Deserialize, Serialize};

use crate::{Input, Language, Options};

/// So little SPIR-V is compiled before a missing entry has been looked for ten times.
const TINY_BYTES: usize = 32 << 10;
/// A file may have changed during a compile if it is no older than this at its start: the coarsest file times there are.
const TIME_GRAIN: Duration = Duration::from_secs(2);
/// With these a source depends on the clock, or on files that no compiler lists.
const UNREPEATABLE: [&str; 3] = ["__DATE__", "__TIME", "__has_include"];
/// Clang takes folders and arguments from these.
const VARIABLES: [&str; 3] = ["CPATH", "C_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS"];

pub(super) struct Key {
    pub hash: blake3::Hash,
    /// Where includes are looked for.
    folders: Vec<PathBuf>,
}

/// A file and the hash of its contents, or a place where no file was.
#[derive(Serialize, Deserialize)]
pub(super) struct Watched(PathBuf, Option<String>);

pub(super) fn is_tiny(inputs: &[Input]) -> bool {
    inputs.iter().all(|input| is_binary(input.bytes))
        && inputs.iter().map(|input| input.bytes.len()).sum::<usize>() < TINY_BYTES
}

fn is_repeatable(source: &[u8]) -> bool {
    let text = String::from_utf8_lossy(source);
    !UNREPEATABLE.iter().any(|word| text.contains(word))
}

fn hash_of(path: &Path) -> Option<String> {
    path.is_file().then(|| fs::read(path).ok()).flatten().map(|bytes| blake3::hash(&bytes).to_string())
}

impl Watched {
    pub(super) fn is_unchanged(&self) -> bool {
        hash_of(&self.0) == self.1
    }
}

impl Key {
    /// `None` if the result may depend on something that cannot be watched.
    pub(super) fn of(inputs: &[Input], options: &Options) -> Option<Key> {
        let (mut text, mut hasher, mut folders) = (Vec::with_capacity(4096), blake3::Hasher::new(), Vec::new());
        let deciding = Options { cache: None, jobs: NonZeroUsize::MIN, ..options.clone() };
        write!(text, "{} {deciding:?}", env!("MADDER_BUILD")).ok()?;
        for input in inputs {
            let is_spirv = is_binary(input.bytes);
            (!CodeObject::is_code_object(input.bytes)).then_some(())?;
            write!(text, " {} {:?}", input.bytes.len(), input.path.filter(|_| !is_spirv)).ok()?;
            let language = options.source.language.or_else(|| Language::recognise(input.bytes, input.path));
            (!matches!(language, Some(Language::Hlsl | Language::Slang))).then_some(())?;
            let Some(language @ (Language::OpenclC | Language::Glsl)) = language else { continue };
            (is_repeatable(input.bytes) && is_repeatable(&text)).then_some(())?;
            write!(text, " {:?} {:?}", env::current_dir().ok()?, VARIABLES.map(env::var_os)).ok()?;
            for program in madder_source::programs(language, &options.source) {
                let file = program.metadata().ok()?;
                write!(text, " {program:?} {} {:?}", file.len(), file.modified().ok()?).ok()?;
            }
            folders.extend(madder_source::include_folders(input.path, &options.source).map(Path::to_owned));
            folders.extend(
                VARIABLES[..2].iter().filter_map(env::var_os).flat_map(|list| Vec::from_iter(env::split_paths(&list))),
            );
        }
        hasher.update(&text.len().to_le_bytes()).update(&text);
        // BLAKE3 takes many chunks at once only if they are aligned from its start.
        inputs.iter().for_each(|input| _ = hasher.update(blake3::hash(input.bytes).as_bytes()));
        Some(Key { hash: hasher.finalize(), folders })
    }

    /// The included files, and every place where a new file could hide one of them.
    pub(super) fn watch(&self, included: &[PathBuf], start: SystemTime) -> Option<Vec<Watched>> {
        let folders = self.folders.iter().map(PathBuf::as_path).chain(included.iter().filter_map(|file| file.parent()));
        let folders: BTreeSet<&Path> =
            folders.map(|folder| folder.strip_prefix(".").unwrap_or(folder)).chain([Path::new("")]).collect();
        let mut places = BTreeSet::new();
        for file in included.iter().map(|file| file.strip_prefix(".").unwrap_or(file)) {
            is_repeatable(&fs::read(file).ok()?).then_some(())?;
            for name in folders.iter().filter_map(|folder| file.strip_prefix(folder).ok()) {
                places.extend(folders.iter().map(|folder| folder.join(name)));
            }
        }
        let watch = |place: PathBuf| {
            let hash = hash_of(&place);
            let is_settled = hash.is_none() || place.metadata().ok()?.modified().ok()? + TIME_GRAIN < start;
            is_settled.then_some(Watched(place, hash))
        };
        places.into_iter().map(watch).collect()
    }
}
