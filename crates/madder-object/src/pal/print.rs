//! The metadata as text, with the names of registers and fields.

use madder_target::Target;

use super::register::Spelling;
use super::{Field, HardwareStage, Metadata, MetadataForm, UserData, registers};

impl Metadata {
    /// One line for the pipeline, one for each stage, and one for each register.
    pub fn describe(&self, target: Target) -> Vec<String> {
        let form = |form: &MetadataForm| match form {
            MetadataForm::Named => "named fields",
            MetadataForm::Registers => "a map of registers",
            MetadataForm::Pairs => "key and value pairs",
        };
        let forms: Vec<_> = self.forms.iter().map(form).collect();
        let spills = self.spill_threshold.map_or(String::new(), |first| format!(", spilled from {first} on"));
        let (kind, limit) = (self.kind(), self.user_data_limit);
        let mut lines = vec![format!("{kind} pipeline, in {}; {limit} user data entries{spills}", forms.join(" and "))];
        for (&stage, facts) in &self.stages {
            let shaders: Vec<_> = facts.api_stages.iter().map(|shader| &shader.key()[1..]).collect();
            let runs = if shaders.is_empty() { String::new() } else { format!(" ({})", shaders.join(", ")) };
            let name = facts.symbol.clone().unwrap_or_else(|| stage.symbol());
            lines.push(format!("{}{runs}: wave{}", name.escape_debug(), self.wave(stage, target).lanes()));
        }
        lines.extend(self.registers.0.iter().map(|(&address, &word)| describe_register(address, word, target)));
        lines
    }
}

fn describe_field(field: Field, word: u32) -> Option<String> {
    let (name, value) = (field.name, field.of(word));
    match field.values.get(value as usize) {
        Some(meaning) if value != 0 || name == "OUTPRIM_TYPE" => Some(format!("{name}={meaning}")),
        _ if value == 0 => None,
        _ if field.spelling == Spelling::Float => Some(format!("{name}={}", f32::from_bits(value))),
        _ if field.width == 1 => Some(name.into()),
        _ => Some(format!("{name}={value}")),
    }
}

fn describe_register(address: u32, word: u32, target: Target) -> String {
    let is_here = |first: u32, count: u32| address.wrapping_sub(first) < count;
    let register = registers::ALL.iter().find(|known| known.exists_on(target) && is_here(known.address, known.count));
    let stage = HardwareStage::ALL.into_iter().find(|stage| stage.user_data_registers(target).contains(&address));
    let (name, meaning) = match (register, stage) {
        (Some(register), _) => {
            let fields = || register.fields(address - register.address, target);
            let unknown = fields().fold(word, |rest, field| rest & !field.mask());
            let mut parts: Vec<_> = fields().filter_map(|field| describe_field(field, word)).collect();
            parts.extend((unknown != 0).then(|| format!("{unknown:#x}")));
            (register.name(address - register.address), parts.join(" "))
        }
        (None, Some(stage)) => {
            let index = address - stage.user_data_registers(target).start;
            let name = match stage {
                HardwareStage::Cs => format!("COMPUTE_USER_DATA_{index}"),
                _ => format!("SPI_SHADER_USER_DATA_{}_{index}", stage.key()[1..].to_ascii_uppercase()),
            };
            let meaning = match UserData::from_code(word) {
                UserData::Entry(entry) => format!("entry {entry}"),
                UserData::Other(_) => String::new(),
                special => format!("{special:?}"),
            };
            (name, meaning)
        }
        (None, None) => (format!("{address:#x}"), String::new()),
    };
    format!("{name:31} {word:#010x}  {meaning}").trim_end().into()
}
