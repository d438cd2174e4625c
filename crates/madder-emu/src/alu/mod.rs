//! What ALU instructions compute in one lane, looked up by mnemonic.
//!
//! A mnemonic is a stem and one or two types, the result's first: `mad` `u32` `u24`. Each stem is written once for
//! all its types, and serves the scalar ALU, the vector ALU and both halves of a packed operation.

mod compare;
mod division;
mod float;
mod integer;
mod packed;

use madder_float::{Format, Rounding};
use madder_object::FloatMode;

pub(crate) use self::float::to_normalised;
pub(crate) use self::integer::atomic;

/// How the bits of an operand are understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ty {
    Unsigned(u32),
    Signed(u32),
    /// A float whose denormals follow the mode.
    Float(Format),
    /// A float that is only moved or inspected: it takes modifiers, but is never flushed.
    Raw(Format),
    /// Two 16-bit floats.
    Pair(Format),
    /// This lane's bit of a lane mask.
    Mask,
}

impl Ty {
    pub const U32: Self = Self::Unsigned(32);
    pub const I32: Self = Self::Signed(32);

    pub fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "f16" => Self::Float(Format::F16),
            "bf16" => Self::Float(Format::BF16),
            "f32" => Self::Float(Format::F32),
            "f64" => Self::Float(Format::F64),
            _ => match name.split_at_checked(1)? {
                ("b" | "u", bits) => Self::Unsigned(bits.parse().ok()?),
                ("i", bits) => Self::Signed(bits.parse().ok()?),
                _ => return None,
            },
        })
    }

    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Self::Unsigned(bits) | Self::Signed(bits) => bits,
            Self::Float(format) | Self::Raw(format) => format.bits(),
            Self::Pair(_) => 32,
            Self::Mask => 1,
        }
    }

    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The number that the low bits of `bits` stand for.
    #[inline]
    pub fn value(self, bits: u64) -> i128 {
        let unused = 64 - self.bits();
        match self {
            Self::Signed(_) => ((bits << unused) as i64 >> unused).into(),
            _ => (bits << unused >> unused).into(),
        }
    }

    /// The nearest number that an integer of this type can hold.
    pub fn saturate(self, value: i128) -> i128 {
        match self {
            Self::Signed(bits) => value.clamp(-1 << (bits - 1), (1 << (bits - 1)) - 1),
            _ => value.clamp(0, self.mask().into()),
        }
    }

    #[inline]
    fn format(self) -> Option<Format> {
        match self {
            Self::Float(format) | Self::Raw(format) | Self::Pair(format) => Some(format),
            _ => None,
        }
    }
}

/// One lane's operands.
pub(crate) struct Lane<'a> {
    pub operation: &'a Operation,
    pub mode: FloatMode,
    /// Integer operands are extended by their types; floats are their bits.
    pub operands: [i128; 4],
    /// The lane's number in its wave.
    pub id: u32,
}

impl Lane<'_> {
    /// The width of the first operand.
    #[inline]
    fn bits(&self) -> u32 {
        self.operation.sources[0].bits()
    }

    /// The format of the first operand, or else of the result.
    #[inline]
    fn format(&self) -> Format {
        self.operation.format
    }

    #[inline]
    fn rounding(&self) -> Rounding {
        rounding(self.mode, self.operation.result.format().unwrap_or(Format::F32))
    }

    #[inline]
    fn raw(&self) -> [u64; 4] {
        let [a, b, c, d] = self.operands;
        [a as u64, b as u64, c as u64, d as u64]
    }
}

/// The rounding mode for results in `format`.
#[inline]
pub(crate) fn rounding(mode: FloatMode, format: Format) -> Rounding {
    Rounding::ALL[usize::from(if format == Format::F32 { mode.round_32 } else { mode.round_16_64 })]
}

/// Whether denormal operands, and whether denormal results, in `format` become zero.
#[inline]
pub(crate) fn flushes(mode: FloatMode, format: Format) -> (bool, bool) {
    let setting = if format == Format::F32 { mode.denorm_32 } else { mode.denorm_16_64 };
    (setting & 1 == 0, setting & 2 == 0)
}

/// Gives the exact result. The bit above those of the result type is the carry, for instructions that have one.
pub(crate) type Compute = fn(&Lane) -> i128;

/// The meaning of a mnemonic.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operation {
    pub compute: Compute,
    pub result: Ty,
    /// The types of the operands that the instruction has, and filler.
    pub sources: [Ty; 4],
    format: Format,
    /// For a comparison, the outcomes that make it true.
    outcomes: u8,
}

impl Operation {
    /// The operation of a mnemonic without its `s_`, `v_` or `v_pk_`.
    pub fn find(name: &str) -> Option<Self> {
        packed::find(name).or_else(|| {
            let (stem, result, source) = split_types(name)?;
            if let Some(condition) = stem.strip_prefix("cmp_") {
                compare::find(condition, source)
            } else if source.format().or(result.format()).is_some() {
                float::find(stem, result, source)
            } else {
                integer::find(stem, result, source)
            }
        })
    }

    pub fn new(result: Ty, sources: &[Ty], compute: Compute) -> Self {
        let format = sources[0].format().or(result.format()).unwrap_or(Format::F32);
        let sources = std::array::from_fn(|index| sources[index.min(sources.len() - 1)]);
        Self { compute, result, sources, format, outcomes: 0 }
    }
}

/// The stem of a mnemonic, the type of its result and the type of its first operand.
pub(crate) fn split_types(name: &str) -> Option<(&str, Ty, Ty)> {
    let (rest, last) = name.rsplit_once('_')?;
    let source = Ty::parse(last)?;
    Some(match rest.rsplit_once('_').and_then(|(stem, result)| Some((stem, Ty::parse(result)?))) {
        Some((stem, result)) => (stem, result, source),
        None => (rest, source, source),
    })
}
