//! The extended instruction sets: GLSL.std.450 and OpenCL.std.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{Kind, capability, glsl, op, opencl, storage_class as sc};

use crate::error::{Result, among, ensure, refuse};
use crate::module::{Module, Set};
use crate::signatures::signatures;
use crate::stages::FRAGMENT;
use crate::traits::*;

/// The word at which an extended instruction's operands start.
pub const OPERANDS: usize = 5;

const ALL_SAME: Want = SAME | REST;

#[rustfmt::skip]
fn glsl_signature(number: u32) -> Option<&'static [Want]> {
    signatures! { number, glsl;
        Round..=FAbs | FSign | Floor..=Fract | Sqrt | InverseSqrt | FMin | FMax | FClamp | FMix | Step..=Fma
            | Normalize..=Reflect | NMin..=NClamp => [FLOATS, ALL_SAME],
        SAbs | SSign | UMin | SMin | UMax | SMax | UClamp | SClamp | FindILsb => [INTS, INTS | LENGTH | WIDTH | REST],
        FindSMsb | FindUMsb => [INTS | W32, INTS | LENGTH | WIDTH],
        Radians..=Log2 => [FLOATS | W16 | W32, ALL_SAME],
        Determinant => [FLOAT | SCALAR, MATRIX | PART],
        MatrixInverse => [MATRIX, SAME],
        Modf => [FLOATS, SAME, TO | SAME],
        Frexp => [FLOATS, SAME, TO | INTS | LENGTH],
        ModfStruct | FrexpStruct => [STRUCT, FLOATS],
        Ldexp => [FLOATS, SAME, INTS | LENGTH],
        PackSnorm4x8 | PackUnorm4x8 => [I32, FVEC | N4],
        PackSnorm2x16..=PackHalf2x16 => [I32, FVEC | N2],
        PackDouble2x32 => [FLOAT | SCALAR | W64, IVEC | N2],
        UnpackSnorm2x16..=UnpackHalf2x16 => [FVEC | N2, I32],
        UnpackSnorm4x8 | UnpackUnorm4x8 => [FVEC | N4, I32],
        UnpackDouble2x32 => [IVEC | N2, FLOAT | SCALAR | W64],
        Length | Distance => [FLOAT | SCALAR, PLAIN | PART, PLAIN | PREVIOUS | PART | LENGTH],
        Cross => [FLOAT | VECTOR | N3, ALL_SAME],
        Refract => [FLOATS, SAME, SAME, FLOAT | SCALAR],
        InterpolateAtCentroid | InterpolateAtSample => [FLOATS | W32 | W16, ANY, I32],
        InterpolateAtOffset => [FLOATS | W32 | W16, ANY, FLOAT | VECTOR | N2 | W32 | W16],
    }
}

#[rustfmt::skip]
fn opencl_signature(number: u32) -> Option<&'static [Want]> {
    const WORDS: Want = INTS | W32;
    const SHORT: Want = N1 | N2 | N3 | N4;
    const INDEX: Want = INTEGER | SIZE_T;
    const HALVES: Want = TO | FLOAT | SCALAR | W16;
    const POWERS: Want = VECTOR | N2 | N4 | N8 | N16;
    signatures! { number, opencl;
        fract | modf | sincos => [FLOATS, SAME, TO | SAME],
        frexp | lgamma_r => [FLOATS, SAME, TO | WORDS | LENGTH],
        remquo => [FLOATS, SAME, SAME, TO | WORDS | LENGTH],
        ilogb => [WORDS, FLOATS | LENGTH],
        ldexp | pown | rootn => [FLOATS, SAME, WORDS | LENGTH],
        nan => [FLOATS, INTS | LENGTH | WIDTH],
        cross => [FLOAT | VECTOR | N3 | N4, ALL_SAME],
        distance | length | fast_distance | fast_length
            => [FLOAT | SCALAR, PLAIN | SHORT | PART, PREVIOUS | SAME],
        normalize | fast_normalize => [FLOATS | SHORT, SAME],
        acos..=sign => [FLOATS, ALL_SAME],
        u_upsample | s_upsample => [INTS | W16 | W32 | W64, INTS | LENGTH, PREVIOUS | SAME],
        s_mad24..=u_mul24 => [WORDS, ALL_SAME],
        s_abs..=popcount | u_abs..=u_mad_hi => [INTS, ALL_SAME],
        bitselect => [NUMBERS, ALL_SAME],
        select => [NUMBERS, SAME, SAME, INTS | LENGTH | WIDTH],
        vloadn => [NUMBER | VECTOR, INDEX, TO | SCALAR | PART],
        vstoren => [VOID, NUMBER | VECTOR, INDEX, TO | SCALAR],
        vload_half => [FLOAT | SCALAR, INDEX, HALVES],
        vload_halfn | vloada_halfn => [FLOAT | VECTOR, INDEX, HALVES],
        vstore_half | vstore_half_r => [VOID, FLOAT | SCALAR | W32 | W64, INDEX, HALVES],
        vstore_halfn | vstore_halfn_r | vstorea_halfn | vstorea_halfn_r
            => [VOID, FLOAT | VECTOR | W32 | W64, INDEX, HALVES],
        shuffle => [NUMBER | POWERS, POWERS | PART, INT | VECTOR | LENGTH | WIDTH],
        shuffle2 => [NUMBER | POWERS, POWERS | PART, PREVIOUS | SAME, INT | VECTOR | LENGTH | WIDTH],
        printf => [I32, TO | INT | W8 | SCALAR | ARRAY],
        prefetch => [VOID, TO | NUMBERS, INDEX],
    }
}

impl Module<'_> {
    pub fn check_extended(&mut self, inst: Inst) -> Result {
        if inst.opcode() == op::ExtInstWithForwardRefsKHR {
            let is_non_semantic = self.def(inst.word(2)).class & crate::module::class::NON_SEMANTIC != 0;
            let looks_ahead = inst.from(OPERANDS).iter().any(|&id| self.def(id).offset >= self.offset);
            ensure!(is_non_semantic && looks_ahead, "the opcode is for a non-semantic set with a forward reference");
        }
        match self.sets.get(&inst.word(3)) {
            Some(Set::Known(Kind::Glsl)) => self.check_glsl(inst),
            Some(Set::Known(Kind::Opencl)) => self.check_opencl(inst),
            Some(&Set::Known(set @ (Kind::ShaderDebugInfo | Kind::OpenclDebugInfo))) => {
                self.check_debug_info(inst, set)
            }
            Some(&Set::Reflection(version)) => self.check_reflection(inst, version),
            _ => Ok(()),
        }
    }

    fn check_glsl(&self, inst: Inst) -> Result {
        let Some(signature) = glsl_signature(inst.word(4)) else { crate::error::fail!("the instruction is reserved") };
        self.check_signature(inst, OPERANDS, signature)?;
        let (result, x) = (self.type_named(inst.word(1)), self.ty(inst.word(OPERANDS)));
        let exponent = INTS | W32 | if self.has_extension_16() { W16 } else { 0 };
        match inst.word(4) {
            glsl::Determinant | glsl::MatrixInverse => ensure!(x.count == self.element(x).count, "it must be square"),
            glsl::ModfStruct => ensure!(self.members(result) == [x.id; 2], "the result must be two of the operand"),
            glsl::FrexpStruct => {
                let &[fraction, power] = self.members(result) else { crate::error::fail!("the result must be a pair") };
                let power = self.type_named(power);
                ensure!(fraction == x.id && power.count == x.count, "the result's members must match the operand");
                power.expect(exponent)?;
            }
            glsl::Frexp if self.ty(inst.word(6)).is(TYPED) => self.element(self.ty(inst.word(6))).expect(exponent)?,
            glsl::InterpolateAtCentroid..=glsl::InterpolateAtOffset => {
                ensure!(self.has(capability::InterpolationFunction), "it needs the capability InterpolationFunction");
                let source = self.inst(inst.word(OPERANDS));
                let is_loaded = self.options.before_hlsl_legalization && source.opcode() == op::Load;
                let pointer = self.expect(if is_loaded { source.word(3) } else { inst.word(OPERANDS) }, POINTER)?;
                ensure!(pointer.storage == sc::Input && pointer.element == result.id, "it takes an Input of its type");
                self.only_in(FRAGMENT, "interpolation")?;
            }
            _ => {}
        }
        Ok(())
    }

    fn has_extension_16(&self) -> bool {
        self.has_extension("SPV_AMD_gpu_shader_int16")
    }

    fn check_opencl(&self, inst: Inst) -> Result {
        let number = inst.word(4);
        opencl_signature(number).map_or(Ok(()), |signature| self.check_signature(inst, OPERANDS, signature))?;
        let (result, first) = (self.type_named(inst.word(1)), self.ty(inst.word(OPERANDS)));
        let loads = among!(number, opencl: vloadn vload_half vload_halfn vloada_halfn);
        let pointer = match number {
            opencl::u_upsample | opencl::s_upsample => {
                ensure!(2 * first.width == result.width, "the operands must be half as wide as the result");
                return Ok(());
            }
            opencl::printf | opencl::prefetch => {
                let storage = if number == opencl::printf { sc::UniformConstant } else { sc::CrossWorkgroup };
                let is_relaxed =
                    number == opencl::printf && self.has_extension("SPV_EXT_relaxed_printf_string_address_space");
                ensure!(
                    is_relaxed || first.storage == storage,
                    "it takes {} storage",
                    Kind::StorageClass.show(storage)
                );
                return Ok(());
            }
            opencl::fract | opencl::modf | opencl::sincos | opencl::frexp | opencl::lgamma_r => self.ty(inst.word(6)),
            _ if loads => self.ty(inst.word(6)),
            opencl::remquo | opencl::vloadn..=opencl::vstorea_halfn_r => self.ty(inst.word(7)),
            _ => return Ok(()),
        };
        let is_writable = among!(pointer.storage, sc: Generic CrossWorkgroup Workgroup Function);
        ensure!(is_writable || loads && pointer.storage == sc::UniformConstant, "the pointer's storage class is wrong");
        refuse!(loads && number != opencl::vload_half && inst.word(7) != result.count, "n must be the result's length");
        let stores_other = number == opencl::vstoren && pointer.is(TYPED) && pointer.element != first.scalar;
        refuse!(stores_other, "the pointer must lead to the vector's component type");
        Ok(())
    }
}
