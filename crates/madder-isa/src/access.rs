//! Which registers an instruction reads and writes.

use std::ops::{BitAnd, BitOr, BitOrAssign};

use madder_target::{Target, Wave};

use crate::shape::{FIRST_DEF, PLACES};
use crate::table::Code;
use crate::{Encoding, Extra, Flags, Format, Inst, Memory, Opcode, OperandType, Props, Reg, RegRange, Rest};

/// A set of registers in which vector registers 128 apart count as the same one.
///
/// That keeps it small. It is exact for scalar registers, and can only err by finding two sets to overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet {
    scalar: u128,
    vector: u128,
}

impl RegSet {
    /// No registers.
    pub const EMPTY: Self = Self { scalar: 0, vector: 0 };
    /// Every VGPR.
    pub const VGPRS: Self = Self { scalar: 0, vector: u128::MAX };
    /// The numbered SGPRs and VCC.
    pub const SGPRS: Self = Self { scalar: (1 << Reg::TTMP0.0) - 1, vector: 0 };
    /// Every scalar register but SCC.
    pub const SCALARS: Self = Self { scalar: !Self::SCC, vector: 0 };
    /// SCC, which takes the place of `null`.
    const SCC: u128 = 1 << Reg::NULL.0;

    /// The registers of a range. `null` and the read-only ones are left out.
    #[inline]
    pub const fn of(range: RegRange) -> Self {
        let code = range.first.0;
        let bits = (((1u64 << range.len) - 1) as u128).rotate_left(code as u32);
        let is_scalar = (code <= Reg::EXEC_HI.0) & (code != Reg::NULL.0);
        Self {
            scalar: (bits * is_scalar as u128) | (Self::SCC * ((code == Reg::SCC.0) & (range.len > 0)) as u128),
            vector: bits * range.first.is_vgpr() as u128,
        }
    }

    /// Whether the two may share a register.
    #[inline]
    pub fn meets(self, other: Self) -> bool {
        self & other != Self::EMPTY
    }

    /// The aligned pairs of SGPRs, and VCC, of which this has a register.
    #[inline]
    pub const fn sgpr_pairs(self) -> Self {
        let even = (self.scalar | self.scalar >> 1) & (u128::MAX / 3) & Self::SGPRS.scalar;
        Self { scalar: even | even << 1, vector: 0 }
    }

    /// The registers that are not in `other`.
    #[inline]
    pub const fn without(self, other: Self) -> Self {
        Self { scalar: self.scalar & !other.scalar, vector: self.vector & !other.vector }
    }
}

impl BitOr for RegSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self { scalar: self.scalar | other.scalar, vector: self.vector | other.vector }
    }
}

impl BitOrAssign for RegSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitAnd for RegSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self { scalar: self.scalar & other.scalar, vector: self.vector & other.vector }
    }
}

/// What an instruction reads and writes, implicit operands included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Accesses {
    /// The registers that it reads.
    pub reads: RegSet,
    /// The registers that it writes.
    pub writes: RegSet,
}

/// The registers that an opcode can read without naming them, and how many in wave32 and wave64.
const IMPLICIT_READS: [(Props, Reg, [u8; 2]); 4] = [
    (Props::READS_EXEC, Reg::EXEC, [1, 2]),
    (Props::READS_VCC, Reg::VCC, [1, 2]),
    (Props::READS_SCC, Reg::SCC, [1, 1]),
    (Props::READS_M0, Reg::M0, [1, 1]),
];

impl Inst {
    /// The number of registers in each place, if it holds any.
    #[inline]
    pub(crate) fn dwords(&self, wave: Wave) -> [u8; PLACES] {
        let dwords = self.info().shape.dwords(wave);
        match self.info().format {
            format if format.is_vector_memory() => self.memory_dwords(dwords),
            Format::Mfma if self.imm != 0 => self.matrix_dwords(dwords),
            _ => dwords,
        }
    }

    /// The `f8f6f4` products take the types of their factors from the fields that broadcast those of others.
    fn matrix_dwords(&self, mut dwords: [u8; PLACES]) -> [u8; PLACES] {
        if self.info().name.ends_with("f8f6f4") {
            [dwords[0], dwords[1]] = [self.imm, self.imm >> 7].map(|ty| [8, 8, 6, 6, 4, 8, 8, 8][ty as usize & 7]);
        }
        dwords
    }

    fn memory_dwords(&self, mut dwords: [u8; PLACES]) -> [u8; PLACES] {
        let info = self.info();
        if info.sources.first().is_some_and(|address| address.ty == OperandType::Address) {
            dwords[0] = self.address_dwords();
        }
        if info.format == Format::Mimg && info.memory != Memory::Bvh {
            (dwords[2], dwords[FIRST_DEF]) = (self.texel_dwords(), self.texel_dwords());
            dwords[1] = if self.flags.contains(Flags::R128) { 4 } else { 8 };
        }
        dwords[FIRST_DEF] += u8::from(self.flags.intersects(Flags::TFE | Flags::LWE));
        dwords
    }

    /// The registers of def `index`.
    #[inline]
    pub fn def_range(&self, index: usize, wave: Wave) -> Option<RegRange> {
        Some(RegRange::new(self.defs[index]?, self.dwords(wave)[FIRST_DEF + index])).filter(|range| range.len > 0)
    }

    /// The registers of source `index`, if it is not a constant.
    #[inline]
    pub fn source_range(&self, index: usize, wave: Wave) -> Option<RegRange> {
        Some(RegRange::new(self.sources[index].reg()?, self.dwords(wave)[index])).filter(|range| range.len > 0)
    }

    fn address_dwords(&self) -> u8 {
        match self.info().format {
            Format::Mimg => self.image_address_part(0),
            Format::Mubuf | Format::Mtbuf => {
                1 + u8::from(self.flags.contains(Flags::OFFEN | Flags::IDXEN) || self.flags.contains(Flags::ADDR64))
            }
            _ => 1 + u8::from(self.sources[1].reg().is_none()),
        }
    }

    fn texel_dwords(&self) -> u8 {
        let channels = if self.info().has(Props::IMAGE_GATHER) { 4 } else { self.image().dmask.count_ones().max(1) };
        channels.div_ceil(if self.flags & (Flags::D16 | Flags::UNPACKED) == Flags::D16 { 2 } else { 1 }) as u8
    }

    /// The sizes of node pointer, extent, origin, direction and inverse direction.
    fn ray_parts(&self) -> &'static [u8] {
        match (self.opcode, self.flags.contains(Flags::A16)) {
            (Opcode::IMAGE_BVH_INTERSECT_RAY, false) => &[1, 1, 3, 3, 3],
            (Opcode::IMAGE_BVH_INTERSECT_RAY, true) => &[1, 1, 3, 3],
            (Opcode::IMAGE_BVH64_INTERSECT_RAY, false) => &[2, 1, 3, 3, 3],
            (Opcode::IMAGE_BVH64_INTERSECT_RAY, true) => &[2, 1, 3, 3],
            (Opcode::IMAGE_BVH8_INTERSECT_RAY, _) => &[2, 2, 3, 3, 1],
            _ => &[2, 2, 3, 3, 2],
        }
    }

    /// The dwords in the whole address of an image instruction.
    pub fn image_address_dwords(&self) -> u8 {
        let (info, dim) = (self.info(), self.image().dim);
        if info.memory == Memory::Bvh {
            return self.ray_parts().iter().sum();
        }
        let count = |props| u8::from(info.has(props));
        let packed = |values: u8, halves| if halves { values.div_ceil(2) } else { values };
        let body = count(Props::IMAGE_COORDINATES) * dim.coordinates() + count(Props::IMAGE_LEVEL);
        count(Props::IMAGE_OFFSET)
            + count(Props::IMAGE_BIAS)
            + count(Props::IMAGE_COMPARE)
            + count(Props::IMAGE_GRADIENTS) * 2 * packed(dim.gradients(), info.has(Props::IMAGE_GRADIENTS_16))
            + packed(body, self.flags.contains(Flags::A16))
    }

    /// The operands that the address of an image instruction has if they are separate; one if they cannot be.
    pub(crate) fn image_address_slots(&self, target: Target) -> u8 {
        let is_sampled = matches!(self.opcode.codes(target).full, Some(Code(Encoding::Vsample, _)));
        let limit = target.limits().image_addresses as u8 - u8::from(is_sampled);
        // Only from GFX11 on can an operand be a tuple.
        match (target.generation() >= 11, self.image_address_dwords()) {
            (true, _) if self.info().memory == Memory::Bvh => self.ray_parts().len() as u8,
            (true, dwords) => dwords.clamp(1, limit),
            (false, dwords) => {
                if dwords <= limit {
                    dwords.max(1)
                } else {
                    1
                }
            }
        }
    }

    /// The dwords in one operand of an image address.
    pub(crate) fn image_address_part(&self, part: u8) -> u8 {
        let last = self.image().nsa_len;
        if self.info().memory == Memory::Bvh && usize::from(last) + 1 == self.ray_parts().len() {
            self.ray_parts().get(usize::from(part)).copied().unwrap_or(1)
        } else if part == last {
            self.image_address_dwords().saturating_sub(last).max(1)
        } else {
            1
        }
    }

    /// The operands of an image address after the first.
    pub fn nsa_ranges(&self) -> impl Iterator<Item = RegRange> {
        let image = self.image();
        (1..=image.nsa_len)
            .zip(image.nsa)
            .map(|(part, index)| RegRange::new(Reg::v(index.into()), self.image_address_part(part)))
    }

    /// Whether lanes or bits of the first def's old value can reach the result. A 16-bit result that leaves the
    /// other half of its register alone does not count.
    #[inline]
    pub fn reads_def(&self) -> bool {
        self.info().has(Props::READS_DEF)
            || matches!(self.extra, Extra::Dpp16(dpp) if !dpp.bound_ctrl || dpp.row_mask & dpp.bank_mask != 15)
            || matches!(self.extra, Extra::Sdwa(sdwa) if sdwa.rest == Rest::Preserve)
    }

    /// Visits the operands that are read: sources, further image addresses, and a def that is also read.
    #[inline]
    pub fn for_each_operand_read(&self, wave: Wave, mut visit: impl FnMut(RegRange)) {
        for index in 0..self.info().sources.len() {
            if let Some(range) = self.source_range(index, wave).filter(|range| range.first != Reg::NULL) {
                visit(range);
            }
        }
        if matches!(self.extra, Extra::Image(_)) {
            self.nsa_ranges().for_each(&mut visit);
        }
        if self.reads_def()
            && let Some(range) = self.def_range(0, wave)
        {
            visit(range);
        }
    }

    /// Visits everything that is read, with the implicit SCC, VCC, EXEC and M0. Skips `null`.
    #[inline]
    pub fn for_each_read(&self, wave: Wave, mut visit: impl FnMut(RegRange)) {
        self.for_each_operand_read(wave, &mut visit);
        self.implicit_reads(wave).into_iter().filter(|range| range.len > 0).for_each(visit);
    }

    /// Each register that could be read implicitly, with a length of zero if it is not.
    #[inline]
    fn implicit_reads(&self, wave: Wave) -> [RegRange; IMPLICIT_READS.len()] {
        let mut props = self.info().props;
        props.set(
            Props::READS_M0,
            props.contains(Props::READS_M0) | self.flags.intersects(Flags::GDS.union(Flags::ROW).union(Flags::LDS)),
        );
        IMPLICIT_READS.map(|(prop, reg, len)| RegRange::new(reg, len[wave as usize] * u8::from(props.contains(prop))))
    }

    /// What [`Inst::for_each_read`] and [`Inst::for_each_write`] visit, as sets. This is the faster way.
    #[inline]
    pub fn accesses(&self, wave: Wave) -> Accesses {
        let (info, codes, dwords) = (self.info(), self.codes().0, self.dwords(wave));
        let mut accesses = Accesses::default();
        if info.has(Props::WRITES_EXEC.union(Props::WRITES_SOURCE)) || self.extra != Extra::None {
            self.for_each_read(wave, |range| accesses.reads |= RegSet::of(range));
            self.for_each_write(wave, |range| accesses.writes |= RegSet::of(range));
            return accesses;
        }
        let set = |place: usize| RegSet::of(RegRange::new(Reg(codes[place]), dwords[place]));
        let only_if = |prop, set: RegSet| std::hint::select_unpredictable(info.has(prop), set, RegSet::EMPTY);
        let first_def = set(FIRST_DEF);
        accesses.reads = set(0) | set(1) | set(2) | only_if(Props::READS_DEF, first_def);
        accesses.writes = first_def | only_if(Props::WRITES_SCC, RegSet::of(RegRange::new(Reg::SCC, 1)));
        if dwords[3] | dwords[FIRST_DEF + 1] != 0 {
            accesses.reads |= set(3);
            accesses.writes |= set(FIRST_DEF + 1);
        }
        self.implicit_reads(wave).into_iter().for_each(|range| accesses.reads |= RegSet::of(range));
        accesses
    }

    /// Visits everything that is written, with the implicit SCC and EXEC. Skips `null`.
    #[inline]
    pub fn for_each_write(&self, wave: Wave, mut visit: impl FnMut(RegRange)) {
        let info = self.info();
        for index in 0..info.defs.len() {
            if let Some(range) = self.def_range(index, wave).filter(|range| range.first != Reg::NULL) {
                visit(range);
            }
        }
        if info.has(Props::WRITES_SCC) {
            visit(RegRange::new(Reg::SCC, 1));
        }
        if info.has(Props::WRITES_EXEC) {
            let ty = info.defs.first().map_or(OperandType::Mask, |def| def.ty);
            visit(RegRange::new(Reg::EXEC, ty.dwords(wave)));
        }
        if info.has(Props::WRITES_SOURCE)
            && let Some(range) = self.source_range(0, wave)
        {
            visit(range);
        }
    }
}
