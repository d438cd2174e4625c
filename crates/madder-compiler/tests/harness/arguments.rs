//! What a test passes to a kernel, and what it expects to find afterwards.

use madder_emu::{ArgValue, Buffer, Emulator, Image, ImageKind, ImageLayout, Number, Sampler, TexelFormat};

/// A number, or an array of them.
pub trait Element: Copy {
    /// The size of one number.
    const SIZE: usize;

    fn bytes(self) -> Vec<u8>;
}

macro_rules! elements {
    ($($ty:ty)*) => {$(
        impl Element for $ty {
            const SIZE: usize = size_of::<$ty>();

            fn bytes(self) -> Vec<u8> {
                self.to_le_bytes().to_vec()
            }
        }
    )*};
}

elements!(u8 i8 u16 i16 u32 i32 u64 i64 half::f16 half::bf16 f32 f64);

impl<T: Element> Element for &T {
    const SIZE: usize = T::SIZE;

    fn bytes(self) -> Vec<u8> {
        (*self).bytes()
    }
}

impl<T: Element, const N: usize> Element for [T; N] {
    const SIZE: usize = T::SIZE;

    fn bytes(self) -> Vec<u8> {
        bytes(self)
    }
}

pub fn bytes<T: Element>(elements: impl IntoIterator<Item = T>) -> Vec<u8> {
    elements.into_iter().flat_map(T::bytes).collect()
}

#[derive(Clone)]
pub struct Contents {
    before: Vec<u8>,
    after: Vec<u8>,
    element_size: usize,
}

#[derive(Clone)]
pub enum Argument {
    Value(Vec<u8>),
    Local(u32),
    Buffer(Contents),
    Image(ImageLayout, Contents),
    Sampler(Sampler),
    /// The addresses of buffers or descriptors, by value.
    Addresses(Vec<Argument>),
    /// The same, in a buffer.
    Table(Vec<Argument>),
}

pub fn value<T: Element>(element: T) -> Argument {
    Argument::Value(element.bytes())
}

/// A buffer that must not change.
pub fn input<T: Element>(elements: impl IntoIterator<Item = T>) -> Argument {
    let before = bytes(elements);
    Argument::Buffer(Contents { after: before.clone(), before, element_size: T::SIZE })
}

/// A buffer that starts as junk.
pub fn output<T: Element>(expected: impl IntoIterator<Item = T>) -> Argument {
    let after = bytes(expected);
    Argument::Buffer(Contents { before: vec![0xcd; after.len()], after, element_size: T::SIZE })
}

pub fn changed<T: Element>(before: impl IntoIterator<Item = T>, after: impl IntoIterator<Item = T>) -> Argument {
    Argument::Buffer(Contents { before: bytes(before), after: bytes(after), element_size: T::SIZE })
}

impl Argument {
    /// A buffer's contents as an image, with as many channels as they fill.
    pub fn image(self, kind: ImageKind, extents: [u32; 3], number: Number) -> Argument {
        let Argument::Buffer(contents) = self else { panic!("only a buffer becomes an image") };
        let channels = contents.before.len() / contents.element_size / extents.iter().product::<u32>() as usize;
        let format = TexelFormat { channels, bits: 8 * contents.element_size as u32, number };
        Argument::Image(ImageLayout::new(kind, extents, format), contents)
    }

    pub(super) fn place<'a>(&'a self, emulator: &mut Emulator, watched: &mut Vec<Watch<'a>>) -> Placed {
        match self {
            Argument::Value(bytes) => Placed::Bytes(bytes.clone()),
            Argument::Local(size) => Placed::Lds(*size),
            Argument::Buffer(contents) => {
                let buffer = emulator.allocate(format!("buffer {}", watched.len()), contents.before.clone()).unwrap();
                watched.push(Watch(Ok(buffer), contents));
                Placed::Address(buffer.address())
            }
            Argument::Image(layout, contents) => {
                let image = emulator.allocate_image("an image", *layout, &contents.before).unwrap();
                watched.push(Watch(Err(image), contents));
                Placed::Address(image.descriptor.address())
            }
            Argument::Sampler(sampler) => {
                Placed::Address(emulator.allocate_sampler("a sampler", *sampler).unwrap().address())
            }
            Argument::Addresses(parts) | Argument::Table(parts) => {
                let addresses = bytes(parts.iter().map(|part| match part.place(emulator, watched) {
                    Placed::Address(address) => address,
                    _ => panic!("a value has no address"),
                }));
                match self {
                    Argument::Table(_) => Placed::Address(emulator.allocate("a table", addresses).unwrap().address()),
                    _ => Placed::Bytes(addresses),
                }
            }
        }
    }
}

pub(super) enum Placed {
    Bytes(Vec<u8>),
    Address(u64),
    Lds(u32),
}

impl Placed {
    pub fn value(&self) -> ArgValue<'_> {
        match self {
            Placed::Bytes(bytes) => ArgValue::Bytes(bytes),
            Placed::Address(address) => ArgValue::Address(*address),
            Placed::Lds(size) => ArgValue::Lds(*size),
        }
    }
}

/// A buffer, or else an image, with what it should hold.
pub(super) struct Watch<'a>(Result<Buffer, Image>, &'a Contents);

impl Watch<'_> {
    pub fn compare(&self, emulator: &mut Emulator) -> Result<(), String> {
        let found = match self.0 {
            Ok(buffer) => emulator.contents(buffer).to_vec(),
            Err(image) => emulator.image_contents(image),
        };
        assert_eq!(found.len(), self.1.after.len());
        let number = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let [found, expected] = [&found, &self.1.after].map(|bytes| bytes.chunks(self.1.element_size).map(number));
        let differences = found.zip(expected).enumerate().filter(|(_, (found, expected))| found != expected);
        let shown: Vec<_> = differences.take(6).map(|(at, (a, b))| format!("[{at}] is {a:#x}, not {b:#x}")).collect();
        if shown.is_empty() { Ok(()) } else { Err(shown.join("; ")) }
    }
}
