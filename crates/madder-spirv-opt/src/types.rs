//! Questions about types and constants.

use madder_ir::Type;
use madder_spirv::grammar::{op, storage_class};

use crate::module::{Id, Module, Words, among};

/// A scalar type that constants can be computed in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    Int(u32),
    Float(u32),
}

impl Scalar {
    pub fn width(self) -> u32 {
        match self {
            Scalar::Bool => 1,
            Scalar::Int(width) | Scalar::Float(width) => width,
        }
    }

    pub fn ty(self) -> Type {
        Type::with_bits(self.width()).expect("a scalar has the width of a type")
    }
}

/// How far into nested types a search goes.
const MAX_DEPTH: u32 = 8;

impl Module {
    /// A vector's component; any other type itself.
    pub fn component_type(&self, ty: Id) -> Id {
        if self.is_vector(ty) { self.arg(ty, 0) } else { ty }
    }

    pub fn is_vector(&self, ty: Id) -> bool {
        self[ty].op == op::TypeVector && (1..=16).contains(&self.literal(ty, 1))
    }

    /// The components of a vector; 1 for any other type.
    pub fn lanes(&self, ty: Id) -> u32 {
        if self.is_vector(ty) { self.literal(ty, 1) } else { 1 }
    }

    #[inline]
    pub fn scalar(&self, ty: Id) -> Option<Scalar> {
        match (self[ty].op, self.args(ty)) {
            (op::TypeBool, _) => Some(Scalar::Bool),
            (op::TypeInt, &[width @ (8 | 16 | 32 | 64), _]) => Some(Scalar::Int(width)),
            (op::TypeFloat, &[width @ (16 | 32 | 64)]) => Some(Scalar::Float(width)),
            _ => None,
        }
    }

    /// The number of parts of a composite, if it is known.
    pub fn length(&self, ty: Id) -> Option<u32> {
        match self[ty].op {
            op::TypeVector | op::TypeMatrix => Some(self.literal(ty, 1)),
            op::TypeArray => self.bits(self.arg(ty, 1))?.try_into().ok(),
            op::TypeStruct => Some(self.args(ty).len() as u32),
            _ => None,
        }
    }

    pub fn part_type(&self, ty: Id, index: u32) -> Id {
        self.arg(ty, if self[ty].op == op::TypeStruct { index as usize } else { 0 })
    }

    /// The storage class of a pointer value.
    pub fn class_of(&self, pointer: Id) -> u32 {
        self.literal(self[pointer].ty, 0)
    }

    pub fn pointee(&self, pointer: Id) -> Id {
        self.arg(self[pointer].ty, 1)
    }

    /// Whether values of a type can be chosen between at run time.
    pub fn is_data(&self, ty: Id) -> bool {
        self.traits.has_addresses && self[ty].op == op::TypePointer || self.is_data_within(ty, MAX_DEPTH, &mut 256)
    }

    fn is_data_within(&self, ty: Id, depth: u32, steps: &mut u32) -> bool {
        *steps = steps.saturating_sub(1);
        match self[ty].op {
            op::TypeBool..=op::TypeMatrix | op::TypeCooperativeMatrixKHR => true,
            op::TypePointer => self.traits.has_addresses || self.literal(ty, 0) == storage_class::PhysicalStorageBuffer,
            _ if depth == 0 || *steps == 0 => false,
            op::TypeArray => self.is_data_within(self.arg(ty, 0), depth - 1, steps),
            op::TypeStruct => self.ids(ty).all(|member| self.is_data_within(member, depth - 1, steps)),
            _ => false,
        }
    }

    /// Whether a value is a constant that cannot be specialised.
    pub fn is_constant(&self, id: Id) -> bool {
        among!(self[id].op, op: ConstantTrue ConstantFalse Constant ConstantComposite ConstantNull)
    }

    /// The value of a scalar constant.
    pub fn bits(&self, id: Id) -> Option<u64> {
        match self[id].op {
            op::ConstantTrue => Some(1),
            op::ConstantFalse | op::ConstantNull => self.scalar(self[id].ty).map(|_| 0),
            op::Constant => {
                let bits = u64::from(self.literal(id, 1)) << 32 | u64::from(self.literal(id, 0));
                Some(bits & self.scalar(self[id].ty)?.ty().mask())
            }
            _ => None,
        }
    }

    /// A component of a constant vector. A scalar is the same in each.
    pub fn lane(&self, id: Id, index: u32) -> Option<u64> {
        match self[id].op {
            op::ConstantComposite => self.bits(self.arg(id, index as usize)),
            op::ConstantNull => self.scalar(self.component_type(self[id].ty)).map(|_| 0),
            _ => self.bits(id),
        }
    }

    /// The value of a constant whose components are all the same.
    pub fn splat(&self, id: Id) -> Option<u64> {
        let first = self.lane(id, 0)?;
        (1..self.lanes(self[id].ty)).all(|index| self.lane(id, index) == Some(first)).then_some(first)
    }

    /// A scalar constant, unless the type is only for storage.
    pub fn constant(&mut self, ty: Id, bits: u64) -> Option<Id> {
        let scalar = self.scalar(ty)?;
        let bits = match scalar {
            Scalar::Bool => return Some(self.global(op::ConstantFalse - (bits & 1) as u32, ty, &[], &[])),
            Scalar::Int(width) if self.traits.integer_widths & width == 0 => return None,
            Scalar::Float(width) if self.traits.float_widths & width == 0 => return None,
            Scalar::Int(_) if self.literal(ty, 1) == 1 => scalar.ty().signed(bits) as u64,
            _ => bits & scalar.ty().mask(),
        };
        let words = [bits as u32, (bits >> 32) as u32];
        Some(self.global(op::Constant, ty, &[], &words[..scalar.width().div_ceil(32) as usize]))
    }

    /// A constant scalar or vector, from the bits of each component.
    pub fn constant_of(&mut self, ty: Id, lanes: &[u64]) -> Option<Id> {
        let component = self.component_type(ty);
        let parts: Words = lanes.iter().map(|&bits| self.constant(component, bits)).collect::<Option<_>>()?;
        Some(if component == ty { parts[0] } else { self.global(op::ConstantComposite, ty, &parts, &[]) })
    }

    pub fn constant_splat(&mut self, ty: Id, bits: u64) -> Option<Id> {
        self.constant_of(ty, &[bits; 16][..self.lanes(ty) as usize])
    }

    /// The index that an operand gives into a type, if it is a constant and in range.
    pub fn index_into(&self, ty: Id, index: Id) -> Option<u32> {
        self.bits(index)?.try_into().ok().filter(|&index| self.length(ty).is_some_and(|length| index < length))
    }

    pub fn is_aggregate(&self, ty: Id) -> bool {
        among!(self[ty].op, op: TypeArray TypeStruct)
    }

    pub fn is_read_only(&self, pointer: Id) -> bool {
        self[pointer].is_read_only || self.class_of(pointer) == storage_class::UniformConstant
    }

    pub fn unsigned(&mut self, value: u32) -> Id {
        let ty = self.global(op::TypeInt, 0, &[], &[32, 0]);
        self.global(op::Constant, ty, &[], &[value])
    }

    /// An index of an access chain may not be a negative constant, even where it is never reached. The same bits in an
    /// unsigned type may, and mean the same.
    pub fn unsign_indices(&mut self, id: Id) {
        let first = match self[id].op {
            op::AccessChain | op::InBoundsAccessChain => 1,
            op::PtrAccessChain
            | op::InBoundsPtrAccessChain
            | op::UntypedAccessChainKHR
            | op::UntypedInBoundsAccessChainKHR => 2,
            op::UntypedPtrAccessChainKHR | op::UntypedInBoundsPtrAccessChainKHR => 3,
            _ => return,
        };
        for position in first..self.args(id).len() {
            let index = self.arg(id, position);
            let Some(bits) = self.bits(index) else { continue };
            let (width, is_signed) = (self.literal(self[index].ty, 0), self.literal(self[index].ty, 1) != 0);
            if is_signed && bits.unbounded_shr(width.wrapping_sub(1)) & 1 != 0 {
                let ty = self.global(op::TypeInt, 0, &[], &[width, 0]);
                let unsigned = self.constant(ty, bits).unwrap_or(index);
                self.set_arg(id, position, unsigned);
            }
        }
    }

    pub fn boolean(&mut self, value: bool) -> Id {
        let ty = self.global(op::TypeBool, 0, &[], &[]);
        self.global(op::ConstantFalse - u32::from(value), ty, &[], &[])
    }

    /// Gives an access chain the storage class of its base.
    pub fn inherit_class(&mut self, chain: Id) {
        let base = self.arg(chain, 0);
        if self[self[base].ty].op == op::TypePointer && self.class_of(base) != self.class_of(chain) {
            self[chain].ty = self.pointer_type(self.class_of(base), self.pointee(chain));
        }
    }
}
