//! Several small numbers in one word.

use madder_ir::{Op, Type};

use crate::expression::{Float, Floats, Int};

/// The formats of GLSL's `Pack` and `Unpack` functions. `Double2x32` is only a change of shape, and is not here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Snorm4x8,
    Unorm4x8,
    Snorm2x16,
    Unorm2x16,
    Half2x16,
}

impl Packing {
    /// How many numbers share the word.
    pub fn components(self) -> usize {
        32 / self.field().bits() as usize
    }

    fn field(self) -> Type {
        if matches!(self, Packing::Snorm4x8 | Packing::Unorm4x8) { Type::B8 } else { Type::B16 }
    }

    fn is_signed(self) -> bool {
        matches!(self, Packing::Snorm4x8 | Packing::Snorm2x16)
    }

    /// The integer that stands for one.
    fn scale(self) -> f64 {
        (self.field().mask() >> u32::from(self.is_signed())) as f64
    }
}

pub fn pack<'c>(packing: Packing, components: &[Float<'c>]) -> Int<'c> {
    let field = |index: usize| match (packing, components[index]) {
        // One instruction converts both halves if it may round towards zero, as Vulkan allows.
        (Packing::Half2x16, x) if x.is_relaxed() => x.bits().convert(Op::FNarrowTowardZero, Type::B16),
        (Packing::Half2x16, x) => x.to(Type::B16).bits(),
        (_, x) => {
            let clamped = x.max(if packing.is_signed() { -1.0 } else { 0.0 }).min(1.0);
            (clamped * packing.scale()).rint().to_int().part(packing.field(), 0)
        }
    };
    let low = field(0).below(field(1));
    if packing.components() == 2 { low } else { low.below(field(2).below(field(3))) }
}

pub fn unpack(packing: Packing, packed: Int) -> Floats {
    let component = |index: usize| {
        let field = packed.part(packing.field(), index as u32 * packing.field().bits());
        if packing == Packing::Half2x16 {
            return field.as_float().widened();
        }
        let number = field.widened(packing.is_signed()).to_float(Type::B32).loose() * packing.scale().recip();
        if packing.is_signed() { number.max(-1.0) } else { number }
    };
    (0..packing.components()).map(component).collect()
}
