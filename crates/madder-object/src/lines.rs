//! Which source line each instruction comes from, as a DWARF line table.

use std::collections::HashMap;

use gimli::write::{self, Address, AttributeValue, FileInfo, LineString};
use gimli::{Encoding, EndianSlice, Format, LineEncoding, LittleEndian, SectionId};
use object::read::elf::ElfFile64;
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget};
use serde::Serialize;

use crate::{Relocation, attach};

/// `R_AMDGPU_ABS32`.
const ABS32: u32 = 6;

/// A file that code comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct SourceFile {
    /// Its name, as the compiler was given it.
    pub path: String,
    /// Its contents, if the object carries them.
    pub text: Option<String>,
}

/// A line of one of [`LineTable::files`], counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct SourceLine {
    /// The file's index.
    pub file: u32,
    /// The line's number.
    pub line: u32,
}

/// The source of an object's code. It is empty if the object does not say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LineTable {
    /// The files that the rows name.
    pub files: Vec<SourceFile>,
    /// Where the code from each address on comes from, in order of address. A function's last row has no line.
    pub rows: Vec<(u64, Option<SourceLine>)>,
}

impl LineTable {
    /// The line of the instruction at `address`.
    pub fn at(&self, address: u64) -> Option<SourceLine> {
        self.rows[..self.rows.partition_point(|row| row.0 <= address)].last()?.1
    }

    /// Adds the table, as DWARF 5 with the sources embedded, to an object that this crate wrote.
    pub fn attach(&self, file: &mut Vec<u8>) {
        let (Some(&(start, _)), Some(&(end, _))) = (self.rows.first(), self.rows.last()) else { return };
        let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 5 };
        let mut dwarf = write::DwarfUnit::new(encoding);
        let mut string =
            |text: &str| LineString::new(text.replace('\0', "\u{fffd}"), encoding, &mut dwarf.line_strings);
        let folder = string(".");
        let describe = |source: &SourceFile| {
            let text = string(source.text.as_deref().unwrap_or(""));
            (string(&source.path), Some(FileInfo { source: Some(text), ..FileInfo::default() }))
        };
        let files: Vec<(LineString, Option<FileInfo>)> = self.files.iter().map(describe).collect();
        let (name, info) = files[0].clone();
        let mut program = write::LineProgram::new(encoding, LineEncoding::default(), folder, None, name, info);
        program.file_has_source = true;
        let folder = program.default_directory();
        let ids: Vec<_> = files.into_iter().map(|(name, info)| program.add_file(name, folder, info)).collect();
        let mut origin = 0;
        for &(address, place) in &self.rows {
            let Some(SourceLine { file, line }) = place else {
                program.end_sequence(address - origin);
                continue;
            };
            if !program.in_sequence() {
                program.begin_sequence(Some(Address::Constant(address)));
                origin = address;
            }
            let row = program.row();
            (row.address_offset, row.file, row.line) = (address - origin, ids[file as usize], line.into());
            program.generate_row();
        }
        dwarf.unit.line_program = program;
        let unit = dwarf.unit.get_mut(dwarf.unit.root());
        unit.set(gimli::DW_AT_producer, AttributeValue::String(b"madder".into()));
        unit.set(gimli::DW_AT_name, AttributeValue::String(self.files[0].path.replace('\0', "\u{fffd}").into()));
        unit.set(gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(start)));
        unit.set(gimli::DW_AT_high_pc, AttributeValue::Udata(end - start));

        let mut sections = write::Sections::new(write::EndianVec::new(LittleEndian));
        dwarf.write(&mut sections).expect("a line table is less than 4 GiB");
        let ids = [SectionId::DebugAbbrev, SectionId::DebugInfo, SectionId::DebugLine, SectionId::DebugLineStr];
        attach(file, &ids.map(|id| (id.name(), sections.get(id).map_or(&[][..], |section| section.slice()))));
    }

    /// `bases` has the address of each section of an unlinked object. What cannot be read is left out.
    pub(crate) fn read(file: &ElfFile64<LE>, bases: &[u64]) -> LineTable {
        let mut table = LineTable::default();
        if file.section_by_name(SectionId::DebugLine.name()).is_some() {
            let load = |id: SectionId| {
                Ok::<_, std::convert::Infallible>(relocated(file, id.name(), bases).unwrap_or_default())
            };
            let Ok(sections) = gimli::DwarfSections::load(load);
            // Code in an object without relocations is counted from the start of its section.
            let has_relocations = file.section_by_name(".rela.debug_line").is_some();
            let text = file.section_by_name(".text").filter(|_| !has_relocations);
            let shift = text.and_then(|text| bases.get(text.index().0).copied()).unwrap_or(0);
            _ = table.read_units(
                &sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian)),
                shift,
                file.data().len(),
            );
            table.rows.sort_by_key(|&(address, place)| (address, place.is_some()));
        }
        table
    }

    /// Units can share one table, so all of them together may give only so many rows and bytes as `fuel`.
    fn read_units(
        &mut self,
        dwarf: &gimli::Dwarf<EndianSlice<LittleEndian>>,
        shift: u64,
        mut fuel: usize,
    ) -> Option<()> {
        let (mut headers, mut known) = (dwarf.units(), HashMap::new());
        while let Some(header) = headers.next().ok()? {
            let unit = dwarf.unit(header).ok()?;
            let Some(mut rows) = unit.line_program.clone().map(|program| program.rows()) else { continue };
            let string = |value| Some(dwarf.attr_string(&unit, value).ok()?.to_string_lossy().into_owned());
            let mut files = HashMap::new();
            while let Some((header, row)) = rows.next_row().ok()? {
                fuel = fuel.checked_sub(1)?;
                let line = row.line().filter(|_| !row.end_sequence()).and_then(|line| u32::try_from(line.get()).ok());
                if let Some(entry) =
                    row.file(header).filter(|_| line.is_some() && !files.contains_key(&row.file_index()))
                {
                    let (name, folder) = (string(entry.path_name())?, entry.directory(header).and_then(string));
                    let folder = folder.filter(|folder| folder != ".").unwrap_or_default();
                    let path = std::path::Path::new(&folder).join(name).display().to_string();
                    if !known.contains_key(&path) {
                        let text = entry.source().and_then(string).filter(|text| !text.is_empty());
                        fuel = fuel.checked_sub(text.as_ref().map_or(0, String::len) / 4 + path.len() / 4)?;
                        known.insert(path.clone(), self.files.len() as u32);
                        self.files.push(SourceFile { path: path.clone(), text });
                    }
                    files.insert(row.file_index(), known[&path]);
                }
                let place = line.zip(files.get(&row.file_index())).map(|(line, &file)| SourceLine { file, line });
                self.rows.push((row.address().wrapping_add(shift), place));
            }
        }
        Some(())
    }
}

/// The contents of a section, with the addresses and offsets that a linker would fill in.
fn relocated(file: &ElfFile64<LE>, name: &str, bases: &[u64]) -> Option<Vec<u8>> {
    let section = file.section_by_name(name)?;
    let mut bytes = section.data().ok()?.to_vec();
    for (offset, relocation) in section.relocations() {
        let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(index)) =
            (relocation.flags(), relocation.target())
        else {
            continue;
        };
        let symbol = file.symbol_by_index(index).ok()?;
        let base = symbol.section_index().and_then(|section| bases.get(section.0)).copied().unwrap_or(0);
        let value = base.wrapping_add(symbol.address()).wrapping_add_signed(relocation.addend()).to_le_bytes();
        let size = match r_type.0 {
            Relocation::ABS64 => 8,
            ABS32 => 4,
            _ => continue,
        };
        bytes.get_mut(offset as usize..)?.get_mut(..size)?.copy_from_slice(&value[..size]);
    }
    Some(bytes)
}
