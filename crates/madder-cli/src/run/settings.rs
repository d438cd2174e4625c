//! The `NAME=VALUE` arguments that replace parts of a pipeline's made-up scene.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use madder::Description;
use madder_emu::{ImageKind, Number, TexelFormat};
use madder_float::Format;
use madder_launch::{Array, Element, image, is_array};
use madder_pipeline::{Attribute, Encoding};
use madder_scene::{Binding, Block, Interface, Kind, Member, Resource, Scene, read_png, with_levels};

fn parse_array(text: &str) -> Result<Array> {
    madder_launch::parse_array(text, crate::input::read)
}

/// What a name stands for.
#[derive(Clone, Copy)]
enum Subject<'a> {
    Attribute(&'a Attribute),
    Binding((u32, u32), &'a Binding),
    PushConstants,
    /// Of a buffer, or of the push constants.
    Member(Option<(u32, u32)>, &'a Member),
}

/// Each subject with the name and the value that it was given.
pub struct Settings<'a>(Vec<(Subject<'a>, &'a str, &'a str)>);

fn block_of(binding: &Binding) -> Option<&Block> {
    if let Kind::Uniform(block) | Kind::Storage(block) = &binding.kind { Some(block) } else { None }
}

/// The kind of number that a buffer or an image starts with.
pub fn element_of(binding: &Binding) -> Element {
    let (is_float, is_signed, bits) = match (&binding.kind, block_of(binding).and_then(|block| block.members.first())) {
        (Kind::Image(image), _) => (
            image.format.number == Number::Float,
            matches!(image.format.number, Number::Signed | Number::Snorm),
            image.format.bits,
        ),
        (_, Some(Member { format, .. })) => {
            (format.encoding == Encoding::Sfloat, format.encoding == Encoding::Sint, 8 * format.bytes())
        }
        _ => (false, false, 32),
    };
    match (is_float, bits) {
        (true, 16) => Element::Float(Format::F16),
        (true, 64) => Element::Float(Format::F64),
        (true, _) => Element::Float(Format::F32),
        _ if is_signed => Element::Signed(bits as usize / 8),
        _ => Element::Unsigned(bits as usize / 8),
    }
}

fn subjects<'a>(interface: &'a Interface, description: &'a Description) -> Vec<(String, Subject<'a>)> {
    let mut all = Vec::new();
    for attribute in &description.attributes {
        let names = interface
            .attributes
            .get(&attribute.location)
            .cloned()
            .into_iter()
            .chain([format!("@{}", attribute.location)]);
        all.extend(names.map(|name| (name, Subject::Attribute(attribute))));
    }
    all.extend(description.push_constant_entry.map(|_| ("push".into(), Subject::PushConstants)));
    all.extend(
        interface.push_constants.members.iter().map(|member| (member.name.clone(), Subject::Member(None, member))),
    );
    for (&place, binding) in &interface.bindings {
        all.extend(
            [binding.name.clone(), format!("{}.{}", place.0, place.1)]
                .map(|name| (name, Subject::Binding(place, binding))),
        );
        let members =
            block_of(binding).into_iter().flat_map(|block| &block.members).filter(|member| member.name != binding.name);
        all.extend(members.map(|member| (member.name.clone(), Subject::Member(Some(place), member))));
    }
    all.retain(|(name, _)| !name.is_empty());
    all
}

/// Numbers with or without a type.
fn numbers(text: &str) -> Result<Vec<f64>> {
    let array = if is_array(text) { parse_array(text) } else { parse_array(&format!("f64:{text}")) }?;
    let value = |bits| match array.element {
        Element::Float(format) => {
            f64::from_bits(format.convert(bits, Format::F64, madder_float::Rounding::NearestEven))
        }
        integer => integer.integer(bits) as f64,
    };
    Ok(array.element.split(&array.bytes).map(value).collect())
}

fn records(attribute: &Attribute, text: &str) -> Result<Vec<[f64; 4]>> {
    let (numbers, channels) =
        (numbers(text)?, attribute.format.channels.iter().filter(|channel| channel.bits > 0).count());
    ensure!(
        numbers.len().is_multiple_of(channels),
        "each vertex takes {channels} numbers, but there are {}",
        numbers.len()
    );
    Ok(numbers
        .chunks(channels)
        .map(|record| std::array::from_fn(|channel| record.get(channel).copied().unwrap_or(0.0)))
        .collect())
}

/// Replaces what a descriptor describes. An image and its sampler are set one at a time.
fn replace(resource: &mut Resource, text: &str) -> Result<()> {
    let sampler = || image::sampler(text).map(|sampler| madder_emu::Sampler { is_normalised: true, ..sampler });
    match resource {
        Resource::Buffer(bytes) => *bytes = parse_array(text)?.bytes,
        Resource::Texels(format, bytes) => {
            *bytes = parse_array(text)?.bytes;
            let TexelFormat { channels, bits, .. } = format;
            ensure!(
                bytes.len().is_multiple_of(*channels * *bits as usize / 8),
                "a texel is {channels} numbers of {bits} bits"
            );
        }
        Resource::Sampler(old) => *old = sampler()?,
        Resource::Image(_, _, old) if !text.contains([':', '.']) => *old = sampler()?,
        Resource::Image(layout, bytes, _) => {
            let kind = layout.kind;
            (*layout, *bytes) = if text.to_ascii_lowercase().ends_with(".png") {
                with_levels(read_png(&crate::input::read(Path::new(text))?)?)
            } else {
                let (options, contents) = text.split_once('=').unwrap_or(("", text));
                parse_array(contents).and_then(|array| Ok((image::layout(options, &array)?, array.bytes)))?
            };
            layout.kind = match (kind, layout.kind) {
                (ImageKind::Cube | ImageKind::D2Array, ImageKind::D2 | ImageKind::D3 | ImageKind::D2Array) => kind,
                (wanted, given) if wanted == given => kind,
                (wanted, given) => bail!("the shader takes an image of the kind {wanted:?}, not {given:?}"),
            };
        }
    }
    Ok(())
}

fn write_member(member: &Member, bytes: &mut Vec<u8>, text: &str) -> Result<()> {
    let values = numbers(text)?;
    ensure!(values.len() <= member.offsets.len(), "it has only {} numbers", member.offsets.len());
    let end = member.offsets[..values.len()].iter().max().map_or(0, |last| last + member.format.bytes());
    bytes.resize(bytes.len().max(end as usize), 0);
    member.write(bytes, values);
    Ok(())
}

impl<'a> Settings<'a> {
    pub fn parse(texts: &[&'a String], interface: &'a Interface, description: &'a Description) -> Result<Self> {
        let (known, mut settings) = (subjects(interface, description), Vec::new());
        for (name, value) in texts.iter().filter_map(|text| text.split_once('=')) {
            let before = settings.len();
            settings.extend(known.iter().filter(|known| known.0 == name).map(|known| (known.1, name, value)));
            let names = || known.iter().map(|known| known.0.escape_debug().to_string()).collect::<Vec<_>>().join(", ");
            ensure!(
                settings.len() > before,
                "the pipeline takes nothing called `{name}`; it takes: {}",
                if known.is_empty() { "nothing".into() } else { names() }
            );
        }
        Ok(Self(settings))
    }

    /// How many vertices the attributes that are given describe.
    pub fn vertex_count(&self, description: &Description) -> Option<u32> {
        let count = |&(subject, _, text): &(Subject, &str, &str)| match subject {
            Subject::Attribute(attribute) if !description.buffer(attribute.buffer)?.per_instance => {
                Some(records(attribute, text).ok()?.len() as u32)
            }
            _ => None,
        };
        self.0.iter().filter_map(count).max()
    }

    pub fn apply(&self, scene: &mut Scene, description: &Description) -> Result<()> {
        for &(subject, name, text) in &self.0 {
            // Plain numbers can fill a buffer that has one member.
            let subject = match subject {
                Subject::Binding(place, binding)
                    if !is_array(text)
                        && let Some([only]) = block_of(binding).map(|block| &block.members[..]) =>
                {
                    Subject::Member(Some(place), only)
                }
                other => other,
            };
            let mut apply = || match subject {
                Subject::Attribute(attribute) => {
                    records(attribute, text).map(|values| scene.set_attribute(description, attribute, &values))
                }
                Subject::PushConstants => parse_array(text).map(|array| scene.push_constants = array.bytes),
                Subject::Member(None, member) => write_member(member, &mut scene.push_constants, text),
                Subject::Member(Some(place), member) => {
                    scene.resources.entry(place).or_default().iter_mut().try_for_each(|resource| match resource {
                        Resource::Buffer(bytes) => write_member(member, bytes, text),
                        _ => Ok(()),
                    })
                }
                Subject::Binding(place, _) => scene
                    .resources
                    .entry(place)
                    .or_default()
                    .iter_mut()
                    .try_for_each(|resource| replace(resource, text)),
            };
            apply().with_context(|| format!("`{name}`"))?;
        }
        Ok(())
    }
}
