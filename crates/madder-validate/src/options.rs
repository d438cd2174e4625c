//! What a module is validated for.

/// The API whose rules apply besides SPIR-V's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    /// None.
    Universal,
    /// Vulkan 1.x.
    Vulkan { minor: u8 },
    /// OpenCL, with its version as 12, 20, 21 or 22.
    OpenCl { version: u8, embedded: bool },
    /// OpenGL 4.
    OpenGl,
}

/// A client, and the newest SPIR-V that it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Environment {
    pub client: Client,
    /// The `x` of SPIR-V 1.x.
    pub minor_version: u8,
}

impl Default for Environment {
    fn default() -> Self {
        Environment { client: Client::Universal, minor_version: 6 }
    }
}

impl std::str::FromStr for Environment {
    type Err = &'static str;

    /// Reads a name as `spirv-val --target-env` does.
    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let (stem, embedded) = name.strip_suffix("embedded").map_or((name, false), |stem| (stem, true));
        let last = stem.bytes().last().unwrap_or(0).wrapping_sub(b'0');
        let (client, minor_version) = match (stem.get(..stem.len().saturating_sub(1)).unwrap_or(""), last, embedded) {
            ("spv1.", 0..=6, false) => (Client::Universal, last),
            ("vulkan1.", 0..=4, false) => (Client::Vulkan { minor: last }, [0, 3, 5, 6, 6][usize::from(last)]),
            ("vulkan1.1spv1.", 4, false) => (Client::Vulkan { minor: 1 }, 4),
            ("opencl1.", 2, _) => (Client::OpenCl { version: 12, embedded }, 0),
            ("opencl2.", 0..=2, _) => (Client::OpenCl { version: 20 + last, embedded }, last & 2),
            ("opengl4.", 0..=3 | 5, false) => (Client::OpenGl, 0),
            _ => {
                return Err("the environments are spv1.0 to spv1.6, vulkan1.0 to vulkan1.4, vulkan1.1spv1.4, \
                    opencl1.2 and opencl2.0 to opencl2.2 (each also with `embedded`), and opengl4.0 to opengl4.5");
            }
        };
        Ok(Environment { client, minor_version })
    }
}

/// The most that a module may have of each thing. The defaults are SPIR-V's universal limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub struct_members: u32,
    pub struct_depth: u32,
    pub local_variables: u32,
    pub global_variables: u32,
    pub switch_branches: u32,
    pub function_args: u32,
    pub control_flow_nesting_depth: u32,
    pub access_chain_indexes: u32,
    pub id_bound: u32,
}

impl Limits {
    pub const UNIVERSAL: Limits = Limits {
        struct_members: 16_383,
        struct_depth: 255,
        local_variables: 524_287,
        global_variables: 65_535,
        switch_branches: 16_383,
        function_args: 255,
        control_flow_nesting_depth: 1023,
        access_chain_indexes: 255,
        id_bound: madder_spirv::binary::MAX_ID_BOUND,
    };
}

impl Default for Limits {
    fn default() -> Self {
        Limits::UNIVERSAL
    }
}

/// How to validate. Each switch is the flag of `spirv-val` that has its name.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub environment: Environment,
    pub limits: Limits,
    pub relax_logical_pointer: bool,
    /// Always so from Vulkan 1.1.
    pub relax_block_layout: bool,
    pub uniform_buffer_standard_layout: bool,
    pub scalar_block_layout: bool,
    pub workgroup_scalar_block_layout: bool,
    pub skip_block_layout: bool,
    pub relax_struct_store: bool,
    /// Always so from Vulkan 1.3.
    pub allow_localsizeid: bool,
    pub allow_offset_texture_operand: bool,
    pub allow_vulkan_32_bit_bitwise: bool,
    /// Implies `relax_logical_pointer`.
    pub before_hlsl_legalization: bool,
}
