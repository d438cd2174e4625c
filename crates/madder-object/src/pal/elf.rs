//! The file: one relocatable object with `.text`, a note and symbols, and no relocations.

use madder_target::Target;
use object::write::elf::{FileHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf};

use super::{Metadata, MetadataForm, Pipeline};
use crate::link::{KERNEL_ALIGN, padded_code_size, text_words};
use crate::metadata::{NOTE_OWNER, NOTE_TYPE};
use crate::read::Note;
use crate::write::{NAMES_FIT, note};
use crate::{Place, Program};

pub(crate) const OS_ABI_PAL: elf::OsAbi = elf::OsAbi(65);
const OLD_NOTE_OWNER: &[u8] = b"AMD";
const NOTE_ISA_VERSION: u32 = 3;
const NOTE_PAIRS: u32 = 12;
/// What PAL at first called its MessagePack note.
const NOTE_OLD_MESSAGE: u32 = 13;

/// Two unrelated multiplicative hashes.
fn hash(text: &[[u8; 4]], metadata: &Metadata) -> [u64; 2] {
    let registers = metadata.registers.0.iter().flat_map(|(&address, &value)| [address, value]);
    text.iter().copied().map(u32::from_le_bytes).chain(registers).fold([1, 2], |[first, second]: [u64; 2], word| {
        let mix = |state: u64, factor: u64| (state.rotate_left(23) ^ u64::from(word)).wrapping_mul(factor);
        [mix(first, 0x9e37_79b9_7f4a_7c15), mix(second, 0xd6e8_feb8_6659_fd93)]
    })
}

impl Program {
    /// A PAL code object whose hardware stages are the program's functions. Its constants follow the code.
    ///
    /// # Panics
    /// If a stage has no [`KernelInfo`](crate::KernelInfo), or the program has variables or pointers in its data.
    pub fn link_pipeline(self, pipeline: &Pipeline, target: Target) -> Vec<u8> {
        let has_variables = !self.variables.bytes.is_empty() || self.variables.zeros > 0;
        assert!(!has_variables && self.constants.pointers.is_empty(), "PAL loads only code and plain constants");
        let metadata = Metadata::new(&self, pipeline, target);
        let (starts, code_size) = self.function_starts();
        let code_size = padded_code_size(target, code_size);
        let constants = code_size.next_multiple_of(self.constants.alignment());
        let address = |place| match place {
            Place::Constant(offset) | Place::Variable(offset) => offset.wrapping_add(constants as u64),
            Place::Function(index) => starts[index as usize] as u64,
        };
        let size = if self.constants.bytes.is_empty() { code_size } else { constants };
        let mut text = text_words(target, &self.functions, size, 0, address);
        text.extend(
            self.constants.bytes.chunks(4).map(|word| std::array::from_fn(|at| word.get(at).copied().unwrap_or(0))),
        );
        let note = match pipeline.form {
            MetadataForm::Pairs => note(OLD_NOTE_OWNER, NOTE_PAIRS, &metadata.to_pairs()),
            form => {
                let mut bytes = Vec::with_capacity(4096);
                rmpv::encode::write_value(&mut bytes, &metadata.to_message(form, hash(&text, &metadata), target))
                    .expect("a vector can grow");
                note(NOTE_OWNER, NOTE_TYPE, &bytes)
            }
        };
        let mut symbols = Vec::new();
        if !self.constants.bytes.is_empty() {
            symbols.push(("constants".into(), elf::STT_OBJECT | elf::STB_LOCAL, constants, self.constants.bytes.len()));
        }
        let is_stage = |index: usize| pipeline.stages.iter().any(|stage| stage.function == index);
        for (index, function) in self.functions.iter().enumerate().filter(|&(index, _)| !is_stage(index)) {
            symbols.push((
                function.name.clone(),
                elf::STT_FUNC | elf::STB_LOCAL,
                starts[index],
                4 * function.code.len(),
            ));
        }
        let locals = symbols.len();
        for stage in &pipeline.stages {
            let size = 4 * self.functions[stage.function].code.len();
            symbols.push((stage.hardware.symbol(), elf::STT_FUNC | elf::STB_GLOBAL, starts[stage.function], size));
        }
        write_file(target, text.as_flattened(), &note, &symbols, locals)
    }
}

/// A symbol is a name, a kind, an offset in `text` and a size. The first `locals` are local.
fn write_file(
    target: Target,
    text: &[u8],
    note: &[u8],
    symbols: &[(String, elf::SymbolInfo, usize, usize)],
    locals: usize,
) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    writer.reserve_file_header();
    let (text_name, text_index) = (writer.add_section_name(b".text"), writer.reserve_section_index());
    let (note_name, _) = (writer.add_section_name(b".note"), writer.reserve_section_index());
    writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();
    writer.reserve_null_symbol_index();
    let mut names = Vec::new();
    for (name, ..) in symbols {
        names.push(writer.add_string(name.as_bytes()));
        writer.reserve_symbol_index(None);
    }
    let text_offset = writer.reserve(text.len() as u64, KERNEL_ALIGN as u64);
    let note_offset = writer.reserve(note.len() as u64, 4);
    writer.reserve_symtab();
    writer.require_strtab();
    writer.reserve_strtab().expect(NAMES_FIT);
    writer.reserve_shstrtab().expect(NAMES_FIT);
    writer.reserve_section_headers();

    let header = FileHeader {
        os_abi: OS_ABI_PAL,
        abi_version: 0,
        e_type: elf::ET_REL,
        e_machine: elf::EM_AMDGPU,
        e_entry: 0,
        e_flags: elf::FileFlags(target.elf_flags()),
    };
    writer.write_file_header(&header).expect("a vector can grow");
    writer.pad_until(text_offset);
    writer.write(text);
    writer.write(note);
    writer.write_null_symbol();
    for (&(_, st_info, offset, size), name) in symbols.iter().zip(names) {
        writer.write_symbol(&Sym {
            st_name: writer.string_offset(Some(name)),
            section: Some(text_index.0),
            st_info,
            st_other: elf::STV_DEFAULT.into(),
            st_shndx: elf::SHN_UNDEF,
            st_value: offset as u64,
            st_size: size as u64,
        });
    }
    writer.write_strtab();
    writer.write_shstrtab();
    writer.write_null_section_header();
    for (name, sh_type, sh_flags, sh_offset, size, align) in [
        (text_name, elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR, text_offset, text.len(), KERNEL_ALIGN),
        (note_name, elf::SHT_NOTE, elf::SectionFlags(0), note_offset, note.len(), 4),
    ] {
        writer.write_section_header(&SectionHeader {
            sh_name: writer.section_name_offset(Some(name)),
            sh_type,
            sh_flags,
            sh_addr: 0,
            sh_offset,
            sh_size: size as u64,
            sh_link: 0,
            sh_info: 0,
            sh_addralign: align as u64,
            sh_entsize: 0,
        });
    }
    writer.write_symtab_section_header(locals as u32 + 1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    file
}

/// The processor of an object from before the ELF header named it.
pub(crate) fn target_of_old_object(notes: &[Note]) -> Option<Target> {
    let note = notes.iter().find(|note| (note.owner, note.kind) == (OLD_NOTE_OWNER, NOTE_ISA_VERSION))?;
    let name = match note.contents.as_chunks().0.first_chunk()?.map(u32::from_le_bytes) {
        [_, 8, 0, 0] => "gfx802".into(),
        [_, 8, 0, 4] => "gfx803".into(),
        // An odd stepping is the even one with XNACK.
        [_, 9, 0, stepping] => format!("gfx90{:x}", stepping & !1),
        [_, major, minor, stepping] => format!("gfx{major}{minor}{stepping:x}"),
    };
    name.parse().ok()
}

/// Merges every note that describes the pipeline.
pub(crate) fn read_metadata(notes: &[Note], target: Target) -> Result<Metadata, String> {
    const MAX_DEPTH: usize = 32;
    let mut metadata = Metadata::default();
    for note in notes {
        match (note.owner, note.kind) {
            (OLD_NOTE_OWNER, NOTE_PAIRS) => metadata.add_pairs(note.contents)?,
            (NOTE_OWNER, NOTE_TYPE) | (OLD_NOTE_OWNER, NOTE_TYPE | NOTE_OLD_MESSAGE) => {
                let message = rmpv::decode::read_value_with_max_depth(&mut { note.contents }, MAX_DEPTH);
                metadata.add_message(&message.map_err(|error| error.to_string())?, target)?;
            }
            _ => {}
        }
    }
    metadata.forms.sort_by_key(|&form| form as u8);
    metadata.forms.dedup();
    for facts in metadata.stages.values_mut() {
        facts.api_stages.sort();
        facts.api_stages.dedup();
    }
    Ok(metadata)
}
