//! The stages of a graphics pipeline, and what their operations carry.

use crate::attr::attribute_enum;

/// The room for one workgroup's payload in the driver's ring.
pub const TASK_PAYLOAD_BYTES: u32 = 16 << 10;

attribute_enum! {
    /// What an entry point is for. The graphics stages are in the order that they run in.
    Stage { Compute, Task, Mesh, Vertex, TessControl, TessEvaluation, Geometry, Fragment }
}

attribute_enum! {
    /// What the `event` operation does.
    StageEvent {
        /// Ends this fragment, which writes nothing more.
        Terminate,
        EmitVertex,
        EndPrimitive,
        /// `(vertices, primitives)`: how many a mesh shader makes.
        SetOutputCounts,
        /// `(x, y, z)`: ends a task shader, and launches so many mesh workgroups.
        EmitTasks,
    }
}

attribute_enum! {
    /// What a fragment shader promises of the depth that it writes.
    DepthBound { None, Greater, Less, Unchanged }
}

attribute_enum! {
    /// Which value of a parameter is read.
    ParameterPart {
        Interpolated,
        First,
        /// The second vertex's value less the first's, as the next is for the third.
        TowardSecond,
        TowardThird,
    }
}

attribute_enum! {
    /// How the bits of a vertex attribute or a colour are read.
    NumberKind { Float, Signed, Unsigned }
}

attribute_enum! {
    /// The shape that a patch is divided as.
    Domain { Isolines, Triangles, Quads }
}

attribute_enum! {
    /// How a tessellation level divides an edge.
    Spacing { Equal, FractionalEven, FractionalOdd }
}

/// The places of a stage's inputs and outputs, in dwords.
pub mod slot {
    /// Four for each location.
    pub const GENERIC: u32 = 0;
    pub const LOCATIONS: u32 = 32;
    /// Locations of whole patches or primitives, and a fragment's second colour for blending.
    pub const SECONDARY: u32 = 4 * LOCATIONS;
    pub const POSITION: u32 = 2 * SECONDARY;
    /// Eight each.
    pub const CLIP_DISTANCE: u32 = POSITION + 4;
    pub const CULL_DISTANCE: u32 = CLIP_DISTANCE + 8;
    pub const POINT_SIZE: u32 = CULL_DISTANCE + 8;
    pub const LAYER: u32 = POINT_SIZE + 1;
    pub const VIEWPORT: u32 = LAYER + 1;
    pub const PRIMITIVE_ID: u32 = VIEWPORT + 1;
    /// Two.
    pub const POINT_COORD: u32 = PRIMITIVE_ID + 1;
    /// The slots up to here can be handed from one stage to the next.
    pub const VARYINGS: u32 = POINT_COORD + 4;

    /// Four outer levels, and two inner ones.
    pub const TESS_LEVELS: u32 = VARYINGS;
    /// Three.
    pub const PRIMITIVE_INDICES: u32 = TESS_LEVELS + 8;
    pub const CULL_PRIMITIVE: u32 = PRIMITIVE_INDICES + 3;
    /// Three.
    pub const TESS_COORD: u32 = CULL_PRIMITIVE + 1;
    pub const INVOCATION_ID: u32 = TESS_COORD + 3;
    pub const PATCH_VERTICES: u32 = INVOCATION_ID + 1;
    pub const VERTEX_INDEX: u32 = PATCH_VERTICES + 1;
    pub const INSTANCE_INDEX: u32 = VERTEX_INDEX + 1;
    pub const BASE_VERTEX: u32 = INSTANCE_INDEX + 1;
    pub const BASE_INSTANCE: u32 = BASE_VERTEX + 1;
    pub const DRAW_INDEX: u32 = BASE_INSTANCE + 1;
    pub const VIEW_INDEX: u32 = DRAW_INDEX + 1;
    /// Four.
    pub const FRAG_COORD: u32 = VIEW_INDEX + 1;
    /// `i` and `j` at the sample, the centre and the centroid, with perspective and then without.
    pub const BARYCENTRICS: u32 = FRAG_COORD + 4;
    pub const FRONT_FACING: u32 = BARYCENTRICS + 12;
    pub const SAMPLE_ID: u32 = FRONT_FACING + 1;
    /// Two.
    pub const SAMPLE_POSITION: u32 = SAMPLE_ID + 1;
    /// The x and then the y of eight samples, in sixteenths of a pixel and four bits each.
    pub const SAMPLE_PATTERN: u32 = SAMPLE_POSITION + 2;
    pub const SAMPLE_MASK: u32 = SAMPLE_PATTERN + 2;
    pub const SHADING_RATE: u32 = SAMPLE_MASK + 1;
    /// An output: not zero if the lane is a helper, from the start or since it was demoted.
    pub const HELPER: u32 = SHADING_RATE + 1;
    pub const DEPTH: u32 = HELPER + 1;
    pub const STENCIL: u32 = DEPTH + 1;
    pub const COUNT: u32 = STENCIL + 1;
}

/// What a graphics entry point says of itself.
#[derive(Clone, Debug)]
pub struct Shader {
    pub stage: Stage,
    /// A vertex shader's attributes or a fragment shader's colours, used or not, by location.
    pub locations: Vec<Location>,
    pub early_fragment_tests: bool,
    /// It runs for each sample, and has helpers that fill its quads, even if what is left of its code needs neither.
    pub per_sample: bool,
    pub full_quads: bool,
    pub depth_bound: DepthBound,
    /// The vertices of a primitive that a geometry shader reads, and of one that it or a mesh shader makes.
    pub input_corners: u32,
    pub output_corners: u32,
    /// The most that it makes; for tessellation, the control points of a patch. Zero if it does not say.
    pub vertices: u32,
    pub primitives: u32,
    /// How often a geometry shader runs for each primitive.
    pub invocations: u32,
    /// Either tessellation stage may give these four.
    pub domain: Option<Domain>,
    pub spacing: Option<Spacing>,
    pub clockwise: Option<bool>,
    pub point_mode: bool,
}

/// A location that the pipeline's state gives a format to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub number: u32,
    pub kind: NumberKind,
    pub dwords: u32,
}

impl Shader {
    /// A stage that says nothing more.
    pub fn new(stage: Stage) -> Shader {
        Shader {
            stage,
            locations: Vec::new(),
            early_fragment_tests: false,
            per_sample: false,
            full_quads: false,
            depth_bound: DepthBound::None,
            input_corners: 3,
            output_corners: 3,
            vertices: 0,
            primitives: 0,
            invocations: 1,
            domain: None,
            spacing: None,
            clockwise: None,
            point_mode: false,
        }
    }
}

/// What the `parameter` operation reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Four for each of the fragment shader's parameters.
    pub channel: u8,
    pub part: ParameterPart,
}

impl Parameter {
    /// Packs it into an attribute.
    pub fn to_attr(self) -> u16 {
        u16::from(self.channel) | (self.part as u16) << 8
    }

    /// Unpacks an attribute.
    pub fn from_attr(attr: u16) -> Parameter {
        Parameter { channel: attr as u8, part: ParameterPart::from_attr(attr >> 8) }
    }
}

bitflags::bitflags! {
    /// Where an export goes, as the hardware numbers its targets, and how.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Export: u16 {
        const TARGET = 63;
        /// The last of its kind.
        const DONE = 64;
        /// The active lanes are the pixels that survive.
        const VALID_MASK = 128;
        /// The first two operands each hold two 16-bit channels.
        const COMPRESSED = 256;
    }
}

impl Export {
    pub const COLOR: u32 = 0;
    pub const DEPTH: u32 = 8;
    pub const NOTHING: u32 = 9;
    pub const POSITION: u32 = 12;
    pub const PRIMITIVE: u32 = 20;
    /// From GFX11 on, this and the next take both colours of dual-source blending.
    pub const BLEND_SOURCES: u32 = 21;
    pub const PARAMETER: u32 = 32;

    /// An export with no flags.
    pub fn to(target: u32) -> Export {
        Export::from_bits_retain(target as u16)
    }
}
