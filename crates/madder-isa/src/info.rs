//! What is known about an opcode on every target.

use crate::table::Name;
use madder_target::{OffsetRange, Target};

use crate::shape::Shape;
use crate::{Opcode, OperandType};

/// A family of opcodes with one order of operands.
///
/// A source that a memory instruction lacks is `Operand::None` in its place. A destination that is also read
/// ([`Props::READS_DEF`]) is not repeated among the sources. SCC, and the EXEC, VCC and M0 accesses that [`Props`]
/// lists, are never operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    /// Defs `[sdst]`, sources `[a]`. `s_sendmsg_rtn` has its message in `imm`.
    Sop1,
    /// Defs `[sdst]`, sources `[a, b]`.
    Sop2,
    /// Defs `[sdst]` or, for `s_cmpk`, `s_setreg` and `s_waitcnt_*`, sources `[a]`; the 16 bits in `imm`.
    Sopk,
    /// Sources `[a, b]`.
    Sopc,
    /// Only `imm`; for a branch, signed dwords from the next instruction.
    Sopp,
    /// Defs `[result]`, sources `[base or descriptor, offset SGPR or None, data]`, byte offset in `imm`.
    Smem,
    /// VOP1, VOP2, VOPC and VOP3. Defs `[result, carry out]`, sources `[a, b, c]`, as assembly text has them.
    ///
    /// Lane masks are ordinary operands: a compare defines one (for `v_cmpx` see [`Opcode::defs`]), and `v_cndmask` and
    /// `v_add_co_ci` take one as `c`. `v_fmaak` and `v_fmamk` list their operands as `v_fma` does.
    Valu,
    /// Packed arithmetic, dot products and WMMA. Defs `[result]`, sources `[a, b, c]`.
    Vop3p,
    /// Matrix multiplication on CDNA. Defs `[result]`, sources `[a, b, addend or sparsity index]`; `imm` is
    /// `cbsz | abid << 3 | blgp << 7`.
    Mfma,
    /// Interpolation before GFX11. Defs `[result]`, sources `[None, a, b]`; `imm` is
    /// `high << 8 | attribute << 2 | channel`.
    Vintrp,
    /// Defs `[result]`, sources `[a, b, c]`; the export count to wait for in `imm`.
    Vinterp,
    /// Defs `[result]`; `imm` is `wait_vsrc << 12 | wait_vdst << 8 | attribute << 2 | channel`.
    LdsDir,
    /// Defs `[result]`, sources `[address, data0, data1]`, byte offset in `imm`.
    /// With two addresses, `imm` is `offset0 | offset1 << 8`, in elements.
    Ds,
    /// Defs `[result]`, sources `[address pair, None, data]`, byte offset in `imm`.
    /// In this and the formats below, an atomic returns the old value if it has a def.
    Flat,
    /// Defs `[result]`, sources `[vaddr, saddr or None, data]`, byte offset in `imm`.
    /// `vaddr` is a pair without `saddr`, and an unsigned 32-bit offset with it.
    Global,
    /// Defs `[result]`, sources `[vaddr or None, saddr or None, data]`, byte offset in `imm`.
    Scratch,
    /// Defs `[result]`, sources `[vaddr or None, descriptor, data, soffset]`, byte offset in `imm`.
    /// `vaddr` is an offset unless `Flags::IDXEN` is set. An atomic's result must be where its data is.
    Mubuf,
    /// As `Mubuf`, with `Extra::BufferFormat`.
    Mtbuf,
    /// Defs `[result]`, sources `[vaddr, descriptor, data, sampler, further addresses...]`, with `Extra::Image`.
    Mimg,
    /// Sources `[x, y, z, w]`, each a VGPR or None; the export target in `imm`.
    Exp,
}

impl Format {
    /// Whether the scalar ALU or the sequencer runs this.
    #[inline]
    pub const fn is_scalar_alu(self) -> bool {
        matches!(self, Self::Sop1 | Self::Sop2 | Self::Sopk | Self::Sopc | Self::Sopp)
    }

    /// Whether the vector ALU runs this.
    #[inline]
    pub const fn is_vector_alu(self) -> bool {
        matches!(self, Self::Valu | Self::Vop3p | Self::Mfma | Self::Vintrp | Self::Vinterp)
    }

    /// The byte offsets that a memory instruction can hold.
    #[inline]
    pub const fn offsets(self, target: Target) -> Option<OffsetRange> {
        let limits = target.limits();
        Some(match self {
            Self::Smem => limits.scalar_offset,
            Self::Ds => limits.lds_offset,
            Self::Global => limits.global_offset,
            Self::Scratch => limits.scratch_offset,
            Self::Flat => limits.flat_offset,
            Self::Mubuf | Self::Mtbuf => limits.buffer_offset,
            _ => return None,
        })
    }

    /// Whether this goes through the vector memory path.
    #[inline]
    pub const fn is_vector_memory(self) -> bool {
        matches!(self, Self::Flat | Self::Global | Self::Scratch | Self::Mubuf | Self::Mtbuf | Self::Mimg)
    }
}

/// Where an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Nowhere: the opcode lacks this operand of its format.
    Absent,
    /// In a VGPR; for matrix operands and, from CDNA 2 on, the data of memory instructions, also in an AGPR.
    Vgpr,
    /// In an accumulation register.
    Agpr,
    /// In a scalar register.
    Sgpr,
    /// In a scalar register or a constant.
    Scalar,
    /// In a VGPR or an inline constant.
    VgprOrInline,
    /// In any register or a constant.
    Any,
    /// In a literal, whatever its value.
    Literal,
    /// In the instruction: a small number, given as a constant.
    Count,
}

/// One operand of an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperandInfo {
    /// Where it may be.
    pub class: Class,
    /// What it holds.
    pub ty: OperandType,
}

/// What an instruction does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// Nothing.
    None,
    /// Reads it.
    Load,
    /// Reads it through the texture sampler, whose results keep an order of their own.
    Sample,
    /// Intersects a ray, again with an order of its own.
    Bvh,
    /// Writes it.
    Store,
    /// Reads and writes it.
    Atomic,
    /// Uses the LDS unit to move data between lanes, and touches no memory.
    Shuffle,
    /// Invalidates a cache, or controls the memory unit in another way.
    Control,
}

/// A class of instructions that take about the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Latency {
    /// Waits, messages and hints.
    Control,
    /// Branches and jumps.
    Branch,
    /// Scalar arithmetic.
    Salu,
    /// Vector arithmetic at full rate.
    Valu,
    /// 64-bit shifts and integer compares.
    Valu64,
    /// 32-bit integer multiplications.
    ValuQuarter,
    /// Reciprocals, roots, logarithms and the like on 16 or 32 bits.
    Transcendental,
    /// Double-precision arithmetic.
    Double,
    /// Matrix multiplication.
    Matrix,
    /// Scalar memory.
    ScalarMemory,
    /// LDS.
    Lds,
    /// Vector memory.
    VectorMemory,
    /// Exports.
    Export,
}

impl Latency {
    /// Roughly how many cycles pass before the result can be used, as in LLVM's model of GFX11.
    #[inline]
    pub const fn cycles(self) -> u32 {
        match self {
            Self::Control => 1,
            Self::Salu => 2,
            Self::Valu => 5,
            Self::Valu64 => 6,
            Self::ValuQuarter => 8,
            Self::Transcendental => 10,
            Self::Export => 16,
            Self::ScalarMemory | Self::Lds => 20,
            Self::Branch | Self::Matrix => 32,
            Self::Double => 38,
            Self::VectorMemory => 320,
        }
    }
}

bitflags::bitflags! {
    /// Facts about an opcode that its operands do not show.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Props: u32 {
        /// Reads SCC.
        const READS_SCC = 1 << 0;
        /// Writes SCC.
        const WRITES_SCC = 1 << 1;
        /// Reads VCC without naming it.
        const READS_VCC = 1 << 2;
        /// Reads EXEC without naming it.
        const READS_EXEC = 1 << 3;
        /// Writes EXEC without naming it.
        const WRITES_EXEC = 1 << 4;
        /// Reads M0 without naming it.
        const READS_M0 = 1 << 5;
        /// The result depends on the old value of the first def.
        const READS_DEF = 1 << 6;
        /// Also writes its first source.
        const WRITES_SOURCE = 1 << 7;
        /// `opsel_hi` says that a source is f16 rather than f32.
        const MIXED_PRECISION = 1 << 8;
        /// Reads only one scalar value, whatever the constant bus allows.
        const ONE_SCALAR = 1 << 9;
        /// Uses `imm`.
        const IMMEDIATE = 1 << 10;
        /// `imm` is a branch offset.
        const BRANCH = 1 << 11;
        /// Never continues with the next instruction.
        const NO_FALLTHROUGH = 1 << 12;
        /// An LDS access at two offsets.
        const TWO_OFFSETS = 1 << 13;
        /// An image address starts with packed texel offsets.
        const IMAGE_OFFSET = 1 << 14;
        /// An image address has a bias.
        const IMAGE_BIAS = 1 << 15;
        /// An image address has a value to compare with.
        const IMAGE_COMPARE = 1 << 16;
        /// An image address has gradients.
        const IMAGE_GRADIENTS = 1 << 17;
        /// The gradients are 16-bit.
        const IMAGE_GRADIENTS_16 = 1 << 18;
        /// An image address has coordinates.
        const IMAGE_COORDINATES = 1 << 19;
        /// An image address ends with a level of detail, a clamp or a mip level.
        const IMAGE_LEVEL = 1 << 20;
        /// Returns four values whatever the channel mask.
        const IMAGE_GATHER = 1 << 21;
        /// Takes `Flags::D16`.
        const IMAGE_D16 = 1 << 22;
        /// Needs `Flags::GDS`, which the encoder sets.
        const GDS_ONLY = 1 << 23;
        /// Invalidates or writes back the caches within the scope that its flags name.
        const SCOPED = 1 << 24;
    }
}

bitflags::bitflags! {
    /// The modifiers that an opcode takes on one target; see [`Opcode::accepts`].
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Accepts: u16 {
        /// `neg` on the first source, and `abs` where the encoding has it.
        const NEG0 = 1 << 0;
        /// The same on the second source.
        const NEG1 = 1 << 1;
        /// The same on the third source.
        const NEG2 = 1 << 2;
        /// `Flags::CLAMP`.
        const CLAMP = 1 << 3;
        /// An output modifier.
        const OMOD = 1 << 4;
        /// `opsel`, in the 64-bit encoding.
        const OPSEL = 1 << 5;
        /// DPP. Without `Feature::Vop3Dpp` the operands must fit the 32-bit encoding.
        const DPP = 1 << 6;
        /// DPP with `Dpp16::ROW_SHARE`, which is all that the 64-bit operations of CDNA take.
        const DPP_ROW_SHARE = 1 << 7;
        /// SDWA.
        const SDWA = 1 << 8;
        /// A def, on an atomic.
        const RESULT = 1 << 9;
        /// `Flags::LDS`.
        const LDS = 1 << 10;
    }
}

impl Accepts {
    /// `neg` and `abs` on the source with this index.
    #[inline]
    pub const fn modifiers_on(source: usize) -> Self {
        Self::from_bits_retain(1 << source)
    }
}

/// The operands of an opcode, which read as a slice.
#[derive(Debug)]
pub struct OperandList<const N: usize> {
    items: [OperandInfo; N],
    len: u8,
}

impl<const N: usize> OperandList<N> {
    pub(crate) const fn new(operands: &[OperandInfo]) -> Self {
        let mut items = [OperandInfo { class: Class::Absent, ty: OperandType::B32 }; N];
        items.split_at_mut(operands.len()).0.copy_from_slice(operands);
        OperandList { items, len: operands.len() as u8 }
    }
}

impl<const N: usize> std::ops::Deref for OperandList<N> {
    type Target = [OperandInfo];

    #[inline]
    fn deref(&self) -> &[OperandInfo] {
        &self.items[..usize::from(self.len).min(N)]
    }
}

/// The row of an opcode in the table. It holds no pointers, so the table costs nothing at start-up.
#[derive(Debug)]
pub struct OpInfo {
    /// The mnemonic on GFX11, or what it would be there. [`Opcode::mnemonic`] gives that of another target.
    pub name: Name,
    /// The family, which gives the order of operands.
    pub format: Format,
    /// The explicit results.
    pub defs: OperandList<2>,
    /// The explicit sources, up to the last that is not absent.
    pub sources: OperandList<4>,
    /// Implicit accesses and accepted modifiers.
    pub props: Props,
    /// The kind of memory access.
    pub memory: Memory,
    /// How long the result takes.
    pub latency: Latency,
    /// The opcode that gives the same result with the first two sources swapped; itself if it is commutative.
    pub commuted: Option<Opcode>,
    pub(crate) shape: Shape,
}

impl OpInfo {
    /// Whether the opcode has any of these properties.
    #[inline]
    pub const fn has(&self, props: Props) -> bool {
        self.props.intersects(props)
    }

    /// Whether sources have two halves, each with its own `opsel` and `neg`.
    #[inline]
    pub const fn is_packed(&self) -> bool {
        matches!(self.format, Format::Vop3p) && !self.has(Props::MIXED_PRECISION)
    }

    /// Whether the transcendental unit runs this.
    #[inline]
    pub const fn is_transcendental(&self) -> bool {
        matches!(self.latency, Latency::Transcendental)
    }
}
