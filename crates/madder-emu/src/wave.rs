//! The registers of one wave.

use madder_isa::Reg;
use madder_object::{FloatMode, Kernel};
use madder_target::{Feature, Target};

use crate::error::Trap;
use crate::io::Io;
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE, Storage, junk};
use crate::waits::Waits;

/// Something for each lane of the widest wave.
pub(crate) type Lanes<T> = [T; 64];

const SCALAR_REGISTERS: usize = 128;
const FIRST_VGPR: usize = Reg::v(0).0 as usize;

pub(crate) struct Wave {
    /// The number in the workgroup.
    pub index: u32,
    pub size: madder_target::Wave,
    pub target: Target,
    /// The address of the next instruction, in the object.
    pub pc: u64,
    pub scc: bool,
    pub mode: FloatMode,
    pub waits: Waits,
    /// Each lane's scratch in turn.
    pub scratch: Storage,
    /// The hardware registers that hold the address of scratch on RDNA 1 and 2.
    pub flat_scratch: [u32; 2],
    /// Whether M0 is added to the numbers of VGPRs (`s_set_gpr_idx_on`).
    pub indexes_vgprs: bool,
    /// Whether the wave has signalled a split barrier that it has not yet waited for.
    pub has_signalled: bool,
    /// What a stage of a graphics pipeline is given, and has exported.
    pub io: Io,
    sgprs: [u32; SCALAR_REGISTERS],
    /// The VGPRs, and then the accumulation registers.
    vgprs: Vec<Lanes<u32>>,
    first_agpr: usize,
}

/// The lanes that are set in `mask`, in ascending order.
#[inline]
pub(crate) fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize & 63);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The same lanes, in descending order if `is_reversed`.
#[inline]
pub(crate) fn lanes_in_order(mask: u64, is_reversed: bool) -> impl Iterator<Item = usize> {
    let (mask, flip) = if is_reversed { (mask.reverse_bits(), 63) } else { (mask, 0) };
    lanes_of(mask).map(move |lane| lane ^ flip)
}

impl Wave {
    pub fn new(index: u32, kernel: &Kernel, target: Target, scratch: Storage) -> Self {
        let Kernel { info, descriptor, entry, .. } = kernel;
        let (vgprs, agprs) = (descriptor.vgprs(target).min(256) as usize, descriptor.agprs(target) as usize);
        let prologue = if info.preloaded_words > 0 { madder_object::Descriptor::PRELOAD_PROLOGUE_BYTES } else { 0 };
        Self {
            index,
            size: info.wave,
            target,
            pc: entry + prologue as u64,
            scc: index.is_multiple_of(2),
            mode: FloatMode { ieee: info.float_mode.ieee && target.has(Feature::IeeeMode), ..info.float_mode },
            waits: Waits::new(FIRST_VGPR + if agprs > 0 { 256 + agprs } else { vgprs }, target),
            scratch,
            flat_scratch: [0, 1].map(junk),
            indexes_vgprs: false,
            has_signalled: false,
            io: Io::new(kernel.stage),
            first_agpr: vgprs,
            sgprs: std::array::from_fn(junk),
            vgprs: (2..vgprs + agprs + 2).map(|reg| std::array::from_fn(|lane| junk(64 * reg + lane))).collect(),
        }
    }

    pub fn lanes(&self) -> usize {
        self.size.lanes() as usize
    }

    pub fn exec(&self) -> u64 {
        let [low, high] = [Reg::EXEC, Reg::EXEC_HI].map(|reg| u64::from(self.sgprs[usize::from(reg.0)]));
        (high << 32 | low) & u64::MAX >> (64 - self.lanes())
    }

    pub fn mask(&self, reg: Reg) -> Result<u64, Trap> {
        self.scalar(reg, self.size.mask_dwords())
    }

    pub fn set_mask(&mut self, reg: Reg, mask: u64) -> Result<(), Trap> {
        self.set_scalar(reg, self.size.mask_dwords(), mask)
    }

    /// Reads one or two scalar registers.
    #[inline]
    pub fn scalar(&self, reg: Reg, dwords: u32) -> Result<u64, Trap> {
        let aperture = |address: u64| if dwords == 2 { address } else { address & 0xffff_ffff };
        Ok(match reg {
            Reg::NULL => 0,
            Reg::SCC => self.scc.into(),
            Reg::SHARED_BASE => aperture(SHARED_APERTURE),
            Reg::SHARED_LIMIT => aperture(SHARED_APERTURE | 0xffff_ffff),
            Reg::PRIVATE_BASE => aperture(PRIVATE_APERTURE),
            Reg::PRIVATE_LIMIT => aperture(PRIVATE_APERTURE | 0xffff_ffff),
            _ => self.sgprs[self.scalar_range(reg, dwords)?].iter().rfold(0, |high, &low| high << 32 | u64::from(low)),
        })
    }

    /// Writes one or two scalar registers.
    #[inline]
    pub fn set_scalar(&mut self, reg: Reg, dwords: u32, value: u64) -> Result<(), Trap> {
        if reg != Reg::NULL {
            let range = self.scalar_range(reg, dwords)?;
            self.waits.check_write(reg)?;
            self.sgprs[range].copy_from_slice(&[value as u32, (value >> 32) as u32][..dwords as usize]);
        }
        Ok(())
    }

    #[inline]
    fn scalar_range(&self, reg: Reg, dwords: u32) -> Result<std::ops::Range<usize>, Trap> {
        let range = usize::from(reg.0)..usize::from(reg.0) + dwords as usize;
        if range.end > SCALAR_REGISTERS || !range.start.is_multiple_of(dwords as usize) {
            return Err(Trap::new(format!("{reg} does not start an aligned scalar operand of {dwords} registers")));
        }
        range.clone().try_for_each(|code| self.waits.check(Reg(code as u16)))?;
        Ok(range)
    }

    #[inline]
    pub fn vector(&self, reg: Reg) -> Result<&Lanes<u32>, Trap> {
        let index = self.vector_index(reg)?;
        self.waits.check(reg)?;
        Ok(&self.vgprs[index])
    }

    #[inline]
    pub fn vector_mut(&mut self, reg: Reg) -> Result<&mut Lanes<u32>, Trap> {
        let index = self.vector_index(reg)?;
        self.waits.check(reg)?;
        self.waits.check_write(reg)?;
        Ok(&mut self.vgprs[index])
    }

    /// The destination of a load that has just been issued on `queues`.
    pub fn loaded_vector(&mut self, reg: Reg, queues: &[crate::waits::Queue]) -> Result<&mut Lanes<u32>, Trap> {
        let index = self.vector_index(reg)?;
        self.waits.reserve(reg, queues)?;
        Ok(&mut self.vgprs[index])
    }

    pub fn release_vectors(&mut self) {
        self.vgprs.clear();
        self.first_agpr = 0;
    }

    #[inline]
    fn vector_index(&self, reg: Reg) -> Result<usize, Trap> {
        let (file, name) =
            if reg.is_agpr() { (self.first_agpr..self.vgprs.len(), "AGPRs") } else { (0..self.first_agpr, "VGPRs") };
        let index = file.start + usize::from(reg.index());
        if index < file.end && reg.is_vgpr() {
            return Ok(index);
        }
        Err(Trap::new(format!("{reg} is used, but the wave has {} {name}", file.len())))
    }
}
