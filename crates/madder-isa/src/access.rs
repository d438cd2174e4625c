//! Which registers an instruction reads and writes.

use madder_target::Wave;

use crate::{Extra, Flags, Format, Inst, Memory, Opcode, OperandType, Props, Reg, RegRange};

impl Inst {
    /// The registers of def `index`.
    #[inline]
    pub fn def_range(&self, index: usize, wave: Wave) -> Option<RegRange> {
        let reg = self.defs[index]?;
        let len = match self.info().defs.get(index)?.ty {
            OperandType::Texel => self.texel_dwords(),
            ty => ty.dwords(wave),
        };
        Some(RegRange::new(reg, len + u8::from(self.flags.intersects(Flags::TFE.union(Flags::LWE)))))
    }

    /// The registers of source `index`, if it is not a constant.
    #[inline]
    pub fn source_range(&self, index: usize, wave: Wave) -> Option<RegRange> {
        let reg = self.sources[index].reg()?;
        let len = match self.info().sources.get(index)?.ty {
            OperandType::Address => self.address_dwords(),
            OperandType::Texel => self.texel_dwords(),
            OperandType::Dwords(8) if self.flags.contains(Flags::R128) => 4,
            ty => ty.dwords(wave),
        };
        Some(RegRange::new(reg, len))
    }

    fn address_dwords(&self) -> u8 {
        match self.info().format {
            Format::Mimg => self.image_address_part(0),
            Format::Mubuf | Format::Mtbuf => 1 + u8::from(self.flags.contains(Flags::OFFEN | Flags::IDXEN)),
            _ => 1 + u8::from(self.sources[1].reg().is_none()),
        }
    }

    fn texel_dwords(&self) -> u8 {
        let channels = if self.info().has(Props::IMAGE_GATHER) { 4 } else { self.image().dmask.count_ones().max(1) };
        channels.div_ceil(if self.flags.contains(Flags::D16) { 2 } else { 1 }) as u8
    }

    /// The sizes of node pointer, extent, origin, direction and inverse direction.
    fn ray_parts(&self) -> &'static [u8] {
        match (self.opcode == Opcode::IMAGE_BVH64_INTERSECT_RAY, self.flags.contains(Flags::A16)) {
            (false, false) => &[1, 1, 3, 3, 3],
            (false, true) => &[1, 1, 3, 3],
            (true, false) => &[2, 1, 3, 3, 3],
            (true, true) => &[2, 1, 3, 3],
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

    /// The most operands that the address of an image instruction can be split into.
    pub(crate) fn image_address_parts(&self) -> u8 {
        if self.info().memory == Memory::Bvh { self.ray_parts().len() as u8 } else { self.image_address_dwords() }
    }

    /// The dwords in one operand of an image address.
    fn image_address_part(&self, part: u8) -> u8 {
        let last = self.image().nsa_len;
        if last > 0 && self.info().memory == Memory::Bvh {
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
        let (info, mask) = (self.info(), wave.mask_dwords() as u8);
        if info.has(Props::READS_EXEC) {
            visit(RegRange::new(Reg::EXEC, mask));
        }
        if info.has(Props::READS_VCC) {
            visit(RegRange::new(Reg::VCC, mask));
        }
        if info.has(Props::READS_SCC) {
            visit(RegRange::new(Reg::SCC, 1));
        }
        if info.has(Props::READS_M0) || self.flags.intersects(Flags::GDS.union(Flags::ROW)) {
            visit(RegRange::new(Reg::M0, 1));
        }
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
