//! Kernel arguments as people type them.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use madder_emu::{ImageLayout, MAX_MEMORY_BYTES, Sampler};
use madder_float::Format;
use madder_object::{Arg, ArgKind};

use crate::element::Element;
use crate::{image, npy};

/// Gives the contents of a file that an argument names.
pub type ReadFile = fn(&Path) -> Result<Vec<u8>>;

/// Numbers of one type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    pub element: Element,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Array {
    pub fn count(&self) -> usize {
        self.bytes.len() / self.element.size()
    }
}

/// What is passed for one argument.
#[derive(Debug, PartialEq, Eq)]
pub enum Value {
    Scalar(Vec<u8>),
    Buffer(Array),
    Image(ImageLayout, Array),
    Sampler(Sampler),
    Local(u32),
    Null,
}

impl Value {
    /// The contents of a buffer or an image.
    pub fn contents(&self) -> Option<&Array> {
        if let Self::Buffer(array) | Self::Image(_, array) = self { Some(array) } else { None }
    }

    /// Reads `text` as what `arg` asks for.
    pub fn parse(text: &str, arg: &Arg, read: ReadFile) -> Result<Self> {
        Ok(match arg.kind {
            ArgKind::DynamicSharedPointer => {
                Self::Local(text.parse().context("expected a number of bytes of local memory")?)
            }
            ArgKind::ByValue if is_array(text) => Self::Scalar(parse_array(text, read)?.bytes),
            ArgKind::ByValue => {
                let element = plain_type(text, arg).context("give the types, as in `u32:1,2,f32:0.5`")?;
                Self::Scalar(element.parse(text)?.to_le_bytes()[..element.size()].into())
            }
            ArgKind::Sampler => Self::Sampler(image::sampler(text)?),
            ArgKind::Image => {
                let (options, contents) = text.split_once('=').unwrap_or(("", text));
                let array = parse_array(contents, read)?;
                Self::Image(image::layout(options, &array)?, array)
            }
            _ if text == "null" => Self::Null,
            _ if is_array(text) => Self::Buffer(parse_array(text, read)?),
            _ => bail!("expected a buffer, such as `f32:0..64`, `u32:0@64` or `data.npy`"),
        })
    }
}

/// Whether `text` is for [`parse_array`], and not a bare number.
pub fn is_array(text: &str) -> bool {
    text.contains(':') || text.ends_with(".npy")
}

/// The type of a bare number: the declared one if it is known, or else by the number's look and the argument's size.
fn plain_type(text: &str, arg: &Arg) -> Option<Element> {
    let looks_whole = text.starts_with("0x") || text.parse::<i128>().is_ok();
    let guesses = Element::all().filter(|&element| match element {
        Element::Float(format) => !looks_whole && format != Format::BF16,
        _ => looks_whole,
    });
    let declared = arg.type_name.as_deref().and_then(Element::named);
    declared.into_iter().chain(guesses).find(|element| element.size() == arg.size as usize)
}

/// A file, or items with commas between them. `TYPE:` before an item sets the type from there on.
pub fn parse_array(text: &str, read: ReadFile) -> Result<Array> {
    if text.ends_with(".npy") {
        return npy::read(&read(Path::new(text))?);
    }
    let (mut bytes, mut first, mut current) = (Vec::new(), None, None);
    for mut item in text.split(',').map(str::trim) {
        if let Some((name, rest)) = item.split_once(':') {
            let names = || Element::all().map(Element::name).collect::<Vec<_>>().join(", ");
            current =
                Some(Element::named(name).with_context(|| format!("`{name}` is not one of the types {}", names()))?);
            (first, item) = (first.or(current), rest.trim_start());
        }
        append_item(item, current.context("the first item needs a type, as in `f32:1,2`")?, &mut bytes)?;
    }
    let element = first.filter(|element| bytes.len().is_multiple_of(element.size())).unwrap_or(Element::BYTE);
    Ok(Array { element, shape: vec![bytes.len() / element.size()], bytes })
}

/// `NUMBER`, `START..END` or `NUMBER@COUNT`.
fn append_item(item: &str, element: Element, bytes: &mut Vec<u8>) -> Result<()> {
    let whole = |text: &str| {
        text.parse::<i64>().map(i128::from).ok().with_context(|| format!("`{text}` is not a whole number"))
    };
    let (start, count, repeated) = match (item.split_once(".."), item.split_once('@')) {
        (Some((start, end)), _) => (whole(start)?, whole(end)? - whole(start)?, None),
        (_, Some((number, count))) => (0, whole(count)?, Some(element.parse(number)?)),
        _ => (0, 1, Some(element.parse(item)?)),
    };
    ensure!(count >= 0, "`{item}` has a negative length");
    let size = bytes.len() as i128 + count * element.size() as i128;
    ensure!(size <= MAX_MEMORY_BYTES.into(), "`{item}` needs more than the emulator's {MAX_MEMORY_BYTES} bytes");
    for value in start..start + count {
        let bits = repeated.map_or_else(|| element.bits_of(value), Ok)?;
        bytes.extend_from_slice(&bits.to_le_bytes()[..element.size()]);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const NO_FILES: ReadFile = |_| bail!("there are no files");

    #[test]
    fn items_are_numbers_ranges_and_repeats() {
        assert_eq!(parse_array("i8:-1..2,7@2,u16:0x102", NO_FILES).unwrap().bytes, [255, 0, 1, 7, 7, 2, 1]);
        assert_eq!(parse_array("half:1,-2.0", NO_FILES).unwrap().bytes, [0, 0x3c, 0, 0xc0]);
        for bad in ["u8:256", "u8:1.5", "1,u8:2", "x8:1", "u8:3..1", "u64:0@9999999999", "u8:"] {
            assert!(parse_array(bad, NO_FILES).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_bare_number_takes_the_arguments_size_and_type() {
        let scalar = |text, arg| Value::parse(text, &arg, NO_FILES).unwrap();
        assert_eq!(scalar("-2", Arg::by_value(2)), Value::Scalar(vec![0xfe, 0xff]));
        assert_eq!(scalar("2.0", Arg::by_value(4)), Value::Scalar(vec![0, 0, 0, 0x40]));
        assert_eq!(
            scalar("2", Arg { type_name: Some("float".into()), ..Arg::by_value(4) }),
            scalar("2.0", Arg::by_value(4))
        );
    }
}
