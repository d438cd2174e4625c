//! `madder stats`: the figures of each kernel.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use madder_analysis::KernelStats;
use serde::Serialize;
use serde_json::Value;

use crate::output;

/// Print each kernel's registers, spills, memory, occupancy, code size and instruction mix
#[derive(clap::Args)]
pub struct Args {
    /// Code objects, or inputs to compile first; - is standard input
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
}

#[derive(Default, Serialize)]
struct Row {
    file: String,
    #[serde(flatten)]
    kernel: KernelStats,
}

type Column = (&'static str, fn(&KernelStats) -> u64);

const CODE_COLUMNS: [Column; 7] = [
    ("bytes", |kernel| kernel.code_bytes),
    ("instrs", |kernel| kernel.instructions.into()),
    ("valu", |KernelStats { mix, .. }| (mix.valu + mix.dual + mix.transcendental + mix.matrix).into()),
    ("salu", |kernel| kernel.mix.salu.into()),
    ("memory", |KernelStats { mix, .. }| (mix.smem + mix.vmem + mix.lds).into()),
    ("branches", |kernel| kernel.mix.branches.into()),
    ("waits", |kernel| kernel.mix.waits.into()),
];

const RESOURCE_COLUMNS: [Column; 6] = [
    ("wave", |kernel| kernel.wave.into()),
    ("vgprs", |kernel| kernel.vgprs.into()),
    ("sgprs", |kernel| kernel.sgprs.into()),
    ("spills", |kernel| u64::from(kernel.vgpr_spills) + u64::from(kernel.sgpr_spills)),
    ("lds", |kernel| kernel.lds_bytes.into()),
    ("scratch", |kernel| kernel.scratch_bytes.into()),
];

fn table(rows: &[Row], name_files: bool, out: &mut dyn Write) -> std::io::Result<()> {
    let numbers = || RESOURCE_COLUMNS.iter().chain(&CODE_COLUMNS);
    let header: Vec<_> =
        ["kernel"].into_iter().chain(numbers().map(|column| column.0)).chain(["occupancy", "limiter"]).collect();
    let cells = |Row { file, kernel }: &Row| {
        let name = if name_files { format!("{file}:{}", kernel.name) } else { kernel.name.clone() };
        let occupancy = [format!("{}/{}", kernel.occupancy, kernel.max_occupancy), kernel.limiter.clone()];
        [name.escape_debug().to_string()]
            .into_iter()
            .chain(numbers().map(|column| column.1(kernel).to_string()))
            .chain(occupancy)
            .collect()
    };
    output::table(out, &header, &rows.iter().map(cells).collect::<Vec<_>>())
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
    let (mut rows, mut status) = (Vec::new(), ExitCode::SUCCESS);
    let mut pipelines = Vec::new();
    for path in &args.files {
        match args.flags.load(path) {
            Ok((object, _)) => {
                let pipeline = object.pipeline.as_ref().filter(|_| args.registers);
                pipelines.extend(pipeline.map(|pipeline| (path, pipeline.describe(object.target))));
                let kernels = madder_analysis::stats(&object);
                rows.extend(kernels.into_iter().map(|kernel| Row { file: path.display().to_string(), kernel }))
            }
            Err(error) => {
                output::report(&error);
                status = ExitCode::FAILURE;
            }
        }
    }
    match args.format {
        Format::Table if rows.is_empty() && status == ExitCode::FAILURE => {}
        Format::Table => table(&rows, args.files.len() > 1, out)?,
        Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(&rows)?)?,
        Format::Csv => csv(&rows, out)?,
    }
    for (path, lines) in pipelines {
        writeln!(out, "\n{}: {}", path.display(), lines.join("\n  "))?;
    }
    Ok(status)
}
