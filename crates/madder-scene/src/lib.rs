//! Binds resources to a PAL pipeline, makes up those that are not given, and draws on the emulator.
//!
//! This is the application and the Vulkan driver around a pipeline. It reads the shaders' [`Interface`] for itself, and
//! takes from the compiler only the [`Description`] of where things go.

mod interface;
mod invent;
mod numbers;
mod picture;

use std::collections::BTreeMap;

use madder_emu::{Buffer, Compare, Draw, Emulator, Frame, Image, ImageLayout, Sampler, Statistics, TexelFormat, Work};
use madder_ir::DescriptorKind;
use madder_pipeline::{Description, Descriptor};

pub use crate::interface::{Binding, Block, ImageType, Interface, Kind, Member, Usage};
pub use crate::numbers::{decode, encode};
pub use crate::picture::{Picture, read_png, with_levels};

const MAX_TABLE_WORDS: usize = 1 << 21;

/// Why a scene cannot be made or drawn.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Emulator(#[from] madder_emu::Error),
    #[error("the shader's interface cannot be read: {0}")]
    Interface(String),
    #[error("set {0}, binding {1} is given something of another kind than the pipeline takes there")]
    Kind(u32, u32),
    #[error("the PNG cannot be read: {0}")]
    Png(#[from] png::DecodingError),
}

/// What a descriptor describes.
#[derive(Clone, Debug, PartialEq)]
pub enum Resource {
    Buffer(Vec<u8>),
    Texels(TexelFormat, Vec<u8>),
    /// Its rows, level after level. It has a sampler where the shader takes both together.
    Image(ImageLayout, Vec<u8>, Sampler),
    Sampler(Sampler),
}

/// All that one draw or dispatch is given.
#[derive(Clone, Debug)]
pub struct Scene {
    pub work: Work,
    /// The width, the height and the layers of the attachments.
    pub extents: [u32; 3],
    pub depth_test: Compare,
    /// By binding.
    pub vertex_buffers: BTreeMap<u32, Vec<u8>>,
    /// By set and binding, the elements of each array.
    pub resources: BTreeMap<(u32, u32), Vec<Resource>>,
    pub push_constants: Vec<u8>,
}

/// What a scene leaves behind.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// A compute pipeline has none.
    pub frame: Option<Frame>,
    pub statistics: Statistics,
    /// The final contents of each buffer and image, by set, binding and element.
    pub contents: BTreeMap<(u32, u32, usize), Vec<u8>>,
}

#[derive(Clone, Copy)]
enum Placed {
    Buffer(Buffer),
    Image(Image),
}

impl Resource {
    /// The contents of a buffer or an image.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Buffer(bytes) | Self::Texels(_, bytes) | Self::Image(_, bytes, _) => bytes,
            Self::Sampler(_) => &[],
        }
    }

    /// Copies it to the emulator, and returns the words of its descriptor.
    fn place(
        &self,
        emulator: &mut Emulator,
        descriptor: &Descriptor,
        name: String,
    ) -> Result<(Vec<u32>, Option<Placed>), Error> {
        use DescriptorKind as Kind;
        let target = emulator.target();
        Ok(match (self, descriptor.kind) {
            (Self::Buffer(bytes), Kind::Buffer) => {
                let buffer = emulator.allocate(name, bytes.clone())?;
                (emulator.buffer_descriptor(buffer, 0, None)?.into(), Some(Placed::Buffer(buffer)))
            }
            (Self::Texels(format, bytes), Kind::Image | Kind::SampledImage) => {
                let buffer = emulator.allocate(name, bytes.clone())?;
                (
                    emulator.buffer_descriptor(buffer, format.bytes() as u32, Some(*format))?.into(),
                    Some(Placed::Buffer(buffer)),
                )
            }
            (Self::Image(layout, bytes, sampler), Kind::Image | Kind::SampledImage) => {
                let image = emulator.allocate_image(&name, *layout, bytes)?;
                let words =
                    emulator.contents(image.descriptor)[..32].as_chunks().0.iter().copied().map(u32::from_le_bytes);
                (words.chain(sampler.descriptor(target)).collect(), Some(Placed::Image(image)))
            }
            (Self::Sampler(sampler), Kind::Sampler) => (sampler.descriptor(target).into(), None),
            _ => return Err(Error::Kind(descriptor.set, descriptor.binding)),
        })
    }
}

impl Scene {
    /// Runs the pipeline that the emulator has loaded, which was compiled for `description`.
    pub fn run(&self, emulator: &mut Emulator, description: &Description) -> Result<Outcome, Error> {
        const MAX_ENTRIES: usize = 128;
        let mut draw =
            Draw { entries: vec![0; MAX_ENTRIES], depth_test: self.depth_test, ..Draw::new(self.work.clone()) };
        let pushed = &mut draw.entries[description.push_constant_entry.map_or(MAX_ENTRIES, |first| first as usize)..];
        for (entry, bytes) in pushed.iter_mut().zip(self.push_constants.chunks(4)) {
            *entry = bytes.iter().rfold(0, |high, &low| high << 8 | u32::from(low));
        }
        let mut placed = Vec::new();
        for set in &description.sets {
            let table = self.table(emulator, description, set.number, &mut placed)?;
            draw.entries[set.entry as usize] =
                emulator.allocate_table(&format!("the table of set {}", set.number), &table)?;
        }
        for buffer in &description.buffers {
            let Some(bytes) = self.vertex_buffers.get(&buffer.binding) else { continue };
            draw.vertex_buffers.resize(draw.vertex_buffers.len().max(buffer.binding as usize + 1), None);
            let allocated = emulator.allocate(format!("vertex buffer {}", buffer.binding), bytes.clone())?;
            draw.vertex_buffers[buffer.binding as usize] = Some((allocated, buffer.stride));
        }
        let (frame, statistics) = match self.work {
            Work::Workgroups(counts) if !emulator.is_graphics() => (None, emulator.dispatch(&draw.entries, counts)?),
            _ => {
                let attachments =
                    description.colors.iter().flatten().fold(0, |count, color| count.max(color.location + 1));
                let mut frame = Frame::new(self.extents, description.samples.unwrap_or(1), attachments)?;
                let statistics = emulator.draw(&draw, &mut frame)?;
                (Some(frame), statistics)
            }
        };
        let contents = |(place, placed)| match placed {
            Placed::Buffer(buffer) => (place, emulator.contents(buffer).to_vec()),
            Placed::Image(image) => (place, emulator.image_contents(image)),
        };
        Ok(Outcome { frame, statistics, contents: placed.into_iter().map(contents).collect() })
    }

    /// The descriptors of one set. Those that the scene lacks are null.
    fn table(
        &self,
        emulator: &mut Emulator,
        description: &Description,
        set: u32,
        placed: &mut Vec<((u32, u32, usize), Placed)>,
    ) -> Result<Vec<u32>, Error> {
        let mut table = Vec::new();
        for descriptor in description.descriptors.iter().filter(|descriptor| descriptor.set == set) {
            let (binding, size) = (descriptor.binding, descriptor.kind.bytes() as usize / 4);
            let resources = self.resources.get(&(set, binding)).into_iter().flatten().take(descriptor.count as usize);
            for (element, resource) in resources.enumerate() {
                let name = format!("set {set}, binding {binding}")
                    + &if descriptor.count > 1 { format!(", element {element}") } else { String::new() };
                let (words, place) = resource.place(emulator, descriptor, name)?;
                placed.extend(place.map(|place| ((set, binding, element), place)));
                let start = descriptor.offset as usize / 4 + element * size;
                if start > MAX_TABLE_WORDS {
                    return Err(madder_emu::Error::TooLarge {
                        what: "words in a table",
                        needed: start as u64,
                        limit: MAX_TABLE_WORDS as u64,
                    }
                    .into());
                }
                table.resize(table.len().max(start + size), 0);
                table[start..start + size].iter_mut().zip(words).for_each(|(to, word)| *to = word);
            }
        }
        Ok(table)
    }
}
