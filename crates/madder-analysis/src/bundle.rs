//! The code objects in HIP's offload bundles, which may be compressed, and may be in a program for the host.
//!
//! The format is that of Clang's "Offload Bundler" guide.

use std::borrow::Cow;
use std::io::Read;

use madder_object::{CodeObject, ReadError, attachment};

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const ZSTD: u64 = 1;
/// What all the bundles of a file may expand to.
const MAX_BYTES: usize = 1 << 30;

fn damaged() -> ReadError {
    ReadError::Damaged("an offload bundle does not fit in its file".into())
}

/// Takes a little-endian number of `size` bytes.
fn number(bytes: &mut &[u8], size: usize) -> Result<u64, ReadError> {
    Ok(bytes.split_off(..size).ok_or_else(damaged)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
}

fn bundles_in(file: &[u8]) -> Option<&[u8]> {
    if file.starts_with(MAGIC) || file.starts_with(COMPRESSED_MAGIC) {
        Some(file)
    } else {
        attachment(file, ".hip_fatbin")
    }
}

/// Whether [`code_objects`] is for this file.
pub fn has_code_objects(file: &[u8]) -> bool {
    CodeObject::is_code_object(file) || bundles_in(file).is_some()
}

/// The bundle that `bytes` start with, and the bytes that its compressed form takes.
fn expand(bytes: &[u8], room: usize) -> Result<(Cow<'_, [u8]>, Option<usize>), ReadError> {
    let Some(mut rest) = bytes.strip_prefix(COMPRESSED_MAGIC) else { return Ok((bytes.into(), None)) };
    let (version, method) = (number(&mut rest, 2)?, number(&mut rest, 2)?);
    if method != ZSTD || !(1..=3).contains(&version) {
        return Err(ReadError::Damaged("only offload bundles of versions 1 to 3 with zstd can be expanded".into()));
    }
    // The sizes and the hash.
    rest.split_off(..[12, 16, 24][version as usize - 1]).ok_or_else(damaged)?;
    let (mut expanded, failed) = (Vec::new(), |_| ReadError::Damaged("an offload bundle cannot be expanded".into()));
    let decoder = ruzstd::decoding::StreamingDecoder::new(&mut rest).map_err(std::io::Error::other).map_err(failed)?;
    decoder.take(room as u64).read_to_end(&mut expanded).map_err(failed)?;
    Ok((expanded.into(), Some(bytes.len() - rest.len())))
}

/// A code object, or all that are in a bundle or in a HIP program or library.
pub fn code_objects(file: &[u8]) -> Result<Vec<CodeObject>, ReadError> {
    let Some(mut rest) = bundles_in(file) else { return Ok(vec![CodeObject::read(file)?]) };
    let (mut objects, mut room) = (Vec::new(), MAX_BYTES);
    while !rest.is_empty() {
        let (bundle, packed_size) = expand(rest, room)?;
        let mut header = bundle.strip_prefix(MAGIC).ok_or_else(damaged)?;
        let mut end = 0;
        for _ in 0..number(&mut header, 8)? {
            let (offset, size, name) = (number(&mut header, 8)?, number(&mut header, 8)?, number(&mut header, 8)?);
            header.split_off(..name as usize).ok_or_else(damaged)?;
            let entry =
                bundle.get(offset as usize..).and_then(|entry| entry.get(..size as usize)).ok_or_else(damaged)?;
            (end, room) = (end.max(offset as usize + entry.len()), room.checked_sub(entry.len()).ok_or_else(damaged)?);
            match CodeObject::read(entry) {
                Err(ReadError::NotACodeObject | ReadError::UnknownProcessor(_)) => {}
                object => objects.push(object?),
            }
        }
        room = room.saturating_sub(packed_size.map_or(0, |_| bundle.len()));
        // Each source file has a bundle, and zeros align them.
        rest = &rest[packed_size.unwrap_or(end.max(bundle.len() - header.len()))..];
        rest = &rest[rest.iter().position(|&byte| byte != 0).unwrap_or(rest.len())..];
    }
    if objects.is_empty() {
        Err(ReadError::Damaged("the offload bundle has no code for a known processor".into()))
    } else {
        Ok(objects)
    }
}
