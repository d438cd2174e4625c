//! What the translator is told of a target.

use madder_spirv::{DescriptorFormat, FragmentLayout};
use madder_target::{Feature, InstructionSet, Target, Wave};

/// The sampler's fixed bits are those of the literal samplers in ROCm's device libraries: no limit on the level, and
/// the generation's precision fixes. The sample count is the image resource's "last level" in the manuals.
pub(crate) fn descriptor_format(target: Target) -> Option<DescriptorFormat> {
    let (levels, filters, samples_shift) = match target.generation() {
        ..9 => (0x00ff_f000, 0, 16),
        9 => (0x00ff_f000, 1 << 31, 16),
        10 | 11 => (0x00ff_f000, 1 << 29, 16),
        12.. => (0x01ff_e000, 1 << 29, 15),
    };
    let plain_sampler = [0x1000_3000, levels, filters, 0];
    target.has(Feature::Images).then_some(DescriptorFormat {
        plain_sampler,
        samples_shift,
        counts_bytes: target.generation() == 8,
        has_extended_sampling: target.instruction_set() != InstructionSet::Gfx90a,
        gathers_integers_late: target.has(Feature::IntegerGatherBug),
    })
}

/// From the manuals' tables of matrix elements. A product does not depend on the order of its terms, so where lanes
/// divide a factor's line they take it in runs, which load best.
pub(crate) fn fragment_layout(target: Target, wave: Wave) -> Option<FragmentLayout> {
    let groups = wave.lanes().ilog2() as usize - 4;
    let (factor_bits, sum_bits, halves_per_register): (&[u32], &[u32], _) = match target.instruction_set() {
        _ if target.has(Feature::Mfma) => (&[2, 3], &[2, 3], 0),
        _ if !target.has(Feature::Wmma) => return None,
        InstructionSet::Gfx12 => (&[3, 2][..groups], &[3, 2][..groups], 2),
        _ => (&[], &[0, 1][..groups], 1),
    };
    Some(FragmentLayout { factor_bits, sum_bits, halves_per_register, has_unsigned_bytes: target.has(Feature::Wmma) })
}
