//! What the last stage before the rasteriser hands on: positions, primitives, and the parameters of both.

use std::ops::Range;

use madder_ir::{Builder, Export, Fence, Op, Scope, Stage, Type, Value, slot};
use madder_object::pal::VertexState;
use madder_target::Target;

use crate::ngg::export_primitive;
use crate::stitch::Body;
use crate::survey::Survey;
use crate::user_data::{Ring, UserSgprs, field, sgpr};
use crate::varyings::Varyings;
use crate::{Result, ensure, unsupported};

const MAX_DISTANCES: usize = 8;
/// From GFX11 on, its low 15 bits are where the group's parameters start in the ring, in units of 512 bytes.
const ATTRIBUTE_OFFSET_SGPR: u32 = 5;

/// Gives the value at a slot.
pub(crate) type Reader<'a> = &'a mut dyn FnMut(&mut Builder, u32) -> Value;

pub(crate) fn export(b: &mut Builder, export: Export, channels: [Value; 4]) {
    b.emit(Op::Export, Type::Void, export.bits(), &channels);
}

pub(crate) struct Exports<'a> {
    target: Target,
    survey: &'a Survey,
    varyings: &'a Varyings,
    user: &'a UserSgprs<'a>,
    /// A mesh shader gives the layer and the viewport with each primitive, and the others with each vertex.
    is_mesh: bool,
    /// The slots of the clip distances that are written, and then of the cull distances.
    distances: Vec<u32>,
}

impl<'a> Exports<'a> {
    pub fn plan(target: Target, body: &'a Body, varyings: &'a Varyings, user: &'a UserSgprs<'a>) -> Result<Self> {
        let survey = &body.survey;
        let distances: Vec<u32> = (slot::CLIP_DISTANCE..slot::POINT_SIZE).filter(|&slot| survey.writes(slot)).collect();
        ensure!(distances.len() <= MAX_DISTANCES, unsupported!("more than {MAX_DISTANCES} clip and cull distances"));
        Ok(Exports { target, survey, varyings, user, is_mesh: body.kernel.stage() == Stage::Mesh, distances })
    }

    fn is_with_position(&self, slot: u32) -> bool {
        (slot::POSITION..if self.is_mesh { slot::LAYER } else { slot::PRIMITIVE_ID }).contains(&slot)
            && self.survey.writes(slot)
    }

    /// The slots that are exported for a vertex, in order.
    pub fn vertex_slots(&self) -> Vec<u32> {
        let passed = &self.varyings.parameters[..self.varyings.vertex_parameters];
        let written = self.survey.outputs.iter().map(|&(slot, _)| slot);
        written.filter(|&slot| self.is_with_position(slot) || passed.as_flattened().contains(&Some(slot))).collect()
    }

    pub fn state(&self) -> VertexState {
        let clips = self.distances.iter().filter(|&&slot| slot < slot::CULL_DISTANCE).count();
        let mask = |count: usize| ((1u32 << count) - 1) as u8;
        VertexState {
            parameters: self.varyings.vertex_parameters as u32,
            primitive_parameters: (self.varyings.parameters.len() - self.varyings.vertex_parameters) as u32,
            writes_point_size: self.is_with_position(slot::POINT_SIZE),
            writes_layer: self.is_with_position(slot::LAYER),
            writes_viewport: self.is_with_position(slot::VIEWPORT),
            clip_mask: mask(clips),
            cull_mask: mask(self.distances.len()) & !mask(clips),
            ..VertexState::default()
        }
    }

    /// Exports a primitive where `has_primitive` holds, before or after the work of `vertices`, as the hardware needs.
    /// `read` gives its packed indices for [`slot::PRIMITIVE_INDICES`].
    pub fn around_vertices(
        &self,
        b: &mut Builder,
        thread: Value,
        has_primitive: Value,
        read: Reader,
        vertices: impl FnOnce(&mut Builder) -> Result<()>,
    ) -> Result<()> {
        let own = self.varyings.vertex_parameters..self.varyings.parameters.len();
        let mut primitive = |b: &mut Builder| {
            let has_ring = self.target.generation() >= 11;
            if has_ring && !own.is_empty() {
                self.parameters(b, own.clone(), thread, read);
                b.fence(Fence::RELEASE | Fence::GLOBAL | Fence::DEVICE);
            }
            let (corners, extras) = (read(b, slot::PRIMITIVE_INDICES), self.primitive_extras(b, read));
            export_primitive(b, corners, extras);
            if !has_ring {
                self.parameters(b, own.clone(), thread, read);
            }
        };
        let goes_first = own.is_empty() || self.target.generation() >= 11;
        if goes_first {
            b.if_then(has_primitive, &mut primitive);
        }
        vertices(b)?;
        if !goes_first {
            b.if_then(has_primitive, primitive);
        }
        Ok(())
    }

    fn primitive_extras(&self, b: &mut Builder, read: Reader) -> Value {
        let layer = if self.target.generation() >= 11 { (slot::LAYER, 0, 0x1fff) } else { (slot::LAYER, 17, 7) };
        let mut extras = None;
        for (slot, start, mask) in
            [layer, (slot::VIEWPORT, 20, 15)].into_iter().filter(|&(slot, ..)| self.is_mesh && self.survey.writes(slot))
        {
            let value = read(b, slot);
            let bits = b.binary_imm(Op::And, value, mask);
            let placed = b.binary_imm(Op::Shl, bits, start);
            extras = Some(extras.map_or(placed, |others| b.or(others, placed)));
        }
        extras.unwrap_or_else(|| b.undef(Type::B32))
    }

    /// `thread` is the vertex's place in its group, which only the attribute ring needs.
    pub fn vertex(&self, b: &mut Builder, thread: Value, read: Reader) {
        let (generation, own) = (self.target.generation(), 0..self.varyings.vertex_parameters);
        // Rasterising may start with the last position, so what the pixels read must have arrived by then.
        let stores_parameters = generation == 11 && !own.is_empty();
        if stores_parameters {
            self.parameters(b, own.clone(), thread, read);
        }
        let positions = self.positions(b, read);
        if stores_parameters || self.survey.writes_memory && generation >= 10 {
            b.fence(Fence::RELEASE | Fence::GLOBAL | Fence::DEVICE);
        }
        for (index, &channels) in positions.iter().enumerate() {
            let mut flags = Export::to(Export::POSITION + index as u32);
            flags.set(Export::DONE, index + 1 == positions.len());
            // GFX10.1 skips a first position that has no lanes unless this is set, and then hangs.
            flags.set(Export::VALID_MASK, index == 0 && is_gfx10_1(self.target));
            export(b, flags, channels);
        }
        if !stores_parameters {
            self.parameters(b, own.clone(), thread, read);
        }
    }

    fn positions(&self, b: &mut Builder, read: Reader) -> Vec<[Value; 4]> {
        let undefined = b.undef(Type::B32);
        let position = [0, 1, 2, 3].map(|axis| match read(b, slot::POSITION + axis) {
            value if b.function()[value].op == Op::Undef => b.float(Type::B32, f64::from(axis / 3)),
            value => value,
        });
        let mut positions = vec![position];
        let [size, layer, viewport] = [slot::POINT_SIZE, slot::LAYER, slot::VIEWPORT]
            .map(|slot| self.is_with_position(slot).then(|| read(b, slot)));
        let extras = match viewport {
            Some(viewport) if self.target.generation() >= 9 => {
                let (high, low) = (b.binary_imm(Op::Shl, viewport, 16), layer.unwrap_or_else(|| b.u32(0)));
                [size, None, Some(b.or(high, low)), None]
            }
            _ => [size, None, layer, viewport],
        };
        if extras.iter().any(Option::is_some) {
            positions.push(extras.map(|channel| channel.unwrap_or(undefined)));
        }
        for slots in self.distances.chunks(4) {
            positions.push([0, 1, 2, 3].map(|channel| slots.get(channel).map_or(undefined, |&slot| read(b, slot))));
        }
        positions
    }

    fn parameters(&self, b: &mut Builder, which: Range<usize>, thread: Value, read: Reader) {
        let (undefined, parameters) = (b.undef(Type::B32), &self.varyings.parameters);
        let ring = (self.target.generation() >= 11 && !which.is_empty())
            .then(|| attribute_ring(b, self.user, parameters.len() as u32));
        for (number, slots) in
            (which.start as u32..).zip(&parameters[which]).filter(|(_, slots)| slots.iter().any(Option::is_some))
        {
            let channels = slots.map(|slot| slot.map_or(undefined, |slot| read(b, slot)));
            match ring {
                Some([descriptor, start]) => {
                    let operands = [descriptor, thread, b.u32(16 * number), start, b.vector(&channels)];
                    b.emit(Op::BufferStore, Type::Void, Scope::Device as u16, &operands);
                }
                None => export(b, Export::to(Export::PARAMETER + number), channels),
            }
        }
    }
}

pub(crate) fn is_gfx10_1(target: Target) -> bool {
    target.generation() == 10 && !target.has(madder_target::Feature::ScratchWithoutAddress)
}

/// The ring's descriptor for so many parameters, and where this group's start in it.
fn attribute_ring(b: &mut Builder, user: &UserSgprs, parameters: u32) -> [Value; 2] {
    let mut descriptor = user.ring(b, Ring::Attributes);
    // The driver's stride is that of one parameter.
    if parameters > 1 {
        let mut words = [0, 1, 2, 3].map(|word| b.extract(Type::B32, descriptor, 32 * word));
        let cleared = b.binary_imm(Op::And, words[1], 0xc000_ffff);
        words[1] = b.binary_imm(Op::Or, cleared, u64::from(16 * parameters) << 16);
        descriptor = b.vector(&words);
    }
    let given = sgpr(b, ATTRIBUTE_OFFSET_SGPR);
    let units = field(b, given, 0, 15);
    [descriptor, b.binary_imm(Op::Shl, units, 9)]
}
