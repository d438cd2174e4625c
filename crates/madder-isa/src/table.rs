//! The opcode enum and its tables, which `build.rs` expands from `opcodes.txt`.

use madder_target::{InstructionSet, Target};

use crate::layout::{Layout, layouts};
use crate::shape::Shape;
use crate::{Class, Encoding, Format, Latency, Memory, OpInfo, OperandInfo, OperandType, Props};

include!(concat!(env!("OUT_DIR"), "/opcodes.rs"));

/// An opcode's number in one encoding.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Code(pub Encoding, pub u16);

/// The numbers of one opcode in one instruction set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Codes {
    /// The encoding that takes every form of the instruction.
    pub full: Option<Code>,
    /// VOP1, VOP2 or VOPC.
    pub short: Option<Code>,
    pub dual_x: Option<u8>,
    pub dual_y: Option<u8>,
}

impl Codes {
    const NONE: Self = Self { full: None, short: None, dual_x: None, dual_y: None };

    #[inline]
    pub(crate) fn number(self, encoding: Encoding) -> Option<u16> {
        match encoding {
            Encoding::DualX => self.dual_x.map(u16::from),
            Encoding::DualY => self.dual_y.map(u16::from),
            _ => if encoding.is_short_valu() { self.short } else { self.full }
                .and_then(|Code(has, number)| (has == encoding).then_some(number)),
        }
    }
}

/// One column of the table.
pub(crate) struct Column {
    /// Indexed by opcode.
    codes: &'static [Codes; Opcode::COUNT],
    /// Indexed by encoding, then by number.
    opcodes: [&'static [Option<Opcode>]; Encoding::COUNT],
    layouts: [Option<&'static Layout>; Encoding::COUNT],
}

impl Column {
    const fn new(
        set: InstructionSet,
        codes: &'static [Codes; Opcode::COUNT],
        mut by_number: &[(Encoding, &'static [Option<Opcode>])],
    ) -> Self {
        let mut column = Self { codes, opcodes: [&[]; _], layouts: [None; _] };
        while let [(encoding, opcodes), rest @ ..] = by_number {
            column.opcodes[*encoding as usize] = opcodes;
            by_number = rest;
        }
        let mut layouts = layouts(set);
        while let [layout, rest @ ..] = layouts {
            column.layouts[layout.encoding as usize] = Some(layout);
            layouts = rest;
        }
        column
    }

    #[inline]
    pub(crate) fn of(target: Target) -> Option<&'static Self> {
        column(target.instruction_set())
    }

    #[inline]
    pub(crate) fn opcode(&self, encoding: Encoding, number: u32) -> Option<Opcode> {
        *self.opcodes[encoding as usize].get(number as usize)?
    }

    #[inline]
    pub(crate) fn layout(&self, encoding: Encoding) -> Option<&'static Layout> {
        self.layouts[encoding as usize]
    }
}

/// Whether instructions can be encoded and decoded for this target.
pub fn has_tables(target: Target) -> bool {
    Column::of(target).is_some()
}

impl Opcode {
    /// The opcode's row in the table.
    #[inline]
    pub const fn info(self) -> &'static OpInfo {
        &INFO[self as usize]
    }

    /// The mnemonic, such as `v_add_f32`.
    pub fn name(self) -> &'static str {
        self.info().name
    }

    /// The opcode with this mnemonic.
    pub fn from_name(name: &str) -> Option<Self> {
        INFO.binary_search_by(|info| info.name.cmp(name)).ok().map(|index| Self::ALL[index])
    }

    /// Whether the target has this opcode.
    #[inline]
    pub fn exists_on(self, target: Target) -> bool {
        let codes = self.codes(target);
        codes.full.is_some() || codes.short.is_some() || codes.dual_x.is_some()
    }

    #[inline]
    pub(crate) fn codes(self, target: Target) -> Codes {
        Column::of(target).map_or(Codes::NONE, |column| column.codes[self as usize])
    }
}

impl std::fmt::Display for Opcode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

impl std::fmt::Debug for Opcode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}
