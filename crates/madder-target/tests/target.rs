//! Names, ELF flags and occupancy.

use madder_target::{Feature, Limiter, Occupancy, ParseTargetError, Target, Treatment, Usage, Wave};

#[test]
fn every_name_and_alias_selects_its_own_processor() {
    for target in Target::all() {
        for name in [target.name()].iter().chain(target.aliases()) {
            assert_eq!(name.parse(), Ok(target));
            assert_eq!(name.to_uppercase().parse(), Ok(target));
        }
        assert_eq!(Target::from_elf_flags(target.elf_flags()), Some(target));
    }
    assert_eq!("AMD Radeon RX 7900 XTX".parse(), Ok(Target::GFX1100));
}

#[test]
fn settings_are_kept_and_printed_in_canonical_order() {
    let target: Target = "gfx90a:xnack-:sramecc+".parse().unwrap();
    assert_eq!(target.to_string(), "gfx90a:sramecc+:xnack-");
    assert_eq!(target.elf_flags(), 0xe3f);
    assert_eq!(Target::from_elf_flags(0xe3f), Some(target));
}

#[test]
fn bad_names_are_explained() {
    let error = |name: &str| name.parse::<Target>().unwrap_err();
    assert!(matches!(error("nvai31"), ParseTargetError::Unknown { nearest: "navi31", .. }));
    assert!(matches!(error(""), ParseTargetError::Unknown { .. }));
    assert!(matches!(error("gfx1250"), ParseTargetError::NotCovered(_)));
    for name in ["gfx1100:xnack+", "gfx90a:xnack", "gfx90a:xnack+:xnack-", "gfx90a:"] {
        assert!(matches!(error(name), ParseTargetError::Setting { .. }), "{name}");
    }
}

#[test]
fn the_limiting_resource_is_named() {
    let usage = |vgprs, sgprs, lds_bytes, workgroup_size| Usage { vgprs, sgprs, lds_bytes, workgroup_size };
    for (target, usage, waves, limiter) in [
        ("gfx1100", usage(96, 106, 0, 256), 16, Limiter::WaveSlots),
        ("gfx1100", usage(97, 0, 0, 256), 12, Limiter::Vgprs),
        ("gfx1100", usage(8, 0, 32768, 256), 8, Limiter::Lds),
        ("gfx1100", usage(8, 0, 0, 768), 12, Limiter::WorkgroupSize),
        ("gfx900", usage(8, 102, 0, 64), 7, Limiter::Sgprs),
        ("gfx900", usage(u32::MAX, u32::MAX, u32::MAX, u32::MAX), 1, Limiter::Vgprs),
    ] {
        let target: Target = target.parse().unwrap();
        assert_eq!(target.occupancy(target.default_wave(), usage), Occupancy { waves, limiter }, "{usage:?}");
    }
}

#[test]
fn the_vgpr_budget_is_the_inverse_of_occupancy() {
    for (target, wave) in Target::all().flat_map(|target| [(target, target.default_wave()), (target, Wave::W64)]) {
        let waves_with = |vgprs| target.occupancy(wave, Usage { vgprs, ..Usage::default() }).waves;
        for waves in 1..=target.limits().waves_per_simd {
            let budget = target.max_vgprs_for_waves(wave, waves);
            assert!(waves_with(budget) >= waves);
            assert!(budget == target.limits().addressable_vgprs || waves_with(budget + 1) < waves);
        }
    }
}

#[test]
fn every_feature_is_on_some_processor_and_every_erratum_has_a_source() {
    for &feature in Feature::ALL {
        assert!(Target::all().any(|target| target.has(feature)), "{feature:?}");
        assert_eq!(feature.source().is_some(), feature.is_erratum(), "{feature:?}");
        assert!(!feature.is_erratum() || feature.treatment() != Treatment::Used, "{feature:?}");
    }
}
