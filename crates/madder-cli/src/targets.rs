//! `madder targets`: the processor table.

use std::io::Write;
use std::process::ExitCode;

use madder_target::{Feature, Target, Wave};
use serde_json::{Value, json};

use crate::output;

/// List the processors, or show one's features, errata and limits
#[derive(clap::Args)]
pub struct Args {
    /// A processor, target id, code name or product name, such as gfx1100, navi31 or "RX 7900 XTX"
    #[arg(long, short)]
    target: Option<Target>,
    /// How to print
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

fn waves(target: Target) -> impl Iterator<Item = Wave> {
    [Wave::W32, Wave::W64].into_iter().filter(move |&wave| target.supports(wave))
}

fn features(target: Target, errata: bool) -> impl Iterator<Item = Feature> {
    Feature::ALL.iter().copied().filter(move |&feature| target.has(feature) && feature.is_erratum() == errata)
}

fn limits(target: Target) -> Vec<(String, u32)> {
    let limits = target.limits();
    let mut rows: Vec<(String, u32)> = [
        ("addressable_sgprs", limits.addressable_sgprs),
        ("addressable_vgprs", limits.addressable_vgprs),
        ("addressable_agprs", limits.addressable_agprs),
        ("user_sgprs", limits.user_sgprs),
        ("waves_per_simd", limits.waves_per_simd),
        ("max_workgroup_size", limits.max_workgroup_size),
        ("lds_bytes", limits.lds_bytes),
        ("lds_granule", limits.lds_granule),
        ("scratch_bytes_per_wave", limits.scratch_bytes_per_wave),
        ("constant_bus", limits.constant_bus),
        ("image_addresses", limits.image_addresses),
        ("clause_length", limits.clause_length),
    ]
    .map(|(name, value)| (name.into(), value))
    .into();
    rows.extend(limits.sgprs_per_simd.map(|count| ("sgprs_per_simd".into(), count)));
    for wave in waves(target) {
        rows.push((format!("wave{}_vgprs_per_simd", wave.lanes()), target.vgprs_per_simd(wave)));
        rows.push((format!("wave{}_vgpr_granule", wave.lanes()), target.vgpr_allocation_granule(wave)));
    }
    rows
}

fn to_json(target: Target) -> Value {
    let names = |errata| features(target, errata).map(|feature| format!("{feature:?}")).collect::<Vec<_>>();
    json!({
        "name": target.to_string(),
        "architecture": target.architecture(),
        "aliases": target.aliases(),
        "elf_machine": target.elf_machine(),
        "wave_sizes": waves(target).map(Wave::lanes).collect::<Vec<_>>(),

        "features": names(false),
        "errata": names(true),
        "limits": limits(target).into_iter().collect::<Value>(),
    })
}

fn summary(targets: impl Iterator<Item = Target>, out: &mut dyn Write) -> std::io::Result<()> {
    let row = |target: Target| {
        let sizes: Vec<_> = waves(target).map(|wave| wave.lanes().to_string()).collect();

        vec![target.to_string(), target.architecture().into(), sizes.join(", "), target.aliases().join(", ")]
    };
    output::table(out, &["target", "architecture", "waves", "also known as"], &targets.map(row).collect::<Vec<_>>())
}

fn details(target: Target, out: &mut dyn Write) -> std::io::Result<()> {
    summary([target].into_iter(), out)?;
    writeln!(out)?;
    let rows: Vec<_> = limits(target).into_iter().map(|(name, value)| vec![name, value.to_string()]).collect();
    output::table(out, &["limit", "value"], &rows)?;
    for (title, errata) in [("feature", false), ("erratum", true)] {
        let rows: Vec<_> = features(target, errata)
            .map(|feature| vec![format!("{feature:?}"), feature.description().into()])
            .collect();
        writeln!(out)?;
        output::table(out, &[title, "meaning"], &rows)?;
    }
    Ok(())
}

pub fn run(args: Args, out: &mut dyn Write) -> anyhow::Result<ExitCode> {
    match (args.format, args.target) {
        (Format::Table, None) => summary(Target::all(), out)?,
        (Format::Table, Some(target)) => details(target, out)?,
        (Format::Json, None) => writeln!(out, "{:#}", Target::all().map(to_json).collect::<Value>())?,
        (Format::Json, Some(target)) => writeln!(out, "{:#}", to_json(target))?,
    }
    Ok(ExitCode::SUCCESS)
}
