//! The kinds of instruction that the rules tell apart.

use crate::{Flags, Format, Inst, Latency, Memory, Opcode, Part, Props};

bitflags::bitflags! {
    /// What an instruction is, as far as wait states go. It can be several things.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
    pub struct Kind: u32 {
        /// Scalar arithmetic.
        const SALU = 1 << 0;
        /// Vector arithmetic other than a matrix product of CDNA.
        const VALU = 1 << 1;
        /// A matrix product of CDNA.
        const MFMA = 1 << 2;
        /// A scalar memory access.
        const SMEM = 1 << 3;
        /// A vector memory access.
        const VMEM = 1 << 4;
        /// An LDS access or an export.
        const LDS_OR_EXPORT = 1 << 5;
        /// Takes a source from another lane.
        const DPP = 1 << 6;
        /// `v_div_fmas`.
        const DIV_FMAS = 1 << 7;
        /// Reads or writes one lane.
        const LANE = 1 << 8;
        /// Reads or writes a hardware register.
        const HARDWARE_REGISTER = 1 << 9;
        /// Reads M0 without naming it.
        const READS_M0 = 1 << 10;
        /// A transcendental.
        const TRANSCENDENTAL = 1 << 11;
        /// A dot product.
        const DOT = 1 << 12;
        /// Writes a part of a register other than its low half.
        const PARTIAL = 1 << 13;
        /// Moves a value to or from an accumulation register.
        const ACCUMULATOR_MOVE = 1 << 14;
        /// `v_permlane`.
        const PERMLANE = 1 << 15;
        /// A vector memory access that has data to store.
        const STORE = 1 << 16;
        /// An image instruction.
        const IMAGE = 1 << 17;
        /// An interpolation before GFX11.
        const INTERPOLATION = 1 << 18;
        /// A wait for memory.
        const WAIT = 1 << 19;
        /// A matrix product of doubles.
        const DOUBLE_MFMA = 1 << 20;
        /// A fused multiply-add of doubles.
        const DOUBLE_FMA = 1 << 21;
    }
}

const fn starts_with(name: crate::Name, prefix: &str) -> bool {
    let (name, prefix, mut index) = (name.as_str().as_bytes(), prefix.as_bytes(), 0);
    while index < prefix.len() && index < name.len() && name[index] == prefix[index] {
        index += 1;
    }
    index == prefix.len()
}

impl Kind {
    /// Everything that moves VGPRs to or from memory.
    pub const MEMORY: Self = Self::VMEM.union(Self::LDS_OR_EXPORT);
    /// All vector arithmetic.
    pub const VECTOR: Self = Self::VALU.union(Self::MFMA);

    /// What `inst` is.
    #[inline]
    pub fn of(inst: &Inst) -> Self {
        static BY_OPCODE: [Kind; Opcode::COUNT] = {
            let (mut kinds, mut index) = ([Kind::empty(); _], 0);
            while index < kinds.len() {
                kinds[index] = Kind::of_opcode(Opcode::ALL[index]);
                index += 1;
            }
            kinds
        };
        let mut kind = BY_OPCODE[inst.opcode as usize];
        let is_partial = inst.opsel & Inst::OPSEL_DEF != 0 || inst.sdwa().is_some_and(|sdwa| sdwa.def != Part::Dword);
        kind |= Self::PARTIAL.only_if(is_partial) | Self::DPP.only_if(inst.is_dpp());
        kind | Self::READS_M0.only_if(inst.flags.intersects(Flags::GDS.union(Flags::LDS)))
    }

    #[inline]
    const fn only_if(self, condition: bool) -> Self {
        Self::from_bits_retain(self.bits() * condition as u32)
    }

    const fn of_opcode(opcode: Opcode) -> Self {
        use Opcode::*;
        let info = opcode.info();
        let unit = match info.format {
            Format::Mfma => Self::MFMA,
            Format::Vintrp => Self::VALU.union(Self::INTERPOLATION),
            Format::Smem => Self::SMEM,
            Format::Mimg => Self::VMEM.union(Self::IMAGE),
            format if format.is_vector_alu() => Self::VALU,
            format if format.is_scalar_alu() => Self::SALU,
            format if format.is_vector_memory() => Self::VMEM,
            _ => Self::LDS_OR_EXPORT,
        };
        let special = match opcode {
            V_DIV_FMAS_F32 | V_DIV_FMAS_F64 => Self::DIV_FMAS,
            V_READLANE_B32 | V_WRITELANE_B32 | V_READFIRSTLANE_B32 => Self::LANE,
            S_GETREG_B32 | S_SETREG_B32 | S_SETREG_IMM32_B32 | S_RFE_B64 | S_DENORM_MODE => Self::HARDWARE_REGISTER,
            V_ACCVGPR_READ_B32 | V_ACCVGPR_WRITE_B32 => Self::ACCUMULATOR_MOVE,
            V_FMA_F64 | V_FMAC_F64 => Self::DOUBLE_FMA,
            _ if matches!(info.latency, Latency::Transcendental) => Self::TRANSCENDENTAL,
            _ if starts_with(info.name, "v_dot") => Self::DOT,
            _ if starts_with(info.name, "v_permlane") => Self::PERMLANE,
            _ if starts_with(info.name, "v_mfma_f64") => Self::DOUBLE_MFMA,
            _ if starts_with(info.name, "s_waitcnt") => Self::WAIT,
            _ if starts_with(info.name, "v_cvt_scalef32_pk_fp4")
                || starts_with(info.name, "v_cvt_scalef32_sr_pk_fp4") =>
            {
                Self::PARTIAL
            }
            _ => Self::STORE
                .only_if(info.format.is_vector_memory() && matches!(info.memory, Memory::Store | Memory::Atomic)),
        };
        unit.union(special).union(Self::READS_M0.only_if(info.has(Props::READS_M0)))
    }
}
