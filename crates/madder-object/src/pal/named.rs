//! The MessagePack note: version 3 with fields by name, and version 2 with a map of `.registers`.

use madder_target::{Target, Wave};
use rmpv::Value;

use super::register::{Home, Register, Spelling};
use super::registers::{self, *};
use super::{ApiStage, Field, HardwareStage, Metadata, MetadataForm, UserData};

/// As a spill threshold: nothing is spilled.
pub(super) const NO_SPILLS: u32 = 0xffff;
const SPILL_KEYS: [&str; 2] = [".vgpr_spill_count", ".sgpr_spill_count"];

#[derive(Default)]
struct Map(Vec<(Value, Value)>);

impl Map {
    fn put(&mut self, key: impl Into<Value>, value: impl Into<Value>) {
        self.0.push((key.into(), value.into()));
    }
}

impl From<Map> for Value {
    fn from(map: Map) -> Self {
        Self::Map(map.0)
    }
}

fn array<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
    Value::Array(items.into_iter().map(T::into).collect())
}

impl Field {
    fn spell(&self, value: u32) -> Value {
        match (self.spelling, self.values.get(value as usize)) {
            (Spelling::Float, _) => f32::from_bits(value).into(),
            (Spelling::Name, Some(&name)) => name.into(),
            _ if self.width == 1 => (value != 0).into(),
            _ => value.into(),
        }
    }

    fn parse(&self, value: &Value) -> Option<u32> {
        match value.as_str() {
            Some(name) => self.values.iter().position(|&known| known == name).map(|index| index as u32),
            None if self.spelling == Spelling::Float => value.as_f64().map(|number| (number as f32).to_bits()),
            None => number(value),
        }
    }
}

fn number(value: &Value) -> Option<u32> {
    value.as_bool().map(u32::from).or(value.as_u64().map(|number| number as u32))
}

fn entries(value: &Value) -> &[(Value, Value)] {
    value.as_map().map_or(&[], Vec::as_slice)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn group_key(register: &Register) -> &'static str {
    if register.stage == Some(HardwareStage::Cs) { ".compute_registers" } else { ".graphics_registers" }
}

impl Metadata {
    /// The note's contents. PAL knows a pipeline by its `hash`.
    pub(super) fn to_message(&self, form: MetadataForm, hash: [u64; 2], target: Target) -> Value {
        let (mut pipeline, mut shaders, mut stages) = (Map::default(), Map::default(), Map::default());
        for (&stage, facts) in &self.stages {
            for &shader in &facts.api_stages {
                let mut entry = Map::default();
                entry.put(".api_shader_hash", array([hash[0], hash[1] ^ shader as u64]));
                entry.put(".hardware_mapping", array([stage.key()]));
                shaders.put(shader.key(), entry);
            }
            stages.put(stage.key(), self.stage_map(stage, form, target));
        }
        pipeline.put(".api", "Vulkan");
        pipeline.put(".type", self.kind());
        pipeline.put(".internal_pipeline_hash", array(hash));
        pipeline.put(".user_data_limit", self.user_data_limit);
        pipeline.put(".spill_threshold", self.spill_threshold.unwrap_or(NO_SPILLS));
        pipeline.put(".shaders", shaders);
        pipeline.put(".hardware_stages", stages);
        self.put_graphics_facts(&mut pipeline);
        let version: [u32; 2] = if form == MetadataForm::Named {
            for key in [".compute_registers", ".graphics_registers"] {
                let group = self.register_group(key, target);
                pipeline.0.extend((!group.0.is_empty()).then(|| (key.into(), group.into())));
            }
            [3, 6]
        } else {
            pipeline.put(
                ".registers",
                Map(self.registers.0.iter().map(|(&key, &value)| (key.into(), value.into())).collect()),
            );
            [2, 6]
        };
        let mut message = Map::default();
        message.put("amdpal.version", array(version));
        message.put("amdpal.pipelines", array([pipeline]));
        message.into()
    }

    /// PAL's name for this combination of stages.
    pub(super) fn kind(&self) -> &'static str {
        let runs = |shader| self.stages.values().any(|facts| facts.api_stages.contains(&shader));
        let has = |stage| self.stages.contains_key(&stage);
        match (has(HardwareStage::Hs), has(HardwareStage::Gs), has(HardwareStage::Vs)) {
            _ if runs(ApiStage::Task) => "TaskMesh",
            _ if runs(ApiStage::Mesh) => "Mesh",
            _ if has(HardwareStage::Cs) => "Cs",
            (false, true, false) => "Ngg",
            (true, true, false) => "NggTess",
            (false, true, true) => "Gs",
            (true, true, true) => "GsTess",
            (true, false, _) => "Tess",
            (false, false, _) => "VsPs",
        }
    }

    /// What PAL wants to know without decoding registers.
    fn put_graphics_facts(&self, pipeline: &mut Map) {
        let registers = &self.registers;
        if self.stages.contains_key(&HardwareStage::Ps) {
            let counts = [spi_ps_in_control::NUM_INTERP, spi_ps_in_control::NUM_PRIM_INTERP];
            pipeline.put(".num_interpolants", registers.get(counts[0]) + registers.get(counts[1]));
            let reads_mask = registers.has(pixel_inputs::SAMPLE_COVERAGE_ENA.at(spi_ps_input_ena::ADDRESS));
            pipeline.put(".ps_sample_mask", reads_mask || registers.has(db_shader_control::MASK_EXPORT_ENABLE));
            let is_dummy =
                registers.word(spi_shader_col_format::ADDRESS) != 0 && registers.word(cb_shader_mask::ADDRESS) == 0;
            pipeline.put(".ps_dummy_export", is_dummy);
        }
        if registers.has(vgt_shader_stages_en::PRIMGEN_EN) {
            let sizes = [vgt_gs_onchip_cntl::ES_VERTS_PER_SUBGRP, vgt_gs_onchip_cntl::GS_PRIMS_PER_SUBGRP];
            pipeline.put(".nggSubgroupSize", registers.get(sizes[0]).max(registers.get(sizes[1])));
        }
        if self.uses_viewports {
            pipeline.put(".uses_viewport_array_index", true);
        }
    }

    fn stage_map(&self, stage: HardwareStage, form: MetadataForm, target: Target) -> Map {
        let (mut map, facts) = (Map::default(), &self.stages[&stage]);
        map.put(if form == MetadataForm::Named { ".entry_point_symbol" } else { ".entry_point" }, stage.symbol());
        map.put(".wavefront_size", self.wave(stage, target).lanes());
        map.put(".vgpr_count", facts.vgprs);
        map.put(".sgpr_count", facts.sgprs);
        map.put(".scratch_memory_size", facts.scratch_bytes);
        map.put(".lds_size", self.lds_bytes(stage, target));
        SPILL_KEYS
            .into_iter()
            .zip(facts.spills)
            .filter(|spills| spills.1 > 0)
            .for_each(|(key, count)| map.put(key, count));
        if let Some(size) = self.workgroup_size().filter(|_| stage == HardwareStage::Cs) {
            map.put(".threadgroup_dimensions", array(size));
        }
        if stage == HardwareStage::Ps {
            use db_shader_control::*;
            let writes_memory = self.registers.has(EXEC_ON_HIER_FAIL) || self.registers.has(EXEC_ON_NOOP);
            map.put(".uses_uavs", writes_memory);
            map.put(".writes_uavs", writes_memory);
            map.put(".writes_depth", self.registers.has(Z_EXPORT_ENABLE));
        }
        if form == MetadataForm::Named {
            let user_data = self.user_data(stage, target);
            map.put(".user_sgprs", user_data.len());
            let padded = user_data.into_iter().chain(std::iter::repeat(UserData::Unused)).take(32);
            map.put(".user_data_reg_map", array(padded.map(UserData::code)));
            stage.registers(target).for_each(|register| self.put_own_fields(&mut map, register, 0, target));
        }
        map
    }

    /// A field that is left out is zero.
    fn put_own_fields(&self, map: &mut Map, register: &Register, index: u32, target: Target) {
        let word = self.registers.word(register.address + index);
        for field in register.fields(index, target).filter(|field| field.home == Home::Register) {
            if field.of(word) != 0 || field.name == "FLOAT_MODE" || field.name == "OUTPRIM_TYPE" {
                map.put(field.named_key(), field.spell(field.of(word)));
            }
        }
    }

    fn register_group(&self, key: &str, target: Target) -> Map {
        let mut group = Map::default();
        let is_set = |address| self.registers.0.contains_key(&address);
        for register in registers::ALL.iter().filter(|register| group_key(register) == key && is_set(register.address))
        {
            let word = self.registers.word(register.address);
            let at_home = |home| register.fields(0, target).filter(move |field| field.home == home);
            at_home(Home::Top).for_each(|field| group.put(field.named_key(), field.spell(field.of(word))));
            let own_fields = |index| {
                let mut map = Map::default();
                self.put_own_fields(&mut map, register, index, target);
                map
            };
            if register.count > 1 {
                let indices = (0..register.count).take_while(|index| is_set(register.address + index));
                group.put(register.named_key(), array(indices.map(own_fields)));
            } else if at_home(Home::Array).next().is_some() {
                group.put(register.named_key(), array(at_home(Home::Array).map(|field| field.of(word))));
            } else if register.stage.is_none() && at_home(Home::Register).next().is_some() {
                group.put(register.named_key(), own_fields(0));
            }
        }
        group
    }

    /// Adds what a note says. Keys that it does not know are skipped, as PAL skips them.
    pub(super) fn add_message(&mut self, message: &Value, target: Target) -> Result<(), String> {
        let pipeline = &message["amdpal.pipelines"][0];
        if !pipeline.is_map() {
            return Err("it has no pipeline".into());
        }
        let is_named = number(&message["amdpal.version"][0]) >= Some(3);
        self.forms.extend(is_named.then_some(MetadataForm::Named));
        self.user_data_limit = number(&pipeline[".user_data_limit"]).unwrap_or(self.user_data_limit);
        self.spill_threshold =
            number(&pipeline[".spill_threshold"]).filter(|&first| first < NO_SPILLS).or(self.spill_threshold);
        self.uses_viewports |= number(&pipeline[".uses_viewport_array_index"]) > Some(0);
        for stage in HardwareStage::ALL {
            let map = &pipeline[".hardware_stages"][stage.key()];
            if map.is_map() {
                self.add_stage_map(stage, map, is_named, target)?;
            }
        }
        for shader in ApiStage::ALL {
            let mapping = items(&pipeline[".shaders"][shader.key()][".hardware_mapping"]);
            for (_, facts) in self.stages.iter_mut().filter(|(stage, _)| mapping.contains(&stage.key().into())) {
                facts.api_stages.push(shader);
            }
        }
        for register in registers::ALL.iter().filter(|register| register.exists_on(target)) {
            if register.stage.is_none_or(|stage| self.stages.contains_key(&stage)) {
                self.add_named_register(register, &pipeline[group_key(register)], target)?;
            }
        }
        let registers = entries(&pipeline[".registers"]);
        self.forms.extend((!is_named || !registers.is_empty()).then_some(MetadataForm::Registers));
        for (key, value) in registers {
            let (address, bits) =
                number(key).zip(number(value)).ok_or_else(|| format!("`.registers` has {key}: {value}"))?;
            self.registers.add(address, bits);
        }
        Ok(())
    }

    fn add_field(&mut self, field: Field, value: &Value) -> Result<(), String> {
        if !value.is_nil() {
            self.registers.set(field, field.parse(value).ok_or_else(|| format!("{} cannot be {value}", field.name))?);
        }
        Ok(())
    }

    fn add_named_register(&mut self, register: &Register, group: &Value, target: Target) -> Result<(), String> {
        let own = &group[register.named_key().as_str()];
        let maps = if register.count > 1 { items(own) } else { std::slice::from_ref(own) };
        for (index, map) in (0..register.count).zip(maps) {
            if !map.is_nil() {
                self.registers.add(register.address + index, 0);
            }
            for (position, field) in register.fields(index, target).enumerate() {
                match field.home {
                    Home::Driver => {}
                    Home::Register => self.add_field(field, &map[field.named_key().as_str()])?,
                    Home::Top => self.add_field(field, &group[field.named_key().as_str()])?,
                    Home::Array => self.add_field(field, &map[position])?,
                }
            }
        }
        Ok(())
    }

    fn add_stage_map(
        &mut self,
        stage: HardwareStage,
        map: &Value,
        is_named: bool,
        target: Target,
    ) -> Result<(), String> {
        let count = |key: &str| number(&map[key]).unwrap_or(0);
        let facts = self.stages.entry(stage).or_default();
        let symbol = map[".entry_point_symbol"].as_str().or(map[".entry_point"].as_str());
        facts.symbol = symbol.filter(|&symbol| symbol != stage.symbol()).map(String::from);
        facts.vgprs = facts.vgprs.max(count(".vgpr_count"));
        facts.sgprs = facts.sgprs.max(count(".sgpr_count"));
        facts.scratch_bytes = facts.scratch_bytes.max(count(".scratch_memory_size"));
        facts.spills = SPILL_KEYS.map(count);
        if count(".wavefront_size") == Wave::W32.lanes() {
            self.set_wave32(stage);
        }
        if !is_named {
            return Ok(());
        }
        self.complete_stage(stage, count(".user_sgprs"), target);
        self.set_lds_bytes(stage, count(".lds_size"), target);
        self.map_user_data(stage, items(&map[".user_data_reg_map"]).iter().map_while(number), target);
        if stage == HardwareStage::Cs {
            self.set_workgroup_size(items(&map[".threadgroup_dimensions"]).iter().map_while(number));
        }
        let fields = stage.registers(target).flat_map(|register| register.fields(0, target));
        fields
            .filter(|field| field.home == Home::Register)
            .try_for_each(|field| self.add_field(field, &map[field.named_key().as_str()]))
    }
}
