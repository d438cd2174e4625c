//! A type's traits as bits, and what an operand may ask of them.
//!
//! The bits fall into groups. A type fits a [`Want`] if, in each group where the want has bits, it has one of them.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{Kind, addressing_model, capability, op};

use crate::error::{Result, ensure, fail};
use crate::module::{Module, Ty};

pub type Want = u64;

macro_rules! groups {
    ($($group:ident: $($name:ident $text:literal)*;)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($($name,)*)* }
        $($(pub const $name: Want = 1 << Bit::$name as u32;)* const $group: Want = 0 $(| $name)*;)*
        const TEXTS: &[&str] = &[$($($text,)*)*];
    };
}

groups! {
    // Vectors, matrices and arrays have the kind and the width of their scalars.
    WIDTHS: W8 "8-bit" W16 "16-bit" W32 "32-bit" W64 "64-bit" ODD_WIDTH "other";
    KINDS: BOOL "Boolean" SINT "signed integer" UINT "unsigned integer" FLOAT "float" ENCODED "bfloat16 or float8";
    // The components of a vector, of a matrix's column, or of an array's element.
    COUNTS: N1 "1-component" N2 "2-component" N3 "3-component" N4 "4-component" N8 "8-component" N16 "16-component"
        ODD_COUNT "longer";
    SHAPES: SCALAR "scalar" VECTOR "vector" MATRIX "matrix" ARRAY "array" RUNTIME_ARRAY "runtime array"
        STRUCT "structure" TYPED "pointer" UNTYPED "untyped pointer" IMAGE "image" SAMPLER "sampler"
        SAMPLED_IMAGE "sampled image" COOPERATIVE "cooperative matrix" COOPERATIVE_NV "NV cooperative matrix"
        ID_VECTOR "cooperative vector" VOID "void" FUNCTION "function type" EVENT "event" PIPE "pipe"
        RESERVE_ID "reservation" NAMED_BARRIER "named barrier" ACCELERATION "acceleration structure"
        RAY_QUERY "ray query" HIT_OBJECT "hit object" TENSOR "tensor" TENSOR_LAYOUT "tensor layout"
        OTHER "other type";
    // How it relates to the result type, or with `PREVIOUS` to the type of the operand before it.
    RELATIONS: SAME "the type" LENGTH "the number of components" WIDTH "the width" PART "the component type";
    // `TO` applies the rest to what a pointer leads to, and `REST` to all later operands too.
    MODIFIERS: PREVIOUS "" CONSTANT "" TO "" REST "" SIZE_T "";
}

pub const ANY: Want = 0;
pub const INT: Want = SINT | UINT;
pub const ANY_FLOAT: Want = FLOAT | ENCODED;
pub const NUMBER: Want = INT | ANY_FLOAT;
pub const POINTER: Want = TYPED | UNTYPED;
pub const ARRAYS: Want = ARRAY | RUNTIME_ARRAY;
pub const TILES: Want = COOPERATIVE | COOPERATIVE_NV;
/// A scalar or a vector.
pub const PLAIN: Want = SCALAR | VECTOR;
pub const BOOLS: Want = BOOL | PLAIN;
pub const INTS: Want = INT | PLAIN;
pub const UINTS: Want = UINT | PLAIN;
pub const FLOATS: Want = FLOAT | PLAIN;
pub const NUMBERS: Want = NUMBER | PLAIN;
pub const BOOLEAN: Want = BOOL | SCALAR;
pub const INTEGER: Want = INT | SCALAR;
pub const I32: Want = INTEGER | W32;
pub const U32: Want = UINT | SCALAR | W32;
pub const F32: Want = FLOAT | SCALAR | W32;
pub const IVEC: Want = INT | VECTOR | W32;
pub const FVEC: Want = FLOAT | VECTOR | W32;

/// The traits that a composite takes from its elements.
pub const INHERITED: Want = WIDTHS | KINDS | COUNTS;

pub fn width_bit(bits: u32) -> Want {
    [(8, W8), (16, W16), (32, W32), (64, W64)].iter().find(|known| known.0 == bits).map_or(ODD_WIDTH, |known| known.1)
}

/// A count of zero is not known, and may be any.
pub fn count_bit(count: u32) -> Want {
    let known = [(0, COUNTS), (1, N1), (2, N2), (3, N3), (4, N4), (8, N8), (16, N16)];
    known.iter().find(|known| known.0 == count).map_or(ODD_COUNT, |known| known.1)
}

fn describe(want: Want) -> String {
    let group = |group: Want| {
        let names = (0..TEXTS.len()).filter(|bit| (want & group) >> bit & 1 != 0).map(|bit| TEXTS[bit]);
        names.collect::<Vec<_>>().join(" or ").replace("signed integer or unsigned integer", "integer")
    };
    let mut groups = [WIDTHS, KINDS, COUNTS, SHAPES, RELATIONS].map(group).to_vec();
    groups.retain(|text| !text.is_empty());
    groups.join(", ")
}

impl Ty {
    #[inline]
    pub fn is(&self, want: Want) -> bool {
        let common = self.traits & want;
        [WIDTHS, KINDS, COUNTS, SHAPES].iter().all(|group| want & group == 0 || common & group != 0)
    }

    #[inline]
    pub fn expect(&self, want: Want) -> Result {
        ensure!(self.is(want), "the type %{} must be: {}", self.id, describe(want & !RELATIONS & !MODIFIERS));
        Ok(())
    }
}

impl Module<'_> {
    /// The type of a value, if it is as wanted.
    #[inline]
    pub fn expect(&self, id: u32, want: Want) -> Result<&Ty> {
        let ty = self.ty(id);
        ensure!(ty.id != 0, "%{id} is not a value");
        ensure!(ty.is(want), "%{id} has the type %{}, and must be: {}", ty.id, describe(want & !RELATIONS));
        ensure!(want & CONSTANT == 0 || self.def(id).is_constant(), "%{id} must be a constant");
        Ok(ty)
    }

    pub fn expect_type(&self, id: u32, ty: u32) -> Result {
        ensure!(self.ty(id).id == ty, "%{id} must have the type %{ty}");
        Ok(())
    }

    /// Whether two ids are not known to be different numbers.
    pub fn may_equal(&self, a: u32, b: u32) -> bool {
        self.known(a).zip(self.known(b)).is_none_or(|(a, b)| a == b)
    }

    pub fn same_length(&self, a: &Ty, b: &Ty) -> bool {
        if (a.traits | b.traits) & TILES == 0 {
            return a.count == b.count || a.count.min(b.count) == 0 && a.is(VECTOR) && b.is(VECTOR);
        }
        let last = if self.has(capability::CooperativeMatrixConversionsNV) { 5 } else { 6 };
        let [a, b] = [a, b].map(|ty| self.inst(ty.id));
        a.opcode() == b.opcode() && (3..=last).all(|word| self.may_equal(a.word(word), b.word(word)))
    }

    /// The width of an address, if pointers are addresses.
    pub fn address_width(&self) -> Option<u32> {
        match self.addressing {
            addressing_model::Physical32 => Some(32),
            addressing_model::Physical64 => Some(64),
            _ => None,
        }
    }

    /// Checks the result type, if there is one, and then the operands from word `first`.
    pub fn check_signature(&self, inst: Inst, first: usize, signature: &[Want]) -> Result {
        let (result, mut wants) = if first > 2 {
            let result = self.type_named(inst.word(1));
            result.expect(signature[0])?;
            (result, &signature[1..])
        } else {
            (self.type_named(0), signature)
        };
        let mut previous = result;
        for &id in inst.from(first) {
            let Some(&want) = wants.first() else { break };
            wants = &wants[usize::from(want & REST == 0)..];
            if want == ANY {
                continue;
            }
            let mut ty = self.expect(id, if want & TO != 0 { POINTER } else { want })?;
            if want & TO != 0 {
                if ty.is(UNTYPED) {
                    continue;
                }
                ty = self.element(ty);
                ty.expect(want)?;
            }
            let other = if want & PREVIOUS != 0 { previous } else { result };
            if want & RELATIONS != 0 && ty.id != other.id {
                let holds = want & SAME == 0
                    && (want & LENGTH == 0 || self.same_length(ty, other))
                    && (want & WIDTH == 0 || ty.width == other.width)
                    && (want & PART == 0 || ty.scalar == other.scalar);
                ensure!(
                    holds,
                    "%{id} must have {} of %{}",
                    describe(want & RELATIONS).replace(" or", " and"),
                    other.id
                );
            }
            if want & SIZE_T != 0 && self.address_width() != Some(ty.width) {
                fail!("%{id} must be as wide as an address");
            }
            previous = ty;
        }
        Ok(())
    }
}

/// `OpName` for a known opcode.
pub fn opcode_name(opcode: u32) -> String {
    format!("Op{}", Kind::Opcode.show(opcode))
}

/// The shape of a type that has no traits from its operands.
pub fn opaque_shape(opcode: u32) -> Want {
    match opcode {
        op::TypeVoid => VOID,
        op::TypeFunction => FUNCTION,
        op::TypeImage => IMAGE,
        op::TypeSampler => SAMPLER,
        op::TypeSampledImage => SAMPLED_IMAGE,
        op::TypeEvent => EVENT,
        op::TypePipe => PIPE,
        op::TypeReserveId => RESERVE_ID,
        op::TypeNamedBarrier => NAMED_BARRIER,
        op::TypeAccelerationStructureKHR => ACCELERATION,
        op::TypeRayQueryKHR => RAY_QUERY,
        op::TypeHitObjectNV | op::TypeHitObjectEXT => HIT_OBJECT,
        op::TypeTensorLayoutNV => TENSOR_LAYOUT,
        _ => OTHER,
    }
}
