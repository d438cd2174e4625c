//! Standard output and error, and the tables that several commands print.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

pub const BOLD: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Whether standard output is a terminal that takes colour, as far as `NO_COLOR` and `CLICOLOR_FORCE` let that decide.
pub fn has_colour() -> bool {
    static HAS_COLOUR: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never);
    *HAS_COLOUR
}

/// Text for standard output, in a style if that takes one.
pub fn styled(style: Style, text: &str) -> String {
    if has_colour() { format!("{style}{text}{style:#}") } else { text.to_owned() }
}

/// Discards what is written after the reader has gone, so that `madder check FILE | head` still exits with the
/// check's own status.
pub struct UntilClosed<W>(pub W);

fn unless_closed<T>(result: io::Result<T>, instead: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(instead),
        other => other,
    }
}

impl<W: Write> Write for UntilClosed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}

/// Prints an error and its causes on standard error.
pub fn report(error: &anyhow::Error) {
    // There is nowhere left to say that this failed.
    let _ = writeln!(anstream::stderr(), "{BAD}error:{BAD:#} {error:#}");
}

/// Passes on what a source language's compiler printed.
pub fn warn(warnings: &str) {
    let _ = io::stderr().write_all(warnings.as_bytes());
}

/// Prints rows in aligned columns. A column of numbers is aligned to the right.
pub fn table(out: &mut dyn Write, header: &[&str], rows: &[Vec<String>]) -> io::Result<()> {
    styled_table(out, header, rows, |_| Style::new())
}

/// The same, with a style for the row at each index.
pub fn styled_table(
    out: &mut dyn Write,
    header: &[&str],
    rows: &[Vec<String>],
    style: impl Fn(usize) -> Style,
) -> io::Result<()> {
    let columns: Vec<(usize, bool)> = (0..header.len())
        .map(|index| {
            let cells = rows.iter().map(|row| &row[index]);
            let width = cells.clone().map(|cell| cell.chars().count()).fold(header[index].len(), usize::max);
            (width, cells.clone().all(|cell| cell.parse::<u64>().is_ok()))
        })
        .collect();
    let header: Vec<String> = header.iter().map(|&title| title.into()).collect();
    let rows = rows.iter().enumerate().map(|(index, row)| (row, style(index)));
    for (row, style) in [(&header, BOLD)].into_iter().chain(rows) {
        let pad = |(cell, &(width, numeric)): (&String, &(usize, bool))| {
            let padding = " ".repeat(width - cell.chars().count());
            if numeric { padding + cell } else { format!("{cell}{padding}") }
        };
        writeln!(
            out,
            "{}",
            styled(style, row.iter().zip(&columns).map(pad).collect::<Vec<_>>().join("  ").trim_end())
        )?;
    }
    Ok(())
}
