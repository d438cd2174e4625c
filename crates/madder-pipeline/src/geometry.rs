//! The primitive shader that runs a geometry shader.
//!
//! Each invocation has room in LDS for all that it may emit. Then each thread of the group exports one of those
//! vertices, and the primitive that it ends; where there is none, a null primitive.

use madder_codegen::Lanes;
use madder_ir::{Builder, Fence, IntCond, Op, StageEvent, Type, Value, Var, slot};
use madder_object::pal::{GeometryState, HardwareStage, PrimitiveShader, VertexState};

use crate::exports::Exports;
use crate::ngg::{self, Half, MAX_THREADS};
use crate::records::{GROUP_BYTES, Packing, Records, Shared, synchronise};
use crate::stitch::{Body, Interface, Outputs, Slot};
use crate::tessellation::Patches;
use crate::user_data::{UserSgprs, field, vgpr};
use crate::varyings::Varyings;
use crate::vertex::VertexSource;
use crate::{Assembly, Options, Result, ensure, unsupported};

const MAX_INVOCATIONS: u32 = 32;
/// GFX10.3 must be allowed this many vertices in a group.
const LEAST_GFX10_VERTICES: u32 = 29;

struct Geometry<'a> {
    options: &'a Options,
    state: GeometryState,
    inputs: Records,
    outputs: Outputs,
    /// What is exported of each vertex.
    kept: &'a [u32],
    emitted: Records,
    /// A dword for each emitted vertex: how many its strip has with it. Zero if there is no such vertex.
    strip_lengths: Shared,
    first_record: Value,
    count: Var,
    strip_length: Var,
}

impl Geometry<'_> {
    fn corner(&self, b: &mut Builder, corner: u32) -> Value {
        let (register, start, bits) = match self.options.target.generation() {
            12.. => (2 * (corner / 3), 9 * (corner % 3), 8),
            _ => ([0, 1, 4][corner as usize / 2], 16 * (corner % 2), 16),
        };
        let packed = vgpr(b, register);
        field(b, packed, start, bits)
    }
}

impl Interface for Geometry<'_> {
    fn input(&mut self, b: &mut Builder, slot: Slot, vertex: Value) -> Value {
        match slot.reach.first {
            slot::PRIMITIVE_ID => ngg::primitive_id(b, self.options),
            slot::INVOCATION_ID if self.state.invocations == 1 => b.u32(0),
            slot::INVOCATION_ID => {
                let (register, start) = if self.options.target.generation() >= 12 { (0, 27) } else { (3, 0) };
                let packed = vgpr(b, register);
                field(b, packed, start, 5)
            }
            _ => {
                let record = (1..self.state.input_corners).fold(self.corner(b, 0), |chosen, corner| {
                    let (is_named, record) = (b.icmp_imm(IntCond::EQ, vertex, corner.into()), self.corner(b, corner));
                    b.select(is_named, record, chosen)
                });
                self.inputs.load(b, record, slot)
            }
        }
    }

    fn output(&mut self, b: &mut Builder, slot: Slot, _vertex: Value, value: Value) {
        self.outputs.write(b, slot, value);
    }

    fn read_output(&mut self, b: &mut Builder, slot: Slot, _vertex: Value) -> Value {
        self.outputs.read(b, slot)
    }

    fn event(&mut self, b: &mut Builder, event: StageEvent, _operands: &[Value]) {
        if event == StageEvent::EndPrimitive {
            let zero = b.u32(0);
            return b.set(self.strip_length, zero);
        }
        let index = b.get(self.count);
        for counter in [self.count, self.strip_length] {
            let next = b.binary_imm(Op::IAdd, b.get(counter), 1);
            b.set(counter, next);
        }
        let has_room = b.icmp_imm(IntCond::ULT, index, self.state.output_vertices.into());
        b.if_then(has_room, |b| {
            let record = b.iadd(self.first_record, index);
            self.emitted.fill(b, record, &self.outputs, self.kept.iter().copied());
            let offset = b.binary_imm(Op::Shl, record, 2);
            self.strip_lengths.store(b, offset, b.get(self.strip_length));
        });
    }

    fn variables(&self) -> Vec<Var> {
        self.outputs.variables().chain([self.count, self.strip_length]).collect()
    }
}

/// The primitive that ends with a thread's vertex. Every other triangle of a strip turns round, and keeps its first vertex.
fn strip_primitive(b: &mut Builder, options: &Options, thread: Value, strip_length: Value, corners: u32) -> Value {
    let mut indices: Vec<Value> =
        (0..corners).map(|corner| b.binary_imm(Op::ISub, thread, (corners - 1 - corner).into())).collect();
    if let [_, second, third] = &mut indices[..] {
        let inverse = b.not(strip_length);
        let is_turned = b.binary_imm(Op::And, inverse, 1);
        (*second, *third) = (b.iadd(*second, is_turned), b.binary(Op::ISub, *third, is_turned));
    }
    let is_null = b.icmp_imm(IntCond::ULT, strip_length, corners.into());
    ngg::pack_primitive(b, options, &indices, is_null)
}

fn state_of(body: &Body, generation: u32) -> Result<GeometryState> {
    let shader = body.shader();
    let (input_corners, invocations, output_vertices) =
        (shader.input_corners, shader.invocations.max(1), shader.vertices.max(1));
    ensure!(
        invocations <= MAX_INVOCATIONS,
        unsupported!("geometry shaders with more than {MAX_INVOCATIONS} invocations")
    );
    ensure!(
        output_vertices <= MAX_THREADS,
        unsupported!("geometry shaders that emit more than {MAX_THREADS} vertices")
    );
    let reads_id = body.survey.reads(slot::PRIMITIVE_ID);
    let last_vgpr = match generation {
        12.. if input_corners > 3 => 2,
        12.. => reads_id.into(),
        _ if invocations > 1 || input_corners > 4 => 3,
        _ if reads_id => 2,
        _ => (input_corners > 2).into(),
    };
    Ok(GeometryState {
        input_corners,
        invocations,
        output_vertices,
        splits_invocations: invocations * output_vertices > MAX_THREADS,
        last_vgpr,
    })
}

impl Assembly<'_> {
    pub(crate) fn geometry(
        &mut self,
        before: Option<&Body>,
        patches: Option<Patches>,
        body: &Body,
        varyings: &Varyings,
    ) -> Result<()> {
        let (options, survey, corners) = (self.options, &body.survey, body.shader().output_corners);
        let mut state = state_of(body, options.target.generation())?;
        let source =
            before.map(|before| VertexSource::new(HardwareStage::Gs, before, patches, self.description, options));
        let bodies: Vec<&Body> = before.into_iter().chain([body]).collect();
        let system = source.as_ref().map_or(Vec::new(), VertexSource::user_data);
        let user = UserSgprs::plan(HardwareStage::Gs, &system, &bodies, self.description, options)?;
        let exports = Exports::plan(options.target, body, varyings, &user)?;
        let kept = exports.vertex_slots();

        let (read, written) = (
            Packing::per_vertex(survey.input_locations),
            Packing(kept.iter().fold(0, |mask, slot| mask | 1 << (slot / 4))),
        );
        let bytes_for = |outputs: u32| state.input_corners * read.bytes() + outputs * (written.bytes() + 4);
        state.splits_invocations |= patches.is_none()
            && state.invocations > 1
            && bytes_for(state.invocations * state.output_vertices) > GROUP_BYTES;
        ensure!(
            !(state.splits_invocations && patches.is_some()),
            unsupported!("more than {MAX_THREADS} vertices from each tessellated primitive")
        );
        let each = state.output_vertices * if state.splits_invocations { 1 } else { state.invocations };
        let fitting = (MAX_THREADS / each.max(state.input_corners).max(2)).min(GROUP_BYTES / bytes_for(each));
        let primitives = if state.splits_invocations { 1 } else { fitting.max(1) };
        let inputs = Records::new(self.module, read, primitives * state.input_corners);
        let (emitted, strip_lengths) =
            (Records::new(self.module, written, primitives * each), Shared::new(self.module, 4 * primitives * each));

        let b = self.begin(body.kernel, None);
        // With a geometry shader the group's count of vertices is of those that it may emit.
        let (thread, room, zero) = (ngg::thread_in_group(b, options), ngg::group_count(b, Half::First), b.u32(0));
        let (has_output, own_length) = (b.icmp(IntCond::ULT, thread, room), b.binary_imm(Op::Shl, thread, 2));
        ngg::allocate(b, options, room, room);
        b.if_then(has_output, |b| strip_lengths.store(b, own_length, zero));
        if let Some(source) = &source {
            source.run_into(b, &user, inputs, thread, survey)?;
        }
        synchronise(b, Fence::SHARED);

        let has_primitive = ngg::has_work(b, Half::Second);
        ngg::only_if(b, has_primitive, |b| -> Result<()> {
            let [count, strip_length] = [(); 2].map(|()| b.new_var(Type::B32));
            [count, strip_length].into_iter().for_each(|counter| b.set(counter, zero));
            let (outputs, first_record) =
                (Outputs::new(b, survey), b.binary_imm(Op::IMul, thread, state.output_vertices.into()));
            body.stitch(
                b,
                &user,
                &mut Geometry {
                    options,
                    state,
                    inputs,
                    outputs,
                    kept: &kept,
                    emitted,
                    strip_lengths,
                    first_record,
                    count,
                    strip_length,
                },
            )
        })?;
        synchronise(b, Fence::SHARED | if survey.writes_memory { Fence::GLOBAL } else { Fence::empty() });

        b.if_then(has_output, |b| {
            let strip_length = strip_lengths.load(b, own_length);
            let (primitive, undefined) =
                (strip_primitive(b, options, thread, strip_length, corners), b.undef(Type::B32));
            ngg::export_primitive(b, primitive, undefined);
            let is_emitted = b.icmp_imm(IntCond::NE, strip_length, 0);
            let values = b.compute_if(is_emitted, &vec![zero; kept.len()], |b| {
                kept.iter().map(|&slot| emitted.written(b, survey, thread, slot)).collect()
            });
            exports
                .vertex(b, thread, &mut |_, slot| kept.binary_search(&slot).map_or(undefined, |index| values[index]));
        });

        let least = if options.target.generation() == 10 { LEAST_GFX10_VERTICES } else { 0 };
        let vertices = (primitives * state.input_corners).max(least);
        self.pipeline.vertices = Some(VertexState {
            primitive_shader: Some(PrimitiveShader {
                passes_through: false,
                allocates: true,
                vertices,
                primitives,
                corners,
                geometry: Some(state),
                mesh: None,
            }),
            last_vertex_vgpr: source.as_ref().map_or(0, |source| source.last_vgpr),
            reads_primitive_id: bodies.iter().any(|body| body.survey.reads(slot::PRIMITIVE_ID)),
            ..exports.state()
        });
        self.finish(&bodies, user.launch(0, source.map_or(5, |source| source.vgprs()), Lanes::All), user)
    }
}
