//! The little that translation must know of a processor.

/// Where image and sampler descriptors differ between generations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DescriptorFormat {
    /// A sampler for nearest texels that repeats the image and takes normalised coordinates.
    pub plain_sampler: [u32; 4],
    /// The bit of an image's fourth word at which the logarithm of its sample count starts.
    pub samples_shift: u32,
    /// Whether a texel buffer's size is in bytes, rather than in texels.
    pub counts_bytes: bool,
    /// Whether images can be gathered, and sampled with levels, gradients, offsets and comparisons.
    pub has_extended_sampling: bool,
    /// Whether a gather of integers starts at the nearest texel, half a texel late.
    pub gathers_integers_late: bool,
}

/// How the lanes of a wave share a 16x16 matrix.
///
/// Lane `i` holds part of line `i % 16`: a row of the first factor, or a column of the second factor or of the sum.
/// Bit `n` of `i / 16` is the bit of the position in that line that entry `n` of a list names, and the number of an
/// element in its lane fills the other bits. Lanes that differ only in bits past the list hold the same elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FragmentLayout {
    pub factor_bits: &'static [u32],
    pub sum_bits: &'static [u32],
    /// How many elements of a sum of 16-bit floats share a register; zero if all sums have 32 bits.
    pub halves_per_register: usize,
    /// Whether the instruction for bytes can read a factor as unsigned.
    pub has_unsigned_bytes: bool,
}
