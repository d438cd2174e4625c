//! Where each field sits in each encoding. The encoder, the decoder and the table generator all read these.

mod generations;

pub use generations::layouts;

use crate::Flags;

/// An arrangement of bits. A [`crate::Format`] has one in each generation, except that VALU opcodes have up to four.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Encoding {
    Sop1,
    Sopc,
    Sopp,
    Sopk,
    Sop2,
    Vop1,
    Vopc,
    Vop2,
    Vintrp,
    LdsDir,
    /// The scalar loads of GFX6 and GFX7, and the last of the encodings that take one dword.
    Smrd,
    Smem,
    Vop3p,
    Mfma,
    Vop3,
    /// VOP3 with a scalar second result in place of `abs` and `opsel`.
    Vop3Sd,
    /// VOP3 with an attribute in place of the first source.
    Vop3Interp,
    /// VOP3 with a truth table in place of the modifiers.
    Vop3Table,
    /// The first operation of a VOPD pair.
    DualX,
    /// The second operation of a VOPD pair.
    DualY,
    Vinterp,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
    Mtbuf,
    Mimg,
    Exp,
    /// This and the rest are those of GFX12, which take three dwords.
    Vflat,
    Vglobal,
    Vscratch,
    Vbuffer,
    Vimage,
    Vsample,
}

impl Encoding {
    pub(crate) const COUNT: usize = Self::Vsample as usize + 1;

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

    /// The size without a literal, DPP, SDWA or further dwords of image addresses.
    #[inline]
    pub const fn bytes(self) -> usize {
        4 * (1 + (self as u8 > Self::Smrd as u8) as usize + (self as u8 >= Self::Vflat as u8) as usize)
    }
}

/// A value that an encoding may hold, whole or in pieces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Field {
    Op,
    /// In this and the other operands, bit 9 marks an accumulation register.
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
    /// Which channels an image access or an export has, whether a scratch access has a VGPR address, or whether a
    /// scalar load has an immediate offset.
    Enable,
    /// An image's shape or a buffer's format.
    Shape,
    /// The number of dwords of further image addresses that follow.
    Nsa,
    /// The further image addresses of GFX12, a byte each.
    Addresses,
}

impl Field {
    /// The fields of the defs.
    pub const DEFS: [Self; 2] = [Self::Def0, Self::Def1];
    /// The fields of the sources.
    pub const SOURCES: [Self; 4] = [Self::Source0, Self::Source1, Self::Source2, Self::Source3];
}

/// A value for every field.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fields([u32; Field::Addresses as usize + 1]);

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

/// The bit that says that an operand is an accumulation register.
const fn accumulator(field: Field, at: u8) -> Piece {
    part(field, at, 1, 9)
}

/// One encoding on one generation.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Which encoding this is.
    pub encoding: Encoding,
    /// The bits of the first dword that identify the encoding, and their value.
    mask: u32,
    pattern: u32,
    piece_count: u8,
    pieces: [Piece; 23],
    /// For each field, the bits of its value that have a place.
    capacity: Fields,
}

/// An encoding whose first dword starts with the `width` bits of `prefix`.
const fn layout(encoding: Encoding, width: u32, prefix: u32, pieces: &[Piece]) -> Layout {
    let (mask, pattern) = (!(u32::MAX >> width), prefix << (32 - width));
    Layout { encoding, mask, pattern, piece_count: 0, pieces: [bits(Field::Op, 0, 0); _], capacity: Fields([0; _]) }
        .and(pieces)
}

impl Layout {
    const fn and(mut self, mut pieces: &[Piece]) -> Self {
        while let [piece, others @ ..] = pieces {
            self.capacity.0[piece.field as usize] |= piece.mask << piece.shift;
            self.pieces[self.piece_count as usize] = *piece;
            self.piece_count += 1;
            pieces = others;
        }
        self
    }

    /// A relative of this encoding, told from it by the two bits at `at`.
    const fn segment(self, encoding: Encoding, at: u32, segment: u32) -> Self {
        Self { encoding, mask: self.mask | 3 << at, pattern: self.pattern | segment << at, ..self }
    }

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

    /// Whether only the opcode tells the two encodings apart.
    pub const fn is_twin_of(&self, other: &Self) -> bool {
        self.mask == other.mask && self.pattern == other.pattern
    }

    /// The instruction with these fields. Bits that have no place are dropped.
    #[inline]
    pub fn pack(&self, fields: &Fields) -> u128 {
        self.pieces[..self.piece_count.into()].iter().fold(self.pattern.into(), |word, piece| {
            word | u128::from(fields[piece.field] >> piece.shift & piece.mask) << piece.at
        })
    }

    /// The fields of an instruction.
    #[inline]
    pub fn unpack(&self, word: u128) -> Fields {
        let mut fields = Fields::default();
        for piece in &self.pieces[..self.piece_count.into()] {
            fields[piece.field] |= ((word >> piece.at) as u32 & piece.mask) << piece.shift;
        }
        fields
    }
}
