//! Sets of execution models, and the models in which each instruction and storage class may be used.

use madder_spirv::grammar::{Kind, execution_model as model, op, storage_class as sc};

use crate::error::{Result, fail};
use crate::module::Module;

/// A bit for each model, and then one for each mode, or lack of one, that limits what may be used.
pub type Stages = u32;

const MODELS: [u32; 17] = [
    model::Vertex,
    model::TessellationControl,
    model::TessellationEvaluation,
    model::Geometry,
    model::Fragment,
    model::GLCompute,
    model::Kernel,
    model::TaskNV,
    model::MeshNV,
    model::TaskEXT,
    model::MeshEXT,
    model::RayGenerationKHR,
    model::IntersectionKHR,
    model::AnyHitKHR,
    model::ClosestHitKHR,
    model::MissKHR,
    model::CallableKHR,
];

pub const VERTEX: Stages = 1;
pub const CONTROL: Stages = 1 << 1;
pub const EVALUATION: Stages = 1 << 2;
pub const GEOMETRY: Stages = 1 << 3;
pub const FRAGMENT: Stages = 1 << 4;
pub const COMPUTE: Stages = 1 << 5;
pub const KERNEL: Stages = 1 << 6;
pub const TASK_NV: Stages = 1 << 7;
pub const MESH_NV: Stages = 1 << 8;
pub const TASK: Stages = 1 << 9;
pub const MESH: Stages = 1 << 10;
pub const RAY_GENERATION: Stages = 1 << 11;
pub const INTERSECTION: Stages = 1 << 12;
pub const ANY_HIT: Stages = 1 << 13;
pub const CLOSEST_HIT: Stages = 1 << 14;
pub const MISS: Stages = 1 << 15;
pub const CALLABLE: Stages = 1 << 16;
pub const ALL: Stages = (1 << 17) - 1;

pub const LACKS_DERIVATIVES: Stages = 1 << 17;
pub const LACKS_INTERLOCK: Stages = 1 << 18;
pub const LACKS_DEPTH_REPLACING: Stages = 1 << 19;
pub const RECONVERGES: Stages = 1 << 20;
pub const HAS_FAST_MATH_DEFAULT: Stages = 1 << 21;

pub const TESSELLATION: Stages = CONTROL | EVALUATION;
pub const MESHES: Stages = MESH | MESH_NV;
pub const WORKGROUPS: Stages = COMPUTE | TASK | TASK_NV | MESHES;
pub const HITS: Stages = INTERSECTION | ANY_HIT | CLOSEST_HIT;
pub const TRACERS: Stages = RAY_GENERATION | CLOSEST_HIT | MISS;
pub const RAYS: Stages = TRACERS | HITS | CALLABLE;

pub fn stage_of(model: u32) -> Stages {
    MODELS.iter().position(|&known| known == model).map_or(0, |bit| 1 << bit)
}

/// The name of one of these models.
pub fn stage_name(stages: Stages) -> String {
    MODELS.get(stages.trailing_zeros() as usize).map_or_else(String::new, |&model| Kind::ExecutionModel.show(model))
}

impl Module<'_> {
    /// Checks that only these models reach the current function.
    pub fn only_in(&self, allowed: Stages, what: impl std::fmt::Display) -> Result {
        match self.function.stages & ALL & !allowed {
            0 => Ok(()),
            others => fail!("{what} cannot be used in the {} execution model", stage_name(others)),
        }
    }

    pub fn check_derivative(&self) -> Result {
        self.only_in(FRAGMENT | COMPUTE | TASK | MESH, "a derivative")?;
        if self.function.stages & LACKS_DERIVATIVES != 0 {
            fail!("outside a fragment shader, a derivative needs a DerivativeGroup execution mode");
        }
        Ok(())
    }

    pub fn check_stage_of(&self, opcode: u32) -> Result {
        let allowed = match opcode {
            op::DPdx..=op::FwidthCoarse => return self.check_derivative(),
            op::BeginInvocationInterlockEXT | op::EndInvocationInterlockEXT => {
                if self.function.stages & LACKS_INTERLOCK != 0 {
                    fail!("the instruction needs a fragment shader with an interlock execution mode");
                }
                FRAGMENT
            }
            op::Kill | op::TerminateInvocation | op::DemoteToHelperInvocation | op::IsHelperInvocationEXT => FRAGMENT,
            op::ColorAttachmentReadEXT..=op::StencilAttachmentReadEXT => FRAGMENT,
            op::EmitVertex..=op::EndStreamPrimitive => GEOMETRY,
            op::ControlBarrier if self.minor_version < 3 => CONTROL | KERNEL | WORKGROUPS,
            op::IgnoreIntersectionKHR | op::TerminateRayKHR => ANY_HIT,
            op::ReportIntersectionKHR => INTERSECTION,
            op::TraceRayKHR => TRACERS,
            op::ExecuteCallableKHR => TRACERS | CALLABLE,
            op::EmitMeshTasksEXT => TASK,
            op::SetMeshOutputsEXT => MESH,
            _ => return Ok(()),
        };
        self.only_in(allowed, "the instruction")
    }

    pub fn check_stage_of_storage(&self, storage: u32) -> Result {
        let allowed = match storage {
            sc::Output if self.is_vulkan() => ALL & !(COMPUTE | RAYS),
            sc::Workgroup if self.is_vulkan() => WORKGROUPS,
            sc::TileImageEXT if self.is_vulkan() => FRAGMENT,
            sc::CallableDataKHR => TRACERS | CALLABLE,
            sc::IncomingCallableDataKHR => CALLABLE,
            sc::RayPayloadKHR | sc::HitObjectAttributeNV | sc::HitObjectAttributeEXT => TRACERS,
            sc::HitAttributeKHR => HITS,
            sc::IncomingRayPayloadKHR => ANY_HIT | CLOSEST_HIT | MISS,
            sc::ShaderRecordBufferKHR => RAYS,
            sc::TaskPayloadWorkgroupEXT => TASK | MESH,
            _ => return Ok(()),
        };
        self.only_in(allowed, format_args!("{} storage", Kind::StorageClass.show(storage)))
    }
}
