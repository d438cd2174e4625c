//! The code objects that a file holds or compiles to, for the commands that analyse them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use madder::{Compiler, Options, Target};
use madder_analysis::diff::Row;
use madder_object::CodeObject;

use crate::flags::{Flags, as_input};
use crate::{input, output};

/// What is taken from a folder. `.glsl` and `.hlsli` are left out, as they are mostly included by other files.
const EXTENSIONS: [&str; 19] = [
    "hsaco", "co", "elf", "hipfb", "spv", "spvasm", "wgsl", "cl", "il", "hlsl", "slang", "comp", "vert", "frag",
    "geom", "tesc", "tese", "mesh", "task",
];
/// A larger file that an object names as its source is not read.
const MAX_SOURCE_BYTES: u64 = 16 << 20;

pub fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let files = input::files(paths, &EXTENSIONS)?;
    ensure!(!files.is_empty(), "{} has no code objects or shaders", paths[0].display());
    Ok(files)
}

/// The statistics of a file's objects, with the versions of each kernel next to each other.
pub fn rows(path: &Path, objects: &[CodeObject]) -> Vec<Row> {
    let mut kernels: Vec<_> = objects.iter().flat_map(madder_analysis::stats).collect();
    let mut first = std::collections::HashMap::new();
    kernels.iter().enumerate().for_each(|(index, kernel)| _ = first.entry(kernel.name.clone()).or_insert(index));
    kernels.sort_by_key(|kernel| first[&kernel.name]);
    kernels.into_iter().map(|kernel| Row { file: path.display().to_string(), kernel }).collect()
}

pub struct Loader {
    compiler: Compiler,
    options: Options,
    /// Those that were asked for, if any.
    targets: Vec<Target>,
    wants_source: bool,
}

impl Loader {
    pub fn new(flags: &Flags, wants_source: bool) -> Result<Loader> {
        let mut options = flags.options_for_first_target()?;
        options.source.debug_info |= wants_source;
        Ok(Loader { compiler: Compiler::default(), options, targets: flags.targets.clone(), wants_source })
    }

    pub fn load(&mut self, path: &Path) -> Result<Vec<CodeObject>> {
        self.load_bytes(path, &input::read(path)?)
    }

    pub fn load_bytes(&mut self, path: &Path, bytes: &[u8]) -> Result<Vec<CodeObject>> {
        let objects =
            if madder_analysis::has_code_objects(bytes) { self.choose(bytes) } else { self.compile(path, bytes) };
        let mut objects = objects.with_context(|| path.display().to_string())?;
        for file in objects.iter_mut().flat_map(|object| &mut object.lines.files).filter(|_| self.wants_source) {
            let is_small = std::fs::metadata(&file.path)
                .is_ok_and(|found| found.is_file() && (1..=MAX_SOURCE_BYTES).contains(&found.len()));
            if file.text.is_none() && is_small {
                file.text = std::fs::read(&file.path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            }
        }
        Ok(objects)
    }

    /// Of a bundle, only the targets that were asked for.
    fn choose(&self, bytes: &[u8]) -> Result<Vec<CodeObject>> {
        let mut objects = madder_analysis::code_objects(bytes)?;
        if !CodeObject::is_code_object(bytes) && !self.targets.is_empty() {
            let names: std::collections::BTreeSet<&str> = objects.iter().map(|object| object.target.name()).collect();
            objects.retain(|object| self.targets.iter().any(|target| target.name() == object.target.name()));
            ensure!(!objects.is_empty(), "it has code only for {}", Vec::from_iter(names).join(", "));
        }
        Ok(objects)
    }

    fn compile(&mut self, path: &Path, bytes: &[u8]) -> Result<Vec<CodeObject>> {
        let targets = if self.targets.is_empty() { vec![self.options.target] } else { self.targets.clone() };
        let compile = |(index, target): (usize, Target)| {
            self.options.target = target;
            let compiled = self.compiler.compile(&[as_input(path, bytes)], &self.options)?;
            output::warn(if index == 0 { &compiled.warnings } else { "" });
            Ok(CodeObject::read(&compiled.bytes)?)
        };
        targets.into_iter().enumerate().map(compile).collect()
    }
}
