//! Where each field sits in each encoding. The encoder, the decoder and the table generator all read these.

use madder_target::InstructionSet;

use crate::Flags;

/// An arrangement of bits. A [`crate::Format`] has one, except that VALU opcodes have up to four.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Encoding {
    Sop1,
    Sopc,
    Sopp,
    Sopk,
    Sop2,
    Smem,
    Vop1,
    Vopc,
    Vop2,
    Vop3p,
    Vop3,
    /// VOP3 with a scalar second result in place of `abs` and `opsel`.
    Vop3Sd,
    /// The first operation of a VOPD pair.
    DualX,
    /// The second operation of a VOPD pair.
    DualY,
    Vinterp,
    LdsDir,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
    Mtbuf,
    Mimg,
    Exp,
}

impl Encoding {
    pub(crate) const COUNT: usize = Self::Exp as usize + 1;

    /// Whether this is a 32-bit VALU encoding.
    #[inline]
    pub const fn is_short_valu(self) -> bool {
        matches!(self, Self::Vop1 | Self::Vop2 | Self::Vopc)
    }

    /// Whether this is half of a VOPD pair.
    #[inline]
    pub const fn is_dual(self) -> bool {
        matches!(self, Self::DualX | Self::DualY)
    }
}

/// A value that an encoding may hold, whole or in pieces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Field {
    Op,
    Def0,
    Def1,
    Source0,
    Source1,
    Source2,
    Source3,
    Imm,
    /// The bits of [`Flags`].
    Flags,
    Neg,
    /// `abs`, or `neg_hi` in packed arithmetic.
    Abs,
    Opsel,
    OpselHi,
    Omod,
    /// Which channels an image access or an export has, or whether a scratch access has a VGPR address.
    Enable,
    /// An image's shape or a buffer's format.
    Shape,
    /// The number of dwords of further image addresses.
    Nsa,
}

impl Field {
    /// The fields of the defs.
    pub const DEFS: [Self; 2] = [Self::Def0, Self::Def1];
    /// The fields of the sources.
    pub const SOURCES: [Self; 4] = [Self::Source0, Self::Source1, Self::Source2, Self::Source3];
}

/// A value for every field.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fields([u32; Field::Nsa as usize + 1]);

impl std::ops::Index<Field> for Fields {
    type Output = u32;

    #[inline]
    fn index(&self, field: Field) -> &u32 {
        &self.0[field as usize]
    }
}

impl std::ops::IndexMut<Field> for Fields {
    #[inline]
    fn index_mut(&mut self, field: Field) -> &mut u32 {
        &mut self.0[field as usize]
    }
}

/// Some bits of a field: those in `mask` after a right shift by `shift`, placed at bit `at` of the instruction.
#[derive(Clone, Copy, Debug)]
struct Piece {
    field: Field,
    at: u8,
    shift: u8,
    mask: u32,
}

const fn part(field: Field, at: u8, width: u32, shift: u8) -> Piece {
    Piece { field, at, shift, mask: (1 << width) - 1 }
}

const fn bits(field: Field, at: u8, width: u32) -> Piece {
    part(field, at, width, 0)
}

const fn flag(flag: Flags, at: u8) -> Piece {
    part(Field::Flags, at, 1, flag.bits().trailing_zeros() as u8)
}

/// One encoding on one generation.
#[derive(Debug)]
pub struct Layout {
    /// Which encoding this is.
    pub encoding: Encoding,
    /// The size without literal, DPP or further image addresses.
    pub bytes: u8,
    /// The bits of the first dword that identify the encoding, and their value.
    mask: u32,
    pattern: u32,
    pieces: &'static [Piece],
    /// For each field, the bits of its value that have a place.
    capacity: Fields,
}

const fn layout(encoding: Encoding, bytes: u8, mask: u32, pattern: u32, pieces: &'static [Piece]) -> Layout {
    let mut capacity = Fields([0; _]);
    let mut rest = pieces;
    while let [piece, others @ ..] = rest {
        capacity.0[piece.field as usize] |= piece.mask << piece.shift;
        rest = others;
    }
    Layout { encoding, bytes, mask, pattern, pieces, capacity }
}

impl Layout {
    /// The bits of a field's value that the encoding keeps; zero if it lacks the field.
    #[inline]
    pub fn capacity(&self, field: Field) -> u32 {
        self.capacity[field]
    }

    /// Whether an instruction that starts with this dword has the bits that identify the encoding.
    #[inline]
    pub const fn matches(&self, first_dword: u32) -> bool {
        first_dword & self.mask == self.pattern
    }

    /// The instruction with these fields. Bits that have no place are dropped.
    #[inline]
    pub fn pack(&self, fields: &Fields) -> u128 {
        self.pieces.iter().fold(self.pattern.into(), |word, piece| {
            word | u128::from(fields[piece.field] >> piece.shift & piece.mask) << piece.at
        })
    }

    #[inline]
    pub(crate) fn unpack(&self, word: u128) -> Fields {
        let mut fields = Fields::default();
        for piece in self.pieces {
            fields[piece.field] |= ((word >> piece.at) as u32 & piece.mask) << piece.shift;
        }
        fields
    }
}

/// The encodings of an instruction set, in the order in which a decoder must try them.
pub const fn layouts(set: InstructionSet) -> &'static [Layout] {
    match set {
        InstructionSet::Gfx11 | InstructionSet::Gfx11_5 => &gfx11::LAYOUTS,
        _ => &[],
    }
}

/// From chapter 15 of AMD's RDNA 3 manual, which misplaces the cache bits of SMEM; those follow LLVM.
#[rustfmt::skip]
mod gfx11 {
    use super::{Encoding as E, Field::*, Layout, Piece, bits, flag, layout, part};
    use crate::Flags as F;

    const FLAT: &[Piece] = &[
        bits(Imm, 0, 13), flag(F::DLC, 13), flag(F::GLC, 14), flag(F::SLC, 15), bits(Op, 18, 7),
        bits(Source0, 32, 8), bits(Source2, 40, 8), bits(Source1, 48, 7), bits(Enable, 55, 1), bits(Def0, 56, 8),
    ];

    pub(super) const LAYOUTS: [Layout; 24] = [
        layout(E::Sop1, 4, 0xff80_0000, 0xbe80_0000, &[
            bits(Source0, 0, 8), bits(Imm, 0, 8), bits(Op, 8, 8), bits(Def0, 16, 7),
        ]),
        layout(E::Sopc, 4, 0xff80_0000, 0xbf00_0000, &[bits(Source0, 0, 8), bits(Source1, 8, 8), bits(Op, 16, 7)]),
        layout(E::Sopp, 4, 0xff80_0000, 0xbf80_0000, &[bits(Imm, 0, 16), bits(Op, 16, 7)]),
        layout(E::Sopk, 4, 0xf000_0000, 0xb000_0000, &[
            bits(Imm, 0, 16), bits(Def0, 16, 7), bits(Source0, 16, 7), bits(Op, 23, 5),
        ]),
        layout(E::Sop2, 4, 0xc000_0000, 0x8000_0000, &[
            bits(Source0, 0, 8), bits(Source1, 8, 8), bits(Def0, 16, 7), bits(Op, 23, 7),
        ]),
        layout(E::Smem, 8, 0xfc00_0000, 0xf400_0000, &[
            part(Source0, 0, 6, 1), bits(Def0, 6, 7), flag(F::DLC, 13), flag(F::GLC, 14), bits(Op, 18, 8),
            bits(Imm, 32, 21), bits(Source1, 57, 7),
        ]),
        layout(E::Vop1, 4, 0xfe00_0000, 0x7e00_0000, &[bits(Source0, 0, 9), bits(Op, 9, 8), bits(Def0, 17, 8)]),
        layout(E::Vopc, 4, 0xfe00_0000, 0x7c00_0000, &[bits(Source0, 0, 9), bits(Source1, 9, 8), bits(Op, 17, 8)]),
        layout(E::Vop2, 4, 0x8000_0000, 0, &[
            bits(Source0, 0, 9), bits(Source1, 9, 8), bits(Def0, 17, 8), bits(Op, 25, 6),
        ]),
        layout(E::Vop3p, 8, 0xff00_0000, 0xcc00_0000, &[
            bits(Def0, 0, 8), bits(Abs, 8, 3), bits(Opsel, 11, 3), part(OpselHi, 14, 1, 2), flag(F::CLAMP, 15),
            bits(Op, 16, 7), bits(Source0, 32, 9), bits(Source1, 41, 9), bits(Source2, 50, 9), bits(OpselHi, 59, 2),
            bits(Neg, 61, 3),
        ]),
        layout(E::Vop3, 8, 0xfc00_0000, 0xd400_0000, &[
            bits(Def0, 0, 8), bits(Abs, 8, 3), bits(Opsel, 11, 4), flag(F::CLAMP, 15), bits(Op, 16, 10),
            bits(Source0, 32, 9), bits(Source1, 41, 9), bits(Source2, 50, 9), bits(Omod, 59, 2), bits(Neg, 61, 3),
        ]),
        layout(E::Vop3Sd, 8, 0xfc00_0000, 0xd400_0000, &[
            bits(Def0, 0, 8), bits(Def1, 8, 7), flag(F::CLAMP, 15), bits(Op, 16, 10),
            bits(Source0, 32, 9), bits(Source1, 41, 9), bits(Source2, 50, 9), bits(Omod, 59, 2), bits(Neg, 61, 3),
        ]),
        layout(E::DualX, 8, 0xfc00_0000, 0xc800_0000, &[
            bits(Source0, 0, 9), bits(Source1, 9, 8), bits(Op, 22, 4), bits(Def0, 56, 8),
        ]),
        layout(E::DualY, 8, 0xfc00_0000, 0xc800_0000, &[
            bits(Op, 17, 5), bits(Source0, 32, 9), bits(Source1, 41, 8), part(Def0, 49, 7, 1),
        ]),
        layout(E::Vinterp, 8, 0xff00_0000, 0xcd00_0000, &[
            bits(Def0, 0, 8), bits(Imm, 8, 3), bits(Opsel, 11, 4), flag(F::CLAMP, 15), bits(Op, 16, 7),
            bits(Source0, 32, 9), bits(Source1, 41, 9), bits(Source2, 50, 9), bits(Neg, 61, 3),
        ]),
        layout(E::LdsDir, 4, 0xff00_0000, 0xce00_0000, &[bits(Def0, 0, 8), bits(Imm, 8, 12), bits(Op, 20, 2)]),
        layout(E::Ds, 8, 0xfc00_0000, 0xd800_0000, &[
            bits(Imm, 0, 16), flag(F::GDS, 17), bits(Op, 18, 8),
            bits(Source0, 32, 8), bits(Source1, 40, 8), bits(Source2, 48, 8), bits(Def0, 56, 8),
        ]),
        layout(E::Flat, 8, 0xfc03_0000, 0xdc00_0000, FLAT),
        layout(E::Global, 8, 0xfc03_0000, 0xdc02_0000, FLAT),
        layout(E::Scratch, 8, 0xfc03_0000, 0xdc01_0000, FLAT),
        layout(E::Mubuf, 8, 0xfc00_0000, 0xe000_0000, &[
            bits(Imm, 0, 12), flag(F::SLC, 12), flag(F::DLC, 13), flag(F::GLC, 14), bits(Op, 18, 8),
            bits(Source0, 32, 8), bits(Def0, 40, 8), bits(Source2, 40, 8), part(Source1, 48, 5, 2),
            flag(F::TFE, 53), flag(F::OFFEN, 54), flag(F::IDXEN, 55), bits(Source3, 56, 8),
        ]),
        layout(E::Mtbuf, 8, 0xfc00_0000, 0xe800_0000, &[
            bits(Imm, 0, 12), flag(F::SLC, 12), flag(F::DLC, 13), flag(F::GLC, 14), bits(Op, 15, 4),
            bits(Shape, 19, 7), bits(Source0, 32, 8), bits(Def0, 40, 8), bits(Source2, 40, 8),
            part(Source1, 48, 5, 2), flag(F::OFFEN, 54), flag(F::IDXEN, 55), bits(Source3, 56, 8),
        ]),
        layout(E::Mimg, 8, 0xfc00_0000, 0xf000_0000, &[
            bits(Nsa, 0, 1), bits(Shape, 2, 3), flag(F::UNORM, 7), bits(Enable, 8, 4), flag(F::SLC, 12),
            flag(F::DLC, 13), flag(F::GLC, 14), flag(F::R128, 15), flag(F::A16, 16), flag(F::D16, 17), bits(Op, 18, 8),
            bits(Source0, 32, 8), bits(Def0, 40, 8), bits(Source2, 40, 8), part(Source1, 48, 5, 2),
            flag(F::TFE, 53), flag(F::LWE, 54), part(Source3, 58, 5, 2),
        ]),
        layout(E::Exp, 8, 0xfc00_0000, 0xf800_0000, &[
            bits(Enable, 0, 4), bits(Imm, 4, 6), flag(F::DONE, 11), flag(F::ROW, 13),
            bits(Source0, 32, 8), bits(Source1, 40, 8), bits(Source2, 48, 8), bits(Source3, 56, 8),
        ]),
    ];
}
