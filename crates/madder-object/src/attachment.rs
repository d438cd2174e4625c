//! Sections that a code object carries and no runtime loads, such as its source.

use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, elf, pod};

/// The contents of the section `name`, if `file` is a code object that has one.
pub fn attachment<'a>(file: &'a [u8], name: &str) -> Option<&'a [u8]> {
    ElfFile64::<LE>::parse(file).ok()?.section_by_name(name)?.data().ok()
}

/// Adds sections to an object that this crate wrote. New tables of names and sections follow the old contents.
pub fn attach(file: &mut Vec<u8>, sections: &[(&str, &[u8])]) {
    const OURS: &str = "the file is one that this crate wrote";
    let mut header = *elf::FileHeader64::<LE>::parse(&**file).expect(OURS);
    let mut headers = header.section_headers(LE, &**file).expect(OURS).to_vec();
    let names_index = header.shstrndx(LE, &**file).expect(OURS) as usize;
    let mut names = headers[names_index].data(LE, &**file).expect(OURS).to_vec();
    let mut place = |section: &mut elf::SectionHeader64<LE>, contents: &[u8]| {
        section.sh_offset.set(LE, file.len() as u64);
        section.sh_size.set(LE, contents.len() as u64);
        file.extend(contents);
    };
    for (name, contents) in sections {
        let mut section = headers[0];
        section.sh_name.set(LE, names.len() as u32);
        section.sh_type.set(LE, elf::SHT_PROGBITS);
        section.sh_addralign.set(LE, 1);
        names.extend(name.bytes().chain([0]));
        place(&mut section, contents);
        headers.push(section);
    }
    place(&mut headers[names_index], &names);
    file.resize(file.len().next_multiple_of(8), 0);
    header.e_shoff.set(LE, file.len() as u64);
    header.e_shnum.set(LE, headers.len() as u16);
    file.extend(pod::bytes_of_slice(&headers));
    file[..size_of_val(&header)].copy_from_slice(pod::bytes_of(&header));
}
