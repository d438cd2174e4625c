//! What shaders take from their application, read from their SPIR-V.

use std::collections::{BTreeMap, HashMap};

use madder_emu::{ImageKind, Number, TexelFormat};
use madder_ir::DescriptorKind;
use madder_pipeline::{Description, Encoding, Format};
use madder_spirv::binary::{Inst, instructions, read_words};
use madder_spirv::grammar::{self, decoration, dim, execution_model, op, storage_class};

use crate::Error;

/// The elements that an array gets if its type gives no length: of data, and of descriptors.
const OPEN_LENGTHS: [u32; 2] = [1024, 4];
const MAX_DESCRIPTORS: u32 = 1024;
const MAX_DEPTH: u32 = 32;
/// The most types and numbers that the blocks of one shader may expand to, and the most bytes in one.
const MAX_ITEMS: usize = 1 << 22;
const MAX_BYTES: u32 = 1 << 26;
/// Stands for the whole id, where a decoration could name a member.
const WHOLE: u32 = u32::MAX;

/// A scalar, a vector or a matrix in a block, in every element of the arrays around it.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    /// Of one number.
    pub format: Format,
    /// Rows and columns.
    pub shape: [u32; 2],
    /// Where each number is: by element, column and row.
    pub offsets: Vec<u32>,
}

/// The layout of a buffer, or of the push constants.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub size: u32,
    pub members: Vec<Member>,
}

/// What a shader does with an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Sampled,
    WithSampler,
    Storage,
    Attachment,
}

#[derive(Clone, Copy, Debug)]
pub struct ImageType {
    /// `None` for a texel buffer.
    pub kind: Option<ImageKind>,
    /// The one that the shader names, or else one with its kind of numbers.
    pub format: TexelFormat,
    pub usage: Usage,
    pub is_arrayed: bool,
    pub holds_depths: bool,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Uniform(Block),
    Storage(Block),
    Image(ImageType),
    Sampler,
}

#[derive(Clone, Debug)]
pub struct Binding {
    pub name: String,
    pub count: u32,
    pub kind: Kind,
}

/// What the shaders of a pipeline take together.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// By set and binding.
    pub bindings: BTreeMap<(u32, u32), Binding>,
    pub push_constants: Block,
    /// The names of the vertex attributes, by location.
    pub attributes: BTreeMap<u32, String>,
}

impl Block {
    /// Stages may each declare a part of one block.
    fn merge(&mut self, other: Block) {
        self.size = self.size.max(other.size);
        let is_new = |member: &Member| self.members.iter().all(|known| known.offsets.first() != member.offsets.first());
        let new: Vec<_> = other.members.into_iter().filter(is_new).collect();
        self.members.extend(new);
    }
}

impl Interface {
    /// Adds what a SPIR-V module declares, with these values of specialisation constants.
    pub fn add(&mut self, spirv: &[u8], constants: &BTreeMap<u32, u32>) -> Result<(), Error> {
        let mut words = Vec::new();
        read_words(spirv, &mut words).map_err(fault)?;
        let mut module = Module::read(&words, constants)?;
        for variable in std::mem::take(&mut module.variables) {
            let (id, storage, ty) = (variable.word(2), variable.word(3), module.get(variable.word(1))?.word(3));
            if let Some(number) = module.decoration(id, WHOLE, decoration::Binding) {
                let place = (module.decoration(id, WHOLE, decoration::DescriptorSet).unwrap_or(0), number);
                self.add_binding(place, module.binding(id, storage, ty)?);
            } else if storage == storage_class::PushConstant {
                self.push_constants.merge(module.block(id, ty)?);
            } else if storage == storage_class::Input && module.vertex_interface.contains(&id) {
                let location = module.decoration(id, WHOLE, decoration::Location);
                self.attributes.extend(location.map(|location| (location, module.name(id, WHOLE))));
            }
        }
        Ok(())
    }

    fn add_binding(&mut self, place: (u32, u32), binding: Binding) {
        let Some(known) = self.bindings.get_mut(&place) else { return drop(self.bindings.insert(place, binding)) };
        known.count = known.count.max(binding.count);
        match (&mut known.kind, binding.kind) {
            (Kind::Uniform(block) | Kind::Storage(block), Kind::Uniform(other) | Kind::Storage(other)) => {
                block.merge(other)
            }
            (Kind::Image(image), Kind::Sampler) => image.usage = Usage::WithSampler,
            (Kind::Sampler, Kind::Image(image)) => {
                known.kind = Kind::Image(ImageType { usage: Usage::WithSampler, ..image })
            }
            _ => {}
        }
    }

    /// For a pipeline whose shaders are not at hand: buffers of zeros, and two-dimensional images.
    pub fn of_description(description: &Description) -> Self {
        let image = |usage| {
            let format = TexelFormat { channels: 4, bits: 32, number: Number::Float };
            Kind::Image(ImageType { kind: Some(ImageKind::D2), format, usage, is_arrayed: false, holds_depths: false })
        };
        let bindings = description.descriptors.iter().map(|descriptor| {
            let kind = match descriptor.kind {
                DescriptorKind::Buffer => Kind::Storage(Block { size: 64 << 10, members: Vec::new() }),
                DescriptorKind::Image => image(Usage::Sampled),
                DescriptorKind::SampledImage => image(Usage::WithSampler),
                DescriptorKind::Sampler => Kind::Sampler,
            };
            (
                (descriptor.set, descriptor.binding),
                Binding { name: String::new(), count: descriptor.count.min(OPEN_LENGTHS[1]), kind },
            )
        });
        Self { bindings: bindings.collect(), ..Self::default() }
    }
}

fn fault(why: impl ToString) -> Error {
    Error::Interface(why.to_string())
}

/// How the matrices in a member lie.
#[derive(Clone, Copy, Default)]
struct Matrices {
    stride: u32,
    is_row_major: bool,
}

struct Module<'a> {
    definitions: HashMap<u32, Inst<'a>>,
    /// The first operand of each decoration, by id, member and kind.
    decorations: HashMap<(u32, u32, u32), u32>,
    names: HashMap<(u32, u32), String>,
    variables: Vec<Inst<'a>>,
    vertex_interface: Vec<u32>,
    constants: &'a BTreeMap<u32, u32>,
    items: usize,
}

impl<'a> Module<'a> {
    fn read(words: &'a [u32], constants: &'a BTreeMap<u32, u32>) -> Result<Self, Error> {
        let (definitions, decorations, names, variables, vertex_interface) = Default::default();
        let mut module = Module { definitions, decorations, names, variables, vertex_interface, constants, items: 0 };
        for found in instructions(words) {
            let inst = found.map_err(fault)?.1;
            match (inst.opcode(), grammar::Shape::of(inst.opcode()).result_word) {
                (op::Decorate, _) => _ = module.decorations.insert((inst.word(1), WHOLE, inst.word(2)), inst.word(3)),
                (op::MemberDecorate, _) => {
                    _ = module.decorations.insert((inst.word(1), inst.word(2), inst.word(3)), inst.word(4))
                }
                (op::Name, _) => _ = module.names.insert((inst.word(1), WHOLE), inst.string(2)),
                (op::MemberName, _) => _ = module.names.insert((inst.word(1), inst.word(2)), inst.string(3)),
                (op::EntryPoint, _) if inst.word(1) == execution_model::Vertex => {
                    module.vertex_interface.extend(inst.from(4))
                }
                (op::Variable, _) => module.variables.push(inst),
                (op::Function, _) => break,
                (_, 0) => {}
                (_, word) => _ = module.definitions.insert(inst.word(word.into()), inst),
            }
        }
        Ok(module)
    }

    fn get(&self, id: u32) -> Result<Inst<'a>, Error> {
        self.definitions.get(&id).copied().ok_or_else(|| fault(format!("%{id} is not defined")))
    }

    fn decoration(&self, id: u32, member: u32, kind: u32) -> Option<u32> {
        self.decorations.get(&(id, member, kind)).copied()
    }

    fn name(&self, id: u32, member: u32) -> String {
        self.names.get(&(id, member)).cloned().unwrap_or_default()
    }

    /// `None` if the type leaves it open, or computes it.
    fn length(&self, array: Inst) -> Option<u32> {
        let constant = self
            .get(array.word(3))
            .ok()
            .filter(|constant| matches!(constant.opcode(), op::Constant | op::SpecConstant))?;
        let given = self.decoration(array.word(3), WHOLE, decoration::SpecId).and_then(|id| self.constants.get(&id));
        Some(given.copied().unwrap_or(constant.word(3)))
    }

    fn binding(&mut self, id: u32, storage: u32, ty: u32) -> Result<Binding, Error> {
        let outer = self.get(ty)?;
        let (count, ty) = match outer.opcode() {
            op::TypeArray | op::TypeRuntimeArray => {
                (self.length(outer).unwrap_or(OPEN_LENGTHS[1]), self.get(outer.word(2))?)
            }
            _ => (1, outer),
        };
        let is_uniform =
            storage == storage_class::Uniform && self.decoration(ty.word(1), WHOLE, decoration::BufferBlock).is_none();
        let kind = match ty.opcode() {
            op::TypeSampler => Kind::Sampler,
            op::TypeSampledImage => {
                Kind::Image(ImageType { usage: Usage::WithSampler, ..self.image(self.get(ty.word(2))?)? })
            }
            op::TypeImage => Kind::Image(self.image(ty)?),
            _ if is_uniform => Kind::Uniform(self.block(id, ty.word(1))?),
            _ => Kind::Storage(self.block(id, ty.word(1))?),
        };
        let name =
            Some(self.name(id, WHOLE)).filter(|name| !name.is_empty()).unwrap_or_else(|| self.name(ty.word(1), WHOLE));
        Ok(Binding { name, count: count.min(MAX_DESCRIPTORS), kind })
    }

    fn image(&self, ty: Inst) -> Result<ImageType, Error> {
        let kind = match (ty.word(3), ty.word(5) != 0, ty.word(6) != 0) {
            (dim::Buffer, ..) => None,
            (dim::Dim1D, is_arrayed, _) => Some(if is_arrayed { ImageKind::D1Array } else { ImageKind::D1 }),
            (dim::Dim3D, ..) => Some(ImageKind::D3),
            (dim::Cube, ..) => Some(ImageKind::Cube),
            (_, is_arrayed, false) => Some(if is_arrayed { ImageKind::D2Array } else { ImageKind::D2 }),
            (_, is_arrayed, true) => {
                Some(if is_arrayed { ImageKind::D2MultisampledArray } else { ImageKind::D2Multisampled })
            }
        };
        let (sampled, holds_depths) = (self.get(ty.word(2))?, ty.word(4) == 1);
        let number = match (sampled.opcode(), sampled.word(3)) {
            (op::TypeInt, 0) => Number::Unsigned,
            (op::TypeInt, _) => Number::Signed,
            _ => Number::Float,
        };
        let unnamed = TexelFormat { channels: if holds_depths { 1 } else { 4 }, bits: 32, number };
        let usage = match ty.word(7) {
            _ if ty.word(3) == dim::SubpassData => Usage::Attachment,
            2 => Usage::Storage,
            _ => Usage::Sampled,
        };
        let format = TexelFormat::named(&grammar::Kind::ImageFormat.show(ty.word(8))).unwrap_or(unnamed);
        Ok(ImageType { kind, format, usage, is_arrayed: ty.word(5) != 0, holds_depths })
    }

    fn block(&mut self, variable: u32, ty: u32) -> Result<Block, Error> {
        let mut members = Vec::new();
        self.add_members(&mut members, ty, &self.name(variable, WHOLE), &[0], Matrices::default(), 0)?;
        let end = |member: &Member| member.offsets.iter().max().map(|last| last.saturating_add(member.format.bytes()));
        match members.iter().filter_map(end).max().unwrap_or(0) {
            size @ ..MAX_BYTES => Ok(Block { size: size.next_multiple_of(16), members }),
            _ => Err(fault(format!("a block has more than {MAX_BYTES} bytes"))),
        }
    }

    /// `starts` are the offsets of all the copies of this type.
    fn add_members(
        &mut self,
        members: &mut Vec<Member>,
        id: u32,
        name: &str,
        starts: &[u32],
        matrices: Matrices,
        depth: u32,
    ) -> Result<(), Error> {
        let ty = self.get(id)?;
        match ty.opcode() {
            op::TypeStruct => {
                self.repeat(starts, 1, 0, depth)?;
                for (index, &member) in (0..).zip(ty.from(2)) {
                    let decoration = |kind| self.decoration(id, index, kind);
                    let starts: Vec<_> = starts
                        .iter()
                        .map(|start| start.saturating_add(decoration(decoration::Offset).unwrap_or(0)))
                        .collect();
                    let matrices = Matrices {
                        stride: decoration(decoration::MatrixStride).unwrap_or(16),
                        is_row_major: decoration(decoration::RowMajor).is_some(),
                    };
                    let own = self.name(id, index);
                    self.add_members(
                        members,
                        member,
                        if own.is_empty() { name } else { &own },
                        &starts,
                        matrices,
                        depth + 1,
                    )?;
                }
            }
            op::TypeArray | op::TypeRuntimeArray => {
                let (length, stride) =
                    (self.length(ty).unwrap_or(OPEN_LENGTHS[0]), self.decoration(id, WHOLE, decoration::ArrayStride));
                let starts = self.repeat(starts, length, stride.unwrap_or(0), depth)?;
                self.add_members(members, ty.word(2), name, &starts, matrices, depth + 1)?;
            }
            _ => {
                let (column, columns) =
                    if ty.opcode() == op::TypeMatrix { (self.get(ty.word(2))?, ty.word(3)) } else { (ty, 1) };
                let (scalar, rows) = if column.opcode() == op::TypeVector {
                    (self.get(column.word(2))?, column.word(3))
                } else {
                    (column, 1)
                };
                let format = match (scalar.opcode(), scalar.word(2)) {
                    (op::TypeFloat, bits @ (16 | 32 | 64)) => Format::plain(1, bits, Encoding::Sfloat),
                    (op::TypeInt, bits @ (8 | 16 | 32 | 64)) => {
                        Format::plain(1, bits, if scalar.word(3) == 0 { Encoding::Uint } else { Encoding::Sint })
                    }
                    (op::TypePointer, _) => Format::plain(1, 64, Encoding::Uint),
                    _ => Format::plain(1, 8, Encoding::Uint),
                };
                let mut strides = [matrices.stride, format.bytes()];
                strides.rotate_left(usize::from(matrices.is_row_major && columns > 1));
                let columns_at = self.repeat(starts, columns, strides[0], depth)?;
                let offsets = self.repeat(&columns_at, rows, strides[1], depth)?;
                members.push(Member { name: name.into(), format, shape: [rows, columns], offsets });
            }
        }
        Ok(())
    }

    /// The offsets of `count` elements at each of `starts`.
    fn repeat(&mut self, starts: &[u32], count: u32, stride: u32, depth: u32) -> Result<Vec<u32>, Error> {
        self.items = self.items.saturating_add(starts.len().saturating_mul(count as usize) + 1);
        if self.items > MAX_ITEMS || depth > MAX_DEPTH {
            return Err(fault(format!("blocks are filled only up to {MAX_ITEMS} items and {MAX_DEPTH} levels")));
        }
        Ok(starts
            .iter()
            .flat_map(|start| (0..count).map(|index| start.saturating_add(index.saturating_mul(stride))))
            .collect())
    }
}
