//! Lays a program out as an image: descriptors before the constants, and each kernel aligned.

use madder_target::{Feature, Target};

use crate::metadata::{KernelMetadata, Metadata};
use crate::{Data, Descriptor, FixupKind, Function, Image, Label, Patch, PatchKind, Place, Program, Section, Spot};

pub(crate) const KERNEL_ALIGN: usize = 256;

/// The instruction prefetcher reads ahead: three cache lines on RDNA, and 1024 bytes on CDNA.
pub(crate) fn padded_code_size(target: Target, size: usize) -> usize {
    const CACHE_LINE: usize = 128;
    if !target.has(Feature::InstructionPrefetch) {
        return size;
    }
    size.next_multiple_of(CACHE_LINE) + if target.has(Feature::Mfma) { 1024 } else { 3 * CACHE_LINE }
}

impl Program {
    /// The bytes of a loadable code object for `target`.
    pub fn link(&self, target: Target) -> Vec<u8> {
        let kernels = self
            .functions
            .iter()
            .filter_map(|function| Some(KernelMetadata::new(target, &function.name, function.kernel.as_ref()?)));
        let metadata = Metadata {
            kernels: kernels.collect(),
            printf: self.printf.as_slice().into(),
            target: format!("amdgcn-amd-amdhsa--{target}"),
            version: [1, 2],
        };
        let mut image = Image::new(target);
        image.version = image.version.max(self.version);
        rmp_serde::encode::write_named(&mut image.metadata, &metadata)
            .expect("plain data always encodes into a vector");
        image.alignments[Section::Constants as usize] = self.constants.alignment() as u32;
        image.alignments[Section::Variables as usize] = self.variables.alignment() as u32;
        let first_constant = (metadata.kernels.len() * Descriptor::SIZE).next_multiple_of(self.constants.alignment());
        let starts = self.place_code(&mut image);
        let spot = |place| match place {
            Place::Constant(offset) => Spot::new(Section::Constants, offset).plus(first_constant as i64),
            Place::Variable(offset) => Spot::new(Section::Variables, offset),
            Place::Function(index) => starts[index as usize],
        };
        for (function, &start) in self.functions.iter().zip(&starts) {
            let (size, is_exported) = (4 * function.code.len(), function.kernel.is_some());
            image.labels.push(Label {
                name: function.name.as_str().into(),
                spot: start,
                size: size as u64,
                is_exported,
            });
            if let Some(info) = &function.kernel {
                image.add_descriptor(&function.name, &Descriptor::new(target, info, 0, size), start);
            }
            image.patches.extend(function.fixups.iter().map(|fixup| Patch {
                at: start.plus(4 * i64::from(fixup.word)),
                to: spot(fixup.place).plus(4 * (i64::from(fixup.word) - i64::from(fixup.origin))),
                kind: if fixup.kind == FixupKind::High { PatchKind::High } else { PatchKind::Low },
            }));
        }
        image[Section::Constants].resize(first_constant, 0);
        image[Section::Constants].extend(&self.constants.bytes);
        image[Section::Variables].extend(&self.variables.bytes);
        image.zeros = self.variables.zeros;
        for (data, start) in [(&self.constants, Place::Constant(0)), (&self.variables, Place::Variable(0))] {
            image.patches.extend(data.pointers.iter().map(|pointer| Patch {
                at: spot(start).plus(pointer.offset as i64),
                to: spot(pointer.place),
                kind: PatchKind::Pointer,
            }));
        }
        image.write()
    }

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

    /// Fills the code section, and gives the start of each function. Its distances are patched later.
    fn place_code(&self, image: &mut Image) -> Vec<Spot> {
        let (starts, size) = self.function_starts();
        let address = |place| if let Place::Function(index) = place { starts[index as usize] as u64 } else { 0 };
        let size = padded_code_size(image.target, size);
        image[Section::Code] = text_words(image.target, &self.functions, size, 0, address).into_flattened();
        starts.into_iter().map(|start| Spot::new(Section::Code, start as u64)).collect()
    }
}

impl Data {
    pub(crate) fn alignment(&self) -> usize {
        (self.align as usize).max(64)
    }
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
    let padding = if target.generation() >= 10 { S_CODE_END } else { S_NOP };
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
