//! NumPy's `.npy` files, for arrays of plain numbers in C order.

use anyhow::{Context, Result, bail, ensure};
use madder_float::Format;

use crate::element::Element;
use crate::values::Array;

const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's name for a type, without the byte order. It has no `bf16`, so that is saved as its bits.
fn type_code(element: Element) -> String {
    let kind = match element {
        Element::Unsigned(_) | Element::Float(Format::BF16) => 'u',
        Element::Signed(_) => 'i',
        Element::Float(_) => 'f',
    };
    format!("{kind}{}", element.size())
}

pub fn read(file: &[u8]) -> Result<Array> {
    let (length, rest) = match file.strip_prefix(MAGIC) {
        Some([1, _, a, b, rest @ ..]) => (u16::from_le_bytes([*a, *b]).into(), rest),
        Some([2 | 3, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => bail!("not a .npy file"),
    };
    let (header, data) = rest.split_at_checked(length as usize).context("the header is cut short")?;
    let header = String::from_utf8_lossy(header).replace('"', "'").replace(' ', "");
    let between = |before, after| Some(header.split_once(before)?.1.split_once(after)?.0);
    let (order, code) = between("'descr':'", "'").and_then(|descr| descr.split_at_checked(1)).unwrap_or_default();
    let element = Element::all().find(|&element| type_code(element) == code);
    let element = element.context("only arrays of integers and of 16-, 32- and 64-bit floats can be read")?;
    let sizes = between("'shape':(", ")").context("the header has no shape")?;
    let shape = sizes.split_terminator(',').map(str::parse).collect::<Result<Vec<usize>, _>>().context("bad shape")?;
    let is_transposed = shape.len() > 1 && header.contains("'fortran_order':True");
    ensure!(!is_transposed, "the array is in Fortran order; save `numpy.ascontiguousarray` of it");
    let size = shape.iter().try_fold(element.size(), |product, &size| product.checked_mul(size));
    ensure!(size == Some(data.len()), "the shape ({sizes}) does not fit the {} bytes of data", data.len());
    let mut bytes = data.to_vec();
    if order == ">" {
        bytes.chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
    }
    Ok(Array { element, shape, bytes })
}

pub fn write(array: &Array) -> Vec<u8> {
    let shape: String = array.shape.iter().map(|size| format!("{size},")).collect();
    let header = format!("{{'descr': '<{}', 'fortran_order': False, 'shape': ({shape}), }}", type_code(array.element));
    // The data starts at a multiple of 64, after the magic, the version, the length and the header's line.
    let length = (MAGIC.len() + 6 + header.len() + 1).next_multiple_of(64) - MAGIC.len() - 6;
    let line = [header.as_bytes(), &vec![b' '; length - header.len() - 1], b"\n"].concat();
    [MAGIC, &[2, 0], &(length as u32).to_le_bytes(), &line, &array.bytes].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_byte_orders_read_the_same_and_survive_a_round_trip() {
        let file = |descr: &str, data: &[u8]| {
            let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': (1, 2), }}\n");
            [MAGIC, &[1, 0, header.len() as u8, 0], header.as_bytes(), data].concat()
        };
        let array = read(&file("<i2", &[1, 0, 2, 0])).unwrap();
        assert_eq!(array, Array { element: Element::Signed(2), shape: vec![1, 2], bytes: vec![1, 0, 2, 0] });
        assert_eq!(read(&file(">i2", &[0, 1, 0, 2])).unwrap(), array);
        assert_eq!(read(&write(&array)).unwrap(), array);
        assert!(read(&file("<i2", &[1, 0])).is_err() && read(&file("<c8", &[0; 16])).is_err());
    }
}
