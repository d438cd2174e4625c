//! Assembly text in LLVM's syntax: the names and operand orders that the printer and the parser share.

mod immediate;
mod parse;
mod print;

pub use parse::{ParseError, Parsed, parse};

use crate::{Class, Dpp16, Encoding, Flags, Format, Inst, Omod, Opcode, OperandType, Props};

/// The float inline constants, in the order of their codes.
const INLINE_FLOATS: [&str; 9] = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
const INVERSE_TWO_PI_64: &str = "0.15915494309189532";
const DIMS: [&str; 8] = ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];
const OMODS: [(Omod, &str); 3] = [(Omod::Mul2, "mul:2"), (Omod::Mul4, "mul:4"), (Omod::Div2, "div:2")];

/// The DPP patterns beyond quad permutations. Those that end in a colon take a count.
const DPP_PATTERNS: [(u16, &str); 7] = [
    (Dpp16::ROW_MIRROR, "row_mirror"),
    (Dpp16::ROW_HALF_MIRROR, "row_half_mirror"),
    (Dpp16::ROW_SHL, "row_shl:"),
    (Dpp16::ROW_SHR, "row_shr:"),
    (Dpp16::ROW_ROR, "row_ror:"),
    (Dpp16::ROW_SHARE, "row_share:"),
    (Dpp16::ROW_XMASK, "row_xmask:"),
];

/// The flags that come before the offset, in the order that LLVM wants.
const EARLY_FLAGS: [(Flags, &str); 3] = [(Flags::CLAMP, "clamp"), (Flags::IDXEN, "idxen"), (Flags::OFFEN, "offen")];

/// The flags that come after everything else.
const LATE_FLAGS: [(Flags, &str); 12] = [
    (Flags::UNORM, "unorm"),
    (Flags::GLC, "glc"),
    (Flags::SLC, "slc"),
    (Flags::DLC, "dlc"),
    (Flags::GDS, "gds"),
    (Flags::R128, "r128"),
    (Flags::A16, "a16"),
    (Flags::TFE, "tfe"),
    (Flags::LWE, "lwe"),
    (Flags::D16, "d16"),
    (Flags::DONE, "done"),
    (Flags::ROW, "row_en"),
];

pub(crate) fn export_target(number: i32) -> Option<String> {
    Some(match number {
        0..=7 => format!("mrt{number}"),
        8 => "mrtz".into(),
        12..=16 => format!("pos{}", number - 12),
        20 => "prim".into(),
        21 | 22 => format!("dual_src_blend{}", number - 21),
        _ => return None,
    })
}

/// A place in the list of operands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Def(usize),
    Source(usize),
    /// One tuple, or a list of them in brackets.
    ImageAddress,
    /// The immediate of a scalar instruction.
    Immediate,
    /// The SGPR offset of a scalar load, or else its immediate offset.
    ScalarOffset,
    Attribute,
    ExportTarget,
}

/// The operands of an instruction's text. Of the instruction's own operands, only the presence of a def matters.
fn slots(inst: &Inst) -> impl Iterator<Item = Slot> + use<> {
    use Slot::*;
    let info = inst.info();
    let is_dual = inst.encoding.is_some_and(Encoding::is_dual);
    // Buffer and image instructions name their data once, whether they read it, write it or both.
    let data = if info.sources.get(2).is_some_and(|data| data.class != Class::Absent) { Source(2) } else { Def(0) };
    let order = match info.format {
        Format::Sopk if matches!(inst.opcode, Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32) => {
            vec![Immediate, Source(0)]
        }
        format if format.is_scalar_alu() => vec![Def(0), Source(0), Source(1), Source(2), Immediate],
        Format::Smem => vec![Def(0), Source(0), ScalarOffset],
        Format::Flat | Format::Global | Format::Scratch => vec![Def(0), Source(0), Source(2), Source(1)],
        Format::Mubuf | Format::Mtbuf => vec![data, Source(0), Source(1), Source(3)],
        Format::Mimg => vec![data, ImageAddress, Source(1), Source(3)],
        Format::LdsDir => vec![Def(0), Attribute],
        Format::Exp => vec![ExportTarget, Source(0), Source(1), Source(2), Source(3)],
        _ => vec![Def(0), Def(1), Source(0), Source(1), Source(2)],
    };
    let Inst { opcode, defs, .. } = *inst;
    order.into_iter().filter(move |slot| match *slot {
        Def(index) => defs[index].is_some(),
        Source(index) => {
            let is_implied = |ty| is_dual && ty == OperandType::Mask;
            info.sources.get(index).is_some_and(|source| source.class != Class::Absent && !is_implied(source.ty))
        }
        Immediate | ScalarOffset => info.has(Props::IMMEDIATE),
        Attribute => opcode == Opcode::LDS_PARAM_LOAD,
        ImageAddress | ExportTarget => true,
    })
}
