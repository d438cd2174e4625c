//! Attachments and textures as pictures.

use std::io::Cursor;

use madder_emu::{Frame, ImageKind, ImageLayout, Number, TexelFormat};
use madder_pipeline::{Color, Encoding, Format};

use crate::{Error, decode, encode};

/// What an attachment holds once it is stored in its format. Layers lie below each other.
#[derive(Clone, Debug, PartialEq)]
pub struct Picture {
    pub size: [u32; 2],
    pub samples: u32,
    pub format: Format,
    /// By row, column and sample.
    pub values: Vec<[f64; 4]>,
}

fn to_srgb(linear: f64) -> f64 {
    if linear <= 0.003_130_8 { 12.92 * linear } else { 1.055 * libm::pow(linear, 1.0 / 2.4) - 0.055 }
}

impl Picture {
    /// One colour attachment of a frame.
    pub fn of_color(frame: &Frame, Color { location, format }: Color) -> Self {
        let value = |channel: usize, bits: u32| match format.encoding {
            Encoding::Uint => f64::from(bits),
            Encoding::Sint => f64::from(bits as i32),
            Encoding::Srgb if channel < 3 => to_srgb(f32::from_bits(bits).into()),
            _ => f32::from_bits(bits).into(),
        };
        let stored = |texel: &[u32; 4]| {
            let mut bytes = [0; 32];
            encode(format, std::array::from_fn(|channel| value(channel, texel[channel])), &mut bytes);
            decode(format, &bytes)
        };
        Self::new(frame, format, frame.colors[location as usize].iter().map(stored).collect())
    }

    /// The depths of a frame, as greys.
    pub fn of_depth(frame: &Frame) -> Self {
        let grey = |&depth: &f32| [depth, depth, depth, 1.0].map(f64::from);
        Self::new(frame, Format::plain(1, 32, Encoding::Sfloat), frame.depths.iter().map(grey).collect())
    }

    fn new(frame: &Frame, format: Format, values: Vec<[f64; 4]>) -> Self {
        let [width, height, layers] = frame.extents();
        Self { size: [width, height * layers], samples: frame.samples(), format, values }
    }

    /// Each pixel's mean in eight bits a channel. Integers are clamped to that range.
    pub fn pixels(&self) -> Vec<[u8; 4]> {
        let scale = if matches!(self.format.encoding, Encoding::Uint | Encoding::Sint) { 1.0 } else { 255.0 };
        let mean = |samples: &[[f64; 4]], channel: usize| match self.format.channels[channel].bits {
            0 if channel == 3 => 255,
            _ => {
                (scale * samples.iter().map(|sample| sample[channel]).sum::<f64>() / samples.len() as f64).round() as u8
            }
        };
        self.values
            .chunks(self.samples as usize)
            .map(|samples| [0, 1, 2, 3].map(|channel| mean(samples, channel)))
            .collect()
    }

    /// The bytes of a PNG file.
    pub fn to_png(&self) -> Vec<u8> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.size[0], self.size[1]);
        encoder.set_color(png::ColorType::Rgba);
        let written =
            encoder.write_header().and_then(|mut writer| writer.write_image_data(self.pixels().as_flattened()));
        written.expect("a picture has as many pixels as its size says");
        file
    }
}

/// A PNG file as a two-dimensional image with four channels of eight bits.
pub fn read_png(file: &[u8]) -> Result<(ImageLayout, Vec<u8>), Error> {
    const MAX_BYTES: usize = 1 << 30;
    let mut decoder = png::Decoder::new(Cursor::new(file));
    decoder.set_transformations(png::Transformations::ALPHA | png::Transformations::STRIP_16);
    let mut reader = decoder.read_info()?;
    let size = reader.output_buffer_size().filter(|&size| size <= MAX_BYTES);
    let mut bytes = vec![0; size.ok_or(png::DecodingError::LimitsExceeded)?];
    let info = reader.next_frame(&mut bytes)?;
    bytes.truncate(info.buffer_size());
    if info.color_type == png::ColorType::GrayscaleAlpha {
        bytes = bytes.as_chunks().0.iter().flat_map(|&[grey, alpha]| [grey, grey, grey, alpha]).collect();
    }
    let format = TexelFormat { channels: 4, bits: 8, number: Number::Unorm };
    Ok((ImageLayout::new(ImageKind::D2, [info.width, info.height, 1], format), bytes))
}

/// Adds all mip levels to what [`read_png`] gives, each texel the mean of four.
pub fn with_levels((mut layout, mut bytes): (ImageLayout, Vec<u8>)) -> (ImageLayout, Vec<u8>) {
    layout.levels = layout.all_levels();
    let mut start = 0;
    for level in 1..layout.levels {
        let [[from_width, from_height, _], [width, height, _]] =
            [level - 1, level].map(|level| layout.level(level).extents.map(|extent| extent as usize));
        let end = bytes.len();
        for (y, x, channel) in (0..width * height * 4).map(|index| (index / 4 / width, index / 4 % width, index % 4)) {
            let at = |corner: usize| {
                (2 * y + corner / 2).min(from_height - 1) * from_width + (2 * x + corner % 2).min(from_width - 1)
            };
            let sum: u32 = (0..4).map(|corner| u32::from(bytes[start + 4 * at(corner) + channel])).sum();
            bytes.push(((sum + 2) / 4) as u8);
        }
        start = end;
    }
    (layout, bytes)
}
