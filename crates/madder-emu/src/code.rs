//! Decodes each instruction when it is first reached, and keeps what it does.

use madder_isa::{Decoded, Format};
use madder_object::CodeObject;
use madder_target::Wave;

use crate::error::Trap;
use crate::execute::Step;

/// An instruction, ready to execute.
pub(crate) struct Prepared {
    pub step: Step,
    pub format: Format,
    pub bytes: u64,
}

/// The instructions of one executable segment.
#[derive(Default)]
pub(crate) struct Code {
    start: u64,
    /// By word.
    prepared: Vec<Option<Box<Prepared>>>,
}

impl Code {
    /// The code of the segment that contains `address`; empty if that is not executable.
    pub fn around(object: &CodeObject, address: u64) -> Self {
        let contains = |start: u64, size: usize| address.wrapping_sub(start) < size as u64;
        let mut segments = object.segments.iter().filter(|segment| segment.is_executable);
        segments.find(|segment| contains(segment.address, segment.bytes.len())).map_or_else(Self::default, |segment| {
            Self {
                start: segment.address,
                prepared: std::iter::repeat_with(|| None).take(segment.bytes.len() / 4).collect(),
            }
        })
    }

    pub fn contains(&self, address: u64) -> bool {
        self.index(address).is_some()
    }

    pub fn bytes_reached(&self) -> u64 {
        self.prepared.iter().flatten().map(|prepared| prepared.bytes).sum()
    }

    #[inline]
    pub fn fetch(&mut self, object: &CodeObject, address: u64) -> Result<&Prepared, Trap> {
        let index = self.index(address).ok_or_else(|| Trap::new("control has left the code"))?;
        match &mut self.prepared[index] {
            Some(prepared) => Ok(prepared),
            empty => {
                let decoded = decode(object, address)?;
                let step = Step::prepare(&decoded, object.target)
                    .ok_or_else(|| Trap::new("this instruction is not emulated"))?;
                let (format, bytes) = (decoded.inst.info().format, decoded.size as u64);
                Ok(empty.insert(Box::new(Prepared { step, format, bytes })))
            }
        }
    }

    fn index(&self, address: u64) -> Option<usize> {
        let offset = address.wrapping_sub(self.start);
        Some((offset / 4) as usize).filter(|&index| offset.is_multiple_of(4) && index < self.prepared.len())
    }
}

fn decode(object: &CodeObject, address: u64) -> Result<Decoded, Trap> {
    madder_isa::decode(object.bytes_from(address), object.target).map_err(|error| Trap::new(error.to_string()))
}

/// The place of the instruction at `address`, and its text.
pub(crate) fn describe(object: &CodeObject, address: u64, wave: Wave) -> (String, String) {
    let place = match object.function_at(address) {
        Some(function) => format!("{}+{:#x}", function.name, address - function.address),
        None => format!("{address:#x}"),
    };
    let text = decode(object, address).map(|decoded| decoded.display(object.target, wave).to_string());
    (place, text.unwrap_or_else(|_| "(not an instruction)".into()))
}
