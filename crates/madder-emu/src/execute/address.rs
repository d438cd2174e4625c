//! Where each lane of a vector memory or LDS instruction goes.

use madder_isa::{Flags, Format, Inst, Operand, Reg};
use madder_target::Feature;

use super::Machine;
use super::operand::Source;
use crate::alu::Ty;
use crate::error::Trap;
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::scratch;
use crate::wave::{Lanes, Wave, lanes_of};

/// A place that a lane accesses.
#[derive(Clone, Copy)]
pub(crate) enum Location {
    Global(u64),
    Lds(i64),
    Scratch(i64),
    /// In a buffer, with this many bytes before its end. Beyond it, loads give zero and stores are dropped.
    Buffer {
        address: u64,
        room: u64,
    },
}

impl Location {
    #[inline]
    pub fn plus(self, offset: i64) -> Self {
        match self {
            Self::Global(address) => Self::Global(address.wrapping_add_signed(offset)),
            Self::Lds(address) => Self::Lds((address + offset) & 0xffff_ffff),
            Self::Scratch(address) => Self::Scratch(address + offset),

            Self::Buffer { address, room } => {
                Self::Buffer { address: address.wrapping_add_signed(offset), room: room.saturating_add_signed(-offset) }
            }
        }
    }

    /// Its address in device memory, if it is there.
    pub fn address(self) -> Option<u64> {
        if let Self::Global(address) | Self::Buffer { address, .. } = self { Some(address) } else { None }
    }

    /// `bytes` is a power of two.
    #[inline]
    pub fn is_aligned(self, bytes: u64) -> bool {
        let address = match self {
            Self::Global(address) | Self::Buffer { address, .. } => address,
            Self::Lds(address) | Self::Scratch(address) => address as u64,
        };
        address & (bytes - 1) == 0
    }
}

/// The fields of a buffer descriptor that unformatted accesses use.
pub(super) struct BufferDescriptor {
    pub base: u64,
    pub stride: u64,
    pub records: u64,
    /// The bytes of an element and the records in a run, if it is swizzled.
    swizzle: Option<[u64; 2]>,
    is_bound: bool,
    adds_lane: bool,
    bounds_rule: u64,
}

impl BufferDescriptor {
    pub fn read(wave: &Wave, first: Reg) -> Result<Self, Trap> {
        let (low, high) = (wave.scalar(first, 2)?, wave.scalar(first.offset(2), 2)?);
        let adds_lane = high >> 55 & 1 != 0;
        let (format, swizzle_at) = match wave.target.generation() {
            ..10 => (high >> 47 & 15, 63),
            10 => (high >> 44 & 127, 63),
            _ => (high >> 44 & 63, 62),
        };
        Ok(Self {
            base: low & 0xffff_ffff_ffff,
            stride: low >> 48 & 0x3fff,
            records: high & 0xffff_ffff,
            swizzle: (low >> swizzle_at != 0).then(|| [2 << (low >> swizzle_at), 8 << (high >> 53 & 3)]),
            is_bound: adds_lane || format != 0,
            adds_lane,
            bounds_rule: match wave.target.generation() {
                10.. => high >> 60 & 3,
                // GCN has no such field: it counts records of a stride, except that GCN 3 always counts bytes.
                generation if generation != 8 && low >> 48 & 0x3fff != 0 => 1,
                _ => 3,
            },
        })
    }

    fn locate(&self, index: u64, offset: u64, scalar_offset: u64) -> Location {
        let room = match self.bounds_rule {
            _ if !self.is_bound => 0,
            0 | 1 if index >= self.records => 0,
            0 => self.stride.saturating_sub(offset),
            2 if self.records == 0 => 0,
            1 | 2 => u64::MAX,
            _ => self.records.saturating_sub(scalar_offset + index * self.stride + offset),
        };
        let within = match self.swizzle {
            Some([element, run]) => {
                (index / run * self.stride + offset - offset % element) * run + index % run * element + offset % element
            }
            None => index * self.stride + offset,
        };
        Location::Buffer { address: self.base + scalar_offset + within, room }
    }
}

/// Each lane's location, before the instruction's immediate offset.
pub(super) fn locate(inst: &Inst, machine: &Machine) -> Result<Lanes<Location>, Trap> {
    let wave = &*machine.wave;
    let [vector, scalar, _, scalar_offset] = inst.sources;
    let read = |operand, bits| Source::new(operand, Ty::Unsigned(bits)).read(wave);
    let uniform = |operand, bits| Source::new(operand, Ty::Unsigned(bits)).uniform(wave);
    let has_scalar = scalar.reg().is_some_and(|reg| reg != Reg::NULL);
    let by_lane =
        || if vector == Operand::None { Ok(std::array::from_fn(|lane| 4 * lane as u64)) } else { read(vector, 32) };
    Ok(match inst.info().format {
        Format::Ds => {
            let base = if vector == Operand::None { wave.scalar(Reg::M0, 1)? & 0xffff } else { 0 };
            let offsets = by_lane()?;
            if machine.target.has(Feature::LdsOffsetBug)
                && let Some(lane) = lanes_of(wave.exec()).find(|&lane| (offsets[lane] as i32) < 0)
            {
                return Err(Trap::new(Feature::LdsOffsetBug.description()).in_lane(lane));
            }
            offsets.map(|offset| Location::Lds((base + offset) as i64))
        }
        Format::Global if has_scalar => {
            let base = uniform(scalar, 64)?;
            by_lane()?.map(|offset| Location::Global(base.wrapping_add(offset)))
        }
        Format::Global => read(vector, 64)?.map(Location::Global),
        Format::Flat => {
            let locations = read(vector, 64)?.map(|address| match address & !0xffff_ffff {
                SHARED_APERTURE => Location::Lds(address as u32 as i64),
                PRIVATE_APERTURE => Location::Scratch(address as u32 as i64),
                _ if machine.target.has(Feature::FlatSegmentOffsetBug) => {
                    Location::Global(address).plus((-inst.imm).into())
                }
                _ => Location::Global(address),
            });
            if lanes_of(wave.exec()).any(|lane| matches!(locations[lane], Location::Scratch(_))) {
                scratch::check_flat_base(wave)?;
            }
            locations
        }
        Format::Scratch => {
            scratch::check_flat_base(wave)?;
            let (offsets, base) = (read(vector, 32)?, uniform(scalar, 32)?);
            if has_scalar && vector.is_vgpr() && machine.target.has(Feature::ScratchSwizzleBug) {
                let carries = |lane: &usize| (offsets[*lane] & 3) + (base.wrapping_add(inst.imm as u64) & 3) >= 4;
                if let Some(lane) = lanes_of(wave.exec()).find(carries) {
                    return Err(Trap::new(Feature::ScratchSwizzleBug.description()).in_lane(lane));
                }
            }
            let ty = if machine.target.limits().flat_offset.min < 0 { Ty::I32 } else { Ty::U32 };
            offsets.map(|offset| Location::Scratch((ty.value(base) + ty.value(offset)) as i64))
        }
        _ => {
            let descriptor = BufferDescriptor::read(wave, scalar.reg().unwrap_or(Reg::NULL))?;
            let scalar_offset = uniform(scalar_offset, 32)?;
            if inst.flags.contains(Flags::ADDR64) {
                let base = descriptor.base + scalar_offset;
                return Ok(read(vector, 64)?.map(|address| match descriptor.is_bound {
                    true => Location::Global(base.wrapping_add(address)),
                    false => Location::Buffer { address, room: 0 },
                }));
            }
            let (first, is_indexed) = (vector.reg().unwrap_or(Reg::NULL), inst.flags.contains(Flags::IDXEN));
            let read_if = |is_present, reg: Reg| read(if is_present { reg.into() } else { Operand::None }, 32);
            let indices = read_if(is_indexed, first)?;
            let offsets = read_if(inst.flags.contains(Flags::OFFEN), first.offset(is_indexed.into()))?;
            if descriptor.swizzle.is_some() && !descriptor.adds_lane && machine.target.generation() >= 11 {
                // The immediate offset is swizzled too.
                let at = |lane: usize| descriptor.locate(indices[lane], offsets[lane] + inst.imm as u64, scalar_offset);
                return Ok(std::array::from_fn(|lane| at(lane).plus((-inst.imm).into())));
            }
            if descriptor.swizzle.is_some() {
                let base = scratch::lane_offset(wave, descriptor.base + scalar_offset)?;
                // From GCN 5 on, scratch has no range check to trip over a negative register.
                let ty = if machine.target.has(Feature::GlobalInstructions) { Ty::I32 } else { Ty::U32 };
                return Ok(offsets.map(|offset| Location::Scratch(base + ty.value(offset) as i64)));
            }
            std::array::from_fn(|lane| {
                let index = indices[lane] + if descriptor.adds_lane { lane as u64 } else { 0 };
                descriptor.locate(index, offsets[lane], scalar_offset)
            })
        }
    })
}
