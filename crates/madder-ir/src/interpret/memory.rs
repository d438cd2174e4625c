//! The interpreter's address spaces.

use super::Input;
use crate::{ArgumentKind, Kernel, Layout, Module, Space};

/// A global address is the number of an allocation above an offset of this many bits.
const OFFSET_BITS: u32 = 36;
pub(super) const ARGUMENTS: u64 = 1 << OFFSET_BITS;
pub(super) const CONSTANT_DATA: u64 = 2 << OFFSET_BITS;
pub(super) const WRITABLE_DATA: u64 = 3 << OFFSET_BITS;
const FIRST_BUFFER: u64 = 4 << OFFSET_BITS;

/// What memory and `undef` hold before anything is written.
pub(super) const JUNK: u8 = 0xd7;
/// The most shared memory of a workgroup, private memory of a lane, and bytes of arguments.
const MAX_BYTES: u64 = 1 << 20;

pub(super) struct Memory<'a> {
    /// The arguments, the constant data and the writable data.
    owned: [Vec<u8>; 3],
    buffers: Vec<&'a mut [u8]>,
    shared: Vec<u8>,
    pub shared_addresses: Vec<u32>,
}

/// Places `layout` after `end` bytes, and returns its offset.
pub(super) fn allocate(end: &mut u32, layout: Layout) -> Result<u32, &'static str> {
    let start = u64::from(*end).next_multiple_of(layout.align.max(1).into());
    *end =
        Some(start + u64::from(layout.size)).filter(|&end| end <= MAX_BYTES).ok_or("it needs too much memory")? as u32;
    Ok(start as u32)
}

/// The generic address of the start of a space.
pub(super) fn aperture(space: Space) -> u64 {
    if space.address_type().bits() == 32 { (space as u64) << 60 } else { 0 }
}

/// The space that a generic address is in.
pub(super) fn space_of(generic: u64) -> Space {
    [Space::Shared, Space::Private]
        .into_iter()
        .find(|&space| generic >> 32 == aperture(space) >> 32)
        .unwrap_or(Space::Global)
}

impl<'a> Memory<'a> {
    pub fn new(module: &Module, kernel: &Kernel, inputs: &'a mut [Input]) -> Result<Self, &'static str> {
        let mut shared_size = 0;
        let shared_addresses =
            module.shared.iter().map(|&layout| allocate(&mut shared_size, layout)).collect::<Result<_, _>>()?;
        let (mut arguments, mut buffers) = (Vec::new(), Vec::new());
        for (argument, input) in kernel.arguments.iter().zip(inputs) {
            let bytes = match input {
                Input::Value(bytes) => bytes.to_vec(),
                Input::Buffer(bytes) => {
                    buffers.push(&mut **bytes);
                    (FIRST_BUFFER + ((buffers.len() as u64 - 1) << OFFSET_BITS)).to_le_bytes().into()
                }
                Input::Shared(size) => {
                    let align = if let ArgumentKind::DynamicShared { pointee_align } = argument.kind {
                        pointee_align
                    } else {
                        1
                    };
                    allocate(&mut shared_size, Layout { size: *size, align })?.to_le_bytes().into()
                }
            };
            arguments.resize(u64::from(argument.offset).min(MAX_BYTES) as usize, 0);
            arguments.extend(bytes);
        }
        let mut owned = [arguments, module.constant_data.clone(), module.writable_data.clone()];
        for pointer in &module.data_pointers {
            let address = if pointer.to_writable { WRITABLE_DATA } else { CONSTANT_DATA }.wrapping_add(pointer.target);
            let bytes = owned[2].get_mut(pointer.offset as usize..).and_then(|bytes| bytes.first_chunk_mut());
            *bytes.ok_or("a pointer is outside the writable data")? = address.to_le_bytes();
        }
        Ok(Self { owned, buffers, shared: vec![JUNK; shared_size as usize], shared_addresses })
    }

    pub fn reset_shared(&mut self) {
        self.shared.fill(JUNK);
    }

    /// The bytes of an access by a lane that has this `private` memory.
    pub fn bytes<'b>(
        &'b mut self,
        private: &'b mut [u8],
        space: Space,
        address: u64,
        size: u32,
        writes: bool,
    ) -> Result<&'b mut [u8], String> {
        let space = if space == Space::Generic { space_of(address) } else { space };
        let allocation = (address >> OFFSET_BITS) as usize;
        let (memory, offset) = match (space, allocation) {
            (Space::Shared, _) => (Some(&mut self.shared[..]), address as u32 as usize),
            (Space::Private, _) => (Some(private), address as u32 as usize),
            (_, 1 | 2) if writes => return Err(format!("a write to read-only memory at {address:#x}")),
            (_, 1..=3) => (Some(&mut self.owned[allocation - 1][..]), (address % ARGUMENTS) as usize),
            _ => (
                self.buffers.get_mut(allocation.wrapping_sub(4)).map(|bytes| &mut **bytes),
                (address % ARGUMENTS) as usize,
            ),
        };
        let bytes = memory.and_then(|memory| memory.get_mut(offset..offset + size as usize));
        bytes.ok_or_else(|| format!("{size} bytes at {address:#x} in {space:?} memory are out of bounds"))
    }
}
