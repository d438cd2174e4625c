//! Fills in what waited for later symbols, and writes the object.

use madder_object::{Directives, Label, Patch, PatchKind, Section, Spot};

use crate::expression::Value;
use crate::{Assembler, Deferred, Error, Fallible, MAX_SECTION_BYTES, Pending};

/// The room that the loader's table needs before the variables.
const DYNAMIC_BYTES: u64 = 256;

/// Whether `size` bytes can hold a number, signed or not.
pub(crate) fn fits(number: i64, size: usize) -> bool {
    size == 8 || (-1 << (8 * size - 1)..1 << (8 * size)).contains(&number)
}

impl Assembler {
    fn store(&mut self, at: Spot, bytes: &[u8]) {
        self.image[at.section][at.offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    /// A new pointer among the constants.
    fn pointer_to(&mut self, to: Spot) -> Spot {
        let constants = &mut self.image[Section::Constants];
        let at = Spot::new(Section::Constants, constants.len().next_multiple_of(8) as u64);
        constants.resize(at.offset as usize + 8, 0);
        self.image.patches.push(Patch { at, to, kind: PatchKind::Pointer });
        at
    }

    fn store_value(&mut self, at: Spot, size: usize, value: Value) -> Fallible {
        let kind = match (value.section, value.half, size) {
            (None, ..) if fits(value.offset, size) => {
                self.store(at, &value.offset.to_le_bytes()[..size]);
                return Ok(());
            }
            (None, ..) => return Err(format!("{} does not fit in {size} bytes", value.offset)),
            (_, Some(half), 4) => half,
            (_, None, 8) => PatchKind::Pointer,
            _ => return Err("an address takes 8 bytes; in 4, use `@rel32@lo` and `@rel32@hi`".into()),
        };
        let to = value.pointee.map_or(value.spot(), |pointee| Ok(self.pointer_to(pointee).plus(value.offset)))?;
        self.image.patches.push(Patch { at, to, kind });
        Ok(())
    }

    fn resolve(&mut self, Deferred { what, at, expression }: Deferred) -> Result<(), Error> {
        let fail = |message| expression.error(message);
        let value = self.symbols.evaluate(&expression.text, Some(at)).map_err(fail)?;
        let code = || value.spot().ok().filter(|spot| spot.section == Section::Code && spot.offset.is_multiple_of(4));
        let code = || code().ok_or_else(|| fail(format!("`{}` is not a label of an instruction", expression.text)));
        match what {
            Pending::Data(size) => self.store_value(at, size, value).map_err(fail)?,
            Pending::Size(name) => self.attributes.entry(name).or_default().size = value.number().map_err(fail)? as u64,
            Pending::Branch => {
                let words = i16::try_from(code()?.offset.wrapping_sub(at.offset + 4) as i64 / 4);
                self.store(at, &words.map_err(|_| fail("the branch reaches beyond 128 KiB".into()))?.to_le_bytes());
            }
            Pending::Kernel(values) => {
                let (name, mut directives) = (expression.text.trim_matches('"'), Directives::default());
                for (name, line) in values {
                    let value = self
                        .symbols
                        .evaluate(&line.text, None)
                        .and_then(Value::number)
                        .map_err(|message| line.error(message))?;
                    if directives.0.insert(name, value as u64).is_some() {
                        return Err(line.error("this directive is given twice".into()));
                    }
                }
                let descriptor = directives
                    .descriptor(self.image.target, self.default_wave)
                    .map_err(|error| fail(error.to_string()))?;
                self.store(at, &descriptor.to_bytes());
                self.image.describe_kernel(name, at, code()?);
                self.attributes.entry(name.into()).or_default().is_function = true;
            }
        }
        Ok(())
    }

    /// The addresses that the text asks for. A section without one comes just after the one before.
    fn fixed_addresses(&mut self) -> Fallible<Option<[u64; 3]>> {
        let asked =
            Section::ALL.map(|section| self.number(&section.address_symbol()).ok().map(|address| address as u64));
        let (mut addresses, mut free) = ([0; 3], 0);
        for (section, (address, asked)) in Section::ALL.into_iter().zip(addresses.iter_mut().zip(asked)) {
            let least = free + if section == Section::Variables { DYNAMIC_BYTES } else { 0 };
            *address = asked.unwrap_or(least.next_multiple_of(4096));
            if !(least..=least + MAX_SECTION_BYTES as u64).contains(address) {
                return Err(format!(
                    "`{}` leaves no room for the sections before it, or too much",
                    section.address_symbol()
                ));
            }
            free = *address + self.image[section].len() as u64;
        }
        Ok(asked.iter().any(Option::is_some).then_some(addresses))
    }

    pub(crate) fn finish(mut self) -> Result<Vec<u8>, Error> {
        std::mem::take(&mut self.deferred).into_iter().try_for_each(|deferred| self.resolve(deferred))?;
        self.image.addresses = self.fixed_addresses().map_err(|message| Error { line: 1, message })?;
        let mut labels: Vec<_> = self.symbols.labels().filter(|label| !label.0.starts_with(".L")).collect();
        labels.sort_by_key(|&(name, spot)| (spot.section as u8, spot.offset, name));
        for (name, spot) in labels {
            let attributes = self.attributes.get(name).copied().unwrap_or_default();
            if spot.section != Section::Code || attributes.is_function || attributes.is_exported {
                self.image.labels.push(Label {
                    name: name.to_owned().into(),
                    spot,
                    size: attributes.size,
                    is_exported: attributes.is_exported,
                });
            }
        }
        // Zeros at the end of the variables need no room in the file.
        let patched = self.image.patches.iter().filter(|patch| patch.at.section == Section::Variables);
        let patched = patched.map(|patch| patch.at.offset as usize + 8).max().unwrap_or(0);
        let variables = &mut self.image[Section::Variables];
        let kept =
            variables.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1).max(patched).min(variables.len());
        self.image.zeros = variables.split_off(kept).len() as u64;
        Ok(self.image.write())
    }
}
