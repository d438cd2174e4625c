//! What the table of signatures cannot say of composites, conversions and arithmetic.

use hashbrown::HashSet;
use madder_spirv::binary::Inst;
use madder_spirv::grammar::{capability as cap, decoration, op, storage_class as sc};

use crate::error::{Result, among, ensure, fail, refuse};
use crate::module::{Module, Ty};
use crate::traits::*;

/// The most indexes that a composite instruction may have.
const MAX_INDEXES: usize = 255;

impl Module<'_> {
    fn part_at<'s>(&'s self, mut ty: &'s Ty, indices: &[u32]) -> Result<&'s Ty> {
        ensure!((1..=MAX_INDEXES).contains(&indices.len()), "there must be 1 to {MAX_INDEXES} indexes");
        for &index in indices {
            let is_inside = index < ty.count || ty.count == 0 && !ty.is(STRUCT);
            ensure!(ty.is(VECTOR | MATRIX | ARRAYS | STRUCT | TILES) && is_inside, "%{} has no part {index}", ty.id);
            ty = self.type_named(self.members(ty).get(index as usize).copied().unwrap_or(ty.element));
        }
        Ok(ty)
    }

    /// Whether two types are made of the same parts, perhaps at the same offsets.
    pub fn match_logically(&self, a: u32, b: u32, by_offsets: bool) -> bool {
        let (mut pairs, mut seen) = (vec![[a, b]], HashSet::new());
        while let Some(pair) = pairs.pop() {
            if pair[0] == pair[1] || !seen.insert(pair) {
                continue;
            }
            let [a, b] = pair.map(|id| self.type_named(id));
            let offsets = |member| pair.map(|id| self.member_decoration(id, member, decoration::Offset));
            let is_moved = |member| matches!(offsets(member), [Some(a), Some(b)] if a != b);
            if a.count == b.count && a.is(ARRAY) && b.is(ARRAY) && !by_offsets {
                pairs.push([a.element, b.element]);
            } else if a.count == b.count && a.is(STRUCT) && b.is(STRUCT) && !(by_offsets && (0..a.count).any(is_moved))
            {
                pairs.extend(self.members(a).iter().zip(self.members(b)).map(|(&a, &b)| [a, b]));
            } else {
                return false;
            }
        }
        true
    }

    pub fn check_composite(&self, inst: Inst) -> Result {
        let (result, first) = (self.type_named(inst.word(1)), self.ty(inst.word(3)));
        match inst.opcode() {
            op::CompositeExtract => {
                let part = self.part_at(first, inst.from(4))?;
                ensure!(part.id == result.id, "the result type must be %{}", part.id);
            }
            op::CompositeInsert => {
                self.expect_type(inst.word(4), result.id)?;
                self.expect_type(inst.word(3), self.part_at(result, inst.from(5))?.id)?;
            }
            op::CompositeConstruct if result.is(VECTOR) => {
                let mut count = 0u64;
                for &id in inst.from(3) {
                    let part = self.expect(id, PLAIN)?;
                    ensure!(part.scalar == result.scalar, "%{id} must have the component type of the result");
                    count += u64::from(if part.count == 0 { return Ok(()) } else { part.count });
                }
                let is_long = self.has(cap::LongVectorEXT) || result.is(ID_VECTOR);
                ensure!(inst.from(3).len() >= 2 || is_long, "a vector needs at least two constituents");
                ensure!(result.count == 0 || count == result.count.into(), "the constituents have {count} components");
            }
            op::CompositeConstruct => self.check_constituents(inst, true)?,
            op::CompositeConstructReplicateEXT => self.check_constituents(inst, false)?,
            op::VectorShuffle => {
                let counts = [result.count, first.count, self.ty(inst.word(4)).count].map(u64::from);
                ensure!(
                    counts[0] == 0 || inst.from(5).len() as u64 == counts[0],
                    "it needs a literal for each component"
                );
                let is_stray = |&index: &u32| index != u32::MAX && u64::from(index) >= counts[1] + counts[2];
                refuse!(!counts.contains(&0) && inst.from(5).iter().any(is_stray), "a component is out of range");
            }
            op::CopyObject => {
                refuse!(result.is(VOID), "nothing void can be copied");
                return Ok(());
            }
            op::CopyLogical => {
                let fits = first.id != result.id && self.match_logically(first.id, result.id, false);
                ensure!(fits, "the types must differ, and match logically");
            }
            op::Transpose => {
                let fits = (first.count, self.element(first).count) == (self.element(result).count, result.count);
                ensure!(fits, "the result's rows must be the operand's columns");
            }
            op::Select => {
                let mut shapes = PLAIN | POINTER;
                shapes |= if self.minor_version >= 4 { MATRIX | ARRAY | STRUCT } else { 0 };
                shapes |= if self.has(cap::BindlessTextureNV) { IMAGE | SAMPLER | SAMPLED_IMAGE } else { 0 };
                result.expect(shapes)?;
                let count = if result.is(VECTOR) { result.count } else { 1 };
                let is_whole = first.is(SCALAR) && self.minor_version >= 4;
                ensure!(first.count == count || is_whole, "the condition must have the result's number of components");
            }
            _ => {}
        }
        self.check_not_limited(result)
    }

    pub fn check_conversion(&self, inst: Inst) -> Result {
        let (opcode, to, from) = (inst.opcode(), self.type_named(inst.word(1)), self.ty(inst.word(3)));
        let is_named = |ty: &Ty| among!(ty.storage, sc: Workgroup CrossWorkgroup Function);
        match opcode {
            op::UConvert | op::SConvert => refuse!(to.width == from.width, "the widths must differ"),
            op::FConvert => refuse!(to.scalar == from.scalar, "the component types must differ"),
            op::ConvertPtrToU | op::ConvertUToPtr => {
                let (pointer, number) = if opcode == op::ConvertPtrToU { (from, to) } else { (to, from) };
                ensure!(pointer.count.max(1) == number.count, "it converts between a pointer and an integer");
                ensure!(self.has_addresses(pointer.storage), "a logical pointer has no number");
                refuse!(self.is_vulkan() && number.width != 64, "in Vulkan, an address has 64 bits");
            }
            op::PtrCastToGeneric..=op::GenericCastToPtrExplicit => {
                let (generic, named) = if opcode == op::PtrCastToGeneric { (to, from) } else { (from, to) };
                let is_intel = named.storage > 4096 && self.is_kernel_extension(named.storage);
                ensure!(
                    generic.storage == sc::Generic && (is_named(named) || is_intel),
                    "the storage classes are wrong"
                );
                refuse!(
                    opcode == op::GenericCastToPtrExplicit && inst.word(4) != to.storage,
                    "Storage must be the result's"
                );
                ensure!(
                    to.element == from.element || to.is(UNTYPED) || from.is(UNTYPED),
                    "the pointees must be one type"
                );
            }
            op::Bitcast => self.check_bitcast(to, from)?,
            _ => {}
        }
        if among!(opcode, op: UConvert SConvert FConvert) { Ok(()) } else { self.check_not_limited(to) }
    }

    fn is_kernel_extension(&self, storage: u32) -> bool {
        (sc::CodeSectionINTEL..=sc::HostOnlyALTERA).contains(&storage)
    }

    fn check_bitcast(&self, to: &Ty, from: &Ty) -> Result {
        match (to.is(POINTER), from.is(POINTER)) {
            (true, true) => {}
            (false, false) => {
                refuse!(to.is(BOOL) || from.is(BOOL), "a Boolean has no bits");
                if to.is(TILES) || from.is(TILES) {
                    ensure!(self.same_length(to, from), "the matrices must have one shape");
                }
                let [a, b] =
                    [to, from].map(|ty| u64::from(ty.width) * u64::from(if ty.is(TILES) { 1 } else { ty.count }));
                ensure!(a == b || a.min(b) == 0, "the types must have the same number of bits");
            }
            (is_result, _) => {
                let number = if is_result { from } else { to };
                let takes_vectors = self.minor_version >= 5 || self.has_extension("SPV_KHR_physical_storage_buffer");
                number.expect(if takes_vectors && number.is(VECTOR) { IVEC } else { INTEGER })?;
            }
        }
        Ok(())
    }

    pub fn check_arithmetic(&self, inst: Inst) -> Result {
        let (result, a, b) = (self.type_named(inst.word(1)), self.ty(inst.word(3)), self.ty(inst.word(4)));
        let rows = |ty| self.element(ty).count;
        let fits = match inst.opcode() {
            op::VectorTimesMatrix => [a.count, b.count] == [rows(b), result.count],
            op::MatrixTimesVector => [rows(a), a.count] == [result.count, b.count],
            op::MatrixTimesMatrix => [rows(a), a.count, b.count] == [rows(result), rows(b), result.count],
            op::OuterProduct => [a.count, b.count] == [rows(result), result.count],
            op::Dot if result.is(ENCODED) => result.width == 16 && self.has(cap::BFloat16DotProductKHR),
            op::IAddCarry..=op::SMulExtended => self.members(result) == [a.id; 2],
            op::BitFieldInsert..=op::BitCount if self.is_vulkan() && !self.options.allow_vulkan_32_bit_bitwise => {
                return a.expect(W32);
            }
            _ => true,
        };
        ensure!(fits, "the types of the operands and of the result do not fit each other");
        Ok(())
    }

    pub fn check_integer_dot(&self, inst: Inst) -> Result {
        let (opcode, result, a, b) =
            (inst.opcode(), self.type_named(inst.word(1)), self.ty(inst.word(3)), self.ty(inst.word(4)));
        let accumulates = opcode >= op::SDotAccSat;
        if accumulates {
            self.expect_type(inst.word(5), result.id)?;
        }
        if a.is(SCALAR) {
            ensure!(
                a.is(W32) && inst.words().len() > 5 + usize::from(accumulates),
                "a scalar is 32 bits, with a format"
            );
            return Ok(());
        }
        if !among!(opcode, op: SDot SDotAccSat) {
            b.expect(UINT)?;
        }
        if !self.has(cap::DotProductInputAll) {
            self.require(if a.is(W8 | N4) { cap::DotProductInput4x8Bit } else { cap::DotProductInputAll })?;
        }
        if a.width > result.width {
            fail!("the result must be at least as wide as a component");
        }
        Ok(())
    }

    pub fn check_matrix_product(&self, inst: Inst) -> Result {
        let [d, a, b, c] = [2, 3, 4, 5].map(|word| self.inst(self.ty(inst.word(word)).id));
        let (scope, rows, columns) = (3, 4, 5);
        let pairs = [a, b, c].map(|other| (other.word(scope), d.word(scope))).into_iter().chain([
            (a.word(rows), d.word(rows)),
            (c.word(rows), d.word(rows)),
            (b.word(columns), d.word(columns)),
            (c.word(columns), d.word(columns)),
            (a.word(columns), b.word(rows)),
        ]);
        ensure!(pairs.into_iter().all(|(x, y)| self.may_equal(x, y)), "the matrices do not fit each other");
        let has_roles =
            [a, b, c, d].iter().zip([0, 1, 2, 2]).all(|(ty, role)| self.known(ty.word(6)).unwrap_or(role) == role);
        ensure!(has_roles, "the matrices' uses must be A, B and the accumulator");
        Ok(())
    }
}
