//! `madder run` for PAL pipelines: draws into a PNG, or dispatches workgroups.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use madder::{Compiler, Description, Emit, Options};
use madder_emu::{Compare, Topology, Work};
use madder_launch::{Array, Element};
use madder_object::CodeObject;
use madder_object::pal::registers::vgt_shader_stages_en::GS_FAST_LAUNCH;
use madder_scene::{Interface, Outcome, Picture, Scene};

use super::launch::Checks;
use super::settings::Settings;
use crate::flags::as_input;
use crate::{input, output, save};

const MAX_VERTICES: u32 = 1 << 22;

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Drawing")]
#[group(id = "drawing", conflicts_with_all = ["cases", "shape", "kernel", "save"])]
pub struct Drawing {
    /// The PNG to draw into; - is standard output
    #[arg(short, long, value_name = "FILE.png")]
    pub output: Option<PathBuf>,
    /// The size of the frame; layers lie below each other in the PNG [default: 256x256]
    #[arg(long, value_name = "WxH[xLAYERS]", value_parser = parse_size)]
    size: Option<[u32; 3]>,
    /// What the PNG shows: a colour's location, or `depth` [default: the first colour]
    #[arg(long, value_name = "LOCATION|depth")]
    attachment: Option<String>,
    /// How many vertices are drawn [default: as many as the attributes have]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=i64::from(MAX_VERTICES)))]
    vertices: Option<u32>,
    /// Draw these vertices, in this order
    #[arg(long, value_delimiter = ',', value_name = "I,J,...", conflicts_with = "vertices")]
    #[arg(value_parser = clap::value_parser!(u32).range(..i64::from(MAX_VERTICES)))]
    indices: Vec<u32>,
    /// How many instances are drawn [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=i64::from(MAX_VERTICES)))]
    instances: Option<u32>,
    /// Lines or triangles form a strip
    #[arg(long)]
    strip: bool,
    /// The workgroups of a task, mesh or PAL compute shader [default: 1]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_size)]
    workgroups: Option<[u32; 3]>,
    /// Keep the nearest fragment, and not the last
    #[arg(long)]
    depth_test: bool,
}

fn parse_size(text: &str) -> Result<[u32; 3]> {
    let numbers = text.split(['x', ',']).map(str::parse).collect::<Result<Vec<u32>, _>>()?;
    ensure!(numbers.len() <= 3, "expected up to three numbers");
    Ok([0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(1)))
}

/// A pipeline, with what is known of its resources.
struct Loaded {
    object: CodeObject,
    description: Description,
    interface: Interface,
}

fn load(paths: &[&Path], options: &Options) -> Result<Loaded> {
    let contents = paths.iter().map(|path| input::read(path)).collect::<Result<Vec<_>>>()?;
    if let [bytes] = &contents[..]
        && CodeObject::is_code_object(bytes)
    {
        let (object, description) = (CodeObject::read(bytes)?, options.pipeline.clone());
        let limit = object.pipeline.as_ref().map_or(0, |pipeline| pipeline.user_data_limit);
        let is_described = description != Description::default();
        ensure!(
            is_described || limit == 0,
            "say where its resources go with --pipeline FILE, as `--emit pipeline` writes it"
        );
        return Ok(Loaded { object, interface: Interface::of_description(&description), description });
    }
    let inputs: Vec<_> = paths.iter().zip(&contents).map(|(path, bytes)| as_input(path, bytes)).collect();
    let compiled = Compiler::default().compile(&inputs, options)?;
    output::warn(&compiled.warnings);
    let description = compiled
        .pipeline
        .context("only graphics shaders draw, and a compute shader needs `--abi pal` for workgroups")?;
    let constant = |(id, text): &(u32, String)| Some((*id, Element::Unsigned(4).parse(text).ok()? as u32));
    let constants: BTreeMap<_, _> = options.spec_constants.iter().filter_map(constant).collect();
    let (mut interface, mut to_spirv) = (Interface::default(), options.clone());
    to_spirv.emit = Emit::Spirv;
    for input in inputs {
        interface.add(&Compiler::default().compile(&[input], &to_spirv)?.bytes, &constants)?;
    }
    Ok(Loaded { object: CodeObject::read(&compiled.bytes)?, description, interface })
}

impl Drawing {
    /// Whether anything is asked for that only a pipeline does.
    pub fn is_wanted(&self) -> bool {
        *self != Self::default()
    }

    fn work(&self, loaded: &Loaded, takes_workgroups: bool, given_vertices: Option<u32>) -> Result<Work> {
        if takes_workgroups {
            return Ok(Work::Workgroups(self.workgroups.unwrap_or([1; 3])));
        }
        ensure!(self.workgroups.is_none(), "--workgroups is for task, mesh and compute shaders");
        let topology = match (Scene::topology(&loaded.description), self.strip) {
            (list, false) => list,
            (Topology::Lines, true) => Topology::LineStrip,
            (Topology::Triangles, true) => Topology::TriangleStrip,
            _ => bail!("only lines and triangles form strips"),
        };
        let count = self.vertices.or(given_vertices).unwrap_or(Scene::usual_vertex_count(&loaded.description));
        let indices = if self.indices.is_empty() { (0..count).collect() } else { self.indices.clone() };
        Ok(Work::Vertices { topology, indices, base_vertex: 0, instances: 0..self.instances.unwrap_or(1) })
    }

    /// `arguments` are further inputs, and settings.
    pub fn run(
        &self,
        first: &Path,
        arguments: &[String],
        options: &Options,
        checks: &Checks,
        is_full: bool,
        out: &mut dyn Write,
    ) -> Result<()> {
        let (settings, others): (Vec<_>, Vec<_>) =
            arguments.iter().partition(|text| text.contains('=') && !Path::new(text).exists());
        let paths: Vec<_> = [first].into_iter().chain(others.into_iter().map(Path::new)).collect();
        let names = || paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
        let loaded = load(&paths, options).with_context(names)?;
        let Loaded { object, description, interface } = &loaded;
        let mut emulator = checks.emulator(object)?;
        let is_graphics = emulator.is_graphics();
        ensure!(
            is_graphics == self.output.is_some(),
            if is_graphics { "name the picture with -o FILE.png" } else { "a compute pipeline draws nothing" }
        );
        let is_mesh = object.pipeline.as_ref().is_some_and(|pipeline| pipeline.registers.has(GS_FAST_LAUNCH));
        let settings = Settings::parse(&settings, interface, description)?;
        let work = self.work(&loaded, is_mesh || !is_graphics, settings.vertex_count(description))?;
        let extents = self.size.unwrap_or([256, 256, 1]);
        madder_emu::Frame::new(extents, 1, 0)?;
        let mut scene = Scene::invent(interface, description, work, extents, &[]);
        scene.depth_test = if self.depth_test { Compare::Less } else { Compare::Always };
        settings.apply(&mut scene, description)?;
        let outcome = scene.run(&mut emulator, description)?;
        if let Some(path) = &self.output {
            save::write_to(path, &self.picture(&outcome, description)?.to_png(), out)?;
            if path == "-" {
                return Ok(());
            }
        }
        print_changes(&scene, &outcome, interface, is_full, out)?;
        for stats in madder_analysis::stats(object) {
            writeln!(out, "{stats}")?;
        }
        super::print_statistics(outcome.statistics, out)
    }

    fn picture(&self, outcome: &Outcome, description: &Description) -> Result<Picture> {
        let frame = outcome.frame.as_ref().context("a compute pipeline draws nothing")?;
        let mut colors = description.colors.iter().flatten();
        Ok(match self.attachment.as_deref() {
            None => colors.next().map_or_else(|| Picture::of_depth(frame), |&color| Picture::of_color(frame, color)),
            Some("depth") => Picture::of_depth(frame),
            Some(location) => {
                let color = colors.find(|color| location.parse() == Ok(color.location));
                Picture::of_color(
                    frame,
                    *color.with_context(|| format!("the pipeline has no colour at location {location}"))?,
                )
            }
        })
    }
}

/// Prints the buffers and images that were written, as the kind of number that they start with.
fn print_changes(
    scene: &Scene,
    outcome: &Outcome,
    interface: &Interface,
    is_full: bool,
    out: &mut dyn Write,
) -> Result<()> {
    for (&(set, number, index), bytes) in &outcome.contents {
        if scene.resources[&(set, number)][index].bytes() != bytes {
            let binding = &interface.bindings[&(set, number)];
            let element = super::settings::element_of(binding);
            let array = Array { element, shape: vec![bytes.len() / element.size()], bytes: bytes.clone() };
            let index = if binding.count > 1 { format!("[{index}]") } else { String::new() };
            writeln!(out, "{set}.{number}{index} ({}): {}", binding.name.escape_debug(), super::show(&array, is_full))?;
        }
    }
    Ok(())
}
