//! Types: how their values split into scalars, and where those lie in memory.

use madder_ir::{Layout, Space, Type};
use smallvec::SmallVec;

use super::ids::Def;
use super::images::TEXEL_POINTER_WORDS;
use super::{Cx, NONE, Span};
use crate::binary::Inst;
use crate::error::{Error, Result, ensure, invalid, unsupported};
use crate::grammar::{Kind, decoration, float_encoding, op, storage_class};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Has no values: void, or a function type.
    Void,
    Scalar,
    Vector,
    Matrix,
    Array,
    RuntimeArray,
    Struct,
    Pointer,
    /// The address of a descriptor, as are the next two; a sampled image has two.
    Image,
    Sampler,
    SampledImage,
    /// What `OpImageTexelPointer` gives.
    TexelPointer,
    /// A matrix that a subgroup holds together. Its scalars are this lane's share.
    Cooperative,
    /// A type that cannot be used.
    Refused,
}

/// What the scalars of a scalar, vector or matrix type are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    None,
    Bool,
    Int,
    Float,
    /// A float that is only converted, moved and multiplied in dot products.
    Encoded(madder_math::Number),
}

#[derive(Clone, Copy, Debug)]
pub struct Ty {
    pub id: u32,
    pub class: Class,
    pub number: Number,
    /// The width of its scalars, or of a pointer's base.
    pub scalar: Type,
    /// How many scalars a value has.
    pub scalars: u32,
    /// The types visited in splitting a value, which is the cost of doing so.
    pub weight: u32,
    /// A hash of the scalars' widths, equal for types whose values can stand for each other.
    pub shape: u32,
    pub layout: Layout,
    /// The element, column or pointee type; for a structure, its first member.
    pub element: u32,
    /// Elements, columns or members; for a pointer, its storage class.
    pub count: u32,
    pub stride: u32,
    /// Whether an integer type says that it is signed, which few instructions heed.
    pub is_signed: bool,
    /// Whether a pointer type leaves its pointee to each instruction.
    pub is_untyped: bool,
    /// Whether a member at any depth is so decorated.
    pub has_coherent: bool,
    pub has_volatile: bool,
    /// The offset of the instruction that declares an image, a cooperative matrix or what is refused.
    pub declaration: u32,
}

const VOID: Ty = Ty {
    id: 0,
    class: Class::Void,
    number: Number::None,
    scalar: Type::Void,
    scalars: 0,
    weight: 1,
    shape: 0,
    layout: Layout { size: 0, align: 1 },
    element: 0,
    count: 0,
    stride: 0,
    is_signed: false,
    is_untyped: false,
    has_coherent: false,
    has_volatile: false,
    declaration: 0,
};

/// The layout that a structure gives to the matrices in a member. A stride of zero is the natural one.
#[derive(Clone, Copy, Debug, Default)]
pub struct MatrixLayout {
    pub stride: u32,
    pub row_major: bool,
}

/// An element or a member.
#[derive(Clone, Copy, Debug, Default)]
pub struct Member {
    pub ty: u32,
    pub offset: u32,
    pub first_scalar: u32,
    pub matrix: MatrixLayout,
    pub volatile: bool,
    pub coherent: bool,
    pub read_only: bool,
}

/// One scalar of a value in memory.
#[derive(Clone, Copy, Debug)]
pub struct Leaf {
    pub ty: Type,
    pub offset: u32,
    /// A 32-bit physical pointer. Memory holds it as its 64-bit integer, so that zeroed bytes are a null pointer.
    pub is_short_pointer: bool,
}

impl Leaf {
    pub fn new(ty: Type, offset: u32) -> Leaf {
        Leaf { ty, offset, is_short_pointer: false }
    }
}

pub type Leaves = SmallVec<Leaf, 16>;

#[derive(Default)]
pub struct Types {
    all: Vec<Ty>,
    members: Vec<Member>,
}

impl std::ops::Index<u32> for Types {
    type Output = Ty;

    #[inline]
    fn index(&self, index: u32) -> &Ty {
        &self.all[index as usize]
    }
}

impl Types {
    /// Leaves only type 0, which is void and the type of every id that has none.
    pub fn reset(&mut self) {
        self.all.clear();
        self.all.push(VOID);
        self.members.clear();
    }

    /// An untyped pointer type that also knows the data type of a variable.
    pub fn with_pointee(&mut self, pointer: u32, pointee: u32) -> u32 {
        self.all.push(Ty { element: pointee, ..self[pointer] });
        self.all.len() as u32 - 1
    }

    pub fn members(&self, ty: &Ty) -> &[Member] {
        if ty.class == Class::Struct { &self.members[Span { start: ty.element, len: ty.count }.range()] } else { &[] }
    }

    /// The bytes between the elements of a vector, matrix or array.
    #[inline]
    pub fn stride(&self, ty: &Ty, matrix: MatrixLayout) -> u32 {
        match ty.class {
            Class::Matrix if matrix.row_major => ty.scalar.bytes(),
            Class::Matrix if matrix.stride != 0 => matrix.stride,
            Class::Vector if matrix.row_major => matrix.stride,
            _ => ty.stride,
        }
    }

    /// The element or member at `index`, if there is one.
    #[inline]
    pub fn member(&self, ty: &Ty, index: u32, matrix: MatrixLayout) -> Option<Member> {
        match ty.class {
            Class::Struct => self.members(ty).get(index as usize).copied(),
            Class::Vector | Class::Matrix | Class::Array | Class::Cooperative if index < ty.count => Some(Member {
                ty: ty.element,
                offset: index.wrapping_mul(self.stride(ty, matrix)),
                first_scalar: index.wrapping_mul(self[ty.element].scalars),
                matrix,
                ..Member::default()
            }),
            _ => None,
        }
    }

    #[inline]
    pub fn same_shape(&self, a: u32, b: u32) -> bool {
        a == b || (self[a].shape, self[a].scalars) == (self[b].shape, self[b].scalars)
    }

    /// Whether the type alone would misplace the scalars of a value with this layout.
    pub fn depends_on(&self, ty: &Ty, matrix: MatrixLayout) -> bool {
        match ty.class {
            Class::Vector => matrix.row_major,
            Class::Matrix => matrix.row_major || self.stride(ty, matrix) != ty.stride,
            Class::Array | Class::RuntimeArray => matrix.row_major || matrix.stride != 0,
            _ => false,
        }
    }

    /// The bytes from the start of a member to the end of its last scalar.
    fn extent(&self, member: &Member) -> u32 {
        let ty = &self[member.ty];
        match ty.class {
            Class::Matrix if member.matrix.row_major => member.matrix.stride.saturating_mul(self[ty.element].count),
            Class::Matrix if member.matrix.stride != 0 => member.matrix.stride.saturating_mul(ty.count),
            _ => ty.layout.size,
        }
    }
}

/// What a table holds for a binding of this class.
pub fn descriptor_kind(class: Class) -> madder_ir::DescriptorKind {
    use madder_ir::DescriptorKind::*;
    match class {
        Class::Image => Image,
        Class::Sampler => Sampler,
        Class::SampledImage => SampledImage,
        _ => Buffer,
    }
}

pub fn mix(shape: u32, more: u32) -> u32 {
    (shape.rotate_left(13) ^ more).wrapping_add(1).wrapping_mul(0x9e37_79b9)
}

fn round_up(size: u32, align: u32) -> u32 {
    size.checked_next_multiple_of(align).unwrap_or(u32::MAX)
}

fn scalar(number: Number, scalar: Type, size: u32) -> Ty {
    Ty {
        class: Class::Scalar,
        number,
        scalar,
        scalars: 1,
        shape: scalar as u32,
        layout: Layout { size, align: size },
        ..VOID
    }
}

/// Where a storage class lives.
pub fn space_of(storage: u32) -> Space {
    match storage {
        storage_class::Workgroup => Space::Shared,
        storage_class::Function | storage_class::Private => Space::Private,
        storage_class::Generic => Space::Generic,
        _ => Space::Global,
    }
}

pub fn is_buffer(storage: u32) -> bool {
    matches!(storage, storage_class::StorageBuffer | storage_class::Uniform)
}

impl Cx<'_> {
    pub(super) fn declare_type(&mut self, inst: Inst, offset: usize) -> Result<()> {
        let id = inst.word(1);
        let refused = Ty { class: Class::Refused, declaration: offset as u32, ..VOID };
        let sized = |number, narrowest| match Type::with_bits(inst.word(2)) {
            Some(ty) if (narrowest..=Type::B64).contains(&ty) => scalar(number, ty, ty.bytes()),
            _ => refused,
        };
        let descriptors = |class, count, declaration| {
            let size = if self.globals.has_tables { descriptor_kind(class).bytes() } else { 8 * count };
            let layout = Layout { size, align: 8 };
            Ty { class, scalars: count, layout, declaration, ..scalar(Number::None, Type::B64, 8) }
        };
        let ty = match inst.opcode() {
            op::TypeVoid | op::TypeFunction => VOID,
            op::TypeBool => scalar(Number::Bool, Type::Bool, self.bool_in_memory().bytes()),
            op::TypeInt => Ty { is_signed: inst.word(3) != 0, ..sized(Number::Int, Type::B8) },
            op::TypeFloat if inst.words().len() == 3 => sized(Number::Float, Type::B16),
            op::TypeFloat => {
                let kind = match inst.word(3) {
                    float_encoding::BFloat16KHR => Some(madder_math::Number::BFloat16),
                    float_encoding::Float8E4M3EXT => Some(madder_math::Number::E4M3),
                    float_encoding::Float8E5M2EXT => Some(madder_math::Number::E5M2),
                    _ => None,
                };
                kind.filter(|kind| kind.ty().bits() == inst.word(2))
                    .map_or(refused, |kind| sized(Number::Encoded(kind), Type::B8))
            }
            op::TypeVector | op::TypeMatrix | op::TypeArray | op::TypeRuntimeArray => self.sequence_type(inst)?,
            op::TypeStruct => self.struct_type(inst)?,
            op::TypeOpaque => VOID,
            op::TypeForwardPointer => self.pointer_type(id, inst.word(2), 0),
            op::TypeUntypedPointerKHR => Ty { is_untyped: true, ..self.pointer_type(id, inst.word(2), 0) },
            op::TypePointer if inst.word(2) == storage_class::Image => Ty {
                class: Class::TexelPointer,
                scalars: TEXEL_POINTER_WORDS,
                element: self.ids.type_index(inst.word(3))?,
                ..scalar(Number::None, Type::B32, 64)
            },
            op::TypePointer => {
                let ty = self.pointer_type(id, inst.word(2), self.ids.type_index(inst.word(3))?);
                if let Ok(forward) = self.ids.type_index(id) {
                    let forward = &mut self.types.all[forward as usize];
                    ensure!(
                        (forward.class, forward.count, forward.element) == (ty.class, ty.count, 0),
                        "%{id} is defined twice"
                    );
                    *forward = Ty { id, ..ty };
                    return Ok(());
                }
                ty
            }
            op::TypeImage => descriptors(Class::Image, 1, offset as u32),
            op::TypeSampler => descriptors(Class::Sampler, 1, 0),
            op::TypeSampledImage => {
                let image = &self.types[self.ids.type_index(inst.word(2))?];
                ensure!(image.class == Class::Image, "%{} is not an image type", image.id);
                descriptors(Class::SampledImage, 2, image.declaration)
            }
            op::TypeCooperativeMatrixKHR => self.cooperative_type(inst, offset).unwrap_or(refused),
            // Events stand for copies that have already finished.
            op::TypeEvent => scalar(Number::None, Type::B64, 8),
            _ => refused,
        };
        self.ids.declare(id, Def::Type, self.types.all.len() as u32)?;
        self.types.all.push(Ty { id, ..ty });
        Ok(())
    }

    pub(super) fn bool_in_memory(&self) -> Type {
        if self.globals.physical { Type::B8 } else { Type::B32 }
    }

    /// A physical pointer is one address. A logical one is a base and an offset, and may have a buffer's length.
    fn pointer_type(&self, id: u32, storage: u32, pointee: u32) -> Ty {
        let base = space_of(storage).address_type();
        let (scalars, size) = match storage {
            _ if self.globals.physical => (1, 8),
            storage_class::PhysicalStorageBuffer => (1, 8),
            _ => (2 + u32::from(is_buffer(storage) && self.globals.has_lengths), 16),
        };
        let stride = self.element_stride(id, pointee);
        let layout = Layout { size, align: 8 };
        Ty {
            class: Class::Pointer,
            scalars,
            layout,
            element: pointee,
            count: storage,
            stride,
            ..scalar(Number::None, base, 8)
        }
    }

    /// The step of an array or a pointer type. A structure with explicit offsets has no padding at its end.
    pub(super) fn element_stride(&self, id: u32, element: u32) -> u32 {
        let Layout { size, align } = self.types[element].layout;
        self.ids.decoration(id, decoration::ArrayStride).unwrap_or_else(|| round_up(size, align))
    }

    fn sequence_type(&mut self, inst: Inst) -> Result<Ty> {
        let element = self.ids.type_index(inst.word(2))?;
        let inner = self.types[element];
        if inner.class == Class::Refused {
            return Ok(inner);
        }
        let (class, count) = match inst.opcode() {
            op::TypeVector => (Class::Vector, inst.word(3)),
            op::TypeMatrix => (Class::Matrix, inst.word(3)),
            op::TypeArray => (Class::Array, self.constant_int(inst.word(3))?.try_into().unwrap_or(u32::MAX)),
            _ => (Class::RuntimeArray, 0),
        };
        let stride = self.element_stride(inst.word(1), element);
        let mut ty = Ty {
            class,
            scalars: inner.scalars.saturating_mul(count),
            weight: inner.weight.saturating_mul(count).saturating_add(1),
            shape: mix(inner.shape, count),
            layout: Layout { size: stride.saturating_mul(count), align: inner.layout.align },
            element,
            count,
            stride,
            ..inner
        };
        match class {
            Class::Vector => {
                // LLVM's own back end leaves some vectors of one.
                ensure!(inner.class == Class::Scalar && (1..=16).contains(&count), "a vector has 2 to 16 scalars");
                if self.globals.physical {
                    let size = inner.layout.size * count.next_power_of_two();
                    ty.layout = Layout { size, align: size };
                } else if count.is_power_of_two() {
                    ty.layout.align = (inner.layout.size * count).min(16);
                }
            }
            Class::Matrix => {
                let holds = inner.class == Class::Vector && inner.number == Number::Float && (2..=4).contains(&count);
                ensure!(holds, "a matrix has 2 to 4 columns of floats");
            }
            _ => ty.number = Number::None,
        }
        Ok(ty)
    }

    fn struct_type(&mut self, inst: Inst) -> Result<Ty> {
        let first = self.types.members.len();
        for &id in inst.from(2) {
            let ty = self.ids.type_index(id)?;
            if self.types[ty].class == Class::Refused {
                return Ok(self.types[ty]);
            }
            self.types.members.push(Member { ty, offset: NONE, ..Member::default() });
        }
        for found in self.ids.decorations(inst.word(1)) {
            let Some(member) = self.types.members[first..].get_mut(found.member as usize) else { continue };
            match found.kind {
                decoration::Offset => member.offset = found.value,
                decoration::MatrixStride => member.matrix.stride = found.value,
                decoration::RowMajor => member.matrix.row_major = true,
                decoration::Volatile => member.volatile = true,
                decoration::Coherent => member.coherent = true,
                decoration::NonWritable => member.read_only = true,
                _ => {}
            }
        }
        let packed = self.ids.has(inst.word(1), decoration::CPacked);
        let mut ty = Ty { class: Class::Struct, element: first as u32, count: inst.from(2).len() as u32, ..VOID };
        let mut explicit = false;
        for index in first..self.types.members.len() {
            let mut member = self.types.members[index];
            let inner = self.types[member.ty];
            let align = if packed { 1 } else { inner.layout.align };
            explicit = member.offset != NONE;
            if !explicit {
                member.offset = round_up(ty.layout.size, align);
            }
            member.first_scalar = ty.scalars;
            ty.has_coherent |= member.coherent || inner.has_coherent;
            ty.has_volatile |= member.volatile || inner.has_volatile;
            ty.layout.size = ty.layout.size.max(member.offset.saturating_add(self.types.extent(&member)));
            ty.layout.align = ty.layout.align.max(align);
            ty.scalars = ty.scalars.saturating_add(inner.scalars);
            ty.weight = ty.weight.saturating_add(inner.weight);
            ty.shape = mix(mix(ty.shape, inner.shape), inner.scalars);
            self.types.members[index] = member;
        }
        if !explicit {
            ty.layout.size = round_up(ty.layout.size, ty.layout.align);
        }
        Ok(ty)
    }

    /// The type at an index, if it can be used.
    #[inline]
    pub(super) fn usable(&self, index: u32) -> Result<&Ty> {
        let ty = &self.types[index];
        if ty.class == Class::Refused { Err(self.refused_type(ty)) } else { Ok(ty) }
    }

    #[cold]
    fn refused_type(&self, ty: &Ty) -> Error {
        let Ok(inst) = Inst::at(self.words, ty.declaration as usize) else {
            return invalid!("%{} is not a type", ty.id);
        };
        match (inst.opcode(), inst.from(3)) {
            (op::TypeFloat, &[encoding]) => unsupported!("{} floats", Kind::FPEncoding.show(encoding)),
            (op::TypeFloat, _) => unsupported!("{}-bit floats", inst.word(2)),
            (op::TypeInt, _) => unsupported!("{}-bit integers", inst.word(2)),
            (op::TypeCooperativeMatrixKHR, _) if let Err(error) = self.cooperative_type(inst, 0) => error,
            (opcode, _) => super::instruction::refusal(opcode),
        }
    }

    /// The scalars of a type, in order.
    pub(super) fn leaves(&mut self, index: u32, matrix: MatrixLayout) -> Result<Leaves> {
        self.spend(self.usable(index)?.weight.max(self.types[index].scalars) as usize)?;
        let mut leaves = Leaves::new();
        // Each entry is a type, and the next of its members to visit.
        let mut stack = SmallVec::<(Member, u32), 8>::new();
        stack.push((Member { ty: index, matrix, ..Member::default() }, 0));
        while let Some((outer, next)) = stack.pop() {
            let ty = &self.types[outer.ty];
            let leaf = |ty, offset: u32| Leaf::new(ty, outer.offset.wrapping_add(offset));
            match ty.class {
                Class::Matrix | Class::Array | Class::Struct => {
                    if let Some(member) = self.types.member(ty, next, outer.matrix) {
                        let offset = outer.offset.wrapping_add(member.offset);
                        stack.extend([(outer, next + 1), (Member { offset, ..member }, 0)]);
                    }
                }
                Class::Pointer => {
                    let is_short_pointer = self.globals.physical && ty.scalar == Type::B32;
                    let parts =
                        [Leaf { is_short_pointer, ..leaf(ty.scalar, 0) }, leaf(Type::B32, 8), leaf(Type::B32, 12)];
                    leaves.extend(&parts[..ty.scalars as usize]);
                }
                _ => {
                    let stride = if ty.number != Number::None { self.types.stride(ty, outer.matrix) } else { 8 };
                    leaves.extend((0..ty.scalars).map(|index| leaf(ty.scalar, index.wrapping_mul(stride))));
                }
            }
        }
        Ok(leaves)
    }

    /// The widths of a type's scalars, in order.
    pub(super) fn widths(&mut self, index: u32) -> Result<impl Iterator<Item = Type> + use<>> {
        Ok(self.leaves(index, MatrixLayout::default())?.into_iter().map(|leaf| leaf.ty))
    }
}
