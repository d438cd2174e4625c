//! Reads a kernel's parameters from its SPIR-V. The compiler's own reading is not used, since it is on trial.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use madder_emu::{ImageKind, ImageLayout, TexelFormat};
use madder_float::Format;
use madder_spirv::binary::{Inst, instructions};
use madder_spirv::grammar::{self, decoration, dim, op, storage_class};

use super::parameter::{Block, Field, Kind, Number, Parameter};

/// The size of a buffer whose type does not give one.
const BUFFER_BYTES: u32 = 256 << 10;
/// The most fields of one parameter that are chosen one by one.
const MAX_SETTINGS: usize = 64;
const IMAGE_EXTENT: u32 = 32;
const IMAGE_PLANES: u32 = 4;
/// Stands for the whole id, where a decoration could name a member.
const WHOLE: u32 = u32::MAX;

/// The values of `VkDescriptorType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptorType {
    Sampler = 0,
    CombinedImageSampler = 1,
    SampledImage = 2,
    StorageImage = 3,
    UniformBuffer = 6,
    StorageBuffer = 7,
}

pub struct Binding {
    pub set: u32,
    pub number: u32,
    pub ty: DescriptorType,
    pub count: u32,
}

pub struct Module<'a> {
    instructions: Vec<Inst<'a>>,
    definitions: HashMap<u32, Inst<'a>>,
    /// The first operand of each decoration, by id, member and kind.
    decorations: HashMap<(u32, u32, u32), u32>,
    spec_constants: &'a BTreeMap<u32, u32>,
}

impl<'a> Module<'a> {
    pub fn read(words: &'a [u32], spec_constants: &'a BTreeMap<u32, u32>) -> Result<Self> {
        let instructions: Vec<_> = instructions(words).map(|found| Ok(found?.1)).collect::<Result<_>>()?;
        let (mut definitions, mut decorations) = (HashMap::new(), HashMap::new());
        for &inst in &instructions {
            match (inst.opcode(), grammar::Shape::of(inst.opcode()).result_word) {
                (op::Decorate, _) => _ = decorations.insert((inst.word(1), WHOLE, inst.word(2)), inst.word(3)),
                (op::MemberDecorate, _) => {
                    _ = decorations.insert((inst.word(1), inst.word(2), inst.word(3)), inst.word(4))
                }
                (_, 0) => {}
                (_, word) => _ = definitions.insert(inst.word(word.into()), inst),
            }
        }
        Ok(Module { instructions, definitions, decorations, spec_constants })
    }

    fn all(&self, opcode: u32) -> impl Iterator<Item = Inst<'a>> {
        self.instructions.iter().copied().filter(move |inst| inst.opcode() == opcode)
    }

    /// Whether it declares a capability whose name starts so.
    pub fn has_capability(&self, prefix: &str) -> bool {
        self.all(op::Capability).any(|inst| grammar::Kind::Capability.show(inst.word(1)).starts_with(prefix))
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.all(op::Extension).any(|inst| inst.string(1) == name)
    }

    pub fn spec_constant_name(&self, spec_id: u32) -> Option<String> {
        let is_it = |inst: &Inst| self.decoration(inst.word(1), WHOLE, decoration::SpecId) == Some(spec_id);
        self.all(op::Name).find(is_it).map(|inst| inst.string(2))
    }

    fn get(&self, id: u32) -> Result<Inst<'a>> {
        self.definitions.get(&id).copied().with_context(|| format!("%{id} is not defined"))
    }

    fn decoration(&self, id: u32, member: u32, kind: u32) -> Option<u32> {
        self.decorations.get(&(id, member, kind)).copied()
    }

    fn length(&self, array: Inst) -> Result<u32> {
        let (id, constant) = (array.word(3), self.get(array.word(3))?);
        ensure!(constant.opcode() != op::SpecConstantOp, "an array's length is computed");
        let given = self.decoration(id, WHOLE, decoration::SpecId).and_then(|id| self.spec_constants.get(&id));
        Ok(given.copied().unwrap_or(constant.word(3)))
    }

    /// The layout of a type and its alignment: by its decorations if it has any, or else by C's rules.
    fn lay_out(&self, id: u32, matrix_stride: Option<u32>) -> Result<(Block, u32)> {
        let ty = self.get(id)?;
        let scalar = |number: Number| {
            Ok((Block { settings: 1, ..Block::of(number, number.size() as u32) }, number.size() as u32))
        };
        match (ty.opcode(), ty.word(2)) {
            (op::TypeInt, bits) => scalar(Number::Int(bits as u8 / 8)),
            (op::TypeFloat, 16) => scalar(Number::Float(if ty.words().len() > 3 { Format::BF16 } else { Format::F16 })),
            (op::TypeFloat, 32) => scalar(Number::Float(Format::F32)),
            (op::TypeFloat, 64) => scalar(Number::Float(Format::F64)),
            (op::TypeVector, element) => {
                let (element, _) = self.lay_out(element, None)?;
                let size = element.size * ty.word(3).next_power_of_two();
                Ok((Block { size, ..repeated(&element, element.size, ty.word(3)) }, size))
            }
            (op::TypeMatrix, column) => {
                let (column, align) = self.lay_out(column, None)?;
                Ok((repeated(&column, matrix_stride.unwrap_or(column.size), ty.word(3)), align))
            }
            (op::TypeArray | op::TypeRuntimeArray, element) => {
                let (element, align) = self.lay_out(element, matrix_stride)?;
                let stride = self.decoration(id, WHOLE, decoration::ArrayStride).unwrap_or(element.size);
                Ok(match ty.opcode() {
                    op::TypeArray => (repeated(&element, stride, self.length(ty)?), align),
                    _ => (endless(&element, stride), align),
                })
            }
            (op::TypeStruct, _) => {
                let (mut block, mut most) = (Block::default(), 1);
                let is_packed = self.decoration(id, WHOLE, decoration::CPacked).is_some();
                for (index, &member) in (0..).zip(ty.from(2)) {
                    let (inner, align) = self.lay_out(member, self.decoration(id, index, decoration::MatrixStride))?;
                    let align = if is_packed { 1 } else { align };
                    let start =
                        self.decoration(id, index, decoration::Offset).unwrap_or(block.size.next_multiple_of(align));
                    block.fields.extend(moved(&inner, start));
                    block.settings += inner.settings;
                    (block.size, most) = (block.size.max(start + inner.size), most.max(align));
                }
                Ok((Block { size: block.size.next_multiple_of(most), ..block }, most))
            }
            (op::TypePointer, _) => bail!("it takes addresses inside its data"),
            (other, _) => bail!("it takes data of {}", grammar::Kind::Opcode.show(other)),
        }
    }

    fn data(&self, kind: Kind, ty: u32) -> Result<Parameter> {
        let (mut block, _) = self.lay_out(ty, None)?;
        block.settings = block.settings.min(MAX_SETTINGS);
        Ok(Parameter { kind, block })
    }

    fn image(&self, ty: Inst) -> Result<Parameter> {
        let (kind, extents) = match (ty.word(3), ty.word(5) != 0) {
            _ if ty.word(6) != 0 => bail!("it takes a multisampled image"),
            (0, false) => (ImageKind::D1, [IMAGE_EXTENT, 1, 1]),
            (0, true) => (ImageKind::D1Array, [IMAGE_EXTENT, 1, IMAGE_PLANES]),
            (1, false) => (ImageKind::D2, [IMAGE_EXTENT, IMAGE_EXTENT, 1]),
            (1, true) => (ImageKind::D2Array, [IMAGE_EXTENT, IMAGE_EXTENT, IMAGE_PLANES]),
            (2, _) => (ImageKind::D3, [IMAGE_EXTENT, IMAGE_EXTENT, IMAGE_PLANES]),
            (dim::Buffer, _) => bail!("it takes a texel buffer"),
            _ => bail!("it takes a cube map"),
        };
        let sampled = self.get(ty.word(2))?;
        let name = match (ty.word(8), sampled.opcode(), sampled.word(3)) {
            (0, op::TypeInt, 0) => "Rgba32ui".into(),
            (0, op::TypeInt, _) => "Rgba32i".into(),
            (0, ..) => "Rgba32f".into(),
            (format, ..) => grammar::Kind::ImageFormat.show(format),
        };
        let format = TexelFormat::named(&name).context("it takes an image of a packed format")?;
        let number = match (format.number, format.bits as u8 / 8) {
            (madder_emu::Number::Float, 2) => Number::Float(Format::F16),
            (madder_emu::Number::Float, _) => Number::Float(Format::F32),
            (madder_emu::Number::Unorm | madder_emu::Number::Snorm, size) => Number::Fraction(size),
            (_, size) => Number::Int(size),
        };
        let size = extents.iter().product::<u32>() * (format.channels * number.size()) as u32;
        Ok(Parameter { kind: Kind::Image(ImageLayout::new(kind, extents, format)), block: Block::of(number, size) })
    }

    /// The parameters of an OpenCL kernel.
    pub fn kernel_parameters(&self, name: &str) -> Result<Vec<Parameter>> {
        let entry = self.all(op::EntryPoint).find(|inst| inst.string(3) == name).context("no such entry point")?;
        let signature = self.get(self.get(entry.word(2))?.word(4))?;
        let parameter = |&id: &u32| {
            let ty = self.get(id)?;
            match (ty.opcode(), ty.word(2)) {
                (op::TypePointer, storage_class::Workgroup) => Ok(Parameter::empty(Kind::Local)),
                (op::TypePointer, storage_class::Function) => self.data(Kind::Value, ty.word(3)),
                (op::TypePointer, _) => Ok(Parameter { kind: Kind::Buffer, block: self.pointee(ty.word(3)) }),
                (op::TypeImage, _) => self.image(ty),
                (op::TypeSampler, _) => Ok(Parameter::empty(Kind::Sampler { is_normalised: false })),
                _ => self.data(Kind::Value, id),
            }
        };
        signature.from(3).iter().map(parameter).collect()
    }

    /// What an OpenCL pointer leads to. The first of an array of structures often holds settings.
    fn pointee(&self, ty: u32) -> Block {
        match self.lay_out(ty, None) {
            Ok((element, _)) if element.size > 1 => {
                let is_structure = self.definitions[&ty].opcode() == op::TypeStruct;
                let settings = if is_structure { element.settings.min(MAX_SETTINGS) } else { 0 };
                Block { settings, ..endless(&element, element.size) }
            }
            _ => Block::of(Number::Unknown, BUFFER_BYTES),
        }
    }

    /// A shader's bindings, and its parameters without the buffer lengths. Of variables that share a binding, the
    /// first gives the type.
    pub fn shader_parameters(&self) -> Result<(Vec<Binding>, Vec<Parameter>)> {
        let (mut bound, mut pushed) = (BTreeMap::new(), None);
        for variable in self.all(op::Variable) {
            let (id, pointee) = (variable.word(2), self.get(variable.word(1))?.word(3));
            if let Some(number) = self.decoration(id, WHOLE, decoration::Binding) {
                let set = self.decoration(id, WHOLE, decoration::DescriptorSet).unwrap_or(0);
                bound.entry((set, number)).or_insert((variable.word(3), pointee));
            } else if variable.word(3) == storage_class::PushConstant {
                pushed = Some(self.data(Kind::Value, pointee)?);
            }
        }
        let (mut bindings, mut parameters) = (Vec::new(), Vec::new());
        for ((set, number), (storage, pointee)) in bound {
            let outer = self.get(pointee)?;
            let (count, element) = match outer.opcode() {
                op::TypeArray => (self.length(outer)?, self.get(outer.word(2))?),
                op::TypeRuntimeArray => bail!("it takes an array of descriptors that has no size"),
                _ => (1, outer),
            };
            let (ty, each) = self.descriptor(storage, element)?;
            (0..count).for_each(|_| parameters.extend_from_slice(&each));
            bindings.push(Binding { set, number, ty, count });
        }
        parameters.extend(pushed);
        Ok((bindings, parameters))
    }

    fn descriptor(&self, storage: u32, ty: Inst) -> Result<(DescriptorType, Vec<Parameter>)> {
        let sampler = Parameter::empty(Kind::Sampler { is_normalised: true });
        let is_uniform =
            storage == storage_class::Uniform && self.decoration(ty.word(1), WHOLE, decoration::BufferBlock).is_none();
        Ok(match ty.opcode() {
            op::TypeSampler => (DescriptorType::Sampler, vec![sampler]),
            op::TypeSampledImage => {
                (DescriptorType::CombinedImageSampler, vec![self.image(self.get(ty.word(2))?)?, sampler])
            }
            op::TypeImage if ty.word(7) == 2 => (DescriptorType::StorageImage, vec![self.image(ty)?]),
            op::TypeImage => (DescriptorType::SampledImage, vec![self.image(ty)?]),
            _ if is_uniform => (DescriptorType::UniformBuffer, vec![self.data(Kind::Buffer, ty.word(1))?]),
            _ => (DescriptorType::StorageBuffer, vec![self.data(Kind::Buffer, ty.word(1))?]),
        })
    }
}

fn moved(block: &Block, start: u32) -> impl Iterator<Item = Field> {
    block.fields.iter().map(move |&field| Field { offset: field.offset + start, ..field })
}

/// An array. A long one is taken for data, and not for settings.
fn repeated(element: &Block, stride: u32, count: u32) -> Block {
    let fields = (0..count).flat_map(|index| moved(element, index * stride)).collect();
    let size = count.saturating_sub(1) * stride + element.size.max(stride);
    Block { size, fields, settings: if count > 64 { 0 } else { element.settings * count as usize } }
}

fn endless(element: &Block, stride: u32) -> Block {
    Block { settings: 0, ..repeated(element, stride, (BUFFER_BYTES / stride).max(128)) }
}
