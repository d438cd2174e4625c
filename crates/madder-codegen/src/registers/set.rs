//! Sets of the physical registers of one file.

/// A bit for each of 256 registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RegSet([u64; 4]);

impl RegSet {
    /// The registers below `count`.
    pub(crate) fn below(count: usize) -> RegSet {
        RegSet(std::array::from_fn(|word| !u64::MAX.unbounded_shl(count.saturating_sub(64 * word) as u32)))
    }

    /// The even registers for 0, and the odd ones for 1.
    pub(crate) fn with_parity(parity: usize) -> RegSet {
        RegSet([(u64::MAX / 3) << parity; 4])
    }

    #[inline]
    pub(crate) fn contains(&self, index: usize) -> bool {
        self.0.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 != 0)
    }

    #[inline]
    pub(crate) fn contains_all(&self, first: usize, len: usize) -> bool {
        (first..first + len).all(|index| self.contains(index))
    }

    #[inline]
    pub(crate) fn insert(&mut self, index: usize) {
        self.0[index / 64] |= 1 << (index % 64);
    }

    #[inline]
    pub(crate) fn remove(&mut self, index: usize) {
        self.0[index / 64] &= !(1 << (index % 64));
    }

    #[inline]
    pub(crate) fn and(self, other: RegSet) -> RegSet {
        RegSet(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }

    #[inline]
    pub(crate) fn without(self, other: RegSet) -> RegSet {
        RegSet(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }

    /// The lowest multiple of `align` that starts `len` registers of the set.
    #[inline]
    pub(crate) fn first_run(self, len: usize, align: usize) -> Option<usize> {
        let every_aligned = u64::MAX / ((1 << align) - 1);
        (0..4).find_map(|word| {
            let window = u128::from(self.0[word]) | u128::from(self.0.get(word + 1).copied().unwrap_or(0)) << 64;
            let starts = (1..len).fold(window, |starts, shift| starts & window >> shift) as u64 & every_aligned;
            (starts != 0).then(|| 64 * word + starts.trailing_zeros() as usize)
        })
    }
}
