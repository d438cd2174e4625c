//! Texel formats whose channels are all alike, and their conversion to and from register values.

use madder_float::{Format, Rounding};
use madder_target::Target;

use crate::alu::Ty;
use crate::error::Trap;

/// The four channels as registers hold them: `f32` bits, or integers.
pub type Texel = [u32; 4];

/// What the bits of a channel mean. The number is its place among the formats of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    /// A fraction from 0 to 1.
    Unorm = 0,
    /// A fraction from -1 to 1.
    Snorm = 1,
    /// An unsigned integer.
    Unsigned = 4,
    /// A signed integer.
    Signed = 5,
    /// A float.
    Float = 6,
}

/// The format of a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TexelFormat {
    /// 1, 2 or 4; a buffer of 32-bit channels may also have 3.
    pub channels: usize,
    /// The bits of each: 8, 16 or 32.
    pub bits: u32,
    /// What those mean.
    pub number: Number,
}

/// Channels, bits, the data format of GCN, and the code that the unorm format of that size has or would have on
/// RDNA 1 and on RDNA 3.
const SIZES: [(usize, u32, [u32; 3]); 10] = [
    (1, 8, [1, 1, 1]),
    (1, 16, [2, 7, 7]),
    (2, 8, [3, 14, 14]),
    (1, 32, [4, 16, 16]),
    (2, 16, [5, 23, 23]),
    (4, 8, [10, 56, 42]),
    (2, 32, [11, 58, 44]),
    (4, 16, [12, 65, 51]),
    (3, 32, [13, 68, 54]),
    (4, 32, [14, 71, 57]),
];

impl TexelFormat {
    /// The format that SPIR-V calls by a name such as `Rg16f`, unless it is packed.
    pub fn named(name: &str) -> Option<Self> {
        use Number::*;
        let (channels, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let suffix = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let numbers = [("", Unorm), ("Snorm", Snorm), ("ui", Unsigned), ("i", Signed), ("f", Float)];
        let number = numbers.into_iter().find(|&(known, _)| known == suffix)?.1;
        Some(Self { channels: channels.len(), bits: rest.strip_suffix(suffix)?.parse().ok()?, number })
    }

    /// The size of a texel.
    pub fn bytes(self) -> usize {
        self.channels * self.bits as usize / 8
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self.number, Number::Unsigned | Number::Signed)
    }

    /// An image descriptor's format field, if the hardware has this format.
    pub(crate) fn code(self, target: Target) -> Option<u32> {
        let exists = self.is_integer() || self.bits != if self.number == Number::Float { 8 } else { 32 };
        let size = SIZES.iter().find(|&&(channels, bits, _)| (channels, bits) == (self.channels, self.bits));
        size.filter(|_| exists).map(|&(.., codes)| match target.generation() {
            ..10 => codes[0] | (self.number as u32 + u32::from(self.number == Number::Float)) << 6,
            10 => codes[1] + self.number as u32,
            _ => codes[2] + self.number as u32,
        })
    }

    /// The format in the last word of a buffer descriptor.
    pub(crate) fn of_buffer(word: u32, target: Target) -> Result<Self, Trap> {
        let code = match target.generation() {
            ..10 => word >> 15 & 15 | (word >> 12 & 7) << 6,
            10 => word >> 12 & 127,
            _ => word >> 12 & 63,
        };
        Self::from_code(code, target)
    }

    /// The same bits, to put there.
    pub(crate) fn buffer_bits(self, target: Target) -> Option<u32> {
        self.code(target)
            .map(|code| if target.generation() < 10 { (code & 15) << 15 | code >> 6 << 12 } else { code << 12 })
    }

    /// The format that a `tbuffer_` instruction names.
    pub(crate) fn of_instruction(code: u32, target: Target) -> Result<Self, Trap> {
        Self::from_code(if target.generation() < 10 { code & 15 | code >> 4 << 6 } else { code }, target)
    }

    pub(crate) fn from_code(code: u32, target: Target) -> Result<Self, Trap> {
        use Number::*;
        let formats =
            |(channels, bits, _)| [Unorm, Snorm, Unsigned, Signed, Float].map(|number| Self { channels, bits, number });
        let found = SIZES.into_iter().flat_map(formats).find(|format| format.code(target) == Some(code));
        found.ok_or_else(|| Trap::new(format!("texel format {code} is not emulated")))
    }

    /// `hsa_ext_image_channel_type_t` and `hsa_ext_image_channel_order_t`.
    pub(super) fn hsa_codes(self) -> (u32, u32) {
        let first = match self.number {
            Number::Snorm => 0,
            Number::Unorm => 2,
            Number::Signed => 8,
            Number::Unsigned => 11,
            Number::Float => 13,
        };
        (first + self.bits / 16, [1, 3, 6, 8][self.channels - 1])
    }

    /// The selectors that give the channels in order, zero for missing colours and one for missing alpha.
    pub(crate) fn plain_swizzle(self) -> u32 {
        (0..4)
            .map(|channel| {
                (if channel < self.channels { 4 + channel as u32 } else { channel as u32 / 3 }) << (3 * channel)
            })
            .sum()
    }

    pub(crate) fn one(self) -> u32 {
        if self.is_integer() { 1 } else { 1f32.to_bits() }
    }

    /// Picks each result channel by three bits of `selectors`.
    pub(crate) fn swizzle(self, texel: Texel, selectors: u32) -> Texel {
        [0, 3, 6, 9].map(|at| match selectors >> at & 7 {
            1 => self.one(),
            channel @ 4.. => texel[channel as usize - 4],
            _ => 0,
        })
    }

    /// The reverse of [`Self::swizzle`], for stores.
    pub(crate) fn unswizzle(values: Texel, selectors: u32) -> Texel {
        [4, 5, 6, 7].map(|channel| {
            (0..4).find(|index| selectors >> (3 * index) & 7 == channel).map_or(0, |index| values[index])
        })
    }

    fn channel_type(self) -> Ty {
        if matches!(self.number, Number::Snorm | Number::Signed) {
            Ty::Signed(self.bits)
        } else {
            Ty::Unsigned(self.bits)
        }
    }

    pub(crate) fn decode(self, bytes: &[u8]) -> Texel {
        let (ty, mut texel) = (self.channel_type(), [0; 4]);
        for (channel, bytes) in texel.iter_mut().zip(bytes.chunks(self.bits as usize / 8)) {
            let value = ty.value(crate::memory::little_endian(bytes));
            *channel = match self.number {
                Number::Unorm | Number::Snorm => (value as f32 / ty.saturate(i128::MAX) as f32).max(-1.0).to_bits(),
                Number::Float if self.bits == 16 => self.widen(value as u32),
                _ => value as u32,
            };
        }
        texel
    }

    /// Converts a texel to this format.
    pub fn encode(self, texel: Texel, bytes: &mut [u8]) {
        let ty = self.channel_type();
        for (channel, bytes) in texel.into_iter().zip(bytes.chunks_mut(self.bits as usize / 8)) {
            let value = match self.number {
                Number::Unorm | Number::Snorm => crate::alu::to_normalised(Format::F32, channel.into(), ty),
                Number::Float if self.bits == 16 => self.narrow(channel).into(),
                Number::Signed => ty.saturate((channel as i32).into()),
                _ => ty.saturate(channel.into()),
            };
            bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
        }
    }

    /// A channel from half of a register.
    pub(crate) fn widen(self, half: u32) -> u32 {
        match self.number {
            Number::Signed => half as i16 as u32,
            Number::Unsigned => half & 0xffff,
            _ => Format::F16.convert(u64::from(half & 0xffff), Format::F32, Rounding::NearestEven) as u32,
        }
    }

    /// A channel for half of a register.
    pub(crate) fn narrow(self, channel: u32) -> u32 {
        if self.is_integer() {
            channel & 0xffff
        } else {
            Format::F32.convert(channel.into(), Format::F16, Rounding::NearestEven) as u32
        }
    }
}
