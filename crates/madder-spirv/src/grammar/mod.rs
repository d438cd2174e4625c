//! SPIR-V's instructions and enumerations, as static tables.
//!
//! An instruction and an enumerant are both an [`Entry`] of some [`Kind`]. The tables hold offsets and no pointers, so
//! they cost nothing at start-up.

macro_rules! constants {
    ($module:ident $kind:literal: $($name:ident = $value:literal,)*) => {
        #[doc = concat!("The values of [`Kind::", $kind, "`](super::Kind::", $kind, "), spelled as in the specification.")]
        #[allow(non_upper_case_globals)]
        pub mod $module {
            $(pub const $name: u32 = $value;)*
        }
    };
}

#[rustfmt::skip]
mod constants;
mod pattern;
#[rustfmt::skip]
mod tables;

pub use constants::*;
pub use pattern::Pattern;
pub use tables::Kind;
use tables::{BY_NAME, CAPABILITIES, ENTRIES, KINDS, OPERANDS, TEXT};

/// Whether a value is one of the constants of a module of the grammar: `among!(opcode, op: Load Store)`.
#[macro_export]
macro_rules! among {
    ($value:expr, $module:ident: $($name:ident)+) => { matches!($value, $($module::$name)|+) };
}

/// Whether an opcode ends a block.
#[inline]
pub fn is_terminator(opcode: u32) -> bool {
    matches!(opcode, op::Branch..=op::Unreachable)
        || among!(opcode, op: TerminateInvocation IgnoreIntersectionKHR TerminateRayKHR EmitMeshTasksEXT AbortKHR)
}

/// How the words of an operand are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    /// A set of instructions.
    Instructions,
    /// A mask of enumerants.
    BitEnum,
    /// One enumerant.
    ValueEnum,
    /// An id.
    Id,
    /// A number or a string.
    Literal,
    /// A pair of other operands.
    Composite,
}

/// How often an operand appears.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    /// Once.
    One,
    /// Once or not at all.
    Optional,
    /// Any number of times.
    Many,
}

/// One operand of an instruction, or one parameter of an enumerant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// What it is.
    pub kind: Kind,
    /// How often it appears.
    pub quantifier: Quantifier,
}

const fn one(kind: Kind) -> Operand {
    Operand { kind, quantifier: Quantifier::One }
}

const fn optional(kind: Kind) -> Operand {
    Operand { kind, quantifier: Quantifier::Optional }
}

const fn many(kind: Kind) -> Operand {
    Operand { kind, quantifier: Quantifier::Many }
}

/// A run in a table: its start above its 8-bit length.
#[derive(Clone, Copy, Debug)]
struct Span(u32);

impl Span {
    const fn range(self) -> std::ops::Range<usize> {
        let start = (self.0 >> 8) as usize;
        start..start + (self.0 & 0xff) as usize
    }
}

/// An instruction or an enumerant.
#[derive(Debug)]
pub struct Entry {
    value: u32,
    name: Span,
    operands: Span,
    capabilities: Span,
    extensions: Span,
    version: u8,
}

const fn e(value: u32, name: u32, operands: u32, capabilities: u32, extensions: u32, version: u8) -> Entry {
    let (capabilities, extensions) = (Span(capabilities), Span(extensions));
    Entry { value, name: Span(name), operands: Span(operands), capabilities, extensions, version }
}

impl Entry {
    /// The opcode or the enumerant's value.
    pub fn value(&self) -> u32 {
        self.value
    }

    /// Its name, without the `Op` of an opcode.
    pub fn name(&self) -> &'static str {
        &TEXT[self.name.range()]
    }

    /// The operands that follow it.
    pub fn operands(&self) -> &'static [Operand] {
        &OPERANDS[self.operands.range()]
    }

    /// The capabilities of which one must be declared; for a capability, those that it implies.
    pub fn capabilities(&self) -> &'static [u16] {
        &CAPABILITIES[self.capabilities.range()]
    }

    /// The extensions that bring it.
    pub fn extensions(&self) -> impl Iterator<Item = &'static str> + use<> {
        TEXT[self.extensions.range()].split_ascii_whitespace()
    }

    /// The minor version from which it is part of the core, if it is.
    pub fn core_since(&self) -> Option<u8> {
        (self.version != u8::MAX).then_some(self.version)
    }
}

struct KindRow {
    name: Span,
    category: Category,
    first: u16,
    end: u16,
}

const fn k(name: u32, category: Category, first: u16, end: u16) -> KindRow {
    KindRow { name: Span(name), category, first, end }
}

impl Kind {
    fn rows(self) -> std::ops::Range<usize> {
        let row = &KINDS[self as usize];
        row.first.into()..row.end.into()
    }

    /// Its name in the specification.
    pub fn name(self) -> &'static str {
        &TEXT[KINDS[self as usize].name.range()]
    }

    /// How its words are read.
    pub fn category(self) -> Category {
        KINDS[self as usize].category
    }

    /// Its entries in order of value. Aliases follow the main name.
    pub fn entries(self) -> &'static [Entry] {
        &ENTRIES[self.rows()]
    }

    /// The entry with this value.
    pub fn entry(self, value: u32) -> Option<&'static Entry> {
        let entries = self.entries();
        entries.get(entries.partition_point(|e| e.value < value)).filter(|e| e.value == value)
    }

    /// The entry with this name or alias.
    pub fn named(self, name: &str) -> Option<&'static Entry> {
        let rows = &BY_NAME[self.rows()];
        let found = rows.binary_search_by(|&row| ENTRIES[usize::from(row)].name().cmp(name)).ok()?;
        Some(&ENTRIES[usize::from(rows[found])])
    }

    /// The name of a value, or its number if it has none.
    pub fn show(self, value: u32) -> String {
        self.entry(value).map_or_else(|| value.to_string(), |e| e.name().to_owned())
    }

    /// The extended instruction set that `OpExtInstImport` knows by this name.
    pub fn of_import(name: &str) -> Option<Kind> {
        Some(match name {
            "GLSL.std.450" => Kind::Glsl,
            "OpenCL.std" => Kind::Opencl,
            "OpenCL.DebugInfo.100" => Kind::OpenclDebugInfo,
            _ if name.starts_with("NonSemantic.Shader.DebugInfo.") => Kind::ShaderDebugInfo,
            "NonSemantic.DebugPrintf" => Kind::DebugPrintf,
            "SPV_AMD_gcn_shader" => Kind::AmdGcnShader,
            "SPV_AMD_shader_ballot" => Kind::AmdShaderBallot,
            "SPV_AMD_shader_trinary_minmax" => Kind::AmdTrinaryMinmax,
            _ => return None,
        })
    }
}

/// What a reader needs to know of an opcode before it looks at the operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// The fewest words that an instruction can have, the first included. Zero for an unknown opcode.
    pub min_words: u8,
    /// Which word holds the result id: 1, 2 if a result type comes first, or 0 for none.
    pub result_word: u8,
    /// A bit for each word that is an id operand. The top bit stands for all later words too.
    id_words: u16,
}

impl Shape {
    const UNKNOWN: Shape = Shape { min_words: 0, result_word: 0, id_words: 0 };

    const fn of_entry(entry: &Entry) -> Shape {
        let mut shape = Shape { min_words: 1, result_word: 0, id_words: 0 };
        let (mut operands, mut word) = (entry.operands.range(), 1);
        while operands.start < operands.end {
            let operand = OPERANDS[operands.start];
            match (operand.kind, operand.quantifier) {
                (Kind::IdResult, _) => shape.result_word = word,
                (Kind::IdRef, Quantifier::Many) => shape.id_words |= u16::MAX << word,
                (Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics, _) => shape.id_words |= 1 << word,
                (Kind::ImageOperands, _) => shape.id_words |= u16::MAX << word << 1,
                _ => {}
            }
            shape.min_words += matches!(operand.quantifier, Quantifier::One) as u8;
            word += (word < 15) as u8;
            operands.start += 1;
        }
        shape
    }

    /// Whether this word is an id operand. Ids after a string, in pairs or in a memory access are not counted.
    #[inline]
    pub fn is_id(self, word: usize) -> bool {
        self.id_words >> word.min(15) & 1 != 0
    }

    /// The shape of an opcode.
    #[inline]
    pub fn of(opcode: u32) -> Shape {
        static CORE: [Shape; 512] = {
            let (mut shapes, mut row) = ([Shape::UNKNOWN; 512], 0);
            while (ENTRIES[row].value as usize) < shapes.len() {
                shapes[ENTRIES[row].value as usize] = Shape::of_entry(&ENTRIES[row]);
                row += 1;
            }
            shapes
        };
        match CORE.get(opcode as usize) {
            Some(&shape) => shape,
            None => Kind::Opcode.entry(opcode).map_or(Shape::UNKNOWN, Shape::of_entry),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_found_by_value_name_and_alias() {
        let dot = Kind::Opcode.named("SDotKHR").unwrap();
        assert_eq!(Kind::Opcode.entry(dot.value()).unwrap().name(), "SDot");
        assert_eq!(dot.core_since(), Some(6));
        assert_eq!(dot.extensions().collect::<Vec<_>>(), ["SPV_KHR_integer_dot_product"]);
        assert_eq!(Kind::Capability.show(dot.capabilities()[0].into()), "DotProduct");
        for entry in Kind::Decoration.entries() {
            assert_eq!(Kind::Decoration.named(entry.name()).unwrap().value(), entry.value());
        }
    }

    #[test]
    fn shapes_follow_the_operands() {
        assert_eq!(Shape::of(op::Load), Shape { min_words: 4, result_word: 2, id_words: 0b1000 });
        assert_eq!(Shape::of(op::Label), Shape { min_words: 2, result_word: 1, id_words: 0 });
        assert_eq!(Shape::of(op::SDot), Shape { min_words: 5, result_word: 2, id_words: 0b11000 });
        assert_eq!(Shape::of(9), Shape::UNKNOWN);
    }
}
