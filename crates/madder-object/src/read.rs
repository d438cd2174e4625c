//! Reads an HSA code object of version 3 or later or a PAL object, linked or not, whoever made it.

use std::collections::HashMap;
use std::ops::Range;

use madder_target::Target;
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader, Rela, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSymbol, SymbolKind, elf};

use crate::metadata::{Metadata, NOTE_OWNER, NOTE_TYPE, OS_ABI_HSA};
use crate::pal::{self, HardwareStage, OS_ABI_PAL};
use crate::{Descriptor, KernelInfo, LineTable};

/// More than any runtime accepts.
const MAX_KERNARG_BYTES: u32 = 1 << 20;

/// Why a file is not a usable code object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// It is some other kind of file.
    #[error("not an AMD GPU code object")]
    NotACodeObject,
    /// It is for another runtime, or of a version before 3.
    #[error("only PAL objects and HSA code objects of versions 3 to 6 are supported")]
    UnsupportedAbi,
    /// Its processor is not in the target table.
    #[error("the code object is for an unknown processor (ELF flags {0:#x})")]
    UnknownProcessor(u32),
    /// Its parts do not fit together.
    #[error("damaged code object: {0}")]
    Damaged(String),
}

impl From<object::Error> for ReadError {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// The contents of a code object.
#[derive(Clone, Debug)]
pub struct CodeObject {
    /// The processor and its modes.
    pub target: Target,
    /// The code object version, from 3 to 6; 0 for PAL.
    pub version: u8,
    /// Whether a runtime can load it. The sections of an unlinked object are given addresses here, in file order.
    pub is_linked: bool,
    /// The kernels, in order of address.
    pub kernels: Vec<Kernel>,
    /// Every function, kernels included, in order of address.
    pub functions: Vec<Symbol>,
    /// Where each piece of named data starts, in order. In a PAL object that is among the code.
    pub data_starts: Vec<u64>,
    /// What is loaded into memory.
    pub segments: Vec<Segment>,
    /// What the loader, or for an unlinked object the linker, has to patch.
    pub relocations: Vec<Relocation>,
    /// The printf formats, each as `ID:N:SIZE...:FORMAT`.
    pub printf: Vec<String>,
    /// The addresses that the sections of constants cover, and then those of variables.
    pub data: [Range<u64>; 2],
    /// The metadata as MessagePack. A linker leaves one note for each object that it was given.
    pub notes: Vec<Vec<u8>>,
    /// The metadata of a PAL object, whose kernels are its hardware stages.
    pub pipeline: Option<pal::Metadata>,
    /// Where its code comes from, if it has debug information.
    pub lines: LineTable,
}

/// A kernel of a code object.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The name that a host asks for.
    pub name: String,
    /// The address of its first instruction.
    pub entry: u64,
    /// The address of its descriptor.
    pub descriptor_address: u64,
    /// The descriptor, which is all that the hardware sees.
    pub descriptor: Descriptor,
    /// The descriptor and the metadata together.
    pub info: KernelInfo,
    /// The hardware stage that it is in a PAL object. Its descriptor is then made up from the stage's registers.
    pub stage: Option<HardwareStage>,
}

/// A function of a code object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Its name.
    pub name: String,
    /// The address of its first instruction.
    pub address: u64,
    /// Its size; if the symbol gives none, the distance to the next function or to the end of the code.
    pub size: u64,
}

/// A range of memory that the object fills.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    /// Its address, from wherever the object is loaded.
    pub address: u64,
    /// Its size in memory. What `bytes` does not cover is zero.
    pub size: u64,
    /// Its contents in the file.
    pub bytes: Vec<u8>,
    /// Whether kernels may write it.
    pub is_writable: bool,
    /// Whether it holds code.
    pub is_executable: bool,
}

/// A patch to the loaded image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// The address to patch.
    pub address: u64,
    /// The ELF relocation type.
    pub kind: u32,
    /// The symbol's address plus the addend, or `None` if the symbol is not defined here.
    pub value: Option<u64>,
}

impl Relocation {
    /// `R_AMDGPU_ABS64`: a symbol's address.
    pub const ABS64: u32 = 3;
    /// `R_AMDGPU_REL32_LO`: the low half of a distance.
    pub const REL32_LO: u32 = 10;
    /// `R_AMDGPU_REL32_HI`: the high half of a distance.
    pub const REL32_HI: u32 = 11;
    /// `R_AMDGPU_RELATIVE64`: an address in the object.
    pub const RELATIVE64: u32 = 13;
}

impl CodeObject {
    /// Whether `bytes` start like an ELF file for an AMD GPU.
    pub fn is_code_object(bytes: &[u8]) -> bool {
        bytes.starts_with(&elf::ELFMAG) && bytes.get(18..20) == Some(&elf::EM_AMDGPU.0.to_le_bytes())
    }

    /// Reads the file `bytes`.
    pub fn read(bytes: &[u8]) -> Result<Self, ReadError> {
        if !Self::is_code_object(bytes) {
            return Err(ReadError::NotACodeObject);
        }
        let file = ElfFile64::<LE>::parse(bytes)?;
        let header = file.elf_header();
        let is_pal = header.e_ident.os_abi == OS_ABI_PAL;
        if !is_pal && (header.e_ident.os_abi != OS_ABI_HSA || !(1..=4).contains(&header.e_ident.abi_version)) {
            return Err(ReadError::UnsupportedAbi);
        }
        let (flags, notes) = (header.e_flags(LE).0, read_notes(&file)?);
        let target = Target::from_elf_flags(flags).or_else(|| pal::target_of_old_object(&notes));
        let mut object = Self {
            target: target.ok_or(ReadError::UnknownProcessor(flags))?,
            version: if is_pal { 0 } else { header.e_ident.abi_version + 2 },
            is_linked: header.e_type(LE) != elf::ET_REL,
            kernels: Vec::new(),
            functions: Vec::new(),
            data_starts: Vec::new(),
            segments: Vec::new(),
            relocations: Vec::new(),
            printf: Vec::new(),
            data: [0..0, 0..0],
            notes: Vec::new(),
            pipeline: None,
            lines: LineTable::default(),
        };
        let bases = object.read_segments(&file)?;
        object.read_relocations(&file, &bases)?;
        object.lines = LineTable::read(&file, &bases);
        let descriptors = object.read_symbols(&file, &bases)?;
        if is_pal {
            object.read_stages(pal::read_metadata(&notes, object.target).map_err(unreadable_metadata)?)?;
        } else {
            let own = notes.iter().filter(|note| note.owner == NOTE_OWNER && note.kind == NOTE_TYPE);
            object.notes = own.map(|note| note.contents.to_vec()).collect();
            object.read_kernels(descriptors, read_metadata(&object.notes)?)?;
        }
        object.kernels.sort_by_key(|kernel| kernel.entry);
        Ok(object)
    }

    /// One of [`Self::notes`] as any type that can describe it.
    pub fn decode_note<T: serde::de::DeserializeOwned>(note: &[u8]) -> Result<T, ReadError> {
        let mut reader = rmp_serde::Deserializer::from_read_ref(note);
        reader.set_max_depth(16);
        T::deserialize(&mut reader).map_err(|error| damaged(&format!("the metadata cannot be read: {error}")))
    }

    /// The kernel called `name`.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    /// The code of a hardware stage of a PAL object.
    pub fn stage(&self, stage: HardwareStage) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.stage == Some(stage))
    }

    /// The function that contains `address`.
    pub fn function_at(&self, address: u64) -> Option<&Symbol> {
        let before = &self.functions[..self.functions.partition_point(|function| function.address <= address)];
        before.last().filter(|function| address - function.address < function.size)
    }

    /// The instructions of `function`.
    pub fn code(&self, function: &Symbol) -> &[u8] {
        let bytes = self.bytes_from(function.address);
        &bytes[..bytes.len().min(function.size as usize)]
    }

    /// The file's bytes from `address` to the end of its segment; empty if there are none.
    pub fn bytes_from(&self, address: u64) -> &[u8] {
        (self.segments.iter())
            .filter_map(|segment| segment.bytes.get(address.checked_sub(segment.address)? as usize..))
            .find(|bytes| !bytes.is_empty())
            .unwrap_or_default()
    }

    /// Returns what to add to a symbol's value to get its address, by section.
    fn read_segments(&mut self, file: &ElfFile64<LE>) -> Result<Vec<u64>, ReadError> {
        let mut unclaimed = file.data().len();
        let mut add = |address: u64, size: u64, bytes: &[u8], is_writable, is_executable| {
            let fits = address < 1 << 40 && size < 1 << 40 && bytes.len() as u64 <= size && bytes.len() <= unclaimed;
            if !fits {
                return Err(damaged("a segment has an impossible address or size"));
            }
            unclaimed -= bytes.len();
            self.segments.push(Segment { address, size, bytes: bytes.to_vec(), is_writable, is_executable });
            Ok(())
        };
        for segment in file.elf_program_headers().iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD) {
            let bytes = segment.data(LE, file.data()).map_err(|()| damaged("a segment lies outside the file"))?;
            let has = |flag| segment.p_flags(LE).contains(flag);
            add(segment.p_vaddr(LE), segment.p_memsz(LE), bytes, has(elf::PF_W), has(elf::PF_X))?;
        }
        let mut bases = vec![0; file.elf_section_table().len()];
        let mut next = 0;
        for (base, section) in bases.iter_mut().zip(file.elf_section_table().iter()) {
            let has = |flag| section.sh_flags(LE).contains(flag);
            if !self.is_linked && has(elf::SHF_ALLOC) {
                let (size, bytes) = (section.sh_size(LE), section.data(LE, file.data())?);
                add(next, size, bytes, has(elf::SHF_WRITE), has(elf::SHF_EXECINSTR))?;
                *base = next;
                next = (next + size).next_multiple_of(256);
            }
        }
        for (base, section) in bases.iter().zip(file.elf_section_table().iter()) {
            let (start, has) = (base.wrapping_add(section.sh_addr(LE)), |flag| section.sh_flags(LE).contains(flag));
            let is_data =
                matches!(section.sh_type(LE), elf::SHT_PROGBITS | elf::SHT_NOBITS) && !has(elf::SHF_EXECINSTR);
            let is_loaded = |segment: &Segment| {
                start >= segment.address
                    && section.sh_size(LE) <= (segment.address + segment.size).saturating_sub(start)
            };
            if is_data && has(elf::SHF_ALLOC) && section.sh_size(LE) > 0 && self.segments.iter().any(is_loaded) {
                let (known, end) = (&mut self.data[usize::from(has(elf::SHF_WRITE))], start + section.sh_size(LE));
                *known = if known.is_empty() { start..end } else { known.start.min(start)..known.end.max(end) };
            }
        }
        Ok(bases)
    }

    fn read_relocations(&mut self, file: &ElfFile64<LE>, bases: &[u64]) -> Result<(), ReadError> {
        let sections = file.elf_section_table();
        for section in sections.iter() {
            // Those that keep their addends in the code, as LLVM's PAL objects do, are listed but not resolved.
            if let Some((entries, _)) = section.rel(LE, file.data())?
                && sections.section(section.info_link(LE))?.sh_flags(LE).contains(elf::SHF_EXECINSTR)
            {
                let start = bases[section.info_link(LE).0];
                let room = (file.data().len() / size_of::<elf::Rela64<LE>>()).saturating_sub(self.relocations.len());
                self.relocations.extend(entries.iter().take(room).map(|entry| Relocation {
                    address: start.wrapping_add(entry.r_offset.get(LE)),
                    kind: entry.r_info.get(LE) as u32,
                    value: None,
                }));
            }
            let Some((entries, link)) = section.rela(LE, file.data())? else { continue };
            let patched = section.info_link(LE);
            let is_loaded = |section: &elf::SectionHeader64<LE>| section.sh_flags(LE).contains(elf::SHF_ALLOC);
            if !is_loaded(if self.is_linked { section } else { sections.section(patched)? }) {
                continue;
            }
            if (self.relocations.len() + entries.len()) * size_of::<elf::Rela64<LE>>() > file.data().len() {
                return Err(damaged("the relocation sections overlap"));
            }
            let symbols = sections.symbol_table_by_index(LE, file.data(), link)?;
            for entry in entries {
                let value = match entry.symbol(LE, false) {
                    Some(index) => {
                        let symbol = symbols.symbol(index)?;
                        let base = symbols.symbol_section(LE, symbol, index)?.and_then(|section| bases.get(section.0));
                        base.map(|base| base.wrapping_add(symbol.st_value.get(LE)))
                    }
                    None => Some(0),
                };
                self.relocations.push(Relocation {
                    address: entry.r_offset(LE).wrapping_add(bases.get(patched.0).copied().unwrap_or(0)),
                    kind: entry.r_type(LE, false).0,
                    value: value.map(|value| value.wrapping_add_signed(entry.r_addend(LE))),
                });
            }
        }
        Ok(())
    }

    /// Fills `functions`, and returns the symbols of the kernel descriptors.
    fn read_symbols(&mut self, file: &ElfFile64<LE>, bases: &[u64]) -> Result<Vec<Symbol>, ReadError> {
        let mut descriptors = Vec::new();
        for symbol in if file.symbols().next().is_some() { file.symbols() } else { file.dynamic_symbols() } {
            let Some(base) = symbol.section_index().and_then(|section| bases.get(section.0)) else { continue };
            let name = String::from_utf8_lossy(symbol.name_bytes()?).into_owned();
            let found = Symbol { name, address: base.wrapping_add(symbol.address()), size: symbol.size() };
            if symbol.kind() == SymbolKind::Text {
                self.functions.push(found);
            } else if found.name.ends_with(".kd") {
                descriptors.push(found);
            } else if symbol.kind() == SymbolKind::Data {
                self.data_starts.push(found.address);
            }
        }
        self.data_starts.sort_unstable();
        self.functions.sort_by_key(|function| function.address);
        self.functions.dedup_by_key(|function| function.address);
        for index in 0..self.functions.len() {
            let Symbol { address, size, .. } = self.functions[index];
            let gap = self.functions.get(index + 1).map_or(u64::MAX, |next| next.address - address);
            let room = self.bytes_from(address).len() as u64;
            self.functions[index].size = room.min(if size == 0 { gap } else { size });
        }
        Ok(descriptors)
    }

    /// A part of a pipeline may describe stages whose code is elsewhere.
    fn read_stages(&mut self, mut metadata: pal::Metadata) -> Result<(), ReadError> {
        for stage in HardwareStage::ALL {
            let facts = metadata.stages.get(&stage);
            let name = facts.and_then(|facts| facts.symbol.clone()).unwrap_or_else(|| stage.symbol());
            let is_alone = facts.is_some() && metadata.stages.len() == 1 && self.functions.len() == 1;
            if let Some(function) = self.functions.iter().find(|function| function.name == name || is_alone) {
                if function.size == 0 {
                    return Err(damaged(&format!("`{}` does not lead to any code", function.name)));
                }
                metadata.stages.entry(stage).or_default();
                self.kernels.push(metadata.kernel(stage, function.name.clone(), function.address, self.target));
            }
        }
        self.pipeline = Some(metadata);
        Ok(())
    }

    fn read_kernels(&mut self, descriptors: Vec<Symbol>, metadata: Metadata) -> Result<(), ReadError> {
        self.printf = metadata.printf.into_owned();
        let mut described: HashMap<_, _> =
            metadata.kernels.into_iter().map(|kernel| (kernel.symbol.clone(), kernel)).collect();
        for Symbol { name: symbol, address, .. } in descriptors {
            let problem = |what: &str| damaged(&format!("`{symbol}` {what}"));
            let bytes = self.bytes_from(address).first_chunk().ok_or_else(|| problem("lies outside the file"))?;
            let descriptor = Descriptor::from_bytes(bytes);
            let mut name = symbol[..symbol.len() - ".kd".len()].to_owned();
            let entry = if self.is_linked {
                Some(address.wrapping_add_signed(descriptor.entry_offset))
            } else {
                self.functions.iter().find(|function| function.name == name).map(|function| function.address)
            };
            let entry = entry.filter(|&entry| !self.bytes_from(entry).is_empty());
            let entry = entry.ok_or_else(|| problem("does not lead to any code"))?;
            let mut info = descriptor.info(self.target);
            if let Some(metadata) = described.remove(&symbol) {
                name = metadata.name.to_string();
                info = metadata.complete(info);
            }
            let size = info.signature.size;
            if size > MAX_KERNARG_BYTES
                || info.signature.args.iter().any(|arg| arg.offset.saturating_add(arg.size) > size)
            {
                return Err(problem("has arguments that do not fit its kernarg segment"));
            }
            self.kernels.push(Kernel { name, entry, descriptor_address: address, descriptor, info, stage: None });
        }
        described.keys().min().map_or(Ok(()), |symbol| Err(damaged(&format!("the symbol `{symbol}` is missing"))))
    }
}

pub(crate) struct Note<'a> {
    pub owner: &'a [u8],
    pub kind: u32,
    pub contents: &'a [u8],
}

fn read_notes<'a>(file: &ElfFile64<'a, LE>) -> Result<Vec<Note<'a>>, ReadError> {
    let (mut all, mut unclaimed) = (Vec::new(), file.data().len());
    for section in file.elf_section_table().iter() {
        let Some(mut notes) = section.notes(LE, file.data())? else { continue };
        while let Some(note) = notes.next()? {
            unclaimed = unclaimed.checked_sub(note.desc().len()).ok_or_else(|| damaged("the notes overlap"))?;
            all.push(Note { owner: note.name(), kind: note.n_type(LE).0, contents: note.desc() });
        }
    }
    Ok(all)
}

fn read_metadata(notes: &[Vec<u8>]) -> Result<Metadata<'static>, ReadError> {
    let mut all = Metadata::default();
    for note in notes {
        let one: Metadata = CodeObject::decode_note(note)?;
        all.kernels.extend(one.kernels);
        all.printf.to_mut().extend_from_slice(&one.printf);
    }
    Ok(all)
}

fn unreadable_metadata(why: impl std::fmt::Display) -> ReadError {
    damaged(&format!("the metadata cannot be read: {why}"))
}

fn damaged(why: &str) -> ReadError {
    ReadError::Damaged(why.into())
}
