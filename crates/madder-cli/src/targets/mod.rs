//! `madder targets`: the processor table.

mod survey;

use std::io::Write;
use std::process::ExitCode;

use madder_target::{Feature, Target, Wave};
use serde_json::{Value, json};

use self::survey::{GROUPS, Item};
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
    rows.push(("reserved_sgprs".into(), target.reserved_sgprs()));
    rows.push(("private_element_bytes".into(), if target.has(Feature::GlobalInstructions) { 16 } else { 4 }));
    for wave in waves(target) {
        rows.push((format!("wave{}_vgprs_per_simd", wave.lanes()), target.vgprs_per_simd(wave)));
        rows.push((format!("wave{}_vgpr_granule", wave.lanes()), target.vgpr_allocation_granule(wave)));
    }
    rows
}

fn to_json(target: Target) -> Value {
    let describe = |Item { name, meaning, treatment, source }| json!({ "name": name, "state": treatment.name(), "meaning": meaning, "note": treatment.note(), "source": source });
    let mut object = json!({
        "name": target.to_string(),
        "architecture": target.architecture(),
        "aliases": target.aliases(),
        "elf_machine": target.elf_machine(),
        "wave_sizes": waves(target).map(Wave::lanes).collect::<Vec<_>>(),
        "limits": limits(target).into_iter().collect::<Value>(),
    });
    for (title, items) in GROUPS {
        object[title] = items(target).into_iter().map(describe).collect();
    }
    object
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
    let row = |Item { name, meaning, treatment, source }| {
        let note = treatment.note().map(|note| format!(" ({note})")).unwrap_or_default();
        let source = source.map(|source| format!(" [{source}]")).unwrap_or_default();
        vec![name, treatment.name().into(), format!("{meaning}{note}{source}")]
    };
    for (title, items) in GROUPS {
        writeln!(out)?;
        output::table(out, &[title, "state", "meaning"], &items(target).into_iter().map(row).collect::<Vec<_>>())?;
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
