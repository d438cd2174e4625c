//! Registers, their fields, and where the named form of the metadata keeps each.

use std::collections::BTreeMap;

use madder_target::Target;

use super::HardwareStage;

/// Where the named form keeps a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Home {
    /// Nowhere: the driver works it out.
    Driver,
    /// Under the register's key; in a stage's register, under the stage.
    Register,
    /// Directly among the graphics or compute registers.
    Top,
    /// In an array under the register's key.
    Array,
}

/// How the named form writes a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spelling {
    /// A boolean if it has one bit.
    Number,
    Float,
    /// By the name of its value.
    Name,
}

/// A run of bits in a register.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub(super) name: &'static str,
    pub(super) address: u32,
    shift: u32,
    pub(super) width: u32,
    generations: [u32; 2],
    pub(super) home: Home,
    /// Empty if it is the name in lower case.
    key: &'static str,
    pub(super) spelling: Spelling,
    /// What its values are called.
    pub(super) values: &'static [&'static str],
}

impl Field {
    pub(super) const fn new(name: &'static str, address: u32, shift: u32, width: u32) -> Self {
        let (home, spelling) = (Home::Register, Spelling::Number);
        Self { name, address, shift, width, generations: [0, u32::MAX], home, key: "", spelling, values: &[] }
    }

    pub(super) const fn since(self, generation: u32) -> Self {
        Self { generations: [generation, self.generations[1]], ..self }
    }

    pub(super) const fn until(self, generation: u32) -> Self {
        Self { generations: [self.generations[0], generation], ..self }
    }

    /// For the place that a field has on GFX9 alone.
    pub(super) const fn on_gfx9(self, name: &'static str) -> Self {
        Self { name, generations: [9, 9], ..self }
    }

    pub(super) const fn key(self, key: &'static str) -> Self {
        Self { key, ..self }
    }

    pub(super) const fn top(self, key: &'static str) -> Self {
        Self { key, home: Home::Top, ..self }
    }

    pub(super) const fn item(self) -> Self {
        Self { home: Home::Array, ..self }
    }

    pub(super) const fn unnamed(self) -> Self {
        Self { home: Home::Driver, ..self }
    }

    pub(super) const fn float(self) -> Self {
        Self { spelling: Spelling::Float, ..self }
    }

    pub(super) const fn values(self, values: &'static [&'static str]) -> Self {
        Self { values, ..self }
    }

    pub(super) const fn spelled(self, values: &'static [&'static str]) -> Self {
        Self { values, spelling: Spelling::Name, ..self }
    }

    /// The same field in a later register of an array.
    pub const fn at(self, index: u32) -> Self {
        Self { address: self.address + index, ..self }
    }

    pub(super) const fn in_register(self, address: u32) -> Self {
        Self { address, ..self }
    }

    pub(super) fn exists_on(&self, target: Target) -> bool {
        (self.generations[0]..=self.generations[1]).contains(&target.generation())
    }

    pub(super) fn named_key(&self) -> String {
        if self.key.is_empty() { [".", self.name].concat().to_ascii_lowercase() } else { self.key.into() }
    }

    pub(super) const fn mask(&self) -> u32 {
        u32::MAX >> (32 - self.width) << self.shift
    }

    pub(super) const fn of(&self, word: u32) -> u32 {
        (word & self.mask()) >> self.shift
    }
}

/// A register, or an array of them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Register {
    name: &'static str,
    pub address: u32,
    pub count: u32,
    pub stage: Option<HardwareStage>,
    generations: [u32; 2],
    /// Empty if it is the name.
    key: &'static str,
    /// The fields that it shares with other registers, and its own.
    fields: [&'static [Field]; 2],
}

impl Register {
    pub const fn new(name: &'static str, address: u32, fields: &'static [Field]) -> Self {
        Self { name, address, count: 1, stage: None, generations: [0, u32::MAX], key: "", fields: [&[], fields] }
    }

    pub const fn times(self, count: u32) -> Self {
        Self { count, ..self }
    }

    pub const fn key(self, key: &'static str) -> Self {
        Self { key, ..self }
    }

    pub const fn on(self, first: u32, last: u32) -> Self {
        Self { generations: [first, last], ..self }
    }

    pub const fn of(self, stage: HardwareStage) -> Self {
        Self { stage: Some(stage), ..self }
    }

    pub const fn with(self, shared: &'static [Field]) -> Self {
        Self { fields: [shared, self.fields[1]], ..self }
    }

    pub fn exists_on(&self, target: Target) -> bool {
        (self.generations[0]..=self.generations[1]).contains(&target.generation())
    }

    pub fn name(&self, index: u32) -> String {
        let name = self.name.trim_end_matches("_gfx11").to_ascii_uppercase();
        if self.count > 1 { format!("{name}_{index}") } else { name }
    }

    pub fn named_key(&self) -> String {
        if self.key.is_empty() { [".", self.name].concat() } else { self.key.into() }
    }

    /// The fields of register `index` of the array.
    pub fn fields(&self, index: u32, target: Target) -> impl Iterator<Item = Field> + use<> {
        let (address, all) = (self.address + index, self.fields.into_iter().flatten());
        all.filter(move |field| field.exists_on(target)).map(move |field| field.in_register(address))
    }
}

/// The values of registers, by their address in dwords. GFX12 moved some, but metadata keeps the older addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registers(pub BTreeMap<u32, u32>);

impl Registers {
    /// A whole register; zero if it is not set.
    pub fn word(&self, address: u32) -> u32 {
        self.0.get(&address).copied().unwrap_or(0)
    }

    /// The value of a field.
    pub fn get(&self, field: Field) -> u32 {
        field.of(self.word(field.address))
    }

    /// Whether a field is not zero.
    pub fn has(&self, field: Field) -> bool {
        self.get(field) != 0
    }

    /// Gives a field the low bits of `value`.
    pub fn set(&mut self, field: Field, value: impl Into<u32>) {
        let word = self.0.entry(field.address).or_default();
        *word = *word & !field.mask() | value.into() << field.shift & field.mask();
    }

    /// Sets bits of a register, which is how several notes add up.
    pub fn add(&mut self, address: u32, bits: u32) {
        *self.0.entry(address).or_default() |= bits;
    }
}
