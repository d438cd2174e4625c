//! The packed immediates of waits, delays and messages.

use std::fmt;

use madder_target::{InstructionSet, Target};

/// The immediate of `s_waitcnt`: how many operations of each kind may stay outstanding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waitcnt {
    /// Vector memory loads; stores too where they have no counter of their own.
    pub vm: Option<u8>,
    /// Exports and LDS parameter loads.
    pub exp: Option<u8>,
    /// LDS, GDS, scalar memory and messages.
    pub lgkm: Option<u8>,
}

/// Where a counter is: `(first bit, width)` of its low part and of its high part.
type Place = [(u32, u32); 2];

impl Waitcnt {
    /// Waits for nothing.
    pub const NONE: Self = Self { vm: None, exp: None, lgkm: None };

    #[inline]
    fn places(target: Target) -> [Place; 3] {
        let whole = |at, width| [(at, width), (0, 0)];
        match target.instruction_set() {
            set if set >= InstructionSet::Gfx11 => [whole(10, 6), whole(0, 3), whole(4, 6)],
            set if set >= InstructionSet::Gfx10_1 => [[(0, 4), (14, 2)], whole(4, 3), whole(8, 6)],
            set if set >= InstructionSet::Gfx9 => [[(0, 4), (14, 2)], whole(4, 3), whole(8, 4)],
            _ => [whole(0, 4), whole(4, 3), whole(8, 4)],
        }
    }

    /// The immediate. A count too large for its field waits for nothing.
    #[inline]
    pub fn pack(self, target: Target) -> i32 {
        let counts = [self.vm, self.exp, self.lgkm].into_iter().zip(Self::places(target));
        counts.fold(0, |imm, (count, [(low_at, low), (high_at, high)])| {
            let count = i32::from(count.unwrap_or(u8::MAX)).min((1 << (low + high)) - 1);
            imm | (count & ((1 << low) - 1)) << low_at | count >> low << high_at
        })
    }

    /// The counts in an immediate.
    #[inline]
    pub fn unpack(imm: i32, target: Target) -> Self {
        let [vm, exp, lgkm] = Self::places(target).map(|[(low_at, low), (high_at, high)]| {
            let count = imm >> low_at & ((1 << low) - 1) | (imm >> high_at & ((1 << high) - 1)) << low;
            (count != (1 << (low + high)) - 1).then_some(count as u8)
        });
        Self { vm, exp, lgkm }
    }
}

impl fmt::Display for Waitcnt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [("vmcnt", self.vm), ("expcnt", self.exp), ("lgkmcnt", self.lgkm)];
        let parts: Vec<_> = counts.iter().filter_map(|&(name, count)| Some(format!("{name}({})", count?))).collect();
        f.write_str(&parts.join(" "))
    }
}

/// A counter in the immediate of `s_waitcnt_depctr`, which waits for the ALUs rather than for memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DepCtr {
    name: &'static str,
    at: u32,
    max: i32,
}

impl DepCtr {
    /// SALU writes of SGPRs.
    pub const SA_SDST: Self = Self { name: "sa_sdst", at: 0, max: 1 };
    /// VALU writes of VCC.
    pub const VA_VCC: Self = Self { name: "va_vcc", at: 1, max: 1 };
    /// Memory instructions that have yet to read their VGPRs.
    pub const VM_VSRC: Self = Self { name: "vm_vsrc", at: 2, max: 7 };
    /// Holds.
    pub const HOLD_CNT: Self = Self { name: "hold_cnt", at: 7, max: 1 };
    /// VALU reads of SGPRs.
    pub const VA_SSRC: Self = Self { name: "va_ssrc", at: 8, max: 1 };
    /// VALU writes of SGPRs.
    pub const VA_SDST: Self = Self { name: "va_sdst", at: 9, max: 7 };
    /// VALU writes of VGPRs.
    pub const VA_VDST: Self = Self { name: "va_vdst", at: 12, max: 15 };
    /// The immediate that waits for nothing.
    pub const NO_WAIT: i32 = 0xff9f;
    pub(crate) const ALL: [Self; 7] =
        [Self::HOLD_CNT, Self::SA_SDST, Self::VA_VDST, Self::VA_SDST, Self::VA_SSRC, Self::VA_VCC, Self::VM_VSRC];

    /// The count that `imm` waits for, if it waits on this counter.
    #[inline]
    pub const fn get(self, imm: i32) -> Option<u8> {
        let count = imm >> self.at & self.max;
        if count == self.max { None } else { Some(count as u8) }
    }

    pub(crate) fn with_count(self, imm: i32, count: u8) -> Option<i32> {
        (i32::from(count) <= self.max).then(|| self.drain(imm) | i32::from(count) << self.at)
    }

    /// `imm`, changed to wait until this counter is zero.
    #[inline]
    pub const fn drain(self, imm: i32) -> i32 {
        imm & !(self.max << self.at)
    }
}

impl fmt::Display for DepCtr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "depctr_{}", self.name)
    }
}

/// What an instruction named by `s_delay_alu` waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AluDelay {
    /// The VALU instruction this many back, from 1 to 4, not counting transcendentals.
    Valu(u8),
    /// The transcendental instruction this many back, from 1 to 3.
    Transcendental(u8),
    /// One cycle, for a chain of accumulations.
    Accumulate,
    /// This many cycles, from 1 to 3, after a SALU instruction.
    Salu(u8),
}

impl AluDelay {
    const fn code(self) -> i32 {
        (match self {
            Self::Valu(back) => back,
            Self::Transcendental(back) => 4 + back,
            Self::Accumulate => 8,
            Self::Salu(cycles) => 8 + cycles,
        }) as i32
    }

    pub(crate) const fn from_code(code: i32) -> Option<Self> {
        match code as u8 {
            back @ 1..=4 => Some(Self::Valu(back)),
            code @ 5..=7 => Some(Self::Transcendental(code - 4)),
            8 => Some(Self::Accumulate),
            code @ 9..=11 => Some(Self::Salu(code - 8)),
            _ => None,
        }
    }
}

impl fmt::Display for AluDelay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Valu(back) => write!(f, "VALU_DEP_{back}"),
            Self::Transcendental(back) => write!(f, "TRANS32_DEP_{back}"),
            Self::Accumulate => f.write_str("FMA_ACCUM_CYCLE_1"),
            Self::Salu(cycles) => write!(f, "SALU_CYCLE_{cycles}"),
        }
    }
}

/// The immediate of `s_delay_alu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DelayAlu {
    /// The delay of the next instruction.
    pub first: AluDelay,
    /// The delay of the instruction this many places after that one, from 0 to [`DelayAlu::MAX_SKIP`].
    pub second: Option<(u8, AluDelay)>,
}

impl DelayAlu {
    /// How far apart the two instructions can be.
    pub const MAX_SKIP: u8 = 5;

    /// The immediate.
    #[inline]
    pub fn pack(self) -> i32 {
        self.first.code() | self.second.map_or(0, |(skip, delay)| i32::from(skip) << 4 | delay.code() << 7)
    }

    /// The delays in an immediate, unless it has reserved values.
    pub fn unpack(imm: i32) -> Option<Self> {
        let skip = (imm >> 4 & 7) as u8;
        let second = AluDelay::from_code(imm >> 7 & 15).map(|delay| (skip, delay));
        Some(Self { first: AluDelay::from_code(imm & 15)?, second })
            .filter(|delay| delay.pack() == imm && skip <= Self::MAX_SKIP)
    }
}

impl fmt::Display for DelayAlu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "instid0({})", self.first)?;
        match self.second {
            None => Ok(()),
            Some((0, delay)) => write!(f, " | instid1({delay})"),
            Some((1, delay)) => write!(f, " | instskip(NEXT) | instid1({delay})"),
            Some((skip, delay)) => write!(f, " | instskip(SKIP_{}) | instid1({delay})", skip - 1),
        }
    }
}

/// Immediates of `s_sendmsg` and `s_sendmsg_rtn`.
pub struct Message;

impl Message {
    /// Frees the wave's VGPRs and scratch before its stores complete.
    pub const DEALLOC_VGPRS: i32 = 3;
    /// Returns the 64-bit real-time clock.
    pub const GET_REALTIME: i32 = 131;
}
