//! Pointers: what they lead to, where global variables are, and address arithmetic.

use madder_ir::{
    Access, Builder, Builtin, DescriptorKind, IntCond, Layout, Op, Scope, Space, Stage, TASK_PAYLOAD_BYTES, Type,
    Value, WrapFlags,
};

use super::globals::Variable;
use super::ids::Def;
use super::interface::Interface;
use super::signature::Descriptors;
use super::types::{Class, MatrixLayout, Number, Ty, is_buffer, space_of};
use super::values::Want;
use super::{Cx, NONE, some};
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::grammar::{Kind, decoration, op, storage_class};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Memory,
    /// The frame's cells, from this one on.
    Cells(u32),
    /// The builder's variables, from this one on.
    Variables(u32),
    /// A built-in. The base, if there is one, picks a component.
    Builtin(u32),
    /// The array of descriptors of this binding.
    Descriptors(u32),
    /// An input or an output of a graphics stage. The base is its vertex, and the offset its slot.
    Interface(Interface),
}

/// What is known of a pointer without running the program.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub place: Place,
    pub pointee: u32,
    pub access: Access,
    pub matrix: MatrixLayout,
    /// Whether all of its variable is zero, and stays so.
    pub zeros: bool,
}

/// A pointer. The values that it lacks are `Value::NONE`: a physical pointer has only a base.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub target: Target,
    pub base: Value,
    pub offset: Value,
    /// The bytes in its buffer.
    pub length: Value,
}

impl Pointer {
    pub fn at(place: Place, pointee: u32) -> Pointer {
        let target = Target {
            place,
            pointee,
            access: Access::new(Space::Private, 1),
            matrix: MatrixLayout::default(),
            zeros: false,
        };
        Pointer { target, base: Value::NONE, offset: Value::NONE, length: Value::NONE }
    }

    /// Forgets the alignment that a step of some multiple of `bytes` would not keep.
    pub fn misalign(&mut self, bytes: u64) {
        self.target.access.align_log2 = self.target.access.align_log2.min(bytes.trailing_zeros() as u8);
    }

    /// Notes that the address is a multiple of `bytes`.
    pub fn align(&mut self, bytes: u32) {
        self.target.access.align_log2 = self.target.access.align_log2.max(Access::new(Space::Global, bytes).align_log2);
    }
}

impl Cx<'_> {
    #[inline]
    pub(super) fn pointer(&mut self, id: u32) -> Result<Pointer> {
        let span = self.operand(id)?;
        let entry = self.ids.get(id);
        let target = match some(entry.pointer) {
            Some(index) => self.frame.pointers[index as usize],
            None => self.unknown_target(id)?,
        };
        let part = |index: u32| if index < span.len { self.pool[(span.start + index) as usize] } else { Value::NONE };
        Ok(Pointer { target, base: part(0), offset: part(1), length: part(2) })
    }

    /// All that a pointer's type tells.
    fn unknown_target(&self, id: u32) -> Result<Target> {
        let ty = &self.types[self.ids.get(id).ty];
        ensure!(ty.class == Class::Pointer, "%{id} is not a pointer");
        let mut access = Access::new(space_of(ty.count), 1);
        match ty.count {
            storage_class::UniformConstant | storage_class::PushConstant => access.invariant = true,
            storage_class::StorageBuffer | storage_class::Uniform if self.globals.has_coherent => {
                access.scope = Scope::Device
            }
            storage_class::StorageBuffer | storage_class::Uniform | storage_class::PhysicalStorageBuffer => {}
            storage_class::Workgroup..=storage_class::Generic => {}
            storage_class::TaskPayloadWorkgroupEXT => access.scope = Scope::Device,
            storage => return Err(unsupported!("a variable pointer to {} storage", Kind::StorageClass.show(storage))),
        }
        Ok(Target { place: Place::Memory, pointee: ty.element, access, matrix: MatrixLayout::default(), zeros: false })
    }

    pub(super) fn define_pointer(&mut self, id: u32, pointer: Pointer) -> Result<()> {
        let first = self.pool.len();
        self.pool
            .extend([pointer.base, pointer.offset, pointer.length].into_iter().take_while(|&part| part != Value::NONE));
        self.define_from(id, first)?;
        self.ids.get_mut(id).pointer = self.frame.pointers.len() as u32;
        self.frame.pointers.push(pointer.target);
        Ok(())
    }

    /// A pointer to memory at `base`, in the form that the module's pointers have.
    pub(super) fn pointer_to(&mut self, pointee: u32, access: Access, base: Value) -> Pointer {
        let mut pointer = Pointer { base, ..Pointer::at(Place::Memory, pointee) };
        pointer.target.access = access;
        if !self.globals.physical {
            pointer.offset = self.b.u32(0);
        }
        pointer
    }

    pub(super) fn data_pointer(&mut self, pointee: u32, offset: u32, align: u32, writable: bool) -> Pointer {
        let base = self.b.data_addr(writable);
        let mut pointer =
            self.pointer_to(pointee, Access { invariant: !writable, ..Access::new(Space::Global, align) }, base);
        self.advance(&mut pointer, offset.into());
        pointer
    }

    /// Defines the id of a global variable for the current scope.
    pub(super) fn define_global(&mut self, index: u32) -> Result<()> {
        let variable = self.globals.variables[index as usize];
        let Variable { id, storage, pointee, .. } = variable;
        let builtin = self.ids.decoration(id, decoration::BuiltIn);
        let mut pointer = match storage {
            _ if let Some(pointer) = self.interface_pointer(variable)? => pointer,
            _ if let Some(builtin) = builtin => Pointer::at(Place::Builtin(builtin), pointee),
            storage_class::PushConstant if !self.globals.physical => {
                self.argument_pointer(pointee, self.globals.push_offset)
            }
            storage_class::Workgroup => self.shared_pointer(index)?,
            storage_class::TaskPayloadWorkgroupEXT
                if matches!(self.frame.environment.stage, Stage::Task | Stage::Mesh) =>
            {
                if self.usable(pointee)?.layout.size > TASK_PAYLOAD_BYTES {
                    return Err(unsupported!("a task payload of more than {TASK_PAYLOAD_BYTES} bytes"));
                }
                let base = self.b.builtin(Builtin::TaskPayload);
                self.pointer_to(pointee, Access { scope: Scope::Device, ..Access::new(Space::Global, 16) }, base)
            }
            storage_class::UniformConstant | storage_class::CrossWorkgroup if self.globals.physical => {
                self.program_pointer(index)?
            }
            _ if is_buffer(storage) && !self.globals.physical => {
                match self.globals.bindings[variable.home as usize].descriptors {
                    Descriptors::One => self.buffer_pointer(variable.home, pointee, None)?,
                    _ => Pointer::at(Place::Descriptors(variable.home), pointee),
                }
            }
            storage_class::UniformConstant => self.opaque_pointer(variable)?,
            _ => return Err(unsupported!("{} variables ({})", Kind::StorageClass.show(storage), self.describe(id))),
        };
        // On an image, these describe the texels and not the descriptor.
        if self.globals.has_coherent && storage != storage_class::UniformConstant {
            qualify(&mut pointer, self.ids.has(id, decoration::Coherent), self.ids.has(id, decoration::Volatile));
        }
        self.define_pointer(id, pointer)
    }

    fn shared_pointer(&mut self, index: u32) -> Result<Pointer> {
        let Variable { id, pointee, home, initializer, .. } = self.globals.variables[index as usize];
        let layout = self.variable_layout(id, pointee)?;
        if initializer != 0 && !matches!(self.ids.get(initializer).def, Def::Undef | Def::Null) {
            return Err(unsupported!("a first value other than null for the Workgroup variable {}", self.describe(id)));
        }
        let number = some(home).unwrap_or_else(|| {
            // Blocks with explicit layouts all start at one address.
            let is_block = self.ids.has(self.types[pointee].id, decoration::Block);
            let fresh = self.module.shared.len() as u32;
            let number = if is_block { *self.globals.shared_block.get_or_insert(fresh) } else { fresh };
            match self.module.shared.get_mut(number as usize) {
                Some(known) => {
                    *known = Layout { size: known.size.max(layout.size), align: known.align.max(layout.align) }
                }
                None => self.module.shared.push(layout),
            }
            number
        });
        self.globals.variables[index as usize].home = number;
        let base = self.b.shared_addr(number);
        Ok(self.pointer_to(pointee, Access::new(Space::Shared, layout.align), base))
    }

    /// A pointer to one of OpenCL's program-scope variables.
    fn program_pointer(&mut self, index: u32) -> Result<Pointer> {
        let Variable { id, storage, pointee, home, initializer } = self.globals.variables[index as usize];
        let (natural, is_constant) = (self.usable(pointee)?.layout, storage != storage_class::CrossWorkgroup);
        let writable = !is_constant || self.needs_code(initializer);
        let asked = self.asked_alignment(id);
        let layout = Layout { align: natural.align.max(asked.unwrap_or(1)).clamp(4, 256), ..natural };
        if home == NONE {
            if initializer == 0 && self.ids.has(id, decoration::LinkageAttributes) {
                return Err(unsupported!("the variable {}, which is not defined", self.describe(id)));
            }
            let offset = self.reserve_data(layout, writable)?;
            self.globals.variables[index as usize].home = offset;
            self.fill_data(offset, initializer, writable)?;
        }
        let mut pointer =
            self.data_pointer(pointee, self.globals.variables[index as usize].home, layout.align, writable);
        pointer.target.access.invariant = is_constant;
        pointer.target.zeros = !writable && self.ids.get(initializer).def == Def::Null;
        Ok(pointer)
    }

    /// A pointer to the addresses of an image's or a sampler's descriptors, which the host passes.
    fn opaque_pointer(&mut self, Variable { id, pointee, home, .. }: Variable) -> Result<Pointer> {
        let (binding, outer) = (self.globals.bindings[home as usize], *self.usable(pointee)?);
        let class = if binding.descriptors == Descriptors::One { outer.class } else { self.types[outer.element].class };
        if !matches!(class, Class::Image | Class::Sampler | Class::SampledImage) {
            return Err(unsupported!(
                "{}, which is not an image, a sampler or a plain array of them",
                self.describe(id)
            ));
        }
        let is_half = binding.class == Class::SampledImage && class != Class::SampledImage;
        match binding.descriptors {
            descriptors if self.globals.has_tables && (descriptors == Descriptors::One || !is_half) => {
                let table = self.b.kernel_arg(Type::B64, binding.offset);
                let mut pointer =
                    self.pointer_to(pointee, Access { invariant: true, ..Access::new(Space::Global, 16) }, table);
                self.advance(
                    &mut pointer,
                    if is_half && class == Class::Sampler { DescriptorKind::Image.bytes().into() } else { 0 },
                );
                Ok(pointer)
            }
            Descriptors::One if is_half && class == Class::Sampler => {
                Ok(self.argument_pointer(pointee, binding.offset + 8))
            }
            Descriptors::One => Ok(self.argument_pointer(pointee, binding.offset)),
            _ if is_half => Err(unsupported!("arrays of images and of samplers that share a binding")),
            Descriptors::Sized(_) => Ok(self.argument_pointer(pointee, binding.offset)),
            Descriptors::Unsized => {
                let table = self.b.kernel_arg(Type::B64, binding.offset);
                Ok(self.pointer_to(pointee, Access { invariant: true, ..Access::new(Space::Global, 8) }, table))
            }
        }
    }

    /// The start of a binding's buffer, or of one in its array.
    fn buffer_pointer(&mut self, binding: u32, pointee: u32, element: Option<Value>) -> Result<Pointer> {
        let binding = self.globals.bindings[binding as usize];
        let constant = Access { invariant: true, ..Access::new(Space::Global, 4) };
        let element = element.map(|element| match binding.descriptors {
            Descriptors::Sized(count) if self.options.robust => {
                self.b.binary_imm(Op::UMin, element, count.saturating_sub(1).into())
            }
            _ => element,
        });
        if self.globals.has_tables {
            let (base, length) = self.read_buffer_descriptor(binding.offset, element);
            let pointer = self.pointer_to(pointee, Access { invariant: binding.read_only, ..constant }, base);
            return Ok(Pointer { length: if self.globals.has_lengths { length } else { Value::NONE }, ..pointer });
        }
        let mut read = |ty: Type, offset: u32| {
            let Some(element) = element else { return self.b.kernel_arg(ty, offset) };
            let scaled = self.b.binary_imm(Op::IMul, element, ty.bytes().into());
            let (table, offset) = match binding.descriptors {
                Descriptors::Unsized => (self.b.kernel_arg(Type::B64, offset), scaled),
                _ => (self.b.builtin(Builtin::KernelArgAddr), self.b.binary_imm(Op::IAdd, scaled, offset.into())),
            };
            self.b.load(ty, constant, table, offset)
        };
        let (base, length) =
            (read(Type::B64, binding.offset), some(binding.length_offset).map(|offset| read(Type::B32, offset)));
        let mut pointer = self.pointer_to(pointee, Access { invariant: binding.read_only, ..constant }, base);
        if self.globals.has_lengths {
            if binding.descriptors == Descriptors::Unsized && binding.measured {
                return Err(unsupported!("the lengths of the buffers in an unsized array of descriptors"));
            }
            pointer.length = length.unwrap_or_else(|| self.b.u32(u32::MAX));
        }
        Ok(pointer)
    }

    /// Whether accesses through the pointer are checked against its buffer's length.
    pub(super) fn is_checked(&self, pointer: &Pointer) -> bool {
        self.options.robust && pointer.length != Value::NONE
    }

    /// Adds a step to the offset. Steps within a logical object cannot wrap; checked ones must not.
    fn add_offset(&mut self, pointer: &mut Pointer, step: Value) {
        pointer.offset = match self.is_checked(pointer) {
            true => self.b.binary(Op::UAddSat, pointer.offset, step),
            false => self.b.emit(Op::IAdd, Type::B32, WrapFlags::NO_UNSIGNED_WRAP.bits(), &[pointer.offset, step]),
        };
    }

    /// Moves a pointer to memory forward by a constant.
    pub(super) fn advance(&mut self, pointer: &mut Pointer, bytes: u64) {
        if bytes == 0 {
            return;
        }
        pointer.misalign(bytes);
        if pointer.offset == Value::NONE {
            let step = self.b.constant(self.b.ty(pointer.base), bytes);
            pointer.base = add_to_address(self.b, pointer.target.access.space, pointer.base, step);
        } else {
            let step = self.b.u32(bytes.try_into().unwrap_or(u32::MAX));
            self.add_offset(pointer, step);
        }
    }

    /// Moves a pointer to memory by a signed number of strides. Only a step `within` an object is never negative.
    pub(super) fn advance_by(&mut self, pointer: &mut Pointer, index: Value, stride: u32, within: bool) {
        pointer.misalign(stride.into());
        if pointer.offset == Value::NONE || !within {
            let part = if pointer.offset == Value::NONE { &mut pointer.base } else { &mut pointer.offset };
            let index = self.b.resize(self.b.ty(*part), index, true);
            let step = self.b.binary_imm(Op::IMul, index, stride.into());
            *part = add_to_address(self.b, pointer.target.access.space, *part, step);
            return;
        }
        let mut index = self.b.resize(self.b.ty(index).max(Type::B32), index, true);
        if self.is_checked(pointer) {
            index = self.b.binary_imm(Op::UMin, index, (u32::MAX / stride.max(1)).into());
        }
        let operands = [self.b.resize(Type::B32, index, true), self.b.u32(stride)];
        let step = self.b.emit(Op::IMul, Type::B32, WrapFlags::NO_UNSIGNED_WRAP.bits(), &operands);
        self.add_offset(pointer, step);
    }

    /// The pointer that an instruction starts from, and its word. An untyped instruction first says what it leads to.
    fn base_operand(&mut self, inst: Inst, is_untyped: bool) -> Result<(Pointer, usize)> {
        if !is_untyped {
            return Ok((self.pointer(inst.word(3))?, 3));
        }
        let mut pointer = self.pointer(inst.word(4))?;
        self.reinterpret(&mut pointer, self.ids.type_index(inst.word(3))?)?;
        Ok((pointer, 4))
    }

    /// Makes an untyped pointer lead to a type.
    pub(super) fn reinterpret(&self, pointer: &mut Pointer, pointee: u32) -> Result<()> {
        let is_in_values = matches!(pointer.target.place, Place::Cells(_) | Place::Variables(_));
        ensure!(!is_in_values || pointer.target.pointee == pointee, "the pointer has the wrong type");
        pointer.target.pointee = pointee;
        Ok(())
    }

    pub(super) fn access_chain(&mut self, inst: Inst) -> Result<()> {
        let is_untyped = inst.opcode() >= op::UntypedAccessChainKHR;
        let (mut pointer, base) = self.base_operand(inst, is_untyped)?;
        let (mut base_type, mut indices) = (self.types[self.ids.get(inst.word(base)).ty], inst.from(base + 1));
        if is_untyped {
            base_type.stride = self.element_stride(base_type.id, pointer.target.pointee);
        }
        let steps_pointer = matches!(inst.opcode(), op::PtrAccessChain | op::InBoundsPtrAccessChain);
        if steps_pointer || inst.opcode() >= op::UntypedPtrAccessChainKHR {
            if self.known(indices[0]) != Some(0) {
                ensure!(pointer.target.place == Place::Memory, "the base is not an element of an array");
                let index = self.scalar(indices[0], Want::Int)?;
                self.advance_by(&mut pointer, index, base_type.stride, false);
            }
            indices = &indices[1..];
        }
        // Constant steps are added once, at the end, where an instruction's offset field can take them.
        let mut bytes = 0u64;
        for &index in indices {
            let ty = *self.usable(pointer.target.pointee)?;
            let known = self.known_index(index);
            match (pointer.target.place, known.and_then(|index| self.types.member(&ty, index, pointer.target.matrix))) {
                (Place::Memory, Some(member)) => {
                    bytes += u64::from(member.offset);
                    (pointer.target.pointee, pointer.target.matrix) = (member.ty, member.matrix);
                    qualify(&mut pointer, member.coherent, member.volatile);
                }
                (Place::Cells(first), Some(member)) => {
                    pointer = Pointer::at(Place::Cells(first + member.first_scalar), member.ty)
                }
                (Place::Variables(first), Some(member)) => {
                    pointer = Pointer::at(Place::Variables(first + member.first_scalar), member.ty)
                }
                (Place::Interface(_), _) => {
                    let index = self.dword(index)?;
                    pointer = self.interface_part(&pointer, index)?;
                }
                _ => self.index_dynamically(&mut pointer, &ty, index)?,
            }
        }
        self.advance(&mut pointer, bytes);
        let result = &self.types[self.ids.get(inst.word(2)).ty];
        ensure!((result.class, result.count) == (Class::Pointer, base_type.count), "the result has the wrong type");
        if result.element != pointer.target.pointee && !result.is_untyped {
            // LLVM's own back end gives a chain whatever pointer type its users want.
            if self.globals.physical && pointer.target.place == Place::Memory {
                pointer.target.pointee = result.element;
            }
            ensure!(self.types.same_shape(result.element, pointer.target.pointee), "the result has the wrong type");
        }
        self.define_pointer(inst.word(2), pointer)
    }

    fn index_dynamically(&mut self, pointer: &mut Pointer, ty: &Ty, id: u32) -> Result<()> {
        let is_sequence =
            matches!(ty.class, Class::Vector | Class::Matrix | Class::Array | Class::RuntimeArray | Class::Cooperative);
        ensure!(is_sequence, "%{id} names no member of %{}", ty.id);
        match pointer.target.place {
            Place::Memory => {
                let mut index = self.scalar(id, Want::Int)?;
                // A bound keeps an index into a row of a private array from seeming to reach the other rows.
                let is_private = !self.globals.physical && pointer.target.access.space == Space::Private;
                if is_private && self.b.bits(pointer.offset).is_none() && (1..=MAX_BOUNDED_ROW).contains(&ty.count) {
                    index = self.b.binary_imm(Op::UMin, index, (ty.count - 1).into());
                }
                self.advance_by(pointer, index, self.types.stride(ty, pointer.target.matrix), true);
            }
            Place::Builtin(_) => pointer.base = self.dword(id)?,
            Place::Descriptors(binding) => {
                if self.types[ty.element].class != Class::Struct {
                    return Err(unsupported!("an array of arrays of descriptors"));
                }
                let (array, element) = (pointer.target.access, self.dword(id)?);
                *pointer = self.buffer_pointer(binding, ty.element, Some(element))?;
                qualify(pointer, array.scope == Scope::Device, array.volatile);
            }
            Place::Cells(_) | Place::Variables(_) | Place::Interface(_) => {
                return Err(invalid!("the base has the wrong type"));
            }
        }
        pointer.target.pointee = ty.element;
        Ok(())
    }

    pub(super) fn array_length(&mut self, inst: Inst) -> Result<()> {
        let (pointer, base) = self.base_operand(inst, inst.opcode() != op::ArrayLength)?;
        let member = self.types.members(&self.types[pointer.target.pointee]).get(inst.word(base + 1) as usize);
        let member =
            member.filter(|member| self.types[member.ty].class == Class::RuntimeArray && pointer.length != Value::NONE);
        let member = member.ok_or_else(|| invalid!("the member is not a buffer's runtime array"))?;
        let start = self.b.binary_imm(Op::IAdd, pointer.offset, member.offset.into());
        let bytes = self.b.binary(Op::USubSat, pointer.length, start);
        let count = self.b.binary_imm(Op::UDiv, bytes, self.types[member.ty].stride.max(1).into());
        let count = self.b.resize(self.result_width(inst, Number::Int)?, count, false);
        self.define_values(inst.word(2), &[count])
    }

    /// A pointer to memory as one address, with its space.
    pub(super) fn address(&mut self, id: u32) -> Result<(Value, Space)> {
        let pointer = self.pointer(id)?;
        ensure!(pointer.target.place == Place::Memory, "%{id} has no address");
        if pointer.offset == Value::NONE {
            return Ok((pointer.base, pointer.target.access.space));
        }
        let offset = self.b.resize(self.b.ty(pointer.base), pointer.offset, false);
        Ok((self.b.iadd(pointer.base, offset), pointer.target.access.space))
    }

    pub(super) fn pointer_to_integer(&mut self, id: u32) -> Result<Value> {
        let (address, space) = self.address(id)?;
        Ok(if space.address_type() == Type::B64 { address } else { widen_address(self.b, address) })
    }

    /// The inverse of [`pointer_to_integer`](Self::pointer_to_integer), defining the instruction's result.
    pub(super) fn integer_to_pointer(&mut self, inst: Inst, integer: Value) -> Result<()> {
        let address = match self.result_space(inst)?.address_type() {
            Type::B32 => narrow_address(self.b, integer),
            wide => self.b.resize(wide, integer, false),
        };
        self.define_values(inst.word(2), &[address])
    }

    fn result_space(&self, inst: Inst) -> Result<Space> {
        let ty = &self.types[self.ids.get(inst.word(2)).ty];
        ensure!(ty.class == Class::Pointer, "the result is not a pointer");
        Ok(space_of(ty.count))
    }

    /// Any cast from one pointer type to another.
    pub(super) fn cast_pointer(&mut self, inst: Inst) -> Result<()> {
        let (mut pointer, to) = (self.pointer(inst.word(3))?, self.result_space(inst)?);
        let (from, result) = (self.types[self.ids.get(inst.word(3)).ty], self.types[self.ids.get(inst.word(2)).ty]);
        if from.count == result.count {
            // The scan has put a variable in memory if anything is done with it as another type.
            pointer.target.pointee = result.element;
            return self.define_pointer(inst.word(2), pointer);
        }
        let (address, from) = self.address(inst.word(3))?;
        let address = match (from, to) {
            _ if from == to => address,
            (_, Space::Generic) => self.b.emit(Op::ToGeneric, Type::B64, from as u16, &[address]),
            (Space::Generic, _) => {
                let cast = self.b.emit(Op::FromGeneric, to.address_type(), to as u16, &[address]);
                if inst.opcode() == op::GenericCastToPtrExplicit {
                    let fits = self.b.emit(Op::InSpace, Type::Bool, to as u16, &[address]);
                    let null = self.b.constant(to.address_type(), to.null());
                    self.b.select(fits, cast, null)
                } else {
                    cast
                }
            }
            _ => return Err(invalid!("a cast between two named address spaces")),
        };
        self.define_values(inst.word(2), &[address])
    }

    /// `OpPtrEqual`, `OpPtrNotEqual` and `OpPtrDiff`.
    pub(super) fn compare_pointers(&mut self, inst: Inst) -> Result<()> {
        let ((a, space), (b, other)) = (self.address(inst.word(3))?, self.address(inst.word(4))?);
        ensure!(space == other, "the pointers have different storage classes");
        let result = match inst.opcode() {
            op::PtrEqual => self.b.icmp(IntCond::EQ, a, b),
            op::PtrNotEqual => self.b.icmp(IntCond::NE, a, b),
            _ => {
                let bytes = self.b.isub(a, b);
                let count =
                    self.b.binary_imm(Op::SDiv, bytes, self.types[self.ids.get(inst.word(3)).ty].stride.max(1).into());
                self.b.resize(self.result_width(inst, Number::Int)?, count, true)
            }
        };
        self.define_values(inst.word(2), &[result])
    }
}

/// A sum that is marked as an address keeps a generic pointer's origin in sight.
pub fn add_to_address(b: &mut Builder, space: Space, address: Value, bytes: Value) -> Value {
    let flags = if space == Space::Generic { WrapFlags::ADDRESS } else { WrapFlags::empty() };
    b.emit(Op::IAdd, b.ty(address), flags.bits(), &[address, bytes])
}

/// A 32-bit address as a 64-bit integer. Null is zero, so any other is off by a constant that keeps alignment.
pub fn widen_address(b: &mut Builder, address: Value) -> Value {
    let (is_null, zero) = (b.icmp_imm(IntCond::EQ, address, Space::Shared.null()), b.u32(0));
    let biased = b.binary_imm(Op::IAdd, address, SHORT_ADDRESS_BIAS);
    let low = b.select(is_null, zero, biased);
    b.resize(Type::B64, low, false)
}

/// The inverse of [`widen_address`].
pub fn narrow_address(b: &mut Builder, integer: Value) -> Value {
    let low = b.resize(Type::B32, integer, false);
    let (is_null, null) = (b.icmp_imm(IntCond::EQ, low, 0), b.constant(Type::B32, Space::Shared.null()));
    let unbiased = b.binary_imm(Op::ISub, low, SHORT_ADDRESS_BIAS);
    b.select(is_null, null, unbiased)
}

/// A longer row stays in memory anyway if its index is not constant.
const MAX_BOUNDED_ROW: u32 = 16;
const SHORT_ADDRESS_BIAS: u64 = 1 << 24;

pub fn qualify(pointer: &mut Pointer, coherent: bool, volatile: bool) {
    let access = &mut pointer.target.access;
    if (coherent || volatile) && access.space != Space::Shared {
        (access.scope, access.invariant) = (Scope::Device, false);
    }
    access.volatile |= volatile;
}
