//! An instruction's operands as small arrays of fixed length.
//!
//! Encoding selection, validation and the lists of registers all run for every instruction that is compiled. Loops
//! whose length depends on the opcode would mispredict, so they work on these instead.

use madder_target::Wave;

use crate::{Class, Format, Inst, Memory, Operand, OperandInfo, OperandType, Props, Reg};

/// The four sources, and then the two defs.
pub(crate) const PLACES: usize = 6;
pub(crate) const FIRST_DEF: usize = 4;

/// The operand code that announces a literal.
pub(crate) const LITERAL: u16 = 255;
/// Two reserved operand codes, for `Operand::None` and for a `Const` that has no encoding.
pub(crate) const ABSENT: u16 = 209;
pub(crate) const UNRESOLVED: u16 = 210;

/// The kinds of operand code, as bits.
mod kind {
    pub const NONE: u8 = 1 << 0;
    pub const VGPR: u8 = 1 << 1;
    pub const SGPR: u8 = 1 << 2;
    pub const READ_ONLY: u8 = 1 << 3;
    pub const INLINE: u8 = 1 << 4;
    pub const LITERAL: u8 = 1 << 5;
    pub const CONSTANT: u8 = READ_ONLY | INLINE | LITERAL;
}

/// For each operand code, its kind and the longest tuple that can start there.
static CODES: [(u8, u8); Reg::COUNT] = {
    /// A scalar tuple is aligned to its size, up to four.
    const fn scalar(offset: u16, file_size: u16) -> (u8, u8) {
        (kind::SGPR, if offset.is_multiple_of(4) { file_size - offset } else { 2 - offset % 2 } as u8)
    }
    let mut codes = [(0, 0); Reg::COUNT];
    let mut code = 0;
    while code < Reg::COUNT as u16 {
        codes[code as usize] = match (Reg(code), code) {
            (reg, _) if reg.is_vgpr() => (kind::VGPR, if reg.index() == 0 { 255 } else { 256 - reg.index() } as u8),
            (reg, _) if reg.is_sgpr() => scalar(code, Reg::VCC.0),
            (Reg::VCC | Reg::EXEC | Reg::NULL, _) => (kind::SGPR, 2),
            (Reg::VCC_HI | Reg::EXEC_HI | Reg::M0, _) => (kind::SGPR, 1),
            (_, ..128) => scalar(code - Reg::TTMP0.0, Reg::NULL.0 - Reg::TTMP0.0),
            (Reg::SHARED_BASE | Reg::SHARED_LIMIT | Reg::PRIVATE_BASE | Reg::PRIVATE_LIMIT | Reg::SCC, _) => {
                (kind::READ_ONLY, 2)
            }
            (_, 128..=208 | 240..=248) => (kind::INLINE, u8::MAX),
            (_, LITERAL) => (kind::LITERAL, u8::MAX),
            (_, ABSENT) => (kind::NONE, u8::MAX),
            _ => (0, 0),
        };
        code += 1;
    }
    codes
};

/// What an opcode asks of each place. In the masks, bit `i` belongs to place `i`.
#[derive(Debug)]
pub(crate) struct Shape {
    /// The kinds of code that each place accepts.
    kinds: [u8; PLACES],
    /// The number of registers in each wave size; zero where the opcode has no operand.
    dwords: [[u8; PLACES]; 2],
    /// The sources that a 32-bit VALU encoding takes only as VGPRs.
    pub short_vgprs: u8,
    pub lane_masks: u8,
    pub halves: u8,
    pub counts: u8,
    /// The places that take only accumulation registers.
    pub agprs: u8,
    pub literals: u8,
}

impl Shape {
    pub(crate) const fn new(
        format: Format,
        memory: Memory,
        props: Props,
        defs: &[OperandInfo],
        sources: &[OperandInfo],
    ) -> Self {
        let mut shape = Self {
            kinds: [kind::NONE; _],
            dwords: [[0; _]; _],
            short_vgprs: 0,
            lane_masks: 0,
            halves: 0,
            counts: 0,
            agprs: 0,
            literals: 0,
        };
        let mut index = 0;
        while index < sources.len() + defs.len() {
            let (place, operand) = match index.checked_sub(sources.len()) {
                Some(def) => (FIRST_DEF + def, defs[def]),
                None => (index, sources[index]),
            };
            let kinds = match operand.class {
                Class::Absent => kind::NONE,
                Class::Vgpr | Class::Agpr => kind::VGPR,
                Class::Count => kind::INLINE,
                Class::Sgpr => kind::SGPR,
                Class::Scalar if format.is_vector_memory() => kind::SGPR | kind::INLINE,
                Class::Scalar => kind::SGPR | kind::CONSTANT,
                Class::VgprOrInline => kind::VGPR | kind::INLINE,
                Class::Any => kind::VGPR | kind::SGPR | kind::CONSTANT,
                Class::Literal => kind::LITERAL,
            };
            let optional = matches!(
                (format, place),
                (Format::Smem | Format::Global | Format::Scratch, 1)
                    | (Format::Scratch | Format::Mubuf | Format::Mtbuf, 0)
                    | (Format::Exp, _)
            ) || place == FIRST_DEF && matches!(memory, Memory::Atomic) && !matches!(format, Format::Ds)
                || place == FIRST_DEF && props.contains(Props::WRITES_EXEC) && matches!(format, Format::Valu)
                || place == FIRST_DEF && matches!(format, Format::Mubuf | Format::Global | Format::Scratch);
            shape.kinds[place] = if optional { kinds | kind::NONE } else { kinds };
            shape.dwords[Wave::W32 as usize][place] = operand.ty.dwords(Wave::W32);
            shape.dwords[Wave::W64 as usize][place] = operand.ty.dwords(Wave::W64);
            shape.short_vgprs |= ((matches!(place, 1 | 2) && kinds & kind::VGPR != 0) as u8) << place;
            shape.lane_masks |= (matches!(operand.ty, OperandType::Mask) as u8) << place;
            shape.halves |= (operand.ty.is_16_bit() as u8) << place;
            shape.counts |= (matches!(operand.class, Class::Count) as u8) << place;
            shape.agprs |= (matches!(operand.class, Class::Agpr) as u8) << place;
            shape.literals |= ((kinds == kind::LITERAL) as u8) << place;
            index += 1;
        }
        shape
    }

    #[inline]
    pub(crate) fn dwords(&self, wave: Wave) -> [u8; PLACES] {
        self.dwords[wave as usize]
    }

    /// The places whose operands are missing, surplus, misaligned or of the wrong kind.
    #[inline]
    pub(crate) fn misfits(&self, codes: Codes, dwords: [u8; PLACES]) -> u8 {
        (0..PLACES).fold(0, |misfits, place| {
            let (kind, longest) = CODES.get(usize::from(codes.0[place])).copied().unwrap_or_default();
            misfits | u8::from((kind & self.kinds[place] == 0) | (dwords[place] > longest)) << place
        })
    }
}

/// The operand code in each place.
#[derive(Clone, Copy)]
pub(crate) struct Codes(pub [u16; PLACES]);

impl Codes {
    /// The places whose codes pass a test.
    #[inline]
    pub(crate) fn places(self, test: impl Fn(u16) -> bool) -> u8 {
        (0..PLACES).fold(0, |places, place| places | u8::from(test(self.0[place])) << place)
    }

    #[inline]
    pub(crate) fn vgprs(self) -> u8 {
        self.places(|code| Reg(code).is_vgpr())
    }

    /// The sources that take the constant bus: literals, and scalar registers other than `null`.
    #[inline]
    pub(crate) fn scalar_values(self) -> u8 {
        let is_scalar = |code: u16| {
            CODES[usize::from(code).min(Reg::COUNT - 1)].0 & (kind::SGPR | kind::READ_ONLY | kind::LITERAL) != 0
        };
        self.places(|code| is_scalar(code) & (code != Reg::NULL.0)) & ((1 << FIRST_DEF) - 1)
    }
}

impl Inst {
    #[inline]
    pub(crate) fn codes(&self) -> Codes {
        // Separate tests become conditional moves, where a `match` would become a jump.
        let source = |index: usize| {
            let mut code = ABSENT;
            let source = self.sources[index];
            code = if let Operand::Const(_) = source { UNRESOLVED } else { code };
            code = std::hint::select_unpredictable(matches!(source, Operand::Literal(_)), LITERAL, code);
            code = std::hint::select_unpredictable(
                matches!(source, Operand::Inline(_)),
                if let Operand::Inline(inline) = source { inline.into() } else { 0 },
                code,
            );
            std::hint::select_unpredictable(source.reg().is_some(), source.reg().map_or(0, |reg| reg.0), code)
        };
        let def = |index: usize| self.defs[index].map_or(ABSENT, |reg| reg.0);
        Codes([source(0), source(1), source(2), source(3), def(0), def(1)])
    }

    /// The places that may hold accumulation registers, and those of them that share one bit to say so.
    pub(crate) fn accumulator_places(&self) -> (u8, u8) {
        let (info, def) = (self.info(), 1 << FIRST_DEF);
        let shared = match info.format {
            Format::Mfma if info.has(Props::READS_DEF) => def,
            Format::Ds => def | 0b110,
            format if format == Format::Mfma || format.is_vector_memory() => def | 0b100,
            _ => 0,
        };
        (shared | if info.format == Format::Mfma { 0b11 } else { 0 }, shared)
    }

    /// The places whose high half is selected.
    #[inline]
    pub(crate) fn high_halves(&self) -> u8 {
        self.opsel & 7 | u8::from(self.opsel & Self::OPSEL_DEF != 0) << FIRST_DEF
    }
}
