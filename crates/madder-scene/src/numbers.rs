//! Numbers in the formats of vertex attributes and attachments.

use half::f16;
use madder_pipeline::{Channel, Encoding, Format};

fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

fn is_signed(encoding: Encoding) -> bool {
    matches!(encoding, Encoding::Snorm | Encoding::Sscaled | Encoding::Sint)
}

/// What the integer that a channel holds is divided by.
fn scale(encoding: Encoding, bits: u32) -> f64 {
    match encoding {
        Encoding::Unorm | Encoding::Srgb => mask(bits) as f64,
        Encoding::Snorm => (mask(bits) >> 1) as f64,
        _ => 1.0,
    }
}

/// Writes the channels that the format has to the start of `bytes`, rounded and clamped. sRGB's curve is not applied.
pub fn encode(format: Format, values: [f64; 4], bytes: &mut [u8]) {
    for (Channel { start, bits }, value) in
        format.channels.into_iter().zip(values).filter(|(channel, _)| channel.bits > 0)
    {
        let scaled = (value * scale(format.encoding, bits)).round();
        let field = match (format.encoding, bits) {
            (Encoding::Sfloat, 64) => value.to_bits(),
            (Encoding::Sfloat, 32) => (value as f32).to_bits().into(),
            (Encoding::Sfloat, _) => f16::from_f64(value).to_bits().into(),
            (Encoding::Ufloat, _) => u64::from(f16::from_f64(value.max(0.0)).to_bits() >> (15 - bits)),
            (encoding, _) if is_signed(encoding) => {
                let most = (mask(bits) >> 1) as i64;
                (scaled as i64).clamp(!most, most) as u64
            }
            _ => (scaled as u64).min(mask(bits)),
        };
        for bit in 0..bits {
            let (byte, shift) = (&mut bytes[(start + bit) as usize / 8], (start + bit) % 8);
            *byte = *byte & !(1 << shift) | ((field >> bit & 1) as u8) << shift;
        }
    }
}

/// The channels at the start of `bytes`. Those that the format lacks are 0, and alpha is 1.
pub fn decode(format: Format, bytes: &[u8]) -> [f64; 4] {
    let channel = |index: usize| {
        let Channel { start, bits } = format.channels[index];
        let field =
            (start..start + bits).rfold(0, |high, bit| high << 1 | u64::from(bytes[bit as usize / 8] >> (bit % 8) & 1));
        match (format.encoding, bits) {
            (_, 0) => f64::from(index == 3),
            (Encoding::Sfloat, 64) => f64::from_bits(field),
            (Encoding::Sfloat, 32) => f32::from_bits(field as u32).into(),
            (Encoding::Sfloat | Encoding::Ufloat, _) => {
                f16::from_bits((field << 15u32.saturating_sub(bits)) as u16).into()
            }
            (encoding, _) if is_signed(encoding) => {
                ((field << (64 - bits)) as i64 >> (64 - bits)) as f64 / scale(encoding, bits)
            }
            (encoding, _) => field as f64 / scale(encoding, bits),
        }
    };
    [0, 1, 2, 3].map(channel)
}
