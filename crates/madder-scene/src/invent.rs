//! Makes up a scene for any pipeline.
//!
//! Each member of a block and each vertex attribute has a seed. Zero gives it a plain value. The remainder of any other
//! seed picks a range, and the seed the numbers in it, so a search can change one input at a time.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use fastrand::Rng;
use madder_emu::{AddressMode, Compare, ImageKind, ImageLayout, Number, Sampler, Topology, Work};
use madder_ir::NumberKind;
use madder_pipeline::{Attribute, Description};

use crate::{Block, ImageType, Interface, Kind, Member, Resource, Scene, Usage, encode};

/// Two triangles that fill the frame.
const SHEET: [[f64; 2]; 6] = [[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]];
const FLOAT_RANGES: [[f64; 2]; Scene::STYLES as usize] =
    [[0.0, 0.0], [0.25, 1.0], [0.25, 1.0], [0.0, 0.25], [-1.0, 1.0], [1.0, 3.0], [16.0, 48.0], [-1.0, -0.5]];
const INTEGER_RANGES: [[f64; 2]; Scene::STYLES as usize] =
    [[0.0, 0.0], [0.0, 1.0], [0.0, 1.0], [1.0, 1.0], [0.0, 3.0], [2.0, 4.0], [4.0, 16.0], [0.0, 0.0]];
const TEXELS_IN_A_BUFFER: u32 = 256;

struct Dice {
    random: Rng,
    /// `None` for plain values.
    style: Option<usize>,
}

impl Dice {
    fn new(seed: u32) -> Self {
        Self { random: Rng::with_seed(seed.into()), style: (seed > 0).then_some((seed % Scene::STYLES) as usize) }
    }

    fn between(&mut self, [low, high]: [f64; 2]) -> f64 {
        low + (high - low) * self.random.f64()
    }

    fn number(&mut self, kind: NumberKind) -> f64 {
        match (self.style, kind) {
            (None, _) => f64::from(kind == NumberKind::Float),
            (Some(style), NumberKind::Float) => self.between(FLOAT_RANGES[style]),
            (Some(style), _) => self.between(INTEGER_RANGES[style]).round(),
        }
    }

    /// Near the identity. One of four columns keeps what it transforms in view, and may take pixels.
    fn matrix_element(&mut self, row: u32, column: u32, columns: u32) -> f64 {
        let Some(style) = self.style else { return f64::from(row == column) };
        let noise = self.between([-0.1, 0.1]) * [0.0, 1.0, 1.0, 0.3, 2.0, 1.0, 1.0, 1.0][style];
        let (scale, shift) = if style == 6 { (1.0 / 32.0, -0.9) } else { (1.0, 0.0) };
        match (row, column) {
            _ if columns < 4 => f64::from(row == column) + noise,
            (0 | 1, 3) => shift + noise,
            (2, 3) => 0.25 + noise,
            (3, 3) => 1.0,
            _ => scale * (f64::from(row == column) + noise) * if row == 2 { 0.4 } else { 1.0 },
        }
    }
}

impl Member {
    /// Sets its numbers from the first on, as far as there are values.
    pub fn write(&self, bytes: &mut [u8], values: impl IntoIterator<Item = f64>) {
        for (&offset, value) in self.offsets.iter().zip(values) {
            if let Some(place) =
                bytes.get_mut(offset as usize..).filter(|place| place.len() >= self.format.bytes() as usize)
            {
                encode(self.format, [value; 4], place);
            }
        }
    }
}

fn fill_block(block: &Block, seeds: &mut impl Iterator<Item = u32>) -> Vec<u8> {
    let mut bytes = vec![0; block.size.max(16) as usize];
    for (member, mut dice) in block.members.iter().zip(seeds.map(Dice::new)) {
        let [rows, columns] = member.shape;
        let kind = if member.format.encoding == madder_pipeline::Encoding::Sfloat {
            NumberKind::Float
        } else {
            NumberKind::Unsigned
        };
        let value = |index: u32| {
            if columns > 1 {
                dice.matrix_element(index % rows, index / rows % columns, columns)
            } else {
                dice.number(kind)
            }
        };
        member.write(&mut bytes, (0..).map(value));
    }
    bytes
}

/// The first attribute of floats is taken for a position, and plainly the others run from 0 to 1 across the sheet.
fn attribute_values(attribute: &Attribute, is_position: bool, count: u32, mut dice: Dice) -> Vec<[f64; 4]> {
    let kind = attribute.format.kind();
    let shared = [(); 4].map(|()| dice.number(kind));
    let value = |vertex: usize| {
        let [x, y] = SHEET[vertex % SHEET.len()];
        let plain = if is_position {
            [x, y, 0.5, 1.0]
        } else {
            [(x + 1.0) / 2.0, (y + 1.0) / 2.0, (1.0 - x * y) / 4.0 + 0.5, 1.0]
        };
        match dice.style {
            _ if kind != NumberKind::Float => shared,
            None => plain,
            Some(1) => plain.map(|value| 0.85 * value + dice.between([0.0, 0.15])),
            Some(2) => [(); 4].map(|()| dice.number(kind)),
            // A rectangle, as a corner and a size.
            Some(7) => [shared[0], shared[1], -2.0 * shared[2], -2.0 * shared[3]],
            _ => shared,
        }
    };
    (0..count as usize).map(value).collect()
}

/// Smooth waves that repeat with the image, and differ in each channel, layer and level. `phase` tells images apart.
fn pattern(layout: ImageLayout, phase: f64) -> Vec<u8> {
    let mut bytes = Vec::new();
    for level in 0..layout.levels {
        let [width, height, planes] = layout.level(level).extents;
        let shade = 1.0 - f64::from(level) / 12.0;
        for (z, y, x) in
            (0..width * height * planes).map(|index| (index / width / height, index / width % height, index % width))
        {
            let [u, v, w] = [(x, width), (y, height), (z, planes)]
                .map(|(at, extent)| TAU * (f64::from(at) + 0.5) / f64::from(extent));
            let waves = [u + w, v - w, u + v + w, u - v].map(|angle| libm::sin(angle + phase));
            let values = [0, 1, 2, 3]
                .map(|channel| shade * if channel == 3 { 0.8 + 0.2 * waves[3] } else { 0.5 + 0.4 * waves[channel] });
            let is_integer = matches!(layout.format.number, Number::Unsigned | Number::Signed);
            let start = bytes.len();
            bytes.resize(start + layout.format.bytes(), 0);
            layout.format.encode(
                values.map(|value| if is_integer { (100.0 * value) as u32 } else { (value as f32).to_bits() }),
                &mut bytes[start..],
            );
        }
    }
    bytes
}

fn image(ty: ImageType, frame: [u32; 3], samples: u32, phase: f64) -> Resource {
    let Some(kind) = ty.kind else {
        return Resource::Texels(
            ty.format,
            pattern(ImageLayout::new(ImageKind::D1, [TEXELS_IN_A_BUFFER, 1, 1], ty.format), phase),
        );
    };
    let follows_frame = kind.is_multisampled() || matches!(ty.usage, Usage::Attachment | Usage::Storage);
    let [width, height] = if follows_frame { [frame[0], frame[1]] } else { [32, 16] };
    let extents = match kind {
        ImageKind::D1 => [width, 1, 1],
        ImageKind::D1Array => [width, 1, 4],
        ImageKind::D2 | ImageKind::D2Multisampled => [width, height, 1],
        ImageKind::D2Array | ImageKind::D2MultisampledArray => [width, height, 4],
        ImageKind::D3 => [16, 8, 8],
        ImageKind::Cube => [16, 16, if ty.is_arrayed { 12 } else { 6 }],
    };
    let mut layout = ImageLayout::new(kind, extents, ty.format);
    layout.levels = match follows_frame {
        true if kind.is_multisampled() => {
            if samples > 1 {
                samples
            } else {
                4
            }
        }
        true => 1,
        false => layout.all_levels(),
    };
    let is_linear = !matches!(ty.format.number, Number::Unsigned | Number::Signed);
    Resource::Image(layout, pattern(layout, phase), Sampler { is_linear, ..Scene::SAMPLER })
}

impl Interface {
    /// How many seeds [`Scene::invent`] takes.
    pub fn seed_count(&self, description: &Description) -> usize {
        let members = self.bindings.values().map(|binding| match &binding.kind {
            Kind::Uniform(block) | Kind::Storage(block) => block.members.len() * binding.count as usize,
            _ => 0,
        });
        description.attributes.len() + self.push_constants.members.len() + members.sum::<usize>()
    }
}

impl Scene {
    /// How many ranges a seed can pick from. The remainder 1 gives the mildest.
    pub const STYLES: u32 = 8;
    /// The sampler that images get.
    pub const SAMPLER: Sampler = Sampler {
        address_mode: AddressMode::Repeat,
        is_linear: true,
        is_normalised: true,
        compare: Compare::LessOrEqual,
        bias: 0,
    };

    /// What a pipeline's vertices make, as a list.
    pub fn topology(description: &Description) -> Topology {
        use Topology::*;
        let lists = [Points, Lines, Triangles, LinesWithAdjacency, TrianglesWithAdjacency, Patches];
        description.topology.map_or(Triangles, |topology| lists[topology as usize])
    }

    /// The vertices of a sheet if there are attributes to hold it, or else those of one primitive.
    pub fn usual_vertex_count(description: &Description) -> u32 {
        let corners = description
            .topology
            .map_or(Some(3), |topology| topology.vertices())
            .or(description.control_points)
            .unwrap_or(3);
        if description.attributes.is_empty() { corners } else { (SHEET.len() as u32).next_multiple_of(corners) }
    }

    /// Something for all that the shaders take. Seeds that are left out are zero.
    pub fn invent(
        interface: &Interface,
        description: &Description,
        work: Work,
        extents: [u32; 3],
        seeds: &[u32],
    ) -> Self {
        let (vertex_buffers, resources, push_constants) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        let mut scene = Self { work, extents, depth_test: Compare::Always, vertex_buffers, resources, push_constants };
        let mut seeds = seeds.iter().copied().chain(std::iter::repeat(0));
        let position = description.attributes.iter().find(|attribute| attribute.format.kind() == NumberKind::Float);
        for (attribute, seed) in description.attributes.iter().zip(&mut seeds) {
            let values = attribute_values(
                attribute,
                Some(attribute) == position,
                scene.records(description, attribute),
                Dice::new(seed),
            );
            scene.set_attribute(description, attribute, &values);
        }
        scene.push_constants = fill_block(&interface.push_constants, &mut seeds);
        for (&(set, number), binding) in &interface.bindings {
            let resource = |element: u32| match &binding.kind {
                Kind::Uniform(block) | Kind::Storage(block) => Resource::Buffer(fill_block(block, &mut seeds)),
                Kind::Image(ty) => image(
                    *ty,
                    extents,
                    description.samples.unwrap_or(1),
                    f64::from(set) * 2.3 + f64::from(number) * 0.9 + f64::from(element) * 1.7,
                ),
                Kind::Sampler => Resource::Sampler(Self::SAMPLER),
            };
            scene.resources.insert((set, number), (0..binding.count).map(resource).collect());
        }
        scene
    }

    /// How many values of an attribute the draw reads.
    fn records(&self, description: &Description, attribute: &Attribute) -> u32 {
        let Work::Vertices { indices, base_vertex, instances, .. } = &self.work else { return 0 };
        match description.buffer(attribute.buffer).is_some_and(|buffer| buffer.per_instance) {
            true => instances.end,
            false => indices.iter().max().map_or(0, |last| last.saturating_add(*base_vertex).saturating_add(1)),
        }
    }

    /// Writes an attribute of the first vertices or instances to its buffer.
    pub fn set_attribute(&mut self, description: &Description, attribute: &Attribute, values: &[[f64; 4]]) {
        let stride = description.buffer(attribute.buffer).map_or(0, |buffer| buffer.stride) as usize;
        let (bytes, size) =
            (self.vertex_buffers.entry(attribute.buffer).or_default(), attribute.format.bytes() as usize);
        for (index, &value) in values.iter().enumerate() {
            let start = index * stride + attribute.offset as usize;
            bytes.resize(bytes.len().max((start + size).next_multiple_of(stride.max(1))), 0);
            encode(attribute.format, value, &mut bytes[start..]);
        }
    }
}
