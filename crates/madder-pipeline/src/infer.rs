//! Fills in what a description leaves out, and checks the rest against the shaders.

use madder_ir::{ArgumentKind, DescriptorKind, Kernel, Location, NumberKind, Stage};

use crate::description::{MAX_COLORS, MAX_ENTRIES, MAX_SETS, MAX_TABLE_BYTES};
use crate::{
    Attribute, Color, Description, Descriptor, Encoding, Format, Result, Set, VertexBuffer, ensure, mismatch,
    unsupported,
};

/// The room that an array with no size is given.
const UNSIZED_COUNT: u32 = 1024;

pub(crate) fn complete(description: &mut Description, kernels: &[&Kernel]) -> Result<()> {
    place_descriptors(description, kernels)?;
    place_entries(description, kernels)?;
    for shader in kernels.iter().filter_map(|kernel| kernel.shader.as_ref()) {
        match shader.stage {
            Stage::Vertex => place_attributes(description, &shader.locations)?,
            Stage::Fragment => choose_colors(description, &shader.locations)?,
            _ => {}
        }
    }
    Ok(())
}

fn refuse_repeats<T, K: Ord + std::fmt::Debug>(items: &[T], what: &str, key: impl Fn(&T) -> K) -> Result<()> {
    let mut keys: Vec<K> = items.iter().map(key).collect();
    keys.sort_unstable();
    keys.array_windows()
        .find(|[a, b]| a == b)
        .map_or(Ok(()), |[key, _]| Err(mismatch!("it gives {what} {key:?} twice")))
}

/// Each binding that is not given follows the others of its set.
fn place_descriptors(description: &mut Description, kernels: &[&Kernel]) -> Result<()> {
    refuse_repeats(&description.descriptors, "the set and binding", |given| (given.set, given.binding))?;
    let mut declared: Vec<Descriptor> = Vec::new();
    for argument in kernels.iter().flat_map(|kernel| &kernel.arguments) {
        if let ArgumentKind::Descriptors { set, binding, kind, count } = argument.kind {
            ensure!(set < MAX_SETS, unsupported!("sets past {}", MAX_SETS - 1));
            declared.push(Descriptor {
                set,
                binding,
                kind,
                count: if count == 0 { UNSIZED_COUNT } else { count },
                offset: 0,
            });
        }
    }
    declared.sort_by_key(|descriptor| (descriptor.set, descriptor.binding));
    let end_of = |descriptor: &Descriptor| {
        u64::from(descriptor.offset) + u64::from(descriptor.count) * u64::from(descriptor.kind.bytes())
    };
    let mut ends = [0; MAX_SETS as usize];
    description
        .descriptors
        .iter()
        .for_each(|given| ends[given.set as usize] = end_of(given).max(ends[given.set as usize]));
    for uses in declared.chunk_by(|a, b| (a.set, a.binding) == (b.set, b.binding)) {
        let Descriptor { set, binding, kind, .. } = uses[0];
        let placed = description.descriptor(set, binding).copied().unwrap_or_else(|| {
            let kind = if uses.iter().all(|other| other.kind == kind) { kind } else { DescriptorKind::SampledImage };
            let (count, end) = (uses.iter().fold(0, |count, other| other.count.max(count)), &mut ends[set as usize]);
            let placed = Descriptor { set, binding, kind, count, offset: *end as u32 };
            *end = end_of(&placed);
            description.descriptors.push(placed);
            placed
        });
        ensure!(
            ends[set as usize] <= MAX_TABLE_BYTES.into(),
            unsupported!("a set of more than 2^30 bytes of descriptors")
        );
        // Half of a combined descriptor can be used by itself, but not through an array's stride.
        let is_half = |used: &Descriptor| {
            placed.kind == DescriptorKind::SampledImage && used.kind != DescriptorKind::Buffer && used.count == 1
        };
        let fits = uses.iter().all(|used| used.kind == placed.kind || is_half(used));
        ensure!(fits, mismatch!("set {set}, binding {binding} is used as more than one kind of descriptor"));
    }
    Ok(())
}

/// A set's entry is its number, and the push constants follow the last set.
fn place_entries(description: &mut Description, kernels: &[&Kernel]) -> Result<()> {
    for index in 0..description.descriptors.len() {
        let number = description.descriptors[index].set;
        if description.set_entry(number).is_none() {
            description.sets.push(Set { number, entry: number });
        }
    }
    refuse_repeats(&description.sets, "set", |set| set.number)?;
    refuse_repeats(&description.sets, "entry", |set| set.entry)?;
    let pushed =
        kernels.iter().flat_map(|kernel| &kernel.arguments).filter(|argument| argument.kind == ArgumentKind::Value);
    let Some(dwords) = pushed.map(|argument| argument.layout.size.div_ceil(4)).max() else { return Ok(()) };
    let after_sets = description.sets.iter().fold(0, |end, set| end.max(set.entry + 1));
    let first = *description.push_constant_entry.get_or_insert(after_sets);
    ensure!(
        first + dwords <= MAX_ENTRIES,
        unsupported!("sets and push constants that need {} user data entries; PAL has {MAX_ENTRIES}", first + dwords)
    );
    match description.sets.iter().find(|set| (first..first + dwords).contains(&set.entry)) {
        Some(set) => Err(mismatch!("entry {} holds both set {} and push constants", set.entry, set.number)),
        None => Ok(()),
    }
}

fn encoding(kind: NumberKind, of_floats: Encoding) -> Encoding {
    match kind {
        NumberKind::Float => of_floats,
        NumberKind::Signed => Encoding::Sint,
        NumberKind::Unsigned => Encoding::Uint,
    }
}

/// With no attributes given, they have 32-bit channels and follow each other in one buffer.
fn place_attributes(description: &mut Description, locations: &[Location]) -> Result<()> {
    if description.attributes.is_empty() && !locations.is_empty() {
        let mut offset = 0;
        for location in locations {
            let format = Format::plain(location.dwords, 32, encoding(location.kind, Encoding::Sfloat));
            description.attributes.push(Attribute { location: location.number, buffer: 0, offset, format });
            offset += format.bytes();
        }
        if description.buffer(0).is_none() {
            description.buffers.push(VertexBuffer { binding: 0, stride: offset, per_instance: false });
        }
    }
    refuse_repeats(&description.attributes, "the attribute at location", |attribute| attribute.location)?;
    refuse_repeats(&description.buffers, "the buffer at binding", |buffer| buffer.binding)?;
    for &Attribute { location, buffer, offset, format } in &description.attributes {
        let stride = description
            .buffer(buffer)
            .ok_or_else(|| mismatch!("attribute {location} is in buffer {buffer}, which it lacks"))?
            .stride;
        ensure!(
            (offset | stride) % format.alignment() == 0,
            mismatch!("attribute {location} needs an offset and a stride that are multiples of {}", format.alignment())
        );
        ensure!(format.encoding != Encoding::Srgb, unsupported!("vertex attributes in sRGB"));
        check_kind(locations, location, format, "attribute")?;
    }
    Ok(())
}

/// With no colours given, floats go to eight bits and integers keep all of theirs.
fn choose_colors(description: &mut Description, locations: &[Location]) -> Result<()> {
    let color = |location: &Location| {
        let bits = if location.kind == NumberKind::Float { 8 } else { 32 };
        Color { location: location.number, format: Format::plain(4, bits, encoding(location.kind, Encoding::Unorm)) }
    };
    let colors = description
        .colors
        .get_or_insert_with(|| locations.iter().filter(|location| location.number < MAX_COLORS).map(color).collect());
    refuse_repeats(colors, "the colour at location", |color| color.location)?;
    colors.sort_by_key(|color| color.location);
    colors.iter().try_for_each(|color| check_kind(locations, color.location, color.format, "colour"))
}

fn check_kind(locations: &[Location], number: u32, format: Format, what: &str) -> Result<()> {
    let differs = |location: &Location| {
        location.number == number && (location.kind == NumberKind::Float) != (format.kind() == NumberKind::Float)
    };
    ensure!(
        !locations.iter().any(differs),
        mismatch!("{what} {number} is {format}, but the shader has another kind of number there")
    );
    Ok(())
}
