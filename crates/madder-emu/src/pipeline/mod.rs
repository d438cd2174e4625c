//! Runs PAL pipelines from their metadata alone, with the fixed functions between their stages.

mod assemble;
mod driver;
mod frame;
mod mesh;
mod outputs;
mod patches;
mod pixels;
mod raster;
mod tessellator;
mod vertices;

use std::ops::Range;

use madder_object::pal::registers::vgt_shader_stages_en;
use madder_object::pal::{HardwareStage, Metadata, Registers};
use madder_object::{Grid, Kernel};
use madder_target::Target;

pub use self::assemble::Topology;
use self::driver::Driver;
pub use self::frame::Frame;
use self::pixels::Quad;
use crate::dispatch::Launch;
use crate::{Buffer, Compare, Emulator, Error, Statistics};

type Result<T> = std::result::Result<T, Error>;

/// Fails with a message that says which rule of the pipeline is broken.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(crate::Error::Pipeline(format!($($message)*)));
        }
    };
}
use require;

/// What a draw feeds its pipeline.
#[derive(Clone, Debug)]
pub enum Work {
    /// Vertices by their numbers.
    Vertices {
        /// What they make.
        topology: Topology,
        /// An index buffer's contents, or the numbers from zero on.
        indices: Vec<u32>,
        /// What the shader adds to each.
        base_vertex: u32,
        /// The instances.
        instances: Range<u32>,
    },
    /// Workgroups of a task or a mesh shader.
    Workgroups([u32; 3]),
}

/// A draw, with what a driver would have bound for it.
#[derive(Clone, Debug)]
pub struct Draw {
    /// What is drawn.
    pub work: Work,
    /// The user data entries.
    pub entries: Vec<u32>,
    /// Each vertex buffer with its stride, by binding.
    pub vertex_buffers: Vec<Option<(Buffer, u32)>>,
    /// The draw's number among several.
    pub index: u32,
    /// The view, which a pipeline with several views draws one at a time.
    pub view: u32,
    /// How a fragment's depth must compare with the stored one, which it then replaces.
    pub depth_test: Compare,
}

impl Draw {
    /// A draw with nothing bound, in which every fragment passes.
    pub fn new(work: Work) -> Self {
        Self { work, entries: Vec::new(), vertex_buffers: Vec::new(), index: 0, view: 0, depth_test: Compare::Always }
    }
}

impl Work {
    /// One instance of so many vertices in order.
    pub fn vertices(topology: Topology, count: u32) -> Self {
        Self::Vertices { topology, indices: (0..count).collect(), base_vertex: 0, instances: 0..1 }
    }
}

/// A draw under way.
struct Drawing<'e, 'a> {
    emulator: &'e mut Emulator<'a>,
    target: Target,
    metadata: &'a Metadata,
    registers: &'a Registers,
    driver: Driver,
    depth_test: Compare,
    frame: &'e mut Frame,
    /// Those that wait for the pixel shader's next wave.
    quads: Vec<Quad>,
    /// How many groups the stages before the rasteriser have run.
    groups: u32,
    statistics: Statistics,
}

impl<'a> Emulator<'a> {
    fn metadata(&self) -> Result<&'a Metadata> {
        self.object.pipeline.as_ref().ok_or_else(|| Error::Pipeline("the code object is not a PAL pipeline".into()))
    }

    /// The processor that is emulated.
    pub fn target(&self) -> Target {
        self.object.target
    }

    /// Whether the object is a pipeline that draws.
    pub fn is_graphics(&self) -> bool {
        self.object.kernels.iter().any(|kernel| kernel.stage.is_some_and(|stage| stage != HardwareStage::Cs))
    }

    fn stage(&self, stage: HardwareStage) -> Result<&'a Kernel> {
        let kernel = self
            .object
            .stage(stage)
            .ok_or_else(|| Error::Pipeline(format!("the pipeline has no `{}`", stage.symbol())))?;
        self.check_resources(kernel, kernel.info.lds_bytes, kernel.info.scratch_bytes)?;
        Ok(kernel)
    }

    /// Runs so many workgroups of a PAL compute pipeline, with these user data entries.
    pub fn dispatch(&mut self, entries: &[u32], counts: [u32; 3]) -> Result<Statistics> {
        let draw = Draw { entries: entries.into(), ..Draw::new(Work::Workgroups(counts)) };
        self.with_driver(&draw, |emulator, driver| {
            let launch = emulator.compute_launch(&driver, counts)?;
            emulator.run_grid(launch)
        })
    }

    fn compute_launch(&self, driver: &Driver, counts: [u32; 3]) -> Result<Launch<'a>> {
        let (kernel, metadata) = (self.stage(HardwareStage::Cs)?, self.metadata()?);
        let local =
            metadata.workgroup_size().ok_or_else(|| Error::Pipeline("the metadata has no workgroup size".into()))?;
        let product = |sizes: [u32; 3]| sizes.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        Error::check_limit(
            "work-items in a workgroup",
            product(local),
            self.object.target.limits().max_workgroup_size.into(),
        )?;
        counts
            .into_iter()
            .try_for_each(|count| Error::check_limit("workgroups along an axis", count.into(), 1 << 21))?;
        Ok(Launch {
            kernel,
            scratch_bytes: driver::scratch_bytes(kernel),
            kernarg: 0,
            packet: 0,
            user_data: driver.user_sgprs(metadata, HardwareStage::Cs, self.object.target)?,
            grid: Grid {
                dimensions: 3,
                global: [0, 1, 2].map(|axis| counts[axis] * local[axis]),
                local,
                offset: [0; 3],
            },
            lds_bytes: kernel.info.lds_bytes,
            statistics: Statistics::default(),
        })
    }

    /// Runs a PAL graphics pipeline. Counter-clockwise triangles face the front, none is culled, and nothing is blended.
    pub fn draw(&mut self, draw: &Draw, frame: &mut Frame) -> Result<Statistics> {
        let (metadata, target) = (self.metadata()?, self.object.target);
        self.with_driver(draw, |emulator, driver| {
            let (registers, depth_test, statistics) = (&metadata.registers, draw.depth_test, Statistics::default());
            let mut drawing = Drawing {
                emulator,
                target,
                metadata,
                registers,
                driver,
                depth_test,
                frame,
                quads: Vec::new(),
                groups: 0,
                statistics,
            };
            let is_mesh = registers.has(vgt_shader_stages_en::GS_FAST_LAUNCH);
            match &draw.work {
                Work::Workgroups(counts) => {
                    require!(is_mesh, "only a mesh pipeline draws workgroups");
                    drawing.draw_workgroups(*counts)?
                }
                Work::Vertices { topology, indices, instances, .. } => {
                    require!(!is_mesh, "a mesh pipeline draws workgroups, not vertices");
                    drawing.draw_vertices(*topology, indices, instances.len() as u32)?
                }
            }
            drawing.shade_quads()?;
            Ok(drawing.statistics)
        })
    }
}
