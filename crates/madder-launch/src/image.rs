//! Image and sampler arguments as people type them.

use anyhow::{Context, Result, bail, ensure};
use madder_emu::{AddressMode, ImageKind, ImageLayout, Number, Sampler, TexelFormat};

use crate::element::Element;
use crate::values::Array;

/// `options` are the words before an image's `=`: `WIDTH[xHEIGHT[xDEPTH]]`, `array` and `normalized`.
/// Without a size, the array's own shape is taken as `(HEIGHT, WIDTH[, CHANNELS])`.
pub fn layout(options: &str, array: &Array) -> Result<ImageLayout> {
    let mut sizes = match array.shape[..] {
        [height, width] | [height, width, _] => vec![width, height],
        _ => Vec::new(),
    };
    let (mut is_array, mut is_normalised) = (false, false);
    for word in options.split_terminator(',') {
        match word {
            "array" => is_array = true,
            "normalized" => is_normalised = true,
            _ => {
                sizes = word
                    .split('x')
                    .map(str::parse)
                    .collect::<Result<_, _>>()
                    .with_context(|| format!("`{word}` is not a size"))?
            }
        }
    }
    let (kind, extents) = match (&sizes[..], is_array) {
        (&[x], false) => (ImageKind::D1, [x, 1, 1]),
        (&[x, y], false) => (ImageKind::D2, [x, y, 1]),
        (&[x, y, z], false) => (ImageKind::D3, [x, y, z]),
        (&[x, layers], true) => (ImageKind::D1Array, [x, 1, layers]),
        (&[x, y, layers], true) => (ImageKind::D2Array, [x, y, layers]),
        _ => bail!("an image needs its size, as in `8x4=f32:0..32`"),
    };
    let (elements, texels) = (array.count(), extents.into_iter().fold(1, usize::saturating_mul));
    let channels = [1, 2, 4].into_iter().find(|channels| texels.checked_mul(*channels) == Some(elements));
    let channels =
        channels.with_context(|| format!("{elements} numbers are not 1, 2 or 4 for each of {texels} texels"))?;
    let number = match (array.element, is_normalised) {
        (Element::Unsigned(_), true) => Number::Unorm,
        (Element::Signed(_), true) => Number::Snorm,
        (Element::Unsigned(_), false) => Number::Unsigned,
        (Element::Signed(_), false) => Number::Signed,
        (Element::Float(_), _) => Number::Float,
    };
    ensure!(array.element.name() != "bf16", "there are no images of bf16");
    let format = TexelFormat { channels, bits: 8 * array.element.size() as u32, number };
    Ok(ImageLayout::new(kind, extents.map(|extent| extent.try_into().unwrap_or(u32::MAX)), format))
}

pub fn sampler(text: &str) -> Result<Sampler> {
    let mut sampler = Sampler::default();
    for word in text.split(',') {
        match word {
            "nearest" | "linear" => sampler.is_linear = word == "linear",
            "normalized" => sampler.is_normalised = true,
            "edge" => sampler.address_mode = AddressMode::ClampToEdge,
            "border" => sampler.address_mode = AddressMode::ClampToBorder,
            "repeat" => sampler.address_mode = AddressMode::Repeat,
            "mirror" => sampler.address_mode = AddressMode::Mirror,
            _ => bail!(
                "a sampler is made of `nearest` or `linear`, `edge`, `border`, `repeat` or `mirror`, and `normalized`"
            ),
        }
    }
    Ok(sampler)
}
