//! Writes an image as a loadable ELF file.
//!
//! The file is a read-only segment (note, symbols, descriptors, constants), a code segment and a writable segment,
//! without padding between them: a segment's address is its file offset plus one page more than the one before. Only
//! an image with fixed addresses is padded.

use object::write::elf::{FileHeader, ProgramHeader, Rel, SectionHeader, Sym, Writer};
use object::{Endianness, elf};

use crate::metadata::{NOTE_OWNER, NOTE_TYPE, OS_ABI_HSA};
use crate::{Image, Label, PatchKind, Relocation, Section, Spot};

const PAGE: usize = 0x1000;
const PROGRAM_HEADERS: usize = 6;
pub(crate) const NAMES_FIT: &str = "names have no NUL, and take less than 4 GiB";

/// A range of the file, and how much higher its addresses are than its offsets.
#[derive(Clone, Copy, Default)]
struct Span {
    offset: usize,
    size: usize,
    shift: usize,
}

impl Span {
    fn end(self) -> usize {
        self.offset + self.size
    }

    fn address(self) -> u64 {
        (self.offset + self.shift) as u64
    }
}

struct Layout {
    sections: [Span; 3],
    dynamic: Span,
}

impl Layout {
    fn reserve(writer: &mut Writer, image: &Image, dynamics: usize) -> Self {
        // Fixed addresses move up by whole pages until the headers fit below them.
        let headers = writer.reserved_len();
        let fixed = image
            .addresses
            .map(|all| all.map(|at| (at + headers.saturating_sub(all[0]).next_multiple_of(PAGE as u64)) as usize));
        let mut dynamic = Span { size: 16 * dynamics, ..Span::default() };
        let sections = Section::ALL.map(|section| {
            let (index, before) = (section as usize, if section == Section::Variables { dynamic.size } else { 0 });
            if let Some(fixed) = fixed {
                let least = writer.reserved_len() as usize + before;
                let gap = if section == Section::Constants {
                    fixed[index] - least
                } else {
                    fixed[index].wrapping_sub(least) % PAGE
                };
                writer.reserve(gap as u64, 1);
            }
            if before > 0 {
                dynamic.offset = writer.reserve_dynamic(dynamics) as usize;
            }
            let (size, align) = (image[section].len(), image.alignments[index].into());
            let offset = writer.reserve(size as u64, if fixed.is_some() { 1 } else { align }) as usize;
            Span { offset, size, shift: fixed.map_or(index * PAGE, |fixed| fixed[index] - offset) }
        });
        Self { sections, dynamic: Span { shift: sections[Section::Variables as usize].shift, ..dynamic } }
    }

    fn address(&self, spot: Spot) -> u64 {
        self.sections[spot.section as usize].address().wrapping_add(spot.offset)
    }
}

impl Image<'_> {
    /// The bytes of a loadable code object.
    pub fn write(mut self) -> Vec<u8> {
        let (labels, patches) = (std::mem::take(&mut self.labels), std::mem::take(&mut self.patches));
        let note = if self.metadata.is_empty() { Vec::new() } else { note(NOTE_OWNER, NOTE_TYPE, &self.metadata) };
        let (exported, local): (Vec<&Label>, Vec<_>) = labels.iter().partition(|label| label.is_exported);
        let pointers = || patches.iter().filter(|patch| patch.kind == PatchKind::Pointer);
        let pointer_count = pointers().count();

        let mut file = Vec::new();
        let writer = &mut Writer::new(Endianness::Little, true, &mut file);
        writer.reserve_file_header();
        writer.reserve_program_headers(PROGRAM_HEADERS as u32);
        let add_section = |writer: &mut Writer, name: &'static str| {
            (writer.add_section_name(name.as_bytes()), writer.reserve_section_index())
        };
        let (note_name, _) = add_section(writer, ".note");
        let dynsym_index = writer.reserve_dynsym_section_index();
        writer.reserve_hash_section_index();
        writer.reserve_dynstr_section_index();
        let rela_name = (pointer_count > 0).then(|| add_section(writer, ".rela.dyn").0);
        let (rodata, text) = (add_section(writer, ".rodata"), add_section(writer, ".text"));
        writer.reserve_dynamic_section_index();
        let data = (!self[Section::Variables].is_empty()).then(|| add_section(writer, ".data"));
        let bss = (self.zeros > 0).then(|| add_section(writer, ".bss"));
        writer.reserve_symtab_section_index();
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();

        // The loader looks exported symbols up in one table, and tools in the other.
        let names: Vec<_> =
            local.iter().chain(&exported).map(|label| writer.add_string(label.name.as_bytes())).collect();
        let dynamic_names: Vec<_> =
            exported.iter().map(|label| writer.add_dynamic_string(label.name.as_bytes())).collect();
        writer.reserve_null_symbol_index();
        writer.reserve_null_dynamic_symbol_index();
        writer.require_dynstr();
        writer.require_strtab();
        names.iter().for_each(|_| _ = writer.reserve_symbol_index(None));
        exported.iter().for_each(|_| _ = writer.reserve_dynamic_symbol_index());
        let symbol_count = exported.len() as u32 + 1;

        let note_span = Span { offset: writer.reserve(note.len() as u64, 4) as usize, size: note.len(), shift: 0 };
        let dynsym = writer.reserve_dynsym();
        let hash = writer.reserve_hash(symbol_count, symbol_count);
        let dynstr = writer.reserve_dynstr().expect(NAMES_FIT);
        let rela = Span {
            offset: writer.reserve_relocations(pointer_count, true) as usize,
            size: 24 * pointer_count,
            shift: 0,
        };
        let mut dynamics = vec![
            (elf::DT_SYMTAB, dynsym),
            (elf::DT_SYMENT, 24),
            (elf::DT_STRTAB, dynstr),
            (elf::DT_STRSZ, writer.dynstr_len() as u64),
            (elf::DT_HASH, hash),
        ];
        if pointer_count > 0 {
            dynamics.extend([
                (elf::DT_RELA, rela.address()),
                (elf::DT_RELASZ, rela.size as u64),
                (elf::DT_RELAENT, 24),
            ]);
        }
        dynamics.push((elf::DT_NULL, 0));
        let layout = Layout::reserve(writer, &self, dynamics.len());
        let [constants, code, variables] = layout.sections;
        writer.reserve_symtab();
        writer.reserve_strtab().expect(NAMES_FIT);
        writer.reserve_shstrtab().expect(NAMES_FIT);
        writer.reserve_section_headers();

        for patch in patches.iter().filter(|patch| patch.kind != PatchKind::Pointer) {
            let distance = layout.address(patch.to).wrapping_sub(layout.address(patch.at));
            let half = if patch.kind == PatchKind::High { distance >> 32 } else { distance } as u32;
            self[patch.at.section][patch.at.offset as usize..][..4].copy_from_slice(&half.to_le_bytes());
        }
        let symbol = |label: &Label, st_name| {
            let (section, kind) = match label.spot.section {
                Section::Constants => (Some(rodata), elf::STT_OBJECT),
                Section::Code => (Some(text), elf::STT_FUNC),
                Section::Variables => {
                    (data.filter(|_| label.spot.offset < variables.size as u64).or(bss).or(data), elf::STT_OBJECT)
                }
            };
            let (binding, st_other) = if label.is_exported {
                (elf::STB_GLOBAL, elf::STV_PROTECTED)
            } else {
                (elf::STB_LOCAL, elf::STV_DEFAULT)
            };
            let (section, st_value) = (section.map(|section| section.1.0), layout.address(label.spot));
            Sym {
                st_name,
                section,
                st_info: kind | binding,
                st_other: st_other.into(),
                st_shndx: elf::SHN_UNDEF,
                st_value,
                st_size: label.size,
            }
        };

        self.write_headers(writer, &layout, note_span);
        writer.write(&note);
        writer.write_null_dynamic_symbol();
        for (label, name) in exported.iter().zip(dynamic_names) {
            writer.write_dynamic_symbol(&symbol(label, writer.dynamic_string_offset(Some(name))));
        }
        writer.write_hash(symbol_count, symbol_count, |index| {
            Some(elf::hash(exported[index.checked_sub(1)? as usize].name.as_bytes()))
        });
        writer.write_dynstr();
        writer.write_align_relocation();
        for pointer in pointers() {
            let (r_offset, r_addend) = (layout.address(pointer.at), layout.address(pointer.to) as i64);
            writer.write_relocation(
                true,
                &Rel { r_offset, r_sym: 0, r_type: elf::RelocationType(Relocation::RELATIVE64), r_addend },
            );
        }
        for (section, span) in Section::ALL.into_iter().zip(layout.sections) {
            if section == Section::Variables {
                writer.pad_until(layout.dynamic.offset as u64);
                dynamics
                    .iter()
                    .for_each(|&(tag, value)| writer.write_dynamic(tag, value).expect("ELF64 holds any value"));
            }
            writer.pad_until(span.offset as u64);
            writer.write(&self[section]);
        }
        writer.write_null_symbol();
        for (label, name) in local.iter().chain(&exported).zip(names) {
            writer.write_symbol(&symbol(label, writer.string_offset(Some(name))));
        }
        writer.write_strtab();
        writer.write_shstrtab();

        let plain = elf::SectionFlags(0);
        let section =
            |writer: &Writer, name, sh_type, flags: elf::SectionFlags, span: Span, align: u32| SectionHeader {
                sh_name: writer.section_name_offset(Some(name)),
                sh_type,
                sh_flags: elf::SHF_ALLOC | flags,
                sh_addr: span.address(),
                sh_offset: span.offset as u64,
                sh_size: span.size as u64,
                sh_link: 0,
                sh_info: 0,
                sh_addralign: (1 << span.address().trailing_zeros().min(align.ilog2())),
                sh_entsize: 0,
            };
        writer.write_null_section_header();
        writer.write_section_header(&section(writer, note_name, elf::SHT_NOTE, plain, note_span, 4));
        writer.write_dynsym_section_header(dynsym, 1);
        writer.write_hash_section_header(hash);
        writer.write_dynstr_section_header(dynstr);
        if let Some(name) = rela_name {
            let header = section(writer, name, elf::SHT_RELA, plain, rela, 8);
            writer.write_section_header(&SectionHeader { sh_link: dynsym_index.0, sh_entsize: 24, ..header });
        }
        let (bits, [constants_align, code_align, variables_align]) = (elf::SHT_PROGBITS, self.alignments);
        writer.write_section_header(&section(writer, rodata.0, bits, plain, constants, constants_align));
        writer.write_section_header(&section(writer, text.0, bits, elf::SHF_EXECINSTR, code, code_align));
        writer.write_dynamic_section_header(layout.dynamic.address());
        if let Some((name, _)) = data {
            writer.write_section_header(&section(writer, name, bits, elf::SHF_WRITE, variables, variables_align));
        }
        if let Some((name, _)) = bss {
            let zeros = Span { offset: variables.end(), size: self.zeros as usize, ..variables };
            writer.write_section_header(&section(writer, name, elf::SHT_NOBITS, elf::SHF_WRITE, zeros, 1));
        }
        writer.write_symtab_section_header(local.len() as u32 + 1);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        file
    }

    fn write_headers(&self, writer: &mut Writer, layout: &Layout, note: Span) {
        let header = FileHeader {
            os_abi: OS_ABI_HSA,
            abi_version: self.version - 2,
            e_type: elf::ET_DYN,
            e_machine: elf::EM_AMDGPU,
            e_entry: 0,
            e_flags: elf::FileFlags(self.target.elf_flags()),
        };
        writer.write_file_header(&header).expect("a vector can grow");
        writer.write_align_program_headers();
        let (read, write, [constants, code, variables]) = (elf::PF_R, elf::PF_R | elf::PF_W, layout.sections);
        let writable = Span { size: variables.end() - layout.dynamic.offset, ..layout.dynamic };
        let segments: [_; PROGRAM_HEADERS] = [
            (elf::PT_PHDR, read, Span { offset: 64, size: 56 * PROGRAM_HEADERS, shift: 0 }, 0, 8),
            (elf::PT_LOAD, read, Span { size: constants.end(), ..Span::default() }, 0, PAGE),
            (elf::PT_LOAD, read | elf::PF_X, code, 0, PAGE),
            (elf::PT_LOAD, write, writable, self.zeros, PAGE),
            (elf::PT_DYNAMIC, write, layout.dynamic, 0, 8),
            (elf::PT_NOTE, read, note, 0, 4),
        ];
        for (p_type, p_flags, span, zeros, align) in segments {
            writer.write_program_header(&ProgramHeader {
                p_type,
                p_flags,
                p_offset: span.offset as u64,
                p_vaddr: span.address(),
                p_paddr: span.address(),
                p_filesz: span.size as u64,
                p_memsz: span.size as u64 + zeros,
                p_align: align as u64,
            });
        }
    }
}

pub(crate) fn note(owner: &[u8], kind: u32, contents: &[u8]) -> Vec<u8> {
    let mut note = [owner.len() as u32 + 1, contents.len() as u32, kind].map(u32::to_le_bytes).concat();
    note.extend(owner);
    note.resize((note.len() + 1).next_multiple_of(4), 0);
    note.extend(contents);
    note.resize(note.len().next_multiple_of(4), 0);
    note
}
