//! Draws a scene on lavapipe.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use madder::Description;
use madder_emu::{AddressMode, ImageKind, Number, Sampler, TexelFormat, Topology, Work};
use madder_pipeline::{Encoding, Format};
use madder_scene::{Interface, Kind, Picture, Resource, Scene, Usage, decode};
use madder_spirv::binary::{instructions, read_words};
use madder_spirv::grammar::{execution_model, op};

use super::subjects::Subject;
use crate::host::{Host, Request};

/// One thread, no time spent on optimisation, and levels of detail by the specification's formula.
const SETTINGS: [(&str, &str); 2] = [("LP_NUM_THREADS", "0"), ("GALLIVM_PERF", "nopt,no_rho_approx,no_aos_sampling")];

pub struct Lavapipe {
    host: Host,
    sysroot: Option<PathBuf>,
    /// The values of `VkFormat`, by name.
    formats: HashMap<String, u32>,
}

/// Its `VkDescriptorType`.
fn descriptor_type(kind: &Kind) -> u32 {
    match kind {
        Kind::Sampler => 0,
        Kind::Image(image) => match (image.usage, image.kind) {
            (Usage::Storage, None) => 5,
            (_, None) => 4,
            (Usage::WithSampler, _) => 1,
            (Usage::Sampled, _) => 2,
            (Usage::Storage, _) => 3,
            (Usage::Attachment, _) => 10,
        },
        Kind::Uniform(_) => 6,
        Kind::Storage(_) => 7,
    }
}

fn add_stage(request: &mut Request, subject: &Subject, module: &[u8]) -> Result<()> {
    let mut words = Vec::new();
    read_words(module, &mut words)?;
    let entry = instructions(&words)
        .flatten()
        .map(|found| found.1)
        .find(|inst| inst.opcode() == op::EntryPoint)
        .context("no entry point")?;
    let stage = match entry.word(1) {
        execution_model::TaskEXT => 6,
        execution_model::MeshEXT => 7,
        model => model,
    };
    request.words(&[1 << stage]);
    request.blob(module);
    request.blob(entry.string(3).as_bytes());
    request.words(&[subject.constants.len() as u32]);
    subject.constants.iter().for_each(|(&id, &value)| request.words(&[id, value]));
    Ok(())
}

fn add_sampler(request: &mut Request, sampler: &Sampler, compares: bool) {
    let mode = if sampler.address_mode == AddressMode::ClampToBorder { 3 } else { sampler.address_mode as u32 };
    request.words(&[mode, sampler.is_linear.into(), compares.into(), sampler.compare as u32]);
}

impl Lavapipe {
    pub fn new(sysroot: Option<PathBuf>) -> Result<Self> {
        let host = Host::for_lavapipe("draw", sysroot.as_deref())?;
        let header =
            fs::read_to_string(sysroot.clone().unwrap_or("/".into()).join("usr/include/vulkan/vulkan_core.h"))?;
        let format = |line: &str| {
            let (name, value) = line.trim().strip_prefix("VK_FORMAT_")?.strip_suffix(',')?.split_once(" = ")?;
            Some((name.to_owned(), value.parse().ok()?))
        };
        Ok(Self { host, sysroot, formats: header.lines().filter_map(format).collect() })
    }

    fn format(&self, name: impl ToString) -> Result<u32> {
        self.formats
            .get(&name.to_string())
            .copied()
            .with_context(|| format!("Vulkan has no format {}", name.to_string()))
    }

    fn texel_format(&self, TexelFormat { channels, bits, number }: TexelFormat) -> Result<u32> {
        let encoding = match number {
            Number::Unorm => Encoding::Unorm,
            Number::Snorm => Encoding::Snorm,
            Number::Unsigned => Encoding::Uint,
            Number::Signed => Encoding::Sint,
            Number::Float => Encoding::Sfloat,
        };
        self.format(Format::plain(channels as u32, bits, encoding))
    }

    fn add_resource(&self, request: &mut Request, kind: &Kind, resource: &Resource) -> Result<()> {
        match (resource, kind) {
            (Resource::Buffer(bytes), _) => request.blob(bytes),
            (Resource::Sampler(sampler), _) => add_sampler(request, sampler, false),
            (Resource::Texels(format, bytes), _) => {
                request.blob(bytes);
                request.words(&[self.texel_format(*format)?]);
            }
            (Resource::Image(layout, bytes, sampler), Kind::Image(ty)) => {
                let view = match layout.kind {
                    ImageKind::Cube if ty.is_arrayed => 6,
                    ImageKind::D2Multisampled => 1,
                    ImageKind::D2MultisampledArray => 5,
                    kind => kind as u32 - ImageKind::D1 as u32,
                };
                request.words(&[
                    view,
                    if ty.holds_depths { self.format("D32_SFLOAT") } else { self.texel_format(layout.format) }?,
                ]);
                request.words(&layout.extents);
                request.words(&if layout.kind.is_multisampled() { [1, layout.levels] } else { [layout.levels, 1] });
                request.words(&[layout.format.bytes() as u32]);
                request.blob(bytes);
                if ty.usage == Usage::WithSampler {
                    add_sampler(request, sampler, ty.holds_depths);
                }
            }
            _ => bail!("an image is bound where the shader takes none"),
        }
        Ok(())
    }

    fn add_vertices(&self, request: &mut Request, description: &Description, scene: &Scene) -> Result<()> {
        request.words(&[description.buffers.len() as u32]);
        for buffer in &description.buffers {
            request.words(&[buffer.binding, buffer.stride, buffer.per_instance.into()]);
            request.blob(&scene.vertex_buffers[&buffer.binding]);
        }
        request.words(&[description.attributes.len() as u32]);
        for attribute in &description.attributes {
            request.words(&[attribute.location, attribute.buffer, self.format(attribute.format)?, attribute.offset]);
        }
        Ok(())
    }

    fn add_frame(&self, request: &mut Request, description: &Description, scene: &Scene) -> Result<()> {
        let topology = match scene.work {
            Work::Vertices { topology: Topology::LinesWithAdjacency, .. } => 6,
            Work::Vertices { topology: Topology::TrianglesWithAdjacency, .. } => 8,
            Work::Vertices { topology: Topology::Patches, .. } => 10,
            Work::Vertices { topology, .. } => topology as u32,
            Work::Workgroups(_) => Topology::Triangles as u32,
        };
        let colors = description.colors.as_deref().unwrap_or_default();
        let count = colors.last().map_or(0, |color| color.location + 1);
        request.words(&scene.extents);
        request.words(&[
            description.samples.unwrap_or(1),
            topology,
            description.control_points.unwrap_or(3),
            scene.depth_test as u32,
            count,
        ]);
        for location in 0..count {
            match colors.iter().find(|color| color.location == location) {
                Some(color) => request.words(&[self.format(color.format)?, color.format.bytes()]),
                None => request.words(&[0, 0]),
            }
        }
        Ok(())
    }

    /// The colour attachments and then the depths.
    pub fn draw(
        &self,
        subject: &Subject,
        interface: &Interface,
        description: &Description,
        scene: &Scene,
    ) -> Result<Vec<Picture>> {
        let request = &mut Request::default();
        request.words(&[subject.modules.len() as u32]);
        subject.modules.iter().try_for_each(|module| add_stage(request, subject, module))?;
        request.words(&[interface.bindings.len() as u32]);
        for (&(set, number), binding) in &interface.bindings {
            request.words(&[set, number, descriptor_type(&binding.kind), binding.count]);
        }
        for (place, binding) in &interface.bindings {
            scene.resources[place]
                .iter()
                .try_for_each(|resource| self.add_resource(request, &binding.kind, resource))?;
        }
        self.add_vertices(request, description, scene)?;
        self.add_frame(request, description, scene)?;
        request.blob(&scene.push_constants);
        match &scene.work {
            Work::Workgroups([x, y, z]) => request.words(&[1, *x, *y, *z]),
            Work::Vertices { indices, base_vertex, instances, .. } => {
                request.words(&[0, 4 * indices.len() as u32]);
                request.words(indices);
                request.words(&[*base_vertex, instances.start, instances.len() as u32]);
            }
        }
        let answer = self
            .host
            .ask(self.host.command(self.sysroot.as_deref()).envs(SETTINGS), request)
            .context("lavapipe fails")?;
        read_pictures(&answer, description, scene.extents)
    }
}

fn read_pictures(
    mut answer: &[u8],
    description: &Description,
    [width, height, layers]: [u32; 3],
) -> Result<Vec<Picture>> {
    let (pixels, samples) = ((width * height * layers) as usize, description.samples.unwrap_or(1));
    let mut pictures = Vec::new();
    for format in
        description.colors.iter().flatten().map(|color| color.format).chain([Format::plain(1, 32, Encoding::Sfloat)])
    {
        let size = format.bytes() as usize;
        let bytes = answer.split_off(..size * pixels * samples as usize).context("lavapipe's answer is too short")?;
        let value = |index: usize| {
            decode(format, &bytes[size * (index % samples as usize * pixels + index / samples as usize)..])
        };
        pictures.push(Picture {
            size: [width, height * layers],
            samples,
            format,
            values: (0..pixels * samples as usize).map(value).collect(),
        });
    }
    ensure!(answer.is_empty(), "lavapipe's answer is too long");
    let depths = pictures.last_mut().expect("there are always depths");
    depths.values.iter_mut().for_each(|value| *value = [value[0], value[0], value[0], 1.0]);
    Ok(pictures)
}
