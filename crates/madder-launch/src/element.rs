//! The number types of kernel arguments: their names, and their values as text.

use anyhow::{Context, Result, bail};
use madder_float::{Format, Rounding};

/// The type of one number in an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Unsigned(usize),
    Signed(usize),
    Float(Format),
}

/// Each type with its short name and its name in OpenCL C.
const NAMES: [(Element, &str, &str); 12] = [
    (Element::Unsigned(1), "u8", "uchar"),
    (Element::Unsigned(2), "u16", "ushort"),
    (Element::Unsigned(4), "u32", "uint"),
    (Element::Unsigned(8), "u64", "ulong"),
    (Element::Signed(1), "i8", "char"),
    (Element::Signed(2), "i16", "short"),
    (Element::Signed(4), "i32", "int"),
    (Element::Signed(8), "i64", "long"),
    (Element::Float(Format::F16), "f16", "half"),
    (Element::Float(Format::BF16), "bf16", "bfloat"),
    (Element::Float(Format::F32), "f32", "float"),
    (Element::Float(Format::F64), "f64", "double"),
];

impl Element {
    pub const BYTE: Self = Self::Unsigned(1);

    pub fn all() -> impl Iterator<Item = Self> {
        NAMES.iter().map(|&(element, ..)| element)
    }

    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|&&(_, short, opencl)| name == short || name == opencl).map(|&(element, ..)| element)
    }

    pub fn name(self) -> &'static str {
        NAMES.iter().find(|&&(element, ..)| element == self).map_or("?", |&(_, short, _)| short)
    }

    pub fn size(self) -> usize {
        match self {
            Self::Unsigned(size) | Self::Signed(size) => size,
            Self::Float(format) => format.bits() as usize / 8,
        }
    }

    /// The bits of each whole element of `bytes`.
    pub fn split(self, bytes: &[u8]) -> impl ExactSizeIterator<Item = u64> {
        bytes.chunks_exact(self.size()).map(|bytes| bytes.iter().rfold(0, |high, &low| high << 8 | u64::from(low)))
    }

    /// The number that the bits of an integer stand for.
    pub fn integer(self, bits: u64) -> i128 {
        let unused = 64 - 8 * self.size();
        if let Self::Signed(_) = self { ((bits << unused) as i64 >> unused).into() } else { bits.into() }
    }

    /// The bits for a whole number. An integer type takes both the signed and the unsigned range of its width.
    pub fn bits_of(self, value: i128) -> Result<u64> {
        let bits = 8 * self.size();
        match self {
            Self::Float(format) => Ok(format.round_int(value, Rounding::NearestEven)),
            _ if (-1 << (bits - 1)..1 << bits).contains(&value) => Ok(value as u64 & u64::MAX >> (64 - bits)),
            _ => bail!("{value} does not fit in {}", self.name()),
        }
    }

    /// The bits for a number in decimal, or the bits themselves after `0x`.
    pub fn parse(self, text: &str) -> Result<u64> {
        let invalid = || format!("`{text}` is not a number of type {}", self.name());
        match (self, text.strip_prefix("0x")) {
            (_, Some(digits)) => {
                Self::Unsigned(self.size()).bits_of(i128::from_str_radix(digits, 16).ok().with_context(invalid)?)
            }
            (Self::Float(Format::F32), _) => Ok(text.parse::<f32>().ok().with_context(invalid)?.to_bits().into()),
            (Self::Float(format), _) => {
                Ok(format.round_f64(text.parse().ok().with_context(invalid)?, Rounding::NearestEven))
            }
            _ => self.bits_of(text.parse().ok().with_context(invalid)?),
        }
    }

    pub fn show(self, bits: u64) -> String {
        match self {
            Self::Float(Format::F64) => format!("{:?}", f64::from_bits(bits)),
            Self::Float(format) => format!("{:?}", format.to_f64(bits) as f32),
            _ => self.integer(bits).to_string(),
        }
    }
}
