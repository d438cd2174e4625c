//! The comments in which Catalyst's OpenCL compiler describes kernels, constant data and printf formats.

use foldhash::HashMap;

use crate::error::{Place, Result, quoted};

const MAX_DATA_BYTES: usize = 1 << 24;
/// The most bytes in one argument, or in one argument of printf.
const MAX_VALUE_BYTES: u32 = 4096;

pub enum Passing {
    Value {
        size: u32,
        align: u32,
        is_signed: bool,
    },
    /// An offset into a UAV.
    Global {
        is_constant: bool,
        is_restrict: bool,
    },
    Local {
        align: u32,
    },
    /// A pointer whose memory is the constant buffer of this number.
    Constants(u32),
}

pub struct Argument {
    pub name: String,
    pub passing: Passing,
    /// The constant buffer and the byte at which the kernel finds it.
    pub home: (u32, u32),
}

pub struct Kernel {
    pub place: Place,
    pub name: String,
    pub function: u32,
    pub arguments: Vec<Argument>,
    pub workgroup_size: Option<[u32; 3]>,
    pub lds_bytes: u32,
}

pub struct Format {
    pub id: u32,
    /// The words of a record, with its id.
    pub words: u32,
    /// As a code object's metadata holds it.
    pub text: String,
}

#[derive(Default)]
pub struct Metadata {
    pub kernels: Vec<Kernel>,
    /// The LDS of all functions that are not kernels.
    pub lds_bytes: u32,
    pub formats: Vec<Format>,
    pub data: Vec<u8>,
    /// Where in `data` each constant buffer starts; no number means global memory.
    pub sections: HashMap<Option<u32>, u32>,
}

/// The fields of one comment.
struct Fields<'a> {
    place: Place,
    fields: Vec<&'a str>,
}

impl Fields<'_> {
    fn text(&self, index: usize) -> String {
        self.fields.get(index).map_or(String::new(), |field| field.to_ascii_lowercase())
    }

    fn number(&self, index: usize) -> Result<u32> {
        self.text(index).parse().map_err(|_| self.place.error(format!("field {} should be a number", index + 1)))
    }
}

pub fn read(text: &str) -> Result<Metadata> {
    let mut metadata = Metadata::default();
    // In a block, whether it is a kernel's; and in a data section, where that starts.
    let (mut block, mut section) = (None, None);
    for (line, comment) in
        (1..).zip(text.lines()).filter_map(|(line, text)| Some((line, text.trim().strip_prefix(';')?)))
    {
        let fields = Fields { place: Place { line, column: 1 }, fields: comment.split(':').collect() };
        let kernel = metadata.kernels.last_mut().filter(|_| block == Some(true));
        match (fields.text(0).as_str(), kernel) {
            ("argstart", _) => block = Some(metadata.begin_block(&fields)),
            ("argend", _) => block = None,
            ("#datastart", _) => section = Some(metadata.begin_section(&fields)?),
            ("#dataend", _) => section = None,
            (key, _) if let (Some(ty), Some(start)) = (key.strip_prefix('#'), section) => {
                metadata.add_data(ty, start, &fields)?
            }
            _ if block.is_none() => {}
            ("printf_fmt", _) => metadata.formats.push(read_format(&fields)?),
            ("memory", kernel) if fields.text(1) == "hwlocal" => {
                let total = kernel.map_or(&mut metadata.lds_bytes, |kernel| &mut kernel.lds_bytes);
                *total = total.saturating_add(fields.number(2)?);
            }
            ("memory", _) if fields.text(1) == "64bitabi" => {
                return Err(fields.place.unsupported("Catalyst's 64-bit addressing"));
            }
            ("uniqueid", Some(kernel)) => kernel.function = fields.number(1)?,
            ("cws", Some(kernel)) => {
                kernel.workgroup_size = Some([fields.number(1)?, fields.number(2)?, fields.number(3)?])
            }
            ("value" | "pointer", Some(kernel)) => kernel.arguments.push(read_argument(&fields)?),
            (kind @ ("image" | "sampler" | "counter" | "sema"), _) => {
                return Err(fields.place.unsupported(format!("`{kind}` arguments")));
            }
            _ => {}
        }
    }
    metadata.formats.sort_by_key(|format| format.id);
    metadata.formats.dedup_by(|a, b| a.text == b.text);
    for kernel in &metadata.kernels {
        kernel.place.ensure(!kernel.name.contains('\0'), "the kernel's name holds a zero byte")?;
    }
    let mut by_name: Vec<_> = metadata.kernels.iter().collect();
    by_name.sort_by_key(|kernel| &kernel.name);
    by_name
        .windows(2)
        .try_for_each(|pair| pair[1].place.ensure(pair[0].name != pair[1].name, "two kernels have this name"))?;
    let has_clash = metadata.formats.windows(2).any(|pair| pair[0].id == pair[1].id);
    Place::START.ensure(!has_clash, "two printf formats have one number")?;
    Ok(metadata)
}

/// The size of a scalar, or of an element of a vector such as `v4i32`.
fn element_size(ty: &str) -> Option<u32> {
    match ty.strip_prefix('v').map_or(ty, |vector| vector.trim_start_matches(|c: char| c.is_ascii_digit())) {
        "i1" | "i8" | "u8" | "struct" | "union" => Some(1),
        "i16" | "u16" | "half" => Some(2),
        "i32" | "u32" | "float" | "f32" => Some(4),
        "i64" | "u64" | "double" | "f64" => Some(8),
        _ => None,
    }
}

/// `value:NAME:TYPE:COUNT:BUFFER:OFFSET`, or `pointer` with the same and then
/// `MEMORY:ID:ALIGN:ACCESS:VOLATILE:RESTRICT`.
fn read_argument(fields: &Fields) -> Result<Argument> {
    let (place, ty) = (fields.place, fields.text(2));
    let passing = match (fields.text(0).as_str(), fields.text(6).as_str()) {
        ("value", _) => {
            let element =
                element_size(&ty).ok_or_else(|| place.unsupported(format!("arguments of type {}", quoted(&ty))))?;
            let (count, is_bytes) =
                (fields.number(3)?.min(MAX_VALUE_BYTES + 1), matches!(ty.as_str(), "struct" | "union"));
            let size = element * if is_bytes { count } else { count.next_power_of_two() };
            place.ensure(count > 0 && size <= MAX_VALUE_BYTES, "the argument's size is out of range")?;
            Passing::Value {
                size,
                align: if is_bytes { 8 } else { size.min(128) },
                is_signed: ty.starts_with('i') && count == 1,
            }
        }
        (_, memory @ ("uav" | "g" | "c")) => {
            Passing::Global { is_constant: memory == "c", is_restrict: fields.text(11) == "1" }
        }
        (_, "hl") => Passing::Local { align: fields.number(8)?.clamp(4, 128).next_power_of_two() },
        (_, "hc") => Passing::Constants(fields.number(7)?),
        (_, memory) => return Err(place.unsupported(format!("pointers into {} memory", quoted(memory)))),
    };
    let home = (fields.number(4)?, fields.number(5)?);
    place.ensure(home.1.is_multiple_of(4) && home.1 < 1 << 16, "the argument's offset is out of range")?;
    Ok(Argument { name: fields.fields[1].into(), passing, home })
}

/// `printf_fmt:ID:COUNT:SIZE...:LENGTH:FORMAT;`
fn read_format(fields: &Fields) -> Result<Format> {
    let (id, count) = (fields.number(1)?, fields.number(2)? as usize);
    let size = |index| Ok(fields.number(3 + index)?.min(MAX_VALUE_BYTES).next_multiple_of(4));
    let sizes = (0..count).map(size).collect::<Result<Vec<u32>>>()?;
    let format = fields.fields.get(4 + count..).unwrap_or_default().join("\\72").replace("\\t", "\t");
    let listed: String = sizes.iter().map(|size| format!("{size}:")).collect();
    let text = format!("{id}:{count}:{listed}{}", format.strip_suffix(';').unwrap_or(&format));
    Ok(Format { id, words: sizes.iter().fold(1, |words, size| (words + size / 4).min(1 << 16)), text })
}

impl Metadata {
    /// Returns whether the block is a kernel's.
    fn begin_block(&mut self, fields: &Fields) -> bool {
        let (prefix, lowered) = ("__opencl_", fields.text(1));
        let name =
            lowered.strip_prefix(prefix).and_then(|rest| rest.strip_suffix("_kernel")).filter(|name| !name.is_empty());
        let Some(name) = name else { return false };
        let name = fields.fields[1][prefix.len()..][..name.len()].into();
        self.kernels.push(Kernel {
            place: fields.place,
            name,
            function: 0,
            arguments: Vec::new(),
            workgroup_size: None,
            lds_bytes: 0,
        });
        true
    }

    /// `#DATASTART[:BUFFER]:SIZE`
    fn begin_section(&mut self, fields: &Fields) -> Result<usize> {
        let buffer = (fields.fields.len() > 2).then(|| fields.number(1)).transpose()?;
        let (start, size) = (self.data.len().next_multiple_of(128), fields.number(fields.fields.len() - 1)? as usize);
        fields.place.ensure(start + size <= MAX_DATA_BYTES, "there is more than 16 MiB of constant data")?;
        self.data.resize(start + size.next_multiple_of(16), 0);
        self.sections.insert(buffer, start as u32);
        Ok(start)
    }

    /// `#TYPE:OFFSET:COUNT:NUMBER...`, with the numbers in hexadecimal.
    fn add_data(&mut self, ty: &str, start: usize, fields: &Fields) -> Result<()> {
        let size =
            element_size(ty).ok_or_else(|| fields.place.unsupported(format!("data of type {}", quoted(ty))))? as usize;
        for (offset, text) in (start + fields.number(1)? as usize..).step_by(size).zip(fields.fields.iter().skip(3)) {
            let bits = u64::from_str_radix(text, 16)
                .map_err(|_| fields.place.error(format!("{} is not hexadecimal", quoted(text))))?;
            let bytes = self
                .data
                .get_mut(offset..offset + size)
                .ok_or_else(|| fields.place.error("the data overflows its section"))?;
            bytes.copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        Ok(())
    }
}
