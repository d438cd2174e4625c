//! The binary form: words, the header and instructions, read in place.

use crate::error::{Result, ensure, invalid, unsupported};
use crate::grammar::Shape;

/// The first word of every module.
pub const MAGIC: u32 = 0x0723_0203;

/// Words before the first instruction.
pub const HEADER_WORDS: usize = 5;

/// The largest id bound that is accepted: SPIR-V's universal limit.
pub const MAX_ID_BOUND: u32 = 0x3f_ffff;

/// Whether the bytes start as a SPIR-V binary does, in either byte order.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC.to_le_bytes()) || bytes.starts_with(&MAGIC.to_be_bytes())
}

/// Replaces `words` with the words of a binary in either byte order.
pub fn read_words(bytes: &[u8], words: &mut Vec<u32>) -> Result<()> {
    ensure!(is_binary(bytes), "the input does not start with the magic number {MAGIC:#010x}");
    let (chunks, rest) = bytes.as_chunks();
    ensure!(rest.is_empty(), "the input has {} bytes, which is not a whole number of words", bytes.len());
    words.clear();
    if chunks[0] == MAGIC.to_le_bytes() {
        words.extend(chunks.iter().map(|&word| u32::from_le_bytes(word)));
    } else {
        words.extend(chunks.iter().map(|&word| u32::from_be_bytes(word)));
    }
    Ok(())
}

/// The words as a little-endian binary.
pub fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().map(|word| word.to_le_bytes()).collect::<Vec<_>>().into_flattened()
}

/// The first five words of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The `x` of version 1.x.
    pub minor_version: u8,
    /// The tool that wrote the module.
    pub generator: u32,
    /// One more than the largest id that the module may use.
    pub bound: u32,
}

impl Header {
    /// Reads and checks the header.
    pub fn read(words: &[u32]) -> Result<Header> {
        let Some(&[magic, version, generator, bound, _]) = words.first_chunk() else {
            return Err(invalid!("the module ends inside its header"));
        };
        ensure!(magic == MAGIC, "the module does not start with the magic number {MAGIC:#010x}");
        ensure!(words.len() <= u32::MAX as usize / 4, "the module is larger than 4 GiB");
        let [_, major, minor_version, _] = version.to_be_bytes();
        if major != 1 || minor_version > 6 {
            return Err(unsupported!("SPIR-V version {major}.{minor_version}; versions 1.0 to 1.6 are read"));
        }
        if bound > MAX_ID_BOUND {
            return Err(unsupported!("an id bound of {bound}; the limit is {MAX_ID_BOUND}"));
        }
        Ok(Header { minor_version, generator, bound })
    }
}

/// One instruction: a view of its words, the first included.
#[derive(Clone, Copy, Debug)]
pub struct Inst<'a>(&'a [u32]);

impl<'a> Inst<'a> {
    /// The words of one instruction, which the caller has checked.
    #[inline]
    pub fn new(words: &'a [u32]) -> Self {
        Inst(words)
    }

    /// The instruction that starts at `offset`, if it fits in the module and is long enough for its opcode.
    #[inline]
    pub fn at(words: &'a [u32], offset: usize) -> Result<Self> {
        let first = words.get(offset).copied().unwrap_or(0);
        let count = (first >> 16) as usize;
        match words.get(offset..offset + count) {
            Some(own) if count >= usize::from(Shape::of(first & 0xffff).min_words).max(1) => Ok(Inst(own)),
            _ => Err(malformed(words, offset)),
        }
    }

    /// The opcode.
    #[inline]
    pub fn opcode(self) -> u32 {
        self.word(0) & 0xffff
    }

    /// All of its words.
    #[inline]
    pub fn words(self) -> &'a [u32] {
        self.0
    }

    /// One word; past the end, zero, which is never an id.
    #[inline]
    pub fn word(self, index: usize) -> u32 {
        self.0.get(index).copied().unwrap_or(0)
    }

    /// The words from `index` on.
    #[inline]
    pub fn from(self, index: usize) -> &'a [u32] {
        self.0.get(index..).unwrap_or_default()
    }

    /// The bytes of the string that starts at word `index`.
    pub fn string_bytes(self, index: usize) -> impl Iterator<Item = u8> + 'a {
        self.from(index).iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0)
    }

    /// The string that starts at word `index`. Bytes that are not UTF-8 are replaced.
    pub fn string(self, index: usize) -> String {
        String::from_utf8(self.string_bytes(index).collect())
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }

    /// The index of the word after the string that starts at word `index`.
    pub fn after_string(self, index: usize) -> usize {
        let rest = self.from(index);
        index + rest.iter().position(|word| word.to_le_bytes().contains(&0)).unwrap_or(rest.len()) + 1
    }
}

#[cold]
pub(crate) fn malformed(words: &[u32], offset: usize) -> crate::Error {
    let Some(&first) = words.get(offset) else {
        return invalid!("the module ends too early");
    };
    let (count, name) = ((first >> 16) as usize, crate::text::opcode_name(first & 0xffff));
    let fault = if offset + count > words.len() { "runs past the end of the module" } else { "is too short" };
    invalid!("{name} at byte {:#x} {fault}, with {count} words", offset * 4)
}

/// The instructions after the header, each with its offset. Ends after the first error.
pub fn instructions(words: &[u32]) -> impl Iterator<Item = Result<(usize, Inst<'_>)>> {
    let mut next = HEADER_WORDS;
    std::iter::from_fn(move || {
        let offset = next;
        let inst = (offset < words.len()).then(|| Inst::at(words, offset))?;
        next = inst.as_ref().map_or(words.len(), |inst| offset + inst.words().len());
        Some(inst.map(|inst| (offset, inst)))
    })
}
