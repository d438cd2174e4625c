//! One instruction on physical registers.

use crate::{Encoding, Format, OpInfo, Opcode, Operand, Reg};

bitflags::bitflags! {
    /// The one-bit fields of all formats.
    ///
    /// On GFX12, `GLC`, `SLC` and `DLC` are the three bits of the temporal hint. CDNA 3 calls `GLC` sc0 and `SLC` nt.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u32 {
        /// Saturates the result.
        const CLAMP = 1 << 0;
        /// Globally coherent. On an atomic it means "return the old value", and the encoder sets it from the def.
        const GLC = 1 << 1;
        /// System-level coherent: streams through L2.
        const SLC = 1 << 2;
        /// Device-level coherent.
        const DLC = 1 << 3;
        /// Accesses GDS rather than LDS.
        const GDS = 1 << 4;
        /// A buffer address has an offset in a VGPR.
        const OFFEN = 1 << 5;
        /// A buffer address has an index in a VGPR, before any offset.
        const IDXEN = 1 << 6;
        /// One more result register reports a texture fault.
        const TFE = 1 << 7;
        /// One more result register reports a clamped level of detail.
        const LWE = 1 << 8;
        /// Image coordinates are in texels.
        const UNORM = 1 << 9;
        /// The image descriptor has four dwords.
        const R128 = 1 << 10;
        /// Image coordinates are 16-bit.
        const A16 = 1 << 11;
        /// Image data is 16-bit.
        const D16 = 1 << 12;
        /// The last export of its kind.
        const DONE = 1 << 13;
        /// Exports the row that M0 names.
        const ROW = 1 << 14;
        /// An export of four 16-bit values. Each of its two registers is given twice.
        const COMPRESSED = 1 << 15;
        /// EXEC says which pixels of an export are valid.
        const VALID_MASK = 1 << 16;
        /// A buffer address is 64 bits in VGPRs.
        const ADDR64 = 1 << 17;
        /// A load has no def, and writes LDS at the address in M0.
        const LDS = 1 << 18;
        /// The high bit of the scope on CDNA 3, and coherence with the system on CDNA 2.
        const SC1 = 1 << 19;
        /// On GFX12, coherent within a shader engine. With `SCOPE_DEVICE`, within the system.
        const SCOPE_ENGINE = 1 << 20;
        /// On GFX12, coherent within the device.
        const SCOPE_DEVICE = 1 << 21;
        /// A scalar load of GFX9 adds an SGPR and an immediate offset. The encoder sets it.
        const BOTH_OFFSETS = 1 << 22;
        /// With `D16`, each channel takes a register. The encoder sets it.
        const UNPACKED = 1 << 23;
        /// A flat access is known not to reach LDS or scratch, which spares waits. It is not encoded.
        const ONLY_GLOBAL = 1 << 24;
        /// A later store may change what a scalar load reads, and so must wait for it. It is not encoded.
        const CHANGEABLE = 1 << 25;
    }
}

impl Flags {
    /// Both bits of the scope on GFX12.
    pub const SCOPE_SYSTEM: Self = Self::SCOPE_ENGINE.union(Self::SCOPE_DEVICE);
    /// The flags that steer the caches.
    pub const CACHE: Self = Self::GLC.union(Self::SLC).union(Self::DLC).union(Self::SC1).union(Self::SCOPE_SYSTEM);
}

/// A factor applied to a float result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Omod {
    /// 1.
    #[default]
    None,
    /// 2.
    Mul2,
    /// 4.
    Mul4,
    /// 0.5.
    Div2,
}

impl Omod {
    /// Every value, in the order of their codes.
    pub const ALL: [Self; 4] = [Self::None, Self::Mul2, Self::Mul4, Self::Div2];
}

/// Takes the first source from another lane of the same row of 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpp16 {
    /// The pattern: a quad permutation below 256, or one of the constants plus its count.
    pub control: u16,
    /// The rows that are written.
    pub row_mask: u8,
    /// The groups of four lanes in each row that are written.
    pub bank_mask: u8,
    /// A lane with no source reads zero, rather than keeping its old result.
    pub bound_ctrl: bool,
    /// Inactive lanes can be read.
    pub fetch_inactive: bool,
}

impl Dpp16 {
    /// Lane `i` reads lane `i + n`, for `n` from 1 to 15.
    pub const ROW_SHL: u16 = 0x100;
    /// Lane `i` reads lane `i - n`.
    pub const ROW_SHR: u16 = 0x110;
    /// Lane `i` reads lane `(i - n) mod 16`.
    pub const ROW_ROR: u16 = 0x120;
    /// Lane `i` reads lane `15 - i`.
    pub const ROW_MIRROR: u16 = 0x140;
    /// Lane `i` reads lane `i ^ 7`.
    pub const ROW_HALF_MIRROR: u16 = 0x141;
    /// In the whole wave, lane `i` reads lane `i + 1`. This and the next five need `Feature::DppAcrossRows`.
    pub const WAVE_SHL: u16 = 0x130;
    /// Lane `i` reads lane `(i + 1) mod 64`.
    pub const WAVE_ROL: u16 = 0x134;
    /// Lane `i` reads lane `i - 1`.
    pub const WAVE_SHR: u16 = 0x138;
    /// Lane `i` reads lane `(i - 1) mod 64`.
    pub const WAVE_ROR: u16 = 0x13c;
    /// Each row but the first reads the last lane of the row before.
    pub const ROW_BCAST15: u16 = 0x142;
    /// The last two rows read lane 31.
    pub const ROW_BCAST31: u16 = 0x143;
    /// Every lane reads lane `n` of its row. It needs `Feature::DppRowShare`.
    pub const ROW_SHARE: u16 = 0x150;
    /// Lane `i` reads lane `i ^ n`. It needs `Feature::Dpp8`.
    pub const ROW_XMASK: u16 = 0x160;

    /// A pattern on all rows and banks, in which lanes with no source read zero.
    pub const fn new(control: u16) -> Self {
        Self { control, row_mask: 15, bank_mask: 15, bound_ctrl: true, fetch_inactive: false }
    }

    /// The pattern in which lane `i` of each quad reads lane `lanes[i]`.
    pub const fn quad_perm(lanes: [u8; 4]) -> u16 {
        (lanes[0] | lanes[1] << 2 | lanes[2] << 4 | lanes[3] << 6) as u16
    }
}

/// Takes the first source from any lane of the same group of eight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpp8 {
    /// Three bits for each lane, lane 0 lowest.
    pub lanes: u32,
    /// Inactive lanes can be read.
    pub fetch_inactive: bool,
}

/// A part of a register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Part {
    Byte0,
    Byte1,
    Byte2,
    Byte3,
    Word0,
    Word1,
    #[default]
    Dword,
}

impl Part {
    /// Every value, in the order of their codes.
    pub const ALL: [Self; 7] =
        [Self::Byte0, Self::Byte1, Self::Byte2, Self::Byte3, Self::Word0, Self::Word1, Self::Dword];

    /// The lowest bit and the number of bits.
    pub const fn bits(self) -> (u32, u32) {
        [(0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32)][self as usize]
    }
}

/// What happens to the rest of a register of which SDWA writes a part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rest {
    /// It is cleared.
    #[default]
    Zero,
    /// The bits above get the sign, and those below are cleared.
    SignExtend,
    /// It stays.
    Preserve,
}

impl Rest {
    /// Every value, in the order of their codes.
    pub const ALL: [Self; 3] = [Self::Zero, Self::SignExtend, Self::Preserve];
}

/// Makes a 32-bit VALU encoding read and write parts of registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sdwa {
    /// What is read of the first two sources.
    pub sources: [Part; 2],
    /// The integer sources that are sign-extended, a bit each.
    pub sign_extend: u8,
    /// What is written.
    pub def: Part,
    /// What happens to the rest of the def.
    pub rest: Rest,
}

/// The shape of an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Dim {
    #[default]
    D1,
    D2,
    D3,
    Cube,
    D1Array,
    D2Array,
    D2Msaa,
    D2MsaaArray,
}

impl Dim {
    /// Every value, in the order of their codes.
    pub const ALL: [Self; 8] =
        [Self::D1, Self::D2, Self::D3, Self::Cube, Self::D1Array, Self::D2Array, Self::D2Msaa, Self::D2MsaaArray];

    /// The number of coordinates, with face, layer and sample.
    pub const fn coordinates(self) -> u8 {
        [1, 2, 3, 3, 2, 3, 3, 4][self as usize]
    }

    /// Whether the last coordinate picks a layer or a face. Without `Feature::ImageShapes` an instruction holds only
    /// this, and decodes as `D1` or `D1Array`.
    pub const fn is_layered(self) -> bool {
        matches!(self, Self::Cube | Self::D1Array | Self::D2Array | Self::D2MsaaArray)
    }

    /// The number of gradients in each of the two screen directions.
    pub const fn gradients(self) -> u8 {
        [1, 2, 3, 2, 1, 2, 2, 2][self as usize]
    }
}

/// The fields of an image instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Image {
    /// The channels that are read or written.
    pub dmask: u8,
    /// The shape.
    pub dim: Dim,
    /// How many addresses follow the first in registers of their own (NSA); zero if the address is one tuple.
    pub nsa_len: u8,
    /// Their VGPR numbers. The last starts a tuple with whatever remains of the address.
    pub nsa: [u8; 12],
}

/// The fields that only some instructions have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extra {
    /// No further fields.
    #[default]
    None,
    /// DPP16 on a VALU instruction.
    Dpp16(Dpp16),
    /// DPP8 on a VALU instruction.
    Dpp8(Dpp8),
    /// SDWA on a VALU instruction.
    Sdwa(Sdwa),
    /// Any image instruction.
    Image(Image),
    /// The data format of a `tbuffer_` instruction.
    BufferFormat(u8),
}

/// An instruction. [`Format`] gives the order of its operands.
///
/// In the per-source masks, bit `i` belongs to source `i`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    /// The operation.
    pub opcode: Opcode,
    /// The results.
    pub defs: [Option<Reg>; 2],
    /// The sources.
    pub sources: [Operand; 4],
    /// The offset of a memory instruction, or the immediate of a scalar one.
    pub imm: i32,
    /// Clamp, cache policy and the other one-bit fields.
    pub flags: Flags,
    /// Negates a source, after `abs`; in packed arithmetic, its low half. In `_iu` opcodes, marks it as signed.
    pub neg: u8,
    /// Negates the high half of a packed source.
    pub neg_hi: u8,
    /// Takes the absolute value of a source.
    pub abs: u8,
    /// Reads the high half of a 16-bit source; [`Inst::OPSEL_DEF`] writes the high half of the result.
    /// In packed arithmetic, picks the half that feeds the low result. In `v_permlane16`, bit 0 fetches inactive
    /// lanes and bit 1 is `bound_ctrl`. Where an opcode does not accept it, the encoder uses SDWA instead.
    pub opsel: u8,
    /// In packed arithmetic, picks the half that feeds the high result. In `v_fma_mix`, marks a source as f16.
    pub opsel_hi: u8,
    /// Scales the result.
    pub omod: Omod,
    /// DPP, image or buffer format fields.
    pub extra: Extra,
    /// The encoding, or `None` to leave the choice to the encoder. The decoder always sets it.
    pub encoding: Option<Encoding>,
}

const _: () = assert!(size_of::<Inst>() <= 76);

impl Inst {
    /// The bit of `opsel` that belongs to the result.
    pub const OPSEL_DEF: u8 = 8;

    /// An instruction with no modifiers. An image instruction starts with one channel of a 1D image; see
    /// [`Inst::with_image`].
    ///
    /// # Panics
    /// If there are more than two defs, or more sources than the format can have.
    #[inline]
    pub fn new(opcode: Opcode, defs: &[Reg], sources: &[Operand]) -> Self {
        let info = opcode.info();
        let mut inst = Self {
            opcode,
            defs: [None; 2],
            sources: [Operand::None; 4],
            imm: 0,
            flags: Flags::empty(),
            neg: 0,
            neg_hi: 0,
            abs: 0,
            opsel: 0,
            opsel_hi: if info.is_packed() { 7 } else { 0 },
            omod: Omod::None,
            extra: if info.format == Format::Mimg {
                Extra::Image(Image { dmask: 1, ..Image::default() })
            } else {
                Extra::None
            },
            encoding: None,
        };
        for (index, &def) in defs.iter().enumerate() {
            inst.defs[index] = Some(def);
        }
        for (index, &source) in sources.iter().enumerate() {
            match (&mut inst.extra, source) {
                (Extra::Image(image), Operand::Reg(reg)) if index >= 4 => {
                    image.nsa[index - 4] = reg.index() as u8;
                    image.nsa_len += 1;
                }
                _ => inst.sources[index] = source,
            }
        }
        inst
    }

    /// An instruction with nothing but an immediate, such as `s_endpgm` or `s_waitcnt`.
    #[inline]
    pub fn immediate(opcode: Opcode, imm: i32) -> Self {
        Self::new(opcode, &[], &[]).with_imm(imm)
    }

    /// Sets the offset or immediate.
    #[inline]
    pub const fn with_imm(mut self, imm: i32) -> Self {
        self.imm = imm;
        self
    }

    /// Adds flags.
    #[inline]
    pub const fn with_flags(mut self, flags: Flags) -> Self {
        self.flags = self.flags.union(flags);
        self
    }

    /// Sets DPP or a buffer format.
    #[inline]
    pub const fn with_extra(mut self, extra: Extra) -> Self {
        self.extra = extra;
        self
    }

    /// Sets the shape and channels of an image instruction, keeping its addresses.
    pub fn with_image(self, dim: Dim, dmask: u8) -> Self {
        self.with_extra(Extra::Image(Image { dim, dmask, ..self.image() }))
    }

    /// The opcode's row in the table.
    #[inline]
    pub fn info(&self) -> &'static OpInfo {
        self.opcode.info()
    }

    /// The image fields; all zero for other instructions.
    pub fn image(&self) -> Image {
        if let Extra::Image(image) = self.extra { image } else { Image::default() }
    }

    /// Whether the first source comes from another lane.
    #[inline]
    pub const fn is_dpp(&self) -> bool {
        matches!(self.extra, Extra::Dpp16(_) | Extra::Dpp8(_))
    }

    /// Whether this is an atomic that returns the old value only if it has a def.
    #[inline]
    pub fn has_optional_result(&self) -> bool {
        self.info().memory == crate::Memory::Atomic && self.info().format != Format::Ds
    }

    /// The SDWA fields, if there are any.
    #[inline]
    pub const fn sdwa(&self) -> Option<Sdwa> {
        if let Extra::Sdwa(sdwa) = self.extra { Some(sdwa) } else { None }
    }

    /// The literal, once the encoding is selected.
    #[inline]
    pub fn literal(&self) -> Option<u32> {
        self.sources.iter().find_map(|source| if let Operand::Literal(bits) = source { Some(*bits) } else { None })
    }

    /// The same operation with the first two sources swapped, if there is one.
    #[inline]
    pub fn commuted(&self) -> Option<Self> {
        let swap = |bits: u8| bits & !3 | (bits & 1) << 1 | bits >> 1 & 1;
        let [a, b, c, d] = self.sources;
        Some(Self {
            opcode: self.info().commuted.filter(|_| matches!(self.extra, Extra::None))?,
            sources: [b, a, c, d],
            neg: swap(self.neg),
            neg_hi: swap(self.neg_hi),
            abs: swap(self.abs),
            opsel: swap(self.opsel),
            opsel_hi: swap(self.opsel_hi),
            ..*self
        })
    }
}
