//! `madder stats`: the figures of each kernel.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use madder_analysis::diff::Row;
use madder_analysis::{KernelStats, printable};
use madder_object::CodeObject;
use serde_json::Value;

use crate::objects::{self, Loader};
use crate::output;

/// Print each kernel's registers, spills, memory, occupancy, code size and instruction mix
#[derive(clap::Args)]
pub struct Args {
    /// Code objects, offload bundles, inputs to compile first, or folders of them; - is standard input
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// How to print; JSON and CSV have the whole instruction mix
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// After the table, print the registers of PAL objects with their fields
    #[arg(long, conflicts_with = "format")]
    registers: bool,
    #[command(flatten)]
    flags: crate::flags::Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
    /// The CSV of Radeon GPU Analyzer
    Rga,
}

type Column = (&'static str, fn(&KernelStats) -> u64);

const CODE_COLUMNS: [Column; 8] = [
    ("bytes", |kernel| kernel.code_bytes),
    ("instrs", |kernel| kernel.instructions.into()),
    ("valu", |KernelStats { mix, .. }| (mix.valu + mix.dual + mix.transcendental + mix.matrix).into()),
    ("salu", |kernel| kernel.mix.salu.into()),
    ("memory", |KernelStats { mix, .. }| (mix.smem + mix.vmem + mix.lds).into()),
    ("branches", |kernel| kernel.mix.branches.into()),
    ("waits", |kernel| kernel.mix.waits.into()),
    ("est.cycles", |kernel| kernel.estimated_cycles),
];

const RESOURCE_COLUMNS: [Column; 6] = [
    ("wave", |kernel| kernel.wave.into()),
    ("vgprs", |kernel| kernel.vgprs.into()),
    ("sgprs", |kernel| kernel.sgprs.into()),
    ("spills", |kernel| u64::from(kernel.vgpr_spills) + u64::from(kernel.sgpr_spills)),
    ("lds", |kernel| kernel.lds_bytes.into()),
    ("scratch", |kernel| kernel.scratch_bytes.into()),
];

fn table(rows: &[Row], out: &mut dyn Write) -> std::io::Result<()> {
    let has_files = rows.iter().any(|row| row.file != rows[0].file);
    let numbers = || RESOURCE_COLUMNS.iter().chain(&CODE_COLUMNS);
    let titles = numbers().map(|column| column.0).chain(["occupancy", "limiter", "next wave"]);
    let header: Vec<_> = ["kernel", "target"].into_iter().chain(titles).collect();
    let cells = |Row { file, kernel }: &Row| {
        let name = if has_files { format!("{file}:{}", kernel.name) } else { kernel.name.clone() };
        let occupancy = [
            format!("{}/{}", kernel.occupancy, kernel.max_occupancy),
            kernel.limiter.clone(),
            kernel.next_wave.to_string(),
        ];
        let numbers = numbers().map(|column| column.1(kernel).to_string());
        [printable(&name), kernel.target.clone()].into_iter().chain(numbers).chain(occupancy).collect()
    };
    let style = |index: usize| if rows[index].kernel.scratch_bytes > 0 { output::BAD } else { anstyle::Style::new() };
    output::styled_table(out, &header, &rows.iter().map(cells).collect::<Vec<_>>(), style)
}

const RGA_HEADER: &str = "DEVICE,SCRATCH_MEM,THREADS_PER_WORKGROUP,WAVEFRONT_SIZE,AVAILABLE_LDS_BYTES,USED_LDS_BYTES,\
    AVAILABLE_SGPRs,USED_SGPRs,SGPR_SPILLS,AVAILABLE_VGPRs,USED_VGPRs,VGPR_SPILLS,CL_WORKGROUP_X_DIMENSION,\
    CL_WORKGROUP_Y_DIMENSION,CL_WORKGROUP_Z_DIMENSION,ISA_SIZE";

/// A line for each kernel.
fn rga_lines(object: &CodeObject) -> Vec<String> {
    let (target, limits) = (object.target, object.target.limits());
    let line = |(kernel, stats): (&madder_object::Kernel, KernelStats)| {
        let size = kernel.info.required_workgroup_size;
        let sides = size.map_or([None; 3], |size| size.map(Some));
        let threads = size.map(|size| size.into_iter().fold(1, u32::saturating_mul));
        let sgprs = [limits.addressable_sgprs, stats.sgprs, stats.sgpr_spills];
        let vgprs = [limits.addressable_vgprs, stats.vgprs, stats.vgpr_spills];
        let resources = [[stats.wave, limits.lds_bytes, stats.lds_bytes], sgprs, vgprs].into_iter().flatten().map(Some);
        let cells = [Some(stats.scratch_bytes), threads].into_iter().chain(resources).chain(sides);
        let cells: Vec<String> = cells.map(|cell| cell.map_or("N/A".into(), |number| number.to_string())).collect();
        format!("{},{},{}", target.name(), cells.join(","), stats.code_bytes)
    };
    object.kernels.iter().zip(madder_analysis::stats(object)).map(line).collect()
}

/// A spreadsheet would run text that starts like a formula; an apostrophe keeps it text.
fn csv_cell(value: &Value) -> String {
    match value.as_str() {
        Some(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
        Some(text) => text.to_owned(),
        None => value.to_string(),
    }
}

fn csv(rows: &[Row], out: &mut dyn Write) -> anyhow::Result<()> {
    let fields = |row: &Row| serde_json::from_value::<serde_json::Map<String, Value>>(serde_json::to_value(row)?);
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(fields(&Row::default())?.keys())?;
    for row in rows {
        writer.write_record(fields(row)?.values().map(csv_cell))?;
    }
    Ok(writer.flush()?)
}

pub fn run(args: Args, out: &mut dyn Write) -> anyhow::Result<ExitCode> {
    let (mut rows, mut status, mut loader) = (Vec::new(), ExitCode::SUCCESS, Loader::new(&args.flags, false)?);
    let (mut pipelines, mut rga) = (Vec::new(), vec![RGA_HEADER.to_owned()]);
    for path in objects::files(&args.files)? {
        let objects = loader.load(&path).unwrap_or_else(|error| {
            output::report(&error);
            status = ExitCode::FAILURE;
            Vec::new()
        });
        for object in objects.iter().filter(|_| args.registers) {
            pipelines.extend(object.pipeline.as_ref().map(|pipeline| (path.clone(), pipeline.describe(object.target))));
        }
        match args.format {
            Format::Rga => rga.extend(objects.iter().flat_map(rga_lines)),
            _ => rows.extend(objects::rows(&path, &objects)),
        }
    }
    match args.format {
        Format::Table if rows.is_empty() && status == ExitCode::FAILURE => {}
        Format::Table => table(&rows, out)?,
        Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(&rows)?)?,
        Format::Csv => csv(&rows, out)?,
        Format::Rga => writeln!(out, "{}", rga.join("\n"))?,
    }
    for (path, lines) in pipelines {
        writeln!(out, "\n{}: {}", path.display(), lines.join("\n  "))?;
    }
    Ok(status)
}
