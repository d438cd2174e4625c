//! A kernel descriptor as the `.amdhsa_` directives of LLVM's assembler, both ways.

use std::collections::BTreeMap;

use madder_target::{Feature, Target, Wave};

use crate::Descriptor;

/// The byte offsets of the descriptor's words.
const RSRC3: u32 = 44;
const RSRC1: u32 = 48;
const RSRC2: u32 = 52;
const PROPERTIES: u32 = 56;

/// A directive that sets some bits: its name, their word, the lowest, how many, their default, and who has them.
type Row = (&'static str, u32, u32, u32, u32, fn(Target) -> bool);

const ALL: fn(Target) -> bool = |_| true;
const OWN_SCRATCH: fn(Target) -> bool = |target| !target.has(Feature::ArchitectedScratch);
const RDNA: fn(Target) -> bool = |target| target.has(Feature::WorkGroupProcessor);

#[rustfmt::skip]
const ROWS: &[Row] = &[
    ("group_segment_fixed_size", 0, 0, 32, 0, ALL),
    ("private_segment_fixed_size", 4, 0, 32, 0, ALL),
    ("kernarg_size", 8, 0, 32, 0, ALL),
    ("user_sgpr_count", RSRC2, 1, 5, 0, ALL),
    ("user_sgpr_private_segment_buffer", PROPERTIES, 0, 1, 0, OWN_SCRATCH),
    ("user_sgpr_dispatch_ptr", PROPERTIES, 1, 1, 0, ALL),
    ("user_sgpr_queue_ptr", PROPERTIES, 2, 1, 0, ALL),
    ("user_sgpr_kernarg_segment_ptr", PROPERTIES, 3, 1, 0, ALL),
    ("user_sgpr_dispatch_id", PROPERTIES, 4, 1, 0, ALL),
    ("user_sgpr_flat_scratch_init", PROPERTIES, 5, 1, 0, OWN_SCRATCH),
    ("user_sgpr_private_segment_size", PROPERTIES, 6, 1, 0, ALL),
    ("user_sgpr_kernarg_preload_length", PROPERTIES, 16, 7, 0, |target| target.has(Feature::KernargPreload)),
    ("user_sgpr_kernarg_preload_offset", PROPERTIES, 23, 9, 0, |target| target.has(Feature::KernargPreload)),
    ("wavefront_size32", PROPERTIES, 10, 1, 0, RDNA),
    ("uses_dynamic_stack", PROPERTIES, 11, 1, 0, ALL),
    ("system_sgpr_private_segment_wavefront_offset", RSRC2, 0, 1, 0, OWN_SCRATCH),
    ("enable_private_segment", RSRC2, 0, 1, 0, |target| target.has(Feature::ArchitectedScratch)),
    ("system_sgpr_workgroup_id_x", RSRC2, 7, 1, 1, ALL),
    ("system_sgpr_workgroup_id_y", RSRC2, 8, 1, 0, ALL),
    ("system_sgpr_workgroup_id_z", RSRC2, 9, 1, 0, ALL),
    ("system_sgpr_workgroup_info", RSRC2, 10, 1, 0, ALL),
    ("system_vgpr_workitem_id", RSRC2, 11, 2, 0, ALL),
    ("float_round_mode_32", RSRC1, 12, 2, 0, ALL),
    ("float_round_mode_16_64", RSRC1, 14, 2, 0, ALL),
    ("float_denorm_mode_32", RSRC1, 16, 2, 0, ALL),
    ("float_denorm_mode_16_64", RSRC1, 18, 2, 3, ALL),
    ("dx10_clamp", RSRC1, 21, 1, 1, |target| target.has(Feature::IeeeMode)),
    ("ieee_mode", RSRC1, 23, 1, 1, |target| target.has(Feature::IeeeMode)),
    ("round_robin_scheduling", RSRC1, 21, 1, 0, |target| !target.has(Feature::IeeeMode)),
    ("fp16_overflow", RSRC1, 26, 1, 0, |target| target.generation() >= 9),
    ("workgroup_processor_mode", RSRC1, 29, 1, 1, RDNA),
    ("memory_ordered", RSRC1, 30, 1, 1, RDNA),
    ("forward_progress", RSRC1, 31, 1, 1, RDNA),
    ("tg_split", RSRC3, 16, 1, 0, |target| target.has(Feature::UnifiedAgprs)),
    ("shared_vgpr_count", RSRC3, 0, 4, 0, |target| matches!(target.generation(), 10 | 11)),
    ("inst_pref_size", RSRC3, 4, 6, 0, |target| target.generation() == 11),
    ("inst_pref_size", RSRC3, 4, 8, 0, |target| target.generation() == 12),
    ("exception_fp_ieee_invalid_op", RSRC2, 24, 1, 0, ALL),
    ("exception_fp_denorm_src", RSRC2, 25, 1, 0, ALL),
    ("exception_fp_ieee_div_zero", RSRC2, 26, 1, 0, ALL),
    ("exception_fp_ieee_overflow", RSRC2, 27, 1, 0, ALL),
    ("exception_fp_ieee_underflow", RSRC2, 28, 1, 0, ALL),
    ("exception_fp_ieee_inexact", RSRC2, 29, 1, 0, ALL),
    ("exception_int_div_zero", RSRC2, 30, 1, 0, ALL),
];

/// Why directives describe no kernel.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DirectiveError {
    /// The target has no such directive.
    #[error("{1} has no `.amdhsa_{0}`")]
    Unknown(String, Target),
    /// One that has no default is not there.
    #[error("`.amdhsa_{0}` is missing")]
    Missing(&'static str),
    /// The value does not fit its field, or contradicts another.
    #[error("the value of `.amdhsa_{0}` is out of range")]
    Range(&'static str),
}

/// The values of directives, by their names without `.amdhsa_`.
#[derive(Clone, Debug, Default)]
pub struct Directives(pub BTreeMap<String, u64>);

fn rows(target: Target) -> impl Iterator<Item = &'static Row> {
    ROWS.iter().filter(move |row| row.5(target))
}

impl Directives {
    /// The directives that describe `descriptor`, if any do. Those that have their default value are left out.
    pub fn of(descriptor: &Descriptor, target: Target) -> Option<Self> {
        let (bytes, mut values) = (descriptor.to_bytes(), BTreeMap::new());
        for &(name, offset, shift, width, default, _) in rows(target) {
            let value =
                u64::from(u32::from_le_bytes(bytes.as_chunks().0[offset as usize / 4]) >> shift) & ((1 << width) - 1);
            if value != default.into() || name == "wavefront_size32" {
                values.insert(name.into(), value);
            }
        }
        let sgprs = descriptor
            .sgprs(target)
            .saturating_sub(Self::extra_sgprs(target, true, true, false) as u32)
            .min(target.usable_sgprs());
        values.insert("next_free_sgpr".into(), sgprs.into());
        values.insert("next_free_vgpr".into(), descriptor.allocated_vgprs(target).into());
        if target.has(Feature::UnifiedAgprs) {
            values.insert("accum_offset".into(), descriptor.vgprs(target).into());
        }
        let (directives, plain) = (Self(values), Descriptor { entry_offset: 0, ..*descriptor });
        (directives.clone().descriptor(target, descriptor.wave()) == Ok(plain)).then_some(directives)
    }

    /// The SGPRs that a kernel needs beyond its numbered ones, if it uses these special registers.
    pub fn extra_sgprs(target: Target, vcc: bool, flat_scratch: bool, xnack_mask: bool) -> u64 {
        match target.generation() {
            // LLVM counts the pair for GFX6 too, which has no such register.
            ..8 if flat_scratch => 4,
            ..10 if flat_scratch || target.has(Feature::ArchitectedScratch) => target.reserved_sgprs().into(),
            8 | 9 if xnack_mask => 4,
            _ => 2 * u64::from(vcc),
        }
    }

    /// The descriptor, without its entry point. `wave` counts unless a directive gives the size.
    pub fn descriptor(mut self, target: Target, wave: Wave) -> Result<Descriptor, DirectiveError> {
        let mut words = [0; Descriptor::SIZE / 4];
        let mut set = |name, offset: u32, shift: u32, width: u32, value: u64| {
            words[offset as usize / 4] |= (value as u32) << shift;
            if value >> width == 0 { Ok(()) } else { Err(DirectiveError::Range(name)) }
        };
        if target.has(Feature::Wave32) {
            self.0.entry("wavefront_size32".into()).or_insert((wave == Wave::W32).into());
        }
        let given_count = self.0.remove("user_sgpr_count");
        let wave = if self.0.get("wavefront_size32") == Some(&1) { Wave::W32 } else { Wave::W64 };
        for &(name, offset, shift, width, default, _) in rows(target) {
            set(name, offset, shift, width, self.0.remove(name).unwrap_or(default.into()))?;
        }
        let mut required =
            |name| self.0.remove(name).map(|value| value.min(1 << 32)).ok_or(DirectiveError::Missing(name));
        let blocks = |count: u64, granule: u32| count.max(1).div_ceil(granule.into()) - 1;
        set("next_free_vgpr", RSRC1, 0, 6, blocks(required("next_free_vgpr")?, target.vgpr_encoding_granule(wave)))?;
        if target.has(Feature::UnifiedAgprs) {
            set("accum_offset", RSRC3, 0, 6, blocks(required("accum_offset")?, 4))?;
        }
        let sgprs = required("next_free_sgpr")?;
        let mut reserves = |name, default| self.0.remove(name).map_or(default, |value| value != 0);
        let (vcc, flat_scratch) = (reserves("reserve_vcc", true), reserves("reserve_flat_scratch", true));
        let sgprs =
            sgprs + Self::extra_sgprs(target, vcc, flat_scratch, reserves("reserve_xnack_mask", target.may_replay()));
        if target.limits().sgprs_per_simd.is_some() {
            let least = if target.has(Feature::SgprInitBug) { target.declared_sgprs(0) } else { 0 };
            set("next_free_sgpr", RSRC1, 6, 4, blocks(sgprs.max(least.into()), 8))?;
        }
        if let Some((name, _)) = self.0.pop_first() {
            return Err(DirectiveError::Unknown(name, target));
        }
        let mut descriptor = Descriptor::from_bytes(&std::array::from_fn(|at| words[at / 4].to_le_bytes()[at % 4]));
        let info = descriptor.info(target);
        let needed = u64::from(info.first_preloaded_sgpr() + info.preloaded_words);
        let count = Some(given_count.unwrap_or(needed)).filter(|count| (needed..32).contains(count));
        descriptor.rsrc2 |= (count.ok_or(DirectiveError::Range("user_sgpr_count"))? as u32) << 1;
        Ok(descriptor)
    }
}
