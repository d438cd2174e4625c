//! Device memory: separate allocations, far apart, with every access checked.

use std::ops::Range;

use crate::Error;
use crate::error::Trap;

/// Each allocation has a slot of addresses to itself, so that no 32-bit offset leads from one into another.
const SLOT_BITS: u32 = 34;
/// The start within the slot is just below a multiple of 2^32, so that a lost carry shows.
const START: u64 = (1 << 33) - 0x100;
const MAX_ALLOCATIONS: u64 = (1 << (47 - SLOT_BITS)) - 2;
/// The last slot has the 4 GB in which PAL keeps code and tables, whose addresses share their high half.
const NEAR: u64 = (MAX_ALLOCATIONS + 1) << SLOT_BITS;
const NEAR_SLOT_BITS: u32 = 24;
/// The most memory that may be allocated at once.
pub const MAX_MEMORY_BYTES: u64 = 1 << 31;

/// The flat address of LDS.
pub(crate) const SHARED_APERTURE: u64 = 0x1000_0000_0000_0000;
/// The flat address of scratch.
pub(crate) const PRIVATE_APERTURE: u64 = 0x2000_0000_0000_0000;

struct Allocation {
    name: String,
    address: u64,
    bytes: Vec<u8>,
    /// The offsets that kernels may write.
    writable: Range<usize>,
    /// What the scalar cache may still hold, once a vector store has changed `bytes`.
    stale: Option<Vec<u8>>,
}

#[derive(Default)]
pub(crate) struct Memory {
    allocations: Vec<Allocation>,
    /// Which of them are in each part of [`NEAR`].
    near: Vec<usize>,
}

impl Memory {
    pub fn allocate(&mut self, name: String, bytes: Vec<u8>, writable: Range<usize>, align: u64) -> Result<u64, Error> {
        let slot = self.allocations.len() as u64 + 1;
        Error::check_limit("buffers", slot, MAX_ALLOCATIONS)?;
        let in_use: usize = self.allocations.iter().map(|allocation| allocation.bytes.len()).sum();
        Error::check_limit("bytes of device memory", (in_use + bytes.len()) as u64, MAX_MEMORY_BYTES)?;
        let address = slot << SLOT_BITS | (START / align * align);
        self.allocations.push(Allocation { name, address, bytes, writable, stale: None });
        Ok(address)
    }

    /// The same, for what code finds by the low half of its address.
    pub fn allocate_near(&mut self, name: String, bytes: Vec<u8>, writable: Range<usize>) -> Result<u64, Error> {
        const MARGIN: u64 = 1 << (NEAR_SLOT_BITS - 2);
        Error::check_limit("tables", self.near.len() as u64 + 1, 1 << (32 - NEAR_SLOT_BITS))?;
        Error::check_limit("bytes of code or of one table", bytes.len() as u64, 3 * MARGIN)?;
        let (index, address) = (self.allocations.len(), NEAR | (self.near.len() as u64) << NEAR_SLOT_BITS | MARGIN);
        self.allocate(name, bytes, writable, 1)?;
        self.allocations[index].address = address;
        self.near.push(index);
        Ok(address)
    }

    fn index_of(&self, address: u64) -> usize {
        match address.checked_sub(NEAR) {
            Some(offset) => self.near.get((offset >> NEAR_SLOT_BITS) as usize).copied().unwrap_or(usize::MAX),
            None => ((address >> SLOT_BITS) as usize).wrapping_sub(1),
        }
    }

    /// Frees the allocation at `address` and all later ones.
    pub fn free_from(&mut self, address: u64) {
        let first = self.index_of(address);
        self.allocations.truncate(first);
        self.near.retain(|&index| index < first);
    }

    /// The allocation that starts at `address`.
    pub fn contents(&mut self, address: u64) -> &mut [u8] {
        let index = self.index_of(address);
        &mut self.allocations[index].bytes
    }

    pub fn read(&self, address: u64, size: usize) -> Result<&[u8], Trap> {
        let (index, range) = self.locate(address, size)?;
        Ok(&self.allocations[index].bytes[range])
    }

    pub fn write(&mut self, address: u64, size: usize) -> Result<&mut [u8], Trap> {
        let (index, range) = self.locate(address, size)?;
        let Allocation { name, bytes, writable, stale, .. } = &mut self.allocations[index];
        if range.start < writable.start || range.end > writable.end {
            return Err(Trap::new(format!("a write to offset {} of {name}, which is read-only", range.start)));
        }
        stale.get_or_insert_with(|| bytes.clone());
        Ok(&mut bytes[range])
    }

    /// Reads through the scalar cache, which does not see vector stores.
    ///
    /// Compilers round scalar loads up to a power of two where the alignment makes that harmless, so the load may
    /// run past the end of its allocation within an aligned block of its own size. Those bytes stay as they are.
    pub fn read_scalar(&self, address: u64, into: &mut [u8]) -> Result<(), Trap> {
        let is_aligned = address.is_multiple_of(into.len().next_power_of_two() as u64);
        let (index, range) = self.locate(address, if is_aligned { 1 } else { into.len() })?;
        let allocation = &self.allocations[index];
        let bytes = &allocation.stale.as_ref().unwrap_or(&allocation.bytes)[range.start..];
        into.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        Ok(())
    }

    pub fn invalidate_scalar_cache(&mut self) {
        self.allocations.iter_mut().for_each(|allocation| allocation.stale = None);
    }

    fn locate(&self, address: u64, size: usize) -> Result<(usize, Range<usize>), Trap> {
        let index = self.index_of(address);
        let Some(allocation) = self.allocations.get(index) else {
            return Err(Trap::new(format!("an access of {size} bytes at {address:#x}, where there is no buffer")));
        };
        let offset = address.wrapping_sub(allocation.address) as i64;
        Ok((index, within(offset, size, allocation.bytes.len(), &allocation.name)?))
    }
}

/// The range of an access to a memory of `length` bytes that is called `name`.
pub(crate) fn within(offset: i64, size: usize, length: usize, name: &str) -> Result<Range<usize>, Trap> {
    match usize::try_from(offset) {
        Ok(start) if start + size <= length => Ok(start..start + size),
        _ => {
            Err(Trap::new(format!("an access of {size} bytes at offset {offset} of {name}, which has {length} bytes")))
        }
    }
}

pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |high, &low| high << 8 | u64::from(low))
}

/// What uninitialised storage holds: as a float a NaN, as an address or an index far out of bounds, and different
/// from one place to the next.
pub(crate) fn junk(place: usize) -> u32 {
    0x7fd0_0000 | (place as u32 + 1).wrapping_mul(0x9e37_79b9) >> 12
}

/// LDS or scratch: junk at first, with a note of the bytes that have been written since.
pub(crate) struct Storage {
    bytes: Vec<u8>,
    is_written: Vec<bool>,
}

impl Storage {
    pub fn new(size: usize) -> Self {
        Self { bytes: junk_bytes(size), is_written: vec![false; size] }
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The bytes of an access, and whether any of them had been written before.
    pub fn access(&mut self, range: Range<usize>, writes: bool) -> (&mut [u8], bool) {
        let was_written = self.is_written[range.clone()].contains(&true);
        if writes {
            self.is_written[range.clone()].fill(true);
        }
        (&mut self.bytes[range], was_written)
    }
}

/// `size` bytes of [`junk`].
pub(crate) fn junk_bytes(size: usize) -> Vec<u8> {
    let mut bytes = vec![[0; 4]; size.div_ceil(4)];
    bytes.iter_mut().enumerate().for_each(|(place, word)| *word = junk(place).to_le_bytes());
    let mut bytes = bytes.into_flattened();
    bytes.truncate(size);
    bytes
}
