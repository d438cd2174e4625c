//! Sampling and gathering: from SPIR-V's operands to the address that the hardware takes.

use madder_ir::{
    Builder, Detail, FloatCond, FloatFlags, ImageAccess, ImageDim, ImageFlags, IntCond, Op, Type, Value, Values,
};

use super::Cx;
use super::descriptors::{UNNORMALISED_BIT, channels, load_image, load_sampler};
use super::images::{Extras, Image, coordinate_count};
use super::types::Number;
use super::values::Want;
use crate::binary::Inst;
use crate::error::{Result, ensure, unsupported};
use crate::grammar::op;

/// Which of a gather's four results is the texel at its offset itself.
const GATHER_ORIGIN: usize = 3;

fn multiply(b: &mut Builder, x: Value, y: Value) -> Value {
    b.float_op(Op::FMul, FloatFlags::empty(), &[x, y])
}

fn multiply_add(b: &mut Builder, x: Value, y: Value, sum: Value) -> Value {
    b.float_op(Op::Fma, FloatFlags::empty(), &[x, y, sum])
}

/// The face of a cube that a direction points at. Of equal axes, the later one counts.
struct Face {
    along_z: Value,
    /// Matters only where `along_z` does not hold.
    along_y: Value,
    is_negative: Value,
}

impl Face {
    fn of(b: &mut Builder, direction: &[Value]) -> Face {
        let [x, y, z] = [0, 1, 2].map(|axis| b.unary(Op::FAbs, direction[axis]));
        let (larger, zero) = (b.binary(Op::FMax, x, y), b.u32(0));
        let (along_z, along_y) = (b.fcmp(FloatCond::GE, z, larger), b.fcmp(FloatCond::GE, y, x));
        let mut face = Face { along_z, along_y, is_negative: Value::NONE };
        let major = face.by_axis(b, [direction[0], direction[1], direction[2]]);
        face.is_negative = b.fcmp(FloatCond::LT, major, zero);
        face
    }

    fn by_axis(&self, b: &mut Builder, [x, y, z]: [Value; 3]) -> Value {
        let x_or_y = b.select(self.along_y, y, x);
        b.select(self.along_z, z, x_or_y)
    }

    /// A vector's components across the face, down it and towards it, as in Vulkan's table of cube map faces.
    fn project(&self, b: &mut Builder, vector: &[Value]) -> [Value; 3] {
        let [x, y, z] = [0, 1, 2].map(|axis| vector[axis]);
        let [facing_x, facing_y, facing_z] = [x, y, z].map(|value| {
            let negated = b.unary(Op::FNeg, value);
            b.select(self.is_negative, negated, value)
        });
        let [minus_y, minus_facing_z] = [y, facing_z].map(|value| b.unary(Op::FNeg, value));
        [[minus_facing_z, x, facing_x], [minus_y, facing_z, minus_y], [facing_x, facing_y, facing_z]]
            .map(|choices| self.by_axis(b, choices))
    }
}

/// Replaces a direction and any layer by a face's coordinates, which run from 1 to 2, and their gradients likewise.
fn flatten_cube(b: &mut Builder, coordinates: &mut Values, gradients: &mut Values) {
    let direction = Values::from(&coordinates[..3]);
    let [number, across, down, major] = [0, 1, 2, 3].map(|part| b.emit(Op::Cube, Type::B32, part, &direction));
    let [two, centre, faces_per_layer] = [2.0, 1.5, 8.0].map(|number| b.float(Type::B32, number));
    let width = b.unary(Op::FAbs, major);
    let scale = b.unary(Op::FRcp, width);
    if !gradients.is_empty() {
        let (face, inverse) = (Face::of(b, &direction), multiply(b, scale, two));
        let position = [across, down].map(|side| multiply(b, side, inverse));
        for gradient in std::mem::take(gradients).chunks(3) {
            let slopes = face.project(b, gradient);
            let receding = b.unary(Op::FNeg, slopes[2]);
            for axis in 0..2 {
                let slope = multiply_add(b, position[axis], receding, slopes[axis]);
                gradients.push(multiply(b, slope, scale));
            }
        }
    }
    let number = coordinates.get(3).map_or(number, |&layer| {
        // A layer below the first would take the face's number with it.
        let layer = b.binary_imm(Op::FMax, layer, 0);
        multiply_add(b, layer, faces_per_layer, number)
    });
    *coordinates =
        [across, down].map(|side| multiply_add(b, side, scale, centre)).into_iter().chain([number]).collect();
}

/// Moves the first two coordinates, which are in texels if the sampler says so.
fn step_back_half_a_texel(b: &mut Builder, [image, sampler]: [Value; 2], dim: ImageDim, coordinates: &mut [Value]) {
    let (level, one, minus_half) = (b.u32(0), b.u32(1), b.float(Type::B32, -0.5));
    let sizes = b.emit(Op::ImageSize, Type::B128, ImageAccess::new(dim).to_attr(), &[image, level]);
    let first_word = b.extract(Type::B32, sampler, 0);
    let flag = b.binary_imm(Op::And, first_word, 1 << UNNORMALISED_BIT);
    let is_in_texels = b.icmp_imm(IntCond::NE, flag, 0);
    for (coordinate, size) in coordinates.iter_mut().zip(channels(b, sizes)).take(2) {
        let texels = b.select(is_in_texels, one, size);
        let texels = b.convert(Op::UToF, Type::B32, texels);
        let texel = b.unary(Op::FRcp, texels);
        *coordinate = multiply_add(b, texel, minus_half, *coordinate);
    }
}

fn pack_offset(b: &mut Builder, offset: &[Value]) -> Value {
    (0..).zip(offset).fold(b.u32(0), |packed, (axis, &part)| {
        let field = b.binary_imm(Op::And, part, 0x3f);
        let placed = b.binary_imm(Op::Shl, field, 8 * axis);
        b.or(packed, placed)
    })
}

impl Cx<'_> {
    /// The gathers, the sampling instructions, and the query of a level.
    pub(super) fn sample_image(&mut self, inst: Inst) -> Result<()> {
        let (opcode, image) = (inst.opcode(), self.image(inst.word(3))?);
        let can_be_sampled = image.dim <= ImageDim::D2Array && image.sampler != Value::NONE;
        ensure!(can_be_sampled, "%{} cannot be sampled", inst.word(3));
        let gathers = matches!(opcode, op::ImageGather | op::ImageDrefGather);
        let compares = matches!(
            opcode,
            op::ImageSampleDrefImplicitLod
                | op::ImageSampleDrefExplicitLod
                | op::ImageSampleProjDrefImplicitLod
                | op::ImageSampleProjDrefExplicitLod
                | op::ImageDrefGather
        );
        let extras = Extras::read(inst.from(if gathers || compares { 6 } else { 5 }))?;
        let offsets = self.sampling_offsets(&image, &extras)?;
        let has_gradients = extras.gradients[0] != 0;
        ensure!(!has_gradients || !gathers && extras.level == 0, "gradients cannot go with a level or a gather");
        ensure!(gathers || offsets.len() < 2, "only a gather takes four offsets");
        if gathers && extras.level != 0 && !offsets.is_empty() {
            return Err(unsupported!("a gather with both a level and an offset"));
        }

        let mut access = ImageAccess::new(image.dim);
        access.flags.set(ImageFlags::GATHER, gathers);
        access.flags.set(ImageFlags::COMPARE, compares);
        access.flags.set(ImageFlags::OFFSET, !offsets.is_empty());
        access.flags.set(ImageFlags::GRADIENTS, has_gradients);
        access.flags.set(ImageFlags::LEVEL, extras.level != 0);
        access.detail = self.detail(opcode, &extras, access.flags)?;
        let is_first_level = access.flags == ImageFlags::LEVEL && self.known(extras.level) == Some(0);
        let is_plain = (access.flags.is_empty() || is_first_level) && access.detail.is_empty();
        if !is_plain && !self.descriptor_format()?.has_extended_sampling {
            return Err(unsupported!(
                "gathers, levels, gradients, offsets and comparisons, on a processor that only samples plainly"
            ));
        }
        if opcode == op::ImageGather {
            access.channel = (self.constant_int(inst.word(5))? & 3) as u8;
        }
        let mut address = self.sampling_address(inst, &image, &extras, compares)?;
        let is_late = opcode == op::ImageGather
            && self.types[self.result_type(inst)].number == Number::Int
            && self.descriptor_format()?.gathers_integers_late;
        if is_late && (image.is_cube || extras.level != 0 || !access.detail.is_empty()) {
            return Err(unsupported!("on this processor, a gather of integers from a cube or from a chosen level"));
        }
        let exact = self.globals.physical && self.types[self.ids.get(inst.word(4)).ty].number == Number::Float;
        let words = self.with_uniform([image.address, image.sampler], |b, [image, sampler]| {
            let descriptors = [load_image(b, image, access.dim), load_sampler(b, sampler, exact)];
            if is_late {
                step_back_half_a_texel(b, descriptors, access.dim, &mut address);
            }
            let mut sample = |offset: Option<&Value>| {
                let operands: Values = descriptors.iter().chain(offset).chain(&address).copied().collect();
                let texel = b.emit(Op::ImageSample, Type::B128, access.to_attr(), &operands);
                channels(b, texel)
            };
            match offsets.len() {
                4 => offsets.iter().map(|offset| sample(Some(offset))[GATHER_ORIGIN]).collect(),
                _ => sample(offsets.first()),
            }
        });
        self.define_texel(inst, words)
    }

    fn detail(&self, opcode: u32, extras: &Extras, flags: ImageFlags) -> Result<Detail> {
        let is_implicit = matches!(
            opcode,
            op::ImageSampleImplicitLod
                | op::ImageSampleDrefImplicitLod
                | op::ImageSampleProjImplicitLod
                | op::ImageSampleProjDrefImplicitLod
                | op::ImageQueryLod
        );
        let mut detail = Detail::empty();
        detail.set(Detail::IMPLICIT, is_implicit || extras.bias != 0);
        detail.set(Detail::BIAS, extras.bias != 0);
        detail.set(Detail::LEAST_LEVEL, extras.least_level != 0);
        detail.set(Detail::QUERY, opcode == op::ImageQueryLod);
        let is_explicit = flags.intersects(ImageFlags::LEVEL | ImageFlags::GRADIENTS);
        if detail.contains(Detail::IMPLICIT) {
            self.require_quads()?;
            ensure!(!is_explicit, "the level is both implicit and explicit");
            ensure!(
                !detail.contains(Detail::QUERY) || extras.bias | extras.least_level | extras.offset == 0,
                "a query has no operands"
            );
        }
        let can_be_bounded = detail.contains(Detail::IMPLICIT) || flags.contains(ImageFlags::GRADIENTS);
        ensure!(extras.least_level == 0 || can_be_bounded, "MinLod needs an implicit level or gradients");
        Ok(detail)
    }

    /// No packed offset, one, or one for each texel of a gather.
    fn sampling_offsets(&mut self, image: &Image, extras: &Extras) -> Result<Values> {
        if extras.offsets != 0 {
            let span = self.operand(extras.offsets)?;
            let parts = &self.pool[span.range()];
            let fits = parts.len() == 8 && parts.iter().all(|&part| self.b.ty(part) == Type::B32);
            ensure!(fits, "a gather's offsets are four pairs of 32-bit integers");
            return Ok(parts.chunks(2).map(|offset| pack_offset(self.b, offset)).collect());
        }
        if extras.offset == 0 {
            return Ok(Values::new());
        }
        let axes = coordinate_count(image.dim) - usize::from(image.is_arrayed);
        let offset = self.address_words(extras.offset, Want::Int, axes)?;
        let packed = pack_offset(self.b, &offset);
        Ok(Some(packed).filter(|&packed| self.b.bits(packed) != Some(0)).into_iter().collect())
    }

    /// All of the address but its offset.
    fn sampling_address(&mut self, inst: Inst, image: &Image, extras: &Extras, compares: bool) -> Result<Values> {
        let is_projective =
            matches!(inst.opcode(), op::ImageSampleProjImplicitLod..=op::ImageSampleProjDrefExplicitLod);
        ensure!(!is_projective || !image.is_arrayed && !image.is_cube, "this image cannot be projected");
        let axes = if image.is_cube { 3 } else { coordinate_count(image.dim) - usize::from(image.is_arrayed) };
        let has_layer = image.is_arrayed && inst.opcode() != op::ImageQueryLod;
        let mut coordinates =
            self.address_words(inst.word(4), Want::Any, axes + usize::from(has_layer || is_projective))?;
        if image.is_arrayed && !has_layer {
            coordinates.push(self.b.u32(0));
        }
        let mut address = if compares { self.address_words(inst.word(5), Want::Float, 1)? } else { Values::new() };
        if is_projective {
            let inverse = self.b.unary(Op::FRcp, coordinates.remove(axes));
            address.iter_mut().chain(&mut coordinates).for_each(|value| *value = multiply(self.b, *value, inverse));
        } else if image.is_arrayed {
            coordinates[axes] = self.b.unary(Op::FRoundEven, coordinates[axes]);
        }
        let mut gradients = Values::new();
        for id in extras.gradients.into_iter().filter(|_| extras.gradients[0] != 0) {
            gradients.extend(self.address_words(id, Want::Float, axes)?);
        }
        if image.is_cube {
            ensure!(image.dim == ImageDim::Cube, "a storage image cannot be sampled");
            flatten_cube(self.b, &mut coordinates, &mut gradients);
        }
        address.extend(gradients.into_iter().chain(coordinates));
        if extras.bias != 0 {
            address.insert(0, self.address_words(extras.bias, Want::Float, 1)?[0]);
        }
        for level in [extras.level, extras.least_level].into_iter().filter(|&id| id != 0) {
            address.extend(self.address_words(level, Want::Any, 1)?);
        }
        Ok(address)
    }
}
