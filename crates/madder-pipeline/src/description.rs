//! The state that a pipeline is compiled for, as a `--pipeline` file gives it.

use std::fmt;
use std::str::FromStr;

use madder_ir::DescriptorKind;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use crate::Format;

pub(crate) const MAX_SETS: u32 = 32;
pub(crate) const MAX_ENTRIES: u32 = 128;
pub(crate) const MAX_COLORS: u32 = 8;
pub(crate) const MAX_TABLE_BYTES: u32 = 1 << 30;
const MAX_LOCATIONS: u32 = 32;
const MAX_VERTEX_BYTES: u32 = 2048;
const MAX_CONTROL_POINTS: u32 = 32;

/// Whatever is absent is inferred from the shaders.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Description {
    pub topology: Option<Topology>,
    /// Of a patch, as it is drawn.
    #[serde(deserialize_with = "control_points")]
    pub control_points: Option<u32>,
    /// In a pixel.
    #[serde(deserialize_with = "samples")]
    pub samples: Option<u32>,
    /// Whether vertices go through NGG. Only GFX10 has the choice.
    pub ngg: Option<bool>,
    /// The user data entry of the first dword of the push constants.
    #[serde(deserialize_with = "some_below::<MAX_ENTRIES, _>")]
    pub push_constant_entry: Option<u32>,
    #[serde(rename = "set", skip_serializing_if = "Vec::is_empty")]
    pub sets: Vec<Set>,
    #[serde(rename = "descriptor", skip_serializing_if = "Vec::is_empty")]
    pub descriptors: Vec<Descriptor>,
    #[serde(rename = "buffer", skip_serializing_if = "Vec::is_empty")]
    pub buffers: Vec<VertexBuffer>,
    #[serde(rename = "attribute", skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<Attribute>,
    /// An empty list is a pass with no colour attachments.
    #[serde(rename = "color")]
    pub colors: Option<Vec<Color>>,
}

/// What the vertices of a draw make. Lists and strips compile alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topology {
    Points,
    Lines,
    Triangles,
    LinesWithAdjacency,
    TrianglesWithAdjacency,
    Patches,
}

/// A table of descriptors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Set {
    #[serde(deserialize_with = "below::<MAX_SETS, _>")]
    pub number: u32,
    /// The user data entry with the low half of its address.
    #[serde(deserialize_with = "below::<MAX_ENTRIES, _>")]
    pub entry: u32,
}

/// The descriptors of one binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Descriptor {
    #[serde(deserialize_with = "below::<MAX_SETS, _>")]
    pub set: u32,
    pub binding: u32,
    #[serde(with = "KindName")]
    pub kind: DescriptorKind,
    #[serde(default = "one")]
    pub count: u32,
    /// In bytes from the start of the set.
    #[serde(deserialize_with = "table_offset")]
    pub offset: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "DescriptorKind", rename_all = "snake_case")]
enum KindName {
    Buffer,
    Image,
    Sampler,
    SampledImage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VertexBuffer {
    /// Its position in the table of vertex buffers.
    #[serde(deserialize_with = "below::<MAX_LOCATIONS, _>")]
    pub binding: u32,
    #[serde(deserialize_with = "below::<{ MAX_VERTEX_BYTES + 1 }, _>")]
    pub stride: u32,
    #[serde(default)]
    pub per_instance: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attribute {
    #[serde(deserialize_with = "below::<MAX_LOCATIONS, _>")]
    pub location: u32,
    /// The binding of its buffer.
    #[serde(default, deserialize_with = "below::<MAX_LOCATIONS, _>")]
    pub buffer: u32,
    #[serde(default, deserialize_with = "below::<MAX_VERTEX_BYTES, _>")]
    pub offset: u32,
    pub format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Color {
    #[serde(deserialize_with = "below::<MAX_COLORS, _>")]
    pub location: u32,
    pub format: Format,
}

fn one() -> u32 {
    1
}

/// A number that is checked while it is read, so that an error has its line.
fn checked<'de, D: Deserializer<'de>>(
    input: D,
    holds: impl Fn(u32) -> bool,
    wanted: fmt::Arguments,
) -> Result<u32, D::Error> {
    let number = u32::deserialize(input)?;
    if holds(number) { Ok(number) } else { Err(D::Error::custom(format_args!("expected {wanted}"))) }
}

fn below<'de, const END: u32, D: Deserializer<'de>>(input: D) -> Result<u32, D::Error> {
    checked(input, |number| number < END, format_args!("0 to {}", END - 1))
}

fn some_below<'de, const END: u32, D: Deserializer<'de>>(input: D) -> Result<Option<u32>, D::Error> {
    below::<END, D>(input).map(Some)
}

fn samples<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u32>, D::Error> {
    checked(input, |count| matches!(count, 1 | 2 | 4 | 8), format_args!("1, 2, 4 or 8")).map(Some)
}

fn control_points<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u32>, D::Error> {
    checked(input, |count| (1..=MAX_CONTROL_POINTS).contains(&count), format_args!("1 to {MAX_CONTROL_POINTS}"))
        .map(Some)
}

fn table_offset<'de, D: Deserializer<'de>>(input: D) -> Result<u32, D::Error> {
    checked(input, |offset| offset % 4 == 0 && offset < MAX_TABLE_BYTES, format_args!("a multiple of 4 below 2^30"))
}

impl FromStr for Description {
    type Err = toml::de::Error;

    fn from_str(text: &str) -> Result<Description, Self::Err> {
        toml::from_str(text)
    }
}

impl fmt::Display for Description {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&toml::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Topology {
    pub(crate) const ALL: [Topology; 6] = [
        Self::Points,
        Self::Lines,
        Self::Triangles,
        Self::LinesWithAdjacency,
        Self::TrianglesWithAdjacency,
        Self::Patches,
    ];

    /// How many vertices a primitive has, if it is not a patch.
    pub fn vertices(self) -> Option<u32> {
        [1, 2, 3, 4, 6].get(self as usize).copied()
    }
}

impl Description {
    /// The place of a binding.
    pub fn descriptor(&self, set: u32, binding: u32) -> Option<&Descriptor> {
        self.descriptors.iter().find(|known| (known.set, known.binding) == (set, binding))
    }

    /// The user data entry that points to a set.
    pub fn set_entry(&self, number: u32) -> Option<u32> {
        self.sets.iter().find(|set| set.number == number).map(|set| set.entry)
    }

    /// The vertex buffer at a binding.
    pub fn buffer(&self, binding: u32) -> Option<&VertexBuffer> {
        self.buffers.iter().find(|buffer| buffer.binding == binding)
    }
}
