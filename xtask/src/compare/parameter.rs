//! What a kernel takes, in enough detail to invent it.

use madder_emu::ImageLayout;
use madder_float::Format;

/// What some bytes hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    /// An integer of so many bytes.
    Int(u8),
    Float(Format),
    /// An image's channel of so many bytes that stands for a fraction.
    Fraction(u8),
    /// Four bytes behind a `void *` or a `char *`.
    Unknown,
}

impl Number {
    pub fn size(self) -> usize {
        match self {
            Number::Int(size) | Number::Fraction(size) => size.into(),
            Number::Float(format) => format.bits() as usize / 8,
            Number::Unknown => 4,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub offset: u32,
    pub number: Number,
}

impl Field {
    pub fn read(self, bytes: &[u8]) -> u64 {
        bytes[self.offset as usize..][..self.number.size()].iter().rfold(0, |high, &low| high << 8 | u64::from(low))
    }

    pub fn write(self, bytes: &mut [u8], bits: u64) {
        bytes[self.offset as usize..][..self.number.size()].copy_from_slice(&bits.to_le_bytes()[..self.number.size()]);
    }
}

/// The numbers in a value, a buffer or an image.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub size: u32,
    /// In order of offset.
    pub fields: Vec<Field>,
    /// How many of the first fields may be sizes or flags, and are therefore chosen one by one.
    pub settings: usize,
}

impl Block {
    pub fn of(number: Number, size: u32) -> Block {
        Block {
            size,
            fields: (0..size).step_by(number.size()).map(|offset| Field { offset, number }).collect(),
            settings: 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Value,
    Buffer,
    Image(ImageLayout),
    Sampler { is_normalised: bool },
    Local,
}

/// One explicit argument of a kernel.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub kind: Kind,
    pub block: Block,
}

impl Parameter {
    pub fn empty(kind: Kind) -> Parameter {
        Parameter { kind, block: Block::default() }
    }

    /// Whether the kernel may write to it.
    pub fn is_memory(&self) -> bool {
        matches!(self.kind, Kind::Buffer | Kind::Image(_))
    }
}
