//! Links a program into a code object.
//!
//! The file is a read-only segment (note, symbols, descriptors, constants), a code segment and a writable segment,
//! without padding between them: a segment's address is its file offset plus one page more than the one before.

use madder_target::{Feature, InstructionSet, Target};
use object::write::elf::{FileHeader, ProgramHeader, Rel, SectionHeader, Sym, Writer};
use object::{Endianness, elf};

use crate::metadata::{KernelMetadata, Metadata, NOTE_OWNER, NOTE_TYPE, OS_ABI_HSA};
use crate::{Data, Descriptor, FixupKind, Function, Place, Program, Relocation};

const PAGE: usize = 0x1000;
const CODE_SHIFT: usize = PAGE;
const DATA_SHIFT: usize = 2 * PAGE;
pub(crate) const KERNEL_ALIGN: usize = 256;
const PROGRAM_HEADERS: usize = 6;
pub(crate) const NAMES_FIT: &str = "names have no NUL, and take less than 4 GiB";

/// A range of the file.
#[derive(Clone, Copy, Default)]
struct Span {
    offset: usize,
    size: usize,
}

impl Span {
    fn reserve(writer: &mut Writer, size: usize, align: usize) -> Self {
        Self { offset: writer.reserve(size as u64, align as u64) as usize, size }
    }

    fn end(self) -> usize {
        self.offset + self.size
    }
}

/// The file offsets of the program's own parts.
struct Layout {
    rodata: Span,
    constants: usize,
    text: Span,
    functions: Vec<usize>,
    dynamic: Span,
    data: Span,
}

impl Layout {
    fn reserve(writer: &mut Writer, program: &Program, target: Target, kernels: usize, dynamics: usize) -> Self {
        let constants = (kernels * Descriptor::SIZE).next_multiple_of(program.constants.alignment());
        let rodata = Span::reserve(writer, constants + program.constants.bytes.len(), program.constants.alignment());
        let (mut functions, size) = program.function_starts();
        let text = Span::reserve(writer, padded_code_size(target, size), KERNEL_ALIGN);
        functions.iter_mut().for_each(|start| *start += text.offset);
        let dynamic = Span { offset: writer.reserve_dynamic(dynamics) as usize, size: 16 * dynamics };
        let data = Span::reserve(writer, program.variables.bytes.len(), program.variables.alignment());
        Self { rodata, constants: rodata.offset + constants, text, functions, dynamic, data }
    }

    fn address(&self, place: Place) -> u64 {
        match place {
            Place::Constant(offset) => offset.wrapping_add(self.constants as u64),
            Place::Variable(offset) => offset.wrapping_add((self.data.offset + DATA_SHIFT) as u64),
            Place::Function(index) => (self.functions[index as usize] + CODE_SHIFT) as u64,
        }
    }

    fn descriptor(&self, kernel: usize) -> u64 {
        (self.rodata.offset + kernel * Descriptor::SIZE) as u64
    }
}

impl Data {
    pub(crate) fn alignment(&self) -> usize {
        (self.align as usize).max(64)
    }
}

impl Program {
    /// Where each function starts in `.text`, and where the last ends.
    pub(crate) fn function_starts(&self) -> (Vec<usize>, usize) {
        let mut size = 0usize;
        let starts = self.functions.iter().map(|function| {
            let start = size.next_multiple_of(if function.kernel.is_some() { KERNEL_ALIGN } else { 4 });
            size = start + 4 * function.code.len();
            start
        });
        (starts.collect(), size)
    }

    /// The bytes of a loadable code object for `target`.
    pub fn link(&self, target: Target) -> Vec<u8> {
        let kernels: Vec<_> = (self.functions.iter().zip(0..))
            .filter_map(|(function, index)| Some((function, function.kernel.as_ref()?, Place::Function(index))))
            .collect();
        let metadata = Metadata {
            kernels: kernels
                .iter()
                .map(|(function, info, _)| KernelMetadata::new(target, &function.name, info))
                .collect(),
            printf: self.printf.as_slice().into(),
            target: format!("amdgcn-amd-amdhsa--{target}"),
            version: [1, 2],
        };
        let message = rmp_serde::to_vec_named(&metadata).expect("plain data always encodes into a vector");
        let note = note(NOTE_OWNER, NOTE_TYPE, &message);
        let pointer_count = self.constants.pointers.len() + self.variables.pointers.len();
        let variable_bytes = self.variables.bytes.len() + self.variables.zeros as usize;
        let callees = || self.functions.iter().zip(0..).filter(|(function, _)| function.kernel.is_none());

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
        let (rodata_name, rodata_index) = add_section(writer, ".rodata");
        let (text_name, text_index) = add_section(writer, ".text");
        writer.reserve_dynamic_section_index();
        let data_name = (!self.variables.bytes.is_empty()).then(|| add_section(writer, ".data").0);
        let bss_name = (self.variables.zeros > 0).then(|| add_section(writer, ".bss").0);
        writer.reserve_symtab_section_index();
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();

        // Each kernel exports its code and its descriptor, which the loader looks up in one table and tools in the other.
        let exported: Vec<&[u8]> =
            metadata.kernels.iter().flat_map(|kernel| [kernel.name.as_bytes(), kernel.symbol.as_bytes()]).collect();
        let local_names: Vec<_> = callees().map(|(function, _)| writer.add_string(function.name.as_bytes())).collect();
        let names: Vec<_> =
            exported.iter().map(|name| (writer.add_dynamic_string(name), writer.add_string(name))).collect();
        writer.reserve_null_symbol_index();
        writer.reserve_null_dynamic_symbol_index();
        writer.require_dynstr();
        writer.require_strtab();
        for _ in 0..local_names.len() + names.len() {
            writer.reserve_symbol_index(None);
        }
        for _ in &names {
            writer.reserve_dynamic_symbol_index();
        }
        let symbol_count = names.len() as u32 + 1;

        let note_span = Span::reserve(writer, note.len(), 4);
        let dynsym = writer.reserve_dynsym();
        let hash = writer.reserve_hash(symbol_count, symbol_count);
        let dynstr = writer.reserve_dynstr().expect(NAMES_FIT);
        let rela = Span { offset: writer.reserve_relocations(pointer_count, true) as usize, size: 24 * pointer_count };
        let mut dynamics = vec![
            (elf::DT_SYMTAB, dynsym),
            (elf::DT_SYMENT, 24),
            (elf::DT_STRTAB, dynstr),
            (elf::DT_STRSZ, writer.dynstr_len() as u64),
            (elf::DT_HASH, hash),
        ];
        if pointer_count > 0 {
            dynamics.extend([
                (elf::DT_RELA, rela.offset as u64),
                (elf::DT_RELASZ, rela.size as u64),
                (elf::DT_RELAENT, 24),
            ]);
        }
        dynamics.push((elf::DT_NULL, 0));
        let layout = Layout::reserve(writer, self, target, kernels.len(), dynamics.len());
        writer.reserve_symtab();
        writer.reserve_strtab().expect(NAMES_FIT);
        writer.reserve_shstrtab().expect(NAMES_FIT);
        writer.reserve_section_headers();

        let exported_symbol = |index: usize, st_name| {
            let (function, _, place) = kernels[index / 2];
            let (section, kind, st_value, size) = match index % 2 {
                0 => (text_index, elf::STT_FUNC, layout.address(place), 4 * function.code.len()),
                _ => (rodata_index, elf::STT_OBJECT, layout.descriptor(index / 2), Descriptor::SIZE),
            };
            let (st_info, st_other) = (kind | elf::STB_GLOBAL, elf::STV_PROTECTED.into());
            Sym {
                st_name,
                section: Some(section.0),
                st_info,
                st_other,
                st_shndx: elf::SHN_UNDEF,
                st_value,
                st_size: size as u64,
            }
        };

        write_headers(writer, target, &layout, note_span, variable_bytes);
        writer.write(&note);
        writer.write_null_dynamic_symbol();
        for (index, (name, _)) in names.iter().enumerate() {
            writer.write_dynamic_symbol(&exported_symbol(index, writer.dynamic_string_offset(Some(*name))));
        }
        writer
            .write_hash(symbol_count, symbol_count, |index| Some(elf::hash(exported[index.checked_sub(1)? as usize])));
        writer.write_dynstr();
        writer.write_align_relocation();
        self.write_relocations(writer, &layout);
        writer.pad_until(layout.rodata.offset as u64);
        for (index, &(function, info, place)) in kernels.iter().enumerate() {
            let entry_offset = (layout.address(place) - layout.descriptor(index)) as i64;
            writer.write(&Descriptor::new(target, info, entry_offset, 4 * function.code.len()).to_bytes());
        }
        writer.pad_until(layout.constants as u64);
        writer.write(&self.constants.bytes);
        writer.pad_until(layout.text.offset as u64);
        let text_address = (layout.text.offset + CODE_SHIFT) as u64;
        let text = text_words(target, &self.functions, layout.text.size, text_address, |place| layout.address(place));
        writer.write(text.as_flattened());
        writer.write_align_dynamic();
        dynamics.into_iter().for_each(|(tag, value)| writer.write_dynamic(tag, value).expect("ELF64 holds any value"));
        writer.pad_until(layout.data.offset as u64);
        writer.write(&self.variables.bytes);
        writer.write_null_symbol();
        for ((function, index), &name) in callees().zip(&local_names) {
            writer.write_symbol(&Sym {
                st_name: writer.string_offset(Some(name)),
                section: Some(text_index.0),
                st_info: elf::STT_FUNC | elf::STB_LOCAL,
                st_other: elf::STV_DEFAULT.into(),
                st_shndx: elf::SHN_UNDEF,
                st_value: layout.address(Place::Function(index)),
                st_size: 4 * function.code.len() as u64,
            });
        }
        for (index, (_, name)) in names.iter().enumerate() {
            writer.write_symbol(&exported_symbol(index, writer.string_offset(Some(*name))));
        }
        writer.write_strtab();
        writer.write_shstrtab();

        let offset_of = |name| writer.section_name_offset(Some(name));
        let [note_name, rodata_name, text_name] = [note_name, rodata_name, text_name].map(offset_of);
        let [rela_name, data_name, bss_name] = [rela_name, data_name, bss_name].map(|name| name.map(offset_of));
        let plain = elf::SectionFlags(0);
        let section =
            |sh_name, sh_type, flags: elf::SectionFlags, span: Span, shift: usize, align: usize| SectionHeader {
                sh_name,
                sh_type,
                sh_flags: elf::SHF_ALLOC | flags,
                sh_addr: (span.offset + shift) as u64,
                sh_offset: span.offset as u64,
                sh_size: span.size as u64,
                sh_link: 0,
                sh_info: 0,
                sh_addralign: align as u64,
                sh_entsize: 0,
            };
        writer.write_null_section_header();
        writer.write_section_header(&section(note_name, elf::SHT_NOTE, plain, note_span, 0, 4));
        writer.write_dynsym_section_header(dynsym, 1);
        writer.write_hash_section_header(hash);
        writer.write_dynstr_section_header(dynstr);
        if let Some(name) = rela_name {
            let header = section(name, elf::SHT_RELA, plain, rela, 0, 8);
            writer.write_section_header(&SectionHeader { sh_link: dynsym_index.0, sh_entsize: 24, ..header });
        }
        let (bits, code, write) = (elf::SHT_PROGBITS, elf::SHF_EXECINSTR, elf::SHF_WRITE);
        writer.write_section_header(&section(rodata_name, bits, plain, layout.rodata, 0, self.constants.alignment()));
        writer.write_section_header(&section(text_name, bits, code, layout.text, CODE_SHIFT, KERNEL_ALIGN));
        writer.write_dynamic_section_header((layout.dynamic.offset + DATA_SHIFT) as u64);
        if let Some(name) = data_name {
            writer.write_section_header(&section(
                name,
                bits,
                write,
                layout.data,
                DATA_SHIFT,
                self.variables.alignment(),
            ));
        }
        if let Some(name) = bss_name {
            let zeros = Span { offset: layout.data.end(), size: self.variables.zeros as usize };
            writer.write_section_header(&section(name, elf::SHT_NOBITS, write, zeros, DATA_SHIFT, 1));
        }
        writer.write_symtab_section_header(local_names.len() as u32 + 1);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        file
    }

    fn write_relocations(&self, writer: &mut Writer, layout: &Layout) {
        for (data, start) in [(&self.constants, Place::Constant(0)), (&self.variables, Place::Variable(0))] {
            for pointer in &data.pointers {
                let (r_offset, r_addend) =
                    (layout.address(start) + pointer.offset, layout.address(pointer.place) as i64);
                writer.write_relocation(
                    true,
                    &Rel { r_offset, r_sym: 0, r_type: elf::RelocationType(Relocation::RELATIVE64), r_addend },
                );
            }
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

fn write_headers(writer: &mut Writer, target: Target, layout: &Layout, note: Span, variable_bytes: usize) {
    let header = FileHeader {
        os_abi: OS_ABI_HSA,
        abi_version: if target.has(Feature::Generic) { 4 } else { 3 },
        e_type: elf::ET_DYN,
        e_machine: elf::EM_AMDGPU,
        e_entry: 0,
        e_flags: elf::FileFlags(target.elf_flags()),
    };
    writer.write_file_header(&header).expect("a vector can grow");
    writer.write_align_program_headers();
    let (read, write) = (elf::PF_R, elf::PF_R | elf::PF_W);
    let writable = Span { offset: layout.dynamic.offset, size: layout.data.end() - layout.dynamic.offset };
    let segments: [_; PROGRAM_HEADERS] = [
        (elf::PT_PHDR, read, Span { offset: 64, size: 56 * PROGRAM_HEADERS }, 0, 0, 8),
        (elf::PT_LOAD, read, Span { offset: 0, size: layout.rodata.end() }, 0, 0, PAGE),
        (elf::PT_LOAD, read | elf::PF_X, layout.text, 0, CODE_SHIFT, PAGE),
        (elf::PT_LOAD, write, writable, variable_bytes - layout.data.size, DATA_SHIFT, PAGE),
        (elf::PT_DYNAMIC, write, layout.dynamic, 0, DATA_SHIFT, 8),
        (elf::PT_NOTE, read, note, 0, 0, 4),
    ];
    for (p_type, p_flags, span, zeros, shift, align) in segments {
        let address = (span.offset + shift) as u64;
        writer.write_program_header(&ProgramHeader {
            p_type,
            p_flags,
            p_offset: span.offset as u64,
            p_vaddr: address,
            p_paddr: address,
            p_filesz: span.size as u64,
            p_memsz: (span.size + zeros) as u64,
            p_align: align as u64,
        });
    }
}

/// The instruction prefetcher reads ahead: three cache lines on RDNA, and 1024 bytes on CDNA.
pub(crate) fn padded_code_size(target: Target, size: usize) -> usize {
    const CACHE_LINE: usize = 128;
    if !target.has(Feature::InstructionPrefetch) {
        return size;
    }
    size.next_multiple_of(CACHE_LINE) + if target.has(Feature::Mfma) { 1024 } else { 3 * CACHE_LINE }
}

/// The `size` bytes of code from the address `first` on, padded and with their distances filled in.
pub(crate) fn text_words(
    target: Target,
    functions: &[Function],
    size: usize,
    first: u64,
    address: impl Fn(Place) -> u64,
) -> Vec<[u8; 4]> {
    const S_CODE_END: u32 = 0xbf9f_0000;
    const S_NOP: u32 = 0xbf80_0000;
    let padding = if target.instruction_set() >= InstructionSet::Gfx10_1 { S_CODE_END } else { S_NOP };
    let mut text = vec![padding.to_le_bytes(); size / 4];
    for (function, index) in functions.iter().zip(0..) {
        let start = address(Place::Function(index));
        let words = &mut text[(start - first) as usize / 4..];
        words.iter_mut().zip(&function.code).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
        for fixup in &function.fixups {
            let distance = address(fixup.place).wrapping_sub(start + 4 * u64::from(fixup.origin));
            let half = if fixup.kind == FixupKind::High { distance >> 32 } else { distance };
            words[fixup.word as usize] = (half as u32).to_le_bytes();
        }
    }
    text
}
