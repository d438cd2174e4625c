//! A record of what a launch does to buffers, for tools that look for races.

/// One entry of [`Emulator::trace`](crate::Emulator::trace).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A workgroup starts, and the one before has ended.
    Workgroup,
    /// The waves of the workgroup have met at a barrier.
    Barrier,
    /// A lane's vector access to a buffer. A store that changes nothing is left out.
    Access {
        /// Where its first byte is.
        address: u64,
        /// How many bytes.
        size: u8,
        /// The work-item's position in its workgroup.
        item: u16,
        /// What it does.
        how: Use,
    },
    /// A lane has loaded a dword of LDS or scratch that nothing has written.
    Unwritten,
    /// A sampler has taken its border colour.
    Border,
}

/// What an access does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// A load.
    Read,
    /// A store.
    Write,
    /// An atomic operation.
    Atomic,
}
