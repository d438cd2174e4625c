//! The built-in functions of OpenCL C that LLVM's own SPIR-V back end leaves as calls to undefined functions.

use madder_ir::{AtomicOp, Fence, Op, Scope, Space, Type};
use madder_math::{Conversion, Rounding};

use super::Cx;
use super::sync::{ORDERS, Update, emit_fence};
use crate::binary::Inst;
use crate::error::{Result, ensure, unsupported};
use crate::grammar::op;

/// The word of a call at which its arguments start.
const ARGUMENTS: usize = 4;
/// `CLK_LOCAL_MEM_FENCE` and `CLK_GLOBAL_MEM_FENCE`. The bit above them is for images.
const LOCAL_FENCE: u32 = 1;
const GLOBAL_FENCE: u32 = 2;
/// `CLK_R` and `CLK_SNORM_INT8`, which SPIR-V numbers from zero.
const FIRST_CHANNEL_ORDER: u64 = 0x10b0;
const FIRST_CHANNEL_TYPE: u64 = 0x10d0;

/// The name in a symbol, and its mangled parameters if it has them.
fn demangle(symbol: &str) -> (&str, &str) {
    let split = || {
        let rest = symbol.strip_prefix("_Z")?;
        let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        rest.split_at_checked(length.parse().ok()?)
    };
    split().unwrap_or((symbol, ""))
}

/// Whether the first parameter is made of signed integers, or points to them.
fn is_signed(parameters: &str) -> bool {
    let mut rest = parameters;
    // What can stand before the element type: pointers, address spaces, qualifiers and a vector's length.
    while let Some(after) =
        ["U3AS", "U7_Atomic", "Dv", "P", "V", "K", "_"].iter().find_map(|mark| rest.strip_prefix(mark))
    {
        rest = after.trim_start_matches(|c: char| c.is_ascii_digit());
    }
    rest.starts_with(['a', 'c', 's', 'i', 'l'])
}

impl Cx<'_> {
    /// A call to a function that has no body.
    pub(super) fn call_library(&mut self, inst: Inst) -> Result<()> {
        let symbol = self.name_of(inst.word(3)).filter(|_| self.globals.physical).unwrap_or_default();
        let (name, parameters) = demangle(&symbol);
        let undefined = |cx: &Self| unsupported!("a call to {}, which is not defined", cx.describe(inst.word(3)));
        match name {
            "mem_fence" | "read_mem_fence" | "write_mem_fence" | "sub_group_barrier" => {
                let flags = self.known(inst.word(ARGUMENTS)).map_or(u32::MAX, |bits| bits as u32);
                let mut fence = if name == "sub_group_barrier" && inst.from(ARGUMENTS).len() == 1 {
                    ORDERS
                } else {
                    ORDERS | Fence::DEVICE
                };
                fence.set(Fence::SHARED, flags & LOCAL_FENCE != 0);
                fence.set(Fence::GLOBAL, flags >= GLOBAL_FENCE);
                emit_fence(self.b, fence, ORDERS);
                Ok(())
            }
            "get_image_channel_order" | "get_image_channel_data_type" => {
                let (opcode, first) = match name {
                    "get_image_channel_order" => (op::ImageQueryOrder, FIRST_CHANNEL_ORDER),
                    _ => (op::ImageQueryFormat, FIRST_CHANNEL_TYPE),
                };
                self.query_image(Inst::at(&[4 << 16 | opcode, inst.word(1), inst.word(2), inst.word(ARGUMENTS)], 0)?)?;
                let position = self.dword(inst.word(2))?;
                let code = self.b.binary_imm(Op::IAdd, position, first);
                self.define_integer(inst, code)
            }
            "get_fence" => self.choose_by_space(inst, ARGUMENTS, [LOCAL_FENCE, GLOBAL_FENCE]),
            "__to_global" | "__to_local" | "__to_private" => {
                let words =
                    [5 << 16 | op::GenericCastToPtrExplicit, inst.word(1), inst.word(2), inst.word(ARGUMENTS), 0];
                self.cast_pointer(Inst::at(&words, 0)?)
            }
            _ if let Some(result) = name.strip_prefix("convert_") => {
                let modes = [
                    ("_rte", Rounding::NearestEven),
                    ("_rtz", Rounding::TowardZero),
                    ("_rtp", Rounding::TowardPositive),
                    ("_rtn", Rounding::TowardNegative),
                ];
                let rounding = modes.into_iter().find(|(suffix, _)| result.ends_with(suffix)).map(|(_, mode)| mode);
                let kinds = [
                    self.kind_of(inst.word(ARGUMENTS), is_signed(parameters))?,
                    self.kind_of(inst.word(2), !result.starts_with('u'))?,
                ];
                self.convert_between(inst, ARGUMENTS, kinds, Conversion { rounding, saturate: result.contains("_sat") })
            }
            _ if let Some(verb) =
                ["atomic_fetch_", "atomic_", "atom_"].iter().find_map(|prefix| name.strip_prefix(prefix)) =>
            {
                let op = match (verb.trim_end_matches("_explicit"), is_signed(parameters)) {
                    ("inc", _) => AtomicOp::IAdd,
                    ("dec", _) => AtomicOp::ISub,
                    ("xchg", _) => AtomicOp::Exchange,
                    ("min", true) => AtomicOp::SMin,
                    ("min", false) => AtomicOp::UMin,
                    ("max", true) => AtomicOp::SMax,
                    ("max", false) => AtomicOp::UMax,
                    _ => return Err(undefined(self)),
                };
                // OpenCL 1's atomics are relaxed; those of OpenCL 2 only if their order is zero.
                let is_ordered = name.starts_with("atomic_fetch_") && self.known(inst.word(ARGUMENTS + 2)) != Some(0);
                self.library_atomic(inst, op, if is_ordered { ORDERS | Fence::DEVICE } else { Fence::empty() })
            }
            _ => Err(undefined(self)),
        }
    }

    fn library_atomic(&mut self, inst: Inst, mut op: AtomicOp, fence: Fence) -> Result<()> {
        let (pointer, (ty, _)) = (self.pointer(inst.word(ARGUMENTS))?, self.result_shape(inst)?);
        ensure!(ty >= Type::B8, "the result has the wrong type");
        let value = match op {
            AtomicOp::IAdd | AtomicOp::ISub => self.b.constant(ty, 1),
            _ => self.atomic_operand(inst.word(ARGUMENTS + 1), ty)?,
        };
        if self.types[self.result_type(inst)].number == super::types::Number::Float {
            op = match op {
                AtomicOp::UMin => AtomicOp::FMin,
                AtomicOp::UMax => AtomicOp::FMax,
                other => other,
            };
        }
        let old = self.update_atomically(pointer, ty, Update::Combine(op, value), Scope::Device, fence)?;
        self.define_scalar(inst.word(2), old)
    }

    /// Gives the first number if the generic pointer in word `at` leads to shared memory, and else the second.
    pub(super) fn choose_by_space(&mut self, inst: Inst, at: usize, numbers: [u32; 2]) -> Result<()> {
        let address = self.pointer_to_integer(inst.word(at))?;
        let is_shared = self.b.emit(Op::InSpace, Type::Bool, Space::Shared as u16, &[address]);
        let [shared, other] = numbers.map(|number| self.b.u32(number));
        let chosen = self.b.select(is_shared, shared, other);
        self.define_integer(inst, chosen)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_give_a_name_and_a_sign() {
        for (symbol, name, signed) in [
            ("_Z10atomic_minPU3AS1Vii", "atomic_min", true),
            ("_Z16atomic_fetch_maxPU3AS4VU7_Atomicjj", "atomic_fetch_max", false),
            ("_Z14convert_half16Dv16_s", "convert_half16", true),
            ("_Z17convert_half4_rtnDv4_h", "convert_half4_rtn", false),
            ("__to_local", "__to_local", false),
            ("_Z99short", "_Z99short", false),
        ] {
            let (found, parameters) = demangle(symbol);
            assert_eq!((found, is_signed(parameters)), (name, signed));
        }
    }
}
