//! The explicit layouts of blocks: that they are complete, and in Vulkan that they are aligned and do not overlap.
//!
//! A structure is measured once, and checked once for each set of rules and each offset modulo 16.

use hashbrown::{HashMap, HashSet};
use madder_spirv::grammar::{capability as cap, decoration as dec, storage_class as sc};

use crate::error::{Result, among, ensure, fail, refuse};
use crate::module::{Module, Ty};
use crate::options::Client;
use crate::traits::*;

/// Vulkan's three alignments, and none for only asking that the layout be complete.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Rules {
    Scalar,
    Base,
    Extended,
    Complete,
}

#[derive(Clone, Copy)]
struct Extent {
    size: u64,
    /// By each of the rules.
    align: [u64; 3],
}

/// What a member says of the matrices in it.
#[derive(Clone, Copy, Default)]
struct MatrixLayout {
    stride: u64,
    is_row_major: bool,
}

#[derive(Default)]
pub struct Layouts {
    structures: HashMap<u32, Extent>,
    checked: HashSet<(u32, Rules, u64)>,
}

impl Module<'_> {
    /// The type under any arrays.
    pub fn innermost<'s>(&'s self, ty: &'s Ty) -> &'s Ty {
        self.through_arrays(ty).last().unwrap_or(ty)
    }

    /// A type, its element if it is an array, and so on.
    fn through_arrays<'s>(&'s self, ty: &'s Ty) -> impl Iterator<Item = &'s Ty> {
        std::iter::successors(Some(ty), |ty| ty.is(ARRAYS).then(|| self.element(ty)))
    }

    pub fn scalar_alignment(&self, ty: u32) -> u32 {
        self.extent(self.innermost(self.type_named(ty)), MatrixLayout::default()).align[0] as u32
    }

    fn matrix_layout(&self, ty: &Ty, member: u32) -> MatrixLayout {
        let stride = self.member_decoration(ty.id, member, dec::MatrixStride).unwrap_or(0).into();
        MatrixLayout { stride, is_row_major: self.member_decoration(ty.id, member, dec::RowMajor).is_some() }
    }

    fn stride(&self, array: &Ty) -> u64 {
        self.decoration(array.id, dec::ArrayStride).unwrap_or(0).into()
    }

    fn extent(&self, ty: &Ty, matrix: MatrixLayout) -> Extent {
        let inner = self.innermost(ty);
        let scalar = if inner.is(POINTER) { 8 } else { u64::from(inner.width / 8).max(1) };
        let vector = |count: u32| scalar * u64::from(count.clamp(1, 4).next_power_of_two());
        let (size, align) = match inner.traits & (VECTOR | MATRIX | STRUCT) {
            VECTOR => (scalar * u64::from(inner.count), vector(inner.count)),
            MATRIX if matrix.is_row_major => {
                let rows = u64::from(self.element(inner).count.saturating_sub(1));
                (rows.saturating_mul(matrix.stride) + scalar * u64::from(inner.count), vector(inner.count))
            }
            MATRIX => (u64::from(inner.count) * matrix.stride, vector(self.element(inner).count)),
            _ => (scalar, scalar),
        };
        let mut extent =
            self.layouts.structures.get(&inner.id).copied().unwrap_or(Extent { size, align: [scalar, align, align] });
        if !ty.is(PLAIN | POINTER) {
            extent.align[Rules::Extended as usize] = extent.align[Rules::Extended as usize].next_multiple_of(16);
        }
        for array in self.through_arrays(ty).filter(|ty| ty.is(ARRAYS)) {
            let Some(others) = array.count.checked_sub(1) else { return Extent { size: 0, ..extent } };
            extent.size = extent.size.saturating_add(u64::from(others) * self.stride(array)).min(u32::MAX.into());
        }
        extent
    }

    /// Notes the extent of a structure that has offsets.
    pub fn measure(&mut self, id: u32) {
        let (ty, mut whole) = (self.type_named(id), Extent { size: 0, align: [1; 3] });
        for (index, &member) in (0..).zip(self.members(ty)) {
            let extent = self.extent(self.type_named(member), self.matrix_layout(ty, index));
            whole.size = extent.size + u64::from(self.member_decoration(id, index, dec::Offset).unwrap_or(0));
            whole.align = std::array::from_fn(|rules| whole.align[rules].max(extent.align[rules]));
        }
        self.layouts.structures.insert(id, whole);
    }

    fn rules_for(&self, storage: u32, ty: &Ty) -> Rules {
        let options = self.options;
        let is_scalar =
            if storage == sc::Workgroup { options.workgroup_scalar_block_layout } else { options.scalar_block_layout };
        let is_uniform = storage == sc::Uniform && !self.is_decorated(ty.id, dec::BufferBlock);
        match () {
            _ if options.skip_block_layout || !self.is_vulkan() => Rules::Complete,
            _ if is_scalar => Rules::Scalar,
            _ if is_uniform && !options.uniform_buffer_standard_layout => Rules::Extended,
            _ => Rules::Base,
        }
    }

    /// The data of a global variable.
    pub fn check_block_layout(&mut self, storage: u32, data: &Ty) -> Result {
        let is_shared_block = storage == sc::Workgroup && self.has(cap::WorkgroupMemoryExplicitLayoutKHR);
        let block = if is_shared_block { data } else { self.without_array(data) };
        let has_layout = is_shared_block || among!(storage, sc: Uniform StorageBuffer PushConstant);
        let is_block = self.is_decorated(block.id, dec::Block) || storage == sc::Uniform && self.is_block(block);
        if has_layout && is_block { self.check_layout(block.id, self.rules_for(storage, block)) } else { Ok(()) }
    }

    /// What a buffer address leads to.
    pub fn check_addressed_layout(&mut self, ty: u32) -> Result {
        match self.rules_for(sc::PhysicalStorageBuffer, self.type_named(ty)) {
            Rules::Complete => Ok(()),
            rules => self.check_layout(ty, rules),
        }
    }

    /// What an instruction takes an untyped pointer to lead to.
    pub fn check_untyped_layout(&mut self, storage: u32, ty: u32) -> Result {
        let (whole, element) = (self.type_named(ty), self.without_array(self.type_named(ty)));
        let ty = if self.is_block(element) { element } else { whole };
        match self.rules_for(storage, ty) {
            rules if rules != Rules::Complete && storage != sc::UniformConstant => self.check_layout(ty.id, rules),
            _ => Ok(()),
        }
    }

    fn check_layout(&mut self, ty: u32, rules: Rules) -> Result {
        let mut pending = vec![(ty, 0)];
        while let Some((id, offset)) = pending.pop() {
            if !self.layouts.checked.insert((id, rules, offset % 16)) {
                continue;
            }
            let ty = self.type_named(id);
            let checked = match ty.is(STRUCT) {
                true => self.check_members(ty, rules, offset % 16, &mut pending),
                false => self.check_arrays(ty, MatrixLayout::default(), rules, 0, &mut pending),
            };
            checked.map_err(|fault| fault.at(self.def(id).offset))?;
        }
        Ok(())
    }

    fn check_members(&self, ty: &Ty, rules: Rules, start: u64, pending: &mut Vec<(u32, u64)>) -> Result {
        let mut members = Vec::new();
        for (index, &member) in (0..).zip(self.members(ty)) {
            let has = |kind| self.member_decoration(ty.id, index, kind).is_some();
            let Some(offset) = self.member_decoration(ty.id, index, dec::Offset) else {
                ensure!(has(dec::OffsetIdEXT), "member {index} of %{} needs an Offset", ty.id);
                continue;
            };
            let member = self.type_named(member);
            let is_complete = has(dec::MatrixStride) && (has(dec::RowMajor) || has(dec::ColMajor));
            refuse!(
                self.innermost(member).is(MATRIX) && !is_complete,
                "member {index} needs a MatrixStride and an order"
            );
            members.push((u64::from(offset), index, member));
        }
        members.sort_by_key(|member| member.0);
        let is_relaxed =
            self.options.relax_block_layout || matches!(self.options.environment.client, Client::Vulkan { minor: 1.. });
        let mut end = 0;
        for (offset, index, member) in members {
            let matrix = self.matrix_layout(ty, index);
            self.check_arrays(member, matrix, rules, start + offset, pending)?;
            let Extent { size, align: aligns } = self.extent(member, matrix);
            let Some(&align) = aligns.get(rules as usize) else { continue };
            let is_loose = is_relaxed && rules != Rules::Scalar && member.is(VECTOR);
            let (align, within) = (if is_loose { aligns[0] } else { align }, (start + offset) % 16);
            if !offset.is_multiple_of(align) {
                fail!("member {index} is at {offset}, which is no multiple of {align}{}", self.other_rules(rules));
            }
            let straddles = is_loose && if size <= 16 { within + size > 16 } else { within != 0 };
            refuse!(straddles, "member {index}, a vector at {offset}, straddles 16 bytes{}", self.other_rules(rules));
            ensure!(offset >= end, "member {index} at {offset} overlaps the one before it, or its padding");
            let is_padded = rules != Rules::Scalar && member.is(ARRAY | STRUCT);
            end = if member.is(RUNTIME_ARRAY) {
                u64::MAX
            } else {
                (offset + size).next_multiple_of(if is_padded { align } else { 1 })
            };
        }
        Ok(())
    }

    fn other_rules(&self, rules: Rules) -> &'static str {
        match rules {
            Rules::Extended => "; --uniform-buffer-standard-layout or --scalar-block-layout may allow it",
            Rules::Base => "; --scalar-block-layout may allow it",
            _ => "",
        }
    }

    /// Checks the strides in a type at an offset, and lists the structures in it.
    fn check_arrays(
        &self,
        ty: &Ty,
        matrix: MatrixLayout,
        rules: Rules,
        offset: u64,
        pending: &mut Vec<(u32, u64)>,
    ) -> Result {
        let (inner, align) = (self.innermost(ty), self.extent(ty, matrix).align.get(rules as usize).copied());
        // A bit for each offset, modulo 16, at which an innermost element lies.
        let mut offsets = 1u16 << (offset % 16);
        for array in self.through_arrays(ty).filter(|ty| ty.is(ARRAYS)).take(64) {
            let has_stride =
                [dec::ArrayStride, dec::ArrayStrideIdEXT].iter().any(|&kind| self.is_decorated(array.id, kind));
            ensure!(
                has_stride || align.is_none() && (array.id != ty.id || !ty.is(ARRAY)),
                "%{} needs an ArrayStride",
                array.id
            );
            let (Some(align), stride) = (align, self.stride(array)) else { continue };
            if stride == 0 || !stride.is_multiple_of(align) {
                fail!("the stride of %{} must be a positive multiple of {align}{}", array.id, self.other_rules(rules));
            }
            ensure!(stride >= self.extent(self.element(array), matrix).size, "the elements of %{} overlap", array.id);
            let steps = (0..array.count.clamp(1, 16)).map(|index| (u64::from(index) * stride % 16) as u32);
            offsets = steps.fold(0, |all, step| all | offsets.rotate_left(step));
        }
        if let Some(align) = align.filter(|_| inner.is(MATRIX)) {
            ensure!(
                matrix.stride.is_multiple_of(align),
                "a MatrixStride must be a multiple of {align}{}",
                self.other_rules(rules)
            );
        }
        pending.extend((0..16).filter(|at| inner.is(STRUCT) && offsets >> at & 1 != 0).map(|at| (inner.id, at)));
        Ok(())
    }
}
