//! The formats of vertex attributes and colour attachments, by their Vulkan names.

use std::fmt;
use std::str::FromStr;

use madder_ir::{Builder, FloatFlags, NumberKind, Op, Type, Value};

/// How a channel's bits stand for a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Sfloat,
    Ufloat,
    Srgb,
}

const ENCODINGS: [(Encoding, &str); 9] = [
    (Encoding::Unorm, "UNORM"),
    (Encoding::Snorm, "SNORM"),
    (Encoding::Uscaled, "USCALED"),
    (Encoding::Sscaled, "SSCALED"),
    (Encoding::Uint, "UINT"),
    (Encoding::Sint, "SINT"),
    (Encoding::Sfloat, "SFLOAT"),
    (Encoding::Ufloat, "UFLOAT"),
    (Encoding::Srgb, "SRGB"),
];
const LETTERS: [char; 4] = ['R', 'G', 'B', 'A'];

/// Where one channel lies among an element's bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Channel {
    pub start: u32,
    /// Zero if the format lacks the channel.
    pub bits: u32,
}

/// An uncompressed colour format, such as `R32G32B32_SFLOAT` or `A2B10G10R10_UNORM_PACK32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Format {
    /// Red, green, blue and alpha.
    pub channels: [Channel; 4],
    pub encoding: Encoding,
    /// The channels are fields of one word, and are named from its top.
    pub is_packed: bool,
}

impl Format {
    /// The first `count` channels in order, each of so many bits.
    pub fn plain(count: u32, bits: u32, encoding: Encoding) -> Format {
        let channel = |index| if index < count { Channel { start: index * bits, bits } } else { Channel::default() };
        Format { channels: [0, 1, 2, 3].map(channel), encoding, is_packed: false }
    }

    /// The size of an element.
    pub fn bytes(self) -> u32 {
        self.channels.iter().map(|channel| channel.bits).sum::<u32>() / 8
    }

    pub(crate) fn widest_channel(self) -> u32 {
        self.channels.iter().fold(0, |widest, channel| channel.bits.max(widest))
    }

    /// What an element's address is a multiple of, as Vulkan requires.
    pub(crate) fn alignment(self) -> u32 {
        if self.is_packed { self.bytes() } else { (self.widest_channel() / 8).min(4) }
    }

    /// What a shader sees.
    pub fn kind(self) -> NumberKind {
        match self.encoding {
            _ if self.widest_channel() == 64 => NumberKind::Unsigned,
            Encoding::Uint => NumberKind::Unsigned,
            Encoding::Sint => NumberKind::Signed,
            _ => NumberKind::Float,
        }
    }

    /// Whether a half holds every value closely enough.
    pub(crate) fn fits_half(self) -> bool {
        self.kind() == NumberKind::Float
            && self.widest_channel() <= if self.encoding == Encoding::Sfloat { 16 } else { 11 }
    }

    /// The value of the `bits` at `start` in a dword.
    pub(crate) fn decode(self, b: &mut Builder, dword: Value, Channel { start, bits }: Channel) -> Value {
        use Encoding::*;
        let is_signed = matches!(self.encoding, Snorm | Sscaled | Sint);
        let field = [dword, b.u32(start), b.u32(bits)];
        let integer = if bits < 32 {
            b.emit(if is_signed { Op::SBitField } else { Op::UBitField }, Type::B32, 0, &field)
        } else {
            dword
        };
        let to_float = |b: &mut Builder| b.convert(if is_signed { Op::SToF } else { Op::UToF }, Type::B32, integer);
        match self.encoding {
            _ if self.kind() != NumberKind::Float || bits == 32 => integer,
            Sfloat | Ufloat => {
                // The small floats are halves without the sign and the last bits.
                let aligned = b.binary_imm(Op::Shl, integer, 15u32.saturating_sub(bits).into());
                let half = b.extract(Type::B16, aligned, 0);
                b.convert(Op::FConvert, Type::B32, half)
            }
            Uscaled | Sscaled => to_float(b),
            _ => {
                let largest = f64::from((1u32 << (bits - u32::from(is_signed))) - 1);
                let factors = [to_float(b), b.float(Type::B32, 1.0 / largest)];
                let operands = [b.float_op(Op::FMul, FloatFlags::empty(), &factors), b.float(Type::B32, -1.0)];
                if is_signed { b.float_op(Op::FMax, FloatFlags::empty(), &operands) } else { operands[0] }
            }
        }
    }

    fn parse(name: &str) -> Option<Format> {
        let mut words = name.strip_prefix("VK_FORMAT_").unwrap_or(name).split('_');
        let (layout, encoding, packing) = (words.next()?, words.next()?, words.next());
        let encoding = ENCODINGS.iter().find(|&&(_, name)| name == encoding)?.0;
        let mut format = Format { channels: Default::default(), encoding, is_packed: packing.is_some() };
        let mut fields: Vec<_> = layout.matches(LETTERS).zip(layout.strip_prefix(LETTERS)?.split(LETTERS)).collect();
        if format.is_packed {
            fields.reverse();
        }
        let mut start = 0;
        for (letter, bits) in fields {
            let channel = &mut format.channels[LETTERS.iter().position(|&known| letter.starts_with(known))?];
            let bits = bits.parse().ok().filter(|bits| (1..=64).contains(bits) && channel.bits == 0)?;
            *channel = Channel { start, bits };
            start += bits;
        }
        let widest = format.widest_channel();
        let is_even = format.channels.iter().all(|channel| channel.bits == 0 || channel.bits == widest);
        let is_laid_out = match packing {
            Some(word) => word == format!("PACK{start}") && matches!(start, 8 | 16 | 32) && widest <= 11,
            None => is_even && matches!(widest, 8 | 16 | 32 | 64),
        };
        let is_encoded = match encoding {
            Encoding::Uint | Encoding::Sint => true,
            Encoding::Sfloat => widest >= 16,
            Encoding::Ufloat => widest == 11,
            Encoding::Snorm => widest <= 16 && format.channels.iter().all(|channel| channel.bits != 1),
            _ => widest <= 16,
        };
        (is_laid_out && is_encoded && words.next().is_none()).then_some(format)
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Format, String> {
        let known = Format::parse(&name.to_ascii_uppercase());
        known.ok_or_else(|| {
            format!("`{name}` is not one of Vulkan's uncompressed colour formats, such as R8G8B8A8_UNORM")
        })
    }
}

impl TryFrom<String> for Format {
    type Error = String;

    fn try_from(name: String) -> Result<Format, String> {
        name.parse()
    }
}

impl From<Format> for String {
    fn from(format: Format) -> String {
        format.to_string()
    }
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut fields: Vec<_> = LETTERS.iter().zip(self.channels).filter(|(_, channel)| channel.bits > 0).collect();
        fields.sort_by_key(|(_, channel)| if self.is_packed { !channel.start } else { channel.start });
        fields.iter().try_for_each(|(letter, channel)| write!(out, "{letter}{}", channel.bits))?;
        write!(out, "_{}", ENCODINGS[self.encoding as usize].1)?;
        if self.is_packed { write!(out, "_PACK{}", 8 * self.bytes()) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_decode_to_vulkans_values() {
        for (name, dword, channel, value) in [
            ("R8G8B8A8_UNORM", 0xff00_0000, 3, 1f32),
            ("R16G16_UNORM", 0xffff, 0, 1.0),
            ("R8G8B8A8_SNORM", 0x8000, 1, -1.0),
            ("R8G8B8A8_SNORM", 0x7f, 0, 1.0),
            ("A2B10G10R10_SNORM_PACK32", 0x8000_0000, 3, -1.0),
            ("R16G16_SSCALED", 0xfffe_0000, 1, -2.0),
            ("R8G8_USCALED", 0xfe00, 1, 254.0),
            ("R16G16_SFLOAT", 0xc100_0000, 1, -2.5),
            ("B10G11R11_UFLOAT_PACK32", (16 << 6 | 32) << 11, 1, 3.0),
            ("B10G11R11_UFLOAT_PACK32", (14 << 5 | 16) << 22, 2, 0.75),
            ("R8_SINT", 0xff, 0, f32::from_bits(u32::MAX)),
        ] {
            let (format, b) = (name.parse::<Format>().unwrap(), &mut Builder::default());
            let dword = b.u32(dword);
            let decoded = format.decode(b, dword, format.channels[channel]);
            assert_eq!(b.bits(decoded), Some(value.to_bits().into()), "{name}");
        }
    }
}
