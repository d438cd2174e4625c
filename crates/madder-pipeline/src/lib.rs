//! Links shaders into the hardware stages of a PAL pipeline.
//!
//! Each shader is inlined whole and surveyed. Then each hardware stage is built as one function of the IR, which reads
//! the registers that its launch fills and ends with its exports; the back end knows nothing else of pipelines.

mod compute;
mod description;
mod exports;
mod fetch;
mod format;
mod fragment;
mod geometry;
mod infer;
mod mesh;
mod ngg;
mod records;
mod stages;
mod stitch;
mod survey;
mod task;
mod tessellation;
mod user_data;
mod varyings;
mod vertex;

use madder_codegen::Launch;
use madder_ir::{Builder, Function, Kernel, Module, Stage};
use madder_object::pal::{self, ApiStage, Pipeline};
use madder_opt::{Expander, InlineBudget, TooLarge, UnrollBudget};
use madder_target::{Target, Wave};

pub use crate::description::{Attribute, Color, Description, Descriptor, Set, Topology, VertexBuffer};
pub use crate::format::{Channel, Encoding, Format};
use crate::stitch::Body;
use crate::survey::Survey;
use crate::user_data::UserSgprs;

const STAGES: usize = Stage::ALL.len();
/// What the IR promises of the start of a module's data.
const DATA_ALIGN: usize = 256;

/// Why the shaders make no pipeline.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("madder does not support {0}")]
    Unsupported(String),
    #[error("the shaders make no pipeline: {0}")]
    Stages(String),
    #[error("the pipeline's description does not fit: {0}")]
    Description(String),
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
}

type Result<T> = std::result::Result<T, Error>;

macro_rules! unsupported {
    ($($text:tt)*) => { $crate::Error::Unsupported(format!($($text)*)) };
}
macro_rules! mismatch {
    ($($text:tt)*) => { $crate::Error::Description(format!($($text)*)) };
}
macro_rules! ensure {
    ($condition:expr, $error:expr) => {
        if $condition {
        } else {
            return Err($error);
        }
    };
}
pub(crate) use {ensure, mismatch, unsupported};

/// What a pipeline is built for.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub target: Target,
    pub wave: Wave,
    pub unroll: UnrollBudget,
}

/// A pipeline that is ready for the back end.
#[derive(Debug, Default)]
pub struct Linked {
    /// One kernel for each hardware stage, in the order of the launches.
    pub module: Module,
    pub launches: Vec<Launch>,
    pub pipeline: Pipeline,
    /// With nothing left out.
    pub description: Description,
}

/// Keeps its memory from one pipeline to the next.
#[derive(Debug, Default)]
pub struct Linker {
    builder: Builder,
    expanders: [Expander; STAGES],
}

impl Linker {
    /// Every kernel of the modules is one stage of the pipeline.
    pub fn link(&mut self, modules: &[Module], given: &Description, options: &Options) -> Result<Linked> {
        let mut linked = Linked { description: given.clone(), ..Linked::default() };
        let mut chosen: [Option<(&Module, &Kernel, [u32; 2])>; STAGES] = Default::default();
        for module in modules {
            let Module { constant_data, shared, .. } = &mut linked.module;
            constant_data.resize(constant_data.len().next_multiple_of(DATA_ALIGN), 0);
            for kernel in &module.kernels {
                if let Some((_, other, _)) = chosen[kernel.stage() as usize].replace((
                    module,
                    kernel,
                    [constant_data.len() as u32, shared.len() as u32],
                )) {
                    let [first, second] = [other, kernel].map(|kernel| kernel.name.escape_debug());
                    return Err(Error::Stages(format!(
                        "`{first}` and `{second}` are both {} shaders; choose one",
                        stages::name(kernel.stage())
                    )));
                }
            }
            constant_data.extend(&module.constant_data);
            shared.extend(&module.shared);
        }
        let kernels: Vec<_> = chosen.iter().flatten().map(|&(_, kernel, _)| kernel).collect();
        infer::complete(&mut linked.description, &kernels)?;
        stages::check(&mut linked.description, &kernels, options.target)?;

        self.builder.reset();
        self.builder.speculation_budget = 0;
        let mut bodies: [Option<Body>; STAGES] = Default::default();
        for ((body, expander), chosen) in bodies.iter_mut().zip(&mut self.expanders).zip(chosen) {
            let Some((module, kernel, [first_byte, first_shared])) = chosen else { continue };
            (self.builder.float_mode, self.builder.workgroup_size) = (kernel.float_mode, kernel.workgroup_size);
            expander.begin_module(module);
            expander.begin_kernel(module, kernel.function, InlineBudget::EVERYTHING);
            let source = expander.expand(&mut self.builder, module, kernel.function, options.unroll)?;
            *body = Some(Body { source, kernel, survey: Survey::of(source)?, first_byte, first_shared });
        }
        let Linked { module, launches, pipeline, description } = &mut linked;
        Assembly { b: &mut self.builder, options, description, module, launches, pipeline }.build(&mut bodies)?;
        Ok(linked)
    }
}

/// The pipeline as it is being built.
struct Assembly<'a> {
    b: &'a mut Builder,
    options: &'a Options,
    description: &'a Description,
    module: &'a mut Module,
    launches: &'a mut Vec<Launch>,
    pipeline: &'a mut Pipeline,
}

impl Assembly<'_> {
    /// Starts a hardware stage.
    fn begin(&mut self, kernel: &Kernel, workgroup_size: Option<[u32; 3]>) -> &mut Builder {
        (self.b.float_mode, self.b.workgroup_size) = (kernel.float_mode, workgroup_size);
        self.b
    }

    /// Makes a hardware stage of what has been built.
    fn finish(&mut self, bodies: &[&Body], launch: Launch, user: UserSgprs) -> Result<()> {
        let (mut function, last) = (Function::default(), bodies[bodies.len() - 1].kernel);
        ensure!(
            bodies[0].kernel.float_mode == last.float_mode,
            unsupported!("different denormal modes in shaders that the hardware merges")
        );
        self.b.finish(&[], &mut function);
        self.module.kernels.push(Kernel {
            name: last.name.clone(),
            function: self.module.functions.len() as u32,
            arguments: Vec::new(),
            workgroup_size: self.b.workgroup_size,
            uniform_workgroups: true,
            float_mode: last.float_mode,
            shader: last.shader.clone(),
        });
        self.module.functions.push(function);

        use ApiStage::*;
        let api_stage =
            |body: &&Body| [Compute, Task, Mesh, Vertex, Hull, Domain, Geometry, Pixel][body.kernel.stage() as usize];
        let pipeline = &mut *self.pipeline;
        pipeline.user_data_limit = pipeline.user_data_limit.max(user.entry_limit);
        pipeline.spill_threshold = pipeline.spill_threshold.into_iter().chain(user.first_spilled).min();
        let api_stages = bodies.iter().map(api_stage).collect();
        pipeline.stages.push(pal::Stage {
            hardware: user.hardware,
            api_stages,
            function: self.launches.len(),
            user_data: user.held,
        });
        self.launches.push(launch);
        Ok(())
    }
}
