//! Assembly text in LLVM's syntax: the names and operand orders that the printer and the parser share.

mod cache;
mod immediate;
mod parse;
mod print;

pub use parse::{ParseError, Parsed, parse};

use madder_target::{Feature, Target};

use crate::{Class, Dpp16, Encoding, Flags, Format, Inst, Omod, Opcode, OperandType, Props};

/// The float inline constants, in the order of their codes.
const INLINE_FLOATS: [&str; 9] = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
const INVERSE_TWO_PI_64: &str = "0.15915494309189532";
const DIMS: [&str; 8] = ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];
const OMODS: [(Omod, &str); 3] = [(Omod::Mul2, "mul:2"), (Omod::Mul4, "mul:4"), (Omod::Div2, "div:2")];

const PARTS: [&str; 7] = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
const RESTS: [&str; 3] = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];
/// What `v_interp_mov_f32` can move.
const PARAMETERS: [&str; 3] = ["p10", "p20", "p0"];
const CDNA_ROW_SHARE: &str = "row_newbcast:";

/// The DPP patterns beyond quad permutations. Those that end in a colon take a count.
const DPP_PATTERNS: [(u16, &str); 14] = [
    (Dpp16::WAVE_SHL, "wave_shl:1"),
    (Dpp16::WAVE_ROL, "wave_rol:1"),
    (Dpp16::WAVE_SHR, "wave_shr:1"),
    (Dpp16::WAVE_ROR, "wave_ror:1"),
    (Dpp16::ROW_BCAST15, "row_bcast:15"),
    (Dpp16::ROW_BCAST31, "row_bcast:31"),
    (Dpp16::ROW_SHARE, CDNA_ROW_SHARE),
    (Dpp16::ROW_MIRROR, "row_mirror"),
    (Dpp16::ROW_HALF_MIRROR, "row_half_mirror"),
    (Dpp16::ROW_SHL, "row_shl:"),
    (Dpp16::ROW_SHR, "row_shr:"),
    (Dpp16::ROW_ROR, "row_ror:"),
    (Dpp16::ROW_SHARE, "row_share:"),
    (Dpp16::ROW_XMASK, "row_xmask:"),
];

/// The flags that come before the offset, in the order that LLVM wants.
const EARLY_FLAGS: [(Flags, &str); 4] =
    [(Flags::CLAMP, "clamp"), (Flags::IDXEN, "idxen"), (Flags::OFFEN, "offen"), (Flags::ADDR64, "addr64")];

/// The flags that come after the cache policy. `da` goes before the last.
const LATE_FLAGS: [(Flags, &str); 11] = [
    (Flags::GDS, "gds"),
    (Flags::LDS, "lds"),
    (Flags::R128, "r128"),
    (Flags::A16, "a16"),
    (Flags::TFE, "tfe"),
    (Flags::LWE, "lwe"),
    (Flags::DONE, "done"),
    (Flags::COMPRESSED, "compr"),
    (Flags::VALID_MASK, "vm"),
    (Flags::ROW, "row_en"),
    (Flags::D16, "d16"),
];

pub(crate) fn export_target(number: i32, target: Target) -> Option<String> {
    Some(match (number, target.generation()) {
        (0..=7, _) => format!("mrt{number}"),
        (8, _) => "mrtz".into(),
        (9, ..11) => "null".into(),
        (12..=15, _) | (16, 10..) => format!("pos{}", number - 12),
        (20, 10..) => "prim".into(),
        (21 | 22, 11..) => format!("dual_src_blend{}", number - 21),
        (32..64, ..11) => format!("param{}", number - 32),
        _ => return None,
    })
}

/// A part of `imm` that is written as `name:value`: its name, lowest bit and width.
type NamedField = (&'static str, u32, u32);

fn named_fields(opcode: Opcode, target: Target) -> &'static [NamedField] {
    let info = opcode.info();
    match info.format {
        _ if !info.has(Props::IMMEDIATE) => &[],
        _ if info.has(Props::TWO_OFFSETS) => &[("offset0", 0, 8), ("offset1", 8, 8)],
        Format::Vinterp => &[("wait_exp", 0, 3)],
        Format::LdsDir if target.has(Feature::SplitCounters) => &[("wait_va_vdst", 8, 4), ("wait_vm_vsrc", 12, 1)],
        Format::LdsDir => &[("wait_vdst", 8, 4)],
        Format::Mfma if negates_by_list(opcode, target) || info.has(Props::READS_DEF) => {
            &[("cbsz", 0, 3), ("abid", 3, 4)]
        }
        Format::Mfma => &[("cbsz", 0, 3), ("abid", 3, 4), ("blgp", 7, 3)],
        Format::Valu => &[("bitop3", 0, 8)],
        _ => &[],
    }
}

/// Whether the field that permutes the lanes of other matrix products is written as `neg:[0,1,0]`.
fn negates_by_list(opcode: Opcode, target: Target) -> bool {
    target.has(Feature::ScopeBits) && opcode.name().starts_with("v_mfma_f64")
}

/// The bytes that the offset of a scalar load counts in text.
fn offset_unit(target: Target) -> i32 {
    if target.generation() < 8 { 4 } else { 1 }
}

/// The name that GFX12 gives to `opsel` where it picks a byte or an index, and the `opsel` of each value.
fn named_opsel(opcode: Opcode, target: Target) -> Option<(&'static str, [u8; 4])> {
    use Opcode::*;
    match opcode {
        _ if target.generation() < 12 => None,
        V_CVT_F32_FP8 | V_CVT_F32_BF8 => Some(("byte_sel", [0, 2, 1, 3])),
        V_CVT_SR_FP8_F32 | V_CVT_SR_BF8_F32 => Some(("byte_sel", [0, 4, 8, 12])),
        _ => opcode.name().starts_with("v_swmmac").then_some(("index_key", [0, 1, 2, 3])),
    }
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
    /// The immediate offset of a prefetch.
    Number,
    Attribute,
    ExportTarget,
}

/// The operands of an instruction's text. Of the instruction's own operands, only the presence of a def matters.
fn slots(inst: &Inst, target: Target) -> impl Iterator<Item = Slot> + use<> {
    use Slot::*;
    let info = inst.info();
    let is_dual = inst.encoding.is_some_and(Encoding::is_dual);
    // Buffer and image instructions name their data once, whether they read it, write it or both.
    let data = if info.sources.get(2).is_some_and(|data| data.class != Class::Absent) { Source(2) } else { Def(0) };
    let mut order = match info.format {
        Format::Sopk if matches!(inst.opcode, Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32) => {
            vec![Immediate, Source(0)]
        }
        format if format.is_scalar_alu() => vec![Def(0), Source(0), Source(1), Source(2), Immediate],
        Format::Smem if info.name.contains("_prefetch") => {
            vec![Source(0), Number, Source(1), Source(2)]
        }
        Format::Smem => vec![data, Source(0), ScalarOffset],
        Format::Vintrp => vec![Def(0), Source(1), Attribute, Source(2)],
        Format::Flat | Format::Global | Format::Scratch => vec![Def(0), Source(0), Source(2), Source(1)],
        Format::Mubuf | Format::Mtbuf => vec![data, Source(0), Source(1), Source(3)],
        Format::Mimg => vec![data, ImageAddress, Source(1), Source(3)],
        Format::LdsDir => vec![Def(0), Attribute],
        Format::Exp => vec![ExportTarget, Source(0), Source(1), Source(2), Source(3)],
        _ => vec![Def(0), Def(1), Source(0), Source(1), Source(2)],
    };
    let Inst { opcode, defs, .. } = *inst;
    if let Some((first, _)) = opcode.swapped_sources(target) {
        let at = order.iter().position(|slot| *slot == Source(first)).unwrap_or(0);
        order.swap(at, at + 1);
    }
    order.into_iter().filter(move |slot| match *slot {
        Def(index) => defs[index].is_some(),
        Source(index) => {
            let is_implied = |ty| is_dual && ty == OperandType::Mask;
            info.sources.get(index).is_some_and(|source| source.class != Class::Absent && !is_implied(source.ty))
        }
        Immediate | ScalarOffset | Number => info.has(Props::IMMEDIATE),
        Attribute => opcode != Opcode::LDS_DIRECT_LOAD,
        ImageAddress | ExportTarget => true,
    })
}
