//! The pipelines that are drawn: those of a corpus, or scenes of our own.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use madder::{Compiler, Description, Emit, Input, Options, Target};
use madder_emu::{Compare, Topology, Work};
use madder_scene::Scene;
use madder_spirv::binary::{read_words, to_bytes};
use serde::Deserialize;

/// The vertex shader of a scene that has only a fragment shader.
const SHEET: &str = "
layout(location = 0) in vec4 position;
layout(location = 0) out vec2 uv;
void main() {
    float w = 1.2 + 0.6 * position.y;
    gl_Position = vec4(position.xyz * w, w);
    uv = position.xy * 0.5 + 0.5;
}";

#[derive(Clone)]
pub struct Subject {
    pub name: String,
    /// The SPIR-V of each stage.
    pub modules: Vec<Vec<u8>>,
    pub constants: BTreeMap<u32, u32>,
    pub pipeline: Description,
    /// `None` if its inputs have to be searched for.
    pub draw: Option<DrawState>,
    needs_ngg: bool,
}

/// A line of a corpus's manifest.
#[derive(Deserialize)]
struct Entry {
    name: String,
    stage: String,
    files: Vec<String>,
    spec: BTreeMap<u32, u32>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DrawState {
    vertices: Option<u32>,
    base_vertex: u32,
    /// The first, and how many.
    instances: Option<[u32; 2]>,
    workgroups: Option<[u32; 3]>,
    strip: bool,
    pub layers: Option<u32>,
    depth_test: bool,
}

/// One table of a file of scenes. Its other keys are GLSL's names for stages, each with the shader's text.
#[derive(Deserialize)]
struct Written {
    #[serde(default)]
    pipeline: Description,
    #[serde(default)]
    draw: DrawState,
    /// What all its shaders start with.
    #[serde(default)]
    common: String,
    #[serde(flatten)]
    stages: BTreeMap<String, String>,
}

impl DrawState {
    pub fn work(&self, description: &Description) -> Work {
        let topology = match Scene::topology(description) {
            Topology::Lines if self.strip => Topology::LineStrip,
            Topology::Triangles if self.strip => Topology::TriangleStrip,
            list => list,
        };
        let (indices, [first, count]) = (
            (0..self.vertices.unwrap_or(Scene::usual_vertex_count(description))).collect(),
            self.instances.unwrap_or([0, 1]),
        );
        self.workgroups.map_or(
            Work::Vertices { topology, indices, base_vertex: self.base_vertex, instances: first..first + count },
            Work::Workgroups,
        )
    }

    pub fn depth_test(&self) -> Compare {
        if self.depth_test { Compare::Less } else { Compare::Always }
    }
}

impl Subject {
    /// The same with each module rewritten.
    pub fn changed(&self, change: fn(&[u32]) -> Vec<u32>) -> Result<Self> {
        let (mut changed, mut words) = (self.clone(), Vec::new());
        for module in &mut changed.modules {
            read_words(module, &mut words)?;
            *module = to_bytes(&change(&words));
        }
        Ok(changed)
    }

    /// Whether madder claims to compile its stages for the target.
    pub fn runs_on(&self, target: Target) -> bool {
        !self.needs_ngg || target.instruction_set() >= madder_target::InstructionSet::Gfx10_3
    }
}

fn from_corpus(folder: &Path, entry: Entry) -> Result<Subject> {
    let modules = entry.files.iter().map(|file| fs::read(folder.join(file))).collect::<Result<_, _>>()?;
    Ok(Subject {
        name: entry.name,
        modules,
        constants: entry.spec,
        pipeline: Description::default(),
        draw: None,
        needs_ngg: false,
    })
}

fn from_text(name: String, mut written: Written) -> Result<Subject> {
    if written.stages.len() == 1 {
        written.stages.insert("vert".into(), SHEET.into());
    }
    let folder = tempfile::tempdir()?;
    let mut options = Options::new(Target::GFX1100);
    options.emit = Emit::Spirv;
    let to_spirv = |(stage, text): (&String, &String)| {
        let (path, source) =
            (folder.path().join(format!("{name}.{stage}")), format!("#version 460\n{}{text}", written.common));
        fs::write(&path, &source)?;
        Ok(Compiler::default().compile(&[Input { bytes: source.as_bytes(), path: Some(&path) }], &options)?.bytes)
    };
    let modules = written.stages.iter().map(to_spirv).collect::<Result<_>>().with_context(|| name.clone())?;
    let needs_ngg = written.stages.keys().any(|stage| stage != "vert" && stage != "frag");
    Ok(Subject {
        name,
        modules,
        constants: BTreeMap::new(),
        pipeline: written.pipeline,
        draw: Some(written.draw),
        needs_ngg,
    })
}

pub fn read(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Subject>> {
    if folder.join("manifest.jsonl").exists() {
        let entries = crate::corpus::manifest::<Entry>(folder)?;
        let wanted = entries.into_iter().filter(|entry| entry.stage != "comp" && is_wanted(&entry.name));
        return wanted.map(|entry| from_corpus(folder, entry)).collect();
    }
    let mut scenes = BTreeMap::new();
    for file in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let path = file?.path();
        let tables: BTreeMap<String, Written> =
            toml::from_str(&fs::read_to_string(&path)?).with_context(|| path.display().to_string())?;
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        scenes.extend(tables.into_iter().map(|(name, written)| (format!("{stem}.{name}"), written)));
    }
    scenes.into_iter().filter(|(name, _)| is_wanted(name)).map(|(name, written)| from_text(name, written)).collect()
}
