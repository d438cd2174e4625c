//! Image and sampler descriptors. A program handles their addresses, and each image instruction loads what it needs.

use madder_ir::{
    Access, Builder, DescriptorKind, ImageAccess, ImageDim, IntCond, Layout, LoopHint, Op, Space, Type, Value, Values,
};

use super::Cx;
use super::composite::pick;
use super::images::Image;
use super::pointers::Pointer;
use super::types::{Class, Number};
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::grammar::{Kind, op, sampler_addressing};
use crate::hardware::DescriptorFormat;

/// Words that HSA runtimes put after the hardware's eight.
const CHANNEL_TYPE_WORD: u32 = 8;
const CHANNEL_ORDER_WORD: u32 = 9;
const WIDTH_WORD: u32 = 10;

/// SPIR-V's name for each `hsa_ext_image_channel_type_t`, and for each `hsa_ext_image_channel_order_t`.
const CHANNEL_TYPES: &str = "SnormInt8 SnormInt16 UnormInt8 UnormInt16 UnormInt24 UnormShort555 UnormShort565 \
    UnormInt101010 SignedInt8 SignedInt16 SignedInt32 UnsignedInt8 UnsignedInt16 UnsignedInt32 HalfFloat Float";
const CHANNEL_ORDERS: &str =
    "A R Rx RG RGx RA RGB RGBx RGBA BGRA ARGB ABGR sRGB sRGBx sRGBA sBGRA Intensity Luminance Depth DepthStencil";

/// Bits of a sampler's first word, and of its third.
pub const UNNORMALISED_BIT: u32 = 15;
const TRUNCATE_BIT: u32 = 27;
const LINEAR_MAGNIFICATION_BIT: u32 = 20;
const LINEAR_MINIFICATION_BIT: u32 = 22;

fn load(b: &mut Builder, ty: Type, address: Value, word: u32) -> Value {
    let offset = b.u32(4 * word);
    b.load(ty, Access { invariant: true, ..Access::new(Space::Global, 4) }, address, offset)
}

pub fn load_image(b: &mut Builder, address: Value, dim: ImageDim) -> Value {
    load(b, if dim == ImageDim::Buffer { Type::B128 } else { Type::B256 }, address, 0)
}

/// The hardware rounds coordinates to 1/256 of a texel unless the sampler says otherwise, and so may take the next
/// texel for the nearest. An HSA runtime's samplers do not say so; `exact` makes them.
pub fn load_sampler(b: &mut Builder, address: Value, exact: bool) -> Value {
    let sampler = load(b, Type::B128, address, 0);
    let is_literal = b.function()[b.function().split_sum(address).0].op == Op::DataAddr;
    if is_literal || !exact {
        return sampler;
    }
    let mut words = channels(b, sampler);
    let nearest = b.not(words[2]);
    let moved = b.binary_imm(Op::Shl, nearest, (TRUNCATE_BIT - LINEAR_MAGNIFICATION_BIT).into());
    let truncate = b.binary_imm(Op::And, moved, 1 << TRUNCATE_BIT);
    words[0] = b.or(words[0], truncate);
    b.vector(&words)
}

/// The four words of a `b128`.
pub fn channels(b: &mut Builder, texel: Value) -> Values {
    (0..4).map(|channel| b.extract(Type::B32, texel, 32 * channel)).collect()
}

impl Cx<'_> {
    pub(super) fn descriptor_format(&self) -> Result<DescriptorFormat> {
        self.options.descriptors.ok_or_else(|| unsupported!("images, on a processor with no image instructions"))
    }

    /// The address and the size of a buffer, from the descriptors whose address is the argument at `offset`.
    pub(super) fn read_buffer_descriptor(&mut self, offset: u32, element: Option<Value>) -> (Value, Value) {
        let (b, constant) = (&mut *self.b, Access { invariant: true, ..Access::new(Space::Global, 4) });
        let (table, element) = (b.kernel_arg(Type::B64, offset), element.unwrap_or_else(|| b.u32(0)));
        let start = b.binary_imm(Op::IMul, element, DescriptorKind::Buffer.bytes().into());
        let [low, high, size] = [0, 4, 8].map(|byte| {
            let offset = b.binary_imm(Op::IAdd, start, byte);
            b.load(Type::B32, constant, table, offset)
        });
        // An address has 48 bits, and the rest repeat the last.
        let high = b.extract(Type::B16, high, 0);
        let high = b.convert(Op::SExt, Type::B32, high);
        (b.pair(low, high), size)
    }

    /// If a pointer leads to an image or a sampler in a table, gives the pool its addresses.
    pub(super) fn load_from_table(&mut self, pointer: &Pointer) -> Result<bool> {
        let ty = &self.types[pointer.target.pointee];
        let is_opaque = |class| matches!(class, Class::Image | Class::Sampler | Class::SampledImage);
        if ty.class == Class::Array && is_opaque(self.types[ty.element].class) {
            return Err(unsupported!("a whole array of descriptors as a value"));
        }
        if !is_opaque(ty.class) {
            return Ok(false);
        }
        let offset = self.b.resize(Type::B64, pointer.offset, false);
        let address = self.b.iadd(pointer.base, offset);
        self.pool.push(address);
        if ty.class == Class::SampledImage {
            self.pool.push(self.b.binary_imm(Op::IAdd, address, DescriptorKind::Image.bytes().into()));
        }
        Ok(true)
    }

    /// Runs `access` with descriptor addresses on which all active lanes agree. If they may differ, each round of a
    /// loop serves the lanes that agree with the first one left.
    pub(super) fn with_uniform<const N: usize>(
        &mut self,
        addresses: [Value; N],
        access: impl FnOnce(&mut Builder, [Value; N]) -> Values,
    ) -> Values {
        let b = &mut *self.b;
        let may_differ =
            addresses.map(|address| self.globals.has_non_uniform && !b.function().is_plainly_uniform(address, 5, 0));
        if !may_differ.contains(&true) || !b.is_reachable() {
            return access(b, addresses);
        }
        let done = b.begin_block();
        b.begin_loop(LoopHint::DontUnroll, &[], &[]);
        let (mut chosen, mut must_wait) = (addresses, b.bool(false));
        for index in (0..N).filter(|&index| may_differ[index]) {
            chosen[index] = b.unary(Op::ReadFirstLane, addresses[index]);
            let differs = b.icmp(IntCond::NE, chosen[index], addresses[index]);
            must_wait = b.or(must_wait, differs);
        }
        let next_round = b.begin_block();
        b.exit_if(must_wait, next_round, &[]);
        let results = access(b, chosen);
        b.exit(done, &results);
        b.end_block(&[]);
        b.end_loop(&[]);
        b.end_block(&[])
    }

    /// Puts the descriptor of an `OpConstantSampler` in the read-only data.
    pub(super) fn literal_sampler(&mut self, inst: Inst) -> Result<()> {
        ensure!(self.types[self.result_type(inst)].class == Class::Sampler, "the type is not a sampler");
        let mode = match inst.word(3) {
            sampler_addressing::Repeat => 0,
            sampler_addressing::RepeatMirrored => 1,
            sampler_addressing::ClampToEdge => 2,
            sampler_addressing::None | sampler_addressing::Clamp => 6,
            other => return Err(invalid!("{other} is not an addressing mode")),
        };
        let offset = match self.globals.tables.get(&inst.word(2)) {
            Some(&offset) => offset,
            None => {
                let (mut words, is_linear) = (self.descriptor_format()?.plain_sampler, u32::from(inst.word(5) != 0));
                words[0] |= (mode * 0o111) | u32::from(inst.word(4) == 0) << UNNORMALISED_BIT;
                words[0] |= (1 - is_linear) << TRUNCATE_BIT;
                words[2] |= is_linear << LINEAR_MAGNIFICATION_BIT | is_linear << LINEAR_MINIFICATION_BIT;
                let offset = self.reserve_data(Layout { size: 16, align: 16 }, false)?;
                self.module.constant_data[offset as usize..]
                    .copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
                self.globals.tables.insert(inst.word(2), offset);
                offset
            }
        };
        let data = self.b.data_addr(false);
        let address = self.b.binary_imm(Op::IAdd, data, offset.into());
        self.define_values(inst.word(2), &[address])
    }

    pub(super) fn query_image(&mut self, inst: Inst) -> Result<()> {
        let image = self.image(inst.word(3))?;
        let answer = match inst.opcode() {
            op::ImageQueryFormat => {
                self.enumerant(&image, CHANNEL_TYPE_WORD, Kind::ImageChannelDataType, CHANNEL_TYPES)
            }
            op::ImageQueryOrder => self.enumerant(&image, CHANNEL_ORDER_WORD, Kind::ImageChannelOrder, CHANNEL_ORDERS),
            op::ImageQuerySamples => {
                let (word, shift) =
                    (load(self.b, Type::B32, image.address, 3), self.descriptor_format()?.samples_shift);
                let operands = [word, self.b.u32(shift), self.b.u32(4)];
                let (one, logarithm) = (self.b.u32(1), self.b.emit(Op::UBitField, Type::B32, 0, &operands));
                self.b.shl(one, logarithm)
            }
            _ if image.dim == ImageDim::Buffer && self.globals.has_tables => {
                let [strided, records] = [1, 2].map(|word| load(self.b, Type::B32, image.address, word));
                let operands = [strided, self.b.u32(16), self.b.u32(14)];
                let stride = self.b.emit(Op::UBitField, Type::B32, 0, &operands);
                if self.descriptor_format()?.counts_bytes { self.b.binary(Op::UDiv, records, stride) } else { records }
            }
            _ if image.dim == ImageDim::Buffer => load(self.b, Type::B32, image.address, WIDTH_WORD),
            op::ImageQueryLevels => {
                let level = self.b.u32(0);
                self.measure(&image, level)[3]
            }
            _ => return self.query_size(inst, &image),
        };
        self.define_integer(inst, answer)
    }

    fn query_size(&mut self, inst: Inst, image: &Image) -> Result<()> {
        let level = if inst.opcode() == op::ImageQuerySizeLod { self.dword(inst.word(4))? } else { self.b.u32(0) };
        let (mut sizes, width) = (self.measure(image, level), self.result_width(inst, Number::Int)?);
        if image.is_cube {
            sizes[2] = self.b.binary_imm(Op::UDiv, sizes[2], 6);
        }
        sizes.truncate(self.result_shape(inst)?.1.min(3) as usize);
        sizes.iter_mut().for_each(|size| *size = self.b.resize(width, *size, false));
        self.define_values(inst.word(2), &sizes)
    }

    /// The three sizes of a level, and the number of levels.
    fn measure(&mut self, image: &Image, level: Value) -> Values {
        self.with_uniform([image.address], |b, [address]| {
            let operands = [load_image(b, address, image.dim), level];
            let sizes = b.emit(Op::ImageSize, Type::B128, ImageAccess::new(image.dim).to_attr(), &operands);
            channels(b, sizes)
        })
    }

    /// The value of the enumerant whose position among `names` is in a word of the descriptor.
    fn enumerant(&mut self, image: &Image, word: u32, kind: Kind, names: &str) -> Value {
        let value = |name| kind.named(name).expect("the grammar has every name in the list").value();
        let values: Values = names.split(' ').map(|name| self.b.u32(value(name))).collect();
        let position = load(self.b, Type::B32, image.address, word);
        pick(self.b, &values, position)
    }
}
