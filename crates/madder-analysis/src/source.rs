//! Source lines, as text to show.

use madder_object::{LineTable, SourceLine};

use crate::printable;

/// Such as `blur.comp:12`, without the folder.
pub(crate) fn name_of(table: &LineTable, place: SourceLine) -> String {
    format!("{}:{}", table.files[place.file as usize].path.rsplit(['/', '\\']).next().unwrap_or(""), place.line)
}

/// The lines of each file.
pub(crate) struct Sources<'a> {
    table: &'a LineTable,
    files: Vec<Vec<&'a str>>,
}

impl<'a> Sources<'a> {
    pub(crate) fn new(table: &'a LineTable) -> Self {
        let files = table.files.iter().map(|file| file.text.as_deref().unwrap_or("").lines().collect());
        Sources { table, files: files.collect() }
    }

    /// The line's name and its text, on one line.
    pub(crate) fn quote(&self, place: SourceLine) -> String {
        /// A generated file may be one line, which every other instruction would repeat.
        const MAX_CHARACTERS: usize = 200;
        let line = (place.line as usize).checked_sub(1).and_then(|index| self.files[place.file as usize].get(index));
        let text: String = line.map_or("", |line| line.trim_start()).chars().take(MAX_CHARACTERS).collect();
        printable(format!("{}  {}", name_of(self.table, place), text.replace('\t', " ")).trim_end())
    }
}
