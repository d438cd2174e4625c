//! What a compiler knows of a pipeline. The registers and the metadata follow from it.

/// A pipeline's code is a [`Program`](crate::Program) with one function for each stage, whose
/// [`KernelInfo`](crate::KernelInfo) gives its wave size, registers, LDS, scratch and float mode.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub stages: Vec<Stage>,
    /// One more than the last user data entry that any stage reads.
    pub user_data_limit: u32,
    /// The first entry that some stage reads from the spill table.
    pub spill_threshold: Option<u32>,
    pub patches: Option<PatchState>,
    pub vertices: Option<VertexState>,
    pub fragments: Option<FragmentState>,
    pub form: MetadataForm,
}

/// How the metadata is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MetadataForm {
    /// Version 3: fields by name.
    #[default]
    Named,
    /// Version 2: a map of `.registers`.
    Registers,
    /// A note of key and value pairs.
    Pairs,
}

/// A stage as the hardware runs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HardwareStage {
    /// Before GFX9, the vertex shader of a tessellation pipeline.
    Ls,
    /// The vertex and tessellation control shaders, merged.
    Hs,
    /// Before GFX9, the stage before a geometry shader.
    Es,
    /// The primitive shader of NGG.
    Gs,
    /// The legacy vertex stage.
    Vs,
    Ps,
    Cs,
}

/// A stage as the program names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ApiStage {
    Compute,
    Task,
    Mesh,
    Vertex,
    Hull,
    Domain,
    Geometry,
    Pixel,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub hardware: HardwareStage,
    pub api_stages: Vec<ApiStage>,
    /// Its position among the program's functions.
    pub function: usize,
    /// What each user SGPR holds. In a merged stage the first is s8.
    pub user_data: Vec<UserData>,
}

/// What the driver puts in a user SGPR. An address is its low half; the high half is the code's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserData {
    /// One of the client's entries: a descriptor table's address, or a dword of the push constants.
    Entry(u32),
    GlobalTable,
    /// The address of all the entries.
    SpillTable,
    BaseVertex,
    BaseInstance,
    DrawIndex,
    ViewId,
    VertexBufferTable,
    /// With the next SGPR, which is `Unused`: the 64-bit address of the three counts of workgroups.
    WorkgroupCounts,
    /// With the next two SGPRs, which are `Unused`: the three counts of task or mesh workgroups.
    MeshDimensions,
    /// A mesh workgroup's entry in the rings of task shaders, or that of the first task workgroup.
    MeshRingIndex,
    Unused,
    /// Anything else, by PAL's number for it.
    Other(u32),
}

/// How patches are grouped and tessellated.
#[derive(Clone, Copy, Debug)]
pub struct PatchState {
    /// In a group, which is one wave.
    pub patches: u32,
    pub input_control_points: u32,
    pub output_control_points: u32,
    /// As `last_vertex_vgpr` is for the last stage.
    pub last_vertex_vgpr: u32,
    /// Isolines, triangles or quads, as 0, 1 or 2.
    pub domain: u32,
    /// Equal, fractional even or fractional odd, as 0, 1 or 2.
    pub spacing: u32,
    /// As the shader says it, for Vulkan's domain with its origin at the upper left.
    pub clockwise: bool,
    pub point_mode: bool,
}

/// How the last stage before the rasteriser starts, and what it exports.
#[derive(Clone, Debug, Default)]
pub struct VertexState {
    /// None for the legacy vertex stage.
    pub primitive_shader: Option<PrimitiveShader>,
    /// Which of the vertex or evaluation shader's input VGPRs is the last that it reads, from 0 to 3.
    pub last_vertex_vgpr: u32,
    /// How many parameters are exported, or stored to the attribute ring.
    pub parameters: u32,
    /// How many more follow them for each primitive.
    pub primitive_parameters: u32,
    /// Whether the hardware must give the shader its primitive's id.
    pub reads_primitive_id: bool,
    /// If any of these three is written, the second position export holds them.
    pub writes_point_size: bool,
    pub writes_layer: bool,
    pub writes_viewport: bool,
    /// Of the eight distances that the following position exports hold, a bit for each that clips, and each that culls.
    pub clip_mask: u8,
    pub cull_mask: u8,
}

/// How NGG groups vertices and primitives.
#[derive(Clone, Copy, Debug)]
pub struct PrimitiveShader {
    /// The first VGPR holds a primitive as it is exported.
    pub passes_through: bool,
    /// Whether the shader sends the message that allocates room for its group's output.
    pub allocates: bool,
    /// The most in a group.
    pub vertices: u32,
    pub primitives: u32,
    /// Of one output primitive: 1, 2 or 3.
    pub corners: u32,
    pub geometry: Option<GeometryState>,
    pub mesh: Option<MeshState>,
}

/// A geometry shader. It is given its vertices' places in the group, as with ring items of one dword.
#[derive(Clone, Copy, Debug)]
pub struct GeometryState {
    /// Of an input primitive: 1, 2, 3, 4 or 6.
    pub input_corners: u32,
    pub invocations: u32,
    /// The most that one invocation emits.
    pub output_vertices: u32,
    /// Each invocation has a group to itself.
    pub splits_invocations: bool,
    /// Which of the VGPRs before the vertex shader's is the last that it reads, from 0 to 3.
    pub last_vgpr: u32,
}

/// A mesh shader. A group is one workgroup, with a thread for each vertex and primitive too.
#[derive(Clone, Copy, Debug)]
pub struct MeshState {
    pub workgroup_size: [u32; 3],
    pub threads: u32,
    pub output_vertices: u32,
    pub output_primitives: u32,
    /// These two go in the second dword of a primitive's export.
    pub writes_layer: bool,
    pub writes_viewport: bool,
}

/// What the pixel shader reads and writes.
#[derive(Clone, Debug, Default)]
pub struct FragmentState {
    /// SPI_PS_INPUT_ENA, and SPI_PS_INPUT_ADDR too. The front face is a whole VGPR that is not zero for the front.
    pub input_vgprs: u32,
    /// By the number that the shader reads them with.
    pub interpolants: Vec<Interpolant>,
    /// In the order of their export targets, from the first on.
    pub colors: Vec<ColorExport>,
    /// The two colours are both for the first attachment's blending.
    pub dual_source: bool,
    /// These three go in the x, y and z of the depth export.
    pub writes_depth: bool,
    pub writes_stencil: bool,
    pub writes_sample_mask: bool,
    /// Whether the depth that it writes is never less, or never greater, than the one it is given.
    pub depth_never_less: bool,
    pub depth_never_greater: bool,
    pub kills: bool,
    pub writes_memory: bool,
    pub early_tests: bool,
    /// It runs once for each sample, and its position is the sample's.
    pub per_sample: bool,
    /// Samples in a pixel.
    pub samples: u32,
    /// With nothing else to export, it ends with an export of no channels.
    pub has_empty_export: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolant {
    /// An exported parameter.
    Smooth(u32),
    Flat(u32),
    /// These come last.
    PerPrimitive(u32),
    PointCoord,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColorExport {
    pub attachment: u32,
    /// Four halves in two registers, rather than four registers.
    pub is_half: bool,
    /// The channels that the shader writes.
    pub mask: u8,
}
