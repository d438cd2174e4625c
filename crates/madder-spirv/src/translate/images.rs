//! Image types, and the instructions that read, write and atomically change single texels.

use madder_ir::{Builder, Fence, ImageAccess, ImageDim, ImageFlags, Op, Type, Value, Values};
use madder_math::{Conversion, Math, Number as Kind};

use super::Cx;
use super::composite::regroup;
use super::descriptors::{channels, load_image};
use super::sync::{Update, emit_fence, exchange_until_unchanged, is_float};
use super::types::Class;
use super::values::Want;
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::grammar::{self, dim, image_operands, op};

/// A texel pointer's words: the two halves of the descriptor's address, the `ImageDim`, and four coordinates.
pub const TEXEL_POINTER_WORDS: u32 = 7;

/// An image operand, with what its type says.
#[derive(Clone, Copy, Debug)]
pub struct Image {
    /// The addresses of its descriptor, and of its sampler's if it has one.
    pub address: Value,
    pub sampler: Value,
    /// A cube that is not sampled is an array of faces.
    pub dim: ImageDim,
    pub is_cube: bool,
    pub is_arrayed: bool,
    /// Its coordinates count from the fragment's own.
    is_attachment: bool,
    /// Whether this kernel, or another at the same time, may write it.
    is_storage: bool,
    is_signed: bool,
    /// How many channels its format can have.
    channels: usize,
}

/// How many coordinates name a texel, with its layer and its sample.
pub fn coordinate_count(dim: ImageDim) -> usize {
    match dim {
        ImageDim::D1 | ImageDim::Buffer => 1,
        ImageDim::D2 | ImageDim::D1Array => 2,
        ImageDim::D3 | ImageDim::Cube | ImageDim::D2Array | ImageDim::D2Multisampled => 3,
        ImageDim::D2MultisampledArray => 4,
    }
}

/// The optional operands of an image instruction. An id that is absent is zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extras {
    mask: u32,
    pub bias: u32,
    pub level: u32,
    pub least_level: u32,
    pub gradients: [u32; 2],
    pub offset: u32,
    /// One offset for each texel of a gather.
    pub offsets: u32,
    sample: u32,
}

impl Extras {
    pub fn read(words: &[u32]) -> Result<Extras> {
        use image_operands::*;
        let Some((&mask, ids)) = words.split_first() else { return Ok(Extras::default()) };
        let mut ids = ids.iter().copied();
        let order = [
            Bias,
            Lod,
            Grad,
            Grad,
            ConstOffset,
            Offset,
            ConstOffsets,
            Sample,
            MinLod,
            MakeTexelAvailable,
            MakeTexelVisible,
        ];
        let mut take = |bit: u32| if mask & bit == 0 { 0 } else { ids.next().unwrap_or(u32::MAX) };
        let [bias, level, along_x, along_y, constant, offset, constants, sample, least_level, _, _] =
            order.map(&mut take);
        let offsets = constants.max(take(Offsets));
        Ok(Extras {
            mask,
            bias,
            level,
            least_level,
            gradients: [along_x, along_y],
            offset: constant.max(offset),
            offsets,
            sample,
        })
    }
}

fn access_texel(b: &mut Builder, op: Op, ty: Type, access: ImageAccess, image: Value, rest: [&[Value]; 2]) -> Value {
    let mut operands = Values::from([load_image(b, image, access.dim)]);
    rest.into_iter().for_each(|values| operands.extend(values));
    b.emit(op, ty, access.to_attr(), &operands)
}

/// Changes a texel of one channel, and returns its old value. A store returns the new one.
fn update_texel(b: &mut Builder, image: Value, dim: ImageDim, at: &[Value], ty: Type, update: Update) -> Value {
    let plain = ImageAccess::new(dim);
    let coherent = ImageAccess { flags: ImageFlags::COHERENT, ..plain };
    let load = |b: &mut Builder| {
        let texel = access_texel(b, Op::ImageLoad, Type::B128, coherent, image, [&[], at]);
        b.extract(ty, texel, 0)
    };
    let swap = |b: &mut Builder, new: Value, expected: Value| {
        let words = regroup(b, &[new, expected], Type::B32);
        let both = b.vector(&words);
        access_texel(b, Op::ImageAtomic, ty, plain, image, [&[both], at])
    };
    match update {
        Update::Load => load(b),
        Update::Store(value) => {
            access_texel(b, Op::ImageStore, Type::Void, coherent, image, [&[value], at]);
            value
        }
        Update::Swap { new, expected } => swap(b, new, expected),
        Update::Combine(atomic, value) if is_float(atomic) => {
            let (first, combiner) = (load(b), atomic.combiner().expect("a float atomic combines"));
            exchange_until_unchanged(b, first, |b, seen| {
                let new = b.binary(combiner, seen, value);
                swap(b, new, seen)
            })
        }
        Update::Combine(atomic, value) => {
            access_texel(b, Op::ImageAtomic, ty, ImageAccess { atomic, ..plain }, image, [&[value], at])
        }
    }
}

impl Cx<'_> {
    /// The image, or the sampled image, that an id holds.
    pub(super) fn image(&mut self, id: u32) -> Result<Image> {
        let ty = self.ids.get(id).ty;
        let span = self.operand_of_type(id, ty)?;
        self.image_of_type(ty, span)
    }

    fn image_of_type(&self, ty: u32, addresses: super::Span) -> Result<Image> {
        self.descriptor_format()?;
        let ty = self.usable(ty)?;
        ensure!(matches!(ty.class, Class::Image | Class::SampledImage), "%{} is not an image type", ty.id);
        let declaration = Inst::at(self.words, ty.declaration as usize)?;
        let [shape, is_arrayed, is_multisampled] = [3, 5, 6].map(|word| declaration.word(word));
        let dim = match (shape, is_arrayed != 0, is_multisampled != 0) {
            (dim::Dim1D, false, false) => ImageDim::D1,
            (dim::Dim1D, true, false) => ImageDim::D1Array,
            (dim::Dim2D | dim::Rect | dim::SubpassData, false, false) => ImageDim::D2,
            (dim::Dim2D | dim::SubpassData, false, true) => ImageDim::D2Multisampled,
            (dim::Dim2D, true, true) => ImageDim::D2MultisampledArray,
            (dim::Cube, _, false) if declaration.word(7) != 2 => ImageDim::Cube,
            (dim::Dim2D, true, false) | (dim::Cube, _, false) => ImageDim::D2Array,
            (dim::Dim3D, false, false) => ImageDim::D3,
            (dim::Buffer, false, false) => ImageDim::Buffer,
            _ => return Err(unsupported!("{} images of this kind", grammar::Kind::Dim.show(shape))),
        };
        let format = grammar::Kind::ImageFormat.entry(declaration.word(8)).map_or("", |entry| entry.name());
        let channels = match format.as_bytes() {
            [b'R', b'1', b'1', ..] => 3,
            [b'R', b'g', b'0'..=b'9', ..] => 2,
            [b'R', b'0'..=b'9', ..] => 1,
            _ => 4,
        };
        let addresses = &self.pool[addresses.range()];
        Ok(Image {
            address: addresses[0],
            sampler: addresses.get(1).copied().unwrap_or(Value::NONE),
            dim,
            is_cube: shape == dim::Cube,
            is_arrayed: is_arrayed != 0,
            is_attachment: shape == dim::SubpassData,
            is_storage: declaration.word(7) != 1,
            is_signed: self.types[self.ids.type_index(declaration.word(2))?].is_signed,
            channels,
        })
    }

    /// `OpSampledImage` and `OpImage`.
    pub(super) fn combine_image(&mut self, inst: Inst) -> Result<()> {
        let mut addresses = Values::from([self.image(inst.word(3))?.address]);
        if inst.opcode() == op::SampledImage {
            let (sampler, ty) = (inst.word(4), self.ids.get(inst.word(4)).ty);
            ensure!(self.types[ty].class == Class::Sampler, "%{sampler} is not a sampler");
            let span = self.operand_of_type(sampler, ty)?;
            addresses.push(self.pool[span.start as usize]);
        }
        self.define_values(inst.word(2), &addresses)
    }

    /// The first `count` components of an operand, at the 32 bits that the hardware takes.
    pub(super) fn address_words(&mut self, id: u32, want: Want, count: usize) -> Result<Values> {
        let (mut values, from) = (self.list(id, want)?, self.kind_of(id, true)?);
        ensure!(values.len() >= count, "%{id} has too few components");
        values.truncate(count);
        let to = if want == Want::Int { Kind::Signed(Type::B32) } else { Kind::Float(Type::B32) };
        self.convert_all(&mut values, from, to);
        Ok(values)
    }

    pub(super) fn convert_all(&mut self, values: &mut [Value], from: Kind, to: Kind) {
        if from != to {
            let math = Math::new(self.b, Default::default());
            values.iter_mut().for_each(|value| *value = math.convert(*value, from, to, Conversion::default()));
        }
    }

    /// The integer address of a texel, and the access that takes it.
    fn texel_address(&mut self, image: &Image, coordinates: u32, extras: &Extras) -> Result<(ImageAccess, Values)> {
        let has_sample = matches!(image.dim, ImageDim::D2Multisampled | ImageDim::D2MultisampledArray);
        let count = coordinate_count(image.dim) - usize::from(has_sample);
        let (mut access, mut address) =
            (ImageAccess::new(image.dim), self.address_words(coordinates, Want::Int, count)?);
        if extras.offset != 0 {
            let offsets = self.address_words(extras.offset, Want::Int, count - usize::from(image.is_arrayed))?;
            address.iter_mut().zip(offsets).for_each(|(at, offset)| *at = self.b.iadd(*at, offset));
        }
        for (axis, at) in (0..2).zip(&mut address).filter(|_| image.is_attachment) {
            let position = self.fragment_input(madder_ir::slot::FRAG_COORD + axis)?;
            let own = self.b.convert(Op::FToS, Type::B32, position);
            *at = self.b.iadd(*at, own);
        }
        if has_sample {
            ensure!(extras.sample != 0, "a multisampled image needs a Sample");
            address.push(self.dword(extras.sample)?);
        } else if extras.level != 0 && image.dim != ImageDim::Buffer {
            address.push(self.dword(extras.level)?);
            access.flags |= ImageFlags::LEVEL;
        }
        Ok((access, address))
    }

    /// Gives the result as many of a texel's four words as its type asks for.
    pub(super) fn define_texel(&mut self, inst: Inst, mut words: Values) -> Result<()> {
        let (to, (width, count)) = (self.kind_of(inst.word(2), false)?, self.result_shape(inst)?);
        if width == Type::B64 {
            ensure!(to == Kind::Unsigned(width), "a texel has no 64-bit floats");
            // The only 64-bit formats have one channel, which the descriptor shows as two.
            let [zero, one] = [0, 1].map(|bits| self.b.constant(width, bits));
            words = Values::from([self.b.pair(words[0], words[1]), zero, zero, one]);
        }
        words.truncate(count as usize);
        let stored = width.max(Type::B32);
        let from = if to == Kind::Unsigned(width) { Kind::Unsigned(stored) } else { Kind::Float(stored) };
        self.convert_all(&mut words, from, to);
        self.define_values(inst.word(2), &words)
    }

    /// `OpImageFetch` and `OpImageRead`.
    pub(super) fn read_image(&mut self, inst: Inst) -> Result<()> {
        let (image, extras) = (self.image(inst.word(3))?, Extras::read(inst.from(5))?);
        let (mut access, address) = self.texel_address(&image, inst.word(4), &extras)?;
        let is_asked = extras.mask & (image_operands::MakeTexelVisible | image_operands::VolatileTexel) != 0;
        access.flags.set(ImageFlags::COHERENT, is_asked || image.is_storage && self.globals.has_coherent);
        let words = self.with_uniform([image.address], |b, [image]| {
            let texel = access_texel(b, Op::ImageLoad, Type::B128, access, image, [&[], &address]);
            channels(b, texel)
        });
        self.define_texel(inst, words)
    }

    pub(super) fn write_image(&mut self, inst: Inst) -> Result<()> {
        let (image, extras) = (self.image(inst.word(1))?, Extras::read(inst.from(4))?);
        let (mut access, address) = self.texel_address(&image, inst.word(2), &extras)?;
        let is_asked = extras.mask & (image_operands::MakeTexelAvailable | image_operands::VolatileTexel) != 0;
        access.flags.set(ImageFlags::COHERENT, is_asked || self.globals.has_coherent);
        let is_signed = match extras.mask & (image_operands::SignExtend | image_operands::ZeroExtend) {
            0 => image.is_signed,
            extension => extension == image_operands::SignExtend,
        };
        let (mut words, from) = (self.list(inst.word(3), Want::Any)?, self.kind_of(inst.word(3), is_signed)?);
        words.truncate(image.channels);
        match from {
            Kind::Signed(Type::B64) | Kind::Unsigned(Type::B64) => words = regroup(self.b, &words[..1], Type::B32),
            Kind::Signed(_) | Kind::Unsigned(_) => self.convert_all(&mut words, from, Kind::Unsigned(Type::B32)),
            _ => self.convert_all(&mut words, from, Kind::Float(Type::B32)),
        }
        let texel = self.b.vector(&words);
        self.with_uniform([image.address], |b, [image]| {
            access_texel(b, Op::ImageStore, Type::Void, access, image, [&[texel], &address]);
            Values::new()
        });
        Ok(())
    }

    pub(super) fn texel_pointer(&mut self, inst: Inst) -> Result<()> {
        let (pointer, _) = self.qualified(inst.word(3), 0, &[])?;
        let addresses = self.load(&pointer)?;
        let image = self.image_of_type(pointer.target.pointee, addresses)?;
        let extras = Extras { sample: inst.word(5), ..Extras::default() };
        let (_, coordinates) = self.texel_address(&image, inst.word(4), &extras)?;
        let mut words = regroup(self.b, &[image.address], Type::B32);
        words.push(self.b.u32(image.dim as u32));
        words.extend(coordinates);
        words.resize(TEXEL_POINTER_WORDS as usize, self.b.u32(0));
        self.define_values(inst.word(2), &words)
    }

    /// Applies an update to the texel that a pointer names, between its fences, and returns the old value.
    pub(super) fn update_image(&mut self, pointer: u32, ty: Type, update: Update, fence: Fence) -> Result<Value> {
        ensure!(ty >= Type::B32, "an atomic texel has 32 or 64 bits");
        let span = self.operand_of_type(pointer, self.ids.get(pointer).ty)?;
        let words = Values::from(&self.pool[span.range()]);
        let dim = self.b.bits(words[2]).and_then(|dim| ImageDim::ALL.get(dim as usize));
        let dim = *dim.ok_or_else(|| invalid!("%{pointer} is not the result of an OpImageTexelPointer"))?;
        let (image, at) = (self.b.pair(words[0], words[1]), &words[3..][..coordinate_count(dim)]);
        emit_fence(self.b, fence | Fence::GLOBAL, Fence::RELEASE);
        let old = self.with_uniform([image], |b, [image]| Values::from([update_texel(b, image, dim, at, ty, update)]));
        emit_fence(self.b, fence | Fence::GLOBAL, Fence::ACQUIRE);
        Ok(old[0])
    }
}
