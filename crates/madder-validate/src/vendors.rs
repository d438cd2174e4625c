//! The rules of vendors' extensions that the table of signatures cannot hold.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{Kind, capability as cap, decoration as dec, memory_access, op};

use crate::error::{Result, among, ensure, fail, refuse};
use crate::module::{Module, Ty};
use crate::traits::*;

/// The bits of `CooperativeMatrixReduce`.
const BY_ROW: u32 = 1;
const BY_COLUMN: u32 = 2;
const BY_QUAD: u32 = 4;

/// Values of `CooperativeMatrixUse`.
const SECOND_FACTOR: u64 = 1;
const ACCUMULATOR: u64 = 2;

/// A bit of `RawAccessChainOperands`.
const ROBUST_ELEMENTS: u32 = 2;

/// The bits of `TensorOperands`.
const OUT_OF_BOUNDS: u32 = 2;
const MAKE_AVAILABLE: u32 = 4;
const MAKE_VISIBLE: u32 = 8;
const NON_PRIVATE: u32 = 16;

impl Module<'_> {
    pub fn check_vendor(&self, inst: Inst) -> Result {
        let (opcode, result, first) = (inst.opcode(), self.type_named(inst.word(1)), self.ty(inst.word(3)));
        match opcode {
            op::ImageSampleWeightedQCOM => self.expect_marked(inst.word(5), 3, dec::WeightTextureQCOM)?,
            op::ImageBlockMatchSSDQCOM..=op::ImageBlockMatchSADQCOM
            | op::ImageBlockMatchWindowSSDQCOM..=op::ImageBlockMatchGatherSADQCOM => {
                for id in [inst.word(3), inst.word(5)] {
                    self.expect_marked(id, 3, dec::BlockMatchTextureQCOM)?;
                    if among!(opcode, op: ImageBlockMatchWindowSSDQCOM ImageBlockMatchWindowSADQCOM) {
                        self.expect_marked(id, 4, dec::BlockMatchSamplerQCOM)?;
                    }
                }
            }
            op::FDot2MixAcc32VALVE => {
                let needed = if first.is(FLOAT) {
                    cap::DotProductFloat16AccFloat32VALVE
                } else {
                    cap::DotProductBFloat16AccVALVE
                };
                self.require(needed)?
            }
            op::FDot2MixAcc16VALVE => self.require(if first.is(FLOAT) {
                cap::DotProductFloat16AccFloat16VALVE
            } else {
                cap::DotProductBFloat16AccVALVE
            })?,
            op::ConvertUToAccelerationStructureKHR => {
                ensure!(first.width * first.count == 64, "an address has 64 bits")
            }
            op::SamplerImageAddressingModeNV => ensure!(matches!(inst.word(1), 32 | 64), "a handle has 32 or 64 bits"),
            op::PredicatedLoadINTEL => {
                self.check_predicated(result, inst.word(3), inst.word(5), inst.word(4), inst.word(6))?
            }
            op::PredicatedStoreINTEL => {
                self.check_predicated(self.ty(inst.word(2)), inst.word(1), inst.word(2), inst.word(3), inst.word(4))?
            }
            op::RawAccessChainNV => {
                refuse!(
                    inst.word(7) & ROBUST_ELEMENTS != 0 && self.known(inst.word(4)) == Some(0),
                    "robust elements need a stride"
                )
            }
            op::BitCastArrayQCOM => {
                ensure!(bits_of(result).zip(bits_of(first)).is_none_or(|(to, from)| to == from), "the sizes differ")
            }
            op::CompositeConstructCoopMatQCOM => self.check_matrix_line(result, first)?,
            op::CompositeExtractCoopMatQCOM => self.check_matrix_line(first, result)?,
            op::CooperativeMatrixTransposeNV => {
                let [to, from] = [result, first].map(|ty| self.inst(ty.id));
                let is_swapped = self.may_equal(to.word(4), from.word(5)) && self.may_equal(to.word(5), from.word(4));
                ensure!(is_swapped, "the rows and the columns must change places");
            }
            op::AbortKHR => {
                ensure!(
                    self.match_logically(inst.word(1), self.ty(inst.word(2)).id, false),
                    "the message has another type"
                )
            }
            op::CooperativeMatrixReduceEXT => {
                let [to, from] = [result, first].map(|ty| [4, 5].map(|word| self.known(self.inst(ty.id).word(word))));
                let is_kept = |side: usize, factor: u64| {
                    to[side].zip(from[side]).is_none_or(|(to, from)| to.wrapping_mul(factor) == from)
                };
                let fits = match inst.word(4) {
                    BY_ROW => is_kept(0, 1),
                    BY_COLUMN => is_kept(1, 1),
                    BY_QUAD => is_kept(0, 2) && is_kept(1, 2),
                    mask => mask & BY_QUAD == 0,
                };
                ensure!(fits, "the result's shape does not fit the reduction");
                ensure!(
                    self.signature_of(inst.word(5)) == [first.scalar; 3],
                    "the function must combine two components"
                );
            }
            op::CooperativeMatrixPerElementOpEXT => {
                let &[returned, row, column, element, ..] = self.signature_of(inst.word(4)) else {
                    fail!("a parameter is missing")
                };
                [row, column].iter().try_for_each(|&ty| self.type_named(ty).expect(I32))?;
                ensure!([returned, element] == [first.scalar; 2], "the function must take and give a component");
            }
            op::TensorLayoutSetDimensionNV..=op::TensorLayoutSliceNV
            | op::TensorLayoutSetBlockSizeNV
            | op::TensorViewSetDimensionNV
            | op::TensorViewSetStrideNV => {
                let (count, each) = (inst.from(4).len() as u64, if opcode == op::TensorLayoutSliceNV { 2 } else { 1 });
                let fits = self.known(self.inst(result.id).word(2)).is_none_or(|dimensions| dimensions * each == count);
                ensure!(fits, "the instruction needs {each} operands for each dimension");
            }
            op::TensorReadARM | op::TensorWriteARM | op::TensorQuerySizeARM => self.check_tensor_access(inst)?,
            _ => {}
        }
        Ok(())
    }

    /// An array that holds one row of a cooperative matrix, or one column of a second factor.
    fn check_matrix_line(&self, matrix: &Ty, array: &Ty) -> Result {
        let (declared, element) = (self.inst(matrix.id), self.element(array));
        ensure!(element.id == matrix.scalar || element.is(U32), "the array must hold components or 32-bit words");
        let Some(role) = self.known(declared.word(6)) else { return Ok(()) };
        let integers = INT | if role == ACCUMULATOR { W32 } else { W8 };
        ensure!(matrix.is(integers) || matrix.is(FLOAT | W16 | W32), "the matrix cannot have such components");
        let Some(length) = self.known(declared.word(if role == SECOND_FACTOR { 4 } else { 5 })) else { return Ok(()) };
        let bits = length.saturating_mul(matrix.width.into());
        ensure!(role == ACCUMULATOR || bits == 256, "a line of a factor has 256 bits");
        ensure!(bits_of(array).is_none_or(|given| given == bits), "the array must be as large as a line");
        Ok(())
    }

    fn check_predicated(&self, data: &Ty, pointer: u32, value: u32, predicate: u32, access: u32) -> Result {
        data.expect(NUMBERS)?;
        self.expect_type(value, data.id)?;
        self.expect(predicate, BOOLEAN)?;
        let pointer = self.expect(pointer, POINTER)?;
        ensure!(pointer.is(UNTYPED) || pointer.element == data.id, "the pointer does not lead to the value's type");
        refuse!(access & memory_access::Volatile != 0, "a predicated access cannot be volatile");
        Ok(())
    }

    pub fn require(&self, capability: u32) -> Result {
        ensure!(self.has(capability), "this needs the capability {}", Kind::Capability.show(capability));
        Ok(())
    }

    /// A function's result type, and then its parameters'.
    fn signature_of(&self, function: u32) -> &[u32] {
        self.inst(self.inst(function).word(4)).from(2)
    }

    /// The variable that an image or a sampler was loaded from. `word` picks one of those in an `OpSampledImage`.
    pub fn origin(&self, id: u32, word: usize) -> u32 {
        let inst = self.inst(id);
        let load = if inst.opcode() == op::SampledImage { self.inst(inst.word(word)) } else { inst };
        if load.opcode() == op::Load { load.word(3) } else { 0 }
    }

    fn expect_marked(&self, id: u32, word: usize, kind: u32) -> Result {
        ensure!(
            self.is_decorated(self.origin(id, word), kind),
            "%{id} must come from a {}",
            Kind::Decoration.show(kind)
        );
        Ok(())
    }

    fn check_tensor_access(&self, inst: Inst) -> Result {
        let is_write = inst.opcode() == op::TensorWriteARM;
        let at = if is_write { 1 } else { 3 };
        let (tensor, place) = (self.ty(inst.word(at)), inst.word(at + 1));
        let rank = self.inst(tensor.id).word(3);
        ensure!(rank != 0, "the tensor must have a rank");
        if inst.opcode() == op::TensorQuerySizeARM {
            refuse!(
                self.known(place).zip(self.known(rank)).is_some_and(|(axis, rank)| axis >= rank),
                "it has no such dimension"
            );
            return Ok(());
        }
        ensure!(self.may_equal(rank, self.inst(self.ty(place).id).word(3)), "it needs a coordinate for each dimension");
        refuse!(is_write && self.ty(inst.word(3)).scalar != tensor.scalar, "the object must be of the element type");
        let (mask, refused) =
            if is_write { (inst.word(4), OUT_OF_BOUNDS | MAKE_VISIBLE) } else { (inst.word(5), MAKE_AVAILABLE) };
        let lacks_sharing = mask & (MAKE_AVAILABLE | MAKE_VISIBLE) != 0 && mask & NON_PRIVATE == 0;
        ensure!(mask & refused == 0 && !lacks_sharing, "the access cannot have these tensor operands");
        if mask & OUT_OF_BOUNDS != 0 { self.expect_type(inst.word(6), tensor.scalar) } else { Ok(()) }
    }

    /// The constituents of a tensor: its elements, or tensors of one dimension less.
    pub fn check_tensor_constituents(&self, tensor: u32, parts: &[u32]) -> Result {
        let shape = |ty: u32| self.inst(self.inst(ty).word(4)).from(3);
        let Some((&outer, inner)) = shape(tensor).split_first() else { fail!("the tensor must have a shape") };
        ensure!(self.known(outer).is_none_or(|count| count == parts.len() as u64), "the count is wrong");
        for part in parts.iter().map(|&id| self.ty(id)) {
            let own = if part.is(TENSOR) { shape(part.id) } else { &[] };
            let fits = own.len() == inner.len() && own.iter().zip(inner).all(|(&a, &b)| self.may_equal(a, b));
            ensure!(fits && part.scalar == self.type_named(tensor).scalar, "%{} is not a slice of it", part.id);
        }
        Ok(())
    }
}

/// The size of an array of scalars, unless specialisation decides it.
fn bits_of(array: &Ty) -> Option<u64> {
    (array.count != 0).then(|| u64::from(array.count) * u64::from(array.width))
}
