//! Matrix products.

use madder_ir::{MatrixKind, MatrixProduct, Value};
use madder_isa::Format;
use madder_isa::Opcode::*;

use super::Selector;
use super::emit::Loc;

impl Selector<'_> {
    pub(super) fn select_matrix_product(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        let MatrixProduct { kind, flags } = MatrixProduct::from_attr(inst.attr);
        let opcode = self.first_available(match kind {
            MatrixKind::F32F16 => &[V_WMMA_F32_16X16X16_F16, V_WMMA_F32_16X16X16_F16_GFX12, V_MFMA_F32_16X16X16_F16],
            MatrixKind::F32Bf16 => &[
                V_WMMA_F32_16X16X16_BF16,
                V_WMMA_F32_16X16X16_BF16_GFX12,
                V_MFMA_F32_16X16X16_BF16,
                V_MFMA_F32_16X16X8BF16,
            ],
            MatrixKind::F16F16 => &[V_WMMA_F16_16X16X16_F16, V_WMMA_F16_16X16X16_F16_GFX12],
            MatrixKind::Bf16Bf16 => &[V_WMMA_BF16_16X16X16_BF16, V_WMMA_BF16_16X16X16_BF16_GFX12],
            MatrixKind::I32I8 => &[
                V_WMMA_I32_16X16X16_IU8,
                V_WMMA_I32_16X16X16_IU8_GFX12,
                V_MFMA_I32_16X16X16_I8,
                V_MFMA_I32_16X16X32_I8,
            ],
        });
        let [a, b, sum] = inst.args.map(|operand| self.loc(operand));
        let is_zero = (0..inst.ty.dwords() as usize).all(|index| self.part(sum, index) == Loc::Const(0));
        let sum = if is_zero { Loc::Const(0) } else { sum };
        match opcode {
            // These two take half and twice as many terms.
            V_MFMA_F32_16X16X8BF16 => {
                (0..2).fold(sum, |sum, half| self.op(opcode, [self.part(a, half), self.part(b, half), sum]))
            }
            V_MFMA_I32_16X16X32_I8 => {
                let [a, b] = [a, b].map(|factor| self.join(&[factor, Loc::Const(0)]));
                self.op(opcode, [a, b, sum])
            }
            _ if opcode.info().format == Format::Mfma => self.op(opcode, [a, b, sum]),
            _ => self.multiply_marked(opcode, flags, [a, b, sum]),
        }
    }
}
