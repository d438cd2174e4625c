//! How the waves of a hardware stage start, under an ABI that the IR already follows.

/// The lanes that are on when a stage's own code begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    AsLaunched,
    /// For merged stages, which work out for themselves which lanes have what to do.
    All,
    /// Every quad with a launched lane.
    WholeQuads,
}

/// What a launch fills. The function reads those registers as arguments, and makes no calls.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// How many SGPRs, without the wave's offset in scratch unless that has a fixed place.
    pub sgprs: u32,
    /// Zero for a compute shader, which has the ids of its work-items as a kernel does.
    pub vgprs: u32,
    pub lanes: Lanes,
    /// The SGPR with the low half of the address of the driver's table.
    pub global_table: u16,
    /// Where the descriptor of scratch is in that table, in bytes.
    pub scratch_descriptor: u32,
    /// The SGPR with the wave's offset in scratch, on targets that need it.
    pub scratch_offset: u16,
}
