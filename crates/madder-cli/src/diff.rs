//! `madder diff`: which kernels a change has helped and hurt.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use madder_analysis::diff::{Change, Changed, Diff, Limit, Row, Total, diff};
use madder_analysis::printable;

use crate::objects::{self, Loader};
use crate::{input, output};

/// A comment on a pull request may have only so much, so Markdown lists at most this many kernels of each kind.
const MAX_LISTED: usize = 50;

/// Compare the statistics of two versions; the limits set the exit status
#[derive(clap::Args)]
pub struct Args {
    /// A code object, an input to compile, a folder of them, or the JSON of `madder stats`
    old: PathBuf,
    /// The same for the new version
    new: PathBuf,
    /// How to print
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// Fail if any kernel gets worse by more: occupancy, scratch, spills, instructions, cycles, vgprs, sgprs, lds or bytes
    #[arg(long, value_name = "METRIC=N[%]", value_delimiter = ',')]
    limit: Vec<Limit>,
    /// Fail if the sum over all kernels gets worse by more
    #[arg(long, value_name = "METRIC=N[%]", value_delimiter = ',')]
    total_limit: Vec<Limit>,
    #[command(flatten)]
    flags: crate::flags::Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    /// For a comment on a pull request
    Markdown,
    Json,
}

fn rows(side: &Path, loader: &mut Loader) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for path in objects::files(&[side.to_owned()])? {
        let bytes = input::read(&path)?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii_start();
        // HLSL and Slang can start with a bracket too.
        if text.strip_prefix(b"[").is_some_and(|rest| matches!(rest.trim_ascii_start(), [b'{' | b']', ..])) {
            let saved: Vec<Row> = serde_json::from_slice(text)
                .with_context(|| format!("{} is not the JSON of `madder stats`", path.display()))?;
            rows.extend(saved);
        } else {
            rows.extend(objects::rows(&path, &loader.load_bytes(&path, &bytes)?));
        }
    }
    Ok(rows)
}

fn summary(diff: &Diff) -> String {
    let hurt = diff.changed.iter().filter(|kernel| kernel.is_hurt).count();
    let (helped, same) = (diff.changed.len() - hurt, diff.compared - diff.changed.len());
    format!(
        "{helped} helped, {hurt} hurt, {same} unchanged, {} added, {} removed",
        diff.added.len(),
        diff.removed.len()
    )
}

const TOTALS: [&str; 6] = ["total", "old", "new", "change", "helped", "hurt"];

fn total_cells(Total { change, helped, hurt }: &Total) -> Vec<String> {
    vec![
        change.metric.into(),
        change.old.to_string(),
        change.new.to_string(),
        change.percentage(),
        helped.to_string(),
        hurt.to_string(),
    ]
}

/// Each kernel that is not the same in both versions: what has become of it, its name, and its changes.
fn kernel_cells(diff: &Diff) -> Vec<Vec<String>> {
    let changed = diff.changed.iter().map(|Changed { kernel, is_hurt, changes }| {
        let changes: Vec<String> = changes.iter().map(Change::to_string).collect();
        (if *is_hurt { "hurt" } else { "helped" }, kernel, changes.join(", "))
    });
    let others = [("added", &diff.added), ("removed", &diff.removed)];
    let others =
        others.into_iter().flat_map(|(fate, kernels)| kernels.iter().map(move |kernel| (fate, kernel, String::new())));
    changed.chain(others).map(|(fate, kernel, changes)| vec![fate.into(), printable(kernel), changes]).collect()
}

fn table(diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    let style = |loss: i128| [output::GOOD, anstyle::Style::new(), output::BAD][(loss.signum() + 1) as usize];
    let kernels = kernel_cells(diff);
    if !kernels.is_empty() {
        let loss = |index: usize| diff.changed.get(index).map_or(0, |kernel| kernel.changes[0].loss());
        output::styled_table(out, &["", "kernel", "changes"], &kernels, |index| style(loss(index)))?;
        writeln!(out)?;
    }
    let totals: Vec<_> = diff.totals.iter().map(total_cells).collect();
    output::styled_table(out, &TOTALS, &totals, |index| style(diff.totals[index].change.loss()))?;
    writeln!(out, "\n{}", summary(diff))
}

/// A span of code, in which nothing is markup, a link or a mention.
fn code(text: &str) -> String {
    let fence = "`".repeat(1 + text.split(|c| c != '`').map(str::len).max().unwrap_or(0));
    format!("{fence} {text} {fence}")
}

fn markdown(diff: &Diff, broken: &[(&str, Change)], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "### Shader statistics: {}\n", summary(diff))?;
    for (name, change) in broken.iter().take(MAX_LISTED) {
        writeln!(out, "- **Over the limit:** {} {change}", code(&printable(name)))?;
    }
    writeln!(out, "\n| {} |\n|---|--:|--:|--:|--:|--:|", TOTALS.join(" | "))?;
    diff.totals.iter().try_for_each(|total| writeln!(out, "| {} |", total_cells(total).join(" | ")))?;
    for kind in kernel_cells(diff).chunk_by(|a, b| a[0] == b[0]) {
        writeln!(out, "\n| {} | changes |\n|---|---|", kind[0][0])?;
        for cells in kind.iter().take(MAX_LISTED) {
            // Some readers let a backslash cancel the one before a bar, so none is left there.
            writeln!(out, "| {} | {} |", code(&cells[1].replace("\\|", "\\ |").replace('|', "\\|")), cells[2])?;
        }
        if kind.len() > MAX_LISTED {
            writeln!(out, "| and {} more | |", kind.len() - MAX_LISTED)?;
        }
    }
    writeln!(out, "\nCycles are an estimate.")
}

pub fn run(args: Args, out: &mut dyn Write) -> Result<ExitCode> {
    let mut loader = Loader::new(&args.flags, false)?;
    let diff = diff(&rows(&args.old, &mut loader)?, &rows(&args.new, &mut loader)?);
    let breaks = |limits: &[Limit], change: Change| limits.iter().any(|limit| limit.is_broken_by(change));
    let each =
        diff.changed.iter().flat_map(|kernel| kernel.changes.iter().map(|&change| (kernel.kernel.as_str(), change)));
    let totals =
        diff.totals.iter().map(|total| ("total", total.change)).filter(|pair| breaks(&args.total_limit, pair.1));
    let broken: Vec<(&str, Change)> = totals.chain(each.filter(|pair| breaks(&args.limit, pair.1))).collect();
    match args.format {
        Format::Table => table(&diff, out)?,
        Format::Markdown => markdown(&diff, &broken, out)?,
        Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(&diff)?)?,
    }
    out.flush()?;
    let has_limits = !args.limit.is_empty() || !args.total_limit.is_empty();
    ensure!(diff.compared > 0 || !has_limits, "the two versions have no kernel in common, so no limit was checked");
    for (name, change) in &broken {
        output::report(&anyhow::anyhow!("{}: {change} is over the limit", printable(name)));
    }
    Ok(if broken.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
