//! The hull stage, which merges the vertex and control shaders, and what an evaluation shader reads of its work.
//!
//! A group is one wave, so its lanes never wait for each other. Patches are made in LDS and copied to the driver's ring.

use madder_codegen::Lanes;
use madder_ir::{Builder, Builtin, Domain, Fence, FloatFlags, IntCond, Op, Scope, Spacing, Type, Value, Values, slot};
use madder_object::pal::{HardwareStage, PatchState};

use crate::ngg::{self, Half};
use crate::records::{GROUP_BYTES, Packing, Records, synchronise};
use crate::stitch::{Body, Interface, Slot};
use crate::survey::Survey;
use crate::user_data::{Ring, UserSgprs, field, sgpr, vgpr};
use crate::vertex::VertexSource;
use crate::{Assembly, Description, Result, ensure, unsupported};

const MAX_CONTROL_POINTS: u32 = 32;
/// The SGPRs with the group's offsets in the rings: the hull stage has two, and the next stage one.
const HULL_PATCHES_SGPR: u32 = 2;
const FACTORS_SGPR: u32 = 4;
const EVALUATION_PATCHES_SGPR: u32 = 4;

fn belongs_to_patch(slot: u32) -> bool {
    (slot::SECONDARY..slot::POSITION).contains(&slot) || slot >= slot::TESS_LEVELS
}

/// What both tessellation shaders agree on. In the ring a patch is its own record, and then one for each control point.
#[derive(Clone, Copy)]
pub(crate) struct Patches {
    pub state: PatchState,
    domain: Domain,
    own: Packing,
    control_point: Packing,
}

impl Patches {
    /// The shader that is missing is guessed to take what the other gives.
    pub fn plan(control: Option<&Body>, evaluation: Option<&Body>, description: &Description) -> Result<Patches> {
        let modes = || control.into_iter().chain(evaluation).map(Body::shader);
        let has_fourth_edge = control.is_some_and(|body| body.survey.writes(slot::TESS_LEVELS + 3));
        let domain = modes().find_map(|shader| shader.domain).unwrap_or(if has_fourth_edge {
            Domain::Quads
        } else {
            Domain::Triangles
        });
        let output_control_points =
            modes().map(|shader| shader.vertices).find(|&count| count > 0).unwrap_or(2 + domain as u32);
        ensure!(
            output_control_points <= MAX_CONTROL_POINTS,
            unsupported!("patches of more than {MAX_CONTROL_POINTS} control points")
        );
        let state = PatchState {
            patches: 1,
            input_control_points: description.control_points.unwrap_or(output_control_points),
            output_control_points,
            last_vertex_vgpr: 0,
            domain: domain as u32,
            spacing: modes().find_map(|shader| shader.spacing).unwrap_or(Spacing::Equal) as u32,
            clockwise: modes().find_map(|shader| shader.clockwise).unwrap_or(false),
            point_mode: modes().any(|shader| shader.point_mode),
        };
        let passed = evaluation
            .map(|body| body.survey.input_locations)
            .or(control.map(|body| body.survey.output_locations))
            .unwrap_or(0);
        Ok(Patches { state, domain, own: Packing::per_primitive(passed), control_point: Packing::per_vertex(passed) })
    }

    /// Of the primitives that the tessellator makes.
    pub fn corners(&self) -> u32 {
        if self.state.point_mode { 1 } else { (2 + self.domain as u32).min(3) }
    }

    fn bytes(&self) -> u32 {
        self.own.bytes() + self.state.output_control_points * self.control_point.bytes()
    }

    fn offset(&self, b: &mut Builder, patch: Value, control_point: Value, slot: Slot) -> Value {
        let (start, zero) = (b.binary_imm(Op::IMul, patch, self.bytes().into()), b.u32(0));
        let within = if belongs_to_patch(slot.reach.first) {
            self.own.offset(b, zero, slot)
        } else {
            let offset = self.control_point.offset(b, control_point, slot);
            b.binary_imm(Op::IAdd, offset, self.own.bytes().into())
        };
        b.iadd(start, within)
    }
}

fn store_in_ring(b: &mut Builder, ring: Value, offset: Value, start: Value, dwords: &[Value]) {
    let value = if let &[low, high] = dwords { b.pair(low, high) } else { b.vector(dwords) };
    let operands = [ring, b.undef(Type::B32), offset, start, value];
    b.emit(Op::BufferStore, Type::Void, Scope::Device as u16, &operands);
}

struct Control {
    patches: Patches,
    inputs: Records,
    control_points: Records,
    own: Records,
    /// Its place in the group, and the control point that this lane makes.
    patch: Value,
    invocation: Value,
}

impl Control {
    fn record(&self, b: &mut Builder, per_patch: u32, vertex: Value) -> Value {
        let first = b.binary_imm(Op::IMul, self.patch, per_patch.into());
        b.iadd(first, vertex)
    }

    fn place(&self, b: &mut Builder, slot: u32, vertex: Value) -> (Records, Value) {
        if belongs_to_patch(slot) {
            (self.own, self.patch)
        } else {
            (self.control_points, self.record(b, self.patches.state.output_control_points, vertex))
        }
    }

    fn copy_to_ring(&self, b: &mut Builder, survey: &Survey, user: &UserSgprs, locations: impl Iterator<Item = u32>) {
        for first in locations.filter(|&first| (first..first + 4).any(|slot| survey.writes(slot))) {
            let (records, record) = self.place(b, first, self.invocation);
            let (dwords, slot) = (
                [0, 1, 2, 3].map(|channel| records.written(b, survey, record, first + channel)),
                Slot::fixed(b, first),
            );
            let (ring, start) = (user.ring(b, Ring::Patches), sgpr(b, HULL_PATCHES_SGPR));
            let offset = self.patches.offset(b, self.patch, self.invocation, slot);
            store_in_ring(b, ring, offset, start, &dwords);
        }
    }

    fn store_factors(&self, b: &mut Builder, survey: &Survey, user: &UserSgprs) {
        let levels: &[u32] = match self.patches.domain {
            Domain::Isolines => &[1, 0],
            Domain::Triangles => &[0, 1, 2, 4],
            Domain::Quads => &[0, 1, 2, 3, 4, 5],
        };
        let read = |&level: &u32| match slot::TESS_LEVELS + level {
            slot if survey.writes(slot) => self.own.written(b, survey, self.patch, slot),
            _ => b.u32(0),
        };
        let factors: Values = levels.iter().map(read).collect();
        let (ring, start) = (user.ring(b, Ring::TessellationFactors), sgpr(b, FACTORS_SGPR));
        let first = b.binary_imm(Op::IMul, self.patch, 4 * levels.len() as u64);
        for (index, dwords) in (0..).zip(factors.chunks(4)) {
            let offset = b.binary_imm(Op::IAdd, first, 16 * index);
            store_in_ring(b, ring, offset, start, dwords);
        }
    }
}

impl Interface for Control {
    fn input(&mut self, b: &mut Builder, slot: Slot, vertex: Value) -> Value {
        match slot.reach.first {
            slot::PRIMITIVE_ID => vgpr(b, 0),
            slot::INVOCATION_ID => self.invocation,
            slot::PATCH_VERTICES => b.u32(self.patches.state.input_control_points),
            _ => {
                let record = self.record(b, self.patches.state.input_control_points, vertex);
                self.inputs.load(b, record, slot)
            }
        }
    }

    fn output(&mut self, b: &mut Builder, slot: Slot, vertex: Value, value: Value) {
        let (records, record) = self.place(b, slot.reach.first, vertex);
        records.store(b, record, slot, value);
    }

    fn read_output(&mut self, b: &mut Builder, slot: Slot, vertex: Value) -> Value {
        let (records, record) = self.place(b, slot.reach.first, vertex);
        records.load(b, record, slot)
    }
}

impl Assembly<'_> {
    pub(crate) fn hull(&mut self, vertex: Option<&Body>, body: &Body, mut patches: Patches) -> Result<()> {
        let (options, survey) = (self.options, &body.survey);
        let source = vertex.map(|vertex| VertexSource::new(HardwareStage::Hs, vertex, None, self.description, options));
        let bodies: Vec<&Body> = vertex.into_iter().chain([body]).collect();
        let system = source.as_ref().map_or(Vec::new(), VertexSource::user_data);
        let user = UserSgprs::plan(HardwareStage::Hs, &system, &bodies, self.description, options)?;

        let PatchState { input_control_points: ins, output_control_points: outs, .. } = patches.state;
        let packings = [
            Packing::per_vertex(survey.input_locations),
            Packing::per_vertex(survey.output_locations),
            Packing::per_primitive(survey.output_locations),
        ];
        let arrays = [(packings[0], ins), (packings[1], outs), (packings[2], 1)];
        let patch_bytes =
            arrays.iter().map(|&(packing, count)| count * packing.bytes()).sum::<u32>().max(patches.bytes());
        let count = (options.wave.lanes() / ins.max(outs)).min(GROUP_BYTES / patch_bytes.max(1)).max(1);
        let [inputs, control_points, own] =
            arrays.map(|(packing, per_patch)| Records::new(self.module, packing, count * per_patch));
        (patches.state.patches, patches.state.last_vertex_vgpr) =
            (count, source.as_ref().map_or(0, |source| source.last_vgpr));

        let b = self.begin(body.kernel, Some([options.wave.lanes(), 1, 1]));
        if let Some(source) = &source {
            let lane = b.builtin(Builtin::LaneId);
            source.run_into(b, &user, inputs, lane, survey)?;
        }
        synchronise(b, Fence::SHARED);
        let has_control_point = ngg::has_work(b, Half::Second);
        ngg::only_if(b, has_control_point, |b| -> Result<()> {
            let ids = vgpr(b, 1);
            let mut control = Control {
                patches,
                inputs,
                control_points,
                own,
                patch: field(b, ids, 0, 8),
                invocation: field(b, ids, 8, 5),
            };
            body.stitch(b, &user, &mut control)?;
            synchronise(b, Fence::SHARED);
            control.copy_to_ring(b, survey, &user, patches.control_point.locations());
            let is_first = b.icmp_imm(IntCond::EQ, control.invocation, 0);
            b.if_then(is_first, |b| {
                control.copy_to_ring(
                    b,
                    survey,
                    &user,
                    patches.own.locations().filter(|&first| belongs_to_patch(first)),
                );
                control.store_factors(b, survey, &user);
            });
            Ok(())
        })?;
        self.pipeline.patches = Some(patches.state);
        self.finish(&bodies, user.launch(0, source.map_or(2, |source| source.vgprs()), Lanes::All), user)
    }
}

/// An evaluation shader's inputs.
pub(crate) struct PatchInputs {
    patches: Patches,
    ring: Value,
    /// Its VGPRs are u, v, the patch's place in its group, and the patch's id.
    first_vgpr: u32,
    /// What has been loaded outside all of the shader's regions, by control point and location.
    depth: u32,
    loaded: Vec<((Value, u32), Value)>,
}

impl PatchInputs {
    pub const ID_VGPR: u32 = 3;

    pub fn new(b: &mut Builder, patches: Patches, user: &UserSgprs, first_vgpr: u32) -> PatchInputs {
        PatchInputs { patches, ring: user.ring(b, Ring::Patches), first_vgpr, depth: b.depth(), loaded: Vec::new() }
    }

    pub fn read(&mut self, b: &mut Builder, slot: Slot, vertex: Value) -> Value {
        match slot.reach.first {
            slot::PRIMITIVE_ID => vgpr(b, self.first_vgpr + Self::ID_VGPR),
            slot::PATCH_VERTICES => b.u32(self.patches.state.output_control_points),
            slot::TESS_COORD.. => slot.choose(b, |b, slot| self.coordinate(b, slot - slot::TESS_COORD)),
            first if first != slot.reach.last => self.load(b, Type::B32, slot, vertex),
            first => {
                let (key, whole) = ((vertex, first / 4), Slot::fixed(b, first & !3));
                let known =
                    self.loaded.iter().rev().take(256).find(|&&(other, _)| other == key).map(|&(_, location)| location);
                let location = match known {
                    Some(location) => location,
                    None if b.depth() > self.depth => return self.load(b, Type::B32, slot, vertex),
                    None => self.loaded.push_mut((key, self.load(b, Type::B128, whole, vertex))).1,
                };
                b.extract(Type::B32, location, 32 * (first % 4))
            }
        }
    }

    fn load(&self, b: &mut Builder, ty: Type, slot: Slot, vertex: Value) -> Value {
        let patch = vgpr(b, self.first_vgpr + 2);
        let operands = [
            self.ring,
            b.undef(Type::B32),
            self.patches.offset(b, patch, vertex, slot),
            sgpr(b, EVALUATION_PATCHES_SGPR),
        ];
        b.emit(Op::BufferLoad, ty, Scope::Device as u16, &operands)
    }

    fn coordinate(&self, b: &mut Builder, axis: u32) -> Value {
        let given = [0, 1].map(|axis| vgpr(b, self.first_vgpr + axis));
        match given.get(axis as usize) {
            Some(&given) => given,
            None if self.patches.domain == Domain::Triangles => {
                let (one, sum) = (b.float(Type::B32, 1.0), b.float_op(Op::FAdd, FloatFlags::empty(), &given));
                b.fsub(FloatFlags::empty(), one, sum)
            }
            None => b.u32(0),
        }
    }
}
