//! Vertex and evaluation shaders, and the stages that run one last: the legacy stage, and a primitive shader that
//! passes its primitives through.

use madder_codegen::Lanes;
use madder_ir::{Builder, Value, Var, slot};
use madder_object::pal::{HardwareStage, PrimitiveShader, UserData, VertexState};

use crate::exports::Exports;
use crate::fetch::{self, VertexInputs};
use crate::ngg::{self, Half};
use crate::records::Records;
use crate::stitch::{Body, Interface, Outputs, Slot};
use crate::survey::Survey;
use crate::tessellation::{PatchInputs, Patches};
use crate::user_data::{UserSgprs, vgpr};
use crate::varyings::Varyings;
use crate::{Assembly, Description, Options, Result, Topology};

/// The most vertices, and the most primitives, in a group that only passes them on.
const GROUP_SIZE: u32 = 128;
const LEGACY_PRIMITIVE_ID_VGPR: u32 = 2;

enum Inputs {
    Fetched(VertexInputs),
    Patch(PatchInputs),
}

struct Vertex {
    inputs: Inputs,
    outputs: Outputs,
}

impl Interface for Vertex {
    fn input(&mut self, b: &mut Builder, slot: Slot, vertex: Value) -> Value {
        match &mut self.inputs {
            Inputs::Fetched(inputs) => slot.choose(b, |b, slot| inputs.get(b, slot)),
            Inputs::Patch(inputs) => inputs.read(b, slot, vertex),
        }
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

/// A shader that makes one vertex in each lane: a vertex shader, or with patches an evaluation shader.
pub(crate) struct VertexSource<'a> {
    pub body: &'a Body<'a>,
    patches: Option<Patches>,
    generation: u32,
    first_vgpr: u32,
    /// Which of its own VGPRs is the last that it reads.
    pub last_vgpr: u32,
    instance_vgpr: u32,
    /// The one with the id of its patch or primitive, if it reads that or hands it on.
    primitive_id_vgpr: Option<u32>,
}

impl<'a> VertexSource<'a> {
    pub fn new(
        hardware: HardwareStage,
        body: &'a Body<'a>,
        patches: Option<Patches>,
        description: &Description,
        options: &Options,
    ) -> Self {
        let (generation, survey) = (options.target.generation(), &body.survey);
        let first_vgpr = match hardware {
            HardwareStage::Hs => 2,
            HardwareStage::Gs if generation >= 12 => 3,
            HardwareStage::Gs => 5,
            _ => 0,
        };
        // Before GFX10 the second has it too, but divided by a step rate that PAL does not set.
        let instance = if generation < 12 { 3 } else { 1 };
        let instance_vgpr = if patches.is_none() && fetch::needs_instance(survey, description) { instance } else { 0 };
        let id_vgpr = if patches.is_some() {
            Some(PatchInputs::ID_VGPR)
        } else {
            (hardware == HardwareStage::Vs).then_some(LEGACY_PRIMITIVE_ID_VGPR)
        };
        let primitive_id_vgpr =
            id_vgpr.filter(|_| survey.reads(slot::PRIMITIVE_ID) || survey.writes(slot::PRIMITIVE_ID));
        let last_vgpr = primitive_id_vgpr.unwrap_or(0).max(if patches.is_some() { 2 } else { instance_vgpr });
        VertexSource { body, patches, generation, first_vgpr, last_vgpr, instance_vgpr, primitive_id_vgpr }
    }

    pub fn user_data(&self) -> Vec<UserData> {
        if self.patches.is_some() { Vec::new() } else { fetch::user_data(&self.body.survey) }
    }

    pub fn vgprs(&self) -> u32 {
        self.first_vgpr + self.last_vgpr + 1
    }

    fn run(&self, b: &mut Builder, user: &UserSgprs) -> Result<Outputs> {
        let inputs = match self.patches {
            Some(patches) => Inputs::Patch(PatchInputs::new(b, patches, user, self.first_vgpr)),
            None => {
                let ids = [0, self.instance_vgpr].map(|number| vgpr(b, self.first_vgpr + number));
                Inputs::Fetched(VertexInputs::load(b, &self.body.survey, user, ids, self.generation > 6)?)
            }
        };
        let mut vertex = Vertex { inputs, outputs: Outputs::new(b, &self.body.survey) };
        self.body.stitch(b, user, &mut vertex)?;
        if let Some(number) = self.primitive_id_vgpr {
            let id = vgpr(b, self.first_vgpr + number);
            vertex.outputs.set(b, slot::PRIMITIVE_ID, id);
        }
        Ok(vertex.outputs)
    }

    /// Runs as the first half of a merged stage, and leaves what the second reads in a record.
    pub fn run_into(
        &self,
        b: &mut Builder,
        user: &UserSgprs,
        records: Records,
        record: Value,
        reader: &Survey,
    ) -> Result<()> {
        let has_vertex = ngg::has_work(b, Half::First);
        ngg::only_if(b, has_vertex, |b| {
            let outputs = self.run(b, user)?;
            records.fill(
                b,
                record,
                &outputs,
                reader.inputs.iter().map(|&(slot, _)| slot).filter(|&slot| slot <= slot::POINT_SIZE),
            );
            outputs.forget(b);
            Ok(())
        })
    }
}

impl Assembly<'_> {
    pub(crate) fn vertex(&mut self, body: &Body, patches: Option<Patches>, varyings: &Varyings) -> Result<()> {
        let (options, description) = (self.options, self.description);
        let hardware = if description.ngg == Some(true) { HardwareStage::Gs } else { HardwareStage::Vs };
        let source = VertexSource::new(hardware, body, patches, description, options);
        let user = UserSgprs::plan(hardware, &source.user_data(), &[body], description, options)?;
        let exports = Exports::plan(options.target, body, varyings, &user)?;
        let reads_primitive_id = body.survey.reads(slot::PRIMITIVE_ID) || body.survey.writes(slot::PRIMITIVE_ID);
        let mut state = VertexState { last_vertex_vgpr: source.last_vgpr, reads_primitive_id, ..exports.state() };
        let b = self.begin(body.kernel, None);
        let thread = ngg::thread_in_group(b, options);
        let run = |b: &mut Builder| -> Result<()> {
            let outputs = source.run(b, &user)?;
            exports.vertex(b, thread, &mut |b, slot| outputs.get(b, slot));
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
            let [has_vertex, has_primitive] = [Half::First, Half::Second].map(|half| ngg::has_work(b, half));
            let mut primitive = |b: &mut Builder, slot| {
                if slot == slot::PRIMITIVE_ID { ngg::primitive_id(b, options) } else { vgpr(b, 0) }
            };
            exports.around_vertices(b, thread, has_primitive, &mut primitive, |b| ngg::only_if(b, has_vertex, run))?;
            let drawn = match description.topology {
                Some(Topology::Points) => 1,
                Some(Topology::Lines | Topology::LinesWithAdjacency) => 2,
                _ => 3,
            };
            state.primitive_shader = Some(PrimitiveShader {
                passes_through: true,
                allocates,
                vertices: GROUP_SIZE,
                primitives: GROUP_SIZE,
                corners: patches.map_or(drawn, |patches| patches.corners()),
                geometry: None,
                mesh: None,
            });
        }
        self.pipeline.vertices = Some(state);
        let lanes = if hardware == HardwareStage::Vs { Lanes::AsLaunched } else { Lanes::All };
        self.finish(&[body], user.launch(0, source.vgprs(), lanes), user)
    }
}
