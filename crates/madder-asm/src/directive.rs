//! The statements that start with a dot.

use madder_object::{Descriptor, Section};
use madder_target::Target;
use serde_norway::Value as Yaml;

use crate::expression::{arguments, split_name};
use crate::source::{Line, Source};
use crate::{Assembler, Attributes, Fallible, Pending};

const S_NOP: u32 = 0xbf80_0000;
const MAX_ALIGNMENT: i64 = 4096;

/// Sections that are not loaded are read and dropped.
fn section(name: &str) -> Option<Section> {
    let kinds = [
        (".text", Section::Code),
        (".rodata", Section::Constants),
        (".data", Section::Variables),
        (".bss", Section::Variables),
    ];
    kinds.into_iter().find(|kind| name.starts_with(kind.0)).map(|kind| kind.1)
}

/// The bytes of a string in quotes.
fn string(text: &str) -> Option<Vec<u8>> {
    let (mut rest, mut bytes) = (text.strip_prefix('"')?.strip_suffix('"')?.as_bytes(), Vec::new());
    while let Some(&byte) = rest.split_off_first() {
        let (radix, most) = match (byte, rest.first()) {
            (b'\\', Some(b'0'..=b'7')) => (8, 3),
            (b'\\', Some(b'x')) => rest.split_off_first().map(|_| (16, 2))?,
            (b'\\', _) => {
                let escaped = *rest.split_off_first()?;
                bytes.push(
                    b"btnfr"
                        .iter()
                        .position(|&known| known == escaped)
                        .map_or(escaped, |index| b"\x08\t\n\x0c\r"[index]),
                );
                continue;
            }
            _ => {
                bytes.push(byte);
                continue;
            }
        };
        let digits: Vec<_> = rest.iter().take(most).map_while(|&digit| char::from(digit).to_digit(radix)).collect();
        rest = &rest[digits.len()..];
        bytes.push(digits.into_iter().fold(0, |all, digit| all * radix + digit) as u8);
    }
    Some(bytes)
}

/// LLVM marks the strings that look like something else with a tag.
fn without_tags(value: &mut Yaml) {
    match value {
        Yaml::Tagged(tagged) => {
            *value = match std::mem::take(&mut tagged.value) {
                Yaml::Number(number) if tagged.tag == "str" => Yaml::String(number.to_string()),
                Yaml::Bool(truth) if tagged.tag == "str" => Yaml::String(truth.to_string()),
                other => other,
            }
        }
        // The parser limits the depth.
        Yaml::Sequence(items) => items.iter_mut().for_each(without_tags),
        Yaml::Mapping(map) => map.values_mut().for_each(without_tags),
        _ => {}
    }
}

impl Assembler {
    fn attributes(&mut self, name: &str) -> &mut Attributes {
        self.attributes.entry(name.trim_matches('"').into()).or_default()
    }

    fn data(&mut self, size: usize, values: &[&str], line: usize) -> Fallible {
        for text in values {
            let number = self.number(text).ok().filter(|&number| crate::finish::fits(number, size));
            if number.is_none() {
                self.defer(Pending::Data(size), self.here(), line, text);
            }
            self.append(&number.unwrap_or(0).to_le_bytes()[..size], 1)?;
        }
        Ok(())
    }

    fn fill(&mut self, count: i64, size: i64, value: i64) -> Fallible {
        let (bytes, count) = (value.to_le_bytes(), usize::try_from(count).map_err(|_| "the count is negative")?);
        self.append(bytes.get(..size as usize).ok_or("the size must be from 0 to 8")?, count)
    }

    /// Pads to a multiple of `alignment` with values of `size` bytes. Code is padded with `s_nop` by default.
    fn align(&mut self, alignment: i64, size: u64, value: Option<&&str>) -> Fallible {
        let Some(here) = self.here() else { return Ok(()) };
        if !(1..=MAX_ALIGNMENT).contains(&alignment) || alignment.count_ones() != 1 {
            return Err(format!("the alignment must be a power of two up to {MAX_ALIGNMENT}"));
        }
        let (size, value) = match value.filter(|text| !text.is_empty()) {
            Some(text) => (size, self.number(text)?),
            None => (4, if here.section == Section::Code { S_NOP.into() } else { 0 }),
        };
        let known = &mut self.image.alignments[here.section as usize];
        *known = (*known).max(alignment as u32);
        let gap = here.offset.next_multiple_of(alignment as u64) - here.offset;
        self.append(&[0], (gap % size) as usize)?;
        self.fill((gap / size) as i64, size as i64, value)
    }

    fn kernel(&mut self, name: &str, line: usize, source: &mut Source) -> Fallible {
        let mut values = Vec::new();
        for Line { number, text } in source.block(".amdhsa_kernel", ".end_amdhsa_kernel")? {
            match split_name(text.trim()).and_then(|(name, value)| Some((name.strip_prefix(".amdhsa_")?, value))) {
                // The counts of registers go on growing, so what is known is taken now.
                Some((name, value)) => values.push((
                    name.into(),
                    Line { number, text: self.number(value).map_or(value.into(), |value| value.to_string()) },
                )),
                None if text.trim().is_empty() => {}
                None => return Err(format!("`{}` on line {number} is not an `.amdhsa_` directive", text.trim())),
            }
        }
        self.align(Descriptor::SIZE as i64, 1, Some(&"0"))?;
        self.defer(Pending::Kernel(values), self.here(), line, name);
        self.append(&[0], Descriptor::SIZE)
    }

    fn metadata(&mut self, source: &mut Source) -> Fallible {
        let lines = source.block(".amdgpu_metadata", ".end_amdgpu_metadata")?;
        let text: String = lines.into_iter().map(|line| line.text + "\n").collect();
        let mut value: Yaml = serde_norway::from_str(text.trim_end())
            .map_err(|error| format!("in the metadata that starts here: {error}"))?;
        without_tags(&mut value);
        self.image.metadata = rmp_serde::to_vec(&value).map_err(|error| error.to_string())?;
        Ok(())
    }

    fn check_target(&mut self, name: &str) -> Fallible {
        let (named, given) =
            (name.trim_matches('"').parse::<Target>().map_err(|error| error.to_string())?, self.image.target);
        if named != given && (named.name() != given.name() || given.xnack().or(given.sramecc()).is_some()) {
            return Err(format!("the text is for {named}, not for {given}"));
        }
        self.image.target = named;
        Ok(())
    }

    pub(crate) fn directive(&mut self, name: &str, rest: &str, line: usize, source: &mut Source) -> Fallible {
        match (name, &arguments(rest)[..]) {
            ("text" | "rodata" | "data" | "bss", []) => self.section = section(&format!(".{name}")),
            ("section", [name, ..]) => self.section = section(name.trim_matches('"')),
            ("globl" | "global" | "weak", names) => {
                names.iter().for_each(|name| self.attributes(name).is_exported = true)
            }
            ("local" | "hidden", names) => names.iter().for_each(|name| self.attributes(name).is_exported = false),
            ("type", [name, kind]) => self.attributes(name).is_function = kind.ends_with("function"),
            ("size", [name, size]) => self.defer(Pending::Size(name.trim_matches('"').into()), self.here(), line, size),
            ("set" | "equ", [name, value]) => self.symbols.assign(name.trim_matches('"'), value, self.here())?,
            ("byte", values) => self.data(1, values, line)?,
            ("short" | "2byte", values) => self.data(2, values, line)?,
            ("long" | "int" | "4byte", values) => self.data(4, values, line)?,
            ("quad" | "8byte", values) => self.data(8, values, line)?,
            ("float" | "double", values) => {
                for text in values {
                    let bytes = if name == "float" {
                        text.parse().map(|x: f32| x.to_le_bytes().to_vec())
                    } else {
                        text.parse().map(|x: f64| x.to_le_bytes().to_vec())
                    };
                    self.append(&bytes.map_err(|_| format!("`{text}` is not a number"))?, 1)?;
                }
            }
            ("ascii" | "asciz" | "string", values) => {
                for text in values {
                    self.append(&string(text).ok_or_else(|| format!("`{text}` is not a string"))?, 1)?;
                    self.append(&[0], usize::from(name != "ascii"))?;
                }
            }
            ("zero" | "skip" | "space" | "fill", [count, more @ ..]) => {
                let (size, more) =
                    if name == "fill" { more.split_first().unwrap_or((&"1", more)) } else { (&"1", more) };
                let (count, size, value) =
                    (self.number(count)?, self.number(size)?, self.number(more.first().unwrap_or(&"0"))?);
                self.fill(count, size, value)?;
            }
            ("p2align" | "p2alignl", [power, more @ ..]) => {
                let alignment = 1 << self.number(power)?.clamp(0, 32);
                self.align(alignment, if name == "p2alignl" { 4 } else { 1 }, more.first())?;
            }
            ("align" | "balign", [alignment, more @ ..]) => {
                self.number(alignment).and_then(|alignment| self.align(alignment, 1, more.first()))?
            }
            ("amdgcn_target", [name]) => self.check_target(name)?,
            ("amdhsa_code_object_version", [version]) => {
                let version = Some(self.number(version)?).filter(|version| (4..=6).contains(version));
                self.image.version = version.ok_or("the version must be 4, 5 or 6")? as u8;
            }
            ("amdhsa_kernel", [name]) => self.kernel(name, line, source)?,
            ("amdgpu_metadata", []) => self.metadata(source)?,
            ("error", [message]) => return Err(message.trim_matches('"').into()),
            ("protected" | "file" | "loc" | "ident" | "addrsig" | "addrsig_sym", _) => {}
            _ if name.starts_with("cfi_") || self.section.is_none() => {}
            _ => return Err(format!("`.{name}` is not a supported directive, or not with these arguments")),
        }
        Ok(())
    }
}
