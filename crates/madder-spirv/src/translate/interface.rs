//! The input and output variables of graphics stages. A pointer into one is a vertex and a slot.

use madder_ir::{FloatFlags, IntCond, Location, NumberKind, Op, Stage, Type, Value, Values, slot};

use super::globals::Variable;
use super::ids::Def;
use super::pointers::{Place, Pointer};
use super::stage::derivative;
use super::types::{Class, Number};
use super::values::Want;
use super::{Cx, NONE, Span};
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::grammar::{Kind, built_in, decoration, glsl, storage_class};

const MAX_NESTING: u32 = 16;

/// Where in a pixel a varying is interpolated, in the order of [`slot::BARYCENTRICS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Spot {
    Sample,
    Centre,
    Centroid,
}

/// What the decorations on the way to part of a variable have said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interface {
    is_output: bool,
    /// The next index picks a vertex.
    is_per_vertex: bool,
    /// Arrays have no gaps between their elements, as in built-ins.
    is_compact: bool,
    is_secondary: bool,
    is_flat: bool,
    is_linear: bool,
    spot: Spot,
}

/// The first slot of a built-in that is part of the interface, and how many it has.
fn slots_of(builtin: u32) -> Option<(u32, u32)> {
    Some(match builtin {
        built_in::Position => (slot::POSITION, 4),
        built_in::PointSize => (slot::POINT_SIZE, 1),
        built_in::ClipDistance => (slot::CLIP_DISTANCE, 8),
        built_in::CullDistance => (slot::CULL_DISTANCE, 8),
        built_in::Layer => (slot::LAYER, 1),
        built_in::ViewportIndex => (slot::VIEWPORT, 1),
        built_in::PrimitiveId => (slot::PRIMITIVE_ID, 1),
        built_in::PointCoord => (slot::POINT_COORD, 2),
        built_in::TessLevelOuter => (slot::TESS_LEVELS, 4),
        built_in::TessLevelInner => (slot::TESS_LEVELS + 4, 2),
        built_in::PrimitivePointIndicesEXT..=built_in::PrimitiveTriangleIndicesEXT => (slot::PRIMITIVE_INDICES, 3),
        built_in::CullPrimitiveEXT => (slot::CULL_PRIMITIVE, 1),
        built_in::TessCoord => (slot::TESS_COORD, 3),
        built_in::InvocationId => (slot::INVOCATION_ID, 1),
        built_in::PatchVertices => (slot::PATCH_VERTICES, 1),
        built_in::VertexIndex => (slot::VERTEX_INDEX, 1),
        built_in::InstanceIndex => (slot::INSTANCE_INDEX, 1),
        built_in::BaseVertex => (slot::BASE_VERTEX, 1),
        built_in::BaseInstance => (slot::BASE_INSTANCE, 1),
        built_in::DrawIndex => (slot::DRAW_INDEX, 1),
        built_in::ViewIndex => (slot::VIEW_INDEX, 1),
        built_in::FragCoord => (slot::FRAG_COORD, 4),
        built_in::FrontFacing => (slot::FRONT_FACING, 1),
        built_in::SampleId => (slot::SAMPLE_ID, 1),
        built_in::SamplePosition => (slot::SAMPLE_POSITION, 2),
        built_in::SampleMask => (slot::SAMPLE_MASK, 1),
        built_in::ShadingRateKHR => (slot::SHADING_RATE, 1),
        built_in::HelperInvocation => (slot::HELPER, 1),
        built_in::FragDepth => (slot::DEPTH, 1),
        built_in::FragStencilRefEXT => (slot::STENCIL, 1),
        _ => return None,
    })
}

fn interface_of(pointer: &Pointer) -> Result<Interface> {
    let Place::Interface(interface) = pointer.target.place else {
        return Err(invalid!("the pointer is not to an input"));
    };
    Ok(interface)
}

impl Cx<'_> {
    /// The pointer to a variable, if it is an input or an output that the pipeline provides for.
    pub(super) fn interface_pointer(
        &mut self,
        Variable { id, storage, pointee, .. }: Variable,
    ) -> Result<Option<Pointer>> {
        let (stage, is_output) = (self.frame.environment.stage, storage == storage_class::Output);
        let builtin = self.ids.decoration(id, decoration::BuiltIn).map(slots_of);
        if stage == Stage::Compute || storage != storage_class::Input && !is_output || builtin == Some(None) {
            return Ok(None);
        }
        let is_secondary = self.is_for_whole_primitives(id, pointee);
        let is_arrayed = !is_secondary && builtin.flatten().is_none_or(|(first, _)| first <= slot::POINT_SIZE);
        let is_per_vertex = match stage {
            Stage::Mesh => is_output,
            Stage::TessControl => is_arrayed,
            Stage::TessEvaluation | Stage::Geometry => is_arrayed && !is_output,
            _ => false,
        };
        ensure!(!is_per_vertex || self.types[pointee].class == Class::Array, "{} must be an array", self.describe(id));
        let (is_compact, is_flat, is_linear) = (false, is_secondary, false);
        let interface =
            Interface { is_output, is_per_vertex, is_compact, is_secondary, is_flat, is_linear, spot: Spot::Centre };
        let zero = self.b.u32(0);
        let pointer = Pointer { base: zero, offset: zero, ..Pointer::at(Place::Interface(interface), pointee) };
        self.decorated(pointer, id, NONE).map(Some)
    }

    /// Whether a variable, or a member of its block, belongs to a patch or a primitive rather than a vertex.
    fn is_for_whole_primitives(&self, id: u32, pointee: u32) -> bool {
        let block = if self.types[pointee].class == Class::Array { self.types[pointee].element } else { pointee };
        let mut decorations = self.ids.decorations(id).chain(self.ids.decorations(self.types[block].id));
        decorations.any(|found| matches!(found.kind, decoration::Patch | decoration::PerPrimitiveEXT))
    }

    /// Applies the decorations of a variable, or of a structure's member.
    fn decorated(&mut self, mut pointer: Pointer, id: u32, member: u32) -> Result<Pointer> {
        let (mut interface, mut location, mut component) = (interface_of(&pointer)?, None, 0);
        let mut builtin = None;
        for found in self.ids.decorations(id).filter(|found| found.member == member) {
            match found.kind {
                decoration::Location => location = Some(found.value),
                decoration::Component => component = found.value,
                decoration::BuiltIn => builtin = Some(found.value),
                decoration::Index => interface.is_secondary = found.value != 0,
                decoration::Flat => interface.is_flat = true,
                decoration::NoPerspective => interface.is_linear = true,
                decoration::Centroid => interface.spot = Spot::Centroid,
                decoration::Sample => interface.spot = Spot::Sample,
                kind @ (decoration::PerVertexKHR | decoration::ExplicitInterpAMD) => {
                    return Err(unsupported!("inputs decorated {}", Kind::Decoration.show(kind)));
                }
                _ => {}
            }
        }
        if location.is_some_and(|location| location >= slot::LOCATIONS) || component >= 4 {
            return Err(unsupported!("locations past {}", slot::LOCATIONS - 1));
        }
        if let Some(builtin) = builtin {
            let slots = slots_of(builtin).ok_or_else(|| unsupported!("the built-in {}", Kind::BuiltIn.show(builtin)));
            let ((first, count), ty) = (slots?, self.usable(pointer.target.pointee)?);
            ensure!(
                interface.is_per_vertex || ty.scalars <= count && ty.scalar <= Type::B32,
                "a built-in has the wrong type"
            );
            (interface.is_compact, interface.is_flat) = (true, first >= slot::VARYINGS);
            pointer.offset = self.b.u32(first);
        } else if let Some(location) = location {
            pointer.offset =
                self.b.u32(if interface.is_secondary { slot::SECONDARY } else { slot::GENERIC } + 4 * location);
        }
        pointer.offset = self.b.binary_imm(Op::IAdd, pointer.offset, component.into());
        pointer.target.place = Place::Interface(interface);
        Ok(pointer)
    }

    /// How many slots a type takes where each vector starts a location.
    fn slot_count(&self, ty: u32, depth: u32) -> Result<u32> {
        let ty = self.usable(ty)?;
        let count = match ty.class {
            _ if depth > MAX_NESTING || ty.scalars > slot::COUNT => u32::MAX,
            Class::Scalar | Class::Vector => (ty.scalars * ty.scalar.dwords()).next_multiple_of(4),
            Class::Matrix | Class::Array => self.slot_count(ty.element, depth + 1)?.saturating_mul(ty.count),
            Class::Struct => self
                .types
                .members(ty)
                .iter()
                .map(|member| self.slot_count(member.ty, depth + 1))
                .sum::<Result<u32>>()?,
            _ => return Err(invalid!("%{} cannot be an input or an output", ty.id)),
        };
        if count > slot::SECONDARY {
            Err(unsupported!("a variable of more than {} locations", slot::LOCATIONS))
        } else {
            Ok(count)
        }
    }

    /// The element or the member at `index`.
    pub(super) fn interface_part(&mut self, pointer: &Pointer, index: Value) -> Result<Pointer> {
        let (interface, ty) = (interface_of(pointer)?, *self.usable(pointer.target.pointee)?);
        let mut part = *pointer;
        if ty.class == Class::Struct {
            let wanted = self.b.bits(index).filter(|&member| member < ty.count.into());
            let wanted = wanted.ok_or_else(|| invalid!("the index names no member of %{}", ty.id))? as u32;
            // A member with no location of its own follows the last that has one.
            let is_placed = |member: u32| {
                self.ids.decorations(ty.id).any(|found| {
                    found.member == member && matches!(found.kind, decoration::Location | decoration::BuiltIn)
                })
            };
            let (placed, mut next) = ((0..=wanted).rfind(|&member| is_placed(member)), pointer.offset);
            for member in placed.unwrap_or(0)..=wanted {
                part = Pointer { offset: next, ..*pointer };
                part.target.pointee = self.types.members(&ty)[member as usize].ty;
                part = self.decorated(part, ty.id, member)?;
                if member < wanted {
                    let start = self.b.binary_imm(Op::And, part.offset, !3);
                    next = self.b.binary_imm(Op::IAdd, start, self.slot_count(part.target.pointee, 0)?.into());
                }
            }
            return Ok(part);
        }
        ensure!(matches!(ty.class, Class::Vector | Class::Matrix | Class::Array), "%{} has no parts", ty.id);
        part.target.pointee = ty.element;
        if interface.is_per_vertex {
            (part.base, part.target.place) = (index, Place::Interface(Interface { is_per_vertex: false, ..interface }));
            return Ok(part);
        }
        let is_dense = ty.class == Class::Vector || interface.is_compact;
        let stride = if is_dense { self.types[ty.element].scalar.dwords() } else { self.slot_count(ty.element, 0)? };
        // The bound tells later passes which slots a computed index can reach.
        let bounded = self.b.binary_imm(Op::UMin, index, ty.count.saturating_sub(1).into());
        let step = self.b.binary_imm(Op::IMul, bounded, stride.into());
        let (variable, constant) = self.b.function().split_sum(pointer.offset);
        let sum = self.b.iadd(variable, step);
        part.offset = self.b.binary_imm(Op::IAdd, sum, constant);
        Ok(part)
    }

    /// Pointers to each scalar, in order.
    fn interface_scalars(&mut self, pointer: &Pointer) -> Result<Vec<Pointer>> {
        let (mut scalars, mut pending) = (Vec::new(), vec![*pointer]);
        while let Some(pointer) = pending.pop() {
            let ty = *self.usable(pointer.target.pointee)?;
            self.spend(ty.count as usize)?;
            if ty.class == Class::Scalar {
                let last = self.b.function().facts(pointer.offset).max + u64::from(ty.scalar.dwords());
                let limit = if interface_of(&pointer)?.is_compact { slot::COUNT } else { slot::POSITION };
                ensure!(last <= limit.into() || !self.b.is_reachable(), "the variable runs past the last location");
                scalars.push(pointer);
                continue;
            }
            for index in (0..ty.count).rev() {
                let index = self.b.u32(index);
                pending.push(self.interface_part(&pointer, index)?);
            }
        }
        Ok(scalars)
    }

    pub(super) fn load_interface(&mut self, pointer: &Pointer) -> Result<()> {
        for scalar in self.interface_scalars(pointer)? {
            let (interface, ty) = (interface_of(&scalar)?, self.types[scalar.target.pointee]);
            let is_interpolated = self.frame.environment.stage == Stage::Fragment
                && !(interface.is_output || interface.is_flat)
                && ty.number == Number::Float
                && ty.scalar <= Type::B32;
            let coordinates = is_interpolated.then(|| self.barycentrics(interface, interface.spot)).transpose()?;
            let value = self.load_interface_scalar(&scalar, coordinates)?;
            self.pool.push(value);
        }
        Ok(())
    }

    fn barycentrics(&mut self, interface: Interface, spot: Spot) -> Result<[Value; 2]> {
        let first = slot::BARYCENTRICS + 6 * u32::from(interface.is_linear) + 2 * spot as u32;
        Ok([self.fragment_input(first)?, self.fragment_input(first + 1)?])
    }

    fn load_interface_scalar(&mut self, pointer: &Pointer, coordinates: Option<[Value; 2]>) -> Result<Value> {
        let (ty, is_output) = (self.types[pointer.target.pointee], interface_of(pointer)?.is_output);
        let b = &mut *self.b;
        let mut read = |dword: u64| {
            let slot = b.binary_imm(Op::IAdd, pointer.offset, dword);
            let op = if is_output || b.bits(slot) == Some(slot::HELPER.into()) { Op::ReadOutput } else { Op::Input };
            match coordinates {
                Some([i, j]) => b.emit(Op::Interpolate, Type::B32, 0, &[slot, i, j]),
                None => b.emit(op, Type::B32, 0, &[slot, pointer.base]),
            }
        };
        let (low, high) = (read(0), (ty.scalar == Type::B64).then(|| read(1)));
        Ok(match (ty.scalar, high) {
            (_, Some(high)) => b.pair(low, high),
            (Type::Bool, _) => b.icmp_imm(IntCond::NE, low, 0),
            (Type::B16, _) if ty.number == Number::Float => b.convert(Op::FConvert, Type::B16, low),
            (width, _) => b.extract(width, low, 0),
        })
    }

    pub(super) fn store_interface(&mut self, pointer: &Pointer, values: Span) -> Result<()> {
        ensure!(interface_of(pointer)?.is_output, "an input cannot be written");
        for (scalar, index) in self.interface_scalars(pointer)?.into_iter().zip(values.range()) {
            let (ty, value, b) = (self.types[scalar.target.pointee], self.pool[index], &mut *self.b);
            let wide = match ty.scalar {
                Type::B16 if ty.number == Number::Float => b.convert(Op::FConvert, Type::B32, value),
                width => b.resize(width.max(Type::B32), value, ty.is_signed),
            };
            for dword in 0..ty.scalar.dwords() {
                let operands = [
                    b.binary_imm(Op::IAdd, scalar.offset, dword.into()),
                    scalar.base,
                    b.extract(Type::B32, wide, 32 * dword),
                ];
                b.emit(Op::Output, Type::Void, 0, &operands);
            }
        }
        Ok(())
    }

    /// GLSL's `interpolateAtCentroid`, `interpolateAtSample` and `interpolateAtOffset`.
    pub(super) fn interpolate_at(&mut self, inst: Inst) -> Result<()> {
        let (pointer, mut results) = (self.pointer(inst.word(5))?, Values::new());
        let interface = interface_of(&pointer)?;
        let mut coordinates = self.barycentrics(
            interface,
            if inst.word(4) == glsl::InterpolateAtCentroid { Spot::Centroid } else { Spot::Centre },
        )?;
        let offsets = match inst.word(4) {
            glsl::InterpolateAtOffset => self.address_words(inst.word(6), Want::Float, 2)?,
            glsl::InterpolateAtSample => {
                (0..2).map(|axis| self.sample_offset(inst.word(6), axis)).collect::<Result<_>>()?
            }
            _ => Values::new(),
        };
        for coordinate in &mut coordinates {
            let centre = *coordinate;
            for (axis, &offset) in (0..).zip(&offsets) {
                let slope = derivative(self.b, centre, axis, true);
                *coordinate = self.b.float_op(Op::Fma, FloatFlags::empty(), &[slope, offset, *coordinate]);
            }
        }
        for scalar in self.interface_scalars(&pointer)? {
            let ty = &self.types[scalar.target.pointee];
            ensure!(
                ty.number == Number::Float && ty.scalar <= Type::B32,
                "only floats of up to 32 bits are interpolated"
            );
            let coordinates = (!interface.is_flat).then_some(coordinates);
            results.push(self.load_interface_scalar(&scalar, coordinates)?);
        }
        self.define_values(inst.word(2), &results)
    }

    /// How far a sample is from the pixel's centre along an axis.
    fn sample_offset(&mut self, sample: u32, axis: u32) -> Result<Value> {
        let (sample, pattern) = (self.dword(sample)?, self.fragment_input(slot::SAMPLE_PATTERN + axis)?);
        let b = &mut *self.b;
        let field = [pattern, b.binary_imm(Op::Shl, sample, 2), b.u32(4)];
        let sixteenths = b.emit(Op::UBitField, Type::B32, 0, &field);
        let operands =
            [b.convert(Op::UToF, Type::B32, sixteenths), b.float(Type::B32, 1.0 / 16.0), b.float(Type::B32, -0.5)];
        Ok(b.float_op(Op::Fma, FloatFlags::empty(), &operands))
    }

    /// Gives an entry point's outputs their first values, and lists the locations that need a format.
    pub(super) fn open_interface(&mut self, kernel: usize) -> Result<()> {
        let stage = self.frame.environment.stage;
        let entry = Inst::at(self.words, self.globals.entries[kernel].offset)?;
        let name_words = entry.from(3).iter().position(|word| word >> 24 == 0).map_or(0, |last| last + 1);
        let (mut locations, mut per_sample) = (Vec::<Location>::new(), false);
        for &id in entry.from(3 + name_words).iter().filter(|_| stage != Stage::Compute) {
            let Def::Global(index) = self.ids.get(id).def else { continue };
            let variable = self.globals.variables[index as usize];
            let builtin = self.ids.decoration(id, decoration::BuiltIn);
            per_sample |= matches!(builtin, Some(built_in::SampleId | built_in::SamplePosition));
            let is_output = variable.storage == storage_class::Output;
            let has_format = stage == if is_output { Stage::Fragment } else { Stage::Vertex } && builtin.is_none();
            let starts_with_value = is_output && variable.initializer != 0;
            let Some(pointer) =
                (has_format || starts_with_value).then(|| self.interface_pointer(variable)).transpose()?.flatten()
            else {
                continue;
            };
            if starts_with_value {
                self.store_id(&pointer, variable.initializer)?;
            }
            for scalar in if has_format { self.interface_scalars(&pointer)? } else { Vec::new() } {
                let (ty, first) = (&self.types[scalar.target.pointee], self.b.bits(scalar.offset).unwrap_or(0) as u32);
                let kind = match ty.number {
                    _ if ty.scalar == Type::B64 => NumberKind::Unsigned,
                    Number::Float => NumberKind::Float,
                    _ if ty.is_signed => NumberKind::Signed,
                    _ => NumberKind::Unsigned,
                };
                locations.push(Location { number: first / 4, kind, dwords: first % 4 + ty.scalar.dwords() });
            }
        }
        locations.sort_by_key(|location| (location.number, std::cmp::Reverse(location.dwords)));
        locations.dedup_by_key(|location| location.number);
        if let Some(shader) = &mut self.module.kernels[kernel].shader {
            (shader.locations, shader.per_sample) = (locations, per_sample);
        }
        Ok(())
    }
}
