//! The stages that run a vertex shader last before the rasteriser: the legacy one, and NGG's primitive shader.

use madder_codegen::Lanes;
use madder_ir::{Builder, Type, Value, Var};
use madder_object::pal::{HardwareStage, PrimitiveShader, VertexState};

use crate::exports::VertexExports;
use crate::fetch::{self, VertexInputs};
use crate::ngg::{self, Half};
use crate::stitch::{Body, Interface, Outputs, Slot};
use crate::user_data::{UserSgprs, vgpr};
use crate::varyings::Varyings;
use crate::{Assembly, Description, Options, Result};

/// The most vertices, and the most primitives, in a group that only passes them on.
const GROUP_SIZE: u32 = 128;

struct Vertex {
    inputs: VertexInputs,
    outputs: Outputs,
}

impl Interface for Vertex {
    fn input(&mut self, b: &mut Builder, slot: Slot, _vertex: Value) -> Value {
        slot.choose(b, |b, slot| self.inputs.get(b, slot))
    }

    fn output(&mut self, b: &mut Builder, slot: Slot, _vertex: Value, value: Value) {
        self.outputs.write(b, slot, value);
    }

    fn read_output(&mut self, b: &mut Builder, slot: Slot, _vertex: Value) -> Value {
        self.outputs.read(b, slot)
    }

    fn variables(&self) -> Vec<Var> {
        self.outputs.variables().collect()
    }
}

/// Where a vertex shader's ids arrive.
#[derive(Clone, Copy)]
pub(crate) struct VertexIds {
    first_vgpr: u32,
    /// Which of its VGPRs is the last that is read: the instance's, or else the first.
    pub last: u32,
}

impl VertexIds {
    pub fn new(hardware: HardwareStage, body: &Body, description: &Description, options: &Options) -> VertexIds {
        let generation = options.target.generation();
        let first_vgpr = match hardware {
            HardwareStage::Hs => 2,
            HardwareStage::Gs if generation >= 12 => 3,
            HardwareStage::Gs => 5,
            _ => 0,
        };
        let instance = if matches!(generation, 10 | 11) { 3 } else { 1 };
        VertexIds { first_vgpr, last: if fetch::needs_instance(&body.survey, description) { instance } else { 0 } }
    }

    pub fn vgprs(self) -> u32 {
        self.first_vgpr + self.last + 1
    }
}

pub(crate) fn run_vertex_shader(
    b: &mut Builder,
    body: &Body,
    user: &UserSgprs,
    ids: VertexIds,
    options: &Options,
) -> Result<Outputs> {
    let ids = [ids.first_vgpr, ids.first_vgpr + ids.last].map(|number| vgpr(b, number));
    let inputs = VertexInputs::load(b, &body.survey, user, ids, options.target.generation() > 6)?;
    let mut vertex = Vertex { inputs, outputs: Outputs::new(b, &body.survey) };
    body.stitch(b, user, &mut vertex)?;
    Ok(vertex.outputs)
}

impl Assembly<'_> {
    pub(crate) fn vertex(&mut self, body: &Body, varyings: &Varyings) -> Result<()> {
        let (options, description) = (self.options, self.description);
        let hardware = if description.ngg == Some(true) { HardwareStage::Gs } else { HardwareStage::Vs };
        let user = UserSgprs::plan(hardware, &fetch::user_data(&body.survey), &[body], description, options)?;
        let (ids, exports) = (
            VertexIds::new(hardware, body, description, options),
            VertexExports::plan(options.target, &body.survey, varyings)?,
        );
        let mut state = VertexState { last_vertex_vgpr: ids.last, ..exports.state() };
        let b = self.begin(body.kernel, None);
        let run = |b: &mut Builder| -> Result<()> {
            let outputs = run_vertex_shader(b, body, &user, ids, options)?;
            let thread = ngg::thread_in_group(b, options);
            exports.emit(b, &user, thread, &mut |b, slot| outputs.get(b, slot));
            outputs.forget(b);
            Ok(())
        };
        if hardware == HardwareStage::Vs {
            run(b)?;
        } else {
            let allocates = options.target.generation() < 11;
            if allocates {
                let [vertices, primitives] = [Half::First, Half::Second].map(|half| ngg::group_count(b, half));
                ngg::allocate(b, options, vertices, primitives);
            }
            let (has_primitive, corners, undefined) = (ngg::has_work(b, Half::Second), vgpr(b, 0), b.undef(Type::B32));
            b.if_then(has_primitive, |b| ngg::export_primitive(b, corners, undefined));
            let has_vertex = ngg::has_work(b, Half::First);
            ngg::only_if(b, has_vertex, run)?;
            let corners = description
                .topology
                .and_then(|topology| topology.vertices())
                .map_or(3, |count| if count > 3 { count / 2 } else { count });
            state.primitive_shader = Some(PrimitiveShader {
                passes_through: true,
                allocates,
                vertices: GROUP_SIZE,
                primitives: GROUP_SIZE,
                corners,
            });
        }
        self.pipeline.vertices = Some(state);
        let lanes = if hardware == HardwareStage::Vs { Lanes::AsLaunched } else { Lanes::All };
        self.finish(&[body], user.launch(0, ids.vgprs(), lanes), user)
    }
}
